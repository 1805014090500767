;;; mcp-server-tools-code-eglot.el --- Language servers that Eglot runs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; All that the code tools use of Eglot is in this file, which works with Eglot
;; 1.9 and later, and loads it only to start a server.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-tools-code-server)

(declare-function eglot "ext:eglot" t)
(declare-function eglot--TextDocumentIdentifier "ext:eglot" ())
(declare-function eglot--capabilities "ext:eglot" t t)
(declare-function eglot--current-project "ext:eglot" ())
(declare-function eglot--guess-contact "ext:eglot" (&optional interactive))
(declare-function eglot--major-modes "ext:eglot" t t)
(declare-function eglot--managed-buffers "ext:eglot" t t)
(declare-function eglot--managed-mode-off "ext:eglot" ())
(declare-function eglot--maybe-activate-editing-mode "ext:eglot" ())
(declare-function eglot--progress-reporters "ext:eglot" t t)
(declare-function eglot--project "ext:eglot" t t)
(declare-function eglot--server-info "ext:eglot" t t)
(declare-function eglot--signal-textDocument/didChange "ext:eglot" ())
(declare-function eglot--signal-textDocument/didClose "ext:eglot" ())
(declare-function eglot-current-server "ext:eglot" ())
(declare-function eieio-oset "eieio-core" (obj slot value))
(declare-function flymake-diagnostic-beg "flymake" t t)
(declare-function flymake-diagnostic-data "flymake" t t)
(declare-function flymake-diagnostic-text "flymake" t t)
(declare-function flymake-diagnostic-type "flymake" t t)
(declare-function jsonrpc--notification-dispatcher "jsonrpc" t t)
(declare-function jsonrpc--process "jsonrpc" t t)
(declare-function jsonrpc--request-dispatcher "jsonrpc" t t)
(declare-function jsonrpc-async-request "jsonrpc" t)
(declare-function jsonrpc-notify "jsonrpc" (connection method params))
(declare-function jsonrpc-running-p "jsonrpc" t t)
(defvar eglot--managed-mode)
(defvar eglot--servers-by-project)
(defvar eglot-autoshutdown)
(defvar eglot-server-programs)
(defvar eglot-sync-connect)

(cl-defstruct (mcp-server-tools-code-eglot--eglot
               (:include mcp-server-tools-code-server (package "eglot"))
               (:constructor mcp-server-tools-code-eglot--create (connection))
               (:copier nil))
  "A language server that Eglot runs."
  (dispatcher nil :documentation "Eglot's own handler of its notifications."))

;;;; Finding and starting

(defun mcp-server-tools-code-lsp-eglot-servers ()
  "Return a list of the server with which Eglot manages the buffer, or nil."
  (when-let* (((bound-and-true-p eglot--managed-mode))
              (connection (eglot-current-server))
              ((jsonrpc-running-p connection)))
    (list (mcp-server-tools-code-server-of connection #'mcp-server-tools-code-eglot--create))))

(defun mcp-server-tools-code-lsp-eglot-starting-p ()
  "Return non-nil if a server that will manage the buffer is still starting."
  (and (featurep 'eglot)
       (not eglot--managed-mode)
       (seq-some (lambda (process)
                   (let ((connection (process-get process 'jsonrpc-connection)))
                     (and (cl-typep connection (intern "eglot-lsp-server"))
                          (process-live-p process)
                          (not (memq connection
                                     (gethash (eglot--project connection) eglot--servers-by-project)))
                          (seq-some #'derived-mode-p (eglot--major-modes connection))
                          (equal (eglot--project connection) (eglot--current-project)))))
                 (process-list))))

(defun mcp-server-tools-code-lsp-eglot-wanted-p ()
  "Return non-nil if Eglot knows a server for the buffer, and is to use it."
  (and (mcp-server-tools-code-eglot--hooked-p major-mode)
       (require 'eglot)
       (seq-some (lambda (mode) (and (symbolp mode) (derived-mode-p mode)))
                 (flatten-tree (mapcar #'car eglot-server-programs)))))

(defun mcp-server-tools-code-lsp-eglot-start ()
  "Start a server for the buffer, unless its project has one."
  (if (eglot-current-server)
      (eglot--maybe-activate-editing-mode)
    ;; Eglot reads the directory's variables when the server answers.  Outside a
    ;; call, the unsafe ones would bring up a question out of nowhere.
    (let ((eglot-sync-connect (and (seq-difference dir-local-variables-alist file-local-variables-alist) t)))
      (apply #'eglot (eglot--guess-contact)))))

;;;; Methods

(cl-defmethod mcp-server-tools-code-server-name ((server mcp-server-tools-code-eglot--eglot))
  "Return a text that holds the name of SERVER's program."
  (let* ((connection (mcp-server-tools-code-server-connection server))
         (process (jsonrpc--process connection)))
    (or (plist-get (eglot--server-info connection) :name)
        (format "%s" (or (process-get process 'remote-command) (process-command process))))))

(cl-defmethod mcp-server-tools-code-server-buffers ((server mcp-server-tools-code-eglot--eglot))
  "Return the live buffers that SERVER manages."
  (seq-filter #'buffer-live-p (eglot--managed-buffers (mcp-server-tools-code-server-connection server))))

(cl-defmethod mcp-server-tools-code-server-capability ((server mcp-server-tools-code-eglot--eglot) name)
  "Return what SERVER says of itself under NAME, or nil if that is false."
  (let ((value (plist-member (eglot--capabilities (mcp-server-tools-code-server-connection server)) name)))
    ;; An empty object, which means yes, is read as nil.
    (and value (not (eq (cadr value) :json-false)) (or (cadr value) t))))

(cl-defmethod mcp-server-tools-code-server-busy-p ((server mcp-server-tools-code-eglot--eglot))
  "Return non-nil if SERVER reports work.  Eglot 1.9 takes no such reports."
  (and (fboundp 'eglot--progress-reporters)
       ;; Work that has ended stays in the mode line for a moment, at 100%.
       (seq-some (lambda (reporter) (not (and (proper-list-p reporter) (eql (nth 4 reporter) 100))))
                 (hash-table-values (eglot--progress-reporters
                                     (mcp-server-tools-code-server-connection server))))))

(cl-defmethod mcp-server-tools-code-server-uri ((_ mcp-server-tools-code-eglot--eglot) &optional file)
  "Return Eglot's URI for FILE, by default for the current buffer."
  (if file
      (funcall (seq-find #'fboundp '(eglot-path-to-uri eglot--path-to-uri)) file)
    (plist-get (eglot--TextDocumentIdentifier) :uri)))

(cl-defmethod mcp-server-tools-code-server-file ((_ mcp-server-tools-code-eglot--eglot) uri)
  "Return the file that URI names."
  (mcp-server-tools-code-eglot--decode
   (funcall (seq-find #'fboundp '(eglot-uri-to-path eglot--uri-to-path)) uri)))

(cl-defmethod mcp-server-tools-code-server-version ((_ mcp-server-tools-code-eglot--eglot) &optional raise)
  "Return Eglot's version of the buffer, one higher if RAISE."
  (let ((variable (seq-find #'boundp '(eglot--docver eglot--versioned-identifier))))
    (set variable (+ (symbol-value variable) (if raise 1 0)))))

(cl-defmethod mcp-server-tools-code-server-flush ((_ mcp-server-tools-code-eglot--eglot))
  "Send the edits of the buffer that Eglot keeps until Emacs is idle."
  (eglot--signal-textDocument/didChange))

(cl-defmethod mcp-server-tools-code-server-notify ((server mcp-server-tools-code-eglot--eglot) method parameters)
  "Send SERVER the notification METHOD with PARAMETERS."
  (jsonrpc-notify (mcp-server-tools-code-server-connection server) method parameters))

(cl-defmethod mcp-server-tools-code-server-request ((server mcp-server-tools-code-eglot--eglot) method parameters seconds callback)
  "Ask SERVER METHOD with PARAMETERS, and call CALLBACK within SECONDS."
  (jsonrpc-async-request (mcp-server-tools-code-server-connection server) method parameters
                         :timeout seconds
                         :success-fn (lambda (result) (funcall callback 'result result))
                         :error-fn (lambda (error) (funcall callback 'error error))
                         :timeout-fn (lambda () (funcall callback 'timeout nil))))

(cl-defmethod mcp-server-tools-code-server-intercept ((server mcp-server-tools-code-eglot--eglot) handler)
  "Have HANDLER see SERVER's requests first, and return a function that ends that."
  (let* ((connection (mcp-server-tools-code-server-connection server))
         (slot (intern "-request-dispatcher"))
         (own (jsonrpc--request-dispatcher connection)))
    (eieio-oset connection slot
                (lambda (connection method parameters)
                  (if-let* ((answer (funcall handler (symbol-name method) parameters)))
                      (car answer)
                    (funcall own connection method parameters))))
    (lambda () (eieio-oset connection slot own))))

(cl-defmethod mcp-server-tools-code-server-leave ((_ mcp-server-tools-code-eglot--eglot))
  "Take the buffer away from Eglot, and return a function that brings it back."
  (let ((eglot-autoshutdown nil))
    (eglot--signal-textDocument/didClose)
    (eglot--managed-mode-off))
  #'eglot--maybe-activate-editing-mode)

(cl-defmethod mcp-server-tools-code-server-published ((server mcp-server-tools-code-eglot--eglot))
  "Return the diagnostics that SERVER last published for the buffer.
Those from before it was listened to are with Flymake."
  (if-let* ((heard (mcp-server-tools-code-server-heard server (mcp-server-tools-code-server-uri server))))
      (append (mcp-server-tools-code-server-publication-diagnostics heard) nil)
    (or (and (bound-and-true-p flymake-mode)
             (delq nil
                   (mapcar #'mcp-server-tools-code-eglot--original
                           (save-restriction (widen) (flymake-diagnostics)))))
        (let ((name (expand-file-name buffer-file-truename)))
          (mapcar #'mcp-server-tools-code-eglot--listed
                  (cdr (seq-find (lambda (entry) (equal (mcp-server-tools-code-eglot--decode (car entry)) name))
                                 (bound-and-true-p flymake-list-only-diagnostics))))))))

(cl-defmethod mcp-server-tools-code-server-listen ((server mcp-server-tools-code-eglot--eglot) on)
  "If ON, note SERVER's publications; else stop."
  ;; A method on `eglot-handle-notification' could not be taken away again.
  (let* ((connection (mcp-server-tools-code-server-connection server))
         (own (or (mcp-server-tools-code-eglot--eglot-dispatcher server)
                  (setf (mcp-server-tools-code-eglot--eglot-dispatcher server)
                        (jsonrpc--notification-dispatcher connection)))))
    (eieio-oset connection (intern "-notification-dispatcher")
                (if on
                    (lambda (connection method parameters)
                      (when (eq method 'textDocument/publishDiagnostics)
                        (mcp-server-tools-code-server-hear server (plist-get parameters :uri)
                                                           (plist-get parameters :version)
                                                           (plist-get parameters :diagnostics)))
                      (funcall own connection method parameters))
                  own))))

;;;; Internals

(defun mcp-server-tools-code-eglot--hooked-p (mode)
  "Return non-nil if the hook of MODE, or of a parent, has `eglot-ensure'."
  (and mode
       (let ((hook (intern-soft (format "%s-hook" mode))))
         (or (and hook (boundp hook) (memq 'eglot-ensure (ensure-list (symbol-value hook))))
             (mcp-server-tools-code-eglot--hooked-p (get mode 'derived-mode-parent))))))

(defun mcp-server-tools-code-eglot--decode (path)
  "Return PATH, whose bytes Eglot may leave undecoded, as Emacs names that file."
  (decode-coding-string path (or file-name-coding-system default-file-name-coding-system 'utf-8)))

(defun mcp-server-tools-code-eglot--original (diagnostic)
  "Return the server's diagnostic behind Flymake's DIAGNOSTIC, or nil."
  (let ((data (flymake-diagnostic-data diagnostic)))
    (and (proper-list-p data) (alist-get 'eglot-lsp-diag data))))

(defun mcp-server-tools-code-eglot--listed (diagnostic)
  "Return the server's form of a DIAGNOSTIC that Eglot got for a closed file."
  (or (mcp-server-tools-code-eglot--original diagnostic)
      (pcase-let* ((`(,line . ,character) (flymake-diagnostic-beg diagnostic))
                   (place (list :line (1- line) :character (1- character)))
                   (text (flymake-diagnostic-text diagnostic)))
        (list :range (list :start place :end place) :message text :source (car (split-string text " \\[\\|:"))
              :severity (pcase (flymake-diagnostic-type diagnostic) ('eglot-error 1) ('eglot-warning 2)
                               (_ 3))))))

(provide 'mcp-server-tools-code-eglot)
;;; mcp-server-tools-code-eglot.el ends here
