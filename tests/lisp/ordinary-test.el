;;; ordinary-test.el --- Each case in ordinary.txt gives its value, with no question  -*- lexical-binding: t; -*-

;;; Code:

(require 'test-support)

(defvar ordinary-test-questions nil
  "What the user would have been asked.")

(defun ordinary-test-evaluate (expression)
  "Return what EXPRESSION gives under the default policy, and note its questions."
  (unless mcp-server-running
    (mcp-server-start-unix)
    (test-support-furnish)
    (test-support-write "~/project/plan.org" "* TODO Water the plants\n")
    (find-file-noselect (test-support-write "~/project/code.py" "x = 1\n"))
    (advice-add 'mcp-server-permission-require-all :before
                (lambda (needs) (push needs ordinary-test-questions))))
  (setq ordinary-test-questions nil)
  (test-support-call "eval-elisp" :expression expression))

(test-support-table ordinary-test `(,expression ,value)
    (mapcar (lambda (case) (split-string case " ⇒ ")) (test-support-cases "ordinary.txt"))
  (should (equal (string-replace "\n" "\\n" (ordinary-test-evaluate expression)) value))
  (should-not ordinary-test-questions))

(test-support-table ordinary-test-deep-nesting `(,opener ,value)
    '(("(1+ " "301") ("(when t " "1") ("(let ((x 1)) " "1"))
  (should (equal (ordinary-test-evaluate
                  (concat (apply #'concat (make-list 300 opener)) "1" (make-string 300 ?\))))
                 value)))

(ert-deftest ordinary-test-questions-would-be-noticed ()
  (ordinary-test-evaluate "(delete-file \"~/project/victim.txt\")")
  (should ordinary-test-questions))

;;; ordinary-test.el ends here
