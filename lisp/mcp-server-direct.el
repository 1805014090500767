;;; mcp-server-direct.el --- Call a tool from Lisp, and wait for it  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A handler may defer, ask for permission or keep notes on its call, so a call
;; from Lisp is a real one too.  It passes no queue: it runs here and now, in the
;; caller's buffer, and the module, which never heard of it, drops its reply.

;;; Code:

(require 'mcp-server-call)
(require 'mcp-server-dispatch)
(require 'mcp-server-handlers)
(require 'mcp-server-loader)
(require 'mcp-server-tools)

(declare-function mcp-server-native-tool-arguments "ext:mcp-server-native" (description arguments))
(declare-function mcp-server-native-wake "ext:mcp-server-native" ())

(defvar mcp-server-direct--last-id most-positive-fixnum
  "The id of the latest call.  These count down, as the module's count up.")

(defvar mcp-server-direct--threads-borrowed nil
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
  (let* ((tool (mcp-server-tools-enabled name))
         (result
          (condition-case failure
              (let ((arguments (mcp-server-native-tool-arguments
                                (mcp-server-tools-describe tool) arguments)))
                (cond ((stringp arguments) (concat "Error: " arguments))
                      (mcp-server-current-call
                       (mcp-server-call-result-of
                        'tool (funcall (mcp-server-tool-function tool) arguments)))
                      (t (mcp-server-direct--with-threads
                          (lambda () (mcp-server-direct--serve name arguments))))))
            (error (concat "Error: " (error-message-string failure))))))
    (when (mcp-server-json-p result)
      (setq result (mcp-server-json-text result)))
    (if (vectorp result) result (vector `((type . "text") (text . ,result))))))

(defun mcp-server-direct--with-threads (thunk)
  "Call THUNK while the module's threads run, which the watchdog needs."
  (cond (mcp-server-watchdog-active
         (mcp-server-fail "A call is running. Call the tool when it has ended."))
        ((or mcp-server-running mcp-server-direct--threads-borrowed) (funcall thunk))
        (t (mcp-server-dispatch-open #'ignore)
           (unwind-protect
               (let ((mcp-server-direct--threads-borrowed t)) (funcall thunk))
             (unless mcp-server-running (mcp-server-dispatch-close))))))

(defun mcp-server-direct--serve (name arguments)
  "Return the result of a new call of the tool NAME with ARGUMENTS."
  (let ((call (mcp-server-call-create
               (setq mcp-server-direct--last-id (1- mcp-server-direct--last-id))
               'tool name arguments 0 "Emacs" nil))
        ;; The user cannot answer while the caller holds the command loop.
        (mcp-server-review-wait-seconds 0)
        (mcp-server-security-answer-seconds 0)
        (result nil))
    (setf (mcp-server-call-get call 'caller-buffer) (current-buffer)
          (mcp-server-call-get call 'on-result) (lambda (value) (setq result value)))
    (unwind-protect
        (progn (mcp-server-handlers-start call)
               (with-local-quit (mcp-server-direct--await call)))
      (mcp-server-call-cancel call)
      (setf (mcp-server-call-get call 'on-result) nil)
      ;; No client was served while the handler ran.
      (mcp-server-native-wake))
    (if (or (eq (mcp-server-call-outcome call) 'ok) (string-prefix-p "Error: " result))
        result
      (concat "Error: " result))))

(defun mcp-server-direct--started (call)
  "Have the handler of CALL run in its caller's buffer, if it is a call from Lisp."
  (when-let* ((buffer (mcp-server-call-get call 'caller-buffer))
              (handler (mcp-server-call-handler call)))
    (setf (mcp-server-call-handler call)
          (lambda () (with-current-buffer buffer (funcall handler))))))

(defun mcp-server-direct--finished (call)
  "Hand over the result of CALL, before the activity list shortens it."
  (when-let* ((on-result (mcp-server-call-get call 'on-result)))
    (funcall on-result (mcp-server-call-result call))))

(add-hook 'mcp-server-call-started-functions #'mcp-server-direct--started)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-direct--finished -90)

(defun mcp-server-direct--await (call)
  "Wait until CALL has ended.
The dispatcher may be further up the stack, so do its work meanwhile."
  (while (mcp-server-call-open-p call)
    (pcase (mcp-server-call-next-work)
      ('nil (accept-process-output nil 0.02))
      (`(nil . ,function) (funcall function))
      (`(,owner . ,function) (mcp-server-handlers-continue owner function)))))

(provide 'mcp-server-direct)
;;; mcp-server-direct.el ends here
