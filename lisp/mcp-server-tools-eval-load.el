;;; mcp-server-tools-eval-load.el --- Check, evaluate and test a buffer of Lisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The work of `load-elisp'.

;;; Code:

(require 'bytecomp)
(require 'cl-lib)
(require 'ert)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-guard)
(require 'mcp-server-output)
(require 'mcp-server-parens)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(mcp-server-declare-module)

;;;; Run ERT tests inside a call

;; ERT's own runner learns of a failure by replacing the debugger.  In a
;; call the debugger belongs to the watchdog, and before Emacs 30 any
;; enclosing `condition-case' would end the run at the first failure.
;; So the bodies of the tests are called directly.

(defconst mcp-server-tools-eval-load--tests-max-chars 2000
  "How much of a failed form, and of its value, is reported.
One large value must not crowd out the other failures.")

(defconst mcp-server-tools-eval-load--tests-unexpected-pass '(error "Passed, but was expected to fail")
  "The failure of a test that signalled nothing.")

;;;;; Public interface

(defun mcp-server-tools-eval-load--tests-read-selector (text)
  "Return the ERT selector that TEXT stands for.
Text that is neither a Lisp selector nor the name of a test is a regexp."
  (cond ((string-match-p "\\`\\(?:t\\'\\|[(\":]\\)" text)
         (car (mcp-server-parens-read text)))
        ((and (intern-soft text) (ert-test-boundp (intern text))) (intern text))
        (t text)))

(defun mcp-server-tools-eval-load--tests-defined-by (thunk)
  "Call THUNK, and return a selector for the tests that it defines."
  (let ((known (make-hash-table :test #'eq)))
    (dolist (test (ert-select-tests t t))
      (puthash test t known))
    (funcall thunk)
    `(satisfies ,(lambda (test) (not (gethash test known))))))

(defun mcp-server-tools-eval-load--tests-run (selector label defined)
  "Run the tests that SELECTOR chooses, and return a plist of the results.
DEFINED is an alist of the tests in the current buffer, with their
positions, and LABEL is the name of the file that its text is from."
  (let ((passed 0) (skipped 0) failures)
    (dolist (test (mcp-server-tools-eval-load--tests-select selector))
      (pcase (mcp-server-tools-eval-load--tests-outcome test)
        ('nil (cl-incf passed))
        ('skipped (cl-incf skipped))
        (failure (push (mcp-server-tools-eval-load--tests-report (ert-test-name test) failure label defined)
                       failures))))
    (list :passed passed :failed (length failures) :skipped skipped
          :failures (vconcat (nreverse failures)))))

;;;;; Running

(defun mcp-server-tools-eval-load--tests-select (selector)
  "Return the tests that SELECTOR chooses, in the order of their names."
  (sort (copy-sequence
         (condition-case failure
             (ert-select-tests selector t)
           (error (mcp-server-fail "The code is loaded, but %S is no ERT selector: %s"
                                   selector (error-message-string failure)))))
        (lambda (a b) (string< (ert-test-name a) (ert-test-name b)))))

(defun mcp-server-tools-eval-load--tests-call (test)
  "Call the body of TEST, and return the error if it fails."
  (let* ((lexical-binding t)
         (ert--running-tests (list test))
         (failure nil)
         (thrown (with-temp-buffer
                   (save-window-excursion
                     (mcp-server-native-catch-any
                      (lambda ()
                        (condition-case signalled
                            (funcall (ert-test-body test))
                          (error (setq failure signalled)))))))))
    (pcase thrown
      ((or 'nil `(ert--pass . ,_)) failure)
      (`(,tag . ,value)
       ;; The call catches every throw, so a stray one would end the whole run.
       (if (and (symbolp tag) (string-prefix-p "mcp-server-" (symbol-name tag)))
           (throw tag value)
         (list 'no-catch tag value))))))

(defun mcp-server-tools-eval-load--tests-outcome (test)
  "Run TEST, and return nil if it went as expected, `skipped', or the error."
  (let* ((failure (mcp-server-tools-eval-load--tests-call test))
         (result (pcase (car failure)
                   ('nil (make-ert-test-passed))
                   ('ert-test-skipped (make-ert-test-skipped :condition failure :backtrace nil
                                                             :infos nil))
                   (_ (make-ert-test-failed :condition failure :backtrace nil :infos nil)))))
    (setf (ert-test-most-recent-result test) result)
    (cond ((ert-test-skipped-p result) 'skipped)
          ((ert-test-result-expected-p test result) nil)
          (t (or failure mcp-server-tools-eval-load--tests-unexpected-pass)))))

;;;;; Reporting

(defun mcp-server-tools-eval-load--tests-report (name failure label defined)
  "Return a plist on the FAILURE of the test NAME.
LABEL and DEFINED are as for `mcp-server-tools-eval-load--tests-run'."
  ;; The text comes first, while the last error's frames are still this one's.
  (let* ((text (mcp-server-output-error failure))
         (backtrace (unless (or (memq (car failure) '(ert-test-failed no-catch))
                                (eq failure mcp-server-tools-eval-load--tests-unexpected-pass))
                      (mcp-server-output-backtrace failure #'mcp-server-tools-eval-load--tests-call)))
         (data (and (eq (car failure) 'ert-test-failed) (cadr failure)))
         (assertion (and (consp (car-safe data)) (car data)))
         (details (and assertion (cdr data))))
    (append (list :name (symbol-name name))
            (mcp-server-tools-eval-load--tests-place name assertion label defined)
            (list :form (mcp-server-tools-eval-load--tests-print (or assertion failure))
                  :value (if (plist-member details :value)
                             (mcp-server-tools-eval-load--tests-print (plist-get details :value))
                           (mcp-server-tools-eval-load--tests-cut
                            (format "%s" (or (plist-get details :fail-reason) text))))
                  :backtrace backtrace
                  :evaluated (and details
                                  (mcp-server-tools-eval-load--tests-print (plist-get details :form)))))))

(defun mcp-server-tools-eval-load--tests-print (object)
  "Return OBJECT as a string of bounded length."
  (let ((print-length 100) (print-level 10) (print-circle t))
    (mcp-server-tools-eval-load--tests-cut (prin1-to-string object))))

(defun mcp-server-tools-eval-load--tests-cut (text)
  "Return TEXT, redacted and of bounded length."
  (let ((clean (mcp-server-native-redact text)))
    (if (length> clean mcp-server-tools-eval-load--tests-max-chars)
        (concat (substring clean 0 (1- mcp-server-tools-eval-load--tests-max-chars)) "…")
      clean)))

(defun mcp-server-tools-eval-load--tests-place (name assertion label defined)
  "Return a plist of the file and line of ASSERTION in the test NAME.
LABEL and DEFINED are as for `mcp-server-tools-eval-load--tests-run'."
  (if-let* ((position (alist-get name defined)))
      (list :file label :line (mcp-server-tools-eval-load--tests-line position assertion))
    (let* ((loaded (or (symbol-file name 'ert--test) (symbol-file name 'ert-deftest)))
           (file (and loaded (replace-regexp-in-string "\\.elc\\'" ".el" loaded))))
      (list :file file :line (and file (mcp-server-tools-eval-load--tests-line-in-file file name assertion))))))

(defun mcp-server-tools-eval-load--tests-line-in-file (file name assertion)
  "Return the line in FILE of ASSERTION in the test NAME, if FILE may be read."
  (when (and (mcp-server-policy-file-allowed-p file 'read) (file-readable-p file))
    (with-temp-buffer
      (insert-file-contents file)
      (when (re-search-forward (format "(ert-deftest +%s[ \n(]" (regexp-quote (symbol-name name)))
                               nil t)
        (mcp-server-tools-eval-load--tests-line (match-beginning 0) assertion)))))

(defun mcp-server-tools-eval-load--tests-line (position assertion)
  "Return the line of ASSERTION in the test at POSITION, or else of that test."
  (save-excursion
    (goto-char position)
    (let ((end (progn (ignore-errors (read (current-buffer))) (point)))
          found)
      (goto-char position)
      (while (and assertion (not found) (search-forward "(should" end t))
        (let ((start (match-beginning 0)))
          (when (equal assertion (ignore-errors (read (copy-marker start))))
            (setq found start))))
      (line-number-at-pos (or found position) t))))

;;;; Check, evaluate and test a buffer of Lisp

;; The forms are read here and evaluated one by one, not by `eval-buffer',
;; so that the guard sees them all before the first one runs.

;;;;; Public interface

(defun mcp-server-tools-eval-load-buffer (selector reset)
  "Evaluate the current buffer, run tests, and return a plist of the results.
SELECTOR is the text of an ERT selector, or nil for the buffer's tests.
With RESET, variables that have a value get their default again."
  (let* ((source (current-buffer))
         (selector (and selector (not (equal selector ""))
                        (list (mcp-server-tools-eval-load--tests-read-selector selector)))))
    (with-temp-buffer
      (mcp-server-tools-eval-load--copy source)
      (mcp-server-tools-eval-load--all source selector reset))))

;;;;; Reading

(defun mcp-server-tools-eval-load--copy (source)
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
  (mcp-server-tools-eval-load--check (buffer-string)))

(defun mcp-server-tools-eval-load--check (text)
  "Fail if TEXT is unbalanced, or too deep for the reader."
  (when (mcp-server-native-nested-beyond-p text mcp-server-parens-max-nesting)
    (mcp-server-fail "The Lisp is nested more than %d levels deep. Nothing was evaluated."
                     mcp-server-parens-max-nesting))
  (when-let* ((fault (mcp-server-parens-check text)))
    (mcp-server-fail "%s at line %d, column %d. Nothing was evaluated; check-parens can repair it."
                     (plist-get fault :message) (plist-get fault :line) (plist-get fault :column))))

(defun mcp-server-tools-eval-load--read ()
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

;;;;; Loading

(defun mcp-server-tools-eval-load--all (source selector reset)
  "Check, evaluate and test the current buffer, a copy of SOURCE.
SELECTOR is nil or a list of an ERT selector.  RESET is as for
`mcp-server-tools-eval-load-buffer'."
  (let* ((file (buffer-file-name source))
         (label (or file (buffer-name source)))
         (read (let ((load-file-name file)) (mcp-server-tools-eval-load--read)))
         (defined (cl-loop for (position . form) in read
                           when (eq (car-safe form) 'ert-deftest)
                           collect (cons (car-safe (cdr form)) position)))
         (forms (let ((load-file-name file))
                  (mcp-server-guard-prepare
                   (mapcar (lambda (entry)
                             (if reset (mcp-server-tools-eval-load--reset (cdr entry)) (cdr entry)))
                           read))))
         (warnings (mcp-server-tools-eval-load--warnings file))
         (its-own (mcp-server-tools-eval-load--tests-defined-by
                   (lambda () (mcp-server-tools-eval-load--evaluate forms (mapcar #'car read) file)))))
    (append (mcp-server-tools-eval-load--tests-run (if selector (car selector) its-own) label defined)
            (list :warnings (vconcat warnings)))))

(defun mcp-server-tools-eval-load--reset (form)
  "Return FORM, made to set its variable anew if it defines one."
  (pcase form
    (`(defcustom ,name . ,_) `(progn ,form (custom-reevaluate-setting ',name)))
    (`(,(or 'defvar 'defvar-local) ,name ,value . ,_)
     `(if (default-boundp ',name) (progn ,form (setq-default ,name ,value)) ,form))
    (`(defvar-keymap ,name . ,_) `(progn (makunbound ',name) ,form))
    (_ form)))

(defun mcp-server-tools-eval-load--evaluate (forms positions file)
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
       (_ (mcp-server-tools-eval-load--evaluate-one form environment line))))
    (setf (mcp-server-call-get mcp-server-current-call 'how-far) "Every form was evaluated.")
    (when file
      (setq load-history (cons (cons file (nreverse current-load-list))
                               (assoc-delete-all file load-history))))))

(defun mcp-server-tools-eval-load--evaluate-one (form environment line)
  "Evaluate FORM, from LINE, in the lexical ENVIRONMENT."
  (condition-case failure
      (with-temp-buffer
        (let ((lexical-binding (and environment t)))
          (eval form environment)))
    (error (mcp-server-fail "The form at line %d failed: %s. Those before it were evaluated.%s"
                            line (string-remove-suffix "." (mcp-server-output-error failure))
                            (if-let* ((backtrace (mcp-server-output-backtrace
                                                  failure #'mcp-server-tools-eval-load--evaluate-one)))
                                (concat "\n" backtrace)
                              "")))))

;;;;; The byte compiler

(defun mcp-server-tools-eval-load--warnings (file)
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

(provide 'mcp-server-tools-eval-load)
;;; mcp-server-tools-eval-load.el ends here
