;;; mcp-server-change-undo.el --- Make a change one step of undo, or none  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Emacs's change groups fail when a hook rewrites the undo list, as undo-tree
;; does, or changes text with undo off.  Here the list only helps: undoing by it
;; brings back markers and properties, and the old text has the last word.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-change-text)

(declare-function evil-end-undo-step "ext:evil-common" (&optional continue))
(declare-function evil-start-undo-step "ext:evil-common" (&optional continue))

(cl-defstruct (mcp-server-change-undo--step (:constructor mcp-server-change-undo--step-create)
                                            (:copier nil))
  "A step that began when the undo list was EARLIER, and at the cell START.
RESUME goes on with the user's own step."
  earlier start resume)

;;;; Public API

(defun mcp-server-change-undo-interrupt ()
  "End the user's undo step in the current buffer, even in evil's insert state.
Return a function that ends the next step, and starts another for the user."
  (let* ((buffer (current-buffer))
         (base (or (buffer-base-buffer) buffer))
         (typing (seq-filter (lambda (other)
                               (with-current-buffer other
                                 (and (eq base (or (buffer-base-buffer) other))
                                      (bound-and-true-p evil-undo-list-pointer))))
                             (delete-dups (list buffer base (mcp-server-user-buffer))))))
    (dolist (other typing)
      (with-current-buffer other (evil-end-undo-step)))
    (undo-boundary)
    (lambda ()
      (when (buffer-live-p buffer)
        (with-current-buffer buffer (undo-boundary)))
      (dolist (other (seq-filter #'buffer-live-p typing))
        (with-current-buffer other (evil-start-undo-step))))))

(defun mcp-server-change-undo-begin ()
  "Begin a step in the current buffer, and return it."
  (let* ((resume (mcp-server-change-undo-interrupt))
         (earlier buffer-undo-list))
    (unless (consp earlier) (setq buffer-undo-list (list nil)))
    (mcp-server-change-undo--step-create :earlier earlier :start buffer-undo-list :resume resume)))

(defun mcp-server-change-undo-accept (step)
  "Make all that the current buffer has had since STEP began one step."
  (mcp-server-change-undo--end step (mcp-server-change-undo--elements step)))

(defun mcp-server-change-undo-cancel (step text)
  "Give the widened current buffer TEXT, which it had when STEP began."
  (let ((elements (mcp-server-change-undo--elements step)))
    (if (not (listp elements))
        ;; Whoever has taken the list over knows of the change, and so needs its reversal.
        (mcp-server-change-replace text)
      (let ((buffer-undo-list t))
        (ignore-errors (primitive-undo 1 elements))
        (widen)
        (mcp-server-change-replace text)))
    (mcp-server-change-undo--end step (if (listp elements) nil elements))))

;;;; Internals

(defun mcp-server-change-undo--elements (step)
  "Return what STEP has added to the undo list, or `lost' if that was replaced."
  (cl-loop for tail on buffer-undo-list
           when (eq tail (mcp-server-change-undo--step-start step)) return elements
           when (car tail) collect it into elements
           finally return 'lost))

(defun mcp-server-change-undo--end (step elements)
  "Let the undo list have ELEMENTS for STEP, unless they are `lost'."
  (let ((earlier (mcp-server-change-undo--step-earlier step)))
    (cond ((eq earlier t) (setq buffer-undo-list t))
          ((listp elements) (setq buffer-undo-list (nconc elements earlier)))))
  (funcall (mcp-server-change-undo--step-resume step)))

(provide 'mcp-server-change-undo)
;;; mcp-server-change-undo.el ends here
