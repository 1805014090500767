;;; mcp-server-org-template.el --- Fill a capture template with a client's text  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A capture template is a program: what is put into it is scanned again
;; for escapes, and `%i' repeats its line for each line of text.  So the
;; template gets an inert token for each piece of the client's text, and
;; the tokens are replaced once Org has placed the entry.  The user's
;; own `%(...)' forms get the real text, as a string.

;;; Code:

(require 'org-capture)
(require 'org-table)
(require 'mcp-server-org-edit)

(defconst mcp-server-org-template--token-regexp "\ufdd0\\([0-9]+\\)\ufdd1"
  "A token.  Unicode keeps these two code points out of text.")

(defvar mcp-server-org-template--texts nil
  "The texts that tokens stand for, as an alist by number.")

(defvar mcp-server-org-template--used nil
  "The tokens that have been replaced by their texts.")

(defvar mcp-server-org-template--answers nil
  "The client's answers to the questions that the template has yet to ask.")

;;;; Tokens

(defun mcp-server-org-template-scope (answers function)
  "Call FUNCTION, in which a template gets ANSWERS and none of the user's text."
  (let ((mcp-server-org-template--texts nil)
        (mcp-server-org-template--used nil)
        (mcp-server-org-template--answers answers)
        (kill-ring (list ""))
        (kill-ring-yank-pointer nil)
        (interprogram-paste-function nil)
        (org-store-link-plist nil)
        (org-capture-link-is-already-stored t)
        (evaluate (symbol-function 'org-eval))
        (read-date (symbol-function 'org-read-date)))
    (cl-letf (((symbol-function 'org-eval)
               (lambda (form) (mcp-server-org-template--evaluate evaluate form)))
              ((symbol-function 'org-read-date)
               (lambda (&optional with-time to-time from-string &rest more)
                 (apply read-date with-time to-time
                        (or from-string (mcp-server-org-template--date)) more)))
              ((symbol-function 'org-completing-read)
               (lambda (prompt &rest more) (mcp-server-org-template-ask prompt (nth 5 more))))
              ((symbol-function 'org-read-property-value)
               (lambda (name &rest more) (mcp-server-org-template-ask name (nth 1 more))))
              ((symbol-function 'completing-read-multiple) #'mcp-server-org-template--tags)
              ((symbol-function 'org-global-tags-completion-table) #'ignore)
              ((symbol-function 'org-get-x-clipboard) (lambda (_) ""))
              ((symbol-function 'delete-other-windows) #'ignore)
              ((symbol-function 'pop-to-buffer) #'mcp-server-org-template--set-buffer)
              ((symbol-function 'switch-to-buffer-other-window)
               #'mcp-server-org-template--set-buffer))
      (funcall function))))

(defun mcp-server-org-template-token (text)
  "Return a token that stands for TEXT."
  (let ((number (length mcp-server-org-template--texts)))
    (push (cons number text) mcp-server-org-template--texts)
    (format "\ufdd0%d\ufdd1" number)))

(defun mcp-server-org-template-used-p (token)
  "Return non-nil if the text of TOKEN has gone somewhere."
  (member token mcp-server-org-template--used))

(defun mcp-server-org-template-expand (string &optional filter)
  "Return STRING with its tokens' texts, each passed through FILTER."
  (replace-regexp-in-string
   mcp-server-org-template--token-regexp
   (lambda (token)
     (save-match-data (funcall (or filter #'identity) (mcp-server-org-template--text token))))
   string t t))

(defun mcp-server-org-template--text (token)
  "Return the text that TOKEN stands for."
  (push token mcp-server-org-template--used)
  (alist-get (string-to-number (substring token 1)) mcp-server-org-template--texts ""))

(defun mcp-server-org-template--evaluate (evaluate form)
  "Call EVALUATE on the template's FORM, with real text in its strings.
A value made from the client's text is the client's text too."
  (let* ((expanded (mcp-server-org-template--expand-form form))
         (value (funcall evaluate expanded)))
    (if (and (stringp value) (not (equal form expanded)))
        (mcp-server-org-template-token value)
      value)))

(defun mcp-server-org-template--expand-form (form)
  "Return FORM with the tokens in its strings replaced."
  (cond ((stringp form) (mcp-server-org-template-expand form))
        ((consp form) (cons (mcp-server-org-template--expand-form (car form))
                            (mcp-server-org-template--expand-form (cdr form))))
        (t form)))

(defun mcp-server-org-template--set-buffer (buffer &rest _)
  "Make BUFFER current, in place of showing it."
  (set-buffer (get-buffer-create buffer)))

;;;; Questions

(defun mcp-server-org-template-ask (prompt default)
  "Return a token for the next answer, or DEFAULT, or fail and quote PROMPT."
  (let ((answer (pop mcp-server-org-template--answers)))
    (cond ((org-string-nw-p answer) (mcp-server-org-template-token answer))
          (default)
          (answer "")
          (t (mcp-server-fail "The template asks %S; give answers, one for each of its prompts"
                              (string-trim-right prompt "[: ]+"))))))

(defun mcp-server-org-template--date ()
  "Return the next answer as a date for `org-read-date'; the default is now."
  (if-let* ((answer (org-string-nw-p (pop mcp-server-org-template--answers))))
      (pcase-let ((`(,time ,clock ,_) (mcp-server-org-date-parse answer "The answer")))
        (concat (format-time-string "%F " time) clock))
    ""))

(defun mcp-server-org-template--tags (&rest _)
  "Return the next answer as a list of tags; the default is none."
  (mapcar #'mcp-server-org-text-tag
          (split-string (or (pop mcp-server-org-template--answers) "") "[:, ]+" t)))

;;;; Putting the text in

(defun mcp-server-org-template-restore ()
  "Replace each token in the current buffer by its text, as text."
  (mcp-server-with-buffer (current-buffer)
    (goto-char (point-min))
    (let (places)
      (while (re-search-forward mcp-server-org-template--token-regexp nil t)
        (push (cons (copy-marker (match-beginning 0)) (match-string 0)) places))
      ;; From the last to the first, so that text that looks like a token stays.
      (pcase-dolist (`(,start . ,token) places)
        (goto-char start)
        (mcp-server-org-template--replace
         token (mcp-server-org-text-lines
                (mcp-server-org-text-trim (mcp-server-org-template--text token))))))))

(defun mcp-server-org-template--replace (token lines)
  "Replace TOKEN, which is at point, by LINES in the way that suits the place."
  (cl-flet ((put (text)
              ;; Inserting first keeps the text inside the capture's markers.
              (forward-char)
              (insert text)
              (delete-char (1- (length token)))
              (backward-char (length text))
              (delete-char -1))
            (one-line (lines)
              (mcp-server-org-text-line (string-join lines " ") "The text")))
    (cond
     ((org-at-heading-p)
      (mcp-server-org-text-retitle (lambda () (put (one-line (seq-take lines 1)))))
      (mcp-server-org-template--continue-heading (cdr lines)))
     ((org-at-table-p) (put (mcp-server-org-template--cell (one-line lines))))
     ((org-match-line "[ \t]*\\(?:#\\+\\S-+:\\|:\\S-+:\\|\\(?:SCHEDULED\\|DEADLINE\\):\\)")
      (put (one-line lines)))
     (t (put (mcp-server-org-template--paragraph lines))))))

(defun mcp-server-org-template--continue-heading (lines)
  "Start the body of the heading at point with LINES, which its title left over."
  (when org-auto-align-tags (org-align-tags))
  (when-let* ((text (org-string-nw-p (mcp-server-org-text-trim (string-join lines "\n")))))
    (org-back-to-heading t)
    (goto-char (car (mcp-server-org-node-body-bounds)))
    (mcp-server-org-edit-insert-lines (mcp-server-org-text-escape text))))

(defun mcp-server-org-template--cell (text)
  "Return TEXT as one cell of the table at point, and no formula."
  ;; Org pastes cells into its formulas, and Calc too can call any function.
  (when (and (string-match-p "[()]" text) (save-excursion (org-table-get-stored-formulas t)))
    (mcp-server-fail "This table has formulas, which would run text in parentheses; \
leave the parentheses out"))
  (concat (and (string-match-p "\\`:?=" text) "\u200b")
          (string-replace "|" "\\vert{}" text)))

(defun mcp-server-org-template--paragraph (lines)
  "Return LINES as the text to insert at point, lined up with what precedes it."
  (let* ((lead (buffer-substring-no-properties (line-beginning-position) (point)))
         (prefix (cond ((org-at-item-p)
                        (make-string (org-list-item-body-column (line-beginning-position)) ?\s))
                       ((string-match "\\`[ \t]*\\(?:[>:#] \\)?" lead) (match-string 0 lead))))
         (nested (cond ((org-between-regexps-p "^[ \t]*#\\+begin_" "^[ \t]*#\\+end_") 'block)
                       ((org-between-regexps-p org-drawer-regexp "^[ \t]*:END:") 'drawer)))
         (first (concat lead (car lines)))
         (escaped (mcp-server-org-text-escape first nil nested)))
    (concat (cond ((string-prefix-p lead escaped) (substring escaped (length lead)))
                  ;; The lead and the text are structure only together.
                  (t (concat "\u200b" (mcp-server-org-text-defuse (car lines)))))
            (and (cdr lines) "\n")
            (mcp-server-org-text-escape
             (mapconcat (lambda (line) (if (string-empty-p line) line (concat prefix line)))
                        (cdr lines) "\n")
             nil nested))))

(provide 'mcp-server-org-template)
;;; mcp-server-org-template.el ends here
