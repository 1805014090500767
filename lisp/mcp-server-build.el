;;; mcp-server-build.el --- Build the native module and the programs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Runs cargo in a compilation buffer and installs what it makes under
;; `user-emacs-directory'.  A package that comes with binaries has those installed
;; in the same way.  Nothing is written to the package's directory.
;; Two Emacsen may build at once: cargo locks its directory, and every file
;; is installed by renaming, which also spares a module that is loaded.

;;; Code:

(require 'compile)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-loader)

;;;; Finding cargo

(defvar mcp-server-build--cargo-directories
  '("~/.cargo/bin" "/opt/homebrew/bin" "/opt/homebrew/opt/rustup/bin"
    "/usr/local/bin" "/usr/local/opt/rustup/bin" "/home/linuxbrew/.linuxbrew/bin")
  "Where cargo may be when a graphical Emacs lacks the shell's PATH.")

(defconst mcp-server-build--modules-kept 3
  "How many modules to keep, for Emacsen that use other versions.")

;;;; Building

;;;###autoload
(defun mcp-server-build ()
  "Build the MCP server's native module and its bridge program.
The first start does this by itself."
  (interactive)
  (mcp-server-build-start "emacs-mcp"
                          (lambda (failure)
                            (if failure
                                (user-error "%s" failure)
                              (message "The MCP server is built")))))

(defun mcp-server-build-provide (program callback)
  "Install PROGRAM from the package's binaries, or build it if there are none.
CALLBACK is as for `mcp-server-build-start'."
  (let ((root (mcp-server-loader-sources-root)))
    (if (not (and root (file-directory-p (concat root "prebuilt"))))
        (mcp-server-build-start program callback)
      (funcall callback (mcp-server-build--try-install
                         program root (mcp-server-loader-sources-hash root)
                         (lambda () (mcp-server-build--prebuilt-directory root)))))))

(defun mcp-server-build--platform ()
  "Return this Emacs's platform, as scripts/dist.sh names one."
  (format "%s-%s"
          (replace-regexp-in-string "\\`arm64\\'" "aarch64" (car (split-string system-configuration "-")))
          (string-remove-prefix "gnu/" (symbol-name system-type))))

(defun mcp-server-build--prebuilt-directory (root)
  "Return the directory in ROOT with the binaries for this platform."
  (let* ((platform (mcp-server-build--platform))
         (parent (concat root "prebuilt/"))
         (present (directory-files parent nil "\\`[^.]")))
    (unless (member platform present)
      (user-error "This package's binaries are for %s, and Emacs runs on %s; install the package for that, or run M-x mcp-server-build"
                  (string-join present ", ") platform))
    (concat parent platform)))

(defun mcp-server-build-under-way-p ()
  "Return non-nil while the module and the bridge are being built."
  (get-buffer-process (mcp-server-build--buffer-name "emacs-mcp")))

(defun mcp-server-build--buffer-name (program)
  "Return the name of the buffer in which PROGRAM is built."
  (format "*%s build*" program))

(defun mcp-server-build-start (program callback)
  "Build and install PROGRAM, then call CALLBACK with nil or a failure's message.
The module is built along with \"emacs-mcp\".  Join a build of PROGRAM that
is under way.  In batch mode, wait for the end."
  (let ((name (mcp-server-build--buffer-name program)))
    (condition-case process
        (or (get-buffer-process name) (mcp-server-build--launch program name))
      (error (funcall callback (error-message-string process)))
      (:success
       (if noninteractive
           (funcall callback (mcp-server-build--wait process))
         (process-put process 'callbacks (cons callback (process-get process 'callbacks)))
         (set-process-sentinel process #'mcp-server-build--sentinel)
         (display-buffer name)
         (message "Building %s..." program))))))

(defun mcp-server-build--launch (program buffer-name)
  "Start cargo on PROGRAM in the buffer BUFFER-NAME and return the process."
  (let* ((root (or (mcp-server-loader-sources-root)
                   (user-error
                    "The MCP server was installed without its Rust sources; install the whole repository, or set `mcp-server-module-file'")))
         (hash (mcp-server-loader-sources-hash root))
         (cargo (or (mcp-server-build-find-cargo)
                    (user-error
                     "Building the MCP server needs cargo; install Rust from https://rustup.rs, or set `mcp-server-cargo-program'")))
         (command (mcp-server-build--command cargo program)))
    (with-current-buffer (mcp-server-build--buffer buffer-name root command)
      (let ((process-environment (mcp-server-build--environment cargo hash)))
        (mcp-server-build--check-cargo cargo root)
        (let ((process (make-process :name "mcp-server-build" :buffer (current-buffer)
                                     :command command :connection-type 'pipe
                                     :filter #'mcp-server-build--filter
                                     :sentinel #'ignore)))
          (set-process-plist process (list 'program program 'root root 'hash hash))
          process)))))

(defun mcp-server-build--command (cargo program)
  "Return the command with which CARGO makes the module and PROGRAM."
  `(,cargo "build" "--release" "--locked" "--color" "never"
           "--target-dir" ,(mcp-server-build--target-directory) "--bin" ,program
           ,@(if (equal program "emacs-mcp") '("--lib") '("--features" "gateway"))))

(defun mcp-server-build--target-directory ()
  "Return the directory in which cargo works."
  (expand-file-name (or mcp-server-build-directory (mcp-server-state-file "target"))))

(defun mcp-server-build--buffer (name root command)
  "Return the compilation buffer NAME, made ready for COMMAND to run in ROOT."
  (with-current-buffer (get-buffer-create name)
    (setq default-directory root)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (insert (mapconcat #'shell-quote-argument command " ") "\n\n"))
    (compilation-mode "Build")
    (setq-local window-point-insertion-type t)
    ;; That would run make, in a directory that is not ours to write.
    (use-local-map (make-composed-keymap nil compilation-mode-map))
    (local-set-key [remap recompile] #'undefined)
    ;; At startup, Emacs's greeting covers any message.
    (setq header-line-format
          " Building the MCP server takes a few minutes the first time.  You can go on working."
          mode-line-process '(":%s"))
    (current-buffer)))

(defun mcp-server-build--filter (process output)
  "Show the OUTPUT of the build PROCESS."
  (when noninteractive
    (princ output #'external-debugging-output))
  (compilation-filter process output))

;;;; Cargo

(defun mcp-server-build-find-cargo ()
  "Return the path of cargo, or nil if there is none."
  (let ((exec-path (append exec-path
                           (when-let* ((home (getenv "CARGO_HOME")))
                             (list (expand-file-name "bin" home)))
                           (mapcar #'expand-file-name
                                   mcp-server-build--cargo-directories))))
    (executable-find (or mcp-server-cargo-program "cargo"))))

(defun mcp-server-build--environment (cargo hash)
  "Return the environment in which CARGO compiles the sources with HASH.
Cargo looks for rustc on PATH."
  (append (list (concat "PATH=" (directory-file-name (file-name-directory cargo))
                        path-separator (getenv "PATH"))
                (concat "MCP_SERVER_EXPECTED_SOURCES=" hash)
                "CARGO_BUILD_TARGET")
          process-environment))

(defun mcp-server-build--check-cargo (cargo root)
  "Signal an error unless CARGO is new enough for the sources in ROOT."
  (let ((needed (with-temp-buffer
                  (insert-file-contents (expand-file-name "Cargo.toml" root))
                  (re-search-forward "^rust-version = \"\\([0-9.]+\\)\"")
                  (match-string 1))))
    (with-temp-buffer
      (call-process cargo nil t nil "--version")
      (goto-char (point-min))
      (unless (re-search-forward "^cargo \\([0-9]+\\.[0-9]+\\.[0-9]+\\)" nil t)
        (user-error "%s does not work (with rustup, try \"rustup default stable\"): %s"
                    cargo (string-trim (buffer-string))))
      (let ((found (match-string 1)))
        (when (version< found needed)
          (user-error
           "Building the MCP server needs cargo %s, but %s is %s; run \"rustup update\", or install Rust from https://rustup.rs"
           needed cargo found))))))

;;;; The end of a build

(defun mcp-server-build--wait (process)
  "Wait for the build PROCESS to end.  Return nil, or a failure's message."
  (while (or (process-live-p process) (accept-process-output process 0))
    (accept-process-output process 1))
  (mcp-server-build--finish process))

(defun mcp-server-build--sentinel (process _event)
  "If the build PROCESS has ended, tell those who wait for it."
  (unless (process-live-p process)
    (let ((failure (mcp-server-build--finish process)))
      (dolist (callback (reverse (process-get process 'callbacks)))
        (condition-case trouble (funcall callback failure)
          (error (message "%s" (error-message-string trouble))))))))

(defun mcp-server-build--finish (process)
  "Install what PROCESS built.  Return nil, or a failure's message."
  (let* ((program (process-get process 'program))
         (failure
          (if (zerop (process-exit-status process))
              (mcp-server-build--try-install
               program (process-get process 'root) (process-get process 'hash)
               (lambda () (expand-file-name "release" (mcp-server-build--target-directory))))
            (format
             "Building %s failed; mend what %s reports (cargo needs the network and a linker, cc), then repeat your command"
             program (mcp-server-build--buffer-name program)))))
    (mcp-server-build--show-outcome process failure)
    failure))

(defun mcp-server-build--show-outcome (process failure)
  "End the buffer of the build PROCESS with FAILURE, or with its success."
  (when (buffer-live-p (process-buffer process))
    (with-current-buffer (process-buffer process)
      (setq header-line-format nil
            mode-line-process (if failure
                                  (propertize ":failed" 'face 'compilation-mode-line-fail)
                                (propertize ":done" 'face 'compilation-mode-line-exit)))
      (let ((inhibit-read-only t)
            (program (mcp-server-loader-sources-program-file (process-get process 'program))))
        (goto-char (point-max))
        (insert "\n" (or failure (concat "Installed " program)) "\n")))))

;;;; Installing

(defun mcp-server-build--try-install (program root hash find)
  "Install PROGRAM, built from ROOT with HASH, from the directory that FIND gives.
Return nil, or a failure's message."
  (condition-case trouble
      (ignore (mcp-server-build--install program root hash (funcall find)))
    (error (error-message-string trouble))))

(defun mcp-server-build--install (program root hash directory)
  "Install PROGRAM and what goes with it, built from ROOT with HASH in DIRECTORY."
  (let ((receipt (mcp-server-loader-sources-receipt-file program hash)))
    (when (equal program "emacs-mcp")
      (mcp-server-build--install-module root hash directory)
      (mcp-server-build--install-wrappers root))
    (mcp-server-build--place (expand-file-name program directory)
                             (mcp-server-loader-sources-program-file program))
    (make-directory (file-name-directory receipt) t)
    (write-region "" nil receipt nil 'silent)
    (mcp-server-build--prune receipt 1)))

(defun mcp-server-build--install-module (root hash directory)
  "Install the module in DIRECTORY, built from ROOT when its sources had HASH."
  (let ((built (expand-file-name
                (concat "libmcp_server_native" (if (eq system-type 'darwin) ".dylib" ".so"))
                directory))
        (module (mcp-server-loader-sources-module-file hash)))
    (unless (and (equal hash (mcp-server-loader-sources-hash root))
                 (mcp-server-loader-sources-stamped-p built hash))
      (user-error "The MCP server's sources changed during the build; try again"))
    (mcp-server-build--place built module)
    (mcp-server-build--prune module mcp-server-build--modules-kept)))

(defun mcp-server-build--install-wrappers (root)
  "Put the wrappers from ROOT beside the bridge, and a link where all look."
  (dolist (wrapper '("mcp-wrapper.sh" "mcp-wrapper.py"))
    (mcp-server-build--place (expand-file-name (concat "scripts/" wrapper) root)
                             (mcp-server-loader-sources-program-file wrapper)))
  ;; Only the wrappers left in the package's directory need the link.
  (ignore-error file-error
    (let ((link (expand-file-name "~/.local/state/emacs-mcp/emacs-mcp")))
      (with-file-modes #o700
        (make-directory (file-name-directory link) t))
      (make-symbolic-link (mcp-server-loader-sources-program-file "emacs-mcp") link t))))

(defun mcp-server-build--place (source destination)
  "Make DESTINATION an executable copy of SOURCE, in one step.
Writing over a loaded module would crash Emacs."
  (let ((directory (file-name-directory destination)))
    (make-directory directory t)
    (let ((draft (make-temp-file (expand-file-name ".draft-" directory))))
      (unwind-protect
          (progn (copy-file source draft t)
                 (set-file-modes draft #o755)
                 (rename-file draft destination t))
        (delete-file draft)))))

(defun mcp-server-build--prune (file count)
  "Keep FILE and the newest files beside it, COUNT in all."
  (let ((others (remove file (directory-files (file-name-directory file) t "\\`[^.]"))))
    (mapc #'delete-file (nthcdr (1- count) (sort others #'file-newer-than-file-p)))))

(provide 'mcp-server-build)
;;; mcp-server-build.el ends here
