;;; mcp-server-org-crypt.el --- Keep the Org tools out of encrypted entries  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Whether a search matches tells a client as much as the text would.  So
;; Org is not asked to skip what the user has decrypted, or any other
;; secret: it reads a copy of the buffer without them.  Changes are made
;; in the real buffer, where they must leave each encrypted entry as
;; org-crypt can use it.

;;; Code:

(require 'cl-lib)
(require 'org)
(require 'mcp-server-org-match)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(defvar org-element-cache-persistent)

(defconst mcp-server-org-crypt--armor-regexp "^[ \t]*-----BEGIN PGP MESSAGE-----$"
  "The line that starts the text of an encrypted entry.")

;;;; Reading

(defun mcp-server-org-crypt-view (buffer)
  "Return the Org BUFFER, or a copy for this call if some of it is withheld.
The copy has the same file name, and each visible line where it was."
  (mcp-server-with-buffer buffer
    (let ((text (mcp-server-policy-visible-text (point-min) (point-max))))
      (if (equal text (buffer-substring-no-properties (point-min) (point-max)))
          buffer
        (mcp-server-org-crypt--copy (mcp-server-org-crypt--mend-outline text)
                                    buffer-file-name file-local-variables-alist)))))

(defun mcp-server-org-crypt--mend-outline (text)
  "Return TEXT, this buffer's without secrets, with the outline that is no secret.
A heading or a date may be masked only because a decrypted entry has it too."
  (let ((regexp (concat org-outline-regexp "\\|" org-planning-line-re "\\|[ \t]*:\\S-+:")))
    (goto-char (point-min))
    (mapconcat (lambda (line)
                 (prog1 (if (and (string-match-p "\\`[ \t]*\\[REDACTED:encrypted]\\'" line)
                                 (looking-at-p regexp)
                                 (not (mcp-server-policy-withheld-p (point))))
                            (buffer-substring-no-properties (point) (line-end-position))
                          line)
                   (forward-line)))
               (split-string text "\n") "\n")))

(defun mcp-server-org-crypt--copy (text file variables)
  "Return an Org buffer for this call with TEXT, and FILE's name and VARIABLES."
  (with-current-buffer (generate-new-buffer " *mcp-server-org-view*" t)
    (mcp-server-target-borrow (current-buffer))
    (with-silent-modifications (insert text))
    (let ((org-inhibit-startup t) (org-element-cache-persistent nil))
      (delay-mode-hooks (org-mode)))
    (pcase-dolist (`(,variable . ,value) variables)
      (when (string-prefix-p "org-" (symbol-name variable))
        (set (make-local-variable variable) value)))
    (setq buffer-file-name file buffer-read-only t)
    (current-buffer)))

;;;; Changing

(defun mcp-server-org-crypt-check (start end what)
  "Fail if there is decrypted text from START to END; WHAT says what has it."
  (when (mcp-server-policy-withheld-p start end)
    (mcp-server-fail "%s decrypted org-crypt text, which only the user can change or move. \
Ask them to do this in Emacs" what)))

(defun mcp-server-org-crypt-entry-p ()
  "Return non-nil if the entry at point is encrypted, or has been decrypted."
  (save-excursion
    (and (not (org-before-first-heading-p))
         (progn (org-end-of-meta-data 'standard)
                (or (looking-at-p mcp-server-org-crypt--armor-regexp)
                    (mcp-server-policy-withheld-p (point)))))))

(defun mcp-server-org-crypt-guard (buffers function)
  "Call FUNCTION, which must neither decrypt nor spoil an entry of BUFFERS.
Call this inside a change, which a refusal rolls back."
  (let ((before (mcp-server-org-crypt-count buffers)))
    (prog1 (if (featurep 'org-crypt)
               ;; Archiving reveals the next entry, which org-crypt would decrypt.
               (cl-progv '(org-reveal-start-hook org-fold-reveal-start-hook) '(nil nil)
                 (cl-letf (((symbol-function 'org-decrypt-entry) #'mcp-server-org-crypt--refuse))
                   (funcall function)))
             (funcall function))
      (when (and (> before 0) (< (mcp-server-org-crypt-count buffers) before))
        (mcp-server-fail "That would keep org-crypt from finding an entry that it has \
encrypted or decrypted. Nothing was changed. Ask the user to do it in Emacs")))))

(defun mcp-server-org-crypt--refuse ()
  "Stand in for `org-decrypt-entry', which Org calls to capture into an entry."
  (when (mcp-server-org-crypt-entry-p)
    (mcp-server-fail "Org would have to decrypt an entry for that. Ask the user to do it in Emacs")))

(defun mcp-server-org-crypt-count (buffers)
  "Return how many encrypted or decrypted entries of BUFFERS org-crypt would match."
  (let ((matcher (mcp-server-org-match-matcher
                  (or (bound-and-true-p org-crypt-tag-matcher) "crypt")))
        (count 0))
    (dolist (buffer buffers count)
      (mcp-server-with-buffer buffer
        (dolist (start (and (derived-mode-p 'org-mode) (mcp-server-org-crypt--starts)))
          (goto-char start)
          (when (and (not (org-before-first-heading-p))
                     ;; The text may start with a child.
                     (progn (backward-char) (mcp-server-org-crypt-entry-p))
                     (org-back-to-heading t)
                     (mcp-server-org-match-heading-p (funcall matcher)))
            (cl-incf count)))))))

(defun mcp-server-org-crypt--starts ()
  "Return where encrypted or decrypted text starts in this buffer."
  (goto-char (point-min))
  (nconc (cl-loop while (search-forward "-----BEGIN PGP MESSAGE-----" nil t) collect (point))
         (cl-loop for (start) in (mcp-server-policy-withheld-spans) when (> start 1) collect start)))

(provide 'mcp-server-org-crypt)
;;; mcp-server-org-crypt.el ends here
