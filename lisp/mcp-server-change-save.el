;;; mcp-server-change-save.el --- Save buffers without questions or losses  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Everything that Emacs would ask about while saving is found out first, and
;; becomes an error for the agent while both the buffer and the file are intact.
;;
;; Emacs empties a file before it writes it, so a crash or a full disk leaves
;; half a file.  The text therefore goes to a new file that then takes the name,
;; wherever that changes nothing else.  The old bytes are kept until the change
;; is through.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-drafts-store)
(require 'mcp-server-output)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)
(require 'mcp-server-watchdog)

(defvar undo-tree-auto-save-history)

(defconst mcp-server-change-save--max-settling 5
  "The seconds to wait for what a save has started, such as a formatter.")

(defconst mcp-server-change-save--onlookers "fly\\(?:make\\|check\\)\\|git\\|diff-hl\\|vc-"
  "Matches the names of processes that follow a save and change no text.")

(cl-defstruct (mcp-server-change-save--backup (:constructor mcp-server-change-save-backup ())
                                              (:copier nil))
  "What it takes to undo saving BUFFER.
MODTIME is what it had of a file that has changed since.  Once FILLED,
BYTES and MODES are the file's, or nil if there was none."
  (buffer (current-buffer))
  (modtime (unless (verify-visited-file-modtime) (visited-file-modtime)))
  filled bytes modes)

;;;; Public API

(defun mcp-server-change-save (buffer &optional overwrite)
  "Save BUFFER to its file, or else leave the file as it was.
Fail if the file has changed on disk too, unless OVERWRITE is non-nil.
Return nil, or a warning about what ran after the save."
  (mcp-server-change-check-save buffer overwrite)
  (mcp-server-with-buffer (mcp-server-target-base buffer)
    (let ((backup (mcp-server-change-save-backup)))
      (unwind-protect
          (prog1 (car (mcp-server-change-save-settle
                       (lambda () (list (mcp-server-change-save-write backup)))))
            (setq backup nil))
        (when backup (mcp-server-watchdog-hold (mcp-server-change-save-undo backup)))))))

(defun mcp-server-change-save-write (backup)
  "Write the current buffer, which has been checked, and fill in its BACKUP.
Return nil, or a warning if a hook failed once the file was written."
  (let ((require-final-newline nil)
        (delete-old-versions (or delete-old-versions 'keep))
        (save-silently t)
        (backup-by-copying-when-linked t)
        (write-file-functions (append (ensure-list write-file-functions)
                                      (list (lambda () (mcp-server-change-save--write-whole backup)))))
        ;; This runs after `before-save-hook', which may take long.
        (write-contents-functions (cons (lambda () (mcp-server-change-save--fill backup))
                                        write-contents-functions))
        ;; UTF-8 writes raw bytes back as they came, but Emacs would ask first.
        (save-buffer-coding-system (or save-buffer-coding-system
                                       (and (mcp-server-change-save--raw-bytes-in-utf-8-p)
                                            buffer-file-coding-system))))
    (when (mcp-server-target-changed-on-disk-p (current-buffer))
      (set-visited-file-modtime)
      (set-buffer-modified-p t))
    (condition-case failure
        (progn (unless (file-directory-p (file-name-directory buffer-file-name))
                 (make-directory (file-name-directory buffer-file-name) t))
               (save-buffer)
               nil)
      (error
       (let ((cause (mcp-server-output-error failure)))
         (when (or (buffer-modified-p) (not (file-exists-p buffer-file-name)))
           (mcp-server-fail "%s could not be saved: %s\nThe buffer is as it was. \
A change with save set to false leaves the saving to the user."
                            buffer-file-name cause))
         (format "The file is saved, but a hook of the user's then failed: %s" cause))))))

(defun mcp-server-change-save-settle (save)
  "Call SAVE, and wait for the formatters that its hooks start.
Return the warnings in its value, a list, and one if those are not done.
The user's next key ends the wait."
  ;; Writing undo-tree's history would end the step, and put old text on disk.
  (let* ((undo-tree-auto-save-history nil)
         (earlier (append (process-list) (copy-sequence timer-list)))
         (warnings (delq nil (funcall save)))
         (timers (seq-filter (lambda (timer)
                               (and (not (memq timer earlier)) (not (timer--repeat-delay timer))
                                    (time-less-p (timer--time timer) (time-add nil 0.3))))
                             timer-list))
         (deadline (+ (float-time) mcp-server-change-save--max-settling))
         state)
    ;; A sentinel may start the next process, so one that has ended needs a last wait.
    (while (and (let ((previous state))
                  (setq state (append (seq-intersection timers timer-list #'eq)
                                      (mcp-server-change-save--formatters earlier)))
                  (or (not (equal state previous))
                      (seq-some (lambda (each) (or (timerp each) (eq (cdr each) 'run))) state)))
                (or (and (< (float-time) deadline) (not (input-pending-p)))
                    (ignore (push "The file is saved, but a program that the save started is still \
running and may change it. Read it again before you rely on its text." warnings))))
      (accept-process-output nil 0.005))
    (nreverse warnings)))

(defun mcp-server-change-save-undo (backup)
  "Undo the save that has BACKUP, however far it got.
Return nil if the file could not be put back."
  (pcase-let (((cl-struct mcp-server-change-save--backup buffer modtime filled bytes modes) backup))
    (with-current-buffer buffer
      (let ((intact (or (not filled)
                        (ignore-errors (mcp-server-change-save--put-back bytes modes) t))))
        (when filled
          (set-visited-file-modtime)
          (set-buffer-modified-p t))
        (cond ((not intact)
               (delay-warning 'mcp-server (format "A save that failed has damaged %s.  \
Its buffer has the text: save it again" buffer-file-name) :error))
              (modtime (set-visited-file-modtime modtime)))
        intact))))

(defun mcp-server-change-save-bytes (file bytes modes)
  "Give FILE its BYTES, and if it is new its MODES, so that a crash cuts nothing."
  (with-temp-buffer
    (let ((buffer-file-name file))
      (mcp-server-change-save--put-back bytes modes)))
  (when (and modes (/= modes (file-modes file)))
    (set-file-modes file modes)))

(defun mcp-server-change-check-save (buffer &optional overwrite)
  "Fail if BUFFER cannot be saved without a question or a loss.
With OVERWRITE, its file may have changed on disk."
  (mcp-server-with-buffer (mcp-server-target-base buffer)
    (unless buffer-file-name
      (mcp-server-fail "%s visits no file, so it cannot be saved. \
To make one, use write-buffer with file." (buffer-name)))
    (mcp-server-change-check-lock)
    (mcp-server-change-check-auto-save)
    ;; Emacs respects the file's modes even where the user is root.
    (when (and (file-exists-p buffer-file-name)
               (or (not (file-writable-p buffer-file-name))
                   (zerop (logand (or (file-modes buffer-file-name) #o222) #o222))))
      (mcp-server-fail "Emacs would ask: \"File %s is write-protected; try to save anyway?\" \
Make it writable first." buffer-file-name))
    (when-let* (((not overwrite))
                (diff (mcp-server-change-conflict)))
      (mcp-server-fail "%s has changed on disk, and its buffer has unsaved text. Nothing was saved. \
Merge them with edit-buffer, then use save-buffer with on_conflict. From the disk to the buffer:\n%s"
                       buffer-file-name diff))
    (mcp-server-change-save--check-coding)))

(defun mcp-server-change-conflict ()
  "Return the diff from the current buffer's file to the buffer, if both changed."
  (when (mcp-server-target-changed-on-disk-p (current-buffer))
    (mcp-server-with-buffer (mcp-server-target-base (current-buffer))
      (let ((disk (mcp-server-target-disk-text))
            (text (buffer-substring-no-properties (point-min) (point-max))))
        (unless (equal disk text)
          (mcp-server-policy-visible-diff (car (mcp-server-text-compare disk text))))))))

(defun mcp-server-change-check-lock ()
  "Fail if another Emacs has locked the current buffer's file."
  (let* ((file (buffer-local-value 'buffer-file-truename (mcp-server-target-base (current-buffer))))
         (owner (and file create-lockfiles (file-locked-p file))))
    (when (stringp owner)
      (mcp-server-fail "Emacs would ask: \"%s locked by %s: (s, q, p, ?)?\" \
Another Emacs has unsaved changes to it; ask the user to save or drop them there." file owner))))

(defun mcp-server-change-check-auto-save ()
  "Fail if the current buffer's file has auto-saved text that nobody has recovered.
A save would make `recover-file' refuse it, and a change would overwrite it."
  (with-current-buffer (mcp-server-target-base (current-buffer))
    (when-let* ((file (mcp-server-drafts-store-unrecovered)))
      (mcp-server-fail "The auto-save file %s is newer than %s, and may hold text that the user \
lost in a crash. Nothing was changed. Ask them to run M-x recover-file, or to delete it."
                       file buffer-file-name))))

;;;; Writing a file whole

(defun mcp-server-change-save--write-whole (backup)
  "Write the buffer of BACKUP, if that is current, so that a crash cuts nothing."
  (when (and (eq (current-buffer) (mcp-server-change-save--backup-buffer backup))
             (not (file-remote-p buffer-file-name)))
    (unless buffer-backed-up
      (let ((backup-by-copying t)) (backup-buffer)))
    (let ((buffer-backed-up t)
          (modtime (visited-file-modtime))
          coding)
      (mcp-server-watchdog-hold
        (if (mcp-server-change-save--replace
             (lambda (new)
               (unwind-protect
                   (let ((buffer-file-name new)
                         (file-precious-flag nil)
                         (inhibit-message t)
                         (message-log-max nil))
                     (clear-visited-file-modtime)
                     (basic-save-buffer-1)
                     (setq coding last-coding-system-used))
                 ;; The file does not have the text yet.
                 (set-visited-file-modtime modtime)
                 (restore-buffer-modified-p t))))
            (progn (set-visited-file-modtime)
                   (set-buffer-modified-p nil)
                   (message "Wrote %s" buffer-file-name))
          (mcp-server-drafts-store-covering
           (lambda () (basic-save-buffer-1) (setq coding last-coding-system-used)))))
      (setq last-coding-system-used coding)
      t)))

(defun mcp-server-change-save--replace (write)
  "Replace the current buffer's file with a new one that WRITE fills.
WRITE gets its name.  Return nil if the file has to be written in place."
  (let* ((file (file-name-unquote (file-truename buffer-file-name)))
         ;; Under a backup's name it is compressed, encrypted and guarded as the file is.
         (new (format "%s.~%d~" file (+ 1000000 (random 9000000))))
         (modes (file-modes file))
         (attributes (and modes (file-extended-attributes file))))
    (when (mcp-server-change-save--replaceable-p file)
      (unwind-protect
          (progn (with-file-modes (or modes (default-file-modes)) (funcall write new))
                 (when modes
                   (set-file-modes new modes)
                   (ignore-errors (set-file-extended-attributes new attributes)))
                 ;; A file that is a mount point cannot be replaced.  Packages that
                 ;; follow renamings, as org-roam does, must not take this for one.
                 (ignore-error file-error
                   (let ((file-name-handler-alist nil))
                     (funcall (advice--cd*r (symbol-function 'rename-file)) new file t))
                   t))
        (when (file-exists-p new) (delete-file new))))))

(defun mcp-server-change-save--replaceable-p (file)
  "Return non-nil if a new FILE would differ from the old in nothing but its text."
  (and (not (file-remote-p file))
       (file-writable-p (file-name-directory file))
       (< (string-bytes (file-name-nondirectory file)) 240)
       (or file-precious-flag break-hardlink-on-save
           (not (file-exists-p file))
           (and (not backup-by-copying) (= (file-nlinks file) 1) (file-ownership-preserved-p file t)))))

;;;; Internals

(defun mcp-server-change-save--formatters (earlier)
  "Return (PROCESS . STATUS) for the possible formatters that are not in EARLIER."
  (cl-loop for process in (process-list)
           for buffer = (process-buffer process)
           unless (or (memq process earlier)
                      (not (eq (process-type process) 'real))
                      (string-match-p mcp-server-change-save--onlookers (process-name process))
                      (and (buffer-live-p buffer)
                           (with-current-buffer buffer (derived-mode-p 'compilation-mode 'comint-mode))))
           collect (cons process (process-status process))))

(defun mcp-server-change-save--bytes (file)
  "Return the bytes in FILE, or nil if it does not exist."
  (when (file-exists-p file)
    (with-temp-buffer
      (set-buffer-multibyte nil)
      (insert-file-contents-literally file)
      (buffer-string))))

(defun mcp-server-change-save--fill (backup)
  "Put in BACKUP the file that is about to be written, and return nil."
  (when (and (eq (current-buffer) (mcp-server-change-save--backup-buffer backup))
             (not (mcp-server-change-save--backup-filled backup)))
    (when (mcp-server-target-changed-on-disk-p (current-buffer))
      (mcp-server-fail "It changed on disk just now. Read it again."))
    (setf (mcp-server-change-save--backup-bytes backup) (mcp-server-change-save--bytes buffer-file-name)
          (mcp-server-change-save--backup-modes backup) (file-modes buffer-file-name)
          (mcp-server-change-save--backup-filled backup) t)
    (when (and mcp-server-current-call (not (mcp-server-change-save--backup-bytes backup)))
      (push (current-buffer) (mcp-server-call-get mcp-server-current-call 'new-files)))
    nil))

(defun mcp-server-change-save--put-back (bytes modes)
  "Give the current buffer's file its BYTES and MODES, or with none delete it."
  (let ((write (lambda (file)
                 (with-temp-buffer
                   (let ((coding-system-for-write 'no-conversion)
                         (inhibit-file-name-handlers '(jka-compr-handler epa-file-handler))
                         (inhibit-file-name-operation 'write-region)
                         (create-lockfiles nil))
                     ;; Under its own name for a lock, Emacs would ask about the file's buffer.
                     (with-file-modes (or modes (default-file-modes))
                       (write-region bytes nil file nil 'silent null-device)))))))
    (cond ((equal bytes (mcp-server-change-save--bytes buffer-file-name)))
          ((not bytes) (delete-file (file-chase-links buffer-file-name)))
          ((mcp-server-change-save--replace write))
          (t (funcall write buffer-file-name)))))

(defun mcp-server-change-save--raw-bytes-in-utf-8-p ()
  "Return non-nil if the current buffer is in UTF-8 and has bytes that are not."
  (and buffer-file-coding-system
       (eq (coding-system-type buffer-file-coding-system) 'utf-8)
       (unencodable-char-position (point-min) (point-max) 'utf-8)))

(defun mcp-server-change-save--check-coding ()
  "Fail if the current buffer has a character that its file cannot hold.
Emacs would ask for another coding system, or quietly pick one."
  (when-let* ((coding buffer-file-coding-system)
              ((not (memq (coding-system-type coding) '(undecided utf-8))))
              (enable-multibyte-characters)
              (position (unencodable-char-position (point-min) (point-max) coding)))
    (mcp-server-fail "Emacs would ask: \"Select coding system\", because %s is in %s, which cannot \
hold %c (U+%04X) on line %d. Nothing was saved. Use other characters, or ask the user to convert the file."
                     buffer-file-name coding (char-after position) (char-after position)
                     (line-number-at-pos position))))

(provide 'mcp-server-change-save)
;;; mcp-server-change-save.el ends here
