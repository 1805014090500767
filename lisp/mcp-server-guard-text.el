;;; mcp-server-guard-text.el --- Guard the text of sensitive buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Lisp may pass through a sensitive buffer for its name or mode.  What
;; is guarded is its text.  The client's own calls are checked by name.
;; Libraries are caught when they copy text out: by a hook that Emacs
;; runs for copies with properties, and for those without by a
;; definition of the primitive that is in place only during the call.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-guard-effects)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)
(require 'mcp-server-scan-tables)

(defun mcp-server-guard-check-text (buffer access)
  "Ask or refuse unless the running Lisp may have ACCESS to the text of BUFFER."
  (let ((scope mcp-server-guard-scope))
    (when (and (mcp-server-guard-effects-p)
               (not (memq buffer (mcp-server-guard-scope-writable scope)))
               (not (and (eq access 'read) (memq buffer (mcp-server-guard-scope-readable scope))))
               (not (mcp-server-guard--own-minibuffer-p buffer))
               (not (mcp-server-guard--own-messages-p buffer)))
      (let ((needs (save-match-data (mcp-server-policy-lisp-buffer-needs buffer access))))
        (when (or (not needs) (save-match-data (mcp-server-guard-require needs)))
          (if (or (not needs) (eq access 'write))
              (cl-callf mcp-server-guard--remember (mcp-server-guard-scope-writable scope) buffer)
            (cl-callf mcp-server-guard--remember (mcp-server-guard-scope-readable scope) buffer)))))))

(defun mcp-server-guard--remember (buffers buffer)
  "Return BUFFER and the first few of BUFFERS, so that looking through is quick."
  (cons buffer (if (length< buffers 16) buffers (seq-take buffers 8))))

(defun mcp-server-guard-check-text-call (function arguments)
  "Ask or refuse unless FUNCTION may use the text that it would, given ARGUMENTS."
  (pcase (if (and (eq function 'write-region) (not (stringp (car arguments))))
             '(read . current)
           (if (and (eq function 'buffer-local-value) (eq (car arguments) 'buffer-undo-list))
               '(read . argument)
             (gethash function mcp-server-scan-text-access)))
    (`(,access . ,which)
     (when (or (not (eq which 'argument))
               (and (memq function '(buffer-hash buffer-local-variables compare-buffer-substrings))
                    (or (not arguments) (memq nil arguments))))
       (mcp-server-guard-check-text (current-buffer) access))
     (unless (eq which 'current)
       (dolist (argument arguments)
         (when-let* ((buffer (mcp-server-guard--buffer-of function argument)))
           (mcp-server-guard-check-text buffer access)))))))

(defun mcp-server-guard--buffer-of (function argument)
  "Return the live buffer that ARGUMENT stands for when given to FUNCTION, or nil."
  (cond ((buffer-live-p argument) argument)
        ((markerp argument) (marker-buffer argument))
        ((and (stringp argument) (not (memq function '(md5 read secure-hash))))
         (get-buffer argument))))

(defun mcp-server-guard--own-minibuffer-p (buffer)
  "Return non-nil if BUFFER is the minibuffer of a question that the call put."
  (and (minibufferp buffer)
       (> (minibuffer-depth) (mcp-server-guard-scope-minibuffer-depth mcp-server-guard-scope))
       (eq buffer (window-buffer (active-minibuffer-window)))))

(defun mcp-server-guard--own-messages-p (buffer)
  "Return non-nil if ERT is collecting from BUFFER what a test has logged."
  (and (equal (buffer-name buffer) "*Messages*")
       (let ((callers (mcp-server-guard-callers)))
         (and (listp callers)
              (eq 'ert-run-test (caar (assq-delete-all 'buffer-substring callers)))))))

;;;; Copies that libraries make

(defun mcp-server-guard-check-copy (&rest _)
  "Ask or refuse unless the running Lisp may copy the current buffer's text."
  (mcp-server-guard-check-text (current-buffer) 'read))

(defvar mcp-server-guard--plain-copier nil
  "The definition of `buffer-substring-no-properties' between calls.")

(defvar mcp-server-guard--checking-copier nil
  "The definition of `buffer-substring-no-properties' during a call.")

(defun mcp-server-guard-text-engage ()
  "Make `buffer-substring-no-properties' check.  Return nil if it did already."
  (let ((current (symbol-function 'buffer-substring-no-properties)))
    (unless (eq current mcp-server-guard--checking-copier)
      (unless (eq current mcp-server-guard--plain-copier)
        (setq mcp-server-guard--plain-copier current
              mcp-server-guard--checking-copier current)
        (add-function :before mcp-server-guard--checking-copier #'mcp-server-guard-check-copy))
      (mcp-server-without-trampolines
        (fset 'buffer-substring-no-properties mcp-server-guard--checking-copier)))))

(defun mcp-server-guard-text-release ()
  "Undo `mcp-server-guard-text-engage'."
  (if (eq (symbol-function 'buffer-substring-no-properties) mcp-server-guard--checking-copier)
      (fset 'buffer-substring-no-properties mcp-server-guard--plain-copier)
    ;; The call has added advice of its own on top.
    (advice-remove 'buffer-substring-no-properties #'mcp-server-guard-check-copy)))

(defun mcp-server-guard-text-install ()
  "Have Emacs route natively compiled callers through the primitive's name."
  (mcp-server-guard-advise 'buffer-substring-no-properties :before #'ignore)
  (mcp-server-guard-unadvise 'buffer-substring-no-properties))

(provide 'mcp-server-guard-text)
;;; mcp-server-guard-text.el ends here
