;;; mcp-server-ask-window.el --- Show a question without taking the keyboard  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The question appears in a side window that is not selected, and no
;; input is read for it, so Emacs and the minibuffer stay the user's.
;; The answer keys are bound in its buffer alone.  Each question has a
;; new buffer, so choosing to go to one never counts for the next.

;;; Code:

(require 'subr-x)
(require 'mcp-server-answer)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-ask-question)
(require 'mcp-server-ui-keys)

(defface mcp-server-ask-key '((t :inherit help-key-binding))
  "Face of the keys that answer a request for permission."
  :group 'mcp-server)

(defconst mcp-server-ask-window--buffer " *MCP Question*"
  "The buffer's name.  Being hidden puts it out of the dedicated tools' reach.")

(defvar mcp-server-ask-window-left-hook nil
  "Hook run when the user has left a question that was up only for their visit.")

(defvar mcp-server-ask-window--question nil "The question on show, if any.")
(defvar mcp-server-ask-window--answer-function nil "Takes the question and its answer.")
(defvar mcp-server-ask-window--timer nil "Keeps the window up.")
(defvar mcp-server-ask-window--answering nil "Non-nil while the user's answer is acted on.")

(defvar mcp-server-question-mode-map
  (let ((map (make-sparse-keymap)))
    (dolist (answer mcp-server-question-answers)
      (define-key map (vector (nth 1 answer)) #'mcp-server-question-answer))
    (define-key map "q" #'mcp-server-question-leave)
    (define-key map [remap keyboard-quit] #'mcp-server-question-leave)
    (define-key map (kbd "SPC") #'scroll-up-command)
    (define-key map (kbd "DEL") #'scroll-down-command)
    map)
  "Keymap of `mcp-server-question-mode'.")

(define-derived-mode mcp-server-question-mode special-mode "MCP Question"
  "Major mode for a request for permission."
  :interactive nil
  :after-hook (mcp-server-ui-keys-take mcp-server-question-mode-map)
  (mcp-server-answer-guard 'strict)
  (setq-local truncate-partial-width-windows nil
              truncate-lines nil
              word-wrap t
              face-remapping-alist (list (list 'mode-line-inactive 'mode-line))
              cursor-in-non-selected-windows nil
              bidi-paragraph-direction 'left-to-right
              header-line-format '(:eval (mcp-server-ask-window--directions))
              mode-line-format '(:eval (mcp-server-ask-window--choices))))

;;;; Commands

(defun mcp-server-question-answer ()
  "Answer this question by the key that ran this command, and go back."
  (interactive nil mcp-server-question-mode)
  (mcp-server-ask-window--answer (or (mcp-server-question-answer-for-key last-command-event)
                                     (user-error "That key is no answer"))))

(put 'mcp-server-question-answer 'mcp-server-decides t)

(defun mcp-server-question-leave ()
  "Go back without an answer."
  (interactive nil mcp-server-question-mode)
  (mcp-server-answer-go-back)
  (mcp-server-ask-window--tend))

;;;; Public interface

(defun mcp-server-ask-window-show (question answer-function)
  "Show QUESTION in place of any other.
Call ANSWER-FUNCTION with it and the answer, if the user gives one."
  (unless (eq question mcp-server-ask-window--question)
    (let ((replacing (and mcp-server-ask-window--question (not mcp-server-ask-window--answering))))
      (mcp-server-ask-window-hide)
      (setq mcp-server-ask-window--question question
            mcp-server-ask-window--answer-function answer-function
            mcp-server-ask-window--timer (run-at-time 0.2 0.2 #'mcp-server-ask-window--tend))
      (with-current-buffer (mcp-server-ask-window--contents)
        (mcp-server-answer-note-shown replacing)))
    (mcp-server-ask-window--keep-in-sight)))

(defun mcp-server-ask-window-hide ()
  "Take the question down, with its timer."
  (when mcp-server-ask-window--question
    (cancel-timer mcp-server-ask-window--timer)
    (setq mcp-server-ask-window--question nil)
    (when-let* ((buffer (get-buffer mcp-server-ask-window--buffer)))
      (mcp-server-answer-close buffer))))

(defun mcp-server-ask-window-question ()
  "Return the question on show, or nil."
  mcp-server-ask-window--question)

(defun mcp-server-ask-window-visited ()
  "Return the question that the user has gone to, or nil."
  (and (mcp-server-answer-visiting-p (get-buffer mcp-server-ask-window--buffer))
       mcp-server-ask-window--question))

(defun mcp-server-ask-window-visit ()
  "Go to the question on show."
  (mcp-server-answer-visit (or (get-buffer-window mcp-server-ask-window--buffer)
                               (mcp-server-ask-window--display (selected-frame))
                               (display-buffer mcp-server-ask-window--buffer)
                               (user-error "This frame has no room for the question")))
  (let ((message-log-max nil))
    (message "%s, q later" (mcp-server-question-answers-hint))))

;;;; The window

(defun mcp-server-ask-window--tend ()
  "Keep the question in sight for as long as it is wanted."
  ;; This timer may fire inside a call that waits, amid that call's windows.
  (when (and mcp-server-ask-window--question (not mcp-server-current-call))
    (if (or (mcp-server-question-frame mcp-server-ask-window--question)
            (mcp-server-ask-window-visited))
        (mcp-server-ask-window--keep-in-sight)
      (run-hooks 'mcp-server-ask-window-left-hook))))

(defun mcp-server-ask-window--keep-in-sight ()
  "Show the question in the frame that has the focus, unless it is there."
  (let ((frame (or (mcp-server-focused-frame)
                   (mcp-server-question-frame mcp-server-ask-window--question))))
    (when (and (frame-live-p frame)
               (not mcp-server-current-call)
               (not (get-buffer-window mcp-server-ask-window--buffer frame)))
      (mcp-server-ask-window--display frame))))

(defun mcp-server-ask-window--contents ()
  "Return the question's buffer, which is made if there is none."
  (or (get-buffer mcp-server-ask-window--buffer)
      (with-current-buffer (get-buffer-create mcp-server-ask-window--buffer)
        (insert (mcp-server-question-text mcp-server-ask-window--question))
        (goto-char (point-min))
        (mcp-server-question-mode)
        (current-buffer))))

(defun mcp-server-ask-window--display (frame)
  "Show the question at the edge of FRAME, and return its window or nil."
  (let ((buffer (mcp-server-ask-window--contents)))
    (with-current-buffer buffer (mcp-server-answer-note-shown))
    (with-selected-frame frame
      ;; The frame may be too small to split, or have no room for side windows.
      (when-let* ((window (ignore-errors
                            (or (display-buffer-in-side-window
                                 buffer `((side . ,(mcp-server-answer-side)) (slot . 9)
                                          (window-parameters (no-other-window . t)
                                                             (no-delete-other-windows . t))))
                                (display-buffer-at-bottom buffer '((dedicated . t)))))))
        (fit-window-to-buffer window (max 5 (/ (frame-height) 2)) 4)
        window))))

(defun mcp-server-ask-window--active-p ()
  "Return non-nil if the window that is being drawn takes the answer keys."
  (and (eq (selected-window) (old-selected-window))
       (mcp-server-answer-visiting-p (current-buffer))))

(defun mcp-server-ask-window--directions ()
  "Return the header line of the question's window."
  (let ((key (mcp-server-answer-key-text))
        (more (when (< (window-end) (point-max))
                (propertize "  More below" 'face 'warning))))
    (if (mcp-server-ask-window--active-p)
        (mcp-server-ui-keys-fit
         (concat " Press an answer's key, or q for later." more (and more ": SPC"))
         (concat " q later" more (and more ": SPC")))
      (mcp-server-ui-keys-fit (concat " To answer, type " key " and then its key, or click." more)
                              (concat " " key " to answer" more)
                              (concat key more)))))

(defun mcp-server-ask-window--choices ()
  "Return the mode line of the question's window."
  (let ((buttons (lambda (label separator)
                   (mapconcat (lambda (choice)
                                (mcp-server-ask-window--button choice (funcall label choice)))
                              mcp-server-question-answers separator)))
        (name (lambda (choice) (format " %s" (car choice))))
        (question (propertize " Allow?  " 'face 'mode-line-emphasis)))
    (mcp-server-ui-keys-fit
     (concat question (funcall buttons (lambda (choice) (concat " " (nth 2 choice))) "   "))
     (concat question (funcall buttons name "  "))
     (funcall buttons name "  ")
     (funcall buttons name " ")
     (concat question (funcall buttons #'ignore " ")))))

(defun mcp-server-ask-window--button (choice label)
  "Return a button with LABEL for CHOICE, one of `mcp-server-question-answers'."
  (let ((question mcp-server-ask-window--question))
    (propertize
     (concat (propertize (string (nth 1 choice))
                         'face (if (mcp-server-ask-window--active-p) 'mcp-server-ask-key 'shadow))
             label)
     'mouse-face 'mode-line-highlight
     'help-echo (concat "mouse-1: " (nth 2 choice))
     'local-map (make-mode-line-mouse-map
                 'mouse-1 (lambda ()
                            (interactive)
                            (when (and (eq question mcp-server-ask-window--question)
                                       (with-current-buffer (mcp-server-ask-window--contents)
                                         (mcp-server-answer-seen-p)))
                              (mcp-server-ask-window--answer (car choice))))))))

(defun mcp-server-ask-window--answer (answer)
  "Give ANSWER to the question on show, from where the user was before."
  (mcp-server-audit-check-user "change permissions")
  (let ((question mcp-server-ask-window--question)
        (mcp-server-ask-window--answering t))
    (with-current-buffer (mcp-server-ask-window--contents)
      (mcp-server-answer-go-back))
    (set-buffer (window-buffer))
    (funcall mcp-server-ask-window--answer-function question answer)))

(provide 'mcp-server-ask-window)
;;; mcp-server-ask-window.el ends here
