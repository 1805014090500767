;;; lived-in.el --- A configuration that someone works in  -*- lexical-binding: t; -*-

;;; Commentary:

;; Under `pytest --lived-in', every Emacs loads this before the package.

;;; Code:

(defvar auto-revert-interval)
(defvar evil-undo-system)
(defvar undo-tree-history-directory-alist)
(declare-function evil-mode "ext:evil")
(declare-function global-undo-tree-mode "ext:undo-tree")
(declare-function harness-add-package "harness")
(declare-function ivy-mode "ext:ivy")
(declare-function ws-butler-global-mode "ext:ws-butler")

(setq evil-undo-system 'undo-tree
      undo-tree-history-directory-alist `(("." . ,(locate-user-emacs-file "undo/")))
      ;; So that it happens in the middle of tests, and not only between them.
      auto-revert-interval 0.2)

(mapc #'harness-add-package '(evil ivy undo-tree ws-butler))

(global-undo-tree-mode)
(evil-mode)
(ivy-mode)
(global-auto-revert-mode)
(ws-butler-global-mode)
(electric-pair-mode)
(global-hl-line-mode)
(recentf-mode)
(savehist-mode)
(winner-mode)

(defun lived-in-format ()
  "Pipe the buffer through a program that drops blanks at the ends of lines."
  (let ((formatted (generate-new-buffer " *formatted*"))
        (coding-system-for-read 'utf-8-unix)
        (coding-system-for-write 'utf-8-unix))
    (unwind-protect
        (when (eq 0 (call-process-region nil nil "sed" nil formatted nil "s/[[:blank:]]*$//"))
          (save-restriction
            (widen)
            (replace-buffer-contents formatted)))
      (kill-buffer formatted))))

(add-hook 'prog-mode-hook (lambda () (add-hook 'before-save-hook #'lived-in-format nil t)))

;;; lived-in.el ends here
