;;; mcp-server-security.el --- The security layer's public face  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Loading this file gives all of the security layer: its options,
;; permissions, the audit log and, when first used, the guard.  The functions
;; here change the policy from Lisp.

;;; Code:

(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-permission)

(autoload 'mcp-server-security-safe-eval "mcp-server-guard")

;;;###autoload
(defun mcp-server-security-set-prompting (enabled)
  "Ask for permission if ENABLED is non-nil, and otherwise refuse without asking."
  (interactive (list (y-or-n-p "Ask before refusing a client? ")))
  (setq mcp-server-security-prompt-for-permissions (and enabled t)))

;;;###autoload
(defun mcp-server-security-add-dangerous-function (function)
  "Make the symbol FUNCTION need permission in a client's Lisp."
  (interactive "aFunction that needs permission: ")
  (add-to-list 'mcp-server-security-dangerous-functions function))

;;;###autoload
(defun mcp-server-security-remove-dangerous-function (function)
  "Take the symbol FUNCTION off `mcp-server-security-dangerous-functions'.
One that writes, deletes, runs a program, uses the network or exits
needs permission until it is added to
`mcp-server-security-allowed-dangerous-functions'."
  (interactive
   (list (intern (completing-read "Function that needs no permission: "
                                  mcp-server-security-dangerous-functions nil t))))
  (setq mcp-server-security-dangerous-functions
        (remq function mcp-server-security-dangerous-functions)))

(provide 'mcp-server-security)
;;; mcp-server-security.el ends here
