"""What get-context gives for evil's selections and for rectangles, made with real keys."""

import pytest

from support import wait_until
from support.desk import edit

KIND = "terminal"
PACKAGES = ("evil",)
INIT = "(evil-mode)"
TEXT = "alpha one\nbé\ngamma three\n日本語 wide\nlast"


@pytest.fixture(autouse=True)
def no_goal_column(shared_emacs):
    shared_emacs.eval("(setq last-command nil)")


def press(desk, keys):
    """Press KEYS, and wait until each has been a command."""
    count = "num-nonmacro-input-events"
    before = desk.emacs.value(count)
    desk.emacs.keys(*keys.split())
    wait_until(lambda: desk.emacs.value(count) >= before + len(keys.split()))


def region(desk):
    return desk.ok("get-context").json.get("region")


def settles_on(desk, text):
    wait_until(lambda: (region(desk) or {}).get("text") == text, what=repr(text))
    return region(desk)


@pytest.mark.parametrize(
    ("keys", "text", "bounds"),
    [
        ("v", "a", (1, 0, 1, 1)),
        ("v l l", "alp", (1, 0, 1, 3)),
        ("w l v h h h", "a on", (1, 4, 1, 8)),
        ("w v i w", "one", (1, 6, 1, 9)),
        ("l V", "alpha one\n", (1, 0, 2, 0)),
        ("V j", "alpha one\nbé\n", (1, 0, 3, 0)),
        ("G V k", "日本語 wide\nlast", (4, 0, 5, 4)),
        ("C-v l", "al", (1, 0, 1, 2)),
        ("C-v j j", "a\nb\ng", (1, 0, 3, 1)),
        ("l C-v j j l l", "lph\né\namm", (1, 1, 3, 4)),
        ("j j l l l C-v k k h h", "lph\né\namm", (1, 1, 3, 4)),
        ("l C-v j j $", "lpha one\né\namma three", (1, 1, 3, 11)),
        ("j j l l C-v j", "mm\n本", (3, 2, 4, 2)),
    ],
)
def test_a_visual_selection_is_what_evil_would_copy(desk, keys, text, bounds):
    desk.visit("a.txt", TEXT)
    press(desk, keys)
    found = settles_on(desk, text)
    names = ("start_line", "start_column", "end_line", "end_column")
    assert tuple(found[name] for name in names) == bounds
    assert found.get("rectangle", False) == ("C-v" in keys and "\n" in text)
    press(desk, "y")
    wait_until(lambda: region(desk) is None)
    copied = desk.emacs.value("(substring-no-properties (car kill-ring))")
    assert [line.rstrip() for line in copied.splitlines()] == text.splitlines()


@pytest.mark.parametrize(
    ("keys", "text"), [("j V j", "bé\ngamma three\n"), ("j C-v j l", "bé\nga")]
)
def test_a_selection_outlasts_an_edit_and_is_seen_from_a_prompt(desk, keys, text):
    desk.visit("a.txt", TEXT)
    press(desk, keys)
    settles_on(desk, text)
    desk.ok("edit-buffer", buffer="a.txt", edits=[edit("alpha", "a longer\nstart")])
    assert region(desk)["text"] == text
    desk.emacs.keys("M-x")
    wait_until(lambda: desk.emacs.value("(minibuffer-depth)") == 1)
    assert region(desk)["text"] == text
    desk.emacs.keys("C-]")
    wait_until(lambda: desk.emacs.value("(minibuffer-depth)") == 0)


def test_a_rectangle_without_evil(desk):
    desk.visit("a.txt", TEXT, "(evil-local-mode -1)")
    press(desk, "C-f C-x Space C-n C-n C-f C-f C-f")
    assert settles_on(desk, "lph\né\namm")["rectangle"] is True
    assert desk.within("a.txt", "(vector (buffer-string) (buffer-modified-p))") == [TEXT, None]


def test_a_tall_block_is_cut(desk):
    desk.visit("a.txt", "ab cd\n" * 19999 + "ab cd")
    press(desk, "C-v G l")
    found = wait_until(lambda: (it := region(desk)) and it["text"].startswith("ab\n") and it)
    assert (found["end_line"], found["truncated"]) == (20000, True)
    assert found["text"].count("ab") > 5000 and len(found["text"]) <= 20001


@pytest.mark.parametrize("keys", ["V G", "C-v G $", "j l v l l"])
def test_a_selection_leaves_out_a_decrypted_entry(desk, keys):
    entry = "* Bank :crypt:\nxPINCODE\n* Open\nplain\n"
    desk.visit("a.org", entry, "(require 'org-crypt) (outline-show-all)")
    press(desk, keys)
    text = wait_until(lambda: "REDACTED" in (it := (region(desk) or {}).get("text", "")) and it)
    assert "PIN" not in text


def test_what_an_agent_marks_becomes_the_visual_selection(desk):
    desk.visit("a.txt", TEXT)
    press(desk, "C-v j")
    desk.ok("show-buffer", buffer="a.txt", line=3, column=2, end_column=5)
    assert region(desk)["text"] == "mma"
    press(desk, "d")
    wait_until(lambda: desk.text("a.txt") == TEXT.replace("gamma", "ga"))
