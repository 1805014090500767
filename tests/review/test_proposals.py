"""propose-edit, decided with real keys in a terminal."""

import pytest
from review_support import QUIET, TEXT, give_reason, propose, review, sees, windows

from support import lisp_string, wait_until
from support.desk import edit

KIND = "terminal"
INIT = QUIET
EDITS = [edit("line 2\n", "two\n2\n"), edit("line 15\n", ""), edit("line 30\n", "end")]


@pytest.fixture
def path(desk):
    return desk.visit("a.txt", TEXT)


def test_accepting_applies_saves_and_undoes_in_one_step(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    assert desk.text("a.txt") == TEXT
    review(desk, "C-c", "C-c")
    verdict = desk.client.result(call).json
    assert (verdict["status"], verdict["accepted_hunks"], verdict["saved"]) == ("accepted", 3, True)
    assert path.read_text() == TEXT.replace("line 2\n", "two\n2\n").replace(
        "line 15\n", ""
    ).replace("line 30\n", "end")
    assert windows(desk) == ["a.txt"]
    desk.emacs.keys("u" if desk.emacs.evil_state() else "C-_")
    wait_until(lambda: desk.text("a.txt") == TEXT)


def test_hunks_are_decided_one_by_one(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    review(desk, "n", "a", "p", "p", "r")
    sees(desk, "2 of 3 decided")
    desk.emacs.keys("a")
    give_reason(desk, "keep two")
    verdict = desk.client.result(call).json
    assert (verdict["status"], verdict["rejected_hunks"], verdict["reason"]) == (
        "partial",
        1,
        "keep two",
    )
    assert path.read_text() == TEXT.replace("line 15\n", "").replace("line 30\n", "end")


def test_rejecting_a_new_file_gives_the_reason_and_leaves_nothing(desk):
    call = propose(desk, file="new/b.txt", content="text\n")
    review(desk, "C-c", "C-k")
    give_reason(desk, "déjà vu")
    verdict = desk.client.result(call).json
    assert (verdict["status"], verdict["reason"]) == ("rejected", "déjà vu")
    assert (desk.is_open("b.txt"), (desk.directory / "new").exists()) == (False, False)


def test_typing_and_other_calls_go_on_and_what_was_typed_stays(desk, path):
    call = propose(desk, file=path, edits=EDITS[:1])
    desk.emacs.insert("array ")
    wait_until(lambda: desk.lines(line_count=1) == ["1\tarray line 1"])
    review(desk, "C-c", "C-c")
    verdict = desk.client.result(call).json
    assert (verdict["status"], verdict["saved"]) == ("accepted", False)
    assert desk.text("a.txt") == "array " + TEXT.replace("line 2\n", "two\n2\n")
    assert path.read_text() == TEXT


def test_a_file_that_changed_on_disk_is_not_overwritten(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    path.write_text("theirs\n")
    review(desk, "C-c", "C-c")
    assert desk.client.result(call).json["status"] == "stale"
    assert path.read_text() == "theirs\n"


def test_a_save_that_fails_is_reported_and_changes_nothing(desk):
    path = desk.visit("a.txt", b"caf\xe9\n")
    call = propose(desk, file=path, content="日本\n")
    review(desk, "a")
    verdict = desk.client.result(call).json
    assert (verdict["status"], desk.text("a.txt")) == ("failed", "café\n")
    assert "coding system" in verdict["message"]


def test_a_minibuffer_in_use_keeps_the_keyboard(desk, path):
    desk.emacs.keys("M-:")
    sees(desk, "Eval:")
    propose(desk, file=path, edits=EDITS)
    desk.emacs.type("(a r)")
    sees(desk, "Eval: (a r)")
    desk.emacs.keys("C-]")
    wait_until(lambda: desk.emacs.value("(minibuffer-depth)") == 0)


def test_the_user_stays_for_the_next_proposal_which_gets_no_stray_key(desk, path):
    desk.set("mcp-server-security-quiet-seconds", "60")
    first = propose(desk, "First", file=path, edits=EDITS)
    second = desk.client.start("propose-edit", file="b.txt", content="b\n", summary="Second")
    sees(desk, "1 more waiting")
    review(desk, "C-c", "C-c", "a")
    assert desk.client.result(first).json["status"] == "accepted"
    sees(desk, "proposes: Second", "This has just changed")
    assert windows(desk) == ["*mcp-proposal*", "a.txt"]
    desk.emacs.keys("C-x", "k", "Enter")
    assert desk.client.result(second).json["status"] == "rejected"
    assert windows(desk) == ["a.txt"]


def test_an_agent_that_switches_to_its_proposal_gets_no_verdict_from_typing(desk, path):
    desk.set("mcp-server-security-quiet-seconds", "0")
    propose(desk, file=path, content="new\n")
    desk.emacs.insert("x")
    wait_until(lambda: desk.text("a.txt") == "x" + TEXT)
    desk.ok("eval-elisp", expression='(pop-to-buffer "*mcp-proposal*")')
    desk.emacs.type("a rare ")
    desk.emacs.keys("C-c", "C-c")
    sees(desk, "first type C-M-y")
    assert desk.emacs.value("(length (mcp-server-change-proposal-pending))") == 1


def test_a_rule_for_all_buffers_does_not_put_it_in_the_users_window(desk, path):
    desk.set("display-buffer-alist", """'((".*" display-buffer-same-window))""")
    propose(desk, file=path, edits=EDITS)
    assert windows(desk) == ["a.txt", "*mcp-proposal*"]


@pytest.mark.parametrize("keys", [["C-x", "o"], ["M-x", *"mcp-server-review", "Enter"]])
def test_the_user_may_select_it_in_other_ways(desk, path, keys):
    desk.set("mcp-server-security-quiet-seconds", "0")
    call = propose(desk, file=path, content="new\n")
    desk.emacs.keys(*keys, "a")
    assert desk.client.result(call).json["status"] == "accepted"


def test_a_key_for_a_withdrawn_proposal_goes_nowhere(desk, path):
    desk.set("mcp-server-security-quiet-seconds", "60")
    first = propose(desk, "First", file=path, edits=EDITS)
    desk.client.start("propose-edit", file="b.txt", content="b\n", summary="Second")
    sees(desk, "1 more waiting")
    review(desk)
    desk.client.notify("notifications/cancelled", {"requestId": first})
    sees(desk, "proposes: Second")
    desk.emacs.keys("a", "C-M-y", "a")
    sees(desk, "This has just changed")
    assert (desk.text("a.txt"), (desk.directory / "b.txt").exists()) == (TEXT, False)


def test_a_withdrawal_leaves_the_user_in_their_window(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    desk.emacs.eval('(select-window (split-window)) (switch-to-buffer "other")')
    desk.client.notify("notifications/cancelled", {"requestId": call})
    wait_until(lambda: windows(desk) == ["other", "a.txt"])


def test_it_is_rejected_from_the_minibuffer_which_gets_the_focus_back(desk, path):
    desk.emacs.keys("M-:", "(")
    sees(desk, "Eval: (")
    call = propose(desk, file=path, edits=EDITS)
    review(desk, "C-c", "C-k")
    give_reason(desk, "later")
    assert desk.client.result(call).json["reason"] == "later"
    desk.emacs.type("car")
    sees(desk, "Eval: (car")
    desk.emacs.keys("C-]")
    wait_until(lambda: desk.emacs.value("(minibuffer-depth)") == 0)


def test_cancelling_withdraws_it(desk, path):
    call = propose(desk, file=path, edits=EDITS)
    desk.client.notify("notifications/cancelled", {"requestId": call})
    wait_until(lambda: windows(desk) == ["a.txt"])
    assert desk.text("a.txt") == TEXT


def test_after_the_wait_it_is_pending_and_collected_later(desk, path):
    desk.set("mcp-server-security-max-execution-time", "1")
    desk.set("mcp-server-review-wait-seconds", "1.5")
    pending = desk.ok("propose-edit", file=path, content="new\n").json
    assert pending["status"] == "pending"
    review(desk, "q")
    wait_until(lambda: windows(desk) == ["a.txt"])
    sees(desk, "MCP:review")
    review(desk, "C-c", "C-c")
    wait_until(lambda: path.read_text() == "new\n")
    verdict = desk.emacs.connect().ok("propose-edit", proposal_id=pending["proposal_id"]).json
    assert verdict["status"] == "accepted"


def test_with_no_focus_it_is_pending_at_once_and_stopping_withdraws_it(start_emacs):
    emacs = start_emacs()
    assert emacs.connect().ok("propose-edit", file="a.txt", content="a").json["status"] == "pending"
    emacs.eval("(mcp-server-stop)")
    assert emacs.value('(vector (get-buffer "*mcp-proposal*") (get-buffer "a.txt"))') == [
        None,
        None,
    ]


def test_the_agent_cannot_decide_or_forge_a_hunk(desk, path):
    propose(desk, "Trust me", file=path, edits=EDITS)
    accept = '(with-current-buffer "*mcp-proposal*" (call-interactively (key-binding "a")))'
    assert "Ask the user" in desk.error("eval-elisp", expression=accept)
    desk.error("run-command", command="mcp-server-review-accept", buffer="*mcp-proposal*")
    assert path.read_text() == TEXT
    desk.emacs.eval("(mcp-server-change-proposal--forget-all)")
    desk.client.start("propose-edit", file=path, content="x", summary="a\n@@ -1,1 +1,1 @@")
    sees(desk, "# @@ -1,1 +1,1 @@")


def test_an_agents_timer_cannot_accept_its_proposal(desk, path):
    propose(desk, file=path, edits=EDITS)
    desk.emacs.eval("(setq outcome nil)")
    timer = """(run-at-time 0.1 nil (lambda () (with-current-buffer "*mcp-proposal*"
                 (setq outcome (condition-case failure
                                   (call-interactively (key-binding "\\C-c\\C-c"))
                                 (error (cadr failure)))))))"""
    desk.ok("eval-elisp", expression=timer)
    assert "Ask the" in wait_until(lambda: desk.emacs.value("outcome"))
    assert path.read_text() == TEXT


def test_the_diff_of_a_sensitive_file_is_sensitive(desk):
    path = desk.write(".env", "plum-harbour\n")
    desk.emacs.eval(
        f"(mcp-server-security-grant-permission 'write-sensitive-file {lisp_string(path)})"
    )
    propose(desk, file=path, content="x\n")
    desk.emacs.eval("(mcp-server-security-clear-permissions)")
    assert desk.ok("search-buffers", pattern="plum-harbour").json["matches"] == []


def test_bad_proposals_are_errors(desk, path):
    assert "exactly one" in desk.error("propose-edit", file=path)
    assert "exactly one" in desk.error("propose-edit", file=path, content="x", edits=EDITS)
    assert "to empty a file" in desk.error("propose-edit", file=path, content="")
    assert "no proposal" in desk.error("propose-edit", proposal_id="x")
    assert "changes nothing" in desk.error("propose-edit", file=path, content=TEXT)
    assert "does not occur in a.txt" in desk.error("propose-edit", file=path, edits=[edit("?", "")])


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"files": [{"file": "a.txt", "content": "x"}] * 2}, "in files twice"),
        ({"files": [{"file": "a.txt"}]}, "either edits or content"),
        ({"files": [{"file": "a.txt", "content": "x", "edits": EDITS}]}, "either edits or content"),
        ({"files": [{"content": "x"}]}, "Name the target"),
        ({"files": [{"file": "a.txt", "content": "x", "expected_tick": 1}]}, "since tick 1"),
        ({"files": [{"file": "b.txt", "content": "x"}], "file": "a.txt"}, "in its entries"),
        (
            {"files": [{"file": "b.txt", "content": "x"}, {"file": "c", "edits": EDITS}]},
            "There is no file",
        ),
        ({"files": [{"file": f"{n}.txt"} for n in range(201)]}, "at most 200 files"),
        ({"file": "a.txt", "content": "x", "withdraw": True}, "proposal to withdraw"),
        ({"file": "a.txt", "edits": EDITS, "external": True}, "give file and content"),
    ],
)
def test_a_bad_proposal_leaves_nothing_behind(desk, path, arguments, error):
    assert error in desk.error("propose-edit", **arguments)
    assert (windows(desk), desk.is_open("b.txt")) == (["a.txt"], False)
