;;; mcp-server-guard-files.el --- Guard file operations where they happen  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A file name handler sees the reads and writes of every caller,
;; compiled or not.  It is in `file-name-handler-alist' only while a
;; call runs.  Its regexp matches at the end of a name, because the
;; handler whose match starts last goes first.

;;; Code:

(require 'subr-x)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)
(require 'mcp-server-scan-tables)

(defconst mcp-server-guard-file-handler '("\\'" . mcp-server-guard--handle-file)
  "The guard's entry in `file-name-handler-alist'.")

(put 'mcp-server-guard--handle-file 'operations
     '(insert-file-contents write-region copy-file rename-file add-name-to-file
       make-symbolic-link delete-file delete-directory make-directory
       make-directory-internal set-file-modes set-file-times set-file-acl
       set-file-selinux-context directory-files directory-files-and-attributes
       file-name-all-completions file-name-completion insert-directory))

(defun mcp-server-guard-file-needs (function arguments)
  "Return the needs of the sensitive files among FUNCTION's ARGUMENTS."
  (mapcan (pcase-lambda (`(,position . ,use))
            (let ((file (nth position arguments)))
              (and (stringp file) (mcp-server-guard--use-needs file use))))
          (gethash function mcp-server-scan-file-arguments)))

(defun mcp-server-guard--use-needs (file use)
  "Return the needs of USE of FILE, as in `mcp-server-scan-file-arguments'."
  (pcase use
    ;; A directory's name can match a word without its files being sensitive.
    ('list (and (mcp-server-guard-effects-p)
                (mcp-server-policy-sensitive-file-p (concat (file-name-as-directory file) "x"))
                (mcp-server-policy-sensitive-file-needs file 'read)))
    ('create (and (mcp-server-policy-sensitive-file-p (concat (file-name-as-directory file) "x.c"))
                  (mcp-server-policy-sensitive-file-needs file 'write)))
    ('move (mcp-server-policy-sensitive-file-needs
            (or (and (not (mcp-server-policy-remote-name file))
                     (file-directory-p file)
                     (mcp-server-policy-sensitive-file-below file))
                file)
            'write))
    (_ (mcp-server-policy-sensitive-file-needs file use))))

(defun mcp-server-guard--handle-file (operation &rest arguments)
  "Apply OPERATION to ARGUMENTS if the running call may."
  (when mcp-server-guard-scope
    (save-match-data (mcp-server-guard--check-file operation arguments)))
  (let* ((inhibit-file-name-handlers
          (cons #'mcp-server-guard--handle-file
                (and (eq inhibit-file-name-operation operation) inhibit-file-name-handlers)))
         (inhibit-file-name-operation operation))
    (if (and (eq operation 'insert-file-contents) (nth 1 arguments))
        (mcp-server-guard--visit arguments)
      (apply operation arguments))))

(defun mcp-server-guard--visit (arguments)
  "Visit a file by applying `insert-file-contents' to ARGUMENTS."
  (when (and mcp-server-guard-scope (not buffer-file-name))
    (setq mcp-server-policy-opened-by-client t))
  (let ((result (apply #'insert-file-contents arguments)))
    ;; Emacs decodes what a handler says it inserted again, and would forget the format.
    (if buffer-file-format (list (car result) 0) result)))

(defun mcp-server-guard--check-file (operation arguments)
  "Ask or refuse unless the running call may apply OPERATION to ARGUMENTS."
  (let ((needs (mcp-server-guard-file-needs operation arguments)))
    (unless (and needs (mcp-server-guard--saving-permitted-file-p))
      (mcp-server-guard-require needs)))
  (when (and (eq operation 'write-region) (featurep 'org-crypt) (listp (mcp-server-guard-callers)))
    (let ((mcp-server-guard-scope nil))
      (mcp-server-policy-check-write (nth 0 arguments) (nth 1 arguments) (nth 2 arguments))))
  (when (and (mcp-server-guard-effects-p) (mcp-server-guard--changes-p operation arguments))
    (mcp-server-guard-check-effect 'file operation arguments)))

(defun mcp-server-guard--changes-p (operation arguments)
  "Return non-nil if applying OPERATION to ARGUMENTS would change a file."
  (pcase operation
    ('write-region (not (equal (nth 2 arguments) null-device)))
    ('make-directory (not (file-directory-p (car arguments))))
    (_ (memq operation mcp-server-security-effect-functions))))

(defun mcp-server-guard--saving-permitted-file-p ()
  "Return non-nil while a sensitive file that may be written is being saved.
Saving goes through temporary files whose names nobody was asked about."
  (when-let* ((needs (and buffer-file-name
                          (mcp-server-policy-sensitive-file-needs buffer-file-name 'write)))
              (callers (mcp-server-guard-callers)))
    (and (listp callers)
         (assq 'basic-save-buffer-2 callers)
         (mcp-server-policy-met-p (car needs)))))

(provide 'mcp-server-guard-files)
;;; mcp-server-guard-files.el ends here
