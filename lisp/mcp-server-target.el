;;; mcp-server-target.el --- Find the buffer or file that a tool is aimed at  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every dedicated tool names its target by `buffer' or `file'.  This file turns
;; those into a live, up-to-date buffer that has passed the policy, and defines
;; what lines, columns and ticks mean.  Requiring it also gives the scope that
;; keeps the user's place, and the functions that follow files on disk.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-policy)
(require 'mcp-server-target-disk)
(require 'mcp-server-target-place)

(declare-function project-root "project" (project))
(defvar auto-insert)
(autoload 'ucs-normalize-NFC-string "ucs-normalize")
(autoload 'ucs-normalize-NFD-string "ucs-normalize")

(defconst mcp-server-target--longest-word 180
  "The length up to which a word is kept whole when text is cut.")

(defvar-local mcp-server-target--tick-offset nil
  "What `mcp-server-target-tick' adds to this buffer's own count of changes.")
(put 'mcp-server-target--tick-offset 'permanent-local t)

;;;; Buffers

(cl-defun mcp-server-target-buffer (&key buffer file (access 'read) create keep)
  "Return the live buffer named BUFFER, or the one that visits FILE.
It has passed the policy for ACCESS, `read' or `write', and is up to
date with its file.  With neither name, reading uses the user's buffer.
With CREATE, the buffer or file need not exist.  A buffer that this
opens is killed after the call, unless it is changed or KEEP is non-nil."
  (let ((target (mcp-server-target-find :buffer buffer :file file :access access :missing-ok t)))
    (cond (target (mcp-server-target-remember-place target)
                  (mcp-server-target-refresh target))
          ((mcp-server-target--given-p file)
           (setq target (mcp-server-target--visit (mcp-server-target-path file) create))
           (mcp-server-target-remember-place target))
          (create (setq target (mcp-server-target--create buffer)))
          (t (mcp-server-target--fail-unknown buffer)))
    (when keep (mcp-server-target-keep target))
    target))

(cl-defun mcp-server-target-find (&key buffer file (access 'read) missing-ok)
  "Return the open buffer named BUFFER, or the one that visits FILE.
This is `mcp-server-target-buffer', with the same ACCESS, but it neither
opens nor reverts.  If there is none, fail, or with MISSING-OK return nil."
  (let ((target (cond ((mcp-server-target--given-p file) (mcp-server-target--visiting file access))
                      ((mcp-server-target--given-p buffer) (get-buffer buffer))
                      ((eq access 'write)
                       (mcp-server-fail "Name the target with buffer or file, \
since the user may have moved. get-context says where they are."))
                      (t (mcp-server-user-buffer)))))
    (when (and (mcp-server-target--given-p file) (mcp-server-target--given-p buffer)
               (not (and target (eq target (get-buffer buffer)))))
      (mcp-server-fail "Buffer %s does not visit %s. Give buffer or file, not both." buffer file))
    (cond (target (mcp-server-policy-check-buffer target (or access 'read)))
          (missing-ok nil)
          ((mcp-server-target--given-p file)
           (mcp-server-fail "No buffer visits %s. list-buffers shows what is open." file))
          (t (mcp-server-target--fail-unknown buffer)))
    target))

(defun mcp-server-target-named-p (buffer file)
  "Return non-nil if the arguments BUFFER and FILE name a target."
  (or (mcp-server-target--given-p buffer) (mcp-server-target--given-p file)))

(defmacro mcp-server-with-buffer (buffer &rest body)
  "Run BODY with all of BUFFER current, and restore its point and narrowing."
  (declare (indent 1) (debug t))
  `(with-current-buffer ,buffer
     (save-excursion
       (save-restriction
         (widen)
         ,@body))))

(defun mcp-server-target-tick (&optional buffer)
  "Return a number that differs whenever the text of BUFFER differs.
A file's ticks start from its time stamp, so that they hold when its
buffer is killed after one call and opened again for the next."
  (with-current-buffer (mcp-server-target-base (or buffer (current-buffer)))
    (unless mcp-server-target--tick-offset
      (mcp-server-target-set-tick
       (mod (if (and buffer-file-name (not (buffer-modified-p)))
                (sxhash-equal (format "%s %s" (visited-file-modtime) (buffer-size)))
              (random))
            100000000)))
    (+ (buffer-chars-modified-tick) mcp-server-target--tick-offset)))

(defun mcp-server-target-set-tick (tick)
  "Let the present text of the current buffer, a base buffer, have TICK."
  (setq mcp-server-target--tick-offset (- tick (buffer-chars-modified-tick))))

;;;; Files

(defun mcp-server-target-file (file &optional access)
  "Return the absolute name of FILE once the policy has allowed ACCESS to it.
ACCESS is `read', the default, or `write'."
  (let ((path (mcp-server-target-path file access)))
    (mcp-server-policy-check-file path (or access 'read))
    path))

(defun mcp-server-target-path (file &optional access)
  "Return the absolute name of FILE, which is not to be opened unchecked.
Expanding a remote name can connect, so that needs permission for ACCESS."
  ;; Models write $HOME as in a shell.  Other names may really start with a dollar sign.
  (setq file (replace-regexp-in-string "\\`\\$\\(?:HOME\\|{HOME}\\)/" "~/"
                                       (mcp-server-target--from-url file) t t))
  (when (string-search "\0" file)
    (mcp-server-fail "A file name cannot hold a NUL character."))
  (let ((path (if (file-name-absolute-p file) file (concat (mcp-server-target-directory) file))))
    (when (file-remote-p path)
      (mcp-server-policy-check-file path (or access 'read)))
    (mcp-server-target--as-on-disk (expand-file-name path "/"))))

(defun mcp-server-target-directory ()
  "Return the directory that relative names start from, ending in a slash.
That is the client's working directory, else the user's project."
  (file-name-as-directory
   (or (and mcp-server-current-call (mcp-server-call-directory mcp-server-current-call))
       (mcp-server-target-project (mcp-server-user-buffer))
       (expand-file-name (buffer-local-value 'default-directory (mcp-server-user-buffer))))))

(defun mcp-server-target-project (buffer)
  "Return the root of the local project that BUFFER is in, or nil."
  (with-current-buffer buffer
    (when-let* (((not (file-remote-p default-directory)))
                (project (project-current)))
      (expand-file-name (project-root project)))))

;;;; Positions

(defun mcp-server-target-position (line &optional column)
  "Return the position of LINE and COLUMN in the whole current buffer.
A column past the end of its line means that end."
  (mcp-server-with-buffer (current-buffer)
    (goto-char (point-min))
    (unless (and (>= line 1)
                 (<= line (1+ (buffer-size)))
                 (zerop (forward-line (1- line)))
                 (bolp))
      (mcp-server-fail "There is no line %d in %s, which has %d. Lines count from 1."
                       line (buffer-name) (mcp-server-target-line-count)))
    (min (+ (point) (max 0 (or column 0))) (mcp-server-target-line-end))))

(defun mcp-server-target-line-column (position)
  "Return (LINE . COLUMN) for POSITION in the whole current buffer."
  (mcp-server-with-buffer (current-buffer)
    (goto-char position)
    (cons (line-number-at-pos) (- (point) (progn (forward-line 0) (point))))))

(defun mcp-server-target-line-count ()
  "Return the number of lines in the whole current buffer.
A final newline ends the last line and starts none."
  (mcp-server-with-buffer (current-buffer)
    (goto-char (point-max))
    (- (line-number-at-pos) (if (bolp) 1 0))))

(defun mcp-server-target-line-end ()
  "Return the end of the line at point, whatever fields it has."
  (let ((inhibit-field-text-motion t))
    (line-end-position)))

(defun mcp-server-target-cut (position)
  "Return where to cut the current buffer's text, at POSITION or a little before.
Redaction would not know half a credential, so this splits no short word."
  (let ((position (max (point-min) position))
        (word "-a-zA-Z0-9_+/=."))
    (save-excursion
      (goto-char position)
      (cond ((zerop (skip-chars-forward word (1+ (point)))) (point))
            ((> (skip-chars-backward word (- position mcp-server-target--longest-word))
                (- mcp-server-target--longest-word))
             (point))
            (t position)))))

(defun mcp-server-target-excerpt (start limit)
  "Return about LIMIT characters from START, within its line."
  (save-excursion
    (goto-char start)
    (skip-chars-forward "^\n" (+ start limit))
    (if (eolp)
        (mcp-server-policy-visible-text start (point))
      (concat (mcp-server-policy-visible-text start (max start (mcp-server-target-cut (point))))
              "…"))))

;;;; Patterns

(defun mcp-server-target-check-regexp (regexp)
  "Fail unless REGEXP is a valid regular expression."
  (condition-case failure
      (string-match-p regexp "")
    (invalid-regexp
     (mcp-server-fail "The regexp is invalid: %s. The syntax is Emacs's: \\(a\\|b\\), [0-9]."
                      (cadr failure)))))

;;;; Internals

(defun mcp-server-target--given-p (name)
  "Return non-nil if NAME names something.  Models send \"\" for nothing."
  (and name (not (equal name ""))))

(defun mcp-server-target--from-url (file)
  "Return the name that FILE stands for if it is a file: URL, or else FILE."
  (save-match-data
    (let ((case-fold-search t))
      (cond ((not (string-match "\\`file:\\(?://\\([^/]*\\)\\)?/" file)) file)
            ((member-ignore-case (or (match-string 1 file) "") (list "" "localhost" (system-name)))
             (decode-coding-string
              (url-unhex-string (encode-coding-string (substring file (1- (match-end 0))) 'utf-8) t)
              'utf-8-unix))
            (t (mcp-server-fail "%s names the host %s. Give a path, or a URL that starts with file:///."
                                file (match-string 1 file)))))))

(defun mcp-server-target--as-on-disk (path)
  "Return PATH with its accents composed or decomposed as they are on disk."
  (if (or (not (string-match-p "[^[:ascii:]]" path)) (file-remote-p path) (file-exists-p path))
      path
    (let* ((bare (directory-file-name path))
           (directory (mcp-server-target--as-on-disk (file-name-directory bare)))
           (name (file-name-nondirectory bare)))
      (concat (or (seq-find #'file-exists-p
                            (mapcar (lambda (form) (concat directory form))
                                    (list name (ucs-normalize-NFD-string name) (ucs-normalize-NFC-string name))))
                  (concat directory name))
              (and (directory-name-p path) "/")))))

(defun mcp-server-target--visiting (file access)
  "Return the buffer that visits FILE, or nil.
Unless one has that very name, the policy must first allow ACCESS to FILE."
  (let ((path (mcp-server-target-path file access)))
    (or (get-file-buffer path)
        (progn (mcp-server-policy-check-file path (or access 'read))
               (find-buffer-visiting path)))))

(defun mcp-server-target--visit (path create)
  "Visit the checked file PATH for the running call, and return its buffer.
With CREATE, it need not exist."
  (let ((exists (file-exists-p path))
        (auto-insert nil)
        (buffer nil))
    (cond (exists (mcp-server-target-check-visitable path))
          ((not create)
           (mcp-server-fail "There is no file %s. Check the path; write-buffer creates files." path))
          ((directory-name-p path)
           (mcp-server-fail "%s names a directory. Name a file in it." path)))
    (unwind-protect
        (setq buffer (mcp-server-target-visit-unnoticed path))
      ;; A hook that fails leaves a half-made buffer behind.
      (when-let* ((opened (or buffer (get-file-buffer path))))
        (mcp-server-target-borrow opened)))
    (with-current-buffer buffer
      ;; Emacs takes a missing directory for a write-protected one.
      (if exists (mcp-server-target-undo-startup) (setq buffer-read-only nil)))
    buffer))

(defun mcp-server-target--create (name)
  "Return a new buffer called NAME, if the policy lets it be written."
  (let ((buffer (get-buffer-create name)))
    (mcp-server-target-borrow buffer)
    (mcp-server-policy-check-buffer buffer 'write)
    buffer))

(defun mcp-server-target--fail-unknown (name)
  "Fail because no buffer is called NAME, and offer those that nearly are."
  (let* ((wanted (downcase (file-name-nondirectory (truncate-string-to-width name 200))))
         (near (seq-filter (lambda (other)
                             (and (not (string-prefix-p " " other))
                                  (or (string-search wanted (downcase other))
                                      (<= (string-distance wanted (downcase other)) 2))))
                           (mapcar #'buffer-name (buffer-list)))))
    (mcp-server-fail "There is no buffer named %s. %s" name
                     (if near
                         (format "Did you mean %s?" (mapconcat #'identity (seq-take near 5) ", "))
                       "Use list-buffers, or give file for a path."))))

(provide 'mcp-server-target)
;;; mcp-server-target.el ends here
