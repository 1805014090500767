;;; mcp-server-code.el --- Projects, and waiting for the programs that work on them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What the code tools, builds and resources share: a project's environment, its
;; buffers and files, and calls that wait without blocking Emacs.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(declare-function project-root "project" (project))
(declare-function project-files "project" (project &optional dirs))
(defvar eglot-autoshutdown)
(defvar lsp-keep-workspace-alive)

;;;; The environment of a directory

;; Packages such as envrc give the buffers of each project their own
;; `process-environment' and variable `exec-path'.  A call starts in whatever
;; buffer the user is in, so a program that a tool runs would get the paths and
;; the keys of the wrong project.

(defun mcp-server-code-environment-call (function &optional directory)
  "Call FUNCTION with the environment that the user has for DIRECTORY.
With DIRECTORY, FUNCTION runs in a temporary buffer there.  Without, it runs in
the current buffer, whose own environment stands if it has one."
  (cond (directory (with-temp-buffer
                     (setq default-directory directory)
                     (mcp-server-code-environment-call function)))
        ((or (mcp-server-code--environment-own-p (current-buffer)) (file-remote-p default-directory))
         (funcall function))
        (t (let* ((values (mcp-server-code--environment-of (expand-file-name default-directory)))
                  (process-environment (car values))
                  (exec-path (cdr values)))
             (funcall function)))))

(defun mcp-server-code--environment-of (directory)
  "Return (ENVIRONMENT . PATH) for the local DIRECTORY."
  (with-temp-buffer
    (setq default-directory directory)
    ;; This is how a global mode gets to set up a new buffer.
    (with-demoted-errors "MCP server: %S" (fundamental-mode))
    (with-current-buffer (or (and (not (mcp-server-code--environment-own-p (current-buffer)))
                                  (mcp-server-code--environment-nearest directory))
                             (current-buffer))
      (cons process-environment exec-path))))

(defun mcp-server-code--environment-own-p (buffer)
  "Return non-nil if BUFFER has an environment of its own."
  (or (local-variable-p 'process-environment buffer) (local-variable-p 'exec-path buffer)))

(defun mcp-server-code--environment-nearest (directory)
  "Return the buffer whose own environment is meant for DIRECTORY, or nil.
That is its project's nearest one above it, or else the nearest of the rest."
  (when-let* ((buffers (seq-filter (lambda (buffer)
                                     (with-current-buffer buffer
                                       (and (mcp-server-code--environment-own-p buffer)
                                            (or buffer-file-name (derived-mode-p 'dired-mode))
                                            (not (file-remote-p default-directory)))))
                                   (buffer-list))))
    (let* ((directory (file-truename directory))
           (scope (mcp-server-code--environment-scope directory))
           (places (seq-uniq (mapcar (lambda (buffer)
                                       (cons (file-truename (buffer-local-value 'default-directory
                                                                                buffer)) buffer))
                                     buffers)
                             (lambda (a b) (equal (car a) (car b)))))
           (steps (lambda (place) (split-string (file-relative-name (car place) directory) "/" t))))
      (cdr (seq-find (lambda (place)
                       (and (or (car scope) (string-prefix-p directory (car place)))
                            (equal (mcp-server-code--environment-scope (car place)) scope)))
                     (seq-sort-by (lambda (place)
                                    (+ (if (string-prefix-p (car place) directory) 0 1000)
                                       (length (remove "." (funcall steps place)))))
                                  #'< places))))))

(defun mcp-server-code--environment-scope (directory)
  "Return the root of DIRECTORY's project and the place of its .envrc, or nils."
  (cons (when-let* ((project (project-current nil directory))) (file-truename (project-root project)))
        (locate-dominating-file directory ".envrc")))

;;;; The buffers and files of a project

;; What the code tools need to know beyond their target.  Nothing here opens a
;; file or a connection, and nothing that the policy protects is named.  A remote
;; project is looked at by one command of git's, since each round trip is slow.

(defconst mcp-server-code--project-most-stamped 20000
  "Most files of a project whose time stamps are compared.")

;;;;; Interface

(defun mcp-server-code-project-root (directory)
  "Return the root of the project that DIRECTORY is in, else DIRECTORY."
  (if-let* ((project (mcp-server-code--project-at directory)))
      (expand-file-name (project-root project))
    (if (file-remote-p directory) directory (expand-file-name directory))))

(defun mcp-server-code-project-buffers (root)
  "Return the buffers that visit a file below ROOT and may be read."
  (let ((true (if (file-remote-p root) root (abbreviate-file-name (file-truename root)))))
    (seq-filter (lambda (buffer)
                  (and (buffer-file-name buffer)
                       (or (string-prefix-p true (or (buffer-local-value 'buffer-file-truename buffer) ""))
                           (string-prefix-p root (buffer-file-name buffer)))
                       (not (buffer-base-buffer buffer))
                       (mcp-server-policy-buffer-allowed-p buffer 'read)))
                (buffer-list))))

(defun mcp-server-code-project-unsearchable (root)
  "Return why the closed files below ROOT cannot be looked at, or nil if they can."
  (cond ((not (mcp-server-policy-file-allowed-p (directory-file-name root) 'read))
         (format "%s is not in mcp-server-security-allowed-directories" root))
        ((not (mcp-server-code--project-at root)) (format "%s is in no project" root))
        ((and (file-remote-p root) (not (mcp-server-code--project-git-p root)))
         (format "%s is remote, and not the top of a git repository" root))))

(defun mcp-server-code-project-holding (root word &optional loosely)
  "Return the text files of the project at ROOT that hold the whole WORD on disk.
LOOSELY takes it in any case, and as a part of another word."
  (unless (mcp-server-code-project-unsearchable root)
    (seq-filter (lambda (file)
                  (and (not (mcp-server-code-project-copy-p file))
                       (mcp-server-policy-file-allowed-p file 'read)))
                (mapcar (lambda (name) (mcp-server-code--project-name root name))
                        (split-string (mcp-server-code--project-grep root word (if loosely "-i" "-w"))
                                      "\0" t)))))

(defun mcp-server-code-project-copy-p (name)
  "Return non-nil if NAME is that of a backup, an auto-save file or a lock."
  (string-match-p "\\(?:\\`\\|/\\)\\(?:\\.#[^/]*\\|#[^/]*#\\)\\'\\|~\\'" name))

(defun mcp-server-code-project-code-file-p (file)
  "Return non-nil if the name of FILE calls for the mode of a programming language."
  (let ((mode (assoc-default file auto-mode-alist #'string-match-p)))
    (when (and mode (symbolp mode) (fboundp mode))
      (autoload-do-load (symbol-function mode) mode)
      (provided-mode-derived-p mode 'prog-mode))))

(defun mcp-server-code-project-examples (files)
  "Return a file of code for each extension among FILES, the commonest first."
  (seq-filter (lambda (file)
                (and (mcp-server-code-project-code-file-p file) (mcp-server-policy-file-allowed-p file 'read)))
              (mapcar #'cadr (seq-sort-by #'length #'> (seq-group-by #'file-name-extension files)))))

(defun mcp-server-code-project-stamps (root)
  "Return a table with a value for each file below ROOT, which changes with it.
If some files were not looked at, `mcp-server-code-project-unstamped' says so."
  (let ((stamps (make-hash-table :test #'equal)))
    (if (file-remote-p root)
        (mcp-server-code--project-stamp-remote root stamps)
      (dolist (file (mcp-server-code--project-files root))
        (when-let* (((< (hash-table-count stamps) mcp-server-code--project-most-stamped))
                    ((mcp-server-code--project-source-p (string-remove-prefix root file)))
                    (attributes (file-attributes file))
                    ((not (eq (file-attribute-type attributes) t))))
          (puthash file (cons (file-attribute-size attributes) (file-attribute-modification-time attributes))
                   stamps))))
    stamps))

(defun mcp-server-code-project-unstamped (root stamps)
  "Return a sentence on the files below ROOT that STAMPS lacks, or nil."
  (cond ((>= (hash-table-count stamps) mcp-server-code--project-most-stamped)
         (format "Only %d files of the project are compared, so a change on disk may have been missed."
                 mcp-server-code--project-most-stamped))
        ((and (file-remote-p root) (hash-table-empty-p stamps))
         "Changes to closed files on the remote host were not looked for, since that takes git.")))

;;;;; Internals

(defun mcp-server-code--project-at (directory)
  "Return the project of DIRECTORY, or nil if it has none or that needs connecting."
  (and (or (not (file-remote-p directory)) (file-remote-p directory nil t))
       (let ((default-directory directory)) (project-current nil directory))))

(defun mcp-server-code--project-git-p (root)
  "Return non-nil if the remote ROOT is connected, and the top of a git repository."
  (and (file-remote-p root nil t) (file-exists-p (concat root ".git"))))

(defun mcp-server-code--project-source-p (name)
  "Return nil if the relative NAME is Emacs's own, or in a hidden directory.
Language servers keep their own index in such a directory."
  (not (or (mcp-server-code-project-copy-p name) (string-match-p "\\(?:\\`\\|/\\)\\.[^/]*/" name))))

(defun mcp-server-code--project-name (root name)
  "Return the whole name of the file that a program below ROOT calls NAME."
  (if (string-prefix-p "/" name) name (concat root name)))

(defun mcp-server-code--project-files (root)
  "Return the files of the local project at ROOT, or of that directory alone."
  (if-let* (((mcp-server-policy-file-allowed-p root 'read))
            (project (mcp-server-code--project-at root)))
      (mapcar (lambda (file) (expand-file-name file root))
              (mcp-server-code-environment-call (lambda () (project-files project)) root))
    (ignore-error file-error (directory-files root t directory-files-no-dot-files-regexp t))))

(defun mcp-server-code--project-stamp-remote (root stamps)
  "Put a checksum in the table STAMPS for each file of the remote project at ROOT."
  (when (mcp-server-code--project-git-p root)
    (dolist (line (split-string
                   (mcp-server-code--project-output
                    root #'process-file "sh" nil '(t nil) nil "-c"
                    "git -c core.fsmonitor= ls-files -zco --exclude-standard | xargs -0 cksum -- 2>/dev/null")
                   "\n" t))
      (when (and (< (hash-table-count stamps) mcp-server-code--project-most-stamped)
                 (string-match "\\`\\([0-9]+ [0-9]+\\) \\(.+\\)" line)
                 (mcp-server-code--project-source-p (match-string 2 line)))
        (puthash (concat root (match-string 2 line)) (match-string 1 line) stamps)))))

(defun mcp-server-code--project-grep (root word option)
  "Return the names of the files below ROOT that hold WORD, each ended by a NUL.
OPTION is one more for grep."
  (if (file-remote-p root)
      (mcp-server-code--project-output root #'process-file "git" nil '(t nil) nil "-c" "core.fsmonitor="
                                       "grep" "--no-color" "--untracked" "-lIFz" option "-e" word)
    (if-let* ((files (seq-filter #'file-regular-p (mcp-server-code--project-files root))))
        (let ((coding-system-for-write 'utf-8-unix))
          (mcp-server-code--project-output
           root #'call-process-region (mapconcat #'identity files "\0") nil "env" nil '(t nil) nil
           "LC_ALL=C" "xargs" "-0" "grep" "-lIF" option "--null"
           "-e" word "-e" (mcp-server-code--project-latin-1 word) "--"))
      "")))

(defun mcp-server-code--project-output (root function &rest arguments)
  "Return what FUNCTION inserts for ARGUMENTS, by a program that it runs in ROOT."
  (mcp-server-code-environment-call
   (lambda ()
     (let ((coding-system-for-read (or file-name-coding-system default-file-name-coding-system))
           (process-file-side-effects nil))
       (apply function arguments)
       (buffer-string)))
   root))

(defun mcp-server-code--project-latin-1 (word)
  "Return WORD as a Latin-1 file has it, or as it is if it cannot be there."
  (if (string-match-p "[^\0-ÿ]" word) word (encode-coding-string word 'latin-1)))

;;;; What the code tools share

;; Code tools answer later, when a language server or a checker has, so that
;; Emacs goes on meanwhile.  This file opens their target for that long, waits,
;; and turns places in files into results that the policy allows.

(defconst mcp-server-code--poll-seconds 0.05
  "How often a waiting call looks whether its answer has come.")

(defconst mcp-server-code--line-chars 300
  "Most characters that are shown of a location's line.
A minified file's line would otherwise fill the result.")

;;;;; Targets

(defun mcp-server-code-buffer (buffer file &optional access)
  "Return the target that BUFFER or FILE names, once ACCESS to it is allowed.
For an indirect buffer that is its base, which has the file and the checkers.
If it had to be opened, it stays open until the current call ends."
  (let (target)
    (unwind-protect
        (prog1 (setq target (mcp-server-target-base
                             (mcp-server-code-bounded
                              (lambda ()
                                (mcp-server-target-buffer :buffer buffer :file file :access (or access 'read))))))
          (mcp-server-target-remember-place target))
      ;; Opening that timed out leaves a buffer too, which is as slow to close.
      (mapc #'mcp-server-code--lend (if target (list target) (buffer-list))))))

(defun mcp-server-code-buffers (files)
  "Return the `mcp-server-code-buffer' of each of FILES that can be visited."
  (mapcar (lambda (file) (mcp-server-code-buffer nil file)) (seq-filter #'mcp-server-target-visitable-p files)))

(defun mcp-server-code-refresh (root)
  "Bring the buffers below ROOT up to date with what was edited on disk."
  (mcp-server-code-bounded
   (lambda ()
     (let ((remote-file-name-inhibit-cache t))
       (mapc #'mcp-server-target-try-refresh (mcp-server-code-project-buffers root))))))

(defun mcp-server-code--lend (buffer)
  "If BUFFER is open only to answer, keep it until the current call ends."
  (when (mcp-server-target-hold buffer mcp-server-current-call)
    (push buffer (mcp-server-call-get mcp-server-current-call 'code-buffers))))

(defun mcp-server-code--release (call)
  "Kill the buffers that are open only for CALL, which has ended."
  (dolist (buffer (mcp-server-call-get call 'code-buffers))
    (mcp-server-target-let-go buffer call #'mcp-server-code--close)))

(defun mcp-server-code--close (buffer)
  "Kill BUFFER, without waiting long for its language server or ending that."
  ;; A server that ended with each call would never finish its index.
  (let ((eglot-autoshutdown nil)
        (lsp-keep-workspace-alive t))
    (when (with-timeout (1 t) (ignore (mcp-server-target-release buffer)))
      ;; The server's pipe is full.  Emacs has queued the notice, and sends it later.
      (with-current-buffer buffer
        (dolist (function (ensure-list kill-buffer-hook))
          (when (and (symbolp function) (string-match-p "did-?[Cc]lose" (symbol-name function)))
            (remove-hook 'kill-buffer-hook function t))))
      (with-timeout (1) (mcp-server-target-release buffer)))))

(add-hook 'mcp-server-call-finished-functions #'mcp-server-code--release)

;;;;; Positions

(defun mcp-server-code-position (line column symbol)
  "Return the position of COLUMN, or else of SYMBOL, on LINE of the current buffer."
  (save-excursion
    (goto-char (mcp-server-target-position line column))
    (cond (column (point))
          ((not symbol) (mcp-server-fail "With line, give column or symbol too."))
          ((mcp-server-code-search symbol (line-end-position)))
          (t (mcp-server-fail "%s does not occur on line %d of %s, which reads: %s"
                              symbol line (buffer-name) (mcp-server-code--line))))))

(defun mcp-server-code-search (symbol &optional bound)
  "Move past the next whole SYMBOL before BOUND, and return its start, or nil."
  (let ((case-fold-search nil)
        (edge (lambda (character regexp) (if (memq (char-syntax character) '(?w ?_)) regexp ""))))
    (and (re-search-forward (concat (funcall edge (aref symbol 0) "\\_<")
                                    (regexp-quote symbol)
                                    (funcall edge (aref symbol (1- (length symbol))) "\\_>"))
                            bound t)
         (match-beginning 0))))

(defun mcp-server-code-first-use (symbol)
  "Return where SYMBOL first occurs outside comments and strings, or nil."
  (save-excursion
    (goto-char (point-min))
    (let (start)
      (while (and (setq start (mcp-server-code-search symbol))
                  (nth 8 (save-excursion (syntax-ppss start)))))
      start)))

(defconst mcp-server-code-name-separator "::\\|\\."
  "Matches what joins the parts of a name such as Cart.total.")

(defun mcp-server-code-bare-name (name)
  "Return the last part of NAME, which may be qualified."
  (or (car (last (split-string name mcp-server-code-name-separator t))) name))

(defun mcp-server-code-line-counter ()
  "Return a function from a position to its line, quick for nearby positions."
  (let ((line 1) (at (point-min)))
    (lambda (position)
      (let ((start (save-excursion (goto-char position) (forward-line 0) (point))))
        (setq line (funcall (if (< start at) #'- #'+) line (count-lines at start))
              at start)
        line))))

(defun mcp-server-code-sort (items line column)
  "Return ITEMS in the order of the text, by the functions LINE and COLUMN."
  (seq-sort-by (lambda (item) (+ (ash (funcall line item) 32) (funcall column item))) #'< items))

;;;;; Waiting

(defun mcp-server-code-timed-out (who)
  "Fail because WHO has not answered in time."
  (mcp-server-fail "Timeout: %s did not answer in time. It may be busy or stuck. \
Try again, or ask the user to restart it or to raise mcp-server-code-timeout." who))

(defun mcp-server-code-bounded (function)
  "Call FUNCTION, which may wait for a process, for a limited time."
  (with-timeout (mcp-server-code-timeout (mcp-server-code-timed-out "the language server"))
    (funcall function)))

(defun mcp-server-code-continuation ()
  "Defer the current call, and return a function that continues it.
That takes a function and its arguments, and calls it as the handler was
called, with the buffer that is current now, widened."
  (let ((call (mcp-server-defer))
        (buffer (current-buffer)))
    (lambda (function &rest arguments)
      (mcp-server-call-resume
       call
       (lambda ()
         (unless (buffer-live-p buffer)
           (mcp-server-fail "The buffer was killed meanwhile. Call again."))
         (mcp-server-target-scope
          (lambda ()
            (mcp-server-target-remember-place buffer)
            (mcp-server-with-buffer buffer (apply function arguments)))))))))

(defun mcp-server-code-wait (deadline ready finish)
  "Answer the current call with FINISH's value, once READY returns non-nil.
At DEADLINE, a `float-time', call FINISH regardless."
  (if (or (funcall ready) (>= (float-time) deadline))
      (funcall finish)
    (let ((timer (run-at-time mcp-server-code--poll-seconds nil (mcp-server-code-continuation)
                              #'mcp-server-code-wait deadline ready finish)))
      (mcp-server-call-on-cancel mcp-server-current-call (lambda () (cancel-timer timer))))))

;;;;; Results

(defun mcp-server-code-note (&rest sentences)
  "Return those SENTENCES that are not nil as one text, or nil for none."
  (when-let* ((given (remq nil sentences))) (string-join given " ")))

(defun mcp-server-code-with-text (source function)
  "Call FUNCTION at the start of the live text of SOURCE, a file or a buffer.
If that text may not be read without asking, return nil instead."
  (let ((buffer (if (bufferp source) source (get-file-buffer source))))
    (cond ((and (not buffer) (not (mcp-server-policy-file-allowed-p source 'read))) nil)
          ((setq buffer (or buffer (find-buffer-visiting source)))
           (when (mcp-server-policy-buffer-allowed-p buffer 'read)
             (mcp-server-with-buffer buffer (goto-char (point-min)) (funcall function))))
          ((mcp-server-target-visitable-p source)
           (with-temp-buffer (insert-file-contents source) (funcall function))))))

(defun mcp-server-code-locations (places limit &optional move)
  "Return the plist that lists at most LIMIT of PLACES.
A place is (SOURCE LINE COLUMN . MORE), where SOURCE is a file or a buffer and
MORE is a plist for its entry.  MOVE, by default `forward-char', goes from the
start of a line to COLUMN.  Places in sensitive sources are left out, and those
that may not be read have no text."
  (let* ((groups (seq-remove (lambda (group) (mcp-server-code-secret-p (car group)))
                             (mcp-server-code--group (delete-dups places))))
         (total (apply #'+ (mapcar (lambda (group) (length (cdr group))) groups)))
         (room limit))
    (list :locations (seq-mapcat (lambda (group)
                                   (when-let* ((taken (seq-take (cdr group) room)))
                                     (setq room (- room (length taken)))
                                     (mcp-server-code--describe (car group) taken (or move #'forward-char))))
                                 groups 'vector)
          :total total
          :truncated (mcp-server-bool (> total limit)))))

(defun mcp-server-code-place (position)
  "Return the place of POSITION in the current buffer."
  (pcase-let ((`(,line . ,column) (mcp-server-target-line-column position)))
    (list (or (buffer-file-name (mcp-server-target-base (current-buffer))) (current-buffer)) line column)))

(defun mcp-server-code--group (places)
  "Return PLACES as (SOURCE . PLACES), in the order of the text."
  (let ((groups (make-hash-table :test #'equal)))
    (dolist (place places) (push place (gethash (car place) groups)))
    (mapcar (lambda (source) (cons source (mcp-server-code-sort (gethash source groups) #'cadr #'caddr)))
            (delete-dups (mapcar #'car places)))))

(defun mcp-server-code-secret-p (source)
  "Return non-nil if SOURCE is sensitive, and the user has not allowed it."
  (if (bufferp source)
      (not (mcp-server-policy-buffer-allowed-p source 'read))
    (and (mcp-server-policy-sensitive-file-p source)
         (not (mcp-server-policy-file-allowed-p source 'read)))))

(defun mcp-server-code--describe (source places move)
  "Return the entries for PLACES in SOURCE, reaching their columns by MOVE."
  (let ((name (if (bufferp source) (list :buffer (buffer-name source)) (list :file source)))
        (at 1))
    (or (mcp-server-code-with-text
         source
         (lambda ()
           (mapcar (pcase-lambda (`(,_ ,line ,column . ,more))
                     (forward-line (- line at))
                     (setq at line)
                     (save-restriction
                       (narrow-to-region (point) (line-end-position))
                       (ignore-error end-of-buffer (funcall move column))
                       `( ,@more ,@name :line ,line :column ,(- (point) (point-min))
                          :text ,(mcp-server-code--line))))
                   places)))
        (mapcar (pcase-lambda (`(,_ ,line ,column . ,more)) `(,@more ,@name :line ,line :column ,column))
                places))))

(defun mcp-server-code--line ()
  "Return the line at point, or its start if it is very long."
  (mcp-server-target-excerpt (line-beginning-position) mcp-server-code--line-chars))

(provide 'mcp-server-code)
;;; mcp-server-code.el ends here
