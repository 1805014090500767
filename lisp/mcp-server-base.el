;;; mcp-server-base.el --- What every part of the MCP server shares  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The customization group, the error family, the life-cycle hooks and a few
;; small functions.  This file depends on no other file of the package.

;;; Code:

;;;; Options and state

(defgroup mcp-server nil
  "A Model Context Protocol server inside Emacs."
  :group 'external
  :prefix "mcp-server-")

(defcustom mcp-server-debug nil
  "Whether to log all messages to and from clients in *mcp-server-log*."
  :type 'boolean)

(defcustom mcp-server-max-result-chars 38000
  "Most characters in the text of one result, or nil for no limit.
Hosts cut a longer one themselves.  As they do, count a character that is
not plain ASCII as its bytes in JSON; a text also has at most 1,900 lines,
or one for each 20 characters of a higher limit."
  :type '(choice natnum (const :tag "No limit" nil)))

(defcustom mcp-server-review-wait-seconds 45
  "How long `propose-edit' waits for you before it tells the agent to ask later.
Many hosts give up on a call after a minute."
  :type 'number)

(defconst mcp-server-version "1.0.0"
  "The version of the package.")

(defvar mcp-server-running nil
  "Non-nil while the server listens.")

(defvar mcp-server-paused nil
  "Non-nil while every call is refused.")

(defvar mcp-server-start-hook nil
  "Hook run when the server has started, before its first call.")

(defvar mcp-server-stop-hook nil
  "Hook run when the server has stopped, after its last call has ended.")

(defvar mcp-server-clients-changed-hook nil
  "Hook run after a client connects, names itself or leaves.")

;;;; Errors

(define-error 'mcp-server-error "MCP server")

(defun mcp-server-fail (format &rest arguments)
  "Signal an `mcp-server-error' that says FORMAT, filled in with ARGUMENTS.
Write it for the agent that must recover: name the cause and the way out."
  (signal 'mcp-server-error (list (apply #'format format arguments))))

;;;; Small things

(defun mcp-server-bool (value)
  "Return VALUE as a JSON boolean: t or `:false'."
  (if value t :false))

(defun mcp-server-state-file (name)
  "Return the path of NAME in the directory where the package keeps its files."
  (expand-file-name name (expand-file-name "mcp-server/" user-emacs-directory)))

(defmacro mcp-server-without-trampolines (&rest body)
  "Run BODY, in which redefining a primitive compiles nothing."
  (declare (indent 0) (debug t))
  `(progn
     (defvar comp-enable-subr-trampolines)
     (defvar native-comp-enable-subr-trampolines)
     (with-no-warnings
       (let ((comp-enable-subr-trampolines nil) (native-comp-enable-subr-trampolines nil))
         ,@body))))

(defun mcp-server-wake-pipe (name function)
  "Return a pipe process called NAME, through which Rust has FUNCTION called."
  ;; Adaptive buffering would delay each one-byte wake-up by 50 ms.
  (let* ((process-adaptive-read-buffering nil)
         (buffer (generate-new-buffer " *mcp-server-pipe*" t))
         (pipe (make-pipe-process :name name :buffer buffer :noquery t :coding 'binary
                                  :filter (lambda (_pipe _bytes) (funcall function))
                                  :sentinel #'ignore)))
    (set-process-buffer pipe nil)
    (kill-buffer buffer)
    pipe))

;;;; Where the user is

(defun mcp-server--user-frame-p (frame)
  "Return non-nil if a person can see and type in FRAME."
  (and (frame-visible-p frame)
       (not noninteractive)
       (not (and (daemonp) (eq frame terminal-frame)))))

(defun mcp-server-focused-frame ()
  "Return a frame that has the input focus, or nil.
A terminal that does not report its focus counts as having it."
  (catch 'found
    (dolist (frame (cons (selected-frame) (frame-list)))
      (when (and (mcp-server--user-frame-p frame) (frame-focus-state frame))
        (throw 'found frame)))))

(declare-function mcp-server-native-fitting-chars "ext:mcp-server-native" (string budget))

(defun mcp-server-fit-result (make)
  "Return the text that MAKE returns, made so that it will not be cut.
MAKE keeps to `mcp-server-max-result-chars' in plain characters.  Where its
text counts for more, it is called again with a lower limit."
  (let ((budget mcp-server-max-result-chars)
        (text (funcall make))
        (tries 4)
        fitting)
    (while (and (> (setq tries (1- tries)) 0)
                (< (setq fitting (mcp-server-native-fitting-chars text budget)) (length text)))
      (let ((mcp-server-max-result-chars fitting))
        (setq text (funcall make))))
    text))

(defvar-local mcp-server-came-from nil
  "The window from which the user came to this question or proposal.")

(defun mcp-server-user-window ()
  "Return the window that the user works in, which is never a minibuffer's.
While they visit a question or a proposal, it is the one they came from."
  (let* ((home (buffer-local-value 'mcp-server-came-from (window-buffer)))
         (window (if (window-live-p home) home (selected-window))))
    (cond ((not (window-minibuffer-p window)) window)
          ((let ((origin (minibuffer-selected-window)))
             (and origin (not (window-minibuffer-p origin)) origin)))
          ((get-mru-window 'visible t))
          (t (get-mru-window t t)))))

(defun mcp-server-user-buffer ()
  "Return the buffer that the user works in, which is never a minibuffer."
  (window-buffer (mcp-server-user-window)))

(provide 'mcp-server-base)
;;; mcp-server-base.el ends here
