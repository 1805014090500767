;;; mcp-server-output.el --- What running code printed, said and signalled  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Turns the traces of a run into text for the agent.

;;; Code:

(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)

(defconst mcp-server-output--backtrace-frames 8
  "Most frames in a backtrace.")

(defconst mcp-server-output--frame-width 160
  "Most characters shown of one frame.")

;;;; Values

(defun mcp-server-output-print (value &optional pretty)
  "Return VALUE as `prin1', or if PRETTY as `pp', prints it by default."
  (let ((print-length nil) (print-level nil) (print-circle nil) (print-gensym nil)
        (print-quoted t) (print-integers-as-characters nil) (float-output-format nil)
        (print-escape-newlines nil) (print-escape-control-characters nil)
        (print-escape-nonascii nil) (print-escape-multibyte nil)
        (print-charset-text-property 'default))
    (condition-case nil
        (if pretty (string-trim-right (pp-to-string value)) (prin1-to-string value))
      ;; Deep or circular data prints only with labels.
      (error (let ((print-circle t)) (prin1-to-string value))))))

(defun mcp-server-output--brief (function object)
  "Return what FUNCTION prints of OBJECT, with long and circular data cut short."
  (let ((print-length 20) (print-level 4) (print-circle t) (print-escape-newlines nil))
    (funcall function object)))

;;;; Errors

(defun mcp-server-output-question ()
  "Return the question that Emacs was just kept from asking, or nil."
  (let ((frames mcp-server-watchdog-frames))
    (while (and frames (not (stringp (nth 1 (car frames)))))
      (pop frames))
    (and frames (string-trim (substring-no-properties (nth 1 (car frames)))))))

(defun mcp-server-output-error (error)
  "Return the text for ERROR, as `condition-case' binds it."
  (let ((conditions (and (symbolp (car error)) (get (car error) 'error-conditions))))
    (cond ((and (or (memq 'mcp-server-error conditions) (eq (car error) 'rust-error))
                (stringp (car-safe (cdr error))))
           (cadr error))
          ((eq (car error) 'inhibited-interaction)
           (format "Emacs wanted to ask the user%s, which a call cannot do. \
Pass the answer as an argument, or use a function that does not ask."
                   (let ((question (mcp-server-output-question)))
                     (if question (format " \"%s\"" question) " something"))))
          (t (let ((text-quoting-style 'grave))
               (mcp-server-output--brief (if conditions #'error-message-string #'prin1-to-string)
                                         error))))))

(defun mcp-server-output-backtrace (failure outermost)
  "Return the innermost frames of FAILURE, the last error, up to OUTERMOST.
The value is nil for one of our own errors, which says all there is to say."
  (let ((frames (unless (memq 'mcp-server-error (get (car failure) 'error-conditions))
                  mcp-server-watchdog-frames))
        lines)
    (while (and frames (not (eq (caar frames) outermost))
                (< (length lines) mcp-server-output--backtrace-frames))
      (let* ((frame (pop frames))
             ;; Half a credential would no longer be recognised.
             (line (string-replace "\n" "\\n" (mcp-server-native-redact
                                               (mcp-server-output--brief #'prin1-to-string frame)))))
        (when (and (symbolp (car frame))
                   (not (memq (car frame) '(signal eval)))
                   (not (and (eq (car frame) 'apply) (byte-code-function-p (cadr frame))))
                   (not (string-prefix-p "mcp-server-" (symbol-name (car frame)))))
          (push (concat "  " (if (> (length line) mcp-server-output--frame-width)
                                 (concat (substring line 0 mcp-server-output--frame-width) "…")
                               line))
                lines))))
    (and lines (concat "Backtrace:\n" (mapconcat #'identity (nreverse lines) "\n")))))

;;;; Printed and messaged text

;; As lexical variables, these two would cost each evaluation a closure.
(defvar mcp-server-output--printed nil
  "The characters that have been printed during a capture, the last first.")

(defvar mcp-server-output--mark nil
  "A marker on the last newline that the log had before a capture, or nil.")

(defun mcp-server-output-capture (function &rest arguments)
  "Apply FUNCTION to ARGUMENTS, and return (VALUE ERROR OUTPUT).
ERROR is what it signalled, if anything.  OUTPUT is what it printed or
messaged, or nil."
  (let* ((mcp-server-output--printed nil)
         (standard-output (lambda (character) (push character mcp-server-output--printed)))
         (message-log-max (or message-log-max 1000))
         (log (get-buffer "*Messages*"))
         (tick (and log (buffer-chars-modified-tick log)))
         (mcp-server-output--mark
          (and log (> (buffer-size log) 0) (set-marker (make-marker) (buffer-size log) log)))
         value failure)
    (unwind-protect
        (progn
          (condition-case signalled
              (setq value (apply function arguments))
            (t (setq failure signalled)))
          (let ((printed mcp-server-output--printed)
                (messages (mcp-server-output--messages mcp-server-output--mark tick)))
            (list value failure
                  (cond ((not printed) messages)
                        (messages (concat (string-trim-right (concat (nreverse printed))) "\n" messages))
                        (t (concat (nreverse printed)))))))
      (when mcp-server-output--mark (set-marker mcp-server-output--mark nil)))))

(defun mcp-server-output--messages (mark tick)
  "Return the messages after MARK, the log's last newline when it was at TICK."
  (let ((log (get-buffer "*Messages*")))
    (when (and log (not (eql tick (buffer-chars-modified-tick log))))
      (with-current-buffer log
        (save-restriction
          (widen)
          ;; The log is a sensitive buffer, but these lines are the call's own.
          (let* ((buffer-access-fontify-functions nil)
                 (text (buffer-substring (or (and mark (marker-position mark)) 1) (point-max))))
            ;; A repeat of the log's last line has replaced it, with a count that is not this call's.
            ;; A regexp that spanned a very long line would overflow the matcher's stack.
            (when (string-match " \\[[0-9]+ times]\\'" (substring text 0 (string-search "\n" text)))
              (setq text (replace-match "" t t text)))
            (and (string-match-p "[^\n]" text)
                 (string-trim (substring-no-properties text) "\n+" "\n+"))))))))

(provide 'mcp-server-output)
;;; mcp-server-output.el ends here
