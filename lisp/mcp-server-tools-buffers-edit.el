;;; mcp-server-tools-buffers-edit.el --- Tools that change, save and kill buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The writing half of the `buffers' group.  `mcp-server-change' keeps the rules
;; that they share.

;;; Code:

(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-change)
(require 'mcp-server-change-edits)
(require 'mcp-server-deftool)
(require 'mcp-server-drafts)
(require 'mcp-server-output)
(require 'mcp-server-parens)
(require 'mcp-server-permission)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-under-way)

(autoload 'mcp-server-change-preview "mcp-server-change-preview")
(add-hook 'mcp-server-permission-preview-functions #'mcp-server-change-preview)
(autoload 'mcp-server-tools-code-definition-edits "mcp-server-tools-code-definition")
(autoload 'mcp-server-tools-code-definition-rehearse "mcp-server-tools-code-definition")
(defvar mcp-server-change-preview-definitions-function)
(setq mcp-server-change-preview-definitions-function #'mcp-server-tools-code-definition-rehearse)

;;;; Changing text

(mcp-server-deftool edit-buffer (edits buffer file expected-tick save)
  "Replace text in a buffer or file: all edits, in order, or none; one undo step.
Each old_text must match exactly and once.  Returns the diff."
  :title "Edit a buffer" :group buffers :effect write
  :arguments ((edits (array (object (old-text string)
                                    (definition string "Replace this whole one, as Cart.total, and not old_text.")
                                    (new-text string :required)
                                    (replace-all boolean)
                                    (regexp boolean "Emacs syntax; \\1 in new_text.")))
                     :required)
              buffer file
              (expected-tick integer "Fail if changed since this tick.")
              (save boolean "Default: yes, unless it had unsaved changes." :tristate t))
  (let ((change (lambda (edits)
                  (mcp-server-tools-buffers-edit--change
                   (mcp-server-target-buffer :buffer buffer :file file :access 'write)
                   (lambda () (mcp-server-change-edits edits)) save expected-tick))))
    (if (mcp-server-change-edits-definitions-p edits)
        (mcp-server-tools-code-definition-edits buffer file edits expected-tick change)
      (funcall change edits))))

(mcp-server-deftool write-buffer (content buffer file mode expected-tick save)
  "Create a buffer or file, or replace all its text by the smallest change."
  :title "Write a buffer" :group buffers :effect destroy :idempotent t
  :arguments ((content string :required)
              buffer file
              (mode string "A major mode, such as org-mode.")
              (expected-tick integer "Fail if changed since this tick.")
              (save boolean "Default: yes, unless it had unsaved changes." :tristate t))
  (let* ((mode (and mode (not (equal mode "")) (mcp-server-tools-buffers-edit--major-mode mode)))
         (target (mcp-server-target-buffer :buffer buffer :file file :access 'write :create t)))
    (when (and (not expected-tick) (mcp-server-drafts-unseen-p target))
      (mcp-server-fail "The user has changed %s since you last saw it, and this would drop their \
text. Nothing was changed. Read it again, all of it, and pass its tick as expected_tick."
                       (buffer-name target)))
    (prog1 (mcp-server-tools-buffers-edit--change target (lambda () (mcp-server-text-rewrite content))
                                                  save expected-tick mode)
      (mcp-server-drafts-note-seen target)
      (mcp-server-target-keep target))))

(mcp-server-deftool insert-text (text buffer file line column expected-tick save)
  "Insert text at a line and column, or else at the buffer's point."
  :title "Insert text" :group buffers :effect write
  :arguments ((text string :required)
              buffer file
              (line integer "From 1; one past the last line appends." :minimum 1)
              (column integer "From 0." :minimum 0)
              (expected-tick integer)
              (save boolean "Default: yes, unless it had unsaved changes." :tristate t))
  (when (and column (not line))
    (mcp-server-fail "A column needs a line. Give both, or neither to insert at point."))
  (mcp-server-tools-buffers-edit--change
   (mcp-server-target-buffer :buffer buffer :file file :access 'write)
   (lambda ()
     (when line (mcp-server-tools-buffers-edit--go-to line column))
     (when (mcp-server-policy-inside-secret-p (point))
       (mcp-server-fail "That place is inside a withheld secret. Insert before or after it."))
     (insert (mcp-server-text-for-buffer text)))
   save expected-tick))

(defun mcp-server-tools-buffers-edit--go-to (line column)
  "Go to LINE and COLUMN, ending the last line if LINE is the one after it."
  (goto-char (point-max))
  (when (and (not (bolp)) (= line (1+ (line-number-at-pos))))
    (insert "\n"))
  (goto-char (mcp-server-target-position line column)))

(defun mcp-server-tools-buffers-edit--change (buffer thunk save expected-tick &optional mode)
  "Change BUFFER with THUNK, put it in MODE if given, and return the result.
SAVE and EXPECTED-TICK are as for `mcp-server-change'."
  (let* ((was-balanced (not (mcp-server-tools-buffers-edit--parens-fault buffer)))
         (result (mcp-server-change buffer thunk :save save :expected-tick expected-tick))
         (warnings (delq nil (list (plist-get result :warning)
                                   (and mode (mcp-server-tools-buffers-edit--set-mode buffer mode))
                                   (mcp-server-tools-buffers-edit--parens-warning buffer was-balanced)))))
    (mcp-server-json
     (list :buffer (buffer-name buffer)
           :tick (mcp-server-target-tick buffer)
           :saved (plist-get result :saved)
           :warning (and warnings (mapconcat #'identity warnings "\n"))
           :diff (mcp-server-change-shorten-diff (plist-get result :diff))))))

(defun mcp-server-tools-buffers-edit--set-mode (buffer mode)
  "Put BUFFER in the major MODE.  Return nil, or a warning if that failed."
  (with-current-buffer buffer
    (condition-case failure
        (ignore (unless (eq mode major-mode) (funcall mode)))
      (error (format "The text is written, but %s failed: %s"
                     mode (mcp-server-output-error failure))))))

(defun mcp-server-tools-buffers-edit--parens-warning (buffer was-balanced)
  "Return a warning if BUFFER, which perhaps WAS-BALANCED, has unbalanced Lisp."
  (when-let* ((fault (mcp-server-tools-buffers-edit--parens-fault buffer)))
    (format "The parentheses are %s unbalanced, at line %d, column %d: %s"
            (if was-balanced "now" "still") (plist-get fault :line)
            (plist-get fault :column) (plist-get fault :message))))

(defun mcp-server-tools-buffers-edit--parens-fault (buffer)
  "Return where the parentheses go wrong if BUFFER has Lisp in it, or nil."
  (mcp-server-with-buffer buffer
    (cond ((or (derived-mode-p 'emacs-lisp-mode) (eq major-mode 'lisp-data-mode))
           (mcp-server-parens-check (buffer-substring-no-properties (point-min) (point-max))))
          ;; Other dialects have other literals, which their modes know.
          ((derived-mode-p 'lisp-data-mode 'scheme-mode 'clojure-mode 'racket-mode 'fennel-mode)
           (mcp-server-parens-check-by-syntax)))))

(defun mcp-server-tools-buffers-edit--major-mode (name)
  "Return the major mode for editing text that NAME names, or fail.
Calling any other function by a client's word would be evaluation."
  (let ((mode (intern-soft (if (string-suffix-p "-mode" name) name (concat name "-mode")))))
    (when (and (commandp mode) (autoloadp (symbol-function mode)))
      (autoload-do-load (symbol-function mode) mode))
    (unless (and (commandp mode)
                 (not (eq (get mode 'mode-class) 'special))
                 (or (memq mode '(fundamental-mode diff-mode))
                     (seq-some (lambda (parent) (provided-mode-derived-p mode parent))
                               '(text-mode prog-mode conf-mode))))
      (mcp-server-fail "%s is not a major mode for editing text here. \
Try one such as text-mode, org-mode or python-mode, or leave mode out." name))
    mode))

;;;; Saving and killing

(mcp-server-deftool save-buffer (buffer file on-conflict)
  "Save a buffer.
If its file changed too, fail with the diff, or as on_conflict says,
drop one version with the user's permission."
  :title "Save a buffer" :group buffers :effect destroy :idempotent t
  :arguments (buffer file (on-conflict (enum "error" "keep-buffer" "keep-disk") :default "error"))
  (with-current-buffer (mcp-server-target-buffer :buffer buffer :file file :access 'write)
    (let* ((path (buffer-file-name (buffer-base-buffer)))
           (drop (and (not (equal on-conflict "error")) (mcp-server-change-conflict) on-conflict))
           (warning
            (pcase drop
              ("keep-disk"
               (mcp-server-tools-buffers-edit--ask 'discard-changes path "Drop the unsaved changes to %s")
               (mcp-server-drafts-give-up (mcp-server-target-base (current-buffer)))
               (ignore (mcp-server-target-revert (current-buffer))))
              ("keep-buffer"
               (mcp-server-tools-buffers-edit--ask 'overwrite-file path
                                                   "Overwrite %s, which has changed on disk")
               (mcp-server-change-save (current-buffer) t))
              (_ (mcp-server-change-save (current-buffer))))))
      (mcp-server-json (list :buffer (buffer-name) :file path :tick (mcp-server-target-tick)
                             :saved (mcp-server-bool (not (equal drop "keep-disk")))
                             :reverted (equal drop "keep-disk")
                             :warning warning)))))

(mcp-server-deftool kill-buffer (buffer file discard-changes)
  "Close a buffer."
  :title "Kill a buffer" :group buffers :effect destroy
  :arguments (buffer file
                     (discard-changes boolean "Drop unsaved text or a live process; asks the user."))
  (with-current-buffer (mcp-server-target-find :buffer buffer :file file :access 'write)
    (let ((name (buffer-name)))
      (when-let* ((loss (mcp-server-tools-buffers-edit--loss)))
        (unless discard-changes
          (mcp-server-fail "%s has %s. %set discard_changes, which asks the user." name loss
                           (if (buffer-file-name) "Use save-buffer first, or s" "S")))
        (mcp-server-tools-buffers-edit--ask 'discard-changes (or buffer-file-name name)
                                            (concat "Kill %s, which has " loss))
        (mcp-server-drafts-give-up (current-buffer)))
      (mcp-server-target-leave-view)
      (unless (mcp-server-tools-buffers-edit--kill)
        (mcp-server-fail "A hook of the user's keeps %s from being killed. Leave it open." name))
      (format "Killed %s." name))))

(defun mcp-server-tools-buffers-edit--ask (operation name description)
  "Return if the user permits OPERATION on NAME, which goes into DESCRIPTION."
  (mcp-server-permission-require operation name (format description name)))

(defun mcp-server-tools-buffers-edit--loss ()
  "Return what killing the current buffer would lose, in words, or nil."
  (let ((unsaved (or (and (buffer-modified-p) (or buffer-file-name buffer-offer-save))
                     (mcp-server-drafts-p (current-buffer))))
        (process (process-live-p (get-buffer-process (current-buffer)))))
    (cond ((and unsaved process) "unsaved changes and a live process")
          (unsaved "unsaved changes")
          (process "a live process")
          ((mcp-server-under-way-open-edits (current-buffer)) "a block that is being edited in another buffer")
          ((and buffer-file-name (> (buffer-size) 0) (mcp-server-target-deleted-p (current-buffer)))
           "the only copy of a deleted file"))))

(defun mcp-server-tools-buffers-edit--kill ()
  "Kill the current buffer, whose losses are agreed.  Return nil if a hook objects."
  (let ((buffer (current-buffer))
        (modified (buffer-modified-p))
        (kill-buffer-query-functions
         (remq #'process-kill-buffer-query-function kill-buffer-query-functions)))
    ;; An indirect buffer shares the flag with its base, which lives on.
    (unless (buffer-base-buffer)
      (restore-buffer-modified-p nil))
    (unwind-protect
        (kill-buffer)
      (when (buffer-live-p buffer)
        (with-current-buffer buffer (restore-buffer-modified-p modified))))))

(provide 'mcp-server-tools-buffers-edit)
;;; mcp-server-tools-buffers-edit.el ends here
