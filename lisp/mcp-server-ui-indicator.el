;;; mcp-server-ui-indicator.el --- Show that an agent is there, and what it has just changed  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The mode line's indicator, and the brief highlight of changed text.

;;; Code:

(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-permission)
(require 'mcp-server-permission-answer)

(mcp-server-declare-module)

;;;; Briefly mark the text that an agent changed

;; Unlike `pulse', this marks many places in many buffers at once.

(defcustom mcp-server-highlight-seconds 1.5
  "How long text that an agent changed stays highlighted, or nil for never."
  :type '(choice number (const :tag "No highlighting" nil))
  :group 'mcp-server)

(defface mcp-server-changed '((t :inherit highlight))
  "Face of text that an agent has just changed."
  :group 'mcp-server)

(defconst mcp-server-ui-indicator--highlight-max-places 200
  "How many places of one change are marked.
Each is an overlay, and many of those slow redisplay.")

(defvar mcp-server-ui-indicator--highlight-overlays nil "The marks now showing.")
(defvar mcp-server-ui-indicator--highlight-timer nil "The timer that removes the marks.")

(defun mcp-server-ui-indicator-highlight (buffer edits)
  "Mark EDITS, as for `mcp-server-change-functions', if BUFFER is in a window."
  (when (and mcp-server-highlight-seconds (get-buffer-window buffer 'visible))
    (pcase-dolist (`(,start ,_ ,new) (seq-take edits mcp-server-ui-indicator--highlight-max-places))
      ;; A deletion shows as a mark on the character after it.
      (let ((overlay (make-overlay start (+ start (max 1 (length new))) buffer t)))
        (overlay-put overlay 'face 'mcp-server-changed)
        (push overlay mcp-server-ui-indicator--highlight-overlays)))))

(defun mcp-server-ui-indicator-highlight-expire ()
  "Have the marks removed in a while.  Call this outside any call's guard."
  (when (and mcp-server-ui-indicator--highlight-overlays (not mcp-server-ui-indicator--highlight-timer))
    (setq mcp-server-ui-indicator--highlight-timer
          (run-at-time (or mcp-server-highlight-seconds 0) nil
                       #'mcp-server-ui-indicator--highlight-fade
                       mcp-server-ui-indicator--highlight-overlays))))

(defun mcp-server-ui-indicator--highlight-fade (overlays)
  "Remove OVERLAYS, the oldest marks, and give newer ones their time."
  (mapc #'delete-overlay overlays)
  (setq mcp-server-ui-indicator--highlight-overlays
        (butlast mcp-server-ui-indicator--highlight-overlays (length overlays))
        mcp-server-ui-indicator--highlight-timer nil)
  (mcp-server-ui-indicator-highlight-expire))

(defun mcp-server-ui-indicator--highlight-clear ()
  "Remove every mark now."
  (when mcp-server-ui-indicator--highlight-timer
    (cancel-timer mcp-server-ui-indicator--highlight-timer))
  (mcp-server-ui-indicator--highlight-fade mcp-server-ui-indicator--highlight-overlays))

(add-hook 'mcp-server-stop-hook #'mcp-server-ui-indicator--highlight-clear)

;;;; Show in the mode line that an agent is there

;; Redisplay takes longer than a small call.  So the indicator is drawn
;; when a burst of calls begins, and turned back when it has ended.

(defcustom mcp-server-indicator t
  "Whether the mode line shows that an agent is connected or working."
  :type 'boolean
  :group 'mcp-server)

(defface mcp-server-indicator-idle '((t :inherit shadow))
  "Face of the indicator while an agent is connected."
  :group 'mcp-server)

(defface mcp-server-indicator-working '((t :inherit success))
  "Face of the indicator while an agent is working."
  :group 'mcp-server)

(defface mcp-server-indicator-attention '((t :inherit (bold match)))
  "Face of the indicator while the server is paused or needs the user."
  :group 'mcp-server)

(defconst mcp-server-ui-indicator--linger-seconds 1
  "How long the indicator says working after a call.")

(defconst mcp-server-ui-indicator--construct
  '(mcp-server-indicator (:eval (mcp-server-indicator-string)))
  "Our element of `mode-line-misc-info'.")

(defvar mcp-server-ui-indicator--clients 0 "The number of clients.")
(defvar mcp-server-ui-indicator--open 0 "The number of open calls.")
(defvar mcp-server-ui-indicator--recent nil "Non-nil if a call ended in this period.")
(defvar mcp-server-ui-indicator--timer nil "The timer that ends the working look.")

(defvar mcp-server-ui-indicator--last nil
  "The text, help and string of the latest button, which each redisplay asks for.")

(defun mcp-server-indicator-string ()
  "Return the indicator, or nil if there is nothing to show."
  (cond (mcp-server-permission-ask-questions
         (mcp-server-ui-indicator--button
          (format "MCP?%d" (length mcp-server-permission-ask-questions)) 'mcp-server-indicator-attention
          (concat "Requests for permission await you: " (mcp-server-permission-answer-key-text))
          'mcp-server-security-review-requests))
        (mcp-server-paused
         (mcp-server-ui-indicator--button "MCP:paused" 'mcp-server-indicator-attention
                                          "Every call is refused" 'mcp-server-activity))
        (mcp-server-follow-conflicts
         (mcp-server-ui-indicator--button
          "MCP:conflict" 'mcp-server-indicator-attention
          (concat "Changed on disk where you have unsaved text: "
                  (mapconcat (lambda (entry) (buffer-name (car entry))) mcp-server-follow-conflicts ", "))
          'mcp-server-resolve))
        (mcp-server-audit-failure
         (mcp-server-ui-indicator--button "MCP!" 'mcp-server-indicator-attention
                                          "The audit file cannot be written"
                                          'mcp-server-security-show-audit-log))
        ((mcp-server-permission-answer-waiting-p)
         (mcp-server-ui-indicator--button
          "MCP:review" 'mcp-server-indicator-attention
          (concat "A proposed edit awaits you: " (mcp-server-permission-answer-key-text)) 'mcp-server-answer))
        ((or mcp-server-ui-indicator--timer (> mcp-server-ui-indicator--open 0))
         (mcp-server-ui-indicator--button "MCP*" 'mcp-server-indicator-working
                                          "An agent is working" 'mcp-server-activity))
        ((> mcp-server-ui-indicator--clients 0)
         (mcp-server-ui-indicator--button
          "MCP " 'mcp-server-indicator-idle
          (format "Agents connected: %d" mcp-server-ui-indicator--clients) 'mcp-server-activity))))

(defun mcp-server-ui-indicator--button (text face help command)
  "Return TEXT in FACE, which HELP explains and on which a click runs COMMAND."
  (unless (and (equal text (car mcp-server-ui-indicator--last)) (equal help (nth 1 mcp-server-ui-indicator--last)))
    (setq mcp-server-ui-indicator--last
          (list text help (concat (propertize text 'face face 'mouse-face 'mode-line-highlight
                                              'help-echo (concat help "\nmouse-1: show")
                                              'local-map (make-mode-line-mouse-map 'mouse-1 command))
                                  " "))))
  (nth 2 mcp-server-ui-indicator--last))

(defun mcp-server-ui-indicator--redraw ()
  "Have the indicator drawn afresh."
  (force-mode-line-update t))

(defun mcp-server-ui-indicator--count-clients ()
  "Note how many clients there are."
  (setq mcp-server-ui-indicator--clients (length (mcp-server-native-clients)))
  (mcp-server-ui-indicator--redraw))

(defun mcp-server-ui-indicator--started (call)
  "Show that CALL is at work, before it keeps Emacs from redisplay."
  (setq mcp-server-ui-indicator--open (1+ mcp-server-ui-indicator--open))
  (when (and mcp-server-indicator (not mcp-server-ui-indicator--timer) (not (mcp-server-call-background-p call)))
    (mcp-server-ui-indicator--linger)
    (mcp-server-ui-indicator--redraw)
    (redisplay)))

(defun mcp-server-ui-indicator--finished (call)
  "Note that CALL has ended."
  (setq mcp-server-ui-indicator--open (1- mcp-server-ui-indicator--open))
  (unless (mcp-server-call-background-p call)
    (setq mcp-server-ui-indicator--recent t)
    (when (and mcp-server-indicator (not mcp-server-ui-indicator--timer))
      (mcp-server-ui-indicator--redraw))))

(defun mcp-server-ui-indicator--linger ()
  "Keep the working look for another period."
  (setq mcp-server-ui-indicator--recent nil
        mcp-server-ui-indicator--timer
        (run-at-time mcp-server-ui-indicator--linger-seconds nil #'mcp-server-ui-indicator--calm)))

(defun mcp-server-ui-indicator--calm ()
  "End the working look, unless there were more calls."
  (setq mcp-server-ui-indicator--timer nil)
  (if mcp-server-ui-indicator--recent
      (mcp-server-ui-indicator--linger)
    (mcp-server-ui-indicator--redraw)))

(defun mcp-server-ui-indicator--install ()
  "Add the indicator to the mode line."
  (setq-default mode-line-misc-info
                (append (remq mcp-server-ui-indicator--construct
                              (ensure-list (default-value 'mode-line-misc-info)))
                        (list mcp-server-ui-indicator--construct))))

(defun mcp-server-ui-indicator--uninstall ()
  "Take the indicator out of the mode line."
  (setq-default mode-line-misc-info
                (remq mcp-server-ui-indicator--construct (default-value 'mode-line-misc-info)))
  (when mcp-server-ui-indicator--timer
    (cancel-timer mcp-server-ui-indicator--timer))
  (setq mcp-server-ui-indicator--timer nil
        mcp-server-ui-indicator--clients 0)
  (mcp-server-ui-indicator--redraw))

(add-hook 'mcp-server-start-hook #'mcp-server-ui-indicator--install)
(add-hook 'mcp-server-stop-hook #'mcp-server-ui-indicator--uninstall)
(add-hook 'mcp-server-clients-changed-hook #'mcp-server-ui-indicator--count-clients)
(add-hook 'mcp-server-permission-ask-changed-hook #'mcp-server-ui-indicator--redraw)
(add-hook 'mcp-server-call-started-functions #'mcp-server-ui-indicator--started)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-ui-indicator--finished)

(provide 'mcp-server-ui-indicator)
;;; mcp-server-ui-indicator.el ends here
