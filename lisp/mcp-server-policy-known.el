;;; mcp-server-policy-known.el --- Tell the module which secrets there are  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A secret that has been copied no longer shows where it came from.  So the
;; module learns the secrets in sensitive buffers, files and variables, and
;; withholds them from whatever it sends.
;;
;; All buffers and variables are looked at once, in the first call.  While a
;; client stays connected, hooks then note the few buffers that are new or changed,
;; so that a call costs the same however many there are.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-policy-crypt)
(require 'mcp-server-policy-sensitive)
(require 'mcp-server-redaction)

(declare-function mcp-server-native-clients "ext:mcp-server-native" ())
(declare-function mcp-server-native-secrets-learn "ext:mcp-server-native" (string nature source))
(declare-function mcp-server-native-secrets-learn-file "ext:mcp-server-native" (rules file))
(declare-function mcp-server-native-secrets-note-copied "ext:mcp-server-native" (word))
(declare-function mcp-server-native-secrets-release "ext:mcp-server-native" (sources))
(declare-function mcp-server-native-secrets-start "ext:mcp-server-native" ())
(declare-function mcp-server-native-secrets-survey "ext:mcp-server-native"
                  (survey rules directory force))
(defvar mcp-server-guard-scope)

(defconst mcp-server-policy-known--max-chars (* 1024 1024)
  "The most characters of a sensitive buffer whose secrets are learned.")

(defconst mcp-server-policy-known--max-deletions 200
  "The most deletions from a sensitive buffer whose secrets are learned.")

(defconst mcp-server-policy-known--max-key-chars 20000
  "The most characters that a private key has.")

(defvar mcp-server-policy-known--rules nil
  "The path rules under which the module has learned what it knows.")

(defvar mcp-server-policy-known--survey nil
  "What the module has seen of the disk.")

(defvar mcp-server-policy-known--watching nil
  "Non-nil while hooks note what is new.")

(defvar mcp-server-policy-known--pending nil
  "The buffers to look at before the next call.")

(defvar mcp-server-policy-known--last-library nil
  "The newest entry of `load-history' whose variables have been looked at.")

(defvar mcp-server-policy-known--variables nil
  "The variables that may hold credentials, each with the value last learned.")

(defvar mcp-server-policy-known--last-kill nil
  "The newest entry of `kill-ring' that has been looked at.")

(defvar mcp-server-policy-known--last-command nil
  "The newest entry of `shell-command-history' that has been looked at.")

(defvar mcp-server-policy-known--encrypted nil
  "The buffers that visit encrypted files.")

(defvar mcp-server-policy-known--released nil
  "The sources whose secrets the running call has permission for.")

(defvar-local mcp-server-policy-known--studied nil
  "The state in which this buffer's secrets were learned.")
(put 'mcp-server-policy-known--studied 'permanent-local t)

;;;; Interface

(defun mcp-server-policy-known-study (buffer)
  "Learn the secrets in BUFFER, unless it is as it was."
  (with-current-buffer (or (buffer-base-buffer buffer) buffer)
    (mcp-server-policy-known--follow-rules)
    (let ((state (list (buffer-chars-modified-tick) buffer-file-name major-mode
                       mcp-server-policy-known--survey)))
      (unless (equal state mcp-server-policy-known--studied)
        (let ((mcp-server-guard-scope nil))
          (save-excursion
            (save-restriction
              (save-match-data
                (widen)
                (mcp-server-policy-known--learn-buffer)))))
        (setq mcp-server-policy-known--studied state)))))

(defun mcp-server-policy-known-survey (directory &optional force)
  "Learn the secrets of the sensitive files in and near DIRECTORY.
Unless FORCE is non-nil, a look of a moment ago will do."
  (when-let* ((directory (mcp-server-policy-local-directory directory)))
    (mcp-server-native-secrets-survey
     mcp-server-policy-known--survey mcp-server-policy-known--rules directory force)))

(defun mcp-server-policy-known-release (source)
  "Let the secrets of SOURCE, a file's or a buffer's name, pass in this call."
  (unless (member source mcp-server-policy-known--released)
    (push source mcp-server-policy-known--released)
    (mcp-server-native-secrets-release (vconcat mcp-server-policy-known--released))))

;;;; Before each call

(defun mcp-server-policy-known--update (call)
  "Learn what is new before CALL runs."
  (when mcp-server-policy-known--released
    (mcp-server-native-secrets-release (vconcat (setq mcp-server-policy-known--released nil))))
  (mcp-server-policy-known--follow-rules)
  (unless mcp-server-policy-known--watching
    (mcp-server-policy-known--start))
  (mcp-server-policy-known-survey (or (mcp-server-call-directory call)
                                      (buffer-local-value 'default-directory (mcp-server-user-buffer)))
                                  mcp-server-policy-known--pending)
  (while mcp-server-policy-known--pending
    (mcp-server-policy-known--take-in (pop mcp-server-policy-known--pending)))
  (mcp-server-policy-known--find-variables)
  (mcp-server-policy-known--learn-variables)
  (mcp-server-policy-known--learn-kills)
  (mcp-server-policy-known--learn-command))

(defun mcp-server-policy-known--follow-rules ()
  "Start afresh if the user has changed which files are sensitive."
  (let ((rules (mcp-server-policy-path-rules)))
    (unless (eq rules mcp-server-policy-known--rules)
      (mcp-server-policy-known--stop)
      (setq mcp-server-policy-known--rules rules
            mcp-server-policy-known--survey (mcp-server-native-secrets-start)
            mcp-server-policy-known--variables nil
            mcp-server-policy-known--last-library nil
            mcp-server-policy-known--last-kill nil
            mcp-server-policy-known--last-command nil))))

;;;; Hooks

(defconst mcp-server-policy-known--hooks
  '((after-change-major-mode-hook . mcp-server-policy-known--note-buffer)
    (find-file-hook . mcp-server-policy-known--note-file))
  "The hooks that tell what is new, each with its function.")

(defun mcp-server-policy-known--start ()
  "Take in every buffer, and watch for more if a client is connected."
  (setq mcp-server-policy-known--pending (buffer-list))
  (when (mcp-server-native-clients)
    (setq mcp-server-policy-known--watching t)
    (pcase-dolist (`(,hook . ,function) mcp-server-policy-known--hooks)
      (add-hook hook function))))

(defun mcp-server-policy-known--stop ()
  "Take away the hooks."
  (when mcp-server-policy-known--watching
    (setq mcp-server-policy-known--watching nil
          mcp-server-policy-known--pending nil)
    (pcase-dolist (`(,hook . ,function) mcp-server-policy-known--hooks)
      (remove-hook hook function))
    (dolist (buffer (buffer-list))
      (with-current-buffer buffer
        (remove-hook 'after-change-functions #'mcp-server-policy-known--note-buffer t)
        (remove-hook 'kill-buffer-hook #'mcp-server-policy-known--note-kill t)))))

(defun mcp-server-policy-known--stop-if-alone ()
  "Take away the hooks if the last client has left."
  (unless (mcp-server-native-clients)
    (mcp-server-policy-known--stop)))

(defun mcp-server-policy-known--note-buffer (&rest _)
  "Have the current buffer looked at before the next call."
  (let ((buffer (or (buffer-base-buffer) (current-buffer))))
    (unless (or (eq buffer (car mcp-server-policy-known--pending))
                (eq (aref (buffer-name buffer) 0) ?\s)
                (memq buffer mcp-server-policy-known--pending))
      (setq mcp-server-policy-known--pending
            (cons buffer (seq-filter #'buffer-live-p mcp-server-policy-known--pending))))))

(defun mcp-server-policy-known--note-file ()
  "Learn at once from a file that a call or the user opens, who may soon close it."
  (mcp-server-policy-known--take-in (current-buffer)))

(defun mcp-server-policy-known--note-kill ()
  "Learn from the current buffer before it goes, since its copies stay."
  (with-demoted-errors "MCP server: %S"
    (mcp-server-policy-known-study (current-buffer))
    (mcp-server-native-secrets-learn "" "decrypted" (buffer-name))))

;;;; Buffers

(defun mcp-server-policy-known--take-in (buffer)
  "Learn the secrets in BUFFER, and follow its changes if it is a place for them."
  (when (and (buffer-live-p buffer) (not (eq (aref (buffer-name buffer) 0) ?\s)))
    (with-current-buffer buffer
      ;; As envrc gives each project.
      (when (local-variable-p 'process-environment) (mcp-server-redaction-update))
      (when (or buffer-file-name (derived-mode-p 'org-mode))
        (with-demoted-errors "MCP server: %S"
          (mcp-server-policy-known-study buffer))
        (when (and mcp-server-policy-known--watching
                   (or (derived-mode-p 'org-mode) (mcp-server-policy-buffer-secret buffer)))
          (add-hook 'after-change-functions #'mcp-server-policy-known--note-buffer nil t)
          (add-hook 'kill-buffer-hook #'mcp-server-policy-known--note-kill nil t))))))

(defun mcp-server-policy-known--learn-buffer ()
  "Learn the secrets in the current buffer, which is widened."
  (pcase-dolist (`(,beg . ,end) (mcp-server-policy-known--find-keys))
    (mcp-server-native-secrets-learn (buffer-substring-no-properties beg end) "ordinary" ""))
  ;; The variable may have been set after its library was looked at.
  (pcase (and (derived-mode-p 'help-mode) (bound-and-true-p help-xref-stack-item))
    (`(,_ ,(and (pred symbolp) symbol) . ,_)
     (mcp-server-policy-known--consider symbol)
     (mcp-server-policy-known--learn-variables)))
  (when (and (featurep 'org-crypt) (not (mcp-server-policy-hidden-buffer-p (current-buffer))))
    (mcp-server-policy-known--learn-decrypted
     (mapconcat #'mcp-server-policy-crypt-text (mcp-server-policy-withheld-spans) "\n") (buffer-name)))
  (pcase (and buffer-file-name (mcp-server-policy-buffer-secret (current-buffer)))
    (`(file . ,file)
     (unless (mcp-server-policy-remote-name buffer-file-name)
       (mcp-server-native-secrets-learn-file mcp-server-policy-known--rules buffer-file-name))
     (mcp-server-native-secrets-learn (mcp-server-policy-known--deletions) "settings" file)
     (let ((text (buffer-substring-no-properties 1 (min (point-max) mcp-server-policy-known--max-chars))))
       (if (or (derived-mode-p 'prog-mode) (not (string-match-p "\\.\\(?:gpg\\|age\\)\\'" file)))
           (mcp-server-native-secrets-learn text (if (derived-mode-p 'text-mode) "notes" "settings") file)
         (setq mcp-server-policy-known--encrypted
               (seq-filter #'buffer-live-p (seq-union mcp-server-policy-known--encrypted (list (current-buffer)))))
         (mcp-server-policy-known--learn-decrypted text file))))))

(defun mcp-server-policy-known--learn-decrypted (text source)
  "Learn the decrypted TEXT of SOURCE, with its short lines that have a code."
  (dolist (line (split-string text "\n" t "[-+*| \t]+"))
    (when (and (< 7 (length line) 16) (string-match-p "\\`[[:alpha:]].* .*[0-9]" line))
      (mcp-server-native-secrets-learn line "credential" source)))
  (mcp-server-native-secrets-learn text "decrypted" source))

(defun mcp-server-policy-known--from-encrypted-p (text)
  "Return non-nil if an open encrypted file has TEXT, or had until it was cut."
  (seq-some (lambda (buffer)
              (and (buffer-live-p buffer)
                   (with-current-buffer buffer
                     (save-excursion
                       (save-restriction
                         (widen)
                         (or (string-search text (mcp-server-policy-known--deletions))
                             (progn (goto-char (point-min)) (search-forward text nil t))))))))
            mcp-server-policy-known--encrypted))

(defun mcp-server-policy-known--find-keys ()
  "Return the spans in which the current buffer may have a private key."
  (goto-char (point-min))
  (let (spans)
    (while (search-forward "-----BEGIN " nil t)
      (when (looking-at-p "[A-Z0-9 ]*PRIVATE KEY")
        (push (cons (match-beginning 0) (min (point-max) (+ (point) mcp-server-policy-known--max-key-chars)))
              spans)))
    (mcp-server-policy-merge-spans spans)))

(defun mcp-server-policy-known--deletions ()
  "Return the latest deletions from the current buffer, each in its line."
  (let ((entries buffer-undo-list)
        (room mcp-server-policy-known--max-deletions)
        (inhibit-field-text-motion t)
        (lines (list "")))
    (while (and (consp entries) (> room 0))
      (pcase (pop entries)
        (`(,(and (pred stringp) text) . ,position)
         (when (length< text mcp-server-policy-known--max-key-chars)
           (goto-char (abs position))
           (push (concat (buffer-substring-no-properties
                          (max (line-beginning-position) (- (point) 200)) (point))
                         text)
                 lines))
         (setq room (1- room)))))
    (string-join (nreverse lines) "\n")))

;;;; Variables and histories

(defun mcp-server-policy-known--find-variables ()
  "Consider every variable, or those of the libraries loaded since the last call."
  (if (not mcp-server-policy-known--last-library)
      (mapatoms #'mcp-server-policy-known--consider)
    (let ((libraries load-history))
      (while (and libraries (not (eq (car libraries) mcp-server-policy-known--last-library)))
        (dolist (entry (cdr (pop libraries)))
          (when (symbolp entry) (mcp-server-policy-known--consider entry))))))
  (setq mcp-server-policy-known--last-library (car load-history)))

(defun mcp-server-policy-known--consider (symbol)
  "Follow the variable SYMBOL if it is a place for credentials."
  (when (and (default-boundp symbol)
             (not (keywordp symbol))
             (or (mcp-server-policy-credential-name-p symbol)
                 (and (or (custom-variable-p symbol) (stringp (default-value symbol)))
                      (mcp-server-policy-credentials symbol (default-value symbol))))
             (not (assq symbol mcp-server-policy-known--variables)))
    (push (list symbol) mcp-server-policy-known--variables)))

(defun mcp-server-policy-known--learn-variables ()
  "Learn the credentials of the variables that have new values."
  (dolist (entry mcp-server-policy-known--variables)
    (let ((value (and (default-boundp (car entry)) (default-value (car entry)))))
      (unless (eq value (cdr entry))
        (setcdr entry value)
        (dolist (credential (mcp-server-policy-credentials (car entry) value))
          (mcp-server-native-secrets-learn credential "credential" "variables"))))))

(defun mcp-server-policy-known--learn-kills ()
  "Look at what the user has cut or copied since the last call."
  (let ((kills kill-ring))
    (while (and kills (not (eq (car kills) mcp-server-policy-known--last-kill)))
      (let ((kill (pop kills)))
        (when (and (stringp kill) (length< kill mcp-server-policy-known--max-key-chars))
          (when (text-property-not-all 0 (length kill) 'org-crypt-text nil kill)
            (mcp-server-native-secrets-learn kill "decrypted" (concat "kill " (md5 kill nil nil 'utf-8-emacs))))
          (when (mcp-server-policy-known--from-encrypted-p kill)
            (dolist (line (split-string kill "\n" t "[-+*| \t]+"))
              ;; A plain word may as well have been copied from anywhere else.
              (when (and (length> line 5) (string-match-p "[^[:alpha:]]" line))
                (mcp-server-native-secrets-learn line "credential" "kills"))))
          (when (eq kill (car (bound-and-true-p password-store-kill-ring-pointer)))
            (mcp-server-native-secrets-learn kill "credential" "kills"))
          (when (length< kill 40)
            (mcp-server-native-secrets-note-copied (string-trim kill)))))))
  (setq mcp-server-policy-known--last-kill (car kill-ring)))

(defun mcp-server-policy-known--learn-command ()
  "Learn from the files that the user's last shell command names.
Its output does not say where it comes from."
  (unless (eq (car shell-command-history) mcp-server-policy-known--last-command)
    (setq mcp-server-policy-known--last-command (car shell-command-history))
    (dolist (name (list shell-command-buffer-name shell-command-buffer-name-async))
      (when-let* ((output (get-buffer name))
                  (directory (mcp-server-policy-local-directory
                              (buffer-local-value 'default-directory output))))
        (dolist (word (split-string (or (car shell-command-history) "") "[ \t\"'<>|;&=:]+" t))
          (let ((file (expand-file-name word directory)))
            (mcp-server-native-secrets-learn-file mcp-server-policy-known--rules file)
            ;; As from git show, the output may have values that the file has lost.
            (when-let* (((file-regular-p file))
                        (origin (mcp-server-policy-sensitive-file-p file)))
              (mcp-server-native-secrets-learn
               (with-current-buffer output
                 (buffer-substring-no-properties
                  (point-min) (min (point-max) (+ (point-min) mcp-server-policy-known--max-chars))))
               "settings" origin))))))))

(add-hook 'mcp-server-call-started-functions #'mcp-server-policy-known--update)
(add-hook 'mcp-server-clients-changed-hook #'mcp-server-policy-known--stop-if-alone)
(add-hook 'mcp-server-stop-hook #'mcp-server-policy-known--stop)

(provide 'mcp-server-policy-known)
;;; mcp-server-policy-known.el ends here
