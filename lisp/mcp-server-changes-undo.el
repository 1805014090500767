;;; mcp-server-changes-undo.el --- Accept or take back what is in the record  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; CHOSEN is everywhere a predicate on stamps, which says whose changes are
;; meant.  Nothing here overwrites a file that is in the way, or removes text
;; that is not part of a chosen change: that is left, and the user is told.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-change)
(require 'mcp-server-change-files)
(require 'mcp-server-change-save)
(require 'mcp-server-changes)
(require 'mcp-server-changes-weave)
(require 'mcp-server-target)
(require 'mcp-server-text)
(require 'mcp-server-under-way)

(cl-defstruct (mcp-server-changes-summary (:constructor mcp-server-changes-undo--summary) (:copier nil))
  "What the CHOSEN STAMPS have done to the file of TRACK.
HUNKS are their changes to its text.  They have CREATED it, DELETED it, or
moved it FROM another name.  UNKEPT says that some of the text is not known."
  track chosen stamps hunks created deleted from unkept)

(defvar mcp-server-changes-undo--moved nil
  "Non-nil once a file has come or gone, which may make way for another.")

(defvar mcp-server-changes-undo-in-progress nil
  "Non-nil while a text and its track differ, as a save waits for its hooks.")

;;;; Summing up

(defun mcp-server-changes-undo-tracks (&optional refresh)
  "Bring the tracks up to date, and return those whose place can be found.
With REFRESH, first have buffers take in what has happened to their files."
  (when refresh
    (dolist (track (mcp-server-changes-tracks))
      (when-let* ((buffer (mcp-server-changes-undo--buffer track))
                  ((mcp-server-target-local-p buffer)))
        (ignore-errors (mcp-server-target-refresh buffer)))))
  (mapc #'mcp-server-changes-join (seq-filter #'mcp-server-changes-beneath-p (mcp-server-changes-tracks)))
  (seq-filter #'mcp-server-changes-undo--survey (mcp-server-changes-tracks)))

(defun mcp-server-changes-undo-summary (track chosen)
  "Return a summary of the CHOSEN changes in TRACK, or nil if they come to nothing."
  (pcase-let* (((cl-struct mcp-server-changes-track place weave text created deleted moves unkept) track)
               (made (and created (funcall chosen created)))
               (from (cdar (last (seq-take-while (lambda (move) (funcall chosen (car move))) moves))))
               (summary (mcp-server-changes-undo--summary
                         :track track :chosen chosen
                         :stamps (seq-filter chosen (mcp-server-changes-stamps track))
                         :created made :deleted deleted :from (and (not made) (not (equal from place)) from)
                         :unkept (if deleted (eq (nth 1 deleted) t) (seq-some chosen unkept)))))
    (cond
     ((not (mcp-server-changes-summary-stamps summary)) nil)
     (deleted
      (let ((old (mcp-server-changes-weave-text (mcp-server-changes-weave-revert weave chosen))))
        (unless (or (not (funcall chosen (car deleted))) (and made (string-blank-p old)))
          (setf (mcp-server-changes-summary-hunks summary)
                (and (> (length old) 0) (list (mcp-server-changes-hunk-create :line 1 :old old :new ""))))
          summary)))
     ((or (setf (mcp-server-changes-summary-hunks summary)
                (seq-remove #'mcp-server-changes-hunk-void-p
                            (mcp-server-changes-weave-hunks weave text chosen)))
          (and made (string-blank-p (or text "")))
          (mcp-server-changes-summary-from summary)
          (mcp-server-changes-summary-unkept summary))
      summary))))

(defun mcp-server-changes-summary-place (summary)
  "Return the file or buffer that SUMMARY is of."
  (mcp-server-changes-track-place (mcp-server-changes-summary-track summary)))

(defun mcp-server-changes-undo-name (place)
  "Return a short name for PLACE."
  (if (bufferp place) (or (buffer-name place) "a killed buffer") (file-name-nondirectory place)))

(defun mcp-server-changes-undo-authors (stamps)
  "Return the names of the authors of STAMPS, as a phrase."
  (mapconcat (lambda (agent) (or agent "an unknown program"))
             (delete-dups (mapcar #'mcp-server-changes-stamp-agent stamps)) ", "))

(defun mcp-server-changes-undo--buffer (track)
  "Return the buffer that has the text of TRACK, or nil."
  (and (not (mcp-server-changes-beneath-p track))
       (not (mcp-server-changes-displaced-p track))
       (mcp-server-changes-buffer (mcp-server-changes-track-place track))))

(defun mcp-server-changes-undo--survey (track)
  "Bring TRACK up to date with the user's edits.  Return nil if its place is gone."
  (let ((place (mcp-server-changes-track-place track))
        (buffer (mcp-server-changes-undo--buffer track)))
    (when (and (mcp-server-changes-track-deleted track) (not (mcp-server-changes-displaced-p track))
               (file-exists-p place))
      (setf (mcp-server-changes-track-deleted track) nil))
    (let* ((deleted (mcp-server-changes-track-deleted track))
           (wanted (or deleted (mcp-server-changes-track-text track) (mcp-server-changes-track-queue track)))
           (text (cond (buffer (or (not wanted) (> (buffer-size buffer) mcp-server-changes-max-text)
                                   ;; A hex dump is not something that the user has typed.
                                   (eq (buffer-local-value 'major-mode buffer) 'hexl-mode)
                                   (mcp-server-changes-buffer-text buffer)))
                       ((bufferp place) (mcp-server-changes-drop track) nil)
                       (deleted (nth 1 deleted))
                       ((mcp-server-changes-wrapped-p place) t)
                       (wanted (car (mcp-server-changes-read place)))
                       (t (or (file-symlink-p place) (file-exists-p place))))))
      (when text
        (mcp-server-changes-catch-up track (and wanted (stringp text) text))
        (or (mcp-server-changes-stamps track) (ignore (mcp-server-changes-drop track)))))))

;;;; Accepting

(defun mcp-server-changes-undo-accept (track chosen &optional hunks)
  "Let the CHOSEN changes in TRACK stand, or only those in HUNKS."
  (mcp-server-changes-catch-up track nil)
  (let ((weave (mcp-server-changes-track-weave track)))
    (when weave
      (mcp-server-changes-set-weave
       track (if hunks
                 (mcp-server-changes-weave-map
                  weave hunks (lambda (pieces &rest _) (mcp-server-changes-weave-accept pieces chosen)))
               (mcp-server-changes-weave-accept weave chosen)))))
  (unless hunks
    (pcase-let (((cl-struct mcp-server-changes-track created deleted moves unkept) track))
      (setf (mcp-server-changes-track-created track) (and created (not (funcall chosen created)) created)
            (mcp-server-changes-track-unkept track) (seq-remove chosen unkept)
            ;; The moves before an accepted one cannot be taken back either.
            (mcp-server-changes-track-moves track)
            (seq-take-while (lambda (move) (not (funcall chosen (car move)))) moves))
      (when (and deleted (funcall chosen (car deleted)))
        (mcp-server-changes-drop track))))
  (unless (mcp-server-changes-stamps track)
    (mcp-server-changes-drop track)))

;;;; Taking back

(defun mcp-server-changes-undo (tracks chosen)
  "Take back the CHOSEN changes in TRACKS, which are up to date.
Return a sentence for each file in which something is left."
  (let ((mcp-server-changes-undo--moved t) failures)
    (while (and tracks mcp-server-changes-undo--moved)
      (setq mcp-server-changes-undo--moved nil
            failures (cl-loop for track in tracks
                              for failure = (mcp-server-changes-undo--attempt track chosen)
                              when failure collect (cons track failure))
            tracks (mapcar #'car failures)))
    (mapcar #'cdr failures)))

(defun mcp-server-changes-undo-hunks (track chosen hunks)
  "Take back the CHOSEN changes in HUNKS of TRACK, which is up to date."
  (condition-case failure
      (mcp-server-changes-undo--text track chosen hunks)
    (mcp-server-error (user-error "%s" (cadr failure)))))

(defun mcp-server-changes-undo--attempt (track chosen)
  "Take back the CHOSEN changes in TRACK.  Return nil, or why some are left."
  (condition-case failure
      (when-let* (((mcp-server-changes-kept-p track))
                  (summary (mcp-server-changes-undo-summary track chosen)))
        (when (mcp-server-changes-summary-unkept summary)
          (user-error "Its earlier text was not kept"))
        (when (mcp-server-changes-summary-deleted summary)
          (mcp-server-changes-undo--restore track))
        (let ((hunks (mcp-server-changes-weave-hunks (mcp-server-changes-track-weave track)
                                                     (mcp-server-changes-track-text track) chosen))
              free blockers)
          (dolist (hunk (reverse hunks))
            (let ((others (mcp-server-changes-hunk-blockers hunk chosen)))
              (cond ((not others) (push hunk free))
                    ((not (mcp-server-changes-hunk-void-p hunk)) (setq blockers (append others blockers))))))
          (mcp-server-changes-undo--text track chosen free)
          (when (mcp-server-changes-kept-p track)
            (mcp-server-changes-undo--move-back track chosen))
          (when blockers
            (user-error "The same text has since been changed by %s"
                        (mcp-server-changes-undo-authors blockers)))))
    (error (format "%s: %s" (mcp-server-changes-undo-name (mcp-server-changes-track-place track))
                   (mcp-server-error-text failure)))))

(defun mcp-server-changes-undo--text (track chosen hunks)
  "Take back the CHOSEN changes in HUNKS of TRACK.
A file that they created is removed if that leaves nothing in it."
  (let* ((mcp-server-changes-undo-in-progress t)
         (before (mcp-server-changes-track-weave track))
         (after (mcp-server-changes-weave-map
                 before hunks (lambda (pieces &rest _) (mcp-server-changes-weave-revert pieces chosen))))
         (text (mcp-server-changes-weave-text after))
         (created (when-let* ((stamp (mcp-server-changes-track-created track))) (funcall chosen stamp)))
         (place (mcp-server-changes-track-place track))
         (stamps (seq-filter chosen (mcp-server-changes-stamps track))))
    (if (and created (string-blank-p text) (not (mcp-server-changes-track-unkept track)))
        (mcp-server-changes-undo--remove track)
      (when hunks
        (unless (equal text (mcp-server-changes-track-text track))
          (if-let* ((buffer (or (mcp-server-changes-undo--buffer track)
                                (and (mcp-server-changes-wrapped-p place) (find-file-noselect place)))))
              (mcp-server-changes-undo--in-buffer track buffer text chosen hunks)
            (mcp-server-changes-undo--in-file track (mcp-server-changes-track-text track) text)))
        (mcp-server-changes-set-weave track after text)
        (when (and created (not (seq-some chosen (mcp-server-changes-weave-stamps after))))
          (setf (mcp-server-changes-track-created track) nil))))
    (let ((left (and (mcp-server-changes-kept-p track) (mcp-server-changes-weave-stamps after)))
          (touched (mcp-server-changes-weave-stamps (seq-mapcat #'mcp-server-changes-hunk-pieces hunks))))
      (dolist (stamp stamps)
        (when (or (memq stamp touched) (not (mcp-server-changes-kept-p track)))
          (setf (mcp-server-changes-stamp-undone stamp) (if (memq stamp left) 'partly t)))))))

(defun mcp-server-changes-undo--in-buffer (track buffer text chosen hunks)
  "Give BUFFER, that of TRACK, the TEXT that it has without the CHOSEN HUNKS.
A draft stays unsaved, and its file loses those changes too."
  (when (eq (buffer-local-value 'major-mode buffer) 'hexl-mode)
    (user-error "Leave Hexl mode first"))
  (unless (equal (mcp-server-changes-buffer-text buffer) (mcp-server-changes-track-text track))
    (user-error "It has changed meanwhile; look at it again"))
  (let* ((file (buffer-file-name buffer))
         (in-step (and file (file-exists-p file) (verify-visited-file-modtime buffer)))
         (draft (buffer-modified-p buffer)))
    (mcp-server-change buffer (lambda () (mcp-server-text-replace text))
                       :save (if (and in-step (not draft)) t :false))
    (when (and in-step draft (not (mcp-server-changes-wrapped-p file)))
      (condition-case failure
          (with-current-buffer buffer (mcp-server-changes-undo--under-draft track text chosen hunks))
        (error (display-warning 'mcp-server (format "%s keeps what you took back until you save its buffer.  %s"
                                                    file (error-message-string failure))))))))

(defun mcp-server-changes-undo--under-draft (track draft chosen hunks)
  "Take the CHOSEN HUNKS of TRACK out of the file beneath this buffer's DRAFT."
  (when-let* ((disk (car (mcp-server-changes-read buffer-file-name)))
              ((stringp disk)))
    (let* ((copies (mapcar (lambda (stamp) (cons stamp (copy-mcp-server-changes-stamp stamp)))
                           (seq-filter chosen (mcp-server-changes-stamps track))))
           ;; Copies of the stamps mark the hunks, whose offsets do not hold on disk.
           (marked (mcp-server-changes-weave-map
                    (mcp-server-changes-track-weave track) hunks
                    (lambda (pieces &rest _)
                      (cl-loop for piece in pieces
                               collect (mapcar (lambda (part) (alist-get part copies part)) piece)))))
           (saved (mcp-server-changes-weave-revert marked #'mcp-server-changes-unsaved-p))
           ;; The draft goes as an agent's edit would, which gives up no old text.
           (draft-stamp (mcp-server-changes-stamp-create 0 "draft"))
           (weave (mcp-server-changes-weave-advance
                   saved (mcp-server-changes-weave-text saved) disk draft-stamp))
           (copy-p (lambda (stamp) (rassq stamp copies)))
           (text (mcp-server-changes-weave-text (mcp-server-changes-weave-revert weave copy-p))))
      (when (memq draft-stamp (mcp-server-changes-weave-blockers weave copy-p))
        (user-error "Its text differs too much from the draft"))
      (unless (equal text disk)
        (mcp-server-changes-undo--in-file track disk text (current-buffer)))
      (when (equal text draft)
        (set-buffer-modified-p nil)))))

(defun mcp-server-changes-undo--in-file (track old new &optional buffer)
  "Give the file of TRACK, which must have the text OLD, the text NEW.
BUFFER, if given, has lost the same changes, and so need not follow."
  (pcase-let* ((file (mcp-server-changes-track-place track))
               (`(,text ,coding ,modes) (mcp-server-changes-read file)))
    (unless (equal text old)
      (user-error "It has changed meanwhile; look at it again"))
    (unless (and (file-writable-p file) (/= 0 (logand modes #o222)))
      (user-error "It is write-protected"))
    (mcp-server-changes-undo--write track new coding modes)
    (when buffer
      (with-current-buffer buffer (set-visited-file-modtime)))
    (if (mcp-server-changes-beneath-p track)
        (mcp-server-changes-expect-echo file)
      (mcp-server-changes-undo--written file))))

(defun mcp-server-changes-undo--write (track text coding modes)
  "Put TEXT in the file of TRACK, with CODING and MODES.
What CODING leaves open is as the file first had it."
  (let ((coding (merge-coding-systems (or coding 'undecided)
                                      (or (mcp-server-changes-track-coding track) 'undecided))))
    (unless (or (memq (coding-system-type coding) '(undecided utf-8))
                (cl-loop for start = 0 then (1+ position)
                         for position = (unencodable-char-position start (length text) coding nil text)
                         while position
                         always (eq (char-charset (aref text position)) 'eight-bit)))
      (user-error "Its coding system, %s, cannot hold the earlier text" coding))
    (mcp-server-change-save-bytes
     (mcp-server-changes-track-place track)
     (encode-coding-string text (merge-coding-systems coding 'utf-8-unix)) modes)))

(defun mcp-server-changes-undo--written (file)
  "Say that it is Emacs that has just changed FILE."
  (mcp-server-changes-expect-echo file)
  (run-hook-with-args 'mcp-server-own-write-functions file))

;;;;; Whole files

(defun mcp-server-changes-undo--make-way (file)
  "Signal unless the name FILE is free, and make its directory."
  (when (and (not (file-symlink-p file)) (directory-empty-p file))
    (delete-directory file))
  (when (or (file-exists-p file) (file-symlink-p file))
    (user-error "Another file has the name %s now" (abbreviate-file-name file)))
  (make-directory (file-name-directory file) t))

(defun mcp-server-changes-undo--restore (track)
  "Bring back the deleted file of TRACK."
  (pcase-let ((file (mcp-server-changes-track-place track))
              (`(,stamp ,text ,coding ,modes) (mcp-server-changes-track-deleted track)))
    (mcp-server-changes-undo--make-way file)
    (mcp-server-changes-undo--write track text coding modes)
    (setf (mcp-server-changes-track-deleted track) nil
          (mcp-server-changes-stamp-undone stamp) t
          mcp-server-changes-undo--moved t)
    (mcp-server-changes-relocate track file)
    (when-let* ((buffer (mcp-server-changes-buffer file)))
      (with-current-buffer buffer
        (set-visited-file-modtime)
        (unless (mcp-server-changes-wrapped-p file)
          (set-buffer-modified-p (not (equal (mcp-server-changes-buffer-text) text))))))
    (mcp-server-changes-undo--written file)))

(defun mcp-server-changes-undo--remove (track)
  "Remove the created file of TRACK, in which nothing is left, and its buffer."
  (let ((file (mcp-server-changes-track-place track))
        (buffer (mcp-server-changes-undo--buffer track)))
    (when (and buffer (mcp-server-target-changed-on-disk-p buffer))
      (user-error "Its file and its buffer have both changed"))
    (when (and buffer (mcp-server-under-way-open-edits buffer))
      (user-error "A block of it is being edited in another buffer"))
    (delete-file file t)
    (mcp-server-changes-drop track)
    (setq mcp-server-changes-undo--moved t)
    (when buffer
      (with-current-buffer buffer (set-buffer-modified-p nil))
      (kill-buffer buffer))
    (mcp-server-changes-undo--written file)))

(defun mcp-server-changes-undo--move-back (track chosen)
  "Take back the latest moves of the file of TRACK, as far as they are CHOSEN."
  (while (when-let* ((move (car (mcp-server-changes-track-moves track))))
           (funcall chosen (car move)))
    (pcase-let ((now (mcp-server-changes-track-place track))
                (`(,stamp . ,earlier) (car (mcp-server-changes-track-moves track))))
      ;; Where case does not count, a file can have both names.
      (unless (and (string= (downcase now) (downcase earlier)) (file-name-case-insensitive-p now))
        (mcp-server-changes-undo--make-way earlier))
      (mcp-server-change-files-move now earlier)
      (pop (mcp-server-changes-track-moves track))
      (setf (mcp-server-changes-stamp-undone stamp) t
            mcp-server-changes-undo--moved t)
      (mcp-server-changes-rename now earlier)
      (mapc #'mcp-server-changes-expect-echo (list now earlier)))))

(provide 'mcp-server-changes-undo)
;;; mcp-server-changes-undo.el ends here
