;;; mcp-server-activity.el --- Remember the latest calls, and pause them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This file runs for every call, so it only keeps the call and what it
;; changed.  mcp-server-activity-list.el shows them.

;;; Code:

(require 'cl-lib)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-audit)
(require 'mcp-server-activity-change)
(require 'mcp-server-activity-highlight)
(require 'mcp-server-activity-watch)

(defconst mcp-server-activity--max-calls 200
  "How many calls are remembered, and how many more that changed text.")

(defconst mcp-server-activity--max-value-chars 100000
  "How much of a call's arguments, and of its result, is remembered.
The rest is cut, which bounds the list's memory.")

(defconst mcp-server-activity--item-chars 200
  "What an item of a list counts for, and how much of a string always stays.")

(defconst mcp-server-activity--max-change-chars 32000000
  "How much text is kept for undoing calls.")

(defvar mcp-server-activity--calls (make-vector mcp-server-activity--max-calls nil)
  "The latest calls, in a ring.")

(defvar mcp-server-activity--next 0
  "The place in `mcp-server-activity--calls' for the next call.")

(defvar mcp-server-activity--changers nil
  "The latest calls that changed text, newest first.
A flood of reading calls must not push out those that can be undone.")

(defvar mcp-server-activity--waiting nil
  "Calls that were still open when the ring came round to them.")

;;;; Public interface

;;;###autoload
(defun mcp-server-pause ()
  "Refuse every call from every client until `mcp-server-resume'."
  (interactive)
  (mcp-server-activity--set-paused t)
  (message "%s" (substitute-command-keys "MCP: calls are refused until \\[mcp-server-resume]")))

;;;###autoload
(defun mcp-server-resume ()
  "Serve calls again after `mcp-server-pause'."
  (interactive)
  (mcp-server-activity--set-paused nil)
  (message "MCP: calls are served again"))

(defun mcp-server-activity-calls ()
  "Return the remembered calls, newest first."
  (sort (delete-dups (delq nil (append mcp-server-activity--calls
                                       mcp-server-activity--waiting
                                       mcp-server-activity--changers nil)))
        (lambda (a b) (> (mcp-server-call-started a) (mcp-server-call-started b)))))

(defun mcp-server-activity-changes (call)
  "Return what CALL changed, as `mcp-server-activity-change's, newest first."
  (mcp-server-call-get call 'changes))

(defun mcp-server-activity--set-paused (paused)
  "Refuse calls if PAUSED, else serve them."
  (mcp-server-audit-check-user "pause or resume the server")
  (setq mcp-server-paused paused)
  (mcp-server-audit (if paused 'pause 'resume))
  (force-mode-line-update t))

;;;; Calls

(defun mcp-server-activity--started (call)
  "Remember CALL."
  (let ((old (aref mcp-server-activity--calls mcp-server-activity--next)))
    (when (and old (mcp-server-call-open-p old))
      (push old mcp-server-activity--waiting)))
  (aset mcp-server-activity--calls mcp-server-activity--next call)
  (setq mcp-server-activity--next
        (% (1+ mcp-server-activity--next) mcp-server-activity--max-calls))
  (mcp-server-activity-watch-begin call))

(defun mcp-server-activity--finished (call)
  "Complete the record of CALL."
  (setq mcp-server-activity--waiting (delq call mcp-server-activity--waiting))
  (mcp-server-activity-watch-end call)
  (mcp-server-activity-highlight-expire))

(defun mcp-server-activity--lighten (call)
  "Drop from the finished CALL what is too large to remember."
  (setf (mcp-server-call-handler call) nil)
  ;; Measured first, so that a small call makes no garbage.
  (unless (mcp-server-activity--room (mcp-server-call-arguments call) mcp-server-activity--max-value-chars)
    (cl-callf mcp-server-activity--clip (mcp-server-call-arguments call)))
  (unless (mcp-server-activity--room (mcp-server-call-result call) mcp-server-activity--max-value-chars)
    (cl-callf mcp-server-activity--clip (mcp-server-call-result call))))

(defun mcp-server-activity--room (value room)
  "Return what VALUE leaves of ROOM, or nil if it does not fit."
  (while (and room (consp value))
    (setq room (and (> room 0)
                    (mcp-server-activity--room (pop value) (- room mcp-server-activity--item-chars)))))
  (cond ((not room) nil)
        ((stringp value) (and (<= (length value) room) (- room (length value))))
        ((mcp-server-json-p value) (mcp-server-activity--room (mcp-server-json-value value) room))
        ((vectorp value) (and (< (length value) room) (mcp-server-activity--room (append value nil) room)))
        ((hash-table-p value) (mcp-server-activity--room (hash-table-values value) room))
        (t room)))

(defun mcp-server-activity--clip (value &optional room)
  "Return a copy of VALUE of bounded size.  The car of ROOM is what is left."
  (let ((room (or room (list mcp-server-activity--max-value-chars))))
    (cl-decf (car room) mcp-server-activity--item-chars)
    (cond ((stringp value)
           (let ((keep (max mcp-server-activity--item-chars (car room))))
             (cl-decf (car room) (length value))
             (if (length> value keep) (concat (substring value 0 keep) "…") value)))
          ((mcp-server-json-p value)
           (mcp-server-json (mcp-server-activity--clip (mcp-server-json-value value) room)))
          ((hash-table-p value)
           (mcp-server-activity--clip (cl-mapcar #'cons (hash-table-keys value) (hash-table-values value)) room))
          ((not (or (consp value) (vectorp value))) value)
          ((< (car room) (- mcp-server-activity--max-value-chars)) '…)
          ((vectorp value)
           (vconcat (cl-loop for item across value
                             collect (mcp-server-activity--clip item room)
                             until (< (car room) 0))))
          (t (mcp-server-activity--clip-list value room)))))

(defun mcp-server-activity--clip-list (list room)
  "Return the start of LIST, which may be dotted, as far as ROOM allows."
  (let (kept)
    (while (and (consp list) (or (> (car room) 0) (length< kept 12)))
      (push (mcp-server-activity--clip (pop list) room) kept))
    (nconc (nreverse kept) (if (consp list) '(…) (and list (mcp-server-activity--clip list room))))))

;;;; Changes

(defun mcp-server-activity--reported (call buffer edits)
  "Remember EDITS that CALL reports in BUFFER, unless they are seen anyway."
  (unless (mcp-server-activity-watch-p call)
    (mcp-server-activity--changed call buffer edits)))

(defun mcp-server-activity--changed (call buffer edits)
  "Remember and show that CALL made EDITS in BUFFER."
  (push (with-current-buffer buffer (mcp-server-activity-change-record edits))
        (mcp-server-call-get call 'changes))
  (setq mcp-server-activity--changers
        (seq-take (cons call (delq call mcp-server-activity--changers))
                  mcp-server-activity--max-calls))
  (mcp-server-activity--limit-changes call)
  (mcp-server-activity-highlight buffer edits))

(defun mcp-server-activity--limit-changes (latest)
  "Forget the oldest changes that do not fit, but none of the call LATEST."
  (setf (mcp-server-call-get latest 'size)
        (+ (or (mcp-server-call-get latest 'size) 0)
           (mcp-server-activity-change-size (car (mcp-server-activity-changes latest)))))
  (let ((total (mcp-server-call-get latest 'size)))
    (dolist (call (cdr mcp-server-activity--changers))
      (when (> (cl-incf total (mcp-server-call-get call 'size))
               mcp-server-activity--max-change-chars)
        (mapc #'mcp-server-activity-change-forget (mcp-server-activity-changes call))))))

(add-hook 'mcp-server-call-started-functions #'mcp-server-activity--started)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-activity--finished)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-activity--lighten 100)
(add-hook 'mcp-server-change-functions #'mcp-server-activity--reported)
(add-hook 'mcp-server-activity-watch-functions #'mcp-server-activity--changed)

(provide 'mcp-server-activity)
;;; mcp-server-activity.el ends here
