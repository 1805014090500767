"""get-context in a terminal frame and a graphical one, with real keys."""

import pytest

from support import Emacs, wait_until
from support.desk import Desk, edit


@pytest.fixture(scope="module", params=["terminal", "graphical"])
def shared_emacs(request):
    with Emacs(kind=request.param) as emacs:
        yield emacs


@pytest.fixture
def selected(shared_emacs):
    """A desk where the user has selected "né" on line 2, beside a second window."""
    with Desk(shared_emacs) as desk:
        desk.visit("other.txt", "")
        desk.visit("a.py", "".join(f"liné {n}\n" for n in range(1, 201)))
        desk.emacs.eval('(set-window-buffer (split-window-right) "other.txt")')
        if desk.emacs.evil_state():
            desk.emacs.type("jllvl")
        else:
            desk.emacs.keys("C-n", "C-f", "C-f", "C-Space", "C-f", "C-f")
        wait_until(lambda: desk.within("a.py", "(point)") == 8 + cursor_column(desk))
        yield desk


def cursor_column(desk):
    """Evil's cursor is on the last character of a selection, and Emacs's is after it."""
    return 3 if desk.emacs.lived_in else 4


def check(desk, context, column):
    assert (context["buffer"], context["mode"]) == ("a.py", "python-mode")
    assert (context["line"], context["column"]) == (2, column)
    assert context["file"] == str(desk.directory / "a.py")
    assert context["project"] == f"{desk.emacs.project}/"
    bounds = {"start_line": 2, "start_column": 2, "end_line": 2, "end_column": 4}
    assert context["region"] == bounds | {"text": "né"}
    left, right = context["windows"]
    assert (left["buffer"], left["selected"], right["buffer"]) == ("a.py", True, "other.txt")
    assert left["first_line"] == 1
    assert left["last_line"] - left["height"] in (0, 1)


def test_context_is_what_the_user_sees(selected):
    check(selected, selected.ok("get-context").json, cursor_column(selected))


def test_tools_look_past_an_active_minibuffer_and_leave_it_alone(selected):
    emacs = selected.emacs
    emacs.keys("M-x")
    emacs.type("half-typed")
    typed = "(with-selected-window (minibuffer-window) (minibuffer-contents))"
    wait_until(lambda: emacs.value(typed) == "half-typed")
    context = selected.ok("get-context").json
    # For the length of a command, evil too has point after the selection.
    check(selected, context, 4)
    assert context["minibuffer_active"] is True
    assert selected.lines(line_count=1) == ["1\tliné 1"]
    selected.ok("edit-buffer", buffer="a.py", edits=[edit("liné 200", "last")])
    emacs.type("-on")
    wait_until(lambda: emacs.value(typed) == "half-typed-on")
    emacs.keys("C-]")
    wait_until(lambda: not selected.ok("get-context").json["minibuffer_active"])


def test_an_edit_leaves_the_selection_active(selected):
    selected.ok("edit-buffer", buffer="a.py", edits=[edit("liné 1\n", "a longer line\n")])
    selected.emacs.keys("l" if selected.emacs.evil_state() else "C-f")
    wait_until(lambda: selected.ok("get-context").json.get("region", {}).get("text") == "né ")


def test_a_narrowed_window_shows_only_its_own_lines(selected):
    selected.within("a.py", "(narrow-to-region 8 22) (set-window-start nil 8)")
    window = selected.ok("get-context").json["windows"][0]
    assert (window["first_line"], window["last_line"]) == (2, 3)


def test_facts_about_emacs(selected):
    selected.emacs.eval(
        '(let ((warning-minimum-level :emergency)) (display-warning \'init "Broken"))'
    )
    facts = selected.ok("get-context", include_emacs=True).json["emacs"]
    assert facts["version"] == selected.emacs.value("emacs-version")
    assert (facts["themes"], facts["graphical"]) == ([], selected.emacs.kind == "graphical")
    assert "Broken" in facts["warnings"]
