;;; mcp-server-change-preview.el --- The diff in a question about an edit  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The edit is rehearsed on a copy, for the user's eyes alone: the client may
;; not be allowed to read that text.  So nothing is visited, decrypted or
;; fetched for it, and whether it works makes no difference to the call.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change-edits)
(require 'mcp-server-permission-question)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)

(defconst mcp-server-change-preview--max-size (* 4 1024 1024)
  "The size of all the texts whose edits are rehearsed for one question.
The question has to appear at once.")

(defvar mcp-server-change-preview--room nil
  "How much of that is left.")

(defvar mcp-server-change-preview-definitions-function nil
  "The function that gives edits of the current buffer their definitions' spans.")

(defun mcp-server-change-preview (call)
  "Return the lines of a question that show what CALL would change, or nil."
  (let* ((mcp-server-current-call call)
         (mcp-server-change-preview--room mcp-server-change-preview--max-size)
         (tool (mcp-server-call-name call))
         (arguments (mcp-server-call-arguments call))
         (files (and (equal tool "propose-edit") (alist-get 'files arguments)))
         (parts (mapcar (lambda (entry) (mcp-server-change-preview--part tool entry files))
                        (if (seq-empty-p files) (list arguments) files))))
    (unless (memq nil parts)
      (concat (mcp-server-permission-question-call-text
               tool (seq-remove (lambda (argument) (memq (car argument) '(edits content text files))) arguments))
              (apply #'concat parts)))))

(defun mcp-server-change-preview--part (tool arguments named)
  "Return the lines that show what TOOL would do with ARGUMENTS, or nil.
If NAMED is non-nil, they say to which file."
  (when-let* ((edit (mcp-server-change-preview--edit tool arguments))
              (target (mcp-server-change-preview--target arguments))
              (diff (with-temp-buffer
                      (when (mcp-server-change-edits-definitions-p (alist-get 'edits arguments))
                        (mcp-server-change-preview--set-mode target))
                      (mcp-server-change-preview--diff target edit)))
              (start (string-match-p "^@@" diff)))
    (require 'diff-mode)
    (let-alist arguments
      (concat (if (equal tool "propose-edit") "\nThat would propose this change" "\nThat would make this change")
              (and named (concat " to " (mcp-server-permission-question-visible (or .file .buffer) 400)))
              (and (mcp-server-change-edits-definitions-p .edits)
                   ", if a language server does not see the definition's extent otherwise")
              ":"
              (mcp-server-permission-question-lines (substring diff start -1)
                                                    #'mcp-server-change-preview--face)))))

(defun mcp-server-change-preview--set-mode (target)
  "Give this empty buffer the major mode of TARGET, with no hooks."
  (let ((mode (if (bufferp target)
                  (buffer-local-value 'major-mode target)
                (assoc-default target auto-mode-alist #'string-match-p))))
    (dlet ((inhibit-message t) (org-inhibit-startup t))
      (delay-mode-hooks (funcall mode)))))

(defun mcp-server-change-preview--face (line)
  "Return the face of LINE of a diff."
  (alist-get (string-to-char line) '((?+ . diff-added) (?- . diff-removed) (?@ . diff-hunk-header))))

(defun mcp-server-change-preview--target (arguments)
  "Return the buffer that ARGUMENTS name, or else the local file, or nil."
  (let-alist arguments
    (if (not .file)
        (and .buffer (get-buffer .buffer))
      (let* ((default-directory (mcp-server-target-directory))
             (remote (mcp-server-policy-remote-name .file))
             (file (or remote (mcp-server-target-path .file))))
        (or (seq-find (lambda (buffer) (equal (buffer-file-name buffer) file)) (buffer-list))
            (and (not remote) (or (find-buffer-visiting file) file)))))))

(defun mcp-server-change-preview--diff (target edit)
  "Return the diff that EDIT makes of TARGET's text, in this empty buffer.
EDIT is called with TARGET, and may return a file's text to start from."
  (mcp-server-change-preview--insert target)
  (let* ((old (buffer-string))
         (disk (funcall edit target)))
    (car (mcp-server-text-compare (or disk old) (buffer-string)))))

(defun mcp-server-change-preview--insert (source)
  "Insert the text of SOURCE, a buffer or a file, and go to its point."
  (when (< (cl-decf mcp-server-change-preview--room
                    (if (bufferp source)
                        (buffer-size source)
                      (or (file-attribute-size (file-attributes (mcp-server-policy-true-name source))) 0)))
           0)
    (error "The text is too large"))
  (cond ((bufferp source)
         (insert (mcp-server-buffer-text source))
         (goto-char (with-current-buffer source (point)))
         (setq buffer-file-coding-system (buffer-local-value 'buffer-file-coding-system source)))
        ((not (file-exists-p source)))
        ((and (file-regular-p source) (not (find-file-name-handler source 'insert-file-contents)))
         (insert-file-contents source))
        (t (error "The file is not plain text"))))

(defun mcp-server-change-preview--edit (tool arguments)
  "Return a function that does to a copy what TOOL would with ARGUMENTS, or nil."
  (let-alist arguments
    (pcase tool
      ((or "edit-buffer" (and "propose-edit" (guard (not (seq-empty-p .edits)))))
       (lambda (target) (ignore (mcp-server-change-preview--apply .edits target))))
      ((or "write-buffer" (and "propose-edit" (guard .content)))
       (lambda (_target) (ignore (mcp-server-text-rewrite .content))))
      ("insert-text"
       (lambda (_target)
         (when .line
           (goto-char (mcp-server-target-position .line .column)))
         (insert (mcp-server-text-for-buffer .text))))
      ((and "save-buffer" (guard (equal .on_conflict "keep-buffer")))
       #'mcp-server-change-preview--on-disk)
      ((or (and "save-buffer" (guard (equal .on_conflict "keep-disk")))
           (and "kill-buffer" (guard (eq .discard_changes t))))
       (lambda (target)
         (erase-buffer)
         (insert (mcp-server-change-preview--on-disk target)))))))

(defun mcp-server-change-preview--on-disk (buffer)
  "Return the text of the local file of BUFFER, which is empty if there is none."
  (with-temp-buffer
    (when-let* ((file (buffer-file-name buffer)))
      (when (mcp-server-policy-remote-name file)
        (error "The file is remote"))
      (mcp-server-change-preview--insert file))
    (buffer-string)))

(defun mcp-server-change-preview--apply (edits target)
  "Apply EDITS, as the client sent them, to this copy of TARGET."
  (let ((edits (mapcar (lambda (edit)
                         (let-alist edit
                           ;; The time that a regexp takes would tell the client about the text.
                           (when (and (eq .regexp t)
                                      (not (if (bufferp target)
                                               (mcp-server-policy-buffer-allowed-p target 'read)
                                             (mcp-server-policy-file-allowed-p target 'read))))
                             (error "This edit is not rehearsed"))
                           `((old-text . ,.old_text) (definition . ,.definition) (new-text . ,.new_text)
                             (replace-all . ,(eq .replace_all t)) (regexp . ,(eq .regexp t)))))
                       edits)))
    (mcp-server-change-edits (if (mcp-server-change-edits-definitions-p edits)
                                 (funcall mcp-server-change-preview-definitions-function edits)
                               edits))))

(provide 'mcp-server-change-preview)
;;; mcp-server-change-preview.el ends here
