;;; mcp-client-config.el --- Which servers the MCP client knows  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The list of servers, its import from the JSON files of other hosts, and
;; the translation of one entry into a program to start.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)

(declare-function json-read "json" ())
(declare-function url-hexify-string "url-util" (string &optional allowed-chars))
(defvar json-array-type)
(defvar json-false)
(defvar json-key-type)
(defvar json-null)
(defvar json-object-type)

;;;; Options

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

;;;; Public interface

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

;;;; Values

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

;;;; JSON files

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

(provide 'mcp-client-config)
;;; mcp-client-config.el ends here
