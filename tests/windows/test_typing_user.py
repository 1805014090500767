"""The windows do not change under a user who is typing."""

from support import wait_until

KIND = "terminal"


def test_a_buffer_is_shown_only_once_the_user_pauses(emacs, client):
    emacs.eval('(setq mcp-server-tools-windows--pause 600) (switch-to-buffer "notes") nil')
    emacs.insert("a")
    emacs.type("ab" if emacs.evil_state() else "b")
    wait_until(lambda: emacs.value("(buffer-string)") == "ab")
    call = client.start("show-buffer", file=emacs.write("a.txt", "one\n"))
    emacs.connect().ok("get-context")
    emacs.type("c")
    wait_until(lambda: emacs.value("(buffer-string)") == "abc")
    emacs.eval("(setq mcp-server-tools-windows--pause 0.1)")
    assert not client.result(call).is_error
    assert emacs.value("(buffer-name)") == "a.txt"
