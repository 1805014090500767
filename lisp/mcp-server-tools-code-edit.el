;;; mcp-server-tools-code-edit.el --- Carry out a language server's edits  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A rename, a code action and a move all end in what the protocol calls a
;; workspace edit.  Here that is a list of steps, in order:
;;
;;   (edit FILE EDITS ENCODING)   The server's text edits, and its units.
;;   (create FILE OPTIONS)
;;   (move FROM TO OPTIONS)
;;   (delete FILE OPTIONS)
;;
;; Nothing stays changed unless every file has passed the policy, and is known
;; to hold the text that the server saw.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-change-files)
(require 'mcp-server-code)
(require 'mcp-server-permission)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-lsp)

(cl-defstruct (mcp-server-tools-code-edit--document
               (:constructor mcp-server-tools-code-edit--document-create (origin file))
               (:copier nil))
  "A text to be edited, which is in ORIGIN before the change and in FILE after it.
ORIGIN is nil for a new file.  BATCHES has (EDITS ENCODING) for each step."
  origin file batches)

;;;; Public API

(defun mcp-server-tools-code-edit-ticks (server)
  "Return (BUFFER . TICK) for each buffer of SERVER, which is about to be asked."
  (mapcar (lambda (buffer) (cons buffer (buffer-chars-modified-tick buffer)))
          (mcp-server-tools-code-server-buffers server)))

(defun mcp-server-tools-code-edit-check-idle (server)
  "Fail if SERVER, whose edit is to cover the project, has not read all of it."
  (when (mcp-server-tools-code-server-busy-p server)
    (mcp-server-fail "The language server is still at work on the project, and might miss files. \
Nothing was changed. Call again later.")))

(defun mcp-server-tools-code-edit-steps (server edit)
  "Return the steps of SERVER's workspace EDIT."
  (let* ((file (lambda (uri)
                 (directory-file-name
                  (mcp-server-target-path
                   (or (mcp-server-tools-code-lsp-file server uri)
                       (mcp-server-fail "The change reaches %s, which is no file. Nothing was changed." uri))
                   'write))))
         (text (lambda (uri edits)
                 (unless (seq-empty-p edits)
                   (list 'edit (funcall file uri) edits (mcp-server-tools-code-lsp-encoding server))))))
    (delq nil
          (if-let* ((changes (append (plist-get edit :documentChanges) nil)))
              (mapcar (lambda (change)
                        (cl-flet ((get (key) (plist-get change key)))
                          (pcase (get :kind)
                            ('nil (funcall text (plist-get (get :textDocument) :uri) (get :edits)))
                            ("create" (list 'create (funcall file (get :uri)) (get :options)))
                            ("delete" (list 'delete (funcall file (get :uri)) (get :options)))
                            ("rename" (list 'move (funcall file (get :oldUri)) (funcall file (get :newUri))
                                            (get :options)))
                            (kind (mcp-server-fail "The language server asks for an unknown change, %s. \
Nothing was changed." kind)))))
                      changes)
            (mapcar (lambda (pair) (apply text pair)) (seq-partition (plist-get edit :changes) 2))))))

(defun mcp-server-tools-code-edit-preview (steps ticks)
  "Return (BUFFER . REPLACEMENTS) for the first of STEPS in each present file.
A replacement is (START END TEXT), and they descend.  TICKS is as for
`mcp-server-tools-code-edit-apply'."
  (mapcar (pcase-lambda (`(,buffer . ,batches))
            (mcp-server-with-buffer buffer
              (cons buffer (apply #'mcp-server-tools-code-edit--replacements (car batches)))))
          (mcp-server-tools-code-edit--open (cdr (mcp-server-tools-code-edit--plan steps))
                                            #'mcp-server-tools-code-edit--document-origin ticks)))

(defun mcp-server-tools-code-edit-apply (steps ticks save)
  "Carry out STEPS, all or nothing, saving as SAVE says.
TICKS, from `mcp-server-tools-code-edit-ticks', is what their server has seen.
Return the plist of `mcp-server-change', with :files and :operations too."
  (pcase-let* ((`(,operations . ,documents) (mcp-server-tools-code-edit--plan steps))
               (opened nil)
               (change (mcp-server-change-files
                        operations
                        (lambda ()
                          (mapcar #'car (setq opened (mcp-server-tools-code-edit--open
                                                      documents #'mcp-server-tools-code-edit--document-file ticks))))
                        (lambda () (mapc #'mcp-server-tools-code-edit--replace opened))
                        save)))
    `( :operations ,operations
       :files ,(mapcar (pcase-lambda (`(,buffer . ,batches))
                         (list :file (buffer-file-name buffer)
                               :edits (apply #'+ (mapcar (lambda (batch) (length (car batch))) batches))
                               :saved (mcp-server-bool (not (buffer-modified-p buffer)))))
                       opened)
       ,@change)))

(defun mcp-server-tools-code-edit-join (first second)
  "Return one change for FIRST and SECOND, from `mcp-server-tools-code-edit-apply'.
Either may be nil."
  (cl-flet ((both (key) (list (plist-get first key) (plist-get second key))))
    (and (or first second)
         (list :operations (apply #'append (both :operations))
               :files (apply #'append (both :files))
               :diff (apply #'concat (both :diff))
               :saved (mcp-server-bool (not (memq :false (both :saved))))
               :warning (apply #'mcp-server-code-note (both :warning))))))

(defun mcp-server-tools-code-edit-result (change notes &rest more)
  "Return the result for CHANGE, with NOTES, a list of sentences or nil, and MORE."
  (cl-flet ((operations (kind describe)
                        (when-let* ((found (seq-filter (lambda (operation) (eq (car operation) kind))
                                                       (plist-get change :operations))))
                          (vconcat (mapcar describe found)))))
    (mcp-server-json
     `( ,@more
        :created ,(operations 'create #'cadr)
        :moved ,(operations 'move (pcase-lambda (`(,_ ,from ,to)) (list :file from :new_file to)))
        :deleted ,(operations 'delete #'cadr)
        :files ,(vconcat (plist-get change :files))
        :saved ,(plist-get change :saved)
        :warning ,(plist-get change :warning)
        :note ,(apply #'mcp-server-code-note notes)
        :diff ,(mcp-server-change-shorten-diff (or (plist-get change :diff) ""))))))

;;;; Planning

(defun mcp-server-tools-code-edit--plan (steps)
  "Return (OPERATIONS . DOCUMENTS) for STEPS, once the policy has allowed them."
  ;; Opening a file runs hooks, so the permissions come first.
  (mcp-server-policy-check-files (delete-dups (seq-mapcat #'mcp-server-tools-code-edit--files steps)) 'write)
  (let (operations documents)
    (dolist (step (mapcar #'mcp-server-tools-code-edit--with-true-names steps))
      (if (eq (car step) 'edit)
          (pcase-let* ((`(,_ ,file . ,batch) step)
                       (document (or (cl-find file documents :key #'mcp-server-tools-code-edit--document-file
                                              :test #'equal)
                                     (car (push (mcp-server-tools-code-edit--document-create
                                                 (car (mcp-server-tools-code-edit--origin file operations)) file)
                                                documents)))))
            ;; Some servers say everything twice.
            (cl-callf (lambda (batches) (delete-dups (append batches (list batch))))
                (mcp-server-tools-code-edit--document-batches document)))
        (dolist (operation (mcp-server-tools-code-edit--operations step operations))
          (push operation operations)
          (setq documents (seq-filter (lambda (document) (mcp-server-tools-code-edit--follow document operation))
                                      documents)))))
    (cons (nreverse operations) (nreverse documents))))

(defun mcp-server-tools-code-edit--files (step)
  "Return the files that STEP names."
  (seq-take-while #'stringp (cdr step)))

(defun mcp-server-tools-code-edit--with-true-names (step)
  "Return STEP with one name for each file, since a server resolves links."
  `(,(car step) ,@(mapcar #'mcp-server-change-files-true-name (mcp-server-tools-code-edit--files step))
    ,@(seq-drop-while #'stringp (cdr step))))

(defun mcp-server-tools-code-edit--operations (step earlier)
  "Return the operations on files for STEP, which follows the reversed EARLIER."
  (let* ((operation (butlast step))
         (file (car (last operation)))
         (option (lambda (key) (eq (plist-get (car (last step)) key) t)))
         (origin (mcp-server-tools-code-edit--origin file earlier))
         (exists (and origin (or (not (car origin)) (mcp-server-change-files-exists-p (car origin))))))
    (cond ((eq (car step) 'delete) (and (or exists (not (funcall option :ignoreIfNotExists))) (list operation)))
          ((not exists) (list operation))
          ((funcall option :overwrite)
           (mcp-server-permission-require 'overwrite-file file
                                          (format "Overwrite %s, as the language server asks" file))
           (list (list 'delete file) operation))
          ((not (funcall option :ignoreIfExists)) (list operation)))))

(defun mcp-server-tools-code-edit--origin (file operations)
  "Return a list of the name that FILE had before the reversed OPERATIONS.
That name is nil if they make the file.  Return nil if they take it away."
  (pcase (car operations)
    ('nil (list file))
    (`(create ,(pred (equal file))) (list nil))
    ((and `(move ,from ,to) (let (and (pred stringp) earlier) (mcp-server-change-files-rebase file to from)))
     (mcp-server-tools-code-edit--origin earlier (cdr operations)))
    ((and `(,(or 'move 'delete) ,gone . ,_) (guard (mcp-server-change-files-rebase file gone ""))) nil)
    (_ (mcp-server-tools-code-edit--origin file (cdr operations)))))

(defun mcp-server-tools-code-edit--follow (document operation)
  "Give DOCUMENT its name after OPERATION.  Return nil if that deletes it."
  (pcase-let* ((`(,kind ,from ,to) operation)
               (file (mcp-server-change-files-rebase (mcp-server-tools-code-edit--document-file document) from to)))
    (cond ((or (not file) (eq kind 'create)))
          (to (setf (mcp-server-tools-code-edit--document-file document) file)))))

;;;; Opening

(defun mcp-server-tools-code-edit--open (documents name ticks)
  "Return (BUFFER . BATCHES) for those DOCUMENTS to which NAME gives a file.
Fail unless each has the text that the server saw at TICKS."
  (let (opened)
    (dolist (document documents (nreverse opened))
      (when-let* ((file (funcall name document)))
        (let* ((buffer (mcp-server-code-buffer nil file 'write))
               (entry (cons buffer (mcp-server-tools-code-edit--document-batches document)))
               (tick (alist-get buffer ticks)))
          (cond ((and tick (/= tick (buffer-chars-modified-tick buffer)))
                 (mcp-server-fail "%s changed while the language server worked. Nothing was changed. Call again."
                                  (buffer-name buffer)))
                ((and (not tick) (buffer-modified-p buffer))
                 (mcp-server-fail "%s has unsaved text that the language server does not see. \
Nothing was changed. Save it first." (buffer-name buffer)))
                ((not (assq buffer opened)) (push entry opened))
                ;; A file that is reached by two names is edited once.
                ((not (member entry opened))
                 (mcp-server-fail "The language server has different edits for %s under two names. \
Nothing was changed." (buffer-name buffer)))))))))

(defun mcp-server-tools-code-edit--leave ()
  "Close the current buffer in its server, and return a function that reopens it."
  (when-let* ((server (car (mcp-server-tools-code-lsp-servers)))
              (mode major-mode)
              (rejoin (mcp-server-tools-code-lsp-talk server (lambda () (mcp-server-tools-code-server-leave server)))))
    ;; The hooks of another mode choose its server.
    (lambda () (when (eq major-mode mode) (mcp-server-code-bounded rejoin)))))

;; Not only for a call: the user may take a move back.
(setq mcp-server-change-files-leave-function #'mcp-server-tools-code-edit--leave)

;;;; Changing text

(defun mcp-server-tools-code-edit--replacements (edits encoding)
  "Return a server's text EDITS, in ENCODING, as descending (START END TEXT)."
  (let* ((locate (mcp-server-tools-code-lsp-locator encoding))
         (replacements (sort (mapcar (lambda (edit)
                                       (list (funcall locate (plist-get (plist-get edit :range) :start))
                                             (funcall locate (plist-get (plist-get edit :range) :end))
                                             (mcp-server-tools-code-edit--new-text edit)))
                                     edits)
                             (lambda (a b) (if (= (car a) (car b)) (< (cadr a) (cadr b)) (< (car a) (car b))))))
         (done (point-min)))
    (pcase-dolist (`(,start ,end) replacements)
      (unless (<= done start end)
        (mcp-server-fail "The language server's edits overlap on line %d of %s. Nothing was changed."
                         (line-number-at-pos start) (buffer-name)))
      (setq done end))
    (nreverse replacements)))

(defun mcp-server-tools-code-edit--new-text (edit)
  "Return the text that a server's EDIT inserts, less the fields of a snippet."
  (let ((text (string-replace "\r\n" "\n" (plist-get edit :newText))))
    (if (eql (plist-get edit :insertTextFormat) 2)
        (replace-regexp-in-string (rx (or (seq "\\" (group-n 1 (any "$}\\")))
                                          (seq "${" (+ digit) (? ":") (group-n 1 (* (not "}"))) "}")
                                          (seq "$" (+ digit) (group-n 1 ""))))
                                  "\\1" text t)
      text)))

(defun mcp-server-tools-code-edit--replace (entry)
  "Make the edits of ENTRY, a (BUFFER . BATCHES)."
  (mcp-server-with-buffer (car entry)
    (dolist (batch (cdr entry))
      (pcase-dolist (`(,start ,end ,text) (apply #'mcp-server-tools-code-edit--replacements batch))
        (if (string-search "\n" text)
            ;; Some servers send the whole file; markers in it must survive.
            (mcp-server-text-replace text start end)
          (goto-char start)
          (insert text)
          (delete-char (- end start)))))))

(provide 'mcp-server-tools-code-edit)
;;; mcp-server-tools-code-edit.el ends here
