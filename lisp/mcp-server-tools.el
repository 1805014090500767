;;; mcp-server-tools.el --- The feature that a file of tools requires  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A tool written for the pure-Lisp package starts with (require 'mcp-server-tools).

;;; Code:

(require 'mcp-server-registry)

(provide 'mcp-server-tools)
;;; mcp-server-tools.el ends here
