;;; mcp-server-tools-code-definition.el --- Where a definition starts and ends  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools that read and edit a buffer can name a definition as the outline
;; does.  Its extent comes from the language server, else from tree-sitter, else
;; from the mode.  It is whole lines, except where a neighbour shares one.
;;
;; An entry is one of `mcp-server-tools-code-outline-flatten'.  A span is
;; (START . END), without the last line's end.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-change)
(require 'mcp-server-change-edits)
(require 'mcp-server-code)
(require 'mcp-server-drafts)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-lsp)
(require 'mcp-server-tools-code-xref)

(declare-function treesit-defun-at-point "ext:treesit" ())
(declare-function treesit-node-end "ext:treesit" (node))
(declare-function treesit-node-parent "ext:treesit" (node))
(declare-function treesit-node-start "ext:treesit" (node))
(declare-function treesit-node-type "ext:treesit" (node))
(defvar treesit-defun-tactic)

(defconst mcp-server-tools-code-definition--most-named 20
  "Most definitions that an error offers to choose from.")

(defconst mcp-server-tools-code-definition--wrappers
  '("decorated_definition" "export_statement" "template_declaration")
  "The types of tree-sitter's nodes that belong to the definition in them.")

;;;; Public API

(defun mcp-server-tools-code-definition-read (buffer file name start-line line-count then)
  "Answer as THEN does, given the first line and count of the definition NAME.
THEN runs in the target that BUFFER or FILE names.  START-LINE, a line of the
buffer or one from the definition's end, and LINE-COUNT choose a part."
  (mcp-server-with-buffer (mcp-server-code-buffer buffer file)
    (mcp-server-tools-code-definition--with-outline
     (lambda (entries)
       (pcase-let* ((`(,start . ,end) (mcp-server-tools-code-definition--span name entries))
                    (last (line-number-at-pos end))
                    (first (max (line-number-at-pos start) (if (< start-line 0) (+ last start-line 1) start-line))))
         (when (> first last)
           (mcp-server-fail "%s ends on line %d. start_line counts from the top of the buffer." name last))
         (unless line-count (mcp-server-drafts-note-part (buffer-substring-no-properties start end)))
         (funcall then first (min (- last first -1) (or line-count last))))))))

(defun mcp-server-tools-code-definition-edits (buffer file edits expected-tick then)
  "Answer as THEN does, given EDITS with the spans of their definitions.
THEN runs in the target that BUFFER or FILE names.  EXPECTED-TICK is as for
`mcp-server-change'."
  (mcp-server-with-buffer (mcp-server-code-buffer buffer file 'write)
    (mcp-server-change-check (current-buffer) expected-tick)
    (mcp-server-tools-code-definition--with-outline
     (lambda (entries)
       (funcall then (mapcar (lambda (edit)
                               (if (alist-get 'definition edit)
                                   (mcp-server-tools-code-definition--edit edit entries expected-tick)
                                 edit))
                             edits))))))

(defun mcp-server-tools-code-definition-rehearse (edits)
  "Return EDITS with the spans that the mode gives their definitions in this copy."
  (let ((entries (mcp-server-tools-code-outline-flatten (mcp-server-tools-code-outline-imenu))))
    (mapcar (lambda (edit)
              (if (alist-get 'definition edit) (mcp-server-tools-code-definition--edit edit entries t) edit))
            edits)))

(defun mcp-server-tools-code-definition-files (files then)
  "Answer as THEN does, given FILES with the spans of the definitions to edit.
Each is an alist with `buffer' or `file', `edits' and `expected-tick'."
  (mcp-server-tools-code-lsp-gather-results
   (lambda (entry next)
     (let-alist entry
       (if (mcp-server-change-edits-definitions-p .edits)
           (mcp-server-tools-code-definition-edits
            .buffer .file .edits .expected-tick
            ;; The user may type here while the next file's server works.
            (lambda (edits)
              (funcall next `((edits . ,edits) (expected-tick . ,(or .expected-tick (mcp-server-target-tick)))
                              ,@entry))))
         (funcall next entry))))
   files then))

;;;; The outline

(defun mcp-server-tools-code-definition--with-outline (then)
  "Answer as THEN does, given the entries of the current buffer's outline.
Those from a language server have their :span."
  (mcp-server-tools-code-lsp-start)
  (mcp-server-code-wait
   (+ (float-time) mcp-server-code-timeout)
   (lambda () (not (mcp-server-tools-code-lsp-starting-p)))
   (lambda ()
     (let ((server (mcp-server-tools-code-lsp-provider :documentSymbolProvider))
           (tick (buffer-chars-modified-tick))
           (by-mode (lambda (&optional _error)
                      (funcall then (mcp-server-tools-code-outline-flatten (mcp-server-tools-code-outline-imenu))))))
       (if (not server)
           (funcall by-mode)
         (mcp-server-tools-code-lsp-outline
          server
          (lambda (outline)
            (unless (= tick (buffer-chars-modified-tick))
              (mcp-server-fail "%s changed while the language server worked. Call again." (buffer-name)))
            (let ((locate (mcp-server-tools-code-lsp-locator (mcp-server-tools-code-lsp-encoding server))))
              (funcall then (mapcar (lambda (entry)
                                      (let ((range (plist-get entry :range)))
                                        `( :span ,(cons (funcall locate (plist-get range :start))
                                                        (funcall locate (plist-get range :end)))
                                           ,@entry)))
                                    (mcp-server-tools-code-outline-flatten outline)))))
          by-mode))))))

;;;; Names

(defun mcp-server-tools-code-definition--parts (names)
  "Return the parts of the list NAMES, which may each be qualified or adorned."
  (mapcan (lambda (name)
            ;; Rust has methods under `impl Trait for Cart', and Go has (*Cart).total.
            (split-string (replace-regexp-in-string "\\`impl\\(?:<.*>\\)? \\(?:.* for \\)?\\|\\`(\\*?\\(.*\\))\\(\\.\\)" "\\1\\2"
                                                    (mcp-server-tools-code-outline-name name) t)
                          mcp-server-code-name-separator t))
          names))

(defun mcp-server-tools-code-definition--label (entry)
  "Return the whole name of ENTRY."
  (mapconcat #'mcp-server-tools-code-outline-name (plist-get entry :path) "."))

(defun mcp-server-tools-code-definition--matches (name entries)
  "Return the ENTRIES whose whole name is NAME, or else whose name ends in it."
  (let ((parts (mcp-server-tools-code-definition--parts (list name))))
    (seq-some (lambda (fits) (seq-filter (lambda (entry) (funcall fits (plist-get entry :path))) entries))
              (list (lambda (path) (equal (string-join path ".") name))
                    (lambda (path) (equal (mcp-server-tools-code-definition--parts path) parts))
                    (lambda (path)
                      (and parts (equal (last (mcp-server-tools-code-definition--parts path) (length parts))
                                        parts)))))))

(defun mcp-server-tools-code-definition--entry (name entries)
  "Return the one of ENTRIES that NAME, or NAME:LINE, stands for."
  (let ((found (or (mcp-server-tools-code-definition--matches name entries)
                   (and (string-match "\\`\\(.+\\):\\([0-9]+\\)\\'" name)
                        (let ((line (string-to-number (match-string 2 name))))
                          (mcp-server-tools-code-definition--matches
                           (match-string 1 name)
                           (seq-filter (lambda (entry) (eql (plist-get entry :line) line)) entries))))))
        (offer (lambda (entries)
                 (mapconcat (lambda (entry)
                              (format "%s:%d" (mcp-server-tools-code-definition--label entry) (plist-get entry :line)))
                            (seq-take entries mcp-server-tools-code-definition--most-named) ", "))))
    (cond ((cdr found)
           (mcp-server-fail "%d definitions in %s are called %s. Give one of these: %s"
                            (length found) (buffer-name) name (funcall offer found)))
          (found (car found))
          ((not entries) (mcp-server-fail "The outline of %s has no definitions. Go by lines or old_text." (buffer-name)))
          (t (let ((wanted (downcase (truncate-string-to-width (mcp-server-code-bare-name name) 100))))
               (mcp-server-fail "The outline of %s has no %s. The nearest are: %s" (buffer-name) name
                                (funcall offer (seq-take (seq-sort-by (lambda (entry)
                                                                        (string-distance
                                                                         wanted (downcase (plist-get entry :name))))
                                                                      #'< entries)
                                                         5))))))))

(defun mcp-server-tools-code-definition--within-p (entry outer)
  "Return non-nil if ENTRY is below the entry OUTER."
  (let ((own (mcp-server-tools-code-definition--parts (plist-get entry :path)))
        (above (mcp-server-tools-code-definition--parts (plist-get outer :path))))
    (and (length> own (length above)) (equal (seq-take own (length above)) above))))

;;;; Extents

(defun mcp-server-tools-code-definition--span (name entries)
  "Return the span of the definition NAME, one of the current buffer's ENTRIES."
  (let* ((entry (mcp-server-tools-code-definition--entry name entries))
         (next (seq-find (lambda (other) (not (mcp-server-tools-code-definition--within-p other entry)))
                         (cdr (memq entry entries))))
         (limit (if next (mcp-server-target-position (plist-get next :line)) (point-max))))
    (save-excursion
      (if (plist-get entry :span)
          (mcp-server-tools-code-definition--from-server entry entries)
        (goto-char (mcp-server-target-position (plist-get entry :line)))
        (let ((span (and (not (and next (= limit (point))))
                         (not (eql (plist-get (cadr (memq entry (reverse entries))) :line) (plist-get entry :line)))
                         (if (derived-mode-p 'text-mode 'conf-mode 'outline-mode)
                             (cons (point) limit)
                           (mcp-server-tools-code-definition--from-mode entry limit)))))
          (unless span
            (mcp-server-fail "%s cannot tell where %s starts and ends. Go by lines or old_text." major-mode name))
          (mcp-server-tools-code-definition--whole-lines span))))))

(defun mcp-server-tools-code-definition--whole-lines (span)
  "Return SPAN as whole lines, with none empty at the end."
  (let ((inhibit-field-text-motion t))
    (cons (progn (goto-char (car span)) (line-beginning-position))
          (progn (goto-char (cdr span)) (skip-chars-backward " \t\r\n" (car span)) (line-end-position)))))

(defun mcp-server-tools-code-definition--from-server (entry entries)
  "Return the span of ENTRY, one of a language server's ENTRIES."
  ;; A server leaves out such words as `export const', and a last semicolon.
  (pcase-let* ((`(,start . ,end) (plist-get entry :span))
               (`(,from . ,to) (mcp-server-tools-code-definition--whole-lines (plist-get entry :span)))
               (others (seq-remove (lambda (other) (<= start (car other) (cdr other) end))
                                   (mapcar (lambda (other) (plist-get other :span)) entries))))
    (when (and (not (string-blank-p (buffer-substring-no-properties from start)))
               (seq-some (lambda (other) (or (<= from (car other) start) (< from (cdr other) (1+ start)))) others))
      (setq from start))
    (setq from (mcp-server-tools-code-definition--template-start from))
    (cond ((seq-some (lambda (other) (or (<= end (car other) to) (< end (cdr other) (1+ to)))) others)
           (cons from end))
          ;; Of a variable, pyright gives only the name.
          ((equal (buffer-substring-no-properties start end) (plist-get entry :name))
           (cons from (mcp-server-tools-code-definition--statement-end start)))
          (t (cons from to)))))

(defun mcp-server-tools-code-definition--statement-end (start)
  "Return the end of the first line from START that leaves nothing open."
  (syntax-propertize (point-max))
  (goto-char start)
  (let (state)
    (while (progn (setq state (parse-partial-sexp (point) (line-end-position) nil nil state))
                  (and (not (eobp)) (or (> (car state) 0) (nth 3 state) (eq (char-before) ?\\))))
      (setq state (parse-partial-sexp (point) (1+ (point)) nil nil state)))
    (point)))

(defun mcp-server-tools-code-definition--from-mode (entry limit)
  "Return the span of ENTRY, whose line starts at point, or nil if in doubt.
It cannot reach past LIMIT."
  (let* ((line (point))
         (indentation (current-indentation))
         (name (mcp-server-code-bare-name (mcp-server-tools-code-outline-name (plist-get entry :name))))
         (inside (or (and (not (string-empty-p name)) (mcp-server-code-search name (line-end-position)))
                     (progn (back-to-indentation) (point)))))
    (seq-some (lambda (method)
                (when-let* ((span (ignore-errors (goto-char inside) (funcall method)))
                            (lines (mcp-server-tools-code-definition--whole-lines span)))
                  ;; What a mode finds may be the class around the entry, or the definition before.
                  (and (<= (car lines) line inside (cdr lines) limit)
                       (or (< (cdr lines) limit) (= limit (point-max)))
                       (progn (goto-char (car lines)) (= (current-indentation) indentation))
                       (cons (mcp-server-tools-code-definition--template-start
                              (mcp-server-tools-code-definition--decorators-start (car lines)))
                             (cdr lines)))))
              (list #'mcp-server-tools-code-definition--node
                    #'mcp-server-tools-code-definition--defun
                    #'mcp-server-tools-code-definition--brackets))))

(defun mcp-server-tools-code-definition--node ()
  "Return the bounds of tree-sitter's definition at point, or nil."
  (when-let* (((bound-and-true-p treesit-defun-type-regexp))
              (node (let ((treesit-defun-tactic 'nested)) (treesit-defun-at-point))))
    (while (member (treesit-node-type (treesit-node-parent node)) mcp-server-tools-code-definition--wrappers)
      (setq node (treesit-node-parent node)))
    (cons (treesit-node-start node) (treesit-node-end node))))

(defun mcp-server-tools-code-definition--defun ()
  "Return the bounds of the mode's defun at point, or nil if it has no such notion."
  (when (or beginning-of-defun-function defun-prompt-regexp)
    (forward-char)
    (and (beginning-of-defun) (cons (point) (progn (end-of-defun) (point))))))

(defun mcp-server-tools-code-definition--brackets ()
  "Return the bounds of the statement on this line, if brackets or a `;' end it."
  (back-to-indentation)
  (let ((start (point))
        (end (mcp-server-tools-code-definition--statement-end (point))))
    (goto-char end)
    (skip-chars-forward " \t\n")
    (when (eq (char-after) ?{) (setq end (mcp-server-tools-code-definition--statement-end (point))))
    (goto-char end)
    (skip-chars-backward " \t")
    (and (or (eq (char-after start) ?\() (memq (char-before) '(?} ?\;))) (cons start end))))

(defun mcp-server-tools-code-definition--decorators-start (start)
  "Return the start of Python's decorators above the line at START, or else START."
  (goto-char start)
  (while (and (derived-mode-p 'python-mode 'python-base-mode) (zerop (forward-line -1))
              (progn (goto-char (or (car (nth 9 (syntax-ppss))) (point)))
                     (forward-line 0)
                     (and (looking-at-p "[ \t]*@") (not (nth 3 (syntax-ppss))))))
    (setq start (point)))
  start)

(defun mcp-server-tools-code-definition--template-start (start)
  "Return the start of C++'s `template <...>' above the line at START, or START."
  (goto-char start)
  (while (and (derived-mode-p 'c-mode 'c++-mode 'c-ts-base-mode) (bolp)
              (re-search-backward "^[ \t]*template\\_>\\|[;{}]" nil t)
              (looking-at-p "[ \t]*template")
              (not (nth 8 (syntax-ppss))))
    (setq start (point)))
  start)

;;;; Replacing

(defun mcp-server-tools-code-definition--edit (edit entries expected-tick)
  "Return EDIT with its span among ENTRIES, and with a text that fits there.
With EXPECTED-TICK, the client has said that it knows the buffer."
  (let-alist edit
    (when (or .old-text .regexp .replace-all)
      (mcp-server-fail "An edit with definition takes only new_text, and no old_text, regexp or replace_all."))
    (pcase-let ((`(,start . ,end) (mcp-server-tools-code-definition--span .definition entries))
                (text (replace-regexp-in-string "\r?\n\\'" "" .new-text t t)))
      (when (and (not expected-tick) (mcp-server-drafts-unseen-part-p (buffer-substring-no-properties start end)))
        (mcp-server-fail "The user may have changed %s since you last saw it, and this would drop their text. \
Nothing was changed. Read it again, with read-buffer and definition." .definition))
      (goto-char start)
      (cond ((not (bolp)))
            ((not (equal text ""))
             (setq text (mcp-server-tools-code-definition--indent text (and (looking-at "[ \t]*") (match-string 0)))))
            ((eq (char-after end) ?\n) (cl-incf end)))
      ;; In a file with mixed line ends, the last line keeps its own.
      (when (eq (char-before end) ?\r) (cl-decf end))
      (mcp-server-drafts-note-part text)
      `((span ,start . ,end) (new-text . ,text) ,@edit))))

(defun mcp-server-tools-code-definition--indent (text indentation)
  "Return TEXT, a definition, so that it starts with INDENTATION if it has none.
A model may leave that off all of its lines, or off only the first."
  (let* ((indentation (substring-no-properties indentation))
         (later (seq-remove #'string-blank-p (cdr (split-string text "\n"))))
         (least (apply #'min most-positive-fixnum (mapcar (lambda (line) (string-match-p "[^ \t]" line)) later))))
    (cond ((string-match-p "\\`[ \t\r\n]" text) text)
          ((or (< least (length indentation))
               ;; No bracket closes such a definition at its own depth.
               (and (= least (length indentation))
                    (derived-mode-p 'python-mode 'python-base-mode 'lisp-data-mode)
                    (not (string-match-p "\\`[@#;]\\|\\`.*(\n\\(?:.*\n\\)*?[ \t]+)" text))))
           (replace-regexp-in-string "^[^\r\n]" (concat indentation "\\&") text t))
          (t (concat indentation text)))))

(provide 'mcp-server-tools-code-definition)
;;; mcp-server-tools-code-definition.el ends here
