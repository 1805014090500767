;;; mcp-server-tools-org-node.el --- Find and describe an Org heading or file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A node is either.  Clients name one by its id, or by its file and outline
;; path.

;;; Code:

(require 'org-id)
(require 'ucs-normalize)
(require 'mcp-server-base)
(require 'mcp-server-drafts)
(require 'mcp-server-tools-org-files)
(require 'mcp-server-tools-org-syntax)

(mcp-server-declare-module)
(declare-function org-roam-db-query "ext:org-roam-db")

;;;; Describe an Org heading or file

;; A node is a heading, or the part of a file before its first heading.
;; The functions here work at point, in a widened buffer, with point at
;; the start of the node.

(defconst mcp-server-tools-org-node--max-log-chars 4000
  "The most characters of a heading's log in a result.")

;;;;; Inline tasks

;; An inline task is a node, and its lines are also part of its parent's body.

(defun mcp-server-tools-org-node--heading-regexp ()
  "Return a regexp for the start of a heading that is no inline task."
  (concat "^" (org-get-limited-outline-regexp)))

(defun mcp-server-tools-org-node-inline-p ()
  "Return non-nil if this line starts or ends an inline task."
  (and (featurep 'org-inlinetask)
       (save-match-data
         (and (org-match-line org-outline-regexp)
              (not (org-match-line (mcp-server-tools-org-node--heading-regexp)))))))

(defun mcp-server-tools-org-node-inline-end-p ()
  "Return non-nil if this line ends an inline task, and so is no node."
  (and (mcp-server-tools-org-node-inline-p)
       (let ((case-fold-search t)) (save-match-data (org-match-line "\\*+ +END[ \t]*$")))))

(defun mcp-server-tools-org-node-inline-end ()
  "Return the start of the line that ends the inline task at point, or nil."
  (save-excursion
    (end-of-line)
    (and (re-search-forward org-outline-regexp-bol nil t)
         (mcp-server-tools-org-node-inline-end-p)
         (line-beginning-position))))

(defun mcp-server-tools-org-node-back ()
  "Move to the start of the node that has point; return nil if that is the file."
  (let ((line (line-beginning-position)))
    (end-of-line)
    (when (re-search-backward org-outline-regexp-bol nil 'move)
      (or (not (mcp-server-tools-org-node-inline-p))
          (and (not (mcp-server-tools-org-node-inline-end-p))
               (or (= (point) line) (mcp-server-tools-org-node-inline-end)))
          (re-search-backward (mcp-server-tools-org-node--heading-regexp) nil 'move)))))

;;;;; Fields

(defun mcp-server-tools-org-node (&optional file-level)
  "Return the node at point as a plist; with FILE-LEVEL, the file itself."
  (let* ((case-fold-search nil)
         (heading (and (not file-level) (looking-at org-complex-heading-regexp)))
         (state (and heading (match-string-no-properties 2)))
         (level (if heading (org-reduced-level (length (match-string 1))) 0))
         (priority (and heading (looking-at org-priority-regexp)
                        (match-string-no-properties 2)))
         (tags (if heading (org-get-tags nil t) org-file-tags))
         (inherited (and heading (cl-set-difference (org-get-tags) tags :test #'equal)))
         (properties (and (or heading (not (org-at-heading-p)))
                          (mcp-server-tools-org-node-properties))))
    (list :id (or (cdr (assq 'ID properties)) :null)
          :title (if heading (mcp-server-tools-org-node-title) (mcp-server-tools-org-node--file-title))
          :file (mcp-server-tools-org-file-name)
          :line (line-number-at-pos)
          :outline_path (vconcat (and heading (mcp-server-tools-org-node-path)))
          :level level
          :todo_state (or state :null)
          :tags (vconcat (mapcar #'substring-no-properties tags))
          :inherited_tags (and inherited
                               (vconcat (mapcar #'substring-no-properties inherited)))
          :priority (or priority :null)
          :scheduled (or (and heading (mcp-server-tools-org-node-planning "SCHEDULED")) :null)
          :deadline (or (and heading (mcp-server-tools-org-node-planning "DEADLINE")) :null)
          :closed (and heading (mcp-server-tools-org-node-planning "CLOSED"))
          :properties (or (assq-delete-all 'ID properties) (make-hash-table :size 0)))))

(defun mcp-server-tools-org-node-title ()
  "Return the title of the heading at point."
  (let ((case-fold-search nil))
    (looking-at org-complex-heading-regexp)
    (mcp-server-tools-org-node--matched-title)))

(defun mcp-server-tools-org-node--matched-title ()
  "Return the title of the heading that `org-complex-heading-regexp' has matched."
  (let ((title (or (match-string-no-properties 4) "")))
    (mcp-server-tools-org-text-shown
     (substring title (length (mcp-server-tools-org-node-long-priority title))))))

(defun mcp-server-tools-org-node-long-priority (title)
  "Return the two-digit priority that Org leaves at the start of TITLE, or nil."
  (and (string-prefix-p "[#" title)
       (string-match "\\`\\[#[0-9][0-9]\\] *" title)
       (match-string 0 title)))

(defun mcp-server-tools-org-node--file-title ()
  "Return the title of the current file."
  (save-excursion
    (let ((case-fold-search t))
      (if (re-search-forward "^#\\+title:[ \t]*\\(.*\\S-\\)" (mcp-server-tools-org-node-text-end t) t)
          (mcp-server-tools-org-text-shown (match-string-no-properties 1))
        (file-name-base (mcp-server-tools-org-file-name))))))

(defun mcp-server-tools-org-node-path ()
  "Return the titles from the top of the file down to the heading at point."
  (save-excursion
    (let (path)
      (while (progn
               (push (mcp-server-tools-org-node--plain-title (mcp-server-tools-org-node-title)) path)
               (org-up-heading-safe)))
      path)))

(defun mcp-server-tools-org-node--plain-title (title)
  "Return TITLE as an outline path has it: no link syntax, no statistics."
  (if (string-search "[" title)
      (string-trim (org-link-display-format
                    (replace-regexp-in-string " *\\[[0-9]*\\(?:%\\|/[0-9]*\\)\\]" "" title)))
    title))

(defun mcp-server-tools-org-node-planning (keyword)
  "Return the timestamp after KEYWORD on the planning line, or nil.
The match data's group 1 is then that timestamp."
  (save-excursion
    (let ((case-fold-search nil))
      (forward-line)
      (and (bolp)
           (looking-at-p org-planning-line-re)
           (re-search-forward (concat keyword ": *\\(<[^>\n]+>\\|\\[[^]\n]+\\]\\)")
                              (line-end-position) t)
           (match-string-no-properties 1)))))

(defun mcp-server-tools-org-node-properties ()
  "Return the node's own properties, as an alist by upper-case symbol."
  (save-excursion
    (let ((block (org-get-property-block)) properties)
      (when block
        (goto-char (car block))
        (while (re-search-forward org-property-re (cdr block) t)
          (let* ((name (upcase (match-string-no-properties 2)))
                 (value (mcp-server-tools-org-text-shown (or (match-string-no-properties 3) "")))
                 (key (intern (string-remove-suffix "+" name)))
                 (known (assq key properties)))
            (cond ((not known) (push (cons key value) properties))
                  ((string-suffix-p "+" name)
                   (setcdr known (concat (cdr known) " " value)))))))
      (nreverse properties))))

(defun mcp-server-tools-org-node-end (&optional file-level)
  "Return the end of the node at point with its children, given FILE-LEVEL."
  (cond (file-level (point-max))
        ((mcp-server-tools-org-node-inline-p) (mcp-server-tools-org-node-text-end nil))
        (t (save-excursion (org-end-of-subtree t t) (point)))))

(defun mcp-server-tools-org-node-children (file-level)
  "Return the positions of the children of the node at point.
FILE-LEVEL is as in `mcp-server-tools-org-node'."
  (save-excursion
    (let ((end (mcp-server-tools-org-node-end file-level))
          children)
      (unless file-level (end-of-line))
      (while (re-search-forward (mcp-server-tools-org-node--heading-regexp) end t)
        (push (goto-char (match-beginning 0)) children)
        (org-end-of-subtree t t))
      (nreverse children))))

;;;;; The body

(defun mcp-server-tools-org-node-body (&optional file-level)
  "Return the body of the node at point, as the plist (:body :truncated).
FILE-LEVEL is as in `mcp-server-tools-org-node'."
  (pcase-let ((`(,start . ,end) (mcp-server-tools-org-node-body-bounds file-level)))
    (mcp-server-drafts-note-part (buffer-substring-no-properties start end))
    (mcp-server-tools-org-node-excerpt start end #'mcp-server-tools-org-text-unescape)))

(defun mcp-server-tools-org-node-log ()
  "Return the start of the notes and clocks of the heading at point, or nil."
  (save-excursion
    (let ((limit (mcp-server-tools-org-node-text-end nil))
          (start (progn (org-end-of-meta-data) (point))))
      (mcp-server-tools-org-node--skip-log limit)
      (when (> (point) (+ start mcp-server-tools-org-node--max-log-chars))
        (goto-char (+ start mcp-server-tools-org-node--max-log-chars))
        (forward-line 0))
      (org-string-nw-p (mcp-server-tools-org-text-trim (buffer-substring-no-properties start (point)))))))

(defun mcp-server-tools-org-node-excerpt (start end &optional filter)
  "Return the text from START to END as the plist (:body :truncated).
It is cut to fit a result, then passed through the function FILTER."
  (let* ((limit (mcp-server-tools-org-node-body-stop start end))
         (stop (if (< limit end) (max start (mcp-server-target-cut limit)) end)))
    (list :body (funcall (or filter #'identity) (buffer-substring-no-properties start stop))
          :truncated (mcp-server-bool (< stop end)))))

(defun mcp-server-tools-org-node-body-stop (start end)
  "Return how far a result can hold the text from START to END."
  (let* ((byte (+ (position-bytes start) (max 0 mcp-server-emacs-tools-org-max-body-bytes)))
         (text (buffer-substring-no-properties start (min end (or (byte-to-position byte) end)))))
    ;; The rest of the budget is for the other fields.
    (+ start (mcp-server-native-fitting-chars
              text (and mcp-server-max-result-chars (/ (* 3 mcp-server-max-result-chars) 4))))))

(defun mcp-server-tools-org-node-body-bounds (&optional file-level)
  "Return the bounds of the body of the node at point, as (START . END).
The body is the node's own text, without its planning, properties and
log, the blank lines around it, and the file's local variables.  An
empty one is where text would go.  FILE-LEVEL is as in
`mcp-server-tools-org-node'."
  (save-excursion
    (let ((limit (mcp-server-tools-org-node-text-end file-level)))
      (if file-level
          (mcp-server-tools-org-node--skip-file-header limit)
        (org-end-of-meta-data)
        (mcp-server-tools-org-node--skip-log limit))
      (let ((empty (min (point) limit)))
        (skip-chars-forward " \t\n" limit)
        (if (>= (point) limit)
            (cons empty empty)
          (cons (line-beginning-position)
                (progn (goto-char limit) (skip-chars-backward " \t\n") (point))))))))

(defun mcp-server-tools-org-node-text-end (file-level)
  "Return where the text of the node at point ends, given FILE-LEVEL."
  (save-excursion
    (unless file-level (end-of-line))
    (let ((start (point))
          (case-fold-search t))
      (cond ((and (not file-level) (mcp-server-tools-org-node-inline-p))
             (or (mcp-server-tools-org-node-inline-end) (line-beginning-position 2)))
            ((re-search-forward (mcp-server-tools-org-node--heading-regexp) nil 'move)
             (match-beginning 0))
            ((re-search-backward "^[ \t]*# +Local +Variables:"
                                 (max start (- (point) 3000)) t))
            (t (point))))))

(defun mcp-server-tools-org-node--skip-file-header (limit)
  "Move over the properties and keywords that start a file, up to LIMIT."
  (let ((case-fold-search t))
    (while (and (< (point) limit)
                (or (looking-at org-property-drawer-re)
                    (looking-at "#\\(?: .*\\|\\+[[:alpha:]_]+:.*\\)?$")))
      (goto-char (match-end 0))
      (forward-line))))

(defun mcp-server-tools-org-node--skip-log (limit)
  "Move over the clocks, notes and log drawers at point, up to LIMIT."
  (let ((case-fold-search t)
        (note (concat "[ \t]*" (mcp-server-tools-org-text-log-regexp)))
        (drawer (format "[ \t]*:\\(?:LOGBOOK\\|%s\\):[ \t]*$"
                        (regexp-quote (or (org-log-into-drawer) "LOGBOOK"))))
        (end (point)))
    (while (progn
             (skip-chars-forward " \t\n" limit)
             (and (< (point) limit)
                  (progn (forward-line 0) t)
                  (cond ((looking-at-p "[ \t]*CLOCK: *\\["))
                        ((looking-at-p drawer)
                         (re-search-forward "^[ \t]*:END:[ \t]*$" limit t))
                        ((looking-at-p note) (mcp-server-tools-org-node--skip-note limit) t))))
      (forward-line)
      (setq end (point)))
    (goto-char end)))

(defun mcp-server-tools-org-node--skip-note (limit)
  "Move to the last line of the logged note at point, before LIMIT."
  (when (looking-at-p ".*\\\\\\\\$")
    (let ((more (format "\n\\(?:[ \t]*\n\\)?\\(?: \\{%d\\}\\|\t\\)[ \t]*[^ \t\n].*"
                        (+ 2 (current-indentation)))))
      (end-of-line)
      (while (and (looking-at more) (<= (match-end 0) limit))
        (goto-char (match-end 0))))))

;;;; Find the Org node that a client names

;; By id, or by file and outline path.  Org's own search for an id is
;; not used: it opens files without the policy and rewrites its index.

(cl-defstruct (mcp-server-tools-org-place (:constructor mcp-server-tools-org-place (marker file-level))
                                          (:copier nil))
  "Where a node starts, and whether it is a whole file."
  marker file-level)

(cl-defun mcp-server-tools-org-find (&key id file outline-path line access create)
  "Return the place of the node named by ID, or FILE, OUTLINE-PATH and LINE.
ACCESS and CREATE are as in `mcp-server-tools-org-buffer'."
  (cond
   ((org-string-nw-p id) (mcp-server-tools-org-node--find-by-id (string-trim id) file line access))
   ((not file) (mcp-server-fail "Name a node by id, or by file and outline_path"))
   (t (mcp-server-with-buffer (mcp-server-tools-org-buffer file access create)
        (if (not (or outline-path line))
            (mcp-server-tools-org-place (point-min-marker) t)
          (mcp-server-tools-org-node--find-choose
           (if outline-path
               (mcp-server-tools-org-node--find-path outline-path)
             (mcp-server-tools-org-node--find-line line))
           line (format "the outline path %s" (string-join outline-path " > "))))))))

(defun mcp-server-tools-org-find-heading (&rest arguments)
  "Return a marker at the heading that ARGUMENTS name, to change it.
ARGUMENTS are those of `mcp-server-tools-org-find'."
  (let ((place (apply #'mcp-server-tools-org-find :access 'write arguments)))
    (when (mcp-server-tools-org-place-file-level place)
      (mcp-server-tools-org-find-fail-whole-file))
    (mcp-server-tools-org-place-marker place)))

(defun mcp-server-tools-org-find-fail-whole-file ()
  "Fail because a file was named where a heading is needed."
  (mcp-server-fail "That names a whole file; name a heading by its outline_path or id"))

(defun mcp-server-tools-org-place-buffer (place)
  "Return the buffer of PLACE."
  (marker-buffer (mcp-server-tools-org-place-marker place)))

(defun mcp-server-tools-org-node--find-choose (positions line what)
  "Return the place at the one of POSITIONS that is meant, or fail.
LINE chooses among several.  WHAT says what was looked for."
  (let ((chosen (if (and line (cdr positions))
                    (let ((start (car (mcp-server-tools-org-node--find-line line 'noerror))))
                      (if (memq start positions) (list start) positions))
                  positions)))
    (cond
     ((null chosen)
      (mcp-server-fail "No heading in %s has %s; org-get-node with the file and \
include_children, or org-search, lists the headings" buffer-file-name what))
     ((cdr chosen)
      (mcp-server-fail "%d headings in %s have %s: %s. Choose one with line"
                       (length chosen) buffer-file-name what
                       (mapconcat #'mcp-server-tools-org-node--find-label (seq-take chosen 20) "; ")))
     (t (goto-char (car chosen))
        (mcp-server-tools-org-place (point-marker) (not (org-at-heading-p)))))))

(defun mcp-server-tools-org-node--find-label (position)
  "Return the outline path and line of the node at POSITION."
  (goto-char position)
  (format "%s (line %d)"
          (if (org-at-heading-p) (string-join (mcp-server-tools-org-node-path) " > ") "the file")
          (line-number-at-pos)))

;;;;; By path or line

(defun mcp-server-tools-org-node--find-node-p ()
  "Return non-nil if the heading at point is one that a client can name."
  (not (or (mcp-server-policy-withheld-p (point)) (mcp-server-tools-org-node-inline-end-p))))

(defun mcp-server-tools-org-node--find-line (line &optional noerror)
  "Return a list of the heading on LINE; if none, fail unless NOERROR."
  (goto-char (point-min))
  (cond ((and (zerop (forward-line (1- line))) (bolp) (org-at-heading-p)
              (mcp-server-tools-org-node--find-node-p))
         (list (point)))
        ((not noerror)
         (mcp-server-fail "Line %d of %s is not a heading; give outline_path"
                          line buffer-file-name))))

(defun mcp-server-tools-org-node--find-path (path)
  "Return the positions of the headings that have the outline PATH."
  (let ((wanted (reverse (mapcar #'mcp-server-tools-org-node--find-key path)))
        (case-fold-search nil)
        levels titles found)
    (goto-char (point-min))
    (while (re-search-forward org-complex-heading-regexp nil t)
      (let ((start (match-beginning 0))
            (level (- (match-end 1) (match-beginning 1)))
            (title (mcp-server-tools-org-node--matched-title)))
        (when (save-excursion (goto-char start) (mcp-server-tools-org-node--find-node-p))
          (while (and levels (>= (car levels) level))
            (pop levels)
            (pop titles))
          (push level levels)
          (push (mcp-server-tools-org-node--find-key title) titles)
          (when (if (cdr wanted) (equal titles wanted) (equal (car titles) (car wanted)))
            (push start found)))))
    (nreverse found)))

(defun mcp-server-tools-org-node--find-key (title)
  "Return TITLE in the form in which titles are compared."
  (let ((plain (mcp-server-tools-org-node--plain-title (string-trim title))))
    (if (= (length plain) (string-bytes plain)) plain (ucs-normalize-NFC-string plain))))

;;;;; By id

(defun mcp-server-tools-org-node--find-by-id (id file line access)
  "Return the place of the node with ID, looking only in FILE if given.
LINE chooses among twins.  ACCESS is as in `mcp-server-tools-org-buffer'."
  (let ((home (or file
                  (mcp-server-tools-org-node--find-id-file id)
                  (mcp-server-fail "No node has the id %S in the open, agenda or indexed \
Org files; add file, or find the heading with org-search" id))))
    (mcp-server-with-buffer (mcp-server-tools-org-buffer home access)
      (mcp-server-tools-org-node--find-choose (mcp-server-tools-org-find-id-positions id)
                                              line (format "the id %S" id)))))

(defun mcp-server-tools-org-find-id-positions (id)
  "Return the positions of the nodes in this buffer that have ID."
  (let (found)
    (goto-char (point-min))
    (while (mcp-server-tools-org-node--find-search-id id)
      (when (and (not (mcp-server-policy-withheld-p (1- (point)))) (org-at-property-p))
        (save-excursion
          (mcp-server-tools-org-node-back)
          (cl-pushnew (point) found))))
    (nreverse found)))

(defun mcp-server-tools-org-node--find-search-id (id)
  "Move past the next line that gives ID as a property; return nil if none."
  (let ((case-fold-search nil))
    (re-search-forward (format "^[ \t]*:[iI][dD]:[ \t]+%s[ \t]*$" (regexp-quote id)) nil t)))

(defun mcp-server-tools-org-node--find-id-file (id)
  "Return the file that has a node with ID, or nil.
The indexes are asked first, and may be out of date."
  (cl-some (lambda (source)
             (cl-find-if (lambda (file) (mcp-server-tools-org-node--find-has-id-p file id))
                         (funcall source)))
           (list (lambda () (mcp-server-tools-org-node--find-indexed-files id))
                 (lambda () (delq nil (mapcar #'buffer-file-name (org-buffer-list 'files))))
                 #'mcp-server-tools-org-agenda-files
                 #'mcp-server-tools-org-node--find-other-files)))

(defun mcp-server-tools-org-node--find-indexed-files (id)
  "Return the files in which Org's index and org-roam's have ID."
  (when (and org-id-track-globally (not org-id-locations)
             (file-exists-p org-id-locations-file))
    (org-id-locations-load))
  (append (when-let* (((hash-table-p org-id-locations))
                      (file (gethash id org-id-locations)))
            (list (expand-file-name file)))
          (when (featurep 'org-roam)
            (car (org-roam-db-query [:select file :from nodes :where (= id $s1)] id)))))

(defun mcp-server-tools-org-node--find-other-files ()
  "Return the files of `org-directory', and the usual archives of the agenda."
  (append (and (file-directory-p org-directory)
               (not (file-in-directory-p "~" org-directory))
               (mcp-server-tools-org-files-under (expand-file-name org-directory)))
          (mapcar (lambda (file) (concat file "_archive")) (mcp-server-tools-org-agenda-files))))

(defun mcp-server-tools-org-node--find-has-id-p (file id)
  "Return non-nil if FILE is not withheld and has a node with ID."
  (and (not (mcp-server-tools-org-withheld-p file))
       (or (not (file-remote-p file)) (mcp-server-policy-file-allowed-p file 'read))
       (let ((buffer (get-file-buffer file)))
         (cond
          ((and buffer (or (buffer-modified-p buffer) (verify-visited-file-modtime buffer)))
           (mcp-server-with-buffer buffer
             (and (derived-mode-p 'org-mode) (mcp-server-tools-org-find-id-positions id))))
          ((and (file-regular-p file) (file-readable-p file))
           (with-temp-buffer
             (insert-file-contents file)
             (mcp-server-tools-org-node--find-search-id id)))))))

(provide 'mcp-server-tools-org-node)
;;; mcp-server-tools-org-node.el ends here
