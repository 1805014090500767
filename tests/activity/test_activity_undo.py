"""Seeing and undoing what one call changed."""

import random

import pytest

from support import LispError, lisp_string
from support.records import press

TEXT = "one\ntwo\nthree\nfour\n"


@pytest.fixture
def emacs(shared_emacs):
    shared_emacs.eval("""(dolist (buffer (seq-filter #'buffer-file-name (buffer-list)))
        (with-current-buffer buffer (set-buffer-modified-p nil) (kill-buffer)))""")
    return shared_emacs


def in_file(emacs, lisp, name="a.txt"):
    return emacs.value(f'(with-current-buffer (find-file-noselect "~/project/{name}") {lisp})')


def edit(client, old, new):
    client.ok("edit-buffer", file="a.txt", edits=[{"old_text": old, "new_text": new}])


def test_an_older_call_is_undone_and_later_work_stays(emacs, client):
    file = emacs.write("a.txt", TEXT)
    edit(client, "two", "2")
    edit(client, "four", "4")
    in_file(emacs, '(goto-char 1) (insert "mine\\n")')
    press(emacs, "u", row=1)
    assert in_file(emacs, "(buffer-string)") == "mine\none\ntwo\nthree\n4\n"
    assert file.read_text() == "one\n2\nthree\n4\n"
    with pytest.raises(LispError, match="undone already"):
        press(emacs, "u", row=1)
    assert in_file(emacs, "(undo) (buffer-string)") == "mine\none\n2\nthree\n4\n"


def test_a_saved_change_is_undone_on_disk_even_after_the_buffer_was_killed(emacs, client):
    original = "\ufeffé\r\ntwo\r\n".encode()
    file = emacs.write("a.txt", original)
    edit(client, "two", "2\n3")
    in_file(emacs, "(kill-buffer)")
    press(emacs, "u")
    assert file.read_bytes() == original


@pytest.mark.parametrize("later", ["cot", "cute", "scut", ""])
def test_a_conflict_is_named_and_changes_nothing(emacs, client, later):
    emacs.write("a.txt", "first\nthe cat sat\nlast\n")
    edits = [{"old_text": "cat", "new_text": "cut"}, {"old_text": "last", "new_text": "end"}]
    client.ok("edit-buffer", file="a.txt", edits=edits)
    before = in_file(
        emacs, f'(goto-char 1) (search-forward "cut") (replace-match "{later}") (buffer-string)'
    )
    with pytest.raises(LispError, match="conflict near line 2"):
        press(emacs, "u")
    assert in_file(emacs, "(buffer-string)") == before


def test_the_diff_is_the_calls_own_and_details_show_arguments_and_result(emacs, client):
    emacs.write("a.txt", TEXT)
    edit(client, "two", "2")
    edit(client, "four", "4")
    press(emacs, "d", row=1)
    mode, diff = emacs.value(
        '(with-current-buffer "*MCP Diff*" (vector major-mode (buffer-string)))'
    )
    assert mode == "diff-mode"
    assert diff.endswith("a.txt\n@@ -1,4 +1,4 @@\n one\n-two\n+2\n three\n four\n")
    client.ok("eval-elisp", expression="(* 6 7)")
    press(emacs, "RET")
    details = emacs.value('(with-current-buffer "*MCP Call*" (buffer-string))')
    assert "expression: (* 6 7)" in details
    assert details.endswith("Result\n42")


def test_evaluated_code_is_undone_in_all_buffers_or_none(emacs, client):
    for name in ("a.txt", "b.txt"):
        emacs.write(name, TEXT)
        in_file(emacs, "nil", name)
    client.ok(
        "eval-elisp",
        expression="""(dolist (name '("a.txt" "b.txt"))
            (with-current-buffer name (goto-char 1) (upcase-word 2) (insert "!")))""",
    )
    in_file(emacs, '(goto-char 2) (insert "x")')
    with pytest.raises(LispError, match="conflict"):
        press(emacs, "u")
    assert in_file(emacs, "(buffer-string)", "b.txt").startswith("ONE\nTWO!")
    in_file(emacs, "(delete-region 2 3)")
    press(emacs, "u")
    assert [in_file(emacs, "(buffer-string)", name) for name in ("a.txt", "b.txt")] == [TEXT] * 2


def test_visiting_or_reverting_a_file_is_no_change(emacs, client):
    emacs.write("a.txt", TEXT)
    emacs.eval("(mcp-server-security-grant-permission 'find-file-noselect)")
    client.ok("eval-elisp", expression='(find-file-noselect "~/project/a.txt")')
    emacs.write("a.txt", "other")
    client.ok("eval-elisp", expression='(with-current-buffer "a.txt" (revert-buffer t t))')
    for row in (0, 1):
        with pytest.raises(LispError, match="No change"):
            press(emacs, "u", row)


def test_a_large_buffer_keeps_only_the_changed_part(emacs, client):
    original = "".join(f"line {number}\n" for number in range(120_000))
    file = emacs.write("a.txt", original)
    edit(client, "line 60000\n", "changed\n")
    press(emacs, "d")
    assert "@@ -59998,7" in emacs.value('(with-current-buffer "*MCP Diff*" (buffer-string))')
    in_file(emacs, '(goto-char 1) (insert "top\\n") (save-buffer)')
    press(emacs, "u")
    assert file.read_text() == "top\n" + original


def test_undo_keeps_any_later_edit_of_other_lines(emacs, client):
    chance = random.Random(1)
    for attempt in range(12):
        lines = [f"line {number} é\n" for number in range(12)]
        theirs, ours = chance.sample(range(0, 12, 2), 3), chance.sample(range(1, 12, 2), 3)

        def changed(lines, places, word):
            lines = list(lines)
            for place in places:
                lines[place] = [f"{word}{place}\n", f"{lines[place]}{word}{place}\n"][place % 3 > 0]
            return lines

        name = f"random-{attempt}"
        emacs.eval(
            f'(set-buffer (get-buffer-create "{name}")) (insert "{"".join(lines)}")'
            "(set-buffer-modified-p nil)"
        )
        client.ok("write-buffer", buffer=name, content="".join(changed(lines, theirs, "AGENT")))
        both = "".join(changed(changed(lines, theirs, "AGENT"), ours, "user"))
        emacs.eval(f'(with-current-buffer "{name}" (erase-buffer) (insert {lisp_string(both)}))')
        press(emacs, "u")
        expected = "".join(changed(lines, ours, "user"))
        assert emacs.value(f'(with-current-buffer "{name}" (buffer-string))') == expected


def test_a_change_outlasts_a_flood_of_other_calls(emacs, client):
    file = emacs.write("a.txt", TEXT)
    edit(client, "two", "2")
    for _ in range(210):
        client.ok("eval-elisp", expression="1")
    press(emacs, "u", row=200)
    assert file.read_text() == TEXT
