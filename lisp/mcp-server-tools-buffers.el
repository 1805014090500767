;;; mcp-server-tools-buffers.el --- The buffers group: tools that look at buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The reading half of the `buffers' group.  mcp-server-tools-buffers-edit.el has the
;; tools that change text.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-deftool)
(require 'mcp-server-drafts)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)

(autoload 'mcp-server-tools-code-definition-read "mcp-server-tools-code-definition")

(declare-function evil-apply-on-block "ext:evil-common" (func beg end pass-columns &rest args))
(declare-function mcp-server-tools-buffers-project-directory "mcp-server-tools-buffers-project" (name))
(declare-function mcp-server-tools-buffers-project-listing "mcp-server-tools-buffers-project"
                  (directory enough))
(declare-function mcp-server-tools-buffers-project-search "mcp-server-tools-buffers-project" (&rest keys))
(defvar evil-visual-beginning)
(defvar evil-visual-end)
(defvar evil-visual-selection)

;;;; What the user is looking at

;; The `get-context' tool.  It asks for no permission: where the user is in a
;; sensitive buffer, it gives the place and leaves the text out.

(defconst mcp-server-tools-buffers--context-max-text-chars 20000
  "The most characters of the region, or of the warnings, that are given.")

;;;;; Public API

(mcp-server-deftool get-context (include-emacs)
  "See what the user is looking at.
Gives the buffer, file, position, selection, project and windows.
Start here when they say \"this\" or \"here\"."
  :title "Get the user's context" :group buffers :effect read
  :arguments ((include-emacs boolean "Add version, init files, themes and start-up warnings."))
  (mcp-server-json (mcp-server-tools-buffers-context include-emacs)))

(defun mcp-server-tools-buffers-context (&optional include-emacs)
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
         ,@(mcp-server-tools-buffers--context-place (window-point window))
         :modified ,(mcp-server-bool (buffer-modified-p))
         :sensitive ,(mcp-server-bool (mcp-server-policy-sensitive-buffer-p buffer))
         :region ,(mcp-server-tools-buffers-region (mcp-server-tools-buffers-context-selection window) allowed)
         :project ,(mcp-server-target-project buffer)
         :minibuffer_active ,(mcp-server-bool (active-minibuffer-window))
         :minibuffer ,(mcp-server-tools-buffers--context-minibuffer)
         :windows ,(vconcat (mapcar (lambda (each) (mcp-server-tools-buffers--context-window each window))
                                    (window-list (window-frame window) 'never (frame-first-window window))))
         :emacs ,(when include-emacs (mcp-server-tools-buffers--context-emacs))))))

(defun mcp-server-tools-buffers-context-selection (window)
  "Return what is highlighted as selected in WINDOW, as a list of (START . END).
A rectangle has one for each of its lines.  With no selection it is nil."
  (with-selected-window window (mcp-server-tools-buffers-selection)))

(defun mcp-server-tools-buffers-selection ()
  "Return what `mcp-server-tools-buffers-context-selection' would for this buffer."
  (let ((spans (save-excursion
                 (cond ((eq (bound-and-true-p evil-state) 'visual)
                        (mcp-server-tools-buffers--context-visual))
                       ((region-active-p) (region-bounds))))))
    (and (seq-some (lambda (span) (< (car span) (cdr span))) spans) spans)))

(defun mcp-server-tools-buffers-region (spans with-text)
  "Return SPANS, the selection in this buffer, as a plist, or nil.
It has the text only if WITH-TEXT is non-nil."
  (when spans
    (append (mcp-server-tools-buffers--context-bounds (caar spans) (cdar (last spans)))
            (when (cdr spans) (list :rectangle t))
            (when with-text (mcp-server-tools-buffers--context-text spans)))))

(defun mcp-server-tools-buffers--context-place (position)
  "Return the line and column of POSITION in the current buffer, as a plist."
  (pcase-let ((`(,line . ,column) (mcp-server-target-line-column position)))
    (list :line line :column column)))

(defun mcp-server-tools-buffers--context-bounds (start end)
  "Return the lines and columns of START and END, as a plist."
  (pcase-let ((`(,start-line . ,start-column) (mcp-server-target-line-column start))
              (`(,end-line . ,end-column) (mcp-server-target-line-column end)))
    (list :start_line start-line :start_column start-column
          :end_line end-line :end_column end-column)))

;;;;; Internals

(defun mcp-server-tools-buffers--context-visual ()
  "Return the spans of evil's selection, of which point and mark fall short."
  (let ((start (marker-position evil-visual-beginning))
        (end (marker-position evil-visual-end))
        spans)
    (if (not (eq evil-visual-selection 'block))
        (list (cons start end))
      (evil-apply-on-block (lambda (left right) (push (cons left right) spans)) start end nil)
      (nreverse spans))))

(defun mcp-server-tools-buffers--context-text (spans)
  "Return the text of SPANS, a line apart, as a plist that says if it was cut."
  (let ((room (min mcp-server-tools-buffers--context-max-text-chars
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

(defun mcp-server-tools-buffers--context-minibuffer ()
  "Return a plist on what the minibuffer is asking, or nil.  It has no answer."
  (when-let* ((window (active-minibuffer-window)))
    (with-current-buffer (window-buffer window)
      (list :prompt (if (eq (mcp-server-policy-minibuffer-secret) 'all)
                        "[REDACTED:sensitive]"
                      (substring-no-properties (or (minibuffer-prompt) "")))
            :command (and (symbolp current-minibuffer-command) current-minibuffer-command)))))

(defun mcp-server-tools-buffers--context-window (window selected)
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

(defun mcp-server-tools-buffers--context-emacs ()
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
                        (plist-get (mcp-server-tools-buffers--context-text
                                    (list (cons (point-min) (point-max))))
                                   :text))
                    "")))

;;;; Search the text of buffers

;; The `search-buffers' tool.  Nothing in its answer may depend on the text of a
;; buffer that the policy withholds, or on a secret in another: not a match, a
;; count, nor an error.

(defconst mcp-server-tools-buffers--search-line-chars 300
  "The most characters that are shown of one line.")

(defconst mcp-server-tools-buffers--search-skipped
  (rx bos (or " "
              (seq "*EGLOT " (* nonl) " " (or "events" "stderr" "output") "*")
              "*lsp-log"
              (seq "*" (* nonl) "::stderr*")
              "*copilot events*"))
  "Matches the names of hidden buffers, and of logs that repeat the open files.")

(mcp-server-deftool search-buffers
    (pattern buffer file directory glob regexp case-sensitive context-lines limit)
  "Search a buffer, a file, a directory's files, or else all open buffers.
Unsaved text is included; ignored files are not."
  :title "Search buffers" :group buffers :effect read
  :arguments ((pattern string :required "Literal text, unless regexp.")
              buffer file
              (directory string ". is your project.")
              (glob string "As in *.py or src/**/*.{c,h}.")
              (regexp boolean "Emacs syntax: \\\\(a\\\\|b\\\\).")
              (case-sensitive boolean)
              (context-lines integer :minimum 0 :maximum 50 :default 0)
              (limit integer "Default 100." :minimum 1 :default 100))
  (when (equal pattern "")
    (mcp-server-fail "The pattern is empty. Give the text to find."))
  (when regexp (mcp-server-target-check-regexp pattern))
  (when (and (or directory glob) (mcp-server-target-named-p buffer file))
    (mcp-server-fail "Give directory and glob, or else buffer or file."))
  (if-let* ((root (if (or directory glob)
                      (or directory (mcp-server-target-directory))
                    (mcp-server-tools-buffers--directory buffer file))))
      (mcp-server-tools-buffers--search-files root glob pattern regexp (not case-sensitive)
                                              context-lines limit)
    (mcp-server-tools-buffers--search-buffers buffer file pattern regexp (not case-sensitive)
                                              context-lines limit)))

(defun mcp-server-tools-buffers--directory (buffer file)
  "Return FILE if it names a directory, and no BUFFER is named."
  (and file (not buffer) (not (get-file-buffer (mcp-server-target-path file)))
       (file-directory-p (mcp-server-target-path file))
       file))

(defun mcp-server-tools-buffers--search-files (directory glob pattern regexp fold context-lines limit)
  "Answer with up to LIMIT matches in the files of DIRECTORY that fit GLOB.
PATTERN may be a REGEXP, FOLD ignores case, and each match has CONTEXT-LINES."
  (require 'mcp-server-tools-buffers-project)
  (let ((search (lambda () (mcp-server-tools-buffers--search-next pattern regexp fold))))
    (mcp-server-tools-buffers-project-search
     :directory (mcp-server-tools-buffers-project-directory directory)
     :glob glob :pattern pattern :regexp regexp :fold fold :limit limit
     :search (lambda (buffer room)
               (and (or regexp (mcp-server-tools-buffers--search-worth-reading-p buffer search))
                    (mcp-server-tools-buffers--search-in buffer search context-lines room))))))

(defun mcp-server-tools-buffers--search-buffers (buffer file pattern regexp fold context-lines limit)
  "Return the result with up to LIMIT matches in BUFFER or FILE, or in all buffers.
PATTERN may be a REGEXP, FOLD ignores case, and each match has CONTEXT-LINES."
  (let* ((target (when (mcp-server-target-named-p buffer file)
                   (mcp-server-target-buffer :buffer buffer :file file)))
         (search (lambda () (mcp-server-tools-buffers--search-next pattern regexp fold)))
         (matches (if target
                      (and (or regexp (mcp-server-tools-buffers--search-worth-reading-p target search))
                           (mcp-server-tools-buffers--search-in target search context-lines (1+ limit)))
                    ;; Each binding of this walks all buffers, so there is one for all.
                    (cl-letf (((default-value 'case-fold-search) fold))
                      (mcp-server-tools-buffers--search-everywhere
                       search regexp context-lines (1+ limit))))))
    (mcp-server-json (list :matches (vconcat (seq-take matches limit))
                           :truncated (mcp-server-bool (> (length matches) limit))))))

(defun mcp-server-tools-buffers--search-next (pattern regexp fold)
  "Move past the next match of PATTERN, which may be a REGEXP, or return nil.
FOLD says whether to ignore case."
  (if (eq case-fold-search fold)
      (funcall (if regexp #'re-search-forward #'search-forward)
               (mcp-server-text-as-bytes pattern) nil t)
    (let ((case-fold-search fold))
      (mcp-server-tools-buffers--search-next pattern regexp fold))))

(defun mcp-server-tools-buffers--search-everywhere (search regexp context limit)
  "Return up to LIMIT matches of SEARCH in the buffers that may be read.
Each has CONTEXT lines around it.  If SEARCH is for a REGEXP, its time
would tell of the text, so it never runs before the policy."
  (let ((buffers (buffer-list))
        (matches nil))
    (while (and buffers (> limit 0))
      (let ((buffer (pop buffers)))
        (when (and (buffer-live-p buffer)
                   (not (string-match-p mcp-server-tools-buffers--search-skipped (buffer-name buffer)))
                   (or regexp (mcp-server-tools-buffers--search-worth-reading-p buffer search))
                   (mcp-server-policy-buffer-allowed-p buffer 'read))
          (when (mcp-server-target-local-p buffer)
            (mcp-server-target-try-refresh buffer))
          (let ((found (mcp-server-tools-buffers--search-in buffer search context limit)))
            (cl-decf limit (length found))
            (push found matches)))))
    (apply #'nconc (nreverse matches))))

(defun mcp-server-tools-buffers--search-worth-reading-p (buffer search)
  "Return non-nil if SEARCH matches in BUFFER, or might once that is reverted.
This spares most buffers the policy, which costs more than the search."
  (or (mcp-server-with-buffer buffer
        (goto-char (point-min))
        (funcall search))
      (and (mcp-server-target-local-p buffer)
           (mcp-server-target-changed-on-disk-p buffer))))

(defun mcp-server-tools-buffers--search-in (buffer search context limit)
  "Return up to LIMIT matches of SEARCH in BUFFER, with CONTEXT lines each."
  (mcp-server-with-buffer buffer
    (mapcar (lambda (place) (apply #'mcp-server-tools-buffers--search-match context place))
            (mcp-server-policy-with-searchable-text
              (mcp-server-tools-buffers--search-places search limit)))))

(defun mcp-server-tools-buffers--search-places (search limit)
  "Return up to LIMIT matches of SEARCH here, as (POSITION LINE LINE-START)."
  (goto-char (point-min))
  (let ((line 1) (line-start (point)) (counted (point)) (places nil))
    (while (and (> limit 0) (not (eobp)) (funcall search)
                ;; What follows the last newline is no line.
                (not (and (= (match-beginning 0) (point-max)) (bolp))))
      (let ((start (match-beginning 0))
            (end (match-end 0)))
        ;; Only the text since the last match is scanned, so time stays linear.
        (goto-char counted)
        (while (search-forward "\n" start t)
          (setq line (1+ line) line-start (point)))
        (setq counted start limit (1- limit))
        (push (list start line line-start) places)
        (goto-char (max end (1+ start)))))
    (nreverse places)))

(defun mcp-server-tools-buffers--search-match (context position line line-start)
  "Return the entry for a match at POSITION, with CONTEXT lines around it.
It is on LINE, which starts at LINE-START."
  (let ((from (if (< (- position line-start) (/ (* 2 mcp-server-tools-buffers--search-line-chars) 3))
                  line-start
                (max line-start
                     (mcp-server-target-cut
                      (- position (/ mcp-server-tools-buffers--search-line-chars 3)))))))
    (list :buffer (buffer-name)
          :file (buffer-file-name (buffer-base-buffer))
          :line line
          :column (- position line-start)
          :text (concat (when (> from line-start) "…") (mcp-server-tools-buffers--search-text from))
          :before (when (> context 0)
                    (vconcat (nreverse (mcp-server-tools-buffers--search-context line-start -1 context))))
          :after (when (> context 0)
                   (vconcat (mcp-server-tools-buffers--search-context position 1 context))))))

(defun mcp-server-tools-buffers--search-context (position step count)
  "Return up to COUNT lines next to that of POSITION, going by STEP."
  (goto-char position)
  (cl-loop repeat count
           while (and (zerop (forward-line step)) (not (eobp)))
           collect (mcp-server-tools-buffers--search-text (point))))

(defun mcp-server-tools-buffers--search-text (start)
  "Return the line's text from START on, cut short if it is long."
  (mcp-server-target-excerpt start mcp-server-tools-buffers--search-line-chars))

;;;; Tools that look at buffers

(defconst mcp-server-tools-buffers--note-room 300
  "The characters of a result's budget that are kept for its last line.")

(defconst mcp-server-tools-buffers--max-value-chars 200
  "The most characters of a variable's value that `describe-buffer' shows.")

;;;;; Listing

(defun mcp-server-tools-buffers-listing (&optional pattern include-hidden)
  "Return the plist that `list-buffers' answers with.
PATTERN is text that the name or the file must have.  INCLUDE-HIDDEN
adds the buffers whose names start with a space."
  (let ((case-fold-search t)
        (regexp (regexp-quote (or pattern ""))))
    (list :buffers
          (cl-loop for buffer in (buffer-list)
                   for name = (buffer-name buffer)
                   when (and (or include-hidden (not (string-prefix-p " " name)))
                             (or (string-match-p regexp name)
                                 (string-match-p regexp (or (buffer-file-name buffer) ""))))
                   collect (mcp-server-tools-buffers--entry buffer) into entries
                   finally return (vconcat entries)))))

(defun mcp-server-tools-buffers--entry (buffer)
  "Return the entry for BUFFER in a listing."
  (with-current-buffer buffer
    (list :name (buffer-name)
          :file buffer-file-name
          :mode major-mode
          :size (buffer-size)
          :modified (mcp-server-bool (buffer-modified-p))
          :changed_on_disk (mcp-server-bool (and (mcp-server-target-local-p buffer)
                                                 (mcp-server-target-changed-on-disk-p buffer)))
          :read_only (mcp-server-bool buffer-read-only)
          :visible (mcp-server-bool (get-buffer-window buffer 'visible))
          :sensitive (mcp-server-bool (mcp-server-policy-sensitive-buffer-p buffer)))))

(mcp-server-deftool list-buffers (pattern include-hidden)
  "List the open buffers, most recently used first."
  :title "List buffers" :group buffers :effect read
  :arguments ((pattern string "Text in the name or file, in any case.")
              (include-hidden boolean "Also names that start with a space."))
  (mcp-server-json (mcp-server-tools-buffers-listing pattern include-hidden)))

(mcp-server-deftool open-file (file)
  "Visit a file in the background and return its buffer's name.
Other tools take a file without this; show-buffer displays one."
  :title "Open a file" :group buffers :effect read
  :arguments ((file string :required "Absolute, or relative to your directory."))
  (when (equal file "")
    (mcp-server-fail "The file is empty text. Give a path."))
  (buffer-name (mcp-server-target-buffer :file file :keep t)))

;;;;; Reading

(mcp-server-deftool read-buffer (buffer file definition start-line line-count start-column)
  "Read a buffer or file with its unsaved text, by default the user's buffer.
Gives a header with the tick, then each line after its number and a tab.
A directory gives its files."
  :title "Read a buffer" :group buffers :effect read
  :more "Ask for fewer lines with start_line and line_count."
  :arguments (buffer file
                     (definition string "Only this one, named as in get-outline: Cart.total.")
                     (start-line integer "From 1; -20 is the last 20 lines." :default 1)
                     (line-count integer :minimum 1)
                     (start-column integer "To go on in a very long line." :minimum 0 :default 0))
  (cond (definition
         (mcp-server-tools-code-definition-read
          buffer file definition start-line line-count
          (lambda (first count) (mcp-server-tools-buffers--read (current-buffer) first count start-column))))
        ((mcp-server-tools-buffers--directory buffer file)
         (mcp-server-tools-buffers--read-directory file start-line line-count))
        (t (mcp-server-tools-buffers--read (mcp-server-target-buffer :buffer buffer :file file)
                                           start-line line-count start-column))))

(defun mcp-server-tools-buffers--read (buffer start-line line-count start-column)
  "Return LINE-COUNT lines of BUFFER, or all, from START-LINE and START-COLUMN."
  (mcp-server-with-buffer buffer
    (narrow-to-region (point-min) (mcp-server-tools-buffers--end))
    (let* ((total (save-excursion (goto-char (point-max)) (- (line-number-at-pos) (if (bolp) 1 0))))
           (first (max 1 (if (< start-line 0) (+ total start-line 1) start-line)))
           (last (min total (+ first (or line-count total) -1)))
           (header (mcp-server-tools-buffers--header total)))
      (when (> first (max total 1))
        (mcp-server-fail "There is no line %d in %s, which has %d. A negative start_line \
counts from the end." first (buffer-name) total))
      (mcp-server-tools-buffers--go-to-line first total)
      (when (> start-column 0)
        (goto-char (mcp-server-target-cut (min (+ (point) start-column) (mcp-server-target-line-end)))))
      (let (shown)
        (prog1 (mcp-server-fit-result
                (lambda ()
                  (let ((page (save-excursion (mcp-server-tools-buffers--lines first last (length header)))))
                    (setq shown (car page))
                    (concat header (cdr page)))))
          (mcp-server-drafts-note-read first shown total))))))

(defun mcp-server-tools-buffers--end ()
  "Return the end of the current buffer's text.
A terminal fills its screen with empty lines, which are no output."
  (save-excursion
    (goto-char (point-max))
    (when (mcp-server-policy-terminal-mode-p major-mode)
      (skip-chars-backward " \n")
      (unless (bobp) (forward-line 1)))
    (point)))

(defun mcp-server-tools-buffers--read-directory (name start-line line-count)
  "Return LINE-COUNT files of the directory NAME, or all, from START-LINE on."
  (require 'mcp-server-tools-buffers-project)
  (pcase-let* ((directory (mcp-server-tools-buffers-project-directory name))
               ;; No more lines than these fit a result.
               (enough (and (>= start-line 0) mcp-server-max-result-chars
                            (+ start-line (max 2000 (/ mcp-server-max-result-chars 19)))))
               (`(,names . ,more) (mcp-server-tools-buffers-project-listing directory enough))
               (total (length names))
               (first (max 1 (if (< start-line 0) (+ total start-line 1) start-line)))
               (header (format "%s: %s%d file%s\n" directory (if (> more 0) "about " "")
                               (+ total more) (if (= total 1) "" "s"))))
    (when (> first (max total 1))
      (mcp-server-fail "There is no line %d in the list of %s, which has %d." first directory total))
    (with-temp-buffer
      (dolist (name (nthcdr (1- first) names))
        (insert (string-replace "\n" "\\n" name) "\n"))
      (mcp-server-fit-result
       (lambda ()
         (goto-char (point-min))
         (concat header (cdr (mcp-server-tools-buffers--lines
                              first (min total (+ first (or line-count total) -1)) (length header)))))))))

(defun mcp-server-tools-buffers--header (total)
  "Return the header for the current buffer, which has TOTAL lines."
  (concat (format "%s: %d line%s, tick %d" (buffer-name) total (if (= total 1) "" "s")
                  (mcp-server-target-tick))
          (when-let* ((file (buffer-file-name (buffer-base-buffer))))
            (concat ", file " file (when (buffer-modified-p) ", unsaved changes")))
          (when buffer-read-only ", read-only")
          (cond ((mcp-server-target-changed-on-disk-p (current-buffer))
                 ". The file has changed on disk too; this is the buffer's text")
                ((mcp-server-target-deleted-p (current-buffer))
                 ". The file has been deleted; saving would bring it back"))
          "\n"))

(defun mcp-server-tools-buffers--go-to-line (line total)
  "Go to LINE from the nearer end of a buffer with TOTAL lines."
  (if (<= line (/ total 2))
      (goto-char (mcp-server-target-position line))
    (goto-char (max (point-min) (1- (point-max))))
    (forward-line (min 0 (- line total)))))

(defun mcp-server-tools-buffers--lines (first last used)
  "Return the numbered lines from FIRST to LAST, or as many as fit the budget.
Point is on line FIRST, and USED characters are spent.  The value is a
pair (LINE . TEXT), where LINE is the last that TEXT has up to its end."
  (let ((room (if mcp-server-max-result-chars
                  (max 40 (- mcp-server-max-result-chars used
                             (min mcp-server-tools-buffers--note-room
                                  (/ mcp-server-max-result-chars 2))))
                most-positive-fixnum))
        (inhibit-field-text-motion t)
        (line first)
        (parts nil))
    (while (and room (<= line last))
      (let* ((number (format "%d\t" line))
             (end (line-end-position))
             (fits (- room (length number) 1))
             (text (and (<= (- end (point)) fits) (mcp-server-policy-visible-text (point) end))))
        (cond ((and text (or (not parts) (<= (length text) fits)))
               (setq room (- fits (length text)) line (1+ line))
               (push (concat number text "\n") parts)
               (forward-line 1))
              (parts (push (format "[Truncated. Continue with start_line=%d.]" line) parts)
                     (setq room nil))
              (t (push (concat number (mcp-server-tools-buffers--part-of-line line fits)) parts)
                 (setq room nil)))))
    (cons (1- line) (apply #'concat (nreverse parts)))))

(defun mcp-server-tools-buffers--part-of-line (line length)
  "Return up to LENGTH characters from point, on LINE, and how to get the rest."
  (let* ((cut (mcp-server-target-cut (+ (point) length)))
         (end (if (> cut (point)) cut (+ (point) length))))
    (format "%s\n[Truncated. Continue with start_line=%d and start_column=%d.]"
            (mcp-server-policy-visible-text (point) end) line (- end (line-beginning-position)))))

;;;;; Describing

(mcp-server-deftool describe-buffer (buffer file)
  "Give a buffer's modes, coding system, narrowing, point, mark and local variables."
  :title "Describe a buffer" :group buffers :effect read
  :arguments (buffer file)
  (with-current-buffer (mcp-server-target-buffer :buffer buffer :file file)
    (mcp-server-json
     `( ,@(mcp-server-tools-buffers--entry (current-buffer))
        :directory ,default-directory
        :lines ,(mcp-server-target-line-count)
        :tick ,(mcp-server-target-tick)
        :minor_modes ,(vconcat (seq-filter (lambda (mode) (and (boundp mode) (symbol-value mode)))
                                           minor-mode-list))
        :coding_system ,buffer-file-coding-system
        :narrowed ,(mcp-server-bool (buffer-narrowed-p))
        :narrowing ,(when (buffer-narrowed-p)
                      (mcp-server-tools-buffers--context-bounds (point-min) (point-max)))
        :point ,(mcp-server-tools-buffers--context-place (point))
        :mark ,(when (mark t) (mcp-server-tools-buffers--context-place (mark t)))
        ,@(mcp-server-tools-buffers--variables)))))

(defun mcp-server-tools-buffers--variables ()
  "Return the current buffer's local variables as a plist.
Settings come with their values.  The rest is the state of modes, which
can hold text from anywhere, and comes by name alone."
  (let ((values (make-hash-table :test #'equal))
        (withheld nil))
    (pcase-dolist (`(,symbol . ,value)
                   (sort (seq-filter #'consp (buffer-local-variables))
                         (lambda (a b) (string< (car a) (car b)))))
      (cond ((mcp-server-policy-secret-variable-p symbol) (push symbol withheld))
            ((or (symbolp value) (numberp value) (custom-variable-p symbol)
                 (assq symbol file-local-variables-alist))
             (puthash (symbol-name symbol) (mcp-server-tools-buffers--print value) values))
            (t (push symbol withheld))))
    (list :local_variables values :other_local_variables (vconcat (nreverse withheld)))))

(defun mcp-server-tools-buffers--print (value)
  "Return VALUE as short Lisp text."
  (let ((print-length 20) (print-level 4) (print-circle t) (print-escape-newlines t))
    (with-temp-buffer
      (prin1 value (current-buffer))
      (mcp-server-target-excerpt (point-min) mcp-server-tools-buffers--max-value-chars))))

(provide 'mcp-server-tools-buffers)
;;; mcp-server-tools-buffers.el ends here
