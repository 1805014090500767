;;; mcp-server-guard-effects.el --- Guard processes, the network, exit and secret stores  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Advice on a few primitives catches computed names and compiled
;; callers.  Natively compiled callers reach the advice only through a
;; trampoline, which Emacs compiles once and keeps in its cache.  Where
;; it cannot, a file name handler stands in for processes: starting one
;; always asks the handlers for the working directory.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)
(require 'mcp-server-scan-tables)

(defvar mcp-server-guard-fallback-handler nil
  "The entry of `file-name-handler-alist' that stands in for trampolines, or nil.")

;;;; Advice

(defun mcp-server-guard-advise (function how advice)
  "Add ADVICE to FUNCTION in the way HOW, even if no trampoline can be built."
  (condition-case nil
      (advice-add function how advice '((name . mcp-server-guard)))
    (error (mcp-server-without-trampolines
             (advice-add function how advice '((name . mcp-server-guard)))))))

(defun mcp-server-guard-unadvise (function)
  "Take the guard's advice off FUNCTION."
  (mcp-server-without-trampolines (advice-remove function 'mcp-server-guard)))

(defun mcp-server-guard-effects-install ()
  "Put the advice on the guarded primitives."
  (dolist (primitive mcp-server-scan-guarded-primitives)
    (mcp-server-guard-advise primitive :before
                             (lambda (&rest arguments)
                               (when mcp-server-guard-scope
                                 (save-match-data
                                   (mcp-server-guard--check-primitive primitive arguments))))))
  (setq mcp-server-guard-fallback-handler
        (unless (mcp-server-guard-catches-processes-p)
          '("\\'" . mcp-server-guard--handle-process-start))))

(defun mcp-server-guard-effects-uninstall ()
  "Take the advice off the guarded primitives."
  (mapc #'mcp-server-guard-unadvise mcp-server-scan-guarded-primitives))

(defun mcp-server-guard--check-primitive (primitive arguments)
  "Ask or refuse unless the running call may apply PRIMITIVE to ARGUMENTS."
  (let ((command (pcase primitive
                   ('call-process arguments)
                   ('call-process-region (nthcdr 2 arguments))
                   ('make-process (plist-get arguments :command))
                   ('mcp-server-native-client-open (append (nth 1 arguments) nil)))))
    (when (and (eq primitive 'call-process-region) (not (stringp (car arguments)))
               (mcp-server-guard-effects-p))
      (mcp-server-guard-require (mcp-server-policy-lisp-buffer-needs (current-buffer) 'read)))
    (mcp-server-guard-require (mcp-server-guard-command-needs command))
    (when (mcp-server-guard-effects-p)
      (mcp-server-guard-check-effect
       (cond (command 'process) ((memq primitive '(process-send-string process-send-region)) 'input))
       primitive arguments))))

;;;; Files on a command line

(defun mcp-server-guard-command-needs (command)
  "Return the needs of the sensitive files that the strings in COMMAND name.
A program can open any file, so this only catches the plain cases."
  (when (and command (mcp-server-policy-local-directory default-directory))
    (mapcan (lambda (word)
              (let ((file (replace-regexp-in-string "\\`\\${?HOME}?/" "~/" word t t)))
                (and (not (mcp-server-policy-remote-name file))
                     (file-exists-p (if (string-search "/" file) (file-name-directory file) file))
                     (mcp-server-policy-sensitive-file-needs file 'read))))
            (delete-dups
             (mapcan (lambda (argument)
                       (and (stringp argument)
                            (not (string-search "\0" argument))
                            (cons argument (split-string argument "[][ \t\n\"'`;|&<>()=@,]+" t))))
                     (flatten-tree command))))))

;;;; Without trampolines

(put 'mcp-server-guard--handle-process-start 'operations '(unhandled-file-name-directory))

(defun mcp-server-guard--handle-process-start (operation &rest arguments)
  "Apply OPERATION to ARGUMENTS, if the running call may start a process."
  (when (mcp-server-guard-effects-p)
    (let ((callers (mcp-server-guard-callers)))
      ;; With a frame for the primitive, the advice has had its say.
      (unless (and (listp callers) (memq (caar callers) mcp-server-scan-guarded-primitives))
        (save-match-data (mcp-server-guard-check-effect 'process 'call-process nil)))))
  (let ((inhibit-file-name-handlers
         (cons #'mcp-server-guard--handle-process-start
               (and (eq inhibit-file-name-operation operation) inhibit-file-name-handlers)))
        (inhibit-file-name-operation operation))
    (apply operation arguments)))

;;;; Probing

(defun mcp-server-guard-probe (function)
  "Return non-nil if the guard stops the effect that FUNCTION attempts."
  (let ((mcp-server-guard-scope (mcp-server-guard-scope-create 'probe))
        (default-directory "/"))
    (catch 'mcp-server-guard-probe
      (ignore-errors (funcall function))
      nil)))

(defun mcp-server-guard-catches-processes-p ()
  "Return non-nil if the advice sees a process that Emacs's compiled Lisp starts."
  (mcp-server-guard-probe (lambda ()
                            (let ((shell-file-name (concat null-device "/none")))
                              (call-process-shell-command "")))))

(provide 'mcp-server-guard-effects)
;;; mcp-server-guard-effects.el ends here
