;;; mcp-server-tools-code-lsp.el --- Ask a language server without waiting  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; Requests through either client, and the hover and outlines that come of them.

;;; Code:

(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-code)
(require 'mcp-server-policy)
(require 'mcp-server-target)
(require 'mcp-server-tools-code-eglot)
(require 'mcp-server-tools-code-lsp-mode)
(require 'mcp-server-tools-code-server)

;;;; Asking a buffer's language server without waiting

;; The xref and imenu functions of Eglot and lsp-mode block Emacs, and their
;; ElDoc functions answer only for a buffer on display.  So the code tools send
;; the same requests themselves.  This file starts the server that the user's
;; hooks ask for, tells it what has changed on disk, asks, and reads positions.

(defvar-local mcp-server-tools-code-lsp--rejoin nil
  "While the buffer's file is gone, the function that gives it back to its server.")

;;;;; Finding and starting servers

(defun mcp-server-tools-code-lsp-servers ()
  "Return the language servers that manage the current buffer."
  (nconc (mcp-server-tools-code-lsp-eglot-servers) (mcp-server-tools-code-lsp-mode-servers)))

(defun mcp-server-tools-code-lsp-provider (capability)
  "Return a server of the current buffer that has CAPABILITY, or nil."
  (car (mcp-server-tools-code-lsp-providers capability)))

(defun mcp-server-tools-code-lsp-providers (capability)
  "Return the servers of the current buffer that have CAPABILITY."
  (seq-filter (lambda (server)
                (or (mcp-server-tools-code-server-capability server capability)
                    ;; It answers, but says so only to a client that shows hierarchies.
                    (and (eq capability :callHierarchyProvider) (mcp-server-tools-code-lsp-tsserver-p server))))
              (mcp-server-tools-code-lsp-servers)))

(defun mcp-server-tools-code-lsp-project-servers (root)
  "Return (SERVER . BUFFER) for each server that manages a buffer below ROOT."
  (let (servers)
    (dolist (buffer (mcp-server-code-project-buffers root) (nreverse servers))
      (dolist (server (with-current-buffer buffer (mcp-server-tools-code-lsp-servers)))
        (unless (assq server servers) (push (cons server buffer) servers))))))

(defun mcp-server-tools-code-lsp-starting-p ()
  "Return non-nil if a server for the current buffer is still starting."
  (and buffer-file-name
       (or (mcp-server-tools-code-lsp-eglot-starting-p) (mcp-server-tools-code-lsp-mode-starting-p))))

(defun mcp-server-tools-code-lsp-missing-p ()
  "Return non-nil if the user's hooks ask for a server here, and there is none."
  (and buffer-file-name
       (not (or mcp-server-tools-code-lsp--rejoin (mcp-server-tools-code-lsp-servers)
                (mcp-server-tools-code-lsp-starting-p)))
       (or (mcp-server-tools-code-lsp-eglot-wanted-p) (mcp-server-tools-code-lsp-mode-wanted-p))))

(defun mcp-server-tools-code-lsp-start ()
  "Start the server that the current buffer lacks.  Return why that failed, or nil.
The packages wait for the user's next command or look, and a call is neither."
  (mcp-server-tools-code-lsp--rejoin)
  (when (mcp-server-tools-code-lsp-missing-p)
    (condition-case failure
        (with-timeout (mcp-server-code-timeout
                       (unless (mcp-server-tools-code-lsp-starting-p) "it takes no input"))
          (mcp-server-code-environment-call
           (if (mcp-server-tools-code-lsp-mode-wanted-p) #'mcp-server-tools-code-lsp-mode-start
             #'mcp-server-tools-code-lsp-eglot-start))
          ;; Listening starts here, if the project had a server.
          (ignore (mcp-server-tools-code-lsp-servers)))
      (error (error-message-string failure)))))

(defun mcp-server-tools-code-lsp-when-started (then)
  "Answer as THEN does, once the current buffer has the server that it should."
  (let ((failure (mcp-server-tools-code-lsp-start)))
    (mcp-server-code-wait
     (+ (float-time) mcp-server-code-timeout)
     (lambda () (not (mcp-server-tools-code-lsp-starting-p)))
     (lambda ()
       (cond ((mcp-server-tools-code-lsp-servers) (funcall then))
             ((mcp-server-tools-code-lsp-starting-p)
              (mcp-server-code-timed-out "the language server, which is starting,"))
             ((mcp-server-tools-code-lsp-missing-p)
              (mcp-server-fail "%s" (mcp-server-tools-code-lsp-not-started failure)))
             (t (funcall then)))))))

(defun mcp-server-tools-code-lsp-not-started (failure)
  "Return the text for a server that is not running, with FAILURE if known."
  (format "The language server of %s did not start, or has stopped%s. Ask the user to try M-x %s."
          (buffer-name) (if failure (concat ": " (string-remove-suffix "." failure)) "")
          (if (mcp-server-tools-code-lsp-mode-wanted-p) "lsp" "eglot")))

;;;;; Telling a server what has changed

(defun mcp-server-tools-code-lsp-update (buffers root &optional stamps)
  "Tell the servers of BUFFERS what has changed in the project at ROOT.
STAMPS is the value of `mcp-server-code-project-stamps', if that is at hand.
A package's own watches come too late for a call, and miss new directories."
  (mcp-server-tools-code-lsp-gather buffers root)
  (let (told)
    (dolist (buffer buffers)
      (with-current-buffer buffer
        (dolist (server (mcp-server-tools-code-lsp-servers))
          (unless (memq server told)
            (push server told)
            (mcp-server-tools-code-lsp--update server root
                                               (or stamps
                                                   (setq stamps (mcp-server-code-project-stamps root))))))))))

(defun mcp-server-tools-code-lsp-gather (buffers root)
  "Have the servers of BUFFERS manage the buffers below ROOT that they should.
With `lsp-deferred', a server knows nothing of a draft that is out of sight."
  (let ((modes (mapcar (lambda (buffer)
                         (with-current-buffer buffer (and (mcp-server-tools-code-lsp-servers) major-mode)))
                       buffers)))
    (dolist (buffer (mcp-server-code-project-buffers root))
      (with-current-buffer buffer
        (mcp-server-tools-code-lsp--rejoin)
        (when (and (or (buffer-modified-p) (memq major-mode modes))
                   (not (mcp-server-tools-code-lsp-servers)) (mcp-server-tools-code-lsp-mode-wanted-p))
          (mcp-server-tools-code-lsp-start))))))

(defun mcp-server-tools-code-lsp--update (server root stamps)
  "Tell SERVER, the current buffer's, how STAMPS differ from ROOT's last ones."
  (pcase-let* ((`(,old . ,old-drafts)
                (alist-get root (mcp-server-tools-code-server-snapshots server) nil nil #'equal))
               (drafts (mcp-server-tools-code-lsp--drafts server))
               (on-disk (cond (old (mcp-server-tools-code-lsp--differences old stamps))
                              ;; Nothing has watched these since the server started.
                              ((file-remote-p root)
                               (mapcar (lambda (file) (cons file 2)) (hash-table-keys stamps)))))
               (gone (seq-filter (lambda (buffer)
                                   (and (not (gethash (buffer-file-name buffer) stamps))
                                        (mcp-server-tools-code-lsp--gone-p buffer)))
                                 (mcp-server-tools-code-server-buffers server)))
               (changes (mcp-server-tools-code-server-changes server))
               (now (float-time)))
    (dolist (buffer gone) (setf (alist-get (buffer-file-name buffer) on-disk nil nil #'equal) 3))
    (dolist (change (append on-disk (and old (mcp-server-tools-code-lsp--differences old-drafts drafts))))
      (puthash (car change) now changes))
    (mcp-server-tools-code-lsp-talk
     server
     (lambda ()
       (when on-disk
         (mcp-server-tools-code-lsp--notify-files
          server root
          (append (and old
                       (mcp-server-tools-code-lsp--differences (mcp-server-tools-code-lsp--directories root old)
                                                               (mcp-server-tools-code-lsp--directories
                                                                root stamps)))
                  on-disk)
          gone))
       ;; When a file is opened with another text, it leaves the importers as they were.
       (when (mcp-server-tools-code-server-named-p server "pyright")
         (dolist (buffer (mcp-server-tools-code-server-buffers server))
           (with-current-buffer buffer
             (when (eql (gethash buffer-file-name changes) now)
               (mcp-server-tools-code-server-flush server)
               (mcp-server-tools-code-server-resend server)))))))
    (setf (alist-get root (mcp-server-tools-code-server-snapshots server) nil nil #'equal)
          (cons stamps drafts))))

(defun mcp-server-tools-code-lsp--notify-files (server root changes gone)
  "Tell SERVER of the CHANGES below ROOT, and that the buffers GONE are closed."
  ;; For a remote file, the packages would ask the host about each name.
  (let* ((base (file-name-as-directory (mcp-server-tools-code-server-uri server root)))
         (uri (lambda (file)
                (if (string-prefix-p root file)
                    (concat base
                            (mapconcat #'url-hexify-string
                                       (split-string (substring file (length root)) "/") "/"))
                  (mcp-server-tools-code-server-uri server file))))
         (events (mapcar (lambda (change) (list :uri (funcall uri (car change)) :type (cdr change))) changes)))
    (dolist (buffer gone) (with-current-buffer buffer (mcp-server-tools-code-lsp--leave server)))
    (mcp-server-tools-code-server-notify server
                                         :workspace/didChangeWatchedFiles (list :changes (vconcat events)))
    ;; tsserver ignores that, and its own look for a new or missing module may take seconds.
    (when (and (mcp-server-tools-code-lsp-tsserver-p server)
               (seq-some (lambda (change) (memq (cdr change) '(1 3))) changes))
      (mcp-server-tools-code-server-request
       server :workspace/executeCommand
       '( :command "typescript.tsserverRequest"
          :arguments ["reloadProjects" (:all t) (:expectsResult :json-false)])
       mcp-server-code-timeout #'ignore))
    (mcp-server-tools-code-lsp--pretend-save server)))

(defun mcp-server-tools-code-lsp-tsserver-p (server)
  "Return non-nil if SERVER passes requests on to TypeScript's tsserver."
  (mcp-server-tools-code-lsp-command-p server "typescript.tsserverRequest"))

(defun mcp-server-tools-code-lsp-command-p (server command)
  "Return non-nil if SERVER says that it has COMMAND."
  (seq-contains-p (plist-get (mcp-server-tools-code-server-capability server :executeCommandProvider) :commands)
                  command))

(defun mcp-server-tools-code-lsp--gone-p (buffer)
  "Return non-nil if the file of BUFFER has been moved or deleted."
  (let ((remote-file-name-inhibit-cache t))
    (mcp-server-target-deleted-p buffer)))

(defun mcp-server-tools-code-lsp-left-p ()
  "Return non-nil if the buffer was taken from its server because its file is gone."
  (and mcp-server-tools-code-lsp--rejoin t))

(defun mcp-server-tools-code-lsp--drafts (server)
  "Return a table of the ticks of SERVER's buffers with unsaved text, by file."
  (let ((drafts (make-hash-table :test #'equal)))
    (dolist (buffer (seq-filter #'buffer-modified-p (mcp-server-tools-code-server-buffers server)) drafts)
      (puthash (buffer-file-name buffer) (buffer-chars-modified-tick buffer) drafts))))

(defun mcp-server-tools-code-lsp--directories (root stamps)
  "Return a table of the directories below ROOT that hold the files in STAMPS."
  (let ((directories (make-hash-table :test #'equal)))
    (dolist (name (hash-table-keys stamps) directories)
      (while (and (setq name (substring name 0 (string-match-p "/[^/]*\\'" name)))
                  (length> name (length root))
                  (not (gethash name directories)))
        (puthash name t directories)))))

(defun mcp-server-tools-code-lsp--differences (old new)
  "Return (FILE . TYPE) for each file that differs in the tables OLD and NEW.
TYPE is the protocol's number for created, changed or deleted."
  (let (differences)
    (maphash (lambda (file stamp)
               (let ((was (gethash file old)))
                 (unless (equal was stamp) (push (cons file (if was 2 1)) differences))))
             new)
    (maphash (lambda (file _) (unless (gethash file new) (push (cons file 3) differences))) old)
    differences))

(defun mcp-server-tools-code-lsp--pretend-save (server)
  "Tell SERVER that a file was saved, which has clangd or rust-analyzer look again."
  (when-let* ((sync (mcp-server-tools-code-server-capability server :textDocumentSync))
              ((and (consp sync) (plist-member sync :save)))
              (saved (seq-find (lambda (buffer) (not (buffer-modified-p buffer)))
                               (mcp-server-tools-code-server-buffers server))))
    (mcp-server-with-buffer saved
      (mcp-server-tools-code-server-flush server)
      (mcp-server-tools-code-server-notify server :textDocument/didSave
                                           `(,@(mcp-server-tools-code-lsp-document
                                                server) :text ,(buffer-string))))))

(defun mcp-server-tools-code-lsp--leave (server)
  "Take the current buffer from SERVER, until its file is back.
A server takes an open file to exist, and so would miss a broken import."
  (setq mcp-server-tools-code-lsp--rejoin (mcp-server-tools-code-server-leave server))
  (add-hook 'after-save-hook #'mcp-server-tools-code-lsp--rejoin nil t)
  (add-hook 'after-revert-hook #'mcp-server-tools-code-lsp--rejoin nil t))

(defun mcp-server-tools-code-lsp--rejoin ()
  "Give the current buffer back to its server, if its file is back."
  (when-let* ((rejoin mcp-server-tools-code-lsp--rejoin)
              ((not (mcp-server-tools-code-lsp--gone-p (current-buffer)))))
    (setq mcp-server-tools-code-lsp--rejoin nil)
    (remove-hook 'after-save-hook #'mcp-server-tools-code-lsp--rejoin t)
    (remove-hook 'after-revert-hook #'mcp-server-tools-code-lsp--rejoin t)
    (funcall rejoin)))

;;;;; Asking

(defun mcp-server-tools-code-lsp-talk (server function)
  "Call FUNCTION, which writes to SERVER, for a limited time.
Writing to a full pipe holds Emacs, so for a while after a timeout this fails."
  (when (< (float-time) (mcp-server-tools-code-server-stalled-until server))
    (mcp-server-code-timed-out "the language server"))
  (with-timeout (mcp-server-code-timeout
                 (setf (mcp-server-tools-code-server-stalled-until server)
                       (+ (float-time) (* 4 mcp-server-code-timeout)))
                 (mcp-server-code-timed-out "the language server"))
    (funcall function)))

(defun mcp-server-tools-code-lsp-flush (server)
  "Send SERVER the edits that it lacks, in all its buffers."
  (mcp-server-tools-code-lsp-talk
   server
   (lambda ()
     (dolist (buffer (mcp-server-tools-code-server-buffers server))
       (mcp-server-with-buffer buffer (mcp-server-tools-code-server-flush server))))))

(defun mcp-server-tools-code-lsp-send (server method parameters seconds callback)
  "Ask SERVER METHOD with PARAMETERS, without waiting long for a full pipe.
SECONDS and CALLBACK are as for `mcp-server-tools-code-server-request'."
  (unless (memq server (mcp-server-tools-code-lsp-servers))
    (mcp-server-fail "%s" (mcp-server-tools-code-lsp-not-started nil)))
  (mcp-server-tools-code-lsp-talk server
                                  (lambda ()
                                    (mcp-server-tools-code-server-request server method parameters
                                                                          seconds callback))))

(defun mcp-server-tools-code-lsp-request (server method parameters then &optional refused deadline)
  "Ask SERVER METHOD with PARAMETERS, and later call THEN with the result.
THEN runs in the current buffer, and its value answers the current call.  So
does REFUSED, if given, with the server's error.  Until DEADLINE, a request
that a change has overtaken is sent again."
  (let ((continue (mcp-server-code-continuation))
        (deadline (or deadline (+ (float-time) mcp-server-code-timeout))))
    (mcp-server-tools-code-lsp-flush server)
    (mcp-server-tools-code-lsp-send
     server method parameters mcp-server-code-timeout
     (lambda (outcome value)
       (pcase-exhaustive outcome
         ('result (funcall continue then value))
         ((and 'error
               (guard (and (mcp-server-tools-code-lsp-overtaken-p (plist-get value :code))
                           (< (float-time) deadline))))
          (run-at-time 0.1 nil continue #'mcp-server-tools-code-lsp-request server method parameters
                       then refused deadline))
         ('error (funcall continue (or refused #'mcp-server-tools-code-lsp-fail) value))
         ('timeout (funcall continue #'mcp-server-code-timed-out "the language server")))))))

(defun mcp-server-tools-code-lsp-fail (error)
  "Fail with a language server's ERROR."
  (mcp-server-fail (if (eql (plist-get error :code) -32601)
                       "This language server cannot do that. It says: %s"
                     "The language server says: %s")
                   (plist-get error :message)))

(defun mcp-server-tools-code-lsp-gather-results (ask items then &optional results)
  "Answer as THEN does, given a list of the result for each of ITEMS.
ASK gets an item, and a function to continue with its result.  RESULTS are
those so far, reversed."
  (if items
      (funcall ask (car items)
               (lambda (result)
                 (mcp-server-tools-code-lsp-gather-results ask (cdr items) then (cons result results))))
    (funcall then (reverse results))))

(defun mcp-server-tools-code-lsp-overtaken-p (code)
  "Return non-nil if the error CODE says that a change has overtaken a request."
  (memq code '(-32800 -32801 -32802)))

(defun mcp-server-tools-code-lsp-request-indexed (server method parameters then)
  "Ask SERVER for a METHOD that needs its index, as for any other.
If that is being built, wait a while, and ask with PARAMETERS again before
calling THEN."
  (let ((ask (lambda (_) (mcp-server-tools-code-lsp--request-when-idle server method parameters then))))
    (if (mcp-server-tools-code-lsp-tsserver-p server)
        ;; While it loads a project, it answers most requests from the open files alone.
        (mcp-server-tools-code-lsp-request
         server :workspace/executeCommand
         `( :command "typescript.tsserverRequest"
            :arguments ["projectInfo" ( :file ,(mcp-server-tools-code-server-uri server)
                                        :needFileNameList :json-false)])
         ask ask)
      (funcall ask nil))))

(defun mcp-server-tools-code-lsp--request-when-idle (server method parameters then)
  "Ask SERVER METHOD with PARAMETERS for THEN, and again if it was at work."
  (let ((deadline (+ (float-time) mcp-server-code-timeout))
        (busy (mcp-server-tools-code-server-busy-p server)))
    ;; A new server starts on its index only when it has read the first file.
    (mcp-server-tools-code-lsp-request
     server method parameters
     (lambda (result)
       (if (or busy (mcp-server-tools-code-server-busy-p server))
           (mcp-server-code-wait deadline (lambda () (not (mcp-server-tools-code-server-busy-p server)))
                                 (lambda () (mcp-server-tools-code-lsp-request server method parameters then)))
         (funcall then result))))))

(defun mcp-server-tools-code-lsp-unseen (server files)
  "Return those FILES that are not open in SERVER, which may never have read them."
  (let ((buffers (mcp-server-tools-code-server-buffers server)))
    (seq-remove (lambda (file) (memq (find-buffer-visiting file) buffers)) files)))

(defun mcp-server-tools-code-lsp-unconfirmable ()
  "Return a sentence if a server's answer cannot be compared with the files."
  (when-let* ((reason (mcp-server-code-project-unsearchable (mcp-server-code-project-root default-directory))))
    (format "Closed files were not searched for uses that the language server misses, since %s." reason)))

;;;;; The protocol's values

(defun mcp-server-tools-code-lsp-document (server)
  "Return the parameters that name the current buffer to SERVER."
  (list :textDocument (list :uri (mcp-server-tools-code-server-uri server))))

(defun mcp-server-tools-code-lsp-at (server position)
  "Return the parameters that name POSITION in the current buffer to SERVER."
  `(,@(mcp-server-tools-code-lsp-document server) :position ,(mcp-server-tools-code-lsp-place server position)))

(defun mcp-server-tools-code-lsp-place (server position)
  "Return POSITION in the current buffer as SERVER's line and character."
  (pcase-let ((`(,line . ,column) (mcp-server-target-line-column position)))
    (list :line (1- line)
          :character (apply #'+ (mapcar (mcp-server-tools-code-lsp--units
                                         (mcp-server-tools-code-lsp-encoding server))
                                        (buffer-substring-no-properties (- position column) position))))))

(defun mcp-server-tools-code-lsp-file (server uri)
  "Return the file that SERVER means by URI, a string or a keyword, or nil."
  (let ((uri (if (keywordp uri) (substring (symbol-name uri) 1) uri)))
    (and (string-prefix-p "file:" uri) (mcp-server-tools-code-server-file server uri))))

(defun mcp-server-tools-code-lsp-places (server locations)
  "Return SERVER's LOCATIONS, one or a vector, as (FILE LINE CHARACTER).
CHARACTER is for the function that `mcp-server-tools-code-lsp-mover' returns."
  (let ((files (make-hash-table :test #'equal)))
    (seq-mapcat (lambda (location)
                  (let* ((start (plist-get (or (plist-get location :targetSelectionRange)
                                               (plist-get location :range))
                                           :start))
                         (uri (or (plist-get location :targetUri) (plist-get location :uri)))
                         (file (or (gethash uri files)
                                   (puthash uri (mcp-server-tools-code-lsp-file server uri) files))))
                    (and file start
                         (list (list file (1+ (plist-get start :line)) (plist-get start :character))))))
                (if (consp locations) (list locations) locations))))

(defun mcp-server-tools-code-lsp-encoding (server)
  "Return the name of the units in which SERVER counts columns, or nil for UTF-16."
  (mcp-server-tools-code-server-capability server :positionEncoding))

(defun mcp-server-tools-code-lsp-mover (encoding)
  "Return a function that moves along a line by a count of units of ENCODING."
  (let ((units (mcp-server-tools-code-lsp--units encoding)))
    (lambda (count)
      (while (and (> count 0) (not (eolp)))
        (setq count (- count (funcall units (char-after))))
        (forward-char)))))

(defun mcp-server-tools-code-lsp-position (place move)
  "Return the position of PLACE, a line and a character, to which MOVE goes."
  (save-excursion
    (goto-char (point-min))
    (forward-line (plist-get place :line))
    (funcall move (plist-get place :character))
    (point)))

(defun mcp-server-tools-code-lsp-go (server line character)
  "Go to LINE, counted from 1, and CHARACTER as SERVER counts it."
  (goto-char (mcp-server-tools-code-lsp-position
              (list :line (1- line) :character character)
              (mcp-server-tools-code-lsp-mover (mcp-server-tools-code-lsp-encoding server)))))

(defun mcp-server-tools-code-lsp-locator (encoding)
  "Return a function from a place in ENCODING to its position in this buffer.
It is quick for places that are near each other.  The text must not change."
  (let ((move (mcp-server-tools-code-lsp-mover encoding))
        (line 0)
        (start (point-min)))
    (lambda (place)
      (save-excursion
        (goto-char start)
        (if (not (and (zerop (forward-line (- (plist-get place :line) line))) (bolp)))
            (point-max)
          (setq line (plist-get place :line) start (point))
          (funcall move (plist-get place :character))
          (point))))))

(defun mcp-server-tools-code-lsp--units (encoding)
  "Return a function from a character to its length in ENCODING."
  (pcase encoding
    ("utf-32" (lambda (_) 1))
    ("utf-8" (lambda (character) (string-bytes (string character))))
    (_ (lambda (character) (if (<= #x10000 character #x10ffff) 2 1)))))

;;;; Hover and outlines from a language server

;; Each public function works in the current buffer, and answers the current
;; call when the buffer's language server has answered.

(defconst mcp-server-tools-code-lsp--kinds
  [ nil "file" "module" "namespace" "package" "class" "method" "property" "field" "constructor" "enum"
    "interface"
    "function" "variable" "constant" "string" "number" "boolean" "array" "object" "key" "null" "enum-member" "struct"
    "event" "operator" "type-parameter"]
  "The protocol's kinds of symbol, by number.")

;;;;; Hover

(defun mcp-server-tools-code-lsp-hover (server position)
  "Answer with SERVER's type and documentation of the symbol at POSITION."
  (let* ((parameters (mcp-server-tools-code-lsp-at server position))
         (hover (lambda (definitions)
                  ;; Hover quotes the definition.
                  (pcase-dolist (`(,file) (mcp-server-tools-code-lsp-places server definitions))
                    (when (mcp-server-policy-sensitive-file-p file) (mcp-server-policy-check-file file 'read)))
                  (mcp-server-tools-code-lsp-request server :textDocument/hover parameters
                                                     #'mcp-server-tools-code-lsp--hover-text))))
    (if (mcp-server-tools-code-server-capability server :definitionProvider)
        (mcp-server-tools-code-lsp-request server :textDocument/definition parameters hover)
      (funcall hover nil))))

(defun mcp-server-tools-code-lsp--hover-text (hover)
  "Return the text of the server's HOVER."
  (let* ((contents (plist-get hover :contents))
         (text (string-trim (mapconcat (lambda (part) (if (stringp part) part (plist-get part :value)))
                                       (if (vectorp contents) contents (list contents)) "\n\n"))))
    (if (string-empty-p text) "The language server has nothing to say about this place." text)))

;;;;; Outlines

(defun mcp-server-tools-code-lsp-outline (server then &optional refused)
  "Answer with what THEN makes of SERVER's outline, a vector of plists.
Each has the server's own :range too.  REFUSED gets the server's error."
  (mcp-server-tools-code-lsp-request server
                                     :textDocument/documentSymbol (mcp-server-tools-code-lsp-document server)
                                     (lambda (symbols)
                                       (funcall then (mcp-server-tools-code-lsp--tree symbols)))
                                     refused))

(defun mcp-server-tools-code-lsp--tree (symbols)
  "Return the outline for the server's SYMBOLS, which may be nested or flat."
  (let ((sorted (mcp-server-tools-code-lsp--sorted symbols)))
    (vconcat (mapcar #'mcp-server-tools-code-lsp--entry
                     (if (plist-get (car sorted) :location) (mcp-server-tools-code-lsp--nest sorted) sorted)))))

(defun mcp-server-tools-code-lsp--place (symbol end)
  "Return a number that sorts END, :start or :end, of SYMBOL."
  (let ((place (plist-get (plist-get (or (plist-get symbol :location) symbol) :range) end)))
    (+ (ash (plist-get place :line) 32) (plist-get place :character))))

(defun mcp-server-tools-code-lsp--sorted (symbols)
  "Return a list of SYMBOLS in the order of the text."
  (seq-sort-by (lambda (symbol) (mcp-server-tools-code-lsp--place symbol :start)) #'< (append symbols nil)))

(defun mcp-server-tools-code-lsp--nest (symbols)
  "Return the sorted, flat SYMBOLS with each among the children of what holds it."
  (let (outline)
    (while symbols
      (let ((parent (pop symbols))
            children)
        (while (and symbols (< (mcp-server-tools-code-lsp--place parent :start)
                               (mcp-server-tools-code-lsp--place (car symbols) :start)
                               (mcp-server-tools-code-lsp--place parent :end)))
          (push (pop symbols) children))
        (push `(:children ,(mcp-server-tools-code-lsp--nest (nreverse children)) ,@parent) outline)))
    (nreverse outline)))

(defun mcp-server-tools-code-lsp-kind (symbol)
  "Return the name of the kind of SYMBOL, or nil."
  (let ((kind (plist-get symbol :kind)))
    (and (< kind (length mcp-server-tools-code-lsp--kinds)) (aref mcp-server-tools-code-lsp--kinds kind))))

(defun mcp-server-tools-code-lsp--entry (symbol)
  "Return the outline's entry for the server's SYMBOL."
  (let ((range (plist-get (or (plist-get symbol :location) symbol) :range))
        (detail (plist-get symbol :detail))
        (children (mcp-server-tools-code-lsp--members symbol)))
    (list :name (plist-get symbol :name)
          :kind (mcp-server-tools-code-lsp-kind symbol)
          :detail (and (not (equal detail "")) detail)
          :line (1+ (plist-get (plist-get (or (plist-get symbol :selectionRange) range) :start) :line))
          :end_line (1+ (plist-get (plist-get range :end) :line))
          :range range
          :children (and children (vconcat (mapcar #'mcp-server-tools-code-lsp--entry children))))))

(defun mcp-server-tools-code-lsp--members (symbol)
  "Return the children of SYMBOL in order, but for its parameters and locals."
  (let* ((children (mcp-server-tools-code-lsp--sorted (plist-get symbol :children)))
         (is (lambda (kinds) (lambda (each) (member (mcp-server-tools-code-lsp-kind each) kinds))))
         (value-p (funcall is '("variable" "constant")))
         (function-p (funcall is '("function" "method" "constructor" "operator")))
         (type-p (funcall is '("class" "enum" "interface" "struct"))))
    (if (or (funcall function-p symbol)
            ;; A value that has variables of its own is a function, as in `const f = () => {...}'.
            (and (or (funcall value-p symbol) (funcall (funcall is '("property")) symbol))
                 (seq-some value-p children)))
        (seq-filter (lambda (child)
                      (and (or (funcall function-p child) (funcall type-p child))
                           (not (string-match-p "\\`<.*>\\'\\|() callback\\'" (plist-get child :name)))))
                    children)
      (seq-remove (funcall is '("type-parameter")) children))))

(provide 'mcp-server-tools-code-lsp)
;;; mcp-server-tools-code-lsp.el ends here
