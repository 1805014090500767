;;; mcp-server-policy-places.el --- Where the dedicated tools may work  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The places that a tool may read or write without asking, and the
;; files in them that Emacs or git would run.  Each set of places is
;; built when a call first needs it and kept until that call ends, so
;; that checking many files takes linear time.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-policy-sensitive)
(require 'mcp-server-security-options)

(declare-function project-root "project" (project))

(defvar-local mcp-server-policy-opened-by-client nil
  "Non-nil if a call opened this buffer's file.
Such a buffer does not bring its project into the allowed directories:
permission for one file would otherwise grow into one for a tree.")
(put 'mcp-server-policy-opened-by-client 'permanent-local t)

(defvar mcp-server-policy--sets 'mcp-server-policy--sets
  "The key under which a call keeps its sets of places.")

;;;; Questions

(defun mcp-server-policy-allowed-place-p (file access)
  "Return non-nil if FILE, a true name, is in a place that is open to ACCESS."
  (or (mcp-server-policy--below-p file #'mcp-server-policy--working-directories)
      (gethash file (mcp-server-policy--set #'mcp-server-policy--open-files))
      (mcp-server-policy--below-p file #'mcp-server-policy--org-places)
      (gethash (string-remove-suffix "_archive" file)
               (mcp-server-policy--set #'mcp-server-policy--org-places))
      (mcp-server-policy--below-p file #'mcp-server-policy-project-roots)
      (and (eq access 'read)
           (or (gethash file (mcp-server-policy--set #'mcp-server-policy--init-files))
               (mcp-server-policy--library-p file)
               (mcp-server-policy--below-p file #'mcp-server-policy--package-trees)
               (mcp-server-policy--below-p file #'mcp-server-policy--reference-directories)))))

(defun mcp-server-policy-runs-by-itself-p (file)
  "Return non-nil if Emacs or git would act on a change to FILE, a true name."
  (and (or (let ((case-fold-search t))
             (string-match-p "/\\.git\\(?:/\\|\\'\\)\\|/[._]dir-locals[^/]*\\.elc?\\'" file))
           (mcp-server-policy--below-p file #'mcp-server-policy--init-files 'any-case)
           (mcp-server-policy--below-p file #'mcp-server-policy--configuration 'any-case)
           (mcp-server-policy--installed-p file))
       (not (and (not (file-directory-p file))
                 (member file (mapcar #'mcp-server-policy-true-name
                                      mcp-server-security-allowed-directories))))))

(defun mcp-server-policy-installed-library-p (file)
  "Return non-nil if FILE is a library of Emacs's, or one that the user installed.
No client can change such a file without permission."
  (let ((load-path (seq-difference (default-toplevel-value 'load-path)
                                   (mcp-server-policy--added-by-clients)))
        (name (mcp-server-policy-true-name file))
        ;; The sets of the call were made from all of `load-path'.
        (mcp-server-policy--sets 'mcp-server-policy--installed-sets))
    (and (mcp-server-policy--installed-p name) (mcp-server-policy-runs-by-itself-p name))))

(defun mcp-server-policy-project-roots ()
  "Return the root directories of the projects in which the user has files open.
The home directory and those above it are left out."
  (let ((directories (make-hash-table :test #'equal)))
    (dolist (buffer (buffer-list))
      (when-let* ((file (buffer-file-name buffer)))
        (unless (buffer-local-value 'mcp-server-policy-opened-by-client buffer)
          (puthash (file-name-directory file) t directories))))
    (delete-dups (delq nil (mapcar #'mcp-server-policy--project-root
                                   (hash-table-keys directories))))))

;;;; Sets of places

(defun mcp-server-policy--set (places &optional any-case)
  "Return a hash table of the true names of the files that PLACES returns.
With ANY-CASE, they are in lower case."
  (let* ((call mcp-server-current-call)
         (key (list places any-case))
         (sets (and call (mcp-server-call-get call mcp-server-policy--sets))))
    (or (cdr (assoc key sets))
        (let ((set (make-hash-table :test #'equal)))
          (dolist (place (funcall places))
            (when (and (stringp place) (not (string-empty-p place)))
              (let ((name (directory-file-name (mcp-server-policy-true-name place))))
                (puthash (if any-case (downcase name) name) t set))))
          (when call
            (push (cons key set) (mcp-server-call-get call mcp-server-policy--sets)))
          set))))

(defun mcp-server-policy--parent (file)
  "Return the directory that holds FILE, with no final slash, or nil."
  (when-let* ((slash (string-match-p "/[^/]+\\'" file)))
    (substring file 0 (max slash 1))))

(defun mcp-server-policy--below-p (file places &optional any-case)
  "Return the one of the files that PLACES returns that FILE is at or below.
ANY-CASE ignores letter case, as some disks do."
  (let ((set (mcp-server-policy--set places any-case))
        (file (if any-case (downcase file) file)))
    ;; Only a remote name can still hold "..", which may lead anywhere.
    (unless (string-match-p "/\\.\\.\\(?:/\\|\\'\\)" file)
      (while (and file (not (gethash file set)))
        (setq file (mcp-server-policy--parent file)))
      file)))

(defun mcp-server-policy--unless-too-wide (place)
  "Return PLACE, unless it is no file name, or the home directory or above."
  (and (stringp place)
       (not (string-prefix-p (file-name-as-directory (mcp-server-policy-true-name place))
                             (file-name-as-directory (mcp-server-policy-true-name "~"))))
       place))

(defun mcp-server-policy--value (variable)
  "Return the global value of VARIABLE, or nil if its library is not loaded."
  (and (default-boundp variable) (default-value variable)))

;;;; The places

(defun mcp-server-policy--client-directory ()
  "Return the working directory of the calling client, if it is a usable one."
  (when-let* ((directory (and mcp-server-current-call
                              (mcp-server-call-directory mcp-server-current-call))))
    (and (not (mcp-server-policy-remote-name directory))
         (mcp-server-policy--unless-too-wide directory))))

(defun mcp-server-policy--working-directories ()
  "Return the client's directory, and those that the user has allowed."
  (cons (mcp-server-policy--client-directory) mcp-server-security-allowed-directories))

(defun mcp-server-policy--open-files ()
  "Return the files that buffers visit."
  (mapcar #'buffer-file-name (buffer-list)))

(defun mcp-server-policy--project-root (directory)
  "Return the root of the project that the local DIRECTORY is in, or nil."
  (when (and directory (not (mcp-server-policy-remote-name directory)))
    (require 'project)
    (when-let* ((project (ignore-errors (project-current nil directory))))
      (mcp-server-policy--unless-too-wide (expand-file-name (project-root project))))))

(defun mcp-server-policy--current-project ()
  "Return the directories of the project that the client or user is working on."
  (let ((buffer (mcp-server-user-buffer)))
    (if-let* ((directory (mcp-server-policy--client-directory)))
        (list directory (mcp-server-policy--project-root (file-name-as-directory directory)))
      (unless (buffer-local-value 'mcp-server-policy-opened-by-client buffer)
        (list (mcp-server-policy--project-root
               (buffer-local-value 'default-directory buffer)))))))

(defun mcp-server-policy--org-places ()
  "Return Org's directories, and its agenda and notes files."
  (let ((directories (append (mapcar #'mcp-server-policy--value
                                     '(org-directory org-roam-directory))
                             (mcp-server-policy--value
                              'mcp-server-emacs-tools-org-allowed-roots))))
    (cons (mcp-server-policy--value 'org-default-notes-file)
          (nconc (mapcar #'mcp-server-policy--unless-too-wide directories)
                 (mapcan #'mcp-server-policy--agenda-files
                         (mcp-server-policy--agenda-entries))))))

(defun mcp-server-policy--agenda-entries ()
  "Return the entries of the option that lists Org's agenda files."
  (let ((entries (mcp-server-policy--value 'org-agenda-files)))
    (cond ((listp entries) entries)
          ((file-readable-p entries)
           (with-temp-buffer
             (insert-file-contents entries)
             (mapcar #'substitute-in-file-name
                     (split-string (buffer-string) "[\r\n]+" t "[ \t]+")))))))

(defun mcp-server-policy--agenda-files (entry)
  "Return a new list of the agenda files that ENTRY stands for."
  (if (mcp-server-policy-remote-name entry)
      (list entry)
    (let ((file (expand-file-name entry (mcp-server-policy--value 'org-directory))))
      (if (file-directory-p file)
          (directory-files file t (or (mcp-server-policy--value 'org-agenda-file-regexp)
                                      "\\.org\\'"))
        (list file)))))

(defun mcp-server-policy--reference-directories ()
  "Return the directories of Info manuals, and of Emacs's data and C source."
  (mapcar #'mcp-server-policy--unless-too-wide
          (append (list data-directory (expand-file-name "src" source-directory)
                        (mcp-server-policy--value 'find-function-C-source-directory))
                  (mapcan (lambda (variable) (copy-sequence (mcp-server-policy--value variable)))
                          '(Info-directory-list Info-default-directory-list
                            Info-additional-directory-list)))))

(defun mcp-server-policy--init-files ()
  "Return the files that Emacs loads at start, or would if they were there."
  (let ((in-directory (lambda (directory)
                        (list (expand-file-name "init.el" directory)
                              (expand-file-name "early-init.el" directory)))))
    (mapcan (lambda (file) (list file (concat file "c")))
            (seq-filter #'stringp
                        `(,user-init-file ,early-init-file ,custom-file "~/.emacs" "~/.emacs.el"
                          ,@(mapcan in-directory
                                    (list user-emacs-directory "~/.config/emacs")))))))

(defun mcp-server-policy--configuration ()
  "Return the other places that Emacs or git runs, and this server's own files."
  `("~/.gitconfig" "~/.config/git" "~/.doom.d" "~/.config/doom" "~/.spacemacs"
    ,(file-name-directory (mcp-server-state-file "audit"))
    ,@(mapcar #'mcp-server-policy--value '(abbrev-file-name savehist-file recentf-save-file))
    ,@(mcp-server-policy--value 'native-comp-eln-load-path)))

;;;; Libraries

(defvar mcp-server-policy--load-path-before nil
  "The `load-path' with which the running call of the `eval' group began.")

(defvar mcp-server-policy--added nil
  "The directories that earlier calls have added to `load-path'.")

(defun mcp-server-policy--installed-p (file)
  "Return non-nil if FILE, a true name, belongs to an installed package.
A library in the project that is being worked on does not, unless it has
a repository of its own there."
  (or (mcp-server-policy--below-p file #'mcp-server-policy--package-trees 'any-case)
      (and (mcp-server-policy--library-p file 'any-case)
           (let ((project (mcp-server-policy--below-p file #'mcp-server-policy--current-project)))
             (or (not project)
                 (when-let* ((repository (locate-dominating-file file ".git")))
                   (length> (mcp-server-policy-true-name repository) (length project))))))))

(defun mcp-server-policy--library-p (file &optional any-case)
  "Return non-nil if Emacs can load FILE, a true name, by way of `load-path'.
ANY-CASE ignores letter case."
  (let ((parent (mcp-server-policy--parent file)))
    (or (gethash (if (and parent any-case) (downcase parent) parent)
                 (mcp-server-policy--set #'mcp-server-policy--load-path any-case))
        (and (string-match-p "\\.elc?\\(?:\\.gz\\)?\\'" (downcase file))
             (or (mcp-server-policy--below-p file #'mcp-server-policy--library-trees any-case)
                 (mcp-server-policy--linked-library-p file))))))

(defun mcp-server-policy--linked-library-p (file)
  "Return non-nil if a directory in `load-path' has a link to FILE, a true name."
  (let ((base (file-name-nondirectory file)))
    (seq-some (lambda (directory)
                (and (stringp directory)
                     (not (mcp-server-policy-remote-name directory))
                     (let ((link (expand-file-name base directory)))
                       (and (file-symlink-p link) (equal (mcp-server-policy-true-name link) file)))))
              load-path)))

(defun mcp-server-policy--load-path ()
  "Return the directories from which Emacs loads libraries."
  load-path)

(defun mcp-server-policy--library-trees ()
  "Return the directories of `load-path' whose subdirectories hold libraries too."
  (let ((home (file-name-as-directory (expand-file-name "~"))))
    (seq-remove (lambda (directory)
                  (or (not (stringp directory))
                      (string-prefix-p (file-name-as-directory (expand-file-name directory)) home)))
                load-path)))

(defun mcp-server-policy--package-trees ()
  "Return the trees of Emacs's own libraries and of package managers."
  (let ((straight (mcp-server-policy--value 'straight-base-dir)))
    `(,(expand-file-name "../lisp" data-directory)
      ,@(mapcar (lambda (name) (expand-file-name name user-emacs-directory))
                '("elpa" "straight" "elpaca"))
      ,(and (stringp straight) (expand-file-name "straight" straight))
      ,@(mapcar #'mcp-server-policy--value '(package-user-dir elpaca-directory))
      ,@(mcp-server-policy--value 'package-directory-list))))

(defun mcp-server-policy--added-by-clients ()
  "Return the directories that clients have added to `load-path'."
  (let ((now (default-toplevel-value 'load-path)))
    (if (memq mcp-server-policy--load-path-before (list nil now))
        mcp-server-policy--added
      (append (seq-difference now mcp-server-policy--load-path-before) mcp-server-policy--added))))

(defun mcp-server-policy--note-load-path (call)
  "Remember the `load-path' that CALL starts with, if it can change that."
  (when (eq (mcp-server-call-trust call) 'lisp)
    (setq mcp-server-policy--added (mcp-server-policy--added-by-clients)
          mcp-server-policy--load-path-before (default-toplevel-value 'load-path))))

(defun mcp-server-policy--note-additions (call)
  "Remember what CALL has added to `load-path'."
  (when (eq (mcp-server-call-trust call) 'lisp)
    (setq mcp-server-policy--added (mcp-server-policy--added-by-clients)
          mcp-server-policy--load-path-before nil)))

(add-hook 'mcp-server-call-started-functions #'mcp-server-policy--note-load-path)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-policy--note-additions)

(provide 'mcp-server-policy-places)
;;; mcp-server-policy-places.el ends here
