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
;; relays from a language server is left to mcp-server-tools-code-diagnostics.el.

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

;;;; Knowing what a language server finds

;; What Flymake or Flycheck shows of a server's diagnostics may be about an
;; older text, or an older state of other files.  A check of one buffer by one
;; server goes through these stages instead:
;;
;;   asked      A request follows the edits.  Any answer shows that they were read.
;;   settling   The server reports no work, and publishes nothing, for a moment.
;;   pulling    If it gives diagnostics on request, it is asked for them.
;;   prompted   If it only publishes them, and has not for this state, it is sent
;;              the text again, and then settles once more.
;;   known      The diagnostics are those of the present state.
;;   silent     It has not said, so the last ones are all there is.
;;
;; All functions work in the current buffer.

(defconst mcp-server-tools-code-diagnostics--lsp-quiet-seconds 1.0
  "How long a server must be quiet before it is taken to have caught up.
It may publish in steps, start a build, or notice a file by a watch of its own.")

(defvar mcp-server-tools-code-diagnostics--lsp-silent-seconds 30
  "How long a server that reports no work may take to publish when prompted.")

(defconst mcp-server-tools-code-diagnostics--lsp-answer-seconds 600
  "How long a request stays open, across the calls that wait for it.")

(cl-defstruct (mcp-server-tools-code-diagnostics--check (:noinline t)
                                                        (:constructor
                                                         mcp-server-tools-code-diagnostics--lsp-create
                                                         (server uri tick since))
                                                        (:copier nil))
  "How far one server has come with one text of a buffer."
  server uri tick
  (since nil :documentation "When the last change to other files was found.")
  (stage 'asked)
  (entered (float-time) :documentation "When the stage began, or the server was last at work.")
  (answered nil :documentation "When the server had read the text.")
  (prompted nil :documentation "Non-nil once it was sent the text again.")
  (pulled 'none :documentation "The diagnostics that it gave on request, `none' or `refused'."))

(defvar-local mcp-server-tools-code-diagnostics--lsp-checks nil
  "The latest check by each of the buffer's servers.")

(defvar-local mcp-server-tools-code-diagnostics--lsp-void-buffer nil
  "Non-nil if one of the buffer's servers could not be told of the latest changes.")

;;;;; Interface

(defun mcp-server-tools-code-diagnostics--lsp-start ()
  "Start the checks that are due, once the servers have been told of all changes."
  (setq mcp-server-tools-code-diagnostics--lsp-void-buffer nil
        mcp-server-tools-code-diagnostics--lsp-checks
        (mapcar (lambda (server)
                  (let ((check (mcp-server-tools-code-diagnostics--lsp-current server))
                        (since (mcp-server-tools-code-diagnostics--lsp-since server)))
                    (cond ((not (and check (<= since (mcp-server-tools-code-diagnostics--check-since check))))
                           (mcp-server-tools-code-diagnostics--lsp-begin server since))
                          ;; That is cheap, and sees changes outside the project too.
                          ((and (eq (mcp-server-tools-code-diagnostics--check-stage check) 'known)
                                (listp (mcp-server-tools-code-diagnostics--check-pulled check)))
                           (mcp-server-tools-code-diagnostics--lsp-pull check)
                           check)
                          (t check))))
                (mcp-server-tools-code-lsp-servers))))

(defun mcp-server-tools-code-diagnostics--lsp-void ()
  "Leave the buffer pending until the next start, as a server lacks some changes."
  (setq mcp-server-tools-code-diagnostics--lsp-checks nil
        mcp-server-tools-code-diagnostics--lsp-void-buffer t))

(defun mcp-server-tools-code-diagnostics--lsp-state ()
  "Keep the checks going, and return `pending', `known', `silent', or nil for none."
  (let ((servers (mcp-server-tools-code-lsp-servers)))
    (unless (or mcp-server-tools-code-diagnostics--lsp-void-buffer
                (seq-every-p #'mcp-server-tools-code-diagnostics--lsp-current servers))
      (mcp-server-tools-code-diagnostics--lsp-start))
    (let* ((checks (delq nil (mapcar #'mcp-server-tools-code-diagnostics--lsp-current servers)))
           (known (progn (mapc #'mcp-server-tools-code-diagnostics--lsp-advance checks)
                         (memq 'known (mapcar #'mcp-server-tools-code-diagnostics--check-stage checks))))
           (stages (mapcar #'mcp-server-tools-code-diagnostics--check-stage
                           (if known (seq-remove #'mcp-server-tools-code-diagnostics--lsp-bystander-p
                                                 checks) checks))))
      (cond ((or (and servers mcp-server-tools-code-diagnostics--lsp-void-buffer)
                 (mcp-server-tools-code-lsp-starting-p)
                 (seq-difference stages '(known silent)))
             'pending)
            ((memq 'silent stages) 'silent)
            (known 'known)))))

(defun mcp-server-tools-code-diagnostics--lsp-list ()
  "Return what the buffer's servers have found, as plists.
Under :cites are the other files that a message may quote."
  (mapcan (lambda (server)
            (let ((move (mcp-server-tools-code-lsp-mover (mcp-server-tools-code-lsp-encoding server))))
              (mapcar (lambda (diagnostic)
                        (mcp-server-tools-code-diagnostics--lsp-plist diagnostic server move))
                      (mcp-server-tools-code-diagnostics--lsp-found server))))
          (mcp-server-tools-code-lsp-servers)))

;;;;; The stages

(defun mcp-server-tools-code-diagnostics--lsp-current (server)
  "Return SERVER's check of the buffer's present text, or nil."
  (seq-find (lambda (check)
              (and (eq (mcp-server-tools-code-diagnostics--check-server check) server)
                   (eql (mcp-server-tools-code-diagnostics--check-tick check) (buffer-chars-modified-tick))))
            mcp-server-tools-code-diagnostics--lsp-checks))

(defun mcp-server-tools-code-diagnostics--lsp-since (server)
  "Return when the last change was found that bears on SERVER's view of the buffer."
  (let ((since 0)
        ;; A file that was read again starts at the version that it had before.
        (own (and (> (mcp-server-tools-code-server-version server) 0) buffer-file-name))
        ;; To prompt clangd costs a whole compilation, and only headers bear on other files.
        (unrelated (if (mcp-server-tools-code-server-named-p server "clangd")
                       "\\.\\(?:[cm]\\|cc\\|cpp\\|cxx\\|mm\\|md\\|org\\|[ado]\\|log\\)\\'"
                     regexp-unmatchable)))
    (maphash (lambda (file time)
               (when (and (> time since)
                          (if (equal file buffer-file-name) (not own) (not (string-match-p unrelated file))))
                 (setq since time)))
             (mcp-server-tools-code-server-changes server))
    since))

(defun mcp-server-tools-code-diagnostics--lsp-begin (server since)
  "Return a new check by SERVER, of the state that other files have had SINCE."
  (let ((check (mcp-server-tools-code-diagnostics--lsp-create
                server (mcp-server-tools-code-server-uri server) (buffer-chars-modified-tick) since)))
    (mcp-server-tools-code-lsp-flush server)
    (mcp-server-tools-code-diagnostics--lsp-ask
     check :textDocument/documentSymbol (mcp-server-tools-code-lsp-document server)
     (lambda (_outcome _value)
       (setf (mcp-server-tools-code-diagnostics--check-answered check) (float-time))
       (mcp-server-tools-code-diagnostics--lsp-enter check 'settling)))
    check))

(defun mcp-server-tools-code-diagnostics--lsp-ask (check method parameters callback)
  "Ask CHECK's server METHOD with PARAMETERS.  CALLBACK gets the outcome and value.
If no answer comes, CHECK is void."
  (mcp-server-tools-code-lsp-send (mcp-server-tools-code-diagnostics--check-server check) method parameters
                                  mcp-server-tools-code-diagnostics--lsp-answer-seconds
                                  (lambda (outcome value)
                                    (if (eq outcome 'timeout)
                                        (setf (mcp-server-tools-code-diagnostics--check-tick check) nil)
                                      (funcall callback outcome value)))))

(defun mcp-server-tools-code-diagnostics--lsp-enter (check stage)
  "Put CHECK in STAGE."
  (setf (mcp-server-tools-code-diagnostics--check-stage check) stage
        (mcp-server-tools-code-diagnostics--check-entered check) (float-time)))

(defun mcp-server-tools-code-diagnostics--lsp-advance (check)
  "Move CHECK on, if its stage is over."
  (pcase-let* (((cl-struct mcp-server-tools-code-diagnostics--check server uri stage entered prompted) check)
               (heard (mcp-server-tools-code-server-heard server uri))
               (quiet (- (float-time)
                         (max entered (if heard (mcp-server-tools-code-server-publication-time heard) 0)))))
    (cond ((memq stage '(asked pulling known)))
          ((and (memq stage '(prompted silent)) (mcp-server-tools-code-diagnostics--lsp-fresh-p check heard))
           (mcp-server-tools-code-diagnostics--lsp-enter check 'settling))
          ((eq stage 'silent))
          ((mcp-server-tools-code-server-busy-p server)
           (mcp-server-tools-code-diagnostics--lsp-enter check stage))
          ((eq stage 'prompted)
           (when (> quiet mcp-server-tools-code-diagnostics--lsp-silent-seconds)
             (mcp-server-tools-code-diagnostics--lsp-enter check 'silent)))
          ((< quiet mcp-server-tools-code-diagnostics--lsp-quiet-seconds))
          ((mcp-server-tools-code-diagnostics--lsp-pull check))
          ((mcp-server-tools-code-diagnostics--lsp-fresh-p check heard)
           (mcp-server-tools-code-diagnostics--lsp-enter check 'known))
          (t (unless prompted
               (setf (mcp-server-tools-code-diagnostics--check-prompted check) t)
               (mcp-server-tools-code-lsp-flush server)
               ;; Without this, which others ignore, clangd skips a text that it has seen.
               (mcp-server-tools-code-lsp-talk server
                                               (lambda ()
                                                 (mcp-server-tools-code-server-resend server :forceRebuild t))))
             (mcp-server-tools-code-diagnostics--lsp-enter check 'prompted)))))

(defun mcp-server-tools-code-diagnostics--lsp-fresh-p (check publication)
  "Return non-nil if PUBLICATION, which may be nil, is about the state of CHECK."
  (when publication
    (pcase-let (((cl-struct mcp-server-tools-code-server-publication version time) publication)
                ((cl-struct mcp-server-tools-code-diagnostics--check server since answered) check))
      (if version
          (and (eql version (mcp-server-tools-code-server-version server)) (> time since))
        (> time answered)))))

(defun mcp-server-tools-code-diagnostics--lsp-bystander-p (check)
  "Return non-nil if CHECK waits for a server that has never published anything.
Some only complete or format, beside one that checks."
  (and (memq (mcp-server-tools-code-diagnostics--check-stage check) '(prompted silent))
       (zerop (hash-table-count
               (mcp-server-tools-code-server-publications
                (mcp-server-tools-code-diagnostics--check-server check))))))

;;;;; Diagnostics on request

(defun mcp-server-tools-code-diagnostics--lsp-pull (check)
  "Ask CHECK's server for the diagnostics.  Return nil if it gives none that way."
  (let* ((server (mcp-server-tools-code-diagnostics--check-server check))
         (requests (and (not (eq (mcp-server-tools-code-diagnostics--check-pulled check) 'refused))
                        (mcp-server-tools-code-diagnostics--lsp-requests server)))
         (awaited (length requests))
         found failure)
    (pcase-dolist (`(,method ,parameters ,read) requests)
      (mcp-server-tools-code-diagnostics--lsp-enter check 'pulling)
      (mcp-server-tools-code-diagnostics--lsp-ask
       check method parameters
       (lambda (outcome value)
         (if-let* ((items (and (eq outcome 'result) (funcall read value))))
             (setq found (append found items nil))
           (setq failure (or (and (eq outcome 'error) (plist-get value :code)) t)))
         (when (zerop (cl-decf awaited))
           (mcp-server-tools-code-diagnostics--lsp-pulled check found failure)))))
    requests))

(defun mcp-server-tools-code-diagnostics--lsp-pulled (check diagnostics failure)
  "Give CHECK the DIAGNOSTICS of its server, unless that answered with FAILURE."
  (setf (mcp-server-tools-code-diagnostics--check-pulled check)
        (cond ((not failure) diagnostics)
              ((mcp-server-tools-code-lsp-overtaken-p failure) 'none)
              (t 'refused)))
  (dolist (diagnostic diagnostics)
    (cl-pushnew (plist-get diagnostic :source)
                (mcp-server-tools-code-server-pulled-sources
                 (mcp-server-tools-code-diagnostics--check-server check))
                :test #'equal))
  (mcp-server-tools-code-diagnostics--lsp-enter check (if failure 'settling 'known)))

(defun mcp-server-tools-code-diagnostics--lsp-requests (server)
  "Return the requests that get the buffer's diagnostics from SERVER.
Each is (METHOD PARAMETERS READ), where READ makes a vector of its result."
  (cond ((or (mcp-server-tools-code-server-capability server :diagnosticProvider)
             ;; It answers, but says so only to a client that takes late registrations.
             (mcp-server-tools-code-server-named-p server "pyright"))
         (list (list :textDocument/diagnostic (mcp-server-tools-code-lsp-document server)
                     (lambda (report) (plist-get report :items)))))
        ;; This server publishes without a version, in steps, and only what differs.
        ((mcp-server-tools-code-lsp-tsserver-p server)
         (mapcar (lambda (command)
                   (list :workspace/executeCommand
                         `( :command "typescript.tsserverRequest"
                            :arguments [,command (:file ,(mcp-server-tools-code-server-uri server))])
                         #'mcp-server-tools-code-diagnostics--lsp-from-tsserver))
                 '("syntacticDiagnosticsSync" "semanticDiagnosticsSync" "suggestionDiagnosticsSync")))))

(defun mcp-server-tools-code-diagnostics--lsp-from-tsserver (response)
  "Return the protocol's diagnostics for those in tsserver's RESPONSE, or nil."
  (when-let* ((body (plist-get response :body))
              (place (lambda (place) (list :line (1- (plist-get place :line))
                                           :character (1- (plist-get place :offset))))))
    (vconcat (mapcar (lambda (each)
                       (list :range (list :start (funcall place (plist-get each :start))
                                          :end (funcall place (plist-get each :end)))
                             :message (plist-get each :text) :code (plist-get each :code)
                             :source (or (plist-get each :source) "typescript")
                             :severity (pcase (plist-get each :category) ("error" 1) ("warning" 2) (_ 3))))
                     body))))

;;;;; Results

(defun mcp-server-tools-code-diagnostics--lsp-found (server)
  "Return SERVER's diagnostics for the buffer, in the protocol's form."
  (let* ((check (mcp-server-tools-code-diagnostics--lsp-current server))
         (pulled (if check (mcp-server-tools-code-diagnostics--check-pulled check) 'none))
         (provider (mcp-server-tools-code-server-capability server :diagnosticProvider))
         (name (and (consp provider) (plist-get provider :identifier))))
    (cond ((not (listp pulled)) (mcp-server-tools-code-server-published server))
          ((not name) pulled)
          ;; What it publishes under its own name is a copy, and may be old.  The
          ;; rest is from another program, as rust-analyzer's is from cargo.
          (t (let ((own (cons name (remq nil (mcp-server-tools-code-server-pulled-sources server)))))
               (append pulled
                       (seq-remove (lambda (each) (member-ignore-case (or (plist-get each :source) name) own))
                                   (mcp-server-tools-code-server-published server))))))))

(defun mcp-server-tools-code-diagnostics--lsp-plist (diagnostic server move)
  "Return the plist for a DIAGNOSTIC of SERVER, to whose columns MOVE goes."
  (pcase-let* ((place (lambda (end)
                        (mcp-server-target-line-column
                         (mcp-server-tools-code-lsp-position
                          (plist-get (plist-get diagnostic :range) end) move))))
               (`(,line . ,column) (funcall place :start))
               (`(,end-line . ,end-column) (funcall place :end)))
    (list :line line :column column :end_line end-line :end_column end-column
          :message (plist-get diagnostic :message)
          :severity (pcase (plist-get diagnostic :severity) ((or 'nil 1) 'error) (2 'warning) (_ 'info))
          :id (plist-get diagnostic :code)
          :cites (mapcar #'car (mcp-server-tools-code-lsp-places
                                server (vconcat (mapcar (lambda (each) (plist-get each :location))
                                                        (plist-get diagnostic :relatedInformation)))))
          :source (or (plist-get diagnostic :source) (mcp-server-tools-code-server-package server)))))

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
                   (mcp-server-with-buffer buffer (mcp-server-tools-code-diagnostics--lsp-start))))
        (mcp-server-error (dolist (buffer (cdr group))
                            (with-current-buffer buffer (mcp-server-tools-code-diagnostics--lsp-void))))))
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
      (mcp-server-with-buffer (current-buffer) (mcp-server-tools-code-diagnostics--lsp-state))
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
    (dolist (diagnostic (nconc (mcp-server-tools-code-diagnostics--lsp-list)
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
