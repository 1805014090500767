;;; mcp-server-tools-eval.el --- The eval group: Lisp, commands and builds  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; These tools run whatever the client sends, under the guard on effects.  What
;; loads ERT or compile is in the files mcp-server-tools-eval-*.el.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-deftool)
(require 'mcp-server-guard)
(require 'mcp-server-output)
(require 'mcp-server-parens)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)
(declare-function mcp-server-tools-eval-load-buffer "mcp-server-tools-eval-load" (selector reset))
(declare-function mcp-server-tools-eval-compile-act "mcp-server-tools-eval-compile"
                  (action command directory seconds))
(declare-function mcp-server-tools-eval-input-send "mcp-server-tools-eval-input"
                  (name text interrupt seconds))
(declare-function mcp-server-tools-eval-profile-call "mcp-server-tools-eval-profile" (thunk))
(declare-function mcp-server-tools-eval-profile-check "mcp-server-tools-eval-profile" ())

;;;; The tool eval-elisp

;; Reads every form before any runs, has the guard look at them, and evaluates
;; them in order.

(defvar mcp-server-tools-eval--histories nil
  "For each client's id, its last three values, newest first.")

(mcp-server-deftool eval-elisp (expression buffer pretty profile)
  "Evaluate Emacs Lisp forms in order in the user's live Emacs.
Binding is lexical.  Returns the last value, then anything printed or messaged.
*, ** and *** hold your last three values.  Files, processes and network may
need the user's permission."
  :title "Evaluate Emacs Lisp" :group eval :effect eval
  :more "The value is in *: return a part of it, as with substring or seq-subseq."
  :arguments ((expression string :required "One or more forms.")
              (buffer string "Buffer to run in; default: the user's.")
              (pretty boolean "Pretty-print the value.")
              (profile boolean "Also say where the time went."))
  (let ((forms (mcp-server-parens-read expression)))
    (when profile
      (require 'mcp-server-tools-eval-profile)
      (mcp-server-tools-eval-profile-check))
    (when buffer
      (set-buffer (or (get-buffer buffer)
                      (mcp-server-fail "No buffer is named %s. See list-buffers." buffer)))
      (mcp-server-policy-check-buffer (current-buffer) 'read))
    (pcase-let ((`((,value . ,report) ,failure ,output)
                 (mcp-server-output-capture #'mcp-server-tools-eval--run forms profile)))
      (when failure
        (mcp-server-tools-eval--fail failure output #'mcp-server-tools-eval--run))
      (let ((printed (mcp-server-output-print value pretty)))
        (when (string-search "\n" printed)
          (mcp-server-policy-learn-output (string-remove-prefix "\"" printed)))
        (if (or output report)
            (vconcat (mapcar (lambda (text) `((type . "text") (text . ,text)))
                             (delq nil (list printed output report))))
          printed)))))

;;;;; Evaluating

(defun mcp-server-tools-eval--run (forms profile)
  "Evaluate FORMS with the client's last values at hand.
Return (VALUE . REPORT), where REPORT is nil unless PROFILE asks for one."
  (with-suppressed-warnings ((lexical * ** ***))
    (defvar *)
    (defvar **)
    (defvar ***))
  (let* ((call mcp-server-current-call)
         (client (and call (mcp-server-call-client call)))
         (history (alist-get client mcp-server-tools-eval--histories))
         (* (nth 0 history))
         (** (nth 1 history))
         (*** (nth 2 history))
         (forms (mcp-server-guard-prepare forms))
         (result (if profile
                     (mcp-server-tools-eval-profile-call (lambda () (mcp-server-tools-eval--evaluate forms)))
                   (list (mcp-server-tools-eval--evaluate forms)))))
    (setf (alist-get client mcp-server-tools-eval--histories)
          (list (car result) (nth 0 history) (nth 1 history)))
    result))

(defun mcp-server-tools-eval--evaluate (forms)
  "Evaluate FORMS in order, and return the last value."
  (let ((environment '(t)) value)
    (dolist (form forms value)
      ;; As in a file, (defvar NAME) makes NAME special for the forms after it.
      (pcase form (`(defvar ,name) (push name environment)))
      (setq value (eval form environment)))))

(defun mcp-server-tools-eval--fail (failure output outermost)
  "Signal FAILURE again, with the OUTPUT that came before it.
Its backtrace goes up to the function OUTERMOST."
  (mcp-server-fail "%s" (string-join (delq nil (list (mcp-server-output-error failure)
                                                     (mcp-server-output-backtrace failure outermost)
                                                     (and output (concat "Output:\n" output))))
                                     "\n")))

(defun mcp-server-tools-eval--forget-departed ()
  "Let go of the values of clients that have left."
  (let ((present (mapcar (lambda (client) (plist-get client :id)) (mcp-server-native-clients))))
    (dolist (entry mcp-server-tools-eval--histories)
      (unless (memq (car entry) present)
        (setq mcp-server-tools-eval--histories (remq entry mcp-server-tools-eval--histories))))))

(add-hook 'mcp-server-clients-changed-hook #'mcp-server-tools-eval--forget-departed)
(add-hook 'mcp-server-stop-hook #'mcp-server-tools-eval--forget-departed)

;;;; Answer a command's questions from a list

;; The `interactive' codes call the minibuffer from C, where no advice
;; reaches.  So the real minibuffer is entered, filled in and left again
;; before it reads a key.  Meanwhile the remaining inputs are installed
;; as a keyboard macro: that feeds a command that reads single keys, and
;; keeps Emacs from reading the user's.

(defvar mcp-server-tools-eval--inputs-left nil
  "The inputs that no question has taken.")

;;;;; Public interface

(defun mcp-server-tools-eval--inputs-call (inputs thunk)
  "Call THUNK, answering its questions with the strings INPUTS.
Return those that were not needed."
  (let ((mcp-server-tools-eval--inputs-left inputs)
        (inhibit-interaction t)
        (executing-kbd-macro nil)
        (executing-kbd-macro-index 0)
        (unread-command-events nil)
        (enable-recursive-minibuffers t)
        (history-add-new-input nil)
        (use-dialog-box nil)
        (use-file-dialog nil)
        (use-short-answers t)
        (completing-read-function #'mcp-server-tools-eval--inputs-completing-read)
        (read-file-name-function #'read-file-name-default)
        (read-buffer-function nil))
    (mcp-server-tools-eval--inputs-install)
    (cl-letf (((symbol-function 'y-or-n-p) #'mcp-server-tools-eval--inputs-y-or-n-p)
              ((symbol-function 'read-event) (mcp-server-tools-eval--inputs-key-reader 'read-event 2))
              ((symbol-function 'read-key) (mcp-server-tools-eval--inputs-key-reader 'read-key nil))
              ;; It would take the next input for a key that ends the wait.
              ((symbol-function 'sit-for) #'always)
              ((default-value 'minibuffer-setup-hook) (list #'mcp-server-tools-eval--inputs-setup)))
      (when-let* ((prompt (catch 'mcp-server-tools-eval--inputs-lacking
                            (condition-case nil
                                (ignore (funcall thunk))
                              (inhibited-interaction
                               (mcp-server-tools-eval--inputs-lacking
                                (mcp-server-tools-eval--inputs-refused-prompt (length inputs))))))))
        (mcp-server-fail "The command asks %s, and no input is left. Add the answer to inputs."
                         (if (stringp prompt)
                             (prin1-to-string (string-trim (substring-no-properties prompt)))
                           "for a key or an answer"))))
    (mcp-server-tools-eval--inputs-drop-typed)
    mcp-server-tools-eval--inputs-left))

;;;;; The inputs

(defun mcp-server-tools-eval--inputs-install ()
  "Offer the remaining inputs as keys.  Without any, forbid questions."
  (setq inhibit-interaction (null mcp-server-tools-eval--inputs-left)
        executing-kbd-macro
        (and mcp-server-tools-eval--inputs-left (apply #'vconcat mcp-server-tools-eval--inputs-left))
        executing-kbd-macro-index 0))

(defun mcp-server-tools-eval--inputs-drop-typed ()
  "Drop the inputs that were read as keys."
  (let ((typed executing-kbd-macro-index))
    (while (and mcp-server-tools-eval--inputs-left (> typed 0))
      (cl-decf typed (length (pop mcp-server-tools-eval--inputs-left))))))

(defun mcp-server-tools-eval--inputs-take (prompt)
  "Return the next input, which is to answer PROMPT."
  (mcp-server-tools-eval--inputs-drop-typed)
  (unless mcp-server-tools-eval--inputs-left
    (mcp-server-tools-eval--inputs-lacking prompt))
  (prog1 (pop mcp-server-tools-eval--inputs-left)
    (mcp-server-tools-eval--inputs-install)))

(defun mcp-server-tools-eval--inputs-lacking (prompt)
  "Leave the command, since no input is left for PROMPT, which may be nil."
  ;; Some readers ignore errors, and ask again.
  (throw 'mcp-server-tools-eval--inputs-lacking (or prompt t)))

(defun mcp-server-tools-eval--inputs-refused-prompt (answered)
  "Return the prompt that Emacs just refused to show, after ANSWERED others."
  (or (pcase (car mcp-server-watchdog-frames)
        ;; An `interactive' code leaves no frame that holds its prompt.
        ((and `(call-interactively ,command . ,_)
              (let `(interactive ,(and (pred stringp) codes)) (interactive-form command)))
         (let ((prompts (seq-filter (lambda (line) (length> line 1))
                                    (split-string (string-trim-left codes "[*@^]+") "\n"))))
           (substring (or (nth answered prompts) (car (last prompts)) " ") 1))))
      (mcp-server-output-question)))

;;;;; The questions

(defun mcp-server-tools-eval--inputs-setup ()
  "Fill in the minibuffer, and have it left as soon as its command loop starts."
  (let ((input (mcp-server-tools-eval--inputs-take (or (minibuffer-prompt) ""))))
    (unless (equal input "")
      (delete-minibuffer-contents)
      (insert input)))
  (add-hook 'post-command-hook #'mcp-server-tools-eval--inputs-leave -100 t))

(defun mcp-server-tools-eval--inputs-leave ()
  "Leave the minibuffer with what it holds."
  (remove-hook 'post-command-hook #'mcp-server-tools-eval--inputs-leave t)
  ;; Emacs would copy the text for undo as it erases it, which the guard
  ;; takes for reading somebody else's minibuffer.
  (setq buffer-undo-list t)
  (throw 'exit nil))

(defun mcp-server-tools-eval--inputs-key-reader (reader timeout-index)
  "Return a stand-in for READER that gives up when there is no key left.
TIMEOUT-INDEX is the place of its argument that limits the wait, if any."
  (let ((original (symbol-function reader)))
    (lambda (&rest arguments)
      (cond ((or unread-command-events
                 (and (arrayp executing-kbd-macro)
                      (length> executing-kbd-macro executing-kbd-macro-index)))
             (apply original arguments))
            ((and timeout-index (nth timeout-index arguments)) nil)
            (t (mcp-server-tools-eval--inputs-lacking (or (car arguments) (current-message))))))))

(defun mcp-server-tools-eval--inputs-y-or-n-p (prompt)
  "Answer the question PROMPT with the next input."
  (pcase (downcase (mcp-server-tools-eval--inputs-take prompt))
    ((or "y" "yes") t)
    ((or "n" "no") nil)
    (input (mcp-server-fail "The command asks %S, which takes \"yes\" or \"no\", not %S."
                            (substring-no-properties prompt) input))))

(defun mcp-server-tools-eval--inputs-completing-read
    (prompt collection &optional predicate require-match initial _history default _inherit)
  "Answer PROMPT with the next input, as `completing-read' would.
COLLECTION, PREDICATE, REQUIRE-MATCH, INITIAL and DEFAULT are as there."
  (let ((input (mcp-server-tools-eval--inputs-take prompt)))
    (cond ((equal input "")
           (or (car (ensure-list default)) (car (ensure-list initial)) ""))
          ((or (memq require-match '(nil confirm confirm-after-completion))
               (if (functionp require-match)
                   (funcall require-match input)
                 (test-completion input collection predicate)))
           input)
          (t (mcp-server-fail
              "The command asks %S, and %S is not among the choices, such as: %s."
              (substring-no-properties prompt) input
              (string-join (seq-take (or (all-completions input collection predicate)
                                         (all-completions "" collection predicate))
                                     20)
                           ", "))))))

;;;; The run-command and load-elisp tools

;; Both run under the same guard as `eval-elisp'.  The parts that need
;; the byte compiler or ERT are in files that are loaded on first use.

(defconst mcp-server-tools-eval--run-max-output 8000
  "How many of the last characters of output are reported.")

(defvar mcp-server-tools-eval--run-last nil
  "The last command and the place it left, so that a second `undo' goes further.")

;;;;; Tools

(mcp-server-deftool run-command (command buffer prefix-arg inputs)
  "Run an interactive command by name, in the user's buffer or the given one.
Returns its messages and where point is then."
  :title "Run a command" :group eval :effect eval
  :arguments ((command string :required "Its name, such as sort-lines.")
              buffer
              (prefix-arg integer "4 is C-u; 16 is C-u C-u.")
              (inputs (array string) "Answers to its questions, in order; \"\" takes the default."))
  (let ((symbol (mcp-server-tools-eval--run-command command))
        (target (mcp-server-target-buffer :buffer buffer)))
    (mcp-server-guard-check-command symbol)
    (mcp-server-call-commit)
    (mcp-server-tools-eval--run-in target
                                   (lambda () (mcp-server-tools-eval--run-report symbol prefix-arg inputs)))))

(mcp-server-deftool load-elisp (buffer file tests reset-variables)
  "Evaluate an Emacs Lisp buffer or file, unsaved text included.
Then runs ERT tests, and returns each failure and the byte compiler's warnings."
  :title "Load Emacs Lisp and test it" :group eval :effect eval
  :arguments (buffer
              file
              (tests string "ERT selector: a regexp, a name, t, or a form. Default: those it defines.")
              (reset-variables boolean "Also re-evaluate the defaults of defvar and defcustom."))
  (require 'mcp-server-tools-eval-load)
  ;; Opening asks nothing in the scope.  The code itself may move the user.
  (let ((target (mcp-server-target-scope
                 (lambda ()
                   (let ((target (mcp-server-target-buffer :buffer buffer :file file)))
                     (mcp-server-target-hold target mcp-server-current-call)
                     target)))))
    (unwind-protect
        (with-current-buffer target
          (mcp-server-tools-eval--run-with-output
           (lambda () (mcp-server-tools-eval-load-buffer tests reset-variables))))
      (mcp-server-target-let-go target mcp-server-current-call))))

(defun mcp-server-tools-eval--run-with-output (thunk)
  "Return the plist from THUNK as a result, with what it printed and messaged."
  (pcase-let ((`(,results ,failure ,output) (mcp-server-output-capture thunk)))
    (when (length> output mcp-server-tools-eval--run-max-output)
      ;; Half a credential would no longer be recognised.
      (let ((clean (mcp-server-native-redact output)))
        (setq output (concat "…" (substring clean (- (min (length clean)
                                                          mcp-server-tools-eval--run-max-output)))))))
    (when failure
      (mcp-server-tools-eval--fail failure output #'mcp-server-tools-eval--run-with-output))
    (mcp-server-json (append (list :output output) results))))

;;;;; Running a command

(defun mcp-server-tools-eval--run-command (name)
  "Return the command called NAME, or fail."
  (let ((symbol (intern-soft name)))
    (cond ((and symbol (commandp symbol)) symbol)
          ((and symbol (fboundp symbol))
           (mcp-server-fail "%s is a function but no command. Call it with eval-elisp." name))
          (t (mcp-server-fail "There is no command %s. Look for it with search-symbols." name)))))

(defun mcp-server-tools-eval--run-in (buffer thunk)
  "Call THUNK with BUFFER current, and in its window if it has one."
  (let ((window (if (eq buffer (mcp-server-user-buffer))
                    (mcp-server-user-window)
                  (get-buffer-window buffer))))
    ;; In the selected window, a command that selects another must have its way.
    (if (and window (not (eq window (selected-window))))
        (with-selected-window window (funcall thunk))
      (with-current-buffer buffer (funcall thunk)))))

(defun mcp-server-tools-eval--run-report (command prefix inputs)
  "Run COMMAND with the number PREFIX and INPUTS, and return the tool's result."
  (mcp-server-tools-eval--run-with-output
   (lambda ()
     (pcase-let* ((unused (mcp-server-tools-eval--inputs-call
                           inputs (lambda () (mcp-server-tools-eval--run-execute command prefix))))
                  (`(,line . ,column) (mcp-server-target-line-column (point))))
       (list :buffer (buffer-name) :line line :column column
             :modified (mcp-server-bool (buffer-modified-p))
             :unused_inputs (and unused (vconcat unused)))))))

(defun mcp-server-tools-eval--run-execute (command prefix)
  "Run COMMAND with the number PREFIX, as one turn of the command loop."
  (let ((current-prefix-arg (if (memq prefix '(4 16 64)) (list prefix) prefix))
        (prefix-arg nil)
        (this-command command)
        (real-this-command command)
        (last-command (and (equal (cdr mcp-server-tools-eval--run-last) (mcp-server-tools-eval--run-place))
                           (car mcp-server-tools-eval--run-last)))
        (last-command-event ?\r)
        (deactivate-mark nil)
        (searching isearch-mode)
        (buffer (current-buffer)))
    (setq mcp-server-tools-eval--run-last nil)
    (undo-boundary)
    (if (arrayp (indirect-function command))
        (execute-kbd-macro command prefix)
      (call-interactively command))
    (when (and isearch-mode (not searching))
      (isearch-done)
      (mcp-server-fail "%s would take the user's next keys. Use search-forward or search-buffers."
                       command))
    (when deactivate-mark (deactivate-mark))
    (when (buffer-live-p buffer)
      (with-current-buffer buffer (undo-boundary)))
    (setq mcp-server-tools-eval--run-last (cons this-command (mcp-server-tools-eval--run-place)))))

(defun mcp-server-tools-eval--run-place ()
  "Return a value that stays `equal' while nothing comes between two commands."
  (list (mcp-server-call-client mcp-server-current-call)
        (current-buffer) (buffer-chars-modified-tick) (point)))

;;;; The send-input tool

(mcp-server-deftool send-input (buffer text interrupt wait-seconds)
  "Enter text in the user's live REPL, shell or terminal, and get the new output.
Without text, waits for more."
  :title "Send input to a REPL" :group eval :effect eval
  :arguments ((buffer string :required)
              (text string)
              (interrupt boolean "Send C-c.")
              (wait-seconds number "Longest wait for a prompt, default 10." :minimum 0 :maximum 3600
                            :default 10))
  (require 'mcp-server-tools-eval-input)
  (mcp-server-tools-eval-input-send buffer text interrupt wait-seconds))

;;;; The compile tool

;; The build itself is in mcp-server-tools-eval-compile.el, which is
;; loaded on first use because it needs compile.el.

(mcp-server-deftool compile (action command directory wait-seconds)
  "Run a build or tests in a compilation buffer; get its errors and last lines.
If it is still running after the wait, call again with status.
Avoid cd, pipes and 2>&1: the user can allow simple commands for good."
  :title "Compile" :group eval :effect eval
  :arguments ((action (enum "run" "rerun" "status" "stop") "Default: run.")
              (command string "Shell command, for run.")
              (directory string "Default: the working directory, or the last build's.")
              (wait-seconds number "Longest wait, default 30." :minimum 0 :maximum 3600 :default 30))
  (require 'mcp-server-tools-eval-compile)
  (mcp-server-tools-eval-compile-act (if action (intern action) 'run) command directory wait-seconds))

(provide 'mcp-server-tools-eval)
;;; mcp-server-tools-eval.el ends here
