;;; mcp-client-elicit.el --- Put a server's questions to the user  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Elicitation in the minibuffer.  Questions come one at a time, wait for
;; a minibuffer that is in use, and open with a full yes or no, which keys
;; meant for a buffer do not give.  A form is sent only after the user has
;; seen all their answers, and a link goes to a browser outside Emacs.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'url-parse)

(declare-function browse-url-default-browser "browse-url" (url &rest args))
(defvar browse-url-browser-function)
(defvar browse-url-secondary-browser-function)

(defconst mcp-client-elicit--retry-seconds 0.3
  "How long a question waits before it looks at the minibuffer again.")

(defconst mcp-client-elicit--buffer "*MCP form*"
  "The name of the buffer that shows a long question, and the answers.")

(defconst mcp-client-elicit--no-answer "(no answer)"
  "How a field that is left out is shown, and chosen.")

(defconst mcp-client-elicit--formats
  (let ((date "[0-9]\\{4\\}-[01][0-9]-[0-3][0-9]")
        (time "[0-2][0-9]:[0-5][0-9]:[0-6][0-9]\\(?:\\.[0-9]+\\)?"))
    `(("email" "[^@ ]+@[^@ ]+" "An email address")
      ("uri" "[a-zA-Z][-+.a-zA-Z0-9]*:[^ ]+" "A URI, with its scheme")
      ("date" ,date "As in 2025-01-31")
      ("date-time" ,(concat date "T" time "\\(?:Z\\|[-+][0-2][0-9]:[0-5][0-9]\\)")
       "As in 2025-01-31T09:00:00Z")))
  "The formats of text, each as (NAME REGEXP HINT).")

(defvar mcp-client-elicit--asking nil
  "Non-nil while a question is on the screen.")

;;;; Public interface

(defun mcp-client-elicit-in-minibuffer (server params respond)
  "Ask the user the question PARAMS from SERVER, and call RESPOND with the result.
Return a function that withdraws the question."
  (let (timer withdrawn)
    (cl-labels ((try ()
                     (if (or mcp-client-elicit--asking (active-minibuffer-window))
                         (setq timer (run-at-time mcp-client-elicit--retry-seconds nil #'try))
                       (let ((result '(:action "cancel")))
                         (unwind-protect
                             (setq result (mcp-client-elicit--ask server params (lambda () withdrawn)))
                           (when withdrawn
                             (message "MCP server %s stopped waiting, so nothing was sent" server))
                           (funcall respond result))))))
      (setq timer (run-at-time 0 nil #'try)))
    ;; A prompt stays: were it to vanish, what the user is typing would go to their buffer.
    (lambda ()
      (setq withdrawn t)
      (cancel-timer timer))))

;;;; The dialogue

(defun mcp-client-elicit--ask (server params withdrawn-p)
  "Put the question PARAMS from SERVER, and return the result.
Calling WITHDRAWN-P tells whether the server has stopped waiting."
  (let ((mcp-client-elicit--asking t)
        (heading (format "MCP server %s asks: %s" server (plist-get params :message)))
        (url (and (equal (plist-get params :mode) "url") (format "%s" (plist-get params :url)))))
    (unwind-protect
        (condition-case nil
            (let ((inhibit-quit nil))
              (cond ((not (mcp-client-elicit--agree-p heading url)) '(:action "decline"))
                    ((funcall withdrawn-p) '(:action "cancel"))
                    (url (mcp-client-elicit--browse url))
                    (t (mcp-client-elicit--form heading (plist-get params :requestedSchema)))))
          (quit '(:action "cancel")))
      (when-let* ((buffer (get-buffer mcp-client-elicit--buffer)))
        (quit-windows-on buffer)
        (kill-buffer buffer)))))

(defun mcp-client-elicit--agree-p (heading url)
  "Return non-nil if the user will answer HEADING, by opening URL if it is given."
  ;; A tall prompt loses its first lines, which say who asks.
  (let ((brief (truncate-string-to-width (car (split-string heading "\n")) (* 2 (frame-width))
                                         nil nil t)))
    (unless (equal brief heading) (mcp-client-elicit--show heading nil))
    (equal "yes" (mcp-client-elicit--choose
                  (format "%s\n%s?" brief (if url (mcp-client-elicit--offer url) "Answer"))
                  "yes" "no"))))

(defun mcp-client-elicit--choose (question &rest words)
  "Ask QUESTION until the user has typed one of WORDS, and return it.
Many configurations reduce `yes-or-no-p' to a single key."
  (let ((prompt (format "%s (%s or %s) " question (string-join (butlast words) ", ")
                        (car (last words)))))
    (cl-loop thereis (car (member (downcase (string-trim (read-string prompt nil t))) words)))))

;;;; Links

(defun mcp-client-elicit--host (url)
  "Return the host of URL if that is a web address that browsers read alike."
  (and (string-match-p "\\`https?://" url)
       (not (seq-some (lambda (char)
                        (or (eq char ?\\)
                            (memq (get-char-code-property char 'general-category)
                                  '(Cc Cf Zs Zl Zp))))
                      url))
       (let ((host (url-host (url-generic-parse-url url))))
         (and (length> host 0) host))))

(defun mcp-client-elicit--offer (url)
  "Return the words that ask whether to open URL."
  (let ((host (mcp-client-elicit--host url)))
    (concat "Open " url
            (and host (concat ", on " (propertize host 'face 'warning)))
            (and host (string-match-p "[^[:ascii:]]\\|xn--\\|%" host)
                 ", whose letters may imitate another name"))))

(defun mcp-client-elicit--browse (url)
  "Open URL if it is a web address, and return the result for the server."
  (if (not (mcp-client-elicit--host url))
      (progn (message "Not opened, since it is no web address: %s" url)
             '(:action "decline"))
    (unless (mcp-client-elicit--browse-outside url)
      (kill-new url)
      (message "Found no browser outside Emacs; the link is copied for you to open: %s" url))
    '(:action "accept")))

(defun mcp-client-elicit--browse-outside (url)
  "Open URL in the first of the user's browsers that is outside Emacs.
Return nil if there is none.  Such a page takes passwords, which a model
must not be able to read from a buffer."
  (require 'browse-url)
  (require 'eww)
  ;; The default browser falls back on eww, and so may a function of the user's.
  (cl-letf (((symbol-function 'eww) (lambda (&rest _) (error "Not outside Emacs"))))
    (seq-some (lambda (browser)
                (unless (and (symbolp browser)
                             (or (eq (function-get browser 'browse-url-browser-kind) 'internal)
                                 (string-match-p "w3m\\|xwidget" (symbol-name browser))))
                  (ignore-errors (funcall browser url) t)))
              (list browse-url-browser-function browse-url-secondary-browser-function
                    #'browse-url-default-browser))))

;;;; Forms

(cl-defstruct (mcp-client-elicit--field (:constructor mcp-client-elicit--field-make)
                                        (:copier nil))
  "One field of a form, and the user's answer so far."
  key label schema required value)

(defun mcp-client-elicit--fields (schema)
  "Return the fields of the form SCHEMA."
  (cl-loop for (key field) on (plist-get schema :properties) by #'cddr
           for name = (substring (symbol-name key) 1)
           collect (mcp-client-elicit--field-make
                    :key key :schema field :label (format "%s" (or (plist-get field :title) name))
                    :required (seq-contains-p (plist-get schema :required) name))))

(defun mcp-client-elicit--form (heading schema)
  "Have the user fill in and review the form SCHEMA, under HEADING.
Return the result for the server."
  (let ((fields (mcp-client-elicit--fields schema)))
    (mapc #'mcp-client-elicit--fill fields)
    (if (or (null fields) (mcp-client-elicit--review heading fields))
        (list :action "accept"
              :content (mapcan (lambda (field)
                                 (list (mcp-client-elicit--field-key field)
                                       (mcp-client-elicit--field-value field)))
                               fields))
      '(:action "decline"))))

(defun mcp-client-elicit--review (heading fields)
  "Show the answers in FIELDS under HEADING, and let the user change them.
Return non-nil if they are to be sent."
  (let ((numbered (seq-map-indexed
                   (lambda (field index)
                     (cons (format "%d. %s" (1+ index) (mcp-client-elicit--field-label field))
                           field))
                   fields))
        answer)
    (while (progn
             (mcp-client-elicit--show heading numbered)
             (setq answer (mcp-client-elicit--choose "Send these answers?" "yes" "no" "change"))
             (equal answer "change"))
      (when-let* ((chosen (assoc (completing-read "Change: " numbered nil t) numbered)))
        (mcp-client-elicit--fill (cdr chosen))))
    (equal answer "yes")))

(defun mcp-client-elicit--show (heading numbered)
  "Display HEADING, and the answers in NUMBERED, an alist of fields by label."
  (with-current-buffer (get-buffer-create mcp-client-elicit--buffer)
    (special-mode)
    (setq word-wrap t)
    (let ((inhibit-read-only t))
      (erase-buffer)
      (insert heading "\n")
      (pcase-dolist (`(,label . ,field) numbered)
        (insert "\n" (propertize label 'face 'bold) ": "
                (or (mcp-client-elicit--words (mcp-client-elicit--field-value field)
                                              (mcp-client-elicit--field-schema field))
                    (propertize mcp-client-elicit--no-answer 'face 'shadow)))))
    (goto-char (point-min))
    (when-let* ((window (display-buffer (current-buffer) '(display-buffer-at-bottom))))
      (fit-window-to-buffer window)
      ;; A prompt of several lines takes them from this window.
      (window-resize window (window-resizable window 3)))))

(defun mcp-client-elicit--words (value schema)
  "Return VALUE, of a field with SCHEMA, as the user would type it; nil for nil."
  (cond ((null value) nil)
        ((vectorp value) (mapconcat (lambda (item) (mcp-client-elicit--words item schema)) value ","))
        ((car (rassoc value (mcp-client-elicit--choices schema))))
        (t (format "%s" value))))

(defun mcp-client-elicit--fill (field)
  "Read an answer for FIELD until it fits, starting from the one that it has."
  (let* ((schema (mcp-client-elicit--field-schema field))
         (default (car (remq :null (list (plist-get schema :default)))))
         (value (mcp-client-elicit--field-value field))
         (typed (mcp-client-elicit--words value schema))
         (required (mcp-client-elicit--field-required field))
         problem)
    (while (setq value (or (mcp-client-elicit--read
                            (mcp-client-elicit--prompt field default problem)
                            schema typed (mcp-client-elicit--words default schema) required)
                           default)
                 typed nil
                 problem (if value
                             (mcp-client-elicit--problem value schema)
                           (and required "Required"))))
    (setf (mcp-client-elicit--field-value field) value)))

(defun mcp-client-elicit--prompt (field default problem)
  "Return the prompt for FIELD, which has DEFAULT, after an answer with PROBLEM."
  (let* ((schema (mcp-client-elicit--field-schema field))
         (description (plist-get schema :description)))
    (concat (and problem (format "[%s] " problem))
            (mcp-client-elicit--field-label field)
            (and description (format " - %s" description))
            (and default (format " (default %s)" (mcp-client-elicit--words default schema)))
            ": ")))

(defun mcp-client-elicit--read (prompt schema typed default required)
  "Read with PROMPT one value that SCHEMA describes, or nil for no answer.
TYPED is an earlier answer and DEFAULT the server's, each text or nil.
Unless it is REQUIRED, leaving it out is one of the choices."
  (let* ((type (plist-get schema :type))
         ;; With some completion UIs, RET alone takes the first candidate.
         (fallback (or default (unless required mcp-client-elicit--no-answer)))
         (choices (mcp-client-elicit--choices schema))
         (candidates (append choices (unless (or default required) (list (list fallback))))))
    (cl-flet ((chosen (label) (cdr (assoc label choices))))
      (cond ((equal type "array")
             (when-let* ((labels (remove mcp-client-elicit--no-answer
                                         (completing-read-multiple prompt candidates nil
                                                                   (and choices t) typed t fallback))))
               (vconcat (mapcar (lambda (label) (or (chosen label) label)) labels))))
            (choices (chosen (completing-read prompt candidates nil t nil t fallback)))
            (t (let ((text (read-string prompt typed t)))
                 (cond ((string-empty-p text) nil)
                       ((and (member type '("number" "integer"))
                             (string-match-p "\\` *-?[0-9]*\\.?[0-9]+\\(?:e-?[0-9]+\\)? *\\'" text))
                        (string-to-number text))
                       (t text))))))))

(defun mcp-client-elicit--choices (schema)
  "Return the values that SCHEMA allows, as an alist of (LABEL . VALUE)."
  (cond ((equal (plist-get schema :type) "boolean") '(("yes" . t) ("no" . :false)))
        ((plist-get schema :items)
         ;; Commas separate the answers.
         (mapcar (pcase-lambda (`(,label . ,value)) (cons (string-replace "," ";" label) value))
                 (mcp-client-elicit--choices (plist-get schema :items))))
        (t (append (seq-mapn (lambda (label value) (cons (format "%s" label) value))
                             (or (plist-get schema :enumNames) (plist-get schema :enum))
                             (plist-get schema :enum))
                   (mapcar (lambda (option)
                             (cons (format "%s" (or (plist-get option :title)
                                                    (plist-get option :const)))
                                   (plist-get option :const)))
                           (or (plist-get schema :oneOf) (plist-get schema :anyOf)))))))

(defun mcp-client-elicit--problem (value field)
  "Return a few words on why VALUE does not fit FIELD, or nil if it does."
  (pcase-let ((type (plist-get field :type))
              (`(,size ,least ,most ,unit)
               (cond ((numberp value) (list value :minimum :maximum ""))
                     ((stringp value) (list (length value) :minLength :maxLength " characters"))
                     ((vectorp value) (list (length value) :minItems :maxItems " choices")))))
    (setq least (plist-get field least) most (plist-get field most))
    (cond ((and (equal type "integer") (not (integerp value))) "A whole number")
          ((and (equal type "number") (not (numberp value))) "A number")
          ((when-let* (((stringp value))
                       (format (assoc (plist-get field :format) mcp-client-elicit--formats)))
             (unless (string-match-p (concat "\\`" (nth 1 format) "\\'") value)
               (nth 2 format))))
          ((and least (< size least)) (format "At least %s%s" least unit))
          ((and most (> size most)) (format "At most %s%s" most unit)))))

(provide 'mcp-client-elicit)
;;; mcp-client-elicit.el ends here
