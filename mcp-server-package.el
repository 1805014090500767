;;; mcp-server-package.el --- Model Context Protocol server  -*- lexical-binding: t; -*-

;; Version: 1.0.0
;; Package-Requires: ((emacs "28.1"))
;; Keywords: comm, tools
;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Given a bare URL, `package-vc-install' looks only at the top of the
;; repository.  This file leads it to lisp/, where the package is.

;;; Code:

;;;###autoload
(let ((lisp (expand-file-name "lisp" (file-name-directory (or load-file-name "./")))))
  (when (file-exists-p (expand-file-name "mcp-server.el" lisp))
    (add-to-list 'load-path lisp)
    (dolist (command '(mcp-server-mode mcp-server-start mcp-server-start-unix
                       mcp-server-start-unix-named))
      (autoload command "mcp-server" nil t))
    (autoload 'mcp-server-build "mcp-server-build" nil t)
    (autoload 'mcp-server-doctor "mcp-server-doctor" nil t)
    (autoload 'mcp-server-ide-mode "mcp-server-ide" nil t)
    (autoload 'mcp-server-setup-client "mcp-server-setup" nil t)
    (autoload 'mcp-client-hub "mcp-client-hub" nil t)))

(provide 'mcp-server-package)
;;; mcp-server-package.el ends here
