;;; mcp-server-permission-question.el --- A request for permission, as the user sees it  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The wording of a question, and the two places where it is shown: a form in
;; the client, and a window in Emacs.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-base-keys)
(require 'mcp-server-call)
(require 'mcp-server-permission-answer)
(require 'mcp-server-permission-rule)
(require 'mcp-server-policy-places)

(mcp-server-declare-module)

;;;; A request for permission, and its wording

;; Every way of asking shows the same text, which is made here.  Most of
;; it comes from the client, so nothing in it may hide or pass for ours:
;; invisible characters are spelled out, and only we start a line.

(defface mcp-server-ask-operation '((t :inherit (bold font-lock-keyword-face)))
  "Face of an operation for which a client asks permission."
  :group 'mcp-server)

(defface mcp-server-ask-argument '((t :inherit font-lock-variable-name-face))
  "Face of the name of a call's argument."
  :group 'mcp-server)

(cl-defstruct (mcp-server-permission-question (:constructor mcp-server-permission-question-create)
                                              (:copier nil))
  "A request for one or more permissions."
  (items nil :documentation "List of (KEY DESCRIPTION OPTION SUBJECT), the worst first.")
  (offers nil :documentation "Lists of rules.  A wide answer grants the first.")
  (client nil :documentation "The client's name.")
  (request nil :documentation "A hash of the tool and its arguments, or nil outside a call.")
  (cause nil :documentation "The lines that show that tool and those arguments.")
  (preview nil :documentation "Lines with a diff that take their place in Emacs, or nil.")
  (time (current-time) :documentation "When it was raised.")
  (call nil :documentation "The call that waits for the answer, if any.")
  (stopped nil :documentation "How far the call got, if it cannot run again.")
  (frame nil :documentation "The frame in which it is to be shown, if any.")
  (timer nil :documentation "The timer that ends the wait.")
  (forms nil :documentation "The forms that a client has yet to bring answers to.")
  (only-once nil :documentation "Non-nil if the answer to an earlier form was `once'."))

(defconst mcp-server-permission-question-answers
  '((once ?y "once") (session ?! "this session") (similar ?s "similar") (always ?+ "always")
    (no ?n "no") (never ?N "never this session"))
  "The answers, each with its key and its label.
No key that allows is one of a proposal's, which the same chord goes to.")

(defconst mcp-server-permission-question--severities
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

(defconst mcp-server-permission-question--max-chars 20000
  "How much of one argument is shown.")

(defconst mcp-server-permission-question--max-arguments 20
  "How many arguments are shown.")

(defconst mcp-server-permission-question--max-summary 10
  "How many permissions a summary names.
The summary has to fit in a message.")

(defconst mcp-server-permission-question--brief-chars 250
  "The most characters of one permission in a refusal.
A refusal names no further one past twice as many.  The agent knows its call.")

(defconst mcp-server-permission-question--blanks
  "[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
  "Matches the letters, marks and signs that leave no ink.")

(defun mcp-server-permission-question-answer-for-key (key)
  "Return the answer that KEY stands for, or nil."
  (car (seq-find (lambda (answer) (eql key (cadr answer))) mcp-server-permission-question-answers)))

(defun mcp-server-permission-question-wide-p (answer)
  "Return non-nil if ANSWER allows more than was asked."
  (memq answer '(similar always)))

(defun mcp-server-permission-question--choices (wide)
  "Return the entries of the answers, those of the wide ones only if WIDE."
  (seq-filter (lambda (choice) (or wide (not (mcp-server-permission-question-wide-p (car choice)))))
              mcp-server-permission-question-answers))

(defun mcp-server-permission-question-check-answer (question answer)
  "Signal an error for the user unless QUESTION can have ANSWER."
  (when (and (mcp-server-permission-question-wide-p answer)
             (not (mcp-server-permission-question-offers question)))
    (user-error "This can be allowed only as it stands: y once, ! this session")))

(defun mcp-server-permission-question-answers-hint (&optional question)
  "Return a line that names each answer with its key, or each that QUESTION has."
  (mapconcat (pcase-lambda (`(,_ ,key ,label)) (format "%c %s" key label))
             (mcp-server-permission-question--choices
              (or (not question) (mcp-server-permission-question-offers question)))
             ", "))

(defun mcp-server-permission-question-scope (question)
  "Return one line on what a wide answer to QUESTION allows, or nil."
  (when-let* ((rules (car (mcp-server-permission-question-offers question))))
    (string-join (mcp-server-permission-rule-describe rules) "; ")))

(defun mcp-server-permission-question-worst-first (items)
  "Return ITEMS in the order of the harm that their operations can do."
  (mapcar #'cdr (sort (mapcar (lambda (item) (cons (mcp-server-permission-question--rank (caar item)) item))
                              items)
                      #'car-less-than-car)))

(defun mcp-server-permission-question--rank (operation)
  "Return the index of OPERATION in `mcp-server-permission-question--severities'."
  (or (seq-position mcp-server-permission-question--severities (symbol-name operation)
                    (lambda (regexp name) (and regexp (string-match-p regexp name))))
      (seq-position mcp-server-permission-question--severities nil)))

(defun mcp-server-permission-question-visible (text &optional limit)
  "Return TEXT on one line, with its invisible characters spelled out.
Say how much is left out past LIMIT characters."
  (let ((limit (or limit mcp-server-permission-question--max-chars))
        (text (format "%s" text)))
    (concat (replace-regexp-in-string
             (concat "[^ -~[:alnum:]]\\|" mcp-server-permission-question--blanks)
             #'mcp-server-permission-question--spell
             (string-to-multibyte (substring-no-properties text 0 (min limit (length text))))
             t t)
            (when (> (length text) limit)
              (format "… [%d more characters]" (- (length text) limit))))))

(defun mcp-server-permission-question--spell (string)
  "Return STRING, one character, or a way to write it if it cannot be seen."
  (let ((char (aref string 0)))
    (cond ((< char 128) (format "^%c" (logxor char 64)))
          ((> char #x10ffff) (format "\\x%X" (logand char #xff)))
          ((or (memq (get-char-code-property char 'general-category) '(Cc Cf Cs Zl Zp Zs))
               (string-match-p mcp-server-permission-question--blanks string))
           (format (if (> char #xffff) "\\U%08X" "\\u%04X") char))
          (t string))))

(defun mcp-server-permission-question-keys (question)
  "Return the keys of the permissions that QUESTION asks for."
  (mapcar #'car (mcp-server-permission-question-items question)))

(defun mcp-server-permission-question--describe (item &optional filter)
  "Return one line on ITEM: its description, and what that leaves unsaid.
The function FILTER may change the text before it is made visible."
  (pcase-let* ((`((,operation . ,data) ,description) item)
               (description (or description ""))
               (unsaid (seq-remove (lambda (part)
                                     (or (string-search part description)
                                         (string-search (prin1-to-string part) description)))
                                   (list (symbol-name operation) (or data "")))))
    (mcp-server-permission-question-visible
     (funcall (or filter #'identity)
              (string-trim-left
               (concat description (and unsaid (format " (%s)" (string-join unsaid " ")))))))))

(defun mcp-server-permission-question-summary (items)
  "Return one line on ITEMS, for a list."
  (mcp-server-permission-question--join items 400 most-positive-fixnum #'identity))

(defun mcp-server-permission-question-brief (items)
  "Return one short line on ITEMS, for the agent."
  ;; Half a credential would no longer be recognized.
  (mcp-server-permission-question--join items mcp-server-permission-question--brief-chars
                                        (* 2 mcp-server-permission-question--brief-chars)
                                        #'mcp-server-native-redact))

(defun mcp-server-permission-question--join (items limit room filter)
  "Return a line on the first ITEMS, each passed through FILTER and cut at LIMIT.
It names no more once it has taken ROOM characters."
  (let (parts)
    (while (and items (> room 0) (length< parts mcp-server-permission-question--max-summary))
      (push (mcp-server-permission-question-visible
             (mcp-server-permission-question--describe (pop items) filter) limit)
            parts)
      (setq room (- room (length (car parts)))))
    (concat (string-join (nreverse parts) "; ") (and items (format "; and %d more" (length items))))))

(defun mcp-server-permission-question-text (question)
  "Return QUESTION in full: the client, the operations and the arguments."
  (concat
   (propertize (mcp-server-permission-question-visible (mcp-server-permission-question-client question)
                                                       60) 'face 'bold)
   " asks for permission in Emacs"
   (if (cdr (mcp-server-permission-question-items question))
       (format " for %d operations:" (length (mcp-server-permission-question-items question)))
     ":")
   (mapconcat (lambda (item)
                (mcp-server-permission-question--line
                 "  - " (propertize (mcp-server-permission-question--describe item)
                                    'face 'mcp-server-ask-operation)))
              (mcp-server-permission-question-items question) "")
   (mcp-server-permission-question--offer-text question)
   (or (mcp-server-permission-question-preview question) (mcp-server-permission-question-cause question))))

(defun mcp-server-permission-question--offer-text (question)
  "Return the lines that say what a wide answer to QUESTION allows, if it has one."
  (when-let* ((offers (mcp-server-permission-question-offers question)))
    (concat "\nAnswering similar (for this session) or always allows:"
            (mapconcat (lambda (phrase)
                         (mcp-server-permission-question--line
                          "  * " (propertize (mcp-server-permission-question-visible phrase) 'face 'bold)))
                       (mcp-server-permission-rule-describe (car offers)) "")
            (when (cdr offers)
              (concat "\n    " (propertize "TAB" 'face 'mcp-server-ask-key) " widens or narrows this.")))))

(defun mcp-server-permission-question-call-text (tool arguments)
  "Return lines that show a call of TOOL with ARGUMENTS, each after a newline."
  (concat "\nIt called " (propertize (mcp-server-permission-question-visible tool 200) 'face 'bold)
          (and (consp arguments) " with")
          (mcp-server-permission-question-arguments arguments)))

(defun mcp-server-permission-question-arguments (arguments)
  "Return lines that show the alist ARGUMENTS, each after a newline."
  (when (proper-list-p arguments)
    (concat (mapconcat #'mcp-server-permission-question--argument
                       (seq-take arguments mcp-server-permission-question--max-arguments) "")
            (mcp-server-permission-question--omission
             (- (length arguments) mcp-server-permission-question--max-arguments) "arguments"))))

(defun mcp-server-permission-question--argument (argument)
  "Return the lines that show ARGUMENT, a pair of name and value."
  (let* ((value (if (stringp (cdr-safe argument))
                    (cdr argument)
                  (let (print-length print-level) (prin1-to-string (cdr-safe argument)))))
         (name (propertize (concat (mcp-server-permission-question-visible (car-safe argument) 60) ":")
                           'face 'mcp-server-ask-argument)))
    (if (string-search "\n" value)
        (concat (mcp-server-permission-question--line "  " name) (mcp-server-permission-question-lines value))
      (concat (mcp-server-permission-question--line
               "  " (concat name " " (mcp-server-permission-question-visible
                                      (string-limit value mcp-server-permission-question--max-chars))))
              (mcp-server-permission-question--omission
               (- (length value) mcp-server-permission-question--max-chars) "characters")))))

(defun mcp-server-permission-question-lines (text &optional face-of)
  "Return the lines of TEXT, each after a newline and a margin.
The function FACE-OF gives the face for a line."
  (concat (mapconcat (lambda (line)
                       (mcp-server-permission-question--line
                        (propertize "    | " 'face 'shadow)
                        (propertize (mcp-server-permission-question-visible line)
                                    'face (and face-of (funcall face-of line)))))
                     (split-string (string-limit text mcp-server-permission-question--max-chars) "\n") "")
          (mcp-server-permission-question--omission
           (- (length text) mcp-server-permission-question--max-chars) "characters")))

(defun mcp-server-permission-question--omission (count things)
  "Return a line that owns up to COUNT THINGS left out, if COUNT is positive."
  (when (> count 0)
    (propertize (format "\n  [%d more %s are not shown]" count things) 'face 'error)))

(defun mcp-server-permission-question--line (margin text)
  "Return a newline, MARGIN and TEXT, which stays indented if it wraps."
  (concat "\n" (propertize (concat margin text) 'wrap-prefix (make-string 6 ?\s))))

;;;; A question as forms that a host shows whole

;; A host does not say how much of a form's message it shows.  Claude Code
;; shows four lines, or three if there are more, each cut at the width of
;; the terminal.  So all that a form asks for stands in those lines, and a
;; question that needs more becomes several forms.

(defconst mcp-server-permission-question--form-columns 72
  "The width of a line, which leaves a host its margins in 80 columns.")

(defconst mcp-server-permission-question--form-lines 3
  "How many lines of operations follow the first line of a form.")

(defconst mcp-server-permission-question--form-max-forms 6
  "The most forms that one question becomes.")

(cl-defstruct (mcp-server-permission-form (:constructor mcp-server-permission-question--form-create) (:copier nil))
  "One part of a question."
  (key nil :documentation "The symbol by which its answer is known, however late it comes.")
  (items nil :documentation "The question's items that it shows.")
  (message nil :documentation "Its text.")
  (offer nil :documentation "The rules of its wide answers, if it has those.")
  (sequel nil :documentation "The form that shows those rules, if they do not fit in this one.")
  (sent-at nil :documentation "When it last went to the client."))

;;;;; Public interface

(defun mcp-server-permission-form-split (question)
  "Return the forms that put QUESTION, or nil if it would take too many."
  (when-let* ((parts (mcp-server-permission-question--form-parts
                      (mcp-server-permission-question-items question))))
    (let ((scope (and (not (cdr parts)) (mcp-server-permission-question--form-scope question))))
      (seq-map-indexed
       (lambda (lines index)
         (let* ((items (seq-uniq (mapcar #'car lines) #'eq))
                (fits (<= (+ (length lines) (length scope)) mcp-server-permission-question--form-lines))
                (form (mcp-server-permission-question--form
                       question items scope
                       (mcp-server-permission-question--form-heading question (1+ index) (length parts))
                       (append (mapcar #'cdr lines) (and fits scope)))))
           (unless fits
             (setf (mcp-server-permission-form-sequel form)
                   (mcp-server-permission-question--form
                    question items scope "That allows more in Emacs. Answer again to confirm:" scope)))
           form))
       parts))))

(defun mcp-server-permission-form-parameters (form)
  "Return the parameters of the elicitation that shows FORM."
  (let ((choices (mcp-server-permission-question--choices (mcp-server-permission-form-offer form))))
    (list :message (mcp-server-permission-form-message form)
          :requestedSchema
          (list :type "object"
                :properties
                (list :answer
                      (list :type "string" :title "Allow?"
                            :enum (vconcat (mapcar #'car choices))
                            :enumNames (vconcat (mapcar #'caddr choices))))
                :required ["answer"]))))

(defun mcp-server-permission-form-answer (result)
  "Return the answer in RESULT, a client's reply to a form, or nil.
It is `declined' if the client turned the form down, which may or may
not have been the user's doing."
  (let ((content (alist-get 'content result)))
    (pcase (alist-get 'action result)
      ("decline" 'declined)
      ((and "accept" (guard (listp content)))
       (car (assoc (alist-get 'answer content) mcp-server-permission-question-answers
                   (lambda (answer choice) (equal (symbol-name answer) choice))))))))

;;;;; Layout

(defun mcp-server-permission-question--form (question items wide heading lines)
  "Return a form about ITEMS of QUESTION, which has its wide answers if WIDE.
It shows HEADING and LINES."
  (mcp-server-permission-question--form-create
   ;; The module passes on late answers to keys with this prefix.
   :key (intern (format "permission-%012x" (random (ash 1 48))))
   :items items
   :offer (and wide (car (mcp-server-permission-question-offers question)))
   :message (concat (string-join (cons heading lines) "\n")
                    ;; A fifth line would hide the fourth.
                    (and (length< lines mcp-server-permission-question--form-lines)
                         (mcp-server-permission-question-cause question)))))

(defun mcp-server-permission-question--form-scope (question)
  "Return the lines on the wide answers to QUESTION, if one form can hold them."
  (when-let* ((scope (mcp-server-permission-question-scope question))
              (lines (mcp-server-permission-question--form-wrap
                      (mcp-server-permission-question-visible
                       (mcp-server-native-redact (concat "similar (this session) or always: " scope)))
                      "* ")))
    (and (not (length> lines mcp-server-permission-question--form-lines)) lines)))

(defun mcp-server-permission-question--form-heading (question number total)
  "Return the first line of form NUMBER of the TOTAL that put QUESTION."
  (let* ((items (mcp-server-permission-question-items question))
         (start (if (cdr items)
                    (format "%d operations in Emacs, the worst: " (length items))
                  "1 operation in Emacs: "))
         (end (if (> total 1) (format " (part %d of %d)" number total) "")))
    (concat start
            (truncate-string-to-width (mcp-server-permission-question-visible (caaar items))
                                      (- mcp-server-permission-question--form-columns (length start)
                                         (length end))
                                      nil nil "...")
            end)))

(defun mcp-server-permission-question--form-parts (items)
  "Return the lines of each form for ITEMS, or nil if they are too many.
A line is (ITEM . TEXT).  An item is split only if no form can hold it."
  (let (parts)
    (while (and items (not (length> parts mcp-server-permission-question--form-max-forms)))
      (let* ((item (pop items))
             ;; A credential that was broken over two lines would not be recognized.
             (whole (mcp-server-permission-question--describe item #'mcp-server-native-redact))
             (lines (mapcar (lambda (text) (cons item text))
                            (mcp-server-permission-question--form-wrap whole "- "))))
        (if (and parts (<= (+ (length (car parts)) (length lines)) mcp-server-permission-question--form-lines))
            (setcar parts (append (car parts) lines))
          (setq parts
                (nconc (nreverse (seq-partition lines mcp-server-permission-question--form-lines)) parts)))))
    (unless (length> parts mcp-server-permission-question--form-max-forms)
      (nreverse parts))))

(defun mcp-server-permission-question--form-wrap (text mark)
  "Return TEXT as the lines of a form, the first of them after MARK."
  (let (lines)
    (while (not (string-empty-p text))
      (let* ((full (truncate-string-to-width text (- mcp-server-permission-question--form-columns 2)))
             (space (and (length< full (length text)) (string-match " [^ ]\\{0,20\\}\\'" full)))
             (line (if space (substring full 0 (1+ space)) full)))
        (push (concat (if lines "  " mark) line) lines)
        (setq text (substring text (length line)))))
    (nreverse lines)))

;;;; Show a question without taking the keyboard

;; The question appears in a side window that is not selected, and no
;; input is read for it, so Emacs and the minibuffer stay the user's.
;; The answer keys are bound in its buffer alone.  Each question has a
;; new buffer, so choosing to go to one never counts for the next.

(defface mcp-server-ask-key '((t :inherit help-key-binding))
  "Face of the keys that answer a request for permission."
  :group 'mcp-server)

(defconst mcp-server-permission-question--window-buffer " *MCP Question*"
  "The buffer's name.  Being hidden puts it out of the dedicated tools' reach.")

(defvar mcp-server-permission-window-left-hook nil
  "Hook run when the user has left a question that was up only for their visit.")

(defvar mcp-server-permission-question--window-question nil "The question on show, if any.")
(defvar mcp-server-permission-question--window-answer-function nil "Takes the question and its answer.")
(defvar mcp-server-permission-question--window-timer nil "Keeps the window up.")
(defvar mcp-server-permission-question--window-answering nil "Non-nil while the user's answer is acted on.")

(defvar mcp-server-question-mode-map
  (let ((map (make-sparse-keymap)))
    (dolist (answer mcp-server-permission-question-answers)
      (define-key map (vector (nth 1 answer)) #'mcp-server-question-answer))
    (define-key map (kbd "TAB") #'mcp-server-question-next-scope)
    (define-key map [tab] #'mcp-server-question-next-scope)
    (define-key map "q" #'mcp-server-question-leave)
    (define-key map [remap keyboard-quit] #'mcp-server-question-leave)
    (define-key map (kbd "SPC") #'scroll-up-command)
    (define-key map (kbd "DEL") #'scroll-down-command)
    map)
  "Keymap of `mcp-server-question-mode'.")

(define-derived-mode mcp-server-question-mode special-mode "MCP Question"
  "Major mode for a request for permission."
  :interactive nil
  :after-hook (mcp-server-base-keys-take mcp-server-question-mode-map)
  (mcp-server-permission-answer-guard 'strict)
  (setq-local truncate-partial-width-windows nil
              truncate-lines nil
              word-wrap t
              face-remapping-alist (list (list 'mode-line-inactive 'mode-line))
              mcp-server-policy-for-user-only
              (and (mcp-server-permission-question-preview mcp-server-permission-question--window-question) t)
              cursor-in-non-selected-windows nil
              bidi-paragraph-direction 'left-to-right
              header-line-format '(:eval (mcp-server-permission-question--window-directions))
              mode-line-format '(:eval (mcp-server-permission-question--window-choices))))

;;;;; Commands

(defun mcp-server-question-answer ()
  "Answer this question by the key that ran this command, and go back."
  (interactive nil mcp-server-question-mode)
  (mcp-server-permission-question--window-answer
   (or (mcp-server-permission-question-answer-for-key last-command-event)
       (user-error "That key is no answer"))))

(put 'mcp-server-question-answer 'mcp-server-decides t)

(defun mcp-server-question-next-scope ()
  "Change what the answers similar and always allow."
  (interactive nil mcp-server-question-mode)
  (mcp-server-audit-check-user "change permissions")
  (let* ((question mcp-server-permission-question--window-question)
         (offers (mcp-server-permission-question-offers question))
         (inhibit-read-only t))
    (unless (cdr offers)
      (user-error "This question has no other scope"))
    (setf (mcp-server-permission-question-offers question) (append (cdr offers) (list (car offers))))
    (erase-buffer)
    (insert (mcp-server-permission-question-text question))
    (goto-char (point-min))
    (mcp-server-permission-question--window-fit (selected-window))))

(put 'mcp-server-question-next-scope 'mcp-server-decides t)

(defun mcp-server-question-leave ()
  "Go back without an answer."
  (interactive nil mcp-server-question-mode)
  (mcp-server-permission-answer-go-back)
  (mcp-server-permission-question--window-tend))

;;;;; Public interface

(defun mcp-server-permission-window-show (question answer-function)
  "Show QUESTION in place of any other.
Call ANSWER-FUNCTION with it and the answer, if the user gives one."
  (unless (eq question mcp-server-permission-question--window-question)
    (let ((replacing (and mcp-server-permission-question--window-question
                          (not mcp-server-permission-question--window-answering))))
      (mcp-server-permission-window-hide)
      (setq mcp-server-permission-question--window-question question
            mcp-server-permission-question--window-answer-function answer-function
            mcp-server-permission-question--window-timer
            (run-at-time 0.2 0.2 #'mcp-server-permission-question--window-tend))
      (with-current-buffer (mcp-server-permission-question--window-contents)
        (mcp-server-permission-answer-note-shown replacing)))
    (mcp-server-permission-question--window-keep-in-sight)))

(defun mcp-server-permission-window-hide ()
  "Take the question down, with its timer."
  (when mcp-server-permission-question--window-question
    (cancel-timer mcp-server-permission-question--window-timer)
    (setq mcp-server-permission-question--window-question nil)
    (when-let* ((buffer (get-buffer mcp-server-permission-question--window-buffer)))
      (mcp-server-permission-answer-close buffer))))

(defun mcp-server-permission-window-question ()
  "Return the question on show, or nil."
  mcp-server-permission-question--window-question)

(defun mcp-server-permission-window-visited ()
  "Return the question that the user has gone to, or nil."
  (and (mcp-server-permission-answer-visiting-p (get-buffer mcp-server-permission-question--window-buffer))
       mcp-server-permission-question--window-question))

(defun mcp-server-permission-window-visit ()
  "Go to the question on show."
  (mcp-server-permission-answer-visit (or (get-buffer-window mcp-server-permission-question--window-buffer)
                                          (mcp-server-permission-question--window-display (selected-frame))
                                          (display-buffer mcp-server-permission-question--window-buffer)
                                          (user-error "This frame has no room for the question")))
  (let ((message-log-max nil))
    (message "%s, q later" (mcp-server-permission-question-answers-hint
                            mcp-server-permission-question--window-question))))

;;;;; The window

(defun mcp-server-permission-question--window-tend ()
  "Keep the question in sight for as long as it is wanted."
  ;; This timer may fire inside a call that waits, amid that call's windows.
  (when (and mcp-server-permission-question--window-question (not mcp-server-current-call))
    (if (or (mcp-server-permission-question-frame mcp-server-permission-question--window-question)
            (mcp-server-permission-window-visited))
        (mcp-server-permission-question--window-keep-in-sight)
      (run-hooks 'mcp-server-permission-window-left-hook))))

(defun mcp-server-permission-question--window-keep-in-sight ()
  "Show the question in the frame that has the focus, unless it is there."
  (let ((frame (or (mcp-server-focused-frame)
                   (mcp-server-permission-question-frame mcp-server-permission-question--window-question))))
    (when (and (frame-live-p frame)
               (not mcp-server-current-call)
               (not (get-buffer-window mcp-server-permission-question--window-buffer frame)))
      (mcp-server-permission-question--window-display frame))))

(defun mcp-server-permission-question--window-contents ()
  "Return the question's buffer, which is made if there is none."
  (or (get-buffer mcp-server-permission-question--window-buffer)
      (with-current-buffer (get-buffer-create mcp-server-permission-question--window-buffer)
        (insert (mcp-server-permission-question-text mcp-server-permission-question--window-question))
        (goto-char (point-min))
        (mcp-server-question-mode)
        (current-buffer))))

(defun mcp-server-permission-question--window-display (frame)
  "Show the question at the edge of FRAME, and return its window or nil."
  (let ((buffer (mcp-server-permission-question--window-contents)))
    (with-current-buffer buffer (mcp-server-permission-answer-note-shown))
    (with-selected-frame frame
      ;; The frame may be too small to split, or have no room for side windows.
      (when-let* ((window (ignore-errors
                            (or (display-buffer-in-side-window
                                 buffer `((side . ,(mcp-server-permission-answer-side)) (slot . 9)
                                          (window-parameters (no-other-window . t)
                                                             (no-delete-other-windows . t))))
                                (display-buffer-at-bottom buffer '((dedicated . t)))))))
        (mcp-server-permission-question--window-fit window)
        window))))

(defun mcp-server-permission-question--window-fit (window)
  "Make WINDOW as high as its question, up to half of the selected frame."
  (fit-window-to-buffer window (max 5 (/ (frame-height) 2)) 4))

(defun mcp-server-permission-question--window-directions ()
  "Return the header line of the question's window."
  (let ((key (mcp-server-permission-answer-key-text))
        (more (when (< (window-end) (point-max))
                (propertize "  More below" 'face 'warning))))
    (if (mcp-server-permission-answer-active-p)
        (mcp-server-base-keys-fit
         (concat " Press an answer's key, or q for later." more (and more ": SPC"))
         (concat " q later" more (and more ": SPC")))
      (mcp-server-base-keys-fit (concat " To answer, type " key " and then its key, or click." more)
                                (concat " " key " to answer" more)
                                (concat key more)))))

(defun mcp-server-permission-question--window-choices ()
  "Return the mode line of the question's window."
  (let ((buttons (lambda (label separator)
                   (mapconcat (lambda (choice)
                                (mcp-server-permission-question--window-button choice (funcall label choice)))
                              (mcp-server-permission-question--choices
                               (mcp-server-permission-question-offers
                                mcp-server-permission-question--window-question))
                              separator)))
        (name (lambda (choice) (format " %s" (car choice))))
        (question (propertize " Allow?  " 'face 'mode-line-emphasis)))
    (mcp-server-base-keys-fit
     (concat question (funcall buttons (lambda (choice) (concat " " (nth 2 choice))) "   "))
     (concat question (funcall buttons name "  "))
     (funcall buttons name "  ")
     (funcall buttons name " ")
     (concat question (funcall buttons #'ignore " ")))))

(defun mcp-server-permission-question--window-button (choice label)
  "Return a button with LABEL for CHOICE, one of the answers."
  (let ((question mcp-server-permission-question--window-question))
    (propertize
     (concat (propertize (string (nth 1 choice))
                         'face (if (mcp-server-permission-answer-active-p)
                                   'mcp-server-ask-key 'bold))
             label)
     'mouse-face 'mode-line-highlight
     'help-echo (concat "mouse-1: " (nth 2 choice))
     'local-map (make-mode-line-mouse-map
                 'mouse-1 (lambda ()
                            (interactive)
                            (when (and (eq question mcp-server-permission-question--window-question)
                                       (with-current-buffer (mcp-server-permission-question--window-contents)
                                         (mcp-server-permission-answer-seen-p)))
                              (mcp-server-permission-question--window-answer (car choice))))))))

(defun mcp-server-permission-question--window-answer (answer)
  "Give ANSWER to the question on show, from where the user was before."
  (mcp-server-audit-check-user "change permissions")
  (let ((question mcp-server-permission-question--window-question)
        (mcp-server-permission-question--window-answering t))
    (mcp-server-permission-question-check-answer question answer)
    (with-current-buffer (mcp-server-permission-question--window-contents)
      (mcp-server-permission-answer-go-back))
    (set-buffer (window-buffer))
    (funcall mcp-server-permission-question--window-answer-function question answer)))

(provide 'mcp-server-permission-question)
;;; mcp-server-permission-question.el ends here
