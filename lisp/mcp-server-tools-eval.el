;;; mcp-server-tools-eval.el --- The tool eval-elisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Reads every form before any runs, has the guard look at them, and evaluates
;; them in order.

;;; Code:

(require 'mcp-server-deftool)
(require 'mcp-server-guard)
(require 'mcp-server-output)
(require 'mcp-server-parens)
(require 'mcp-server-policy)

(declare-function mcp-server-native-clients "ext:mcp-server-native" ())
(declare-function mcp-server-native-nested-beyond-p "ext:mcp-server-native" (text limit))

(defconst mcp-server-tools-eval-max-nesting 500
  "Deepest nesting of Lisp text that is read.  Emacs 28's reader recurses in C.")

(defconst mcp-server-tools-eval--max-repair-chars 4000
  "Longest text whose repair is shown in an error.")

(defvar mcp-server-tools-eval--histories nil
  "For each client's id, its last three values, newest first.")

(mcp-server-deftool eval-elisp (expression buffer pretty)
  "Evaluate Emacs Lisp forms in order in the user's live Emacs.
Binding is lexical.  Returns the last value, then anything printed or messaged.
*, ** and *** hold your last three values.  Files, processes and network may
need the user's permission."
  :title "Evaluate Emacs Lisp" :group eval :effect eval
  :more "The value is in *: return a part of it, as with substring or seq-subseq."
  :arguments ((expression string :required "One or more forms.")
              (buffer string "Buffer to run in; default: the user's.")
              (pretty boolean "Pretty-print the value."))
  (let ((forms (mcp-server-tools-eval-read expression)))
    (when buffer
      (set-buffer (or (get-buffer buffer)
                      (mcp-server-fail "No buffer is named %s. See list-buffers." buffer)))
      (mcp-server-policy-check-buffer (current-buffer) 'read))
    (pcase-let ((`(,value ,failure ,output)
                 (mcp-server-output-capture (lambda () (mcp-server-tools-eval--run forms)))))
      (when failure
        (mcp-server-tools-eval--fail failure output))
      (let ((printed (mcp-server-output-print value pretty)))
        (when (string-search "\n" printed)
          (mcp-server-policy-learn-output (string-remove-prefix "\"" printed)))
        (if output
            (vector `((type . "text") (text . ,printed)) `((type . "text") (text . ,output)))
          printed)))))

;;;; Reading

(defun mcp-server-tools-eval-read (text)
  "Return the forms in TEXT, or signal an error that says where it is wrong."
  (when (and (> (length text) mcp-server-tools-eval-max-nesting)
             (mcp-server-native-nested-beyond-p text mcp-server-tools-eval-max-nesting))
    (mcp-server-fail "The Lisp is nested too deeply: the limit is %d levels. Split it into several forms."
                     mcp-server-tools-eval-max-nesting))
  (let ((position (if (string-prefix-p "\ufeff" text) 1 0)) forms)
    (condition-case failure
        (while (setq position (mcp-server-tools-eval--next-form text position))
          (let ((read (read-from-string text position)))
            (push (car read) forms)
            (setq position (cdr read))))
      (error (mcp-server-tools-eval--unreadable text position failure)))
    (or (nreverse forms)
        (mcp-server-fail "There is no form to evaluate. Send one, such as (emacs-version)."))))

(defun mcp-server-tools-eval--next-form (text position)
  "Return where the first form from POSITION on starts in TEXT, or nil."
  (let (character)
    (while (and position (< position (length text))
                (or (<= (setq character (aref text position)) ?\s) (memq character '(?\; #xa0))))
      (setq position (if (eq character ?\;) (string-search "\n" text position) (1+ position))))
    (and position (< position (length text)) position)))

(defun mcp-server-tools-eval--unreadable (text position failure)
  "Signal that the form at POSITION in TEXT gave FAILURE when it was read."
  (let ((fault (mcp-server-parens-check text)))
    (unless fault
      (mcp-server-fail "Nothing was run: the form at line %d cannot be read. %s"
                       (length (split-string (substring text 0 position) "\n"))
                       (error-message-string failure)))
    (let ((repair (and (<= (length text) mcp-server-tools-eval--max-repair-chars)
                       (mcp-server-parens-repair text))))
      (mcp-server-fail "Nothing was run: unbalanced at line %d, column %d: %s\n%s"
                       (plist-get fault :line) (plist-get fault :column) (plist-get fault :message)
                       (if (and repair (not (mcp-server-parens-check repair)))
                           (concat "The indentation implies:\n" repair)
                         "Fix that and send it again; check-parens can help.")))))

;;;; Evaluating

(defun mcp-server-tools-eval--run (forms)
  "Evaluate FORMS with the client's last values at hand, and return the last."
  (with-suppressed-warnings ((lexical * ** ***))
    (defvar *)
    (defvar **)
    (defvar ***))
  (let* ((call mcp-server-current-call)
         (client (and call (mcp-server-call-client call)))
         (history (alist-get client mcp-server-tools-eval--histories))
         (environment '(t))
         (* (nth 0 history))
         (** (nth 1 history))
         (*** (nth 2 history))
         value)
    (dolist (form (mcp-server-guard-prepare forms))
      ;; As in a file, (defvar NAME) makes NAME special for the forms after it.
      (pcase form (`(defvar ,name) (push name environment)))
      (setq value (eval form environment)))
    (setf (alist-get client mcp-server-tools-eval--histories)
          (list value (nth 0 history) (nth 1 history)))
    value))

(defun mcp-server-tools-eval--fail (failure output)
  "Signal FAILURE again with its backtrace, and the OUTPUT that came before it."
  (let ((backtrace (unless (memq 'mcp-server-error (get (car failure) 'error-conditions))
                     (mcp-server-output-backtrace #'mcp-server-tools-eval--run))))
    (mcp-server-fail "%s" (string-join (delq nil (list (mcp-server-output-error failure) backtrace
                                                       (and output (concat "Output:\n" output))))
                                       "\n"))))

(defun mcp-server-tools-eval--forget-departed ()
  "Let go of the values of clients that have left."
  (let ((present (mapcar (lambda (client) (plist-get client :id)) (mcp-server-native-clients))))
    (dolist (entry mcp-server-tools-eval--histories)
      (unless (memq (car entry) present)
        (setq mcp-server-tools-eval--histories (remq entry mcp-server-tools-eval--histories))))))

(add-hook 'mcp-server-clients-changed-hook #'mcp-server-tools-eval--forget-departed)
(add-hook 'mcp-server-stop-hook #'mcp-server-tools-eval--forget-departed)

(provide 'mcp-server-tools-eval)
;;; mcp-server-tools-eval.el ends here
