;;; mcp-client-schema.el --- Between JSON Schema and the arguments of LLM tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; gptel and llm describe a tool by a list of arguments, each with one
;; type, and call it with values in that order.  MCP has a schema and an
;; object.  This file translates both ways.
;;
;; On the way to a model, gptel closes an object to keys that it does not
;; list, llm drops what it says of them, and Gemini refuses one that lists
;; none.  So an object with free keys is offered as a string of JSON.

;;; Code:

(require 'cl-lib)
(require 'json)
(require 'map)
(require 'seq)
(require 'subr-x)
(require 'mcp-client-config)

(declare-function mcp-server-native-json-text "ext:mcp-server-native" (value))

(defconst mcp-client-schema--most-references 200
  "How many references in one schema are replaced by their targets.
References can multiply without end, so the rest become plain objects.")

(defconst mcp-client-schema--false (copy-sequence "false")
  "What stands for false on its way through llm, known by `eq'.
It is a string since llm also sends it back, in the conversation.")

;;;; Public interface

(defun mcp-client-schema-inline (schema)
  "Return SCHEMA with its local references replaced by their targets.
An argument is handed on without the definitions beside it.  A reference
to itself, or to another document, becomes a plain object."
  (let ((budget mcp-client-schema--most-references))
    (cl-labels
        ((walk (node open)
           (cond ((vectorp node) (vconcat (mapcar (lambda (item) (walk item open)) node)))
                 ((atom node) node)
                 ((stringp (plist-get node :$ref))
                  (let* ((reference (plist-get node :$ref))
                         (target (and (not (member reference open))
                                      (>= (cl-decf budget) 0)
                                      (mcp-client-schema--follow schema reference))))
                    (walk (mcp-client-schema--merge (mcp-client-schema--without node :$ref)
                                                    (or target '(:type "object")))
                          (cons reference open))))
                 (t (cl-loop for (key value) on node by #'cddr
                             unless (and (eq key :properties) (not (listp value)))
                             nconc (list key (walk value open)))))))
      (and (listp schema)
           (walk (mcp-client-schema--without schema :$defs :definitions) nil)))))

(defun mcp-client-schema-specs (schema)
  "Return the properties of SCHEMA as the :args of a gptel or llm tool."
  (cl-loop for (key property) on (plist-get schema :properties) by #'cddr
           for offer = (mcp-client-schema--offer (mcp-client-schema--single property))
           collect `( :name ,(substring (symbol-name key) 1)
                      :type ,(intern (plist-get offer :type))
                      :description ,(or (plist-get offer :description) "")
                      ,@(mcp-client-schema--without offer :type :description :name :optional)
                      ,@(unless (mcp-client-schema--required-p schema key) '(:optional t)))))

(defun mcp-client-schema-arguments (schema values)
  "Return VALUES, one for each property of SCHEMA in order, as an object.
Signal `mcp-client-error' if one that should be JSON is not."
  (mcp-client-schema--restore-object
   schema (cl-loop for key in (plist-get schema :properties) by #'cddr
                   for value in values
                   when (or value (mcp-client-schema--required-p schema key))
                   collect (cons key value))
   t))

(defun mcp-client-schema-keep-false (value)
  "Return VALUE, parsed JSON, changed in place so that llm leaves false alone.
`mcp-client-schema-arguments' changes it back."
  (cond ((memq value '(:false :json-false)) mcp-client-schema--false)
        ((vectorp value)
         (dotimes (index (length value))
           (cl-callf mcp-client-schema-keep-false (aref value index)))
         value)
        ((mcp-client-schema--alist-p value)
         (dolist (entry value value)
           (cl-callf mcp-client-schema-keep-false (cdr entry))))
        (t value)))

;;;; Schemas

(defun mcp-client-schema--without (plist &rest keys)
  "Return a copy of PLIST without KEYS."
  (cl-loop for (key value) on plist by #'cddr
           unless (memq key keys) nconc (list key value)))

(defun mcp-client-schema--merge (plist defaults)
  "Return PLIST with those entries of the plist DEFAULTS that it lacks."
  (append plist (apply #'mcp-client-schema--without defaults
                       (cl-loop for key in plist by #'cddr collect key))))

(defun mcp-client-schema--follow (schema reference)
  "Return the part of SCHEMA that REFERENCE points to, or nil."
  (when (string-prefix-p "#/" reference)
    (let ((target (seq-reduce (lambda (node step)
                                (and (listp node) (plist-get node (intern (concat ":" step)))))
                              (cdr (split-string reference "/")) schema)))
      (and (listp target) target))))

(defun mcp-client-schema--required-p (schema key)
  "Return non-nil if SCHEMA requires the property KEY."
  (let ((required (plist-get schema :required)))
    (and (vectorp required) (seq-contains-p required (substring (symbol-name key) 1)))))

(defun mcp-client-schema--branches (schema)
  "Return the alternatives of SCHEMA that are schemas, as a list."
  (seq-filter #'consp (seq-find #'vectorp (mapcar (lambda (key) (plist-get schema key))
                                                  '(:anyOf :oneOf :allOf)))))

(defun mcp-client-schema--null-p (schema)
  "Return non-nil if SCHEMA is that of null."
  (equal (plist-get schema :type) "null"))

(defun mcp-client-schema--nullable-p (schema)
  "Return non-nil if SCHEMA names null among its types."
  (let ((type (plist-get schema :type)))
    (or (and (vectorp type) (seq-contains-p type "null"))
        (seq-some #'mcp-client-schema--null-p (mcp-client-schema--branches schema)))))

(defun mcp-client-schema--loose-p (schema)
  "Return non-nil if SCHEMA allows anything, or has several alternatives.
An argument must have one type, but what is inside it need not."
  (or (atom schema)
      (let ((type (plist-get schema :type))
            (branches (seq-remove #'mcp-client-schema--null-p (mcp-client-schema--branches schema))))
        (cond ((vectorp type) (length> (remove "null" type) 1))
              (type nil)
              (branches (length> branches 1))
              (t (not (or (plist-get schema :properties) (plist-get schema :items))))))))

(defun mcp-client-schema--single (schema)
  "Return SCHEMA with exactly one :type, the first that it allows besides null."
  (let* ((schema (and (listp schema) schema))
         (type (plist-get schema :type))
         (branch (car (seq-remove #'mcp-client-schema--null-p
                                  (mcp-client-schema--branches schema)))))
    (cond ((stringp type) schema)
          ((and branch (not type))
           (mcp-client-schema--single
            (mcp-client-schema--merge (mcp-client-schema--without schema :anyOf :oneOf :allOf)
                                      branch)))
          (t (mcp-client-schema--merge
              (list :type (cond ((and (vectorp type) (car (remove "null" (append type nil)))))
                                ((plist-get schema :properties) "object")
                                ((plist-get schema :items) "array")
                                (t "string")))
              schema)))))

(defun mcp-client-schema--free-p (schema)
  "Return non-nil if SCHEMA is that of an object whose keys are not all listed."
  (and (equal (plist-get schema :type) "object")
       (or (plist-get schema :patternProperties)
           (if (plist-member schema :additionalProperties)
               (not (eq (plist-get schema :additionalProperties) :false))
             (not (plist-get schema :properties))))))

(defun mcp-client-schema--offer (schema)
  "Return SCHEMA, which has one type, in the form that a model is given."
  (if (mcp-client-schema--free-p schema)
      (list :type "string" :description (mcp-client-schema--describe-free schema))
    (cl-loop for (key value) on schema by #'cddr
             nconc (cond ((eq key :items) (list key (mcp-client-schema--offer-inner value)))
                         ((and (eq key :properties) (consp value))
                          (list key (cl-loop for (name property) on value by #'cddr
                                             collect name
                                             collect (mcp-client-schema--offer-inner property))))
                         ((eq value :false) (list key :json-false))
                         (t (mcp-client-schema--portable (list key value)))))))

(defun mcp-client-schema--offer-inner (schema)
  "Return SCHEMA, of a property or of items, in the form that a model is given."
  (cond ((not (mcp-client-schema--loose-p schema))
         (mcp-client-schema--offer (mcp-client-schema--single schema)))
        ((and (sequencep schema) (mcp-client-schema--portable schema)))
        ;; Written as nil, this would be null to llm, and gptel could take it for a type.
        (t (list :description "Any value."))))

(defun mcp-client-schema--describe-free (schema)
  "Return the description of the string that stands for the object SCHEMA."
  (let ((description (plist-get schema :description))
        (shape (mcp-client-schema--without schema :type :description :title :default)))
    (concat (and (stringp description) (concat description " "))
            "A JSON object, written as a string."
            (and (seq-some #'consp shape)
                 (concat " Its schema: " (mcp-server-native-json-text shape))))))

(defun mcp-client-schema--portable (node)
  "Return a copy of NODE without false and null.
Inside an array, no spelling of them gets through both gptel and llm."
  (cl-flet ((constant-p (value) (memq value '(:false :null))))
    (cond ((vectorp node)
           (vconcat (mapcar #'mcp-client-schema--portable (seq-remove #'constant-p node))))
          ((consp node) (cl-loop for (key value) on node by #'cddr
                                 unless (constant-p value)
                                 nconc (list key (mcp-client-schema--portable value))))
          (t node))))

;;;; Values

(defun mcp-client-schema--alist-p (value)
  "Return non-nil if VALUE is an object as llm gives it."
  (consp (car-safe value)))

(defun mcp-client-schema--restore (schema value)
  "Return VALUE, from a model, as SCHEMA means it.
SCHEMA has one type, or is nil if anything goes.  gptel and llm both
write nil for null and for {}."
  (let ((type (plist-get schema :type)))
    (cond ((or (eq value mcp-client-schema--false) (eq value :json-false)) :false)
          ((null value)
           (pcase type
             ("boolean" :false) ("array" []) ("object" (make-hash-table :size 0)) (_ :null)))
          ((stringp value)
           (cond ((equal type "object") (mcp-client-schema--parse value))
                 ((equal type "boolean") (pcase value ("true" t) ("false" :false) (_ value)))
                 (t value)))
          ((vectorp value)
           (let ((items (mcp-client-schema--inner (plist-get schema :items))))
             (vconcat (mapcar (lambda (item) (mcp-client-schema--restore items item)) value))))
          ((mcp-client-schema--alist-p value)
           (mcp-client-schema--restore-object
            schema (map-apply (lambda (key item) (cons (intern (format ":%s" key)) item)) value)))
          ((consp value)
           (mcp-client-schema--restore-object
            schema (cl-loop for (key item) on value by #'cddr collect (cons key item))))
          (t value))))

(defun mcp-client-schema--inner (schema)
  "Return SCHEMA, of a property or of items, with one type; nil if it is loose."
  (unless (mcp-client-schema--loose-p schema)
    (mcp-client-schema--single schema)))

(defun mcp-client-schema--restore-object (schema entries &optional outermost)
  "Return ENTRIES, an alist by keyword, as the object that SCHEMA means.
With OUTERMOST they are a tool's arguments, each of which has one type.
Null for an optional property leaves it out, unless its schema names null."
  (cl-loop with properties = (plist-get schema :properties)
           for (key . value) in entries
           for property = (plist-get properties key)
           for null = (memq value '(nil :null))
           if (and null (consp property) (mcp-client-schema--nullable-p property))
           nconc (list key :null) into plist
           else unless (and null (plist-member properties key)
                            (not (mcp-client-schema--required-p schema key)))
           nconc (list key (mcp-client-schema--restore (if outermost
                                                           (mcp-client-schema--single property)
                                                         (mcp-client-schema--inner property))
                                                       value))
           into plist
           finally return (or plist (make-hash-table :size 0))))

(defun mcp-client-schema--parse (text)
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

(provide 'mcp-client-schema)
;;; mcp-client-schema.el ends here
