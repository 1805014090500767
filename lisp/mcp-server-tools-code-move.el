;;; mcp-server-tools-code-move.el --- Move a file, and mend what imports it  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The language servers are asked what the move would break before anything has
;; moved.  Their edits and the move are then one change.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-change-files)
(require 'mcp-server-code)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-edit)
(require 'mcp-server-tools-code-lsp)

(defconst mcp-server-tools-code-move--most-languages 5
  "Most kinds of file for which a move starts a language server.")

(defconst mcp-server-tools-code-move--most-untouched 20
  "Most files that are named for holding the old name.")

(defun mcp-server-tools-code-move (file new-file save)
  "Move FILE to NEW-FILE, and answer with the diff of the imports.
SAVE is as for `mcp-server-change'."
  (let* ((from (directory-file-name (mcp-server-target-file file 'write)))
         (to (mcp-server-tools-code-move--destination from new-file))
         (root (mcp-server-code-project-root (file-name-directory from))))
    (mcp-server-change-files-check (list 'move from to))
    (mcp-server-code-refresh root)
    (let ((buffers (mcp-server-tools-code-move--open from root)))
      (mcp-server-tools-code-lsp-gather-results
       (lambda (buffer next) (with-current-buffer buffer (mcp-server-tools-code-lsp-when-started
                                                          (lambda () (funcall next buffer)))))
       buffers
       (lambda (buffers)
         (mcp-server-tools-code-lsp-update buffers root)
         (mcp-server-tools-code-lsp-gather-results
          (lambda (asked next) (mcp-server-tools-code-move--ask (car asked) (cdr asked) from to next))
          ;; A link would be taken for the file that it leads to.
          (unless (file-symlink-p from) (mcp-server-tools-code-move--servers root :willRename))
          (lambda (answers) (mcp-server-tools-code-move--finish from to root answers save))))))))

(defun mcp-server-tools-code-move--destination (from new-file)
  "Return the name that FROM gets by the argument NEW-FILE.
A final slash means a directory to move into, unless it is FROM's new name."
  (let ((to (mcp-server-target-file new-file 'write)))
    (if (and (directory-name-p to) (or (file-directory-p to) (not (file-directory-p from))))
        (concat to (file-name-nondirectory from))
      (directory-file-name to))))

(defun mcp-server-tools-code-move--open (from root)
  "Return buffers for the languages that may import FROM, in the project at ROOT."
  (let* ((moved (or (mcp-server-change-files-below from) (list from)))
         (examples (or (mcp-server-code-project-examples moved)
                       ;; Code imports data too.
                       (mcp-server-code-project-examples (mcp-server-tools-code-move--mentions from root)))))
    (mcp-server-code-buffers (seq-take examples mcp-server-tools-code-move--most-languages))))

(defun mcp-server-tools-code-move--mentions (from root)
  "Return the files below ROOT that hold the name of FROM, less its type."
  (mcp-server-code-project-holding root (file-name-base from)))

(defun mcp-server-tools-code-move--servers (root operation)
  "Return (SERVER . BUFFER) for the servers below ROOT that take OPERATION."
  (seq-filter (lambda (asked)
                (thread-first (mcp-server-tools-code-server-capability (car asked) :workspace)
                              (plist-get :fileOperations)
                              (plist-get operation)))
              (mcp-server-tools-code-lsp-project-servers root)))

(defun mcp-server-tools-code-move--parameters (server from to)
  "Return the parameters that tell SERVER of a move from FROM to TO."
  `(:files [( :oldUri ,(mcp-server-tools-code-server-uri server from)
              :newUri ,(mcp-server-tools-code-server-uri server to))]))

(defun mcp-server-tools-code-move--ask (server buffer from to then)
  "Ask SERVER, in BUFFER, about a move from FROM to TO.  THEN gets (STEPS . TICKS)."
  (mcp-server-with-buffer buffer
    (let ((ticks (mcp-server-tools-code-edit-ticks server)))
      (mcp-server-tools-code-lsp-request-indexed
       server :workspace/willRenameFiles (mcp-server-tools-code-move--parameters server from to)
       (lambda (edit)
         (mcp-server-tools-code-edit-check-idle server)
         (funcall then (cons (mcp-server-tools-code-edit-steps server edit) ticks)))))))

(defun mcp-server-tools-code-move--finish (from to root answers save)
  "Move FROM to TO, in the project at ROOT, with the edits in the servers' ANSWERS.
SAVE is as for `mcp-server-change'."
  (let* ((edits (seq-reduce (lambda (steps answer)
                              ;; A second server's edits to a file are for the text before the first's.
                              (append steps (seq-difference (car answer) steps
                                                            (lambda (a b) (equal (cadr a) (cadr b))))))
                            answers nil))
         (change (mcp-server-tools-code-edit-apply (append edits `((move ,from ,to nil)))
                                                   (seq-mapcat #'cdr answers) save))
         (edited (mapcar (lambda (entry) (mcp-server-change-files-true-name (plist-get entry :file))) (plist-get change :files)))
         (untouched (seq-remove (lambda (file)
                                  (or (member (mcp-server-change-files-true-name file) edited)
                                      (mcp-server-change-files-rebase file to "")))
                                (mcp-server-tools-code-move--mentions from root))))
    ;; The move stands even if a server is stuck.  The next call tells it again.
    (ignore-error mcp-server-error (mcp-server-tools-code-move--tell from to root))
    (mcp-server-tools-code-edit-result
     change
     (list (unless answers "No language server here updates imports for a move, so none was changed.")
           (and untouched (format "The untouched files, %d in all, hold the word %s. \
Check whether they name the old place." (length untouched) (file-name-base from)))
           (when-let* ((reason (mcp-server-code-project-unsearchable root)))
             (format "Other files were not searched for the old name, since %s." reason)))
     :untouched (vconcat (seq-take untouched mcp-server-tools-code-move--most-untouched)))))

(defun mcp-server-tools-code-move--tell (from to root)
  "Tell the servers of the project at ROOT that FROM has moved to TO."
  (pcase-dolist (`(,server . ,buffer) (mcp-server-tools-code-move--servers root :didRename))
    (with-current-buffer buffer
      (mcp-server-tools-code-lsp-talk
       server (lambda ()
                (mcp-server-tools-code-server-notify
                 server :workspace/didRenameFiles (mcp-server-tools-code-move--parameters server from to))))))
  (mcp-server-tools-code-lsp-update (mapcar #'cdr (mcp-server-tools-code-lsp-project-servers root)) root))

(provide 'mcp-server-tools-code-move)
;;; mcp-server-tools-code-move.el ends here
