;;; mcp-server-tools-org-files.el --- Which Org files the tools may use and save  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Their encrypted entries are left out, and the user's drafts left unsaved.

;;; Code:

(require 'cl-lib)
(require 'org)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-org-syntax)

(defvar org-element-cache-persistent)
(defvar uniquify-buffer-name-style)

;;;; Keep the Org tools out of encrypted entries

;; Whether a search matches tells a client as much as the text would.  So
;; Org is not asked to skip what the user has decrypted, or any other
;; secret: it reads a copy of the buffer without them.  Changes are made
;; in the real buffer, where they must leave each encrypted entry as
;; org-crypt can use it.

(defconst mcp-server-tools-org-files--crypt-armor-regexp "^[ \t]*-----BEGIN PGP MESSAGE-----$"
  "The line that starts the text of an encrypted entry.")

;;;;; Reading

(defun mcp-server-tools-org-files--crypt-view (buffer)
  "Return the Org BUFFER, or a copy for this call if some of it is withheld.
The copy has the same file name, and each visible line where it was."
  (mcp-server-with-buffer buffer
    (let ((text (mcp-server-policy-visible-text (point-min) (point-max))))
      (if (equal text (buffer-substring-no-properties (point-min) (point-max)))
          buffer
        (mcp-server-tools-org-files--crypt-copy (mcp-server-tools-org-files--crypt-mend-outline text)
                                                buffer-file-name file-local-variables-alist)))))

(defun mcp-server-tools-org-files--crypt-mend-outline (text)
  "Return TEXT, this buffer's without secrets, with the outline that is no secret.
A heading or a date may be masked only because a decrypted entry has it too."
  (let ((regexp (concat org-outline-regexp "\\|" org-planning-line-re "\\|[ \t]*:\\S-+:")))
    (goto-char (point-min))
    (mapconcat (lambda (line)
                 (prog1 (if (and (string-match-p "\\`[ \t]*\\[REDACTED:encrypted]\\'" line)
                                 (looking-at-p regexp)
                                 (not (mcp-server-policy-withheld-p (point))))
                            (buffer-substring-no-properties (point) (line-end-position))
                          line)
                   (forward-line)))
               (split-string text "\n") "\n")))

(defun mcp-server-tools-org-files--crypt-copy (text file variables)
  "Return an Org buffer for this call with TEXT, and FILE's name and VARIABLES."
  (with-current-buffer (generate-new-buffer " *mcp-server-org-view*" t)
    (mcp-server-target-borrow (current-buffer))
    (with-silent-modifications (insert text))
    (let ((org-inhibit-startup t) (org-element-cache-persistent nil))
      (delay-mode-hooks (org-mode)))
    (pcase-dolist (`(,variable . ,value) variables)
      (when (string-prefix-p "org-" (symbol-name variable))
        (set (make-local-variable variable) value)))
    (setq buffer-file-name file buffer-read-only t)
    (current-buffer)))

;;;;; Changing

(defun mcp-server-tools-org-crypt-check (start end what)
  "Fail if there is decrypted text from START to END; WHAT says what has it."
  (when (mcp-server-policy-withheld-p start end)
    (mcp-server-fail "%s decrypted org-crypt text, which only the user can change or move. \
Ask them to do this in Emacs" what)))

(defun mcp-server-tools-org-crypt-entry-p ()
  "Return non-nil if the entry at point is encrypted, or has been decrypted."
  (save-excursion
    (and (not (org-before-first-heading-p))
         (progn (org-end-of-meta-data 'standard)
                (or (looking-at-p mcp-server-tools-org-files--crypt-armor-regexp)
                    (mcp-server-policy-withheld-p (point)))))))

(defun mcp-server-tools-org-crypt-guard (buffers function)
  "Call FUNCTION, which must neither decrypt nor spoil an entry of BUFFERS.
Call this inside a change, which a refusal rolls back."
  (let ((before (mcp-server-tools-org-crypt-count buffers)))
    (prog1 (if (featurep 'org-crypt)
               ;; Archiving reveals the next entry, which org-crypt would decrypt.
               (cl-progv '(org-reveal-start-hook org-fold-reveal-start-hook) '(nil nil)
                 ;; Capture calls this directly, with no hook or option before it.
                 (cl-letf (((symbol-function 'org-decrypt-entry) #'mcp-server-tools-org-files--crypt-refuse))
                   (funcall function)))
             (funcall function))
      (when (and (> before 0) (< (mcp-server-tools-org-crypt-count buffers) before))
        (mcp-server-fail "That would keep org-crypt from finding an entry that it has \
encrypted or decrypted. Nothing was changed. Ask the user to do it in Emacs")))))

(defun mcp-server-tools-org-files--crypt-refuse ()
  "Stand in for `org-decrypt-entry', which Org calls to capture into an entry."
  (when (mcp-server-tools-org-crypt-entry-p)
    (mcp-server-fail "Org would have to decrypt an entry for that. Ask the user to do it in Emacs")))

(defun mcp-server-tools-org-crypt-count (buffers)
  "Return how many encrypted or decrypted entries of BUFFERS org-crypt would match."
  (let ((matcher (mcp-server-tools-org-match-matcher
                  (or (bound-and-true-p org-crypt-tag-matcher) "crypt")))
        (count 0))
    (dolist (buffer buffers count)
      (mcp-server-with-buffer buffer
        (dolist (start (and (derived-mode-p 'org-mode) (mcp-server-tools-org-files--crypt-starts)))
          (goto-char start)
          (when (and (not (org-before-first-heading-p))
                     ;; The text may start with a child.
                     (progn (backward-char) (mcp-server-tools-org-crypt-entry-p))
                     (org-back-to-heading t)
                     (mcp-server-tools-org-match-heading-p (funcall matcher)))
            (cl-incf count)))))))

(defun mcp-server-tools-org-files--crypt-starts ()
  "Return where encrypted or decrypted text starts in this buffer."
  (goto-char (point-min))
  (nconc (cl-loop while (search-forward "-----BEGIN PGP MESSAGE-----" nil t) collect (point))
         (cl-loop for (start) in (mcp-server-policy-withheld-spans) when (> start 1) collect start)))

;;;; Which files the Org tools may use

;; The Org tools' way to files: every buffer that they read or change
;; comes from here, having passed the policy and the user's roots.
;;
;; This file and the other parts of the group load Org, so they are
;; autoloaded by the tools.  They use none of Org's macros, whose
;; expansions differ between Org versions.

;;;;; Arguments

(defun mcp-server-tools-org-given-p (arguments)
  "Return non-nil if any value in the plist ARGUMENTS is."
  (cl-loop for (_ value) on arguments by #'cddr thereis value))

;;;;; Buffers

(defmacro mcp-server-tools-org-at (marker &rest body)
  "Run BODY at MARKER, in its widened buffer, and restore point."
  (declare (indent 1) (debug t))
  (let ((place (make-symbol "place")))
    `(let ((,place ,marker))
       (mcp-server-with-buffer (marker-buffer ,place)
         (goto-char ,place)
         ,@body))))

(defun mcp-server-tools-org-buffer (file &optional access create)
  "Return the Org buffer of FILE, once ACCESS to it has been allowed.
ACCESS is `read', the default, or `write'.  With CREATE, FILE need not
exist.  For reading, this is a copy if the buffer has a secret."
  (let ((buffer (mcp-server-tools-org-any-buffer file access create)))
    (with-current-buffer buffer
      (when (string-match-p "\\.org_[[:alnum:]_-]+\\'" buffer-file-name)
        (mcp-server-tools-org-start-mode))
      (unless (derived-mode-p 'org-mode)
        (mcp-server-fail "%s is not an Org file; use read-buffer or edit-buffer"
                         buffer-file-name))
      (mcp-server-tools-org-files--check-line-ends))
    (if (eq access 'write) buffer (mcp-server-tools-org-files--crypt-view buffer))))

(defun mcp-server-tools-org-start-mode ()
  "Put the current buffer, an archive, in Org mode without changing its text."
  (unless (derived-mode-p 'org-mode)
    (let ((org-inhibit-startup t))
      (org-mode))))

(defun mcp-server-tools-org-files--check-line-ends ()
  "Fail if a carriage return spoils a heading, a drawer or a setting."
  (mcp-server-with-buffer (current-buffer)
    (goto-char (point-min))
    (while (search-forward "\r\n" nil t)
      (when (save-excursion
              (forward-line -1)
              (looking-at-p "\\*+ \\|[ \t]*\\(?:#\\+\\S-+:\\|:\\S-+:\\)"))
        (mcp-server-fail "%s has mixed line ends, so Org misreads line %d. Remove the carriage \
returns with edit-buffer" buffer-file-name (1- (line-number-at-pos)))))))

(defun mcp-server-tools-org-any-buffer (file &optional access create)
  "Return the buffer of FILE, whatever its major mode.
ACCESS and CREATE are as in `mcp-server-tools-org-buffer'."
  (let* ((access (or access 'read))
         (path (mcp-server-tools-org-path file access)))
    (if (or (eq access 'write) (get-file-buffer path))
        (mcp-server-target-buffer :file path :access access :create create)
      ;; This buffer is killed after the call, so it needs no view, cache or VC.
      (let ((org-inhibit-startup t)
            (org-element-cache-persistent nil)
            (vc-handled-backends nil)
            ;; Its name and Org's menu would take time in proportion to the open files.
            (uniquify-buffer-name-style nil))
        ;; Org 9.5 has no `org-agenda-file-menu-enabled'.
        (cl-letf (((symbol-function 'org-install-agenda-files-menu) #'ignore))
          (mcp-server-tools-org-files--prune-hook-depths)
          (mcp-server-target-buffer :file path :create create))))))

(defun mcp-server-tools-org-files--prune-hook-depths ()
  "Drop the repeats from what Emacs 28 notes about the hooks that Org mode sets.
Its `add-hook' adds to a global list for every buffer, and searches that
list, so each visit would be slower than the last."
  (dolist (hook '(change-major-mode-hook before-change-functions after-change-functions
                                         kill-buffer-hook))
    (let ((depths (get hook 'hook--depth-alist)))
      (when (consp depths) (delete-dups depths)))))

(defun mcp-server-tools-org-reader ()
  "Return a function like `mcp-server-tools-org-buffer', for many files.
`find-buffer-visiting' would search every buffer for each of them, so it
runs only for a file whose true name or number some buffer has had."
  (let* ((find (symbol-function 'find-buffer-visiting))
         (visited (make-hash-table :test #'equal))
         (note (lambda (buffer)
                 (when (buffer-file-name buffer)
                   (puthash (buffer-local-value 'buffer-file-truename buffer) t visited)
                   (puthash (buffer-local-value 'buffer-file-number buffer) t visited))
                 buffer)))
    (mapc note (buffer-list))
    (lambda (file)
      ;; `find-file-noselect' calls it too, and has no argument to skip it.
      (cl-letf (((symbol-function 'find-buffer-visiting)
                 (lambda (file &optional predicate)
                   (let ((name (file-truename file)))
                     (and (or (gethash (abbreviate-file-name name) visited)
                              (gethash (nthcdr 10 (file-attributes name)) visited)
                              (get-file-buffer file))
                          (funcall find file predicate))))))
        (with-current-buffer (mcp-server-tools-org-buffer file)
          (unless (or (gethash buffer-file-truename visited) (local-variable-p 'case-fold-search))
            ;; Before Emacs 30, binding this where it is not local touches every buffer.
            (setq-local case-fold-search (default-toplevel-value 'case-fold-search)))
          (funcall note (current-buffer)))))))

(defun mcp-server-tools-org-path (file access)
  "Return the absolute name of FILE, once ACCESS to it has been allowed."
  (let ((path (mcp-server-target-file file access)))
    (unless (mcp-server-tools-org-files--in-roots-p path)
      (mcp-server-fail "%s is outside mcp-server-emacs-tools-org-allowed-roots (%s)"
                       path
                       (string-join mcp-server-emacs-tools-org-allowed-roots ", ")))
    path))

(defun mcp-server-tools-org-file-name (&optional buffer)
  "Return the file of BUFFER, which may be an indirect one."
  (buffer-file-name (or (buffer-base-buffer buffer) buffer)))

;;;;; Sets of files

(defun mcp-server-tools-org-scope-files (scope files directory)
  "Return the files that SCOPE, FILES and DIRECTORY name, as (USED . SKIPPED).
A nil SCOPE follows from the other two.  SKIPPED are those that belong
to the scope but are withheld."
  (pcase (or scope (cond (files "file") (directory "directory") (t "agenda")))
    ((or "file" (and "agenda" (guard files)))
     (list (delete-dups
            (mapcar (lambda (file) (mcp-server-tools-org-path file 'read))
                    (or files (mcp-server-fail "The scope \"file\" needs files"))))))
    ("directory"
     (mcp-server-tools-org-files--sift
      (mcp-server-tools-org-files-under
       (mcp-server-tools-org-path
        (or directory (mcp-server-fail "The scope \"directory\" needs directory"))
        'read))))
    (_ (mcp-server-tools-org-files--sift (mcp-server-tools-org-agenda-files)))))

(defun mcp-server-tools-org-agenda-files ()
  "Return the agenda files that exist, whatever the agenda is restricted to."
  (let ((org-agenda-skip-unavailable-files t))
    (org-agenda-files t)))

(defun mcp-server-tools-org-files-under (directory)
  "Return the Org files in DIRECTORY and below, hidden ones aside."
  (unless (file-directory-p directory)
    (mcp-server-fail "%s is not a directory" directory))
  (let ((case-fold-search t))
    (directory-files-recursively
     directory "\\`[^.].*\\.[oO][rR][gG]\\'" nil
     (lambda (child)
       (and (not (string-prefix-p "." (file-name-nondirectory child)))
            (file-accessible-directory-p child))))))

(defun mcp-server-tools-org-files--sift (files)
  "Split FILES into (USED . SKIPPED), by `mcp-server-tools-org-withheld-p'."
  (let (used skipped)
    (dolist (file files)
      (if (mcp-server-tools-org-withheld-p file) (push file skipped) (push file used)))
    (cons (nreverse used) (nreverse skipped))))

(defun mcp-server-tools-org-withheld-p (file)
  "Return non-nil if FILE must stay out of a listing that did not name it."
  (or (not (mcp-server-tools-org-files--in-roots-p file))
      (and (mcp-server-policy-sensitive-file-p file)
           (not (mcp-server-policy-file-allowed-p file 'read)))))

(defun mcp-server-tools-org-files--in-roots-p (file)
  "Return non-nil unless the user's roots for the Org tools exclude FILE."
  (or (null mcp-server-emacs-tools-org-allowed-roots)
      (let ((name (file-name-as-directory (file-truename file))))
        (cl-some (lambda (root)
                   (string-prefix-p (file-name-as-directory (file-truename root)) name))
                 mcp-server-emacs-tools-org-allowed-roots))))

;;;; Which files an Org tool saves

;; Two rules.  The user's unsaved text is written only when the client
;; says so.  And an entry that moves reaches its new file before it
;; leaves the old one, however much later either is saved.

(cl-defstruct (mcp-server-tools-org-files--save-move (:constructor mcp-server-tools-org-files--save-move) (:copier nil))
  "An entry with ID that went from the buffer SOURCE to RECEIVER, which visits FILE.
TEXT is the entry as it was.  TICK is the receiver's after the move, or
nil if it had unsaved text before, other than from such moves."
  source receiver file tick id text)

(defvar mcp-server-tools-org-files--save-moves nil
  "The moves between files of which neither has been saved since.")

;;;;; Deciding

(defun mcp-server-tools-org-save-choice (save)
  "Return `mcp-server-change's SAVE for the client's, given the user's option."
  (or save (and (not mcp-server-emacs-tools-org-auto-save) :false)))

(defun mcp-server-tools-org-save-due-p (buffer save)
  "Return non-nil if a change to BUFFER would be saved, given the choice SAVE."
  (if save (eq save t) (not (buffer-modified-p buffer))))

(defun mcp-server-tools-org-save-holding (buffers function)
  "Call FUNCTION, in which nothing saves BUFFERS or the user's unsaved text.
Many users have hooks that save after each refile or change of state."
  (let ((held (append buffers (seq-filter #'buffer-modified-p (buffer-list))))
        (call mcp-server-current-call)
        (save (symbol-function 'basic-save-buffer)))
    ;; `write-contents-functions' comes too late: `before-save-hook' has changed
    ;; the text by then, and `after-save-hook' still runs.
    (cl-letf (((symbol-function 'basic-save-buffer)
               (lambda (&rest arguments)
                 ;; The user's timers, which may run meanwhile, are outside the call.
                 (unless (and (eq call mcp-server-current-call)
                              (memq (mcp-server-target-base (current-buffer)) held))
                   (apply save arguments)))))
      (funcall function))))

;;;;; Moves

(defun mcp-server-tools-org-save-move (heading receiver save function)
  "Have FUNCTION move the subtree at the marker HEADING to the buffer RECEIVER.
FUNCTION gets the buffers to change and what to make of the client's
SAVE.  It returns a result, which starts with the entry's id."
  (let* ((source (marker-buffer heading))
         (modified (buffer-modified-p receiver))
         (draft (and modified (not (mcp-server-tools-org-files--save-only-moves-p receiver))))
         (text (mcp-server-with-buffer source
                 (goto-char heading)
                 (buffer-substring-no-properties heading (org-end-of-subtree t))))
         (wait (and (not save) (or modified (mcp-server-tools-org-files--save-unsaved-p source text))))
         (result (funcall function (list receiver source) (if wait :false save))))
    (setq mcp-server-tools-org-files--save-moves
          (seq-remove (lambda (move) ; The entry is back.
                        (and (eq (mcp-server-tools-org-files--save-move-source move) receiver)
                             (stringp (cadr result))
                             (equal (mcp-server-tools-org-files--save-move-id move) (cadr result))))
                      mcp-server-tools-org-files--save-moves))
    (when (and (not (eq source receiver)) (buffer-modified-p receiver))
      (mcp-server-tools-org-files--save-remember
       (mcp-server-tools-org-files--save-move
        :source source :receiver receiver :file (buffer-file-name receiver) :text text
        :tick (and (not draft) (buffer-chars-modified-tick receiver)) :id (cadr result))))
    result))

(defun mcp-server-tools-org-save-attempt (function)
  "Call FUNCTION, whose saves are rolled back if it fails, and so settle no move."
  (let ((moves mcp-server-tools-org-files--save-moves))
    (unwind-protect
        (prog1 (funcall function) (setq moves nil))
      (mapc #'mcp-server-tools-org-files--save-remember moves))))

(defun mcp-server-tools-org-files--save-remember (move)
  "Have the saves of the two buffers of MOVE respect it."
  (cl-pushnew move mcp-server-tools-org-files--save-moves)
  (dolist (buffer (list (mcp-server-tools-org-files--save-move-source move)
                        (mcp-server-tools-org-files--save-move-receiver move)))
    (when (buffer-live-p buffer)
      (with-current-buffer buffer (mcp-server-tools-org-files--save-set-hooks t)))))

(defun mcp-server-tools-org-files--save-only-moves-p (buffer)
  "Return non-nil if all that is unsaved in BUFFER is entries that moved there."
  (seq-some (pcase-lambda ((cl-struct mcp-server-tools-org-files--save-move receiver tick))
              (and (eq receiver buffer) (eql tick (buffer-chars-modified-tick buffer))))
            mcp-server-tools-org-files--save-moves))

(defun mcp-server-tools-org-files--save-unsaved-p (buffer text)
  "Return non-nil if TEXT, a part of BUFFER, is not in its file."
  (with-current-buffer buffer
    (and (buffer-modified-p)
         (not (and (file-exists-p buffer-file-name)
                   (string-search text (mcp-server-target-disk-text)))))))

(defun mcp-server-tools-org-files--save-set-hooks (on)
  "Add this buffer's hooks if ON is non-nil, or else remove them."
  (pcase-dolist (`(,hook . ,member) '((write-file-functions . mcp-server-tools-org-files--save-receivers-first)
                                      (after-save-hook . mcp-server-tools-org-files--save-saved)
                                      (after-revert-hook . mcp-server-tools-org-files--save-forget)))
    (if on (add-hook hook member nil t) (remove-hook hook member t))))

(defun mcp-server-tools-org-files--save-departures ()
  "Return the unsaved moves of entries that have left this buffer for good."
  (seq-filter (pcase-lambda ((cl-struct mcp-server-tools-org-files--save-move source id text))
                (and (eq source (current-buffer))
                     (not (mcp-server-with-buffer source
                            (or (and (stringp id) (org-find-property "ID" id))
                                (string-search (concat "\n" text "\n")
                                               (concat "\n" (buffer-string) "\n")))))))
              mcp-server-tools-org-files--save-moves))

(defun mcp-server-tools-org-files--save-receivers-first ()
  "Save the buffers that hold nothing new but moved entries; return nil.
If one has other unsaved text, only the user may go on."
  (dolist (move (mcp-server-tools-org-files--save-departures))
    (pcase-let (((cl-struct mcp-server-tools-org-files--save-move receiver file) move))
      (cond ((not (memq move mcp-server-tools-org-files--save-moves)))
            ((and (buffer-live-p receiver) (mcp-server-tools-org-files--save-only-moves-p receiver))
             (with-current-buffer receiver (save-buffer)))
            (mcp-server-current-call
             (mcp-server-fail "An entry has moved from it to %s, which has not been saved, so \
the entry would be in neither file. Save that file first, or ask the user to." file))
            ((buffer-live-p receiver)
             (with-current-buffer receiver
               (unless (mcp-server-policy-withheld-spans) (do-auto-save t t))))))))

(defun mcp-server-tools-org-files--save-saved ()
  "Forget the moves to and from this buffer, and name a file that is still to save."
  (when-let* ((move (car (mcp-server-tools-org-files--save-departures))))
    (message "An entry has moved to %s, which is not saved yet"
             (abbreviate-file-name (mcp-server-tools-org-files--save-move-file move))))
  (setq mcp-server-tools-org-files--save-moves
        (cl-remove (current-buffer) mcp-server-tools-org-files--save-moves
                   :key #'mcp-server-tools-org-files--save-move-receiver))
  (mcp-server-tools-org-files--save-forget))

(defun mcp-server-tools-org-files--save-forget ()
  "Forget the moves from this buffer, which is as its file again."
  (setq mcp-server-tools-org-files--save-moves
        (seq-remove (pcase-lambda ((cl-struct mcp-server-tools-org-files--save-move source))
                      (or (eq source (current-buffer)) (not (buffer-live-p source))))
                    mcp-server-tools-org-files--save-moves))
  (mcp-server-tools-org-files--save-set-hooks nil))

(provide 'mcp-server-tools-org-files)
;;; mcp-server-tools-org-files.el ends here
