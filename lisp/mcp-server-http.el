;;; mcp-server-http.el --- Offer the MCP server over HTTP  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; HTTP is spoken by a separate program, emacs-mcp-http, which is a client of
;; the server's socket like any other.  This file starts and stops it.  The
;; bearer token never passes through Lisp.

;;; Code:

(require 'subr-x)
(require 'mcp-server)
(require 'mcp-server-loader)

(defcustom mcp-server-http-port 8627
  "The port on 127.0.0.1 where `mcp-server-start-http' listens.
0 takes any free port; `mcp-server-http-url' then tells which."
  :type 'integer
  :group 'mcp-server)

(defvar mcp-server-http--port nil
  "The port that was asked for, from then until the gateway is stopped.")

(defvar mcp-server-http--process nil
  "The gateway's process, or nil.")

;;;; Commands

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
    (if (and mcp-server-http--process (or (not port) (eql port mcp-server-http--port)))
        (message "MCP over HTTP is already on: %s" (or (mcp-server-http-url) "starting"))
      (mcp-server-stop-http)
      (setq mcp-server-http--port wanted)
      (add-hook 'mcp-server-start-hook #'mcp-server-http--start)
      (add-hook 'mcp-server-stop-hook #'mcp-server-http--end-process)
      (if mcp-server-running
          (mcp-server-http--start)
        (mcp-server-start-unix)))))

;;;###autoload
(defun mcp-server-stop-http ()
  "Stop offering the server over HTTP.  Its socket stays."
  (interactive)
  (remove-hook 'mcp-server-start-hook #'mcp-server-http--start)
  (remove-hook 'mcp-server-stop-hook #'mcp-server-http--end-process)
  (setq mcp-server-http--port nil)
  (mcp-server-http--end-process))

;;;###autoload
(defun mcp-server-http-url ()
  "Return the URL where the gateway listens, or nil if it does not."
  (and mcp-server-http--process (process-get mcp-server-http--process 'url)))

;;;; The process

(defun mcp-server-http--start ()
  "Find or build the gateway, then launch it."
  (mcp-server-loader-program "emacs-mcp-http" #'mcp-server-http--launch))

(defun mcp-server-http--launch (program)
  "Run the gateway PROGRAM, unless it was stopped or started during its build."
  (when (and mcp-server-http--port mcp-server-running (not mcp-server-http--process))
    ;; The policy trusts a client's working directory, but never the root.
    (let ((default-directory "/"))
      (setq mcp-server-http--process
            (make-process :name "mcp-server-http"
                          :command (list program "serve" "--watch-stdin"
                                         "--port" (number-to-string mcp-server-http--port)
                                         (mcp-server-get-socket-path))
                          :connection-type 'pipe
                          :coding 'utf-8-unix
                          :noquery t
                          :filter #'mcp-server-http--filter
                          :sentinel #'mcp-server-http--sentinel)))))

(defun mcp-server-http--end-process ()
  "End the gateway's process, and wait until its port is free."
  (when-let* ((process mcp-server-http--process))
    (setq mcp-server-http--process nil)
    (when (process-live-p process)
      (kill-process process)
      (accept-process-output process 1 nil 0))
    (delete-process process)))

(defun mcp-server-http--filter (process text)
  "Collect TEXT from PROCESS, and announce the gateway when it listens."
  (let ((output (concat (process-get process 'output) text)))
    (process-put process 'output output)
    (when (and (not (process-get process 'url))
               (string-match "^Listening on \\(http\\S-+\\) \\(.*\\)\n" output))
      (process-put process 'url (match-string 1 output))
      (process-put process 'output nil)
      (message "MCP server at %s %s" (match-string 1 output) (match-string 2 output)))))

(defun mcp-server-http--sentinel (process event)
  "Report that PROCESS ended by EVENT, unless it was told to."
  (when (and (eq process mcp-server-http--process) (not (process-live-p process)))
    (mcp-server-stop-http)
    (display-warning 'mcp-server
                     (format "The HTTP gateway has stopped: %s"
                             (string-trim (or (process-get process 'output) event)))
                     :error)))

(provide 'mcp-server-http)
;;; mcp-server-http.el ends here
