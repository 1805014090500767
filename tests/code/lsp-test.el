;;; lsp-test.el --- Answers of language servers other than clangd  -*- lexical-binding: t; -*-

;;; Code:

(require 'ert)
(require 'mcp-server-tools-code-lsp)

(defun lsp-test-range (line character end-line end-character)
  "Return the range from LINE and CHARACTER to END-LINE and END-CHARACTER."
  `( :start (:line ,line :character ,character)
     :end (:line ,end-line :character ,end-character)))

(ert-deftest lsp-test-each-position-encoding-reaches-the-same-character ()
  (pcase-dolist (`(,encoding . ,count) '((nil . 4) ("utf-16" . 4) ("utf-8" . 9) ("utf-32" . 3)))
    (with-temp-buffer
      (insert "\né日😀x\n")
      (let ((move (mcp-server-tools-code-lsp-mover encoding)))
        (should (eq (char-after (mcp-server-tools-code-lsp-position `(:line 1 :character ,count) move)) ?x))
        (should (eq (char-after (mcp-server-tools-code-lsp-position '(:line 1 :character 99) move)) ?\n))))))

(ert-deftest lsp-test-a-flat-outline-is-nested-by-its-lines ()
  (let ((outline (mcp-server-tools-code-lsp--tree
                  (vector `(:name "fill" :kind 6 :location (:range ,(lsp-test-range 1 4 2 0)))
                          `(:name "self" :kind 13 :location (:range ,(lsp-test-range 1 13 1 17)))
                          `(:name "boil" :kind 99 :location (:range ,(lsp-test-range 4 0 5 0)))
                          `(:name "Pot" :kind 5 :location (:range ,(lsp-test-range 0 0 2 9)))))))
    (should (equal (seq-map (lambda (entry) (plist-get entry :name)) outline) '("Pot" "boil")))
    (should (equal (plist-get (aref (plist-get (aref outline 0) :children) 0) :kind) "method"))
    (should-not (plist-get (aref (plist-get (aref outline 0) :children) 0) :children))))

(ert-deftest lsp-test-hover-in-each-form ()
  (dolist (contents '("int x" (:kind "markdown" :value "int x\n") [(:language "c" :value "int x")]))
    (should (equal (mcp-server-tools-code-lsp--hover-text (list :contents contents)) "int x"))))

;;; lsp-test.el ends here
