;;; mcp-server-parens.el --- Read, balance and repair a client's Lisp text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Parentheses in strings, comments and character literals do not count.  The
;; module reads Emacs Lisp; for other languages, the mode's syntax table does.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-target)

(mcp-server-declare-module)

(defconst mcp-server-parens-max-nesting 500
  "Deepest nesting of Lisp text that is read.  Emacs 28's reader recurses in C.")

(defconst mcp-server-parens--max-repair-chars 4000
  "Longest text whose repair is shown in an error.
A longer one would crowd the result, so only the fault's position is given.")

;;;; Balancing

(defun mcp-server-parens-check (text)
  "Return nil if TEXT balances, else (:line LINE :column COLUMN :message MESSAGE).
MESSAGE is a sentence, without its full stop, about what is at that place."
  (pcase (mcp-server-native-parens-check text)
    (`(,line ,column ,message) (list :line line :column column :message message))))

(defun mcp-server-parens-check-by-syntax ()
  "Like `mcp-server-parens-check', for the current buffer in any language."
  (condition-case failure
      (let ((parse-sexp-ignore-comments t))
        (ignore (scan-sexps (point-min) (point-max))))
    (scan-error (pcase-let ((`(,line . ,column) (mcp-server-target-line-column (nth 2 failure))))
                  (list :line line :column column :message (cadr failure))))))

(defun mcp-server-parens-repair (text)
  "Return TEXT with the closing parentheses that its indentation implies.
Top-level forms that balance stay as they are.  So does all of a TEXT that
ends inside a string, since nothing tells where the string should end."
  (mcp-server-native-parens-repair text))

;;;; Reading

(defun mcp-server-parens-read (text)
  "Return the forms in TEXT, or signal an error that says where it is wrong."
  (when (and (> (length text) mcp-server-parens-max-nesting)
             (mcp-server-native-nested-beyond-p text mcp-server-parens-max-nesting))
    (mcp-server-fail "The Lisp is nested too deeply: the limit is %d levels. Split it into several forms."
                     mcp-server-parens-max-nesting))
  (let ((position (if (string-prefix-p "\ufeff" text) 1 0)) forms)
    (condition-case failure
        (while (setq position (mcp-server-parens--next-form text position))
          (let ((read (read-from-string text position)))
            (push (car read) forms)
            (setq position (cdr read))))
      (error (mcp-server-parens--unreadable text position failure)))
    (or (nreverse forms)
        (mcp-server-fail "There is no form to evaluate. Send one, such as (emacs-version)."))))

(defun mcp-server-parens--next-form (text position)
  "Return where the first form from POSITION on starts in TEXT, or nil."
  (let (character)
    (while (and position (< position (length text))
                (or (<= (setq character (aref text position)) ?\s) (memq character '(?\; #xa0))))
      (setq position (if (eq character ?\;) (string-search "\n" text position) (1+ position))))
    (and position (< position (length text)) position)))

(defun mcp-server-parens--unreadable (text position failure)
  "Signal that the form at POSITION in TEXT gave FAILURE when it was read."
  (let ((fault (mcp-server-parens-check text)))
    (unless fault
      (mcp-server-fail "Nothing was run: the form at line %d cannot be read. %s"
                       (length (split-string (substring text 0 position) "\n"))
                       (error-message-string failure)))
    (let ((repair (and (<= (length text) mcp-server-parens--max-repair-chars)
                       (mcp-server-parens-repair text))))
      (mcp-server-fail "Nothing was run: unbalanced at line %d, column %d: %s\n%s"
                       (plist-get fault :line) (plist-get fault :column) (plist-get fault :message)
                       (if (and repair (not (mcp-server-parens-check repair)))
                           (concat "The indentation implies:\n" repair)
                         "Fix that and send it again; check-parens can help.")))))

(provide 'mcp-server-parens)
;;; mcp-server-parens.el ends here
