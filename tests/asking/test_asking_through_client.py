"""Asking when no frame has the focus: through the client, or not at all."""

import random
import re

import pytest
from asking_support import RESET, TOOLS, answer_oldest, decisions, touched, waiting_requests
from mcp.types import ElicitResult

from support import official_client, wait_until
from support.client import STATELESS

INIT = TOOLS
ELICITS = {"elicitation": {}}


@pytest.fixture
def emacs(shared_emacs):
    shared_emacs.eval(
        RESET
        + """(setq mcp-server-security-answer-seconds 45 mcp-server-security-ask-through-client t
                   mcp-server-security-prompt-for-permissions t
                   mcp-server-permission--ask-reading-seconds 2)"""
    )
    return shared_emacs


def accept(answer):
    return {"action": "accept", "content": {"answer": answer}}


def expire(emacs):
    """Ring the timer of the oldest question, and wait until that has had its effect."""
    timer = "(mcp-server-permission-question-timer (car mcp-server-permission-ask-questions))"
    emacs.eval(f"(timer-event-handler {timer})")
    wait_until(lambda: emacs.eval(timer) == "nil")


def shown(message):
    """The lines of MESSAGE that Claude Code shows in a terminal of 80 columns."""
    lines = message.split("\n")
    return [line[:72] for line in (lines if len(lines) <= 4 else lines[:3])]


def answer_forms(client, call, *answers):
    """Give ANSWERS to as many forms. Return the lines shown of each, and the result."""
    forms = []
    for answer in answers:
        form = client.wait_for("elicitation/create")
        forms.append(shown(form["params"]["message"]))
        client.respond(form, accept(answer))
    return forms, client.result(call)


class Stateless:
    """A call of TOOL by a stateless client, which has been sent away with a form."""

    def __init__(self, emacs, tool, **arguments):
        self.client = emacs.connect(protocol=STATELESS, capabilities=ELICITS)
        self.call = {"name": tool, "arguments": arguments}
        self.form = self.client.request("tools/call", self.call)["result"]

    def answer(self, reply, state=None):
        answers = dict.fromkeys(self.form["inputRequests"], reply)
        retry = {"requestState": state or self.form["requestState"], "inputResponses": answers}
        return self.client.request("tools/call", self.call | retry)


def text_of(response):
    return response["result"]["content"][0]["text"]


def in_revision(emacs, monkeypatch, revision, **options):
    """The official client, which by itself offers only the latest revision with a handshake."""
    if revision == STATELESS:
        return official_client(emacs, mode=revision, **options)
    monkeypatch.setattr("mcp.client.session.LATEST_HANDSHAKE_VERSION", revision)
    return official_client(emacs, mode="legacy", **options)


@pytest.mark.anyio
@pytest.mark.parametrize("revision", ["2024-11-05", "2025-03-26"])
async def test_revisions_without_elicitation_leave_it_to_emacs(emacs, monkeypatch, revision):
    async with in_revision(emacs, monkeypatch, revision) as client:
        assert client.protocol_version == revision
        assert "unanswered" in (await client.call_tool("touch", {"thing": "a"})).content[0].text
        answer_oldest(emacs, "once")
        await client.call_tool("touch", {"thing": "a"})
    assert touched(emacs) == ["a"]


@pytest.mark.anyio
@pytest.mark.parametrize("revision", ["2025-06-18", "2025-11-25", STATELESS])
async def test_the_official_client_gives_each_answer(emacs, monkeypatch, revision):
    replies = [accept("once"), accept("no"), accept("session"), accept("never")]
    messages = []

    async def elicit(_context, params):
        messages.append(params.message)
        return ElicitResult(**replies.pop(0))

    async with in_revision(emacs, monkeypatch, revision, elicitation_callback=elicit) as client:
        assert client.protocol_version == revision
        results = [await client.call_tool("touch", {"thing": thing}) for thing in "aaaabb"]
    assert [r.is_error for r in results] == [False, True, False, False, True, True]
    assert (replies, touched(emacs), waiting_requests(emacs)) == ([], ["a"] * 3, 0)
    assert "touch a" in messages[0]


@pytest.mark.parametrize(
    "reply",
    [
        {"action": "cancel"},
        {"action": "accept"},
        {"action": "accept", "content": None},
        accept("yes please"),
        accept(True),
    ],
)
def test_a_reply_without_an_answer_allows_nothing(emacs, reply):
    client = emacs.connect(capabilities=ELICITS)
    call = client.start("touch", thing="a")
    client.respond(client.wait_for("elicitation/create"), reply)
    assert "unanswered" in client.result(call).text
    assert (touched(emacs), waiting_requests(emacs)) == ([], 1)


@pytest.mark.parametrize(("answer", "result"), [("once", "touched a"), ("no", "The user said no")])
def test_a_late_answer_holds_for_one_retry(emacs, answer, result):
    emacs.eval("(setq mcp-server-security-answer-seconds 0.1)")
    client = emacs.connect(capabilities=ELICITS)
    assert "within 0.1 s" in client.error("touch", thing="a")
    client.respond(client.wait_for("elicitation/create"), accept(answer))
    client.ok("eval-elisp", expression="1")
    assert (touched(emacs), decisions(emacs, 1)) == ([], [[answer, "client"]])
    assert result in client.call("touch", thing="a").text
    assert "within 0.1 s" in client.error("touch", thing="a")


def test_a_late_answer_reaches_a_retry_that_waits_already(emacs):
    client = emacs.connect(capabilities=ELICITS)
    client.start("touch", thing="a")
    first = client.wait_for("elicitation/create")
    expire(emacs)
    retry = client.start("touch", thing="a")
    client.wait_for("elicitation/create")
    client.respond(first, accept("once"))
    assert client.result(retry).text == "touched a"
    client.respond(first, accept("session"))
    client.start("touch", thing="a")
    assert client.wait_for("elicitation/create")
    assert touched(emacs) == ["a"]


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (accept("once"), "touched a"),
        (accept("no"), "The user said no"),
        ({"action": "cancel"}, "unanswered"),
    ],
)
def test_a_stateless_call_goes_on_when_its_client_is_back_late(emacs, reply, result):
    call = Stateless(emacs, "touch", thing="a")
    expire(emacs)
    assert result in text_of(call.answer(reply))
    assert emacs.value("(mcp-server-permission-store-list)") is None


def test_an_answer_outlives_the_stateless_call(emacs):
    call = Stateless(emacs, "touch", thing="a")
    expire(emacs)
    assert "expired" in call.answer(accept("once"), state="emacs-0-gone")["error"]["message"]
    assert call.client.ok("touch", thing="a").text == "touched a"


def test_an_answer_in_emacs_beats_the_form_that_was_left_up(emacs):
    call = Stateless(emacs, "touch", thing="a")
    expire(emacs)
    answer_oldest(emacs, "no")
    assert "Retry" in text_of(call.answer(accept("session")))
    assert "The user said no" in call.client.error("touch", thing="a")


def test_a_host_that_declines_by_itself_is_not_the_user(emacs):
    emacs.eval("(setq mcp-server-permission--ask-reading-seconds 600)")
    refusal = text_of(Stateless(emacs, "touch", thing="a").answer({"action": "decline"}))
    assert "declined at once" in refusal and "user said" not in refusal
    assert decisions(emacs, 1) == [["unanswered", "client"]]
    assert emacs.value("(mcp-server-permission-store-list)") is None
    answer_oldest(emacs, "once")
    emacs.connect().ok("touch", thing="a")


def test_a_form_declined_after_a_while_is_closed_but_is_no_answer(emacs):
    emacs.eval("(setq mcp-server-permission--ask-reading-seconds 0)")
    refusal = text_of(Stateless(emacs, "touch", thing="a").answer({"action": "decline"}))
    assert "declined in the client" in refusal
    assert (decisions(emacs, 1), waiting_requests(emacs)) == ([["declined", "client"]], 0)
    assert emacs.value("(mcp-server-permission-store-list)") is None


def test_a_form_starts_with_the_count_and_the_worst_and_hides_nothing(emacs):
    file = emacs.write("doomed", "text")
    client = emacs.connect(capabilities=ELICITS)
    forms = [f'(make-directory "{emacs.project}/{name}")' for name in "ab"]
    call = client.start("eval-elisp", expression=" ".join([*forms, f'(delete-file "{file}")']))
    [lines], result = answer_forms(client, call, "once")
    assert lines[0] == "3 operations in Emacs, the worst: delete-file"
    assert lines[1:] == [f"- call {form}" for form in [f'(delete-file "{file}")', *forms]]
    assert (result.is_error, file.exists()) == (False, False)


@pytest.mark.parametrize(
    ("milder", "worse"),
    [
        ('(find-file-noselect "~/a")', '(make-directory "~/a")'),
        ('(make-directory "~/a")', '(rename-file "~/a" "~/b")'),
        ('(write-region "" nil "~/a")', '(getenv "HOME")'),
        ('(getenv "HOME")', '(delete-directory "~/a")'),
        ('(delete-file "~/a")', '(shell-command "true")'),
    ],
)
def test_which_operation_is_the_worst(emacs, milder, worse):
    client = emacs.connect(capabilities=ELICITS)
    client.start("eval-elisp", expression=milder + worse)
    message = client.wait_for("elicitation/create")["params"]["message"]
    assert message.startswith(f"2 operations in Emacs, the worst: {worse[1:].split()[0]}\n")


def test_many_operations_take_several_forms_and_all_must_be_allowed(emacs):
    things = list("abcdefg")
    client = emacs.connect(capabilities=ELICITS)
    forms, result = answer_forms(
        client, client.start("touch-all", things=things), "session", "never"
    )
    assert (result.is_error, touched(emacs)) == (True, [])
    stored = "(vconcat (sort (mapcar #'cdar (mcp-server-permission-store-list)) #'string<))"
    assert emacs.value(stored) == list("def")
    emacs.eval(RESET)
    call = client.start("touch-all", things=things)
    forms, result = answer_forms(client, call, "session", "once", "session")
    assert forms[1][0] == "7 operations in Emacs, the worst: touch (part 2 of 3)"
    assert re.findall(r"- touch (\w)", str(forms)) == things == touched(emacs)
    assert emacs.value(stored) == []


def test_a_retry_goes_on_with_the_form_after_a_late_one(emacs):
    client = emacs.connect(capabilities=ELICITS)
    client.start("touch-all", things=list("abcd"))
    first = client.wait_for("elicitation/create")
    expire(emacs)
    client.respond(first, accept("once"))
    [lines], result = answer_forms(client, client.start("touch-all", things=list("abcd")), "once")
    assert (lines[1], result.text) == ("- touch d", "all touched")


@pytest.mark.parametrize("thing", ["x" * 300 + "!", "日本" * 80 + "!", "a b " * 70 + "!"])
def test_a_long_operation_is_shown_to_its_end(emacs, thing):
    client = emacs.connect(capabilities=ELICITS)
    forms, result = answer_forms(client, client.start("touch", thing=thing), "once", "once")
    lines = [line for form in forms for line in form[1:]]
    assert "".join(line[2:] for line in lines) == f"touch {thing}"
    assert max(len(line) + len(re.findall("[日本]", line)) for line in lines) <= 72
    assert not result.is_error


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_allowed_has_been_shown(emacs, seed):
    chance = random.Random(seed)
    things = [
        f"{number}{''.join(chance.choices('abc /é-', k=chance.choice([1, 60, 64, 130, 240])))}."
        for number in range(chance.randint(1, 7))
    ]
    client = emacs.connect(capabilities=ELICITS)
    client.start("touch-all", things=things)
    seen = ""
    while "method" in (message := client.receive()):
        assert touched(emacs) == []
        heading, *lines = shown(message["params"]["message"])
        assert heading.startswith(f"{len(things)} operation")
        seen += "".join(line[2:] for line in lines if line[:2] in ("- ", "  "))
        client.respond(message, accept("once"))
    if message["result"].get("isError"):
        assert (seen, touched(emacs)) == ("", [])
    else:
        assert all(f"touch {thing}" in seen for thing in things) and touched(emacs) == things


def test_a_command_with_quotes_takes_its_room_once(emacs):
    form = '(shell-command "echo \\"hi\\"")'
    client = emacs.connect(capabilities=ELICITS)
    client.start("eval-elisp", expression=form)
    assert shown(client.wait_for("elicitation/create")["params"]["message"])[1] == f"- call {form}"


def test_a_credential_is_redacted_before_its_line_is_broken(emacs):
    client = emacs.connect(capabilities=ELICITS)
    client.start("touch", thing="x" * 40 + "/ghp_" + "Zq7" * 12)
    assert "Zq7" not in client.wait_for("elicitation/create")["params"]["message"]


def test_the_user_may_answer_in_emacs_while_the_client_asks(emacs):
    client = emacs.connect(capabilities=ELICITS)
    call = client.start("touch", thing="a")
    client.wait_for("elicitation/create")
    answer_oldest(emacs, "once")
    assert client.result(call).text == "touched a"


def test_a_stopped_call_is_told_the_answer_and_not_run_again(emacs):
    client = emacs.connect(capabilities=ELICITS)
    call = client.start("touch-late", things=["a"])
    client.respond(client.wait_for("elicitation/create"), accept("once"))
    assert "so retry" in client.result(call).text
    assert touched(emacs) == []
    client.ok("touch-late", things=["a"])


def test_the_client_is_not_asked_against_the_option(emacs):
    emacs.eval("(setq mcp-server-security-ask-through-client nil)")
    client = emacs.connect(capabilities=ELICITS)
    assert "unanswered" in client.error("touch", thing="a")
    assert client.backlog == []


def test_with_nobody_to_ask_a_retry_is_queued_once(emacs, client):
    for _ in range(3):
        assert "not at Emacs" in client.error("touch", thing="a")
    assert waiting_requests(emacs) == 1
    answer_oldest(emacs, "session")
    client.ok("touch", thing="a")


def test_the_queue_is_bounded(emacs, client):
    for number in range(110):
        client.error("touch", thing=str(number))
    assert waiting_requests(emacs) == 100


def test_answers_of_once_add_up_until_the_call_gets_through(emacs, client):
    for _ in "ab":
        client.error("touch-late", things=["a", "b"])
        answer_oldest(emacs, "once")
    client.ok("touch-late", things=["a", "b"])
    client.error("touch", thing="a")


def test_with_prompts_off_nothing_is_asked_or_queued(emacs):
    emacs.eval("(setq mcp-server-security-prompt-for-permissions nil)")
    client = emacs.connect(capabilities=ELICITS)
    assert "touch-option" in client.error("touch", thing="a")
    assert (client.backlog, waiting_requests(emacs)) == ([], 0)


def test_an_answer_about_one_thing_beats_one_about_all(emacs, client):
    client.error("touch", thing="a")
    emacs.eval("""(mcp-server-security-grant-permission 'touch)
                  (mcp-server-security-deny-permission 'touch "b")""")
    assert waiting_requests(emacs) == 0
    client.ok("touch", thing="a")
    assert "never" in client.error("touch", thing="b")


@pytest.mark.parametrize(
    "expression",
    [
        "(mcp-server-security-grant-permission 'touch)",
        "(mcp-server-permission-ask-answer (car mcp-server-permission-ask-questions) 'session)",
    ],
)
def test_a_call_cannot_answer_for_the_user(emacs, client, expression):
    client.error("touch", thing="a")
    client.error("eval-elisp", expression=expression)
    client.error("touch", thing="a")


def test_a_client_that_leaves_is_waited_for_no_longer(emacs):
    emacs.eval("(setq mcp-server-security-answer-seconds 600)")
    client = emacs.connect(capabilities=ELICITS)
    client.start("touch", thing="a")
    client.wait_for("elicitation/create")
    client.close()
    wait_until(lambda: "mcp-server-ask" not in emacs.eval("(mapcar #'timer--function timer-list)"))
    assert touched(emacs) == []


def test_a_question_about_a_huge_call_is_short_and_says_so(emacs):
    client = emacs.connect(capabilities=ELICITS)
    expression = f'(delete-file "~/a") "{"日" * 1_000_000}"'
    client.start("eval-elisp", expression=expression)
    message = client.wait_for("elicitation/create")["params"]["message"]
    assert message.endswith(f"[{len(expression) - 20_000} more characters are not shown]")
    assert len(message) < 21_000


def test_a_refusal_of_many_things_still_names_the_option(client):
    expression = " ".join(f'(delete-file "~/{number}")' for number in range(500))
    refusal = client.error("eval-elisp", expression=expression)
    assert "and 490 more" in refusal
    assert "allowed-dangerous-functions" in refusal


def test_once_without_data_holds_only_for_the_same_call(emacs, client):
    client.error("touch-any", thing="a")
    answer_oldest(emacs, "once")
    client.error("touch-any", thing="b")
    client.ok("touch-any", thing="a")


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("é日😀", "é日😀"),
        ("a\tb\x7f\x85", "a^Ib^?\\u0085"),
        ("\u200b\u00a0\u2028\u3164\ufe0f", "\\u200B\\u00A0\\u2028\\u3164\\uFE0F"),
        ("\U000e0041\U000e0100", "\\U000E0041\\U000E0100"),
    ],
)
def test_nothing_in_a_question_is_invisible(emacs, text, spelled):
    client = emacs.connect(capabilities=ELICITS)
    client.start("touch", thing=text)
    assert client.wait_for("elicitation/create")["params"]["message"].endswith(f"thing: {spelled}")
