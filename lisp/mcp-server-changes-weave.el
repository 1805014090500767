;;; mcp-server-changes-weave.el --- A text that knows who wrote each part  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A weave is a list of pieces, each (TEXT ADDER REMOVER TYPED).  ADDER and
;; REMOVER are stamps.  A piece with neither is the user's, and one with a
;; REMOVER is no longer in the text.  To take a change back, its added pieces
;; are dropped and its removed ones shown again.  That never meets the user's
;; typing, since that is in other pieces.  TYPED is set on text that the user
;; put among the changes, and is the serial of the latest of those.
;;
;; No hook watches the user type.  What they did is worked out by comparison,
;; and where that could be read in two ways, the text counts as theirs.
;;
;; These functions change no piece, and know nothing of buffers or files.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-text)

(cl-defstruct (mcp-server-changes-stamp (:constructor mcp-server-changes-stamp-create (serial agent)))
  "One change to one file.  A later one has a higher SERIAL."
  serial
  (agent nil :documentation "The client's name, or nil if the origin is unknown.")
  (unsaved nil :documentation "If it was left unsaved, what tells whether it still is.")
  (undone nil :documentation "Whether it has been taken back: nil, t or `partly'."))

(cl-defstruct (mcp-server-changes-hunk (:type list) (:constructor mcp-server-changes-hunk-create)
                                       (:copier nil))
  "Changes near each other, in the lines from offset START to END.
These start at LINE, have the text NEW, and would have OLD without them."
  start end line old new pieces)

(defconst mcp-server-changes-weave--context 3
  "The unchanged lines on each side of a hunk.")

(defconst mcp-server-changes-weave--reach 200
  "How many characters an edit is moved or widened by to fit words and lines.")

(defconst mcp-server-changes-weave--undo-steps 40
  "How many changes to one place the user is found to have undone, one by one.")

(defconst mcp-server-changes-weave--undo-chars 2000000
  "About how much text is compared to find that out.")

;;;; Reading

(defun mcp-server-changes-weave (text)
  "Return a weave in which all of TEXT is the user's."
  (and (> (length text) 0) (list (list text))))

(defun mcp-server-changes-weave-text (weave)
  "Return the text that WEAVE has now."
  (mapconcat (lambda (piece) (if (nth 2 piece) "" (car piece))) weave ""))

(defun mcp-server-changes-weave-stamps (weave)
  "Return the stamps in WEAVE, the latest first."
  (sort (delete-dups (cl-loop for (nil adder remover) in weave
                              when adder collect adder
                              when remover collect remover))
        (lambda (a b) (> (mcp-server-changes-stamp-serial a) (mcp-server-changes-stamp-serial b)))))

(defun mcp-server-changes-weave-blockers (weave chosen)
  "Return the other stamps in WEAVE that removed text of those that satisfy CHOSEN."
  (delete-dups (cl-loop for (nil adder remover) in weave
                        when (and adder remover (funcall chosen adder) (not (funcall chosen remover)))
                        collect remover)))

(defun mcp-server-changes-hunk-void-p (hunk)
  "Return non-nil if the changes in HUNK cancel out."
  (equal (mcp-server-changes-hunk-old hunk) (mcp-server-changes-hunk-new hunk)))

(defun mcp-server-changes-hunk-blockers (hunk chosen)
  "Return the stamps that keep the CHOSEN changes in HUNK from being taken back."
  (mcp-server-changes-weave-blockers (mcp-server-changes-hunk-pieces hunk) chosen))

(defun mcp-server-changes-weave-hunks (weave text chosen)
  "Return the hunks of the stamps that satisfy CHOSEN in WEAVE, which has TEXT."
  (let* ((regions (mcp-server-changes-weave--regions text (mcp-server-changes-weave--spans weave chosen)))
         (chunks (mcp-server-changes-weave--cut weave regions)))
    (cl-loop for (start end line) in regions
             for (nil pieces) on chunks by #'cddr
             collect (mcp-server-changes-hunk-create
                      :start start :end end :line line :pieces pieces
                      :old (mcp-server-changes-weave-text (mcp-server-changes-weave-revert pieces chosen))
                      :new (mcp-server-changes-weave-text pieces)))))

;;;; Deciding

(defun mcp-server-changes-weave-map (weave spans function)
  "Return WEAVE with what FUNCTION makes of the pieces in each of SPANS.
SPANS are ascending lists that start with two offsets, as hunks do.
FUNCTION gets the pieces, their span, and the piece that follows."
  (let ((chunks (mcp-server-changes-weave--cut weave spans)))
    (cl-loop for tail on (cdr chunks) by #'cddr
             for span in spans
             do (setcar tail (funcall function (car tail) span (caadr tail))))
    (mcp-server-changes-weave--tidy (apply #'append chunks))))

(defun mcp-server-changes-weave-accept (weave chosen)
  "Return WEAVE with the changes that satisfy CHOSEN made the user's own."
  (mcp-server-changes-weave--tidy
   (cl-loop for piece in weave
            for (text adder remover) = piece
            unless (and remover (funcall chosen remover))
            collect (if (and adder (funcall chosen adder)) (list text nil remover) piece))))

(defun mcp-server-changes-weave-revert (weave chosen)
  "Return WEAVE without the changes whose stamps satisfy CHOSEN.
What the user typed on a line that goes keeps a line of its own."
  (let ((at-start t) kept held own-line broken)
    ;; BROKEN is the serial of a line's end that has just gone, and OWN-LINE
    ;; that of the typing which is all that the line has so far.
    (cl-flet ((end-line ()
                        (when (and own-line broken (<= broken own-line))
                          (push (list "\n") kept)
                          (setq at-start t own-line nil))))
      (pcase-dolist ((and piece `(,text ,adder ,remover ,typed)) weave)
        (let ((whole (string-suffix-p "\n" text)))
          (cond
           ((and adder (funcall chosen adder))
            (unless remover (setq broken (and whole (mcp-server-changes-stamp-serial adder)))))
           ((and remover (not (funcall chosen remover))) (push piece kept))
           ((progn (end-line) (and typed whole broken (<= broken typed) (not at-start)))
            (push piece held))
           (t (when-let* ((held) (end (string-search "\n" text)))
                (setq kept (nconc held (list (list (substring text 0 (1+ end)) adder nil typed)) kept)
                      text (substring text (1+ end))
                      held nil))
              (push (list text adder nil typed) kept)
              (setq own-line (and (not whole) (or at-start own-line (string-search "\n" text)) typed)
                    at-start whole
                    broken nil)))))
      (end-line))
    (mcp-server-changes-weave--tidy (nreverse (nconc held (and held (list (list "\n"))) kept)))))

;;;; Following a text

(defun mcp-server-changes-weave-advance (weave old new stamp)
  "Return WEAVE, which has the text OLD, with the text NEW.
STAMP made the difference, or if that is nil the user."
  (cond ((equal old new) weave)
        ((and stamp (mcp-server-changes-stamp-agent stamp))
         (mcp-server-changes-weave-edit weave old (mcp-server-changes-weave--compare old new) stamp))
        ((or stamp (seq-some (lambda (piece) (or (nth 1 piece) (nth 2 piece))) weave))
         (mcp-server-changes-weave--catch-up weave old new stamp))
        (t (mcp-server-changes-weave new))))

(defun mcp-server-changes-weave-edit (weave text edits stamp)
  "Return WEAVE, which has TEXT, after EDITS by STAMP, or if nil by the user.
EDITS are ascending, and each is (START END NEW) with offsets in TEXT."
  (let ((typed (unless stamp
                 (when-let* ((latest (car (mcp-server-changes-weave-stamps weave))))
                   (mcp-server-changes-stamp-serial latest)))))
    (mcp-server-changes-weave-map
     weave (mcp-server-changes-weave--align
            text edits (and typed (mcp-server-changes-weave--spans weave #'always)))
     (lambda (pieces edit next)
       (mcp-server-changes-weave--replace pieces (list (nth 2 edit) stamp nil typed) next)))))

(defun mcp-server-changes-weave-prune (weave serial)
  "Return WEAVE without pieces, removed before SERIAL, that cannot come back.
Those are what an agent added and removed again, and the later rounds of
authors who take turns to replace one text.  The first round stays, as it has
what each of them found there, and keeps each from being taken back alone."
  ;; TURNS are the pairs of authors so far in a chain of replacements, and
  ;; SPARE is its end, which goes if the text comes round to one of its authors.
  (let (kept turns spare last-remover)
    (cl-flet ((adder-agent (piece) (mcp-server-changes-stamp-agent (nth 1 piece)))
              (remover-agent (piece) (mcp-server-changes-stamp-agent (nth 2 piece))))
      (cl-flet ((keep-spare ()
                            (when (and spare (equal (adder-agent (car spare)) (remover-agent (car spare))))
                              (pop spare))
                            (setq kept (nconc spare kept) spare nil)))
        (pcase-dolist ((and piece `(,text ,adder ,remover ,typed)) weave)
          (unless (and adder (eq adder last-remover))
            (keep-spare)
            (setq turns nil))
          (when-let* ((round (and spare (cl-member (adder-agent piece) spare :key #'adder-agent :test #'equal))))
            (setq piece (list text (nth 1 (car round)) remover typed)
                  spare (cdr round)))
          (let ((turn (and adder remover (< (mcp-server-changes-stamp-serial remover) serial)
                           (cons (adder-agent piece) (remover-agent piece)))))
            (if (and turn (or (equal (car turn) (cdr turn)) (member turn turns)))
                (push piece spare)
              (keep-spare)
              (push piece kept)
              (when turn (push turn turns))))
          (setq last-remover remover))
        (keep-spare)))
    (nreverse kept)))

(defun mcp-server-changes-weave--catch-up (weave old new stamp)
  "Return WEAVE, which has OLD, with NEW, which may have undone some of it.
STAMP, or if nil the user, did the rest."
  (let* ((edits (mcp-server-changes-weave--compare old new))
         (regions (mcp-server-changes-weave--regions
                   old (sort (append edits (mcp-server-changes-weave--spans weave #'always))
                             #'car-less-than-car)))
         (shift 0))
    (mcp-server-changes-weave-map
     weave regions
     (pcase-lambda (pieces `(,start ,end) _next)
       (if (not (and edits (<= (caar edits) end)))
           pieces
         (let ((from (+ start shift)))
           (while (and edits (<= (caar edits) end))
             (pcase-let ((`(,edit-start ,edit-end ,text) (pop edits)))
               (cl-incf shift (- (length text) (- edit-end edit-start)))))
           (let* ((goal (substring new from (+ end shift)))
                  (pieces (mcp-server-changes-weave--undo-towards pieces goal))
                  (text (mcp-server-changes-weave-text pieces)))
             (mcp-server-changes-weave-edit
              pieces text (mcp-server-changes-weave--compare text goal) stamp))))))))

(defun mcp-server-changes-weave--undo-towards (weave goal)
  "Return WEAVE without those changes that the text GOAL has had undone.
Else the text that `undo' or Git has put back would come back twice."
  (when-let* ((stamps (mcp-server-changes-weave-stamps weave)))
    (let ((least (mcp-server-changes-weave--distance weave goal))
          (steps (min mcp-server-changes-weave--undo-steps
                      (/ mcp-server-changes-weave--undo-chars (1+ (length goal)))))
          (all weave)
          (earlier weave))
      (cl-flet ((try (candidate)
                     (let ((distance (mcp-server-changes-weave--distance candidate goal)))
                       (when (and (< (car distance) (car least)) (<= (cdr distance) (cdr least)))
                         (setq weave candidate least distance)))))
        (cl-loop for stamp in stamps
                 repeat (max 1 steps)
                 until (zerop (car least))
                 do (let* ((serial (mcp-server-changes-stamp-serial stamp))
                           (chosen (lambda (other) (= (mcp-server-changes-stamp-serial other) serial))))
                      (unless (or (eq weave earlier) (mcp-server-changes-weave-blockers weave chosen))
                        (try (mcp-server-changes-weave-revert weave chosen)))
                      (try (setq earlier (mcp-server-changes-weave-revert earlier chosen)))))
        (try (mcp-server-changes-weave-revert all #'always)))))
  weave)

(defun mcp-server-changes-weave--distance (weave goal)
  "Return (CHANGED . TYPED), the characters that lead from WEAVE to the text GOAL."
  (cl-loop with now = (mcp-server-changes-weave-text weave)
           for (start end text) in (mcp-server-changes-weave--compare now goal)
           sum (- end start) into deleted
           sum (length text) into typed
           finally return (cons (+ deleted typed) typed)))

(defun mcp-server-changes-weave--replace (pieces new next)
  "Return PIECES with the piece NEW in place of their text.  NEXT follows them."
  (unless (nth 1 new)
    ;; What the user has put back need not be kept.
    (setq pieces (seq-remove (pcase-lambda (`(,text ,_ ,remover))
                               (and remover (if (string-match-p "[^\n]\n" text)
                                                (string-search text (car new))
                                              (equal text (car new)))))
                             pieces)))
  (let* ((first (cl-position-if-not #'caddr pieces))
         (end (and first (1+ (cl-position-if-not #'caddr pieces :from-end t))))
         (stamp (nth 1 new)))
    (cond
     ;; Text at the start of a line belongs to it, and not to lines removed above.
     ((and (not first) pieces (string-suffix-p "\n" (caar (last pieces)))
           (not (string-suffix-p "\n" (car new))))
      (append pieces (list new)))
     ((not first) (cons new pieces))
     (t (append (if stamp
                    (mapcar (pcase-lambda (`(,text ,adder ,remover ,typed))
                              (list text adder (or remover stamp) typed))
                            (seq-take pieces end))
                  (mcp-server-changes-weave--survivors (seq-take pieces end) first (car new) next))
                (cons new (nthcdr end pieces)))))))

(defun mcp-server-changes-weave--survivors (pieces first typed next)
  "Return the removed PIECES that can still come back once the user has TYPED.
That replaces the others, from number FIRST on, and NEXT follows it.  An old
word is given up with the one that took its place, and old lines with the
text on both sides of them."
  (let ((enclosed (not (or (nth 1 (nth first pieces)) (nth 1 (car (last pieces))))))
        (over (not (nth 1 next))))
    (cl-loop for piece in pieces
             for index from 0
             for inside = (> index first)
             when (and (nth 2 piece)
                       (not (and inside enclosed))
                       (not (and (or inside (nth 1 (nth first pieces)))
                                 over (or inside (> (length typed) 0))
                                 (not (string-search "\n" (car piece))))))
             collect piece)))

;;;; Pieces

(defun mcp-server-changes-weave--spans (weave chosen)
  "Return (START END) for each piece of WEAVE with a stamp that satisfies CHOSEN."
  (cl-loop for (text adder remover) in weave
           for start = 0 then end
           for end = (if remover start (+ start (length text)))
           when (or (and adder (funcall chosen adder)) (and remover (funcall chosen remover)))
           collect (list start end)))

(defun mcp-server-changes-weave--cut (weave spans)
  "Return the lists of pieces of WEAVE before, in, between and after SPANS.
Removed pieces at the edge of a span are in it."
  (let ((position 0) (used 0) chunks)
    (cl-flet ((take (end edge)
                    (let (chunk)
                      (while (and weave (or (< position end) (and edge (nth 2 (car weave)))))
                        (if (nth 2 (car weave))
                            (push (pop weave) chunk)
                          (let* ((piece (car weave))
                                 (length (length (car piece)))
                                 (stop (min length (+ used (- end position)))))
                            (push (if (= (- stop used) length)
                                      piece
                                    (cons (substring (car piece) used stop) (cdr piece)))
                                  chunk)
                            (cl-incf position (- stop used))
                            (setq used (% stop length))
                            (when (zerop used) (pop weave)))))
                      (push (nreverse chunk) chunks))))
      (dolist (span spans)
        (take (car span) nil)
        (take (cadr span) t))
      (take (/ most-positive-fixnum 2) t))
    (nreverse chunks)))

(defun mcp-server-changes-weave--tidy (weave)
  "Return WEAVE without empty pieces, and with like neighbours joined."
  (let (pieces)
    (setq weave (cl-remove "" weave :key #'car :test #'equal))
    (while weave
      (pcase-let* (((and piece `(,text ,adder ,remover ,typed)) (pop weave))
                   (texts (list text)))
        (while (and weave (eq (nth 1 (car weave)) adder) (eq (nth 2 (car weave)) remover)
                    (eql (nth 3 (car weave)) typed))
          (push (car (pop weave)) texts))
        (push (if (cdr texts) (cons (mapconcat #'identity (nreverse texts) "") (cdr piece)) piece)
              pieces)))
    (nreverse pieces)))

(defun mcp-server-changes-weave--regions (text spans)
  "Return (START END LINE) for the lines of TEXT around the ascending SPANS."
  (when spans
    (with-temp-buffer
      (insert text)
      (let ((line 1) (counted 1) regions)
        (pcase-dolist (`(,start ,end) spans)
          (goto-char (1+ start))
          (forward-line (- mcp-server-changes-weave--context))
          (unless (and regions (<= (1- (point)) (cadar regions)))
            (cl-incf line (count-lines counted (setq counted (point))))
            (push (list (1- (point)) 0 line) regions))
          (goto-char (1+ end))
          (forward-line (+ mcp-server-changes-weave--context (if (and (bolp) (< start end)) 0 1)))
          (cl-callf max (cadar regions) (1- (point))))
        (nreverse regions)))))

;;;; Edits as a person would have made them

(defun mcp-server-changes-weave--compare (old new)
  "Return the edits, each (START END TEXT), that turn OLD into NEW."
  (let* ((offsets (seq-partition (cdr (mcp-server-text-compare old new)) 4))
         ;; Going to and fro between two long strings would count characters afresh each time.
         (olds (mapcar (lambda (each) (substring old (nth 0 each) (nth 1 each))) offsets))
         (news (mapcar (lambda (each) (substring new (nth 2 each) (nth 3 each))) offsets)))
    (cl-mapcan #'mcp-server-changes-weave--narrow (mapcar #'car offsets) olds news)))

(defun mcp-server-changes-weave--narrow (start old new)
  "Return the least edits that turn OLD, which is at offset START, into NEW."
  (let* ((head (mcp-server-changes-weave--common old new))
         (tail (mcp-server-changes-weave--common (reverse (substring old head)) (reverse (substring new head))))
         (old (substring old head (- (length old) tail)))
         (new (substring new head (- (length new) tail))))
    (or (mcp-server-changes-weave--insertions (+ start head) old new)
        (and (length> new 2) (mcp-server-changes-weave--deletions (+ start head) old new))
        (list (list (+ start head) (+ start head (length old)) new)))))

(defun mcp-server-changes-weave--common (a b)
  "Return the number of characters that the strings A and B both start with."
  (let ((parting (compare-strings a nil nil b nil nil)))
    (if (eq parting t) (length a) (1- (abs parting)))))

(defun mcp-server-changes-weave--insertions (start old new)
  "Return insertions that turn OLD, at offset START, into NEW, if a few do."
  (let ((done 0) (from 0) edits)
    (while (and from (< done (length old) (length new)) (length< edits 8))
      (let ((part (substring old done (min (length old) (+ done 3)))))
        (if-let* ((found (or (string-search (substring old done) new from) (string-search part new from)))
                  (same (mcp-server-changes-weave--common (substring old done) (substring new found))))
            (setq edits (cons (list (+ start done) (+ start done) (substring new from found)) edits)
                  done (+ done same)
                  from (+ found same))
          (setq from nil))))
    (when (and from (= done (length old)))
      (cl-remove "" (nreverse (cons (list (+ start done) (+ start done) (substring new from)) edits))
                 :key #'caddr :test #'equal))))

(defun mcp-server-changes-weave--deletions (start old new)
  "Return deletions that turn OLD, at offset START, into NEW, if a few do."
  (cl-loop for (offset nil text) in (mcp-server-changes-weave--insertions start new old)
           collect (list (+ offset gone) (+ offset gone (length text)) "") into edits
           sum (length text) into gone
           finally return edits))

(defun mcp-server-changes-weave--align (text edits spans)
  "Return EDITS of TEXT, fitted to its lines and words and to the edges of SPANS."
  (when edits
    (let* ((from (max 0 (- (caar edits) mcp-server-changes-weave--reach)))
           (to (min (length text) (+ (cadar (last edits)) mcp-server-changes-weave--reach)))
           (origin (1- from))
           (edges (make-hash-table))
           aligned)
      (dolist (offset (flatten-tree spans)) (puthash (- offset origin) t edges))
      (with-temp-buffer
        (insert (substring text from to))
        (cl-loop for ((start end new) next) on edits
                 for low = (if aligned (cadar aligned) (point-min))
                 for high = (if next (- (car next) origin) (point-max))
                 for edit = (list (- start origin) (- end origin) new)
                 do (if (or (= start end) (equal new ""))
                        (push (mcp-server-changes-weave--slide edit low high edges) aligned)
                      (setq aligned (mcp-server-changes-weave--widen edit aligned low high)))))
      (nreverse (mapcar (pcase-lambda (`(,start ,end ,new)) (list (+ start origin) (+ end origin) new))
                        aligned)))))

(defun mcp-server-changes-weave--word-p (character)
  "Return non-nil if CHARACTER, which may be nil, is part of a word."
  (and character (or (<= ?a character ?z) (<= ?A character ?Z) (<= ?0 character ?9) (eq character ?_))))

(defun mcp-server-changes-weave--widen (edit earlier low high)
  "Add EDIT to the EARLIER ones, widened to whole words between LOW and HIGH.
It joins the last if that replaces text too and only spaces are between."
  (pcase-let* ((`(,start ,end ,new) edit)
               (from (progn (goto-char start)
                            (when (mcp-server-changes-weave--word-p (char-after))
                              (skip-chars-backward "a-zA-Z0-9_" low))
                            (point)))
               (to (progn (goto-char end)
                          (when (mcp-server-changes-weave--word-p (char-before))
                            (skip-chars-forward "a-zA-Z0-9_" high))
                          (point)))
               (`(,last-start ,last-end ,last-new) (car earlier))
               (join (and earlier (< last-start last-end) (not (equal last-new ""))
                          (progn (goto-char from) (skip-chars-backward " " low) (= (point) low)))))
    (cons (list (if join last-start from) to
                (concat (and join last-new) (buffer-substring (if join low from) start)
                        new (buffer-substring end to)))
          (if join (cdr earlier) earlier))))

(defun mcp-server-changes-weave--slide (edit low high edges)
  "Return EDIT, which only inserts or only deletes, where it fits best.
Amid repeated text it could be in several places, between LOW and HIGH.
The best is at a position in the table EDGES, then a line's, then a word's."
  (pcase-let* ((`(,start ,end ,new) edit)
               (unit (if (= start end) new (buffer-substring start end)))
               (best 0)
               (most -1))
    (cl-labels ((at (index) (aref unit (mod index (length unit))))
                (apart (a b) (not (and (mcp-server-changes-weave--word-p a)
                                       (mcp-server-changes-weave--word-p b))))
                (try (shift)
                     (let* ((before (char-before (+ start shift)))
                            (score (+ (if (gethash (+ start shift) edges) 4 0)
                                      (if (gethash (+ end shift) edges) 4 0)
                                      (if (and (memq before '(?\n nil)) (eq (at (1- shift)) ?\n)) 2 0)
                                      (if (and (apart before (at shift))
                                               (apart (at (1- shift)) (char-after (+ end shift))))
                                          1 0))))
                       (when (or (> score most) (and (= score most) (< (abs shift) (abs best))))
                         (setq best shift most score)))))
      (try 0)
      (cl-loop for shift from 1 below (min mcp-server-changes-weave--reach (1+ (- start low)))
               while (eq (char-after (- start shift)) (at (- shift)))
               do (try (- shift)))
      (cl-loop for shift from 1 below (min mcp-server-changes-weave--reach (1+ (- high end)))
               while (eq (char-before (+ end shift)) (at (1- shift)))
               do (try shift)))
    (let ((turn (mod best (length unit))))
      (list (+ start best) (+ end best)
            (if (= start end) (concat (substring new turn) (substring new 0 turn)) "")))))

(provide 'mcp-server-changes-weave)
;;; mcp-server-changes-weave.el ends here
