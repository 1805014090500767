;;; mcp-server-change-proposal.el --- An edit that waits for the user's verdict  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A proposal has a patch for each file that an agent wants to change.  Nothing
;; touches a buffer until the user accepts.  Then the hunks that they kept are
;; merged with what has changed meanwhile, in every file or in none.
;;
;; An external proposal is never applied.  Its verdict tells the client what to write.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-change-patch)
(require 'mcp-server-target)

(defconst mcp-server-change-proposal--max-pending 20
  "The most proposals that can wait for the user at once.")

(defconst mcp-server-change-proposal--max-kept 100
  "The most proposals whose verdicts can still be collected.")

(defvar mcp-server-change-proposal-settled-functions nil
  "Functions called with each proposal that gets its verdict.
It still has its patches.")

(defvar mcp-server-change-proposal--all nil
  "The proposals, newest first.")

(cl-defstruct (mcp-server-change-proposal (:constructor mcp-server-change-proposal--create) (:copier nil))
  "The PATCHES that CALL proposes.  EXTERNAL means that its client writes the file.
APPLYING is non-nil once the user has accepted.  VERDICT is nil while
the proposal is pending, then the plist that the client gets."
  id call patches external summary save applying verdict)

;;;; The queue

(defun mcp-server-change-proposal-check-room ()
  "Fail if no more proposals can wait."
  (when (length> (mcp-server-change-proposal-pending) (1- mcp-server-change-proposal--max-pending))
    (mcp-server-fail "%d proposals are waiting for the user. Collect their verdicts first."
                     mcp-server-change-proposal--max-pending)))

(defun mcp-server-change-proposal-make (patches summary save)
  "Return a new pending proposal of PATCHES.
SUMMARY is the client's reason, and SAVE is as for `mcp-server-change'."
  (let ((proposal (mcp-server-change-proposal--create
                   :id (format "%08x" (random #x100000000)) :call mcp-server-current-call
                   :patches patches :external (and (mcp-server-change-patch-given (car patches)) t)
                   :summary summary :save save)))
    (setq mcp-server-change-proposal--all
          (cons proposal (cl-loop for other in mcp-server-change-proposal--all
                                  for age from 1
                                  when (or (< age mcp-server-change-proposal--max-kept)
                                           (not (mcp-server-change-proposal-verdict other)))
                                  collect other)))
    (dolist (patch patches proposal)
      (mcp-server-target-hold (mcp-server-change-patch-buffer patch) proposal))))

(defun mcp-server-change-proposal-find (id)
  "Return the proposal with ID, or fail."
  (or (seq-find (lambda (proposal) (equal id (mcp-server-change-proposal-id proposal)))
                mcp-server-change-proposal--all)
      (mcp-server-fail "There is no proposal %s. Read the buffer, and propose the edit again." id)))

(defun mcp-server-change-proposal-pending ()
  "Return the proposals that have no verdict, oldest first."
  (nreverse (seq-remove #'mcp-server-change-proposal-verdict mcp-server-change-proposal--all)))

(defun mcp-server-change-proposal-hunks (proposal)
  "Return all the hunks of PROPOSAL."
  (seq-mapcat #'mcp-server-change-patch-hunks (mcp-server-change-proposal-patches proposal)))

(defun mcp-server-change-proposal--forget-all ()
  "Withdraw the pending proposals, and forget all verdicts."
  (mapc #'mcp-server-change-proposal-withdraw (reverse (mcp-server-change-proposal-pending)))
  (setq mcp-server-change-proposal--all nil))

(add-hook 'mcp-server-stop-hook #'mcp-server-change-proposal--forget-all)

;;;; Verdicts

(defun mcp-server-change-proposal-decide (proposal accept reason)
  "Settle PROPOSAL as the user chose, and return the verdict.
With ACCEPT, apply the hunks that they have not rejected.  REASON is
theirs for rejecting anything, or nil."
  (let ((patches (and accept (seq-filter #'mcp-server-change-patch-kept-hunks
                                         (mcp-server-change-proposal-patches proposal)))))
    (mcp-server-change-proposal--settle
     proposal
     (append (if patches (mcp-server-change-proposal--accept proposal patches) (list :status "rejected"))
             (list :reason reason)))))

(defun mcp-server-change-proposal-withdraw (proposal)
  "Take PROPOSAL back, unless the user has decided."
  ;; Calls are served while a save waits for its formatter.
  (unless (mcp-server-change-proposal-applying proposal)
    (mcp-server-change-proposal--settle
     proposal (append (list :status "withdrawn") (mcp-server-change-proposal-present-text proposal)))))

(defun mcp-server-change-proposal-present-text (proposal)
  "Return the plist that gives the text of an external PROPOSAL as it stands.
Return nil for any other, and for a text that cannot be sent."
  (when-let* (((mcp-server-change-proposal-external proposal))
              (patch (car (mcp-server-change-proposal-patches proposal)))
              (replacements (mcp-server-change-patch-replacements
                             patch (mcp-server-change-patch-result (mcp-server-change-patch-as-drafted patch)))))
    (list :replacements replacements)))

(defun mcp-server-change-proposal--settle (proposal verdict)
  "Give PROPOSAL the plist VERDICT unless it has one, and return the one it has."
  (unless (mcp-server-change-proposal-verdict proposal)
    (setf (mcp-server-change-proposal-verdict proposal)
          (append verdict (mcp-server-change-proposal--feedback proposal)
                  (list :proposal_id (mcp-server-change-proposal-id proposal))))
    (unwind-protect (run-hook-with-args 'mcp-server-change-proposal-settled-functions proposal)
      (dolist (patch (cl-shiftf (mcp-server-change-proposal-patches proposal) nil))
        (mcp-server-target-let-go (mcp-server-change-patch-buffer patch) proposal
                                  #'mcp-server-change-proposal--close))))
  (mcp-server-change-proposal-verdict proposal))

(defun mcp-server-change-proposal--feedback (proposal)
  "Return the plist of the user's amendments to PROPOSAL and comments on it."
  (unless (mcp-server-change-proposal-external proposal)
    (let* ((patches (mcp-server-change-proposal-patches proposal))
           (amendments (mapconcat #'mcp-server-change-patch-amendments patches ""))
           (comments (mapcan #'mcp-server-change-patch-describe-comments patches)))
      (append (and comments (list :comments (vconcat comments)))
              (and (not (equal amendments "")) (list :amendments (mcp-server-change-shorten-diff amendments)))))))

(defun mcp-server-change-proposal--close (buffer)
  "Kill BUFFER, which was opened for proposals, unless the user has looked at it."
  (unless (buffer-local-value 'buffer-display-time buffer)
    (mcp-server-target-release buffer)))

;;;; Accepting

(defun mcp-server-change-proposal--accept (proposal patches)
  "Carry out PATCHES, which are those left of PROPOSAL, and return the verdict."
  (setf (mcp-server-change-proposal-applying proposal) t)
  (unwind-protect
      (condition-case failure
          (let ((mcp-server-current-call (mcp-server-change-proposal-call proposal)))
            (mcp-server-target-scope (lambda () (mcp-server-change-proposal--merge proposal patches))))
        (error (list :status "failed" :message (mcp-server-error-text failure))))
    (setf (mcp-server-change-proposal-applying proposal) nil)))

(defun mcp-server-change-proposal--merge (proposal patches)
  "Apply PATCHES of PROPOSAL unless one is stale, and return the verdict."
  (let ((texts (mapcar #'mcp-server-change-patch-merge patches))
        (all (length (mcp-server-change-proposal-hunks proposal)))
        (kept (length (seq-mapcat #'mcp-server-change-patch-kept-hunks patches))))
    (if-let* ((objections (seq-filter #'consp texts)))
        (list :status "stale" :message (concat (mapconcat #'car objections ". ") ". Nothing was applied."))
      (append (list :status (if (= kept all) "accepted" "partial")
                    :accepted_hunks kept :rejected_hunks (- all kept))
              (if (mcp-server-change-proposal-external proposal)
                  (mcp-server-change-proposal--hand-over (car patches) (car texts))
                (mcp-server-change-proposal--apply proposal patches texts))))))

(defun mcp-server-change-proposal--hand-over (patch text)
  "Return the part of a verdict that has the client of PATCH write TEXT."
  (list :replacements
        (or (mcp-server-change-patch-replacements patch text)
            (mcp-server-fail "The text now has a secret that the client cannot be sent."))))

(defun mcp-server-change-proposal--apply (proposal patches texts)
  "Give the buffers of PATCHES their TEXTS, and return that part of the verdict.
PROPOSAL is the one that they belong to."
  (let* ((buffers (mapcar #'mcp-server-change-patch-buffer patches))
         (result (mcp-server-change
                  buffers
                  (lambda ()
                    (cl-mapc (lambda (buffer text) (mcp-server-with-buffer buffer (mcp-server-text-replace text)))
                             buffers texts))
                  :save (mcp-server-change-proposal-save proposal)))
         (all (mcp-server-change-proposal-patches proposal)))
    (append (list :saved (plist-get result :saved))
            (if (cdr all)
                (list :files (vconcat (mapcar #'mcp-server-change-proposal--describe all)))
              (list :tick (plist-get result :tick)))
            (list :warning (plist-get result :warning)
                  :diff (mcp-server-change-shorten-diff (plist-get result :diff))))))

(defun mcp-server-change-proposal--describe (patch)
  "Return the plist that says what became of PATCH, in an applied proposal."
  (let ((kept (length (mcp-server-change-patch-kept-hunks patch)))
        (buffer (mcp-server-change-patch-buffer patch)))
    (append (mcp-server-change-patch-target patch)
            (list :status (cond ((zerop kept) "rejected")
                                ((length= (mcp-server-change-patch-hunks patch) kept) "accepted")
                                (t "partial")))
            (when (and (> kept 0) (buffer-live-p buffer))
              (list :saved (mcp-server-bool (and (mcp-server-change-patch-file-p patch)
                                                 (not (buffer-modified-p buffer))))
                    :tick (mcp-server-target-tick buffer))))))

(provide 'mcp-server-change-proposal)
;;; mcp-server-change-proposal.el ends here
