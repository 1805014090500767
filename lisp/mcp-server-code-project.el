;;; mcp-server-code-project.el --- The buffers and files of a project  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the code tools need to know beyond their target.  Nothing here opens a
;; file or a connection, and nothing that the policy protects is named.  A remote
;; project is looked at by one command of git's, since each round trip is slow.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-code-environment)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(declare-function project-files "project" (project &optional dirs))
(declare-function project-root "project" (project))

(defconst mcp-server-code-project--most-stamped 20000
  "Most files of a project whose time stamps are compared.")

;;;; Interface

(defun mcp-server-code-project-root (directory)
  "Return the root of the project that DIRECTORY is in, else DIRECTORY."
  (if-let* ((project (mcp-server-code-project--at directory)))
      (expand-file-name (project-root project))
    (if (file-remote-p directory) directory (expand-file-name directory))))

(defun mcp-server-code-project-buffers (root)
  "Return the buffers that visit a file below ROOT and may be read."
  (let ((true (if (file-remote-p root) root (abbreviate-file-name (file-truename root)))))
    (seq-filter (lambda (buffer)
                  (and (buffer-file-name buffer)
                       (or (string-prefix-p true (or (buffer-local-value 'buffer-file-truename buffer) ""))
                           (string-prefix-p root (buffer-file-name buffer)))
                       (not (buffer-base-buffer buffer))
                       (mcp-server-policy-buffer-allowed-p buffer 'read)))
                (buffer-list))))

(defun mcp-server-code-project-unsearchable (root)
  "Return why the closed files below ROOT cannot be looked at, or nil if they can."
  (cond ((not (mcp-server-policy-file-allowed-p (directory-file-name root) 'read))
         (format "%s is not in mcp-server-security-allowed-directories" root))
        ((not (mcp-server-code-project--at root)) (format "%s is in no project" root))
        ((and (file-remote-p root) (not (mcp-server-code-project--git-p root)))
         (format "%s is remote, and not the top of a git repository" root))))

(defun mcp-server-code-project-holding (root word)
  "Return the text files of the project at ROOT that hold the whole WORD on disk."
  (unless (mcp-server-code-project-unsearchable root)
    (seq-filter (lambda (file)
                  (and (not (mcp-server-code-project--copy-p file)) (mcp-server-policy-file-allowed-p file 'read)))
                (mapcar (lambda (name) (mcp-server-code-project--name root name))
                        (split-string (mcp-server-code-project--grep root word) "\0" t)))))

(defun mcp-server-code-project-code-file-p (file)
  "Return non-nil if the name of FILE calls for the mode of a programming language."
  (let ((mode (assoc-default file auto-mode-alist #'string-match-p)))
    (when (and mode (symbolp mode) (fboundp mode))
      (autoload-do-load (symbol-function mode) mode)
      (provided-mode-derived-p mode 'prog-mode))))

(defun mcp-server-code-project-stamps (root)
  "Return a table with a value for each file below ROOT, which changes with it.
If some files were not looked at, `mcp-server-code-project-unstamped' says so."
  (let ((stamps (make-hash-table :test #'equal)))
    (if (file-remote-p root)
        (mcp-server-code-project--stamp-remote root stamps)
      (dolist (file (mcp-server-code-project--files root))
        (when-let* (((< (hash-table-count stamps) mcp-server-code-project--most-stamped))
                    ((mcp-server-code-project--source-p (string-remove-prefix root file)))
                    (attributes (file-attributes file))
                    ((not (eq (file-attribute-type attributes) t))))
          (puthash file (cons (file-attribute-size attributes) (file-attribute-modification-time attributes))
                   stamps))))
    stamps))

(defun mcp-server-code-project-unstamped (root stamps)
  "Return a sentence on the files below ROOT that STAMPS lacks, or nil."
  (cond ((>= (hash-table-count stamps) mcp-server-code-project--most-stamped)
         (format "Only %d files of the project are compared, so a change on disk may have been missed."
                 mcp-server-code-project--most-stamped))
        ((and (file-remote-p root) (hash-table-empty-p stamps))
         "Changes to closed files on the remote host were not looked for, since that takes git.")))

;;;; Internals

(defun mcp-server-code-project--at (directory)
  "Return the project of DIRECTORY, or nil if it has none or that needs connecting."
  (and (or (not (file-remote-p directory)) (file-remote-p directory nil t))
       (let ((default-directory directory)) (project-current nil directory))))

(defun mcp-server-code-project--git-p (root)
  "Return non-nil if the remote ROOT is connected, and the top of a git repository."
  (and (file-remote-p root nil t) (file-exists-p (concat root ".git"))))

(defun mcp-server-code-project--copy-p (name)
  "Return non-nil if NAME is that of a backup, an auto-save file or a lock."
  (string-match-p "\\(?:\\`\\|/\\)\\.?#[^/]*\\'\\|~\\'" name))

(defun mcp-server-code-project--source-p (name)
  "Return nil if the relative NAME is Emacs's own, or in a hidden directory.
Language servers keep their own index in such a directory."
  (not (or (mcp-server-code-project--copy-p name) (string-match-p "\\(?:\\`\\|/\\)\\.[^/]*/" name))))

(defun mcp-server-code-project--name (root name)
  "Return the whole name of the file that a program below ROOT calls NAME."
  (if (string-prefix-p "/" name) name (concat root name)))

(defun mcp-server-code-project--files (root)
  "Return the files of the local project at ROOT, or of that directory alone."
  (if-let* (((mcp-server-policy-file-allowed-p root 'read))
            (project (mcp-server-code-project--at root)))
      (mapcar (lambda (file) (expand-file-name file root))
              (mcp-server-code-environment-call (lambda () (project-files project)) root))
    (ignore-error file-error (directory-files root t directory-files-no-dot-files-regexp t))))

(defun mcp-server-code-project--stamp-remote (root stamps)
  "Put a checksum in the table STAMPS for each file of the remote project at ROOT."
  (when (mcp-server-code-project--git-p root)
    (dolist (line (split-string
                   (mcp-server-code-project--output
                    root #'process-file "sh" nil '(t nil) nil "-c"
                    "git -c core.fsmonitor= ls-files -zco --exclude-standard | xargs -0 cksum -- 2>/dev/null")
                   "\n" t))
      (when (and (< (hash-table-count stamps) mcp-server-code-project--most-stamped)
                 (string-match "\\`\\([0-9]+ [0-9]+\\) \\(.+\\)" line)
                 (mcp-server-code-project--source-p (match-string 2 line)))
        (puthash (concat root (match-string 2 line)) (match-string 1 line) stamps)))))

(defun mcp-server-code-project--grep (root word)
  "Return the names of the files below ROOT that hold WORD, each ended by a NUL."
  (if (file-remote-p root)
      (mcp-server-code-project--output root #'process-file "git" nil '(t nil) nil "-c" "core.fsmonitor="
                                       "grep" "--no-color" "--untracked" "-lIFwz" "-e" word)
    (if-let* ((files (seq-filter #'file-regular-p (mcp-server-code-project--files root))))
        (let ((coding-system-for-write 'utf-8-unix))
          (mcp-server-code-project--output
           root #'call-process-region (mapconcat #'identity files "\0") nil "env" nil '(t nil) nil
           "LC_ALL=C" "xargs" "-0" "grep" "-lIFw" "--null" "-e" word "-e" (mcp-server-code-project--latin-1 word) "--"))
      "")))

(defun mcp-server-code-project--output (root function &rest arguments)
  "Return what FUNCTION inserts for ARGUMENTS, by a program that it runs in ROOT."
  (mcp-server-code-environment-call
   (lambda ()
     (let ((coding-system-for-read (or file-name-coding-system default-file-name-coding-system))
           (process-file-side-effects nil))
       (apply function arguments)
       (buffer-string)))
   root))

(defun mcp-server-code-project--latin-1 (word)
  "Return WORD as a Latin-1 file has it, or as it is if it cannot be there."
  (if (string-match-p "[^\0-ÿ]" word) word (encode-coding-string word 'latin-1)))

(provide 'mcp-server-code-project)
;;; mcp-server-code-project.el ends here
