;;; mcp-server-tools-org-roam.el --- Search, read and capture org-roam notes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Notes are found in org-roam's database, and read from their buffers.
;; Those in withheld files are left out of every result, links included.

;;; Code:

(require 'mcp-server-tools-org-capture)

(declare-function org-roam-capture- "ext:org-roam-capture")
(declare-function org-roam-capture--fill-template "ext:org-roam-capture")
(declare-function org-roam-db-query "ext:org-roam-db")
(declare-function org-roam-format-template "ext:org-roam-utils")
(declare-function org-roam-node-create "ext:org-roam-node")
(declare-function org-roam-node-file "ext:org-roam-node")
(declare-function org-roam-node-from-id "ext:org-roam-node")
(declare-function org-roam-node-from-title-or-alias "ext:org-roam-node")
(declare-function org-roam-node-id "ext:org-roam-node")
(defvar org-roam-capture--node)
(defvar org-roam-directory)

(defvar mcp-server-tools-org-roam--answered nil
  "The answers to the template's own variables, as an alist by name.")

;;;; Searching

(cl-defun mcp-server-tools-org-roam-search (&key query tags refs limit)
  "Return at most LIMIT notes that have QUERY, all of TAGS and one of REFS."
  (require 'org-roam)
  (let* ((notes (mcp-server-tools-org-roam--notes))
         (limit (min limit mcp-server-org-max-entries))
         (words (mapcar #'downcase (split-string (or query ""))))
         (found (cl-loop for note in notes
                         when (and (mcp-server-tools-org-roam--match-p note words tags refs)
                                   (not (mcp-server-tools-org-roam--withheld-p (plist-get note :id)
                                                                               (plist-get note :file))))
                         collect note and count t into count
                         until (> count limit))))
    (list :results (vconcat (seq-take found limit))
          :truncated (mcp-server-bool (> (length found) limit))
          :hint (and (not notes)
                     "The database is empty; the user fills it with M-x org-roam-db-sync."))))

(defun mcp-server-tools-org-roam--withheld-p (id file)
  "Return non-nil if the note ID in FILE must stay out of a list."
  (or (mcp-server-tools-org-withheld-p file) (mcp-server-tools-org-roam--encrypted-p id file)))

(defun mcp-server-tools-org-roam--encrypted-p (id file)
  "Return non-nil if the note ID is inside an org-crypt entry of the open FILE.
org-roam indexes such notes while they are decrypted, and keeps them."
  (when-let* (((featurep 'org-crypt))
              (buffer (get-file-buffer file)))
    (mcp-server-with-buffer buffer
      (and (or (mcp-server-policy-withheld-spans) (> (mcp-server-tools-org-crypt-count (list buffer)) 0))
           (not (mcp-server-tools-org-find-id-positions id))))))

(defun mcp-server-tools-org-roam--match-p (note words tags refs)
  "Return non-nil if NOTE has WORDS in one name, all of TAGS and one of REFS."
  (and (cl-some (lambda (name)
                  (let ((name (downcase name)))
                    (cl-every (lambda (word) (string-search word name)) words)))
                (cons (plist-get note :title) (append (plist-get note :aliases) nil)))
       (not (seq-difference tags (plist-get note :tags)))
       (or (not refs) (seq-intersection refs (plist-get note :refs)))))

(defun mcp-server-tools-org-roam--notes (&optional id)
  "Return every note as a plist, by title; with ID, only that note."
  (cl-flet* ((rows (columns table key)
                   (if id
                       (org-roam-db-query `[:select ,columns :from ,table :where (= ,key $s1)] id)
                     (org-roam-db-query `[:select ,columns :from ,table])))
             (by-note (columns table function)
                      (let ((values (make-hash-table :test #'equal)))
                        (dolist (row (rows columns table 'node-id) values)
                          (push (apply function (cdr row)) (gethash (car row) values))))))
    (let ((tags (by-note [node-id tag] 'tags #'identity))
          (aliases (by-note [node-id alias] 'aliases #'mcp-server-tools-org-text-shown))
          (refs (by-note [node-id type ref] 'refs #'mcp-server-tools-org-roam--ref)))
      (sort (cl-loop for (id title file level) in (rows [id title file level] 'nodes 'id)
                     collect (list :id id :title (mcp-server-tools-org-text-shown (or title ""))
                                   :file file :level level
                                   :tags (vconcat (reverse (gethash id tags)))
                                   :aliases (vconcat (reverse (gethash id aliases)))
                                   :refs (vconcat (reverse (gethash id refs)))))
            (lambda (a b) (string< (plist-get a :title) (plist-get b :title)))))))

(defun mcp-server-tools-org-roam--ref (type path)
  "Return the ref of TYPE and PATH as it is written in a note."
  (if (equal type "cite") (concat "@" path) (concat type ":" path)))

;;;; Reading

(cl-defun mcp-server-tools-org-roam-get-node (&key id include-body include-backlinks
                                                   include-forward-links backlink-limit)
  "Return the note ID, with at most BACKLINK-LIMIT of the notes that link to it.
INCLUDE-BODY, INCLUDE-BACKLINKS and INCLUDE-FORWARD-LINKS add those."
  (require 'org-roam)
  (let* ((note (or (cl-find-if-not
                    (lambda (note) (mcp-server-tools-org-roam--encrypted-p id (plist-get note :file)))
                    (mcp-server-tools-org-roam--notes id))
                   (mcp-server-fail "No note has the id %S; find it with org-roam-search" id)))
         (file (mcp-server-tools-org-path (plist-get note :file) 'read))
         (body (and include-body (mcp-server-tools-org-roam--body id file)))
         (back (and include-backlinks
                    (mcp-server-tools-org-roam--links id 'dest 'source :source_id :source_title)))
         (forward (and include-forward-links
                       (mcp-server-tools-org-roam--links id 'source 'dest :target_id :target_title)))
         (limit (min backlink-limit mcp-server-org-max-entries)))
    (append note
            (list :body (plist-get body :body)
                  :backlinks (vconcat (seq-take back limit))
                  :forward_links (vconcat (seq-take forward mcp-server-org-max-entries))
                  :truncated (mcp-server-bool
                              (or (eq t (plist-get body :truncated))
                                  (> (length back) limit)
                                  (> (length forward) mcp-server-org-max-entries)))))))

(defun mcp-server-tools-org-roam--body (id file)
  "Return the text of the note ID in FILE, with its subheadings."
  (let* ((place (mcp-server-tools-org-find :id id :file file))
         (file-level (mcp-server-tools-org-place-file-level place)))
    (mcp-server-tools-org-at (mcp-server-tools-org-place-marker place)
      (let ((start (car (mcp-server-tools-org-node-body-bounds file-level))))
        (goto-char (mcp-server-tools-org-node-end file-level))
        (skip-chars-backward " \t\n" start)
        (mcp-server-tools-org-node-excerpt start (max start (point))
                                           #'mcp-server-tools-org-text-unescape)))))

(defun mcp-server-tools-org-roam--links (id here there id-key title-key)
  "Return the notes in the column THERE of the links that have ID in HERE.
Each is a plist with ID-KEY and TITLE-KEY."
  (cl-loop for (other title file)
           in (org-roam-db-query
               `[:select :distinct [nodes:id nodes:title nodes:file] :from links
                         :inner-join nodes :on (= nodes:id ,there)
                         :where (and (= ,here $s1) (= type "id")) :order-by nodes:title]
               id)
           unless (mcp-server-tools-org-roam--withheld-p other file)
           collect (list id-key other title-key (mcp-server-tools-org-text-shown (or title "")))))

;;;; Capturing

(cl-defun mcp-server-tools-org-roam-capture (&key title template-key content answers tags aliases refs
                                                  save)
  "Make a note called TITLE with CONTENT, TAGS, ALIASES and REFS.
TEMPLATE-KEY chooses the template, whose prompts get ANSWERS.
SAVE is the client's."
  (let* ((templates (mcp-server-tools-org-capture-roam-templates))
         (template (mcp-server-tools-org-capture-select (or template-key (caar templates)) templates))
         (title (or (org-string-nw-p
                     (mcp-server-tools-org-text-shown (mcp-server-tools-org-text-line (or title "") "title")))
                    (mcp-server-fail "title is empty")))
         (id (org-id-new)))
    (mcp-server-tools-org-roam--with-tokens
     answers
     (lambda ()
       (let* ((buffer (mcp-server-tools-org-buffer
                       (mcp-server-tools-org-roam--file template (org-roam-node-create :id id :title title))
                       'write t))
              (node (org-roam-node-create :id id :title title :file (buffer-file-name buffer))))
         (mcp-server-tools-org-capture-run
          buffer template content t save
          (lambda (options)
            (org-roam-capture- :node node :keys (car template)
                               :templates (list (mcp-server-tools-org-roam--override template options))))
          (lambda ()
            (mcp-server-tools-org-roam--complete (org-roam-node-id node) tags aliases refs))))))))

(defun mcp-server-tools-org-roam--override (template options)
  "Return TEMPLATE with OPTIONS in place of its own, and no action at the end."
  (let ((start (or (cl-position-if #'keywordp template) (length template))))
    (append (seq-take template start)
            (cl-loop for (key value) on (nthcdr start template) by #'cddr
                     unless (eq key :finalize) append (list key value))
            options)))

(defun mcp-server-tools-org-roam--with-tokens (answers function)
  "Call FUNCTION, in which a template's variables are tokens or ANSWERS."
  (let ((format (symbol-function 'org-roam-format-template)))
    ;; No hook sees a variable's value before Org scans it for escapes.
    (cl-letf (((symbol-function 'org-roam-format-template)
               (lambda (template replacer)
                 (funcall format template
                          (lambda (key default)
                            (mcp-server-tools-org-roam--variable replacer key default)))))
              ;; org-roam takes a file that has a buffer for an old one, and the
              ;; change needs the buffer first.
              ((symbol-function 'org-roam-capture--new-file-p)
               (lambda (file)
                 (and (not (file-exists-p file)) (zerop (buffer-size (get-file-buffer file)))))))
      (let ((mcp-server-tools-org-roam--answered nil))
        (mcp-server-tools-org-template-scope answers function)))))

(defun mcp-server-tools-org-roam--variable (replacer key default)
  "Return a token for the variable KEY, from REPLACER, an answer or DEFAULT."
  (if (or (fboundp (intern key)) (fboundp (intern (concat "org-roam-node-" key))))
      (mcp-server-tools-org-template-token (format "%s" (or (funcall replacer key default) "")))
    (cdr (or (assoc key mcp-server-tools-org-roam--answered)
             (car (push (cons key (mcp-server-tools-org-template-ask key default))
                        mcp-server-tools-org-roam--answered))))))

(defun mcp-server-tools-org-roam--file (template node)
  "Return the file in which TEMPLATE puts the new NODE."
  (pcase (mcp-server-tools-org-capture-roam-target template)
    (`(node ,name)
     (org-roam-node-file (or (org-roam-node-from-id name)
                             (org-roam-node-from-title-or-alias name)
                             (mcp-server-fail "The template's note %S does not exist" name))))
    (`(,type ,path . ,_)
     (let* ((org-roam-capture--node node)
            (org-capture-plist nil)
            (name (mcp-server-tools-org-template-expand
                   (with-temp-buffer (org-roam-capture--fill-template path))
                   ;; The client's text names a file, never a directory.
                   (lambda (text) (replace-regexp-in-string "\\`[.~]\\|[/\n]" "_" text))))
            (file (expand-file-name (string-trim name) org-roam-directory)))
       (when (and (eq type 'file+head) (string-search "${" (format "%s" path))
                  (or (file-exists-p file) (get-file-buffer file)))
         (mcp-server-fail "The note %s exists; change it with org-update-node, or choose \
another title" file))
       file))
    (_ (mcp-server-fail "The template %S has no :target" (car template)))))

(defun mcp-server-tools-org-roam--complete (id tags aliases refs)
  "Give the captured note ID its TAGS, ALIASES and REFS, and describe it."
  (mcp-server-with-buffer (current-buffer)
    (goto-char (org-find-property "ID" id))
    (let ((file-level (not (org-at-heading-p))))
      (org-set-regexps-and-options 'tags-only)
      (mcp-server-tools-org-edit
       (list :add-tags tags
             :properties (nconc (mcp-server-tools-org-roam--added 'ROAM_ALIASES aliases)
                                (mcp-server-tools-org-roam--added 'ROAM_REFS refs)))
       file-level)
      (list :id id :file (mcp-server-tools-org-file-name)
            :title (plist-get (mcp-server-tools-org-node file-level) :title)))))

(defun mcp-server-tools-org-roam--added (property values)
  "Return an alist that adds VALUES to the list in PROPERTY, if there are any."
  (when values
    (let ((old (split-string-and-unquote (or (org-entry-get nil (symbol-name property)) ""))))
      (list (cons property (combine-and-quote-strings (seq-union old values)))))))

(provide 'mcp-server-tools-org-roam)
;;; mcp-server-tools-org-roam.el ends here
