;;; mcp-server-tools-compile-output.el --- Take in and sum up a build's output  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Compilation mode parses output as it arrives, outside any deadline.
;; An endless line or an endless stream would freeze Emacs there, so
;; long lines are broken and a build that writes too much is killed.

;;; Code:

(require 'ansi-color)
(require 'compile)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-policy)

(declare-function mcp-server-native-redact "ext:mcp-server-native" (string))

(defconst mcp-server-compile-output--max-line 1000
  "The length at which a line of output is broken.")

(defvar mcp-server-compile-output-max-chars 20000000
  "How much output a build may write before it is killed.")

(defconst mcp-server-compile-output--max-errors 200
  "How many messages are reported.")

(defconst mcp-server-compile-output--tail-lines 40
  "How many of the last lines are reported.")

(defconst mcp-server-compile-output--tail-chars 8000
  "How many of the last characters are reported at most.")

(defconst mcp-server-compile-output--arrow-rule
  '("^ *--> \\(.+\\):\\([0-9]+\\):\\([0-9]+\\)$" 1 2 3)
  "The rule for a location in the style of rustc, which compile.el lacks.")

;;;; Public interface

(defun mcp-server-compile-output-attach (process)
  "Have the output of PROCESS, which has just started, cleaned and limited."
  (process-put process 'mcp-server-start (marker-position (process-mark process)))
  (with-current-buffer (process-buffer process)
    (setq-local compilation-error-regexp-alist
                (cons mcp-server-compile-output--arrow-rule compilation-error-regexp-alist)))
  (add-function :around (process-filter process) #'mcp-server-compile-output--filter))

(defun mcp-server-compile-output-summary (process)
  "Return a plist of the last lines and the errors in the output of PROCESS."
  (with-current-buffer (process-buffer process)
    (save-excursion
      (save-restriction
        (widen)
        (narrow-to-region (min (point-max) (process-get process 'mcp-server-start))
                          (min (point-max) (or (process-get process 'mcp-server-end)
                                               (process-get process 'mcp-server-start))))
        (let ((errors (mcp-server-compile-output--errors)))
          (list :note (when (process-get process 'mcp-server-flooded)
                        "Killed for writing too much. Send its output to a file.")
                :tail (mcp-server-compile-output--tail)
                :truncated (length> errors mcp-server-compile-output--max-errors)
                :errors (vconcat (seq-take errors mcp-server-compile-output--max-errors))))))))

;;;; Taking output in

(defun mcp-server-compile-output--filter (filter process text)
  "Pass TEXT from PROCESS to FILTER, without colours or overlong lines."
  (when (and (buffer-live-p (process-buffer process))
             (not (process-get process 'mcp-server-flooded)))
    (with-current-buffer (process-buffer process)
      (funcall filter process (mcp-server-compile-output--break-lines
                               (ansi-color-filter-apply text) process))
      (process-put process 'mcp-server-end (marker-position (process-mark process)))
      (when (> (buffer-size) mcp-server-compile-output-max-chars)
        (process-put process 'mcp-server-flooded t)
        (when (process-live-p process) (kill-process process))))))

(defun mcp-server-compile-output--break-lines (text process)
  "Return TEXT, the next output of PROCESS, with its overlong lines broken."
  (let ((room (or (process-get process 'mcp-server-room) mcp-server-compile-output--max-line))
        (start 0)
        pieces)
    (while (< start (length text))
      (let* ((break (string-match-p "[\r\n]" text start))
             (end (if break (1+ break) (length text)))
             (overlong (> (- (or break end) start) room)))
        (when overlong (setq end (+ start room)))
        (push (substring text start end) pieces)
        (when overlong (push (propertize "\n" 'mcp-server-break t) pieces))
        (setq room (if (or break overlong) mcp-server-compile-output--max-line (- room (- end start)))
              start end)))
    (process-put process 'mcp-server-room room)
    (apply #'concat (nreverse pieces))))

;;;; Summing up

(defun mcp-server-compile-output--text (start end)
  "Return the output from START to END, redacted and without our line breaks.
The result is fit to be cut: half a credential would not be recognised."
  (let (pieces)
    (while (< start end)
      (let ((break (or (text-property-any start end 'mcp-server-break t) end)))
        (push (mcp-server-policy-visible-text start break) pieces)
        (setq start (1+ break))))
    (mcp-server-native-redact (apply #'concat (nreverse pieces)))))

(defun mcp-server-compile-output--tail ()
  "Return the last lines of the buffer."
  (goto-char (point-max))
  (forward-line (- mcp-server-compile-output--tail-lines))
  (while (get-text-property (max (point-min) (1- (point))) 'mcp-server-break)
    (forward-line -1))
  (string-limit (mcp-server-compile-output--text
                 (max (point) (- (point-max) (* 4 mcp-server-compile-output--tail-chars)))
                 (point-max))
                mcp-server-compile-output--tail-chars t))

(defun mcp-server-compile-output--errors ()
  "Return the messages in the buffer, one more than are reported at most.
If there are too many, errors come before warnings."
  (let ((found (vector nil nil nil))
        (limit mcp-server-compile-output--max-errors)
        position)
    (goto-char (point-min))
    (while (and (not (length> (aref found 2) limit))
                (setq position (text-property-not-all (point) (point-max) 'compilation-message nil)))
      (goto-char position)
      (let* ((message (get-text-property position 'compilation-message))
             (type (mcp-server-compile-output--type message)))
        (when (and (compilation--loc->line (compilation--message->loc message))
                   (not (length> (aref found type) limit)))
          (push (cons position (mcp-server-compile-output--error message)) (aref found type))))
      (forward-line))
    (let ((all (mapcan #'nreverse (nreverse (append found nil)))))
      (mapcar #'cdr (if (length> all limit) all (sort all #'car-less-than-car))))))

(defun mcp-server-compile-output--error (message)
  "Return a plist for the compilation MESSAGE at point."
  (pcase-let* ((location (compilation--message->loc message))
               (column (compilation--loc->col location))
               (`(,file ,directory)
                (compilation--file-struct->file-spec (compilation--loc->file-struct location))))
    (list :file (if (bufferp file)
                    (buffer-name file)
                  ;; A name in the output must not make Emacs connect anywhere.
                  (let (file-name-handler-alist)
                    (expand-file-name file (expand-file-name (or directory ".")))))
          :line (compilation--loc->line location)
          :column (if column (max 0 (- column compilation-first-column)) 0)
          :severity (aref ["info" "warning" "error"] (mcp-server-compile-output--type message))
          :message (or (cdr (mcp-server-compile-output--heading))
                       (mcp-server-compile-output--message)))))

(defun mcp-server-compile-output--type (message)
  "Return 2, 1 or 0 if MESSAGE, at point, is an error, a warning or a note."
  (or (car (mcp-server-compile-output--heading)) (compilation--message->type message)))

(defun mcp-server-compile-output--heading ()
  "Return (TYPE . TEXT) of the line before, if this one starts with an arrow."
  (save-excursion
    (forward-line 0)
    (when (and (looking-at-p " *--> ")
               (zerop (forward-line -1))
               (looking-at "\\(error\\|warning\\|note\\|help\\)\\(?:\\[[^]\n]*]\\)?: "))
      (let ((word (match-string 1)))
        (cons (pcase word ("error" 2) ("warning" 1) (_ 0))
              (string-remove-prefix (concat word ": ") (mcp-server-compile-output--message)))))))

(defun mcp-server-compile-output--message ()
  "Return the line at point, without a leading location and severity."
  (let* ((broken (get-text-property (line-end-position) 'mcp-server-break))
         (whole (mcp-server-compile-output--text (line-beginning-position)
                                                 (line-end-position (if broken 2 1))))
         (line (string-trim (string-limit whole mcp-server-compile-output--max-line)))
         (case-fold-search t)
         (text (replace-regexp-in-string
                "\\`.*?:[0-9][-0-9.:]*: *\\(?:\\(?:error\\|warning\\|note\\): *\\)?" "" line t t)))
    (if (equal text "") line text)))

(provide 'mcp-server-tools-compile-output)
;;; mcp-server-tools-compile-output.el ends here
