;;; mcp-client-llm.el --- MCP tools for gptel and llm  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns the tools of MCP servers, and those of this Emacs's own server,
;; into plists for `gptel-make-tool' and `llm-make-tool'.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-client-requests)
(require 'mcp-client-schema)
(require 'mcp-client-servers)

(declare-function gptel-make-tool "ext:gptel" (&rest slots))
(declare-function llm-chat-prompt-tools "ext:llm" (prompt))
(declare-function llm-provider-utils-tool-use-args "ext:llm-provider-utils" (use))
(declare-function llm-provider-utils-tool-use-name "ext:llm-provider-utils" (use))
(declare-function llm-tool-args "ext:llm" (tool))
(declare-function llm-tool-name "ext:llm" (tool))
(declare-function mcp-server-call-locally "mcp-server-local" (name arguments callback &optional client-name))
(declare-function mcp-server-native-client-plist "ext:mcp-server-native" (value))
(declare-function mcp-server-native-json-text "ext:mcp-server-native" (value))
(declare-function mcp-server-tools-list "mcp-server-tools" ())
(defvar gptel--known-tools)
(defvar gptel-tools)

(defconst mcp-client-llm--longest-name 64
  "The most characters that model providers allow in a tool's name.")

(defvar mcp-client-llm--registered nil
  "The gptel tools that we made, as an alist by (CATEGORY . NAME).")

(defvar mcp-client-llm--specs (make-hash-table :test #'eq :weakness 'key)
  "The :args of the tools that we made, by which we know them in llm's hands.")

;;;; Plists

;;;###autoload
(defun mcp-client-make-tool (server tool &optional async)
  "Return TOOL of SERVER as a plist for `gptel-make-tool' or `llm-make-tool'.
Connect first if need be.  With ASYNC, its function takes a callback
first and does not wait.  A failure reaches the model as text.  gptel
confirms each call, unless the server says that the tool only reads."
  (let ((description (seq-find (lambda (item) (equal (plist-get item :name) tool))
                               (or (mcp-client-known server 'tools)
                                   (mcp-client-list-tools server)))))
    (unless description
      (mcp-client-fail "%s: it has no tool called %s" server tool))
    (mcp-client-llm--remote server description async)))

;;;###autoload
(cl-defun mcp-client-all-tools (&key async servers)
  "Return the tools of every running server, or of those among SERVERS.
Each is as `mcp-client-make-tool' makes it with ASYNC.  A tool whose
name an earlier one has gets its server's name in front."
  (mcp-client-llm--distinct
   (cl-loop for server in (or servers (mcp-client-connection-names))
            nconc (mapcar (lambda (tool) (mcp-client-llm--remote server tool async))
                          (mcp-client-known server 'tools)))))

;;;###autoload
(defun mcp-client-emacs-tools ()
  "Return this Emacs's own MCP tools, as `mcp-client-all-tools' would.
They are asynchronous, and run under the same policy, redaction and
audit as for any client.  The server must be running."
  (unless (bound-and-true-p mcp-server-running)
    (mcp-client-fail "the server in this Emacs is not running; use M-x mcp-server-start"))
  (mapcar (lambda (description)
            (let ((tool (mcp-server-native-client-plist description)))
              (mcp-client-llm--plist
               tool "mcp-emacs" t
               (lambda (arguments callback)
                 (mcp-server-call-locally
                  (plist-get tool :name) arguments
                  (lambda (result)
                    (funcall callback
                             (mcp-client-llm--text (mcp-server-native-client-plist result))))
                  "llm")))))
          (mcp-server-tools-list)))

;;;; gptel

;;;###autoload
(defun mcp-client-gptel-register (&optional with-emacs)
  "Start the MCP servers, and register their tools with gptel.
With WITH-EMACS, the prefix argument, add `mcp-client-emacs-tools'.
Tools appear in gptel's menu as their servers come up, and follow later
changes.  Which of them a model may use is still chosen in that menu."
  (interactive "P")
  (unless (require 'gptel nil t)
    (user-error "The gptel package is not installed"))
  (when with-emacs
    (mapc #'mcp-client-llm--register (mcp-client-emacs-tools)))
  (add-hook 'mcp-client-change-functions #'mcp-client-llm--follow)
  (mapc #'mcp-client-llm--follow (mcp-client-connection-names))
  (mcp-client-start-all))

;;;###autoload
(defun mcp-client-gptel-unregister ()
  "Take back from gptel the tools that `mcp-client-gptel-register' gave it."
  (interactive)
  (remove-hook 'mcp-client-change-functions #'mcp-client-llm--follow)
  (dolist (key (mapcar #'car mcp-client-llm--registered))
    (mcp-client-llm--unregister key)))

(defun mcp-client-llm--follow (server)
  "Make the gptel tools of SERVER those that it now has.
Those of a server that is down stay, since a call starts it again."
  (when (eq (mcp-client-status server) 'running)
    (let* ((category (mcp-client-llm--category server))
           (tools (mcp-client-llm--distinct
                   (mcp-client-all-tools :async t :servers (list server))
                   (cl-loop for ((other . name)) in mcp-client-llm--registered
                            unless (equal other category) collect name)))
           (keys (mapcar #'mcp-client-llm--register tools)))
      (dolist (key (mapcar #'car mcp-client-llm--registered))
        (when (and (equal (car key) category) (not (member key keys)))
          (mcp-client-llm--unregister key))))))

(defun mcp-client-llm--register (plist)
  "Give gptel the tool PLIST, and return its key."
  (let ((key (cons (plist-get plist :category) (plist-get plist :name))))
    (mcp-client-llm--replace key (apply #'gptel-make-tool plist))
    key))

(defun mcp-client-llm--unregister (key)
  "Take the tool with KEY back from gptel."
  (mcp-client-llm--replace key nil)
  ;; gptel has no public way to remove a tool.
  (setf (alist-get (cdr key) (alist-get (car key) gptel--known-tools nil t #'equal)
                   nil t #'equal)
        nil))

(defun mcp-client-llm--replace (key tool)
  "Put TOOL, or nothing, wherever the tool with KEY was."
  (when-let* ((old (cdr (assoc key mcp-client-llm--registered))))
    (cl-flet ((swap (tools) (remq nil (cl-substitute tool old tools))))
      (setq-default gptel-tools (swap (default-value 'gptel-tools)))
      (dolist (buffer (buffer-list))
        (when (local-variable-p 'gptel-tools buffer)
          (with-current-buffer buffer (setq gptel-tools (swap gptel-tools)))))))
  (setf (alist-get key mcp-client-llm--registered nil t #'equal) tool))

;;;; llm

(cl-defmethod llm-provider-populate-tool-uses :after (_provider prompt uses)
  "Keep false apart from absent, in those USES that are of our tools in PROMPT.
Next, llm calls each tool, with nil for both."
  (seq-doseq (use uses)
    (when-let* ((tool (seq-find (lambda (tool)
                                  (equal (llm-tool-name tool)
                                         (llm-provider-utils-tool-use-name use)))
                                (llm-chat-prompt-tools prompt)))
                ((gethash (llm-tool-args tool) mcp-client-llm--specs)))
      (mcp-client-schema-keep-false (llm-provider-utils-tool-use-args use)))))

;;;; Making one tool

(defun mcp-client-llm--category (server)
  "Return the category for the tools of SERVER."
  (concat "mcp-" server))

(defun mcp-client-llm--remote (server tool async)
  "Return the plist for the description TOOL from SERVER, waiting unless ASYNC."
  (let ((name (plist-get tool :name)))
    (append
     (mcp-client-llm--plist
      tool (mcp-client-llm--category server) async
      (if async
          (lambda (arguments callback)
            (mcp-client-call-tool-async
             server name arguments
             (lambda (result) (funcall callback (mcp-client-llm--text result)))
             :on-error (lambda (err) (funcall callback (mcp-client-llm--failure err)))))
        (lambda (arguments)
          (mcp-client-llm--text (mcp-client-call-tool server name arguments)))))
     (list :confirm (not (eq (plist-get (plist-get tool :annotations) :readOnlyHint) t))))))

(defun mcp-client-llm--plist (tool category async call)
  "Return the plist for the description TOOL, in CATEGORY.
CALL runs it, given a plist of arguments and, if ASYNC, a callback."
  (let* ((schema (mcp-client-schema-inline (plist-get tool :inputSchema)))
         (specs (mcp-client-schema-specs schema)))
    (when specs (puthash specs t mcp-client-llm--specs))
    (list :function (if async
                        (lambda (callback &rest values)
                          ;; gptel and llm would wait for ever after a signal.
                          (condition-case err
                              (funcall call (mcp-client-schema-arguments schema values) callback)
                            (error (funcall callback (mcp-client-llm--failure err)))))
                      (lambda (&rest values)
                        (condition-case err
                            (funcall call (mcp-client-schema-arguments schema values))
                          (mcp-client-error (mcp-client-llm--failure err)))))
          :name (mcp-client-llm--name (plist-get tool :name))
          :description (seq-find #'stringp (list (plist-get tool :description)
                                                 (plist-get tool :title)
                                                 (plist-get tool :name)))
          :args specs
          :async (and async t)
          :category category)))

(defun mcp-client-llm--name (name &optional suffix)
  "Return NAME and SUFFIX as a name that model providers accept."
  (concat (seq-take (replace-regexp-in-string "[^a-zA-Z0-9_-]" "_" name)
                    (- mcp-client-llm--longest-name (length suffix)))
          suffix))

(defun mcp-client-llm--distinct (tools &optional taken)
  "Rename those of TOOLS whose name an earlier one has, or that is in TAKEN."
  (dolist (tool tools tools)
    (let* ((name (plist-get tool :name))
           (long (concat (string-remove-prefix "mcp-" (plist-get tool :category)) "_" name)))
      (cl-loop for count from 1 while (member name taken)
               do (setq name (mcp-client-llm--name long (and (> count 1) (format "_%d" count)))))
      (push name taken)
      (plist-put tool :name name))))

(defun mcp-client-llm--failure (err)
  "Return what a model should read of the error ERR."
  (concat "Error: " (if (eq (car err) 'mcp-client-error) (cadr err) (error-message-string err))))

(defun mcp-client-llm--text (result)
  "Return what a model should read of the tool's RESULT."
  (let ((text (mcp-client-text result)))
    (cond ((eq (plist-get result :isError) t)
           (concat "Error: " (string-remove-prefix "Error: " text)))
          ((and (string-empty-p text) (plist-get result :structuredContent))
           (mcp-server-native-json-text (plist-get result :structuredContent)))
          (t text))))

(provide 'mcp-client-llm)
;;; mcp-client-llm.el ends here
