"""Refiling, archiving and clocking."""

import pytest
from org_user import PAYLOAD, headings

TREE = "* A\na\n** A1\n*** A2\n* B\nb\n* C\nc"


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("A", "C", "* B,* C,** A,*** A1,**** A2"),
        ("B", "A", "* A,** A1,*** A2,** B,* C"),
        ("C", "A2", "* A,** A1,*** A2,**** C,* B"),
        ("A1", "A", "* A,** A1,*** A2,* B,* C"),
        ("A2", None, "* A,** A1,* B,* C,* A2"),
    ],
)
def test_refiling_within_a_folded_file(org, source, target, expected):
    org.write(TREE)
    org.visit("(org-overview)")
    parent = org.node(target) if target else org.node()
    result = org.ok("refile", source=org.node(source), target=parent)
    assert ",".join(headings(org.read())) == expected
    assert org.ok("get-node", id=result["id"])["outline_path"] == result["new_outline_path"]
    assert [org.get(title)["body"] for title in "ABC"] == ["a", "b", "c"]
    assert org.emacs.value("(harness-undo) (buffer-string)") == TREE


def test_refiling_to_another_file_logs_saves_both_and_spares_the_kill_ring(org):
    org.write(TREE)
    other = org.write("* Home", "other.org")
    org.set(org_log_refile="'note", kill_ring='\'("mine")')
    result = org.ok("refile", source=org.node("A1"), target=org.node("Home", name="other.org"))
    assert (result["new_file"], result["new_outline_path"]) == (other, ["Home", "A1"])
    assert org.read() == "* A\na\n* B\nb\n* C\nc"
    assert result["id"] in org.read("other.org") and "- Refiled on" in org.read("other.org")
    assert org.emacs.value("kill-ring") == ["mine"]


def test_a_refile_that_cannot_finish_changes_neither_file(org):
    org.write(TREE.replace("A1", "日"))
    org.write("* Café\n".encode("latin-1"), "other.org")
    assert "itself" in org.error("refile", source=org.node("A"), target=org.node("A2"))
    assert "whole file" in org.error("refile", source=org.node(), target=org.node("B"))
    org.error("refile", source=org.node("日"), target=org.node("Café", name="other.org"))
    org.visit("(read-only-mode)")
    target = org.node("Café", name="other.org")
    assert "read-only" in org.error("refile", source=org.node("B"), target=target)


def test_archiving_goes_to_the_default_archive(org):
    file = org.write(TREE)
    result = org.ok("archive", **org.node("A1"))
    org.ok("archive", **org.node("C"))
    assert result["archive_location"] == f"{file}_archive::"
    assert org.read() == "* A\na\n* B\nb\n"
    archive = org.read("tasks.org_archive")
    assert headings(archive) == ["* A1", "** A2", "* C"] and archive.count("mode: org") == 1
    assert org.ok("get-node", id=result["archived_id"])["properties"]["ARCHIVE_OLPATH"] == "A"


def test_the_users_location_holds_unless_a_target_is_given(org):
    org.write("* A\n:PROPERTIES:\n:ARCHIVE: done.org::* From %s\n:END:\n** A1\n** A2\n** A3\n")
    org.ok("archive", **org.node("A1"))
    assert headings(org.read("done.org")) == ["* From tasks.org", "** A1"]
    org.ok("archive", **org.node("A2"), target=f"%s_archive::100% <%%{PAYLOAD}>")
    assert headings(org.read("tasks.org_archive"))[0].startswith("* 100% <%%")
    org.ok("archive", **org.node("A3"), target="::* Old")
    assert headings(org.read()) == ["* A", "* Old", "** A3"]
    org.assert_nothing_runs()


@pytest.mark.parametrize(
    ("name", "text"), [("tasks.org_done", None), ("tasks.org_done", "* Old\n"), ("old.txt", None)]
)
def test_an_archive_need_not_end_in_org(org, name, text):
    org.write(TREE)
    if text:
        org.write(text, name)
    for title in "BC":
        org.ok("archive", **org.node(title), target=f"{name}::* Old")
        org.emacs.eval("(mapc #'kill-buffer (org-buffer-list 'files))")
    assert headings(org.read(name)) == ["* Old", "** B", "** C"]
    assert org.ok("get-node", **org.node("Old", "C", name=name))["body"] == "c"


def test_an_archive_that_would_lose_or_leak_text_is_refused(org):
    org.write("#+archive: ~/elsewhere/old.org::\n" + TREE)
    org.write("(init)\n", "code.el")
    org.write("Dear Ann\n", "letter.txt")
    for target, reason in {
        "::* A": "itself",
        "::*** A2": "itself",
        "code.el::": "not an Org file",
        "new.el::": "not an Org file",
        "letter.txt::": "not an Org file",
        "old.org": "file::headline",
        "old.org::a\n* b": "one line",
        "": "allowed",
    }.items():
        assert reason in org.error("archive", **org.node("A"), target=target)


def test_clocking_in_out_and_across_files(org):
    org.write("* A\nCLOCK: [2024-01-01 Mon 10:00]\n* Idle\n")
    org.write("* B\n", "other.org")
    org.set(org_log_note_clock_out="t")
    assert "No clock" in org.error("clock", action="out")
    started = org.ok("clock", action="in", **org.node("A"))
    assert (started["action"], started["clocked_title"]) == ("in", "A")
    assert "another heading" in org.error("clock", action="out", **org.node("Idle"))
    org.ok("clock", action="in", **org.node("B", name="other.org"))
    assert org.read().count("=>") == 1 and "CLOCK" in org.read("other.org")
    assert org.ok("clock", action="cancel")["clocked_title"] == "B"
    assert "CLOCK" not in org.read("other.org")
    org.ok("clock", action="in", id=started["clocked_id"])
    assert org.ok("clock", action="out", id=started["clocked_id"])["clocked_title"] == "A"
    assert org.read().count("=>") == 2 and "*Org Note*" not in org.buffers()


def test_the_clock_follows_a_refiled_task(org):
    org.write(TREE)
    org.write("* Home\n", "other.org")
    org.ok("clock", action="in", **org.node("B"))
    org.ok("refile", source=org.node("B"), target=org.node("Home", name="other.org"))
    assert org.ok("clock", action="out")["clocked_title"] == "B"
    assert "=>" in org.read("other.org")


def test_moving_the_last_subtree_leaves_the_local_variables(org):
    variables = "# Local Variables:\n# fill-column: 60\n# End:\n"
    org.write(f"* A\n* B\n{variables}")
    org.write("", "other.org")
    org.ok("refile", source=org.node("B"), target=org.node(name="other.org"))
    org.ok("archive", **org.node("A"))
    assert org.read() == variables
    assert "Local" not in org.read("other.org") + org.read("tasks.org_archive")


def test_archiving_to_a_date_tree(org):
    org.set(org_archive_location='"old.org::datetree/"', org_archive_mark_done="t")
    org.write("* TODO A\nCLOSED: [2024-03-05 Tue 10:00]\n* B\n")
    org.ok("archive", **org.node("A"))
    assert headings(org.read("old.org"))[2:] == ["*** 2024-03-05 Tuesday", "**** DONE A"]
    assert org.read() == "* B\n"
