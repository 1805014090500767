;;; mcp-server-symbols.el --- Find and describe Lisp symbols, and their source  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The help tools and the code tools both look up Emacs's own definitions here.

;;; Code:

(require 'find-func)
(require 'help-fns)
(require 'pp)
(require 'seq)
(require 'subr-x)
(require 'xref)
(require 'mcp-server-base)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(mcp-server-declare-module)

;;;; Finding and describing Lisp symbols

;; Names from a client are looked up, never interned, and describing a symbol
;; loads no library.  A value that may hold a secret is withheld.

(defconst mcp-server-symbols--value-chars 8000
  "Most characters that are shown of a variable's value.")

(defconst mcp-server-symbols-not-keys
  '(menu-bar tool-bar tab-bar tab-line mode-line header-line keymap)
  "Events under which a keymap holds menus and the like.")

;;;;; Finding

(defun mcp-server-symbols-kinds (symbol)
  "Return what SYMBOL is: some of `function', `variable' and `face'."
  (nconc (and (fboundp symbol) (list 'function))
         (and (not (keywordp symbol))
              (or (boundp symbol) (get symbol 'variable-documentation))
              (list 'variable))
         (and (facep symbol) (list 'face))))

(defun mcp-server-symbols-lookup (name &optional type)
  "Return (SYMBOL . KINDS) for NAME, with KINDS narrowed to TYPE, a string.
Fail, with the nearest names, if it is nothing of the kind."
  (let* ((symbol (intern-soft name))
         (kinds (and (or symbol (equal name "nil")) (mcp-server-symbols-kinds symbol))))
    (cond ((not kinds)
           (mcp-server-fail "No function, variable or face is called %S.%s \
Try search-symbols; its library may not be loaded."
                            name (mcp-server-symbols--suggest name)))
          ((not type) (cons symbol kinds))
          ((memq (intern type) kinds) (list symbol (intern type)))
          (t (mcp-server-fail "%s is no %s but a %s. Leave type out."
                              name type (mapconcat #'symbol-name kinds " and a "))))))

(defun mcp-server-symbols--suggest (name)
  "Return a sentence with the defined names nearest to NAME, or an empty one."
  (let* ((name (string-replace "_" "-" (downcase name)))
         (slack (min 3 (1+ (/ (length name) 5))))
         near)
    (mapatoms
     (lambda (symbol)
       (let* ((other (symbol-name symbol))
              (gap (abs (- (length other) (length name))))
              (remoteness (cond ((<= gap slack) (string-distance name other))
                                ((string-search name other) (+ slack (/ -1.0 gap))))))
         (when (and remoteness (<= remoteness slack) (mcp-server-symbols-kinds symbol))
           (push (cons remoteness other) near)))))
    (if near
        (format " Nearest: %s." (mapconcat #'cdr (seq-take (sort near #'car-less-than-car) 8) ", "))
      "")))

(defun mcp-server-symbols-search (pattern type in-documentation)
  "Return the symbols of TYPE that match PATTERN, best first.
PATTERN is words that must all occur, or a regexp.  They occur in the name, or
if IN-DOCUMENTATION is non-nil, in the name or the docstring."
  (let ((regexps (mcp-server-symbols--regexps pattern))
        (phrase (string-join (split-string (downcase pattern)) "-"))
        (case-fold-search t)
        found)
    (mapatoms
     (lambda (symbol)
       (when (mcp-server-symbols--of-type-p symbol type)
         (when-let* ((base (cond ((mcp-server-symbols--match-p regexps (symbol-name symbol)) 0)
                                 ((and in-documentation
                                       (mcp-server-symbols--match-p
                                        regexps (mcp-server-symbols--raw-documentation symbol type))
                                       (not (mcp-server-symbols--from-sensitive-file-p symbol)))
                                  1000))))
           (push (cons (+ base (mcp-server-symbols--rank symbol phrase)) symbol) found)))))
    (mapcar #'cdr (sort (sort found (lambda (a b) (string< (cdr a) (cdr b)))) #'car-less-than-car))))

(defun mcp-server-symbols--regexps (pattern)
  "Return the regexps that something must match to match PATTERN."
  (mapcar (lambda (word)
            ;; Names such as `1+' and `let*' are words too.
            (if (or (equal word (regexp-quote word)) (fboundp (intern-soft word)))
                (regexp-quote word)
              (condition-case failure
                  (progn (ignore (string-match-p word "")) word)
                (invalid-regexp
                 (mcp-server-fail "%S is no Emacs regexp: %s. Give plain words." word (cadr failure))))))
          (or (split-string pattern) (mcp-server-fail "The pattern is empty. Give a word or two."))))

(defun mcp-server-symbols--match-p (regexps text)
  "Return non-nil if TEXT is a string that all REGEXPS match."
  (while (and regexps text (string-match-p (car regexps) text))
    (pop regexps))
  (not regexps))

(defun mcp-server-symbols--of-type-p (symbol type)
  "Return non-nil if SYMBOL is of TYPE, which may also be `command' or `all'."
  (pcase type
    ('all (mcp-server-symbols-kinds symbol))
    ('command (commandp symbol))
    (_ (memq type (mcp-server-symbols-kinds symbol)))))

(defun mcp-server-symbols--rank (symbol phrase)
  "Return how poorly SYMBOL answers a search for PHRASE."
  (let ((name (symbol-name symbol)))
    (+ (length name)
       (cond ((equal name phrase) -500)
             ((string-prefix-p phrase name) -20)
             ((string-search (concat "-" phrase) name) -10)
             (t 0))
       (if (or (commandp symbol) (custom-variable-p symbol)) -10 0)
       (if (or (string-search "--" name)
               (get symbol 'byte-obsolete-info) (get symbol 'byte-obsolete-variable))
           100
         0))))

;;;;; Documentation

(defun mcp-server-symbols-summary (symbol &optional type)
  "Return the first line of the documentation of SYMBOL as TYPE, or an empty one."
  (let ((text (or (mcp-server-symbols--documentation symbol type) "")))
    (mcp-server-symbols--substitute (substring text 0 (string-search "\n" text)))))

(defun mcp-server-symbols--documentation (symbol type)
  "Return SYMBOL's docstring as TYPE, unless that is a sensitive file's text."
  ;; Where a function's whole body is a password, Emacs takes that for its docstring.
  (if (mcp-server-symbols--from-sensitive-file-p symbol)
      "The documentation is withheld, since it comes from a sensitive file."
    (mcp-server-symbols--raw-documentation symbol type)))

(defun mcp-server-symbols--from-sensitive-file-p (symbol)
  "Return non-nil if a sensitive file has defined SYMBOL."
  (when-let* ((library (symbol-file symbol)))
    (mcp-server-policy-sensitive-file-p library)))

(defun mcp-server-symbols--raw-documentation (symbol type)
  "Return SYMBOL's docstring as TYPE, or as whatever it is first."
  (let ((kinds (mcp-server-symbols-kinds symbol)))
    (ignore-errors
      (pcase (if (memq type kinds) type (car kinds))
        ('function (let ((text (documentation symbol t)))
                     (if-let* ((parts (help-split-fundoc text symbol))) (cdr parts) text)))
        ('variable (documentation-property symbol 'variable-documentation t))
        ('face (documentation-property symbol 'face-documentation t))))))

(defun mcp-server-symbols--substitute (text)
  "Return the docstring TEXT with the current buffer's keys filled in."
  (let ((text-quoting-style 'grave))
    (substring-no-properties (substitute-command-keys text))))

;;;;; Describing

(defun mcp-server-symbols-describe (symbol kinds &optional without-value)
  "Return a description of SYMBOL as each of KINDS, in the current buffer.
Leave a variable's value out if WITHOUT-VALUE is non-nil."
  (mapconcat
   (lambda (kind)
     (let ((documentation (mcp-server-symbols--documentation symbol kind)))
       (concat (string-join (delq nil (pcase-exhaustive kind
                                        ('function (mcp-server-symbols--function symbol))
                                        ('variable (mcp-server-symbols--variable symbol without-value))
                                        ('face (mcp-server-symbols--face symbol))))
                            "\n")
               "\n\n" (mcp-server-symbols--substitute (or documentation "Not documented.")))))
   kinds "\n\n"))

(defun mcp-server-symbols--library (symbol kind)
  "Return the library that defines SYMBOL as KIND, or nil.
It is a file, the name of an autoloaded library, or \"src/NAME.c\"."
  (let ((definition (and (eq kind 'function) (mcp-server-symbols--definition symbol))))
    (cond ((autoloadp definition) (nth 1 definition))
          ((subr-primitive-p definition) (help-C-file-name definition 'subr))
          ((symbol-file symbol (alist-get kind '((function . defun) (variable . defvar) (face . defface)))))
          ((and (eq kind 'variable) (integerp (get symbol 'variable-documentation)))
           (help-C-file-name symbol 'var)))))

(defun mcp-server-symbols--definition (symbol)
  "Return the function definition of SYMBOL, without any advice."
  (pcase (advice--cd*r (symbol-function symbol))
    (`(macro . ,expander) (cons 'macro (advice--cd*r expander)))
    (definition definition)))

(defun mcp-server-symbols-keys (command)
  "Return descriptions of the keys that run COMMAND in the current buffer."
  (delete-dups (mapcar #'key-description
                       (seq-remove (lambda (key) (memq (aref key 0) mcp-server-symbols-not-keys))
                                   (where-is-internal command)))))

(defun mcp-server-symbols--value (symbol)
  "Return the value of the variable SYMBOL as text, or why it is not shown."
  (let ((library (symbol-file symbol 'defvar)))
    (cond ((not (boundp symbol)) "void")
          ((or (mcp-server-policy-secret-variable-p symbol)
               (and library (mcp-server-policy-sensitive-file-p library)))
           "withheld, since it may hold secrets or other buffers' text")
          ((local-variable-p symbol) (mcp-server-symbols--print (symbol-value symbol)))
          ;; The running call's own bindings are not the user's settings.
          (t (condition-case nil
                 (mcp-server-symbols--print (default-toplevel-value (indirect-variable symbol)))
               (void-variable "void"))))))

(defun mcp-server-symbols--print (value)
  "Return VALUE as text of a bounded length."
  (let* ((print-circle t) (print-length 300) (print-level 12) (print-quoted t)
         (print-escape-newlines nil)
         ;; Half a credential would no longer be recognized.
         (text (mcp-server-native-redact (prin1-to-string value))))
    (if (> (length text) mcp-server-symbols--value-chars)
        (format "%s... (%d characters in all)"
                (substring text 0 mcp-server-symbols--value-chars) (length text))
      text)))

(defun mcp-server-symbols--function (symbol)
  "Return the lines, some nil, that describe the function SYMBOL."
  (let ((definition (mcp-server-symbols--definition symbol))
        advice)
    (advice-mapc (lambda (function _) (push (if (symbolp function) function 'lambda) advice)) symbol)
    (list (format "%s: %s"
                  (cond ((special-form-p definition) "Special form")
                        ((macrop symbol) "Macro")
                        ((keymapp symbol) "Prefix command")
                        ((commandp symbol) "Command")
                        (t "Function"))
                  (mcp-server-symbols--signature symbol))
          (and (symbolp definition) (format "Alias of: %s" definition))
          (mcp-server-symbols--where symbol 'function)
          (and (autoloadp definition) "Not loaded yet (autoload).")
          (and (commandp symbol)
               (format "Keys: %s" (if-let* ((keys (mcp-server-symbols-keys symbol)))
                                      (string-join keys ", ")
                                    (format "none in %s" major-mode))))
          (and advice (format "Advised by: %s" (mapconcat #'symbol-name advice ", ")))
          (mcp-server-symbols--obsolete (get symbol 'byte-obsolete-info)))))

(defun mcp-server-symbols--signature (symbol)
  "Return how to call the function SYMBOL, as far as that is known."
  (or (car (help-split-fundoc (ignore-errors (documentation symbol t)) symbol))
      (let ((arguments (and (not (keymapp symbol)) (help-function-arglist symbol t))))
        (if (and (listp arguments) (not (keymapp symbol)))
            (help--make-usage-docstring symbol arguments)
          symbol))))

(defun mcp-server-symbols--variable (symbol without-value)
  "Return the lines, some nil, that describe the variable SYMBOL.
Leave its value out if WITHOUT-VALUE is non-nil."
  (list (format "%s: %s" (if (custom-variable-p symbol) "User option" "Variable") symbol)
        (and (not (eq symbol (indirect-variable symbol))) (format "Alias of: %s" (indirect-variable symbol)))
        (mcp-server-symbols--where symbol 'variable)
        (mcp-server-symbols--obsolete (get symbol 'byte-obsolete-variable))
        (when-let* ((type (get symbol 'custom-type))) (format "Type: %s" (mcp-server-symbols--print type)))
        (cond (without-value nil)
              ((local-variable-p symbol)
               (format "Value in %s: %s\nGlobal value: %s" (buffer-name) (mcp-server-symbols--value symbol)
                       (with-temp-buffer (mcp-server-symbols--value symbol))))
              (t (format "Value: %s" (mcp-server-symbols--value symbol))))))

(defun mcp-server-symbols--face (symbol)
  "Return the lines, some nil, that describe the face SYMBOL."
  (list (format "Face: %s" symbol)
        (when-let* ((base (get symbol 'face-alias))) (format "Alias of: %s" base))
        (mcp-server-symbols--where symbol 'face)
        (format "Attributes: %S"
                (mapcan (pcase-lambda (`(,attribute . ,value))
                          (unless (eq value 'unspecified) (list attribute value)))
                        (face-all-attributes symbol (selected-frame))))))

(defun mcp-server-symbols--where (symbol kind)
  "Return a line that names the file which defines SYMBOL as KIND, or nil."
  (when-let* ((library (mcp-server-symbols--library symbol kind)))
    (format "Defined in: %s" (replace-regexp-in-string "\\.elc\\'" ".el" library))))

(defun mcp-server-symbols--obsolete (obsolescence)
  "Return a line about OBSOLESCENCE, as `make-obsolete' records it, or nil."
  (pcase obsolescence
    (`(,successor ,_ ,version)
     (concat (format "Obsolete since: %s" version)
             (cond ((stringp successor) (concat "; " successor))
                   (successor (format "; use %s" successor)))))))

;;;; Finding the source of Lisp and C definitions

;; Files are opened as any tool's target is, so that the policy holds, unsaved
;; text counts and no buffer stays behind.  Emacs's own search then finds the
;; definition in the buffer that is already there.

(defconst mcp-server-symbols--source-unbalanced-lines 60
  "How many lines are shown of a definition whose end cannot be found.")

;;;;; Interface

(defun mcp-server-symbols-source-definitions (symbol kinds)
  "Return the definitions of SYMBOL as KINDS, each as (TYPE NAME PLACE).
TYPE is a kind, `alias' or `method', and NAME the symbol that it defines.
PLACE is a marker at the definition, which lasts for the current target scope,
or a text that says why there is none."
  (mapcan (lambda (kind)
            (if (eq kind 'function)
                (mcp-server-symbols--source-functions symbol)
              (list (list kind symbol (mcp-server-symbols--source-place symbol kind)))))
          kinds))

(defun mcp-server-symbols-source-text (symbol kinds)
  "Return each definition of SYMBOL as KINDS, with its path and numbered lines."
  (mapconcat
   (pcase-lambda (`(,type ,name ,place))
     (format "<path>%s</path>\n<type>%s</type>\n<content>\n%s\n</content>"
             (if (markerp place) (buffer-file-name (marker-buffer place)) (format "(%s)" place))
             type
             (if (markerp place)
                 (mcp-server-symbols--source-excerpt place)
               (mcp-server-symbols--source-number (mcp-server-symbols--source-from-memory name type) 1))))
   (mcp-server-symbols-source-definitions symbol kinds) "\n\n"))

;;;;; Places

(defun mcp-server-symbols--source-functions (symbol)
  "Return the definitions of the function SYMBOL, through aliases and to methods."
  (let ((definition (mcp-server-symbols--definition symbol)))
    (if (and (symbolp definition) (fboundp definition) (indirect-function symbol))
        (cons (list 'alias symbol (mcp-server-symbols--source-place symbol 'function))
              (mcp-server-symbols--source-functions definition))
      (cons (list 'function symbol (mcp-server-symbols--source-place symbol 'function))
            (mcp-server-symbols--source-methods symbol)))))

(defun mcp-server-symbols--source-methods (symbol)
  "Return the methods of SYMBOL, if it is generic, that can be found."
  (when (cl--generic symbol)
    (mapcan (lambda (item)
              (let ((location (xref-item-location item)))
                (when (and (eq (xref-elisp-location-type location) 'cl-defmethod)
                           (mcp-server-policy-file-allowed-p (xref-elisp-location-file location) 'read))
                  (let ((place (mcp-server-symbols--source-search (xref-elisp-location-symbol location)
                                                                  'cl-defmethod
                                                                  (xref-elisp-location-file location))))
                    (and (markerp place) (list (list 'method symbol place)))))))
            (xref-backend-definitions 'elisp (symbol-name symbol)))))

(defun mcp-server-symbols--source-place (symbol kind)
  "Return a marker at the definition of SYMBOL as KIND, or why there is none."
  (if-let* ((library (mcp-server-symbols--library symbol kind)))
      (mcp-server-symbols--source-search symbol
                                         (alist-get kind '((variable . defvar) (face . defface))) library)
    "no file"))

(defun mcp-server-symbols--source-search (symbol type library)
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

;;;;; Text

(defun mcp-server-symbols--source-excerpt (marker)
  "Return the definition at MARKER, with the numbers of its lines."
  (mcp-server-with-buffer (marker-buffer marker)
    (goto-char marker)
    (let ((start (line-beginning-position)))
      (unless (ignore-errors (mcp-server-symbols--source-go-to-end) t)
        (forward-line (1- mcp-server-symbols--source-unbalanced-lines)))
      (mcp-server-symbols--source-number (mcp-server-policy-visible-text start (line-end-position))
                                         (line-number-at-pos start t)))))

(defun mcp-server-symbols--source-go-to-end ()
  "Move to the last line of the definition that starts at point."
  (let ((case-fold-search nil))
    (cond ((looking-at "DEFUN") (re-search-forward "^}"))
          ((looking-at "DEFVAR") (re-search-forward "\\*/[ \t\n]*)"))
          (t (with-syntax-table emacs-lisp-mode-syntax-table
               (let ((parse-sexp-ignore-comments t))
                 (goto-char (scan-lists (point) 1 0))))))))

(defun mcp-server-symbols--source-from-memory (symbol type)
  "Return what Emacs knows of SYMBOL as TYPE, written as a definition."
  (let ((print-length nil) (print-level nil) (print-circle t))
    (pcase type
      ('variable (format "(defvar %S) ; Value: %s" symbol (mcp-server-symbols--value symbol)))
      ('face (pp-to-string `(defface ,symbol ',(face-default-spec symbol) ,(face-documentation symbol))))
      ('alias (pp-to-string `(defalias ',symbol #',(mcp-server-symbols--definition symbol))))
      (_ (mcp-server-symbols--source-function-from-memory symbol)))))

(defun mcp-server-symbols--source-function-from-memory (symbol)
  "Return the definition of the function SYMBOL, as far as Emacs has kept it."
  (let* ((definition (mcp-server-symbols--definition symbol))
         (macro (eq (car-safe definition) 'macro)))
    (if-let* ((lambda (mcp-server-symbols--source-arguments-and-body (if macro (cdr definition) definition))))
        (pp-to-string `(,(if macro 'defmacro 'defun) ,symbol ,@lambda))
      (replace-regexp-in-string "^" ";; " (mcp-server-symbols-describe symbol '(function))))))

(defun mcp-server-symbols--source-arguments-and-body (function)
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

(defun mcp-server-symbols--source-number (text first)
  "Return TEXT with a number before each line, counting from FIRST."
  (let ((line (1- first)))
    (mapconcat (lambda (content) (format "%d: %s" (setq line (1+ line)) content))
               (split-string (string-trim-right text) "\n") "\n")))

(provide 'mcp-server-symbols)
;;; mcp-server-symbols.el ends here
