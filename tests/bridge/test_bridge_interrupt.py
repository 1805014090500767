"""`emacs-mcp interrupt`, on Emacsen that hang in the user's own code."""

import pytest
from bridging import run

from support import wait_until

INIT = """
(defun note-stuck () (write-region "" nil "~/stuck" nil 'silent))
(defun spin (&rest _) (note-stuck) (while t))
(defun slow-hook () (spin "typed text" 4711))
(defun patient-timer () (note-stuck) (while t (accept-process-output nil 0.1)))
(defun stubborn () (note-stuck) (while t (condition-case nil (while t) (quit nil))))
(defun hang () (interactive)
  (let ((inhibit-quit t)) (note-stuck) (call-process "sleep" nil nil nil "600")))
(defun recurse () (1+ (recurse)))
"""


def interrupt(emacs, socket):
    """What the command prints once Emacs is stuck."""
    stuck = emacs.home / "stuck"
    wait_until(stuck.exists)
    stuck.unlink()
    done = run(emacs.home, socket, "interrupt")
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("Emacs responds again.\n")
    assert emacs.value('(vector debug-on-quit (get-buffer "*Backtrace*"))') == [None, None]
    return done.stdout


def test_an_emacs_that_is_not_stuck_is_left_alone_while_it_loads_the_tools(start_emacs):
    slowly = "(add-hook 'mcp-server-ready-hook (lambda () (sleep-for 2.5))) (mcp-server-start-unix)"
    emacs = start_emacs(slowly, start=False)
    done = run(emacs.home, "interrupt")
    assert (done.returncode, done.stdout) == (0, "Emacs is not stuck, so nothing was done.\n")
    assert "Quit" not in emacs.value("(harness-messages)") and emacs.value("mcp-server-running")


@pytest.mark.parametrize("function", ["spin", "patient-timer", "stubborn"])
def test_a_daemon_survives_a_timer_that_hangs(shared_emacs, function):
    socket = shared_emacs.socket
    shared_emacs.eval(f"(run-at-time 0.3 nil #'{function}) nil")
    printed = interrupt(shared_emacs, socket)
    assert f"  {function}()" in printed and f"timer-event-handler(<timer {function}>)" in printed
    assert ("top level" in printed) == (function == "stubborn")


def test_a_call_that_hangs_in_the_users_code_ends(shared_emacs, shared_client):
    socket = shared_emacs.socket
    shared_emacs.eval("(mcp-server-security-grant-permission 'write-region)")
    call = shared_client.start("eval-elisp", expression="(slow-hook)")
    assert "slow-hook()" in interrupt(shared_emacs, socket)
    assert "quit" in shared_client.result(call).text


def test_a_hook_is_named_and_the_users_text_stays(start_emacs):
    """The command is this Emacs's first client."""
    emacs = start_emacs(INIT + "(mcp-server-start-unix)", kind="terminal", start=False)
    socket = emacs.socket
    emacs.eval("""(switch-to-buffer "draft") (insert "kept ")
                  (add-hook 'pre-command-hook #'slow-hook nil t)""")
    emacs.keys("Left")
    printed = interrupt(emacs, socket)
    assert "in the buffer draft" in printed
    assert "spin(<string> <integer>)\n  slow-hook()  ; on pre-command-hook" in printed
    emacs.keys("M-x")
    emacs.type("hang")
    wait_until(lambda: "M-x hang" in emacs.screen())
    assert "not stuck" in run(emacs.home, socket, "interrupt").stdout
    emacs.keys("Enter")
    assert "  hang()" in interrupt(emacs, socket)
    assert emacs.value("(buffer-string)") == "kept "

    emacs.eval("(run-at-time 0 nil #'debug) nil")
    wait_until(lambda: "Debugger entered" in emacs.screen())


def test_runaway_recursion_gets_no_further_each_time(shared_emacs):
    before, after = shared_emacs.value("""
        (let ((max-lisp-eval-depth 400))
          (vector max-lisp-eval-depth
                  (progn (dotimes (_ 5)
                           (ignore-errors
                             (condition-case e (recurse) (error (signal (car e) (cdr e))))))
                         max-lisp-eval-depth)))""")
    assert after == before


@pytest.mark.one_emacs
def test_a_graphical_emacs_that_hangs_in_redisplay(start_emacs):
    emacs = start_emacs(INIT, kind="graphical")
    socket = emacs.socket
    emacs.eval("""
        (defun bad-matcher (_limit) (when (> (buffer-size) 0) (spin)))
        (switch-to-buffer "coloured")
        (prog-mode)
        (font-lock-add-keywords nil '(bad-matcher))
        (font-lock-mode)
        (run-at-time 0.3 nil (lambda () (with-current-buffer "coloured" (insert "x"))))
        nil""")
    assert "bad-matcher(<integer>)" in interrupt(emacs, socket)
    assert emacs.value("(buffer-string)") == "x"
