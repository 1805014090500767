;;; mcp-server-call.el --- A request, from its arrival to its one reply  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What a handler can do besides return: reply later, report progress, log, and
;; ask the client.  Work that continues a call is queued here and run by
;; mcp-server-dispatch.el, so that only one call runs at a time.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'mcp-server-base)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)

(cl-defstruct (mcp-server-call (:constructor mcp-server-call-create
                                             (id kind name arguments client client-name directory
                                                 &aux (started (float-time))))
                               (:copier nil))
  "A request that is served on the main thread.
Calls share the strings of their names and directory: change only a copy."
  id
  (kind nil :documentation "One of `tool', `resource', `prompt', `completion' and `hook'.")
  name arguments client client-name
  (directory nil :documentation "The client's working directory, if it gave one.")
  tool
  (effect nil :documentation "The effect that its tool declares.")
  (handler nil :documentation "The function that serves the call, given its arguments.")
  (more nil :documentation "How to get the rest of a text that was cut.")
  started duration
  (outcome nil :documentation "Nil while open, then ok, error, timeout, cancelled, quit or memory.")
  (result nil :documentation "The value of the reply, or the text of the error.")
  (committed nil :documentation "Non-nil once the call has had an effect and cannot be restarted.")
  deferred on-cancel-functions on-answer properties)

(cl-defstruct (mcp-server-json (:constructor mcp-server-json (value)) (:copier nil))
  "A result that is sent as structured content and as the same JSON in text."
  value)

(defun mcp-server-json-text (result)
  "Return RESULT, an `mcp-server-json', as the text of its JSON."
  (mcp-server-native-json-text (mcp-server-json-value result)))

(defvar mcp-server-current-call nil
  "The `mcp-server-call' whose handler is running.")

(defvar mcp-server-call-hook-function #'ignore
  "The handler of the calls that hosts' hooks make.")

(defvar mcp-server-call-started-functions nil
  "Functions called with each call before its handler runs.")

(defvar mcp-server-call-finished-functions nil
  "Functions called with each call once it has its outcome.")

(defvar mcp-server-call-amend-function nil
  "Nil, or a function from a call, its outcome and its result to the one to send.")

(defvar mcp-server-call--open (make-hash-table :test #'eql)
  "The calls that have no reply yet, by id.")

(defvar mcp-server-call--agenda nil
  "Work for the dispatcher, newest first.
Each item is (CALL . FUNCTION), with CALL nil for work that is no handler's.")

;;;; Replying

(defun mcp-server-defer (&optional on-cancel)
  "Return the current call, which now stays open when its handler returns.
End it with `mcp-server-reply', `mcp-server-reply-error' or
`mcp-server-call-resume'.  ON-CANCEL is called, with no arguments, if the
call is cancelled first."
  (let ((call (mcp-server-call--given nil)))
    (setf (mcp-server-call-deferred call) t)
    (when on-cancel (mcp-server-call-on-cancel call on-cancel))
    call))

(defun mcp-server-reply (call value)
  "Answer CALL with VALUE, as a handler would return it.
Only a call's first reply counts."
  (mcp-server-call-finish call 'ok (mcp-server-call-result-of (mcp-server-call-kind call) value)))

(defun mcp-server-reply-error (call message)
  "Answer CALL with the error MESSAGE.  Only a call's first reply counts."
  (mcp-server-call-finish call 'error message))

(defun mcp-server-call-open-p (call)
  "Return non-nil if CALL still waits for its reply."
  (not (mcp-server-call-outcome call)))

(defun mcp-server-call-on-cancel (call function)
  "Have FUNCTION called, with no arguments, if CALL is cancelled."
  (push function (mcp-server-call-on-cancel-functions call)))

(defun mcp-server-call-cancel (call &optional message)
  "End CALL as cancelled, telling a client that still waits MESSAGE."
  (when (mcp-server-call-open-p call)
    (mcp-server-call-finish call 'cancelled (or message "The user cancelled the call in Emacs."))))

(defun mcp-server-call-trust (call)
  "Return how far the handler of CALL is trusted, which its effect decides.

`dedicated'  It evaluates nothing, and its targets pass the policy.
`lisp'       It runs a client's Lisp, under the guard on effects.
`users'      It declares nothing: the user wrote it, and answers for it."
  (pcase (mcp-server-call-effect call)
    ('eval 'lisp)
    ((and 'nil (guard (mcp-server-call-tool call))) 'users)
    (_ 'dedicated)))

(defun mcp-server-call-background-p (call)
  "Return non-nil if CALL only keeps a host up with the user, and changes nothing."
  (mcp-server-call-get call 'background))

(defun mcp-server-call-commit ()
  "Note that the current call has had an effect, so it cannot start again."
  (when mcp-server-current-call
    (setf (mcp-server-call-committed mcp-server-current-call) t)))

(defun mcp-server-call-get (call key)
  "Return what was stored on CALL under KEY, with `setf' of this form."
  (alist-get key (mcp-server-call-properties call)))

(defun mcp-server-call-put (call key value)
  "Store VALUE on CALL under KEY."
  (setf (alist-get key (mcp-server-call-properties call)) value))

(gv-define-simple-setter mcp-server-call-get mcp-server-call-put)

;;;; Continuing

;; The guard would take a named function for a library's, whose timers it leaves alone.
(defconst mcp-server-call-run-handler
  (lambda ()
    (funcall (mcp-server-call-handler mcp-server-current-call)
             (mcp-server-call-arguments mcp-server-current-call)))
  "A function that runs the handler of the current call.")

(defun mcp-server-call-resume (call function)
  "Run FUNCTION as more of the deferred CALL, under the deadline and the guard.
It runs soon, after any running call.  Its value is the reply, unless it
defers again."
  (when (mcp-server-call-open-p call)
    (mcp-server-call--schedule call function)))

(defun mcp-server-call-restart (call)
  "Run the handler of the deferred CALL again from the top."
  (mcp-server-call-resume call mcp-server-call-run-handler))

(defun mcp-server-call-abort (function)
  "Leave the running handler, then call FUNCTION with its call.
FUNCTION runs outside the deadline and the guard.  The call stays open."
  (mcp-server-call--given nil)
  (throw 'mcp-server-call-abort function))

(defun mcp-server-call-later (function)
  "Call FUNCTION soon, when no call is running."
  (mcp-server-call--schedule nil function))

;;;; Talking to the client

(defun mcp-server-progress (progress &optional total message call)
  "Tell the client that CALL has come to PROGRESS of TOTAL, with MESSAGE.
CALL defaults to the current call.  Nothing is sent unless the client asked
for progress and PROGRESS has grown."
  (mcp-server-native-progress (mcp-server-call-id (mcp-server-call--given call))
                              progress total message))

(defun mcp-server-log (level data &optional call)
  "Send DATA to the log of CALL's client, if that wants LEVEL.
LEVEL is one of debug, info, notice, warning, error, critical, alert and
emergency.  CALL defaults to the current call."
  (mcp-server-native-log (mcp-server-call-id (mcp-server-call--given call)) level data))

(defun mcp-server-client-supports-p (kind &optional call)
  "Return non-nil if CALL's client can be asked a question of KIND.
See `mcp-server-ask-client'."
  (mcp-server-native-supports-p (mcp-server-call-id (mcp-server-call--given call)) kind))

(defun mcp-server-ask-client (kind parameters callback &optional call)
  "Defer CALL, and ask its client a question of KIND with PARAMETERS.
KIND is `elicitation', `sampling' or `roots', and PARAMETERS are those of the
MCP request.  CALLBACK gets the client's result, an alist, and nil; or nil and
a text that says what went wrong.  It runs as `mcp-server-call-resume' runs
its function.  CALL defaults to the current call."
  (mcp-server-ask-client-all
   (list (list kind kind parameters))
   (lambda (results failure) (funcall callback (alist-get kind results) failure))
   call))

(defun mcp-server-ask-client-all (questions callback &optional call)
  "Ask CALL's client QUESTIONS, a list of (KEY KIND PARAMETERS), at once.
CALLBACK is as for `mcp-server-ask-client', but gets an alist of results by KEY."
  (let ((call (mcp-server-call--given call)))
    (mcp-server-native-ask (mcp-server-call-id call) (vconcat (mapcar #'vconcat questions)))
    (setf (mcp-server-call-deferred call) t
          (mcp-server-call-on-answer call) callback)
    call))

;;;; For the dispatcher

(defun mcp-server-call-begin (call)
  "Note that CALL has arrived."
  (puthash (mcp-server-call-id call) call mcp-server-call--open)
  (mcp-server-call--announce 'mcp-server-call-started-functions call))

(defun mcp-server-call-find (id)
  "Return the open call with ID, or nil."
  (gethash id mcp-server-call--open))

(defun mcp-server-call-next-work ()
  "Remove and return the oldest item of work, as (CALL . FUNCTION), or nil."
  (when mcp-server-call--agenda
    (prog1 (car (last mcp-server-call--agenda))
      (setq mcp-server-call--agenda (nbutlast mcp-server-call--agenda)))))

(defun mcp-server-call-cancel-all (message)
  "Cancel every open call with MESSAGE."
  (maphash (lambda (_id call) (mcp-server-call-cancel call message)) mcp-server-call--open))

(defun mcp-server-call-result-of (kind value)
  "Return VALUE, from a handler of KIND, as a string, vector or `mcp-server-json'."
  (cond ((or (stringp value) (mcp-server-json-p value)) value)
        ((mcp-server-call--item-p kind value) (vector value))
        ((and (vectorp value)
              (not (memq nil (mapcar (lambda (item) (mcp-server-call--item-p kind item)) value))))
         value)
        (t (let ((print-circle t) (print-length nil) (print-level nil))
             (prin1-to-string value)))))

(defun mcp-server-call-finish (call outcome result)
  "End CALL with OUTCOME and RESULT, unless it has ended."
  (cond
   ((mcp-server-call-outcome call))
   ;; The watchdog could strike between the book-keeping and the reply.
   (mcp-server-watchdog-active
    (mcp-server-call-later (lambda () (mcp-server-call-finish call outcome result)))
    (setf (mcp-server-call-deferred call) t))
   (t
    (let ((inhibit-quit t))
      (remhash (mcp-server-call-id call) mcp-server-call--open)
      (condition-case failure
          (mcp-server-call-send call outcome (if mcp-server-call-amend-function
                                                 (funcall mcp-server-call-amend-function call outcome result)
                                               result))
        (error (mcp-server-call-send
                call 'error (format "The result cannot be sent: %s" (error-message-string failure)))))
      (unless (memq outcome '(ok error not-found))
        (mcp-server-call-wind-up call))
      (mcp-server-call--announce 'mcp-server-call-finished-functions call)))))

(defun mcp-server-call-send (call outcome result)
  "Record OUTCOME and RESULT on CALL, and hand them to the module."
  (setf (mcp-server-call-outcome call) (if (eq outcome 'not-found) 'error outcome)
        (mcp-server-call-result call) result
        (mcp-server-call-duration call) (- (float-time) (mcp-server-call-started call)))
  (mcp-server-native-reply (mcp-server-call-id call) outcome
                           (if (mcp-server-json-p result) (list (mcp-server-json-value result)) result)
                           (and (natnump mcp-server-max-result-chars) mcp-server-max-result-chars)
                           (mcp-server-call-more call)))

(defun mcp-server-call-wind-up (call)
  "Run what was to be done if CALL should be cancelled."
  (while (mcp-server-call-on-cancel-functions call)
    (with-demoted-errors "MCP server: while cancelling a call: %S"
      (funcall (pop (mcp-server-call-on-cancel-functions call))))))

;;;; Internals

(defun mcp-server-call--given (call)
  "Return CALL, else the current call."
  (or call mcp-server-current-call
      (mcp-server-fail "No MCP call is running; pass the call that `mcp-server-defer' returned")))

(defun mcp-server-call--schedule (call function)
  "Put FUNCTION, which continues CALL, on the agenda."
  (push (cons call function) mcp-server-call--agenda)
  (mcp-server-native-wake))

(defun mcp-server-call--item-p (kind value)
  "Return non-nil if VALUE is one item of the result that a call of KIND has."
  (and (proper-list-p value)
       (pcase kind
         ('resource (or (assq 'text value) (assq 'blob value)))
         ('prompt (assq 'role value))
         (_ (stringp (cdr (assq 'type value)))))))

(defun mcp-server-call--announce (hook call)
  "Run HOOK with CALL.  A failing observer must not cost the call its reply."
  (condition-case failure
      (run-hook-with-args hook call)
    (error (message "MCP server: error in %s: %s" hook (error-message-string failure)))))

(provide 'mcp-server-call)
;;; mcp-server-call.el ends here
