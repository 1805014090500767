;;; mcp-server-guard.el --- The guard around every call  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every call runs under the guard on sensitive files.  Calls whose
;; effect is `eval' also run under the guard on effects, which is a guard
;; rail: it stops mistakes and ordinary indirection, not Lisp written to
;; defeat it.
;;
;; Between calls there remain advice on a few primitives and on timers,
;; and watchers on the options.  Each looks at one variable and returns.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-drafts)
(require 'mcp-server-guard-effects)
(require 'mcp-server-guard-eval)
(require 'mcp-server-guard-scope)
(require 'mcp-server-loader)
(require 'mcp-server-watchdog)

;;;; The guard around every call

(defvar mcp-server-guard--engaged nil
  "Non-nil within `mcp-server-guard-run', even while a user's timer interrupts.")

;;;;; Interface

(defun mcp-server-guard-call (call thunk)
  "Call THUNK, which serves CALL, under the guard, and return its value."
  (mcp-server-guard-run (mcp-server-guard-scope-create (eq (mcp-server-call-trust call) 'lisp))
                        thunk))

(defun mcp-server-guard-prepare (forms)
  "Return the forms to evaluate, one by one, in place of the client's FORMS.
Ask for all that they plainly need, or refuse.  From here on the call
counts as having had an effect, so a later question cannot restart it."
  (setf (mcp-server-guard-scope-forms mcp-server-guard-scope) forms)
  (prog1 (mcp-server-guard-check-forms forms)
    (mcp-server-call-commit)))

(defun mcp-server-guard-check-command (command)
  "Return if the client may run the symbol COMMAND, or else ask or refuse."
  (setf (mcp-server-guard-scope-command mcp-server-guard-scope) command
        (mcp-server-guard-scope-forms mcp-server-guard-scope)
        (when mcp-server-current-call
          (list (mcp-server-call-arguments mcp-server-current-call))))
  (mcp-server-guard-check-findings (mcp-server-guard-scan-name 'function command)))

(defun mcp-server-guard-permitted (thunk)
  "Call THUNK with only sensitive files guarded, and return its value.
This is for a tool's own work, and for what it has had permission for."
  (let ((mcp-server-guard-scope (and mcp-server-guard-scope (mcp-server-guard-scope-create nil))))
    (funcall thunk)))

(defun mcp-server-guard-self-test ()
  "Return nil if the guard stops what it should, or else a text that says why not."
  (mcp-server-get-ready)
  (cond
   ((not (advice-member-p 'mcp-server-guard 'call-process))
    "The guard is not in place.  Start the server, or restart it")
   ((not (let ((file-name-handler-alist
                (cons mcp-server-guard-file-handler file-name-handler-alist)))
           (mcp-server-guard-probe
            (lambda () (append-to-file "" nil (concat null-device "/none"))))))
    "The guard does not see file operations.  Restart Emacs")
   ((not (mcp-server-guard-catches-processes-p))
    "Emacs cannot build trampolines, so the guard does not see network connections, exit \
or copies of text in natively compiled libraries.  Install libgccjit, or set \
native-comp-enable-subr-trampolines to t")))

(defun mcp-server-guard-run (scope thunk)
  "Call THUNK in SCOPE, a `mcp-server-guard-scope', and return its value."
  (let ((mcp-server-guard-scope scope))
    (unwind-protect
        (let ((mcp-server-guard--engaged t))
          ;; A binding would lose the handlers of a library that the call loads.
          (push mcp-server-guard-file-handler file-name-handler-alist)
          (if (not (mcp-server-guard-scope-effects scope))
              (funcall thunk)
            (when mcp-server-guard-fallback-handler
              (push mcp-server-guard-fallback-handler file-name-handler-alist))
            (mcp-server-guard-text-engage)
            (let ((buffer-access-fontify-functions
                   (cons #'mcp-server-guard-check-copy buffer-access-fontify-functions)))
              (funcall thunk))))
      (unless mcp-server-guard--engaged (mcp-server-guard--release)))))

(defun mcp-server-guard--release ()
  "Take away what is in place only while a call runs."
  (setq file-name-handler-alist
        (delq mcp-server-guard-file-handler
              (if mcp-server-guard-fallback-handler
                  (delq mcp-server-guard-fallback-handler file-name-handler-alist)
                file-name-handler-alist)))
  (mcp-server-guard-text-release))

;;;;; Timers

(defvar mcp-server-guard--timers (make-hash-table :test #'eq :weakness 'key)
  "The timers that clients have set, each with the scope that it runs in.")

(defun mcp-server-guard--adopt-timer (timer &rest _)
  "Keep TIMER under the guard if a client's own code is setting it."
  (when (and (mcp-server-guard-effects-p) (mcp-server-guard--client-is-setting-p))
    (puthash timer mcp-server-guard-scope mcp-server-guard--timers)))

(defun mcp-server-guard--client-is-setting-p ()
  "Return non-nil if a client's code, and no library, is setting a timer.
A mode that a client turns on must go on working as it does for the user."
  (catch 'verdict
    (mapbacktrace
     (lambda (evaluated function _arguments _flags)
       (cond ((eq function 'mcp-server-guard-run) (throw 'verdict t))
             ;; Interpreted code, as a client's is, has frames for its special forms.
             ((or (not evaluated) (memq function '(eval mcp-server-guard-funcall)))
              (throw 'verdict t))
             ((or (not (symbolp function))
                  (mcp-server-guard-runner-p function)
                  (string-match-p "\\`\\(?:timer-\\|mcp-server-guard-\\)" (symbol-name function))))
             (t (throw 'verdict (not (mcp-server-guard-scan-compiled-p function))))))
     #'mcp-server-guard--adopt-timer)))

(defun mcp-server-guard--run-timer (handler timer)
  "Call HANDLER on TIMER: under the guard if a client set it, and else outside."
  (let ((scope (gethash timer mcp-server-guard--timers))
        (outer mcp-server-guard-scope))
    (cond
     ((and (not scope) (not outer)) (funcall handler timer))
     ((not scope) (let ((mcp-server-guard-scope nil)) (mcp-server-watchdog-spare handler timer)))
     (t (let ((mcp-server-current-call (and (eq scope outer) mcp-server-current-call)))
          (condition-case failure
              (mcp-server-drafts-protect
               nil (lambda (_call)
                     (mcp-server-watchdog-run
                      (lambda () (mcp-server-guard-run scope (lambda () (funcall handler timer)))))))
            (mcp-server-error
             (cancel-timer timer)
             (message "MCP server: cancelled a client's timer: %s" (cadr failure)))))))))

;;;;; Processes

(defconst mcp-server-guard--process-makers '(make-process make-network-process)
  "The primitives whose processes may be a client's.")

(defvar mcp-server-guard-process-count 0
  "How many processes clients' own code has started.")

(defun mcp-server-guard--adopt-process (process)
  "Return PROCESS, marked with its number if a client's own code has started it.
A dedicated tool's, such as a language server, are the user's to keep."
  (when (and process mcp-server-guard-scope
             (or (not mcp-server-current-call)
                 (not (eq (mcp-server-call-trust mcp-server-current-call) 'dedicated)))
             (listp (mcp-server-guard-callers)))
    (setq mcp-server-guard-process-count (1+ mcp-server-guard-process-count))
    (process-put process 'mcp-server-clients mcp-server-guard-process-count))
  process)

;;;;; The profilers

(defconst mcp-server-guard--profiler-advice
  (and (= emacs-major-version 30)
       `((profiler-memory-log . ,(lambda ()
                                   (when (and mcp-server-guard-scope (not (profiler-memory-running-p)))
                                     (profiler-memory-start)
                                     (profiler-memory-stop))))
         ,@(and (fboundp 'profiler-cpu-log)
                `((profiler-cpu-log . ,(lambda ()
                                         (when (and mcp-server-guard-scope (not (profiler-cpu-running-p)))
                                           (profiler-cpu-start 1000000000)
                                           (profiler-cpu-stop))))))))
  "Emacs 30 crashes when asked for a log that it lacks, so this advice makes one.")

;;;;; The policy

(defconst mcp-server-guard--pinned
  '(mcp-server-security-dangerous-functions mcp-server-security-effect-functions
                                            mcp-server-security-allowed-dangerous-functions
                                            mcp-server-security-allowed-commands
                                            mcp-server-security-allowed-repls
                                            mcp-server-security-sensitive-file-patterns
                                            mcp-server-security-allowed-sensitive-files
                                            mcp-server-security-allowed-directories
                                            mcp-server-security-sensitive-buffer-patterns
                                            mcp-server-security-allowed-sensitive-buffers
                                            mcp-server-security-prompt-for-permissions
                                            mcp-server-security-ask-through-client
                                            mcp-server-security-read-only mcp-server-security-max-execution-time
                                            mcp-server-security-max-memory-usage
                                            mcp-server-security-redact-secrets
                                            mcp-server-security-audit-file mcp-server-security-audit-max-bytes
                                            mcp-server-security-quiet-seconds mcp-server-prompt-context
                                            mcp-server-security-answer-seconds mcp-server-answer-key
                                            mcp-server-emacs-tools-org-allowed-roots
                                            mcp-server-emacs-tools-enabled mcp-server-tools-filter
                                            mcp-server-paused)
  "Variables that no call may set or bind.")

(defconst mcp-server-guard--deciders
  '(mcp-server-security-grant-permission mcp-server-security-deny-permission
                                         mcp-server-security-clear-permissions
                                         mcp-server-security-clear-audit-log
                                         mcp-server-security-remove-permission
                                         mcp-server-security-revoke-permission
                                         mcp-server-security-review-requests)
  "Functions that no call may use, by whatever route.")

(defun mcp-server-guard--refuse-inside-call (symbol)
  "Refuse the use of SYMBOL, if it is a call that is running."
  (when (and mcp-server-guard-scope (listp (mcp-server-guard-callers)))
    (mcp-server-guard-refuse-change symbol)))

(defun mcp-server-guard--watch (symbol value operation _buffer)
  "Refuse a call's OPERATION that gives SYMBOL a VALUE, and record the user's."
  (unless (or (eq operation 'unlet) (and (boundp symbol) (eq value (symbol-value symbol))))
    (mcp-server-guard--refuse-inside-call symbol)
    (when (and (eq operation 'set) (not (eq symbol 'mcp-server-paused)))
      (mcp-server-audit 'policy-change
                        :name (symbol-name symbol) :value (mcp-server-guard-print value)))))

;;;;; Starting and stopping

(defconst mcp-server-guard--advice
  `((timer-activate :before mcp-server-guard--adopt-timer)
    (timer-activate-when-idle :before mcp-server-guard--adopt-timer)
    (timer-event-handler :around mcp-server-guard--run-timer)
    ,@(mapcar (lambda (function)
                (list function :before
                      (lambda (&rest _) (mcp-server-guard--refuse-inside-call function))))
              mcp-server-guard--deciders)
    ,@mcp-server-guard-visits-advice)
  "The advice on functions written in Lisp, each as (FUNCTION HOW ADVICE).")

(defun mcp-server-guard--stand-down ()
  "Let the user's exit hooks run, as SIGTERM has them do in the middle of a call."
  (setq mcp-server-guard-scope nil))

(defun mcp-server-guard--install ()
  "Put in place what the guard needs between calls."
  (mcp-server-guard-effects-install)
  (mcp-server-guard-text-install)
  (add-hook 'kill-emacs-hook #'mcp-server-guard--stand-down -100)
  (dolist (advice mcp-server-guard--advice)
    (apply #'mcp-server-guard-advise advice))
  (mcp-server-without-trampolines
    (dolist (maker mcp-server-guard--process-makers)
      (advice-add maker :filter-return #'mcp-server-guard--adopt-process))
    (pcase-dolist (`(,function . ,advice) mcp-server-guard--profiler-advice)
      (mcp-server-guard-advise function :before advice)))
  (dolist (variable mcp-server-guard--pinned)
    (add-variable-watcher variable #'mcp-server-guard--watch)))

(defun mcp-server-guard--uninstall ()
  "Undo `mcp-server-guard--install', and cancel the timers that clients have set."
  (mcp-server-guard--release)
  (mcp-server-guard-effects-uninstall)
  (remove-hook 'kill-emacs-hook #'mcp-server-guard--stand-down)
  (dolist (advice (append mcp-server-guard--advice mcp-server-guard--profiler-advice))
    (mcp-server-guard-unadvise (car advice)))
  (mcp-server-without-trampolines
    (dolist (maker mcp-server-guard--process-makers)
      (advice-remove maker #'mcp-server-guard--adopt-process)))
  (dolist (variable mcp-server-guard--pinned)
    (remove-variable-watcher variable #'mcp-server-guard--watch))
  (mapc #'cancel-timer (hash-table-keys mcp-server-guard--timers))
  (clrhash mcp-server-guard--timers))

(add-hook 'mcp-server-ready-hook #'mcp-server-guard--install)
(add-hook 'mcp-server-stop-hook #'mcp-server-guard--uninstall)

;;;; Evaluate a form as a client's would be

;; The guard and the watchdog for other packages' tools, with or without a
;; running server.

;;;###autoload
(defun mcp-server-security-safe-eval (form)
  "Evaluate FORM under the policy for a client's Lisp, and return its value.
Use this in a tool of your own that takes Lisp from the client.  Outside
a call, what needs permission is refused and its question queued.  The
limits on time and memory hold only while the server runs."
  (mcp-server-get-ready)
  (let ((evaluate (lambda ()
                    (mcp-server-guard-run
                     (mcp-server-guard-scope-create t)
                     (lambda () (eval (car (mcp-server-guard-prepare (list form))) t))))))
    (if (or mcp-server-running mcp-server-guard-scope)
        (mcp-server-watchdog-run evaluate)
      (mcp-server-loader-require)
      (mcp-server-guard--install)
      (unwind-protect (funcall evaluate)
        (mcp-server-guard--uninstall)))))

(provide 'mcp-server-guard)
;;; mcp-server-guard.el ends here
