;;; mcp-server-tools-code-lsp-mode.el --- Language servers that lsp-mode runs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; All that the code tools use of lsp-mode is in this file, which works with
;; lsp-mode 8 and later, and does not load it.  A buffer may have several of its
;; servers, which lsp-mode calls workspaces.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-tools-code-server)

(declare-function lsp "ext:lsp-mode" (&optional arg))
(declare-function lsp--buffer-uri "ext:lsp-mode" ())
(declare-function lsp--find-clients "ext:lsp-mode" ())
(declare-function lsp--fix-path-casing "ext:lsp-mode" t t)
(declare-function lsp--flush-delayed-changes "ext:lsp-mode" ())
(declare-function lsp--get-indent-width "ext:lsp-mode" (mode))
(declare-function lsp--path-to-uri "ext:lsp-mode" (path))
(declare-function lsp--registered-capability "ext:lsp-mode" (method))
(declare-function lsp--require-packages "ext:lsp-mode" ())
(declare-function lsp--send-request-response "ext:lsp-mode" (workspace recv-time request response))
(declare-function lsp--uri-to-path "ext:lsp-mode" (uri))
(declare-function lsp--workspace-buffers "ext:lsp-mode" t t)
(declare-function lsp--workspace-diagnostics "ext:lsp-mode" t t)
(declare-function lsp--workspace-print "ext:lsp-mode" (workspace))
(declare-function lsp--workspace-proc "ext:lsp-mode" t t)
(declare-function lsp--workspace-server-capabilities "ext:lsp-mode" t t)
(declare-function lsp--workspace-status "ext:lsp-mode" t t)
(declare-function lsp--workspace-work-done-tokens "ext:lsp-mode" t t)
(declare-function lsp-disconnect "ext:lsp-mode" ())
(declare-function lsp-get "ext:lsp-protocol" t t)
(declare-function lsp-notify "ext:lsp-mode" (method params))
(declare-function lsp-request-async "ext:lsp-mode" t)
(defvar lsp--buffer-workspaces)
(defvar lsp--cur-version)
(defvar lsp--cur-workspace)
(defvar lsp-diagnostic-filter)

(cl-defstruct (mcp-server-tools-code-lsp-mode--mode (:noinline t)
                                                    (:include mcp-server-tools-code-server (package "lsp-mode"))
                                                    (:constructor
                                                     mcp-server-tools-code-lsp-mode--create (connection))
                                                    (:copier nil))
  "A language server that lsp-mode runs."
  (texts (make-hash-table :test #'eq :weakness 'key)
         :documentation "The text that it is sure to have of each buffer, as (TICK . WIDE).
WIDE is non-nil if that has a character beyond U+FFFF."))

(defconst mcp-server-tools-code-lsp-mode--methods
  '((:callHierarchyProvider . "textDocument/prepareCallHierarchy")
    (:codeActionProvider . "textDocument/codeAction")
    (:definitionProvider . "textDocument/definition")
    (:diagnosticProvider . "textDocument/diagnostic")
    (:documentFormattingProvider . "textDocument/formatting")
    (:documentRangeFormattingProvider . "textDocument/rangeFormatting")
    (:documentSymbolProvider . "textDocument/documentSymbol")
    (:hoverProvider . "textDocument/hover")
    (:implementationProvider . "textDocument/implementation")
    (:referencesProvider . "textDocument/references")
    (:renameProvider . "textDocument/rename")
    (:typeDefinitionProvider . "textDocument/typeDefinition")
    (:workspaceSymbolProvider . "workspace/symbol"))
  "The method under which a server may register each capability later.")

(defvar mcp-server-tools-code-lsp-mode--users-filter nil
  "The value that `lsp-diagnostic-filter' has when nobody listens.")

;;;; Finding and starting

(defun mcp-server-tools-code-lsp-mode-servers ()
  "Return the servers with which lsp-mode manages the buffer."
  (and (bound-and-true-p lsp-managed-mode)
       (mapcar (lambda (workspace)
                 (mcp-server-tools-code-server-of workspace #'mcp-server-tools-code-lsp-mode--create))
               (mcp-server-tools-code-lsp-mode--workspaces 'initialized))))

(defun mcp-server-tools-code-lsp-mode-starting-p ()
  "Return non-nil if a server that will manage the buffer is still starting."
  (mcp-server-tools-code-lsp-mode--workspaces 'starting))

(defun mcp-server-tools-code-lsp-mode-wanted-p ()
  "Return non-nil if lsp-mode has a server for the buffer, and is to use it."
  (and (or (bound-and-true-p lsp--buffer-deferred) (bound-and-true-p lsp-mode))
       (progn (lsp--require-packages) (lsp--find-clients))))

(defun mcp-server-tools-code-lsp-mode-start ()
  "Start the buffer's servers, or have those of its project manage it."
  (remove-hook 'window-configuration-change-hook 'lsp--init-if-visible t)
  (lsp))

;;;; Methods

(cl-defmethod mcp-server-tools-code-server-name ((server mcp-server-tools-code-lsp-mode--mode))
  "Return a text that holds the name of SERVER's program."
  (lsp--workspace-print (mcp-server-tools-code-server-connection server)))

(cl-defmethod mcp-server-tools-code-server-buffers ((server mcp-server-tools-code-lsp-mode--mode))
  "Return the live buffers that SERVER manages."
  (seq-filter #'buffer-live-p (lsp--workspace-buffers (mcp-server-tools-code-server-connection server))))

(cl-defmethod mcp-server-tools-code-server-capability ((server mcp-server-tools-code-lsp-mode--mode) name)
  "Return what SERVER says of itself under NAME, or nil if that is false."
  (let* ((lsp--cur-workspace (mcp-server-tools-code-server-connection server))
         (value (lsp-get (lsp--workspace-server-capabilities lsp--cur-workspace) name))
         (method (alist-get name mcp-server-tools-code-lsp-mode--methods)))
    (cond (value (or (mcp-server-tools-code-lsp-mode--plain value) t))
          (method (and (lsp--registered-capability method) t)))))

(cl-defmethod mcp-server-tools-code-server-busy-p ((server mcp-server-tools-code-lsp-mode--mode))
  "Return non-nil if SERVER reports work."
  (> (hash-table-count (lsp--workspace-work-done-tokens (mcp-server-tools-code-server-connection server))) 0))

(cl-defmethod mcp-server-tools-code-server-uri ((_ mcp-server-tools-code-lsp-mode--mode) &optional file)
  "Return lsp-mode's URI for FILE, by default for the current buffer."
  (if file (lsp--path-to-uri file) (lsp--buffer-uri)))

(cl-defmethod mcp-server-tools-code-server-file ((server mcp-server-tools-code-lsp-mode--mode) uri)
  "Return the file that SERVER means by URI."
  (let ((lsp--cur-workspace (mcp-server-tools-code-server-connection server)))
    (lsp--uri-to-path uri)))

(cl-defmethod mcp-server-tools-code-server-version ((_ mcp-server-tools-code-lsp-mode--mode) &optional raise)
  "Return lsp-mode's version of the buffer, one higher if RAISE."
  (if raise (cl-incf lsp--cur-version) lsp--cur-version))

(cl-defmethod mcp-server-tools-code-server-flush ((server mcp-server-tools-code-lsp-mode--mode))
  "Make sure that SERVER has the buffer's text."
  (lsp--flush-delayed-changes)
  ;; lsp-mode may count the columns of an edit in characters where the server
  ;; counts in UTF-16.  An edit behind an emoji then garbles its copy.
  (let ((last (gethash (current-buffer) (mcp-server-tools-code-lsp-mode--mode-texts server))))
    (unless (eql (car last) (buffer-chars-modified-tick))
      (let ((wide (save-excursion (goto-char (point-min)) (re-search-forward "[\U00010000-\U0010ffff]" nil t))))
        (unless (or (eql lsp--cur-version 0)
                    (equal (mcp-server-tools-code-server-capability server :positionEncoding) "utf-32")
                    ;; It would have to compile the file again.
                    (and last (not (or wide (cdr last)))
                         (mcp-server-tools-code-server-named-p server "clangd")))
          (mcp-server-tools-code-server-resend server))
        (puthash (current-buffer) (cons (buffer-chars-modified-tick) wide)
                 (mcp-server-tools-code-lsp-mode--mode-texts server))))))

(cl-defmethod mcp-server-tools-code-server-notify ((server mcp-server-tools-code-lsp-mode--mode) method parameters)
  "Send SERVER the notification METHOD with PARAMETERS."
  (let ((lsp--cur-workspace (mcp-server-tools-code-server-connection server)))
    (lsp-notify (substring (symbol-name method) 1) parameters)))

(cl-defmethod mcp-server-tools-code-server-request ((server mcp-server-tools-code-lsp-mode--mode) method parameters seconds callback)
  "Ask SERVER METHOD with PARAMETERS, and call CALLBACK within SECONDS."
  (let* ((lsp--cur-workspace (mcp-server-tools-code-server-connection server))
         (timer nil)
         (end (lambda (outcome value)
                (when timer
                  (cancel-timer timer)
                  (setq timer nil)
                  (funcall callback outcome (mcp-server-tools-code-lsp-mode--plain value))))))
    (setq timer (run-at-time seconds nil end 'timeout nil))
    (condition-case failure
        (lsp-request-async (substring (symbol-name method) 1) parameters
                           (lambda (results) (funcall end 'result (cdar results)))
                           :error-handler (lambda (error) (funcall end 'error error))
                           :mode 'detached :no-merge t)
      (error (funcall end 'error (list :message (error-message-string failure)))))))

(cl-defmethod mcp-server-tools-code-server-intercept ((server mcp-server-tools-code-lsp-mode--mode) handler)
  "Have HANDLER see SERVER's requests first, and return a function that ends that."
  ;; The table of handlers is shared with other projects, and cannot pass a request on.
  (let ((advice (lambda (workspace request)
                  (when-let* (((eq workspace (mcp-server-tools-code-server-connection server)))
                              (answer (funcall handler (lsp-get request :method)
                                               (mcp-server-tools-code-lsp-mode--plain (lsp-get request :params)))))
                    (lsp--send-request-response workspace (current-time) request (car answer))
                    t))))
    (advice-add 'lsp--on-request :before-until advice)
    (lambda () (advice-remove 'lsp--on-request advice))))

(cl-defmethod mcp-server-tools-code-server-indent-width ((_ mcp-server-tools-code-lsp-mode--mode))
  "Return the width of indentation with which lsp-mode formats the buffer."
  (seq-find #'natnump (list (ignore-error void-variable (symbol-value (lsp--get-indent-width major-mode)))
                            tab-width)))

(cl-defmethod mcp-server-tools-code-server-leave ((_ mcp-server-tools-code-lsp-mode--mode))
  "Take the buffer away from lsp-mode, and return a function that brings it back."
  (lsp-disconnect)
  #'lsp)

(cl-defmethod mcp-server-tools-code-server-published ((server mcp-server-tools-code-lsp-mode--mode))
  "Return the diagnostics that SERVER last published for the buffer."
  (mapcar #'mcp-server-tools-code-lsp-mode--plain
          (gethash (lsp--fix-path-casing buffer-file-name)
                   (lsp--workspace-diagnostics (mcp-server-tools-code-server-connection server)))))

(cl-defmethod mcp-server-tools-code-server-listen ((_ mcp-server-tools-code-lsp-mode--mode) on)
  "If ON, note the publications of lsp-mode's servers; else stop."
  (let ((listening (eq lsp-diagnostic-filter #'mcp-server-tools-code-lsp-mode--hear)))
    (cond ((and on (not listening))
           (setq mcp-server-tools-code-lsp-mode--users-filter lsp-diagnostic-filter
                 lsp-diagnostic-filter #'mcp-server-tools-code-lsp-mode--hear))
          ((and listening (not on))
           (setq lsp-diagnostic-filter mcp-server-tools-code-lsp-mode--users-filter)))))

;;;; Internals

(defun mcp-server-tools-code-lsp-mode--workspaces (status)
  "Return the buffer's workspaces that are running and have STATUS."
  (seq-filter (lambda (workspace)
                (and (eq (lsp--workspace-status workspace) status)
                     (process-live-p (lsp--workspace-proc workspace))))
              (bound-and-true-p lsp--buffer-workspaces)))

(defun mcp-server-tools-code-lsp-mode--hear (parameters workspace)
  "Note the publication PARAMETERS of WORKSPACE, and filter it as the user does."
  (when-let* ((server (mcp-server-tools-code-server-find workspace)))
    (mcp-server-tools-code-server-hear server (lsp-get parameters :uri) (lsp-get parameters :version) nil))
  (if mcp-server-tools-code-lsp-mode--users-filter
      (funcall mcp-server-tools-code-lsp-mode--users-filter parameters workspace)
    parameters))

(defun mcp-server-tools-code-lsp-mode--plain (value)
  "Return VALUE with plists in place of hash tables."
  (cond ((hash-table-p value)
         (cl-loop for key being the hash-keys of value using (hash-values item)
                  nconc (list (intern (concat ":" key)) (mcp-server-tools-code-lsp-mode--plain item))))
        ((vectorp value) (vconcat (mapcar #'mcp-server-tools-code-lsp-mode--plain value)))
        (t value)))

(provide 'mcp-server-tools-code-lsp-mode)
;;; mcp-server-tools-code-lsp-mode.el ends here
