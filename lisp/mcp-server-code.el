;;; mcp-server-code.el --- What the code tools share  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Code tools answer later, when a language server or a checker has, so that
;; Emacs goes on meanwhile.  This file opens their target for that long, waits,
;; and turns places in files into results that the policy allows.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code-project)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(defvar eglot-autoshutdown)
(defvar lsp-keep-workspace-alive)

(defcustom mcp-server-code-timeout 5
  "Seconds that a code tool waits for a language server or a checker."
  :type 'number
  :group 'mcp-server)

(defconst mcp-server-code--poll-seconds 0.05
  "How often a waiting call looks whether its answer has come.")

(defconst mcp-server-code--line-chars 300
  "Most characters that are shown of a location's line.
A minified file's line would otherwise fill the result.")

;;;; Targets

(defun mcp-server-code-buffer (buffer file &optional access)
  "Return the target that BUFFER or FILE names, once ACCESS to it is allowed.
For an indirect buffer that is its base, which has the file and the checkers.
If it had to be opened, it stays open until the current call ends."
  (let (target)
    (unwind-protect
        (setq target (mcp-server-target-base
                      (mcp-server-code-bounded
                       (lambda () (mcp-server-target-buffer :buffer buffer :file file :access (or access 'read))))))
      ;; Opening that timed out leaves a buffer too, which is as slow to close.
      (mapc #'mcp-server-code--lend (if target (list target) (buffer-list))))))

(defun mcp-server-code-refresh (root)
  "Bring the buffers below ROOT up to date with what was edited on disk."
  (mcp-server-code-bounded
   (lambda ()
     (let ((remote-file-name-inhibit-cache t))
       (mapc #'mcp-server-target-try-refresh (mcp-server-code-project-buffers root))))))

(defun mcp-server-code--lend (buffer)
  "If BUFFER is open only to answer, keep it until the current call ends."
  (when (mcp-server-target-hold buffer mcp-server-current-call)
    (push buffer (mcp-server-call-get mcp-server-current-call 'code-buffers))))

(defun mcp-server-code--release (call)
  "Kill the buffers that are open only for CALL, which has ended."
  (dolist (buffer (mcp-server-call-get call 'code-buffers))
    (mcp-server-target-let-go buffer call #'mcp-server-code--close)))

(defun mcp-server-code--close (buffer)
  "Kill BUFFER, without waiting long for its language server or ending that."
  ;; A server that ended with each call would never finish its index.
  (let ((eglot-autoshutdown nil)
        (lsp-keep-workspace-alive t))
    (when (with-timeout (1 t) (ignore (mcp-server-target-release buffer)))
      ;; The server's pipe is full.  Emacs has queued the notice, and sends it later.
      (with-current-buffer buffer
        (dolist (notice '(eglot--signal-textDocument/didClose lsp--text-document-did-close))
          (remove-hook 'kill-buffer-hook notice t)))
      (with-timeout (1) (mcp-server-target-release buffer)))))

(add-hook 'mcp-server-call-finished-functions #'mcp-server-code--release)

;;;; Positions

(defun mcp-server-code-position (line column symbol)
  "Return the position of COLUMN, or else of SYMBOL, on LINE of the current buffer."
  (save-excursion
    (goto-char (mcp-server-target-position line column))
    (cond (column (point))
          ((not symbol) (mcp-server-fail "With line, give column or symbol too."))
          ((mcp-server-code-search symbol (line-end-position)))
          (t (mcp-server-fail "%s does not occur on line %d of %s, which reads: %s"
                              symbol line (buffer-name) (mcp-server-code--line))))))

(defun mcp-server-code-search (symbol &optional bound)
  "Move past the next whole SYMBOL before BOUND, and return its start, or nil."
  (let ((case-fold-search nil)
        (edge (lambda (character regexp) (if (memq (char-syntax character) '(?w ?_)) regexp ""))))
    (and (re-search-forward (concat (funcall edge (aref symbol 0) "\\_<")
                                    (regexp-quote symbol)
                                    (funcall edge (aref symbol (1- (length symbol))) "\\_>"))
                            bound t)
         (match-beginning 0))))

(defun mcp-server-code-first-use (symbol)
  "Return where SYMBOL first occurs outside comments and strings, or nil."
  (save-excursion
    (goto-char (point-min))
    (let (start)
      (while (and (setq start (mcp-server-code-search symbol))
                  (nth 8 (save-excursion (syntax-ppss start)))))
      start)))

(defun mcp-server-code-line-counter ()
  "Return a function from a position to its line, quick for nearby positions."
  (let ((line 1) (at (point-min)))
    (lambda (position)
      (let ((start (save-excursion (goto-char position) (forward-line 0) (point))))
        (setq line (funcall (if (< start at) #'- #'+) line (count-lines at start))
              at start)
        line))))

(defun mcp-server-code-sort (items line column)
  "Return ITEMS in the order of the text, by the functions LINE and COLUMN."
  (seq-sort-by (lambda (item) (+ (ash (funcall line item) 32) (funcall column item))) #'< items))

;;;; Waiting

(defun mcp-server-code-timed-out (who)
  "Fail because WHO has not answered in time."
  (mcp-server-fail "Timeout: %s did not answer in time. It may be busy or stuck. \
Try again, or ask the user to restart it or to raise mcp-server-code-timeout." who))

(defun mcp-server-code-bounded (function)
  "Call FUNCTION, which may wait for a process, for a limited time."
  (with-timeout (mcp-server-code-timeout (mcp-server-code-timed-out "the language server"))
    (funcall function)))

(defun mcp-server-code-continuation ()
  "Defer the current call, and return a function that continues it.
That takes a function and its arguments, and calls it as the handler was
called, with the buffer that is current now, widened."
  (let ((call (mcp-server-defer))
        (buffer (current-buffer)))
    (lambda (function &rest arguments)
      (mcp-server-call-resume
       call
       (lambda ()
         (unless (buffer-live-p buffer)
           (mcp-server-fail "The buffer was killed meanwhile. Call again."))
         (mcp-server-target-scope
          (lambda () (mcp-server-with-buffer buffer (apply function arguments)))))))))

(defun mcp-server-code-wait (deadline ready finish)
  "Answer the current call with FINISH's value, once READY returns non-nil.
At DEADLINE, a `float-time', call FINISH regardless."
  (if (or (funcall ready) (>= (float-time) deadline))
      (funcall finish)
    (let ((timer (run-at-time mcp-server-code--poll-seconds nil (mcp-server-code-continuation)
                              #'mcp-server-code-wait deadline ready finish)))
      (mcp-server-call-on-cancel mcp-server-current-call (lambda () (cancel-timer timer))))))

;;;; Results

(defun mcp-server-code-note (&rest sentences)
  "Return those SENTENCES that are not nil as one text, or nil for none."
  (when-let* ((given (remq nil sentences))) (string-join given " ")))

(defun mcp-server-code-with-text (source function)
  "Call FUNCTION at the start of the live text of SOURCE, a file or a buffer.
If that text may not be read without asking, return nil instead."
  (let ((buffer (if (bufferp source) source (get-file-buffer source))))
    (cond ((and (not buffer) (not (mcp-server-policy-file-allowed-p source 'read))) nil)
          ((setq buffer (or buffer (find-buffer-visiting source)))
           (when (mcp-server-policy-buffer-allowed-p buffer 'read)
             (mcp-server-with-buffer buffer (goto-char (point-min)) (funcall function))))
          ((ignore-error mcp-server-error (mcp-server-target-check-visitable source) t)
           (with-temp-buffer (insert-file-contents source) (funcall function))))))

(defun mcp-server-code-locations (places limit &optional move)
  "Return the plist that lists at most LIMIT of PLACES.
A place is (SOURCE LINE COLUMN), where SOURCE is a file or a buffer.  MOVE,
by default `forward-char', goes from the start of a line to COLUMN.  Places in
sensitive sources are left out, and those that may not be read have no text."
  (let* ((groups (seq-remove (lambda (group) (mcp-server-code-secret-p (car group)))
                             (mcp-server-code--group (delete-dups places))))
         (total (apply #'+ (mapcar (lambda (group) (length (cdr group))) groups)))
         (room limit))
    (list :locations (seq-mapcat (lambda (group)
                                   (when-let ((taken (seq-take (cdr group) room)))
                                     (setq room (- room (length taken)))
                                     (mcp-server-code--describe (car group) taken (or move #'forward-char))))
                                 groups 'vector)
          :total total
          :truncated (mcp-server-bool (> total limit)))))

(defun mcp-server-code-place (position)
  "Return the place of POSITION in the current buffer."
  (pcase-let ((`(,line . ,column) (mcp-server-target-line-column position)))
    (list (or (buffer-file-name (mcp-server-target-base (current-buffer))) (current-buffer)) line column)))

(defun mcp-server-code--group (places)
  "Return PLACES as (SOURCE . PLACES), in the order of the text."
  (let ((groups (make-hash-table :test #'equal)))
    (dolist (place places) (push place (gethash (car place) groups)))
    (mapcar (lambda (source) (cons source (mcp-server-code-sort (gethash source groups) #'cadr #'caddr)))
            (delete-dups (mapcar #'car places)))))

(defun mcp-server-code-secret-p (source)
  "Return non-nil if SOURCE is sensitive, and the user has not allowed it."
  (if (bufferp source)
      (not (mcp-server-policy-buffer-allowed-p source 'read))
    (and (mcp-server-policy-sensitive-file-p source)
         (not (mcp-server-policy-file-allowed-p source 'read)))))

(defun mcp-server-code--describe (source places move)
  "Return the entries for PLACES in SOURCE, reaching their columns by MOVE."
  (let ((name (if (bufferp source) (list :buffer (buffer-name source)) (list :file source)))
        (at 1))
    (or (mcp-server-code-with-text
         source
         (lambda ()
           (mapcar (pcase-lambda (`(,_ ,line ,column))
                     (forward-line (- line at))
                     (setq at line)
                     (save-restriction
                       (narrow-to-region (point) (line-end-position))
                       (ignore-error end-of-buffer (funcall move column))
                       `(,@name :line ,line :column ,(- (point) (point-min)) :text ,(mcp-server-code--line))))
                   places)))
        (mapcar (pcase-lambda (`(,_ ,line ,column)) `(,@name :line ,line :column ,column)) places))))

(defun mcp-server-code--line ()
  "Return the line at point, or its start if it is very long."
  (mcp-server-target-excerpt (line-beginning-position) mcp-server-code--line-chars))

(provide 'mcp-server-code)
;;; mcp-server-code.el ends here
