;;; mcp-server-policy-crypt.el --- Keep decrypted Org entries in their buffer  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; org-crypt puts secret text into an ordinary buffer.  That text is known in
;; two ways: its heading has the tag that makes org-crypt encrypt it, or it has
;; the property that org-crypt gives what it decrypts, which follows a copy.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)

(declare-function mcp-server-native-secrets-decrypted-in "ext:mcp-server-native" (string))
(declare-function org-end-of-meta-data "org" (&optional full))
(declare-function org-end-of-subtree "org" (&optional invisible-ok to-heading))
(defvar org-crypt-tag-matcher)
(defvar org-file-tags)

(defvar-local mcp-server-policy-crypt--cache nil
  "The spans of this buffer, after the state that they were found in.")

;;;; Finding

(defun mcp-server-policy-withheld-spans ()
  "Return the decrypted text of the widened current buffer, as sorted (BEG . END).
That is the body of each org-crypt entry that is in clear, with its
children, and any copy of such text.  The list must not be changed."
  (when (featurep 'org-crypt)
    (with-current-buffer (or (buffer-base-buffer) (current-buffer))
      (let ((state (list (buffer-chars-modified-tick) major-mode org-crypt-tag-matcher)))
        (unless (equal state (car mcp-server-policy-crypt--cache))
          (setq mcp-server-policy-crypt--cache
                (cons state (mcp-server-policy-merge-spans
                             (nconc (mcp-server-policy-crypt--tagged)
                                    (mcp-server-policy-crypt--marked))))))
        (if (mcp-server-policy-crypt--edits-block-p)
            (list (cons 1 (1+ (buffer-size))))
          (cdr mcp-server-policy-crypt--cache))))))

(defun mcp-server-policy-crypt--edits-block-p ()
  "Return non-nil if the current buffer edits a block of a decrypted entry."
  (when-let* ((marker (bound-and-true-p org-src--beg-marker))
              (source (marker-buffer marker))
              ((not (eq source (current-buffer)))))
    (with-current-buffer source (mcp-server-policy-withheld-p marker))))

(defun mcp-server-policy-withheld-p (beg &optional end)
  "Return non-nil if any text from BEG to END, or that at BEG, is decrypted."
  (seq-some (lambda (span) (and (< beg (cdr span)) (< (car span) (or end (1+ beg)))))
            (mcp-server-policy-withheld-spans)))

(defun mcp-server-policy-merge-spans (spans)
  "Return SPANS, each (BEG . END), sorted and with none that overlap."
  (let (merged)
    (dolist (span (sort spans #'car-less-than-car) (nreverse merged))
      (if (and merged (<= (car span) (cdar merged)))
          (setcdr (car merged) (max (cdr span) (cdar merged)))
        (push (cons (car span) (cdr span)) merged)))))

(defmacro mcp-server-policy-crypt--from-top (&rest body)
  "Run BODY at the start of the whole buffer, and leave no trace of it."
  (declare (indent 0) (debug t))
  `(save-excursion
     (save-restriction
       (save-match-data
         (widen)
         (goto-char (point-min))
         ,@body))))

(defun mcp-server-policy-crypt--tagged ()
  "Return the spans that org-crypt would encrypt in the current buffer."
  (when (derived-mode-p 'org-mode)
    (mcp-server-policy-crypt--from-top
      (let* ((tags (seq-remove (lambda (term) (string-prefix-p "-" term))
                               (split-string (string-replace "-" "&-" org-crypt-tag-matcher) "[+&|]" t)))
             (wanted (if (seq-intersection tags org-file-tags)
                         "^\\*+ "
                       (concat ":" (regexp-opt tags) ":\\(?:[[:alnum:]_@#%]+:\\)*[ \t]*$")))
             spans)
        (while (re-search-forward wanted nil t)
          (forward-line 0)
          (if (not (looking-at-p "\\*+ "))
              (forward-line 1)
            (let ((end (save-excursion (org-end-of-subtree t t) (point))))
              (org-end-of-meta-data 'standard)
              (when-let* (((not (looking-at-p "[ \t]*-----BEGIN PGP MESSAGE-----$")))
                          (span (mcp-server-policy-crypt--trim (point) end)))
                (push span spans)
                (goto-char end)))))
        (nreverse spans)))))

(defun mcp-server-policy-crypt--marked ()
  "Return the spans of the current buffer that org-crypt has decrypted."
  (mcp-server-policy-crypt--from-top
    (let (spans)
      (while (when-let* ((start (text-property-not-all (point) (point-max) 'org-crypt-text nil)))
               (goto-char (next-single-property-change start 'org-crypt-text nil (point-max)))
               (push (mcp-server-policy-crypt--trim start (point)) spans)))
      (delq nil spans))))

(defun mcp-server-policy-crypt--trim (beg end)
  "Return the span from BEG to END less final blank lines, or nil if empty."
  (save-excursion
    (goto-char end)
    (skip-chars-backward " \t\n" beg)
    (and (< beg (point)) (cons beg (min end (progn (forward-line 1) (point)))))))

;;;; Changing

(defun mcp-server-policy-keeping-withheld (buffers thunk)
  "Call THUNK, and fail if it has changed or exposed decrypted text in BUFFERS.
Such text is exposed when its heading loses the tag, since the user's
next save would write it in clear.  The caller undoes what THUNK did."
  (let ((before (mcp-server-policy-crypt--texts buffers)))
    (prog1 (funcall thunk)
      (when (and before (seq-difference before (mcp-server-policy-crypt--texts buffers)))
        (mcp-server-fail "That would change a decrypted org-crypt entry, or take it from under \
the tag that has it encrypted. Nothing was changed. Ask the user to do it in Emacs.")))))

(defun mcp-server-policy-crypt--texts (buffers)
  "Return the decrypted texts in BUFFERS, and again those that have the tag."
  (mapcan (lambda (buffer)
            (with-current-buffer buffer
              (when-let* ((spans (mcp-server-policy-withheld-spans)))
                (nconc (mapcar #'mcp-server-policy-crypt-text spans)
                       (mapcar (lambda (span) (list (mcp-server-policy-crypt-text span)))
                               (mcp-server-policy-crypt--tagged))))))
          (seq-filter #'buffer-live-p buffers)))

(defun mcp-server-policy-crypt-text (span)
  "Return the text of SPAN in the current buffer, without space around it."
  (save-restriction
    (widen)
    (string-trim (buffer-substring-no-properties (car span) (cdr span)))))

;;;; Writing

(defun mcp-server-policy-check-write (start end file)
  "Fail if `write-region' of START and END would put decrypted text into FILE.
Text that FILE has in clear already is no secret from it."
  (when-let* (((featurep 'org-crypt))
              ((not (equal file null-device)))
              (texts (mcp-server-policy-crypt--written start end))
              ((not (mcp-server-policy-crypt--encrypted-file-p file)))
              ((not (mcp-server-policy-crypt--file-has-p (file-name-sans-versions file) texts))))
    (mcp-server-fail "Refused: that would write a decrypted org-crypt entry to %s in clear. \
Ask the user to encrypt it first, with M-x org-encrypt-entries." file)))

(defun mcp-server-policy-crypt--written (start end)
  "Return the decrypted texts among what `write-region' writes for START and END."
  (if (stringp start)
      (with-temp-buffer
        (insert start)
        (mcp-server-policy-crypt--written nil nil))
    (save-restriction
      (widen)
      (let ((beg (if start (min start end) (point-min)))
            (end (if start (max start end) (point-max))))
        (nconc (mapcar #'mcp-server-policy-crypt-text
                       (seq-filter (lambda (span) (and (< beg (cdr span)) (< (car span) end)))
                                   (mcp-server-policy-withheld-spans)))
               (mcp-server-native-secrets-decrypted-in (buffer-substring-no-properties beg end)))))))

(defun mcp-server-policy-crypt--encrypted-file-p (file)
  "Return non-nil if Emacs encrypts what it writes to FILE."
  (when-let* ((entry (rassq 'epa-file-handler file-name-handler-alist)))
    (string-match-p (car entry) file)))

(defun mcp-server-policy-crypt--file-has-p (file texts)
  "Return non-nil if FILE has each of TEXTS."
  (and (file-readable-p file)
       (with-temp-buffer
         (insert-file-contents file)
         (let ((content (buffer-string)))
           (seq-every-p (lambda (text) (string-search text content)) texts)))))

(provide 'mcp-server-policy-crypt)
;;; mcp-server-policy-crypt.el ends here
