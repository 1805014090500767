;;; mcp-server-changes-view.el --- One diff of all that agents have changed  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The buffer is drawn from the record, and holds no state that matters.  A
;; command looks for the hunk at point in the record as it is by then, and does
;; nothing if that hunk is no longer what the user sees.

;;; Code:

(require 'cl-lib)
(require 'diff-mode)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-audit)
(require 'mcp-server-base)
(require 'mcp-server-base-keys)
(require 'mcp-server-changes)
(require 'mcp-server-changes-undo)
(require 'mcp-server-changes-weave)
(require 'mcp-server-permission-question)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)

(defconst mcp-server-changes-view--buffer "*mcp-changes*"
  "The name of the view.")

(defconst mcp-server-changes-view--max-chars 2000000
  "How much of the diff is shown.  Files that do not fit have only a heading.")

(defvar-local mcp-server-changes-view--agent nil
  "The name of the one agent whose changes are shown, or nil for all.")

(defvar-local mcp-server-changes-view--timer nil
  "The timer of a refresh that is due.")

(defvar-local mcp-server-changes-view--delay 0.2
  "Seconds until a refresh.  A long diff must not take much of Emacs's time.")

(defvar mcp-server-changes-mode-map
  (let ((map (make-sparse-keymap)))
    ;; The keys of `diff-mode' would apply hunks behind the record's back.
    (set-keymap-parent map special-mode-map)
    (define-key map "n" #'mcp-server-changes-next)
    (define-key map "p" #'mcp-server-changes-previous)
    (define-key map "N" #'mcp-server-changes-next-file)
    (define-key map "P" #'mcp-server-changes-previous-file)
    (define-key map (kbd "RET") #'mcp-server-changes-visit)
    (define-key map "u" #'mcp-server-changes-undo-this)
    (define-key map "D" #'mcp-server-changes-undo-file)
    (define-key map "U" #'mcp-server-changes-undo-all)
    (define-key map "a" #'mcp-server-changes-accept-this)
    (define-key map "A" #'mcp-server-changes-accept-all)
    (define-key map "s" #'mcp-server-changes-select-agent)
    (define-key map "g" #'revert-buffer)
    (define-key map "q" #'quit-window)
    map)
  "Keymap of `mcp-server-changes-mode'.")

(easy-menu-define mcp-server-changes-view--menu mcp-server-changes-mode-map
  "Menu of `mcp-server-changes-mode'."
  '("MCP"
    ["Go to This Place" mcp-server-changes-visit]
    ["Take Back This" mcp-server-changes-undo-this]
    ["Take Back File" mcp-server-changes-undo-file]
    ["Take Back All" mcp-server-changes-undo-all]
    ["Accept This" mcp-server-changes-accept-this]
    ["Accept All" mcp-server-changes-accept-all]
    ["Select Agent" mcp-server-changes-select-agent]))

(define-derived-mode mcp-server-changes-mode diff-mode "MCP Changes"
  "Major mode for all that agents have changed since you last accepted.

\\{mcp-server-changes-mode-map}"
  :interactive nil
  :after-hook (mcp-server-base-keys-take mcp-server-changes-mode-map)
  (setq buffer-read-only t
        buffer-undo-list t
        mcp-server-policy-records-in-text t)
  (setq-local revert-buffer-function (lambda (&rest _) (mcp-server-changes-view--draw t)))
  (setq-local minor-mode-overriding-map-alist nil)
  ;; The other settings would have `diff-mode' read the file by itself.
  (setq-local diff-font-lock-syntax (and diff-font-lock-syntax 'hunk-only))
  (setq-local diff-font-lock-prettify nil)
  (mcp-server-base-keys-show-hints #'mcp-server-changes-view--hints)
  (add-hook 'mcp-server-changes-hook #'mcp-server-changes-view--refresh)
  (add-hook 'kill-buffer-hook
            (lambda () (remove-hook 'mcp-server-changes-hook #'mcp-server-changes-view--refresh)) nil t)
  (dolist (hook '(window-buffer-change-functions window-selection-change-functions))
    (add-hook hook #'mcp-server-changes-view--refresh nil t)))

;;;; Looking

;;;###autoload
(defun mcp-server-changes ()
  "Show one diff of all that agents have changed since you last accepted."
  (interactive)
  (let ((directory (or (mcp-server-target-project (current-buffer)) default-directory))
        (shown (get-buffer-window mcp-server-changes-view--buffer)))
    (with-current-buffer (get-buffer-create mcp-server-changes-view--buffer)
      (unless (derived-mode-p 'mcp-server-changes-mode)
        (mcp-server-changes-mode))
      (setq default-directory (if (file-remote-p directory) (expand-file-name "~/") (file-truename directory)))
      (unless shown (setq mcp-server-changes-view--agent nil))
      (mcp-server-changes-view--draw t))
    (pop-to-buffer mcp-server-changes-view--buffer)
    (unless (and shown (get-text-property (point) 'mcp-server-summary))
      (goto-char (or (car (mcp-server-changes-view--stops nil)) (point-min))))))

(defun mcp-server-changes-select-agent (agent)
  "Show only the changes of AGENT, or with nil or \"\" those of all."
  (interactive
   (list (completing-read
          "Show the changes of (empty for all): "
          (delq nil (delete-dups (mapcar #'mcp-server-changes-stamp-agent
                                         (mapcan #'mcp-server-changes-stamps (mcp-server-changes-tracks)))))
          nil t))
   mcp-server-changes-mode)
  (setq mcp-server-changes-view--agent (and (not (equal agent "")) agent))
  (mcp-server-changes-view--draw))

(defun mcp-server-changes-next ()
  "Go to the next hunk."
  (interactive nil mcp-server-changes-mode)
  (mcp-server-changes-view--step nil t))

(defun mcp-server-changes-previous ()
  "Go to the previous hunk."
  (interactive nil mcp-server-changes-mode)
  (mcp-server-changes-view--step nil nil))

(defun mcp-server-changes-next-file ()
  "Go to the heading of the next file."
  (interactive nil mcp-server-changes-mode)
  (mcp-server-changes-view--step t t))

(defun mcp-server-changes-previous-file ()
  "Go to the heading of this file, or from there of the previous one."
  (interactive nil mcp-server-changes-mode)
  (mcp-server-changes-view--step t nil))

(defun mcp-server-changes-visit ()
  "Go to the place in its file of the line at point."
  (interactive nil mcp-server-changes-mode)
  (let* ((summary (mcp-server-changes-view--summary))
         (place (mcp-server-changes-summary-place summary))
         (line (mcp-server-changes-view--line))
         (column (if (memq (char-after (line-beginning-position)) '(?+ ?\s))
                     (max 0 (- (point) (line-beginning-position) 1))
                   0)))
    (pop-to-buffer (cond ((mcp-server-changes-buffer place))
                         ((and (stringp place) (file-exists-p place)) (find-file-noselect place))
                         (t (user-error "%s is gone" (mcp-server-changes-undo-name place)))))
    (when line
      (push-mark nil t)
      (widen)
      (goto-char (point-min))
      (forward-line (1- line))
      (goto-char (min (+ (point) column) (line-end-position)))
      (when (and (invisible-p (point)) (derived-mode-p 'org-mode) (fboundp 'org-reveal))
        (org-reveal)))))

(defun mcp-server-changes-view--line ()
  "Return the line of its file that the line at point stands for, or nil."
  (save-excursion
    (let ((target (line-beginning-position)))
      (when (and (get-text-property target 'mcp-server-hunk)
                 (progn (end-of-line) (re-search-backward "^@@ -[0-9,]+ \\+\\([0-9]+\\)" nil t)))
        (let ((line (max 1 (string-to-number (match-string 1))))
              (header (= (point) target)))
          (forward-line)
          ;; A hunk's header stands for its first change.
          (while (if header (eq (char-after) ?\s) (< (point) target))
            (when (memq (char-after) '(?+ ?\s)) (cl-incf line))
            (forward-line))
          line)))))

(defun mcp-server-changes-view--stops (files)
  "Return the positions of the headings of FILES, or else of the hunks.
A file that shows no hunk counts as one."
  (cl-loop for position = (point-min) then (next-single-property-change position 'mcp-server-stop)
           while position
           when (memq (get-text-property position 'mcp-server-stop) (list (if files 'file 'hunk) 'both))
           collect position))

(defun mcp-server-changes-view--step (files forward)
  "Go to the next hunk, or with FILES the next file.  Go back unless FORWARD."
  (let ((stops (mcp-server-changes-view--stops files)))
    (goto-char (or (if forward
                       (seq-find (lambda (stop) (> stop (point))) stops)
                     (seq-find (lambda (stop) (< stop (line-beginning-position))) (reverse stops)))
                   (user-error "There is no %s %s" (if forward "further" "earlier") (if files "file" "hunk"))))
    (unless (or (not (eq (window-buffer) (current-buffer)))
                (pos-visible-in-window-p (or (cadr (memq (point) stops)) (point-max))))
      (recenter 1))))

;;;; Deciding

(defun mcp-server-changes-undo-this ()
  "Take back the hunk at point, or on a heading the file.  Your own text stays."
  (interactive nil mcp-server-changes-mode)
  (pcase-let* ((`(,summary . ,hunk) (mcp-server-changes-view--target "take back changes"))
               (track (mcp-server-changes-summary-track summary))
               (chosen (mcp-server-changes-summary-chosen summary))
               (blockers (and hunk (mcp-server-changes-hunk-blockers hunk chosen))))
    (cond ((not hunk) (mcp-server-changes-undo-file))
          (blockers
           (unless (y-or-n-p (format "This text has since been changed by %s.  Take that back too? "
                                     (mcp-server-changes-view--authors blockers)))
             (user-error "Nothing was taken back"))
           (mcp-server-changes-view--undo-entangled))
          (t (mcp-server-changes-undo-hunks track chosen (list hunk))
             (mcp-server-changes-view--taken-back (list summary) nil "Took back the hunk")))))

(defun mcp-server-changes-view--undo-entangled ()
  "Take back the hunk at point, with the later changes to its text."
  ;; It is looked up again, since calls go on while the user is asked.
  (pcase-let* ((`(,summary . ,hunk) (mcp-server-changes-view--target "take back changes"))
               ((cl-struct mcp-server-changes-summary track chosen) summary)
               (start (mcp-server-changes-hunk-start hunk))
               (end (mcp-server-changes-hunk-end hunk))
               (hunks (list hunk))
               (later nil)
               (wider (lambda (stamp) (or (funcall chosen stamp) (memq stamp later)))))
    (while (when-let* ((more (mcp-server-changes-weave-blockers
                              (seq-mapcat #'mcp-server-changes-hunk-pieces hunks) wider)))
             (setq later (append more later)))
      (setq hunks (seq-filter (lambda (other)
                                (and (<= (mcp-server-changes-hunk-start other) end)
                                     (>= (mcp-server-changes-hunk-end other) start)))
                              (mcp-server-changes-weave-hunks (mcp-server-changes-track-weave track)
                                                              (mcp-server-changes-track-text track) wider))))
    (mcp-server-changes-undo-hunks track wider hunks)
    (mcp-server-changes-view--taken-back (list summary) nil "Took back both changes")))

(defun mcp-server-changes-undo-file ()
  "Take back the changes to the file at point.  Your own text stays."
  (interactive nil mcp-server-changes-mode)
  (pcase-let* ((summary (car (mcp-server-changes-view--target "take back changes" t)))
               ((cl-struct mcp-server-changes-summary track chosen) summary))
    (mcp-server-changes-view--taken-back
     (list summary) (mcp-server-changes-undo (list track) chosen)
     (concat "Took back the changes to " (mcp-server-changes-view--name summary)))))

;;;###autoload
(defun mcp-server-changes-undo-all (&optional agent confirm)
  "Take back all that agents have changed since you last accepted.
Your own text stays, and so do the changes of unknown origin.  With AGENT,
a client's name, take back only its changes; as a command, that is the
agent that the view shows.  With CONFIRM, ask first.
Return a sentence for each file in which something had to be left."
  (interactive (list (mcp-server-changes-view--selected) t))
  (mcp-server-audit-check-user "take back changes")
  (let* ((chosen (mcp-server-changes-view--chooser agent))
         (find (lambda () (mcp-server-changes-view--summaries (mcp-server-changes-undo-tracks t) chosen)))
         (summaries (funcall find)))
    (when (and summaries confirm)
      (unless (y-or-n-p (format "Take back what %s? " (mcp-server-changes-view--extent summaries)))
        (user-error "Nothing was taken back"))
      (setq summaries (funcall find)))
    (let ((failures (mcp-server-changes-undo (mapcar #'mcp-server-changes-summary-track summaries) chosen)))
      (mcp-server-changes-view--taken-back
       summaries failures
       (concat (if summaries
                   (concat "Took back what " (mcp-server-changes-view--extent summaries))
                 "There is nothing to take back")
               (when (> mcp-server-changes-forgotten 0)
                 (concat ".  " (mcp-server-changes-view--forgotten)))))
      failures)))

(defun mcp-server-changes-accept-this ()
  "Let the hunk at point stand, or on a heading the file, and stop showing it."
  (interactive nil mcp-server-changes-mode)
  (pcase-let ((`(,summary . ,hunk) (mcp-server-changes-view--target "accept changes")))
    (mcp-server-changes-undo-accept (mcp-server-changes-summary-track summary)
                                    (mcp-server-changes-summary-chosen summary)
                                    (and hunk (list hunk)))
    (mcp-server-changes-view--draw)))

;;;###autoload
(defun mcp-server-changes-accept-all (&optional agent)
  "Let all changes stand, so that `mcp-server-changes' starts afresh.
With AGENT, a client's name, accept only its changes; as a command, that is
the agent that the view shows."
  (interactive (list (mcp-server-changes-view--selected)))
  (mcp-server-audit-check-user "accept changes")
  (dolist (track (mcp-server-changes-tracks))
    (if agent
        (mcp-server-changes-undo-accept track (mcp-server-changes-view--chooser agent))
      (mcp-server-changes-drop track)))
  (unless agent (setq mcp-server-changes-forgotten 0))
  (mcp-server-changes-view--redraw)
  (message "Accepted the changes%s" (if agent (concat " of " (mcp-server-changes-view--label agent)) "")))

(defun mcp-server-changes-view--selected ()
  "Return the agent that the view shows, or nil if it shows all or is out of sight."
  (when-let* ((window (get-buffer-window mcp-server-changes-view--buffer t)))
    (buffer-local-value 'mcp-server-changes-view--agent (window-buffer window))))

(defun mcp-server-changes-view--summary ()
  "Return the summary that is shown at point."
  (or (get-text-property (line-beginning-position) 'mcp-server-summary)
      (user-error "There is no change on this line")))

(defun mcp-server-changes-view--target (action &optional whole)
  "Return (SUMMARY . HUNK) at point as they are now, for the user's ACTION.
HUNK is nil for the file as a WHOLE."
  (mcp-server-audit-check-user action)
  (pcase-let* ((drawn (mcp-server-changes-view--summary))
               ((cl-struct mcp-server-changes-summary track chosen deleted) drawn)
               (shown (unless (or whole deleted) (get-text-property (line-beginning-position) 'mcp-server-hunk)))
               (summary (and (memq track (mcp-server-changes-undo-tracks t))
                             (mcp-server-changes-undo-summary track chosen)))
               (hunk (and summary shown (mcp-server-changes-view--find shown drawn summary))))
    (unless (and summary (eq deleted (mcp-server-changes-summary-deleted summary)) (or hunk (not shown)))
      (mcp-server-changes-view--draw)
      (user-error "This has changed since it was shown; look at it again"))
    (cons summary hunk)))

(defun mcp-server-changes-view--find (hunk then now)
  "Return the hunk of the summary NOW that HUNK of the summary THEN has become.
Return nil if it has other changes, or cannot be told from one that is alike."
  (cl-flet ((changes (each)
                     (seq-filter (lambda (line) (memq (aref line 0) '(?+ ?-)))
                                 (split-string (mcp-server-changes-view--diff each 0) "\n" t))))
    (pcase-let* ((wanted (changes hunk))
                 (`(,old ,new) (cl-loop for summary in (list then now)
                                        collect (seq-filter (lambda (each) (equal (changes each) wanted))
                                                            (mcp-server-changes-summary-hunks summary)))))
      (and (= (length old) (length new)) (nth (cl-position hunk old) new)))))

(defun mcp-server-changes-view--taken-back (summaries failures success)
  "Record that SUMMARIES were taken back.  Show the FAILURES, or else SUCCESS."
  (when summaries
    (mcp-server-audit 'undo
                      :client (mcp-server-changes-undo-authors
                               (seq-mapcat #'mcp-server-changes-summary-stamps summaries))
                      :name "changes"
                      :buffers (vconcat (mapcar #'mcp-server-changes-view--name (seq-take summaries 100)))))
  (mcp-server-changes-view--redraw)
  (run-hooks 'mcp-server-changes-hook)
  (message "%s" (if failures
                    (concat "Not all could be taken back in " (mcp-server-changes-view--files failures) ":\n"
                            (string-join (seq-take failures 5) "\n"))
                  success)))

;;;; Drawing

(defun mcp-server-changes-view--hints ()
  "Return the hints on the keys."
  (mapcar (lambda (hint) (substitute-command-keys (concat "\\<mcp-server-changes-mode-map>" hint)))
          '("\\[mcp-server-changes-next]/\\[mcp-server-changes-previous] move"
            "\\[mcp-server-changes-visit] go"
            "\\[mcp-server-changes-undo-this]/\\[mcp-server-changes-undo-file]/\\[mcp-server-changes-undo-all] \
take back hunk/file/all"
            "\\[mcp-server-changes-accept-this]/\\[mcp-server-changes-accept-all] accept"
            "\\[mcp-server-changes-select-agent] agent")))

(defun mcp-server-changes-view--refresh (&rest _)
  "Draw the view again soon, if a window shows it."
  (when-let* ((buffer (get-buffer mcp-server-changes-view--buffer))
              ((not (buffer-local-value 'mcp-server-changes-view--timer buffer)))
              ((get-buffer-window buffer t)))
    (with-current-buffer buffer
      (setq mcp-server-changes-view--timer
            (run-at-time mcp-server-changes-view--delay nil
                         (lambda ()
                           (when (buffer-live-p buffer)
                             (with-current-buffer buffer (setq mcp-server-changes-view--timer nil))
                             ;; A call that waits may be half-way through a change.
                             (if (or mcp-server-current-call mcp-server-changes-undo-in-progress)
                                 (mcp-server-changes-view--refresh)
                               (mcp-server-changes-view--redraw)))))))))

(defun mcp-server-changes-view--redraw ()
  "Draw the view again, if there is one."
  (when-let* ((buffer (get-buffer mcp-server-changes-view--buffer)))
    (with-current-buffer buffer
      (when (derived-mode-p 'mcp-server-changes-mode)
        (mcp-server-changes-view--draw)))))

(defun mcp-server-changes-view--draw (&optional refresh)
  "Make the current buffer show the record.  With REFRESH, reread files first."
  (let* ((began (float-time))
         (agent mcp-server-changes-view--agent)
         (tracks (mcp-server-changes-undo-tracks refresh))
         (directory default-directory)
         (text (with-temp-buffer
                 (setq default-directory directory)
                 (mcp-server-changes-view--insert tracks agent)
                 (buffer-string)))
         (windows (get-buffer-window-list nil nil t))
         (places (mapcar #'mcp-server-changes-view--place (cons (point) (mapcar #'window-point windows))))
         (tops (mapcar (lambda (window) (count-lines (window-start window) (window-point window))) windows))
         (same (equal text (buffer-string)))
         (inhibit-read-only t))
    (if same
        (cl-loop for start = 0 then end
                 for end = (next-property-change start text (length text))
                 do (add-text-properties (1+ start) (1+ end) (text-properties-at start text))
                 until (= end (length text)))
      (remove-overlays nil nil 'diff-mode 'fine)
      (remove-overlays nil nil 'diff-mode 'syntax)
      (remove-overlays nil nil 'diff--font-lock-refined t)
      (remove-overlays nil nil 'diff--font-lock-syntax t)
      (erase-buffer)
      (insert text)
      (dolist (window windows)
        (mcp-server-changes-view--return (pop (cdr places)))
        (set-window-point window (point))
        (set-window-start window (line-beginning-position (- 1 (pop tops))) t))
      (mcp-server-changes-view--return (car places)))
    (set-buffer-modified-p nil)
    (setq mcp-server-changes-view--delay (max 0.2 (* 10 (- (float-time) began))))))

(defun mcp-server-changes-view--place (position)
  "Return what finds POSITION again: (SUMMARY HUNK LINES NUMBER).
It is LINES into that hunk or heading, which is the NUMBER-th stop."
  (save-excursion
    (goto-char position)
    (let* ((start (line-beginning-position))
           (hunk (get-text-property start 'mcp-server-hunk)))
      (list (get-text-property start 'mcp-server-summary) hunk
            (if hunk (count-lines (previous-single-property-change (1+ start) 'mcp-server-hunk) start) 0)
            (seq-count (lambda (stop) (<= stop (if hunk start (1- start))))
                       (mcp-server-changes-view--stops nil))))))

(defun mcp-server-changes-view--return (place)
  "Go back to PLACE, or if its hunk is gone, to the one that came after it."
  (pcase-let* ((`(,shown ,hunk ,lines ,number) place)
               (heading (and shown
                             (seq-find (lambda (stop)
                                         (mcp-server-changes-view--same-p
                                          shown (get-text-property stop 'mcp-server-summary)))
                                       (mcp-server-changes-view--stops t))))
               (same (and heading hunk
                          (mcp-server-changes-view--find
                           hunk shown (get-text-property heading 'mcp-server-summary))))
               (start (and same (text-property-any heading (point-max) 'mcp-server-hunk same)))
               (stops (mcp-server-changes-view--stops nil)))
    (goto-char (or start (and (not hunk) heading)
                   (and shown (or (nth (if hunk (1- number) number) stops) (car (last stops))))
                   (point-min)))
    (when start
      (forward-line lines)
      (unless (eq (get-text-property (point) 'mcp-server-hunk) same) (goto-char start)))))

(defun mcp-server-changes-view--same-p (a b)
  "Return non-nil if the summaries A and B are of one file and one origin."
  (cl-flet ((key (summary)
                 (cons (mcp-server-changes-summary-place summary)
                       (eq (mcp-server-changes-summary-chosen summary) #'mcp-server-changes-view--unknown-p))))
    (equal (key a) (key b))))

(defun mcp-server-changes-view--chooser (agent)
  "Return a predicate for the stamps of AGENT, or with nil of any agent."
  (if agent
      (lambda (stamp) (equal (mcp-server-changes-stamp-agent stamp) agent))
    #'mcp-server-changes-stamp-agent))

(defun mcp-server-changes-view--unknown-p (stamp)
  "Return non-nil if the change with STAMP is of unknown origin."
  (not (mcp-server-changes-stamp-agent stamp)))

(defun mcp-server-changes-view--summaries (tracks chosen)
  "Return the summaries of the CHOSEN changes in TRACKS."
  (delq nil (mapcar (lambda (track) (mcp-server-changes-undo-summary track chosen)) tracks)))

(defun mcp-server-changes-view--insert (tracks agent)
  "Insert the changes in TRACKS: of AGENT or all agents, then of unknown origin."
  (let ((known (mcp-server-changes-view--summaries tracks (mcp-server-changes-view--chooser agent)))
        (unknown (mcp-server-changes-view--summaries tracks #'mcp-server-changes-view--unknown-p)))
    (insert (propertize (format "%s since you last accepted.\n"
                                (if known
                                    (concat "What " (mcp-server-changes-view--extent known))
                                  (format "Nothing was changed by %s"
                                          (if agent (mcp-server-changes-view--label agent) "an agent"))))
                        'font-lock-face 'bold))
    (when (> mcp-server-changes-forgotten 0)
      (insert (propertize (concat (mcp-server-changes-view--forgotten) ".\n") 'font-lock-face 'warning)))
    (mcp-server-changes-view--insert-files known)
    (when unknown
      (insert (propertize (format "\nOf unknown origin, in %s.  Taking back all leaves these.\n"
                                  (mcp-server-changes-view--files unknown))
                          'font-lock-face 'bold))
      (mcp-server-changes-view--insert-files unknown))))

(defun mcp-server-changes-view--insert-files (summaries)
  "Insert SUMMARIES in the order of their names."
  (pcase-dolist (`(,name . ,summary)
                 (sort (cl-mapcar #'cons (mapcar #'mcp-server-changes-view--name summaries) summaries)
                       (lambda (a b) (string< (car a) (car b)))))
    (insert "\n")
    (let* ((start (point))
           (shift 0)
           (hunks (mcp-server-changes-summary-hunks summary))
           (withheld (and hunks (mcp-server-changes-view--withheld summary)))
           (shown (and (not withheld) hunks)))
      (insert (propertize (mcp-server-changes-view--heading summary name withheld)
                          'font-lock-face 'diff-file-header))
      (put-text-property start (1+ start) 'mcp-server-stop (if shown 'file 'both))
      (when shown
        ;; These tell `diff-mode' the language.  They hide at the heading's end, since
        ;; point does not stay at a line's start after hidden text.
        (insert (propertize (format "\n--- %s\n+++ %s" name name) 'invisible t)))
      (insert (propertize "\n" 'font-lock-face 'diff-file-header))
      (dolist (hunk shown)
        (let ((from (point)))
          (insert (mcp-server-changes-view--diff hunk shift))
          (put-text-property from (point) 'mcp-server-hunk hunk)
          (put-text-property from (1+ from) 'mcp-server-stop 'hunk)
          (cl-incf shift (- (cl-count ?\n (mcp-server-changes-hunk-old hunk))
                            (cl-count ?\n (mcp-server-changes-hunk-new hunk))))))
      (put-text-property start (point) 'mcp-server-summary summary))))

(defun mcp-server-changes-view--heading (summary name withheld)
  "Return the heading of SUMMARY, of the file NAME, saying why it is WITHHELD."
  (pcase-let (((cl-struct mcp-server-changes-summary track stamps created deleted from unkept) summary))
    (concat (cond (deleted "deleted  ") (created "created  ") (from "moved    ") (t "modified "))
            (and from (concat (mcp-server-changes-view--place-name from) " -> "))
            name
            (when-let* ((notes (delq nil (list (and (mcp-server-changes-stamp-agent (car stamps))
                                                    (mcp-server-changes-view--authors stamps))
                                               (and (mcp-server-changes-beneath-p track)
                                                    "on disk, not in its buffer")
                                               (and unkept "its earlier text was not kept")
                                               withheld))))
              (format "  (%s)" (string-join notes "; "))))))

(defun mcp-server-changes-view--withheld (summary)
  "Return why the hunks of SUMMARY are not to be inserted here, or nil.
Agents can read this buffer, so it must hold no secret."
  (let* ((track (mcp-server-changes-summary-track summary))
         (place (mcp-server-changes-track-place track))
         (buffer (mcp-server-changes-buffer place))
         (texts (mapcan (lambda (hunk) (list (mcp-server-changes-hunk-old hunk)
                                             (mcp-server-changes-hunk-new hunk)))
                        (mcp-server-changes-summary-hunks summary))))
    (cond ((or (and buffer (or (mcp-server-policy-sensitive-buffer-p buffer)
                               (mcp-server-policy-holds-secret-p buffer)))
               (seq-some (lambda (file) (and (stringp file) (mcp-server-policy-sensitive-file-p file)))
                         (cons place (mapcar #'cdr (mcp-server-changes-track-moves track)))))
           "sensitive, so not shown")
          ((seq-some (lambda (text) (string-search "\0" text)) texts) "binary")
          ((> (apply #'+ (buffer-size) (mapcar #'length texts)) mcp-server-changes-view--max-chars)
           "too long to show"))))

(defun mcp-server-changes-view--diff (hunk shift)
  "Return HUNK as a unified diff.  Its old text starts SHIFT lines further down."
  (let ((diff (car (mcp-server-text-compare (mcp-server-changes-hunk-old hunk)
                                            (mcp-server-changes-hunk-new hunk)
                                            (mcp-server-changes-hunk-line hunk)))))
    (replace-regexp-in-string "^@@ -[0-9]+"
                              (lambda (start)
                                (format "@@ -%d" (+ shift (string-to-number (substring start 4)))))
                              (substring diff (1+ (string-search "\n@@ " diff))) t t)))

;;;;; Words

(defun mcp-server-changes-view--name (summary)
  "Return the name to show for the file of SUMMARY."
  (mcp-server-changes-view--place-name (mcp-server-changes-summary-place summary)))

(defun mcp-server-changes-view--place-name (place)
  "Return the name to show for PLACE, from the current directory if it is in that."
  (mcp-server-changes-view--label
   (cond ((bufferp place) (mcp-server-changes-undo-name place))
         ((string-prefix-p default-directory place) (substring place (length default-directory)))
         ((file-remote-p place) place)
         (t (abbreviate-file-name place)))))

(defun mcp-server-changes-view--label (text)
  "Return TEXT, which may come from a client, fit to be shown on one line."
  (mcp-server-permission-question-visible text 300))

(defun mcp-server-changes-view--authors (stamps)
  "Return the authors of STAMPS, fit to be shown."
  (mcp-server-changes-view--label (mcp-server-changes-undo-authors stamps)))

(defun mcp-server-changes-view--files (list)
  "Return a phrase for as many files as LIST has elements."
  (format (if (cdr list) "%d files" "%d file") (length list)))

(defun mcp-server-changes-view--extent (summaries)
  "Return a clause on who has changed how many files, by SUMMARIES."
  (format "%s changed in %s"
          (mcp-server-changes-view--authors (seq-mapcat #'mcp-server-changes-summary-stamps summaries))
          (mcp-server-changes-view--files summaries)))

(defun mcp-server-changes-view--forgotten ()
  "Return a sentence on the changes that are not in the record."
  (format "The changes to %d more did not fit in the record, and cannot be taken back"
          mcp-server-changes-forgotten))

(provide 'mcp-server-changes-view)
;;; mcp-server-changes-view.el ends here
