;;; mcp-server-tools-workspaces.el --- Tools that list and change workspaces  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The checks and the order of steps that all workspace packages share.  What
;; differs is behind mcp-server-workspace.el, whose backends load on first use.

;;; Code:

(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-deftool)
(require 'mcp-server-tools-windows)
(require 'mcp-server-workspace)

;;;; Tools

(mcp-server-deftool list-workspaces ()
  "List workspaces and their buffers: Doom's, persp-mode's, perspective's or eyebrowse's, else the tabs."
  :title "List workspaces" :group windows :effect read
  (mcp-server-tools-workspaces--listing (mcp-server-tools-workspaces--backend)))

(mcp-server-deftool update-workspace (action name new-name buffer)
  "Change the workspace called name.  Only switch takes the user there.  move-buffer puts buffer in it and in no other.  delete kills no buffer."
  :title "Change a workspace" :group windows :effect view
  :arguments ((action (enum "create" "rename" "delete" "switch" "move-buffer") :required)
              (name string :required)
              (new-name string "For rename.")
              (buffer string "For move-buffer."))
  ;; Closing the prompt would put the old workspace's windows into the new one.
  (mcp-server-tools-windows-await-pause)
  (when (active-minibuffer-window)
    (mcp-server-fail "The user is answering a prompt in the minibuffer. Try again in a moment."))
  (let ((backend (mcp-server-tools-workspaces--backend))
        (inhibit-message t)
        ;; Some packages kill a buffer that leaves its last workspace.
        (kill-buffer-query-functions (list #'mcp-server-tools-workspaces--hidden-p)))
    (mcp-server-tools-workspaces--update backend action name new-name buffer)
    (mcp-server-tools-workspaces--listing backend)))

;;;; Changing

(defun mcp-server-tools-workspaces--update (backend action name new-name buffer)
  "Do ACTION to BACKEND's workspace NAME, with NEW-NAME or BUFFER."
  (let ((all (mcp-server-tools-workspaces--all backend)))
    (if (equal action "create")
        (mcp-server-workspace-create backend (mcp-server-tools-workspaces--unused name "name" all))
      (let* ((workspace (mcp-server-tools-workspaces--find name all))
             (id (mcp-server-workspace-id workspace))
             (others (remq workspace all)))
        (pcase-exhaustive action
          ("switch" (mcp-server-workspace-switch backend id))
          ("rename" (mcp-server-workspace-rename
                     backend id (mcp-server-tools-workspaces--unused new-name "new_name" all)))
          ("delete" (mcp-server-tools-workspaces--delete backend workspace others))
          ("move-buffer" (mcp-server-tools-workspaces--move backend buffer id others)))))))

(defun mcp-server-tools-workspaces--delete (backend workspace others)
  "Delete BACKEND's WORKSPACE, and let one of the OTHERS take its buffers in."
  (unless others
    (mcp-server-fail "The only workspace cannot be deleted. Create another first."))
  (when (mcp-server-workspace-total workspace)
    (mcp-server-fail "%s holds every buffer, and cannot be deleted." (mcp-server-workspace-name workspace)))
  (let ((heir (mcp-server-workspace-id (or (seq-find #'mcp-server-workspace-current others)
                                           (car (seq-remove #'mcp-server-workspace-total others))
                                           (car others)))))
    (mcp-server-workspace-switch backend heir)
    (dolist (buffer (seq-filter #'buffer-live-p (mcp-server-workspace-buffers workspace)))
      (unless (mcp-server-tools-workspaces--holding buffer others)
        (mcp-server-workspace-add backend heir buffer)))
    (mcp-server-workspace-delete backend (mcp-server-workspace-id workspace))))

(defun mcp-server-tools-workspaces--move (backend name id others)
  "Put the buffer NAME in BACKEND's workspace ID, and in none of the OTHERS."
  (unless name (mcp-server-fail "The action move-buffer needs buffer."))
  (let ((buffer (get-buffer name)))
    (when (or (not buffer) (mcp-server-tools-workspaces--hidden-p buffer))
      (mcp-server-fail "There is no buffer %S. See list-buffers." name))
    (mcp-server-workspace-add backend id buffer)
    (dolist (other (mcp-server-tools-workspaces--holding buffer others))
      (mcp-server-workspace-remove backend (mcp-server-workspace-id other) buffer))))

;;;; Finding

(defun mcp-server-tools-workspaces--backend ()
  "Return the active backend, with its methods loaded."
  (require 'mcp-server-workspace-layouts)
  (require 'mcp-server-workspace-perspectives)
  (mcp-server-workspace-backend))

(defun mcp-server-tools-workspaces--all (backend)
  "Return BACKEND's workspaces, with namesakes numbered as Emacs numbers buffers."
  (let ((workspaces (mcp-server-workspace-list backend))
        taken)
    (dolist (workspace workspaces workspaces)
      (let ((base (mcp-server-workspace-name workspace))
            (count 1))
        (while (member (mcp-server-workspace-name workspace) taken)
          (setf (mcp-server-workspace-name workspace) (format "%s<%d>" base (setq count (1+ count)))))
        (push (mcp-server-workspace-name workspace) taken)))))

(defun mcp-server-tools-workspaces--find (name workspaces)
  "Return the one of WORKSPACES that is called NAME."
  (or (seq-find (lambda (workspace) (equal (mcp-server-workspace-name workspace) name)) workspaces)
      (mcp-server-fail "There is no workspace %S. Create it, or use one of: %s"
                       name (mapconcat #'mcp-server-workspace-name workspaces ", "))))

(defun mcp-server-tools-workspaces--unused (name argument workspaces)
  "Return NAME, from ARGUMENT, if it will do beside the names of WORKSPACES."
  (cond ((or (not name) (string-match-p "\\`[[:space:]]*\\'\\|[[:cntrl:]]" name))
         (mcp-server-fail "Give %s as one line of text." argument))
        ((member name (mapcar #'mcp-server-workspace-name workspaces))
         (mcp-server-fail "There is a workspace %S already. Use it, or choose another name." name))
        (t name)))

(defun mcp-server-tools-workspaces--holding (buffer workspaces)
  "Return those of WORKSPACES that hold BUFFER, and could let go of it."
  (seq-filter (lambda (workspace) (memq buffer (mcp-server-workspace-buffers workspace)))
              (seq-remove #'mcp-server-workspace-total workspaces)))

(defun mcp-server-tools-workspaces--hidden-p (&optional buffer)
  "Return non-nil if BUFFER, by default the current one, is internal or dead."
  (string-prefix-p " " (or (buffer-name buffer) " ")))

(defun mcp-server-tools-workspaces--listing (backend)
  "Return the result that lists BACKEND's workspaces."
  (mcp-server-json
   (list :backend backend
         :workspaces
         (vconcat
          (mapcar (lambda (workspace)
                    (list :name (mcp-server-workspace-name workspace)
                          :current (mcp-server-bool (mcp-server-workspace-current workspace))
                          :buffers (vconcat (mapcar #'buffer-name
                                                    (seq-remove #'mcp-server-tools-workspaces--hidden-p
                                                                (mcp-server-workspace-buffers workspace))))))
                  (mcp-server-tools-workspaces--all backend))))))

(provide 'mcp-server-tools-workspaces)
;;; mcp-server-tools-workspaces.el ends here
