;;; mcp-server-change-record.el --- Work out what a change did  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Copying a large buffer to compare it later would cost more than the edit.  So
;; a record holds the old text of one span only, which grows to cover each
;; change just before it happens.

;;; Code:

(require 'cl-lib)
(require 'mcp-server-change-text)
(require 'mcp-server-target)

(defconst mcp-server-change-record--copy-limit 50000
  "The size up to which a buffer is copied whole before a change.
A copy also catches what is changed with the change hooks off.")

(defconst mcp-server-change-record--original-limit 1000000
  "The size up to which a copy is kept in case the change is rolled back.")

(defconst mcp-server-change-record--context-lines 3
  "The unchanged lines that a diff shows on each side of a change.")

(defvar mcp-server-change-record--kept nil
  "The records of the changes in progress.")

(cl-defstruct (mcp-server-change-record (:constructor mcp-server-change-record--create (buffer))
                                        (:conc-name mcp-server-change-record--)
                                        (:copier nil))
  "What a change has done to BUFFER, a base buffer.
HEAD and TAIL count the untouched characters at its ends.  The old text
between them is the strings in BEFORE, then those in AFTER reversed.
DESCRIPTION is the last comparison, made when the buffer had TICK.
FORESEEN is (NEW . COMPARISON) from a rewrite, which spares a second one.
COPY is all the old text, if that is not too much."
  buffer head tail before after description tick foreseen copy)

;;;; Public API

(defun mcp-server-change-record-start (buffer &optional whole)
  "Return a new record for the base buffer BUFFER.
With WHOLE it copies all the text, and so needs no hook to be kept."
  (mcp-server-with-buffer buffer
    (let ((record (mcp-server-change-record--create buffer)))
      (when (or whole (<= (buffer-size) mcp-server-change-record--copy-limit))
        (mcp-server-change-record--cover record (point-min) (point-max)))
      (when (<= (buffer-size) mcp-server-change-record--original-limit)
        (setf (mcp-server-change-record--copy record)
              (or (car (mcp-server-change-record--after record))
                  (buffer-substring-no-properties (point-min) (point-max)))))
      record)))

(defun mcp-server-change-record-original (record)
  "Return all the text that the buffer of RECORD had before the change."
  (or (mcp-server-change-record--copy record)
      (mcp-server-with-buffer (mcp-server-change-record--buffer record)
        (concat (buffer-substring-no-properties 1 (1+ (or (mcp-server-change-record--head record) 0)))
                (mcp-server-change-record--old-text record)
                (buffer-substring-no-properties
                 (- (point-max) (or (mcp-server-change-record--tail record) (buffer-size))) (point-max))))))

(defun mcp-server-change-record-keep (records thunk)
  "Call THUNK, noting in RECORDS what it changes, and return its value."
  (let ((outermost (not mcp-server-change-record--kept))
        (mcp-server-change-record--kept (append records mcp-server-change-record--kept))
        (mcp-server-change-text-rewrite-functions (list #'mcp-server-change-record--foresee)))
    (unwind-protect
        (progn (add-hook 'before-change-functions #'mcp-server-change-record--note)
               (funcall thunk))
      (when outermost
        (remove-hook 'before-change-functions #'mcp-server-change-record--note)))))

(defun mcp-server-change-record-describe (record)
  "Return (DIFF . EDITS) for what RECORD holds so far.
EDITS is as for `mcp-server-change-functions'."
  (let ((buffer (mcp-server-change-record--buffer record)))
    (if (not (and (buffer-live-p buffer) (mcp-server-change-record--head record)))
        (list "")
      (mcp-server-with-buffer buffer
        (unless (eql (mcp-server-change-record--tick record) (buffer-chars-modified-tick))
          (setf (mcp-server-change-record--description record)
                (mcp-server-change-record--compare record))
          (setf (mcp-server-change-record--tick record) (buffer-chars-modified-tick)))
        (mcp-server-change-record--description record)))))

;;;; Internals

(defun mcp-server-change-record--note (start end)
  "Record the text from START to END, which is about to change."
  (dolist (record (mcp-server-change-record--here))
    (save-restriction
      (widen)
      (mcp-server-change-record--cover record start end))))

(defun mcp-server-change-record--foresee (old new comparison)
  "Record that the current buffer is to go from OLD to NEW, as COMPARISON says."
  (dolist (record (mcp-server-change-record--here))
    (unless (mcp-server-change-record--head record)
      (setf (mcp-server-change-record--head record) 0
            (mcp-server-change-record--tail record) 0
            (mcp-server-change-record--before record) (list old)
            (mcp-server-change-record--foreseen record) (cons new comparison)))))

(defun mcp-server-change-record--here ()
  "Return the records that are kept of the current buffer."
  (cl-remove (mcp-server-target-base (current-buffer)) mcp-server-change-record--kept
             :key #'mcp-server-change-record--buffer :test-not #'eq))

(defun mcp-server-change-record--cover (record start end)
  "Grow the span of RECORD to cover START to END of the widened buffer."
  (cl-symbol-macrolet ((head (mcp-server-change-record--head record))
                       (tail (mcp-server-change-record--tail record)))
    (unless head
      (setf head (1- start) tail (- (point-max) start)))
    (when (<= start head)
      (push (buffer-substring-no-properties start (1+ head))
            (mcp-server-change-record--before record))
      (setf head (1- start)))
    (when (> end (- (point-max) tail))
      (push (buffer-substring-no-properties (- (point-max) tail) end)
            (mcp-server-change-record--after record))
      (setf tail (- (point-max) end)))))

(defun mcp-server-change-record--old-text (record)
  "Return the old text of the span of RECORD."
  (apply #'concat (append (mcp-server-change-record--before record)
                          (reverse (mcp-server-change-record--after record)))))

(defun mcp-server-change-record--compare (record)
  "Compare the span of RECORD with the widened buffer, and return (DIFF . EDITS)."
  (let ((end (progn (goto-char (- (point-max) (mcp-server-change-record--tail record)))
                    (forward-line (1+ mcp-server-change-record--context-lines))
                    (point)))
        (start (progn (goto-char (1+ (mcp-server-change-record--head record)))
                      (forward-line (- mcp-server-change-record--context-lines))
                      (point))))
    (mcp-server-change-record--cover record start end)
    (pcase-let* ((old (mcp-server-change-record--old-text record))
                 (new (buffer-substring-no-properties start end))
                 (foreseen (mcp-server-change-record--foreseen record))
                 (`(,diff . ,offsets)
                  (if (equal new (car foreseen))
                      (cdr foreseen)
                    (mcp-server-change-text-compare old new (line-number-at-pos start)))))
      (cons diff (mcp-server-change-text-edits offsets old new start)))))

(provide 'mcp-server-change-record)
;;; mcp-server-change-record.el ends here
