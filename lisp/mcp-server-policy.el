;;; mcp-server-policy.el --- What a tool may open, and what it may see there  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The checks that every tool's target passes.  A `check' function
;; returns if the access is permitted, and otherwise asks or refuses.
;; An `allowed-p' function never asks.  ACCESS is `read' or `write'.
;;
;; A need is what stands between a call and an access, as
;; `mcp-server-permission-require-all' takes it:
;; (OPERATION DATA DESCRIPTION OPTION SUBJECT).

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-permission)
(require 'mcp-server-permission-rule)
(require 'mcp-server-policy-places)
(require 'mcp-server-policy-secrets)

(mcp-server-declare-module)
(defvar mcp-server-guard-scope)

;;;; The text of a buffer as a client may see it

;; A part of a buffer does not show that it is a secret: the middle of a
;; private key is just letters.  So secrets are found in the buffer, and
;; taken out of whatever part is shown or searched, line by line.
;;
;; A secret is (BEG END KIND), where KIND is the word in its marker.

(defconst mcp-server-policy--text-margin 65536
  "How far from a text the start of its secret is looked for.")

(defconst mcp-server-policy--text-heading-margin (* 2 1024 1024)
  "How far above a line of output the heading that names its file is looked for.")

(defconst mcp-server-policy--text-unguessable 16
  "The length from which a secret cannot be found by trying values.")

(defconst mcp-server-policy--text-filler #xfffc
  "The character that stands for each of a secret's in a search.")

(defvar-local mcp-server-policy--text-cache nil
  "This buffer's secrets, as (STATE BEG END . VECTOR) for those from BEG to END.")

(defvar-local mcp-server-policy--text-holds nil
  "The value of `mcp-server-policy-holds-secret-p' here, after its state.")

;;;;; Interface

(defun mcp-server-policy-visible-text (beg end)
  "Return the text from BEG to END, with a marker for each line of a secret."
  (mcp-server-policy--text-marking (mcp-server-policy--text-secrets beg end) beg end))

(defun mcp-server-policy-visible-diff (diff)
  "Return DIFF, which leads to this buffer's text, without its decrypted lines.
Redaction knows only the long ones by their text, so this goes by their places."
  (if-let* ((diff)
            (spans (mapcar (pcase-lambda (`(,beg . ,end))
                             (save-restriction
                               (widen)
                               (cons (line-number-at-pos beg) (line-number-at-pos (1- end)))))
                           (mcp-server-policy-withheld-spans))))
      (save-match-data
        (let ((lines (split-string diff "\n"))
              number added)
          (cl-flet ((withhold (rest) (setcar rest (concat (substring (car rest) 0 1) "[REDACTED:encrypted]"))))
            (cl-loop for rest on lines
                     for line = (car rest)
                     do (cond ((string-match "\\`@@ [^+]*\\+\\([0-9]+\\)" line)
                               (setq number (string-to-number (match-string 1 line))))
                              ((and number (memq (string-to-char line) '(?\s ?+)))
                               (when (and (length> line 1)
                                          (seq-some (lambda (span) (<= (car span) number (cdr span))) spans))
                                 (when (eq (aref line 0) ?+) (push (concat "-" (substring line 1)) added))
                                 (withhold rest))
                               (cl-incf number))))
            ;; These have only moved.
            (cl-loop for rest on lines when (member (car rest) added) do (withhold rest)))
          (string-join lines "\n")))
    diff))

(defun mcp-server-policy-visible-output (text)
  "Return TEXT, from a program run here, without the lines of sensitive files."
  (let ((secrets (mcp-server-policy--text-shift (mcp-server-policy-learn-output text) 1))
        (mcp-server-guard-scope nil))
    (with-temp-buffer
      (insert text)
      (mcp-server-policy--text-marking (mcp-server-policy--text-merge secrets) 1 (point-max)))))

(defun mcp-server-policy--text-marking (secrets beg end)
  "Return the text from BEG to END, with a marker for each line of SECRETS."
  (let (parts)
    (pcase-dolist (`(,from ,to ,kind) secrets)
      (push (buffer-substring-no-properties beg (max beg from)) parts)
      (push (replace-regexp-in-string
             ".+" (format "[REDACTED:%s]" kind)
             (buffer-substring-no-properties (max beg from) (setq beg (min end to))) t t)
            parts))
    (if parts
        (apply #'concat (nreverse (cons (buffer-substring-no-properties beg end) parts)))
      (buffer-substring-no-properties beg end))))

(defmacro mcp-server-policy-with-searchable-text (&rest body)
  "Run BODY where a search can learn nothing of the current buffer's secrets.
That is in the widened buffer itself if it has none, and else in a copy
with the same positions, in which a filler stands for their characters."
  (declare (indent 0) (debug t))
  `(mcp-server-policy--call-with-searchable-text (lambda () ,@body)))

(defun mcp-server-policy--call-with-searchable-text (function)
  "Call FUNCTION as the body of `mcp-server-policy-with-searchable-text'."
  (save-excursion
    (save-restriction
      (widen)
      (if-let* ((secrets (mcp-server-policy--text-secrets (point-min) (point-max))))
          (let ((source (current-buffer)) (syntax (syntax-table)) (start (point)))
            (with-temp-buffer
              (set-buffer-multibyte (buffer-local-value 'enable-multibyte-characters source))
              (set-syntax-table syntax)
              (setq case-fold-search (buffer-local-value 'case-fold-search source))
              (mcp-server-policy--text-copy-without source secrets)
              (goto-char start)
              (funcall function)))
        (funcall function)))))

(defun mcp-server-policy-mark-fillers (text)
  "Return TEXT, taken from searchable text, with markers for its fillers."
  (replace-regexp-in-string (string mcp-server-policy--text-filler ?+) "[REDACTED:sensitive]" text t t))

(defun mcp-server-policy-inside-secret-p (position)
  "Return non-nil if POSITION is between two characters of a secret."
  (seq-some (pcase-lambda (`(,from ,to)) (< from position to))
            (mcp-server-policy--text-secrets position (1+ position))))

(defun mcp-server-policy-guesses-secret-p (beg end)
  "Return non-nil if knowing the text from BEG to END helps to guess a secret.
It does not if it has only whole secrets, each too long to be guessed."
  (seq-some (pcase-lambda (`(,from ,to))
              (not (and (<= beg from to end) (>= (- to from) mcp-server-policy--text-unguessable))))
            (mcp-server-policy--text-secrets beg end)))

(defun mcp-server-policy-holds-secret-p (buffer)
  "Return non-nil if BUFFER has text that redaction would not know in parts.
That is a decrypted entry, or a copy from something sensitive."
  (with-current-buffer buffer
    (let ((mcp-server-guard-scope nil))
      (cond
       ((mcp-server-policy-withheld-spans) (mcp-server-policy-known-study buffer) t)
       ;; Libraries pass any text through hidden buffers.
       ((eq (aref (buffer-name) 0) ?\s) nil)
       (t (mcp-server-policy-known-study buffer)
          (let ((state (mcp-server-policy--text-state)))
            (unless (equal state (car mcp-server-policy--text-holds))
              (setq mcp-server-policy--text-holds
                    (cons state (mcp-server-policy--text-has-copy-p))))
            (cdr mcp-server-policy--text-holds)))))))

;;;;; Finding

(defun mcp-server-policy--text-state ()
  "Return what the secrets of the current buffer depend on."
  (cons (buffer-chars-modified-tick) (mcp-server-native-secrets-generation)))

(defun mcp-server-policy--text-secrets (beg end)
  "Return the current buffer's secrets that reach in between BEG and END."
  (pcase-let ((`(,state ,from ,to . ,_) mcp-server-policy--text-cache))
    (unless (and state (<= from beg end to) (equal state (mcp-server-policy--text-state)))
      (mcp-server-policy-known-study (current-buffer))
      (let* ((from (- beg mcp-server-policy--text-margin))
             (to (+ end mcp-server-policy--text-margin))
             (secrets (mcp-server-policy--text-find from to)))
        (setq mcp-server-policy--text-cache
              `(,(mcp-server-policy--text-state) ,from ,to . ,(vconcat secrets))))))
  (let* ((secrets (nthcdr 3 mcp-server-policy--text-cache))
         (low 0)
         (high (length secrets))
         found)
    (while (< low high)
      (let ((middle (/ (+ low high) 2)))
        (if (<= (cadr (aref secrets middle)) beg) (setq low (1+ middle)) (setq high middle))))
    (while (and (< low (length secrets)) (< (car (aref secrets low)) end))
      (push (aref secrets low) found)
      (setq low (1+ low)))
    (nreverse found)))

(defun mcp-server-policy--text-find (beg end)
  "Return the sorted secrets of the current buffer from BEG to END, and some more."
  (save-restriction
    (widen)
    (let* ((mcp-server-guard-scope nil)
           (beg (max (point-min) (- beg mcp-server-policy--text-margin)))
           (end (min (point-max) (+ end mcp-server-policy--text-margin)))
           ;; First, since this teaches the module what else to look for.
           (copies (mcp-server-policy--text-copies
                    (max (point-min) (- beg mcp-server-policy--text-heading-margin)) end)))
      (mcp-server-policy--text-merge
       (nconc (mapcar (lambda (span) (list (car span) (cdr span) "encrypted"))
                      (mcp-server-policy-withheld-spans))
              copies
              (mcp-server-policy--text-shift
               (mcp-server-native-secrets-in (buffer-substring-no-properties beg end)) beg))))))

(defun mcp-server-policy--text-merge (secrets)
  "Return SECRETS sorted.  Those that overlap become one, of the first one's kind."
  (let (merged)
    (dolist (secret (sort secrets #'car-less-than-car) (nreverse merged))
      (if (and merged (< (car secret) (cadar merged)))
          (setcar (cdar merged) (max (cadr secret) (cadar merged)))
        (push secret merged)))))

(defun mcp-server-policy--text-shift (secrets start)
  "Return SECRETS, which were found in the text from START on, with positions."
  (mapcar (pcase-lambda (`(,from ,to ,kind)) (list (+ start from) (+ start to) kind)) secrets))

;;;;; Copies

(defun mcp-server-policy--text-has-copy-p ()
  "Return non-nil if the current buffer has anything from a sensitive place.
It is looked at in parts that overlap, so that a large one is not copied."
  (save-excursion
    (save-restriction
      (widen)
      (goto-char (point-min))
      (let ((end (point-min)) found)
        (while (and (not found) (< end (point-max)))
          (setq end (min (point-max) (+ end mcp-server-policy--text-heading-margin))
                found (mcp-server-policy--text-copies (point) end))
          (goto-char (- end mcp-server-policy--text-margin))
          (skip-chars-forward "^\n" end))
        (and found t)))))

(defun mcp-server-policy--text-copies (beg end)
  "Return what the current buffer has from sensitive places, from BEG to END."
  (when (and (or (not (buffer-file-name (buffer-base-buffer))) (derived-mode-p 'diff-mode))
             (not (mcp-server-policy-hidden-buffer-p (current-buffer)))
             (not (mcp-server-policy-buffer-secret (current-buffer))))
    (mcp-server-policy-known-survey default-directory)
    (nconc (mcp-server-policy--text-listed beg end)
           (mcp-server-policy--text-shift
            (mcp-server-policy-learn-output (buffer-substring-no-properties beg end)) beg))))

(defun mcp-server-policy-learn-output (text)
  "Learn the secrets that TEXT, from a program run here, has from sensitive files.
Return them, with offsets in TEXT for positions."
  (mcp-server-native-secrets-copied-in
   (mcp-server-policy-path-rules) text
   (or (mcp-server-policy-local-directory default-directory) "/")))

(defun mcp-server-policy--text-listed (beg end)
  "Return the lines from BEG to END that occur or Org's agenda took from a secret."
  (when-let* ((property (cond ((derived-mode-p 'occur-mode 'occur-edit-mode) 'occur-target)
                              ((derived-mode-p 'org-agenda-mode) 'org-marker))))
    (save-excursion
      (save-match-data
        (goto-char beg)
        (let ((verdicts (make-hash-table :test #'eq))
              (occur (eq property 'occur-target))
              secret secrets)
          (while (< (point) end)
            ;; Occur's lines of context go with the match above, or else the first.
            (let ((marked (if (and occur (not (looking-at-p " *[0-9]*:")))
                              (text-property-not-all (point) (point-max) property nil)
                            (and (get-text-property (point) property) (point)))))
              (when (or marked (not occur))
                (setq secret (and marked (mcp-server-policy--text-secret-at-p
                                          (get-text-property marked property) verdicts)))))
            (when (and secret (looking-at (if occur " *[0-9]*:\\(?:[A-Z_]+=\\)?\\(.+\\)" "\\(.+\\)")))
              (push (list (match-beginning 1) (match-end 1) "sensitive") secrets))
            (forward-line 1))
          secrets)))))

(defun mcp-server-policy--text-secret-at-p (target verdicts)
  "Return non-nil if TARGET, a marker or occur's list of them, is in a secret.
The table VERDICTS keeps which buffers are sensitive."
  (when-let* ((marker (car (flatten-tree target)))
              ((markerp marker))
              (buffer (marker-buffer marker)))
    (or (car (or (gethash buffer verdicts)
                 (puthash buffer (list (mcp-server-policy-buffer-secret buffer)) verdicts)))
        (with-current-buffer buffer (mcp-server-policy-withheld-p marker)))))

(defun mcp-server-policy--text-copy-without (source secrets)
  "Insert the text of SOURCE, with fillers for SECRETS."
  (let ((mcp-server-guard-scope nil)
        (filler (if enable-multibyte-characters mcp-server-policy--text-filler 0)))
    (dolist (secret secrets)
      (insert-buffer-substring-no-properties source (point) (car secret))
      (dolist (line (split-string (with-current-buffer source
                                    (buffer-substring-no-properties (car secret) (cadr secret)))
                                  "\n"))
        (insert-char filler (length line))
        (insert "\n"))
      (delete-char -1))
    (insert-buffer-substring-no-properties source (point))))

;;;; Permission for files and buffers

;;;;; Checks

(defun mcp-server-policy-check-file (file access)
  "Return if a dedicated tool may have ACCESS to FILE, or else ask or refuse."
  (mcp-server-policy-require (mcp-server-policy--file-needs file access)))

(defun mcp-server-policy-check-files (files access)
  "Like `mcp-server-policy-check-file' for ACCESS, with one question for all FILES."
  (mcp-server-policy-require (mapcan (lambda (file) (mcp-server-policy--file-needs file access)) files)))

(defun mcp-server-policy-expand-remote (file access)
  "Return the full name of the remote FILE, once ACCESS to it is permitted.
Only its host knows what ~ stands for, and the user is not asked a second time."
  (mcp-server-policy-check-file file access)
  (let* ((full (expand-file-name file "/"))
         (host (mcp-server-policy-remote-host file))
         (local (string-remove-prefix host file)))
    (unless (string-match-p "\\(?:\\`\\|/\\)\\.\\.\\(?:/\\|\\'\\)\\|//\\|/~" local)
      (when (string-match "\\`~[^/]*" local)
        (let ((home (concat host (match-string 0 local) "/")))
          (mcp-server-permission-rule-note-home home (expand-file-name home "/"))))
      (pcase-dolist (`(,operation ,data) (mcp-server-policy--file-needs file access))
        (when (equal data file)
          (mcp-server-permission-extend operation full)
          (mcp-server-permission-extend operation (directory-file-name full)))))
    full))

(defun mcp-server-policy-check-buffer (buffer access)
  "Return if a dedicated tool may have ACCESS to BUFFER, or else ask or refuse."
  (mcp-server-policy-require (mcp-server-policy--buffer-needs (get-buffer buffer) access))
  (mcp-server-policy--admit (get-buffer buffer)))

(defun mcp-server-policy--admit (buffer)
  "Prepare redaction for the text of BUFFER, which has passed the policy."
  (mcp-server-policy-known-study buffer)
  (when-let* (((member (buffer-name buffer) mcp-server-security-allowed-sensitive-buffers))
              (file (buffer-file-name buffer))
              (origin (mcp-server-policy-sensitive-file-p file)))
    (mcp-server-policy-known-release origin)))

(defun mcp-server-policy-file-allowed-p (file access)
  "Return non-nil if a dedicated tool may have ACCESS to FILE without asking."
  (seq-every-p #'mcp-server-policy-met-p (mcp-server-policy--file-needs file access)))

(defun mcp-server-policy-buffer-allowed-p (buffer access)
  "Return non-nil if a dedicated tool may have ACCESS to BUFFER without asking."
  (seq-every-p #'mcp-server-policy-met-p
               (mcp-server-policy--buffer-needs (get-buffer buffer) access)))

;;;;; The minibuffer and the echo area

(defun mcp-server-policy-user-in-secret-p ()
  "Return non-nil if the user is where prompts and messages may quote a secret."
  (with-current-buffer (mcp-server-user-buffer)
    (or (not (mcp-server-policy-buffer-allowed-p (current-buffer) 'read))
        (mcp-server-policy-withheld-spans))))

(defun mcp-server-policy-minibuffer-secret ()
  "Return what is secret in the active minibuffer: `all', `answer' or nil."
  (with-current-buffer (window-buffer (active-minibuffer-window))
    (cond ((mcp-server-policy-user-in-secret-p) 'all)
          ((or (bound-and-true-p read-passwd-mode)
               (seq-intersection '(read-password--hide-password read-passwd--hide-password)
                                 (append (ensure-list post-command-hook) after-change-functions))
               (let ((case-fold-search t))
                 (string-match-p "pass\\(?:word\\|phrase\\|code\\)\\|secret\\|token\\|\\<pin\\>\\|api.key"
                                 (or (minibuffer-prompt) ""))))
           'answer))))

;;;;; Needs

(defconst mcp-server-policy--stronger-operations
  '((read-sensitive-file . write-sensitive-file)
    (read-sensitive-buffer . write-sensitive-buffer)
    (read-other-file . write-other-file))
  "For each operation that reads, the one that writes and so includes it.")

(defun mcp-server-policy-met-p (need)
  "Return non-nil if the user has already permitted NEED."
  (pcase-let ((`(,operation ,data ,_ ,_ ,subject) need))
    (when (or (mcp-server-permission-granted-p operation data subject)
              (when-let* ((stronger (alist-get operation mcp-server-policy--stronger-operations)))
                (mcp-server-permission-granted-p stronger data)))
      (mcp-server-policy--release need)
      t)))

(defun mcp-server-policy--release (need)
  "Let the secrets that the permitted NEED is about pass redaction in this call."
  (pcase need
    (`(,(or 'read-sensitive-file 'write-sensitive-file 'read-sensitive-buffer 'write-sensitive-buffer)
       ,name . ,_)
     (mcp-server-policy-known-release name))
    (`(auth-source-search . ,_) (mcp-server-policy-known-release "variables"))))

(defun mcp-server-policy-require (needs)
  "Return if all of NEEDS are permitted, or else ask or refuse."
  (when needs
    (when-let* ((open (seq-remove #'mcp-server-policy-met-p needs)))
      (mcp-server-permission-require-all open)
      (mapc #'mcp-server-policy--release open))
    (mapc #'mcp-server-policy--record-use needs)))

(defun mcp-server-policy--record-use (need)
  "Write to the audit log that the permission for NEED is used, once per call."
  (let ((call mcp-server-current-call)
        (use (list :operation (car need) :data (cadr need))))
    (unless (and call (member use (mcp-server-call-get call 'mcp-server-policy--uses)))
      (when call
        (push use (mcp-server-call-get call 'mcp-server-policy--uses)))
      (apply #'mcp-server-audit 'access use))))

(defun mcp-server-policy-sensitive-file-needs (file access)
  "Return what ACCESS to FILE needs on account of its being sensitive."
  (when-let* ((origin (mcp-server-policy-sensitive-file-p file)))
    (mcp-server-policy--secret-needs (cons 'file origin) access)))

(defun mcp-server-policy--sensitive-buffer-needs (buffer access)
  "Return what ACCESS to BUFFER needs on account of its being sensitive."
  (mcp-server-policy--secret-needs (mcp-server-policy-buffer-secret buffer) access))

(defun mcp-server-policy-lisp-buffer-needs (buffer access)
  "Return what a client's Lisp needs for ACCESS to the text of BUFFER.
Lisp can take text apart, so a buffer with a secret in it counts as a whole."
  (or (mcp-server-policy--sensitive-buffer-needs buffer access)
      (let ((name (buffer-name (or (buffer-base-buffer buffer) buffer))))
        (cond ((member name mcp-server-security-allowed-sensitive-buffers)
               (mcp-server-policy--admit buffer)
               (mcp-server-policy-known-release name)
               nil)
              ((or (buffer-local-value 'mcp-server-policy-records-in-text buffer)
                   (mcp-server-policy-holds-secret-p buffer))
               (mcp-server-policy--secret-needs (cons 'buffer name) access))))))

(defun mcp-server-policy--secret-needs (secret access)
  "Return the needs of ACCESS to SECRET.
SECRET is a value of `mcp-server-policy-buffer-secret'."
  (let ((write (eq access 'write)))
    (pcase secret
      (`(file . ,name)
       `((,(if write 'write-sensitive-file 'read-sensitive-file) ,name
          ,(format "%s the sensitive file %s" access name)
          mcp-server-security-allowed-sensitive-files)))
      (`(buffer . ,name)
       `((,(if write 'write-sensitive-buffer 'read-sensitive-buffer) ,name
          ,(format "%s the sensitive buffer %s" access name)
          mcp-server-security-allowed-sensitive-buffers))))))

(defun mcp-server-policy--file-needs (file access)
  "Return what a dedicated tool needs for ACCESS to FILE."
  (let ((name (mcp-server-policy-true-name file)))
    (or (append (mcp-server-policy-sensitive-file-needs file access)
                (and (eq access 'write) (mcp-server-policy--startup-needs file name)))
        (unless (or (mcp-server-policy-allowed-place-p name access)
                    (mcp-server-policy-excepted-file-p file)
                    (mcp-server-permission-granted-p 'write-startup-file name))
          `((,(if (eq access 'write) 'write-other-file 'read-other-file) ,name
             ,(format "%s %s, which is outside the allowed directories" access name)
             mcp-server-security-allowed-directories (,access ,(mcp-server-policy--with-slash name))))))))

(defun mcp-server-policy--with-slash (name)
  "Return NAME, with a final slash if the current call gives it as a directory.
Whether a remote name is one cannot be found out without permission."
  (let ((tree (concat (string-remove-suffix "/" name) "/")))
    (if (and mcp-server-current-call
             (member (alist-get 'directory (mcp-server-call-arguments mcp-server-current-call))
                     (list name tree)))
        tree
      name)))

(defun mcp-server-policy--startup-needs (file name)
  "Return what writing FILE, whose true name is NAME, needs because it is run."
  (when (or (mcp-server-policy-runs-by-itself-p name)
            (and (not (mcp-server-policy-remote-name file))
                 (file-symlink-p file)
                 ;; It is the link's name that Emacs or git looks for.
                 (mcp-server-policy-runs-by-itself-p
                  (expand-file-name (file-name-nondirectory file)
                                    (mcp-server-policy-true-name
                                     (file-name-directory (expand-file-name file)))))))
    `((write-startup-file ,name
                          ,(format "write %s, which Emacs or git would run by itself" name)
                          mcp-server-security-allowed-directories))))

(defun mcp-server-policy--buffer-needs (buffer access)
  "Return what a dedicated tool needs for ACCESS to BUFFER."
  (or (mcp-server-policy--sensitive-buffer-needs buffer access)
      (and (mcp-server-policy-hidden-buffer-p buffer)
           (mcp-server-policy--secret-needs (cons 'buffer (buffer-name buffer)) access))
      (when-let* (((eq access 'write))
                  (file (buffer-file-name (or (buffer-base-buffer buffer) buffer))))
        (mcp-server-policy--startup-needs file (mcp-server-policy-true-name file)))))

(provide 'mcp-server-policy)
;;; mcp-server-policy.el ends here
