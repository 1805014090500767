;;; mcp-server-tools-code-xref.el --- Outlines, definitions and hover with no language server  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs's own imenu, xref and ElDoc answer here.

;;; Code:

(require 'eldoc)
(require 'imenu)
(require 'seq)
(require 'subr-x)
(require 'xref)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-policy)
(require 'mcp-server-symbols)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-lsp)

(declare-function org-imenu-get-tree "org-compat" ())
(defvar imenu-max-index-time)
(defvar org-imenu-depth)
(defvar org-imenu-markers)
(defvar tags-revert-without-query)
(defvar eldoc--make-callback)

;;;; Outlines through imenu

;; For buffers that no language server manages.  The index is made afresh, and the
;; one that the user's menu holds is left alone.

(defun mcp-server-tools-code-outline-imenu ()
  "Return the definitions in the current buffer, as a vector of nested plists."
  ;; Out of time, imenu would return a part of the index as if it were all.
  (let ((imenu-max-index-time most-positive-fixnum)
        (org-imenu-depth 100)
        (org-imenu-markers nil)
        ;; Org sets this up only in the buffers that come after imenu has loaded.
        (index (if (and (derived-mode-p 'org-mode)
                        (eq imenu-create-index-function #'imenu-default-create-index-function))
                   #'org-imenu-get-tree
                 imenu-create-index-function)))
    (mcp-server-tools-code-xref--outline-entries
     (mcp-server-code-bounded
      (lambda ()
        (ignore-error imenu-unavailable (save-excursion (funcall index)))))
     (mcp-server-code-line-counter))))

(defun mcp-server-tools-code-xref--outline-entries (index line-at)
  "Return the entries for the imenu INDEX, in order.  LINE-AT numbers a position."
  (vconcat (seq-sort-by (lambda (entry) (plist-get entry :line)) #'<
                        (delq nil
                              (mapcar (lambda (item)
                                        (mcp-server-tools-code-xref--outline-entry item line-at)) index)))))

(defun mcp-server-tools-code-xref--outline-entry (item line-at)
  "Return the entry for the imenu ITEM, or nil.  LINE-AT numbers a position."
  (when (stringp (car-safe item))
    (let* ((group (imenu--subalist-p item))
           (place (cond (group (get-text-property 0 'org-imenu-marker (car item)))
                        ((consp (cdr item)) (cadr item))
                        (t (cdr item))))
           (position (if (overlayp place) (overlay-start place) place))
           (children (and group (mcp-server-tools-code-xref--outline-entries (cdr item) line-at)))
           (line (cond ((and (integer-or-marker-p position) (<= (point-min) position (point-max)))
                        (and (not (mcp-server-policy-withheld-p position)) (funcall line-at position)))
                       ((> (length children) 0) (plist-get (aref children 0) :line))))
           ;; A mode's stand-in for the parent itself, as in "*class definition*".
           (real (seq-remove (lambda (child) (string-match-p "\\`\\(?:\\*.* definition\\*\\|\\.\\)\\'"
                                                             (plist-get child :name)))
                             children)))
      (and line (list :name (substring-no-properties (car item)) :line line
                      :children (and real (vconcat real)))))))

(defun mcp-server-tools-code-outline-flatten (entries &optional parents)
  "Return the outline ENTRIES as one list in the order of the text.
Each has its :path, the names down to its own, after the names PARENTS.
Headings that a mode makes up, as for all variables, are only in the paths."
  (seq-sort-by (lambda (entry) (plist-get entry :line)) #'<
               (seq-mapcat (lambda (entry)
                             (let* ((path (append parents (list (plist-get entry :name))))
                                    (children (plist-get entry :children))
                                    (below (mcp-server-tools-code-outline-flatten children path)))
                               (if (and below (not (plist-get entry :range))
                                        (eql (plist-get entry :line) (plist-get (car below) :line)))
                                   below
                                 (cons `(:path ,path ,@entry) below))))
                           entries)))

(defun mcp-server-tools-code-outline-name (name)
  "Return NAME, from an outline, less the kind or the parameters after it."
  (replace-regexp-in-string "\\(.\\) ?([^()]*)\\.*\\'" "\\1" name t))

;;;; Definitions by a part of their name

(defconst mcp-server-tools-code-xref--most-outlined 200
  "Most files whose outlines are made for one search, since Emacs waits meanwhile.")

(defun mcp-server-tools-code-xref-symbols (root text)
  "Return (PLACES . NOTE) for the definitions below ROOT with TEXT in their names.
They come from the outlines of the files that no language server manages."
  (let* ((files (delete-dups (append (mapcar #'buffer-file-name (mcp-server-code-project-buffers root))
                                     (mcp-server-code-project-holding root text 'loosely))))
         (kinds (mapcar #'file-name-extension (mcp-server-code-project-examples files)))
         (sources (seq-filter (lambda (file)
                                (if-let* ((buffer (get-file-buffer file)))
                                    (with-current-buffer buffer
                                      (and (derived-mode-p 'prog-mode)
                                           (not (mcp-server-tools-code-lsp-provider :workspaceSymbolProvider))))
                                  (member (file-name-extension file) kinds)))
                              files))
         (deadline (+ (float-time) mcp-server-code-timeout))
         (room mcp-server-tools-code-xref--most-outlined)
         places)
    (while (and sources (> room 0) (< (float-time) deadline))
      (let ((file (pop sources)))
        (mcp-server-code-with-text
         file (lambda ()
                (when (let ((case-fold-search t)) (search-forward text nil t))
                  (setq room (1- room))
                  (push (mcp-server-tools-code-xref--symbols-here file text) places))))))
    (cons (apply #'nconc (nreverse places))
          (mcp-server-code-note (and sources (format "%d more files were not looked at. Give more of the name."
                                                     (length sources)))
                                (mcp-server-tools-code-xref--unsearched)))))

(defun mcp-server-tools-code-xref--symbols-here (file text)
  "Return the places of the names with TEXT in this buffer, which has FILE's text."
  (unless buffer-file-name
    (let ((buffer-file-name file)
          (enable-local-variables nil))
      (with-demoted-errors "MCP server: %S" (delay-mode-hooks (set-auto-mode)))))
  (mapcan (lambda (entry)
            (pcase-let ((`(,name ,container) (mapcar #'mcp-server-tools-code-outline-name
                                                     (reverse (plist-get entry :path)))))
              (and (string-search (downcase text) (downcase name))
                   (list (list file (plist-get entry :line) 0 :name name :container container)))))
          (mcp-server-tools-code-outline-flatten (mcp-server-tools-code-outline-imenu))))

;;;; Definitions and references through xref

;; For buffers that no language server manages: tags, Emacs Lisp, and any
;; other xref backend.  Where xref would grep the files on disk, the search here
;; sees unsaved text too, and opens nothing that the policy protects.

(defconst mcp-server-tools-code-xref--definer-chars 120
  "How far into its line the name that a form defines can be.")

(defun mcp-server-tools-code-xref-find (what position symbol limit)
  "Return at most LIMIT of WHAT for the symbol at POSITION, or else for SYMBOL.
WHAT is `definitions' or `references'."
  (when position (goto-char position))
  (pcase-let* ((backend (mcp-server-tools-code-xref--backend))
               (`(,source . ,places)
                (mcp-server-code-bounded
                 (lambda ()
                   (mcp-server-tools-code-xref--ask
                    backend what (if position (mcp-server-tools-code-xref--identifier backend) symbol))))))
    (mcp-server-json
     `(,@(mcp-server-code-locations places limit)
       :source ,source
       :note ,(mcp-server-code-note
               (and (eq source 'text) "No language server runs here, so these are whole-word matches, \
outside ignored and sensitive files.")
               (and (memq source '(text elisp)) (mcp-server-tools-code-xref--unsearched)))))))

;;;;; Backends

(defun mcp-server-tools-code-xref--backend ()
  "Return the current buffer's xref backend; nil for tags without a table."
  (let ((backend (xref-find-backend)))
    (and (or (not (eq backend 'etags)) tags-file-name tags-table-list (bound-and-true-p etags-regen-mode))
         backend)))

(defun mcp-server-tools-code-xref--identifier (backend)
  "Return BACKEND's identifier at point."
  (or (if backend (xref-backend-identifier-at-point backend) (thing-at-point 'symbol t))
      (mcp-server-fail "There is no symbol at that place. Give symbol instead of column.")))

(defun mcp-server-tools-code-xref--ask (backend what identifier)
  "Return (SOURCE . PLACES): WHAT for IDENTIFIER by BACKEND or a stand-in, SOURCE."
  (let ((name (substring-no-properties identifier))
        (tags-revert-without-query t))
    (pcase (list what backend)
      (`(references ,(or 'nil 'etags 'elisp))
       (cons 'text (mcp-server-tools-code-xref--occurrences name #'always)))
      (`(definitions elisp) (cons 'elisp (mcp-server-tools-code-xref--lisp-definitions name)))
      (`(definitions nil) (cons 'imenu (mcp-server-tools-code-xref--indexed name)))
      (_ (cons backend (mapcan #'mcp-server-tools-code-xref--places
                               (if (eq what 'references)
                                   (xref-backend-references backend identifier)
                                 (xref-backend-definitions backend identifier))))))))

(defun mcp-server-tools-code-xref--places (item)
  "Return a list of the place of the xref ITEM, or nil."
  (let* ((location (xref-item-location item))
         (group (xref-location-group location)))
    (cond ((xref-file-location-p location)
           (list (list (expand-file-name (xref-file-location-file location))
                       (xref-file-location-line location) (or (xref-file-location-column location) 0))))
          ((not (file-name-absolute-p group)) (mcp-server-tools-code-xref--marked location))
          ;; Xref would open the file for good, and with any question that takes.
          ((mcp-server-policy-file-allowed-p group 'read)
           (and (ignore-error mcp-server-error (mcp-server-target-buffer :file group))
                (mcp-server-tools-code-xref--marked location))))))

(defun mcp-server-tools-code-xref--marked (location)
  "Return a list of the place of the xref LOCATION, or nil if it is bogus."
  (when-let* ((marker (ignore-error user-error (save-excursion (xref-location-marker location)))))
    (list (with-current-buffer (marker-buffer marker) (mcp-server-code-place marker)))))

(defun mcp-server-tools-code-xref--indexed (name)
  "Return the places at which the current buffer's outline has NAME."
  (let (places)
    (named-let search ((entries (mcp-server-tools-code-outline-imenu)))
      (seq-doseq (entry entries)
        (when (equal (mcp-server-tools-code-outline-name (plist-get entry :name)) name)
          (push (list (or buffer-file-name (current-buffer)) (plist-get entry :line) 0) places))
        (search (plist-get entry :children))))
    (or places
        (mcp-server-fail "%s is not defined in %s, and there is no language server or tags table \
to look further. Ask the user to run M-x eglot, or try find-references." name (buffer-name)))))

;;;;; Emacs Lisp

(defun mcp-server-tools-code-xref--lisp-definitions (name)
  "Return where NAME is defined: in the project, loaded or not, and in this Emacs."
  (let* ((symbol (intern-soft name))
         (written (mcp-server-tools-code-xref--occurrences name #'mcp-server-tools-code-xref--after-definer-p))
         (loaded (mapcan (pcase-lambda (`(,_ ,_ ,marker))
                           (and (markerp marker)
                                (list (with-current-buffer (marker-buffer marker)
                                        (mcp-server-code-place marker)))))
                         (and symbol (mcp-server-symbols-source-definitions
                                      symbol (mcp-server-symbols-kinds symbol))))))
    (append written (seq-difference loaded written (lambda (a b) (equal (butlast a) (butlast b)))))))

(defun mcp-server-tools-code-xref--after-definer-p (position)
  "Return non-nil if the name at POSITION is being defined."
  (save-excursion
    (goto-char position)
    (and (< (- position (line-beginning-position)) mcp-server-tools-code-xref--definer-chars)
         (looking-back "^\\s-*(\\(?:[a-z-]*-\\)?def\\(?:\\sw\\|\\s_\\)*\\s-+['(]?" (line-beginning-position))
         (not (looking-back "(\\(?:default\\|define-key\\).*" (line-beginning-position))))))

;;;;; Searching the text

(defun mcp-server-tools-code-xref--occurrences (name wanted)
  "Return the places in the project where the whole symbol NAME occurs.
WANTED is called with each position, and says whether it counts."
  (let ((syntax (syntax-table)))
    (mapcan (lambda (source)
              (mcp-server-code-with-text
               source
               (lambda () (with-syntax-table syntax (mcp-server-tools-code-xref--scan source name wanted)))))
            (mcp-server-tools-code-xref--candidates name))))

(defun mcp-server-tools-code-xref--candidates (name)
  "Return the current buffer's source, and those in its project that may hold NAME."
  (let* ((root (mcp-server-code-project-root default-directory))
         (open (mcp-server-code-project-buffers root)))
    (delete-dups
     (cons (or buffer-file-name (current-buffer))
           (mapcar (lambda (file)
                     (if-let* ((buffer (find-buffer-visiting file))) (buffer-file-name buffer) file))
                   (append (mapcar #'buffer-file-name
                                   (if (mcp-server-code-project-unsearchable root)
                                       open
                                     (seq-filter #'buffer-modified-p open)))
                           (mcp-server-code-project-holding root name)))))))

(defun mcp-server-tools-code-xref--unsearched ()
  "Return a sentence on the files that a search of the text leaves out, or nil."
  (when-let* ((reason (mcp-server-code-project-unsearchable (mcp-server-code-project-root default-directory))))
    (format "Only open files were searched, since %s." reason)))

(defun mcp-server-tools-code-xref--scan (source name wanted)
  "Return the places of NAME that WANTED accepts in the text of SOURCE, from point."
  (let ((line-at (mcp-server-code-line-counter)) start places)
    (while (setq start (mcp-server-code-search name))
      (when (funcall wanted start)
        (push (list source (funcall line-at start) (- start (line-beginning-position))) places)))
    (nreverse places)))

;;;; Hover through ElDoc

;; For buffers that no language server manages.  The documentation functions are
;; called directly, so nothing appears in the user's echo area.

(defun mcp-server-tools-code-hover (position)
  "Answer the current call with the documentation for POSITION."
  (goto-char position)
  (let* ((symbol (and (derived-mode-p 'emacs-lisp-mode) (intern-soft (thing-at-point 'symbol t))))
         (kinds (and symbol (mcp-server-symbols-kinds symbol))))
    ;; ElDoc gives one line of this, or in some set-ups a value that may be secret.
    (if kinds (mcp-server-symbols-describe symbol kinds 'without-value)
      (mcp-server-tools-code-xref--hover-eldoc))))

(defun mcp-server-tools-code-xref--hover-eldoc ()
  "Answer the current call with what ElDoc's sources say at point."
  (let ((awaited 0) texts)
    (mcp-server-code-bounded
     (lambda ()
       (run-hook-wrapped
        'eldoc-documentation-functions
        (lambda (source)
          (let ((answer (funcall source (lambda (text &rest _) (push text texts) (setq awaited (1- awaited))))))
            (cond ((stringp answer) (push answer texts))
                  (answer (setq awaited (1+ awaited))))
            nil)))
       ;; Older modes put their one source here instead.
       (unless (or (not eldoc-documentation-strategy)
                   (string-prefix-p "eldoc-documentation-" (format "%s" eldoc-documentation-strategy)))
         ;; It may be advice around a standard strategy, which has nothing to add.
         (let ((eldoc-documentation-functions nil) (eldoc--make-callback #'ignore))
           (push (funcall eldoc-documentation-strategy) texts)))))
    (mcp-server-code-wait
     (+ (float-time) mcp-server-code-timeout)
     (lambda () (<= awaited 0))
     (lambda ()
       (let ((text (string-join (reverse (seq-filter #'stringp texts)) "\n\n")))
         (cond ((not (string-blank-p text)) (substring-no-properties text))
               ((> awaited 0) (mcp-server-code-timed-out "the documentation source"))
               (t (format "Nothing in %s documents this place. A language server (M-x eglot) may."
                          major-mode))))))))

(provide 'mcp-server-tools-code-xref)
;;; mcp-server-tools-code-xref.el ends here
