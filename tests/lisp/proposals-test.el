;;; proposals-test.el --- What a proposal merges with, and what its client is told  -*- lexical-binding: t; -*-

;;; Code:

(require 'test-support)
(require 'mcp-server-change-proposal)

(setq mcp-server-security-allowed-directories (list default-directory))

(defun proposals-test-file (text)
  "Return the name of a new file with TEXT."
  (let ((coding-system-for-write 'utf-8-unix))
    (test-support-write (make-temp-name "file") text)))

(defun proposals-test-propose (&rest arguments)
  "Return the proposal that the plist ARGUMENTS make."
  (mcp-server-change-proposal-find (alist-get 'proposal_id (apply #'test-support-json "propose-edit" arguments))))

(defun proposals-test-accept (proposal)
  "Accept PROPOSAL, and return its status."
  (plist-get (mcp-server-change-proposal-decide proposal t nil) :status))

(defun proposals-test-disk (file)
  "Return the text of FILE, with its line ends as they are."
  (with-temp-buffer
    (let ((coding-system-for-read 'utf-8-unix)) (insert-file-contents file))
    (buffer-string)))

(defun proposals-test-random-text ()
  "Return a few lines, some of which other such texts have too."
  (mapconcat (lambda (_) (seq-random-elt '("a" "b " "é" "\n" "\n" "one two\n" "@@ x\n" "\\ y\n" "-\n")))
             (make-list (random 40) nil) ""))

(defun proposals-test-replace (text replacements)
  "Return TEXT with REPLACEMENTS, as an adapter makes them."
  (with-temp-buffer
    (insert text)
    (dolist (each (reverse (append replacements nil)) (buffer-string))
      (goto-char (point-min))
      (forward-line (1- (plist-get each :line)))
      (delete-region (point) (progn (forward-line (plist-get each :count)) (point)))
      (insert (plist-get each :text)))))

(test-support-table proposals-test-meanwhile `(,how ,meanwhile ,expected)
    (cl-loop for how in '(typed written closed)
             append (mapcar (lambda (row) (cons how row))
                            '(("0\n1\n2\n3\n" "0\n1\ntwo\n3\n")
                              ("1!\n2\n3!\n" "1!\ntwo\n3!\n")
                              ("2\n" "two\n")
                              ("1\ntwo\n3\n4\n" "1\ntwo\n3\n4\n")
                              ("1\n2!\n3\n" nil)
                              ("1\n3\n" nil))))
  (let* ((file (proposals-test-file "1\n2\n3\n"))
         (buffer (find-file-noselect file))
         (proposal (proposals-test-propose :file file :content "1\ntwo\n3\n")))
    (when (eq how 'closed) (kill-buffer buffer))
    (if (eq how 'typed)
        (with-current-buffer buffer (erase-buffer) (insert meanwhile))
      (test-support-write file meanwhile)
      (set-file-times file (time-add nil 10)))
    (should (equal (proposals-test-accept proposal) (if expected "accepted" "stale")))
    (should (equal (if (eq how 'typed) (with-current-buffer buffer (buffer-string)) (proposals-test-disk file))
                   (or expected meanwhile)))))

(ert-deftest proposals-test-a-file-that-cannot-be-saved-stops-all ()
  (let* ((first (proposals-test-file "1\n"))
         (second (proposals-test-file "2\n"))
         (proposal (proposals-test-propose
                    :files `[(:file ,first :content "one\n") (:file "made" :content "new\n")
                             (:file ,second :content "two\n")])))
    (with-current-buffer (get-file-buffer second)
      (add-hook 'write-contents-functions (lambda () (error "No room")) nil t))
    (should (equal (proposals-test-accept proposal) "failed"))
    (should (equal (mapcar #'proposals-test-disk (list first second)) '("1\n" "2\n")))
    (should-not (file-exists-p "made"))))

(ert-deftest proposals-test-an-empty-file-is-created-beside-a-buffer ()
  (with-current-buffer (get-buffer-create "notes") (insert "old"))
  (should (equal (proposals-test-accept
                  (proposals-test-propose :files [(:file "pkg/__init__.py") (:buffer "notes" :content "new")]))
                 "accepted"))
  (should (equal (proposals-test-disk "pkg/__init__.py") ""))
  (should (equal (with-current-buffer "notes" (buffer-string)) "new")))

(ert-deftest proposals-test-a-new-file-that-someone-else-made-is-not-overwritten ()
  (let ((proposal (proposals-test-propose :file "raced" :content "mine\n")))
    (test-support-write "raced" "theirs\n")
    (should (equal (proposals-test-accept proposal) "stale"))
    (should (equal (proposals-test-disk "raced") "theirs\n"))))

(ert-deftest proposals-test-a-host-is-given-what-changed-on-disk-too ()
  (let* ((file (proposals-test-file "1\n2\n3\n"))
         (proposal (proposals-test-propose :file file :content "one\n2\n3\n" :external t)))
    (test-support-write file "1\n2\nthree\n")
    (should (equal (plist-get (mcp-server-change-proposal-decide proposal t nil) :replacements)
                   [(:line 3 :count 1 :text "three\n")]))
    (should (equal (proposals-test-disk file) "1\n2\nthree\n"))))

(ert-deftest proposals-test-any-amendment-reaches-the-host-and-lines-are-found ()
  (random "amendments")
  (with-current-buffer (find-file-noselect (proposals-test-file ""))
    (dotimes (_ 300)
      (let ((old (proposals-test-random-text))
            (proposed (concat "new" (proposals-test-random-text)))
            (amended (proposals-test-random-text)))
        (ert-info ((prin1-to-string (list old proposed amended)))
          (let ((coding-system-for-write 'utf-8-unix))
            (write-region old nil buffer-file-name nil 'silent))
          (let ((patch (mcp-server-change-patch-make-external (current-buffer) proposed)))
            (mcp-server-change-patch-amend patch amended)
            (should (equal (mcp-server-change-patch-result patch) amended))
            (should (equal (proposals-test-replace proposed (mcp-server-change-patch-replacements patch amended))
                           amended))
            (dolist (hunk (mcp-server-change-patch-hunks patch))
              (cl-loop for line in (cdr (split-string (mcp-server-change-hunk-diff hunk) "\n" t))
                       for (side . offset) in (mcp-server-change-patch-anchors hunk)
                       unless (string-prefix-p "\\" line)
                       do (should (equal (car (split-string (substring (if (eq side 'old) old amended) offset) "\n"))
                                         (substring line 1)))))))))))

;;; proposals-test.el ends here
