;;; mcp-server-target.el --- Find the buffer or file that a tool is aimed at  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every dedicated tool names its target by `buffer' or `file'.  This file turns
;; those into a live, up-to-date buffer that has passed the policy, keeps the
;; user's place meanwhile, and defines what lines, columns and ticks mean.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)
(require 'mcp-server-text)
(require 'mcp-server-under-way)

(autoload 'ucs-normalize-NFC-string "ucs-normalize")
(autoload 'ucs-normalize-NFD-string "ucs-normalize")

(declare-function project-root "project" (project))
(defvar recentf-list)
(defvar undo-tree-auto-save-history)
(defvar treesit-auto-install)
(defvar treesit-auto-install-grammar)
(defvar vc-follow-symlinks)
(defvar auto-insert)

;;;; Keep buffers in step with their files

;; Agents also edit on disk.  These functions notice that, and bring a buffer up
;; to date without a question and without moving what points into it.

(defvar mcp-server-target-follow-functions nil
  "Functions that give a base buffer, even a draft, the change to its file.
One that has seen to it, if only by noting a conflict, returns non-nil.")

;;;;; Public API

(defun mcp-server-target-base (buffer)
  "Return the buffer that owns the text of BUFFER, which may be indirect."
  (or (buffer-base-buffer buffer) buffer))

(defun mcp-server-target-deleted-p (buffer)
  "Return non-nil if the file that BUFFER was read from or saved to is gone."
  (with-current-buffer (mcp-server-target-base buffer)
    (and buffer-file-name
         (not (memq (visited-file-modtime) '(0 -1)))
         (not (file-exists-p buffer-file-name)))))

(defun mcp-server-target-changed-on-disk-p (buffer)
  "Return non-nil if BUFFER's file has changed since it was read or saved.
A deleted file does not count, since the buffer has the only text left."
  (let* ((buffer (mcp-server-target-base buffer))
         (file (buffer-file-name buffer)))
    (and file (not (verify-visited-file-modtime buffer)) (file-exists-p file))))

(defun mcp-server-target-refresh (buffer)
  "Give BUFFER what has changed in its file, and return BUFFER.
A draft is merged with it where that can be done, and else left as it is."
  (let ((base (mcp-server-target-base buffer))
        (modified (buffer-modified-p buffer)))
    (when (and (or (not modified) (and mcp-server-target-follow-functions (mcp-server-target-local-p base)))
               (mcp-server-target-changed-on-disk-p base)
               (not (mcp-server-under-way-replacing-p base)))
      (or (and (mcp-server-policy-file-allowed-p (buffer-file-name base) 'read)
               (run-hook-with-args-until-success 'mcp-server-target-follow-functions base))
          modified
          (mcp-server-target-revert base))))
  buffer)

(defun mcp-server-target-try-refresh (buffer)
  "Refresh BUFFER if that needs no permission and works, and else let it be.
This is for tools that pass by a buffer without being aimed at it."
  (when (and (mcp-server-target-changed-on-disk-p buffer)
             (mcp-server-policy-file-allowed-p
              (buffer-file-name (mcp-server-target-base buffer)) 'read))
    (ignore-errors (mcp-server-target-refresh buffer))))

(defun mcp-server-target-local-p (buffer)
  "Return non-nil if BUFFER visits a file that can be looked at without a network."
  (when-let* ((file (buffer-file-name (mcp-server-target-base buffer))))
    (not (file-remote-p file))))

(defun mcp-server-target-revert (buffer)
  "Give BUFFER the text of its file, as one step that can be undone."
  (with-current-buffer (mcp-server-target-base buffer)
    (mcp-server-target--disk-check-reread)
    (let* ((buffer-read-only buffer-read-only)
           (deactivate-mark nil)
           ;; Hexl mode reverts in a way of its own, which forgets not to ask.
           (revert-without-query '(""))
           (insert-file revert-buffer-insert-file-contents-function)
           (revert-buffer-insert-file-contents-function
            (lambda (file auto-save)
              (mcp-server-target--disk-approach-file)
              (funcall insert-file file auto-save)))
           (resume (mcp-server-text-undo-interrupt)))
      (unwind-protect (if (derived-mode-p 'hexl-mode)
                          ;; It would also ask before it discards the undo list.
                          (progn (setq buffer-undo-list nil)
                                 (let ((buffer-undo-list t)) (revert-buffer t t t)))
                        (save-restriction (revert-buffer t t t)))
        (funcall resume)))))

(defun mcp-server-target--undo-startup ()
  "Take back what starting Org mode did to the text of the file just visited.
\"#+STARTUP: align\" rewrites its tables, and Org 9.5 hides that it did."
  (when (and (derived-mode-p 'org-mode)
             (or (buffer-modified-p) (bound-and-true-p org-startup-align-all-tables))
             (file-exists-p buffer-file-name))
    (let ((inhibit-read-only t))
      (save-excursion (mcp-server-text-replace (mcp-server-target-disk-text))))
    (set-buffer-modified-p nil)
    (when (consp buffer-undo-list) (setq buffer-undo-list nil))))

(defun mcp-server-target-disk-text (&optional for-user)
  "Return the text that the current buffer's file has now.
The policy has to allow that, unless it is FOR-USER and not for a client."
  (mcp-server-target--disk-check-reread for-user)
  (let ((file buffer-file-name)
        (multibyte enable-multibyte-characters)
        (coding-system-for-read (if find-file-literally
                                    'no-conversion
                                  (car-safe buffer-file-coding-system-explicit))))
    (with-temp-buffer
      (set-buffer-multibyte multibyte)
      (insert-file-contents file)
      (buffer-string))))

(defun mcp-server-target-check-visitable (file)
  "Fail unless the existing FILE can be read without a question or a wait."
  (let ((size (file-attribute-size (file-attributes (file-truename file)))))
    (cond ((file-directory-p file)
           (mcp-server-fail "%s is a directory. Name a file in it." file))
          ((not (file-regular-p file))
           (mcp-server-fail "%s is a device, pipe or socket. Name a regular file." file))
          ((not (file-readable-p file))
           (mcp-server-fail "%s is not readable. Check its permissions." file))
          ((and large-file-warning-threshold (> size large-file-warning-threshold))
           (mcp-server-fail "Emacs would ask: \"File %s is large (%s), really open?\" \
Ask the user to open it, or to raise large-file-warning-threshold."
                            file (file-size-human-readable size))))))

(defun mcp-server-target-visitable-p (file)
  "Return non-nil if `mcp-server-target-check-visitable' passes FILE."
  (ignore-error mcp-server-error (mcp-server-target-check-visitable file) t))

;;;;; Internals

(defun mcp-server-target--disk-check-reread (&optional for-user)
  "Fail unless the current buffer's file may be read again, perhaps FOR-USER.
Another file, or a link to one, may have taken its name."
  (unless for-user (mcp-server-policy-check-file buffer-file-name 'read))
  ;; The user has already agreed to a file of about this size.
  (let ((large-file-warning-threshold
         (and large-file-warning-threshold (max large-file-warning-threshold (* 4 (buffer-size))))))
    (mcp-server-target-check-visitable buffer-file-name)))

(defun mcp-server-target--disk-approach-file ()
  "Give the current buffer its file's text by the smallest change.
Emacs's own revert, which follows, replaces everything between the
first and the last difference, and with it the markers there."
  (when (memq revert-buffer-function '(nil revert-buffer--default))
    (let ((text (mcp-server-target-disk-text))
          (inhibit-read-only t)
          ;; Without a true name, Emacs neither locks the file nor asks about it.
          (buffer-file-truename nil))
      (save-excursion
        (atomic-change-group (mcp-server-text-replace text))))))

;;;; Keep the user's place during a call

;; `mcp-server-target-scope' runs around every dedicated tool.  Afterwards
;; point, mark, narrowing, windows, the kill ring, the match data and the order
;; of buffers are as the user left them, and buffers that were opened only to
;; answer are gone.

(defconst mcp-server-target--place-garbage (* 32 1024 1024)
  "The bytes that a tool may allocate between collections.
By default, each copy of a large buffer's text would start one.")

(defvar mcp-server-target--place-places nil
  "The places to go back to, as an alist by buffer.")

(defvar mcp-server-target--place-opened nil
  "The buffers that the running call has opened only to answer.")

(defvar-local mcp-server-target--place-loan nil
  "For a buffer that is open only to answer, (TICK . HOLDERS).")
(put 'mcp-server-target--place-loan 'permanent-local t)

(defvar mcp-server-target--place-keep-view nil
  "Non-nil while the running call has to leave the user's view as it was.")

(defvar mcp-server-target--place-order nil
  "The order of the buffers as (FRAME ALL FRAME'S BURIED), or nil once it changes.
Listing them for every call would cost more than a small call does.")

(cl-defstruct (mcp-server-target--place-place
               (:constructor mcp-server-target--place-here ())
               (:copier nil))
  "Where the user is in one buffer."
  (point (point-marker))
  (mark (and (mark t) (copy-marker (mark-marker))))
  (active mark-active)
  (deactivate deactivate-mark)
  (ring mark-ring)
  (start (and (buffer-narrowed-p) (point-min-marker)))
  (end (and (buffer-narrowed-p) (copy-marker (point-max) t))))

;;;;; Public API

(defun mcp-server-target-scope (thunk)
  "Call THUNK and return its value, keeping the user's place.
Unsafe local variables are ignored meanwhile.  A tool whose effect is
`view' may move point and change the windows."
  (let ((mcp-server-target--place-places nil)
        (mcp-server-target--place-opened nil)
        (mcp-server-target--place-keep-view
         (not (and mcp-server-current-call
                   (eq (mcp-server-call-effect mcp-server-current-call) 'view))))
        (windows (current-window-configuration))
        (order (mcp-server-target--place-order)))
    (save-current-buffer
      (save-match-data
        (unwind-protect
            (progn (mcp-server-target-remember-place (current-buffer))
                   (mcp-server-target--place-call-quietly thunk))
          (when mcp-server-target--place-keep-view
            (unless (with-suppressed-warnings ((obsolete compare-window-configurations))
                      (compare-window-configurations windows (current-window-configuration)))
              (set-window-configuration windows)))
          (mapc #'mcp-server-target--place-leave mcp-server-target--place-places)
          (mapc #'mcp-server-target-let-go (copy-sequence mcp-server-target--place-opened))
          (when (and mcp-server-target--place-keep-view (not (eq order mcp-server-target--place-order)))
            (apply #'mcp-server-target--place-restore-order (cdr order))
            (mcp-server-target--place-forget-order)))))))

(defun mcp-server-target-remember-place (buffer)
  "Have the scope restore point, mark and narrowing in BUFFER."
  (when (and mcp-server-target--place-keep-view
             (not (assq buffer mcp-server-target--place-places)))
    (push (cons buffer (with-current-buffer buffer (mcp-server-target--place-here)))
          mcp-server-target--place-places)))

(defun mcp-server-target-leave-view ()
  "Let the running call's changes to windows, point and buffer order stand."
  (setq mcp-server-target--place-keep-view nil))

(defun mcp-server-target--visit-unnoticed (file)
  "Visit FILE and return its buffer, leaving the user's recent files as they are."
  (if (bound-and-true-p recentf-mode)
      (let ((recentf-list (copy-sequence recentf-list)))
        (find-file-noselect file t))
    (find-file-noselect file t)))

(defun mcp-server-target-borrow (buffer)
  "Lend BUFFER, which was opened only to answer, to the running scope.
It is killed when the last of its holders lets go, unless it is changed."
  (with-current-buffer buffer
    (setq mcp-server-target--place-loan (list (buffer-chars-modified-tick) 'scope)))
  (push buffer mcp-server-target--place-opened))

(defun mcp-server-target-hold (buffer holder)
  "If BUFFER is on loan, keep it until HOLDER lets go, and return non-nil."
  (when-let* ((loan (buffer-local-value 'mcp-server-target--place-loan buffer)))
    (cl-pushnew holder (cdr loan))))

(defun mcp-server-target-let-go (buffer &optional holder close)
  "End the hold on BUFFER of HOLDER, by default the running scope.
After the last one, CLOSE gets it, by default `mcp-server-target-release'."
  (unless holder
    (setq mcp-server-target--place-opened (delq buffer mcp-server-target--place-opened)))
  (when-let* (((buffer-live-p buffer))
              (loan (buffer-local-value 'mcp-server-target--place-loan buffer))
              ((not (setcdr loan (delq (or holder 'scope) (cdr loan))))))
    (mcp-server-target-keep buffer)
    ;; One that was changed meanwhile holds the user's way to undo that.
    (when (or (not holder) (= (car loan) (buffer-chars-modified-tick buffer)))
      (funcall (or close #'mcp-server-target-release) buffer))))

(defun mcp-server-target-keep (buffer)
  "End the loan of BUFFER, if it is on one, and let it stay open."
  (with-current-buffer buffer (kill-local-variable 'mcp-server-target--place-loan)))

(defun mcp-server-target-release (buffer)
  "Kill BUFFER, unless it is on display or has unsaved text."
  (when (and (buffer-live-p buffer)
             (not (get-buffer-window buffer t))
             ;; Finding the edits takes a look at every buffer, and thousands may be borrowed.
             (not (and (buffer-local-value 'buffer-display-time buffer) (mcp-server-under-way-open-edits buffer)))
             (not (and (buffer-modified-p buffer) (> (buffer-size buffer) 0))))
    (let ((kill-buffer-query-functions nil)
          (undo-tree-auto-save-history nil)
          (inhibit-message t))
      (with-current-buffer buffer (restore-buffer-modified-p nil))
      (with-demoted-errors "MCP server: %S" (kill-buffer buffer)))))

;;;;; Internals

(defun mcp-server-target--place-call-quietly (thunk)
  "Call THUNK where it cannot reach the clipboard or the echo area.
Files that it visits raise no questions about local variables or grammars."
  (let ((kill-ring kill-ring)
        (kill-ring-yank-pointer kill-ring-yank-pointer)
        (interprogram-cut-function nil)
        (interprogram-paste-function nil)
        (global-mark-ring global-mark-ring)
        (this-command this-command)
        (inhibit-message t)
        (gc-cons-threshold (max gc-cons-threshold mcp-server-target--place-garbage))
        (enable-local-variables (and enable-local-variables :safe))
        (enable-local-eval (and enable-local-eval 'maybe))
        (treesit-auto-install nil)
        (treesit-auto-install-grammar 'never)
        (vc-follow-symlinks (and vc-follow-symlinks t)))
    (funcall thunk)))

(defun mcp-server-target--place-leave (entry)
  "Go back to the place in ENTRY, a (BUFFER . PLACE), and free its markers."
  (when (buffer-live-p (car entry))
    (pcase-let (((cl-struct mcp-server-target--place-place
                            point mark active deactivate ring start end)
                 (cdr entry)))
      (when mcp-server-target--place-keep-view
        (set-buffer (car entry))
        (if start (narrow-to-region start end) (widen))
        (goto-char point)
        (set-marker (mark-marker) mark)
        (setq mark-active active deactivate-mark deactivate mark-ring ring))
      (dolist (marker (list point mark start end))
        (when marker (set-marker marker nil))))))

(defun mcp-server-target--place-order ()
  "Return the present value for the variable `mcp-server-target--place-order'."
  (unless (eq (car mcp-server-target--place-order) (selected-frame))
    (add-hook 'buffer-list-update-hook #'mcp-server-target--place-forget-order)
    (setq mcp-server-target--place-order
          (list (selected-frame) (buffer-list)
                (copy-sequence (frame-parameter nil 'buffer-list))
                (copy-sequence (frame-parameter nil 'buried-buffer-list)))))
  mcp-server-target--place-order)

(defun mcp-server-target--place-forget-order ()
  "Forget the order of the buffers, and stop watching it."
  (remove-hook 'buffer-list-update-hook #'mcp-server-target--place-forget-order)
  (setq mcp-server-target--place-order nil))

(add-hook 'mcp-server-clients-changed-hook #'mcp-server-target--place-forget-order)
(add-hook 'mcp-server-stop-hook #'mcp-server-target--place-forget-order)

(defun mcp-server-target--place-restore-order (order frame-order buried)
  "Put the buffers back in ORDER, with new ones last.
FRAME-ORDER and BURIED are the selected frame's own lists."
  (setq order (seq-filter #'buffer-live-p order))
  (unless (and (equal order (seq-take (buffer-list) (length order)))
               (equal frame-order (frame-parameter nil 'buffer-list)))
    (let ((buffer-list-update-hook nil))
      (dolist (buffer (delete-dups (append order (buffer-list))))
        (bury-buffer-internal buffer)))
    (set-frame-parameter nil 'buffer-list frame-order)
    (set-frame-parameter nil 'buried-buffer-list buried)))

;;;; Find the buffer or file that a tool is aimed at

(defconst mcp-server-target--longest-word 180
  "The length up to which a word is kept whole when text is cut.")

(defvar-local mcp-server-target--tick-offset nil
  "What `mcp-server-target-tick' adds to this buffer's own count of changes.")
(put 'mcp-server-target--tick-offset 'permanent-local t)

;;;;; Buffers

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

;;;;; Files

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
    (mcp-server-target--as-on-disk
     (if (file-remote-p path)
         (mcp-server-policy-expand-remote path (or access 'read))
       (expand-file-name path "/")))))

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

;;;;; Positions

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

;;;;; Patterns

(defun mcp-server-target-check-regexp (regexp)
  "Fail unless REGEXP is a valid regular expression."
  (condition-case failure
      (string-match-p regexp "")
    (invalid-regexp
     (mcp-server-fail "The regexp is invalid: %s. The syntax is Emacs's: \\(a\\|b\\), [0-9]."
                      (cadr failure)))))

;;;;; Internals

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
                                    (list name (ucs-normalize-NFD-string name)
                                          (ucs-normalize-NFC-string name))))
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
        (setq buffer (mcp-server-target--visit-unnoticed path))
      ;; A hook that fails leaves a half-made buffer behind.
      (when-let* ((opened (or buffer (get-file-buffer path))))
        (mcp-server-target-borrow opened)))
    (with-current-buffer buffer
      ;; Emacs takes a missing directory for a write-protected one.
      (if exists (mcp-server-target--undo-startup) (setq buffer-read-only nil)))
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
