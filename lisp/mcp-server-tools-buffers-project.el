;;; mcp-server-tools-buffers-project.el --- List and search the files of a directory  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The project says which files there are.  As in xref, grep goes through them,
;; but it only names those that may match.  The policy then passes each, and
;; Emacs searches it as it does a buffer, so a pattern means the same in both,
;; and grep's view of a secret decides nothing.

;;; Code:

(require 'cl-lib)
(require 'project)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(defvar mcp-server-guard-scope)

(defconst mcp-server-tools-buffers-project--batch 4000
  "How many files one run of grep is given.")

(defconst mcp-server-tools-buffers-project--slice 0.05
  "The seconds of searching after which the user's input has its turn.")

(defconst mcp-server-tools-buffers-project--signatures '("^\377\376" "^\376\377")
  "Regexps for the bytes that start a file in UTF-16.")

(defconst mcp-server-tools-buffers-project--head 8000
  "In how many of its first bytes a binary file has a null, as git has it.")

;;;; The files

(defun mcp-server-tools-buffers-project-directory (name)
  "Return the directory called NAME, once the policy lets it be read."
  (let ((directory (file-name-as-directory (mcp-server-target-path name))))
    ;; A directory's name can match a word without its files being sensitive.
    (unless (mcp-server-policy-file-allowed-p (concat directory "x") 'read)
      (mcp-server-policy-check-file (directory-file-name directory) 'read))
    (unless (file-directory-p directory)
      (mcp-server-fail "%s is no directory. Give one that exists, or name a file with file." name))
    directory))

(defun mcp-server-tools-buffers-project--names (directory)
  "Return the sorted names of the files below DIRECTORY that are not ignored.
They are relative to it, and have not passed the policy.  If the project
ignores all of DIRECTORY, then whoever names it means its files regardless."
  (mcp-server-code-environment-call
   (lambda ()
     (sort (or (when-let* ((project (project-current nil directory)))
                 (mcp-server-tools-buffers-project--below directory project))
               (mcp-server-tools-buffers-project--below directory (cons 'transient directory)))
           #'string<))
   directory))

(defun mcp-server-tools-buffers-project--below (directory project)
  "Return the files of PROJECT that are below DIRECTORY, relative to that."
  (let ((length (length directory))
        names)
    ;; Asked for one directory, a project would no longer go by its own rules.
    (dolist (file (project-files project) (nreverse names))
      (unless (eq (aref file 0) ?/)
        (setq file (expand-file-name file (project-root project))))
      (when (and (string-prefix-p directory file) (length> file length))
        (push (substring file length) names)))))

(defun mcp-server-tools-buffers-project-listing (directory enough)
  "Return (NAMES . MORE) for the files below DIRECTORY that may be read.
The policy is slow, so it stops after ENOUGH, if that is not nil.  MORE is the
number of files that are left then."
  (let ((names (delete-consecutive-dups (mcp-server-tools-buffers-project--names directory)))
        (remote (file-remote-p directory))
        (count 0)
        listed)
    (while (and names (not (eql count enough)))
      (let ((name (pop names)))
        (when (and (mcp-server-tools-buffers-project--readable-p directory name)
                   (or remote (file-exists-p (concat directory name))))
          (cl-incf count)
          (push name listed))))
    (cons (nreverse listed) (length names))))

(defun mcp-server-tools-buffers-project--readable-p (directory name)
  "Return non-nil if the file NAME may be read, given that DIRECTORY may.
Emacs's backups, auto-saves and locks only repeat other files, and never are."
  (let ((file (concat directory name)))
    (and (not (mcp-server-code-project-copy-p name))
         (not (mcp-server-code-secret-p file))
         (let ((true (mcp-server-policy-true-name file)))
           (or (string-prefix-p (file-name-as-directory (mcp-server-policy-true-name directory)) true)
               (mcp-server-policy-file-allowed-p true 'read))))))

(defun mcp-server-tools-buffers-project--buffers (directory)
  "Return a table of the buffers that visit files below DIRECTORY, by their names."
  (let ((table (make-hash-table :test #'equal))
        (true (if (file-remote-p directory) directory (file-truename directory))))
    (dolist (buffer (mcp-server-code-project-buffers directory) table)
      (let ((file (buffer-file-name buffer)))
        (puthash (if (string-prefix-p directory file)
                     (string-remove-prefix directory file)
                   (string-remove-prefix true (file-truename file)))
                 buffer table)))))

;;;; Globs

(defun mcp-server-tools-buffers-project-glob (glob)
  "Return a function that says whether a relative file name matches GLOB."
  (let* ((negated (string-prefix-p "!" glob))
         (glob (string-remove-prefix "!" glob))
         (regexp (concat (if (string-search "/" (string-remove-suffix "/" glob)) "\\`" "\\(?:\\`\\|/\\)")
                         (mcp-server-tools-buffers-project--glob-regexp
                          (string-trim glob "\\.?/" "/"))
                         "\\(?:\\'\\|/\\)")))
    (condition-case nil
        (string-match-p regexp "")
      (invalid-regexp (mcp-server-fail "The glob %s is unbalanced. Write it as in src/**/*.{c,h}." glob)))
    (lambda (name)
      (let ((case-fold-search nil))
        (xor negated (string-match-p regexp name))))))

(defun mcp-server-tools-buffers-project--glob-regexp (glob)
  "Return the regexp for GLOB, with no anchors."
  (let ((depth 0))
    (replace-regexp-in-string
     (rx (or "**/" (+ "*") (seq "[" (? (any "!^")) (? "]") (* (not "]")) "]") (seq "\\" anychar) anychar))
     (lambda (part)
       (pcase part
         ("**/" "\\(?:.*/\\)?")
         ("*" "[^/]*")
         ((pred (string-prefix-p "*")) ".*")
         ("?" "[^/]")
         ("{" (cl-incf depth) "\\(?:")
         ((and "," (guard (> depth 0))) "\\|")
         ((and "}" (guard (> depth 0))) (cl-decf depth) "\\)")
         ((pred (string-prefix-p "[!")) (concat "[^" (substring part 2)))
         ((guard (and (length> part 1) (eq (aref part 0) ?\[))) part)
         (_ (regexp-quote (substring part -1)))))
     glob t t)))

;;;; What grep looks for

;; Emacs's regexps have no exact form in grep's syntax, and grep does not know a
;; file's coding system.  So it looks for a run of ASCII that every match must have.

(defconst mcp-server-tools-buffers-project--token
  (rx (or (seq "\\(" (? "?" (* digit) ":"))
          (seq "\\{" (* (any digit ",")) "\\}")
          (seq "\\" (any "sScC_") anychar)
          (seq "\\" anychar)
          (seq "[" (? "^") (? "]") (* (or (seq "[:" (+ alpha) ":]") (not "]"))) "]")
          anychar))
  "Matches one part of a regexp.")

(defconst mcp-server-tools-buffers-project--enough-worth 200
  "Where a clue ends.  A character is worth 4, and a set of them 1.
A longer one would rule out no more files, and is slow for grep to compile.")

(defun mcp-server-tools-buffers-project--atom (token)
  "Return a regexp for TOKEN that means the same to Emacs and to grep -E, or nil."
  (let ((case-fold-search nil))
    (cond ((string-match-p "\\`[(){}|]\\'" token) (concat "[" token "]"))
          ((string-match-p (rx bos (or (not (any ".^$*+?" "\0-\37\177" nonascii))
                                       (seq "\\" (any ".^$*+?[\\"))
                                       (seq "[" (+ (or "a-z" "A-Z" "0-9" "a-f" "A-F" (any "a-zA-Z0-9_"))) "]"))
                               eos)
                           token)
           token))))

(defun mcp-server-tools-buffers-project-clues (pattern regexp)
  "Return regexps, of which each match of PATTERN has one.  It may be a REGEXP.
Each suits grep -E too, and may be empty."
  (let ((text (if regexp pattern (regexp-quote pattern)))
        (start 0)
        tokens)
    (while (string-match mcp-server-tools-buffers-project--token text start)
      (push (match-string 0 text) tokens)
      (setq start (match-end 0)))
    (setq tokens (nreverse tokens))
    ;; Until the end, a clue is (WORTH . ATOMS), with its last atom first.
    (cl-labels
        ((worth (clues) (apply #'min (mapcar #'car clues)))
         (better (one other) (if (> (worth other) (worth one)) other one))
         (repeater-p (token) (and token (or (member token '("*" "+" "?")) (string-prefix-p "\\{" token))))
         (branches ()
           (let ((clues (branch)))
             (while (equal (pop tokens) "\\|")
               (setq clues (append clues (branch))))
             clues))
         (branch ()
           (let ((best '((0))) (run '(0)))
             (while (and tokens (not (member (car tokens) '("\\|" "\\)"))))
               (let* ((token (pop tokens))
                      (group (and (string-prefix-p "\\(" token) (branches)))
                      (atom (mcp-server-tools-buffers-project--atom token))
                      (repeaters (cl-loop while (repeater-p (car tokens)) collect (pop tokens))))
                 (cond ((and repeaters (string-match-p "\\`\\\\[bB<>_`'=]" token))
                        ;; After an anchor, they repeat the text before that.
                        (setq best '((0))))
                       ((and repeaters (or (cdr repeaters)
                                           (not (string-match-p "\\`\\(?:\\+\\|\\\\{[1-9]\\)" (car repeaters))))))
                       (group (setq best (better best group)))
                       ((and atom (< (car run) mcp-server-tools-buffers-project--enough-worth))
                        (setq run `(,(+ (car run) (if (length> token 2) 1 4)) ,atom ,@(cdr run))
                              best (better best (list run)))))
                 (when (or repeaters (not atom)) (setq run '(0)))))
             best)))
      (mapcar (lambda (clue) (apply #'concat (reverse (cdr clue)))) (branches)))))

(defun mcp-server-tools-buffers-project--grep-arguments (pattern regexp fold)
  "Return the arguments with which grep names the files that may have PATTERN.
It may be a REGEXP, and FOLD says whether to ignore case."
  (let ((clues (mcp-server-tools-buffers-project-clues pattern regexp)))
    (append '("-ls" "--null" "--devices=skip" "--directories=skip")
            ;; Grep cannot look into UTF-16, so it names what has such a signature.
            (mapcan (lambda (signature) (list "-e" (string-to-multibyte signature)))
                    mcp-server-tools-buffers-project--signatures)
            (cond ((not (member "" clues))
                   (cons (if fold "-Ei" "-E") (mapcan (lambda (clue) (list "-e" clue)) clues)))
                  ((and (not regexp) (string-match-p "[[:nonascii:]]" pattern))
                   '("-e" "[^[:print:][:space:]]"))
                  (t '("-e" "^")))
            '("--"))))

(defun mcp-server-tools-buffers-project--grep (directory arguments names)
  "Return those of NAMES, below DIRECTORY, that grep names when given ARGUMENTS."
  (mcp-server-code-environment-call
   (lambda ()
     (let* ((coding-system-for-read (coding-system-change-eol-conversion
                                     (or file-name-coding-system default-file-name-coding-system 'utf-8)
                                     'unix))
            (coding-system-for-write coding-system-for-read)
            (process-file-side-effects nil)
            ;; The guard would take a pattern such as .env for a file to be read.
            (mcp-server-guard-scope nil)
            (input (make-temp-file "mcp-server-files" nil nil
                                   ;; To grep, a file called - is its input.
                                   (concat "./" (mapconcat #'identity names "\0./"))))
            (status (unwind-protect
                        (apply #'process-file "env" input '(t nil) nil "LC_ALL=C" "xargs" "-0" "grep" arguments)
                      (delete-file input))))
       ;; These are what GNU's and BSD's xargs make of a grep that finds nothing.
       (unless (memq status '(0 1 123))
         (mcp-server-fail "The search of %s needs xargs and grep, which ended with %s." directory status))
       (mapcar (lambda (name) (string-remove-prefix "./" name)) (split-string (buffer-string) "\0" t))))
   directory))

;;;; Searching

(cl-defun mcp-server-tools-buffers-project-search (&key directory glob pattern regexp fold limit search)
  "Answer the current call with the matches in DIRECTORY's files that fit GLOB.
PATTERN, which may be a REGEXP, and FOLD say what is looked for.  SEARCH
gets a buffer and a number, and returns up to that many matches, of which the
result has up to LIMIT."
  (let* ((buffers (mcp-server-tools-buffers-project--buffers directory))
         (names (mcp-server-tools-buffers-project--wanted directory glob buffers))
         (arguments (mcp-server-tools-buffers-project--grep-arguments pattern regexp fold))
         ;; What a word, a symbol or a space is depends on the mode.
         (tables (and regexp (string-match-p "\\\\[wWsSbB<>_]\\|\\[:\\(?:word\\|space\\):]" pattern)
                      (make-hash-table :test #'eq)))
         (start (float-time))
         (room (1+ limit))
         (notes (and glob (not names) (list (format "No file below %s matches the glob." directory))))
         candidates matches)
    (mcp-server-policy-known-survey directory)
    (cl-labels
        ((advance ()
           (if candidates
               (let* ((name (pop candidates))
                      (found (condition-case failure
                                 (mcp-server-tools-buffers-project--search-file
                                  directory name (gethash name buffers)
                                  (lambda (buffer)
                                    (when (and tables (not (buffer-file-name buffer)))
                                      (with-current-buffer buffer
                                        (mcp-server-tools-buffers-project--use-syntax (concat directory name) tables)))
                                    (funcall search buffer room)))
                               ((file-error mcp-server-error)
                                (ignore (push (format "%s was not searched: %s" name
                                                      (if (eq (car failure) 'mcp-server-error)
                                                          "it is too large, or no readable file."
                                                        (concat (car (last failure 2)) ".")))
                                              notes))))))
                 (cl-decf room (length found))
                 (push found matches))
             (let ((batch (seq-take names mcp-server-tools-buffers-project--batch)))
               (setq names (nthcdr (length batch) names)
                     candidates (mcp-server-tools-buffers-project--candidates
                                 directory arguments batch buffers)))))
         (more-p () (and (> room 0) (or candidates names)))
         (work ()
           (let ((pause (+ (float-time) mcp-server-tools-buffers-project--slice)))
             (while (and (more-p) (< (float-time) pause))
               (advance)))
           (if (and (more-p) (not (mcp-server-tools-buffers-project--late-p start)))
               (mcp-server-call-resume (mcp-server-defer) (lambda () (mcp-server-target-scope #'work)))
             (when (more-p)
               (push "The time ran out before the last file. Narrow the directory or the glob." notes))
             (mcp-server-json
              (list :matches (vconcat (seq-take (apply #'nconc (nreverse matches)) limit))
                    :truncated (mcp-server-bool (or (<= room 0) (more-p)))
                    :note (apply #'mcp-server-code-note (seq-take notes 10)))))))
      (work))))

(defun mcp-server-tools-buffers-project--late-p (start)
  "Return non-nil if a search that began at START has had a call's time."
  (let ((limit mcp-server-security-max-execution-time))
    (and (numberp limit) (< 0 limit (- (float-time) start)))))

(defun mcp-server-tools-buffers-project--wanted (directory glob buffers)
  "Return the sorted names below DIRECTORY that match GLOB, which may be nil.
Those in the table BUFFERS that have never been saved are among them."
  (let ((match (and glob (mcp-server-tools-buffers-project-glob glob)))
        (names (mcp-server-tools-buffers-project--names directory))
        new)
    (maphash (lambda (name buffer)
               (when (and (buffer-modified-p buffer) (not (file-exists-p (concat directory name)))
                          (not (member name names)))
                 (push name new)))
             buffers)
    (when new (setq names (sort (nconc new names) #'string<)))
    ;; In a merge, git names a file once for each of its versions.
    (delete-consecutive-dups (if match (seq-filter match names) names))))

(defun mcp-server-tools-buffers-project--candidates (directory arguments names buffers)
  "Return those NAMES below DIRECTORY that are in BUFFERS, or that grep names.
ARGUMENTS are for grep."
  (let ((found (mcp-server-tools-buffers-project--grep directory arguments names)))
    (delete-consecutive-dups
     (sort (nconc (and (> (hash-table-count buffers) 0)
                       (seq-filter (lambda (name) (gethash name buffers)) names))
                  found)
           #'string<))))

(defun mcp-server-tools-buffers-project--search-file (directory name buffer search)
  "Return what SEARCH finds in the file NAME below DIRECTORY, if it may be read.
BUFFER, unless it is nil, visits the file."
  (let ((file (concat directory name)))
    (cond
     ((buffer-live-p buffer)
      (when (mcp-server-policy-buffer-allowed-p buffer 'read)
        (mcp-server-target-try-refresh buffer)
        (funcall search buffer)))
     ((not (mcp-server-tools-buffers-project--readable-p directory name)) nil)
     ;; The policy does not follow links on another host.
     ((and (file-remote-p file)
           (let ((true (file-truename file)))
             (or (mcp-server-code-secret-p true)
                 (not (or (string-prefix-p (file-name-as-directory (file-truename directory)) true)
                          (mcp-server-policy-file-allowed-p true 'read))))))
      nil)
     ((mcp-server-tools-buffers-project--binary-p file) nil)
     (t (unless (mcp-server-tools-buffers-project--small-p file)
          (mcp-server-target-check-visitable file))
        (mapcar (lambda (match) (plist-put (plist-put match :buffer nil) :file file))
                (mcp-server-tools-buffers-project--with-file file search))))))

(defun mcp-server-tools-buffers-project--binary-p (file)
  "Return non-nil if FILE is not text."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (insert-file-contents-literally file nil 0 mcp-server-tools-buffers-project--head)
    (and (not (seq-some #'looking-at-p mcp-server-tools-buffers-project--signatures))
         (search-forward "\0" nil t))))

(defun mcp-server-tools-buffers-project--use-syntax (name tables)
  "Give the current buffer the syntax table that the file NAME would have if open.
TABLES has those of the modes that have been seen."
  (when-let* ((mode (let ((case-fold-search nil)) (assoc-default name auto-mode-alist #'string-match-p)))
              ((symbolp mode)))
    (set-syntax-table
     (or (gethash mode tables)
         (puthash mode
                  (with-temp-buffer
                    (dlet ((inhibit-message t) (org-inhibit-startup t))
                      (ignore-errors (delay-mode-hooks (funcall mode))))
                    (syntax-table))
                  tables)))))

(defun mcp-server-tools-buffers-project--small-p (file)
  "Return non-nil if FILE is no link and not large, which is quick to find out."
  (when-let* ((attributes (file-attributes file)))
    (and (not (file-attribute-type attributes))
         (<= (file-attribute-size attributes) (or large-file-warning-threshold most-positive-fixnum)))))

(defun mcp-server-tools-buffers-project--with-file (file function)
  "Call FUNCTION with a buffer that has the text of FILE.
Only in a patch and in Org does it take the mode to tell what is secret."
  (let ((mode (pcase (file-name-extension file)
                ((or "diff" "patch" "rej") 'diff-mode)
                ((and (or "org" "org_archive") (guard (featurep 'org-crypt))) 'org-mode)))
        (buffer (generate-new-buffer " *mcp-server-search*" t)))
    (unwind-protect
        (with-current-buffer buffer
          (insert-file-contents file)
          (when mode
            ;; The policy does not look into hidden buffers.
            (rename-buffer "*mcp-server-search*" t)
            (setq default-directory (file-name-directory file))
            (defvar org-inhibit-startup)
            (let ((org-inhibit-startup t) (text (buffer-string)))
              ;; The mode must not act on the file's settings, which may name other files.
              (erase-buffer)
              (delay-mode-hooks (funcall mode))
              (insert text)
              (when (eq mode 'org-mode) (mcp-server-tools-buffers-project--note-file-tags))))
          (funcall function buffer))
      (kill-buffer buffer))))

(defun mcp-server-tools-buffers-project--note-file-tags ()
  "Give the current Org buffer the tags that its text gives all its headings."
  (defvar org-file-tags)
  (goto-char (point-min))
  (while (let ((case-fold-search t)) (re-search-forward "^[ \t]*#\\+filetags:\\(.*\\)" nil t))
    (setq-local org-file-tags (append (split-string (match-string 1) "[: \t]+" t) org-file-tags))))

(provide 'mcp-server-tools-buffers-project)
;;; mcp-server-tools-buffers-project.el ends here
