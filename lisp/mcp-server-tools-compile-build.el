;;; mcp-server-tools-compile-build.el --- Start, await and stop an agent's builds  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each directory has one build, in an ordinary compilation buffer that
;; is not displayed.  A call that waits for a build is deferred, and the
;; build goes on when the call ends or is cancelled.

;;; Code:

(require 'cl-lib)
(require 'compile)
(require 'subr-x)
(require 'mcp-server-call)
(require 'mcp-server-code-environment)
(require 'mcp-server-guard)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-compile-output)

(cl-defstruct (mcp-server-compile (:constructor mcp-server-compile--create) (:copier nil))
  "A build that an agent started."
  command directory buffer process
  (origin nil :documentation "The working directory of the client that started it.")
  (ended nil :documentation "Non-nil once the process has ended and all output is in.")
  (waiters nil :documentation "The calls that wait for it, each as (CALL . TIMER)."))

(defconst mcp-server-compile--grace-seconds 2
  "How long an interrupted build may take before it is killed.")

(defvar mcp-server-compile--builds nil
  "The latest build of each directory, newest first.")

;;;; Public interface

(defun mcp-server-compile-act (action command directory seconds)
  "Do ACTION, with COMMAND in DIRECTORY, and report after at most SECONDS."
  (let ((directory (and directory (not (equal directory ""))
                        (file-name-as-directory (mcp-server-target-path directory)))))
    (pcase action
      ('run (mcp-server-compile--await
             (mcp-server-compile--run command (or directory (mcp-server-target-directory)))
             seconds))
      ('rerun (let ((last (mcp-server-compile--find directory)))
                (mcp-server-compile--await
                 (mcp-server-compile--run (mcp-server-compile-command last)
                                          (mcp-server-compile-directory last))
                 seconds)))
      ('status (mcp-server-compile--await (mcp-server-compile--find directory) seconds))
      ('stop (mcp-server-compile--await
              (mcp-server-compile--stop (mcp-server-compile--find directory))
              (* 3 mcp-server-compile--grace-seconds))))))

;;;; Starting and stopping

(defun mcp-server-compile--in (directory)
  "Return the build in DIRECTORY, or nil."
  (setq mcp-server-compile--builds
        (seq-filter (lambda (build) (buffer-live-p (mcp-server-compile-buffer build)))
                    mcp-server-compile--builds))
  (cl-find directory mcp-server-compile--builds :key #'mcp-server-compile-directory :test #'equal))

(defun mcp-server-compile--find (directory)
  "Return the build in DIRECTORY, or without that the client's latest."
  (or (mcp-server-compile--in directory)
      (and (not directory)
           (cl-find (mcp-server-call-directory mcp-server-current-call) mcp-server-compile--builds
                    :key #'mcp-server-compile-origin :test #'equal))
      (mcp-server-fail "There is no build%s. Start one with action run."
                       (if directory (concat " in " directory) " yet"))))

(defun mcp-server-compile--run (command directory)
  "Start COMMAND in DIRECTORY, once it is permitted, and return the build."
  (let ((last (mcp-server-compile--in directory)))
    (cond ((string-blank-p (or command ""))
           (mcp-server-fail "Action run needs a command, such as \"make test\". For the last build, give action status."))
          ((string-search "\0" command)
           (mcp-server-fail "The command has a NUL character. Remove it."))
          ((not (file-directory-p directory))
           (mcp-server-fail "%s is no directory. Give one that exists." directory))
          ((and last (not (mcp-server-compile-ended last)))
           (mcp-server-fail "%s is still running in %s. Wait with action status, or stop it."
                            (mcp-server-compile-command last) directory)))
    (mcp-server-compile--require command directory)
    (let ((build (mcp-server-compile--start command directory
                                            (and last (mcp-server-compile-buffer last)))))
      (mcp-server-call-commit)
      (setq mcp-server-compile--builds (cons build (delq last mcp-server-compile--builds)))
      build)))

(defun mcp-server-compile--require (command directory)
  "Return only if the user permits COMMAND in DIRECTORY."
  (let ((what (format "%S in %s" (substring-no-properties command) directory))
        (default-directory directory))
    (mcp-server-policy-require
     (append (unless (mcp-server-guard-allowed-p 'compile)
               `((compile ,what ,(concat "compile with " what)
                          mcp-server-security-allowed-dangerous-functions)))
             (mcp-server-guard-command-needs (list command))))))

(defun mcp-server-compile--start (command directory buffer)
  "Start COMMAND in DIRECTORY, reusing BUFFER if given, and return the build."
  (let* ((name (if buffer (buffer-name buffer) (mcp-server-compile--new-name directory)))
         (build (mcp-server-compile--create
                 :command command :directory directory
                 :origin (mcp-server-call-directory mcp-server-current-call)))
         (display-buffer-overriding-action '(display-buffer-no-window (allow-no-window . t)))
         (next-error-last-buffer next-error-last-buffer)
         (compilation-auto-jump-to-first-error nil)
         (compilation-disable-input t)
         ;; It can hold a build's output, and so the build, to one read every 10 ms.
         (process-adaptive-read-buffering nil)
         (start (lambda ()
                  (let ((compilation-start-hook (cons (lambda (process) (mcp-server-compile--adopt build process))
                                                      (ensure-list compilation-start-hook))))
                    (compilation-start command nil (lambda (_mode) name))))))
    (mcp-server-guard-permitted (lambda () (mcp-server-code-environment-call start directory)))
    build))

(defun mcp-server-compile--new-name (directory)
  "Return a name for the buffer of a build in DIRECTORY."
  (generate-new-buffer-name
   (format "*mcp-compilation: %s*" (file-name-nondirectory (directory-file-name directory)))))

(defun mcp-server-compile--adopt (build process)
  "Make PROCESS, which has just started, that of BUILD."
  (setf (mcp-server-compile-process build) process
        (mcp-server-compile-buffer build) (process-buffer process))
  (mcp-server-compile-output-attach process)
  (add-function :around (process-sentinel process)
                (lambda (sentinel process event)
                  (unwind-protect (funcall sentinel process event)
                    (unless (process-live-p process)
                      (setf (mcp-server-compile-ended build) t)
                      (dolist (waiter (mcp-server-compile-waiters build))
                        (mcp-server-compile--answer build (car waiter))))))))

(defun mcp-server-compile--stop (build)
  "Interrupt BUILD, kill it if that does not help, and return it."
  (let ((process (mcp-server-compile-process build)))
    (mcp-server-call-later
     (lambda ()
       (when (process-live-p process)
         (interrupt-process process)
         (run-at-time mcp-server-compile--grace-seconds nil
                      (lambda () (when (process-live-p process) (kill-process process))))))))
  build)

;;;; Waiting and reporting

(defun mcp-server-compile--await (build seconds)
  "Report on BUILD when it has ended, or after SECONDS."
  (if (or (mcp-server-compile-ended build) (zerop seconds))
      (mcp-server-compile--report build)
    (let ((call mcp-server-current-call))
      (mcp-server-defer (lambda () (mcp-server-compile--release build call)))
      (push (cons call (run-at-time seconds nil #'mcp-server-compile--answer build call))
            (mcp-server-compile-waiters build)))))

(defun mcp-server-compile--release (build call)
  "End the wait of CALL for BUILD."
  (when-let* ((waiter (assq call (mcp-server-compile-waiters build))))
    (cancel-timer (cdr waiter))
    (cl-callf2 remq waiter (mcp-server-compile-waiters build))))

(defun mcp-server-compile--answer (build call)
  "Have CALL answered with a report on BUILD."
  (mcp-server-compile--release build call)
  (mcp-server-call-resume call (lambda () (mcp-server-compile--report build))))

(defun mcp-server-compile--report (build)
  "Return the result that tells the state of BUILD."
  (let ((process (mcp-server-compile-process build))
        (buffer (mcp-server-compile-buffer build))
        (ended (mcp-server-compile-ended build)))
    (unless (buffer-live-p buffer)
      (mcp-server-fail "The build's buffer was killed, which ended it. Start it again with run."))
    (mcp-server-json
     (append (list :running (mcp-server-bool (not ended))
                   :exit_code (and ended (mcp-server-compile--exit-code process))
                   :command (mcp-server-compile-command build)
                   :directory (mcp-server-compile-directory build)
                   :buffer (buffer-name buffer)
                   :unsaved_files (mcp-server-compile--unsaved (mcp-server-compile-directory build)))
             (mcp-server-compile-output-summary process)))))

(defun mcp-server-compile--exit-code (process)
  "Return the exit code of PROCESS, counting a signal as a shell does."
  (+ (process-exit-status process) (if (eq (process-status process) 'signal) 128 0)))

(defun mcp-server-compile--unsaved (directory)
  "Return the files under DIRECTORY whose unsaved text a build cannot see."
  (cl-loop for buffer in (buffer-list)
           for file = (buffer-file-name buffer)
           when (and file (buffer-modified-p buffer) (string-prefix-p directory file))
           collect file))

(provide 'mcp-server-tools-compile-build)
;;; mcp-server-tools-compile-build.el ends here
