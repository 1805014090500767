"""What a handler can do between a call's arrival and its one reply."""

from pathlib import Path

import pytest

from support import wait_until
from support.client import META, STATELESS

INIT = """
(defvar held nil)
(defvar events nil)
(defun register (name function)
  (mcp-server-tools-register name name name '((type . "object")) function))
(register "hold" (lambda (_) (setq held (mcp-server-defer (lambda () (push 'cancelled events))))))
(register "note" (lambda (arguments) (push (alist-get 'text arguments) events) "noted"))
(register "who" (lambda (_)
                  (garbage-collect)
                  (let ((call mcp-server-current-call))
                    (format "%s %s" (mcp-server-call-client-name call)
                            (mcp-server-call-directory call)))))
(register "stick" (lambda (_)
                    (mcp-server-log 'info "stuck")
                    (call-process "sh" nil nil nil "-c" "until [ -e ~/go ]; do sleep 0.02; done")
                    "free"))
(register "report" (lambda (_)
                     (dolist (step '(1 1 2)) (mcp-server-progress step 2 "working"))
                     (mcp-server-log 'debug "detail")
                     (mcp-server-log 'error '(:code 7))
                     "done"))
(register "ask" (lambda (arguments)
                  (push 'asked events)
                  (mcp-server-ask-client
                   (intern (alist-get 'kind arguments)) (alist-get 'params arguments)
                   (lambda (answer failure) (or failure (mcp-server-json answer))))))
(register "insist" (lambda (arguments)
                     (mcp-server-ask-client
                      (intern (alist-get 'kind arguments)) (alist-get 'params arguments)
                      (lambda (_ failure) (error "%s" failure)))))
"""

FORM = {"type": "object", "properties": {"name": {"type": "string"}}}
USER_TURN = {"role": "user", "content": {"type": "text", "text": "Hello"}}
QUESTIONS = [
    (
        "elicitation",
        "elicitation/create",
        {"message": "Name?", "requestedSchema": FORM},
        {"action": "accept", "content": {"name": "Ada"}},
    ),
    (
        "sampling",
        "sampling/createMessage",
        {"messages": [USER_TURN], "maxTokens": 5},
        {"role": "assistant", "content": {"type": "text", "text": "Hi"}, "model": "m"},
    ),
    ("roots", "roots/list", {}, {"roots": [{"uri": "file:///a"}]}),
]


@pytest.fixture
def emacs(shared_emacs):
    shared_emacs.eval("(setq held nil events nil)")
    (shared_emacs.home / "go").unlink(missing_ok=True)
    return shared_emacs


def hold(emacs, client):
    id = client.start("hold")
    wait_until(lambda: emacs.value("(and held t)"))
    return id


def stick(client):
    id = client.start("stick")
    client.wait_for("notifications/message")
    return id


def test_each_of_many_clients_has_its_own_name_and_directory(emacs):
    """There are more of these strings than the module keeps for calls to share."""
    names = [f"nom-é-{number}" for number in range(20)]
    clients = {name: emacs.connect(name=name, directory=Path(name)) for name in names}
    for name in names + names[::-1]:
        who, directory = clients[name].ok("who").text.split(" ", 1)
        assert (who, Path(directory)) == (name, emacs.project / name)
    for client in clients.values():
        client.close()


def test_a_deferred_call_frees_emacs_and_gets_one_reply(emacs, client):
    id = hold(emacs, client)
    assert client.ok("note", text="meanwhile").text == "noted"
    emacs.eval('(mcp-server-reply held "first") (mcp-server-reply-error held "second")')
    assert client.result(id).text == "first"
    client.ok("note", text="after")
    assert client.backlog == []


def test_resumed_work_runs_under_the_deadline(emacs, client):
    id = hold(emacs, client)
    emacs.eval(
        """(setq mcp-server-security-max-execution-time 0.1)
           (mcp-server-call-resume held (lambda () (while t)))"""
    )
    assert "timed out" in client.result(id).text
    emacs.eval("(setq mcp-server-security-max-execution-time 30)")


@pytest.mark.parametrize("way", ["notification", "hang-up"])
def test_cancelling_a_deferred_call(emacs, client, way):
    id = hold(emacs, client)
    if way == "hang-up":
        client.close()
    else:
        client.notify("notifications/cancelled", {"requestId": id})
    wait_until(lambda: emacs.value("events") == ["cancelled"])
    emacs.eval('(mcp-server-reply held "late")')
    if way == "notification":
        client.ok("note", text="after")
        assert client.backlog == []


def test_rust_answers_while_emacs_is_stuck_and_a_cancelled_call_never_runs(emacs, client):
    stuck = stick(client)
    other = emacs.connect()
    dropped, kept = other.start("note", text="dropped"), other.start("note", text="kept")
    other.notify("notifications/cancelled", {"requestId": dropped})
    assert other.request("ping")["result"] == {}
    assert other.request("tools/list")["result"]["tools"]
    assert emacs.connect(STATELESS).request("server/discover")["result"]["supportedVersions"]
    assert "expression" in other.error("eval-elisp")
    (emacs.home / "go").touch()
    assert (client.result(stuck).text, other.result(kept).text) == ("free", "noted")
    assert emacs.value("events") == ["kept"]
    assert other.backlog == []


def test_clients_take_turns_and_keep_their_order(emacs, client):
    stick(client)
    waiting = []
    for name in "ab":
        other = emacs.connect()
        waiting += [(other, other.start("note", text=f"{name}{n}")) for n in range(3)]
        other.request("ping")
    (emacs.home / "go").touch()
    for other, id in waiting:
        other.result(id)
    assert emacs.value("(reverse events)") == ["a0", "b0", "a1", "b1", "a2", "b2"]


def notifications(client, method):
    return [message["params"] for message in client.backlog if message.get("method") == method]


def test_progress_is_sent_when_asked_for_and_only_grows(client):
    client.ok("report")
    assert notifications(client, "notifications/progress") == []
    client.request("tools/call", {"name": "report", "_meta": {"progressToken": "t"}})
    assert notifications(client, "notifications/progress") == [
        {"progressToken": "t", "progress": step, "total": 2, "message": "working"}
        for step in (1, 2)
    ]


@pytest.mark.parametrize("revision", ["2025-11-25", STATELESS])
@pytest.mark.parametrize(
    ("level", "expected"), [("debug", ["detail", {"code": 7}]), ("warning", [{"code": 7}])]
)
def test_logs_follow_the_level(emacs, revision, level, expected):
    client = emacs.connect(revision)
    if revision == STATELESS:
        client.request("tools/call", {"name": "report", "_meta": {META + "logLevel": level}})
    else:
        client.request("logging/setLevel", {"level": level})
        client.ok("report")
    assert [log["data"] for log in notifications(client, "notifications/message")] == expected


def test_a_request_with_an_unknown_log_level_is_refused(emacs):
    call = {"name": "note", "arguments": {"text": "ran"}, "_meta": {META + "logLevel": "loud"}}
    assert emacs.connect(STATELESS).request("tools/call", call)["error"]["code"] == -32602
    assert emacs.value("events") is None


@pytest.mark.parametrize(("kind", "method", "params", "answer"), QUESTIONS)
def test_asking_a_client_by_request(emacs, kind, method, params, answer):
    client = emacs.connect(capabilities={kind: {}})
    id = client.start("ask", kind=kind, params=params)
    question = client.wait_for(method)
    assert params.items() <= question.get("params", {}).items()
    client.respond(question, answer)
    assert client.result(id).json == answer


@pytest.mark.parametrize(("kind", "method", "params", "answer"), QUESTIONS)
def test_asking_a_stateless_client_runs_the_handler_once(emacs, kind, method, params, answer):
    client = emacs.connect(STATELESS, capabilities={kind: {}})
    call = {"name": "ask", "arguments": {"kind": kind, "params": params}}
    first = client.request("tools/call", call)["result"]
    assert (first["resultType"], first["inputRequests"][kind]["method"]) == (
        "input_required",
        method,
    )
    retry = call | {"requestState": first["requestState"], "inputResponses": {kind: answer}}
    assert client.result(client.send_request("tools/call", retry)).json == answer
    assert emacs.value("events") == ["asked"]


def test_a_client_that_cannot_be_asked(client):
    assert "roots" in client.call("ask", kind="roots").text


@pytest.mark.parametrize(
    ("kind", "feature", "params"),
    [
        ("sampling", "tools", {"messages": [USER_TURN], "toolChoice": {"mode": "auto"}}),
        ("elicitation", "url", {"mode": "url", "message": "Go.", "url": "https://example.org"}),
    ],
)
def test_a_client_is_asked_only_in_ways_that_it_declared(emacs, kind, feature, params):
    call = {"name": "insist", "arguments": {"kind": kind, "params": params}}
    error = emacs.connect(STATELESS, capabilities={kind: {}}).request("tools/call", call)["error"]
    assert error["data"] == {"requiredCapabilities": {kind: {feature: {}}}}
    assert f"{kind}.{feature}" in error["message"]
    able = emacs.connect(STATELESS, capabilities={kind: {feature: {}}})
    assert able.request("tools/call", call)["result"]["resultType"] == "input_required"


def test_a_call_from_inside_emacs_takes_the_same_way(emacs):
    emacs.eval(
        """(dolist (arguments '((:expression "(* 6 7)") (:expression 1)))
             (mcp-server-call-locally "eval-elisp" arguments
               (lambda (result)
                 (push (alist-get 'text (car (alist-get 'content result))) events))))"""
    )
    wait_until(lambda: emacs.value("(length events)") == 2)
    good, bad = sorted(emacs.value("events"))
    assert good == "42"
    assert bad.startswith("Error: ") and "expression" in bad
