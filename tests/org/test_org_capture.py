"""Capturing, with and without a template."""

import pytest
from org_user import PAYLOAD, day, headings, stamp

from support import lisp_string, wait_until

INBOX = "* Inbox\n** Old\ntext\n\n* Other\n"
HOSTILE = f"%{PAYLOAD} %^{{x}} %? %[/etc/hostname] %\\1 %c <%%{PAYLOAD}>"


def template(org, text, kind="entry", target='(file+headline "tasks.org" "Inbox")', options=""):
    org.set(org_capture_templates=f"""'(("t" "T" {kind} {target} {lisp_string(text)} {options}))""")
    org.write(INBOX)


def test_a_template_without_immediate_finish_is_filed_and_saved(org):
    template(org, "* TODO %?\n%u", options=":jump-to-captured t")
    view = "(list (buffer-name) (length (window-list)) (bound-and-true-p bookmark-alist))"
    before = org.emacs.value(view)
    result = org.ok("capture", template_key="t", content="Buy milk", tags=["shop"], priority="A")
    assert result["outline_path"] == ["Inbox", "Buy milk"] and result["id"] in org.read()
    assert org.read().startswith("* Inbox\n** Old\ntext\n\n** TODO [#A] Buy milk")
    assert org.read().endswith(f":END:\n[{day():%Y-%m-%d %a}]\n* Other\n")
    assert not [name for name in org.buffers() if "capture" in name.lower()]
    assert org.emacs.value(view) == before


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("entry", "* %i\n:PROPERTIES:\n:K: v\n:END:", "** a|b\n:PROPERTIES:\n:K: v\n:END:\n,* c\n"),
        ("entry", "* T %?\n%i", "** T \na|b\n,* c\n"),
        ("entry", "* T", "** T\na|b\n,* c\n"),
        ("entry", "* T\n> %i", "** T\n> a|b\n> * c\n"),
        ("entry", "* T\n:PROPERTIES:\n:K: %i\n:END:", "** T\n:PROPERTIES:\n:K: a|b * c\n:END:\n"),
        ("entry", '* T\n%(upcase "%i")', "** T\nA|B\n,* C\n"),
        ("item", "- %?", "- a|b\n  * c\n"),
        ("checkitem", "- [ ] %i", "- [ ] a|b\n  * c\n"),
        ("plain", "%?", "a|b\n,* c\n"),
        ("table-line", "| %? | x |", "| a\\vert{}b * c | x |\n"),
    ],
)
def test_content_takes_the_form_of_its_place(org, kind, text, expected):
    org.set(mcp_server_emacs_tools_org_auto_id="nil")
    template(org, text, kind)
    org.ok("capture", template_key="t", content="a|b\n* c\n")
    assert org.emacs.formatted(expected) in org.read()
    assert len(headings(org.read())) == 3 + (kind == "entry")


@pytest.mark.parametrize(
    ("kind", "text", "content", "expected"),
    [
        ("entry", "* TODO %?\n%i", "Buy milk", "** TODO Buy milk"),
        ("entry", "* TODO %?\n  %i\nend", "Milk\n\ntwo\n* x", "** TODO Milk\n  two\n  * x\nend"),
        ("entry", "* TODO [#A] %? :in:\n%i", "Milk", "** TODO [#A] Milk :in:"),
        ("entry", "* %?\n%i", "Milk\ntwo", "** Milk\ntwo"),
        ("entry", "* TODO\n%i", "Milk", "** TODO Milk"),
        ("entry", "* %u %?\n%i", "Milk", f"** [{day():%F %a}] Milk"),
        ("entry", "* %u\n%?", "Milk", f"** [{day():%F %a}]\nMilk"),
        (
            "entry",
            "* %?\n#+begin_quote\n%i\n#+end_quote",
            "a",
            "** a\n#+begin_quote\na\n#+end_quote",
        ),
        ("checkitem", "- [ ] %?\n%i", "Milk", "- [ ] Milk"),
    ],
)
def test_content_titles_an_entry_that_would_have_no_title(org, kind, text, content, expected):
    org.set(mcp_server_emacs_tools_org_auto_id="nil", org_tags_column="0")
    template(org, text, kind)
    org.write("* Inbox\n")
    org.ok("capture", template_key="t", content=content)
    assert org.read() == f"* Inbox\n{expected}\n"


def test_with_a_title_the_content_stays_at_its_place(org):
    template(org, "* TODO %?\n%i")
    made = org.ok("capture", template_key="t", title="Shop", content="Milk", file="", deadline="")
    node = org.ok("get-node", id=made["id"])
    assert (node["title"], node["body"]) == ("Shop", "Milk")


MAKES_ITS_HEADING = """(function (lambda ()
  (find-file (concat org-directory "/tasks.org"))
  (goto-char (point-max)) (insert "* Made\\n") (forward-line -1)))"""


@pytest.mark.parametrize("draft", ["", "* Typed\n", "* Typed\n" + "long\n" * 20_000], ids=len)
@pytest.mark.parametrize(
    "target",
    ['(file+headline "tasks.org" "Made")', '(file+olp+datetree "tasks.org")', MAKES_ITS_HEADING],
)
def test_a_failed_capture_takes_back_the_headings_made_for_it(org, target, draft):
    template(org, "* TODO %?", target=target)
    org.visit(f"(insert {lisp_string(draft)})")
    buffers = org.buffers()
    error = org.client.error("org-capture", template_key="t", content="x", deadline="soon")
    assert error.startswith('Error: deadline "soon" is not a date') and org.buffers() == buffers
    state = org.emacs.value("(list (buffer-string) (and (buffer-modified-p) t))")
    assert state == [draft + INBOX, bool(draft) or None]
    made = org.ok("capture", template_key="t", content="x")
    assert made["saved"] == (not draft) and len(made["outline_path"]) > 1
    assert org.emacs.value("(harness-undo) (buffer-string)") == draft + INBOX


@pytest.mark.parametrize(
    "text", ["* %i", "* %?", "* %?\n%i", "* T\n%i", '* T %(concat "%i")', "* %^{Title}"]
)
def test_escapes_in_content_stay_text(org, text):
    template(org, text)
    answers = {"answers": [HOSTILE]} if "%^" in text else {"content": HOSTILE}
    node = org.ok("get-node", id=org.ok("capture", template_key="t", **answers)["id"])
    assert HOSTILE in node["title"] + node["body"]
    org.assert_nothing_runs()


def test_content_cannot_complete_or_close_the_templates_syntax(org):
    template(org, "* T\n#+begin_quote\n%i\n#+end_quote\n*%i")
    org.ok("capture", template_key="t", content="* x\n#+end_quote")
    assert len(headings(org.read())) == 4 and "\n,#+end_quote\n#+end_quote\n" in org.read()
    template(org, "* T\n<%i>")
    org.ok("capture", template_key="t", content=f"%%{PAYLOAD}")
    org.assert_nothing_runs()
    template(org, "* %?")
    assert "todo_state" in org.error("capture", template_key="t", content="DONE it")
    assert not [name for name in org.buffers() if "capture" in name.lower()]


def test_a_template_gets_none_of_the_users_text(org):
    template(org, "* T\n%c %x %a %i %F")
    org.write("* Private\n", "private.org")
    org.visit('(kill-new "Private") (push-mark (point-max) t t)', "private.org")
    org.ok("capture", template_key="t")
    assert "private" not in org.read().lower()
    assert org.read("private.org") == "* Private\n"


def test_prompts_take_answers_or_their_defaults(org):
    template(org, "* %^{Who} %^{Where|home|work} %^g\nSCHEDULED: %^t\n%\\1 again%^{Cost|0}p")
    assert "Who" in org.error("capture", template_key="t")
    result = org.ok("capture", template_key="t", answers=["Ann", "work", "a:b", "+2d", "5"])
    node = org.ok("get-node", id=result["id"])
    assert (node["title"], node["tags"], node["scheduled"]) == ("Ann work", ["a", "b"], stamp(2))
    assert (node["body"], node["properties"]) == ("Ann again", {"COST": "5"})
    assert org.ok("capture", template_key="t", answers=["Bo"])["outline_path"][-1] == "Bo home"
    made = org.ok("capture", template_key="t", answers=["Cy", "", "", "", "7"])
    assert made["outline_path"][-1] == "Cy home" and "7" in org.read()


@pytest.mark.parametrize(
    ("target", "parents"),
    [
        ('(file "new.org")', []),
        ('(file+headline "tasks.org" "Made")', ["Made"]),
        ('(file+olp "tasks.org" "Inbox" "Old")', ["Inbox", "Old"]),
        ('(id "home")', ["Home"]),
        ('(file+function "tasks.org" test-second-line)', ["Inbox", "Old"]),
        ('(function (lambda () (find-file (concat org-directory "/id.org"))))', ["Home"]),
        ('(file+olp+datetree "tasks.org")', [f"{day():{f}}" for f in ("%Y", "%Y-%m %B", "%F %A")]),
    ],
)
def test_targets(org, target, parents):
    org.emacs.eval("(defun test-second-line () (goto-char 1) (forward-line))")
    template(org, "* %?", target=target)
    org.write("* Home\n:PROPERTIES:\n:ID: home\n:END:\n", "id.org")
    result = org.ok("capture", template_key="t", content="New")
    assert result["outline_path"] == [*parents, "New"]
    assert result["id"] in org.read(result["file"])


def test_a_target_must_pass_the_policy_and_a_failure_removes_what_org_made(org):
    template(org, "* %?", target='(file "~/elsewhere/a.org")')
    assert "allowed" in org.error("capture", template_key="t", content="x")
    template(org, "* %?", target='(file+olp+datetree "tasks.org")')
    assert "not a date" in org.error("capture", template_key="t", content="x", deadline="soon")
    assert "t (T)" in org.error("capture", template_key="z")


def test_a_clocking_template_knows_the_real_title(org):
    template(org, "* %?", options=":clock-in t :clock-keep t")
    org.ok("capture", template_key="t", content="Phone call")
    assert org.emacs.value("org-clock-heading") == "Phone call"
    assert "CLOCK: [" in org.read()


def test_an_unfinished_capture_is_left_to_the_user(org):
    template(org, "* TODO %?", options=":immediate-finish t")
    result = org.ok("capture", template_key="t", content="Draft", immediate_finish=False)
    assert (result["id"], result["saved"], org.read()) == (None, False, INBOX)
    buffer = lisp_string(result["capture_buffer"])
    wait_until(lambda: org.emacs.value(f"(and (get-buffer-window {buffer} t) t)"))
    text = org.emacs.value(f"(with-current-buffer {buffer} (buffer-string))")
    assert text == "** TODO Draft"
    org.emacs.eval(f"(with-current-buffer {buffer} (org-capture-finalize))")
    assert org.read() == INBOX.replace("* Other", "** TODO Draft\n* Other")


def test_a_heading_without_a_template(org):
    org.write(INBOX)
    org.set(org_log_done="'note")
    fields = {"todo_state": "TODO", "priority": "C", "tags": ["x"], "properties": {"K": "v"}}
    text = {"title": HOSTILE, "body": f"{HOSTILE}\n* x"}
    result = org.ok("capture", **org.node("Inbox"), **fields, **text, scheduled="+1d")
    node = org.ok("get-node", id=result["id"])
    assert node | fields | text | {"scheduled": stamp(1), "level": 2} == node
    assert len(headings(org.read())) == 4
    org.assert_nothing_runs()


def test_a_new_file_is_made_only_for_org(org):
    org.ok("capture", file=str(org.directory / "new.org"), title="First", content="text")
    assert org.read("new.org").startswith("* First\n") and org.read("new.org").endswith("text\n")
    assert "not an Org file" in org.error("capture", file=str(org.directory / "a.el"), title="x")
    assert "No heading" in org.error("capture", **org.node("Gone", name="new.org"), title="x")
    assert "template_key" in org.error("capture", title="x")


def test_templates_are_listed(org):
    assert [t["key"] for t in org.ok("list-templates")["templates"]] == ["t"]
    org.set(
        org_capture_templates="""'(("p" "Prefix")
          ("pa" "A" item (file+olp "a.org" "X" "Y") "%^{Who|me} %^g")
          ("b" "B" entry (file+headline "b.org" "H") (function ignore))
          ("c" "C" plain (function ignore) ""))"""
    )
    first, second, third = org.ok("list-templates")["templates"]
    assert first == {
        "key": "pa",
        "description": "A",
        "kind": "item",
        "target_type": "file+olp",
        "target_file": str(org.directory / "a.org"),
        "target_heading": None,
        "target_outline_path": ["X", "Y"],
        "prompts": ["%^{Who|me}", "%^g"],
    }
    assert (second["target_heading"], third["target_file"]) == ("H", None)


def test_the_roam_tools_are_absent_without_org_roam(org):
    names = [tool["name"] for tool in org.client.request("tools/list", {})["result"]["tools"]]
    assert "org-capture" in names and "org-roam-search" not in names
    assert "not installed" in org.error("list-templates", type="roam-capture")


@pytest.mark.parametrize("formula", ["$2=$1*2", "$2='(* 2 $1);L"])
def test_a_tables_formulas_run_no_content(org, formula):
    template(org, "| %? | |", "table-line")
    org.write(f"* Inbox\n| 1 | 2 |\n#+TBLFM: {formula}\n")
    org.set(org_table_fix_formulas_confirm="'y-or-n-p")
    org.emacs.eval("(defun test-run (&rest _) (setq test-ran t) 1)")
    for content in (PAYLOAD, "test#run(1)"):
        assert "formulas" in org.error("capture", template_key="t", content=content)
    org.ok("capture", template_key="t", content="21")
    assert "| 21 | 42 |" in org.read() and org.emacs.value("test-ran") is None


def test_the_users_open_capture_survives_ours(org):
    template(org, "* %?")
    org.emacs.eval('(org-capture nil "t") (insert "Mine")')
    org.ok("capture", template_key="t", content="Theirs")
    org.emacs.eval('(insert " too") (org-capture-finalize)')
    assert headings(org.read()) == ["* Inbox", "** Old", "** Mine too", "** Theirs", "* Other"]


def test_a_capture_leaves_the_user_in_their_side_window(org):
    template(org, "* %?")
    org.emacs.eval('(select-window (display-buffer-in-side-window (get-buffer-create "side") nil))')
    try:
        assert org.ok("capture", template_key="t", content="x")["outline_path"] == ["Inbox", "x"]
        assert org.emacs.value("(buffer-name)") == "side"
        assert org.emacs.value("(window-parameter nil 'delete-other-windows)") is None
    finally:
        org.emacs.eval('(delete-windows-on "side")')
