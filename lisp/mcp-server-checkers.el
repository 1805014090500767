;;; mcp-server-checkers.el --- Flymake and Flycheck as sources of diagnostics  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Both checkers put a check off while the buffer is out of sight or Emacs is
;; not idle, and an agent's edits are both.  The functions here, which work in
;; the current buffer, start what is due, tell whether it has ended, and read
;; the results in one form.  They load neither checker.  What a checker only
;; relays from a language server is left to mcp-server-lsp-diagnostics.el.

;;; Code:

(require 'seq)
(require 'mcp-server-code)
(require 'mcp-server-target)

(defvar flycheck-current-errors)
(defvar flycheck-last-status-change)
(declare-function flycheck-buffer "ext:flycheck" ())
(declare-function flycheck-error-checker "ext:flycheck" t t)
(declare-function flycheck-error-column "ext:flycheck" t t)
(declare-function flycheck-error-end-column "ext:flycheck" t t)
(declare-function flycheck-error-end-line "ext:flycheck" t t)
(declare-function flycheck-error-filename "ext:flycheck" t t)
(declare-function flycheck-error-id "ext:flycheck" t t)
(declare-function flycheck-error-level "ext:flycheck" t t)
(declare-function flycheck-error-level-severity "ext:flycheck" (level))
(declare-function flycheck-error-line "ext:flycheck" t t)
(declare-function flycheck-error-message "ext:flycheck" t t)
(declare-function flycheck-get-checker-for-buffer "ext:flycheck" ())
(declare-function flycheck-running-p "ext:flycheck" ())
(declare-function flymake--severity "flymake" (type))
(declare-function flymake-diagnostic-backend "flymake" t t)
(declare-function flymake-diagnostic-beg "flymake" t t)
(declare-function flymake-diagnostic-end "flymake" t t)
(declare-function flymake-diagnostic-text "flymake" t t)
(declare-function flymake-diagnostic-type "flymake" t t)
(declare-function flymake-disabled-backends "flymake" ())
(declare-function flymake-reporting-backends "flymake" ())
(declare-function flymake-running-backends "flymake" ())
(declare-function flymake-start "flymake" (&optional deferred force))

(defconst mcp-server-checkers--relays '(eglot-flymake-backend lsp-diagnostics--flymake-backend eglot-check lsp)
  "Flymake's backends and Flycheck's checkers that relay a language server.")

(defvar-local mcp-server-checkers--flycheck-tick nil
  "The buffer's tick when a call last started Flycheck, or -1 if it has to again.")

(defvar-local mcp-server-checkers--project-state nil
  "The state of the project when a call last started the buffer's checks.")

;;;; Interface

(defun mcp-server-checkers-start (project-state)
  "Start the checks that are due.
PROJECT-STATE is a value that differs whenever the project's files or buffers
do, since a checker reads what the buffer includes or imports."
  (let ((changed (not (equal project-state mcp-server-checkers--project-state))))
    (setq mcp-server-checkers--project-state project-state)
    (when changed (setq mcp-server-checkers--flycheck-tick -1))
    (when (and (bound-and-true-p flymake-mode)
               (or changed (bound-and-true-p flymake--recent-changes)
                   (not (or (flymake-running-backends) (flymake-disabled-backends)))))
      (flymake-start))))

(defun mcp-server-checkers-pending-p ()
  "Keep the checks going, and return non-nil until they have ended."
  (let ((flycheck (mcp-server-checkers--flycheck-pending-p)))
    (or (and (bound-and-true-p flymake-mode)
             (seq-difference (mcp-server-checkers--flymake-backends) (flymake-reporting-backends)))
        flycheck)))

(defun mcp-server-checkers-active ()
  "Return which of `flymake' and `flycheck' are checking the buffer themselves."
  (nconc (and (bound-and-true-p flymake-mode) (mcp-server-checkers--flymake-backends) (list 'flymake))
         (and (bound-and-true-p flycheck-mode)
              (memq flycheck-last-status-change '(running finished))
              (or (not (memq (ignore-errors (flycheck-get-checker-for-buffer)) mcp-server-checkers--relays))
                  (mcp-server-checkers--flycheck-errors))
              (list 'flycheck))))

(defun mcp-server-checkers-failed ()
  "Return the names of the checkers that are on but have given up."
  (nconc (and (bound-and-true-p flymake-mode)
              ;; This one is on everywhere, and gives up almost everywhere.
              (mapcar #'mcp-server-checkers--name
                      (seq-difference (flymake-disabled-backends)
                                      (cons 'flymake-proc-legacy-flymake mcp-server-checkers--relays))))
         (and (bound-and-true-p flycheck-mode)
              (memq flycheck-last-status-change '(errored suspicious))
              (list "flycheck"))))

(defun mcp-server-checkers-diagnostics ()
  "Return what both checkers have found in the widened buffer, as plists.
One that is about another file has that under :file."
  (nconc (and (bound-and-true-p flymake-mode)
              (let ((line-at (mcp-server-code-line-counter)))
                (mapcar (lambda (diagnostic) (mcp-server-checkers--from-flymake diagnostic line-at))
                        (seq-sort-by #'flymake-diagnostic-beg #'<
                                     (seq-remove (lambda (diagnostic)
                                                   (memq (flymake-diagnostic-backend diagnostic)
                                                         mcp-server-checkers--relays))
                                                 (flymake-diagnostics))))))
         (and (bound-and-true-p flycheck-mode)
              (mapcar #'mcp-server-checkers--from-flycheck (mcp-server-checkers--flycheck-errors)))))

(defun mcp-server-checkers-signature ()
  "Return a cheap value that changes with the diagnostics, or nil for none."
  (nconc (and (bound-and-true-p flymake-mode)
              (mapcar (lambda (diagnostic)
                        (list (+ 0 (flymake-diagnostic-beg diagnostic)) (flymake-diagnostic-text diagnostic)))
                      (save-restriction (widen) (flymake-diagnostics))))
         (and (bound-and-true-p flycheck-mode)
              (mapcar (lambda (error) (list (flycheck-error-line error) (flycheck-error-message error)))
                      flycheck-current-errors))))

;;;; Flymake

(defun mcp-server-checkers--flymake-backends ()
  "Return the backends that check the buffer themselves."
  (seq-difference (flymake-running-backends) (append (flymake-disabled-backends) mcp-server-checkers--relays)))

(defun mcp-server-checkers--from-flymake (diagnostic line-at)
  "Return the plist for Flymake's DIAGNOSTIC.  LINE-AT numbers a position."
  (pcase-let* ((place (lambda (position)
                        (goto-char position)
                        (cons (funcall line-at (point)) (- (point) (progn (forward-line 0) (point))))))
               (`(,line . ,column) (funcall place (flymake-diagnostic-beg diagnostic)))
               (`(,end-line . ,end-column) (funcall place (flymake-diagnostic-end diagnostic))))
    (list :line line :column column :end_line end-line :end_column end-column
          :message (flymake-diagnostic-text diagnostic)
          :severity (mcp-server-checkers--severity diagnostic)
          :source (mcp-server-checkers--name (flymake-diagnostic-backend diagnostic)))))

(defun mcp-server-checkers--severity (diagnostic)
  "Return `error', `warning' or `info' for Flymake's DIAGNOSTIC."
  (let ((severity (flymake--severity (flymake-diagnostic-type diagnostic))))
    (cond ((>= severity (flymake--severity :error)) 'error)
          ((>= severity (flymake--severity :warning)) 'warning)
          (t 'info))))

(defun mcp-server-checkers--name (backend)
  "Return a name for Flymake's BACKEND, which is a function."
  (if (and backend (symbolp backend)) (symbol-name backend) "flymake"))

;;;; Flycheck

(defun mcp-server-checkers--flycheck-pending-p ()
  "Start Flycheck if a check is due, and return non-nil while one runs."
  (when (bound-and-true-p flycheck-mode)
    (when (and (not (flycheck-running-p)) (mcp-server-checkers--flycheck-due-p))
      (setq mcp-server-checkers--flycheck-tick (buffer-chars-modified-tick))
      ;; Flycheck's status records the failure, and the result names it.
      (ignore-errors (flycheck-buffer)))
    (flycheck-running-p)))

(defun mcp-server-checkers--flycheck-due-p ()
  "Return non-nil if Flycheck may not have seen the buffer's text."
  (or (bound-and-true-p flycheck-deferred-syntax-check)
      (not (eql mcp-server-checkers--flycheck-tick (buffer-chars-modified-tick)))))

(defun mcp-server-checkers--flycheck-errors ()
  "Return the errors that Flycheck has found itself."
  (seq-remove (lambda (error) (memq (flycheck-error-checker error) mcp-server-checkers--relays))
              flycheck-current-errors))

(defun mcp-server-checkers--from-flycheck (error)
  "Return the plist for Flycheck's ERROR, whose columns count from 1."
  (let ((severity (flycheck-error-level-severity (flycheck-error-level error)))
        (file (flycheck-error-filename error))
        (line (or (flycheck-error-line error) 1))
        (column (max 0 (1- (or (flycheck-error-column error) 1)))))
    (list :file (and file buffer-file-name (not (file-equal-p file buffer-file-name))
                     (not (equal file buffer-file-name)) file)
          :line line :column column
          :end_line (or (flycheck-error-end-line error) line)
          :end_column (if (flycheck-error-end-column error) (1- (flycheck-error-end-column error)) column)
          :message (or (flycheck-error-message error) "")
          :severity (cond ((>= severity (flycheck-error-level-severity 'error)) 'error)
                          ((>= severity (flycheck-error-level-severity 'warning)) 'warning)
                          (t 'info))
          :id (flycheck-error-id error)
          :source (format "%s" (flycheck-error-checker error)))))

(provide 'mcp-server-checkers)
;;; mcp-server-checkers.el ends here
