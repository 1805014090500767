;;; mcp-server-change-files.el --- Make, move and delete files, all or nothing  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The part of a change that concerns names.  An operation is (create FILE),
;; (move FROM TO) or (delete FILE), with absolute names and no final slash.
;;
;; The operations come first, and the text changes under the names that they
;; leave.  Each can be taken back until that has succeeded: a file that is to
;; be deleted only moves aside till then.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-changes)
(require 'mcp-server-drafts)
(require 'mcp-server-permission)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-under-way)
(require 'mcp-server-watchdog)

(declare-function dired-advertise "dired" ())
(declare-function dired-unadvertise "dired" (dir))
(defvar dired-directory)
(defvar dired-subdir-alist)

(defconst mcp-server-change-files--most-below 20000
  "Most files in a directory that moves or goes, since each passes the policy.")

(defvar mcp-server-change-files-leave-function #'ignore
  "Called in a buffer before its file's name changes.
It may return a function, which is called afterwards.")

;;;; Public API

(defun mcp-server-change-files (operations open thunk &optional save)
  "Carry out OPERATIONS and then change text, all or nothing.
OPEN, called in between, returns the buffers.  THUNK, SAVE and the value are
as for `mcp-server-change'."
  (let* ((undoers nil)
         (finishers nil)
         (accept (lambda ()
                   (setq undoers nil)
                   (when operations (mcp-server-call-commit))
                   (dolist (finish (reverse finishers))
                     (with-demoted-errors "MCP server: %S" (funcall finish))))))
    (unwind-protect
        (progn
          (dolist (operation operations)
            (mcp-server-change-files-check operation)
            (apply #'mcp-server-change-files--check-below (cdr operation))
            (mcp-server-watchdog-hold
              (push (mcp-server-change-files--begin operation (lambda (undo) (push undo undoers))) finishers)))
          (if-let* ((buffers (funcall open)))
              (mcp-server-change buffers thunk :save save :accepted accept)
            (mcp-server-watchdog-hold (funcall accept))
            (list :diff "" :saved t)))
      (mcp-server-watchdog-hold (mapc #'mcp-server-change-files--undo undoers)))))

(defun mcp-server-change-files-check (operation)
  "Fail or ask unless OPERATION can be carried out now, and loses nothing.
The files in a directory are checked only when it is."
  (pcase-let ((`(,kind ,file ,to) operation))
    (mcp-server-policy-check-files (cdr operation) 'write)
    (if (eq kind 'create)
        (mcp-server-change-files--check-free file)
      (unless (mcp-server-change-files-exists-p file)
        (mcp-server-fail "There is no file %s. Check the path, or save its buffer first." file))
      (when to (mcp-server-change-files--check-destination file to))
      (pcase-dolist (`(,buffer . ,rest) (mcp-server-change-files--visitors file))
        (mcp-server-policy-check-buffer buffer 'write)
        (with-current-buffer buffer
          (when to (mcp-server-change-files--check-encryption (concat to rest)))
          (mcp-server-change-check-lock)
          (mcp-server-change-check-auto-save)
          (when (and (not to) (or (buffer-modified-p) (mcp-server-under-way-open-edits buffer)))
            (mcp-server-permission-require 'discard-changes buffer-file-name
                                           (format "Delete %s, which has unsaved changes" buffer-file-name))))))))

(defun mcp-server-change-files-move (from to &optional note-undo)
  "Rename FROM to TO with its buffers, and tell NOTE-UNDO how to take that back.
This checks nothing.  A buffer keeps its name if another has the new one."
  (let* ((taken (mcp-server-change-files--visitors to))
         (visitors (mapcar (lambda (visitor) (cons (verify-visited-file-modtime (car visitor)) visitor))
                           (seq-remove (lambda (visitor) (rassoc (cdr visitor) taken))
                                       (mcp-server-change-files--visitors from)))))
    (rename-file from to)
    (when note-undo (funcall note-undo (lambda () (mcp-server-change-files-move to from))))
    (dolist (file (list from to)) (run-hook-with-args 'mcp-server-own-write-functions file))
    (pcase-dolist (`(,current ,buffer . ,rest) visitors)
      ;; The file has moved, whatever a hook of the user's makes of that.
      (with-demoted-errors "MCP server: %S"
        (with-current-buffer buffer
          (mcp-server-change-files--follow (mcp-server-change-files--as-visited (concat to rest)) current))))
    (dolist (buffer (seq-filter #'buffer-live-p (mapcar #'cdr (bound-and-true-p dired-buffers))))
      (with-demoted-errors "MCP server: %S"
        (with-current-buffer buffer (mcp-server-change-files--follow-listing from to))))))

(defun mcp-server-change-files-exists-p (file)
  "Return non-nil if the name FILE is taken, if only by a link to nothing."
  (let ((remote-file-name-inhibit-cache t))
    (and (file-attributes file) t)))

(defun mcp-server-change-files-true-name (file)
  "Return FILE with the links in its directory resolved, and no final slash."
  (directory-file-name (concat (file-name-as-directory (mcp-server-policy-true-name (file-name-directory file)))
                               (file-name-nondirectory file))))

(defun mcp-server-change-files-rebase (file from to)
  "Return the name of FILE once FROM has become TO, or nil if it is not in FROM."
  (and (or (equal file from) (string-prefix-p (concat from "/") file))
       (concat to (substring file (length from)))))

(defun mcp-server-change-files-below (file)
  "Return the files below FILE, less links and what is in a .git; nil for none."
  (let ((directories (and (mcp-server-change-files--directory-p file) (list file)))
        (remote-file-name-inhibit-cache t)
        (count 0)
        files)
    (while directories
      (let ((directory (pop directories)))
        (pcase-dolist (`(,name ,type) (directory-files-and-attributes
                                       directory nil directory-files-no-dot-files-regexp t))
          (when (> (setq count (1+ count)) mcp-server-change-files--most-below)
            (mcp-server-fail "%s holds more than %d files. Nothing was changed. Take its parts one at a time."
                             file mcp-server-change-files--most-below))
          (cond ((stringp type))
                ((and type (not (equal name ".git"))) (push (concat directory "/" name) directories))
                (t (push (concat directory "/" name) files))))))
    files))

;;;; Checking

(defun mcp-server-change-files--directory-p (file)
  "Return non-nil if FILE is a directory, and no link to one."
  (eq (file-attribute-type (file-attributes file)) t))

(defun mcp-server-change-files--check-free (file)
  "Fail if FILE, or a buffer for it, is there already."
  (when (mcp-server-change-files-exists-p file)
    (mcp-server-fail "%s exists, and nothing is overwritten. Nothing was changed. Choose another name." file))
  (when-let* ((buffer (caar (mcp-server-change-files--visitors file))))
    (mcp-server-fail "The buffer %s visits %s. Nothing was changed. Choose another name, or kill that buffer."
                     (buffer-name buffer) (buffer-file-name buffer))))

(defun mcp-server-change-files--check-destination (from to)
  "Fail unless FROM can take the name TO."
  (cond ((not (equal (file-remote-p from) (file-remote-p to)))
         (mcp-server-fail "%s is on another host than %s, and a move cannot leave its host." to from))
        ((equal from to) (mcp-server-fail "%s has that name already." from))
        ((and (equal (downcase from) (downcase to)) (file-name-case-insensitive-p from)))
        ((mcp-server-change-files-rebase (mcp-server-change-files-true-name (file-name-directory to))
                                         (mcp-server-change-files-true-name from) "")
         (mcp-server-fail "%s cannot move into itself." from))
        (t (mcp-server-change-files--check-free to))))

(defun mcp-server-change-files--check-encryption (file)
  "Fail if the name FILE would have the current buffer saved in clear."
  (let ((encrypted "\\.\\(?:gpg\\|age\\)\\'"))
    (when (and (string-match-p encrypted (file-name-sans-versions buffer-file-name))
               (not (string-match-p encrypted file)))
      (mcp-server-fail "%s is open and decrypted, and as %s it would be saved in clear. Nothing was changed. \
Keep the name's ending." buffer-file-name file))))

(defun mcp-server-change-files--check-below (directory &optional to)
  "Ask for what is below DIRECTORY, which moves to TO or with nil is deleted."
  (when-let* ((directory (mcp-server-change-files-true-name directory))
              (files (mcp-server-change-files-below directory)))
    (setq to (and to (mcp-server-change-files-true-name to)))
    ;; The place is allowed by now, so only these can need more.
    (mcp-server-policy-check-files
     (seq-filter (lambda (file)
                   (or (mcp-server-policy-sensitive-file-p file) (mcp-server-policy-runs-by-itself-p file)))
                 (append files
                         (and to (mapcar (lambda (file) (mcp-server-change-files-rebase file directory to))
                                         files))))
     'write)
    (unless to
      (mcp-server-permission-require 'delete-directory directory
                                     (format "Delete %s and the %d files in it" directory (length files))))))

;;;; Doing and undoing

(defun mcp-server-change-files--begin (operation note-undo)
  "Carry out OPERATION, and return a function that makes it final.
NOTE-UNDO gets a function for each step, which takes that back."
  (condition-case failure
      (pcase-exhaustive operation
        (`(create ,file)
         (mcp-server-change-files--make-parents file note-undo)
         (let ((coding-system-for-write 'no-conversion))
           (write-region "" nil file nil 'silent nil 'excl))
         (funcall note-undo (lambda () (mcp-server-change-files--remove file)))
         (run-hook-with-args 'mcp-server-own-write-functions file)
         (lambda () (mcp-server-changes-note-disk file nil "" (mcp-server-changes-caller))))
        (`(move ,from ,to)
         (mcp-server-change-files--make-parents to note-undo)
         (mcp-server-change-files-move from to note-undo)
         (lambda () (mcp-server-changes-note-move from to)))
        (`(delete ,file)
         ;; Under a backup's name it is guarded as the file is.
         (let ((aside (format "%s.~%d~" file (+ 1000000 (random 9000000)))))
           (mcp-server-change-files-move file aside note-undo)
           (lambda ()
             (unwind-protect (mcp-server-change-files--note-deleted file aside)
               (mcp-server-change-files--remove aside))))))
    (file-error (mcp-server-fail "%s. Nothing was changed." (error-message-string failure)))))

(defun mcp-server-change-files--note-deleted (file aside)
  "Record that FILE is deleted, with the text that it still has as ASIDE."
  (dolist (kept (if (mcp-server-change-files--directory-p aside) (mcp-server-change-files-below aside) (list aside)))
    (pcase-let ((`(,text . ,more) (mcp-server-changes-read kept)))
      (when (and (file-remote-p kept) (mcp-server-target-visitable-p kept))
        (with-temp-buffer
          (insert-file-contents kept)
          (setq more (list last-coding-system-used (file-modes kept)) text (buffer-string))))
      (apply #'mcp-server-changes-note-disk (mcp-server-change-files-rebase kept aside file) text nil
             (mcp-server-changes-caller) more))))

(defun mcp-server-change-files--undo (undo)
  "Call UNDO, and warn the user if that fails."
  (condition-case failure
      (funcall undo)
    (error (delay-warning 'mcp-server (format "An agent's change to your files failed, and cannot be taken back: %s"
                                              (error-message-string failure))
                          :error))))

(defun mcp-server-change-files--make-parents (file note-undo)
  "Make the directories that FILE lacks, and tell NOTE-UNDO how to remove them."
  (let ((parent (directory-file-name (file-name-directory file))))
    (unless (file-directory-p parent)
      (mcp-server-change-files--make-parents parent note-undo)
      (make-directory parent)
      (funcall note-undo (lambda () (ignore-error file-error (delete-directory parent)))))))

(defun mcp-server-change-files--remove (file)
  "Delete FILE, and kill the buffers that visit it."
  (pcase-dolist (`(,buffer . ,_) (mcp-server-change-files--visitors file))
    (mcp-server-drafts-give-up buffer)
    (with-current-buffer buffer
      (set-buffer-modified-p nil)
      (let ((kill-buffer-query-functions nil)) (kill-buffer))))
  (if (mcp-server-change-files--directory-p file) (delete-directory file t) (delete-file file))
  (run-hook-with-args 'mcp-server-own-write-functions file))

;;;; Buffers

(defun mcp-server-change-files--visitors (file)
  "Return (BUFFER . REST) for each buffer that visits FILE, or REST below it."
  (let ((true (mcp-server-change-files-true-name file)))
    (mapcan (lambda (buffer)
              (with-current-buffer buffer
                (when-let* ((buffer-file-name)
                            (rest (or (mcp-server-change-files-rebase buffer-file-name file "")
                                      (and buffer-file-truename (not (file-remote-p buffer-file-name))
                                           (mcp-server-change-files-rebase
                                            (expand-file-name buffer-file-truename) true "")))))
                  (list (cons buffer rest)))))
            (seq-remove #'buffer-base-buffer (buffer-list)))))

(defun mcp-server-change-files--as-visited (file)
  "Return FILE's name by way of the link, if any, that leads to this buffer's file.
Under its true name it would be in another project."
  (named-let climb ((directory (directory-file-name (file-name-directory buffer-file-name))))
    (or (mcp-server-change-files-rebase file (mcp-server-policy-true-name directory) directory)
        (let ((parent (directory-file-name (file-name-directory directory))))
          (if (or (equal parent directory) (file-remote-p file)) file (climb parent))))))

(defun mcp-server-change-files--follow (file current)
  "Have the current buffer visit FILE, which is its own under a new name.
CURRENT says that the file had not changed behind the buffer."
  (let ((base (current-buffer))
        (after (with-demoted-errors "MCP server: %S" (funcall mcp-server-change-files-leave-function)))
        (read-only buffer-read-only)
        ;; A mode that the user has chosen stays, unless the name calls for another.
        (change-major-mode-with-file-name
         (and change-major-mode-with-file-name
              ;; Another mode would lack the hook that encrypts them.
              (not (mcp-server-policy-withheld-spans))
              (not (equal (assoc-default file auto-mode-alist #'string-match-p)
                          (assoc-default buffer-file-name auto-mode-alist #'string-match-p))))))
    (mcp-server-drafts-renaming
     (lambda ()
       ;; Emacs would turn these on again, though they are off to keep secrets from the disk.
       (let ((auto-save-default (and buffer-auto-save-file-name auto-save-default))
             (no-backups backup-inhibited))
         (let ((mcp-server-changes-moving t)) (set-visited-file-name file t t))
         (when no-backups (setq-local backup-inhibited t)))
       ;; A move to another disk makes a copy.
       (when (and current (file-exists-p file)) (set-visited-file-modtime))))
    (setq buffer-read-only read-only)
    (dolist (buffer (buffer-list))
      (when (eq (buffer-base-buffer buffer) base)
        (with-current-buffer buffer (setq default-directory (file-name-directory file)))))
    (when after (funcall after))))

(defun mcp-server-change-files--follow-listing (from to)
  "Have the current Dired buffer follow its directory from FROM to TO."
  (when-let* (((derived-mode-p 'dired-mode))
              ((equal dired-directory default-directory))
              ((equal (file-remote-p default-directory) (file-remote-p from)))
              (directory (mcp-server-change-files-rebase
                          (file-name-as-directory (mcp-server-policy-true-name default-directory)) from to)))
    (dired-unadvertise default-directory)
    (setq default-directory directory dired-directory directory
          dired-subdir-alist (list (cons directory (point-min-marker))))
    (dired-advertise)
    (rename-buffer (file-name-nondirectory (directory-file-name directory)) t)
    (revert-buffer)))

(provide 'mcp-server-change-files)
;;; mcp-server-change-files.el ends here
