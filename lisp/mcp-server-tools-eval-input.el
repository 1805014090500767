;;; mcp-server-tools-eval-input.el --- Send input to a REPL, shell or terminal  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The work of the tool `send-input'.  No program says when it has finished, so
;; a call ends when the output has paused at something that looks like a prompt.

;;; Code:

(require 'cl-lib)
(require 'comint)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-guard)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-eval-terminal)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)
(declare-function eshell-interrupt-process "esh-proc" ())
(declare-function eshell-reset "esh-mode" (&optional no-hooks))
(declare-function eshell-send-input "esh-mode" (&optional use-region queue-p no-newline))
(declare-function python-shell-send-string "python" (string &optional process msg))
(defvar eshell-last-input-end)
(defvar eshell-last-output-end)

(defconst mcp-server-tools-eval-input--max-bytes 16000
  "The most input in one call.  More could block Emacs until the program reads it.")

(defconst mcp-server-tools-eval-input--max-line-bytes 4000
  "The longest line of input.  The system drops the rest of a longer one.")

(defconst mcp-server-tools-eval-input--max-output 16000
  "How many of the last characters of output are returned.")

(defconst mcp-server-tools-eval-input--poll-seconds 0.05
  "How often a waiting call looks at the output.")

(defconst mcp-server-tools-eval-input--quiet-seconds 0.2
  "The pause after which a prompt counts.  It gives vterm the time to draw.")

(defconst mcp-server-tools-eval-input--patience 3
  "The seconds that a program has to take its input, and a terminal to echo.")

(defconst mcp-server-tools-eval-input--prompt-regexp "[]>$#%:?)*❯λ»] \\'\\|\\`➜ .* \\'"
  "Matches the prompts of most programs.")

(cl-defstruct (mcp-server-tools-eval-input--talk
               (:constructor mcp-server-tools-eval-input--talk-create (buffer))
               (:conc-name mcp-server-tools-eval-input--)
               (:copier nil))
  "What agents have sent to one buffer."
  buffer
  (call nil :documentation "The latest call.")
  (source nil :documentation "A terminal's tap, or else a marker just before the unread output.")
  (unfinished nil :documentation "Non-nil while the latest input has more output to come.")
  (entered nil :documentation "A marker at the end of that input, in comint and Eshell.")
  (prompt nil :documentation "The prompt at which the latest input was given.")
  (job nil :documentation "The job that had the terminal then.")
  (echo nil :documentation "The lines whose echo may yet come.")
  (typed nil :documentation "The user's half-typed line, as (KEYS PROMPT JOB), while it is away.")
  (retyped 0 :documentation "When that was last put back.")
  (bare nil :documentation "The terminal's line, if it is known to have nothing of the user's.")
  (timer nil :documentation "Looks at a terminal whose output has paused between calls."))

(defvar-local mcp-server-tools-eval-input--talk nil
  "This buffer's `mcp-server-tools-eval-input--talk', or nil.")

;;;; Interface

(defun mcp-server-tools-eval-input-send (name text interrupt seconds)
  "Send TEXT to the buffer NAME, or INTERRUPT it, and wait SECONDS for its output.
With neither, only wait."
  (let ((buffer (or (get-buffer name)
                    (mcp-server-fail "There is no buffer named %s. %s" name
                                     (mcp-server-tools-eval-input--choices)))))
    (when (equal (and text (string-trim-right text "\n")) "\C-c")
      (setq text nil interrupt t))
    (with-current-buffer buffer
      (mcp-server-tools-eval-input--check text interrupt)
      (mcp-server-tools-eval-input--require text interrupt)
      (let ((talk (or mcp-server-tools-eval-input--talk
                      (setq mcp-server-tools-eval-input--talk
                            (mcp-server-tools-eval-input--talk-create buffer)))))
        (mcp-server-tools-eval-input--until
         (lambda () (or interrupt (mcp-server-tools-eval-input--free-p talk)))
         (max seconds mcp-server-tools-eval-input--patience)
         (lambda (free)
           (unless free
             (mcp-server-fail "Another call is still waiting for %s, so nothing was sent. Try again." name))
           (mcp-server-tools-eval-input--start
            talk (and text (string-remove-suffix "\n" (string-replace "\r\n" "\n" text)))
            interrupt seconds)))))))

;;;; What may be sent

(defun mcp-server-tools-eval-input--kind ()
  "Return `comint', `eshell' or `terminal' for the current buffer, or nil."
  (cond ((derived-mode-p 'term-mode 'vterm-mode) 'terminal)
        ((derived-mode-p 'eshell-mode) 'eshell)
        ((derived-mode-p 'comint-mode) 'comint)))

(defun mcp-server-tools-eval-input--live-p ()
  "Return non-nil if the current buffer can take input."
  (pcase (mcp-server-tools-eval-input--kind)
    ('nil nil)
    ('eshell t)
    (_ (process-live-p (get-buffer-process (current-buffer))))))

(defun mcp-server-tools-eval-input--choices ()
  "Return a sentence that names the buffers that take input."
  (if-let* ((buffers (seq-filter (lambda (buffer)
                                   (with-current-buffer buffer
                                     (and (not (mcp-server-policy-hidden-buffer-p buffer))
                                          (mcp-server-tools-eval-input--live-p))))
                                 (buffer-list))))
      (format "These take input: %s." (mapconcat #'buffer-name buffers ", "))
    "None is running. Start one with run-command, as with run-python or shell."))

(defun mcp-server-tools-eval-input--check (text interrupt)
  "Fail unless the current buffer can take TEXT, or an INTERRUPT."
  (cond ((not (mcp-server-tools-eval-input--kind))
         (mcp-server-fail "%s is no REPL, shell or terminal. %s"
                          (buffer-name) (mcp-server-tools-eval-input--choices)))
        ((derived-mode-p 'inferior-emacs-lisp-mode)
         (mcp-server-fail "%s evaluates Lisp in this Emacs. Use eval-elisp." (buffer-name)))
        ((not text))
        (interrupt (mcp-server-fail "Give text or interrupt, not both."))
        ((or (> (string-bytes text) mcp-server-tools-eval-input--max-bytes)
             (seq-some (lambda (line) (> (string-bytes line) mcp-server-tools-eval-input--max-line-bytes))
                       (split-string text "\n")))
         (mcp-server-fail "The text may have %d bytes, and a line %d. Write it to a file, and load that."
                          mcp-server-tools-eval-input--max-bytes
                          mcp-server-tools-eval-input--max-line-bytes))))

(defun mcp-server-tools-eval-input--require (text interrupt)
  "Return only if the user permits sending TEXT, or an INTERRUPT, to this buffer."
  (let ((what (format "%s to %s"
                      (cond (text (prin1-to-string (mcp-server-guard-fingerprint text)))
                            (interrupt "an interrupt")
                            (t "nothing"))
                      (buffer-name)))
        (talk mcp-server-tools-eval-input--talk))
    ;; The yes to an input covers the rest of its output, and not that of the user's next.
    (unless (and (not text) (not interrupt) talk (mcp-server-tools-eval-input--unfinished talk)
                 (equal (mcp-server-tools-eval-input--entered talk) (mcp-server-tools-eval-input--input-end)))
      (mcp-server-policy-require
       (cons (list 'send-input what
                   (format "send %s, and read its new output"
                           (if text (format "%S to %s" text (buffer-name)) what))
                   'mcp-server-security-allowed-repls (list 'repl (current-buffer)))
             (and text (mcp-server-guard-command-needs (list text))))))))

(defun mcp-server-tools-eval-input--password-p (line)
  "Return non-nil if LINE asks for a password."
  (let ((case-fold-search t)
        (line (string-limit line 300 t)))
    (or (string-match-p comint-password-prompt-regexp line)
        (string-match-p (rx word-start (or "password" "passphrase" "passcode" "pin" "token" "secret"
                                           "verification code")
                            word-end (* (not (any ">$#"))) (any ":：") (* blank) eos)
                        line))))

(defun mcp-server-tools-eval-input--refuse-password (line)
  "Fail if LINE, the current buffer's last, asks for a password."
  (when (mcp-server-tools-eval-input--password-p line)
    (mcp-server-fail "%s is asking for a password, so nothing was sent. \
Ask the user to type it there, or interrupt." (buffer-name))))

;;;; Waiting

(defun mcp-server-tools-eval-input--until (ready seconds then)
  "Call THEN with the value of READY, once that is non-nil or SECONDS are over.
The current call is deferred meanwhile.  Both run in the current buffer, if
that lives, and as work that has been permitted."
  (let ((call mcp-server-current-call)
        (buffer (current-buffer))
        (deadline (+ (float-time) seconds))
        timer)
    (mcp-server-call-on-cancel call (lambda () (when timer (cancel-timer timer))))
    (cl-labels ((look ()
                  (mcp-server-guard-permitted
                   (lambda ()
                     (with-current-buffer (if (buffer-live-p buffer) buffer (current-buffer))
                       (let ((value (funcall ready)))
                         (if (or value (>= (float-time) deadline))
                             (funcall then value)
                           (mcp-server-defer)
                           (setq timer (run-at-time mcp-server-tools-eval-input--poll-seconds nil
                                                    #'mcp-server-call-resume call #'look)))))))))
      (look))))

(defun mcp-server-tools-eval-input--busy-p (talk)
  "Return non-nil while a call waits for the output of TALK."
  (when-let* ((call (mcp-server-tools-eval-input--call talk)))
    (mcp-server-call-open-p call)))

(defun mcp-server-tools-eval-input--free-p (talk)
  "Return non-nil if no call uses TALK, and its screen has caught up."
  (and (not (mcp-server-tools-eval-input--busy-p talk))
       (> (- (float-time) (mcp-server-tools-eval-input--retyped talk))
          (* 2 mcp-server-tools-eval-input--quiet-seconds))))

(defun mcp-server-tools-eval-input--await (talk seconds)
  "Report on TALK when its program is ready for more, or after SECONDS."
  (let ((since (float-time))
        (keys num-input-keys)
        seen)
    (mcp-server-tools-eval-input--until
     (lambda ()
       (let ((progress (mcp-server-tools-eval-input--progress talk)))
         (unless (equal progress seen)
           (setq seen progress since (float-time))))
       (mcp-server-tools-eval-input--status talk (- (float-time) since)))
     seconds
     (lambda (status) (mcp-server-tools-eval-input--report talk status (/= keys num-input-keys))))))

(defun mcp-server-tools-eval-input--status (talk quiet)
  "Return `ready', `password' or `exited' for TALK, after QUIET seconds of silence.
Return nil while its program seems to be at work."
  (cond ((< quiet mcp-server-tools-eval-input--quiet-seconds) nil)
        ((not (and (eq (current-buffer) (mcp-server-tools-eval-input--buffer talk))
                   (mcp-server-tools-eval-input--live-p)))
         'exited)
        (t (let* ((line (mcp-server-tools-eval-input--last-line talk))
                  (job (mcp-server-tools-eval-input--foreground))
                  (new-job (and job (not (eql job (mcp-server-tools-eval-input--job talk))))))
             (cond ((equal line "") nil)
                   ((mcp-server-tools-eval-input--password-p line) 'password)
                   ((not (get-buffer-process (current-buffer))) 'ready)
                   ;; A shell prompts between the lines of one input too.
                   ((mcp-server-tools-eval-input--same-prompt-p talk line) (and (not new-job) 'ready))
                   ((string-match-p mcp-server-tools-eval-input--prompt-regexp line)
                    (and (or (not new-job) (> quiet 1)) 'ready)))))))

(defun mcp-server-tools-eval-input--same-prompt-p (talk line)
  "Return non-nil if LINE ends in the prompt at which TALK's input was given."
  (let ((prompt (mcp-server-tools-eval-input--prompt talk)))
    (and prompt (not (string-blank-p prompt)) (string-suffix-p prompt line))))

(defun mcp-server-tools-eval-input--foreground ()
  "Return the job that the current buffer's shell has given its terminal, or nil."
  (when-let* ((process (get-buffer-process (current-buffer)))
              ((eq (process-type process) 'real))
              (job (ignore-errors (process-running-child-p process))))
    (and (integerp job) job)))

;;;; Sending

(defun mcp-server-tools-eval-input--start (talk text interrupt seconds)
  "Send TEXT or an INTERRUPT in TALK, and report after at most SECONDS."
  (unless (and (eq (current-buffer) (mcp-server-tools-eval-input--buffer talk))
               (or (mcp-server-tools-eval-input--live-p)
                   (and (not text) (not interrupt) (mcp-server-tools-eval-input--source talk))))
    (mcp-server-fail "The buffer's program has ended. Start it again with run-command."))
  (mcp-server-call-commit)
  (setf (mcp-server-tools-eval-input--call talk) mcp-server-current-call)
  (let ((await (lambda ()
                 (setf (mcp-server-tools-eval-input--unfinished talk) t
                       (mcp-server-tools-eval-input--entered talk) (mcp-server-tools-eval-input--input-end))
                 (mcp-server-tools-eval-input--await talk seconds))))
    (if (eq (mcp-server-tools-eval-input--kind) 'terminal)
        (mcp-server-tools-eval-input--to-terminal talk text interrupt await)
      (mcp-server-tools-eval-input--to-buffer talk text interrupt)
      (funcall await))))

(defun mcp-server-tools-eval-input--note-input (talk prompt text)
  "Note in TALK that TEXT is given at PROMPT."
  (setf (mcp-server-tools-eval-input--prompt talk) prompt
        (mcp-server-tools-eval-input--job talk) (mcp-server-tools-eval-input--foreground)
        (mcp-server-tools-eval-input--echo talk) (split-string text "\n")))

(defmacro mcp-server-tools-eval-input--promptly (&rest body)
  "Run BODY, which writes to a process, and fail if that does not read."
  (declare (indent 0) (debug t))
  `(with-timeout (mcp-server-tools-eval-input--patience
                  (mcp-server-fail "The program is not reading, and has got only part of the text. \
Interrupt it, or wait for it."))
     ,@body))

;;;;; Comint and Eshell

(defun mcp-server-tools-eval-input--end ()
  "Return where the output ends in the current comint or Eshell buffer."
  (let ((process (get-buffer-process (current-buffer))))
    (or (cond ((derived-mode-p 'eshell-mode) (marker-position eshell-last-output-end))
              (process (marker-position (process-mark process))))
        (1+ (buffer-size)))))

(defun mcp-server-tools-eval-input--input-end ()
  "Return a new marker at the end of the current buffer's last input, or nil."
  (pcase (mcp-server-tools-eval-input--kind)
    ('eshell (copy-marker eshell-last-input-end))
    ('comint (copy-marker comint-last-input-end))))

(defun mcp-server-tools-eval-input--read-from (talk position)
  "Let the unread output of TALK start at POSITION."
  ;; Some filters insert before markers, so this one keeps its distance.
  (setf (mcp-server-tools-eval-input--source talk)
        (set-marker (or (mcp-server-tools-eval-input--source talk) (make-marker)) (1- position))))

(defun mcp-server-tools-eval-input--to-buffer (talk text interrupt)
  "Send TEXT or an INTERRUPT to the comint or Eshell buffer of TALK."
  (unless (mcp-server-tools-eval-input--source talk)
    (mcp-server-tools-eval-input--read-from talk (mcp-server-tools-eval-input--end)))
  (cond (text (let ((line (mcp-server-tools-eval-input--last-line talk)))
                (mcp-server-tools-eval-input--refuse-password line)
                (mcp-server-tools-eval-input--note-input talk line text)
                (mcp-server-tools-eval-input--keeping-typed
                 (lambda () (mcp-server-tools-eval-input--enter talk text line)))))
        ((not interrupt))
        ((derived-mode-p 'eshell-mode)
         (dolist (process (process-list))
           (when (eq (process-buffer process) (current-buffer))
             (add-function :around (process-sentinel process) #'mcp-server-tools-eval-input--eshell-sentinel)))
         (mcp-server-tools-eval-input--keeping-typed #'eshell-interrupt-process))
        (t (let ((process (get-buffer-process (current-buffer))))
             ;; Through the terminal it also reaches a program on another host.
             (if (process-tty-name process)
                 (mcp-server-tools-eval-input--promptly (process-send-string process "\C-c"))
               (interrupt-process process t))))))

(defun mcp-server-tools-eval-input--keeping-typed (function)
  "Call FUNCTION at the end of the buffer, with the user's unsent input away."
  (let* ((buffer (current-buffer))
         (end (mcp-server-tools-eval-input--end))
         (size (1+ (buffer-size)))
         (followers (cl-loop for window in (cons nil (get-buffer-window-list nil nil t))
                             for point = (if window (window-point window) (point))
                             when (>= point end) collect (cons window (- size point))))
         typed)
    (unwind-protect
        (mcp-server-target-scope
         (lambda ()
           (widen)
           (setq typed (delete-and-extract-region end (point-max)))
           (goto-char (point-max))
           (funcall function)))
      (when (and typed (buffer-live-p buffer))
        (mcp-server-with-buffer buffer
          (let ((inhibit-read-only t) (deactivate-mark nil))
            (delete-region (mcp-server-tools-eval-input--end) (point-max))
            (goto-char (point-max))
            (insert typed)))
        (pcase-dolist (`(,window . ,distance) followers)
          (let ((point (- (1+ (buffer-size)) distance)))
            (cond ((not window) (goto-char point))
                  ((eq (window-buffer window) buffer) (set-window-point window point)))))))))

(defun mcp-server-tools-eval-input--eshell-sentinel (sentinel process event)
  "Call SENTINEL with PROCESS and EVENT, and keep the user's unsent input.
After a signal, Eshell would put its new prompt below that."
  (if (buffer-live-p (process-buffer process))
      (with-current-buffer (process-buffer process)
        (mcp-server-tools-eval-input--keeping-typed (lambda () (funcall sentinel process event))))
    (funcall sentinel process event)))

(defun mcp-server-tools-eval-input--eshell-run ()
  "Run the command at Eshell's prompt.
Thrown out of it, by a question or the deadline, Eshell would take no other."
  (let ((buffer (current-buffer))
        ended)
    (unwind-protect (progn (eshell-send-input) (setq ended t))
      (when (and (not ended) (buffer-live-p buffer) (not (get-buffer-process buffer)))
        (with-current-buffer buffer
          (mcp-server-watchdog-hold
            (set (if (boundp 'eshell-foreground-command) 'eshell-foreground-command 'eshell-current-command)
                 nil)
            (eshell-reset)))))))

(defun mcp-server-tools-eval-input--enter (talk text prompt)
  "Enter TEXT at PROMPT in TALK, as the user would."
  (insert text)
  (if (derived-mode-p 'eshell-mode)
      (let ((buffer (current-buffer))
            (start (marker-position eshell-last-input-end)))
        (setf (mcp-server-tools-eval-input--echo talk) nil)
        (if (get-buffer-process buffer)
            (mcp-server-tools-eval-input--promptly (eshell-send-input))
          (mcp-server-tools-eval-input--eshell-run))
        (when (buffer-live-p buffer)
          (with-current-buffer buffer
            (when (and (eql start (marker-position eshell-last-input-end))
                       (string-prefix-p (concat text "\n")
                                        (buffer-substring eshell-last-output-end (point-max))))
              (mcp-server-fail "Eshell takes the text for unfinished. Close its quotes and brackets."))
            (mcp-server-tools-eval-input--read-from talk (if (equal text "")
                                                             (mcp-server-tools-eval-input--end)
                                                           eshell-last-input-end)))))
    (let ((comint-input-sender
           ;; Python's own prompt ends a block at a blank line, and needs one to end it.
           (if (and (derived-mode-p 'inferior-python-mode) (string-search "\n" text)
                    (string-match-p "\\(?:>>>\\|In \\[[0-9]+]:\\) \\'" prompt))
               (lambda (process text) (python-shell-send-string text process))
             comint-input-sender)))
      (unless comint-process-echoes
        (setf (mcp-server-tools-eval-input--echo talk) nil))
      ;; Comint would block until the echo has come.
      (let ((comint-process-echoes nil))
        (mcp-server-tools-eval-input--promptly (comint-send-input)))
      (mcp-server-tools-eval-input--read-from talk comint-last-input-end))))

;;;;; Terminals

(defun mcp-server-tools-eval-input--type (keys)
  "Send KEYS to the current terminal."
  (mcp-server-tools-eval-input--promptly
    (process-send-string (get-buffer-process (current-buffer))
                         (encode-coding-string keys (or locale-coding-system 'utf-8)))))

(defun mcp-server-tools-eval-input--tap (talk)
  "Start taking the output of the terminal of TALK, and return the tap."
  (when-let* ((old (mcp-server-tools-eval-input--source talk)))
    (mcp-server-tools-eval-terminal-detach old))
  (add-hook 'mcp-server-stop-hook #'mcp-server-tools-eval-input--stop)
  (setf (mcp-server-tools-eval-input--source talk)
        (mcp-server-tools-eval-terminal-attach
         (get-buffer-process (current-buffer))
         (lambda () (mcp-server-tools-eval-input--look-later talk)))))

(defun mcp-server-tools-eval-input--to-terminal (talk text interrupt then)
  "Send TEXT or an INTERRUPT to the terminal of TALK, and go on with THEN."
  (when (bound-and-true-p vterm-copy-mode)
    (mcp-server-fail "The user has frozen %s with vterm-copy-mode. Ask them to leave it." (buffer-name)))
  (if (not (or text interrupt))
      (progn (unless (mcp-server-tools-eval-input--source talk)
               (setf (mcp-server-tools-eval-terminal-tap-line (mcp-server-tools-eval-input--tap talk))
                     (encode-coding-string (car (mcp-server-tools-eval-terminal-line)) 'utf-8)))
             (funcall then))
    (let* ((line (mcp-server-tools-eval-terminal-line))
           (send (lambda (prompt erase)
                   (let ((tap (mcp-server-tools-eval-input--source talk)))
                     (when (or text (not tap) (not (mcp-server-tools-eval-terminal-tap-filter tap)))
                       (mcp-server-tools-eval-input--tap talk)))
                   (when text (mcp-server-tools-eval-input--note-input talk prompt text))
                   (mcp-server-tools-eval-input--type
                    (concat erase (if text (concat (string-replace "\n" "\r" text) "\r") "\C-c")))
                   (funcall then))))
      (when text (mcp-server-tools-eval-input--refuse-password (car line)))
      (if (or (equal line '("" . "")) (equal line (mcp-server-tools-eval-input--bare talk))
              (mcp-server-tools-eval-input--password-p (car line)))
          (funcall send (car line) nil)
        (mcp-server-tools-eval-input--lift talk line interrupt send)))))

(defun mcp-server-tools-eval-input--lift (talk line regardless then)
  "Take what the user has typed out of LINE, and keep it in TALK.
Then call THEN with the prompt, and the keys to send first.  If the terminal
does not echo, fail unless REGARDLESS is non-nil."
  (let* ((call mcp-server-current-call)
         (buffer (current-buffer))
         ;; Its echo shows that the line has been erased, however slow the link.
         (probe (if (string-suffix-p "," (car line)) "." ","))
         (give-up (lambda ()
                    (when (and probe (process-live-p (get-buffer-process buffer)))
                      (setq probe nil)
                      (with-current-buffer buffer (mcp-server-tools-eval-input--type "\d\C-y"))))))
    (mcp-server-call-on-cancel call give-up)
    (mcp-server-tools-eval-input--type (concat mcp-server-tools-eval-terminal-erase probe))
    (mcp-server-tools-eval-input--until
     (lambda ()
       (unless (and (eq (current-buffer) buffer) (mcp-server-tools-eval-input--live-p))
         (mcp-server-fail "The buffer's program has ended. Start it again with run-command."))
       (let ((now (mcp-server-tools-eval-terminal-line)))
         (and (string-suffix-p probe (car now))
              ;; The cursor passes the end of the old line on its way.
              (not (and (equal (car now) (concat (car line) (cdr line))) (equal (cdr now) "")))
              (cons (substring (car now) 0 -1) (cdr now)))))
     mcp-server-tools-eval-input--patience
     (lambda (bare)
       (setq probe nil)
       (unless (or bare regardless)
         (mcp-server-tools-eval-input--type "\d")
         (mcp-server-fail "%s does not echo, as at a password prompt or in a full-screen program, \
so the text was not sent. Ask the user, or interrupt." (buffer-name)))
       (when-let* ((keys (and bare (mcp-server-tools-eval-terminal-typed line bare))))
         (setf (mcp-server-tools-eval-input--typed talk)
               (pcase (mcp-server-tools-eval-input--typed talk)
                 (`(,earlier . ,place) (cons (concat earlier keys) place))
                 (_ (list keys (car bare) (mcp-server-tools-eval-input--foreground))))))
       (funcall then (car bare) "\d")))))

(defun mcp-server-tools-eval-input--settle (talk)
  "Give the user their line back, if the terminal of TALK is at its old prompt."
  (pcase-let ((`(,keys ,prompt ,job) (mcp-server-tools-eval-input--typed talk)))
    (when (and keys (or (eql job (mcp-server-tools-eval-input--foreground))
                        (equal prompt (mcp-server-tools-eval-input--last-line talk))))
      (setf (mcp-server-tools-eval-input--typed talk) nil
            (mcp-server-tools-eval-input--bare talk) nil
            (mcp-server-tools-eval-input--retyped talk) (float-time))
      (mcp-server-tools-eval-input--type keys)))
  (unless (mcp-server-tools-eval-input--typed talk)
    (mcp-server-tools-eval-terminal-detach (mcp-server-tools-eval-input--source talk))))

(defun mcp-server-tools-eval-input--look-later (talk)
  "Have the terminal of TALK looked at once its output pauses."
  (when-let* ((timer (mcp-server-tools-eval-input--timer talk)))
    (cancel-timer timer))
  (setf (mcp-server-tools-eval-input--timer talk)
        (run-at-time mcp-server-tools-eval-input--quiet-seconds nil #'mcp-server-tools-eval-input--look talk)))

(defun mcp-server-tools-eval-input--look (talk)
  "Settle TALK if its command has ended while no call was waiting."
  (when (buffer-live-p (mcp-server-tools-eval-input--buffer talk))
    (with-current-buffer (mcp-server-tools-eval-input--buffer talk)
      (cond ((mcp-server-tools-eval-input--busy-p talk) (mcp-server-tools-eval-input--look-later talk))
            ((eq (mcp-server-tools-eval-input--status talk 1) 'ready)
             (mcp-server-tools-eval-input--settle talk))))))

(defun mcp-server-tools-eval-input--stop ()
  "Let go of every terminal.  A line that is still away goes to the `kill-ring'."
  (dolist (buffer (buffer-list))
    (when-let* ((talk (buffer-local-value 'mcp-server-tools-eval-input--talk buffer)))
      (with-current-buffer buffer (kill-local-variable 'mcp-server-tools-eval-input--talk))
      (when-let* ((timer (mcp-server-tools-eval-input--timer talk)))
        (cancel-timer timer))
      (when (mcp-server-tools-eval-terminal-tap-p (mcp-server-tools-eval-input--source talk))
        (mcp-server-tools-eval-terminal-detach (mcp-server-tools-eval-input--source talk)))
      (when-let* ((keys (car (mcp-server-tools-eval-input--typed talk))))
        (kill-new (replace-regexp-in-string "[[:cntrl:]]" "" keys))
        (message "MCP server: what you had typed in %s is in the kill ring" (buffer-name buffer))))))

;;;; Output

(defun mcp-server-tools-eval-input--progress (talk)
  "Return a value that changes whenever TALK gets output."
  (let ((source (mcp-server-tools-eval-input--source talk)))
    (cond ((not (markerp source)) (mcp-server-tools-eval-terminal-tap-count source))
          ((marker-buffer source) (mcp-server-tools-eval-input--end)))))

(defun mcp-server-tools-eval-input--last-line (talk)
  "Return the unfinished last line of the output of TALK."
  (let ((source (mcp-server-tools-eval-input--source talk)))
    (if (not (markerp source))
        (mcp-server-tools-eval-terminal-last-line source)
      (mcp-server-with-buffer (current-buffer)
        (let ((end (goto-char (mcp-server-tools-eval-input--end))))
          (skip-chars-backward "^\n" (- end mcp-server-tools-eval-input--max-line-bytes))
          (buffer-substring-no-properties (point) end))))))

(defun mcp-server-tools-eval-input--take (talk)
  "Return the unread output of TALK, or its end if it is very long."
  (let ((source (mcp-server-tools-eval-input--source talk)))
    (cond ((not (markerp source)) (mcp-server-tools-eval-terminal-take source))
          ((not (marker-buffer source)) "")
          (t (mcp-server-with-buffer (current-buffer)
               (let ((end (mcp-server-tools-eval-input--end)))
                 (prog1 (mcp-server-policy-visible-text
                         (min end (max (1+ source) (- end (* 4 mcp-server-tools-eval-input--max-output))))
                         end)
                   (mcp-server-tools-eval-input--read-from talk end))))))))

(defun mcp-server-tools-eval-input--without-echo (talk text)
  "Return TEXT without the echo of the input of TALK."
  (let ((echo (mcp-server-tools-eval-input--echo talk))
        (prompt (or (mcp-server-tools-eval-input--prompt talk) ""))
        (lines (split-string text "\n"))
        kept)
    (when (cdr lines)
      (setf (mcp-server-tools-eval-input--echo talk) nil))
    ;; A line editor may draw its first line in any way.
    (when (and echo (not (equal prompt "")) (not (markerp (mcp-server-tools-eval-input--source talk))))
      (pop echo)
      (pop lines))
    (dolist (line lines)
      (if (and echo (member (string-trim-right line)
                            (list (string-trim-right (car echo))
                                  (string-trim-right (concat prompt (car echo))))))
          (pop echo)
        (push line kept)))
    (string-join (nreverse kept) "\n")))

(defun mcp-server-tools-eval-input--report (talk status user-typed)
  "Return the result for TALK, whose STATUS is nil if its program is at work.
USER-TYPED is non-nil if the user has pressed keys during the call."
  (let* ((text (mcp-server-tools-eval-input--without-echo talk (mcp-server-tools-eval-input--take talk)))
         (line (and (memq status '(ready password)) (mcp-server-tools-eval-input--last-line talk)))
         (prompt (if (and line (mcp-server-tools-eval-input--same-prompt-p talk line))
                     (mcp-server-tools-eval-input--prompt talk)
                   line)))
    (when (and (eq (current-buffer) (mcp-server-tools-eval-input--buffer talk))
               (eq (mcp-server-tools-eval-input--kind) 'terminal)
               (mcp-server-tools-eval-input--live-p))
      (let ((now (mcp-server-tools-eval-terminal-line)))
        (setf (mcp-server-tools-eval-input--bare talk)
              (and (not user-typed)
                   (equal (car now) (mcp-server-tools-eval-input--last-line talk))
                   (or status (equal (cdr now) ""))
                   now)))
      (when (eq status 'ready) (mcp-server-tools-eval-input--settle talk)))
    (setf (mcp-server-tools-eval-input--unfinished talk) (memq status '(nil password)))
    (mcp-server-policy-known-survey default-directory)
    ;; Half a credential would no longer be recognised.
    (let ((clean (mcp-server-native-redact
                  (mcp-server-policy-visible-output
                   (string-trim (string-remove-suffix (or prompt "") text) "\n+" "\n+"))))
          (room (min mcp-server-tools-eval-input--max-output
                     (/ (or mcp-server-max-result-chars most-positive-fixnum) 2))))
      (mcp-server-json
       (list :output (string-limit clean room t)
             :truncated (length> clean room)
             :status (or status 'running)
             :prompt prompt
             :note (pcase status
                     ('nil "No prompt yet. Call again without text for more, or interrupt.")
                     ('password "It asks for a password, which only the user may type.")))))))

(provide 'mcp-server-tools-eval-input)
;;; mcp-server-tools-eval-input.el ends here
