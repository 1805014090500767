;;; mcp-server-tools-eval-compile.el --- Run an agent's builds  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The work of the tool `compile'.

;;; Code:

(require 'ansi-color)
(require 'cl-lib)
(require 'compile)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-guard)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(mcp-server-declare-module)

;;;; Take in and sum up a build's output

;; Compilation mode parses output as it arrives, outside any deadline.
;; An endless line or an endless stream would freeze Emacs there, so
;; long lines are broken and a build that writes too much is killed.

(defconst mcp-server-tools-eval-compile--output-max-line 1000
  "The length at which a line of output is broken.")

(defvar mcp-server-tools-eval-compile--output-max-chars 20000000
  "How much output a build may write before it is killed.")

(defconst mcp-server-tools-eval-compile--output-max-errors 200
  "How many messages are reported.")

(defconst mcp-server-tools-eval-compile--output-tail-lines 40
  "How many of the last lines are reported.")

(defconst mcp-server-tools-eval-compile--output-tail-chars 8000
  "How many of the last characters are reported at most.")

(defconst mcp-server-tools-eval-compile--output-arrow-rule
  '("^ *--> \\(.+\\):\\([0-9]+\\):\\([0-9]+\\)$" 1 2 3)
  "The rule for a location in the style of rustc, which compile.el lacks.")

;;;;; Public interface

(defun mcp-server-tools-eval-compile--output-attach (process)
  "Have the output of PROCESS, which has just started, cleaned and limited."
  (process-put process 'mcp-server-start (marker-position (process-mark process)))
  (with-current-buffer (process-buffer process)
    (setq-local compilation-error-regexp-alist
                (cons mcp-server-tools-eval-compile--output-arrow-rule compilation-error-regexp-alist)))
  (add-function :around (process-filter process) #'mcp-server-tools-eval-compile--output-filter))

(defun mcp-server-tools-eval-compile--output-summary (process)
  "Return a plist of the last lines and the errors in the output of PROCESS."
  (with-current-buffer (process-buffer process)
    (save-excursion
      (save-restriction
        (widen)
        (narrow-to-region (min (point-max) (process-get process 'mcp-server-start))
                          (min (point-max) (or (process-get process 'mcp-server-end)
                                               (process-get process 'mcp-server-start))))
        (let ((errors (mcp-server-tools-eval-compile--output-errors)))
          (list :note (when (process-get process 'mcp-server-flooded)
                        "Killed for writing too much. Send its output to a file.")
                :tail (mcp-server-tools-eval-compile--output-tail)
                :truncated (length> errors mcp-server-tools-eval-compile--output-max-errors)
                :errors (vconcat (seq-take errors mcp-server-tools-eval-compile--output-max-errors))))))))

;;;;; Taking output in

(defun mcp-server-tools-eval-compile--output-filter (filter process text)
  "Pass TEXT from PROCESS to FILTER, without colours or overlong lines."
  (when (and (buffer-live-p (process-buffer process))
             (not (process-get process 'mcp-server-flooded)))
    (with-current-buffer (process-buffer process)
      (funcall filter process (mcp-server-tools-eval-compile--output-break-lines
                               (ansi-color-filter-apply text) process))
      (process-put process 'mcp-server-end (marker-position (process-mark process)))
      (when (> (buffer-size) mcp-server-tools-eval-compile--output-max-chars)
        (process-put process 'mcp-server-flooded t)
        (when (process-live-p process) (kill-process process))))))

(defun mcp-server-tools-eval-compile--output-break-lines (text process)
  "Return TEXT, the next output of PROCESS, with its overlong lines broken."
  (let ((room (or (process-get process 'mcp-server-room) mcp-server-tools-eval-compile--output-max-line))
        (start 0)
        pieces)
    (while (< start (length text))
      (let* ((break (string-match-p "[\r\n]" text start))
             (end (if break (1+ break) (length text)))
             (overlong (> (- (or break end) start) room)))
        (when overlong (setq end (+ start room)))
        (push (substring text start end) pieces)
        (when overlong (push (propertize "\n" 'mcp-server-break t) pieces))
        (setq room
              (if (or break overlong) mcp-server-tools-eval-compile--output-max-line (- room (- end start)))
              start end)))
    (process-put process 'mcp-server-room room)
    (apply #'concat (nreverse pieces))))

;;;;; Summing up

(defun mcp-server-tools-eval-compile--output-text (start end)
  "Return the output from START to END, redacted and without our line breaks.
The result is fit to be cut: half a credential would not be recognised."
  (let (pieces)
    (while (< start end)
      (let ((break (or (text-property-any start end 'mcp-server-break t) end)))
        (push (mcp-server-policy-visible-text start break) pieces)
        (setq start (1+ break))))
    (mcp-server-native-redact (apply #'concat (nreverse pieces)))))

(defun mcp-server-tools-eval-compile--output-tail ()
  "Return the last lines of the buffer."
  (goto-char (point-max))
  (forward-line (- mcp-server-tools-eval-compile--output-tail-lines))
  (while (get-text-property (max (point-min) (1- (point))) 'mcp-server-break)
    (forward-line -1))
  (string-limit (mcp-server-tools-eval-compile--output-text
                 (max (point) (- (point-max) (* 4 mcp-server-tools-eval-compile--output-tail-chars)))
                 (point-max))
                mcp-server-tools-eval-compile--output-tail-chars t))

(defun mcp-server-tools-eval-compile--output-errors ()
  "Return the messages in the buffer, one more than are reported at most.
If there are too many, errors come before warnings."
  (let ((found (vector nil nil nil))
        (limit mcp-server-tools-eval-compile--output-max-errors)
        position)
    (goto-char (point-min))
    (while (and (not (length> (aref found 2) limit))
                (setq position (text-property-not-all (point) (point-max) 'compilation-message nil)))
      (goto-char position)
      (let* ((message (get-text-property position 'compilation-message))
             (type (mcp-server-tools-eval-compile--output-type message)))
        (when (and (compilation--loc->line (compilation--message->loc message))
                   (not (length> (aref found type) limit)))
          (push (cons position (mcp-server-tools-eval-compile--output-error message)) (aref found type))))
      (forward-line))
    (let ((all (mapcan #'nreverse (nreverse (append found nil)))))
      (mapcar #'cdr (if (length> all limit) all (sort all #'car-less-than-car))))))

(defun mcp-server-tools-eval-compile--output-error (message)
  "Return a plist for the compilation MESSAGE at point."
  (pcase-let* ((location (compilation--message->loc message))
               (column (compilation--loc->col location))
               (`(,file ,directory)
                (compilation--file-struct->file-spec (compilation--loc->file-struct location))))
    (list :file (if (bufferp file)
                    (buffer-name file)
                  ;; A name in the output must not make Emacs connect anywhere.
                  (let (file-name-handler-alist)
                    (expand-file-name file (expand-file-name (or directory ".")))))
          :line (compilation--loc->line location)
          :column (if column (max 0 (- column compilation-first-column)) 0)
          :severity (aref ["info" "warning" "error"] (mcp-server-tools-eval-compile--output-type message))
          :message (or (cdr (mcp-server-tools-eval-compile--output-heading))
                       (mcp-server-tools-eval-compile--output-message)))))

(defun mcp-server-tools-eval-compile--output-type (message)
  "Return 2, 1 or 0 if MESSAGE, at point, is an error, a warning or a note."
  (or (car (mcp-server-tools-eval-compile--output-heading)) (compilation--message->type message)))

(defun mcp-server-tools-eval-compile--output-heading ()
  "Return (TYPE . TEXT) of the line before, if this one starts with an arrow."
  (save-excursion
    (forward-line 0)
    (when (and (looking-at-p " *--> ")
               (zerop (forward-line -1))
               (looking-at "\\(error\\|warning\\|note\\|help\\)\\(?:\\[[^]\n]*]\\)?: "))
      (let ((word (match-string 1)))
        (cons (pcase word ("error" 2) ("warning" 1) (_ 0))
              (string-remove-prefix (concat word ": ") (mcp-server-tools-eval-compile--output-message)))))))

(defun mcp-server-tools-eval-compile--output-message ()
  "Return the line at point, without a leading location and severity."
  (let* ((broken (get-text-property (line-end-position) 'mcp-server-break))
         (whole (mcp-server-tools-eval-compile--output-text (line-beginning-position)
                                                            (line-end-position (if broken 2 1))))
         (line (string-trim (string-limit whole mcp-server-tools-eval-compile--output-max-line)))
         (case-fold-search t)
         (text (replace-regexp-in-string
                "\\`.*?:[0-9][-0-9.:]*: *\\(?:\\(?:error\\|warning\\|note\\): *\\)?" "" line t t)))
    (if (equal text "") line text)))

;;;; Start, await and stop an agent's builds

;; Each directory has one build, in an ordinary compilation buffer that
;; is not displayed.  A call that waits for a build is deferred, and the
;; build goes on when the call ends or is cancelled.

(cl-defstruct (mcp-server-tools-eval-compile--compile (:constructor mcp-server-tools-eval-compile--create) (:copier nil))
  "A build that an agent started."
  command directory buffer process
  (origin nil :documentation "The working directory of the client that started it.")
  (ended nil :documentation "Non-nil once the process has ended and all output is in.")
  (waiters nil :documentation "The calls that wait for it, each as (CALL . TIMER)."))

(defconst mcp-server-tools-eval-compile--grace-seconds 2
  "How long an interrupted build may take before it is killed.")

(defvar mcp-server-tools-eval-compile--builds nil
  "The latest build of each directory, newest first.")

;;;;; Public interface

(defun mcp-server-tools-eval-compile-act (action command directory seconds)
  "Do ACTION, with COMMAND in DIRECTORY, and report after at most SECONDS."
  (let ((directory (and directory (not (equal directory ""))
                        (file-name-as-directory (mcp-server-target-path directory)))))
    (pcase action
      ('run (mcp-server-tools-eval-compile--await
             (mcp-server-tools-eval-compile--run command (or directory (mcp-server-target-directory)))
             seconds))
      ('rerun (let ((last (mcp-server-tools-eval-compile--find directory)))
                (mcp-server-tools-eval-compile--await
                 (mcp-server-tools-eval-compile--run (mcp-server-tools-eval-compile--compile-command last)
                                                     (mcp-server-tools-eval-compile--compile-directory last))
                 seconds)))
      ('status (mcp-server-tools-eval-compile--await (mcp-server-tools-eval-compile--find directory) seconds))
      ('stop (mcp-server-tools-eval-compile--await
              (mcp-server-tools-eval-compile--stop (mcp-server-tools-eval-compile--find directory))
              (* 3 mcp-server-tools-eval-compile--grace-seconds))))))

;;;;; Starting and stopping

(defun mcp-server-tools-eval-compile--in (directory)
  "Return the build in DIRECTORY, or nil."
  (setq mcp-server-tools-eval-compile--builds
        (seq-filter (lambda (build) (buffer-live-p (mcp-server-tools-eval-compile--compile-buffer build)))
                    mcp-server-tools-eval-compile--builds))
  (cl-find directory mcp-server-tools-eval-compile--builds
           :key #'mcp-server-tools-eval-compile--compile-directory :test #'equal))

(defun mcp-server-tools-eval-compile--find (directory)
  "Return the build in DIRECTORY, or without that the client's latest."
  (or (mcp-server-tools-eval-compile--in directory)
      (and (not directory)
           (cl-find (mcp-server-call-directory mcp-server-current-call) mcp-server-tools-eval-compile--builds
                    :key #'mcp-server-tools-eval-compile--compile-origin :test #'equal))
      (mcp-server-fail "There is no build%s. Start one with action run."
                       (if directory (concat " in " directory) " yet"))))

(defun mcp-server-tools-eval-compile--run (command directory)
  "Start COMMAND in DIRECTORY, once it is permitted, and return the build."
  (let ((last (mcp-server-tools-eval-compile--in directory)))
    (cond ((string-blank-p (or command ""))
           (mcp-server-fail
            "Action run needs a command, such as \"make test\". For the last build, give action status."))
          ((string-search "\0" command)
           (mcp-server-fail "The command has a NUL character. Remove it."))
          ((not (file-directory-p directory))
           (mcp-server-fail "%s is no directory. Give one that exists." directory))
          ((and last (not (mcp-server-tools-eval-compile--compile-ended last)))
           (mcp-server-fail "%s is still running in %s. Wait with action status, or stop it."
                            (mcp-server-tools-eval-compile--compile-command last) directory)))
    (mcp-server-tools-eval-compile--require command directory)
    (let ((build (mcp-server-tools-eval-compile--start command directory
                                                       (and last
                                                            (mcp-server-tools-eval-compile--compile-buffer last)))))
      (mcp-server-call-commit)
      (setq mcp-server-tools-eval-compile--builds
            (cons build (delq last mcp-server-tools-eval-compile--builds)))
      build)))

(defun mcp-server-tools-eval-compile--require (command directory)
  "Return only if the user permits COMMAND in DIRECTORY."
  (let ((what (format "%S in %s" (substring-no-properties command) directory))
        (default-directory directory))
    (mcp-server-policy-require
     (append (unless (mcp-server-guard-allowed-p 'compile)
               `((compile ,what ,(concat "compile with " what)
                          ,(mcp-server-guard-command-option command) (command ,command ,directory))))
             (mcp-server-guard-command-needs (list command))))))

(defun mcp-server-tools-eval-compile--start (command directory buffer)
  "Start COMMAND in DIRECTORY, reusing BUFFER if given, and return the build."
  (let* ((name (if buffer (buffer-name buffer) (mcp-server-tools-eval-compile--new-name directory)))
         (build (mcp-server-tools-eval-compile--create
                 :command command :directory directory
                 :origin (mcp-server-call-directory mcp-server-current-call)))
         (display-buffer-overriding-action '(display-buffer-no-window (allow-no-window . t)))
         (next-error-last-buffer next-error-last-buffer)
         (compilation-auto-jump-to-first-error nil)
         (compilation-disable-input t)
         ;; A pager would wait for a key.  Emacs 29 turns only the first off, and 28 neither.
         (compilation-environment (append compilation-environment '("PAGER=cat" "GIT_PAGER=cat")))
         ;; It can hold a build's output, and so the build, to one read every 10 ms.
         (process-adaptive-read-buffering nil)
         (start (lambda ()
                  (let ((compilation-start-hook (cons (lambda (process)
                                                        (mcp-server-tools-eval-compile--adopt build process))
                                                      (ensure-list compilation-start-hook))))
                    (compilation-start command nil (lambda (_mode) name))))))
    (mcp-server-guard-permitted (lambda () (mcp-server-code-environment-call start directory)))
    build))

(defun mcp-server-tools-eval-compile--new-name (directory)
  "Return a name for the buffer of a build in DIRECTORY."
  (generate-new-buffer-name
   (format "*mcp-compilation: %s*" (file-name-nondirectory (directory-file-name directory)))))

(defun mcp-server-tools-eval-compile--adopt (build process)
  "Make PROCESS, which has just started, that of BUILD."
  (setf (mcp-server-tools-eval-compile--compile-process build) process
        (mcp-server-tools-eval-compile--compile-buffer build) (process-buffer process))
  (mcp-server-tools-eval-compile--output-attach process)
  (add-function :around (process-sentinel process)
                (lambda (sentinel process event)
                  (unwind-protect (funcall sentinel process event)
                    (unless (process-live-p process)
                      (setf (mcp-server-tools-eval-compile--compile-ended build) t)
                      (dolist (waiter (mcp-server-tools-eval-compile--compile-waiters build))
                        (mcp-server-tools-eval-compile--answer build (car waiter))))))))

(defun mcp-server-tools-eval-compile--stop (build)
  "Interrupt BUILD, kill it if that does not help, and return it."
  (let ((process (mcp-server-tools-eval-compile--compile-process build)))
    (mcp-server-call-later
     (lambda ()
       (when (process-live-p process)
         (interrupt-process process)
         (run-at-time mcp-server-tools-eval-compile--grace-seconds nil
                      (lambda () (when (process-live-p process) (kill-process process))))))))
  build)

;;;;; Waiting and reporting

(defun mcp-server-tools-eval-compile--await (build seconds)
  "Report on BUILD when it has ended, or after SECONDS."
  (if (or (mcp-server-tools-eval-compile--compile-ended build) (zerop seconds))
      (mcp-server-tools-eval-compile--report build)
    (let ((call mcp-server-current-call))
      (mcp-server-defer (lambda () (mcp-server-tools-eval-compile--release build call)))
      (push (cons call (run-at-time seconds nil #'mcp-server-tools-eval-compile--answer build call))
            (mcp-server-tools-eval-compile--compile-waiters build)))))

(defun mcp-server-tools-eval-compile--release (build call)
  "End the wait of CALL for BUILD."
  (when-let* ((waiter (assq call (mcp-server-tools-eval-compile--compile-waiters build))))
    (cancel-timer (cdr waiter))
    (cl-callf2 remq waiter (mcp-server-tools-eval-compile--compile-waiters build))))

(defun mcp-server-tools-eval-compile--answer (build call)
  "Have CALL answered with a report on BUILD."
  (mcp-server-tools-eval-compile--release build call)
  (mcp-server-call-resume call (lambda () (mcp-server-tools-eval-compile--report build))))

(defun mcp-server-tools-eval-compile--report (build)
  "Return the result that tells the state of BUILD."
  (let ((process (mcp-server-tools-eval-compile--compile-process build))
        (buffer (mcp-server-tools-eval-compile--compile-buffer build))
        (ended (mcp-server-tools-eval-compile--compile-ended build)))
    (unless (buffer-live-p buffer)
      (mcp-server-fail "The build's buffer was killed, which ended it. Start it again with run."))
    (mcp-server-json
     (append (list :running (mcp-server-bool (not ended))
                   :exit_code (and ended (mcp-server-tools-eval-compile--exit-code process))
                   :command (mcp-server-tools-eval-compile--compile-command build)
                   :directory (mcp-server-tools-eval-compile--compile-directory build)
                   :buffer (buffer-name buffer)
                   :unsaved_files (mcp-server-tools-eval-compile--unsaved
                                   (mcp-server-tools-eval-compile--compile-directory build)))
             ;; The guard would refuse all the output for a few lines that the summary withholds.
             (let ((mcp-server-guard-scope (and (mcp-server-policy-buffer-secret buffer) mcp-server-guard-scope)))
               (mcp-server-tools-eval-compile--output-summary process))))))

(defun mcp-server-tools-eval-compile--exit-code (process)
  "Return the exit code of PROCESS, counting a signal as a shell does."
  (+ (process-exit-status process) (if (eq (process-status process) 'signal) 128 0)))

(defun mcp-server-tools-eval-compile--unsaved (directory)
  "Return the files under DIRECTORY whose unsaved text a build cannot see."
  (cl-loop for buffer in (buffer-list)
           for file = (buffer-file-name buffer)
           when (and file (buffer-modified-p buffer) (string-prefix-p directory file))
           collect file))

(provide 'mcp-server-tools-eval-compile)
;;; mcp-server-tools-eval-compile.el ends here
