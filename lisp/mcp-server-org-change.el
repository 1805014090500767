;;; mcp-server-org-change.el --- Run Org's commands as one change  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Org's commands expect a user: they fill the kill ring, set bookmarks
;; and leave their log entries for the command loop to finish.  Here
;; they run inside `mcp-server-change' with none of that, and the result
;; is refused if it holds new code that Emacs would run by itself.

;;; Code:

(require 'org-clock)
(require 'org-id)
(require 'mcp-server-change)
(require 'mcp-server-org)
(require 'mcp-server-org-node)
(require 'mcp-server-org-save)
(require 'mcp-server-org-text)

(declare-function org-roam-file-p "ext:org-roam")
(declare-function org-roam-db-clear-file "ext:org-roam-db")
(declare-function org-roam-db-update-file "ext:org-roam-db")

(defvar org-log-setup)
(defvar org-roam-db-update-on-save)

(defvar mcp-server-org-change--log nil
  "The log entries that Org has asked for and not yet written, newest first.
Each is (MARKER PURPOSE STATE PREVIOUS-STATE EXTRA).")

(defun mcp-server-org-change (buffers save function)
  "Call FUNCTION to change BUFFERS, all or nothing, and return its plist.
They are saved in order, as the client's SAVE and the user's option say.
The plist gains what became of that."
  (let* ((buffers (delete-dups (remq nil buffers)))
         (save (mcp-server-org-save-choice save))
         (due (seq-filter (lambda (buffer) (mcp-server-org-save-due-p buffer save)) buffers))
         (org-roam-db-update-on-save nil)
         (change (mcp-server-org-save-attempt
                  (lambda ()
                    (mcp-server-change
                     buffers (lambda () (mcp-server-org-change--guarded buffers due function))
                     :save save))))
         (unsaved (seq-filter #'buffer-modified-p (seq-difference buffers due))))
    (mcp-server-org-change--index due)
    (append (plist-get change :value)
            (list :saved (plist-get change :saved)
                  :unsaved_files (and unsaved (vconcat (mapcar #'buffer-file-name unsaved)))
                  :warning (plist-get change :warning)))))

(defun mcp-server-org-change-id ()
  "Return the id of the node at point, or `:null'; add one if the user wants."
  (when mcp-server-emacs-tools-org-auto-id (mcp-server-org-change-close-inline-task))
  (or (org-id-get nil mcp-server-emacs-tools-org-auto-id) :null))

(defun mcp-server-org-change-close-inline-task ()
  "Give the inline task at point, if any, the END that drawers and text need."
  (when (and (mcp-server-org-node-inline-p) (not (mcp-server-org-node-inline-end)))
    (save-excursion
      (let ((stars (progn (forward-line 0) (looking-at "\\*+") (match-string 0))))
        (org-end-of-meta-data)
        (when (bolp) (backward-char))
        (insert "\n" stars " END")))))

(defun mcp-server-org-change--guarded (buffers due function)
  "Call FUNCTION to change BUFFERS, if those that are DUE can then be saved."
  ;; Undoing the text would not undo a clock or a hook.
  (mapc #'mcp-server-change-check-save due)
  (mcp-server-org-crypt-guard
   buffers (lambda () (mcp-server-org-change--unattended buffers function))))

(defun mcp-server-org-change--unattended (buffers function)
  "Call FUNCTION, in which Org changes BUFFERS and leaves the user's state alone."
  (let ((kill-ring (list "")) (kill-ring-yank-pointer nil)
        (interprogram-cut-function nil) (interprogram-paste-function nil)
        (org-subtree-clip nil) (org-subtree-clip-folded nil)
        (this-command nil) (last-command nil) (current-prefix-arg nil)
        (transient-mark-mode nil) (org-ignore-region t)
        (org-bookmark-names-plist nil)
        (org-log-setup nil) (org-log-note-how nil) (org-log-post-message nil)
        (org-note-abort nil)
        (org-clock-auto-clock-resolution nil) (org-clock-leftover-time nil)
        (inhibit-message t)
        (mcp-server-org-change--log nil))
    (cl-letf (((symbol-function 'org-add-log-setup) #'mcp-server-org-change--queue-log))
      (unwind-protect
          (progn (add-hook 'after-change-functions #'mcp-server-org-change--end-insertion)
                 (prog1 (mcp-server-org-save-holding buffers function)
                   (mcp-server-org-change-write-log)))
        (remove-hook 'after-change-functions #'mcp-server-org-change--end-insertion)))))

(defun mcp-server-org-change--end-insertion (&rest _)
  "Keep Emacs from joining the next insertion to the last one in the undo list.
Org pastes with `combine-change-calls', whose record then cannot be undone."
  (when (and (consp buffer-undo-list) (integerp (car-safe (car buffer-undo-list))))
    (push (point) buffer-undo-list)))

(defun mcp-server-org-change--index (buffers)
  "Bring org-roam's database up to date with the saved BUFFERS."
  (when (featurep 'org-roam)
    ;; The change is made and saved; it must not be reported as failed.
    (with-demoted-errors "Could not update org-roam's database: %S"
      (let ((files (cl-loop for buffer in buffers
                            for file = (buffer-file-name buffer)
                            when (and (org-roam-file-p file) (file-exists-p file)
                                      ;; org-roam reads the buffer, and its database is a file.
                                      (not (with-current-buffer buffer
                                             (mcp-server-policy-withheld-spans))))
                            collect file)))
        ;; A note that has moved must leave its old file's rows first.
        (mapc #'org-roam-db-clear-file files)
        (mapc #'org-roam-db-update-file files)))))

;;;; The log

(defun mcp-server-org-change-write-log (&optional note)
  "Write the log entries that Org has asked for; the first one gets NOTE.
With none waiting, NOTE is a note of its own for the heading at point."
  (when (and note (not mcp-server-org-change--log))
    (mcp-server-org-change--queue-log 'note))
  (setq org-log-setup nil)
  (dolist (entry (nreverse (cl-shiftf mcp-server-org-change--log nil)))
    (mcp-server-org-change--store-note entry (cl-shiftf note nil))))

(defun mcp-server-org-change-log-waiting-p ()
  "Return non-nil if Org has asked for a log entry that is not written yet."
  (consp mcp-server-org-change--log))

(defun mcp-server-org-change--queue-log (&optional purpose state previous _how extra)
  "Stand in for `org-add-log-setup', given PURPOSE, STATE, PREVIOUS and EXTRA."
  (push (list (point-marker) purpose state previous extra) mcp-server-org-change--log)
  (setq org-log-setup t))

(defun mcp-server-org-change--store-note (entry note)
  "Write the log ENTRY with the text NOTE, as if the user had typed it."
  (pcase-let* ((`(,marker ,purpose ,state ,previous ,extra) entry)
               (text (mcp-server-org-text-escape
                      (replace-regexp-in-string ; Two blank lines would end the note.
                       "\r?\n\\(?:[ \t]*\r?\n\\)+" "\n\n"
                       (mcp-server-org-text-trim (or note "")))
                      nil 'drawer)))
    (let ((org-log-note-marker marker)
          (org-log-note-purpose purpose)
          (org-log-note-state state)
          (org-log-note-previous-state previous)
          (org-log-note-effective-time (org-current-effective-time))
          (org-log-note-window-configuration (current-window-configuration))
          (org-log-note-return-to (point-marker))
          ;; org-crypt takes all that follows this drawer for the secret.
          (org-log-into-drawer (if (mcp-server-org-at marker (mcp-server-org-crypt-entry-p))
                                   t
                                 org-log-into-drawer))
          (beginning (symbol-function 'org-log-beginning)))
      (with-temp-buffer
        ;; Org drops leading comment lines, taking them for its own help.
        (insert (or extra "") (if (string-prefix-p "# " text) " " "") text)
        (cl-letf (((symbol-function 'org-log-beginning)
                   (lambda (&optional create)
                     (mcp-server-org-change--open-line (funcall beginning create)))))
          (org-store-log-note))))))

(defun mcp-server-org-change--open-line (position)
  "Return POSITION, where a note is to go, with no text after it on its line.
Org takes a line that starts with an ideographic space, say, for an empty one."
  (save-excursion
    (goto-char position)
    (when (and (looking-at-p "^[ \t]*[^ \t\n]") (not (looking-at-p "[ \t]*\\S-")))
      (insert "\n")))
  position)

(provide 'mcp-server-org-change)
;;; mcp-server-org-change.el ends here
