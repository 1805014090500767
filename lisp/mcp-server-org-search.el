;;; mcp-server-org-search.el --- Search Org files for headings and tags  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Files are read one at a time, and a search stops at its limit.

;;; Code:

(require 'org-agenda)
(require 'mcp-server-org-find)
(require 'mcp-server-org-match)

;;;; One node

(defun mcp-server-org-get-node (name include-body include-children)
  "Return the node that the plist NAME names.
INCLUDE-BODY and INCLUDE-CHILDREN add those."
  (let* ((place (apply #'mcp-server-org-find name))
         (file-level (mcp-server-org-place-file-level place)))
    (mcp-server-org-at (mcp-server-org-place-marker place)
      (let ((body (and include-body (mcp-server-org-node-body file-level)))
            (children (and include-children (mcp-server-org-node-children file-level))))
        (append
         (mcp-server-org-node file-level)
         (list :body (plist-get body :body)
               :log (and include-body (not file-level) (mcp-server-org-node-log))
               :children (and include-children
                              (vconcat (mapcar (lambda (child)
                                                 (goto-char child)
                                                 (mcp-server-org-node))
                                               (seq-take children mcp-server-org-max-entries))))
               :truncated (mcp-server-bool
                           (or (eq t (plist-get body :truncated))
                               (> (length children) mcp-server-org-max-entries)))))))))

;;;; Matching

(cl-defun mcp-server-org-search (&key match scope files directory include-body limit offset)
  "Return the headings that MATCH, after the first OFFSET and at most LIMIT.
SCOPE, FILES and DIRECTORY say where.  INCLUDE-BODY adds their bodies."
  (setq match (mcp-server-org-match (or match "")))
  (let ((sources (mcp-server-org-scope-files scope files directory))
        (matcher (mcp-server-org-match-matcher match))
        (end (+ offset (min limit mcp-server-org-max-entries)))
        (seen 0)
        results)
    (catch 'mcp-server-org-search--full
      (mcp-server-org-search--each-file
       (car sources)
       (lambda ()
         (mcp-server-org-search--scan
          match (funcall matcher)
          (lambda ()
            (cond ((mcp-server-org-node-inline-end-p))
                  ((> (cl-incf seen) end) (throw 'mcp-server-org-search--full nil))
                  ((> seen offset)
                   (forward-line 0)
                   (push (append (mcp-server-org-node)
                                 (and include-body (mcp-server-org-node-body)))
                         results))))))))
    (list :results (vconcat (nreverse results))
          :truncated (mcp-server-bool (> seen end))
          :skipped_files (cdr sources))))

(defun mcp-server-org-search--scan (match matcher function)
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

(defun mcp-server-org-search--each-file (files function)
  "Call FUNCTION in the buffer of each of FILES, keeping one open at a time."
  (let ((open (mcp-server-org-reader)))
    (dolist (file files)
      (let ((buffer (funcall open file)))
        (mcp-server-with-buffer buffer
          (funcall function))
        (mcp-server-target-let-go buffer)))))

;;;; Tags

(cl-defun mcp-server-org-list-tags (&key scope files directory include-configured limit)
  "Return the LIMIT most used tags where SCOPE, FILES and DIRECTORY say.
INCLUDE-CONFIGURED adds those that the user's settings name."
  (let ((sources (if (equal scope "roam")
                     (mcp-server-org-scope-files "directory" nil
                                                 (mcp-server-org-search--roam-directory))
                   (mcp-server-org-scope-files scope files directory)))
        (counts (make-hash-table :test #'equal))
        (configured (and include-configured
                         (mcp-server-org-search--names
                          (append org-tag-persistent-alist org-tag-alist)))))
    (mcp-server-org-search--each-file
     (car sources)
     (lambda ()
       (mcp-server-org-search--count-tags counts)
       (when include-configured
         (setq configured (seq-union configured
                                     (mcp-server-org-search--names org-current-tag-alist))))))
    (dolist (name configured)
      (puthash name (gethash name counts 0) counts))
    (list :tags (vconcat (seq-take (mcp-server-org-search--rank counts configured) limit))
          :total_unique (hash-table-count counts)
          :truncated (mcp-server-bool (> (hash-table-count counts) limit))
          :skipped_files (cdr sources))))

(defun mcp-server-org-search--roam-directory ()
  "Return the directory of the user's org-roam notes."
  (unless (require 'org-roam nil t)
    (mcp-server-fail "org-roam is not installed; use another scope"))
  (bound-and-true-p org-roam-directory))

(defun mcp-server-org-search--names (tag-alist)
  "Return the names of the tags in TAG-ALIST, without its groups and regexps."
  (cl-loop for entry in tag-alist
           for name = (if (consp entry) (car entry) entry)
           when (and (stringp name) (not (string-prefix-p "{" name))) collect name))

(defun mcp-server-org-search--count-tags (counts)
  "Add the tags written in this buffer to the hash table COUNTS."
  (dolist (tag org-file-tags)
    (cl-incf (gethash (substring-no-properties tag) counts 0)))
  (goto-char (point-min))
  (while (re-search-forward org-tag-line-re nil t)
    (dolist (tag (split-string (match-string-no-properties 2) ":" t))
      (cl-incf (gethash tag counts 0)))))

(defun mcp-server-org-search--rank (counts configured)
  "Return the tags of COUNTS as plists, most used first, given CONFIGURED."
  (mapcar (lambda (name)
            (list :name name :count (gethash name counts)
                  :source (vconcat (and (> (gethash name counts) 0) '("used"))
                                   (and (member name configured) '("configured")))))
          (sort (sort (hash-table-keys counts) #'string<)
                (lambda (a b) (> (gethash a counts) (gethash b counts))))))

(provide 'mcp-server-org-search)
;;; mcp-server-org-search.el ends here
