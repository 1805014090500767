"""Where Lisp failed, and where it spent its time."""

import re

INIT = """
(defun inner (n) (/ 1 n))
(defun outer () (interactive) (inner 0))
(defun burn (seconds)
  (let ((end (+ (float-time (get-internal-run-time)) seconds)))
    (while (< (float-time (get-internal-run-time)) end))))
(defun heavy () (burn 0.4))
(defun light () (burn 0.05))
"""


def test_a_command_gives_a_backtrace(shared_client):
    error = shared_client.error("run-command", command="outer")
    assert "Backtrace:\n  (/ 1 0)\n  (inner 0)\n  (outer)" in error


def test_loading_and_a_test_give_a_backtrace(shared_emacs, shared_client):
    shared_emacs.write("a.el", "(defvar fine 1)\n(outer)\n")
    error = shared_client.error("load-elisp", file="a.el")
    assert "line 2" in error and error.count("Backtrace:\n  (/ 1 0)\n  (inner 0)\n  (outer)") == 1
    shared_emacs.write("b.el", "(ert-deftest breaks () (outer))\n")
    (failure,) = shared_client.ok("load-elisp", file="b.el").json["failures"]
    assert "(inner 0)" in failure["backtrace"]


def test_a_frame_is_not_cut_in_the_middle_of_a_secret(shared_emacs, shared_client):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    shared_emacs.eval(f'(defun long-call () (interactive) (inner "{"x" * 135} {token}"))')
    error = shared_client.error("run-command", command="long-call")
    assert '(inner "xxx' in error and "ghp_" not in error and "mcp-server" not in error


def test_a_profile_says_where_the_time_went(shared_emacs, shared_client):
    value, profile = shared_client.ok(
        "eval-elisp", expression="(light) (heavy) 7", profile=True
    ).content
    shares = {name: int(n) for n, name in re.findall(r"(\d+)% +\d+%  (\S+)", profile["text"])}
    assert value["text"] == "7" and shares["heavy"] > shares.get("light", 0)
    assert "mcp-server" not in profile["text"]
    shared_client.error("eval-elisp", expression="(outer)", profile=True)
    shared_client.ok(
        "eval-elisp", expression="(profiler-cpu-stop) (profiler-cpu-log)", profile=True
    )
    assert not shared_emacs.value("(profiler-cpu-running-p)")


def test_asking_for_a_log_that_is_not_there_does_not_end_emacs(shared_client):
    # Emacs 28 signals an error of its own, which does no harm.
    for log in ("(ignore-errors (profiler-cpu-log))", "(ignore-errors (profiler-memory-log))"):
        assert shared_client.ok("eval-elisp", expression=f"{log} {log} 1").text == "1"


def test_the_users_profiler_is_left_running(shared_emacs, shared_client):
    shared_emacs.eval("(profiler-cpu-start 1000000)")
    assert "profiler-stop" in shared_client.error("eval-elisp", expression="1", profile=True)
    assert shared_emacs.value("(profiler-cpu-stop)")
