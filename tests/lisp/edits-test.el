;;; edits-test.el --- What an edit replaces, and how one that misses is explained  -*- lexical-binding: t; -*-

;;; Code:

(require 'test-support)

(defun edits-test-apply (text edit)
  "Return (RESULT . NEW-TEXT) after the plist EDIT in a buffer that holds TEXT."
  (with-current-buffer (generate-new-buffer "edited")
    (insert text)
    (cons (test-support-call "edit-buffer" :buffer (buffer-name) :edits (vector edit))
          (buffer-string))))

(test-support-table edits-test-replacement `(,old ,new ,options ,expected)
    '(("a" "aa" (:replace_all t) "aab Ab\naac\n")
      ("Ab" "\\1 \\& $0" nil "ab \\1 \\& $0\nac\n")
      ("a\\(.\\)" "\\1\\\\\\&" (:regexp t :replace_all t) "b\\ab Ab\nc\\ac\n")
      (".*" "x" (:regexp t :replace_all t) "x\nx\n")
      ("^" "> " (:regexp t :replace_all t) "> ab Ab\n> ac\n")
      ("$" ";" (:regexp t :replace_all t) "ab Ab;\nac;\n"))
  (should (equal (cdr (edits-test-apply "ab Ab\nac\n" `(:old_text ,old :new_text ,new ,@options)))
                 expected)))

(test-support-table edits-test-look-alike `(,text ,old ,named)
    '(("10\u00a0km" "10 km" "U+00A0 NO-BREAK SPACE where old_text has U+0020")
      ("it\u2019s" "it's" "U+2019")
      ("a\tb" "a b" "U+0009")
      ("zero\u200bwidth" "zerowidth" "U+200B")
      ("cafe\u0301 noir" "caf\u00e9 noir" "accent"))
  (pcase-let* ((before (format "first\nsay %s twice\n" text))
               (`(,result . ,after)
                (edits-test-apply before `(:old_text ,(concat "first\nsay " old) :new_text ""))))
    (should (string-search "Line 2 has" result))
    (should (string-search named result))
    (should (equal after before))))

;;; edits-test.el ends here
