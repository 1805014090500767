;;; mcp-server-doctor.el --- Check the MCP server's installation  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Follows the path that a client's call takes, and says where it breaks.
;; Each check returns what it found, or signals an error that says what to do.

;;; Code:

(require 'subr-x)
(require 'mcp-server)
(require 'mcp-server-base)
(require 'mcp-server-build)
(require 'mcp-server-guard)
(require 'mcp-server-loader)

(mcp-server-declare-module)

(defconst mcp-server-doctor--patience 15
  "Seconds that the bridge may take over one check.")

(defconst mcp-server-doctor--checks
  '(("Module" . mcp-server-doctor--check-module)
    ("Socket" . mcp-server-doctor--check-socket)
    ("Bridge" . mcp-server-doctor--check-bridge)
    ("Discovery" . mcp-server-doctor--check-discovery)
    ("Guard" . mcp-server-doctor--check-guard)
    ("Round trip" . mcp-server-doctor--check-round-trip))
  "The checks in the order in which they run, each as (LABEL . FUNCTION).")

(defconst mcp-server-doctor--options
  '(mcp-server-socket-name mcp-server-emacs-tools-enabled mcp-server-paused
                           mcp-server-security-read-only mcp-server-security-prompt-for-permissions
                           mcp-server-security-max-execution-time)
  "The settings that a bug report should show.  None can hold a secret.")

;;;; The report

;;;###autoload
(defun mcp-server-doctor ()
  "Check the MCP server from end to end, and show a report.
The report can be pasted into a bug report: it abbreviates your home
directory and holds no text from your buffers.  Return it as a string."
  (interactive)
  (when (mcp-server-build-under-way-p)
    (user-error "The MCP server is being built; run the doctor when that has ended"))
  (let ((report (mcp-server-doctor--report)))
    (if noninteractive
        (princ report)
      (with-help-window "*MCP doctor*"
        (with-current-buffer standard-output
          (insert report))))
    report))

(defun mcp-server-doctor--report ()
  "Run the checks and return the report."
  (let* ((default-directory mcp-server-loader-sources-lisp-directory)
         (report (concat (mapconcat #'mcp-server-doctor--run mcp-server-doctor--checks "")
                         "\n" (mcp-server-doctor--surroundings))))
    (string-replace (expand-file-name "~/") "~/" report)))

(defun mcp-server-doctor--run (check)
  "Run CHECK and return its line of the report."
  (pcase-let ((`(,verdict ,face ,detail)
               (condition-case failure
                   (list "ok" 'success (funcall (cdr check)))
                 (error (list "FAIL" 'error (error-message-string failure))))))
    (format "%-4s  %-10s  %s\n"
            (propertize verdict 'font-lock-face face) (car check) detail)))

(defun mcp-server-doctor--surroundings ()
  "Return the part of the report that describes this Emacs."
  (concat
   (format "mcp-server %s in %s\n" mcp-server-version mcp-server-loader-sources-lisp-directory)
   (format "Emacs %s on %s, %s%s\n" emacs-version system-configuration
           (cond (noninteractive "batch") ((daemonp) "daemon")
                 ((display-graphic-p) "graphical") (t "terminal"))
           (if (native-comp-available-p) ", native compilation" ""))
   (format "cargo: %s\n" (or (mcp-server-build-find-cargo) "not found"))
   (mapconcat (lambda (option) (format "%s: %S\n" option (symbol-value option)))
              mcp-server-doctor--options "")))

;;;; The checks

(defun mcp-server-doctor--check-module ()
  "Check that the module loads and matches the Lisp."
  (mcp-server-loader-require)
  (mcp-server-native-stamp))

(defun mcp-server-doctor--check-socket ()
  "Check that the socket exists and is private."
  (let* ((socket (mcp-server-doctor--socket))
         (modes (file-attribute-modes (file-attributes socket))))
    (unless (and modes (string-prefix-p "s" modes))
      (user-error "The socket %s is gone; run M-x mcp-server-restart" socket))
    (unless (string-suffix-p "------" modes)
      (user-error "Other users may open %s (%s); run M-x mcp-server-restart" socket modes))
    socket))

(defun mcp-server-doctor--check-bridge ()
  "Check that the bridge runs and has our version."
  (let ((version (mcp-server-doctor--bridge "--version"))
        (bridge (mcp-server-loader-find-program "emacs-mcp")))
    (unless (member mcp-server-version (split-string version))
      (user-error "%s is %s; run M-x mcp-server-build" bridge version))
    (format "%s (%s)" bridge version)))

(defun mcp-server-doctor--check-discovery ()
  "Check that a bridge with no argument can see this Emacs."
  (let ((socket (mcp-server-doctor--socket))
        (sockets (split-string (mcp-server-doctor--bridge "--list-sockets") "\n")))
    (unless (member socket sockets)
      (user-error
       "This Emacs has no record in ~/.local/state/emacs-mcp; make that writable and run M-x mcp-server-restart"))
    (if (cdr sockets)
        (format "One of %d running servers" (length sockets))
      "The only running server")))

(defun mcp-server-doctor--check-guard ()
  "Check that the guard stops what it should."
  (mcp-server-doctor--socket)
  (when-let* ((problem (mcp-server-guard-self-test)))
    (user-error "%s" problem))
  "Its self-test passes")

(defun mcp-server-doctor--check-round-trip ()
  "Check that a call through the bridge reaches this Emacs and comes back."
  (let* ((socket (mcp-server-doctor--socket))
         (tools (mapcar #'mcp-server-tool-name (mcp-server-tools-listed))))
    (cond
     ((member "eval-elisp" tools)
      (let ((answer (mcp-server-doctor--bridge socket "call" "eval-elisp"
                                               "{\"expression\": \"(emacs-pid)\"}")))
        (unless (equal answer (number-to-string (emacs-pid)))
          (user-error "Another Emacs answered on %s; run M-x mcp-server-restart" socket))
        (format "eval-elisp answered; %d tools are listed" (length tools))))
     ((member "list-buffers" tools)
      (mcp-server-doctor--bridge socket "call" "list-buffers")
      (format "list-buffers answered; %d tools are listed" (length tools)))
     (t (mcp-server-doctor--bridge socket "--test-connection")))))

;;;; Helpers

(defun mcp-server-doctor--socket ()
  "Return the socket's path, or signal an error if the server is stopped."
  (unless mcp-server-running
    (user-error "The server is not running; run M-x mcp-server-start-unix"))
  (expand-file-name (mcp-server-get-socket-path)))

(defun mcp-server-doctor--bridge (&rest arguments)
  "Run the bridge with ARGUMENTS and return its output, or signal that.
Emacs goes on serving calls meanwhile, as it would not in `call-process'."
  (with-temp-buffer
    (let* ((bridge (or (mcp-server-loader-find-program "emacs-mcp")
                       (user-error "The bridge is not built; run M-x mcp-server-build")))
           (deadline (+ (float-time) mcp-server-doctor--patience))
           (process (make-process :name "mcp-server-doctor" :buffer (current-buffer)
                                  :command `(,bridge "--timeout" "0" ,@arguments)
                                  :connection-type 'pipe :sentinel #'ignore :noquery t)))
      ;; In this order, since output may arrive between a wait and the end.
      (while (or (process-live-p process) (accept-process-output process 0))
        (accept-process-output process 0.05)
        (when (> (float-time) deadline)
          (user-error "No answer in %d seconds; see M-x mcp-server-activity for a stuck call"
                      mcp-server-doctor--patience)))
      (let ((output (string-trim (buffer-string))))
        (unless (zerop (process-exit-status process))
          (user-error "%s" output))
        output))))

(provide 'mcp-server-doctor)
;;; mcp-server-doctor.el ends here
