;;; mcp-server-changes-lisp.el --- Notice the files that a call's own Lisp changes  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The dedicated tools report what they do to files.  Evaluated code, commands
;; and users' tools do not, but their file operations pass the guard.  There a
;; file is read before its first change, and it is compared after the call.

;;; Code:

(require 'cl-lib)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-changes)
(require 'mcp-server-guard-effects)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)

(defconst mcp-server-changes-lisp--max-files 1000
  "How many files are compared for one call.")

(defvar mcp-server-changes-lisp-saving-hook nil
  "Run in a buffer that a call's own Lisp is about to save.")

(defvar mcp-server-changes-lisp--copies nil
  "The files that are yet to be compared, each as (FILE CALL . STATE).")

(defvar mcp-server-changes-lisp--copied 0
  "The number of characters in those states.")

(defvar mcp-server-changes-lisp--busy nil
  "Non-nil within an operation, whose own steps are of no interest.")

(defun mcp-server-changes-lisp-compare ()
  "Note what has become of the files that calls have changed."
  (when mcp-server-changes-lisp--copies
    (let ((copies (nreverse mcp-server-changes-lisp--copies)))
      (setq mcp-server-changes-lisp--copies nil
            mcp-server-changes-lisp--copied 0)
      (pcase-dolist (`(,file ,call . ,state) copies)
        (let ((mcp-server-current-call call))
          (mcp-server-changes-note-since file state))))))

(defun mcp-server-changes-lisp--apply (operation arguments)
  "Apply the file OPERATION to ARGUMENTS, and keep track of what that changes."
  (let ((callers (if (and (memq operation '(write-region delete-file copy-file rename-file))
                          mcp-server-guard-scope
                          mcp-server-current-call
                          (not mcp-server-changes-lisp--busy)
                          (not (eq (mcp-server-call-trust mcp-server-current-call) 'dedicated)))
                     (mcp-server-guard-callers)
                   'user)))
    (if (not (listp callers))
        (apply operation arguments)
      (let* ((mcp-server-changes-lisp--busy t)
             (afterwards (let ((mcp-server-guard-scope nil))
                           (save-match-data
                             (if (assq 'basic-save-buffer callers)
                                 (mcp-server-changes-lisp--saving)
                               (mcp-server-changes-lisp--prepare operation arguments))))))
        (prog1 (apply operation arguments)
          (when afterwards (funcall afterwards)))))))

(defun mcp-server-changes-lisp--saving ()
  "Have the current buffer's changes noted before it is saved, and return nil.
A comparison of its file would take the user's draft for the call's work."
  (unless (or (not buffer-file-name) (backup-file-name-p buffer-file-name))
    (run-hooks 'mcp-server-changes-lisp-saving-hook))
  nil)

(defun mcp-server-changes-lisp--prepare (operation arguments)
  "Read the files that OPERATION on ARGUMENTS is about to change.
Return nil, or a function to call if it succeeds."
  (pcase (cons operation arguments)
    (`(write-region ,_ ,_ ,file . ,_) (mcp-server-changes-lisp--copy (expand-file-name file)))
    (`(delete-file ,file . ,_)
     (unless (mcp-server-changes-lisp--link-p file)
       (mcp-server-changes-lisp--copy (expand-file-name file))))
    (`(,_ ,from ,to . ,_)
     (let* ((from (directory-file-name (expand-file-name from)))
            (to (expand-file-name (if (directory-name-p to) (concat to (file-name-nondirectory from)) to)))
            (copy (assoc from mcp-server-changes-lisp--copies)))
       (cond ((or (eq operation 'copy-file) (not (mcp-server-changes-lisp--counts-p from)))
              (mcp-server-changes-lisp--copy to))
             ;; This is how a file is written whole.
             ((and copy (member (nth 2 copy) '(nil "")))
              (cl-callf2 delq copy mcp-server-changes-lisp--copies)
              (mcp-server-changes-lisp--copy to))
             ((or (backup-file-name-p to) (file-remote-p to)) (mcp-server-changes-lisp--copy from))
             (t (mcp-server-changes-lisp--prepare-move from to)))))))

(defun mcp-server-changes-lisp--prepare-move (from to)
  "Return a function that notes that FROM has moved to TO, and what it replaced."
  (mcp-server-changes-lisp-compare)
  (let ((replaced (and (file-regular-p to) (not (file-symlink-p to)) (not (file-equal-p from to))
                       (mcp-server-changes-read to))))
    (lambda ()
      (when replaced
        (apply #'mcp-server-changes-note-disk to (car replaced) nil (mcp-server-changes-caller) (cdr replaced)))
      (mcp-server-changes-note-move from to)
      (dolist (file (list from to))
        (run-hook-with-args 'mcp-server-own-write-functions file)))))

(defun mcp-server-changes-lisp--copy (file)
  "Keep the state of FILE if it is not kept already, and return nil."
  (cond ((or (assoc file mcp-server-changes-lisp--copies) (not (mcp-server-changes-lisp--counts-p file))))
        ((length> mcp-server-changes-lisp--copies (1- mcp-server-changes-lisp--max-files))
         (cl-incf mcp-server-changes-forgotten))
        (t (let ((state (if (< mcp-server-changes-lisp--copied mcp-server-changes-max-text)
                            (mcp-server-changes-read file)
                          (and (file-exists-p file) (list t)))))
             (when (stringp (car state))
               (cl-incf mcp-server-changes-lisp--copied (length (car state))))
             (push `(,file ,mcp-server-current-call . ,state) mcp-server-changes-lisp--copies))))
  nil)

(defun mcp-server-changes-lisp--link-p (file)
  "Return non-nil if FILE is a local symbolic link."
  (and (not (file-remote-p file)) (file-symlink-p file)))

(defun mcp-server-changes-lisp--counts-p (file)
  "Return non-nil unless FILE is remote, temporary or Emacs's own business."
  (and (not (file-remote-p file))
       (not (backup-file-name-p file))
       (not (auto-save-file-name-p (file-name-nondirectory file)))
       (not (string-prefix-p "/dev/" file))
       (or (not (or (string-search "/." (file-name-directory file))
                    (and (file-in-directory-p file temporary-file-directory)
                         (not (string-prefix-p (expand-file-name "~/") file)))))
           (mcp-server-policy-allowed-place-p (mcp-server-policy-true-name file) 'write))))

(setq mcp-server-guard-file-function #'mcp-server-changes-lisp--apply)

(provide 'mcp-server-changes-lisp)
;;; mcp-server-changes-lisp.el ends here
