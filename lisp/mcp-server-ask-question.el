;;; mcp-server-ask-question.el --- A request for permission, and its wording  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every way of asking shows the same text, which is made here.  Most of
;; it comes from the client, so nothing in it may hide or pass for ours:
;; invisible characters are spelled out, and only we start a line.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'seq)
(require 'subr-x)

(defface mcp-server-ask-operation '((t :inherit (bold font-lock-keyword-face)))
  "Face of an operation for which a client asks permission."
  :group 'mcp-server)

(defface mcp-server-ask-argument '((t :inherit font-lock-variable-name-face))
  "Face of the name of a call's argument."
  :group 'mcp-server)

(cl-defstruct (mcp-server-question (:constructor mcp-server-question-create)
                                   (:copier nil))
  "A request for one or more permissions."
  (items nil :documentation "List of (KEY DESCRIPTION OPTION), the worst first.")
  (client nil :documentation "The client's name.")
  (request nil :documentation "A hash of the tool and its arguments, or nil outside a call.")
  (cause nil :documentation "The lines that show that tool and those arguments.")
  (time (current-time) :documentation "When it was raised.")
  (call nil :documentation "The call that waits for the answer, if any.")
  (stopped nil :documentation "How far the call got, if it cannot run again.")
  (frame nil :documentation "The frame in which it is to be shown, if any.")
  (timer nil :documentation "The timer that ends the wait.")
  (forms nil :documentation "The forms that a client has yet to bring answers to.")
  (only-once nil :documentation "Non-nil if the answer to an earlier form was `once'."))

(defconst mcp-server-question-answers
  '((once ?y "once") (session ?! "this session") (no ?n "no") (never ?N "never this session"))
  "The answers, each with its key and its label.")

(defconst mcp-server-question--severities
  (list (rx (or "shell" "compil" "comint" "eval" "load" "execute" "startup" "code" "thread"
                "-send-" "call-process" "make-process" "start-process" "file-process"
                "process-file" "process-lines" (seq (or "term" "eat") eos)))
        (rx (or "delete" "discard" "draft" "erase" "kill" "restart" "revert" "trash"))
        (rx (or "sensitive" "secret" "auth" "password" "decrypt" "netrc" "plstore" "getenv"))
        (rx (or "network" "url" "dbus" "eww"))
        (rx (or "write" "save" "rename" "copy" "append" "set-file" "link" "with-temp-file"))
        nil
        (rx (or "make-directory" "make-empty" "temp-file"))
        (rx bos (or "read-" "find-" "view-" "insert-file" "directory-files" "dired")))
  "Regexps for the names of operations, from the worst to the mildest.
They run code, destroy, disclose, connect, write, create and read.  Nil
is the place of an operation that none matches.")

(defconst mcp-server-question--max-chars 20000
  "How much of one argument is shown.")

(defconst mcp-server-question--max-arguments 20
  "How many arguments are shown.")

(defconst mcp-server-question--max-summary 10
  "How many permissions a summary names.
The summary has to fit in a message.")

(defconst mcp-server-question--blanks
  "[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
  "Matches the letters, marks and signs that leave no ink.")

(defun mcp-server-question-answer-for-key (key)
  "Return the answer that KEY stands for, or nil."
  (car (seq-find (lambda (answer) (eql key (cadr answer))) mcp-server-question-answers)))

(defun mcp-server-question-answers-hint ()
  "Return a line that names each answer with its key."
  (mapconcat (pcase-lambda (`(,_ ,key ,label)) (format "%c %s" key label))
             mcp-server-question-answers ", "))

(defun mcp-server-question-worst-first (items)
  "Return ITEMS in the order of the harm that their operations can do."
  (mapcar #'cdr (sort (mapcar (lambda (item) (cons (mcp-server-question--rank (caar item)) item))
                              items)
                      #'car-less-than-car)))

(defun mcp-server-question--rank (operation)
  "Return the index of OPERATION in `mcp-server-question--severities'."
  (or (seq-position mcp-server-question--severities (symbol-name operation)
                    (lambda (regexp name) (and regexp (string-match-p regexp name))))
      (seq-position mcp-server-question--severities nil)))

(defun mcp-server-question-visible (text &optional limit)
  "Return TEXT on one line, with its invisible characters spelled out.
Say how much is left out past LIMIT characters."
  (let ((limit (or limit mcp-server-question--max-chars))
        (text (format "%s" text)))
    (concat (replace-regexp-in-string
             (concat "[^ -~[:alnum:]]\\|" mcp-server-question--blanks)
             #'mcp-server-question--spell
             (string-to-multibyte (substring-no-properties text 0 (min limit (length text))))
             t t)
            (when (> (length text) limit)
              (format "… [%d more characters]" (- (length text) limit))))))

(defun mcp-server-question--spell (string)
  "Return STRING, one character, or a way to write it if it cannot be seen."
  (let ((char (aref string 0)))
    (cond ((< char 128) (format "^%c" (logxor char 64)))
          ((> char #x10ffff) (format "\\x%X" (logand char #xff)))
          ((or (memq (get-char-code-property char 'general-category) '(Cc Cf Cs Zl Zp Zs))
               (string-match-p mcp-server-question--blanks string))
           (format (if (> char #xffff) "\\U%08X" "\\u%04X") char))
          (t string))))

(defun mcp-server-question-keys (question)
  "Return the keys of the permissions that QUESTION asks for."
  (mapcar #'car (mcp-server-question-items question)))

(defun mcp-server-question-describe (item &optional filter)
  "Return one line on ITEM: its description, and what that leaves unsaid.
The function FILTER may change the text before it is made visible."
  (pcase-let* ((`((,operation . ,data) ,description) item)
               (description (or description ""))
               (unsaid (seq-remove (lambda (part)
                                     (or (string-search part description)
                                         (string-search (prin1-to-string part) description)))
                                   (list (symbol-name operation) (or data "")))))
    (mcp-server-question-visible
     (funcall (or filter #'identity)
              (string-trim-left
               (concat description (and unsaid (format " (%s)" (string-join unsaid " ")))))))))

(defun mcp-server-question-summary (items)
  "Return one line on ITEMS, of a length fit for a message."
  (concat (mapconcat (lambda (item)
                       (mcp-server-question-visible (mcp-server-question-describe item) 400))
                     (seq-take items mcp-server-question--max-summary) "; ")
          (when-let* ((rest (nthcdr mcp-server-question--max-summary items)))
            (format "; and %d more" (length rest)))))

(defun mcp-server-question-text (question)
  "Return QUESTION in full: the client, the operations and the arguments."
  (concat
   (propertize (mcp-server-question-visible (mcp-server-question-client question) 60) 'face 'bold)
   " asks for permission in Emacs"
   (if (cdr (mcp-server-question-items question))
       (format " for %d operations:" (length (mcp-server-question-items question)))
     ":")
   (mapconcat (lambda (item)
                (mcp-server-question--line
                 "  - " (propertize (mcp-server-question-describe item)
                                    'face 'mcp-server-ask-operation)))
              (mcp-server-question-items question) "")
   (mcp-server-question-cause question)))

(defun mcp-server-question-call-text (tool arguments)
  "Return lines that show a call of TOOL with ARGUMENTS, each after a newline."
  (concat "\nIt called " (propertize (mcp-server-question-visible tool 200) 'face 'bold)
          (and (consp arguments) " with")
          (mcp-server-question-arguments arguments)))

(defun mcp-server-question-arguments (arguments)
  "Return lines that show the alist ARGUMENTS, each after a newline."
  (when (proper-list-p arguments)
    (concat (mapconcat #'mcp-server-question--argument
                       (seq-take arguments mcp-server-question--max-arguments) "")
            (mcp-server-question--omission
             (- (length arguments) mcp-server-question--max-arguments) "arguments"))))

(defun mcp-server-question--argument (argument)
  "Return the lines that show ARGUMENT, a pair of name and value."
  (let* ((value (if (stringp (cdr-safe argument))
                    (cdr argument)
                  (let (print-length print-level) (prin1-to-string (cdr-safe argument)))))
         (shown (substring value 0 (min (length value) mcp-server-question--max-chars)))
         (lines (mapcar #'mcp-server-question-visible (split-string shown "\n")))
         (name (propertize (concat (mcp-server-question-visible (car-safe argument) 60) ":")
                           'face 'mcp-server-ask-argument)))
    (concat (mcp-server-question--line "  " (if (cdr lines) name (concat name " " (car lines))))
            (when (cdr lines)
              (mapconcat (lambda (line)
                           (mcp-server-question--line (propertize "    | " 'face 'shadow) line))
                         lines ""))
            (mcp-server-question--omission (- (length value) (length shown)) "characters"))))

(defun mcp-server-question--omission (count things)
  "Return a line that owns up to COUNT THINGS left out, if COUNT is positive."
  (when (> count 0)
    (propertize (format "\n  [%d more %s are not shown]" count things) 'face 'error)))

(defun mcp-server-question--line (margin text)
  "Return a newline, MARGIN and TEXT, which stays indented if it wraps."
  (concat "\n" (propertize (concat margin text) 'wrap-prefix (make-string 6 ?\s))))

(provide 'mcp-server-ask-question)
;;; mcp-server-ask-question.el ends here
