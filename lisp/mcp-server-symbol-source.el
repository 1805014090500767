;;; mcp-server-symbol-source.el --- Finding the source of Lisp and C definitions  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Files are opened as any tool's target is, so that the policy holds, unsaved
;; text counts and no buffer stays behind.  Emacs's own search then finds the
;; definition in the buffer that is already there.

;;; Code:

(require 'find-func)
(require 'pp)
(require 'subr-x)
(require 'xref)
(require 'mcp-server-base)
(require 'mcp-server-policy)
(require 'mcp-server-symbols)
(require 'mcp-server-target)

(defconst mcp-server-symbol-source--unbalanced-lines 60
  "How many lines are shown of a definition whose end cannot be found.")

;;;; Interface

(defun mcp-server-symbol-source-definitions (symbol kinds)
  "Return the definitions of SYMBOL as KINDS, each as (TYPE NAME PLACE).
TYPE is a kind, `alias' or `method', and NAME the symbol that it defines.
PLACE is a marker at the definition, which lasts for the current target scope,
or a text that says why there is none."
  (mapcan (lambda (kind)
            (if (eq kind 'function)
                (mcp-server-symbol-source--functions symbol)
              (list (list kind symbol (mcp-server-symbol-source--place symbol kind)))))
          kinds))

(defun mcp-server-symbol-source-text (symbol kinds)
  "Return each definition of SYMBOL as KINDS, with its path and numbered lines."
  (mapconcat
   (pcase-lambda (`(,type ,name ,place))
     (format "<path>%s</path>\n<type>%s</type>\n<content>\n%s\n</content>"
             (if (markerp place) (buffer-file-name (marker-buffer place)) (format "(%s)" place))
             type
             (if (markerp place)
                 (mcp-server-symbol-source--excerpt place)
               (mcp-server-symbol-source--number (mcp-server-symbol-source--from-memory name type) 1))))
   (mcp-server-symbol-source-definitions symbol kinds) "\n\n"))

;;;; Places

(defun mcp-server-symbol-source--functions (symbol)
  "Return the definitions of the function SYMBOL, through aliases and to methods."
  (let ((definition (mcp-server-symbols-definition symbol)))
    (if (and (symbolp definition) (fboundp definition) (indirect-function symbol))
        (cons (list 'alias symbol (mcp-server-symbol-source--place symbol 'function))
              (mcp-server-symbol-source--functions definition))
      (cons (list 'function symbol (mcp-server-symbol-source--place symbol 'function))
            (mcp-server-symbol-source--methods symbol)))))

(defun mcp-server-symbol-source--methods (symbol)
  "Return the methods of SYMBOL, if it is generic, that can be found."
  (when (cl--generic symbol)
    (mapcan (lambda (item)
              (let ((location (xref-item-location item)))
                (when (and (eq (xref-elisp-location-type location) 'cl-defmethod)
                           (mcp-server-policy-file-allowed-p (xref-elisp-location-file location) 'read))
                  (let ((place (mcp-server-symbol-source--search (xref-elisp-location-symbol location) 'cl-defmethod
                                                          (xref-elisp-location-file location))))
                    (and (markerp place) (list (list 'method symbol place)))))))
            (xref-backend-definitions 'elisp (symbol-name symbol)))))

(defun mcp-server-symbol-source--place (symbol kind)
  "Return a marker at the definition of SYMBOL as KIND, or why there is none."
  (if-let ((library (mcp-server-symbols-library symbol kind)))
      (mcp-server-symbol-source--search symbol (alist-get kind '((variable . defvar) (face . defface))) library)
    "no file"))

(defun mcp-server-symbol-source--search (symbol type library)
  "Return a marker where LIBRARY defines SYMBOL as TYPE, or why there is none.
TYPE is as for `find-function-search-for-symbol'."
  (let* ((in-c (string-match-p "\\`src/.*\\.[cm]\\'" library))
         (file (cond ((not in-c) (ignore-errors (find-library-name library)))
                     (find-function-C-source-directory
                      (expand-file-name (string-remove-prefix "src/" library)
                                        find-function-C-source-directory)))))
    (cond ((and file (file-exists-p file))
           (mcp-server-with-buffer (mcp-server-target-buffer :file file)
             (pcase (let ((inhibit-message t) (message-log-max nil))
                      (ignore-errors (find-function-search-for-symbol symbol type (if in-c library file))))
               (`(,buffer . ,(and (pred integerp) position)) (set-marker (make-marker) position buffer))
               (_ (format "not found in %s" file)))))
          (in-c (format "%s in Emacs's C source; set find-function-C-source-directory to read it" library))
          (t (format "%s, whose source is not installed" library)))))

;;;; Text

(defun mcp-server-symbol-source--excerpt (marker)
  "Return the definition at MARKER, with the numbers of its lines."
  (mcp-server-with-buffer (marker-buffer marker)
    (goto-char marker)
    (let ((start (line-beginning-position)))
      (unless (ignore-errors (mcp-server-symbol-source--go-to-end) t)
        (forward-line (1- mcp-server-symbol-source--unbalanced-lines)))
      (mcp-server-symbol-source--number (mcp-server-policy-visible-text start (line-end-position))
                                 (line-number-at-pos start t)))))

(defun mcp-server-symbol-source--go-to-end ()
  "Move to the last line of the definition that starts at point."
  (let ((case-fold-search nil))
    (cond ((looking-at "DEFUN") (re-search-forward "^}"))
          ((looking-at "DEFVAR") (re-search-forward "\\*/[ \t\n]*)"))
          (t (with-syntax-table emacs-lisp-mode-syntax-table
               (let ((parse-sexp-ignore-comments t))
                 (goto-char (scan-lists (point) 1 0))))))))

(defun mcp-server-symbol-source--from-memory (symbol type)
  "Return what Emacs knows of SYMBOL as TYPE, written as a definition."
  (let ((print-length nil) (print-level nil) (print-circle t))
    (pcase type
      ('variable (format "(defvar %S) ; Value: %s" symbol (mcp-server-symbols-value symbol)))
      ('face (pp-to-string `(defface ,symbol ',(face-default-spec symbol) ,(face-documentation symbol))))
      ('alias (pp-to-string `(defalias ',symbol #',(mcp-server-symbols-definition symbol))))
      (_ (mcp-server-symbol-source--function-from-memory symbol)))))

(defun mcp-server-symbol-source--function-from-memory (symbol)
  "Return the definition of the function SYMBOL, as far as Emacs has kept it."
  (let* ((definition (mcp-server-symbols-definition symbol))
         (macro (eq (car-safe definition) 'macro)))
    (if-let ((lambda (mcp-server-symbol-source--arguments-and-body (if macro (cdr definition) definition))))
        (pp-to-string `(,(if macro 'defmacro 'defun) ,symbol ,@lambda))
      (replace-regexp-in-string "^" ";; " (mcp-server-symbols-describe symbol '(function))))))

(defun mcp-server-symbol-source--arguments-and-body (function)
  "Return (ARGUMENTS . BODY) of FUNCTION, or nil if it is compiled.
The variables that a closure holds are left out, as they may be secrets."
  (pcase function
    (`(lambda . ,rest) rest)
    (`(closure ,_ . ,rest) rest)
    ;; Since Emacs 30: arguments, body, environment, unused, docstring, interactive.
    ((guard (eq (type-of function) 'interpreted-function))
     (let ((slots (append function nil)))
       `(,(nth 0 slots)
         ,@(and (stringp (nth 4 slots)) (list (nth 4 slots)))
         ,@(and (commandp function) (list (interactive-form function)))
         ,@(nth 1 slots))))))

(defun mcp-server-symbol-source--number (text first)
  "Return TEXT with a number before each line, counting from FIRST."
  (let ((line (1- first)))
    (mapconcat (lambda (content) (format "%d: %s" (setq line (1+ line)) content))
               (split-string (string-trim-right text) "\n") "\n")))

(provide 'mcp-server-symbol-source)
;;; mcp-server-symbol-source.el ends here
