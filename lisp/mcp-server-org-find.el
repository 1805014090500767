;;; mcp-server-org-find.el --- Find the Org node that a client names  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; By id, or by file and outline path.  Org's own search for an id is
;; not used: it opens files without the policy and rewrites its index.

;;; Code:

(require 'org-id)
(require 'ucs-normalize)
(require 'mcp-server-org-node)

(declare-function org-roam-db-query "ext:org-roam-db")

(cl-defstruct (mcp-server-org-place (:constructor mcp-server-org-place (marker file-level))
                                    (:copier nil))
  "Where a node starts, and whether it is a whole file."
  marker file-level)

(cl-defun mcp-server-org-find (&key id file outline-path line access create)
  "Return the place of the node named by ID, or FILE, OUTLINE-PATH and LINE.
ACCESS and CREATE are as in `mcp-server-org-buffer'."
  (cond
   ((org-string-nw-p id) (mcp-server-org-find--by-id (string-trim id) file line access))
   ((not file) (mcp-server-fail "Name a node by id, or by file and outline_path"))
   (t (mcp-server-with-buffer (mcp-server-org-buffer file access create)
        (if (not (or outline-path line))
            (mcp-server-org-place (point-min-marker) t)
          (mcp-server-org-find--choose
           (if outline-path
               (mcp-server-org-find--path outline-path)
             (mcp-server-org-find--line line))
           line (format "the outline path %s" (string-join outline-path " > "))))))))

(defun mcp-server-org-find-heading (&rest arguments)
  "Return a marker at the heading that ARGUMENTS name, to change it.
ARGUMENTS are those of `mcp-server-org-find'."
  (let ((place (apply #'mcp-server-org-find :access 'write arguments)))
    (when (mcp-server-org-place-file-level place)
      (mcp-server-org-find-fail-whole-file))
    (mcp-server-org-place-marker place)))

(defun mcp-server-org-find-fail-whole-file ()
  "Fail because a file was named where a heading is needed."
  (mcp-server-fail "That names a whole file; name a heading by its outline_path or id"))

(defun mcp-server-org-place-buffer (place)
  "Return the buffer of PLACE."
  (marker-buffer (mcp-server-org-place-marker place)))

(defun mcp-server-org-find--choose (positions line what)
  "Return the place at the one of POSITIONS that is meant, or fail.
LINE chooses among several.  WHAT says what was looked for."
  (let ((chosen (if (and line (cdr positions))
                    (let ((start (car (mcp-server-org-find--line line 'noerror))))
                      (if (memq start positions) (list start) positions))
                  positions)))
    (cond
     ((null chosen)
      (mcp-server-fail "No heading in %s has %s; org-get-node with the file and \
include_children, or org-search, lists the headings" buffer-file-name what))
     ((cdr chosen)
      (mcp-server-fail "%d headings in %s have %s: %s. Choose one with line"
                       (length chosen) buffer-file-name what
                       (mapconcat #'mcp-server-org-find--label (seq-take chosen 20) "; ")))
     (t (goto-char (car chosen))
        (mcp-server-org-place (point-marker) (not (org-at-heading-p)))))))

(defun mcp-server-org-find--label (position)
  "Return the outline path and line of the node at POSITION."
  (goto-char position)
  (format "%s (line %d)"
          (if (org-at-heading-p) (string-join (mcp-server-org-node-path) " > ") "the file")
          (line-number-at-pos)))

;;;; By path or line

(defun mcp-server-org-find--node-p ()
  "Return non-nil if the heading at point is one that a client can name."
  (not (or (mcp-server-policy-withheld-p (point)) (mcp-server-org-node-inline-end-p))))

(defun mcp-server-org-find--line (line &optional noerror)
  "Return a list of the heading on LINE; if none, fail unless NOERROR."
  (goto-char (point-min))
  (cond ((and (zerop (forward-line (1- line))) (bolp) (org-at-heading-p)
              (mcp-server-org-find--node-p))
         (list (point)))
        ((not noerror)
         (mcp-server-fail "Line %d of %s is not a heading; give outline_path"
                          line buffer-file-name))))

(defun mcp-server-org-find--path (path)
  "Return the positions of the headings that have the outline PATH."
  (let ((wanted (reverse (mapcar #'mcp-server-org-find--key path)))
        (case-fold-search nil)
        levels titles found)
    (goto-char (point-min))
    (while (re-search-forward org-complex-heading-regexp nil t)
      (let ((start (match-beginning 0))
            (level (- (match-end 1) (match-beginning 1)))
            (title (mcp-server-org-node-matched-title)))
        (when (save-excursion (goto-char start) (mcp-server-org-find--node-p))
          (while (and levels (>= (car levels) level))
            (pop levels)
            (pop titles))
          (push level levels)
          (push (mcp-server-org-find--key title) titles)
          (when (if (cdr wanted) (equal titles wanted) (equal (car titles) (car wanted)))
            (push start found)))))
    (nreverse found)))

(defun mcp-server-org-find--key (title)
  "Return TITLE in the form in which titles are compared."
  (let ((plain (mcp-server-org-node-plain-title (string-trim title))))
    (if (= (length plain) (string-bytes plain)) plain (ucs-normalize-NFC-string plain))))

;;;; By id

(defun mcp-server-org-find--by-id (id file line access)
  "Return the place of the node with ID, looking only in FILE if given.
LINE chooses among twins.  ACCESS is as in `mcp-server-org-buffer'."
  (let ((home (or file
                  (mcp-server-org-find--id-file id)
                  (mcp-server-fail "No node has the id %S in the open, agenda or indexed \
Org files; add file, or find the heading with org-search" id))))
    (mcp-server-with-buffer (mcp-server-org-buffer home access)
      (mcp-server-org-find--choose (mcp-server-org-find-id-positions id)
                                   line (format "the id %S" id)))))

(defun mcp-server-org-find-id-positions (id)
  "Return the positions of the nodes in this buffer that have ID."
  (let (found)
    (goto-char (point-min))
    (while (mcp-server-org-find--search-id id)
      (when (and (not (mcp-server-policy-withheld-p (1- (point)))) (org-at-property-p))
        (save-excursion
          (mcp-server-org-node-back)
          (cl-pushnew (point) found))))
    (nreverse found)))

(defun mcp-server-org-find--search-id (id)
  "Move past the next line that gives ID as a property; return nil if none."
  (let ((case-fold-search nil))
    (re-search-forward (format "^[ \t]*:[iI][dD]:[ \t]+%s[ \t]*$" (regexp-quote id)) nil t)))

(defun mcp-server-org-find--id-file (id)
  "Return the file that has a node with ID, or nil.
The indexes are asked first, and may be out of date."
  (cl-some (lambda (source)
             (cl-find-if (lambda (file) (mcp-server-org-find--has-id-p file id))
                         (funcall source)))
           (list (lambda () (mcp-server-org-find--indexed-files id))
                 (lambda () (delq nil (mapcar #'buffer-file-name (org-buffer-list 'files))))
                 #'mcp-server-org-agenda-files
                 #'mcp-server-org-find--other-files)))

(defun mcp-server-org-find--indexed-files (id)
  "Return the files in which Org's index and org-roam's have ID."
  (when (and org-id-track-globally (not org-id-locations)
             (file-exists-p org-id-locations-file))
    (org-id-locations-load))
  (append (when-let* (((hash-table-p org-id-locations))
                      (file (gethash id org-id-locations)))
            (list (expand-file-name file)))
          (when (featurep 'org-roam)
            (car (org-roam-db-query [:select file :from nodes :where (= id $s1)] id)))))

(defun mcp-server-org-find--other-files ()
  "Return the files of `org-directory', and the usual archives of the agenda."
  (append (and (file-directory-p org-directory)
               (not (file-in-directory-p "~" org-directory))
               (mcp-server-org-files-under (expand-file-name org-directory)))
          (mapcar (lambda (file) (concat file "_archive")) (mcp-server-org-agenda-files))))

(defun mcp-server-org-find--has-id-p (file id)
  "Return non-nil if FILE is not withheld and has a node with ID."
  (and (not (mcp-server-org-withheld-p file))
       (or (not (file-remote-p file)) (mcp-server-policy-file-allowed-p file 'read))
       (let ((buffer (get-file-buffer file)))
         (cond
          ((and buffer (or (buffer-modified-p buffer) (verify-visited-file-modtime buffer)))
           (mcp-server-with-buffer buffer
             (and (derived-mode-p 'org-mode) (mcp-server-org-find-id-positions id))))
          ((and (file-regular-p file) (file-readable-p file))
           (with-temp-buffer
             (insert-file-contents file)
             (mcp-server-org-find--search-id id)))))))

(provide 'mcp-server-org-find)
;;; mcp-server-org-find.el ends here
