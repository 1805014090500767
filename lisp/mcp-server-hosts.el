;;; mcp-server-hosts.el --- Answer the hooks of hosts' own tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A host tells `emacs-mcp hook' when its own tool is about to use a file, when
;; it has, and when the user sends a prompt.  Each arrives here as a call that
;; is no tool, so no model sees it in a list.  An error refuses the host's tool,
;; as a pause does in the dispatcher, and a text goes to the model.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-follow)
(require 'mcp-server-policy)
(require 'mcp-server-registry)
(require 'mcp-server-target)
(require 'mcp-server-text)
(require 'mcp-server-tools-buffers)

(defconst mcp-server-hosts--max-diff-chars 6000
  "The longest diff that follows a read.  Hosts move a long note to a file.")

(defconst mcp-server-hosts--max-compared-chars 1000000
  "The size above which a draft is not compared with its file, as the host waits.")

(defconst mcp-server-hosts--max-selection-chars 400
  "The most characters of the selection that go with every prompt.")

(defconst mcp-server-hosts--max-unsaved 10
  "The most unsaved files that are named with every prompt.")

(defun mcp-server-hosts-serve (hook)
  "Return what the model is to be told of HOOK, an alist, or refuse it."
  (let-alist hook
    (let ((files (delq nil (mapcar #'mcp-server-hosts--path .files)))
          (agent (mcp-server-call-client-name mcp-server-current-call)))
      (string-join
       (delq nil (pcase (list .event .access)
                   (`("prompt" ,_) (mcp-server-hosts--prompt))
                   ('("before" "write") (mcp-server-hosts--before-write files agent))
                   (`("before" ,_) (mcp-server-hosts--before-read files))
                   ('("after" "write")
                    (mapcar (lambda (file) (mcp-server-hosts--after-write file agent)) files))
                   (_ (mapcar #'mcp-server-hosts--after-read files))))
       "\n"))))

(defun mcp-server-hosts--path (name)
  "Return the absolute name of a host's file NAME, or nil if Emacs has none.
What looks remote to Emacs is an odd local name to the host."
  (unless (and (file-name-absolute-p name) (mcp-server-policy-remote-name name))
    (mcp-server-target-path name)))

(defun mcp-server-hosts--draft (file)
  "Return the buffer that has unsaved changes to FILE, or nil."
  (when-let* ((buffer (find-buffer-visiting file)))
    (and (buffer-modified-p buffer) buffer)))

(defun mcp-server-hosts--offered-p (name)
  "Return non-nil if the user lets clients call the tool NAME."
  (ignore-error mcp-server-error (mcp-server-tools-enabled name)))

(defun mcp-server-hosts--quote (text)
  "Return TEXT in quotes, on one line."
  (let ((print-escape-newlines t) (print-escape-control-characters t))
    (prin1-to-string (substring-no-properties text))))

;;;; Before a host's tool

(defun mcp-server-hosts--check (files access)
  "Return if no sensitive one among FILES is closed to ACCESS, else ask or refuse.
Which directories a host's tools may use is the host's own business."
  (mcp-server-policy-require
   (seq-mapcat (lambda (file) (mcp-server-policy-sensitive-file-needs file access)) files)))

(defun mcp-server-hosts--before-read (files)
  "Return nil if the host may read FILES and will find them."
  (mcp-server-hosts--check files 'read)
  (dolist (file files)
    (when (and (not (file-exists-p file)) (mcp-server-hosts--draft file))
      (mcp-server-fail "%s is not on disk, but the user has it in Emacs, unsaved. %s"
                       file (mcp-server-hosts--how-to-read file)))))

(defun mcp-server-hosts--before-write (files agent)
  "Return nil if the host of AGENT may write FILES, and expect it to."
  (when mcp-server-security-read-only
    (mcp-server-fail "The user has made Emacs read-only for agents, so change no file. \
They can turn off mcp-server-security-read-only."))
  (mcp-server-hosts--check files 'write)
  (dolist (file files)
    (mcp-server-follow-expect file agent)))

;;;; After it

(defun mcp-server-hosts--after-write (file agent)
  "Follow what AGENT has written to FILE, and say what became of a draft there."
  (or (mcp-server-follow-file file agent)
      (when-let* ((buffer (mcp-server-hosts--draft file)))
        (format "The user has unsaved changes to %s in Emacs, which %s what you write to disk. %s"
                file (if (mcp-server-target-changed-on-disk-p buffer) "has yet to merge in" "merges in")
                (mcp-server-hosts--how-to-read file)))))

(defun mcp-server-hosts--after-read (file)
  "Say how the user's text differs from FILE, which the host has read, if it does.
The read itself stands: a host edits only what it has read from disk."
  (when-let* ((buffer (mcp-server-hosts--draft file))
              (diff (or (mcp-server-hosts--diff buffer) t))
              ((not (equal diff ""))))
    (concat (format "The user has unsaved changes to %s in Emacs, which the text on disk lacks. \
Emacs merges your edits of other lines with them; to change their lines, use its tool edit-buffer. "
                    file)
            (if (stringp diff)
                (concat "This diff leads from the disk to their text:\n" diff)
              (mcp-server-hosts--how-to-read file)))))

(defun mcp-server-hosts--diff (buffer)
  "Return the diff from BUFFER's file to its text, if it is short and may be shown."
  (mcp-server-with-buffer buffer
    (when-let* (((mcp-server-hosts--offered-p "read-buffer"))
                ((< (buffer-size) mcp-server-hosts--max-compared-chars))
                ((not (mcp-server-policy-sensitive-buffer-p buffer)))
                ((mcp-server-policy-file-allowed-p buffer-file-name 'read))
                (text (mcp-server-policy-visible-text (point-min) (point-max)))
                ;; A hunk could hold too little of a secret for redaction to know it.
                ((equal text (buffer-substring-no-properties (point-min) (point-max))))
                (disk (ignore-errors (mcp-server-target-disk-text)))
                (diff (or (car (mcp-server-text-compare disk text)) "")))
      (and (length< diff mcp-server-hosts--max-diff-chars) diff))))

(defun mcp-server-hosts--how-to-read (file)
  "Return a sentence on how the model gets the live text of FILE."
  (if (mcp-server-hosts--offered-p "read-buffer")
      (format "For their text, call the tool read-buffer of the MCP server emacs with file %s."
              (mcp-server-hosts--quote file))
    "To see their text, ask them to save it."))

;;;; With a prompt

(defun mcp-server-hosts--prompt ()
  "Return the lines that go with a prompt: the user's place, and what is unsaved."
  (when (and mcp-server-prompt-context (mcp-server-hosts--offered-p "get-context"))
    (let* ((directory (mcp-server-target-directory))
           (root (or (mcp-server-follow-root directory) directory)))
      (list (mcp-server-hosts--place (mcp-server-hosts--window) root)
            (mcp-server-hosts--unsaved root)))))

(defun mcp-server-hosts--window ()
  "Return the user's window, or the one before it if the host may run in it."
  (let* ((own (mcp-server-user-window))
         (windows (seq-sort-by #'window-use-time #'> (window-list (window-frame own) 'never))))
    (seq-find (lambda (window)
                (with-current-buffer (window-buffer window)
                  (not (or (mcp-server-policy-terminal-mode-p major-mode)
                           (derived-mode-p 'comint-mode)))))
              (cons own windows) own)))

(defun mcp-server-hosts--inside-p (file root)
  "Return non-nil if FILE is under ROOT, a true name that ends in a slash."
  (and file (string-prefix-p root (mcp-server-policy-true-name file))))

(defun mcp-server-hosts--place (window root)
  "Return a line on where the user is in WINDOW.
Nobody asked for the selected text, so it is given only for a file under ROOT."
  (with-current-buffer (window-buffer window)
    (let ((file (buffer-file-name (buffer-base-buffer)))
          (spans (mcp-server-tools-buffers-context-selection window))
          (line (lambda (position) (car (mcp-server-target-line-column position)))))
      (concat
       (format "In Emacs, the user is at line %d of the %s %s" (funcall line (window-point window))
               (if file "file" "buffer") (mcp-server-hosts--quote (or file (buffer-name))))
       (when spans
         (let ((first (funcall line (caar spans)))
               (last (funcall line (max (caar spans) (1- (cdar (last spans)))))))
           (concat ", with a selection in "
                   (if (= first last) (format "line %d" first) (format "lines %d-%d" first last))
                   (mcp-server-hosts--selection spans (mcp-server-hosts--inside-p file root)))))
       "."))))

(defun mcp-server-hosts--selection (spans quotable)
  "Return the text of SPANS here if it is QUOTABLE and short, or how to get it."
  (cond ((not (mcp-server-policy-buffer-allowed-p (current-buffer) 'read)) " (it is sensitive)")
        ((and quotable (<= (- (cdar (last spans)) (caar spans)) mcp-server-hosts--max-selection-chars))
         (mcp-server-with-buffer (current-buffer)
           (concat ": " (mcp-server-hosts--quote
                         (mapconcat (lambda (span) (mcp-server-policy-visible-text (car span) (cdr span)))
                                    spans "\n")))))
        (t " (the tool get-context of the MCP server emacs gives its text)")))

(defun mcp-server-hosts--unsaved (root)
  "Return a line on the files under ROOT that have unsaved changes, or nil."
  (when-let* ((files (seq-filter (lambda (file) (mcp-server-hosts--inside-p file root))
                                 (mapcar #'buffer-file-name
                                         (seq-filter #'buffer-modified-p (buffer-list))))))
    (let ((more (- (length files) mcp-server-hosts--max-unsaved)))
      (concat "Unsaved in Emacs, and so out of date on disk: "
              (mapconcat #'mcp-server-hosts--quote (seq-take files mcp-server-hosts--max-unsaved) ", ")
              (when (> more 0) (format " and %d more" more))
              (when (mcp-server-hosts--offered-p "read-buffer")
                ". The tool read-buffer of the MCP server emacs gives a file's live text")
              "."))))

(provide 'mcp-server-hosts)
;;; mcp-server-hosts.el ends here
