;;; mcp-client-servers.el --- Start, stop and inspect MCP servers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The commands and functions that manage servers, each by its name.

;;; Code:

(require 'cl-lib)
(require 'map)
(require 'mcp-client-config)
(require 'mcp-client-connection)
(require 'mcp-client-driver)

;;;; One server

(defun mcp-client-read-server (prompt)
  "Read the name of a server with PROMPT."
  (completing-read prompt (or (mcp-client-connection-names)
                              (user-error "No MCP servers; set `mcp-client-servers'"))
                   nil t))

;;;###autoload
(defun mcp-client-connect (name &rest options)
  "Start the server NAME unless it is up, and return NAME without waiting.
OPTIONS may hold any key of an entry in `mcp-client-servers'; with
:command or :url, NAME needs no entry.  They also hold the callbacks,
each of which gets NAME first:

  :ready-callback      The server runs, and its lists are in.
  :tools-callback      Also gets the list, now and after each change.
  :prompts-callback    Likewise.
  :resources-callback  Likewise.
  :templates-callback  Likewise, for resource templates.
  :error-callback      Also gets the error when the server fails.

OPTIONS stay for later starts, until others are given."
  (interactive (list (mcp-client-read-server "Start MCP server: ")))
  (let* ((own (or (plist-get options :command) (plist-get options :url)))
         (connection (mcp-client-connection-get name own))
         (old (mcp-client-connection-options connection)))
    (setf (mcp-client-connection-options connection)
          (if own options (map-merge 'plist old options)))
    (if (eq (mcp-client-connection-status connection) 'running)
        (when options (mcp-client-connection-announce connection))
      (mcp-client-driver-start connection))
    name))

;;;###autoload
(defun mcp-client-stop (name)
  "Stop the server NAME.  Requests that wait for it fail."
  (interactive (list (mcp-client-read-server "Stop MCP server: ")))
  (mcp-client-driver-stop (mcp-client-connection-get name)))

;;;###autoload
(defun mcp-client-restart (name)
  "Stop the server NAME and start it again."
  (interactive (list (mcp-client-read-server "Restart MCP server: ")))
  (mcp-client-stop name)
  (mcp-client-connect name))

(defun mcp-client-status (name)
  "Return `starting', `running', `stopped' or `failed' for the server NAME."
  (mcp-client-connection-status (mcp-client-connection-get name)))

(defun mcp-client-info (name)
  "Return what the server NAME said of itself when it last started.
That is a plist with :protocolVersion, :capabilities and, if it gave
them, :serverInfo and :instructions."
  (mcp-client-connection-info (mcp-client-connection-get name)))

(defun mcp-client-known (name kind)
  "Return the current list of KIND from the server NAME, without asking it.
KIND is `tools', `prompts', `resources' or `templates'."
  (alist-get kind (mcp-client-connection-lists (mcp-client-connection-get name))))

(defun mcp-client-roots (name)
  "Return the roots that the server NAME is offered."
  (plist-get (mcp-client-connection-config (mcp-client-connection-get name)) :roots))

(defun mcp-client-set-roots (name roots)
  "Offer the server NAME the ROOTS, in place of those that it had."
  (let ((connection (mcp-client-connection-get name)))
    (setf (mcp-client-connection-options connection)
          (plist-put (copy-sequence (mcp-client-connection-options connection)) :roots roots))
    (mcp-client-connection-send-roots connection)
    (mcp-client-connection-changed connection)))

;;;; All servers

;;;###autoload
(defun mcp-client-start-all (&optional callback names)
  "Start every server, or those in NAMES, without waiting for any.
Call CALLBACK, with no arguments, once each is running or has failed."
  (interactive)
  (let* ((connections (mapcar #'mcp-client-connection-get
                              (or names (mcp-client-connection-names))))
         (left (1+ (length connections)))
         (settle (lambda () (when (and (zerop (cl-decf left)) callback) (funcall callback)))))
    (dolist (connection connections)
      (mcp-client-driver-start connection settle
                               (lambda (err)
                                 (message "MCP server %s" (cadr err))
                                 (funcall settle))))
    (funcall settle)))

;;;###autoload
(defun mcp-client-stop-all ()
  "Stop every server."
  (interactive)
  (mapc #'mcp-client-stop (mcp-client-connection-names)))

;;;###autoload
(defun mcp-client-restart-all ()
  "Stop every server, and start them all."
  (interactive)
  (mcp-client-stop-all)
  (mcp-client-start-all))

(provide 'mcp-client-servers)
;;; mcp-client-servers.el ends here
