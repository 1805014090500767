;;; mcp-server-handlers.el --- Find the handler of a request, and run it  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every handler runs here, and so under the deadline and the guard.  However it
;; ends, its call gets exactly one reply.

;;; Code:

(require 'mcp-server-call)
(require 'mcp-server-drafts)
(require 'mcp-server-guard)
(require 'mcp-server-output)
(require 'mcp-server-policy)
(require 'mcp-server-prompts)
(require 'mcp-server-resources)
(require 'mcp-server-tools)
(require 'mcp-server-watchdog)

;;;; Running

(defun mcp-server-handlers-start (call)
  "Serve CALL, which has just arrived."
  (if (eq (mcp-server-call-kind call) 'directories)
      (mcp-server-handlers--send-directories call)
    (let ((refusal (condition-case failure
                       (ignore (mcp-server-handlers--assign call))
                     (error (mcp-server-output-error failure)))))
      (mcp-server-call-begin call)
      (if refusal
          (mcp-server-reply-error call refusal)
        (mcp-server-handlers-continue call (mcp-server-call-handler call))))))

(defun mcp-server-handlers-continue (call function)
  "Run FUNCTION as part of CALL, and reply unless it defers."
  (cond
   ((not (mcp-server-call-open-p call)))
   (mcp-server-paused
    (mcp-server-reply-error call "The user has paused the server in Emacs. \
Ask them to run M-x mcp-server-resume.")
    (mcp-server-call-wind-up call))
   (t
    (setf (mcp-server-call-deferred call) nil)
    (let* ((processes (process-list))
           (ending (mcp-server-drafts-protect call (lambda () (mcp-server-handlers--run call function)))))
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
         (mcp-server-handlers--kill-new-processes processes)
         (mcp-server-call-finish call reason (mcp-server-watchdog-explain ending))))))))

(defun mcp-server-handlers--run (call function)
  "Run FUNCTION for CALL where the user is, and return how it ended."
  (let* ((mcp-server-current-call call)
         ;; The user's own command may be waiting further up the stack, with its bindings.
         (inhibit-read-only nil)
         (inhibit-modification-hooks nil)
         (window (mcp-server-user-window))
         (handler (lambda ()
                    (let ((value (funcall function)))
                      (unless (mcp-server-call-deferred call)
                        (mcp-server-call-result-of (mcp-server-call-kind call) value)))))
         (guarded (lambda () (mcp-server-guard-call call handler))))
    (if (eq window (selected-window))
        (with-current-buffer (window-buffer window)
          (mcp-server-watchdog-call guarded (mcp-server-call-id call)))
      (with-selected-window window
        (mcp-server-watchdog-call guarded (mcp-server-call-id call))))))

(defun mcp-server-handlers--kill-new-processes (before)
  "End the processes that a client's code has added to those BEFORE it."
  (dolist (process (process-list))
    (when (and (process-get process 'mcp-server-clients) (not (memq process before)))
      (with-demoted-errors "MCP server: cannot end a process: %S"
        (delete-process process)))))

;;;; Finding

(defun mcp-server-handlers--assign (call)
  "Give CALL its handler, or signal an error."
  (let ((name (mcp-server-call-name call))
        (arguments (mcp-server-call-arguments call)))
    (setf (mcp-server-call-handler call)
          (apply-partially
           (pcase-exhaustive (mcp-server-call-kind call)
             ('tool (let ((tool (mcp-server-tools-enabled name)))
                      (setf (mcp-server-call-tool call) tool
                            (mcp-server-call-effect call) (mcp-server-tool-effect tool)
                            (mcp-server-call-more call) (mcp-server-tool-more tool))
                      (mcp-server-tool-function tool)))
             ('resource (mcp-server-resource-function (mcp-server-handlers--get 'resources name)))
             ('prompt (mcp-server-prompt-function (mcp-server-handlers--get 'prompts name)))
             ('completion (apply-partially #'mcp-server-handlers--complete name)))
           arguments))))

(defun mcp-server-handlers--get (section name)
  "Return what is registered in SECTION as NAME."
  (or (mcp-server-catalog-get section name)
      (mcp-server-fail "%s has just been removed. See %s/list." name section)))

(defun mcp-server-handlers--complete (name request)
  "Answer REQUEST, which is for completions in the prompt or resource NAME."
  (let-alist request
    (let ((complete (if (equal .of "prompt")
                        (mcp-server-prompt-complete (mcp-server-handlers--get 'prompts name))
                      (mcp-server-resource-complete (mcp-server-handlers--get 'resources name)))))
      (mcp-server-json (vconcat (and complete (funcall complete (intern .argument) .value .context)))))))

(defun mcp-server-handlers--send-directories (call)
  "Answer CALL, from a bridge that looks for its project.  No observer hears of it."
  (pcase (mcp-server-watchdog-call #'mcp-server-policy-project-roots)
    (`(value . ,roots)
     (mcp-server-call-send call 'ok (mcp-server-json
                                     (list :directories (vconcat (mapcar #'expand-file-name roots))))))
    (_ (mcp-server-call-send call 'error "The open projects could not be listed."))))

(provide 'mcp-server-handlers)
;;; mcp-server-handlers.el ends here
