;;; mcp-server-loader.el --- Find and load the native module  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs cannot unload a module, so a file is checked against the sources
;; before it is loaded.  Nothing is built or loaded until the first start.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'subr-x)
(require 'mcp-server-base)

(mcp-server-declare-module)
(autoload 'mcp-server-build-provide "mcp-server-build")

;;;; Where the Rust sources and their products are

;; Package managers lay the package out in different ways, and upgrade it
;; without changing its version.  This file finds the Rust sources in any of
;; those layouts and names what is built from them by their hash.

(defconst mcp-server-loader-sources-lisp-directory
  (file-name-directory
   (file-truename
    (concat (file-name-sans-extension (or load-file-name buffer-file-name))
            ".el")))
  "The directory that really holds the Lisp files.
With straight.el and elpaca, only the .el files link back to it.")

;;;;; Sources

(defun mcp-server-loader-sources-root ()
  "Return the directory with the Rust sources, or nil if it is not installed."
  (let ((here mcp-server-loader-sources-lisp-directory))
    (cl-loop for directory in (list here (expand-file-name "../" here))
             when (file-exists-p (expand-file-name "src/bin/emacs-mcp/main.rs" directory))
             return directory)))

(defun mcp-server-loader-sources-hash (root)
  "Return the hash of the Rust sources in ROOT, as build.rs computes it."
  (with-temp-buffer
    (set-buffer-multibyte nil)
    (dolist (file (mcp-server-loader--sources-files root))
      (insert file)
      (insert-file-contents-literally (concat root file))
      (goto-char (point-max)))
    (substring (secure-hash 'sha1 (current-buffer)) 0 16)))

(defun mcp-server-loader--sources-files (root)
  "Return the sorted names of the Rust sources, relative to ROOT."
  (sort (append (list "Cargo.lock" "Cargo.toml" "build.rs")
                (mapcar (lambda (file) (substring file (length root)))
                        (directory-files-recursively (concat root "src")
                                                     "\\`[^.].*\\.[rj]s\\'")))
        #'string<))

;;;;; Products

(defun mcp-server-loader--sources-stamp (hash)
  "Return the text that marks a module built from sources with HASH.
If HASH is nil, return the part that any module of this version has."
  (format "mcp-server-native %s from sources %s" mcp-server-version (or hash "")))

(defun mcp-server-loader-sources-stamped-p (file hash)
  "Return non-nil if FILE is a module built from sources with HASH."
  (and (file-regular-p file)
       ;; The stamp is usually near the top, and reading it all is a tenth of a start.
       (cl-loop for end in '(1000000 nil)
                thereis (with-temp-buffer
                          (set-buffer-multibyte nil)
                          (insert-file-contents-literally file nil 0 end)
                          (let ((case-fold-search nil))
                            (search-forward (mcp-server-loader--sources-stamp hash) nil t))))))

(defun mcp-server-loader-sources-module-file (hash)
  "Return where the module built from sources with HASH is kept."
  (mcp-server-state-file (concat "modules/" hash module-file-suffix)))

(defun mcp-server-loader-sources-program-file (name)
  "Return where the program NAME is kept, whatever its version."
  (mcp-server-state-file (concat "bin/" name)))

(defun mcp-server-loader-sources-receipt-file (name hash)
  "Return the file whose presence shows that program NAME came from HASH."
  (mcp-server-state-file (format "receipts/%s/%s" name hash)))

;;;; Find and load the native module

(defcustom mcp-server-module-file nil
  "The compiled module to load.
When nil, look on `load-path', then among the modules built earlier, and
build one if none of them matches the installed sources."
  :type '(choice (const :tag "Find or build it" nil) file)
  :group 'mcp-server)

(defconst mcp-server-loader--checked (make-symbol "checked")
  "A symbol that is bound once the loaded module is known to match the Lisp.
An upgrade reloads this file, and so forgets.")

;;;;; The module

(defun mcp-server-loader-ensure (callback &optional on-failure)
  "Load the module, building it first if need be, then call CALLBACK.
The build does not block Emacs, except in batch mode.  If the module
cannot be had, call ON-FAILURE with a message, or else tell the user."
  (mcp-server-loader--obtain #'mcp-server-loader--load "emacs-mcp"
                             (lambda (_loaded) (funcall callback)) on-failure))

(defun mcp-server-loader-require ()
  "Load the module now, or signal an error that tells what to do."
  (or (mcp-server-loader--load)
      (user-error "The MCP server's module is not built yet; run M-x mcp-server-build")))

(defun mcp-server-loader--load ()
  "Load the module and return t, or return nil if it must be built first."
  (unless (boundp mcp-server-loader--checked)
    (mcp-server-loader--check-module-support)
    (let* ((root (mcp-server-loader-sources-root))
           (hash (and root (mcp-server-loader-sources-hash root))))
      (unless (featurep 'mcp-server-native)
        (when-let* ((file (mcp-server-loader--find root hash)))
          (condition-case failure (module-load file)
            (module-open-failed
             (user-error "The module %s was built for another system (%s); run M-x mcp-server-build"
                         file (car (last failure)))))))
      (when (featurep 'mcp-server-native)
        (unless (string-prefix-p (mcp-server-loader--sources-stamp hash)
                                 (mcp-server-native-stamp))
          (user-error "The MCP server was upgraded, and Emacs cannot unload the old module; restart Emacs"))
        (set mcp-server-loader--checked t))))
  (boundp mcp-server-loader--checked))

(defun mcp-server-loader--check-module-support ()
  "Signal an error if this Emacs cannot load modules."
  (unless (and module-file-suffix (fboundp 'module-load))
    (user-error "This Emacs cannot load modules; install one that was configured --with-modules")))

(defun mcp-server-loader--find (root hash)
  "Return a module for the sources in ROOT with HASH, or nil to build one."
  (let ((chosen (and mcp-server-module-file (expand-file-name mcp-server-module-file)))
        (shipped (locate-file "mcp-server-native"
                              (cons mcp-server-loader-sources-lisp-directory load-path)
                              (list module-file-suffix ".so")))
        (cached (and hash (mcp-server-loader-sources-module-file hash))))
    (cond
     (chosen
      (unless (mcp-server-loader-sources-stamped-p chosen hash)
        (user-error "%s is not a module for this version of the MCP server; change `mcp-server-module-file'"
                    chosen))
      chosen)
     ((and shipped (mcp-server-loader-sources-stamped-p shipped hash)) shipped)
     ((and cached (mcp-server-loader-sources-stamped-p cached hash)) cached)
     ;; What `make' byte-compiled is as old as its module, so building is not enough.
     ((and shipped root (file-in-directory-p shipped root))
      (user-error "%s is older than its sources; run make in %s" shipped root)))))

;;;;; The programs

(defun mcp-server-loader-program (name callback &optional on-failure)
  "Call CALLBACK with the path of the program NAME, building it if need be.
NAME is \"emacs-mcp\" or \"emacs-mcp-http\".  Upgrades keep the path.
ON-FAILURE is as for `mcp-server-loader-ensure'."
  (mcp-server-loader--obtain (lambda () (mcp-server-loader-find-program name))
                             name callback on-failure))

(defun mcp-server-loader-find-program (name)
  "Return the path of the program NAME, or nil if it must be built first."
  (let* ((root (mcp-server-loader-sources-root))
         (kept (mcp-server-loader-sources-program-file name))
         (default-directory mcp-server-loader-sources-lisp-directory))
    (seq-find
     (lambda (file) (and file (file-executable-p file)))
     (list (and root
                (file-exists-p (mcp-server-loader-sources-receipt-file
                                name (mcp-server-loader-sources-hash root)))
                kept)
           (and mcp-server-module-file
                (expand-file-name
                 name (file-name-directory (expand-file-name mcp-server-module-file))))
           (and root (expand-file-name (concat "target/release/" name) root))
           ;; One that we built from older sources may be on the path too.
           (let ((found (executable-find name)))
             (and found (not (and root (file-equal-p found kept))) found))))))

;;;;; Building on demand

(defun mcp-server-loader--obtain (find program callback on-failure)
  "Call CALLBACK with the value of FIND, building PROGRAM first if that is nil.
PROGRAM is nil after the build.  ON-FAILURE, if non-nil, gets the message
of any failure."
  (let ((fail (or on-failure (lambda (failure) (user-error "%s" failure)))))
    (condition-case outcome (funcall find)
      (error (funcall fail (error-message-string outcome)))
      (:success
       (cond
        (outcome (funcall callback outcome))
        ((not program)
         (funcall fail (format "What was built in %s cannot be used; check that programs may run from there"
                               (mcp-server-state-file ""))))
        (t (mcp-server-build-provide
            program (lambda (failure)
                      (if failure
                          (funcall fail failure)
                        (mcp-server-loader--obtain find nil callback on-failure))))))))))

(provide 'mcp-server-loader)
;;; mcp-server-loader.el ends here
