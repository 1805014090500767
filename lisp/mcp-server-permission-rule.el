;;; mcp-server-permission-rule.el --- Answers that cover more than was asked  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A need may name its subject, and a rule covers every subject of a kind.
;;
;;   Subject                     Rule
;;   (command LINE DIRECTORY)    (command PREFIX DIRECTORY)
;;   (read FILE), (write FILE)   (read DIRECTORY), (write DIRECTORY)
;;   (function SYMBOL)           the same
;;   (repl BUFFER)               the same, or with the buffer's name
;;
;; The subject (guess . SUBJECT) is good for an offer, but no rule covers it.
;; A rule is kept here until Emacs exits, or for good in one of the options.

;;; Code:

(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-policy-places)

(mcp-server-declare-module)
(declare-function custom-file "cus-edit" (&optional no-error))
(defvar vc-follow-symlinks)

(defconst mcp-server-permission-rule--options
  '((command . mcp-server-security-allowed-commands)
    (write . mcp-server-security-allowed-directories)
    (function . mcp-server-security-allowed-dangerous-functions)
    (repl . mcp-server-security-allowed-repls))
  "For each kind of rule that can be saved, the option that holds it.")

(defconst mcp-server-permission-rule--spellings
  '(("pytest" "python -m pytest" "python3 -m pytest"))
  "Sets of prefixes that run the same program, and so are offered together.")

(defconst mcp-server-permission-rule--remote-home
  (rx bos (? (or (seq "~" (* (not "/"))) "/root" (seq "/" (or "home" "Users") (? "/" (+ (not "/"))))))
      (? "/") eos)
  "Matches a directory that is likely a home on another host, or above one.")

(defvar mcp-server-permission-rule--granted nil
  "The rules that hold until Emacs exits, as (RULE . TIME).")

(defvar mcp-server-permission-rule--homes nil
  "The remote home directories that are known, as (NAME-WITH-TILDE . FULL-NAME).")

;;;; What the rules cover

(defun mcp-server-permission-rule-note-home (name full)
  "Note that the remote directory NAME, which ends in ~/ or ~USER/, is FULL."
  (setf (alist-get name mcp-server-permission-rule--homes nil nil #'equal) (file-name-as-directory full)))

(defun mcp-server-permission-rule-covers-p (subject)
  "Return non-nil if a rule covers SUBJECT.
A command's directory of nil stands for whichever a rule names."
  (pcase subject
    (`(function ,function)
     (or (memq function mcp-server-security-allowed-dangerous-functions)
         (assoc subject mcp-server-permission-rule--granted)))
    (`(repl ,buffer)
     (or (assoc subject mcp-server-permission-rule--granted)
         (member (buffer-name buffer) mcp-server-security-allowed-repls)))
    (`(command ,line ,directory)
     (dolist (entry (ensure-list mcp-server-security-allowed-commands))
       (unless (mcp-server-permission-rule--entry-p entry)
         (mcp-server-fail "mcp-server-security-allowed-commands has %S, where it needs strings as \
\(DIRECTORY PREFIX...) with an absolute directory. Ask the user to correct that." entry)))
     (seq-some (pcase-lambda (`(,_ ,prefix ,tree))
                 (and (mcp-server-native-command-starts-with-p line prefix)
                      (or (not directory) (mcp-server-permission-rule--within-p directory tree))))
               (mcp-server-permission-rule--in-force 'command)))
    (`(,(and access (or 'read 'write)) ,file)
     (seq-some (lambda (rule) (mcp-server-permission-rule--within-p file (cadr rule)))
               (append (mcp-server-permission-rule--in-force 'write)
                       (and (eq access 'read) (mcp-server-permission-rule--in-force 'read)))))))

(defun mcp-server-permission-rule--in-force (kind)
  "Return the rules of KIND."
  (append (seq-filter (lambda (rule) (eq (car rule) kind))
                      (mapcar #'car mcp-server-permission-rule--granted))
          (when-let* ((option (alist-get kind mcp-server-permission-rule--options)))
            (mcp-server-permission-rule--from-value kind (symbol-value option)))))

(defun mcp-server-permission-rule--within-p (file tree)
  "Return non-nil if FILE is the directory TREE, or is below it."
  (let ((name (mcp-server-permission-rule--as-tree file)))
    (and (file-name-absolute-p tree)
         ;; Only a remote name can still hold "..", which may lead anywhere.
         (not (string-search "/../" name))
         (string-prefix-p (mcp-server-permission-rule--from-home (mcp-server-permission-rule--as-tree tree))
                          (mcp-server-permission-rule--from-home name)))))

(defun mcp-server-permission-rule--from-home (tree)
  "Return TREE with the full name of a remote home directory, if that is known."
  (pcase (assoc tree mcp-server-permission-rule--homes #'string-prefix-p)
    (`(,name . ,full) (concat full (substring tree (length name))))
    (_ tree)))

(defun mcp-server-permission-rule--as-tree (file)
  "Return the true name of FILE, with a final slash."
  (concat (string-remove-suffix "/" (mcp-server-policy-true-name file)) "/"))

;;;; Offers

(defun mcp-server-permission-rule-offers (subjects)
  "Return the ways to cover SUBJECTS and their like, the likeliest first.
Each is a list of rules.  A subject that suits no rule is left out."
  (let ((each (delq nil (mapcar #'mcp-server-permission-rule--offers subjects))))
    (mapcar (lambda (index)
              (seq-uniq (seq-mapcat (lambda (offers) (or (nth index offers) (car offers))) each)))
            (number-sequence 0 (1- (apply #'max 0 (mapcar #'length each)))))))

(defun mcp-server-permission-rule--offers (subject)
  "Return the lists of rules of which each would cover SUBJECT."
  (pcase subject
    (`(guess . ,subject) (mcp-server-permission-rule--offers subject))
    (`(command ,line ,directory)
     (when-let* ((prefixes (mcp-server-native-command-offers line))
                 (tree (car (mcp-server-permission-rule--trees directory))))
       (mapcar (lambda (prefix)
                 (mapcar (lambda (spelling) (list 'command spelling tree))
                         (or (seq-find (lambda (set) (member prefix set)) mcp-server-permission-rule--spellings)
                             (list prefix))))
               prefixes)))
    (`(,(and access (or 'read 'write)) ,file)
     (mapcar (lambda (tree) `((,access ,tree)))
             (mcp-server-permission-rule--trees
              (if (and (not (mcp-server-policy-remote-name file)) (file-directory-p file))
                  file
                (replace-regexp-in-string "[^/:]*\\'" "" file)))))
    (`(,(or 'function 'repl) ,_) `((,subject)))))

(defun mcp-server-permission-rule--trees (directory)
  "Return the project of DIRECTORY, then it and its parents below the home."
  (let* ((tree (mcp-server-permission-rule--as-tree directory))
         (remote (mcp-server-policy-remote-name tree))
         (host (if remote (mcp-server-policy-remote-host tree) ""))
         (home (mcp-server-permission-rule--as-tree "~"))
         (trees (when-let* ((root (mcp-server-policy-project-root tree)))
                  (list (mcp-server-permission-rule--as-tree root)))))
    (while (and (string-suffix-p "/" tree)
                (not (string-search "/../" tree))
                (not (if remote
                         (string-match-p mcp-server-permission-rule--remote-home
                                         (string-remove-prefix host tree))
                       (string-prefix-p tree home))))
      (push tree trees)
      (setq tree (replace-regexp-in-string "[^/:]*/\\'" "" tree)))
    (mapcar (lambda (tree) (if (string-prefix-p home tree) (concat "~/" (substring tree (length home))) tree))
            (delete-dups (nreverse trees)))))

(defun mcp-server-permission-rule-describe (rules)
  "Return a list of phrases that say what RULES allow."
  (mapcar (lambda (group)
            (pcase-exhaustive (cadr group)
              (`(command ,_ ,tree)
               (format "commands in %s that start with %s" tree
                       (mapconcat (lambda (rule) (format "\"%s\"" (cadr rule))) (cdr group) " or ")))
              (`(read ,tree) (format "reading below %s (and writing, if always)" tree))
              (`(write ,tree) (format "reading and writing below %s" tree))
              (`(function ,function) (format "%s, with any arguments and in any directory" function))
              (`(repl ,buffer) (format "any input to %s" buffer))))
          (seq-group-by (lambda (rule) (or (nth 2 rule) rule)) rules)))

;;;; Granting and revoking

(defun mcp-server-permission-rule-grant (rules &optional always)
  "Let RULES hold until Emacs exits, or with ALWAYS save them in the options."
  (if (not always)
      (dolist (rule rules)
        (setf (alist-get rule mcp-server-permission-rule--granted nil nil #'equal) (current-time)))
    (pcase-dolist (`(,kind . ,rules)
                   (seq-group-by #'car (delq nil (mapcar #'mcp-server-permission-rule--for-good rules))))
      (let ((option (alist-get kind mcp-server-permission-rule--options)))
        (mcp-server-permission-rule--save
         option (seq-reduce #'mcp-server-permission-rule--add rules (default-value option)))))))

(defun mcp-server-permission-rule-revoke (key)
  "Withdraw the rules that KEY names, from the options too."
  (let ((named (lambda (rule) (equal (mcp-server-permission-rule--key rule) key))))
    (setq mcp-server-permission-rule--granted
          (seq-remove (lambda (entry) (funcall named (car entry))) mcp-server-permission-rule--granted))
    (pcase-dolist (`(,kind . ,option) mcp-server-permission-rule--options)
      (when-let* ((rule (seq-find named (mcp-server-permission-rule--from-value kind (default-value option)))))
        (let ((value (mcp-server-permission-rule--remove (default-value option) rule)))
          (if (mcp-server-permission-rule--saved-p rule)
              (mcp-server-permission-rule--save option value)
            (set-default option value)
            (message "MCP: revoked until Emacs exits.  If your init file sets %s, change it there" option)))))))

(defun mcp-server-permission-rule-clear ()
  "Withdraw the rules that are in no option."
  (setq mcp-server-permission-rule--granted nil))

(defun mcp-server-permission-rule-list ()
  "Return every rule in force, as (KEY ANSWER TIME).
ANSWER is `similar', `always', or `option' if Customize has not saved it."
  (append (mapcan (pcase-lambda (`(,rule . ,time))
                    (when (mcp-server-permission-rule--for-good rule)
                      (list (list (mcp-server-permission-rule--key rule) 'similar time))))
                  mcp-server-permission-rule--granted)
          (mapcan (pcase-lambda (`(,kind . ,option))
                    (mapcar (lambda (rule)
                              (list (mcp-server-permission-rule--key rule)
                                    (if (mcp-server-permission-rule--saved-p rule) 'always 'option)
                                    nil))
                            (mcp-server-permission-rule--from-value kind (default-value option))))
                  mcp-server-permission-rule--options)))

(defun mcp-server-permission-rule--key (rule)
  "Return the name of RULE, as (OPERATION . DATA)."
  (pcase-exhaustive rule
    (`(command ,prefix ,tree) (cons 'run-commands (format "%s in %s" prefix tree)))
    (`(read ,tree) (cons 'read-directory tree))
    (`(write ,tree) (cons 'write-directory tree))
    (`(function ,function) (list function))
    (`(repl ,buffer) (cons 'send-input (format "%s" buffer)))))

;;;; Rules in the options

(defun mcp-server-permission-rule--for-good (rule)
  "Return RULE as an option can hold it, or nil if its buffer is gone."
  (pcase rule
    (`(read ,tree) (list 'write tree))
    (`(repl ,buffer) (and (buffer-live-p buffer) (list 'repl (buffer-name buffer))))
    (_ rule)))

(defun mcp-server-permission-rule--from-value (kind value)
  "Return the rules of KIND in VALUE, that of their option."
  (if (not (eq kind 'command))
      (mapcar (lambda (entry) (list kind entry))
              (seq-filter (if (eq kind 'function) #'symbolp #'stringp) value))
    (mapcan (lambda (entry) (mapcar (lambda (prefix) (list 'command prefix (car entry))) (cdr entry)))
            (seq-filter #'mcp-server-permission-rule--entry-p (ensure-list value)))))

(defun mcp-server-permission-rule--entry-p (entry)
  "Return non-nil if ENTRY is fit for `mcp-server-security-allowed-commands'."
  (and (consp entry) (proper-list-p entry) (seq-every-p #'stringp entry) (file-name-absolute-p (car entry))))

(defun mcp-server-permission-rule--add (value rule)
  "Return VALUE, that of an option, with RULE in it."
  (pcase rule
    ((guard (member rule (mcp-server-permission-rule--from-value (car rule) value))) value)
    (`(command ,prefix ,tree)
     (if-let* ((old (assoc tree value)))
         (mapcar (lambda (entry) (if (eq entry old) (append old (list prefix)) entry)) value)
       (append value `((,tree ,prefix)))))
    (_ (append value (cdr rule)))))

(defun mcp-server-permission-rule--remove (value rule)
  "Return VALUE, that of an option, without RULE."
  (pcase rule
    (`(command ,prefix ,tree)
     (remove (list tree)
             (mapcar (lambda (entry)
                       (if (equal (car-safe entry) tree) (cons tree (remove prefix (cdr entry))) entry))
                     value)))
    (_ (remove (cadr rule) value))))

(defun mcp-server-permission-rule--saved-p (rule)
  "Return non-nil if Customize has saved RULE."
  (let ((saved (get (alist-get (car rule) mcp-server-permission-rule--options) 'saved-value)))
    (member rule (mcp-server-permission-rule--from-value (car rule) (eval (car saved) t)))))

(defun mcp-server-permission-rule--save (option value)
  "Give OPTION the VALUE, and save it or tell the user why not."
  (require 'cus-edit)
  (set-default option value)
  (let ((before (copy-tree (symbol-plist option))))
    (condition-case failure
        ;; The answer may have come from a client, with nobody at Emacs to be asked.
        (let ((inhibit-interaction t)
              (enable-local-variables :safe)
              (vc-follow-symlinks t)
              (file (mcp-server-permission-rule--custom-file)))
          (let ((inhibit-message t)) (customize-save-variable option value))
          (message "MCP: saved %s in %s" option (abbreviate-file-name file)))
      (error (setplist option before)
             (message "MCP: this holds only until Emacs exits.  Cannot save %s: %s"
                      option (error-message-string failure))))))

(defun mcp-server-permission-rule--custom-file ()
  "Return the file in which Customize saves, or signal why it should not now."
  (let* ((file (or (custom-file t) (error "Emacs has not loaded an init file")))
         (buffer (find-buffer-visiting file)))
    (cond ((and (file-exists-p file) (not (file-regular-p file))) (error "%s is no regular file" file))
          ;; Customize would save the user's half-made edit along.
          ((and buffer (buffer-modified-p buffer)) (error "%s has unsaved changes" (buffer-name buffer)))
          (t file))))

(provide 'mcp-server-permission-rule)
;;; mcp-server-permission-rule.el ends here
