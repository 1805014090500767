"""What the guard leaves in Emacs between calls and after a stop, and when it asks."""

import re

import pytest
from policy_world import NO_PROMPTS, evaluate, refusal

from support import LispError

# Each function that has advice, and each variable that has a watcher, hook or handler of ours.
TRACES = """
(let ((ours (lambda (thing) (let ((print-circle t)) (string-search "mcp-" (format "%S" thing)))))
      traces)
  (mapatoms
   (lambda (symbol)
     (let ((name (symbol-name symbol)))
       (advice-mapc (lambda (function properties)
                      (when (funcall ours (list function properties)) (push name traces)))
                    symbol)
       (when (or (funcall ours (get-variable-watchers symbol))
                 (and (default-boundp symbol)
                      (string-match-p "-\\\\(hook\\\\|functions\\\\|handler-alist\\\\)$" name)
                      (not (string-prefix-p "mcp-" name))
                      (funcall ours (default-value symbol))))
         (push name traces)))))
  (append traces (mapcar (lambda (timer) (format "%s" (timer--function timer)))
                         (seq-filter (lambda (timer) (funcall ours (timer--function timer)))
                                     (append timer-list timer-idle-list)))))"""

HOT_PATHS = """
(list (subrp (symbol-function 'buffer-substring-no-properties))
      (seq-filter (lambda (entry) (string-prefix-p "mcp-" (symbol-name (cdr entry))))
                  file-name-handler-alist)
      buffer-access-fontify-functions)"""


def test_nothing_is_left_after_a_call_or_a_stop(start_emacs):
    emacs = start_emacs(NO_PROMPTS + "(setq mcp-server-security-max-execution-time 1)")
    client = emacs.connect()
    evaluate(client, "(setq later (run-at-time 1000 nil #'ignore)) nil")
    refusal(client, "(kill-emacs)")
    client.ok("write-buffer", file="a.txt", content="text")
    client.request("resources/subscribe", {"uri": "emacs://buffer/a.txt"})
    client.error("eval-elisp", expression="(unwind-protect (while t) (while t))")
    assert emacs.eval(HOT_PATHS) == "(t nil nil)"
    traces = {"call-process", "org-file-contents", "mcp-server-paused", "kill-emacs-hook"}
    assert traces <= set(emacs.value(TRACES))
    emacs.eval("(mcp-server-stop)")
    assert emacs.value(TRACES) is None
    assert emacs.value("(memq later timer-list)") is None
    assert emacs.value("(require 'org) (advice--p (symbol-function 'org-file-contents))") is None
    assert "not in place" in emacs.value("(mcp-server-guard-self-test)")
    emacs.eval("(mcp-server-start-unix)")
    assert emacs.value("(mcp-server-guard-self-test)") is None


def test_a_handler_that_a_call_adds_stays(emacs, client):
    emacs.eval("(auto-compression-mode -1)")
    evaluate(client, "(auto-compression-mode 1)")
    assert emacs.value("(cdr (rassq 'jka-compr-handler file-name-handler-alist))")


def test_processes_are_guarded_without_trampolines(start_emacs):
    off = "(setq native-comp-enable-subr-trampolines nil comp-enable-subr-trampolines nil)"
    runner = "(defun run-hidden (command) (call-process-shell-command command))"
    emacs = start_emacs(NO_PROMPTS + runner, early_init=off)
    client = emacs.connect()
    refusal(client, '(run-hidden "touch ~/made")')
    assert not (emacs.home / "made").exists()
    is_native = emacs.value("(subrp (symbol-function 'call-process-shell-command))")
    assert ("trampolines" in (emacs.value("(mcp-server-guard-self-test)") or "")) == bool(is_native)
    emacs.eval("(setq mcp-server-security-allowed-dangerous-functions '(run-hidden))")
    evaluate(client, '(run-hidden "touch ~/made")')
    assert (emacs.home / "made").exists()


def test_old_names_work_before_the_server_starts(start_emacs):
    early = "(setq mcp-server-security--max-execution-time 2.5)"
    emacs = start_emacs("(mcp-server-security-set-prompting nil)", early_init=early, start=False)
    assert emacs.value("mcp-server-security-max-execution-time") == 2.5
    assert emacs.value("(mcp-server-security-safe-eval '(* 6 7))") == 42
    with pytest.raises(LispError, match="Asking is off"):
        emacs.eval("(mcp-server-security-safe-eval '(kill-emacs))")
    assert emacs.value(TRACES) is None


def test_every_security_option_is_pinned(emacs):
    unpinned = """(seq-remove (lambda (option)
                                (memq 'mcp-server-guard--watch (get-variable-watchers option)))
                              (apropos-internal "^mcp-server-security-" #'custom-variable-p))"""
    assert emacs.value(unpinned) is None


def answer(client, choice):
    """Answer the next question with CHOICE, and return its text."""
    question = client.wait_for("elicitation/create")
    field = next(iter(question["params"]["requestedSchema"]["properties"]))
    client.respond(question, {"action": "accept", "content": {field: choice}})
    return question["params"]["message"]


def answer_once(client, expression):
    """Evaluate EXPRESSION and say yes to the one question; return it and the result."""
    call = client.start("eval-elisp", expression=expression)
    return answer(client, "once"), client.result(call)


def test_the_user_is_asked_once_and_up_front(emacs):
    client = emacs.connect(capabilities={"elicitation": {}})
    emacs.eval("(setq runs 0)")
    expression = """(setq runs (1+ runs))
                    (dolist (name '("a" "b")) (with-temp-file (concat "~/" name) (insert name)))
                    (shell-command-to-string "cat ~/a ~/b")"""
    call = client.start("eval-elisp", expression=expression)
    # The question is too long for one form.
    question = answer(client, "once")
    for _ in range(int(re.search(r"1 of (\d)", question)[1]) - 1):
        question += answer(client, "once")
    result = client.result(call)
    assert "with-temp-file" in question
    assert "cat ~/a ~/b" in question
    assert result.content[0]["text"] == '"ab"'
    assert emacs.value("runs") == 1


def test_reading_a_named_sensitive_buffer_is_asked_up_front(emacs):
    client = emacs.connect(capabilities={"elicitation": {}})
    emacs.eval('(message "A log line")')
    question, result = answer_once(client, '(with-current-buffer "*Messages*" (buffer-string))')
    assert "*Messages*" in question
    assert "A log line" in result.text


def test_a_question_in_the_middle_stops_the_call_and_the_retry_passes(emacs):
    client = emacs.connect(capabilities={"elicitation": {}})
    file = emacs.write("a", "text")
    expression = '(require \'dired) (dired-delete-file "~/project/a")'
    question, result = answer_once(client, expression)
    assert "dired-delete-file" in question
    assert result.is_error
    assert file.exists()
    evaluate(client, expression)
    assert not file.exists()


def test_a_sensitive_buffer_is_asked_about_once_and_by_itself(emacs):
    client = emacs.connect(capabilities={"elicitation": {}})
    emacs.eval('(message "A log line") (get-buffer-create "*shell*")')
    call = client.start("read-buffer", buffer="*Messages*")
    answer(client, "session")
    assert "A log line" in client.result(call).text
    assert "A log line" in evaluate(client, "(set-buffer (messages-buffer)) (buffer-string)")
    client.start("read-buffer", buffer="*shell*")
    assert "*shell*" in answer(client, "no")
