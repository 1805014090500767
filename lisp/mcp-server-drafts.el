;;; mcp-server-drafts.el --- Keep what the user has typed safe from calls  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A draft is a buffer with text that the user has typed and not saved.  One
;; call runs at a time and the user cannot type during it.  So a look at the
;; ticks before a call shows what the user changed, and one after it shows what
;; the call did, however silently.
;;
;; A call must not pay for every open buffer.  All of them are looked at only
;; after the user has done something.  After a call the latest few are, and a
;; timer sees to the rest.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-drafts-store)
(require 'mcp-server-guard-scope)
(require 'mcp-server-permission)
(require 'mcp-server-policy)
(require 'mcp-server-under-way)

(mcp-server-declare-module)

(defconst mcp-server-drafts--latest 8
  "How many buffers are looked at before and after every call.")

(defconst mcp-server-drafts--large 1000000
  "The size above which only the user's own changes cause a new auto-save.")

(defconst mcp-server-drafts--undo-steps 50
  "How many steps of undo are tried in looking for the user's text.")

(cl-defstruct (mcp-server-drafts--entry (:constructor mcp-server-drafts--entry-create (buffer))
                                        (:copier nil))
  "A modified BUFFER, which had TICK at the last look.
VERSION is its text as the user left it, or nil if only calls changed it.
SECURED is the tick of its last auto-save.  SAVED and TOUCHED say that
the running call has saved it, and that it is to be reviewed."
  buffer tick version secured saved touched)

(defvar mcp-server-drafts--entries nil
  "The entries of the modified buffers, the latest changed first.")

(defvar mcp-server-drafts--by-buffer (make-hash-table :test #'eq)
  "The same entries, by buffer.")

(defvar mcp-server-drafts--readers (make-hash-table :test #'equal)
  "For each file or buffer, an alist of the clients that have seen it.
The value is t, or once the user has changed the text since, the number
of lines from the top that the client has read again.")

(defvar mcp-server-drafts--parts (make-hash-table :test #'equal)
  "The parts of buffers, such as Org bodies, that each client has seen.")

(defvar mcp-server-drafts--stale t
  "Non-nil if any buffer may have changed since the last look, keys or no keys.")

(defvar mcp-server-drafts--keys 0
  "The value of `num-nonmacro-input-events' at the last look.")

(defvar mcp-server-drafts--running nil
  "Non-nil while a client's work runs.")

(defvar mcp-server-drafts--call nil
  "The call whose work is protected, or nil for a timer's.
A clean-up form that used a lexical variable would make garbage.")

(defvar mcp-server-drafts--held nil
  "The buffers that the running call does not auto-save, and where they would.")

(defvar mcp-server-drafts--review-timer nil
  "The timer that will look at the entries that calls have passed over.")

(defvar-local mcp-server-drafts--clients-tick nil
  "The tick of a text that clients made, kept while none is connected.")
(put 'mcp-server-drafts--clients-tick 'permanent-local t)

(defconst mcp-server-drafts--hooks
  '((first-change-hook . mcp-server-drafts--before-first-change)
    ;; A save deletes the auto-save file, and so needs its name.
    (before-save-hook . mcp-server-drafts--resume-auto-saving)
    (after-save-hook . mcp-server-drafts--after-save)
    (kill-buffer-query-functions . mcp-server-drafts--before-kill)
    (kill-buffer-hook . mcp-server-drafts--before-kill)
    (before-revert-hook . mcp-server-drafts--before-revert)
    (kill-emacs-hook . mcp-server-drafts--before-exit))
  "The hooks that are in place from the first call until no client is left.")

(defvar mcp-server-drafts--watching nil
  "Non-nil while those hooks are in place.")

;;;; Public API

(defun mcp-server-drafts-protect (call function)
  "Call FUNCTION with CALL to do its work, or with nil for a client's timer.
The drafts are on disk before, and what it does to them can be got back."
  (if mcp-server-drafts--running
      (funcall function call)
    (with-demoted-errors "MCP server: cannot secure the drafts: %S"
      (mcp-server-drafts--prepare))
    (let ((mcp-server-drafts--call call))
      (unwind-protect
          (let ((mcp-server-drafts--running t))
            (when (mcp-server-drafts--lisp-p)
              (mcp-server-drafts--map-latest #'mcp-server-drafts--hold-auto-save))
            (mcp-server-under-way-sparing-replace function call))
        (mcp-server-drafts--resume-auto-saving)
        (with-demoted-errors "MCP server: cannot check the drafts: %S"
          (mcp-server-drafts--review-latest (mcp-server-drafts--lisp-p))
          (unless mcp-server-drafts--call (mcp-server-drafts--rest-if-alone)))))))

(defun mcp-server-drafts-p (buffer)
  "Return non-nil if BUFFER has text that the user typed and has not saved."
  (when-let* ((entry (gethash buffer mcp-server-drafts--by-buffer)))
    (and (mcp-server-drafts--entry-version entry)
         (or (buffer-modified-p buffer) (not (mcp-server-drafts--entry-saved entry))))))

(defun mcp-server-drafts-give-up (buffer)
  "Note that the user has agreed to lose the draft in BUFFER."
  (when-let* ((entry (gethash buffer mcp-server-drafts--by-buffer)))
    (when-let* ((version (mcp-server-drafts--entry-version entry)))
      (mcp-server-drafts-store-keep version))
    (mcp-server-drafts--drop entry)
    ;; It may yet survive, if a hook objects.
    (setq mcp-server-drafts--stale t)))

(defun mcp-server-drafts-touch (buffer)
  "Have the base buffer BUFFER, which is about to change, reviewed after the call."
  (when-let* ((mcp-server-drafts--running)
              (entry (gethash buffer mcp-server-drafts--by-buffer)))
    (setq mcp-server-drafts--entries (cons entry (delq entry mcp-server-drafts--entries)))
    (setf (mcp-server-drafts--entry-touched entry) t)
    (mcp-server-drafts--hold-auto-save entry)))

(defun mcp-server-drafts-following (buffer thunk)
  "Call THUNK, which gives BUFFER a change to its file, and so is not the user's."
  (let* ((entry (gethash buffer mcp-server-drafts--by-buffer))
         (known (and entry (eql (mcp-server-drafts--entry-tick entry) (mcp-server-drafts--tick buffer)))))
    (mcp-server-drafts-touch buffer)
    (funcall thunk)
    (when (and known (not mcp-server-drafts--running))
      (setf (mcp-server-drafts--entry-tick entry) (mcp-server-drafts--tick buffer)))
    ;; `recover-file' refuses an auto-save that is older than the file.
    (when (and (buffer-modified-p buffer) (with-current-buffer buffer (recent-auto-save-p)))
      (mcp-server-call-later
       (lambda ()
         (when (and (buffer-live-p buffer) (buffer-modified-p buffer))
           (mcp-server-drafts-store-secure buffer)))))))

(defun mcp-server-drafts-renaming (rename)
  "Call RENAME, which gives the current buffer another file.  Its draft goes along."
  (let ((readers (gethash (mcp-server-drafts--key (current-buffer)) mcp-server-drafts--readers))
        (entry (gethash (current-buffer) mcp-server-drafts--by-buffer)))
    ;; Emacs moves the auto-save file, if it knows the name.
    (mcp-server-drafts--resume-auto-saving)
    (funcall rename)
    (puthash (mcp-server-drafts--key (current-buffer)) (copy-alist readers) mcp-server-drafts--readers)
    (when-let* ((version (and entry (mcp-server-drafts--entry-version entry))))
      (mcp-server-drafts-store-rename version)
      (mcp-server-drafts--secure entry))))

(defun mcp-server-drafts-note-seen (&optional buffer)
  "Note that the calling client has seen the text of BUFFER."
  (when mcp-server-current-call
    (setf (alist-get (mcp-server-call-client mcp-server-current-call)
                     (gethash (mcp-server-drafts--key (or buffer (current-buffer)))
                              mcp-server-drafts--readers))
          t)))

(defun mcp-server-drafts-note-read (first last total)
  "Note that the calling client has read lines FIRST to LAST, of TOTAL, here.
What the user has changed may be anywhere, so it takes them all to see it."
  (when mcp-server-current-call
    (cl-symbol-macrolet ((seen (alist-get (mcp-server-call-client mcp-server-current-call)
                                          (gethash (mcp-server-drafts--key (current-buffer))
                                                   mcp-server-drafts--readers))))
      (cond ((not (mcp-server-drafts-unseen-p (current-buffer))) (setf seen t))
            ((<= first (1+ (or seen 0))) (setf seen (or (>= last total) (max last (or seen 0)))))))))

(defun mcp-server-drafts-unseen-p (buffer)
  "Return non-nil if BUFFER has the user's changes that the calling client missed."
  (when mcp-server-current-call
    (let* ((readers (gethash (mcp-server-drafts--key buffer) mcp-server-drafts--readers))
           (seen (assq (mcp-server-call-client mcp-server-current-call) readers)))
      (if seen
          (not (eq (cdr seen) t))
        (or (mcp-server-drafts-p (or (buffer-base-buffer buffer) buffer))
            ;; A host that has connected again may go by what it read before.
            (seq-some (lambda (reader) (integerp (cdr reader))) readers))))))

(defun mcp-server-drafts-note-part (text)
  "Note that the calling client has seen TEXT, a part of some buffer."
  (when mcp-server-current-call
    (puthash (mcp-server-drafts--part-key text) t mcp-server-drafts--parts)))

(defun mcp-server-drafts-unseen-part-p (text)
  "Return non-nil if the user may have changed TEXT, here, unknown to the client."
  (and (mcp-server-drafts-unseen-p (current-buffer))
       (not (gethash (mcp-server-drafts--part-key text) mcp-server-drafts--parts))
       (with-current-buffer (or (buffer-base-buffer) (current-buffer))
         (let ((file buffer-file-name))
           (not (and file (buffer-modified-p) (file-exists-p file)
                     (with-temp-buffer
                       (insert-file-contents file)
                       (string-search (concat text "\n") (concat (buffer-string) "\n")))))))))

(defun mcp-server-drafts--part-key (text)
  "Return what stands for the calling client's having seen TEXT."
  (cons (mcp-server-call-client mcp-server-current-call)
        (secure-hash 'sha1 (encode-coding-string text 'utf-8-emacs))))

;;;; What the user has done

(defun mcp-server-drafts--prepare ()
  "Catch up with what the user has changed, and put it on disk."
  (unless mcp-server-drafts--watching
    (setq mcp-server-drafts--watching t)
    (pcase-dolist (`(,hook . ,function) mcp-server-drafts--hooks)
      (add-hook hook function -90)))
  (if (and (not mcp-server-drafts--stale) (= num-nonmacro-input-events mcp-server-drafts--keys))
      (mcp-server-drafts--map-latest #'mcp-server-drafts--catch-up)
    (mcp-server-drafts--review-rest)
    (setq mcp-server-drafts--stale nil
          mcp-server-drafts--keys num-nonmacro-input-events)
    (dolist (buffer (nreverse (buffer-list)))
      (when (and (buffer-modified-p buffer)
                 (not (gethash buffer mcp-server-drafts--by-buffer))
                 (mcp-server-drafts--editable-p buffer))
        (setf (mcp-server-drafts--entry-tick (mcp-server-drafts--add buffer))
              (buffer-local-value 'mcp-server-drafts--clients-tick buffer))))
    (let ((changed (seq-filter #'mcp-server-drafts--catch-up
                               (copy-sequence mcp-server-drafts--entries))))
      (setq mcp-server-drafts--entries
            (delete-dups (nconc changed mcp-server-drafts--entries))))))

(defun mcp-server-drafts--catch-up (entry)
  "Take what has happened to ENTRY for the user's doing.  Return t if they typed."
  (let* ((buffer (mcp-server-drafts--entry-buffer entry))
         (tick (and (buffer-live-p buffer) (mcp-server-drafts--tick buffer)))
         (typed (and tick (not (eql tick (mcp-server-drafts--entry-tick entry))))))
    (when typed (mcp-server-drafts--note-typed buffer))
    (cond
     ((not (and tick (buffer-modified-p buffer)
                (or (not typed) (mcp-server-drafts--entry-version entry)
                    (mcp-server-drafts--editable-p buffer))))
      (mcp-server-drafts--drop entry)
      nil)
     (typed
      (setf (mcp-server-drafts--entry-tick entry) tick
            (mcp-server-drafts--entry-version entry) (mcp-server-drafts-store-version buffer))
      (mcp-server-drafts--secure entry (mcp-server-drafts--entry-version entry))
      t)
     ((and (not (eql tick (mcp-server-drafts--entry-secured entry)))
           (mcp-server-drafts--entry-version entry)
           (or (< (buffer-size buffer) mcp-server-drafts--large)
               (not (mcp-server-drafts--entry-secured entry))))
      (mcp-server-drafts--secure entry)
      nil))))

(defun mcp-server-drafts--secure (entry &optional version)
  "Put the draft of ENTRY, which may be VERSION, where it outlives a crash."
  (setf (mcp-server-drafts--entry-secured entry) (mcp-server-drafts--entry-tick entry))
  (with-demoted-errors "MCP server: cannot auto-save a draft: %S"
    (mcp-server-drafts-store-secure (mcp-server-drafts--entry-buffer entry) version)))

(defun mcp-server-drafts--editable-p (buffer)
  "Return non-nil if BUFFER is one that people type in, and no program's output."
  (and (not (buffer-base-buffer buffer))
       (or (buffer-file-name buffer)
           (with-current-buffer buffer
             (not (or (eq (aref (buffer-name) 0) ?\s)
                      (and (eq buffer-undo-list t) (or buffer-read-only (not buffer-display-time)))
                      (and buffer-read-only
                           (or (not buffer-undo-list) (eq (get major-mode 'mode-class) 'special)))
                      (derived-mode-p 'comint-mode 'eshell-mode 'term-mode)
                      (and (get-buffer-process buffer) (not buffer-display-time))))))))

(defun mcp-server-drafts--key (buffer)
  "Return what stands for the text of BUFFER, even once that has been killed."
  (let ((base (or (buffer-base-buffer buffer) buffer)))
    (or (buffer-local-value 'buffer-file-truename base) base)))

(defun mcp-server-drafts--note-typed (buffer)
  "Note that no client has seen what the user is changing in BUFFER."
  (dolist (reader (gethash (mcp-server-drafts--key buffer) mcp-server-drafts--readers))
    (setcdr reader 0)))

;;;; What a call has done

(defun mcp-server-drafts--lisp-p ()
  "Return non-nil if the protected work may run any Lisp that it likes."
  (not (and mcp-server-drafts--call (eq (mcp-server-call-trust mcp-server-drafts--call) 'dedicated))))

(defun mcp-server-drafts--hold-auto-save (entry)
  "Keep what a call has half done from replacing the auto-save file of ENTRY.
Emacs auto-saves as it crashes, and runs no hook then."
  (let ((buffer (mcp-server-drafts--entry-buffer entry)))
    (when (and (mcp-server-drafts--entry-secured entry)
               (buffer-local-value 'buffer-auto-save-file-name buffer)
               (buffer-live-p buffer))
      (with-current-buffer buffer
        (when (recent-auto-save-p)
          (push (cons buffer buffer-auto-save-file-name) mcp-server-drafts--held)
          (setq buffer-auto-save-file-name nil))))))

(defun mcp-server-drafts--resume-auto-saving ()
  "Undo `mcp-server-drafts--hold-auto-save', except where text is now decrypted."
  (while mcp-server-drafts--held
    (pcase-let ((`(,buffer . ,file) (pop mcp-server-drafts--held)))
      (when (buffer-live-p buffer)
        (with-current-buffer buffer
          (unless (or buffer-auto-save-file-name (mcp-server-policy-withheld-spans))
            (setq buffer-auto-save-file-name file)))))))

(defun mcp-server-drafts--review-latest (lisp)
  "Review the entries that a call is likely to have touched, and soon the rest.
LISP is non-nil if the call ran any Lisp that it liked."
  (mcp-server-drafts--map-latest (if (or lisp mcp-server-drafts--review-timer)
                                     #'mcp-server-drafts--review
                                   #'mcp-server-drafts--accept))
  (when (and lisp (not mcp-server-drafts--review-timer)
             (nthcdr mcp-server-drafts--latest mcp-server-drafts--entries))
    ;; What the user's next command does must not pass for the call's doing.
    (add-hook 'pre-command-hook #'mcp-server-drafts--review-rest -90)
    (setq mcp-server-drafts--review-timer (run-at-time 0.2 0.2 #'mcp-server-drafts--review-rest))))

(defun mcp-server-drafts--review-rest ()
  "Review the entries that calls have passed over, if there are any."
  (when (and mcp-server-drafts--review-timer (not mcp-server-drafts--running))
    (cancel-timer mcp-server-drafts--review-timer)
    (remove-hook 'pre-command-hook #'mcp-server-drafts--review-rest)
    (setq mcp-server-drafts--review-timer nil)
    (mapc #'mcp-server-drafts--review
          (copy-sequence (nthcdr mcp-server-drafts--latest mcp-server-drafts--entries)))))

(defun mcp-server-drafts--review (entry)
  "Take what has happened to ENTRY for the doing of a client's Lisp."
  (let ((buffer (mcp-server-drafts--entry-buffer entry))
        (version (mcp-server-drafts--entry-version entry)))
    (cond
     ((not version))
     ((not (buffer-live-p buffer)) (mcp-server-drafts-store-keep version 'killed))
     (t (unless (or (buffer-modified-p buffer) (mcp-server-drafts--entry-saved entry))
          ;; Else Emacs would revert it, kill it or exit without a question.
          (with-current-buffer buffer (restore-buffer-modified-p t)))
        (when (and (or (not (eql (mcp-server-drafts--tick buffer) (mcp-server-drafts--entry-tick entry)))
                       (and (mcp-server-drafts-store-kept-quietly-p version)
                            (atom (buffer-local-value 'buffer-undo-list buffer))))
                   (mcp-server-drafts--lost-p buffer (mcp-server-drafts-store-text version)))
          (mcp-server-drafts-store-keep version 'changed))))
    (mcp-server-drafts--accept entry)))

(defun mcp-server-drafts--accept (entry)
  "Take what has happened to ENTRY for a call's doing, and keep the user's version."
  (let* ((buffer (mcp-server-drafts--entry-buffer entry))
         (version (mcp-server-drafts--entry-version entry))
         (tick (and (buffer-live-p buffer) (mcp-server-drafts--tick buffer))))
    (setf (mcp-server-drafts--entry-touched entry) nil)
    (unless (and tick (eql tick (mcp-server-drafts--entry-tick entry)))
      (setf (mcp-server-drafts--entry-tick entry) tick)
      (when version
        (mcp-server-drafts-store-keep
         version (and tick (eq (buffer-local-value 'buffer-undo-list buffer) t)
                      (mcp-server-drafts--lost-p buffer (mcp-server-drafts-store-text version))
                      'changed))))
    (cond ((not (and tick (buffer-modified-p buffer)))
           (when version (mcp-server-drafts-store-keep version))
           (mcp-server-drafts--drop entry))
          ((mcp-server-drafts--entry-saved entry)
           ;; The save has been undone, and has taken the auto-save file with it.
           (setf (mcp-server-drafts--entry-saved entry) nil
                 (mcp-server-drafts--entry-secured entry) nil)))))

(defun mcp-server-drafts--lost-p (buffer old)
  "Return non-nil if BUFFER lacks some of OLD, and undo would not bring that back."
  (let ((new (mcp-server-buffer-text buffer))
        (undo (buffer-local-value 'buffer-undo-list buffer)))
    (not (or (mcp-server-drafts--grown-p old new)
             (and (consp undo) (mcp-server-drafts--undo-reaches-p undo new old))))))

(defun mcp-server-drafts--grown-p (old new)
  "Return non-nil if NEW is OLD with text added in one place."
  (let ((parting (compare-strings old nil nil new nil nil)))
    (or (eq parting t)
        (and (> (length new) (length old))
             (string-suffix-p (substring old (1- (abs parting))) new)))))

(defun mcp-server-drafts--undo-reaches-p (undo new old)
  "Return non-nil if the first steps of the list UNDO turn the text NEW into OLD."
  (with-temp-buffer
    (set-buffer-multibyte (multibyte-string-p new))
    (insert new)
    (ignore-errors
      (cl-loop repeat mcp-server-drafts--undo-steps
               while undo
               do (while (car undo)
                    (pcase (pop undo)
                      (`(,(and (pred integerp) start) . ,end) (delete-region start end))
                      (`(,(and (pred stringp) text) . ,position)
                       (goto-char (abs position))
                       (insert (substring-no-properties text)))
                      ;; `combine-change-calls' packs its changes into one element.
                      (`(apply ,(pred integerp) ,_ ,_ ,_ ,_ ,_ ,(and (pred consp) packed))
                       (setq undo (append (remq nil packed) undo)))))
               do (pop undo)
               thereis (and (= (buffer-size) (length old)) (equal (buffer-string) old))))))

;;;; Entries

(defun mcp-server-drafts--tick (buffer)
  "Return a number that changes with the text of BUFFER.
The size is part of it, since `buffer-swap-text' swaps the counts too."
  (+ (ash (buffer-chars-modified-tick buffer) 30) (buffer-size buffer)))

(defun mcp-server-drafts--map-latest (function)
  "Call FUNCTION on the latest few entries, and on all that a call has touched."
  (let ((entries mcp-server-drafts--entries)
        (count 0))
    (while (and entries (or (< count mcp-server-drafts--latest)
                            (mcp-server-drafts--entry-touched (car entries))))
      (let ((entry (pop entries)))
        (funcall function entry)
        ;; One that is dropped makes room for the next.
        (when (gethash (mcp-server-drafts--entry-buffer entry) mcp-server-drafts--by-buffer)
          (cl-incf count))))))

(defun mcp-server-drafts--add (buffer)
  "Return a new entry for BUFFER."
  (car (push (puthash buffer (mcp-server-drafts--entry-create buffer) mcp-server-drafts--by-buffer)
             mcp-server-drafts--entries)))

(defun mcp-server-drafts--drop (entry)
  "Forget ENTRY."
  (mcp-server-drafts-store-release (mcp-server-drafts--entry-buffer entry))
  (remhash (mcp-server-drafts--entry-buffer entry) mcp-server-drafts--by-buffer)
  (setq mcp-server-drafts--entries (delq entry mcp-server-drafts--entries)))

;;;; Hooks

(defun mcp-server-drafts--before-first-change ()
  "Note who is making the current buffer modified."
  (let ((buffer (or (buffer-base-buffer) (current-buffer))))
    (cond ((and (eq (aref (buffer-name buffer) 0) ?\s) (not (buffer-file-name buffer))))
          ((not mcp-server-drafts--running)
           (when (mcp-server-drafts--editable-p buffer)
             (setq mcp-server-drafts--stale t)
             (unless revert-buffer-in-progress-p (mcp-server-drafts--note-typed buffer))))
          ((gethash buffer mcp-server-drafts--by-buffer) (mcp-server-drafts-touch buffer))
          ((mcp-server-drafts--editable-p buffer)
           (setf (mcp-server-drafts--entry-touched (mcp-server-drafts--add buffer)) t)))))

(defun mcp-server-drafts--after-save ()
  "Note that the current buffer's text is in its file."
  (when-let* ((entry (gethash (current-buffer) mcp-server-drafts--by-buffer)))
    (cond (mcp-server-drafts--running
           (setf (mcp-server-drafts--entry-saved entry) t)
           (mcp-server-drafts-touch (current-buffer)))
          (t (mcp-server-drafts--review-rest)
             (mcp-server-drafts--catch-up entry)))))

(defun mcp-server-drafts--before-kill ()
  "Return t, unless a client's Lisp is killing a draft without permission."
  (when-let* ((entry (gethash (current-buffer) mcp-server-drafts--by-buffer)))
    (cond (mcp-server-drafts--running
           (mcp-server-drafts-touch (current-buffer))
           (mcp-server-drafts--require-consent "Kill %s, which has unsaved text"))
          (t (mcp-server-drafts--review-rest)
             (mcp-server-drafts--note-typed (current-buffer))
             (mcp-server-drafts--drop entry)
             (setq mcp-server-drafts--stale t))))
  (when-let* (((mcp-server-guard-effects-p))
              (loss (cond ((mcp-server-drafts--unsent-input-p) "unsent input")
                          ((mcp-server-under-way-open-edits (current-buffer))
                           "a block that is being edited in another buffer")))
              ((listp (mcp-server-guard-callers))))
    (mcp-server-permission-require 'discard-changes (or buffer-file-name (buffer-name))
                                   (format "Kill %s, which has %s" (buffer-name) loss)))
  t)

(defun mcp-server-drafts--unsent-input-p ()
  "Return non-nil if something is typed at the prompt of the current buffer."
  (when-let* (((derived-mode-p 'comint-mode))
              (process (get-buffer-process (current-buffer))))
    (<= (or (marker-position (process-mark process)) most-positive-fixnum) (buffer-size))))

(defun mcp-server-drafts--before-revert ()
  "Return, unless a client's Lisp is reverting a draft without permission."
  (mcp-server-drafts--require-consent "Drop the unsaved changes to %s"))

(defun mcp-server-drafts--require-consent (description)
  "Ask for DESCRIPTION if a client's Lisp is about to drop the current draft."
  (when (and (mcp-server-guard-effects-p) (mcp-server-drafts-p (current-buffer)))
    (when (listp (mcp-server-guard-callers))
      (let ((name (or buffer-file-name (buffer-name))))
        (mcp-server-permission-require 'discard-changes name (format description name))))
    (mcp-server-drafts-give-up (current-buffer))))

(defun mcp-server-drafts--before-exit ()
  "Remove the copies of the drafts, unless Emacs is being killed in a call."
  (unless mcp-server-drafts--running (mcp-server-drafts--rest)))

;;;; Resting

(defun mcp-server-drafts--rest ()
  "Let go of the drafts, and take the hooks away."
  (mcp-server-drafts--review-rest)
  (pcase-dolist (`(,hook . ,function) mcp-server-drafts--hooks)
    (remove-hook hook function))
  (while mcp-server-drafts--entries
    (pcase-let* ((entry (car mcp-server-drafts--entries))
                 ((cl-struct mcp-server-drafts--entry buffer tick version) entry))
      (when (and (buffer-live-p buffer) (not version))
        (with-current-buffer buffer (setq mcp-server-drafts--clients-tick tick)))
      (mcp-server-drafts--drop entry)))
  (clrhash mcp-server-drafts--readers)
  (clrhash mcp-server-drafts--parts)
  (setq mcp-server-drafts--watching nil
        mcp-server-drafts--stale t))

(defun mcp-server-drafts--rest-if-alone ()
  "Let go of the drafts if no client is connected."
  (when (and mcp-server-drafts--watching (seq-empty-p (mcp-server-native-clients)))
    (mcp-server-drafts--rest)))

(add-hook 'mcp-server-clients-changed-hook #'mcp-server-drafts--rest-if-alone)
(add-hook 'mcp-server-stop-hook #'mcp-server-drafts--rest)

(provide 'mcp-server-drafts)
;;; mcp-server-drafts.el ends here
