;;; mcp-server-ide-context.el --- What the hosts are told of the user  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; While `mcp-server-ide-mode' is on, its adapters subscribe to the parts of one
;; resource, emacs://ide/{part}.  So the policy and redaction apply to all of
;; it, and nothing is watched until a host connects.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-content-resources)
(require 'mcp-server-policy)
(require 'mcp-server-registry)
(require 'mcp-server-target)
(require 'mcp-server-tools-buffers)

(mcp-server-declare-module)

(defconst mcp-server-ide-context--max-files 10
  "The most open files that Gemini CLI takes.")

(defvar mcp-server-ide-context--mentions nil
  "For each client that takes mentions, its id and those it is yet to read.")

;;;; The resource

(defun mcp-server-ide-context-read (variables)
  "Return the part of the resource that VARIABLES name."
  (mcp-server-json
   (pcase (alist-get 'part variables)
     ("selection" (mcp-server-ide-context--place))
     ("cursor" (append (mcp-server-ide-context--place) (list :files (mcp-server-ide-context--other-files))))
     ("mentions" (list :mentions (mcp-server-ide-context--take-mentions)))
     (_ (mcp-server-resource-not-found "The parts are selection, cursor and mentions.")))))

(defun mcp-server-ide-context-watch (uri variables)
  "Watch URI, the part that VARIABLES name."
  (pcase (alist-get 'part variables)
    ("selection" (mcp-server-content-watch uri #'mcp-server-ide-context--selection-signature))
    ("cursor" (mcp-server-content-watch uri #'mcp-server-ide-context--cursor-signature))))

;;;; The user's place

(defun mcp-server-ide-context--buffer ()
  "Return the buffer with a file or a selection that the user was last in.
They may have gone on to the host's terminal, in Emacs too."
  (seq-find (lambda (buffer)
              (and (not (string-prefix-p " " (buffer-name buffer)))
                   (or (mcp-server-ide-context--file buffer)
                       (and (buffer-local-value 'mark-active buffer)
                            (with-current-buffer buffer (mcp-server-ide-context--selecting-p))))))
            (cons (mcp-server-user-buffer) (buffer-list))))

(defun mcp-server-ide-context--file (buffer)
  "Return the file of BUFFER, or nil."
  (buffer-file-name (mcp-server-target-base buffer)))

(defun mcp-server-ide-context--selecting-p ()
  "Return non-nil if the current buffer has a selection."
  (or (eq (bound-and-true-p evil-state) 'visual)
      (and (region-active-p) (/= (mark t) (point)))))

(defun mcp-server-ide-context--recent-buffers ()
  "Return the buffers of the local files that the user was last in."
  (cl-loop with room = mcp-server-ide-context--max-files
           for buffer in (buffer-list)
           for file = (buffer-file-name buffer)
           when (and file (not (file-remote-p file))) collect buffer and do (cl-decf room)
           until (zerop room)))

(defun mcp-server-ide-context--other-files ()
  "Return a vector of the recent files that may be read, but for the current one."
  (let ((current (mcp-server-ide-context--buffer)))
    (cl-loop for buffer in (mcp-server-ide-context--recent-buffers)
             when (and (not (eq buffer (and current (mcp-server-target-base current))))
                       (mcp-server-policy-buffer-allowed-p buffer 'read))
             vconcat (list (buffer-file-name buffer)))))

(defun mcp-server-ide-context--place ()
  "Return the user's place and selection as a plist.
A sensitive buffer is not even named, since a host would read its file."
  (let ((buffer (mcp-server-ide-context--buffer)))
    (if (not (and buffer (mcp-server-policy-buffer-allowed-p buffer 'read)))
        (list :name "")
      (with-current-buffer buffer
        (pcase-let ((`(,line . ,column) (mcp-server-target-line-column (point))))
          (list :name (or (mcp-server-ide-context--file buffer) (buffer-name))
                :line line :column column
                :region (mcp-server-tools-buffers-region (mcp-server-tools-buffers-selection) t)))))))

(defun mcp-server-ide-context--selection-signature ()
  "Return the signature of the selection, which typing and moving do not change."
  (when-let* ((buffer (mcp-server-ide-context--buffer)))
    (with-current-buffer buffer
      (list buffer buffer-file-name mcp-server-paused
            (and (mcp-server-ide-context--selecting-p)
                 (list (point) (mark t) (buffer-chars-modified-tick) (bound-and-true-p rectangle-mark-mode)
                       (bound-and-true-p evil-visual-selection)))))))

(defun mcp-server-ide-context--cursor-signature ()
  "Return the signature of the selection, the line of point and the recent files."
  (when-let* ((selection (mcp-server-ide-context--selection-signature)))
    (list selection (mcp-server-ide-context--recent-buffers)
          (with-current-buffer (car selection) (save-excursion (forward-line 0) (point))))))

;;;; Mentions

;;;###autoload
(defun mcp-server-ide-mention ()
  "Put the selected lines, or this file, in Claude Code's or opencode's prompt.
If some of the connected hosts run in a directory that holds the file,
only those get it.  A host reads the file, so this offers to save it."
  (interactive)
  (let* ((buffer (mcp-server-target-base (current-buffer)))
         (file (buffer-file-name buffer)))
    (cond ((not (mcp-server-target-local-p buffer))
           (user-error "Only a local file can be mentioned; select the text, and the host sees it"))
          ((not (mcp-server-policy-buffer-allowed-p buffer 'read))
           (user-error "%s is sensitive; see `mcp-server-security-allowed-sensitive-files'" (buffer-name)))
          (mcp-server-paused (user-error "The MCP server is paused; run M-x mcp-server-resume")))
    (let ((clients (or (mcp-server-ide-context--recipients file)
                       (user-error "No Claude Code or opencode is connected through `mcp-server-ide-mode'"))))
      ;; A formatter may move the lines, so they are counted afterwards.
      (when (and (buffer-modified-p) (y-or-n-p "The host reads the file on disk; save it first? "))
        (save-mark-and-excursion (save-buffer)))
      (dolist (client clients)
        (push (mcp-server-ide-context--mention file)
              (alist-get (plist-get client :id) mcp-server-ide-context--mentions)))
      (mcp-server-resources-changed "emacs://ide/mentions")
      (setq deactivate-mark t)
      (message "Mentioned to %s" (mapconcat (lambda (client) (plist-get client :name)) clients ", ")))))

(defun mcp-server-ide-context--mention (file)
  "Return the plist that mentions what is selected in FILE, or all of it."
  (let ((spans (mcp-server-tools-buffers-selection))
        (line (lambda (position) (car (mcp-server-target-line-column position)))))
    (list :file file :whole (mcp-server-bool (not spans))
          :first_line (if spans (funcall line (caar spans)) 1)
          :last_line (pcase (car (last spans))
                       (`(,start . ,end) (funcall line (max start (1- end))))
                       (_ (max 1 (mcp-server-target-line-count)))))))

(defun mcp-server-ide-context--recipients (file)
  "Return the connected clients that are to hear of FILE."
  (let ((clients (seq-filter (lambda (client) (assq (plist-get client :id) mcp-server-ide-context--mentions))
                             (and mcp-server-running (mcp-server-native-clients)))))
    (or (seq-filter (lambda (client)
                      (let ((directory (plist-get client :directory)))
                        (or (not directory) (file-in-directory-p file directory))))
                    clients)
        clients)))

(defun mcp-server-ide-context--take-mentions ()
  "Return a vector of the calling client's new mentions.  From now it gets some."
  (let* ((id (mcp-server-call-client mcp-server-current-call))
         (others (remq id (mapcar (lambda (client) (plist-get client :id)) (mcp-server-native-clients)))))
    (prog1 (vconcat (reverse (alist-get id mcp-server-ide-context--mentions)))
      (setq mcp-server-ide-context--mentions
            (cons (list id)
                  (seq-filter (lambda (entry) (memq (car entry) others)) mcp-server-ide-context--mentions))))))

(provide 'mcp-server-ide-context)
;;; mcp-server-ide-context.el ends here
