;;; mcp-server-tools-code-server.el --- A language server, whichever package runs it  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The code tools speak the protocol themselves, over the connection of Eglot or
;; lsp-mode.  The generic functions here are all that they need of either
;; package.  Values are plists and vectors, as jsonrpc.el has them.  A function
;; that concerns one document works on the current buffer.
;;
;; Neither package keeps the time or the version of a publication, and so
;; neither can tell "no errors" from "not checked yet".  From the first use of
;; a server until the last client leaves, its publications are noted here.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)

(mcp-server-declare-module)

(cl-defstruct (mcp-server-tools-code-server (:constructor nil) (:copier nil))
  "What is known of a running language server."
  (connection nil :documentation "The package's own object for it.")
  (package nil :documentation "The name of the package that runs it.")
  (publications (make-hash-table :test #'equal) :documentation "The latest for each URI.")
  (snapshots nil :documentation "The stamps of files as it was last told them, an alist by project.")
  (changes (make-hash-table :test #'equal) :documentation "When each file was last found changed.")
  (stalled-until 0 :documentation "The time before which it is sent nothing, as its pipe was full.")
  (intercepted nil :documentation "Non-nil while a call takes the edits that it sends.")
  (pulled-sources nil :documentation "The sources of the diagnostics that it has given on request."))

(cl-defstruct (mcp-server-tools-code-server-publication (:noinline t)
                                                        (:constructor
                                                         mcp-server-tools-code-server--publication
                                                         (version diagnostics))
                                                        (:copier nil))
  "The diagnostics that a server has sent of its own accord for one file."
  version diagnostics (time (float-time)))

(defvar mcp-server-tools-code-server--known (make-hash-table :test #'eq :weakness 'key)
  "The servers in use, by connection.")

;;;; What a package provides

(cl-defgeneric mcp-server-tools-code-server-name (server)
  "Return a text that holds the name of SERVER's program.")

(cl-defgeneric mcp-server-tools-code-server-buffers (server)
  "Return the live buffers that SERVER manages.")

(cl-defgeneric mcp-server-tools-code-server-capability (server name)
  "Return what SERVER says of itself under NAME, or nil if that is false.")

(cl-defgeneric mcp-server-tools-code-server-busy-p (server)
  "Return non-nil if SERVER reports work, such as indexing.")

(cl-defgeneric mcp-server-tools-code-server-uri (server &optional file)
  "Return SERVER's name for FILE, by default for the current buffer.")

(cl-defgeneric mcp-server-tools-code-server-file (server uri)
  "Return the file that SERVER means by URI.")

(cl-defgeneric mcp-server-tools-code-server-version (server &optional raise)
  "Return the version that SERVER has of the buffer, one higher if RAISE.")

(cl-defgeneric mcp-server-tools-code-server-flush (server)
  "Send SERVER the edits of the buffer that it lacks.")

(cl-defgeneric mcp-server-tools-code-server-notify (server method parameters)
  "Send SERVER the notification METHOD, a keyword, with PARAMETERS.")

(cl-defgeneric mcp-server-tools-code-server-request (server method parameters seconds callback)
  "Send SERVER the request METHOD, a keyword, with PARAMETERS.
Call CALLBACK once: with `result' and the result, with `error' and the error
object, or after SECONDS with `timeout' and nil.")

(cl-defgeneric mcp-server-tools-code-server-intercept (server handler)
  "Have HANDLER see SERVER's requests first, and return a function that ends that.
HANDLER gets the method, a string, and the parameters.  It returns a list of
the result, or nil to leave the request to the package.")

(cl-defgeneric mcp-server-tools-code-server-indent-width (_server)
  "Return the width of indentation with which the user's own command formats."
  tab-width)

(cl-defgeneric mcp-server-tools-code-server-leave (server)
  "Take the buffer away from SERVER, and return a function that brings it back.")

(cl-defgeneric mcp-server-tools-code-server-published (server)
  "Return the list of the diagnostics that SERVER last published for the buffer.")

(cl-defgeneric mcp-server-tools-code-server-listen (server on)
  "Start listening to SERVER if ON, and else stop.
Its publications go to `mcp-server-tools-code-server-hear'.")

;;;; What is built on that

(defun mcp-server-tools-code-server-of (connection make)
  "Return the server for CONNECTION.  MAKE makes one from it, the first time."
  (or (mcp-server-tools-code-server-find connection)
      (let ((server (funcall make connection)))
        (mcp-server-tools-code-server-listen server t)
        (puthash connection server mcp-server-tools-code-server--known))))

(defun mcp-server-tools-code-server-find (connection)
  "Return the server for CONNECTION, if that is in use."
  (gethash connection mcp-server-tools-code-server--known))

(defun mcp-server-tools-code-server-named-p (server name)
  "Return non-nil if SERVER is the program NAME, or a fork named after it."
  (let ((case-fold-search t))
    (string-match-p name (mcp-server-tools-code-server-name server))))

(defun mcp-server-tools-code-server-hear (server uri version diagnostics)
  "Note that SERVER has published DIAGNOSTICS for VERSION of URI."
  (puthash (mcp-server-tools-code-server--key uri)
           (mcp-server-tools-code-server--publication version diagnostics)
           (mcp-server-tools-code-server-publications server)))

(defun mcp-server-tools-code-server-heard (server uri)
  "Return SERVER's latest publication for URI, or nil."
  (gethash (mcp-server-tools-code-server--key uri) (mcp-server-tools-code-server-publications server)))

(defun mcp-server-tools-code-server-resend (server &rest options)
  "Send SERVER the whole text of the buffer as a new version, with OPTIONS."
  (mcp-server-tools-code-server-notify
   server :textDocument/didChange
   `( :textDocument ( :uri ,(mcp-server-tools-code-server-uri server)
                      :version ,(mcp-server-tools-code-server-version server 'raise))
      :contentChanges [(:text ,(save-restriction (widen)
                                                 (buffer-substring-no-properties (point-min) (point-max))))]
      ,@options)))

(defun mcp-server-tools-code-server--key (uri)
  "Return URI without its escapes, of which each program chooses its own."
  (url-unhex-string (encode-coding-string uri 'utf-8)))

(defun mcp-server-tools-code-server--forget ()
  "Stop listening to all servers."
  (maphash (lambda (_ server) (mcp-server-tools-code-server-listen server nil))
           mcp-server-tools-code-server--known)
  (clrhash mcp-server-tools-code-server--known))

(defun mcp-server-tools-code-server--forget-if-alone ()
  "Stop listening to all servers, if no client is left."
  (when (seq-empty-p (mcp-server-native-clients)) (mcp-server-tools-code-server--forget)))

(add-hook 'mcp-server-clients-changed-hook #'mcp-server-tools-code-server--forget-if-alone)
(add-hook 'mcp-server-stop-hook #'mcp-server-tools-code-server--forget)

(provide 'mcp-server-tools-code-server)
;;; mcp-server-tools-code-server.el ends here
