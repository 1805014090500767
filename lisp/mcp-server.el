;;; mcp-server.el --- A Model Context Protocol server for coding agents  -*- lexical-binding: t; -*-

;; Version: 1.0.0
;; Package-Requires: ((emacs "28.1"))
;; Keywords: tools, comm
;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Lets a coding agent see and change what you see in Emacs.  Start with
;; `mcp-server-start-unix', then `mcp-server-setup-client'.
;;
;; A Rust module does all that needs no editor, on threads of its own: sockets,
;; JSON, schemas, deadlines, redaction.  Lisp gets each request once, already
;; valid, and never waits for a socket.  This file has the commands that start,
;; stop and inspect the server; docs/architecture.md maps the rest.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-loader)
(require 'mcp-server-registry)
(require 'mcp-server-security)
;; Options and registration are needed at once.  What serves calls waits for a client.
(require 'mcp-server-ui-indicator)

(autoload 'mcp-server-dispatch-open "mcp-server-dispatch")
(autoload 'mcp-server-dispatch-close "mcp-server-dispatch")
(autoload 'mcp-server-drafts-store-announce "mcp-server-drafts-store")
(autoload 'mcp-server-guard-trampolines-compile "mcp-server-guard-trampolines")
;; For those who install without a package manager's autoloads.
(autoload 'mcp-server-deftool "mcp-server-deftool" nil nil 'macro)
(autoload 'mcp-server-tools-call "mcp-server-dispatch")
(autoload 'mcp-server-http-url "mcp-server-setup")
(autoload 'mcp-server-change "mcp-server-change")
(autoload 'mcp-server-target-buffer "mcp-server-target")

(mcp-server-declare-module)

;;;; Where the socket goes

;; The options that name the socket, and the choice of a free path.

(defcustom mcp-server-socket-name nil
  "What the socket is called.
Nil gives emacs-mcp-server.sock; `user', emacs-mcp-server-USER.sock; `session',
emacs-mcp-server-USER-PID.sock; and a string, or a function that returns one,
emacs-mcp-server-NAME.sock."
  :type '(choice (const nil) (const user) (const session) string function)
  :group 'mcp-server)

(defcustom mcp-server-socket-directory
  (if (string-suffix-p "/.local/cache/" (file-name-as-directory user-emacs-directory))
      user-emacs-directory
    (concat (file-name-as-directory user-emacs-directory) ".local/cache/"))
  "The directory of the socket."
  :type 'directory
  :group 'mcp-server)

(defcustom mcp-server-socket-conflict-resolution 'warn
  "What to do when another server listens on the socket's path.
`warn' and `auto' take the next free NAME-N.sock, the first with a warning;
`error' refuses to start; `force' takes the path over.  A dead socket is always
replaced, and a file that is no socket never."
  :type '(choice (const warn) (const auto) (const error) (const force))
  :group 'mcp-server)

(defun mcp-server-socket-wanted ()
  "Return the path that the options ask for."
  (let ((name (pcase mcp-server-socket-name
                ('user (user-login-name))
                ('session (format "%s-%d" (user-login-name) (emacs-pid)))
                ((and (pred functionp) function) (funcall function))
                (name name))))
    (unless (or (null name) (and (stringp name) (not (string-search "/" name))))
      (user-error "The option `mcp-server-socket-name' gives %S, not a name without slashes" name))
    (expand-file-name (if (member name '(nil "")) "emacs-mcp-server.sock"
                        (format "emacs-mcp-server-%s.sock" name))
                      (expand-file-name (or mcp-server-socket-directory user-emacs-directory) "~/"))))

(defun mcp-server--socket-listen (wanted)
  "Have the module listen on WANTED, or on the next free path.  Return the path."
  (when (file-remote-p wanted)
    (user-error "The socket %s is remote; set `mcp-server-socket-directory' to a local one" wanted))
  (let ((path wanted) (number 0))
    (while (or (mcp-server--socket-taken-p path) (not (mcp-server--socket-bind path)))
      (setq path (format "%s-%d.sock" (string-remove-suffix ".sock" wanted)
                         (setq number (1+ number)))))
    (when (and (> number 0) (eq mcp-server-socket-conflict-resolution 'warn))
      (display-warning 'mcp-server (format "%s is taken, so this Emacs listens on %s" wanted path)))
    path))

(defun mcp-server--socket-bind (path)
  "Listen on PATH, and return nil if another Emacs has just taken it."
  (with-file-modes #o700
    (make-directory (file-name-directory path) t))
  (when (and (eq mcp-server-socket-conflict-resolution 'force)
             (eq (mcp-server-native-socket-occupant path) 'live))
    (delete-file path))
  (condition-case failure
      (let ((problem (mcp-server-native-listen path (expand-file-name "~"))))
        (mcp-server-native-rescue-command (mcp-server--socket-rescue-command path))
        (when problem
          (display-warning 'mcp-server (format "The bridge will need the socket's path: %s" problem)))
        t)
    (rust-error
     (unless (mcp-server--socket-taken-p path)
       (user-error "Cannot listen on %s: %s; see `mcp-server-socket-directory'" path (cadr failure))))))

(defun mcp-server--socket-rescue-command (path)
  "Return the shell command that breaks into the Emacs that listens on PATH."
  ;; A bridge of any age will do, so this spares the start a hash of the sources.
  (let* ((root (mcp-server-loader-sources-root))
         (bridge (cl-loop for file in (list (mcp-server-loader-sources-program-file "emacs-mcp")
                                            (and root (expand-file-name "target/release/emacs-mcp" root)))
                          when (and file (file-executable-p file)) return file
                          finally return "emacs-mcp")))
    (mapconcat #'shell-quote-argument (list bridge path "interrupt") " ")))

(defun mcp-server--socket-taken-p (path)
  "Return non-nil to try another path than PATH, or signal that none will do."
  (pcase (list (mcp-server-native-socket-occupant path) mcp-server-socket-conflict-resolution)
    (`(too-long ,_)
     (user-error "The path %s is too long for a socket; set `mcp-server-socket-directory' to a shorter one"
                 path))
    ((or `(nil ,_) `(dead ,_) '(live force)) nil)
    ('(live error)
     (user-error "Another server listens on %s; set `mcp-server-socket-name' or `%s'"
                 path 'mcp-server-socket-conflict-resolution))
    (`(other ,(or 'error 'force))
     (user-error "%s exists and is no socket; move it, or set `mcp-server-socket-name'" path))
    (_ t)))

;;;; Load the built-in tools, resources and prompts

;; They load when the first client comes, or when the registry is first looked
;; at, so that starting stays quick.

(defconst mcp-server--emacs-tools-features
  '(mcp-server-tools-eval
    mcp-server-tools-buffers
    mcp-server-tools-buffers-edit
    mcp-server-tools-windows
    mcp-server-tools-help
    mcp-server-tools-code
    mcp-server-tools-org
    mcp-server-tools-review
    mcp-server-content-resources
    mcp-server-content-prompts)
  "The files that register built-in entries, in the order of the lists.")

(defun mcp-server--emacs-tools-load ()
  "Register every built-in tool, resource and prompt."
  (mapc #'require mcp-server--emacs-tools-features))

(add-hook 'mcp-server-registry-catalog-fill-functions #'mcp-server--emacs-tools-load)

(autoload 'mcp-server-hosts-serve "mcp-server-hosts")
(setq mcp-server-call-hook-function #'mcp-server-hosts-serve)

;;;; A Model Context Protocol server for coding agents

(dolist (entry '(("mcp-server-build" mcp-server-build)
                 ("mcp-server-setup" mcp-server-setup-client)
                 ("mcp-server-doctor" mcp-server-doctor)
                 ("mcp-server-setup" mcp-server-start-http mcp-server-stop-http)
                 ("mcp-server-ide" mcp-server-ide-mode)
                 ("mcp-server-ide-context" mcp-server-ide-mention)
                 ("mcp-server-activity" mcp-server-pause mcp-server-resume)
                 ("mcp-server-ui-lists" mcp-server-activity)
                 ("mcp-server-changes-view" mcp-server-changes mcp-server-changes-undo-all
                  mcp-server-changes-accept-all)
                 ("mcp-server-drafts-store" mcp-server-recover-draft)
                 ("mcp-server-follow-resolve" mcp-server-resolve)
                 ("mcp-server-ui-review" mcp-server-review)
                 ("mcp-server-ui-findings" mcp-server-findings-next mcp-server-findings-previous
                  mcp-server-findings-clear)
                 ("mcp-server-ui-lists" mcp-server-security-show-audit-log)
                 ("mcp-server-ui-lists" mcp-server-security-show-permissions
                  mcp-server-security-review-requests)))
  (dolist (command (cdr entry))
    (autoload command (car entry) nil t)))

(defvar mcp-server--path nil
  "The path of the socket, while the server listens.")

(defvar mcp-server--wanted-path nil
  "The path that was asked for, from the start command until the stop.")

(defvar mcp-server--follows-options nil
  "Non-nil if that path came from the options.")

(defvar mcp-server--doorbell nil
  "The pipe through which the first client wakes Emacs, until it has.")

;;;;; Starting and stopping

;;;###autoload
(define-minor-mode mcp-server-mode
  "Serve this Emacs to MCP clients on a Unix socket."
  :global t
  :group 'mcp-server
  (if mcp-server-mode (mcp-server-start-unix) (mcp-server-stop)))

;;;###autoload
(defun mcp-server-start-unix (&optional debug socket-path)
  "Start the server, on SOCKET-PATH or else where the options say.
With DEBUG, the prefix argument, log all messages in *mcp-server-log*.
The first start builds the module, and the server starts when that is done."
  (interactive "P")
  (when debug (setq mcp-server-debug t))
  (if mcp-server-running
      (message "The MCP server already listens on %s" mcp-server--path)
    (setq mcp-server-mode nil
          mcp-server--follows-options (not socket-path)
          mcp-server--wanted-path (if socket-path
                                      (expand-file-name socket-path)
                                    (mcp-server-socket-wanted)))
    (mcp-server-loader-ensure #'mcp-server--listen)))

;;;###autoload
(defun mcp-server-start (&optional debug transport)
  "Start the server as `mcp-server-start-unix' does, with DEBUG.
TRANSPORT, if given, must be \"unix\"."
  (interactive "P")
  (unless (member transport '(nil "unix" unix))
    (user-error "There is no transport %S; use \"unix\", or M-x mcp-server-start-http" transport))
  (mcp-server-start-unix debug))

;;;###autoload
(defun mcp-server-start-unix-named (socket-name &optional debug)
  "Start the server with SOCKET-NAME for `mcp-server-socket-name', and DEBUG."
  (interactive (list (mcp-server--read-socket-name) current-prefix-arg))
  (mcp-server-start-unix debug (let ((mcp-server-socket-name socket-name))
                                 (mcp-server-socket-wanted))))

;;;###autoload
(defun mcp-server-stop ()
  "Stop the server, and remove its socket."
  (interactive)
  (mcp-server--between-calls
   (lambda ()
     (message (if mcp-server-running "The MCP server has stopped" "The MCP server is not running"))
     (mcp-server--shut-down))))

;;;###autoload
(defun mcp-server-restart (&optional debug)
  "Stop the server and start it again, with DEBUG as for `mcp-server-start-unix'."
  (interactive "P")
  (mcp-server--between-calls
   (lambda ()
     ;; A path or name that was given to the start command still holds.
     (let ((path (and (not mcp-server--follows-options) mcp-server--wanted-path)))
       (mcp-server--shut-down)
       (mcp-server-start-unix debug path)))))

;;;###autoload
(defun mcp-server-main ()
  "Start the server and serve until it stops, for use with \"emacs --batch\"."
  (mcp-server-start-unix)
  (while mcp-server-running
    (accept-process-output nil 3600)))

(defun mcp-server--listen ()
  "Start listening, now that the module is loaded, unless plans have changed."
  (when (and mcp-server--wanted-path (not mcp-server-running))
    (let (started)
      (unwind-protect
          (setq started (progn (mcp-server--open) t))
        (unless started (mcp-server--shut-down)))
      (message "The MCP server listens on %s" mcp-server--path))))

(defun mcp-server--open ()
  "Listen, and leave all else for the first client."
  (setq mcp-server--doorbell (mcp-server-wake-pipe "mcp-server-doorbell" #'mcp-server--answer-doorbell))
  (set-process-sentinel mcp-server--doorbell #'mcp-server--answer-doorbell)
  (mcp-server-native-start mcp-server--doorbell)
  (setq mcp-server--path (mcp-server--socket-listen mcp-server--wanted-path)
        mcp-server-preparation #'mcp-server--prepare
        mcp-server-running t
        mcp-server-mode t)
  (add-hook 'kill-emacs-hook #'mcp-server-native-exit 90)
  ;; Its first client may come when Emacs already hangs.
  (require 'mcp-server-watchdog-rescue)
  (run-hooks 'mcp-server-start-hook)
  (run-with-timer 1 nil #'mcp-server-guard-trampolines-compile)
  (let ((drafts (mcp-server-state-file "drafts/")))
    (when (and (file-directory-p drafts) (not (directory-empty-p drafts)))
      (mcp-server-drafts-store-announce))))

(defun mcp-server--answer-doorbell (&rest _)
  "Get ready for the first client, or tell the user why the server has stopped."
  (condition-case failure (mcp-server-get-ready)
    (error (display-warning 'mcp-server (format "The server could not get ready, and has stopped: %s"
                                                (error-message-string failure))))))

(defun mcp-server--prepare ()
  "Load what serves calls, and take the first only when the guard is whole."
  ;; This runs in the middle of whatever the user is doing.
  (let ((inhibit-quit t)
        (quit-flag nil)
        (throw-on-input nil)
        (default-directory "/")
        ready)
    (unwind-protect
        (with-temp-buffer
          (mcp-server-native-rescue-loading t)
          (mcp-server-dispatch-open (lambda ()
                                      (require 'mcp-server-activity)
                                      (require 'mcp-server-follow)
                                      (mcp-server-registry-catalog-mirror)
                                      (run-hooks 'mcp-server-ready-hook)))
          (setq ready t))
      (mcp-server-native-rescue-loading nil)
      (mcp-server--remove-doorbell)
      (unless ready (mcp-server--shut-down)))))

(defun mcp-server--remove-doorbell ()
  "Stop waiting for the first client."
  (when-let* ((doorbell mcp-server--doorbell))
    (setq mcp-server--doorbell nil
          mcp-server-preparation nil)
    (cancel-function-timers #'mcp-server-guard-trampolines-compile)
    (set-process-sentinel doorbell #'ignore)
    (delete-process doorbell)))

(defun mcp-server--shut-down ()
  "Undo all that starting did."
  (let ((was-running mcp-server-running))
    (when (featurep 'mcp-server-native)
      (mcp-server-registry-catalog-unmirror)
      (if (featurep 'mcp-server-dispatch) (mcp-server-dispatch-close) (mcp-server-native-stop)))
    (mcp-server--remove-doorbell)
    (setq mcp-server--path nil
          mcp-server--wanted-path nil
          mcp-server-running nil
          mcp-server-mode nil)
    (remove-hook 'kill-emacs-hook #'mcp-server-native-exit)
    (when was-running
      (run-hook-wrapped 'mcp-server-stop-hook
                        (lambda (function)
                          (ignore (with-demoted-errors "MCP server: while stopping: %S"
                                    (funcall function))))))))

(defun mcp-server--between-calls (function)
  "Call FUNCTION now, or after the running call, which needs its watchdog."
  (if mcp-server-watchdog-active (mcp-server-call-later function) (funcall function)))

;;;;; Looking

;;;###autoload
(defun mcp-server-status ()
  "Say whether the server runs, where, and for how many clients."
  (interactive)
  (message "The MCP server %s (debug: %s)"
           (if mcp-server-running
               (format "is %s on %s, with %d connected" (if mcp-server-paused "paused" "running")
                       mcp-server--path (length (mcp-server-native-clients)))
             "is stopped")
           (if mcp-server-debug "on" "off")))

;;;###autoload
(defun mcp-server-get-socket-path ()
  "Return the path of the socket, or nil.  As a command, show it."
  (interactive)
  (when (called-interactively-p 'interactive)
    (message "%s" (or mcp-server--path "The MCP server is not running")))
  mcp-server--path)

;;;###autoload
(defun mcp-server-get-predicted-socket-path ()
  "Show and return the path that the options ask for."
  (interactive)
  (message "%s" (mcp-server-socket-wanted)))

;;;###autoload
(defun mcp-server-show-socket-config ()
  "Show the options that place the socket."
  (interactive)
  (message "Name: %S; directory: %s; on conflict: %s" mcp-server-socket-name
           mcp-server-socket-directory mcp-server-socket-conflict-resolution))

;;;###autoload
(defun mcp-server-list-clients ()
  "Show the connected clients, and return a plist for each."
  (interactive)
  (let ((clients (and mcp-server-running (mcp-server-native-clients))))
    (message "%s" (if clients
                      (mapconcat #'mcp-server--describe-client clients "\n")
                    "No MCP client is connected"))
    clients))

(defun mcp-server--describe-client (client)
  "Return a line about CLIENT that starts with its id."
  (apply #'format "%d  %s %s  MCP %s  %d calls"
         (mapcar (lambda (key) (plist-get client key)) '(:id :name :version :protocol :calls))))

;;;;; Adjusting

;;;###autoload
(defun mcp-server-disconnect-client (client-id)
  "Close the connection of CLIENT-ID, a number or a string that starts with it.
Return non-nil if there was one."
  (interactive
   (list (completing-read "Disconnect: "
                          (or (and mcp-server-running
                                   (mapcar #'mcp-server--describe-client (mcp-server-native-clients)))
                              (user-error "No MCP client is connected"))
                          nil t)))
  (let* ((id (if (stringp client-id) (string-to-number client-id) client-id))
         (found (and mcp-server-running (natnump id) (mcp-server-native-disconnect id))))
    (message (if found "Disconnected client %s" "There is no client %s") id)
    found))

;;;###autoload
(defun mcp-server-toggle-debug ()
  "Turn the log of messages, in *mcp-server-log*, on or off."
  (interactive)
  (setq mcp-server-debug (not mcp-server-debug))
  (message "The MCP server's log is %s" (if mcp-server-debug "on, in *mcp-server-log*" "off")))

;;;###autoload
(defun mcp-server-set-socket-name (socket-name)
  "Set `mcp-server-socket-name' to SOCKET-NAME for the next start."
  (interactive (list (mcp-server--read-socket-name)))
  (setq mcp-server-socket-name socket-name)
  (message "The next start listens on %s" (mcp-server-socket-wanted)))

(defun mcp-server--read-socket-name ()
  "Ask for a value of `mcp-server-socket-name'."
  (pcase (completing-read "Socket name (any, or user or session): " '("user" "session"))
    ("" nil)
    ((and name (or "user" "session")) (intern name))
    (name name)))

(provide 'mcp-server)
;;; mcp-server.el ends here
