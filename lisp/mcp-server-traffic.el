;;; mcp-server-traffic.el --- The log of messages, under mcp-server-debug  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The module redacts and shortens each message; this shows them.

;;; Code:

(require 'mcp-server-base)

(declare-function mcp-server-native-log-traffic "ext:mcp-server-native" (enabled))
(declare-function mcp-server-native-take-traffic "ext:mcp-server-native" ())

(defconst mcp-server-traffic-max-chars 500000
  "Most characters in the log.  The oldest lines make room.
The log can then stay on without filling memory.")

(defun mcp-server-traffic-show ()
  "Add the messages that the module has kept to the log."
  (let ((lines (mcp-server-native-take-traffic))
        (inhibit-read-only t))
    (with-current-buffer (get-buffer-create "*mcp-server-log*")
      (unless (derived-mode-p 'special-mode)
        (special-mode)
        (buffer-disable-undo)
        (setq-local window-point-insertion-type t))
      (save-excursion
        (widen)
        (goto-char (point-max))
        (insert-before-markers
         (replace-regexp-in-string "^[0-9]" (format-time-string "%T \\&") lines t))
        (when (> (buffer-size) mcp-server-traffic-max-chars)
          (goto-char (- (point-max) mcp-server-traffic-max-chars))
          (delete-region (point-min) (line-beginning-position 2)))))))

(defun mcp-server-traffic--follow (_option value _operation buffer)
  "Log or not as VALUE says, unless it is local to BUFFER."
  (unless buffer (mcp-server-native-log-traffic value)))

(defun mcp-server-traffic--start ()
  "Follow `mcp-server-debug'."
  (mcp-server-native-log-traffic mcp-server-debug)
  (add-variable-watcher 'mcp-server-debug #'mcp-server-traffic--follow))

(defun mcp-server-traffic--stop ()
  "Stop following `mcp-server-debug'."
  (remove-variable-watcher 'mcp-server-debug #'mcp-server-traffic--follow))

(add-hook 'mcp-server-start-hook #'mcp-server-traffic--start)
(add-hook 'mcp-server-stop-hook #'mcp-server-traffic--stop)

(provide 'mcp-server-traffic)
;;; mcp-server-traffic.el ends here
