;;; mcp-server-policy-sensitive.el --- Which files, buffers and variables hold secrets  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This file only classifies.  mcp-server-policy.el decides what follows.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-security-options)

(declare-function mcp-server-native-path-allowed-p "ext:mcp-server-native" (rules file))
(declare-function mcp-server-native-path-resolve "ext:mcp-server-native" (file))
(declare-function mcp-server-native-path-rules "ext:mcp-server-native"
                  (sensitive allowed libraries home))
(declare-function mcp-server-native-path-sensitive-below "ext:mcp-server-native" (rules directory))
(declare-function mcp-server-native-path-sensitive-elsewhere-p "ext:mcp-server-native" (rules file))
(declare-function mcp-server-native-path-sensitive-origin "ext:mcp-server-native" (rules file))

;;;; Files

(defun mcp-server-policy-true-name (file)
  "Return the absolute name of FILE, with links resolved and no final slash.
A remote name is returned as it is, since resolving it would connect."
  (or (mcp-server-policy-remote-name file)
      (mcp-server-native-path-resolve (mcp-server-policy--local-name file))))

(defun mcp-server-policy-remote-name (file)
  "Return the absolute name of FILE if it is on another host, or else nil."
  (let ((name (if (file-name-absolute-p file) file (concat default-directory file))))
    (and (string-match-p "\\`/[^/:]+:" name) (file-remote-p name) name)))

(defun mcp-server-policy-local-directory (directory)
  "Return the absolute name of DIRECTORY, or nil if it may be on another host.
Unlike `file-remote-p', this is safe while TRAMP talks to that host."
  (cond ((or (not (stringp directory)) (string-match-p "\\`/[^/:]+:" directory)) nil)
        ((string-prefix-p "/" directory) directory)
        (t (expand-file-name directory "/"))))

(defun mcp-server-policy-sensitive-file-p (file)
  "Return the name of the sensitive file whose text FILE gives, or nil.
That is FILE's true name, unless FILE is a backup or has other links."
  (let ((rules (mcp-server-policy-path-rules))
        (remote (mcp-server-policy-remote-name file)))
    (if remote
        (and (mcp-server-native-path-sensitive-elsewhere-p
              rules (concat "/" (file-local-name remote)))
             remote)
      (mcp-server-native-path-sensitive-origin
       rules (mcp-server-policy--local-name file)))))

(defun mcp-server-policy-sensitive-file-below (directory)
  "Return a sensitive file that would lose its name if DIRECTORY moved, or nil."
  (and (not (mcp-server-policy-remote-name directory))
       (mcp-server-native-path-sensitive-below
        (mcp-server-policy-path-rules) (mcp-server-policy--local-name directory))))

(defun mcp-server-policy-excepted-file-p (file)
  "Return non-nil if `mcp-server-security-allowed-sensitive-files' covers FILE."
  (and mcp-server-security-allowed-sensitive-files
       (not (mcp-server-policy-remote-name file))
       (mcp-server-native-path-allowed-p
        (mcp-server-policy-path-rules) (mcp-server-policy--local-name file))))

(defun mcp-server-policy--local-name (file)
  "Return the absolute name by which the system knows the local FILE."
  (let* ((expanded (expand-file-name file))
         (name (if (string-prefix-p "/:" expanded)
                   (expand-file-name (substring expanded 2) "/")
                 expanded)))
    ;; The module reads names as UTF-8, and would miss a link in any other.
    (if (or (not (string-match-p "[^[:ascii:]]" name))
            (and (eq 'utf-8 (coding-system-type
                             (or file-name-coding-system default-file-name-coding-system)))
                 (not (memq 'eight-bit (find-charset-string name)))))
        name
      (file-truename name))))

(defvar mcp-server-policy--rules nil
  "The compiled path rules, after the settings that they were made from.")

(defun mcp-server-policy-path-rules ()
  "Return the path rules for the present settings."
  (let ((settings (list mcp-server-security-sensitive-file-patterns
                        mcp-server-security-allowed-sensitive-files)))
    (unless (equal settings (car mcp-server-policy--rules))
      (setq mcp-server-policy--rules
            (cons (copy-tree settings)
                  (mcp-server-native-path-rules
                   (vconcat (car settings)) (vconcat (cadr settings))
                   (mcp-server-policy--emacs-directories) (expand-file-name "~")))))
    (cdr mcp-server-policy--rules)))

(defun mcp-server-policy--emacs-directories ()
  "Return a vector of the trees that hold Emacs's own libraries and data."
  (vector (expand-file-name "../lisp" data-directory)
          (expand-file-name data-directory)))

;;;; Buffers

(defconst mcp-server-policy--terminal-modes
  '(shell-mode eshell-mode term-mode vterm-mode eat-mode mistty-mode ghostel-mode)
  "Major modes of shells and terminals.")

(defun mcp-server-policy-buffer-secret (buffer)
  "Return why the text of BUFFER is secret, or nil if it is not.
The value is (file . NAME) if BUFFER visits the sensitive file NAME,
and (buffer . NAME) if it has the text of the sensitive buffer NAME."
  (let* ((base (or (buffer-base-buffer buffer) buffer))
         (name (buffer-name base))
         (file (or (buffer-file-name base) (buffer-local-value 'buffer-file-truename base)
                   ;; An earlier revision of a file.
                   (and (local-variable-p 'magit-buffer-file-name base)
                        (buffer-local-value 'magit-buffer-file-name base)))))
    (cond
     ((member name mcp-server-security-allowed-sensitive-buffers) nil)
     ((when-let* ((origin (and file (mcp-server-policy-sensitive-file-p file))))
        (cons 'file origin)))
     ((or (minibufferp base)
          (mcp-server-policy--sensitive-name-p name)
          (mcp-server-policy-terminal-mode-p (buffer-local-value 'major-mode base)))
      (cons 'buffer name)))))

(defun mcp-server-policy-hidden-buffer-p (buffer)
  "Return non-nil if BUFFER is internal, and so may hold any file's text."
  (let ((base (or (buffer-base-buffer buffer) buffer)))
    (and (eq (aref (buffer-name base) 0) ?\s)
         (not (member (buffer-name base) mcp-server-security-allowed-sensitive-buffers)))))

(defun mcp-server-policy-sensitive-buffer-p (buffer)
  "Return t if the dedicated tools need permission for BUFFER, or its name."
  (when-let* ((buffer (get-buffer buffer)))
    (and (buffer-live-p buffer)
         (or (mcp-server-policy-hidden-buffer-p buffer)
             (mcp-server-policy-buffer-secret buffer))
         t)))

(defun mcp-server-policy--sensitive-name-p (name)
  "Return non-nil if NAME is that of a sensitive buffer or a numbered copy."
  (or (member name mcp-server-security-sensitive-buffer-patterns)
      (when-let* ((suffix (string-match-p "\\(?:<[0-9]+>\\)+\\'" name)))
        (member (substring name 0 suffix) mcp-server-security-sensitive-buffer-patterns))))

(defun mcp-server-policy-terminal-mode-p (mode)
  "Return non-nil if MODE is that of a shell or terminal, or derives from one."
  (while (and mode (symbolp mode) (not (memq mode mcp-server-policy--terminal-modes)))
    (setq mode (get mode 'derived-mode-parent)))
  mode)

;;;; Variables

(defconst mcp-server-policy-environment-variables
  '(process-environment initial-environment tramp-remote-process-environment)
  "Variables that hold the environment.")

(defconst mcp-server-policy-credential-variables
  '(password-data auth-source-netrc-cache auth-source-cache netrc-cache
    epa-file-passphrase-alist plstore-passphrase-alist tramp-cache-data
    url-http-real-basic-auth-storage url-http-proxy-basic-auth-storage
    url-digest-auth-storage url-cookie-storage url-cookie-secure-storage
    mail-source-password-cache server-auth-key
    mcp-client-servers mcp-client-connection-all mcp-hub-servers mcp-server-connections)
  "Variables that hold credentials.")

(defconst mcp-server-policy--copied-text-variables
  '(kill-ring kill-ring-yank-pointer killed-rectangle yank-menu register-alist
    buffer-undo-list pending-undo-list undo-equiv-table buffer-undo-tree
    saved-region-selection gui--last-selected-text-clipboard
    gui--last-selected-text-primary last-kbd-macro values query-replace-defaults
    isearch-string isearch-message isearch-cmds eshell-last-arguments
    bookmark-alist bookmark-bmenu-hidden-bookmarks he-search-string he-tried-table
    hi-lock-interactive-patterns org-clock-current-task org-clock-heading
    org-mode-line-string org-store-link-plist org-stored-links org-subtree-clip
    org-capture-plist org-table-clip completion-all-sorted-completions which-func-table)
  "Variables that hold text from any buffer, or what the user typed.")

(defconst mcp-server-policy--history-name-regexp
  "-\\(?:history\\|hist\\|ring\\|history-a?list\\)\\'"
  "Matches the names of histories.")

(defconst mcp-server-policy--credential-name-regexp
  (rx (or bos (any "-_:/"))
      (or "password" "passwd" "passphrase" "secret" "token" "credential" "authinfo" "authorization"
          (seq (or "api" "auth" "access" "secret" "private") (? (any "-_")) "key"))
      (? "s") eos)
  "Matches the names of variables, keys and slots that hold a credential.")

(defconst mcp-server-policy--max-parts 2000
  "The most parts of a variable's value that are searched for credentials.")

(defconst mcp-server-policy--state-name-regexp
  "--\\|-\\(?:last\\|prev\\|previous\\|saved\\|cache\\)\\(?:-\\|\\'\\)"
  "Matches the names of variables in which libraries keep what they worked on.")

(defun mcp-server-policy-secret-variable-p (symbol)
  "Return t if the value of SYMBOL may hold a secret or other buffers' text."
  (let ((variable (indirect-variable symbol)))
    (and (or (memq variable mcp-server-policy--copied-text-variables)
             (memq variable mcp-server-policy-environment-variables)
             (memq variable mcp-server-policy-credential-variables)
             (string-match-p mcp-server-policy--history-name-regexp (symbol-name variable))
             (string-match-p mcp-server-policy--history-name-regexp (symbol-name symbol))
             (mcp-server-policy-credential-name-p symbol)
             (mcp-server-policy--working-state-p variable)
             (mcp-server-policy-holds-credential-p symbol))
         t)))

(defun mcp-server-policy-credential-name-p (symbol)
  "Return non-nil if SYMBOL, or what it is an alias of, names a credential."
  (or (mcp-server-policy--credential-key-p (symbol-name symbol))
      (and (not (eq symbol (indirect-variable symbol)))
           (mcp-server-policy-credential-name-p (indirect-variable symbol)))))

(defun mcp-server-policy--credential-key-p (name)
  "Return non-nil if the string NAME is that of a credential."
  (and (length< name 60) (string-match-p mcp-server-policy--credential-name-regexp (downcase name))))

(defun mcp-server-policy-holds-credential-p (symbol)
  "Return non-nil if the variable SYMBOL holds a credential, here or globally."
  (or (and (boundp symbol) (mcp-server-policy-credentials symbol (symbol-value symbol)))
      (and (local-variable-p symbol) (default-boundp symbol)
           (mcp-server-policy-credentials symbol (default-value symbol)))))

(defun mcp-server-policy-credentials (symbol value)
  "Return the strings in VALUE, of the variable SYMBOL, that are credentials.
They are known by the name of the variable, or of a key or slot in it."
  (unless (or (symbolp value) (numberp value))
    (let ((todo (list (cons value (or (mcp-server-policy-credential-name-p symbol)
                                      (mcp-server-policy--generated-key-p symbol value)))))
          (room mcp-server-policy--max-parts)
          found)
      (while (and todo (> (cl-decf room) 0))
        (pcase-let ((`(,part . ,named) (pop todo)))
          (cond ((stringp part) (when (and named (mcp-server-policy--credential-text-p part)) (push part found)))
                ((or (consp part) (recordp part) (hash-table-p part))
                 (setq todo (nconc (mcp-server-policy--parts part named room) todo))))))
      found)))

(defun mcp-server-policy--generated-key-p (symbol value)
  "Return non-nil if SYMBOL names a key or a pass, and VALUE is no key to press."
  (and (stringp value)
       (string-match-p "-\\(?:key\\|pass\\|pwd\\)\\'" (symbol-name symbol))
       (length> value 7)
       (string-match-p "[0-9]" value)
       (not (string-match-p "[ <@]" value))))

(defun mcp-server-policy--credential-text-p (text)
  "Return non-nil unless TEXT is a file's name, or a token of some syntax."
  (and (string-match-p "[[:alnum:]]" text)
       (not (string-match-p "\\`~?/[a-z.]+/\\|a-zA-Z\\|[\1-\10]" text))))

(defun mcp-server-policy--parts (value named room)
  "Return up to ROOM parts of VALUE, each as (PART . NAMED).
NAMED is non-nil for what a credential's name stands before."
  (cond
   ((hash-table-p value)
    (let (parts)
      (when (< (hash-table-count value) room)
        (maphash (lambda (key part) (push (cons (cons key part) named) parts)) value))
      parts))
   ((recordp value)
    (when (cl-struct-p value)
      (seq-mapn (lambda (slot part)
                  (cons part (or (mcp-server-policy--credential-key-p (symbol-name (car slot)))
                                 (and (eq (car slot) 'key) (stringp part) (length> part 11)))))
                (cl-struct-slot-info (type-of value))
                (mapcar (lambda (index) (aref value index)) (number-sequence 0 (1- (length value)))))))
   ;; An entry such as (HOST NICK PASSWORD) ends in its secret.
   ((and named (cdr value) (not (consp (car value))) (proper-list-p value)
         (not (seq-some #'keywordp value)))
    (list (cons (car (last value)) t)))
   (t
    (let (parts after-name)
      (while (and (consp value) (> (cl-decf room) 0))
        (let ((part (pop value)))
          (unless (or (symbolp part) (numberp part))
            (push (cons part (or after-name (and named (or (consp part) (not value))))) parts))
          (setq after-name (and (or (stringp part) (and part (symbolp part)))
                                (or (keywordp part) (atom value) (not (cdr value)))
                                (mcp-server-policy--credential-key-p (format "%s" part))))))
      (if (stringp value) (cons (cons value (or after-name named)) parts) parts)))))

(defun mcp-server-policy--working-state-p (variable)
  "Return non-nil if VARIABLE is a library's working state, and could hold text."
  (and (string-match-p mcp-server-policy--state-name-regexp (symbol-name variable))
       (not (custom-variable-p variable))
       (boundp variable)
       (let ((value (symbol-value variable)))
         (not (or (symbolp value) (numberp value) (markerp value) (bufferp value))))))

(provide 'mcp-server-policy-sensitive)
;;; mcp-server-policy-sensitive.el ends here
