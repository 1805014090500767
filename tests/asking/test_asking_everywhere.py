"""The chord and the keys of our buffers, under real evil, from terminals, and in little room."""

import subprocess

import pytest
from asking_support import (
    CHORD,
    RESET,
    TOOLS,
    await_buffer,
    await_screen,
    touched,
    waiting_requests,
)

from support import Emacs, wait_until

QUESTION = " *MCP Question*"
PROPOSAL = "*mcp-proposal*"
DRAFT = "one two\nthree four\n"
EVIL = "(require 'evil) (evil-mode)"
OURS = "(mapc #'require '(mcp-server-ui-lists mcp-server-ui-review))"
STATES = ["normal", "insert", "visual", "replace", "motion", "emacs"]


@pytest.fixture(
    scope="module", params=["terminal", pytest.param("graphical", marks=pytest.mark.one_emacs)]
)
def evil_emacs(request):
    """Evil is loaded before us in the terminal, and after us in the graphical frame."""
    before, after = (EVIL, "") if request.param == "terminal" else ("", OURS + EVIL)
    options = {"packages": ["evil", "vterm"], "early_init": before}
    with Emacs(TOOLS + after, kind=request.param, **options) as emacs:
        wait_until(lambda: emacs.value("(and (frame-focus-state) t)"))
        yield emacs


@pytest.fixture
def emacs(evil_emacs):
    evil_emacs.eval(
        RESET
        + f"""(mcp-server-change-proposal--forget-all)
        (setq mcp-server-security-answer-seconds 45 mcp-server-security-quiet-seconds 0
              mcp-server-answer-key "{CHORD}")
        (switch-to-buffer "draft") (delete-other-windows) (text-mode) (evil-normal-state)
        (erase-buffer) (insert "{DRAFT}") (goto-char 1)"""
    )
    return evil_emacs


def await_window(emacs, buffer):
    wait_until(lambda: emacs.value(f'(and (get-buffer-window "{buffer}") t)'), what=buffer)


def ask(emacs, client, thing="a"):
    call = client.start("touch", thing=thing)
    await_window(emacs, QUESTION)
    return call


def propose(emacs, client):
    """Propose an edit with two hunks to a new buffer."""
    emacs.eval("""(with-current-buffer (get-buffer-create "code")
                    (erase-buffer) (dotimes (n 30) (insert (format "<%d>\n" n))))""")
    edits = [{"old_text": f"<{n}>", "new_text": "new"} for n in (1, 28)]
    call = client.start("propose-edit", buffer="code", edits=edits)
    await_window(emacs, PROPOSAL)
    return call


def enter(emacs, state):
    """Put the selected buffer in an evil STATE."""
    emacs.eval("(evil-visual-char)" if state == "visual" else f"(evil-{state}-state)")


def state_and_text(emacs):
    return emacs.value("(vector evil-state (buffer-substring-no-properties 1 (point-max)))")


@pytest.mark.parametrize("state", STATES)
def test_a_question_is_answered_from_and_in_each_state(emacs, client, state):
    enter(emacs, state)
    for key, result in [("y", "touched"), ("n", "said no"), ("!", "touched"), ("N", "never")]:
        call = ask(emacs, client, key)
        emacs.keys(CHORD)
        await_buffer(emacs, QUESTION)
        enter(emacs, state)
        emacs.keys(key)
        assert result in client.result(call).text
        assert state_and_text(emacs) == [state, DRAFT]


@pytest.mark.parametrize("state", ["normal", "insert", "visual"])
@pytest.mark.parametrize(("key", "answer"), [("s", "similar"), ("+", "option")])
def test_a_scope_is_changed_and_allowed_in_each_state(emacs, client, state, key, answer):
    """With no init file, always reaches the option and no further."""
    call = client.start("compile", command="git status", directory=emacs.project)
    await_window(emacs, QUESTION)
    emacs.keys(CHORD)
    await_buffer(emacs, QUESTION)
    enter(emacs, state)
    emacs.keys("Tab", key)
    assert not client.result(call).is_error
    assert emacs.eval("(butlast (car (mcp-server-permission-store-list)))") == (
        f'((run-commands . "git in ~/project/") {answer})'
    )
    emacs.eval("(setq mcp-server-security-allowed-commands nil)")
    assert state_and_text(emacs) == ["normal", DRAFT]


@pytest.mark.parametrize("operator", ["d", "c"])
def test_the_chord_cancels_a_pending_operator(emacs, client, operator):
    call = ask(emacs, client)
    emacs.keys("w", operator, CHORD)
    await_buffer(emacs, QUESTION)
    emacs.keys("y")
    assert not client.result(call).is_error
    assert state_and_text(emacs) == ["normal", DRAFT]


@pytest.mark.parametrize("module", ["isearch", "evil-search"])
def test_from_evils_search(emacs, client, module):
    emacs.eval(f"(evil-select-search-module 'evil-search-module '{module})")
    call = ask(emacs, client)
    emacs.keys("/", "f", "o", CHORD)
    await_buffer(emacs, QUESTION)
    emacs.keys("y", *(["Enter"] if module == "evil-search" else []), "x")
    assert not client.result(call).is_error
    wait_until(lambda: state_and_text(emacs) == ["normal", DRAFT.replace("four", "our")])


def test_evils_own_keys_answer_nothing(emacs, client):
    ask(emacs, client)
    emacs.type("yyp")
    wait_until(lambda: state_and_text(emacs)[1] == "one two\n" + DRAFT)
    emacs.keys("C-w", "w")
    await_buffer(emacs, QUESTION)
    emacs.keys("y")
    wait_until(lambda: "Nothing was decided" in emacs.value("(harness-messages)"))
    emacs.keys("C-w", "w")
    await_buffer(emacs, "draft")
    assert (touched(emacs), waiting_requests(emacs)) == ([], 1)


def test_the_dot_repeats_the_users_edit_and_not_their_answer(emacs, client):
    call = ask(emacs, client)
    emacs.keys("x", CHORD, "y")
    assert not client.result(call).is_error
    call = propose(emacs, client)
    emacs.keys(CHORD, "a", "a", ".")
    assert client.result(call).json["status"] == "accepted"
    wait_until(lambda: state_and_text(emacs) == ["normal", DRAFT[2:]])


def test_a_chord_that_evil_binds_too_wins_while_a_question_waits(emacs, client):
    emacs.eval('(setq mcp-server-answer-key "C-e")')
    call = ask(emacs, client)
    emacs.eval("(with-temp-buffer (text-mode) (evil-local-mode))")
    emacs.keys("C-e", "y")
    assert not client.result(call).is_error
    assert emacs.value('(key-binding (kbd "C-e"))') == "evil-scroll-line-down"


def test_the_ex_line_keeps_its_text(emacs, client):
    emacs.type(":s/one/")
    wait_until(lambda: emacs.value("(minibuffer-depth)") == 1)
    call = ask(emacs, client)
    emacs.keys("n", CHORD, "y", "y", "Enter")
    assert not client.result(call).is_error
    wait_until(lambda: state_and_text(emacs)[1] == DRAFT.replace("one", "ny"))


@pytest.mark.parametrize("state", ["insert", "emacs", None])
@pytest.mark.parametrize(
    "terminal",
    ['(let ((vterm-shell "cat")) (vterm))', '(term "/bin/cat")', '(ansi-term "/bin/cat")'],
)
def test_from_a_terminal_buffer(emacs, client, terminal, state):
    name = emacs.value(f"(require 'vterm) (defvar vterm-shell) {terminal} (buffer-name)")
    emacs.eval(f"(evil-{state}-state)" if state else "(evil-local-mode -1)")
    call = ask(emacs, client)
    emacs.keys("y", "!", CHORD, "y", "n")
    assert not client.result(call).is_error
    call = propose(emacs, client)
    emacs.keys("a", CHORD, "C-c", "C-c", "r")
    assert client.result(call).json["status"] == "accepted"
    wait_until(lambda: emacs.value("(buffer-string)").strip() == "y!nar")
    emacs.eval(f'(let (kill-buffer-query-functions) (kill-buffer "{name}"))')


@pytest.mark.parametrize("state", STATES)
def test_the_keys_of_a_proposal(emacs, client, state):
    enter(emacs, state)
    call = propose(emacs, client)
    for keys in (["q"], ["n", "p", "r", "a", "x", "Enter"]):
        emacs.keys(CHORD)
        await_buffer(emacs, PROPOSAL)
        enter(emacs, state)
        emacs.keys(*keys)
        await_buffer(emacs, "draft")
    verdict = client.result(call).json
    assert (verdict["status"], verdict["reason"]) == ("partial", "x")
    assert "-<28>" in verdict["diff"]
    assert state_and_text(emacs) == [state, DRAFT]


@pytest.mark.parametrize("state", STATES)
def test_the_keys_of_the_lists(emacs, client, state):
    def press(command, *keys):
        emacs.eval(f'(switch-to-buffer "draft") (delete-other-windows) ({command})')
        enter(emacs, state)
        emacs.keys(*keys, "q")
        await_buffer(emacs, "draft")

    emacs.eval("(setq mcp-server-security-answer-seconds 0)")
    client.error("touch", thing="a")
    press("mcp-server-security-review-requests", "!")
    client.ok("touch", thing="a")
    press("mcp-server-security-show-permissions", "g", "d")
    client.error("touch", thing="a")
    client.ok("edit-buffer", buffer="draft", edits=[{"old_text": "two", "new_text": "2"}])
    press("mcp-server-activity", "u")
    assert state_and_text(emacs)[1] == DRAFT
    emacs.eval("(mcp-server-security-show-audit-log)")
    enter(emacs, state)
    emacs.keys("S", "f", "Enter")
    await_window(emacs, "*MCP Audit Entry*")
    assert emacs.value(
        "(vector (car tabulated-list-sort-key) mcp-server-ui-lists--audit-list-from-file)"
    ) == ["Time", True]
    emacs.eval("(kill-buffer)")
    press('pop-to-buffer "*MCP Audit Entry*"')


@pytest.mark.parametrize("state", STATES)
def test_the_keys_of_a_review_report(emacs, client, state):
    emacs.write("a.txt", "1\n2\n")
    finding = {"severity": "WARNING", "message": "Hm.", "file": "a.txt", "line": 2}
    client.ok("report-findings", title="Review", findings=[finding])
    emacs.eval('(pop-to-buffer "*mcp-review*")')
    enter(emacs, state)
    emacs.keys("M-g", "n")
    await_buffer(emacs, "a.txt")
    assert emacs.value("(prog1 (line-number-at-pos) (kill-buffer))") == 2


@pytest.mark.one_emacs
def test_a_click(start_emacs):
    emacs = start_emacs(TOOLS + EVIL, kind="graphical", packages=["evil"])
    client = emacs.connect()
    wait_until(lambda: emacs.value("(frame-focus-state)"))

    def click(height):
        place = emacs.value(f"""(redisplay t)
            (pcase-let ((`(,left ,_ ,_ ,bottom)
                         (window-absolute-pixel-edges (get-buffer-window "{QUESTION}"))))
              (vector (+ left (* 13 (frame-char-width))) (- bottom {height})))""")
        command = ["xdotool", "mousemove", *map(str, place), "click", "1"]
        subprocess.run(command, env=emacs.env, check=True)

    on_once, on_text = 8, 40
    emacs.eval('(setq mcp-server-security-quiet-seconds 60) (switch-to-buffer "draft")')
    call = ask(emacs, client)
    click(on_once)
    emacs.keys("C-z")
    wait_until(lambda: emacs.value("evil-state") == "emacs")
    assert waiting_requests(emacs) == 1
    emacs.eval("(setq mcp-server-security-quiet-seconds 0 double-click-time nil)")
    click(on_once)
    assert client.result(call).text == "touched a"
    call = ask(emacs, client, "b")
    click(on_text)
    emacs.keys("N")
    assert "never" in client.result(call).text
    await_buffer(emacs, "draft")


def test_a_review_names_the_chord_only_while_that_goes_there(start_emacs):
    emacs = start_emacs(TOOLS, kind="terminal")
    client = emacs.connect()
    propose(emacs, client)
    await_screen(emacs, f"{CHORD} to review")
    ask(emacs, client)
    await_screen(emacs, "M-x mcp-server-review to review", without=f"{CHORD} to review")
    emacs.keys(CHORD, "y")
    await_screen(emacs, f"{CHORD} to review")
    ask(emacs, client, "b")
    emacs.keys("M-x", *"mcp-server-review", "Enter")
    await_buffer(emacs, PROPOSAL)


@pytest.mark.parametrize("width", [32, 45])
def test_the_hints_are_whole_in_a_narrow_frame(start_emacs, width):
    emacs = start_emacs(TOOLS, kind="terminal")
    emacs.eval(f'(set-frame-width nil {width}) (switch-to-buffer "draft")')
    client = emacs.connect()
    propose(emacs, client)
    ask(emacs, client)
    await_screen(emacs, "M-x mcp-server-review", f"{CHORD} to answer", "touch a")
    await_screen(emacs, "y once", "! session", "n no", "N never")
    emacs.keys(CHORD, "y", CHORD, "n")
    await_screen(
        emacs,
        "C-c C-c accept",
        "C-c C-k reject",
        "a/r hunk",
        "n/p move",
        "q later",
        without="accept,",
    )
    emacs.keys("C-c", "C-c")
    await_buffer(emacs, "draft")
    client.ok("report-findings", title="Review", findings=[])
    await_screen(emacs, " next", " previous", "M-x mcp-server-findings-clear")
    emacs.eval("(setq mcp-server-security-answer-seconds 0)")
    client.error("touch", thing="the very end of a long description")
    emacs.eval("(mcp-server-security-review-requests)")
    emacs.keys("?")
    await_screen(emacs, "description", "details", "once", "never")
