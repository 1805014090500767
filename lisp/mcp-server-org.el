;;; mcp-server-org.el --- Which files the Org tools may use  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The Org tools' way to files: every buffer that they read or change
;; comes from here, having passed the policy and the user's roots.
;;
;; This file and the other mcp-server-org-*.el load Org, so they are
;; autoloaded by the tools.  They use none of Org's macros, whose
;; expansions differ between Org versions.

;;; Code:

(require 'cl-lib)
(require 'org)
(require 'mcp-server-base)
(require 'mcp-server-org-crypt)
(require 'mcp-server-org-options)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(defvar org-element-cache-persistent)
(defvar uniquify-buffer-name-style)

;;;; Arguments

(defun mcp-server-org-given-p (arguments)
  "Return non-nil if any value in the plist ARGUMENTS is."
  (cl-loop for (_ value) on arguments by #'cddr thereis value))

;;;; Buffers

(defmacro mcp-server-org-at (marker &rest body)
  "Run BODY at MARKER, in its widened buffer, and restore point."
  (declare (indent 1) (debug t))
  (let ((place (make-symbol "place")))
    `(let ((,place ,marker))
       (mcp-server-with-buffer (marker-buffer ,place)
         (goto-char ,place)
         ,@body))))

(defun mcp-server-org-buffer (file &optional access create)
  "Return the Org buffer of FILE, once ACCESS to it has been allowed.
ACCESS is `read', the default, or `write'.  With CREATE, FILE need not
exist.  For reading, this is a copy if the buffer has a secret."
  (let ((buffer (mcp-server-org-any-buffer file access create)))
    (with-current-buffer buffer
      (when (string-match-p "\\.org_[[:alnum:]_-]+\\'" buffer-file-name)
        (mcp-server-org-start-mode))
      (unless (derived-mode-p 'org-mode)
        (mcp-server-fail "%s is not an Org file; use read-buffer or edit-buffer"
                         buffer-file-name))
      (mcp-server-org--check-line-ends))
    (if (eq access 'write) buffer (mcp-server-org-crypt-view buffer))))

(defun mcp-server-org-start-mode ()
  "Put the current buffer, an archive, in Org mode without changing its text."
  (unless (derived-mode-p 'org-mode)
    (let ((org-inhibit-startup t))
      (org-mode))))

(defun mcp-server-org--check-line-ends ()
  "Fail if a carriage return spoils a heading, a drawer or a setting."
  (mcp-server-with-buffer (current-buffer)
    (goto-char (point-min))
    (while (search-forward "\r\n" nil t)
      (when (save-excursion
              (forward-line -1)
              (looking-at-p "\\*+ \\|[ \t]*\\(?:#\\+\\S-+:\\|:\\S-+:\\)"))
        (mcp-server-fail "%s has mixed line ends, so Org misreads line %d. Remove the carriage \
returns with edit-buffer" buffer-file-name (1- (line-number-at-pos)))))))

(defun mcp-server-org-any-buffer (file &optional access create)
  "Return the buffer of FILE, whatever its major mode.
ACCESS and CREATE are as in `mcp-server-org-buffer'."
  (let* ((access (or access 'read))
         (path (mcp-server-org-path file access)))
    (if (or (eq access 'write) (get-file-buffer path))
        (mcp-server-target-buffer :file path :access access :create create)
      ;; This buffer is killed after the call, so it needs no view, cache or VC.
      (let ((org-inhibit-startup t)
            (org-element-cache-persistent nil)
            (vc-handled-backends nil)
            ;; Its name and Org's menu would take time in proportion to the open files.
            (uniquify-buffer-name-style nil))
        (cl-letf (((symbol-function 'org-install-agenda-files-menu) #'ignore))
          (mcp-server-org--prune-hook-depths)
          (mcp-server-target-buffer :file path :create create))))))

(defun mcp-server-org--prune-hook-depths ()
  "Drop the repeats from what Emacs 28 notes about the hooks that Org mode sets.
Its `add-hook' adds to a global list for every buffer, and searches that
list, so each visit would be slower than the last."
  (dolist (hook '(change-major-mode-hook before-change-functions after-change-functions
                  kill-buffer-hook))
    (let ((depths (get hook 'hook--depth-alist)))
      (when (consp depths) (delete-dups depths)))))

(defun mcp-server-org-reader ()
  "Return a function like `mcp-server-org-buffer', to read many files at once.
`find-buffer-visiting' would search every buffer for each of them, so it
runs only for a file whose true name or number some buffer has had."
  (let* ((find (symbol-function 'find-buffer-visiting))
         (visited (make-hash-table :test #'equal))
         (note (lambda (buffer)
                 (when (buffer-file-name buffer)
                   (puthash (buffer-local-value 'buffer-file-truename buffer) t visited)
                   (puthash (buffer-local-value 'buffer-file-number buffer) t visited))
                 buffer)))
    (mapc note (buffer-list))
    (lambda (file)
      (cl-letf (((symbol-function 'find-buffer-visiting)
                 (lambda (file &optional predicate)
                   (let ((name (file-truename file)))
                     (and (or (gethash (abbreviate-file-name name) visited)
                              (gethash (nthcdr 10 (file-attributes name)) visited)
                              (get-file-buffer file))
                          (funcall find file predicate))))))
        (with-current-buffer (mcp-server-org-buffer file)
          (unless (or (gethash buffer-file-truename visited) (local-variable-p 'case-fold-search))
            ;; Before Emacs 30, binding this where it is not local touches every buffer.
            (setq-local case-fold-search (default-toplevel-value 'case-fold-search)))
          (funcall note (current-buffer)))))))

(defun mcp-server-org-path (file access)
  "Return the absolute name of FILE, once ACCESS to it has been allowed."
  (let ((path (mcp-server-target-file file access)))
    (unless (mcp-server-org--in-roots-p path)
      (mcp-server-fail "%s is outside mcp-server-emacs-tools-org-allowed-roots (%s)"
                       path
                       (string-join mcp-server-emacs-tools-org-allowed-roots ", ")))
    path))

(defun mcp-server-org-file-name (&optional buffer)
  "Return the file of BUFFER, which may be an indirect one."
  (buffer-file-name (or (buffer-base-buffer buffer) buffer)))

;;;; Sets of files

(defun mcp-server-org-scope-files (scope files directory)
  "Return the files that SCOPE, FILES and DIRECTORY name, as (USED . SKIPPED).
A nil SCOPE follows from the other two.  SKIPPED are those that belong
to the scope but are withheld."
  (pcase (or scope (cond (files "file") (directory "directory") (t "agenda")))
    ((or "file" (and "agenda" (guard files)))
     (list (delete-dups
            (mapcar (lambda (file) (mcp-server-org-path file 'read))
                    (or files (mcp-server-fail "The scope \"file\" needs files"))))))
    ("directory"
     (mcp-server-org-sift
      (mcp-server-org-files-under
       (mcp-server-org-path
        (or directory (mcp-server-fail "The scope \"directory\" needs directory"))
        'read))))
    (_ (mcp-server-org-sift (mcp-server-org-agenda-files)))))

(defun mcp-server-org-agenda-files ()
  "Return the agenda files that exist, whatever the agenda is restricted to."
  (let ((org-agenda-skip-unavailable-files t))
    (org-agenda-files t)))

(defun mcp-server-org-files-under (directory)
  "Return the Org files in DIRECTORY and below, hidden ones aside."
  (unless (file-directory-p directory)
    (mcp-server-fail "%s is not a directory" directory))
  (let ((case-fold-search t))
    (directory-files-recursively
     directory "\\`[^.].*\\.[oO][rR][gG]\\'" nil
     (lambda (child)
       (and (not (string-prefix-p "." (file-name-nondirectory child)))
            (file-accessible-directory-p child))))))

(defun mcp-server-org-sift (files)
  "Split FILES into (USED . SKIPPED), by `mcp-server-org-withheld-p'."
  (let (used skipped)
    (dolist (file files)
      (if (mcp-server-org-withheld-p file) (push file skipped) (push file used)))
    (cons (nreverse used) (nreverse skipped))))

(defun mcp-server-org-withheld-p (file)
  "Return non-nil if FILE must stay out of a listing that did not name it."
  (or (not (mcp-server-org--in-roots-p file))
      (and (mcp-server-policy-sensitive-file-p file)
           (not (mcp-server-policy-file-allowed-p file 'read)))))

(defun mcp-server-org--in-roots-p (file)
  "Return non-nil unless the user's roots for the Org tools exclude FILE."
  (or (null mcp-server-emacs-tools-org-allowed-roots)
      (let ((name (file-name-as-directory (file-truename file))))
        (cl-some (lambda (root)
                   (string-prefix-p (file-name-as-directory (file-truename root)) name))
                 mcp-server-emacs-tools-org-allowed-roots))))

(provide 'mcp-server-org)
;;; mcp-server-org.el ends here
