;;; harness.el --- The Emacs side of the test harness  -*- lexical-binding: t; -*-

;;; Commentary:

;; Loaded first by every Emacs that emacs.py or ert.py starts.

;;; Code:

(defvar comp-files-queue)
(defvar json-false)
(defvar native-comp-deferred-compilation)
(defvar native-comp-eln-load-path)
(defvar native-comp-jit-compilation)
(defvar server-name)
(declare-function emacsql-process "ext:emacsql")
(declare-function json-encode "json")
(declare-function undo-tree-redo "ext:undo-tree")
(declare-function undo-tree-undo "ext:undo-tree")

(defconst harness-root (expand-file-name "../../" (file-name-directory load-file-name))
  "The top of the source tree.")

(defconst harness-site-lisp "/usr/share/emacs/site-lisp/"
  "Where Debian installs its Emacs packages.")

(setq load-prefer-newer t
      inhibit-startup-screen t
      native-comp-jit-compilation nil)
(with-suppressed-warnings ((obsolete native-comp-deferred-compilation))
  (setq native-comp-deferred-compilation nil))

;; A frame's start-up comes before this file, and has already set some compiling going.
(setq comp-files-queue nil)
(mapc #'delete-process (process-list))

;; Each trampoline takes half a second to compile, so all test homes share them.
(when (boundp 'native-comp-eln-load-path)
  (push (expand-file-name "target/eln-cache/" harness-root) native-comp-eln-load-path))

;; This release of emacsql writes `utf-8-auto', which since Emacs 29 sends a byte order mark.
(advice-add 'emacsql-wait :before
            (lambda (connection &rest _)
              (set-process-coding-system (emacsql-process connection) 'utf-8 'utf-8)))

;;;; Called from Python

(defun harness-boot (scratch)
  "Evaluate the file init in SCRATCH, then put what went wrong in the file ready."
  (let ((failure (condition-case error
                     (ignore (harness--evaluate-file (expand-file-name "init" scratch)))
                   ((error quit) (format "%S" error)))))
    (unless (daemonp)
      (setq server-name (expand-file-name "server" scratch))
      (server-start))
    ;; A daemon listens only once its command line is done.
    (run-at-time 0 nil #'harness--announce scratch (or failure ""))))

(defun harness-evaluate (file printer)
  "Replace the forms in FILE with their value, as PRINTER gives it.
Return t.  If they fail, put the error there and return nil."
  (condition-case error
      (let ((value (with-current-buffer (window-buffer) (harness--evaluate-file file)))
            (print-length nil)
            (print-level nil))
        (harness--write (funcall printer value) file)
        t)
    ((error quit) (harness--write (format "%S" error) file) nil)))

(defun harness-json (value)
  "Return VALUE as JSON.
Since Emacs 29 `buffer-modified-p' may say `autosaved', which here is true."
  (require 'json)
  (let ((json-false :false))
    (replace-regexp-in-string "\\(\\`\\|[[,:]\\)\"autosaved\"" "\\1true" (json-encode value) t)))

(defun harness-messages ()
  "Return the end of the message log."
  (with-current-buffer (messages-buffer)
    (buffer-substring-no-properties (max (point-min) (- (point-max) 3000)) (point-max))))

(defun harness-undo ()
  "Undo one step in the current buffer, as the user's undo key would."
  (undo-boundary)
  (let ((last-command nil))
    (if (bound-and-true-p undo-tree-mode) (undo-tree-undo) (undo)))
  (undo-boundary))

(defun harness-redo ()
  "Take back the latest `harness-undo'."
  (if (bound-and-true-p undo-tree-mode) (undo-tree-redo) (harness-undo)))

(defun harness-add-package (name)
  "Make Debian's package NAME and its dependencies loadable, unless Emacs has it."
  (unless (or (eq name 'emacs) (locate-library (symbol-name name)))
    (let ((directory (harness--package-directory name)))
      (add-to-list 'load-path directory)
      (dolist (dependency (harness--dependencies name directory))
        (harness-add-package (car dependency)))
      (load (format "%s-autoloads" name) nil t))))

;;;; Helpers

(defun harness--package-directory (name)
  "Return the directory of Debian's package NAME."
  ;; Debian compiled org-roam with the macros of its own Emacs's Org.
  (let ((tree (if (and (eq name 'org-roam) (not (string-prefix-p "/usr/share/" data-directory)))
                  "elpa-src"
                "elpa")))
    (or (car (file-expand-wildcards (format "%s%s/%s-[0-9]*" harness-site-lisp tree name)))
        (error "Debian's elpa-%s is not installed" name))))

(defun harness--dependencies (name directory)
  "Return the requirements of the package NAME in DIRECTORY."
  (let ((file (expand-file-name (format "%s-pkg.el" name) directory)))
    (cadr (nth 4 (car (harness--read-file file))))))

(defun harness--read-file (file)
  "Return the forms in FILE."
  (with-temp-buffer
    (let ((coding-system-for-read 'utf-8-unix))
      (insert-file-contents file))
    (let ((text (concat "(" (buffer-string) "\n)")))
      (pcase-let ((`(,forms . ,end) (read-from-string text)))
        (if (= end (length text)) forms (error "Too many closing parentheses"))))))

(defun harness--evaluate-file (file)
  "Evaluate the forms in FILE as `load' would, and return the last value."
  (let ((lexical-binding t)
        (environment (list t))
        value)
    (dolist (form (harness--read-file file) value)
      (pcase form
        (`(defvar ,variable) (push variable environment))
        (_ (setq value (eval form environment)))))))

(defun harness--write (text file)
  "Write TEXT to FILE."
  (let ((coding-system-for-write 'utf-8-unix)
        (create-lockfiles nil)
        (write-region-inhibit-fsync t))
    (write-region text nil file nil 'silent)))

(defun harness--announce (scratch text)
  "Make the file ready appear in SCRATCH, whole, holding TEXT."
  (let ((draft (expand-file-name "draft" scratch)))
    (harness--write text draft)
    (rename-file draft (expand-file-name "ready" scratch))))

;;; harness.el ends here
