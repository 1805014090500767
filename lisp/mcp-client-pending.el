;;; mcp-client-pending.el --- Requests and questions that await an answer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Our requests to a server, and its questions to us, from when they are
;; made until they are answered or withdrawn.

;;; Code:

(require 'cl-lib)
(require 'subr-x)
(require 'mcp-client-connection)
(require 'mcp-client-elicit)

(declare-function mcp-server-native-client-answer "ext:mcp-server-native" (handle question result))
(declare-function mcp-server-native-client-cancel "ext:mcp-server-native" (handle ticket))
(declare-function mcp-server-native-client-request "ext:mcp-server-native" (handle method params timeout max-time))

;;;; Options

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

;;;; Requests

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

(defun mcp-client-pending-send (request)
  "Hand REQUEST to the module, unless it has been cancelled."
  (unless (mcp-client-request-done request)
    (let ((connection (mcp-client-request-connection request)))
      (condition-case err
          (puthash (setf (mcp-client-request-ticket request)
                         (apply #'mcp-server-native-client-request
                                (mcp-client-connection-handle connection)
                                (mcp-client-request-method request)
                                (mcp-client-request-params request)
                                (mcp-client-pending--times request)))
                   request (mcp-client-connection-requests connection))
        (error (mcp-client-pending-finish
                request nil (mcp-client-connection-error
                             connection (error-message-string err))))))))

(defun mcp-client-pending--times (request)
  "Return the timeout and the maximum time of REQUEST, as a list of floats."
  (let* ((config (mcp-client-connection-config (mcp-client-request-connection request)))
         (timeout (or (mcp-client-request-timeout request) (plist-get config :timeout)
                      mcp-client-timeout)))
    (list (float timeout)
          (float (or (mcp-client-request-max-time request) (plist-get config :max-time)
                     (max timeout mcp-client-max-time))))))

(defun mcp-client-pending-finish (request result err)
  "End REQUEST with RESULT, or with ERR if that is non-nil."
  (unless (mcp-client-request-done request)
    (setf (mcp-client-request-done request) t)
    (cond ((not err) (mcp-client-connection-call (mcp-client-request-callback request) result))
          ((mcp-client-request-on-error request)
           (mcp-client-connection-call (mcp-client-request-on-error request) err))
          (t (message "MCP server %s" (cadr err))))))

;;;; Questions

(defun mcp-client-pending-ask (connection number kind params)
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

(defun mcp-client-pending-forget (connection number)
  "Drop the question NUMBER of CONNECTION, and return its withdrawing function."
  (when-let* ((question (assq number (mcp-client-connection-questions connection))))
    (cl-callf2 delq question (mcp-client-connection-questions connection))
    (cdr question)))

(provide 'mcp-client-pending)
;;; mcp-client-pending.el ends here
