;;; mcp-server-tools-code-rename.el --- Renaming a symbol through a language server  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The language server says what to change.  Nothing is changed until every
;; file has passed the policy and is known to hold the text that the server saw.

;;; Code:

(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-edit)
(require 'mcp-server-tools-code-lsp)

(defconst mcp-server-tools-code-rename--most-untouched 20
  "About how many files that hold the old name are looked at, beside the plan's.")

(defun mcp-server-tools-code-rename (position new-name save &optional retried)
  "Rename the symbol at POSITION to NEW-NAME, and answer with the diff.
SAVE is as for `mcp-server-change'.  RETRIED is non-nil on the second attempt."
  (let* ((server (or (mcp-server-tools-code-lsp-provider :renameProvider)
                     (mcp-server-fail "No language server that can rename manages %s. \
Ask the user to run M-x eglot or M-x lsp, or use find-references and edit-buffer." (buffer-name))))
         (place (copy-marker position))
         (ticks (mcp-server-tools-code-edit-ticks server)))
    (mcp-server-tools-code-lsp-request-indexed
     server :textDocument/rename `(,@(mcp-server-tools-code-lsp-at server position) :newName ,new-name)
     (lambda (edit)
       (mcp-server-tools-code-edit-check-idle server)
       (let* ((steps (or (mcp-server-tools-code-edit-steps server edit)
                         (mcp-server-fail "The language server found nothing to rename there. Check the position.")))
              (plan (mcp-server-tools-code-edit-preview steps ticks))
              (here (lambda ()
                      (mcp-server-tools-code-rename--decide
                       server plan new-name (lambda () (mcp-server-tools-code-edit-apply steps ticks save))
                       (and (not retried) (lambda () (mcp-server-tools-code-rename place new-name save t)))))))
         (if-let* ((old-name (mcp-server-tools-code-rename--aliased plan new-name)))
             (mcp-server-tools-code-rename--at-definition server place old-name new-name save here)
           (funcall here)))))))

(defun mcp-server-tools-code-rename--aliased (plan new-name)
  "Return the old name, if PLAN only imports that as NEW-NAME into this buffer."
  (and (not (cdr plan))
       (seq-some (pcase-lambda (`(,start ,end ,text))
                   (let ((old-name (with-current-buffer (caar plan)
                                     (save-restriction (widen) (buffer-substring-no-properties start end)))))
                     (and (equal text (concat old-name " as " new-name)) old-name)))
                 (cdar plan))))

(defun mcp-server-tools-code-rename--at-definition (server place old-name new-name save otherwise)
  "Rename OLD-NAME to NEW-NAME where SERVER says that the use at PLACE is defined.
SAVE is as for `mcp-server-change'.  If that is not another file of the
project, as for a library's symbol, answer as OTHERWISE does."
  (mcp-server-tools-code-lsp-request
   server :textDocument/definition (mcp-server-tools-code-lsp-at server place)
   (lambda (locations)
     (pcase-let ((`(,file ,line ,character) (car (mcp-server-tools-code-lsp-places server locations))))
       (if (not (and file (not (eq (find-buffer-visiting file) (current-buffer)))
                     (not (string-search "/node_modules/" file))
                     (string-prefix-p (mcp-server-code-project-root default-directory) file)))
           (funcall otherwise)
         (mcp-server-with-buffer (mcp-server-code-buffer nil file 'write)
           (mcp-server-tools-code-lsp-start)
           (mcp-server-tools-code-lsp-go server line character)
           (mcp-server-tools-code-rename (or (mcp-server-code-search old-name (line-end-position)) (point))
                                         new-name save)))))))

(defun mcp-server-tools-code-rename--decide (server plan new-name apply retry)
  "Call APPLY to carry out SERVER's PLAN for NEW-NAME, if that is beyond doubt.
Else call RETRY, if that is not nil, once the server has seen more files."
  (let* ((old-names (mcp-server-tools-code-rename--old-names plan new-name))
         ;; Some languages ignore the case of names.  The server counts the
         ;; bytes of a closed file, byte order mark and all, but not of an open one.
         (misplaced (cdr (delete-dups (mapcar #'downcase old-names))))
         (untouched (and old-names (mcp-server-tools-code-rename--untouched plan (car old-names))))
         (unseen (and retry (seq-filter #'mcp-server-code-project-code-file-p
                                        (mcp-server-tools-code-lsp-unseen server untouched)))))
    (cond ((and retry (or misplaced unseen)) (mcp-server-tools-code-rename--show server unseen retry))
          (misplaced (mcp-server-fail "The language server's index does not match the files. \
Nothing was changed. Try again when it has caught up."))
          (t (mcp-server-tools-code-rename--result (funcall apply) untouched)))))

(defun mcp-server-tools-code-rename--show (server files then)
  "Let SERVER read FILES, which its index may lack, and answer as THEN does."
  (let ((awaited 0)
        (buffers (mcp-server-code-buffers files)))
    (mcp-server-tools-code-lsp-gather (list (current-buffer)) (mcp-server-code-project-root default-directory))
    (dolist (buffer (seq-intersection buffers (mcp-server-tools-code-server-buffers server)))
      (with-current-buffer buffer
        (setq awaited (1+ awaited))
        (mcp-server-tools-code-lsp-send server
                                        :textDocument/documentSymbol (mcp-server-tools-code-lsp-document server)
                                        mcp-server-code-timeout
                                        (lambda (&rest _) (setq awaited (1- awaited))))))
    (mcp-server-code-wait (+ (float-time) mcp-server-code-timeout) (lambda () (zerop awaited)) then)))

;;;; Checking

(defun mcp-server-tools-code-rename--old-names (plan new-name)
  "Return the different texts that PLAN replaces with NEW-NAME.
One from the current buffer, which the server has seen, comes first."
  (let (old-names)
    (pcase-dolist (`(,buffer . ,replacements) (append plan (delq nil (list (assq (current-buffer) plan)))))
      (mcp-server-with-buffer buffer
        (pcase-dolist (`(,start ,end ,text) replacements)
          (when (and (equal text new-name) (< start end))
            (push (buffer-substring-no-properties start end) old-names)))))
    (delete-dups old-names)))

(defun mcp-server-tools-code-rename--untouched (plan old-name)
  "Return the project's files that hold the word OLD-NAME and are not in PLAN."
  (seq-remove (lambda (file) (assq (find-buffer-visiting file) plan))
              (seq-take (mcp-server-code-project-holding
                         (mcp-server-code-project-root default-directory) old-name)
                        (+ (length plan) mcp-server-tools-code-rename--most-untouched))))

(defun mcp-server-tools-code-rename--result (change untouched)
  "Return the result for CHANGE, which names the UNTOUCHED files with the old name."
  (mcp-server-tools-code-edit-result
   change
   (list (and untouched "The untouched files hold the old name too. It may be prose, another \
symbol, or a use that the language server does not see. Check them.")
         (and (length> untouched (1- mcp-server-tools-code-rename--most-untouched))
              "There may be more of them.")
         (mcp-server-tools-code-lsp-unconfirmable))
   :untouched (vconcat untouched)))

(provide 'mcp-server-tools-code-rename)
;;; mcp-server-tools-code-rename.el ends here
