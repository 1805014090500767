;;; mcp-server-security-options.el --- Options of the security policy  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every option that decides what a client may do.  A change takes
;; effect on the next call, and none can be made from inside a call.

;;; Code:

(require 'mcp-server-base)

(defgroup mcp-server-security nil
  "What MCP clients may do in this Emacs."
  :group 'mcp-server)

;;;; Functions

(defconst mcp-server-security-effect-functions
  '(;; Writing
    add-name-to-file append-to-file basic-save-buffer copy-directory copy-file
    make-directory make-empty-file make-nearby-temp-file make-symbolic-link
    make-temp-file open-dribble-file open-termscript rename-file save-buffer
    save-some-buffers set-file-acl set-file-extended-attributes set-file-modes
    set-file-selinux-context set-file-times sqlite-open with-temp-file
    write-file write-region make-directory-internal make-temp-file-internal
    dump-emacs-portable
    ;; Deleting
    delete-directory delete-file move-file-to-trash system-move-file-to-trash
    delete-directory-internal delete-file-internal
    ;; Processes
    ansi-term async-shell-command call-process call-process-region
    call-process-shell-command comint-send-input comint-send-region
    comint-send-string compilation-start compile eat eshell eshell-command
    eshell-command-result eshell-send-input make-comint make-comint-in-buffer
    make-process make-serial-process module-load process-file
    process-file-shell-command process-lines process-lines-ignore-status
    process-send-region process-send-string recompile shell shell-command
    shell-command-on-region shell-command-to-string signal-process
    start-file-process start-file-process-shell-command start-process
    start-process-shell-command term term-send-raw-string term-send-string
    vterm vterm-send-return vterm-send-string
    ;; Network
    browse-url dbus-call-method dbus-call-method-asynchronously
    dbus-send-signal eww make-network-process network-lookup-address-info
    open-network-stream url-copy-file url-insert-file-contents url-retrieve
    url-retrieve-synchronously
    ;; Exit
    kill-emacs restart-emacs save-buffers-kill-emacs save-buffers-kill-terminal
    suspend-emacs)
  "Functions that write, delete, run programs, use the network or exit.
They need permission whatever `mcp-server-security-dangerous-functions'
holds.")

(defcustom mcp-server-security-dangerous-functions
  (append
   '(;; Opening files
     dired dired-noselect dired-other-frame dired-other-window
     directory-files directory-files-and-attributes directory-files-recursively
     find-alternate-file find-file find-file-existing find-file-literally
     find-file-noselect find-file-other-frame find-file-other-tab
     find-file-other-window find-file-read-only insert-file insert-file-contents
     insert-file-contents-literally insert-file-literally view-file
     view-file-other-frame view-file-other-window
     ;; Running code that was not checked
     eval eval-buffer eval-defun eval-expression eval-last-sexp eval-region
     execute-extended-command load load-file load-library
     ;; Running code outside the guard
     make-thread mcp-server-prompts-register mcp-server-register-tool
     mcp-server-resources-register mcp-server-tools-register
     set-process-filter set-process-sentinel
     ;; Other people's processes
     delete-process interrupt-process kill-process
     server-force-delete server-start
     ;; The environment
     getenv getenv-internal setenv substitute-env-in-file-name substitute-env-vars
     substitute-in-file-name
     ;; Secret stores
     auth-info-password auth-source-pass-get auth-source-pass-parse-entry
     auth-source-pick-first-password auth-source-search
     auth-source-user-and-password epa-decrypt-file epa-decrypt-region
     epg-decrypt-file epg-decrypt-string netrc-credentials netrc-parse
     password-read password-read-from-cache password-store-get plstore-open
     recent-keys secrets-get-secret view-lossage)
   (copy-sequence mcp-server-security-effect-functions))
  "Functions and macros that a client's Lisp needs permission to use.
Taking a name off this list does not allow writes, deletes, processes,
the network or exit: for those, see
`mcp-server-security-allowed-dangerous-functions'."
  :type '(repeat symbol)
  :risky t)

(defcustom mcp-server-security-allowed-dangerous-functions nil
  "Functions and macros that a client's Lisp may use without asking.
Each may also do whatever its job needs: `shell-command' may start a
process, and `save-buffer' may write.  None may touch a sensitive file."
  :type '(repeat symbol)
  :risky t)

;;;; Files

(defcustom mcp-server-security-sensitive-file-patterns
  '(;; Keys and password stores
    "~/.ssh/" "~/.gnupg/" "~/.password-store/" "~/.passage/" "~/.local/share/gopass/"
    "~/.local/share/keyrings/" "~/.local/share/kwalletd/" "~/Library/Keychains/"
    "~/.config/sops/" "~/.config/age/" "~/.config/op/" "~/.config/rbw/"
    "/dev/shm/pass.*/" "/dev/shm/gopass*/" "pass.?????????????*/*"
    "*.key" "*.pem" "*.p8" "*.p12" "*.pfx" "*.ppk" "*.jks" "*.keystore" "*.kdbx"
    "*.gpg" "*.age" "*.plstore" "*.ovpn"
    ;; Logins
    "~/.authinfo*" "~/.netrc*" "~/.git-credentials" "~/.config/git/credentials"
    "~/.pgpass" "~/.pg_service.conf" "~/.my.cnf" "~/.mylogin.cnf" "~/.dbt/profiles.yml"
    "~/.msmtprc" "~/.mbsyncrc" "~/.offlineimaprc" "~/.fetchmailrc"
    ".netrc" ".authinfo" ".pgpass" ".htpasswd"
    ;; Clouds and forges
    "~/.aws/" "~/.azure/" "~/.oci/" "~/.config/gcloud/" "~/.config/doctl/" "~/.config/rclone/"
    "~/.config/gh/" "~/.config/glab-cli/" "~/.config/hub" "~/.docker/config.json"
    "~/.config/containers/auth.json" "~/.kube/config" "~/.vault-token" "~/.terraformrc"
    "~/.terraform.d/credentials*" "~/.s3cfg" "~/.boto" "~/.databrickscfg" "~/.fly/config.yml"
    ;; Package registries
    "~/.pypirc" "~/.cargo/credentials*" "~/.gem/credentials" "~/.m2/settings.xml"
    "~/.gradle/gradle.properties" "~/.config/composer/auth.json" "~/.cache/huggingface/token"
    "~/.npmrc" ".npmrc" ".pypirc"
    ;; Agents
    "~/.claude.json*" "~/.claude/.credentials.json" "~/.codex/auth.json"
    "~/.gemini/oauth_creds.json" "~/.local/share/opencode/auth.json" "~/.pi/agent/auth.json"
    "~/.config/github-copilot/" ".mcp.json" "claude_desktop_config.json"
    ;; Histories and the system
    "~/.*_history" "~/.histfile" "~/.local/share/fish/fish_history"
    "/etc/passwd" "/etc/shadow" "/proc/**/environ"
    ;; Copies of those, as among dotfiles
    ".vault-token" ".s3cfg" ".my.cnf" ".kube/config" ".docker/config.json" ".dockercfg"
    "rclone.conf" "wg?.conf"
    ;; Named for one secret
    "*password.txt" "*token.txt" "*api?key.txt" "secret.y*ml" "secret.txt"
    "**/.secret" "**/.token" "apikey*.txt" ".vault_pass*"
    ;; Settings of tools
    ".cursor/mcp.json" ".vscode/mcp.json" ".claude/settings.local.json" "local.settings.json"
    "**/auth.json" ".yarnrc.yml" ".flaskenv" "env.local" ".sentryclirc" "key.properties"
    ;; In projects
    ".env" ".envrc" ".dev.vars" "*.tfvars" "*.tfvars.json" "*.tfstate" "*.tfstate.*"
    "client_secret*.json" "service?account*.json" "token.json" "kubeconfig" "secrets/" ".secrets/"
    "passwords" "secrets" "credentials" "keys" "tokens")
  "Files that no tool may read or change without permission.
A pattern with a slash is a path, in which *, ? and ** are wildcards.
It covers everything below what it names, and it applies at any depth
unless it starts with / or ~.  A pattern with no slash applies to the
base name: as a whole if it has a wildcard, and otherwise as a word,
so that \"keys\" matches api_keys.txt but not monkeys.txt.

Letter case is ignored.  Links, backups and auto-saves of a sensitive
file are sensitive too.  The libraries that come with Emacs are not.
No word applies to a template such as .env.example, and those in the
default value do not apply to source code such as tokens.rs.  Of all
words, only \"secrets\" and \"passwords\" apply to a Lisp file."
  :type '(repeat string)
  :risky t)

(defcustom mcp-server-security-allowed-sensitive-files nil
  "Files that are not sensitive, although a pattern matches them.
An entry is a file name, or a pattern as in
`mcp-server-security-sensitive-file-patterns'.  An entry with no slash
must match the whole base name."
  :type '(repeat string)
  :risky t)

(defcustom mcp-server-security-allowed-directories nil
  "Directories in which the dedicated tools may work without asking.
They may also use open files, the projects of those files, the client's
working directory, and Org's directory and agenda files.  A change that
Emacs or git would run by itself, as to an init file, needs permission
even here, unless an entry names that very file.

Lisp that a client evaluates is governed by
`mcp-server-security-dangerous-functions' instead."
  :type '(repeat file)
  :risky t)

;;;; Buffers

(defcustom mcp-server-security-sensitive-buffer-patterns
  '("*Messages*" "*shell*" "*terminal*" "*eshell*")
  "Names of buffers that no tool may read or change without permission.
An entry is a name, not a regexp, and covers numbered copies such as
*shell*<2>.  Shells, terminals, minibuffers and buffers that visit a
sensitive file are sensitive whatever their names."
  :type '(repeat string)
  :risky t)

(defcustom mcp-server-security-allowed-sensitive-buffers nil
  "Names of sensitive buffers that tools may use without asking."
  :type '(repeat string)
  :risky t)

;;;; Asking

(defcustom mcp-server-security-prompt-for-permissions t
  "Non-nil means ask the user for permission; nil means refuse at once."
  :type 'boolean
  :risky t)

(defcustom mcp-server-security-ask-through-client t
  "Non-nil means ask through the client when no frame has the focus.
This needs a client that supports elicitation."
  :type 'boolean
  :risky t)

;;;; Limits

(defcustom mcp-server-security-read-only nil
  "Non-nil means list and run only the tools that change nothing."
  :type 'boolean
  :risky t)

(defvaralias 'mcp-server-security--max-execution-time
  'mcp-server-security-max-execution-time)

(defcustom mcp-server-security-max-execution-time 30
  "Seconds after which a call is stopped.  Fractions are allowed."
  :type 'number
  :risky t)

(defcustom mcp-server-security-max-memory-usage (* 512 1024 1024)
  "Bytes by which a call may grow Emacs before it is stopped."
  :type 'integer
  :risky t)

(defcustom mcp-server-security-redact-secrets t
  "Non-nil means hide credentials in results, errors, resources and logs."
  :type 'boolean
  :risky t)

(provide 'mcp-server-security-options)
;;; mcp-server-security-options.el ends here
