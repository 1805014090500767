;;; mcp-server-code-outline.el --- Outlines through imenu  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; For buffers that no language server manages.  The index is made afresh, and the
;; one that the user's menu holds is left alone.

;;; Code:

(require 'imenu)
(require 'seq)
(require 'mcp-server-code)
(require 'mcp-server-policy)

(defvar imenu-max-index-time)
(defvar org-imenu-depth)
(defvar org-imenu-markers)
(declare-function org-imenu-get-tree "org-compat" ())

(defun mcp-server-code-outline-imenu ()
  "Return the definitions in the current buffer, as a vector of nested plists."
  ;; Out of time, imenu would return a part of the index as if it were all.
  (let ((imenu-max-index-time most-positive-fixnum)
        (org-imenu-depth 100)
        (org-imenu-markers nil)
        ;; Org sets this up only in the buffers that come after imenu has loaded.
        (index (if (and (derived-mode-p 'org-mode) (eq imenu-create-index-function #'imenu-default-create-index-function))
                   #'org-imenu-get-tree
                 imenu-create-index-function)))
    (mcp-server-code-outline--entries
     (mcp-server-code-bounded
      (lambda ()
        (ignore-error imenu-unavailable (save-excursion (funcall index)))))
     (mcp-server-code-line-counter))))

(defun mcp-server-code-outline--entries (index line-at)
  "Return the entries for the imenu INDEX, in order.  LINE-AT numbers a position."
  (vconcat (seq-sort-by (lambda (entry) (plist-get entry :line)) #'<
                        (delq nil (mapcar (lambda (item) (mcp-server-code-outline--entry item line-at)) index)))))

(defun mcp-server-code-outline--entry (item line-at)
  "Return the entry for the imenu ITEM, or nil.  LINE-AT numbers a position."
  (when (stringp (car-safe item))
    (let* ((group (imenu--subalist-p item))
           (place (cond (group (get-text-property 0 'org-imenu-marker (car item)))
                        ((consp (cdr item)) (cadr item))
                        (t (cdr item))))
           (position (if (overlayp place) (overlay-start place) place))
           (children (and group (mcp-server-code-outline--entries (cdr item) line-at)))
           (line (cond ((and (integer-or-marker-p position) (<= (point-min) position (point-max)))
                        (and (not (mcp-server-policy-withheld-p position)) (funcall line-at position)))
                       ((> (length children) 0) (plist-get (aref children 0) :line))))
           ;; A mode's stand-in for the parent itself, as in "*class definition*".
           (real (seq-remove (lambda (child) (string-match-p "\\`\\(?:\\*.* definition\\*\\|\\.\\)\\'"
                                                             (plist-get child :name)))
                             children)))
      (and line (list :name (substring-no-properties (car item)) :line line
                      :children (and real (vconcat real)))))))

(provide 'mcp-server-code-outline)
;;; mcp-server-code-outline.el ends here
