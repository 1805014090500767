;;; mcp-server-drafts-store.el --- Where drafts can be got back from  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A file's draft goes to its auto-save file, for `recover-file'.  A draft that
;; has none goes to a copy in the package's own directory, and one that a call
;; has changed stays in memory.  `mcp-server-recover-draft' offers both.
;;
;; A copy is one line with a plist that names the buffer, and then the text.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-policy)

(mcp-server-declare-module)

(defconst mcp-server-drafts-store--max-chars 50000000
  "How much text of earlier drafts stays in memory.")

(defconst mcp-server-drafts-store--max-versions 200
  "How many earlier drafts stay in memory.")

(defconst mcp-server-drafts-store--max-days 30
  "For how long a copy that nobody has recovered stays on disk.")

(cl-defstruct (mcp-server-drafts-store--version (:constructor mcp-server-drafts-store--version-create)
                                                (:copier nil))
  "The TEXT that BUFFER, with NAME, FILE and MODE, had at TIME.
It is PRIVATE if it must not go to disk.  STATE is nil, `quiet' once it
is kept, or `lost' once the user has been told.  COPY names it on disk."
  buffer name file mode time text private state copy)

(defvar mcp-server-drafts-store--kept nil
  "The versions that are kept, newest first.")

(defvar mcp-server-drafts-store--copies (make-hash-table :test #'eq)
  "For each draft that has a copy, its name.")

(defvar mcp-server-drafts-store--auto-saved (make-hash-table :test #'equal)
  "For each auto-save file that this Emacs has written, when it first did.")

(defvar mcp-server-drafts-store--decrypted nil
  "Non-nil once this Emacs is known to have held decrypted text.")

(defvar mcp-server-drafts-store--listed 0
  "When the list for `recover-session' was last written.")

;;;; Versions

(defun mcp-server-drafts-store-version (buffer)
  "Return the present version of BUFFER."
  (with-current-buffer buffer
    (mcp-server-drafts-store--version-create
     :buffer buffer :name (buffer-name) :file buffer-file-name :mode major-mode :time (float-time)
     :text (mcp-server-buffer-text buffer)
     :private (mcp-server-drafts-store--private-p))))

(defun mcp-server-drafts-store-text (version)
  "Return the text of VERSION."
  (mcp-server-drafts-store--version-text version))

(defun mcp-server-drafts-store-rename (version)
  "Give VERSION the name and the file that the current buffer has now."
  (setf (mcp-server-drafts-store--version-name version) (buffer-name)
        (mcp-server-drafts-store--version-file version) buffer-file-name))

(defun mcp-server-drafts-store-kept-quietly-p (version)
  "Return non-nil if VERSION is kept, and the user has not been told."
  (eq (mcp-server-drafts-store--version-state version) 'quiet))

(defun mcp-server-drafts-store-keep (version &optional loss)
  "Keep VERSION for `mcp-server-recover-draft'.
LOSS is `killed' or `changed' if that is the only way to it."
  (cl-symbol-macrolet ((state (mcp-server-drafts-store--version-state version)))
    (unless (or (eq state 'lost) (equal (mcp-server-drafts-store-text version) ""))
      (when (or loss (not state))
        (setq mcp-server-drafts-store--kept (cons version (delq version mcp-server-drafts-store--kept)))
        (setf state (if loss 'lost 'quiet))
        (mcp-server-drafts-store--trim))
      (when loss
        (display-warning 'mcp-server (format "An agent's call %s %s, where you had unsaved text.  \
M-x mcp-server-recover-draft brings it back." loss (mcp-server-drafts-store--version-name version)))
        (setf (mcp-server-drafts-store--version-copy version)
              (mcp-server-drafts-store--write version))))))

(defun mcp-server-drafts-store--trim ()
  "Drop the oldest versions that do not fit, those that undo has too first."
  (let ((chars 0) (count 0))
    (setq mcp-server-drafts-store--kept
          (seq-take-while
           (lambda (version)
             (cl-incf chars (length (mcp-server-drafts-store-text version)))
             (or (= (cl-incf count) 1)
                 (and (<= chars mcp-server-drafts-store--max-chars)
                      (<= count mcp-server-drafts-store--max-versions))))
           (nconc (seq-remove #'mcp-server-drafts-store-kept-quietly-p mcp-server-drafts-store--kept)
                  (seq-filter #'mcp-server-drafts-store-kept-quietly-p mcp-server-drafts-store--kept))))))

(defun mcp-server-drafts-store--private-p ()
  "Return non-nil if the text of the current buffer must not be copied to disk.
A buffer for editing a part of another, as Org makes, points into that."
  (or (mcp-server-drafts-store--secret-p (current-buffer))
      (and (not buffer-file-name)
           (seq-some (lambda (variable)
                       (let* ((value (cdr-safe variable))
                              (source (cond ((markerp value) (marker-buffer value))
                                            ((overlayp value) (overlay-buffer value)))))
                         (and source (mcp-server-drafts-store--secret-p source))))
                     (buffer-local-variables)))))

(defun mcp-server-drafts-store--secret-p (buffer)
  "Return non-nil if BUFFER is sensitive, or has a key or decrypted text."
  (or (mcp-server-policy-buffer-secret buffer)
      (string-match-p epa-file-name-regexp (or (buffer-file-name buffer) ""))
      (mcp-server-policy-holds-secret-p buffer)
      (with-current-buffer buffer
        (save-excursion
          (save-restriction
            (widen)
            (goto-char (point-min))
            (let ((case-fold-search nil))
              (search-forward "PRIVATE KEY-----\n" nil t)))))))

;;;; Auto-save files

(defun mcp-server-drafts-store-secure (buffer &optional version)
  "Put the text of BUFFER where it outlives a crash, unless it is private.
VERSION, if given, has that text already."
  (with-current-buffer buffer
    (cond ((mcp-server-drafts-store--private-p) (mcp-server-drafts-store-release buffer))
          ((and buffer-auto-save-file-name
                (not (file-remote-p buffer-auto-save-file-name))
                (not (equal buffer-auto-save-file-name buffer-file-name))
                (>= buffer-saved-size 0)
                (not (mcp-server-drafts-store-unrecovered)))
           (mcp-server-drafts-store--auto-save))
          ;; Auto-saving that is off in just this buffer is off for a reason.
          ((if buffer-file-name
               (or buffer-auto-save-file-name (not auto-save-default))
             (and buffer-display-time (not (get-buffer-process buffer))))
           (let ((copy (mcp-server-drafts-store--write (or version (mcp-server-drafts-store-version buffer)))))
             (mcp-server-drafts-store-release buffer)
             (puthash buffer copy mcp-server-drafts-store--copies))))))

(defun mcp-server-drafts-store-release (buffer)
  "Remove the copy of BUFFER, if it has one."
  (when-let* ((copy (gethash buffer mcp-server-drafts-store--copies)))
    (remhash buffer mcp-server-drafts-store--copies)
    (mcp-server-drafts-store--delete copy)))

(defun mcp-server-drafts-store-unrecovered ()
  "Return the current buffer's auto-save file if a crash has left it behind."
  (when-let* ((buffer-file-name)
              ((not (recent-auto-save-p)))
              (file (mcp-server-drafts-store--auto-save-name))
              (written (file-attribute-modification-time (file-attributes file)))
              ((not (when-let* ((ours (gethash file mcp-server-drafts-store--auto-saved)))
                      (not (time-less-p written ours))))))
    (and (file-newer-than-file-p file buffer-file-name) file)))

(defun mcp-server-drafts-store-covering (thunk)
  "Call THUNK, which overwrites the current buffer's file, with an auto-save.
That is dated ahead meanwhile, or `recover-file' would prefer half a file."
  (let ((file (and (not (mcp-server-drafts-store--private-p)) (mcp-server-drafts-store--auto-save-name))))
    (unwind-protect
        (progn
          (when file
            (let ((buffer-auto-save-file-name file))
              (ignore-errors (mcp-server-drafts-store--auto-save)
                             (set-file-times file (time-add nil 600)))))
          (funcall thunk))
      (when file (mcp-server-drafts-store--delete file)))))

(defun mcp-server-drafts-store--auto-save-name ()
  "Return the local file in which `recover-file' looks for the current buffer."
  (let ((file (or buffer-auto-save-file-name
                  (and (not (file-remote-p buffer-file-name)) (make-auto-save-file-name)))))
    (and file (not (file-remote-p file)) (not (equal file buffer-file-name)) file)))

(defun mcp-server-drafts-store--auto-save ()
  "Auto-save the current buffer alone."
  ;; People save their files from this hook.
  (let ((auto-save-hook nil)
        (now (float-time)))
    ;; The list names every buffer, so once will do for many drafts.
    (let ((auto-save-list-file-name (and (> now (1+ mcp-server-drafts-store--listed))
                                         (setq mcp-server-drafts-store--listed now)
                                         auto-save-list-file-name)))
      (do-auto-save t t)))
  (unless (gethash buffer-auto-save-file-name mcp-server-drafts-store--auto-saved)
    (puthash buffer-auto-save-file-name
             (file-attribute-modification-time (file-attributes buffer-auto-save-file-name))
             mcp-server-drafts-store--auto-saved)))

;;;; Copies

(defun mcp-server-drafts-store--write (version)
  "Write VERSION to a new copy, less its credentials, and return that or nil."
  (pcase-let (((cl-struct mcp-server-drafts-store--version name file mode time text private) version)
              (directory (mcp-server-state-file "drafts/"))
              (coding-system-for-write 'utf-8-emacs-unix)
              (write-region-inhibit-fsync t)
              (create-lockfiles nil))
    (unless (or private (mcp-server-drafts-store--decrypted-p))
      (with-file-modes #o700 (make-directory directory t))
      (let* ((print-length nil) (print-level nil) (print-escape-newlines t)
             (header (list :name (substring-no-properties name) :file file :mode mode :time time))
             (copy (make-temp-file (format "%s%d-" directory (emacs-pid)))))
        (with-temp-buffer
          (write-region (format "%S\n" header) nil copy nil 'silent)
          (write-region (mcp-server-native-redact text) nil copy t 'silent))
        copy))))

(defun mcp-server-drafts-store--decrypted-p ()
  "Return non-nil if decrypted text is or was open, and so may be in any draft."
  (or mcp-server-drafts-store--decrypted
      (setq mcp-server-drafts-store--decrypted
            (seq-some (lambda (buffer)
                        (with-current-buffer buffer
                          (or (string-match-p "\\.\\(?:gpg\\|age\\|asc\\)\\'" (or buffer-file-name ""))
                              (and (derived-mode-p 'org-mode) (mcp-server-policy-withheld-spans)))))
                      (buffer-list)))))

(defun mcp-server-drafts-store--read (copy)
  "Return the version in the file COPY, or nil if a crash has cut that short."
  (with-temp-buffer
    (let ((coding-system-for-read 'utf-8-emacs-unix))
      (insert-file-contents copy))
    (ignore-errors
      (apply #'mcp-server-drafts-store--version-create
             (append (read (current-buffer))
                     (list :copy copy :state 'lost :text (buffer-substring (1+ (point)) (point-max))))))))

(defun mcp-server-drafts-store--delete (file)
  "Delete FILE, which is one of ours, whatever a running call may delete."
  (let ((file-name-handler-alist nil))
    (ignore-errors (delete-file file))))

(defun mcp-server-drafts-store--left-behind ()
  "Return the copies that were made by an Emacs that has ended."
  (let ((directory (mcp-server-state-file "drafts/")))
    (seq-remove (lambda (copy) (process-attributes (string-to-number (file-name-nondirectory copy))))
                (and (file-directory-p directory) (directory-files directory t "\\`[0-9]+-")))))

(defun mcp-server-drafts-store-announce ()
  "Tell the user of the copies that have been left behind, and delete old ones."
  (let ((oldest (time-subtract nil (days-to-time mcp-server-drafts-store--max-days))))
    (dolist (copy (mcp-server-drafts-store--left-behind))
      (when (time-less-p (file-attribute-modification-time (file-attributes copy)) oldest)
        (mcp-server-drafts-store--delete copy))))
  (when (mcp-server-drafts-store--left-behind)
    (display-warning 'mcp-server (format "An earlier Emacs left unsaved text of yours in %s.  \
M-x mcp-server-recover-draft brings it back." (mcp-server-state-file "drafts/")))))

;;;; Recovering

;;;###autoload
(defun mcp-server-recover-draft (version)
  "Put an earlier VERSION of your unsaved text back in its buffer.
That is a text that an agent's call has changed or killed, or that an
Emacs had when it crashed.  Nothing is saved, and undo takes it back."
  (interactive (list (mcp-server-drafts-store--choose)))
  (pcase-let (((cl-struct mcp-server-drafts-store--version buffer name file mode text copy) version))
    (pop-to-buffer-same-window (cond ((buffer-live-p buffer) buffer)
                                     (file (find-file-noselect file))
                                     (t (with-current-buffer (generate-new-buffer name)
                                          (when (commandp mode) (funcall mode))
                                          (current-buffer)))))
    (widen)
    (buffer-enable-undo)
    (undo-boundary)
    (let ((inhibit-read-only t))
      (replace-region-contents (point-min) (point-max) (lambda () text) 0.5))
    (setq mcp-server-drafts-store--kept (delq version mcp-server-drafts-store--kept))
    (when copy (mcp-server-drafts-store--delete copy))))

(defun mcp-server-drafts-store--choose ()
  "Have the user choose a version, by default the last that was lost."
  (let ((choices (seq-map-indexed
                  (lambda (version index)
                    (pcase-let (((cl-struct mcp-server-drafts-store--version name time text) version))
                      (cons (format "%d: %s, %s, %d characters" (1+ index) name
                                    (format-time-string "%F %T" time) (length text))
                            version)))
                  (append mcp-server-drafts-store--kept
                          (delq nil (mapcar #'mcp-server-drafts-store--read
                                            (mcp-server-drafts-store--left-behind)))))))
    (unless choices (user-error "No draft is kept; for a file's, try M-x recover-file"))
    (cdr (assoc (completing-read (format-prompt "Recover draft" (caar choices))
                                 choices nil t nil nil (caar choices))
                choices))))

(provide 'mcp-server-drafts-store)
;;; mcp-server-drafts-store.el ends here
