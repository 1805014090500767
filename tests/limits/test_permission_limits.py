"""The limits on questions for the user, and on the search for a file's other names."""

import re

import pytest

ANSWER_SECONDS = 45
MAX_UNATTENDED = 100
MAX_ARGUMENT_CHARS = 20_000
MAX_ARGUMENTS = 20
MAX_PERMISSIONS = 10
NO_SECONDS = 600
LATE_ANSWER_BYTES = 1024
MAX_FORMS = 6
FORM_LINES = 3
MAX_CELL = 300
MAX_LINKS = 40
MAX_SEARCHED = 10_000

ELICITS = {"elicitation": {}}


@pytest.fixture
def emacs(emacs):
    """With a tool that needs a permission for each of its `things`."""
    emacs.eval("""(add-tool "touch" (lambda (arguments)
        (mcp-server-permission-require-all
         (mapcar (lambda (thing) (list 'touch thing (concat "touch " thing)))
                 (alist-get 'things arguments)))
        "touched"))""")
    return emacs


def question(emacs, **arguments):
    """What the user is asked about a call of `touch`."""
    with emacs.connect(capabilities=ELICITS) as client:
        client.start("touch", **arguments)
        return client.wait_for("elicitation/create")["params"]["message"]


def listed_requests(emacs):
    text = emacs.value("(mcp-server-security-review-requests) (buffer-string)")
    return [int(number) for number in re.findall(r"touch (\d+)", text)]


def test_the_wait_for_an_answer(emacs):
    """The timer is real, but the test rings it rather than wait."""
    client = emacs.connect(capabilities=ELICITS)
    before = emacs.value("(float-time)")
    call = client.start("touch", things=["1"])
    client.wait_for("elicitation/create")
    timer = "(mcp-server-permission-question-timer (car mcp-server-permission-ask-questions))"
    due, now = emacs.value(f"(list (float-time (timer--time {timer})) (float-time))")
    assert before <= due - ANSWER_SECONDS <= now
    emacs.eval(f"(timer-event-handler {timer})")
    assert f"did not answer within {ANSWER_SECONDS} s" in client.result(call).text
    emacs.eval("(mcp-server-permission-ask-answer (car mcp-server-permission-ask-questions) 'once)")
    assert client.ok("touch", things=["1"]).text == "touched"


@pytest.mark.parametrize(
    ("age", "result"), [(NO_SECONDS - 60, "said no"), (NO_SECONDS, "unanswered")]
)
def test_a_late_no(emacs, client, age, result):
    client.error("touch", things=["1"])
    emacs.eval(f"""(mcp-server-permission-ask-answer (car mcp-server-permission-ask-questions) 'no)
                   (setcar (cddar mcp-server-permission--store-passes) (time-since {age}))""")
    assert result in client.error("touch", things=["1"])


def test_the_size_of_a_late_answer(emacs):
    emacs.eval("(setq mcp-server-security-answer-seconds 0)")
    client = emacs.connect(capabilities=ELICITS)
    for padding, allowed in [(5_000_000, False), (LATE_ANSWER_BYTES - 100, True)]:
        client.error("touch", things=[str(padding)])
        reply = {"action": "accept", "content": {"answer": "once", "more": "x" * padding}}
        client.respond(client.wait_for("elicitation/create"), reply)
        assert client.call("touch", things=[str(padding)]).is_error != allowed
        client.backlog.clear()
    assert emacs.growth() < 64


def test_questions_of_ended_calls(emacs, client):
    for first, end in [(0, MAX_UNATTENDED), (MAX_UNATTENDED, 10 * MAX_UNATTENDED)]:
        for number in range(first, end):
            assert "unanswered" in client.error("touch", things=[str(number)])
        assert listed_requests(emacs) == list(range(end - MAX_UNATTENDED, end))
    # A retry takes the place of its earlier question, and of no other.
    client.error("touch", things=[str(end - 1)])
    assert listed_requests(emacs) == list(range(end - MAX_UNATTENDED, end))
    assert emacs.growth() < 64


def test_questions_whose_calls_end_together(emacs):
    client = emacs.connect(capabilities=ELICITS)
    count = 5 * MAX_UNATTENDED
    calls = [client.start("touch", things=[str(number)]) for number in range(count)]
    for asked in [client.wait_for("elicitation/create") for _ in calls]:
        client.respond(asked, {"action": "cancel"})
    assert all("unanswered" in client.result(call).text for call in calls)
    assert listed_requests(emacs) == list(range(count - MAX_UNATTENDED, count))
    assert emacs.growth() < 64


def test_an_argument_in_a_question(emacs):
    shown = "data: " + "é" * MAX_ARGUMENT_CHARS
    assert question(emacs, things=["a"], data="é" * MAX_ARGUMENT_CHARS).count(shown) == 1
    assert "not shown" not in question(emacs, things=["a"], data="é" * MAX_ARGUMENT_CHARS)
    cut = f"{shown}\n  [{5_000_000 - MAX_ARGUMENT_CHARS} more characters are not shown]"
    assert cut in question(emacs, things=["a"], data="é" * 5_000_000)
    assert emacs.growth() < 128


def test_arguments_in_a_question(emacs):
    for count, more in [(MAX_ARGUMENTS, []), (20_000, [str(20_000 - MAX_ARGUMENTS)])]:
        text = question(emacs, things=["a"], **{f"x{n}": n for n in range(count - 1)})
        assert len(re.findall(r"(?m)^  \w+: ", text)) == MAX_ARGUMENTS
        assert re.findall(r"\[(\d+) more arguments", text) == more
    assert emacs.growth() < 64


def test_permissions_in_a_summary(emacs, client):
    for count, more in [(MAX_PERMISSIONS, []), (2000, [str(2000 - MAX_PERMISSIONS)])]:
        things = [str(number) for number in range(count)]
        refusal = client.error("touch", things=things)
        assert re.findall(r"touch (\d+)", refusal) == things[:MAX_PERMISSIONS]
        assert re.findall(r"and (\d+) more", refusal) == more
    assert listed_requests(emacs) == 2 * list(range(MAX_PERMISSIONS))
    # One answer covers them all, so the question itself leaves out none.
    text = emacs.value("(mcp-server-answer) (with-current-buffer (window-buffer) (buffer-string))")
    assert re.findall(r"- touch (\d+)", text) == things
    assert emacs.growth() < 64


def test_forms_for_one_question(emacs):
    things = [str(number) for number in range(MAX_FORMS * FORM_LINES)]
    assert f"(part 1 of {MAX_FORMS})" in question(emacs, things=things)
    client = emacs.connect(capabilities=ELICITS)
    for more in (["one more"], [str(-number) for number in range(1, 2000)], ["é" * 5_000_000]):
        assert "more than the client can show" in client.error("touch", things=things + more)
    assert client.backlog == []
    assert emacs.growth() < 128


def test_a_cell(emacs, client):
    for size, mark in [(MAX_CELL, ""), (5_000_000, "…")]:
        client.ok("measure", data="", title="é" * size)
        row = emacs.value("(mcp-server-activity) (buffer-string)").splitlines()[0]
        assert row.split()[-1] == "é" * MAX_CELL + mark
    assert emacs.growth() < 64


def test_symbolic_links_in_a_path(emacs, client):
    def chain(name, length):
        for number in range(1, length + 1):
            (emacs.project / f"{name}-{number}").symlink_to(f"{name}-{number - 1}")

    emacs.write("plain-0", "plain text\n")
    chain("plain", MAX_LINKS)
    assert "plain text" in client.ok("read-buffer", file=f"plain-{MAX_LINKS}").text
    (emacs.project / "hidden-0").symlink_to(emacs.write(".env", "made-up-hush\n"))
    chain("hidden", 100 * MAX_LINKS)
    assert "sensitive" in client.error("read-buffer", file=f"hidden-{MAX_LINKS - 1}")
    (emacs.project / "loop").symlink_to("loop")
    # Emacs follows links by itself, further than the kernel does.
    for name in [f"hidden-{n}" for n in (MAX_LINKS, 2 * MAX_LINKS, 100 * MAX_LINKS)] + ["loop"]:
        assert "made-up-hush" not in client.error("read-buffer", file=name)
    assert emacs.growth() < 64


def test_files_searched_for_links(emacs, client):
    vault = emacs.home / "vault"
    (vault / "deep").mkdir(parents=True)
    emacs.eval("""(setq mcp-server-security-sensitive-file-patterns '("~/vault/"))""")

    def fill(first, end):
        for number in range(first, end):
            (vault / str(number)).touch()

    def linked(name):
        """A file of the project with a second name, which the search comes to last."""
        (vault / "deep" / name).hardlink_to(emacs.write(name, "made-up text\n"))
        return name

    # The two directories and the second name count too.
    fill(0, MAX_SEARCHED - 3)
    assert "sensitive" in client.error("read-buffer", file=linked("found.txt"))
    fill(MAX_SEARCHED - 3, 4 * MAX_SEARCHED)
    assert "made-up text" in client.ok("read-buffer", file=linked("missed.txt")).text
    assert "sensitive" in client.error("read-buffer", file=vault / "deep/missed.txt")
    assert emacs.growth() < 64
