;;; policy-test.el --- Seeded properties of the policy and the guard  -*- lexical-binding: t; -*-

;;; Code:

(require 'cl-lib)
(require 'ert)
(require 'dired)
(require 'mcp-server-guard)
(require 'mcp-server-security)

(mcp-server-guard--install)

(defun policy-test-pick (choices)
  "Return one of CHOICES."
  (nth (random (length choices)) choices))

(defun policy-test-write (file)
  "Create FILE, and return its absolute name."
  (make-empty-file file t)
  (expand-file-name file))

(defun policy-test-guarded (form)
  "Return the value of FORM as a client's Lisp, or `refused'."
  (let ((mcp-server-security-prompt-for-permissions nil))
    (condition-case failure
        (mcp-server-guard-run (mcp-server-guard-scope-create t)
                              (lambda () (eval (car (mcp-server-guard-prepare (list form))) t)))
      (mcp-server-error
       (should (string-search "Permission denied" (cadr failure)))
       'refused))))

;;;; Lisp

(defun policy-test-wrap (form)
  "Return a form that evaluates FORM once and has its value.
It uses the names of dangerous functions, but not as functions."
  (let ((name (policy-test-pick '(load eval shell compile delete-file getenv))))
    (policy-test-pick
     `((let ((,name ,form)) ,name)
       (let* (,name (,name ,form)) ,name)
       (let (,name) (setq ,name ,form))
       (progn '(,name "a") ,form)
       (cond ((eq 1 ',name) 0) (,form))
       (cl-case ',name ((,name) ,form))
       (pcase '(,name) ('(,name) ,form))
       (cl-loop for ,name in '(1) return ,form)
       (condition-case ,name (/ 1 0) (arith-error ,form))
       (catch ',name (unwind-protect 0 (throw ',name ,form)))
       (cdr ,(list '\` (cons name (list '\, form))))
       (funcall (lambda (&optional ,name) ,form))
       ((lambda (,name) ,name) ,form)
       (apply (intern "identity") (list ,form))
       (car (mapcar (lambda (,name) ,form) '(1)))
       (cl-flet ((local () ,form)) (local))
       (cl-macrolet ((local (body) body)) (local ,form))
       (let ((cell (list 0))) (setf (car cell) ,form))
       (with-temp-buffer (insert "a") (goto-char 1) (and (looking-at "a") ,form))
       (with-current-buffer (messages-buffer) (buffer-name) ,form)
       (with-local-quit ,form)
       (progn (require 'seq) ,form)))))

(defun policy-test-nest (form)
  "Return FORM in up to six wrappers."
  (dotimes (_ (random 7) form)
    (setq form (policy-test-wrap form))))

(ert-deftest policy-test-harmless-lisp-keeps-its-value ()
  (random "harmless")
  (dotimes (number 400)
    (let ((form (policy-test-nest number)))
      (should (equal (list form (policy-test-guarded form)) (list form number))))))

(ert-deftest policy-test-an-effect-is-refused-wherever-it-stands ()
  (random "effects")
  (let ((victim (policy-test-write "~/victim"))
        (secret (policy-test-write "~/.ssh/key")))
    (dotimes (_ 400)
      (pcase-let* ((`(,function . ,arguments)
                    (policy-test-pick `((delete-file ,victim) (dired-delete-file ,victim)
                                        (rename-file ,victim "~/moved") (process-lines "rm" ,victim)
                                        (call-process-shell-command ,(concat "rm " victim))
                                        (insert-file-contents ,secret) (getenv "HOME"))))
                   (arguments (mapcar #'policy-test-nest arguments))
                   (form (policy-test-nest
                          (policy-test-pick
                           `((,function ,@arguments)
                             (funcall #',function ,@arguments)
                             (apply ,(policy-test-nest `(intern ,(symbol-name function)))
                                    (list ,@arguments)))))))
        (should (equal (list form (policy-test-guarded form) (file-exists-p victim))
                       (list form 'refused t)))))))

;;;; Files

(defun policy-test-respell (file)
  "Return another name for the absolute FILE, making the link that it needs."
  (let ((directory (file-name-directory file))
        (base (file-name-nondirectory file))
        (link (expand-file-name (format "%s/link-%d" (policy-test-pick '("~/work" "~/other"))
                                        (random 1000000000)))))
    (pcase (random 6)
      (0 (concat directory "./" base))
      (1 (concat directory "/" base))
      (2 (concat directory "absent/../" base))
      (3 (make-symbolic-link (expand-file-name file) link) link)
      (4 (make-symbolic-link (file-relative-name file (file-name-directory link)) link) link)
      (5 (make-symbolic-link (expand-file-name directory) link) (concat link "/" base)))))

(ert-deftest policy-test-a-verdict-does-not-depend-on-the-spelling ()
  (random "spellings")
  (let ((mcp-server-security-allowed-directories '("~/work"))
        (verdicts '(("~/work/a.txt" t t) ("~/work/é 予定/monkeys.txt" t t)
                    ("~/work/.git/config" t nil) ("~/work/.dir-locals.el" t nil)
                    ("~/work/.env" nil nil) ("~/work/site.PEM~" nil nil)
                    ("~/work/#api_keys.txt#" nil nil) ("~/.aws/config" nil nil)
                    ("~/other/a.txt" nil nil) ("~/work-not/a.txt" nil nil))))
    (mapc #'policy-test-write (mapcar #'car verdicts))
    (dotimes (_ 300)
      (let* ((verdict (policy-test-pick verdicts))
             (file (expand-file-name (car verdict))))
        (dotimes (_ (random 5))
          (setq file (policy-test-respell file)))
        (setq file (policy-test-pick (list file (abbreviate-file-name file) (concat "/:" file))))
        (should (equal (list file (mcp-server-policy-file-allowed-p file 'read)
                             (mcp-server-policy-file-allowed-p file 'write))
                       (cons file (cdr verdict))))))))

;;; policy-test.el ends here
