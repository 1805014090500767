;;; mcp-client.el --- A Model Context Protocol client  -*- lexical-binding: t; -*-

;; Version: 1.0.0
;; Package-Requires: ((emacs "28.1"))
;; Keywords: tools, comm
;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Name your servers in `mcp-client-servers', then:
;;
;;   (mcp-client-call-tool "files" "read_file" '(:path "x"))
;;
;; `mcp-client-hub' lists and manages them, and `mcp-client-gptel-register'
;; hands their tools to gptel.  This file loads the whole client.

;;; Code:

(require 'mcp-client-hub)
(require 'mcp-client-llm)
(require 'mcp-client-requests)

(provide 'mcp-client)
;;; mcp-client.el ends here
