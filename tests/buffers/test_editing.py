"""edit-buffer, write-buffer and insert-text: the right text, and nothing else disturbed."""

import re
import unicodedata
import urllib.parse

import pytest

from support.desk import edit

INIT = "(setq mcp-server-security-prompt-for-permissions nil make-backup-files nil)"
PLACE = """
(vector (buffer-substring (point) (point-max)) (buffer-substring (mark) (point-max))
        mark-active deactivate-mark (buffer-string) kill-ring (length mark-ring)
        (mapcar #'buffer-name (seq-filter #'buffer-file-name (buffer-list)))
        (mapcar (lambda (window) (buffer-name (window-buffer window))) (window-list)))
"""


def tick(desk, **target):
    return int(re.search(r"tick (\d+)", desk.ok("read-buffer", **target).text)[1])


def test_edits_apply_in_order_and_are_saved(desk):
    path = desk.write("a.txt", "one\ntwo\n")
    result = desk.ok(
        "edit-buffer", file="a.txt", edits=[edit("one", "1"), edit("1\nt", "1\nT")]
    ).json
    assert path.read_text() == "1\nTwo\n"
    assert result["diff"] == f"--- {path}\n+++ {path}\n@@ -1,2 +1,2 @@\n-one\n-two\n+1\n+Two\n"
    assert (result["saved"], result["tick"]) == (True, tick(desk, file="a.txt"))


def test_a_draft_is_saved_only_on_request(desk):
    path = desk.visit("a.txt", "a\n", '(insert "draft ")')
    assert desk.ok("edit-buffer", file=path, edits=[edit("a\n", "b\n")]).json["saved"] is False
    assert path.read_text() == "a\n"
    assert desk.ok("insert-text", file=path, text="!", line=2, save=True).json["saved"] is True
    assert desk.ok("write-buffer", file=path, content="later", save=False).json["saved"] is False
    assert path.read_text() == "draft b\n!"


def test_one_bad_edit_undoes_the_others(desk):
    desk.visit("a.txt", "alpha beta\n", "(setq spot (copy-marker 3))")
    error = desk.error("edit-buffer", buffer="a.txt", edits=[edit("alpha", "x"), edit("?", "y")])
    assert "Edit 2" in error
    state = """(vector (buffer-string) (buffer-modified-p) (marker-position spot)
                       (file-locked-p buffer-file-name))"""
    assert desk.within("a.txt", state) == ["alpha beta\n", None, 3, None]


def test_a_change_is_one_undo_step_apart_from_the_users(desk):
    desk.visit("a.txt", "a b c\n", '(insert "1")')
    desk.ok("edit-buffer", buffer="a.txt", edits=[edit("a", "A"), edit("c", "C")])
    desk.within("a.txt", '(insert "2") (undo-boundary)')
    seen = desk.within(
        "a.txt",
        "(undo-start) (undo-more 1) (cl-loop repeat 3 do (undo-more 1) collect (buffer-string))",
    )
    assert seen == ["1A b C\n", "1a b c\n", "a b c\n"]


def test_the_users_place_is_kept(desk):
    desk.visit(
        "a.txt",
        "head\nkeep this text\ntail\n",
        '(narrow-to-region 6 20) (set-mark 8) (goto-char 12) (kill-new "mine")',
    )
    desk.visit("b.txt", "", "(split-window)")
    meddle = (
        '(kill-new "hook") (push-mark 1) (widen) (goto-char 1) (pop-to-buffer (current-buffer))'
    )
    desk.set("after-save-hook", f"(list (lambda () {meddle}))")
    before = desk.within("a.txt", PLACE)
    desk.ok("write-buffer", buffer="a.txt", content="a longer head\nkeep this text\nend\n")
    desk.ok("insert-text", buffer="a.txt", text="top\n", line=1)
    assert desk.within("a.txt", PLACE) == before


def test_markers_overlays_and_properties_in_untouched_text_stay(desk):
    then = "(setq spot (copy-marker 9) span (make-overlay 7 13)) (put-text-property 7 13 'mine t)"
    desk.visit("a.txt", "first middle last\n", f"{then} (set-buffer-modified-p nil)")
    desk.ok("write-buffer", buffer="a.txt", content="new line\n  1st middle 3rd\n")
    state = """(vector (buffer-substring (overlay-start span) (overlay-end span))
                       (buffer-substring spot (+ spot 4)) (get-text-property spot 'mine))"""
    assert desk.within("a.txt", state) == ["middle", "ddle", True]


def test_errors_show_the_several_or_the_nearest_places(desk):
    desk.write("a.py", "def total(items):\n\treturn sum(items)\n\nx = 1\nx = 1\naaa\n")
    error = desk.error("edit-buffer", file="a.py", edits=[edit("x = 1", "")])
    assert "occurs 2 times in a.py (lines 4, 5)" in error
    assert "occurs 2 times" in desk.error("edit-buffer", file="a.py", edits=[edit("aa", "")])
    error = desk.error(
        "edit-buffer", file="a.py", edits=[edit("def Total(items):\n    return sum(items)", "")]
    )
    assert error.endswith("1\tdef total(items):\n2\t\treturn sum(items)")
    assert "Nothing there is like it" in desk.error(
        "edit-buffer", file="a.py", edits=[edit("qqqqqq", "")]
    )
    assert "is empty" in desk.error("edit-buffer", file="a.py", edits=[edit("", "x")])
    assert "Name the target" in desk.error("edit-buffer", edits=[edit("aaa", "x")])
    assert not desk.is_open("a.py")


def test_a_replacement_by_regexp(desk):
    path = desk.write("a.txt", "ab Ab\nac\n")
    change = edit(r"a\(.\)", r"\1\\\&", regexp=True, replace_all=True)
    desk.ok("edit-buffer", file=path, edits=[change])
    assert path.read_text() == "b\\ab Ab\nc\\ac\n"


def test_a_replacement_is_never_lisp(desk):
    desk.write("a.txt", "a")
    assert "backslash" in desk.error(
        "edit-buffer", file="a.txt", edits=[edit("a", r"\,(+ 1 2)", regexp=True)]
    )


def test_a_tick_holds_until_the_text_changes_even_for_a_closed_file(desk):
    path = desk.write("a.txt", "one\n")
    stale = tick(desk, file=path)
    path.write_text("two!\n")
    assert "Read it again" in desk.error(
        "write-buffer", file=path, content="x", expected_tick=stale
    )
    after = desk.ok(
        "write-buffer", file=path, content="x", expected_tick=tick(desk, file=path)
    ).json
    desk.within("a.txt", '(insert "typed")')
    desk.error("edit-buffer", file=path, edits=[edit("x", "y")], expected_tick=after["tick"])


def test_a_change_that_is_taken_back_keeps_the_tick(desk):
    path = desk.visit("a.txt", "café\n".encode("latin-1"))
    before = tick(desk, file=path)
    desk.error("insert-text", file=path, text="日", expected_tick=before)
    desk.ok("insert-text", file=path, text="à", expected_tick=before)
    assert "Read it again" in desk.error("insert-text", file=path, text="à", expected_tick=before)


def test_read_only_buffers_and_text_are_errors(desk):
    desk.visit("a.txt", "a\n", "(read-only-mode)")
    assert "read-only" in desk.error("insert-text", buffer="a.txt", text="x")
    desk.visit("b.txt", "a bcd\n", "(put-text-property 3 6 'read-only t)")
    assert "read-only" in desk.error(
        "edit-buffer", buffer="b.txt", edits=[edit("a", "A"), edit("c", "C")]
    )
    assert desk.text("b.txt") == "a bcd\n"


@pytest.mark.parametrize("name", ["a.el", "a.lisp", "a.scm"])
def test_unbalanced_lisp_is_a_warning_and_its_repair_is_accepted(desk, name):
    desk.write(name, '(a ")") ; (\n(b (c))\n')
    warning = desk.ok("edit-buffer", file=name, edits=[edit("(c))", "(c)")]).json["warning"]
    assert "now unbalanced, at line 2, column 0" in warning
    assert "warning" not in desk.ok("edit-buffer", file=name, edits=[edit("(c)", "(c))")]).json


def test_write_buffer_creates_files_and_buffers(desk):
    desk.ok("write-buffer", file="new/deep/a.py", content="x = 1")
    desk.ok("write-buffer", file="empty", content="")
    assert (desk.directory / "new/deep/a.py").read_text() == "x = 1"
    assert (desk.directory / "empty").read_text() == ""
    assert (
        desk.ok("write-buffer", buffer="notes", content="* é", mode="org-mode").json["saved"]
        is False
    )
    assert desk.within("notes", "(vector major-mode (buffer-string))") == ["org-mode", "* é"]


@pytest.mark.parametrize("mode", ["kill-emacs", "server-mode", "shell-mode", "no-such-mode"])
def test_mode_must_be_a_major_mode_for_text(desk, mode):
    assert "not a major mode" in desk.error("write-buffer", buffer="n", content="", mode=mode)
    assert not desk.is_open("n")


def test_insert_text_at_a_place_or_at_point(desk):
    path = desk.visit("a.txt", "\t日本\nend", "(goto-char 6)")
    desk.ok("insert-text", file=path, text="@")
    desk.ok("insert-text", file=path, text="x", line=1, column=2)
    desk.ok("insert-text", file=path, text="$", line=1, column=99)
    desk.ok("insert-text", file=path, text="more", line=3)
    assert path.read_text() == "\t日x本$\ne@nd\nmore"
    assert "no line 9" in desk.error("insert-text", file=path, text="x", line=9)


def test_an_indirect_buffer_changes_and_saves_its_base(desk):
    path = desk.visit("a.txt", "a\n", '(make-indirect-buffer (current-buffer) "twin")')
    assert "+b" in desk.ok("edit-buffer", buffer="twin", edits=[edit("a", "b")]).json["diff"]
    assert path.read_text() == "b\n"


def test_a_long_diff_is_cut_and_the_result_stays_json(desk):
    result = desk.ok("write-buffer", buffer="big", content="line\n" * 50000).json
    assert "diff is truncated" in result["diff"]
    assert desk.within("big", "(buffer-size)") == 250000


@pytest.mark.parametrize("start", ["file://", "file://localhost", "file:", "FILE://"])
def test_a_file_url_names_its_file(desk, start):
    path = desk.write("a b é%.txt", "old\n")
    url = start + urllib.parse.quote(str(path))
    desk.ok("write-buffer", file=url, content="new\n")
    assert [file.read_text() for file in desk.directory.iterdir()] == ["new\n"]
    assert "names the host" in desk.error("read-buffer", file=f"file://elsewhere{path}")


@pytest.mark.parametrize(("on_disk", "asked"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_file_is_found_however_its_accents_are_composed(desk, on_disk, asked):
    path = desk.write(unicodedata.normalize(on_disk, "été/café.txt"), "old\n")
    desk.ok("write-buffer", file=unicodedata.normalize(asked, "été/café.txt"), content="new\n")
    assert path.read_text() == "new\n"


def test_an_edit_that_misses_by_a_look_alike_names_it(desk):
    path = desk.write("a.txt", "first\nsay 10\u00a0km twice\n")
    error = desk.error("edit-buffer", file=path, edits=[edit("first\nsay 10 km", "")])
    assert "Line 2 has" in error and "U+00A0 NO-BREAK SPACE where old_text has U+0020" in error


def test_nothing_is_inserted_inside_a_secret(desk):
    text = "key: ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8\n"
    path = desk.write("a.txt", text)
    assert "withheld secret" in desk.error("insert-text", file=path, text=" ", line=1, column=15)
    assert path.read_text() == text


def test_home_is_spelt_as_in_a_shell_too(desk):
    desk.ok(
        "write-buffer", file=f"$HOME/{desk.directory.relative_to(desk.emacs.home)}/a", content="x"
    )
    assert [file.name for file in desk.directory.iterdir()] == ["a"]


def test_source_is_saved_in_a_directory_that_is_named_like_a_secret(desk):
    path = desk.write("tokens/color.ts", "old\n")
    desk.ok("edit-buffer", file=path, edits=[edit("old", "new")])
    assert path.read_text() == "new\n"
