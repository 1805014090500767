;;; mcp-server-tools-diagnostics.el --- The tool that reports errors and warnings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Its declaration.  The work is in mcp-server-diagnostics.el, which loads on
;; first use.

;;; Code:

(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-deftool)

(autoload 'mcp-server-diagnostics "mcp-server-diagnostics")

(mcp-server-deftool get-diagnostics (file file-path buffer severity wait-seconds)
  "Get errors and warnings from the language server, Flymake and Flycheck, for a file or all open files of the project.  Waits for checks that edits made due, so call it after editing.  A file in unchecked or pending is not known to be clean."
  :title "Get diagnostics" :group code :effect read
  :arguments ((file string) (file-path string "The same as file.") buffer
              (severity (enum "error" "warning" "info") "Only these.")
              (wait-seconds number "Default 5." :minimum 0 :maximum 300))
  (when (and file file-path (not (equal file file-path)))
    (mcp-server-fail "Give file or file_path, not both."))
  (mcp-server-diagnostics buffer (or file file-path) (and severity (intern severity))
                          (or wait-seconds mcp-server-code-timeout) #'mcp-server-json))

(provide 'mcp-server-tools-diagnostics)
;;; mcp-server-tools-diagnostics.el ends here
