;;; mcp-server-tools-compile.el --- The compile tool  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The build itself is in mcp-server-tools-compile-build.el, which is
;; loaded on first use because it needs compile.el.

;;; Code:

(require 'mcp-server-deftool)

(declare-function mcp-server-compile-act "mcp-server-tools-compile-build"
                  (action command directory seconds))

(mcp-server-deftool compile (action command directory wait-seconds)
  "Run a build or tests in a compilation buffer; get its errors and last lines.
If it is still running after the wait, call again with status.
The user permits each command and directory."
  :title "Compile" :group eval :effect eval
  :arguments ((action (enum "run" "rerun" "status" "stop") "Default: run.")
              (command string "Shell command, for run.")
              (directory string "Default: the working directory, or the last build's.")
              (wait-seconds number "Longest wait, default 30." :minimum 0 :maximum 3600 :default 30))
  (require 'mcp-server-tools-compile-build)
  (mcp-server-compile-act (if action (intern action) 'run) command directory wait-seconds))

(provide 'mcp-server-tools-compile)
;;; mcp-server-tools-compile.el ends here
