;;; mcp-server-org-save.el --- Which files an Org tool saves  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Two rules.  The user's unsaved text is written only when the client
;; says so.  And an entry that moves reaches its new file before it
;; leaves the old one, however much later either is saved.

;;; Code:

(require 'cl-lib)
(require 'org)
(require 'mcp-server-call)
(require 'mcp-server-org-options)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(cl-defstruct (mcp-server-org-save--move (:constructor mcp-server-org-save--move) (:copier nil))
  "An entry with ID that went from the buffer SOURCE to RECEIVER, which visits FILE.
TEXT is the entry as it was.  TICK is the receiver's after the move, or
nil if it had unsaved text before, other than from such moves."
  source receiver file tick id text)

(defvar mcp-server-org-save--moves nil
  "The moves between files of which neither has been saved since.")

;;;; Deciding

(defun mcp-server-org-save-choice (save)
  "Return `mcp-server-change's SAVE for the client's, given the user's option."
  (or save (and (not mcp-server-emacs-tools-org-auto-save) :false)))

(defun mcp-server-org-save-due-p (buffer save)
  "Return non-nil if a change to BUFFER would be saved, given the choice SAVE."
  (if save (eq save t) (not (buffer-modified-p buffer))))

(defun mcp-server-org-save-holding (buffers function)
  "Call FUNCTION, in which nothing saves BUFFERS or the user's unsaved text.
Many users have hooks that save after each refile or change of state."
  (let ((held (append buffers (seq-filter #'buffer-modified-p (buffer-list))))
        (call mcp-server-current-call)
        (save (symbol-function 'basic-save-buffer)))
    (cl-letf (((symbol-function 'basic-save-buffer)
               (lambda (&rest arguments)
                 ;; The user's timers, which may run meanwhile, are outside the call.
                 (unless (and (eq call mcp-server-current-call)
                              (memq (mcp-server-target-base (current-buffer)) held))
                   (apply save arguments)))))
      (funcall function))))

;;;; Moves

(defun mcp-server-org-save-move (heading receiver save function)
  "Have FUNCTION move the subtree at the marker HEADING to the buffer RECEIVER.
FUNCTION gets the buffers to change and what to make of the client's
SAVE.  It returns a result, which starts with the entry's id."
  (let* ((source (marker-buffer heading))
         (modified (buffer-modified-p receiver))
         (draft (and modified (not (mcp-server-org-save--only-moves-p receiver))))
         (text (mcp-server-with-buffer source
                 (goto-char heading)
                 (buffer-substring-no-properties heading (org-end-of-subtree t))))
         (wait (and (not save) (or modified (mcp-server-org-save--unsaved-p source text))))
         (result (funcall function (list receiver source) (if wait :false save))))
    (setq mcp-server-org-save--moves
          (seq-remove (lambda (move) ; The entry is back.
                        (and (eq (mcp-server-org-save--move-source move) receiver)
                             (stringp (cadr result))
                             (equal (mcp-server-org-save--move-id move) (cadr result))))
                      mcp-server-org-save--moves))
    (when (and (not (eq source receiver)) (buffer-modified-p receiver))
      (mcp-server-org-save--remember
       (mcp-server-org-save--move
        :source source :receiver receiver :file (buffer-file-name receiver) :text text
        :tick (and (not draft) (buffer-chars-modified-tick receiver)) :id (cadr result))))
    result))

(defun mcp-server-org-save-attempt (function)
  "Call FUNCTION, whose saves are rolled back if it fails, and so settle no move."
  (let ((moves mcp-server-org-save--moves))
    (unwind-protect
        (prog1 (funcall function) (setq moves nil))
      (mapc #'mcp-server-org-save--remember moves))))

(defun mcp-server-org-save--remember (move)
  "Have the saves of the two buffers of MOVE respect it."
  (cl-pushnew move mcp-server-org-save--moves)
  (dolist (buffer (list (mcp-server-org-save--move-source move)
                        (mcp-server-org-save--move-receiver move)))
    (when (buffer-live-p buffer)
      (with-current-buffer buffer (mcp-server-org-save--set-hooks t)))))

(defun mcp-server-org-save--only-moves-p (buffer)
  "Return non-nil if all that is unsaved in BUFFER is entries that moved there."
  (seq-some (pcase-lambda ((cl-struct mcp-server-org-save--move receiver tick))
              (and (eq receiver buffer) (eql tick (buffer-chars-modified-tick buffer))))
            mcp-server-org-save--moves))

(defun mcp-server-org-save--unsaved-p (buffer text)
  "Return non-nil if TEXT, a part of BUFFER, is not in its file."
  (with-current-buffer buffer
    (and (buffer-modified-p)
         (not (and (file-exists-p buffer-file-name)
                   (string-search text (mcp-server-target-disk-text)))))))

(defun mcp-server-org-save--set-hooks (on)
  "Add this buffer's hooks if ON is non-nil, or else remove them."
  (pcase-dolist (`(,hook . ,member) '((write-file-functions . mcp-server-org-save--receivers-first)
                                      (after-save-hook . mcp-server-org-save--saved)
                                      (after-revert-hook . mcp-server-org-save--forget)))
    (if on (add-hook hook member nil t) (remove-hook hook member t))))

(defun mcp-server-org-save--departures ()
  "Return the unsaved moves of entries that have left this buffer for good."
  (seq-filter (pcase-lambda ((cl-struct mcp-server-org-save--move source id text))
                (and (eq source (current-buffer))
                     (not (mcp-server-with-buffer source
                            (or (and (stringp id) (org-find-property "ID" id))
                                (string-search (concat "\n" text "\n")
                                               (concat "\n" (buffer-string) "\n")))))))
              mcp-server-org-save--moves))

(defun mcp-server-org-save--receivers-first ()
  "Save the buffers that hold nothing new but moved entries; return nil.
If one has other unsaved text, only the user may go on."
  (dolist (move (mcp-server-org-save--departures))
    (pcase-let (((cl-struct mcp-server-org-save--move receiver file) move))
      (cond ((not (memq move mcp-server-org-save--moves)))
            ((and (buffer-live-p receiver) (mcp-server-org-save--only-moves-p receiver))
             (with-current-buffer receiver (save-buffer)))
            (mcp-server-current-call
             (mcp-server-fail "An entry has moved from it to %s, which has not been saved, so \
the entry would be in neither file. Save that file first, or ask the user to." file))
            ((buffer-live-p receiver)
             (with-current-buffer receiver
               (unless (mcp-server-policy-withheld-spans) (do-auto-save t t))))))))

(defun mcp-server-org-save--saved ()
  "Forget the moves to and from this buffer, and name a file that is still to save."
  (when-let* ((move (car (mcp-server-org-save--departures))))
    (message "An entry has moved to %s, which is not saved yet"
             (abbreviate-file-name (mcp-server-org-save--move-file move))))
  (setq mcp-server-org-save--moves
        (cl-remove (current-buffer) mcp-server-org-save--moves
                   :key #'mcp-server-org-save--move-receiver))
  (mcp-server-org-save--forget))

(defun mcp-server-org-save--forget ()
  "Forget the moves from this buffer, which is as its file again."
  (setq mcp-server-org-save--moves
        (seq-remove (pcase-lambda ((cl-struct mcp-server-org-save--move source))
                      (or (eq source (current-buffer)) (not (buffer-live-p source))))
                    mcp-server-org-save--moves))
  (mcp-server-org-save--set-hooks nil))

(provide 'mcp-server-org-save)
;;; mcp-server-org-save.el ends here
