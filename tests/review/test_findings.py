"""report-findings: the Org report, and notes that the user steps through with real keys."""

import pytest

from support import wait_until

KIND = "terminal"
# After M-x, Emacs searches for a shorter name, and reads no key meanwhile.
INIT = "(setq suggest-key-bindings nil)"
CODE = "def f(x):\n    y = 1 / x\n    return y"
FINDINGS = [
    {"severity": "suggestion", "message": "Name it better.", "file": "a.py", "line": 1},
    {"severity": "BLOCKER", "message": "Zero.", "file": "a.py", "line": 2, "suggestion": "if x:"},
    {"severity": "WARNING", "message": "Unused.", "file": "sub dir/[b].py", "line": 99},
    {"severity": "WARNING", "message": "No tests."},
]
PLACE = "(vector (buffer-name) (line-number-at-pos))"
ELEMENTS = """
(require 'org-element)
(vconcat (org-element-map (org-element-parse-buffer)
             (seq-difference (append org-element-all-elements org-element-all-objects)
                             '(section paragraph plain-text subscript bold))
           #'org-element-type))
"""


@pytest.fixture
def reported(desk):
    desk.write("sub dir/[b].py", "import os\n")
    desk.visit("a.py", CODE)
    return desk.ok("report-findings", title="Review", findings=FINDINGS, inline=True).json


def run(desk, command):
    desk.emacs.keys("M-x")
    desk.emacs.type(command + "\r")


def arrives(desk, *place):
    wait_until(lambda: desk.emacs.value(PLACE) == list(place), what=f"the user to be at {place}")


def test_the_report_groups_by_severity_beside_the_code(desk, reported):
    assert reported["counts"] == {"BLOCKER": 1, "CRITICAL": 0, "WARNING": 2, "SUGGESTION": 1}
    headings = desk.within(
        reported["buffer"],
        "(org-map-entries (lambda () (org-link-display-format (org-get-heading))))",
    )
    assert [heading for heading in headings if "[b]" not in heading] == [
        "BLOCKER", "a.py:2", "WARNING", "General", "SUGGESTION", "a.py:1",
    ]  # fmt: skip
    shown = [window["buffer"] for window in desk.ok("get-context").json["windows"]]
    assert (shown, desk.emacs.value(PLACE)) == (["a.py", reported["buffer"]], ["a.py", 1])


def test_a_link_opens_its_place(desk, reported):
    desk.emacs.eval('(pop-to-buffer "*mcp-review*") (search-forward "b].py:9")')
    desk.emacs.keys("C-c", "C-o")
    wait_until(lambda: desk.emacs.value(PLACE)[0] == "[b].py")


def test_notes_show_at_their_lines_and_change_no_text(desk, reported):
    wait_until(lambda: "BLOCKER Zero." in desk.emacs.screen())
    screen = desk.emacs.screen()
    order = ["def f", "│ SUGGESTION Name it", "y = 1 / x", "│ BLOCKER Zero.", "│ if x:", "return y"]
    assert sorted(order, key=screen.index) == order
    assert desk.within("a.py", "(vector (buffer-string) (buffer-modified-p))") == [CODE, None]
    assert not desk.is_open("[b].py")


def test_a_note_fits_its_window_and_keeps_its_list_items(desk):
    desk.visit("a.py", CODE)
    (desk.directory / "link").symlink_to(desk.directory)
    message = "Many words. " * 12 + "\n- one\n- two"
    finding = {"severity": "WARNING", "message": message, "file": "link/a.py", "line": 2}
    desk.ok("report-findings", title="Review", findings=[finding], inline=True)
    note = desk.within("a.py", "(overlay-get (car (overlays-in 1 (point-max))) 'after-string)")
    assert max(map(len, note.splitlines())) < desk.emacs.value("(window-body-width)") < 70
    assert note.splitlines()[-2:] == ["    │ - one", "    │ - two"]


def test_the_user_steps_through_the_notes_and_clears_them(desk, reported):
    desk.emacs.insert("\r\r")
    run(desk, "mcp-server-findings-next")
    arrives(desk, "a.py", 4)
    desk.emacs.keys("M-g", "n")
    arrives(desk, "[b].py", 1)
    wait_until(lambda: "│ WARNING Unused." in desk.emacs.screen())
    run(desk, "mcp-server-findings-previous")
    arrives(desk, "a.py", 4)
    run(desk, "mcp-server-findings-clear")
    wait_until(lambda: "│" not in desk.emacs.screen())
    assert desk.emacs.eval("(memq 'mcp-server-ui-findings--annotate find-file-hook)") == "nil"


def test_a_new_report_replaces_the_notes_but_not_the_users_own_text(desk, reported):
    desk.within(reported["buffer"], '(insert "my remark")')
    again = desk.ok("report-findings", title="Again", findings=[]).json
    assert "No findings." in desk.text(again["buffer"])
    assert desk.text(reported["buffer"] + "<2>").startswith("my remark")
    assert desk.within("a.py", "(overlays-in 1 (point-max))") is None


def test_client_text_is_never_structure_or_code(desk):
    text = (
        "x\n* Heading\n#+begin_src sh\nls\n#+end_src\n#+setupfile: other.org\n"
        "%%(ding)\n<%%(ding)>\n"
        ":PROPERTIES:\n:END:\n| a |\n[[[elisp:(ding)]]] shell:ls "
        "<elisp:(ding)> src_sh{ls} call_f()\n"
        "{{{m}}} -*- eval: (ding) -*-\nLocal Variables:\neval: (ding)\nEnd:"
    )
    finding = {"severity": "CRITICAL", "message": text, "suggestion": text}
    name = desk.ok("report-findings", title=text, summary=text, findings=[finding]).json["buffer"]
    assert desk.within(name, ELEMENTS) == ["keyword", "headline", "headline", "fixed-width"]
    report = desk.text(name)
    assert report.replace("\u200b", "").count(text) == 2
    assert "Local Variables:" not in report


def test_bad_findings_are_errors(desk):
    for finding, cause in [({"severity": "bad"}, "no severity"), ({"file": "a\n* b"}, "control")]:
        findings = [{"severity": "WARNING", "message": "m"} | finding]
        assert cause in desk.error("report-findings", title="t", findings=findings)
