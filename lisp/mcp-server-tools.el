;;; mcp-server-tools.el --- The registry of tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Built-in tools and the user's own are registered here, before or after the
;; server starts.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-catalog)
(require 'mcp-server-security-options)

(cl-defstruct mcp-server-tool
  "A tool.  The slots after ANNOTATIONS are set by `mcp-server-deftool'."
  name title description input-schema output-schema function annotations
  group effect available more)

(defvar mcp-server-tools-filter nil
  "Nil, or a function that gets a tool's name and says whether to offer it.")

(add-to-list 'mcp-server-catalog-options 'mcp-server-tools-filter)
(add-to-list 'mcp-server-catalog-options 'mcp-server-security-read-only)

;;;; Registering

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
    (mcp-server-tools--check-schema name (mcp-server-tool-input-schema tool) '("object"))
    (mcp-server-tools--check-schema name (mcp-server-tool-output-schema tool) '("object"))
    (mcp-server-catalog-put 'tools name (mcp-server-tools-describe tool) tool
                            #'mcp-server-tools--listed-p)))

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
  (mcp-server-catalog-remove 'tools name))

(defun mcp-server-tools-clear ()
  "Remove all tools, the built-in ones too."
  (mcp-server-catalog-clear 'tools))

;;;; Looking up

(defun mcp-server-tools-get (name)
  "Return the `mcp-server-tool' called NAME, or nil."
  (mcp-server-catalog-get 'tools name))

(defun mcp-server-tools-exists-p (name)
  "Return t if there is a tool called NAME."
  (and (mcp-server-tools-get name) t))

(defun mcp-server-tools-list-names ()
  "Return the names of all tools, offered or not."
  (mapcar #'mcp-server-tool-name (mcp-server-catalog-objects 'tools)))

(defun mcp-server-tools-count ()
  "Return the number of tools, offered or not."
  (length (mcp-server-catalog-objects 'tools)))

(defun mcp-server-tools-listed ()
  "Return the tools that clients are offered."
  (mcp-server-catalog-objects 'tools t))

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
          ((mcp-server-tools--enabled-p tool) tool)
          (t (mcp-server-fail "%s is turned off by mcp-server-emacs-tools-enabled, \
mcp-server-tools-filter or mcp-server-security-read-only." name)))))

;;;; Internals

(defun mcp-server-tools--enabled-p (tool)
  "Return non-nil if the user's options let TOOL run."
  (let ((name (mcp-server-tool-name tool)))
    (and (mcp-server-catalog-enabled-p (mcp-server-tool-group tool) name)
         (or (not mcp-server-security-read-only)
             (eq t (cdr (assq 'readOnlyHint (mcp-server-tool-annotations tool)))))
         (or (not mcp-server-tools-filter) (funcall mcp-server-tools-filter name)))))

(defun mcp-server-tools--listed-p (tool)
  "Return non-nil if TOOL is enabled and has what it needs."
  (and (mcp-server-tools--enabled-p tool)
       (funcall (or (mcp-server-tool-available tool) #'always))))

(defconst mcp-server-tools--types '("object" "array" "string" "number" "integer" "boolean" "null")
  "The types of JSON Schema.")

(defun mcp-server-tools--check-schema (name schema types)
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
              (mcp-server-tools--check-schema name property mcp-server-tools--types))))))))

(provide 'mcp-server-tools)
;;; mcp-server-tools.el ends here
