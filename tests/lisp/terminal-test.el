;;; terminal-test.el --- A terminal's output as text, and its half-typed line  -*- lexical-binding: t; -*-

;;; Code:

(require 'ert)
(require 'mcp-server-tools-eval-terminal)

(ert-deftest terminal-output-reads-as-it-is-drawn ()
  (let ((locale-coding-system 'utf-8))
    (pcase-dolist (`(,bytes ,text)
                   '(("\e[1;31mred\e[0m\r\n\e[?2004h$ " "red\n$ ")
                     ("10%\r50%\r100%\r\n" "100%\n")
                     ("abc\b \bd" "abd")
                     ("long line\r\e[Kshort\n" "short\n")
                     ("\e]0;title\a\e]7;file:///x\e\\\e(Bé" "é")
                     ("\032/tmp\r\n$ " "$ ")
                     ("% \e[20C12:00\e[25D" "% ")
                     ("a\e[99999999999999999999999Db\e[" "b")))
      (should (equal (mcp-server-tools-eval-terminal-render (encode-coding-string bytes 'utf-8)) text)))))

(ert-deftest terminal-typed-text-is-what-erasing-took ()
  (pcase-dolist (`(,line ,bare ,keys)
                 '((("$ " . "") ("$ " . "") nil)
                   (("$ echo > " . "") ("$ " . "") "echo > ")
                   (("$ l" . "s") ("$ " . "") "ls\C-b")
                   (("% ls" . "     12:00") ("% " . "       12:00") "ls")
                   (("<scrolled" . "") ("$ " . "") "\C-y")))
    (should (equal (mcp-server-tools-eval-terminal-typed line bare) keys))))

;;; terminal-test.el ends here
