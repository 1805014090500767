;;; mcp-server-permission.el --- Require the user's permission  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Asking never blocks.  A call that needs an answer is thrown out of
;; its handler, and after a yes the handler runs again from the top.  So
;; a handler requires its permissions before it has any effect.  Once a
;; call is marked as committed it cannot run again, and the agent is
;; told to retry instead.  That retry waits for the answer before it runs.

;;; Code:

(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-permission-answer)
(require 'mcp-server-permission-question)
(require 'mcp-server-permission-rule)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)

;;;; The answers given in this session

;; A permission is named by its key, (OPERATION . DATA).  The answers
;; belong to this Emacs and not to a connection: they outlive both the
;; client and a restart of the server.

(defconst mcp-server-permission--store-no-seconds 600
  "How long a no to a call that has ended waits for the retry.
Much later, the same call is more likely what the user has asked for.")

(defvar mcp-server-permission--store-answers (make-hash-table :test #'equal)
  "Maps a key to (ANSWER . TIME), where ANSWER is `session' or `never'.")

(defvar mcp-server-permission--store-passes nil
  "Answers for one call that is yet to come, as (KEY REQUEST TIME ANSWER).
REQUEST is what `mcp-server-permission--store-request' returned, and
ANSWER is `once' or `no'.")

(defvar mcp-server-permission-store-changed-hook nil
  "Hook run after an answer was added or withdrawn.")

;;;;; For the user

(defun mcp-server-security-grant-permission (operation &optional data)
  "Allow the symbol OPERATION on DATA until Emacs exits.
Without DATA, allow it on anything that has no answer of its own."
  (mcp-server-permission--store-decide operation data 'session))

(defun mcp-server-security-deny-permission (operation &optional data)
  "Refuse the symbol OPERATION on DATA, without asking, until Emacs exits.
Without DATA, refuse it on anything that has no answer of its own."
  (mcp-server-permission--store-decide operation data 'never))

(defun mcp-server-security-revoke-permission (operation &optional data)
  "Withdraw the answer about OPERATION on DATA, so that it is asked again.
One that is in an option is taken out of it."
  (mcp-server-audit-check-user "change permissions")
  (let ((key (mcp-server-permission--store-key operation data)))
    (remhash key mcp-server-permission--store-answers)
    (setq mcp-server-permission--store-passes
          (assoc-delete-all key mcp-server-permission--store-passes))
    (mcp-server-permission-rule-revoke key)
    (mcp-server-audit 'revoke :operation (car key) :data (cdr key)))
  (run-hooks 'mcp-server-permission-store-changed-hook))

;;;###autoload
(defun mcp-server-security-remove-permission (key)
  "Withdraw the answer that the string KEY names, as \"OPERATION:DATA\".
With no data, KEY is just the operation."
  (interactive (list (completing-read "Withdraw the answer about: "
                                      (or (mcp-server-permission--store-by-name)
                                          (user-error "No answer is in force"))
                                      nil t)))
  (pcase (assoc key (mcp-server-permission--store-by-name))
    (`(,_ ,operation . ,data) (mcp-server-security-revoke-permission operation data))
    (_ (user-error "No answer about %s is in force" key))))

;;;###autoload
(defun mcp-server-security-clear-permissions ()
  "Withdraw every answer given in this session, but for those that are saved."
  (interactive)
  (mcp-server-audit-check-user "change permissions")
  (clrhash mcp-server-permission--store-answers)
  (setq mcp-server-permission--store-passes nil)
  (mcp-server-permission-rule-clear)
  (mcp-server-audit 'revoke :all t)
  (run-hooks 'mcp-server-permission-store-changed-hook)
  (message "MCP: all permissions of this session are withdrawn%s"
           (if (mcp-server-permission-rule-list) "; those in the options stay" "")))

(defun mcp-server-permission--store-by-name ()
  "Return the key of every answer in force, as (NAME . KEY)."
  (mapcar (pcase-lambda (`(,key))
            (cons (concat (symbol-name (car key)) (and (cdr key) ":") (cdr key)) key))
          (mcp-server-permission-store-list)))

(defun mcp-server-permission--store-decide (operation data answer)
  "Keep the ANSWER about OPERATION on DATA that the user gave in Lisp."
  (mcp-server-audit-check-user "change permissions")
  (let ((key (mcp-server-permission--store-key operation data)))
    (mcp-server-permission--store-audit key answer 'lisp)
    (mcp-server-permission--store-put (list key) answer nil)))

;;;;; For the rest of the package

(defun mcp-server-permission--store-key (operation data)
  "Return the key for OPERATION on DATA."
  (cons (if (stringp operation) (intern operation) operation)
        (and data (substring-no-properties (format "%s" data)))))

(defun mcp-server-permission--store-request (call)
  "Return a string that is the same for CALL and for a retry of it."
  (when call
    (let (print-length print-level)
      (secure-hash 'sha256 (prin1-to-string (cons (mcp-server-call-name call)
                                                  (mcp-server-call-arguments call)))))))

(defun mcp-server-permission--store-answer (key)
  "Return the lasting answer for KEY: `session', `never' or nil."
  (car (or (gethash key mcp-server-permission--store-answers)
           (gethash (list (car key)) mcp-server-permission--store-answers))))

(defun mcp-server-permission--store-verdict (key subject)
  "Like `mcp-server-permission--store-answer' for KEY, or for a rule about SUBJECT."
  (or (mcp-server-permission--store-answer key)
      (and subject (mcp-server-permission-rule-covers-p subject) 'session)))

(defun mcp-server-permission--store-put (keys answer request)
  "Keep ANSWER for all KEYS.
REQUEST stands for the call that an answer of `once' or `no' is about."
  (dolist (key keys)
    (if (memq answer '(once no))
        (push (list key request (current-time) answer) mcp-server-permission--store-passes)
      (puthash key (cons answer (current-time)) mcp-server-permission--store-answers)))
  (run-hooks 'mcp-server-permission-store-changed-hook))

(defun mcp-server-permission--store-spend (key call answer)
  "Use up the ANSWER, `once' or `no', about KEY.  Return nil if there is none.
A no is about one request, and a key without data says too little of
what the user saw, so then CALL must be a retry of the call that asked."
  (when (eq answer 'no)
    (mcp-server-permission--store-forget-old-noes))
  (when-let* ((pass (seq-find (pcase-lambda (`(,its-key ,request ,_ ,its-answer))
                                (and (equal its-key key)
                                     (eq its-answer answer)
                                     (or (and (cdr key) (eq answer 'once))
                                         (equal request (mcp-server-permission--store-request call)))))
                              mcp-server-permission--store-passes)))
    (setq mcp-server-permission--store-passes
          (delq pass mcp-server-permission--store-passes))
    t))

(defun mcp-server-permission--store-forget-old-noes ()
  "Drop each no whose retry has not come in time."
  (setq mcp-server-permission--store-passes
        (seq-remove (pcase-lambda (`(,_ ,_ ,time ,answer))
                      (and (eq answer 'no)
                           (time-less-p mcp-server-permission--store-no-seconds (time-since time))))
                    mcp-server-permission--store-passes)))

(defun mcp-server-permission-store-list ()
  "Return every answer in force, as (KEY ANSWER TIME).
TIME is nil for one that is in an option."
  (mcp-server-permission--store-forget-old-noes)
  (let ((all (mapcar (pcase-lambda (`(,key ,_ ,time ,answer)) (list key answer time))
                     mcp-server-permission--store-passes)))
    (maphash (lambda (key value) (push (list key (car value) (cdr value)) all))
             mcp-server-permission--store-answers)
    (append all (mcp-server-permission-rule-list))))

(defun mcp-server-permission--store-audit (key answer by &optional client scope)
  "Record the ANSWER about KEY, and BY what way it came, for CLIENT.
SCOPE says what else it allows."
  (mcp-server-audit 'decision :client client
                    :operation (car key) :data (cdr key)
                    :granted (mcp-server-bool (memq answer '(once session similar always)))
                    :answer answer :by by :scope scope))

;;;; Put questions to the user, and act on the answers

;; A question joins one queue, and stays until it is answered or its
;; call is cancelled.  For a while it is also put to the user: in the
;; focused frame, else through the client.  When that fails its call is
;; refused, and the question waits: a late answer, from Emacs or from a
;; form that the host has left up, holds for the agent's next try.

(defcustom mcp-server-security-answer-seconds 45
  "How long a call waits for the user's permission.
Some clients give up on a call after a minute."
  :type 'number
  :group 'mcp-server)

(defconst mcp-server-permission--ask-max-unattended 100
  "How many questions are kept whose calls have ended.")

(defconst mcp-server-permission--ask-reading-seconds 2
  "A form that is declined sooner than this was not read by a person.")

(defvar mcp-server-permission-ask-questions nil
  "The questions that have no answer yet, oldest first.")

(defvar mcp-server-permission-ask-changed-hook nil
  "Hook run after `mcp-server-permission-ask-questions' or one of them has changed.")

(defvar mcp-server-permission-preview-functions nil
  "Functions that may return lines that show the user what a call would change.
Each gets the call, which has left its handler, and runs outside the guard.")

;;;;; Public interface

(defun mcp-server-permission--ask-user (question)
  "Put QUESTION to the user.  Its call, if it has one, must be deferred."
  (mcp-server-permission--ask-furnish question)
  (mcp-server-permission--ask-put (mcp-server-permission--ask-enqueue question)))

(defun mcp-server-permission--ask-put (question)
  "Show QUESTION, which is in the queue, where the user is."
  (let ((call (mcp-server-permission-question-call question))
        (frame (mcp-server-focused-frame)))
    (cond (frame
           (setf (mcp-server-permission-question-frame question) frame)
           (mcp-server-permission--ask-wait question)
           (when (mcp-server-permission-question-stopped question)
             (mcp-server-permission--ask-fail
              question (format "The user is being asked in Emacs to allow this: %s. \
Repeat the same call now: it waits for their answer, and then runs from the start."
                               (mcp-server-permission-question-brief
                                (mcp-server-permission-question-items question))))))
          ((and call mcp-server-security-ask-through-client
                (mcp-server-client-supports-p 'elicitation call))
           (mcp-server-permission--ask-through-client question))
          (t (mcp-server-permission--ask-give-up question "The user is not at Emacs to be asked")))
    (mcp-server-permission--ask-changed)))

(defun mcp-server-permission-ask-answer (question answer &optional by)
  "Settle QUESTION with ANSWER, given BY the client or by default in Emacs.
ANSWER is one of `mcp-server-permission-question-answers'."
  (mcp-server-audit-check-user "change permissions")
  (when (memq question mcp-server-permission-ask-questions)
    (mcp-server-permission-question-check-answer question answer)
    (mcp-server-permission--ask-audit question answer (or by 'emacs))
    (mcp-server-permission--ask-remove question)
    (when (mcp-server-permission-question-wide-p answer)
      (mcp-server-permission-rule-grant (car (mcp-server-permission-question-offers question))
                                        (eq answer 'always)))
    (mcp-server-permission--ask-keep question answer)
    (mcp-server-permission--ask-continue question answer)))

(defun mcp-server-permission--ask-keep (question answer)
  "Keep ANSWER to QUESTION, unless the waiting call takes it along.
What the rules of a wide answer leave out is allowed once."
  (let* ((wide (mcp-server-permission-question-wide-p answer))
         (answer (if wide 'once answer)))
    (mcp-server-permission--store-put
     (unless (pcase answer
               ('no (mcp-server-permission-question-call question))
               ('once (mcp-server-permission--ask-restartable-p question)))
       (mapcar #'car (seq-remove (lambda (item) (and wide (mcp-server-permission-rule-covers-p (nth 3 item))))
                                 (mcp-server-permission-question-items question))))
     answer (mcp-server-permission-question-request question))))

(defun mcp-server-permission--ask-furnish (question)
  "Give QUESTION its offers and its diff.  It can be asked without either."
  (let ((call (mcp-server-permission-question-call question))
        (subjects (delete-dups (delq nil (mapcar #'cadddr (mcp-server-permission-question-items question))))))
    (ignore-errors
      (mcp-server-watchdog-run
       (lambda ()
         (setf (mcp-server-permission-question-offers question) (mcp-server-permission-rule-offers subjects)
               (mcp-server-permission-question-preview question)
               (and call (run-hook-with-args-until-success 'mcp-server-permission-preview-functions call))))))))

(defun mcp-server-permission--ask-refusal (items reason)
  "Return the message that refuses ITEMS for REASON, with what would allow them."
  (let ((options (delete-dups (delq nil (mapcar #'caddr items)))))
    (format "Permission denied: %s. %s. The user can allow it with %s."
            (mcp-server-permission-question-brief items) reason
            (if options
                (mapconcat (lambda (option) (format "%s" option)) options " and ")
              (format "(mcp-server-security-grant-permission '%s)" (caaar items))))))

;;;;; The queue

(defun mcp-server-permission--ask-enqueue (question)
  "Put QUESTION at the end of the queue, and return it.
If an earlier try has left the same question, return that instead, with
the new call: the user may be reading it, here or in the client."
  (setf (mcp-server-permission-question-items question)
        (mcp-server-permission-question-worst-first (mcp-server-permission-question-items question)))
  (when-let* ((old (seq-find (lambda (old)
                               (and (equal (mcp-server-permission-question-request old)
                                           (mcp-server-permission-question-request question))
                                    (equal (mcp-server-permission-question-items old)
                                           (mcp-server-permission-question-items question))))
                             (mcp-server-permission--ask-unattended))))
    (mcp-server-permission--ask-drop old)
    (setf (mcp-server-permission-question-call old) (mcp-server-permission-question-call question)
          (mcp-server-permission-question-client old) (mcp-server-permission-question-client question)
          (mcp-server-permission-question-stopped old) (mcp-server-permission-question-stopped question)
          (mcp-server-permission-question-time old) (mcp-server-permission-question-time question)
          question old))
  (setq mcp-server-permission-ask-questions (append mcp-server-permission-ask-questions (list question)))
  question)

(defun mcp-server-permission--ask-unattended ()
  "Return the questions that no call awaits, oldest first."
  (seq-remove #'mcp-server-permission-question-call mcp-server-permission-ask-questions))

(defun mcp-server-permission--ask-drop (question)
  "Take QUESTION out of the queue."
  (mcp-server-permission--ask-end-wait question)
  (setq mcp-server-permission-ask-questions (remq question mcp-server-permission-ask-questions)))

(defun mcp-server-permission--ask-remove (question)
  "Take QUESTION out of the queue and off the screen."
  (mcp-server-permission--ask-drop question)
  (mcp-server-permission--ask-changed))

(defun mcp-server-permission--ask-changed ()
  "Bound the queue, and show its oldest question that is meant for a frame.
One that the user has gone to stays, even when its call has ended."
  (mapc #'mcp-server-permission--ask-drop
        (butlast (mcp-server-permission--ask-unattended) mcp-server-permission--ask-max-unattended))
  (let ((question (or (car (memq (mcp-server-permission-window-visited) mcp-server-permission-ask-questions))
                      (seq-find #'mcp-server-permission-question-frame mcp-server-permission-ask-questions))))
    ;; A proposal, of rank 1, comes before the questions that are not on show.
    (mcp-server-permission-answer-offer #'mcp-server-permission--ask-visit
                                        (cond (question 0) (mcp-server-permission-ask-questions 2)))
    (if question
        (mcp-server-permission-window-show question #'mcp-server-permission-ask-answer)
      (mcp-server-permission-window-hide)))
  (run-hooks 'mcp-server-permission-ask-changed-hook))

(defun mcp-server-permission--ask-visit ()
  "Go to the question on show, or else show the latest and go there."
  (unless (mcp-server-permission-window-question)
    (mcp-server-permission-window-show (car (last mcp-server-permission-ask-questions))
                                       #'mcp-server-permission-ask-answer))
  (mcp-server-permission-window-visit))

(defun mcp-server-permission--ask-settle-decided ()
  "Settle the questions that a lasting answer has made needless."
  (dolist (question mcp-server-permission-ask-questions)
    (let ((answers (mapcar (lambda (item) (mcp-server-permission--store-verdict (car item) (nth 3 item)))
                           (mcp-server-permission-question-items question))))
      (when (and (memq question mcp-server-permission-ask-questions)
                 (or (memq 'never answers) (not (memq nil answers))))
        (mcp-server-permission--ask-remove question)
        (mcp-server-permission--ask-continue question (if (memq 'never answers) 'never 'session))))))

;;;;; Waiting

(defun mcp-server-permission--ask-wait (question)
  "Give the user some time for QUESTION, unless its call is cancelled first."
  (setf (mcp-server-permission-question-timer question)
        (run-at-time mcp-server-security-answer-seconds nil
                     #'mcp-server-permission--ask-expire question))
  (when-let* ((call (mcp-server-permission-question-call question)))
    (mcp-server-progress 0 nil "Waiting for the user's permission" call)
    (mcp-server-call-on-cancel call (lambda ()
                                      (when (eq call (mcp-server-permission-question-call question))
                                        (mcp-server-permission--ask-remove question))))))

(defun mcp-server-permission--ask-hold-retry (call)
  "Have CALL wait before it runs, if it repeats one whose question is on screen.
Else it would do again all that came before that question."
  (when-let* ((mcp-server-permission-ask-questions)
              ((mcp-server-permission--ask-left-by call))
              (handler (mcp-server-call-handler call)))
    (setf (mcp-server-call-handler call)
          (lambda (_arguments)
            (setf (mcp-server-call-handler call) handler)
            (mcp-server-call-abort #'mcp-server-permission--ask-take-over)))))

(defun mcp-server-permission--ask-left-by (call)
  "Return the question on screen that an earlier try of CALL has left, or nil."
  (when-let* ((shown (seq-filter (lambda (question)
                                   (or (mcp-server-permission-question-frame question)
                                       (eq question (mcp-server-permission-window-visited))))
                                 (mcp-server-permission--ask-unattended)))
              (request (mcp-server-permission--store-request call)))
    (seq-find (lambda (question) (equal (mcp-server-permission-question-request question) request)) shown)))

(defun mcp-server-permission--ask-take-over (call)
  "Have CALL, which has done nothing yet, await the question of its earlier try."
  (if-let* ((question (mcp-server-permission--ask-left-by call)))
      (progn (mcp-server-permission--ask-end-wait question)
             (setf (mcp-server-permission-question-call question) call
                   (mcp-server-permission-question-stopped question) nil)
             (mcp-server-permission--ask-put question))
    (mcp-server-call-restart call)))

(defun mcp-server-permission--ask-end-wait (question)
  "Stop putting QUESTION to the user."
  (when (mcp-server-permission-question-timer question)
    (cancel-timer (mcp-server-permission-question-timer question)))
  (setf (mcp-server-permission-question-timer question) nil
        (mcp-server-permission-question-frame question) nil))

(defun mcp-server-permission--ask-expire (question)
  "Give up on QUESTION, which met with silence."
  (let ((timer (mcp-server-permission-question-timer question)))
    ;; A timer may fire inside another call, amid that call's windows.
    (mcp-server-call-later
     (lambda ()
       (when (and timer (eq timer (mcp-server-permission-question-timer question)))
         (mcp-server-permission--ask-set-aside question)
         (mcp-server-permission--ask-give-up
          question (format "The user did not answer within %s s" mcp-server-security-answer-seconds))
         (mcp-server-permission--ask-changed))))))

(defun mcp-server-permission--ask-set-aside (question)
  "Part QUESTION from its call, if the client is away to show the form.
No request waits for a reply then, so the call can go on when it is back."
  (when-let* ((call (mcp-server-permission-question-call question))
              ((mcp-server-native-parked-p (mcp-server-call-id call))))
    (setf (mcp-server-call-get call 'set-aside) t
          (mcp-server-permission-question-call question) nil)))

(defun mcp-server-permission--ask-give-up (question reason &optional by)
  "Leave QUESTION for review, and refuse its call for REASON.  Record BY what."
  (mcp-server-permission--ask-end-wait question)
  (mcp-server-permission--ask-audit question 'unanswered by)
  (mcp-server-permission--ask-fail
   question
   (mcp-server-permission--ask-refusal
    (mcp-server-permission-question-items question)
    (concat reason ", so the request is unanswered. Ask them to answer it in \
M-x mcp-server-security-review-requests, then retry"))))

(defun mcp-server-permission--ask-stop ()
  "Stop putting questions to the user.  They can still be reviewed."
  (mapc #'mcp-server-permission--ask-end-wait mcp-server-permission-ask-questions)
  (mcp-server-permission--ask-changed))

;;;;; After the answer

(defun mcp-server-permission--ask-restartable-p (question)
  "Return non-nil if a call awaits QUESTION that can run again from the top."
  (and (mcp-server-permission-question-call question)
       (not (mcp-server-permission-question-stopped question))))

(defun mcp-server-permission--ask-continue (question answer)
  "Let the call that awaits QUESTION, if any, go on or fail by ANSWER."
  (let ((call (mcp-server-permission-question-call question))
        (items (mcp-server-permission-question-items question)))
    (cond ((memq answer '(no never))
           (mcp-server-permission--ask-fail
            question (mcp-server-permission--ask-refusal
                      items (if (eq answer 'no)
                                "The user said no"
                              "The user said never in this session"))))
          ((mcp-server-permission--ask-restartable-p question)
           (setf (mcp-server-call-get call 'permitted)
                 (append items (mcp-server-call-get call 'permitted)))
           (mcp-server-call-restart call))
          (t (mcp-server-permission--ask-fail
              question (format "The user has now allowed this, so retry: %s."
                               (mcp-server-permission-question-brief items)))))))

(defun mcp-server-permission--ask-fail (question message)
  "End the call that awaits QUESTION, if any, with the error MESSAGE."
  (when-let* ((call (mcp-server-permission-question-call question)))
    (setf (mcp-server-permission-question-call question) nil)
    (mcp-server-reply-error
     call (string-join (delq nil (list message (mcp-server-permission-question-stopped question))) " "))))

(defun mcp-server-permission--ask-audit (question answer by)
  "Record the ANSWER to QUESTION, and BY what way it came."
  (let ((scope (and (mcp-server-permission-question-wide-p answer)
                    (mcp-server-permission-question-scope question))))
    (dolist (key (mcp-server-permission-question-keys question))
      (mcp-server-permission--store-audit key answer by (mcp-server-permission-question-client question) scope))))

;;;;; Through the client

(defun mcp-server-permission--ask-through-client (question)
  "Have the client show the next form of QUESTION, which a call awaits."
  (mcp-server-permission--ask-end-wait question)
  (unless (mcp-server-permission-question-forms question)
    (setf (mcp-server-permission-question-forms question) (mcp-server-permission-form-split question)))
  (if-let* ((form (car (mcp-server-permission-question-forms question)))
            (key (mcp-server-permission-form-key form)))
      (progn
        (mcp-server-permission--ask-wait question)
        (setf (mcp-server-permission-form-sent-at form) (float-time))
        (mcp-server-ask-client-all
         (list (list key 'elicitation (mcp-server-permission-form-parameters form)))
         (lambda (results _error)
           ;; This runs as part of the call, where no permission can be given.
           (mcp-server-call-abort
            (lambda (call)
              (let ((mcp-server-current-call nil))
                (mcp-server-permission--ask-client-back call key (alist-get key results))))))
         (mcp-server-permission-question-call question)))
    (mcp-server-permission--ask-give-up
     question "The user is not at Emacs, and this is more than the client can show them \
\(a call that needs less can be asked about there)")))

(defun mcp-server-permission--ask-with-form (key)
  "Return the question whose next form has KEY, or nil."
  (seq-find (lambda (question)
              (when-let* ((form (car (mcp-server-permission-question-forms question))))
                (eq key (mcp-server-permission-form-key form))))
            mcp-server-permission-ask-questions))

(defun mcp-server-permission--ask-client-back (call key result)
  "Act on RESULT, which the client of CALL gives for the form with KEY."
  (when (mcp-server-call-get call 'set-aside)
    (setf (mcp-server-call-get call 'set-aside) nil)
    (let ((question (mcp-server-permission--ask-with-form key)))
      (if (and question (not (mcp-server-permission-question-call question)))
          (setf (mcp-server-permission-question-call question) call)
        (mcp-server-reply-error call "While the form was up, the request was answered in Emacs \
or made again. Retry to learn the answer."))))
  (mcp-server-permission--form-answered key result))

(defun mcp-server-permission--ask-answered-late (name result)
  "Act on RESULT, the reply to a form called NAME whose call has ended."
  (when (and mcp-server-security-ask-through-client
             (assq (mcp-server-permission-form-answer result) mcp-server-permission-question-answers))
    (mcp-server-permission--form-answered (intern-soft name) result)))

(defun mcp-server-permission--form-answered (key result)
  "Act on RESULT, the reply to the form with KEY, or nil if there was none."
  (when-let* ((question (mcp-server-permission--ask-with-form key))
              (form (car (mcp-server-permission-question-forms question))))
    (pcase (mcp-server-permission-form-answer result)
      ('nil (mcp-server-permission--ask-give-up question "The client brought no answer from the user"))
      ('declined (mcp-server-permission--ask-declined question form))
      ((and (or 'no 'never) answer)
       (setf (mcp-server-permission-question-items question) (mcp-server-permission-form-items form))
       (mcp-server-permission-ask-answer question answer 'client))
      ((and answer (pred mcp-server-permission-question-wide-p))
       (mcp-server-permission--form-widened question form answer))
      (answer (mcp-server-permission--form-allowed question answer)))
    (mcp-server-permission--ask-changed)))

(defun mcp-server-permission--form-allowed (question answer)
  "Go on with QUESTION, whose form got ANSWER.  All must be allowed."
  (pop (mcp-server-permission-question-forms question))
  (when (eq answer 'once)
    (setf (mcp-server-permission-question-only-once question) t))
  (cond ((not (mcp-server-permission-question-forms question))
         (mcp-server-permission-ask-answer
          question (if (mcp-server-permission-question-only-once question) 'once 'session) 'client))
        (t (mcp-server-permission--form-next question))))

(defun mcp-server-permission--form-widened (question form answer)
  "Go on with QUESTION, whose FORM got the wide ANSWER.
That counts only on a form that has shown what it allows."
  (cond ((not (mcp-server-permission-form-offer form))
         (mcp-server-permission--ask-give-up question "The client brought no answer from the user"))
        ((mcp-server-permission-form-sequel form)
         (setf (mcp-server-permission-question-forms question) (list (mcp-server-permission-form-sequel form)))
         (mcp-server-permission--form-next question))
        (t (setf (mcp-server-permission-question-offers question) (list (mcp-server-permission-form-offer form)))
           (mcp-server-permission-ask-answer question answer 'client))))

(defun mcp-server-permission--form-next (question)
  "Send the next form of QUESTION, if a call awaits it and it is not in a frame."
  (when (and (mcp-server-permission-question-call question)
             (not (mcp-server-permission-question-frame question)))
    (mcp-server-permission--ask-through-client question)))

(defun mcp-server-permission--ask-declined (question form)
  "Refuse the call of QUESTION, whose FORM the client has declined.
A host may do that by itself, so it never counts as the user's no."
  (if (< (- (float-time) (mcp-server-permission-form-sent-at form)) mcp-server-permission--ask-reading-seconds)
      (mcp-server-permission--ask-give-up
       question "The client declined at once, as a host does when its approvals are off" 'client)
    (mcp-server-permission--ask-audit question 'declined 'client)
    (mcp-server-permission--ask-drop question)
    (mcp-server-permission--ask-fail question
                                     (mcp-server-permission--ask-refusal
                                      (mcp-server-permission-question-items question)
                                                                         "It was declined in the client"))))

(add-hook 'mcp-server-permission-window-left-hook #'mcp-server-permission--ask-changed)
(add-hook 'mcp-server-call-started-functions #'mcp-server-permission--ask-hold-retry 90)
(add-hook 'mcp-server-late-answer-functions #'mcp-server-permission--ask-answered-late)
(add-hook 'mcp-server-permission-store-changed-hook #'mcp-server-permission--ask-settle-decided)
(add-hook 'mcp-server-stop-hook #'mcp-server-permission--ask-stop)

;;;; Require the user's permission

;;;;; Public interface

(defun mcp-server-permission-require (operation data description &optional option)
  "Return t if the user permits OPERATION on DATA, and else do not return.
OPERATION is a symbol and DATA a string or nil; together they are what
an answer is about.  DESCRIPTION tells the user, as in \"delete ~/a\".
A refusal names OPTION, the user option that would allow it."
  (mcp-server-permission-require-all (list (list operation data description option))))

(defun mcp-server-permission-require-all (requests)
  "Like `mcp-server-permission-require', with one question for all REQUESTS.
Each is a list of that function's arguments, which a subject may follow:
see mcp-server-permission-rule.el."
  (let* ((items (mapcar (pcase-lambda (`(,operation ,data ,description ,option ,subject))
                          (list (mcp-server-permission--store-key operation data)
                                description option subject))
                        requests))
         (missing (seq-remove #'mcp-server-permission--held-p (delete-dups items)))
         (denied (seq-filter #'mcp-server-permission--denied-p missing)))
    (cond ((null missing) t)
          (denied
           (mcp-server-permission--refuse
            denied 'earlier-answer "The user said never in this session"))
          ((setq denied (seq-filter #'mcp-server-permission--spend-no missing))
           (mcp-server-permission--refuse denied 'earlier-answer "The user said no"))
          ((not mcp-server-security-prompt-for-permissions)
           (mcp-server-permission--refuse
            missing 'policy "Asking is off (mcp-server-security-prompt-for-permissions)"))
          (t (mcp-server-permission--ask missing)))))

(defun mcp-server-permission-granted-p (operation data &optional subject)
  "Return non-nil if the user has permitted OPERATION on DATA.  Never ask.
A rule that covers SUBJECT counts too."
  (let ((key (mcp-server-permission--store-key operation data)))
    (pcase (mcp-server-permission--store-verdict key subject)
      ('session t)
      ('nil (and (assoc key (mcp-server-permission--of-call)) t)))))

(defun mcp-server-permission-extend (operation data)
  "Permit the current call OPERATION on DATA, another name for what it may use."
  (let ((key (mcp-server-permission--store-key operation data)))
    (when (and mcp-server-current-call (not (assoc key (mcp-server-permission--of-call))))
      (push (list key) (mcp-server-call-get mcp-server-current-call 'permitted)))))

;;;;; Deciding

(defun mcp-server-permission--of-call ()
  "Return the items that the current call has been permitted."
  (and mcp-server-current-call
       (mcp-server-call-get mcp-server-current-call 'permitted)))

(defun mcp-server-permission--denied-p (item)
  "Return non-nil if the user has refused ITEM for this session."
  (eq (mcp-server-permission--store-answer (car item)) 'never))

(defun mcp-server-permission--spend-no (item)
  "Use up a no to ITEM that came too late for the last try, or return nil."
  (mcp-server-permission--store-spend (car item) mcp-server-current-call 'no))

(defun mcp-server-permission--held-p (item)
  "Return non-nil if the current call may do ITEM.
The first use of an earlier answer in each call is recorded."
  (let* ((call mcp-server-current-call)
         (key (car item))
         (answer (mcp-server-permission--store-verdict key (nth 3 item))))
    (cond ((eq answer 'never) nil)
          ((assoc key (mcp-server-permission--of-call)))
          ((or answer (mcp-server-permission--store-spend key call 'once))
           (mcp-server-permission--store-audit key (or answer 'once) 'earlier-answer)
           (when call
             (push item (mcp-server-call-get call 'permitted)))
           t))))

(defun mcp-server-permission--refuse (items by reason)
  "Signal that ITEMS are refused for REASON.  Record BY what."
  (dolist (item items)
    (mcp-server-permission--store-audit (car item) 'no by))
  (mcp-server-fail "%s" (mcp-server-permission--ask-refusal items reason)))

;;;;; Asking

(defun mcp-server-permission--ask (items)
  "Leave the current call, and ask the user for ITEMS."
  (let* ((call mcp-server-current-call)
         (question (mcp-server-permission-question-create
                    :items items
                    :client (or (and call (mcp-server-call-client-name call)) "A client")
                    :request (mcp-server-permission--store-request call)
                    :cause (and call (mcp-server-permission-question-call-text
                                      (mcp-server-call-name call) (mcp-server-call-arguments call))))))
    (unless (and call (mcp-server-call-open-p call))
      (mcp-server-permission--ask-later question))
    (setf (mcp-server-permission-question-call question) call)
    (when (mcp-server-call-committed call)
      (mcp-server-permission--mark-stopped question call))
    (mcp-server-call-abort (lambda (_call)
                             (let ((mcp-server-current-call nil))
                               (mcp-server-permission--ask-user question))))))

(defun mcp-server-permission--mark-stopped (question call)
  "Note in QUESTION that CALL had an effect before it was stopped."
  (setf (mcp-server-permission-question-stopped question)
        (concat "The call was stopped part-way, and what it did before stays done. "
                (or (mcp-server-call-get call 'how-far) "Nothing after that step ran.")))
  ;; The retry needs again what this try was allowed once, and asking for
  ;; one thing at a time would never end.
  (setf (mcp-server-permission-question-items question)
        (append (seq-remove (lambda (item) (mcp-server-permission--store-verdict (car item) (nth 3 item)))
                            (mcp-server-permission--of-call))
                (mcp-server-permission-question-items question))))

(defun mcp-server-permission--ask-later (question)
  "Queue QUESTION, which no call can await, and signal a refusal."
  (mcp-server-call-later (lambda () (mcp-server-permission--ask-user question)))
  (mcp-server-fail "%s" (mcp-server-permission--ask-refusal
                         (mcp-server-permission-question-items question)
                         "The request waits in M-x mcp-server-security-review-requests")))

(provide 'mcp-server-permission)
;;; mcp-server-permission.el ends here
