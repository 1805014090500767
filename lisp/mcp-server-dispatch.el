;;; mcp-server-dispatch.el --- The main thread's end of the channel  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The module writes a byte to a pipe when there is work, and the pipe's filter
;; takes one item after another.  Filters re-enter whenever Lisp waits, so a flag
;; keeps it to one at a time.

;;; Code:

(require 'mcp-server-call)
(require 'mcp-server-handlers)
(require 'mcp-server-local)
(require 'mcp-server-resources)
(require 'mcp-server-traffic)

(declare-function mcp-server-native-next "ext:mcp-server-native" ())
(declare-function mcp-server-native-wake "ext:mcp-server-native" ())
(declare-function mcp-server-native-start "ext:mcp-server-native" (pipe))
(declare-function mcp-server-native-stop "ext:mcp-server-native" ())
(declare-function mcp-server-native-replace-pipe "ext:mcp-server-native" (pipe))

(defconst mcp-server-dispatch--slice 0.01
  "Seconds of queued work after which the user's input gets its turn.")

(defvar mcp-server-dispatch--pipe nil
  "The pipe process, while the module's threads run.")

(defvar mcp-server-dispatch--busy nil
  "Non-nil while no work may be taken.")

;;;; Opening and closing

(defun mcp-server-dispatch-open (prepare)
  "Start the module's threads, call PREPARE, and only then take work."
  (let ((mcp-server-dispatch--busy t))
    (mcp-server-native-start (mcp-server-dispatch--make-pipe))
    (funcall prepare))
  (mcp-server-native-wake))

(defun mcp-server-dispatch-close ()
  "End every call, connection and thread."
  (mcp-server-call-cancel-all "The server in Emacs was stopped before the call ended.")
  (mcp-server-native-stop)
  (let ((pipe mcp-server-dispatch--pipe))
    (setq mcp-server-dispatch--pipe nil)
    (when pipe (delete-process pipe))))

(defun mcp-server-dispatch--make-pipe ()
  "Return a new pipe for wake-ups, which replaces itself if someone deletes it."
  (setq mcp-server-dispatch--pipe (mcp-server-wake-pipe "mcp-server" #'mcp-server-dispatch--drain))
  (set-process-sentinel mcp-server-dispatch--pipe
                        (lambda (pipe _event)
                          (when (and (eq pipe mcp-server-dispatch--pipe) (not (process-live-p pipe)))
                            (mcp-server-native-replace-pipe (mcp-server-dispatch--make-pipe)))))
  mcp-server-dispatch--pipe)

;;;; Taking work

(defun mcp-server-dispatch--drain ()
  "Do the waiting work, for one slice of time."
  (unless (or mcp-server-dispatch--busy mcp-server-watchdog-active)
    (let* ((mcp-server-dispatch--busy t)
           (inhibit-quit t)
           ;; A quit or a key that is meant for the code around us must not end a call.
           (quit-flag nil)
           (throw-on-input nil)
           (debug-on-error nil)
           (deadline (+ (float-time) mcp-server-dispatch--slice))
           idle)
      (unwind-protect
          (while (not (or (setq idle (not (mcp-server-dispatch--step)))
                          (> (float-time) deadline))))
        (unless idle (mcp-server-native-wake))))
    ;; A `while-no-input' around us is still owed the key that came meanwhile.
    (when (and throw-on-input (not quit-flag) (input-pending-p))
      (setq quit-flag throw-on-input))))

(defun mcp-server-dispatch--step ()
  "Do one item of work, and return nil if there was none."
  ;; An error that left the filter would kill a batch Emacs and stall any other.
  (condition-case failure
      (let ((work (mcp-server-call-next-work)))
        (cond ((car work) (mcp-server-handlers-continue (car work) (cdr work)) t)
              (work (funcall (cdr work)) t)
              (t (let ((event (mcp-server-native-next)))
                   (when event (mcp-server-dispatch--handle event) t)))))
    ((error quit) (message "MCP server: %s" (error-message-string failure)) t)))

(defun mcp-server-dispatch--handle (event)
  "Act on EVENT, from the module."
  (pcase event
    (`(,(pred integerp) . ,_) (mcp-server-handlers-start (apply #'mcp-server-call-create event)))
    (`(cancelled ,id)
     (let ((call (mcp-server-call-find id)))
       (when call (mcp-server-call-cancel call "The client cancelled the call."))))
    (`(answered ,id ,results . ,failure)
     (let ((call (mcp-server-call-find id)))
       (when call
         (mcp-server-handlers-continue
          call (apply-partially (mcp-server-call-on-answer call) results (car failure))))))
    (`(answered-late ,key ,result) (run-hook-with-args 'mcp-server-late-answer-functions key result))
    (`(local-reply . ,message) (mcp-server-local-deliver message))
    ('(clients-changed) (run-hooks 'mcp-server-clients-changed-hook))
    ('(subscriptions-changed) (mcp-server-resources-follow-subscriptions))
    ('(traffic) (mcp-server-traffic-show))))

(provide 'mcp-server-dispatch)
;;; mcp-server-dispatch.el ends here
