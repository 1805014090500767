;;; mcp-server-code-environment.el --- The environment of a directory  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Packages such as envrc give the buffers of each project their own
;; `process-environment' and variable `exec-path'.  A call starts in whatever
;; buffer the user is in, so a program that a tool runs would get the paths and
;; the keys of the wrong project.

;;; Code:

(require 'seq)
(require 'subr-x)

(declare-function project-root "project" (project))

(defun mcp-server-code-environment-call (function &optional directory)
  "Call FUNCTION with the environment that the user has for DIRECTORY.
With DIRECTORY, FUNCTION runs in a temporary buffer there.  Without, it runs in
the current buffer, whose own environment stands if it has one."
  (cond (directory (with-temp-buffer
                     (setq default-directory directory)
                     (mcp-server-code-environment-call function)))
        ((or (mcp-server-code-environment--own-p (current-buffer)) (file-remote-p default-directory))
         (funcall function))
        (t (let* ((values (mcp-server-code-environment--of (expand-file-name default-directory)))
                  (process-environment (car values))
                  (exec-path (cdr values)))
             (funcall function)))))

(defun mcp-server-code-environment--of (directory)
  "Return (ENVIRONMENT . PATH) for the local DIRECTORY."
  (with-temp-buffer
    (setq default-directory directory)
    ;; This is how a global mode gets to set up a new buffer.
    (with-demoted-errors "MCP server: %S" (fundamental-mode))
    (with-current-buffer (or (and (not (mcp-server-code-environment--own-p (current-buffer)))
                                  (mcp-server-code-environment--nearest directory))
                             (current-buffer))
      (cons process-environment exec-path))))

(defun mcp-server-code-environment--own-p (buffer)
  "Return non-nil if BUFFER has an environment of its own."
  (or (local-variable-p 'process-environment buffer) (local-variable-p 'exec-path buffer)))

(defun mcp-server-code-environment--nearest (directory)
  "Return the buffer whose own environment is meant for DIRECTORY, or nil.
That is its project's nearest one above it, or else the nearest of the rest."
  (when-let* ((buffers (seq-filter (lambda (buffer)
                                     (with-current-buffer buffer
                                       (and (mcp-server-code-environment--own-p buffer)
                                            (or buffer-file-name (derived-mode-p 'dired-mode))
                                            (not (file-remote-p default-directory)))))
                                   (buffer-list))))
    (let* ((directory (file-truename directory))
           (scope (mcp-server-code-environment--scope directory))
           (places (seq-uniq (mapcar (lambda (buffer)
                                       (cons (file-truename (buffer-local-value 'default-directory buffer)) buffer))
                                     buffers)
                             (lambda (a b) (equal (car a) (car b)))))
           (steps (lambda (place) (split-string (file-relative-name (car place) directory) "/" t))))
      (cdr (seq-find (lambda (place)
                       (and (or (car scope) (string-prefix-p directory (car place)))
                            (equal (mcp-server-code-environment--scope (car place)) scope)))
                     (seq-sort-by (lambda (place)
                                    (+ (if (string-prefix-p (car place) directory) 0 1000)
                                       (length (remove "." (funcall steps place)))))
                                  #'< places))))))

(defun mcp-server-code-environment--scope (directory)
  "Return the root of DIRECTORY's project and the place of its .envrc, or nils."
  (cons (when-let* ((project (project-current nil directory))) (file-truename (project-root project)))
        (locate-dominating-file directory ".envrc")))

(provide 'mcp-server-code-environment)
;;; mcp-server-code-environment.el ends here
