;;; mcp-server-tools-buffers.el --- Tools that look at buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The reading half of the `buffers' group.  mcp-server-tools-edit.el has the
;; tools that change text.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'mcp-server-base)
(require 'mcp-server-deftool)
(require 'mcp-server-drafts)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-buffers-context)
(require 'mcp-server-tools-buffers-search)

(defconst mcp-server-tools-buffers--note-room 300
  "The characters of a result's budget that are kept for its last line.")

(defconst mcp-server-tools-buffers--max-value-chars 200
  "The most characters of a variable's value that `describe-buffer' shows.")

;;;; Listing

(defun mcp-server-buffer-listing (&optional pattern include-hidden)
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
  (mcp-server-json (mcp-server-buffer-listing pattern include-hidden)))

(mcp-server-deftool open-file (file)
  "Visit a file in the background and return its buffer's name.
Other tools take a file without this; show-buffer displays one."
  :title "Open a file" :group buffers :effect read
  :arguments ((file string :required "Absolute, or relative to your directory."))
  (when (equal file "")
    (mcp-server-fail "The file is empty text. Give a path."))
  (buffer-name (mcp-server-target-buffer :file file :keep t)))

;;;; Reading

(mcp-server-deftool read-buffer (buffer file start-line line-count start-column)
  "Read a buffer or file with its unsaved text, by default the user's buffer.
Gives a header with the tick, then each line after its number and a tab."
  :title "Read a buffer" :group buffers :effect read
  :more "Ask for fewer lines with start_line and line_count."
  :arguments (buffer file
              (start-line integer "From 1; -20 is the last 20 lines." :default 1)
              (line-count integer :minimum 1)
              (start-column integer "To go on in a very long line." :minimum 0 :default 0))
  (mcp-server-with-buffer (mcp-server-target-buffer :buffer buffer :file file)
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

;;;; Describing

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
        :narrowing ,(when (buffer-narrowed-p) (mcp-server-context-bounds (point-min) (point-max)))
        :point ,(mcp-server-context-place (point))
        :mark ,(when (mark t) (mcp-server-context-place (mark t)))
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
