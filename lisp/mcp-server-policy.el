;;; mcp-server-policy.el --- Permission for files and buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The checks that every tool's target passes.  A `check' function
;; returns if the access is permitted, and otherwise asks or refuses.
;; An `allowed-p' function never asks.  ACCESS is `read' or `write'.
;;
;; A need is what stands between a call and an access, as
;; `mcp-server-permission-require-all' takes it:
;; (OPERATION DATA DESCRIPTION OPTION).

;;; Code:

(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-call)
(require 'mcp-server-permission)
(require 'mcp-server-policy-crypt)
(require 'mcp-server-policy-known)
(require 'mcp-server-policy-places)
(require 'mcp-server-policy-sensitive)
(require 'mcp-server-policy-text)

;;;; Checks

(defun mcp-server-policy-check-file (file access)
  "Return if a dedicated tool may have ACCESS to FILE, or else ask or refuse."
  (mcp-server-policy-require (mcp-server-policy--file-needs file access)))

(defun mcp-server-policy-check-buffer (buffer access)
  "Return if a dedicated tool may have ACCESS to BUFFER, or else ask or refuse."
  (mcp-server-policy-require (mcp-server-policy--buffer-needs (get-buffer buffer) access))
  (mcp-server-policy--admit (get-buffer buffer)))

(defun mcp-server-policy--admit (buffer)
  "Prepare redaction for the text of BUFFER, which has passed the policy."
  (mcp-server-policy-known-study buffer)
  (when-let* (((member (buffer-name buffer) mcp-server-security-allowed-sensitive-buffers))
              (file (buffer-file-name buffer))
              (origin (mcp-server-policy-sensitive-file-p file)))
    (mcp-server-policy-known-release origin)))

(defun mcp-server-policy-file-allowed-p (file access)
  "Return non-nil if a dedicated tool may have ACCESS to FILE without asking."
  (seq-every-p #'mcp-server-policy-met-p (mcp-server-policy--file-needs file access)))

(defun mcp-server-policy-buffer-allowed-p (buffer access)
  "Return non-nil if a dedicated tool may have ACCESS to BUFFER without asking."
  (seq-every-p #'mcp-server-policy-met-p
               (mcp-server-policy--buffer-needs (get-buffer buffer) access)))

;;;; Needs

(defconst mcp-server-policy--stronger-operations
  '((read-sensitive-file . write-sensitive-file)
    (read-sensitive-buffer . write-sensitive-buffer)
    (read-other-file . write-other-file))
  "For each operation that reads, the one that writes and so includes it.")

(defun mcp-server-policy-met-p (need)
  "Return non-nil if the user has already permitted NEED."
  (pcase-let ((`(,operation ,data) need))
    (when (or (mcp-server-permission-granted-p operation data)
              (when-let* ((stronger (alist-get operation mcp-server-policy--stronger-operations)))
                (mcp-server-permission-granted-p stronger data)))
      (mcp-server-policy--release need)
      t)))

(defun mcp-server-policy--release (need)
  "Let the secrets that the permitted NEED is about pass redaction in this call."
  (pcase need
    (`(,(or 'read-sensitive-file 'write-sensitive-file 'read-sensitive-buffer 'write-sensitive-buffer)
       ,name . ,_)
     (mcp-server-policy-known-release name))
    (`(auth-source-search . ,_) (mcp-server-policy-known-release "variables"))))

(defun mcp-server-policy-require (needs)
  "Return if all of NEEDS are permitted, or else ask or refuse."
  (when needs
    (when-let* ((open (seq-remove #'mcp-server-policy-met-p needs)))
      (mcp-server-permission-require-all open)
      (mapc #'mcp-server-policy--release open))
    (mapc #'mcp-server-policy--record-use needs)))

(defun mcp-server-policy--record-use (need)
  "Write to the audit log that the permission for NEED is used, once per call."
  (let ((call mcp-server-current-call)
        (use (list :operation (car need) :data (cadr need))))
    (unless (and call (member use (mcp-server-call-get call 'mcp-server-policy--uses)))
      (when call
        (push use (mcp-server-call-get call 'mcp-server-policy--uses)))
      (apply #'mcp-server-audit 'access use))))

(defun mcp-server-policy-sensitive-file-needs (file access)
  "Return what ACCESS to FILE needs on account of its being sensitive."
  (when-let* ((origin (mcp-server-policy-sensitive-file-p file)))
    (mcp-server-policy--secret-needs (cons 'file origin) access)))

(defun mcp-server-policy-sensitive-buffer-needs (buffer access)
  "Return what ACCESS to BUFFER needs on account of its being sensitive."
  (mcp-server-policy--secret-needs (mcp-server-policy-buffer-secret buffer) access))

(defun mcp-server-policy-lisp-buffer-needs (buffer access)
  "Return what a client's Lisp needs for ACCESS to the text of BUFFER.
Lisp can take text apart, so a buffer with a secret in it counts as a whole."
  (or (mcp-server-policy-sensitive-buffer-needs buffer access)
      (let ((name (buffer-name (or (buffer-base-buffer buffer) buffer))))
        (cond ((member name mcp-server-security-allowed-sensitive-buffers)
               (mcp-server-policy--admit buffer)
               (mcp-server-policy-known-release name)
               nil)
              ((mcp-server-policy-holds-secret-p buffer)
               (mcp-server-policy--secret-needs (cons 'buffer name) access))))))

(defun mcp-server-policy--secret-needs (secret access)
  "Return the needs of ACCESS to SECRET.
SECRET is a value of `mcp-server-policy-buffer-secret'."
  (let ((write (eq access 'write)))
    (pcase secret
      (`(file . ,name)
       `((,(if write 'write-sensitive-file 'read-sensitive-file) ,name
          ,(format "%s the sensitive file %s" access name)
          mcp-server-security-allowed-sensitive-files)))
      (`(buffer . ,name)
       `((,(if write 'write-sensitive-buffer 'read-sensitive-buffer) ,name
          ,(format "%s the sensitive buffer %s" access name)
          mcp-server-security-allowed-sensitive-buffers))))))

(defun mcp-server-policy--file-needs (file access)
  "Return what a dedicated tool needs for ACCESS to FILE."
  (let ((name (mcp-server-policy-true-name file)))
    (or (append (mcp-server-policy-sensitive-file-needs file access)
                (and (eq access 'write) (mcp-server-policy--startup-needs file name)))
        (unless (or (mcp-server-policy-allowed-place-p name access)
                    (mcp-server-policy-excepted-file-p file)
                    (mcp-server-permission-granted-p 'write-startup-file name))
          `((,(if (eq access 'write) 'write-other-file 'read-other-file) ,name
             ,(format "%s %s, which is outside the allowed directories" access name)
             mcp-server-security-allowed-directories))))))

(defun mcp-server-policy--startup-needs (file name)
  "Return what writing FILE, whose true name is NAME, needs because it is run."
  (when (or (mcp-server-policy-runs-by-itself-p name)
            (and (not (mcp-server-policy-remote-name file))
                 (file-symlink-p file)
                 ;; It is the link's name that Emacs or git looks for.
                 (mcp-server-policy-runs-by-itself-p
                  (expand-file-name (file-name-nondirectory file)
                                    (mcp-server-policy-true-name
                                     (file-name-directory (expand-file-name file)))))))
    `((write-startup-file ,name
                          ,(format "write %s, which Emacs or git would run by itself" name)
                          mcp-server-security-allowed-directories))))

(defun mcp-server-policy--buffer-needs (buffer access)
  "Return what a dedicated tool needs for ACCESS to BUFFER."
  (or (mcp-server-policy-sensitive-buffer-needs buffer access)
      (and (mcp-server-policy-hidden-buffer-p buffer)
           (mcp-server-policy--secret-needs (cons 'buffer (buffer-name buffer)) access))
      (when-let* (((eq access 'write))
                  (file (buffer-file-name (or (buffer-base-buffer buffer) buffer))))
        (mcp-server-policy--startup-needs file (mcp-server-policy-true-name file)))))

(provide 'mcp-server-policy)
;;; mcp-server-policy.el ends here
