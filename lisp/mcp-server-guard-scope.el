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
(require 'mcp-server-permission-rule)
(require 'mcp-server-policy)

(mcp-server-declare-module)

(cl-defstruct (mcp-server-guard-scope (:constructor mcp-server-guard-scope-create (effects))
                                      (:copier nil))
  "The state of the guard for one call."
  (effects nil :documentation "Non-nil if effects are guarded, and not just sensitive files.")
  (forms nil :documentation "The code that the client sent.")
  (command nil :documentation "The command that the client runs, whose arguments are then the FORMS.")
  (licences nil :documentation "Permitted calls, as (FUNCTION . DATA), with t for any DATA.")
  (jobs nil :documentation "The functions that have been permitted to run their programs.")
  (temporary nil :documentation "The temporary files and directories that libraries have made.")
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
  (mcp-server-permission-rule-covers-p (list 'function function)))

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
                             files))
         (line (mcp-server-guard-command-line function arguments)))
    (list function (mcp-server-guard-data function arguments)
          (concat "call " (mcp-server-guard-show (cons function arguments) (and files 300))
                  (and relative (concat " in " default-directory))
                  remark)
          (mcp-server-guard-command-option line)
          (if line (list 'command line default-directory) (mcp-server-guard-opener-subject function)))))

(defun mcp-server-guard-opener-subject (function)
  "Return FUNCTION as the subject of a need, if all it does is open a file."
  (when (and (member (gethash function mcp-server-guard-scan-file-arguments) '(((0 . read)) ((0 . list))))
             (not (memq function '(load-file epa-decrypt-file))))
    (list 'function function)))

;;;; Shell commands

(defun mcp-server-guard-command-line (function arguments)
  "Return the command that applying FUNCTION to ARGUMENTS runs, or nil.
It is nil too if they name a file for its input or output."
  (pcase (gethash function mcp-server-guard-scan-command-arguments)
    ('line (and (stringp (car arguments)) (car arguments)))
    ('words (mcp-server-guard-scope--line-of arguments))
    ('program (and (not (nth 1 arguments))
                   (atom (nth 2 arguments))
                   (mcp-server-guard-scope--line-of (cons (car arguments) (nthcdr 4 arguments)))))))

(defun mcp-server-guard-scope--line-of (words)
  "Return a shell's line that has WORDS, or nil unless they are strings."
  (and (seq-every-p #'stringp words) (mapconcat #'shell-quote-argument words " ")))

(defun mcp-server-guard-command-allowed-p (function arguments)
  "Return non-nil if a prefix allows what FUNCTION runs here, given ARGUMENTS."
  (when-let* ((line (mcp-server-guard-command-line function arguments)))
    (mcp-server-permission-granted-p function (mcp-server-guard-data function arguments)
                                     (list 'command line default-directory))))

(defun mcp-server-guard-command-option (line)
  "Return the option that would allow a function to run LINE, a command or nil."
  (if (and line (mcp-server-native-command-starts-with-p line line))
      'mcp-server-security-allowed-commands
    'mcp-server-security-allowed-dangerous-functions))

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
                      org-persist-register org-persist-write-all-buffer org-persist-unregister
                      project-remember-project undo-tree-load-history-from-hook
                      undo-tree-save-history-from-hook)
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
  (let ((callers (mcp-server-guard-callers))
        (effect (cons primitive arguments)))
    (unless (or (eq callers 'user) (mcp-server-guard-scope--housekeeping-p kind callers))
      (let ((all (mcp-server-guard-scope--with-commands callers)))
        (unless (or (mcp-server-guard-scope--permitted-p (cons effect all))
                    (mcp-server-permission-rule-covers-p (mcp-server-guard-scope--repl kind effect))
                    (and (eq kind 'file) (mcp-server-guard-scope--temporary-p effect all)))
          (if-let* ((job (and (memq kind '(process input)) (mcp-server-guard-scope--job all))))
              (mcp-server-guard-scope--require-job job kind effect all)
            (mcp-server-policy-require (list (mcp-server-guard-scope--effect-need effect callers)))))))))

(defun mcp-server-guard-scope--with-commands (callers)
  "Return CALLERS, with the commands that they are about to call.
A command reads its arguments, and may run programs, before it has a frame."
  (append (mapcan (lambda (caller)
                    (if (and (eq (car caller) 'call-interactively) (symbolp (cadr caller)))
                        (list (list (cadr caller)) caller)
                      (list caller)))
                  callers)
          ;; Natively compiled, our own `call-interactively' has none either.
          (when-let* ((command (mcp-server-guard-scope-command mcp-server-guard-scope)))
            `((,command)))))

(defun mcp-server-guard-scope--effect-need (effect callers)
  "Return the need of EFFECT, a call of a primitive under CALLERS, by itself."
  (let* ((outermost (seq-remove (lambda (caller) (mcp-server-guard-runner-p (car caller)))
                                (reverse callers)))
         (culprit (or (seq-find #'mcp-server-guard-scope--effect-caller-p outermost) effect)))
    (mcp-server-guard-call-need
     (car culprit) (cdr culprit)
     (and outermost (not (eq (caar outermost) (car culprit)))
          (format " for %s" (caar outermost))))))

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
            ((or (mcp-server-guard-licensed-p function arguments)
                 (mcp-server-guard-command-allowed-p function arguments))
             (throw 'verdict t))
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

;;;; Jobs

;; A library's function is not dangerous by its name, and may run a dozen
;; programs.  The user is asked about the function that the client called,
;; its job, and a yes covers those programs.

(defun mcp-server-guard-names-p (symbol)
  "Return non-nil if the client's code has SYMBOL in it."
  (let ((case-fold-search nil))
    (string-match-p (concat "[(' \"]" (regexp-quote (symbol-name symbol)) "[) \"]")
                    (mcp-server-guard-print (mcp-server-guard-scope-forms mcp-server-guard-scope)))))

(defun mcp-server-guard-job-owns-buffer-p ()
  "Return non-nil if a permitted job is at work in its own package's output buffer.
Magit parses there what git has printed, which may have lines of a
sensitive file.  They stay withheld from the client."
  (when-let* (((mcp-server-guard-effects-p))
              ((not (memq (current-buffer) (mcp-server-guard-scope-writable mcp-server-guard-scope))))
              ((derived-mode-p 'special-mode))
              ((not (save-match-data (mcp-server-policy-buffer-secret (current-buffer)))))
              (mode (symbol-name major-mode))
              (package (substring mode 0 (1+ (or (string-search "-" mode) (1- (length mode))))))
              (callers (mcp-server-guard-callers))
              ((listp callers)))
    (seq-some (pcase-lambda (`(,function))
                (and (string-prefix-p package (symbol-name function))
                     (or (memq function (mcp-server-guard-scope-jobs mcp-server-guard-scope))
                         (mcp-server-guard-licensed-p function nil))))
              (seq-take-while (lambda (caller) (eq t (gethash (car caller) mcp-server-guard-definitions t)))
                              callers))))

(defun mcp-server-guard-scope--temporary-p (effect callers)
  "Return non-nil if EFFECT, under CALLERS, changes only a job's temporary files.
Their names differ with each try, so no answer about one could hold."
  (when-let* ((files (mapcan (pcase-lambda (`(,position . ,use))
                               (and (not (eq use 'read))
                                    (list (mcp-server-policy-true-name (nth position (cdr effect))))))
                             (gethash (car effect) mcp-server-guard-scan-file-arguments)))
              (scope mcp-server-guard-scope))
    (when (and (assq 'make-temp-file callers)
               (equal (directory-file-name (file-name-directory (car files)))
                      (mcp-server-policy-true-name (default-toplevel-value 'temporary-file-directory)))
               (not (file-exists-p (car files)))
               (mcp-server-guard-scope--job callers))
      (push (car files) (mcp-server-guard-scope-temporary scope)))
    (seq-every-p (lambda (file)
                   (seq-some (lambda (own) (string-prefix-p (concat own "/") (concat file "/")))
                             (mcp-server-guard-scope-temporary scope)))
                 files)))

(defun mcp-server-guard-scope--job (callers)
  "Return the function among CALLERS whose job their effect is, or nil.
That is the outermost that the client named, or else simply the outermost."
  (let ((inner (reverse callers))
        candidates unchecked)
    (while (and inner (not (mcp-server-guard-scope--effect-caller-p (car inner))))
      (pcase-let ((`(,function . ,arguments) (pop inner)))
        (cond ((listp (gethash function mcp-server-guard-definitions t)) (setq candidates nil))
              ;; What these run is not in the code that the user is shown.
              ((mcp-server-guard-runner-p function)
               (when (and (not candidates) (not (eq function 'eval)) (mcp-server-guard-listed function))
                 (setq unchecked t)))
              ((or (subr-primitive-p (advice--cd*r (indirect-function function)))
                   (seq-some (lambda (argument)
                               (if (symbolp argument)
                                   (and (not (eq argument function)) (assq argument inner))
                                 (functionp argument)))
                             arguments)))
              (t (push function candidates)))))
    (setq candidates (nreverse candidates))
    (or (seq-find #'mcp-server-guard-names-p candidates)
        (and (not unchecked) (car candidates)))))

(defun mcp-server-guard-scope--require-job (job kind effect callers)
  "Ask or refuse unless JOB may run programs.
Its first is EFFECT, of KIND and under CALLERS."
  (unless (memq job (mcp-server-guard-scope-jobs mcp-server-guard-scope))
    (let* ((words (mcp-server-guard-scope--program effect))
           ;; Such a function may run another program each time.
           (open (mcp-server-guard-scope--open-ended-p words (cdr (assq job callers))))
           (line (seq-some (lambda (caller) (mcp-server-guard-command-line (car caller) (cdr caller)))
                           (reverse (cons effect callers))))
           (data (concat (mcp-server-guard-scope--request) " in " (mcp-server-guard-scope--project)
                         (and open (concat ", starting with "
                                           (mcp-server-guard-fingerprint (string-join words " ")))))))
      (mcp-server-policy-require
       (list (list job data
                   (format "let %s %s, for %s" job
                           (cond ((eq kind 'input) "send input to a program")
                                 ((or open (not words)) "run programs")
                                 (t (format "run programs such as %s" (file-name-nondirectory (car words)))))
                           data)
                   'mcp-server-security-allowed-dangerous-functions
                   (cond ((eq kind 'input) (mcp-server-guard-scope--repl kind effect))
                         (open (and line (list 'guess 'command line default-directory)))
                         ((and words (mcp-server-guard-names-p job)
                               (not (mcp-server-guard-scope--given-text-p (cdr (assq job callers)))))
                          (list 'function job))))))
      (push job (mcp-server-guard-scope-jobs mcp-server-guard-scope)))))

(defun mcp-server-guard-scope--program (effect)
  "Return the program that EFFECT starts and its arguments, or nil."
  (seq-filter #'stringp (pcase effect
                          ((or `(call-process . ,arguments) `(call-process-region ,_ ,_ . ,arguments))
                           (cons (car arguments) (nthcdr 4 arguments)))
                          (`(make-process . ,options) (plist-get options :command)))))

(defun mcp-server-guard-scope--open-ended-p (words arguments)
  "Return non-nil if the command WORDS is a shell's, or has words of ARGUMENTS."
  (and words
       (or (string-match-p "\\(?:\\`\\|/\\)\\(?:ba\\|da\\|z\\|k\\|t?c\\|fi\\)?sh\\'" (car words))
           (seq-some (lambda (argument) (seq-intersection (and (proper-list-p argument) argument) words))
                     (cons arguments arguments)))))

(defun mcp-server-guard-scope--given-text-p (arguments)
  "Return non-nil if a job has a string that names no file in ARGUMENTS or inputs.
It may be a command that comes after the first, as that of `grep' does."
  (seq-some (lambda (argument)
              (and (stringp argument)
                   (or (string-search "\0" argument)
                       (mcp-server-policy-remote-name argument)
                       (not (file-exists-p argument)))))
            (if (mcp-server-guard-scope-command mcp-server-guard-scope)
                (alist-get 'inputs (car (mcp-server-guard-scope-forms mcp-server-guard-scope)))
              arguments)))

(defun mcp-server-guard-scope--request ()
  "Return what the client asked for, in a few words."
  (let ((forms (mcp-server-guard-scope-forms mcp-server-guard-scope)))
    (mcp-server-guard-fingerprint
     (if-let* ((command (mcp-server-guard-scope-command mcp-server-guard-scope)))
         (let-alist (car forms)
           (concat "M-x " (symbol-name command)
                   (and .prefix_arg (format " with the prefix %s" .prefix_arg))
                   (and .inputs (concat " with " (mcp-server-guard-print .inputs)))))
       (mapconcat #'mcp-server-guard-print forms " ")))))

(defun mcp-server-guard-scope--project ()
  "Return the root of the project that `default-directory' is in, or else that."
  (let ((mcp-server-guard-scope nil))
    (or (mcp-server-policy-project-root default-directory)
        (mcp-server-policy-local-directory default-directory)
        default-directory)))

(defun mcp-server-guard-scope--repl (kind effect)
  "Return the subject for the buffer to which EFFECT, of KIND, sends input, or nil."
  (when-let* (((eq kind 'input))
              (target (or (cadr effect) (current-buffer)))
              (process (if (processp target)
                           target
                         (or (and (stringp target) (get-process target)) (get-buffer-process target))))
              ((buffer-live-p (process-buffer process))))
    (list 'repl (process-buffer process))))

(provide 'mcp-server-guard-scope)
;;; mcp-server-guard-scope.el ends here
