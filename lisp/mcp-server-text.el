;;; mcp-server-text.el --- Replace text by the smallest change, as one step of undo  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What changes a buffer's text gently.  It knows nothing of calls or the
;; policy.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)

(mcp-server-declare-module)
(declare-function evil-end-undo-step "ext:evil-common" (&optional continue))
(declare-function evil-start-undo-step "ext:evil-common" (&optional continue))

;;;; Replace text by the smallest change

;; Text that stays the same is not touched, so the markers, overlays and
;; properties in it survive.  The comparison itself is done in Rust.

(defconst mcp-server-text--stand-ins
  (let ((to-unicode (make-char-table 'translation-table))
        (to-bytes (make-char-table 'translation-table)))
    (set-char-table-range to-unicode '(#xd800 . #xdfff) #xfffd)
    (set-char-table-range to-unicode '(#x110000 . #x3fff7f) #xfffd)
    (cl-loop for byte from #x3fff80 to #x3fffff
             for private from #x10fe80
             do (aset to-unicode byte private) (aset to-bytes private byte))
    (cons to-unicode to-bytes))
  "Translation tables from Emacs's characters to Unicode, and back.
Rust takes only Unicode, so each raw byte goes as a private-use character.")

(defvar mcp-server-text-rewrite-functions nil
  "Functions called before the whole current buffer is rewritten.
They get the old text, the new text and the comparison of the two.")

;;;;; Public API

(defun mcp-server-text-replace (text &optional start end)
  "Make the current buffer TEXT, by the smallest change.
With START and END, replace only that region.  Leave point after TEXT."
  (save-restriction
    (widen)
    (let ((old (buffer-substring-no-properties (or start (point-min)) (or end (point-max)))))
      (goto-char (or start (point-min)))
      (mcp-server-text--apply (mcp-server-text-replacements old text)
                              text (length old)))))

(defun mcp-server-text-rewrite (content)
  "Give the widened current buffer a client's CONTENT, by the smallest change.
Where line ends are mixed and CONTENT has plain ones, lines keep their own."
  (let ((old (buffer-substring-no-properties (point-min) (point-max)))
        (new (mcp-server-text-for-buffer content)))
    (goto-char (point-min))
    (mcp-server-text--apply
     (if (and (string-search "\r" old) (not (string-search "\r" new)))
         (mcp-server-text--count-returns
          (mcp-server-text-replacements (string-replace "\r\n" "\n" old) new) old)
       (let ((comparison (mcp-server-text-compare old new)))
         (run-hook-with-args 'mcp-server-text-rewrite-functions old new comparison)
         (cdr comparison)))
     new (length old))))

(defun mcp-server-text-rehearse (function)
  "Call FUNCTION on a copy of the current buffer, and return the text it leaves."
  (let ((text (mcp-server-buffer-text))
        (multibyte enable-multibyte-characters)
        (coding buffer-file-coding-system)
        (syntax (syntax-table)))
    (with-temp-buffer
      (set-buffer-multibyte multibyte)
      (set-syntax-table syntax)
      (setq buffer-file-coding-system coding)
      (insert text)
      (funcall function)
      (buffer-string))))

(defun mcp-server-text-for-buffer (text)
  "Return a client's TEXT in the form that the current buffer has its text in.
Line ends and the byte order mark belong to the file's coding system,
and a file that Emacs could not decode is held as bytes."
  (let ((coding (or buffer-file-coding-system 'undecided)))
    (when (and (string-search "\r" text)
               (or (eq (coding-system-eol-type coding) 1)
                   (and (> (buffer-size) 0) (not (mcp-server-text--has-returns-p)))))
      (setq text (string-replace "\r\n" "\n" text)))
    (when (and (string-prefix-p "\ufeff" text) (coding-system-get coding :bom))
      (setq text (substring text 1)))
    (mcp-server-text-as-bytes text)))

(defun mcp-server-text-as-bytes (text)
  "Return TEXT as UTF-8 bytes if the current buffer holds bytes, else as it is."
  (if (or (not enable-multibyte-characters)
          (and buffer-file-coding-system
               (eq (coding-system-type buffer-file-coding-system) 'raw-text)))
      (string-to-multibyte (encode-coding-string text 'utf-8-unix))
    text))

(defun mcp-server-text-compare (old new &optional first-line by-hunk)
  "Return (DIFF . REPLACEMENTS) for OLD and NEW, texts of the current buffer.
Both start at FIRST-LINE, by default 1.  REPLACEMENTS is as for
`mcp-server-native-replacements', or with BY-HUNK one for each hunk."
  (let ((result (mcp-server-native-compare
                 (mcp-server-text--comparable old)
                 (mcp-server-text--comparable new)
                 (mcp-server-text--comparable
                  (or (buffer-file-name (buffer-base-buffer)) (buffer-name)))
                 (or first-line 1) by-hunk)))
    (cons (mcp-server-text--translate (car result) "^\U0010fe80-\U0010feff"
                                      (cdr mcp-server-text--stand-ins))
          (cdr result))))

(defun mcp-server-text-replacements (old new)
  "Return what `mcp-server-native-replacements' makes of any OLD and NEW."
  (mcp-server-native-replacements (mcp-server-text--comparable old)
                                  (mcp-server-text--comparable new)))

(defun mcp-server-text-patch (replacements new)
  "Make REPLACEMENTS, whose text is from NEW, in the widened current buffer."
  (goto-char (point-min))
  (mcp-server-text--apply replacements new (buffer-size)))

(defun mcp-server-text-edits (replacements old new start)
  "Return REPLACEMENTS, from OLD to NEW, as (POSITION OLD-TEXT NEW-TEXT) lists.
NEW stands at the position START."
  ;; Emacs remembers its place in one string only, so each is cut in a pass of its own.
  (cl-loop for text in (cl-loop for (from to) on replacements by #'cddddr collect (substring old from to))
           for (nil nil from to) on replacements by #'cddddr
           collect (list (+ start from) text (substring new from to))))

;;;;; Internals

(defun mcp-server-text--apply (offsets text length)
  "Make the replacements OFFSETS, from TEXT, in the LENGTH characters after point.
Moving on from point keeps them right when a hook changes earlier text."
  (let ((done 0))
    (while offsets
      (let ((old-start (pop offsets)) (old-end (pop offsets))
            (new-start (pop offsets)) (new-end (pop offsets)))
        (goto-char (+ (point) (- old-start done)))
        ;; Inserting first keeps a marker at either edge on its own side.
        (insert (substring text new-start new-end))
        (delete-region (point) (+ (point) (- old-end old-start)))
        (setq done old-end)))
    (goto-char (+ (point) (- length done)))))

(defun mcp-server-text--has-returns-p ()
  "Return non-nil if a carriage return ends a line of the current buffer."
  (save-excursion
    (save-restriction
      (widen)
      (goto-char (point-min))
      (search-forward "\r\n" nil t))))

(defun mcp-server-text--count-returns (offsets old)
  "Return OFFSETS, made for OLD with plain line ends, as they are in OLD itself."
  (let* ((lines (split-string old "\r\n"))
         (line-end (length (pop lines)))
         (returns 0))
    (cl-flet ((shift (offset)
                     (while (and lines (< line-end offset))
                       (cl-incf returns)
                       (cl-incf line-end (1+ (length (pop lines)))))
                     (+ offset returns)))
      (cl-loop for (old-start old-end new-start new-end) on offsets by #'cddddr
               nconc (list (shift old-start) (shift old-end) new-start new-end)))))

(defun mcp-server-text--comparable (text)
  "Return TEXT as Unicode, with as many characters."
  (mcp-server-text--translate (string-to-multibyte text) "\0-\ud7ff\ue000-\U0010ffff"
                              (car mcp-server-text--stand-ins)))

(defun mcp-server-text--translate (text unaffected table)
  "Return the multibyte TEXT translated by TABLE.
UNAFFECTED is the set of characters that TABLE leaves alone."
  (if (= (length text) (string-bytes text))
      text
    (with-temp-buffer
      (insert text)
      (goto-char (point-min))
      (skip-chars-forward unaffected)
      (if (eobp)
          text
        (translate-region (point) (point-max) table)
        (buffer-string)))))

;;;; Merge two texts that were made from one

(defun mcp-server-text-merge (base ours theirs &optional by-word)
  "Return the text with what OURS and THEIRS each changed in BASE.
Return nil if they conflict, which is when both changed the same line,
or with BY-WORD the same word or two that touch."
  (pcase-let ((`(,replacements . ,conflicts) (mcp-server-text-merge-plan base ours theirs by-word)))
    (unless conflicts (mcp-server-text-patched ours replacements theirs))))

(defun mcp-server-text-merge-plan (base ours theirs &optional by-word)
  "Return (REPLACEMENTS . CONFLICTS) for merging OURS and THEIRS, made from BASE.
REPLACEMENTS bring what does not conflict from THEIRS into OURS, and are
as for `mcp-server-native-replacements'.  Each conflict is a list of its
start and end in BASE, in OURS and in THEIRS, counted from 0.
BY-WORD is as for `mcp-server-text-merge'."
  (mcp-server-native-merge (mcp-server-text--comparable base) (mcp-server-text--comparable ours)
                           (mcp-server-text--comparable theirs) by-word))

(defun mcp-server-text-patched (old replacements new)
  "Return the text OLD with REPLACEMENTS, whose text is from NEW."
  (let ((done 0) pieces)
    (cl-loop for (old-start old-end new-start new-end) on replacements by #'cddddr
             do (push (substring old done old-start) pieces)
             do (push (substring new new-start new-end) pieces)
             do (setq done old-end))
    (apply #'concat (nreverse (cons (substring old done) pieces)))))

;;;; Make a change one step of undo, or none

;; Emacs's change groups fail when a hook rewrites the undo list, as undo-tree
;; does, or changes text with undo off.  Here the list only helps: undoing by it
;; brings back markers and properties, and the old text has the last word.

(cl-defstruct (mcp-server-text--undo-step (:constructor mcp-server-text--undo-step-create)
                                          (:copier nil))
  "A step that began when the undo list was EARLIER, and at the cell START.
RESUME goes on with the user's own step."
  earlier start resume)

;;;;; Public API

(defun mcp-server-text-undo-interrupt ()
  "End the user's undo step in the current buffer, even in evil's insert state.
Return a function that ends the next step, and starts another for the user."
  (let* ((buffer (current-buffer))
         (base (or (buffer-base-buffer) buffer))
         (typing (seq-filter (lambda (other)
                               (with-current-buffer other
                                 (and (eq base (or (buffer-base-buffer) other))
                                      (bound-and-true-p evil-undo-list-pointer))))
                             (delete-dups (list buffer base (mcp-server-user-buffer))))))
    (dolist (other typing)
      (with-current-buffer other (evil-end-undo-step)))
    (undo-boundary)
    (lambda ()
      (when (buffer-live-p buffer)
        (with-current-buffer buffer (undo-boundary)))
      (dolist (other (seq-filter #'buffer-live-p typing))
        (with-current-buffer other (evil-start-undo-step))))))

(defun mcp-server-text-undo-begin ()
  "Begin a step in the current buffer, and return it."
  (let* ((resume (mcp-server-text-undo-interrupt))
         (earlier buffer-undo-list))
    (unless (consp earlier) (setq buffer-undo-list (list nil)))
    (mcp-server-text--undo-step-create :earlier earlier :start buffer-undo-list :resume resume)))

(defun mcp-server-text-undo-accept (step)
  "Make all that the current buffer has had since STEP began one step."
  (mcp-server-text--undo-end step (mcp-server-text--undo-elements step)))

(defun mcp-server-text-undo-cancel (step text)
  "Give the widened current buffer TEXT, which it had when STEP began."
  (let ((elements (mcp-server-text--undo-elements step)))
    (if (not (listp elements))
        ;; Whoever has taken the list over knows of the change, and so needs its reversal.
        (mcp-server-text-replace text)
      (let ((buffer-undo-list t))
        (ignore-errors (primitive-undo 1 elements))
        (widen)
        (mcp-server-text-replace text)))
    (mcp-server-text--undo-end step (if (listp elements) nil elements))))

;;;;; Internals

(defun mcp-server-text--undo-elements (step)
  "Return what STEP has added to the undo list, or `lost' if that was replaced."
  (cl-loop for tail on buffer-undo-list
           when (eq tail (mcp-server-text--undo-step-start step)) return elements
           when (car tail) collect it into elements
           finally return 'lost))

(defun mcp-server-text--undo-end (step elements)
  "Let the undo list have ELEMENTS for STEP, unless they are `lost'."
  (let ((earlier (mcp-server-text--undo-step-earlier step)))
    (cond ((eq earlier t) (setq buffer-undo-list t))
          ((listp elements) (setq buffer-undo-list (nconc elements earlier)))))
  (funcall (mcp-server-text--undo-step-resume step)))

(provide 'mcp-server-text)
;;; mcp-server-text.el ends here
