;;; mcp-server-table.el --- What the package's lists have in common  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The activity, audit, permission and request lists all derive from the
;; mode here.  They show text that came from clients, and may be live.

;;; Code:

(require 'tabulated-list)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-ask-question)
(require 'mcp-server-ui-keys)

(defconst mcp-server-table--max-cell 300
  "How many characters of a client's text a cell shows.
A very long line would slow the list's display.")

(defvar-local mcp-server-table--timer nil
  "The timer of a refresh that is due.")

(defvar-local mcp-server-table--delay 0.2
  "Seconds until a refresh.  A long list must not take much of Emacs's time.")

(defvar-local mcp-server-table--keys nil
  "A hint on the list's keys, for `substitute-command-keys'.")

(defvar mcp-server-table-mode-map
  (let ((map (make-sparse-keymap)))
    (define-key map "g" #'revert-buffer)
    (define-key map "S" #'mcp-server-table-sort)
    (define-key map "q" #'quit-window)
    (define-key map "?" #'mcp-server-table-help)
    map)
  "The keys that every list has, under a modal editor too.")

(define-derived-mode mcp-server-table-mode tabulated-list-mode "MCP"
  "Parent mode of the MCP server's lists."
  :interactive nil
  :after-hook (mcp-server-ui-keys-take (current-local-map) mcp-server-table-mode-map)
  (setq tabulated-list-padding 1)
  (setq-local bidi-paragraph-direction 'left-to-right)
  (add-hook 'window-buffer-change-functions
            (lambda (window) (mcp-server-table-refresh (window-buffer window)))
            nil t))

(defun mcp-server-table-show (name mode keys)
  "Show the list buffer NAME in MODE.  KEYS is a hint on its keys."
  (with-current-buffer (get-buffer-create name)
    (unless (eq major-mode mode)
      (funcall mode)
      (tabulated-list-init-header))
    (setq mcp-server-table--keys keys)
    (tabulated-list-print))
  (pop-to-buffer name)
  (goto-char (point-min))
  (mcp-server-table-help))

(defun mcp-server-table-help ()
  "Name this list's keys in the echo area, which wraps to any width."
  (interactive nil mcp-server-table-mode)
  (message "%s" (substitute-command-keys
                 (concat mcp-server-table--keys ", \\[mcp-server-table-help] keys"))))

(defun mcp-server-table-sort ()
  "Sort by the column at point, or by the first if point is in none."
  (interactive nil mcp-server-table-mode)
  (tabulated-list-sort (unless (get-text-property (point) 'tabulated-list-column-name) 0)))

(defun mcp-server-table-refresh (buffer-or-name)
  "Refresh the list in BUFFER-OR-NAME soon, if a window shows it."
  (when-let* ((buffer (get-buffer buffer-or-name))
              ((not (buffer-local-value 'mcp-server-table--timer buffer)))
              ((get-buffer-window buffer t)))
    (with-current-buffer buffer
      (setq mcp-server-table--timer
            (run-at-time mcp-server-table--delay nil #'mcp-server-table--print buffer)))))

(defun mcp-server-table--print (buffer)
  "Print the list in BUFFER, leaving each window's point on its entry.
If that is gone, point is on none, lest the next key act on another."
  (when (buffer-live-p buffer)
    (with-current-buffer buffer
      (setq mcp-server-table--timer nil)
      (when (derived-mode-p 'mcp-server-table-mode)
        (let ((began (float-time))
              (places (mapcar (lambda (window)
                                (list window (window-start window) (window-point window)
                                      (tabulated-list-get-id (window-point window))))
                              (get-buffer-window-list buffer nil t))))
          (tabulated-list-print)
          (setq mcp-server-table--delay (min 2 (max 0.2 (* 10 (- (float-time) began)))))
          (pcase-dolist (`(,window ,start ,point ,id) places)
            (set-window-start window (save-excursion (goto-char start) (line-beginning-position)) t)
            (set-window-point window (mcp-server-table--find id point))))))))

(defun mcp-server-table--find (id old-point)
  "Return where point belongs that was at OLD-POINT, on the entry ID or on none."
  (save-excursion
    (goto-char (point-min))
    (when (or id (> old-point (point-min)))
      (while (not (or (eobp) (equal id (tabulated-list-get-id))))
        (forward-line)))
    (point)))

(defun mcp-server-table-entry ()
  "Return the id of the entry at point, or tell the user that there is none."
  (or (tabulated-list-get-id) (user-error "No entry on this line")))

(defun mcp-server-table-text (value &optional face)
  "Return a cell that shows VALUE, which may come from a client, in FACE."
  (let* ((text (format "%s" (or value "")))
         (start (substring text 0 (min (length text) mcp-server-table--max-cell))))
    (propertize (concat (mcp-server-question-visible (replace-regexp-in-string "\n[ \t]*" " " start))
                        (and (length> text mcp-server-table--max-cell) "…"))
                'face face)))

(defun mcp-server-table-number (text number)
  "Return a cell that shows TEXT and is sorted by NUMBER."
  (propertize text 'mcp-server-number number))

(defun mcp-server-table-time (time &optional format)
  "Return a cell for TIME, by default with the FORMAT of a clock."
  (mcp-server-table-number (format-time-string (or format "%T") time) (float-time time)))

(defun mcp-server-table-by-number (column)
  "Return a predicate that sorts entries by the number in their COLUMN."
  (let ((number (lambda (entry)
                  (get-text-property 0 'mcp-server-number (aref (cadr entry) column)))))
    (lambda (a b) (< (funcall number a) (funcall number b)))))

(defun mcp-server-table-details (name text &optional mode)
  "Show TEXT in the buffer NAME, read-only, in MODE if that is given."
  (with-current-buffer (get-buffer-create name)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (insert text))
    (funcall (or mode #'special-mode))
    (mcp-server-ui-keys-take '(keymap (?q . quit-window)))
    (setq buffer-read-only t
          word-wrap t)
    (set-buffer-modified-p nil)
    (goto-char (point-min))
    (display-buffer (current-buffer))))

(provide 'mcp-server-table)
;;; mcp-server-table.el ends here
