;;; mcp-server-tools-code-rename.el --- Renaming a symbol through a language server  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The language server says what to change.  Nothing is changed until every
;; file has passed the policy and is known to hold the text that the server saw.

;;; Code:

(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-code)
(require 'mcp-server-target)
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
         (ticks (mapcar (lambda (buffer) (cons buffer (buffer-chars-modified-tick buffer)))
                        (mcp-server-tools-code-server-buffers server))))
    (mcp-server-tools-code-lsp-request-indexed
     server :textDocument/rename `(,@(mcp-server-tools-code-lsp-at server position) :newName ,new-name)
     (lambda (edit)
       (when (mcp-server-tools-code-server-busy-p server)
         (mcp-server-fail "The language server is still at work on the project, and might miss files. \
Nothing was changed. Call again later."))
       (let* ((plan (mcp-server-tools-code-rename--plan server edit))
              (here (lambda ()
                      (mcp-server-tools-code-rename--check-seen (mapcar #'car plan) ticks)
                      (mcp-server-tools-code-rename--decide
                       server plan new-name save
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
           (goto-char (mcp-server-tools-code-lsp-position (list :line (1- line) :character character)
                                                          (mcp-server-tools-code-lsp-mover
                                                           (mcp-server-tools-code-lsp-encoding server))))
           (mcp-server-tools-code-rename (or (mcp-server-code-search old-name (line-end-position)) (point))
                                         new-name save)))))))

(defun mcp-server-tools-code-rename--decide (server plan new-name save retry)
  "Carry out SERVER's PLAN for NEW-NAME, saving as SAVE says, if beyond doubt.
Then call RETRY, if that is not nil, once the server has seen more files."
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
          (t (mcp-server-tools-code-rename--apply plan untouched save)))))

(defun mcp-server-tools-code-rename--show (server files then)
  "Let SERVER read FILES, which its index may lack, and answer as THEN does."
  (let ((awaited 0)
        (buffers (mapcan (lambda (file)
                           (and (ignore-error mcp-server-error (mcp-server-target-check-visitable file) t)
                                (list (mcp-server-code-buffer nil file))))
                         files)))
    (mcp-server-tools-code-lsp-gather (list (current-buffer)) (mcp-server-code-project-root default-directory))
    (dolist (buffer (seq-intersection buffers (mcp-server-tools-code-server-buffers server)))
      (with-current-buffer buffer
        (setq awaited (1+ awaited))
        (mcp-server-tools-code-lsp-send server
                                        :textDocument/documentSymbol (mcp-server-tools-code-lsp-document server)
                                        mcp-server-code-timeout
                                        (lambda (&rest _) (setq awaited (1- awaited))))))
    (mcp-server-code-wait (+ (float-time) mcp-server-code-timeout) (lambda () (zerop awaited)) then)))

;;;; Planning

(defun mcp-server-tools-code-rename--plan (server edit)
  "Return SERVER's workspace EDIT as a list of (BUFFER . REPLACEMENTS).
A replacement is (START END TEXT), and they descend."
  (let ((move (mcp-server-tools-code-lsp-mover (mcp-server-tools-code-lsp-encoding server)))
        (documents (mapcar (pcase-lambda (`(,uri . ,edits))
                             (cons (or (mcp-server-tools-code-lsp-file server uri)
                                       (mcp-server-fail
                                        "The rename reaches %s, which is no file. Nothing was changed." uri))
                                   edits))
                           (mcp-server-tools-code-rename--documents edit))))
    (unless documents
      (mcp-server-fail "The language server found nothing to rename there. Check the position."))
    ;; Opening a file runs hooks, so all permissions come first.
    (dolist (document documents) (mcp-server-target-file (car document) 'write))
    (let ((plan (mapcar (pcase-lambda (`(,file . ,edits))
                          (mcp-server-with-buffer (mcp-server-code-buffer nil file 'write)
                            (cons (current-buffer) (mcp-server-tools-code-rename--replacements edits move))))
                        documents)))
      ;; A file that is reached by two names is edited once.
      (setq plan (delete-dups plan))
      (unless (= (length plan) (length (delete-dups (mapcar #'car plan))))
        (mcp-server-fail "The language server edits one file in several steps. Nothing was changed. \
Ask the user to rename it."))
      plan)))

(defun mcp-server-tools-code-rename--documents (edit)
  "Return the server's workspace EDIT as a list of (URI . TEXT-EDITS)."
  (seq-remove
   (lambda (document) (seq-empty-p (cdr document)))
   (if-let ((changes (plist-get edit :documentChanges)))
       (mapcar (lambda (change)
                 (when (plist-get change :kind)
                   (mcp-server-fail "The rename would also %s a file, which cannot be undone. \
Nothing was changed. Rename the file yourself." (plist-get change :kind)))
                 (cons (plist-get (plist-get change :textDocument) :uri) (plist-get change :edits)))
               changes)
     (mapcar (lambda (pair) (cons (car pair) (cadr pair))) (seq-partition (plist-get edit :changes) 2)))))

(defun mcp-server-tools-code-rename--replacements (edits move)
  "Return the server's text EDITS as descending (START END TEXT), going by MOVE."
  (let ((position (lambda (edit end)
                    (mcp-server-tools-code-lsp-position (plist-get (plist-get edit :range) end) move))))
    (nreverse (sort (mapcar (lambda (edit)
                              (list (funcall position edit :start) (funcall position edit :end)
                                    (string-replace "\r\n" "\n" (plist-get edit :newText))))
                            edits)
                    #'car-less-than-car))))

;;;; Checking

(defun mcp-server-tools-code-rename--check-seen (buffers ticks)
  "Fail unless the server has seen the text of BUFFERS.
TICKS has the tick, at the time of asking, of each buffer that it manages."
  (dolist (buffer buffers)
    (let ((tick (alist-get buffer ticks)))
      (cond ((and tick (/= tick (buffer-chars-modified-tick buffer)))
             (mcp-server-fail "%s changed while the language server worked. Nothing was changed. Call again."
                              (buffer-name buffer)))
            ((and (not tick) (buffer-modified-p buffer))
             (mcp-server-fail "%s has unsaved text that the language server does not see. \
Nothing was changed. Save it first." (buffer-name buffer)))))))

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

;;;; Changing

(defun mcp-server-tools-code-rename--apply (plan untouched save)
  "Carry out PLAN, all or nothing, saving as SAVE says, and return the result.
That names the UNTOUCHED files, which hold the old name."
  (let ((change (mcp-server-change (mapcar #'car plan)
                                   (lambda () (mapc #'mcp-server-tools-code-rename--edit plan))
                                   :save save)))
    (mcp-server-json
     (list :files (vconcat (mapcar (pcase-lambda (`(,buffer . ,replacements))
                                     (list :file (buffer-file-name buffer) :edits (length replacements)
                                           :saved (mcp-server-bool (not (buffer-modified-p buffer)))))
                                   plan))
           :saved (plist-get change :saved)
           :untouched (vconcat untouched)
           :note (mcp-server-code-note
                  (and untouched "The untouched files hold the old name too. It may be prose, another \
symbol, or a use that the language server does not see. Check them.")
                  (and (length> untouched (1- mcp-server-tools-code-rename--most-untouched))
                       "There may be more of them.")
                  (mcp-server-tools-code-lsp-unconfirmable))
           :diff (mcp-server-change-shorten-diff (plist-get change :diff))))))

(defun mcp-server-tools-code-rename--edit (step)
  "Make the replacements of STEP, a (BUFFER . REPLACEMENTS)."
  (mcp-server-with-buffer (car step)
    (pcase-dolist (`(,start ,end ,text) (cdr step))
      (if (string-search "\n" text)
          ;; Some servers send the whole file; markers in it must survive.
          (mcp-server-text-replace text start end)
        (goto-char start)
        (insert text)
        (delete-char (- end start))))))

(provide 'mcp-server-tools-code-rename)
;;; mcp-server-tools-code-rename.el ends here
