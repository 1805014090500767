;;; mcp-server-guard-code.el --- Judge a client's Lisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns the findings of the scan into one question, and holds the
;; checks that scanned code calls as it runs.  Such code may outlive its
;; call, in a hook or a command, and the checks then do nothing.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-guard-effects)
(require 'mcp-server-guard-files)
(require 'mcp-server-guard-scope)
(require 'mcp-server-guard-text)
(require 'mcp-server-policy)
(require 'mcp-server-scan)

;;;; Before code runs

(defun mcp-server-guard-check-forms (forms &optional due)
  "Return the forms to run in place of FORMS, or else ask or refuse.
DUE is as for `mcp-server-scan'."
  (let ((scan (mcp-server-scan forms due)))
    (mcp-server-guard-check-findings (cdr scan))
    (car scan)))

(defun mcp-server-guard-check-findings (findings)
  "Ask once for all that FINDINGS need, or refuse, and license what they call."
  (when findings
    (let* ((findings (mcp-server-guard--with-definitions findings))
           (own (assq 'own findings))
           (verdicts (unless own (mapcar #'mcp-server-guard--judge findings))))
      (when own (mcp-server-guard-refuse-change (cadr own)))
      (mcp-server-policy-require (delete-dups (seq-mapcat #'cdr verdicts)))
      (pcase-dolist (`(,licence) verdicts)
        (when licence (mcp-server-guard-license (car licence) (cdr licence)))))))

(defun mcp-server-guard--with-definitions (findings)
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

(defun mcp-server-guard--judge (finding)
  "Return (LICENCE . NEEDS) for FINDING.  LICENCE holds once NEEDS are met."
  (pcase finding
    (`(call ,function . ,forms) (mcp-server-guard--judge-call function forms))
    (`(name ,function) (mcp-server-guard--judge-unknown function (format "call %s" function)))
    (`(implied ,function) (list (cons function t)))
    (`(read ,variable)
     (mcp-server-guard--judge-variable
      (if (memq variable mcp-server-policy-environment-variables) 'getenv 'auth-source-search)
      (format "read %s" variable)))
    (`(set process-environment) (mcp-server-guard--judge-variable 'setenv "set the environment"))
    (`(set ,variable) (mcp-server-guard--judge-unknown variable "type keys in the user's name"))
    (`(text ,name ,access)
     (cons nil (and (get-buffer name)
                    (mcp-server-policy-lisp-buffer-needs (get-buffer name) access))))))

(defun mcp-server-guard--judge-variable (function description)
  "Judge DESCRIPTION, the use of a variable that does the work of FUNCTION."
  (when (mcp-server-guard-listed function)
    (cons nil (cdr (mcp-server-guard--judge-unknown function description)))))

(defun mcp-server-guard--judge-call (function forms)
  "Judge a call of FUNCTION with the argument FORMS."
  (let* ((name (or (mcp-server-guard-listed function) function))
         (values (mapcar (lambda (form) (if (eq (car-safe form) 'quote) (cadr form) form)) forms))
         (verdict (if (and (not (mcp-server-guard-allowed-p function))
                           (mcp-server-guard--plain-p name forms))
                      (cons (cons name (mcp-server-guard-data name values))
                            (unless (mcp-server-guard-licensed-p name values)
                              (list (mcp-server-guard-call-need name values))))
                    (mcp-server-guard--judge-unknown
                     function (concat "call " (mcp-server-guard-show (cons function forms)))))))
    (append verdict (mcp-server-guard--argument-needs name values))))

(defun mcp-server-guard--argument-needs (function values)
  "Return the needs of the sensitive files that FUNCTION is given among VALUES."
  (cond ((gethash function mcp-server-scan-file-arguments)
         (mcp-server-guard-file-needs function values))
        ((string-match-p "shell-command\\|\\`call-process\\|\\`process-lines" (symbol-name function))
         (mcp-server-guard-command-needs (seq-filter #'stringp values)))))

(defun mcp-server-guard--plain-p (function forms)
  "Return non-nil if FORMS, its arguments, say what FUNCTION would act on."
  (if-let* ((files (gethash function mcp-server-scan-file-arguments)))
      (seq-every-p (lambda (file) (stringp (nth (car file) forms))) files)
    (and forms (seq-every-p #'macroexp-const-p forms))))

(defun mcp-server-guard--judge-unknown (function description)
  "Judge DESCRIPTION, a use of FUNCTION whose arguments are not known yet.
The user is shown the whole code, and an answer holds for that alone."
  (let ((name (or (mcp-server-guard-listed function) function))
        (scope mcp-server-guard-scope))
    (cons (cons name t)
          (unless (or (mcp-server-guard-allowed-p function)
                      (mcp-server-guard-allowed-p name)
                      (member (cons name t) (mcp-server-guard-scope-licences scope)))
            (let ((code (mcp-server-guard--code scope)))
              `((,name ,(cdr code)
                       ,(if (or (not (car code)) (string-suffix-p (car code) description))
                            description
                          (format "%s, in %s" description (car code)))
                       mcp-server-security-allowed-dangerous-functions)))))))

(defvar mcp-server-guard--codes (make-hash-table :test #'eq :weakness 'key)
  "The values of `mcp-server-guard--code', by the forms that they describe.")

(defun mcp-server-guard--code (scope)
  "Return the code of SCOPE as (EXCERPT . FINGERPRINT), or nil if it has none."
  (when-let* ((forms (mcp-server-guard-scope-forms scope)))
    (or (gethash forms mcp-server-guard--codes)
        (let ((text (mapconcat #'mcp-server-guard-print forms " ")))
          (puthash forms
                   (cons (if (length< text 600) text (concat (substring text 0 600) "..."))
                         (mcp-server-guard-fingerprint text))
                   mcp-server-guard--codes)))))

;;;; While it runs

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
                      (mcp-server-guard--check-values function arguments)
                    arguments)))

(defun mcp-server-guard--check-values (function arguments)
  "Return the list ARGUMENTS, made safe for FUNCTION, or else ask or refuse."
  (mcp-server-guard-check-text-call function arguments)
  (when-let* ((name (mcp-server-guard-listed function)))
    (mcp-server-policy-require
     (append (unless (or (mcp-server-guard-allowed-p function)
                         (mcp-server-guard-licensed-p name arguments))
               (list (mcp-server-guard-call-need name arguments)))
             (mcp-server-guard--argument-needs name arguments))))
  (mcp-server-guard--check-name 'own function)
  (pcase-dolist (`(,position . ,role) (gethash function mcp-server-scan-roles))
    (when-let* ((cell (nthcdr position arguments)))
      (setcar cell (mcp-server-guard--check-value role (car cell)))))
  arguments)

(defun mcp-server-guard--check-name (role symbol)
  "Ask or refuse unless the running call may use SYMBOL in ROLE."
  (mcp-server-guard-check-findings (mcp-server-scan-name role symbol)))

(defun mcp-server-guard--check-value (role value)
  "Return VALUE, made safe for its ROLE, or else ask or refuse."
  (let ((name (mcp-server-guard--name-of value)))
    (cond
     ((eq role 'form) (car (mcp-server-guard-check-forms (list value))))
     ((and (eq role 'call) name
           (or (mcp-server-guard-listed name) (mcp-server-scan-checked-p name)))
      (lambda (&rest arguments) (apply #'mcp-server-guard-funcall name arguments)))
     (name
      (when (and (eq role 'set) (memq name mcp-server-scan-label-variables))
        (mcp-server-guard-relabel nil))
      (mcp-server-guard--check-name role name)
      value)
     ((and (memq role '(call function)) (eq (car-safe value) 'lambda))
      (cadar (mcp-server-guard-check-forms (list (list 'function value)))))
     (t value))))

(defun mcp-server-guard--name-of (value)
  "Return VALUE if it is a symbol, or the dangerous function that it defines."
  (cond ((symbolp value) value)
        ((subrp value)
         (let ((name (intern-soft (subr-name value))))
           (and (eq value (advice--cd*r (symbol-function name))) name)))
        ((byte-code-function-p value)
         (seq-find (lambda (name) (eq value (symbol-function name)))
                   mcp-server-security-dangerous-functions))))

(provide 'mcp-server-guard-code)
;;; mcp-server-guard-code.el ends here
