;;; mcp-server-tools-eval-terminal.el --- Type into term and vterm  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; What `send-input' needs of a terminal.  Its buffer is a picture that is drawn
;; again and again, so new output is taken from the process instead.  What the
;; user has half typed is in the program, which alone knows where its prompt
;; ends: erasing the line shows that, and the text is typed again afterwards.

;;; Code:

(require 'cl-lib)
(require 'subr-x)
(require 'mcp-server-base)

(declare-function vterm-reset-cursor-point "ext:vterm" ())

(defconst mcp-server-tools-eval-terminal--max-bytes 200000
  "How much of the latest output is kept, which is more than a result holds.")

(defconst mcp-server-tools-eval-terminal--max-line 4000
  "How far back the start of a line is looked for, and how far a cursor may jump.")

(defconst mcp-server-tools-eval-terminal-erase "\C-e\C-u"
  "The keys that erase the line, in a line editor and in a plain terminal.")

(defconst mcp-server-tools-eval-terminal--control
  (rx (or (seq "\e[" (group (* (any "0-?"))) (* (any " -/")) (group (any "@-~")))
          (seq "\e" (any "]P_^k") (** 0 2000 (not (any "\a\e"))) (? (or "\a" "\e\\")))
          (seq "\eAnSiT" (* nonl) "\n")
          (seq "\032" (* nonl) "\n")
          (seq "\e" (* (any " -/")) (? (any "0-~")))
          (any "\0-\10\12-\37\177")))
  "Matches a control sequence.  The groups are the parameters and letter of a CSI.")

(cl-defstruct (mcp-server-tools-eval-terminal-tap
               (:constructor mcp-server-tools-eval-terminal--tap-create (process))
               (:copier nil))
  "A copy of what a terminal's process writes."
  process filter
  (unread "" :documentation "The bytes that no call has returned.")
  (line "" :documentation "The bytes since the last newline.")
  (count 0 :documentation "How many bytes have come."))

;;;; Output

(defun mcp-server-tools-eval-terminal-attach (process on-output)
  "Return a new tap on PROCESS.  ON-OUTPUT is called after each piece of output."
  (let* ((tap (mcp-server-tools-eval-terminal--tap-create process))
         (filter (lambda (_process text)
                   (mcp-server-tools-eval-terminal--keep tap text)
                   (funcall on-output))))
    (setf (mcp-server-tools-eval-terminal-tap-filter tap) filter)
    (add-function :before (process-filter process) filter)
    tap))

(defun mcp-server-tools-eval-terminal-detach (tap)
  "Have TAP take no more output."
  (when-let* ((filter (mcp-server-tools-eval-terminal-tap-filter tap)))
    (remove-function (process-filter (mcp-server-tools-eval-terminal-tap-process tap)) filter)
    (setf (mcp-server-tools-eval-terminal-tap-filter tap) nil)))

(defun mcp-server-tools-eval-terminal-take (tap)
  "Return the text that has come to TAP since the last time."
  (prog1 (mcp-server-tools-eval-terminal-render (mcp-server-tools-eval-terminal-tap-unread tap))
    (setf (mcp-server-tools-eval-terminal-tap-unread tap) "")))

(defun mcp-server-tools-eval-terminal-last-line (tap)
  "Return the last line that has come to TAP, up to the cursor."
  (mcp-server-tools-eval-terminal-render (mcp-server-tools-eval-terminal-tap-line tap)))

(defun mcp-server-tools-eval-terminal--keep (tap text)
  "Add TEXT to TAP."
  (cl-flet ((tail (bytes size) (if (length> bytes size) (substring bytes (- size)) bytes)))
    (let* ((bytes (if (multibyte-string-p text) (encode-coding-string text 'utf-8-unix) text))
           (line (concat (mcp-server-tools-eval-terminal-tap-line tap) bytes))
           (break (cl-position ?\n line :from-end t)))
      (cl-incf (mcp-server-tools-eval-terminal-tap-count tap) (length bytes))
      (setf (mcp-server-tools-eval-terminal-tap-unread tap)
            (tail (concat (mcp-server-tools-eval-terminal-tap-unread tap) bytes)
                  mcp-server-tools-eval-terminal--max-bytes)
            (mcp-server-tools-eval-terminal-tap-line tap)
            (tail (if break (substring line (1+ break)) line) mcp-server-tools-eval-terminal--max-line)))))

(defun mcp-server-tools-eval-terminal-render (bytes)
  "Return the lines that BYTES draw, up to the cursor.
Movement within a line is followed, and other control sequences are dropped."
  (let ((text (decode-coding-string bytes (coding-system-change-eol-conversion
                                           (or locale-coding-system 'utf-8) 'unix)))
        (case-fold-search nil)
        (start 0))
    (with-temp-buffer
      (while (< start (length text))
        (let* ((control (string-match mcp-server-tools-eval-terminal--control text start))
               (plain (substring text start control)))
          (setq start (if control (match-end 0) (length text)))
          (delete-region (point) (min (point-max) (+ (point) (length plain))))
          (insert plain)
          (when control
            (mcp-server-tools-eval-terminal--obey (or (match-string 2 text) (match-string 0 text))
                                                  (string-to-number (or (match-string 1 text) ""))))))
      (widen)
      (buffer-substring-no-properties (point-min) (point)))))

(defun mcp-server-tools-eval-terminal--obey (code number)
  "Act on the control CODE with its NUMBER, in a buffer narrowed to its last line."
  (cl-flet ((go (column)
              (let ((wanted (+ (point-min) (max 0 column))))
                (goto-char wanted)
                (insert-char ?\s (min (- wanted (point)) mcp-server-tools-eval-terminal--max-line)))))
    (let ((column (- (point) (point-min)))
          (count (max 1 (truncate (min number mcp-server-tools-eval-terminal--max-line)))))
      (pcase code
        ("\n" (goto-char (point-max))
         (insert "\n")
         (narrow-to-region (point) (point)))
        ("\r" (go 0))
        ("\b" (go (1- column)))
        ("D" (go (- column count)))
        ("C" (go (min (+ column count) (max column mcp-server-tools-eval-terminal--max-line))))
        ("G" (go (1- count)))
        ("P" (delete-region (point) (min (point-max) (+ (point) count))))
        ((or "K" "J") (delete-region (if (zerop number) (point) (point-min)) (point-max)))))))

;;;; The line on the screen

(defun mcp-server-tools-eval-terminal-line ()
  "Return the current terminal's line as (BEFORE . AFTER), parted at the cursor.
Rows that the terminal has wrapped are joined."
  (save-excursion
    (save-restriction
      (widen)
      (if (derived-mode-p 'vterm-mode)
          (vterm-reset-cursor-point)
        (goto-char (process-mark (get-buffer-process (current-buffer)))))
      (let* ((cursor (point))
             (start (progn (while (and (search-backward "\n" nil 'move)
                                       (mcp-server-tools-eval-terminal--wrap-p (point))))
                           (min cursor (if (eq (char-after) ?\n) (1+ (point)) (point)))))
             (end (progn (goto-char cursor)
                         (while (and (skip-chars-forward "^\n") (not (eobp))
                                     (mcp-server-tools-eval-terminal--wrap-p (point)))
                           (forward-char))
                         (point))))
        (cons (string-replace "\n" "" (buffer-substring-no-properties start cursor))
              ;; In line mode, Emacs keeps what follows the cursor to itself.
              (if (and (derived-mode-p 'term-mode) (eq (current-local-map) (bound-and-true-p term-mode-map)))
                  ""
                (string-trim-right (string-replace "\n" "" (buffer-substring-no-properties cursor end)))))))))

(defun mcp-server-tools-eval-terminal--wrap-p (position)
  "Return non-nil if the newline at POSITION only wraps a long line."
  (or (get-text-property position 'term-line-wrap) (get-text-property position 'vterm-line-wrap)))

(defun mcp-server-tools-eval-terminal-typed (line bare)
  "Return the keys that make LINE again from BARE, the same line once erased.
Both are values of `mcp-server-tools-eval-terminal-line'.  The value is nil
if nothing was typed."
  (let* ((right-prompt (string-trim (cdr bare)))
         (after (string-trim-right (string-remove-suffix right-prompt (cdr line))))
         (whole (concat (car line) after)))
    (cond ((equal whole (car bare)) nil)
          ((string-prefix-p (car bare) (car line))
           (concat (substring whole (length (car bare))) (make-string (length after) ?\C-b)))
          ;; The screen does not tell, but a line editor keeps what it has erased.
          (t "\C-y"))))

(provide 'mcp-server-tools-eval-terminal)
;;; mcp-server-tools-eval-terminal.el ends here
