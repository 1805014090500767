;;; mcp-server-change.el --- Change buffers all or nothing  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every tool that changes text does it inside `mcp-server-change', which makes
;; the change atomic and one undo step, saves it, and says what it was.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change-save)
(require 'mcp-server-drafts)
(require 'mcp-server-guard-scope)
(require 'mcp-server-permission)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)
(require 'mcp-server-under-way)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)

;;;; Work out what a change did

;; Copying a large buffer to compare it later would cost more than the edit.  So
;; a record holds the old text of one span only, which grows to cover each
;; change just before it happens.

(defconst mcp-server-change--record-copy-limit 50000
  "The size up to which a buffer is copied whole before a change.
A copy also catches what is changed with the change hooks off.")

(defconst mcp-server-change--record-original-limit 1000000
  "The size up to which a copy is kept in case the change is rolled back.")

(defconst mcp-server-change--record-context-lines 3
  "The unchanged lines that a diff shows on each side of a change.")

(defvar mcp-server-change--record-kept nil
  "The records of the changes in progress.")

(cl-defstruct (mcp-server-change--record (:constructor mcp-server-change--record-create (buffer))
                                         (:conc-name mcp-server-change--record-)
                                         (:copier nil))
  "What a change has done to BUFFER, a base buffer.
HEAD and TAIL count the untouched characters at its ends.  The old text
between them is the strings in BEFORE, then those in AFTER reversed.
DESCRIPTION is the last comparison, made when the buffer had TICK.
FORESEEN is (NEW . COMPARISON) from a rewrite, which spares a second one.
COPY is all the old text, if that is not too much."
  buffer head tail before after description tick foreseen copy)

;;;;; Public API

(defun mcp-server-change-record-start (buffer &optional whole)
  "Return a new record for the base buffer BUFFER.
With WHOLE it copies all the text, and so needs no hook to be kept."
  (mcp-server-with-buffer buffer
    (let ((record (mcp-server-change--record-create buffer)))
      (when (or whole (<= (buffer-size) mcp-server-change--record-copy-limit))
        (mcp-server-change--record-cover record (point-min) (point-max)))
      (when (<= (buffer-size) mcp-server-change--record-original-limit)
        (setf (mcp-server-change--record-copy record)
              (or (car (mcp-server-change--record-after record))
                  (buffer-substring-no-properties (point-min) (point-max)))))
      record)))

(defun mcp-server-change--record-original (record)
  "Return all the text that the buffer of RECORD had before the change."
  (or (mcp-server-change--record-copy record)
      (mcp-server-with-buffer (mcp-server-change--record-buffer record)
        (concat (buffer-substring-no-properties 1 (1+ (or (mcp-server-change--record-head record) 0)))
                (mcp-server-change--record-old-text record)
                (buffer-substring-no-properties
                 (- (point-max) (or (mcp-server-change--record-tail record) (buffer-size))) (point-max))))))

(defun mcp-server-change--record-keep (records thunk)
  "Call THUNK, noting in RECORDS what it changes, and return its value."
  (let ((outermost (not mcp-server-change--record-kept))
        (mcp-server-change--record-kept (append records mcp-server-change--record-kept))
        (mcp-server-text-rewrite-functions (list #'mcp-server-change--record-foresee)))
    (unwind-protect
        (progn (add-hook 'before-change-functions #'mcp-server-change--record-note)
               (funcall thunk))
      (when outermost
        (remove-hook 'before-change-functions #'mcp-server-change--record-note)))))

(defun mcp-server-change-record-describe (record)
  "Return (DIFF . EDITS) for what RECORD holds so far.
EDITS is as for `mcp-server-change-functions'."
  (let ((buffer (mcp-server-change--record-buffer record)))
    (if (not (and (buffer-live-p buffer) (mcp-server-change--record-head record)))
        (list "")
      (mcp-server-with-buffer buffer
        (unless (eql (mcp-server-change--record-tick record) (buffer-chars-modified-tick))
          (setf (mcp-server-change--record-description record)
                (mcp-server-change--record-compare record))
          (setf (mcp-server-change--record-tick record) (buffer-chars-modified-tick)))
        (mcp-server-change--record-description record)))))

;;;;; Internals

(defun mcp-server-change--record-note (start end)
  "Record the text from START to END, which is about to change."
  (dolist (record (mcp-server-change--record-here))
    (save-restriction
      (widen)
      (mcp-server-change--record-cover record start end))))

(defun mcp-server-change--record-foresee (old new comparison)
  "Record that the current buffer is to go from OLD to NEW, as COMPARISON says."
  (dolist (record (mcp-server-change--record-here))
    (unless (mcp-server-change--record-head record)
      (setf (mcp-server-change--record-head record) 0
            (mcp-server-change--record-tail record) 0
            (mcp-server-change--record-before record) (list old)
            (mcp-server-change--record-foreseen record) (cons new comparison)))))

(defun mcp-server-change--record-here ()
  "Return the records that are kept of the current buffer."
  (cl-remove (mcp-server-target-base (current-buffer)) mcp-server-change--record-kept
             :key #'mcp-server-change--record-buffer :test-not #'eq))

(defun mcp-server-change--record-cover (record start end)
  "Grow the span of RECORD to cover START to END of the widened buffer."
  (cl-symbol-macrolet ((head (mcp-server-change--record-head record))
                       (tail (mcp-server-change--record-tail record)))
    (unless head
      (setf head (1- start) tail (- (point-max) start)))
    (when (<= start head)
      (push (buffer-substring-no-properties start (1+ head))
            (mcp-server-change--record-before record))
      (setf head (1- start)))
    (when (> end (- (point-max) tail))
      (push (buffer-substring-no-properties (- (point-max) tail) end)
            (mcp-server-change--record-after record))
      (setf tail (- (point-max) end)))))

(defun mcp-server-change--record-old-text (record)
  "Return the old text of the span of RECORD."
  (apply #'concat (append (mcp-server-change--record-before record)
                          (reverse (mcp-server-change--record-after record)))))

(defun mcp-server-change--record-compare (record)
  "Compare the span of RECORD with the widened buffer, and return (DIFF . EDITS)."
  (let ((end (progn (goto-char (- (point-max) (mcp-server-change--record-tail record)))
                    (forward-line (1+ mcp-server-change--record-context-lines))
                    (point)))
        (start (progn (goto-char (1+ (mcp-server-change--record-head record)))
                      (forward-line (- mcp-server-change--record-context-lines))
                      (point))))
    (mcp-server-change--record-cover record start end)
    (pcase-let* ((old (mcp-server-change--record-old-text record))
                 (new (buffer-substring-no-properties start end))
                 (foreseen (mcp-server-change--record-foreseen record))
                 (`(,diff . ,offsets)
                  (if (equal new (car foreseen))
                      (cdr foreseen)
                    (mcp-server-text-compare old new (line-number-at-pos start)))))
      (cons (mcp-server-policy-visible-diff diff) (mcp-server-text-edits offsets old new start)))))

;;;; Notice new code in an Org file

;; The agenda evaluates diary expressions, and visiting a file can
;; evaluate its local variables.  Adding either needs the user's
;; permission.  Diary expressions count in every buffer, since any file
;; can become a diary or an Org file later.  This file does not load Org.

(defconst mcp-server-change--org-code-opening "%%("
  "What starts a diary expression.")

(defvar-local mcp-server-change--org-code-plain-tick nil
  "The tick at which this buffer was last seen to have no such opening.")

(defun mcp-server-change--org-code-guard (buffers function)
  "Call FUNCTION, and require permission if it adds Org's code to BUFFERS.
Call this inside a change, which a refusal rolls back.  Code may move
among BUFFERS."
  (let* ((known (cons "-*- mode: org -*-" (mapcan #'mcp-server-change--org-code-pieces buffers)))
         (value (mcp-server-change--org-code-watch buffers function)))
    (dolist (buffer buffers value)
      (dolist (piece (seq-difference (mcp-server-change--org-code-pieces buffer) known))
        (mcp-server-permission-require
         'write-org-code piece
         (format "add %s to %s, where Emacs may run it" piece (buffer-name buffer)))))))

(defun mcp-server-change--org-code-watch (buffers function)
  "Call FUNCTION, and note which of the plain BUFFERS it leaves plain.
That spares a small edit the search of a large buffer."
  (let* ((plain (seq-filter #'mcp-server-change--org-code-plain-p buffers))
         (watcher (lambda (start end _length)
                    (save-match-data
                      (when (mcp-server-change--org-code-opening-p (- start 2) (+ end 2))
                        (setq plain nil))))))
    (unwind-protect
        (progn (add-hook 'after-change-functions watcher)
               (prog1 (funcall function)
                 (dolist (buffer plain)
                   (with-current-buffer buffer
                     ;; Some of Org's commands work with the change hooks off.
                     (unless (derived-mode-p 'org-mode)
                       (setq mcp-server-change--org-code-plain-tick (buffer-chars-modified-tick)))))))
      (remove-hook 'after-change-functions watcher))))

(defun mcp-server-change--org-code-plain-p (buffer)
  "Return non-nil if nothing in BUFFER could start a diary expression."
  (with-current-buffer buffer
    (or (eql mcp-server-change--org-code-plain-tick (buffer-chars-modified-tick))
        (and (not (mcp-server-change--org-code-opening-p 1 (1+ (buffer-size))))
             (setq mcp-server-change--org-code-plain-tick (buffer-chars-modified-tick))))))

(defun mcp-server-change--org-code-opening-p (start end)
  "Return non-nil if a diary expression could start between START and END."
  (mcp-server-with-buffer (current-buffer)
    (let ((case-fold-search nil))
      (goto-char start)
      (search-forward mcp-server-change--org-code-opening (min end (point-max)) t))))

(defun mcp-server-change--org-code-pieces (buffer)
  "Return the pieces of BUFFER that Emacs evaluates without being asked."
  (mcp-server-with-buffer buffer
    (nconc (and (derived-mode-p 'org-mode) (mcp-server-change--org-code-variables))
           (and (not (mcp-server-change--org-code-plain-p buffer)) (mcp-server-change--org-code-expressions)))))

(defun mcp-server-change--org-code-variables ()
  "Return the mode line of this buffer, and a name for each block of variables."
  (let ((case-fold-search t) pieces)
    (goto-char (point-min))
    (when (re-search-forward "-\\*-.*-\\*-" (line-end-position 2) t)
      (push (match-string-no-properties 0) pieces))
    (goto-char (point-min))
    ;; With a plain space, this would be a header in this very file.
    (while (search-forward "local\svariables:" nil t)
      (push "a block of local variables" pieces))
    pieces))

(defun mcp-server-change--org-code-expressions ()
  "Return the diary expressions in this buffer."
  (let (pieces)
    (goto-char (point-min))
    (while (search-forward mcp-server-change--org-code-opening nil t)
      (let ((start (match-beginning 0)))
        (when (cond ((eq (char-before start) ?<) (skip-chars-forward "^>\n"))
                    ;; The next visit may take a carriage return for a line's end,
                    ;; and drops a byte order mark.
                    ((looking-back "\\(?:^\\|[\r\ufeff]\\)&?%%(" (max (point-min) (- start 2)))
                     (mcp-server-change--org-code-skip-expression)))
          (push (buffer-substring-no-properties start (point)) pieces))))
    pieces))

(defun mcp-server-change--org-code-skip-expression ()
  "Move to the end of the list that has just opened, which may span lines."
  (goto-char (condition-case nil
                 (with-syntax-table emacs-lisp-mode-syntax-table
                   (scan-sexps (1- (point)) 1))
               (scan-error (line-end-position)))))

;;;; Change buffers all or nothing

(defvar mcp-server-change-functions nil
  "Functions run for each buffer that a call has changed.
They get the call, the buffer and a list of (POSITION OLD-TEXT NEW-TEXT),
in ascending positions of the new text.")

(cl-defstruct (mcp-server-change--part (:constructor mcp-server-change--part-create) (:copier nil))
  "The part that BUFFER has in a change.  BASE is the buffer that owns its text.
SAVE says whether it is to be saved, and BACKUP undoes that once it began.
MODIFIED, TICK and HOOKS are what it had before.  STEP is its undo step."
  buffer base record step save backup modified tick hooks)

;;;;; Public API

(cl-defun mcp-server-change (buffers thunk &key save expected-tick accepted)
  "Call THUNK to change BUFFERS, a buffer or a list, all or nothing.
The first of them is current and widened.  Each gets one undo step.
SAVE is t, :false, or nil to save those that had no unsaved changes.
In a call, the buffers and the new text have to pass the policy.
Fail if EXPECTED-TICK is given and is not the first buffer's tick.
ACCEPTED is called, where nothing interrupts it, as the change becomes final.
Return (:value VALUE :diff DIFF :saved BOOLEAN :tick TICK :warning TEXT).
VALUE is THUNK's, BOOLEAN is t or :false, and TEXT, if not nil, is about
a hook or a formatter that ran after saving."
  (let ((buffers (ensure-list buffers))
        (warnings nil))
    (when mcp-server-guard-scope
      (dolist (buffer buffers) (mcp-server-policy-check-buffer buffer 'write)))
    (mcp-server-change-check (car buffers) expected-tick)
    (mapc #'mcp-server-change-check (cdr buffers))
    (mapc #'mcp-server-target-remember-place buffers)
    (let* ((parts (mapcar (lambda (buffer) (mcp-server-change--start buffer save))
                          (cl-remove-duplicates buffers :key #'mcp-server-target-base :from-end t)))
           (value (mcp-server-change--atomically
                   parts
                   (lambda ()
                     (prog1 (mcp-server-change--sparing-edits buffers thunk)
                       (setq warnings (mcp-server-change--check-and-save parts))))
                   (or accepted #'ignore)))
           (diffs (mapcar #'mcp-server-change--announce parts)))
      (list :value value
            :diff (apply #'concat diffs)
            :saved (mcp-server-bool (seq-every-p #'mcp-server-change--part-save parts))
            :tick (mcp-server-target-tick (car buffers))
            :warning (car warnings)))))

(defun mcp-server-change-check (buffer &optional expected-tick)
  "Fail unless BUFFER can be changed, and has EXPECTED-TICK if that is given."
  (with-current-buffer buffer
    (when buffer-read-only
      (mcp-server-fail "%s is read-only. Ask the user to make it writable." (buffer-name)))
    (when (mcp-server-under-way-replacing-p buffer) (mcp-server-under-way-refuse-replacing))
    (when (and expected-tick (/= expected-tick (mcp-server-target-tick)))
      (mcp-server-fail "%s has changed since tick %d, and is now at tick %d. Read it again."
                       (buffer-name) expected-tick (mcp-server-target-tick)))
    (mcp-server-change-check-lock)
    (mcp-server-change-check-auto-save)))

(defun mcp-server-change-check-diff (diff)
  "Fail if DIFF writes back what the client was shown in place of the real text.
That is a redaction marker for a secret, or U+FFFD for a raw byte."
  (let ((marked (mcp-server-native-redaction-marker-p diff))
        (replacement (mcp-server-text-as-bytes "\ufffd")))
    (when (or marked (string-search replacement diff))
      (let ((added (mcp-server-change--lines diff ?+))
            (removed (mcp-server-change--lines diff ?-)))
        (when (and marked (mcp-server-change--replaces-secret-p added removed))
          (mcp-server-fail "The new text has a redaction marker, which would replace the real \
secret. Nothing was changed. Use edit-buffer on the text around the secret."))
        (when (mcp-server-change--replaces-bytes-p added removed replacement)
          (mcp-server-fail "The new text has U+FFFD, which would replace bytes that are not text. \
Nothing was changed. Use edit-buffer on the text around them."))))))

(defun mcp-server-change-shorten-diff (diff)
  "Return DIFF, cut at a line so that a result with it fits the budget."
  (let ((limit (/ (or mcp-server-max-result-chars most-positive-fixnum) 3)))
    (if (<= (length diff) limit)
        diff
      (concat (substring diff 0 (1+ (or (cl-position ?\n diff :end limit :from-end t) -1)))
              "[The diff is truncated; the change is whole. read-buffer shows it.]\n"))))

;;;;; Checking and saving

(defun mcp-server-change--sparing-edits (buffers thunk)
  "Call THUNK in BUFFERS, and fail if it changes a part that another buffer edits.
Org guards that only in the clone where the edit began, and only by hooks."
  (let* ((edits (mapcan #'mcp-server-under-way-open-edits (mapcar #'mcp-server-target-base buffers)))
         (text (pcase-lambda (`(,_ ,start ,end))
                 (mcp-server-with-buffer (marker-buffer start) (buffer-substring-no-properties start end))))
         (before (mapcar text edits)))
    (prog1 (mcp-server-change--under-policy buffers thunk)
      (dolist (edit edits)
        (unless (equal (pop before) (funcall text edit))
          (mcp-server-fail "The user is editing that block in %s. Nothing was changed."
                           (buffer-name (car edit))))))))

(defun mcp-server-change--under-policy (buffers thunk)
  "Call THUNK in the first of BUFFERS, and fail if what it wrote is not allowed."
  (let ((change (lambda ()
                  (mcp-server-policy-keeping-withheld
                   buffers (lambda () (mcp-server-with-buffer (car buffers) (funcall thunk)))))))
    ;; Outside a call it is the user who accepts a proposal, or undoes one.
    (if mcp-server-guard-scope (mcp-server-change--org-code-guard buffers change) (funcall change))))

(defun mcp-server-change--lines (diff sign)
  "Return the lines of DIFF that start with the character SIGN."
  (seq-filter (lambda (line) (eq (aref line 0) sign)) (split-string diff "\n" t)))

(defun mcp-server-change--replaces-secret-p (added removed)
  "Return non-nil if the lines ADDED have a marker, and those REMOVED a secret."
  (and (seq-some #'mcp-server-native-redaction-marker-p added)
       (seq-some (lambda (line) (not (eq line (mcp-server-native-redact line)))) removed)))

(defun mcp-server-change--replaces-bytes-p (added removed replacement)
  "Return non-nil if the lines ADDED gain REPLACEMENT where REMOVED had raw bytes."
  (cl-flet ((total (lines) (length (split-string (apply #'concat lines) replacement))))
    (and (> (total added) (total removed))
         (seq-some (lambda (line) (memq 'eight-bit (find-charset-string line))) removed))))

(defun mcp-server-change--check-and-save (parts)
  "Check what was done in PARTS, save those that are due, and return warnings."
  (let ((due (seq-filter #'mcp-server-change--part-save parts)))
    (dolist (part parts)
      (with-current-buffer (mcp-server-change--part-base part)
        (mcp-server-change-check-diff (car (mcp-server-change--describe part)))))
    (dolist (part due)
      (mcp-server-change-check-save (mcp-server-change--part-base part)))
    (when due
      (mcp-server-change-save-settle
       (lambda ()
         (mapcar (lambda (part)
                   (mcp-server-with-buffer (mcp-server-change--part-base part)
                     (mcp-server-change-save-write
                      (setf (mcp-server-change--part-backup part) (mcp-server-change-save-backup)))))
                 due))))))

(defun mcp-server-change--describe (part)
  "Return (DIFF . EDITS) for what has been done in PART so far."
  (mcp-server-change-record-describe (mcp-server-change--part-record part)))

(defun mcp-server-change--announce (part)
  "Tell the call and the hook about the change in PART, and return its diff."
  (pcase-let ((buffer (mcp-server-change--part-base part))
              (`(,diff . ,edits) (mcp-server-change--describe part)))
    (when edits
      (mcp-server-target-keep buffer)
      (unless (mcp-server-drafts-unseen-p buffer)
        (mcp-server-drafts-note-seen buffer))
      (when mcp-server-current-call
        (mcp-server-call-commit)
        (run-hook-with-args 'mcp-server-change-functions mcp-server-current-call buffer edits)))
    diff))

;;;;; All or nothing

(defun mcp-server-change--start (buffer save)
  "Return the part of BUFFER in a change.  SAVE is the client's."
  (let ((base (mcp-server-target-base buffer)))
    (mcp-server-target-remember-place base)
    (with-current-buffer buffer
      (mcp-server-drafts-touch base)
      (mcp-server-change--part-create
       :buffer buffer :base base :record (mcp-server-change-record-start base)
       :save (and (buffer-file-name base) (if save (eq save t) (not (buffer-modified-p))))
       :modified (buffer-modified-p) :tick (mcp-server-target-tick)
       :hooks (mapcar (lambda (hook) (list hook (local-variable-p hook) (symbol-value hook)))
                      '(before-change-functions after-change-functions))))))

(defun mcp-server-change--atomically (parts thunk accepted)
  "Call THUNK, which changes PARTS.  If it returns call ACCEPTED, and else undo it."
  (let ((undo-limit most-positive-fixnum)
        (undo-strong-limit most-positive-fixnum)
        (undo-outer-limit nil)
        (done nil))
    (unwind-protect
        (condition-case nil
            (progn (dolist (part parts)
                     (with-current-buffer (mcp-server-change--part-buffer part)
                       (setf (mcp-server-change--part-step part) (mcp-server-text-undo-begin))))
                   (prog1 (mcp-server-change--record-keep
                           (mapcar #'mcp-server-change--part-record parts) thunk)
                     (setq done t)))
          (text-read-only
           (mcp-server-fail "That part of the buffer is read-only. Nothing was changed.")))
      (mcp-server-watchdog-hold
        (let ((live (seq-filter (lambda (part)
                                  (and (mcp-server-change--part-step part)
                                       (buffer-live-p (mcp-server-change--part-buffer part))))
                                parts)))
          (if (not done)
              (mcp-server-change--cancel live)
            (mapc #'mcp-server-change--accept live)
            (funcall accepted)))))))

(defun mcp-server-change--accept (part)
  "Make the changes in PART one finished undo step."
  (with-current-buffer (mcp-server-change--part-base part)
    (mcp-server-text-undo-accept (mcp-server-change--part-step part))))

(defun mcp-server-change--cancel (parts)
  "Undo the changes in PARTS, and in their files.
A change hook may be what failed or hung.  So the text goes back with
the hooks off, and they hear of it once, before and after."
  (let ((intact t))
    ;; Text that has moved stays in its new file unless the old one has it back.
    (dolist (part (reverse parts))
      (when-let* ((backup (mcp-server-change--part-backup part)))
        (unless (setq intact (and intact (mcp-server-change-save-undo backup)))
          (setf (mcp-server-change--part-modified part) t)))
      (mcp-server-change--restore-hooks part)))
  (let ((spans nil))
    (unwind-protect
        (dolist (part parts)
          (when-let* ((edits (cdr (mcp-server-change--describe part))))
            (pcase-let* ((`((,last ,_ ,new)) (last edits))
                         (end (+ last (length new))))
              (push (list part (caar edits) end (buffer-size (mcp-server-change--part-base part)))
                    spans)
              (mcp-server-change--run-hook part 'before-change-functions (caar edits) end))))
      (mapc #'mcp-server-change--undo parts))
    (pcase-dolist (`(,part ,start ,end ,size) spans)
      (mcp-server-change--run-hook part 'after-change-functions start
                                   (+ end (- (buffer-size (mcp-server-change--part-base part)) size))
                                   (- end start)))))

(defun mcp-server-change--undo (part)
  "Give the buffer of PART the text, the modified flag and the tick that it had."
  (mcp-server-with-buffer (mcp-server-change--part-base part)
    (let ((inhibit-read-only t)
          (inhibit-modification-hooks t))
      (mcp-server-text-undo-cancel (mcp-server-change--part-step part)
                                   (mcp-server-change--record-original (mcp-server-change--part-record part)))
      ;; The file's lock goes only when the flag is cleared with the hooks on.
      (set-buffer-modified-p t))
    (set-buffer-modified-p (mcp-server-change--part-modified part))
    (mcp-server-target-set-tick (mcp-server-change--part-tick part))))

(defun mcp-server-change--restore-hooks (part)
  "Bring back the change hooks of PART.  Emacs empties one that does not return."
  (with-current-buffer (mcp-server-change--part-buffer part)
    (pcase-dolist (`(,hook ,local ,value) (mcp-server-change--part-hooks part))
      (when (and (not (symbol-value hook)) (eq local (local-variable-p hook)))
        (set hook value)))))

(defun mcp-server-change--run-hook (part hook &rest arguments)
  "Run each function on the change HOOK of PART with ARGUMENTS, ignoring errors."
  (mcp-server-with-buffer (mcp-server-change--part-buffer part)
    (let ((inhibit-modification-hooks t))
      (run-hook-wrapped hook (lambda (function) (ignore-errors (apply function arguments)) nil)))))

(provide 'mcp-server-change)
;;; mcp-server-change.el ends here
