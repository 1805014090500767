;;; mcp-server-follow.el --- Follow what other programs write to the clients' projects  -*- lexical-binding: t; -*-

;; SPDX-License-Identifier: GPL-3.0-or-later

;;; Commentary:

;; While a client is connected, the module watches its project and says which
;; files have been written.  Each is followed between calls: its buffer takes the
;; change in, and the record of changes hears of it.
;;
;; The user, a tool or auto-revert may come upon the change a moment sooner.  They
;; then have it followed, instead of asking or reverting.

;;; Code:

(require 'cl-lib)
(require 'seq)
(require 'subr-x)
(require 'mcp-server-base)
(require 'mcp-server-call)
(require 'mcp-server-changes)
(require 'mcp-server-follow-buffer)
(require 'mcp-server-guard-scope)
(require 'mcp-server-policy)
(require 'mcp-server-registry)
(require 'mcp-server-target)
(require 'mcp-server-under-way)
(require 'mcp-server-watchdog)

(mcp-server-declare-module)

(defconst mcp-server-follow--max-open 4000
  "How many open files are followed.  Each may need a watch on its directory.")

(defconst mcp-server-follow--max-expected 200
  "How many writes may be announced and not yet made.")

(defconst mcp-server-follow--expect-seconds 600
  "How long an announced write is waited for.  Its host may be asking the user.")

(defconst mcp-server-follow--sequel-seconds 2
  "How long after an announced write others count as part of it, as a formatter's.")

(defconst mcp-server-follow--patience 1
  "The seconds for which a file that has lost its end is taken to be half written.")

(defconst mcp-server-follow--slice 0.01
  "Seconds of following after which calls and the user's input get their turn.")

(defconst mcp-server-follow--garbage (* 64 1024 1024)
  "The bytes that following one file may allocate between collections.")

(defvar mcp-server-follow--watcher nil "The module's watcher, while there is one.")
(defvar mcp-server-follow--timer nil "The timer that goes on with a flood of writes.")
(defvar mcp-server-follow--problem nil "Why the watcher misses writes, once the user is told.")

(defvar mcp-server-follow--roots nil
  "The true names of the clients' projects, each with a final slash.")

(defvar mcp-server-follow--buffers (make-hash-table :test #'equal)
  "The buffers that are followed, by the true name of their file.")

(defvar-local mcp-server-follow--file nil
  "The true name under which this buffer is followed.")
(put 'mcp-server-follow--file 'permanent-local t)

(defvar mcp-server-follow--expected nil
  "The announced writes, newest first, each as (FILE AGENT DEADLINE MODES).")

(defvar mcp-server-follow--saving nil
  "While the user saves a buffer, (BUFFER . STAMP) with its file's stamp before.")

;;;; Public API

(defun mcp-server-follow-expect (file agent)
  "Note that the host of AGENT, a client's name, is about to write FILE."
  (when-let* (((mcp-server-native-clients))
              (file (mcp-server-follow--true-name file)))
    (mcp-server-follow--start-watcher)
    (mcp-server-native-disk-set-named mcp-server-follow--watcher file t)
    ;; What has happened so far is not this write.
    (mcp-server-follow--now file)
    (let ((earlier mcp-server-follow--expected))
      (setq mcp-server-follow--expected
            (seq-take (cons (list file agent (+ (float-time) mcp-server-follow--expect-seconds)
                                  (file-modes file))
                            (seq-filter (lambda (entry)
                                          (and (not (equal (car entry) file)) (< (float-time) (nth 2 entry))))
                                        earlier))
                      mcp-server-follow--max-expected))
      (dolist (entry (seq-difference earlier mcp-server-follow--expected #'eq))
        (mcp-server-follow--name (car entry))))))

(defun mcp-server-follow-file (file &optional agent)
  "Follow FILE now, taking its change for that of AGENT, a client's name.
Return nil, or what to tell the agent if that conflicts with a draft."
  (when-let* ((file (mcp-server-follow--true-name file)))
    (let ((buffer (mcp-server-follow--buffer file)))
      (mcp-server-follow--now file agent (or buffer (and mcp-server-follow--roots (get-file-buffer file))))
      ;; A write that has to wait is still this agent's.
      (when (and agent (not (and buffer (mcp-server-under-way-replacing-p buffer))))
        (setq mcp-server-follow--expected (assoc-delete-all file mcp-server-follow--expected))
        (mcp-server-follow--name file))
      (when-let* ((entry (assq (or buffer (get-file-buffer file)) mcp-server-follow-conflicts)))
        (mcp-server-follow--describe entry)))))

(defun mcp-server-follow-own (file)
  "Note that Emacs itself has written, moved or deleted FILE, or the files in it."
  (when-let* ((mcp-server-follow--watcher)
              (file (mcp-server-follow--true-name file)))
    (when (or (mcp-server-follow--covers-p file) (assoc file mcp-server-follow--expected))
      (mcp-server-native-disk-accept mcp-server-follow--watcher file))
    (when-let* ((buffer (mcp-server-follow--buffer file))
                ((buffer-modified-p buffer)))
      (with-current-buffer buffer (mcp-server-follow-buffer-keep-base)))))

(defun mcp-server-follow-root (directory)
  "Return the project of a client that works in DIRECTORY, or nil if remote.
With no DIRECTORY, any file may be its business."
  (when-let* ((directory (mcp-server-policy-local-directory (or directory "/")))
              (name (file-name-as-directory (mcp-server-policy-true-name directory))))
    (let ((repository (ignore-errors (locate-dominating-file name ".git"))))
      ;; A repository of dotfiles does not make a project of all that the user has.
      (if (and repository (not (mcp-server-policy-too-wide-p (expand-file-name repository))))
          (expand-file-name repository)
        name))))

;;;; Following one file

(defun mcp-server-follow--now (file &optional agent buffer patient)
  "Follow the true name FILE in BUFFER, by default its own, as AGENT's change.
If PATIENT, wait for the rest of a file that has just lost its end.
Return nil if BUFFER is not one that can follow, or has yet to."
  (let* ((mcp-server-guard-scope nil)
         (mcp-server-current-call nil)
         (gc-cons-threshold (max gc-cons-threshold mcp-server-follow--garbage))
         (buffer (or buffer (mcp-server-follow--buffer file)))
         (in-conflict (assq buffer mcp-server-follow-conflicts))
         (outcome (if buffer
                      (with-current-buffer buffer (save-match-data (mcp-server-follow--take-in file patient)))
                    'unfit)))
    (if (or (eq outcome 'later)
            (and patient (not buffer) (mcp-server-native-disk-writing-p mcp-server-follow--watcher file)))
        (mcp-server-native-disk-remind mcp-server-follow--watcher file 250)
      (let ((rewrite (mcp-server-native-disk-exchange mcp-server-follow--watcher file)))
        ;; The write that caused a conflict was reported then.
        (when (or rewrite (and (stringp outcome) (not in-conflict)))
          (with-demoted-errors "MCP server: cannot record a change: %S"
            (save-match-data (mcp-server-follow--report file agent rewrite buffer outcome in-conflict))))))
    (not (memq outcome '(unfit later)))))

(defun mcp-server-follow--take-in (file patient)
  "Have the current buffer follow FILE, and be PATIENT with half a file.
Return what `mcp-server-follow-buffer-take-in' does, or `unfit'.  Return t
in place of a text that must not be kept."
  (condition-case failure
      (cond
       ((not (mcp-server-follow-buffer-stale-p))
        (mcp-server-follow-buffer-end-conflict)
        (when (buffer-modified-p) (mcp-server-follow-buffer-keep-base))
        nil)
       ((not (mcp-server-follow--fit-p file)) 'unfit)
       ((mcp-server-under-way-replacing-p (current-buffer)) 'later)
       ;; The file may come back.
       ((file-directory-p file) nil)
       (t (let* ((secret (mcp-server-policy-withheld-spans))
                 (age (float-time (time-since (car (mcp-server-follow-buffer-stamp)))))
                 (outcome (mcp-server-follow-buffer-take-in
                           (or (and patient (< (abs age) mcp-server-follow--patience))
                               (mcp-server-native-disk-writing-p mcp-server-follow--watcher file)))))
            (or (and secret (stringp outcome)) outcome))))
    (file-missing nil)
    (error
     (message "MCP: %s cannot follow its file: %s" (buffer-name) (error-message-string failure))
     (mcp-server-follow--release)
     'unfit)))

(defun mcp-server-follow--fit-p (file)
  "Return non-nil if the current buffer can follow FILE.
A link to some other file may have taken its name."
  (and (mcp-server-follow-buffer-fit-p)
       (equal file (mcp-server-policy-true-name buffer-file-name))
       (equal file (expand-file-name (or buffer-file-truename buffer-file-name)))))

(defun mcp-server-follow--report (file agent rewrite buffer before late)
  "Tell the record that AGENT, or whoever was expected, has written FILE.
REWRITE has its bytes before and after.  If the module has not kept those,
BEFORE is the text that BUFFER had until it took the change in.  LATE says
that it has taken in earlier writes with it, which were in conflict."
  (pcase-let* ((entry (assoc file mcp-server-follow--expected))
               (`(,_ ,expected ,deadline ,modes) entry)
               (agent (or agent (and entry (< (float-time) deadline) expected))))
    (when entry
      (cl-callf min (nth 2 entry) (+ (float-time) mcp-server-follow--sequel-seconds)))
    (cond
     ((or (mcp-server-policy-sensitive-file-p file)
          (string-prefix-p (concat (mcp-server-policy-true-name (mcp-server-state-file "")) "/") file)))
     ((not rewrite)
      (mcp-server-changes-note-disk file before (mcp-server-buffer-text buffer) agent))
     ;; Only the draft's own texts tell the write from what is typed in it later.
     ((and (stringp before) (not late) (car rewrite) (cdr rewrite) (buffer-modified-p buffer))
      (mcp-server-changes-note-disk file before (mcp-server-buffer-text buffer) agent nil modes))
     (t (pcase-let ((`(,old . ,coding) (mcp-server-follow--decode (car rewrite) file buffer)))
          (mcp-server-changes-note-disk file old (car (mcp-server-follow--decode (cdr rewrite) file buffer))
                                        agent coding modes))
        (when (and buffer (not (cdr rewrite)) (get-buffer-window buffer 'visible))
          (message "MCP: %s was deleted; its buffer keeps the text" (abbreviate-file-name file)))))))

(defun mcp-server-follow--decode (bytes file buffer)
  "Return (TEXT . CODING) for BYTES as FILE or its BUFFER is read, or nil for nil."
  (when bytes
    (let ((coding (or (and buffer (car-safe (buffer-local-value 'buffer-file-coding-system-explicit buffer)))
                      (with-temp-buffer
                        (set-buffer-multibyte nil)
                        (save-excursion (insert bytes))
                        (ignore-errors (set-auto-coding file (buffer-size))))
                      'undecided))
          (last-coding-system-used nil))
      (cons (decode-coding-string bytes coding) last-coding-system-used))))

;;;; The watcher's news

(defun mcp-server-follow--hear ()
  "Follow the files that have been written, for one slice of time."
  (unless mcp-server-follow--timer
    (let ((deadline (+ (float-time) mcp-server-follow--slice)) file)
      (while (and (< (float-time) deadline)
                  (setq file (mcp-server-native-disk-next mcp-server-follow--watcher)))
        (if (and mcp-server-follow--saving (eq (car mcp-server-follow--saving) (mcp-server-follow--buffer file)))
            ;; A formatter that is being waited for would write over the merge.
            (mcp-server-native-disk-remind mcp-server-follow--watcher file 250)
          (with-demoted-errors "MCP server: cannot follow a file: %S"
            (mcp-server-watchdog-run (lambda () (mcp-server-follow--now file nil nil t))))))
      (if file
          (setq mcp-server-follow--timer (run-at-time 0.001 nil #'mcp-server-follow--go-on))
        (mcp-server-follow--tell-problem)))))

(defun mcp-server-follow--go-on ()
  "Have the next slice of files followed, once no call is running."
  (setq mcp-server-follow--timer nil)
  (mcp-server-call-later #'mcp-server-follow--hear))

(defun mcp-server-follow--tell-problem ()
  "Tell the user once if the system does not let everything be watched."
  (when-let* (((not mcp-server-follow--problem))
              (problem (car (mcp-server-native-disk-status mcp-server-follow--watcher))))
    (setq mcp-server-follow--problem problem)
    (display-warning 'mcp-server (format "Some changes on disk will be followed only when a file is used: \
%s.  On Linux, raise the sysctl fs.inotify.max_user_watches or max_user_instances" problem))))

;;;; Those who come sooner than the watcher

(defun mcp-server-follow--for-tool (buffer)
  "Follow the file of BUFFER for a tool, and return nil if that cannot be done."
  (when-let* ((file (mcp-server-follow--true-name (buffer-file-name buffer))))
    (mcp-server-follow--now file nil buffer)))

(defun mcp-server-follow--followed-p ()
  "Return non-nil if the watcher will have the current buffer follow its file."
  (and mcp-server-follow--file (not mcp-server-follow--problem)
       (mcp-server-follow--fit-p mcp-server-follow--file)))

(defun mcp-server-follow--leave-to-watcher (stale)
  "Return STALE, auto-revert's verdict, unless this buffer will follow anyway.
The system tells nothing of a network disk, where that verdict is the news."
  (if (and stale (mcp-server-follow--followed-p))
      (ignore (mcp-server-native-disk-remind mcp-server-follow--watcher mcp-server-follow--file 20))
    stale))

(defun mcp-server-follow--let-user-type (file)
  "Return non-nil if the current buffer may become a draft though FILE has changed."
  (with-current-buffer (mcp-server-target-base (current-buffer))
    (when (and (not (buffer-modified-p))
               (mcp-server-follow--followed-p)
               (equal (mcp-server-follow--true-name file) mcp-server-follow--file)
               (mcp-server-follow-buffer-keep-base))
      (mcp-server-native-disk-remind mcp-server-follow--watcher mcp-server-follow--file 20)
      t)))

(defun mcp-server-follow--after-edit ()
  "Look again at the conflicts of a buffer if this one, being killed, edits it."
  (when-let* ((start (mcp-server-under-way-edit-start))
              (source (marker-buffer start))
              (entry (assq (mcp-server-target-base source) mcp-server-follow-conflicts))
              (file (buffer-local-value 'mcp-server-follow--file (car entry))))
    (setf (mcp-server-follow-conflict-tick (cdr entry)) nil)
    (mcp-server-native-disk-remind mcp-server-follow--watcher file 20)))

(defun mcp-server-follow--save (save &rest arguments)
  "Apply SAVE to ARGUMENTS once the current buffer has what its file has."
  (let ((buffer (mcp-server-target-base (current-buffer))))
    (if-let* (((not mcp-server-current-call))
              (file (buffer-local-value 'mcp-server-follow--file buffer))
              ((buffer-file-name buffer)))
        (let ((mcp-server-follow--saving
               (cons buffer (with-current-buffer buffer (mcp-server-follow-buffer-stamp)))))
          (mcp-server-follow--now file nil buffer)
          (apply save arguments))
      (apply save arguments))))

(defun mcp-server-follow--before-write ()
  "Take in a write that came while the user's hooks prepared a save.  Return nil."
  (when (and (eq (current-buffer) (car mcp-server-follow--saving)) mcp-server-follow--file
             (not (equal (cdr mcp-server-follow--saving) (mcp-server-follow-buffer-stamp))))
    (mcp-server-follow--now mcp-server-follow--file)
    (when (assq (current-buffer) mcp-server-follow-conflicts)
      (user-error "Not saved: %s has just changed on disk; M-x mcp-server-resolve" (buffer-name))))
  nil)

;;;; Telling the agent

(defun mcp-server-follow--describe (entry)
  "Return what an agent has to know of ENTRY, from `mcp-server-follow-conflicts'."
  (format "%s changed on disk in conflict with the user's unsaved text%s. Both are intact, but the \
buffer lacks the change. Ask the user to run M-x mcp-server-resolve."
          (buffer-file-name (car entry))
          (if-let* ((line (mcp-server-follow-conflict-line (cdr entry)))) (format " (line %d)" line) "")))

(defun mcp-server-follow--amend (call outcome result)
  "Return RESULT, of CALL with OUTCOME, with the conflicts new to its client."
  (if-let* ((mcp-server-follow-conflicts)
            ((memq outcome '(ok error)))
            (tool (mcp-server-call-tool call))
            ((not (mcp-server-tool-output-schema tool)))
            ((or (not (mcp-server-json-p result)) (consp (mcp-server-json-value result))))
            (news (mcp-server-follow--news call)))
      (let ((notice (mapconcat #'mcp-server-follow--describe news "\n")))
        (dolist (entry news)
          (push (mcp-server-call-client call) (mcp-server-follow-conflict-told (cdr entry))))
        (cond ((eq outcome 'error) (concat result "\n" notice))
              ;; Some hosts show only the structured content.
              ((mcp-server-json-p result)
               (let ((value (mcp-server-json-value result)))
                 (mcp-server-json (append (if (consp (car value)) `((notice . ,notice)) `(:notice ,notice))
                                          value))))
              (t (vconcat (if (stringp result) `(((type . "text") (text . ,result))) result)
                          `(((type . "text") (text . ,notice)))))))
    result))

(defun mcp-server-follow--news (call)
  "Return a few conflicts in the project of CALL's client that it has not heard of."
  (when-let* (((not (eql (mcp-server-call-client call) 0)))
              (untold (seq-remove (lambda (entry)
                                    (memql (mcp-server-call-client call)
                                           (mcp-server-follow-conflict-told (cdr entry))))
                                  mcp-server-follow-conflicts))
              (root (mcp-server-follow-root (mcp-server-call-directory call))))
    (seq-take (seq-filter (lambda (entry)
                            (when-let* ((file (buffer-local-value 'buffer-file-truename (car entry))))
                              (string-prefix-p root (expand-file-name file))))
                          untold)
              5)))

;;;; Which buffers are followed

(defun mcp-server-follow--true-name (file)
  "Return the true name of FILE, or nil if it is not local."
  (and file (not (mcp-server-policy-remote-name file)) (mcp-server-policy-true-name file)))

(defun mcp-server-follow--covers-p (file)
  "Return non-nil if the true name FILE is in a client's project."
  (seq-some (lambda (root) (string-prefix-p root file)) mcp-server-follow--roots))

(defun mcp-server-follow--buffer (file)
  "Return the buffer that follows the true name FILE, or nil."
  (let ((buffer (gethash file mcp-server-follow--buffers)))
    ;; Emacs 28 has no hook for a buffer that is given another file.
    (when-let* ((mcp-server-follow--roots)
                (found (if (buffer-live-p buffer) buffer (get-file-buffer file))))
      (with-current-buffer found
        (mcp-server-follow--adopt)
        (and (equal file mcp-server-follow--file) found)))))

(defun mcp-server-follow--adopt ()
  "Follow the current buffer if its file is in a client's project, and else not."
  (let ((file (and buffer-file-name buffer-file-truename
                   (mcp-server-policy-local-directory buffer-file-truename))))
    (unless (and file (mcp-server-follow--covers-p file)) (setq file nil))
    (unless (equal file mcp-server-follow--file)
      (mcp-server-follow--release)
      (when (and file (not (buffer-live-p (gethash file mcp-server-follow--buffers)))
                 (< (hash-table-count mcp-server-follow--buffers) mcp-server-follow--max-open))
        (puthash (setq mcp-server-follow--file file) (current-buffer) mcp-server-follow--buffers)
        (mcp-server-follow--name file)))))

(defun mcp-server-follow--release ()
  "Stop following the current buffer."
  (when-let* ((file mcp-server-follow--file))
    (kill-local-variable 'mcp-server-follow--file)
    ;; A clone has its original's variables.
    (when (eq (gethash file mcp-server-follow--buffers) (current-buffer))
      (remhash file mcp-server-follow--buffers)
      (mcp-server-follow--name file))))

(defun mcp-server-follow--name (file)
  "Tell the watcher whether FILE is open or expected, and so of interest anywhere."
  (mcp-server-native-disk-set-named
   mcp-server-follow--watcher file
   (or (gethash file mcp-server-follow--buffers) (assoc file mcp-server-follow--expected))))

(defun mcp-server-follow--after-visit ()
  "Follow the file just visited, and report a write that came just before."
  (mcp-server-follow--adopt)
  (when mcp-server-follow--file (mcp-server-follow--now mcp-server-follow--file)))

(defun mcp-server-follow--before-first-change ()
  "Keep the text of the current buffer, which is about to become a draft."
  (when-let* (((not (or mcp-server-follow-in-progress revert-buffer-in-progress-p)))
              (buffer (mcp-server-target-base (current-buffer)))
              (file (buffer-local-value 'buffer-file-truename buffer)))
    (with-demoted-errors "MCP server: cannot keep a file's text: %S"
      (with-current-buffer buffer
        ;; Emacs hides the name while `insert-file-contents' replaces text, as for a formatter.
        (let ((buffer-file-name (or buffer-file-name (expand-file-name file))))
          (mcp-server-follow-buffer-keep-base))))))

(defun mcp-server-follow--after-save ()
  "Note that the current buffer's file is as Emacs has written it."
  (mcp-server-follow-buffer-forget)
  (mcp-server-follow--adopt)
  (when (and mcp-server-follow--file (verify-visited-file-modtime))
    (mcp-server-native-disk-accept mcp-server-follow--watcher mcp-server-follow--file)))

(defun mcp-server-follow--before-kill ()
  "Let go of the current buffer."
  (mcp-server-follow-buffer-forget)
  (mcp-server-follow--release))

;;;; Starting and stopping

(defconst mcp-server-follow--hooks
  '((find-file-hook . mcp-server-follow--after-visit)
    (after-set-visited-file-name-hook . mcp-server-follow--adopt)
    (first-change-hook . mcp-server-follow--before-first-change)
    (write-file-functions . mcp-server-follow--before-write)
    (after-save-hook . mcp-server-follow--after-save)
    (after-revert-hook . mcp-server-follow-buffer-forget)
    (kill-buffer-hook . mcp-server-follow--before-kill)
    (kill-buffer-hook . mcp-server-follow--after-edit)
    (mcp-server-target-follow-functions . mcp-server-follow--for-tool))
  "The hooks that are in place while files are followed.")

(defconst mcp-server-follow--advice
  '((basic-save-buffer :around mcp-server-follow--save)
    (set-visited-file-name :around mcp-server-changes-follow-rename)
    (ask-user-about-supersession-threat :before-until mcp-server-follow--let-user-type)
    (buffer-stale--default-function :filter-return mcp-server-follow--leave-to-watcher))
  "The advice that goes with them, where Emacs asks or reverts and has no hook.")

(defun mcp-server-follow--update ()
  "Follow the projects of the clients that are connected now, and no others."
  (let* ((clients (and mcp-server-running (mcp-server-native-clients)))
         ;; One that has only just connected is about to say where it works.
         (settled (seq-filter (lambda (client)
                                (or (plist-get client :directory)
                                    (not (equal (plist-get client :name) "unnamed client"))))
                              clients))
         (directories (delete-dups (mapcar (lambda (client) (plist-get client :directory)) settled)))
         (roots (and mcp-server-follow-disk
                     (sort (delete-dups (delq nil (mapcar #'mcp-server-follow-root directories))) #'string<))))
    (unless (equal roots mcp-server-follow--roots)
      (let ((starting (not mcp-server-follow--roots)))
        (setq mcp-server-follow--roots roots)
        (when (or starting (not roots)) (mcp-server-follow--engage roots))
        (when roots (mcp-server-follow--start-watcher))
        (mcp-server-native-disk-set-roots mcp-server-follow--watcher
                                          (vconcat (mapcar #'directory-file-name
                                                           (seq-remove #'mcp-server-policy-too-wide-p roots))))
        (dolist (buffer (buffer-list))
          (when (or (buffer-file-name buffer) (buffer-local-value 'mcp-server-follow--file buffer))
            (with-current-buffer buffer
              (mcp-server-follow--adopt)
              (cond ((not roots) (mcp-server-follow-buffer-forget))
                    ((and starting (buffer-modified-p)) (mcp-server-follow-buffer-keep-base))))))))
    (unless (or roots (and clients mcp-server-follow--expected))
      (mcp-server-follow--stop-watcher))))

(defun mcp-server-follow--engage (on)
  "Put the hooks and the advice in place if ON, and else take them away."
  (pcase-dolist (`(,hook . ,function) mcp-server-follow--hooks)
    (if on (add-hook hook function -90) (remove-hook hook function)))
  (pcase-dolist (`(,function ,how ,advice) mcp-server-follow--advice)
    (if on (advice-add function how advice) (advice-remove function advice)))
  (setq mcp-server-call-amend-function (and on #'mcp-server-follow--amend))
  (unless on (mcp-server-follow-buffer-forget-all)))

(defun mcp-server-follow--start-watcher ()
  "Start the module's watcher, unless it runs."
  (unless mcp-server-follow--watcher
    (setq mcp-server-follow--watcher (mcp-server-native-disk-start (mcp-server-policy-path-rules)))))

(defun mcp-server-follow--stop-watcher ()
  "End the module's watcher, and forget what it was to look out for."
  (when mcp-server-follow--watcher (mcp-server-native-disk-stop mcp-server-follow--watcher))
  (when mcp-server-follow--timer (cancel-timer mcp-server-follow--timer))
  (clrhash mcp-server-follow--buffers)
  (setq mcp-server-follow--watcher nil
        mcp-server-follow--timer nil
        mcp-server-follow--problem nil
        mcp-server-follow--expected nil))

(defun mcp-server-follow--option-changed (&rest _)
  "Act on `mcp-server-follow-disk', once it has its new value."
  (mcp-server-call-later #'mcp-server-follow--update))

(defun mcp-server-follow--start ()
  "Heed `mcp-server-follow-disk' from now on."
  (add-variable-watcher 'mcp-server-follow-disk #'mcp-server-follow--option-changed))

(defun mcp-server-follow--stop ()
  "Follow nothing more."
  (remove-variable-watcher 'mcp-server-follow-disk #'mcp-server-follow--option-changed)
  (mcp-server-follow--update))

(add-hook 'mcp-server-ready-hook #'mcp-server-follow--start)
(add-hook 'mcp-server-stop-hook #'mcp-server-follow--stop)
(add-hook 'mcp-server-clients-changed-hook #'mcp-server-follow--update)
(add-hook 'mcp-server-disk-changed-hook #'mcp-server-follow--hear)
(add-hook 'mcp-server-own-write-functions #'mcp-server-follow-own)

(provide 'mcp-server-follow)
;;; mcp-server-follow.el ends here
