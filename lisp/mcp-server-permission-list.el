;;; mcp-server-permission-list.el --- The lists of permissions and of open requests  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `mcp-server-security-show-permissions' lists the answers in force, and
;; `mcp-server-security-review-requests' the questions that lack one.

;;; Code:

(require 'mcp-server-answer)
(require 'mcp-server-permission)
(require 'mcp-server-table)

(defconst mcp-server-permission-list--permissions "*MCP Permissions*"
  "The name of the list of permissions.")

(defconst mcp-server-permission-list--requests "*MCP Requests*"
  "The name of the list of requests.")

;;;; Permissions

(defvar mcp-server-permissions-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map "d" #'mcp-server-permissions-revoke)
    (define-key map "D" #'mcp-server-security-clear-permissions)
    map)
  "Keymap of `mcp-server-permissions-mode'.")

(define-derived-mode mcp-server-permissions-mode mcp-server-table-mode "MCP Permissions"
  "Major mode for the answers that hold until Emacs exits."
  :interactive nil
  (setq tabulated-list-format `[("Since" 9 ,(mcp-server-table-by-number 0))
                                ("Answer" 13 t) ("Operation" 24 t) ("On" 0 t)]
        tabulated-list-sort-key '("Since" . t)
        tabulated-list-entries (lambda () (mapcar #'mcp-server-permission-list--permission
                                                  (mcp-server-permission-store-list)))))

;;;###autoload
(defun mcp-server-security-show-permissions ()
  "List what you have allowed and refused in this session, to revoke it."
  (interactive)
  (mcp-server-table-show
   mcp-server-permission-list--permissions #'mcp-server-permissions-mode
   "\\[mcp-server-permissions-revoke] revoke, \
\\[mcp-server-security-clear-permissions] revoke all"))

(defun mcp-server-permissions-revoke ()
  "Withdraw the answer at point, so that you are asked again."
  (interactive nil mcp-server-permissions-mode)
  (let ((key (mcp-server-table-entry)))
    (mcp-server-security-revoke-permission (car key) (cdr key))
    (tabulated-list-delete-entry)))

(defun mcp-server-permission-list--permission (permission)
  "Return the table entry for PERMISSION, a (KEY ANSWER TIME)."
  (pcase-let ((`(,key ,answer ,time) permission))
    (list key (vector (mcp-server-table-time time)
                      (pcase answer
                        ('session (propertize "allowed" 'face 'success))
                        ('once (propertize "allowed once" 'face 'success))
                        ('no (propertize "denied once" 'face 'error))
                        ('never (propertize "denied" 'face 'error)))
                      (mcp-server-table-text (car key))
                      (mcp-server-table-text (or (cdr key) "anything")
                                             (unless (cdr key) 'italic))))))

;;;; Requests

(defvar mcp-server-requests-mode-map
  (let ((map (make-sparse-keymap)))
    (dolist (answer mcp-server-question-answers)
      (define-key map (vector (nth 1 answer)) #'mcp-server-requests-answer))
    (define-key map (kbd "RET") #'mcp-server-requests-show)
    map)
  "Keymap of `mcp-server-requests-mode'.")

(define-derived-mode mcp-server-requests-mode mcp-server-table-mode "MCP Requests"
  "Major mode for the requests for permission that have no answer."
  :interactive nil
  (setq tabulated-list-format `[("Time" 9 ,(mcp-server-table-by-number 0))
                                ("Client" 14 t) ("Call" 8 t) ("Asks to" 0 t)]
        tabulated-list-entries (lambda () (mapcar #'mcp-server-permission-list--request
                                                  mcp-server-ask-questions))
        ;; What a key allows must be in sight, however narrow the window.
        truncate-lines nil
        word-wrap t
        wrap-prefix "   ")
  (setq-local truncate-partial-width-windows nil)
  (mcp-server-answer-guard))

;;;###autoload
(defun mcp-server-security-review-requests ()
  "List the requests for permission that you have not answered."
  (interactive)
  (mcp-server-table-show
   mcp-server-permission-list--requests #'mcp-server-requests-mode
   (concat "\\[mcp-server-requests-show] details, " (mcp-server-question-answers-hint)))
  (mcp-server-answer-choose))

(defun mcp-server-requests-show ()
  "Show the request at point in full, with the arguments of its call."
  (interactive nil mcp-server-requests-mode)
  (mcp-server-table-details "*MCP Request*" (mcp-server-question-text (mcp-server-table-entry))))

(defun mcp-server-requests-answer ()
  "Answer the request at point by the key that ran this command.
An answer of once or no holds for the agent's next try."
  (interactive nil mcp-server-requests-mode)
  (let ((question (mcp-server-table-entry))
        (answer (or (mcp-server-question-answer-for-key last-command-event)
                    (user-error "That key is no answer"))))
    (unless (memq question mcp-server-ask-questions)
      (user-error "That request has been withdrawn or settled"))
    (mcp-server-ask-answer question answer)
    (tabulated-list-delete-entry)
    ;; The next request has moved up under point, and evil's yy is not about it.
    (when (eq answer 'once)
      (mcp-server-answer-note-shown 'replacing))
    (message "Answered: %s" (nth 2 (assq answer mcp-server-question-answers)))))

(put 'mcp-server-requests-answer 'mcp-server-decides t)

(defun mcp-server-permission-list--request (question)
  "Return the table entry for QUESTION."
  (list question (vector (mcp-server-table-time (mcp-server-question-time question))
                         (mcp-server-table-text (mcp-server-question-client question))
                         (if (mcp-server-question-call question) "waiting" "ended")
                         (mcp-server-question-summary (mcp-server-question-items question)))))

(defun mcp-server-permission-list--refresh ()
  "Bring both lists up to date."
  (mcp-server-table-refresh mcp-server-permission-list--permissions)
  (mcp-server-table-refresh mcp-server-permission-list--requests))

(add-hook 'mcp-server-permission-store-changed-hook #'mcp-server-permission-list--refresh)
(add-hook 'mcp-server-ask-changed-hook #'mcp-server-permission-list--refresh)

(provide 'mcp-server-permission-list)
;;; mcp-server-permission-list.el ends here
