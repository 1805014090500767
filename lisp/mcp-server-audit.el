;;; mcp-server-audit.el --- The audit log, and the redaction that it shares with replies  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Both are done in the module.  This file keeps the module's settings in step,
;; and hands it the records.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)

;;;; Keep the module's redaction in step

;; The module removes credentials from all that it sends.  It cannot
;; see the option or `process-environment', so they are compared before
;; each call with what it was last told.  That costs less than a
;; microsecond, and nothing between calls, as a watcher would.

(defvar mcp-server-audit--redaction-enabled 'unknown
  "The value of `mcp-server-security-redact-secrets' that the module has.")

(defvar mcp-server-audit--redaction-environment nil
  "A copy of the `process-environment' that the module saw last.")

(defun mcp-server-audit-redaction-update (&optional _call)
  "Tell the module of any change to the option or to the environment."
  (unless (and (eq mcp-server-audit--redaction-enabled
                   mcp-server-security-redact-secrets)
               (equal mcp-server-audit--redaction-environment process-environment))
    (mcp-server-native-redaction-configure
     mcp-server-security-redact-secrets
     (vconcat (mapcan (lambda (entry) (and (stringp entry) (list entry)))
                      (append process-environment
                              (default-value 'process-environment)
                              initial-environment))))
    (setq mcp-server-audit--redaction-enabled mcp-server-security-redact-secrets
          mcp-server-audit--redaction-environment (copy-sequence process-environment))))

(add-hook 'mcp-server-start-hook #'mcp-server-audit-redaction-update -90)
(add-hook 'mcp-server-call-started-functions #'mcp-server-audit-redaction-update)

;;;; The audit log

;; The module keeps the log and writes it from a thread of its own.
;; This file opens and closes it with the server, adds the events that
;; only Lisp knows of, and tells the user when the file cannot be written.

;;;;; Options

(defcustom mcp-server-security-audit-file t
  "Where the audit log is written, from the next start of the server.
The value t means audit.jsonl in the server's own directory under
`user-emacs-directory'; nil keeps the latest entries in memory only."
  :type '(choice (const :tag "Default file" t) (const :tag "No file" nil) file)
  :risky t
  :group 'mcp-server)

(defcustom mcp-server-security-audit-max-bytes (* 10 1024 1024)
  "The size at which the audit file is rotated.  Three older ones are kept."
  :type 'integer
  :risky t
  :group 'mcp-server)

(defconst mcp-server-audit--max-entries 1000
  "How many entries are held in memory.")

(defvar mcp-server-audit--pipe nil
  "The pipe on which the module reports trouble, while the log is open.")

(defvar mcp-server-audit--early nil
  "Events from while the log was closed, as (EVENT . DETAIL), newest first.")

(defvar mcp-server-audit-failure nil
  "Why the audit file cannot be written at present, or nil.")

;;;;; Public interface

(defun mcp-server-audit (event &rest detail)
  "Record the symbol EVENT, with the plist DETAIL, for the current call's client.
A :client in DETAIL names the client instead.  An event from before
the start, such as a grant in the init file, is recorded at the start."
  (if (not mcp-server-audit--pipe)
      (setq mcp-server-audit--early
            (seq-take (cons (cons event detail) mcp-server-audit--early)
                      mcp-server-audit--max-entries))
    (mcp-server-native-audit-record
     (symbol-name event)
     (or (plist-get detail :client)
         (and mcp-server-current-call
              (mcp-server-call-client-name mcp-server-current-call))
         "")
     (plist-put (copy-sequence detail) :client nil))))

(defun mcp-server-audit-check-user (action)
  "Refuse and record ACTION, a phrase, if a call or a client's timer attempts it."
  (when (or mcp-server-current-call mcp-server-watchdog-active)
    (mcp-server-audit 'policy-change-refused :name action)
    (mcp-server-fail "Only the user can %s, never a call. Ask them to do it in Emacs." action)))

(defun mcp-server-audit-file ()
  "Return the name of the audit file, or nil if there is to be none."
  (pcase mcp-server-security-audit-file
    ('nil nil)
    ((and (pred stringp) file) (expand-file-name file user-emacs-directory))
    (_ (mcp-server-state-file "audit.jsonl"))))

(defun mcp-server-security-get-audit-log (&optional limit from-file)
  "Return this Emacs's latest audit entries, newest first, at most LIMIT.
With FROM-FILE, read the audit file, which also holds those of earlier
and other Emacsen.  An entry is an alist with the keys `timestamp',
`event', `client', `pid' and `detail', and for a decision also
`operation', `data' and `granted'."
  (let ((limit (or limit mcp-server-audit--max-entries))
        (file (and from-file (mcp-server-audit-file))))
    (mapcar #'mcp-server-audit--entry
            (cond ((not (featurep 'mcp-server-native)) nil)
                  (file (mcp-server-native-audit-read file limit))
                  (t (mcp-server-native-audit-recent limit))))))

;;;###autoload
(defun mcp-server-security-clear-audit-log ()
  "Forget the audit entries held in memory.  The audit file keeps them."
  (interactive)
  (mcp-server-audit-check-user "clear the audit log")
  (when (featurep 'mcp-server-native)
    (mcp-server-native-audit-forget)))

(defun mcp-server-audit--entry (line)
  "Return the entry for LINE, an alist of one line of the log."
  (let-alist line
    `((timestamp . ,(seconds-to-time (if (and (numberp .time) (< 0 .time 1e11)) .time 0)))
      (event . ,(intern (format "%s" .event)))
      (client . ,.client)
      (pid . ,.pid)
      (detail . ,.detail)
      ,@(when (and (equal .event "decision") (listp .detail))
          (list (cons 'operation (intern (format "%s" (alist-get 'operation .detail))))
                (cons 'data (alist-get 'data .detail))
                (cons 'granted (eq (alist-get 'granted .detail) t)))))))

;;;;; Opening and closing

(defun mcp-server-audit--open ()
  "Start recording."
  (mcp-server-audit--close)
  (let ((pipe (mcp-server-wake-pipe "mcp-server-audit" #'mcp-server-audit--report))
        (file (mcp-server-audit-file)))
    (when (and file (file-remote-p file))
      (mcp-server-audit--warn "it is remote")
      (setq file nil))
    (mcp-server-native-audit-open file (max 1 mcp-server-security-audit-max-bytes) pipe)
    (setq mcp-server-audit--pipe pipe))
  (dolist (event (nreverse (prog1 mcp-server-audit--early
                             (setq mcp-server-audit--early nil))))
    (apply #'mcp-server-audit event))
  (mcp-server-audit 'start :emacs emacs-version))

(defun mcp-server-audit--close ()
  "Write what is waiting, and stop recording."
  (when mcp-server-audit--pipe
    (mcp-server-audit 'stop)
    (mcp-server-native-audit-close)
    (mcp-server-audit--report)
    (delete-process mcp-server-audit--pipe)
    (setq mcp-server-audit--pipe nil
          mcp-server-audit-failure nil)))

(defun mcp-server-audit--report (&rest _)
  "Tell the user that writing the audit file fails, or works again."
  (let ((failure (mcp-server-native-audit-failure)))
    (unless (equal failure mcp-server-audit-failure)
      (setq mcp-server-audit-failure failure)
      (force-mode-line-update t)
      (if failure
          (mcp-server-audit--warn failure)
        (message "MCP: the audit file is being written again")))))

(defun mcp-server-audit--warn (reason)
  "Warn that the audit file cannot be written, for REASON."
  (display-warning
   'mcp-server
   (format "Cannot write the audit file %s: %s.
Calls go on, and their entries wait in memory.  Make the file writable,
or set mcp-server-security-audit-file and restart the server."
           (mcp-server-audit-file) reason)))

(add-hook 'mcp-server-start-hook #'mcp-server-audit--open -80)
(add-hook 'mcp-server-stop-hook #'mcp-server-audit--close 90)

(provide 'mcp-server-audit)
;;; mcp-server-audit.el ends here
