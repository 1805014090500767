;;; mcp-server-base-keys.el --- The keys of our own buffers, and hints on them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Evil and other modal editors put their keymaps before a major mode's.
;; Only the keymap at point comes earlier still, so our read-only buffers
;; repeat their own keys there.  That holds whatever the editor's state
;; and whenever it was loaded, and leaves it every other key.

;;; Code:

(require 'subr-x)

(defvar-local mcp-server-base-keys--hints nil
  "A function that returns this buffer's hints, as a list of strings.")

;;;; Keys

(defun mcp-server-base-keys-take (&rest keymaps)
  "Put the keys of KEYMAPS before all others in this buffer.
The keys that they inherit stay where they are."
  (let ((overlay (make-overlay (point-min) (point-max) nil nil t)))
    (overlay-put overlay 'keymap
                 (make-composed-keymap (mapcar #'mcp-server-base-keys--own keymaps)))
    (add-hook 'change-major-mode-hook (lambda () (delete-overlay overlay)) nil t))
  (add-hook 'pre-command-hook #'mcp-server-base-keys--keep-out-of-repeat nil t))

(defun mcp-server-base-keys--keep-out-of-repeat ()
  "Keep evil from taking this key for the edit that its dot repeats."
  (when (fboundp 'evil-repeat-abort)
    (evil-repeat-abort)))

(defun mcp-server-base-keys--own (keymap)
  "Return a copy of KEYMAP without its parent."
  (let ((copy (copy-keymap keymap)))
    (set-keymap-parent copy nil)
    copy))

;;;; Hints

(defun mcp-server-base-keys-fit (&rest wordings)
  "Return the first of WORDINGS that fits this window, else the last.
The value is for a mode line or a header line."
  (mcp-server-base-keys--literal
   (or (seq-find #'mcp-server-base-keys--fits-p wordings) (car (last wordings)))))

(defun mcp-server-base-keys-show-hints (function)
  "Show the strings that FUNCTION returns in this buffer's header line.
Those that do not fit there take the place of the mode line."
  (setq mcp-server-base-keys--hints function
        header-line-format '(:eval (car (mcp-server-base-keys--lines)))
        mode-line-format `(:eval (or (cdr (mcp-server-base-keys--lines)) ',mode-line-format))))

(defun mcp-server-base-keys--lines ()
  "Return (FIRST . REST), the hints that fit one line and the others or nil."
  (let* ((hints (funcall mcp-server-base-keys--hints))
         (line (concat " " (pop hints))))
    (while (and hints (mcp-server-base-keys--fits-p (concat line "  " (car hints))))
      (setq line (concat line "  " (pop hints))))
    (cons (mcp-server-base-keys--literal line)
          (and hints (mcp-server-base-keys--literal (concat " " (string-join hints "  ")))))))

(defun mcp-server-base-keys--fits-p (text)
  "Return non-nil if TEXT is no wider than the selected window."
  (<= (string-width text) (window-body-width)))

(defun mcp-server-base-keys--literal (text)
  "Return TEXT so that a mode line shows it as it is."
  (string-replace "%" "%%" text))

(provide 'mcp-server-base-keys)
;;; mcp-server-base-keys.el ends here
