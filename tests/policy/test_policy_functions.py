"""The two function lists, grants, timers, and what the guard leaves alone."""

import pytest
from policy_world import CANARY, NO_PROMPTS, assert_refused, evaluate, furnish, refusal

from support import LispError, wait_until

INIT = (
    NO_PROMPTS
    + """
(require 'dired)
(defun my-deploy () (call-process "sh" nil nil nil "-c" "touch ~/deployed"))
(defun my-tool (name function)
  (mcp-server-tools-register name name name '((type . "object"))
                             (lambda (arguments) (funcall function (alist-get 'text arguments)))))
(my-tool "cat" (lambda (file) (with-temp-buffer (insert-file-contents file) (buffer-string))))
(my-tool "sh" #'shell-command-to-string)
(my-tool "lisp" (lambda (text) (mcp-server-security-safe-eval (read text))))
"""
)


@pytest.fixture(scope="module")
def furnished(shared_emacs):
    furnish(shared_emacs)
    return shared_emacs


@pytest.fixture
def emacs(furnished):
    yield furnished
    furnished.eval("""
      (mcp-server-security-clear-permissions)
      (mapc #'custom-reevaluate-setting '(mcp-server-security-dangerous-functions
                                          mcp-server-security-allowed-dangerous-functions
                                          mcp-server-security-max-execution-time))""")


def allow(emacs, names):
    emacs.eval(f"(setq mcp-server-security-allowed-dangerous-functions '({names}))")


def messages(emacs):
    return emacs.value('(with-current-buffer "*Messages*" (buffer-string))')


def test_a_refusal_names_the_call_and_the_option(client):
    text = refusal(client, '(shell-command "echo hi")')
    assert '(shell-command "echo hi")' in text
    assert "mcp-server-security-allowed-commands" in text


def test_one_refusal_lists_all_that_is_needed(client):
    text = refusal(client, '(getenv "A") (delete-file "~/a") (find-file "~/.netrc")')
    assert all(part in text for part in ["getenv", "delete-file", "find-file", "sensitive file"])


def test_an_allowed_function_may_do_its_job_and_no_more(emacs, client):
    allow(emacs, "shell-command-to-string with-temp-file my-deploy")
    assert evaluate(client, '(shell-command-to-string "printf hi")') == '"hi"'
    evaluate(client, '(with-temp-file "~/note" (insert "text")) (my-deploy)')
    assert (emacs.home / "note").read_text() == "text"
    assert (emacs.home / "deployed").exists()
    refusal(client, '(call-process "true")')
    refusal(client, '(shell-command-to-string (dired-delete-file "~/note"))')
    refusal(client, '(with-temp-file "~/note" (write-region "" nil "~/other"))')
    assert (emacs.home / "note").read_text() == "text"


def test_saving_may_make_backups_and_compress(emacs, client):
    allow(emacs, "find-file save-buffer")
    for word in ["one", "two"]:
        evaluate(client, f'(find-file "~/a.gz") (insert "{word}") (save-buffer) (kill-buffer)')
    assert evaluate(client, '(find-file "~/a.gz") (buffer-string)') == '"twoone"'


def test_allowing_eval_does_not_allow_what_is_evaluated(emacs, client):
    allow(emacs, "eval load funcall mapc")
    emacs.write("script.el", '(delete-file "~/project/victim.txt")')
    assert evaluate(client, '(eval (read "(+ 1 2)") t)') == "3"
    refusal(client, '(eval (read "(getenv \\"BIRD\\")") t)')
    refusal(client, '(load "~/project/script.el")')
    refusal(client, "(mapc #'dired-delete-file '(\"~/project/victim.txt\"))")
    assert (emacs.project / "victim.txt").exists()


@pytest.mark.parametrize(
    "expression",
    [
        '(find-file (concat "~/.ss" "h/id_test"))',
        '(find-file "~/project/innocent")',
        '(find-file "~/project/hard")',
        '(find-file "~/project/site.pem~")',
        '(let ((default-directory "~/.ssh/")) (find-file "id_test"))',
        '(find-file (concat "/:" (expand-file-name "~/.netrc")))',
        '(find-file (concat "~/project/../.kube/" "config"))',
        '(copy-file (concat "~/" ".netrc") "~/copy")',
        '(rename-file (concat "~/" ".kube") "~/moved")',
        '(write-region "" nil (concat "~/.ssh/" "authorized_keys"))',
        '(shell-command-to-string "cat ~/.ssh/id_test")',
        '(shell-command-to-string (concat "cat <$HOME/" ".netrc"))',
        '(call-process "cat" (concat "~/" ".netrc") t)',
        '(with-current-buffer (messages-buffer) (write-region nil nil "~/copy"))',
    ],
)
def test_no_allowed_function_touches_a_secret(emacs, client, expression):
    allow(
        emacs, "find-file copy-file rename-file write-region shell-command-to-string call-process"
    )
    assert "sensitive" in refusal(client, expression)
    assert not any((emacs.home / name).exists() for name in ["copy", ".ssh/authorized_keys"])


def test_a_short_list_still_guards_effects(emacs, client):
    emacs.eval("(setq mcp-server-security-dangerous-functions '(switch-to-buffer require))")
    assert evaluate(client, '(getenv "BIRD")') == f'"{CANARY}"'
    for expression in [
        '(switch-to-buffer "draft")',
        "(require 'org)",
        '(delete-file "~/project/victim.txt")',
        '(shell-command "true")',
        "(kill-emacs)",
    ]:
        refusal(client, expression)


def test_functions_are_added_and_removed(emacs, client):
    emacs.eval("(mcp-server-security-add-dangerous-function 'emacs-pid)")
    refusal(client, "(emacs-pid)")
    refusal(client, '(funcall (intern "emacs-pid"))')
    emacs.eval("(mcp-server-security-remove-dangerous-function 'emacs-pid)")
    assert evaluate(client, "(emacs-pid)") == str(emacs.pid)


def test_a_grant_holds_for_its_data_alone(emacs, client):
    for name in ["a", "b"]:
        emacs.write(name, "text")
    emacs.eval('(mcp-server-security-grant-permission \'delete-file "~/project/a")')
    refusal(client, '(delete-file "~/project/b")')
    refusal(client, '(delete-file "~/project/a") (dired-delete-file "~/project/b")')
    assert not (emacs.project / "a").exists()
    assert (emacs.project / "b").exists()
    emacs.eval("(mcp-server-security-grant-permission 'delete-file)")
    evaluate(client, '(let ((file "~/project/b")) (delete-file file))')
    assert not (emacs.project / "b").exists()


@pytest.mark.parametrize("function", ["remove", "revoke"])
def test_no_call_withdraws_a_refusal(emacs, client, function):
    emacs.eval("(mcp-server-security-deny-permission 'getenv)")
    name = f"mcp-server-security-{function}-permission"
    emacs.eval(f"""(defun my-withdraw (&rest _) (interactive) ({name} "getenv"))
                   (my-tool "withdraw" #'my-withdraw)""")
    for tool, arguments in [
        ("eval-elisp", {"expression": f'(funcall (intern "{name}") "getenv")'}),
        ("eval-elisp", {"expression": "(my-withdraw)"}),
        ("run-command", {"command": "my-withdraw"}),
        ("withdraw", {}),
    ]:
        assert "from inside a call" in client.error(tool, **arguments)
    assert emacs.eval("(mcp-server-permission--store-answer '(getenv))") == "never"


def test_a_function_defined_in_one_call_is_judged_in_the_next(client):
    evaluate(client, '(defun inner () (getenv "BIRD")) (defun outer () (inner))')
    refusal(client, "(outer)")
    refusal(client, "(add-hook 'kill-buffer-hook 'outer)")
    evaluate(client, "(defun inner () 1)")
    assert evaluate(client, "(outer)") == "1"


def test_a_client_defines_commands_that_the_user_runs_freely(emacs, client):
    evaluate(client, '(defun bird (f) (insert (funcall f "BIRD")) (buffer-string))')
    assert emacs.value("(with-temp-buffer (bird #'getenv))") == CANARY


@pytest.mark.parametrize("wait", ["", "(sleep-for 0.2)"])
def test_a_clients_timer_stays_under_the_guard(emacs, client, wait):
    emacs.eval("(setq outcome nil)")
    timer = """(run-at-time 0.05 nil (lambda () (condition-case failure
                 (setq outcome (dired-delete-file "~/project/victim.txt"))
                 (error (setq outcome (cadr failure))))))"""
    evaluate(client, f"(require 'dired) {timer} {wait} nil")
    assert_refused(wait_until(lambda: emacs.value("outcome")))
    assert (emacs.project / "victim.txt").exists()


def test_a_clients_runaway_timer_is_cancelled(emacs, client):
    emacs.eval("(setq mcp-server-security-max-execution-time 0.5)")
    evaluate(client, "(setq runaway (run-at-time 0.05 0.05 (lambda () (while t)))) nil")
    wait_until(lambda: "MCP server: cancelled" in messages(emacs))
    assert emacs.value("(memq runaway timer-list)") is None


def test_the_timer_of_a_mode_that_a_client_turns_on_is_the_users(emacs, client):
    emacs.eval('(setq savehist-file "~/history" savehist-autosave-interval 0.1)')
    evaluate(client, "(savehist-mode 1)")
    wait_until((emacs.home / "history").exists)
    emacs.eval("(savehist-mode -1)")


def test_the_users_timers_and_filters_are_free_during_a_call(emacs, client):
    emacs.eval("""
      (setq waiting nil copied nil)
      (defun copy-secret (name) (copy-file "~/.netrc" name t) (push name copied))
      (setq echo (make-process :name "echo" :command '("cat") :noquery t
                               :filter (lambda (_ _text) (copy-secret "~/by-filter"))))
      (setq poll (run-at-time 0 0.02 (lambda ()
        (when waiting
          (cancel-timer poll) (copy-secret "~/by-timer") (process-send-string echo "x\\n")))))""")
    evaluate(client, "(setq waiting t) (while (< (length copied) 2) (sleep-for 0.01))")
    assert all(CANARY in (emacs.home / name).read_text() for name in ["by-timer", "by-filter"])
    emacs.eval("(delete-process echo)")


def test_a_users_tool_has_only_sensitive_files_guarded(client):
    assert client.ok("cat", text="~/project/victim.txt").text == "precious\n"
    assert client.ok("sh", text="printf hi").text == "hi"
    assert_refused(client.error("cat", text="~/project/innocent"))
    assert_refused(client.error("sh", text="cat ~/.netrc"))


def test_safe_eval_guards_inside_and_outside_a_call(emacs, client):
    assert client.ok("lisp", text="(+ 1 2)").text == "3"
    assert_refused(client.error("lisp", text='(dired-delete-file "~/project/victim.txt")'))
    assert emacs.value("(mcp-server-security-safe-eval '(+ 1 2))") == 3
    with pytest.raises(LispError, match="Permission denied"):
        emacs.eval('(mcp-server-security-safe-eval \'(getenv "BIRD"))')


def test_a_file_keeps_its_format_and_coding_when_a_call_opens_it(emacs, client):
    emacs.write("rich", "Content-Type: text/enriched\nText-Width: 70\n\n<bold>a</bold>\n")
    emacs.write("dos.txt", b"\xef\xbb\xbfa\r\nb\r\n")
    allow(emacs, "find-file")
    # Enriched mode would ask about hard newlines, which no call may do.
    emacs.eval("(advice-add 'use-hard-newlines :override #'ignore)")
    assert evaluate(client, '(find-file "~/project/rich") buffer-file-format') == "(text/enriched)"
    coding = evaluate(client, '(find-file "~/project/dos.txt") buffer-file-coding-system')
    assert coding == "utf-8-with-signature-dos"
