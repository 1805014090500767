;;; mcp-server-tools-review.el --- Tools for reviewing code inside Emacs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The `review' group: the user reviews the agent's edit with `propose-edit', and
;; reads the agent's review through `report-findings'.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-change-edits)
(require 'mcp-server-change-proposal)
(require 'mcp-server-deftool)
(require 'mcp-server-target)
(require 'mcp-server-ui-findings)

(declare-function mcp-server-ui-review-offer "mcp-server-ui-review" ())

(defconst mcp-server-tools-review--max-findings 1000
  "The most findings in one report.")

(defvar mcp-server-tools-review--waiting nil
  "The calls that wait for a verdict, as lists (PROPOSAL CALL TIMER).")

;;;; Proposing an edit

(mcp-server-deftool propose-edit (edits content buffer file summary expected-tick save proposal-id)
  "Show the user a diff to accept, whole or by hunk, or reject.
Give edits as for edit-buffer, or the whole content.
If status is pending, call again with proposal_id alone."
  :title "Propose an edit" :group review :effect write
  :arguments ((edits (array (object (old-text string :required)
                                    (new-text string :required)
                                    (replace-all boolean)
                                    (regexp boolean))))
              (content string)
              buffer file
              (summary string "Why, for the user.")
              (expected-tick integer)
              (save boolean :tristate t)
              (proposal-id string))
  (let ((id (mcp-server-tools-review--text proposal-id)))
    (unless (= 1 (seq-count #'identity (list edits content id)))
      (mcp-server-fail "Give exactly one of edits, content and proposal_id. \
An empty content counts as absent; to empty a file, give edits."))
    (mcp-server-tools-review--await
     (if id
         (mcp-server-change-proposal-find id)
       (mcp-server-tools-review--propose
        (mcp-server-target-buffer :buffer buffer :file file :access 'write :create (not edits))
        (or edits content) (mcp-server-tools-review--text summary) expected-tick save)))))

(defun mcp-server-tools-review--propose (buffer change summary expected-tick save)
  "Put CHANGE to BUFFER before the user, with SUMMARY, and return the proposal.
CHANGE is a list of edits or the new text.  EXPECTED-TICK and SAVE are
as for `mcp-server-change'."
  (mcp-server-change-check buffer expected-tick)
  (require 'mcp-server-ui-review)
  (prog1 (mcp-server-change-proposal-make
          buffer
          (lambda ()
            (if (stringp change)
                (mcp-server-text-rewrite change)
              (mcp-server-change-edits change (buffer-name buffer))))
          summary save)
    (mcp-server-call-commit)
    (mcp-server-call-later #'mcp-server-ui-review-offer)))

(defun mcp-server-tools-review--await (proposal)
  "Answer the running call about PROPOSAL, waiting for a user who is there."
  (if (or (mcp-server-change-proposal-verdict proposal) (not (mcp-server-focused-frame)))
      (mcp-server-tools-review--status proposal)
    (let ((wait (list proposal (mcp-server-defer) nil)))
      (mcp-server-progress 0 nil "Waiting for the user to review the edit in Emacs")
      (mcp-server-call-on-cancel (cadr wait) (lambda () (mcp-server-change-proposal-withdraw proposal)))
      (setf (caddr wait) (run-at-time mcp-server-review-wait-seconds nil
                                      #'mcp-server-tools-review--answer wait))
      (push wait mcp-server-tools-review--waiting))))

(defun mcp-server-tools-review--answer (wait)
  "End WAIT, an element of `mcp-server-tools-review--waiting'."
  (pcase-let ((`(,proposal ,call ,timer) wait))
    (setq mcp-server-tools-review--waiting (delq wait mcp-server-tools-review--waiting))
    (cancel-timer timer)
    (mcp-server-reply call (mcp-server-tools-review--status proposal))))

(defun mcp-server-tools-review--settled (proposal)
  "Answer the calls that wait for PROPOSAL."
  (mapc #'mcp-server-tools-review--answer
        (seq-filter (lambda (wait) (eq (car wait) proposal)) mcp-server-tools-review--waiting)))

(add-hook 'mcp-server-change-proposal-settled-functions #'mcp-server-tools-review--settled)

(defun mcp-server-tools-review--status (proposal)
  "Return the result that says how PROPOSAL stands."
  (mcp-server-json
   (or (mcp-server-change-proposal-verdict proposal)
       (list :status "pending" :proposal_id (mcp-server-change-proposal-id proposal)
             :message "The user has not decided yet. Tell them that M-x mcp-server-review shows \
the edit, and call again later with proposal_id."))))

;;;; Reporting findings

(mcp-server-deftool report-findings (title findings summary inline)
  "Show the user a code review as an Org report with links.
It replaces the last one."
  :title "Report findings" :group review :effect view :idempotent t
  :arguments ((title string :required)
              (findings (array (object (severity string :required
                                                 "BLOCKER, CRITICAL, WARNING or SUGGESTION.")
                                       (message string :required)
                                       (file string)
                                       (line integer :minimum 1)
                                       (suggestion string)))
                        :required)
              (summary string)
              (inline boolean "Also show each finding at its line."))
  (when (length> findings mcp-server-tools-review--max-findings)
    (mcp-server-fail "A report holds at most %d findings. Merge or drop the least important."
                     mcp-server-tools-review--max-findings))
  (let* ((findings (seq-sort-by #'mcp-server-tools-review--rank #'<
                                (mapcar #'mcp-server-tools-review--finding findings)))
         (report (mcp-server-ui-findings-report title (mcp-server-tools-review--text summary) findings)))
    (with-selected-window (mcp-server-user-window)
      (let ((split-width-threshold (and split-width-threshold (min split-width-threshold 120))))
        (display-buffer report '(nil (inhibit-switch-frame . t)))))
    ;; The notes are wrapped to the width that the report leaves.
    (mcp-server-ui-findings-set findings inline)
    (mcp-server-json
     (list :buffer (buffer-name report)
           :counts (mapcar (pcase-lambda (`(,severity . ,_))
                             (cons (intern severity)
                                   (cl-count severity findings :key #'mcp-server-ui-findings-finding-severity
                                             :test #'equal)))
                           mcp-server-ui-findings-severities)
           :inline (if inline (seq-count #'mcp-server-ui-findings-finding-file findings) 0)))))

(defun mcp-server-tools-review--finding (argument)
  "Return the finding that the alist ARGUMENT describes."
  (let ((severity (upcase (string-trim (alist-get 'severity argument))))
        (file (mcp-server-tools-review--text (alist-get 'file argument))))
    (unless (assoc severity mcp-server-ui-findings-severities)
      (mcp-server-fail "%s is no severity. Use BLOCKER, CRITICAL, WARNING or SUGGESTION." severity))
    (when (and file (string-match-p "[[:cntrl:]]" file))
      (mcp-server-fail "A finding's file has a control character in it. Give a plain path."))
    (mcp-server-ui-findings-finding-create
     :severity severity
     :message (or (mcp-server-tools-review--text (alist-get 'message argument)) "")
     :suggestion (mcp-server-tools-review--text (alist-get 'suggestion argument))
     :file (and file (mcp-server-target-path file))
     :line (alist-get 'line argument))))

(defun mcp-server-tools-review--rank (finding)
  "Return 0 for a FINDING of the worst severity, and more for the others."
  (seq-position (mapcar #'car mcp-server-ui-findings-severities)
                (mcp-server-ui-findings-finding-severity finding)))

(defun mcp-server-tools-review--text (text)
  "Return TEXT with plain line ends and no blank end, or nil if it is blank."
  (and text (not (string-blank-p text)) (string-trim-right (string-replace "\r\n" "\n" text))))

(provide 'mcp-server-tools-review)
;;; mcp-server-tools-review.el ends here
