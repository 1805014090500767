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
  (let ((forms (mcp-server-parens-read expression)))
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
