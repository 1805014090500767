;;; mcp-client-requests.el --- Call tools, get prompts and read resources  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each request in a waiting and an asynchronous form.  All connect on
;; demand.  Objects are plists, arrays vectors, and the constants t, :false
;; and :null.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-client-connection)
(require 'mcp-client-driver)
(require 'mcp-client-pending)

;;;; Any request

;;;###autoload
(cl-defun mcp-client-request-async (server method params callback
                                           &key on-error on-progress timeout max-time)
  "Send METHOD with PARAMS to SERVER, and call CALLBACK with the result.
Return at once with a value for `mcp-client-cancel'.

ON-ERROR gets (mcp-client-error MESSAGE), followed by the code and data
if the server gave them; without it the message is shown.  ON-PROGRESS
gets the progress, the total or nil, and a text or nil.  TIMEOUT and
MAX-TIME, in seconds, replace those of the server."
  (mcp-client-driver-submit
   (mcp-client-request-make :connection (mcp-client-connection-get server)
                            :method method :params params
                            :timeout timeout :max-time max-time
                            :callback callback :on-error on-error :on-progress on-progress)))

;;;###autoload
(defun mcp-client-request (server method params &rest keys)
  "Send METHOD with PARAMS to SERVER, and return the result.
A failure signals `mcp-client-error', and quitting cancels the request.
KEYS are :on-progress, :timeout and :max-time, as in
`mcp-client-request-async'."
  (let (result failure request)
    (unwind-protect
        (progn
          (setq request (apply #'mcp-client-request-async server method params
                               (lambda (value) (setq result value))
                               :on-error (lambda (err) (setq failure err))
                               keys))
          (mcp-client-driver-wait (mcp-client-request-connection request)
                                  (lambda () (mcp-client-request-done request))))
      (when request (mcp-client-cancel request)))
    (when failure (signal (car failure) (cdr failure)))
    result))

;;;; Tools, prompts and resources

;;;###autoload
(defun mcp-client-call-tool (server tool &optional arguments &rest keys)
  "Call TOOL on SERVER with the plist ARGUMENTS, and return the result.
That has :content, and :isError t if the tool failed; see
`mcp-client-text'.  KEYS are as in `mcp-client-request'."
  (apply #'mcp-client-request server "tools/call"
         (mcp-client-requests--named tool arguments) keys))

;;;###autoload
(defun mcp-client-call-tool-async (server tool arguments callback &rest keys)
  "Call TOOL on SERVER with ARGUMENTS, and CALLBACK with the result.
KEYS and the value are as in `mcp-client-request-async'."
  (apply #'mcp-client-request-async server "tools/call"
         (mcp-client-requests--named tool arguments) callback keys))

;;;###autoload
(defun mcp-client-get-prompt (server prompt &optional arguments &rest keys)
  "Return PROMPT from SERVER, filled in with the plist ARGUMENTS.
The result has :messages.  KEYS are as in `mcp-client-request'."
  (apply #'mcp-client-request server "prompts/get"
         (mcp-client-requests--named prompt arguments) keys))

;;;###autoload
(defun mcp-client-get-prompt-async (server prompt arguments callback &rest keys)
  "Get PROMPT from SERVER with ARGUMENTS, and call CALLBACK with the result.
KEYS and the value are as in `mcp-client-request-async'."
  (apply #'mcp-client-request-async server "prompts/get"
         (mcp-client-requests--named prompt arguments) callback keys))

;;;###autoload
(defun mcp-client-read-resource (server uri &rest keys)
  "Read the resource URI from SERVER.
The result has :contents.  KEYS are as in `mcp-client-request'."
  (apply #'mcp-client-request server "resources/read" (list :uri uri) keys))

;;;###autoload
(defun mcp-client-read-resource-async (server uri callback &rest keys)
  "Read from SERVER the resource URI, and call CALLBACK with the result.
KEYS and the value are as in `mcp-client-request-async'."
  (apply #'mcp-client-request-async server "resources/read" (list :uri uri) callback keys))

(defun mcp-client-subscribe (server uri)
  "Ask SERVER to report changes to the resource URI, until it stops.
They reach `mcp-client-notification-functions'."
  (mcp-client-request server "resources/subscribe" (list :uri uri)))

(defun mcp-client-unsubscribe (server uri)
  "Ask SERVER to report no more changes to the resource URI."
  (mcp-client-request server "resources/unsubscribe" (list :uri uri)))

(defun mcp-client-text (result)
  "Return the text of RESULT, from a tool, a prompt or a resource.
Content that is not text is named in brackets."
  (mapconcat #'mcp-client-requests--text
             (seq-find #'vectorp (mapcar (lambda (key) (plist-get result key))
                                         '(:content :contents :messages)))
             "\n"))

;;;; Lists

(defmacro mcp-client-requests--define-list (noun method key)
  "Define both forms of listing NOUN, which METHOD returns under KEY."
  (let ((what (string-replace "-" " " (symbol-name noun))))
    `(progn
       (defun ,(intern (format "mcp-client-list-%s" noun)) (server &rest keys)
         ,(format "Return the %s of SERVER, from every page, as a list.
KEYS are as in `mcp-client-request'." what)
         (append (plist-get (apply #'mcp-client-request server ,method nil keys) ,key) nil))
       (defun ,(intern (format "mcp-client-list-%s-async" noun)) (server callback &rest keys)
         ,(format "Ask SERVER for its %s, and call CALLBACK with the list.
KEYS and the value are as in `mcp-client-request-async'." what)
         (apply #'mcp-client-request-async server ,method nil
                (lambda (result) (funcall callback (append (plist-get result ,key) nil)))
                keys)))))

(mcp-client-requests--define-list tools "tools/list" :tools)
(mcp-client-requests--define-list prompts "prompts/list" :prompts)
(mcp-client-requests--define-list resources "resources/list" :resources)
(mcp-client-requests--define-list resource-templates "resources/templates/list"
                                  :resourceTemplates)

;;;; Helpers

(defun mcp-client-requests--named (name arguments)
  "Return the parameters that call NAME with ARGUMENTS."
  (list :name name :arguments (or arguments (make-hash-table :size 0))))

(defun mcp-client-requests--text (content)
  "Return the text of one piece of CONTENT, or a few words on what it is."
  (cond ((stringp (plist-get content :text)) (plist-get content :text))
        ((when-let* ((inner (or (plist-get content :resource) (plist-get content :content))))
           (mcp-client-requests--text inner)))
        (t (format "[%s]" (mapconcat (lambda (part) (format "%s" part))
                                     (delq nil (list (plist-get content :type)
                                                     (plist-get content :uri)
                                                     (plist-get content :mimeType)))
                                     " ")))))

(provide 'mcp-client-requests)
;;; mcp-client-requests.el ends here
