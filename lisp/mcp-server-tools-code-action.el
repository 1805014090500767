;;; mcp-server-tools-code-action.el --- List and apply code actions  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An action is the protocol's plist, with its :server added.  It has an edit,
;; a command, or both.  A command makes the server send edits of its own accord,
;; which Eglot and lsp-mode would apply unchecked, so they are taken here.
;; Formatting is no action in the protocol; here it is one with a :format.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-change)
(require 'mcp-server-code)
(require 'mcp-server-policy)
(require 'mcp-server-tools-code-check)
(require 'mcp-server-tools-code-edit)
(require 'mcp-server-tools-code-lsp)

(defconst mcp-server-tools-code-action--most-named 30
  "Most actions that an error offers to choose from.")

(defconst mcp-server-tools-code-action--command-seconds 120
  "How long the edits of an unanswered command are refused after its call.")

(defconst mcp-server-tools-code-action--late-seconds 1
  "How long to wait for the edits of a command that was answered without any.")

(defun mcp-server-tools-code-action (range title kind save)
  "Answer with the actions for RANGE, (START . END) or nil for the whole buffer.
With TITLE or KIND, apply the one that they name, saving as SAVE says."
  (let* ((tick (buffer-chars-modified-tick))
         (formatting (mcp-server-tools-code-action--formatting range))
         (servers (unless (or (equal kind "format") (and title (equal title (plist-get (car formatting) :title))))
                    (mcp-server-tools-code-lsp-providers :codeActionProvider))))
    (unless (or servers formatting)
      (mcp-server-fail (if (mcp-server-tools-code-lsp-servers)
                           "The language server of %s cannot do that. Use edit-buffer, or compile to run a formatter."
                         "No language server manages %s. Ask the user to run M-x eglot or M-x lsp.")
                       (buffer-name)))
    (mcp-server-tools-code-action--when-checked
     servers
     (lambda (checked)
       (mcp-server-tools-code-action--check-unchanged tick)
       (let ((ticks (mapcan #'mcp-server-tools-code-edit-ticks (mcp-server-tools-code-lsp-servers))))
         (mcp-server-tools-code-action--collect
          servers (or range (cons (point-min) (point-max))) kind
          (lambda (offered)
            (mcp-server-tools-code-action--check-unchanged tick)
            (let ((actions (append offered formatting))
                  (note (cond ((not checked) "The language server is still checking, so fixes may be missing.")
                              ((not (mcp-server-tools-code-lsp-servers)) "No language server runs here."))))
              (if (or title kind)
                  (mcp-server-tools-code-action--apply
                   (mcp-server-tools-code-action--choose actions title kind note) ticks save)
                (mcp-server-json (list :actions (vconcat (mapcar #'mcp-server-tools-code-action--entry actions))
                                       :note note)))))))))))

;;;; Collecting

(defun mcp-server-tools-code-action--when-checked (servers then)
  "Wait for the diagnostics that SERVERS make their fixes from.
THEN gets nil if they have not come in time."
  (let ((checked (lambda () (not (and servers (eq (mcp-server-tools-code-check-state) 'pending))))))
    (when servers (mcp-server-tools-code-check-start))
    (mcp-server-code-wait (+ (float-time) mcp-server-code-timeout) checked
                          (lambda () (funcall then (funcall checked))))))

(defun mcp-server-tools-code-action--check-unchanged (tick)
  "Fail unless the current buffer still has TICK."
  (unless (= tick (buffer-chars-modified-tick))
    (mcp-server-fail "%s changed while the language server worked. Nothing was changed. Call again."
                     (buffer-name))))

(defun mcp-server-tools-code-action--collect (servers range kind then)
  "Call THEN with the actions that SERVERS have for RANGE, of KIND or all."
  (mcp-server-tools-code-lsp-gather-results
   (pcase-lambda (`(,server . ,only) next)
     (mcp-server-tools-code-lsp-request
      server :textDocument/codeAction
      `( ,@(mcp-server-tools-code-action--parameters server range)
         :context ( :diagnostics ,(mcp-server-tools-code-action--diagnostics server range)
                    ,@(and only (list :only (vector only)))))
      (lambda (actions)
        (funcall next (mapcar (lambda (action)
                                ;; A bare command has its name where an action has a command.
                                `( :server ,server
                                   ,@(and (stringp (plist-get action :command)) (list :command action))
                                   ,@action))
                              actions)))))
   (mapcan (lambda (server)
             ;; Some give actions on the whole file only when asked.  The general
             ;; request is last, since a server may resolve only its latest answer.
             (if kind (list (cons server kind)) (list (cons server "source") (list server))))
           servers)
   (lambda (answers)
     (funcall then (seq-uniq (append (apply #'append (reverse answers))
                                     (mapcan #'mcp-server-tools-code-action--unlisted servers))
                             (lambda (a b)
                               (seq-every-p (lambda (key) (equal (plist-get a key) (plist-get b key)))
                                            (if (mcp-server-tools-code-action--kind-p a "source")
                                                '(:title :kind)
                                              '(:title :edit :command :data)))))))))

(defun mcp-server-tools-code-action--parameters (server range)
  "Return the parameters that name RANGE in the current buffer to SERVER."
  `( ,@(mcp-server-tools-code-lsp-document server)
     :range ( :start ,(mcp-server-tools-code-lsp-place server (car range))
              :end ,(mcp-server-tools-code-lsp-place server (cdr range)))))

(defun mcp-server-tools-code-action--diagnostics (server range)
  "Return a vector of SERVER's diagnostics that touch RANGE."
  (let ((locate (mcp-server-tools-code-lsp-locator (mcp-server-tools-code-lsp-encoding server))))
    (vconcat (seq-filter (lambda (diagnostic)
                           (let ((own (plist-get diagnostic :range)))
                             (and (<= (funcall locate (plist-get own :start)) (cdr range))
                                  (>= (funcall locate (plist-get own :end)) (car range)))))
                         (mcp-server-tools-code-check-found server)))))

(defun mcp-server-tools-code-action--unlisted (server)
  "Return the actions that SERVER has commands for, and does not list."
  (when (mcp-server-tools-code-server-named-p server "pyright")
    `(( :server ,server :title "Organize Imports" :kind "source.organizeImports"
        :command ( :command ,(if (mcp-server-tools-code-server-named-p server "basedpyright")
                                 "basedpyright.organizeimports"
                               "pyright.organizeimports")
                   :arguments [,(mcp-server-tools-code-server-uri server)])))))

(defun mcp-server-tools-code-action--formatting (range)
  "Return a list of the action that formats RANGE or else the buffer, or nil."
  (let ((partial (mcp-server-tools-code-lsp-provider :documentRangeFormattingProvider))
        (whole (mcp-server-tools-code-lsp-provider :documentFormattingProvider))
        (bounds (or range (cons (point-min) (point-max)))))
    ;; A position or a part of a line stands for the line.
    (setq bounds (save-excursion (cons (progn (goto-char (car bounds)) (line-beginning-position))
                                       (progn (goto-char (cdr bounds)) (line-end-position)))))
    (cond ((and partial (or range (not whole))) `((:server ,partial :title "Format" :kind "format" :format ,bounds)))
          (whole `((:server ,whole :title "Format the whole file" :kind "format" :format t)))
          ;; Where indentation has meaning, or the mode knows none, this would break the code.
          ((and (derived-mode-p 'prog-mode) (not electric-indent-inhibit)
                (not (memq indent-line-function electric-indent-functions-without-reindent)))
           `((:title "Indent" :kind "format" :format ,bounds))))))

;;;; Choosing

(defun mcp-server-tools-code-action--kind-p (action kind)
  "Return non-nil if ACTION is of KIND, or of a kind below that."
  (string-prefix-p (concat kind ".") (concat (plist-get action :kind) ".")))

(defun mcp-server-tools-code-action--line (action)
  "Return the line of the diagnostic that ACTION fixes, or nil."
  (when-let* ((diagnostic (car (append (plist-get action :diagnostics) nil))))
    (1+ (plist-get (plist-get (plist-get diagnostic :range) :start) :line))))

(defun mcp-server-tools-code-action--entry (action)
  "Return what the list says of ACTION."
  (list :title (plist-get action :title)
        :kind (plist-get action :kind)
        :line (mcp-server-tools-code-action--line action)
        :preferred (eq (plist-get action :isPreferred) t)
        :disabled (plist-get (plist-get action :disabled) :reason)))

(defun mcp-server-tools-code-action--choose (actions title kind note)
  "Return the one of ACTIONS that TITLE and KIND name, or fail, with NOTE."
  (let* ((of-kind (seq-filter (lambda (action) (or (not kind) (mcp-server-tools-code-action--kind-p action kind)))
                              actions))
         (titled (lambda (test) (seq-filter (lambda (action) (funcall test (plist-get action :title))) of-kind)))
         (named (if title
                    (or (funcall titled (lambda (own) (equal own title)))
                        (funcall titled (lambda (own) (string-search (downcase title) (downcase own)))))
                  of-kind))
         (usable (seq-remove (lambda (action) (plist-get action :disabled)) named))
         (preferred (seq-filter (lambda (action) (eq (plist-get action :isPreferred) t)) usable)))
    (cond ((length= usable 1) (car usable))
          ((and (not title) (length= preferred 1)) (car preferred))
          (usable (mcp-server-fail "%d actions match. Give the whole title, or the line of one:\n%s"
                                   (length usable) (mcp-server-tools-code-action--names usable)))
          (named (mcp-server-fail "%s is not possible here: %s" (plist-get (car named) :title)
                                  (plist-get (plist-get (car named) :disabled) :reason)))
          (t (mcp-server-fail "%s" (mcp-server-code-note
                                    "No action here matches. Nothing was changed." note
                                    (if of-kind
                                        (concat "There are:\n" (mcp-server-tools-code-action--names of-kind))
                                      "With neither title nor kind, code-action lists them.")))))))

(defun mcp-server-tools-code-action--names (actions)
  "Return the titles of the first few ACTIONS, a line each."
  (mapconcat (lambda (action)
               (concat (plist-get action :title)
                       (when-let* ((line (mcp-server-tools-code-action--line action))) (format " (line %d)" line))))
             (seq-take actions mcp-server-tools-code-action--most-named) "\n"))

;;;; Applying

(defun mcp-server-tools-code-action--apply (action ticks save)
  "Answer with what ACTION changes in buffers that have TICKS.  Save as SAVE says."
  (let* ((server (plist-get action :server))
         (carry-out (lambda (full) (mcp-server-tools-code-action--carry-out `(,@full ,@action) ticks save))))
    (cond ((not server)
           (mcp-server-tools-code-action--result
            action (mcp-server-change (current-buffer)
                                      (lambda () (indent-region (car (plist-get action :format))
                                                                (cdr (plist-get action :format))))
                                      :save save)))
          ((plist-get action :format)
           (mcp-server-tools-code-action--format server (plist-get action :format) carry-out))
          ((and (not (plist-get action :edit)) (or (plist-get action :data) (not (plist-get action :command))))
           (mcp-server-tools-code-lsp-request server :codeAction/resolve (cddr action) carry-out
                                              (and (plist-get action :command)
                                                   (lambda (_error) (funcall carry-out nil)))))
          (t (funcall carry-out nil)))))

(defun mcp-server-tools-code-action--format (server range then)
  "Call THEN with an action that has SERVER's formatting of RANGE, or all for t."
  (mcp-server-tools-code-lsp-request
   server (if (consp range) :textDocument/rangeFormatting :textDocument/formatting)
   `( :options ( :tabSize ,(mcp-server-tools-code-server-indent-width server)
                 :insertSpaces ,(if indent-tabs-mode :json-false t))
      ,@(if (consp range)
            (mcp-server-tools-code-action--parameters server range)
          (mcp-server-tools-code-lsp-document server)))
   (lambda (edits) (funcall then `(:edit (:changes (,(mcp-server-tools-code-server-uri server) ,edits)))))))

(defun mcp-server-tools-code-action--carry-out (action ticks save)
  "Make the edit of ACTION in buffers that have TICKS, and then run its command.
SAVE is as for `mcp-server-change'."
  (let* ((server (plist-get action :server))
         (buffer (current-buffer))
         (steps (mcp-server-tools-code-edit-steps server (plist-get action :edit)))
         (change (and steps (mcp-server-tools-code-edit-apply steps ticks save)))
         (command (plist-get action :command)))
    ;; Beside an edit, a command that the server does not have is for an editor, as to start a rename.
    (if (and command (buffer-live-p buffer)
             (or (not change) (mcp-server-tools-code-lsp-command-p server (plist-get command :command))))
        (let ((ticks (mcp-server-tools-code-edit-ticks server))
              (started (current-time)))
          (mcp-server-tools-code-action--execute
           server command (not change)
           (lambda (sent)
             (condition-case failure
                 (let ((steps (mcp-server-tools-code-action--sent-steps server (funcall sent) started)))
                   (mcp-server-tools-code-action--result
                    action (mcp-server-tools-code-edit-join
                            change (and steps (mcp-server-tools-code-edit-apply steps ticks save)))))
               (mcp-server-error
                (unless change (signal (car failure) (cdr failure)))
                (mcp-server-tools-code-action--result
                 action change (concat "The edit is made, but the command after it failed: " (cadr failure))))))))
      (mcp-server-tools-code-action--result action change))))

(defun mcp-server-tools-code-action--result (action change &optional note)
  "Return the result for the CHANGE that ACTION has made, with NOTE."
  (mcp-server-tools-code-edit-result
   change
   (list note (and (member (plist-get change :diff) '(nil "")) (not (plist-get change :operations))
                   "It changed no text."))
   :title (plist-get action :title)))

;;;; Commands

(defun mcp-server-tools-code-action--execute (server command expected then)
  "Have SERVER run COMMAND, from which edits may be EXPECTED.
THEN gets a function that returns the edits that it sent, or fails as it did."
  (when (mcp-server-tools-code-server-intercepted server)
    (mcp-server-fail "The language server is still running another action. Call again later."))
  (mcp-server-tools-code-lsp-flush server)
  (let* ((call mcp-server-current-call)
         (edits nil) (outcome nil) (value nil) (over nil) (late nil)
         (restore (mcp-server-tools-code-server-intercept
                   server
                   (lambda (method parameters)
                     (pcase method
                       ;; The packages cannot put a reply off, and the server waits for this one.
                       ("workspace/applyEdit"
                        (push (plist-get parameters :edit) edits)
                        `((:applied ,(if (and (not over) (mcp-server-call-open-p call)) t :json-false))))
                       ;; These would take the user to the new text.
                       ("window/showDocument" '((:success :json-false)))
                       ("_typescript.rename" '(nil))))))
         ;; An edit that comes after the call has given up must not reach the package either.
         (release (lambda ()
                    (when (and restore outcome (or over (not (mcp-server-call-open-p call))))
                      (funcall restore)
                      (setq restore nil)
                      (setf (mcp-server-tools-code-server-intercepted server) nil)))))
    (setf (mcp-server-tools-code-server-intercepted server) t)
    (mcp-server-call-on-cancel call release)
    (condition-case failure
        (mcp-server-tools-code-lsp-send
         server :workspace/executeCommand
         `(:command ,(plist-get command :command) :arguments ,(or (plist-get command :arguments) []))
         mcp-server-tools-code-action--command-seconds
         (lambda (how result)
           (setq outcome how value result late (+ (float-time) mcp-server-tools-code-action--late-seconds))
           (funcall release)))
      (error (setq outcome 'error value (list :message (error-message-string failure)))))
    (mcp-server-code-wait
     (+ (float-time) mcp-server-code-timeout)
     (lambda () (and outcome (or edits (not expected) (not (eq outcome 'result)) (> (float-time) late))))
     (lambda ()
       (setq over t)
       (funcall release)
       (funcall then (lambda ()
                       (pcase outcome
                         ('result (reverse edits))
                         ('error (mcp-server-tools-code-lsp-fail value))
                         (_ (mcp-server-code-timed-out "the language server")))))))))

(defun mcp-server-tools-code-action--sent-steps (server edits started)
  "Return the steps of the EDITS that SERVER sent for a command STARTED then."
  (let ((steps (mapcan (lambda (edit) (mcp-server-tools-code-edit-steps server edit)) edits)))
    ;; typescript-language-server makes a new file itself, empty.  Made again as
    ;; part of the change, it is not left behind if that fails.
    (append (mapcan (pcase-lambda (`(,kind ,file))
                      (when-let* (((and (eq kind 'edit) (mcp-server-tools-code-lsp-tsserver-p server)))
                                  ((mcp-server-policy-file-allowed-p file 'write))
                                  (attributes (let ((remote-file-name-inhibit-cache t)) (file-attributes file)))
                                  ((zerop (file-attribute-size attributes)))
                                  ((time-less-p (time-subtract started 2)
                                                (file-attribute-modification-time attributes)))
                                  ((not (find-buffer-visiting file))))
                        (delete-file file)
                        (list (list 'create file nil))))
                    steps)
            steps)))

(provide 'mcp-server-tools-code-action)
;;; mcp-server-tools-code-action.el ends here
