;;; mcp-server-guard-visits.el --- Guard what a file's text makes Emacs do  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A client can write a file and then have a dedicated tool open it.  Even
;; with only safe local variables, that text could turn on any minor mode,
;; such as a checker that runs it, and make Org read another file or a URL.

;;; Code:

(require 'mcp-server-call)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)

(defconst mcp-server-guard-visits-advice
  '((set-auto-mode-0 :before-while mcp-server-guard--may-set-mode-p)
    (hack-one-local-variable :before-while mcp-server-guard--may-set-variable-p)
    (org-file-contents :before mcp-server-guard--check-setup-file))
  "The arguments of `mcp-server-guard-advise' that put this guard in place.")

(defun mcp-server-guard--dedicated-p ()
  "Return non-nil while a dedicated tool, a resource or a prompt is at work."
  (and mcp-server-guard-scope
       (not (mcp-server-guard-effects-p))
       mcp-server-current-call
       (eq (mcp-server-call-trust mcp-server-current-call) 'dedicated)))

(defun mcp-server-guard--may-set-mode-p (mode &rest _)
  "Return nil if a dedicated tool is opening a file that names the minor MODE."
  (not (and (mcp-server-guard--dedicated-p)
            (symbolp mode)
            (not (rassq mode auto-mode-alist))
            (progn (autoload-do-load (indirect-function mode) mode)
                   (mcp-server-guard--minor-mode-p mode)))))

(defun mcp-server-guard--minor-mode-p (mode)
  "Return non-nil if the symbol MODE is a minor mode, or an alias of one."
  (or (memq mode minor-mode-list)
      (let ((definition (symbol-function mode)))
        (and definition (symbolp definition) (mcp-server-guard--minor-mode-p definition)))))

(defun mcp-server-guard--may-set-variable-p (variable value)
  "Return nil if the local VARIABLE's VALUE names a mode that may not be set."
  (or (not (eq variable 'mode))
      (member (cons variable value) dir-local-variables-alist)
      (mcp-server-guard--may-set-mode-p (intern-soft (concat (downcase (format "%s" value)) "-mode")))))

(defun mcp-server-guard--check-setup-file (file &rest _)
  "Ask or refuse unless a dedicated tool may have Org read FILE, a name or URL."
  (when (mcp-server-guard--dedicated-p)
    (save-match-data
      (cond ((not (string-match-p "\\`[[:alpha:]][[:alnum:]+.-]*:" file))
             (mcp-server-policy-check-file file 'read))
            ;; Newer releases of Org fetch only what the user has approved.
            ((not (boundp 'org-resource-download-policy))
             (mcp-server-policy-require
              `((read-other-file ,file ,(format "fetch %s for Org" file)))))))))

(provide 'mcp-server-guard-visits)
;;; mcp-server-guard-visits.el ends here
