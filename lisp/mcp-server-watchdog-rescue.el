;;; mcp-server-watchdog-rescue.el --- Break into the user's code that hangs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The Lisp half of `emacs-mcp interrupt'.  The module sends SIGUSR2, on which
;; Emacs quits, and calls `debug' at the next function call.  Nothing can be put
;; in place once Emacs hangs, so two things are there while the server runs:
;;
;; - Advice on `debug' reports the stack and quits.  The debugger itself would
;;   wait for a user, and ends a daemon that has no frame.
;; - `signal-hook-function' makes that next call come before the quit unwinds
;;   the stack.  Emacs catches a quit in a command hook without any debugger.

;;; Code:

(require 'subr-x)
(require 'mcp-server-base)

(mcp-server-declare-module)
(defvar debugger-may-continue)

(defconst mcp-server-watchdog-rescue--max-frames 60
  "Most frames in a report.  A deep recursion loses those in the middle.")

(defconst mcp-server-watchdog-rescue--depth-room 21
  "By how much Emacs before 30 raises `max-lisp-eval-depth' for the signal hook.")

;;;; Interface

(defun mcp-server-watchdog-rescue-answer ()
  "Tell the module whether Emacs is free.
Filters also run while code waits for a process, and the user is then locked
out all the same.  In batch mode there is nothing else to wait for."
  (mcp-server-native-rescue-answer (or noninteractive (waiting-for-user-input-p))))

(defun mcp-server-watchdog-rescue-report ()
  "If a break-in is under way, report the stack, and return `quit' or `force'."
  (when-let* ((how (mcp-server-native-rescue-take)))
    (setq quit-flag nil debug-on-quit nil debug-on-next-call nil)
    (let ((inhibit-quit t)
          (signal-hook-function nil))
      (mcp-server-native-rescue-report
       (condition-case failure
           (mcp-server-watchdog-rescue--describe (mcp-server-watchdog-rescue--frames))
         (error (format "Emacs was stuck, and its backtrace could not be made: %s" (car failure))))))
    how))

;;;; Breaking in

(defun mcp-server-watchdog-rescue--break-in (&rest _)
  "Report the stack and leave the running code, if a break-in is under way."
  (when-let* ((how (mcp-server-watchdog-rescue-report)))
    ;; Redisplay must not go on once the debugger has been entered from it.
    (if (and (eq how 'quit) (or (not (boundp 'debugger-may-continue)) debugger-may-continue))
        (signal 'quit nil)
      (top-level))))

(defun mcp-server-watchdog-rescue--on-signal (symbol data)
  "Break in if SYMBOL is the quit for that.  DATA is that of the signal."
  (cond ((eq symbol 'quit) (mcp-server-watchdog-rescue--break-in))
        ;; Or each runaway recursion would get further than the last.
        ((and (< emacs-major-version 30)
              (or (eq symbol 'excessive-lisp-nesting)
                  (and (eq symbol 'error) (stringp (car-safe data))
                       (string-prefix-p "Lisp nesting exceeds" (car data))
                       ;; A handler that passes the error on has got no room.
                       (not (backtrace-frame 0 'signal)))))
         (setq max-lisp-eval-depth (- max-lisp-eval-depth mcp-server-watchdog-rescue--depth-room)))))

(defun mcp-server-watchdog-rescue--install ()
  "Put in place what a break-in needs."
  (advice-add 'debug :before #'mcp-server-watchdog-rescue--break-in)
  (unless (default-toplevel-value 'signal-hook-function)
    (set-default-toplevel-value 'signal-hook-function #'mcp-server-watchdog-rescue--on-signal)))

(defun mcp-server-watchdog-rescue--uninstall ()
  "Undo `mcp-server-watchdog-rescue--install'."
  (advice-remove 'debug #'mcp-server-watchdog-rescue--break-in)
  (when (eq (default-toplevel-value 'signal-hook-function) #'mcp-server-watchdog-rescue--on-signal)
    (set-default-toplevel-value 'signal-hook-function nil)))

(add-hook 'mcp-server-start-hook #'mcp-server-watchdog-rescue--install)
(add-hook 'mcp-server-stop-hook #'mcp-server-watchdog-rescue--uninstall)

;;;; The report

(defun mcp-server-watchdog-rescue--frames ()
  "Return the calls that were interrupted, innermost first, as (FUNCTION . ARGS)."
  (let (frames)
    (mapbacktrace (lambda (evaluated function arguments _flags)
                    (cond ((memq function '(debug mcp-server-watchdog-rescue-report
                                                  mcp-server-watchdog-rescue--break-in
                                                  mcp-server-watchdog-rescue--on-signal
                                                  mcp-server-watchdog--debugger
                                                  mcp-server-watchdog--on-signal))
                           (setq frames nil))
                          ((and evaluated
                                (not (memq function '(apply funcall)))
                                (not (and (symbolp function)
                                          (string-prefix-p "mcp-server-" (symbol-name function)))))
                           (push (cons function arguments) frames)))))
    (nreverse frames)))

(defun mcp-server-watchdog-rescue--describe (frames)
  "Return the report on FRAMES."
  (let* ((excess (- (length frames) mcp-server-watchdog-rescue--max-frames))
         (half (/ mcp-server-watchdog-rescue--max-frames 2))
         (shown (if (> excess 0) (append (seq-take frames half) '(nil) (last frames half)) frames))
         (hooks (mcp-server-watchdog-rescue--hooks (mapcar #'car shown))))
    (concat (format "Emacs was stuck in the buffer %s. Backtrace, innermost first:" (buffer-name))
            (mapconcat (lambda (frame)
                         (if frame
                             (mcp-server-watchdog-rescue--line frame (gethash (car frame) hooks))
                           (format "\n  [%d more]" excess)))
                       shown ""))))

(defun mcp-server-watchdog-rescue--line (frame hooks)
  "Return the line for FRAME, whose function is on HOOKS."
  (let* ((function (car frame))
         (file (and (symbolp function) (symbol-file function 'defun)))
         (notes (append (and hooks (list (concat "on " (mapconcat #'symbol-name hooks ", "))))
                        (and file (list (abbreviate-file-name file))))))
    (format "\n  %s(%s)%s"
            (mcp-server-watchdog-rescue--name function)
            (mapconcat #'mcp-server-watchdog-rescue--name (seq-take (cdr frame) 8) " ")
            (if notes (concat "  ; " (string-join notes "; ")) ""))))

(defun mcp-server-watchdog-rescue--name (object)
  "Return the name of OBJECT, or its type.
Text and numbers may be anything that the user has typed, so they are left out."
  (cond ((symbolp object) (symbol-name object))
        ((or (bufferp object) (processp object) (subrp object)) (prin1-to-string object))
        ((functionp object) "<lambda>")
        ((timerp object) (format "<timer %s>" (mcp-server-watchdog-rescue--name (timer--function object))))
        (t (format "<%s>" (type-of object)))))

(defun mcp-server-watchdog-rescue--hooks (functions)
  "Return a table of the hooks that each of FUNCTIONS is on.
The hooks that Emacs runs from C leave no frame that would name them."
  (let ((hooks (make-hash-table :test #'eq)))
    (mapatoms
     (lambda (symbol)
       (when (and (boundp symbol)
                  (or (string-suffix-p "-hook" (symbol-name symbol))
                      (string-suffix-p "-functions" (symbol-name symbol)))
                  (not (string-prefix-p "mcp-server-" (symbol-name symbol)))
                  (eq symbol (indirect-variable symbol)))
         (dolist (value (list (symbol-value symbol) (and (default-boundp symbol) (default-value symbol))))
           (dolist (function (if (and (proper-list-p value) (not (functionp value))) value (list value)))
             (when (and function (memq function functions) (not (memq symbol (gethash function hooks))))
               (push symbol (gethash function hooks))))))))
    hooks))

(provide 'mcp-server-watchdog-rescue)
;;; mcp-server-watchdog-rescue.el ends here
