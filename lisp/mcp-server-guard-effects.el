;;; mcp-server-guard-effects.el --- Guard effects where they happen  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Files, processes, the network, the text of sensitive buffers and what a file
;; makes Emacs do are each checked at the primitive, whoever calls it.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-guard-scope)
(require 'mcp-server-guard-tables)
(require 'mcp-server-policy)

;;;; Guard file operations where they happen

;; A file name handler sees the reads and writes of every caller,
;; compiled or not.  It is in `file-name-handler-alist' only while a
;; call runs.  Its regexp matches at the end of a name, because the
;; handler whose match starts last goes first.

(defconst mcp-server-guard-file-handler '("\\'" . mcp-server-guard-effects--handle-file)
  "The guard's entry in `file-name-handler-alist'.")

(defvar mcp-server-guard-file-function #'apply
  "The function that applies a permitted file operation to its arguments.")

(put 'mcp-server-guard-effects--handle-file 'operations
     '(insert-file-contents write-region copy-file rename-file add-name-to-file
                            make-symbolic-link delete-file delete-directory make-directory
                            make-directory-internal set-file-modes set-file-times set-file-acl
                            set-file-selinux-context directory-files directory-files-and-attributes
                            file-name-all-completions file-name-completion insert-directory))

(defun mcp-server-guard-file-needs (function arguments)
  "Return the needs of the sensitive files among FUNCTION's ARGUMENTS."
  (mapcan (pcase-lambda (`(,position . ,use))
            (let ((file (nth position arguments)))
              (and (stringp file) (mcp-server-guard-effects--use-needs file use))))
          (gethash function mcp-server-guard-scan-file-arguments)))

(defun mcp-server-guard-effects--use-needs (file use)
  "Return the needs of USE of FILE, as in `mcp-server-guard-scan-file-arguments'."
  (pcase use
    ;; A directory's name can match a word without its files being sensitive.
    ('list (and (mcp-server-guard-effects-p)
                (mcp-server-policy-sensitive-file-p (concat (file-name-as-directory file) "x"))
                (mcp-server-policy-sensitive-file-needs file 'read)))
    ('create (and (mcp-server-policy-sensitive-file-p (concat (file-name-as-directory file) "x.c"))
                  (mcp-server-policy-sensitive-file-needs file 'write)))
    ('move (mcp-server-policy-sensitive-file-needs
            (or (and (not (mcp-server-policy-remote-name file))
                     (file-directory-p file)
                     (mcp-server-policy-sensitive-file-below file))
                file)
            'write))
    (_ (mcp-server-policy-sensitive-file-needs file use))))

(defun mcp-server-guard-effects--handle-file (operation &rest arguments)
  "Apply OPERATION to ARGUMENTS if the running call may."
  (when mcp-server-guard-scope
    (save-match-data (mcp-server-guard-effects--check-file operation arguments)))
  (let* ((inhibit-file-name-handlers
          (cons #'mcp-server-guard-effects--handle-file
                (and (eq inhibit-file-name-operation operation) inhibit-file-name-handlers)))
         (inhibit-file-name-operation operation))
    (if (and (eq operation 'insert-file-contents) (nth 1 arguments))
        (mcp-server-guard-effects--visit arguments)
      (funcall mcp-server-guard-file-function operation arguments))))

(defun mcp-server-guard-effects--visit (arguments)
  "Visit a file by applying `insert-file-contents' to ARGUMENTS."
  (when (and mcp-server-guard-scope (not buffer-file-name))
    (setq mcp-server-policy-opened-by-client t))
  (let ((result (apply #'insert-file-contents arguments)))
    ;; Emacs decodes what a handler says it inserted again, and would forget the format.
    (if buffer-file-format (list (car result) 0) result)))

(defun mcp-server-guard-effects--check-file (operation arguments)
  "Ask or refuse unless the running call may apply OPERATION to ARGUMENTS."
  (let ((needs (mcp-server-guard-file-needs operation arguments)))
    (unless (and needs (mcp-server-guard-effects--saving-permitted-file-p))
      (mcp-server-guard-require needs)))
  (when (and (eq operation 'write-region) (featurep 'org-crypt) (listp (mcp-server-guard-callers)))
    (let ((mcp-server-guard-scope nil))
      (mcp-server-policy-check-write (nth 0 arguments) (nth 1 arguments) (nth 2 arguments))))
  ;; Only a save visits what it writes.  Auto-saves must go on, for the drafts' sake.
  (when-let* (((eq operation 'write-region))
              (kill-ring)
              (file (pcase (nth 4 arguments) ('t (nth 2 arguments)) ((and (pred stringp) name) name)))
              ((listp (mcp-server-guard-callers))))
    (let ((mcp-server-guard-scope nil))
      (mcp-server-policy-check-save (file-name-sans-versions file))))
  (when (and (mcp-server-guard-effects-p) (mcp-server-guard-effects--changes-p operation arguments))
    (mcp-server-guard-check-effect 'file operation arguments)))

(defun mcp-server-guard-effects--changes-p (operation arguments)
  "Return non-nil if applying OPERATION to ARGUMENTS would change a file."
  (pcase operation
    ('write-region (not (equal (nth 2 arguments) null-device)))
    ('make-directory (not (file-directory-p (car arguments))))
    (_ (memq operation mcp-server-security-effect-functions))))

(defun mcp-server-guard-effects--saving-permitted-file-p ()
  "Return non-nil while a sensitive file that may be written is being saved.
Saving goes through temporary files whose names nobody was asked about."
  (when-let* ((needs (and buffer-file-name
                          (mcp-server-policy-sensitive-file-needs buffer-file-name 'write)))
              (callers (mcp-server-guard-callers)))
    (and (listp callers)
         (assq 'basic-save-buffer-2 callers)
         (mcp-server-policy-met-p (car needs)))))

;;;; Guard processes, the network, exit and secret stores

;; Advice on a few primitives catches computed names and compiled
;; callers.  Natively compiled callers reach the advice only through a
;; trampoline, which Emacs compiles once and keeps in its cache.  Where
;; it cannot, a file name handler stands in for processes: starting one
;; always asks the handlers for the working directory.

(defvar mcp-server-guard-fallback-handler nil
  "The entry of `file-name-handler-alist' that stands in for trampolines, or nil.")

;;;;; Advice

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
  (dolist (primitive mcp-server-guard-scan-guarded-primitives)
    (mcp-server-guard-advise primitive :before
                             (lambda (&rest arguments)
                               (when mcp-server-guard-scope
                                 (save-match-data
                                   (mcp-server-guard-effects--check-primitive primitive arguments))))))
  (setq mcp-server-guard-fallback-handler
        (unless (mcp-server-guard-catches-processes-p)
          '("\\'" . mcp-server-guard-effects--handle-process-start))))

(defun mcp-server-guard-effects-uninstall ()
  "Take the advice off the guarded primitives."
  (mapc #'mcp-server-guard-unadvise mcp-server-guard-scan-guarded-primitives))

(defun mcp-server-guard-effects--check-primitive (primitive arguments)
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

;;;;; Files on a command line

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

;;;;; Without trampolines

(put 'mcp-server-guard-effects--handle-process-start 'operations '(unhandled-file-name-directory))

(defun mcp-server-guard-effects--handle-process-start (operation &rest arguments)
  "Apply OPERATION to ARGUMENTS, if the running call may start a process."
  (when (mcp-server-guard-effects-p)
    (let ((callers (mcp-server-guard-callers)))
      ;; With a frame for the primitive, the advice has had its say.
      (unless (and (listp callers) (memq (caar callers) mcp-server-guard-scan-guarded-primitives))
        (save-match-data (mcp-server-guard-check-effect 'process 'call-process nil)))))
  (let ((inhibit-file-name-handlers
         (cons #'mcp-server-guard-effects--handle-process-start
               (and (eq inhibit-file-name-operation operation) inhibit-file-name-handlers)))
        (inhibit-file-name-operation operation))
    (apply operation arguments)))

;;;;; Probing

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

;;;; Guard the text of sensitive buffers

;; Lisp may pass through a sensitive buffer for its name or mode.  What
;; is guarded is its text.  The client's own calls are checked by name.
;; Libraries are caught when they copy text out: by a hook that Emacs
;; runs for copies with properties, and for those without by a
;; definition of the primitive that is in place only during the call.

(defun mcp-server-guard-check-text (buffer access)
  "Ask or refuse unless the running Lisp may have ACCESS to the text of BUFFER."
  (let ((scope mcp-server-guard-scope))
    (when (and (mcp-server-guard-effects-p)
               (not (memq buffer (mcp-server-guard-scope-writable scope)))
               (not (and (eq access 'read) (memq buffer (mcp-server-guard-scope-readable scope))))
               (not (mcp-server-guard-effects--own-minibuffer-p buffer))
               (not (mcp-server-guard-effects--own-messages-p buffer)))
      (let ((needs (save-match-data (mcp-server-policy-lisp-buffer-needs buffer access))))
        (when (or (not needs) (save-match-data (mcp-server-guard-require needs)))
          (if (or (not needs) (eq access 'write))
              (cl-callf mcp-server-guard-effects--remember (mcp-server-guard-scope-writable scope) buffer)
            (cl-callf mcp-server-guard-effects--remember (mcp-server-guard-scope-readable scope) buffer)))))))

(defun mcp-server-guard-effects--remember (buffers buffer)
  "Return BUFFER and the first few of BUFFERS, so that looking through is quick."
  (cons buffer (if (length< buffers 16) buffers (seq-take buffers 8))))

(defun mcp-server-guard-check-text-call (function arguments)
  "Ask or refuse unless FUNCTION may use the text that it would, given ARGUMENTS."
  (pcase (if (and (eq function 'write-region) (not (stringp (car arguments))))
             '(read . current)
           (if (and (eq function 'buffer-local-value) (eq (car arguments) 'buffer-undo-list))
               '(read . argument)
             (gethash function mcp-server-guard-scan-text-access)))
    (`(,access . ,which)
     (when (or (not (eq which 'argument))
               (and (memq function '(buffer-hash buffer-local-variables compare-buffer-substrings))
                    (or (not arguments) (memq nil arguments))))
       (mcp-server-guard-check-text (current-buffer) access))
     (unless (eq which 'current)
       (dolist (argument arguments)
         (when-let* ((buffer (mcp-server-guard-effects--buffer-of function argument)))
           (mcp-server-guard-check-text buffer access)))))))

(defun mcp-server-guard-effects--buffer-of (function argument)
  "Return the live buffer that ARGUMENT stands for when given to FUNCTION, or nil."
  (cond ((buffer-live-p argument) argument)
        ((markerp argument) (marker-buffer argument))
        ((and (eq function 'replace-region-contents) (vectorp argument))
         (seq-find #'buffer-live-p argument))
        ((and (stringp argument) (not (memq function '(md5 read replace-region-contents secure-hash))))
         (get-buffer argument))))

(defun mcp-server-guard-effects--own-minibuffer-p (buffer)
  "Return non-nil if BUFFER is the minibuffer of a question that the call put."
  (and (minibufferp buffer)
       (> (minibuffer-depth) (mcp-server-guard-scope-minibuffer-depth mcp-server-guard-scope))
       (eq buffer (window-buffer (active-minibuffer-window)))))

(defun mcp-server-guard-effects--own-messages-p (buffer)
  "Return non-nil if ERT is collecting from BUFFER what a test has logged."
  (and (equal (buffer-name buffer) "*Messages*")
       (let ((callers (mcp-server-guard-callers)))
         (and (listp callers)
              (eq 'ert-run-test (caar (assq-delete-all 'buffer-substring callers)))))))

;;;;; Copies that libraries make

(defun mcp-server-guard-check-copy (&rest _)
  "Ask or refuse unless the running Lisp may copy the current buffer's text."
  (unless (mcp-server-guard-job-owns-buffer-p)
    (mcp-server-guard-check-text (current-buffer) 'read)))

(defvar mcp-server-guard-effects--plain-copier nil
  "The definition of `buffer-substring-no-properties' between calls.")

(defvar mcp-server-guard-effects--checking-copier nil
  "The definition of `buffer-substring-no-properties' during a call.")

(defun mcp-server-guard-text-engage ()
  "Make `buffer-substring-no-properties' check.  Return nil if it did already."
  (let ((current (symbol-function 'buffer-substring-no-properties)))
    (unless (eq current mcp-server-guard-effects--checking-copier)
      (unless (eq current mcp-server-guard-effects--plain-copier)
        (setq mcp-server-guard-effects--plain-copier current
              mcp-server-guard-effects--checking-copier current)
        (add-function :before mcp-server-guard-effects--checking-copier #'mcp-server-guard-check-copy))
      (mcp-server-without-trampolines
        (fset 'buffer-substring-no-properties mcp-server-guard-effects--checking-copier)))))

(defun mcp-server-guard-text-release ()
  "Undo `mcp-server-guard-text-engage'."
  (if (eq (symbol-function 'buffer-substring-no-properties) mcp-server-guard-effects--checking-copier)
      (fset 'buffer-substring-no-properties mcp-server-guard-effects--plain-copier)
    ;; The call has added advice of its own on top.
    (advice-remove 'buffer-substring-no-properties #'mcp-server-guard-check-copy)))

(defun mcp-server-guard-text-install ()
  "Have Emacs route natively compiled callers through the primitive's name."
  (mcp-server-guard-advise 'buffer-substring-no-properties :before #'ignore)
  (mcp-server-guard-unadvise 'buffer-substring-no-properties))

;;;; Guard what a file's text makes Emacs do

;; A client can write a file and then have a dedicated tool open it.  Even
;; with only safe local variables, that text could turn on any minor mode,
;; such as a checker that runs it, and make Org read another file or a URL.

(defconst mcp-server-guard-visits-advice
  '((set-auto-mode-0 :before-while mcp-server-guard-effects--may-set-mode-p)
    (hack-one-local-variable :before-while mcp-server-guard-effects--may-set-variable-p)
    (org-file-contents :before mcp-server-guard-effects--check-setup-file))
  "The arguments of `mcp-server-guard-advise' that put this guard in place.")

(defun mcp-server-guard-effects--dedicated-p ()
  "Return non-nil while a dedicated tool, a resource or a prompt is at work."
  (and mcp-server-guard-scope
       (not (mcp-server-guard-effects-p))
       mcp-server-current-call
       (eq (mcp-server-call-trust mcp-server-current-call) 'dedicated)))

(defun mcp-server-guard-effects--may-set-mode-p (mode &rest _)
  "Return nil if a dedicated tool is opening a file that names the minor MODE."
  (not (and (mcp-server-guard-effects--dedicated-p)
            (symbolp mode)
            (not (rassq mode auto-mode-alist))
            (progn (autoload-do-load (indirect-function mode) mode)
                   (mcp-server-guard-effects--minor-mode-p mode)))))

(defun mcp-server-guard-effects--minor-mode-p (mode)
  "Return non-nil if the symbol MODE is a minor mode, or an alias of one."
  (or (memq mode minor-mode-list)
      (let ((definition (symbol-function mode)))
        (and definition (symbolp definition) (mcp-server-guard-effects--minor-mode-p definition)))))

(defun mcp-server-guard-effects--may-set-variable-p (variable value)
  "Return nil if the local VARIABLE's VALUE names a mode that may not be set."
  (or (not (eq variable 'mode))
      (member (cons variable value) dir-local-variables-alist)
      (mcp-server-guard-effects--may-set-mode-p (intern-soft (concat (downcase (format "%s" value)) "-mode")))))

(defun mcp-server-guard-effects--check-setup-file (file &rest _)
  "Ask or refuse unless a dedicated tool may have Org read FILE, a name or URL."
  (when (mcp-server-guard-effects--dedicated-p)
    (save-match-data
      (cond ((not (string-match-p "\\`[[:alpha:]][[:alnum:]+.-]*:" file))
             (mcp-server-policy-check-file file 'read))
            ;; Newer releases of Org fetch only what the user has approved.
            ((not (boundp 'org-resource-download-policy))
             (mcp-server-policy-require
              `((read-other-file ,file ,(format "fetch %s for Org" file)))))))))

(provide 'mcp-server-guard-effects)
;;; mcp-server-guard-effects.el ends here
