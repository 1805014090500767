;;; mcp-server-org-date.el --- Read the dates that a client gives  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `org-read-date' takes any text and answers today for what it cannot
;; read.  Here the text must first have a form that Org knows.

;;; Code:

(require 'calendar)
(require 'org)
(require 'parse-time)
(require 'mcp-server-base)

(defvar org-time-was-given)
(defvar org-end-time-was-given)

(defconst mcp-server-org-date--cookie-regexp
  " +\\(\\(?:[.+]?\\+\\|--?\\)[0-9]\\{1,4\\}[hdwmy]\\(?:/[0-9]\\{1,4\\}[hdwmy]\\)?\\)\\'"
  "A repeater or a warning period that ends a date.")

(defconst mcp-server-org-date--time-regexp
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

(defconst mcp-server-org-date--words
  '(("" . "+0d") ("." . "+0d") ("today" . "+0d") ("tomorrow" . "+1d") ("yesterday" . "-1d"))
  "Names of days, and Org's way to say each.")

(defconst mcp-server-org-date--max-length 100
  "The most characters in a date.
No date is longer, so longer text is refused before it is parsed.")

(defun mcp-server-org-date-parse (text what &optional old)
  "Return the date TEXT as (TIME CLOCK COOKIES), or fail and call it WHAT.
TIME is a time value on that day, CLOCK the time of day as Org writes it
or nil, and COOKIES the repeater and warning period or nil.  OLD is the
timestamp whose repeater and warning period hold unless TEXT has its own,
and from which a doubled sign counts, as in \"++1w\"."
  (or (and (<= (length text) mcp-server-org-date--max-length)
           (mcp-server-org-date--parse (mcp-server-org-date--plain text) old))
      (mcp-server-fail "%s %S is not a date; try today, +2d, fri, 2025-01-20 09:00 \
or <2025-01-20 Mon +1w>" what (truncate-string-to-width text 60 nil nil t))))

(defun mcp-server-org-date--plain (text)
  "Return TEXT in lower case, without brackets or the day name of a timestamp."
  (let ((text (downcase (string-join (split-string text) " "))))
    (when (string-match "\\`[[<]\\([0-9]+-[0-9]+-[0-9]+\\)\\(?: [^] +0-9>.-]+\\.?\\)?\
\\(\\(?: .*\\)?\\)[]>]\\'" text)
      (setq text (concat (match-string 1 text) (match-string 2 text))))
    (replace-regexp-in-string "\\`\\([0-9-]\\{10\\}\\)t\\([0-9]+:[0-9]+\\)\\(?::00\\)?\\'"
                              "\\1 \\2" text t)))

(defun mcp-server-org-date--parse (text old)
  "Return the plain date TEXT as `mcp-server-org-date-parse' does, or nil.
OLD is as there."
  (let (cookies clock)
    (while (and (string-match mcp-server-org-date--cookie-regexp text)
                (< (length cookies) 2))
      (push (match-string 1 text) cookies)
      (setq text (substring text 0 (match-beginning 0))))
    (when (string-match "\\`\\(?:now\\|\\([-+][0-9]\\{1,4\\}\\)h\\)\\'" text)
      (let ((hours (string-to-number (or (match-string 1 text) "0"))))
        (setq text (format-time-string "%F %R" (time-add nil (* 3600 hours))))))
    (when (string-match mcp-server-org-date--time-regexp text)
      (let ((given (match-string 1 text)))
        (setq text (string-trim (replace-match " " t t text))
              clock (mcp-server-org-date--clock given))))
    (when-let* (((or clock (not (string-empty-p text))))
                (time (mcp-server-org-date--day text old)))
      (list time clock (mcp-server-org-date--cookies cookies old)))))

(defun mcp-server-org-date--cookies (cookies old)
  "Return one repeater and one warning period, from COOKIES or else from OLD."
  (let ((all (append cookies (and old (string-match-p org-ts-regexp old) (split-string old "[ >]")))))
    (org-string-nw-p
     (string-join (cl-loop for kind in '("\\`[.+]?\\+[0-9]" "\\`--?[0-9]")
                           when (cl-find kind all :test #'string-match-p) collect it)
                  " "))))

(defun mcp-server-org-date--clock (text)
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

(defun mcp-server-org-date--day (text old)
  "Return noon on the day TEXT, or nil if there is no such day.
OLD is as in `mcp-server-org-date-parse'."
  (let* ((text (or (cdr (assoc text mcp-server-org-date--words)) text))
         (form (mcp-server-org-date--form text))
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

(defun mcp-server-org-date--form (text)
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

(provide 'mcp-server-org-date)
;;; mcp-server-org-date.el ends here
