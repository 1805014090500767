;;; mcp-server-target-place.el --- Keep the user's place during a call  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `mcp-server-target-scope' runs around every dedicated tool.  Afterwards
;; point, mark, narrowing, windows, the kill ring, the match data and the order
;; of buffers are as the user left them, and buffers that were opened only to
;; answer are gone.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-call)

(defvar recentf-list)
(defvar undo-tree-auto-save-history)
(defvar vc-follow-symlinks)

(defconst mcp-server-target-place--garbage (* 32 1024 1024)
  "The bytes that a tool may allocate between collections.
By default, each copy of a large buffer's text would start one.")

(defvar mcp-server-target-place--places nil
  "The places to go back to, as an alist by buffer.")

(defvar mcp-server-target-place--opened nil
  "The buffers that the running call has opened only to answer.")

(defvar-local mcp-server-target-place--loan nil
  "For a buffer that is open only to answer, (TICK . HOLDERS).")
(put 'mcp-server-target-place--loan 'permanent-local t)

(defvar mcp-server-target-place--keep-view nil
  "Non-nil while the running call has to leave the user's view as it was.")

(defvar mcp-server-target-place--order nil
  "The order of the buffers as (FRAME ALL FRAME'S BURIED), or nil once it changes.
Listing them for every call would cost more than a small call does.")

(cl-defstruct (mcp-server-target-place--place
               (:constructor mcp-server-target-place--here ())
               (:copier nil))
  "Where the user is in one buffer."
  (point (point-marker))
  (mark (and (mark t) (copy-marker (mark-marker))))
  (active mark-active)
  (deactivate deactivate-mark)
  (ring mark-ring)
  (start (and (buffer-narrowed-p) (point-min-marker)))
  (end (and (buffer-narrowed-p) (copy-marker (point-max) t))))

;;;; Public API

(defun mcp-server-target-scope (thunk)
  "Call THUNK and return its value, keeping the user's place.
Unsafe local variables are ignored meanwhile.  A tool whose effect is
`view' may move point and change the windows."
  (let ((mcp-server-target-place--places nil)
        (mcp-server-target-place--opened nil)
        (mcp-server-target-place--keep-view
         (not (and mcp-server-current-call
                   (eq (mcp-server-call-effect mcp-server-current-call) 'view))))
        (windows (current-window-configuration))
        (order (mcp-server-target-place--order)))
    (save-current-buffer
      (save-match-data
        (unwind-protect
            (progn (mcp-server-target-remember-place (current-buffer))
                   (mcp-server-target-place--call-quietly thunk))
          (when mcp-server-target-place--keep-view
            (unless (with-suppressed-warnings ((obsolete compare-window-configurations))
                      (compare-window-configurations windows (current-window-configuration)))
              (set-window-configuration windows)))
          (mapc #'mcp-server-target-place--leave mcp-server-target-place--places)
          (mapc #'mcp-server-target-let-go (copy-sequence mcp-server-target-place--opened))
          (when (and mcp-server-target-place--keep-view (not (eq order mcp-server-target-place--order)))
            (apply #'mcp-server-target-place--restore-order (cdr order))
            (mcp-server-target-place--forget-order)))))))

(defun mcp-server-target-remember-place (buffer)
  "Have the scope restore point, mark and narrowing in BUFFER."
  (when (and mcp-server-target-place--keep-view
             (not (assq buffer mcp-server-target-place--places)))
    (push (cons buffer (with-current-buffer buffer (mcp-server-target-place--here)))
          mcp-server-target-place--places)))

(defun mcp-server-target-leave-view ()
  "Let the running call's changes to windows, point and buffer order stand."
  (setq mcp-server-target-place--keep-view nil))

(defun mcp-server-target-visit-unnoticed (file)
  "Visit FILE and return its buffer, leaving the user's recent files as they are."
  (if (bound-and-true-p recentf-mode)
      (let ((recentf-list (copy-sequence recentf-list)))
        (find-file-noselect file t))
    (find-file-noselect file t)))

(defun mcp-server-target-borrow (buffer)
  "Lend BUFFER, which was opened only to answer, to the running scope.
It is killed when the last of its holders lets go, unless it is changed."
  (with-current-buffer buffer
    (setq mcp-server-target-place--loan (list (buffer-chars-modified-tick) 'scope)))
  (push buffer mcp-server-target-place--opened))

(defun mcp-server-target-hold (buffer holder)
  "If BUFFER is on loan, keep it until HOLDER lets go, and return non-nil."
  (when-let* ((loan (buffer-local-value 'mcp-server-target-place--loan buffer)))
    (cl-pushnew holder (cdr loan))))

(defun mcp-server-target-let-go (buffer &optional holder close)
  "End the hold on BUFFER of HOLDER, by default the running scope.
After the last one, CLOSE gets it, by default `mcp-server-target-release'."
  (unless holder
    (setq mcp-server-target-place--opened (delq buffer mcp-server-target-place--opened)))
  (when-let* (((buffer-live-p buffer))
              (loan (buffer-local-value 'mcp-server-target-place--loan buffer))
              ((not (setcdr loan (delq (or holder 'scope) (cdr loan))))))
    (mcp-server-target-keep buffer)
    ;; One that was changed meanwhile holds the user's way to undo that.
    (when (or (not holder) (= (car loan) (buffer-chars-modified-tick buffer)))
      (funcall (or close #'mcp-server-target-release) buffer))))

(defun mcp-server-target-keep (buffer)
  "End the loan of BUFFER, if it is on one, and let it stay open."
  (with-current-buffer buffer (kill-local-variable 'mcp-server-target-place--loan)))

(defun mcp-server-target-release (buffer)
  "Kill BUFFER, unless it is on display or has unsaved text."
  (when (and (buffer-live-p buffer)
             (not (get-buffer-window buffer t))
             (not (and (buffer-modified-p buffer) (> (buffer-size buffer) 0))))
    (let ((kill-buffer-query-functions nil)
          (undo-tree-auto-save-history nil)
          (inhibit-message t))
      (with-current-buffer buffer (restore-buffer-modified-p nil))
      (with-demoted-errors "MCP server: %S" (kill-buffer buffer)))))

;;;; Internals

(defun mcp-server-target-place--call-quietly (thunk)
  "Call THUNK where it cannot reach the clipboard or the echo area.
Files that it visits raise no questions about their local variables."
  (let ((kill-ring kill-ring)
        (kill-ring-yank-pointer kill-ring-yank-pointer)
        (interprogram-cut-function nil)
        (interprogram-paste-function nil)
        (global-mark-ring global-mark-ring)
        (this-command this-command)
        (inhibit-message t)
        (gc-cons-threshold (max gc-cons-threshold mcp-server-target-place--garbage))
        (enable-local-variables (and enable-local-variables :safe))
        (enable-local-eval (and enable-local-eval 'maybe))
        (vc-follow-symlinks (and vc-follow-symlinks t)))
    (funcall thunk)))

(defun mcp-server-target-place--leave (entry)
  "Go back to the place in ENTRY, a (BUFFER . PLACE), and free its markers."
  (when (buffer-live-p (car entry))
    (pcase-let (((cl-struct mcp-server-target-place--place
                            point mark active deactivate ring start end)
                 (cdr entry)))
      (when mcp-server-target-place--keep-view
        (set-buffer (car entry))
        (if start (narrow-to-region start end) (widen))
        (goto-char point)
        (set-marker (mark-marker) mark)
        (setq mark-active active deactivate-mark deactivate mark-ring ring))
      (dolist (marker (list point mark start end))
        (when marker (set-marker marker nil))))))

(defun mcp-server-target-place--order ()
  "Return the present value for the variable `mcp-server-target-place--order'."
  (unless (eq (car mcp-server-target-place--order) (selected-frame))
    (add-hook 'buffer-list-update-hook #'mcp-server-target-place--forget-order)
    (setq mcp-server-target-place--order
          (list (selected-frame) (buffer-list)
                (copy-sequence (frame-parameter nil 'buffer-list))
                (copy-sequence (frame-parameter nil 'buried-buffer-list)))))
  mcp-server-target-place--order)

(defun mcp-server-target-place--forget-order ()
  "Forget the order of the buffers, and stop watching it."
  (remove-hook 'buffer-list-update-hook #'mcp-server-target-place--forget-order)
  (setq mcp-server-target-place--order nil))

(add-hook 'mcp-server-clients-changed-hook #'mcp-server-target-place--forget-order)
(add-hook 'mcp-server-stop-hook #'mcp-server-target-place--forget-order)

(defun mcp-server-target-place--restore-order (order frame-order buried)
  "Put the buffers back in ORDER, with new ones last.
FRAME-ORDER and BURIED are the selected frame's own lists."
  (setq order (seq-filter #'buffer-live-p order))
  (unless (and (equal order (seq-take (buffer-list) (length order)))
               (equal frame-order (frame-parameter nil 'buffer-list)))
    (let ((buffer-list-update-hook nil))
      (dolist (buffer (delete-dups (append order (buffer-list))))
        (bury-buffer-internal buffer)))
    (set-frame-parameter nil 'buffer-list frame-order)
    (set-frame-parameter nil 'buried-buffer-list buried)))

(provide 'mcp-server-target-place)
;;; mcp-server-target-place.el ends here
