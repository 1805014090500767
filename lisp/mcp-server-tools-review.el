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
(require 'mcp-server-change-patch)
(require 'mcp-server-change-proposal)
(require 'mcp-server-deftool)
(require 'mcp-server-follow)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-ui-findings)

(autoload 'mcp-server-tools-code-definition-files "mcp-server-tools-code-definition")

(declare-function mcp-server-ui-review-offer "mcp-server-ui-review" ())

(defconst mcp-server-tools-review--max-findings 1000
  "The most findings in one report.")

(defconst mcp-server-tools-review--max-files 200
  "The most files in one proposal.  Each is open while it waits.")

(defvar mcp-server-tools-review--waiting nil
  "The calls that wait for a verdict, as lists (PROPOSAL CALL TIMER).")

;;;; Proposing an edit

(mcp-server-deftool propose-edit
    (edits content buffer file files summary expected-tick save proposal-id withdraw wait-seconds external)
  "Show the user one diff to accept, whole or in part, amend, comment on or reject.
Give edits as for edit-buffer, or the whole content; for several files, files.
Heed the result's comments and amendments.
If status is pending, call again with proposal_id alone."
  :title "Propose an edit" :group review :effect write
  :arguments ((edits (array (object (old-text string) (definition string)
                                    (new-text string :required)
                                    (replace-all boolean)
                                    (regexp boolean))))
              (content string)
              buffer file
              (files (array (object (file string)
                                    (buffer string)
                                    (edits (array (object (old-text string) (definition string)
                                                          (new-text string :required)
                                                          (replace-all boolean)
                                                          (regexp boolean))))
                                    (content string)
                                    (expected-tick integer))))
              (summary string "Why, for the user.")
              (expected-tick integer)
              (save boolean :tristate t)
              (proposal-id string)
              (withdraw boolean)
              (wait-seconds integer :minimum 0 :maximum 86400)
              (external boolean "For editor adapters only."))
  (let* ((id (mcp-server-tools-review--text proposal-id))
         (content (or content (and external (not id) ""))))
    (cond ((and external (not id) (or edits files (not file)))
           (mcp-server-fail "With external, give file and content. To have Emacs make the edit, leave it out."))
          ((/= 1 (seq-count #'identity (list edits content files id)))
           (mcp-server-fail "Give exactly one of edits, content, files and proposal_id. \
An empty content counts as absent; to empty a file, give edits."))
          ((and files (or buffer file expected-tick))
           (mcp-server-fail "With files, give buffer, file and expected_tick in its entries."))
          ((and withdraw (not id))
           (mcp-server-fail "Give the proposal_id of the proposal to withdraw.")))
    (let* ((entries (or files `(((buffer . ,buffer) (file . ,file) (edits . ,edits) (content . ,content)
                                 (expected-tick . ,expected-tick)))))
           (propose (lambda (entries)
                      (mcp-server-change-proposal-check-room)
                      (mcp-server-tools-review--await
                       (mcp-server-tools-review--propose
                        (if external
                            (list (mcp-server-change-patch-make-external
                                   (mcp-server-target-buffer :buffer buffer :file file :create t) content))
                          (mcp-server-tools-review--patches entries))
                        (mcp-server-tools-review--text summary) save)
                       wait-seconds))))
      (mcp-server-tools-review--check-files files)
      (cond (withdraw (mcp-server-tools-review--withdraw (mcp-server-change-proposal-find id)))
            (id (mcp-server-tools-review--await (mcp-server-change-proposal-find id) wait-seconds))
            ((seq-some (lambda (entry) (mcp-server-change-edits-definitions-p (alist-get 'edits entry))) entries)
             (mcp-server-tools-code-definition-files entries propose))
            (t (funcall propose entries))))))

(defun mcp-server-tools-review--check-files (entries)
  "Return if the closed files of ENTRIES may be written, with one question for all."
  (when (length> entries mcp-server-tools-review--max-files)
    (mcp-server-fail "A proposal holds at most %d files. Split it." mcp-server-tools-review--max-files))
  (mcp-server-policy-check-files
   (cl-loop with default-directory = (mcp-server-target-directory)
            for entry in entries
            for file = (mcp-server-tools-review--text (alist-get 'file entry))
            for remote = (and file (mcp-server-policy-remote-name file))
            for path = (or remote (and file (mcp-server-target-path (alist-get 'file entry))))
            when (and path (or remote (not (get-file-buffer path)))) collect path)
   'write))

(defun mcp-server-tools-review--patches (entries)
  "Return the patches that ENTRIES, alists from the client, describe."
  (cl-loop for entry in entries
           for patch = (mcp-server-tools-review--patch entry)
           for base = (mcp-server-target-base (mcp-server-change-patch-buffer patch))
           when (memq base bases)
           do (mcp-server-fail "%s is in files twice. Put all its edits in one entry." (buffer-name base))
           collect base into bases
           collect patch))

(defun mcp-server-tools-review--patch (entry)
  "Return the patch that ENTRY, an alist from the client, describes."
  (let-alist entry
    (let ((buffer (mcp-server-target-buffer :buffer .buffer :file .file :access 'write :create (not .edits))))
      (when (if .edits .content (not (or .content (and .file (not (file-exists-p (buffer-file-name buffer)))))))
        (mcp-server-fail "Give either edits or content for %s. Only an empty new file needs neither."
                         (buffer-name buffer)))
      (mcp-server-change-check buffer .expected-tick)
      (mcp-server-change-patch-make buffer (lambda ()
                                             (cond (.edits (mcp-server-change-edits .edits (buffer-name buffer)))
                                                   (.content (mcp-server-text-rewrite .content))))))))

(defun mcp-server-tools-review--propose (patches summary save)
  "Put PATCHES before the user, with SUMMARY, and return the proposal.
SAVE is as for `mcp-server-change'."
  (require 'mcp-server-ui-review)
  (prog1 (mcp-server-change-proposal-make patches summary save)
    (mcp-server-call-commit)
    (mcp-server-call-later #'mcp-server-ui-review-offer)))

(defun mcp-server-tools-review--withdraw (proposal)
  "Take PROPOSAL back, and then answer the running call about it."
  (let ((call (mcp-server-defer)))
    ;; Inside the call's scope, the review's window would be put back.
    (mcp-server-call-later (lambda ()
                             (unwind-protect (mcp-server-change-proposal-withdraw proposal)
                               (mcp-server-tools-review--reply call proposal))))))

(defun mcp-server-tools-review--await (proposal seconds)
  "Answer the running call about PROPOSAL, waiting for a user who is there.
SECONDS, if given, shortens the wait.  For an external proposal it is the
wait, since the user is in the host's terminal when that is made."
  (let ((seconds (cond ((mcp-server-change-proposal-verdict proposal) 0)
                       ((and seconds (mcp-server-change-proposal-external proposal)) seconds)
                       ((not (mcp-server-focused-frame)) 0)
                       (t (min (or seconds mcp-server-review-wait-seconds) mcp-server-review-wait-seconds))))
        (call (mcp-server-defer)))
    (if (<= seconds 0)
        (mcp-server-tools-review--reply call proposal)
      (let ((wait (list proposal call nil)))
        (mcp-server-progress 0 nil "Waiting for the user to review the edit in Emacs")
        (mcp-server-call-on-cancel call (lambda () (mcp-server-change-proposal-withdraw proposal)))
        (setf (caddr wait) (run-at-time seconds nil #'mcp-server-tools-review--answer wait))
        (push wait mcp-server-tools-review--waiting)))))

(defun mcp-server-tools-review--answer (wait)
  "End WAIT, an element of `mcp-server-tools-review--waiting'."
  (pcase-let ((`(,proposal ,call ,timer) wait))
    (setq mcp-server-tools-review--waiting (delq wait mcp-server-tools-review--waiting))
    (cancel-timer timer)
    (mcp-server-tools-review--reply call proposal)))

(defun mcp-server-tools-review--settled (proposal)
  "Answer the calls that wait for PROPOSAL, and expect its host's write."
  (when (and (mcp-server-change-proposal-external proposal)
             (plist-get (mcp-server-change-proposal-verdict proposal) :accepted_hunks))
    (with-demoted-errors "MCP server: %S"
      (mcp-server-follow-expect (mcp-server-change-patch-name (car (mcp-server-change-proposal-patches proposal)))
                                (mcp-server-call-client-name (mcp-server-change-proposal-call proposal)))))
  (mapc #'mcp-server-tools-review--answer
        (seq-filter (lambda (wait) (eq (car wait) proposal)) mcp-server-tools-review--waiting)))

(add-hook 'mcp-server-change-proposal-settled-functions #'mcp-server-tools-review--settled)

(defun mcp-server-tools-review--reply (call proposal)
  "Tell CALL how PROPOSAL stands."
  (if (mcp-server-change-proposal-external proposal)
      ;; No model reads this, and a text that was cut would end up in the file.
      (mcp-server-call-later (lambda ()
                               (let ((mcp-server-max-result-chars nil))
                                 (mcp-server-reply call (mcp-server-tools-review--status proposal)))))
    (mcp-server-reply call (mcp-server-tools-review--status proposal))))

(defun mcp-server-tools-review--status (proposal)
  "Return the result that says how PROPOSAL stands."
  (let ((verdict (mcp-server-change-proposal-verdict proposal))
        (id (mcp-server-change-proposal-id proposal)))
    (mcp-server-json
     (cond ((not verdict)
            `(:status "pending" :proposal_id ,id
                      :message "The user has not decided yet. Tell them that M-x mcp-server-review shows \
the edit, and call again later with proposal_id."
                      ,@(mcp-server-change-proposal-present-text proposal)))
           ((seq-every-p (lambda (lines) (mcp-server-change-patch-sendable-p (plist-get lines :text)))
                         (plist-get verdict :replacements))
            verdict)
           (t (list :status "failed" :proposal_id id
                    :message "The text has since become known as a secret, and cannot be sent."))))))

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
