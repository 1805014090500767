;;; mcp-server-base.el --- What every part of the MCP server shares  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The options, the error family, the life-cycle hooks and a few small
;; functions.  This file depends on no other file of the package.

;;; Code:

(eval-when-compile (require 'subr-x))

;; On Emacs 28, seq brings the byte compiler with it, which would double the start.
;; What the start loads therefore uses it by autoloads, and these are missing there.
(eval-and-compile
  (dolist (function '(seq-difference seq-map-indexed seq-mapcat seq-mapn seq-partition))
    (autoload function "seq")))

;;;; The module's functions

(defmacro mcp-server-declare-module ()
  "Tell the byte compiler of the functions that the module defines."
  '(progn
     (declare-function mcp-server-native-ask "ext:mcp-server-native" (call questions))
     (declare-function mcp-server-native-audit-close "ext:mcp-server-native" ())
     (declare-function mcp-server-native-audit-failure "ext:mcp-server-native" ())
     (declare-function mcp-server-native-audit-forget "ext:mcp-server-native" ())
     (declare-function mcp-server-native-audit-open "ext:mcp-server-native" (path max-bytes pipe))
     (declare-function mcp-server-native-audit-read "ext:mcp-server-native" (path limit))
     (declare-function mcp-server-native-audit-recent "ext:mcp-server-native" (limit))
     (declare-function mcp-server-native-audit-record "ext:mcp-server-native" (event client detail))
     (declare-function mcp-server-native-call-locally "ext:mcp-server-native" (id name arguments client-name))
     (declare-function mcp-server-native-catch-any "ext:mcp-server-native" (thunk))
     (declare-function mcp-server-native-client-answer "ext:mcp-server-native" (handle question result))
     (declare-function mcp-server-native-client-cancel "ext:mcp-server-native" (handle ticket))
     (declare-function mcp-server-native-client-close "ext:mcp-server-native" (handle))
     (declare-function mcp-server-native-client-join "ext:mcp-server-native" (handle))
     (declare-function mcp-server-native-client-log "ext:mcp-server-native" (handle))
     (declare-function mcp-server-native-client-next "ext:mcp-server-native" (handle))
     (declare-function mcp-server-native-client-open "ext:mcp-server-native" (pipe command settings))
     (declare-function mcp-server-native-client-plist "ext:mcp-server-native" (value))
     (declare-function mcp-server-native-client-request "ext:mcp-server-native" (handle method params timeout max-time))
     (declare-function mcp-server-native-client-set-roots "ext:mcp-server-native" (handle roots))
     (declare-function mcp-server-native-client-yield "ext:mcp-server-native" (handle))
     (declare-function mcp-server-native-clients "ext:mcp-server-native" ())
     (declare-function mcp-server-native-command-offers "ext:mcp-server-native" (line))
     (declare-function mcp-server-native-command-starts-with-p "ext:mcp-server-native" (line prefix))
     (declare-function mcp-server-native-compare "ext:mcp-server-native" (old new label first-line by-hunk))
     (declare-function mcp-server-native-define "ext:mcp-server-native" (kind description))
     (declare-function mcp-server-native-diff "ext:mcp-server-native" (old new label))
     (declare-function mcp-server-native-disconnect "ext:mcp-server-native" (client))
     (declare-function mcp-server-native-disk-accept "ext:mcp-server-native" (watcher file))
     (declare-function mcp-server-native-disk-exchange "ext:mcp-server-native" (watcher file))
     (declare-function mcp-server-native-disk-next "ext:mcp-server-native" (watcher))
     (declare-function mcp-server-native-disk-remind "ext:mcp-server-native" (watcher file milliseconds))
     (declare-function mcp-server-native-disk-set-named "ext:mcp-server-native" (watcher file named))
     (declare-function mcp-server-native-disk-set-roots "ext:mcp-server-native" (watcher roots))
     (declare-function mcp-server-native-disk-start "ext:mcp-server-native" (rules))
     (declare-function mcp-server-native-disk-status "ext:mcp-server-native" (watcher))
     (declare-function mcp-server-native-disk-stop "ext:mcp-server-native" (watcher))
     (declare-function mcp-server-native-disk-writing-p "ext:mcp-server-native" (watcher file))
     (declare-function mcp-server-native-exit "ext:mcp-server-native" ())
     (declare-function mcp-server-native-fitting-chars "ext:mcp-server-native" (string budget))
     (declare-function mcp-server-native-hold "ext:mcp-server-native" (held))
     (declare-function mcp-server-native-interruptions "ext:mcp-server-native" ())
     (declare-function mcp-server-native-json-text "ext:mcp-server-native" (value))
     (declare-function mcp-server-native-listen "ext:mcp-server-native" (socket home))
     (declare-function mcp-server-native-log "ext:mcp-server-native" (call level data))
     (declare-function mcp-server-native-log-traffic "ext:mcp-server-native" (enabled))
     (declare-function mcp-server-native-merge "ext:mcp-server-native" (base ours theirs by-word))
     (declare-function mcp-server-native-nested-beyond-p "ext:mcp-server-native" (text limit))
     (declare-function mcp-server-native-next "ext:mcp-server-native" (make-call))
     (declare-function mcp-server-native-parens-check "ext:mcp-server-native" (text))
     (declare-function mcp-server-native-parens-repair "ext:mcp-server-native" (text))
     (declare-function mcp-server-native-parked-p "ext:mcp-server-native" (call))
     (declare-function mcp-server-native-path-allowed-p "ext:mcp-server-native" (rules file))
     (declare-function mcp-server-native-path-resolve "ext:mcp-server-native" (file))
     (declare-function mcp-server-native-path-rules "ext:mcp-server-native" (sensitive allowed libraries home))
     (declare-function mcp-server-native-path-sensitive-below "ext:mcp-server-native" (rules directory))
     (declare-function mcp-server-native-path-sensitive-elsewhere-p "ext:mcp-server-native" (rules file))
     (declare-function mcp-server-native-path-sensitive-origin "ext:mcp-server-native" (rules file))
     (declare-function mcp-server-native-progress "ext:mcp-server-native" (call progress total message))
     (declare-function mcp-server-native-publish "ext:mcp-server-native" (kind listed hidden))
     (declare-function mcp-server-native-ready "ext:mcp-server-native" ())
     (declare-function mcp-server-native-quit "ext:mcp-server-native" ())
     (declare-function mcp-server-native-redact "ext:mcp-server-native" (string))
     (declare-function mcp-server-native-redaction-configure "ext:mcp-server-native" (enabled environment))
     (declare-function mcp-server-native-redaction-marker-p "ext:mcp-server-native" (string))
     (declare-function mcp-server-native-replace-pipe "ext:mcp-server-native" (pipe))
     (declare-function mcp-server-native-replacements "ext:mcp-server-native" (old new))
     (declare-function mcp-server-native-reply "ext:mcp-server-native" (call outcome value budget more))
     (declare-function mcp-server-native-rescue-answer "ext:mcp-server-native" (free))
     (declare-function mcp-server-native-rescue-command "ext:mcp-server-native" (command))
     (declare-function mcp-server-native-rescue-loading "ext:mcp-server-native" (loading))
     (declare-function mcp-server-native-rescue-report "ext:mcp-server-native" (report))
     (declare-function mcp-server-native-rescue-take "ext:mcp-server-native" ())
     (declare-function mcp-server-native-resource-changed "ext:mcp-server-native" (uri))
     (declare-function mcp-server-native-secrets-copied-in "ext:mcp-server-native" (rules string directory))
     (declare-function mcp-server-native-secrets-decrypted-in "ext:mcp-server-native" (string))
     (declare-function mcp-server-native-secrets-generation "ext:mcp-server-native" ())
     (declare-function mcp-server-native-secrets-in "ext:mcp-server-native" (string))
     (declare-function mcp-server-native-secrets-learn "ext:mcp-server-native" (string nature source))
     (declare-function mcp-server-native-secrets-learn-file "ext:mcp-server-native" (rules file))
     (declare-function mcp-server-native-secrets-note-copied "ext:mcp-server-native" (word))
     (declare-function mcp-server-native-secrets-release "ext:mcp-server-native" (sources))
     (declare-function mcp-server-native-secrets-start "ext:mcp-server-native" ())
     (declare-function mcp-server-native-secrets-survey "ext:mcp-server-native" (survey rules directory force))
     (declare-function mcp-server-native-socket-occupant "ext:mcp-server-native" (path))
     (declare-function mcp-server-native-stamp "ext:mcp-server-native" ())
     (declare-function mcp-server-native-start "ext:mcp-server-native" (pipe))
     (declare-function mcp-server-native-stop "ext:mcp-server-native" ())
     (declare-function mcp-server-native-subscribed "ext:mcp-server-native" ())
     (declare-function mcp-server-native-supports-p "ext:mcp-server-native" (call kind))
     (declare-function mcp-server-native-take-traffic "ext:mcp-server-native" ())
     (declare-function mcp-server-native-tool-arguments "ext:mcp-server-native" (description arguments))
     (declare-function mcp-server-native-wake "ext:mcp-server-native" ())
     (declare-function mcp-server-native-watch "ext:mcp-server-native" (function argument seconds bytes call))
     (declare-function mcp-server-native-withdraw "ext:mcp-server-native" ())))

(mcp-server-declare-module)

;;;; What every part of the MCP server shares

;;;;; Options and state

(defgroup mcp-server nil
  "A Model Context Protocol server inside Emacs."
  :group 'external
  :prefix "mcp-server-")

(defcustom mcp-server-debug nil
  "Whether to log all messages to and from clients in *mcp-server-log*."
  :type 'boolean)

(defcustom mcp-server-max-result-chars 38000
  "Most characters in the text of one result, or nil for no limit.
Hosts cut a longer one themselves.  As they do, count a character that is
not plain ASCII as its bytes in JSON; a text also has at most 1,900 lines,
or one for each 20 characters of a higher limit."
  :type '(choice natnum (const :tag "No limit" nil)))

(defcustom mcp-server-review-wait-seconds 45
  "How long `propose-edit' waits for you before it tells the agent to ask later.
Many hosts give up on a call after a minute."
  :type 'number)

(defcustom mcp-server-follow-disk t
  "Whether buffers follow what other programs write to a client's project.
An unmodified buffer takes the change at once, and unsaved text is merged
with it.  If nil, nothing is watched or merged."
  :type 'boolean)

(defcustom mcp-server-code-timeout 5
  "Seconds that a code tool waits for a language server or a checker."
  :type 'number)

(defcustom mcp-server-http-port 8627
  "The port on 127.0.0.1 where `mcp-server-start-http' listens.
0 takes any free port; `mcp-server-http-url' then tells which."
  :type 'integer)

(defcustom mcp-server-cargo-program nil
  "The cargo that builds the module.
When nil, look on the variable `exec-path', then where rustup and
Homebrew put it."
  :type '(choice (const :tag "Find it" nil) file))

(defcustom mcp-server-build-directory nil
  "Where cargo keeps intermediate files, which make upgrades quicker.
When nil, use a directory under `user-emacs-directory'.  It is safe to
delete."
  :type '(choice (const :tag "Under `user-emacs-directory'" nil) directory))

(defconst mcp-server-version "1.0.0"
  "The version of the package.")

(defvar mcp-server-running nil
  "Non-nil while the server listens.")

(defvar mcp-server-paused nil
  "Non-nil while every call is refused.")

(defvar mcp-server-start-hook nil
  "Hook run when the server has started to listen.
Most files are loaded too late for it; see `mcp-server-ready-hook'.")

(defvar mcp-server-ready-hook nil
  "Hook run once after each start, when the first client comes.")

(defvar mcp-server-preparation nil
  "The function that does what starting has left for the first client, or nil.")

(defun mcp-server-get-ready ()
  "Load the tools and put the guard in place, if that has yet to be done."
  (when-let* ((prepare mcp-server-preparation))
    (setq mcp-server-preparation nil)
    (funcall prepare)))

(defvar mcp-server-stop-hook nil
  "Hook run when the server has stopped, after its last call has ended.")

(defvar mcp-server-clients-changed-hook nil
  "Hook run after a client connects, names itself or its directory, or leaves.")

(defvar mcp-server-disk-changed-hook nil
  "Hook run between calls when the module's watcher has files to look at.")

(defvar mcp-server-own-write-functions nil
  "Functions to call with a file that Emacs has written, moved or deleted.
Its change is then not taken for another program's.  A save needs no call.")

(defvar mcp-server-follow-in-progress nil
  "Non-nil while a buffer takes in a change that was made to its file.")

(defvar mcp-server-follow-conflicts nil
  "An alist by buffer of the drafts that cannot be merged with their files.")

;;;;; Errors

(define-error 'mcp-server-error "MCP server")

(defun mcp-server-fail (format &rest arguments)
  "Signal an `mcp-server-error' that says FORMAT, filled in with ARGUMENTS.
Write it for the agent that must recover: name the cause and the way out."
  (signal 'mcp-server-error (list (apply #'format format arguments))))

(defun mcp-server-error-text (failure)
  "Return what to say of FAILURE, as `condition-case' binds it."
  (if (eq (car failure) 'mcp-server-error) (cadr failure) (error-message-string failure)))

;;;;; Small things

(defun mcp-server-bool (value)
  "Return VALUE as a JSON boolean: t or `:false'."
  (if value t :false))

(defun mcp-server-buffer-text (&optional buffer)
  "Return all the text of BUFFER, by default the current one."
  (with-current-buffer (or buffer (current-buffer))
    (save-restriction
      (widen)
      (buffer-substring-no-properties (point-min) (point-max)))))

(defun mcp-server-file-stamp (file)
  "Return a list that differs once FILE has been written, with the time first."
  (let ((attributes (file-attributes file)))
    (list (file-attribute-modification-time attributes) (file-attribute-size attributes)
          (file-attribute-inode-number attributes))))

(defun mcp-server-state-file (name)
  "Return the path of NAME in the directory where the package keeps its files."
  (expand-file-name name (expand-file-name "mcp-server/" user-emacs-directory)))

(defmacro mcp-server-without-trampolines (&rest body)
  "Run BODY, in which redefining a primitive compiles nothing."
  (declare (indent 0) (debug t))
  `(progn
     (defvar comp-enable-subr-trampolines)
     (defvar native-comp-enable-subr-trampolines)
     (with-no-warnings
       (let ((comp-enable-subr-trampolines nil) (native-comp-enable-subr-trampolines nil))
         ,@body))))

(defun mcp-server-wake-pipe (name function)
  "Return a pipe process called NAME, through which Rust has FUNCTION called."
  ;; Adaptive buffering would delay each one-byte wake-up by 50 ms.
  (let* ((process-adaptive-read-buffering nil)
         (buffer (generate-new-buffer " *mcp-server-pipe*" t))
         (pipe (make-pipe-process :name name :buffer buffer :noquery t :coding 'binary
                                  :filter (lambda (_pipe _bytes) (funcall function))
                                  :sentinel #'ignore)))
    (set-process-buffer pipe nil)
    (process-put pipe 'mcp-server-wake name)
    (kill-buffer buffer)
    pipe))

;;;;; Where the user is

(defun mcp-server-base--user-frame-p (frame)
  "Return non-nil if a person can see and type in FRAME."
  (and (frame-visible-p frame)
       (not noninteractive)
       (not (and (daemonp) (eq frame terminal-frame)))))

(defun mcp-server-focused-frame ()
  "Return a frame that has the input focus, or nil.
A terminal that does not report its focus counts as having it."
  (catch 'found
    (dolist (frame (cons (selected-frame) (frame-list)))
      (when (and (mcp-server-base--user-frame-p frame) (frame-focus-state frame))
        (throw 'found frame)))))

(defun mcp-server-fit-result (make)
  "Return the text that MAKE returns, made so that it will not be cut.
MAKE keeps to `mcp-server-max-result-chars' in plain characters.  Where its
text counts for more, it is called again with a lower limit."
  (let ((budget mcp-server-max-result-chars)
        (text (funcall make))
        (tries 4)
        fitting)
    (while (and (> (setq tries (1- tries)) 0)
                (< (setq fitting (mcp-server-native-fitting-chars text budget)) (length text)))
      (let ((mcp-server-max-result-chars fitting))
        (setq text (funcall make))))
    text))

(defvar-local mcp-server-came-from nil
  "The window from which the user came to this question or proposal.")

(defun mcp-server-user-window ()
  "Return the window that the user works in, which is never a minibuffer's.
While they visit a question or a proposal, it is the one they came from."
  (let* ((home (buffer-local-value 'mcp-server-came-from (window-buffer)))
         (window (if (window-live-p home) home (selected-window))))
    (cond ((not (window-minibuffer-p window)) window)
          ((let ((origin (minibuffer-selected-window)))
             (and origin (not (window-minibuffer-p origin)) origin)))
          ((get-mru-window 'visible t))
          (t (get-mru-window t t)))))

(defun mcp-server-user-buffer ()
  "Return the buffer that the user works in, which is never a minibuffer."
  (window-buffer (mcp-server-user-window)))

;;;; Options of the security policy

;; Every option that decides what a client may do.  A change takes
;; effect on the next call, and none can be made from inside a call.

(defgroup mcp-server-security nil
  "What MCP clients may do in this Emacs."
  :group 'mcp-server)

;;;;; Functions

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

;;;;; Programs

(defcustom mcp-server-security-allowed-commands nil
  "Shell commands that clients may run without asking.
Each entry is (DIRECTORY PREFIX...), such as (\"~/src/app/\" \"cargo test\").
It allows, in that absolute directory and below it, one simple command
whose first words are those of a PREFIX.  A command with a pipe, a list,
a redirection or a substitution matches none."
  :type '(repeat (cons directory (repeat (string :tag "Prefix"))))
  :risky t)

(defcustom mcp-server-security-allowed-repls nil
  "Names of buffers to whose REPL or shell clients may send any input."
  :type '(repeat string)
  :risky t)

;;;;; Files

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
    "~/.claude/ide/" "gemini-ide-server-*.json"
    ;; Histories and the system
    "~/.*_history" "~/.histfile" "~/.local/share/fish/fish_history"
    "/etc/passwd" "/etc/shadow" "/proc/**/environ"
    ;; Copies of those, as among dotfiles
    ".vault-token" ".s3cfg" ".my.cnf" ".kube/config" ".docker/config.json" ".dockercfg"
    "rclone.conf" "wg?.conf"
    ;; Named for one secret
    "*password.txt" "*token.txt" "*api?key.txt" "secret.y*ml" "secret.txt"
    "**/.secret" "**/.token" "apikey" "apikey*.txt" ".vault_pass*"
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

;;;;; Buffers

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

;;;;; Asking

(defcustom mcp-server-security-prompt-for-permissions t
  "Non-nil means ask the user for permission; nil means refuse at once."
  :type 'boolean
  :risky t)

(defcustom mcp-server-security-ask-through-client t
  "Non-nil means ask through the client when no frame has the focus.
This needs a client that supports elicitation."
  :type 'boolean
  :risky t)

(defcustom mcp-server-prompt-context t
  "Non-nil means a host's hook tells the model where you are with each prompt.
It also says what is selected, and which of the project's files are unsaved."
  :type 'boolean
  :risky t)

;;;;; Limits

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

;;;; Options of the Org tools

;; Apart from the tools, so that they can be set without loading Org.

(defgroup mcp-server-emacs-tools-org nil
  "The tools that read and change Org files."
  :group 'mcp-server)

(defcustom mcp-server-emacs-tools-org-auto-save t
  "Non-nil means that an Org tool saves the files that it changes.
One that had unsaved changes is left unsaved.  A client's `save' argument
overrides both."
  :type 'boolean)

(defcustom mcp-server-emacs-tools-org-auto-id t
  "Non-nil means that an Org tool gives an id to the heading that it changes.
The tools that only read never add one."
  :type 'boolean)

(defcustom mcp-server-emacs-tools-org-allowed-roots nil
  "Directories to which the Org tools are confined.
When nil, they use the same files as the other tools."
  :type '(repeat directory))

(defcustom mcp-server-emacs-tools-org-max-body-bytes 100000
  "The most bytes of one body that an Org tool returns."
  :type 'integer)

(defconst mcp-server-org-max-entries 500
  "The most headings, notes or links in one list of an Org tool's result.")

(provide 'mcp-server-base)
;;; mcp-server-base.el ends here
