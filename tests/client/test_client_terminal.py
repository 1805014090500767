"""The hub, C-g and a server's questions, with a user at a terminal."""

import re

import pytest
from client_support import CLIENT_INIT, ERAS, Server, client_emacs, command, plist, scripted, seen

from support import wait_until

FORM = {
    "message": "Book a table, 100%s",
    "requestedSchema": {
        "properties": {
            "name": {"type": "string", "title": "Your name"},
            "guests": {"type": "integer", "maximum": 8},
            "outside": {"type": "boolean", "default": False},
            "time": {"type": "string", "oneOf": [{"const": "18", "title": "Early"}]},
            "extras": {"type": "array", "items": {"enum": ["cake", "wine"]}},
            "note": {"type": "string"},
        },
        "required": ["name"],
    },
}


@pytest.fixture
def emacs():
    with client_emacs(kind="terminal") as emacs:
        yield emacs


def shown(emacs, pattern):
    wait_until(lambda: re.search(pattern, emacs.screen(), re.DOTALL), what=pattern)


def answer(emacs, prompt, text):
    shown(emacs, prompt)
    if text:
        emacs.type(text)
    emacs.keys("Enter")


def ask(server, params):
    """Have the user wait for a call that puts a question."""
    form = server.form("ask", method="elicitation/create", params=params)
    result = f"(plist-get (plist-get {form} :structuredContent) :result)"
    server.emacs.eval(f"(global-set-key [f5] (lambda () (interactive) (see {result})))")
    server.emacs.keys("F5")


def test_the_hub(emacs):
    Server(emacs, command("sh", "-c", "echo no key >&2; exit 1"), "bad")
    good = Server(emacs, scripted("2025-11-25"), "good")
    emacs.keys("M-x")
    answer(emacs, "M-x", "mcp-client-hub")
    shown(emacs, r"good +stdio +stopped +- +- +-")
    emacs.keys("s")
    shown(emacs, r"good +stdio +running +5 +1 +1\s+bad +stdio +stopped")
    for key in "rR":
        before = good.data("process")["pid"]
        emacs.keys(key)
        wait_until(lambda: good.status() == "running" and pid_of(good) not in (None, before))  # noqa: B023
    shown(emacs, r"bad +stdio +failed +- +- +- +it ended")
    emacs.keys("Enter")
    assert "greet (whom)" in details(emacs) and "Protocol    2025-11-25" in details(emacs)
    emacs.keys("k")
    shown(emacs, r"good +stdio +stopped")
    emacs.keys("S")
    shown(emacs, r"good +stdio +running")
    emacs.keys("K")
    shown(emacs, r"good +stdio +stopped.*bad +stdio +stopped")
    emacs.keys("n", "l")
    shown(emacs, r"no key.*\*MCP log bad\*")


@pytest.mark.parametrize("init", ["", "(evil-mode)"], ids=["plain", "evil"])
def test_the_hub_reads_resources_and_changes_roots(start_emacs, init):
    emacs = start_emacs(CLIENT_INIT + init, "terminal", ["evil"], start=False, load=False)
    notes, code = (emacs.write(f"{name}/file", "").parent for name in ("notes", "code é"))
    server = Server(emacs, f'{scripted("2025-11-25")} :roots ("{notes}")', "good")

    def roots():
        return [root["uri"] for root in server.data("ask", method="roots/list")["result"]["roots"]]

    emacs.eval("(mcp-client-hub)")
    emacs.keys("o")
    answer(emacs, "Resource:", "test://note")
    shown(emacs, "Déjà vu, 100%s")
    for _ in range(2):
        emacs.keys("+")
        answer(emacs, "Offer good the directory:", f"{code}/")
        shown(emacs, r"Roots of good: ~/project/notes, ~/project/code é\s*$")
    assert roots() == [notes.as_uri(), code.as_uri()]
    emacs.keys("-")
    answer(emacs, "Remove root:", "~/project/notes")
    shown(emacs, "Roots of good: ~/project/code é")
    assert roots() == [code.as_uri()]
    assert len(server.received("notifications/roots/list_changed")) == 2

    emacs.keys("Enter")
    assert "Roots       ~/project/code é" in details(emacs)
    emacs.eval('(pop-to-buffer "*MCP server good*") (search-forward "test://b")')
    emacs.keys("Enter")
    shown(emacs, "Fill in the template: test://bytes/{base64}")
    emacs.keys("C-k")
    answer(emacs, "Fill in", "AP8K")
    shown(emacs, r"\[binary, 3 B: save\]")
    emacs.eval('(pop-to-buffer "*MCP resource good test://bytes/AP8K*")')
    emacs.keys("Enter")
    answer(emacs, "Save as:", f"{notes}/saved")
    wait_until(lambda: (notes / "saved").exists() and (notes / "saved").read_bytes() == b"\0\xff\n")

    emacs.eval("(mcp-client-hub)")
    emacs.keys("x")
    wait_until(lambda: server.status() == "stopped")


def test_evil_keeps_k_for_moving_in_the_hub(start_emacs):
    emacs = start_emacs(CLIENT_INIT + "(evil-mode)", "terminal", ["evil"], start=False, load=False)
    second, first = (Server(emacs, scripted("2025-11-25")) for _ in range(2))
    second.call("echo")
    emacs.eval("(mcp-client-hub)")
    emacs.keys("j", "k", "s")
    wait_until(lambda: first.status() == "running")
    assert second.status() == "running"
    emacs.keys("q")
    wait_until(lambda: emacs.value("(buffer-name)") == "*scratch*")


def pid_of(server):
    """The server's process id, or None if it is stopped meanwhile."""
    form = f"(plist-get (plist-get {server.form('process')} :structuredContent) :pid)"
    return server.emacs.value(f"(ignore-error mcp-client-error {form})")


def details(emacs):
    text = '(ignore-errors (with-current-buffer "*MCP server good*" (buffer-string)))'
    return wait_until(lambda: emacs.value(text))


def test_c_g_cancels_the_call_and_spares_the_server(emacs):
    server = Server(emacs, scripted("2025-11-25"))
    pid = server.data("process")["pid"]
    body = f'(message "Calling") (redisplay) {server.form("hang")}'
    emacs.eval(f"(global-set-key [f5] (lambda () (interactive) {body}))")
    emacs.keys("F5")
    shown(emacs, "Calling")
    wait_until(lambda: len(server.received("tools/call")) > 2)
    emacs.keys("C-g")
    shown(emacs, "Quit")
    assert len(server.received("notifications/cancelled")) == 1
    assert server.data("process")["pid"] == pid


@pytest.mark.parametrize("revision", ERAS)
def test_a_form_is_filled_in(emacs, revision):
    ask(Server(emacs, scripted(revision)), FORM)
    answer(emacs, r"asks: Book a table, 100%s\s+Answer\? \(yes or no\)", "yes")
    answer(emacs, "Your name:", "")
    answer(emacs, r"\[Required\] Your name:", "Zed")
    answer(emacs, "guests:", "many")
    answer(emacs, r"\[A whole number\]", "9")
    answer(emacs, r"\[At most 8\]", "2")
    answer(emacs, r"outside \(default no\):", "")
    answer(emacs, "time:", "Early")
    answer(emacs, "extras:", "cake,wine")
    answer(emacs, "note:", "")
    shown(emacs, r"1\. Your name: Zed\s+2\. guests: 2\s+3\. outside: no\s+4\. time: Early")
    shown(emacs, r"5\. extras: cake,wine\s+6\. note: \(no answer\)")
    answer(emacs, r"Send these answers\? \(yes, no or change\)", "change")
    answer(emacs, "Change:", "1")
    answer(emacs, r"Your name: Zed\s*$", "da")
    shown(emacs, r"1\. Your name: Zedda")
    assert emacs.value("seen") is None
    answer(emacs, "Send these answers", "yes")
    content = {"name": "Zedda", "guests": 2, "outside": False, "time": "18"}
    assert seen(emacs) == [
        [{"action": "accept", "content": content | {"extras": ["cake", "wine"]}}]
    ]


def test_a_form_under_a_completion_ui_and_short_answers():
    init = "(ivy-mode) (defalias 'yes-or-no-p 'y-or-n-p)"
    fields = {
        "mail": {"type": "string", "format": "email"},
        "news": {"type": "boolean", "default": False},
        "size": {"enum": ["big", "small"]},
        "towns": {"type": "array", "items": {"anyOf": [{"const": "p", "title": "Paris, Texas"}]}},
    }
    with client_emacs(init, kind="terminal", packages=["ivy"]) as emacs:
        server = Server(emacs, scripted("2025-11-25"))
        for count, verdict in enumerate(["no", "yes"], 1):
            ask(server, {"message": "Join", "requestedSchema": {"properties": fields}})
            answer(emacs, r"Answer\? \(yes or no\)", "y")
            answer(emacs, r"Answer\? \(yes or no\)", "yes")
            answer(emacs, "mail:", "zed")
            answer(emacs, r"\[An email address\]", "zed@example.invalid")
            answer(emacs, r"news \(default no\):", "")
            answer(emacs, "size:", "")
            answer(emacs, "towns:", "Paris; Texas")
            answer(emacs, "Send these answers", verdict)
            answers = seen(emacs, count)
        assert emacs.value('(list (length (window-list)) (get-buffer "*MCP form*"))') == [1, None]
    content = {"mail": "zed@example.invalid", "news": False, "towns": ["p"]}
    assert answers == [[{"action": "decline"}], [{"action": "accept", "content": content}]]


def test_a_link_opens_outside_emacs(emacs):
    server = Server(emacs, scripted("2025-11-25"))
    browser = emacs.write("browser", '#!/bin/sh\necho "$1" >>"$HOME/opened"\n')
    browser.chmod(0o755)
    opened = emacs.home / "opened"
    opened.touch()
    emacs.eval(f'(setq browse-url-generic-program "{browser}" exec-path nil)')
    settings = [
        ("'eww-browse-url", "'browse-url-generic"),
        ("(lambda (url &rest _) (eww url))", "'browse-url-generic"),
        ("'browse-url-generic", "'eww-browse-url"),
        ("'eww-browse-url", "'eww-browse-url"),
    ]
    urls = [f"https://bank.invalid@xn--bnk-qla.invalid/{n}" for n in range(len(settings))]
    for count, (url, (first, second)) in enumerate(zip(urls, settings, strict=True), 1):
        emacs.eval(f"(setq browse-url-browser-function {first})")
        emacs.eval(f"(setq browse-url-secondary-browser-function {second})")
        ask(server, {"mode": "url", "message": "Sign in", "url": url})
        answer(emacs, f"Open {url}, on xn--bnk-qla.invalid, whose letters may imitate", "yes")
        assert seen(emacs, count)[-1] == [{"action": "accept"}]
    wait_until(lambda: sorted(opened.read_text().split()) == urls[:3])
    assert emacs.value('(vector (car kill-ring) (get-buffer "*eww*"))') == [urls[3], None]


def test_a_long_question_still_says_who_asks(emacs):
    server = Server(emacs, scripted("2025-11-25"))
    ask(server, {"message": "Terms" + "".join(f"\nclause {n}" for n in range(15))})
    answer(emacs, rf"clause 0.*clause 14.*{server.name} asks: Terms\s+Answer", "yes")
    assert seen(emacs) == [[{"action": "accept"}]]


def test_a_withdrawn_link_is_not_opened(emacs):
    server = Server(emacs, scripted("2025-11-25"))
    emacs.eval("(setq browse-url-browser-function (lambda (url &rest _) (see url)))")
    question = {"mode": "url", "message": "Sign in", "url": "https://example.invalid/"}
    arguments = plist({"method": "elicitation/create", "params": question})
    emacs.eval(f'(mcp-client-call-tool-async {server} "ask" {arguments} #\'ignore) t')
    shown(emacs, "Sign in")
    server.call("withdraw")
    answer(emacs, "Sign in", "yes")
    shown(emacs, "stopped waiting")
    assert emacs.value("seen") is None


def test_declining_quitting_and_links(emacs):
    server = Server(emacs, scripted("2025-11-25"))
    emacs.eval("(setq browse-url-browser-function (lambda (url &rest _) (see url)))")
    ask(server, FORM)
    answer(emacs, "Answer", "no")
    seen(emacs)
    ask(server, FORM | {"message": "Again"})
    shown(emacs, "Again")
    emacs.keys("C-g")
    seen(emacs, 2)
    for count, url in [(3, "file:///tmp/x"), (5, "https://example.invalid/")]:
        ask(server, {"mode": "url", "message": "Sign in", "url": url})
        answer(emacs, f"Open {url}", "yes")
        answers = seen(emacs, count)
    declined, cancelled, accepted = ([{"action": a}] for a in ("decline", "cancel", "accept"))
    assert answers == [declined, cancelled, declined, ["https://example.invalid/"], accepted]


def test_a_question_waits_for_the_minibuffer(emacs):
    server = Server(emacs, scripted("2025-11-25"))
    emacs.keys("M-:")
    shown(emacs, "Eval:")
    question = '\'(:method "elicitation/create" :params (:message "Now"))'
    emacs.eval(f'(mcp-client-call-tool-async {server} "ask" {question} #\'ignore)')
    server.call("echo")
    answer(emacs, "Eval:", "(see 1)")
    shown(emacs, "asks: Now")
    assert seen(emacs) == [[1]]
