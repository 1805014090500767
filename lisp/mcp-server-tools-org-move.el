;;; mcp-server-tools-org-move.el --- Refile, archive and clock Org headings  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The tools that can touch two files at once.  A subtree moves
;; through `mcp-server-tools-org-save-move', so that no save can lose it.

;;; Code:

(require 'org-archive)
(require 'org-clock)
(require 'org-refile)
(require 'mcp-server-tools-org-edit)
(require 'mcp-server-tools-org-node)

(defun mcp-server-tools-org-move--change (heading receiver save function)
  "Call FUNCTION to move HEADING to the buffer RECEIVER, and save as SAVE says."
  (mcp-server-tools-org-at heading
    (mcp-server-tools-org-move--check-not-inline "moves with the text around it")
    (mcp-server-tools-org-crypt-check heading (mcp-server-tools-org-node-end) "This subtree has"))
  (mcp-server-tools-org-save-move
   heading receiver save
   (lambda (buffers save) (mcp-server-tools-org-change buffers save function))))

(defun mcp-server-tools-org-move--check-not-inline (reason)
  "Fail if point is at an inline task, and give the REASON."
  (when (mcp-server-tools-org-node-inline-p)
    (mcp-server-fail "That is an inline task, which %s; name a heading" reason)))

;;;; Refiling

(defun mcp-server-tools-org-refile (source target save)
  "Move the subtree SOURCE under TARGET; both are plists that name a node.
SAVE is the client's."
  (let* ((heading (apply #'mcp-server-tools-org-find-heading source))
         (place (apply #'mcp-server-tools-org-find :access 'write target))
         (buffer (mcp-server-tools-org-place-buffer place))
         (parent (and (not (mcp-server-tools-org-place-file-level place))
                      (mcp-server-tools-org-place-marker place))))
    (when parent
      (mcp-server-tools-org-at parent (mcp-server-tools-org-move--check-not-inline "has no children"))
      (mcp-server-tools-org-move--check-outside heading parent))
    (mcp-server-tools-org-move--change
     heading buffer save
     (lambda ()
       (let* ((id (mcp-server-tools-org-at heading (mcp-server-tools-org-change-id)))
              (moved (mcp-server-tools-org-move--refile heading buffer parent)))
         (mcp-server-tools-org-change-write-log)
         (mcp-server-tools-org-at moved
           (list :id id
                 :new_file buffer-file-name
                 :new_outline_path (vconcat (mcp-server-tools-org-node-path))
                 :line (line-number-at-pos))))))))

(defun mcp-server-tools-org-move--refile (heading buffer parent)
  "Refile HEADING under the marker PARENT, or to the top level of BUFFER.
Return a marker at its new place."
  (let* ((moved nil)
         (org-refile-keep nil)
         (org-after-refile-insert-hook
          (cons (lambda () (setq moved (copy-marker (line-end-position))))
                (bound-and-true-p org-after-refile-insert-hook))))
    (mcp-server-tools-org-at heading
      ;; From the start of the line, Org 9.5 deletes a copy pasted just above.
      (forward-char)
      (org-refile nil nil (list "" (buffer-file-name buffer) nil
                                (and parent (marker-position parent)))))
    (mcp-server-tools-org-at moved (org-back-to-heading t) (point-marker))))

(defun mcp-server-tools-org-move--check-outside (heading target)
  "Fail if the marker TARGET is in the subtree at the marker HEADING."
  (when (and (eq (marker-buffer heading) (marker-buffer target))
             (>= target heading)
             (< target (mcp-server-tools-org-at heading (mcp-server-tools-org-node-end))))
    (mcp-server-fail "A subtree cannot be moved into itself; choose another target")))

;;;; Archiving

(defun mcp-server-tools-org-archive (name target save)
  "Archive the subtree that the plist NAME names, at TARGET or where Org would.
SAVE is the client's."
  (pcase-let* ((heading (apply #'mcp-server-tools-org-find-heading name))
               (location (mcp-server-tools-org-at heading (mcp-server-tools-org-move--location target)))
               (`(,file . ,headline) location)
               (buffer (mcp-server-tools-org-move--archive-buffer file target)))
    ;; Org would look for such a headline among the decrypted ones too.
    (when (and target (string-match-p "\\`\\(?:\\*\\*\\|datetree/.\\)" headline))
      (with-current-buffer buffer
        (mcp-server-tools-org-crypt-check 1 (1+ (buffer-size)) "The archive has")))
    (mcp-server-tools-org-move--check-archive heading buffer headline)
    (mcp-server-tools-org-move--change
     heading buffer save
     (lambda ()
       (mcp-server-tools-org-move--start-archive buffer)
       (mcp-server-tools-org-at heading
         (let ((id (mcp-server-tools-org-change-id))
               (org-archive-subtree-save-file-p nil))
           (forward-char)
           ;; An ARCHIVE property would win over a binding of `org-archive-location'.
           (cl-letf (((symbol-function 'org-archive--compute-location) (lambda (_) location)))
             (mcp-server-with-buffer buffer
               (with-current-buffer (marker-buffer heading)
                 (org-archive-subtree))))
           (list :archived_id id :archive_location (concat file "::" headline))))))))

(defun mcp-server-tools-org-move--location (target)
  "Return (FILE . HEADLINE) to archive the heading at point, given TARGET."
  (if (not target)
      (org-archive--compute-location
       (or (org-entry-get nil "ARCHIVE" 'inherit) org-archive-location))
    (let* ((split (or (string-search "::" target)
                      (mcp-server-fail "target must be file::headline; either may be empty")))
           (file (string-replace "%s" (file-name-nondirectory buffer-file-name)
                                 (substring target 0 split)))
           (headline (mcp-server-tools-org-text-line (substring target (+ split 2)) "target")))
      (cons (if (org-string-nw-p file) (expand-file-name file) buffer-file-name)
            (if (string-match-p "\\`\\(?:\\'\\|\\*+ \\|datetree/\\)" headline)
                headline
              (concat "* " headline))))))

(defun mcp-server-tools-org-move--archive-buffer (file target)
  "Return the buffer of the archive FILE, in Org mode.
A client's TARGET cannot make an archive of a file that is something else."
  (with-current-buffer (mcp-server-tools-org-any-buffer file 'write t)
    (let ((plain (memq major-mode '(fundamental-mode text-mode)))
          (new (zerop (buffer-size))))
      (when (if target (and plain new) (or plain new))
        (mcp-server-tools-org-start-mode))))
  (mcp-server-tools-org-buffer file 'write t))

(defun mcp-server-tools-org-move--start-archive (buffer)
  "Say that the archive BUFFER is Org, if it is new and its name does not."
  (with-current-buffer buffer
    (when (and (zerop (buffer-size)) (not (string-suffix-p ".org" buffer-file-name)))
      (insert "#    -*- mode: org -*-\n\n"))))

(defun mcp-server-tools-org-move--check-archive (heading buffer headline)
  "Fail if archiving HEADING under HEADLINE in BUFFER would lose it.
Org pastes the subtree and then deletes it, with a copy that is inside."
  (when (eq buffer (marker-buffer heading))
    (mcp-server-with-buffer buffer
      (goto-char (point-min))
      (cond
       ((string-prefix-p "datetree/" headline)
        (goto-char heading)
        (when (looking-at-p "\\*+ [0-9]\\{4\\}\\(?:-[0-9-]+ .*\\)?$")
          (mcp-server-tools-org-move--check-outside heading heading)))
       ((and (string-prefix-p "*" headline)
             (re-search-forward (concat "^" (regexp-quote headline)
                                        "\\(?:[ \t]+:\\S-+:\\)?[ \t]*$")
                                nil t))
        (mcp-server-tools-org-move--check-outside
         heading (copy-marker (line-beginning-position))))))))

;;;; Clocking

(defun mcp-server-tools-org-clock (action name save)
  "Do the clock ACTION; the plist NAME names the heading to clock in.
SAVE is the client's."
  (let* ((named (mcp-server-tools-org-given-p name))
         (running (and (org-clocking-p) (copy-marker org-clock-hd-marker)))
         (heading (cond ((or named (equal action "in"))
                         (apply #'mcp-server-tools-org-find-heading name))
                        (t running))))
    (unless (equal action "in")
      (cond ((not running) (mcp-server-fail "No clock is running"))
            ((not (equal heading running))
             (mcp-server-fail "The clock is running on another heading; leave the node \
out to stop it"))))
    (mcp-server-tools-org-change
     (list (marker-buffer heading) (mcp-server-tools-org-clock-buffer)) save
     (lambda ()
       (mcp-server-tools-org-at heading
         (let ((id (mcp-server-tools-org-change-id)))
           (save-excursion (mcp-server-tools-org-move--clock action))
           (list :action action :clocked_id id
                 :clocked_title (mcp-server-tools-org-node-title))))))))

(defun mcp-server-tools-org-clock-buffer ()
  "Return the buffer of the running clock, once it may be changed, or nil."
  (when (org-clocking-p)
    (when (mcp-server-tools-org-clock-withheld-p)
      (mcp-server-fail "The clock is running inside a decrypted org-crypt entry; ask the user \
to stop it"))
    (mcp-server-tools-org-buffer
     (or (mcp-server-tools-org-file-name (marker-buffer org-clock-marker))
         (mcp-server-fail "The clock is running in a buffer that has no file"))
     'write)))

(defun mcp-server-tools-org-clock-withheld-p ()
  "Return non-nil if the clock is running on a heading that has been decrypted."
  (and (org-clocking-p)
       (mcp-server-tools-org-at org-clock-hd-marker (mcp-server-policy-withheld-p (point)))))

(defun mcp-server-tools-org-move--clock (action)
  "Do the clock ACTION for the heading at point."
  (pcase action
    ("in" (org-clock-in))
    ("out" (org-clock-out))
    ("cancel" (org-clock-cancel))))

(provide 'mcp-server-tools-org-move)
;;; mcp-server-tools-org-move.el ends here
