;;; mcp-server-tools-run-load.el --- Check, evaluate and test a buffer of Lisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The forms are read here and evaluated one by one, not by `eval-buffer',
;; so that the guard sees them all before the first one runs.

;;; Code:

(require 'bytecomp)
(require 'cl-lib)
(require 'subr-x)
(require 'mcp-server-call)
(require 'mcp-server-guard)
(require 'mcp-server-output)
(require 'mcp-server-parens)
(require 'mcp-server-target)
(require 'mcp-server-output)
(require 'mcp-server-parens)
(require 'mcp-server-tools-run-tests)

(declare-function mcp-server-native-nested-beyond-p "ext:mcp-server-native" (text limit))

;;;; Public interface

(defun mcp-server-load-buffer (selector reset)
  "Evaluate the current buffer, run tests, and return a plist of the results.
SELECTOR is the text of an ERT selector, or nil for the buffer's tests.
With RESET, variables that have a value get their default again."
  (let* ((source (current-buffer))
         (selector (and selector (not (equal selector ""))
                        (list (mcp-server-tests-read-selector selector)))))
    (with-temp-buffer
      (mcp-server-load--copy source)
      (mcp-server-load--all source selector reset))))

;;;; Reading

(defun mcp-server-load--copy (source)
  "Make the current buffer a copy of SOURCE, which the code cannot disturb."
  (insert (mcp-server-with-buffer source
            (buffer-substring-no-properties (point-min) (point-max))))
  (set-syntax-table emacs-lisp-mode-syntax-table)
  (setq default-directory (buffer-local-value 'default-directory source))
  (goto-char (point-min))
  (setq-local lexical-binding
              (if (re-search-forward "-\\*-.*lexical-binding: *\\([^ ;-]+\\)"
                                     (line-end-position (if (looking-at "#!") 2 1)) t)
                  (not (equal (match-string 1) "nil"))
                (buffer-local-value 'lexical-binding source)))
  (mcp-server-load--check (buffer-string)))

(defun mcp-server-load--check (text)
  "Fail if TEXT is unbalanced, or too deep for the reader."
  (when (mcp-server-native-nested-beyond-p text mcp-server-parens-max-nesting)
    (mcp-server-fail "The Lisp is nested more than %d levels deep. Nothing was evaluated."
                     mcp-server-parens-max-nesting))
  (when-let* ((fault (mcp-server-parens-check text)))
    (mcp-server-fail "%s at line %d, column %d. Nothing was evaluated; check-parens can repair it."
                     (plist-get fault :message) (plist-get fault :line) (plist-get fault :column))))

(defun mcp-server-load--read ()
  "Return the forms in the current buffer, each as (POSITION . FORM)."
  (goto-char (point-min))
  (when (looking-at "#!") (forward-line))
  (cl-loop do (forward-comment (buffer-size))
           until (eobp)
           collect (cons (point)
                         (condition-case failure
                             (read (current-buffer))
                           (error (mcp-server-fail
                                   "Line %d cannot be read: %s. Nothing was evaluated."
                                   (line-number-at-pos) (error-message-string failure)))))))

;;;; Loading

(defun mcp-server-load--all (source selector reset)
  "Check, evaluate and test the current buffer, a copy of SOURCE.
SELECTOR is nil or a list of an ERT selector.  RESET is as for
`mcp-server-load-buffer'."
  (let* ((file (buffer-file-name source))
         (label (or file (buffer-name source)))
         (read (let ((load-file-name file)) (mcp-server-load--read)))
         (defined (cl-loop for (position . form) in read
                           when (eq (car-safe form) 'ert-deftest)
                           collect (cons (car-safe (cdr form)) position)))
         (forms (let ((load-file-name file))
                  (mcp-server-guard-prepare
                   (mapcar (lambda (entry) (if reset (mcp-server-load--reset (cdr entry)) (cdr entry)))
                           read))))
         (warnings (mcp-server-load--warnings file))
         (its-own (mcp-server-tests-defined-by
                   (lambda () (mcp-server-load--evaluate forms (mapcar #'car read) file)))))
    (append (mcp-server-tests-run (if selector (car selector) its-own) label defined)
            (list :warnings (vconcat warnings)))))

(defun mcp-server-load--reset (form)
  "Return FORM, made to set its variable anew if it defines one."
  (pcase form
    (`(defcustom ,name . ,_) `(progn ,form (custom-reevaluate-setting ',name)))
    (`(,(or 'defvar 'defvar-local) ,name ,value . ,_)
     `(if (default-boundp ',name) (progn ,form (setq-default ,name ,value)) ,form))
    (`(defvar-keymap ,name . ,_) `(progn (makunbound ',name) ,form))
    (_ form)))

(defun mcp-server-load--evaluate (forms positions file)
  "Evaluate FORMS, which stand at POSITIONS of the text of FILE."
  (let ((environment (and lexical-binding (list t)))
        (load-file-name file)
        (load-true-file-name file)
        (current-load-list nil))
    (goto-char (point-min))
    (cl-loop
     with line = 1
     for form in forms
     for position in positions
     do (while (search-forward "\n" position 'move) (cl-incf line))
     (setf (mcp-server-call-get mcp-server-current-call 'how-far)
           (format "The forms before line %d were evaluated." line))
     (pcase form
       ;; Such a declaration holds for the rest of the file.
       ((and `(defvar ,name) (guard environment)) (push name environment))
       (_ (mcp-server-load--evaluate-one form environment line))))
    (setf (mcp-server-call-get mcp-server-current-call 'how-far) "Every form was evaluated.")
    (when file
      (setq load-history (cons (cons file (nreverse current-load-list))
                               (assoc-delete-all file load-history))))))

(defun mcp-server-load--evaluate-one (form environment line)
  "Evaluate FORM, from LINE, in the lexical ENVIRONMENT."
  (condition-case failure
      (with-temp-buffer
        (let ((lexical-binding (and environment t)))
          (eval form environment)))
    (error (mcp-server-fail "The form at line %d failed: %s. Those before it were evaluated."
                            line (string-remove-suffix "." (mcp-server-output-error failure))))))

;;;; The byte compiler

(defun mcp-server-load--warnings (file)
  "Return the byte compiler's warnings on the current buffer, the text of FILE."
  (let* ((text (current-buffer))
         (log (generate-new-buffer " *mcp-server-warnings*"))
         (warnings nil)
         (byte-compile-log-buffer (buffer-name log))
         (byte-compile-current-file file)
         (byte-compile-verbose nil)
         (byte-compile-error-on-warn nil)
         (byte-compile-log-warning-function
          (lambda (message position &optional _fill level)
            (with-current-buffer text
              (push (list :line (and position (line-number-at-pos (min position (point-max))))
                          :severity (if (eq level :error) "error" "warning")
                          :message (substring-no-properties message))
                    warnings)))))
    (unwind-protect
        (when-let* ((output (save-excursion (byte-compile-from-buffer text))))
          (kill-buffer output))
      (kill-buffer log))
    (nreverse warnings)))

(provide 'mcp-server-tools-run-load)
;;; mcp-server-tools-run-load.el ends here
