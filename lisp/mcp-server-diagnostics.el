;;; mcp-server-diagnostics.el --- The diagnostics of a buffer or a project  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Waits for the checks that edits have made due, without blocking Emacs, and
;; gathers the results by file.  A result never passes for clean when nothing
;; has checked, or when a check is still running, and it says what it leaves out.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-checkers)
(require 'mcp-server-code)
(require 'mcp-server-code-project)
(require 'mcp-server-lsp)
(require 'mcp-server-lsp-diagnostics)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(defconst mcp-server-diagnostics--severities '(error warning info)
  "The severities, gravest first.")

;;;; Interface

(defun mcp-server-diagnostics (buffer file severity seconds then)
  "Answer the current call with what THEN makes of a plist of diagnostics.
They are those of BUFFER or FILE, or else of the project's open buffers, and
only those of SEVERITY if that is not nil.  Wait at most SECONDS for them."
  (let* ((target (and (mcp-server-target-named-p buffer file) (mcp-server-code-buffer buffer file)))
         (root (mcp-server-diagnostics--root target))
         (buffers (if target (list target) (mcp-server-code-project-buffers root)))
         (deadline (+ (float-time) seconds))
         (stamps (progn (mcp-server-code-refresh root) (mcp-server-code-project-stamps root)))
         (failures (mcp-server-diagnostics--start buffers root stamps))
         (starting (mcp-server-diagnostics--where #'mcp-server-lsp-starting-p buffers))
         (gaps (list (and buffers (not target) (mcp-server-diagnostics--closed buffers stamps))
                     (and buffers (mcp-server-code-project-unstamped root stamps)))))
    ;; The wait ends with its buffer, and nobody kills this one.
    (with-current-buffer (or target (messages-buffer))
      (mcp-server-code-wait
       deadline
       (lambda ()
         (when-let* ((started (mcp-server-diagnostics--where #'mcp-server-lsp-servers starting)))
           (setq starting (seq-difference starting started))
           (mcp-server-diagnostics--start started root stamps))
         (not (mcp-server-diagnostics--where #'mcp-server-diagnostics--pending-p buffers)))
       (lambda ()
         (funcall then (mcp-server-diagnostics--report (seq-filter #'buffer-live-p buffers) severity failures gaps)))))))

;;;; Waiting

(defun mcp-server-diagnostics--where (predicate buffers)
  "Return the live BUFFERS in which PREDICATE, called in each, returns non-nil."
  (seq-filter (lambda (buffer) (and (buffer-live-p buffer) (with-current-buffer buffer (funcall predicate))))
              buffers))

(defun mcp-server-diagnostics--root (target)
  "Return the project of the buffer TARGET, else the client's, else the user's."
  (let ((root (mcp-server-code-project-root
               (if target (buffer-local-value 'default-directory target) (mcp-server-target-directory)))))
    (if (or target (mcp-server-code-project-buffers root))
        root
      (let ((directory (buffer-local-value 'default-directory (mcp-server-user-buffer))))
        (if (or (file-remote-p directory) (mcp-server-target-project (mcp-server-user-buffer)))
            (mcp-server-code-project-root directory)
          root)))))

(defun mcp-server-diagnostics--start (buffers root stamps)
  "Start the checks that are due in BUFFERS, of the project at ROOT with STAMPS.
Return (BUFFER . REASON) for those whose language server could not be started."
  (let ((failures (mapcar (lambda (buffer) (cons buffer (with-current-buffer buffer (mcp-server-lsp-start)))) buffers))
        (state (mcp-server-diagnostics--project-state buffers root stamps)))
    ;; A server that takes no input leaves its files pending, and hides no other.
    (dolist (group (seq-group-by (lambda (buffer) (with-current-buffer buffer (mcp-server-lsp-servers))) buffers))
      (condition-case nil
          (progn (mcp-server-lsp-update (cdr group) root stamps)
                 (dolist (buffer (cdr group)) (mcp-server-with-buffer buffer (mcp-server-lsp-diagnostics-start))))
        (mcp-server-error (dolist (buffer (cdr group)) (with-current-buffer buffer (mcp-server-lsp-diagnostics-void))))))
    (dolist (buffer buffers failures)
      (with-current-buffer buffer (mcp-server-checkers-start state)))))

(defun mcp-server-diagnostics--project-state (buffers root stamps)
  "Return a value that differs when STAMPS, BUFFERS or the buffers below ROOT do."
  (let ((sum 0))
    (maphash (lambda (file stamp) (setq sum (+ sum (sxhash-equal (format "%s %s" stamp file))))) stamps)
    (dolist (buffer (delete-dups (append buffers (mcp-server-code-project-buffers root) nil)) sum)
      (when (or (buffer-modified-p buffer) (not (gethash (buffer-file-name buffer) stamps)))
        (setq sum (+ sum (buffer-chars-modified-tick buffer)))))))

(defun mcp-server-diagnostics--server-state ()
  "Return the state of the checks by the buffer's language servers."
  (condition-case nil
      (mcp-server-with-buffer (current-buffer) (mcp-server-lsp-diagnostics-state))
    (mcp-server-error 'pending)))

(defun mcp-server-diagnostics--pending-p ()
  "Keep the buffer's checks going, and return non-nil until they have ended."
  (let ((server (mcp-server-diagnostics--server-state)))
    (or (mcp-server-checkers-pending-p) (eq server 'pending))))

(defun mcp-server-diagnostics--state ()
  "Return `pending' or `checked' for the current buffer, or why it is neither.
That is `gone', `missing' or `silent' for its file or its server, or `none'."
  (let ((server (mcp-server-diagnostics--server-state)))
    (cond ((or (mcp-server-checkers-pending-p) (eq server 'pending)) 'pending)
          ((eq server 'silent) 'silent)
          (server 'checked)
          ((mcp-server-lsp-left-p) 'gone)
          ((mcp-server-lsp-missing-p) 'missing)
          ((mcp-server-checkers-active) 'checked)
          (t 'none))))

;;;; Reporting

(defun mcp-server-diagnostics--report (buffers severity failures gaps)
  "Return the plist of the diagnostics in BUFFERS that have SEVERITY.
FAILURES is the value of `mcp-server-diagnostics--start', and GAPS has
sentences, or nil, on what was not looked at."
  (let* ((states (mapcar (lambda (buffer) (cons buffer (with-current-buffer buffer (mcp-server-diagnostics--state))))
                         buffers))
         (names (lambda (&rest wanted)
                  (vconcat (mapcar (lambda (entry) (mcp-server-diagnostics--name (car entry)))
                                   (seq-filter (lambda (entry) (memq (cdr entry) wanted)) states)))))
         (files (make-hash-table :test #'equal)))
    (dolist (buffer (if (cdr buffers) (mcp-server-diagnostics--where #'mcp-server-diagnostics--checkers buffers) buffers))
      (mcp-server-with-buffer buffer (mcp-server-diagnostics--gather files severity)))
    (maphash (lambda (name entry) (puthash name (mcp-server-diagnostics--file entry) files)) files)
    (list :summary (mcp-server-diagnostics--summary (hash-table-values files))
          :note (apply #'mcp-server-code-note (append (mcp-server-diagnostics--doubts states failures) gaps))
          :pending (funcall names 'pending)
          :unchecked (funcall names 'gone 'missing 'silent 'none)
          :files files)))

(defun mcp-server-diagnostics--checkers ()
  "Return the names of the packages that check the current buffer."
  (delete-dups (nconc (mapcar #'mcp-server-lsp-server-package (mcp-server-lsp-servers))
                      (mcp-server-checkers-active))))

(defun mcp-server-diagnostics--gather (files severity)
  "Add the current buffer's diagnostics of SEVERITY to the table FILES.
Its values are (CHECKERS . DIAGNOSTICS)."
  (let* ((checkers (mcp-server-diagnostics--checkers))
         (entry (lambda (name) (or (gethash name files) (puthash name (list checkers) files))))
         (own (mcp-server-diagnostics--name (current-buffer))))
    (setcar (funcall entry own) checkers)
    (dolist (diagnostic (nconc (mcp-server-lsp-diagnostics-list) (mcp-server-checkers-diagnostics)))
      (let ((other (plist-get diagnostic :file)))
        (when (and (memq severity (list nil (plist-get diagnostic :severity)))
                   (or (not other) (mcp-server-policy-file-allowed-p other 'read)))
          (when (or (seq-some #'mcp-server-code-secret-p (plist-get diagnostic :cites))
                    (mcp-server-diagnostics--cites-secret-p (plist-get diagnostic :message)))
            (plist-put diagnostic :message "Withheld, since it is about the text of a sensitive file."))
          (push (plist-put (plist-put diagnostic :file nil) :cites nil)
                (cdr (funcall entry (or other own)))))))))

(defun mcp-server-diagnostics--cites-secret-p (message)
  "Return non-nil if a line of MESSAGE starts with a place in a sensitive file.
A compiler quotes the text of a file that the checked one includes."
  (seq-some (lambda (line)
              (and (string-match "\\`\\([^:\0]+\\):[0-9]+:" line)
                   (mcp-server-code-secret-p (expand-file-name (match-string 1 line)))))
            (split-string message "\n")))

(defun mcp-server-diagnostics--file (entry)
  "Return the plist for one file from its ENTRY, (CHECKERS . DIAGNOSTICS)."
  (let* ((diagnostics (mcp-server-code-sort (delete-dups (nreverse (cdr entry)))
                                            (lambda (each) (plist-get each :line))
                                            (lambda (each) (plist-get each :column))))
         (groups (mapcar (lambda (severity)
                           (seq-filter (lambda (each) (eq (plist-get each :severity) severity)) diagnostics))
                         mcp-server-diagnostics--severities)))
    (list :error_count (length (nth 0 groups))
          :warning_count (length (nth 1 groups))
          :info_count (length (nth 2 groups))
          :checkers (vconcat (car entry))
          :diagnostics (apply #'vconcat groups))))

(defun mcp-server-diagnostics--summary (files)
  "Return the totals of FILES, a list of plists."
  (let ((counts (mapcar (lambda (key) (apply #'+ (mapcar (lambda (file) (plist-get file key)) files)))
                        '(:error_count :warning_count :info_count))))
    (list :total (apply #'+ counts) :errors (nth 0 counts) :warnings (nth 1 counts) :info (nth 2 counts))))

(defun mcp-server-diagnostics--doubts (states failures)
  "Return sentences, or nil, on what keeps the result from being whole.
STATES and FAILURES are alists by buffer."
  (let* ((buffers (mapcar #'car states))
         (failed (delete-dups (mapcan (lambda (buffer) (with-current-buffer buffer (mcp-server-checkers-failed)))
                                      buffers)))
         (about (lambda (text buffers) (and buffers (format text (mapconcat #'buffer-name buffers ", ")))))
         (in (lambda (state) (seq-filter (lambda (buffer) (eq (alist-get buffer states) state)) buffers))))
    (list (cond ((not buffers) "No file of the project is open, so nothing was checked. Give file.")
                ((equal (funcall in 'none) buffers) "No checker is on, so nothing was checked. \
Ask the user to turn on Flymake, Flycheck or Eglot, or run the build."))
          (and failed (format "These checkers failed or declined to run: %s." (string-join failed ", ")))
          (when-let* ((buffer (car (funcall in 'missing))))
            (with-current-buffer buffer (mcp-server-lsp-not-started (alist-get buffer failures))))
          (funcall about "The language server has not said what it finds in %s. Run the build." (funcall in 'silent))
          (funcall about "Moved or deleted on disk, though still open: %s." (funcall in 'gone))
          (funcall about "Changed on disk too, so the unsaved text was checked and not the file: %s."
                   (seq-filter (lambda (buffer) (and (buffer-modified-p buffer) (mcp-server-target-changed-on-disk-p buffer)))
                               buffers))
          (and (funcall in 'pending) "The pending files are still being checked, or their language server \
is starting or stuck. Call again, with more wait_seconds."))))

(defun mcp-server-diagnostics--closed (buffers stamps)
  "Return a sentence on the files with STAMPS that none of BUFFERS visits, or nil."
  (let ((closed (- (hash-table-count stamps)
                   (seq-count (lambda (buffer) (gethash (buffer-file-name buffer) stamps)) buffers))))
    (cond ((> closed 0) (format "Only open files were looked at, and not the project's %d other%s. \
Give file for one, or run the build." closed (if (= closed 1) "" "s")))
          ((hash-table-empty-p stamps) "Only open files were looked at."))))

(defun mcp-server-diagnostics--name (buffer)
  "Return BUFFER's file, or else its name."
  (or (buffer-file-name buffer) (buffer-name buffer)))

(provide 'mcp-server-diagnostics)
;;; mcp-server-diagnostics.el ends here
