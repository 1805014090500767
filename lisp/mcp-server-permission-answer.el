;;; mcp-server-permission-answer.el --- Go to what waits for the user, and back  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A question or a proposal appears in a window that is not selected.
;; One chord, bound while anything waits, goes there, and deciding comes
;; back.  No other key of the user's own buffers is touched.
;;
;; The selection can also move by itself, as when a call switches buffers
;; under the user's hands.  So in such a buffer, a command with the
;; property `mcp-server-decides' runs from a key only if the user chose
;; to come here, and every key since was typed here.

;;; Code:

(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-call)

(defconst mcp-server-permission-answer--default-key "C-M-y"
  "A chord that a terminal can send, and that Emacs and evil leave unbound.")

(defcustom mcp-server-answer-key mcp-server-permission-answer--default-key
  "The chord that runs `mcp-server-answer', in the syntax of `kbd'.
It is bound in every buffer, but only while a question or a proposal
waits.  It cannot begin with a key that types text.  Nil binds none."
  :type '(choice string (const :tag "None" nil))
  :risky t
  :group 'mcp-server)

(defcustom mcp-server-security-quiet-seconds 1.0
  "How long a question or a proposal is on show before a click acts on it.
Keys wait as long if it took the place of one that you did not decide."
  :type 'number
  :risky t
  :group 'mcp-server)

(defconst mcp-server-permission-answer--shared-side-width 120
  "The least width of a frame in which side windows stand beside each other.")

(defvar mcp-server-permission-answer--offers nil
  "What waits for the user, as (FUNCTION . RANK), the most urgent first.")

(defvar mcp-server-permission-answer--keymaps nil
  "Our entry in `emulation-mode-map-alists' while anything waits.")

(defvar mcp-server-permission-answer--key nil
  "The key sequence that is bound in that entry, if any.")

(defvar-local mcp-server-permission-answer--strict nil
  "Non-nil if moving between windows does not count as choosing this buffer.")

(defvar-local mcp-server-permission-answer--command nil
  "The command that comes to this buffer whatever else waits, or nil.")

(defvar-local mcp-server-permission-answer--chosen nil
  "Non-nil if the user chose to come to this buffer.")

(defvar-local mcp-server-permission-answer--from-minibuffer nil
  "Non-nil if the user came to this buffer from the minibuffer.")

(defvar-local mcp-server-permission-answer--last-command nil
  "The `num-input-keys' of the last command that ended in this buffer.")

(defvar-local mcp-server-permission-answer--stray-command nil
  "The `num-input-keys' of the last command that began here unchosen.")

(defvar-local mcp-server-permission-answer--shown-at 0
  "When this buffer last appeared by itself.")

(defvar-local mcp-server-permission-answer--wary-since 0
  "When there was last a reason to doubt what the next key is meant for.")

;;;; Commands

;;;###autoload
(defun mcp-server-answer ()
  "Go to the question that waits for you, or else to the proposed edit.
Answering brings you back."
  (interactive)
  (mcp-server-audit-check-user "answer a question")
  (cond ((not mcp-server-permission-answer--offers) (user-error "Nothing waits for your answer"))
        ;; Evil takes this command for a motion, and would apply its operator.
        ((eq (bound-and-true-p evil-state) 'operator)
         (mcp-server-permission-answer--again-soon)
         (keyboard-quit))
        ;; Ending evil's search leaves a recursive edit, and this command with it.
        (isearch-mode
         (mcp-server-permission-answer--again-soon)
         (isearch-clean-overlays)
         (isearch-done))
        (t (funcall (caar mcp-server-permission-answer--offers)))))

(defun mcp-server-permission-answer--again-soon ()
  "Run `mcp-server-answer' once the present command is over."
  (run-at-time 0 nil #'mcp-server-call-later #'mcp-server-answer))

(defun mcp-server-permission-answer-go-back ()
  "Select the window from which the user came to this buffer."
  (let ((home (if mcp-server-permission-answer--from-minibuffer
                  (or (active-minibuffer-window) mcp-server-came-from)
                mcp-server-came-from)))
    (setq mcp-server-permission-answer--chosen nil
          mcp-server-permission-answer--from-minibuffer nil
          mcp-server-came-from nil)
    (when (eq (current-buffer) (window-buffer))
      (select-window (if (window-live-p home)
                         home
                       (or (get-mru-window nil nil t) (selected-window)))))))

;;;; The chord

(defun mcp-server-permission-answer-offer (function rank)
  "Have `mcp-server-answer' call FUNCTION, unless another has a lower RANK.
A RANK of nil takes the offer back."
  (setq mcp-server-permission-answer--offers
        (seq-sort-by #'cdr #'< (append (and rank (list (cons function rank)))
                                       (assq-delete-all function mcp-server-permission-answer--offers))))
  (if (and mcp-server-permission-answer--offers mcp-server-running)
      (mcp-server-permission-answer--bind)
    (mcp-server-permission-answer--unbind))
  (force-mode-line-update t))

(defun mcp-server-permission-answer-waiting-p ()
  "Return non-nil if anything waits for the user."
  (and mcp-server-permission-answer--offers t))

(defun mcp-server-permission-answer-key-text (&optional command)
  "Return what the user types to run `mcp-server-answer'.
With COMMAND, return that command's name if they would get elsewhere."
  (propertize (cond ((and command (not (eq command (caar mcp-server-permission-answer--offers))))
                     (format "M-x %s" command))
                    (mcp-server-permission-answer--key (key-description mcp-server-permission-answer--key))
                    (t "M-x mcp-server-answer"))
              'face 'help-key-binding))

(defun mcp-server-permission-answer--read-option ()
  "Return the key sequence that `mcp-server-answer-key' stands for, or nil."
  (when-let* ((option mcp-server-answer-key))
    (let* ((key (if (vectorp option) option (ignore-errors (kbd option))))
           (first (car (listify-key-sequence key))))
      (if (and first (not (and (characterp first) (or (>= first ?\s) (memq first '(?\t ?\r))))))
          key
        (message "MCP: mcp-server-answer-key must be a chord, not %S; using %s"
                 option mcp-server-permission-answer--default-key)
        (kbd mcp-server-permission-answer--default-key)))))

(defun mcp-server-permission-answer--bind ()
  "Bind the chord in every buffer."
  (let ((map (make-sparse-keymap)))
    (when (setq mcp-server-permission-answer--key (mcp-server-permission-answer--read-option))
      (define-key map mcp-server-permission-answer--key #'mcp-server-answer)
      ;; An incremental search's keys come before all, but can be remapped.
      (let ((command (lookup-key isearch-mode-map mcp-server-permission-answer--key)))
        (when (and (symbolp command) (commandp command))
          (define-key map (vector 'remap command) #'mcp-server-answer))))
    (setq mcp-server-permission-answer--keymaps `((t . ,map))))
  (mcp-server-permission-answer--come-first)
  ;; Evil puts its own entry first whenever it starts in a buffer.
  (add-hook 'evil-local-mode-hook #'mcp-server-permission-answer--come-first))

(defun mcp-server-permission-answer--come-first ()
  "Put the chord before the keys of modal editors."
  (setq emulation-mode-map-alists
        (cons 'mcp-server-permission-answer--keymaps
              (remq 'mcp-server-permission-answer--keymaps emulation-mode-map-alists))))

(defun mcp-server-permission-answer--unbind ()
  "Give the chord back."
  (remove-hook 'evil-local-mode-hook #'mcp-server-permission-answer--come-first)
  (setq mcp-server-permission-answer--key nil
        emulation-mode-map-alists (remq 'mcp-server-permission-answer--keymaps emulation-mode-map-alists)))

;;;; The window

(defun mcp-server-permission-answer-side ()
  "Return the side of the selected frame on which a new window is readable."
  (if (and (window-with-parameter 'window-side 'bottom)
           (or (< (frame-width) mcp-server-permission-answer--shared-side-width)
               (nth 3 window-sides-slots)))
      'top
    'bottom))

(defun mcp-server-permission-answer-note-shown (&optional replacing)
  "Note that this buffer has just appeared.
REPLACING means in the place of one that the user did not decide."
  (setq mcp-server-permission-answer--shown-at (float-time))
  (when replacing
    (setq mcp-server-permission-answer--wary-since (float-time))))

(defun mcp-server-permission-answer-seen-p ()
  "Return non-nil if the user has had the time to notice this buffer."
  (mcp-server-permission-answer--long-ago-p mcp-server-permission-answer--shown-at))

(defun mcp-server-permission-answer-visit (window)
  "Select WINDOW, as the user has asked, and remember the way back."
  (let ((home (mcp-server-user-window))
        (from-minibuffer (or (minibufferp) mcp-server-permission-answer--from-minibuffer)))
    (unless (eq (window-frame window) (selected-frame))
      (select-frame-set-input-focus (window-frame window)))
    (select-window window)
    (setq mcp-server-came-from (unless (eq home window) home)
          mcp-server-permission-answer--from-minibuffer from-minibuffer)
    ;; Evil's Ex line, for one, aborts from the global hook when it is left.
    (setq-local post-command-hook (append (remq t post-command-hook) (unless from-minibuffer '(t))))
    (mcp-server-permission-answer-choose)))

(defun mcp-server-permission-answer-visiting-p (buffer)
  "Return non-nil if the user is in BUFFER by their own choice."
  (and (eq buffer (window-buffer))
       (buffer-local-value 'mcp-server-permission-answer--chosen buffer)))

(defun mcp-server-permission-answer-active-p ()
  "Return non-nil if the window that is being drawn takes the answer keys."
  (and (eq (selected-window) (old-selected-window))
       (mcp-server-permission-answer-visiting-p (current-buffer))))

(defun mcp-server-permission-answer-close (buffer)
  "Kill BUFFER and its windows.  A user who is still in it is taken back."
  (let ((visiting (mcp-server-permission-answer-visiting-p buffer)))
    (with-current-buffer buffer
      (when visiting
        (mcp-server-permission-answer--absorb-key (current-local-map)))
      (mcp-server-permission-answer-go-back))
    (save-selected-window (quit-windows-on buffer))
    (kill-buffer buffer)))

(defun mcp-server-permission-answer--absorb-key (keymap)
  "Keep a decision of KEYMAP that is on its way out of the user's own buffer."
  (let ((map (make-sparse-keymap))
        (tell (lambda () (interactive) (message "MCP: that no longer waits for your answer"))))
    (map-keymap (lambda (_event command)
                  (when (mcp-server-permission-answer--decides-p command)
                    (dolist (key (where-is-internal command (list keymap)))
                      (define-key map key tell))))
                keymap)
    (funcall tell)
    (run-at-time mcp-server-security-quiet-seconds nil (set-transient-map map))))

;;;; Whose keys these are

(defun mcp-server-permission-answer-guard (&optional strict command)
  "Let no stray key decide anything in this buffer.
The user chooses it with `mcp-server-answer' or a click, and unless
STRICT with any command that selects its window.  COMMAND comes here
even when something more urgent waits."
  (setq mcp-server-permission-answer--strict strict
        mcp-server-permission-answer--command command)
  (add-hook 'pre-command-hook #'mcp-server-permission-answer--before-command nil t)
  (add-hook 'post-command-hook #'mcp-server-permission-answer--after-command nil t))

(defun mcp-server-permission-answer-choose ()
  "Note that the user has asked to come to this buffer."
  (setq mcp-server-permission-answer--chosen t
        mcp-server-permission-answer--last-command num-input-keys)
  (mcp-server-permission-answer--note-unread-keys)
  (force-mode-line-update))

(defun mcp-server-permission-answer--long-ago-p (time)
  "Return non-nil if the user has had the time to react to what was at TIME."
  (>= (- (float-time) time) mcp-server-security-quiet-seconds))

(defun mcp-server-permission-answer--decides-p (command)
  "Return non-nil if COMMAND gives an answer or a verdict."
  (and (symbolp command) (get command 'mcp-server-decides)))

(defun mcp-server-permission-answer--before-command ()
  "Stop a key from deciding unless it was meant for this buffer."
  (unless (eql mcp-server-permission-answer--last-command (1- num-input-keys))
    (setq mcp-server-permission-answer--chosen nil))
  (unless mcp-server-permission-answer--chosen
    (setq mcp-server-permission-answer--stray-command num-input-keys))
  (when-let* (((mcp-server-permission-answer--decides-p this-command))
              (objection
               (cond (executing-kbd-macro "A keyboard macro cannot decide this")
                     ((not mcp-server-permission-answer--chosen)
                      (format "Nothing was decided.  To decide, first type %s"
                              (mcp-server-permission-answer-key-text mcp-server-permission-answer--command)))
                     ((not (mcp-server-permission-answer--long-ago-p mcp-server-permission-answer--wary-since))
                      "This has just changed.  Read it, then press the key again"))))
    (setq this-command (lambda () (interactive) (user-error "%s" objection)))))

(defun mcp-server-permission-answer--after-command ()
  "Note whether the command that has ended was the user's way to this buffer."
  (when (eq (current-buffer) (window-buffer))
    (when (and (not mcp-server-permission-answer--chosen)
               (mcp-server-permission-answer-seen-p)
               (if (consp last-command-event)
                   (mouse-event-p last-command-event)
                 (not (or mcp-server-permission-answer--strict
                          (eql mcp-server-permission-answer--stray-command num-input-keys)))))
      (when (window-parameter nil 'window-side)
        (setq mcp-server-came-from (get-mru-window nil nil t)))
      (mcp-server-permission-answer-choose))
    (setq mcp-server-permission-answer--last-command num-input-keys)))

(defun mcp-server-permission-answer--note-unread-keys (&optional _call)
  "Keep the keys that Lisp has left to be read from deciding."
  (when (or unread-command-events unread-post-input-method-events unread-input-method-events)
    (with-current-buffer (window-buffer)
      (when mcp-server-permission-answer--chosen
        (setq mcp-server-permission-answer--wary-since (float-time))))))

(add-hook 'mcp-server-call-finished-functions #'mcp-server-permission-answer--note-unread-keys)

(provide 'mcp-server-permission-answer)
;;; mcp-server-permission-answer.el ends here
