;;; generate-docs.el --- Write the reference in docs/tools.md  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The page is written by hand down to its marker, and from the registry
;; below it.  Tools whose packages are absent are registered all the same,
;; so the result is the same in every Emacs.

;;; Code:

(require 'let-alist)
(require 'seq)
(require 'subr-x)
(require 'mcp-server)

(defconst mcp-server-docs--page
  (expand-file-name "../docs/tools.md" (file-name-directory (macroexp-file-name)))
  "The page to update.")

(defconst mcp-server-docs--marker "<!-- The rest of this page is written by `make docs`. -->\n"
  "The line below which the page is replaced.")

(defconst mcp-server-docs--effects
  '((read . "Read-only") (view . "Changes what you see") (write . "Changes text")
    (destroy . "Can remove text") (eval . "Runs code"))
  "How each effect of a tool is put to a reader.")

(defun mcp-server-docs-write ()
  "Update docs/tools.md, or the copy of it that the command line names."
  (let ((page (or (pop command-line-args-left) mcp-server-docs--page))
        (coding-system-for-read 'utf-8-unix)
        (coding-system-for-write 'utf-8-unix))
    (with-temp-file page
      (insert-file-contents page)
      (search-forward mcp-server-docs--marker)
      (delete-region (point) (point-max))
      (mcp-server-docs--tools)
      (mcp-server-docs--resources)
      (mcp-server-docs--prompts))))

;;;; Sections

(defun mcp-server-docs--tools ()
  "Insert the table of groups, and a section for each."
  (let* ((tools (mcp-server-registry--catalog-objects 'tools))
         (groups (mapcar (lambda (group)
                           (cons group (seq-filter (lambda (tool)
                                                     (eq (mcp-server-tool-group tool) group))
                                                   tools)))
                         (seq-uniq (mapcar #'mcp-server-tool-group tools)))))
    (mcp-server-docs--block "## Groups")
    (mcp-server-docs--block (format "There are %d tools." (length tools)))
    (mcp-server-docs--table
     '("Group" "Count" "Tools")
     (mapcar (pcase-lambda (`(,group . ,members))
               (list (mcp-server-docs--link group) (length members)
                     (mapconcat (lambda (tool) (mcp-server-docs--link (mcp-server-tool-name tool)))
                                members ", ")))
             groups))
    (pcase-dolist (`(,group . ,members) groups)
      (mcp-server-docs--block (format "## %s" group))
      (mapc #'mcp-server-docs--tool members))))

(defun mcp-server-docs--tool (tool)
  "Insert the section of TOOL."
  (mcp-server-docs--block (format "### %s" (mcp-server-tool-name tool)))
  (mcp-server-docs--block
   (format "%s *%s.*" (mcp-server-docs--text (mcp-server-tool-description tool))
           (alist-get (mcp-server-tool-effect tool) mcp-server-docs--effects)))
  (mcp-server-docs--table '("Argument" "Type" "Notes")
                          (mcp-server-docs--arguments (mcp-server-tool-input-schema tool) "")))

(defun mcp-server-docs--resources ()
  "Insert the table of resources."
  (mcp-server-docs--block "## Resources")
  (mcp-server-docs--table
   '("URI" "Group" "Holds" "Subscribers hear of changes")
   (mapcar (lambda (resource)
             (list (format "`%s`" (mcp-server-resource-uri resource))
                   (format "`%s`" (mcp-server-resource-group resource))
                   (mcp-server-docs--text (mcp-server-resource-description resource))
                   (if (mcp-server-resource-watch resource) "yes" "no")))
           (mcp-server-registry--catalog-objects 'resources))))

(defun mcp-server-docs--prompts ()
  "Insert a section for each prompt."
  (mcp-server-docs--block "## Prompts")
  (dolist (prompt (mcp-server-registry--catalog-objects 'prompts))
    (mcp-server-docs--block (format "### %s" (mcp-server-prompt-name prompt)))
    (mcp-server-docs--block
     (format "%s *In the group `%s`.*" (mcp-server-docs--text (mcp-server-prompt-description prompt))
             (mcp-server-prompt-group prompt)))
    (mcp-server-docs--table
     '("Argument" "Notes")
     (mapcar (pcase-lambda (`(,name ,description ,required))
               (list (format "`%s`" name) (mcp-server-docs--notes required description)))
             (mcp-server-prompt-arguments prompt)))))

;;;; Schemas

(defun mcp-server-docs--arguments (schema prefix)
  "Return a row for each property of SCHEMA, at any depth, named after PREFIX."
  (mapcan (pcase-lambda (`(,key . ,property))
            (let ((name (format "%s%s" prefix key))
                  (required (seq-contains-p (alist-get 'required schema) (symbol-name key))))
              (let-alist property
                (cons (list (format "`%s`" name) (mcp-server-docs--type property)
                            (mcp-server-docs--notes required .description))
                      (mcp-server-docs--arguments (or .items property)
                                                  (concat name (and .items "[]") "."))))))
          (alist-get 'properties schema)))

(defun mcp-server-docs--type (schema)
  "Return the values that SCHEMA takes, in words."
  (let-alist schema
    (concat (cond (.enum (mapconcat (lambda (choice) (format "`%s`" choice)) .enum ", "))
                  (.items (format "array of %s" (mcp-server-docs--type .items)))
                  ((consp .additionalProperties)
                   (format "object of %s" (mcp-server-docs--type .additionalProperties)))
                  (t .type))
            (and .minimum (format ", from %s" .minimum))
            (and .maximum (format ", up to %s" .maximum))
            (and .maxItems (format ", at most %s" .maxItems)))))

(defun mcp-server-docs--notes (required description)
  "Return the notes on an argument with DESCRIPTION, which may be REQUIRED."
  (string-trim (concat (and required "**Required.** ") (mcp-server-docs--text (or description "")))))

;;;; Markdown

(defun mcp-server-docs--text (text)
  "Return the plain TEXT as Markdown, which a table's cell can hold."
  (replace-regexp-in-string "[\\*<|`]\\|\\_<_\\|](" "\\\\\\&" text t))

(defun mcp-server-docs--link (name)
  "Return a link to the section called NAME."
  (format "[`%s`](#%s)" name name))

(defun mcp-server-docs--block (text)
  "Insert TEXT as a block of its own."
  (insert "\n" text "\n"))

(defun mcp-server-docs--table (header rows)
  "Insert a table of ROWS under HEADER, unless there are none."
  (when rows
    (mcp-server-docs--block
     (mapconcat (lambda (row) (concat "|" (mapconcat (lambda (cell) (format " %s |" cell)) row "")))
                `(,header ,(mapcar (lambda (_) "---") header) ,@rows)
                "\n"))))

;;; generate-docs.el ends here
