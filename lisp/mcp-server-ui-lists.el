;;; mcp-server-ui-lists.el --- The lists of calls, audit records and permissions  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each is a table with the same keys and the same care for a client's text.

;;; Code:

(require 'pp)
(require 'subr-x)
(require 'tabulated-list)
(require 'mcp-server-activity)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-base-keys)
(require 'mcp-server-changes)
(require 'mcp-server-changes-undo)
(require 'mcp-server-permission)
(require 'mcp-server-permission-answer)
(require 'mcp-server-permission-question)
(require 'mcp-server-policy-places)
(require 'mcp-server-policy-secrets)

(mcp-server-declare-module)

;;;; What the package's lists have in common

;; The activity, audit, permission and request lists all derive from the
;; mode here.  They show text that came from clients, and may be live.

(defconst mcp-server-ui-lists--table-max-cell 300
  "How many characters of a client's text a cell shows.
A very long line would slow the list's display.")

(defvar-local mcp-server-ui-lists--table-timer nil
  "The timer of a refresh that is due.")

(defvar-local mcp-server-ui-lists--table-delay 0.2
  "Seconds until a refresh.  A long list must not take much of Emacs's time.")

(defvar-local mcp-server-ui-lists--table-keys nil
  "A hint on the list's keys, for `substitute-command-keys'.")

(defvar mcp-server-table-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map "g" #'revert-buffer)
    (define-key map "S" #'mcp-server-table-sort)
    (define-key map "q" #'quit-window)
    (define-key map "?" #'mcp-server-table-help)
    map)
  "The keys that every list has, under a modal editor too.")

(define-derived-mode mcp-server-table-mode tabulated-list-mode "MCP"
  "Parent mode of the MCP server's lists."
  :interactive nil
  :after-hook (mcp-server-base-keys-take (current-local-map) mcp-server-table-mode-map)
  (setq tabulated-list-padding 1
        mcp-server-policy-records-in-text t)
  (setq-local bidi-paragraph-direction 'left-to-right)
  (add-hook 'window-buffer-change-functions
            (lambda (window) (mcp-server-ui-lists--table-refresh (window-buffer window)))
            nil t))

(defun mcp-server-ui-lists--table-show (name mode keys)
  "Show the list buffer NAME in MODE.  KEYS is a hint on its keys."
  (with-current-buffer (get-buffer-create name)
    (unless (eq major-mode mode)
      (funcall mode)
      (tabulated-list-init-header))
    (setq mcp-server-ui-lists--table-keys keys)
    (tabulated-list-print))
  (pop-to-buffer name)
  (goto-char (point-min))
  (mcp-server-table-help))

(defun mcp-server-table-help ()
  "Name this list's keys in the echo area, which wraps to any width."
  (interactive nil mcp-server-table-mode)
  (message "%s" (substitute-command-keys
                 (concat mcp-server-ui-lists--table-keys ", \\[mcp-server-table-help] keys"))))

(defun mcp-server-table-sort ()
  "Sort by the column at point, or by the first if point is in none."
  (interactive nil mcp-server-table-mode)
  (tabulated-list-sort (unless (get-text-property (point) 'tabulated-list-column-name) 0)))

(defun mcp-server-ui-lists--table-refresh (buffer-or-name)
  "Refresh the list in BUFFER-OR-NAME soon, if a window shows it."
  (when-let* ((buffer (get-buffer buffer-or-name))
              ((not (buffer-local-value 'mcp-server-ui-lists--table-timer buffer)))
              ((get-buffer-window buffer t)))
    (with-current-buffer buffer
      (setq mcp-server-ui-lists--table-timer
            (run-at-time mcp-server-ui-lists--table-delay nil #'mcp-server-ui-lists--table-print buffer)))))

(defun mcp-server-ui-lists--table-print (buffer)
  "Print the list in BUFFER, leaving each window's point on its entry.
If that is gone, point is on none, lest the next key act on another."
  (when (buffer-live-p buffer)
    (with-current-buffer buffer
      (setq mcp-server-ui-lists--table-timer nil)
      (when (derived-mode-p 'mcp-server-table-mode)
        (let ((began (float-time))
              (places (mapcar (lambda (window)
                                (list window (window-start window) (window-point window)
                                      (tabulated-list-get-id (window-point window))))
                              (get-buffer-window-list buffer nil t))))
          (tabulated-list-print)
          (setq mcp-server-ui-lists--table-delay (min 2 (max 0.2 (* 10 (- (float-time) began)))))
          (pcase-dolist (`(,window ,start ,point ,id) places)
            (set-window-start window (save-excursion (goto-char start) (line-beginning-position)) t)
            (set-window-point window (mcp-server-ui-lists--table-find id point))))))))

(defun mcp-server-ui-lists--table-find (id old-point)
  "Return where point belongs that was at OLD-POINT, on the entry ID or on none."
  (save-excursion
    (goto-char (point-min))
    (when (or id (> old-point (point-min)))
      (while (not (or (eobp) (equal id (tabulated-list-get-id))))
        (forward-line)))
    (point)))

(defun mcp-server-ui-lists--table-entry ()
  "Return the id of the entry at point, or tell the user that there is none."
  (or (tabulated-list-get-id) (user-error "No entry on this line")))

(defun mcp-server-ui-lists--table-text (value &optional face)
  "Return a cell that shows VALUE, which may come from a client, in FACE."
  (let* ((text (format "%s" (or value "")))
         (start (substring text 0 (min (length text) mcp-server-ui-lists--table-max-cell))))
    (propertize (concat (mcp-server-permission-question-visible (replace-regexp-in-string "\n[ \t]*" " " start))
                        (and (length> text mcp-server-ui-lists--table-max-cell) "…"))
                'face face)))

(defun mcp-server-ui-lists--table-number (text number)
  "Return a cell that shows TEXT and is sorted by NUMBER."
  (propertize text 'mcp-server-number number))

(defun mcp-server-ui-lists--table-time (time &optional format)
  "Return a cell for TIME, by default with the FORMAT of a clock."
  (mcp-server-ui-lists--table-number (format-time-string (or format "%T") time) (float-time time)))

(defun mcp-server-ui-lists--table-by-number (column)
  "Return a predicate that sorts entries by the number in their COLUMN."
  (let ((number (lambda (entry)
                  (get-text-property 0 'mcp-server-number (aref (cadr entry) column)))))
    (lambda (a b) (< (funcall number a) (funcall number b)))))

(defun mcp-server-ui-lists--table-details (name text &optional mode)
  "Show TEXT in the buffer NAME, read-only, in MODE if that is given."
  (with-current-buffer (get-buffer-create name)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (insert text))
    (funcall (or mode #'special-mode))
    (mcp-server-base-keys-take '(keymap (?q . quit-window)))
    (setq buffer-read-only t
          word-wrap t)
    (set-buffer-modified-p nil)
    (goto-char (point-min))
    (display-buffer (current-buffer))))

;;;; A live list of what agents do

;; `mcp-server-activity' lists the latest calls.  From it the user looks
;; into a call, undoes or cancels it, and disconnects its client.

(defconst mcp-server-ui-lists--activity-list-buffer "*MCP Activity*"
  "The name of the list.")

(defconst mcp-server-ui-lists--activity-list-target-arguments
  '(buffer file file_path command symbol expression pattern match title name id key action uri)
  "The arguments that say what a call is about, the most telling first.")

(defvar mcp-server-activity-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "RET") #'mcp-server-activity-show)
    (define-key map "d" #'mcp-server-activity-diff)
    (define-key map "=" #'mcp-server-activity-diff)
    (define-key map "u" #'mcp-server-activity-undo)
    (define-key map "C" 'mcp-server-changes)
    (define-key map "c" #'mcp-server-activity-cancel)
    (define-key map "D" #'mcp-server-activity-disconnect)
    (define-key map "P" #'mcp-server-activity-toggle-pause)
    map)
  "Keymap of `mcp-server-activity-mode'.")

(easy-menu-define mcp-server-ui-lists--activity-menu mcp-server-activity-mode-map
  "Menu of `mcp-server-activity-mode'."
  '("MCP"
    ["Show Call" mcp-server-activity-show]
    ["Show Diff" mcp-server-activity-diff]
    ["Undo Call" mcp-server-activity-undo]
    ["Show All Changes" mcp-server-changes]
    ["Cancel Call" mcp-server-activity-cancel]
    ["Disconnect Client" mcp-server-activity-disconnect]
    ["Paused" mcp-server-activity-toggle-pause :style toggle :selected mcp-server-paused]))

(define-derived-mode mcp-server-activity-mode mcp-server-table-mode "MCP Activity"
  "Major mode for the latest calls of MCP clients."
  :interactive nil
  (setq tabulated-list-format
        `[("Time" 9 ,(mcp-server-ui-lists--table-by-number 0)) ("Client" 12 t) ("Tool" 16 t)
          ("Took" 7 ,(mcp-server-ui-lists--table-by-number 3) :right-align t :pad-right 2)
          ("Outcome" 10 t) ("Target" 0 t)]
        tabulated-list-entries (lambda () (mapcar #'mcp-server-ui-lists--activity-list-entry
                                                  (mcp-server-activity-calls)))))

;;;;; Commands

;;;###autoload
(defun mcp-server-activity ()
  "List what agents have done, to look into it or undo it."
  (interactive)
  (mcp-server-ui-lists--table-show
   mcp-server-ui-lists--activity-list-buffer #'mcp-server-activity-mode
   "\\[mcp-server-activity-show] details, \\[mcp-server-activity-diff] diff, \
\\[mcp-server-activity-undo] undo, \\[mcp-server-changes] all changes, \\[mcp-server-activity-cancel] cancel, \
\\[mcp-server-activity-disconnect] disconnect, \\[mcp-server-activity-toggle-pause] pause"))

(defun mcp-server-activity-show ()
  "Show the arguments and the result of the call at point."
  (interactive nil mcp-server-activity-mode)
  (let ((call (mcp-server-ui-lists--table-entry)))
    (mcp-server-ui-lists--table-details
     "*MCP Call*"
     (concat (mapconcat #'identity (cadr (mcp-server-ui-lists--activity-list-entry call)) "  ")
             (propertize "\n\nArguments" 'face 'bold)
             (mcp-server-permission-question-arguments (mcp-server-call-arguments call))
             (propertize "\n\nResult\n" 'face 'bold)
             (mcp-server-ui-lists--activity-list-result (mcp-server-call-result call))))))

(defun mcp-server-activity-diff ()
  "Show what the call at point changed."
  (interactive nil mcp-server-activity-mode)
  (let ((changes (reverse (mcp-server-ui-lists--activity-list-changes (mcp-server-ui-lists--table-entry)))))
    (mcp-server-ui-lists--table-details
     "*MCP Diff*" (mapconcat #'mcp-server-activity-change-diff changes "")
     (lambda ()
       (diff-mode)
       (setq mcp-server-policy-for-user-only (seq-some #'mcp-server-ui-lists--activity-list-secret-p changes))))))

(defun mcp-server-ui-lists--activity-list-secret-p (change)
  "Return non-nil if CHANGE may be of a sensitive buffer or decrypted text.
A diff of a sensitive file says so itself, by the name in its header."
  (let ((buffer (mcp-server-activity-change-buffer change))
        (file (mcp-server-activity-change-file change)))
    (if (not (buffer-live-p buffer))
        (not file)
      (or (with-current-buffer buffer (and (mcp-server-policy-withheld-spans) t))
          (and (not file)
               (or (mcp-server-policy-sensitive-buffer-p buffer) (mcp-server-policy-hidden-buffer-p buffer)))))))

(defun mcp-server-activity-undo ()
  "Take back what the call at point changed, and keep later edits.
If those conflict with its changes to buffers, change nothing."
  (interactive nil mcp-server-activity-mode)
  (let* ((call (mcp-server-ui-lists--table-entry))
         (changes (or (seq-remove (lambda (change) (eq (mcp-server-ui-lists--activity-list-undone change) t))
                                  (mcp-server-ui-lists--activity-list-changes call))
                      (user-error "This call has been undone already")))
         (names (seq-uniq (mapcar #'mcp-server-activity-change-name changes)))
         (failures (mcp-server-ui-lists--activity-list-undo changes)))
    (mcp-server-audit 'undo :client (mcp-server-call-client-name call)
                      :name (mcp-server-call-name call) :buffers (vconcat names))
    (run-hooks 'mcp-server-changes-hook)
    (tabulated-list-print t)
    (if failures
        (user-error "%s" (string-join failures "\n"))
      (message "Undone in %s" (string-join names ", ")))))

(defun mcp-server-ui-lists--activity-list-undo (changes)
  "Take back CHANGES, and return a sentence for each file where that failed.
Only the record can put back a file, or the rest of what is partly undone."
  (let* ((stamps (mapcar #'mcp-server-activity-change-stamp changes))
         (chosen (lambda (stamp) (memq stamp stamps)))
         (partly (seq-some #'mcp-server-changes-stamp-undone stamps))
         (kinds (remq nil (mapcar #'mcp-server-activity-change-kind changes))))
    (if-let* (((or partly kinds))
              (tracks (seq-filter (lambda (track) (mcp-server-changes-undo-summary track chosen))
                                  (mcp-server-changes-undo-tracks t))))
        (mcp-server-changes-undo tracks chosen)
      (when (or partly (memq 'deleted kinds) (memq 'moved kinds))
        (user-error "This change has been accepted or overtaken, and cannot be undone"))
      (mcp-server-activity-change-undo changes)
      nil)))

(defun mcp-server-activity-cancel ()
  "Cancel the waiting call at point."
  (interactive nil mcp-server-activity-mode)
  (let ((call (mcp-server-ui-lists--table-entry)))
    (unless (mcp-server-call-open-p call)
      (user-error "This call has ended"))
    (mcp-server-call-cancel call)))

(defun mcp-server-activity-disconnect ()
  "Disconnect the client that made the call at point."
  (interactive nil mcp-server-activity-mode)
  (let* ((call (mcp-server-ui-lists--table-entry))
         (id (mcp-server-call-client call)))
    (unless (and mcp-server-running
                 (seq-some (lambda (client) (eql (plist-get client :id) id))
                           (mcp-server-native-clients)))
      (user-error "That client is not connected"))
    (when (y-or-n-p (format "Disconnect %s? "
                            (mcp-server-ui-lists--table-text (mcp-server-call-client-name call))))
      (mcp-server-native-disconnect id)
      (message "Disconnected client %s" id))))

(defun mcp-server-activity-toggle-pause ()
  "Pause the server, or resume it."
  (interactive nil mcp-server-activity-mode)
  (if mcp-server-paused (mcp-server-resume) (mcp-server-pause)))

;;;;; Entries

(defun mcp-server-ui-lists--activity-list-changes (call)
  "Return the changes of CALL, or tell the user that it has none."
  (or (mcp-server-activity-changes call) (user-error "No change is recorded for this call")))

(defun mcp-server-ui-lists--activity-list-undone (change)
  "Return whether CHANGE has been taken back: nil, t or `partly'."
  (mcp-server-changes-stamp-undone (mcp-server-activity-change-stamp change)))

(defun mcp-server-ui-lists--activity-list-entry (call)
  "Return the table entry for CALL."
  (list call (vector (mcp-server-ui-lists--table-time (mcp-server-call-started call))
                     (mcp-server-ui-lists--table-text (mcp-server-call-client-name call))
                     (mcp-server-ui-lists--table-text (mcp-server-call-name call))
                     (mcp-server-ui-lists--activity-list-duration (mcp-server-call-duration call))
                     (mcp-server-ui-lists--activity-list-outcome call)
                     (mcp-server-ui-lists--table-text (mcp-server-ui-lists--activity-list-target call)))))

(defun mcp-server-ui-lists--activity-list-duration (seconds)
  "Return the cell for a call that took SECONDS, or nil if it is open."
  (mcp-server-ui-lists--table-number (cond ((null seconds) "-")
                                           ((< seconds 0.01) (format "%.1f ms" (* seconds 1000)))
                                           ((< seconds 1) (format "%d ms" (* seconds 1000)))
                                           (t (format "%.1f s" seconds)))
                                     (or seconds 1.0e+INF)))

(defun mcp-server-ui-lists--activity-list-outcome (call)
  "Return the cell for how CALL ended."
  (pcase (mcp-server-call-outcome call)
    ((guard (equal (delete-dups (mapcar #'mcp-server-ui-lists--activity-list-undone
                                        (mcp-server-activity-changes call)))
                   '(t)))
     (propertize "undone" 'face 'shadow))
    ('nil (propertize "waiting" 'face 'warning))
    ('ok (if (mcp-server-activity-changes call) (propertize "changed" 'face 'success) "ok"))
    (outcome (propertize (symbol-name outcome) 'face 'error))))

(defun mcp-server-ui-lists--activity-list-target (call)
  "Return the buffers that CALL changed, or else what it was aimed at."
  (if-let* ((changes (mcp-server-activity-changes call)))
      (string-join (seq-uniq (mapcar #'mcp-server-activity-change-name (reverse changes))) ", ")
    (seq-some (lambda (name) (cdr (assq name (mcp-server-call-arguments call))))
              mcp-server-ui-lists--activity-list-target-arguments)))

(defun mcp-server-ui-lists--activity-list-result (result)
  "Return the text of a call's RESULT."
  (cond ((null result) "None yet.")
        ((stringp result) result)
        ((mcp-server-json-p result) (pp-to-string (mcp-server-json-value result)))
        ((vectorp result) (mapconcat #'mcp-server-ui-lists--activity-list-result result "\n"))
        ((stringp (cdr (assq 'text (ensure-list result)))) (cdr (assq 'text result)))
        (t (pp-to-string result))))

(defun mcp-server-ui-lists--activity-list-refresh (&optional _call)
  "Bring the list up to date."
  (mcp-server-ui-lists--table-refresh mcp-server-ui-lists--activity-list-buffer))

(add-hook 'mcp-server-changes-hook #'mcp-server-ui-lists--activity-list-refresh)
(add-hook 'mcp-server-call-started-functions #'mcp-server-ui-lists--activity-list-refresh)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-ui-lists--activity-list-refresh)

;;;; The audit log as a sortable list

;; The list shows this Emacs's latest entries, or those in the file.

(defvar-local mcp-server-ui-lists--audit-list-from-file nil
  "Non-nil if the list shows the audit file, and not what is in memory.")

(defvar mcp-server-audit-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "RET") #'mcp-server-audit-show-entry)
    (define-key map "f" #'mcp-server-audit-toggle-file)
    map)
  "Keymap of `mcp-server-audit-mode'.")

(define-derived-mode mcp-server-audit-mode mcp-server-table-mode "MCP Audit"
  "Major mode for the audit log."
  :interactive nil
  (setq tabulated-list-format `[("Time" 15 ,(mcp-server-ui-lists--table-by-number 0))
                                ("Client" 12 t) ("Event" 9 t) ("Subject" 16 t)
                                ("Outcome" 10 t) ("Detail" 0 t)]
        tabulated-list-entries
        (lambda ()
          (mapcar #'mcp-server-ui-lists--audit-list-entry
                  (mcp-server-security-get-audit-log nil mcp-server-ui-lists--audit-list-from-file)))
        mode-line-process
        '("" (mcp-server-ui-lists--audit-list-from-file ":file")
          (mcp-server-audit-failure (:propertize (" not written: " mcp-server-audit-failure)
                                                 face error)))))

;;;###autoload
(defun mcp-server-security-show-audit-log ()
  "List the latest calls, decisions and changes of policy."
  (interactive)
  (mcp-server-ui-lists--table-show
   "*MCP Security Audit*" #'mcp-server-audit-mode
   "\\[mcp-server-audit-show-entry] details, \\[mcp-server-table-sort] sort, \
\\[revert-buffer] refresh, \\[mcp-server-audit-toggle-file] the file, with earlier sessions"))

(defun mcp-server-audit-show-entry ()
  "Show the entry at point in full."
  (interactive nil mcp-server-audit-mode)
  (mcp-server-ui-lists--table-details "*MCP Audit Entry*" (pp-to-string (mcp-server-ui-lists--table-entry))))

(defun mcp-server-audit-toggle-file ()
  "Switch between this Emacs's entries and those in the audit file."
  (interactive nil mcp-server-audit-mode)
  (unless (mcp-server-audit-file)
    (user-error "There is no audit file; see `mcp-server-security-audit-file'"))
  (setq mcp-server-ui-lists--audit-list-from-file (not mcp-server-ui-lists--audit-list-from-file))
  (tabulated-list-print t))

(defun mcp-server-ui-lists--audit-list-entry (entry)
  "Return the table entry for the audit ENTRY."
  (let* ((detail (seq-filter #'consp (ensure-list (alist-get 'detail entry))))
         (subject (or (assq 'name detail) (assq 'operation detail) (assq 'option detail)))
         (outcome (or (assq 'outcome detail) (assq 'answer detail))))
    (list entry
          (vector (mcp-server-ui-lists--table-time (alist-get 'timestamp entry) "%m-%d %T")
                  (mcp-server-ui-lists--table-text (alist-get 'client entry))
                  (mcp-server-ui-lists--table-text (alist-get 'event entry))
                  (mcp-server-ui-lists--table-text (cdr subject))
                  (mcp-server-ui-lists--table-text (cdr outcome)
                                                   (unless (member (cdr outcome) '("ok" "once" "session" "similar" "always"))
                                                     'error))
                  (mcp-server-ui-lists--table-text
                   (mcp-server-ui-lists--audit-list-detail (remq subject (remq outcome detail))))))))

(defun mcp-server-ui-lists--audit-list-detail (fields)
  "Return a line on the alist FIELDS, without those that tell little."
  (mapconcat (lambda (field) (format "%s=%s" (car field) (cdr field)))
             (append (seq-filter #'consp (ensure-list (alist-get 'arguments fields)))
                     (seq-remove (lambda (field) (memq (car field) '(kind ms arguments granted)))
                                 fields))
             " "))

;;;; The lists of permissions and of open requests

;; `mcp-server-security-show-permissions' lists the answers in force, and
;; `mcp-server-security-review-requests' the questions that lack one.

(defconst mcp-server-ui-lists--permission-list-permissions "*MCP Permissions*"
  "The name of the list of permissions.")

(defconst mcp-server-ui-lists--permission-list-requests "*MCP Requests*"
  "The name of the list of requests.")

;;;;; Permissions

(defvar mcp-server-permissions-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map "d" #'mcp-server-permissions-revoke)
    (define-key map "D" #'mcp-server-security-clear-permissions)
    map)
  "Keymap of `mcp-server-permissions-mode'.")

(define-derived-mode mcp-server-permissions-mode mcp-server-table-mode "MCP Permissions"
  "Major mode for the answers in force, and the options that hold answers."
  :interactive nil
  (setq tabulated-list-format `[("Since" 9 ,(mcp-server-ui-lists--table-by-number 0))
                                ("Answer" 13 t) ("Operation" 24 t) ("On" 0 t)]
        tabulated-list-sort-key '("Since" . t)
        tabulated-list-entries (lambda () (mapcar #'mcp-server-ui-lists--permission-list-permission
                                                  (mcp-server-permission-store-list)))))

;;;###autoload
(defun mcp-server-security-show-permissions ()
  "List what you have allowed and refused, to revoke it."
  (interactive)
  (mcp-server-ui-lists--table-show
   mcp-server-ui-lists--permission-list-permissions #'mcp-server-permissions-mode
   "\\[mcp-server-permissions-revoke] revoke, \
\\[mcp-server-security-clear-permissions] revoke all of this session"))

(defun mcp-server-permissions-revoke ()
  "Withdraw the answer at point, so that you are asked again."
  (interactive nil mcp-server-permissions-mode)
  (let ((key (mcp-server-ui-lists--table-entry)))
    (mcp-server-security-revoke-permission (car key) (cdr key))
    (tabulated-list-delete-entry)))

(defun mcp-server-ui-lists--permission-list-permission (permission)
  "Return the table entry for PERMISSION, a (KEY ANSWER TIME)."
  (pcase-let ((`(,key ,answer ,time) permission))
    (list key (vector (if time (mcp-server-ui-lists--table-time time) (mcp-server-ui-lists--table-number "-" 0))
                      (pcase answer
                        ((or 'session 'similar) (propertize "allowed" 'face 'success))
                        ('always (propertize "always" 'face 'success))
                        ('option (propertize "by an option" 'face 'success))
                        ('once (propertize "allowed once" 'face 'success))
                        ('no (propertize "denied once" 'face 'error))
                        ('never (propertize "denied" 'face 'error)))
                      (mcp-server-ui-lists--table-text (car key))
                      (mcp-server-ui-lists--table-text (or (cdr key) "anything")
                                                       (unless (cdr key) 'italic))))))

;;;;; Requests

(defvar mcp-server-requests-mode-map
  (let ((map (make-sparse-keymap)))
    (dolist (answer mcp-server-permission-question-answers)
      (define-key map (vector (nth 1 answer)) #'mcp-server-requests-answer))
    (define-key map (kbd "RET") #'mcp-server-requests-show)
    map)
  "Keymap of `mcp-server-requests-mode'.")

(define-derived-mode mcp-server-requests-mode mcp-server-table-mode "MCP Requests"
  "Major mode for the requests for permission that have no answer."
  :interactive nil
  (setq tabulated-list-format `[("Time" 9 ,(mcp-server-ui-lists--table-by-number 0))
                                ("Client" 14 t) ("Call" 8 t) ("Asks to" 0 t)]
        tabulated-list-entries (lambda () (mapcar #'mcp-server-ui-lists--permission-list-request
                                                  mcp-server-permission-ask-questions))
        ;; What a key allows must be in sight, however narrow the window.
        truncate-lines nil
        word-wrap t
        wrap-prefix "   ")
  (setq-local truncate-partial-width-windows nil)
  (mcp-server-permission-answer-guard))

;;;###autoload
(defun mcp-server-security-review-requests ()
  "List the requests for permission that you have not answered."
  (interactive)
  (mcp-server-ui-lists--table-show
   mcp-server-ui-lists--permission-list-requests #'mcp-server-requests-mode
   (concat "\\[mcp-server-requests-show] details, " (mcp-server-permission-question-answers-hint)))
  (mcp-server-permission-answer-choose))

(defun mcp-server-requests-show ()
  "Show the request at point in full, with the arguments of its call."
  (interactive nil mcp-server-requests-mode)
  (let ((question (mcp-server-ui-lists--table-entry)))
    (mcp-server-ui-lists--table-details
     "*MCP Request*" (mcp-server-permission-question-text question)
     (lambda ()
       (special-mode)
       (setq mcp-server-policy-for-user-only (and (mcp-server-permission-question-preview question) t))))))

(defun mcp-server-requests-answer ()
  "Answer the request at point by the key that ran this command.
An answer of once or no holds for the agent's next try."
  (interactive nil mcp-server-requests-mode)
  (let ((question (mcp-server-ui-lists--table-entry))
        (answer (or (mcp-server-permission-question-answer-for-key last-command-event)
                    (user-error "That key is no answer"))))
    (unless (memq question mcp-server-permission-ask-questions)
      (user-error "That request has been withdrawn or settled"))
    (mcp-server-permission-ask-answer question answer)
    (tabulated-list-delete-entry)
    ;; The next request has moved up under point, and evil's yy is not about it.
    (when (eq answer 'once)
      (mcp-server-permission-answer-note-shown 'replacing))
    (message "Answered: %s" (nth 2 (assq answer mcp-server-permission-question-answers)))))

(put 'mcp-server-requests-answer 'mcp-server-decides t)

(defun mcp-server-ui-lists--permission-list-request (question)
  "Return the table entry for QUESTION."
  (list question (vector (mcp-server-ui-lists--table-time (mcp-server-permission-question-time question))
                         (mcp-server-ui-lists--table-text (mcp-server-permission-question-client question))
                         (if (mcp-server-permission-question-call question) "waiting" "ended")
                         (concat (mcp-server-permission-question-summary
                                  (mcp-server-permission-question-items question))
                                 (when-let* ((scope (mcp-server-permission-question-scope question)))
                                   (propertize (concat "  [s, +: " (mcp-server-permission-question-visible scope) "]")
                                               'face 'bold))))))

(defun mcp-server-ui-lists--permission-list-refresh ()
  "Bring both lists up to date."
  (mcp-server-ui-lists--table-refresh mcp-server-ui-lists--permission-list-permissions)
  (mcp-server-ui-lists--table-refresh mcp-server-ui-lists--permission-list-requests))

(add-hook 'mcp-server-permission-store-changed-hook #'mcp-server-ui-lists--permission-list-refresh)
(add-hook 'mcp-server-permission-ask-changed-hook #'mcp-server-ui-lists--permission-list-refresh)

(provide 'mcp-server-ui-lists)
;;; mcp-server-ui-lists.el ends here
