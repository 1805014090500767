"""The command line, the wrappers and plain relaying, against one running Emacs."""

import json
import shutil
import socket

import pytest
from bridging import pid_behind, run

from support import DEADLINE, ROOT, official_client
from support.bridge import BRIDGE, hosted

pytestmark = pytest.mark.one_emacs

INIT = """(mcp-server-tools-register "where" "Where" "The client's directory." '((type . "object"))
            (lambda (_) (mcp-server-call-directory mcp-server-current-call)))"""

WRAPPERS = [ROOT / "scripts/mcp-wrapper.sh", ROOT / "scripts/mcp-wrapper.py"]


def request(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})


def evaluation(id, expression):
    return request(id, "tools/call", name="eval-elisp", arguments={"expression": expression})


def replies(done):
    assert done.returncode == 0, done.stderr
    return {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}


@pytest.mark.parametrize("home_word", ["~", "$HOME", "${HOME}"])
def test_the_home_directory_is_expanded(start_emacs, home_word):
    emacs = start_emacs()
    # Without a record, only the path can lead there.
    shutil.rmtree(emacs.home / ".local/state")
    path = f"{home_word}/{emacs.socket.relative_to(emacs.home)}"
    assert pid_behind(emacs.home, path, "--timeout", "0") == emacs.pid


def test_every_request_is_answered_after_stdin_closes(shared_emacs):
    slow = evaluation(1, "(progn (sleep-for 0.3) 'late)")
    unended = evaluation("é", '(length "é日😀")')
    lines = f"{slow}\r\n\n{{oops\n{unended}"
    answers = replies(run(shared_emacs.home, stdin=lines, EMACS_MCP_DEBUG="1"))
    assert answers.keys() == {1, "é", None}
    assert answers[1]["result"]["content"][0]["text"] == "late"
    assert answers["é"]["result"]["content"][0]["text"] == "3"
    assert answers[None]["error"]["code"] == -32700


def test_only_debugging_writes_to_stderr(shared_emacs):
    ping = request(1, "ping")
    assert run(shared_emacs.home, stdin=ping).stderr == ""
    assert f"to Emacs: {ping}" in run(shared_emacs.home, stdin=ping, EMACS_MCP_DEBUG="1").stderr


def test_large_messages_pass_and_an_oversized_one_is_refused(shared_emacs):
    lines = [
        evaluation(1, f'(length "{"x" * (17 << 20)}")'),
        evaluation(2, f'(length "{"x" * 2_000_000}")'),
    ]
    answers = replies(run(shared_emacs.home, stdin="\n".join(lines)))
    assert "16 MiB" in answers[1]["error"]["message"]
    assert answers[2]["result"]["content"][0]["text"] == "2000000"


def test_a_host_may_write_much_before_it_reads(shared_emacs):
    with hosted(shared_emacs.home) as host:
        padding = " " * 5000
        ids = [host.start("eval-elisp", expression=f'"{n}{padding}"') for n in range(100)]
        assert [int(host.result(id).text.strip('" ')) for id in ids] == list(range(100))


def test_a_batch_is_answered_as_one(shared_emacs):
    with hosted(shared_emacs.home, protocol="2025-03-26") as host:
        host.send_bytes(f"[{request('a', 'ping')},{evaluation('b', '1')}]\n".encode())
        assert sorted(reply["id"] for reply in host.receive()) == ["a", "b"]


def test_an_open_stream_does_not_keep_the_bridge_alive(shared_emacs):
    with hosted(shared_emacs.home, protocol="2026-07-28") as host:
        host.send_request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        host.wait_for("notifications/subscriptions/acknowledged")
        host.socket.shutdown(socket.SHUT_WR)
        assert host.process.wait(DEADLINE) == 0


def test_emacs_learns_the_working_directory(shared_emacs):
    directory = shared_emacs.write("sub dir/file", "").parent
    with hosted(shared_emacs.home, cwd=directory) as host:
        assert str(directory) in host.ok("where").text
    assert str(directory) in run(shared_emacs.home, "call", "where", cwd=directory).stdout


def test_tools_lists_each_tool_on_a_line(shared_emacs, shared_client):
    names = [tool["name"] for tool in shared_client.request("tools/list")["result"]["tools"]]
    lines = run(shared_emacs.home, "tools").stdout.splitlines()
    assert [line.split()[0] for line in lines] == names


@pytest.mark.parametrize("saved_as", ["{}", "\ufeff{}\r\n\r\n"])
def test_call_reads_its_arguments_from_stdin(shared_emacs, saved_as):
    arguments = saved_as.format('{"expression": "(+ 1 2)"}')
    done = run(shared_emacs.home, "call", "eval-elisp", "-", stdin=arguments)
    assert (done.returncode, done.stdout) == (0, "3\n")


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["call", "eval-elisp", '{"expression": "(error \\"Oh\\")"}'], 1, "Oh"),
        (["call", "eval-elisp"], 1, "expression"),
        (["call", "no-such-tool"], 1, "no-such-tool"),
        (["call", "eval-elisp", "[1]"], 2, "must be a JSON object"),
        (["call"], 2, "a tool's name"),
        (["one", "two"], 2, "Unexpected arguments: two"),
        (["--timeout", "-1"], 2, "number of seconds"),
        (["--timeout", "NaN"], 2, "number of seconds"),
        (["--frobnicate"], 2, "--help"),
    ],
)
def test_a_failure_goes_to_stderr(shared_emacs, arguments, status, complaint):
    done = run(shared_emacs.home, *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert complaint in done.stderr


def test_the_informative_options(shared_emacs):
    home, path = shared_emacs.home, str(shared_emacs.socket)
    assert run(home, "--list-sockets").stdout == path + "\n"
    assert path in run(home, "--test-connection").stdout
    assert run(home, "--version").stdout.split()[1] == shared_emacs.value("mcp-server-version")
    assert "EMACS_MCP_TIMEOUT" in run(home, "--help").stdout


def test_the_commands_without_a_server(home):
    assert run(home, "--list-sockets").stdout == ""
    done = run(home, "--test-connection", EMACS_MCP_TIMEOUT="0.1")
    assert done.returncode == 1 and "M-x mcp-server-start-unix" in done.stderr


@pytest.mark.parametrize("wrapper", WRAPPERS, ids=lambda path: path.name)
def test_a_wrapper_finds_the_bridge(shared_emacs, home, wrapper):
    (home / "link").symlink_to(wrapper)
    assert pid_behind(home, shared_emacs.socket, program=home / "link") == shared_emacs.pid

    stray = shutil.copy(wrapper, home)
    done = run(home, "--version", program=stray)
    assert done.returncode == 127 and "M-x mcp-server-build" in done.stderr
    assert run(home, "--version", program=stray, EMACS_MCP_BINARY=str(BRIDGE)).returncode == 0

    done = run(home, "--version", program=wrapper, EMACS_MCP_BINARY=str(home))
    assert done.returncode == 127 and "EMACS_MCP_BINARY" in done.stderr


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
async def test_the_official_client_outlives_the_server(emacs, mode):
    async with official_client(emacs, mode) as host:
        before = (await host.list_tools()).tools
        emacs.eval("(mcp-server-stop)")
        assert (await host.list_tools()).tools == before
        emacs.eval("(mcp-server-start-unix)")
        result = await host.call_tool("eval-elisp", {"expression": "(+ 1 2)"})
        assert result.content[0].text == "3"
