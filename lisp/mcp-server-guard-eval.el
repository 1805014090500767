;;; mcp-server-guard-eval.el --- Judge a client's Lisp before it runs  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The scan finds what the code would do, and the rest asks for all of that at
;; once.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-guard-effects)
(require 'mcp-server-guard-scope)
(require 'mcp-server-guard-tables)
(require 'mcp-server-permission-rule)
(require 'mcp-server-policy)
(require 'mcp-server-policy-places)

;;;; Find what a client's Lisp would do

;; The scan walks code, expanding macros as it goes, and returns two
;; things: findings, and the code to run in its place.  That code is the
;; same but for the calls that can be judged only by their values, such
;; as a `funcall' of a computed name, which go through
;; `mcp-server-guard-funcall'.
;;
;; A finding is one of
;;
;;   (call FUNCTION . FORMS)   a dangerous function is called
;;   (command FUNCTION . FORMS)   or runs a command that is allowed somewhere
;;   (name FUNCTION)           or is named, to be called by someone else
;;   (implied FUNCTION)        or is called by a macro that answers for it
;;   (use FUNCTION)            a function that a client defines is used
;;   (read VARIABLE), (set VARIABLE)   for variables that matter
;;   (text NAME ACCESS)        the text of the buffer NAME is used
;;   (own SYMBOL)              the server itself is tampered with
;;
;; Defining a function does nothing yet, so the findings in its body are
;; put aside until it is used.  A macro that an earlier form may define
;; or affect cannot be expanded yet: its form is scanned as well as can
;; be, and again by `mcp-server-guard-late' when its turn comes.

(defvar mcp-server-guard-eval--scan-findings nil
  "The findings so far, newest first.")

(defvar mcp-server-guard-eval--scan-defining nil
  "Non-nil within the definition of a named function.")

(defvar mcp-server-guard-eval--scan-unsettled nil
  "Non-nil after a form that may change how later macros expand.")

(defvar mcp-server-guard-eval--scan-due nil
  "A form that is about to run, so that its expansion cannot be put off.")

(defvar mcp-server-guard-eval--scan-depth 0
  "How deeply the form that is being scanned is nested.")

(defconst mcp-server-guard-eval--scan-environment
  (let ((run-in-turn (lambda (&rest body)
                       (setq mcp-server-guard-eval--scan-unsettled t)
                       (macroexp-progn body))))
    `((eval-when-compile . ,run-in-turn) (eval-and-compile . ,run-in-turn)))
  "Stand-ins for the macros that would run their bodies as they expand.")

;;;;; Interface

(defun mcp-server-guard-eval--scan (forms &optional due)
  "Scan FORMS, and return (FORMS-TO-RUN . FINDINGS).
DUE is one among them that is about to run."
  (let ((mcp-server-guard-eval--scan-findings nil)
        (mcp-server-guard-eval--scan-defining nil)
        (mcp-server-guard-eval--scan-unsettled nil)
        (mcp-server-guard-eval--scan-due due)
        (macroexpand-all-environment mcp-server-guard-eval--scan-environment))
    (cons (mcp-server-guard-eval--scan-forms forms) (nreverse mcp-server-guard-eval--scan-findings))))

(defun mcp-server-guard-scan-name (role symbol)
  "Return the findings of SYMBOL as an argument in ROLE.
See `mcp-server-guard-scan-roles'."
  (let ((mcp-server-guard-eval--scan-findings nil))
    (mcp-server-guard-eval--scan-name role symbol)
    mcp-server-guard-eval--scan-findings))

(defun mcp-server-guard-eval--scan-checked-p (function)
  "Return non-nil if the symbol FUNCTION is judged by the values of its arguments."
  (or (gethash function mcp-server-guard-scan-roles)
      (gethash function mcp-server-guard-scan-text-access)
      (eq function 'write-region)))

;;;;; Forms

(defun mcp-server-guard-eval--scan-note (&rest finding)
  "Record FINDING."
  (push finding mcp-server-guard-eval--scan-findings))

(defun mcp-server-guard-eval--scan-forms (forms)
  "Scan FORMS, and return those to run in their place."
  (let ((mcp-server-guard-eval--scan-depth (1+ mcp-server-guard-eval--scan-depth))
        result)
    (if (= mcp-server-guard-eval--scan-depth 12)
        (mcp-server-guard-eval--scan-deep-forms forms)
      (dolist (form forms (nreverse result))
        (push (if (or (consp form) (symbolp form)) (mcp-server-guard-eval--scan-form form) form) result)))))

(defun mcp-server-guard-eval--scan-deep-forms (forms)
  "Scan FORMS with more stack, of which the scan needs more than `eval'."
  (with-no-warnings
    (let ((max-lisp-eval-depth (max max-lisp-eval-depth 6000))
          (max-specpdl-size (max max-specpdl-size 15000)))
      (mcp-server-guard-eval--scan-forms forms))))

(defun mcp-server-guard-eval--scan-form (form)
  "Scan FORM, and return the form to run in its place."
  (let ((head (car-safe form)))
    (cond
     ((symbolp form) (mcp-server-guard-eval--scan-variable form))
     ((or (not (proper-list-p form)) (eq head 'quote) (keywordp head)) form)
     ;; How `with-local-quit' makes Emacs look for a quit.
     ((and (eq head 'eval) (member (cdr form) '(('(ignore nil)) ('(ignore nil) t)))) form)
     ((not (symbolp head))
      (cons (mcp-server-guard-eval--scan-function head) (mcp-server-guard-eval--scan-forms (cdr form))))
     ((special-form-p head) (mcp-server-guard-eval--scan-special form))
     ((macrop head) (mcp-server-guard-eval--scan-macro form))
     ((or (fboundp head) (eq form mcp-server-guard-eval--scan-due)
          (and (not mcp-server-guard-eval--scan-unsettled)
               (listp (gethash head mcp-server-guard-definitions t))))
      (mcp-server-guard-eval--scan-call form))
     (t (mcp-server-guard-eval--scan-put-off form #'mcp-server-guard-eval--scan-call)))))

(defun mcp-server-guard-eval--scan-special (form)
  "Scan the special FORM."
  (pcase form
    (`(function ,function) (list 'function (mcp-server-guard-eval--scan-function function)))
    (`(,(and head (or 'let 'let*)) ,(and bindings (pred proper-list-p)) . ,body)
     `(,head ,(mapcar #'mcp-server-guard-eval--scan-binding bindings)
             ,@(mcp-server-guard-eval--scan-forms body)))
    (`(setq . ,pairs) (cons 'setq (mcp-server-guard-eval--scan-assignments pairs)))
    (`(,(and head (or 'defvar 'defconst)) ,name ,value . ,rest)
     `(,head ,@(mcp-server-guard-eval--scan-binding (list name value)) ,@rest))
    (`(cond . ,clauses)
     (cons 'cond (mapcar (lambda (clause) (mcp-server-guard-eval--scan-tail clause 0)) clauses)))
    (`(condition-case ,variable ,body . ,handlers)
     `(condition-case ,variable ,(mcp-server-guard-eval--scan-form body)
        ,@(mapcar (lambda (handler) (mcp-server-guard-eval--scan-tail handler 1)) handlers)))
    (`(,(or 'defvar 'defconst) . ,_) form)
    (_ (mcp-server-guard-eval--scan-tail form 1))))

(defun mcp-server-guard-eval--scan-tail (list start)
  "Return LIST, with its elements from START on scanned as forms."
  (cond ((not (and list (proper-list-p list))) list)
        ((zerop start) (mcp-server-guard-eval--scan-forms list))
        (t (cons (car list) (mcp-server-guard-eval--scan-tail (cdr list) (1- start))))))

(defun mcp-server-guard-eval--scan-function (function)
  "Scan FUNCTION, a name or a lambda expression."
  (cond ((symbolp function) (mcp-server-guard-eval--scan-name 'function function) function)
        ((eq (car-safe function) 'lambda) (mcp-server-guard-eval--scan-tail function 2))
        (t function)))

;;;;; Variables

(defun mcp-server-guard-eval--scan-variable (variable)
  "Scan a reference to VARIABLE."
  (cond ((or (not (boundp variable)) (keywordp variable) (memq variable '(nil t))) variable)
        ;; Only a copy of the policy is handed out, which may be changed at will.
        ((or (memq variable mcp-server-guard-scan-guard-variables)
             (and (mcp-server-guard-scan-own-name-p variable) (custom-variable-p variable)))
         `(copy-tree ,variable))
        ;; It has the text that was deleted.
        ((and (eq variable 'buffer-undo-list) (not mcp-server-guard-eval--scan-defining))
         `(mcp-server-guard-funcall 'buffer-local-value ',variable (current-buffer)))
        (t (mcp-server-guard-eval--scan-name 'read variable) variable)))

(defun mcp-server-guard-eval--scan-binding (binding)
  "Scan BINDING, as `let' takes it."
  (let ((variable (if (consp binding) (car binding) binding))
        (scanned (mcp-server-guard-eval--scan-tail binding 1)))
    (when (symbolp variable)
      (mcp-server-guard-eval--scan-name 'set variable))
    (if (and (memq variable mcp-server-guard-scan-label-variables) (not mcp-server-guard-eval--scan-defining))
        `(,variable (mcp-server-guard-relabel ,(car (cdr-safe scanned))))
      scanned)))

(defun mcp-server-guard-eval--scan-assignments (pairs)
  "Scan PAIRS, the arguments of `setq'."
  (let (scanned)
    (while (cdr pairs)
      (push (mcp-server-guard-eval--scan-binding (list (pop pairs) (pop pairs))) scanned))
    (apply #'append (nreverse (cons pairs scanned)))))

;;;;; Names

(defun mcp-server-guard-eval--scan-name (role symbol)
  "Scan SYMBOL, which is used in ROLE."
  (cond
   ((and (eq role 'read) (not (boundp symbol))))
   ((and (mcp-server-guard-scan-own-name-p symbol)
         (not (and (eq role 'read)
                   (or (custom-variable-p symbol)
                       (memq symbol '(mcp-server-running mcp-server-version))))))
    (mcp-server-guard-eval--scan-note 'own symbol))
   (t
    (pcase role
      ((or 'call 'function)
       (when (mcp-server-guard-listed symbol) (mcp-server-guard-eval--scan-note 'name symbol))
       (mcp-server-guard-eval--scan-use symbol))
      ('read (when (or (memq symbol mcp-server-policy-environment-variables)
                       (memq symbol mcp-server-policy-credential-variables)
                       (mcp-server-policy-holds-credential-p symbol))
               (mcp-server-guard-eval--scan-note 'read symbol)))
      ('set (cond ((memq symbol mcp-server-guard-scan-guard-variables)
                   (mcp-server-guard-eval--scan-note 'own symbol))
                  ((memq symbol '(process-environment unread-command-events))
                   (mcp-server-guard-eval--scan-note 'set symbol))))
      ('unguard (when (memq symbol mcp-server-guard-scan-guarded-primitives)
                  (mcp-server-guard-eval--scan-note 'own symbol)))))))

(defun mcp-server-guard-eval--scan-use (function)
  "Note the use of FUNCTION, if a client has defined it or may yet do so."
  (when (or (gethash function mcp-server-guard-definitions) (not (fboundp function)))
    (mcp-server-guard-eval--scan-note 'use function)))

(defun mcp-server-guard-eval--scan-quoted (form)
  "Return (VALUE) if FORM plainly stands for the constant VALUE, or else nil."
  (pcase form
    (`(,(or 'quote 'function) ,value) (list value))
    (`(make-local-variable ',variable) (list variable))
    ((or (pred booleanp) (pred keywordp) (and (pred atom) (pred (not symbolp)))) (list form))))

;;;;; Calls

(defun mcp-server-guard-eval--scan-call (form)
  "Scan FORM, a call of a function."
  (let* ((function (car form))
         (arguments (mcp-server-guard-eval--scan-arguments function (cdr form)))
         (command (mcp-server-guard-eval--scan-allowed-command-p function arguments)))
    (cond ((mcp-server-guard-scan-own-name-p function) (mcp-server-guard-eval--scan-note 'own function))
          ((mcp-server-guard-listed function)
           (push (cons (if command 'command 'call) form) mcp-server-guard-eval--scan-findings)))
    (mcp-server-guard-eval--scan-use function)
    (when (and (memq function mcp-server-guard-scan-evaluators) (not mcp-server-guard-eval--scan-defining))
      (setq mcp-server-guard-eval--scan-unsettled t))
    (if (or command (mcp-server-guard-eval--scan-check-later-p function arguments))
        `(mcp-server-guard-funcall ',function ,@arguments)
      (cons function arguments))))

(defun mcp-server-guard-eval--scan-allowed-command-p (function forms)
  "Return non-nil if FUNCTION, given FORMS, runs a command that a prefix allows.
Whether it does so in the right directory is known only as it runs."
  (when-let* (((gethash function mcp-server-guard-scan-command-arguments))
              ((seq-every-p #'macroexp-const-p forms))
              (line (mcp-server-guard-command-line function forms)))
    (mcp-server-permission-rule-covers-p (list 'command line nil))))

(defun mcp-server-guard-eval--scan-arguments (function arguments)
  "Scan the ARGUMENTS of a call of FUNCTION."
  (pcase arguments
    ((and (guard (memq function '(defalias fset)))
          `(,(app mcp-server-guard-eval--scan-quoted `(,(and name (pred symbolp)))) ,definition . ,rest))
     `(,(car arguments) ,(mcp-server-guard-eval--scan-definition name definition)
       ,@(mcp-server-guard-eval--scan-forms rest)))
    ((guard (memq function '(custom-set-variables custom-theme-set-variables)))
     (dolist (argument arguments)
       (pcase argument
         (`'(,variable ,value . ,_)
          (mcp-server-guard-eval--scan-try #'mcp-server-guard-eval--scan-binding (list variable value)))))
     (mcp-server-guard-eval--scan-forms arguments))
    ((guard (memq function mcp-server-guard-scan-inspectors))
     (mapcar (lambda (argument)
               (pcase argument
                 (`#',(pred symbolp) argument)
                 (_ (mcp-server-guard-eval--scan-form argument))))
             arguments))
    (_ (mcp-server-guard-eval--scan-forms arguments))))

(defun mcp-server-guard-eval--scan-check-later-p (function arguments)
  "Scan the names among ARGUMENTS, and say if FUNCTION needs a check as it runs."
  (let ((later (and (not mcp-server-guard-eval--scan-defining)
                    (or (gethash function mcp-server-guard-scan-text-access)
                        (eq function 'write-region)))))
    (pcase-dolist (`(,position . ,role) (gethash function mcp-server-guard-scan-roles))
      (when (mcp-server-guard-eval--scan-role role (nth position arguments))
        (setq later t)))
    later))

(defun mcp-server-guard-eval--scan-role (role argument)
  "Scan ARGUMENT in ROLE, and return non-nil if its value must be checked."
  (pcase argument
    ((or `#'(lambda . ,_) `(cons 'macro #'(lambda . ,_))) nil)
    ((app mcp-server-guard-eval--scan-quoted `(,value))
     (cond ((and (symbolp value) (not (eq role 'form)))
            (mcp-server-guard-eval--scan-name role value)
            (if (eq role 'call)
                (mcp-server-guard-eval--scan-checked-p value)
              (and (not mcp-server-guard-eval--scan-defining)
                   (or (memq value mcp-server-guard-scan-label-variables)
                       (and (eq role 'read) (eq value 'buffer-undo-list))))))
           ((memq role '(form call function))
            (mcp-server-guard-eval--scan-try #'mcp-server-guard-eval--scan-form value)
            t)))
    ;; Definitions outlive the call, and are kept free of all but the vital checks.
    (_ (or (not mcp-server-guard-eval--scan-defining) (memq role '(call form))))))

(defun mcp-server-guard-eval--scan-definition (name definition)
  "Scan DEFINITION, the form that gives the function NAME its value."
  (pcase definition
    ((and (or `#'(lambda . ,_) `(cons 'macro #'(lambda . ,_)))
          ;; Emacs calls a library's function by itself, whatever it is made to do.
          (guard (not (mcp-server-guard-scan-compiled-p name))))
     (let (scanned)
       (let ((mcp-server-guard-eval--scan-findings nil) (mcp-server-guard-eval--scan-defining t))
         (setq scanned (mcp-server-guard-eval--scan-form definition))
         (puthash name (nreverse mcp-server-guard-eval--scan-findings) mcp-server-guard-definitions))
       (when (eq (car definition) 'cons) (setq mcp-server-guard-eval--scan-unsettled t))
       scanned))
    (_ (mcp-server-guard-eval--scan-form definition))))

(defun mcp-server-guard-scan-compiled-p (function)
  "Return non-nil if the symbol FUNCTION is defined by compiled code."
  (let ((definition (advice--cd*r (indirect-function function))))
    (or (subrp definition) (byte-code-function-p definition) (autoloadp definition))))

;;;;; Macros

(defun mcp-server-guard-eval--scan-macro (form)
  "Scan FORM, a call of a macro."
  (cond ((eq (car form) 'lambda) `#',(mcp-server-guard-eval--scan-function form))
        ((eq form mcp-server-guard-eval--scan-due) (mcp-server-guard-eval--scan-expand form))
        ((eq (car form) 'mcp-server-guard-late) form)
        ((and mcp-server-guard-eval--scan-unsettled (not mcp-server-guard-eval--scan-defining))
         (mcp-server-guard-eval--scan-put-off form #'mcp-server-guard-eval--scan-expand))
        (t (mcp-server-guard-eval--scan-expand form))))

(defun mcp-server-guard-eval--scan-expand (form)
  "Expand the macro call FORM, and scan the result."
  (let* ((macro (car form))
         (before mcp-server-guard-eval--scan-findings)
         (expansion (condition-case nil
                        (let ((lexical-binding t))
                          (macroexpand-1 form macroexpand-all-environment))
                      ((wrong-type-argument wrong-number-of-arguments void-function) form))))
    (when (mcp-server-guard-scan-own-name-p macro) (mcp-server-guard-eval--scan-note 'own macro))
    (mcp-server-guard-eval--scan-use macro)
    (mcp-server-guard-eval--scan-note-text form)
    ;; The error of a malformed macro call is left for the moment that it runs.
    (prog1 (if (eq expansion form) form (mcp-server-guard-eval--scan-form expansion))
      (if (not (or (mcp-server-guard-listed macro) (mcp-server-guard-allowed-p macro)))
          ;; As in `cl-progv'.  What is evaluated is still scanned.
          (mcp-server-guard-eval--scan-subsume form before 'eval)
        (mcp-server-guard-eval--scan-subsume form before nil)
        (push (cons 'call form) mcp-server-guard-eval--scan-findings)))))

(defun mcp-server-guard-eval--scan-subsume (form before only)
  "Let the macro call FORM answer for the calls that its expansion alone has.
Those are among the findings since BEFORE.  ONLY is the one function
that this holds for, or nil for all."
  (let ((findings mcp-server-guard-eval--scan-findings)
        written)
    (while (not (eq findings before))
      (pcase (car findings)
        ((and `(call ,function . ,_)
              (guard (memq only (list nil function)))
              (guard (not (memq function (or written (setq written (flatten-tree form)))))))
         (setcar findings (list 'implied function))))
      (pop findings))))

(defun mcp-server-guard-eval--scan-note-text (form)
  "Note the buffer whose text the macro call FORM plainly uses."
  (pcase form
    (`(with-current-buffer ,(or (and name (pred stringp)) `(get-buffer ,(and name (pred stringp))))
        . ,body)
     (dolist (step body)
       (pcase (gethash (car-safe step) mcp-server-guard-scan-text-access)
         (`(,access . current) (mcp-server-guard-eval--scan-note 'text name access)))))))

(defun mcp-server-guard-eval--scan-put-off (form scanner)
  "Scan FORM with SCANNER as well as can be, and return a form that scans again."
  (mcp-server-guard-eval--scan-try scanner form)
  (if mcp-server-guard-eval--scan-defining form `(mcp-server-guard-late ,form)))

(defun mcp-server-guard-eval--scan-try (scanner form)
  "Scan FORM with SCANNER for its findings alone, since it may not be code."
  (let ((unsettled mcp-server-guard-eval--scan-unsettled))
    (setq mcp-server-guard-eval--scan-unsettled nil)
    (ignore-errors (funcall scanner form))
    (setq mcp-server-guard-eval--scan-unsettled (or unsettled mcp-server-guard-eval--scan-unsettled))))

;;;; Judge a client's Lisp

;; Turns the findings of the scan into one question, and holds the
;; checks that scanned code calls as it runs.  Such code may outlive its
;; call, in a hook or a command, and the checks then do nothing.

;;;;; Before code runs

(defun mcp-server-guard-check-forms (forms &optional due)
  "Return the forms to run in place of FORMS, or else ask or refuse.
DUE is as for `mcp-server-guard-eval--scan'."
  (let ((scan (mcp-server-guard-eval--scan forms due)))
    (mcp-server-guard-check-findings (cdr scan))
    (car scan)))

(defun mcp-server-guard-check-findings (findings)
  "Ask once for all that FINDINGS need, or refuse, and license what they call."
  (when findings
    (let* ((findings (mcp-server-guard-eval--with-definitions findings))
           (own (assq 'own findings))
           (verdicts (unless own (mapcar #'mcp-server-guard-eval--judge findings))))
      (when own (mcp-server-guard-refuse-change (cadr own)))
      (mcp-server-policy-require (delete-dups (seq-mapcat #'cdr verdicts)))
      (pcase-dolist (`(,licence) verdicts)
        (when licence (mcp-server-guard-license (car licence) (cdr licence)))))))

(defun mcp-server-guard-eval--with-definitions (findings)
  "Return FINDINGS, with those of the clients' functions that they use."
  (let ((seen (make-hash-table :test #'eq))
        result)
    (while findings
      (pcase (pop findings)
        (`(use ,function)
         (unless (gethash function seen)
           (puthash function t seen)
           (setq findings (append (gethash function mcp-server-guard-definitions) findings))))
        (finding (push finding result))))
    (nreverse result)))

(defun mcp-server-guard-eval--judge (finding)
  "Return (LICENCE . NEEDS) for FINDING.  LICENCE holds once NEEDS are met."
  (pcase finding
    (`(call ,function . ,forms) (mcp-server-guard-eval--judge-call function forms))
    (`(command ,function . ,forms) (cons nil (mcp-server-guard-eval--argument-needs function forms)))
    (`(name ,function) (mcp-server-guard-eval--judge-unknown function (format "call %s" function)))
    (`(implied ,function) (list (cons function t)))
    (`(read ,variable)
     (mcp-server-guard-eval--judge-variable
      (if (memq variable mcp-server-policy-environment-variables) 'getenv 'auth-source-search)
      (format "read %s" variable)))
    (`(set process-environment) (mcp-server-guard-eval--judge-variable 'setenv "set the environment"))
    (`(set ,variable) (mcp-server-guard-eval--judge-unknown variable "type keys in the user's name"))
    (`(text ,name ,access)
     (cons nil (and (get-buffer name)
                    (mcp-server-policy-lisp-buffer-needs (get-buffer name) access))))))

(defun mcp-server-guard-eval--judge-variable (function description)
  "Judge DESCRIPTION, the use of a variable that does the work of FUNCTION."
  (when (mcp-server-guard-listed function)
    (cons nil (cdr (mcp-server-guard-eval--judge-unknown function description)))))

(defun mcp-server-guard-eval--judge-call (function forms)
  "Judge a call of FUNCTION with the argument FORMS."
  (let* ((name (or (mcp-server-guard-listed function) function))
         (values (mapcar (lambda (form) (if (eq (car-safe form) 'quote) (cadr form) form)) forms))
         (verdict (if (and (not (mcp-server-guard-allowed-p function))
                           (mcp-server-guard-eval--plain-p name forms))
                      (cons (cons name (mcp-server-guard-data name values))
                            (unless (mcp-server-guard-licensed-p name values)
                              (list (mcp-server-guard-eval--foreseen-need name values))))
                    (mcp-server-guard-eval--judge-unknown
                     function (concat "call " (mcp-server-guard-show (cons function forms)))))))
    (append verdict (mcp-server-guard-eval--argument-needs name values))))

(defun mcp-server-guard-eval--foreseen-need (function values)
  "Return the need of applying FUNCTION to VALUES in code that has yet to run."
  (let ((need (mcp-server-guard-call-need function values))
        (client (and mcp-server-current-call (mcp-server-call-directory mcp-server-current-call))))
    (pcase (nth 4 need)
      (`(command ,line ,directory)
       (when (and client (mcp-server-guard-names-p 'default-directory))
         (setq directory client))
       (setf (nth 4 need) (list 'guess 'command line directory))))
    need))

(defun mcp-server-guard-eval--argument-needs (function values)
  "Return the needs of the sensitive files that FUNCTION is given among VALUES."
  (cond ((gethash function mcp-server-guard-scan-file-arguments)
         (mcp-server-guard-file-needs function values))
        ((string-match-p "shell-command\\|\\`call-process\\|\\`process-lines" (symbol-name function))
         (mcp-server-guard-command-needs (seq-filter #'stringp values)))))

(defun mcp-server-guard-eval--plain-p (function forms)
  "Return non-nil if FORMS, its arguments, say what FUNCTION would act on."
  (if-let* ((files (gethash function mcp-server-guard-scan-file-arguments)))
      (seq-every-p (lambda (file) (stringp (nth (car file) forms))) files)
    (and forms (seq-every-p #'macroexp-const-p forms))))

(defun mcp-server-guard-eval--judge-unknown (function description)
  "Judge DESCRIPTION, a use of FUNCTION whose arguments are not known yet.
The user is shown the whole code, and an answer holds for that alone."
  (let ((name (or (mcp-server-guard-listed function) function))
        (scope mcp-server-guard-scope))
    (cons (cons name t)
          (unless (or (mcp-server-guard-allowed-p function)
                      (mcp-server-guard-allowed-p name)
                      (member (cons name t) (mcp-server-guard-scope-licences scope)))
            (let ((code (mcp-server-guard-eval--code scope)))
              `((,name ,(cdr code)
                       ,(if (or (not (car code)) (string-suffix-p (car code) description))
                            description
                          (format "%s, in %s" description (car code)))
                       mcp-server-security-allowed-dangerous-functions
                       ,(mcp-server-guard-opener-subject name))))))))

(defvar mcp-server-guard-eval--codes (make-hash-table :test #'eq :weakness 'key)
  "The values of `mcp-server-guard-eval--code', by the forms that they describe.")

(defun mcp-server-guard-eval--code (scope)
  "Return the code of SCOPE as (EXCERPT . FINGERPRINT), or nil if it has none."
  (when-let* ((forms (mcp-server-guard-scope-forms scope)))
    (or (gethash forms mcp-server-guard-eval--codes)
        (let ((text (mapconcat #'mcp-server-guard-print forms " ")))
          (puthash forms
                   (cons (if (length< text 600) text (concat (substring text 0 600) "..."))
                         (mcp-server-guard-fingerprint text))
                   mcp-server-guard-eval--codes)))))

;;;;; While it runs

(defmacro mcp-server-guard-late (form)
  "Run FORM, which could not be expanded before the forms ahead of it had run."
  (if (mcp-server-guard-effects-p)
      (car (mcp-server-guard-check-forms (list form) form))
    form))

(defun mcp-server-guard-relabel (value)
  "Return VALUE, the current buffer's new file or mode, if the call may change it."
  (mcp-server-guard-check-text (current-buffer) 'write)
  value)

(defun mcp-server-guard-funcall (function &rest arguments)
  "Apply FUNCTION, a symbol, to ARGUMENTS if the running call may."
  (apply function (if (mcp-server-guard-effects-p)
                      (mcp-server-guard-eval--check-values function arguments)
                    arguments)))

(defun mcp-server-guard-eval--check-values (function arguments)
  "Return the list ARGUMENTS, made safe for FUNCTION, or else ask or refuse."
  (mcp-server-guard-check-text-call function arguments)
  (when-let* ((name (mcp-server-guard-listed function)))
    (mcp-server-policy-require
     (append (unless (or (mcp-server-guard-allowed-p function)
                         (mcp-server-guard-licensed-p name arguments)
                         (mcp-server-guard-command-allowed-p name arguments))
               (list (mcp-server-guard-call-need name arguments)))
             (mcp-server-guard-eval--argument-needs name arguments))))
  (mcp-server-guard-eval--check-name 'own function)
  (pcase-dolist (`(,position . ,role) (gethash function mcp-server-guard-scan-roles))
    (when-let* ((cell (nthcdr position arguments)))
      (setcar cell (mcp-server-guard-eval--check-value role (car cell)))))
  arguments)

(defun mcp-server-guard-eval--check-name (role symbol)
  "Ask or refuse unless the running call may use SYMBOL in ROLE."
  (mcp-server-guard-check-findings (mcp-server-guard-scan-name role symbol)))

(defun mcp-server-guard-eval--check-value (role value)
  "Return VALUE, made safe for its ROLE, or else ask or refuse."
  (let ((name (mcp-server-guard-eval--name-of value)))
    (cond
     ((eq role 'form) (car (mcp-server-guard-check-forms (list value))))
     ((and (eq role 'call) name
           (or (mcp-server-guard-listed name) (mcp-server-guard-eval--scan-checked-p name)))
      (lambda (&rest arguments) (apply #'mcp-server-guard-funcall name arguments)))
     (name
      (when (and (eq role 'set) (memq name mcp-server-guard-scan-label-variables))
        (mcp-server-guard-relabel nil))
      (mcp-server-guard-eval--check-name role name)
      value)
     ((and (memq role '(call function)) (eq (car-safe value) 'lambda))
      (cadar (mcp-server-guard-check-forms (list (list 'function value)))))
     (t value))))

(defun mcp-server-guard-eval--name-of (value)
  "Return VALUE if it is a symbol, or the dangerous function that it defines."
  (cond ((symbolp value) value)
        ((subrp value)
         (let ((name (intern-soft (subr-name value))))
           (and (eq value (advice--cd*r (symbol-function name))) name)))
        ((byte-code-function-p value)
         (seq-find (lambda (name) (eq value (symbol-function name)))
                   mcp-server-security-dangerous-functions))))

(provide 'mcp-server-guard-eval)
;;; mcp-server-guard-eval.el ends here
