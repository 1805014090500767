;;; mcp-server-tools-org-search.el --- Read the agenda, and search for headings and tags  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Neither shows anything to the user.

;;; Code:

(require 'org-agenda)
(require 'mcp-server-tools-org-node)
(require 'mcp-server-tools-org-syntax)

(defvar org-agenda-buffer-tmp-name)
(defvar diary-file)

;;;; Read the Org agenda without showing it

;; Org builds the agenda, with the user's settings and custom commands,
;; in a temporary buffer.  All of Org's agenda state is rebound
;; meanwhile, so the user's own agenda buffer keeps working.

(defconst mcp-server-tools-org-search--agenda-state
  '(org-agenda-buffer org-agenda-contributing-files org-agenda-new-buffers
                      org-agenda-restrict org-agenda-sticky org-agenda-persistent-filter org-agenda-multi
                      org-agenda-overriding-arguments org-agenda-doing-sticky-redo org-agenda-keep-modes
                      org-agenda-mode-hook org-agenda-finalize-hook org-agenda-view-columns-initially
                      org-agenda-start-with-follow-mode org-agenda-start-with-entry-text-mode
                      org-agenda-start-with-clockreport-mode org-agenda-archives-mode org-agenda-name
                      org-agenda-represented-tags org-agenda-represented-categories org-agenda-filters-preset
                      org-agenda-use-time-grid org-agenda-custom-commands-contexts org-select-this-todo-keyword
                      org-todo-keywords-for-agenda org-done-keywords-for-agenda
                      org-todo-keyword-alist-for-agenda
                      org-tag-alist-for-agenda org-tag-groups-alist-for-agenda current-prefix-arg)
  "What is bound to nil, with `org-agenda-local-vars', to build an agenda.")

(defconst mcp-server-tools-org-search--agenda-plist-state
  '(org-agenda-redo-command org-agenda-files org-agenda-tag-filter org-agenda-category-filter
                            org-agenda-regexp-filter org-agenda-effort-filter)
  "Symbols in whose property lists Org keeps more of the agenda's state.")

(cl-defun mcp-server-tools-org-agenda (&key view date match files (limit 100) (offset 0))
  "Return the agenda VIEW of FILES at DATE, narrowed by MATCH.
The defaults give today's.  The entries after the first OFFSET are
described, at most LIMIT of them, and all are counted."
  (let* ((view (or view "day"))
         (match (org-string-nw-p match))
         (command (mcp-server-tools-org-search--agenda-command
                   view (and date (car (mcp-server-tools-org-date-parse date "date"))) match))
         (files (and files (car (mcp-server-tools-org-scope-files "file" files nil))))
         (filter (and match (not (member view '("todo" "tags" "search")))
                      (mcp-server-tools-org-search--agenda-filter match))))
    (with-temp-buffer
      (mcp-server-tools-org-search--agenda-apart
       (lambda ()
         (let* ((skipped (mcp-server-tools-org-search--agenda-with-files files command))
                (lines (mcp-server-tools-org-search--agenda-lines filter))
                (shown (seq-take (nthcdr offset lines) (min limit mcp-server-org-max-entries))))
           (list :entries (vconcat (mapcar #'mcp-server-tools-org-search--agenda-entry shown))
                 :summary (mcp-server-tools-org-search--agenda-summary lines)
                 :truncated (mcp-server-bool (> (length lines) (+ offset (length shown))))
                 :skipped_files skipped)))))))

;;;;; Views

(defun mcp-server-tools-org-search--agenda-command (view time match)
  "Return a function that builds VIEW at TIME, or today, with MATCH."
  (let ((day (and time (format-time-string "%F" time))))
    (when (and (member view '("tags" "search")) (not match))
      (mcp-server-fail "The view %S needs match" view))
    (pcase view
      ((or "day" "week")
       (lambda () (org-agenda-list nil (if time (time-to-days time) (org-today)) (intern view))))
      ("todo" (lambda () (mcp-server-tools-org-search--agenda-todo match)))
      ("tags" (lambda () (org-tags-view nil (mcp-server-tools-org-match match))))
      ("search" (lambda () (org-search-view nil match)))
      (_ (mcp-server-tools-org-search--agenda-check-custom view)
         (lambda ()
           (let ((org-agenda-start-day (or day org-agenda-start-day)))
             (org-agenda nil view)))))))

(defun mcp-server-tools-org-search--agenda-todo (match)
  "List the tasks in the states that MATCH names, or all unfinished ones."
  (org-todo-list match)
  (when-let* ((unknown (and match org-todo-keywords-for-agenda
                            (seq-difference (split-string match "|")
                                            org-todo-keywords-for-agenda))))
    (mcp-server-fail "%S is not a state; match takes some of %s, or use the view \"tags\""
                     (car unknown) (string-join org-todo-keywords-for-agenda "|"))))

(defun mcp-server-tools-org-search--agenda-check-custom (key)
  "Fail unless KEY is that of a custom command which makes a list."
  (let ((commands (cl-remove-if
                   (lambda (command)
                     (or (not (consp (cdr command)))
                         (seq-intersection '(tags-tree todo-tree occur-tree)
                                           (seq-take command 3))))
                   org-agenda-custom-commands)))
    (unless (assoc key commands)
      (mcp-server-fail "No view is called %S; there are day, week, todo, tags, search%s"
                       key
                       (mapconcat (lambda (command)
                                    (format ", %s (%s)" (car command) (cadr command)))
                                  commands "")))))

(defun mcp-server-tools-org-search--agenda-filter (match)
  "Return a function that says if the heading at a marker passes MATCH."
  (let ((matcher (mcp-server-tools-org-match-matcher (mcp-server-tools-org-match match))))
    (lambda (marker)
      (mcp-server-tools-org-at marker
        (and (mcp-server-tools-org-node-back)
             (mcp-server-tools-org-match-heading-p (funcall matcher)))))))

;;;;; Keeping apart from the user's agenda

(defun mcp-server-tools-org-search--agenda-apart (function)
  "Call FUNCTION with the current buffer as the one agenda that Org knows."
  (let ((name (buffer-name))
        (plists (mapcar (lambda (symbol) (copy-sequence (symbol-plist symbol)))
                        mcp-server-tools-org-search--agenda-plist-state))
        (variables (append org-agenda-local-vars mcp-server-tools-org-search--agenda-state))
        (prepare (symbol-function 'org-agenda-prepare)))
    (cl-progv variables (make-list (length variables) nil)
      (let ((org-agenda-buffer-name name)
            (org-agenda-buffer-tmp-name name)
            (org-agenda-window-setup 'current-window)
            (org-agenda-overriding-restriction t)
            (org-agenda-skip-unavailable-files t)
            (inhibit-message t)
            (message-log-max nil))
        (unwind-protect
            ;; No hook runs between a custom command's settings and the choice of buffer.
            (cl-letf (((symbol-function 'org-agenda-prepare)
                       (lambda (&rest arguments)
                         ;; A custom command may have bound these again.
                         (setq org-agenda-buffer-name name org-agenda-sticky nil)
                         (set-buffer name)
                         (apply prepare arguments))))
              (dolist (symbol (cddr mcp-server-tools-org-search--agenda-plist-state))
                (put symbol :preset-filter nil))
              (funcall function))
          (org-agenda-reset-markers)
          (cl-mapc #'setplist mcp-server-tools-org-search--agenda-plist-state plists))))))

(defun mcp-server-tools-org-search--agenda-with-files (files command)
  "Call COMMAND with Org opening its files, or FILES, through the policy.
Return the agenda files that were withheld."
  (let ((list-files (symbol-function 'org-agenda-files))
        (open (mcp-server-tools-org-search--agenda-memoize (mcp-server-tools-org-reader)))
        (withheld (mcp-server-tools-org-search--agenda-memoize #'mcp-server-tools-org-withheld-p))
        (diary (and (boundp 'diary-file) (find-buffer-visiting diary-file)))
        ;; All the files stay open, so collections must get rarer as the heap grows.
        (gc-cons-percentage (max gc-cons-percentage 0.5))
        skipped)
    ;; No hook chooses a file's buffer, and a custom command can bind the
    ;; variable `org-agenda-files' again.
    (cl-letf (((symbol-function 'org-get-agenda-file-buffer) open)
              ((symbol-function 'org-agenda-files)
               (lambda (&optional _unrestricted archives)
                 (or files
                     (cl-remove-if (lambda (file)
                                     (and (funcall withheld file)
                                          (cl-pushnew file skipped :test #'equal)))
                                   (funcall list-files t archives))))))
      (save-current-buffer (funcall command)))
    (unless diary (mcp-server-tools-org-search--agenda-close-diary))
    (nreverse skipped)))

(defun mcp-server-tools-org-search--agenda-memoize (function)
  "Return FUNCTION of one string, made to remember its values."
  (let ((values (make-hash-table :test #'equal)))
    (lambda (key)
      (car (or (gethash key values) (puthash key (list (funcall function key)) values))))))

(defun mcp-server-tools-org-search--agenda-close-diary ()
  "Kill the buffer of the diary, which the agenda may have opened."
  (when-let* (((boundp 'diary-file))
              (buffer (find-buffer-visiting diary-file))
              ((not (buffer-modified-p buffer))))
    (kill-buffer buffer)))

;;;;; Reading the agenda buffer

(defun mcp-server-tools-org-search--agenda-lines (filter)
  "Return the starts of the visible entries whose markers pass FILTER."
  (let (lines)
    (goto-char (point-min))
    (while (not (eobp))
      (let ((marker (mcp-server-tools-org-search--agenda-marker (point))))
        (when (and (or marker (equal (get-text-property (point) 'type) "diary"))
                   (not (invisible-p (point)))
                   (not (and marker (mcp-server-tools-org-search--agenda-hidden-p (point) marker)))
                   (or (not filter) (and marker (funcall filter marker))))
          (push (point) lines)))
      (forward-line))
    (nreverse lines)))

(defun mcp-server-tools-org-search--agenda-hidden-p (line marker)
  "Return non-nil if the entry at LINE, from MARKER, is not to be listed."
  (and (or (featurep 'org-crypt) (featurep 'org-inlinetask))
       (let ((match (equal (get-text-property line 'type) "tagsmatch")))
         (mcp-server-tools-org-at marker
           ;; A custom command may have found the real buffer by itself.
           (or (and (org-at-heading-p) (mcp-server-policy-withheld-p (point)))
               (and match (mcp-server-tools-org-node-inline-end-p)))))))

(defun mcp-server-tools-org-search--agenda-marker (line)
  "Return the marker into an Org file of the entry at LINE, or nil."
  (let ((marker (or (get-text-property line 'org-hd-marker)
                    (get-text-property line 'org-marker))))
    (and marker (marker-buffer marker)
         (not (equal (get-text-property line 'type) "diary"))
         marker)))

(defun mcp-server-tools-org-search--agenda-entry (line)
  "Return the entry at LINE: its node, and why and when the agenda has it."
  (let ((marker (mcp-server-tools-org-search--agenda-marker line))
        (type (get-text-property line 'type))
        (day (get-text-property line 'day))
        (time (get-text-property line 'time-of-day))
        (text (substring-no-properties (or (get-text-property line 'txt) ""))))
    (append
     (if marker
         (mcp-server-tools-org-at marker
           (mcp-server-tools-org-node-back)
           (mcp-server-tools-org-node))
       (list :title text))
     (list :category (get-text-property line 'org-category)
           :text (and (equal type "sexp") text))
     (when day
       (pcase-let ((`(,month ,day ,year) (calendar-gregorian-from-absolute day)))
         (list :date (format "%04d-%02d-%02d" year month day)
               :time (and time (format "%02d:%02d" (/ time 100) (% time 100)))
               :reason type))))))

(defun mcp-server-tools-org-search--agenda-summary (lines)
  "Return how many entries LINES has, in all and by state."
  (let ((counts (make-hash-table :test #'equal)))
    (dolist (line lines)
      (when-let* ((state (org-string-nw-p (get-text-property line 'todo-state))))
        (cl-incf (gethash state counts 0))))
    (list :count (length lines)
          :by_state (or (cl-loop for state being the hash-keys of counts using (hash-values count)
                                 collect (cons (intern state) count))
                        counts))))

;;;; Search Org files for headings and tags

;; Files are read one at a time, and a search stops at its limit.

;;;;; One node

(defun mcp-server-tools-org-get-node (name include-body include-children)
  "Return the node that the plist NAME names.
INCLUDE-BODY and INCLUDE-CHILDREN add those."
  (let* ((place (apply #'mcp-server-tools-org-find name))
         (file-level (mcp-server-tools-org-place-file-level place)))
    (mcp-server-tools-org-at (mcp-server-tools-org-place-marker place)
      (let ((body (and include-body (mcp-server-tools-org-node-body file-level)))
            (children (and include-children (mcp-server-tools-org-node-children file-level))))
        (append
         (mcp-server-tools-org-node file-level)
         (list :body (plist-get body :body)
               :log (and include-body (not file-level) (mcp-server-tools-org-node-log))
               :children (and include-children
                              (vconcat (mapcar (lambda (child)
                                                 (goto-char child)
                                                 (mcp-server-tools-org-node))
                                               (seq-take children mcp-server-org-max-entries))))
               :truncated (mcp-server-bool
                           (or (eq t (plist-get body :truncated))
                               (> (length children) mcp-server-org-max-entries)))))))))

;;;;; Matching

(cl-defun mcp-server-tools-org-search (&key match scope files directory include-body limit offset)
  "Return the headings that MATCH, after the first OFFSET and at most LIMIT.
SCOPE, FILES and DIRECTORY say where.  INCLUDE-BODY adds their bodies."
  (setq match (mcp-server-tools-org-match (or match "")))
  (let ((sources (mcp-server-tools-org-scope-files scope files directory))
        (matcher (mcp-server-tools-org-match-matcher match))
        (end (+ offset (min limit mcp-server-org-max-entries)))
        (seen 0)
        results)
    (catch 'mcp-server-org-search--full
      (mcp-server-tools-org-search--each-file
       (car sources)
       (lambda ()
         (mcp-server-tools-org-search--scan
          match (funcall matcher)
          (lambda ()
            (cond ((mcp-server-tools-org-node-inline-end-p))
                  ((> (cl-incf seen) end) (throw 'mcp-server-org-search--full nil))
                  ((> seen offset)
                   (forward-line 0)
                   (push (append (mcp-server-tools-org-node)
                                 (and include-body (mcp-server-tools-org-node-body)))
                         results))))))))
    (list :results (vconcat (nreverse results))
          :truncated (mcp-server-bool (> seen end))
          :skipped_files (cdr sources))))

(defun mcp-server-tools-org-search--scan (match matcher function)
  "Call FUNCTION at each heading that passes MATCHER, which came from MATCH."
  (let ((org-agenda-skip-archived-trees nil)
        (org-agenda-skip-comment-trees nil)
        (org-agenda-skip-function nil)
        (org-agenda-skip-function-global nil)
        (org-tags-match-list-sublevels t))
    ;; Org 9.5 matches categories from text properties, which go stale.
    (when (and (string-search "CATEGORY" (upcase match)) (version< (org-release) "9.6"))
      (with-suppressed-warnings ((obsolete org-refresh-category-properties))
        (org-refresh-category-properties)))
    (org-scan-tags function matcher nil)))

(defun mcp-server-tools-org-search--each-file (files function)
  "Call FUNCTION in the buffer of each of FILES, keeping one open at a time."
  (let ((open (mcp-server-tools-org-reader)))
    (dolist (file files)
      (let ((buffer (funcall open file)))
        (mcp-server-with-buffer buffer
          (funcall function))
        (mcp-server-target-let-go buffer)))))

;;;;; Tags

(cl-defun mcp-server-tools-org-list-tags (&key scope files directory include-configured limit)
  "Return the LIMIT most used tags where SCOPE, FILES and DIRECTORY say.
INCLUDE-CONFIGURED adds those that the user's settings name."
  (let ((sources (if (equal scope "roam")
                     (mcp-server-tools-org-scope-files "directory" nil
                                                       (mcp-server-tools-org-search--roam-directory))
                   (mcp-server-tools-org-scope-files scope files directory)))
        (counts (make-hash-table :test #'equal))
        (configured (and include-configured
                         (mcp-server-tools-org-search--names
                          (append org-tag-persistent-alist org-tag-alist)))))
    (mcp-server-tools-org-search--each-file
     (car sources)
     (lambda ()
       (mcp-server-tools-org-search--count-tags counts)
       (when include-configured
         (setq configured (seq-union configured
                                     (mcp-server-tools-org-search--names org-current-tag-alist))))))
    (dolist (name configured)
      (puthash name (gethash name counts 0) counts))
    (list :tags (vconcat (seq-take (mcp-server-tools-org-search--rank counts configured) limit))
          :total_unique (hash-table-count counts)
          :truncated (mcp-server-bool (> (hash-table-count counts) limit))
          :skipped_files (cdr sources))))

(defun mcp-server-tools-org-search--roam-directory ()
  "Return the directory of the user's org-roam notes."
  (unless (require 'org-roam nil t)
    (mcp-server-fail "org-roam is not installed; use another scope"))
  (bound-and-true-p org-roam-directory))

(defun mcp-server-tools-org-search--names (tag-alist)
  "Return the names of the tags in TAG-ALIST, without its groups and regexps."
  (cl-loop for entry in tag-alist
           for name = (if (consp entry) (car entry) entry)
           when (and (stringp name) (not (string-prefix-p "{" name))) collect name))

(defun mcp-server-tools-org-search--count-tags (counts)
  "Add the tags written in this buffer to the hash table COUNTS."
  (dolist (tag org-file-tags)
    (cl-incf (gethash (substring-no-properties tag) counts 0)))
  (goto-char (point-min))
  (while (re-search-forward org-tag-line-re nil t)
    (dolist (tag (split-string (match-string-no-properties 2) ":" t))
      (cl-incf (gethash tag counts 0)))))

(defun mcp-server-tools-org-search--rank (counts configured)
  "Return the tags of COUNTS as plists, most used first, given CONFIGURED."
  (mapcar (lambda (name)
            (list :name name :count (gethash name counts)
                  :source (vconcat (and (> (gethash name counts) 0) '("used"))
                                   (and (member name configured) '("configured")))))
          (sort (sort (hash-table-keys counts) #'string<)
                (lambda (a b) (> (gethash a counts) (gethash b counts))))))

(provide 'mcp-server-tools-org-search)
;;; mcp-server-tools-org-search.el ends here
