;;; mcp-server-change-patch.el --- What a proposal would do to one file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A patch has three texts: the old one, the one that the agent proposed, and the
;; new one, which is that as the user has amended it.  Its hunks always lead from
;; the old text to the new.  Nothing here changes a buffer.
;;
;; An anchor names a line as (SIDE . OFFSET): `old' or `new', and where the line
;; starts in that text, counted from 0.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-change)
(require 'mcp-server-changes)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)

(mcp-server-declare-module)

(cl-defstruct (mcp-server-change-patch (:constructor mcp-server-change-patch--create)
                                       (:copier mcp-server-change-patch--copy))
  "A proposed change to BUFFER, which is called NAME, or visits the file NAME."
  buffer name
  (file-p nil :documentation "Non-nil if NAME is a file's.")
  (creates nil :documentation "Non-nil if that file does not exist yet.")
  (sensitive nil :documentation "Non-nil if the old text is withheld, and `decrypted' if a part is.")
  (given nil :documentation "The text as it came from a client that writes the file itself.")
  (stamp nil :documentation "With that, the stamp of the file that had the old text.")
  old proposed new hunks
  (comments nil :documentation "The user's comments, as an alist by anchor.")
  (draft nil :documentation "The buffer in which the user is amending the new text.")
  (on-disk nil :documentation "Non-nil if Emacs is to write a file that exists."))

(cl-defstruct (mcp-server-change-hunk (:constructor mcp-server-change-patch--hunk (range diff)) (:copier nil))
  "A hunk with the text DIFF.  RANGE is (OLD-START OLD-END NEW-START NEW-END).
CHOICE is `accepted', `rejected' or nil."
  range diff choice)

;;;; Making and amending

(defun mcp-server-change-patch-make (buffer change)
  "Return the patch that does CHANGE, a function, to a copy of BUFFER."
  (mcp-server-with-buffer buffer
    (mcp-server-change-patch--make (buffer-substring-no-properties (point-min) (point-max))
                                   (mcp-server-text-rehearse change))))

(defun mcp-server-change-patch-make-external (buffer content)
  "Return the patch from the file of BUFFER to CONTENT, which a client will write."
  (mcp-server-with-buffer (mcp-server-target-base buffer)
    (mcp-server-change-patch--make (mcp-server-change-patch--disk-text) (mcp-server-text-for-buffer content)
                                   :given content :stamp (mcp-server-change-patch--stamp buffer-file-name))))

(defun mcp-server-change-patch--make (old new &rest slots)
  "Return the current buffer's patch from OLD to NEW, with more SLOTS."
  (let* ((file (buffer-file-name (buffer-base-buffer)))
         (new (string-to-multibyte new))
         (patch (apply #'mcp-server-change-patch--create
                       :buffer (current-buffer) :name (or file (buffer-name)) :file-p (and file t)
                       :creates (and file (equal old "") (not (file-exists-p file)))
                       :on-disk (and file (not (plist-get slots :given)) (file-exists-p file))
                       :sensitive (if (mcp-server-policy-withheld-spans)
                                      'decrypted
                                    (mcp-server-policy-sensitive-buffer-p (current-buffer)))
                       :old (string-to-multibyte old) :proposed new :new new slots)))
    (mcp-server-change-check-diff
     (mapconcat #'mcp-server-change-hunk-diff
                (or (setf (mcp-server-change-patch-hunks patch) (mcp-server-change-patch--find-hunks patch))
                    (mcp-server-fail "That changes nothing in %s, so there is nothing to propose."
                                     (buffer-name)))
                ""))
    patch))

(defun mcp-server-change-patch-amend (patch text)
  "Make TEXT the new text of PATCH.
Comments move with their lines, and a hunk that stays the same keeps its choice."
  (let* ((buffer (mcp-server-change-patch-buffer patch))
         (text (if (buffer-live-p buffer) (with-current-buffer buffer (mcp-server-text-as-bytes text)) text))
         (changes (mcp-server-change-patch-changed-lines (mcp-server-change-patch-new patch) text))
         (choices (make-hash-table :test #'equal)))
    (dolist (hunk (mcp-server-change-patch-hunks patch))
      (puthash (mcp-server-change-patch--effect patch hunk) (mcp-server-change-hunk-choice hunk) choices))
    (setf (mcp-server-change-patch-new patch) text
          (mcp-server-change-patch-hunks patch) (mcp-server-change-patch--find-hunks patch))
    (dolist (hunk (mcp-server-change-patch-hunks patch))
      (setf (mcp-server-change-hunk-choice hunk) (gethash (mcp-server-change-patch--effect patch hunk) choices)))
    (let (comments)
      (pcase-dolist (`((,side . ,offset) . ,comment) (mcp-server-change-patch-comments patch))
        (let ((anchor (cons side (if (eq side 'old) offset (mcp-server-change-patch--follow offset changes)))))
          ;; Two lines may have become one.
          (cl-callf (lambda (other) (if other (concat comment "\n" other) comment))
              (alist-get anchor comments nil nil #'equal))))
      (setf (mcp-server-change-patch-comments patch) (nreverse comments)))))

(defun mcp-server-change-patch-as-drafted (patch)
  "Return PATCH, or a copy with the amendment that the user is still typing."
  (if-let* ((draft (mcp-server-change-patch-draft patch)))
      (let ((copy (mcp-server-change-patch--copy patch)))
        (mcp-server-change-patch-amend copy (mcp-server-changes-buffer-text draft))
        copy)
    patch))

(defun mcp-server-change-patch-amended-p (patch)
  "Return non-nil if the user has changed the proposed text of PATCH."
  (not (equal (mcp-server-change-patch-proposed patch) (mcp-server-change-patch-new patch))))

(defun mcp-server-change-patch--compare (patch old new)
  "Return the diff from OLD to NEW under the name of PATCH, and its hunks' ranges."
  (with-temp-buffer
    (let ((buffer-file-name (mcp-server-change-patch-name patch)))
      (mcp-server-text-compare old new 1 'by-hunk))))

(defun mcp-server-change-patch--find-hunks (patch)
  "Return the hunks from the old text of PATCH to the new.
An empty new file has one too, so that there is something to decide."
  (pcase-let* ((`(,diff . ,ranges) (mcp-server-change-patch--compare
                                    patch (mcp-server-change-patch-old patch) (mcp-server-change-patch-new patch)))
               (end (string-search "\n@@ " diff)))
    (if (and (not ranges) (mcp-server-change-patch-creates patch))
        (list (mcp-server-change-patch--hunk '(0 0 0 0) "@@ -0,0 +0,0 @@\n"))
      (mapcar (lambda (range)
                (let ((start (1+ end)))
                  (setq end (string-search "\n@@ " diff start))
                  (mcp-server-change-patch--hunk range (substring diff start (and end (1+ end))))))
              (seq-partition ranges 4)))))

(defun mcp-server-change-patch--effect (patch hunk)
  "Return what HUNK of PATCH does, as (OLD-START OLD-END NEW-TEXT)."
  (pcase-let ((`(,old-start ,old-end ,new-start ,new-end) (mcp-server-change-hunk-range hunk)))
    (list old-start old-end (substring (mcp-server-change-patch-new patch) new-start new-end))))

;;;; Lines

(defun mcp-server-change-patch-changed-lines (old new)
  "Return (OLD-START OLD-END NEW-START NEW-END) for each run of changed lines.
They are the whole lines in which the texts OLD and NEW differ."
  (let (changes)
    (pcase-dolist (`(,old-start ,old-end ,new-start ,new-end)
                   (seq-partition (cdr (mcp-server-text-compare old new)) 4))
      (let ((back (- old-start (mcp-server-change-patch--line-start old old-start)))
            (ahead (if (and (= old-end (mcp-server-change-patch--line-start old old-end))
                            (= new-end (mcp-server-change-patch--line-start new new-end)))
                       0
                     (- (1+ (or (string-search "\n" old old-end) (1- (length old)))) old-end))))
        (unless (and changes (< (- old-start back) (nth 1 (car changes))))
          (push (list (- old-start back) nil (- new-start back) nil) changes))
        (setf (nth 1 (car changes)) (+ old-end ahead)
              (nth 3 (car changes)) (+ new-end ahead))))
    (nreverse changes)))

(defun mcp-server-change-patch-anchors (hunk)
  "Return the anchor of each line of HUNK below its header."
  (pcase-let* ((`(,old ,_ ,new ,_) (mcp-server-change-hunk-range hunk))
               (lines (cdr (split-string (mcp-server-change-hunk-diff hunk) "\n" t)))
               ;; A line's sign takes as much room as its newline did.
               (context (cl-loop for line in lines while (eq (aref line 0) ?\s) sum (length line)))
               (anchor nil))
    (cl-decf old context)
    (cl-decf new context)
    (mapcar (lambda (line)
              (let ((sign (aref line 0)))
                (unless (eq sign ?\\)
                  (setq anchor (if (eq sign ?-) (cons 'old old) (cons 'new new)))
                  (unless (eq sign ?+) (cl-incf old (length line)))
                  (unless (eq sign ?-) (cl-incf new (length line))))
                anchor))
            lines)))

(defun mcp-server-change-patch-offset (patch anchor side)
  "Return where the line ANCHOR of PATCH is, or would be, in the text of SIDE."
  (let ((old (mcp-server-change-patch-old patch))
        (new (mcp-server-change-patch-new patch)))
    (cond ((eq (car anchor) side) (cdr anchor))
          ((eq side 'new) (mcp-server-change-patch-locate (cdr anchor) old new))
          (t (mcp-server-change-patch-locate (cdr anchor) new old)))))

(defun mcp-server-change-patch-locate (offset old new)
  "Return where the line that starts at OFFSET in the text OLD starts in NEW."
  (mcp-server-change-patch--follow offset (mcp-server-change-patch-changed-lines old new)))

(defun mcp-server-change-patch--follow (offset changes)
  "Return where CHANGES take the line at OFFSET, or else what replaces it."
  (pcase (seq-find (lambda (change) (<= (car change) offset)) (reverse changes))
    (`(,_ ,old-end ,new-start ,new-end) (if (< offset old-end) new-start (+ new-end (- offset old-end))))
    (_ offset)))

(defun mcp-server-change-patch--line-start (text offset)
  "Return the start of the line of TEXT that has OFFSET."
  (while (and (> offset 0) (/= (aref text (1- offset)) ?\n))
    (cl-decf offset))
  offset)

(defun mcp-server-change-patch--newlines (text start end)
  "Return the number of newlines in TEXT from START to END."
  (cl-loop while (and (setq start (string-search "\n" text start)) (< start end))
           count (cl-incf start)))

;;;; The outcome

(defun mcp-server-change-patch-kept-hunks (patch)
  "Return the hunks of PATCH that the user has not rejected."
  (seq-remove (lambda (hunk) (eq (mcp-server-change-hunk-choice hunk) 'rejected))
              (mcp-server-change-patch-hunks patch)))

(defun mcp-server-change-patch-result (patch)
  "Return the old text of PATCH with the hunks that the user has not rejected."
  (mcp-server-text-patched (mcp-server-change-patch-old patch)
                           (seq-mapcat #'mcp-server-change-hunk-range (mcp-server-change-patch-kept-hunks patch))
                           (mcp-server-change-patch-new patch)))

(defun mcp-server-change-patch-merge (patch)
  "Return the result of PATCH, merged with what has changed since it was made.
If that cannot be, return a list of the reason.  Call this in a tool's scope."
  (let ((name (mcp-server-change-patch-name patch))
        (old (mcp-server-change-patch-old patch))
        (result (mcp-server-change-patch-result patch)))
    (pcase (mcp-server-change-patch--present-text patch)
      ('nil (list (format "%s has been closed or replaced" name)))
      ;; Saving would bring back a file that somebody has deleted or renamed.
      ((guard (and (mcp-server-change-patch-on-disk patch)
                   (mcp-server-target-deleted-p (mcp-server-change-patch-buffer patch))))
       (list (format "%s has been deleted or moved since the proposal was made" name)))
      ((pred (equal old)) result)
      (present
       (pcase (mcp-server-text-merge-plan old present result)
         (`(,replacements) (mcp-server-text-patched present replacements result))
         (`(,_ (,_ ,_ ,start . ,_) . ,_)
          (list (format "Line %d of %s has changed since the proposal was made"
                        (1+ (mcp-server-change-patch--newlines present 0 start)) name))))))))

(defun mcp-server-change-patch--present-text (patch)
  "Return what has become of the old text of PATCH, or nil if that is not known.
The call is over, so nothing is read that would need a question."
  (pcase-let* (((cl-struct mcp-server-change-patch buffer name file-p given stamp old) patch)
               (access (if given 'read 'write))
               (allowed (lambda () (and file-p (mcp-server-policy-file-allowed-p name access)))))
    (if (and given (equal stamp (mcp-server-change-patch--stamp name)))
        old
      (when (and (not (buffer-live-p buffer)) (funcall allowed))
        (setq buffer (setf (mcp-server-change-patch-buffer patch)
                           (mcp-server-target-buffer :file name :access access :create t))))
      (cond ((not (buffer-live-p buffer)) nil)
            (given (and (funcall allowed) (with-current-buffer buffer (mcp-server-change-patch--disk-text))))
            (t (mcp-server-target-try-refresh buffer)
               (and (or (buffer-modified-p buffer) (not (mcp-server-target-changed-on-disk-p buffer)))
                    (mcp-server-changes-buffer-text buffer)))))))

(defun mcp-server-change-patch--disk-text ()
  "Return the text of the current buffer's file, which is empty if there is none."
  (if (file-exists-p buffer-file-name) (string-to-multibyte (mcp-server-target-disk-text)) ""))

(defun mcp-server-change-patch--stamp (file)
  "Return the `mcp-server-file-stamp' of FILE, or of the file that it links to."
  (mcp-server-file-stamp (file-truename file)))

;;;; What the client is told

(defun mcp-server-change-patch-target (patch)
  "Return the plist that names the target of PATCH in a result."
  (list (if (mcp-server-change-patch-file-p patch) :file :buffer) (mcp-server-change-patch-name patch)))

(defun mcp-server-change-patch-amendments (patch)
  "Return the diff from the proposed text of PATCH to the new one."
  (cond ((not (mcp-server-change-patch-amended-p patch)) "")
        ((eq (mcp-server-change-patch-sensitive patch) 'decrypted)
         (format "The user amended %s, which has a decrypted entry, so no diff is given.\n"
                 (mcp-server-change-patch-name patch)))
        (t (car (mcp-server-change-patch--compare
                 patch (mcp-server-change-patch-proposed patch) (mcp-server-change-patch-new patch))))))

(defun mcp-server-change-patch-describe-comments (patch)
  "Return a plist for each comment on PATCH, from the top down."
  (mapcar (pcase-lambda (`((,side . ,offset) . ,comment))
            (let ((text (if (eq side 'old) (mcp-server-change-patch-old patch) (mcp-server-change-patch-new patch))))
              `(,@(mcp-server-change-patch-target patch)
                :line ,(1+ (mcp-server-change-patch--newlines text 0 offset))
                ,@(and (eq side 'old) '(:removed t))
                ,@(unless (mcp-server-change-patch-sensitive patch)
                    (list :text (mcp-server-change-patch--quote text offset)))
                :comment ,comment)))
          (seq-sort-by #'cdar #'< (mcp-server-change-patch-comments patch))))

(defun mcp-server-change-patch--quote (text offset)
  "Return the line of TEXT at OFFSET, as a client may see it."
  (with-temp-buffer
    (insert text)
    (mcp-server-target-excerpt (1+ offset) 200)))

(defun mcp-server-change-patch-replacements (patch text)
  "Return a vector of the lines that turn what the client gave for PATCH into TEXT.
The whole text would come back redacted, and so would a secret on one
of these lines.  Return nil if there is one, or a byte that is no text."
  (let* ((given (mcp-server-change-patch-given patch))
         (text (mcp-server-change-patch--as-given patch text))
         (secrets (mcp-server-native-secrets-in text)))
    (cl-loop with line = 1 and done = 0
             for (old-start old-end start end) in (mcp-server-change-patch-changed-lines given text)
             for lines = (substring text start end)
             when (or (seq-some (pcase-lambda (`(,from ,to)) (and (< from end) (< start to))) secrets)
                      (not (mcp-server-change-patch-sendable-p lines)))
             return nil
             do (cl-incf line (mcp-server-change-patch--newlines given done (setq done old-start)))
             collect (list :line line
                           :count (if (= old-start old-end)
                                      0
                                    (1+ (mcp-server-change-patch--newlines given old-start (1- old-end))))
                           :text lines)
             into replacements
             finally return (vconcat replacements))))

(defun mcp-server-change-patch-sendable-p (text)
  "Return non-nil if a client would get TEXT exactly as it is."
  (and (not (memq 'eight-bit (find-charset-string text)))
       (equal text (mcp-server-native-redact text))))

(defun mcp-server-change-patch--as-given (patch text)
  "Return TEXT with the line ends and the byte order mark that PATCH came with."
  (pcase-let (((cl-struct mcp-server-change-patch given proposed) patch))
    (if (equal text proposed)
        given
      (concat (and (string-prefix-p "\ufeff" given)
                   (not (string-prefix-p "\ufeff" (mcp-server-change-patch--decode proposed)))
                   "\ufeff")
              (mcp-server-change-patch--decode
               (if (and (string-search "\r\n" given) (not (string-search "\r\n" proposed)))
                   (string-replace "\n" "\r\n" text)
                 text))))))

(defun mcp-server-change-patch--decode (text)
  "Return TEXT with characters for the raw bytes in it that are UTF-8."
  (decode-coding-string (encode-coding-string text 'utf-8-unix) 'utf-8-unix))

(provide 'mcp-server-change-patch)
;;; mcp-server-change-patch.el ends here
