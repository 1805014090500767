;;; mcp-server-watchdog.el --- End a call that would freeze Emacs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A Rust thread watches the clock, the memory and the client's cancellation.
;; To end a call it sends SIGUSR2, on which Emacs lifts `inhibit-quit', quits,
;; and enters the debugger at the next function call.  Both `debugger' and
;; `signal-hook-function' are ours for the length of the call, and they throw,
;; which no `condition-case' can stop.  The module catches the throw, and undoes
;; what the signal changed before any other Lisp runs.
;;
;; While a call waits, Emacs runs the user's timers and process filters inside
;; it.  No signal is sent during a timer.  Nothing says when a filter starts, so
;; a signal that lands in one is taken back: Emacs goes on after a quit if the
;; debugger returns.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-watchdog-rescue)

(mcp-server-declare-module)

(defconst mcp-server-watchdog--patience 5
  "Interruptions after which clean-up forms are cut short as well.")

(defconst mcp-server-watchdog--max-depth 10000
  "Highest `max-lisp-eval-depth' that a call may set.
Far beyond it the C stack overflows, which would skip the disarming.")

(defconst mcp-server-watchdog--frames 40
  "Most backtrace frames that are kept for an error.")

(defvar mcp-server-watchdog-active nil
  "Non-nil while Lisp runs under the watchdog.")

(defvar mcp-server-watchdog-frames nil
  "The innermost frames of the last error in this call, each as (FUNCTION . ARGS).")

(defvar mcp-server-watchdog--last-error nil
  "The error that `mcp-server-watchdog-frames' belong to.")

(defvar mcp-server-watchdog--recursion-depth nil
  "The value of function `recursion-depth' when the call began.")

(defvar mcp-server-watchdog--withdrawn nil
  "Non-nil if an interruption has been taken back, and its quit has yet to be.")

;;;; Running

(defun mcp-server-watchdog-call (thunk &optional call-id)
  "Call THUNK within the limits of time and memory, and return how it ended.
It also ends when the client cancels CALL-ID.  The result is one of

  (value . VALUE)
  (error SYMBOL . DATA)
  (throw TAG . VALUE)
  (timeout), (memory), (cancelled) or (quit)

Nothing that THUNK does makes this function exit non-locally."
  (let ((event debug-on-event)
        (depth max-lisp-eval-depth)
        ending)
    ;; These two have watchers, so setting them only when needed is cheaper than a binding.
    (unless (eq event 'sigusr2) (setq debug-on-event 'sigusr2))
    (mcp-server-watchdog--catch-command-loop t)
    (setq mcp-server-watchdog-frames nil
          mcp-server-watchdog--last-error nil
          mcp-server-watchdog--withdrawn nil)
    (let ((mcp-server-watchdog-active t)
          (mcp-server-watchdog--recursion-depth (recursion-depth))
          (inhibit-quit t)
          (inhibit-interaction t)
          (throw-on-input nil)
          (debug-on-quit nil)
          (debug-on-error nil)
          (debug-on-signal nil)
          (debugger #'mcp-server-watchdog--debugger)
          (signal-hook-function #'mcp-server-watchdog--on-signal))
      (setq ending (mcp-server-native-watch
                    (lambda (function) (let ((inhibit-quit nil)) (funcall function)))
                    thunk
                    mcp-server-security-max-execution-time
                    mcp-server-security-max-memory-usage
                    call-id)))
    (mcp-server-watchdog--catch-command-loop nil)
    (unless (eq event debug-on-event) (setq debug-on-event event))
    (unless (eq (car ending) 'value)
      ;; Emacs itself raises the depth to make room for the signal hook.
      (setq max-lisp-eval-depth depth)
      (mcp-server-watchdog--revive-timers))
    ending))

(defun mcp-server-watchdog-run (thunk)
  "Call THUNK within a call's limits and return its value, or signal an error.
This is for a call's work that runs later, as from a timer."
  (if (or mcp-server-watchdog-active (not mcp-server-running))
      (funcall thunk)
    (let ((ending (mcp-server-watchdog-call thunk)))
      ;; No call was served meanwhile.
      (mcp-server-native-wake)
      (pcase ending
        (`(value . ,value) value)
        (`(error ,symbol . ,data) (signal symbol data))
        (_ (mcp-server-fail "%s" (mcp-server-watchdog-explain ending)))))))

(defmacro mcp-server-watchdog-hold (&rest body)
  "Run BODY, which must not stop half-way, as when it writes a file.
The watchdog waits up to five seconds for it."
  (declare (indent 0) (debug t))
  `(mcp-server-watchdog--call-held (lambda () ,@body)))

(defun mcp-server-watchdog--call-held (thunk)
  "Call THUNK as `mcp-server-watchdog-hold' runs its body."
  (if (not mcp-server-watchdog-active)
      (funcall thunk)
    (let ((held (mcp-server-native-hold t)))
      (unwind-protect
          (let ((inhibit-quit t)) (funcall thunk))
        (mcp-server-native-hold held)))))

(defun mcp-server-watchdog-spare (function &rest arguments)
  "Apply FUNCTION, which is the user's, to ARGUMENTS, and let it finish."
  (if (not mcp-server-watchdog-active)
      (apply function arguments)
    (let ((held (mcp-server-native-hold 'user)))
      (unwind-protect (apply function arguments)
        (mcp-server-native-hold held)))))

(defun mcp-server-watchdog-explain (ending)
  "Return what to tell the agent of ENDING, from `mcp-server-watchdog-call'."
  (pcase ending
    (`(timeout)
     (format "The call timed out after %s seconds and was stopped; what it had done stays done. \
Do less in one call, or ask the user to raise mcp-server-security-max-execution-time."
             mcp-server-security-max-execution-time))
    (`(memory)
     (format "The call passed its memory limit of %s and was stopped. \
Build less data, or ask the user to raise mcp-server-security-max-memory-usage."
             (file-size-human-readable mcp-server-security-max-memory-usage nil " " "B")))
    (`(cancelled) "The call was cancelled.")
    (`(quit)
     "The call quit: the user pressed C-g, or its code signalled quit. Ask before you try again.")
    (`(throw mcp-server-watchdog--command-loop . ,_)
     "The call entered a recursive edit or a prompt, where it would wait for the user, \
and was stopped. Use a function that takes its input as arguments.")
    (`(throw top-level . ,_) "The call tried to return to top-level, and was ended instead.")
    (`(throw ,tag . ,_)
     (format "No catch for tag: %s. Put the throw inside a matching catch."
             (if (symbolp tag) tag (type-of tag))))))

;;;; Getting out

(defun mcp-server-watchdog--leave-if-interrupted ()
  "Throw out of the call if the watchdog wants it ended."
  (let ((interruptions (mcp-server-native-interruptions)))
    (when (> interruptions 0)
      (setq quit-flag nil
            debug-on-quit nil)
      (if (and (mcp-server-watchdog--in-users-code-p) (mcp-server-native-withdraw))
          (setq mcp-server-watchdog--withdrawn t
                inhibit-quit t)
        (mcp-server-watchdog-rescue-report)
        (unwind-protect (throw 'mcp-server-watchdog--interrupted nil)
          ;; The first function that a clean-up form calls then brings us back here.
          (setq debug-on-next-call (> interruptions mcp-server-watchdog--patience)))))))

(defun mcp-server-watchdog--in-users-code-p ()
  "Return non-nil if a timer, filter or sentinel of the user's runs in the call."
  (catch 'found
    (mapbacktrace
     (lambda (evaluated function arguments _flags)
       (let ((process (and evaluated (car arguments))))
         (cond ((eq function 'mcp-server-watchdog-call) (throw 'found nil))
               ((or (memq function '(mcp-server-watchdog-spare file-notify-handle-event))
                    (and (processp process)
                         (not (process-get process 'mcp-server-clients))
                         ;; The watchdog writes to the dispatcher's pipe to end a wait.
                         (not (equal (process-get process 'mcp-server-wake) "mcp-server"))
                         (or (eq function (process-filter process))
                             (eq function (process-sentinel process)))))
                (throw 'found t))))))))

(defun mcp-server-watchdog--go-on-after-quit ()
  "Have the quit that is being signalled enter the debugger, whatever handles it."
  (setq mcp-server-watchdog--withdrawn nil
        debug-on-quit t
        debug-on-signal t
        inhibit-debugger nil
        internal-when-entered-debugger -1))

(defun mcp-server-watchdog--debugger (reason &rest details)
  "Stand in for the debugger, entered for REASON with DETAILS."
  (when (eq reason 'error)
    (setq debug-on-quit nil
          debug-on-signal nil))
  (mcp-server-watchdog--leave-if-interrupted)
  ;; Entering the debugger has moved this on, and would keep it shut for the quit.
  (setq internal-when-entered-debugger -1)
  (when (eq reason 'exit) (car details)))

(defun mcp-server-watchdog--on-signal (symbol data)
  "End the call if SYMBOL is a quit, else note where the error with DATA arose."
  (cond
   ((eq symbol 'quit)
    (unless (mcp-server-watchdog--in-users-code-p)
      (mcp-server-native-quit))
    (mcp-server-watchdog--leave-if-interrupted)
    (when mcp-server-watchdog--withdrawn
      (mcp-server-watchdog--go-on-after-quit)))
   ;; A handler that passes an error on must not hide where it came from.
   ((and (eq symbol (car mcp-server-watchdog--last-error))
         (eq data (cdr mcp-server-watchdog--last-error))
         (eq 'signal (nth 1 (backtrace-frame 1 #'mcp-server-watchdog--on-signal)))))
   (t
    (let ((count 0) frames)
      (catch 'enough
        (mapbacktrace (lambda (evaluated function arguments _flags)
                        (when evaluated (push (cons function arguments) frames))
                        (when (> (setq count (1+ count)) mcp-server-watchdog--frames)
                          (throw 'enough nil)))
                      #'mcp-server-watchdog--on-signal))
      (setq mcp-server-watchdog--last-error (cons symbol data)
            mcp-server-watchdog-frames (cdr (nreverse frames)))))))

(defun mcp-server-watchdog--catch-command-loop (enable)
  "Start watching for a command loop inside the call if ENABLE, else stop."
  ;; A binding would lose what the call adds to the hook, and `add-hook' is slow.
  (let ((hook (default-value 'post-command-hook))
        (ours #'mcp-server-watchdog--leave-command-loop))
    (when (functionp hook) (setq hook (list hook)))
    (set-default 'post-command-hook (if enable (cons ours hook) (remq ours hook)))))

(defun mcp-server-watchdog--leave-command-loop ()
  "Throw out of a command loop that is about to read the user's keys."
  (when (and mcp-server-watchdog-active
             (> (recursion-depth) mcp-server-watchdog--recursion-depth)
             (not executing-kbd-macro)
             (not unread-command-events))
    (throw 'mcp-server-watchdog--command-loop nil)))

(defun mcp-server-watchdog--revive-timers ()
  "Let repeating timers fire again that were cut off along with the call."
  (let (running)
    (mapbacktrace (lambda (_evaluated function arguments _flags)
                    (when (eq function 'timer-event-handler)
                      (push (car arguments) running))))
    (dolist (timer timer-list)
      (unless (memq timer running)
        (setf (timer--triggered timer) nil)))))

;;;; What a call must not change

(defun mcp-server-watchdog--pin (symbol value operation _buffer)
  "Refuse an OPERATION that gives SYMBOL a VALUE that disables the watchdog."
  (when (and mcp-server-watchdog-active
             (not (eq operation 'unlet))
             (if (eq symbol 'debug-on-event)
                 (not (eq value 'sigusr2))
               (not (and (integerp value)
                         (<= value (max max-lisp-eval-depth mcp-server-watchdog--max-depth))))))
    (mcp-server-fail "A call cannot set %s to %S: its deadline depends on it" symbol value)))

(defun mcp-server-watchdog--sit-for (sit-for &rest arguments)
  "Call SIT-FOR with ARGUMENTS; it reads input, but asks nothing."
  (let ((inhibit-interaction (and inhibit-interaction (not mcp-server-watchdog-active))))
    (apply sit-for arguments)))

(defconst mcp-server-watchdog--key-readers '(read-key read-key-sequence read-key-sequence-vector)
  "The functions that wait for the user in spite of `inhibit-interaction'.")

(defun mcp-server-watchdog--refuse-keys (&rest _)
  "Signal as other prompts do, if a call is about to wait for the user's keys."
  (when (and mcp-server-watchdog-active inhibit-interaction
             (not executing-kbd-macro) (not unread-command-events))
    (signal 'inhibited-interaction nil)))

(defun mcp-server-watchdog--install ()
  "Put in place what the watchdog needs between calls."
  (add-variable-watcher 'debug-on-event #'mcp-server-watchdog--pin)
  (add-variable-watcher 'max-lisp-eval-depth #'mcp-server-watchdog--pin)
  (advice-add 'sit-for :around #'mcp-server-watchdog--sit-for)
  (mcp-server-without-trampolines
    (dolist (reader mcp-server-watchdog--key-readers)
      (advice-add reader :before #'mcp-server-watchdog--refuse-keys))))

(defun mcp-server-watchdog--uninstall ()
  "Undo `mcp-server-watchdog--install'."
  (remove-variable-watcher 'debug-on-event #'mcp-server-watchdog--pin)
  (remove-variable-watcher 'max-lisp-eval-depth #'mcp-server-watchdog--pin)
  (advice-remove 'sit-for #'mcp-server-watchdog--sit-for)
  (mcp-server-without-trampolines
    (dolist (reader mcp-server-watchdog--key-readers)
      (advice-remove reader #'mcp-server-watchdog--refuse-keys))))

(add-hook 'mcp-server-ready-hook #'mcp-server-watchdog--install)
(add-hook 'mcp-server-stop-hook #'mcp-server-watchdog--uninstall)

(provide 'mcp-server-watchdog)
;;; mcp-server-watchdog.el ends here
