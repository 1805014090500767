;;; mcp-server-tools-eval-profile.el --- Where an evaluation spends its time  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The argument `profile' of `eval-elisp', by way of Emacs's sampling profiler.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)

(defconst mcp-server-tools-eval-profile--interval 1000000
  "Nanoseconds of processor time between samples.")

(defconst mcp-server-tools-eval-profile--depth 100
  "How many of the innermost frames a sample has.")

(defconst mcp-server-tools-eval-profile--max-functions 25
  "How many functions a report lists.")

(defun mcp-server-tools-eval-profile-check ()
  "Fail unless the profiler is free."
  (cond ((not (fboundp 'profiler-cpu-start))
         (mcp-server-fail "This Emacs has no CPU profiler. Time the code with benchmark-run."))
        ((profiler-cpu-running-p)
         (mcp-server-fail "The user's profiler is running. Ask them to run M-x profiler-stop."))))

(defun mcp-server-tools-eval-profile-call (thunk)
  "Call THUNK, and return (VALUE . REPORT)."
  (let ((start (float-time))
        (collecting gc-elapsed)
        value log)
    ;; This drops the samples of an earlier run.
    (mcp-server-tools-eval-profile--start)
    (mcp-server-tools-eval-profile--stop)
    (unwind-protect
        (progn (mcp-server-tools-eval-profile--start)
               (setq value (funcall thunk)))
      (setq log (mcp-server-tools-eval-profile--stop)))
    (cons value
          (format "Profile: %.3f s, of which garbage collection took %.3f s.\n%s"
                  (- (float-time) start) (- gc-elapsed collecting)
                  (mcp-server-tools-eval-profile--table log)))))

(defun mcp-server-tools-eval-profile--start ()
  "Start the profiler."
  (let ((profiler-max-stack-depth mcp-server-tools-eval-profile--depth)
        (profiler-log-size 2000))
    (profiler-cpu-start mcp-server-tools-eval-profile--interval)))

(defun mcp-server-tools-eval-profile--stop ()
  "Stop the profiler and return its log, or nil if it was not running.
Emacs 30 crashes when it is asked for a log that it does not have."
  (and (profiler-cpu-stop) (profiler-cpu-log)))

(defun mcp-server-tools-eval-profile--functions (backtrace)
  "Return the names in BACKTRACE that belong to the client's code, innermost first."
  (cl-loop for function across backtrace
           until (memq function '(nil mcp-server-tools-eval-profile-call))
           when (and (symbolp function)
                     (not (special-form-p function))
                     (not (memq function '(eval apply funcall)))
                     (not (string-prefix-p "mcp-server-" (symbol-name function))))
           collect function))

(defun mcp-server-tools-eval-profile--table (log)
  "Return the lines on the functions that have the most samples in LOG."
  (let ((counts (make-hash-table :test #'eq))
        (all 0)
        rows)
    (when log
      (maphash (lambda (backtrace count)
                 (let ((functions (mcp-server-tools-eval-profile--functions backtrace)))
                   (cl-incf all count)
                   (dolist (function (seq-uniq functions #'eq))
                     (let ((row (or (gethash function counts)
                                    (car (push (puthash function (list 0 0 function) counts) rows)))))
                       (cl-incf (car row) count)
                       (when (eq function (car functions)) (cl-incf (cadr row) count))))))
               log))
    (if (not rows)
        "No function was sampled: the code was quick, or it waited. Repeat quick code in a loop."
      (concat "Shares of the processor time, with and without callees:\ntotal  self  function"
              (mapconcat (pcase-lambda (`(,total ,self ,function))
                           (format "\n%4d%% %4d%%  %s"
                                   (round (* 100 total) all) (round (* 100 self) all) function))
                         ;; Callers must not crowd out the functions that do the work.
                         (seq-sort-by #'car #'>
                                      (seq-take (seq-sort-by (lambda (row) (+ (car row) (* 10 (cadr row))))
                                                             #'> rows)
                                                mcp-server-tools-eval-profile--max-functions))
                         "")))))

(provide 'mcp-server-tools-eval-profile)
;;; mcp-server-tools-eval-profile.el ends here
