;;; mcp-server-permission.el --- Require the user's permission  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Asking never blocks.  A call that needs an answer is thrown out of
;; its handler, and after a yes the handler runs again from the top.  So
;; a handler requires its permissions before it has any effect.  Once a
;; call is marked as committed it cannot run again, and the agent is
;; told to retry instead.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-security-options)
(require 'mcp-server-permission-store)
(require 'mcp-server-ask)

;;;; Public interface

(defun mcp-server-permission-require (operation data description &optional option)
  "Return t if the user permits OPERATION on DATA, and else do not return.
OPERATION is a symbol and DATA a string or nil; together they are what
an answer is about.  DESCRIPTION tells the user, as in \"delete ~/a\".
A refusal names OPTION, the user option that would allow it."
  (mcp-server-permission-require-all (list (list operation data description option))))

(defun mcp-server-permission-require-all (requests)
  "Like `mcp-server-permission-require', with one question for all REQUESTS.
Each is a list of that function's arguments."
  (let* ((items (mapcar (pcase-lambda (`(,operation ,data ,description ,option))
                          (list (mcp-server-permission-store-key operation data)
                                description option))
                        requests))
         (missing (seq-remove #'mcp-server-permission--held-p (delete-dups items)))
         (denied (seq-filter #'mcp-server-permission--denied-p missing)))
    (cond ((null missing) t)
          (denied
           (mcp-server-permission--refuse
            denied 'earlier-answer "The user said never in this session"))
          ((setq denied (seq-filter #'mcp-server-permission--spend-no missing))
           (mcp-server-permission--refuse denied 'earlier-answer "The user said no"))
          ((not mcp-server-security-prompt-for-permissions)
           (mcp-server-permission--refuse
            missing 'policy "Asking is off (mcp-server-security-prompt-for-permissions)"))
          (t (mcp-server-permission--ask missing)))))

(defun mcp-server-permission-granted-p (operation data)
  "Return non-nil if the user has permitted OPERATION on DATA.  Never ask."
  (let ((key (mcp-server-permission-store-key operation data)))
    (pcase (mcp-server-permission-store-answer key)
      ('session t)
      ('nil (and (assoc key (mcp-server-permission--of-call)) t)))))

;;;; Deciding

(defun mcp-server-permission--of-call ()
  "Return the items that the current call has been permitted."
  (and mcp-server-current-call
       (mcp-server-call-get mcp-server-current-call 'permitted)))

(defun mcp-server-permission--denied-p (item)
  "Return non-nil if the user has refused ITEM for this session."
  (eq (mcp-server-permission-store-answer (car item)) 'never))

(defun mcp-server-permission--spend-no (item)
  "Use up a no to ITEM that came too late for the last try, or return nil."
  (mcp-server-permission-store-spend (car item) mcp-server-current-call 'no))

(defun mcp-server-permission--held-p (item)
  "Return non-nil if the current call may do ITEM.
The first use of an earlier answer in each call is recorded."
  (let* ((call mcp-server-current-call)
         (key (car item))
         (answer (mcp-server-permission-store-answer key)))
    (cond ((eq answer 'never) nil)
          ((assoc key (mcp-server-permission--of-call)))
          ((or answer (mcp-server-permission-store-spend key call 'once))
           (mcp-server-permission-store-audit key (or answer 'once) 'earlier-answer)
           (when call
             (push item (mcp-server-call-get call 'permitted)))
           t))))

(defun mcp-server-permission--refuse (items by reason)
  "Signal that ITEMS are refused for REASON.  Record BY what."
  (dolist (item items)
    (mcp-server-permission-store-audit (car item) 'no by))
  (mcp-server-fail "%s" (mcp-server-ask-refusal items reason)))

;;;; Asking

(defun mcp-server-permission--ask (items)
  "Leave the current call, and ask the user for ITEMS."
  (let* ((call mcp-server-current-call)
         (question (mcp-server-question-create
                    :items items
                    :client (or (and call (mcp-server-call-client-name call)) "A client")
                    :request (mcp-server-permission-store-request call)
                    :cause (and call (mcp-server-question-call-text
                                      (mcp-server-call-name call) (mcp-server-call-arguments call))))))
    (unless (and call (mcp-server-call-open-p call))
      (mcp-server-permission--ask-later question))
    (setf (mcp-server-question-call question) call)
    (when (mcp-server-call-committed call)
      (mcp-server-permission--mark-stopped question call))
    (mcp-server-call-abort (lambda (_call)
                             (let ((mcp-server-current-call nil))
                               (mcp-server-ask question))))))

(defun mcp-server-permission--mark-stopped (question call)
  "Note in QUESTION that CALL had an effect before it was stopped."
  (setf (mcp-server-question-stopped question)
        (concat "The call was stopped part-way, and what it did before stays done. "
                (or (mcp-server-call-get call 'how-far) "Nothing after that step ran.")))
  ;; The retry needs again what this try was allowed once, and asking for
  ;; one thing at a time would never end.
  (setf (mcp-server-question-items question)
        (append (seq-remove (lambda (item) (mcp-server-permission-store-answer (car item)))
                            (mcp-server-permission--of-call))
                (mcp-server-question-items question))))

(defun mcp-server-permission--ask-later (question)
  "Queue QUESTION, which no call can await, and signal a refusal."
  (mcp-server-call-later (lambda () (mcp-server-ask question)))
  (mcp-server-fail "%s" (mcp-server-ask-refusal
                         (mcp-server-question-items question)
                         "The request waits in M-x mcp-server-security-review-requests")))

(provide 'mcp-server-permission)
;;; mcp-server-permission.el ends here
