"""What the user has typed and not saved outlives whatever a call does."""

import os
import time

import pytest

from support import lisp_string, wait_until
from support.desk import edit

INIT = """
(setq mcp-server-security-prompt-for-permissions nil)
(defun warnings ()
  (if-let* ((buffer (get-buffer "*Warnings*"))) (with-current-buffer buffer (buffer-string)) ""))
(defun recover-default ()
  (let ((completing-read-function (lambda (_prompt _all _p _r _i _h default &rest _) default)))
    (call-interactively #'mcp-server-recover-draft)
    (buffer-string)))
(require 'mcp-server-drafts-store)
"""
TYPED = "a thought of my own"
TYPE = f'(goto-char (point-max)) (insert "{TYPED}") (undo-boundary)'


@pytest.fixture(params=["notes.txt", "notes"])
def draft(desk, request):
    """The name of a buffer that the user has typed in: a file's, or one with no file."""
    if "." in request.param:
        desk.visit(request.param, "", TYPE)
    else:
        desk.emacs.eval(f'(switch-to-buffer "{request.param}") {TYPE} nil')
    return request.param


def test_the_tool_does_not_kill_a_draft(desk, draft):
    assert "unsaved changes" in desk.error("kill-buffer", buffer=draft)
    assert "discard-changes" in desk.error("kill-buffer", buffer=draft, discard_changes=True)
    assert desk.text(draft) == TYPED
    desk.grant("discard-changes")
    desk.ok("kill-buffer", buffer=draft, discard_changes=True)
    assert not desk.is_open(draft)
    assert desk.emacs.value("(warnings)") == ""


@pytest.mark.parametrize(
    "expression",
    [
        "(kill-buffer)",
        "(set-buffer-modified-p nil) (kill-buffer)",
        "(let ((kill-buffer-query-functions nil)) (set-buffer-modified-p nil) (kill-buffer))",
    ],
)
def test_lisp_does_not_kill_a_draft(desk, draft, expression):
    assert "unsaved text" in desk.error("eval-elisp", buffer=draft, expression=expression)
    assert desk.within(draft, "(vector (buffer-string) (buffer-modified-p))") == [TYPED, True]


def test_a_command_does_not_kill_a_draft_with_the_agents_yes(desk, draft):
    desk.error("run-command", command="kill-current-buffer", buffer=draft, inputs=["yes"])
    assert desk.text(draft) == TYPED


def test_lisp_does_not_revert_a_draft(desk):
    desk.visit("a.txt", "", TYPE)
    desk.grant("revert-buffer")
    error = desk.error("eval-elisp", buffer="a.txt", expression="(revert-buffer t t)")
    assert "unsaved changes" in error
    assert desk.text("a.txt") == TYPED


def test_a_draft_stays_one_when_lisp_clears_its_flag(desk, draft):
    desk.ok("eval-elisp", buffer=draft, expression="(set-buffer-modified-p nil)")
    assert desk.within(draft, "(buffer-modified-p)") is True
    desk.error("kill-buffer", buffer=draft)


@pytest.mark.parametrize("others", [0, 30])
@pytest.mark.parametrize(
    "calls",
    [
        ["(erase-buffer) (setq buffer-undo-list nil)"],
        ["(erase-buffer)", "(buffer-disable-undo)"],
        ["(with-silent-modifications (erase-buffer))"],
        ['(let ((buffer-undo-list t)) (delete-region 3 9)) (insert "more")'],
        ['(buffer-swap-text (generate-new-buffer " other"))'],
        [
            """(set-buffer-modified-p nil)
               (let (kill-buffer-query-functions kill-buffer-hook) (kill-buffer))"""
        ],
        [
            """(run-at-time 0 nil `(lambda ()
                                     (set-buffer ,(buffer-name))
                                     (with-silent-modifications (erase-buffer))))"""
        ],
    ],
)
def test_what_lisp_destroys_can_be_got_back_and_the_user_is_told(desk, draft, calls, others):
    desk.emacs.eval(f'(dotimes (n {others}) (switch-to-buffer (format "other-%d" n)) (insert "x"))')
    for expression in calls:
        desk.ok("eval-elisp", buffer=draft, expression=expression)
    told = wait_until(lambda: desk.emacs.value("(warnings)"), what="the warning")
    assert draft in told and "M-x mcp-server-recover-draft" in told
    assert desk.emacs.value("(recover-default)") == TYPED
    assert desk.text(draft) == TYPED


@pytest.mark.parametrize(
    "expression",
    [
        "(erase-buffer)",
        '(with-silent-modifications (goto-char 3) (insert "more"))',
        "(combine-change-calls 1 9 (delete-region 2 5))",
    ],
)
def test_a_change_that_loses_nothing_is_no_cause_for_a_warning(desk, draft, expression):
    desk.ok("eval-elisp", buffer=draft, expression=expression)
    assert desk.emacs.value("(warnings)") == ""


def test_text_that_a_tool_replaced_saved_and_closed_can_be_got_back(desk):
    path = desk.visit("a.txt", "", TYPE)
    desk.emacs.eval("(setq mcp-server-drafts-store--kept nil)")
    desk.ok("edit-buffer", file=path, edits=[edit(TYPED, "gone")], save=True)
    desk.ok("kill-buffer", file=path)
    assert desk.emacs.value("(recover-default)") == TYPED


def test_an_agents_own_buffers_are_its_own_to_kill(desk):
    desk.ok("write-buffer", buffer="plan", content="step 1")
    desk.ok("eval-elisp", expression='(set-buffer (get-buffer-create "work")) (insert "x")')
    desk.ok("write-buffer", buffer="shared", content="step 1")
    desk.within("shared", TYPE)
    desk.ok("kill-buffer", buffer="plan")
    desk.ok("eval-elisp", expression='(kill-buffer "work")')
    desk.error("kill-buffer", buffer="shared")


# Replacing the whole text


@pytest.mark.parametrize("then", ["", "(save-buffer)", "(save-buffer) (kill-buffer)"])
@pytest.mark.parametrize("before", ["", '(insert "earlier ")'])
def test_write_buffer_does_not_drop_what_the_client_has_not_seen(desk, before, then):
    path = desk.visit("a.txt", "one\n", before)
    desk.ok("read-buffer", file=path)
    desk.within("a.txt", f"{TYPE} {then} nil")
    desk.emacs.connect().ok("read-buffer", file=path)
    assert "Read it again" in desk.error("write-buffer", file=path, content="two\n")
    desk.ok("edit-buffer", file=path, edits=[edit("one", "1")])
    assert "Read it again" in desk.error("write-buffer", file=path, content="two\n")
    assert TYPED in desk.ok("read-buffer", file=path).text
    desk.ok("write-buffer", file=path, content="two\n")
    desk.ok("eval-elisp", buffer="a.txt", expression='(insert "mine")')
    desk.ok("write-buffer", file=path, content="three\n")


def test_write_buffer_needs_a_read_or_the_tick_of_a_draft(desk, draft):
    desk.error("write-buffer", buffer=draft, content="new")
    tick = desk.emacs.connect().ok("describe-buffer", buffer=draft).json["tick"]
    desk.ok("write-buffer", buffer=draft, content="new", expected_tick=tick)


# Auto-save files


def left_by_a_crash(desk, name):
    path = desk.write(name, "saved\n")
    os.utime(path, (time.time() - 60,) * 2)
    return path, desk.write(f"#{name}#", "saved\nand lost\n")


@pytest.mark.parametrize("save", [True, False])
def test_an_unrecovered_auto_save_file_stops_a_change(desk, save):
    path, auto_save = left_by_a_crash(desk, "r.txt")
    edits = [edit("saved", "new")]
    assert str(auto_save) in desk.error("edit-buffer", file=path, edits=edits, save=save)
    assert (path.read_text(), auto_save.read_text()) == ("saved\n", "saved\nand lost\n")
    auto_save.unlink()
    desk.ok("edit-buffer", file=path, edits=edits, save=save)


def test_a_new_draft_does_not_overwrite_an_unrecovered_auto_save_file(desk):
    path, auto_save = left_by_a_crash(desk, "r.txt")
    desk.emacs.eval(f"(switch-to-buffer (find-file-noselect {lisp_string(path)} t)) {TYPE}")
    desk.ok("list-buffers")
    assert auto_save.read_text() == "saved\nand lost\n"


def test_the_auto_save_file_of_a_draft_that_the_user_dropped_stops_nothing(desk):
    path = desk.visit("a.txt", "one\n", TYPE)
    os.utime(path, (time.time() - 60,) * 2)
    desk.within("a.txt", "(set-visited-file-modtime)")
    desk.ok("list-buffers")
    assert TYPED in path.with_name("#a.txt#").read_text()
    desk.within("a.txt", "(set-buffer-modified-p nil) (kill-buffer)")
    desk.ok("edit-buffer", file=path, edits=[edit("one", "1")])


def test_securing_a_draft_runs_no_hook_that_would_save_it(desk):
    desk.set("auto-save-hook", "(list (lambda () (save-some-buffers t)))")
    path = desk.visit("a.txt", "", TYPE)
    desk.ok("list-buffers")
    assert (path.read_text(), path.with_name("#a.txt#").read_text()) == ("", TYPED)


def test_nothing_stays_at_work_or_on_disk_once_the_clients_have_left(start_emacs):
    emacs = start_emacs()
    hooks = """(mapcar #'default-value '(pre-command-hook first-change-hook after-save-hook
                 auto-save-hook kill-buffer-hook before-revert-hook buffer-list-update-hook))"""
    before = emacs.eval(f'(switch-to-buffer "notes") {TYPE} {hooks}')
    with emacs.connect() as client:
        client.ok("list-buffers")
        [copy] = emacs.home.glob("**/mcp-server/drafts/*")
        assert copy.stat().st_mode & 0o777 == 0o600
    wait_until(lambda: emacs.eval(hooks) == before and not copy.exists())


def test_lisp_does_not_kill_what_is_typed_at_a_prompt(desk):
    desk.emacs.eval(f"(ielm) {TYPE} nil")
    assert "unsent input" in desk.error("eval-elisp", expression='(kill-buffer "*ielm*")')
    desk.within("*ielm*", "(comint-kill-input)")
    desk.ok("eval-elisp", expression='(kill-buffer "*ielm*")')


def test_a_new_connection_has_not_seen_what_the_user_saved_meanwhile(desk):
    path = desk.visit("a.txt", "one\n")
    desk.ok("read-buffer", file=path)
    desk.within("a.txt", f"{TYPE} (save-buffer)")
    assert "Read it again" in desk.emacs.connect().error("write-buffer", file=path, content="two")


def test_an_org_body_is_not_replaced_unseen(desk):
    path = desk.visit("a.org", "* One\nfirst\n* Two\nsecond\n")
    two = {"file": path, "outline_path": ["Two"]}
    desk.ok("org-get-node", **two)
    desk.within("a.org", TYPE)
    assert "Read it again" in desk.error("org-update-node", **two, body="new")
    desk.ok("org-update-node", file=path, outline_path=["One"], body="new")
    assert TYPED in desk.ok("org-get-node", **two).text
    desk.ok("org-update-node", **two, body="new")
    desk.ok("org-update-node", **two, body="newer")


def test_a_part_of_a_draft_does_not_count_as_all_of_it(desk):
    path = desk.visit("a.txt", "one\ntwo\n", TYPE)
    for first in (3, 1, 2, 3):
        desk.error("write-buffer", file=path, content="new\n")
        desk.ok("read-buffer", file=path, start_line=first, line_count=1)
    desk.ok("write-buffer", file=path, content="new\n")
