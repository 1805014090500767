;;; mcp-server-content-resources.el --- The resources that the server offers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Each shows what a tool would, and can be subscribed to.

;;; Code:

(require 'filenotify)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-drafts)
(require 'mcp-server-policy)
(require 'mcp-server-registry)
(require 'mcp-server-target)
(require 'mcp-server-tools-buffers)
(require 'mcp-server-tools-org)

(autoload 'mcp-server-tools-code-checkers-follow "mcp-server-tools-code-diagnostics")
(autoload 'mcp-server-tools-code-checkers-signature "mcp-server-tools-code-diagnostics")
(autoload 'mcp-server-tools-code-diagnostics "mcp-server-tools-code-diagnostics")
(autoload 'mcp-server-tools-help-info-manuals "mcp-server-tools-help-lookup")
(autoload 'mcp-server-tools-help-info-node "mcp-server-tools-help-lookup")
(autoload 'mcp-server-tools-help-info-nodes "mcp-server-tools-help-lookup")

(declare-function org-agenda-files "org" (&optional unrestricted archives))

;;;; Noticing that a subscribed resource has changed

;; A resource is watched through its signature: a cheap value that differs
;; whenever its contents would.  Hooks only start a timer, so that a key press
;; costs one test of a variable.  The timer compares the signatures, at most
;; five times a second, and so reading a resource never announces a change.
;; With nothing watched, no hook, advice or timer is left.

(defconst mcp-server-content-resources--watch-delay 0.2
  "Seconds from a sign of change to the comparison of signatures.")

(defconst mcp-server-content-resources--watch-hooks
  '( post-command-hook buffer-list-update-hook window-state-change-hook first-change-hook
     after-save-hook after-revert-hook after-change-major-mode-hook flycheck-after-syntax-check-hook)
  "The global hooks that are signs of change.")

(defvar mcp-server-content-resources--watch-watchers nil
  "What is watched: lists of (LAST-SIGNATURE URI SIGNATURE SOURCES).")

(defvar mcp-server-content-resources--watch-buffers nil
  "The buffers whose every change is a sign.")

(defvar mcp-server-content-resources--watch-directories nil
  "The directories whose every change is a sign, as (DIRECTORY . DESCRIPTOR).")

(defvar mcp-server-content-resources--watch-timer nil
  "The timer of the comparison that is due or running, or nil.")

;;;;; Interface

(defun mcp-server-content-watch (uri signature &optional sources)
  "Announce a change to URI whenever the value of the function SIGNATURE changes.
SOURCES is a function that returns the buffers and files whose text the
resource shows.  Return a function that stops watching."
  (let ((watcher (list (funcall signature) uri signature (or sources #'ignore))))
    (push watcher mcp-server-content-resources--watch-watchers)
    (mcp-server-content-resources--watch-listen t)
    (lambda ()
      (setq mcp-server-content-resources--watch-watchers
            (delq watcher mcp-server-content-resources--watch-watchers))
      (mcp-server-content-resources--watch-listen mcp-server-content-resources--watch-watchers))))

;;;;; Signs of change

(defun mcp-server-content-resources--watch-poke (&rest _)
  "Have the signatures compared soon."
  (unless (or mcp-server-content-resources--watch-timer (not mcp-server-content-resources--watch-watchers))
    (setq mcp-server-content-resources--watch-timer t)
    ;; Hooks also run inside calls, whose own timers stay under the guard.
    (mcp-server-call-later #'mcp-server-content-resources--watch-schedule)))

(put 'mcp-server-content-resources--watch-poke 'permanent-local-hook t)

(defun mcp-server-content-resources--watch-schedule ()
  "Start the timer that was asked for, if it is still wanted."
  (when (eq mcp-server-content-resources--watch-timer t)
    (setq mcp-server-content-resources--watch-timer
          (run-at-time mcp-server-content-resources--watch-delay nil #'mcp-server-call-later
                       #'mcp-server-content-resources--watch-compare))))

(defun mcp-server-content-resources--watch-after-call (call)
  "Take the end of CALL for a sign of change, unless it only read a resource."
  (when (eq (mcp-server-call-kind call) 'tool) (mcp-server-content-resources--watch-poke)))

(defun mcp-server-content-resources--watch-compare ()
  "Announce each resource whose signature has changed."
  (unwind-protect
      (progn
        (dolist (watcher mcp-server-content-resources--watch-watchers)
          (pcase-let ((`(,last ,uri ,signature) watcher))
            (with-demoted-errors "MCP server: while watching a resource: %S"
              (unless (equal last (setcar watcher (funcall signature)))
                (mcp-server-resources-changed uri)))))
        (mcp-server-content-resources--watch-follow-sources))
    (setq mcp-server-content-resources--watch-timer nil)))

;;;;; Hooking and unhooking

(defun mcp-server-content-resources--watch-listen (on)
  "Listen for signs of change if ON is non-nil, and else stop."
  (let ((hook (if on #'add-hook #'remove-hook)))
    (dolist (name mcp-server-content-resources--watch-hooks)
      (funcall hook name #'mcp-server-content-resources--watch-poke))
    (funcall hook 'mcp-server-call-finished-functions #'mcp-server-content-resources--watch-after-call))
  (mcp-server-tools-code-checkers-follow #'mcp-server-content-resources--watch-poke on)
  (unless on
    (when (timerp mcp-server-content-resources--watch-timer)
      (cancel-timer mcp-server-content-resources--watch-timer))
    (setq mcp-server-content-resources--watch-timer nil))
  (mcp-server-content-resources--watch-follow-sources))

(defun mcp-server-content-resources--watch-follow-sources ()
  "Listen to the buffers and files that the watched resources show now."
  (let ((sources (seq-mapcat (lambda (watcher) (ignore-errors (funcall (nth 3 watcher))))
                             mcp-server-content-resources--watch-watchers)))
    (mcp-server-content-resources--watch-follow-buffers (seq-filter #'buffer-live-p sources))
    (mcp-server-content-resources--watch-follow-directories
     (delete-dups (mapcar #'file-name-directory (seq-remove #'file-remote-p (seq-filter #'stringp sources)))))))

(defun mcp-server-content-resources--watch-follow-buffers (buffers)
  "Take each change in BUFFERS for a sign, and none in other buffers."
  (unless (equal buffers mcp-server-content-resources--watch-buffers)
    (dolist (buffer (seq-filter #'buffer-live-p mcp-server-content-resources--watch-buffers))
      (with-current-buffer buffer
        (remove-hook 'after-change-functions #'mcp-server-content-resources--watch-poke t)))
    (dolist (buffer (setq mcp-server-content-resources--watch-buffers buffers))
      (with-current-buffer buffer
        (add-hook 'after-change-functions #'mcp-server-content-resources--watch-poke nil t)))))

(defun mcp-server-content-resources--watch-follow-directories (directories)
  "Take each change in DIRECTORIES for a sign, and none in other directories."
  (dolist (entry mcp-server-content-resources--watch-directories)
    (unless (member (car entry) directories)
      (file-notify-rm-watch (cdr entry))
      (setq mcp-server-content-resources--watch-directories
            (remq entry mcp-server-content-resources--watch-directories))))
  (dolist (directory directories)
    (unless (assoc directory mcp-server-content-resources--watch-directories)
      ;; Without notifications, the next other sign finds the change.
      (ignore-error file-error
        (push (cons directory
                    (file-notify-add-watch directory '(change) #'mcp-server-content-resources--watch-poke))
              mcp-server-content-resources--watch-directories)))))

;;;; The resources that the server offers

;; Each shows what a tool would, under the same policy, and is listed while
;; that tool's group is on.  mcp-server-content-resources.el explains signatures.

;;;;; Shared with the prompts

(defun mcp-server-content-scoped (function)
  "Return FUNCTION as a handler that keeps the user's place."
  (lambda (arguments) (mcp-server-target-scope (lambda () (funcall function arguments)))))

(defun mcp-server-content-complete (text candidates)
  "Return the CANDIDATES that hold TEXT in any case, as their start first."
  (let* ((text (downcase text))
         (matches (seq-filter (lambda (each) (string-search text (downcase each))) candidates))
         (starts-p (lambda (each) (string-prefix-p text each t))))
    (nconc (seq-filter starts-p matches) (seq-remove starts-p matches))))

;;;;; The user's place and buffers

(mcp-server-resources-register
 "emacs://context" "context"
 (mcp-server-content-scoped (lambda (_) (mcp-server-json (mcp-server-tools-buffers-context))))
 :title "What the user is looking at" :group 'buffers :mime-type "application/json"
 :description "The current buffer, position, region, project and windows."
 :watch (lambda (uri _)
          (mcp-server-content-watch uri #'mcp-server-content-resources--context-signature)))

(mcp-server-resources-register
 "emacs://buffers" "buffers"
 (mcp-server-content-scoped (lambda (_) (mcp-server-json (mcp-server-tools-buffers-listing))))
 :title "Open buffers" :group 'buffers :mime-type "application/json"
 :description "The open buffers, with their files, modes and state."
 :watch (lambda (uri _)
          (mcp-server-content-watch uri #'mcp-server-content-resources--buffers-signature)))

(mcp-server-resources-register
 "emacs://buffer/{name}" "buffer"
 (mcp-server-content-scoped #'mcp-server-content-resources--buffer)
 :title "A buffer's text" :group 'buffers :mime-type "text/plain"
 :description "The text of a buffer, with unsaved changes. The name is percent-encoded."
 :complete (lambda (_ text _context)
             (mcp-server-content-complete text (mapcar #'buffer-name (mcp-server-content-resources--listed))))
 :watch #'mcp-server-content-resources--watch-buffer)

(defun mcp-server-content-resources--buffer (variables)
  "Return the text of the buffer that VARIABLES name."
  (let ((name (alist-get 'name variables)))
    (unless (and (not (equal name "")) (get-buffer name))
      (mcp-server-resource-not-found "There is no buffer named %s. See emacs://buffers." name))
    (mcp-server-with-buffer (mcp-server-target-buffer :buffer name)
      (mcp-server-drafts-note-seen)
      ;; The rest would be cut.  The margin lets a secret at the cut be recognized.
      (mcp-server-policy-visible-text
       1 (min (point-max)
              (if mcp-server-max-result-chars (+ mcp-server-max-result-chars 100000) (point-max)))))))

(defun mcp-server-content-resources--watch-buffer (uri variables)
  "Watch URI, the buffer that VARIABLES name, for as long as that may be read."
  (let ((sources (lambda ()
                   (when-let* ((buffer (get-buffer (alist-get 'name variables)))
                               ((mcp-server-policy-buffer-allowed-p buffer 'read)))
                     (delq nil (list buffer (buffer-file-name buffer)))))))
    (mcp-server-content-watch uri
                              (lambda () (mapcar #'mcp-server-content-resources--version (funcall sources)))
                              sources)))

(defun mcp-server-content-resources--version (source)
  "Return a value that changes with the text of SOURCE, a buffer or a file."
  (cond ((bufferp source) (cons source (buffer-chars-modified-tick source)))
        ((not (file-remote-p source))
         (let ((attributes (file-attributes (file-chase-links source))))
           (list source (file-attribute-modification-time attributes) (file-attribute-size attributes))))))

(defun mcp-server-content-resources--listed ()
  "Return the buffers that are not internal."
  (seq-remove (lambda (buffer) (eq (aref (buffer-name buffer) 0) ?\s)) (buffer-list)))

(defun mcp-server-content-resources--buffers-signature ()
  "Return the signature of the list of buffers, which their sizes are no part of."
  (seq-sort-by #'car #'string<
               (mapcar (lambda (buffer)
                         (with-current-buffer buffer
                           (list (buffer-name) buffer-file-name major-mode buffer-read-only
                                 (and (buffer-modified-p) t) (and (get-buffer-window nil t) t))))
                       (mcp-server-content-resources--listed))))

(defun mcp-server-content-resources--context-signature ()
  "Return the signature of what the user is looking at."
  (let ((window (mcp-server-user-window)))
    (with-current-buffer (window-buffer window)
      (list window (window-point window) major-mode (buffer-modified-p) (active-minibuffer-window)
            (and (or (region-active-p) (eq (bound-and-true-p evil-state) 'visual))
                 (list (mark t) (buffer-chars-modified-tick) (bound-and-true-p rectangle-mark-mode)
                       (bound-and-true-p evil-visual-selection)))
            (mapcar (lambda (each)
                      (list (buffer-name (window-buffer each)) (window-start each) (window-edges each)))
                    (window-list (window-frame window) 'no-minibuffer window))))))

;;;;; Diagnostics

(mcp-server-resources-register
 "emacs://diagnostics" "diagnostics"
 (mcp-server-content-scoped
  (lambda (_) (mcp-server-tools-code-diagnostics nil nil nil mcp-server-code-timeout #'mcp-server-json)))
 :title "Errors and warnings" :group 'code :mime-type "application/json"
 :description "What the checkers report for the project's open files."
 :watch (lambda (uri _)
          (mcp-server-content-watch uri #'mcp-server-content-resources--diagnostics-signature)))

(defun mcp-server-content-resources--diagnostics-signature ()
  "Return the signature of the diagnostics in all files."
  (seq-sort-by #'car #'string<
               (mapcan (lambda (buffer)
                         (with-current-buffer buffer
                           (when-let* ((buffer-file-name)
                                       (diagnostics (mcp-server-tools-code-checkers-signature))
                                       ((mcp-server-policy-buffer-allowed-p buffer 'read)))
                             (list (cons buffer-file-name diagnostics)))))
                       (buffer-list))))

;;;;; The agenda

(mcp-server-resources-register
 "emacs://agenda" "agenda"
 (mcp-server-content-scoped (lambda (_) (mcp-server-json (mcp-server-tools-org-agenda))))
 :title "Today's agenda" :group 'org :mime-type "application/json"
 :description "The entries of today's Org agenda."
 :watch (lambda (uri _)
          (require 'org)
          (mcp-server-content-watch uri #'mcp-server-content-resources--agenda-signature
                                    #'mcp-server-content-resources--agenda-sources)))

(defun mcp-server-content-resources--agenda-sources ()
  "Return the agenda files, and the buffers that visit them."
  (let ((files (mapcar #'expand-file-name (org-agenda-files t))))
    (append files (delq nil (mapcar #'get-file-buffer files)))))

(defun mcp-server-content-resources--agenda-signature ()
  "Return the signature of today's agenda, which opening a file does not change."
  (cons (format-time-string "%F")
        (mapcar #'mcp-server-content-resources--version
                (seq-filter (lambda (source) (or (stringp source) (buffer-modified-p source)))
                            (mcp-server-content-resources--agenda-sources)))))

;;;;; Manuals

(mcp-server-resources-register
 "emacs://info/{manual}/{node}" "info"
 (mcp-server-content-scoped #'mcp-server-content-resources--info)
 :title "A node of an Info manual" :group 'help :mime-type "text/plain"
 :description "A node of an installed manual, such as elisp/Top. The node is percent-encoded."
 :complete (lambda (argument text context)
             (mcp-server-content-complete
              text (if (eq argument 'manual)
                       (mcp-server-tools-help-info-manuals)
                     (mcp-server-tools-help-info-nodes (or (alist-get 'manual context) "elisp"))))))

(defun mcp-server-content-resources--info (variables)
  "Return the text of the Info node that VARIABLES name."
  (let-alist variables
    (cond ((mcp-server-tools-help-info-node .manual .node))
          ((mcp-server-tools-help-info-nodes .manual)
           (mcp-server-resource-not-found "The manual %s has no node %S. Its node Top has a menu."
                                          .manual .node))
          (t (mcp-server-resource-not-found "No manual is called %S. Give a bare name, one of: %s"
                                            .manual
                                            (mapconcat #'identity (mcp-server-tools-help-info-manuals)
                                                       ", "))))))

(provide 'mcp-server-content-resources)
;;; mcp-server-content-resources.el ends here
