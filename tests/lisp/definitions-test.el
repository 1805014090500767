;;; definitions-test.el --- Definitions by name, where no language server runs  -*- lexical-binding: t; -*-

;;; Code:

(require 'test-support)

(call-process "git" nil nil nil "init" "-q" (expand-file-name "~/project"))
(find-file (test-support-write "~/project/open.txt" ""))

(defconst definitions-test-files
  '(("cart.py" . "import os

class Cart:
    def add(self):
        return 1

    @cached(
        size=2,
    )
    @property
    def total(self):
        text = '''
at the margin'''

        return text

class Order:
    def total(self):
        return 0

def add():
    pass")
    ("tea.el" . "(defvar tea 1)

;; Brews.
(defun tea (cups)
  \"Doc.\"
  cups)

(progn
  (defun tea.pour/all ()
    2)
  (message \"x\"))
")
    ("shape.c" . "struct box { int w; };

static int
area(struct box b)
{
  return b.w;
}

int one(void) { return 1; }
")
    ("twice.cpp" . "int zero;\n\ntemplate <typename T,\n          int N>\nT twice(T x) {\n  return x;\n}\n")
    ("app.js" . "function first() {
  return \"}\";
}

function second() {
  return 2;
}
")
    ("run.sh" . "greet() {\n  echo hi\n}\n\ngreet\n")
    ("notes.org" . "* Tea\nHot.\n** Green\nMild.\n\n* Coffee v1.2\nBlack.\n")))

(defun definitions-test-file (name &optional text)
  "Return a new file like NAME, with TEXT or else that of NAME in the table."
  (test-support-write (make-temp-file (expand-file-name "~/project/") nil (concat "-" name))
                      (or text (cdr (assoc name definitions-test-files)))))

(defun definitions-test-lines (file definition &rest arguments)
  "Return the first and last line that reading DEFINITION in FILE gives.
ARGUMENTS are further ones of the tool."
  (let* ((text (apply #'test-support-call "read-buffer" :file file :definition definition arguments))
         (lines (mapcar #'string-to-number (cdr (split-string text "\n" t)))))
    (should-not (string-prefix-p "Error: " text))
    (list (car lines) (car (last lines)))))

(test-support-table definitions-test-extent `(,name ,definition . ,lines)
    '(("cart.py" "Cart" 3 15) ("cart.py" "Cart.add" 4 5) ("cart.py" "Cart.total" 7 15)
      ("cart.py" "Order::total" 18 19) ("cart.py" "add" 21 22) ("cart.py" "total:18" 18 19)
      ("tea.el" "tea" 4 6) ("tea.el" "Variables.tea" 1 1) ("tea.el" "tea.pour/all" 9 10)
      ("shape.c" "area" 3 7) ("shape.c" "one" 9 9) ("twice.cpp" "twice" 3 7)
      ("app.js" "first" 1 3) ("app.js" "second" 5 7)
      ("run.sh" "greet" 1 3)
      ("notes.org" "Tea" 1 4) ("notes.org" "Green" 3 4) ("notes.org" "Coffee v1.2" 6 7))
  (should (equal (definitions-test-lines (definitions-test-file name) definition) lines)))

(ert-deftest definitions-test-a-part-of-one-is-read ()
  (let ((file (definitions-test-file "cart.py")))
    (should (equal (definitions-test-lines file "Cart" :start_line 7 :line_count 2) '(7 8)))
    (should (equal (definitions-test-lines file "Cart" :start_line -2) '(14 15)))))

(test-support-table definitions-test-bad-name `(,definition ,message)
    '(("total" "Cart.total:11, Order.total:18") ("totl" "nearest are: Cart.total:11") ("%s\\(" "has no %s\\(")
      ("." "has no ."))
  (should (string-search message (test-support-failure "read-buffer" :file (definitions-test-file "cart.py")
                                                       :definition definition))))

(test-support-table definitions-test-indentation new
    '("    def f(self):\n        return 2" "    def f(self):\n        return 2\n"
      "def f(self):\n    return 2" "def f(self):\n        return 2")
  (let ((file (definitions-test-file "a.py" "class A:\r\n    def f(self):\r\n        return 1\r\n\r\nx = 1\r\n")))
    (test-support-json "edit-buffer" :file file :edits `[(:definition "A.f" :new_text ,new)])
    (should (equal (test-support-read file) "class A:\r\n    def f(self):\r\n        return 2\r\n\r\nx = 1\r\n"))))

(ert-deftest definitions-test-edits-of-both-kinds-apply-in-order ()
  (let ((file (definitions-test-file "app.js")))
    (test-support-json "edit-buffer" :file file
                       :edits [(:old_text "function first" :new_text "// a\n// b\nfunction first")
                               (:definition "second" :new_text "const second = 2;")
                               (:old_text "= 2" :new_text "= 3")])
    (should (equal (test-support-read file)
                   "// a\n// b\nfunction first() {\n  return \"}\";\n}\n\nconst second = 3;\n"))
    (test-support-json "edit-buffer" :file file :edits [(:definition "first" :new_text "")])
    (should (equal (test-support-read file) "// a\n// b\n\nconst second = 3;\n"))))

(test-support-table definitions-test-bad-edit `(,edits ,message)
    '(([(:definition "Cart" :new_text "class Cart: pass") (:definition "Cart.add" :new_text "x")] "earlier edit")
      ([(:definition "Cart" :new_text "") (:old_text "absent" :new_text "")] "Edit 2")
      ([(:definition "Cart" :old_text "Cart" :new_text "")] "only new_text")
      ([(:new_text "x")] "old_text is empty"))
  (let ((file (definitions-test-file "cart.py")))
    (should (string-search message (test-support-failure "edit-buffer" :file file :edits edits)))
    (should (equal (test-support-read file) (cdr (assoc "cart.py" definitions-test-files))))))

(ert-deftest definitions-test-format-indents-only-where-that-is-harmless ()
  (let ((file (definitions-test-file "a.el" "(defun a ()\n1)\n")))
    (test-support-json "code-action" :file file :kind "format")
    (should (equal (test-support-read file) "(defun a ()\n  1)\n")))
  (dolist (name '("a.py" "a.mk"))
    (should (string-search "No language server"
                           (test-support-failure "code-action" :file (definitions-test-file name "a:\n\tb\n")
                                                 :kind "format")))))

(ert-deftest definitions-test-names-are-found-in-closed-files-and-drafts ()
  (test-support-write "~/project/one.py" "class Kettle:\n    def boil_water(self):\n        boil()\n")
  (test-support-write "~/project/hidden.py" "def boil_secret(): pass\n")
  (with-current-buffer (find-file-noselect (test-support-write "~/project/two.el" ""))
    (insert "(defun boil ())\n")
    (let ((mcp-server-security-sensitive-file-patterns '("hidden.py")))
      (should (equal (mapcar (lambda (entry) (let-alist entry (list .name .container .line)))
                             (alist-get 'locations (test-support-json "find-symbols" :query "BOIL" :file "two.el")))
                     '(("boil" nil 1) ("boil_water" "Kettle" 2)))))))

;;; definitions-test.el ends here
