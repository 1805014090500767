;;; mcp-server-tools-code-diagnostics.el --- The diagnostics of a buffer or a project  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; They come from Flymake, Flycheck and language servers, and a result says what
;; was not looked at.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-code)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-check)
(require 'mcp-server-tools-code-lsp)
(require 'mcp-server-tools-code-server)

(declare-function flycheck-buffer "ext:flycheck" ())
(declare-function flycheck-error-checker "ext:flycheck" t t)
(declare-function flycheck-error-column "ext:flycheck" t t)
(declare-function flycheck-error-end-column "ext:flycheck" t t)
(declare-function flycheck-error-end-line "ext:flycheck" t t)
(declare-function flycheck-error-filename "ext:flycheck" t t)
(declare-function flycheck-error-id "ext:flycheck" t t)
(declare-function flycheck-error-level "ext:flycheck" t t)
(declare-function flycheck-error-level-severity "ext:flycheck" (level))
(declare-function flycheck-error-line "ext:flycheck" t t)
(declare-function flycheck-error-message "ext:flycheck" t t)
(declare-function flycheck-get-checker-for-buffer "ext:flycheck" ())
(declare-function flycheck-running-p "ext:flycheck" ())
(declare-function flymake--severity "flymake" (type))
(declare-function flymake-diagnostic-backend "flymake" t t)
(declare-function flymake-diagnostic-beg "flymake" t t)
(declare-function flymake-diagnostic-end "flymake" t t)
(declare-function flymake-diagnostic-text "flymake" t t)
(declare-function flymake-diagnostic-type "flymake" t t)
(declare-function flymake-disabled-backends "flymake" ())
(declare-function flymake-reporting-backends "flymake" ())
(declare-function flymake-running-backends "flymake" ())
(declare-function flymake-start "flymake" (&optional deferred force))
(defvar flycheck-current-errors)
(defvar flycheck-last-status-change)

;;;; Flymake and Flycheck as sources of diagnostics

;; Both checkers put a check off while the buffer is out of sight or Emacs is
;; not idle, and an agent's edits are both.  The functions here, which work in
;; the current buffer, start what is due, tell whether it has ended, and read
;; the results in one form.  They load neither checker.  What a checker only
;; relays from a language server is left to mcp-server-tools-code-check.el.

(defconst mcp-server-tools-code-diagnostics--checkers-relays '(eglot-flymake-backend lsp-diagnostics--flymake-backend eglot-check lsp)
  "Flymake's backends and Flycheck's checkers that relay a language server.")

(defvar-local mcp-server-tools-code-diagnostics--checkers-flycheck-tick nil
  "The buffer's tick when a call last started Flycheck, or -1 if it has to again.")

(defvar-local mcp-server-tools-code-diagnostics--checkers-project-state nil
  "The state of the project when a call last started the buffer's checks.")

;;;;; Interface

(defun mcp-server-tools-code-diagnostics--checkers-start (project-state)
  "Start the checks that are due.
PROJECT-STATE is a value that differs whenever the project's files or buffers
do, since a checker reads what the buffer includes or imports."
  (let ((changed (not (equal project-state mcp-server-tools-code-diagnostics--checkers-project-state))))
    (setq mcp-server-tools-code-diagnostics--checkers-project-state project-state)
    (when changed (setq mcp-server-tools-code-diagnostics--checkers-flycheck-tick -1))
    (when (and (bound-and-true-p flymake-mode)
               (or changed (bound-and-true-p flymake--recent-changes)
                   (not (or (flymake-running-backends) (flymake-disabled-backends)))))
      (flymake-start))))

(defun mcp-server-tools-code-diagnostics--checkers-pending-p ()
  "Keep the checks going, and return non-nil until they have ended."
  (let ((flycheck (mcp-server-tools-code-diagnostics--checkers-flycheck-pending-p)))
    (or (and (bound-and-true-p flymake-mode)
             (seq-difference (mcp-server-tools-code-diagnostics--checkers-flymake-backends)
                             (flymake-reporting-backends)))
        flycheck)))

(defun mcp-server-tools-code-diagnostics--checkers-active ()
  "Return which of `flymake' and `flycheck' are checking the buffer themselves."
  (nconc (and (bound-and-true-p flymake-mode)
              (mcp-server-tools-code-diagnostics--checkers-flymake-backends) (list 'flymake))
         (and (bound-and-true-p flycheck-mode)
              (memq flycheck-last-status-change '(running finished))
              (or (not (memq (ignore-errors (flycheck-get-checker-for-buffer))
                             mcp-server-tools-code-diagnostics--checkers-relays))
                  (mcp-server-tools-code-diagnostics--checkers-flycheck-errors))
              (list 'flycheck))))

(defun mcp-server-tools-code-diagnostics--checkers-failed ()
  "Return the names of the checkers that are on but have given up."
  (nconc (and (bound-and-true-p flymake-mode)
              ;; This one is on everywhere, and gives up almost everywhere.
              (mapcar #'mcp-server-tools-code-diagnostics--checkers-name
                      (seq-difference (flymake-disabled-backends)
                                      (cons 'flymake-proc-legacy-flymake
                                            mcp-server-tools-code-diagnostics--checkers-relays))))
         (and (bound-and-true-p flycheck-mode)
              (memq flycheck-last-status-change '(errored suspicious))
              (list "flycheck"))))

(defun mcp-server-tools-code-diagnostics--checkers-diagnostics ()
  "Return what both checkers have found in the widened buffer, as plists.
One that is about another file has that under :file."
  (nconc (and (bound-and-true-p flymake-mode)
              (let ((line-at (mcp-server-code-line-counter)))
                (mapcar (lambda (diagnostic)
                          (mcp-server-tools-code-diagnostics--checkers-from-flymake diagnostic line-at))
                        (seq-sort-by #'flymake-diagnostic-beg #'<
                                     (seq-remove (lambda (diagnostic)
                                                   (memq (flymake-diagnostic-backend diagnostic)
                                                         mcp-server-tools-code-diagnostics--checkers-relays))
                                                 (flymake-diagnostics))))))
         (and (bound-and-true-p flycheck-mode)
              (mapcar #'mcp-server-tools-code-diagnostics--checkers-from-flycheck
                      (mcp-server-tools-code-diagnostics--checkers-flycheck-errors)))))

(defun mcp-server-tools-code-checkers-follow (function on)
  "Have FUNCTION called after each of Flymake's reports if ON, or else stop."
  ;; Flymake has no hook for that.
  (if on
      (advice-add 'flymake--handle-report :after function)
    (advice-remove 'flymake--handle-report function)))

(defun mcp-server-tools-code-checkers-signature ()
  "Return a cheap value that changes with the diagnostics, or nil for none."
  (nconc (and (bound-and-true-p flymake-mode)
              (mapcar (lambda (diagnostic)
                        (list (+ 0 (flymake-diagnostic-beg diagnostic)) (flymake-diagnostic-text diagnostic)))
                      (save-restriction (widen) (flymake-diagnostics))))
         (and (bound-and-true-p flycheck-mode)
              (mapcar (lambda (error) (list (flycheck-error-line error) (flycheck-error-message error)))
                      flycheck-current-errors))))

;;;;; Flymake

(defun mcp-server-tools-code-diagnostics--checkers-flymake-backends ()
  "Return the backends that check the buffer themselves."
  (seq-difference (flymake-running-backends)
                  (append (flymake-disabled-backends) mcp-server-tools-code-diagnostics--checkers-relays)))

(defun mcp-server-tools-code-diagnostics--checkers-from-flymake (diagnostic line-at)
  "Return the plist for Flymake's DIAGNOSTIC.  LINE-AT numbers a position."
  (pcase-let* ((place (lambda (position)
                        (goto-char position)
                        (cons (funcall line-at (point)) (- (point) (progn (forward-line 0) (point))))))
               (`(,line . ,column) (funcall place (flymake-diagnostic-beg diagnostic)))
               (`(,end-line . ,end-column) (funcall place (flymake-diagnostic-end diagnostic))))
    (list :line line :column column :end_line end-line :end_column end-column
          :message (flymake-diagnostic-text diagnostic)
          :severity (mcp-server-tools-code-diagnostics--checkers-severity diagnostic)
          :source (mcp-server-tools-code-diagnostics--checkers-name (flymake-diagnostic-backend diagnostic)))))

(defun mcp-server-tools-code-diagnostics--checkers-severity (diagnostic)
  "Return `error', `warning' or `info' for Flymake's DIAGNOSTIC."
  (let ((severity (flymake--severity (flymake-diagnostic-type diagnostic))))
    (cond ((>= severity (flymake--severity :error)) 'error)
          ((>= severity (flymake--severity :warning)) 'warning)
          (t 'info))))

(defun mcp-server-tools-code-diagnostics--checkers-name (backend)
  "Return a name for Flymake's BACKEND, which is a function."
  (if (and backend (symbolp backend)) (symbol-name backend) "flymake"))

;;;;; Flycheck

(defun mcp-server-tools-code-diagnostics--checkers-flycheck-pending-p ()
  "Start Flycheck if a check is due, and return non-nil while one runs."
  (when (bound-and-true-p flycheck-mode)
    (when (and (not (flycheck-running-p)) (mcp-server-tools-code-diagnostics--checkers-flycheck-due-p))
      (setq mcp-server-tools-code-diagnostics--checkers-flycheck-tick (buffer-chars-modified-tick))
      ;; Flycheck's status records the failure, and the result names it.
      (ignore-errors (flycheck-buffer)))
    (flycheck-running-p)))

(defun mcp-server-tools-code-diagnostics--checkers-flycheck-due-p ()
  "Return non-nil if Flycheck may not have seen the buffer's text."
  (or (bound-and-true-p flycheck-deferred-syntax-check)
      (not (eql mcp-server-tools-code-diagnostics--checkers-flycheck-tick (buffer-chars-modified-tick)))))

(defun mcp-server-tools-code-diagnostics--checkers-flycheck-errors ()
  "Return the errors that Flycheck has found itself."
  (seq-remove (lambda (error)
                (memq (flycheck-error-checker error) mcp-server-tools-code-diagnostics--checkers-relays))
              flycheck-current-errors))

(defun mcp-server-tools-code-diagnostics--checkers-from-flycheck (error)
  "Return the plist for Flycheck's ERROR, whose columns count from 1."
  (let ((severity (flycheck-error-level-severity (flycheck-error-level error)))
        (file (flycheck-error-filename error))
        (line (or (flycheck-error-line error) 1))
        (column (max 0 (1- (or (flycheck-error-column error) 1)))))
    (list :file (and file buffer-file-name (not (file-equal-p file buffer-file-name))
                     (not (equal file buffer-file-name)) file)
          :line line :column column
          :end_line (or (flycheck-error-end-line error) line)
          :end_column (if (flycheck-error-end-column error) (1- (flycheck-error-end-column error)) column)
          :message (or (flycheck-error-message error) "")
          :severity (cond ((>= severity (flycheck-error-level-severity 'error)) 'error)
                          ((>= severity (flycheck-error-level-severity 'warning)) 'warning)
                          (t 'info))
          :id (flycheck-error-id error)
          :source (format "%s" (flycheck-error-checker error)))))

;;;; The diagnostics of a buffer or a project

;; Waits for the checks that edits have made due, without blocking Emacs, and
;; gathers the results by file.  A result never passes for clean when nothing
;; has checked, or when a check is still running, and it says what it leaves out.

(defconst mcp-server-tools-code-diagnostics--severities '(error warning info)
  "The severities, gravest first.")

;;;;; Interface

(defun mcp-server-tools-code-diagnostics (buffer file severity seconds then)
  "Answer the current call with what THEN makes of a plist of diagnostics.
They are those of BUFFER or FILE, or else of the project's open buffers, and
only those of SEVERITY if that is not nil.  Wait at most SECONDS for them."
  (let* ((target (and (mcp-server-target-named-p buffer file) (mcp-server-code-buffer buffer file)))
         (root (mcp-server-tools-code-diagnostics--root target))
         (buffers (if target (list target) (mcp-server-code-project-buffers root)))
         (deadline (+ (float-time) seconds))
         (stamps (progn (mcp-server-code-refresh root) (mcp-server-code-project-stamps root)))
         (failures (mcp-server-tools-code-diagnostics--start buffers root stamps))
         (starting (mcp-server-tools-code-diagnostics--where #'mcp-server-tools-code-lsp-starting-p buffers))
         (gaps (list (and buffers (not target) (mcp-server-tools-code-diagnostics--closed buffers stamps))
                     (and buffers (mcp-server-code-project-unstamped root stamps)))))
    ;; The wait ends with its buffer, and nobody kills this one.
    (with-current-buffer (or target (messages-buffer))
      (mcp-server-code-wait
       deadline
       (lambda ()
         (when-let* ((started (mcp-server-tools-code-diagnostics--where
                               #'mcp-server-tools-code-lsp-servers starting)))
           (setq starting (seq-difference starting started))
           (mcp-server-tools-code-diagnostics--start started root stamps))
         (not (mcp-server-tools-code-diagnostics--where #'mcp-server-tools-code-diagnostics--pending-p
                                                        buffers)))
       (lambda ()
         (funcall then (mcp-server-tools-code-diagnostics--report (seq-filter #'buffer-live-p buffers)
                                                                  severity failures gaps)))))))

;;;;; Waiting

(defun mcp-server-tools-code-diagnostics--where (predicate buffers)
  "Return the live BUFFERS in which PREDICATE, called in each, returns non-nil."
  (seq-filter (lambda (buffer) (and (buffer-live-p buffer) (with-current-buffer buffer (funcall predicate))))
              buffers))

(defun mcp-server-tools-code-diagnostics--root (target)
  "Return the project of the buffer TARGET, else the client's, else the user's."
  (let ((root (mcp-server-code-project-root
               (if target (buffer-local-value 'default-directory target) (mcp-server-target-directory)))))
    (if (or target (mcp-server-code-project-buffers root))
        root
      (let ((directory (buffer-local-value 'default-directory (mcp-server-user-buffer))))
        (if (or (file-remote-p directory) (mcp-server-target-project (mcp-server-user-buffer)))
            (mcp-server-code-project-root directory)
          root)))))

(defun mcp-server-tools-code-diagnostics--start (buffers root stamps)
  "Start the checks that are due in BUFFERS, of the project at ROOT with STAMPS.
Return (BUFFER . REASON) for those whose language server could not be started."
  (let ((failures (mapcar (lambda (buffer)
                            (cons buffer
                                  (with-current-buffer buffer (mcp-server-tools-code-lsp-start)))) buffers))
        (state (mcp-server-tools-code-diagnostics--project-state buffers root stamps)))
    ;; A server that takes no input leaves its files pending, and hides no other.
    (dolist (group (seq-group-by (lambda (buffer)
                                   (with-current-buffer buffer (mcp-server-tools-code-lsp-servers))) buffers))
      (condition-case nil
          (progn (mcp-server-tools-code-lsp-update (cdr group) root stamps)
                 (dolist (buffer (cdr group))
                   (mcp-server-with-buffer buffer (mcp-server-tools-code-check-start))))
        (mcp-server-error (dolist (buffer (cdr group))
                            (with-current-buffer buffer (mcp-server-tools-code-check-void))))))
    (dolist (buffer buffers failures)
      (with-current-buffer buffer (mcp-server-tools-code-diagnostics--checkers-start state)))))

(defun mcp-server-tools-code-diagnostics--project-state (buffers root stamps)
  "Return a value that differs when STAMPS, BUFFERS or the buffers below ROOT do."
  (let ((sum 0))
    (maphash (lambda (file stamp) (setq sum (+ sum (sxhash-equal (format "%s %s" stamp file))))) stamps)
    (dolist (buffer (delete-dups (append buffers (mcp-server-code-project-buffers root) nil)) sum)
      (when (or (buffer-modified-p buffer) (not (gethash (buffer-file-name buffer) stamps)))
        (setq sum (+ sum (buffer-chars-modified-tick buffer)))))))

(defun mcp-server-tools-code-diagnostics--server-state ()
  "Return the state of the checks by the buffer's language servers."
  (condition-case nil
      (mcp-server-with-buffer (current-buffer) (mcp-server-tools-code-check-state))
    (mcp-server-error 'pending)))

(defun mcp-server-tools-code-diagnostics--pending-p ()
  "Keep the buffer's checks going, and return non-nil until they have ended."
  (let ((server (mcp-server-tools-code-diagnostics--server-state)))
    (or (mcp-server-tools-code-diagnostics--checkers-pending-p) (eq server 'pending))))

(defun mcp-server-tools-code-diagnostics--state ()
  "Return `pending' or `checked' for the current buffer, or why it is neither.
That is `gone', `missing' or `silent' for its file or its server, or `none'."
  (let ((server (mcp-server-tools-code-diagnostics--server-state)))
    (cond ((or (mcp-server-tools-code-diagnostics--checkers-pending-p) (eq server 'pending)) 'pending)
          ((eq server 'silent) 'silent)
          (server 'checked)
          ((mcp-server-tools-code-lsp-left-p) 'gone)
          ((mcp-server-tools-code-lsp-missing-p) 'missing)
          ((mcp-server-tools-code-diagnostics--checkers-active) 'checked)
          (t 'none))))

;;;;; Reporting

(defun mcp-server-tools-code-diagnostics--report (buffers severity failures gaps)
  "Return the plist of the diagnostics in BUFFERS that have SEVERITY.
FAILURES is the value of `mcp-server-tools-code-diagnostics--start', and
GAPS has sentences, or nil, on what was not looked at."
  (let* ((states (mapcar (lambda (buffer)
                           (cons buffer
                                 (with-current-buffer buffer (mcp-server-tools-code-diagnostics--state))))
                         buffers))
         (names (lambda (&rest wanted)
                  (vconcat (mapcar (lambda (entry) (mcp-server-tools-code-diagnostics--name (car entry)))
                                   (seq-filter (lambda (entry) (memq (cdr entry) wanted)) states)))))
         (files (make-hash-table :test #'equal)))
    (dolist (buffer (if (cdr buffers)
                        (mcp-server-tools-code-diagnostics--where
                         #'mcp-server-tools-code-diagnostics--checkers buffers) buffers))
      (mcp-server-with-buffer buffer (mcp-server-tools-code-diagnostics--gather files severity)))
    (maphash (lambda (name entry) (puthash name (mcp-server-tools-code-diagnostics--file entry) files)) files)
    (list :summary (mcp-server-tools-code-diagnostics--summary (hash-table-values files))
          :note (apply #'mcp-server-code-note
                       (append (mcp-server-tools-code-diagnostics--doubts states failures) gaps))
          :pending (funcall names 'pending)
          :unchecked (funcall names 'gone 'missing 'silent 'none)
          :files files)))

(defun mcp-server-tools-code-diagnostics--checkers ()
  "Return the names of the packages that check the current buffer."
  (delete-dups (nconc (mapcar #'mcp-server-tools-code-server-package (mcp-server-tools-code-lsp-servers))
                      (mcp-server-tools-code-diagnostics--checkers-active))))

(defun mcp-server-tools-code-diagnostics--gather (files severity)
  "Add the current buffer's diagnostics of SEVERITY to the table FILES.
Its values are (CHECKERS . DIAGNOSTICS)."
  (let* ((checkers (mcp-server-tools-code-diagnostics--checkers))
         (entry (lambda (name) (or (gethash name files) (puthash name (list checkers) files))))
         (own (mcp-server-tools-code-diagnostics--name (current-buffer))))
    (setcar (funcall entry own) checkers)
    (dolist (diagnostic (nconc (mcp-server-tools-code-check-list)
                               (mcp-server-tools-code-diagnostics--checkers-diagnostics)))
      (let ((other (plist-get diagnostic :file)))
        (when (and (memq severity (list nil (plist-get diagnostic :severity)))
                   (or (not other) (mcp-server-policy-file-allowed-p other 'read)))
          (when (or (seq-some #'mcp-server-code-secret-p (plist-get diagnostic :cites))
                    (mcp-server-tools-code-diagnostics--cites-secret-p (plist-get diagnostic :message)))
            (plist-put diagnostic :message "Withheld, since it is about the text of a sensitive file."))
          (push (plist-put (plist-put diagnostic :file nil) :cites nil)
                (cdr (funcall entry (or other own)))))))))

(defun mcp-server-tools-code-diagnostics--cites-secret-p (message)
  "Return non-nil if a line of MESSAGE starts with a place in a sensitive file.
A compiler quotes the text of a file that the checked one includes."
  (seq-some (lambda (line)
              (and (string-match "\\`\\([^:\0]+\\):[0-9]+:" line)
                   (mcp-server-code-secret-p (expand-file-name (match-string 1 line)))))
            (split-string message "\n")))

(defun mcp-server-tools-code-diagnostics--file (entry)
  "Return the plist for one file from its ENTRY, (CHECKERS . DIAGNOSTICS)."
  (let* ((diagnostics (mcp-server-code-sort (delete-dups (nreverse (cdr entry)))
                                            (lambda (each) (plist-get each :line))
                                            (lambda (each) (plist-get each :column))))
         (groups (mapcar (lambda (severity)
                           (seq-filter (lambda (each) (eq (plist-get each :severity) severity)) diagnostics))
                         mcp-server-tools-code-diagnostics--severities)))
    (list :error_count (length (nth 0 groups))
          :warning_count (length (nth 1 groups))
          :info_count (length (nth 2 groups))
          :checkers (vconcat (car entry))
          :diagnostics (apply #'vconcat groups))))

(defun mcp-server-tools-code-diagnostics--summary (files)
  "Return the totals of FILES, a list of plists."
  (let ((counts (mapcar (lambda (key) (apply #'+ (mapcar (lambda (file) (plist-get file key)) files)))
                        '(:error_count :warning_count :info_count))))
    (list :total (apply #'+ counts) :errors (nth 0 counts) :warnings (nth 1 counts) :info (nth 2 counts))))

(defun mcp-server-tools-code-diagnostics--doubts (states failures)
  "Return sentences, or nil, on what keeps the result from being whole.
STATES and FAILURES are alists by buffer."
  (let* ((buffers (mapcar #'car states))
         (failed (delete-dups (mapcan (lambda (buffer)
                                        (with-current-buffer buffer
                                          (mcp-server-tools-code-diagnostics--checkers-failed)))
                                      buffers)))
         (about (lambda (text buffers) (and buffers (format text (mapconcat #'buffer-name buffers ", ")))))
         (in (lambda (state) (seq-filter (lambda (buffer) (eq (alist-get buffer states) state)) buffers))))
    (list (cond ((not buffers) "No file of the project is open, so nothing was checked. Give file.")
                ((equal (funcall in 'none) buffers) "No checker is on, so nothing was checked. \
Ask the user to turn on Flymake, Flycheck or Eglot, or run the build."))
          (and failed (format "These checkers failed or declined to run: %s." (string-join failed ", ")))
          (when-let* ((buffer (car (funcall in 'missing))))
            (with-current-buffer buffer (mcp-server-tools-code-lsp-not-started (alist-get buffer failures))))
          (funcall about "The language server has not said what it finds in %s. Run the build."
                   (funcall in 'silent))
          (funcall about "Moved or deleted on disk, though still open: %s." (funcall in 'gone))
          (funcall about "Changed on disk too, so the unsaved text was checked and not the file: %s."
                   (seq-filter (lambda (buffer)
                                 (and (buffer-modified-p buffer) (mcp-server-target-changed-on-disk-p buffer)))
                               buffers))
          (and (funcall in 'pending) "The pending files are still being checked, or their language server \
is starting or stuck. Call again, with more wait_seconds."))))

(defun mcp-server-tools-code-diagnostics--closed (buffers stamps)
  "Return a sentence on the files with STAMPS that none of BUFFERS visits, or nil."
  (let ((closed (- (hash-table-count stamps)
                   (seq-count (lambda (buffer) (gethash (buffer-file-name buffer) stamps)) buffers))))
    (cond ((> closed 0) (format "Only open files were looked at, and not the project's %d other%s. \
Give file for one, or run the build." closed (if (= closed 1) "" "s")))
          ((hash-table-empty-p stamps) "Only open files were looked at."))))

(defun mcp-server-tools-code-diagnostics--name (buffer)
  "Return BUFFER's file, or else its name."
  (or (buffer-file-name buffer) (buffer-name buffer)))

(provide 'mcp-server-tools-code-diagnostics)
;;; mcp-server-tools-code-diagnostics.el ends here
