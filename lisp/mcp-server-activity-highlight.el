;;; mcp-server-activity-highlight.el --- Briefly mark the text that an agent changed  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Unlike `pulse', this marks many places in many buffers at once.

;;; Code:

(require 'mcp-server-base)

(defcustom mcp-server-highlight-seconds 1.5
  "How long text that an agent changed stays highlighted, or nil for never."
  :type '(choice number (const :tag "No highlighting" nil))
  :group 'mcp-server)

(defface mcp-server-changed '((t :inherit highlight))
  "Face of text that an agent has just changed."
  :group 'mcp-server)

(defconst mcp-server-activity-highlight--max-places 200
  "How many places of one change are marked.
Each is an overlay, and many of those slow redisplay.")

(defvar mcp-server-activity-highlight--overlays nil "The marks now showing.")
(defvar mcp-server-activity-highlight--timer nil "The timer that removes the marks.")

(defun mcp-server-activity-highlight (buffer edits)
  "Mark EDITS, as for `mcp-server-change-functions', if BUFFER is in a window."
  (when (and mcp-server-highlight-seconds (get-buffer-window buffer 'visible))
    (pcase-dolist (`(,start ,_ ,new) (seq-take edits mcp-server-activity-highlight--max-places))
      ;; A deletion shows as a mark on the character after it.
      (let ((overlay (make-overlay start (+ start (max 1 (length new))) buffer t)))
        (overlay-put overlay 'face 'mcp-server-changed)
        (push overlay mcp-server-activity-highlight--overlays)))))

(defun mcp-server-activity-highlight-expire ()
  "Have the marks removed in a while.  Call this outside any call's guard."
  (when (and mcp-server-activity-highlight--overlays (not mcp-server-activity-highlight--timer))
    (setq mcp-server-activity-highlight--timer
          (run-at-time (or mcp-server-highlight-seconds 0) nil
                       #'mcp-server-activity-highlight--fade
                       mcp-server-activity-highlight--overlays))))

(defun mcp-server-activity-highlight--fade (overlays)
  "Remove OVERLAYS, the oldest marks, and give newer ones their time."
  (mapc #'delete-overlay overlays)
  (setq mcp-server-activity-highlight--overlays
        (butlast mcp-server-activity-highlight--overlays (length overlays))
        mcp-server-activity-highlight--timer nil)
  (mcp-server-activity-highlight-expire))

(defun mcp-server-activity-highlight--clear ()
  "Remove every mark now."
  (when mcp-server-activity-highlight--timer
    (cancel-timer mcp-server-activity-highlight--timer))
  (mcp-server-activity-highlight--fade mcp-server-activity-highlight--overlays))

(add-hook 'mcp-server-stop-hook #'mcp-server-activity-highlight--clear)

(provide 'mcp-server-activity-highlight)
;;; mcp-server-activity-highlight.el ends here
