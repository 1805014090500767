;;; mcp-server-activity-watch.el --- Notice what a call's own Lisp changes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The dedicated tools report their edits.  Evaluated code, commands and
;; users' tools do not, so while one of those runs, each buffer is copied
;; just before its first change and compared afterwards.

;;; Code:

(require 'cl-lib)
(require 'subr-x)
(require 'mcp-server-call)
(require 'mcp-server-change-record)
(require 'mcp-server-change-undo)
(require 'mcp-server-drafts)

(defconst mcp-server-activity-watch--max-chars 8000000
  "How much text is copied for one call.  Changes beyond it go unrecorded.")

(defvar mcp-server-activity-watch--calls nil
  "The open calls that are watched.")

(defvar mcp-server-activity-watch--copies nil
  "Buffers changed and not yet compared, each as (BUFFER CALL EMPTY RECORD).
EMPTY is nil unless the buffer was, and then a list of the file it visited.")

(defvar mcp-server-activity-watch--copied 0
  "The number of characters in `mcp-server-activity-watch--copies'.")

(defvar mcp-server-activity-watch--resumptions nil
  "The functions that end the undo steps of the copied buffers.")

(defvar mcp-server-activity-watch-functions nil
  "Like `mcp-server-change-functions', for the changes of watched calls.")

;;;; Public interface

(defun mcp-server-activity-watch-begin (call)
  "Watch CALL if it may change buffers without saying so."
  (mcp-server-activity-watch--compare-all)
  (unless (eq (mcp-server-call-trust call) 'dedicated)
    (unless mcp-server-activity-watch--calls
      (mcp-server-activity-watch--set-hook t))
    (push call mcp-server-activity-watch--calls)))

(defun mcp-server-activity-watch-end (call)
  "Report what CALL changed, and stop watching it."
  (when (mcp-server-activity-watch-p call)
    (unless (setq mcp-server-activity-watch--calls (delq call mcp-server-activity-watch--calls))
      (mcp-server-activity-watch--set-hook nil))
    (mcp-server-activity-watch--compare-all)))

(defun mcp-server-activity-watch-p (call)
  "Return non-nil if CALL is being watched."
  (memq call mcp-server-activity-watch--calls))

;;;; Copying and comparing

(defun mcp-server-activity-watch--set-hook (enable)
  "Start listening for changes if ENABLE, else stop."
  ;; This runs for every evaluation, and `add-hook' is slow.
  (let ((hook (default-value 'before-change-functions))
        (ours #'mcp-server-activity-watch--note))
    (when (functionp hook) (setq hook (list hook)))
    (set-default 'before-change-functions (if enable (cons ours hook) (remq ours hook)))))

(defun mcp-server-activity-watch--note (_start _end)
  "Copy the current buffer, if a watched call is about to change it first."
  (when (and (listp buffer-undo-list)
             (not buffer-read-only)
             (mcp-server-activity-watch-p mcp-server-current-call))
    (let* ((buffer (or (buffer-base-buffer) (current-buffer)))
           (copy (assq buffer mcp-server-activity-watch--copies)))
      (when (and copy (or revert-buffer-in-progress-p (mcp-server-activity-watch--visit-p copy)))
        (setq mcp-server-activity-watch--copies (delq copy mcp-server-activity-watch--copies)
              copy nil))
      (unless (or copy revert-buffer-in-progress-p (string-prefix-p " " (buffer-name buffer)))
        (mcp-server-activity-watch--copy buffer)))))

(defun mcp-server-activity-watch--copy (buffer)
  "Keep the text of BUFFER, if there is room."
  (when (< (+ mcp-server-activity-watch--copied (buffer-size buffer))
           mcp-server-activity-watch--max-chars)
    (cl-incf mcp-server-activity-watch--copied (buffer-size buffer))
    (mcp-server-drafts-touch buffer)
    (push (mcp-server-change-undo-interrupt) mcp-server-activity-watch--resumptions)
    ;; If the call waits, what the user types meanwhile is not its doing.
    (add-hook 'pre-command-hook #'mcp-server-activity-watch--compare-all)
    ;; If the guard refused the copy, Emacs would drop every change hook.
    (push (let ((buffer-access-fontify-functions nil))
            (list buffer mcp-server-current-call
                  (and (zerop (buffer-size buffer)) (list (buffer-file-name buffer)))
                  (mcp-server-change-record-start buffer t)))
          mcp-server-activity-watch--copies)))

(defun mcp-server-activity-watch--visit-p (copy)
  "Return non-nil if the change after COPY was only its file being read in."
  (pcase-let ((`(,buffer ,_ ,empty) copy))
    (and empty (not (equal (car empty) (buffer-file-name buffer))))))

(defun mcp-server-activity-watch--compare-all ()
  "Report the changes since the copies were made, and drop those."
  (when (and (or mcp-server-activity-watch--copies (> mcp-server-activity-watch--copied 0))
             (not (and mcp-server-current-call executing-kbd-macro)))
    (remove-hook 'pre-command-hook #'mcp-server-activity-watch--compare-all)
    (while mcp-server-activity-watch--resumptions
      (funcall (pop mcp-server-activity-watch--resumptions)))
    (let ((copies (nreverse mcp-server-activity-watch--copies)))
      (setq mcp-server-activity-watch--copies nil
            mcp-server-activity-watch--copied 0)
      (dolist (copy copies)
        (when (and (buffer-live-p (car copy)) (not (mcp-server-activity-watch--visit-p copy)))
          (mcp-server-activity-watch--compare copy))))))

(defun mcp-server-activity-watch--compare (copy)
  "Report how the buffer of COPY differs from it."
  (pcase-let ((`(,buffer ,call ,_ ,record) copy))
    (when-let* (((< (buffer-size buffer) mcp-server-activity-watch--max-chars))
                (edits (cdr (mcp-server-change-record-describe record))))
      (run-hook-with-args 'mcp-server-activity-watch-functions call buffer edits))))

(provide 'mcp-server-activity-watch)
;;; mcp-server-activity-watch.el ends here
