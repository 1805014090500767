;;; mcp-server-audit-list.el --- The audit log as a sortable list  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The list shows this Emacs's latest entries, or those in the file.

;;; Code:

(require 'pp)
(require 'mcp-server-audit)
(require 'mcp-server-table)

(defvar-local mcp-server-audit-list--from-file nil
  "Non-nil if the list shows the audit file, and not what is in memory.")

(defvar mcp-server-audit-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "RET") #'mcp-server-audit-show-entry)
    (define-key map "f" #'mcp-server-audit-toggle-file)
    map)
  "Keymap of `mcp-server-audit-mode'.")

(define-derived-mode mcp-server-audit-mode mcp-server-table-mode "MCP Audit"
  "Major mode for the audit log."
  :interactive nil
  (setq tabulated-list-format `[("Time" 15 ,(mcp-server-table-by-number 0))
                                ("Client" 12 t) ("Event" 9 t) ("Subject" 16 t)
                                ("Outcome" 10 t) ("Detail" 0 t)]
        tabulated-list-entries
        (lambda ()
          (mapcar #'mcp-server-audit-list--entry
                  (mcp-server-security-get-audit-log nil mcp-server-audit-list--from-file)))
        mode-line-process
        '("" (mcp-server-audit-list--from-file ":file")
          (mcp-server-audit-failure (:propertize (" not written: " mcp-server-audit-failure)
                                                 face error)))))

;;;###autoload
(defun mcp-server-security-show-audit-log ()
  "List the latest calls, decisions and changes of policy."
  (interactive)
  (mcp-server-table-show
   "*MCP Security Audit*" #'mcp-server-audit-mode
   "\\[mcp-server-audit-show-entry] details, \\[mcp-server-table-sort] sort, \
\\[revert-buffer] refresh, \\[mcp-server-audit-toggle-file] the file, with earlier sessions"))

(defun mcp-server-audit-show-entry ()
  "Show the entry at point in full."
  (interactive nil mcp-server-audit-mode)
  (mcp-server-table-details "*MCP Audit Entry*" (pp-to-string (mcp-server-table-entry))))

(defun mcp-server-audit-toggle-file ()
  "Switch between this Emacs's entries and those in the audit file."
  (interactive nil mcp-server-audit-mode)
  (unless (mcp-server-audit-file)
    (user-error "There is no audit file; see `mcp-server-security-audit-file'"))
  (setq mcp-server-audit-list--from-file (not mcp-server-audit-list--from-file))
  (tabulated-list-print t))

(defun mcp-server-audit-list--entry (entry)
  "Return the table entry for the audit ENTRY."
  (let* ((detail (seq-filter #'consp (ensure-list (alist-get 'detail entry))))
         (subject (or (assq 'name detail) (assq 'operation detail) (assq 'option detail)))
         (outcome (or (assq 'outcome detail) (assq 'answer detail))))
    (list entry
          (vector (mcp-server-table-time (alist-get 'timestamp entry) "%m-%d %T")
                  (mcp-server-table-text (alist-get 'client entry))
                  (mcp-server-table-text (alist-get 'event entry))
                  (mcp-server-table-text (cdr subject))
                  (mcp-server-table-text (cdr outcome)
                                         (unless (member (cdr outcome) '("ok" "once" "session"))
                                           'error))
                  (mcp-server-table-text
                   (mcp-server-audit-list--detail (remq subject (remq outcome detail))))))))

(defun mcp-server-audit-list--detail (fields)
  "Return a line on the alist FIELDS, without those that tell little."
  (mapconcat (lambda (field) (format "%s=%s" (car field) (cdr field)))
             (append (seq-filter #'consp (ensure-list (alist-get 'arguments fields)))
                     (seq-remove (lambda (field) (memq (car field) '(kind ms arguments granted)))
                                 fields))
             " "))

(provide 'mcp-server-audit-list)
;;; mcp-server-audit-list.el ends here
