;;; mcp-server-under-way.el --- What the user is in the middle of in a buffer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Some commands hold on to a part of a buffer while they wait for the user, and
;; then write there.  A change meanwhile would be lost, or would misplace theirs.

;;; Code:

(require 'cl-lib)
(require 'mcp-server-base)

(defvar mcp-server-guard-scope)

(defun mcp-server-under-way--replacing-buffer ()
  "Return the buffer in which `query-replace', or evil's kind, is asking, or nil."
  (cond ((and replace-overlay (overlay-buffer replace-overlay) (backtrace-frame 0 'perform-replace))
         (overlay-buffer replace-overlay))
        ((or (and (not query-replace-highlight) (backtrace-frame 0 'perform-replace))
             (and (featurep 'evil) (backtrace-frame 0 'evil-ex-substitute)))
         (window-buffer (mcp-server-user-window)))))

(defun mcp-server-under-way-replacing-p (buffer)
  "Return non-nil if `query-replace' is asking the user about text of BUFFER.
It keeps its match as numbers, so after a change it would replace other text."
  (when-let* ((shown (mcp-server-under-way--replacing-buffer)))
    (eq (or (buffer-base-buffer shown) shown) (or (buffer-base-buffer buffer) buffer))))

(defun mcp-server-under-way-refuse-replacing ()
  "Fail because `query-replace' is asking the user about the current buffer."
  (mcp-server-fail "The user is in the middle of query-replace in %s. Try again in a moment." (buffer-name)))

(defun mcp-server-under-way-sparing-replace (function argument)
  "Call FUNCTION with ARGUMENT, and fail it if it edits under `query-replace'."
  (if-let* ((buffer (mcp-server-under-way--replacing-buffer)))
      ;; An error in `before-change-functions' would empty that hook.
      (let ((fence (make-overlay 1 (1+ (buffer-size buffer)) buffer)))
        (dolist (hooks '(modification-hooks insert-in-front-hooks))
          (overlay-put fence hooks (list (lambda (&rest _)
                                           (when mcp-server-guard-scope (mcp-server-under-way-refuse-replacing))))))
        (unwind-protect (funcall function argument) (delete-overlay fence)))
    (funcall function argument)))

(defun mcp-server-under-way-edit-start ()
  "Return a marker at the part of an Org buffer that this buffer edits, or nil."
  (bound-and-true-p org-src--beg-marker))

(defun mcp-server-under-way-open-edits (buffer)
  "Return (EDITOR START END) for each buffer that edits a part of the Org BUFFER.
An editor writes its text back over that part, and cannot once BUFFER is gone."
  (when (and (featurep 'org-src) (with-current-buffer buffer (derived-mode-p 'org-mode)))
    (cl-loop for editor in (buffer-list)
             for start = (and (local-variable-p 'org-src--beg-marker editor)
                              (buffer-local-value 'org-src--beg-marker editor))
             for source = (and start (marker-buffer start))
             when (and source (memq buffer (list source (buffer-base-buffer source))))
             collect (list editor start (buffer-local-value 'org-src--end-marker editor)))))

(provide 'mcp-server-under-way)
;;; mcp-server-under-way.el ends here
