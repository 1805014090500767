;;; mcp-server-target-disk.el --- Keep buffers in step with their files  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Agents also edit on disk.  These functions notice that, and bring a buffer up
;; to date without a question and without moving what points into it.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-change-text)
(require 'mcp-server-change-undo)
(require 'mcp-server-policy)

;;;; Public API

(defun mcp-server-target-base (buffer)
  "Return the buffer that owns the text of BUFFER, which may be indirect."
  (or (buffer-base-buffer buffer) buffer))

(defun mcp-server-target-deleted-p (buffer)
  "Return non-nil if the file that BUFFER was read from or saved to is gone."
  (with-current-buffer (mcp-server-target-base buffer)
    (and buffer-file-name
         (not (memq (visited-file-modtime) '(0 -1)))
         (not (file-exists-p buffer-file-name)))))

(defun mcp-server-target-changed-on-disk-p (buffer)
  "Return non-nil if BUFFER's file has changed since it was read or saved.
A deleted file does not count, since the buffer has the only text left."
  (let* ((buffer (mcp-server-target-base buffer))
         (file (buffer-file-name buffer)))
    (and file (not (verify-visited-file-modtime buffer)) (file-exists-p file))))

(defun mcp-server-target-refresh (buffer)
  "Revert BUFFER if it is unmodified and its file has changed.  Return BUFFER."
  (when (and (not (buffer-modified-p buffer)) (mcp-server-target-changed-on-disk-p buffer))
    (mcp-server-target-revert buffer))
  buffer)

(defun mcp-server-target-try-refresh (buffer)
  "Refresh BUFFER if that needs no permission and works, and else let it be.
This is for tools that pass by a buffer without being aimed at it."
  (when (and (mcp-server-target-changed-on-disk-p buffer)
             (mcp-server-policy-file-allowed-p
              (buffer-file-name (mcp-server-target-base buffer)) 'read))
    (ignore-errors (mcp-server-target-refresh buffer))))

(defun mcp-server-target-local-p (buffer)
  "Return non-nil if BUFFER visits a file that can be looked at without a network."
  (when-let* ((file (buffer-file-name (mcp-server-target-base buffer))))
    (not (file-remote-p file))))

(defun mcp-server-target-revert (buffer)
  "Give BUFFER the text of its file, as one step that can be undone."
  (with-current-buffer (mcp-server-target-base buffer)
    (mcp-server-target-disk--check-reread)
    (let* ((buffer-read-only buffer-read-only)
           (deactivate-mark nil)
           (insert-file revert-buffer-insert-file-contents-function)
           (revert-buffer-insert-file-contents-function
            (lambda (file auto-save)
              (mcp-server-target-disk--approach-file)
              (funcall insert-file file auto-save)))
           (resume (mcp-server-change-undo-interrupt)))
      (unwind-protect (save-restriction (revert-buffer t t t))
        (funcall resume)))))

(defun mcp-server-target-undo-startup ()
  "Take back what starting Org mode did to the text of the file just visited.
\"#+STARTUP: align\" rewrites its tables, and Org 9.5 hides that it did."
  (when (and (derived-mode-p 'org-mode)
             (or (buffer-modified-p) (bound-and-true-p org-startup-align-all-tables))
             (file-exists-p buffer-file-name))
    (let ((inhibit-read-only t))
      (save-excursion (mcp-server-change-replace (mcp-server-target-disk-text))))
    (set-buffer-modified-p nil)
    (when (consp buffer-undo-list) (setq buffer-undo-list nil))))

(defun mcp-server-target-disk-text ()
  "Return the text that the current buffer's file has now."
  (mcp-server-target-disk--check-reread)
  (let ((file buffer-file-name)
        (multibyte enable-multibyte-characters)
        (coding-system-for-read (if find-file-literally
                                    'no-conversion
                                  (car-safe buffer-file-coding-system-explicit))))
    (with-temp-buffer
      (set-buffer-multibyte multibyte)
      (insert-file-contents file)
      (buffer-string))))

(defun mcp-server-target-check-visitable (file)
  "Fail unless the existing FILE can be read without a question or a wait."
  (let ((size (file-attribute-size (file-attributes (file-truename file)))))
    (cond ((file-directory-p file)
           (mcp-server-fail "%s is a directory. Name a file in it." file))
          ((not (file-regular-p file))
           (mcp-server-fail "%s is a device, pipe or socket. Name a regular file." file))
          ((not (file-readable-p file))
           (mcp-server-fail "%s is not readable. Check its permissions." file))
          ((and large-file-warning-threshold (> size large-file-warning-threshold))
           (mcp-server-fail "Emacs would ask: \"File %s is large (%s), really open?\" \
Ask the user to open it, or to raise large-file-warning-threshold."
                            file (file-size-human-readable size))))))

;;;; Internals

(defun mcp-server-target-disk--check-reread ()
  "Fail unless the current buffer's file may be read again.
Another file, or a link to one, may have taken its name."
  (mcp-server-policy-check-file buffer-file-name 'read)
  ;; The user has already agreed to a file of about this size.
  (let ((large-file-warning-threshold
         (and large-file-warning-threshold (max large-file-warning-threshold (* 4 (buffer-size))))))
    (mcp-server-target-check-visitable buffer-file-name)))

(defun mcp-server-target-disk--approach-file ()
  "Give the current buffer its file's text by the smallest change.
Emacs's own revert, which follows, replaces everything between the
first and the last difference, and with it the markers there."
  (when (memq revert-buffer-function '(nil revert-buffer--default))
    (let ((text (mcp-server-target-disk-text))
          (inhibit-read-only t)
          ;; Without a true name, Emacs neither locks the file nor asks about it.
          (buffer-file-truename nil))
      (save-excursion
        (atomic-change-group (mcp-server-change-replace text))))))

(provide 'mcp-server-target-disk)
;;; mcp-server-target-disk.el ends here
