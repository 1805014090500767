"""Changing a node's fields."""

import re

import pytest
from org_user import PAYLOAD, day, headings, stamp

from support import lisp_string

FULL = (
    f"* TODO [#B] A :a:b:\nDEADLINE: {stamp(1)} SCHEDULED: {stamp()}\n"
    ":PROPERTIES:\n:ID: a\n:K: v\n:L: w\n:END:\ntext\n"
)
FAMILY = "* TODO Parent\nOld text.\n\n** TODO Child\nChild text.\n* Next\n"


def test_every_field_at_once_and_the_id_is_in_the_saved_file(org):
    org.write(FAMILY)
    result = org.update(
        "Child",
        title="Renamed",
        todo_state="done",
        priority="b",
        tags=["a", "é"],
        properties={"Owner": "Zoë"},
        scheduled="2031-01-20 09:00",
        deadline="<2031-02-01 Sat +1m -3d>",
        body="New text.",
    )
    assert len(result["changed"]) == 8 and result["saved"]
    assert re.sub(" +", " ", org.read()).replace("\t", "") == (
        "* TODO Parent\nOld text.\n\n** DONE [#B] Renamed :a:é:\n"
        "DEADLINE: <2031-02-01 Sat +1m -3d> SCHEDULED: <2031-01-20 Mon 09:00>\n"
        f":PROPERTIES:\n:Owner: Zoë\n:ID: {result['id']}\n:END:\nNew text.\n* Next\n"
    )


def test_clearing_every_field(org):
    org.set(mcp_server_emacs_tools_org_auto_id="nil")
    org.write(
        f"* TODO [#A] A :x:\nSCHEDULED: {stamp()} DEADLINE: <%%(diary-float t 4 2)>\n"
        ":PROPERTIES:\n:K: v\n:END:\ntext\n* B\n"
    )
    clear = ["todo_state", "priority", "tags", "properties", "scheduled", "deadline", "body"]
    assert org.update("A", clear=clear)["changed"] == clear
    assert org.read() == "* A\n* B\n"
    assert org.update("A", clear=clear)["changed"] == []


def test_clearing_spares_the_id_and_what_is_not_named(org):
    org.write(FULL)
    node = org.update("A", clear=["tags", "deadline"], add_tags=["c"], remove_properties=["k"])
    assert node["changed"] == ["tags", "properties", "deadline"]
    assert (node["node"]["tags"], node["node"]["properties"]) == (["c"], {"L": "w"})
    node = org.update("A", clear=["properties"])["node"]
    assert (node["id"], node["properties"], node["scheduled"]) == ("a", {}, stamp())


@pytest.mark.parametrize("empty", ["", " \n"])
def test_an_empty_value_erases_nothing(org, empty):
    org.write(FULL)
    fields = dict.fromkeys(["id", "title", "todo_state", "scheduled", "deadline", "body"], empty)
    fields |= {"tags": [], "properties": {"K": empty}, "remove_tags": [], "clear": []}
    assert "clear" in org.error("update-node", **org.node("A"), **fields, priority=empty)
    assert org.update("A", **fields, priority="A")["changed"] == ["priority"]
    assert org.read().split() == FULL.replace("[#B]", "[#A]").split()
    for tags in ([], [empty]):
        assert org.update("A", tags=tags, add_tags=["c"])["node"]["tags"] == ["a", "b", "c"]


def test_from_lisp_too_an_empty_value_erases_nothing(org):
    file = lisp_string(org.write(FULL))
    org.emacs.eval(f"""(mcp-server-tools-call "org-update-node"
      '((file . {file}) (outline_path . ["A"]) (id . "") (priority . "A") (tags . [])
        (scheduled . :null) (deadline . "") (body) (properties (K . :null) (L . ""))))""")
    assert org.read().split() == FULL.replace("[#B]", "[#A]").split()


def test_an_effort_is_whatever_org_reads_as_one(org):
    org.write("* A\n")
    for effort in ("30", "0:30", "1.5h", "1d 2h"):
        node = org.update("A", properties={"EFFORT": effort})["node"]
        assert node["properties"] == {"EFFORT": effort}


def test_tags_are_added_and_removed_without_copying_inherited_ones(org):
    org.write("* P :up:\n** A :a:b:\n")
    assert org.update("A", add_tags=["c", "a"], remove_tags=["b"])["node"]["tags"] == ["a", "c"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("* A", "* A\nnew\n"),
        ("* A\n* B\n", "* A\nnew\n* B\n"),
        ("* A\n\nold\n\n** C\n", "* A\n\nnew\n\n** C\n"),
        ("* A\n:LOGBOOK:\n- x\n:END:\nold", "* A\n:LOGBOOK:\n- x\n:END:\nnew"),
        (
            "* A\n- Note taken on [2024-01-01 Mon 10:00] \\\\\n  kept\n- old\n",
            "* A\n- Note taken on [2024-01-01 Mon 10:00] \\\\\n  kept\nnew\n",
        ),
        (
            "* A\nold\n# Local Variables:\n# fill-column: 60\n# End:\n",
            "* A\nnew\n# Local Variables:\n# fill-column: 60\n# End:\n",
        ),
    ],
)
def test_a_body_replaces_only_the_nodes_own_text(org, before, after):
    org.set(mcp_server_emacs_tools_org_auto_id="nil")
    org.write(before)
    org.update("A", body="new\n")
    assert org.read() == after


def test_a_body_stays_text_and_comes_back_as_sent(org):
    org.write(FAMILY)
    body = "\n".join(
        [
            "SCHEDULED: <2030-01-01 Tue>",
            ":PROPERTIES:\n:ID: forged\n:END:",
            "* x\n,* y\n*bold* \\1 \\& %s",
            "#+TODO: A | B\n  #+ARCHIVE: /tmp/a::",
            f"%%{PAYLOAD} a\n&%%{PAYLOAD} b\nsee <%%{PAYLOAD}>",
            "#+name: kept\n#+begin_src sh\necho\n#+end_src",
            f"# Local Variables:\n# eval: {PAYLOAD}\n# End:",
        ]
    )
    result = org.update("Next", body=body.replace("\n", "\r\n"), note=f":END:\n{body}")
    assert headings(org.read()) == headings(FAMILY)
    assert result["node"]["scheduled"] is None and result["id"] != "forged"
    assert "\n#+name: kept\n#+begin_src sh\n" in org.read()
    assert org.get("Next")["body"] == body
    org.assert_nothing_runs()
    assert org.update("Next", todo_state="DONE")["node"]["todo_state"] == "DONE"


def test_the_users_own_syntax_survives_an_edit_of_its_body(org):
    body = (
        "%%(diary-anniversary 1 2 1990) Ann\n| 1 |\n#+TBLFM: $1=1\n#+begin_src org\n,* x\n#+end_src"
    )
    org.write(f"* Meet <%%(diary-float t 4 2)>\n{body}\n")
    node = org.ok("get-node", file=org.node()["file"], line=1)
    org.update(node["title"], title=f"{node['title']} again", body=node["body"] + "\nmore")
    assert f"{body}\nmore\n" in org.read()
    assert headings(org.read()) == ["* Meet <%%(diary-float t 4 2)> again"]


@pytest.mark.parametrize("letter", ["日", '"'])
def test_a_body_that_a_result_holds_only_in_part_is_not_replaced(org, letter):
    org.write("* A\n" + (letter * 99 + "\n") * 200)
    assert org.get("A")["truncated"]
    assert "too long" in org.error("update-node", **org.node("A"), body="short")


def test_an_indented_body_does_not_join_a_note(org):
    org.write("* A\n   indented\n* B\n")
    org.update("A", note="one\n\n\n\ntwo")
    org.update("B", note="one")
    org.update("B", body="   indented")
    assert [org.get(title)["body"] for title in "AB"] == ["   indented"] * 2
    assert org.get("A")["log"].endswith("two")


def test_titles_and_properties_hold_no_code(org):
    org.write(FAMILY)
    title = f"Soon <%%{PAYLOAD}> \\1"
    node = org.update("Next", title=title, properties={"When": f"<%%{PAYLOAD}>"})["node"]
    assert (node["title"], node["properties"]) == (title, {"WHEN": f"<%%{PAYLOAD}>"})
    assert org.get(title)["line"] == node["line"]
    org.error("update-node", **org.node("Parent"), title=f"-*- eval: {PAYLOAD} -*-")
    org.assert_nothing_runs()


def test_a_bad_field_changes_nothing(org):
    org.write(FAMILY)
    fields = {"title": "Fine", "body": "Fine", "deadline": "soon"}
    assert "not a date" in org.error("update-node", **org.node("Next"), **fields)


def test_a_date_keeps_the_repeater_of_the_one_before(org):
    org.write("* A\n")
    org.update("A", scheduled="<2031-01-20 Mo. 09:00 .+1d/3d>")
    node = org.update("A", scheduled="Tomorrow 3pm")["node"]
    assert node["scheduled"] == stamp(1, " 15:00 .+1d/3d")


def test_a_blocked_parent_is_an_error_and_the_file_is_unchanged(org):
    org.set(org_enforce_todo_dependencies="t", org_enforce_todo_checkbox_dependencies="t")
    org.write(FAMILY + "* TODO Boxes\n- [ ] one\n")
    blocked = org.error("update-node", **org.node("Parent"), title="New", todo_state="DONE")
    assert "blocked" in blocked and "Child" in blocked
    assert "checkboxes" in org.error("update-node", **org.node("Boxes"), todo_state="DONE")
    org.update("Child", todo_state="DONE")
    assert org.update("Parent", todo_state="DONE")["changed"] == ["todo_state"]


def test_a_note_that_org_would_ask_for_is_written_and_leaves_no_prompt(org):
    org.set(org_log_into_drawer="t", org_log_done="'time", org_log_reschedule="'note")
    org.write(f"#+todo: TODO WAIT(w@/!) | DONE\n* TODO A\nSCHEDULED: {stamp()}\nbody\n")
    org.update("A", todo_state="WAIT", scheduled="+1d", note="# For Ann\nsecond line")
    assert org.update("A", todo_state="DONE")["node"]["closed"].startswith(f"[{day()}")
    org.update("A", note="Aside")
    log = re.search(r"(?s):LOGBOOK:\n(.*):END:\nbody\n$", org.read()).group(1)
    assert re.sub(r"\[.*?\]", "T", " ".join(log.split())) == (
        '- Note taken on T \\\\ Aside - State "DONE" from "WAIT" T - Rescheduled from "T" on T '
        '- State "WAIT" from "TODO" T \\\\ # For Ann second line'
    )
    assert "*Org Note*" not in org.buffers()
    assert org.emacs.value("(memq 'org-add-log-note (default-value 'post-command-hook))") is None


@pytest.mark.parametrize(
    ("start", "repeater", "end"), [(0, "+1w", 7), (-5, ".+2d", 2), (-40, "++1d", 1)]
)
def test_completing_a_repeating_task_moves_it_on(org, start, repeater, end):
    org.write(f"#+todo: TODO | DONE(!)\n* TODO A\nSCHEDULED: {stamp(start, ' ' + repeater)}\n")
    result = org.update("A", todo_state="DONE")
    assert result["repeated"] and result["node"]["todo_state"] == "TODO"
    assert result["node"]["scheduled"] == stamp(end, " " + repeater)
    assert org.read().count('- State "DONE"') == 1


def test_a_change_is_one_undo_step_and_keeps_the_users_place(org):
    org.write(FAMILY)
    org.visit('(org-overview) (goto-char (point-max)) (set-mark 3) (kill-new "mine")')
    org.update("Child", title="B", todo_state="DONE", body="b", note="n", scheduled="today")
    place = "(list (eobp) (mark) (car kill-ring) (invisible-p 20))"
    assert org.emacs.value(place)[:3] == [True, 3, "mine"] and org.emacs.value(place)[3]
    assert org.emacs.value("(deactivate-mark t) (harness-undo) (buffer-string)") == FAMILY


def test_without_auto_save_the_change_waits_in_its_buffer(org):
    org.set(mcp_server_emacs_tools_org_auto_save="nil")
    org.write(FAMILY)
    assert org.update("Next", title="Later")["saved"] is False
    assert org.read() == FAMILY and org.get("Later")["level"] == 1


def test_a_file_changed_on_both_sides_keeps_both(org):
    org.write(FAMILY)
    org.visit('(insert "* Draft\\n")')
    org.write(FAMILY + "* Disk\n")
    org.client.ok("org-update-node", **org.node("Next"), title="Later", save=True)
    text = org.read()
    assert text.startswith("* Draft\n") and "* Later\n" in text and text.endswith("* Disk\n")


def test_a_conflict_leaves_both_versions_as_they_are(org):
    org.write(FAMILY)
    org.visit('(insert "* Draft\\n")')
    org.write("* Disk\n" + FAMILY)
    org.client.error("org-update-node", **org.node("Next"), title="Later", save=True)
    assert org.read() == "* Disk\n" + FAMILY
    assert org.emacs.value("(buffer-string)") == "* Draft\n" + FAMILY


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_coding_and_line_ends_are_kept(org, encoding):
    org.set(mcp_server_emacs_tools_org_auto_id="nil")
    org.write("* TODO Café\r\nold\r\n* B\r\n".encode(encoding))
    org.update("Café", todo_state="DONE", body="é\nè")
    assert [*org.files().values()] == ["* DONE Café\r\né\r\nè\r\n* B\r\n".encode(encoding)]


def test_a_file_with_an_id_takes_a_title_tags_and_a_body(org):
    file = org.write(":PROPERTIES:\n:ID: top\n:END:\n#+TITLE: Old\n\ntext\n* A\n")
    org.ok("update-node", id="top", title="New", add_tags=["t"], body="more")
    assert org.read() == (
        ":PROPERTIES:\n:ID: top\n:END:\n#+TITLE: New\n#+filetags: :t:\n\nmore\n* A\n"
    )
    assert "no todo_state" in org.error("update-node", id="top", todo_state="TODO")
    assert "whole file" in org.error("update-node", file=file, body="x")


@pytest.mark.parametrize("body", ["\u3000段落。", "\u00a0text", "\u200btext"])
def test_a_note_does_not_run_into_a_body_that_starts_with_a_wide_space(org, body):
    org.write(f"* A\n{body}\n")
    org.update("A", note=f"{body}\n{body}")
    assert org.get("A")["body"] == body


def test_a_refused_change_leaves_the_clock_as_it_was(org):
    org.write(FAMILY)
    org.ok("clock", action="in", **org.node("Child"))
    org.error("update-node", **org.node("Child"), todo_state="DONE", deadline="soon")
    assert org.ok("clock", action="out")["clocked_title"] == "Child"
    org.visit('(insert "* Draft\\n")')
    org.write("* Disk\n" + FAMILY)
    org.client.error("org-clock", action="in", **org.node("Child"), save=True)
    assert org.emacs.value("(org-clocking-p)") is None


def test_numeric_priorities(org):
    org.write("#+priorities: 1 12 5\n* A\n")
    for priority in ("3", "11", "1"):
        assert org.update("A", priority=priority)["node"]["priority"] == priority
    org.update("A", priority="12")
    assert org.update("A", title="B")["node"]["priority"] == "12"
    assert org.update("B", clear=["priority"])["node"]["title"] == "B"


def test_a_date_replaces_a_diary_timestamp_and_keeps_both_cookies(org):
    org.write(f"* A\nSCHEDULED: <%%(diary-float t 4 2)> DEADLINE: {stamp(0, ' .+1d/3d -2d')}\n")
    node = org.update("A", scheduled="+1d", deadline="+2d")["node"]
    assert (node["scheduled"], node["deadline"]) == (stamp(1), stamp(2, " .+1d/3d -2d"))
    assert "diary" not in org.read()


def test_statistics_indentation_and_odd_levels_are_the_users(org):
    org.set(org_adapt_indentation="t", mcp_server_emacs_tools_org_auto_id="nil")
    org.write("#+startup: odd\n* P [0/1]\n*** TODO A\n    text\n")
    assert org.update("A", todo_state="DONE", scheduled="today")["node"]["level"] == 2
    org.ok("capture", **org.node("P"), title="B", todo_state="TODO")
    assert org.read().splitlines()[1:] == [
        *("* P [1/2]", "*** DONE A", f"    SCHEDULED: {stamp()}", "    text", "*** TODO B")
    ]


@pytest.mark.parametrize("name", ["tasks.org", "diary"])
def test_the_buffer_tools_need_permission_to_add_a_diary_expression(org, name):
    file = org.write("%-%(progn\n t)\n", name)

    def edit(old, new):
        return org.client.call("edit-buffer", file=file, edits=[{"old_text": old, "new_text": new}])

    assert not edit(" t)", " nil)").is_error
    assert "Permission denied" in edit("%-%", "%%").text
    org.write("%%(progn\n t) Mine\n", name)
    assert not edit("Mine", "Ours").is_error
    assert "Permission denied" in edit(" t)", f" {PAYLOAD})").text
    assert org.read(name) == "%%(progn\n t) Ours\n"
