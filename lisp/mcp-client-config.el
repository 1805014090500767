;;; mcp-client-config.el --- The MCP servers that Emacs knows  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; How each is configured, and what is known of it while it runs.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)

(mcp-server-declare-module)
(declare-function json-read "json" ())
(declare-function url-hexify-string "url-util" (string &optional allowed-chars))
(defvar json-array-type)
(defvar json-false)
(defvar json-key-type)
(defvar json-null)
(defvar json-object-type)

;;;; Which servers the MCP client knows

;; The list of servers, its import from the JSON files of other hosts, and
;; the translation of one entry into a program to start.

;;;;; Options

(defgroup mcp-client nil
  "Use Model Context Protocol servers from Emacs."
  :group 'tools
  :prefix "mcp-client-")

(defcustom mcp-client-servers nil
  "The MCP servers to use, as an alist of (NAME . PLIST).
While this is nil, mcp.el's `mcp-hub-servers' is used in its place.

For a program that speaks on its standard streams, PLIST has:
  :command    The program.
  :args       A list of its arguments.
  :env        More environment, as in (:API_KEY \"value\").
  :directory  Where it runs; the home directory by default.

For a server on HTTP, it has:
  :url        Its address.
  :headers    An alist of (HEADER . VALUE).
  :token      A bearer token.

The token and the values in :env and :headers may be functions or
variables, which are consulted whenever the server starts.

For either kind:
  :roots      Directories to offer, or plists with :uri and :name.
  :timeout    Seconds, in place of `mcp-client-timeout'.
  :max-time   Seconds, in place of `mcp-client-max-time'.
  :protocol   The only revision to ask for, such as \"2025-06-18\"."
  :type '(alist :key-type string
                :value-type (plist :options ((:command string)
                                             (:args (repeat string))
                                             (:env plist)
                                             (:directory directory)
                                             (:url string)
                                             (:headers alist)
                                             (:token (choice string function))
                                             (:roots (repeat sexp))
                                             (:timeout number)
                                             (:max-time number)
                                             (:protocol string))))
  :risky t)

(defcustom mcp-client-timeout 60
  "Seconds after which a request that got no reply fails.
A progress report starts the count again, and so does the user's answer
to a question from the server.  See also `mcp-client-max-time'."
  :type 'number)

(defcustom mcp-client-max-time 600
  "Seconds after which a request fails, whatever progress it reports.
The time that the user takes over a server's question does not count.
A timeout that is longer than this takes its place."
  :type 'number)

(define-error 'mcp-client-error "MCP")

;;;;; Public interface

(defun mcp-client-fail (format-string &rest args)
  "Signal `mcp-client-error' with a message from FORMAT-STRING and ARGS."
  (signal 'mcp-client-error (list (apply #'format format-string args))))

(defun mcp-client-config-servers ()
  "Return the alist of configured servers."
  (or mcp-client-servers (bound-and-true-p mcp-hub-servers)))

;;;###autoload
(defun mcp-client-import (file)
  "Add the servers in FILE to `mcp-client-servers' and return their names.
FILE is JSON with an \"mcpServers\" or \"servers\" object.  An entry
replaces one of the same name, and disabled entries are left out.
${VAR}, ${env:VAR} and ${VAR:-DEFAULT} come from the environment."
  (interactive "fImport MCP servers from: ")
  (let ((imported (cl-loop for (name . entry) in (mcp-client-config--read file)
                           for plist = (mcp-client-config--convert name entry)
                           when plist collect (cons name plist))))
    (setq mcp-client-servers
          (append (seq-remove (lambda (server) (assoc (car server) imported))
                              (mcp-client-config-servers))
                  imported))
    (when (called-interactively-p 'interactive)
      (message "MCP servers imported: %d" (length imported)))
    (mapcar #'car imported)))

(defun mcp-client-config-command (config)
  "Return the program and arguments that CONFIG names, as a list."
  (let* ((command (or (plist-get config :command)
                      (mcp-client-fail "its entry has neither :command nor :url")))
         (default-directory (mcp-client-config-directory config))
         (program (executable-find (if (file-name-directory command)
                                       (expand-file-name command)
                                     command))))
    (unless program
      (mcp-client-fail "no program %s; give its full path, or extend exec-path" command))
    (cons program (mapcar (lambda (argument) (format "%s" argument))
                          (plist-get config :args)))))

(defun mcp-client-config-directory (config)
  "Return the directory in which the server of CONFIG runs."
  (let ((directory (expand-file-name (or (plist-get config :directory) "~") "~")))
    (when (or (file-remote-p directory) (not (file-directory-p directory)))
      (mcp-client-fail ":directory %s is not a local directory" directory))
    (file-name-as-directory directory)))

(defun mcp-client-config-environment (config)
  "Return the environment for CONFIG, in the form of `process-environment'.
Headers and the token travel here, where other users cannot read them."
  (append
   (when (plist-get config :url)
     (list (concat "EMACS_MCP_HTTP_TOKEN="
                   (mcp-client-config--resolve (plist-get config :token)))
           (concat "EMACS_MCP_HTTP_HEADERS="
                   (mapconcat #'mcp-client-config--header
                              (mcp-client-config--pairs (plist-get config :headers))
                              "\n"))))
   (cl-loop for (name . value) in (mcp-client-config--pairs (plist-get config :env))
            collect (if value (concat name "=" value) name))
   process-environment
   ;; Emacs keeps this with the frame, and adds it for its own subprocesses.
   (when-let* ((display (getenv "DISPLAY"))) (list (concat "DISPLAY=" display)))))

(defun mcp-client-config-roots (roots)
  "Return ROOTS, directories or plists, as a vector of plists with :uri."
  (vconcat
   (mapcar (lambda (root)
             (if (stringp root)
                 (let ((path (directory-file-name (expand-file-name root "~"))))
                   (require 'url-util)
                   (list :uri (concat "file://" (mapconcat #'url-hexify-string
                                                           (split-string path "/") "/"))
                         :name (file-name-nondirectory path)))
               root))
           roots)))

;;;;; Values

(defun mcp-client-config--resolve (value)
  "Return VALUE, or what that function or variable gives, as a string or nil."
  (when-let* ((value (cond ((functionp value) (funcall value))
                           ((and (symbolp value) (boundp value)) (symbol-value value))
                           (t value))))
    (format "%s" value)))

(defun mcp-client-config--pairs (table)
  "Return TABLE, an alist or a plist, as an alist of strings."
  (mapcar (pcase-lambda (`(,key . ,value))
            (cons (string-remove-prefix ":" (format "%s" key))
                  (mcp-client-config--resolve value)))
          (if (consp (car table))
              table
            (cl-loop for (key value) on table by #'cddr collect (cons key value)))))

(defun mcp-client-config--header (pair)
  "Return PAIR as one line of an HTTP header."
  (let ((line (concat (car pair) ": " (string-trim (or (cdr pair) "")))))
    (when (string-match-p "[\r\n]" line)
      (mcp-client-fail "the header %s holds a line break" (car pair)))
    line))

;;;;; JSON files

(defconst mcp-client-config--fields
  '(("command" stringp "a string") ("args" vectorp "an array") ("env" listp "an object")
    ("cwd" stringp "a string") ("url" stringp "a string") ("headers" listp "an object"))
  "What the fields of an entry must be, each as (KEY PREDICATE DESCRIPTION).")

(defun mcp-client-config--read (file)
  "Return the servers in FILE as nested alists with string keys."
  (require 'json)
  (with-temp-buffer
    (insert-file-contents file)
    (let* ((json-object-type 'alist) (json-array-type 'vector) (json-key-type 'string)
           (json-false :false) (json-null nil)
           (top (condition-case nil
                    (json-read)
                  (json-error (mcp-client-fail "%s is not JSON, near line %d"
                                               file (line-number-at-pos)))))
           (servers (and (listp top)
                         (or (assoc "mcpServers" top) (assoc "servers" top)))))
      (unless (and servers (listp (cdr servers)))
        (mcp-client-fail "%s has no mcpServers object" file))
      (cdr servers))))

(defun mcp-client-config--convert (name entry)
  "Return the plist for the JSON ENTRY called NAME, or nil if it is disabled."
  (cl-flet ((field (key) (and (listp entry) (cdr (assoc key entry)))))
    (cond
     ((not (memq (field "disabled") '(nil :false))) nil)
     ((cl-loop for (key predicate wanted) in mcp-client-config--fields
               unless (or (not (field key)) (equal (field key) []) (funcall predicate (field key)))
               do (mcp-client-fail "in the entry %s, %s must be %s" name key wanted)))
     ((field "command")
      `( :command ,(mcp-client-config--expand (field "command"))
         :args ,(mapcar #'mcp-client-config--expand (field "args"))
         :env ,(cl-loop for (key . value) in (field "env")
                        collect (intern (concat ":" key))
                        collect (mcp-client-config--expand value))
         ,@(when (field "cwd")
             (list :directory (mcp-client-config--expand (field "cwd"))))))
     ((seq-some #'field '("url" "serverUrl" "httpUrl"))
      (list :url (mcp-client-config--expand (seq-some #'field '("url" "serverUrl" "httpUrl")))
            :headers (cl-loop for (key . value) in (field "headers")
                              collect (cons key (mcp-client-config--expand value)))))
     (t (mcp-client-fail "the entry %s has neither a command nor a url" name)))))

(defun mcp-client-config--expand (value)
  "Return VALUE with its references to the environment filled in.
One to a variable that is not set, and has no default, stays as it is."
  (if (stringp value)
      (replace-regexp-in-string
       "\\${\\(?:env:\\)?\\([[:alnum:]_]+\\)\\(?::-\\([^}]*\\)\\)?}"
       (lambda (reference)
         (let ((name (match-string 1 reference))
               (default (match-string 2 reference)))
           (or (getenv name) default reference)))
       value t t)
    (pcase value ('t "true") (:false "false") (_ value))))

;;;; What Emacs knows of each MCP server

;; The record of each server, and the callbacks that follow it.  A connection
;; outlives its process, so that its settings, callbacks and log are there
;; after a failure.

;;;;; Hooks

(defvar mcp-client-change-functions nil
  "Functions called with a server's name when its status or a list changes.")

(defvar mcp-client-notification-functions nil
  "Functions called with a server's name, a method and its parameters.
They see log messages, resource updates and other notifications.")

;;;;; Connections

(cl-defstruct (mcp-client-connection (:constructor mcp-client-config--connection-make)
                                     (:copier nil))
  "What Emacs knows of one server.
OPTIONS are those given to `mcp-client-connect'.  STATUS is `starting',
`running', `stopped' or `failed', and PROBLEM the reason for the last.
INFO is the plist from the handshake, LISTS an alist by kind.  WAITERS
holds (ON-READY . ON-ERROR) pairs.  ATTEMPT identifies the current start."
  name options (status 'stopped) problem info lists waiters attempt handle pipe questions
  (requests (make-hash-table)))

(defvar mcp-client-connection-all nil
  "Alist of the connections by name, oldest first.")

(defun mcp-client-connection-names ()
  "Return the names of all servers, configured or connected by hand."
  (delete-dups (mapcar #'car (append (mcp-client-config-servers)
                                     mcp-client-connection-all))))

(defun mcp-client-connection-get (name &optional create)
  "Return the connection for the server NAME.
An unknown NAME is an error unless CREATE is non-nil."
  (cond ((cdr (assoc name mcp-client-connection-all)))
        ((or create (assoc name (mcp-client-config-servers)))
         (let ((connection (mcp-client-config--connection-make :name name)))
           (setq mcp-client-connection-all
                 (append mcp-client-connection-all (list (cons name connection))))
           connection))
        (t (mcp-client-fail "no server is called %s; add it to mcp-client-servers" name))))

(defun mcp-client-connection-config (connection)
  "Return the settings of CONNECTION: its options, then its configured entry."
  (let ((options (mcp-client-connection-options connection)))
    (if (or (plist-get options :command) (plist-get options :url))
        options
      (append options (cdr (assoc (mcp-client-connection-name connection)
                                  (mcp-client-config-servers)))))))

(defun mcp-client-connection-log (connection)
  "Return the log of the latest process of CONNECTION."
  (if-let* ((handle (mcp-client-connection-handle connection)))
      (mcp-server-native-client-log handle)
    ""))

(defun mcp-client-connection-send-roots (connection)
  "Tell the server of CONNECTION, if it is up, that its roots have changed."
  (when (mcp-client-connection-pipe connection)
    (mcp-server-native-client-set-roots
     (mcp-client-connection-handle connection)
     (mcp-client-config-roots (plist-get (mcp-client-connection-config connection) :roots)))))

(defun mcp-client-connection-store (connection kind items)
  "Keep ITEMS, a vector, as the list of KIND for CONNECTION."
  (setq items (append items nil))
  (setf (alist-get kind (mcp-client-connection-lists connection)) items)
  (when (eq (mcp-client-connection-status connection) 'running)
    (mcp-client-connection-changed connection)
    (mcp-client-connection-notify connection (intern (format ":%s-callback" kind)) items)))

(defun mcp-client-connection-error (connection problem &rest details)
  "Return the error that PROBLEM with CONNECTION is, with DETAILS as more data."
  `(mcp-client-error ,(format "%s: %s" (mcp-client-connection-name connection) problem)
                     ,@details))

;;;;; Callbacks

(defun mcp-client-connection-call (function &rest args)
  "Call the user's FUNCTION, if any, with ARGS, so that it cannot hurt its caller."
  (when function
    (condition-case-unless-debug err
        (with-local-quit (apply function args))
      (error (message "Error in an MCP client callback: %s" (error-message-string err))
             nil))))

(defun mcp-client-connection-changed (connection)
  "Run `mcp-client-change-functions' for CONNECTION."
  (mcp-client-connection-call #'run-hook-with-args 'mcp-client-change-functions
                              (mcp-client-connection-name connection)))

(defun mcp-client-connection-notify (connection key &rest args)
  "Call the callback KEY of CONNECTION with its name and ARGS.
Return non-nil if it has one."
  (when-let* ((callback (plist-get (mcp-client-connection-options connection) key)))
    (apply #'mcp-client-connection-call callback (mcp-client-connection-name connection) args)
    t))

(defun mcp-client-connection-announce (connection)
  "Run the callbacks of CONNECTION for its lists and for being ready."
  (pcase-dolist (`(,kind . ,items) (reverse (mcp-client-connection-lists connection)))
    (mcp-client-connection-notify connection (intern (format ":%s-callback" kind)) items))
  (mcp-client-connection-notify connection :ready-callback))

(provide 'mcp-client-config)
;;; mcp-client-config.el ends here
