;;; project-search-test.el --- Globs, and what grep looks for  -*- lexical-binding: t; -*-

;;; Code:

(require 'ert)
(require 'mcp-server)
(require 'mcp-server-tools-buffers-project)

(ert-deftest project-search-globs ()
  (pcase-dolist (`(,glob ,yes ,no)
                 '(("*.py" ("a.py" "x/y/.b.py") ("a.pyc" "apy" "A.PY"))
                   ("src/*.c" ("src/a.c") ("src/x/a.c" "lib/src/a.c"))
                   ("./src/**/*.{c,h}" ("src/a.c" "src/x/y/a.h") ("src/a.o" "a.c"))
                   ("**/test_?.py" ("test_a.py" "x/test_b.py") ("test_ab.py" "mytest_a.py"))
                   ("docs/" ("docs/a" "x/docs/a") ("docs2/a"))
                   ("[!a-c]*" ("d") ("a" "c1"))
                   ("!*.md" ("a.c") ("x/a.md"))
                   ("a+(b),\\*[" ("a+(b),*[") ("aa(b),x["))))
    (let ((match (mcp-server-tools-buffers-project-glob glob)))
      (should (equal (cons glob (seq-filter match (append yes no))) (cons glob yes))))))

(ert-deftest project-search-clues-are-the-longest-sure-text ()
  (pcase-dolist (`(,regexp . ,clues)
                 '(("def +total_[a-z]+" "total_[a-z]") ("a\\.b*" "a\\.") ("one\\|\\_<two\\_>" "one" "two")
                   ("x\\(?:alpha\\|beta\\)" "alpha" "beta") ("\\(long\\)?z" "z")
                   ("[XY][0-9]\\{3\\}" "[XY][0-9]") ("f(x|" "f[(]x[|]") ("\\w+" "")))
    (should (equal (mcp-server-tools-buffers-project-clues regexp t) clues))))

(ert-deftest project-search-every-match-has-a-clue ()
  (random "clues")
  (let ((parts ["a" "b" "ab" "é" "." "*" "+" "?" "\\(" "\\(?:" "\\)" "\\|" "[ab]" "[^]a]" "[[:alpha:]]"
                "\\{2\\}" "\\{,1\\}" "\\{0\\}" "\\." "\\\\" "\\w" "\\sw" "\\b" "\\1" "^" "$" "]" "\n"])
        (case-fold-search nil)
        (matches 0))
    (dotimes (_ 5000)
      (let ((regexp (mapconcat (lambda (_) (seq-random-elt parts)) (make-list (1+ (random 6)) nil) "")))
        (dotimes (_ 5)
          (let ((text (concat (mapcar (lambda (_) (seq-random-elt "aabbé.*]\\\n")) (make-list 6 nil)))))
            (when (ignore-error invalid-regexp (string-match-p regexp text))
              (setq matches (1+ matches))
              (unless (seq-some (lambda (clue) (string-match-p clue text))
                                (mcp-server-tools-buffers-project-clues regexp t))
                (ert-fail (list regexp text))))))))
    (should (> matches 1000))))

;;; project-search-test.el ends here
