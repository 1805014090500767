"""The user's unsaved text stays unsaved, and a moved entry is always in some file."""

import random

import pytest
from org_user import INIT, OrgUser, headings

from support import lisp_string

TASKS = "* Cut\nold\n* Move\nentry\n* Stay\n"
OTHER = "* Home\n"
TYPE = '(goto-char (point-max)) (insert "typed\\n")'


def move(org, tool):
    if tool == "refile":
        return {"source": org.node("Move"), "target": org.node("Home", name="other.org")}
    return org.node("Move") | {"target": "other.org::* Home"}


def disk(org):
    return org.read(), org.read("other.org")


@pytest.fixture
def files(org):
    return org.write(TASKS), org.write(OTHER, "other.org")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("update-node", {"todo_state": "DONE"}),
        ("capture", {"title": "New"}),
        ("clock", {"action": "in"}),
        ("archive", {"target": "::* Old"}),
    ],
)
def test_a_cut_subtree_is_saved_only_when_save_says_so(org, files, tool, arguments):
    org.visit("(org-cut-subtree)")
    before = org.emacs.value("(buffer-string)")
    result = org.ok(tool, **org.node("Stay"), **arguments)
    assert (result["saved"], result["unsaved_files"], org.read()) == (False, [files[0]], TASKS)
    assert org.emacs.value("(buffer-string)") != before
    assert org.ok(tool, **org.node("Move"), **arguments, save=True)["saved"]
    assert org.read() == org.emacs.value("(buffer-string)")


def test_save_overrides_the_default_and_the_option(org, files):
    assert not org.update("Stay", title="Later", save=False)["saved"] and org.read() == TASKS
    org.set(mcp_server_emacs_tools_org_auto_save="nil")
    assert org.update("Later", title="Now", save=True)["saved"] and "* Now" in org.read()


def test_the_users_saving_hooks_write_no_draft(org, files):
    org.write("* Third\n", "third.org")
    org.visit(TYPE, "third.org")
    org.visit(TYPE)
    hook = "'(org-save-all-org-buffers)"
    org.set(org_after_todo_state_change_hook=hook, org_after_refile_insert_hook=hook)
    org.update("Cut", todo_state="DONE")
    org.ok("refile", **move(org, "refile"))
    assert (org.read(), org.read("third.org")) == (TASKS, "* Third\n")


@pytest.mark.parametrize("tool", ["refile", "archive"])
class TestMoves:
    def test_a_draft_in_the_source_leaves_the_entry_in_both(self, org, files, tool):
        org.visit(TYPE)
        result = org.ok(tool, **move(org, tool))
        assert (result["saved"], result["unsaved_files"]) == (False, [files[0]])
        assert org.read() == TASKS and "entry" in org.read("other.org")

    def test_a_draft_in_the_entry_waits_for_the_source_to_be_saved(self, org, files, tool):
        org.visit('(search-forward "entry") (insert " typed")')
        assert not org.ok(tool, **move(org, tool))["saved"]
        assert disk(org) == (TASKS, OTHER)
        org.visit("(save-buffer)")
        assert "entry" not in org.read() and "entry typed" in org.read("other.org")

    def test_a_draft_in_the_receiver_holds_the_source_back(self, org, files, tool):
        org.visit(TYPE, "other.org")
        result = org.ok(tool, **move(org, tool))
        assert not result["saved"] and set(result["unsaved_files"]) == set(files)
        assert not org.update("Stay", priority="A")["saved"]
        assert "neither file" in org.client.error("save-buffer", file=files[0])
        change = org.node("Stay") | {"priority": "B", "save": True}
        assert "neither file" in org.client.error("org-update-node", **change)
        assert disk(org) == (TASKS, OTHER)
        for file in reversed(files):
            org.client.ok("save-buffer", file=file)
        assert "entry" not in org.read() and "entry" in org.read("other.org")
        assert org.update("Stay", priority="C")["saved"]

    def test_save_writes_both_drafts(self, org, files, tool):
        org.visit(TYPE)
        org.visit(TYPE, "other.org")
        assert org.ok(tool, **move(org, tool), save=True)["saved"]
        assert [("typed" in text, "entry" in text) for text in disk(org)] == [
            (True, False),
            (True, True),
        ]

    @pytest.mark.parametrize("failing", ["tasks.org", "other.org"])
    def test_a_failed_save_leaves_both_as_they_were(self, org, files, tool, failing):
        org.visit('(add-hook \'write-file-functions (lambda () (error "Full")) nil t)', failing)
        assert "Full" in org.error(tool, **move(org, tool))


def test_saving_the_source_saves_all_that_has_moved_from_it(org, files):
    for title in ("Cut", "Move"):
        org.ok("archive", **org.node(title), save=False)
    org.visit("(save-buffer)")
    assert org.read() == "* Stay\n"
    assert headings(org.read("tasks.org_archive")) == ["* Cut", "* Move"]


def test_a_save_that_is_rolled_back_settles_no_move(org, files):
    org.visit(TYPE, "other.org")
    org.ok("refile", **move(org, "refile"))
    org.write("* Third\n", "third.org")
    org.visit('(add-hook \'write-file-functions (lambda () (error "Full")) nil t)', "third.org")
    third = {"source": org.node("Third", name="third.org"), "target": org.node(name="other.org")}
    assert "Full" in org.client.error("org-refile", **third, save=True)
    assert "neither file" in org.client.error("save-buffer", file=files[0])
    assert disk(org) == (TASKS, OTHER)


def test_an_entry_that_has_come_back_holds_nothing_back(org, files):
    org.visit(TYPE, "other.org")
    moved = org.ok("refile", **move(org, "refile"))
    org.ok("refile", source={"id": moved["id"]}, target=org.node())
    org.client.ok("save-buffer", file=files[0])
    assert "entry" in org.read() and org.read("other.org") == OTHER


def test_a_move_that_the_user_has_undone_holds_nothing_back(org, files):
    org.visit(TYPE, "other.org")
    org.ok("refile", **move(org, "refile"))
    assert org.visit("(harness-undo) (buffer-modified-p)") == "nil"
    assert org.update("Stay", priority="A")["saved"] and "entry" in org.read()


def test_the_user_may_save_the_source_first_and_is_told(org, files):
    org.visit(f"(auto-save-mode 1) {TYPE}", "other.org")
    org.ok("refile", **move(org, "refile"))
    org.visit("(save-buffer)")
    assert "entry" not in org.read() and org.read("other.org") == OTHER
    assert "entry" in org.read("#other.org#")
    assert "other.org, which is not saved yet" in org.emacs.value("(harness-messages)")


def test_after_every_write_of_a_move_and_its_rollback_a_file_has_the_entry(org, files):
    """So it is there wherever Emacs is killed."""
    names = " ".join(map(lisp_string, files))
    org.visit("(add-hook 'after-save-hook (lambda () (signal 'quit nil)) nil t)")
    org.emacs.eval(f"""(defun test-look (&rest _)
          (with-temp-buffer
            (mapc #'insert-file-contents-literally '({names}))
            (push (how-many "^entry$") test-ran)))
        (advice-add 'write-region :after #'test-look)
        (advice-add 'rename-file :after #'test-look)""")
    try:
        org.client.error("org-refile", **move(org, "refile"))
    finally:
        org.emacs.eval(
            "(dolist (name '(write-region rename-file)) (advice-remove name #'test-look))"
        )
    counts = org.emacs.value("test-ran")
    assert 2 in counts and 0 not in counts and disk(org) == (TASKS, OTHER)


def test_emacs_is_killed_between_the_two_saves(start_emacs):
    emacs = start_emacs(init=INIT)
    org = OrgUser(emacs, emacs.connect())
    org.write(TASKS)
    org.write(OTHER, "other.org")
    org.visit("(add-hook 'before-save-hook (lambda () (signal-process (emacs-pid) 'KILL)) nil t)")
    with pytest.raises((EOFError, OSError)):
        org.client.call("org-refile", **move(org, "refile"))
    assert org.read() == TASKS and "entry" in org.read("other.org")


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_typed_moved_and_saved_every_entry_is_on_disk(org, seed):
    """With an even seed the client never asks for a save, so nothing typed is on disk."""
    chance, asks = random.Random(seed), seed % 2
    homes = {f"n{number}": f"{'abc'[number % 3]}.org" for number in range(6)}
    names = sorted(set(homes.values()))
    for name in names:
        org.write("".join(f"* {title}\n" for title in homes if homes[title] == name), name)
    for _ in range(25):
        title, name = chance.choice(sorted(homes)), chance.choice(names)
        node = org.node(title, name=homes[title])
        save = {"save": chance.choice([None, False, True] if asks else [None, None, False])}
        (step,) = chance.choices(["type", "refile", "update", "save"], [1, 5, 1, 2 * asks])
        if step == "type":
            org.visit(TYPE, name)
            continue
        if step == "refile":
            result = org.client.call("org-refile", source=node, target=org.node(name=name), **save)
            homes[title] = homes[title] if result.is_error else name
        elif step == "update":
            result = org.client.call("org-update-node", **node, note="seen", **save)
        else:
            result = org.client.call("save-buffer", file=node["file"])
        assert not result.is_error or "neither file" in result.text or "No buffer" in result.text
        on_disk = "\n".join(map(org.read, names))
        assert {heading[2:] for heading in headings(on_disk)} == set(homes)
        assert asks or "typed" not in on_disk
