;;; mcp-server-builtin-text.el --- Quoting material in prompts  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A prompt is instructions followed by material.  The material is fenced so
;; that it cannot pass for instructions, and kept within the budget.

;;; Code:

(require 'mcp-server-base)

(defun mcp-server-builtin-text-room ()
  "Return how many characters a prompt may have, less a margin for its fences."
  (- (or mcp-server-max-result-chars most-positive-fixnum) 500))

(defun mcp-server-builtin-text-fence (text &optional language)
  "Return TEXT, which is in LANGUAGE, in a code fence that it cannot close."
  (let ((longest 2) (start 0))
    (while (string-match "```+" text start)
      (setq longest (max longest (- (match-end 0) (match-beginning 0)))
            start (match-end 0)))
    (let ((fence (make-string (1+ longest) ?`)))
      (concat fence language "\n" text (unless (string-suffix-p "\n" text) "\n") fence))))

(defun mcp-server-builtin-text-placeholder-p (argument)
  "Return non-nil if ARGUMENT is a placeholder such as $1.
opencode fetches a prompt with those, and puts in the user's words itself."
  (and (stringp argument) (string-match-p "\\`\\$[0-9]+\\'" argument)))

(defun mcp-server-builtin-text-inert-p (text)
  "Return non-nil if a host that fills in a prompt would leave TEXT alone.
opencode also runs !`COMMAND` and attaches @FILE, wherever they stand."
  (let ((case-fold-search nil))
    (not (string-match-p "\\$\\(?:[0-9]\\|ARGUMENTS\\)\\|!`\\|@" text))))

(provide 'mcp-server-builtin-text)
;;; mcp-server-builtin-text.el ends here
