;;; mcp-server-tools-code-check.el --- Knowing what a language server finds  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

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

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-code)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-lsp)
(require 'mcp-server-tools-code-server)

(defconst mcp-server-tools-code-check--quiet-seconds 1.0
  "How long a server must be quiet before it is taken to have caught up.
It may publish in steps, start a build, or notice a file by a watch of its own.")

(defvar mcp-server-tools-code-check--silent-seconds 30
  "How long a server that reports no work may take to publish when prompted.")

(defconst mcp-server-tools-code-check--answer-seconds 600
  "How long a request stays open, across the calls that wait for it.")

(cl-defstruct (mcp-server-tools-code-check--check (:noinline t)
                                                        (:constructor
                                                         mcp-server-tools-code-check--create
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

(defvar-local mcp-server-tools-code-check--checks nil
  "The latest check by each of the buffer's servers.")

(defvar-local mcp-server-tools-code-check--void-buffer nil
  "Non-nil if one of the buffer's servers could not be told of the latest changes.")

;;;; Interface

(defun mcp-server-tools-code-check-start ()
  "Start the checks that are due, once the servers have been told of all changes."
  (setq mcp-server-tools-code-check--void-buffer nil
        mcp-server-tools-code-check--checks
        (mapcar (lambda (server)
                  (let ((check (mcp-server-tools-code-check--current server))
                        (since (mcp-server-tools-code-check--since server)))
                    (cond ((not (and check (<= since (mcp-server-tools-code-check--check-since check))))
                           (mcp-server-tools-code-check--begin server since))
                          ;; That is cheap, and sees changes outside the project too.
                          ((and (eq (mcp-server-tools-code-check--check-stage check) 'known)
                                (listp (mcp-server-tools-code-check--check-pulled check)))
                           (mcp-server-tools-code-check--pull check)
                           check)
                          (t check))))
                (mcp-server-tools-code-lsp-servers))))

(defun mcp-server-tools-code-check-void ()
  "Leave the buffer pending until the next start, as a server lacks some changes."
  (setq mcp-server-tools-code-check--checks nil
        mcp-server-tools-code-check--void-buffer t))

(defun mcp-server-tools-code-check-state ()
  "Keep the checks going, and return `pending', `known', `silent', or nil for none."
  (let ((servers (mcp-server-tools-code-lsp-servers)))
    (unless (or mcp-server-tools-code-check--void-buffer
                (seq-every-p #'mcp-server-tools-code-check--current servers))
      (mcp-server-tools-code-check-start))
    (let* ((checks (delq nil (mapcar #'mcp-server-tools-code-check--current servers)))
           (known (progn (mapc #'mcp-server-tools-code-check--advance checks)
                         (memq 'known (mapcar #'mcp-server-tools-code-check--check-stage checks))))
           (stages (mapcar #'mcp-server-tools-code-check--check-stage
                           (if known (seq-remove #'mcp-server-tools-code-check--bystander-p
                                                 checks) checks))))
      (cond ((or (and servers mcp-server-tools-code-check--void-buffer)
                 (mcp-server-tools-code-lsp-starting-p)
                 (seq-difference stages '(known silent)))
             'pending)
            ((memq 'silent stages) 'silent)
            (known 'known)))))

(defun mcp-server-tools-code-check-list ()
  "Return what the buffer's servers have found, as plists.
Under :cites are the other files that a message may quote."
  (mapcan (lambda (server)
            (let ((move (mcp-server-tools-code-lsp-mover (mcp-server-tools-code-lsp-encoding server))))
              (mapcar (lambda (diagnostic)
                        (mcp-server-tools-code-check--plist diagnostic server move))
                      (mcp-server-tools-code-check-found server))))
          (mcp-server-tools-code-lsp-servers)))

;;;; The stages

(defun mcp-server-tools-code-check--current (server)
  "Return SERVER's check of the buffer's present text, or nil."
  (seq-find (lambda (check)
              (and (eq (mcp-server-tools-code-check--check-server check) server)
                   (eql (mcp-server-tools-code-check--check-tick check) (buffer-chars-modified-tick))))
            mcp-server-tools-code-check--checks))

(defun mcp-server-tools-code-check--since (server)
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

(defun mcp-server-tools-code-check--begin (server since)
  "Return a new check by SERVER, of the state that other files have had SINCE."
  (let ((check (mcp-server-tools-code-check--create
                server (mcp-server-tools-code-server-uri server) (buffer-chars-modified-tick) since)))
    (mcp-server-tools-code-lsp-flush server)
    (mcp-server-tools-code-check--ask
     check :textDocument/documentSymbol (mcp-server-tools-code-lsp-document server)
     (lambda (_outcome _value)
       (setf (mcp-server-tools-code-check--check-answered check) (float-time))
       (mcp-server-tools-code-check--enter check 'settling)))
    check))

(defun mcp-server-tools-code-check--ask (check method parameters callback)
  "Ask CHECK's server METHOD with PARAMETERS.  CALLBACK gets the outcome and value.
If no answer comes, CHECK is void."
  (mcp-server-tools-code-lsp-send (mcp-server-tools-code-check--check-server check) method parameters
                                  mcp-server-tools-code-check--answer-seconds
                                  (lambda (outcome value)
                                    (if (eq outcome 'timeout)
                                        (setf (mcp-server-tools-code-check--check-tick check) nil)
                                      (funcall callback outcome value)))))

(defun mcp-server-tools-code-check--enter (check stage)
  "Put CHECK in STAGE."
  (setf (mcp-server-tools-code-check--check-stage check) stage
        (mcp-server-tools-code-check--check-entered check) (float-time)))

(defun mcp-server-tools-code-check--advance (check)
  "Move CHECK on, if its stage is over."
  (pcase-let* (((cl-struct mcp-server-tools-code-check--check server uri stage entered prompted) check)
               (heard (mcp-server-tools-code-server-heard server uri))
               (quiet (- (float-time)
                         (max entered (if heard (mcp-server-tools-code-server-publication-time heard) 0)))))
    (cond ((memq stage '(asked pulling known)))
          ((and (memq stage '(prompted silent)) (mcp-server-tools-code-check--fresh-p check heard))
           (mcp-server-tools-code-check--enter check 'settling))
          ((eq stage 'silent))
          ((mcp-server-tools-code-server-busy-p server)
           (mcp-server-tools-code-check--enter check stage))
          ((eq stage 'prompted)
           (when (> quiet mcp-server-tools-code-check--silent-seconds)
             (mcp-server-tools-code-check--enter check 'silent)))
          ((< quiet mcp-server-tools-code-check--quiet-seconds))
          ((mcp-server-tools-code-check--pull check))
          ((mcp-server-tools-code-check--fresh-p check heard)
           (mcp-server-tools-code-check--enter check 'known))
          (t (unless prompted
               (setf (mcp-server-tools-code-check--check-prompted check) t)
               (mcp-server-tools-code-lsp-flush server)
               ;; Without this, which others ignore, clangd skips a text that it has seen.
               (mcp-server-tools-code-lsp-talk server
                                               (lambda ()
                                                 (mcp-server-tools-code-server-resend server :forceRebuild t))))
             (mcp-server-tools-code-check--enter check 'prompted)))))

(defun mcp-server-tools-code-check--fresh-p (check publication)
  "Return non-nil if PUBLICATION, which may be nil, is about the state of CHECK."
  (when publication
    (pcase-let (((cl-struct mcp-server-tools-code-server-publication version time) publication)
                ((cl-struct mcp-server-tools-code-check--check server since answered) check))
      (if version
          (and (eql version (mcp-server-tools-code-server-version server)) (> time since))
        (> time answered)))))

(defun mcp-server-tools-code-check--bystander-p (check)
  "Return non-nil if CHECK waits for a server that has never published anything.
Some only complete or format, beside one that checks."
  (and (memq (mcp-server-tools-code-check--check-stage check) '(prompted silent))
       (zerop (hash-table-count
               (mcp-server-tools-code-server-publications
                (mcp-server-tools-code-check--check-server check))))))

;;;; Diagnostics on request

(defun mcp-server-tools-code-check--pull (check)
  "Ask CHECK's server for the diagnostics.  Return nil if it gives none that way."
  (let* ((server (mcp-server-tools-code-check--check-server check))
         (requests (and (not (eq (mcp-server-tools-code-check--check-pulled check) 'refused))
                        (mcp-server-tools-code-check--requests server)))
         (awaited (length requests))
         found failure)
    (pcase-dolist (`(,method ,parameters ,read) requests)
      (mcp-server-tools-code-check--enter check 'pulling)
      (mcp-server-tools-code-check--ask
       check method parameters
       (lambda (outcome value)
         (if-let* ((items (and (eq outcome 'result) (funcall read value))))
             (setq found (append found items nil))
           (setq failure (or (and (eq outcome 'error) (plist-get value :code)) t)))
         (when (zerop (cl-decf awaited))
           (mcp-server-tools-code-check--pulled check found failure)))))
    requests))

(defun mcp-server-tools-code-check--pulled (check diagnostics failure)
  "Give CHECK the DIAGNOSTICS of its server, unless that answered with FAILURE."
  (setf (mcp-server-tools-code-check--check-pulled check)
        (cond ((not failure) diagnostics)
              ((mcp-server-tools-code-lsp-overtaken-p failure) 'none)
              (t 'refused)))
  (dolist (diagnostic diagnostics)
    (cl-pushnew (plist-get diagnostic :source)
                (mcp-server-tools-code-server-pulled-sources
                 (mcp-server-tools-code-check--check-server check))
                :test #'equal))
  (mcp-server-tools-code-check--enter check (if failure 'settling 'known)))

(defun mcp-server-tools-code-check--requests (server)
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
                         #'mcp-server-tools-code-check--from-tsserver))
                 '("syntacticDiagnosticsSync" "semanticDiagnosticsSync" "suggestionDiagnosticsSync")))))

(defun mcp-server-tools-code-check--from-tsserver (response)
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

;;;; Results

(defun mcp-server-tools-code-check-found (server)
  "Return SERVER's diagnostics for the buffer, in the protocol's form."
  (let* ((check (mcp-server-tools-code-check--current server))
         (pulled (if check (mcp-server-tools-code-check--check-pulled check) 'none))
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

(defun mcp-server-tools-code-check--plist (diagnostic server move)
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

(provide 'mcp-server-tools-code-check)
;;; mcp-server-tools-code-check.el ends here
