;;; mcp-server-tools-help.el --- Tools that explain Emacs and check Lisp  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The declarations of the help group.  The files that do the work load on
;; first use, since they need Emacs's help libraries.

;;; Code:

(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-deftool)
(require 'mcp-server-parens)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(autoload 'mcp-server-tools-help-info-symbol "mcp-server-tools-help-lookup")
(autoload 'mcp-server-tools-help-keys-describe-command "mcp-server-tools-help-lookup")
(autoload 'mcp-server-tools-help-keys-describe-key "mcp-server-tools-help-lookup")
(autoload 'mcp-server-tools-help-keys-describe-keymaps "mcp-server-tools-help-lookup")
(autoload 'mcp-server-symbols-source-text "mcp-server-symbols")
(autoload 'mcp-server-symbols-describe "mcp-server-symbols")
(autoload 'mcp-server-symbols-kinds "mcp-server-symbols")
(autoload 'mcp-server-symbols-lookup "mcp-server-symbols")
(autoload 'mcp-server-symbols-search "mcp-server-symbols")
(autoload 'mcp-server-symbols-summary "mcp-server-symbols")

(mcp-server-declare-module)

;;;; Tools

(mcp-server-deftool describe-symbol (symbol type buffer manual)
  "Describe an Emacs Lisp function, variable or face as this Emacs has it: signature, docstring, keys, file, value."
  :title "Describe a symbol" :group help :effect read
  :more "Give type, or leave manual out."
  :arguments ((symbol string :required)
              (type (enum "function" "variable" "face"))
              (buffer string "Whose keys and local values count.")
              (manual boolean "Add its Info entry."))
  (pcase-let ((`(,found . ,kinds) (mcp-server-symbols-lookup symbol type)))
    (concat (mcp-server-tools-help--in-context buffer (lambda () (mcp-server-symbols-describe found kinds)))
            (and manual
                 (concat "\n\n"
                         (or (mcp-server-tools-help-info-symbol found) "No installed manual indexes it."))))))

(mcp-server-deftool search-symbols (pattern type in-docs limit)
  "Find Emacs Lisp commands, functions, variables and faces by name, best first."
  :title "Search symbols" :group help :effect read
  :arguments ((pattern string :required "Words in any order, or a regexp.")
              (type (enum "command" "function" "variable" "face" "all") :default "all")
              (in-docs boolean "Search docstrings too.")
              (limit integer :minimum 1 :default 40))
  (let* ((type (intern type))
         (symbols (mcp-server-symbols-search pattern type in-docs)))
    (mcp-server-json
     (list :symbols (vconcat (mapcar (lambda (symbol) (mcp-server-tools-help--entry symbol type))
                                     (seq-take symbols limit)))
           :total (length symbols)
           :truncated (mcp-server-bool (> (length symbols) limit))))))

(mcp-server-deftool get-source (symbol type)
  "Return the source of each definition of an Emacs Lisp symbol, with its path and line numbers."
  :title "Get a symbol's source" :group help :effect read
  :more "Give type, or read the path with read-buffer."
  :arguments ((symbol string :required)
              (type (enum "function" "variable" "face")))
  (pcase-let ((`(,found . ,kinds) (mcp-server-symbols-lookup symbol type)))
    (mcp-server-symbols-source-text found kinds)))

(mcp-server-deftool describe-keys (buffer file key command include-global)
  "Tell what a key runs in a buffer, or which keys run a command.  With neither, list the bindings by keymap, highest precedence first."
  :title "Describe keys" :group help :effect read
  :arguments (buffer file
                     (key string "Such as C-x C-f.")
                     (command string)
                     (include-global boolean "List the global keymap too."))
  (when (and key command)
    (mcp-server-fail "Give key or command, not both."))
  ;; Bindings are no part of a buffer's text, so the user may be in a shell.
  (with-current-buffer (if (mcp-server-target-named-p buffer file)
                           (mcp-server-target-buffer :buffer buffer :file file)
                         (mcp-server-user-buffer))
    (mcp-server-json
     `( :buffer ,(buffer-name) :mode ,major-mode
        ,@(cond (key (mcp-server-tools-help-keys-describe-key key))
                (command (mcp-server-tools-help-keys-describe-command command))
                (t (list :keymaps (mcp-server-tools-help-keys-describe-keymaps include-global))))))))

(mcp-server-deftool check-parens (buffer file text repair)
  "Check that the parentheses of a buffer, or of Emacs Lisp text, balance, and say where they do not.  Changes nothing."
  :title "Check parentheses" :group help :effect read
  :arguments (buffer file
                     (text string "Instead of a buffer.")
                     (repair boolean "Also return the Lisp as its indentation implies."))
  (when (and text (mcp-server-target-named-p buffer file))
    (mcp-server-fail "Give text or a buffer, not both."))
  (mcp-server-json
   (if text
       (mcp-server-tools-help--check-lisp text repair "text")
     (mcp-server-with-buffer (mcp-server-target-buffer :buffer buffer :file file)
       (if (derived-mode-p 'emacs-lisp-mode 'fundamental-mode)
           (mcp-server-tools-help--check-lisp (buffer-string) repair (buffer-name))
         (mcp-server-tools-help--check-by-syntax repair))))))

;;;; Symbols

(defun mcp-server-tools-help--in-context (name function)
  "Call FUNCTION in the buffer NAME, else where the user is if that may be read."
  (if (or name (mcp-server-policy-buffer-allowed-p (mcp-server-user-buffer) 'read))
      (with-current-buffer (mcp-server-target-buffer :buffer name) (funcall function))
    (with-temp-buffer (funcall function))))

(defun mcp-server-tools-help--entry (symbol type)
  "Return the entry for SYMBOL in a search for symbols of TYPE."
  (list :name (symbol-name symbol)
        :kinds (vconcat (and (commandp symbol) '(command)) (mcp-server-symbols-kinds symbol))
        :summary (mcp-server-symbols-summary symbol type)))

;;;; Parentheses

(defun mcp-server-tools-help--check-lisp (text repair label)
  "Return the verdict on the Lisp TEXT, and if REPAIR, its repair under LABEL."
  (let ((fault (mcp-server-parens-check text)))
    `( :balanced ,(mcp-server-bool (not fault)) ,@fault
       ,@(and repair (mcp-server-tools-help--repair text label)))))

(defun mcp-server-tools-help--repair (text label)
  "Return the fields that give the repair of TEXT, called LABEL."
  (let ((repaired (mcp-server-parens-repair text)))
    (cond ((mcp-server-parens-check repaired)
           (list :note "There is no repair: indentation does not tell where a string ends."))
          ((and mcp-server-max-result-chars (> (length repaired) (/ mcp-server-max-result-chars 2)))
           (list :diff (mcp-server-native-diff text repaired label)
                 :note "The repaired text is too long to return. The diff is all that changes."))
          (t (list :repaired repaired :diff (mcp-server-native-diff text repaired label))))))

(defun mcp-server-tools-help--check-by-syntax (repair)
  "Return the verdict on the current buffer by its mode's syntax.
REPAIR, which only Emacs Lisp allows, adds a note."
  (let ((fault (mcp-server-parens-check-by-syntax)))
    `( :balanced ,(mcp-server-bool (not fault)) ,@fault
       :note ,(and fault repair "Only Emacs Lisp can be repaired."))))

(provide 'mcp-server-tools-help)
;;; mcp-server-tools-help.el ends here
