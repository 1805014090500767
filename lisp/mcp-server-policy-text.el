;;; mcp-server-policy-text.el --- The text of a buffer as a client may see it  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A part of a buffer does not show that it is a secret: the middle of a
;; private key is just letters.  So secrets are found in the buffer, and
;; taken out of whatever part is shown, line by line.

;;; Code:

(require 'mcp-server-policy-crypt)

(defun mcp-server-policy-visible-text (beg end)
  "Return the text from BEG to END, with a marker for each line of a secret."
  (let (parts)
    (pcase-dolist (`(,from . ,to) (mcp-server-policy-withheld-spans))
      (when (and (< beg to) (< from end))
        (push (buffer-substring-no-properties beg (max beg from)) parts)
        (push (replace-regexp-in-string
               ".+" "[REDACTED:encrypted]"
               (buffer-substring-no-properties (max beg from) (min end to)) t t)
              parts)
        (setq beg (min end to))))
    (apply #'concat (nreverse (cons (buffer-substring-no-properties beg end) parts)))))

(provide 'mcp-server-policy-text)
;;; mcp-server-policy-text.el ends here
