;;; mcp-server-dispatch.el --- The main thread's end of the channel  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The module writes a byte to a pipe when there is work, and the pipe's filter
;; takes one item after another.  Filters re-enter whenever Lisp waits, so a flag
;; keeps it to one at a time.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-drafts)
(require 'mcp-server-guard)
(require 'mcp-server-loader)
(require 'mcp-server-output)
(require 'mcp-server-policy)
(require 'mcp-server-registry)
(require 'mcp-server-watchdog)
(require 'mcp-server-watchdog-rescue)

(mcp-server-declare-module)

;;;; The log of messages, under mcp-server-debug

;; The module redacts and shortens each message; this shows them.

(defconst mcp-server-dispatch--traffic-max-chars 500000
  "Most characters in the log.  The oldest lines make room.
The log can then stay on without filling memory.")

(defun mcp-server-dispatch--traffic-show ()
  "Add the messages that the module has kept to the log."
  (let ((lines (mcp-server-native-take-traffic))
        (inhibit-read-only t))
    (with-current-buffer (get-buffer-create "*mcp-server-log*")
      (unless (derived-mode-p 'special-mode)
        (special-mode)
        (buffer-disable-undo)
        (setq-local window-point-insertion-type t))
      (save-excursion
        (widen)
        (goto-char (point-max))
        (insert-before-markers
         (replace-regexp-in-string "^[0-9]" (format-time-string "%T \\&") lines t))
        (when (> (buffer-size) mcp-server-dispatch--traffic-max-chars)
          (goto-char (- (point-max) mcp-server-dispatch--traffic-max-chars))
          (delete-region (point-min) (line-beginning-position 2)))))))

(defun mcp-server-dispatch--traffic-follow (_option value _operation buffer)
  "Log or not as VALUE says, unless it is local to BUFFER."
  (unless buffer (mcp-server-native-log-traffic value)))

(defun mcp-server-dispatch--traffic-start ()
  "Follow `mcp-server-debug'."
  (mcp-server-native-log-traffic mcp-server-debug)
  (add-variable-watcher 'mcp-server-debug #'mcp-server-dispatch--traffic-follow))

(defun mcp-server-dispatch--traffic-stop ()
  "Stop following `mcp-server-debug'."
  (remove-variable-watcher 'mcp-server-debug #'mcp-server-dispatch--traffic-follow))

(add-hook 'mcp-server-ready-hook #'mcp-server-dispatch--traffic-start)
(add-hook 'mcp-server-stop-hook #'mcp-server-dispatch--traffic-stop)

;;;; Find the handler of a request, and run it

;; Every handler runs here, and so under the deadline and the guard.  However it
;; ends, its call gets exactly one reply.
;;
;; Most of a small call's cost is its garbage.  A lambda that uses a lexical
;; variable from outside is allocated each time, so those on this path use none.

(defvar mcp-server-dispatch--continuation nil
  "The function that runs as the next part of the current call.")

;;;;; Running

(defun mcp-server-dispatch--handlers-start (call)
  "Serve CALL, which has just arrived."
  (if (eq (mcp-server-call-kind call) 'directories)
      (mcp-server-dispatch--handlers-send-directories call)
    (let ((refusal (condition-case failure
                       (ignore (mcp-server-dispatch--handlers-assign call))
                     (error (mcp-server-output-error failure)))))
      (mcp-server-call-begin call)
      (if refusal
          (mcp-server-reply-error call refusal)
        (mcp-server-dispatch--handlers-continue call mcp-server-call-run-handler)))))

(defun mcp-server-dispatch--handlers-continue (call function)
  "Run FUNCTION as part of CALL, and reply unless it defers."
  (cond
   ((not (mcp-server-call-open-p call)))
   (mcp-server-paused
    (mcp-server-reply-error call "The user has paused the server in Emacs. \
Ask them to run M-x mcp-server-resume.")
    (mcp-server-call-wind-up call))
   (t
    (setf (mcp-server-call-deferred call) nil)
    (let* ((processes mcp-server-guard-process-count)
           ;; Securing the drafts writes them to disk, which must not happen at each line typed.
           (ending (let ((mcp-server-dispatch--continuation function))
                     (if (mcp-server-call-background-p call)
                         (mcp-server-dispatch--handlers-run call)
                       (mcp-server-drafts-protect call #'mcp-server-dispatch--handlers-run)))))
      (pcase ending
        (`(value . ,result)
         (unless (mcp-server-call-deferred call)
           (mcp-server-call-finish call 'ok result)))
        (`(throw mcp-server-call-abort . ,then)
         (condition-case failure
             (funcall then call)
           (error (mcp-server-reply-error call (mcp-server-output-error failure)))))
        (`(error . ,failure)
         (mcp-server-call-finish call (if (eq (car failure) 'mcp-server-resource-not-found)
                                          'not-found
                                        'error)
                                 (mcp-server-output-error failure)))
        (`(throw . ,_) (mcp-server-reply-error call (mcp-server-watchdog-explain ending)))
        (`(,reason)
         (mcp-server-dispatch--handlers-kill-new-processes processes)
         (mcp-server-call-finish call reason (mcp-server-watchdog-explain ending))))))))

(defun mcp-server-dispatch--handlers-run (call)
  "Run the next part of CALL where the user is, and return how it ended."
  (let ((mcp-server-current-call call)
        ;; The user's own command may be waiting further up the stack, with its bindings.
        (inhibit-read-only nil)
        (inhibit-modification-hooks nil)
        (window (mcp-server-user-window)))
    (if (eq window (selected-window))
        (with-current-buffer (window-buffer window)
          (mcp-server-watchdog-call #'mcp-server-dispatch--handlers-guard (mcp-server-call-id call)))
      (with-selected-window window
        (mcp-server-watchdog-call #'mcp-server-dispatch--handlers-guard (mcp-server-call-id call))))))

(defun mcp-server-dispatch--handlers-guard ()
  "Run the next part of the current call under the guard, and return its result."
  (mcp-server-guard-call mcp-server-current-call
                         (lambda ()
                           (let ((call mcp-server-current-call)
                                 (value (funcall mcp-server-dispatch--continuation)))
                             (unless (mcp-server-call-deferred call)
                               (mcp-server-call-result-of (mcp-server-call-kind call) value))))))

(defun mcp-server-dispatch--handlers-kill-new-processes (before)
  "End the processes that clients' code has started, but for the first BEFORE."
  (dolist (process (process-list))
    (when-let* ((number (process-get process 'mcp-server-clients))
                ((not (and (integerp number) (<= number before)))))
      (with-demoted-errors "MCP server: cannot end a process: %S"
        (delete-process process)))))

;;;;; Finding

(defun mcp-server-dispatch--handlers-assign (call)
  "Give CALL its handler, or signal an error."
  (let ((name (mcp-server-call-name call)))
    (setf (mcp-server-call-handler call)
          (pcase-exhaustive (mcp-server-call-kind call)
            ('tool (let ((tool (mcp-server-tools-enabled name)))
                     (setf (mcp-server-call-tool call) tool
                           (mcp-server-call-effect call) (mcp-server-tool-effect tool)
                           (mcp-server-call-more call) (mcp-server-tool-more tool))
                     (mcp-server-tool-function tool)))
            ('resource (let ((resource (mcp-server-dispatch--handlers-get 'resources name)))
                         (setf (mcp-server-call-get call 'background) (mcp-server-resource-background resource))
                         (mcp-server-resource-function resource)))
            ('prompt (mcp-server-prompt-function (mcp-server-dispatch--handlers-get 'prompts name)))
            ('hook mcp-server-call-hook-function)
            ('completion (apply-partially #'mcp-server-dispatch--handlers-complete name))))))

(defun mcp-server-dispatch--handlers-get (section name)
  "Return what is registered in SECTION as NAME."
  (or (mcp-server-registry-catalog-get section name)
      (mcp-server-fail "%s has just been removed. See %s/list." name section)))

(defun mcp-server-dispatch--handlers-complete (name request)
  "Answer REQUEST, which is for completions in the prompt or resource NAME."
  (let-alist request
    (let ((complete (if (equal .of "prompt")
                        (mcp-server-prompt-complete (mcp-server-dispatch--handlers-get 'prompts name))
                      (mcp-server-resource-complete (mcp-server-dispatch--handlers-get 'resources name)))))
      (mcp-server-json (vconcat (and complete (funcall complete (intern .argument) .value .context)))))))

(defun mcp-server-dispatch--handlers-send-directories (call)
  "Answer CALL, from a bridge that looks for its project.  No observer hears of it."
  (pcase (mcp-server-watchdog-call #'mcp-server-policy-project-roots)
    (`(value . ,roots)
     (mcp-server-call-send call 'ok (mcp-server-json
                                     (list :directories (vconcat (mapcar #'expand-file-name roots))))))
    (_ (mcp-server-call-send call 'error "The open projects could not be listed."))))

;;;; The main thread's end of the channel

(defconst mcp-server-dispatch--slice 0.01
  "Seconds of queued work after which the user's input gets its turn.")

(defvar mcp-server-dispatch--pipe nil
  "The pipe process, while the module's threads run.")

(defvar mcp-server-dispatch--busy nil
  "Non-nil while no work may be taken.")

;;;;; Opening and closing

(defun mcp-server-dispatch-open (prepare)
  "Call PREPARE, and only then take work, from threads that run or new ones."
  (let ((mcp-server-dispatch--busy t))
    (funcall (if mcp-server-running #'mcp-server-native-replace-pipe #'mcp-server-native-start)
             (mcp-server-dispatch--make-pipe))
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

;;;;; Taking work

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
        (cond ((car work) (mcp-server-dispatch--handlers-continue (car work) (cdr work)) t)
              (work (funcall (cdr work)) t)
              (t (let ((event (mcp-server-native-next #'mcp-server-call-create)))
                   (when event (mcp-server-dispatch--handle event) t)))))
    ((error quit) (message "MCP server: %s" (error-message-string failure)) t)))

(defun mcp-server-dispatch--handle (event)
  "Act on EVENT, from the module."
  (pcase event
    ((pred mcp-server-call-p) (mcp-server-dispatch--handlers-start event))
    (`(cancelled ,id)
     (let ((call (mcp-server-call-find id)))
       (when call (mcp-server-call-cancel call "The client cancelled the call."))))
    (`(answered ,id ,results . ,failure)
     (let ((call (mcp-server-call-find id)))
       (when call
         (mcp-server-dispatch--handlers-continue
          call (apply-partially (mcp-server-call-on-answer call) results (car failure))))))
    (`(answered-late ,key ,result) (run-hook-with-args 'mcp-server-late-answer-functions key result))
    (`(local-reply . ,message) (mcp-server-local-deliver message))
    ('(pulse) (mcp-server-watchdog-rescue-answer))
    ('(clients-changed) (run-hooks 'mcp-server-clients-changed-hook))
    ('(disk-changed) (run-hooks 'mcp-server-disk-changed-hook))
    ('(subscriptions-changed) (mcp-server-resources-follow-subscriptions))
    ('(traffic) (mcp-server-dispatch--traffic-show))))

;;;; Call a tool from Lisp, and wait for it

;; A handler may defer, ask for permission or keep notes on its call, so a call
;; from Lisp is a real one too.  It passes no queue: it runs here and now, in the
;; caller's buffer, and the module, which never heard of it, drops its reply.

(defvar mcp-server-dispatch--direct-last-id most-positive-fixnum
  "The id of the latest call.  These count down, as the module's count up.")

(defvar mcp-server-dispatch--direct-threads-borrowed nil
  "Non-nil while the module's threads run only for a call from Lisp.")

;;;###autoload
(defun mcp-server-tools-call (name arguments)
  "Call the tool NAME with ARGUMENTS, an alist or plist, and return its content.
That is a vector of alists; the text of a failure starts with \"Error: \".
The server need not run.  Nothing is redacted or cut; for a model, use
`mcp-server-call-locally'.

A tool that replies later is waited for, but the user is not: a question or
a proposal stays pending.  From a handler, the tool runs as part of that
handler's call, and if it replies later, its reply is that call's."
  (mcp-server-loader-require)
  (mcp-server-get-ready)
  (let* ((tool (mcp-server-tools-enabled name))
         (result
          (condition-case failure
              (let ((arguments (mcp-server-native-tool-arguments
                                (mcp-server-tools-describe tool) arguments)))
                (cond ((stringp arguments) (concat "Error: " arguments))
                      (mcp-server-current-call
                       (mcp-server-call-result-of
                        'tool (funcall (mcp-server-tool-function tool) arguments)))
                      (t (mcp-server-dispatch--direct-with-threads
                          (lambda () (mcp-server-dispatch--direct-serve name arguments))))))
            (error (concat "Error: " (error-message-string failure))))))
    (when (mcp-server-json-p result)
      (setq result (mcp-server-json-text result)))
    (if (vectorp result) result (vector `((type . "text") (text . ,result))))))

(defun mcp-server-dispatch--direct-with-threads (thunk)
  "Call THUNK while the module's threads run, which the watchdog needs."
  (cond (mcp-server-watchdog-active
         (mcp-server-fail "A call is running. Call the tool when it has ended."))
        ((or mcp-server-running mcp-server-dispatch--direct-threads-borrowed) (funcall thunk))
        (t (mcp-server-dispatch-open #'ignore)
           (unwind-protect
               (let ((mcp-server-dispatch--direct-threads-borrowed t)) (funcall thunk))
             (unless mcp-server-running (mcp-server-dispatch-close))))))

(defun mcp-server-dispatch--direct-serve (name arguments)
  "Return the result of a new call of the tool NAME with ARGUMENTS."
  (let ((call (mcp-server-call-create
               (setq mcp-server-dispatch--direct-last-id (1- mcp-server-dispatch--direct-last-id))
               'tool name arguments 0 "Emacs" nil))
        ;; The user cannot answer while the caller holds the command loop.
        (mcp-server-review-wait-seconds 0)
        (mcp-server-security-answer-seconds 0)
        (result nil))
    (setf (mcp-server-call-get call 'caller-buffer) (current-buffer)
          (mcp-server-call-get call 'on-result) (lambda (value) (setq result value)))
    (unwind-protect
        (progn (mcp-server-dispatch--handlers-start call)
               (with-local-quit (mcp-server-dispatch--direct-await call)))
      (mcp-server-call-cancel call)
      (setf (mcp-server-call-get call 'on-result) nil)
      ;; No client was served while the handler ran.
      (mcp-server-native-wake))
    (if (or (eq (mcp-server-call-outcome call) 'ok) (string-prefix-p "Error: " result))
        result
      (concat "Error: " result))))

(defun mcp-server-dispatch--direct-started (call)
  "Have the handler of CALL run in its caller's buffer, if it is a call from Lisp."
  (when-let* ((buffer (mcp-server-call-get call 'caller-buffer))
              (handler (mcp-server-call-handler call)))
    (setf (mcp-server-call-handler call)
          (lambda (arguments) (with-current-buffer buffer (funcall handler arguments))))))

(defun mcp-server-dispatch--direct-finished (call)
  "Hand over the result of CALL, before the activity list shortens it."
  (when-let* ((on-result (mcp-server-call-get call 'on-result)))
    (funcall on-result (mcp-server-call-result call))))

(add-hook 'mcp-server-call-started-functions #'mcp-server-dispatch--direct-started)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-dispatch--direct-finished -90)

(defun mcp-server-dispatch--direct-await (call)
  "Wait until CALL has ended.
The dispatcher may be further up the stack, so do its work meanwhile."
  (while (mcp-server-call-open-p call)
    (pcase (mcp-server-call-next-work)
      ('nil (accept-process-output nil 0.02))
      (`(nil . ,function) (funcall function))
      (`(,owner . ,function) (mcp-server-dispatch--handlers-continue owner function)))))

(provide 'mcp-server-dispatch)
;;; mcp-server-dispatch.el ends here
