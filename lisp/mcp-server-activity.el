;;; mcp-server-activity.el --- Remember the latest calls, take them back, and pause them  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; This file runs for every call, so it only keeps the call and what it
;; changed.  mcp-server-ui-lists.el shows them.  A change has the same stamp and
;; text here, where it is kept by call, as in mcp-server-changes.el, by file.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-changes)
(require 'mcp-server-changes-lisp)
(require 'mcp-server-drafts)
(require 'mcp-server-text)
(require 'mcp-server-ui-indicator)

;;;; Show and take back one change to a buffer

;; Emacs's undo list cannot take back an old step and keep the newer
;; ones, and markers on every edit would slow the user's typing.  So a
;; change keeps the text as the call left it.  Comparing that with the
;; buffer as it is now shows where each edit has moved, and whether
;; anything has touched it, even after the file was closed and reopened.

(cl-defstruct (mcp-server-activity-change (:constructor mcp-server-activity--change-create)
                                          (:copier nil))
  "What one call did to one buffer or file."
  buffer name file stamp
  (kind nil :documentation "Nil in a buffer, else `written', `created', `deleted' or `moved'.")
  (from nil :documentation "The name that a moved file had.")
  (text nil :documentation "The text that the call left, or nil once that is forgotten.")
  (excerpt nil :documentation "Nil if TEXT is the whole, else its (POSITION . LINE).")
  (edits nil :documentation "List of (OFFSET OLD NEW), ascending in TEXT."))

(defconst mcp-server-activity--change-whole-limit 1000000
  "The size above which only the changed part of a buffer is kept.")

(defconst mcp-server-activity--change-margin 4
  "The lines kept on each side of the changed part of a large buffer.")

;;;;; Public interface

(defun mcp-server-activity--change-record (call edits)
  "Return a change for EDITS, which CALL has just made in the current buffer.
EDITS is as for `mcp-server-change-functions'."
  (mcp-server-with-buffer (current-buffer)
    (pcase-let* ((large (> (buffer-size) mcp-server-activity--change-whole-limit))
                 (`(,start . ,end) (if large
                                       (mcp-server-activity--change-span edits)
                                     (cons (point-min) (point-max))))
                 (text (buffer-substring-no-properties start end))
                 (offsets (lambda (origin)
                            (mapcar (lambda (edit) (cons (- (car edit) origin) (cdr edit))) edits)))
                 (created (and buffer-file-name
                               (or (memq (current-buffer) (mcp-server-call-get call 'new-files))
                                   (eq (visited-file-modtime) -1)))))
      (mcp-server-activity--change-create
       :buffer (current-buffer) :name (buffer-name) :file buffer-file-name
       :stamp (mcp-server-changes-note-buffer (funcall offsets 1) (mcp-server-changes-caller call)
                                              (and (not large) text) created)
       :kind (and created (= (length (nth 2 (car edits))) (buffer-size)) 'created)
       :text text :edits (funcall offsets start)
       :excerpt (and large (cons start (line-number-at-pos start)))))))

(defun mcp-server-activity--change-on-disk (stamp file before after)
  "Return the change with STAMP that took FILE from BEFORE to AFTER.
Those are as for `mcp-server-changes-noted-functions'."
  (let* ((moved (eq before 'moved))
         (old (if moved "" (or before "")))
         (new (if moved "" (or after "")))
         (known (and (stringp old) (stringp new))))
    (mcp-server-activity--change-create
     :name (file-name-nondirectory file) :file file :stamp stamp :from (and moved after)
     :kind (cond (moved 'moved) ((not before) 'created) ((not after) 'deleted) (t 'written))
     :text (and known new)
     :edits (and known (mcp-server-text-edits (cdr (mcp-server-text-compare old new)) old new 0)))))

(defun mcp-server-activity--change-size (change)
  "Return how many characters CHANGE holds on to."
  (cl-loop for (nil old new) in (mcp-server-activity-change-edits change)
           sum (+ (length old) (length new)) into size
           finally return (+ size (length (mcp-server-activity-change-text change)))))

(defun mcp-server-activity--change-forget (change)
  "Let go of the text in CHANGE."
  (setf (mcp-server-activity-change-text change) nil
        (mcp-server-activity-change-edits change) nil))

(defun mcp-server-activity-change-diff (change)
  "Return CHANGE as a unified diff."
  (mcp-server-activity--change-check-kept change)
  (with-temp-buffer
    (insert (mcp-server-activity-change-text change))
    (mcp-server-activity--change-revert (mcp-server-activity-change-edits change) 1)
    ;; The comparison takes its label from here.
    (let ((buffer-file-name (or (mcp-server-activity-change-file change)
                                (mcp-server-activity-change-name change))))
      (if-let* ((from (mcp-server-activity-change-from change)))
          (format "rename from %s\nrename to %s\n" from buffer-file-name)
        (car (mcp-server-text-compare
              (buffer-string) (string-to-multibyte (mcp-server-activity-change-text change))
              (cdr (mcp-server-activity-change-excerpt change))))))))

(defun mcp-server-activity-change-undo (changes)
  "Take back CHANGES, newest first, all or none.
A buffer that had no unsaved text is saved, as it is after a tool."
  (mapc #'mcp-server-activity--change-check-kept changes)
  (let ((buffers (mapcar #'mcp-server-activity--change-live-buffer changes)))
    (condition-case failure
        (mcp-server-change
         (mapcar #'mcp-server-target-refresh (seq-uniq buffers))
         (lambda () (cl-mapc #'mcp-server-activity--change-undo-one changes buffers)))
      (mcp-server-error (user-error "%s" (cadr failure))))
    (dolist (change changes)
      (setf (mcp-server-changes-stamp-undone (mcp-server-activity-change-stamp change)) t))))

;;;;; Recording

(defun mcp-server-activity--change-span (edits)
  "Return (START . END) of the lines that hold EDITS, with a margin."
  (pcase-let ((`(,last ,_ ,new) (car (last edits))))
    (cons (progn (goto-char (caar edits))
                 (forward-line (- mcp-server-activity--change-margin))
                 (point))
          (progn (goto-char (+ last (length new)))
                 (forward-line mcp-server-activity--change-margin)
                 (point)))))

;;;;; Undoing

(defun mcp-server-activity--change-check-kept (change)
  "Tell the user if CHANGE has been forgotten."
  (unless (mcp-server-activity-change-text change)
    (user-error "The change to %s was forgotten to save memory"
                (mcp-server-activity-change-name change))))

(defun mcp-server-activity--change-live-buffer (change)
  "Return the buffer of CHANGE, visiting its file again if need be."
  (let ((buffer (mcp-server-activity-change-buffer change))
        (file (mcp-server-activity-change-file change)))
    (cond ((buffer-live-p buffer) buffer)
          ((and file (file-exists-p file)) (find-file-noselect file))
          (t (user-error "The buffer %s is gone" (mcp-server-activity-change-name change))))))

(defun mcp-server-activity--change-undo-one (change buffer)
  "Take back CHANGE in BUFFER, or signal that later edits conflict."
  (mcp-server-with-buffer buffer
    (if (mcp-server-activity-change-excerpt change)
        (mcp-server-activity--change-revert (mcp-server-activity-change-edits change)
                                            (mcp-server-activity--change-find-excerpt change))
      (mcp-server-activity--change-revert (mcp-server-activity--change-follow change) 1))))

(defun mcp-server-activity--change-revert (edits start)
  "Put back the old text of EDITS, whose offsets count from position START."
  (pcase-dolist (`(,offset ,old ,new) (reverse edits))
    (goto-char (+ start offset))
    (insert old)
    (delete-char (length new))))

(defun mcp-server-activity--change-find-excerpt (change)
  "Return the one position at which the text of CHANGE now stands."
  (let* ((text (mcp-server-activity-change-text change))
         (now (buffer-substring-no-properties (point-min) (point-max)))
         (offset (1- (car (mcp-server-activity-change-excerpt change))))
         (found (string-search text now)))
    (cond ((and (<= offset (length now)) (eql offset (string-search text now offset)))
           (1+ offset))
          ((and found (not (string-search text now (1+ found)))) (1+ found))
          (t (mcp-server-activity--change-conflict (1+ offset))))))

(defun mcp-server-activity--change-follow (change)
  "Return the edits of CHANGE at their offsets in the current buffer."
  (let* ((then (mcp-server-activity-change-text change))
         (now (buffer-substring-no-properties (point-min) (point-max)))
         (later (seq-partition (cdr (mcp-server-text-compare then now)) 4))
         (shift 0))
    (mapcar
     (pcase-lambda (`(,start ,old ,new))
       (while (and later (<= (nth 1 (car later)) start))
         (pcase-let ((`(,_ ,then-end ,_ ,now-end) (pop later)))
           (setq shift (- now-end then-end))))
       (unless (and (or (null later) (>= (caar later) (+ start (length new))))
                    (equal (mcp-server-activity--change-words then start (length new))
                           (mcp-server-activity--change-words now (+ start shift) (length new))))
         (mcp-server-activity--change-conflict (+ start shift 1)))
       (list (+ start shift) old new))
     (mcp-server-activity-change-edits change))))

(defun mcp-server-activity--change-words (text start length)
  "Return LENGTH characters of TEXT from START, and the words that they are in.
Undoing part of a word that has changed since would make nonsense of it."
  (let* ((end (+ start length))
         (word-p (lambda (index)
                   (and (< -1 index (length text))
                        (string-match-p "[[:alnum:]_]" (string (aref text index))))))
         (left (or (zerop length) (funcall word-p start)))
         (right (or (zerop length) (funcall word-p (1- end)))))
    (while (and left (funcall word-p (1- start))) (cl-decf start))
    (while (and right (funcall word-p end)) (cl-incf end))
    (and (<= end (length text)) (substring text start end))))

(defun mcp-server-activity--change-conflict (position)
  "Signal that later edits near POSITION are in the way."
  (user-error "Later edits conflict near line %d of %s; nothing was undone"
              (line-number-at-pos (min position (point-max))) (buffer-name)))

;;;; Notice what a call's own Lisp changes

;; The dedicated tools report their edits.  Evaluated code, commands and
;; users' tools do not, so while one of those runs, each buffer is copied
;; just before its first change and compared afterwards.

(defconst mcp-server-activity--watch-max-chars 8000000
  "How much text is copied for one call.  Changes beyond it go unrecorded.")

(defvar mcp-server-activity--watch-calls nil
  "The open calls that are watched.")

(defvar mcp-server-activity--watch-copies nil
  "Buffers changed and not yet compared, each as (BUFFER CALL EMPTY RECORD).
EMPTY is nil unless the buffer was, and then a list of the file it visited.")

(defvar mcp-server-activity--watch-copied 0
  "The number of characters in `mcp-server-activity--watch-copies'.")

(defvar mcp-server-activity--watch-resumptions nil
  "The functions that end the undo steps of the copied buffers.")

;;;;; Public interface

(defun mcp-server-activity--watch-begin (call)
  "Watch CALL if it may change buffers without saying so."
  (mcp-server-activity--watch-compare-all)
  (unless (eq (mcp-server-call-trust call) 'dedicated)
    (unless mcp-server-activity--watch-calls
      (mcp-server-activity--watch-set-hook t))
    (push call mcp-server-activity--watch-calls)))

(defun mcp-server-activity--watch-end (call)
  "Report what CALL changed, and stop watching it."
  (when (mcp-server-activity--watch-p call)
    (unless (setq mcp-server-activity--watch-calls (delq call mcp-server-activity--watch-calls))
      (mcp-server-activity--watch-set-hook nil))
    (mcp-server-activity--watch-compare-all)))

(defun mcp-server-activity--watch-p (call)
  "Return non-nil if CALL is being watched."
  (memq call mcp-server-activity--watch-calls))

;;;;; Copying and comparing

(defun mcp-server-activity--watch-set-hook (enable)
  "Start listening for changes if ENABLE, else stop."
  ;; This runs for every evaluation, and `add-hook' is slow.
  (let ((hook (default-value 'before-change-functions))
        (ours #'mcp-server-activity--watch-note))
    (when (functionp hook) (setq hook (list hook)))
    (set-default 'before-change-functions (if enable (cons ours hook) (remq ours hook)))))

(defun mcp-server-activity--watch-note (_start _end)
  "Copy the current buffer, if a watched call is about to change it first."
  (when (and (listp buffer-undo-list)
             (not buffer-read-only)
             (mcp-server-activity--watch-p mcp-server-current-call))
    (let* ((buffer (or (buffer-base-buffer) (current-buffer)))
           (copy (assq buffer mcp-server-activity--watch-copies)))
      (when (and copy (or revert-buffer-in-progress-p (mcp-server-activity--watch-visit-p copy)))
        (setq mcp-server-activity--watch-copies (delq copy mcp-server-activity--watch-copies)
              copy nil))
      (unless (or copy revert-buffer-in-progress-p (string-prefix-p " " (buffer-name buffer)))
        (mcp-server-activity--watch-copy buffer)))))

(defun mcp-server-activity--watch-copy (buffer)
  "Keep the text of BUFFER, if there is room."
  (when (< (+ mcp-server-activity--watch-copied (buffer-size buffer))
           mcp-server-activity--watch-max-chars)
    (cl-incf mcp-server-activity--watch-copied (buffer-size buffer))
    (mcp-server-drafts-touch buffer)
    (push (mcp-server-text-undo-interrupt) mcp-server-activity--watch-resumptions)
    ;; If the call waits, what the user types meanwhile is not its doing.
    (add-hook 'pre-command-hook #'mcp-server-activity--watch-compare-all)
    ;; If the guard refused the copy, Emacs would drop every change hook.
    (push (let ((buffer-access-fontify-functions nil))
            (list buffer mcp-server-current-call
                  (and (zerop (buffer-size buffer)) (list (buffer-file-name buffer)))
                  (mcp-server-change-record-start buffer t)))
          mcp-server-activity--watch-copies)))

(defun mcp-server-activity--watch-visit-p (copy)
  "Return non-nil if the change after COPY was only its file being read in."
  (pcase-let ((`(,buffer ,_ ,empty) copy))
    (and empty (not (equal (car empty) (buffer-file-name buffer))))))

(defun mcp-server-activity--watch-compare-all ()
  "Report the changes since the copies were made, and drop those."
  (mcp-server-changes-lisp-compare)
  (when (and (or mcp-server-activity--watch-copies (> mcp-server-activity--watch-copied 0))
             (not (and mcp-server-current-call executing-kbd-macro)))
    (remove-hook 'pre-command-hook #'mcp-server-activity--watch-compare-all)
    (while mcp-server-activity--watch-resumptions
      (funcall (pop mcp-server-activity--watch-resumptions)))
    (let ((copies (nreverse mcp-server-activity--watch-copies)))
      (setq mcp-server-activity--watch-copies nil
            mcp-server-activity--watch-copied 0)
      (dolist (copy copies)
        (when (and (buffer-live-p (car copy)) (not (mcp-server-activity--watch-visit-p copy)))
          (mcp-server-activity--watch-compare copy))))))

(defun mcp-server-activity--watch-saving ()
  "Report the changes in the current buffer now, as it may be killed once saved."
  (when-let* ((copy (assq (current-buffer) mcp-server-activity--watch-copies)))
    (mcp-server-changes-lisp-compare)
    (setq mcp-server-activity--watch-copies (delq copy mcp-server-activity--watch-copies))
    (unless (mcp-server-activity--watch-visit-p copy)
      (mcp-server-activity--watch-compare copy))))

(defun mcp-server-activity--watch-compare (copy)
  "Report how the buffer of COPY differs from it."
  (pcase-let ((`(,buffer ,call ,_ ,record) copy))
    (when-let* (((< (buffer-size buffer) mcp-server-activity--watch-max-chars))
                (edits (cdr (mcp-server-change-record-describe record))))
      (mcp-server-activity--changed call buffer edits))))

;;;; Remember the latest calls, and pause them

(defconst mcp-server-activity--max-calls 200
  "How many calls are remembered, and how many more that changed text.")

(defconst mcp-server-activity--max-value-chars 100000
  "How much of a call's arguments, and of its result, is remembered.
The rest is cut, which bounds the list's memory.")

(defconst mcp-server-activity--item-chars 200
  "What an item of a list counts for, and how much of a string always stays.")

(defconst mcp-server-activity--max-change-chars 32000000
  "How much text is kept for undoing calls.")

(defvar mcp-server-activity--calls (make-vector mcp-server-activity--max-calls nil)
  "The latest calls, in a ring.")

(defvar mcp-server-activity--next 0
  "The place in `mcp-server-activity--calls' for the next call.")

(defvar mcp-server-activity--changers nil
  "The latest calls that changed text, newest first.
A flood of reading calls must not push out those that can be undone.")

(defvar mcp-server-activity--waiting nil
  "Calls that were still open when the ring came round to them.")

;;;;; Public interface

;;;###autoload
(defun mcp-server-pause ()
  "Refuse every call from every client until `mcp-server-resume'."
  (interactive)
  (mcp-server-activity--set-paused t)
  (message "%s" (substitute-command-keys "MCP: calls are refused until \\[mcp-server-resume]")))

;;;###autoload
(defun mcp-server-resume ()
  "Serve calls again after `mcp-server-pause'."
  (interactive)
  (mcp-server-activity--set-paused nil)
  (message "MCP: calls are served again"))

(defun mcp-server-activity-calls ()
  "Return the remembered calls, newest first."
  (sort (delete-dups (delq nil (append mcp-server-activity--calls
                                       mcp-server-activity--waiting
                                       mcp-server-activity--changers nil)))
        (lambda (a b) (> (mcp-server-call-started a) (mcp-server-call-started b)))))

(defun mcp-server-activity-changes (call)
  "Return what CALL changed, as `mcp-server-activity-change's, newest first."
  (mcp-server-call-get call 'changes))

(defun mcp-server-activity--set-paused (paused)
  "Refuse calls if PAUSED, else serve them."
  (mcp-server-audit-check-user "pause or resume the server")
  (setq mcp-server-paused paused)
  (mcp-server-audit (if paused 'pause 'resume))
  (force-mode-line-update t))

;;;;; Calls

(defun mcp-server-activity--started (call)
  "Remember CALL."
  (unless (mcp-server-call-background-p call)
    (let ((old (aref mcp-server-activity--calls mcp-server-activity--next)))
      (when (and old (mcp-server-call-open-p old))
        (push old mcp-server-activity--waiting)))
    (aset mcp-server-activity--calls mcp-server-activity--next call)
    (setq mcp-server-activity--next
          (% (1+ mcp-server-activity--next) mcp-server-activity--max-calls)))
  (mcp-server-activity--watch-begin call))

(defun mcp-server-activity--finished (call)
  "Complete the record of CALL."
  (setq mcp-server-activity--waiting (delq call mcp-server-activity--waiting))
  (mcp-server-activity--watch-end call)
  (dolist (buffer (mcp-server-call-get call 'new-files))
    ;; To make an empty file changes no text.
    (when (and (buffer-live-p buffer) (zerop (buffer-size buffer)) (file-exists-p (buffer-file-name buffer)))
      (let ((mcp-server-current-call call))
        (mcp-server-changes-note-since (buffer-file-name buffer) nil))))
  (mcp-server-ui-indicator-highlight-expire))

(defun mcp-server-activity--lighten (call)
  "Drop from the finished CALL what is too large to remember."
  (setf (mcp-server-call-handler call) nil)
  ;; Measured first, so that a small call makes no garbage.
  (unless (mcp-server-activity--room (mcp-server-call-arguments call) mcp-server-activity--max-value-chars)
    (cl-callf mcp-server-activity--clip (mcp-server-call-arguments call)))
  (unless (mcp-server-activity--room (mcp-server-call-result call) mcp-server-activity--max-value-chars)
    (cl-callf mcp-server-activity--clip (mcp-server-call-result call))))

(defun mcp-server-activity--room (value room)
  "Return what VALUE leaves of ROOM, or nil if it does not fit."
  (while (and room (consp value))
    (setq room (and (> room 0)
                    (mcp-server-activity--room (pop value) (- room mcp-server-activity--item-chars)))))
  (cond ((not room) nil)
        ((stringp value) (and (<= (length value) room) (- room (length value))))
        ((mcp-server-json-p value) (mcp-server-activity--room (mcp-server-json-value value) room))
        ((vectorp value) (and (< (length value) room) (mcp-server-activity--room (append value nil) room)))
        ((hash-table-p value) (mcp-server-activity--room (hash-table-values value) room))
        (t room)))

(defun mcp-server-activity--clip (value &optional room)
  "Return a copy of VALUE of bounded size.  The car of ROOM is what is left."
  (let ((room (or room (list mcp-server-activity--max-value-chars))))
    (cl-decf (car room) mcp-server-activity--item-chars)
    (cond ((stringp value)
           (let ((keep (max mcp-server-activity--item-chars (car room))))
             (cl-decf (car room) (length value))
             (if (length> value keep) (concat (substring value 0 keep) "…") value)))
          ((mcp-server-json-p value)
           (mcp-server-json (mcp-server-activity--clip (mcp-server-json-value value) room)))
          ((hash-table-p value)
           (mcp-server-activity--clip
            (cl-mapcar #'cons (hash-table-keys value) (hash-table-values value)) room))
          ((not (or (consp value) (vectorp value))) value)
          ((< (car room) (- mcp-server-activity--max-value-chars)) '…)
          ((vectorp value)
           (vconcat (cl-loop for item across value
                             collect (mcp-server-activity--clip item room)
                             until (< (car room) 0))))
          (t (mcp-server-activity--clip-list value room)))))

(defun mcp-server-activity--clip-list (list room)
  "Return the start of LIST, which may be dotted, as far as ROOM allows."
  (let (kept)
    (while (and (consp list) (or (> (car room) 0) (length< kept 12)))
      (push (mcp-server-activity--clip (pop list) room) kept))
    (nconc (nreverse kept) (if (consp list) '(…) (and list (mcp-server-activity--clip list room))))))

;;;;; Changes

(defun mcp-server-activity--reported (call buffer edits)
  "Remember EDITS that CALL reports in BUFFER, unless they are seen anyway."
  (unless (mcp-server-activity--watch-p call)
    (mcp-server-activity--changed call buffer edits)))

(defun mcp-server-activity--changed (call buffer edits)
  "Remember and show that CALL made EDITS in BUFFER."
  (mcp-server-activity--keep call (with-current-buffer buffer (mcp-server-activity--change-record call edits)))
  (mcp-server-ui-indicator-highlight buffer edits))

(defun mcp-server-activity--noted (stamp file before after)
  "Remember that STAMP took FILE from BEFORE to AFTER on disk.
A host's own tool makes no call, so it gets one that stands for it."
  (let ((agent (mcp-server-changes-stamp-agent stamp))
        (call mcp-server-current-call))
    (unless (and call (equal agent (mcp-server-changes-caller)) (not (eq (mcp-server-call-effect call) 'read)))
      (setq call (mcp-server-call-create nil 'tool "(host's tool)" `((file . ,file)) nil agent nil))
      (setf (mcp-server-call-outcome call) 'ok
            (mcp-server-call-duration call) 0
            (mcp-server-call-result call) "The agent's host wrote this file by itself."))
    (mcp-server-activity--keep call (mcp-server-activity--change-on-disk stamp file before after))))

(defun mcp-server-activity--keep (call change)
  "Remember that CALL made CHANGE."
  (push change (mcp-server-call-get call 'changes))
  (setq mcp-server-activity--changers
        (seq-take (cons call (delq call mcp-server-activity--changers))
                  mcp-server-activity--max-calls))
  (mcp-server-activity--limit-changes call))

(defun mcp-server-activity--limit-changes (latest)
  "Forget the oldest changes that do not fit, but none of the call LATEST."
  (setf (mcp-server-call-get latest 'size)
        (+ (or (mcp-server-call-get latest 'size) 0)
           (mcp-server-activity--change-size (car (mcp-server-activity-changes latest)))))
  (let ((total (mcp-server-call-get latest 'size)))
    (dolist (call (cdr mcp-server-activity--changers))
      (when (> (cl-incf total (mcp-server-call-get call 'size))
               mcp-server-activity--max-change-chars)
        (mapc #'mcp-server-activity--change-forget (mcp-server-activity-changes call))))))

(add-hook 'mcp-server-call-started-functions #'mcp-server-activity--started)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-activity--finished)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-activity--lighten 100)
(add-hook 'mcp-server-change-functions #'mcp-server-activity--reported)
(add-hook 'mcp-server-changes-noted-functions #'mcp-server-activity--noted)
(add-hook 'mcp-server-changes-lisp-saving-hook #'mcp-server-activity--watch-saving)

(provide 'mcp-server-activity)
;;; mcp-server-activity.el ends here
