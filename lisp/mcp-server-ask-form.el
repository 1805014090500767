;;; mcp-server-ask-form.el --- A question as forms that a host shows whole  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; A host does not say how much of a form's message it shows.  Claude Code
;; shows four lines, or three if there are more, each cut at the width of
;; the terminal.  So all that a form asks for stands in those lines, and a
;; question that needs more becomes several forms.

;;; Code:

(eval-when-compile (require 'cl-lib))
(require 'seq)
(require 'subr-x)
(require 'mcp-server-ask-question)

(declare-function mcp-server-native-redact "ext:mcp-server-native" (string))

(defconst mcp-server-form--columns 72
  "The width of a line, which leaves a host its margins in 80 columns.")

(defconst mcp-server-form--lines 3
  "How many lines of operations follow the first line of a form.")

(defconst mcp-server-form--max-forms 6
  "The most forms that one question becomes.")

(cl-defstruct (mcp-server-form (:constructor mcp-server-form--create) (:copier nil))
  "One part of a question."
  (key nil :documentation "The symbol by which its answer is known, however late it comes.")
  (items nil :documentation "The question's items that it shows.")
  (message nil :documentation "Its text.")
  (sent-at nil :documentation "When it last went to the client."))

;;;; Public interface

(defun mcp-server-form-split (question)
  "Return the forms that put QUESTION, or nil if it would take too many."
  (when-let* ((parts (mcp-server-form--parts (mcp-server-question-items question))))
    (seq-map-indexed
     (lambda (lines index)
       (mcp-server-form--create
        ;; The module passes on late answers to keys with this prefix.
        :key (intern (format "permission-%012x" (random (ash 1 48))))
        :items (seq-uniq (mapcar #'car lines) #'eq)
        :message (concat (mcp-server-form--heading question (1+ index) (length parts))
                         "\n" (mapconcat #'cdr lines "\n")
                         ;; A fifth line would hide the fourth.
                         (and (length< lines mcp-server-form--lines)
                              (mcp-server-question-cause question)))))
     parts)))

(defun mcp-server-form-parameters (form)
  "Return the parameters of the elicitation that shows FORM."
  (list :message (mcp-server-form-message form)
        :requestedSchema
        (list :type "object"
              :properties
              (list :answer
                    (list :type "string" :title "Allow?"
                          :enum (vconcat (mapcar #'car mcp-server-question-answers))
                          :enumNames (vconcat (mapcar #'caddr mcp-server-question-answers))))
              :required ["answer"])))

(defun mcp-server-form-answer (result)
  "Return the answer in RESULT, a client's reply to a form, or nil.
It is `declined' if the client turned the form down, which may or may
not have been the user's doing."
  (let ((content (alist-get 'content result)))
    (pcase (alist-get 'action result)
      ("decline" 'declined)
      ((and "accept" (guard (listp content)))
       (car (assoc (alist-get 'answer content) mcp-server-question-answers
                   (lambda (answer choice) (equal (symbol-name answer) choice))))))))

;;;; Layout

(defun mcp-server-form--heading (question number total)
  "Return the first line of form NUMBER of the TOTAL that put QUESTION."
  (let* ((items (mcp-server-question-items question))
         (start (if (cdr items)
                    (format "%d operations in Emacs, the worst: " (length items))
                  "1 operation in Emacs: "))
         (end (if (> total 1) (format " (part %d of %d)" number total) "")))
    (concat start
            (truncate-string-to-width (mcp-server-question-visible (caaar items))
                                      (- mcp-server-form--columns (length start) (length end))
                                      nil nil "...")
            end)))

(defun mcp-server-form--parts (items)
  "Return the lines of each form for ITEMS, or nil if they are too many.
A line is (ITEM . TEXT).  An item is split only if no form can hold it."
  (let (parts)
    (while (and items (not (length> parts mcp-server-form--max-forms)))
      (let* ((item (pop items))
             (lines (mapcar (lambda (text) (cons item text)) (mcp-server-form--wrap item))))
        (if (and parts (<= (+ (length (car parts)) (length lines)) mcp-server-form--lines))
            (setcar parts (append (car parts) lines))
          (setq parts (nconc (nreverse (seq-partition lines mcp-server-form--lines)) parts)))))
    (unless (length> parts mcp-server-form--max-forms)
      (nreverse parts))))

(defun mcp-server-form--wrap (item)
  "Return the lines that describe ITEM."
  ;; A credential that was broken over two lines would not be recognized.
  (let ((text (mcp-server-question-describe item #'mcp-server-native-redact))
        lines)
    (while (not (string-empty-p text))
      (let* ((full (truncate-string-to-width text (- mcp-server-form--columns 2)))
             (space (and (length< full (length text)) (string-match " [^ ]\\{0,20\\}\\'" full)))
             (line (if space (substring full 0 (1+ space)) full)))
        (push (concat (if lines "  " "- ") line) lines)
        (setq text (substring text (length line)))))
    (nreverse lines)))

(provide 'mcp-server-ask-form)
;;; mcp-server-ask-form.el ends here
