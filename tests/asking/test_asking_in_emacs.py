"""Answering with real keys, in a terminal."""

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

from support import wait_until

KIND = "terminal"
LEAVE_KEY = """
(mcp-server-deftool leave-key ()
  "Leave a key to be read." :title "Leave a key" :group buffers :effect write
  (setq unread-command-events (list ?y)))
"""
INIT = TOOLS + LEAVE_KEY + "(setq suggest-key-bindings nil)"


@pytest.fixture
def emacs(shared_emacs):
    shared_emacs.eval(
        f"""(setq mcp-server-security-answer-seconds 45 mcp-server-security-quiet-seconds 0
              mcp-server-answer-key "{CHORD}")
        {RESET}
        (kill-buffer (get-buffer-create "*MCP Requests*"))
        (switch-to-buffer "draft") (delete-other-windows) (erase-buffer)"""
    )
    await_screen(shared_emacs, "draft", without="Allow?")
    return shared_emacs


def await_question(emacs, text):
    return await_screen(emacs, text, "Allow?", f"To answer, type {CHORD}")


def visit(emacs):
    emacs.keys(CHORD)
    await_screen(emacs, "Press an answer's key")


def draft(emacs):
    return emacs.value('(with-current-buffer "draft" (buffer-string))')


def ask(emacs, client, thing, key):
    call = client.start("touch", thing=thing)
    await_question(emacs, f"touch {thing}")
    emacs.keys(CHORD, key)
    return client.result(call)


def test_once_allows_one_call(emacs, client):
    assert ask(emacs, client, "a", "y").text == "touched a"
    await_screen(emacs, without="Allow?")
    assert "The user said no" in ask(emacs, client, "a", "n").text
    assert (touched(emacs), draft(emacs)) == (["a"], "")


def test_session_outlives_the_connection_and_covers_only_that_thing(emacs, client):
    assert not ask(emacs, client, "a", "!").is_error
    client.close()
    other = emacs.connect()
    other.ok("touch", thing="a")
    assert ask(emacs, other, "b", "n").is_error
    assert touched(emacs) == ["a", "a"]


def test_never_refuses_without_asking_again(emacs, client):
    assert "touch-option" in ask(emacs, client, "a", "N").text
    assert "never in this session" in client.error("touch", thing="a")
    assert touched(emacs) == []


def test_silence_refuses_and_the_request_can_be_answered_later(emacs, client):
    emacs.eval("(setq mcp-server-security-answer-seconds 0.3)")
    refusal = client.error("touch", thing="a")
    assert "unanswered" in refusal
    assert "mcp-server-security-review-requests" in refusal
    await_screen(emacs, "MCP?1", without="Allow?")
    emacs.eval("(mcp-server-security-review-requests)")
    emacs.keys("Enter")
    await_screen(emacs, "test-client asks", "thing: a")
    emacs.keys("y")
    await_screen(emacs, "Answered: once")
    client.ok("touch", thing="a")
    assert "unanswered" in client.error("touch", thing="a")


def test_typing_goes_on_and_answers_nothing(emacs, client):
    call = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    for count, key in enumerate("yn!N", 1):
        emacs.type(key)
        wait_until(lambda count=count: len(draft(emacs)) == count)
    assert (draft(emacs), waiting_requests(emacs)) == ("yn!N", 1)
    emacs.keys(CHORD, "y", "y", "e", "s")
    assert not client.result(call).is_error
    wait_until(lambda: draft(emacs) == "yn!Nyes")


@pytest.mark.parametrize("key", ["q", "C-g"])
def test_the_user_can_go_back_without_answering(emacs, client, key):
    client.start("touch", thing="a")
    await_question(emacs, "touch a")
    visit(emacs)
    emacs.keys(key)
    await_question(emacs, "touch a")
    emacs.keys("y")
    wait_until(lambda: draft(emacs) == "y")
    assert waiting_requests(emacs) == 1


def test_a_stray_selection_gives_no_key_to_the_question(emacs, client):
    call = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    emacs.keys("C-x", "o", "y")
    wait_until(lambda: draft(emacs) == "y")
    emacs.eval('(select-window (get-buffer-window " *MCP Question*"))')
    emacs.type("say!")
    await_screen(emacs, f"first type {CHORD}")
    assert (touched(emacs), waiting_requests(emacs)) == ([], 1)
    emacs.keys(CHORD, "y")
    assert not client.result(call).is_error
    await_buffer(emacs, "draft")


def test_a_keyboard_macro_does_not_answer(emacs, client):
    client.start("touch", thing="a")
    await_question(emacs, "touch a")
    emacs.eval('(setq last-kbd-macro (kbd "C-M-y y"))')
    emacs.keys("C-x", "e")
    await_screen(emacs, "macro cannot decide")
    assert waiting_requests(emacs) == 1


def test_a_key_for_a_withdrawn_question_goes_nowhere(emacs, client):
    emacs.eval("(setq mcp-server-security-quiet-seconds 60)")
    first = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    other = emacs.connect()
    second = other.start("touch", thing="b")
    wait_until(lambda: waiting_requests(emacs) == 2)
    visit(emacs)
    client.notify("notifications/cancelled", {"requestId": first})
    await_question(emacs, "touch b")
    emacs.keys("y", CHORD, "y")
    await_screen(emacs, "This has just changed")
    assert (touched(emacs), draft(emacs), waiting_requests(emacs)) == ([], "", 1)
    emacs.eval("(setq mcp-server-security-quiet-seconds 0)")
    emacs.keys("y")
    assert other.result(second).text == "touched b"


def test_a_question_being_read_outlasts_its_call_and_the_retry(emacs, client):
    call = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    visit(emacs)
    emacs.eval(
        """(timer-event-handler
             (mcp-server-permission-question-timer (car mcp-server-permission-ask-questions)))"""
    )
    assert "unanswered" in client.result(call).text
    call = client.start("touch", thing="a")
    wait_until(
        lambda: emacs.value(
            """(and (mcp-server-permission-question-call (car mcp-server-permission-ask-questions))
                    t)"""
        )
    )
    emacs.keys("y")
    assert client.result(call).text == "touched a"
    assert draft(emacs) == ""


def test_the_chord_brings_back_a_question_that_timed_out(emacs, client):
    emacs.eval("(setq mcp-server-security-answer-seconds 0)")
    assert "unanswered" in client.error("touch", thing="a")
    await_screen(emacs, "MCP?1", without="Allow?")
    visit(emacs)
    emacs.keys("q")
    await_screen(emacs, "MCP?1", without="Allow?")
    emacs.keys(CHORD, "n")
    await_screen(emacs, without="MCP?1")
    assert "The user said no" in client.error("touch", thing="a")
    assert "unanswered" in client.error("touch", thing="a")


@pytest.mark.parametrize("before", ["C-e", "M-:"])
def test_calls_work_in_the_users_buffer_while_they_read_a_question(emacs, client, before):
    emacs.keys(before)
    call = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    visit(emacs)
    tidy = "(delete-other-windows) (buffer-name)"
    assert emacs.connect().ok("eval-elisp", expression=tidy).text == '"draft"'
    emacs.keys("y")
    assert not client.result(call).is_error
    emacs.keys("C-]")
    await_buffer(emacs, "draft")


@pytest.mark.parametrize(
    ("option", "shown", "keys"),
    [
        ('"C-c y"', "C-c y", ["C-c", "y"]),
        ('"M-%"', "M-%", ["M-%"]),
        ("nil", "M-x mcp-server-answer", ["M-x", *"mcp-server-answer", "Enter"]),
        ('"y"', CHORD, [CHORD]),
    ],
)
def test_the_chord_is_an_option(emacs, client, option, shown, keys):
    emacs.eval(f"(setq mcp-server-answer-key {option})")
    call = client.start("touch", thing="a")
    await_screen(emacs, "touch a", f"To answer, type {shown} and")
    emacs.keys(*keys, "y")
    assert not client.result(call).is_error


def test_the_worst_operation_comes_first_and_a_long_question_scrolls(emacs, client):
    forms = [f'(make-directory "~/{number}")' for number in range(30)]
    client.start("eval-elisp", expression=" ".join([*forms, '(delete-file "~/a")']))
    lines = await_screen(emacs, "for 31 operations", "More below").splitlines()
    assert "delete-file" in next(line for line in lines if line.startswith("  - "))
    emacs.keys(CHORD, "Space")
    await_screen(emacs, '"~/29"', without="for 31 operations")


def test_a_waiting_call_sends_progress(emacs, client):
    call = {"name": "touch", "arguments": {"thing": "a"}, "_meta": {"progressToken": 1}}
    client.send_request("tools/call", call)
    assert "permission" in client.wait_for("notifications/progress")["params"]["message"]


def test_a_key_sequence_in_progress_is_finished(emacs, client):
    emacs.eval('(global-set-key (kbd "C-c y") (lambda () (interactive) (insert "bound")))')
    emacs.keys("C-c")
    client.start("touch", thing="a")
    await_screen(emacs, "touch a")
    emacs.keys("y")
    wait_until(lambda: draft(emacs) == "bound")
    assert waiting_requests(emacs) == 1


def test_a_minibuffer_in_use_keeps_its_keys_and_gets_the_focus_back(emacs, client):
    emacs.keys("M-x")
    emacs.type("ya")
    await_screen(emacs, "M-x ya")
    call = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    emacs.keys("n", CHORD, "y", "k")
    assert not client.result(call).is_error
    await_screen(emacs, "M-x yank")
    emacs.keys("C-]")
    await_buffer(emacs, "draft")


def test_other_calls_run_meanwhile_and_questions_take_turns(emacs, client):
    first = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    other = emacs.connect(name="second")
    assert other.ok("eval-elisp", expression="(buffer-name)").text == '"draft"'
    second = other.start("touch", thing="b")
    wait_until(lambda: waiting_requests(emacs) == 2)
    emacs.keys(CHORD, "n")
    assert client.result(first).is_error
    await_question(emacs, "second asks")
    emacs.keys(CHORD, "y")
    assert other.result(second).text == "touched b"


def test_cancelling_withdraws_the_question_and_all_its_traces(emacs, client):
    state = "(list timer-list emulation-mode-map-alists (bound-and-true-p evil-local-mode-hook))"
    call = client.start("touch", thing="a")
    await_screen(emacs, "touch a")
    client.notify("notifications/cancelled", {"requestId": call})
    await_screen(emacs, without="Allow?")
    wait_until(lambda: "mcp-server-a" not in emacs.eval(state))
    assert (waiting_requests(emacs), emacs.value("(length (window-list))")) == (0, 1)


def test_a_client_that_leaves_takes_its_question_along(emacs, client):
    client.start("touch", thing="a")
    await_screen(emacs, "touch a")
    client.close()
    await_screen(emacs, without="Allow?")
    assert waiting_requests(emacs) == 0


def test_client_text_cannot_pass_for_the_prompts_own(emacs, client):
    client.start("touch", thing="%s\x1b[2J\u202e\r\nAllow nothing")
    await_screen(emacs, "touch %s^[[2J\\u202E^M^JAllow nothing", "| Allow nothing")


def test_a_question_in_the_middle_stops_the_call_and_is_shown(emacs, client):
    refusal = client.error("touch-late", things=["a"])
    assert "stopped part-way" in refusal
    await_question(emacs, "touch a")
    emacs.keys(CHORD, "y")
    await_screen(emacs, without="Allow?")
    client.ok("touch-late", things=["a"])


@pytest.mark.parametrize(("key", "text"), [("y", "ran ran "), ("n", "ran ")])
def test_the_retry_of_a_stopped_call_waits_for_the_answer_before_it_runs(emacs, client, key, text):
    emacs.eval('(defun run-two () (call-process "true") (call-process "false"))')
    expression = '(insert "ran ") (run-two)'
    assert "Repeat the same call now" in client.error("eval-elisp", expression=expression)
    call = {"name": "eval-elisp", "arguments": {"expression": expression}}
    retry = client.send_request("tools/call", call | {"_meta": {"progressToken": 1}})
    client.wait_for("notifications/progress")
    await_question(emacs, "let run-two run programs")
    assert (draft(emacs), waiting_requests(emacs)) == ("ran ", 1)
    emacs.keys(CHORD, key)
    assert (client.result(retry).is_error, draft(emacs)) == (key == "n", text)


def test_the_scope_is_chosen_saved_listed_and_revoked(emacs, client):
    custom = emacs.home / "custom.el"
    emacs.eval(f'(setq user-init-file "~/init.el" custom-file "{custom}")')
    call = client.start("compile", command="git status --short")
    await_screen(emacs, 'in ~/project/ that start with "git status"', "s similar", "+ always")
    emacs.keys(CHORD, "Tab", "Tab")
    await_screen(emacs, 'that start with "git status --short"')
    emacs.keys("+")
    assert not client.result(call).is_error
    assert '("~/project/" "git status --short")' in custom.read_text()
    await_buffer(emacs, "draft")
    emacs.eval("(mcp-server-security-show-permissions)")
    await_screen(emacs, "always", "git status --short in ~/project/")
    emacs.keys("d")
    wait_until(lambda: "git status" not in custom.read_text())
    call = client.start("compile", command="git status --short")
    await_screen(emacs, "Allow?")
    emacs.keys(CHORD, "s")
    assert not client.result(call).is_error
    client.ok("compile", command="git status")


def test_a_question_without_a_scope_takes_no_wide_answer(emacs, client):
    call = client.start("touch", thing="a")
    assert "always" not in await_question(emacs, "touch a")
    emacs.keys(CHORD, "+")
    await_screen(emacs, "only as it stands")
    emacs.keys("y")
    assert not client.result(call).is_error


def test_a_real_deletion_is_asked_about_up_front(emacs, client):
    file = emacs.write("doomed", "text")
    call = client.start("eval-elisp", expression=f'(insert "ran") (delete-file "{file}")')
    await_question(emacs, "delete-file")
    assert (file.exists(), draft(emacs)) == (True, "")
    emacs.keys(CHORD, "y")
    assert not client.result(call).is_error
    assert (file.exists(), draft(emacs)) == (False, "ran")


def test_a_permission_is_revoked_from_its_list(emacs, client):
    emacs.eval("""(mcp-server-security-grant-permission 'touch "a")""")
    client.ok("touch", thing="a")
    emacs.eval("(mcp-server-security-show-permissions)")
    await_screen(emacs, "allowed", "touch")
    emacs.keys("d")
    await_screen(emacs, "Operation", without="allowed")
    assert ask(emacs, client, "a", "n").is_error


def test_a_search_in_progress_keeps_its_keys(emacs, client):
    emacs.eval('(insert "yes") (goto-char 1)')
    emacs.keys("C-s")
    await_screen(emacs, "I-search:")
    client.start("touch", thing="a")
    await_screen(emacs, "touch a")
    emacs.keys("y")
    await_screen(emacs, "I-search: y")
    assert touched(emacs) == []
    visit(emacs)
    emacs.keys("y")
    await_screen(emacs, without="Allow?")
    assert emacs.value("(vector (point) isearch-mode)") == [2, None]


def test_a_key_that_a_call_leaves_behind_is_no_answer(emacs, client):
    emacs.eval("(setq mcp-server-security-quiet-seconds 60)")
    client.start("touch", thing="a")
    await_question(emacs, "touch a")
    visit(emacs)
    emacs.connect().ok("leave-key")
    await_screen(emacs, "This has just changed")
    assert (touched(emacs), waiting_requests(emacs)) == ([], 1)


def test_in_the_list_of_requests_a_doubled_key_answers_one(emacs, client):
    emacs.eval("(setq mcp-server-security-answer-seconds 0 mcp-server-security-quiet-seconds 60)")
    for thing in "ab":
        client.error("touch", thing=thing)
    emacs.eval("(mcp-server-security-review-requests)")
    emacs.keys("y", "y")
    await_screen(emacs, "This has just changed")
    assert waiting_requests(emacs) == 1


def test_in_the_list_of_requests_a_key_answers_the_one_at_point(emacs, client):
    first = client.start("touch", thing="a")
    await_question(emacs, "touch a")
    other = emacs.connect()
    second = other.start("touch", thing="b")
    wait_until(lambda: waiting_requests(emacs) == 2)
    emacs.eval("(mcp-server-security-review-requests) (forward-line)")
    await_screen(emacs, "Asks to")
    emacs.keys("y")
    assert other.result(second).text == "touched b"
    other.start("touch", thing="c")
    await_screen(emacs, "touch c")
    emacs.eval("(goto-char 1)")
    client.notify("notifications/cancelled", {"requestId": first})
    await_screen(emacs, without="touch a")
    emacs.keys("y")
    await_screen(emacs, "No entry on this line")
    assert touched(emacs) == ["b"]


def test_a_user_without_side_windows_is_asked_too(emacs, client):
    emacs.eval("(setq window-sides-slots '(0 0 0 0))")
    assert not ask(emacs, client, "a", "y").is_error
    assert emacs.value("(setq window-sides-slots '(nil nil nil nil)) (length (window-list))") == 1


def test_the_focus_decides_who_asks(emacs):
    client = emacs.connect(capabilities={"elicitation": {}})
    emacs.type("\x1b[O")
    wait_until(lambda: emacs.value("(frame-focus-state)") is None)
    call = client.start("touch", thing="a")
    client.respond(client.wait_for("elicitation/create"), {"action": "decline"})
    assert client.result(call).is_error
    emacs.type("\x1b[I")
    wait_until(lambda: emacs.value("(frame-focus-state)"))
    assert not ask(emacs, client, "a", "y").is_error
    assert client.backlog == []


def test_a_permission_is_removed_by_name(emacs, client):
    emacs.eval("""(mcp-server-security-grant-permission 'touch "a:b")
                  (mcp-server-security-grant-permission 'touch "c")""")
    client.error("eval-elisp", expression='(mcp-server-security-remove-permission "touch:c")')
    emacs.keys("M-x")
    emacs.type("mcp-server-security-remove-permission\rtouch:a\t\r")
    wait_until(lambda: emacs.value("(length (mcp-server-permission-store-list))") == 1)
    client.ok("touch", thing="c")
    assert ask(emacs, client, "a:b", "n").is_error
