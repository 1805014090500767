;;; mcp-server-tools-code.el --- The code group: diagnostics and navigation  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The declarations.  The work is in the files mcp-server-tools-code-*.el.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-deftool)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-lsp)

(autoload 'mcp-server-tools-code-action "mcp-server-tools-code-action")
(autoload 'mcp-server-tools-code-diagnostics "mcp-server-tools-code-diagnostics")
(autoload 'mcp-server-tools-code-find "mcp-server-tools-code-find")
(autoload 'mcp-server-tools-code-find-symbols "mcp-server-tools-code-find")
(autoload 'mcp-server-tools-code-hover "mcp-server-tools-code-xref")
(autoload 'mcp-server-tools-code-move "mcp-server-tools-code-move")
(autoload 'mcp-server-tools-code-outline-imenu "mcp-server-tools-code-xref")
(autoload 'mcp-server-tools-code-rename "mcp-server-tools-code-rename")

;;;; The tool that reports errors and warnings

;; Its declaration.  The work is in mcp-server-tools-code-diagnostics.el, which loads on
;; first use.

(mcp-server-deftool get-diagnostics (file file-path buffer severity wait-seconds)
  "Get errors and warnings from the language server, Flymake and Flycheck, for a file or all open files of the project.  Waits for checks that edits made due, so call it after editing.  A file in unchecked or pending is not known to be clean."
  :title "Get diagnostics" :group code :effect read
  :arguments ((file string) (file-path string "The same as file.") buffer
              (severity (enum "error" "warning" "info") "Only these.")
              (wait-seconds number "Default 5." :minimum 0 :maximum 300))
  (when (and file file-path (not (equal file file-path)))
    (mcp-server-fail "Give file or file_path, not both."))
  (mcp-server-tools-code-diagnostics buffer (or file file-path) (and severity (intern severity))
                                     (or wait-seconds mcp-server-code-timeout) #'mcp-server-json))

;;;; Tools that find their way through code

;; The declarations of the code group, but for diagnostics.  Each finds its
;; position, then asks the language server if there is one, and else xref, ElDoc
;; or imenu.  The files that do the asking load on first use.

(defconst mcp-server-tools-code--most-definitions 100
  "Most definitions that are listed for one symbol.")

;;;;; Tools

(mcp-server-deftool find-definition (buffer file line column symbol)
  "Find where a symbol is defined, through the language server or xref.  Give a file with line and symbol (or column), or symbol alone."
  :title "Find a definition" :group code :effect read
  :arguments (buffer file (line integer :minimum 1) (column integer :minimum 0) (symbol string))
  (mcp-server-tools-code--find 'definitions buffer file line column symbol
                               mcp-server-tools-code--most-definitions))

(mcp-server-deftool find-references (buffer file line column symbol kind limit)
  "Find the uses of a symbol in the project.  Give a file with line and symbol (or column), or symbol alone."
  :title "Find references" :group code :effect read
  :arguments (buffer file (line integer :minimum 1) (column integer :minimum 0) (symbol string)
                     (kind (enum "references" "implementations" "type-definition" "callers" "callees")
                           :default "references")
                     (limit integer :minimum 1 :default 200))
  (mcp-server-tools-code--find (intern kind) buffer file line column symbol limit))

(mcp-server-deftool find-symbols (query buffer file limit)
  "Find the project's definitions whose names match query.  A file chooses the project and language."
  :title "Find definitions by name" :group code :effect read
  :arguments ((query string :required) buffer file (limit integer :minimum 1 :default 50))
  (when (string-match-p "\\`[[:space:]]*\\'\\|[[:cntrl:]]" query)
    (mcp-server-fail "Give query as a name, or a part of one."))
  (let ((named (mcp-server-target-named-p buffer file))
        (query (string-trim query)))
    (mcp-server-tools-code--at
     buffer (if named file (mcp-server-tools-code--starting-file (mcp-server-code-bare-name query) 'loosely)) 'read
     (lambda () (mcp-server-tools-code-find-symbols query limit (not named))))))

(mcp-server-deftool get-hover (buffer file line column symbol)
  "Give the type and documentation of the symbol at a place: line with symbol or column."
  :title "Get type and documentation" :group code :effect read
  :arguments (buffer file (line integer :minimum 1) (column integer :minimum 0) (symbol string))
  (mcp-server-tools-code--at
   buffer file 'read
   (lambda ()
     (let ((position (mcp-server-tools-code--position line column symbol)))
       (if-let* ((server (mcp-server-tools-code-lsp-provider :hoverProvider)))
           (mcp-server-tools-code-lsp-hover server position)
         (mcp-server-tools-code-hover position))))))

(mcp-server-deftool get-outline (buffer file depth)
  "List the definitions or headings of a buffer or file, nested, with their lines.  Cheaper than reading it."
  :title "Get an outline" :group code :effect read
  :arguments (buffer file (depth integer "Levels to list. Default: all." :minimum 1))
  (mcp-server-tools-code--at
   buffer file 'read
   (lambda ()
     (let ((answer (lambda (symbols)
                     (mcp-server-json (list :buffer (buffer-name) :file buffer-file-name
                                            :symbols (mcp-server-tools-code--prune symbols depth))))))
       (if-let* ((server (mcp-server-tools-code-lsp-provider :documentSymbolProvider)))
           (mcp-server-tools-code-lsp-outline server answer)
         (funcall answer (mcp-server-tools-code-outline-imenu)))))
   'alone))

(mcp-server-deftool rename-symbol (new-name buffer file line column symbol save)
  "Rename the symbol at a place (line with symbol or column) in every file or none, through the language server.  Returns the diff."
  :title "Rename a symbol" :group code :effect write
  :arguments ((new-name string :required)
              buffer file (line integer :minimum 1) (column integer :minimum 0) (symbol string)
              (save boolean "Default: the files that had no unsaved changes." :tristate t))
  (when (string-match-p "\\`[[:space:]]*\\'\\|[[:cntrl:]]" new-name)
    (mcp-server-fail "Give new_name as one line of text."))
  (unless (or line (> (length symbol) 0))
    (mcp-server-fail "Say what to rename with line and symbol, since the user may have moved."))
  (mcp-server-tools-code--at
   buffer file 'write
   (lambda () (mcp-server-tools-code-rename (mcp-server-tools-code--position line column symbol)
                                            new-name save))))

(mcp-server-deftool code-action (buffer file line column symbol end-line end-column title kind save)
  "List the language server's fixes and refactorings for a place or range, by default the whole file.  With title or kind, apply one and return the diff."
  :title "List or apply a code action" :group code :effect write
  :arguments (buffer file (line integer :minimum 1) (column integer :minimum 0) (symbol string)
                     (end-line integer :minimum 1) (end-column integer :minimum 0)
                     (title string)
                     (kind string "Such as quickfix, source.organizeImports, refactor.extract or format.")
                     (save boolean :tristate t))
  (mcp-server-tools-code--at
   buffer file (if (or title kind) 'write 'read)
   (lambda ()
     (mcp-server-tools-code-action (mcp-server-tools-code--range line column symbol end-line end-column)
                                   title kind save))))

(mcp-server-deftool move-file (file new-file save)
  "Move or rename a file or directory, all or nothing.  Buffers follow, and the language server updates imports.  Never overwrites."
  :title "Move a file" :group code :effect write
  :arguments ((file string :required) (new-file string :required) (save boolean :tristate t))
  (when (member "" (list file new-file))
    (mcp-server-fail "Give a path in both file and new_file."))
  (mcp-server-tools-code-move file new-file save))

;;;;; Finding the place

(defun mcp-server-tools-code--at (buffer file access then &optional alone)
  "Answer as THEN does in the target BUFFER or FILE, once ACCESS to it is allowed.
By then its language server runs, and knows the present state of the project.
ALONE says that other files do not matter."
  (mcp-server-with-buffer (mcp-server-code-buffer buffer file access)
    (mcp-server-tools-code-lsp-when-started
     (lambda ()
       (unless alone
         (let ((root (mcp-server-code-project-root default-directory)))
           (mcp-server-code-refresh root)
           (mcp-server-tools-code-lsp-update (list (current-buffer)) root)))
       (funcall then)))))

(defun mcp-server-tools-code--position (line column symbol &optional missing-ok)
  "Return the position that LINE, COLUMN and SYMBOL name in the current buffer.
SYMBOL alone means its first use; with MISSING-OK, nil if it has none.  With
none of the three, it is where the user is."
  (let ((symbol (and (> (length symbol) 0) symbol)))
    (cond (line (mcp-server-code-position line column symbol))
          (column (mcp-server-fail "With column, give line too."))
          (symbol (or (mcp-server-code-first-use symbol)
                      (and (not missing-ok)
                           (mcp-server-fail "%s is not used in %s. Give a file that uses it." symbol
                                            (buffer-name)))))
          ((eq (current-buffer) (mcp-server-target-base (mcp-server-user-buffer)))
           (window-point (mcp-server-user-window)))
          (t (mcp-server-fail "Give line with symbol or column.")))))

(defun mcp-server-tools-code--range (line column symbol end-line end-column)
  "Return the (START . END) that the arguments name here, or nil if none is given.
LINE alone means its text, and with COLUMN a position.  SYMBOL means its text
on LINE, or its first use.  END-LINE and END-COLUMN move the end."
  (when (and (or end-line end-column) (not line))
    (mcp-server-fail "With end_line or end_column, give line too."))
  (when (or line column symbol)
    (let* ((start (if (or column symbol)
                      (mcp-server-tools-code--position line column symbol)
                    (goto-char (mcp-server-target-position line))
                    (skip-chars-forward " \t")
                    (point)))
           (end (cond ((or end-line end-column (not (or column symbol)))
                       (mcp-server-target-position (or end-line line) (or end-column (buffer-size))))
                      (column start)
                      (t (+ start (length symbol))))))
      (when (< end start)
        (mcp-server-fail "The range ends before it starts. Lines count from 1, and columns from 0."))
      (cons start end))))

(defun mcp-server-tools-code--find (what buffer file line column symbol limit)
  "Answer with at most LIMIT of WHAT, as for `mcp-server-tools-code-find'.
BUFFER, FILE, LINE, COLUMN and SYMBOL are the tool's arguments."
  (when (and symbol (string-match-p "[[:cntrl:]]" symbol))
    (mcp-server-fail "Give symbol as one line of text."))
  (let ((by-name (and (> (length symbol) 0) (not (or line column (mcp-server-target-named-p buffer file))))))
    (mcp-server-tools-code--at
     buffer (if by-name (mcp-server-tools-code--starting-file symbol) file) 'read
     (lambda ()
       (mcp-server-tools-code-find what (mcp-server-tools-code--position line column symbol t)
                                   symbol by-name limit)))))

(defun mcp-server-tools-code--starting-file (symbol &optional loosely)
  "Return a file of code in the client's project from which to look for SYMBOL.
It is an open one that uses it, or else a closed one of the commonest kind, or
else the last one used.  With none, return nil, which means the user's buffer.
LOOSELY is as for `mcp-server-code-project-holding'."
  (let* ((root (mcp-server-code-project-root (mcp-server-target-directory)))
         (open (seq-sort-by (lambda (buffer)
                              (with-current-buffer buffer (if (mcp-server-tools-code-lsp-servers) 0 1))) #'<
                              (seq-filter (lambda (buffer)
                                            (with-current-buffer buffer (derived-mode-p 'prog-mode)))
                                        (mcp-server-code-project-buffers root))))
         (using (seq-find (lambda (buffer) (mcp-server-with-buffer buffer (mcp-server-code-first-use symbol)))
                          open)))
    (cond (using (buffer-file-name using))
          ((car (mcp-server-code-project-examples (mcp-server-code-project-holding root symbol loosely))))
          (open (buffer-file-name (car open)))
          ;; A language server also matches a name's initials.
          ((and loosely (not (mcp-server-code-project-unsearchable root)))
           (car (mcp-server-code-project-examples (hash-table-keys (mcp-server-code-project-stamps root))))))))

(defun mcp-server-tools-code--prune (entries depth)
  "Return the outline ENTRIES for a client, down to DEPTH or whole for nil.
An entry at that depth has the number of its children in their place."
  (vconcat (mapcar (lambda (entry)
                     (let ((children (plist-get entry :children))
                           (entry (plist-put entry :range nil)))
                       (cond ((not children) entry)
                             ((eql depth 1)
                              (append (plist-put entry :children nil) (list :omitted (length children))))
                             (t (plist-put entry :children
                                           (mcp-server-tools-code--prune children (and depth (1- depth))))))))
                   entries)))

(provide 'mcp-server-tools-code)
;;; mcp-server-tools-code.el ends here
