;;; mcp-server-permission-store.el --- The answers given in this session  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A permission is named by its key, (OPERATION . DATA).  The answers
;; belong to this Emacs and not to a connection: they outlive both the
;; client and a restart of the server.

;;; Code:

(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-audit)

(defconst mcp-server-permission-store--no-seconds 600
  "How long a no to a call that has ended waits for the retry.
Much later, the same call is more likely what the user has asked for.")

(defvar mcp-server-permission-store--answers (make-hash-table :test #'equal)
  "Maps a key to (ANSWER . TIME), where ANSWER is `session' or `never'.")

(defvar mcp-server-permission-store--passes nil
  "Answers for one call that is yet to come, as (KEY REQUEST TIME ANSWER).
REQUEST is what `mcp-server-permission-store-request' returned, and
ANSWER is `once' or `no'.")

(defvar mcp-server-permission-store-changed-hook nil
  "Hook run after an answer was added or withdrawn.")

;;;; For the user

(defun mcp-server-security-grant-permission (operation &optional data)
  "Allow the symbol OPERATION on DATA until Emacs exits.
Without DATA, allow it on anything that has no answer of its own."
  (mcp-server-permission-store--decide operation data 'session))

(defun mcp-server-security-deny-permission (operation &optional data)
  "Refuse the symbol OPERATION on DATA, without asking, until Emacs exits.
Without DATA, refuse it on anything that has no answer of its own."
  (mcp-server-permission-store--decide operation data 'never))

(defun mcp-server-security-revoke-permission (operation &optional data)
  "Withdraw the answer about OPERATION on DATA, so that it is asked again."
  (mcp-server-audit-check-user "change permissions")
  (let ((key (mcp-server-permission-store-key operation data)))
    (remhash key mcp-server-permission-store--answers)
    (setq mcp-server-permission-store--passes
          (assoc-delete-all key mcp-server-permission-store--passes))
    (mcp-server-audit 'revoke :operation (car key) :data (cdr key)))
  (run-hooks 'mcp-server-permission-store-changed-hook))

;;;###autoload
(defun mcp-server-security-remove-permission (key)
  "Withdraw the answer that the string KEY names, as \"OPERATION:DATA\".
With no data, KEY is just the operation."
  (interactive (list (completing-read "Withdraw the answer about: "
                                      (or (mcp-server-permission-store--by-name)
                                          (user-error "No answer is in force"))
                                      nil t)))
  (pcase (assoc key (mcp-server-permission-store--by-name))
    (`(,_ ,operation . ,data) (mcp-server-security-revoke-permission operation data))
    (_ (user-error "No answer about %s is in force" key))))

;;;###autoload
(defun mcp-server-security-clear-permissions ()
  "Withdraw every answer given in this session."
  (interactive)
  (mcp-server-audit-check-user "change permissions")
  (clrhash mcp-server-permission-store--answers)
  (setq mcp-server-permission-store--passes nil)
  (mcp-server-audit 'revoke :all t)
  (run-hooks 'mcp-server-permission-store-changed-hook)
  (message "MCP: all permissions of this session are withdrawn"))

(defun mcp-server-permission-store--by-name ()
  "Return the key of every answer in force, as (NAME . KEY)."
  (mapcar (pcase-lambda (`(,key))
            (cons (concat (symbol-name (car key)) (and (cdr key) ":") (cdr key)) key))
          (mcp-server-permission-store-list)))

(defun mcp-server-permission-store--decide (operation data answer)
  "Keep the ANSWER about OPERATION on DATA that the user gave in Lisp."
  (mcp-server-audit-check-user "change permissions")
  (let ((key (mcp-server-permission-store-key operation data)))
    (mcp-server-permission-store-audit key answer 'lisp)
    (mcp-server-permission-store-put (list key) answer nil)))

;;;; For the rest of the package

(defun mcp-server-permission-store-key (operation data)
  "Return the key for OPERATION on DATA."
  (cons (if (stringp operation) (intern operation) operation)
        (and data (substring-no-properties (format "%s" data)))))

(defun mcp-server-permission-store-request (call)
  "Return a string that is the same for CALL and for a retry of it."
  (when call
    (let (print-length print-level)
      (secure-hash 'sha256 (prin1-to-string (cons (mcp-server-call-name call)
                                                  (mcp-server-call-arguments call)))))))

(defun mcp-server-permission-store-answer (key)
  "Return the lasting answer for KEY: `session', `never' or nil."
  (car (or (gethash key mcp-server-permission-store--answers)
           (gethash (list (car key)) mcp-server-permission-store--answers))))

(defun mcp-server-permission-store-put (keys answer request)
  "Keep ANSWER for all KEYS.
REQUEST stands for the call that an answer of `once' or `no' is about."
  (dolist (key keys)
    (if (memq answer '(once no))
        (push (list key request (current-time) answer) mcp-server-permission-store--passes)
      (puthash key (cons answer (current-time)) mcp-server-permission-store--answers)))
  (run-hooks 'mcp-server-permission-store-changed-hook))

(defun mcp-server-permission-store-spend (key call answer)
  "Use up the ANSWER, `once' or `no', about KEY.  Return nil if there is none.
A no is about one request, and a key without data says too little of
what the user saw, so then CALL must be a retry of the call that asked."
  (when (eq answer 'no)
    (mcp-server-permission-store--forget-old-noes))
  (when-let* ((pass (seq-find (pcase-lambda (`(,its-key ,request ,_ ,its-answer))
                                (and (equal its-key key)
                                     (eq its-answer answer)
                                     (or (and (cdr key) (eq answer 'once))
                                         (equal request (mcp-server-permission-store-request call)))))
                              mcp-server-permission-store--passes)))
    (setq mcp-server-permission-store--passes
          (delq pass mcp-server-permission-store--passes))
    t))

(defun mcp-server-permission-store--forget-old-noes ()
  "Drop each no whose retry has not come in time."
  (setq mcp-server-permission-store--passes
        (seq-remove (pcase-lambda (`(,_ ,_ ,time ,answer))
                      (and (eq answer 'no)
                           (time-less-p mcp-server-permission-store--no-seconds (time-since time))))
                    mcp-server-permission-store--passes)))

(defun mcp-server-permission-store-list ()
  "Return every answer in force, as (KEY ANSWER TIME)."
  (mcp-server-permission-store--forget-old-noes)
  (let ((all (mapcar (pcase-lambda (`(,key ,_ ,time ,answer)) (list key answer time))
                     mcp-server-permission-store--passes)))
    (maphash (lambda (key value) (push (list key (car value) (cdr value)) all))
             mcp-server-permission-store--answers)
    all))

(defun mcp-server-permission-store-audit (key answer by &optional client)
  "Record the ANSWER about KEY, and BY what way it came, for CLIENT."
  (mcp-server-audit 'decision :client client
                    :operation (car key) :data (cdr key)
                    :granted (mcp-server-bool (memq answer '(once session)))
                    :answer answer :by by))

(provide 'mcp-server-permission-store)
;;; mcp-server-permission-store.el ends here
