;;; mcp-server-ide.el --- Be the editor of Claude Code, opencode and Gemini CLI  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The hosts' editor protocols are spoken by emacs-mcp-http, through which each
;; host is a client of the server's socket like any other.  This file runs that
;; program, and tells it which folders are open, since a host looks for an
;; editor that has its own.  The token never passes through Lisp.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server)
(require 'mcp-server-base)
(require 'mcp-server-loader)
(require 'mcp-server-registry)

(autoload 'mcp-server-ide-context-read "mcp-server-ide-context")
(autoload 'mcp-server-ide-context-watch "mcp-server-ide-context")
(declare-function project-root "project" (project))
(mcp-server-declare-module)

(defconst mcp-server-ide--uri "emacs://ide/{part}"
  "The template of the resource through which the hosts follow the user.")

(defconst mcp-server-ide--folder-hooks '(find-file-hook dired-mode-hook kill-buffer-hook)
  "The hooks after which other folders may be open.")

(defconst mcp-server-ide--folder-delay 0.3
  "Seconds over which the opening and closing of files is gathered.")

(defvar mcp-server-ide--process nil
  "The process that speaks to the hosts, or nil.")

(defvar mcp-server-ide--timer nil
  "The timer that will tell it of the open folders, or nil.")

(defvar-local mcp-server-ide--folder nil
  "This buffer's folder, after the directory for which that was found.")

;;;; The mode

;;;###autoload
(define-minor-mode mcp-server-ide-mode
  "Make Emacs the editor of Claude Code, opencode and Gemini CLI.
They see your selection and diagnostics, and their own edits open for
your review.  \\[mcp-server-ide-mention] puts the region in their prompt.

This starts the server if need be.  The hosts find Emacs for as long
as the server runs."
  :global t
  :group 'mcp-server
  (let ((hook (if mcp-server-ide-mode #'add-hook #'remove-hook)))
    (funcall hook 'mcp-server-start-hook #'mcp-server-ide--start)
    (funcall hook 'mcp-server-stop-hook #'mcp-server-ide--stop))
  (if (not mcp-server-ide-mode)
      (progn (mcp-server-ide--stop)
             (mcp-server-resources-unregister mcp-server-ide--uri))
    (mcp-server-resources-register
     mcp-server-ide--uri "ide" #'mcp-server-ide-context-read
     :title "For the hosts' editor protocols" :mime-type "application/json" :background t
     :description "Internal to mcp-server-ide-mode. Use emacs://context."
     :watch #'mcp-server-ide-context-watch)
    (if mcp-server-running (mcp-server-ide--start) (mcp-server-start-unix))))

;;;; The process

(defun mcp-server-ide--start ()
  "Find or build the program, then launch it."
  (mcp-server-loader-program "emacs-mcp-http" #'mcp-server-ide--launch #'mcp-server-ide--give-up))

(defun mcp-server-ide--launch (program)
  "Run PROGRAM, unless it was stopped or started during its build."
  (when (and mcp-server-ide-mode mcp-server-running (not mcp-server-ide--process))
    ;; The current buffer may have a project's environment, with a TMPDIR of its own.
    (let ((default-directory "/")
          (process-environment (default-value 'process-environment)))
      (setq mcp-server-ide--process
            (make-process :name "mcp-server-ide"
                          :command (list program "ide" (mcp-server-get-socket-path))
                          :connection-type 'pipe
                          :coding 'utf-8-unix
                          :noquery t
                          :filter #'mcp-server-ide--filter
                          :sentinel #'mcp-server-ide--sentinel)))
    (dolist (hook mcp-server-ide--folder-hooks)
      (add-hook hook #'mcp-server-ide--folders-changed))
    (mcp-server-ide--send-folders)))

(defun mcp-server-ide--stop ()
  "End the process, and wait until its port is free and its lock files are gone."
  (when-let* ((process mcp-server-ide--process))
    (setq mcp-server-ide--process nil)
    (dolist (hook mcp-server-ide--folder-hooks)
      (remove-hook hook #'mcp-server-ide--folders-changed))
    (when mcp-server-ide--timer
      (cancel-timer mcp-server-ide--timer)
      (setq mcp-server-ide--timer nil))
    (when (process-live-p process)
      (process-send-eof process)
      (while (and (process-live-p process) (accept-process-output process 1 nil 0))))
    (delete-process process)
    ;; A process that was killed has had no time to.
    (unless (eq (process-status process) 'exit)
      (dolist (file (process-get process 'locks))
        (ignore-error file-error (delete-file file))))))

(defun mcp-server-ide--filter (process text)
  "Act on each whole line of TEXT from PROCESS."
  (let ((lines (split-string (concat (process-get process 'unread) text) "\n")))
    (process-put process 'unread (car (last lines)))
    (dolist (line (butlast lines))
      (pcase line
        ((rx bos "Lock file " (let file (+ nonl)))
         (process-put process 'locks (cons file (process-get process 'locks))))
        ((rx bos "Listening on port "))
        ((rx bos "emacs-mcp-http: " (let failure (+ nonl))) (process-put process 'failure failure))
        (_ (display-warning 'mcp-server line))))))

(defun mcp-server-ide--sentinel (process event)
  "Report that PROCESS ended by EVENT, unless it was told to."
  (when (and (eq process mcp-server-ide--process) (not (process-live-p process)))
    (mcp-server-ide--give-up (or (process-get process 'failure) (string-trim event)))))

(defun mcp-server-ide--give-up (reason)
  "Turn the mode off, and tell the user the REASON."
  (mcp-server-ide-mode -1)
  (display-warning 'mcp-server (format "mcp-server-ide-mode has stopped: %s" reason) :error))

;;;; The open folders

(defun mcp-server-ide--folders-changed ()
  "Have the folders sent soon, if the buffer that comes or goes has one."
  (when (and (not mcp-server-ide--timer) (mcp-server-ide--directory))
    (setq mcp-server-ide--timer
          (run-at-time mcp-server-ide--folder-delay nil #'mcp-server-ide--send-folders))))

(defun mcp-server-ide--send-folders ()
  "Tell the process which folders are open, if that has changed."
  (setq mcp-server-ide--timer nil)
  (let* ((process mcp-server-ide--process)
         (folders (delete-dups (delq nil (mapcar #'mcp-server-ide--folder-of (buffer-list)))))
         (line (mcp-server-native-json-text (vconcat (sort folders #'string<)))))
    (when (and (process-live-p process) (not (equal line (process-get process 'folders))))
      (process-put process 'folders line)
      ;; If it has just ended, its sentinel says why.
      (ignore-errors (process-send-string process (concat line "\n"))))))

(defun mcp-server-ide--directory ()
  "Return the local directory that the user has open in this buffer, or nil."
  (and (or buffer-file-name (derived-mode-p 'dired-mode))
       (not (bound-and-true-p mcp-server-policy-opened-by-client))
       (not (file-remote-p default-directory))
       default-directory))

(defun mcp-server-ide--folder-of (buffer)
  "Return the project of BUFFER, or else its directory, or nil."
  (with-current-buffer buffer
    (when-let* ((directory (mcp-server-ide--directory)))
      (unless (equal directory (car mcp-server-ide--folder))
        (setq mcp-server-ide--folder
              (cons directory
                    (seq-some #'mcp-server-ide--as-folder
                              (list (ignore-errors (project-root (project-current))) directory)))))
      (cdr mcp-server-ide--folder))))

(defun mcp-server-ide--as-folder (directory)
  "Return the true name of DIRECTORY, unless that is nil or holds the home.
Such a folder would claim every host, even in another editor's project."
  (when-let* ((name (and directory (ignore-errors (file-truename (file-name-as-directory directory)))))
              ((not (string-prefix-p name (file-truename "~/")))))
    (directory-file-name name)))

(provide 'mcp-server-ide)
;;; mcp-server-ide.el ends here
