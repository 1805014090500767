;;; mcp-server-tools-org-capture.el --- Capture with the user's Org templates  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A template is filled with the client's text, and then filed by Org itself.

;;; Code:

(require 'org-capture)
(require 'org-table)
(require 'mcp-server-tools-org-edit)
(require 'mcp-server-tools-org-move)

(defvar org-capture-initial)

;;;; Fill a capture template with a client's text

;; A capture template is a program: what is put into it is scanned again
;; for escapes, and `%i' repeats its line for each line of text.  So the
;; template gets an inert token for each piece of the client's text, and
;; the tokens are replaced once Org has placed the entry.  The user's
;; own `%(...)' forms get the real text, as a string.

(defconst mcp-server-tools-org-capture--template-token-regexp "\ufdd0\\([0-9]+\\)\ufdd1"
  "A token.  Unicode keeps these two code points out of text.")

(defvar mcp-server-tools-org-capture--template-texts nil
  "The texts that tokens stand for, as an alist by number.")

(defvar mcp-server-tools-org-capture--template-used nil
  "The tokens that have been replaced by their texts.")

(defvar mcp-server-tools-org-capture--template-answers nil
  "The client's answers to the questions that the template has yet to ask.")

;;;;; Tokens

(defun mcp-server-tools-org-template-scope (answers function)
  "Call FUNCTION, in which a template gets ANSWERS and none of the user's text."
  (let ((mcp-server-tools-org-capture--template-texts nil)
        (mcp-server-tools-org-capture--template-used nil)
        (mcp-server-tools-org-capture--template-answers answers)
        (kill-ring (list ""))
        (kill-ring-yank-pointer nil)
        (interprogram-paste-function nil)
        (org-store-link-plist nil)
        (org-capture-link-is-already-stored t)
        (display-buffer-overriding-action '(display-buffer-no-window (allow-no-window . t)))
        (evaluate (symbol-function 'org-eval))
        (read-date (symbol-function 'org-read-date)))
    ;; Org 9.5 deletes the other windows, which is an error in a side window.
    (cl-letf (((window-parameter (selected-window) 'delete-other-windows) #'ignore)
              ;; No hook sees a `%(...)' form or its value.
              ((symbol-function 'org-eval)
               (lambda (form) (mcp-server-tools-org-capture--template-evaluate evaluate form)))
              ;; These two read the minibuffer themselves, not through a variable.
              ((symbol-function 'org-read-date)
               (lambda (&optional with-time to-time from-string &rest more)
                 (apply read-date with-time to-time
                        (or from-string (mcp-server-tools-org-capture--template-date)) more)))
              ((symbol-function 'completing-read-multiple) #'mcp-server-tools-org-capture--template-tags)
              ;; `completing-read-function' would also answer the prompts of the user's hooks.
              ((symbol-function 'org-completing-read)
               (lambda (prompt &rest more) (mcp-server-tools-org-template-ask prompt (nth 5 more))))
              ;; It does not always pass the template's default on to its prompt.
              ((symbol-function 'org-read-property-value)
               (lambda (name &rest more) (mcp-server-tools-org-template-ask name (nth 1 more))))
              ;; No option keeps these two from files that the policy has not seen,
              ;; and from the clipboard.
              ((symbol-function 'org-global-tags-completion-table) #'ignore)
              ((symbol-function 'org-get-x-clipboard) (lambda (_) "")))
      (funcall function))))

(defun mcp-server-tools-org-template-token (text)
  "Return a token that stands for TEXT."
  (let ((number (length mcp-server-tools-org-capture--template-texts)))
    (push (cons number text) mcp-server-tools-org-capture--template-texts)
    (format "\ufdd0%d\ufdd1" number)))

(defun mcp-server-tools-org-capture--template-used-p (token)
  "Return non-nil if the text of TOKEN has gone somewhere."
  (member token mcp-server-tools-org-capture--template-used))

(defun mcp-server-tools-org-template-expand (string &optional filter)
  "Return STRING with its tokens' texts, each passed through FILTER."
  (replace-regexp-in-string
   mcp-server-tools-org-capture--template-token-regexp
   (lambda (token)
     (save-match-data (funcall (or filter #'identity) (mcp-server-tools-org-capture--template-text token))))
   string t t))

(defun mcp-server-tools-org-capture--template-text (token)
  "Return the text that TOKEN stands for."
  (push token mcp-server-tools-org-capture--template-used)
  (alist-get (string-to-number (substring token 1)) mcp-server-tools-org-capture--template-texts ""))

(defun mcp-server-tools-org-capture--template-evaluate (evaluate form)
  "Call EVALUATE on the template's FORM, with real text in its strings.
A value made from the client's text is the client's text too."
  (let* ((expanded (mcp-server-tools-org-capture--template-expand-form form))
         (value (funcall evaluate expanded)))
    (if (and (stringp value) (not (equal form expanded)))
        (mcp-server-tools-org-template-token value)
      value)))

(defun mcp-server-tools-org-capture--template-expand-form (form)
  "Return FORM with the tokens in its strings replaced."
  (cond ((stringp form) (mcp-server-tools-org-template-expand form))
        ((consp form) (cons (mcp-server-tools-org-capture--template-expand-form (car form))
                            (mcp-server-tools-org-capture--template-expand-form (cdr form))))
        (t form)))

;;;;; Questions

(defun mcp-server-tools-org-template-ask (prompt default)
  "Return a token for the next answer, or DEFAULT, or fail and quote PROMPT."
  (let ((answer (pop mcp-server-tools-org-capture--template-answers)))
    (cond ((org-string-nw-p answer) (mcp-server-tools-org-template-token answer))
          (default)
          (answer "")
          (t (mcp-server-fail "The template asks %S; give answers, one for each of its prompts"
                              (string-trim-right prompt "[: ]+"))))))

(defun mcp-server-tools-org-capture--template-date ()
  "Return the next answer as a date for `org-read-date'; the default is now."
  (if-let* ((answer (org-string-nw-p (pop mcp-server-tools-org-capture--template-answers))))
      (pcase-let ((`(,time ,clock ,_) (mcp-server-tools-org-date-parse answer "The answer")))
        (concat (format-time-string "%F " time) clock))
    ""))

(defun mcp-server-tools-org-capture--template-tags (&rest _)
  "Return the next answer as a list of tags; the default is none."
  (mapcar #'mcp-server-tools-org-text-tag
          (split-string (or (pop mcp-server-tools-org-capture--template-answers) "") "[:, ]+" t)))

;;;;; Putting the text in

(defun mcp-server-tools-org-capture--template-restore ()
  "Replace each token in the current buffer by its text, as text."
  (mcp-server-with-buffer (current-buffer)
    (goto-char (point-min))
    (let (places)
      (while (re-search-forward mcp-server-tools-org-capture--template-token-regexp nil t)
        (push (cons (copy-marker (match-beginning 0)) (match-string 0)) places))
      ;; From the last to the first, so that text that looks like a token stays.
      (pcase-dolist (`(,start . ,token) places)
        (goto-char start)
        (mcp-server-tools-org-capture--template-replace
         token (mcp-server-tools-org-text-lines
                (mcp-server-tools-org-text-trim (mcp-server-tools-org-capture--template-text token))))))))

(defun mcp-server-tools-org-capture--template-replace (token lines)
  "Replace TOKEN, which is at point, by LINES in the way that suits the place."
  (cl-flet ((put (text)
                 ;; Inserting first keeps the text inside the capture's markers.
                 (forward-char)
                 (insert text)
                 (delete-char (1- (length token)))
                 (backward-char (length text))
                 (delete-char -1))
            (one-line (lines)
                      (mcp-server-tools-org-text-line (string-join lines " ") "The text")))
    (cond
     ((org-at-heading-p)
      (mcp-server-tools-org-text-retitle (lambda () (put (one-line (seq-take lines 1)))))
      (mcp-server-tools-org-capture--template-continue-heading (cdr lines)))
     ((org-at-table-p) (put (mcp-server-tools-org-capture--template-cell (one-line lines))))
     ((org-match-line "[ \t]*\\(?:#\\+\\S-+:\\|:\\S-+:\\|\\(?:SCHEDULED\\|DEADLINE\\):\\)")
      (put (one-line lines)))
     (t (put (mcp-server-tools-org-capture--template-paragraph lines))))))

(defun mcp-server-tools-org-capture--template-continue-heading (lines)
  "Start the body of the heading at point with LINES, which its title left over."
  (when org-auto-align-tags (org-align-tags))
  (when-let* ((text (org-string-nw-p (mcp-server-tools-org-text-trim (string-join lines "\n")))))
    (org-back-to-heading t)
    (goto-char (car (mcp-server-tools-org-node-body-bounds)))
    (mcp-server-tools-org-edit-insert-lines (mcp-server-tools-org-text-escape text))))

(defun mcp-server-tools-org-capture--template-cell (text)
  "Return TEXT as one cell of the table at point, and no formula."
  ;; Org pastes cells into its formulas, and Calc too can call any function.
  (when (and (string-match-p "[()]" text) (save-excursion (org-table-get-stored-formulas t)))
    (mcp-server-fail "This table has formulas, which would run text in parentheses; \
leave the parentheses out"))
  (concat (and (string-match-p "\\`:?=" text) "\u200b")
          (string-replace "|" "\\vert{}" text)))

(defun mcp-server-tools-org-capture--template-paragraph (lines)
  "Return LINES as the text to insert at point, lined up with what precedes it."
  (let* ((lead (buffer-substring-no-properties (line-beginning-position) (point)))
         (prefix (cond ((org-at-item-p)
                        (make-string (org-list-item-body-column (line-beginning-position)) ?\s))
                       ((string-match "\\`[ \t]*\\(?:[>:#] \\)?" lead) (match-string 0 lead))))
         (nested (cond ((org-between-regexps-p "^[ \t]*#\\+begin_" "^[ \t]*#\\+end_") 'block)
                       ((org-between-regexps-p org-drawer-regexp "^[ \t]*:END:") 'drawer)))
         (first (concat lead (car lines)))
         (escaped (mcp-server-tools-org-text-escape first nil nested)))
    (concat (cond ((string-prefix-p lead escaped) (substring escaped (length lead)))
                  ;; The lead and the text are structure only together.
                  (t (concat "\u200b" (mcp-server-tools-org-text-defuse (car lines)))))
            (and (cdr lines) "\n")
            (mcp-server-tools-org-text-escape
             (mapconcat (lambda (line) (if (string-empty-p line) line (concat prefix line)))
                        (cdr lines) "\n")
             nil nested))))

;;;; Capture with the user's Org templates

;; Every new entry goes through `org-capture', so the user's hooks see
;; it.  The target is found first: it must pass the policy and be part
;; of the change before Org writes to it.

(defvar mcp-server-tools-org-capture--titled nil
  "Non-nil if the client has given the new heading a title, apart from content.")

;;;;; Listing

(defun mcp-server-tools-org-list-templates (type)
  "Return the user's templates of TYPE, \"capture\" or \"roam-capture\"."
  (list :templates
        (vconcat
         (if (equal type "roam-capture")
             (mapcar (lambda (template)
                       (mcp-server-tools-org-capture--describe
                        template (mcp-server-tools-org-capture-roam-target template) (nth 3 template)))
                     (mcp-server-tools-org-capture-roam-templates))
           (mapcar (lambda (template)
                     (mcp-server-tools-org-capture--describe template (nth 3 template) (nth 4 template)))
                   (mcp-server-tools-org-capture--templates))))))

(defun mcp-server-tools-org-capture--templates ()
  "Return the user's capture templates, or Org's default, without prefix keys."
  (cl-remove-if-not #'cddr (or (org-capture-upgrade-templates org-capture-templates)
                               (list (org-capture-select-template "t")))))

(defun mcp-server-tools-org-capture-roam-templates ()
  "Return the user's org-roam templates, without prefix keys."
  (unless (require 'org-roam nil t)
    (mcp-server-fail "org-roam is not installed; use the type \"capture\""))
  (cl-remove-if-not #'cddr (bound-and-true-p org-roam-capture-templates)))

(defun mcp-server-tools-org-capture-roam-target (template)
  "Return the target of the org-roam TEMPLATE."
  (cadr (or (memq :target template) (memq :if-new template))))

(defun mcp-server-tools-org-capture--describe (template target text)
  "Return a plist about TEMPLATE, which puts TEXT at TARGET."
  (pcase-let ((`(,type ,file . ,more) (if (listp target) target (list target))))
    (list :key (car template)
          :description (cadr template)
          :kind (or (nth 2 template) 'entry)
          :target_type (or type :null)
          :target_file (cond ((not (string-prefix-p "file" (symbol-name type))) :null)
                             ((functionp file) :null)
                             ((mcp-server-tools-org-capture-roam-target template) file)
                             (t (org-capture-expand-file file)))
          :target_heading (or (and (eq type 'file+headline) (org-string-nw-p (car more))) :null)
          :target_outline_path (vconcat (and (string-search "olp" (symbol-name type))
                                             (seq-filter #'stringp
                                                         (if (consp (car (last more)))
                                                             (car (last more))
                                                           more))))
          :prompts (vconcat (and (stringp text) (mcp-server-tools-org-capture--prompts text))))))

(defun mcp-server-tools-org-capture--prompts (text)
  "Return the escapes in the template TEXT that ask a question."
  (let ((case-fold-search nil) (start 0) prompts)
    (while (string-match "%\\^\\({[^}]*}[gGptTuU]?\\|[gGtTuU]\\)" text start)
      (push (match-string 0 text) prompts)
      (setq start (match-end 0)))
    (nreverse prompts)))

(defun mcp-server-tools-org-capture-select (key templates)
  "Return the one of TEMPLATES that has KEY, or fail."
  (or (assoc key templates)
      (mcp-server-fail "No template has the key %S; there are %s" key
                       (mapconcat (lambda (template)
                                    (format "%s (%s)" (car template) (cadr template)))
                                  templates ", "))))

;;;;; Capturing

(cl-defun mcp-server-tools-org-capture (&key template-key content answers finish file outline-path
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
                             (mcp-server-tools-org-capture-select
                              template-key (mcp-server-tools-org-capture--templates))
                           (mcp-server-tools-org-capture--plain-template file outline-path)))
               (`(,buffer . ,target) (mcp-server-tools-org-capture--target (nth 3 template))))
    (unless template-key
      (setq fields (plist-put fields :body (or (plist-get fields :body) (cl-shiftf content nil)))))
    (mcp-server-tools-org-template-scope
     answers
     (lambda ()
       (mcp-server-tools-org-capture-run
        buffer template content finish save
        (lambda (options)
          (let ((org-capture-entry `(,@(seq-take template 3) ,target ,(nth 4 template)
                                     ,@options ,@(nthcdr 5 template)))
                (mcp-server-tools-org-capture--titled (plist-get fields :title)))
            (org-capture)))
        (lambda () (mcp-server-tools-org-capture--complete fields finish)))))))

(defun mcp-server-tools-org-capture--plain-template (file outline-path)
  "Return a template for an empty heading under OUTLINE-PATH in FILE."
  (let ((place (mcp-server-tools-org-find :file file :outline-path outline-path
                                          :access 'write :create (not outline-path))))
    (when (and outline-path
               (mcp-server-tools-org-at (mcp-server-tools-org-place-marker place)
                 (mcp-server-tools-org-node-inline-p)))
      (mcp-server-fail "That is an inline task, which has no children; name a heading"))
    (list "mcp" "Heading" 'entry
          (if outline-path
              (mcp-server-tools-org-capture--marker-target (mcp-server-tools-org-place-marker place))
            (list 'file (buffer-file-name (mcp-server-tools-org-place-buffer place))))
          "* Untitled")))

(defun mcp-server-tools-org-capture--marker-target (marker)
  "Return a capture target for the place MARKER."
  (list 'function (lambda () (set-buffer (marker-buffer marker)) (widen) (goto-char marker))))

(defun mcp-server-tools-org-capture--target (target)
  "Return (BUFFER . TARGET) for the capture TARGET, once BUFFER may be changed.
A function in TARGET is called here, and not again."
  (pcase target
    (`(id ,id)
     (let* ((id (format "%s" id))
            (buffer (mcp-server-tools-org-place-buffer (mcp-server-tools-org-find :id id :access 'write))))
       (org-id-add-location id (buffer-file-name buffer))
       (cons buffer target)))
    (`(clock) (cons (or (mcp-server-tools-org-clock-buffer)
                        (mcp-server-fail "This template needs a running clock"))
                    target))
    (`(function ,function) (mcp-server-tools-org-capture--function-target function))
    (`(,type ,file . ,more)
     (let ((buffer (mcp-server-tools-org-any-buffer (org-capture-expand-file file) 'write t)))
       (cons buffer `(,type ,(buffer-file-name buffer) ,@more))))
    (_ (mcp-server-fail "This template files where the user is; use another"))))

(defun mcp-server-tools-org-capture--function-target (function)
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
                                  (mcp-server-tools-org-capture--go function))
                         (remove-hook 'before-change-functions note)))
               (position (marker-position marker))
               (buffer (mcp-server-tools-org-any-buffer (buffer-file-name (marker-buffer marker)) 'write t))
               (text (mcp-server-with-buffer buffer (and (assq buffer states) (buffer-string)))))
          (setq states (and text (list (assq buffer states))))
          (list buffer 'function
                (lambda ()
                  (set-buffer buffer)
                  (widen)
                  (when text (mcp-server-text-replace text))
                  (goto-char position))))
      (mapc #'mcp-server-tools-org-capture--take-back states))))

(defun mcp-server-tools-org-capture--go (function)
  "Return a marker at the place in a file's buffer to which FUNCTION goes."
  (save-window-excursion
    (with-temp-buffer
      (mcp-server-tools-org-save-holding nil function)
      (unless (mcp-server-tools-org-file-name)
        (mcp-server-fail "This template's target is not in a file"))
      (set-marker (make-marker) (point) (mcp-server-target-base (current-buffer))))))

(defun mcp-server-tools-org-capture--take-back (state)
  "Put a buffer back in STATE, a (BUFFER TEXT MODIFIED UNDO), unless it was saved."
  (pcase-let ((`(,buffer ,text ,modified ,undo) state))
    (when (and (buffer-live-p buffer) (buffer-modified-p buffer))
      (mcp-server-with-buffer buffer
        (mcp-server-text-replace text)
        (set-buffer-modified-p (or modified (not (equal text (if (file-exists-p buffer-file-name)
                                                                 (mcp-server-target-disk-text)
                                                               "")))))
        (setq buffer-undo-list undo)))))

(defun mcp-server-tools-org-capture--complete (fields finish)
  "Set FIELDS on the captured entry and return where it is, given FINISH."
  (let ((entry (memq (org-capture-get :type) '(nil entry))))
    (when (and (not entry) (mcp-server-tools-org-given-p fields))
      (mcp-server-fail "This template makes no heading, so it takes only content"))
    (mcp-server-tools-org-at (point-min-marker)
      (let ((heading (and (derived-mode-p 'org-mode)
                          (save-excursion (mcp-server-tools-org-node-back))
                          (mcp-server-tools-org-node-back))))
        (when entry
          (let ((org-inhibit-logging t) (org-log-reschedule nil) (org-log-redeadline nil))
            (mcp-server-tools-org-edit fields)))
        (list :id (if (and entry finish) (mcp-server-tools-org-change-id) :null)
              :file (mcp-server-tools-org-file-name)
              :outline_path (vconcat (and heading (mcp-server-tools-org-node-path)))
              :line (line-number-at-pos))))))

;;;;; Running `org-capture'

(defun mcp-server-tools-org-capture-run (buffer template content finish save start complete)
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
              (mcp-server-tools-org-change
               (list buffer (and (cadr (memq :clock-in template)) (mcp-server-tools-org-clock-buffer)))
               (if finish save :false)
               (lambda ()
                 (let ((outcome (mcp-server-tools-org-capture--place
                                 buffer content (mcp-server-tools-org-capture--options finish) start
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

(defun mcp-server-tools-org-capture--options (finish)
  "Return the options that override a template's own, given FINISH."
  (append '(:immediate-finish nil :unnarrowed nil)
          (and finish '(:no-save t :kill-buffer nil :jump-to-captured nil))))

(defun mcp-server-tools-org-capture--place (buffer content options start complete)
  "Have START place an entry with CONTENT in BUFFER; return COMPLETE's value.
START is given OPTIONS."
  (let* ((token (and (org-string-nw-p content) (mcp-server-tools-org-template-token content)))
         (org-capture-initial token)
         (org-overriding-default-time nil)
         (outcome nil)
         (failure nil)
         ;; This hook runs before Org clocks in and remembers the title.
         (org-capture-mode-hook
          (cons (lambda ()
                  (condition-case cause
                      (progn (mcp-server-tools-org-capture--check-clock)
                             (mcp-server-tools-org-capture--fill token content)
                             (setq outcome (funcall complete)))
                    (error (signal (car (setq failure cause)) (cdr cause)))))
                (bound-and-true-p org-capture-mode-hook))))
    ;; No value of `:empty-lines' leaves the blank lines as they are.
    (cl-letf (((symbol-function 'org-capture-empty-lines-before)
               (mcp-server-tools-org-capture--if-asked 'org-capture-empty-lines-before))
              ((symbol-function 'org-capture-empty-lines-after)
               (mcp-server-tools-org-capture--if-asked 'org-capture-empty-lines-after)))
      (condition-case wrapped
          (mcp-server-with-buffer buffer
            (with-temp-buffer (funcall start options)))
        ;; Org blames the template for whatever fails in the hook.
        (error (let ((cause (or failure wrapped))) (signal (car cause) (cdr cause))))))
    outcome))

(defun mcp-server-tools-org-capture--check-clock ()
  "Fail if the template has copied the title of a decrypted heading from the clock."
  (when (and (mcp-server-tools-org-clock-withheld-p)
             (string-search org-clock-heading (org-capture-get :template)))
    (mcp-server-fail "This template names the clocked task, which is inside a decrypted \
org-crypt entry; use another")))

(defun mcp-server-tools-org-capture--if-asked (name)
  "Return the function NAME, made to act only if the template sets blank lines.
Otherwise Org would remove those that end the entry above."
  (let ((function (symbol-function name)))
    (lambda (&rest arguments)
      (when (cl-some #'org-capture-get '(:empty-lines :empty-lines-before :empty-lines-after))
        (apply function arguments)))))

(defun mcp-server-tools-org-capture--fill (token content)
  "Put the client's texts into the placed entry; TOKEN stands for its CONTENT.
Content that the template did not take goes to point, or else to the end."
  (when (and token
             (not (mcp-server-tools-org-capture--template-used-p token))
             (not (save-excursion (goto-char (point-min)) (search-forward token nil t))))
    (unless (string-search "%?" (org-capture-get :template))
      (goto-char (point-max))
      (skip-chars-backward "\n")
      (cond ((org-at-table-p) (skip-chars-backward "| "))
            ((org-match-line "[ \t]*\\(?:- \\(?:\\[ \\] \\)?\\)?$"))
            (t (insert "\n"))))
    (insert token))
  (when (and token (not mcp-server-tools-org-capture--titled))
    (mcp-server-tools-org-capture--give-title token content))
  (let ((start (point-min-marker))
        (end (copy-marker (point-max) t)))
    (mcp-server-tools-org-capture--template-restore)
    (narrow-to-region start end)))

(defun mcp-server-tools-org-capture--give-title (token content)
  "Give the placed entry the first line of CONTENT, if it would have no title.
Where TOKEN, which stands for CONTENT, is a plain line, it keeps only the rest."
  (pcase-let ((`(,first . ,rest) (mcp-server-tools-org-text-lines (mcp-server-tools-org-text-trim content)))
              (place (mcp-server-tools-org-capture--title-place)))
    (when place
      (goto-char place)
      (unless (eq (char-before) ?\s) (insert " "))
      (insert (mcp-server-tools-org-template-token (string-trim first)))
      (when (and (re-search-forward (concat "\n[ \t]*\\(" token "\\)[ \t]*$") nil t)
                 (not (save-match-data (org-between-regexps-p "^[ \t]*#\\+begin_" "^[ \t]*#\\+end_"))))
        (if rest
            (replace-match (mcp-server-tools-org-template-token (string-join rest "\n")) t t nil 1)
          (replace-match ""))))))

(defun mcp-server-tools-org-capture--title-place ()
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

(provide 'mcp-server-tools-org-capture)
;;; mcp-server-tools-org-capture.el ends here
