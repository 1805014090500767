"""The one view of all that agents did: what it shows, and what taking back leaves."""

import os

import pytest

from support import LispError, lisp_string, wait_until
from support.desk import Desk, edit
from support.records import press

TEXT = "".join(f"line {number}\n" for number in range(1, 31))
INIT = """
(dolist (function '(find-file-noselect write-region delete-file delete-directory rename-file
                    copy-file save-buffer kill-buffer make-directory with-temp-file))
  (add-to-list 'mcp-server-security-allowed-dangerous-functions function))
"""


class QuietDesk(Desk):
    def write(self, name, content):
        """Set up a file, which is then no change of unknown origin."""
        path = super().write(name, content)
        self.emacs.eval(f"""(mcp-server-follow-own {lisp_string(path)})
            (dolist (track (mcp-server-changes-tracks))
              (when (equal (mcp-server-changes-track-place track) {lisp_string(path)})
                (mcp-server-changes-drop track)))""")
        return path


@pytest.fixture
def desk(shared_emacs):
    with QuietDesk(shared_emacs) as desk:
        shared_emacs.eval("(mcp-server-changes-accept-all)")
        yield desk


def view(desk):
    """The view's text, with the names that are relative to the desk."""
    text = desk.emacs.value("(mcp-server-changes) (substring-no-properties (buffer-string))")
    return text.replace(f"{desk.directory.name}/", "")


def headings(desk):
    verbs = ("modified", "created", "deleted", "moved", "Of unknown")
    return [" ".join(line.split()) for line in view(desk).splitlines() if line.startswith(verbs)]


def at(desk, text, key, answer="t"):
    """Press KEY on the line of the view that has TEXT, and give ANSWER to any question."""
    desk.emacs.eval(f"""(mcp-server-changes) (goto-char 1) (search-forward {lisp_string(text)})
        (cl-letf (((symbol-function 'y-or-n-p) (lambda (_) {answer})))
          (call-interactively (key-binding (kbd "{key}"))))""")


def undo_all(desk):
    return desk.emacs.value("(vconcat (mcp-server-changes-undo-all))")


def change(desk, name, *pairs, client=None, **options):
    (client or desk).ok("edit-buffer", file=name, edits=[edit(*pair) for pair in pairs], **options)


def lisp(desk, expression):
    directory = lisp_string(f"{desk.directory}/")
    desk.ok("eval-elisp", expression=f"(let ((default-directory {directory})) {expression} nil)")


def write_as(desk, agent, name, content):
    """Write or with None delete a file as the host of AGENT does, or with None as Git does."""
    path = desk.directory / name
    file = lisp_string(path)
    serial = desk.emacs.value("mcp-server-changes--serial")
    if agent:
        desk.emacs.eval(f'(mcp-server-follow-expect {file} "{agent}")')
    path.unlink() if content is None else desk.emacs.write(str(path), content)
    if agent:
        desk.emacs.eval(f'(mcp-server-follow-file {file} "{agent}")')
    wait_until(lambda: desk.emacs.value("mcp-server-changes--serial") > serial)


def files(desk):
    found = [path for path in desk.directory.rglob("*") if path.is_file() and not path.is_symlink()]
    return {
        str(path.relative_to(desk.directory)): (path.read_bytes(), path.stat().st_mode)
        for path in found
        if not path.name.endswith(("~", "#"))
    }


def test_one_diff_has_tools_lisp_and_host_but_no_typing(desk):
    file = desk.visit("a.txt", TEXT, '(forward-line 14) (insert "mine\\n")')
    change(desk, "a.txt", ("line 2\n", "tool\n"))
    lisp(desk, '(with-current-buffer "a.txt" (goto-char (point-max)) (insert "lisp\\n"))')
    write_as(desk, "host", "a.txt", TEXT.replace("line 20\n", "host\n"))
    desk.within("a.txt", '(goto-char 1) (search-forward "host") (insert " and mine")')
    changed = [line for line in view(desk).splitlines() if line[:1] in ("+", "-", "@")][2:]
    assert changed == [
        *("@@ -1,5 +1,5 @@", "-line 2", "+tool"),
        *("@@ -18,7 +18,7 @@", "-line 20 and mine", "+host and mine"),
        *("@@ -29,3 +29,4 @@", "+lisp"),
    ]
    both = desk.text("a.txt")
    assert undo_all(desk) == []
    mine = TEXT.replace("line 15\n", "mine\nline 15\n").replace("line 20", "line 20 and mine")
    assert desk.text("a.txt") == mine
    assert file.read_text() == TEXT
    assert headings(desk) == []
    assert desk.within("a.txt", "(undo) (buffer-string)") == both
    assert desk.within("a.txt", "(save-buffer) (buffer-modified-p)") is None


def test_a_write_that_the_user_has_typed_in_is_taken_back_on_disk_too(desk):
    file = desk.visit("a.txt", TEXT, '(forward-line 14) (insert "mine\\n")')
    first = TEXT.replace("line 2\n", "the host wrote\n")
    write_as(desk, "host", "a.txt", first)
    desk.within("a.txt", '(goto-char 1) (search-forward "host ") (insert "ME ")')
    write_as(desk, "other", "a.txt", first.replace("line 25\n", ""))
    assert undo_all(desk) == []
    assert file.read_text() == TEXT
    mine = TEXT.replace("line 15\n", "mine\nline 15\n").replace("line 2\n", "line 2ME \n")
    assert desk.text("a.txt") == mine


def test_lisp_that_writes_beneath_a_draft_is_credited(desk):
    file = desk.visit("a.txt", TEXT, '(insert "mine\\n")')
    lisp(desk, '(write-region "lisp\\n" nil "a.txt" t nil "elsewhere")')
    wait_until(lambda: desk.text("a.txt") == f"mine\n{TEXT}lisp\n")
    assert headings(desk) == ["modified a.txt (test-client)"]
    assert undo_all(desk) == []
    assert (desk.text("a.txt"), file.read_text()) == (f"mine\n{TEXT}", TEXT)
    write_as(desk, "host", "a.txt", TEXT + "host\n")
    assert desk.text("a.txt") == f"mine\n{TEXT}host\n"
    desk.within("a.txt", "(undo)")
    assert headings(desk) == []


def test_the_compilers_log_is_no_change(desk):
    desk.ok("eval-elisp", expression="(byte-compile '(lambda () (car)))")
    assert "car" in desk.text("*Compile-Log*")
    assert headings(desk) == []


def test_a_hunk_and_a_file_are_taken_back_or_accepted_alone(desk):
    a, b = desk.write("a.txt", TEXT), desk.write("b.txt", TEXT)
    for name in ("a.txt", "b.txt"):
        change(desk, name, ("line 1\n", "top\n"), ("line 15\n", "mid\n"), ("line 30\n", "end\n"))
    at(desk, "+mid", "u")
    assert a.read_text() == TEXT.replace("line 1\n", "top\n").replace("line 30", "end")
    assert desk.emacs.value("(thing-at-point 'line t)").startswith("@@ -27,4")
    at(desk, "+top", "a")
    at(desk, "+end", "D")
    assert a.read_text() == TEXT.replace("line 1\n", "top\n")
    assert headings(desk) == ["modified b.txt (test-client)"]
    at(desk, "b.txt", "A")
    accepted = b.read_text()
    change(desk, "b.txt", ("mid", "later"))
    at(desk, "b.txt", "U")
    assert b.read_text() == accepted


def test_a_hunk_is_found_after_typing_but_not_if_it_has_changed(desk):
    desk.visit("a.txt", TEXT)
    change(desk, "a.txt", ("line 5\n", "five\n"), ("line 25\n", "last\n"))
    stale = """(mcp-server-changes) (goto-char 1) (search-forward "+{}")
        (with-current-buffer "a.txt" (goto-char 1) (search-forward "{}") (insert "{}"))
        (mcp-server-changes-undo-this)"""
    desk.emacs.eval(stale.format("five", "line 1", "\\nmine"))
    with pytest.raises(LispError, match="look at it again"):
        desk.emacs.eval(stale.format("last", "last", "!"))
    assert desk.text("a.txt") == TEXT.replace("line 2\n", "mine\nline 2\n").replace(
        "line 25", "last!"
    )


def test_return_goes_to_the_place(desk):
    desk.write("a.txt", TEXT)
    write_as(desk, "host", "a.txt", TEXT.replace("line 2\n", "").replace("line 20", "a b c"))
    at(desk, "+a b", "RET")
    place = "(vector (buffer-name) (line-number-at-pos) (current-column))"
    assert desk.emacs.value(place) == ["a.txt", 19, 3]


def test_files_that_lisp_made_deleted_and_moved_are_as_they_were(desk):
    desk.write("latin.sh", b"caf\xe9\r\nx\r\n").chmod(0o755)
    desk.write("tree/deep/blob", bytes(range(256)))
    for name in ("left", "right", "lost", "folder/in", "saved", "plain"):
        desk.write(name, f"\ufeff{name}\n")
    before = files(desk)
    lisp(
        desk,
        """(delete-file "latin.sh") (delete-directory "tree" t)
        (rename-file "left" "spare") (rename-file "right" "left") (rename-file "spare" "right")
        (rename-file "folder" "renamed") (rename-file "renamed/in" "lost" t)
        (write-region "more" nil "plain" t) (copy-file "plain" "copy")
        (write-region "" nil "passing") (delete-file "passing")
        (dolist (name '("saved" "fresh"))
          (with-current-buffer (find-file-noselect name)
            (insert "x") (save-buffer) (kill-buffer)))""",
    )
    assert [heading.removesuffix(" (test-client)") for heading in headings(desk)] == [
        *("created copy", "created fresh", "deleted latin.sh", "moved right -> left"),
        *("moved renamed/in -> lost", "deleted lost", "modified plain", "moved folder -> renamed"),
        *("moved left -> right", "modified saved", "deleted tree/deep/blob (test-client; binary)"),
    ]
    assert undo_all(desk) == []
    assert files(desk) == before
    assert headings(desk) == []


def test_files_that_tools_and_hosts_made_and_deleted_are_as_they_were(desk):
    desk.write("gone.sh", b"caf\xe9\r\n").chmod(0o700)
    desk.write("closed.txt", b"caf\xe9\r\nx\r\n")
    desk.write("again.txt", TEXT)
    before = files(desk)
    desk.ok("write-buffer", file="sub/tool.txt", content="new\n")
    desk.ok("write-buffer", file="unsaved.txt", content="new\n", save=False)
    write_as(desk, "host", "host.txt", "new\n")
    write_as(desk, "host", "closed.txt", b"cafe\r\nx\r\n")
    write_as(desk, "host", "gone.sh", None)
    write_as(desk, "host", "again.txt", None)
    desk.ok("write-buffer", file="again.txt", content="afresh\n")
    assert undo_all(desk) == []
    assert files(desk) == before
    assert not desk.is_open("tool.txt") and not desk.is_open("unsaved.txt")
    assert headings(desk) == []


def test_typing_survives_in_a_created_a_moved_and_a_deleted_file(desk):
    desk.ok("write-buffer", file="new.txt", content="theirs\n")
    desk.visit("old.txt", "old\n")
    desk.visit("gone.txt", "gone\n")
    desk.ok("move-file", file="old.txt", new_file="moved.txt")
    write_as(desk, "host", "gone.txt", None)
    for name in ("new.txt", "moved.txt", "gone.txt"):
        desk.within(name, '(goto-char (point-max)) (insert "mine\\n")')
    assert undo_all(desk) == []
    texts = [desk.text(name) for name in ("new.txt", "old.txt", "gone.txt")]
    assert texts == ["mine\n", "old\nmine\n", "gone\nmine\n"]
    on_disk = {name: content for name, (content, _) in files(desk).items()}
    assert on_disk == {"new.txt": b"", "old.txt": b"old\n", "gone.txt": b"gone\n"}


def test_a_file_in_the_way_is_not_overwritten_and_the_rest_is_taken_back(desk):
    desk.write("a.txt", "a\n")
    other = desk.write("other.txt", "x\n")
    lisp(desk, '(rename-file "a.txt" "b.txt") (write-region "y" nil "other.txt")')
    mine = desk.write("a.txt", "mine\n")
    [failure] = undo_all(desk)
    assert failure.startswith("b.txt: Another file has the name")
    assert (mine.read_text(), other.read_text()) == ("mine\n", "x\n")


def test_unknown_changes_are_apart_and_taken_back_only_one_by_one(desk):
    file = desk.visit("a.txt", TEXT)
    change(desk, "a.txt", ("line 2\n", "agent\n"))
    write_as(desk, None, "a.txt", file.read_text().replace("line 20", "git"))
    assert [heading[:17] for heading in headings(desk)] == [
        *("modified a.txt (t", "Of unknown origin", "modified a.txt"),
    ]
    assert undo_all(desk) == []
    assert file.read_text() == TEXT.replace("line 20", "git")
    at(desk, "+git", "u")
    assert file.read_text() == TEXT


def test_one_agent_can_be_picked_and_anothers_later_change_is_not_lost(desk):
    file = desk.write("a.txt", TEXT)
    other = desk.emacs.connect(name="other", directory=desk.directory)
    change(desk, "a.txt", ("line 2\n", "first\n"), ("line 28\n", "shared\n"))
    change(desk, "a.txt", ("line 15\n", "second\n"), ("shared", "overwritten"), client=other)
    other.close()
    desk.emacs.eval('(mcp-server-changes) (mcp-server-changes-select-agent "test-client")')
    assert "+first" in view(desk) and "second" not in view(desk)
    at(desk, "a.txt", "U")
    theirs = TEXT.replace("line 15", "second")
    assert file.read_text() == theirs.replace("line 28", "overwritten")
    assert "since been changed by other" in desk.text("*Messages*")
    with pytest.raises(LispError, match="Nothing was taken back"):
        at(desk, "@@", "u", answer="nil")
    at(desk, "@@", "u")
    assert file.read_text() == theirs


def test_a_write_that_conflicts_with_a_draft_is_taken_back_on_disk(desk):
    file = desk.visit("a.txt", TEXT, '(end-of-line) (insert " mine")')
    write_as(desk, "host", "a.txt", TEXT.replace("line 1\n", "host\n"))
    assert headings(desk) == ["modified a.txt (host; on disk, not in its buffer)"]
    assert undo_all(desk) == []
    assert file.read_text() == TEXT
    wait_until(lambda: not desk.emacs.value("(and mcp-server-follow-conflicts t)"))
    assert desk.text("a.txt") == TEXT.replace("line 1\n", "line 1 mine\n")
    assert headings(desk) == []


def test_the_activity_list_has_the_same_record(desk):
    file = desk.write("a.txt", TEXT)
    doomed = desk.write("b.txt", "b\n")
    change(desk, "a.txt", ("line 2\n", ""), ("line 28\n", ""))
    write_as(desk, "host", "b.txt", None)
    press(desk.emacs, "d")
    assert desk.text("*MCP Diff*").endswith("-b\n")
    press(desk.emacs, "u")
    assert doomed.read_text() == "b\n"
    at(desk, "-line 2\n", "u")
    press(desk.emacs, "u", row=1)
    assert file.read_text() == TEXT
    assert headings(desk) == []
    change(desk, "a.txt", ("line 2\n", ""))
    undo_all(desk)
    with pytest.raises(LispError, match="undone already"):
        press(desk.emacs, "u")
    change(desk, "a.txt", ("line 2\n", ""))
    press(desk.emacs, "u")
    assert headings(desk) == []


def test_no_secret_is_in_the_view_and_no_call_decides(desk):
    file = desk.write(".env", "FIRST=quiet-canary\nB=1\n")
    desk.grant("write-sensitive-file")
    change(desk, ".env", ("B=1", "B=2"))
    assert "sensitive, so not shown" in view(desk) and "canary" not in view(desk)
    desk.emacs.eval("(mcp-server-security-clear-permissions) (mcp-server-activity)")
    for buffer in ("*mcp-changes*", desk.emacs.value("(buffer-name)")):
        desk.ok("read-buffer", buffer=buffer)
        lisp = f'(with-current-buffer "{buffer}" (buffer-string))'
        assert "sensitive" in desk.error("eval-elisp", expression=lisp)
    desk.error("eval-elisp", expression="(mcp-server-changes-accept-all)")
    desk.error("run-command", command="mcp-server-changes-undo-all")
    assert "B=2" in file.read_text()
    at(desk, ".env", "u")
    assert "B=1" in file.read_text()


def test_the_diff_of_a_sensitive_buffer_is_sensitive(desk):
    desk.emacs.eval(
        '(with-current-buffer (get-buffer-create "*shell*") (insert "canary\\nold\\n"))'
    )
    desk.grant("write-sensitive-buffer")
    desk.ok("edit-buffer", buffer="*shell*", edits=[edit("old", "new")])
    desk.emacs.eval("(mcp-server-security-clear-permissions)")
    press(desk.emacs, "d")
    assert "sensitive" in desk.error("read-buffer", buffer="*MCP Diff*")
    desk.visit("a.org", "* Bank :crypt:\nnine\n* Open\n", "(require 'org-crypt)")
    change(desk, "a.org", ("Open", "Shut"))
    press(desk.emacs, "d")
    assert "sensitive" in desk.error("read-buffer", buffer="*MCP Diff*")
    desk.ok("write-buffer", file="a.txt", content="plain\n")
    press(desk.emacs, "d")
    assert "+plain" in desk.ok("read-buffer", buffer="*MCP Diff*").text


def test_a_long_history_and_a_large_file_are_taken_back(desk):
    large = "".join(f"row {number}\n" for number in range(120_000))
    small, big = desk.write("a.txt", TEXT + "<0>\n"), desk.write("big.txt", large)
    change(desk, "big.txt", ("row 60000\n", "changed\n"))
    desk.within("big.txt", '(goto-char 1) (search-forward "changed") (insert " mine")')
    for number in range(230):
        change(desk, "a.txt", (f"<{number}>", f"<{number + 1}>"), save=number % 50 == 0)
    assert undo_all(desk) == []
    assert desk.text("a.txt") == small.read_text() == TEXT + "<0>\n"
    assert desk.text("big.txt") == large.replace("row 60000\n", "row 60000 mine\n")
    assert big.read_text() == large


def test_the_record_is_bounded_and_says_what_it_dropped(desk):
    flood = """(let ((text (make-string {} ?x)))
      (dotimes (n {}) (mcp-server-changes-note-disk (format "{}/{}%d" n) nil text {})))"""
    kept = desk.write("a.txt", TEXT)
    change(desk, "a.txt", ("line 2\n", ""))
    desk.emacs.eval(flood.format(1, 2500, desk.directory, "many", "nil"))
    assert desk.emacs.value("(length (mcp-server-changes-tracks))") <= 2000
    undo_all(desk)
    assert kept.read_text() == TEXT and "did not fit" not in view(desk)
    desk.emacs.eval(flood.format(4_000_000, 9, desk.directory, "large", '"host"'))
    assert desk.emacs.value("mcp-server-changes--size") <= 32_000_000
    assert "did not fit in the record" in view(desk)
    os.truncate(desk.write("huge", ""), 8_000_001)
    lisp(desk, '(delete-file "huge")')
    assert undo_all(desk) == ["huge: Its earlier text was not kept"]
