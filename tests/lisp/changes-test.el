;;; changes-test.el --- Taking back an agent's text, and none of the user's  -*- lexical-binding: t; -*-

;;; Commentary:

;; A history is a first text, and then who left which text.

;;; Code:

(require 'mcp-server-changes-view)
(require 'test-support)

(defun changes-test-weave (text history)
  "Return the weave of TEXT after HISTORY, in which authors and texts alternate.
An author is `user', `unknown' or the symbol of an agent."
  (cl-loop with weave = (mcp-server-changes-weave text)
           for (author new) on history by #'cddr
           for serial from 1
           do (setq weave (mcp-server-changes-weave-advance
                           weave text new
                           (unless (eq author 'user)
                             (mcp-server-changes-stamp-create
                              serial (unless (eq author 'unknown) (symbol-name author)))))
                    text new)
           do (should (equal (mcp-server-changes-weave-text weave) text))
           finally return weave))

(defun changes-test-without (weave agent)
  "Return the text of WEAVE without the changes of AGENT."
  (mcp-server-changes-weave-text
   (mcp-server-changes-weave-revert
    weave (lambda (stamp) (equal (mcp-server-changes-stamp-agent stamp) agent)))))

(test-support-table changes-test-history `(,text ,history ,left)
    '(;; The user types beside and within the agent's text.
      ("one\ntwo\n" (a "one\n2\n" user "mine\none\n2\n") "mine\none\ntwo\n")
      ("x = 1\n" (a "x = 2\n" user "x = 2  # why\n") "x = 1  # why\n")
      ("x = 1\n" (a "y = 1\n" user "# y = 1\n") "# x = 1\n")
      ("a\nz\n" (a "a\nb\nc\nz\n" user "a\nb\nmine\nc\nz\n") "a\nmine\nz\n")
      ("a\nz\n" (a "a\nb\nc\nz\n" user "a\nb # note\nc\nz\n") "a\n # note\nz\n")
      ("a\nold\nz\n" (a "a\nb\nc\nz\n" user "a\nb\nmine\nc\nz\n") "a\nold\nmine\nz\n")
      ("a\ngone\nz\n" (a "a\nz\n" user "a\n# z\n") "a\ngone\n# z\n")
      ("f(far)\n" (a "f(foo, far)\n" user "f(foo, mine, far)\n") "f(mine, far)\n")
      ("[]\n" (a "[abc]\n" user "[aXabc]\n") "[aX]\n")
      ("\n" (a "left right\n" user "Xleft rightY\n") "XY\n")
      ("é 一\n" (a "é 二 三\n" user "é 二 😀三\n") "é 一😀\n")
      ("\377 a\n" (a "\377 b\n" user "\376\377 b\n") "\376\377 a\n")
      ;; The user writes over it, or deletes it.
      ("n = 100\n" (a "n = 200\n" user "n = 250\n") "n = 250\n")
      ("the cat sat\n" (a "the dog sat\n" user "the bird sat\n") "the bird sat\n")
      ("a\nz\n" (a "a\n1\n2\n3\n4\nz\n" user "a\n4\nz\n") "a\nz\n")
      ("f(far, bar)\n" (a "f(foo, far, boo, bar)\n" user "f(far, boo, bar)\n") "f(far, bar)\n")
      ("a\nb\nc\nd\nz\n" (a "a\nb\nd\nz\n" user "a\nz\n") "a\nz\n")
      ;; Undo or Git puts the old text back, which must not come back twice.
      ("a\nb\nc\n" (a "a\nc\n" user "a\nb\nc\n") "a\nb\nc\n")
      ("a\nlong old line\nc\n" (a "a\nc\n" user "a\nlong old line!\nc\n") "a\nlong old line!\nc\n")
      ("x\nk\nl\n" (a "y\nk\nl\n" a "z\nl\n" user "y\nk\nl\n") "x\nk\nl\n")
      ("a\nb\nc\n" (a "a\nnew\nlines\nc\n" unknown "a\nb\nc\n") "a\nb\nc\n")
      ("1\n2\n3\n4\n5\n" (a "1\n3\n5\n" user "1\n2\n3\n5\n") "1\n2\n3\n4\n5\n")
      ;; The agent changes what the user typed, and what it wrote itself.
      ("a\n" (user "a mine\n" a "a\n") "a mine\n")
      ("a\n" (a "a\nb\n" user "a\nb\nmy words\n" a "a\nb\nmy\nwords\n") "a\nmy words\n")
      ("x\n" (a "y\n" a "z\n" a "") "x\n")
      ;; Others' changes stay.
      ("1 2 3\n" (a "one 2 3\n" b "one 2 three\n" unknown "one two three\n") "1 two three\n"))
  (should (equal (changes-test-without
                  (changes-test-weave (string-to-multibyte text)
                                      (cl-loop for (author new) on history by #'cddr
                                               nconc (list author (string-to-multibyte new))))
                  "a")
                 (string-to-multibyte left))))

;;;; Random histories

(defvar changes-test-state 0 "The state of `changes-test-random'.")

(defun changes-test-random (limit)
  "Return a number below LIMIT.  Unlike `random', nothing else draws from this."
  (% (ash (setq changes-test-state (% (+ (* changes-test-state 1103515245) 12345) (ash 1 31))) -8) limit))

(defun changes-test-pick (list)
  "Return a random element of LIST."
  (nth (changes-test-random (length list)) list))

(defun changes-test-scramble (text)
  "Return TEXT with a few random edits, from an alphabet that repeats a lot."
  (dotimes (_ (1+ (changes-test-random 3)) text)
    (let* ((start (changes-test-random (1+ (length text))))
           (end (min (length text) (+ start (changes-test-random 6)))))
      (setq text (concat (substring text 0 start)
                         (mapconcat (lambda (_) (changes-test-pick '("a" "b" "ab" " " "\n" "\n" "é")))
                                    (make-list (changes-test-random 6) nil) "")
                         (substring text end))))))

(ert-deftest changes-test-any-edits-are-taken-back-exactly ()
  (setq changes-test-state 1)
  (dotimes (_ 150)
    (let* ((first (changes-test-scramble "a b\nab\n\nb\n"))
           (text first)
           (history (cl-loop repeat 6 nconc (list 'a (setq text (changes-test-scramble text))))))
      (ert-info ((prin1-to-string (cons first history)))
        (should (equal (changes-test-without (changes-test-weave first history) "a") first))
        ;; With anybody at work, the weave at least keeps to the text.
        (changes-test-weave text (cl-loop repeat 6 nconc (list (changes-test-pick '(a b user user unknown))
                                                               (setq text (changes-test-scramble text)))))))))

(defun changes-test-outcome (weave agents)
  "Return (REFUSED . TEXT) for taking back the changes of AGENTS in WEAVE.
TEXT is what is left once the changes that are in the way go too."
  (let* ((later nil)
         (chosen (lambda (stamp)
                   (or (member (mcp-server-changes-stamp-agent stamp) agents) (memq stamp later)))))
    (while (when-let* ((more (mcp-server-changes-weave-blockers weave chosen)))
             (setq later (append more later))))
    (cons (and later t) (mcp-server-changes-weave-text (mcp-server-changes-weave-revert weave chosen)))))

(ert-deftest changes-test-taking-turns-on-one-text-keeps-few-pieces-and-every-outcome ()
  (setq changes-test-state 1)
  (dolist (authors '(("a") ("a" "b") ("a" nil) ("a" "b" nil)))
    (dotimes (_ 5)
      (let* ((text "x = 0;\n")
             (whole (mcp-server-changes-weave text))
             (pruned whole))
        (dotimes (serial 150)
          (let ((stamp (mcp-server-changes-stamp-create serial (changes-test-pick authors)))
                (edits `((4 ,(- (length text) 2) ,(number-to-string (1+ serial))))))
            (setq whole (mcp-server-changes-weave-edit whole text edits stamp)
                  pruned (mcp-server-changes-weave-prune
                          (mcp-server-changes-weave-edit pruned text edits stamp) (- serial 3))
                  text (mcp-server-changes-weave-text whole))
            (should (equal (mcp-server-changes-weave-text pruned) text))
            (when (or (< serial 20) (= serial 149))
              (dolist (agents '(("a") ("b") (nil) ("a" "b") ("a" "b" nil)))
                (should (equal (changes-test-outcome pruned agents) (changes-test-outcome whole agents)))))))
        (should (< (length pruned) 25))))))

(ert-deftest changes-test-lines-that-another-deleted-one-by-one-all-come-back ()
  (let ((weave (changes-test-weave "z\n" '(a "1\nz\n" b "z\n" a "2\nz\n" b "z\n" a "3\nz\n" b "z\n"))))
    (should (equal (mcp-server-changes-weave-prune weave 100) weave))))

(defvar changes-test-words nil "The words that have been made up, newest first.")

(defun changes-test-word (author)
  "Return a new word that starts with the letter AUTHOR."
  (car (push (format "%c%d%c" author (% (* 7919 (length changes-test-words)) 99991) author)
             changes-test-words)))

(defun changes-test-edit (author)
  "As AUTHOR, add a word or line here.  An agent may also replace or delete some."
  (goto-char (1+ (changes-test-random (1+ (buffer-size)))))
  (skip-chars-backward "^ \n")
  (pcase (changes-test-random (if (eq author ?u) 3 6))
    (0 (insert (changes-test-word author) " "))
    (1 (end-of-line) (insert " " (changes-test-word author)))
    (2 (forward-line 0)
       (dotimes (_ (1+ (changes-test-random 2)))
         (insert (changes-test-word author) " " (changes-test-word author) "\n")))
    (3 (when (looking-at "[^ \n]+") (replace-match (changes-test-word author) t t)))
    (4 (when (looking-at "[^ \n]+ ") (replace-match "")))
    (5 (delete-region (line-beginning-position) (line-beginning-position 2)))))

(defun changes-test-agent-text (text)
  "Return TEXT after a few edits by an agent."
  (with-temp-buffer
    (insert text)
    (dotimes (_ (1+ (changes-test-random 3))) (changes-test-edit ?a))
    (buffer-string)))

(defun changes-test-found (text authors)
  "Return the words in TEXT that start with one of the letters in AUTHORS."
  (let ((start 0) words)
    (while (string-match (format "\\([%s]\\)[0-9]+\\1" authors) text start)
      (push (match-string 0 text) words)
      (setq start (match-end 0)))
    (nreverse words)))

(defun changes-test-step (file)
  "Have the user or an agent do something at random to FILE, the current buffer's."
  (pcase (changes-test-random 12)
    ((or 0 1 2 3) (changes-test-edit ?u))
    (4 (save-buffer))
    ((or 5 6) (test-support-json "write-buffer" :file file :expected_tick (mcp-server-target-tick)
                                 :content (concat (changes-test-agent-text (buffer-string))
                                                  (changes-test-word ?a) "\n")))
    ((or 7 8 9)
     (when-let* ((before (test-support-read file))
                 (after (changes-test-agent-text before))
                 (draft (buffer-string))
                 (merged (mcp-server-text-merge before draft after)))
       (let ((modified (buffer-modified-p)))
         (mcp-server-text-replace merged)
         (set-buffer-modified-p modified))
       (let ((buffer-file-name nil) (buffer-file-truename nil)) (test-support-write file after))
       (set-visited-file-modtime)
       (mcp-server-changes-note-disk file draft merged "host")))
    (_ (save-current-buffer
         (mcp-server-changes)
         (dotimes (_ (changes-test-random 3)) (ignore-error user-error (mcp-server-changes-next)))
         (when (and (zerop (changes-test-random 2)) (get-text-property (point) 'mcp-server-hunk))
           (mcp-server-changes-undo-this))))))

(ert-deftest changes-test-taking-back-amid-typing-leaves-just-the-users-words ()
  (require 'mcp-server-activity)
  (test-support-make-project "~/project")
  (dotimes (seed 25)
    (setq changes-test-state seed)
    (let* ((changes-test-words nil)
           (inhibit-message t)
           (require-final-newline nil)
           (write-region-inhibit-fsync t)
           (first (cl-loop repeat 24 concat (format "%s %s\n" (changes-test-word ?o) (changes-test-word ?o))))
           (file (test-support-write (format "~/project/random-%d" seed) first)))
      (with-current-buffer (find-file-noselect file)
        (dotimes (_ 30) (changes-test-step file))
        (ert-info ((format "Seed %d:\n%s" seed (buffer-string)))
          (should-not (mcp-server-changes-undo-all))
          (ert-info ((buffer-string))
            (dolist (text (list (buffer-string) (test-support-read file)))
              (should (equal (changes-test-found text "o") (changes-test-found first "o")))
              (should-not (string-search "a" text)))
            (should (equal (sort (changes-test-found (buffer-string) "u") #'string<)
                           (sort (changes-test-found (string-join changes-test-words) "u") #'string<)))))
        (set-buffer-modified-p nil)
        (kill-buffer)))))

;;; changes-test.el ends here
