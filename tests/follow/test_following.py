"""What other programs write reaches the buffers, with no call."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from following import LISTEN, STATUS, conflicts, reports, settle, shows, wait_for_rest

from support import wait_until
from support.desk import edit

KIND = "terminal"
INIT = LISTEN + "(setq mcp-server-highlight-seconds 600)"
TEXT = "one\ntwo\nthree\nfour\nfive\n"
THEIRS = "zero\none\ntwo\nthree\nfour\nFIVE\n"
DRAFT = TEXT.replace("three", "three!")
MERGED = THEIRS.replace("three", "three!")
TYPE = '(search-forward "three") (insert "!") (undo-boundary)'
STATE = "(vector (buffer-modified-p) (verify-visited-file-modtime))"
UNDO = "(let ((last-command nil)) (undo)) (buffer-string)"
HIGHLIGHTED = """
(vconcat (cl-loop for mark in (overlays-in 1 99)
                  when (eq (overlay-get mark 'face) 'mcp-server-changed)
                  collect (buffer-substring (overlay-start mark) (overlay-end mark))))"""


def in_place(path, text):
    path.write_text(text)


def by_rename(path, text):
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


def with_its_directory(path, text):
    shutil.rmtree(path.parent)
    path.parent.mkdir()
    path.write_text(text)


def as_the_user_meanwhile(desk, path, text, lisp):
    """Write PATH, and evaluate LISP before Emacs can hear of it."""
    source = desk.write("source", text)
    return desk.within(path.name, f'(call-process "cp" nil nil nil "{source}" "{path}") {lisp}')


@pytest.mark.parametrize("write", [in_place, by_rename, with_its_directory])
@pytest.mark.parametrize(
    ("typing", "before", "after"),
    [('(search-forward "three")', TEXT, THEIRS), (TYPE, DRAFT, MERGED)],
    ids=["unmodified", "draft"],
)
def test_a_write_is_one_highlighted_step_that_moves_nothing(desk, write, typing, before, after):
    path = desk.visit("sub/a.txt", TEXT, f"{typing} (setq-local place (copy-marker 6))")
    write(path, THEIRS)
    shows(desk, "a.txt", after)
    assert desk.within("a.txt", STATE) == [before != TEXT or None, True]
    around = '(vector (looking-at-p "\\nfour") (buffer-substring place (+ place 2)))'
    assert desk.within("a.txt", around) == [True, "wo"]
    assert sorted(desk.within("a.txt", HIGHLIGHTED)) == ["FIVE", "zero\n"]
    assert path.read_text() == THEIRS
    assert desk.within("a.txt", UNDO) == before


def test_the_user_types_on_and_saves_with_no_question(desk):
    path = desk.visit("a.txt", TEXT, "(goto-char 5)")
    path.write_text("one\nnew\n" + TEXT[4:])
    shows(desk, "a.txt", "one\nnew\n" + TEXT[4:])
    desk.emacs.insert("my ")
    shows(desk, "a.txt", "one\nnew\nmy " + TEXT[4:])
    path.write_text("one\nNEW\n" + TEXT[4:])
    shows(desk, "a.txt", "one\nNEW\nmy " + TEXT[4:])
    desk.emacs.keys("C-x", "C-s")
    wait_until(lambda: path.exists() and path.read_text() == "one\nNEW\nmy " + TEXT[4:])


def test_typing_or_saving_before_the_watcher_asks_nothing(desk):
    path = desk.visit("a.txt", TEXT)
    assert as_the_user_meanwhile(desk, path, THEIRS, f"{TYPE} (buffer-string)") == DRAFT
    shows(desk, "a.txt", MERGED)
    as_the_user_meanwhile(desk, path, THEIRS + "six\n", "(save-buffer)")
    assert path.read_text() == MERGED + "six\n"


def test_a_write_during_the_users_save_hook_is_not_overwritten(desk):
    path, source = desk.visit("a.txt", TEXT, TYPE), desk.write("source", THEIRS)
    hook = f'(lambda () (call-process "cp" nil nil nil "{source}" "{path}") (sleep-for 0.05))'
    desk.within("a.txt", f"(add-hook 'before-save-hook {hook} nil t) (save-buffer)")
    assert path.read_text() == MERGED


@pytest.mark.parametrize("reopen", [False, True])
def test_a_write_in_slow_pieces_is_taken_whole_though_auto_revert_is_on(desk, reopen):
    desk.set("mcp-server-follow--patience", "600")
    watch = "(auto-revert-mode) (setq-local place (copy-marker 16))"
    path = desk.visit("a.txt", TEXT, watch)
    reports(desk)
    path.write_text("")
    with path.open("ab", buffering=0) as held:
        for piece in ("zero\none\n", "two\nth", "ree\nfour\nFIVE\n"):
            assert (
                desk.within("a.txt", "(auto-revert-buffers) (sleep-for 0.1) (buffer-string)")
                == TEXT
            )
            held.write(piece.encode())
            if reopen:
                path.open("ab").close()
    shows(desk, "a.txt", THEIRS)
    assert desk.within("a.txt", "(buffer-substring place (+ place 3))") == "our"
    assert reports(desk) == [["a.txt", TEXT, THEIRS, None]]


def test_a_file_that_really_loses_its_end_is_followed(desk):
    desk.visit("a.txt", TEXT, '(insert "my ")').write_text("one\ntwo\n")
    shows(desk, "a.txt", "my one\ntwo\n")


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        (("utf-8", "\r\n"), ("utf-8", "\r\n"), None),
        (("utf-8", "\n"), ("utf-8", "\r\n"), None),
        (("latin-1", "\n"), ("latin-1", "\n"), None),
        (("latin-1", "\n"), ("utf-8", "\n"), None),
        (("utf-8-sig", "\n"), ("utf-8-sig", "\n"), None),
        (("utf-16", "\r\n"), ("utf-16", "\r\n"), None),
        (("utf-8", "\r\n"), ("utf-8", "\r\n"), "été\nzero\r\n" + THEIRS[5:].replace("\n", "\r\n")),
    ],
)
def test_a_draft_is_merged_and_saved_in_its_files_coding(desk, old, new, written):
    def encoded(text, form):
        return ("été\n" + text).replace("\n", form[1]).encode(form[0])

    path = desk.visit("a.txt", encoded(TEXT, old), TYPE)
    path.write_bytes(written.encode() if written else encoded(THEIRS, new))
    shows(desk, "a.txt", "été\n" + MERGED)
    desk.within("a.txt", "(save-buffer)")
    assert path.read_bytes() == encoded(MERGED, new)


def test_a_deleted_file_leaves_its_draft_which_merges_when_it_is_back(desk):
    path = desk.visit("a.txt", TEXT, TYPE)
    reports(desk)
    path.unlink()
    assert reports(desk) == [["a.txt", TEXT, None, None]]
    assert desk.text("a.txt") == DRAFT
    path.write_text(THEIRS)
    shows(desk, "a.txt", MERGED)


def test_a_draft_that_a_formatter_began_merges(desk):
    formatted = desk.write("formatted", DRAFT)
    path = desk.visit("a.txt", TEXT, f'(insert-file-contents "{formatted}" nil nil nil t)')
    path.write_text(THEIRS)
    shows(desk, "a.txt", MERGED)


def test_recover_file_still_has_a_merged_draft(desk):
    path = desk.visit("a.txt", TEXT, TYPE + "(do-auto-save t t)")
    path.write_text(THEIRS)
    wait_until(lambda: path.with_name("#a.txt#").read_text() == MERGED)


def test_a_hook_that_fails_leaves_the_draft_whole(desk):
    fail = """(add-hook 'after-change-functions (lambda (&rest _) (error "Broken")) nil t)"""
    path = desk.visit("a.txt", TEXT, TYPE + fail)
    state = f'(mcp-server-follow-file "{path}") (vector (buffer-string) {STATE})'
    assert as_the_user_meanwhile(desk, path, THEIRS, state) == [DRAFT, [True, None]]


@pytest.fixture
def conflict(desk):
    path = desk.visit("a.txt", TEXT, TYPE)
    path.write_text(THEIRS.replace("three", "3"))
    wait_until(lambda: conflicts(desk) == ["a.txt"])
    return path


def test_a_conflict_touches_nothing_and_everybody_is_told_once(desk, conflict):
    assert (desk.text("a.txt"), conflict.read_text()) == (DRAFT, THEIRS.replace("three", "3"))
    wait_until(lambda: "MCP:conflict" in desk.emacs.screen())
    notice = desk.ok("get-context").json["notice"]
    assert f"{conflict} changed on disk" in notice and "(line 3)" in notice
    assert "notice" not in desk.ok("get-context").json
    with desk.emacs.connect() as other, desk.emacs.connect() as third:
        assert other.ok("eval-elisp", expression="1").content[1]["text"] == notice
        assert third.error("read-buffer", buffer="none").endswith(notice)
    assert desk.emacs.value(f'(mcp-server-follow-file "{conflict}" "agent")') == notice


def test_a_conflict_ends_when_the_file_merges_again(desk, conflict):
    conflict.write_text(THEIRS)
    shows(desk, "a.txt", MERGED)
    assert conflicts(desk) == []


def test_a_conflict_is_resolved_in_smerge(desk, conflict):
    desk.emacs.eval('(switch-to-buffer "*scratch*") (call-interactively \'mcp-server-resolve)')
    marked = "<<<<<<< your unsaved text\nthree!\n||||||| before both\nthree\n"
    marked += "=======\n3\n>>>>>>> on disk\n"
    assert desk.text("a.txt") == THEIRS.replace("three\n", marked)
    assert conflicts(desk) == []
    desk.emacs.keys("C-c", "^", "u", "C-x", "C-s")
    wait_until(lambda: conflict.exists() and conflict.read_text() == MERGED)


def test_a_conflict_is_resolved_in_ediff(desk, conflict):
    desk.emacs.eval('(mcp-server-resolve (get-buffer "a.txt") t)')
    panel = "(with-current-buffer (car ediff-session-registry) (ediff-next-difference)"
    desk.emacs.eval(f"{panel} (ediff-copy-B-to-C nil) (ediff-really-quit nil)) nil")
    assert desk.text("a.txt") == THEIRS.replace("three", "3")


def test_with_no_base_every_difference_is_offered(desk):
    desk.set("mcp-server-follow-buffer--max-chars", "0")
    desk.visit("a.txt", "a\nb", '(insert "my ")').write_text("a\nB")
    wait_until(lambda: conflicts(desk) == ["a.txt"])
    desk.emacs.eval("(call-interactively 'mcp-server-resolve)")
    assert desk.text("a.txt") == (
        "<<<<<<< your unsaved text\nmy a\nb\n=======\na\nB\n>>>>>>> on disk\n"
    )


def test_tools_merge_a_draft_that_is_not_watched(desk):
    path = desk.visit(str(desk.emacs.home / "outside.txt"), TEXT, TYPE)
    path.write_text(THEIRS)
    settle(desk)
    assert desk.text("outside.txt") == DRAFT
    assert desk.ok("edit-buffer", file=path, edits=[edit("zero", "0")], save=True).json["saved"]
    assert path.read_text() == MERGED.replace("zero", "0")


def test_closed_files_are_reported_but_not_saves_secrets_or_what_git_ignores(desk):
    for name in ("old.txt", "gone/deep/b.txt", "tool.txt", ".env", "build/out", "a.log"):
        desk.write(name, "old\n")
    desk.write(".gitignore", "build/\n*.log\n")
    desk.write("crlf.txt", b"caf\xe9\r\n")
    desk.visit("user.txt", "old\n", '(insert "typed ")')
    # What the watcher has seen being made, it has no reason to look at again as at a start.
    desk.set("mcp-server-follow-disk", "nil")
    wait_until(lambda: not desk.emacs.value("mcp-server-follow--roots"))
    desk.emacs.eval("(setq mcp-server-follow-disk t)")
    reports(desk)

    desk.within("user.txt", "(save-buffer) (kill-buffer)")
    desk.ok("write-buffer", file="tool.txt", content="new\n")
    desk.ok("write-buffer", file="made/by/tool.txt", content="new\n")
    for name in ("old.txt", "new/deep/c.txt", ".env", "build/out", "a.log", "node_modules/x"):
        desk.write(name, "new\n")
    desk.write("crlf.txt", b"th\xe9\r\n")
    shutil.rmtree(desk.directory / "gone")
    (desk.directory / "link").symlink_to(".env")
    os.mkfifo(desk.directory / "pipe")
    assert sorted(reports(desk), key=lambda report: report[0]) == [
        ["b.txt", "old\n", None, None],
        ["c.txt", None, "new\n", None],
        ["crlf.txt", "café\n", "thé\n", None],
        ["old.txt", "old\n", "new\n", None],
    ]


@pytest.mark.parametrize("watcher_first", [True, False])
@pytest.mark.parametrize("name", ["a.txt", "../../elsewhere/new.txt"])
def test_an_announced_write_is_its_agents_whoever_comes_first(desk, watcher_first, name):
    desk.write("a.txt", TEXT)
    path = (desk.directory / name).resolve()
    before, source = TEXT if path.exists() else None, desk.write("../../source", THEIRS)
    reports(desk)
    desk.emacs.eval(f'(mcp-server-follow-expect "{path}" "pi")')
    write = f'(call-process "install" nil nil nil "-D" "{source}" "{path}")'
    after_hook = f'(mcp-server-follow-file "{path}" "pi")'
    desk.emacs.eval(write if watcher_first else write + after_hook)
    assert reports(desk) == [[path.name, before, THEIRS, "pi"]]
    desk.emacs.eval(after_hook)
    assert reports(desk) == []
    path.unlink()


def test_secrets_are_not_read_even_through_a_link(desk):
    secret, plain = desk.visit(".env", "KEY=old\n"), desk.visit("a.txt", TEXT)
    reports(desk)
    desk.emacs.eval(f'(mcp-server-follow-expect "{secret}" "pi")')
    secret.write_text("KEY=new\n")
    plain.with_name("link").symlink_to(secret)
    plain.with_name("link").rename(plain)
    desk.emacs.eval(f'(mcp-server-follow-file "{secret}" "pi") (mcp-server-follow-file "{plain}")')
    assert reports(desk) == []
    assert (desk.text(".env"), desk.text("a.txt")) == ("KEY=old\n", TEXT)
    assert desk.emacs.value("(or questions mcp-server-permission-ask-questions)") is None


def inotify_watches(pid):
    total = 0
    for entry in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            total += entry.read_text().count("inotify wd:")
        except OSError:
            continue
    return total


@pytest.mark.parametrize("ending", ["leaving", "option"])
def test_nothing_stays_when_following_ends(desk, ending):
    path = desk.visit("a.txt", TEXT, TYPE)
    wait_for_rest(desk)
    assert inotify_watches(desk.emacs.pid) and desk.emacs.value(f"(nth 3 {STATUS})")
    if ending == "leaving":
        desk.client.close()
    else:
        desk.set("mcp-server-follow-disk", "nil")
    wait_until(lambda: not inotify_watches(desk.emacs.pid))
    left = """(or mcp-server-follow--watcher (hash-table-keys mcp-server-follow-buffer--bases)
                  (memq 'mcp-server-follow--before-first-change first-change-hook)
                  (advice-member-p 'mcp-server-follow--save 'basic-save-buffer))"""
    assert desk.emacs.value(left) is None
    if ending == "option":
        path.write_text(THEIRS)
        assert "changed on disk too" in desk.ok("read-buffer", file=path).text
    else:
        # A draft that is older than the client merges too.
        with desk.emacs.connect():
            wait_for_rest(desk)
            path.write_text(THEIRS)
            shows(desk, "a.txt", MERGED)


@pytest.mark.one_emacs
@pytest.mark.timeout(180)
def test_a_checkout_of_a_thousand_open_files(desk):
    def git(*arguments):
        subprocess.run(["git", *arguments], cwd=desk.directory, env=desk.emacs.env, check=True)

    git("init", "--quiet", "--initial-branch=main", "--template=")
    for branch, text in [("theirs", THEIRS), ("ours", TEXT)]:
        git("checkout", "--quiet", "-b", branch)
        for number in range(1000):
            desk.write(f"{number % 20}/{number}.data", text)
        git("add", ".")
        git("commit", "--quiet", "--message", branch)
    desk.emacs.eval(f"""
        (setq many (let ((vc-handled-backends nil))
                     (mapcar #'find-file-noselect
                             (directory-files-recursively "{desk.directory}" "\\\\.data\\\\'"))))
        (dolist (buffer (seq-take many 50)) (with-current-buffer buffer {TYPE}))""")
    reports(desk)
    git("checkout", "--quiet", "theirs")
    texts = "(mapcar (lambda (buffer) (with-current-buffer buffer (buffer-string))) many)"
    wait_until(lambda: desk.emacs.value(texts) == [MERGED] * 50 + [THEIRS] * 950)
    assert len({name for name, _, after, _ in reports(desk) if after in (THEIRS, MERGED)}) == 1000
