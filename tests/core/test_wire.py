"""Lines on the socket: the five revisions, bad input, and clients that end or stall."""

import json
import socket
import subprocess

import pytest

from support.client import META, STATELESS

STATEFUL = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]
PING = b'{"jsonrpc":"2.0","id":"p","method":"ping"}'
PONG = {"jsonrpc": "2.0", "id": "p", "result": {}}


def evaluation(id, expression, **dumps):
    params = {"name": "eval-elisp", "arguments": {"expression": expression}}
    message = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
    return json.dumps(message, **dumps).encode() + b"\n"


def assert_nothing_more(client):
    assert client.ok("eval-elisp", expression="'last").text == "last"
    assert client.backlog == []


@pytest.mark.parametrize("revision", [*STATEFUL, STATELESS])
def test_each_revision_gets_only_what_it_knows(shared_emacs, revision):
    client = shared_emacs.connect(revision)
    if revision != STATELESS:
        assert client.greeting["protocolVersion"] == revision
    listing = client.request("tools/list")["result"]
    assert ("annotations" in listing["tools"][0]) == (revision >= "2025-03-26")
    assert ("title" in listing["tools"][0]) == (revision >= "2025-06-18")
    assert ("ttlMs" in listing) == (revision == STATELESS)
    result = client.ok("list-buffers").raw
    assert ("structuredContent" in result) == (revision >= "2025-06-18")
    assert ("resultType" in result) == (revision == STATELESS)


@pytest.mark.parametrize("revision", [*STATEFUL, STATELESS])
def test_a_bad_argument_is_named(shared_emacs, revision):
    params = {"name": "eval-elisp", "arguments": {"expression": "1", "pretty": "yes"}}
    reply = shared_emacs.connect(revision).request("tools/call", params)
    if revision >= "2025-11-25":
        assert reply["result"]["isError"]
        assert "pretty" in reply["result"]["content"][0]["text"]
    else:
        assert reply["error"]["code"] == -32602
        assert "pretty" in reply["error"]["message"]


@pytest.mark.parametrize("asked", ["draft", "1999-01-01", STATELESS])
def test_an_unknown_version_is_answered_with_the_latest_stateful_one(shared_emacs, asked):
    client = shared_emacs.connect(initialize=False)
    reply = client.request("initialize", {"protocolVersion": asked, "capabilities": {}})
    assert reply["result"]["protocolVersion"] == "2025-11-25"


def test_stateless_requests_must_say_who_they_are(shared_emacs):
    client = shared_emacs.connect(initialize=False)
    meta = {META + "protocolVersion": "2099-01-01", META + "clientCapabilities": {}}
    error = client.request("server/discover", {"_meta": meta})["error"]
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
    assert STATELESS in error["data"]["supported"]
    incomplete = {"_meta": {META + "protocolVersion": STATELESS}}
    assert client.request("tools/list", incomplete)["error"]["code"] == -32602
    assert shared_emacs.connect(STATELESS).request("ping")["error"]["code"] == -32601


@pytest.mark.parametrize("revision", STATEFUL)
def test_only_one_revision_has_batches(shared_emacs, revision):
    client = shared_emacs.connect(revision)
    client.send_bytes(b"[" + PING + b"," + evaluation(7, "(+ 3 4)").strip() + b"]\n")
    reply = client.receive()
    if revision == "2025-03-26":
        assert reply[0] == PONG
        assert reply[1]["result"]["content"][0]["text"] == "7"
    else:
        assert reply["error"]["code"] == -32600


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{oops", -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff\xfe"}', -32700),
        (b"\0\0\0", -32700),
        (b"42", -32600),
        (b"[]", -32600),
        (b'{"jsonrpc":"2.0","id":1}', -32600),
        (b'{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":"no/such"}', -32601),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":[1]}', -32602),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"nope"}}', -32602),
    ],
)
def test_bad_input_gets_its_error_and_the_connection_stays(shared_emacs, line, code):
    client = shared_emacs.connect()
    client.send_bytes(line + b"\n" + PING + b"\n")
    assert client.receive()["error"]["code"] == code
    assert client.receive() == PONG


def test_crlf_blank_lines_and_an_unended_last_line_are_ordinary(shared_emacs):
    client = shared_emacs.connect(initialize=False)
    client.send_bytes(b"\r\n\n  \n" + PING + b"\r\n" + evaluation(1, "(sleep-for 0.1) 5").strip())
    client.socket.shutdown(socket.SHUT_WR)
    assert client.receive() == PONG
    assert client.result(1).text == "5"
    with pytest.raises(EOFError):
        client.receive()


def test_a_notification_gets_no_reply(shared_emacs):
    client = shared_emacs.connect()
    client.notify("notifications/x")
    client.notify("tools/call", {"name": "nope"})
    client.send_bytes(PING + b"\n")
    assert client.receive() == PONG


@pytest.mark.parametrize("escaped", [True, False])
def test_text_beyond_ascii(shared_client, escaped):
    shared_client.send_bytes(evaluation("u", '(length "é日😀")', ensure_ascii=escaped))
    assert shared_client.result("u").text == "3"


def test_a_large_request_in_small_writes(shared_client):
    line = evaluation("big", f'(length "{"é" * 1_000_000}")', ensure_ascii=False)
    for start in range(0, len(line), 511):
        shared_client.socket.sendall(line[start : start + 511])
    assert shared_client.result("big").text == "1000000"
    assert_nothing_more(shared_client)


def test_a_request_that_arrives_while_another_runs(shared_client):
    first = evaluation("a", "(sleep-for 0.2) 1")
    for part in (first[:30], first[30:], evaluation("b", "2")):
        shared_client.send_bytes(part)
    assert [shared_client.receive()["id"] for _ in "ab"] == ["a", "b"]
    assert_nothing_more(shared_client)


@pytest.mark.parametrize("arguments", [{}, {"arguments": {}}, {"arguments": None}])
def test_a_tool_without_arguments(shared_client, arguments):
    id = shared_client.send_request("tools/call", {"name": "get-context"} | arguments)
    assert shared_client.result(id).json["buffer"] == "*scratch*"


def test_echo_into_socat(shared_emacs):
    line = b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}\n'
    command = ["socat", "-t", "60", "-", f"UNIX-CONNECT:{shared_emacs.socket}"]
    reply = json.loads(subprocess.run(command, input=line, capture_output=True, check=True).stdout)
    assert reply["result"]["tools"][0]["name"] == "eval-elisp"


def test_a_client_that_stops_reading_stalls_nobody(shared_emacs, shared_client):
    deaf = shared_emacs.connect()
    ids = [deaf.start("eval-elisp", expression="(make-string 30000 ?x)") for _ in range(100)]
    deaf.start("eval-elisp", expression="(setq deaf-served t)")
    while shared_client.ok("eval-elisp", expression="(boundp 'deaf-served)").text == "nil":
        pass
    assert all(len(deaf.result(id).text) == 30002 for id in ids)
