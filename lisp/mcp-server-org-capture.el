;;; mcp-server-org-capture.el --- Capture with the user's Org templates  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Every new entry goes through `org-capture', so the user's hooks see
;; it.  The target is found first: it must pass the policy and be part
;; of the change before Org writes to it.

;;; Code:

(require 'org-capture)
(require 'org-table)
(require 'mcp-server-org-move)
(require 'mcp-server-org-template)

(defvar org-capture-initial)

(defvar mcp-server-org-capture--titled nil
  "Non-nil if the client has given the new heading a title, apart from content.")

;;;; Listing

(defun mcp-server-org-list-templates (type)
  "Return the user's templates of TYPE, \"capture\" or \"roam-capture\"."
  (list :templates
        (vconcat
         (if (equal type "roam-capture")
             (mapcar (lambda (template)
                       (mcp-server-org-capture--describe
                        template (mcp-server-org-capture-roam-target template) (nth 3 template)))
                     (mcp-server-org-capture-roam-templates))
           (mapcar (lambda (template)
                     (mcp-server-org-capture--describe template (nth 3 template) (nth 4 template)))
                   (mcp-server-org-capture--templates))))))

(defun mcp-server-org-capture--templates ()
  "Return the user's capture templates, or Org's default, without prefix keys."
  (cl-remove-if-not #'cddr (or (org-capture-upgrade-templates org-capture-templates)
                               (list (org-capture-select-template "t")))))

(defun mcp-server-org-capture-roam-templates ()
  "Return the user's org-roam templates, without prefix keys."
  (unless (require 'org-roam nil t)
    (mcp-server-fail "org-roam is not installed; use the type \"capture\""))
  (cl-remove-if-not #'cddr (bound-and-true-p org-roam-capture-templates)))

(defun mcp-server-org-capture-roam-target (template)
  "Return the target of the org-roam TEMPLATE."
  (cadr (or (memq :target template) (memq :if-new template))))

(defun mcp-server-org-capture--describe (template target text)
  "Return a plist about TEMPLATE, which puts TEXT at TARGET."
  (pcase-let ((`(,type ,file . ,more) (if (listp target) target (list target))))
    (list :key (car template)
          :description (cadr template)
          :kind (or (nth 2 template) 'entry)
          :target_type (or type :null)
          :target_file (cond ((not (string-prefix-p "file" (symbol-name type))) :null)
                             ((functionp file) :null)
                             ((mcp-server-org-capture-roam-target template) file)
                             (t (org-capture-expand-file file)))
          :target_heading (or (and (eq type 'file+headline) (org-string-nw-p (car more))) :null)
          :target_outline_path (vconcat (and (string-search "olp" (symbol-name type))
                                             (seq-filter #'stringp
                                                         (if (consp (car (last more)))
                                                             (car (last more))
                                                           more))))
          :prompts (vconcat (and (stringp text) (mcp-server-org-capture--prompts text))))))

(defun mcp-server-org-capture--prompts (text)
  "Return the escapes in the template TEXT that ask a question."
  (let ((case-fold-search nil) (start 0) prompts)
    (while (string-match "%\\^\\({[^}]*}[gGptTuU]?\\|[gGtTuU]\\)" text start)
      (push (match-string 0 text) prompts)
      (setq start (match-end 0)))
    (nreverse prompts)))

(defun mcp-server-org-capture-select (key templates)
  "Return the one of TEMPLATES that has KEY, or fail."
  (or (assoc key templates)
      (mcp-server-fail "No template has the key %S; there are %s" key
                       (mapconcat (lambda (template)
                                    (format "%s (%s)" (car template) (cadr template)))
                                  templates ", "))))

;;;; Capturing

(cl-defun mcp-server-org-capture (&key template-key content answers finish file outline-path
                                       fields save)
  "Capture CONTENT with the template TEMPLATE-KEY, whose prompts get ANSWERS.
Without one, add a heading under OUTLINE-PATH in FILE.  FIELDS are set
on the new heading.  Unless FINISH, the capture is left to the user.
SAVE is the client's."
  (when (and template-key file)
    (mcp-server-fail "Give template_key or file, not both: a template has its own target"))
  (unless (or template-key (and file (plist-get fields :title)))
    (mcp-server-fail "Give template_key (see org-list-templates), or file and title"))
  (pcase-let* ((template (if template-key
                             (mcp-server-org-capture-select
                              template-key (mcp-server-org-capture--templates))
                           (mcp-server-org-capture--plain-template file outline-path)))
               (`(,buffer . ,target) (mcp-server-org-capture--target (nth 3 template))))
    (unless template-key
      (setq fields (plist-put fields :body (or (plist-get fields :body) (cl-shiftf content nil)))))
    (mcp-server-org-template-scope
     answers
     (lambda ()
       (mcp-server-org-capture-run
        buffer template content finish save
        (lambda (options)
          (let ((org-capture-entry `(,@(seq-take template 3) ,target ,(nth 4 template)
                                     ,@options ,@(nthcdr 5 template)))
                (mcp-server-org-capture--titled (plist-get fields :title)))
            (org-capture)))
        (lambda () (mcp-server-org-capture--complete fields finish)))))))

(defun mcp-server-org-capture--plain-template (file outline-path)
  "Return a template for an empty heading under OUTLINE-PATH in FILE."
  (let ((place (mcp-server-org-find :file file :outline-path outline-path
                                    :access 'write :create (not outline-path))))
    (when (and outline-path
               (mcp-server-org-at (mcp-server-org-place-marker place) (mcp-server-org-node-inline-p)))
      (mcp-server-fail "That is an inline task, which has no children; name a heading"))
    (list "mcp" "Heading" 'entry
          (if outline-path
              (mcp-server-org-capture--marker-target (mcp-server-org-place-marker place))
            (list 'file (buffer-file-name (mcp-server-org-place-buffer place))))
          "* Untitled")))

(defun mcp-server-org-capture--marker-target (marker)
  "Return a capture target for the place MARKER."
  (list 'function (lambda () (set-buffer (marker-buffer marker)) (widen) (goto-char marker))))

(defun mcp-server-org-capture--target (target)
  "Return (BUFFER . TARGET) for the capture TARGET, once BUFFER may be changed.
A function in TARGET is called here, and not again."
  (pcase target
    (`(id ,id)
     (let* ((id (format "%s" id))
            (buffer (mcp-server-org-place-buffer (mcp-server-org-find :id id :access 'write))))
       (org-id-add-location id (buffer-file-name buffer))
       (cons buffer target)))
    (`(clock) (cons (or (mcp-server-org-clock-buffer)
                        (mcp-server-fail "This template needs a running clock"))
                    target))
    (`(function ,function) (mcp-server-org-capture--function-target function))
    (`(,type ,file . ,more)
     (let ((buffer (mcp-server-org-any-buffer (org-capture-expand-file file) 'write t)))
       (cons buffer `(,type ,(buffer-file-name buffer) ,@more))))
    (_ (mcp-server-fail "This template files where the user is; use another"))))

(defun mcp-server-org-capture--function-target (function)
  "Return (BUFFER . TARGET) for the place to which the user's FUNCTION goes.
Only calling it tells which buffer the change needs.  So what it writes
there is taken back, and TARGET writes it again, inside the change."
  (let* ((states nil)
         (note (lambda (&rest _)
                 (mcp-server-with-buffer (mcp-server-target-base (current-buffer))
                   (when (and buffer-file-name (not (assq (current-buffer) states)))
                     (push (list (current-buffer) (buffer-substring-no-properties 1 (point-max))
                                 (buffer-modified-p) buffer-undo-list)
                           states))))))
    (unwind-protect
        (let* ((marker (unwind-protect
                           (progn (add-hook 'before-change-functions note)
                                  (mcp-server-org-capture--go function))
                         (remove-hook 'before-change-functions note)))
               (position (marker-position marker))
               (buffer (mcp-server-org-any-buffer (buffer-file-name (marker-buffer marker)) 'write t))
               (text (mcp-server-with-buffer buffer (and (assq buffer states) (buffer-string)))))
          (setq states (and text (list (assq buffer states))))
          (list buffer 'function
                (lambda ()
                  (set-buffer buffer)
                  (widen)
                  (when text (mcp-server-change-replace text))
                  (goto-char position))))
      (mapc #'mcp-server-org-capture--take-back states))))

(defun mcp-server-org-capture--go (function)
  "Return a marker at the place in a file's buffer to which FUNCTION goes."
  (save-window-excursion
    (with-temp-buffer
      (mcp-server-org-save-holding nil function)
      (unless (mcp-server-org-file-name)
        (mcp-server-fail "This template's target is not in a file"))
      (set-marker (make-marker) (point) (mcp-server-target-base (current-buffer))))))

(defun mcp-server-org-capture--take-back (state)
  "Put a buffer back in STATE, a (BUFFER TEXT MODIFIED UNDO), unless it was saved."
  (pcase-let ((`(,buffer ,text ,modified ,undo) state))
    (when (and (buffer-live-p buffer) (buffer-modified-p buffer))
      (mcp-server-with-buffer buffer
        (mcp-server-change-replace text)
        (set-buffer-modified-p (or modified (not (equal text (if (file-exists-p buffer-file-name)
                                                                 (mcp-server-target-disk-text)
                                                               "")))))
        (setq buffer-undo-list undo)))))

(defun mcp-server-org-capture--complete (fields finish)
  "Set FIELDS on the captured entry and return where it is, given FINISH."
  (let ((entry (memq (org-capture-get :type) '(nil entry))))
    (when (and (not entry) (mcp-server-org-given-p fields))
      (mcp-server-fail "This template makes no heading, so it takes only content"))
    (mcp-server-org-at (point-min-marker)
      (let ((heading (and (derived-mode-p 'org-mode)
                          (save-excursion (mcp-server-org-node-back))
                          (mcp-server-org-node-back))))
        (when entry
          (let ((org-inhibit-logging t) (org-log-reschedule nil) (org-log-redeadline nil))
            (mcp-server-org-edit fields)))
        (list :id (if (and entry finish) (mcp-server-org-change-id) :null)
              :file (mcp-server-org-file-name)
              :outline_path (vconcat (and heading (mcp-server-org-node-path)))
              :line (line-number-at-pos))))))

;;;; Running `org-capture'

(defun mcp-server-org-capture-run (buffer template content finish save start complete)
  "Capture CONTENT into BUFFER with TEMPLATE, as one change.
START begins the capture, given options that override the template's.
COMPLETE is called in the capture buffer and returns the result.
Unless FINISH, that buffer is then shown to the user, and else SAVE is
the client's."
  (when (and (active-minibuffer-window) (get-buffer "*Capture*"))
    (mcp-server-fail "The user is filling in a capture template; try again shortly"))
  (let ((org-table-fix-formulas-confirm nil)
        capture result)
    (unwind-protect
        (setq result
              (mcp-server-org-change
               (list buffer (and (cadr (memq :clock-in template)) (mcp-server-org-clock-buffer)))
               (if finish save :false)
               (lambda ()
                 (let ((outcome (mcp-server-org-capture--place
                                 buffer content (mcp-server-org-capture--options finish) start
                                 (lambda ()
                                   (setq capture (current-buffer))
                                   (funcall complete)))))
                   (if (not finish)
                       (append outcome (list :capture_buffer (buffer-name capture)))
                     (with-current-buffer capture (org-capture-finalize))
                     outcome)))))
      (when (buffer-live-p capture)
        (if result
            (run-at-time 0 nil #'display-buffer capture)
          (kill-buffer capture))))
    result))

(defun mcp-server-org-capture--options (finish)
  "Return the options that override a template's own, given FINISH."
  (append '(:immediate-finish nil :unnarrowed nil)
          (and finish '(:no-save t :kill-buffer nil :jump-to-captured nil))))

(defun mcp-server-org-capture--place (buffer content options start complete)
  "Have START place an entry with CONTENT in BUFFER; return COMPLETE's value.
START is given OPTIONS."
  (let* ((token (and (org-string-nw-p content) (mcp-server-org-template-token content)))
         (org-capture-initial token)
         (org-overriding-default-time nil)
         (outcome nil)
         (failure nil)
         ;; This hook runs before Org clocks in and remembers the title.
         (org-capture-mode-hook
          (cons (lambda ()
                  (condition-case cause
                      (progn (mcp-server-org-capture--check-clock)
                             (mcp-server-org-capture--fill token content)
                             (setq outcome (funcall complete)))
                    (error (signal (car (setq failure cause)) (cdr cause)))))
                (bound-and-true-p org-capture-mode-hook))))
    (cl-letf (((symbol-function 'org-capture-empty-lines-before)
               (mcp-server-org-capture--if-asked 'org-capture-empty-lines-before))
              ((symbol-function 'org-capture-empty-lines-after)
               (mcp-server-org-capture--if-asked 'org-capture-empty-lines-after)))
      (condition-case wrapped
          (mcp-server-with-buffer buffer
            (with-temp-buffer (funcall start options)))
        ;; Org blames the template for whatever fails in the hook.
        (error (let ((cause (or failure wrapped))) (signal (car cause) (cdr cause))))))
    outcome))

(defun mcp-server-org-capture--check-clock ()
  "Fail if the template has copied the title of a decrypted heading from the clock."
  (when (and (mcp-server-org-clock-withheld-p)
             (string-search org-clock-heading (org-capture-get :template)))
    (mcp-server-fail "This template names the clocked task, which is inside a decrypted \
org-crypt entry; use another")))

(defun mcp-server-org-capture--if-asked (name)
  "Return the function NAME, made to act only if the template sets blank lines.
Otherwise Org would remove those that end the entry above."
  (let ((function (symbol-function name)))
    (lambda (&rest arguments)
      (when (cl-some #'org-capture-get '(:empty-lines :empty-lines-before :empty-lines-after))
        (apply function arguments)))))

(defun mcp-server-org-capture--fill (token content)
  "Put the client's texts into the placed entry; TOKEN stands for its CONTENT.
Content that the template did not take goes to point, or else to the end."
  (when (and token
             (not (mcp-server-org-template-used-p token))
             (not (save-excursion (goto-char (point-min)) (search-forward token nil t))))
    (unless (string-search "%?" (org-capture-get :template))
      (goto-char (point-max))
      (skip-chars-backward "\n")
      (cond ((org-at-table-p) (skip-chars-backward "| "))
            ((org-match-line "[ \t]*\\(?:- \\(?:\\[ \\] \\)?\\)?$"))
            (t (insert "\n"))))
    (insert token))
  (when (and token (not mcp-server-org-capture--titled))
    (mcp-server-org-capture--give-title token content))
  (let ((start (point-min-marker))
        (end (copy-marker (point-max) t)))
    (mcp-server-org-template-restore)
    (narrow-to-region start end)))

(defun mcp-server-org-capture--give-title (token content)
  "Give the placed entry the first line of CONTENT, if it would have no title.
Where TOKEN, which stands for CONTENT, is a plain line, it keeps only the rest."
  (pcase-let ((`(,first . ,rest) (mcp-server-org-text-lines (mcp-server-org-text-trim content)))
              (place (mcp-server-org-capture--title-place)))
    (when place
      (goto-char place)
      (unless (eq (char-before) ?\s) (insert " "))
      (insert (mcp-server-org-template-token (string-trim first)))
      (when (and (re-search-forward (concat "\n[ \t]*\\(" token "\\)[ \t]*$") nil t)
                 (not (save-match-data (org-between-regexps-p "^[ \t]*#\\+begin_" "^[ \t]*#\\+end_"))))
        (if rest
            (replace-match (mcp-server-org-template-token (string-join rest "\n")) t t nil 1)
          (replace-match ""))))))

(defun mcp-server-org-capture--title-place ()
  "Return where the placed entry's title goes, if it has none but timestamps."
  (save-excursion
    (let ((cursor (point))
          (case-fold-search nil))
      (goto-char (point-min))
      (when (and (derived-mode-p 'org-mode)
                 (pcase (org-capture-get :type)
                   ((or 'nil 'entry)
                    (and (looking-at org-complex-heading-regexp)
                         (string-match-p (concat "\\`\\(?:" org-ts-regexp-both "\\| \\)*\\'")
                                         (or (match-string 4) ""))
                         (or (not (match-end 4)) (<= cursor (line-end-position)))
                         (goto-char (or (match-end 4) (match-end 3) (match-end 2) (match-end 1)))))
                   ((or 'item 'checkitem) (and (looking-at org-list-full-item-re)
                                               (goto-char (match-end 0))
                                               (eolp)))))
        (if (eq (char-after) ?\s) (1+ (point)) (point))))))

(provide 'mcp-server-org-capture)
;;; mcp-server-org-capture.el ends here
