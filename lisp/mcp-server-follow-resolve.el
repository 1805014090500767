;;; mcp-server-follow-resolve.el --- Settle a conflict between a draft and its file  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The draft gets all that merges, and both versions of the rest between git's
;; markers, for smerge or ediff.  The file is not touched.

;;; Code:

(require 'seq)
(require 'smerge-mode)
(require 'mcp-server-base)
(require 'mcp-server-follow-buffer)
(require 'mcp-server-loader)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-text)

;;;###autoload
(defun mcp-server-resolve (buffer &optional ediff)
  "Merge the file of BUFFER into its unsaved text, and show conflicts in smerge.
With EDIFF, the prefix argument, show them in ediff.  BUFFER is the current
one if both it and its file have changed, and else another of which that
is known.  Nothing is saved."
  (interactive (list (mcp-server-follow-resolve--choose) current-prefix-arg))
  (mcp-server-loader-require)
  (pop-to-buffer-same-window buffer)
  (unless (mcp-server-follow-resolve--needed-p (current-buffer))
    (user-error "%s is in no conflict with its file" (buffer-name)))
  (let ((count (mcp-server-follow-resolve--mark)))
    (if (zerop count)
        (message "%s has the change from disk, with no conflict" (buffer-name))
      (widen)
      (smerge-mode)
      (goto-char (point-min))
      (re-search-forward "^<<<<<<< your unsaved text$")
      (forward-line 0)
      (if ediff
          (mcp-server-follow-resolve--ediff)
        (message (substitute-command-keys "Conflicts: %d.  \\<smerge-mode-map>\\[smerge-keep-upper] keeps \
yours, \\[smerge-keep-lower] the disk's, \\[smerge-next] goes to the next")
                 count)))))

(defun mcp-server-follow-resolve--ediff ()
  "Show the current buffer's conflicts in ediff."
  (let ((secret (mcp-server-policy-source-of-secrets-p (current-buffer))))
    (smerge-ediff)
    ;; The merge would be auto-saved under a name that nothing guards.
    (when-let* ((secret)
                (merge (bound-and-true-p ediff-buffer-C)))
      (with-current-buffer merge (auto-save-mode -1)))))

(defun mcp-server-follow-resolve--needed-p (buffer)
  "Return non-nil if BUFFER and its file may both have changed."
  (or (assq buffer mcp-server-follow-conflicts)
      (and (buffer-modified-p buffer) (mcp-server-target-changed-on-disk-p buffer))))

(defun mcp-server-follow-resolve--choose ()
  "Return the buffer whose conflict the user means."
  (let ((here (mcp-server-target-base (current-buffer))))
    (cond ((mcp-server-follow-resolve--needed-p here) here)
          ((not mcp-server-follow-conflicts) (user-error "No unsaved text is in conflict with its file"))
          ((not (cdr mcp-server-follow-conflicts)) (caar mcp-server-follow-conflicts))
          (t (let ((names (mapcar (lambda (entry) (buffer-name (car entry))) mcp-server-follow-conflicts)))
               (get-buffer (completing-read (format-prompt "Resolve" (car names))
                                            names nil t nil nil (car names))))))))

(defun mcp-server-follow-resolve--mark ()
  "Give the current buffer its file's changes, and return how many are in markers."
  (pcase-let* ((stamp (mcp-server-follow-buffer-stamp))
               (`(,disk . ,coding) (mcp-server-follow-buffer-read))
               (text (mcp-server-buffer-text))
               (base (if (buffer-modified-p) (mcp-server-follow-buffer-base) text))
               (`(,replacements . ,conflicts) (if base
                                                  (mcp-server-text-merge-plan base text disk)
                                                (cons nil (mcp-server-follow-resolve--differences text disk))))
               (sources (list disk))
               (length (length disk))
               (steps (seq-partition replacements 4)))
    ;; The markers and the other versions go around the user's lines, which stay untouched.
    (pcase-dolist (`(,base-start ,base-end ,start ,end ,disk-start ,disk-end) conflicts)
      (pcase-dolist (`(,offset . ,insertion)
                     `((,start . "<<<<<<< your unsaved text\n")
                       (,end . ,(concat (and (< start end) (/= (aref text (1- end)) ?\n) "\n")
                                        (and base (mcp-server-follow-resolve--section
                                                   "||||||| before both" base base-start base-end))
                                        (mcp-server-follow-resolve--section "=======" disk disk-start disk-end)
                                        ">>>>>>> on disk\n"))))
        (push (list offset offset length (setq length (+ length (length insertion)))) steps)
        (push insertion sources)))
    (mcp-server-follow-buffer-patch
     text
     (apply #'append (sort steps (lambda (a b) (if (= (car a) (car b)) (< (nth 2 a) (nth 2 b)) (< (car a) (car b))))))
     (apply #'concat (nreverse sources)))
    (mcp-server-follow-buffer-agree disk coding stamp)
    ;; With no client, nothing would let go of the base.
    (unless (memq 'mcp-server-follow-buffer-forget (default-value 'after-revert-hook))
      (mcp-server-follow-buffer-forget))
    (length conflicts)))

(defun mcp-server-follow-resolve--differences (text disk)
  "Return each difference of TEXT and DISK as a conflict.
Without the text that both grew from, nobody can tell who made it."
  (mapcar (lambda (hunk) (append '(nil nil) hunk))
          (seq-partition (cdr (mcp-server-text-compare text disk nil t)) 4)))

(defun mcp-server-follow-resolve--section (marker text start end)
  "Return the line MARKER, and then TEXT from START to END as whole lines."
  (concat marker "\n" (substring text start end) (and (< start end) (/= (aref text (1- end)) ?\n) "\n")))

(provide 'mcp-server-follow-resolve)
;;; mcp-server-follow-resolve.el ends here
