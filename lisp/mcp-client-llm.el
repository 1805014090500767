;;; mcp-client-llm.el --- MCP tools for gptel and llm  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns the tools of MCP servers, and those of this Emacs's own server,
;; into plists for `gptel-make-tool' and `llm-make-tool'.

;;; Code:

(require 'cl-lib)
(require 'json)
(require 'map)
(require 'seq)
(require 'subr-x)
(require 'mcp-client-config)
(require 'mcp-client-requests)
(require 'mcp-server-base)

(mcp-server-declare-module)
(declare-function gptel-make-tool "ext:gptel" (&rest slots))
(declare-function llm-chat-prompt-tools "ext:llm" (prompt))
(declare-function llm-provider-utils-tool-use-args "ext:llm-provider-utils" (use))
(declare-function llm-provider-utils-tool-use-name "ext:llm-provider-utils" (use))
(declare-function llm-tool-args "ext:llm" (tool))
(declare-function llm-tool-name "ext:llm" (tool))
(declare-function mcp-server-call-locally "mcp-server-registry" (name arguments callback &optional client-name))
(declare-function mcp-server-tools-list "mcp-server-registry" ())
(defvar gptel--known-tools)
(defvar gptel-tools)

;;;; Between JSON Schema and the arguments of LLM tools

;; gptel and llm describe a tool by a list of arguments, each with one
;; type, and call it with values in that order.  MCP has a schema and an
;; object.  This file translates both ways.
;;
;; On the way to a model, gptel closes an object to keys that it does not
;; list, llm drops what it says of them, and Gemini refuses one that lists
;; none.  So an object with free keys is offered as a string of JSON.

(defconst mcp-client-llm--schema-most-references 200
  "How many references in one schema are replaced by their targets.
References can multiply without end, so the rest become plain objects.")

(defconst mcp-client-llm--schema-false (copy-sequence "false")
  "What stands for false on its way through llm, known by `eq'.
It is a string since llm also sends it back, in the conversation.")

;;;;; Public interface

(defun mcp-client-llm--schema-inline (schema)
  "Return SCHEMA with its local references replaced by their targets.
An argument is handed on without the definitions beside it.  A reference
to itself, or to another document, becomes a plain object."
  (let ((budget mcp-client-llm--schema-most-references))
    (cl-labels
        ((walk (node open)
               (cond ((vectorp node) (vconcat (mapcar (lambda (item) (walk item open)) node)))
                     ((atom node) node)
                     ((stringp (plist-get node :$ref))
                      (let* ((reference (plist-get node :$ref))
                             (target (and (not (member reference open))
                                          (>= (cl-decf budget) 0)
                                          (mcp-client-llm--schema-follow schema reference))))
                        (walk (mcp-client-llm--schema-merge (mcp-client-llm--schema-without node :$ref)
                                                            (or target '(:type "object")))
                              (cons reference open))))
                     (t (cl-loop for (key value) on node by #'cddr
                                 unless (and (eq key :properties) (not (listp value)))
                                 nconc (list key (walk value open)))))))
      (and (listp schema)
           (walk (mcp-client-llm--schema-without schema :$defs :definitions) nil)))))

(defun mcp-client-llm--schema-specs (schema)
  "Return the properties of SCHEMA as the :args of a gptel or llm tool."
  (cl-loop for (key property) on (plist-get schema :properties) by #'cddr
           for offer = (mcp-client-llm--schema-offer (mcp-client-llm--schema-single property))
           collect `( :name ,(substring (symbol-name key) 1)
                      :type ,(intern (plist-get offer :type))
                      :description ,(or (plist-get offer :description) "")
                      ,@(mcp-client-llm--schema-without offer :type :description :name :optional)
                      ,@(unless (mcp-client-llm--schema-required-p schema key) '(:optional t)))))

(defun mcp-client-llm--schema-arguments (schema values)
  "Return VALUES, one for each property of SCHEMA in order, as an object.
Signal `mcp-client-error' if one that should be JSON is not."
  (mcp-client-llm--schema-restore-object
   schema (cl-loop for key in (plist-get schema :properties) by #'cddr
                   for value in values
                   when (or value (mcp-client-llm--schema-required-p schema key))
                   collect (cons key value))
   t))

(defun mcp-client-llm--schema-keep-false (value)
  "Return VALUE, parsed JSON, changed in place so that llm leaves false alone.
`mcp-client-llm--schema-arguments' changes it back."
  (cond ((memq value '(:false :json-false)) mcp-client-llm--schema-false)
        ((vectorp value)
         (dotimes (index (length value))
           (cl-callf mcp-client-llm--schema-keep-false (aref value index)))
         value)
        ((mcp-client-llm--schema-alist-p value)
         (dolist (entry value value)
           (cl-callf mcp-client-llm--schema-keep-false (cdr entry))))
        (t value)))

;;;;; Schemas

(defun mcp-client-llm--schema-without (plist &rest keys)
  "Return a copy of PLIST without KEYS."
  (cl-loop for (key value) on plist by #'cddr
           unless (memq key keys) nconc (list key value)))

(defun mcp-client-llm--schema-merge (plist defaults)
  "Return PLIST with those entries of the plist DEFAULTS that it lacks."
  (append plist (apply #'mcp-client-llm--schema-without defaults
                       (cl-loop for key in plist by #'cddr collect key))))

(defun mcp-client-llm--schema-follow (schema reference)
  "Return the part of SCHEMA that REFERENCE points to, or nil."
  (when (string-prefix-p "#/" reference)
    (let ((target (seq-reduce (lambda (node step)
                                (and (listp node) (plist-get node (intern (concat ":" step)))))
                              (cdr (split-string reference "/")) schema)))
      (and (listp target) target))))

(defun mcp-client-llm--schema-required-p (schema key)
  "Return non-nil if SCHEMA requires the property KEY."
  (let ((required (plist-get schema :required)))
    (and (vectorp required) (seq-contains-p required (substring (symbol-name key) 1)))))

(defun mcp-client-llm--schema-branches (schema)
  "Return the alternatives of SCHEMA that are schemas, as a list."
  (seq-filter #'consp (seq-find #'vectorp (mapcar (lambda (key) (plist-get schema key))
                                                  '(:anyOf :oneOf :allOf)))))

(defun mcp-client-llm--schema-null-p (schema)
  "Return non-nil if SCHEMA is that of null."
  (equal (plist-get schema :type) "null"))

(defun mcp-client-llm--schema-nullable-p (schema)
  "Return non-nil if SCHEMA names null among its types."
  (let ((type (plist-get schema :type)))
    (or (and (vectorp type) (seq-contains-p type "null"))
        (seq-some #'mcp-client-llm--schema-null-p (mcp-client-llm--schema-branches schema)))))

(defun mcp-client-llm--schema-loose-p (schema)
  "Return non-nil if SCHEMA allows anything, or has several alternatives.
An argument must have one type, but what is inside it need not."
  (or (atom schema)
      (let ((type (plist-get schema :type))
            (branches (seq-remove #'mcp-client-llm--schema-null-p (mcp-client-llm--schema-branches schema))))
        (cond ((vectorp type) (length> (remove "null" type) 1))
              (type nil)
              (branches (length> branches 1))
              (t (not (or (plist-get schema :properties) (plist-get schema :items))))))))

(defun mcp-client-llm--schema-single (schema)
  "Return SCHEMA with exactly one :type, the first that it allows besides null."
  (let* ((schema (and (listp schema) schema))
         (type (plist-get schema :type))
         (branch (car (seq-remove #'mcp-client-llm--schema-null-p
                                  (mcp-client-llm--schema-branches schema)))))
    (cond ((stringp type) schema)
          ((and branch (not type))
           (mcp-client-llm--schema-single
            (mcp-client-llm--schema-merge (mcp-client-llm--schema-without schema :anyOf :oneOf :allOf)
                                          branch)))
          (t (mcp-client-llm--schema-merge
              (list :type (cond ((and (vectorp type) (car (remove "null" (append type nil)))))
                                ((plist-get schema :properties) "object")
                                ((plist-get schema :items) "array")
                                (t "string")))
              schema)))))

(defun mcp-client-llm--schema-free-p (schema)
  "Return non-nil if SCHEMA is that of an object whose keys are not all listed."
  (and (equal (plist-get schema :type) "object")
       (or (plist-get schema :patternProperties)
           (if (plist-member schema :additionalProperties)
               (not (eq (plist-get schema :additionalProperties) :false))
             (not (plist-get schema :properties))))))

(defun mcp-client-llm--schema-offer (schema)
  "Return SCHEMA, which has one type, in the form that a model is given."
  (if (mcp-client-llm--schema-free-p schema)
      (list :type "string" :description (mcp-client-llm--schema-describe-free schema))
    (cl-loop for (key value) on schema by #'cddr
             nconc (cond ((eq key :items) (list key (mcp-client-llm--schema-offer-inner value)))
                         ((and (eq key :properties) (consp value))
                          (list key (cl-loop for (name property) on value by #'cddr
                                             collect name
                                             collect (mcp-client-llm--schema-offer-inner property))))
                         ((eq value :false) (list key :json-false))
                         (t (mcp-client-llm--schema-portable (list key value)))))))

(defun mcp-client-llm--schema-offer-inner (schema)
  "Return SCHEMA, of a property or of items, in the form that a model is given."
  (cond ((not (mcp-client-llm--schema-loose-p schema))
         (mcp-client-llm--schema-offer (mcp-client-llm--schema-single schema)))
        ((and (sequencep schema) (mcp-client-llm--schema-portable schema)))
        ;; Written as nil, this would be null to llm, and gptel could take it for a type.
        (t (list :description "Any value."))))

(defun mcp-client-llm--schema-describe-free (schema)
  "Return the description of the string that stands for the object SCHEMA."
  (let ((description (plist-get schema :description))
        (shape (mcp-client-llm--schema-without schema :type :description :title :default)))
    (concat (and (stringp description) (concat description " "))
            "A JSON object, written as a string."
            (and (seq-some #'consp shape)
                 (concat " Its schema: " (mcp-server-native-json-text shape))))))

(defun mcp-client-llm--schema-portable (node)
  "Return a copy of NODE without false and null.
Inside an array, no spelling of them gets through both gptel and llm."
  (cl-flet ((constant-p (value) (memq value '(:false :null))))
    (cond ((vectorp node)
           (vconcat (mapcar #'mcp-client-llm--schema-portable (seq-remove #'constant-p node))))
          ((consp node) (cl-loop for (key value) on node by #'cddr
                                 unless (constant-p value)
                                 nconc (list key (mcp-client-llm--schema-portable value))))
          (t node))))

;;;;; Values

(defun mcp-client-llm--schema-alist-p (value)
  "Return non-nil if VALUE is an object as llm gives it."
  (consp (car-safe value)))

(defun mcp-client-llm--schema-restore (schema value)
  "Return VALUE, from a model, as SCHEMA means it.
SCHEMA has one type, or is nil if anything goes.  gptel and llm both
write nil for null and for {}."
  (let ((type (plist-get schema :type)))
    (cond ((or (eq value mcp-client-llm--schema-false) (eq value :json-false)) :false)
          ((null value)
           (pcase type
             ("boolean" :false) ("array" []) ("object" (make-hash-table :size 0)) (_ :null)))
          ((stringp value)
           (cond ((equal type "object") (mcp-client-llm--schema-parse value))
                 ((equal type "boolean") (pcase value ("true" t) ("false" :false) (_ value)))
                 (t value)))
          ((vectorp value)
           (let ((items (mcp-client-llm--schema-inner (plist-get schema :items))))
             (vconcat (mapcar (lambda (item) (mcp-client-llm--schema-restore items item)) value))))
          ((mcp-client-llm--schema-alist-p value)
           (mcp-client-llm--schema-restore-object
            schema (map-apply (lambda (key item) (cons (intern (format ":%s" key)) item)) value)))
          ((consp value)
           (mcp-client-llm--schema-restore-object
            schema (cl-loop for (key item) on value by #'cddr collect (cons key item))))
          (t value))))

(defun mcp-client-llm--schema-inner (schema)
  "Return SCHEMA, of a property or of items, with one type; nil if it is loose."
  (unless (mcp-client-llm--schema-loose-p schema)
    (mcp-client-llm--schema-single schema)))

(defun mcp-client-llm--schema-restore-object (schema entries &optional outermost)
  "Return ENTRIES, an alist by keyword, as the object that SCHEMA means.
With OUTERMOST they are a tool's arguments, each of which has one type.
Null for an optional property leaves it out, unless its schema names null."
  (cl-loop with properties = (plist-get schema :properties)
           for (key . value) in entries
           for property = (plist-get properties key)
           for null = (memq value '(nil :null))
           if (and null (consp property) (mcp-client-llm--schema-nullable-p property))
           nconc (list key :null) into plist
           else unless (and null (plist-member properties key)
                            (not (mcp-client-llm--schema-required-p schema key)))
           nconc (list key (mcp-client-llm--schema-restore (if outermost
                                                               (mcp-client-llm--schema-single property)
                                                             (mcp-client-llm--schema-inner property))
                                                           value))
           into plist
           finally return (or plist (make-hash-table :size 0))))

(defun mcp-client-llm--schema-parse (text)
  "Return the object that TEXT is the JSON of.  No text is an empty object."
  (with-temp-buffer
    (insert (if (string-blank-p text) "{}" text))
    (goto-char (point-min))
    (let* ((json-object-type 'hash-table) (json-array-type 'vector) (json-key-type 'string)
           (json-false :false) (json-null :null)
           (object (ignore-errors (json-read))))
      (skip-chars-forward " \t\r\n")
      (unless (and (hash-table-p object) (eobp))
        (mcp-client-fail "this should be a JSON object, such as {\"key\": \"value\"}: %s"
                         (truncate-string-to-width text 200 nil nil t)))
      object)))

;;;; MCP tools for gptel and llm

(defconst mcp-client-llm--longest-name 64
  "The most characters that model providers allow in a tool's name.")

(defvar mcp-client-llm--registered nil
  "The gptel tools that we made, as an alist by (CATEGORY . NAME).")

(defvar mcp-client-llm--specs (make-hash-table :test #'eq :weakness 'key)
  "The :args of the tools that we made, by which we know them in llm's hands.")

;;;;; Plists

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

;;;;; gptel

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

;;;;; llm

(cl-defmethod llm-provider-populate-tool-uses :after (_provider prompt uses)
  "Keep false apart from absent, in those USES that are of our tools in PROMPT.
Next, llm calls each tool, with nil for both."
  (seq-doseq (use uses)
    (when-let* ((tool (seq-find (lambda (tool)
                                  (equal (llm-tool-name tool)
                                         (llm-provider-utils-tool-use-name use)))
                                (llm-chat-prompt-tools prompt)))
                ((gethash (llm-tool-args tool) mcp-client-llm--specs)))
      (mcp-client-llm--schema-keep-false (llm-provider-utils-tool-use-args use)))))

;;;;; Making one tool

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
  (let* ((schema (mcp-client-llm--schema-inline (plist-get tool :inputSchema)))
         (specs (mcp-client-llm--schema-specs schema)))
    (when specs (puthash specs t mcp-client-llm--specs))
    (list :function (if async
                        (lambda (callback &rest values)
                          ;; gptel and llm would wait for ever after a signal.
                          (condition-case err
                              (funcall call (mcp-client-llm--schema-arguments schema values) callback)
                            (error (funcall callback (mcp-client-llm--failure err)))))
                      (lambda (&rest values)
                        (condition-case err
                            (funcall call (mcp-client-llm--schema-arguments schema values))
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
