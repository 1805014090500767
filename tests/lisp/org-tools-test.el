;;; org-tools-test.el --- The dates, matches and fields that the Org tools read  -*- lexical-binding: t; -*-

;;; Code:

(require 'org)
(require 'test-support)

(defvar org-tools-test-ran nil
  "Non-nil once `org-tools-test-payload' was evaluated.")

(defconst org-tools-test-payload "(progn (setq org-tools-test-ran t) nil)"
  "Lisp that shows whether it was evaluated.")

(defun org-tools-test-file (text)
  "Make a new tasks.org with TEXT the only agenda file, and return its name."
  (setq system-time-locale "C"
        mcp-server-security-prompt-for-permissions nil
        org-directory (make-temp-file (expand-file-name "~/org") t)
        org-agenda-files (list org-directory))
  (test-support-write (expand-file-name "tasks.org" org-directory) text))

(defun org-tools-test-stamp (days &optional rest)
  "Return the timestamp of DAYS from today, with REST after the day's name."
  (pcase-let ((`(,_ ,_ ,_ ,day ,month ,year) (decode-time))
              (system-time-locale "C"))
    (concat (format-time-string "<%F %a" (encode-time 0 0 12 (+ day days) month year)) rest ">")))

(defun org-tools-test-refusal (fields)
  "Return the error for an update with the plist FIELDS, which must change nothing."
  (let* ((text "* TODO Parent\nOld text.\n\n** TODO Child\nChild text.\n* Next\n")
         (file (org-tools-test-file text)))
    (prog1 (apply #'test-support-failure "org-update-node" :file file :outline_path ["Next"] fields)
      (should (equal (test-support-read file) text))
      (should-not (seq-filter #'buffer-modified-p (org-buffer-list 'files)))
      (should-not org-tools-test-ran))))

;;;; Dates

(test-support-table org-tools-test-date `(,text ,expected ,old)
    `(("today" (0))
      ("Tomorrow 3pm" (1 " 15:00"))
      ("yesterday" (-1))
      ("+2d" (2))
      ("++1w" (9) ,(org-tools-test-stamp 2))
      ("fri" (,(1+ (mod (- 4 (decoded-time-weekday (decode-time))) 7))))
      ("9:00-10:30" (0 " 09:00-10:30"))
      ("+1 11am-1:15pm" (1 " 11:00-13:15"))
      ("2045-01-20T09:00" "<2045-01-20 Fri 09:00>")
      ("Jan 20, 2031" "<2031-01-20 Mon>" "<2045-01-20 Fri 09:00>")
      ("20.1.2031 9:00+2" "<2031-01-20 Mon 09:00-11:00>")
      ("1/21/2031" "<2031-01-21 Tue>")
      ("2031-W04-3" "<2031-01-22 Wed>")
      ("<2031-01-20 Mo. 09:00 .+1d/3d>" "<2031-01-20 Mon 09:00 .+1d/3d>")
      ("2031-01-21" "<2031-01-21 Tue .+1d/3d>" "<2031-01-20 Mon 09:00 .+1d/3d>")
      ("today ++1w" (0 " ++1w") "<2031-01-21 Tue .+1d/3d>"))
  (let ((file (org-tools-test-file (if old (format "* A\nSCHEDULED: %s\n" old) "* A\n"))))
    (let-alist (test-support-json "org-update-node" :file file :outline_path ["A"] :scheduled text)
      (should (equal .node.scheduled
                     (if (stringp expected) expected (apply #'org-tools-test-stamp expected)))))))

(test-support-table org-tools-test-not-a-date text
    `("soon" "next week" "2031-02-30" "2031-13-01" "2031-01-20 25:00" "fri maybe"
      "2031-01-20 2031-01-21" "2031-01-20>\n* x" ,(concat "<%%" org-tools-test-payload ">")
      ,(make-string 999 ?9))
  (should (string-search "not a date" (org-tools-test-refusal (list :scheduled text)))))

;;;; Other fields

(test-support-table org-tools-test-bad-field `(,reason . ,fields)
    `(("one line" :title "a\n* b")
      ("both" :deadline "+1d" :clear ["deadline"])
      ("todo_state" :title "DONE it")
      ("priority" :title "a [#A] b")
      ("tags" :title "a :tag:")
      ("COMMENT" :title "COMMENT out")
      ("not a tag" :tags ["a b"])
      ("not a tag" :add_tags ["a:\n* b"])
      ("TODO, DONE" :todo_state "WAIT")
      ("A, B, C" :priority "Z")
      ("one line" :properties (("K" . "v\n:END:")))
      ("not a property name" :properties (("a b" . "v")))
      ("reserved" :properties (("end" . "x")))
      ("reserved" :properties (("SCHEDULED" . "+1")))
      ("left to Org" :properties (("id" . "x")))
      ("only the user" :properties (("CryptKey" . "x")))
      ("not a duration" :properties (("Effort" . "lots")))
      ("run as code" :properties (("header-args:sh" . ,(concat ":dir " org-tools-test-payload))))
      ("not a date" :title "Fine" :body "Fine" :deadline "soon")
      ("Nothing to change"))
  (should (string-search reason (org-tools-test-refusal fields))))

;;;; Matches

(defun org-tools-test-notes ()
  "Make the file that the matches search."
  (org-tools-test-file (format "#+filetags: :home:
* Café :food:
** TODO [#A] 予定 [1/2] :work:
SCHEDULED: %s DEADLINE: %s
*** DONE Child
* [[https://example.org][Link]]
** Twin
** Twin
" (org-tools-test-stamp 0) (org-tools-test-stamp 3 " +1w"))))

(test-support-table org-tools-test-match `(,match . ,titles)
    '(("+work" "予定 [1/2]" "Child")
      ("food-work" "Café")
      ("TODO=\"DONE\"|PRIORITY=\"A\"" "予定 [1/2]" "Child")
      ("/!" "予定 [1/2]")
      ("work/DONE" "Child")
      ("DEADLINE<\"<+4d>\"" "予定 [1/2]")
      ("ITEM={twin}+LEVEL=2" "Twin" "Twin")
      ("CATEGORY=\"tasks\"+LEVEL>2" "Child")
      ("work+TODO!=\"DONE\"" "予定 [1/2]")
      ("ITEM={1/2}" "予定 [1/2]")
      ("ITEM={child\\|café}" "Café" "Child")
      ("nothing"))
  (org-tools-test-notes)
  (let-alist (test-support-json "org-search" :match match)
    (should (equal (mapcar (lambda (node) (alist-get 'title node)) .results) titles))))

(test-support-table org-tools-test-not-a-match match
    (list org-tools-test-payload "work food" (concat "work+" org-tools-test-payload)
          "A=\"x" "(a|b)" "a/TODO=\"B\"" "a/B/C")
  (org-tools-test-notes)
  (should (string-search "cannot read match" (test-support-failure "org-search" :match match)))
  (should (string-search "cannot read match"
                         (test-support-failure "org-agenda" :view "tags" :match match)))
  (should-not org-tools-test-ran))

;;; org-tools-test.el ends here
