;;; mcp-server-tools-help-lookup.el --- Look up keys and Info manuals  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The work of `describe-keys', and of the resources for manuals.

;;; Code:

(require 'info)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-symbols)

;;;; What keys do in a buffer

;; All functions look at the keymaps that are active at point in the current
;; buffer.  They load no library, and show no keyboard macro's keys, which may
;; spell a password.

(defconst mcp-server-tools-help-lookup--keys-longest 8
  "Most events in a key that is listed; keymaps can contain one another.")

;;;;; Interface

(defun mcp-server-tools-help-keys-describe-key (description)
  "Return a plist about what the key with DESCRIPTION does."
  (let* ((typed (mcp-server-tools-help-lookup--keys-parse description))
         (key (mcp-server-tools-help-lookup--keys-translate typed))
         (binding (key-binding key t))
         (unmapped (key-binding key t t))
         (sources (mcp-server-tools-help-lookup--keys-sources key)))
    `( :key ,(key-description typed)
       :translated_to ,(and (not (equal key typed)) (key-description key))
       :bound ,(mcp-server-bool (and binding (not (eq binding 'undefined))))
       :command ,(and binding (mcp-server-tools-help-lookup--keys-name binding))
       :summary ,(and (symbolp binding) (commandp binding) (mcp-server-symbols-summary binding))
       :remapped_from ,(and (symbolp unmapped) (not (eq binding unmapped)) unmapped)
       :keymap ,(plist-get (car sources) :keymap)
       ,@(if (mcp-server-tools-help-lookup--keys-prefix-p binding)
             (list :keymaps (mcp-server-tools-help-keys-describe-keymaps t key))
           (list :shadows (vconcat (cdr sources)))))))

(defun mcp-server-tools-help-keys-describe-command (name)
  "Return a plist about the keys that run the command called NAME."
  (let ((command (car (mcp-server-symbols-lookup name "function"))))
    (unless (commandp command)
      (mcp-server-fail "%s is no command, so no key runs it. See describe-symbol." name))
    (list :command name
          :keys (vconcat (mcp-server-symbols-keys command))
          :remapped_to (command-remapping command)
          :summary (mcp-server-symbols-summary command))))

(defun mcp-server-tools-help-keys-describe-keymaps (include-global &optional prefix)
  "Return the bindings of each active keymap, in order of precedence.
Leave the global one out unless INCLUDE-GLOBAL.  With PREFIX, a vector, return
only the keys that start with it."
  (vconcat
   (mapcan (pcase-lambda (`(,name . ,keymap))
             (when-let* (((or include-global (not (eq keymap (current-global-map)))))
                         (part (if prefix (lookup-key keymap prefix) keymap))
                         ((mcp-server-tools-help-lookup--keys-prefix-p part))
                         (bindings (mcp-server-tools-help-lookup--keys-bindings part prefix nil)))
               (list (list :name name :bindings bindings))))
           (mcp-server-tools-help-lookup--keys-active))))

;;;;; One key

(defun mcp-server-tools-help-lookup--keys-parse (description)
  "Return the key sequence, a vector, that DESCRIPTION names."
  ;; In a keyboard macro, which is what `kbd' reads, 99*x repeats a key.
  (let ((key (and (< (length description) 100)
                  (not (string-match-p "[0-9]\\*[^ ]" description))
                  (ignore-errors (read-kbd-macro description t)))))
    (if (> (length key) 0)
        key
      (mcp-server-fail "%S is no key. Write it as Emacs does: C-x C-f, M-RET, <f5>." description))))

(defun mcp-server-tools-help-lookup--keys-translate (key)
  "Return what Emacs looks up for KEY: if unbound, <return> falls back to RET."
  (let* ((last (substring key -1))
         (with-last (lambda (keymap)
                      (let ((replacement (lookup-key keymap last)))
                        (and (arrayp replacement) (vconcat (substring key 0 -1) replacement))))))
    (or (funcall with-last key-translation-map)
        (and (not (key-binding key)) (funcall with-last local-function-key-map))
        key)))

(defun mcp-server-tools-help-lookup--keys-sources (key)
  "Return the bindings of KEY in each active keymap, the winner first."
  (mapcan (pcase-lambda (`(,name . ,keymap))
            (let ((binding (lookup-key keymap key t)))
              (and binding (not (numberp binding))
                   (list (list :keymap name :command (mcp-server-tools-help-lookup--keys-name binding))))))
          (mcp-server-tools-help-lookup--keys-active)))

(defun mcp-server-tools-help-lookup--keys-name (binding)
  "Return a name for BINDING."
  (cond ((symbolp binding) (symbol-name binding))
        ((keymapp binding) "prefix key")
        ((or (stringp binding) (vectorp binding)) "keyboard macro")
        (t "anonymous command")))

(defun mcp-server-tools-help-lookup--keys-prefix-p (binding)
  "Return non-nil if BINDING is a keymap that has been loaded."
  (and (keymapp binding) (not (autoloadp (indirect-function binding)))))

;;;;; Whole keymaps

(defun mcp-server-tools-help-lookup--keys-active ()
  "Return the active keymaps as (NAME . KEYMAP), in order of precedence."
  (let ((entries (mapcar (lambda (keymap) (cons nil keymap))
                         (seq-uniq (current-active-maps t (point)) #'eq))))
    (mapatoms (lambda (symbol)
                (when-let* (((boundp symbol))
                            ((consp (symbol-value symbol)))
                            (entry (rassq (symbol-value symbol) entries))
                            ((string-suffix-p "map" (symbol-name symbol)))
                            ((eq symbol (indirect-variable symbol))))
                  (setcar entry (symbol-name symbol)))))
    (dolist (entry entries entries)
      (unless (car entry)
        (setcar entry (mcp-server-tools-help-lookup--keys-role (cdr entry)))))))

(defun mcp-server-tools-help-lookup--keys-role (keymap)
  "Return a name for the active KEYMAP, which no variable holds."
  (cond ((eq keymap (current-local-map)) (format "%s (local)" major-mode))
        ((eq keymap (get-char-property (point) 'keymap)) "text at point")
        (t (format "%s" (or (car (rassq keymap minor-mode-overriding-map-alist))
                            (car (rassq keymap minor-mode-map-alist))
                            "unnamed")))))

(defun mcp-server-tools-help-lookup--keys-bindings (keymap prefix ancestors)
  "Return (KEY . COMMAND) for all of KEYMAP, reached by PREFIX through ANCESTORS."
  (mapcan (lambda (event)
            (let ((key (vconcat prefix (list event)))
                  (binding (lookup-key keymap (vector event))))
              (cond ((memq binding '(nil undefined self-insert-command)) nil)
                    ((not (mcp-server-tools-help-lookup--keys-prefix-p binding))
                     (list (cons (key-description key) (mcp-server-tools-help-lookup--keys-name binding))))
                    ((and (< (length key) mcp-server-tools-help-lookup--keys-longest)
                          (not (memq (indirect-function binding) (cons keymap ancestors))))
                     (mcp-server-tools-help-lookup--keys-bindings (indirect-function binding) key
                                                                  (cons keymap ancestors))))))
          (mcp-server-tools-help-lookup--keys-events keymap)))

(defun mcp-server-tools-help-lookup--keys-events (keymap)
  "Return the keyboard events that KEYMAP and its parents bind, in order."
  (let (events)
    (map-keymap (lambda (event _)
                  (cond ((consp event)
                         ;; A wide range stands for all text, not for keys to list.
                         (when (< (- (cdr event) (car event)) 128)
                           (setq events (nconc (number-sequence (car event) (cdr event)) events))))
                        ((not (memq event mcp-server-symbols-not-keys)) (push event events))))
                keymap)
    (seq-sort-by (lambda (event) (key-description (vector event))) #'string< (delete-dups events))))

;;;; Reading Info manuals

;; Manuals are read in a buffer of their own, so the user's *info* buffer and
;; history stay as they are.  A manual is named, never given as a path.

;;;;; Interface

(defun mcp-server-tools-help-info-manuals ()
  "Return the names of the installed manuals."
  (info-initialize)
  (let ((suffix "\\.info\\(?:\\.[a-z0-9]+\\)?\\'"))
    (sort (delete-dups
           (mapcan (lambda (directory)
                     (mapcar (lambda (file) (replace-regexp-in-string suffix "" file))
                             (directory-files directory nil suffix)))
                   (seq-filter #'file-directory-p
                               (append Info-directory-list Info-additional-directory-list))))
          #'string<)))

(defun mcp-server-tools-help-info-nodes (manual)
  "Return the names of the nodes of MANUAL, or nil if there is no such manual."
  (mcp-server-tools-help-lookup--info-visit
   manual "Top" (lambda () (remove "*" (reverse (mapcar #'car (Info-build-node-completions)))))))

(defun mcp-server-tools-help-info-node (manual node)
  "Return the text of NODE in MANUAL, or nil if there is none."
  (mcp-server-tools-help-lookup--info-visit manual node
                                            (lambda ()
                                              (mcp-server-tools-help-lookup--info-text (point-min)
                                                                                       (point-max)))))

(defun mcp-server-tools-help-info-symbol (symbol)
  "Return what the first manual that indexes SYMBOL says about it, or nil."
  (let ((name (symbol-name symbol)))
    (seq-some (lambda (manual)
                (mcp-server-tools-help-lookup--info-visit manual "Top"
                                                          (lambda ()
                                                            (mcp-server-tools-help-lookup--info-entry
                                                             manual name))))
              (delete-dups (list "elisp" "emacs" (car (split-string name "-")))))))

;;;;; Internals

(defun mcp-server-tools-help-lookup--info-visit (manual node function)
  "Call FUNCTION in a buffer that shows NODE of MANUAL, if there is such a node."
  (when (and (string-match-p "\\`[[:alnum:]][[:alnum:]_+.-]*\\'" manual) (not (equal node "*")))
    ;; Not `with-temp-buffer': Info needs `kill-buffer-hook' to drop its tag table.
    (let ((buffer (generate-new-buffer " *mcp-server-info*"))
          (Info-fontify-maximum-menu-size nil)
          (Info-history-list nil)
          (Info-selection-hook nil)
          (inhibit-message t)
          (message-log-max nil))
      (unwind-protect
          (with-current-buffer buffer
            (delay-mode-hooks (Info-mode))
            (and (Info-find-file manual t)
                 (ignore-error user-error (Info-find-node manual node t) t)
                 (funcall function)))
        (kill-buffer buffer)))))

(defun mcp-server-tools-help-lookup--info-entry (manual name)
  "Return the entry for NAME in MANUAL, which the current buffer shows, or nil."
  (when-let* ((node (seq-some (lambda (index) (mcp-server-tools-help-lookup--info-look-up manual index name))
                              (Info-index-nodes))))
    (Info-find-node manual node t)
    (goto-char (point-min))
    (format "From (%s) %s:\n\n%s" manual node
            (if (re-search-forward (format "^ +-- [^:\n]+: %s\\( \\|$\\)" (regexp-quote name)) nil t)
                (mcp-server-tools-help-lookup--info-definition)
              (mcp-server-tools-help-lookup--info-text (line-beginning-position 2) (point-max))))))

(defun mcp-server-tools-help-lookup--info-look-up (manual index name)
  "Return the node that the node INDEX of MANUAL gives for NAME, or nil."
  (Info-find-node manual index t)
  (goto-char (point-min))
  (let ((case-fold-search nil))
    (and (re-search-forward (format "^\\* %s: +\\(.*\\)\\.\\(?: *(line.*\\)?$" (regexp-quote name)) nil t)
         (match-string-no-properties 1))))

(defun mcp-server-tools-help-lookup--info-definition ()
  "Return the definition on whose heading point is."
  (let ((start (line-beginning-position)))
    ;; Its paragraphs are indented by five columns, and other text by fewer.
    (mcp-server-tools-help-lookup--info-text start (if (re-search-forward "\n\n \\{0,4\\}[^ \n]" nil t)
                                                       (match-beginning 0)
                                                     (point-max)))))

(defun mcp-server-tools-help-lookup--info-text (start end)
  "Return the text from START to END, without Info's hidden markup."
  (string-trim (replace-regexp-in-string "\0\b\\[[^\0]*\0\b\\]" "" (buffer-substring-no-properties start end))
               "\n+"))

(provide 'mcp-server-tools-help-lookup)
;;; mcp-server-tools-help-lookup.el ends here
