"""Writes, calls and taking back while the user is in the middle of something in the buffer."""

import pytest
from following import LISTEN, conflicts, settle, shows

from support import wait_until
from support.desk import edit

KIND = "terminal"
PACKAGES = ["evil"]
INIT = LISTEN + "(add-to-list 'mcp-server-security-allowed-dangerous-functions 'kill-buffer)"
TEXT = "one\ntwo\nthree\nfour\nfive\n"
ORG = "* a\n#+begin_src emacs-lisp\n(one)\n(two)\n(three)\n#+end_src\n"
EDIT = """(setq-local org-src-preserve-indentation t) (org-show-all) (search-forward "(one")
    (org-edit-special) (goto-char 1) (search-forward "three") (insert " mine")"""


@pytest.fixture(autouse=True)
def no_questions(desk):
    desk.emacs.eval("(setq questions nil) (mcp-server-changes-accept-all)")
    yield
    assert desk.emacs.value("questions") is None


def undo_all(desk):
    return desk.emacs.value("(vconcat (mcp-server-changes-undo-all))")


QUERY_REPLACE = ["M-%", *"four", "Enter", "4", "Enter"], "Query replacing"


@pytest.mark.parametrize(
    ("set_up", "keys", "prompt"),
    [
        ("", *QUERY_REPLACE),
        ("(setq-local query-replace-highlight nil)", *QUERY_REPLACE),
        ("(require 'evil) (evil-local-mode)", [*":%s/four/4/c", "Enter"], "Replace four with 4"),
    ],
    ids=["plain", "no highlight", "evil"],
)
def test_query_replace_replaces_the_text_that_it_asked_about(desk, set_up, keys, prompt):
    path = desk.visit("a.txt", TEXT, set_up)
    desk.emacs.keys(*keys)
    wait_until(lambda: prompt in desk.emacs.screen())
    assert "query-replace" in str(desk.error("edit-buffer", file="a.txt", edits=[edit("one", "1")]))
    lisp = '(with-current-buffer "a.txt" (save-excursion (goto-char 1) (insert "lisp")))'
    assert "query-replace" in str(desk.error("eval-elisp", expression=lisp))
    path.write_text("zero\n" + TEXT)
    desk.ok("read-buffer", file="a.txt")
    desk.emacs.keys("y")
    shows(desk, "a.txt", "zero\n" + TEXT.replace("four", "4"))


@pytest.mark.parametrize(
    ("close", "word"), [("org-edit-src-exit", "three mine"), ("org-edit-src-abort", "three")]
)
def test_a_write_to_an_open_block_is_merged_when_that_is_closed(desk, close, word):
    path = desk.visit("a.org", ORG, EDIT)
    path.write_text(theirs := ORG.replace("(one)", "(agent)"))
    wait_until(lambda: conflicts(desk) == ["a.org"])
    desk.emacs.eval(f"({close}) nil")
    shows(desk, "a.org", theirs.replace("three", word))
    assert conflicts(desk) == []


def test_a_write_beside_an_open_block_is_followed_at_once(desk):
    path = desk.visit("a.org", ORG, EDIT)
    path.write_text("new\n" + ORG)
    shows(desk, "a.org", "new\n" + ORG)
    desk.emacs.eval("(org-edit-src-exit) nil")
    assert desk.text("a.org") == "new\n" + ORG.replace("three", "three mine")


def test_a_tool_leaves_a_block_that_was_opened_from_a_clone(desk):
    desk.visit("a.org", ORG, f'(switch-to-buffer (clone-indirect-buffer "clone" nil)) {EDIT}')
    assert "editing" in str(desk.error("edit-buffer", file="a.org", edits=[edit("one", "agent")]))
    desk.ok("edit-buffer", file="a.org", edits=[edit("* a", "* b")])
    desk.emacs.eval("(org-edit-src-exit) nil")
    assert desk.text("a.org") == ORG.replace("three", "three mine").replace("* a", "* b")


def test_a_buffer_with_an_open_block_is_not_killed(desk):
    desk.set("mcp-server-security-prompt-for-permissions", "nil")
    desk.ok("write-buffer", file="a.org", content=ORG)
    desk.emacs.eval(f'(find-file "{desk.directory}/a.org") (goto-char 1) {EDIT}')
    assert "being edited" in str(desk.error("kill-buffer", file="a.org"))
    assert "being edited" in str(desk.error("eval-elisp", expression='(kill-buffer "a.org")'))
    assert "being edited" in undo_all(desk)[0]
    desk.emacs.eval("(org-edit-src-exit) nil")
    assert desk.text("a.org") == ORG.replace("three", "three mine")


def test_a_hex_dump_is_reverted_with_no_question_and_is_not_taken_for_typing(desk):
    path = desk.visit("a.txt", TEXT, "(hexl-mode)")
    settle(desk)
    path.write_text("zero\n")
    assert "7a65 726f" in desk.ok("read-buffer", file="a.txt").text
    desk.within("a.txt", "(hexl-mode-exit) nil")
    desk.ok("edit-buffer", file="a.txt", edits=[edit("zero", "agent")])
    desk.within("a.txt", "(setq buffer-undo-list nil) (hexl-mode) nil")
    assert "Hexl" in undo_all(desk)[0]
    desk.within("a.txt", "(setq buffer-undo-list nil) (hexl-mode-exit) nil")
    assert undo_all(desk) == []
    assert path.read_text() == "zero\n"


def test_a_change_is_taken_back_in_a_file_that_the_user_has_renamed(desk):
    path = desk.visit("a.txt", TEXT)
    settle(desk)
    desk.ok("edit-buffer", file="a.txt", edits=[edit("two", "agent")])
    renamed = path.with_name("b.txt")
    desk.emacs.eval(f"""(require 'dired-aux) (dired-rename-file "{path}" "{renamed}" nil) nil""")
    settle(desk)
    assert undo_all(desk) == []
    assert (renamed.read_text(), path.exists()) == (TEXT, False)


def test_a_draft_merges_after_a_directory_has_had_its_files_name(desk):
    path = desk.visit("a.txt", TEXT, '(search-forward "three") (insert "!")')
    path.unlink()
    path.mkdir()
    settle(desk)
    path.rmdir()
    path.write_text("zero\n" + TEXT)
    shows(desk, "a.txt", "zero\n" + TEXT.replace("three", "three!"))
