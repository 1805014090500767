;;; mcp-server-ui-review-amend.el --- Edit a proposed text before accepting it  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The user edits a draft of one file's proposed text, either in the review's own
;; window or in ediff.  Only one amendment is open at a time.
;;
;; The draft has its file's major mode, but no mode hooks run: a checker could
;; run code that the user has not accepted.  Its name hides it from clients.

;;; Code:

(require 'cl-lib)
(require 'diff-mode)
(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-base-keys)
(require 'mcp-server-change-patch)
(require 'mcp-server-changes)
(require 'mcp-server-permission-answer)
(require 'mcp-server-policy-places)

(declare-function ediff-diff-at-point "ediff-util" (buf-type &optional pos which-diff))
(declare-function ediff-jump-to-difference "ediff-util" (difference-number))
(declare-function ediff-really-quit "ediff-util" (reverse-default-keep-variants))
(declare-function ediff-recenter "ediff-util" (&optional no-rehighlight))
(defvar ediff-number-of-differences)
(defvar ediff-window-setup-function)

(cl-defstruct (mcp-server-ui-review-amend--session (:constructor mcp-server-ui-review-amend--session-create)
                                                   (:conc-name mcp-server-ui-review-amend--)
                                                   (:copier nil))
  "An amendment of PATCH, begun in the buffer REVIEW.  DONE is called at its end.
ORPHANED is non-nil once the proposal has gone.  In ediff, ORIGINAL has
the old text, CONTROL is the panel, and WINDOWS is what the frame had."
  patch review done orphaned original control windows)

(defvar mcp-server-ui-review-amend--open nil
  "The amendment that the user is making.")

(defvar mcp-server-review-amend-mode-map
  (let ((map (make-sparse-keymap)))
    (dolist (command '(save-buffer evil-write evil-save-and-close evil-save-modified-and-close))
      (define-key map (vector 'remap command) #'mcp-server-review-amend-finish))
    (define-key map (kbd "C-c C-c") #'mcp-server-review-amend-finish)
    (define-key map (kbd "C-c C-k") #'mcp-server-review-amend-discard)
    map)
  "Keys for ending an amendment.")

(define-minor-mode mcp-server-review-amend-mode
  "Minor mode of the buffers in which you amend a proposed edit.

\\{mcp-server-review-amend-mode-map}"
  :interactive nil)

(put 'mcp-server-review-amend-mode 'permanent-local t)

;;;; Commands

(defun mcp-server-review-amend-finish ()
  "Put your changes in the proposal, and go back to its diff."
  (interactive nil mcp-server-review-amend-mode)
  (mcp-server-audit-check-user "amend a proposal")
  (mcp-server-ui-review-amend--end t))

(defun mcp-server-review-amend-discard ()
  "Drop the changes that you have just made, and go back to the diff."
  (interactive nil mcp-server-review-amend-mode)
  (mcp-server-audit-check-user "amend a proposal")
  (mcp-server-ui-review-amend--end nil))

;;;; For the review

(defun mcp-server-ui-review-amend-in-place (patch offset done)
  "Let the user amend PATCH in this window, from OFFSET in its new text.
DONE gets the offset at which they ended, or nil if a call ended it."
  (let ((home mcp-server-came-from))
    (mcp-server-ui-review-amend--swap (selected-window) (mcp-server-ui-review-amend--begin patch offset done))
    (set-buffer (window-buffer))
    (setq mcp-server-came-from home)
    (mcp-server-ui-review-amend--show-changes patch)
    (recenter)))

(defun mcp-server-ui-review-amend-in-ediff (patch offset done)
  "Let the user amend PATCH in ediff, from OFFSET in its new text.
DONE is as for `mcp-server-ui-review-amend-in-place'."
  (when (mcp-server-change-patch-sensitive patch)
    (user-error "Ediff would write this sensitive text to temporary files.  Amend it in place"))
  (require 'ediff)
  (let ((draft (mcp-server-ui-review-amend--begin patch offset done))
        (session mcp-server-ui-review-amend--open)
        (original (mcp-server-ui-review-amend--make-buffer
                   patch "*mcp-original*" (mcp-server-change-patch-old patch))))
    (with-current-buffer original
      (setq buffer-read-only t
            header-line-format " Before the proposal"))
    (select-window (mcp-server-user-window))
    (setf (mcp-server-ui-review-amend--original session) original
          (mcp-server-ui-review-amend--windows session) (current-window-configuration))
    (unwind-protect
        ;; Ediff would leave a frame that has a side window, and make another.
        (let ((ediff-window-setup-function 'ediff-setup-windows-plain))
          (select-window (get-largest-window))
          (let ((ignore-window-parameters t)) (delete-other-windows))
          (ediff-buffers original draft (list (lambda () (mcp-server-ui-review-amend--ediff-started offset)))))
      (unless (mcp-server-ui-review-amend--control session)
        (mcp-server-ui-review-amend--end nil)))))

(defun mcp-server-ui-review-amend-open-p ()
  "Return non-nil while the user is amending a proposal."
  (and mcp-server-ui-review-amend--open t))

(defun mcp-server-ui-review-amend-resume (display)
  "Go back to the open amendment.
DISPLAY is a function that shows a buffer and returns its window."
  (let ((control (mcp-server-ui-review-amend--control mcp-server-ui-review-amend--open))
        (home (mcp-server-user-window)))
    (if (buffer-live-p control)
        (progn (with-current-buffer control (ediff-recenter))
               (pop-to-buffer control '(display-buffer-reuse-window (reusable-frames . t))))
      (select-window (funcall display (mcp-server-ui-review-amend--draft)))
      (setq mcp-server-came-from (unless (eq home (selected-window)) home)))))

(defun mcp-server-ui-review-amend-orphan ()
  "Note that the proposal being amended has gone.
If the user has typed in the draft, they stay in it until they leave."
  (when mcp-server-ui-review-amend--open
    (setf (mcp-server-ui-review-amend--orphaned mcp-server-ui-review-amend--open) t)
    (if (buffer-modified-p (mcp-server-ui-review-amend--draft))
        (force-mode-line-update t)
      (mcp-server-ui-review-amend--end nil))))

(defun mcp-server-ui-review-amend-rescue (patch)
  "Keep the amended text of PATCH, which was not applied, in a buffer.
Return its name, or nil if there was no amendment."
  (when (mcp-server-change-patch-amended-p patch)
    (with-current-buffer (generate-new-buffer
                          (format "%s*mcp-amended %s*" (if (mcp-server-change-patch-sensitive patch) " " "")
                                  (mcp-server-ui-review-amend--name patch)))
      (setq mcp-server-policy-for-user-only (and (mcp-server-change-patch-sensitive patch) t))
      (insert (mcp-server-change-patch-new patch))
      (goto-char (point-min))
      (buffer-name))))

;;;; The draft

(defun mcp-server-ui-review-amend--draft ()
  "Return the draft of the open amendment."
  (mcp-server-change-patch-draft (mcp-server-ui-review-amend--patch mcp-server-ui-review-amend--open)))

(defun mcp-server-ui-review-amend--begin (patch offset done)
  "Open an amendment of PATCH that ends with DONE, and return its draft.
Point is at OFFSET there."
  (let ((review (current-buffer)))
    (with-current-buffer (mcp-server-ui-review-amend--make-buffer
                          patch "*mcp-amend*" (mcp-server-change-patch-new patch))
      (setq mcp-server-ui-review-amend--open
            (mcp-server-ui-review-amend--session-create :patch patch :review review :done done))
      (goto-char (1+ offset))
      (setq header-line-format '(:eval (mcp-server-ui-review-amend--header)))
      (add-hook 'kill-buffer-hook #'mcp-server-ui-review-amend--keep nil t)
      (setf (mcp-server-change-patch-draft patch) (current-buffer)))))

(defun mcp-server-ui-review-amend--make-buffer (patch name text)
  "Return a hidden buffer after NAME with TEXT, set up like the buffer of PATCH."
  (let ((model (mcp-server-change-patch-buffer patch)))
    ;; Neither undo nor Font Lock starts in a buffer that is hidden already.
    (with-current-buffer (generate-new-buffer name)
      (when (buffer-live-p model)
        (let ((mode (buffer-local-value 'major-mode model)))
          (when (cl-some (lambda (parent) (provided-mode-derived-p mode parent)) '(prog-mode text-mode conf-mode))
            (let ((inhibit-message t))
              (with-demoted-errors "MCP server: %S" (delay-mode-hooks (funcall mode))))
            (setq delayed-mode-hooks nil)))
        (mcp-server-ui-review-amend--copy-layout model))
      (setq mcp-server-policy-for-user-only (and (mcp-server-change-patch-sensitive patch) t))
      (let ((buffer-undo-list t)) (insert text))
      (set-buffer-modified-p nil)
      (when global-font-lock-mode (font-lock-mode))
      (rename-buffer (concat " " name) t)
      (mcp-server-review-amend-mode)
      (current-buffer))))

(defun mcp-server-ui-review-amend--copy-layout (model)
  "Indent and fill here as in the buffer MODEL, whose hooks may have set that."
  (pcase-dolist (`(,variable . ,value) (cl-remove-if-not #'consp (buffer-local-variables model)))
    (when (and (or (integerp value) (booleanp value))
               (custom-variable-p variable)
               (string-match-p "indent\\|offset\\|\\`tab-width\\|\\`fill-column" (symbol-name variable))
               (not (memq variable minor-mode-list)))
      (set (make-local-variable variable) value)))
  (setq indent-tabs-mode (buffer-local-value 'indent-tabs-mode model)))

(defun mcp-server-ui-review-amend--show-changes (patch)
  "Colour the lines that PATCH adds in this draft, and show those that it removes."
  (pcase-let (((cl-struct mcp-server-change-patch old new) patch))
    (pcase-dolist (`(,old-start ,old-end ,new-start ,new-end) (mcp-server-change-patch-changed-lines old new))
      (let ((overlay (make-overlay (1+ new-start) (1+ new-end))))
        (overlay-put overlay 'face 'diff-added)
        (when (< old-start old-end)
          (overlay-put overlay 'before-string
                       (propertize (concat (string-remove-suffix "\n" (substring old old-start old-end)) "\n")
                                   'face '((:strike-through t) diff-removed default))))))))

(defun mcp-server-ui-review-amend--name (patch)
  "Return the short name of what PATCH changes."
  (file-name-nondirectory (mcp-server-change-patch-name patch)))

(defun mcp-server-ui-review-amend--header ()
  "Return the header line of the draft."
  (when-let* ((session mcp-server-ui-review-amend--open))
    (let ((state (if (mcp-server-ui-review-amend--orphaned session) "Withdrawn" "Amending"))
          (keys (substitute-command-keys "\\<mcp-server-review-amend-mode-map>\
\\[mcp-server-review-amend-finish] keep  \\[mcp-server-review-amend-discard] discard")))
      (mcp-server-base-keys-fit
       (format " %s %s  %s" state (mcp-server-ui-review-amend--name (mcp-server-ui-review-amend--patch session)) keys)
       (format " %s  %s" state keys)
       keys))))

(defun mcp-server-ui-review-amend--swap (window buffer)
  "Show BUFFER in WINDOW, which stays as dedicated as it is."
  (let ((dedicated (window-dedicated-p window))
        (earlier (window-prev-buffers window)))
    (set-window-dedicated-p window nil)
    (set-window-buffer window buffer)
    (set-window-prev-buffers window earlier)
    (set-window-dedicated-p window dedicated)))

(defun mcp-server-ui-review-amend--ediff-started (offset)
  "Join the new control panel to the amendment, and go to OFFSET in the draft."
  (setf (mcp-server-ui-review-amend--control mcp-server-ui-review-amend--open) (current-buffer))
  (mcp-server-review-amend-mode)
  (add-hook 'ediff-quit-hook #'mcp-server-ui-review-amend--keep 90 t)
  (when (> ediff-number-of-differences 0)
    (ediff-jump-to-difference (max 1 (min ediff-number-of-differences (ediff-diff-at-point 'B (1+ offset)))))))

;;;; Ending

(defun mcp-server-ui-review-amend--keep ()
  "End the amendment, which was left in some other way, and lose nothing."
  (save-current-buffer (mcp-server-ui-review-amend--end t)))

(defun mcp-server-ui-review-amend--end (keep)
  "End the open amendment, if there is one.  With KEEP, amend its patch."
  (when-let* ((session mcp-server-ui-review-amend--open))
    (pcase-let* (((cl-struct mcp-server-ui-review-amend--session patch done orphaned original) session)
                 (draft (mcp-server-change-patch-draft patch))
                 (offset (with-current-buffer draft (1- (line-beginning-position)))))
      (when keep
        (mcp-server-change-patch-amend patch (mcp-server-changes-buffer-text draft)))
      (setf mcp-server-ui-review-amend--open nil
            (mcp-server-change-patch-draft patch) nil)
      (mcp-server-ui-review-amend--restore-windows session draft)
      (dolist (buffer (list draft original))
        (when (buffer-live-p buffer) (kill-buffer buffer)))
      (when-let* ((orphaned)
                  (name (mcp-server-ui-review-amend-rescue patch)))
        (message "The proposal was withdrawn.  Your version is in the buffer %s" name))
      (funcall done (and (not orphaned) (not mcp-server-current-call) offset)))))

(defun mcp-server-ui-review-amend--restore-windows (session draft)
  "Put back the windows that SESSION has taken for DRAFT."
  (pcase-let (((cl-struct mcp-server-ui-review-amend--session review control windows) session))
    (when (buffer-live-p control)
      (with-current-buffer control
        (with-demoted-errors "MCP server: %S" (ediff-really-quit nil))))
    (cond (windows (set-window-configuration windows))
          ((buffer-live-p review)
           (dolist (window (get-buffer-window-list draft nil t))
             (mcp-server-ui-review-amend--swap window review)))
          (t (with-current-buffer draft (mcp-server-permission-answer-go-back))))))

(provide 'mcp-server-ui-review-amend)
;;; mcp-server-ui-review-amend.el ends here
