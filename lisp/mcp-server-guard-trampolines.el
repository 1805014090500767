;;; mcp-server-guard-trampolines.el --- Compile the guard's trampolines ahead  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; An Emacs with native compilation compiles a trampoline for each primitive that
;; the guard advises, which holds it for seconds.  It keeps them in its cache, so
;; another Emacs can do that work while the first client has yet to come.

;;; Code:

(require 'mcp-server-base)
(require 'mcp-server-loader)

(defvar comp-native-version-dir)

(defun mcp-server-guard-trampolines-compile ()
  "Have another Emacs compile the trampolines, once for each build of Emacs."
  (when-let* (((native-comp-available-p))
              ((or (bound-and-true-p native-comp-enable-subr-trampolines)
                   (and (< emacs-major-version 29) (bound-and-true-p comp-enable-subr-trampolines))))
              (receipt (mcp-server-loader-sources-receipt-file "trampolines" comp-native-version-dir))
              ((not (file-exists-p receipt)))
              (default-directory "/"))
    (make-process
     :name "mcp-server-trampolines" :noquery t :connection-type 'pipe
     :command (list (expand-file-name invocation-name invocation-directory) "-Q" "--batch"
                    "-L" (file-name-directory (symbol-file 'mcp-server-guard-trampolines-compile))
                    "--eval" (let ((print-length nil) (print-level nil))
                               (prin1-to-string (mcp-server-guard-trampolines--form receipt)))))))

(defun mcp-server-guard-trampolines--form (receipt)
  "Return a form that fills this Emacs's cache, and then makes the file RECEIPT."
  `(progn ,@(mapcar (lambda (option) (and (boundp option) `(setq ,option ',(symbol-value option))))
                    '(native-comp-eln-load-path native-comp-driver-options))
          (require 'mcp-server-guard-tables)
          (dolist (primitive (cons 'buffer-substring-no-properties mcp-server-guard-scan-guarded-primitives))
            (ignore-errors (advice-add primitive :before #'ignore)))
          (make-empty-file ,receipt t)))

(provide 'mcp-server-guard-trampolines)
;;; mcp-server-guard-trampolines.el ends here
