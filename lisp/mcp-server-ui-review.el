;;; mcp-server-ui-review.el --- Accept or reject the edits that an agent proposes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A proposal appears as a diff in a side window, one at a time.  The window is
;; never selected for the user, and mcp-server-permission-answer.el sees to it that no key
;; that was meant for something else can decide anything.
;;
;; This file loads `diff-mode', and so is loaded with the first proposal.

;;; Code:

(require 'cl-lib)
(require 'diff-mode)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-base-keys)
(require 'mcp-server-call)
(require 'mcp-server-change-proposal)
(require 'mcp-server-permission-answer)

(defface mcp-server-review-accepted '((t :inherit success))
  "The label of a hunk that is accepted."
  :group 'mcp-server)

(defface mcp-server-review-rejected '((t :inherit error))
  "The label of a hunk that is rejected."
  :group 'mcp-server)

(defvar-local mcp-server-ui-review--proposal nil
  "The proposal that this buffer shows.")

(defvar-local mcp-server-ui-review--hunks nil
  "An overlay on the header of each hunk, whose property `choice' is the user's.")

(defvar mcp-server-ui-review--buffer nil
  "The buffer of the proposal that is up for review.")

(defvar mcp-server-ui-review--replacing nil
  "Non-nil if the next proposal takes the place of one that was withdrawn.")

(defvar mcp-server-review-mode-map
  (let ((map (make-sparse-keymap)))
    ;; The keys of `diff-mode' would apply hunks behind the proposal's back.
    (set-keymap-parent map special-mode-map)
    (define-key map (kbd "C-c C-c") #'mcp-server-review-accept)
    (define-key map (kbd "C-c C-k") #'mcp-server-review-reject)
    (define-key map "a" #'mcp-server-review-accept-hunk)
    (define-key map "r" #'mcp-server-review-reject-hunk)
    (define-key map "n" #'mcp-server-review-next-hunk)
    (define-key map "p" #'mcp-server-review-previous-hunk)
    (define-key map (kbd "RET") #'mcp-server-review-visit)
    (define-key map "q" #'mcp-server-review-later)
    map)
  "Keys for reviewing a proposed edit.")

(define-derived-mode mcp-server-review-mode diff-mode "Proposal"
  "Major mode for reviewing an edit that an agent proposes.
Killing the buffer rejects it; \\[mcp-server-review-later] leaves it for later.

\\{mcp-server-review-mode-map}"
  :interactive nil
  :after-hook (mcp-server-base-keys-take mcp-server-review-mode-map)
  (setq buffer-read-only t)
  (setq-local revert-buffer-function #'ignore)
  (setq-local minor-mode-overriding-map-alist nil)
  ;; The other settings would have `diff-mode' read the file by itself.
  (setq-local diff-font-lock-syntax (and diff-font-lock-syntax 'hunk-only))
  (setq-local diff-font-lock-prettify nil)
  (mcp-server-ui-review--show-invisible-characters)
  (mcp-server-permission-answer-guard)
  (mcp-server-base-keys-show-hints #'mcp-server-ui-review--hints)
  (add-hook 'kill-buffer-hook #'mcp-server-ui-review--killed nil t))

;;;; Commands

;;;###autoload
(defun mcp-server-review ()
  "Go to the edit that an agent has proposed."
  (interactive)
  (mcp-server-audit-check-user "decide on a proposal")
  (mcp-server-permission-answer-visit
   (or (mcp-server-ui-review--display
        (or (mcp-server-ui-review--current) (user-error "No edit is waiting for review")))
       (user-error "This frame has no room for the proposal")))
  (when (mcp-server-ui-review--narrow-p)
    (let ((message-log-max nil))
      (message "%s" (string-join (mcp-server-ui-review--keys) ", ")))))

(defun mcp-server-review-later ()
  "Hide the proposal, leaving it pending, and go back."
  (interactive nil mcp-server-review-mode)
  (let ((window (selected-window)))
    (mcp-server-permission-answer-go-back)
    (save-selected-window (quit-window nil window))))

(defun mcp-server-review-accept ()
  "Apply every hunk that is not marked as rejected."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--finish (lambda (choice) (not (eq choice 'rejected)))))

(defun mcp-server-review-reject ()
  "Reject the whole edit, asking for a reason to give the agent."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--finish #'ignore))

(defun mcp-server-review-accept-hunk ()
  "Accept the hunk at point.  Once all are decided, finish the review."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--choose 'accepted))

(defun mcp-server-review-reject-hunk ()
  "Reject the hunk at point.  Once all are decided, finish the review."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--choose 'rejected))

(dolist (command '(mcp-server-review-accept mcp-server-review-reject
                                            mcp-server-review-accept-hunk mcp-server-review-reject-hunk))
  (put command 'mcp-server-decides t))

(defun mcp-server-review-next-hunk ()
  "Go to the next hunk."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--go (or (seq-find (lambda (hunk) (> (overlay-start hunk) (point)))
                                          mcp-server-ui-review--hunks)
                                (user-error "This is the last hunk"))))

(defun mcp-server-review-previous-hunk ()
  "Go to the previous hunk."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--go (or (cadr (memq (mcp-server-ui-review--hunk) (reverse mcp-server-ui-review--hunks)))
                                (user-error "This is the first hunk"))))

(defun mcp-server-review-visit ()
  "Show the place that the hunk at point would change."
  (interactive nil mcp-server-review-mode)
  (let ((buffer (mcp-server-change-proposal-buffer mcp-server-ui-review--proposal))
        (line (save-excursion
                (goto-char (overlay-start (mcp-server-ui-review--hunk)))
                (looking-at "@@ -\\([0-9]+\\)")
                (string-to-number (match-string 1)))))
    (unless (buffer-live-p buffer)
      (user-error "That buffer has been killed"))
    (pop-to-buffer buffer)
    (widen)
    (goto-char (point-min))
    (forward-line (1- line))))

;;;; Showing proposals

(defun mcp-server-ui-review-offer ()
  "Show the oldest pending proposal, without selecting its window."
  (when-let* ((buffer (mcp-server-ui-review--current)))
    (mcp-server-permission-answer-offer #'mcp-server-review 1)
    (mcp-server-ui-review--display buffer)))

(defun mcp-server-ui-review--current ()
  "Return the buffer of the oldest pending proposal, or nil if there is none."
  (if (buffer-live-p mcp-server-ui-review--buffer)
      mcp-server-ui-review--buffer
    (when-let* ((proposal (car (mcp-server-change-proposal-pending))))
      (setq mcp-server-ui-review--buffer (mcp-server-ui-review--make-buffer proposal)))))

(defun mcp-server-ui-review--display (buffer)
  "Show BUFFER at the edge of the user's frame, and return its window or nil."
  (with-selected-window (mcp-server-user-window)
    (or (get-buffer-window buffer)
        (progn
          (with-current-buffer buffer (mcp-server-permission-answer-note-shown))
          (display-buffer buffer `(display-buffer-in-side-window
                                   (side . ,(mcp-server-permission-answer-side)) (slot . 8)
                                   (window-height . 0.45)
                                   (inhibit-same-window . t) (inhibit-switch-frame . t)))))))

(defun mcp-server-ui-review--make-buffer (proposal)
  "Return a new buffer that shows PROPOSAL."
  (with-current-buffer (generate-new-buffer "*mcp-proposal*")
    (insert (mcp-server-ui-review--heading proposal) (mcp-server-change-proposal-diff proposal))
    (set-buffer-modified-p nil)
    (mcp-server-review-mode)
    (mcp-server-permission-answer-note-shown mcp-server-ui-review--replacing)
    (setq mcp-server-ui-review--proposal proposal
          mcp-server-ui-review--replacing nil)
    ;; The policy withholds hidden buffers, and this one has the target's text.
    (when (mcp-server-change-proposal-sensitive proposal)
      (rename-buffer " *mcp-proposal*" t))
    (goto-char (point-min))
    (setq mcp-server-ui-review--hunks
          (cl-loop while (re-search-forward "^@@ .*" nil t)
                   collect (make-overlay (match-beginning 0) (match-end 0))))
    (goto-char (overlay-start (car mcp-server-ui-review--hunks)))
    (current-buffer)))

(defun mcp-server-ui-review--show-invisible-characters ()
  "Show the characters that hide or reorder text, so that the user sees all."
  (setq-local glyphless-char-display (copy-sequence glyphless-char-display))
  (dolist (range '((#x200b . #x200f) (#x202a . #x202e) (#x2060 . #x2069) #xfeff (#xe0000 . #xe007f)))
    (set-char-table-range glyphless-char-display range 'hex-code)))

(defun mcp-server-ui-review--heading (proposal)
  "Return lines that say who makes PROPOSAL and why, and cannot pass for a hunk."
  (let ((text (format "%s proposes: %s"
                      (or (mcp-server-call-client-name (mcp-server-change-proposal-call proposal)) "An agent")
                      (or (mcp-server-change-proposal-summary proposal) "this edit"))))
    (mapconcat (lambda (line) (concat "# " line "\n"))
               (split-string (truncate-string-to-width text 2000 nil nil t) "\n" t)
               "")))

(defun mcp-server-ui-review--narrow-p ()
  "Return non-nil if this window has no room for the keys in full."
  (< (window-body-width) 60))

(defun mcp-server-ui-review--keys (&optional short)
  "Return a hint on each key of a proposal, in fewer words if SHORT."
  (mapcar (lambda (hint) (substitute-command-keys (concat "\\<mcp-server-review-mode-map>" hint)))
          (list "\\[mcp-server-review-accept] accept" "\\[mcp-server-review-reject] reject"
                (concat "\\[mcp-server-review-accept-hunk]/\\[mcp-server-review-reject-hunk] "
                        (if short "hunk" "accept/reject hunk"))
                "\\[mcp-server-review-next-hunk]/\\[mcp-server-review-previous-hunk] move"
                "\\[mcp-server-review-later] later")))

(defun mcp-server-ui-review--hints ()
  "Return the hints that say how to go on from where the user is."
  (let ((waiting (1- (length (mcp-server-change-proposal-pending))))
        (decided (seq-count (lambda (hunk) (overlay-get hunk 'choice)) mcp-server-ui-review--hunks)))
    (append (if (and (eq (selected-window) (old-selected-window))
                     (mcp-server-permission-answer-visiting-p (current-buffer)))
                (mcp-server-ui-review--keys (mcp-server-ui-review--narrow-p))
              (list (concat (mcp-server-permission-answer-key-text) " to review")))
            (when (> decided 0)
              (list (format "(%d of %d decided)" decided (length mcp-server-ui-review--hunks))))
            (when (> waiting 0) (list (format "(%d more waiting)" waiting))))))

(defun mcp-server-ui-review--settled (proposal)
  "Close the buffer that shows PROPOSAL, and offer the next."
  (when (and (buffer-live-p mcp-server-ui-review--buffer)
             (eq proposal (buffer-local-value 'mcp-server-ui-review--proposal mcp-server-ui-review--buffer)))
    (let ((buffer mcp-server-ui-review--buffer))
      (setq mcp-server-ui-review--buffer nil
            mcp-server-ui-review--replacing
            (equal (plist-get (mcp-server-change-proposal-verdict proposal) :status) "withdrawn"))
      (mcp-server-permission-answer-close buffer)))
  (if (mcp-server-change-proposal-pending)
      (mcp-server-call-later #'mcp-server-ui-review-offer)
    (setq mcp-server-ui-review--replacing nil)
    (mcp-server-permission-answer-offer #'mcp-server-review nil)))

(add-hook 'mcp-server-change-proposal-settled-functions #'mcp-server-ui-review--settled)

(defun mcp-server-ui-review--killed ()
  "Settle the proposal whose buffer is being killed."
  (when (eq (current-buffer) mcp-server-ui-review--buffer)
    (setq mcp-server-ui-review--buffer nil)
    (save-current-buffer (mcp-server-permission-answer-go-back))
    (if mcp-server-current-call
        (mcp-server-change-proposal-withdraw mcp-server-ui-review--proposal)
      (mcp-server-change-proposal-decide mcp-server-ui-review--proposal nil nil))))

;;;; Deciding

(defun mcp-server-ui-review--hunk ()
  "Return the overlay of the hunk at point, or of the first if point is above it."
  (or (seq-find (lambda (hunk) (<= (overlay-start hunk) (point))) (reverse mcp-server-ui-review--hunks))
      (car mcp-server-ui-review--hunks)))

(defun mcp-server-ui-review--go (hunk)
  "Move to HUNK, and scroll so that as much of it shows as can."
  (goto-char (overlay-start hunk))
  (unless (pos-visible-in-window-p
           (if-let* ((next (cadr (memq hunk mcp-server-ui-review--hunks)))) (overlay-start next) (point-max)))
    (recenter 0)))

(defun mcp-server-ui-review--choose (choice)
  "Mark the hunk at point with CHOICE, then go to an undecided one or finish."
  (mcp-server-ui-review--check-user)
  (let ((hunk (mcp-server-ui-review--hunk)))
    (overlay-put hunk 'choice choice)
    (overlay-put hunk 'after-string
                 (propertize (format " %s" choice) 'face (if (eq choice 'accepted)
                                                             'mcp-server-review-accepted
                                                           'mcp-server-review-rejected)))
    (if-let* ((next (seq-find (lambda (other) (not (overlay-get other 'choice)))
                              (append (memq hunk mcp-server-ui-review--hunks) mcp-server-ui-review--hunks))))
        (mcp-server-ui-review--go next)
      (mcp-server-review-accept))))

(defun mcp-server-ui-review--finish (accept-p)
  "Settle the proposal, applying the hunks whose mark satisfies ACCEPT-P."
  (mcp-server-ui-review--check-user)
  (let* ((proposal mcp-server-ui-review--proposal)
         (choices (mapcar (lambda (hunk) (funcall accept-p (overlay-get hunk 'choice)))
                          mcp-server-ui-review--hunks))
         ;; The user may have come here from the minibuffer.
         (enable-recursive-minibuffers t)
         (reason (and (memq nil choices) (string-trim (read-string "Reason for rejecting (optional): ")))))
    (when (mcp-server-change-proposal-verdict proposal)
      (user-error "The agent has withdrawn this edit"))
    (mcp-server-permission-answer-go-back)
    (let ((verdict (mcp-server-change-proposal-decide proposal choices (and (not (equal reason "")) reason))))
      (message "%s" (or (plist-get verdict :message)
                        (pcase (plist-get verdict :status)
                          ("rejected" "Edit rejected")
                          (_ (format "Applied %d of %d hunks" (plist-get verdict :accepted_hunks)
                                     (length choices)))))))))

(defun mcp-server-ui-review--check-user ()
  "Signal an error unless the user is deciding, in a buffer with a proposal."
  (mcp-server-audit-check-user "decide on a proposal")
  (unless mcp-server-ui-review--proposal
    (user-error "This buffer shows no proposed edit")))

(provide 'mcp-server-ui-review)
;;; mcp-server-ui-review.el ends here
