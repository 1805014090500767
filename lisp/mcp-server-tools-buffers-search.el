;;; mcp-server-tools-buffers-search.el --- Search the text of buffers  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The `search-buffers' tool.  Nothing in its answer may depend on the text of a
;; buffer that the policy withholds, or on a secret in another: not a match, a
;; count, nor an error.

;;; Code:

(require 'cl-lib)
(require 'mcp-server-base)
(require 'mcp-server-change-text)
(require 'mcp-server-deftool)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(defconst mcp-server-tools-buffers-search--line-chars 300
  "The most characters that are shown of one line.")

(defconst mcp-server-tools-buffers-search--skipped
  (rx bos (or " "
              (seq "*EGLOT " (* nonl) " " (or "events" "stderr" "output") "*")
              "*lsp-log"
              (seq "*" (* nonl) "::stderr*")
              "*copilot events*"))
  "Matches the names of hidden buffers, and of logs that repeat the open files.")

(mcp-server-deftool search-buffers (pattern buffer file regexp case-sensitive context-lines limit)
  "Search the live text of one buffer or file, or else of all open buffers."
  :title "Search buffers" :group buffers :effect read
  :arguments ((pattern string :required "Literal text, unless regexp.")
              buffer file
              (regexp boolean "Emacs syntax: \\\\(a\\\\|b\\\\).")
              (case-sensitive boolean)
              (context-lines integer :minimum 0 :maximum 50 :default 0)
              (limit integer "Default 100." :minimum 1 :default 100))
  (when (equal pattern "")
    (mcp-server-fail "The pattern is empty. Give the text to find."))
  (when regexp (mcp-server-target-check-regexp pattern))
  (let* ((target (when (mcp-server-target-named-p buffer file)
                   (mcp-server-target-buffer :buffer buffer :file file)))
         (fold (not case-sensitive))
         (search (lambda () (mcp-server-tools-buffers-search--next pattern regexp fold)))
         (matches (if target
                      (and (or regexp (mcp-server-tools-buffers-search--worth-reading-p target search))
                           (mcp-server-tools-buffers-search--in target search context-lines (1+ limit)))
                    ;; Each binding of this walks all buffers, so there is one for all.
                    (cl-letf (((default-value 'case-fold-search) fold))
                      (mcp-server-tools-buffers-search--everywhere
                       search regexp context-lines (1+ limit))))))
    (mcp-server-json (list :matches (vconcat (seq-take matches limit))
                           :truncated (mcp-server-bool (> (length matches) limit))))))

(defun mcp-server-tools-buffers-search--next (pattern regexp fold)
  "Move past the next match of PATTERN, which may be a REGEXP, or return nil.
FOLD says whether to ignore case."
  (if (eq case-fold-search fold)
      (funcall (if regexp #'re-search-forward #'search-forward)
               (mcp-server-change-text-as-bytes pattern) nil t)
    (let ((case-fold-search fold))
      (mcp-server-tools-buffers-search--next pattern regexp fold))))

(defun mcp-server-tools-buffers-search--everywhere (search regexp context limit)
  "Return up to LIMIT matches of SEARCH in the buffers that may be read.
Each has CONTEXT lines around it.  If SEARCH is for a REGEXP, its time
would tell of the text, so it never runs before the policy."
  (let ((buffers (buffer-list))
        (matches nil))
    (while (and buffers (> limit 0))
      (let ((buffer (pop buffers)))
        (when (and (buffer-live-p buffer)
                   (not (string-match-p mcp-server-tools-buffers-search--skipped (buffer-name buffer)))
                   (or regexp (mcp-server-tools-buffers-search--worth-reading-p buffer search))
                   (mcp-server-policy-buffer-allowed-p buffer 'read))
          (when (mcp-server-target-local-p buffer)
            (mcp-server-target-try-refresh buffer))
          (let ((found (mcp-server-tools-buffers-search--in buffer search context limit)))
            (cl-decf limit (length found))
            (push found matches)))))
    (apply #'nconc (nreverse matches))))

(defun mcp-server-tools-buffers-search--worth-reading-p (buffer search)
  "Return non-nil if SEARCH matches in BUFFER, or might once that is reverted.
This spares most buffers the policy, which costs more than the search."
  (or (mcp-server-with-buffer buffer
        (goto-char (point-min))
        (funcall search))
      (and (mcp-server-target-local-p buffer)
           (mcp-server-target-changed-on-disk-p buffer))))

(defun mcp-server-tools-buffers-search--in (buffer search context limit)
  "Return up to LIMIT matches of SEARCH in BUFFER, with CONTEXT lines each."
  (mcp-server-with-buffer buffer
    (mapcar (lambda (place) (apply #'mcp-server-tools-buffers-search--match context place))
            (mcp-server-policy-with-searchable-text
              (mcp-server-tools-buffers-search--places search limit)))))

(defun mcp-server-tools-buffers-search--places (search limit)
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

(defun mcp-server-tools-buffers-search--match (context position line line-start)
  "Return the entry for a match at POSITION, with CONTEXT lines around it.
It is on LINE, which starts at LINE-START."
  (let ((from (if (< (- position line-start) (/ (* 2 mcp-server-tools-buffers-search--line-chars) 3))
                  line-start
                (max line-start
                     (mcp-server-target-cut
                      (- position (/ mcp-server-tools-buffers-search--line-chars 3)))))))
    (list :buffer (buffer-name)
          :file (buffer-file-name (buffer-base-buffer))
          :line line
          :column (- position line-start)
          :text (concat (when (> from line-start) "…") (mcp-server-tools-buffers-search--text from))
          :before (when (> context 0)
                    (vconcat (nreverse (mcp-server-tools-buffers-search--context line-start -1 context))))
          :after (when (> context 0)
                   (vconcat (mcp-server-tools-buffers-search--context position 1 context))))))

(defun mcp-server-tools-buffers-search--context (position step count)
  "Return up to COUNT lines next to that of POSITION, going by STEP."
  (goto-char position)
  (cl-loop repeat count
           while (and (zerop (forward-line step)) (not (eobp)))
           collect (mcp-server-tools-buffers-search--text (point))))

(defun mcp-server-tools-buffers-search--text (start)
  "Return the line's text from START on, cut short if it is long."
  (mcp-server-target-excerpt start mcp-server-tools-buffers-search--line-chars))

(provide 'mcp-server-tools-buffers-search)
;;; mcp-server-tools-buffers-search.el ends here
