;;; mcp-server-tools-windows-screen.el --- What is on the user's screen  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; The work of the tool `get-screen'.  Lisp cannot read what redisplay has drawn,
;; so each window's text is put together again from its buffer and overlays.  A
;; picture cannot be redacted, so there is none if anything had to be withheld.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-policy)
(require 'mcp-server-target)

(mcp-server-declare-module)
(declare-function x-export-frames "xfns.c" (&optional frames type))

(defvar mcp-server-tools-windows-screen--withheld nil
  "Non-nil once something on the screen has been left out of its text.")

;;;; Interface

(defun mcp-server-tools-windows-screen-get (image)
  "Return the content that shows the user's frame, with a picture if IMAGE."
  (let* ((selected (mcp-server-user-window))
         (frame (window-frame selected))
         (mcp-server-tools-windows-screen--withheld nil))
    ;; An earlier call may have changed what the windows are to show.
    (redisplay t)
    (let* ((text (mcp-server-tools-windows-screen--frame frame selected))
           (obstacle (and image (mcp-server-tools-windows-screen--obstacle frame))))
      (cond (obstacle (format "%s\n[No image: %s.]" text obstacle))
            (image (vector `((type . "text") (text . ,text))
                           `((type . "image") (mimeType . "image/png")
                             (data . ,(base64-encode-string (x-export-frames frame 'png) t)))))
            (t text)))))

(defun mcp-server-tools-windows-screen--obstacle (frame)
  "Return why there can be no picture of FRAME, or nil."
  (cond ((not (display-graphic-p frame)) "the frame is not graphical")
        ((not (fboundp 'x-export-frames)) "this Emacs was built without Cairo")
        ((not (eq (frame-visible-p frame) t)) "the frame is not visible")
        (mcp-server-tools-windows-screen--withheld "the screen shows sensitive text")))

(defun mcp-server-tools-windows-screen--withhold (&optional marker)
  "Note that something is left out, and return MARKER or the usual one."
  (setq mcp-server-tools-windows-screen--withheld t)
  (or marker "[REDACTED:sensitive]"))

(defun mcp-server-tools-windows-screen--clean (text)
  "Return TEXT without properties or credentials, and so fit to be cut."
  (let* ((plain (substring-no-properties text))
         (clean (mcp-server-native-redact plain)))
    (when (and (not (equal clean plain)) (mcp-server-native-redaction-marker-p clean))
      (mcp-server-tools-windows-screen--withhold))
    clean))

;;;; Frames and windows

(defun mcp-server-tools-windows-screen--frame (frame selected)
  "Return the text of FRAME, in which the user's window is SELECTED."
  (let ((frames (cons frame (seq-filter (lambda (other)
                                          (and (eq (frame-parent other) frame) (frame-visible-p other)))
                                        (frame-list)))))
    (string-join
     `(,@(when (> (or (frame-parameter frame 'tab-bar-lines) 0) 0)
           (list (concat "== Tabs: "
                         (mcp-server-tools-windows-screen--clean
                          (mapconcat (lambda (tab)
                                       (format (if (eq (car tab) 'current-tab) "[%s]" "%s")
                                               (alist-get 'name (cdr tab))))
                                     (frame-parameter frame 'tabs) " ")))))
       ,@(cl-loop for each in frames
                  append (cl-loop for window in (window-list each 'never (frame-first-window each))
                                  collect (mcp-server-tools-windows-screen--window window selected)))
       ,(mcp-server-tools-windows-screen--bottom))
     "\n")))

(defun mcp-server-tools-windows-screen--window (window selected)
  "Return the text of WINDOW, where the user is in the window SELECTED."
  (with-current-buffer (window-buffer window)
    (pcase-let* ((`(,start . ,end) (mcp-server-tools-windows-screen--span window))
                 (`(,left ,top) (window-edges window))
                 (`(,line . ,column) (mcp-server-target-line-column (window-point window))))
      (string-join
       (cons (format "== Window %s%s: at %d,%d, size %dx%d, lines %d-%d, point %d:%d"
                     (mcp-server-tools-windows-screen--clean (buffer-name))
                     (if (eq window selected) " (selected)" "")
                     left top (window-total-width window) (window-total-height window)
                     (car (mcp-server-target-line-column start))
                     (car (mcp-server-target-line-column (max start (1- end))))
                     line column)
             (if (not (mcp-server-policy-buffer-allowed-p (current-buffer) 'read))
                 (list (mcp-server-tools-windows-screen--withhold))
               (mcp-server-policy-check-buffer (current-buffer) 'read)
               (delq nil (list (mcp-server-tools-windows-screen--bar window 'tab-line-format)
                               (mcp-server-tools-windows-screen--bar window 'header-line-format)
                               (mcp-server-tools-windows-screen--body window start end)
                               (mcp-server-tools-windows-screen--bar window 'mode-line-format)))))
       "\n"))))

(defun mcp-server-tools-windows-screen--span (window)
  "Return (START . END) for what WINDOW shows of the current buffer."
  (let ((start (max (point-min) (min (window-start window) (point-max)))))
    (cons start
          ;; Nothing is drawn in a daemon's first frame.
          (max start (min (point-max)
                          (if (or noninteractive (and (daemonp) (eq (window-frame window) terminal-frame)))
                              (save-excursion
                                (goto-char start)
                                (vertical-motion (window-body-height window) window)
                                (point))
                            (window-end window t)))))))

(defun mcp-server-tools-windows-screen--bar (window variable)
  "Return the line of WINDOW that has its format in VARIABLE, or nil."
  (when-let* ((format (or (window-parameter window variable) (symbol-value variable)))
              ((not (eq format 'none))))
    (format "-- %s: %s"
            (string-replace "-" " " (string-remove-suffix "-format" (symbol-name variable)))
            ;; It may name the heading at point, or the one that has scrolled out.
            (if (or (mcp-server-policy-withheld-p (window-point window))
                    (mcp-server-policy-withheld-p (max 1 (1- (window-start window)))))
                (mcp-server-tools-windows-screen--withhold)
              (string-trim (mcp-server-tools-windows-screen--clean
                            (mcp-server-tools-windows-screen--string
                             (format-mode-line format nil window (current-buffer))))
                           nil "[- ]+")))))

(defun mcp-server-tools-windows-screen--bottom ()
  "Return the text of the minibuffer and of the echo area."
  (let* ((window (active-minibuffer-window))
         (message (current-message))
         (minibuffer
          (when window
            (with-current-buffer (window-buffer window)
              (concat "== Minibuffer\n"
                      (pcase (mcp-server-policy-minibuffer-secret)
                        ('all (mcp-server-tools-windows-screen--withhold))
                        ('answer (concat (mcp-server-tools-windows-screen--clean (minibuffer-prompt))
                                         (mcp-server-tools-windows-screen--withhold)))
                        (_ (mcp-server-tools-windows-screen--body window (point-min) (point-max)))))))))
    (string-join
     (delq nil (list minibuffer
                     (when (or message (not window))
                       (concat "== Echo area\n"
                               (cond ((not message) "")
                                     ((mcp-server-policy-user-in-secret-p)
                                      (mcp-server-tools-windows-screen--withhold))
                                     (t (mcp-server-tools-windows-screen--clean message)))))))
     "\n")))

;;;; Text as it is displayed

(defun mcp-server-tools-windows-screen--body (window start end)
  "Return the current buffer's text from START to END, as WINDOW displays it."
  (let* ((width (window-body-width window))
         (hscroll (window-hscroll window))
         (truncated (or truncate-lines (> hscroll 0) (truncated-partial-width-window-p window)))
         (text (mcp-server-tools-windows-screen--clean
                (mcp-server-tools-windows-screen--compose window start end
                                                          (and truncated (+ hscroll (* 4 width) 1000))))))
    (mapconcat (lambda (line)
                 (if (and truncated (or (> hscroll 0) (> (string-width line) width)))
                     (truncate-string-to-width line (+ hscroll width) hscroll nil "…")
                   line))
               (split-string (string-trim-right text) "\n")
               "\n")))

(defun mcp-server-tools-windows-screen--compose (window start end longest)
  "Return what WINDOW displays from START to END.
If LONGEST is a number, skip the rest of a line after so many characters."
  (let ((shown 0) parts)
    (save-excursion
      (goto-char start)
      (while (< (point) end)
        (let* ((from (point))
               (display (get-char-property from 'display window))
               (replacement (mcp-server-tools-windows-screen--replacement display))
               (hidden (invisible-p (get-char-property from 'invisible window)))
               (to (cond (replacement (next-single-char-property-change from 'display nil end))
                         (hidden (mcp-server-tools-windows-screen--invisible-end window end))
                         (t (let ((change (next-char-property-change from end)))
                              (or (search-forward "\n" change t) change)))))
               (plain (not (or replacement hidden)))
               (cut (if (and longest plain) (min to (+ from (max 0 (- longest shown)))) to))
               (text (and plain (mcp-server-policy-visible-text from cut)))
               (secret (if plain
                           (not (equal text (buffer-substring-no-properties from cut)))
                         (or (mcp-server-policy-inside-secret-p from)
                             (and replacement (mcp-server-policy-guesses-secret-p from to))))))
          (unless (mcp-server-policy-inside-secret-p from)
            (push (mcp-server-tools-windows-screen--overlay-strings window from) parts))
          (push (cond ((and secret (not hidden)) (mcp-server-tools-windows-screen--withhold text))
                      (replacement)
                      (plain text)
                      ((eq hidden t) "")
                      (t "..."))
                parts)
          (when plain
            (cl-incf shown (- cut from))
            (when (eq (char-before to) ?\n)
              (when (< cut to) (push "\n" parts))
              (setq shown 0)))
          (goto-char to))))
    (when (and (= end (point-max)) (not (mcp-server-policy-inside-secret-p end)))
      (push (mcp-server-tools-windows-screen--overlay-strings window end) parts))
    ;; A secret with several faces has come in as many parts.
    (replace-regexp-in-string "\\(\\[REDACTED:[^]\n]*]\\)\\1+" "\\1" (apply #'concat (nreverse parts)) t)))

(defun mcp-server-tools-windows-screen--invisible-end (window end)
  "Return where the text that is invisible at point ends in WINDOW, up to END."
  (let ((position (point)))
    (while (and (< position end) (invisible-p (get-char-property position 'invisible window)))
      (setq position (next-single-char-property-change position 'invisible nil end)))
    position))

(defun mcp-server-tools-windows-screen--overlay-strings (window position)
  "Return the strings that overlays put at POSITION in WINDOW."
  (let (after before)
    (dolist (overlay (seq-sort-by (lambda (overlay)
                                    (let ((priority (overlay-get overlay 'priority)))
                                      (if (numberp priority) priority 0)))
                                  #'> (overlays-in (max (point-min) (1- position))
                                                   (min (point-max) (1+ position)))))
      (when (memq (overlay-get overlay 'window) (list nil window))
        (let ((starts (= (overlay-start overlay) position)))
          (when (= (overlay-end overlay) position)
            (push (mcp-server-tools-windows-screen--overlay-string overlay 'after-string) (if starts before after)))
          (when starts (push (mcp-server-tools-windows-screen--overlay-string overlay 'before-string) before)))))
    (mapconcat #'mcp-server-tools-windows-screen--string
               (seq-filter #'stringp (nconc (nreverse after) before)) "")))

(defun mcp-server-tools-windows-screen--overlay-string (overlay property)
  "Return the string in PROPERTY of OVERLAY, unless that covers a secret.
A popup such as Company's is drawn into a copy of the lines that it covers."
  (when-let* ((string (overlay-get overlay property)))
    (if (and (or (overlay-get overlay 'invisible) (overlay-get overlay 'display))
             (let ((start (overlay-start overlay)) (end (overlay-end overlay)))
               (not (equal (mcp-server-policy-visible-text (max start (point-min)) (min end (point-max)))
                           (buffer-substring-no-properties (max start (point-min)) (min end (point-max)))))))
        (mcp-server-tools-windows-screen--withhold)
      string)))

(defun mcp-server-tools-windows-screen--string (string)
  "Return STRING as it is displayed."
  (let ((from 0) parts)
    (while (< from (length string))
      (let ((to (next-single-property-change from 'display string (length string))))
        (push (or (mcp-server-tools-windows-screen--replacement (get-text-property from 'display string))
                  (substring-no-properties string from to))
              parts)
        (setq from to)))
    (apply #'concat (nreverse parts))))

(defun mcp-server-tools-windows-screen--replacement (display)
  "Return the text that stands for what the property DISPLAY shows, or nil."
  (pcase display
    ((pred stringp) (substring-no-properties display))
    (`(image . ,_) "[image]")
    (`(space . ,_) " ")
    (`(,(or 'left-fringe 'right-fringe) . ,_) "")
    (`((margin ,side) . ,rest)
     (let ((text (mcp-server-tools-windows-screen--replacement (if (stringp rest) rest (car rest)))))
       (if (and side text (not (string-blank-p text))) (concat text " ") (or text ""))))
    ((or (pred vectorp) (and `(,(or (pred consp) (pred stringp)) . ,_) (pred proper-list-p)))
     (seq-some #'mcp-server-tools-windows-screen--replacement display))))

(provide 'mcp-server-tools-windows-screen)
;;; mcp-server-tools-windows-screen.el ends here
