;;; mcp-server-ui-findings.el --- Show the findings of a review  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; As notes in the code, and as an Org report.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-base-keys)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(declare-function org-link-make-string "ol" (link &optional description))
(declare-function org-link-types "ol" ())
(defvar org-file-apps)
(defvar org-startup-folded)

;;;; Show the findings of a review in the code

;; The findings of the latest review, as notes below their lines and as places to
;; step through.  Notes are overlays, so no text changes.  No file is opened for
;; them: one that the user visits later gets its notes then.

(defface mcp-server-findings-note
  '((((class color) (min-colors 88) (background light)) :background "#f0f0f4" :inherit default :extend t)
    (((class color) (min-colors 88) (background dark)) :background "#34343c" :inherit default :extend t)
    (t :inherit (italic default)))
  "A finding's note in the code."
  :group 'mcp-server)

(defface mcp-server-findings-severe '((t :inherit error))
  "The label of a blocker or a critical finding."
  :group 'mcp-server)

(defface mcp-server-findings-warning '((t :inherit warning))
  "The label of a warning."
  :group 'mcp-server)

(defface mcp-server-findings-suggestion '((t :inherit success))
  "The label of a suggestion."
  :group 'mcp-server)

(defconst mcp-server-ui-findings-severities
  '(("BLOCKER" . mcp-server-findings-severe)
    ("CRITICAL" . mcp-server-findings-severe)
    ("WARNING" . mcp-server-findings-warning)
    ("SUGGESTION" . mcp-server-findings-suggestion))
  "The severities, worst first, with their faces.")

(defconst mcp-server-ui-findings--note-width 100
  "The column at which a note is wrapped in a wider window.")

(cl-defstruct (mcp-server-ui-findings-finding (:constructor mcp-server-ui-findings-finding-create) (:copier nil))
  "One finding.  FILE is absolute or nil, and TRUE-NAME is it with links resolved.
OVERLAY is its note, once it has one."
  severity message file line suggestion overlay
  (true-name (and file (mcp-server-policy-true-name file))))

(defvar mcp-server-ui-findings--all nil
  "The findings that have a place, in the order of the report.")

(defvar mcp-server-ui-findings--index nil
  "The index in `mcp-server-ui-findings--all' of the finding last visited.")

(defvar mcp-server-ui-findings--repeat-map
  (let ((map (make-sparse-keymap)))
    (define-key map "n" #'mcp-server-findings-next)
    (define-key map "p" #'mcp-server-findings-previous)
    map)
  "Keys that go on stepping through findings, under `repeat-mode'.")

;;;;; Commands

;;;###autoload
(defun mcp-server-findings-next (&optional count reset)
  "Go to the next finding of the review, or COUNT findings on.
With RESET, count from before the first, as a `next-error-function' does."
  (interactive "p")
  (unless mcp-server-ui-findings--all
    (user-error "There are no findings with a place"))
  (let* ((total (length mcp-server-ui-findings--all))
         (count (or count 1))
         (from (or (and (not reset) mcp-server-ui-findings--index) (if (> count 0) -1 0)))
         (finding (nth (setq mcp-server-ui-findings--index (mod (+ from count) total))
                       mcp-server-ui-findings--all)))
    (mcp-server-ui-findings--visit finding)
    (message "Finding %d of %d, %s: %s" (1+ mcp-server-ui-findings--index) total
             (mcp-server-ui-findings-finding-severity finding)
             (car (split-string (mcp-server-ui-findings-finding-message finding) "\n")))))

;;;###autoload
(defun mcp-server-findings-previous (&optional count)
  "Go to the previous finding of the review, or COUNT findings back."
  (interactive "p")
  (mcp-server-findings-next (- (or count 1))))

(put 'mcp-server-findings-next 'repeat-map 'mcp-server-ui-findings--repeat-map)
(put 'mcp-server-findings-previous 'repeat-map 'mcp-server-ui-findings--repeat-map)

;;;###autoload
(defun mcp-server-findings-clear ()
  "Remove the notes of the review from the code.  The report stays."
  (interactive)
  (remove-hook 'find-file-hook #'mcp-server-ui-findings--annotate)
  (dolist (finding mcp-server-ui-findings--all)
    (when (mcp-server-ui-findings-finding-overlay finding)
      (delete-overlay (mcp-server-ui-findings-finding-overlay finding)))))

(add-hook 'mcp-server-stop-hook #'mcp-server-findings-clear)

;;;;; For the tool

(defun mcp-server-ui-findings-set (findings inline)
  "Let FINDINGS replace those of the last review.  With INLINE, show their notes."
  (mcp-server-findings-clear)
  (setq mcp-server-ui-findings--all (seq-filter #'mcp-server-ui-findings-finding-file findings)
        mcp-server-ui-findings--index nil)
  (when (and inline mcp-server-ui-findings--all)
    (add-hook 'find-file-hook #'mcp-server-ui-findings--annotate)
    (dolist (buffer (buffer-list))
      (with-current-buffer buffer
        (when (mcp-server-ui-findings--here)
          (mcp-server-target-try-refresh buffer)
          (mcp-server-ui-findings--annotate))))))

;;;;; Notes

(defun mcp-server-ui-findings--here ()
  "Return the findings about the file that the current buffer visits."
  (when buffer-file-name
    (let ((name (mcp-server-policy-true-name buffer-file-name)))
      (seq-filter (lambda (finding) (equal (mcp-server-ui-findings-finding-true-name finding) name))
                  mcp-server-ui-findings--all))))

(defun mcp-server-ui-findings--annotate ()
  "Show the notes that belong in the current buffer."
  (mcp-server-with-buffer (current-buffer)
    (let ((rank (length mcp-server-ui-findings--all))
          (width (min mcp-server-ui-findings--note-width
                      (window-body-width (or (get-buffer-window nil 'visible) (mcp-server-user-window))))))
      (dolist (finding (mcp-server-ui-findings--here))
        (when (mcp-server-ui-findings-finding-overlay finding)
          (delete-overlay (mcp-server-ui-findings-finding-overlay finding)))
        (mcp-server-ui-findings--go-to-line finding)
        (let* ((indentation (min (/ width 4) (current-indentation)))
               (overlay (make-overlay (point) (progn (forward-line 1) (point)))))
          (overlay-put overlay 'priority (cl-decf rank))
          (overlay-put overlay 'after-string
                       (concat (unless (bolp) "\n")
                               (mcp-server-ui-findings--note finding indentation width)))
          (setf (mcp-server-ui-findings-finding-overlay finding) overlay))))))

(defun mcp-server-ui-findings--go-to-line (finding)
  "Go to the line of FINDING, or to the last line if there are fewer."
  (goto-char (point-min))
  (forward-line (min (buffer-size) (1- (or (mcp-server-ui-findings-finding-line finding) 1))))
  (when (eobp)
    (goto-char (max (point-min) (1- (point))))
    (forward-line 0)))

(defun mcp-server-ui-findings--note (finding indentation width)
  "Return the lines that show FINDING, from the column INDENTATION to WIDTH."
  (let* ((severity (mcp-server-ui-findings-finding-severity finding))
         (face (cdr (assoc severity mcp-server-ui-findings-severities)))
         (margin (concat (make-string indentation ?\s) (propertize "│ " 'face face)))
         (text (with-temp-buffer
                 (insert (propertize severity 'face face) " " (mcp-server-ui-findings-finding-message finding))
                 (mcp-server-ui-findings--wrap (max 20 (- width (string-width margin) 1)))
                 (when (mcp-server-ui-findings-finding-suggestion finding)
                   (insert "\n" (propertize "Suggestion:" 'face 'bold) "\n"
                           (mcp-server-ui-findings-finding-suggestion finding)))
                 (buffer-string)))
         (note (mapconcat (lambda (line) (concat margin line "\n")) (split-string text "\n") "")))
    (add-face-text-property 0 (length note) 'mcp-server-findings-note t note)
    note))

(defun mcp-server-ui-findings--wrap (column)
  "Wrap each line of the current buffer at COLUMN, joining none."
  (let ((fill-column column)
        (sentence-end-double-space nil)
        (indent-tabs-mode nil)
        (adaptive-fill-mode nil))
    (goto-char (point-min))
    (while (not (eobp))
      (let ((end (copy-marker (line-end-position))))
        (fill-region-as-paragraph (point) end nil t)
        (goto-char end)
        (forward-line 1)))))

(defun mcp-server-ui-findings--visit (finding)
  "Select a window on the place of FINDING, which follows its note through edits."
  (let ((file (mcp-server-ui-findings-finding-file finding))
        (overlay (mcp-server-ui-findings-finding-overlay finding)))
    (unless (or (get-file-buffer file) (file-exists-p file))
      (user-error "This finding is about %s, which does not exist" file))
    (pop-to-buffer (find-file-noselect file)
                   (if (eq next-error-function #'mcp-server-findings-next)
                       '(nil (inhibit-same-window . t))
                     '((display-buffer-reuse-window display-buffer-same-window))))
    (widen)
    (if (and overlay (overlay-buffer overlay))
        (goto-char (overlay-start overlay))
      (mcp-server-ui-findings--go-to-line finding))
    (back-to-indentation)))

;;;; Write the findings of a review as an Org report

;; The report's headings and links are ours alone.  What the client wrote is made
;; inert with zero-width spaces, which is Org's own way to escape markup.

(defconst mcp-server-ui-findings--report-buffer-name "*mcp-review*"
  "The name of the report's buffer.")

;;;;; Public API

(defun mcp-server-ui-findings-report (title summary findings)
  "Return a buffer with the report TITLE, which has SUMMARY and FINDINGS.
It takes the place of the last report, unless the user has changed that."
  (require 'org)
  (let ((directory (mcp-server-target-directory)))
    (with-current-buffer (mcp-server-ui-findings--report-buffer)
      (setq default-directory directory)
      (let ((inhibit-read-only t))
        (erase-buffer)
        (insert "#+title: " (mcp-server-ui-findings--report-inert (string-replace "\n" " " title)) "\n\n")
        (when summary
          (insert (mcp-server-ui-findings--report-inert summary) "\n\n"))
        (unless findings
          (insert "No findings.\n"))
        (pcase-dolist (`(,severity . ,group) (seq-group-by #'mcp-server-ui-findings-finding-severity findings))
          (insert "* " severity "\n")
          (mapc #'mcp-server-ui-findings--report-insert group)))
      (mcp-server-ui-findings--report-set-up)
      (current-buffer))))

;;;;; Internals

(defun mcp-server-ui-findings--report-buffer ()
  "Return the buffer for a report, moving aside one with the user's own text."
  (when-let* ((old (get-buffer mcp-server-ui-findings--report-buffer-name))
              ((or (buffer-modified-p old) (buffer-file-name old))))
    (with-current-buffer old
      (rename-buffer (generate-new-buffer-name mcp-server-ui-findings--report-buffer-name))))
  (get-buffer-create mcp-server-ui-findings--report-buffer-name))

(defun mcp-server-ui-findings--report-set-up ()
  "Turn the current buffer, which has a report's text, into the report."
  (let ((org-startup-folded 'showeverything))
    (org-mode))
  (visual-line-mode)
  ;; A link must open its file in Emacs, and never start a program on it.
  (setq-local org-file-apps '((t . emacs)))
  (setq-local next-error-function #'mcp-server-findings-next)
  (setq next-error-last-buffer (current-buffer))
  (let ((hints (mapcar #'substitute-command-keys
                       '("\\[next-error] next" "\\[previous-error] previous"
                         "\\[mcp-server-findings-clear]"))))
    (mcp-server-base-keys-show-hints (lambda () hints)))
  (set-buffer-modified-p nil)
  (goto-char (point-min)))

(defun mcp-server-ui-findings--report-insert (finding)
  "Insert FINDING as an entry of the second level."
  (insert "** " (mcp-server-ui-findings--report-link finding) "\n"
          (mcp-server-ui-findings--report-inert (mcp-server-ui-findings-finding-message finding)) "\n")
  (when-let* ((suggestion (mcp-server-ui-findings-finding-suggestion finding)))
    ;; Fixed-width lines have no markup, so code in them stays fit to copy.
    (insert "\nSuggestion:\n"
            (mapconcat (lambda (line) (concat ": " (mcp-server-ui-findings--report-no-variables line) "\n"))
                       (split-string suggestion "\n") "")))
  (insert "\n"))

(defun mcp-server-ui-findings--report-link (finding)
  "Return a link to the place of FINDING."
  (let ((file (mcp-server-ui-findings-finding-file finding))
        (line (mcp-server-ui-findings-finding-line finding)))
    (if (not file)
        "General"
      (org-link-make-string (concat "file:" file (and line (format "::%d" line)))
                            (concat (string-remove-prefix default-directory file)
                                    (and line (format ":%d" line)))))))

(defun mcp-server-ui-findings--report-inert (text)
  "Return TEXT so that Org finds no structure, no code and only web links in it."
  (let ((case-fold-search t)
        (links (regexp-opt (seq-difference (org-link-types) '("http" "https")))))
    (dolist (regexp (list "^[ \t]*\\(\\)\\(?:[*#:|]\\|&?%%(\\|\\[fn:\\|\\(?:scheduled\\|deadline\\|clock\\):\\)"
                          "\\[\\(\\)\\[" "<\\(\\)%%" "{\\(\\){{" "\\<\\(?:src\\|call\\)\\(\\)_"
                          (concat "\\<" links "\\(\\):[^ \t\n]")))
      ;; Matches can overlap, as in "[[[".
      (dotimes (_ 2)
        (setq text (replace-regexp-in-string regexp "\u200b" text t t 1))))
    (mcp-server-ui-findings--report-no-variables text)))

(defun mcp-server-ui-findings--report-no-variables (text)
  "Return TEXT so that it sets no local variables if the report is saved."
  (let ((case-fold-search t))
    (replace-regexp-in-string "-\\*-\\|local variables[:]"
                              (lambda (match) (concat (substring match 0 1) "\u200b" (substring match 1)))
                              text t t)))

(provide 'mcp-server-ui-findings)
;;; mcp-server-ui-findings.el ends here
