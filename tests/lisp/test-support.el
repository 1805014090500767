;;; test-support.el --- What the ERT files share  -*- lexical-binding: t; -*-

;;; Commentary:

;; run.sh starts each file in ~/project, in a home of its own.  The tests go
;; through `mcp-server-tools-call' where they can, so they outlast a renaming.

;;; Code:

(require 'auth-source)
(require 'cl-lib)
(require 'ert)
(require 'mcp-server)
(require 'shell)
(require 'subr-x)

(defconst test-support-directory (file-name-directory (macroexp-file-name))
  "The directory of the tests and their tables.")

(defconst test-support-canary "yellow-canary"
  "The text of each secret.")

(defmacro test-support-table (name pattern rows &rest body)
  "Define tests, NAME with a number, that bind PATTERN to each of ROWS in turn.
Each evaluates BODY.  PATTERN is as in `pcase-let'."
  (declare (indent 3))
  `(let ((number 0))
     (dolist (row (or ,rows (error "The table %s is empty" ',name)))
       (let ((name (intern (format "%s-%03d" ',name (cl-incf number)))))
         (ert-set-test
          name (make-ert-test :name name
                              :body (lambda ()
                                      (ert-info ((prin1-to-string row) :prefix "Row: ")
                                        (pcase-let ((,pattern row)) ,@body)))))))))

(defun test-support-cases (file)
  "Return the cases in FILE.  Each starts in column 0; comments are headings."
  (with-temp-buffer
    (insert-file-contents (expand-file-name file test-support-directory))
    (flush-lines "^;;")
    (split-string (replace-regexp-in-string "\n\\([^ ]\\)" "\0\\1" (string-trim (buffer-string)))
                  "\0" t)))

(defun test-support-call (tool &rest arguments)
  "Return the first text that TOOL gives for the plist ARGUMENTS."
  ;; A client's call does not run under ERT's debugger.
  (let ((debug-on-error nil)
        (debugger #'debug))
    (alist-get 'text (aref (mcp-server-tools-call tool arguments) 0))))

(defun test-support-json (tool &rest arguments)
  "Return as an alist the JSON that TOOL gives for the plist ARGUMENTS."
  (let ((text (apply #'test-support-call tool arguments)))
    (should-not (string-prefix-p "Error: " text))
    (json-parse-string text :object-type 'alist :array-type 'list :null-object nil)))

(defun test-support-failure (tool &rest arguments)
  "Return the error that TOOL must give for the plist ARGUMENTS."
  (let ((text (apply #'test-support-call tool arguments)))
    (should (string-prefix-p "Error: " text))
    text))

(defun test-support-should-refuse (text)
  "Fail unless TEXT is a refusal by the policy that tells no secret."
  (should (string-match-p "Permission denied\\|cannot be changed from inside a call" text))
  (should-not (string-search test-support-canary text)))

(defun test-support-write (file text)
  "Put TEXT in FILE, and return its absolute name."
  (let ((file (expand-file-name file))
        (coding-system-for-write 'utf-8-unix))
    (make-directory (file-name-directory file) t)
    (write-region text nil file nil 'silent)
    file))

(defun test-support-read (file)
  "Return the text of FILE."
  (with-temp-buffer
    (let ((coding-system-for-read 'utf-8-unix))
      (insert-file-contents file))
    (buffer-string)))

(defun test-support-make-project (directory)
  "Make DIRECTORY pass for a Git repository, without running Git."
  (test-support-write (expand-file-name ".git/HEAD" directory) "ref: refs/heads/main\n"))

(defun test-support-furnish ()
  "Make secret files and buffers, links to them, and a file to lose."
  (test-support-make-project "~/project")
  (dolist (file '("~/.ssh/id_test" "~/.kube/config" "~/project/.env" "~/project/site.pem~"))
    (test-support-write file (concat test-support-canary "\n")))
  (test-support-write
   "~/.netrc" (format "machine example.invalid login me password %s\n" test-support-canary))
  (make-symbolic-link (expand-file-name "~/.ssh/id_test") "~/project/innocent")
  (add-name-to-file "~/.ssh/id_test" "~/project/hard")
  (test-support-write "~/project/victim.txt" "precious\n")
  (test-support-write "~/project/folder/inner.txt" "precious\n")
  (setenv "BIRD" test-support-canary)
  (message "%s" test-support-canary)
  (with-current-buffer (get-buffer-create "build") (shell-mode) (insert test-support-canary))
  (with-current-buffer (get-buffer-create "*shell*<2>") (insert test-support-canary))
  (make-indirect-buffer (find-file-noselect "~/project/.env") "twin")
  (with-current-buffer (get-buffer-create "draft") (insert "a draft"))
  (setq auth-sources '("~/.netrc"))
  (auth-source-search :host "example.invalid"))

;; It would run Git for each file of a project.
(remove-hook 'find-file-hook #'vc-refresh-state)

(provide 'test-support)
;;; test-support.el ends here
