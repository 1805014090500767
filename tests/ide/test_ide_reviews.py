"""The hosts' own edits, reviewed with real keys. Only an acceptance gives a text to write."""

import json

import pytest

from support import ide, wait_until
from support.gateway import notification
from support.ide import Claude, Gemini, accept, amend_in_ediff, await_review, reviews

KIND = "terminal"
INIT = f"""{ide.INIT} (mcp-server-ide-mode)
(setq mcp-server-security-quiet-seconds 0 mcp-server-security-prompt-for-permissions nil)"""

TEXT = "".join(f"line {number}\n" for number in range(1, 31))
EDITED = TEXT.replace("line 2\n", "two\n").replace("line 20\n", "twenty\n")
REJECTED = ["DIFF_REJECTED", "tab"]


@pytest.fixture
def file(desk):
    return desk.visit("a.txt", TEXT)


@pytest.fixture
def claude(desk):
    with Claude(desk.emacs) as host:
        yield host


@pytest.fixture
def gemini(desk):
    with Gemini(desk.emacs) as host:
        yield host


def open_diff(host, file, text=EDITED):
    paths = {"old_file_path": file, "new_file_path": file}
    return host.start("openDiff", **paths, new_file_contents=text, tab_name="tab")


def test_an_amended_edit_returns_whole_and_emacs_writes_nothing(desk, claude):
    # Longer than a result may be, with a secret that redaction would replace.
    rest = f"key = ghp_{'a1B2c3D4e5F6' * 3}\n" + "ein längerer Text\n" * 5000

    def saved(text):
        return "\ufeff" + (text + rest).replace("\n", "\r\n")

    file = desk.visit("a.txt", saved(TEXT))
    call = open_diff(claude, file, saved(EDITED))
    await_review(desk.emacs, "claude-code")
    amend_in_ediff(desk.emacs, "my ")
    accept(desk.emacs)
    assert claude.texts(call) == ["FILE_SAVED", saved(EDITED.replace("two", "my two"))]
    assert file.read_bytes() == saved(TEXT).encode()
    assert desk.text("a.txt") == TEXT + rest


def test_a_rejected_hunk_is_left_out(desk, claude, file):
    call = open_diff(claude, file)
    await_review(desk.emacs, "claude-code")
    desk.emacs.keys("r", "a")
    assert claude.texts(call) == ["FILE_SAVED", TEXT.replace("line 20\n", "twenty\n")]


def test_a_new_file_is_left_to_the_host(desk, claude, file):
    new = desk.directory / "new/b.txt"
    call = open_diff(claude, new, "no line end")
    await_review(desk.emacs, "claude-code")
    accept(desk.emacs)
    assert claude.texts(call) == ["FILE_SAVED", "no line end"] and not new.parent.exists()


@pytest.mark.parametrize("keys", [["C-c", "C-k"], ["C-x", "k", "Enter"]])
def test_rejecting_or_killing_the_review_rejects(desk, claude, gemini, file, keys):
    call = open_diff(claude, file)
    await_review(desk.emacs, "claude-code")
    desk.emacs.keys(*keys)
    assert claude.texts(call) == REJECTED
    assert gemini.call("openDiff", filePath=file, newContent=EDITED) == []
    await_review(desk.emacs, "gemini")
    desk.emacs.keys(*keys)
    assert gemini.hear("ide/diffRejected") == {"filePath": str(file)}


@pytest.mark.parametrize("way", ["close_tab", "closeAllDiffTabs", "cancel", "pause"])
def test_a_review_that_the_host_closes_goes_and_is_no_acceptance(desk, claude, file, way):
    call = open_diff(claude, file)
    await_review(desk.emacs, "claude-code")
    if way == "cancel":
        claude.send(notification("notifications/cancelled", requestId=call))
    elif way == "pause":
        desk.set("mcp-server-paused", "t")
        claude.call("close_tab", tab_name="tab")
    else:
        claude.call(way, tab_name="tab")
    assert claude.texts(call) == REJECTED
    wait_until(lambda: reviews(desk.emacs) == 0)


def test_a_review_that_is_closed_at_once_does_not_stay(desk, claude, file):
    call = open_diff(claude, file)
    claude.call("close_tab", tab_name="tab")
    assert claude.texts(call) == REJECTED and reviews(desk.emacs) == 0


def test_the_reviews_of_a_host_that_leaves_go_with_it(desk, file):
    with Claude(desk.emacs) as claude, Gemini(desk.emacs) as gemini:
        open_diff(claude, file)
        gemini.call("openDiff", filePath=file, newContent=EDITED)
        wait_until(lambda: reviews(desk.emacs) == 2)
    wait_until(lambda: reviews(desk.emacs) == 0)


def test_the_policy_refuses_with_an_error_that_leaves_the_terminal_to_ask(desk, claude):
    result = claude.response(open_diff(claude, desk.write(".env", "A=1\n"), "A=2\n"))["result"]
    assert result["isError"] and "sensitive" in result["content"][0]["text"]
    assert reviews(desk.emacs) == 0


def test_an_answer_in_the_terminal_ends_the_policys_question(desk, claude, gemini):
    desk.set("mcp-server-security-prompt-for-permissions", "t")
    # Longer than a test waits.
    desk.set("mcp-server-security-answer-seconds", "600")
    secret = desk.write(".env", "A=1\n")

    def await_questions(count):
        wait_until(
            lambda: desk.emacs.value("(length mcp-server-permission-ask-questions)") == count
        )

    call = open_diff(claude, secret, "A=2\n")
    await_questions(1)
    claude.call("close_tab", tab_name="tab")
    assert claude.texts(call) == REJECTED
    await_questions(0)
    gemini.call("openDiff", filePath=secret, newContent="A=2\n")
    await_questions(1)
    assert json.loads(*gemini.call("closeDiff", filePath=secret)) == {"content": None}
    await_questions(0)
    assert reviews(desk.emacs) == 0


def test_gemini_gets_the_amended_text_wherever_the_user_accepts(desk, gemini, file):
    amended = EDITED.replace("two", "my two")
    for in_emacs in (True, False):
        gemini.call("openDiff", filePath=file, newContent=EDITED)
        await_review(desk.emacs, "gemini")
        amend_in_ediff(desk.emacs, "my ")
        if in_emacs:
            accept(desk.emacs)
            assert gemini.hear("ide/diffAccepted") == {"filePath": str(file), "content": amended}
        else:
            assert json.loads(*gemini.call("closeDiff", filePath=file)) == {"content": amended}
        assert reviews(desk.emacs) == 0
    assert json.loads(*gemini.call("closeDiff", filePath=file)) == {"content": None}
    assert [it for it in gemini.backlog if "diff" in it["method"]] == []
    assert file.read_text() == TEXT
