;;; mcp-server-follow-buffer.el --- Give a buffer the change that was made to its file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An unmodified buffer takes the smallest change, and a draft a three-way merge.
;; The third text is the base: what the buffer had of its file before it became
;; modified.  It is copied at the first change, so typing runs no code of ours.
;;
;; This file works on the current buffer, a base buffer.  mcp-server-follow.el
;; says when.

;;; Code:

(require 'cl-lib)
(require 'mcp-server-base)
(require 'mcp-server-drafts)
(require 'mcp-server-guard-effects)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)
(require 'mcp-server-ui-indicator)
(require 'mcp-server-under-way)
(require 'mcp-server-watchdog)

(defconst mcp-server-follow-buffer--max-chars 64000000
  "How much text all bases may hold.")

(defconst mcp-server-follow-buffer--tail-chars 80
  "How much of a file's end is looked for in its earlier text.")

(defvar mcp-server-follow-buffer--bases (make-hash-table :test #'eq)
  "For each buffer, (TEXT MODTIME CODING) of the file that its draft grew from.")

(defvar mcp-server-follow-buffer--chars 0
  "How much text the bases hold.")

(defvar-local mcp-server-follow-buffer--followed nil
  "Non-nil if this buffer has followed its file since it was last saved or read.
The next write may then come so soon that it has the same time stamp.")

(cl-defstruct (mcp-server-follow-conflict (:constructor mcp-server-follow-buffer--conflict-create)
                                          (:copier nil))
  "A draft, at TICK, that cannot be merged with its file, at STAMP.
LINE is where they first disagree.  TOLD lists the clients that know."
  stamp tick line told)

;;;; Which buffers

(defun mcp-server-follow-buffer-fit-p ()
  "Return non-nil if this buffer simply holds a local file that is no secret.
Reading any other might decrypt, connect or ask."
  (and buffer-file-name
       (not buffer-file-format)
       (memq revert-buffer-function '(nil revert-buffer--default))
       (not (bound-and-true-p auto-revert-tail-mode))
       (let ((file-name-handler-alist (remq mcp-server-guard-file-handler file-name-handler-alist)))
         (not (find-file-name-handler buffer-file-name 'insert-file-contents)))
       (not (mcp-server-policy-sensitive-file-p buffer-file-name))))

(defun mcp-server-follow-buffer-stale-p ()
  "Return non-nil if the current buffer's file may have text that it lacks."
  (or (mcp-server-target-changed-on-disk-p (current-buffer))
      (and mcp-server-follow-buffer--followed
           (or (not (buffer-modified-p)) (mcp-server-follow-buffer-base))
           (file-exists-p buffer-file-name))))

(defun mcp-server-follow-buffer-stamp ()
  "Return the `mcp-server-file-stamp' of the current buffer's file."
  (mcp-server-file-stamp (file-chase-links buffer-file-name)))

;;;; Bases

(defun mcp-server-follow-buffer-base ()
  "Return the text that the current buffer's draft grew from, or nil."
  (pcase-let ((`(,text ,modtime) (gethash (current-buffer) mcp-server-follow-buffer--bases)))
    (and (equal modtime (visited-file-modtime)) text)))

(defun mcp-server-follow-buffer-keep-base ()
  "Keep the current buffer's base if that can be known now, and return it."
  (let ((mcp-server-guard-scope nil))
    (save-match-data
      (or (mcp-server-follow-buffer-base)
          (and (mcp-server-follow-buffer-fit-p)
               (mcp-server-follow-buffer--set-base
                (if (buffer-modified-p)
                    (mcp-server-follow-buffer--unchanged-file)
                  (unless (mcp-server-policy-withheld-spans)
                    (mcp-server-buffer-text)))))))))

(defun mcp-server-follow-buffer-forget ()
  "Let go of the current buffer's base and conflict."
  (kill-local-variable 'mcp-server-follow-buffer--followed)
  (mcp-server-follow-buffer--set-base nil)
  (mcp-server-follow-buffer-end-conflict))

(defun mcp-server-follow-buffer-forget-all ()
  "Let go of every base and conflict."
  (clrhash mcp-server-follow-buffer--bases)
  (setq mcp-server-follow-buffer--chars 0
        mcp-server-follow-conflicts nil))

(defun mcp-server-follow-buffer--unchanged-file ()
  "Return the text of the current buffer's file, if the buffer has read just that."
  (let ((text (if (eq (visited-file-modtime) -1)
                  ""
                (and (verify-visited-file-modtime) (ignore-errors (mcp-server-target-disk-text t))))))
    (and (verify-visited-file-modtime) text)))

(defun mcp-server-follow-buffer--set-base (text &optional coding)
  "Make TEXT, which its file has in CODING, the current buffer's base.
Return TEXT, or nil if there is no room for it."
  (let ((bases mcp-server-follow-buffer--bases))
    (cl-decf mcp-server-follow-buffer--chars (length (car (gethash (current-buffer) bases))))
    (remhash (current-buffer) bases)
    (when (and text (<= (+ mcp-server-follow-buffer--chars (length text))
                        mcp-server-follow-buffer--max-chars))
      (cl-incf mcp-server-follow-buffer--chars (length text))
      (puthash (current-buffer) (list text (visited-file-modtime) (or coding buffer-file-coding-system))
               bases)
      text)))

;;;; Taking a change in

(defun mcp-server-follow-buffer-take-in (patient)
  "Give the current buffer what has changed in its file.
Return the text that it had, if that has changed, and `later' if the file
is being written.  If PATIENT, a file that has lost its end counts as that.
After a conflict the buffer is as it was, and in `mcp-server-follow-conflicts'."
  (let ((stamp (mcp-server-follow-buffer-stamp)))
    (unless (mcp-server-follow-buffer--same-conflict-p stamp)
      (pcase-let* ((`(,disk . ,coding) (mcp-server-follow-buffer-read))
                   (text (mcp-server-buffer-text))
                   (base (if (buffer-modified-p) (mcp-server-follow-buffer-base) text)))
        (cond
         ((or (not (equal stamp (mcp-server-follow-buffer-stamp)))
              (and patient (mcp-server-follow-buffer--cut-short-p (or base text) disk)))
          'later)
         ((or (equal disk base) (equal disk text))
          (mcp-server-follow-buffer-agree disk coding stamp)
          nil)
         ((when-let* ((position (mcp-server-follow-buffer--edited-elsewhere base text disk)))
            (not (mcp-server-follow-buffer--conflict stamp position)))
          nil)
         ((not (buffer-modified-p))
          (mcp-server-follow-buffer--revert text disk coding stamp)
          text)
         ;; A merge could take decrypted text from under the tag that has it encrypted.
         ((or (not base) (mcp-server-policy-withheld-spans))
          (mcp-server-follow-buffer--conflict stamp nil))
         (t (pcase-let ((`(,replacements . ,conflicts) (mcp-server-text-merge-plan base text disk)))
              (if conflicts
                  (mcp-server-follow-buffer--conflict stamp (1+ (nth 2 (car conflicts))))
                (mcp-server-follow-buffer-patch text replacements disk)
                (mcp-server-follow-buffer-agree disk coding stamp)
                (and replacements text)))))))))

(defun mcp-server-follow-buffer-read ()
  "Return (TEXT . CODING) for the file of the current buffer."
  (let* ((last-coding-system-used nil)
         (text (mcp-server-target-disk-text t))
         (own (or buffer-file-coding-system 'undecided))
         (coding (merge-coding-systems (or last-coding-system-used 'undecided) own)))
    ;; Agents put plain line ends among a file's CRLF, which would make every line differ.
    (if (and (buffer-modified-p) (eq (coding-system-eol-type own) 1)
             (eq (coding-system-eol-type coding) 0) (string-search "\r\n" text))
        (cons (string-replace "\r\n" "\n" text) (coding-system-change-eol-conversion coding 'dos))
      (cons text coding))))

(defun mcp-server-follow-buffer-agree (disk coding stamp)
  "Note that this buffer has all of DISK, its file's text in CODING at STAMP."
  (let ((earlier (nth 2 (gethash (current-buffer) mcp-server-follow-buffer--bases))))
    (when (and (not (eq coding buffer-file-coding-system))
               (or (not (buffer-modified-p))
                   (and (eq earlier buffer-file-coding-system) (mcp-server-follow-buffer--encodable-p coding))))
      (setq buffer-file-coding-system coding)))
  (set-visited-file-modtime)
  (unless (equal stamp (mcp-server-follow-buffer-stamp))
    (set-visited-file-modtime (car stamp)))
  (setq mcp-server-follow-buffer--followed t)
  (mcp-server-follow-buffer--set-base (and (buffer-modified-p) disk) coding)
  (mcp-server-follow-buffer-end-conflict))

(defun mcp-server-follow-buffer-patch (text replacements source)
  "Make REPLACEMENTS from SOURCE in the current buffer, which has TEXT.
They are one step of undo, or on an error are not made."
  (mcp-server-drafts-following
   (current-buffer)
   (lambda ()
     (let ((mcp-server-follow-in-progress t)
           (inhibit-read-only t)
           (inhibit-modification-hooks nil)
           (deactivate-mark nil)
           ;; Without a true name, Emacs neither locks the file nor asks about it.
           (buffer-file-truename nil)
           (modified (buffer-modified-p))
           (places (mcp-server-follow-buffer--line-starts))
           (step (mcp-server-text-undo-begin))
           (done nil))
       (mcp-server-with-buffer (current-buffer)
         (unwind-protect (setq done (progn (mcp-server-text-patch replacements source) t))
           (mcp-server-watchdog-hold
             (if done
                 (mcp-server-text-undo-accept step)
               (let ((inhibit-modification-hooks t)) (mcp-server-text-undo-cancel step text)))
             (unless modified (restore-buffer-modified-p nil)))))
       (mapc #'mcp-server-follow-buffer--return-to-line places))))
  (mcp-server-ui-indicator-highlight
   (current-buffer)
   (cl-loop with shift = 1
            for (old-start old-end new-start new-end) on replacements by #'cddddr
            collect (list (+ old-start shift) nil (substring source new-start new-end))
            do (cl-incf shift (- (- new-end new-start) (- old-end old-start)))))
  (mcp-server-ui-indicator-highlight-expire))

(defun mcp-server-follow-buffer--revert (text disk coding stamp)
  "Take the current buffer from TEXT to DISK, its file's text in CODING at STAMP."
  ;; Without the second, Eglot closes the file in its server and does not open it again.
  (dlet ((revert-buffer-in-progress-p t) (revert-buffer-preserve-modes t))
    (run-hooks 'before-revert-hook)
    (mcp-server-follow-buffer-patch text (mcp-server-text-replacements text disk) disk)
    (mcp-server-follow-buffer-agree disk coding stamp)
    (setq buffer-saved-size (buffer-size))
    (with-demoted-errors "MCP server: in after-revert-hook: %S"
      (save-excursion (run-hooks 'after-revert-hook)))
    (setq mcp-server-follow-buffer--followed t)))

(defun mcp-server-follow-buffer--edited-elsewhere (base text disk)
  "Return where DISK changes a part of TEXT that another buffer edits, or nil.
Both grew from BASE.  That buffer would write its text over the change."
  (when-let* ((base)
              (edits (mcp-server-under-way-open-edits (current-buffer))))
    (cl-loop for (from to) on (car (mcp-server-text-merge-plan base text disk)) by #'cddddr
             thereis (cl-loop for (nil start end) in edits
                              when (and (<= start (1+ to)) (<= (1+ from) end))
                              return (marker-position start)))))

(defun mcp-server-follow-buffer--cut-short-p (old new)
  "Return non-nil if the text NEW stops at a place where OLD has more lines."
  (and (< (length new) (length old))
       (let* ((tail (substring new (max 0 (- (length new) mcp-server-follow-buffer--tail-chars))))
              (line (substring tail (or (string-match-p "[^\n]+\n*\\'" tail) 0))))
         (or (equal new "")
             (cl-loop for end in (list tail line)
                      thereis (when-let* (((not (string-suffix-p end old)))
                                          (found (string-search end old)))
                                (string-search "\n" old (+ found (length end)))))))))

(defun mcp-server-follow-buffer--encodable-p (coding)
  "Return non-nil if the current buffer can be saved in CODING."
  (or (memq (coding-system-type coding) '(undecided utf-8))
      (mcp-server-with-buffer (current-buffer)
        (not (unencodable-char-position (point-min) (point-max) coding)))))

(defun mcp-server-follow-buffer--line-starts ()
  "Return (WINDOW . MARKER) for each point that starts a line of this buffer.
WINDOW is nil for the buffer's own.  Such a point belongs to the line
after it, so it has to stay behind lines that are put in there."
  (cl-loop for window in (cons nil (get-buffer-window-list nil nil t))
           for position = (if window (window-point window) (point))
           when (and (> (buffer-size) 0) (memq (char-before position) '(nil ?\n)))
           collect (cons window (copy-marker position t))))

(defun mcp-server-follow-buffer--return-to-line (place)
  "Go back to PLACE, from `mcp-server-follow-buffer--line-starts'."
  (let ((start (save-excursion (goto-char (cdr place)) (forward-line 0) (point))))
    (set-marker (cdr place) nil)
    (cond ((not (car place)) (goto-char start))
          ((window-live-p (car place)) (set-window-point (car place) start)))))

;;;; Conflicts

(defun mcp-server-follow-buffer-end-conflict ()
  "Note that the current buffer is in no conflict."
  (when (assq (current-buffer) mcp-server-follow-conflicts)
    (setq mcp-server-follow-conflicts (assq-delete-all (current-buffer) mcp-server-follow-conflicts))
    (force-mode-line-update t)))

(defun mcp-server-follow-buffer--same-conflict-p (stamp)
  "Return non-nil if this buffer is known to conflict with its file at STAMP."
  (when-let* ((conflict (alist-get (current-buffer) mcp-server-follow-conflicts)))
    (and (equal stamp (mcp-server-follow-conflict-stamp conflict))
         (eql (buffer-chars-modified-tick) (mcp-server-follow-conflict-tick conflict)))))

(defun mcp-server-follow-buffer--conflict (stamp position)
  "Note that the current buffer conflicts with its file at STAMP, and return nil.
POSITION is the first such place, if that is known."
  (when (verify-visited-file-modtime)
    ;; The write has left the time as it was, and saving has to ask all the same.
    (let ((base (mcp-server-follow-buffer-base)))
      (set-visited-file-modtime (time-subtract (car stamp) 1))
      (mcp-server-follow-buffer--set-base base)))
  (let ((earlier (alist-get (current-buffer) mcp-server-follow-conflicts)))
    (setf (alist-get (current-buffer) mcp-server-follow-conflicts)
          (mcp-server-follow-buffer--conflict-create
           :stamp stamp :tick (buffer-chars-modified-tick)
           :line (and position (line-number-at-pos position t))
           :told (and earlier (equal stamp (mcp-server-follow-conflict-stamp earlier))
                      (mcp-server-follow-conflict-told earlier))))
    (unless earlier
      (force-mode-line-update t)
      (let ((inhibit-message nil))
        (message "MCP: %s changed on disk where you have unsaved text; M-x mcp-server-resolve"
                 (buffer-name)))))
  nil)

(provide 'mcp-server-follow-buffer)
;;; mcp-server-follow-buffer.el ends here
