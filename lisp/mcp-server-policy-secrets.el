;;; mcp-server-policy-secrets.el --- The secrets that this Emacs holds  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Decrypted Org entries, and the values in sensitive files and variables, which
;; the module then knows wherever they turn up.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-policy-places)
(require 'mcp-server-under-way)

(mcp-server-declare-module)
(declare-function org-end-of-meta-data "org" (&optional full))
(declare-function org-end-of-subtree "org" (&optional invisible-ok to-heading))
(defvar org-crypt-tag-matcher)
(defvar org-file-tags)
(defvar mcp-server-guard-scope)

(defconst mcp-server-policy-secrets--known-max-key-chars 20000
  "The most characters that a private key has.")

;;;; Keep decrypted Org entries in their buffer

;; org-crypt puts secret text into an ordinary buffer.  That text is known in
;; two ways: its heading has the tag that makes org-crypt encrypt it, or it has
;; the property that org-crypt gives what it decrypts, which follows a copy.

(defvar-local mcp-server-policy-secrets--crypt-cache nil
  "The spans of this buffer, after the state that they were found in.")

;;;;; Finding

(defun mcp-server-policy-withheld-spans ()
  "Return the decrypted text of the widened current buffer, as sorted (BEG . END).
That is the body of each org-crypt entry that is in clear, with its
children, and any copy of such text.  The list must not be changed."
  (when (featurep 'org-crypt)
    (with-current-buffer (or (buffer-base-buffer) (current-buffer))
      (let ((state (list (buffer-chars-modified-tick) major-mode org-crypt-tag-matcher)))
        (unless (equal state (car mcp-server-policy-secrets--crypt-cache))
          (setq mcp-server-policy-secrets--crypt-cache
                (cons state (mcp-server-policy-secrets--merge-spans
                             (nconc (mcp-server-policy-secrets--crypt-tagged)
                                    (mcp-server-policy-secrets--crypt-marked))))))
        (if (mcp-server-policy-secrets--crypt-edits-block-p)
            (list (cons 1 (1+ (buffer-size))))
          (cdr mcp-server-policy-secrets--crypt-cache))))))

(defun mcp-server-policy-secrets--crypt-edits-block-p ()
  "Return non-nil if the current buffer edits a block of a decrypted entry."
  (when-let* ((marker (mcp-server-under-way-edit-start))
              (source (marker-buffer marker))
              ((not (eq source (current-buffer)))))
    (with-current-buffer source (mcp-server-policy-withheld-p marker))))

(defun mcp-server-policy-withheld-p (beg &optional end)
  "Return non-nil if any text from BEG to END, or that at BEG, is decrypted."
  (seq-some (lambda (span) (and (< beg (cdr span)) (< (car span) (or end (1+ beg)))))
            (mcp-server-policy-withheld-spans)))

(defun mcp-server-policy-secrets--merge-spans (spans)
  "Return SPANS, each (BEG . END), sorted and with none that overlap."
  (let (merged)
    (dolist (span (sort spans #'car-less-than-car) (nreverse merged))
      (if (and merged (<= (car span) (cdar merged)))
          (setcdr (car merged) (max (cdr span) (cdar merged)))
        (push (cons (car span) (cdr span)) merged)))))

(defmacro mcp-server-policy-secrets--crypt-from-top (&rest body)
  "Run BODY at the start of the whole buffer, and leave no trace of it."
  (declare (indent 0) (debug t))
  `(save-excursion
     (save-restriction
       (save-match-data
         (widen)
         (goto-char (point-min))
         ,@body))))

(defun mcp-server-policy-secrets--crypt-tagged ()
  "Return the spans that org-crypt would encrypt in the current buffer."
  (when (derived-mode-p 'org-mode)
    (mcp-server-policy-secrets--crypt-from-top
      (let* ((tags (seq-remove (lambda (term) (string-prefix-p "-" term))
                               (split-string (string-replace "-" "&-" org-crypt-tag-matcher) "[+&|]" t)))
             (wanted (if (seq-intersection tags org-file-tags)
                         "^\\*+ "
                       (concat ":" (regexp-opt tags) ":\\(?:[[:alnum:]_@#%]+:\\)*[ \t]*$")))
             spans)
        (while (re-search-forward wanted nil t)
          (forward-line 0)
          (if (not (looking-at-p "\\*+ "))
              (forward-line 1)
            (let ((end (save-excursion (org-end-of-subtree t t) (point))))
              (org-end-of-meta-data 'standard)
              (when-let* (((not (looking-at-p "[ \t]*-----BEGIN PGP MESSAGE-----$")))
                          (span (mcp-server-policy-secrets--crypt-trim (point) end)))
                (push span spans)
                (goto-char end)))))
        (nreverse spans)))))

(defun mcp-server-policy-secrets--crypt-marked ()
  "Return the spans of the current buffer that org-crypt has decrypted."
  (mcp-server-policy-secrets--crypt-from-top
    (let (spans)
      (while (when-let* ((start (text-property-not-all (point) (point-max) 'org-crypt-text nil)))
               (goto-char (next-single-property-change start 'org-crypt-text nil (point-max)))
               (push (mcp-server-policy-secrets--crypt-trim start (point)) spans)))
      (delq nil spans))))

(defun mcp-server-policy-secrets--crypt-trim (beg end)
  "Return the span from BEG to END less final blank lines, or nil if empty."
  (save-excursion
    (goto-char end)
    (skip-chars-backward " \t\n" beg)
    (and (< beg (point)) (cons beg (min end (progn (forward-line 1) (point)))))))

;;;;; Changing

(defun mcp-server-policy-keeping-withheld (buffers thunk)
  "Call THUNK, and fail if it has changed or exposed decrypted text in BUFFERS.
Such text is exposed when its heading loses the tag, since the user's
next save would write it in clear.  The caller undoes what THUNK did."
  (let ((before (mcp-server-policy-secrets--crypt-texts buffers)))
    (prog1 (funcall thunk)
      (when (and before (seq-difference before (mcp-server-policy-secrets--crypt-texts buffers)))
        (mcp-server-fail "That would change a decrypted org-crypt entry, or take it from under \
the tag that has it encrypted. Nothing was changed. Ask the user to do it in Emacs.")))))

(defun mcp-server-policy-secrets--crypt-texts (buffers)
  "Return the decrypted texts in BUFFERS, and again those that have the tag."
  (mapcan (lambda (buffer)
            (with-current-buffer buffer
              (when-let* ((spans (mcp-server-policy-withheld-spans)))
                (nconc (mapcar #'mcp-server-policy-secrets--crypt-text spans)
                       (mapcar (lambda (span) (list (mcp-server-policy-secrets--crypt-text span)))
                               (mcp-server-policy-secrets--crypt-tagged))))))
          (seq-filter #'buffer-live-p buffers)))

(defun mcp-server-policy-secrets--crypt-text (span)
  "Return the text of SPAN in the current buffer, without space around it."
  (save-restriction
    (widen)
    (string-trim (buffer-substring-no-properties (car span) (cdr span)))))

;;;;; Writing

(defun mcp-server-policy-check-write (start end file)
  "Fail if `write-region' of START and END would put decrypted text into FILE.
Text that FILE has in clear already is no secret from it."
  (when-let* (((featurep 'org-crypt))
              ((not (equal file null-device)))
              (texts (mcp-server-policy-secrets--crypt-written start end))
              ((not (mcp-server-policy-secrets--crypt-encrypted-file-p file)))
              ((not (mcp-server-policy-secrets--crypt-file-has-p (file-name-sans-versions file) texts))))
    ;; Emacs would soon auto-save a copy, such as an archive, that no tag encrypts.
    (when (and (not (stringp start)) (mcp-server-policy-secrets--crypt-marked)
               (not (mcp-server-policy-secrets--crypt-tagged)))
      (setq buffer-auto-save-file-name nil))
    (mcp-server-fail "Refused: that would write a decrypted org-crypt entry to %s in clear. \
Ask the user to encrypt it first, with M-x org-encrypt-entries." file)))

(defun mcp-server-policy-check-save (file)
  "Fail if saving the current buffer would add a yanked secret to FILE.
Redaction hides it from the client, whose own tools could read the file."
  (when-let* ((secrets (seq-filter (lambda (secret)
                                     (mcp-server-policy-secrets--crypt-from-top
                                       (let ((case-fold-search nil)) (search-forward secret nil t))))
                                   (mcp-server-policy-secrets--killed)))
              ((not (mcp-server-policy-sensitive-file-p file)))
              ((not (mcp-server-policy-secrets--crypt-file-has-p file secrets))))
    (mcp-server-fail "Refused: that would write a secret from the kill ring to %s in clear. \
Take it out, or ask the user to save the file." file)))

(defun mcp-server-policy-secrets--killed ()
  "Return the lines of the known values and private keys in the kill ring."
  (delete-dups
   (mapcan (lambda (kill)
             (when (and (stringp kill) (length< kill mcp-server-policy-secrets--known-max-key-chars))
               (mapcan (pcase-lambda (`(,from ,to ,kind))
                         (and (member kind '("sensitive" "private-key"))
                              ;; A shorter one may be in the text by chance.
                              (seq-filter (lambda (line) (length> line 5))
                                          (split-string (substring-no-properties kill from to) "\n"))))
                       (mcp-server-native-secrets-in kill))))
           kill-ring)))

(defun mcp-server-policy-secrets--crypt-written (start end)
  "Return the decrypted texts among what `write-region' writes for START and END."
  (if (stringp start)
      (with-temp-buffer
        (insert start)
        (mcp-server-policy-secrets--crypt-written nil nil))
    (save-restriction
      (widen)
      (let ((beg (if start (min start end) (point-min)))
            (end (if start (max start end) (point-max))))
        (nconc (mapcar #'mcp-server-policy-secrets--crypt-text
                       (seq-filter (lambda (span) (and (< beg (cdr span)) (< (car span) end)))
                                   (mcp-server-policy-withheld-spans)))
               (mcp-server-native-secrets-decrypted-in (buffer-substring-no-properties beg end)))))))

(defun mcp-server-policy-secrets--crypt-encrypted-file-p (file)
  "Return non-nil if Emacs encrypts what it writes to FILE."
  (when-let* ((entry (rassq 'epa-file-handler file-name-handler-alist)))
    (string-match-p (car entry) file)))

(defun mcp-server-policy-secrets--crypt-file-has-p (file texts)
  "Return non-nil if FILE has each of TEXTS."
  (and (file-readable-p file)
       (with-temp-buffer
         (insert-file-contents file)
         (let ((content (buffer-string)))
           (seq-every-p (lambda (text) (string-search text content)) texts)))))

;;;; Tell the module which secrets there are

;; A secret that has been copied no longer shows where it came from.  So the
;; module learns the secrets in sensitive buffers, files and variables, and
;; withholds them from whatever it sends.
;;
;; All buffers and variables are looked at once, in the first call.  While a
;; client stays connected, hooks then note the few buffers that are new or changed,
;; so that a call costs the same however many there are.

(defconst mcp-server-policy-secrets--known-max-chars (* 1024 1024)
  "The most characters of a sensitive buffer whose secrets are learned.")

(defconst mcp-server-policy-secrets--known-max-deletions 200
  "The most deletions from a sensitive buffer whose secrets are learned.")

(defvar mcp-server-policy-secrets--known-rules nil
  "The path rules under which the module has learned what it knows.")

(defvar mcp-server-policy-secrets--known-survey nil
  "What the module has seen of the disk.")

(defvar mcp-server-policy-secrets--known-watching nil
  "Non-nil while hooks note what is new.")

(defvar mcp-server-policy-secrets--known-pending nil
  "The buffers to look at before the next call.")

(defvar mcp-server-policy-secrets--known-last-library nil
  "The newest entry of `load-history' whose variables have been looked at.")

(defvar mcp-server-policy-secrets--known-variables nil
  "The variables that may hold credentials, each with the value last learned.")

(defvar mcp-server-policy-secrets--known-last-kill nil
  "The newest entry of `kill-ring' that has been looked at.")

(defvar mcp-server-policy-secrets--known-last-command nil
  "The newest entry of `shell-command-history' that has been looked at.")

(defvar mcp-server-policy-secrets--known-encrypted nil
  "The buffers that visit encrypted files.")

(defvar mcp-server-policy-secrets--known-released nil
  "The sources whose secrets the running call has permission for.")

(defvar-local mcp-server-policy-secrets--known-studied nil
  "The state in which this buffer's secrets were learned.")
(put 'mcp-server-policy-secrets--known-studied 'permanent-local t)

;;;;; Interface

(defun mcp-server-policy-known-study (buffer)
  "Learn the secrets in BUFFER, unless it is as it was."
  (with-current-buffer (or (buffer-base-buffer buffer) buffer)
    (mcp-server-policy-secrets--known-follow-rules)
    (let ((state (list (buffer-chars-modified-tick) buffer-file-name major-mode
                       mcp-server-policy-secrets--known-survey)))
      (unless (equal state mcp-server-policy-secrets--known-studied)
        (let ((mcp-server-guard-scope nil))
          (save-excursion
            (save-restriction
              (save-match-data
                (widen)
                (mcp-server-policy-secrets--known-learn-buffer)))))
        (setq mcp-server-policy-secrets--known-studied state)))))

(defun mcp-server-policy-known-survey (directory &optional force)
  "Learn the secrets of the sensitive files in and near DIRECTORY.
Unless FORCE is non-nil, a look of a moment ago will do."
  (when-let* ((directory (mcp-server-policy-local-directory directory)))
    (mcp-server-native-secrets-survey
     mcp-server-policy-secrets--known-survey mcp-server-policy-secrets--known-rules directory force)))

(defun mcp-server-policy-known-release (source)
  "Let the secrets of SOURCE, a file's or a buffer's name, pass in this call."
  (unless (member source mcp-server-policy-secrets--known-released)
    (push source mcp-server-policy-secrets--known-released)
    (mcp-server-native-secrets-release (vconcat mcp-server-policy-secrets--known-released))))

(defun mcp-server-policy-secrets--known-withhold (&optional _call)
  "Let no secret pass that was released for a call."
  (when mcp-server-policy-secrets--known-released
    (setq mcp-server-policy-secrets--known-released nil)
    (mcp-server-native-secrets-release [])))

;;;;; Before each call

(defun mcp-server-policy-secrets--known-update (call)
  "Learn what is new before CALL runs."
  (mcp-server-policy-secrets--known-withhold)
  (mcp-server-policy-secrets--known-follow-rules)
  (unless mcp-server-policy-secrets--known-watching
    (mcp-server-policy-secrets--known-start))
  (mcp-server-policy-known-survey (or (mcp-server-call-directory call)
                                      (buffer-local-value 'default-directory (mcp-server-user-buffer)))
                                  mcp-server-policy-secrets--known-pending)
  (while mcp-server-policy-secrets--known-pending
    (mcp-server-policy-secrets--known-take-in (pop mcp-server-policy-secrets--known-pending)))
  (mcp-server-policy-secrets--known-find-variables)
  (mcp-server-policy-secrets--known-learn-variables)
  (mcp-server-policy-secrets--known-learn-kills)
  (mcp-server-policy-secrets--known-learn-command))

(defun mcp-server-policy-secrets--known-follow-rules ()
  "Start afresh if the user has changed which files are sensitive."
  (let ((rules (mcp-server-policy-path-rules)))
    (unless (eq rules mcp-server-policy-secrets--known-rules)
      (mcp-server-policy-secrets--known-stop)
      (setq mcp-server-policy-secrets--known-rules rules
            mcp-server-policy-secrets--known-survey (mcp-server-native-secrets-start)
            mcp-server-policy-secrets--known-variables nil
            mcp-server-policy-secrets--known-last-library nil
            mcp-server-policy-secrets--known-last-kill nil
            mcp-server-policy-secrets--known-last-command nil))))

;;;;; Hooks

(defconst mcp-server-policy-secrets--known-hooks
  '((after-change-major-mode-hook . mcp-server-policy-secrets--known-note-buffer)
    (after-change-major-mode-hook . mcp-server-policy-secrets--known-note-export)
    (completion-setup-hook . mcp-server-policy-secrets--known-note-completions)
    (find-file-hook . mcp-server-policy-secrets--known-note-file))
  "The hooks that tell what is new, each with its function.")

(defun mcp-server-policy-secrets--known-start ()
  "Take in every buffer, and watch for more if a client is connected."
  (setq mcp-server-policy-secrets--known-pending (buffer-list))
  ;; Nobody saw what this list was made for, unless its prompt is still open.
  (when-let* ((completions (get-buffer "*Completions*")))
    (with-current-buffer completions
      (setq mcp-server-policy-for-user-only
            (or (not (and (active-minibuffer-window) (get-buffer-window completions t)))
                (and (mcp-server-policy-source-of-secrets-p (mcp-server-user-buffer)) t)))))
  (when (mcp-server-native-clients)
    (setq mcp-server-policy-secrets--known-watching t)
    (pcase-dolist (`(,hook . ,function) mcp-server-policy-secrets--known-hooks)
      (add-hook hook function))))

(defun mcp-server-policy-secrets--known-stop ()
  "Take away the hooks."
  (when mcp-server-policy-secrets--known-watching
    (setq mcp-server-policy-secrets--known-watching nil
          mcp-server-policy-secrets--known-pending nil)
    (pcase-dolist (`(,hook . ,function) mcp-server-policy-secrets--known-hooks)
      (remove-hook hook function))
    (dolist (buffer (buffer-list))
      (with-current-buffer buffer
        (remove-hook 'after-change-functions #'mcp-server-policy-secrets--known-note-buffer t)
        (remove-hook 'kill-buffer-hook #'mcp-server-policy-secrets--known-note-kill t)))))

(defun mcp-server-policy-secrets--known-stop-if-alone ()
  "Take away the hooks if the last client has left."
  (unless (mcp-server-native-clients)
    (mcp-server-policy-secrets--known-stop)))

(defun mcp-server-policy-secrets--known-note-buffer (&rest _)
  "Have the current buffer looked at before the next call."
  (let ((buffer (or (buffer-base-buffer) (current-buffer))))
    (unless (or (eq buffer (car mcp-server-policy-secrets--known-pending))
                (eq (aref (buffer-name buffer) 0) ?\s)
                (memq buffer mcp-server-policy-secrets--known-pending))
      (setq mcp-server-policy-secrets--known-pending
            (cons buffer (seq-filter #'buffer-live-p mcp-server-policy-secrets--known-pending))))))

(defun mcp-server-policy-secrets--known-note-export ()
  "Make the current buffer sensitive if it may be Org's export of a secret.
An export rewrites the lines, and does not say which buffer it is from."
  (when (and (string-match-p "\\`\\*Org .* Export\\*" (buffer-name))
             (seq-some (lambda (buffer)
                         (and (not (eq buffer (current-buffer)))
                              (provided-mode-derived-p (buffer-local-value 'major-mode buffer) 'org-mode)
                              (mcp-server-policy-source-of-secrets-p buffer)))
                       (buffer-list)))
    (setq mcp-server-policy-for-user-only t)))

(defun mcp-server-policy-secrets--known-note-completions ()
  "Make the list of completions as sensitive as the buffer that it is for."
  (when (buffer-live-p standard-output)
    (let ((secret (mcp-server-policy-source-of-secrets-p
                   (if (minibufferp) (mcp-server-user-buffer) (current-buffer)))))
      (with-current-buffer standard-output
        (setq mcp-server-policy-for-user-only (and secret t))))))

(defun mcp-server-policy-secrets--known-note-file ()
  "Learn at once from a file that a call or the user opens, who may soon close it."
  (mcp-server-policy-secrets--known-take-in (current-buffer)))

(defun mcp-server-policy-secrets--known-note-kill ()
  "Learn from the current buffer before it goes, since its copies stay."
  (with-demoted-errors "MCP server: %S"
    (mcp-server-policy-known-study (current-buffer))
    (mcp-server-native-secrets-learn "" "decrypted" (buffer-name))))

;;;;; Buffers

(defun mcp-server-policy-secrets--known-take-in (buffer)
  "Learn the secrets in BUFFER, and follow its changes if it is a place for them."
  (when (and (buffer-live-p buffer) (not (eq (aref (buffer-name buffer) 0) ?\s)))
    (with-current-buffer buffer
      (mcp-server-policy-secrets--known-note-export)
      ;; As envrc gives each project.
      (when (local-variable-p 'process-environment) (mcp-server-audit-redaction-update))
      (when (or buffer-file-name (derived-mode-p 'org-mode))
        (with-demoted-errors "MCP server: %S"
          (mcp-server-policy-known-study buffer))
        (when (and mcp-server-policy-secrets--known-watching
                   (or (derived-mode-p 'org-mode) (mcp-server-policy-buffer-secret buffer)))
          (add-hook 'after-change-functions #'mcp-server-policy-secrets--known-note-buffer nil t)
          (add-hook 'kill-buffer-hook #'mcp-server-policy-secrets--known-note-kill nil t))))))

(defun mcp-server-policy-secrets--known-learn-buffer ()
  "Learn the secrets in the current buffer, which is widened."
  (pcase-dolist (`(,beg . ,end) (mcp-server-policy-secrets--known-find-keys))
    (mcp-server-native-secrets-learn (buffer-substring-no-properties beg end) "ordinary" ""))
  ;; The variable may have been set after its library was looked at.
  (pcase (and (derived-mode-p 'help-mode) (bound-and-true-p help-xref-stack-item))
    (`(,_ ,(and (pred symbolp) symbol) . ,_)
     (mcp-server-policy-secrets--known-consider symbol)
     (mcp-server-policy-secrets--known-learn-variables)))
  (when (and (featurep 'org-crypt) (not (mcp-server-policy-hidden-buffer-p (current-buffer))))
    (mcp-server-policy-secrets--known-learn-decrypted
     (mapconcat #'mcp-server-policy-secrets--crypt-text (mcp-server-policy-withheld-spans) "\n") (buffer-name)))
  (pcase (and buffer-file-name (mcp-server-policy-buffer-secret (current-buffer)))
    (`(file . ,file)
     (unless (mcp-server-policy-remote-name buffer-file-name)
       (mcp-server-native-secrets-learn-file mcp-server-policy-secrets--known-rules buffer-file-name))
     (mcp-server-native-secrets-learn (mcp-server-policy-secrets--known-deletions) "settings" file)
     (let ((text (buffer-substring-no-properties 1
                                                 (min (point-max) mcp-server-policy-secrets--known-max-chars))))
       (if (or (derived-mode-p 'prog-mode) (not (string-match-p "\\.\\(?:gpg\\|age\\)\\'" file)))
           (mcp-server-native-secrets-learn text (if (derived-mode-p 'text-mode) "notes" "settings") file)
         (setq mcp-server-policy-secrets--known-encrypted
               (seq-filter #'buffer-live-p
                           (seq-union mcp-server-policy-secrets--known-encrypted (list (current-buffer)))))
         (mcp-server-policy-secrets--known-learn-decrypted text file))))))

(defun mcp-server-policy-secrets--known-learn-decrypted (text source)
  "Learn the decrypted TEXT of SOURCE, with its short lines that have a code."
  (dolist (line (split-string text "\n" t "[-+*| \t]+"))
    (when (and (< 7 (length line) 16) (string-match-p "\\`[[:alpha:]].* .*[0-9]" line))
      (mcp-server-native-secrets-learn line "credential" source)))
  (mcp-server-native-secrets-learn text "decrypted" source))

(defun mcp-server-policy-secrets--known-from-encrypted-p (text)
  "Return non-nil if an open encrypted file has TEXT, or had until it was cut."
  (seq-some (lambda (buffer)
              (and (buffer-live-p buffer)
                   (with-current-buffer buffer
                     (save-excursion
                       (save-restriction
                         (widen)
                         (or (string-search text (mcp-server-policy-secrets--known-deletions))
                             (progn (goto-char (point-min)) (search-forward text nil t))))))))
            mcp-server-policy-secrets--known-encrypted))

(defun mcp-server-policy-secrets--known-find-keys ()
  "Return the spans in which the current buffer may have a private key."
  (goto-char (point-min))
  (let (spans)
    (while (search-forward "-----BEGIN " nil t)
      (when (looking-at-p "[A-Z0-9 ]*PRIVATE KEY")
        (push (cons (match-beginning 0)
                    (min (point-max) (+ (point) mcp-server-policy-secrets--known-max-key-chars)))
              spans)))
    (mcp-server-policy-secrets--merge-spans spans)))

(defun mcp-server-policy-secrets--known-deletions ()
  "Return the latest deletions from the current buffer, each in its line."
  (let ((entries buffer-undo-list)
        (room mcp-server-policy-secrets--known-max-deletions)
        (inhibit-field-text-motion t)
        (lines (list "")))
    (while (and (consp entries) (> room 0))
      (pcase (pop entries)
        (`(,(and (pred stringp) text) . ,position)
         (when (length< text mcp-server-policy-secrets--known-max-key-chars)
           (goto-char (abs position))
           (push (concat (buffer-substring-no-properties
                          (max (line-beginning-position) (- (point) 200)) (point))
                         text)
                 lines))
         (setq room (1- room)))))
    (string-join (nreverse lines) "\n")))

;;;;; Variables and histories

(defun mcp-server-policy-secrets--known-find-variables ()
  "Consider every variable, or those of the libraries loaded since the last call."
  (if (not mcp-server-policy-secrets--known-last-library)
      (mapatoms #'mcp-server-policy-secrets--known-consider)
    (let ((libraries load-history))
      (while (and libraries (not (eq (car libraries) mcp-server-policy-secrets--known-last-library)))
        (dolist (entry (cdr (pop libraries)))
          (when (symbolp entry) (mcp-server-policy-secrets--known-consider entry))))))
  (setq mcp-server-policy-secrets--known-last-library (car load-history)))

(defun mcp-server-policy-secrets--known-consider (symbol)
  "Follow the variable SYMBOL if it is a place for credentials."
  (when (and (default-boundp symbol)
             (not (keywordp symbol))
             (or (mcp-server-policy-credential-name-p symbol)
                 (and (or (custom-variable-p symbol) (stringp (default-value symbol)))
                      (mcp-server-policy-credentials symbol (default-value symbol))))
             (not (assq symbol mcp-server-policy-secrets--known-variables)))
    (push (list symbol) mcp-server-policy-secrets--known-variables)))

(defun mcp-server-policy-secrets--known-learn-variables ()
  "Learn the credentials of the variables that have new values."
  (dolist (entry mcp-server-policy-secrets--known-variables)
    (let ((value (and (default-boundp (car entry)) (default-value (car entry)))))
      (unless (eq value (cdr entry))
        (setcdr entry value)
        (dolist (credential (mcp-server-policy-credentials (car entry) value))
          (mcp-server-native-secrets-learn credential "credential" "variables"))))))

(defun mcp-server-policy-secrets--known-learn-kills ()
  "Look at what the user has cut or copied since the last call."
  (let ((kills kill-ring))
    (while (and kills (not (eq (car kills) mcp-server-policy-secrets--known-last-kill)))
      (let ((kill (pop kills)))
        (when (and (stringp kill) (length< kill mcp-server-policy-secrets--known-max-key-chars))
          (when (text-property-not-all 0 (length kill) 'org-crypt-text nil kill)
            (mcp-server-native-secrets-learn kill "decrypted" (concat "kill " (md5 kill nil nil 'utf-8-emacs))))
          (when (mcp-server-policy-secrets--known-from-encrypted-p kill)
            (dolist (line (split-string kill "\n" t "[-+*| \t]+"))
              ;; A plain word may as well have been copied from anywhere else.
              (when (and (length> line 5) (string-match-p "[^[:alpha:]]" line))
                (mcp-server-native-secrets-learn line "credential" "kills"))))
          (when (eq kill (car (bound-and-true-p password-store-kill-ring-pointer)))
            (mcp-server-native-secrets-learn kill "credential" "kills"))
          (when (length< kill 40)
            (mcp-server-native-secrets-note-copied (string-trim kill)))))))
  (setq mcp-server-policy-secrets--known-last-kill (car kill-ring)))

(defun mcp-server-policy-secrets--known-learn-command ()
  "Learn from the files that the user's last shell command names.
Its output does not say where it comes from."
  (unless (eq (car shell-command-history) mcp-server-policy-secrets--known-last-command)
    (setq mcp-server-policy-secrets--known-last-command (car shell-command-history))
    (dolist (name (list shell-command-buffer-name shell-command-buffer-name-async))
      (when-let* ((output (get-buffer name))
                  (directory (mcp-server-policy-local-directory
                              (buffer-local-value 'default-directory output))))
        (dolist (word (split-string (or (car shell-command-history) "") "[ \t\"'<>|;&=:]+" t))
          (let ((file (expand-file-name word directory)))
            (mcp-server-native-secrets-learn-file mcp-server-policy-secrets--known-rules file)
            ;; As from git show, the output may have values that the file has lost.
            (when-let* (((file-regular-p file))
                        (origin (mcp-server-policy-sensitive-file-p file)))
              (mcp-server-native-secrets-learn
               (with-current-buffer output
                 (buffer-substring-no-properties
                  (point-min) (min (point-max) (+ (point-min) mcp-server-policy-secrets--known-max-chars))))
               "settings" origin))))))))

(setq mcp-server-policy-secret-parts-function #'mcp-server-policy-withheld-spans)
(add-hook 'mcp-server-call-started-functions #'mcp-server-policy-secrets--known-update)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-policy-secrets--known-withhold)
(add-hook 'mcp-server-clients-changed-hook #'mcp-server-policy-secrets--known-stop-if-alone)
(add-hook 'mcp-server-stop-hook #'mcp-server-policy-secrets--known-stop)

(provide 'mcp-server-policy-secrets)
;;; mcp-server-policy-secrets.el ends here
