;;; mcp-server-changes.el --- The record of what agents have changed  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each file or buffer that has changed since the user last accepted has a
;; track.  Noting a change only queues it there, with the same text and stamp
;; that the activity list holds.  The queue is woven in when the user looks, or
;; when it grows long, so a call pays for no comparison.
;;
;; A track follows the text that the user sees: the buffer's if there is one,
;; and else the file's.  A write that a buffer has not taken in, as in a
;; conflict, is on a second track, beneath the first, until it has.

;;; Code:

(require 'cl-lib)
(require 'epa-hook)
(require 'jka-cmpr-hook)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-changes-weave)
(require 'mcp-server-guard-scope)
(require 'mcp-server-watchdog)

(defconst mcp-server-changes-max-text 8000000
  "The size above which a change is listed, but its text is not kept.")

(defconst mcp-server-changes--max-chars 32000000
  "How much text all tracks may hold.")

(defconst mcp-server-changes--max-tracks 2000
  "How many files are tracked.")

(defconst mcp-server-changes--max-queue 200
  "How many changes to one file wait to be woven in, which bounds the first look.")

(cl-defstruct (mcp-server-changes-track (:constructor mcp-server-changes--track-create (key place))
                                        (:copier nil))
  "What has been done to PLACE, a true file name or a buffer that has no file."
  key place
  (weave nil :documentation "The weave of TEXT.")
  (text nil :documentation "The text before the changes in QUEUE, or nil if none is known.")
  (queue nil :documentation "List of (STAMP BEFORE AFTER), newest first.  BEFORE may be edits.")
  (coding nil :documentation "The coding system that the file first had, if that is known.")
  (created nil :documentation "The stamp that made the file.")
  (deleted nil :documentation "If the file is gone, (STAMP TEXT CODING MODES).")
  (moves nil :documentation "List of (STAMP . EARLIER-NAME), newest first.")
  (unkept nil :documentation "For each agent, the stamp of a change whose text is not kept.")
  (latest 0 :documentation "The serial of its latest stamp.")
  (agents-p nil :documentation "Non-nil if an agent has had a part in it.")
  (size 0))

(defvar mcp-server-changes-noted-functions nil
  "Functions called with each change that an agent has made on disk.
They get its stamp, the file, and the text before and after as for
`mcp-server-changes-note-disk'.  For a move, they get the stamp, the new
name, `moved' and the old name.")

(defvar mcp-server-changes-hook nil
  "Run when the record has changed.")

(defvar mcp-server-changes-forgotten 0
  "How many files that agents changed have been dropped to stay within the limits.")

(defvar mcp-server-changes-moving nil
  "Non-nil while a buffer follows a move that the record hears of in another way.")

(defvar mcp-server-changes--tracks (make-hash-table :test #'equal)
  "The tracks, by place.  One beneath a buffer is under a list of its place.")

(defvar mcp-server-changes--echoes (make-hash-table :test #'equal)
  "The state of each file whose last write is accounted for.")

(defvar mcp-server-changes--size 0 "The sum of the tracks' sizes.")
(defvar mcp-server-changes--serial 0 "The serial of the latest stamp.")

(defmacro mcp-server-changes--recording (&rest body)
  "Run BODY, which adds to the record, to its end and outside the guard."
  (declare (indent 0) (debug t))
  `(let ((mcp-server-guard-scope nil))
     (save-match-data
       (mcp-server-watchdog-hold
         (prog1 (progn ,@body)
           (mcp-server-changes--limit)
           (run-hooks 'mcp-server-changes-hook))))))

;;;; Noting changes

(defun mcp-server-changes-note-disk (file before after &optional agent coding modes)
  "Note that FILE has gone from the decoded text BEFORE to AFTER.
Either is nil for no file, and t for a text that is not known.  If a buffer
has taken the change in, its own texts are the most exact.  AGENT is the name
of the client that did it, or nil if that is unknown.  CODING and MODES are
those that the file had before."
  (unless (and (equal before after) (not (eq after t)))
    (mcp-server-changes--recording
      (let ((file (file-truename file))
            (before (mcp-server-changes--keepable before))
            (after (mcp-server-changes--keepable after)))
        (unless (and (not agent) (mcp-server-changes--echo-p file))
          (let ((stamp (mcp-server-changes--stamp agent)))
            (mcp-server-changes--add-disk file before after stamp coding modes)
            (when agent
              (mcp-server-changes-expect-echo file)
              (run-hook-with-args 'mcp-server-changes-noted-functions stamp file before after))))))))

(defun mcp-server-changes-note-move (from to)
  "Note that the current call has just renamed the file or directory FROM to TO."
  (mcp-server-changes--recording
    (let* ((from (mcp-server-changes--entry-name from))
           (to (mcp-server-changes--entry-name to))
           (stamp (mcp-server-changes--stamp (mcp-server-changes-caller))))
      (unless (or (equal from to) (and (mcp-server-changes--echo-p from) (mcp-server-changes--echo-p to)))
        (let ((track (mcp-server-changes--track from stamp)))
          (setf (mcp-server-changes-track-deleted track) nil)
          (mcp-server-changes-rename from to)
          (push (cons stamp from) (mcp-server-changes-track-moves track)))
        (when (mcp-server-changes-stamp-agent stamp)
          (run-hook-with-args 'mcp-server-changes-noted-functions stamp to 'moved from))))))

(defun mcp-server-changes-note-buffer (edits agent &optional text created)
  "Note that AGENT has just made EDITS in the current buffer, and return the stamp.
Each is (OFFSET OLD NEW), ascending in the new text.  TEXT is all of that,
if it is at hand.  CREATED says that there was no file before the change."
  (mcp-server-changes--recording
    (let ((stamp (mcp-server-changes--stamp agent)))
      (when (or buffer-file-name
                (not (derived-mode-p 'comint-mode 'compilation-mode 'eshell-mode 'term-mode 'special-mode)))
        (let ((track (mcp-server-changes--track (mcp-server-changes--place) stamp)))
          (when created
            (pcase (mcp-server-changes-track-deleted track)
              ('nil (cl-callf or (mcp-server-changes-track-created track) stamp))
              ;; To delete a file and write it afresh is to change it.
              ((and `(,_ ,(and old (pred stringp)) . ,_) (guard (= (length (nth 2 (car edits))) (buffer-size))))
               (setf (mcp-server-changes-track-deleted track) nil
                     edits old))))
          (when (buffer-modified-p)
            (setf (mcp-server-changes-stamp-unsaved stamp) (list buffer-file-number)))
          (cl-callf or (mcp-server-changes-track-coding track) buffer-file-coding-system)
          (if (> (buffer-size) mcp-server-changes-max-text)
              (mcp-server-changes--add-unkept track stamp)
            (mcp-server-changes--add track stamp edits
                                     (string-to-multibyte (or text (mcp-server-changes-buffer-text)))))))
      stamp)))

(defun mcp-server-changes-note-since (file state)
  "Note what the current call has done to FILE since it had STATE.
That is a value of `mcp-server-changes-read'."
  (apply #'mcp-server-changes-note-disk file (car state) (car (mcp-server-changes-read file))
         (mcp-server-changes-caller) (cdr state)))

;;;; Files and buffers

(defun mcp-server-changes-read (file)
  "Return (TEXT CODING MODES) for FILE, or nil if there is none.
TEXT is t if it is too large or cannot be read.  Nothing is decrypted."
  (let ((mcp-server-guard-scope nil)
        (coding-system-for-read nil)
        (last-coding-system-used nil))
    (cond ((file-remote-p file) (list t))
          ((not (file-exists-p file)) nil)
          ((not (and (file-regular-p file) (file-readable-p file)
                     (<= (file-attribute-size (file-attributes (file-chase-links file)))
                         mcp-server-changes-max-text)))
           (list t))
          (t (with-temp-buffer
               (let ((file (expand-file-name file))
                     (file-name-handler-alist nil)
                     (format-alist nil))
                 (insert-file-contents file))
               (list (mcp-server-changes-buffer-text) last-coding-system-used (file-modes file)))))))

(defun mcp-server-changes-wrapped-p (file)
  "Return non-nil if only visiting FILE gives its text, as when it is encrypted."
  (or (file-remote-p file) (jka-compr-get-compression-info file) (string-match-p epa-file-name-regexp file)))

(defun mcp-server-changes-buffer-text (&optional buffer)
  "Return all the text of BUFFER, as a multibyte string."
  (string-to-multibyte (mcp-server-buffer-text buffer)))

(defun mcp-server-changes-buffer (place)
  "Return the live buffer of PLACE, a buffer or a true file name, or nil."
  (if (bufferp place)
      (and (buffer-live-p place) place)
    (or (get-file-buffer place)
        (let ((name (abbreviate-file-name place)))
          (cl-loop for buffer in (buffer-list)
                   when (and (equal (buffer-local-value 'buffer-file-truename buffer) name)
                             (buffer-file-name buffer))
                   return buffer)))))

(defun mcp-server-changes-unsaved-p (stamp)
  "Return non-nil if the change with STAMP is in the current buffer only."
  ;; Each save makes that list anew, while the file's time also changes in a merge.
  (when-let* ((unsaved (mcp-server-changes-stamp-unsaved stamp)))
    (eq (car unsaved) buffer-file-number)))

(defun mcp-server-changes-expect-echo (file)
  "Have the report that FILE has changed to what it is now ignored."
  (when (> (hash-table-count mcp-server-changes--echoes) (* 2 mcp-server-changes--max-tracks))
    (clrhash mcp-server-changes--echoes))
  (puthash file (mcp-server-file-stamp file) mcp-server-changes--echoes))

(defun mcp-server-changes--echo-p (file)
  "Return non-nil if the last write to FILE is accounted for."
  (when-let* ((state (gethash file mcp-server-changes--echoes)))
    (or (equal state (mcp-server-file-stamp file))
        (remhash file mcp-server-changes--echoes))))

(defun mcp-server-changes--entry-name (file)
  "Return the true name of FILE, or if it is a link, of that link."
  (let ((file (directory-file-name (expand-file-name file))))
    (concat (file-truename (file-name-directory file)) (file-name-nondirectory file))))

(defun mcp-server-changes--place ()
  "Return the place of the current buffer."
  (if buffer-file-name (expand-file-name (or buffer-file-truename buffer-file-name)) (current-buffer)))

(defun mcp-server-changes--keepable (text)
  "Return TEXT as a track keeps it, or t if it is too large."
  (cond ((not (stringp text)) text)
        ((length> text mcp-server-changes-max-text) t)
        (t (string-to-multibyte text))))

;;;; Tracks

(defun mcp-server-changes-tracks ()
  "Return all tracks, the latest changed first."
  (sort (hash-table-values mcp-server-changes--tracks)
        (lambda (a b) (> (mcp-server-changes-track-latest a) (mcp-server-changes-track-latest b)))))

(defun mcp-server-changes-beneath-p (track)
  "Return non-nil if TRACK has writes that the file's buffer has not taken in."
  (consp (mcp-server-changes-track-key track)))

(defun mcp-server-changes-displaced-p (track)
  "Return non-nil if the file of TRACK is deleted, and another has had its name."
  (integerp (mcp-server-changes-track-key track)))

(defun mcp-server-changes-kept-p (track)
  "Return non-nil if TRACK is in the record."
  (eq track (gethash (mcp-server-changes-track-key track) mcp-server-changes--tracks)))

(defun mcp-server-changes-stamps (track)
  "Return the stamps that TRACK has."
  (delete-dups (delq nil `(,(mcp-server-changes-track-created track)
                           ,(car (mcp-server-changes-track-deleted track))
                           ,@(mapcar #'car (mcp-server-changes-track-moves track))
                           ,@(mcp-server-changes-track-unkept track)
                           ,@(mapcar #'car (mcp-server-changes-track-queue track))
                           ,@(mcp-server-changes-weave-stamps (mcp-server-changes-track-weave track))))))

(defun mcp-server-changes-catch-up (track text)
  "Weave in all that TRACK has queued, and the user's edits that led to TEXT.
With nil for TEXT, the user has made none."
  (mcp-server-changes--weave-in track 0)
  (when text
    (mcp-server-changes-set-weave track (mcp-server-changes--advanced track text) text)))

(defun mcp-server-changes-set-weave (track weave &optional text)
  "Give TRACK its WEAVE, whose TEXT may be at hand."
  (setf (mcp-server-changes-track-weave track) weave
        (mcp-server-changes-track-text track) (or text (mcp-server-changes-weave-text weave)))
  (mcp-server-changes--measure track))

(defun mcp-server-changes-drop (track)
  "Take TRACK out of the record."
  (when (mcp-server-changes-kept-p track)
    (cl-decf mcp-server-changes--size (mcp-server-changes-track-size track))
    (remhash (mcp-server-changes-track-key track) mcp-server-changes--tracks)))

(defun mcp-server-changes-rename (from to)
  "Have the tracks of the file FROM, or of the files in it, follow it to TO."
  (let* ((directory (file-name-as-directory from))
         (renamed (lambda (name)
                    (if (and (stringp name) (string-prefix-p directory name))
                        (concat to (substring name (length from)))
                      name))))
    (dolist (track (if (file-directory-p to)
                       (hash-table-values mcp-server-changes--tracks)
                     (delq nil (list (gethash from mcp-server-changes--tracks)
                                     (gethash (list from) mcp-server-changes--tracks)))))
      (let ((place (mcp-server-changes-track-place track)))
        (dolist (move (mcp-server-changes-track-moves track))
          (cl-callf2 funcall renamed (cdr move)))
        (cond ((mcp-server-changes-displaced-p track)
               (cl-callf2 funcall renamed (mcp-server-changes-track-place track)))
              ((not (equal place from)) (mcp-server-changes-relocate track (funcall renamed place)))
              ((not (mcp-server-changes-track-deleted track)) (mcp-server-changes-relocate track to))))))
  (mapc #'mcp-server-changes-expect-echo (list from to)))

(defun mcp-server-changes-follow-rename (set-name &rest arguments)
  "Apply SET-NAME to ARGUMENTS, which gives the current buffer another file.
If the user has renamed its file, as in Dired, its track goes along."
  (let ((from (and buffer-file-name (not mcp-server-current-call) (not mcp-server-changes-moving)
                   (mcp-server-changes--place))))
    (prog1 (apply set-name arguments)
      (when-let* ((track (and from buffer-file-name (gethash from mcp-server-changes--tracks)))
                  ((not (or (mcp-server-changes-track-deleted track) (file-remote-p from) (file-exists-p from)))))
        (mcp-server-changes--recording
          (mcp-server-changes-rename from (mcp-server-changes--place)))))))

(defun mcp-server-changes-join (track)
  "Have the main track of its file take over TRACK, once the buffer has its writes."
  (let* ((place (mcp-server-changes-track-place track))
         (buffer (mcp-server-changes-buffer place))
         (text (if buffer (mcp-server-changes-buffer-text buffer) (car (mcp-server-changes-read place)))))
    (when (stringp text)
      (mcp-server-changes--lift place (lambda () text)))))

(defun mcp-server-changes-relocate (track place)
  "Make PLACE that of TRACK.  A track that was there stays, under a key of its own."
  (let ((key (if (mcp-server-changes-beneath-p track) (list place) place)))
    (unless (equal key (mcp-server-changes-track-key track))
      (when-let* ((displaced (gethash key mcp-server-changes--tracks)))
        (if (mcp-server-changes-track-deleted displaced)
            (puthash (setf (mcp-server-changes-track-key displaced) (cl-incf mcp-server-changes--serial))
                     displaced mcp-server-changes--tracks)
          (mcp-server-changes-drop displaced)))
      (remhash (mcp-server-changes-track-key track) mcp-server-changes--tracks)
      (setf (mcp-server-changes-track-place track) place)
      (puthash (setf (mcp-server-changes-track-key track) key) track mcp-server-changes--tracks))))

(defun mcp-server-changes--stamp (agent)
  "Return a new stamp for a change by AGENT."
  (mcp-server-changes-stamp-create (cl-incf mcp-server-changes--serial) agent))

(defun mcp-server-changes-caller (&optional call)
  "Return the name of the client of CALL, by default the running one, or nil."
  (when-let* ((call (or call mcp-server-current-call)))
    (or (mcp-server-call-client-name call) "agent")))

(defun mcp-server-changes--track (place stamp &optional beneath)
  "Return the track of PLACE, or the one BENEATH it, to which STAMP is being added."
  (let* ((key (if beneath (list place) place))
         (track (or (gethash key mcp-server-changes--tracks)
                    (puthash key (mcp-server-changes--track-create key place) mcp-server-changes--tracks))))
    (cl-callf max (mcp-server-changes-track-latest track) (mcp-server-changes-stamp-serial stamp))
    (cl-callf or (mcp-server-changes-track-agents-p track) (mcp-server-changes-stamp-agent stamp))
    track))

;;;; Adding to a track

(defun mcp-server-changes--add-disk (file before after stamp coding modes)
  "Add STAMP, which took FILE with its CODING and MODES from BEFORE to AFTER."
  (let* ((buffer (mcp-server-changes-buffer file))
         (track (mcp-server-changes--track file stamp))
         (deleted (mcp-server-changes-track-deleted track))
         (coding (or coding (and buffer (buffer-local-value 'buffer-file-coding-system buffer)))))
    (cl-callf or (mcp-server-changes-track-coding track) coding)
    (when (and (eq before t) (not (mcp-server-changes-stamp-agent stamp)))
      (setq before (or (nth 2 (car (mcp-server-changes-track-queue track)))
                       (mcp-server-changes-track-text track)
                       t)))
    (setf (mcp-server-changes-track-deleted track) (unless after (list stamp before coding modes)))
    (cond (before)
          (deleted (setq before (nth 1 deleted)))
          (t (setf (mcp-server-changes-track-created track) stamp
                   before "")))
    (cond ((not after)
           (mcp-server-changes--measure track)
           (when (and (not buffer) (mcp-server-changes--scratch-p track))
             (mcp-server-changes-drop track)))
          ((or (memq t (list before after)) (mcp-server-changes-wrapped-p file))
           (mcp-server-changes--add-unkept track stamp))
          ((and buffer (not (equal after (mcp-server-changes-buffer-text buffer))))
           (mcp-server-changes--add (mcp-server-changes--track file stamp t) stamp before after))
          (t (mcp-server-changes--add track stamp before after)))))

(defun mcp-server-changes--scratch-p (track)
  "Return non-nil if one author has made, filled and deleted the file of TRACK."
  (pcase-let ((`(,stamp ,text) (mcp-server-changes-track-deleted track))
              (queue (mcp-server-changes-track-queue track)))
    (and (mcp-server-changes-track-created track)
         (not (mcp-server-changes-track-text track))
         (cl-loop for (nil before after) in queue
                  always (equal text after)
                  do (setq text (mcp-server-changes--text-before before after)))
         (equal text "")
         (seq-every-p (lambda (other)
                        (equal (mcp-server-changes-stamp-agent other) (mcp-server-changes-stamp-agent stamp)))
                      (mcp-server-changes-stamps track)))))

(defun mcp-server-changes--add-unkept (track stamp)
  "Note in TRACK that the text of the change with STAMP is not kept."
  (cl-pushnew stamp (mcp-server-changes-track-unkept track)
              :key #'mcp-server-changes-stamp-agent :test #'equal))

(defun mcp-server-changes--add (track stamp before after)
  "Queue in TRACK that STAMP led to the text AFTER from BEFORE, a text or edits."
  (unless (mcp-server-changes-beneath-p track)
    (mcp-server-changes--lift (mcp-server-changes-track-place track)
                              (lambda () (mcp-server-changes--text-before before after))))
  (push (list stamp before after) (mcp-server-changes-track-queue track))
  (mcp-server-changes--weave-in track mcp-server-changes--max-queue))

(defun mcp-server-changes--lift (place get-text)
  "Move the changes beneath PLACE to its main track, if its buffer has them now.
GET-TEXT returns the text that has them."
  (when-let* ((beneath (gethash (list place) mcp-server-changes--tracks))
              ((let ((buffer (mcp-server-changes-buffer place)))
                 (or (not buffer) (verify-visited-file-modtime buffer)))))
    (mcp-server-changes-catch-up beneath (funcall get-text))
    (mcp-server-changes-drop beneath)
    (let* ((weave (mcp-server-changes-track-weave beneath))
           (after (mcp-server-changes-track-text beneath))
           (steps nil))
      (dolist (stamp (mcp-server-changes-weave-stamps weave))
        (setq weave (mcp-server-changes-weave-revert weave (apply-partially #'eq stamp)))
        (let ((before (mcp-server-changes-weave-text weave)))
          (push (list stamp before after) steps)
          (setq after before)))
      (dolist (step steps)
        (apply #'mcp-server-changes--add (mcp-server-changes--track place (car step)) step)))))

(defun mcp-server-changes--weave-in (track keep)
  "Weave in the changes that TRACK has queued, but for the latest KEEP."
  (while (length> (mcp-server-changes-track-queue track) keep)
    (pcase-let* ((`((,stamp ,before ,after)) (last (mcp-server-changes-track-queue track)))
                 (old (mcp-server-changes--text-before before after))
                 (weave (mcp-server-changes-weave-prune
                         (mcp-server-changes--advanced track old)
                         (- (mcp-server-changes-stamp-serial stamp) mcp-server-changes--max-queue))))
      (setf (mcp-server-changes-track-weave track)
            (if (stringp before)
                (mcp-server-changes-weave-advance weave old after stamp)
              (mcp-server-changes-weave-edit weave old (mcp-server-changes--forward before) stamp))
            (mcp-server-changes-track-text track) after)
      (cl-callf nbutlast (mcp-server-changes-track-queue track))))
  (mcp-server-changes--measure track))

(defun mcp-server-changes--advanced (track text)
  "Return the weave of TRACK after the user's edits that led to TEXT."
  (mcp-server-changes-weave-advance (mcp-server-changes-track-weave track)
                                    (or (mcp-server-changes-track-text track) "") text nil))

(defun mcp-server-changes--text-before (before after)
  "Return BEFORE if it is a text, or else the text that its edits made AFTER of."
  (if (stringp before)
      before
    (let ((done 0))
      (concat (mapconcat (pcase-lambda (`(,offset ,old ,new))
                           (prog1 (concat (substring after done offset) (string-to-multibyte old))
                             (setq done (+ offset (length new)))))
                         before "")
              (substring after done)))))

(defun mcp-server-changes--forward (edits)
  "Return EDITS, each (OFFSET OLD NEW), in the form that a weave takes."
  (cl-loop with shift = 0
           for (offset old new) in edits
           collect (list (- offset shift) (+ (- offset shift) (length old)) (string-to-multibyte new))
           do (cl-incf shift (- (length new) (length old)))))

;;;; Limits

(defun mcp-server-changes--measure (track)
  "Count the characters that TRACK holds."
  (let* ((gone (nth 1 (mcp-server-changes-track-deleted track)))
         (size (+ (length (mcp-server-changes-track-text track))
                  (if (stringp gone) (length gone) 0)
                  (cl-loop for (text) in (mcp-server-changes-track-weave track) sum (length text))
                  (cl-loop for (nil before after) in (mcp-server-changes-track-queue track)
                           sum (length after)
                           sum (if (stringp before)
                                   (length before)
                                 (cl-loop for (nil old) in before sum (length old)))))))
    (when (mcp-server-changes-kept-p track)
      (cl-incf mcp-server-changes--size (- size (mcp-server-changes-track-size track))))
    (setf (mcp-server-changes-track-size track) size)))

(defun mcp-server-changes--over-p (&optional share)
  "Return non-nil if the record is over its limits, or over that SHARE of them."
  (or (> mcp-server-changes--size (* (or share 1) mcp-server-changes--max-chars))
      (> (hash-table-count mcp-server-changes--tracks) (* (or share 1) mcp-server-changes--max-tracks))))

(defun mcp-server-changes--limit ()
  "Bring the record within its limits, losing as little as can be.
Queues are woven in first.  Then go the files that no agent is known to
have changed, and last the others, the oldest first."
  (when (mcp-server-changes--over-p)
    (let ((tracks (nreverse (mcp-server-changes-tracks))))
      (dolist (track tracks)
        (while (and (> mcp-server-changes--size mcp-server-changes--max-chars)
                    (cdr (mcp-server-changes-track-queue track)))
          (mcp-server-changes--weave-in track (1- (length (mcp-server-changes-track-queue track))))))
      (when (mcp-server-changes--over-p)
        ;; With some room to spare, the next of many files needs no sorting.
        (dolist (track tracks)
          (when (and (mcp-server-changes--over-p 0.9)
                     (or (not (mcp-server-changes-track-agents-p track))
                         (let ((place (mcp-server-changes-track-place track)))
                           (and (bufferp place) (not (buffer-live-p place))))))
            (mcp-server-changes-drop track)))
        (when (mcp-server-changes--over-p)
          (dolist (track tracks)
            (when (and (mcp-server-changes--over-p 0.9) (mcp-server-changes-kept-p track))
              (mcp-server-changes-drop track)
              (cl-incf mcp-server-changes-forgotten))))))))

(provide 'mcp-server-changes)
;;; mcp-server-changes.el ends here
