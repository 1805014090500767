;;; mcp-server-policy-places.el --- Which files are sensitive, allowed, or run by themselves  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This file only classifies.  mcp-server-policy.el decides what follows.

;;; Code:

(require 'cl-lib)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)

(mcp-server-declare-module)
(declare-function project-root "project" (project))

;;;; Which files, buffers and variables hold secrets

;;;;; Files

(defun mcp-server-policy-true-name (file)
  "Return the absolute name of FILE, with links resolved and no final slash.
A remote name is returned as it is, since resolving it would connect."
  (or (mcp-server-policy-remote-name file)
      (mcp-server-native-path-resolve (mcp-server-policy-places--local-name file))))

(defun mcp-server-policy-remote-name (file)
  "Return the absolute name of FILE if it is on another host, or else nil."
  (let ((name (if (file-name-absolute-p file) file (concat default-directory file))))
    (and (string-match-p "\\`/[^/:]+:" name) (file-remote-p name) name)))

(defun mcp-server-policy-remote-host (name)
  "Return the part of the remote NAME that comes before the file's own.
With a connection, `file-local-name' would expand the rest."
  (substring name 0 (1+ (string-match-p ":[^/:]*\\(?:/\\|\\'\\)" name))))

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
       rules (mcp-server-policy-places--local-name file)))))

(defun mcp-server-policy-sensitive-file-below (directory)
  "Return a sensitive file that would lose its name if DIRECTORY moved, or nil."
  (and (not (mcp-server-policy-remote-name directory))
       (mcp-server-native-path-sensitive-below
        (mcp-server-policy-path-rules) (mcp-server-policy-places--local-name directory))))

(defun mcp-server-policy-excepted-file-p (file)
  "Return non-nil if `mcp-server-security-allowed-sensitive-files' covers FILE."
  (and mcp-server-security-allowed-sensitive-files
       (not (mcp-server-policy-remote-name file))
       (mcp-server-native-path-allowed-p
        (mcp-server-policy-path-rules) (mcp-server-policy-places--local-name file))))

(defun mcp-server-policy-places--local-name (file)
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

(defvar mcp-server-policy-places--rules nil
  "The compiled path rules, after the settings that they were made from.")

(defun mcp-server-policy-path-rules ()
  "Return the path rules for the present settings."
  (let ((sensitive mcp-server-security-sensitive-file-patterns)
        (allowed mcp-server-security-allowed-sensitive-files)
        (settings (car mcp-server-policy-places--rules)))
    (unless (and settings (equal sensitive (car settings)) (equal allowed (cdr settings)))
      (setq mcp-server-policy-places--rules
            (cons (copy-tree (cons sensitive allowed))
                  (mcp-server-native-path-rules
                   (vconcat sensitive) (vconcat allowed)
                   (mcp-server-policy-places--emacs-directories) (expand-file-name "~")))))
    (cdr mcp-server-policy-places--rules)))

(defun mcp-server-policy-places--emacs-directories ()
  "Return a vector of the trees that hold Emacs's own libraries and data."
  (vector (expand-file-name "../lisp" data-directory)
          (expand-file-name data-directory)))

;;;;; Buffers

(defconst mcp-server-policy-places--terminal-modes
  '(shell-mode eshell-mode term-mode vterm-mode eat-mode mistty-mode ghostel-mode)
  "Major modes of shells and terminals.")

(defvar-local mcp-server-policy-for-user-only nil
  "Non-nil if this buffer shows the user text that a client may not read.")
(put 'mcp-server-policy-for-user-only 'permanent-local t)

(defvar-local mcp-server-policy-records-in-text nil
  "Non-nil if the properties of this buffer's text have more than it shows.
Lisp would print them with that text.")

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
          (mcp-server-policy-places--sensitive-name-p name)
          (buffer-local-value 'mcp-server-policy-for-user-only base)
          (and (not file) (mcp-server-policy-places--compares-secret-p base))
          (mcp-server-policy-terminal-mode-p (buffer-local-value 'major-mode base)))
      (cons 'buffer name)))))

(defun mcp-server-policy-places--compares-secret-p (buffer)
  "Return non-nil if BUFFER is part of an Ediff session on secret text.
Ediff and smerge copy the text to buffers that do not say where it is from."
  (seq-some
   (lambda (control)
     (when (buffer-live-p control)
       (let* ((value (lambda (variable) (and (boundp variable) (buffer-local-value variable control))))
              (texts (mapcar value '( ediff-buffer-A ediff-buffer-B ediff-buffer-C ediff-ancestor-buffer
                                      smerge-ediff-buf)))
              (diffs (mapcar value '(ediff-diff-buffer ediff-fine-diff-buffer ediff-custom-diff-buffer))))
         (and (or (memq buffer texts) (memq buffer diffs))
              (dlet ((ediff-session-registry nil))
                (seq-some #'mcp-server-policy-source-of-secrets-p (seq-filter #'buffer-live-p texts)))))))
   (bound-and-true-p ediff-session-registry)))

(defvar mcp-server-policy-secret-parts-function #'ignore
  "Returns non-nil if parts of the current buffer are secret.")

(defun mcp-server-policy-source-of-secrets-p (buffer)
  "Return non-nil if BUFFER is sensitive, or has a decrypted entry."
  (or (mcp-server-policy-buffer-secret buffer)
      (with-current-buffer buffer (funcall mcp-server-policy-secret-parts-function))))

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

(defun mcp-server-policy-places--sensitive-name-p (name)
  "Return non-nil if NAME is that of a sensitive buffer or a numbered copy."
  (or (member name mcp-server-security-sensitive-buffer-patterns)
      (when-let* ((suffix (string-match-p "\\(?:<[0-9]+>\\)+\\'" name)))
        (member (substring name 0 suffix) mcp-server-security-sensitive-buffer-patterns))))

(defun mcp-server-policy-terminal-mode-p (mode)
  "Return non-nil if MODE is that of a shell or terminal, or derives from one."
  (while (and mode (symbolp mode) (not (memq mode mcp-server-policy-places--terminal-modes)))
    (setq mode (get mode 'derived-mode-parent)))
  mode)

;;;;; Variables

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

(defconst mcp-server-policy-places--copied-text-variables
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

(defconst mcp-server-policy-places--history-name-regexp
  "-\\(?:history\\|hist\\|ring\\|history-a?list\\)\\'"
  "Matches the names of histories.")

(defconst mcp-server-policy-places--credential-name-regexp
  (rx (or bos (any "-_:/"))
      (or "password" "passwd" "passphrase" "secret" "token" "credential" "authinfo" "authorization"
          (seq (or "api" "auth" "access" "secret" "private") (? (any "-_")) "key"))
      (? "s") eos)
  "Matches the names of variables, keys and slots that hold a credential.")

(defconst mcp-server-policy-places--max-parts 2000
  "The most parts of a variable's value that are searched for credentials.")

(defconst mcp-server-policy-places--state-name-regexp
  "--\\|-\\(?:last\\|prev\\|previous\\|saved\\|cache\\)\\(?:-\\|\\'\\)"
  "Matches the names of variables in which libraries keep what they worked on.")

(defun mcp-server-policy-secret-variable-p (symbol)
  "Return t if the value of SYMBOL may hold a secret or other buffers' text."
  (let ((variable (indirect-variable symbol)))
    (and (or (memq variable mcp-server-policy-places--copied-text-variables)
             (memq variable mcp-server-policy-environment-variables)
             (memq variable mcp-server-policy-credential-variables)
             (string-match-p mcp-server-policy-places--history-name-regexp (symbol-name variable))
             (string-match-p mcp-server-policy-places--history-name-regexp (symbol-name symbol))
             (mcp-server-policy-credential-name-p symbol)
             (mcp-server-policy-places--working-state-p variable)
             (mcp-server-policy-holds-credential-p symbol))
         t)))

(defun mcp-server-policy-credential-name-p (symbol)
  "Return non-nil if SYMBOL, or what it is an alias of, names a credential."
  (or (mcp-server-policy-places--credential-key-p (symbol-name symbol))
      (and (not (eq symbol (indirect-variable symbol)))
           (mcp-server-policy-credential-name-p (indirect-variable symbol)))))

(defun mcp-server-policy-places--credential-key-p (name)
  "Return non-nil if the string NAME is that of a credential."
  (and (length< name 60) (string-match-p mcp-server-policy-places--credential-name-regexp (downcase name))))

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
                                      (mcp-server-policy-places--generated-key-p symbol value)))))
          (room mcp-server-policy-places--max-parts)
          found)
      (while (and todo (> (cl-decf room) 0))
        (pcase-let ((`(,part . ,named) (pop todo)))
          (cond ((stringp part)
                 (when (and named (mcp-server-policy-places--credential-text-p part)) (push part found)))
                ((or (consp part) (recordp part) (hash-table-p part))
                 (setq todo (nconc (mcp-server-policy-places--parts part named room) todo))))))
      found)))

(defun mcp-server-policy-places--generated-key-p (symbol value)
  "Return non-nil if SYMBOL names a key or a pass, and VALUE is no key to press."
  (and (stringp value)
       (string-match-p "-\\(?:key\\|pass\\|pwd\\)\\'" (symbol-name symbol))
       (length> value 7)
       (string-match-p "[0-9]" value)
       (not (string-match-p "[ <@]" value))))

(defun mcp-server-policy-places--credential-text-p (text)
  "Return non-nil unless TEXT is a file's name, or a token of some syntax."
  (and (string-match-p "[[:alnum:]]" text)
       (not (string-match-p "\\`~?/[a-z.]+/\\|a-zA-Z\\|[\1-\10]" text))))

(defun mcp-server-policy-places--parts (value named room)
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
                  (cons part (or (mcp-server-policy-places--credential-key-p (symbol-name (car slot)))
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
                                (mcp-server-policy-places--credential-key-p (format "%s" part))))))
      (if (stringp value) (cons (cons value (or after-name named)) parts) parts)))))

(defun mcp-server-policy-places--working-state-p (variable)
  "Return non-nil if VARIABLE is a library's working state, and could hold text."
  (and (string-match-p mcp-server-policy-places--state-name-regexp (symbol-name variable))
       (not (custom-variable-p variable))
       (boundp variable)
       (let ((value (symbol-value variable)))
         (not (or (symbolp value) (numberp value) (markerp value) (bufferp value))))))

;;;; Where the dedicated tools may work

;; The places that a tool may read or write without asking, and the
;; files in them that Emacs or git would run.  Each set of places is
;; built when a call first needs it and kept until that call ends, so
;; that checking many files takes linear time.

(defvar-local mcp-server-policy-opened-by-client nil
  "Non-nil if a call opened this buffer's file.
Such a buffer does not bring its project into the allowed directories:
permission for one file would otherwise grow into one for a tree.")
(put 'mcp-server-policy-opened-by-client 'permanent-local t)

(defvar mcp-server-policy-places--sets 'mcp-server-policy-places--sets
  "The key under which a call keeps its sets of places.")

;;;;; Questions

(defun mcp-server-policy-allowed-place-p (file access)
  "Return non-nil if FILE, a true name, is in a place that is open to ACCESS."
  (or (mcp-server-policy-places--below-p file #'mcp-server-policy-places--working-directories)
      (gethash file (mcp-server-policy-places--set #'mcp-server-policy-places--open-files))
      (mcp-server-policy-places--below-p file #'mcp-server-policy-places--org-places)
      (gethash (string-remove-suffix "_archive" file)
               (mcp-server-policy-places--set #'mcp-server-policy-places--org-places))
      (mcp-server-policy-places--below-p file #'mcp-server-policy-project-roots)
      (and (eq access 'read)
           (or (gethash file (mcp-server-policy-places--set #'mcp-server-policy-places--init-files))
               (mcp-server-policy-places--library-p file)
               (mcp-server-policy-places--below-p file #'mcp-server-policy-places--package-trees)
               (mcp-server-policy-places--below-p file #'mcp-server-policy-places--reference-directories)))))

(defun mcp-server-policy-runs-by-itself-p (file)
  "Return non-nil if Emacs or git would act on a change to FILE, a true name."
  (and (or (let ((case-fold-search t))
             (string-match-p "/\\.git\\(?:/\\|\\'\\)\\|/[._]dir-locals[^/]*\\.elc?\\'" file))
           (mcp-server-policy-places--below-p file #'mcp-server-policy-places--init-files 'any-case)
           (mcp-server-policy-places--below-p file #'mcp-server-policy-places--configuration 'any-case)
           (mcp-server-policy-places--installed-p file))
       (not (and (not (file-directory-p file))
                 (member file (mapcar #'mcp-server-policy-true-name
                                      mcp-server-security-allowed-directories))))))

(defun mcp-server-policy-installed-library-p (file)
  "Return non-nil if FILE is a library of Emacs's, or one that the user installed.
No client can change such a file without permission."
  (let ((load-path (seq-difference (default-toplevel-value 'load-path)
                                   (mcp-server-policy-places--added-by-clients)))
        (name (mcp-server-policy-true-name file))
        ;; The sets of the call were made from all of `load-path'.
        (mcp-server-policy-places--sets 'mcp-server-policy--installed-sets))
    (and (mcp-server-policy-places--installed-p name) (mcp-server-policy-runs-by-itself-p name))))

(defun mcp-server-policy-project-roots ()
  "Return the root directories of the projects in which the user has files open.
The home directory and those above it are left out."
  (let ((directories (make-hash-table :test #'equal)))
    (dolist (buffer (buffer-list))
      (when-let* ((file (buffer-file-name buffer)))
        (unless (buffer-local-value 'mcp-server-policy-opened-by-client buffer)
          (puthash (file-name-directory file) t directories))))
    (delete-dups (delq nil (mapcar #'mcp-server-policy-project-root
                                   (hash-table-keys directories))))))

;;;;; Sets of places

(defun mcp-server-policy-places--set (places &optional any-case)
  "Return a hash table of the true names of the files that PLACES returns.
With ANY-CASE, they are in lower case."
  (let* ((call mcp-server-current-call)
         (key (list places any-case))
         (sets (and call (mcp-server-call-get call mcp-server-policy-places--sets))))
    (or (cdr (assoc key sets))
        (let ((set (make-hash-table :test #'equal)))
          (dolist (place (funcall places))
            (when (and (stringp place) (not (string-empty-p place)))
              (let ((name (directory-file-name (mcp-server-policy-true-name place))))
                (puthash (if any-case (downcase name) name) t set))))
          (when call
            (push (cons key set) (mcp-server-call-get call mcp-server-policy-places--sets)))
          set))))

(defun mcp-server-policy-places--parent (file)
  "Return the directory that holds FILE, with no final slash, or nil."
  (when-let* ((slash (string-match-p "/[^/]+\\'" file)))
    (substring file 0 (max slash 1))))

(defun mcp-server-policy-places--below-p (file places &optional any-case)
  "Return the one of the files that PLACES returns that FILE is at or below.
ANY-CASE ignores letter case, as some disks do."
  (let ((set (mcp-server-policy-places--set places any-case))
        (file (if any-case (downcase file) file)))
    ;; Only a remote name can still hold "..", which may lead anywhere.
    (unless (string-match-p "/\\.\\.\\(?:/\\|\\'\\)" file)
      (while (and file (not (gethash file set)))
        (setq file (mcp-server-policy-places--parent file)))
      file)))

(defun mcp-server-policy-too-wide-p (directory)
  "Return non-nil if DIRECTORY is the home directory or above, and so no project."
  (string-prefix-p (file-name-as-directory (mcp-server-policy-true-name directory))
                   (file-name-as-directory (mcp-server-policy-true-name "~"))))

(defun mcp-server-policy-places--unless-too-wide (place)
  "Return PLACE, unless it is no file name, or the home directory or above."
  (and (stringp place) (not (mcp-server-policy-too-wide-p place)) place))

(defun mcp-server-policy-places--value (variable)
  "Return the global value of VARIABLE, or nil if its library is not loaded."
  (and (default-boundp variable) (default-value variable)))

;;;;; The places

(defun mcp-server-policy-places--client-directory ()
  "Return the working directory of the calling client, if it is a usable one."
  (when-let* ((directory (and mcp-server-current-call
                              (mcp-server-call-directory mcp-server-current-call))))
    (and (not (mcp-server-policy-remote-name directory))
         (mcp-server-policy-places--unless-too-wide directory))))

(defun mcp-server-policy-places--working-directories ()
  "Return the client's directory, and those that the user has allowed."
  (cons (mcp-server-policy-places--client-directory) mcp-server-security-allowed-directories))

(defun mcp-server-policy-places--open-files ()
  "Return the files that buffers visit."
  (mapcar #'buffer-file-name (buffer-list)))

(defun mcp-server-policy-project-root (directory)
  "Return the root of the project that the local DIRECTORY is in, or nil."
  (when (and directory (not (mcp-server-policy-remote-name directory)))
    (require 'project)
    (when-let* ((project (ignore-errors (project-current nil directory))))
      (mcp-server-policy-places--unless-too-wide (expand-file-name (project-root project))))))

(defun mcp-server-policy-places--current-project ()
  "Return the directories of the project that the client or user is working on."
  (let ((buffer (mcp-server-user-buffer)))
    (if-let* ((directory (mcp-server-policy-places--client-directory)))
        (list directory (mcp-server-policy-project-root (file-name-as-directory directory)))
      (unless (buffer-local-value 'mcp-server-policy-opened-by-client buffer)
        (list (mcp-server-policy-project-root
               (buffer-local-value 'default-directory buffer)))))))

(defun mcp-server-policy-places--org-places ()
  "Return Org's directories, and its agenda and notes files."
  (let ((directories (append (mapcar #'mcp-server-policy-places--value
                                     '(org-directory org-roam-directory))
                             (mcp-server-policy-places--value
                              'mcp-server-emacs-tools-org-allowed-roots))))
    (cons (mcp-server-policy-places--value 'org-default-notes-file)
          (nconc (mapcar #'mcp-server-policy-places--unless-too-wide directories)
                 (mapcan #'mcp-server-policy-places--agenda-files
                         (mcp-server-policy-places--agenda-entries))))))

(defun mcp-server-policy-places--agenda-entries ()
  "Return the entries of the option that lists Org's agenda files."
  (let ((entries (mcp-server-policy-places--value 'org-agenda-files)))
    (cond ((listp entries) entries)
          ((file-readable-p entries)
           (with-temp-buffer
             (insert-file-contents entries)
             (mapcar #'substitute-in-file-name
                     (split-string (buffer-string) "[\r\n]+" t "[ \t]+")))))))

(defun mcp-server-policy-places--agenda-files (entry)
  "Return a new list of the agenda files that ENTRY stands for."
  (if (mcp-server-policy-remote-name entry)
      (list entry)
    (let ((file (expand-file-name entry (mcp-server-policy-places--value 'org-directory))))
      (if (file-directory-p file)
          (directory-files file t (or (mcp-server-policy-places--value 'org-agenda-file-regexp)
                                      "\\.org\\'"))
        (list file)))))

(defun mcp-server-policy-places--reference-directories ()
  "Return the directories of Info manuals, and of Emacs's data and C source."
  (mapcar #'mcp-server-policy-places--unless-too-wide
          (append (list data-directory (expand-file-name "src" source-directory)
                        (mcp-server-policy-places--value 'find-function-C-source-directory))
                  (mapcan (lambda (variable) (copy-sequence (mcp-server-policy-places--value variable)))
                          '(Info-directory-list Info-default-directory-list
                                                Info-additional-directory-list)))))

(defun mcp-server-policy-places--init-files ()
  "Return the files that Emacs loads at start, or would if they were there."
  (let ((in-directory (lambda (directory)
                        (list (expand-file-name "init.el" directory)
                              (expand-file-name "early-init.el" directory)))))
    (mapcan (lambda (file) (list file (concat file "c")))
            (seq-filter #'stringp
                        `(,user-init-file ,early-init-file ,custom-file "~/.emacs" "~/.emacs.el"
                                          ,@(mapcan in-directory
                                                    (list user-emacs-directory "~/.config/emacs")))))))

(defun mcp-server-policy-places--configuration ()
  "Return the other places that Emacs or git runs, and this server's own files."
  `("~/.gitconfig" "~/.config/git" "~/.doom.d" "~/.config/doom" "~/.spacemacs"
    ,(file-name-directory (mcp-server-state-file "audit"))
    ,@(mapcar #'mcp-server-policy-places--value '(abbrev-file-name savehist-file recentf-save-file))
    ,@(mcp-server-policy-places--value 'native-comp-eln-load-path)))

;;;;; Libraries

(defvar mcp-server-policy-places--load-path-before nil
  "The `load-path' with which the running call of the `eval' group began.")

(defvar mcp-server-policy-places--added nil
  "The directories that earlier calls have added to `load-path'.")

(defun mcp-server-policy-places--installed-p (file)
  "Return non-nil if FILE, a true name, belongs to an installed package.
A library in the project that is being worked on does not, unless it has
a repository of its own there."
  (or (mcp-server-policy-places--below-p file #'mcp-server-policy-places--package-trees 'any-case)
      (and (mcp-server-policy-places--library-p file 'any-case)
           (let ((project (mcp-server-policy-places--below-p file #'mcp-server-policy-places--current-project)))
             (or (not project)
                 (when-let* ((repository (locate-dominating-file file ".git")))
                   (length> (mcp-server-policy-true-name repository) (length project))))))))

(defun mcp-server-policy-places--library-p (file &optional any-case)
  "Return non-nil if Emacs can load FILE, a true name, by way of `load-path'.
ANY-CASE ignores letter case."
  (let ((parent (mcp-server-policy-places--parent file)))
    (or (gethash (if (and parent any-case) (downcase parent) parent)
                 (mcp-server-policy-places--set #'mcp-server-policy-places--load-path any-case))
        (and (string-match-p "\\.elc?\\(?:\\.gz\\)?\\'" (downcase file))
             (or (mcp-server-policy-places--below-p file #'mcp-server-policy-places--library-trees any-case)
                 (mcp-server-policy-places--linked-library-p file))))))

(defun mcp-server-policy-places--linked-library-p (file)
  "Return non-nil if a directory in `load-path' has a link to FILE, a true name."
  (let ((base (file-name-nondirectory file)))
    (seq-some (lambda (directory)
                (and (stringp directory)
                     (not (mcp-server-policy-remote-name directory))
                     (let ((link (expand-file-name base directory)))
                       (and (file-symlink-p link) (equal (mcp-server-policy-true-name link) file)))))
              load-path)))

(defun mcp-server-policy-places--load-path ()
  "Return the directories from which Emacs loads libraries."
  load-path)

(defun mcp-server-policy-places--library-trees ()
  "Return the directories of `load-path' whose subdirectories hold libraries too."
  (let ((home (file-name-as-directory (expand-file-name "~"))))
    (seq-remove (lambda (directory)
                  (or (not (stringp directory))
                      (string-prefix-p (file-name-as-directory (expand-file-name directory)) home)))
                load-path)))

(defun mcp-server-policy-places--package-trees ()
  "Return the trees of Emacs's own libraries and of package managers."
  (let ((straight (mcp-server-policy-places--value 'straight-base-dir)))
    `(,(expand-file-name "../lisp" data-directory)
      ,@(mapcar (lambda (name) (expand-file-name name user-emacs-directory))
                '("elpa" "straight" "elpaca"))
      ,(and (stringp straight) (expand-file-name "straight" straight))
      ,@(mapcar #'mcp-server-policy-places--value '(package-user-dir elpaca-directory))
      ,@(mcp-server-policy-places--value 'package-directory-list))))

(defun mcp-server-policy-places--added-by-clients ()
  "Return the directories that clients have added to `load-path'."
  (let ((now (default-toplevel-value 'load-path)))
    (if (or (not mcp-server-policy-places--load-path-before) (eq mcp-server-policy-places--load-path-before now))
        mcp-server-policy-places--added
      (append (seq-difference now mcp-server-policy-places--load-path-before)
              mcp-server-policy-places--added))))

(defun mcp-server-policy-places--note-load-path (call)
  "Remember the `load-path' that CALL starts with, if it can change that."
  (when (eq (mcp-server-call-trust call) 'lisp)
    (setq mcp-server-policy-places--added (mcp-server-policy-places--added-by-clients)
          mcp-server-policy-places--load-path-before (default-toplevel-value 'load-path))))

(defun mcp-server-policy-places--note-additions (call)
  "Remember what CALL has added to `load-path'."
  (when (eq (mcp-server-call-trust call) 'lisp)
    (setq mcp-server-policy-places--added (mcp-server-policy-places--added-by-clients)
          mcp-server-policy-places--load-path-before nil)))

(add-hook 'mcp-server-call-started-functions #'mcp-server-policy-places--note-load-path)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-policy-places--note-additions)

(provide 'mcp-server-policy-places)
;;; mcp-server-policy-places.el ends here
