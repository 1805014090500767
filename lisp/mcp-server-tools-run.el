;;; mcp-server-tools-run.el --- The run-command and load-elisp tools  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Both run under the same guard as `eval-elisp'.  The parts that need
;; the byte compiler or ERT are in files that are loaded on first use.

;;; Code:

(require 'mcp-server-deftool)
(require 'mcp-server-guard)
(require 'mcp-server-output)
(require 'mcp-server-target)
(require 'mcp-server-tools-run-inputs)

(declare-function mcp-server-load-buffer "mcp-server-tools-run-load" (selector reset))
(declare-function mcp-server-native-redact "ext:mcp-server-native" (string))

(defconst mcp-server-run--max-output 8000
  "How many of the last characters of output are reported.")

(defvar mcp-server-run--last nil
  "The last command and the place it left, so that a second `undo' goes further.")

;;;; Tools

(mcp-server-deftool run-command (command buffer prefix-arg inputs)
  "Run an interactive command by name, in the user's buffer or the given one.
Returns its messages and where point is then."
  :title "Run a command" :group eval :effect eval
  :arguments ((command string :required "Its name, such as sort-lines.")
              buffer
              (prefix-arg integer "4 is C-u; 16 is C-u C-u.")
              (inputs (array string) "Answers to its questions, in order; \"\" takes the default."))
  (let ((symbol (mcp-server-run--command command))
        (target (mcp-server-target-buffer :buffer buffer)))
    (mcp-server-guard-check-command symbol)
    (mcp-server-call-commit)
    (mcp-server-run--in target (lambda () (mcp-server-run--report symbol prefix-arg inputs)))))

(mcp-server-deftool load-elisp (buffer file tests reset-variables)
  "Evaluate an Emacs Lisp buffer or file, unsaved text included.
Then runs ERT tests, and returns each failure and the byte compiler's warnings."
  :title "Load Emacs Lisp and test it" :group eval :effect eval
  :arguments (buffer
              file
              (tests string "ERT selector: a regexp, a name, t, or a form. Default: those it defines.")
              (reset-variables boolean "Also re-evaluate the defaults of defvar and defcustom."))
  (require 'mcp-server-tools-run-load)
  ;; Opening asks nothing in the scope.  The code itself may move the user.
  (let ((target (mcp-server-target-scope
                 (lambda ()
                   (let ((target (mcp-server-target-buffer :buffer buffer :file file)))
                     (mcp-server-target-hold target mcp-server-current-call)
                     target)))))
    (unwind-protect
        (with-current-buffer target
          (mcp-server-run--with-output (lambda () (mcp-server-load-buffer tests reset-variables))))
      (mcp-server-target-let-go target mcp-server-current-call))))

(defun mcp-server-run--with-output (thunk)
  "Return the plist from THUNK as a result, with what it printed and messaged."
  (pcase-let ((`(,results ,failure ,output) (mcp-server-output-capture thunk)))
    (when (length> output mcp-server-run--max-output)
      ;; Half a credential would no longer be recognised.
      (let ((clean (mcp-server-native-redact output)))
        (setq output (concat "…" (substring clean (- (min (length clean)
                                                          mcp-server-run--max-output)))))))
    (when failure
      (mcp-server-fail "%s%s" (mcp-server-output-error failure)
                       (if output (concat "\nOutput:\n" output) "")))
    (mcp-server-json (append (list :output output) results))))

;;;; Running a command

(defun mcp-server-run--command (name)
  "Return the command called NAME, or fail."
  (let ((symbol (intern-soft name)))
    (cond ((and symbol (commandp symbol)) symbol)
          ((and symbol (fboundp symbol))
           (mcp-server-fail "%s is a function but no command. Call it with eval-elisp." name))
          (t (mcp-server-fail "There is no command %s. Look for it with search-symbols." name)))))

(defun mcp-server-run--in (buffer thunk)
  "Call THUNK with BUFFER current, and in its window if it has one."
  (let ((window (if (eq buffer (mcp-server-user-buffer))
                    (mcp-server-user-window)
                  (get-buffer-window buffer))))
    ;; In the selected window, a command that selects another must have its way.
    (if (and window (not (eq window (selected-window))))
        (with-selected-window window (funcall thunk))
      (with-current-buffer buffer (funcall thunk)))))

(defun mcp-server-run--report (command prefix inputs)
  "Run COMMAND with the number PREFIX and INPUTS, and return the tool's result."
  (mcp-server-run--with-output
   (lambda ()
     (pcase-let* ((unused (mcp-server-inputs-call
                           inputs (lambda () (mcp-server-run--execute command prefix))))
                  (`(,line . ,column) (mcp-server-target-line-column (point))))
       (list :buffer (buffer-name) :line line :column column
             :modified (mcp-server-bool (buffer-modified-p))
             :unused_inputs (and unused (vconcat unused)))))))

(defun mcp-server-run--execute (command prefix)
  "Run COMMAND with the number PREFIX, as one turn of the command loop."
  (let ((current-prefix-arg (if (memq prefix '(4 16 64)) (list prefix) prefix))
        (prefix-arg nil)
        (this-command command)
        (real-this-command command)
        (last-command (and (equal (cdr mcp-server-run--last) (mcp-server-run--place))
                           (car mcp-server-run--last)))
        (last-command-event ?\r)
        (deactivate-mark nil)
        (searching isearch-mode)
        (buffer (current-buffer)))
    (setq mcp-server-run--last nil)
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
    (setq mcp-server-run--last (cons this-command (mcp-server-run--place)))))

(defun mcp-server-run--place ()
  "Return a value that stays `equal' while nothing comes between two commands."
  (list (mcp-server-call-client mcp-server-current-call)
        (current-buffer) (buffer-chars-modified-tick) (point)))

(provide 'mcp-server-tools-run)
;;; mcp-server-tools-run.el ends here
