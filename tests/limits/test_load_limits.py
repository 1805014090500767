"""The limits on what clients may pile up: served up to them, refused far beyond."""

import contextlib
import json
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import DEADLINE, environment, wait_until
from support.client import STATELESS, Result
from support.gateway import PROGRAM, Gateway, Response, initialize, request, stateless
from support.usage import MIB, cap, descriptors, status

pytestmark = pytest.mark.one_emacs

MAX_CLIENTS = 128
MAX_OPEN_CALLS = 4096
MAX_QUEUED_MIB = 64
MAX_TOTAL_QUEUED_MIB = 256
MAX_UNSENT_MIB = 64
MAX_SUBSCRIPTIONS = 256
MAX_PARKED_CALLS = 1024
MAX_SESSION_REQUESTS = 1024
MAX_HTTP_CONNECTIONS = 200
HTTP_PATIENCE = 30

# A wait that starts this many seconds after its twin is still in time when the twin runs out.
HEAD_START = 5


def capped_gateway(emacs):
    gateway = Gateway(emacs.home, emacs.socket)
    cap(gateway.process.pid)
    return gateway


def accepted(client, count, tool="measure", **arguments):
    """Send COUNT calls that stay open, and return the ids of those that were not turned down."""
    ids = {client.start(tool, **arguments) for _ in range(count)}
    client.request("ping")
    while client.backlog:
        refusal = client.backlog.pop()
        assert "busy" in Result(refusal).text
        ids.remove(refusal["id"])
    return sorted(ids)


def test_clients(emacs):
    wait_until(lambda: not emacs.value("(mcp-server-native-clients)"))
    clients = [emacs.connect() for _ in range(MAX_CLIENTS)]
    for _ in range(2000):
        with emacs.connect(initialize=False) as extra:
            assert str(MAX_CLIENTS) in extra.receive()["error"]["message"]
    assert {client.ok("measure", data="x").text for client in clients} == {"1"}
    assert emacs.growth() < 64
    with capped_gateway(emacs) as gateway:
        for posted in [(initialize(),), stateless(request("tools/call", name="measure"))]:
            assert str(MAX_CLIENTS) in gateway.post(*posted).only()["error"]["message"]
    for client in clients:
        client.close()
    wait_until(lambda: not emacs.value("(mcp-server-native-clients)"))
    wait_until(lambda: status(emacs.pid, "Threads") < 20)


def test_calls_that_one_client_has_waiting(emacs, client):
    with emacs.busy():
        ids = accepted(client, 10 * MAX_OPEN_CALLS, data="x")
    assert len(ids) == MAX_OPEN_CALLS
    assert {client.result(id).text for id in ids} == {"1"}
    assert emacs.growth() < 64


def test_bytes_that_clients_have_open(emacs):
    data = "x" * (MIB - 1000)
    clients = [emacs.connect() for _ in range(6)]
    counts = [len(accepted(client, MAX_QUEUED_MIB + 4, "hold", data=data)) for client in clients]
    assert (counts[0], sum(counts)) == (MAX_QUEUED_MIB, MAX_TOTAL_QUEUED_MIB)
    # Lisp has its own copy of each.
    assert emacs.growth() < 2 * MAX_TOTAL_QUEUED_MIB + 96
    clients[0].close()
    wait_until(lambda: accepted(clients[-1], 1, "hold", data=data), what="room to be freed")


def test_waiting_calls_are_weighed_by_their_memory_not_their_text(emacs, client):
    with emacs.busy():
        assert len(accepted(client, 24, data=[0] * 240_000)) >= 1
        assert emacs.growth() < MAX_QUEUED_MIB + 96
        client.close()


def test_bytes_that_a_client_leaves_unread(emacs, client):
    emacs.eval("(setq mcp-server-max-result-chars nil)")
    witness = emacs.connect()
    ids = [client.start("text", size=MIB) for _ in range(MAX_UNSENT_MIB - 2)]
    wait_until(lambda: emacs.value("(plist-get (car (mcp-server-native-clients)) :calls)") == 62)
    assert {len(client.result(id).text) for id in ids} == {MIB}
    for _ in range(2000):
        client.start("text", size=MIB)
    wait_until(lambda: emacs.value("(length (mcp-server-native-clients))") == 1)
    assert witness.ok("measure", data="x").text == "1"
    assert emacs.growth() < 4 * MAX_UNSENT_MIB


def test_lists_that_a_client_leaves_unread(emacs, client):
    line = json.dumps(request("tools/list")).encode() + b"\n"
    with pytest.raises(ConnectionError):
        for _ in range(10_000):
            client.send_bytes(line * 1000)
    assert emacs.growth() < 4 * MAX_UNSENT_MIB


def test_subscriptions(emacs, client):
    replies = [client.request("resources/subscribe", {"uri": f"limit://{n}"}) for n in range(3000)]
    assert sum("result" in reply for reply in replies) == MAX_SUBSCRIPTIONS
    assert str(MAX_SUBSCRIPTIONS) in replies[-1]["error"]["message"]


def test_calls_that_wait_for_a_stateless_client_to_answer(emacs):
    client = emacs.connect(STATELESS, {"roots": {}})
    replies = [client.request("tools/call", {"name": "ask"}) for _ in range(3 * MAX_PARKED_CALLS)]
    kinds = [reply["result"]["resultType"] for reply in replies]
    assert kinds.count("input_required") == MAX_PARKED_CALLS
    assert emacs.growth() < 64


@pytest.mark.parametrize("tool", ["hold", "ask"])
def test_bytes_in_calls_that_have_started_and_stay_open(emacs, tool):
    with emacs.connect(STATELESS, {"roots": {}}) as client:
        data = "x" * (4 * MIB)
        sent = 60
        for _ in range(sent):
            client.start(tool, data=data)
            client.ok("measure")
        refusals = [reply for reply in client.backlog if reply["result"].get("isError")]
        assert all("busy" in Result(refusal).text for refusal in refusals)
        assert sent - len(refusals) == MAX_QUEUED_MIB // 4 - 1
        # Lisp has its own copy of each.
        assert emacs.growth() < 2 * MAX_QUEUED_MIB + 96


def test_requests_open_in_an_http_session(emacs):
    def holds(ids):
        return [request("tools/call", id, name="hold") for id in ids]

    with capped_gateway(emacs) as gateway:
        session = gateway.session("2025-03-26")
        assert gateway.post(holds(range(30_000)), session).status == 409
        stream = gateway.post(holds(range(MAX_SESSION_REQUESTS)), session)
        assert stream.status == 200
        assert gateway.post(holds(["another"]), session).status == 409


def test_http_connections(emacs):
    with capped_gateway(emacs) as gateway, contextlib.ExitStack() as stack:
        before = descriptors(gateway.process.pid)
        for count in range(1, MAX_HTTP_CONNECTIONS + 101):
            stack.enter_context(socket.create_connection(("127.0.0.1", gateway.port)))
            served = before + min(count, MAX_HTTP_CONNECTIONS)
            wait_until(lambda served=served: descriptors(gateway.process.pid) == served)
        stack.close()
        assert gateway.post(initialize()).status == 200


def wait_to_send(gateway):
    silent = socket.create_connection(("127.0.0.1", gateway.port), DEADLINE)
    half_sent = gateway.begin("POST", b"{", {"Content-Length": "100"})
    time.sleep(HEAD_START)
    body = json.dumps(initialize()).encode()
    slow_headers = socket.create_connection(("127.0.0.1", gateway.port), DEADLINE)
    slow_body = gateway.begin("POST", b"", {"Content-Length": str(len(body))})
    assert silent.recv(1) == b""
    assert half_sent.getresponse().status == 408
    slow_headers.sendall(b"GET /mcp HTTP/1.1\r\nHost: localhost\r\n\r\n")
    slow_body.send(body)
    assert slow_headers.recv(12) == b"HTTP/1.1 401"
    assert slow_body.getresponse().status == 200


def wait_to_read(gateway):
    # Together the replies are more than the sockets' buffers hold.
    lists = [request("tools/list", id) for id in range(500)]
    deaf, slow = gateway.session("2025-03-26"), gateway.session("2025-03-26")
    with contextlib.closing(gateway.post(lists, deaf)):
        stream = gateway.post(lists, slow)
        time.sleep(HTTP_PATIENCE - 2 * HEAD_START)
        behind = gateway.begin(
            "POST", request("ping", "late"), deaf | {"Accept": "application/json"}
        )
        assert sum("result" in reply for reply in stream) == len(lists)
        assert "stopped reading" in Response(behind).only()["error"]["message"]
        assert gateway.post(request("ping"), deaf).status == 404


def wait_to_connect(home, opens_after):
    """What `connect` replies if the server's queue of connections is full for so many seconds."""
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as door,
        socket.create_connection(door.getsockname()),
        subprocess.Popen(
            [PROGRAM, "connect", f"http://127.0.0.1:{door.getsockname()[1]}/"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment(home),
        ) as connect,
    ):
        connect.stdin.write(json.dumps(request("ping")).encode() + b"\n")
        connect.stdin.close()
        if opens_after:
            time.sleep(opens_after)
            door.settimeout(DEADLINE)
            door.accept()[0].close()
            with door.accept()[0] as link, link.makefile("rb") as heard:
                next(line for line in heard if b"ping" in line)
                link.sendall(b'HTTP/1.0 200 OK\r\n\r\n{"jsonrpc":"2.0","id":1,"result":{}}')
        return json.loads(connect.stdout.readline())


def test_waiting_has_an_end(emacs, client):
    """All in one test, since each of these takes twenty seconds or more."""
    with capped_gateway(emacs) as gateway, ThreadPoolExecutor(4) as pool:
        with emacs.busy():
            waits = [pool.submit(wait, gateway) for wait in (wait_to_send, wait_to_read)]
            late, never = [pool.submit(wait_to_connect, emacs.home, after) for after in (10, None)]
            queued = client.start("measure")
            slow = gateway.begin("POST", *stateless(request("tools/call", name="measure")))
            time.sleep(HEAD_START)
            in_time = client.start("measure", data="x")
            slow = Response(slow)
            assert slow.streams
            assert "45 seconds" in client.result(queued).text
            assert "45 seconds" in Result(slow.only()).text
        assert client.result(in_time).text == "1"
        for wait in waits:
            wait.result()
        assert late.result()["result"] == {}
        assert re.search("timed out|deadline", never.result()["error"]["message"])
