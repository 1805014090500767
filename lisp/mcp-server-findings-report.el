;;; mcp-server-findings-report.el --- Write the findings of a review as an Org report  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The report's headings and links are ours alone.  What the client wrote is made
;; inert with zero-width spaces, which is Org's own way to escape markup.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-findings)
(require 'mcp-server-target)
(require 'mcp-server-ui-keys)

(declare-function org-link-make-string "ol" (link &optional description))
(declare-function org-link-types "ol" ())
(defvar org-file-apps)
(defvar org-startup-folded)

(defconst mcp-server-findings-report--buffer-name "*mcp-review*"
  "The name of the report's buffer.")

;;;; Public API

(defun mcp-server-findings-report (title summary findings)
  "Return a buffer with the report TITLE, which has SUMMARY and FINDINGS.
It takes the place of the last report, unless the user has changed that."
  (require 'org)
  (let ((directory (mcp-server-target-directory)))
    (with-current-buffer (mcp-server-findings-report--buffer)
      (setq default-directory directory)
      (let ((inhibit-read-only t))
        (erase-buffer)
        (insert "#+title: " (mcp-server-findings-report--inert (string-replace "\n" " " title)) "\n\n")
        (when summary
          (insert (mcp-server-findings-report--inert summary) "\n\n"))
        (unless findings
          (insert "No findings.\n"))
        (pcase-dolist (`(,severity . ,group) (seq-group-by #'mcp-server-finding-severity findings))
          (insert "* " severity "\n")
          (mapc #'mcp-server-findings-report--insert group)))
      (mcp-server-findings-report--set-up)
      (current-buffer))))

;;;; Internals

(defun mcp-server-findings-report--buffer ()
  "Return the buffer for a report, moving aside one with the user's own text."
  (when-let* ((old (get-buffer mcp-server-findings-report--buffer-name))
              ((or (buffer-modified-p old) (buffer-file-name old))))
    (with-current-buffer old
      (rename-buffer (generate-new-buffer-name mcp-server-findings-report--buffer-name))))
  (get-buffer-create mcp-server-findings-report--buffer-name))

(defun mcp-server-findings-report--set-up ()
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
    (mcp-server-ui-keys-show-hints (lambda () hints)))
  (set-buffer-modified-p nil)
  (goto-char (point-min)))

(defun mcp-server-findings-report--insert (finding)
  "Insert FINDING as an entry of the second level."
  (insert "** " (mcp-server-findings-report--link finding) "\n"
          (mcp-server-findings-report--inert (mcp-server-finding-message finding)) "\n")
  (when-let* ((suggestion (mcp-server-finding-suggestion finding)))
    ;; Fixed-width lines have no markup, so code in them stays fit to copy.
    (insert "\nSuggestion:\n"
            (mapconcat (lambda (line) (concat ": " (mcp-server-findings-report--no-variables line) "\n"))
                       (split-string suggestion "\n") "")))
  (insert "\n"))

(defun mcp-server-findings-report--link (finding)
  "Return a link to the place of FINDING."
  (let ((file (mcp-server-finding-file finding))
        (line (mcp-server-finding-line finding)))
    (if (not file)
        "General"
      (org-link-make-string (concat "file:" file (and line (format "::%d" line)))
                            (concat (string-remove-prefix default-directory file)
                                    (and line (format ":%d" line)))))))

(defun mcp-server-findings-report--inert (text)
  "Return TEXT so that Org finds no structure, no code and only web links in it."
  (let ((case-fold-search t)
        (links (regexp-opt (seq-difference (org-link-types) '("http" "https")))))
    (dolist (regexp (list "^[ \t]*\\(\\)\\(?:[*#:|]\\|&?%%(\\|\\[fn:\\|\\(?:scheduled\\|deadline\\|clock\\):\\)"
                          "\\[\\(\\)\\[" "<\\(\\)%%" "{\\(\\){{" "\\<\\(?:src\\|call\\)\\(\\)_"
                          (concat "\\<" links "\\(\\):[^ \t\n]")))
      ;; Matches can overlap, as in "[[[".
      (dotimes (_ 2)
        (setq text (replace-regexp-in-string regexp "\u200b" text t t 1))))
    (mcp-server-findings-report--no-variables text)))

(defun mcp-server-findings-report--no-variables (text)
  "Return TEXT so that it sets no local variables if the report is saved."
  (let ((case-fold-search t))
    (replace-regexp-in-string "-\\*-\\|local variables[:]"
                              (lambda (match) (concat (substring match 0 1) "\u200b" (substring match 1)))
                              text t t)))

(provide 'mcp-server-findings-report)
;;; mcp-server-findings-report.el ends here
