;;; mcp-server-tools-run-tests.el --- Run ERT tests inside a call  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; ERT's own runner learns of a failure by replacing the debugger.  In a
;; call the debugger belongs to the watchdog, and before Emacs 30 any
;; enclosing `condition-case' would end the run at the first failure.
;; So the bodies of the tests are called directly.

;;; Code:

(require 'ert)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-output)
(require 'mcp-server-policy)
(require 'mcp-server-output)
(require 'mcp-server-parens)

(declare-function mcp-server-native-catch-any "ext:mcp-server-native" (thunk))
(declare-function mcp-server-native-redact "ext:mcp-server-native" (string))

(defconst mcp-server-tests--max-chars 2000
  "How much of a failed form, and of its value, is reported.
One large value must not crowd out the other failures.")

;;;; Public interface

(defun mcp-server-tests-read-selector (text)
  "Return the ERT selector that TEXT stands for.
Text that is neither a Lisp selector nor the name of a test is a regexp."
  (cond ((string-match-p "\\`\\(?:t\\'\\|[(\":]\\)" text)
         (car (mcp-server-parens-read text)))
        ((and (intern-soft text) (ert-test-boundp (intern text))) (intern text))
        (t text)))

(defun mcp-server-tests-defined-by (thunk)
  "Call THUNK, and return a selector for the tests that it defines."
  (let ((known (make-hash-table :test #'eq)))
    (dolist (test (ert-select-tests t t))
      (puthash test t known))
    (funcall thunk)
    `(satisfies ,(lambda (test) (not (gethash test known))))))

(defun mcp-server-tests-run (selector label defined)
  "Run the tests that SELECTOR chooses, and return a plist of the results.
DEFINED is an alist of the tests in the current buffer, with their
positions, and LABEL is the name of the file that its text is from."
  (let ((passed 0) (skipped 0) failures)
    (dolist (test (mcp-server-tests--select selector))
      (pcase (mcp-server-tests--outcome test)
        ('nil (cl-incf passed))
        ('skipped (cl-incf skipped))
        (failure (push (mcp-server-tests--report (ert-test-name test) failure label defined)
                       failures))))
    (list :passed passed :failed (length failures) :skipped skipped
          :failures (vconcat (nreverse failures)))))

;;;; Running

(defun mcp-server-tests--select (selector)
  "Return the tests that SELECTOR chooses, in the order of their names."
  (sort (copy-sequence
         (condition-case failure
             (ert-select-tests selector t)
           (error (mcp-server-fail "The code is loaded, but %S is no ERT selector: %s"
                                   selector (error-message-string failure)))))
        (lambda (a b) (string< (ert-test-name a) (ert-test-name b)))))

(defun mcp-server-tests--call (test)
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

(defun mcp-server-tests--outcome (test)
  "Run TEST, and return nil if it went as expected, `skipped', or the error."
  (let* ((failure (mcp-server-tests--call test))
         (result (pcase (car failure)
                   ('nil (make-ert-test-passed))
                   ('ert-test-skipped (make-ert-test-skipped :condition failure :backtrace nil
                                                             :infos nil))
                   (_ (make-ert-test-failed :condition failure :backtrace nil :infos nil)))))
    (setf (ert-test-most-recent-result test) result)
    (cond ((ert-test-skipped-p result) 'skipped)
          ((ert-test-result-expected-p test result) nil)
          (t (or failure '(error "Passed, but was expected to fail"))))))

;;;; Reporting

(defun mcp-server-tests--report (name failure label defined)
  "Return a plist on the FAILURE of the test NAME.
LABEL and DEFINED are as for `mcp-server-tests-run'."
  ;; The text comes first, while the last error's frames are still this one's.
  (let* ((text (mcp-server-output-error failure))
         (data (and (eq (car failure) 'ert-test-failed) (cadr failure)))
         (assertion (and (consp (car-safe data)) (car data)))
         (details (and assertion (cdr data))))
    (append (list :name (symbol-name name))
            (mcp-server-tests--place name assertion label defined)
            (list :form (mcp-server-tests--print (or assertion failure))
                  :value (if (plist-member details :value)
                             (mcp-server-tests--print (plist-get details :value))
                           (mcp-server-tests--cut (format "%s" (or (plist-get details :fail-reason) text))))
                  :evaluated (and details (mcp-server-tests--print (plist-get details :form)))))))

(defun mcp-server-tests--print (object)
  "Return OBJECT as a string of bounded length."
  (let ((print-length 100) (print-level 10) (print-circle t))
    (mcp-server-tests--cut (prin1-to-string object))))

(defun mcp-server-tests--cut (text)
  "Return TEXT, redacted and of bounded length."
  (let ((clean (mcp-server-native-redact text)))
    (if (length> clean mcp-server-tests--max-chars)
        (concat (substring clean 0 (1- mcp-server-tests--max-chars)) "…")
      clean)))

(defun mcp-server-tests--place (name assertion label defined)
  "Return a plist of the file and line of ASSERTION in the test NAME.
LABEL and DEFINED are as for `mcp-server-tests-run'."
  (if-let* ((position (alist-get name defined)))
      (list :file label :line (mcp-server-tests--line position assertion))
    (let* ((loaded (or (symbol-file name 'ert--test) (symbol-file name 'ert-deftest)))
           (file (and loaded (replace-regexp-in-string "\\.elc\\'" ".el" loaded))))
      (list :file file :line (and file (mcp-server-tests--line-in-file file name assertion))))))

(defun mcp-server-tests--line-in-file (file name assertion)
  "Return the line in FILE of ASSERTION in the test NAME, if FILE may be read."
  (when (and (mcp-server-policy-file-allowed-p file 'read) (file-readable-p file))
    (with-temp-buffer
      (insert-file-contents file)
      (when (re-search-forward (format "(ert-deftest +%s[ \n(]" (regexp-quote (symbol-name name)))
                               nil t)
        (mcp-server-tests--line (match-beginning 0) assertion)))))

(defun mcp-server-tests--line (position assertion)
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

(provide 'mcp-server-tools-run-tests)
;;; mcp-server-tools-run-tests.el ends here
