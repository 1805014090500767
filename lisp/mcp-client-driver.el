;;; mcp-client-driver.el --- Run an MCP server and act on its events  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Starts and stops servers, and hands what they send to Lisp callbacks.
;; The module runs the program and speaks the protocol on its own threads;
;; this file sees finished events.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-client-config)
(require 'mcp-client-elicit)
(require 'mcp-server-base)
(require 'mcp-server-loader)

(mcp-server-declare-module)

;;;; Requests and questions that await an answer

;; Our requests to a server, and its questions to us, from when they are
;; made until they are answered or withdrawn.

;;;;; Options

(defcustom mcp-client-elicitation-function #'mcp-client-elicit-in-minibuffer
  "Function that answers a server's questions, or nil to take none.
It gets the server's name, the request's parameters, and a function to
call, now or later, with a result such as (:action \"accept\" :content
PLIST).  If it returns a function, that is called should the server
withdraw the question."
  :type '(choice function (const :tag "Take no questions" nil))
  :group 'mcp-client)

(defcustom mcp-client-sampling-function nil
  "Function that gives servers a model's completion, or nil to offer none.
It is called like `mcp-client-elicitation-function'.  A nil result
refuses the request."
  :type '(choice function (const :tag "Offer no sampling" nil))
  :group 'mcp-client)

;;;;; Requests

(cl-defstruct (mcp-client-request (:constructor mcp-client-request-make) (:copier nil))
  "A request to a server.  TICKET is its number once it has been sent."
  connection method params timeout max-time callback on-error on-progress ticket done)

;;;###autoload
(defun mcp-client-cancel (request)
  "Cancel REQUEST, the value of an asynchronous call.
The server is told, and none of the request's callbacks runs."
  (unless (mcp-client-request-done request)
    (setf (mcp-client-request-done request) t)
    (when-let* ((ticket (mcp-client-request-ticket request))
                (connection (mcp-client-request-connection request)))
      (remhash ticket (mcp-client-connection-requests connection))
      (mcp-server-native-client-cancel (mcp-client-connection-handle connection) ticket))))

(defun mcp-client-driver--pending-send (request)
  "Hand REQUEST to the module, unless it has been cancelled."
  (unless (mcp-client-request-done request)
    (let ((connection (mcp-client-request-connection request)))
      (condition-case err
          (puthash (setf (mcp-client-request-ticket request)
                         (apply #'mcp-server-native-client-request
                                (mcp-client-connection-handle connection)
                                (mcp-client-request-method request)
                                (mcp-client-request-params request)
                                (mcp-client-driver--pending-times request)))
                   request (mcp-client-connection-requests connection))
        (error (mcp-client-driver--pending-finish
                request nil (mcp-client-connection-error
                             connection (error-message-string err))))))))

(defun mcp-client-driver--pending-times (request)
  "Return the timeout and the maximum time of REQUEST, as a list of floats."
  (let* ((config (mcp-client-connection-config (mcp-client-request-connection request)))
         (timeout (or (mcp-client-request-timeout request) (plist-get config :timeout)
                      mcp-client-timeout)))
    (list (float timeout)
          (float (or (mcp-client-request-max-time request) (plist-get config :max-time)
                     (max timeout mcp-client-max-time))))))

(defun mcp-client-driver--pending-finish (request result err)
  "End REQUEST with RESULT, or with ERR if that is non-nil."
  (unless (mcp-client-request-done request)
    (setf (mcp-client-request-done request) t)
    (cond ((not err) (mcp-client-connection-call (mcp-client-request-callback request) result))
          ((mcp-client-request-on-error request)
           (mcp-client-connection-call (mcp-client-request-on-error request) err))
          (t (message "MCP server %s" (cadr err))))))

;;;;; Questions

(defun mcp-client-driver--pending-ask (connection number kind params)
  "Have the question NUMBER from CONNECTION answered, given its KIND and PARAMS."
  (let* ((handle (mcp-client-connection-handle connection))
         (question (list number))
         (respond (lambda (result)
                    (cl-callf2 delq question (mcp-client-connection-questions connection))
                    (mcp-server-native-client-answer handle number result))))
    (push question (mcp-client-connection-questions connection))
    (condition-case err
        (let ((withdraw (funcall (if (equal kind "sampling")
                                     mcp-client-sampling-function
                                   mcp-client-elicitation-function)
                                 (mcp-client-connection-name connection) params respond)))
          (when (functionp withdraw) (setcdr question withdraw)))
      ((error quit)
       (funcall respond nil)
       (message "Could not answer an MCP server: %s" (error-message-string err))))))

(defun mcp-client-driver--pending-forget (connection number)
  "Drop the question NUMBER of CONNECTION, and return its withdrawing function."
  (when-let* ((question (assq number (mcp-client-connection-questions connection))))
    (cl-callf2 delq question (mcp-client-connection-questions connection))
    (cdr question)))

;;;; Run an MCP server and act on its events

;;;;; Public interface

(defun mcp-client-driver-start (connection &optional on-ready on-error)
  "Start CONNECTION unless it is up, without waiting for it.
Call ON-READY when it runs, or ON-ERROR with an error if it never does."
  (let ((status (mcp-client-connection-status connection)))
    (if (eq status 'running)
        (when on-ready (funcall on-ready))
      (push (cons on-ready on-error) (mcp-client-connection-waiters connection))
      (unless (eq status 'starting)
        (mcp-client-driver--prepare connection)))))

(defun mcp-client-driver-stop (connection)
  "Stop CONNECTION, failing whatever waits for it."
  (mcp-client-driver--end connection 'stopped "it was stopped"))

(defun mcp-client-driver-submit (request)
  "Send REQUEST as soon as its connection runs, and return it."
  (mcp-client-driver-start
   (mcp-client-request-connection request)
   (lambda () (mcp-client-driver--pending-send request))
   (lambda (err) (mcp-client-driver--pending-finish request nil err)))
  request)

(defun mcp-client-driver-wait (connection done-p)
  "Handle the events of CONNECTION until calling DONE-P gives non-nil."
  ;; An outer handler may have used up the wake-up for events still queued.
  (while (progn (mcp-client-driver--drain connection)
                (not (funcall done-p)))
    (accept-process-output (mcp-client-connection-pipe connection) 0.1)))

;;;;; Starting and ending

(defun mcp-client-driver--prepare (connection)
  "Get the module, and the gateway if CONNECTION needs it, then launch."
  (let ((attempt (list 'attempt))
        (url (plist-get (mcp-client-connection-config connection) :url)))
    (setf (mcp-client-connection-attempt connection) attempt
          (mcp-client-connection-status connection) 'starting
          (mcp-client-connection-problem connection) nil)
    (mcp-client-connection-changed connection)
    (cl-labels ((current-p () (eq attempt (mcp-client-connection-attempt connection)))
                (fail (problem)
                      (when (current-p) (mcp-client-driver--end connection 'failed problem)))
                (launch (&optional gateway)
                        (when (current-p)
                          (mcp-client-driver--launch
                           connection (and gateway (list gateway "connect" url)) t))))
      (condition-case err
          (mcp-server-loader-ensure
           (lambda ()
             (if url (mcp-server-loader-program "emacs-mcp-http" #'launch #'fail) (launch)))
           #'fail)
        (error (fail (error-message-string err)))))))

(defun mcp-client-driver--launch (connection command probe)
  "Run COMMAND, or else the configured program, for CONNECTION.
With PROBE, try the stateless revision before the older handshake."
  (condition-case err
      (let* ((config (mcp-client-connection-config connection))
             (command (or command (mcp-client-config-command config)))
             (settings
              (list :directory (mcp-client-config-directory config)
                    :environment (vconcat (mcp-client-config-environment config))
                    :roots (mcp-client-config-roots (plist-get config :roots))
                    :timeout (or (plist-get config :timeout) mcp-client-timeout)
                    :protocol (plist-get config :protocol)
                    :probe (mcp-server-bool probe)
                    :elicitation (mcp-server-bool mcp-client-elicitation-function)
                    :sampling (mcp-server-bool mcp-client-sampling-function)))
             (pipe (mcp-server-wake-pipe
                    "mcp-client" (lambda () (mcp-client-driver--drain connection)))))
        (process-put pipe 'command command)
        (setf (mcp-client-connection-handle connection) nil
              (mcp-client-connection-pipe connection) pipe
              (mcp-client-connection-handle connection)
              (mcp-server-native-client-open pipe command settings))
        (add-hook 'kill-emacs-hook #'mcp-client-driver--stop-at-exit))
    (quit (mcp-client-driver-stop connection))
    (error (mcp-client-driver--end
            connection 'failed
            (if (eq (car err) 'mcp-client-error) (cadr err) (error-message-string err))))))

(defun mcp-client-driver--release (connection)
  "Let go of the process of CONNECTION."
  (when-let* ((pipe (mcp-client-connection-pipe connection)))
    (setf (mcp-client-connection-pipe connection) nil)
    (when-let* ((handle (mcp-client-connection-handle connection)))
      (mcp-server-native-client-close handle))
    (delete-process pipe)))

(defun mcp-client-driver--end (connection status problem)
  "Put CONNECTION in STATUS, and fail all that waits for it with PROBLEM."
  (let ((err (mcp-client-connection-error connection problem))
        (waiters (nreverse (mcp-client-connection-waiters connection)))
        (requests (hash-table-values (mcp-client-connection-requests connection)))
        (questions (mcp-client-connection-questions connection)))
    (mcp-client-driver--release connection)
    (clrhash (mcp-client-connection-requests connection))
    (setf (mcp-client-connection-status connection) status
          (mcp-client-connection-problem connection) (and (eq status 'failed) problem)
          (mcp-client-connection-attempt connection) nil
          (mcp-client-connection-waiters connection) nil
          (mcp-client-connection-questions connection) nil
          (mcp-client-connection-lists connection) nil)
    (mcp-client-connection-changed connection)
    (dolist (question questions) (mcp-client-connection-call (cdr question)))
    (dolist (request requests) (mcp-client-driver--pending-finish request nil err))
    (dolist (waiter waiters) (mcp-client-connection-call (cdr waiter) err))
    (when (eq status 'failed)
      (unless (or (mcp-client-connection-notify connection :error-callback err)
                  requests (seq-some #'cdr waiters))
        (message "MCP server %s" (cadr err))))))

(defun mcp-client-driver--stop-at-exit ()
  "End every server's process before Emacs goes."
  (let ((connections (mapcar #'cdr mcp-client-connection-all)))
    (mapc #'mcp-client-driver--release connections)
    (mapc #'mcp-server-native-client-join
          (delq nil (mapcar #'mcp-client-connection-handle connections)))))

;;;;; Events

(defconst mcp-client-driver--turn-seconds 0.01
  "How long events are handled before the user's input gets its turn.")

(defun mcp-client-driver--drain (connection)
  "Handle the events that wait for CONNECTION, for one turn."
  (let ((pipe (mcp-client-connection-pipe connection))
        (handle (mcp-client-connection-handle connection))
        (end (+ (float-time) mcp-client-driver--turn-seconds))
        (inhibit-quit t)
        (throw-on-input nil)
        event)
    ;; A callback may stop or restart the connection, or leave by a throw.
    (unwind-protect
        (while (and pipe (eq pipe (mcp-client-connection-pipe connection))
                    (< (float-time) end)
                    (setq event (mcp-server-native-client-next handle)))
          (mcp-client-driver--handle connection event))
      (when (process-live-p pipe) (mcp-server-native-client-yield handle)))))

(defun mcp-client-driver--handle (connection event)
  "Act on EVENT, from the module, for CONNECTION."
  (let ((requests (mcp-client-connection-requests connection)))
    (cl-flet ((finish (ticket result err)
                      (when-let* ((request (gethash ticket requests)))
                        (remhash ticket requests)
                        (mcp-client-driver--pending-finish request result err))))
      (pcase-exhaustive event
        (`(result ,ticket ,result) (finish ticket result nil))
        (`(failure ,ticket . ,details)
         (finish ticket nil (apply #'mcp-client-connection-error connection details)))
        (`(progress ,ticket ,report)
         (when-let* ((request (gethash ticket requests)))
           (mcp-client-connection-call (mcp-client-request-on-progress request)
                                       (plist-get report :progress) (plist-get report :total)
                                       (plist-get report :message))))
        (`(list ,kind ,items) (mcp-client-connection-store connection (intern kind) items))
        (`(ready ,info) (mcp-client-driver--ready connection info))
        (`(question ,number ,kind ,params)
         (mcp-client-driver--pending-ask connection number kind params))
        (`(withdrawn ,number)
         (mcp-client-connection-call (mcp-client-driver--pending-forget connection number)))
        (`(notification ,method ,params)
         (mcp-client-connection-call #'run-hook-with-args 'mcp-client-notification-functions
                                     (mcp-client-connection-name connection) method params))
        (`(probe-fatal)
         (let ((command (process-get (mcp-client-connection-pipe connection) 'command)))
           (mcp-client-driver--release connection)
           (mcp-client-driver--launch connection command nil)))
        (`(closed ,problem) (mcp-client-driver--end connection 'failed problem))))))

(defun mcp-client-driver--ready (connection info)
  "Mark CONNECTION as running with INFO, and release what waited for that."
  (let ((waiters (nreverse (mcp-client-connection-waiters connection))))
    (setf (mcp-client-connection-info connection) info
          (mcp-client-connection-status connection) 'running
          (mcp-client-connection-waiters connection) nil)
    (dolist (waiter waiters) (mcp-client-connection-call (car waiter)))
    (mcp-client-connection-changed connection)
    (mcp-client-connection-announce connection)))

(provide 'mcp-client-driver)
;;; mcp-client-driver.el ends here
