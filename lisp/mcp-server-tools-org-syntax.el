;;; mcp-server-tools-org-syntax.el --- Read a client's text, dates and matches for Org  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Whatever a client sends is checked here, so that it stays text.

;;; Code:

(require 'calendar)
(require 'org)
(require 'parse-time)
(require 'mcp-server-base)

(defvar org-time-was-given)
(defvar org-end-time-was-given)
(defvar org--matcher-tags-todo-only)
(defvar org-cached-props)

;;;; Keep a client's text from becoming Org syntax

;; Text is made inert with Org's own two escapes: a comma before a line
;; that would be structure, and a zero-width space inside a diary
;; timestamp or a local-variables header.  Reading takes one escape off
;; again, so that a body comes back as it was sent.

;;;;; Syntax

(defconst mcp-server-tools-org-syntax--text-inline-regexp
  "\\(?1:<%%\\)\\(?2:\u200b*\\)(\\|\\(?1:local \\)\\(?2:\u200b*\\)variables:"
  "Text within a line that can make Emacs run code; group 2 is its escapes.")

(defconst mcp-server-tools-org-syntax--text-drawer-regexp "[ \t]*\\(?1:,*\\):[-_[:word:]]+:[ \t]*$"
  "A line that opens or closes a drawer; group 1 is its escapes.")

(defconst mcp-server-tools-org-syntax--text-block-end-regexp "[ \t]*\\(?1:,*\\)#\\+end_"
  "A line that closes a block; group 1 is its escapes.")

(defconst mcp-server-tools-org-syntax--text-affiliated-regexp
  "[ \t]*,*#\\+\\(?:name\\|caption\\|results\\|attr_[[:alnum:]]+\\):"
  "A keyword that only describes the next element.")

(defun mcp-server-tools-org-text-log-regexp ()
  "Return a regexp for an item that Org's logging wrote, from its bullet on."
  (let ((openings (mapcar (lambda (heading) (car (split-string (cdr heading) "%")))
                          org-log-note-headings)))
    (concat "- +" (regexp-opt (delete "" openings))
            ".*[[<][0-9]\\{4\\}-[0-9][0-9]-[0-9][0-9]")))

(defun mcp-server-tools-org-syntax--text-structure-regexp ()
  "Return a regexp for a line that is more than text; group 1 is its escapes."
  (concat "\\(?1:,*\\)\\(?:\\*+ \\|&?%%(\\)"
          "\\|[ \t]*\\(?1:,*\\)\\(?:#\\+\\S-+:"
          "\\|\\(?:scheduled\\|deadline\\|closed\\|clock\\): *[[<]"
          "\\|:\\(?:properties\\|logbook\\):[ \t]*$"
          "\\|" (mcp-server-tools-org-text-log-regexp) "\\)"))

;;;;; Escaping

(defun mcp-server-tools-org-text-escape (text &optional old nested)
  "Return TEXT as the lines of a body that holds nothing but text.
A line that was read from the body OLD keeps the form it had there.
NESTED is `drawer' or `block' for text that must not close one."
  (let ((regexp (mcp-server-tools-org-syntax--text-line-regexp nested))
        (known (make-hash-table :test #'equal))
        (raw (and old (split-string old "\n"))))
    (cl-loop for line in (reverse raw)
             for shown in (and old (nreverse (split-string
                                              (mcp-server-tools-org-text-unescape old) "\n")))
             do (push line (gethash shown known)))
    (mapconcat (lambda (line)
                 (or (pop (gethash line known))
                     (mcp-server-tools-org-syntax--text-escape-line
                      (mcp-server-tools-org-text-defuse line old) regexp)))
               (mcp-server-tools-org-text-lines text) "\n")))

(defun mcp-server-tools-org-text-unescape (text)
  "Return the body TEXT as it was given to `mcp-server-tools-org-text-escape'."
  (let ((regexp (mcp-server-tools-org-syntax--text-line-regexp nil)))
    (mapconcat (lambda (line)
                 (if (and (mcp-server-tools-org-syntax--text-structure-p line regexp)
                          (< (match-beginning 1) (match-end 1)))
                     (concat (substring line 0 (match-beginning 1))
                             (substring line (1+ (match-beginning 1))))
                   line))
               (split-string (mcp-server-tools-org-text-shown text) "\n") "\n")))

(defun mcp-server-tools-org-text-defuse (text &optional old)
  "Return TEXT with no diary timestamp and no local-variables header.
A diary timestamp that the string OLD already has stays one."
  (mcp-server-tools-org-syntax--text-map-inline
   text
   (lambda ()
     (unless (and old
                  (save-excursion
                    (goto-char (match-beginning 0))
                    (looking-at "<%%([^<>\n]*>"))
                  (string-search (match-string 0) old))
       (insert "\u200b")))))

(defun mcp-server-tools-org-text-shown (text)
  "Return TEXT as it was given to `mcp-server-tools-org-text-defuse'."
  (mcp-server-tools-org-syntax--text-map-inline
   text (lambda () (when (eq (char-after) ?\u200b) (delete-char 1)))))

(defun mcp-server-tools-org-syntax--text-map-inline (text function)
  "Return TEXT after calling FUNCTION wherever an escape goes within a line."
  (let ((case-fold-search t))
    (if (not (string-match-p mcp-server-tools-org-syntax--text-inline-regexp text))
        text
      (with-temp-buffer
        (insert text)
        (goto-char (point-min))
        (while (re-search-forward mcp-server-tools-org-syntax--text-inline-regexp nil t)
          (goto-char (match-end 1))
          (funcall function))
        (buffer-string)))))

(defun mcp-server-tools-org-text-lines (text)
  "Return the lines of TEXT, however they end."
  (split-string text "\r\n\\|[\r\n]"))

(defun mcp-server-tools-org-text-trim (text)
  "Return TEXT without blank lines before it and white space after it."
  (let ((start (string-match "[^ \t\r\n]" text))
        (end (length text)))
    (if (not start)
        ""
      (while (and (> start 0) (memq (aref text (1- start)) '(?\s ?\t)))
        (cl-decf start))
      (while (memq (aref text (1- end)) '(?\s ?\t ?\r ?\n))
        (cl-decf end))
      (substring text start end))))

(defun mcp-server-tools-org-syntax--text-line-regexp (nested)
  "Return the regexp of the lines to escape, given NESTED."
  (concat "\\`\\(?:" (mcp-server-tools-org-syntax--text-structure-regexp)
          (and nested (concat "\\|" mcp-server-tools-org-syntax--text-drawer-regexp))
          (and (eq nested 'block) (concat "\\|" mcp-server-tools-org-syntax--text-block-end-regexp))
          "\\)"))

(defun mcp-server-tools-org-syntax--text-structure-p (line regexp)
  "Return non-nil if LINE is one to escape, and leave REGEXP's match data."
  (let ((case-fold-search t))
    (and (string-match regexp line)
         (not (eq 0 (string-match-p mcp-server-tools-org-syntax--text-affiliated-regexp line))))))

(defun mcp-server-tools-org-syntax--text-escape-line (line regexp)
  "Return LINE, with one more comma if REGEXP says that it is structure."
  (if (mcp-server-tools-org-syntax--text-structure-p line regexp)
      (concat (substring line 0 (match-beginning 1)) ","
              (substring line (match-beginning 1)))
    line))

;;;;; Single values

(defun mcp-server-tools-org-text-line (text what &optional old)
  "Return TEXT as one inert line, or fail and call it WHAT.
OLD is as in `mcp-server-tools-org-text-defuse'."
  (let ((line (string-trim (mcp-server-tools-org-text-trim text))))
    (when (string-match-p "[\0-\10\12-\37]" line)
      (mcp-server-fail "%s must be one line, without control characters" what))
    (mcp-server-tools-org-text-defuse line old)))

(defun mcp-server-tools-org-text-tag (tag)
  "Return TAG, or fail if Org would not read it as one tag."
  (unless (string-match-p (concat "\\`" org-tag-re "\\'") tag)
    (mcp-server-fail "%S is not a tag; use only letters, digits and _ @ # %%" tag))
  tag)

(defun mcp-server-tools-org-text-retitle (function)
  "Call FUNCTION to change the title on this line; fail if more changes."
  (let ((before (mcp-server-tools-org-syntax--text-heading-syntax)))
    (save-excursion (funcall function))
    (pcase (cl-mismatch before (mcp-server-tools-org-syntax--text-heading-syntax) :test #'equal)
      ('nil)
      (index (mcp-server-fail
              "Org would read part of the heading %S as %s; reword it"
              (buffer-substring-no-properties (line-beginning-position)
                                              (line-end-position))
              (nth index '("its level" "a state, which belongs in todo_state"
                           "a priority, which belongs in priority"
                           "tags, which belong in tags" "the COMMENT keyword")))))))

(defun mcp-server-tools-org-syntax--text-heading-syntax ()
  "Return all that the heading on this line says besides its title."
  (save-excursion
    (forward-line 0)
    (let ((case-fold-search nil))
      (when (looking-at org-complex-heading-regexp)
        (let ((level (match-string 1)) (state (match-string 2))
              (title (or (match-string 4) "")) (tags (match-string 5)))
          (list level state
                (and (looking-at org-priority-regexp) (match-string 2))
                tags
                (string-match-p "\\`COMMENT\\(?: \\|\\'\\)" title)))))))

;;;; Read the dates that a client gives

;; `org-read-date' takes any text and answers today for what it cannot
;; read.  Here the text must first have a form that Org knows.

(defconst mcp-server-tools-org-syntax--date-cookie-regexp
  " +\\(\\(?:[.+]?\\+\\|--?\\)[0-9]\\{1,4\\}[hdwmy]\\(?:/[0-9]\\{1,4\\}[hdwmy]\\)?\\)\\'"
  "A repeater or a warning period that ends a date.")

(defconst mcp-server-tools-org-syntax--date-time-regexp
  (rx-let ((hour (or (seq (? (any "01")) digit) (seq "2" (any "0-3"))))
           (minute (seq ":" (any "0-5") digit))
           (clock (or (seq (or (seq (? "0") (any "1-9")) (seq "1" (any "0-2")))
                           (? minute) (or "am" "pm"))
                      (seq hour minute))))
    (rx (or bos " ")
        (group clock (? (or (seq (** 1 2 "-") (or clock "24:00"))
                            (seq "+" hour (? minute)))))
        (or eos " ")))
  "A time of day or a range of times.")

(defconst mcp-server-tools-org-syntax--date-words
  '(("" . "+0d") ("." . "+0d") ("today" . "+0d") ("tomorrow" . "+1d") ("yesterday" . "-1d"))
  "Names of days, and Org's way to say each.")

(defconst mcp-server-tools-org-syntax--date-max-length 100
  "The most characters in a date.
No date is longer, so longer text is refused before it is parsed.")

(defun mcp-server-tools-org-date-parse (text what &optional old)
  "Return the date TEXT as (TIME CLOCK COOKIES), or fail and call it WHAT.
TIME is a time value on that day, CLOCK the time of day as Org writes it
or nil, and COOKIES the repeater and warning period or nil.  OLD is the
timestamp whose repeater and warning period hold unless TEXT has its own,
and from which a doubled sign counts, as in \"++1w\"."
  (or (and (<= (length text) mcp-server-tools-org-syntax--date-max-length)
           (mcp-server-tools-org-syntax--date-parse (mcp-server-tools-org-syntax--date-plain text) old))
      (mcp-server-fail "%s %S is not a date; try today, +2d, fri, 2025-01-20 09:00 \
or <2025-01-20 Mon +1w>" what (truncate-string-to-width text 60 nil nil t))))

(defun mcp-server-tools-org-syntax--date-plain (text)
  "Return TEXT in lower case, without brackets or the day name of a timestamp."
  (let ((text (downcase (string-join (split-string text) " "))))
    (when (string-match "\\`[[<]\\([0-9]+-[0-9]+-[0-9]+\\)\\(?: [^] +0-9>.-]+\\.?\\)?\
\\(\\(?: .*\\)?\\)[]>]\\'" text)
      (setq text (concat (match-string 1 text) (match-string 2 text))))
    (replace-regexp-in-string "\\`\\([0-9-]\\{10\\}\\)t\\([0-9]+:[0-9]+\\)\\(?::00\\)?\\'"
                              "\\1 \\2" text t)))

(defun mcp-server-tools-org-syntax--date-parse (text old)
  "Return the plain date TEXT as `mcp-server-tools-org-date-parse' does, or nil.
OLD is as there."
  (let (cookies clock)
    (while (and (string-match mcp-server-tools-org-syntax--date-cookie-regexp text)
                (< (length cookies) 2))
      (push (match-string 1 text) cookies)
      (setq text (substring text 0 (match-beginning 0))))
    (when (string-match "\\`\\(?:now\\|\\([-+][0-9]\\{1,4\\}\\)h\\)\\'" text)
      (let ((hours (string-to-number (or (match-string 1 text) "0"))))
        (setq text (format-time-string "%F %R" (time-add nil (* 3600 hours))))))
    (when (string-match mcp-server-tools-org-syntax--date-time-regexp text)
      (let ((given (match-string 1 text)))
        (setq text (string-trim (replace-match " " t t text))
              clock (mcp-server-tools-org-syntax--date-clock given))))
    (when-let* (((or clock (not (string-empty-p text))))
                (time (mcp-server-tools-org-syntax--date-day text old)))
      (list time clock (mcp-server-tools-org-syntax--date-cookies cookies old)))))

(defun mcp-server-tools-org-syntax--date-cookies (cookies old)
  "Return one repeater and one warning period, from COOKIES or else from OLD."
  (let ((all (append cookies (and old (string-match-p org-ts-regexp old) (split-string old "[ >]")))))
    (org-string-nw-p
     (string-join (cl-loop for kind in '("\\`[.+]?\\+[0-9]" "\\`--?[0-9]")
                           when (cl-find kind all :test #'string-match-p) collect it)
                  " "))))

(defun mcp-server-tools-org-syntax--date-clock (text)
  "Return the time or range TEXT on the 24-hour clock."
  (let* (org-time-was-given
         org-end-time-was-given
         (start (org-read-date-analyze text (current-time) (decode-time))))
    (concat (format "%02d:%02d" (nth 2 start) (nth 1 start))
            (when org-end-time-was-given
              (let ((end (parse-time-string
                          (replace-regexp-in-string "24:" "0:" org-end-time-was-given))))
                (format "-%02d:%02d"
                        (if (string-prefix-p "24:" org-end-time-was-given) 24 (nth 2 end))
                        (nth 1 end)))))))

(defun mcp-server-tools-org-syntax--date-day (text old)
  "Return noon on the day TEXT, or nil if there is no such day.
OLD is as in `mcp-server-tools-org-date-parse'."
  (let* ((text (or (cdr (assoc text mcp-server-tools-org-syntax--date-words)) text))
         (form (mcp-server-tools-org-syntax--date-form text))
         (org-read-date-force-compatible-dates nil)
         (base (if (and old (string-match-p "\\`\\(?:\\+\\+\\|--\\)" text)
                        (string-match-p org-ts-regexp old))
                   (org-time-string-to-time old)
                 (current-time))))
    (when form
      (pcase-let* ((`(,_ ,_ ,_ ,day ,month ,year . ,_)
                    (org-read-date-analyze (string-replace "," "" text)
                                           base (decode-time base)))
                   (time (encode-time (list 0 0 12 day month year nil -1 nil))))
        ;; Org lets 30 February run over into March.
        (and (or (eq form 'relative) (= day (nth 3 (decode-time time))))
             (<= 1000 year 9999)
             time)))))

(defun mcp-server-tools-org-syntax--date-form (text)
  "Return `relative' or `absolute' if TEXT names a day as Org does."
  (let ((weekday (regexp-opt (mapcar #'car parse-time-weekdays)))
        (month-name (regexp-opt (mapcar #'car parse-time-months))))
    (rx-let ((day (or (seq (? "0") (any "1-9")) (seq (any "12") digit) "30" "31"))
             (month (or (seq (? "0") (any "1-9")) "10" "11" "12"))
             (year (= 4 digit))
             (week (seq (? year "-") "w"
                        (or (seq (? (any "0-4")) digit) (seq "5" (any "0-3")))))
             (whole (&rest forms) (seq bos (or forms) eos)))
      (cond
       ((string-match-p
         (rx (whole (regexp weekday)
                    (seq (or "+" "++" "-" "--")
                         (or (seq (** 1 4 digit) (? (any "dwmy")))
                             (seq (** 0 2 digit) (regexp weekday))))
                    (seq week (? (or (seq "-" (any "0-6")) (seq " " (regexp weekday)))))))
         text)
        'relative)
       ((string-match-p
         (rx (whole day
                    (seq (? year "-") month "-" day (? " " (regexp weekday)))
                    (seq month "/" day (? "/" year))
                    (seq day "." (? " ") month "." (? (? " ") year))
                    (seq (? (regexp weekday) (? ",") " ")
                         (or (seq (regexp month-name) " " day)
                             (seq day " " (regexp month-name)))
                         (? (? ",") " " year))))
         text)
        'absolute)))))

;;;; Read the tags and property matches that a client gives

;; Org ignores whatever it cannot read in a match, and cuts one at | and
;; / even inside quotes.  Here a match means what it says, or fails.

(defconst mcp-server-tools-org-syntax--match-max-length 2000
  "The most characters in a match.")

(defconst mcp-server-tools-org-syntax--match-term-regexp
  (rx-let ((braces (seq "{" (+ (not (any "}\n"))) "}"))
           (name (+ (or (any alnum "_") (seq "\\" (not space)))))
           (value (or braces (seq "\"" (* (not (any "\"\n"))) "\"")
                      (seq (? "-") (+ (any digit ".")) (? (any "eE") (? (any "-+")) (+ digit)))))
           (operator (or "=" "==" "<" "<=" ">" ">=" "<>" "!=" "/=")))
    (rx bos (? "|") (? "&") (? (any "-+:"))
        (group (or braces
                   (seq (group name) (group operator) (group (? "*")) value)
                   (+ (any alnum "_@#%"))))))
  "A term after its connectives; the groups are it, a property, an operator and *.")

(defun mcp-server-tools-org-match (text)
  "Return the match TEXT in a form that Org reads whole, or fail."
  (when (> (length text) mcp-server-tools-org-syntax--match-max-length)
    (mcp-server-fail "match is longer than %d characters" mcp-server-tools-org-syntax--match-max-length))
  (pcase-let* ((`(,tags . ,rest) (mcp-server-tools-org-syntax--match-terms (string-trim text)))
               (slash (and (string-match "\\`/!?" rest) (match-string 0 rest)))
               (`(,states . ,unread)
                (mcp-server-tools-org-syntax--match-terms (substring rest (length slash)))))
    (when (string-match-p "[\"/]" states)
      (setq unread rest))
    (unless (member unread '("" ":"))
      (mcp-server-fail "Org cannot read match from %S on. It takes no spaces or \
parentheses; try +work-boss, a|b, TODO=\"NEXT\", PRIORITY=\"A\" or ITEM={regexp}" unread))
    ;; Org takes the last slash for the start of the states.
    (concat tags (or slash (and (string-search "/" tags) "/")) states)))

(defun mcp-server-tools-org-syntax--match-terms (text)
  "Return the terms that start TEXT, and what follows them, as (TERMS . REST)."
  (let (terms)
    (while (string-match mcp-server-tools-org-syntax--match-term-regexp text)
      (let ((end (match-end 0)))
        (mcp-server-tools-org-syntax--match-check-term text)
        (push (if (member (match-string 3 text) '("!=" "/="))
                  (replace-match "<>" t t (substring text 0 end) 3)
                (substring text 0 end))
              terms)
        (setq text (substring text end))))
    (cons (apply #'concat (nreverse terms)) text)))

(defun mcp-server-tools-org-syntax--match-check-term (text)
  "Fail if Org would misread the term that has just matched in TEXT."
  (let ((term (match-string 1 text))
        (property (match-string 2 text)))
    (when (string-match-p "[^\\]|" term)
      (mcp-server-fail "Org would cut %s at its |. In a regexp, write \\| for \"or\"" term))
    (when (and property
               (or (string-search "\\" property) (equal (match-string 4 text) "*"))
               (save-match-data (version< (org-release) "9.7")))
      (mcp-server-fail "%s needs Org 9.7, for its \\ or *; this is Org %s" term (org-release)))))

(defun mcp-server-tools-org-match-matcher (match)
  "Return a function that gives Org's matcher for MATCH in the current buffer.
MATCH comes from `mcp-server-tools-org-match'.  Buffers with the same tag
groups share one matcher, since Org compiles it."
  (let (matchers)
    (lambda ()
      (let ((groups org-tag-groups-alist)
            (org-tag-groups-alist-for-agenda nil)
            (org--matcher-tags-todo-only nil))
        (cdr (or (assoc groups matchers)
                 (car (push (cons groups (if (string-empty-p match)
                                             #'always
                                           (cdr (org-make-tags-matcher match))))
                            matchers))))))))

(defun mcp-server-tools-org-match-heading-p (matcher)
  "Return non-nil if the heading at point passes Org's MATCHER."
  (let ((case-fold-search t)
        ;; Org 9.5 would answer with the properties of the last heading.
        (org-cached-props nil))
    (funcall matcher (org-get-todo-state) (org-get-tags) (org-reduced-level (org-current-level)))))

(provide 'mcp-server-tools-org-syntax)
;;; mcp-server-tools-org-syntax.el ends here
