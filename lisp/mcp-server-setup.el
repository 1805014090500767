;;; mcp-server-setup.el --- Connect hosts, over stdio or HTTP  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The configuration that each host needs, and the gateway for those that need a
;; URL.

;;; Code:

(require 'json)
(require 'subr-x)
(require 'mcp-server)
(require 'mcp-server-loader)

;;;; Offer the MCP server over HTTP

;; HTTP is spoken by a separate program, emacs-mcp-http, which is a client of
;; the server's socket like any other.  This file starts and stops it.  The
;; bearer token never passes through Lisp.

(defvar mcp-server-setup--http-port nil
  "The port that was asked for, from then until the gateway is stopped.")

(defvar mcp-server-setup--http-process nil
  "The gateway's process, or nil.")

;;;;; Commands

;;;###autoload
(defun mcp-server-start-http (&optional port)
  "Offer the server as Streamable HTTP on PORT of 127.0.0.1.
PORT is `mcp-server-http-port' by default; a prefix argument asks
for it.  The server is started and the gateway is built if need be,
without blocking.  The gateway stops with the server.

Clients must send a bearer token: the environment variable
EMACS_MCP_TOKEN, or else the content of a file that is named in the
echo area."
  (interactive (list (and current-prefix-arg (read-number "Port: " mcp-server-http-port))))
  (let ((wanted (or port mcp-server-http-port)))
    (unless (and (natnump wanted) (< wanted 65536))
      (user-error "A port is a number from 0 to 65535, not %S" wanted))
    (if (and mcp-server-setup--http-process (or (not port) (eql port mcp-server-setup--http-port)))
        (message "MCP over HTTP is already on: %s" (or (mcp-server-http-url) "starting"))
      (mcp-server-stop-http)
      (setq mcp-server-setup--http-port wanted)
      (add-hook 'mcp-server-start-hook #'mcp-server-setup--http-start)
      (add-hook 'mcp-server-stop-hook #'mcp-server-setup--http-end-process)
      (if mcp-server-running
          (mcp-server-setup--http-start)
        (mcp-server-start-unix)))))

;;;###autoload
(defun mcp-server-stop-http ()
  "Stop offering the server over HTTP.  Its socket stays."
  (interactive)
  (remove-hook 'mcp-server-start-hook #'mcp-server-setup--http-start)
  (remove-hook 'mcp-server-stop-hook #'mcp-server-setup--http-end-process)
  (setq mcp-server-setup--http-port nil)
  (mcp-server-setup--http-end-process))

;;;###autoload
(defun mcp-server-http-url ()
  "Return the URL where the gateway listens, or nil if it does not."
  (and mcp-server-setup--http-process (process-get mcp-server-setup--http-process 'url)))

;;;;; The process

(defun mcp-server-setup--http-start ()
  "Find or build the gateway, then launch it."
  (mcp-server-loader-program "emacs-mcp-http" #'mcp-server-setup--http-launch))

(defun mcp-server-setup--http-launch (program)
  "Run the gateway PROGRAM, unless it was stopped or started during its build."
  (when (and mcp-server-setup--http-port mcp-server-running (not mcp-server-setup--http-process))
    ;; The policy trusts a client's working directory, but never the root.
    (let ((default-directory "/"))
      (setq mcp-server-setup--http-process
            (make-process :name "mcp-server-http"
                          :command (list program "serve" "--watch-stdin"
                                         "--port" (number-to-string mcp-server-setup--http-port)
                                         (mcp-server-get-socket-path))
                          :connection-type 'pipe
                          :coding 'utf-8-unix
                          :noquery t
                          :filter #'mcp-server-setup--http-filter
                          :sentinel #'mcp-server-setup--http-sentinel)))))

(defun mcp-server-setup--http-end-process ()
  "End the gateway's process, and wait until its port is free."
  (when-let* ((process mcp-server-setup--http-process))
    (setq mcp-server-setup--http-process nil)
    (when (process-live-p process)
      (kill-process process)
      (accept-process-output process 1 nil 0))
    (delete-process process)))

(defun mcp-server-setup--http-filter (process text)
  "Collect TEXT from PROCESS, and announce the gateway when it listens."
  (let ((output (concat (process-get process 'output) text)))
    (process-put process 'output output)
    (when (and (not (process-get process 'url))
               (string-match "^Listening on \\(http\\S-+\\) \\(.*\\)\n" output))
      (process-put process 'url (match-string 1 output))
      (process-put process 'output nil)
      (message "MCP server at %s %s" (match-string 1 output) (match-string 2 output)))))

(defun mcp-server-setup--http-sentinel (process event)
  "Report that PROCESS ended by EVENT, unless it was told to."
  (when (and (eq process mcp-server-setup--http-process) (not (process-live-p process)))
    (mcp-server-stop-http)
    (display-warning 'mcp-server
                     (format "The HTTP gateway has stopped: %s"
                             (string-trim (or (process-get process 'output) event)))
                     :error)))

;;;; Configuration for MCP clients

;; Writes out what each MCP host needs in order to reach this Emacs.  Paths are
;; absolute, because hosts start the bridge without a shell.

(defconst mcp-server-setup--hosts
  '(("Claude Code" mcp-server-setup--claude-code
     "Run this in a shell:")
    ("Claude Desktop" mcp-server-setup--claude-desktop
     "Merge this into claude_desktop_config.json (Settings, Developer, Edit Config),\nthen restart Claude Desktop:")
    ("Codex" mcp-server-setup--codex
     "Add this to ~/.codex/config.toml:")
    ("Cursor" mcp-server-setup--cursor
     "Merge this into ~/.cursor/mcp.json, or a project's .cursor/mcp.json:")
    ("Gemini CLI" mcp-server-setup--gemini
     "Run this in a shell:")
    ("VS Code" mcp-server-setup--vs-code
     "Merge this into the file that \"MCP: Open User Configuration\" opens,\nor a workspace's .vscode/mcp.json:")
    ("opencode" mcp-server-setup--opencode
     "Merge this into ~/.config/opencode/opencode.json (for opencode 1.x):")
    ("opencode 2" mcp-server-setup--opencode-2
     "Merge this into ~/.config/opencode/opencode.json:")
    ("Pi" mcp-server-setup--claude-desktop
     "Merge this into ~/.pi/agent/mcp.json, or a project's .pi/mcp.json:")
    ("agent-shell" mcp-server-setup--agent-shell
     "Add this to your init file.  It holds for each new shell, with any agent:")
    ("mcp.el with gptel" mcp-server-setup--mcp-el
     "Add this to your init file, then run M-x gptel-mcp-connect:"))
  "The known hosts, each as (NAME FUNCTION INSTRUCTION).
FUNCTION turns the bridge's command line into the host's configuration.")

(defconst mcp-server-setup--hooked-hosts
  '(("Claude Code" . "claude") ("Codex" . "codex") ("Gemini CLI" . "gemini")
    ("opencode" . "opencode") ("Pi" . "pi"))
  "The hosts that the bridge can set up, each with its name there.")

(defconst mcp-server-setup--buffer "*MCP client setup*"
  "The buffer that shows a configuration, or how a set-up went.")

;;;;; Commands

;;;###autoload
(defun mcp-server-setup-client (host &optional run)
  "Connect HOST to this Emacs, or show and copy the configuration that does.
With RUN, have the bridge set HOST up, with the hooks for its own tools.
As a command, this offers that for the hosts that have hooks."
  (interactive
   (let ((host (let ((completion-ignore-case t))
                 (completing-read (format-prompt "MCP client" (caar mcp-server-setup--hosts))
                                  mcp-server-setup--hosts nil t nil nil
                                  (caar mcp-server-setup--hosts)))))
     (list host (and (mcp-server-setup--arguments-to-run host)
                     (y-or-n-p (format "Set up %s now, with hooks for its own tools? " host))))))
  (if (not run)
      (mcp-server-setup--show host)
    (let ((arguments (or (mcp-server-setup--arguments-to-run host)
                         (user-error "%s has no hooks, and must be set up by hand" host))))
      (mcp-server-loader-program "emacs-mcp"
                                 (lambda (bridge) (mcp-server-setup--run (cons bridge arguments)))))))

(defun mcp-server-setup--arguments-to-run (host)
  "Return the arguments with which the bridge sets up HOST, or nil if it cannot."
  (when-let* ((name (cdr (assoc-string host mcp-server-setup--hooked-hosts t))))
    (append (mcp-server-setup--arguments) (list "setup" name))))

(defun mcp-server-setup--run (command)
  "Start COMMAND, and show what it says as it goes."
  (when (get-buffer-process mcp-server-setup--buffer)
    (user-error "A set-up is still running in %s" mcp-server-setup--buffer))
  (with-help-window mcp-server-setup--buffer
    (princ (concat (mapconcat #'shell-quote-argument command " ") "\n\n")))
  (let ((default-directory "/"))
    (make-process :name "mcp-server-setup" :buffer mcp-server-setup--buffer :command command
                  :connection-type 'pipe :coding 'utf-8-unix :noquery t
                  :sentinel #'mcp-server-setup--ran)))

(defun mcp-server-setup--ran (process _event)
  "Say how the set-up in PROCESS has ended."
  (unless (process-live-p process)
    (message "%s" (cond ((/= (process-exit-status process) 0)
                         (format "The set-up failed; see %s" mcp-server-setup--buffer))
                        (mcp-server-running "The set-up is done")
                        (t "The set-up is done; M-x mcp-server-start-unix starts the server")))))

(defun mcp-server-setup--show (host)
  "Show and copy the configuration that connects HOST to this Emacs."
  (let ((text (mcp-server-setup--text host)))
    (mcp-server-loader-program "emacs-mcp" #'ignore)
    (kill-new text)
    (with-help-window mcp-server-setup--buffer
      (princ (format "The configuration for %s is copied, ready to paste.\n\n%s\n\n%s\n"
                     host (nth 2 (mcp-server-setup--host host)) text))
      (when-let* ((arguments (mcp-server-setup--arguments-to-run host)))
        (princ (format "\nThis does that too, and adds hooks for the host's own tools:\n\n%s\n"
                       (mapconcat #'shell-quote-argument (cons (mcp-server-setup--bridge) arguments) " "))))
      (cond ((not (mcp-server-loader-find-program "emacs-mcp"))
             (princ "\nThis works once the build that is under way has ended.\n"))
            ((not mcp-server-running)
             (princ "\nThe server is not running; M-x mcp-server-start-unix starts it.\n"))))))

(defun mcp-server-setup--text (host)
  "Return the configuration that connects HOST, a name, to this Emacs."
  (funcall (nth 1 (mcp-server-setup--host host))
           (cons (mcp-server-setup--bridge) (mcp-server-setup--arguments))))

(defun mcp-server-setup--bridge ()
  "Return where the bridge is, or will be once it is built."
  (or (mcp-server-loader-find-program "emacs-mcp")
      (mcp-server-loader-sources-program-file "emacs-mcp")))

(defun mcp-server-setup--host (name)
  "Return the entry of the host NAME."
  (or (assoc-string name mcp-server-setup--hosts t)
      (user-error "Unknown MCP client %s; choose among %s"
                  name (mapconcat #'car mcp-server-setup--hosts ", "))))

(defun mcp-server-setup--arguments ()
  "Return the arguments that lead the bridge to this Emacs.
A socket named after the process will be another next time, so the
bridge is left to find it."
  (let ((socket (or (mcp-server-get-socket-path) (mcp-server-socket-wanted))))
    (and (not (string-suffix-p (format "-%d.sock" (emacs-pid)) socket))
         (list (expand-file-name socket)))))

;;;;; Formats

(defun mcp-server-setup--claude-code (command)
  "Return the shell command that adds COMMAND to Claude Code."
  (concat "claude mcp add --transport stdio --scope user emacs -- "
          (mapconcat #'shell-quote-argument command " ")))

(defun mcp-server-setup--claude-desktop (command)
  "Return COMMAND in the format that Claude Desktop introduced."
  (mcp-server-setup--json '(mcpServers) (mcp-server-setup--stdio command)))

(defun mcp-server-setup--codex (command)
  "Return COMMAND as a table of Codex's TOML, whose strings are like JSON's."
  (format "[mcp_servers.emacs]\ncommand = %s\nargs = [%s]"
          (json-encode (car command))
          (mapconcat #'json-encode (cdr command) ", ")))

(defun mcp-server-setup--cursor (command)
  "Return COMMAND in Cursor's format."
  (mcp-server-setup--json '(mcpServers)
                          `((type . "stdio") ,@(mcp-server-setup--stdio command))))

(defun mcp-server-setup--gemini (command)
  "Return the shell command that adds COMMAND to Gemini CLI."
  (concat "gemini mcp add --scope user emacs " (mapconcat #'shell-quote-argument command " ")))

(defun mcp-server-setup--vs-code (command)
  "Return COMMAND in VS Code's format."
  (mcp-server-setup--json '(servers)
                          `((type . "stdio") ,@(mcp-server-setup--stdio command))))

(defun mcp-server-setup--opencode (command)
  "Return COMMAND in the format of opencode 1."
  (mcp-server-setup--json '(mcp) `((type . "local") (command . ,(vconcat command)))))

(defun mcp-server-setup--opencode-2 (command)
  "Return COMMAND in the format of opencode 2."
  (mcp-server-setup--json '(mcp servers) `((type . "local") (command . ,(vconcat command)))))

(defun mcp-server-setup--agent-shell (command)
  "Return the Lisp that adds COMMAND to agent-shell.
Its protocol wants args and env even when they are empty."
  (format "(with-eval-after-load 'agent-shell
  (add-to-list 'agent-shell-mcp-servers
               '((name . \"emacs\")
                 (command . %S)
                 (args . %S)
                 (env . []))))"
          (car command) (vconcat (cdr command))))

(defun mcp-server-setup--mcp-el (command)
  "Return the Lisp that adds COMMAND to mcp.el and offers it to gptel."
  (format "(require 'mcp-hub)
(require 'gptel-integrations nil t)
(add-to-list 'mcp-hub-servers
             '(\"emacs\" :command %S
                       :args %S))"
          (car command) (cdr command)))

(defun mcp-server-setup--stdio (command)
  "Return the members with which most hosts describe COMMAND."
  `((command . ,(car command)) (args . ,(vconcat (cdr command)))))

(defun mcp-server-setup--json (keys server)
  "Return indented JSON that has SERVER as the member \"emacs\" under KEYS."
  (let ((json-encoding-pretty-print t)
        (object `((emacs . ,server))))
    (dolist (key (reverse keys))
      (setq object `((,key . ,object))))
    (json-encode object)))

(provide 'mcp-server-setup)
;;; mcp-server-setup.el ends here
