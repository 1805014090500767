;;; mcp-server-ui-review.el --- Accept or reject the edits that an agent proposes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A proposal appears as a diff in a side window, one at a time.  The window is
;; never selected for the user, and mcp-server-permission-answer.el sees to it that no key
;; that was meant for something else can decide anything.
;;
;; The buffer only shows the proposal, which holds the choices and the comments.
;; Its text says what it stands for by the properties `mcp-server-patch' and
;; `mcp-server-hunk'.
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
(require 'mcp-server-change-patch)
(require 'mcp-server-change-proposal)
(require 'mcp-server-changes)
(require 'mcp-server-permission-answer)
(require 'mcp-server-policy-places)
(require 'mcp-server-ui-review-amend)

(defface mcp-server-review-accepted '((t :inherit success))
  "The label of a hunk that is accepted."
  :group 'mcp-server)

(defface mcp-server-review-rejected '((t :inherit error))
  "The label of a hunk that is rejected."
  :group 'mcp-server)

(defface mcp-server-review-comment '((t :inherit (font-lock-keyword-face default) :slant italic))
  "A comment of yours on a line of a proposal."
  :group 'mcp-server)

(defvar-local mcp-server-ui-review--proposal nil
  "The proposal that this buffer shows.")

(defvar-local mcp-server-ui-review--hunks nil
  "Where each hunk starts, as (HUNK . POSITION), from the top down.")

(defvar-local mcp-server-ui-review--staying nil
  "Non-nil while the user decides, and is to stay here for the next proposal.")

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
    (define-key map "A" #'mcp-server-review-accept-file)
    (define-key map "R" #'mcp-server-review-reject-file)
    (define-key map "e" #'mcp-server-review-amend)
    (define-key map "E" #'mcp-server-review-amend-in-ediff)
    (define-key map "c" #'mcp-server-review-comment)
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
  (buffer-disable-undo)
  (setq-local revert-buffer-function #'ignore)
  ;; The end of a line is accepted too, so it has to show.
  (setq-local truncate-lines nil truncate-partial-width-windows nil)
  (setq-local minor-mode-overriding-map-alist nil)
  ;; The other settings would have `diff-mode' read the file by itself.
  (setq-local diff-font-lock-syntax (and diff-font-lock-syntax 'hunk-only))
  (setq-local diff-font-lock-prettify nil)
  (mcp-server-ui-review--show-invisible-characters)
  (mcp-server-permission-answer-guard nil #'mcp-server-review)
  (mcp-server-base-keys-show-hints #'mcp-server-ui-review--hints)
  (add-hook 'kill-buffer-hook #'mcp-server-ui-review--killed nil t))

;;;; Commands

;;;###autoload
(defun mcp-server-review ()
  "Go to the edit that an agent has proposed."
  (interactive)
  (mcp-server-audit-check-user "decide on a proposal")
  (if (mcp-server-ui-review-amend-open-p)
      (mcp-server-ui-review-amend-resume #'mcp-server-ui-review--insist)
    (mcp-server-permission-answer-visit
     (mcp-server-ui-review--insist (or (mcp-server-ui-review--current) (user-error "No edit is waiting for review"))))
    (when (mcp-server-ui-review--narrow-p)
      (let ((message-log-max nil))
        (message "%s" (string-join (mcp-server-ui-review--keys) ", "))))))

(defun mcp-server-review-later ()
  "Hide the proposal, leaving it pending, and go back."
  (interactive nil mcp-server-review-mode)
  (let ((window (selected-window)))
    (mcp-server-permission-answer-go-back)
    (save-selected-window (quit-window nil window))))

(defun mcp-server-review-accept ()
  "Apply every hunk that is not marked as rejected."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--finish t))

(defun mcp-server-review-reject ()
  "Reject the whole edit, asking for a reason to give the agent."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--finish nil))

(defun mcp-server-review-accept-hunk ()
  "Accept the hunk at point.  Once all are decided, finish the review."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--choose 'accepted (list (mcp-server-ui-review--hunk))))

(defun mcp-server-review-reject-hunk ()
  "Reject the hunk at point.  Once all are decided, finish the review."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--choose 'rejected (list (mcp-server-ui-review--hunk))))

(defun mcp-server-review-accept-file ()
  "Accept the hunks of the file at point, but for those that you have rejected."
  (interactive nil mcp-server-review-mode)
  (let ((patch (mcp-server-ui-review--patch)))
    (mcp-server-ui-review--choose 'accepted (or (mcp-server-change-patch-kept-hunks patch)
                                                (mcp-server-change-patch-hunks patch)))))

(defun mcp-server-review-reject-file ()
  "Reject every hunk of the file at point."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--choose 'rejected (mcp-server-change-patch-hunks (mcp-server-ui-review--patch))))

(defun mcp-server-review-amend ()
  "Edit the proposed text of the file at point, in this window."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--amend #'mcp-server-ui-review-amend-in-place))

(defun mcp-server-review-amend-in-ediff ()
  "Edit the proposed text of the file at point, beside the old text in ediff."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--amend #'mcp-server-ui-review-amend-in-ediff))

(defun mcp-server-review-comment ()
  "Leave a comment for the agent on the line at point, or change the one there.
An empty comment removes it."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--check-user)
  (when (mcp-server-change-proposal-external mcp-server-ui-review--proposal)
    (user-error "This host cannot take comments.  Tell it in its own window"))
  (let ((patch (mcp-server-ui-review--patch))
        (anchor (mcp-server-ui-review--anchor)))
    (cl-callf (lambda (comment) (mcp-server-ui-review--read "Comment on this line: " comment))
        (alist-get anchor (mcp-server-change-patch-comments patch) nil 'remove #'equal))
    (mcp-server-ui-review--annotate)))

(dolist (command '( mcp-server-review-accept mcp-server-review-accept-file mcp-server-review-accept-hunk
                    mcp-server-review-reject mcp-server-review-reject-file mcp-server-review-reject-hunk
                    mcp-server-review-amend mcp-server-review-amend-in-ediff mcp-server-review-comment))
  (put command 'mcp-server-decides t))

(defun mcp-server-review-next-hunk ()
  "Go to the next hunk."
  (interactive nil mcp-server-review-mode)
  (mcp-server-ui-review--go (or (seq-find (lambda (place) (> (cdr place) (point))) mcp-server-ui-review--hunks)
                                (user-error "This is the last hunk"))))

(defun mcp-server-review-previous-hunk ()
  "Go to the previous hunk."
  (interactive nil mcp-server-review-mode)
  (let ((here (if-let* ((hunk (mcp-server-ui-review--at-point 'mcp-server-hunk)))
                  (alist-get hunk mcp-server-ui-review--hunks)
                (point))))
    (mcp-server-ui-review--go (or (seq-find (lambda (place) (< (cdr place) here))
                                            (reverse mcp-server-ui-review--hunks))
                                  (user-error "This is the first hunk")))))

(defun mcp-server-review-visit ()
  "Show the place that the line at point would change."
  (interactive nil mcp-server-review-mode)
  (let* ((patch (mcp-server-ui-review--patch))
         (buffer (mcp-server-change-patch-buffer patch))
         (offset (mcp-server-change-patch-offset patch (mcp-server-ui-review--anchor) 'old)))
    (unless (buffer-live-p buffer)
      (user-error "That buffer has been killed"))
    (pop-to-buffer buffer)
    (widen)
    (goto-char (1+ (mcp-server-change-patch-locate offset (mcp-server-change-patch-old patch)
                                                   (mcp-server-changes-buffer-text buffer))))))

;;;; Showing proposals

(defun mcp-server-ui-review-offer ()
  "Show the oldest pending proposal, without selecting its window.
An amendment that the user is making keeps the window."
  (when (mcp-server-change-proposal-pending)
    (mcp-server-permission-answer-offer #'mcp-server-review 1)
    (unless (mcp-server-ui-review-amend-open-p)
      (mcp-server-ui-review--display (mcp-server-ui-review--current)))))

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

(defun mcp-server-ui-review--insist (buffer)
  "Show BUFFER, which the user has asked for, and return its window."
  (or (mcp-server-ui-review--display buffer) (user-error "This frame has no room for the proposal")))

(defun mcp-server-ui-review--make-buffer (proposal)
  "Return a new buffer that shows PROPOSAL."
  (with-current-buffer (generate-new-buffer "*mcp-proposal*")
    ;; `diff-mode' would take our drawing for editing, and rewrite the hunks' headers.
    (let ((diff-update-on-the-fly nil)) (mcp-server-review-mode))
    (mcp-server-ui-review--take-up proposal mcp-server-ui-review--replacing)
    (setq mcp-server-ui-review--replacing nil)
    (current-buffer)))

(defun mcp-server-ui-review--take-up (proposal replacing)
  "Make this the buffer of PROPOSAL.
With REPLACING, the user's next key may still be meant for another."
  (let ((sensitive (seq-some #'mcp-server-change-patch-sensitive (mcp-server-change-proposal-patches proposal))))
    ;; Lisp may read a hidden buffer, so this one is marked too.  Refining writes temporary files.
    (rename-buffer (if sensitive " *mcp-proposal*" "*mcp-proposal*") t)
    (setq mcp-server-policy-for-user-only (and sensitive t))
    (setq-local diff-refine (and (not sensitive) (default-value 'diff-refine))))
  (setq mcp-server-ui-review--proposal proposal)
  (mcp-server-ui-review--draw)
  (goto-char (cdar mcp-server-ui-review--hunks))
  (mcp-server-permission-answer-note-shown replacing))

(defun mcp-server-ui-review--draw ()
  "Fill this buffer with the diff of its proposal."
  (let ((inhibit-read-only t)
        places)
    (widen)
    (remove-overlays nil nil 'diff-mode 'fine)
    (remove-overlays nil nil 'diff-mode 'syntax)
    (erase-buffer)
    (insert (mcp-server-ui-review--heading mcp-server-ui-review--proposal))
    (dolist (patch (mcp-server-change-proposal-patches mcp-server-ui-review--proposal))
      (insert (propertize (mcp-server-ui-review--file-heading patch) 'mcp-server-patch patch))
      (dolist (hunk (mcp-server-change-patch-hunks patch))
        (push (cons hunk (point)) places)
        (insert (propertize (mcp-server-change-hunk-diff hunk) 'mcp-server-patch patch 'mcp-server-hunk hunk))))
    (setq mcp-server-ui-review--hunks (nreverse places)))
  (set-buffer-modified-p nil)
  (mcp-server-ui-review--annotate))

(defun mcp-server-ui-review--file-heading (patch)
  "Return the lines above the hunks of PATCH."
  (let ((name (replace-regexp-in-string "[[:cntrl:]]" "?" (abbreviate-file-name (mcp-server-change-patch-name patch)))))
    (concat (cond ((not (mcp-server-change-patch-hunks patch)) "# Amended by you, to no change\n")
                  ((mcp-server-change-patch-amended-p patch) "# Amended by you\n"))
            (when (and (mcp-server-change-patch-given patch)
                       (buffer-live-p (mcp-server-change-patch-buffer patch))
                       (buffer-modified-p (mcp-server-change-patch-buffer patch)))
              "# This is the file on disk, without your unsaved changes\n")
            (format "--- %s\n+++ %s\n" (if (mcp-server-change-patch-creates patch) "/dev/null" name) name))))

(defun mcp-server-ui-review--annotate ()
  "Show the user's choices and comments."
  (remove-overlays nil nil 'mcp-server-annotation t)
  (pcase-dolist (`(,hunk . ,position) mcp-server-ui-review--hunks)
    (when-let* ((choice (mcp-server-change-hunk-choice hunk)))
      (mcp-server-ui-review--note position (format " %s" choice)
                                  (if (eq choice 'accepted) 'mcp-server-review-accepted 'mcp-server-review-rejected))))
  (dolist (patch (mcp-server-change-proposal-patches mcp-server-ui-review--proposal))
    (pcase-dolist (`(,anchor . ,comment) (mcp-server-change-patch-comments patch))
      (mcp-server-ui-review--note (mcp-server-ui-review--position patch anchor)
                                  (replace-regexp-in-string "^" "  > " comment) 'mcp-server-review-comment
                                  'below))))

(defun mcp-server-ui-review--note (position text face &optional below)
  "Show TEXT in FACE at the end of the line at POSITION, or BELOW it."
  (let* ((end (save-excursion (goto-char position) (line-end-position)))
         (overlay (if below (make-overlay end (1+ end)) (make-overlay (1- end) end))))
    (overlay-put overlay 'mcp-server-annotation t)
    (overlay-put overlay 'after-string (propertize (concat text (and below "\n")) 'face face))))

(defun mcp-server-ui-review--show-invisible-characters ()
  "Show the characters that hide or reorder text, so that the user sees all."
  (setq-local glyphless-char-display (copy-sequence glyphless-char-display))
  (dolist (range '((#x200b . #x200f) (#x202a . #x202e) (#x2060 . #x2069) #xfeff (#xe0000 . #xe007f)))
    (set-char-table-range glyphless-char-display range 'hex-code)))

(defun mcp-server-ui-review--heading (proposal)
  "Return lines that say who makes PROPOSAL and why, and cannot pass for a hunk."
  (let* ((files (length (mcp-server-change-proposal-patches proposal)))
         (summary (mcp-server-change-proposal-summary proposal))
         (text (format "%s proposes%s%s"
                       (or (mcp-server-call-client-name (mcp-server-change-proposal-call proposal)) "An agent")
                       (if (> files 1) (format ", in %d files" files) "")
                       (cond (summary (concat ": " summary)) ((> files 1) ", this edit") (t " this edit")))))
    (mapconcat (lambda (line) (concat "# " line "\n"))
               (split-string (truncate-string-to-width text 2000 nil nil t) "\n" t)
               "")))

(defun mcp-server-ui-review--narrow-p ()
  "Return non-nil if this window has no room for the keys in full."
  (< (window-body-width) 60))

(defun mcp-server-ui-review--keys (&optional short)
  "Return a hint on each key of a proposal, in fewer words if SHORT."
  (mapcar (lambda (hint) (substitute-command-keys (concat "\\<mcp-server-review-mode-map>" hint)))
          `("\\[mcp-server-review-accept] accept" "\\[mcp-server-review-reject] reject"
            ,(concat "\\[mcp-server-review-accept-hunk]/\\[mcp-server-review-reject-hunk] "
                     (if short "hunk" "accept/reject hunk"))
            "\\[mcp-server-review-next-hunk]/\\[mcp-server-review-previous-hunk] move"
            "\\[mcp-server-review-later] later"
            "\\[mcp-server-review-amend] amend" "\\[mcp-server-review-amend-in-ediff] ediff"
            ,@(unless (mcp-server-change-proposal-external mcp-server-ui-review--proposal)
                '("\\[mcp-server-review-comment] comment"))
            ,@(when (cdr (mcp-server-change-proposal-patches mcp-server-ui-review--proposal))
                '("\\[mcp-server-review-accept-file]/\\[mcp-server-review-reject-file] file")))))

(defun mcp-server-ui-review--hints ()
  "Return the hints that say how to go on from where the user is."
  (let ((waiting (1- (length (mcp-server-change-proposal-pending))))
        (decided (cl-count-if #'mcp-server-change-hunk-choice mcp-server-ui-review--hunks :key #'car)))
    (append (if (mcp-server-permission-answer-active-p)
                (mcp-server-ui-review--keys (mcp-server-ui-review--narrow-p))
              (list (concat (mcp-server-permission-answer-key-text #'mcp-server-review) " to review")))
            (when (> decided 0)
              (list (format "(%d of %d decided)" decided (length mcp-server-ui-review--hunks))))
            (when (> waiting 0) (list (format "(%d more waiting)" waiting))))))

(defun mcp-server-ui-review--settled (proposal)
  "Put PROPOSAL away, and offer the next."
  (mcp-server-ui-review--rescue proposal)
  (let ((buffer mcp-server-ui-review--buffer)
        (next (car (mcp-server-change-proposal-pending))))
    (when (and (buffer-live-p buffer) (eq proposal (buffer-local-value 'mcp-server-ui-review--proposal buffer)))
      (if (and next (buffer-local-value 'mcp-server-ui-review--staying buffer))
          (with-current-buffer buffer
            (mcp-server-ui-review--take-up next t)
            (dolist (window (get-buffer-window-list nil nil t))
              (set-window-start window (point-min) t)
              (set-window-point window (point))))
        (setq mcp-server-ui-review--buffer nil
              mcp-server-ui-review--replacing
              (equal (plist-get (mcp-server-change-proposal-verdict proposal) :status) "withdrawn"))
        (mcp-server-ui-review-amend-orphan)
        (mcp-server-permission-answer-close buffer)))
    (if next
        (mcp-server-call-later #'mcp-server-ui-review-offer)
      (setq mcp-server-ui-review--replacing nil)
      (mcp-server-permission-answer-offer #'mcp-server-review nil))))

(defun mcp-server-ui-review--rescue (proposal)
  "Keep the user's amendments, if PROPOSAL has come to nothing against their will."
  (when-let* (((member (plist-get (mcp-server-change-proposal-verdict proposal) :status)
                       '("stale" "failed" "withdrawn")))
              (names (delq nil (mapcar #'mcp-server-ui-review-amend-rescue
                                       (seq-remove #'mcp-server-change-patch-draft
                                                   (mcp-server-change-proposal-patches proposal))))))
    (run-at-time 0 nil #'message "%s  Your version is in %s"
                 (or (plist-get (mcp-server-change-proposal-verdict proposal) :message)
                     "The proposal was withdrawn.")
                 (string-join names ", "))))

(add-hook 'mcp-server-change-proposal-settled-functions #'mcp-server-ui-review--settled)

(defun mcp-server-ui-review--killed ()
  "Settle the proposal whose buffer is being killed."
  (when (eq (current-buffer) mcp-server-ui-review--buffer)
    (setq mcp-server-ui-review--buffer nil)
    (save-current-buffer
      (mcp-server-ui-review-amend-orphan)
      (mcp-server-permission-answer-go-back))
    (if mcp-server-current-call
        (mcp-server-change-proposal-withdraw mcp-server-ui-review--proposal)
      (mcp-server-change-proposal-decide mcp-server-ui-review--proposal nil nil))))

;;;; Places in the diff

(defun mcp-server-ui-review--at-point (property)
  "Return PROPERTY of the line at point, or at the end that of the last line."
  (get-text-property (min (point) (1- (point-max))) property))

(defun mcp-server-ui-review--patch ()
  "Return the patch at point, or the first if point is above it."
  (mcp-server-ui-review--check-user)
  (or (mcp-server-ui-review--at-point 'mcp-server-patch)
      (car (mcp-server-change-proposal-patches mcp-server-ui-review--proposal))))

(defun mcp-server-ui-review--hunk ()
  "Return the hunk at point, or on a file's heading its first."
  (or (mcp-server-ui-review--at-point 'mcp-server-hunk)
      (car (mcp-server-change-patch-hunks (mcp-server-ui-review--patch)))
      (user-error "Nothing is left to decide in this file")))

(defun mcp-server-ui-review--anchor ()
  "Return the anchor of the line at point, or on a heading of the next change."
  (if-let* (((mcp-server-change-patch-hunks (mcp-server-ui-review--patch)))
            (hunk (mcp-server-ui-review--hunk))
            (anchors (mcp-server-change-patch-anchors hunk)))
      (let ((line (- (line-number-at-pos (min (point) (1- (point-max))))
                     (line-number-at-pos (alist-get hunk mcp-server-ui-review--hunks)))))
        (pcase-let ((`(,old-start ,_ ,new-start ,new-end) (mcp-server-change-hunk-range hunk)))
          (cond ((> line 0) (nth (1- line) anchors))
                ((< new-start new-end) (cons 'new new-start))
                (t (cons 'old old-start)))))
    (cons 'new 0)))

(defun mcp-server-ui-review--position (patch anchor)
  "Return the start of the line ANCHOR of PATCH, or of the last shown before it."
  (let ((position (text-property-any (point-min) (point-max) 'mcp-server-patch patch))
        (before-p (lambda (other) (and (eq (car other) (car anchor)) (<= (cdr other) (cdr anchor))))))
    (when-let* ((hunk (seq-find (lambda (hunk) (seq-some before-p (mcp-server-change-patch-anchors hunk)))
                                (reverse (mcp-server-change-patch-hunks patch)))))
      (save-excursion
        (goto-char (alist-get hunk mcp-server-ui-review--hunks))
        (forward-line (1+ (cl-position-if before-p (mcp-server-change-patch-anchors hunk) :from-end t)))
        (setq position (point))))
    position))

(defun mcp-server-ui-review--go (place)
  "Move to the hunk at PLACE, and scroll so that as much of it shows as can."
  (goto-char (cdr place))
  (unless (pos-visible-in-window-p (1- (+ (point) (length (mcp-server-change-hunk-diff (car place))))))
    ;; A file's first hunk needs the headings above it.
    (recenter (min (/ (window-body-height) 3)
                   (count-lines (if (get-text-property (1- (point)) 'mcp-server-hunk)
                                    (point)
                                  (previous-single-property-change (point) 'mcp-server-hunk nil (point-min)))
                                (point))))))

;;;; Amending

(defun mcp-server-ui-review--amend (function)
  "Have FUNCTION open an amendment of the file at point."
  (let ((patch (mcp-server-ui-review--patch))
        (buffer (current-buffer)))
    (funcall function patch (mcp-server-change-patch-offset patch (mcp-server-ui-review--anchor) 'new)
             (lambda (offset) (mcp-server-ui-review--amended buffer patch offset)))))

(defun mcp-server-ui-review--amended (buffer patch offset)
  "Show in BUFFER what has become of PATCH.
If the user ended the amendment, take them to OFFSET in its new text."
  (when (eq buffer mcp-server-ui-review--buffer)
    (with-current-buffer buffer (mcp-server-ui-review--draw)))
  (if (not offset)
      (mcp-server-call-later #'mcp-server-ui-review-offer)
    (mcp-server-permission-answer-visit (mcp-server-ui-review--insist buffer))
    (goto-char (mcp-server-ui-review--position patch (cons 'new offset)))))

;;;; Deciding

(defun mcp-server-ui-review--choose (choice hunks)
  "Mark HUNKS with CHOICE, then go to an undecided hunk or finish."
  (mcp-server-ui-review--check-user)
  (dolist (hunk hunks)
    (setf (mcp-server-change-hunk-choice hunk) choice))
  (mcp-server-ui-review--annotate)
  (if-let* ((places (seq-remove (lambda (place) (mcp-server-change-hunk-choice (car place)))
                                mcp-server-ui-review--hunks)))
      (mcp-server-ui-review--go (or (seq-find (lambda (place) (> (cdr place) (point))) places) (car places)))
    (mcp-server-review-accept)))

(defun mcp-server-ui-review--finish (accept)
  "Settle the proposal.  With ACCEPT, apply the hunks that are not rejected."
  (mcp-server-ui-review--check-user)
  (let* ((proposal mcp-server-ui-review--proposal)
         (buffer (current-buffer))
         (reason (mcp-server-ui-review--reason accept))
         (total (length mcp-server-ui-review--hunks)))
    (when (and accept (mcp-server-change-proposal-external proposal)
               (mcp-server-change-patch-kept-hunks (mcp-server-ui-review--patch))
               (not (mcp-server-change-proposal-present-text proposal)))
      (user-error "A line that you changed or kept has a secret or raw bytes, and cannot be sent to the host"))
    (unless (setq mcp-server-ui-review--staying (cdr (mcp-server-change-proposal-pending)))
      (mcp-server-permission-answer-go-back))
    (let ((verdict (unwind-protect (mcp-server-change-proposal-decide proposal accept reason)
                     (when (buffer-live-p buffer)
                       (with-current-buffer buffer (setq mcp-server-ui-review--staying nil))))))
      (message "%s" (cond ((plist-get verdict :message))
                          ((plist-get verdict :accepted_hunks)
                           (format "%s %d of %d hunks"
                                   (if (mcp-server-change-proposal-external proposal) "Accepted" "Applied")
                                   (plist-get verdict :accepted_hunks) total))
                          (t "Edit rejected"))))))

(defun mcp-server-ui-review--reason (accept)
  "Ask why the user rejects anything, and return the answer or nil.
ACCEPT is nil if they reject all.  Comments are reason enough."
  (let ((proposal mcp-server-ui-review--proposal))
    (and (not (mcp-server-change-proposal-external proposal))
         (not (seq-some #'mcp-server-change-patch-comments (mcp-server-change-proposal-patches proposal)))
         (or (not accept)
             (cl-find 'rejected (mcp-server-change-proposal-hunks proposal) :key #'mcp-server-change-hunk-choice))
         (mcp-server-ui-review--read "Reason for rejecting (optional): "))))

(defun mcp-server-ui-review--read (prompt &optional initial)
  "Return what the user says to PROMPT, starting from INITIAL, or nil for nothing."
  (let* ((proposal mcp-server-ui-review--proposal)
         ;; The user may have come here from the minibuffer.
         (enable-recursive-minibuffers t)
         (text (string-trim (read-string prompt initial))))
    (when (mcp-server-change-proposal-verdict proposal)
      (user-error "The agent has withdrawn this edit"))
    (and (not (equal text "")) text)))

(defun mcp-server-ui-review--check-user ()
  "Signal an error unless the user is deciding, in a buffer with a proposal."
  (mcp-server-audit-check-user "decide on a proposal")
  (cond ((not mcp-server-ui-review--proposal) (user-error "This buffer shows no proposed edit"))
        ((mcp-server-ui-review-amend-open-p)
         (user-error "Finish your amendment first; %s goes there"
                     (mcp-server-permission-answer-key-text #'mcp-server-review)))))

(provide 'mcp-server-ui-review)
;;; mcp-server-ui-review.el ends here
