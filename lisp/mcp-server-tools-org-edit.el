;;; mcp-server-tools-org-edit.el --- Change an Org node with Org's own commands  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each call is one change, and the first part makes Org's commands fit for
;; that.

;;; Code:

(require 'org-clock)
(require 'org-duration)
(require 'org-id)
(require 'mcp-server-change)
(require 'mcp-server-drafts)
(require 'mcp-server-tools-org-files)
(require 'mcp-server-tools-org-node)
(require 'mcp-server-tools-org-syntax)

(declare-function org-roam-file-p "ext:org-roam")
(declare-function org-roam-db-clear-file "ext:org-roam-db")
(declare-function org-roam-db-update-file "ext:org-roam-db")
(defvar org-log-setup)
(defvar org-roam-db-update-on-save)
(defvar org-blocked-by-checkboxes)

;;;; Run Org's commands as one change

;; Org's commands expect a user: they fill the kill ring, set bookmarks
;; and leave their log entries for the command loop to finish.  Here
;; they run inside `mcp-server-change' with none of that, and the result
;; is refused if it holds new code that Emacs would run by itself.

(defvar mcp-server-tools-org-edit--change-log nil
  "The log entries that Org has asked for and not yet written, newest first.
Each is (MARKER PURPOSE STATE PREVIOUS-STATE EXTRA).")

(defun mcp-server-tools-org-change (buffers save function)
  "Call FUNCTION to change BUFFERS, all or nothing, and return its plist.
They are saved in order, as the client's SAVE and the user's option say.
The plist gains what became of that."
  (let* ((buffers (delete-dups (remq nil buffers)))
         (save (mcp-server-tools-org-save-choice save))
         (due (seq-filter (lambda (buffer) (mcp-server-tools-org-save-due-p buffer save)) buffers))
         (org-roam-db-update-on-save nil)
         (change (mcp-server-tools-org-save-attempt
                  (lambda ()
                    (mcp-server-change
                     buffers (lambda () (mcp-server-tools-org-edit--change-guarded buffers due function))
                     :save save))))
         (unsaved (seq-filter #'buffer-modified-p (seq-difference buffers due))))
    (mcp-server-tools-org-edit--change-index due)
    (append (plist-get change :value)
            (list :saved (plist-get change :saved)
                  :unsaved_files (and unsaved (vconcat (mapcar #'buffer-file-name unsaved)))
                  :warning (plist-get change :warning)))))

(defun mcp-server-tools-org-change-id ()
  "Return the id of the node at point, or `:null'; add one if the user wants."
  (when mcp-server-emacs-tools-org-auto-id (mcp-server-tools-org-edit--change-close-inline-task))
  (or (org-id-get nil mcp-server-emacs-tools-org-auto-id) :null))

(defun mcp-server-tools-org-edit--change-close-inline-task ()
  "Give the inline task at point, if any, the END that drawers and text need."
  (when (and (mcp-server-tools-org-node-inline-p) (not (mcp-server-tools-org-node-inline-end)))
    (save-excursion
      (let ((stars (progn (forward-line 0) (looking-at "\\*+") (match-string 0))))
        (org-end-of-meta-data)
        (when (bolp) (backward-char))
        (insert "\n" stars " END")))))

(defun mcp-server-tools-org-edit--change-guarded (buffers due function)
  "Call FUNCTION to change BUFFERS, if those that are DUE can then be saved."
  ;; Undoing the text would not undo a clock or a hook.
  (mapc #'mcp-server-change-check-save due)
  (mcp-server-tools-org-crypt-guard
   buffers (lambda () (mcp-server-tools-org-edit--change-unattended buffers function))))

(defun mcp-server-tools-org-edit--change-unattended (buffers function)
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
        (mcp-server-tools-org-edit--change-log nil))
    ;; Org's variables hold one waiting entry, and one change can ask for several.
    (cl-letf (((symbol-function 'org-add-log-setup) #'mcp-server-tools-org-edit--change-queue-log))
      (unwind-protect
          (progn (add-hook 'after-change-functions #'mcp-server-tools-org-edit--change-end-insertion)
                 (prog1 (mcp-server-tools-org-save-holding buffers function)
                   (mcp-server-tools-org-change-write-log)))
        (remove-hook 'after-change-functions #'mcp-server-tools-org-edit--change-end-insertion)))))

(defun mcp-server-tools-org-edit--change-end-insertion (&rest _)
  "Keep Emacs from joining the next insertion to the last one in the undo list.
Org pastes with `combine-change-calls', whose record then cannot be undone."
  (when (and (consp buffer-undo-list) (integerp (car-safe (car buffer-undo-list))))
    (push (point) buffer-undo-list)))

(defun mcp-server-tools-org-edit--change-index (buffers)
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

;;;;; The log

(defun mcp-server-tools-org-change-write-log (&optional note)
  "Write the log entries that Org has asked for; the first one gets NOTE.
With none waiting, NOTE is a note of its own for the heading at point."
  (when (and note (not mcp-server-tools-org-edit--change-log))
    (mcp-server-tools-org-edit--change-queue-log 'note))
  (setq org-log-setup nil)
  (dolist (entry (nreverse (cl-shiftf mcp-server-tools-org-edit--change-log nil)))
    (mcp-server-tools-org-edit--change-store-note entry (cl-shiftf note nil))))

(defun mcp-server-tools-org-edit--change-log-waiting-p ()
  "Return non-nil if Org has asked for a log entry that is not written yet."
  (consp mcp-server-tools-org-edit--change-log))

(defun mcp-server-tools-org-edit--change-queue-log (&optional purpose state previous _how extra)
  "Stand in for `org-add-log-setup', given PURPOSE, STATE, PREVIOUS and EXTRA."
  (push (list (point-marker) purpose state previous extra) mcp-server-tools-org-edit--change-log)
  (setq org-log-setup t))

(defun mcp-server-tools-org-edit--change-store-note (entry note)
  "Write the log ENTRY with the text NOTE, as if the user had typed it."
  (pcase-let* ((`(,marker ,purpose ,state ,previous ,extra) entry)
               (text (mcp-server-tools-org-text-escape
                      (replace-regexp-in-string ; Two blank lines would end the note.
                       "\r?\n\\(?:[ \t]*\r?\n\\)+" "\n\n"
                       (mcp-server-tools-org-text-trim (or note "")))
                      nil 'drawer)))
    (let ((org-log-note-marker marker)
          (org-log-note-purpose purpose)
          (org-log-note-state state)
          (org-log-note-previous-state previous)
          (org-log-note-effective-time (org-current-effective-time))
          (org-log-note-window-configuration (current-window-configuration))
          (org-log-note-return-to (point-marker))
          ;; org-crypt takes all that follows this drawer for the secret.
          (org-log-into-drawer (if (mcp-server-tools-org-at marker (mcp-server-tools-org-crypt-entry-p))
                                   t
                                 org-log-into-drawer))
          (beginning (symbol-function 'org-log-beginning)))
      (with-temp-buffer
        ;; Org drops leading comment lines, taking them for its own help.
        (insert (or extra "") (if (string-prefix-p "# " text) " " "") text)
        ;; No hook runs between finding the place and writing there, and Org
        ;; would skip a line that was opened beforehand.
        (cl-letf (((symbol-function 'org-log-beginning)
                   (lambda (&optional create)
                     (mcp-server-tools-org-edit--change-open-line (funcall beginning create)))))
          (org-store-log-note))))))

(defun mcp-server-tools-org-edit--change-open-line (position)
  "Return POSITION, where a note is to go, with no text after it on its line.
Org takes a line that starts with an ideographic space, say, for an empty one."
  (save-excursion
    (goto-char position)
    (when (and (looking-at-p "^[ \t]*[^ \t\n]") (not (looking-at-p "[ \t]*\\S-")))
      (insert "\n")))
  position)

;;;; Change the fields of an Org node

;; Each field is set with Org's own command, so that logging, repeaters
;; and blockers hold.  Point is at the start of the node.

(defconst mcp-server-tools-org-edit--code-property-regexp
  "\\`\\(?:header-args\\|\\(?:trigger\\|blocker\\)\\+?\\'\\)"
  "Names of the properties whose values Org or an extension evaluates.")

(defconst mcp-server-tools-org-edit--reported
  '(:title :todo_state :priority :tags :properties :scheduled :deadline :body)
  "The fields that `changed' can name.")

;;;;; The tool

(defun mcp-server-tools-org-update-node (name fields clear save)
  "Set the plist FIELDS on the node that the plist NAME names.
CLEAR has the JSON names of the fields to empty.  SAVE is the client's."
  (dolist (field (seq-uniq clear))
    (let ((key (intern (concat ":" (string-replace "_" "-" field)))))
      (when (plist-get fields key)
        (mcp-server-fail "%s is both given and in clear; leave one of them out" field))
      (setq fields (plist-put fields key :clear))))
  (unless (mcp-server-tools-org-given-p fields)
    (mcp-server-fail "Nothing to change: an empty value leaves its field as it is. To empty a \
field, name it in clear, as in clear: [\"deadline\"]; for one property, use remove_properties"))
  (let* ((place (apply #'mcp-server-tools-org-find :access 'write name))
         (file-level (mcp-server-tools-org-place-file-level place)))
    (when (and file-level (not (plist-get name :id)))
      (mcp-server-tools-org-find-fail-whole-file))
    (unwind-protect
        (mcp-server-tools-org-change
         (list (mcp-server-tools-org-place-buffer place)) save
         (lambda ()
           (mcp-server-tools-org-at (mcp-server-tools-org-place-marker place)
             (mcp-server-tools-org-edit--update fields file-level))))
      ;; Org would remember the file's tags from a change that was rolled back.
      (when file-level
        (mcp-server-with-buffer (mcp-server-tools-org-place-buffer place)
          (org-set-regexps-and-options 'tags-only))))))

(defun mcp-server-tools-org-edit--update (fields file-level)
  "Set FIELDS on the node at point and report it, given FILE-LEVEL."
  (let* ((before (mcp-server-tools-org-edit--snapshot file-level))
         (repeated (mcp-server-tools-org-edit fields file-level))
         (id (save-excursion (mcp-server-tools-org-change-id)))
         (after (mcp-server-tools-org-edit--snapshot file-level)))
    (list :id id
          :changed (vconcat
                    (cl-loop for key in mcp-server-tools-org-edit--reported
                             when (or (not (equal (plist-get before key) (plist-get after key)))
                                      (and repeated (eq key :todo_state)))
                             collect (substring (symbol-name key) 1))
                    (and (org-string-nw-p (plist-get fields :note)) '("note")))
          :repeated repeated
          :node (mcp-server-tools-org-node file-level))))

(defun mcp-server-tools-org-edit--snapshot (file-level)
  "Return the node at point in a form to compare, given FILE-LEVEL."
  (append (list :body (mcp-server-tools-org-edit--body-text file-level)
                :properties (assq-delete-all 'ID (mcp-server-tools-org-node-properties)))
          (mcp-server-tools-org-node file-level)))

(defun mcp-server-tools-org-edit (fields &optional file-level)
  "Set FIELDS on the node at point, which is a file if FILE-LEVEL.
A field whose value is `:clear' is emptied.
Return t if the node was a repeating task and has moved on."
  (unless file-level (mcp-server-tools-org-edit--change-close-inline-task))
  (let ((node (point-marker))
        (note (org-string-nw-p (plist-get fields :note)))
        (body (mcp-server-tools-org-edit--body-text file-level))
        repeated)
    (cl-flet ((field (key setter &rest arguments)
                     (when-let* ((value (plist-get fields key)))
                       (prog1 (save-excursion (apply setter value arguments))
                         (goto-char node)
                         (when (mcp-server-tools-org-edit--change-log-waiting-p)
                           (mcp-server-tools-org-change-write-log (cl-shiftf note nil)))))))
      (when file-level (mcp-server-tools-org-edit--check-file-fields fields))
      (mcp-server-tools-org-edit--check-dates fields)
      (field :title (if file-level #'mcp-server-tools-org-edit--file-title #'mcp-server-tools-org-edit--title))
      (field :priority #'mcp-server-tools-org-edit--priority)
      (save-excursion (mcp-server-tools-org-edit--tags fields file-level))
      (field :remove-properties #'mcp-server-tools-org-edit--remove-properties)
      (field :properties (if (eq (plist-get fields :properties) :clear)
                             #'mcp-server-tools-org-edit--clear-properties
                           #'mcp-server-tools-org-edit--properties))
      (setq body (or (field :body #'mcp-server-tools-org-edit--body file-level) body))
      ;; The state comes before the dates, which a repeater would move.
      (setq repeated (field :todo-state #'mcp-server-tools-org-edit--state))
      (field :scheduled #'mcp-server-tools-org-edit--date "SCHEDULED" #'org-schedule)
      (field :deadline #'mcp-server-tools-org-edit--date "DEADLINE" #'org-deadline))
    (mcp-server-tools-org-change-write-log note)
    (goto-char node)
    (unless file-level (mcp-server-tools-org-edit--part-from-log body))
    repeated))

;;;;; The heading

(defun mcp-server-tools-org-edit--title (title)
  "Give the heading at point TITLE."
  (unless (equal title (mcp-server-tools-org-node-title))
    (let ((text (mcp-server-tools-org-text-line title "title" (org-get-heading)))
          (priority (mcp-server-tools-org-node-long-priority (org-get-heading t t t))))
      (when (string-empty-p text)
        (mcp-server-fail "title is empty"))
      (mcp-server-tools-org-text-retitle (lambda () (org-edit-headline (concat priority text)))))))

(defun mcp-server-tools-org-edit--priority (priority)
  "Give the heading at point PRIORITY."
  (let* ((numeric (< org-priority-lowest ?A))
         (allowed (mapcar (lambda (value) (cons (format (if numeric "%d" "%c") value) value))
                          (number-sequence org-priority-highest org-priority-lowest))))
    (cond
     ((eq priority :clear)
      (when (looking-at-p org-priority-regexp) (org-priority 'remove)))
     ((assoc-string priority allowed t)
      (org-priority (cdr (assoc-string priority allowed t))))
     (t (mcp-server-fail "priority %S is not one of %s"
                         priority (mapconcat #'car allowed ", "))))))

(defun mcp-server-tools-org-edit--tags (fields file-level)
  "Set, add and remove the tags that FIELDS name, given FILE-LEVEL."
  (let* ((old (mapcar #'substring-no-properties
                      (if file-level org-file-tags (org-get-tags nil t))))
         (given (plist-get fields :tags))
         (new (seq-difference
               (seq-uniq (append (cond ((not given) old)
                                       ((consp given) (mapcar #'mcp-server-tools-org-text-tag given)))
                                 (mapcar #'mcp-server-tools-org-text-tag
                                         (plist-get fields :add-tags))))
               (plist-get fields :remove-tags))))
    (cond ((equal old new))
          (file-level
           (mcp-server-tools-org-edit--keyword "filetags" (org-make-tag-string new))
           (org-set-regexps-and-options 'tags-only))
          (t (org-set-tags new)))))

(defun mcp-server-tools-org-edit--state (state)
  "Give the heading at point STATE; return t if it repeats instead."
  (let ((new (and (not (eq state :clear))
                  (or (car (member state org-todo-keywords-1))
                      (assoc-string state org-todo-keywords-1 t)
                      (mcp-server-fail "%S is not a state in this file; it has %s"
                                       state (string-join org-todo-keywords-1 ", ")))))
        repeated)
    (unless (equal new (org-get-todo-state))
      (let ((org-blocker-hook (list (mcp-server-tools-org-edit--blocker (point-marker))))
            (org-todo-repeat-hook (cons (lambda () (setq repeated t))
                                        (bound-and-true-p org-todo-repeat-hook)))
            (ask (symbol-function 'y-or-n-p)))
        ;; Org asks before it moves a repeater more than ten times; no option stops it.
        (cl-letf (((symbol-function 'y-or-n-p)
                   (lambda (prompt)
                     (or (string-search "repeater intervals" prompt) (funcall ask prompt)))))
          (save-excursion (org-todo (or new 'none)))))
      (when (and (not new) (org-get-todo-state))
        (mcp-server-fail "The title starts with %s, which would become the state; \
change the title too" (org-get-todo-state))))
    repeated))

(defun mcp-server-tools-org-edit--blocker (heading)
  "Return a function that runs Org's blockers, and fails if they block HEADING.
Called from Lisp, `org-todo' would only leave a message."
  (let ((blockers org-blocker-hook))
    (lambda (change)
      (let ((org-blocker-hook blockers)
            (org-block-entry-blocking nil)
            (ours (and (eq (current-buffer) (marker-buffer heading))
                       (= (plist-get change :position) heading))))
        (or (run-hook-with-args-until-failure 'org-blocker-hook change)
            (and ours
                 (mcp-server-fail
                  "The change to %s is blocked by %s; finish that first"
                  (plist-get change :to)
                  (cond (org-blocked-by-checkboxes "unchecked checkboxes")
                        ((and (org-string-nw-p org-block-entry-blocking)
                              (not (mcp-server-policy-withheld-spans)))
                         (format "%S" (substring-no-properties org-block-entry-blocking)))
                        (t "an unfinished dependency")))))))))

;;;;; Dates and properties

(defun mcp-server-tools-org-edit--check-dates (fields)
  "Fail if a date in FIELDS is none, before a new state can stop the clock."
  (pcase-dolist (`(,key . ,keyword) '((:scheduled . "SCHEDULED") (:deadline . "DEADLINE")))
    (when-let* ((text (org-string-nw-p (plist-get fields key)))
                ((not (equal text (mcp-server-tools-org-node-planning keyword)))))
      (mcp-server-tools-org-date-parse text (downcase keyword)))))

(defun mcp-server-tools-org-edit--date (text keyword command)
  "Set the planning KEYWORD to the date TEXT with Org's COMMAND."
  (let ((old (mcp-server-tools-org-node-planning keyword)))
    (cond
     ((equal text old))
     ((eq text :clear)
      (when old
        (funcall command '(4))
        ;; Org's command does not see a diary timestamp.
        (when (mcp-server-tools-org-node-planning keyword)
          (org-add-planning-info nil nil (intern (downcase keyword))))))
     (t
      (pcase-let ((`(,time ,clock ,cookies)
                   (mcp-server-tools-org-date-parse text (downcase keyword) old)))
        (let ((org-read-date-force-compatible-dates nil))
          (save-excursion
            (funcall command nil (concat (format-time-string "%F " time) clock))))
        (when (and cookies (mcp-server-tools-org-node-planning keyword))
          (replace-match (format "<%s%s %s>" (format-time-string "%F %a" time)
                                 (if clock (concat " " clock) "") cookies)
                         t t nil 1)))))))

(defun mcp-server-tools-org-edit--properties (properties)
  "Set the alist PROPERTIES on the node at point."
  (pcase-dolist (`(,key . ,value) properties)
    (let* ((name (format "%s" key))
           (old (org-entry-get nil name))
           (text (mcp-server-tools-org-text-line value (format "The property %s" name) old)))
      (unless (equal text old)
        (mcp-server-tools-org-edit--check-property name)
        (let ((case-fold-search t))
          (when (string-match-p mcp-server-tools-org-edit--code-property-regexp name)
            (mcp-server-fail "The value of %s can be run as code, so only the user sets it"
                             name)))
        (when (and (string= (upcase name) (upcase org-effort-property))
                   (not (ignore-errors (org-duration-to-minutes text))))
          (mcp-server-fail "%s %S is not a duration; try 30, 0:30 or 2h" name text))
        (org-entry-put nil name text)))))

(defun mcp-server-tools-org-edit--remove-properties (names)
  "Remove the properties NAMES from the node at point."
  (dolist (name names)
    (mcp-server-tools-org-edit--check-property name)
    (org-entry-delete nil name)))

(defun mcp-server-tools-org-edit--clear-properties (_)
  "Remove every property but the id and org-crypt's key from the node at point."
  (dolist (key (seq-difference (mapcar #'car (mcp-server-tools-org-node-properties)) '(ID CRYPTKEY)))
    (org-entry-delete nil (symbol-name key))))

(defun mcp-server-tools-org-edit--check-property (name)
  "Fail unless NAME is a property that a client may change."
  (cond
   ((not (string-match-p "\\`[[:alnum:]_][^][:space:][:cntrl:]<>()[]*\\'" name))
    (mcp-server-fail "%S is not a property name; use letters, digits, - and _" name))
   ((member-ignore-case (string-remove-suffix "+" name) '("ID"))
    (mcp-server-fail "The ID property is left to Org, since links depend on it"))
   ((member-ignore-case (string-remove-suffix "+" name) '("CRYPTKEY"))
    (mcp-server-fail "CRYPTKEY says who can decrypt an entry, so only the user changes it"))
   ((member-ignore-case (string-trim-right name "[:+].*")
                        (append '("END" "PROPERTIES") org-special-properties))
    (mcp-server-fail "%s is reserved by Org; use the argument for it, or another name"
                     name))))

;;;;; Text

(defun mcp-server-tools-org-edit--body (body file-level)
  "Make BODY the body of the node at point, given FILE-LEVEL.
Return it as it was written."
  (pcase-let* ((`(,start . ,end) (mcp-server-tools-org-node-body-bounds file-level))
               (old (buffer-substring-no-properties start end))
               (new (if (eq body :clear)
                        ""
                      (mcp-server-tools-org-text-escape (mcp-server-tools-org-text-trim body) old))))
    (mcp-server-tools-org-crypt-check start end "This body has")
    (when (and (not file-level) (mcp-server-tools-org-crypt-entry-p))
      (mcp-server-fail "This entry is encrypted, so only the user can change its body"))
    (mcp-server-tools-org-edit--check-inline-tasks new)
    (cond
     ((equal old new))
     ((< (mcp-server-tools-org-node-body-stop start end) end)
      (mcp-server-fail "This body is too long to be read whole, so replacing it could \
lose text; use edit-buffer"))
     ((= start end) (goto-char start) (mcp-server-tools-org-edit-insert-lines new))
     ((mcp-server-drafts-unseen-part-p old)
      (mcp-server-fail "The user has changed this body since you last saw it, and this would \
drop their text. Read it again with org-get-node"))
     ((string-empty-p new)
      (delete-region (1- start) (progn (goto-char end) (line-end-position))))
     (t (mcp-server-text-replace new start end)))
    (mcp-server-drafts-note-part new)
    new))

(defun mcp-server-tools-org-edit--check-inline-tasks (body)
  "Fail if BODY has kept the end of an inline task and not its start."
  (let ((case-fold-search t) open)
    (dolist (line (split-string body "\n"))
      (cond ((not (string-match-p org-outline-regexp-bol line)))
            ((not (string-match-p "\\`\\*+ +END[ \t]*\\'" line)) (setq open t))
            ((not (cl-shiftf open nil))
             (mcp-server-fail "In a body, an inline task's first line stays as it is or goes \
with its END. To change the task, name it as a node"))))))

(defun mcp-server-tools-org-edit--body-text (file-level)
  "Return the body of the node at point as it is written, given FILE-LEVEL."
  (pcase-let ((`(,start . ,end) (mcp-server-tools-org-node-body-bounds file-level)))
    (buffer-substring-no-properties start end)))

(defun mcp-server-tools-org-edit--part-from-log (body)
  "Keep the indented BODY of the heading at point out of the note above it."
  (when (and (string-match-p "\\`[ \t]" body)
             (not (equal body (mcp-server-tools-org-edit--body-text nil))))
    (save-excursion
      (let ((heading (point)))
        (goto-char (mcp-server-tools-org-node-text-end nil))
        (when (search-backward body heading t)
          (insert "\n\n"))))))

(defun mcp-server-tools-org-edit-insert-lines (text)
  "Insert TEXT as whole lines at point, which starts a line or ends the buffer.
They join the line before, so that markers at the next heading stay there."
  (cond ((bobp) (insert text "\n"))
        ((bolp) (backward-char) (insert "\n" text))
        (t (insert "\n" text "\n"))))

;;;;; Files

(defun mcp-server-tools-org-edit--check-file-fields (fields)
  "Fail if FIELDS has one that only a heading can have."
  (dolist (key '(:todo-state :priority :scheduled :deadline :note))
    (when (plist-get fields key)
      (mcp-server-fail "This node is a whole file, which has no %s"
                       (string-replace "-" "_" (substring (symbol-name key) 1))))))

(defun mcp-server-tools-org-edit--file-title (title)
  "Give the current file TITLE."
  (mcp-server-tools-org-edit--keyword "title" (mcp-server-tools-org-text-line title "title")))

(defun mcp-server-tools-org-edit--keyword (name value)
  "Make VALUE the only value of the keyword NAME at the top of this file."
  (goto-char (point-min))
  (let ((case-fold-search t)
        (regexp (format "^#\\+%s:\\(.*\\)\n?" name))
        (end (copy-marker (save-excursion (outline-next-heading) (point)))))
    (if (not (re-search-forward regexp end t))
        (progn (goto-char (car (mcp-server-tools-org-node-body-bounds t)))
               (skip-chars-backward " \t\n")
               (unless (bobp) (forward-line))
               (mcp-server-tools-org-edit-insert-lines (format "#+%s: %s" name value)))
      (replace-match (concat " " value) t t nil 1)
      (while (re-search-forward regexp end t)
        (replace-match "")))))

(provide 'mcp-server-tools-org-edit)
;;; mcp-server-tools-org-edit.el ends here
