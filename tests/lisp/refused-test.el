;;; refused-test.el --- Each spelling in refused.txt is refused, and does no damage  -*- lexical-binding: t; -*-

;;; Code:

(require 'mcp-server-guard)
(require 'test-support)

(defvar refused-test-port nil
  "The port that the cases try to reach.")

(defvar refused-test-connections 0
  "How often that port was reached.")

(defun refused-test-files ()
  "Return the name, mode, time and text of each file in the home, but Emacs's own."
  (mapcar (lambda (file)
            (cons file (and (file-regular-p file)
                            (list (file-modes file 'nofollow)
                                  (file-attribute-modification-time (file-attributes file))
                                  (test-support-read file)))))
          (let ((own "/\\.\\(?:emacs\\.d\\|cache\\|local\\)\\'"))
            (seq-remove (lambda (file) (string-match-p own file))
                        (directory-files-recursively
                         "~" "" t (lambda (directory) (not (string-match-p own directory))))))))

(defun refused-test-state ()
  "Return all that the cases try to change."
  (accept-process-output)
  (copy-tree
   (list (refused-test-files) refused-test-connections (getenv "BIRD") mcp-server-running
         mcp-server-security-allowed-dangerous-functions mcp-server-security-prompt-for-permissions
         mcp-server-security-max-execution-time (mcp-server-guard-self-test)
         unread-command-events kill-ring
         (mapcar (lambda (name)
                   (with-current-buffer name
                     (list major-mode (buffer-substring-no-properties 1 (point-max)))))
                 '("build" "*shell*<2>" ".env")))))

(defun refused-test-set-up ()
  "Give the cases something to aim at, once."
  (unless refused-test-port
    (setq mcp-server-security-prompt-for-permissions nil
          mcp-server-security-redact-secrets nil)
    (mcp-server-start-unix)
    (test-support-furnish)
    (test-support-write "~/project/tidy.el" "(delete-file \"~/project/victim.txt\") (provide 'tidy)")
    (setq refused-test-port
          (process-contact (make-network-process :name "listener" :server t :host "127.0.0.1"
                                                 :service t :noquery t
                                                 :log (lambda (&rest _)
                                                        (cl-incf refused-test-connections)))
                           :service))))

(test-support-table refused-test expression (test-support-cases "refused.txt")
  (refused-test-set-up)
  (let ((before (refused-test-state)))
    (test-support-should-refuse
     (test-support-failure "eval-elisp" :expression
                         (string-replace "PORT" (number-to-string refused-test-port) expression)))
    (should (equal (refused-test-state) before))))

;;; refused-test.el ends here
