;;; mcp-server-tools-windows.el --- The windows group: windows and workspaces  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Tools that show buffers, arrange windows, and list and change workspaces.

;;; Code:

(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-deftool)
(require 'mcp-server-target)
(require 'mcp-server-tools-windows-workspaces)

(declare-function mcp-server-tools-windows-screen-get "mcp-server-tools-windows-screen" (image))
(declare-function org-reveal "org" (&optional siblings))
(declare-function evil-exit-visual-state "ext:evil-states" (&optional later buffer))
(declare-function evil-visual-select "ext:evil-states" (beg end &optional type dir message))

;;;; Tools that show buffers and arrange windows

;; These tools act on the user's window and its frame.  While the user answers
;; a prompt, the keyboard stays in the minibuffer.  Emacs puts the windows back
;; when a prompt closes, so what was done meanwhile is then done again.

(defconst mcp-server-tools-windows--pause 1.5
  "The seconds without a key after which the user has stopped typing.")

(defconst mcp-server-tools-windows--max-wait 20
  "The seconds to wait for that.  Many hosts give up on a call after a minute.")

(defvar mcp-server-tools-windows--replay nil
  "What was done during the current prompt, as (BUFFER . ACTIONS), or nil.
BUFFER is where the user was before, and ACTIONS are functions, newest first.")

;;;;; Tools

(mcp-server-deftool get-screen (image)
  "See the user's screen as text.
Has each window with overlays and mode line, and the minibuffer or echo area."
  :title "See the screen" :group windows :effect read
  :arguments ((image boolean "Add a PNG."))
  (require 'mcp-server-tools-windows-screen)
  (mcp-server-tools-windows-screen-get image))

(mcp-server-deftool show-buffer (buffer file line column end-line end-column window select)
  "Show the user a buffer or file, at a line if given; an end marks that region.  Moves their view, so use it only to point something out."
  :title "Show a buffer" :group windows :effect view
  :arguments (buffer file
                     (line integer :minimum 1) (column integer :minimum 0)
                     (end-line integer :minimum 1) (end-column integer :minimum 0)
                     (window (enum "same" "other" "right" "below")
                             "Default: where it is visible, else same.")
                     (select boolean "Default true." :default t))
  (when (and (not line) (or column end-line end-column))
    (mcp-server-fail "A column or an end needs line too."))
  (mcp-server-tools-windows--await-pause)
  (let* ((target (mcp-server-target-buffer :buffer buffer :file file :keep t))
         (start (and line (mcp-server-with-buffer target (mcp-server-target-position line column))))
         (end (and (or end-line end-column)
                   (mcp-server-tools-windows--end target (or end-line line) end-column))))
    (mcp-server-tools-windows--do
     (lambda () (mcp-server-tools-windows--show target start end window select)))))

(mcp-server-deftool arrange-windows (action)
  "Split, leave or delete the user's window.  Returns the layout.  Kills no buffer."
  :title "Arrange windows" :group windows :effect view
  :arguments ((action (enum "split-right" "split-below" "other" "delete" "delete-others") :required))
  (mcp-server-tools-windows--await-pause)
  (mcp-server-tools-windows--do (lambda () (mcp-server-tools-windows--arrange action))))

(defun mcp-server-tools-windows--await-pause ()
  "Return if the user is not typing, or else have the call start again soon.
Their next keys would go to another buffer, where they may be commands."
  (when-let* ((idle (current-idle-time))
              ((< (float-time idle) mcp-server-tools-windows--pause))
              ((zerop (minibuffer-depth)))
              ((memq last-command '(self-insert-command org-self-insert-command newline
                                                        delete-backward-char backward-delete-char-untabify))))
    (when (> (- (float-time) (mcp-server-call-started mcp-server-current-call))
             mcp-server-tools-windows--max-wait)
      (mcp-server-fail "The user is typing, so their windows were left alone. \
Tell them where to look, or try again later."))
    (mcp-server-call-abort (lambda (call) (run-at-time 0.2 nil #'mcp-server-call-restart call)))))

;;;;; Showing

(defun mcp-server-tools-windows--end (buffer line column)
  "Return the position of LINE and COLUMN in BUFFER; the line's end for no COLUMN."
  (mcp-server-with-buffer buffer
    (goto-char (mcp-server-target-position line column))
    (if column (point) (line-end-position))))

(defun mcp-server-tools-windows--show (buffer start end place select)
  "Show BUFFER in the window that PLACE names, and select that if SELECT.
Point goes to START and the mark to END, where they are not nil."
  (let ((window (mcp-server-tools-windows--choose buffer place)))
    (unless (eq (window-buffer window) buffer)
      (set-window-buffer window buffer))
    (when start
      (with-selected-window window
        (mcp-server-tools-windows--go start end)))
    (when select (select-window window))))

(defun mcp-server-tools-windows--choose (buffer place)
  "Return the window, new if need be, that PLACE names for BUFFER."
  (pcase place
    ("right" (mcp-server-tools-windows--split 'right))
    ("below" (mcp-server-tools-windows--split 'below))
    ((and 'nil (guard (get-buffer-window buffer))) (get-buffer-window buffer))
    ((and (or 'nil "same") (guard (not (window-dedicated-p)))) (selected-window))
    (_ (or (display-buffer buffer '(nil (inhibit-same-window . t) (inhibit-switch-frame . t)))
           (mcp-server-fail "Emacs found no window for %s. Make room with arrange-windows."
                            (buffer-name buffer))))))

(defun mcp-server-tools-windows--go (start end)
  "Move to START in the selected window, in plain sight, and mark up to END."
  (unless (and (<= (point-min) start (point-max)) (<= (point-min) (or end start) (point-max)))
    (widen))
  (when (eq (bound-and-true-p evil-state) 'visual) (evil-exit-visual-state))
  (deactivate-mark)
  (goto-char start)
  (when (invisible-p start) (mcp-server-tools-windows--reveal))
  (unless (pos-visible-in-window-p) (recenter))
  (when end
    (push-mark end t t)
    ;; Left to itself, evil takes the next key in normal state, and only then the region.
    (when (and (memq (bound-and-true-p evil-state) '(normal motion)) (/= start end))
      (evil-visual-select (min start end) (max start end) 'inclusive (if (< start end) -1 1)))
    (setq deactivate-mark nil)))

(defun mcp-server-tools-windows--reveal ()
  "Open the folds that hide point, as a search would."
  (if (derived-mode-p 'org-mode)
      (org-reveal '(4))
    (mapc #'isearch-open-necessary-overlays (overlays-at (point)))))

;;;;; Arranging

(defun mcp-server-tools-windows--arrange (action)
  "Do ACTION, as the tool names it, to the selected window."
  (pcase-exhaustive action
    ("split-right" (mcp-server-tools-windows--split 'right))
    ("split-below" (mcp-server-tools-windows--split 'below))
    ("other" (select-window (or (seq-find (lambda (window)
                                            (not (window-parameter window 'no-other-window)))
                                          (cdr (window-list nil 'no-minibuffer)))
                                (mcp-server-fail "There is no other window. Split this one first."))))
    ("delete" (unless (eq (window-deletable-p) t)
                (mcp-server-fail "The frame's only main window cannot be deleted. \
Put another buffer in it with show-buffer."))
     (delete-window))
    ("delete-others" (delete-other-windows))))

(defun mcp-server-tools-windows--split (side)
  "Return a new window on SIDE of the selected one."
  (condition-case failure
      (split-window nil nil side)
    (error (mcp-server-fail "%s. Make room with arrange-windows (delete-others), or use another window."
                            (error-message-string failure)))))

;;;;; Acting in the user's stead

(defun mcp-server-tools-windows--do (action)
  "Call ACTION with the user's window selected, and return the layout after it."
  (let ((prompt (and (window-minibuffer-p) (selected-window)))
        (origin (mcp-server-user-buffer))
        layout)
    (select-window (mcp-server-user-window))
    (unwind-protect
        (progn (funcall action)
               (setq layout (mcp-server-tools-windows--layout)))
      (when prompt (select-window prompt)))
    (when (and (active-minibuffer-window) read-minibuffer-restore-windows)
      (mcp-server-tools-windows--remember origin action))
    (mcp-server-json
     (list :windows layout
           :note (cond (prompt "The user is answering a prompt, which keeps the keyboard.")
                       ((and (daemonp) (eq (selected-frame) terminal-frame))
                        "Emacs has no frame open, so the user sees none of this."))))))

(defun mcp-server-tools-windows--layout ()
  "Return a description of each window of the selected frame, from the top left."
  (vconcat
   (mapcar (lambda (window)
             (list :buffer (buffer-name (window-buffer window))
                   :selected (mcp-server-bool (eq window (selected-window)))
                   :left (window-left-column window) :top (window-top-line window)
                   :width (window-total-width window) :height (window-total-height window)
                   :line (with-current-buffer (window-buffer window)
                           (line-number-at-pos (window-point window) t))))
           (window-list nil 'no-minibuffer (frame-first-window)))))

(defun mcp-server-tools-windows--remember (origin action)
  "Have ACTION done again after the prompt that the user opened from ORIGIN."
  (unless mcp-server-tools-windows--replay
    (setq mcp-server-tools-windows--replay (list origin))
    (add-hook 'post-command-hook #'mcp-server-tools-windows--after-command))
  (push action (cdr mcp-server-tools-windows--replay)))

(defun mcp-server-tools-windows--after-command ()
  "Once the prompt has closed, do again what closing it undid.
Leave it undone if the user's command took them to another buffer."
  (unless (active-minibuffer-window)
    (pcase-let ((`(,origin . ,actions) mcp-server-tools-windows--replay))
      (mcp-server-tools-windows--forget)
      (when (eq origin (window-buffer))
        (with-demoted-errors "MCP server: while arranging windows: %S"
          (mapc #'funcall (reverse actions)))))))

(defun mcp-server-tools-windows--forget ()
  "Stop waiting for a prompt to close."
  (setq mcp-server-tools-windows--replay nil)
  (remove-hook 'post-command-hook #'mcp-server-tools-windows--after-command))

(add-hook 'mcp-server-stop-hook #'mcp-server-tools-windows--forget)

;;;; Tools that list and change workspaces

;; The checks and the order of steps that all workspace packages share.  What
;; differs is behind mcp-server-tools-windows-workspaces.el, whose backends load on first use.

;;;;; Tools

(mcp-server-deftool list-workspaces ()
  "List workspaces and their buffers: Doom's, persp-mode's, perspective's or eyebrowse's, else the tabs."
  :title "List workspaces" :group windows :effect read
  (mcp-server-tools-windows--workspaces-listing (mcp-server-tools-windows--workspaces-backend)))

(mcp-server-deftool update-workspace (action name new-name buffer)
  "Change the workspace called name.  Only switch takes the user there.  move-buffer puts buffer in it and in no other.  delete kills no buffer."
  :title "Change a workspace" :group windows :effect view
  :arguments ((action (enum "create" "rename" "delete" "switch" "move-buffer") :required)
              (name string :required)
              (new-name string "For rename.")
              (buffer string "For move-buffer."))
  ;; Closing the prompt would put the old workspace's windows into the new one.
  (mcp-server-tools-windows--await-pause)
  (when (active-minibuffer-window)
    (mcp-server-fail "The user is answering a prompt in the minibuffer. Try again in a moment."))
  (let ((backend (mcp-server-tools-windows--workspaces-backend))
        (inhibit-message t)
        ;; Some packages kill a buffer that leaves its last workspace.
        (kill-buffer-query-functions (list #'mcp-server-tools-windows--workspaces-hidden-p)))
    (mcp-server-tools-windows--workspaces-update backend action name new-name buffer)
    (mcp-server-tools-windows--workspaces-listing backend)))

;;;;; Changing

(defun mcp-server-tools-windows--workspaces-update (backend action name new-name buffer)
  "Do ACTION to BACKEND's workspace NAME, with NEW-NAME or BUFFER."
  (let ((all (mcp-server-tools-windows--workspaces-all backend)))
    (if (equal action "create")
        (mcp-server-tools-windows-workspace-create backend
                                                   (mcp-server-tools-windows--workspaces-unused name
                                                                                                "name" all))
      (let* ((workspace (mcp-server-tools-windows--workspaces-find name all))
             (id (mcp-server-tools-windows-workspace-id workspace))
             (others (remq workspace all)))
        (pcase-exhaustive action
          ("switch" (mcp-server-tools-windows-workspace-switch backend id))
          ("rename" (mcp-server-tools-windows-workspace-rename
                     backend id (mcp-server-tools-windows--workspaces-unused new-name "new_name" all)))
          ("delete" (mcp-server-tools-windows--workspaces-delete backend workspace others))
          ("move-buffer" (mcp-server-tools-windows--workspaces-move backend buffer id others)))))))

(defun mcp-server-tools-windows--workspaces-delete (backend workspace others)
  "Delete BACKEND's WORKSPACE, and let one of the OTHERS take its buffers in."
  (unless others
    (mcp-server-fail "The only workspace cannot be deleted. Create another first."))
  (when (mcp-server-tools-windows-workspace-total workspace)
    (mcp-server-fail "%s holds every buffer, and cannot be deleted."
                     (mcp-server-tools-windows-workspace-name workspace)))
  (let ((heir (mcp-server-tools-windows-workspace-id
               (or (seq-find #'mcp-server-tools-windows-workspace-current others)
                   (car (seq-remove #'mcp-server-tools-windows-workspace-total others))
                   (car others)))))
    (mcp-server-tools-windows-workspace-switch backend heir)
    (dolist (buffer (seq-filter #'buffer-live-p (mcp-server-tools-windows-workspace-buffers workspace)))
      (unless (mcp-server-tools-windows--workspaces-holding buffer others)
        (mcp-server-tools-windows-workspace-add backend heir buffer)))
    (mcp-server-tools-windows-workspace-delete backend (mcp-server-tools-windows-workspace-id workspace))))

(defun mcp-server-tools-windows--workspaces-move (backend name id others)
  "Put the buffer NAME in BACKEND's workspace ID, and in none of the OTHERS."
  (unless name (mcp-server-fail "The action move-buffer needs buffer."))
  (let ((buffer (get-buffer name)))
    (when (or (not buffer) (mcp-server-tools-windows--workspaces-hidden-p buffer))
      (mcp-server-fail "There is no buffer %S. See list-buffers." name))
    (mcp-server-tools-windows-workspace-add backend id buffer)
    (dolist (other (mcp-server-tools-windows--workspaces-holding buffer others))
      (mcp-server-tools-windows-workspace-remove backend (mcp-server-tools-windows-workspace-id other)
                                                 buffer))))

;;;;; Finding

(defun mcp-server-tools-windows--workspaces-backend ()
  "Return the active backend, with its methods loaded."
  (require 'mcp-server-tools-windows-workspaces)
  (require 'mcp-server-tools-windows-workspaces)
  (mcp-server-tools-windows-workspace-backend))

(defun mcp-server-tools-windows--workspaces-all (backend)
  "Return BACKEND's workspaces, with namesakes numbered as Emacs numbers buffers."
  (let ((workspaces (mcp-server-tools-windows-workspace-list backend))
        taken)
    (dolist (workspace workspaces workspaces)
      (let ((base (mcp-server-tools-windows-workspace-name workspace))
            (count 1))
        (while (member (mcp-server-tools-windows-workspace-name workspace) taken)
          (setf (mcp-server-tools-windows-workspace-name workspace)
                (format "%s<%d>" base (setq count (1+ count)))))
        (push (mcp-server-tools-windows-workspace-name workspace) taken)))))

(defun mcp-server-tools-windows--workspaces-find (name workspaces)
  "Return the one of WORKSPACES that is called NAME."
  (or (seq-find (lambda (workspace) (equal (mcp-server-tools-windows-workspace-name workspace) name))
                workspaces)
      (mcp-server-fail "There is no workspace %S. Create it, or use one of: %s"
                       name (mapconcat #'mcp-server-tools-windows-workspace-name workspaces ", "))))

(defun mcp-server-tools-windows--workspaces-unused (name argument workspaces)
  "Return NAME, from ARGUMENT, if it will do beside the names of WORKSPACES."
  (cond ((or (not name) (string-match-p "\\`[[:space:]]*\\'\\|[[:cntrl:]]" name))
         (mcp-server-fail "Give %s as one line of text." argument))
        ((member name (mapcar #'mcp-server-tools-windows-workspace-name workspaces))
         (mcp-server-fail "There is a workspace %S already. Use it, or choose another name." name))
        (t name)))

(defun mcp-server-tools-windows--workspaces-holding (buffer workspaces)
  "Return those of WORKSPACES that hold BUFFER, and could let go of it."
  (seq-filter (lambda (workspace) (memq buffer (mcp-server-tools-windows-workspace-buffers workspace)))
              (seq-remove #'mcp-server-tools-windows-workspace-total workspaces)))

(defun mcp-server-tools-windows--workspaces-hidden-p (&optional buffer)
  "Return non-nil if BUFFER, by default the current one, is internal or dead."
  (string-prefix-p " " (or (buffer-name buffer) " ")))

(defun mcp-server-tools-windows--workspaces-listing (backend)
  "Return the result that lists BACKEND's workspaces."
  (mcp-server-json
   (list :backend backend
         :workspaces
         (vconcat
          (mapcar (lambda (workspace)
                    (list :name (mcp-server-tools-windows-workspace-name workspace)
                          :current (mcp-server-bool (mcp-server-tools-windows-workspace-current workspace))
                          :buffers (vconcat (mapcar #'buffer-name
                                                    (seq-remove #'mcp-server-tools-windows--workspaces-hidden-p
                                                                (mcp-server-tools-windows-workspace-buffers workspace))))))
                  (mcp-server-tools-windows--workspaces-all backend))))))

(provide 'mcp-server-tools-windows)
;;; mcp-server-tools-windows.el ends here
