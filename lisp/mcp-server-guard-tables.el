;;; mcp-server-guard-tables.el --- What the guard knows about Emacs's functions  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Facts about functions and variables, shared by the scan before a call
;; and the checks during it.  Positions of arguments count from 0.

;;; Code:

(require 'seq)

(defun mcp-server-guard-tables--table (groups)
  "Return a hash table from GROUPS, each of the form (VALUE NAME...)."
  (let ((table (make-hash-table :test #'eq)))
    (dolist (group groups table)
      (dolist (name (cdr group))
        (puthash name (car group) table)))))

;;;; Functions

(defconst mcp-server-guard-scan-file-arguments
  (mcp-server-guard-tables--table
   '((((0 . read))
      find-alternate-file find-file find-file-existing find-file-literally
      find-file-noselect find-file-other-frame find-file-other-tab
      find-file-other-window find-file-read-only insert-file insert-file-contents
      insert-file-contents-literally insert-file-literally load-file view-file
      view-file-other-frame view-file-other-window epa-decrypt-file)
     (((0 . list))
      directory-files directory-files-and-attributes directory-files-recursively
      dired dired-noselect insert-directory)
     (((1 . list)) file-name-all-completions file-name-completion)
     (((0 . write))
      delete-file delete-file-internal
      make-empty-file open-dribble-file open-termscript set-file-acl set-file-modes
      set-file-selinux-context set-file-times sqlite-open with-temp-file write-file)
     (((0 . create)) make-directory make-directory-internal)
     (((0 . move)) delete-directory move-file-to-trash)
     (((2 . write)) append-to-file write-region)
     (((0 . read) (1 . write)) add-name-to-file copy-directory copy-file make-symbolic-link)
     (((0 . move) (1 . write)) rename-file)))
  "For each function that takes files, an alist of (POSITION . USE).
USE is `read', `write', `list' or `create' for a directory, or `move'
for a file or tree.")

(defconst mcp-server-guard-scan-command-arguments
  (mcp-server-guard-tables--table
   '((line async-shell-command compile shell-command shell-command-to-string)
     (words process-lines process-lines-ignore-status)
     (program call-process process-file)))
  "For each function that runs one command, the way in which it takes that.
It takes a shell's `line' first, nothing but `words', or a `program'
with its arguments as `call-process' does.")

(defconst mcp-server-guard-scan-roles
  (mcp-server-guard-tables--table
   '((((0 . call))
      apply apply-partially funcall funcall-interactively mapatoms mapc mapcan
      mapcar mapconcat maphash map-apply map-do cl-every cl-find-if cl-mapc
      cl-mapcan cl-mapcar cl-reduce cl-remove-if cl-remove-if-not cl-some seq-do
      seq-do-indexed seq-each seq-every-p seq-filter seq-find seq-keep seq-map
      seq-map-indexed seq-mapcat seq-mapn seq-reduce seq-remove seq-some
      cl-assoc-if cl-count-if cl-delete-if cl-delete-if-not cl-mapcon cl-maplist
      cl-member-if cl-notany cl-notevery cl-position-if map-filter map-keys-apply
      map-values-apply seq-count seq-drop-while seq-group-by seq-sort-by
      seq-take-while -filter -keep -map -mapcat -remove)
     (((1 . call)) cl-map -each replace-regexp-in-string)
     (((0 . function)) call-interactively command-execute make-thread timer-event-handler)
     (((1 . function))
      eval-after-load set-process-filter set-process-sentinel timer-set-function)
     (((2 . function)) file-notify-add-watch run-at-time run-with-idle-timer run-with-timer)
     (((0 . form)) byte-compile eval eval-expression)
     (((0 . read)) buffer-local-value default-toplevel-value default-value
      describe-variable symbol-value)
     (((0 . set))
      add-to-list customize-save-variable customize-set-variable makunbound
      remove-hook set set-default set-default-toplevel-value set-variable setopt--set)
     (((0 . set) (1 . function)) add-hook add-variable-watcher)
     (((0 . set) (1 . set)) defvaralias)
     (((0 . define)) fmakunbound function-put put setplist unintern)
     (((0 . define) (1 . function)) defalias fset)
     (((0 . define) (2 . function)) advice-add)
     (((0 . unguard)) ad-unadvise advice-mapc advice-remove remove-variable-watcher)))
  "For each function that takes code or names, an alist of (POSITION . ROLE).
The argument is a function to `call' now or a `function' to keep, a
`form' to evaluate, a variable to `read' or `set', a symbol to `define',
or one to `unguard' by taking its advice away.")

(defconst mcp-server-guard-scan-text-access
  (mcp-server-guard-tables--table
   '(((read . current)
      append-to-file buffer-string buffer-substring buffer-substring-no-properties
      call-process-region char-after char-before decode-coding-region
      encode-coding-region field-string field-string-no-properties following-char
      get-byte json-parse-buffer libxml-parse-html-region libxml-parse-xml-region
      looking-at looking-at-p looking-back minibuffer-contents
      minibuffer-contents-no-properties posix-search-forward preceding-char
      process-send-region re-search-backward re-search-forward search-backward
      search-backward-regexp search-forward search-forward-regexp
      shell-command-on-region thing-at-point write-file)
     ((read . argument)
      buffer-hash buffer-local-variables compare-buffer-substrings
      insert-buffer-substring md5 read replace-buffer-contents
      replace-region-contents secure-hash)
     ((write . both) buffer-swap-text)
     ((write . current)
      base64-encode-region delete-and-extract-region delete-char delete-region
      erase-buffer fundamental-mode insert insert-and-inherit insert-before-markers
      insert-char kill-all-local-variables kill-line kill-region newline
      rename-buffer rename-uniquely replace-match self-insert-command
      set-visited-file-name text-mode undo yank)))
  "For each function that uses a buffer's text, a pair (ACCESS . WHICH).
WHICH says whose: the `current' buffer's, an `argument''s, or `both'.
Most library functions are missing, since they are caught when they
copy text out.")

(defconst mcp-server-guard-scan-inspectors
  '(advice-add advice-member-p advice-remove bind-key commandp define-key
               describe-function documentation eq equal fboundp find-function-library
               find-function-noselect func-arity functionp get global-set-key
               help-function-arglist indirect-function interactive-form keymap-global-set
               keymap-local-set keymap-set local-set-key subrp symbol-file symbol-function
               symbol-name symbol-plist where-is-internal)
  "Functions that can be given the name of a function without calling it.")

(defconst mcp-server-guard-scan-evaluators
  '(eval-buffer eval-defun eval-last-sexp eval-region execute-extended-command
                execute-kbd-macro load load-file load-library load-with-code-conversion
                require run-hook-with-args run-hooks)
  "Functions besides those in `mcp-server-guard-scan-roles' that run others' code.
Allowing one does not allow what that code does.")

;;;; What belongs to the guard

(defconst mcp-server-guard-scan-guarded-primitives
  '(call-process call-process-region make-process mcp-server-native-client-open
                 process-send-string process-send-region
                 make-network-process kill-emacs auth-source-search password-read-from-cache)
  "Functions that are guarded by advice, whoever calls them.")

(defconst mcp-server-guard-scan-guard-variables
  '(file-name-handler-alist inhibit-file-name-handlers inhibit-file-name-operation
                            buffer-access-fontify-functions)
  "Variables of Emacs that the guard depends on.")

(defconst mcp-server-guard-scan-label-variables '(buffer-file-name buffer-file-truename major-mode)
  "Variables by which a buffer is known to be sensitive.")

(defconst mcp-server-guard-tables--harmless-names
  '(mcp-server-debug mcp-server-max-result-chars mcp-server-toggle-debug
                     mcp-server-status mcp-server-list-clients mcp-server-get-socket-path
                     mcp-server-defer mcp-server-reply mcp-server-reply-error mcp-server-progress
                     mcp-server-log mcp-server-json mcp-server-fail mcp-server-bool
                     mcp-server-ask-client mcp-server-ask-client-all mcp-server-client-supports-p
                     mcp-server-register-tool mcp-server-tools-register
                     mcp-server-resources-register mcp-server-prompts-register
                     mcp-server-security-safe-eval mcp-server-guard-funcall mcp-server-guard-late
                     mcp-server-guard-relabel)
  "Names in this package that a client's Lisp may use.")

(defconst mcp-server-guard-tables--directory (file-name-directory (or load-file-name buffer-file-name))
  "The directory of this package's Lisp.")

(defvar mcp-server-guard-tables--foreign (make-hash-table :test #'eq)
  "For each defined name with our prefix, whether another package defines it.")

(defun mcp-server-guard-scan-own-name-p (symbol)
  "Return non-nil if SYMBOL is part of this server, and closed to clients.
A name with our prefix is, unless another package's file has defined it."
  (and (eq t (compare-strings "mcp-server-" nil nil (symbol-name symbol) nil 11))
       (not (memq symbol mcp-server-guard-tables--harmless-names))
       (not (and (or (fboundp symbol) (boundp symbol))
                 (car (or (gethash symbol mcp-server-guard-tables--foreign)
                          (puthash symbol (list (mcp-server-guard-tables--foreign-p symbol))
                                   mcp-server-guard-tables--foreign)))))))

(defun mcp-server-guard-tables--foreign-p (symbol)
  "Return non-nil if files define SYMBOL, and none of them is ours."
  (let ((files (delq nil (list (symbol-file symbol 'defun) (symbol-file symbol 'defvar)))))
    (and files
         ;; An init file may have declared one of our options.
         (not (and (custom-variable-p symbol) (string-prefix-p "mcp-server-security-" (symbol-name symbol))))
         (not (string-prefix-p "mcp-server-native-" (symbol-name symbol)))
         (not (seq-some (lambda (file)
                          (let ((name (file-name-base file)))
                            (or (string-match-p "\\`mcp-server\\(?:-module\\)?-autoloads" name)
                                (file-exists-p (format "%s%s.el" mcp-server-guard-tables--directory name)))))
                        files)))))

(provide 'mcp-server-guard-tables)
;;; mcp-server-guard-tables.el ends here
