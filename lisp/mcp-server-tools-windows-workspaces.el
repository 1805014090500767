;;; mcp-server-tools-windows-workspaces.el --- One interface to the workspace packages  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Tabs, eyebrowse and the perspective packages each answer the same few
;; questions.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'seq)
(require 'tab-bar)
(require 'mcp-server-base)

(declare-function eyebrowse--delete-window-config "ext:eyebrowse" (slot))
(declare-function eyebrowse--get "ext:eyebrowse" (type &optional frame))
(declare-function eyebrowse--set "ext:eyebrowse" (type value &optional frame))
(declare-function eyebrowse-create-window-config "ext:eyebrowse" ())
(declare-function eyebrowse-rename-window-config "ext:eyebrowse" (slot tag))
(declare-function eyebrowse-switch-to-window-config "ext:eyebrowse" (slot))
(declare-function +workspace-list-names "ext:workspaces" ())
(declare-function +workspace-new "ext:workspaces" (name))
(declare-function +workspace-switch "ext:workspaces" (name &optional auto-create-p))
(declare-function get-current-persp "ext:persp-mode" (&optional frame window))
(declare-function persp-add-buffer "ext:persp-mode" t)
(declare-function persp-add-new "ext:persp-mode" t)
(declare-function persp-buffers "ext:perspective" t t)
(declare-function persp-curr "ext:perspective" (&optional frame))
(declare-function persp-frame-switch "ext:persp-mode" t)
(declare-function persp-get-by-name "ext:persp-mode" t)
(declare-function persp-kill "ext:persp-mode" t)
(declare-function persp-names "ext:persp-mode" t)
(declare-function persp-remove-buffer "ext:persp-mode" t)
(declare-function persp-rename "ext:persp-mode" t)
(declare-function persp-switch "ext:perspective" t)
(declare-function perspectives-hash "ext:perspective" (&optional frame))
(declare-function safe-persp-buffers "ext:persp-mode" (perspective))
(defvar eyebrowse-new-workspace)
(defvar eyebrowse-switch-back-and-forth)
(defvar persp-autokill-buffer-on-remove)
(defvar persp-autokill-persp-when-removed-last-buffer)
(defvar persp-nil-name)

;;;; One interface to the workspace packages

;; A backend is a symbol on which the generic functions here dispatch.  The
;; methods work on the selected frame, and may assume that the caller has
;; checked the names.  Only `mcp-server-tools-windows-workspace-switch' leaves the user in
;; another workspace, and none kills a buffer.

(cl-defstruct (mcp-server-tools-windows-workspace (:constructor mcp-server-tools-windows-workspaces--make (id name current buffers &optional total))
                                                  (:copier nil))
  "A workspace, as its backend sees it at one moment."
  (id nil :documentation "What the backend knows it by.")
  name current buffers
  (total nil :documentation "Non-nil if it always holds every buffer."))

(defun mcp-server-tools-windows-workspace-backend ()
  "Return the backend for the workspace package that is active."
  (cond ((bound-and-true-p persp-mode)
         ;; Two packages call their mode `persp-mode'.
         (cond ((featurep 'perspective) 'perspective)
               ((fboundp '+workspace-list-names) 'doom)
               (t 'persp-mode)))
        ((bound-and-true-p eyebrowse-mode) 'eyebrowse)
        (t 'tab-bar)))

(cl-defgeneric mcp-server-tools-windows-workspace-list (backend)
  "Return the workspaces of BACKEND.
Each is an `mcp-server-tools-windows-workspace'.")

(cl-defgeneric mcp-server-tools-windows-workspace-create (backend name)
  "Make an empty workspace called NAME in BACKEND.")

(cl-defgeneric mcp-server-tools-windows-workspace-switch (backend id)
  "Take the user to BACKEND's workspace ID.")

(cl-defgeneric mcp-server-tools-windows-workspace-rename (backend id name)
  "Give BACKEND's workspace ID the new NAME.")

(cl-defgeneric mcp-server-tools-windows-workspace-delete (backend id)
  "Delete BACKEND's workspace ID, which is not the current one.")

(cl-defgeneric mcp-server-tools-windows-workspace-add (backend id buffer)
  "Make BACKEND's workspace ID hold BUFFER.")

(cl-defgeneric mcp-server-tools-windows-workspace-remove (backend id buffer)
  "Make BACKEND's workspace ID let go of BUFFER, which another one holds.")

(defun mcp-server-tools-windows-workspaces--current-id (backend)
  "Return the id of BACKEND's current workspace, if it lists that."
  (when-let* ((current (seq-find #'mcp-server-tools-windows-workspace-current
                                 (mcp-server-tools-windows-workspace-list backend))))
    (mcp-server-tools-windows-workspace-id current)))

(defun mcp-server-tools-windows-workspaces--visit (backend id function)
  "Call FUNCTION in BACKEND's workspace ID, then go back."
  (let ((home (mcp-server-tools-windows-workspaces--current-id backend)))
    (mcp-server-tools-windows-workspace-switch backend id)
    (unwind-protect (funcall function)
      (mcp-server-tools-windows-workspace-switch backend home))))

;;;; Tabs and eyebrowse as workspaces

;; The tab bar and eyebrowse keep window layouts, not sets of buffers.  Here a
;; layout holds the buffers that its windows show or have shown, which are those
;; that `previous-buffer' offers first.

;;;;; The tab bar

(cl-defmethod mcp-server-tools-windows-workspace-list ((_ (eql 'tab-bar)))
  "Return the tabs, whose ids are their numbers."
  (seq-map-indexed
   (lambda (tab index)
     (mcp-server-tools-windows-workspaces--layouts-describe
      (1+ index) (alist-get 'name tab) (eq (car tab) 'current-tab) (alist-get 'ws tab)))
   (funcall tab-bar-tabs-function)))

(cl-defmethod mcp-server-tools-windows-workspace-create ((backend (eql 'tab-bar)) name)
  "Add a last tab called NAME to BACKEND."
  (let ((home (mcp-server-tools-windows-workspaces--current-id backend))
        (tab-bar-new-tab-choice t))
    (tab-bar-new-tab-to (1+ (length (funcall tab-bar-tabs-function))))
    (unwind-protect (progn (tab-bar-rename-tab name)
                           (mcp-server-tools-windows-workspaces--layouts-empty))
      (tab-bar-select-tab home))))

(cl-defmethod mcp-server-tools-windows-workspace-switch ((_ (eql 'tab-bar)) id)
  "Select the tab ID."
  (tab-bar-select-tab id))

(cl-defmethod mcp-server-tools-windows-workspace-rename ((_ (eql 'tab-bar)) id name)
  "Call the tab ID by NAME."
  (tab-bar-rename-tab name id))

(cl-defmethod mcp-server-tools-windows-workspace-delete ((_ (eql 'tab-bar)) id)
  "Close the tab ID."
  (tab-bar-close-tab id))

;;;;; Eyebrowse

(cl-defmethod mcp-server-tools-windows-workspace-list ((_ (eql 'eyebrowse)))
  "Return the window configurations, named by their tags or else their slots."
  (mapcar (pcase-lambda (`(,slot ,state ,tag))
            (mcp-server-tools-windows-workspaces--layouts-describe
             slot (if (member tag '(nil "")) (number-to-string slot) tag)
             (eql slot (eyebrowse--get 'current-slot)) state))
          (eyebrowse--get 'window-configs)))

(cl-defmethod mcp-server-tools-windows-workspace-create ((backend (eql 'eyebrowse)) name)
  "Fill BACKEND's first free slot, and tag it NAME."
  (mcp-server-tools-windows-workspaces--visit
   backend (eyebrowse--get 'current-slot)
   (lambda ()
     (let ((eyebrowse-new-workspace nil)) (eyebrowse-create-window-config))
     (eyebrowse-rename-window-config (eyebrowse--get 'current-slot) name)
     (mcp-server-tools-windows-workspaces--layouts-empty))))

(cl-defmethod mcp-server-tools-windows-workspace-switch ((_ (eql 'eyebrowse)) id)
  "Switch to the slot ID."
  (let ((eyebrowse-switch-back-and-forth nil))
    (eyebrowse-switch-to-window-config id)))

(cl-defmethod mcp-server-tools-windows-workspace-rename ((_ (eql 'eyebrowse)) id name)
  "Tag the slot ID with NAME."
  (eyebrowse-rename-window-config id name))

(cl-defmethod mcp-server-tools-windows-workspace-delete ((_ (eql 'eyebrowse)) id)
  "Free the slot ID."
  (eyebrowse--delete-window-config id)
  ;; Switching back to a free slot would fill it again.
  (when (eql id (eyebrowse--get 'last-slot))
    (eyebrowse--set 'last-slot (eyebrowse--get 'current-slot))))

;;;;; Buffers in a layout

(cl-defmethod mcp-server-tools-windows-workspace-add (backend id buffer)
  "Show BUFFER in BACKEND's layout ID; the current one only remembers it."
  (if (equal id (mcp-server-tools-windows-workspaces--current-id backend))
      (mcp-server-tools-windows-workspaces--layouts-remember buffer)
    (mcp-server-tools-windows-workspaces--visit backend id (lambda () (pop-to-buffer-same-window buffer)))))

(cl-defmethod mcp-server-tools-windows-workspace-remove (backend id buffer)
  "Make each window of BACKEND's layout ID forget BUFFER."
  (mcp-server-tools-windows-workspaces--visit
   backend id
   (lambda ()
     (dolist (window (window-list nil 'no-minibuffer))
       (mcp-server-tools-windows-workspaces--layouts-evict window buffer))
     ;; Packages that give each tab its own buffers go by this list.
     (set-frame-parameter nil 'buffer-list (remq buffer (frame-parameter nil 'buffer-list))))))

(defun mcp-server-tools-windows-workspaces--layouts-describe (id name current state)
  "Return the workspace with ID and NAME, whose windows are as STATE says.
If it is CURRENT, its STATE is out of date and the frame is asked."
  (let ((state (if current (window-state-get nil t) state)))
    (mcp-server-tools-windows-workspaces--make
     id name current
     (delete-dups (delq nil
                        (mapcar #'get-buffer (mcp-server-tools-windows-workspaces--layouts-buffers state)))))))

(defun mcp-server-tools-windows-workspaces--layouts-buffers (state)
  "Return the names of the buffers in STATE, a part of a window state."
  (pcase state
    (`(buffer ,name . ,_) (list name))
    (`(prev-buffers . ,entries) (mapcar #'car entries))
    (`(next-buffers . ,names) (copy-sequence names))
    (`(parameters . ,_) nil)
    ((pred proper-list-p) (mapcan #'mcp-server-tools-windows-workspaces--layouts-buffers state))))

(defun mcp-server-tools-windows-workspaces--layouts-empty ()
  "Leave the frame with one window that has only ever shown *scratch*."
  (let ((ignore-window-parameters t)) (delete-other-windows))
  (set-window-dedicated-p nil nil)
  (set-window-buffer nil (get-buffer-create "*scratch*"))
  (set-window-prev-buffers nil nil)
  (set-window-next-buffers nil nil))

(defun mcp-server-tools-windows-workspaces--layouts-remember (buffer)
  "Put BUFFER in the selected window's history, without showing it."
  (unless (or (get-buffer-window buffer) (assq buffer (window-prev-buffers)))
    (let ((entry (with-current-buffer buffer (list buffer (point-min-marker) (point-marker)))))
      (set-window-prev-buffers nil (cons entry (window-prev-buffers))))))

(defun mcp-server-tools-windows-workspaces--layouts-evict (window buffer)
  "Make WINDOW neither show nor remember BUFFER."
  (when (eq (window-buffer window) buffer)
    (let ((previous (seq-find (lambda (other) (and (buffer-live-p other) (not (eq other buffer))))
                              (mapcar #'car (window-prev-buffers window)))))
      (if (and (not previous) (eq (window-deletable-p window) t))
          (delete-window window)
        (set-window-dedicated-p window nil)
        (set-window-buffer window (or previous (get-buffer-create "*scratch*"))))))
  (when (window-live-p window)
    (unrecord-window-buffer window buffer)))

;;;; Perspectives as workspaces

;; Backends for the packages that keep a set of buffers in each workspace:
;; perspective, persp-mode, and Doom's workspaces, which are built on the
;; latter.  The first two share some names.  An id is the workspace's name.

;;;;; The package perspective

(cl-defmethod mcp-server-tools-windows-workspace-list ((_ (eql 'perspective)))
  "Return the perspectives of the selected frame."
  (mapcar (lambda (name)
            (let ((perspective (gethash name (perspectives-hash))))
              (mcp-server-tools-windows-workspaces--make name name (eq perspective (persp-curr))
                                                         (persp-buffers perspective))))
          (persp-names)))

(cl-defmethod mcp-server-tools-windows-workspace-create ((backend (eql 'perspective)) name)
  "Make BACKEND's perspective NAME, which takes no more than going there."
  (mcp-server-tools-windows-workspaces--visit backend name #'ignore))

(cl-defmethod mcp-server-tools-windows-workspace-switch ((_ (eql 'perspective)) id)
  "Switch to the perspective ID."
  (persp-switch id))

(cl-defmethod mcp-server-tools-windows-workspace-rename ((backend (eql 'perspective)) id name)
  "Call BACKEND's perspective ID by NAME."
  (if (equal id (mcp-server-tools-windows-workspaces--current-id backend))
      (persp-rename name)
    (mcp-server-tools-windows-workspaces--visit backend id (lambda () (persp-rename name)))))

(cl-defmethod mcp-server-tools-windows-workspace-delete ((_ (eql 'perspective)) id)
  "Kill the perspective ID."
  (persp-kill id))

(cl-defmethod mcp-server-tools-windows-workspace-add ((backend (eql 'perspective)) id buffer)
  "Add BUFFER to BACKEND's perspective ID."
  (mcp-server-tools-windows-workspaces--visit backend id (lambda () (persp-add-buffer buffer))))

(cl-defmethod mcp-server-tools-windows-workspace-remove ((backend (eql 'perspective)) id buffer)
  "Remove BUFFER from BACKEND's perspective ID."
  (mcp-server-tools-windows-workspaces--visit backend id (lambda () (persp-remove-buffer buffer))))

;;;;; The package persp-mode

(cl-defmethod mcp-server-tools-windows-workspace-list ((_ (eql 'persp-mode)))
  "Return the perspectives, with the one that holds every buffer."
  (mapcar #'mcp-server-tools-windows-workspaces--perspectives-describe (persp-names)))

(cl-defmethod mcp-server-tools-windows-workspace-create ((_ (eql 'persp-mode)) name)
  "Make the perspective NAME."
  (persp-add-new name))

(cl-defmethod mcp-server-tools-windows-workspace-switch ((_ (eql 'persp-mode)) id)
  "Switch the frame to the perspective ID."
  (persp-frame-switch id))

(cl-defmethod mcp-server-tools-windows-workspace-rename ((_ (eql 'persp-mode)) id name)
  "Call the perspective ID by NAME."
  (mcp-server-tools-windows-workspaces--perspectives-refuse-reserved id name)
  (persp-rename name (persp-get-by-name id)))

(cl-defmethod mcp-server-tools-windows-workspace-delete ((_ (eql 'persp-mode)) id)
  "Kill the perspective ID, and keep its buffers."
  (persp-kill id t))

(cl-defmethod mcp-server-tools-windows-workspace-add ((_ (eql 'persp-mode)) id buffer)
  "Add BUFFER to the perspective ID."
  (persp-add-buffer buffer (persp-get-by-name id) nil))

(cl-defmethod mcp-server-tools-windows-workspace-remove ((_ (eql 'persp-mode)) id buffer)
  "Remove BUFFER from the perspective ID."
  (let ((persp-autokill-buffer-on-remove nil)
        (persp-autokill-persp-when-removed-last-buffer nil))
    (persp-remove-buffer buffer (persp-get-by-name id))))

(defun mcp-server-tools-windows-workspaces--perspectives-describe (name)
  "Return persp-mode's workspace NAME."
  (let ((perspective (persp-get-by-name name)))
    (mcp-server-tools-windows-workspaces--make name name (eq perspective (get-current-persp))
                                               (safe-persp-buffers perspective) (not perspective))))

(defun mcp-server-tools-windows-workspaces--perspectives-refuse-reserved (&rest names)
  "Fail if one of NAMES is that of the perspective that holds every buffer."
  (when (member persp-nil-name names)
    (mcp-server-fail "The name %S is reserved by persp-mode. Use another workspace." persp-nil-name)))

;;;;; Doom's workspaces

(cl-defmethod mcp-server-tools-windows-workspace-list ((_ (eql 'doom)))
  "Return the workspaces in the order of Doom's tab line."
  (mapcar #'mcp-server-tools-windows-workspaces--perspectives-describe (+workspace-list-names)))

(cl-defmethod mcp-server-tools-windows-workspace-create ((_ (eql 'doom)) name)
  "Make the workspace NAME."
  (mcp-server-tools-windows-workspaces--perspectives-refuse-reserved name)
  (+workspace-new name))

(cl-defmethod mcp-server-tools-windows-workspace-switch ((_ (eql 'doom)) id)
  "Switch to the workspace ID."
  (+workspace-switch id))

(cl-defmethod mcp-server-tools-windows-workspace-rename ((_ (eql 'doom)) id name)
  "Call the workspace ID by NAME."
  (mcp-server-tools-windows-workspace-rename 'persp-mode id name))

(cl-defmethod mcp-server-tools-windows-workspace-delete ((_ (eql 'doom)) id)
  "Kill the workspace ID, and keep its buffers."
  (mcp-server-tools-windows-workspace-delete 'persp-mode id))

(cl-defmethod mcp-server-tools-windows-workspace-add ((_ (eql 'doom)) id buffer)
  "Add BUFFER to the workspace ID."
  (mcp-server-tools-windows-workspace-add 'persp-mode id buffer))

(cl-defmethod mcp-server-tools-windows-workspace-remove ((_ (eql 'doom)) id buffer)
  "Remove BUFFER from the workspace ID."
  (mcp-server-tools-windows-workspace-remove 'persp-mode id buffer))

(provide 'mcp-server-tools-windows-workspaces)
;;; mcp-server-tools-windows-workspaces.el ends here
