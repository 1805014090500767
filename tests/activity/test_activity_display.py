"""The live list, the indicator, highlighting and pausing, in a terminal."""

import re

import pytest

from support import wait_until

KIND = "terminal"
INIT = """
(mcp-server-deftool linger ()
  "Never reply." :title "Linger" :group buffers :effect read
  (mcp-server-defer))
(switch-to-buffer "draft")
"""


def await_screen(emacs, pattern):
    wait_until(lambda: re.search(pattern, emacs.screen()), what=f"{pattern} on the screen")


def test_the_list_is_live_and_cancels_and_disconnects(emacs, client):
    emacs.keys("M-x")
    emacs.type("mcp-server-activity")
    emacs.keys("Enter")
    await_screen(emacs, "Time +Client +Tool +Took +Outcome +Target")
    call = client.start("linger")
    await_screen(emacs, "test-client +linger +- +waiting")
    other = emacs.connect(name="other")
    other.ok("read-buffer", buffer="draft")
    await_screen(emacs, r"other +read-buffer +[\d.]+ m?s +ok +draft")
    emacs.keys("c")
    assert "cancelled" in client.result(call).text
    await_screen(emacs, "linger .* cancelled")
    emacs.keys("p", "D")
    await_screen(emacs, r"Disconnect other\?")
    emacs.keys("y")
    with pytest.raises(EOFError):
        other.receive()
    client.ok("eval-elisp", expression="1")


def test_the_indicator_follows_clients_and_shows_during_a_blocking_call(emacs):
    assert "MCP " not in emacs.screen().splitlines()[-2]
    client = emacs.connect()
    await_screen(emacs, r"\) MCP ")
    call = client.start("eval-elisp", expression="(while t)")
    await_screen(emacs, r"\) MCP\*")
    client.notify("notifications/cancelled", {"requestId": call})
    await_screen(emacs, r"\) MCP ")
    client.close()
    await_screen(emacs, r"Fundamental\) -")
    emacs.eval("(mcp-server-stop)")
    assert "mcp" not in emacs.eval("(list mode-line-misc-info timer-list before-change-functions)")


def test_pause_refuses_every_call_until_resumed(emacs, client):
    client.error("eval-elisp", expression="(mcp-server-pause)")
    emacs.eval("(mcp-server-pause)")
    await_screen(emacs, "MCP:paused")
    assert "paused" in client.error("eval-elisp", expression='(insert "x")')
    assert "paused" in client.error("read-buffer")
    emacs.eval("(mcp-server-resume)")
    assert client.ok("eval-elisp", expression="(buffer-size)").text == "0"


def test_changed_text_is_highlighted_for_a_moment(emacs, client):
    marked = """(vconcat (mapcar (lambda (o) (buffer-substring (overlay-start o) (overlay-end o)))
                                 (overlays-in 1 (point-max))))"""
    emacs.eval('(insert "one two three") (setq mcp-server-highlight-seconds 600)')
    client.ok("edit-buffer", buffer="draft", edits=[{"old_text": "two", "new_text": "222"}])
    assert emacs.value(marked) == ["222"]
    emacs.eval("(timer-event-handler mcp-server-ui-indicator--highlight-timer)")
    assert emacs.value(marked) == []
    emacs.eval("(setq mcp-server-highlight-seconds nil)")
    client.ok("eval-elisp", expression='(insert "four")')
    assert emacs.value(marked) == []


def test_large_values_are_not_held_on_to(emacs, client):
    client.ok("eval-elisp", expression=f'"{"x" * 2_000_000}"')
    held = """(let ((call (car (mcp-server-activity-calls))))
        (length (format "%S" (list (mcp-server-call-arguments call)
                                   (mcp-server-call-result call)))))"""
    assert emacs.value(held) < 250_000


def test_many_calls_leave_no_timer_hook_or_growth(start_emacs):
    emacs = start_emacs(assertions=False)
    client = emacs.connect()

    def conses_after(calls):
        for call in [client.start("eval-elisp", expression="(+ 1 2)") for _ in range(calls)]:
            client.result(call)
        wait_until(lambda: "mcp-server" not in emacs.eval("(list timer-list timer-idle-list)"))
        return emacs.value("(nth 2 (assq 'conses (garbage-collect)))")

    first, second, third = map(conses_after, (500, 500, 500))
    # A leak shows in every round, and a library that Emacs loads only in one.
    assert min(second - first, third - second) < 250
    hooks = "(mapcar #'default-value '(before-change-functions pre-command-hook))"
    assert "mcp-server" not in emacs.eval(hooks)


def test_a_buried_list_catches_up_when_it_is_shown(emacs, client):
    emacs.eval("(mcp-server-activity) (quit-window)")
    client.ok("eval-elisp", expression="(list\n  'unseen)")
    await_screen(emacs, r"\) MCP ")
    emacs.keys("C-x", "b")
    emacs.type("*MCP Activity*")
    emacs.keys("Enter")
    await_screen(emacs, r"ok +\(list 'unseen\)")
