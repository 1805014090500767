;;; mcp-server-code-hover.el --- Hover through ElDoc  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; For buffers that no language server manages.  The documentation functions are
;; called directly, so nothing appears in the user's echo area.

;;; Code:

(require 'eldoc)
(require 'subr-x)
(require 'mcp-server-code)
(require 'mcp-server-symbols)

(defvar eldoc--make-callback)

(defun mcp-server-code-hover (position)
  "Answer the current call with the documentation for POSITION."
  (goto-char position)
  (let* ((symbol (and (derived-mode-p 'emacs-lisp-mode) (intern-soft (thing-at-point 'symbol t))))
         (kinds (and symbol (mcp-server-symbols-kinds symbol))))
    ;; ElDoc gives one line of this, or in some set-ups a value that may be secret.
    (if kinds (mcp-server-symbols-describe symbol kinds 'without-value) (mcp-server-code-hover--eldoc))))

(defun mcp-server-code-hover--eldoc ()
  "Answer the current call with what ElDoc's sources say at point."
  (let ((awaited 0) texts)
    (mcp-server-code-bounded
     (lambda ()
       (run-hook-wrapped
        'eldoc-documentation-functions
        (lambda (source)
          (let ((answer (funcall source (lambda (text &rest _) (push text texts) (setq awaited (1- awaited))))))
            (cond ((stringp answer) (push answer texts))
                  (answer (setq awaited (1+ awaited))))
            nil)))
       ;; Older modes put their one source here instead.
       (unless (or (not eldoc-documentation-strategy)
                   (string-prefix-p "eldoc-documentation-" (format "%s" eldoc-documentation-strategy)))
         ;; It may be advice around a standard strategy, which has nothing to add.
         (let ((eldoc-documentation-functions nil) (eldoc--make-callback #'ignore))
           (push (funcall eldoc-documentation-strategy) texts)))))
    (mcp-server-code-wait
     (+ (float-time) mcp-server-code-timeout)
     (lambda () (<= awaited 0))
     (lambda ()
       (let ((text (string-join (reverse (seq-filter #'stringp texts)) "\n\n")))
         (cond ((not (string-blank-p text)) (substring-no-properties text))
               ((> awaited 0) (mcp-server-code-timed-out "the documentation source"))
               (t (format "Nothing in %s documents this place. A language server (M-x eglot) may."
                          major-mode))))))))

(provide 'mcp-server-code-hover)
;;; mcp-server-code-hover.el ends here
