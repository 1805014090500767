;;; mcp-client-requests.el --- Start MCP servers, and send them requests  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The functions that programs use.

;;; Code:

(require 'cl-lib)
(require 'map)
(require 'seq)
(require 'mcp-client-config)
(require 'mcp-client-driver)

;;;; Start, stop and inspect MCP servers

;; The commands and functions that manage servers, each by its name.

;;;;; One server

(defun mcp-client-read-server (prompt)
  "Read the name of a server with PROMPT."
  (completing-read prompt (or (mcp-client-connection-names)
                              (user-error "No MCP servers; set `mcp-client-servers'"))
                   nil t))

;;;###autoload
(defun mcp-client-connect (name &rest options)
  "Start the server NAME unless it is up, and return NAME without waiting.
OPTIONS may hold any key of an entry in `mcp-client-servers'; with
:command or :url, NAME needs no entry.  They also hold the callbacks,
each of which gets NAME first:

  :ready-callback      The server runs, and its lists are in.
  :tools-callback      Also gets the list, now and after each change.
  :prompts-callback    Likewise.
  :resources-callback  Likewise.
  :templates-callback  Likewise, for resource templates.
  :error-callback      Also gets the error when the server fails.

OPTIONS stay for later starts, until others are given."
  (interactive (list (mcp-client-read-server "Start MCP server: ")))
  (let* ((own (or (plist-get options :command) (plist-get options :url)))
         (connection (mcp-client-connection-get name own))
         (old (mcp-client-connection-options connection)))
    (setf (mcp-client-connection-options connection)
          (if own options (map-merge 'plist old options)))
    (if (eq (mcp-client-connection-status connection) 'running)
        (when options (mcp-client-connection-announce connection))
      (mcp-client-driver-start connection))
    name))

;;;###autoload
(defun mcp-client-stop (name)
  "Stop the server NAME.  Requests that wait for it fail."
  (interactive (list (mcp-client-read-server "Stop MCP server: ")))
  (mcp-client-driver-stop (mcp-client-connection-get name)))

;;;###autoload
(defun mcp-client-restart (name)
  "Stop the server NAME and start it again."
  (interactive (list (mcp-client-read-server "Restart MCP server: ")))
  (mcp-client-stop name)
  (mcp-client-connect name))

(defun mcp-client-status (name)
  "Return `starting', `running', `stopped' or `failed' for the server NAME."
  (mcp-client-connection-status (mcp-client-connection-get name)))

(defun mcp-client-info (name)
  "Return what the server NAME said of itself when it last started.
That is a plist with :protocolVersion, :capabilities and, if it gave
them, :serverInfo and :instructions."
  (mcp-client-connection-info (mcp-client-connection-get name)))

(defun mcp-client-known (name kind)
  "Return the current list of KIND from the server NAME, without asking it.
KIND is `tools', `prompts', `resources' or `templates'."
  (alist-get kind (mcp-client-connection-lists (mcp-client-connection-get name))))

(defun mcp-client-roots (name)
  "Return the roots that the server NAME is offered."
  (plist-get (mcp-client-connection-config (mcp-client-connection-get name)) :roots))

(defun mcp-client-set-roots (name roots)
  "Offer the server NAME the ROOTS, in place of those that it had."
  (let ((connection (mcp-client-connection-get name)))
    (setf (mcp-client-connection-options connection)
          (plist-put (copy-sequence (mcp-client-connection-options connection)) :roots roots))
    (mcp-client-connection-send-roots connection)
    (mcp-client-connection-changed connection)))

;;;;; All servers

;;;###autoload
(defun mcp-client-start-all (&optional callback names)
  "Start every server, or those in NAMES, without waiting for any.
Call CALLBACK, with no arguments, once each is running or has failed."
  (interactive)
  (let* ((connections (mapcar #'mcp-client-connection-get
                              (or names (mcp-client-connection-names))))
         (left (1+ (length connections)))
         (settle (lambda () (when (and (zerop (cl-decf left)) callback) (funcall callback)))))
    (dolist (connection connections)
      (mcp-client-driver-start connection settle
                               (lambda (err)
                                 (message "MCP server %s" (cadr err))
                                 (funcall settle))))
    (funcall settle)))

;;;###autoload
(defun mcp-client-stop-all ()
  "Stop every server."
  (interactive)
  (mapc #'mcp-client-stop (mcp-client-connection-names)))

;;;###autoload
(defun mcp-client-restart-all ()
  "Stop every server, and start them all."
  (interactive)
  (mcp-client-stop-all)
  (mcp-client-start-all))

;;;; Call tools, get prompts and read resources

;; Each request in a waiting and an asynchronous form.  All connect on
;; demand.  Objects are plists, arrays vectors, and the constants t, :false
;; and :null.

;;;;; Any request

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

;;;;; Tools, prompts and resources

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

;;;;; Lists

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

;;;;; Helpers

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
