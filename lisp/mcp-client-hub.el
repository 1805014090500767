;;; mcp-client-hub.el --- A list of MCP servers to manage them from  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The hub, a server's details, roots and resources, and its log.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'tabulated-list)
(require 'mcp-client-config)
(require 'mcp-client-driver)
(require 'mcp-client-requests)
(require 'mcp-server-base-keys)

(defvar auto-revert-verbose)

(defconst mcp-client-hub--buffer "*MCP servers*"
  "The name of the hub's buffer.")

(defconst mcp-client-hub--faces
  '((running . success) (starting . warning) (failed . error) (stopped . shadow))
  "The face for each status.")

(defvar-local mcp-client-hub--logged nil
  "The name of the server whose log this buffer shows.")

;;;; The hub

(defvar mcp-client-hub-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map "s" #'mcp-client-hub-start)
    (define-key map "k" #'mcp-client-hub-stop)
    (define-key map "x" #'mcp-client-hub-stop)
    (define-key map "r" #'mcp-client-hub-restart)
    (define-key map "S" #'mcp-client-start-all)
    (define-key map "K" #'mcp-client-stop-all)
    (define-key map "R" #'mcp-client-restart-all)
    (define-key map "l" #'mcp-client-show-log)
    (define-key map "o" #'mcp-client-show-resource)
    (define-key map "+" #'mcp-client-add-root)
    (define-key map "-" #'mcp-client-remove-root)
    (define-key map "=" #'mcp-client-show-roots)
    (define-key map "q" #'quit-window)
    (define-key map "d" #'mcp-client-describe)
    (define-key map (kbd "RET") #'mcp-client-describe)
    map)
  "Keymap for `mcp-client-hub-mode'.")

(define-derived-mode mcp-client-hub-mode tabulated-list-mode "MCP servers"
  "Major mode for the list of MCP servers.

\\{mcp-client-hub-mode-map}"
  :interactive nil
  (setq tabulated-list-format [("Name" 20 t) ("Type" 6 t) ("Status" 9 t)
                               ("Tools" 6 nil :right-align t)
                               ("Prompts" 8 nil :right-align t)
                               ("Resources" 10 nil :right-align t :pad-right 2)
                               ("Note" 0 nil)]
        tabulated-list-entries #'mcp-client-hub--entries)
  ;; Those who move up with k must not stop a server by it.
  (let ((keys (copy-keymap mcp-client-hub-mode-map)))
    (define-key keys "k" nil)
    (mcp-server-base-keys-take keys))
  (tabulated-list-init-header))

;;;###autoload
(defun mcp-client-hub ()
  "List the MCP servers, with keys to start, stop and inspect them."
  (interactive)
  (pop-to-buffer mcp-client-hub--buffer)
  (mcp-client-hub-mode)
  (tabulated-list-print t)
  (message "%s" (if (mcp-client-connection-names)
                    "s start, x stop, r restart (S, K, R: all), l log, o resource, + - roots, RET details"
                  "No servers: set mcp-client-servers, or use M-x mcp-client-import")))

(defun mcp-client-hub-start ()
  "Start the server on this line."
  (interactive nil mcp-client-hub-mode)
  (mcp-client-connect (mcp-client-hub--server)))

(defun mcp-client-hub-stop ()
  "Stop the server on this line."
  (interactive nil mcp-client-hub-mode)
  (mcp-client-stop (mcp-client-hub--server)))

(defun mcp-client-hub-restart ()
  "Restart the server on this line."
  (interactive nil mcp-client-hub-mode)
  (mcp-client-restart (mcp-client-hub--server)))

(defun mcp-client-hub--server ()
  "Return the server on this line of the hub, or else ask for one."
  (or (and (derived-mode-p 'mcp-client-hub-mode) (tabulated-list-get-id))
      (mcp-client-read-server "MCP server: ")))

(defun mcp-client-hub--entries ()
  "Return the hub's rows."
  (cl-loop
   for name in (mcp-client-connection-names)
   for connection = (mcp-client-connection-get name)
   for status = (mcp-client-connection-status connection)
   collect
   (list name
         `[,name
           ,(if (plist-get (mcp-client-connection-config connection) :url) "http" "stdio")
           ,(propertize (symbol-name status) 'face (alist-get status mcp-client-hub--faces))
           ,@(mapcar (lambda (kind)
                       (if (eq status 'running)
                           (number-to-string (length (mcp-client-known name kind)))
                         "-"))
                     '(tools prompts resources))
           ,(mcp-client-hub--first-line (mcp-client-connection-problem connection))])))

(defun mcp-client-hub--first-line (text)
  "Return the first line of TEXT, which may be nil."
  (car (split-string (or text "") "\n")))

(defun mcp-client-hub--refresh (_name)
  "Bring the hub up to date, if it exists."
  (when-let* ((buffer (get-buffer mcp-client-hub--buffer)))
    (with-current-buffer buffer
      (tabulated-list-print t t))))

(add-hook 'mcp-client-change-functions #'mcp-client-hub--refresh)

;;;; Details

;;;###autoload
(defun mcp-client-describe (name)
  "Show what the server NAME is and offers."
  (interactive (list (mcp-client-hub--server)))
  (let* ((connection (mcp-client-connection-get name))
         (config (mcp-client-connection-config connection))
         (info (mcp-client-info name))
         (identity (plist-get info :serverInfo)))
    (with-help-window (format "*MCP server %s*" name)
      (with-current-buffer standard-output
        (pcase-dolist (`(,label ,value)
                       `(("Name" ,name)
                         ("Status" ,(mcp-client-status name))
                         ("Problem" ,(mcp-client-connection-problem connection))
                         ("Reached by" ,(or (plist-get config :url) (plist-get config :command)))
                         ("Server" ,(plist-get identity :name))
                         ("Version" ,(plist-get identity :version))
                         ("Protocol" ,(plist-get info :protocolVersion))
                         ("Roots" ,(mcp-client-hub--roots-text name))))
          (when value (insert (format "%-12s%s\n" label value))))
        (dolist (kind '(tools prompts resources templates))
          (when-let* ((items (mcp-client-known name kind)))
            (mcp-client-hub--insert-heading (capitalize (symbol-name kind)))
            (dolist (item items) (mcp-client-hub--insert-item name item))))
        (when-let* ((instructions (plist-get info :instructions)))
          (mcp-client-hub--insert-heading "Instructions")
          (insert (format "%s\n" instructions)))))))

(defun mcp-client-hub--insert-heading (text)
  "Insert TEXT as a heading."
  (insert "\n" (propertize text 'face 'bold) "\n"))

(defun mcp-client-hub--insert-item (server item)
  "Insert the name, arguments or address, and description of SERVER's ITEM."
  (insert "  " (propertize (plist-get item :name) 'face 'font-lock-function-name-face) " ")
  (if-let* ((address (mcp-client-hub--address item)))
      (insert-text-button
       address 'follow-link t 'help-echo "Read this resource"
       'action (lambda (_) (mcp-client-show-resource server (mcp-client-hub--fill-in address))))
    (insert (format "%s" (or (append (cl-loop for key in (plist-get (plist-get item :inputSchema)
                                                                    :properties)
                                              by #'cddr collect (substring (symbol-name key) 1))
                                     (mapcar (lambda (argument) (plist-get argument :name))
                                             (plist-get item :arguments)))
                             "()"))))
  (insert "\n")
  (when (stringp (plist-get item :description))
    (let ((start (point))
          (fill-prefix "      "))
      (insert fill-prefix (string-trim (plist-get item :description)) "\n")
      (fill-region start (point)))))

;;;; Roots

;;;###autoload
(defun mcp-client-add-root (name directory)
  "Offer the server NAME the local DIRECTORY too, until Emacs exits."
  (interactive (let ((name (mcp-client-hub--server)))
                 (list name (expand-file-name
                             (read-directory-name (format "Offer %s the directory: " name)
                                                  nil nil t)))))
  (let ((root (directory-file-name (expand-file-name directory "~")))
        (roots (mcp-client-roots name)))
    (when (or (file-remote-p root) (not (file-directory-p root)))
      (user-error "%s is not a local directory" directory))
    (unless (member (mcp-client-hub--root-uri root) (mapcar #'mcp-client-hub--root-uri roots))
      (mcp-client-set-roots name (append roots (list root))))
    (mcp-client-show-roots name)))

;;;###autoload
(defun mcp-client-remove-root (name root)
  "Stop offering the server NAME its ROOT, a directory or a plist with :uri."
  (interactive
   (let* ((name (mcp-client-hub--server))
          (roots (mapcar (lambda (root) (cons (mcp-client-hub--root-label root) root))
                         (or (mcp-client-roots name) (user-error "%s has no roots" name)))))
     (list name (cdr (or (assoc (completing-read "Remove root: " roots nil t) roots)
                         (user-error "No root was chosen"))))))
  (mcp-client-set-roots name (cl-remove (mcp-client-hub--root-uri root) (mcp-client-roots name)
                                        :key #'mcp-client-hub--root-uri :test #'equal))
  (mcp-client-show-roots name))

;;;###autoload
(defun mcp-client-show-roots (name)
  "Say which roots the server NAME is offered."
  (interactive (list (mcp-client-hub--server)))
  (message "Roots of %s: %s" name (or (mcp-client-hub--roots-text name) "none")))

(defun mcp-client-hub--root-uri (root)
  "Return the URI by which a server knows ROOT."
  (plist-get (aref (mcp-client-config-roots (list root)) 0) :uri))

(defun mcp-client-hub--root-label (root)
  "Return what the user knows ROOT by."
  (if (stringp root) (abbreviate-file-name root) (plist-get root :uri)))

(defun mcp-client-hub--roots-text (name)
  "Return the roots of the server NAME as text, or nil if it has none."
  (when-let* ((roots (mcp-client-roots name)))
    (mapconcat #'mcp-client-hub--root-label roots ", ")))

;;;; Resources

;;;###autoload
(defun mcp-client-show-resource (name uri)
  "Read from the server NAME the resource URI, and show it when it arrives."
  (interactive (let ((name (mcp-client-hub--server)))
                 (list name (mcp-client-hub--read-uri name))))
  (message "Reading %s..." uri)
  (mcp-client-read-resource-async
   name uri
   (lambda (result)
     (with-current-buffer (get-buffer-create (format "*MCP resource %s %s*" name uri))
       (special-mode)
       (setq-local revert-buffer-function (lambda (&rest _) (mcp-client-show-resource name uri)))
       (let ((inhibit-read-only t))
         (erase-buffer)
         (mapc #'mcp-client-hub--insert-content (plist-get result :contents)))
       (set-buffer-modified-p nil)
       (goto-char (point-min))
       (display-buffer (current-buffer)))
     (message "Reading %s...done" uri))))

(defun mcp-client-hub--address (item)
  "Return the URI or the template of ITEM, if it is a resource."
  (seq-find #'stringp (list (plist-get item :uri) (plist-get item :uriTemplate))))

(defun mcp-client-hub--read-uri (name)
  "Read the URI of a resource of the server NAME, which starts if need be."
  (let ((connection (mcp-client-connection-get name)))
    (mcp-client-driver-start connection)
    (mcp-client-driver-wait connection (lambda () (not (eq (mcp-client-status name) 'starting))))
    (when-let* ((problem (mcp-client-connection-problem connection)))
      (user-error "%s: %s" name problem)))
  (mcp-client-hub--fill-in
   (completing-read "Resource: " (delq nil (mapcar #'mcp-client-hub--address
                                                   (append (mcp-client-known name 'resources)
                                                           (mcp-client-known name 'templates)))))))

(defun mcp-client-hub--fill-in (address)
  "Return ADDRESS, after the user has made a URI of it if it is a template."
  (if-let* ((brace (string-search "{" address)))
      (read-string "Fill in the template: " (cons address (1+ brace)))
    address))

(defun mcp-client-hub--insert-content (content)
  "Insert CONTENT, one part of a resource, on lines of its own."
  (unless (bolp) (insert "\n"))
  (if (stringp (plist-get content :blob))
      (let ((bytes (base64-decode-string (plist-get content :blob))))
        (insert-text-button
         (format "[%s, %s: save]" (or (plist-get content :mimeType) "binary")
                 (file-size-human-readable (length bytes) 'iec " "))
         'follow-link t
         'action (lambda (_)
                   (let ((coding-system-for-write 'no-conversion))
                     (write-region bytes nil (read-file-name "Save as: ") nil nil nil t)))))
    (insert (format "%s" (or (plist-get content :text) "")))))

;;;; The log

(define-derived-mode mcp-client-log-mode special-mode "MCP log"
  "Major mode for the log of an MCP server.  It follows new output."
  :interactive nil
  (setq-local revert-buffer-function #'mcp-client-hub--revert-log
              buffer-stale-function (lambda (&rest _) 'fast)
              auto-revert-verbose nil)
  (auto-revert-mode))

;;;###autoload
(defun mcp-client-show-log (name)
  "Show what the server NAME wrote to its standard error, and what it logged."
  (interactive (list (mcp-client-hub--server)))
  (pop-to-buffer (format "*MCP log %s*" name))
  (mcp-client-log-mode)
  (setq mcp-client-hub--logged name)
  (mcp-client-hub--revert-log)
  (goto-char (point-max)))

(defun mcp-client-hub--revert-log (&rest _)
  "Show the latest log in this buffer, staying at its end if point is there."
  (let* ((connection (mcp-client-connection-get mcp-client-hub--logged))
         (problem (mcp-client-connection-problem connection))
         (text (concat (mcp-client-connection-log connection)
                       (and problem (format "[failed] %s\n" problem))))
         (place (if (eobp) most-positive-fixnum (point)))
         (inhibit-read-only t))
    (unless (equal text (buffer-string))
      (erase-buffer)
      (insert text)
      (goto-char (min place (point-max)))
      (set-buffer-modified-p nil))))

(provide 'mcp-client-hub)
;;; mcp-client-hub.el ends here
