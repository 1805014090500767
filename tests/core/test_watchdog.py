"""No call freezes Emacs, and a call that was ended leaves no trace."""

import os
import random

import pytest

from support import Emacs, wait_until

INIT = """
(setq mcp-server-security-allowed-dangerous-functions '(call-process make-process))
;; A cursor that stops blinking adds to `post-command-hook', which the tests compare.
(blink-cursor-mode -1)
(defvar ticks 0)
(run-at-time 0 0.02 (lambda () (setq ticks (1+ ticks))))
(defalias 'compiled-loop (byte-compile '(lambda () (while t))))
(defalias 'compiled-swallower
  (byte-compile '(lambda () (while t (condition-case nil (while t) ((quit error) nil))))))
(defalias 'compiled-inhibitor (byte-compile '(lambda () (let ((inhibit-quit t)) (while t)))))
(defun spin (seconds) (let ((end (+ (float-time) seconds))) (while (< (float-time) end))) 'done)
(mcp-server-tools-register "own" "Own" "Loops." nil (lambda (_) (while t)))
"""
STATE = """(list debug-on-quit debug-on-error debug-on-next-call debug-on-event debugger quit-flag
                 signal-hook-function inhibit-interaction max-lisp-eval-depth (recursion-depth)
                 (get-buffer "*Backtrace*") (default-value 'post-command-hook))"""
RUNAWAYS = [
    "(while t)",
    "(compiled-loop)",
    "(compiled-swallower)",
    "(compiled-inhibitor)",
    "(while t (condition-case nil (while t) (t nil)))",
    "(let ((inhibit-quit t)) (while t (setq quit-flag nil)))",
    "(while t (with-local-quit (while t)))",
    "(while t (ignore-errors (catch 'exit (catch 'top-level (while t)))))",
    "(while t (while-no-input (while t)))",
    "(unwind-protect (while t) (while t))",
    "(unwind-protect (unwind-protect (while t) (compiled-inhibitor)) (compiled-swallower))",
    "(let ((debugger #'ignore)) (while t))",
    "(let ((signal-hook-function nil)) (while t))",
    "(defmacro endless () (while t)) (endless)",
    "(sleep-for 1000)",
    "(while t (sit-for 1000))",
    "(while t (accept-process-output nil 1000))",
    r'(string-match "\\(x*\\)*y" (make-string 60 ?x))',
    "(let ((x (list 1))) (setcdr x x) (while x (setq x (cdr x))))",
]


@pytest.fixture(scope="module", params=["daemon", "terminal", "graphical"])
def running(request):
    with Emacs(INIT, kind=request.param) as emacs:
        yield emacs


@pytest.fixture
def emacs(running):
    """An Emacs that must be as it was, with its timers firing, after the test."""
    limit(running, 30)
    before = running.eval(STATE)
    yield running
    assert running.eval(STATE) == before
    ticks = running.value("ticks")
    wait_until(lambda: running.value("ticks") > ticks)


def limit(emacs, seconds):
    emacs.eval(f"(setq mcp-server-security-max-execution-time {seconds})")


def begin(client, expression):
    """Start a call, and return its id once it runs."""
    id = client.start("eval-elisp", expression=f'(mcp-server-log \'info "running") {expression}')
    client.wait_for("notifications/message")
    return id


@pytest.mark.parametrize("expression", RUNAWAYS)
def test_a_runaway_ends_at_its_deadline(emacs, client, expression):
    limit(emacs, 0.1)
    error = client.error("eval-elisp", expression=expression)
    assert "timed out" in error and "mcp-server-security-max-execution-time" in error


def test_the_users_own_tool_has_the_deadline_too(emacs, client):
    limit(emacs, 0.1)
    assert "timed out" in client.error("own")


def test_clean_up_forms_still_run(emacs, client):
    limit(emacs, 1)
    client.error("eval-elisp", expression="(unwind-protect (while t) (setq cleaned t))")
    assert emacs.value("cleaned") is True


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize(
    "expression",
    [
        '(call-process "sh" nil nil nil "-c" SCRIPT)',
        '(call-process "sh" nil t nil "-c" (concat "trap \'\' INT TERM HUP; " SCRIPT))',
        '(make-process :name "hung" :command (list "sh" "-c" SCRIPT)) (sleep-for 1000)',
    ],
)
def test_a_hung_subprocess_is_killed(emacs, client, expression):
    record = emacs.home / "pid"
    record.unlink(missing_ok=True)
    id = begin(client, expression.replace("SCRIPT", '"echo $$ > ~/pid; exec sleep 1000"'))
    pid = int(wait_until(lambda: record.exists() and record.read_text()))
    client.notify("notifications/cancelled", {"requestId": id})
    assert client.ok("eval-elisp", expression="1").text == "1"
    wait_until(lambda: not is_running(pid), what="the subprocess to end")


def test_a_stopped_call_leaves_the_processes_of_earlier_calls(emacs, client):
    start = '(make-process :name "{}" :command (list "cat") :noquery t)'
    limit(emacs, 1000)
    client.ok("eval-elisp", expression=start.format("earlier"))
    client.error("eval-elisp", expression=start.format("later") + " (signal 'quit nil)")
    assert not emacs.value('(processp (get-process "later"))')
    assert emacs.value('(and (process-live-p (get-process "earlier")) t)')
    emacs.eval('(delete-process "earlier")')


def test_cancelling_ends_a_running_call_with_no_reply(emacs, client):
    limit(emacs, 1000)
    client.notify("notifications/cancelled", {"requestId": begin(client, "(compiled-inhibitor)")})
    assert client.ok("eval-elisp", expression="1").text == "1"
    assert client.backlog == []


def test_the_memory_limit(emacs, client):
    emacs.eval("(setq mcp-server-security-max-memory-usage (* 64 1024 1024))")
    hoard = "(let (all) (while t (push (make-string 100000 ?x) all)))"
    assert "mcp-server-security-max-memory-usage" in client.error("eval-elisp", expression=hoard)


@pytest.mark.parametrize(
    "expression",
    ["(setq debug-on-event nil)", "(let ((max-lisp-eval-depth 100000000)) 1)"],
)
def test_a_call_cannot_switch_the_watchdog_off(client, expression):
    assert "deadline depends on it" in client.error("eval-elisp", expression=expression)


FORMAT_AND_SAVE = """
(defun format-and-save (&rest _)
  (with-current-buffer (find-file-noselect "~/formatted.txt")
    (erase-buffer)
    (insert "draft\\n")
    (add-hook 'before-save-hook
              (lambda ()
                (call-process-region
                 nil nil "sh" t t nil "-c"
                 "touch ~/began; until [ -e ~/go ]; do sleep 0.02; done; sleep 0.4; tr a-z A-Z")
                (spin 0.3))
              nil t)
    (save-buffer)
    (kill-buffer)
    (setq started (start-process "users" nil "sleep" "1000"))))
(defun on-cue (&rest options)
  (apply #'make-process :name "cue" :noquery t
         :command '("sh" "-c" "until [ -e ~/cue ]; do sleep 0.02; done; echo") options))
"""
USERS_CODE = {
    "timer": """(letrec ((timer (run-at-time 0 0.02 (lambda ()
                                                      (when (file-exists-p "~/cue")
                                                        (cancel-timer timer)
                                                        (format-and-save)))))))""",
    "filter": "(on-cue :filter #'format-and-save)",
    "sentinel": "(on-cue :sentinel #'format-and-save)",
}


@pytest.mark.parametrize("kind", USERS_CODE)
def test_the_users_code_that_runs_inside_a_cancelled_call_finishes(emacs, client, kind):
    for name in ("cue", "began", "go", "formatted.txt"):
        (emacs.home / name).unlink(missing_ok=True)
    emacs.eval(f"{FORMAT_AND_SAVE} {USERS_CODE[kind]} nil")
    id = begin(client, "(sleep-for 1000)")
    (emacs.home / "cue").touch()
    wait_until((emacs.home / "began").exists)
    client.notify("notifications/cancelled", {"requestId": id})
    client.request("ping")
    (emacs.home / "go").touch()
    assert client.ok("eval-elisp", expression="1").text == "1"
    assert (emacs.home / "formatted.txt").read_text() == "DRAFT\n"
    assert emacs.value("(prog1 (process-status started) (delete-process started))") == "run"


def test_the_filter_of_a_clients_own_process_is_stopped_with_the_call(emacs, client):
    limit(emacs, 0.5)
    hang = """(make-process :name "own" :command '("echo") :filter (lambda (&rest _) (while t)))"""
    assert "was stopped" in client.error("eval-elisp", expression=f"{hang} (sleep-for 1000)")


def test_the_client_is_answered_while_a_primitive_cannot_be_stopped(start_emacs):
    emacs = start_emacs("(setq mcp-server-security-max-execution-time 0.2)")
    endless = "(string-distance (make-string 500000 ?a) (make-string 500000 ?b))"
    error = emacs.connect().error("eval-elisp", expression=endless)
    emacs.kill()
    assert "timed out" in error and "still busy" in error


def test_ten_thousand_calls_raced_against_their_deadline(emacs, client):
    """The watchdog looks every 10 ms, so it finds some of these calls late as they end."""
    limit(emacs, 0.0002)
    chance = random.Random(1)
    outcomes = set()
    for _ in range(20):
        spins = [f"(spin {chance.uniform(0, 0.0008):f})" for _ in range(500)]
        for id in [client.start("eval-elisp", expression=spin) for spin in spins]:
            outcomes.add(client.result(id).text[:25])
        assert emacs.eval("(let ((inhibit-quit nil)) (spin 0.02))") == "done"
    assert outcomes == {"done", "Error: The call timed out"}
    assert client.backlog == []
    limit(emacs, 30)
    assert client.ok("eval-elisp", expression="(spin 0.3)").text == "done"
