;;; mcp-server-tools-buffers-context.el --- What the user is looking at  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The `get-context' tool.  It asks for no permission: where the user is in a
;; sensitive buffer, it gives the place and leaves the text out.

;;; Code:

(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-deftool)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(declare-function evil-apply-on-block "ext:evil-common" (func beg end pass-columns &rest args))
(defvar evil-visual-beginning)
(defvar evil-visual-end)
(defvar evil-visual-selection)

(defconst mcp-server-tools-buffers-context--max-text-chars 20000
  "The most characters of the region, or of the warnings, that are given.")

;;;; Public API

(mcp-server-deftool get-context (include-emacs)
  "See what the user is looking at.
Gives the buffer, file, position, selection, project and windows.
Start here when they say \"this\" or \"here\"."
  :title "Get the user's context" :group buffers :effect read
  :arguments ((include-emacs boolean "Add version, init files, themes and start-up warnings."))
  (mcp-server-json (mcp-server-context include-emacs)))

(defun mcp-server-context (&optional include-emacs)
  "Return what the user is looking at, as a plist.
INCLUDE-EMACS adds facts about this Emacs and its configuration."
  (let* ((window (mcp-server-user-window))
         (buffer (window-buffer window))
         (allowed (mcp-server-policy-buffer-allowed-p buffer 'read)))
    (when (and allowed (mcp-server-target-local-p buffer))
      (mcp-server-target-try-refresh buffer))
    (with-current-buffer buffer
      `( :buffer ,(buffer-name)
         :file ,(buffer-file-name (buffer-base-buffer))
         :mode ,major-mode
         ,@(mcp-server-context-place (window-point window))
         :modified ,(mcp-server-bool (buffer-modified-p))
         :sensitive ,(mcp-server-bool (mcp-server-policy-sensitive-buffer-p buffer))
         :region ,(mcp-server-tools-buffers-context--region window allowed)
         :project ,(mcp-server-target-project buffer)
         :minibuffer_active ,(mcp-server-bool (active-minibuffer-window))
         :windows ,(vconcat (mapcar (lambda (each) (mcp-server-tools-buffers-context--window each window))
                                    (window-list (window-frame window) 'never (frame-first-window window))))
         :emacs ,(when include-emacs (mcp-server-tools-buffers-context--emacs))))))

(defun mcp-server-context-selection (window)
  "Return what is highlighted as selected in WINDOW, as a list of (START . END).
A rectangle has one for each of its lines.  With no selection it is nil."
  (with-selected-window window
    (let ((spans (save-excursion
                   (cond ((eq (bound-and-true-p evil-state) 'visual)
                          (mcp-server-tools-buffers-context--visual))
                         ((region-active-p) (region-bounds))))))
      (and (seq-some (lambda (span) (< (car span) (cdr span))) spans) spans))))

(defun mcp-server-context-place (position)
  "Return the line and column of POSITION in the current buffer, as a plist."
  (pcase-let ((`(,line . ,column) (mcp-server-target-line-column position)))
    (list :line line :column column)))

(defun mcp-server-context-bounds (start end)
  "Return the lines and columns of START and END, as a plist."
  (pcase-let ((`(,start-line . ,start-column) (mcp-server-target-line-column start))
              (`(,end-line . ,end-column) (mcp-server-target-line-column end)))
    (list :start_line start-line :start_column start-column
          :end_line end-line :end_column end-column)))

;;;; Internals

(defun mcp-server-tools-buffers-context--visual ()
  "Return the spans of evil's selection, of which point and mark fall short."
  (let ((start (marker-position evil-visual-beginning))
        (end (marker-position evil-visual-end))
        spans)
    (if (not (eq evil-visual-selection 'block))
        (list (cons start end))
      (evil-apply-on-block (lambda (left right) (push (cons left right) spans)) start end nil)
      (nreverse spans))))

(defun mcp-server-tools-buffers-context--region (window with-text)
  "Return the selection in WINDOW as a plist, or nil.
It has the text only if WITH-TEXT is non-nil."
  (when-let* ((spans (mcp-server-context-selection window)))
    (append (mcp-server-context-bounds (caar spans) (cdar (last spans)))
            (when (cdr spans) (list :rectangle t))
            (when with-text (mcp-server-tools-buffers-context--text spans)))))

(defun mcp-server-tools-buffers-context--text (spans)
  "Return the text of SPANS, a line apart, as a plist that says if it was cut."
  (let ((room (min mcp-server-tools-buffers-context--max-text-chars
                   (/ (or mcp-server-max-result-chars most-positive-fixnum) 2)))
        pieces cut)
    (mcp-server-with-buffer (current-buffer)
      (while (and spans (not cut))
        (pcase-let ((`(,start . ,end) (pop spans)))
          (when (setq cut (> (- end start) room))
            (setq end (max start (mcp-server-target-cut (+ start room)))))
          (push (mcp-server-policy-visible-text start end) pieces)
          (setq room (- room (- end start) 1)))))
    (list :text (mapconcat #'identity (nreverse pieces) "\n") :truncated cut)))

(defun mcp-server-tools-buffers-context--window (window selected)
  "Return a plist for WINDOW, where the user is in the window SELECTED."
  (with-current-buffer (window-buffer window)
    (let* ((start (max (point-min) (min (window-start window) (point-max))))
           (end (min (or (window-end window t) start) (point-max))))
      (list :buffer (buffer-name)
            :file (buffer-file-name (buffer-base-buffer))
            :selected (mcp-server-bool (eq window selected))
            :width (window-body-width window)
            :height (window-body-height window)
            :first_line (car (mcp-server-target-line-column start))
            :last_line (car (mcp-server-target-line-column (max start (1- end))))))))

(defun mcp-server-tools-buffers-context--emacs ()
  "Return a plist about this Emacs and its configuration."
  (list :version emacs-version
        :system system-type
        :graphical (mcp-server-bool (display-graphic-p (window-frame (mcp-server-user-window))))
        :user_emacs_directory (expand-file-name user-emacs-directory)
        :init_files (vconcat (seq-filter #'stringp (list early-init-file user-init-file)))
        :custom_file custom-file
        :themes (vconcat custom-enabled-themes)
        :init_failed (mcp-server-bool init-file-had-error)
        :warnings (if-let* ((buffer (get-buffer "*Warnings*"))
                            ((mcp-server-policy-buffer-allowed-p buffer 'read)))
                      (mcp-server-with-buffer buffer
                        (plist-get (mcp-server-tools-buffers-context--text
                                    (list (cons (point-min) (point-max))))
                                   :text))
                    "")))

(provide 'mcp-server-tools-buffers-context)
;;; mcp-server-tools-buffers-context.el ends here
