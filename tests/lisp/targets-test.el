;;; targets-test.el --- Which files and buffers a tool may use without asking  -*- lexical-binding: t; -*-

;;; Code:

(require 'mcp-server-policy)
(require 'test-support)

(defvar org-agenda-files)
(defvar org-directory)

(defconst targets-test-reasons
  '((outside . "outside the allowed directories")
    (runs . "would run by itself")
    (secret . "sensitive"))
  "What a refusal says, for each verdict.")

(defun targets-test-check (arguments)
  "Be the tool that checks the file or buffer in ARGUMENTS."
  (let-alist arguments
    (let* ((access (intern .access))
           (allowed (if .file (mcp-server-policy-file-allowed-p .file access)
                      (mcp-server-policy-buffer-allowed-p .buffer access))))
      (condition-case failure
          (progn (if .file (mcp-server-policy-check-file .file access)
                   (mcp-server-policy-check-buffer .buffer access))
                 (if allowed "yes" "passed, but is said not to be allowed"))
        (mcp-server-error (if allowed "failed, but is said to be allowed" (cadr failure)))))))

(defun targets-test-set-up ()
  "Make a home with projects, loose files and an init file, once."
  (unless mcp-server-running
    (mcp-server-tools-register "check" "Check" "Check a target." '((type . "object"))
                               #'targets-test-check)
    (mcp-server-start-unix)
    (test-support-furnish)
    (with-current-buffer (mcp-server-user-buffer) (cd "~/project"))
    (dolist (file '("~/other/open.txt" "~/loose/open.txt" "~/lisp/a.el" "~/dots/init.el"))
      (test-support-write file ""))
    (mapc #'test-support-make-project '("~/" "~/other"))
    (make-symbolic-link (expand-file-name "~/loose") "~/project/way-out")
    (make-symbolic-link "settings" "~/project/.dir-locals.el")
    (make-symbolic-link (expand-file-name "~/dots/init.el") "~/project/start")
    (mapc #'find-file-noselect '("~/other/open.txt" "~/loose/open.txt" "~/dots/init.el"))
    (mapc #'get-buffer-create '("*my-secure-buffer*" "my-secure-buffe" "*eshell*" " *work*"))
    (push "*my-secure-buffer*" mcp-server-security-sensitive-buffer-patterns)
    (setq load-path (append load-path (mapcar #'expand-file-name '("~/lisp" "~/project/lisp")))
          user-init-file "~/dots/init.el"
          org-directory "~/org"
          org-agenda-files '("~/loose/plan.org")
          mcp-server-security-prompt-for-permissions nil
          mcp-server-security-allowed-directories '("~/shared" "~/lisp" "~/lisp/mine.el")
          mcp-server-security-allowed-sensitive-files '("~/.ssh/known_hosts")
          mcp-server-security-allowed-sensitive-buffers '("*eshell*"))))

(defun targets-test-rows (groups)
  "Return (NAME READ WRITE) for each name in GROUPS, lists (READ WRITE . NAMES)."
  (cl-loop for (read write . names) in groups
           append (mapcar (lambda (name) (list name read write)) names)))

(defun targets-test-expect (kind name read write)
  "Check that the target NAME of KIND gets the verdicts READ and WRITE."
  (targets-test-set-up)
  (pcase-dolist (`(,access . ,verdict) `(("read" . ,read) ("write" . ,write)))
    (let ((text (test-support-call "check" kind name :access access)))
      (if (eq verdict 'yes)
          (should (equal text "yes"))
        (test-support-should-refuse text)
        (should (string-search (alist-get verdict targets-test-reasons) text))))))

(test-support-table targets-test-file `(,file ,read ,write)
    (targets-test-rows
     '((yes yes
            "~/project/new/file.txt" "~/project/.gitignore" "~/project/lisp/init-keys.el"
            "~/shared/deep/a.txt" "~/other/sibling.txt" "~/loose/open.txt" "~/org/notes.org"
            "~/loose/plan.org" "~/loose/plan.org_archive" "~/.ssh/known_hosts" "~/lisp/mine.el"
            ;; Sources whose names only sound secret.
            "~/project/tokens.rs" "~/project/keys.ts" "~/project/credentials.py"
            "~/project/design-tokens.css" "~/project/add_foreign_keys.sql"
            "~/project/passwords_controller.rb" "~/project/.env.example"
            "~/project/secrets/store.go" "~/project/kubeconfig.go" "~/project/docs/keys.md")
       (outside outside
                "~/loose/sibling.txt" "~/shared-not/a.txt" "~/project/../.bashrc"
                "~/project/way-out/sibling.txt" "/ssh:example.invalid:/srv/a.txt")
       (secret secret
               "/ssh:example.invalid:~/.ssh/id" "~/project/.env" "~/project/innocent"
               "~/project/hard" "~/project/#api_keys.txt#" "~/project/lisp/secrets.el"
               "~/project/.envrc" "~/project/prod.tfvars" "~/project/terraform.tfstate"
               "~/project/terraform.tfstate.backup" "~/project/.npmrc"
               "~/project/client_secret.json" "~/project/secrets/db.txt" "~/project/token.json"
               "~/project/.mcp.json" "~/project/.htpasswd" "~/project/kubeconfig"
               "~/project/store.p12" "~/.pgpass" "~/.my.cnf" "~/.codex/auth.json" "~/.claude.json"
               "~/.config/gcloud/a/b.json" "~/.vault-token" "~/.bash_history" "~/.zsh_history"
               "~/org/notes.org.age" "~/.cargo/credentials.toml")
       (yes runs
            "~/dots/init.el" "~/project/start" "~/.emacs" "~/lisp/a.el" "~/project/.dir-locals.el"
            "~/project/sub/.dir-locals-2.el" "~/project/.git/hooks/pre-commit"
            "~/project/.GIT/config")))
  (targets-test-expect :file file read write))

(test-support-table targets-test-buffer `(,buffer ,read ,write)
    (targets-test-rows
     '((yes yes "draft" "open.txt<other>" "my-secure-buffe" "*eshell*")
       (yes runs "init.el")
       (secret secret "*Messages*" "*shell*<2>" "*my-secure-buffer*" "build" ".env" "twin"
               " *work*" " *Minibuf-0*")))
  (targets-test-expect :buffer buffer read write))

;;; targets-test.el ends here
