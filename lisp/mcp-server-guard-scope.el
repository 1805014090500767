;;; mcp-server-guard-scope.el --- Who is running, and what they have been permitted  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A scope lasts as long as one run of a call, or of a timer that the
;; call set.  When an effect is about to happen, the backtrace says on
;; whose behalf: an allowed function, Emacs's own housekeeping, or a
;; process filter of the user's that happened to run.  Only effects pay
;; for that walk.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'seq)
(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-guard-tables)
(require 'mcp-server-permission)
(require 'mcp-server-policy)

(cl-defstruct (mcp-server-guard-scope (:constructor mcp-server-guard-scope-create (effects))
                                      (:copier nil))
  "The state of the guard for one call."
  (effects nil :documentation "Non-nil if effects are guarded, and not just sensitive files.")
  (forms nil :documentation "The code that the client sent.")
  (licences nil :documentation "Permitted calls, as (FUNCTION . DATA), with t for any DATA.")
  (minibuffer-depth (minibuffer-depth))
  (readable nil :documentation "The latest buffers that were found fit to read.")
  (writable nil :documentation "The latest buffers that were found fit to change."))

(defvar mcp-server-guard-scope nil
  "The `mcp-server-guard-scope' of the running call, or nil outside calls.")

(defvar mcp-server-guard-definitions (make-hash-table :test #'eq)
  "For each function that a client has defined, what the scan found in it.")

(defsubst mcp-server-guard-effects-p ()
  "Return non-nil if the running code is under the guard on effects."
  (and mcp-server-guard-scope (mcp-server-guard-scope-effects mcp-server-guard-scope)))

(defun mcp-server-guard-refuse-change (symbol)
  "Refuse to let a call change the policy by way of SYMBOL."
  (mcp-server-audit 'policy-change-refused :name (symbol-name symbol))
  (mcp-server-fail "Refused: %s is part of the MCP server or its guard, and the policy cannot \
be changed from inside a call. Ask the user to do it in Emacs." symbol))

;;;; Dangerous functions

(defun mcp-server-guard-listed (function)
  "Return the name under which the symbol FUNCTION is dangerous, or nil."
  (while (and function (symbolp function)
              (not (memq function mcp-server-security-dangerous-functions))
              (not (memq function mcp-server-security-effect-functions)))
    (setq function (symbol-function function)))
  (and (symbolp function) function))

(defun mcp-server-guard-allowed-p (function)
  "Return non-nil if the user lets clients use FUNCTION without asking."
  (memq function mcp-server-security-allowed-dangerous-functions))

(defun mcp-server-guard-license (function data)
  "Note that this call may use FUNCTION on DATA, or on anything if that is t."
  (push (cons function data) (mcp-server-guard-scope-licences mcp-server-guard-scope)))

(defun mcp-server-guard-licensed-p (function arguments)
  "Return non-nil if this call may apply FUNCTION to ARGUMENTS."
  (let ((licences (mcp-server-guard-scope-licences mcp-server-guard-scope)))
    (or (mcp-server-guard-allowed-p function)
        (member (cons function t) licences)
        (let ((data (and (mcp-server-guard-listed function)
                         (mcp-server-guard-data function arguments))))
          (or (member (cons function data) licences)
              (mcp-server-permission-granted-p function data))))))

(defun mcp-server-guard-data (function arguments)
  "Return what an answer about applying FUNCTION to ARGUMENTS is kept under.
That is the files that it takes, or else all of its arguments."
  (let ((files (gethash function mcp-server-guard-scan-file-arguments)))
    (mcp-server-guard-fingerprint
     (mapconcat (lambda (value) (if (stringp value) value (mcp-server-guard-print value)))
                (if files (mapcar (lambda (file) (nth (car file) arguments)) files) arguments)
                " "))))

(defun mcp-server-guard-fingerprint (text)
  "Return TEXT if it is short, or else its start and a hash of the whole."
  (if (length< text 300)
      (substring-no-properties text)
    (concat (substring-no-properties text 0 200) "... #" (secure-hash 'sha256 text))))

(defun mcp-server-guard-print (object)
  "Return OBJECT in print, whatever the user's settings."
  (let ((print-length nil) (print-level nil) (print-circle t) (print-quoted t))
    (prin1-to-string object)))

(defun mcp-server-guard-show (form &optional string-limit)
  "Return FORM for a question, with strings cut at STRING-LIMIT characters."
  (let ((limit (or string-limit 2000)))
    (mcp-server-guard-print
     (if (proper-list-p form)
         (mapcar (lambda (part)
                   (cond ((not (stringp part)) part)
                         ((length< part limit) (substring-no-properties part))
                         (t (format "%s... (%d characters)"
                                    (substring-no-properties part 0 limit) (length part)))))
                 form)
       form))))

(defun mcp-server-guard-call-need (function arguments &optional remark)
  "Return the need of applying FUNCTION to ARGUMENTS, with REMARK for the user."
  (let* ((files (gethash function mcp-server-guard-scan-file-arguments))
         (relative (seq-some (lambda (file)
                               (let ((name (nth (car file) arguments)))
                                 (and (stringp name) (not (file-name-absolute-p name)))))
                             files)))
    (list function (mcp-server-guard-data function arguments)
          (concat "call " (mcp-server-guard-show (cons function arguments) (and files 300))
                  (and relative (concat " in " default-directory))
                  remark)
          'mcp-server-security-allowed-dangerous-functions)))

;;;; On whose behalf

(defconst mcp-server-guard-scope--interruptions
  '(redisplay_internal\ \(C\ function\) Automatic\ GC file-notify-handle-event
                                        dbus-handle-event handle-focus-in handle-focus-out)
  "Frames below which Emacs runs the user's code in the middle of a call.")

(defun mcp-server-guard-callers ()
  "Return the named functions that the call is in, innermost first.
Each is (FUNCTION . ARGUMENTS).  Return `user' instead if what is
running has merely interrupted the call, as a process filter does."
  (let (callers)
    (catch 'done
      (mapbacktrace
       (lambda (evaluated function arguments _flags)
         (cond ((not evaluated))
               ((eq function 'mcp-server-guard-run) (throw 'done nil))
               ((mcp-server-guard-scope--interruption-p function arguments)
                (setq callers 'user)
                (throw 'done nil))
               ((and (symbolp function) (not (mcp-server-guard-scan-own-name-p function)))
                (push (cons function arguments) callers))))
       #'mcp-server-guard-callers))
    (if (listp callers) (nreverse callers) callers)))

(defun mcp-server-guard-scope--interruption-p (function arguments)
  "Return non-nil if Emacs, and not the call, applied FUNCTION to ARGUMENTS."
  (or (memq function mcp-server-guard-scope--interruptions)
      (and (processp (car arguments))
           (or (eq function (process-filter (car arguments)))
               (eq function (process-sentinel (car arguments)))))))

(defun mcp-server-guard-require (needs)
  "Ask or refuse unless NEEDS are met, or the running code is the user's."
  (when (and needs (listp (mcp-server-guard-callers)))
    (mcp-server-policy-require needs)
    t))

;;;; Effects

(defconst mcp-server-guard-scope--housekeeping
  '(jka-compr-handler native--compile-async comp-subr-trampoline-install
                      org-id-locations-save org-persist-load org-persist-load-all org-persist-read
                      org-persist-register org-persist-write-all-buffer org-persist-unregister)
  "Functions whose files and processes are Emacs's own business.")

(defconst mcp-server-guard-scope--lookups
  '(after-find-file dired-revert run-mode-hooks project-files project-try-vc
                    vc-backend vc-refresh-state vc-registered vc-responsible-backend vc-state
                    vc-working-revision)
  "Functions that may run the programs that they need in order to look.")

(defconst mcp-server-guard-scope--conversations
  '(jsonrpc-connection-send lsp-process-send lsp--send-no-wait ispell-send-string
                            flymake-start flycheck-buffer emacsql-send-message tramp-send-string
                            server-send-string)
  "Functions that talk to a helper process, which takes no commands from them.")

(defun mcp-server-guard-check-effect (kind primitive arguments)
  "Ask or refuse unless this call may apply PRIMITIVE to ARGUMENTS.
KIND is `process' if that starts a program, and `input' if it feeds one."
  (when (eq (mcp-server-guard-effects-p) 'probe)
    (throw 'mcp-server-guard-probe t))
  (let ((callers (mcp-server-guard-callers)))
    (unless (or (eq callers 'user)
                (mcp-server-guard-scope--housekeeping-p kind callers)
                (mcp-server-guard-scope--permitted-p (cons (cons primitive arguments) callers)))
      (let* ((outermost (seq-remove (lambda (caller) (mcp-server-guard-runner-p (car caller)))
                                    (reverse callers)))
             (culprit (or (seq-find #'mcp-server-guard-scope--effect-caller-p outermost)
                          (cons primitive arguments))))
        (mcp-server-policy-require
         (list (mcp-server-guard-call-need
                (car culprit) (cdr culprit)
                (and outermost (not (eq (caar outermost) (car culprit)))
                     (format " for %s" (caar outermost))))))))))

(defun mcp-server-guard-runner-p (function)
  "Return non-nil if the job of FUNCTION is to run whatever it is given."
  (or (gethash function mcp-server-guard-scan-roles) (memq function mcp-server-guard-scan-evaluators)))

(defun mcp-server-guard-scope--effect-caller-p (caller)
  "Return non-nil if CALLER is a call of a function that is known for its effect."
  (memq (car caller) mcp-server-security-effect-functions))

(defun mcp-server-guard-scope--permitted-p (callers)
  "Return non-nil if one of CALLERS is permitted, and so the effect is its job."
  (catch 'verdict
    (pcase-dolist (`(,function . ,arguments) callers)
      (cond ((mcp-server-guard-runner-p function))
            ((mcp-server-guard-licensed-p function arguments) (throw 'verdict t))
            ;; A client's function that a permitted one calls back is not part of its job.
            ((listp (gethash function mcp-server-guard-definitions t))
             (throw 'verdict nil))))))

(defun mcp-server-guard-scope--housekeeping-p (kind callers)
  "Return non-nil if an effect of KIND under CALLERS is none of the client's doing."
  (or (mcp-server-guard-scope--loading-installed-library-p)
      (catch 'verdict
        (pcase-dolist (`(,function) callers)
          (cond ((or (memq function mcp-server-guard-scope--housekeeping)
                     (and (memq kind '(process input)) (memq function mcp-server-guard-scope--lookups))
                     (and (eq kind 'input) (memq function mcp-server-guard-scope--conversations)))
                 (throw 'verdict t))
                ((or (eq function 'load)
                     (listp (gethash function mcp-server-guard-definitions t)))
                 (throw 'verdict nil)))))))

(defun mcp-server-guard-scope--loading-installed-library-p ()
  "Return non-nil while a library of Emacs's or an installed package loads."
  (and load-in-progress load-file-name
       (let ((mcp-server-guard-scope nil))
         (mcp-server-policy-installed-library-p load-file-name))))

(provide 'mcp-server-guard-scope)
;;; mcp-server-guard-scope.el ends here
