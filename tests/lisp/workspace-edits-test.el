;;; workspace-edits-test.el --- Edits that make, move and delete files  -*- lexical-binding: t; -*-

;;; Commentary:

;; The steps are those that a language server sends.  No one server sends them all.

;;; Code:

(require 'test-support)
(require 'mcp-server-deftool)
(require 'mcp-server-tools-code-edit)

(defvar workspace-edits-test-steps nil
  "The steps that the tool `carry-out' takes.")

(mcp-server-deftool carry-out ()
  "Carry out the steps of the test."
  :effect write
  (mcp-server-tools-code-edit-result (mcp-server-tools-code-edit-apply workspace-edits-test-steps nil nil) nil))

(test-support-make-project "~/project")
(find-file (test-support-write "~/project/open.txt" ""))
(setq make-backup-files nil)

(defconst workspace-edits-test-files '(("a" . "A\n") ("b" . "B\n") ("d/.env" . "E\n") ("e/c" . "C\n")))

(defun workspace-edits-test-edit (text &optional line character end-line end-character)
  "Return an edit to TEXT from LINE and CHARACTER to END-LINE and END-CHARACTER."
  `( :newText ,text
     :range ( :start (:line ,(or line 0) :character ,(or character 0))
              :end (:line ,(or end-line 0) :character ,(or end-character 0)))))

(defun workspace-edits-test-furnish ()
  "Return a new directory with the files of the table."
  (let ((root (file-name-as-directory (make-temp-file (expand-file-name "~/project/") t))))
    (pcase-dolist (`(,name . ,text) workspace-edits-test-files) (test-support-write (concat root name) text))
    root))

(defun workspace-edits-test-tree (root)
  "Return the files below ROOT with their texts, and the empty directories."
  (sort (mapcan (lambda (file)
                  (cond ((file-regular-p file) (list (cons (file-relative-name file root) (test-support-read file))))
                        ((directory-empty-p file) (list (list (file-relative-name file root))))))
                (directory-files-recursively root "" t))
        (lambda (a b) (string< (car a) (car b)))))

(defun workspace-edits-test-run (root steps)
  "Carry out STEPS, whose names are relative to ROOT, and return the answer."
  (let ((workspace-edits-test-steps
         (mapcar (lambda (step)
                   (pcase step
                     (`(edit ,file ,text) `(edit ,(concat root file) [,(workspace-edits-test-edit text)] nil))
                     (`(move ,from ,to . ,options) `(move ,(concat root from) ,(concat root to) ,options))
                     (`(,kind ,file . ,options) (list kind (concat root file) options))))
                 steps)))
    (test-support-call "carry-out")))

(test-support-table workspace-edits-test-outcome `(,steps ,gone . ,new)
    '((((edit "a" "1") (move "a" "n/m") (edit "n/m" "2")) ("a") ("n/m" . "21A\n"))
      (((edit "e/c" "1") (move "e" "f") (create "e/c") (edit "e/c" "2")) ("e/c") ("e/c" . "2") ("f/c" . "1C\n"))
      (((move "a" "t") (move "b" "a") (move "t" "b") (edit "a" "1")) ("a" "b") ("a" . "1B\n") ("b" . "A\n"))
      (((edit "a" "1") (delete "a") (move "b" "a")) ("a" "b") ("a" . "B\n"))
      (((create "a" :ignoreIfExists t) (delete "x" :ignoreIfNotExists t) (create "n")) () ("n" . "")))
  (let ((root (workspace-edits-test-furnish)))
    (should-not (string-prefix-p "Error" (workspace-edits-test-run root steps)))
    (should-not (cl-set-exclusive-or
                 (workspace-edits-test-tree root)
                 (append new (seq-remove (lambda (file) (member (car file) gone)) workspace-edits-test-files))
                 :test #'equal))))

(test-support-table workspace-edits-test-nothing `(,last ,message)
    '(((move "e/c" "d") "nothing is overwritten")
      ((create "e/c") "nothing is overwritten")
      ((create "e/c" :overwrite t) "Permission denied")
      ((delete "e" :recursive t) "Permission denied")
      ((move "d" "x") "Permission denied")
      ((move "e/c" "e/.dir-locals.el") "Permission denied")
      ((move "e" "../../outside") "Permission denied")
      ((edit "d/.env" "1") "Permission denied")
      ((move "e" "e/f/g") "into itself")
      ((move "e/c" "e/c/x") "Nothing was changed\\|into itself")
      ((edit "missing" "1") "no file")
      ((edit "e/c" "%%(evil)\n") "Permission denied"))
  (let* ((root (workspace-edits-test-furnish))
         (mcp-server-security-prompt-for-permissions nil)
         (buffers (list (find-file-noselect (concat root "a")) (find-file-noselect (concat root "b")))))
    (should (string-match-p message (workspace-edits-test-run
                                     root `((edit "a" "1") (move "a" "n/m") (create "o/p") (edit "o/p" "2")
                                            (delete "b") ,last))))
    (should (equal (workspace-edits-test-tree root) workspace-edits-test-files))
    (should (equal (mapcar (lambda (buffer)
                             (with-current-buffer buffer (list buffer-file-name (buffer-string) (buffer-modified-p))))
                           buffers)
                   `((,(concat root "a") "A\n" nil) (,(concat root "b") "B\n" nil))))))

(ert-deftest workspace-edits-test-a-draft-is-not-deleted-unasked ()
  (let ((root (workspace-edits-test-furnish))
        (mcp-server-security-prompt-for-permissions nil))
    (with-current-buffer (find-file-noselect (concat root "a"))
      (insert "draft")
      (test-support-should-refuse (workspace-edits-test-run root '((delete "a"))))
      (should (equal (buffer-string) "draftA\n")))))

(test-support-table workspace-edits-test-text `(,edits ,expected)
    '(((("x") ("y")) "xyold\nstays\nold")
      ((("z" 2 0 2 3) ("new" 0 0 0 3) ("!" 9 0 9 0)) "new\nstays\nz!")
      ((("newer\r\nstays\r\nnewer" 0 0 9 0)) "newer\nstays\nnewer"))
  (with-temp-buffer
    (insert "old\nstays\nold")
    (let ((marker (copy-marker 7)))
      (mcp-server-tools-code-edit--replace
       `(,(current-buffer) (,(mapcar (lambda (edit) (apply #'workspace-edits-test-edit edit)) edits) nil)))
      (should (equal (buffer-string) expected))
      (should (eq (char-after marker) ?a)))))

(ert-deftest workspace-edits-test-a-snippet-loses-its-fields ()
  (should (equal (mcp-server-tools-code-edit--new-text '(:newText "fn $0f(${1:a}) \\$1" :insertTextFormat 2))
                 "fn f(a) $1")))

;;; workspace-edits-test.el ends here
