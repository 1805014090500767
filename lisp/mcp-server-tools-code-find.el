;;; mcp-server-tools-code-find.el --- Definitions, uses and calls across a project  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each public function works in the current buffer, and answers the current
;; call when the language server has answered, or at once if there is none.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-lsp)

(autoload 'mcp-server-tools-code-xref-find "mcp-server-tools-code-xref")
(autoload 'mcp-server-tools-code-xref-symbols "mcp-server-tools-code-xref")

(defconst mcp-server-tools-code-find--requests
  '((definitions :definitionProvider :textDocument/definition)
    (references :referencesProvider :textDocument/references)
    (implementations :implementationProvider :textDocument/implementation)
    (type-definition :typeDefinitionProvider :textDocument/typeDefinition)
    (callers :callHierarchyProvider :callHierarchy/incomingCalls)
    (callees :callHierarchyProvider :callHierarchy/outgoingCalls))
  "What can be found of a symbol, each with its capability and its method.")

(defconst mcp-server-tools-code-find--most-unconfirmed 20
  "Most files that are named for holding a symbol that the server misses there.
The rest are only counted, to keep the result short.")

;;;; One symbol

(defun mcp-server-tools-code-find (what position symbol by-name limit)
  "Answer with at most LIMIT of WHAT for the symbol at POSITION, or else SYMBOL.
WHAT is a key of `mcp-server-tools-code-find--requests'.  BY-NAME says that
POSITION is only a guess."
  (let ((server (mcp-server-tools-code-lsp-provider (cadr (assq what mcp-server-tools-code-find--requests)))))
    (cond ((and server position (not by-name)) (mcp-server-tools-code-find--at server what position limit))
          (server (mcp-server-tools-code-find--by-name server what symbol limit))
          ((memq what '(definitions references)) (mcp-server-tools-code-xref-find what position symbol limit))
          (t (mcp-server-fail "No language server that finds %s manages %s. Leave kind out to find all uses."
                              what (buffer-name))))))

(defun mcp-server-tools-code-find--at (server what position limit)
  "Answer with at most LIMIT of WHAT that SERVER has for the symbol at POSITION."
  (let* ((parameters (mcp-server-tools-code-lsp-at server position))
         (method (caddr (assq what mcp-server-tools-code-find--requests)))
         (name (and (eq what 'references) (mcp-server-tools-code-find--name-at position)))
         (answer (lambda (places) (mcp-server-tools-code-find--answer server places limit name)))
         (then (lambda (locations) (funcall answer (mcp-server-tools-code-lsp-places server locations)))))
    (pcase what
      ('definitions (mcp-server-tools-code-lsp-request server method parameters then))
      ('references (mcp-server-tools-code-lsp-request-indexed
                    server method `(,@parameters :context (:includeDeclaration t)) then))
      ((or 'callers 'callees) (mcp-server-tools-code-find--calls server method parameters answer))
      (_ (mcp-server-tools-code-lsp-request-indexed server method parameters then)))))

(defun mcp-server-tools-code-find--calls (server method parameters then)
  "Call THEN with the places that SERVER gives by METHOD for a function.
PARAMETERS say where that is.  A caller's place is that of the call, and a
callee's that of its definition."
  (mcp-server-tools-code-lsp-request-indexed
   server :textDocument/prepareCallHierarchy parameters
   (lambda (items)
     (when (seq-empty-p items)
       (mcp-server-fail "The language server finds no function there. Check the position."))
     (mcp-server-tools-code-lsp-gather-results
      (lambda (item next) (mcp-server-tools-code-lsp-request server method (list :item item) next))
      (append items nil)
      (lambda (answers)
        (funcall then
                 (seq-mapcat
                  (lambda (call)
                    (let ((other (or (plist-get call :from) (plist-get call :to))))
                      (mapcar (lambda (place) `(,@place :name ,(plist-get other :name)))
                              (mcp-server-tools-code-lsp-places
                               server
                               (vconcat (mapcar (lambda (range) (list :uri (plist-get other :uri) :range range))
                                                (or (and (plist-get call :from)
                                                         (append (plist-get call :fromRanges) nil))
                                                    (list (plist-get other :selectionRange)))))))))
                  (apply #'vconcat answers))))))))

(defun mcp-server-tools-code-find--by-name (server what symbol limit)
  "Answer with at most LIMIT of WHAT for SYMBOL, wherever SERVER finds it defined."
  (let ((then (lambda (symbols)
                (let ((places (mcp-server-tools-code-find--named server symbol symbols)))
                  (cond ((and places (eq what 'definitions))
                         (mcp-server-tools-code-find--answer server places limit nil))
                        (places (mcp-server-tools-code-find--at-definition server what symbol places limit))
                        (t (if-let* ((position (mcp-server-code-first-use symbol)))
                               (mcp-server-tools-code-find--at server what position limit)
                             (mcp-server-tools-code-find--answer server nil limit symbol))))))))
    (if (mcp-server-tools-code-server-capability server :workspaceSymbolProvider)
        (mcp-server-tools-code-lsp-request-indexed server :workspace/symbol (list :query symbol) then)
      (funcall then nil))))

(defun mcp-server-tools-code-find--name-at (position)
  "Return the identifier at POSITION, or nil."
  (save-excursion
    (goto-char position)
    (skip-chars-backward "[:alnum:]_")
    (and (looking-at "[[:alnum:]_]+") (match-string-no-properties 0))))

(defun mcp-server-tools-code-find--named (server name symbols)
  "Return the places of those of SERVER's SYMBOLS that are called NAME."
  (seq-mapcat (lambda (symbol)
                (and (equal (mcp-server-code-bare-name name) (mcp-server-code-bare-name (plist-get symbol :name)))
                     (mcp-server-tools-code-lsp-places server (plist-get symbol :location))))
              symbols))

(defun mcp-server-tools-code-find--at-definition (server what symbol places limit)
  "Answer with at most LIMIT of WHAT for SYMBOL, which SERVER has at PLACES."
  (when (cdr (delete-dups places))
    (mcp-server-fail "%d things are called %s. Give the file and line of one; find-definition lists them."
                     (length places) symbol))
  (pcase-let ((`(,file ,line ,character) (car places)))
    (mcp-server-with-buffer (mcp-server-code-buffer nil file)
      (mcp-server-tools-code-lsp-start)
      (unless (memq server (mcp-server-tools-code-lsp-servers))
        (mcp-server-fail "No language server manages %s. Give the file and line of a use of %s." file symbol))
      ;; Some servers point at the start of the whole definition.
      (mcp-server-tools-code-lsp-go server line character)
      (mcp-server-tools-code-find--at
       server what (or (mcp-server-code-search (mcp-server-code-bare-name symbol) (line-end-position 5)) (point))
       limit))))

(defun mcp-server-tools-code-find--answer (server places limit name)
  "Return the result that lists at most LIMIT of SERVER's PLACES.
If they are to be all the uses of NAME, name the files that may have more."
  (let ((unconfirmed (and name (mcp-server-tools-code-find--unconfirmed server name places))))
    (mcp-server-json
     `(,@(mcp-server-code-locations places limit
                                    (mcp-server-tools-code-lsp-mover
                                     (mcp-server-tools-code-lsp-encoding server)))
       :source ,(mcp-server-tools-code-server-package server)
       :unconfirmed ,(and unconfirmed
                          (vconcat (seq-take unconfirmed mcp-server-tools-code-find--most-unconfirmed)))
       :note ,(mcp-server-code-note
               (cond ((mcp-server-tools-code-server-busy-p server)
                      "The language server is still at work, so there may be more.")
                     ((not places) "The language server knows of none. It may still be indexing."))
               (and unconfirmed
                    (format "The unconfirmed files, %d in all, hold the word %s. The language server \
finds no use there: it may be another symbol, or the server has not read them." (length unconfirmed) name))
               (and name (mcp-server-tools-code-lsp-unconfirmable))
               (and (seq-some #'mcp-server-code-secret-p (delete-dups (mapcar #'car places)))
                    "Places in sensitive files are left out."))))))

(defun mcp-server-tools-code-find--unconfirmed (server name places)
  "Return the code files that hold NAME but no PLACES, and are not open in SERVER.
Not every server reports that it is indexing, and none what its index lacks."
  (let ((found (make-hash-table :test #'equal))
        (true (lambda (file) (if (file-remote-p file) file (file-truename file))))
        (code (make-hash-table :test #'equal)))
    (dolist (file (delete-dups (mapcar #'car places)))
      (puthash (funcall true file) t found)
      (puthash (file-name-extension file) t code))
    (puthash (file-name-extension buffer-file-name) t code)
    (mcp-server-tools-code-lsp-unseen
     server
     (seq-filter (lambda (file)
                   (and (not (gethash (funcall true file) found))
                        (or (gethash (file-name-extension file) code)
                            (mcp-server-code-project-code-file-p file))))
                 (mcp-server-code-project-holding (mcp-server-code-project-root default-directory) name)))))

;;;; All that match a name

(defun mcp-server-tools-code-find-symbols (query limit all-languages)
  "Answer with at most LIMIT definitions in the project that match QUERY.
With ALL-LANGUAGES, ask all of its servers, and not only the buffer's."
  (let* ((root (mcp-server-code-project-root default-directory))
         (name (mcp-server-code-bare-name query))
         (asked (seq-filter (lambda (each)
                              (and (or all-languages (memq (car each) (mcp-server-tools-code-lsp-servers)))
                                   (mcp-server-tools-code-server-capability (car each) :workspaceSymbolProvider)))
                            (mcp-server-tools-code-lsp-project-servers root)))
         (served (mcp-server-tools-code-lsp-provider :workspaceSymbolProvider))
         (outlined (unless served (mcp-server-tools-code-xref-symbols root name))))
    (when (or (cdr asked) (not served)) (mcp-server-tools-code-lsp-update (mapcar #'cdr asked) root))
    (mcp-server-tools-code-lsp-gather-results
     (pcase-lambda (`(,server . ,buffer) next)
       (mcp-server-with-buffer buffer
         (mcp-server-tools-code-lsp-request-indexed
          server :workspace/symbol (list :query name)
          (lambda (symbols) (funcall next (mcp-server-tools-code-find--symbol-places server symbols))))))
     asked
     (lambda (answers)
       (let* ((server (caar asked))
              (places (mcp-server-tools-code-find--rank
                       query root (apply #'append `(,@answers ,(car outlined)))))
              (shown (plist-get (mcp-server-code-locations
                                 (seq-take places limit) limit
                                 (and server (mcp-server-tools-code-lsp-mover
                                              (mcp-server-tools-code-lsp-encoding server))))
                                :locations)))
         (mcp-server-json
          (list :locations (seq-sort-by (lambda (entry) (mcp-server-tools-code-find--distance name entry)) #'< shown)
                :total (length places)
                :truncated (mcp-server-bool (length> places limit))
                :source (if served (mcp-server-tools-code-server-package served) "imenu")
                :note (mcp-server-code-note
                       (and (seq-some #'mcp-server-tools-code-server-busy-p (mapcar #'car asked))
                            "The language server is still at work, so there may be more.")
                       (cdr outlined)))))))))

(defun mcp-server-tools-code-find--symbol-places (server symbols)
  "Return the places of SERVER's SYMBOLS, with their names and kinds."
  (seq-mapcat (lambda (symbol)
                (mapcar (lambda (place)
                          `( ,@place :name ,(plist-get symbol :name) :kind ,(mcp-server-tools-code-lsp-kind symbol)
                             :container ,(car (delete "" (list (plist-get symbol :containerName))))))
                        (mcp-server-tools-code-lsp-places
                         ;; A server may give only the file.
                         server `(,@(plist-get symbol :location) :range (:start (:line 0 :character 0))))))
              symbols))

(defun mcp-server-tools-code-find--distance (name entry)
  "Return a number that is the lower, the better the plist ENTRY matches NAME."
  (let ((own (mcp-server-code-bare-name (plist-get entry :name))))
    (cond ((equal own name) 0)
          ((string-prefix-p name own t) (if (= (length own) (length name)) 1 2))
          ((string-search (downcase name) (downcase own)) 3)
          (t 4))))

(defun mcp-server-tools-code-find--rank (query root places)
  "Return those PLACES that may be shown and fit QUERY, the best first.
Those outside the project at ROOT, as in libraries, count only if it has none."
  (pcase-let* ((`(,name ,container) (reverse (split-string query mcp-server-code-name-separator t)))
               (true (file-name-as-directory (mcp-server-policy-true-name root)))
               (fitting (seq-filter (pcase-lambda (`(,source ,_ ,_ . ,more))
                                      (and (or (not container) (not (plist-get more :container))
                                               (string-search (downcase container)
                                                              (downcase (plist-get more :container))))
                                           (not (mcp-server-code-secret-p source))))
                                    (delete-dups places))))
    (seq-sort-by (lambda (place) (mcp-server-tools-code-find--distance (or name query) (nthcdr 3 place))) #'<
                 (or (seq-filter (pcase-lambda (`(,source))
                                   (or (bufferp source)
                                       (and (or (string-prefix-p root source) (string-prefix-p true source))
                                            (not (string-search "/node_modules/" source)))))
                                 fitting)
                     fitting))))

(provide 'mcp-server-tools-code-find)
;;; mcp-server-tools-code-find.el ends here
