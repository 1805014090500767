;;; mcp-server-change-proposal.el --- An edit that waits for the user's verdict  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A proposal holds the text that a buffer had and the text that an agent wants.
;; Nothing touches the buffer until the user accepts some of the hunks, and then
;; only if it still has the text that they were made for.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(defconst mcp-server-change-proposal--max-pending 20
  "The most proposals that can wait for the user at once.")

(defconst mcp-server-change-proposal--max-kept 100
  "The most proposals whose verdicts can still be collected.")

(defvar mcp-server-change-proposal-settled-functions nil
  "Functions called with each proposal that gets its verdict.")

(defvar mcp-server-change-proposal--all nil
  "The proposals, newest first.")

(cl-defstruct (mcp-server-change-proposal (:constructor mcp-server-change-proposal--create) (:copier nil))
  "An edit that CALL proposes to BUFFER, from the text OLD to the text NEW.
HUNKS has (OLD-START OLD-END NEW-START NEW-END) for each hunk of DIFF.
SENSITIVE is non-nil if the buffer needed permission.  VERDICT is nil
while the proposal is pending, then the plist that the client gets."
  id call buffer sensitive old new diff hunks summary save verdict)

;;;; Public API

(defun mcp-server-change-proposal-make (buffer change summary save)
  "Return a new pending proposal to do CHANGE to BUFFER.
CHANGE is a function that edits a copy of the text.  SUMMARY is the
client's reason, and SAVE is as for `mcp-server-change'."
  (when (length> (mcp-server-change-proposal-pending) (1- mcp-server-change-proposal--max-pending))
    (mcp-server-fail "%d proposals are waiting for the user. Collect their verdicts first."
                     mcp-server-change-proposal--max-pending))
  (let* ((old (mcp-server-change-proposal--text buffer))
         (new (with-current-buffer buffer (mcp-server-text-rehearse change)))
         (comparison (with-current-buffer buffer (mcp-server-text-compare old new 1 'by-hunk)))
         (diff (car comparison)))
    (when (equal diff "")
      (mcp-server-fail "That changes nothing in %s, so there is nothing to propose."
                       (buffer-name buffer)))
    (with-current-buffer buffer (mcp-server-change-check-diff diff))
    (setq mcp-server-change-proposal--all
          (cl-loop for proposal in mcp-server-change-proposal--all
                   for age from 1
                   when (or (< age mcp-server-change-proposal--max-kept)
                            (not (mcp-server-change-proposal-verdict proposal)))
                   collect proposal))
    (push (mcp-server-change-proposal--create
           :id (format "%08x" (random #x100000000)) :call mcp-server-current-call
           :buffer buffer
           :sensitive (mcp-server-policy-sensitive-buffer-p buffer)
           :old old :new new :diff diff :hunks (seq-partition (cdr comparison) 4)
           :summary summary :save save)
          mcp-server-change-proposal--all)
    (mcp-server-target-hold buffer (car mcp-server-change-proposal--all))
    (car mcp-server-change-proposal--all)))

(defun mcp-server-change-proposal-find (id)
  "Return the proposal with ID, or fail."
  (or (seq-find (lambda (proposal) (equal id (mcp-server-change-proposal-id proposal)))
                mcp-server-change-proposal--all)
      (mcp-server-fail "There is no proposal %s. Read the buffer, and propose the edit again." id)))

(defun mcp-server-change-proposal-pending ()
  "Return the proposals that have no verdict, oldest first."
  (nreverse (seq-remove #'mcp-server-change-proposal-verdict mcp-server-change-proposal--all)))

(defun mcp-server-change-proposal-decide (proposal choices reason)
  "Settle PROPOSAL as the user chose, and return the verdict.
CHOICES has an element for each hunk, non-nil to accept it.  REASON is
the user's for rejecting the others, or nil."
  (mcp-server-change-proposal--settle
   proposal
   (cond ((not (seq-some #'identity choices)) (list :status "rejected" :reason reason))
         ((mcp-server-change-proposal--stale-p proposal)
          (list :status "stale" :reason reason
                :message "The text changed after the proposal was made, so nothing was applied."))
         (t (condition-case failure
                (append (mcp-server-change-proposal--apply proposal choices) (list :reason reason))
              (error (list :status "failed" :reason reason
                           :message (if (eq (car failure) 'mcp-server-error)
                                        (cadr failure)
                                      (error-message-string failure)))))))))

(defun mcp-server-change-proposal-withdraw (proposal)
  "Take PROPOSAL back, unless it has its verdict."
  (mcp-server-change-proposal--settle proposal (list :status "withdrawn")))

(defun mcp-server-change-proposal--settle (proposal verdict)
  "Give PROPOSAL the plist VERDICT unless it has one, and return the one it has."
  (unless (mcp-server-change-proposal-verdict proposal)
    (setf (mcp-server-change-proposal-verdict proposal)
          (append verdict (list :proposal_id (mcp-server-change-proposal-id proposal)))
          (mcp-server-change-proposal-old proposal) nil
          (mcp-server-change-proposal-new proposal) nil
          (mcp-server-change-proposal-diff proposal) nil)
    (run-hook-with-args 'mcp-server-change-proposal-settled-functions proposal)
    (mcp-server-target-let-go (mcp-server-change-proposal-buffer proposal) proposal
                              #'mcp-server-change-proposal--close))
  (mcp-server-change-proposal-verdict proposal))

(defun mcp-server-change-proposal--forget-all ()
  "Withdraw the pending proposals, and forget all verdicts."
  (mapc #'mcp-server-change-proposal-withdraw (reverse (mcp-server-change-proposal-pending)))
  (setq mcp-server-change-proposal--all nil))

(add-hook 'mcp-server-stop-hook #'mcp-server-change-proposal--forget-all)

;;;; Internals

(defun mcp-server-change-proposal--text (buffer)
  "Return all the text of BUFFER."
  (mcp-server-with-buffer buffer
    (buffer-substring-no-properties (point-min) (point-max))))

(defun mcp-server-change-proposal--stale-p (proposal)
  "Return non-nil if the text that PROPOSAL was made for is no longer there."
  (let ((buffer (mcp-server-change-proposal-buffer proposal)))
    (or (not (buffer-live-p buffer))
        (and (not (buffer-modified-p buffer)) (mcp-server-target-changed-on-disk-p buffer))
        (not (equal (mcp-server-change-proposal-old proposal) (mcp-server-change-proposal--text buffer))))))

(defun mcp-server-change-proposal--apply (proposal choices)
  "Apply the hunks of PROPOSAL that CHOICES accept, and return the verdict."
  (let* ((mcp-server-current-call (mcp-server-change-proposal-call proposal))
         (text (mcp-server-change-proposal--merge proposal choices))
         (result (mcp-server-target-scope
                  (lambda ()
                    (mcp-server-change (mcp-server-change-proposal-buffer proposal)
                                       (lambda () (mcp-server-text-replace text))
                                       :save (mcp-server-change-proposal-save proposal)))))
         (accepted (seq-count #'identity choices)))
    (list :status (if (= accepted (length choices)) "accepted" "partial")
          :accepted_hunks accepted
          :rejected_hunks (- (length choices) accepted)
          :saved (plist-get result :saved)
          :tick (plist-get result :tick)
          :warning (plist-get result :warning)
          :diff (mcp-server-change-shorten-diff (plist-get result :diff)))))

(defun mcp-server-change-proposal--merge (proposal choices)
  "Return the old text of PROPOSAL with the hunks that CHOICES accept."
  (let ((old (mcp-server-change-proposal-old proposal))
        (new (mcp-server-change-proposal-new proposal))
        (next 0)
        (parts nil))
    (pcase-dolist (`(,old-start ,old-end ,new-start ,new-end) (mcp-server-change-proposal-hunks proposal))
      (when (pop choices)
        (push (substring old next old-start) parts)
        (push (substring new new-start new-end) parts)
        (setq next old-end)))
    (apply #'concat (nreverse (cons (substring old next) parts)))))

(defun mcp-server-change-proposal--close (buffer)
  "Kill BUFFER, which was opened for proposals, unless the user has looked at it."
  (unless (buffer-local-value 'buffer-display-time buffer)
    (mcp-server-target-release buffer)))

(provide 'mcp-server-change-proposal)
;;; mcp-server-change-proposal.el ends here
