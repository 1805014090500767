;;; mcp-server-activity-list.el --- A live list of what agents do  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; `mcp-server-activity' lists the latest calls.  From it the user looks
;; into a call, undoes or cancels it, and disconnects its client.

;;; Code:

(require 'pp)
(require 'subr-x)
(require 'mcp-server-activity)
(require 'mcp-server-table)

(declare-function mcp-server-native-clients "ext:mcp-server-native" ())
(declare-function mcp-server-native-disconnect "ext:mcp-server-native" (client))

(defconst mcp-server-activity-list--buffer "*MCP Activity*"
  "The name of the list.")

(defconst mcp-server-activity-list--target-arguments
  '(buffer file file_path command symbol expression pattern match title name id key action uri)
  "The arguments that say what a call is about, the most telling first.")

(defvar mcp-server-activity-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map (kbd "RET") #'mcp-server-activity-show)
    (define-key map "d" #'mcp-server-activity-diff)
    (define-key map "=" #'mcp-server-activity-diff)
    (define-key map "u" #'mcp-server-activity-undo)
    (define-key map "c" #'mcp-server-activity-cancel)
    (define-key map "D" #'mcp-server-activity-disconnect)
    (define-key map "P" #'mcp-server-activity-toggle-pause)
    map)
  "Keymap of `mcp-server-activity-mode'.")

(easy-menu-define mcp-server-activity-menu mcp-server-activity-mode-map
  "Menu of `mcp-server-activity-mode'."
  '("MCP"
    ["Show Call" mcp-server-activity-show]
    ["Show Diff" mcp-server-activity-diff]
    ["Undo Call" mcp-server-activity-undo]
    ["Cancel Call" mcp-server-activity-cancel]
    ["Disconnect Client" mcp-server-activity-disconnect]
    ["Paused" mcp-server-activity-toggle-pause :style toggle :selected mcp-server-paused]))

(define-derived-mode mcp-server-activity-mode mcp-server-table-mode "MCP Activity"
  "Major mode for the latest calls of MCP clients."
  :interactive nil
  (setq tabulated-list-format
        `[("Time" 9 ,(mcp-server-table-by-number 0)) ("Client" 12 t) ("Tool" 16 t)
          ("Took" 7 ,(mcp-server-table-by-number 3) :right-align t :pad-right 2)
          ("Outcome" 10 t) ("Target" 0 t)]
        tabulated-list-entries (lambda () (mapcar #'mcp-server-activity-list--entry
                                                  (mcp-server-activity-calls)))))

;;;; Commands

;;;###autoload
(defun mcp-server-activity ()
  "List what agents have done, to look into it or undo it."
  (interactive)
  (mcp-server-table-show
   mcp-server-activity-list--buffer #'mcp-server-activity-mode
   "\\[mcp-server-activity-show] details, \\[mcp-server-activity-diff] diff, \
\\[mcp-server-activity-undo] undo, \\[mcp-server-activity-cancel] cancel, \
\\[mcp-server-activity-disconnect] disconnect, \\[mcp-server-activity-toggle-pause] pause"))

(defun mcp-server-activity-show ()
  "Show the arguments and the result of the call at point."
  (interactive nil mcp-server-activity-mode)
  (let ((call (mcp-server-table-entry)))
    (mcp-server-table-details
     "*MCP Call*"
     (concat (mapconcat #'identity (cadr (mcp-server-activity-list--entry call)) "  ")
             (propertize "\n\nArguments" 'face 'bold)
             (mcp-server-question-arguments (mcp-server-call-arguments call))
             (propertize "\n\nResult\n" 'face 'bold)
             (mcp-server-activity-list--result (mcp-server-call-result call))))))

(defun mcp-server-activity-diff ()
  "Show what the call at point changed."
  (interactive nil mcp-server-activity-mode)
  (mcp-server-table-details
   "*MCP Diff*"
   (mapconcat #'mcp-server-activity-change-diff
              (reverse (mcp-server-activity-list--changes (mcp-server-table-entry))) "")
   #'diff-mode))

(defun mcp-server-activity-undo ()
  "Take back what the call at point changed in buffers, and keep later edits.
If those conflict with it, change nothing."
  (interactive nil mcp-server-activity-mode)
  (let ((call (mcp-server-table-entry)))
    (when (mcp-server-call-get call 'undone)
      (user-error "This call has been undone already"))
    (let ((names (mapcar #'buffer-name (mcp-server-activity-change-undo
                                        (mcp-server-activity-list--changes call)))))
      (setf (mcp-server-call-get call 'undone) t)
      (mcp-server-audit 'undo :client (mcp-server-call-client-name call)
                        :name (mcp-server-call-name call) :buffers (vconcat names))
      (tabulated-list-print t)
      (message "Undone in %s" (string-join names ", ")))))

(defun mcp-server-activity-cancel ()
  "Cancel the waiting call at point."
  (interactive nil mcp-server-activity-mode)
  (let ((call (mcp-server-table-entry)))
    (unless (mcp-server-call-open-p call)
      (user-error "This call has ended"))
    (mcp-server-call-cancel call)))

(defun mcp-server-activity-disconnect ()
  "Disconnect the client that made the call at point."
  (interactive nil mcp-server-activity-mode)
  (let* ((call (mcp-server-table-entry))
         (id (mcp-server-call-client call)))
    (unless (and mcp-server-running
                 (seq-some (lambda (client) (eql (plist-get client :id) id))
                           (mcp-server-native-clients)))
      (user-error "That client is not connected"))
    (when (y-or-n-p (format "Disconnect %s? "
                            (mcp-server-table-text (mcp-server-call-client-name call))))
      (mcp-server-native-disconnect id)
      (message "Disconnected client %s" id))))

(defun mcp-server-activity-toggle-pause ()
  "Pause the server, or resume it."
  (interactive nil mcp-server-activity-mode)
  (if mcp-server-paused (mcp-server-resume) (mcp-server-pause)))

;;;; Entries

(defun mcp-server-activity-list--changes (call)
  "Return the changes of CALL, or tell the user that it has none."
  (or (mcp-server-activity-changes call) (user-error "No change is recorded for this call")))

(defun mcp-server-activity-list--entry (call)
  "Return the table entry for CALL."
  (list call (vector (mcp-server-table-time (mcp-server-call-started call))
                     (mcp-server-table-text (mcp-server-call-client-name call))
                     (mcp-server-table-text (mcp-server-call-name call))
                     (mcp-server-activity-list--duration (mcp-server-call-duration call))
                     (mcp-server-activity-list--outcome call)
                     (mcp-server-table-text (mcp-server-activity-list--target call)))))

(defun mcp-server-activity-list--duration (seconds)
  "Return the cell for a call that took SECONDS, or nil if it is open."
  (mcp-server-table-number (cond ((null seconds) "-")
                                 ((< seconds 0.01) (format "%.1f ms" (* seconds 1000)))
                                 ((< seconds 1) (format "%d ms" (* seconds 1000)))
                                 (t (format "%.1f s" seconds)))
                           (or seconds 1.0e+INF)))

(defun mcp-server-activity-list--outcome (call)
  "Return the cell for how CALL ended."
  (pcase (mcp-server-call-outcome call)
    ((guard (mcp-server-call-get call 'undone)) (propertize "undone" 'face 'shadow))
    ('nil (propertize "waiting" 'face 'warning))
    ('ok (if (mcp-server-activity-changes call) (propertize "changed" 'face 'success) "ok"))
    (outcome (propertize (symbol-name outcome) 'face 'error))))

(defun mcp-server-activity-list--target (call)
  "Return the buffers that CALL changed, or else what it was aimed at."
  (if-let* ((changes (mcp-server-activity-changes call)))
      (string-join (seq-uniq (mapcar #'mcp-server-activity-change-name (reverse changes))) ", ")
    (seq-some (lambda (name) (cdr (assq name (mcp-server-call-arguments call))))
              mcp-server-activity-list--target-arguments)))

(defun mcp-server-activity-list--result (result)
  "Return the text of a call's RESULT."
  (cond ((null result) "None yet.")
        ((stringp result) result)
        ((mcp-server-json-p result) (pp-to-string (mcp-server-json-value result)))
        ((vectorp result) (mapconcat #'mcp-server-activity-list--result result "\n"))
        ((stringp (cdr (assq 'text (ensure-list result)))) (cdr (assq 'text result)))
        (t (pp-to-string result))))

(defun mcp-server-activity-list--refresh (_call)
  "Bring the list up to date."
  (mcp-server-table-refresh mcp-server-activity-list--buffer))

(add-hook 'mcp-server-call-started-functions #'mcp-server-activity-list--refresh)
(add-hook 'mcp-server-call-finished-functions #'mcp-server-activity-list--refresh)

(provide 'mcp-server-activity-list)
;;; mcp-server-activity-list.el ends here
