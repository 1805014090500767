"""The view of changes under the user's hands, with and without evil."""

import pytest

from support import wait_until
from support.desk import edit

TEXT = "".join(f"line {number}\n" for number in range(1, 31))


@pytest.mark.parametrize("evil", [False, True])
def test_stepping_jumping_and_taking_back(start_emacs, evil):
    init = "(require 'evil) (evil-mode)" if evil else ""
    emacs = start_emacs(init, kind="terminal", packages=["evil"])
    # With a client connected, these would be changes of unknown origin.
    a, b = emacs.write("a.txt", TEXT), emacs.write("b.txt", "b\n")
    client = emacs.connect()

    def sees(text):
        wait_until(lambda: text in emacs.screen(), what=f"{text} on the screen")

    edits = [edit("line 2\n", "two\n"), edit("line 15\n", "mid\n"), edit("line 29\n", "end\n")]
    client.ok("edit-buffer", file="a.txt", edits=edits)
    emacs.keys("M-x")
    emacs.type("mcp-server-changes")
    emacs.keys("Enter")
    sees("u/D/U take back hunk/file/all")
    client.ok("edit-buffer", file="b.txt", edits=[edit("b", "live")])
    sees("test-client changed in 2 files")
    emacs.keys("n", "p", "n", "n", "p", "u")
    sees("Took back the hunk")
    assert "line 15\n" in a.read_text()
    emacs.keys("a", "P", "P", "n", "N", "p", "Enter")
    wait_until(lambda: emacs.value("(vector (buffer-name) (line-number-at-pos))") == ["a.txt", 2])
    emacs.insert("mine ")
    sees("mine two")
    emacs.keys("C-x", "o")
    sees("+mine two")
    emacs.keys("U")
    sees("Take back what test-client changed in 2 files?")
    emacs.keys("y")
    sees("Nothing was changed by an agent")
    assert b.read_text() == "b\n"
    left = TEXT.replace("line 29", "end")
    assert a.read_text() == left
    emacs.keys("q")
    wait_until(lambda: emacs.value("(buffer-name)") != "*mcp-changes*")
    text = emacs.value('(with-current-buffer "a.txt" (buffer-string))')
    assert text == left.replace("line 2\n", "mine line 2\n")
