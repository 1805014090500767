;;; mcp-server-change-edits.el --- Apply a client's list of edits  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An edit names the text that it replaces.  When that text is missing or is not
;; unique, the error shows the agent enough of the buffer to put the edit right.
;; No match and no error depends on what a secret in the buffer says.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)

(autoload 'ucs-normalize-NFC-string "ucs-normalize")
(autoload 'ucs-normalize-NFD-string "ucs-normalize")

(mcp-server-declare-module)

(defconst mcp-server-change-edits--max-places 10
  "The most places that an error lists for text that is not unique.
A few are enough to choose from.")

(defconst mcp-server-change-edits--max-counted 1000
  "The most places that are counted of text that is not unique.
Counting on would cost time and tell the agent no more.")

(defconst mcp-server-change-edits--max-compared-lines 3000
  "The most lines that are compared in looking for the nearest text.
This keeps the error quick in a large buffer.")

(defconst mcp-server-change-edits--max-line-chars 200
  "The most characters of one line that are compared or shown.
The time to compare two lines grows with the product of their lengths.")

(defconst mcp-server-change-edits--look-alikes
  '(" \t\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000" "'\u2018\u2019\u02bc"
    "\"\u201c\u201d\u201e" "-\u2010\u2011\u2012\u2013\u2014\u2212")
  "Sets of characters that a model takes for one another.")

;;;; Public API

(defun mcp-server-change-edits (edits &optional name)
  "Apply EDITS, in order, to the widened current buffer.
Each is an alist with `old-text', `new-text', `replace-all' and `regexp'.  One
with a `definition' has its `span' too, as (START . END) before any edit.
Errors call the buffer NAME, by default its own name."
  (unless edits
    (mcp-server-fail "The list of edits is empty. Give at least one."))
  (let ((name (or name (buffer-name))))
    ;; Undoing the edits before a bad one would not bring back their overlays.
    (when (cdr edits)
      (mcp-server-text-rehearse (lambda () (mcp-server-change-edits--apply-all edits name))))
    (mcp-server-change-edits--apply-all edits name)))

(defun mcp-server-change-edits-definitions-p (edits)
  "Return non-nil if one of EDITS names a definition, whose span must be found."
  (seq-some (lambda (edit) (alist-get 'definition edit)) edits))

;;;; Applying

(defun mcp-server-change-edits--apply-all (edits name)
  "Apply EDITS to the current buffer, which is called NAME."
  (let ((case-fold-search nil)
        (spans (mapcar (lambda (edit)
                         (pcase (alist-get 'span edit)
                           (`(,start . ,end) (list (copy-marker start t) (copy-marker end)
                                                   (buffer-substring-no-properties start end)))))
                       edits))
        (number 0))
    (dolist (edit edits)
      (cl-incf number)
      (condition-case failure
          (if-let* ((span (pop spans)))
              (apply #'mcp-server-change-edits--replace-definition edit span)
            (mcp-server-change-edits--apply edit name))
        (mcp-server-error
         (mcp-server-fail "%s%s"
                          (if (cdr edits) (format "No edit was made. Edit %d: " number) "")
                          (cadr failure)))))))

(defun mcp-server-change-edits--replace-definition (edit start end old)
  "Apply EDIT to the text between the markers START and END, which was OLD."
  (unless (equal (buffer-substring-no-properties start end) old)
    (mcp-server-fail "An earlier edit has changed %s. Make the two one edit." (alist-get 'definition edit)))
  (mcp-server-text-replace (mcp-server-text-for-buffer (alist-get 'new-text edit)) (+ start) (+ end))
  (set-marker start nil)
  (set-marker end nil))

(defun mcp-server-change-edits--apply (edit name)
  "Apply EDIT to the current buffer, which is called NAME."
  (let* ((old (mcp-server-text-for-buffer (or (alist-get 'old-text edit) "")))
         (new (mcp-server-text-for-buffer (alist-get 'new-text edit)))
         (regexp (alist-get 'regexp edit))
         (all (alist-get 'replace-all edit))
         (matches (mcp-server-change-edits--find old new regexp all))
         (done (goto-char (point-min))))
    (cond ((not matches)
           (mcp-server-fail "old_text does not occur in %s. %s" name
                            (if regexp
                                "The syntax is Emacs's: \\(a\\|b\\), [0-9]; and case matters."
                              (mcp-server-change-edits--explain old))))
          ((and (cdr matches) (not all))
           (mcp-server-change-edits--fail-ambiguous matches name)))
    (pcase-dolist (`(,start ,end ,text) matches)
      (mcp-server-text-replace text (+ (point) (- start done)) (+ (point) (- end done)))
      (setq done end))))

(defun mcp-server-change-edits--find (old new regexp all)
  "Return (START END TEXT) for each place where NEW would replace OLD.
REGEXP says that OLD is one, and that NEW may refer to its groups.  Unless
ALL is non-nil, literal places may overlap: either could be the one meant."
  (when (equal old "")
    (mcp-server-fail "old_text is empty. Give it, or definition. To add text, use insert-text or write-buffer."))
  (if (not regexp)
      (mcp-server-change-edits--search
       #'search-forward old all
       (lambda (start end) (unless (mcp-server-policy-guesses-secret-p start end) (list start end new))))
    (mcp-server-target-check-regexp old)
    (mapcar (lambda (match)
              (when (seq-some #'mcp-server-policy-inside-secret-p (remq nil match))
                (mcp-server-fail "The regexp matches a part of a withheld secret. \
Match all of it, as with .*, or none."))
              (set-match-data match)
              (list (car match) (cadr match) (mcp-server-change-edits--expand new)))
            (mcp-server-policy-with-searchable-text
              (mcp-server-change-edits--search
               #'re-search-forward old all
               (lambda (_start _end) (seq-remove #'bufferp (match-data t))))))))

(defun mcp-server-change-edits--search (search old all take)
  "Return a list for each place where SEARCH finds OLD, as for ALL or for one.
TAKE gets the start and the end of a place, and returns its list or nil."
  (goto-char (point-min))
  (let ((more t) (count 0) (matches nil))
    (while (and more (funcall search old nil t))
      (let ((start (match-beginning 0))
            (end (match-end 0)))
        ;; As in sed, nothing matches after the last line or at the end of a match.
        (when-let* (((not (and (= start end) matches (or (= start (cadar matches)) (and (eobp) (bolp))))))
                    (match (funcall take start end)))
          (push match matches)
          (cl-incf count))
        (setq more (and (< end (point-max)) (or all (< count mcp-server-change-edits--max-counted))))
        (goto-char (if (or all (eq search #'re-search-forward)) (max end (1+ start)) (1+ start)))))
    (nreverse matches)))

(defun mcp-server-change-edits--expand (replacement)
  "Return REPLACEMENT with the groups of the last match filled in."
  (let ((groups (cl-loop for group to 9 collect (match-string-no-properties group))))
    (replace-regexp-in-string
     "\\\\\\(?:.\\|\n\\)?"
     (lambda (escape)
       (pcase (substring escape 1)
         ("\\" "\\")
         ("&" (car groups))
         ((and digit (guard (string-match-p "[0-9]" digit)))
          (or (nth (string-to-number digit) groups) ""))
         (_ (mcp-server-fail "new_text has %s. With regexp, a backslash starts \\1 to \\9, \
\\& or \\\\; write a newline as itself." escape))))
     replacement t t)))

;;;; Explaining

(defun mcp-server-change-edits--fail-ambiguous (matches name)
  "Fail because there are several MATCHES in the buffer called NAME."
  (let* ((starts (mapcar #'car (seq-take matches mcp-server-change-edits--max-places)))
         (lines (mapcar #'line-number-at-pos starts)))
    (mcp-server-fail "old_text occurs %d%s times in %s (lines %s%s). \
Add surrounding text, or set replace_all.\n%s"
                     (length matches)
                     (if (length< matches mcp-server-change-edits--max-counted) "" " or more")
                     name
                     (mapconcat #'number-to-string lines ", ")
                     (if (length> matches (length starts)) ", …" "")
                     (string-join (delete-dups (mapcar (lambda (start)
                                                         (mcp-server-change-edits--show start 1))
                                                       starts))
                                  "\n"))))

(defun mcp-server-change-edits--explain (old)
  "Return why OLD is not in the buffer, and what is there."
  (if (mcp-server-native-redaction-marker-p old)
      "A redaction marker stands for text that is withheld. Edit the text around it, \
or match it with regexp and .*"
    (mcp-server-policy-mark-fillers
     (mcp-server-policy-with-searchable-text
       (concat (mcp-server-change-edits--name-difference old) (mcp-server-change-edits--hint old))))))

(defun mcp-server-change-edits--hint (old)
  "Return advice on OLD, which is not in the buffer."
  (let* ((lines (split-string old "\n"))
         (index (mcp-server-change-edits--longest lines))
         (nearest (mcp-server-change-edits--nearest (string-trim (nth index lines)))))
    (if (not nearest)
        "Nothing there is like it. Read the buffer again."
      (goto-char nearest)
      (forward-line (- index))
      (let ((text (mcp-server-change-edits--show (point) (min 20 (length lines)))))
        (format "It must match exactly, in white space and case too.%s The nearest text is:\n%s"
                (if (string-search "\r" text) " Some lines here end in \\r\\n." "")
                text)))))

(defun mcp-server-change-edits--name-difference (old)
  "Return a sentence on where the buffer has what only looks like OLD, or nil."
  (when-let* ((line (seq-find (lambda (line) (goto-char (point-min)) (not (search-forward line nil t)))
                              (seq-take (split-string old "\n") mcp-server-change-edits--max-places)))
              (line (substring line 0 (min (length line) mcp-server-change-edits--max-line-chars)))
              ((re-search-forward (mcp-server-change-edits--alike-regexp line) nil t))
              (found (match-string-no-properties 0))
              (parting (compare-strings line nil nil found nil nil))
              ((integerp parting))
              (index (1- (abs parting)))
              ((< index (min (length line) (length found)))))
    (cl-flet ((name (character)
                    (format "U+%04X %s" character
                            (or (get-char-code-property character 'name) "(a control character)"))))
      (format "Line %d has %s where old_text has %s%s. " (line-number-at-pos)
              (name (aref found index)) (name (aref line index))
              (if (equal (ucs-normalize-NFC-string found) (ucs-normalize-NFC-string line))
                  ": one has the accent as a character of its own"
                "")))))

(defun mcp-server-change-edits--alike-regexp (line)
  "Return a regexp for the texts that look like LINE."
  (mapconcat (lambda (character)
               (let ((text (string character)))
                 (if-let* ((set (seq-find (lambda (set) (string-search text set))
                                          mcp-server-change-edits--look-alikes)))
                     (regexp-opt-charset (append set nil))
                   (regexp-opt (list text (ucs-normalize-NFD-string text))))))
             (ucs-normalize-NFC-string line) "[\u00ad\u200b-\u200f\u2060\ufeff]*"))

(defun mcp-server-change-edits--longest (lines)
  "Return the index of the longest of LINES, which is likely the most telling."
  (let ((lengths (mapcar (lambda (line) (length (string-trim line))) lines)))
    (cl-position (apply #'max lengths) lengths)))

(defun mcp-server-change-edits--nearest (line)
  "Return the start of the line that is most like LINE, or nil if none is."
  (let* ((line (substring line 0 (min (length line) mcp-server-change-edits--max-line-chars)))
         (case-fold-search t)
         (best nil)
         (best-score 0.6))
    (dolist (start (mcp-server-change-edits--candidates line) best)
      (let* ((text (string-trim (mcp-server-change-edits--line start)))
             ;; What a line has beyond the length of LINE hardly counts against it.
             (extra (* 0.9 (max 0 (- (length text) (length line)))))
             (score (/ (- (string-distance line text) extra) (max 1 (length line)))))
        (when (< score best-score)
          (setq best start best-score score))))))

(defun mcp-server-change-edits--candidates (line)
  "Return the starts of the lines that share a long word with LINE.
If none does, return the starts of the first lines."
  (let ((words (seq-take (seq-sort-by #'length #'> (split-string line "[^[:alnum:]_]+" t)) 3))
        (limit (/ mcp-server-change-edits--max-compared-lines 3)))
    (or (mapcan (lambda (word) (mcp-server-change-edits--lines-with word limit)) words)
        (mcp-server-change-edits--lines-with "" limit))))

(defun mcp-server-change-edits--lines-with (word limit)
  "Return the starts of the first LIMIT lines that have WORD."
  (goto-char (point-min))
  (cl-loop repeat limit
           while (and (not (eobp)) (search-forward word nil t))
           collect (progn (forward-line 0) (point))
           do (forward-line 1)))

(defun mcp-server-change-edits--line (start)
  "Return the line that begins at START, cut short if it is long."
  (mcp-server-target-excerpt start mcp-server-change-edits--max-line-chars))

(defun mcp-server-change-edits--show (position count)
  "Return COUNT numbered lines, from that of POSITION on."
  (goto-char position)
  (forward-line 0)
  (string-join (cl-loop for number from (line-number-at-pos)
                        repeat count
                        until (eobp)
                        collect (format "%d\t%s" number (mcp-server-change-edits--line (point)))
                        do (forward-line 1))
               "\n"))

(provide 'mcp-server-change-edits)
;;; mcp-server-change-edits.el ends here
