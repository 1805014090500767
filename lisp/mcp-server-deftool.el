;;; mcp-server-deftool.el --- Declare a tool  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; From one declaration come a tool's schema, its annotations and the Lisp
;; values of its arguments, so that its body is ordinary Emacs Lisp.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'mcp-server-registry)
(require 'mcp-server-target)

(defconst mcp-server-deftool--standard-arguments
  '((buffer string "Buffer name.")
    (file string "Path: absolute, or relative to your working directory."))
  "What an argument that is a bare symbol stands for.")

(defmacro mcp-server-deftool (name variables description &rest options-and-body)
  "Register the tool NAME, which runs a body with VARIABLES bound to arguments.
DESCRIPTION is written for the model.  OPTIONS-AND-BODY starts with these:

:title       A short name for people.
:group       A symbol for `mcp-server-emacs-tools-enabled'.
:effect      `read', `view' (moves the user's view), `write', `destroy'
             or `eval'.
:idempotent  Non-nil if a repeated call changes nothing more.
:available   A form that says whether the tool has what it needs.
:more        How to get the rest of a text that was cut.
:arguments   A list of (NAME TYPE [:required] [DESCRIPTION] [KEY VALUE]...),
             or of the bare symbols `buffer' and `file'.

A TYPE is `string', `integer', `number', `boolean', (enum STRING...),
\(array TYPE), (map TYPE) or (object ARGUMENT...).  Dashes in a NAME are
underscores in JSON.  An optional argument that is absent or empty is nil or
its :default, and false is nil unless :tristate is t.  Any other KEY, such as
:minimum, goes into the schema.

The effect decides how far the tool is trusted: see `mcp-server-call-trust'.
With any but `eval', the body runs inside `mcp-server-target-scope'."
  (declare (indent 2) (doc-string 3) (debug (&define name lambda-list stringp [&rest keywordp sexp] def-body)))
  (let ((body options-and-body) options)
    (while (and (keywordp (car body)) (cdr body))
      (setq options (plist-put options (pop body) (pop body))))
    (cl-destructuring-bind (&key title group effect idempotent available more arguments) options
      (let* ((fields (mapcar #'mcp-server-deftool--parse arguments))
             (values (make-symbol "values"))
             (form (if (eq effect 'eval)
                       (macroexp-progn body)
                     `(mcp-server-target-scope (lambda () ,@body)))))
        `(mcp-server-register-tool
          (make-mcp-server-tool
           :name ,(symbol-name name) :title ,title :group ',group :effect ',effect :more ,more
           :description ,(replace-regexp-in-string "[ \n]+" " " description)
           :available ,(and available `(lambda () ,available))
           :annotations ',(mcp-server-deftool--annotations effect idempotent)
           :input-schema ',(mcp-server-deftool--schema (cons 'object fields))
           :function (lambda (,values)
                       (ignore ,values)
                       (let ,(mapcar (lambda (variable)
                                       `(,variable (mcp-server-deftool--value
                                                    ,values ',(mcp-server-deftool--field variable fields))))
                                     variables)
                         ,form))))))))

;;;; Arguments at run time

(defun mcp-server-deftool--value (arguments field)
  "Return the Lisp value of FIELD among ARGUMENTS, an alist from the client."
  (pcase-let* ((`(,_name ,key ,type . ,options) field)
               (entry (assq key arguments)))
    (pcase (cdr entry)
      ((guard (not entry)) (plist-get options :default))
      (:false (and (plist-get options :tristate) :false))
      (value (mcp-server-deftool--convert value type)))))

(defun mcp-server-deftool--convert (value type)
  "Return VALUE, which is of TYPE, with Lisp's names and truth values."
  (pcase type
    ('integer (truncate value))
    ('boolean (eq value t))
    (`(array ,item) (mapcar (lambda (element) (mcp-server-deftool--convert element item)) value))
    (`(object . ,fields)
     (mapcar (lambda (field) (cons (car field) (mcp-server-deftool--value value field))) fields))
    (_ value)))

;;;; Declarations at compile time

(defun mcp-server-deftool--parse (argument)
  "Return ARGUMENT's declaration as a field: (NAME JSON-KEY TYPE . OPTIONS)."
  (pcase-let* ((`(,name ,type . ,rest)
                (if (consp argument) argument (assq argument mcp-server-deftool--standard-arguments)))
               (options nil))
    (while rest
      (setq options (append options (cond ((eq (car rest) :required) (list (pop rest) t))
                                          ((stringp (car rest)) (list :description (pop rest)))
                                          (t (list (pop rest) (pop rest)))))))
    `(,name ,(intern (string-replace "-" "_" (symbol-name name)))
            ,(mcp-server-deftool--parse-type type) ,@options)))

(defun mcp-server-deftool--parse-type (type)
  "Return TYPE with the arguments of its objects as fields."
  (pcase type
    (`(object . ,arguments) (cons 'object (mapcar #'mcp-server-deftool--parse arguments)))
    (`(,(and container (or 'array 'map)) ,item) (list container (mcp-server-deftool--parse-type item)))
    (_ type)))

(defun mcp-server-deftool--field (variable fields)
  "Return the one of FIELDS that VARIABLE names."
  (or (assq (intern (replace-regexp-in-string "\\`_" "" (symbol-name variable))) fields)
      (error "The variable %s is not among the tool's :arguments" variable)))

(defun mcp-server-deftool--schema (type)
  "Return the JSON Schema of TYPE."
  (pcase-exhaustive type
    ((or 'string 'integer 'number 'boolean) `((type . ,(symbol-name type))))
    (`(enum . ,choices) `((type . "string") (enum . ,(vconcat choices))))
    (`(array ,item) `((type . "array") (items . ,(mcp-server-deftool--schema item))))
    (`(map ,item) `((type . "object") (properties)
                    (additionalProperties . ,(mcp-server-deftool--schema item))))
    (`(object . ,fields)
     ;; mcp.el takes the first properties for the required ones.
     (cl-loop for field in fields
              if (plist-get (nthcdr 3 field) :required) collect field into required
              else collect field into optional
              finally return
              `((type . "object")
                (properties . ,(mapcar #'mcp-server-deftool--property (append required optional)))
                ,@(and required
                       `((required . ,(vconcat (mapcar (lambda (field) (symbol-name (nth 1 field)))
                                                       required)))))
                (additionalProperties . :false))))))

(defun mcp-server-deftool--property (field)
  "Return FIELD as an entry of a schema's properties."
  (pcase-let ((`(,_name ,key ,type . ,options) field))
    `(,key ,@(mcp-server-deftool--schema type)
           ,@(cl-loop for (option value) on options by #'cddr
                      unless (memq option '(:required :default :tristate))
                      collect (cons (intern (substring (symbol-name option) 1)) value)))))

(defun mcp-server-deftool--annotations (effect idempotent)
  "Return MCP's four hints for a tool with EFFECT that may be IDEMPOTENT."
  (unless (memq effect '(read view write destroy eval))
    (error "A tool's :effect must be read, view, write, destroy or eval"))
  `((readOnlyHint . ,(mcp-server-bool (eq effect 'read)))
    (destructiveHint . ,(mcp-server-bool (memq effect '(destroy eval))))
    (idempotentHint . ,(mcp-server-bool (or idempotent (eq effect 'read))))
    (openWorldHint . ,(mcp-server-bool (eq effect 'eval)))))

(provide 'mcp-server-deftool)
;;; mcp-server-deftool.el ends here
