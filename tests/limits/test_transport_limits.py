"""The limits of the bridge and the HTTP gateway, each of which has a memory cap of its own."""

import itertools
import json
import socket
import subprocess
import time

import pytest

from support import DEADLINE, environment, wait_until
from support.bridge import BRIDGE, hosted
from support.gateway import Gateway, Response, request, stateless
from support.usage import MIB, cap, peak

pytestmark = pytest.mark.one_emacs

MAX_WAITING_LINES = 256
MAX_WAITING_MIB = 64
MAX_REPLY_MIB = 1024
MAX_SESSIONS = 32
MAX_UNHEARD = 16
MAX_SPARE = 4


def clients(emacs):
    return emacs.value("(length (mcp-server-native-clients))")


@pytest.fixture
def gateway(emacs):
    with Gateway(emacs.home, emacs.socket) as gateway:
        cap(gateway.process.pid)
        yield gateway
        assert peak(gateway.process.pid) < 64


def test_the_bridges_wait_for_emacs(emacs):
    """The second bridge starts half-way through the first one's ten seconds."""
    emacs.eval("(mcp-server-stop)")
    # An empty variable leaves the default.
    with hosted(emacs.home, timeout="") as early:
        cap(early.process.pid)
        too_long = early.start("measure", data="x")
        time.sleep(5)
        with hosted(emacs.home, timeout="") as late:
            in_time = late.start("measure", data="x")
            assert "mcp-server-start" in early.result(too_long).text
            emacs.eval("(mcp-server-start-unix)")
            assert late.result(in_time).text == "1"


@pytest.mark.parametrize(
    ("data", "held"),
    [
        ("x" * 20_000, MAX_WAITING_LINES - 1),
        ("x" * (MIB - 2000), MAX_WAITING_MIB),
        ([0] * 240_000, 3),
    ],
    ids=["count", "bytes", "values"],
)
def test_messages_that_the_bridge_holds(emacs, data, held):
    emacs.eval("(mcp-server-stop)")
    with hosted(emacs.home, timeout=DEADLINE) as host:
        cap(host.process.pid)
        ids = [host.start("measure", data=data) for _ in range(held)]
        assert host.request("ping")["result"] == {}
        host.socket.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(100 * held):
                ids.append(host.start("measure", data=data))
        # The socket's buffer takes a few more.
        assert len(ids) < held + 32
        # Each is held as text and as values.
        assert peak(host.process.pid) < 2 * MAX_WAITING_MIB + 64
        emacs.eval("(mcp-server-start-unix)")
        assert {host.result(id).text for id in ids[:held]} == {str(len(data))}


def test_the_size_of_a_reply_through_the_bridge(tmp_path_factory):
    """A socket stands in for Emacs, which cannot make such a reply under its own cap."""
    home = tmp_path_factory.mktemp("b")
    head, tail = b'{"jsonrpc":"2.0","id":1,"result":{"text":"', b'"}}\n'
    piece = b"x" * MIB

    def reply(mebibytes):
        bridge.stdin.write(json.dumps(request("tools/call", name="any")).encode() + b"\n")
        bridge.stdin.flush()
        next(line for line in heard if b"tools/call" in line)
        for part in [head, *[piece] * mebibytes, tail]:
            link.sendall(part)

    with socket.create_server(str(home / "s"), family=socket.AF_UNIX) as door:
        door.settimeout(DEADLINE)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with (
            subprocess.Popen([BRIDGE, home / "s"], env=environment(home), **pipes) as bridge,
            door.accept()[0] as link,
            link.makefile("rb") as heard,
        ):
            # The line is read into a buffer that doubles, parsed, and copied for the host.
            cap(bridge.pid, 4 * MAX_REPLY_MIB + 128)
            with pytest.raises(ConnectionError):
                reply(100 * MAX_REPLY_MIB)
            assert b"connection to Emacs was lost" in bridge.stdout.readline()
            assert peak(bridge.pid) < MAX_REPLY_MIB + 64
            bridge.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
            bridge.stdin.flush()
            with door.accept()[0] as link, link.makefile("rb") as heard:
                reply(MAX_REPLY_MIB - 1)
                assert bridge.stdout.read(len(head)) == head
                assert all(bridge.stdout.read(MIB) == piece for _ in range(MAX_REPLY_MIB - 1))
                assert bridge.stdout.readline() == tail
                bridge.kill()


def test_sessions(emacs, gateway):
    def statuses(sessions):
        return [gateway.post(request("ping"), session).status for session in sessions]

    sessions = [gateway.session() for _ in range(MAX_SESSIONS)]
    assert statuses(sessions) == [200] * MAX_SESSIONS
    sessions += [gateway.session() for _ in range(10 * MAX_SESSIONS)]
    assert statuses(sessions) == [404] * 10 * MAX_SESSIONS + [200] * MAX_SESSIONS
    wait_until(lambda: clients(emacs) == MAX_SESSIONS)


@pytest.mark.parametrize("count", [MAX_UNHEARD, 250])
def test_notifications_kept_until_a_stream_opens(emacs, gateway, count):
    session = gateway.session()
    uris = [f"limit://{n}" for n in range(count)]
    for uri in uris:
        assert "result" in gateway.post(request("resources/subscribe", uri=uri), session).only()
    wait_until(
        lambda: emacs.value("(hash-table-count mcp-server-registry--resources-subscribed)") == count
    )
    emacs.eval(f'(dotimes (n {count}) (mcp-server-resources-changed (format "limit://%d" n)))')
    wait_until(lambda: not emacs.value("(length mcp-server-registry--resources-changed)"))
    # Its reply comes after them all.
    gateway.post(request("tools/call", name="measure"), session).only()
    stream = gateway.send("GET", session)
    kept = [message["params"]["uri"] for message in itertools.islice(stream, MAX_UNHEARD)]
    assert kept == uris[-MAX_UNHEARD:]


@pytest.mark.parametrize("count", [MAX_SPARE, 100])
def test_idle_connections_for_stateless_requests(emacs, gateway, count):
    emacs.eval("""(defvar held nil)
                  (add-tool "keep" (lambda (_) (push (mcp-server-defer) held)))""")
    call = stateless(request("tools/call", name="keep"))
    waiting = [gateway.begin("POST", *call) for _ in range(count)]
    wait_until(lambda: emacs.value("(length held)") == count)
    emacs.eval('(dolist (call held) (mcp-server-reply call "done"))')
    assert {Response(each).only()["result"]["content"][0]["text"] for each in waiting} == {"done"}
    wait_until(lambda: clients(emacs) == MAX_SPARE)
