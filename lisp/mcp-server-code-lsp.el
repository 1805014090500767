;;; mcp-server-code-lsp.el --- Definitions, references, hover and outlines from a language server  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each public function works in the current buffer, and answers the current
;; call when the buffer's language server has answered.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-code-project)
(require 'mcp-server-lsp)
(require 'mcp-server-policy)

(defconst mcp-server-code-lsp--kinds
  [ nil "file" "module" "namespace" "package" "class" "method" "property" "field" "constructor" "enum" "interface"
    "function" "variable" "constant" "string" "number" "boolean" "array" "object" "key" "null" "enum-member" "struct"
    "event" "operator" "type-parameter"]
  "The protocol's kinds of symbol, by number.")

(defconst mcp-server-code-lsp--most-unconfirmed 20
  "Most files that are named for holding a symbol that the server misses there.
The rest are only counted, to keep the result short.")

;;;; Definitions and references

(defun mcp-server-code-lsp-find (server what position limit)
  "Answer with at most LIMIT of WHAT that SERVER has for the symbol at POSITION.
WHAT is `definitions' or `references'."
  (let ((parameters (mcp-server-lsp-at server position))
        (name (and (eq what 'references) (mcp-server-code-lsp--name-at position))))
    (let ((then (lambda (locations)
                  (mcp-server-code-lsp--answer server (mcp-server-lsp-places server locations) limit name))))
      (if (eq what 'references)
          (mcp-server-lsp-request-indexed
           server :textDocument/references `(,@parameters :context (:includeDeclaration t)) then)
        (mcp-server-lsp-request server :textDocument/definition parameters then)))))

(defun mcp-server-code-lsp-find-by-name (server what symbol limit)
  "Answer with at most LIMIT of WHAT for SYMBOL, wherever SERVER finds it defined."
  (let ((then (lambda (symbols)
                (let ((places (mcp-server-code-lsp--named server symbol symbols)))
                  (cond ((and places (eq what 'definitions)) (mcp-server-code-lsp--answer server places limit nil))
                        (places (mcp-server-code-lsp--references-to server symbol places limit))
                        (t (if-let* ((position (mcp-server-code-first-use symbol)))
                               (mcp-server-code-lsp-find server what position limit)
                             (mcp-server-code-lsp--answer server nil limit symbol))))))))
    (if (mcp-server-lsp-server-capability server :workspaceSymbolProvider)
        (mcp-server-lsp-request-indexed server :workspace/symbol (list :query symbol) then)
      (funcall then nil))))

(defun mcp-server-code-lsp--name-at (position)
  "Return the identifier at POSITION, or nil."
  (save-excursion
    (goto-char position)
    (skip-chars-backward "[:alnum:]_")
    (and (looking-at "[[:alnum:]_]+") (match-string-no-properties 0))))

(defun mcp-server-code-lsp--named (server name symbols)
  "Return the places of those of SERVER's SYMBOLS that are called NAME."
  (let ((bare (lambda (name) (car (last (split-string name "::\\|\\."))))))
    (seq-mapcat (lambda (symbol)
                  (and (equal (funcall bare name) (funcall bare (plist-get symbol :name)))
                       (mcp-server-lsp-places server (plist-get symbol :location))))
                symbols)))

(defun mcp-server-code-lsp--references-to (server symbol places limit)
  "Answer with at most LIMIT references to SYMBOL, which SERVER has at PLACES."
  (when (cdr (delete-dups places))
    (mcp-server-fail "%d things are called %s. Give the file and line of one; find-definition lists them."
                     (length places) symbol))
  (pcase-let ((`(,file ,line ,character) (car places)))
    (mcp-server-with-buffer (mcp-server-code-buffer nil file)
      (mcp-server-lsp-start)
      (unless (memq server (mcp-server-lsp-servers))
        (mcp-server-fail "No language server manages %s. Give the file and line of a use of %s." file symbol))
      ;; Some servers point at the start of the whole definition.
      (goto-char (mcp-server-lsp-position (list :line (1- line) :character character)
                                          (mcp-server-lsp-mover (mcp-server-lsp-encoding server))))
      (mcp-server-code-lsp-find
       server 'references (or (mcp-server-code-search symbol (line-end-position 5)) (point)) limit))))

(defun mcp-server-code-lsp--answer (server places limit name)
  "Return the result that lists at most LIMIT of SERVER's PLACES.
If they are to be all the uses of NAME, name the files that may have more."
  (let ((unconfirmed (and name (mcp-server-code-lsp--unconfirmed server name places))))
    (mcp-server-json
     `(,@(mcp-server-code-locations places limit (mcp-server-lsp-mover (mcp-server-lsp-encoding server)))
       :source ,(mcp-server-lsp-server-package server)
       :unconfirmed ,(and unconfirmed (vconcat (seq-take unconfirmed mcp-server-code-lsp--most-unconfirmed)))
       :note ,(mcp-server-code-note
               (cond ((mcp-server-lsp-server-busy-p server) "The language server is still at work, so there may be more.")
                     ((not places) "The language server knows of none. It may still be indexing."))
               (and unconfirmed (format "The unconfirmed files, %d in all, hold the word %s. The language server \
finds no use there: it may be another symbol, or the server has not read them." (length unconfirmed) name))
               (and name (mcp-server-lsp-unconfirmable))
               (and (seq-some #'mcp-server-code-secret-p (delete-dups (mapcar #'car places)))
                    "Places in sensitive files are left out."))))))

(defun mcp-server-code-lsp--unconfirmed (server name places)
  "Return the code files that hold NAME but no PLACES, and are not open in SERVER.
Not every server reports that it is indexing, and none what its index lacks."
  (let ((found (make-hash-table :test #'equal))
        (true (lambda (file) (if (file-remote-p file) file (file-truename file))))
        (code (make-hash-table :test #'equal)))
    (dolist (file (delete-dups (mapcar #'car places)))
      (puthash (funcall true file) t found)
      (puthash (file-name-extension file) t code))
    (puthash (file-name-extension buffer-file-name) t code)
    (mcp-server-lsp-unseen
     server
     (seq-filter (lambda (file)
                   (and (not (gethash (funcall true file) found))
                        (or (gethash (file-name-extension file) code) (mcp-server-code-project-code-file-p file))))
                 (mcp-server-code-project-holding (mcp-server-code-project-root default-directory) name)))))

;;;; Hover

(defun mcp-server-code-lsp-hover (server position)
  "Answer with SERVER's type and documentation of the symbol at POSITION."
  (let* ((parameters (mcp-server-lsp-at server position))
         (hover (lambda (definitions)
                  ;; Hover quotes the definition.
                  (pcase-dolist (`(,file) (mcp-server-lsp-places server definitions))
                    (when (mcp-server-policy-sensitive-file-p file) (mcp-server-policy-check-file file 'read)))
                  (mcp-server-lsp-request server :textDocument/hover parameters #'mcp-server-code-lsp--hover-text))))
    (if (mcp-server-lsp-server-capability server :definitionProvider)
        (mcp-server-lsp-request server :textDocument/definition parameters hover)
      (funcall hover nil))))

(defun mcp-server-code-lsp--hover-text (hover)
  "Return the text of the server's HOVER."
  (let* ((contents (plist-get hover :contents))
         (text (string-trim (mapconcat (lambda (part) (if (stringp part) part (plist-get part :value)))
                                       (if (vectorp contents) contents (list contents)) "\n\n"))))
    (if (string-empty-p text) "The language server has nothing to say about this place." text)))

;;;; Outlines

(defun mcp-server-code-lsp-outline (server then)
  "Answer with what THEN makes of SERVER's outline, a vector of plists."
  (mcp-server-lsp-request server :textDocument/documentSymbol (mcp-server-lsp-document server)
                          (lambda (symbols) (funcall then (mcp-server-code-lsp--tree symbols)))))

(defun mcp-server-code-lsp--tree (symbols)
  "Return the outline for the server's SYMBOLS, which may be nested or flat."
  (let ((sorted (mcp-server-code-lsp--sorted symbols)))
    (vconcat (mapcar #'mcp-server-code-lsp--entry
                     (if (plist-get (car sorted) :location) (mcp-server-code-lsp--nest sorted) sorted)))))

(defun mcp-server-code-lsp--place (symbol end)
  "Return a number that sorts END, :start or :end, of SYMBOL."
  (let ((place (plist-get (plist-get (or (plist-get symbol :location) symbol) :range) end)))
    (+ (ash (plist-get place :line) 32) (plist-get place :character))))

(defun mcp-server-code-lsp--sorted (symbols)
  "Return a list of SYMBOLS in the order of the text."
  (seq-sort-by (lambda (symbol) (mcp-server-code-lsp--place symbol :start)) #'< (append symbols nil)))

(defun mcp-server-code-lsp--nest (symbols)
  "Return the sorted, flat SYMBOLS with each among the children of what holds it."
  (let (outline)
    (while symbols
      (let ((parent (pop symbols))
            children)
        (while (and symbols (< (mcp-server-code-lsp--place parent :start)
                               (mcp-server-code-lsp--place (car symbols) :start)
                               (mcp-server-code-lsp--place parent :end)))
          (push (pop symbols) children))
        (push `(:children ,(mcp-server-code-lsp--nest (nreverse children)) ,@parent) outline)))
    (nreverse outline)))

(defun mcp-server-code-lsp--kind (symbol)
  "Return the name of the kind of SYMBOL, or nil."
  (let ((kind (plist-get symbol :kind)))
    (and (< kind (length mcp-server-code-lsp--kinds)) (aref mcp-server-code-lsp--kinds kind))))

(defun mcp-server-code-lsp--entry (symbol)
  "Return the outline's entry for the server's SYMBOL."
  (let ((range (plist-get (or (plist-get symbol :location) symbol) :range))
        (detail (plist-get symbol :detail))
        (children (mcp-server-code-lsp--members symbol)))
    (list :name (plist-get symbol :name)
          :kind (mcp-server-code-lsp--kind symbol)
          :detail (and (not (equal detail "")) detail)
          :line (1+ (plist-get (plist-get (or (plist-get symbol :selectionRange) range) :start) :line))
          :end_line (1+ (plist-get (plist-get range :end) :line))
          :children (and children (vconcat (mapcar #'mcp-server-code-lsp--entry children))))))

(defun mcp-server-code-lsp--members (symbol)
  "Return the children of SYMBOL in order, but for its parameters and locals."
  (let* ((children (mcp-server-code-lsp--sorted (plist-get symbol :children)))
         (is (lambda (kinds) (lambda (each) (member (mcp-server-code-lsp--kind each) kinds))))
         (value-p (funcall is '("variable" "constant")))
         (function-p (funcall is '("function" "method" "constructor" "operator")))
         (type-p (funcall is '("class" "enum" "interface" "struct"))))
    (if (or (funcall function-p symbol)
            ;; A value that has variables of its own is a function, as in `const f = () => {...}'.
            (and (or (funcall value-p symbol) (funcall (funcall is '("property")) symbol))
                 (seq-some value-p children)))
        (seq-filter (lambda (child)
                      (and (or (funcall function-p child) (funcall type-p child))
                           (not (string-match-p "\\`<.*>\\'\\|() callback\\'" (plist-get child :name)))))
                    children)
      (seq-remove (funcall is '("type-parameter")) children))))

(provide 'mcp-server-code-lsp)
;;; mcp-server-code-lsp.el ends here
