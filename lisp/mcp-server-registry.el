;;; mcp-server-registry.el --- The tools, resources and prompts that are registered  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The built-in ones and the user's own are registered here, before or after the
;; server starts, and the module gets a copy of what clients may see.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'mcp-server-base)
(require 'mcp-server-call)

(mcp-server-declare-module)

;;;; What is registered, and what clients see of it

;; Tools, resources and prompts are kept here by section, and mirrored into the
;; module, which answers the lists and checks arguments while Emacs is busy.

(defcustom mcp-server-emacs-tools-enabled 'all
  "The built-in tools to offer: `all', or a list of tools and groups as symbols.
The groups are `eval', `buffers', `windows', `help', `code', `org' and
`review'.  A built-in resource or prompt is offered with its group."
  :type '(choice (const all) (repeat symbol))
  :group 'mcp-server)

(cl-defstruct (mcp-server-registry--catalog-entry (:constructor mcp-server-registry--catalog-entry
                                                                (description object listed-p))
                                                  (:copier nil))
  "One registration."
  description object listed-p)

(defvar mcp-server-registry--catalog-options '(mcp-server-emacs-tools-enabled)
  "The variables that decide what is listed.")

(defvar mcp-server-registry-catalog-fill-functions nil
  "Functions that register the built-in entries, once, when first needed.")

(defvar mcp-server-registry--catalog-sections
  (mapcar (lambda (section) (cons section (make-hash-table :test #'equal)))
          '(tools resources prompts))
  "For each section, a table of its entries by key.")

(defvar mcp-server-registry--catalog-filling nil
  "Non-nil while the built-in entries are registered.")

(defvar mcp-server-registry--catalog-mirrored nil
  "Non-nil while the module holds a copy.")

(defvar mcp-server-registry--catalog-clients nil
  "The ids of the clients for which the lists have been looked over.")

;;;;; Registering

(defun mcp-server-registry--catalog-put (section key description object listed-p)
  "Register OBJECT in SECTION under KEY, which clients see as DESCRIPTION.
LISTED-P is called with OBJECT to decide whether they do."
  (let ((table (alist-get section mcp-server-registry--catalog-sections)))
    ;; The user's own entry of the same name wins over a built-in one.
    (unless (and mcp-server-registry--catalog-filling (gethash key table))
      (when (and (featurep 'mcp-server-native) (not mcp-server-registry--catalog-filling))
        (mcp-server-registry--catalog-define section key description))
      (puthash key (mcp-server-registry--catalog-entry description object listed-p) table)
      (mcp-server-registry--catalog-publish section))
    object))

(defun mcp-server-registry--catalog-remove (section key)
  "Remove KEY from SECTION, and return non-nil if it was there."
  (when (mcp-server-registry-catalog-get section key)
    (remhash key (mcp-server-registry--catalog-table section))
    (mcp-server-registry--catalog-publish section)
    t))

(defun mcp-server-registry--catalog-clear (section)
  "Remove everything from SECTION."
  (clrhash (mcp-server-registry--catalog-table section))
  (mcp-server-registry--catalog-publish section))

;;;;; Looking up

(defun mcp-server-registry-catalog-get (section key)
  "Return the object in SECTION under KEY, or nil."
  (let ((entry (gethash key (mcp-server-registry--catalog-table section))))
    (and entry (mcp-server-registry--catalog-entry-object entry))))

(defun mcp-server-registry--catalog-objects (section &optional listed-only)
  "Return SECTION's objects in order; if LISTED-ONLY, those that clients see."
  (cl-loop for entry being the hash-values of (mcp-server-registry--catalog-table section)
           when (or (not listed-only) (mcp-server-registry--catalog-listed-p entry))
           collect (mcp-server-registry--catalog-entry-object entry)))

(defun mcp-server-registry--catalog-enabled-p (group &optional name)
  "Return non-nil if GROUP, or its tool NAME, is enabled.  No GROUP always is."
  (let ((enabled mcp-server-emacs-tools-enabled))
    (or (not group)
        (eq enabled 'all)
        (and (listp enabled)
             (or (memq group enabled)
                 (and name (memq (intern name) enabled)))))))

;;;;; The module's copy

(defun mcp-server-registry-catalog-mirror ()
  "Copy everything into the module, and keep the copy in step."
  (pcase-dolist (`(,section . ,_) mcp-server-registry--catalog-sections)
    (let ((table (mcp-server-registry--catalog-table section)))
      (maphash (lambda (key entry)
                 (condition-case failure
                     (mcp-server-registry--catalog-define
                      section key (mcp-server-registry--catalog-entry-description entry))
                   (error (remhash key table)
                          (display-warning 'mcp-server (error-message-string failure)))))
               table)))
  (setq mcp-server-registry--catalog-mirrored t)
  (mcp-server-registry--catalog-refresh)
  (mcp-server-native-ready)
  (dolist (option mcp-server-registry--catalog-options)
    (add-variable-watcher option #'mcp-server-registry--catalog-on-option)))

(defun mcp-server-registry-catalog-unmirror ()
  "Stop keeping the module's copy in step."
  (setq mcp-server-registry--catalog-mirrored nil)
  (dolist (option mcp-server-registry--catalog-options)
    (remove-variable-watcher option #'mcp-server-registry--catalog-on-option)))

(defun mcp-server-registry--catalog-refresh ()
  "Decide again what is listed, and tell clients of any change."
  (mapc #'mcp-server-registry--catalog-publish (mapcar #'car mcp-server-registry--catalog-sections)))

(defun mcp-server-registry--catalog-on-clients ()
  "Decide again what is listed if a client has introduced itself.
A filter may depend on anything, and a package may have been installed since.
Looking for packages is too slow to do for each of a host's hooks."
  (let ((known mcp-server-registry--catalog-clients))
    (setq mcp-server-registry--catalog-clients
          (cl-loop for client in (mcp-server-native-clients)
                   unless (or (equal (plist-get client :version) "hook")
                              (equal (plist-get client :name) "unnamed client"))
                   collect (plist-get client :id)))
    (when (cl-loop for id in mcp-server-registry--catalog-clients thereis (not (memql id known)))
      (mcp-server-registry--catalog-refresh))))

(add-hook 'mcp-server-clients-changed-hook #'mcp-server-registry--catalog-on-clients)

(defun mcp-server-registry--catalog-on-option (option value operation buffer)
  "Follow an OPERATION that gives OPTION its VALUE, unless that is local to BUFFER."
  (unless (or buffer (eq operation 'makunbound))
    ;; Watchers run before the change, and not again for this binding.
    (cl-progv (list option) (list value)
      (mcp-server-registry--catalog-refresh))))

(defun mcp-server-registry--catalog-define (section key description)
  "Have the module check and keep DESCRIPTION, of KEY in SECTION."
  (let ((problem (condition-case failure
                     (mcp-server-native-define section description)
                   (error (error-message-string failure)))))
    (when problem
      (mcp-server-fail "Cannot register %s: %s" key problem))))

(defun mcp-server-registry--catalog-publish (section)
  "Tell the module which of SECTION's entries are listed."
  (when mcp-server-registry--catalog-mirrored
    (let (listed hidden)
      (maphash (lambda (key entry)
                 (if (mcp-server-registry--catalog-listed-p entry) (push key listed) (push key hidden)))
               (mcp-server-registry--catalog-table section))
      (mcp-server-native-publish section (vconcat (nreverse listed)) (vconcat hidden)))))

;;;;; Internals

(defun mcp-server-registry--catalog-table (section)
  "Return SECTION's table, with the built-in entries in it."
  (when (and mcp-server-registry-catalog-fill-functions (not mcp-server-registry--catalog-filling))
    (let ((mcp-server-registry--catalog-filling t))
      (run-hooks 'mcp-server-registry-catalog-fill-functions))
    (setq mcp-server-registry-catalog-fill-functions nil))
  (alist-get section mcp-server-registry--catalog-sections))

(defun mcp-server-registry--catalog-listed-p (entry)
  "Return non-nil if clients see ENTRY.  A failing test hides it."
  (condition-case failure
      (funcall (mcp-server-registry--catalog-entry-listed-p entry)
               (mcp-server-registry--catalog-entry-object entry))
    (error (message "MCP server: error in a filter: %s" (error-message-string failure))
           nil)))

;;;; The registry of tools

;; Built-in tools and the user's own are registered here, before or after the
;; server starts.

(cl-defstruct mcp-server-tool
  "A tool.  The slots after ANNOTATIONS are set by `mcp-server-deftool'."
  name title description input-schema output-schema function annotations
  group effect available more)

(defvar mcp-server-tools-filter nil
  "Nil, or a function that gets a tool's name and says whether to offer it.")

(add-to-list 'mcp-server-registry--catalog-options 'mcp-server-tools-filter)
(add-to-list 'mcp-server-registry--catalog-options 'mcp-server-security-read-only)

;;;;; Registering

(defun mcp-server-register-tool (tool)
  "Register TOOL, an `mcp-server-tool', in place of any of its name.  Return it.

A schema is an alist, with vectors or lists for arrays and `:false' for false.
The function gets one alist with symbol keys, in which arrays are lists, false
is `:false' and null is `:null'.  An optional argument that is empty is left
out.  It returns a string, a content alist, a vector of those, an
`mcp-server-json', or anything else, which is printed."
  (unless (mcp-server-tool-p tool)
    (mcp-server-fail "Cannot register a %s: use `make-mcp-server-tool'" (type-of tool)))
  (let ((name (mcp-server-tool-name tool))
        (function (mcp-server-tool-function tool))
        (case-fold-search nil))
    (unless (and (stringp name) (string-match-p "\\`[-a-zA-Z0-9_]\\{1,64\\}\\'" name))
      (mcp-server-fail "Cannot register %S: a tool's name is 1 to 64 letters, digits, - or _" name))
    (unless (or (functionp function) (and function (symbolp function)))
      (mcp-server-fail "Cannot register %s: it needs a function" name))
    (mcp-server-registry--check-schema name (mcp-server-tool-input-schema tool) '("object"))
    (mcp-server-registry--check-schema name (mcp-server-tool-output-schema tool) '("object"))
    (mcp-server-registry--catalog-put 'tools name
                                      (append (when-let* ((group (mcp-server-tool-group tool)))
                                                `((group . ,(format "%s" group))))
                                              (mcp-server-tools-describe tool))
                                      tool #'mcp-server-registry--listed-p)))

(defun mcp-server-tools-register (name title description schema function
                                       &optional output-schema annotations)
  "Register FUNCTION as the tool NAME, with TITLE and DESCRIPTION.
SCHEMA describes its arguments and OUTPUT-SCHEMA its result, and ANNOTATIONS
is an alist of MCP's hints.  See `mcp-server-register-tool'."
  (mcp-server-register-tool
   (make-mcp-server-tool :name name :title title :description description :input-schema schema
                         :function function :output-schema output-schema :annotations annotations)))

(defmacro mcp-server-tools-define (name title description schema &rest body)
  "Register BODY as the tool NAME, with TITLE, DESCRIPTION and SCHEMA.
BODY finds its arguments in `args'."
  (declare (indent 4) (doc-string 3) (debug (form form form form def-body)))
  `(mcp-server-tools-register ,name ,title ,description ,schema
                              (lambda (args) (ignore args) ,@body)))

(defun mcp-server-tools-unregister (name)
  "Remove the tool NAME, and return non-nil if there was one."
  (mcp-server-registry--catalog-remove 'tools name))

(defun mcp-server-tools-clear ()
  "Remove all tools, the built-in ones too."
  (mcp-server-registry--catalog-clear 'tools))

;;;;; Looking up

(defun mcp-server-tools-get (name)
  "Return the `mcp-server-tool' called NAME, or nil."
  (mcp-server-registry-catalog-get 'tools name))

(defun mcp-server-tools-exists-p (name)
  "Return t if there is a tool called NAME."
  (and (mcp-server-tools-get name) t))

(defun mcp-server-tools-list-names ()
  "Return the names of all tools, offered or not."
  (mapcar #'mcp-server-tool-name (mcp-server-registry--catalog-objects 'tools)))

(defun mcp-server-tools-count ()
  "Return the number of tools, offered or not."
  (length (mcp-server-registry--catalog-objects 'tools)))

(defun mcp-server-tools-listed ()
  "Return the tools that clients are offered."
  (mcp-server-registry--catalog-objects 'tools t))

(defun mcp-server-tools-list ()
  "Return the tools that clients are offered, as MCP describes them."
  (mapcar #'mcp-server-tools-describe (mcp-server-tools-listed)))

(defun mcp-server-tools-describe (tool)
  "Return TOOL's entry in tools/list."
  (cl-loop for (key value) on (list 'name (mcp-server-tool-name tool)
                                    'title (mcp-server-tool-title tool)
                                    'description (mcp-server-tool-description tool)
                                    'inputSchema (mcp-server-tool-input-schema tool)
                                    'outputSchema (mcp-server-tool-output-schema tool)
                                    'annotations (mcp-server-tool-annotations tool))
           by #'cddr when value collect (cons key value)))

(defun mcp-server-tools-enabled (name)
  "Return the tool NAME, or signal an error if it is unknown or turned off."
  (let ((tool (mcp-server-tools-get name)))
    (cond ((not tool) (mcp-server-fail "Unknown tool: %s. See tools/list." name))
          ((mcp-server-registry--enabled-p tool) tool)
          (t (mcp-server-fail "%s is turned off by mcp-server-emacs-tools-enabled, \
mcp-server-tools-filter or mcp-server-security-read-only." name)))))

;;;;; Internals

(defun mcp-server-registry--enabled-p (tool)
  "Return non-nil if the user's options let TOOL run."
  (let ((name (mcp-server-tool-name tool)))
    (and (mcp-server-registry--catalog-enabled-p (mcp-server-tool-group tool) name)
         (or (not mcp-server-security-read-only)
             (eq t (cdr (assq 'readOnlyHint (mcp-server-tool-annotations tool)))))
         (or (not mcp-server-tools-filter) (funcall mcp-server-tools-filter name)))))

(defun mcp-server-registry--listed-p (tool)
  "Return non-nil if TOOL is enabled and has what it needs."
  (and (mcp-server-registry--enabled-p tool)
       (funcall (or (mcp-server-tool-available tool) #'always))))

(defconst mcp-server-registry--types '("object" "array" "string" "number" "integer" "boolean" "null")
  "The types of JSON Schema.")

(defun mcp-server-registry--check-schema (name schema types)
  "Refuse the tool NAME if SCHEMA has the wrong shape, or a type outside TYPES.
The module checks the rest, but may not be built yet."
  (cl-flet ((refuse (problem) (mcp-server-fail "Cannot register %s: in its schema, %s" name problem))
            (table-p (value) (or (hash-table-p value)
                                 (and (proper-list-p value)
                                      (or (keywordp (car value)) (not (memq nil (mapcar #'consp value)))))))
            (strings (value) (if (and (sequencep value) (not (stringp value)))
                                 (append value nil)
                               (list value))))
    (unless (table-p schema) (refuse (format "%S is no alist" schema)))
    (when (consp (car-safe schema))
      (let-alist schema
        (dolist (type (strings .type))
          (unless (member (format "%s" type) types)
            (refuse (format "the type %S is not one of %S" type types))))
        (when (or (stringp .required) (memq nil (mapcar #'stringp (strings .required))))
          (refuse "required must be a list of strings"))
        (unless (or (table-p .properties) (equal .properties []))
          (refuse "properties must be an alist"))
        (when (consp (car-safe .properties))
          (pcase-dolist (`(,_ . ,property) .properties)
            (unless (memq property '(t :false))
              (mcp-server-registry--check-schema name property mcp-server-registry--types))))))))

;;;; The registry of resources, and their subscriptions

;; A resource is watched only while some client subscribes to it.

(cl-defstruct (mcp-server-resource (:constructor mcp-server-resources--create) (:copier nil))
  "A resource, or a template for many."
  uri name title description function complete watch group background)

(define-error 'mcp-server-resource-not-found "MCP server" 'mcp-server-error)

(defconst mcp-server-registry--resources-pace 0.3
  "Seconds over which changes are gathered into one notification.")

(defvar mcp-server-registry--resources-subscribed (make-hash-table :test #'equal)
  "For each URI with a subscriber, the function that stops watching it.")

(defvar mcp-server-registry--resources-changed nil
  "The URIs whose subscribers are yet to hear of a change.")

(defvar mcp-server-registry--resources-timer nil
  "The timer that tells them.")

;;;;; Registering

(cl-defun mcp-server-resources-register
    (uri name function &key title description mime-type complete watch group background)
  "Offer what FUNCTION returns as the resource NAME at URI.
URI may be a template with variables, as in \"notes://{topic}\".  FUNCTION gets
an alist of the variables, and returns a string, an `mcp-server-json', or a
contents alist or a vector of those.  TITLE, DESCRIPTION and MIME-TYPE are
shown to clients.

COMPLETE gets a variable's symbol, what was typed of it and an alist of the
other variables, and returns a list of strings.  WATCH is called with a URI and
its variables when that gets its first subscriber; it arranges for calls of
`mcp-server-resources-changed', and returns a function that stops them.
With GROUP, the resource is offered only while that group of tools is.
BACKGROUND says that it is read whenever the user moves, and not by an agent
at work.  The mode line and the list of calls then leave its reads out."
  (unless (and (stringp uri) (string-match-p "\\`[[:alpha:]][-+.[:alnum:]]*:" uri) (stringp name))
    (mcp-server-fail "Cannot register %S: a resource needs a URI with a scheme, and a name" uri))
  (mcp-server-registry--catalog-put
   'resources uri
   (list (if (string-search "{" uri) :uriTemplate :uri) uri
         :name name :title title :description description :mimeType mime-type)
   (mcp-server-resources--create :uri uri :name name :title title :description description
                                 :function function :complete complete :watch watch :group group
                                 :background background)
   (lambda (_resource) (mcp-server-registry--catalog-enabled-p group))))

(defun mcp-server-resources-unregister (uri)
  "Remove the resource at URI, and return non-nil if there was one."
  (prog1 (mcp-server-registry--catalog-remove 'resources uri)
    (when mcp-server-running (mcp-server-resources-follow-subscriptions))))

(defun mcp-server-resource-not-found (format &rest arguments)
  "Signal that a resource does not exist, saying FORMAT with ARGUMENTS."
  (signal 'mcp-server-resource-not-found (list (apply #'format format arguments))))

;;;;; Changes

(defun mcp-server-resources-changed (uri)
  "Tell the subscribers of URI, soon, that it has changed."
  (when (and (gethash uri mcp-server-registry--resources-subscribed)
             (not (member uri mcp-server-registry--resources-changed)))
    (push uri mcp-server-registry--resources-changed)
    (unless mcp-server-registry--resources-timer
      (setq mcp-server-registry--resources-timer
            (run-at-time mcp-server-registry--resources-pace nil #'mcp-server-registry--resources-announce)))))

(defun mcp-server-registry--resources-announce ()
  "Send the notifications that are due."
  (let ((uris (nreverse mcp-server-registry--resources-changed)))
    (setq mcp-server-registry--resources-changed nil
          mcp-server-registry--resources-timer nil)
    (mapc #'mcp-server-native-resource-changed uris)))

(defun mcp-server-resources-follow-subscriptions ()
  "Watch exactly the resources that clients now subscribe to."
  (let ((wanted (and mcp-server-running (mcp-server-native-subscribed))))
    (maphash (lambda (uri stop)
               (unless (assoc uri wanted)
                 (remhash uri mcp-server-registry--resources-subscribed)
                 (with-demoted-errors "MCP server: cannot stop watching a resource: %S"
                   (funcall stop))))
             mcp-server-registry--resources-subscribed)
    (pcase-dolist (`(,uri ,key ,variables) wanted)
      (unless (gethash uri mcp-server-registry--resources-subscribed)
        (let* ((watch (mcp-server-resource-watch (mcp-server-registry-catalog-get 'resources key)))
               (stop (with-demoted-errors "MCP server: cannot watch a resource: %S"
                       (and watch (funcall watch uri variables)))))
          (puthash uri (if (functionp stop) stop #'ignore) mcp-server-registry--resources-subscribed))))))

(defun mcp-server-registry--resources-stop ()
  "Stop all watching, and drop what was due."
  (mcp-server-resources-follow-subscriptions)
  (when mcp-server-registry--resources-timer (cancel-timer mcp-server-registry--resources-timer))
  (setq mcp-server-registry--resources-changed nil
        mcp-server-registry--resources-timer nil))

(add-hook 'mcp-server-stop-hook #'mcp-server-registry--resources-stop)

;;;; The registry of prompts

;; A prompt is a text that the user picks in their client, filled in by Emacs.

(cl-defstruct (mcp-server-prompt (:constructor mcp-server-prompts--create) (:copier nil))
  "A prompt."
  name title description arguments function complete group)

(cl-defun mcp-server-prompts-register (name function &key title description arguments complete group)
  "Offer what FUNCTION returns as the prompt NAME, with TITLE and DESCRIPTION.
ARGUMENTS is a list of (NAME DESCRIPTION REQUIRED).  FUNCTION gets an alist of
them with symbol keys, and returns a string or a vector of message alists.

COMPLETE gets an argument's symbol, what was typed of it and an alist of the
other arguments, and returns a list of strings.  With GROUP, the prompt is
offered only while that group of tools is."
  (unless (and (stringp name) (> (length name) 0))
    (mcp-server-fail "Cannot register %S: a prompt's name must be a string" name))
  (mcp-server-registry--catalog-put
   'prompts name
   (list :name name :title title :description description
         :arguments (mapcar (pcase-lambda (`(,name ,description ,required))
                              (list :name (format "%s" name) :description description
                                    :required (mcp-server-bool required)))
                            arguments))
   (mcp-server-prompts--create :name name :title title :description description :arguments arguments
                               :function function :complete complete :group group)
   (lambda (_prompt) (mcp-server-registry--catalog-enabled-p group))))

(defun mcp-server-prompts-unregister (name)
  "Remove the prompt NAME, and return non-nil if there was one."
  (mcp-server-registry--catalog-remove 'prompts name))

;;;; Call the server's tools from inside Emacs

;; For a model that runs in Emacs itself, as under gptel.  Its calls take the same
;; way as a client's, through validation, the queue, the policy and redaction.

(defvar mcp-server-registry--local-last-id 0
  "The id of the latest request.")

(defvar mcp-server-registry--local-callbacks nil
  "For each open request's id, the function that gets its result.")

(defun mcp-server-call-locally (name arguments callback &optional client-name)
  "Call the tool NAME with ARGUMENTS, an alist or plist, as a client would.
CALLBACK gets MCP's result as an alist, with `isError' for any failure.
CLIENT-NAME is what prompts and logs call the caller."
  (unless mcp-server-running
    (mcp-server-fail "The MCP server is not running; start it with M-x mcp-server-start-unix"))
  (mcp-server-get-ready)
  (let ((id (setq mcp-server-registry--local-last-id (1+ mcp-server-registry--local-last-id))))
    (mcp-server-native-call-locally id name arguments (or client-name "Emacs"))
    (push (cons id callback) mcp-server-registry--local-callbacks)
    nil))

(defun mcp-server-local-deliver (message)
  "Hand MESSAGE, a JSON-RPC response as an alist, to its caller."
  (let-alist message
    (let ((entry (assq .id mcp-server-registry--local-callbacks)))
      (when entry
        (setq mcp-server-registry--local-callbacks (delq entry mcp-server-registry--local-callbacks))
        ;; From a timer, so that the callback may wait for another call.
        (run-at-time 0 nil (cdr entry)
                     (or .result
                         `((content ((type . "text") (text . ,(concat "Error: " .error.message))))
                           (isError . t))))))))

(defun mcp-server-registry--local-fail-all ()
  "Tell every caller that still waits that the server has stopped."
  (while mcp-server-registry--local-callbacks
    (mcp-server-local-deliver `((id . ,(caar mcp-server-registry--local-callbacks))
                                (error (message . "The server was stopped."))))))

(add-hook 'mcp-server-stop-hook #'mcp-server-registry--local-fail-all)

(provide 'mcp-server-registry)
;;; mcp-server-registry.el ends here
