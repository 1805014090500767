;;; mcp-server-org-node.el --- Describe an Org heading or file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A node is a heading, or the part of a file before its first heading.
;; The functions here work at point, in a widened buffer, with point at
;; the start of the node.

;;; Code:

(require 'mcp-server-drafts)
(require 'mcp-server-org)
(require 'mcp-server-org-text)

(declare-function mcp-server-native-fitting-chars "ext:mcp-server-native" (string budget))

(defconst mcp-server-org-node--max-log-chars 4000
  "The most characters of a heading's log in a result.")

;;;; Inline tasks

;; An inline task is a node, and its lines are also part of its parent's body.

(defun mcp-server-org-node--heading-regexp ()
  "Return a regexp for the start of a heading that is no inline task."
  (concat "^" (org-get-limited-outline-regexp)))

(defun mcp-server-org-node-inline-p ()
  "Return non-nil if this line starts or ends an inline task."
  (and (featurep 'org-inlinetask)
       (save-match-data
         (and (org-match-line org-outline-regexp)
              (not (org-match-line (mcp-server-org-node--heading-regexp)))))))

(defun mcp-server-org-node-inline-end-p ()
  "Return non-nil if this line ends an inline task, and so is no node."
  (and (mcp-server-org-node-inline-p)
       (let ((case-fold-search t)) (save-match-data (org-match-line "\\*+ +END[ \t]*$")))))

(defun mcp-server-org-node-inline-end ()
  "Return the start of the line that ends the inline task at point, or nil."
  (save-excursion
    (end-of-line)
    (and (re-search-forward org-outline-regexp-bol nil t)
         (mcp-server-org-node-inline-end-p)
         (line-beginning-position))))

(defun mcp-server-org-node-back ()
  "Move to the start of the node that has point; return nil if that is the file."
  (let ((line (line-beginning-position)))
    (end-of-line)
    (when (re-search-backward org-outline-regexp-bol nil 'move)
      (or (not (mcp-server-org-node-inline-p))
          (and (not (mcp-server-org-node-inline-end-p))
               (or (= (point) line) (mcp-server-org-node-inline-end)))
          (re-search-backward (mcp-server-org-node--heading-regexp) nil 'move)))))

;;;; Fields

(defun mcp-server-org-node (&optional file-level)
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
                          (mcp-server-org-node-properties))))
    (list :id (or (cdr (assq 'ID properties)) :null)
          :title (if heading (mcp-server-org-node-title) (mcp-server-org-node--file-title))
          :file (mcp-server-org-file-name)
          :line (line-number-at-pos)
          :outline_path (vconcat (and heading (mcp-server-org-node-path)))
          :level level
          :todo_state (or state :null)
          :tags (vconcat (mapcar #'substring-no-properties tags))
          :inherited_tags (and inherited
                               (vconcat (mapcar #'substring-no-properties inherited)))
          :priority (or priority :null)
          :scheduled (or (and heading (mcp-server-org-node-planning "SCHEDULED")) :null)
          :deadline (or (and heading (mcp-server-org-node-planning "DEADLINE")) :null)
          :closed (and heading (mcp-server-org-node-planning "CLOSED"))
          :properties (or (assq-delete-all 'ID properties) (make-hash-table :size 0)))))

(defun mcp-server-org-node-title ()
  "Return the title of the heading at point."
  (let ((case-fold-search nil))
    (looking-at org-complex-heading-regexp)
    (mcp-server-org-node-matched-title)))

(defun mcp-server-org-node-matched-title ()
  "Return the title of the heading that `org-complex-heading-regexp' has matched."
  (let ((title (or (match-string-no-properties 4) "")))
    (mcp-server-org-text-shown (substring title (length (mcp-server-org-node-long-priority title))))))

(defun mcp-server-org-node-long-priority (title)
  "Return the two-digit priority that Org leaves at the start of TITLE, or nil."
  (and (string-prefix-p "[#" title)
       (string-match "\\`\\[#[0-9][0-9]\\] *" title)
       (match-string 0 title)))

(defun mcp-server-org-node--file-title ()
  "Return the title of the current file."
  (save-excursion
    (let ((case-fold-search t))
      (if (re-search-forward "^#\\+title:[ \t]*\\(.*\\S-\\)" (mcp-server-org-node-text-end t) t)
          (mcp-server-org-text-shown (match-string-no-properties 1))
        (file-name-base (mcp-server-org-file-name))))))

(defun mcp-server-org-node-path ()
  "Return the titles from the top of the file down to the heading at point."
  (save-excursion
    (let (path)
      (while (progn
               (push (mcp-server-org-node-plain-title (mcp-server-org-node-title)) path)
               (org-up-heading-safe)))
      path)))

(defun mcp-server-org-node-plain-title (title)
  "Return TITLE as an outline path has it: no link syntax, no statistics."
  (if (string-search "[" title)
      (string-trim (org-link-display-format
                    (replace-regexp-in-string " *\\[[0-9]*\\(?:%\\|/[0-9]*\\)\\]" "" title)))
    title))

(defun mcp-server-org-node-planning (keyword)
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

(defun mcp-server-org-node-properties ()
  "Return the node's own properties, as an alist by upper-case symbol."
  (save-excursion
    (let ((block (org-get-property-block)) properties)
      (when block
        (goto-char (car block))
        (while (re-search-forward org-property-re (cdr block) t)
          (let* ((name (upcase (match-string-no-properties 2)))
                 (value (mcp-server-org-text-shown (or (match-string-no-properties 3) "")))
                 (key (intern (string-remove-suffix "+" name)))
                 (known (assq key properties)))
            (cond ((not known) (push (cons key value) properties))
                  ((string-suffix-p "+" name)
                   (setcdr known (concat (cdr known) " " value)))))))
      (nreverse properties))))

(defun mcp-server-org-node-end (&optional file-level)
  "Return the end of the node at point with its children, given FILE-LEVEL."
  (cond (file-level (point-max))
        ((mcp-server-org-node-inline-p) (mcp-server-org-node-text-end nil))
        (t (save-excursion (org-end-of-subtree t t) (point)))))

(defun mcp-server-org-node-children (file-level)
  "Return the positions of the children of the node at point.
FILE-LEVEL is as in `mcp-server-org-node'."
  (save-excursion
    (let ((end (mcp-server-org-node-end file-level))
          children)
      (unless file-level (end-of-line))
      (while (re-search-forward (mcp-server-org-node--heading-regexp) end t)
        (push (goto-char (match-beginning 0)) children)
        (org-end-of-subtree t t))
      (nreverse children))))

;;;; The body

(defun mcp-server-org-node-body (&optional file-level)
  "Return the body of the node at point, as the plist (:body :truncated).
FILE-LEVEL is as in `mcp-server-org-node'."
  (pcase-let ((`(,start . ,end) (mcp-server-org-node-body-bounds file-level)))
    (mcp-server-drafts-note-part (buffer-substring-no-properties start end))
    (mcp-server-org-node-excerpt start end #'mcp-server-org-text-unescape)))

(defun mcp-server-org-node-log ()
  "Return the start of the notes and clocks of the heading at point, or nil."
  (save-excursion
    (let ((limit (mcp-server-org-node-text-end nil))
          (start (progn (org-end-of-meta-data) (point))))
      (mcp-server-org-node--skip-log limit)
      (when (> (point) (+ start mcp-server-org-node--max-log-chars))
        (goto-char (+ start mcp-server-org-node--max-log-chars))
        (forward-line 0))
      (org-string-nw-p (mcp-server-org-text-trim (buffer-substring-no-properties start (point)))))))

(defun mcp-server-org-node-excerpt (start end &optional filter)
  "Return the text from START to END as the plist (:body :truncated).
It is cut to fit a result, then passed through the function FILTER."
  (let* ((limit (mcp-server-org-node-body-stop start end))
         (stop (if (< limit end) (max start (mcp-server-target-cut limit)) end)))
    (list :body (funcall (or filter #'identity) (buffer-substring-no-properties start stop))
          :truncated (mcp-server-bool (< stop end)))))

(defun mcp-server-org-node-body-stop (start end)
  "Return how far a result can hold the text from START to END."
  (let* ((byte (+ (position-bytes start) (max 0 mcp-server-emacs-tools-org-max-body-bytes)))
         (text (buffer-substring-no-properties start (min end (or (byte-to-position byte) end)))))
    ;; The rest of the budget is for the other fields.
    (+ start (mcp-server-native-fitting-chars
              text (and mcp-server-max-result-chars (/ (* 3 mcp-server-max-result-chars) 4))))))

(defun mcp-server-org-node-body-bounds (&optional file-level)
  "Return the bounds of the body of the node at point, as (START . END).
The body is the node's own text, without its planning, properties and
log, the blank lines around it, and the file's local variables.  An
empty one is where text would go.  FILE-LEVEL is as in
`mcp-server-org-node'."
  (save-excursion
    (let ((limit (mcp-server-org-node-text-end file-level)))
      (if file-level
          (mcp-server-org-node--skip-file-header limit)
        (org-end-of-meta-data)
        (mcp-server-org-node--skip-log limit))
      (let ((empty (min (point) limit)))
        (skip-chars-forward " \t\n" limit)
        (if (>= (point) limit)
            (cons empty empty)
          (cons (line-beginning-position)
                (progn (goto-char limit) (skip-chars-backward " \t\n") (point))))))))

(defun mcp-server-org-node-text-end (file-level)
  "Return where the text of the node at point ends, given FILE-LEVEL."
  (save-excursion
    (unless file-level (end-of-line))
    (let ((start (point))
          (case-fold-search t))
      (cond ((and (not file-level) (mcp-server-org-node-inline-p))
             (or (mcp-server-org-node-inline-end) (line-beginning-position 2)))
            ((re-search-forward (mcp-server-org-node--heading-regexp) nil 'move)
             (match-beginning 0))
            ((re-search-backward "^[ \t]*# +Local +Variables:"
                                 (max start (- (point) 3000)) t))
            (t (point))))))

(defun mcp-server-org-node--skip-file-header (limit)
  "Move over the properties and keywords that start a file, up to LIMIT."
  (let ((case-fold-search t))
    (while (and (< (point) limit)
                (or (looking-at org-property-drawer-re)
                    (looking-at "#\\(?: .*\\|\\+[[:alpha:]_]+:.*\\)?$")))
      (goto-char (match-end 0))
      (forward-line))))

(defun mcp-server-org-node--skip-log (limit)
  "Move over the clocks, notes and log drawers at point, up to LIMIT."
  (let ((case-fold-search t)
        (note (concat "[ \t]*" (mcp-server-org-text-log-regexp)))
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
                        ((looking-at-p note) (mcp-server-org-node--skip-note limit) t))))
      (forward-line)
      (setq end (point)))
    (goto-char end)))

(defun mcp-server-org-node--skip-note (limit)
  "Move to the last line of the logged note at point, before LIMIT."
  (when (looking-at-p ".*\\\\\\\\$")
    (let ((more (format "\n\\(?:[ \t]*\n\\)?\\(?: \\{%d\\}\\|\t\\)[ \t]*[^ \t\n].*"
                        (+ 2 (current-indentation)))))
      (end-of-line)
      (while (and (looking-at more) (<= (match-end 0) limit))
        (goto-char (match-end 0))))))

(provide 'mcp-server-org-node)
;;; mcp-server-org-node.el ends here
