"""The host keeps working while Emacs comes and goes."""

import json
import signal
import socket

import pytest

from support import DEADLINE, wait_until
from support.bridge import hosted

pytestmark = pytest.mark.one_emacs

STATELESS = "2026-07-28"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
LISTS = ["tools/list", "prompts/list", "resources/list", "resources/templates/list"]

INIT = """
(defvar runs 0)
(mcp-server-tools-register "hang" "Hang" "Never answers." '((type . "object"))
  (lambda (_) (setq runs (1+ runs)) (mcp-server-defer)))
(mcp-server-tools-register "ask" "Ask" "Asks the client." '((type . "object"))
  (lambda (_)
    (mcp-server-ask-client 'roots nil
                           (lambda (result _) (alist-get 'uri (car (alist-get 'roots result)))))))
(mcp-server-tools-register "talk" "Talk" "Logs twice." '((type . "object"))
  (lambda (_) (mcp-server-log 'info "quiet") (mcp-server-log 'error "loud") "done"))
(mcp-server-resources-register "test://note" "note" (lambda (_) "text"))
"""


def tool_names(host):
    return [tool["name"] for tool in host.request("tools/list")["result"]["tools"]]


def notice_absence(host):
    """A call that races with the end of Emacs counts as cut off, so wait that out."""
    wait_until(lambda: "No Emacs MCP server" in host.error("eval-elisp", expression="1"))


@pytest.mark.parametrize("revision", ["2024-11-05", STATELESS])
def test_before_any_emacs_has_run_the_lists_are_the_built_in_ones(start_emacs, home, revision):
    bare = start_emacs().connect(revision)
    with hosted(home, timeout=10 * DEADLINE, protocol=revision) as host:
        for method in LISTS:
            assert host.request(method)["result"] == bare.request(method)["result"], "Run make docs"


def test_the_start_of_the_instructions_can_stand_alone(home):
    with hosted(home) as host:
        start = host.greeting["instructions"][:250].rpartition(".")[0]
    assert all(words in start for words in ("unsaved", "way round", "get-context"))


def test_the_bridge_starts_before_emacs_which_later_restarts(start_emacs, home):
    with hosted(home) as host:
        assert host.greeting["capabilities"]["tools"]["listChanged"]
        assert host.request("ping")["result"] == {}
        assert "read-buffer" in tool_names(host) and "hang" not in tool_names(host)
        assert "M-x mcp-server-start-unix" in host.error("eval-elisp", expression="1")
        error = host.request("resources/read", {"uri": "test://note"})["error"]
        assert "M-x mcp-server-start-unix" in error["message"]

        for end in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
            emacs = start_emacs(INIT, home=home)
            host.wait_for("notifications/tools/list_changed")
            assert "hang" in tool_names(host)
            assert host.ok("eval-elisp", expression="(emacs-pid)").text == str(emacs.pid)
            [client] = emacs.value("(vconcat (mcp-server-native-clients))")
            assert client["name"] == "test-client"
            emacs.kill(end)
            notice_absence(host)
            assert "hang" in tool_names(host)
        assert host.backlog == []


@pytest.mark.parametrize("protocol", ["2024-11-05", "2025-11-25", STATELESS])
def test_a_later_bridge_answers_as_emacs_did(start_emacs, home, protocol):
    def answers():
        with hosted(home, protocol=protocol) as host:
            methods = [*LISTS, "server/discover", "ping"]
            replies = [host.request(method) for method in methods]
            return host.greeting, [reply.get("result") or reply["id"] for reply in replies]

    emacs = start_emacs(INIT, home=home)
    from_emacs = answers()
    assert "hang" in json.dumps(from_emacs)
    emacs.kill()
    assert answers() == from_emacs


def test_a_call_that_was_cut_off_fails_and_is_not_replayed(start_emacs, home):
    first = start_emacs(INIT, home=home)
    with hosted(home, timeout=DEADLINE) as host:
        call = host.start("hang")
        wait_until(lambda: first.value("runs"))
        first.kill()
        result = host.result(call)
        assert result.is_error and "is not repeated" in result.text
        second = start_emacs(INIT, home=home)
        assert host.ok("eval-elisp", expression="runs").text == "0"
        assert second.value("runs") == 0


def test_calls_wait_for_emacs_unless_they_are_cancelled(start_emacs, home):
    with hosted(home, timeout=DEADLINE) as host:
        host.notify("notifications/cancelled", {"requestId": host.start("hang")})
        call = host.start("eval-elisp", expression="runs")
        assert host.request("ping")["result"] == {}
        host.socket.shutdown(socket.SHUT_WR)
        start_emacs(INIT, home=home)
        assert host.result(call).text == "0"
        assert host.process.wait(DEADLINE) == 0
        assert host.backlog == []


def test_a_flood_without_emacs_is_answered_in_full(home):
    with hosted(home, timeout=0.2, protocol="2025-03-26") as host:
        call = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "x"}}
        host.send_bytes("".join(json.dumps(call | {"id": n}) + "\n" for n in range(600)).encode())
        assert [host.receive()["id"] for _ in range(600)] == list(range(600))
        host.send_bytes(json.dumps([call | {"id": "a"}, 7]).encode() + b"\n")
        assert {reply["id"] for reply in host.receive()} == {"a", None}


def test_subscriptions_and_the_log_level_are_restored(start_emacs, home):
    first = start_emacs(INIT, home=home)
    with hosted(home) as host:
        host.request("resources/subscribe", {"uri": "test://note"})
        host.request("logging/setLevel", {"level": "error"})
        first.kill()
        second = start_emacs(INIT, home=home)
        assert host.wait_for("notifications/resources/updated")["params"]["uri"] == "test://note"
        host.ok("talk")
        assert [message["params"]["data"] for message in host.backlog] == ["loud"]
        second.eval('(mcp-server-resources-changed "test://note")')
        assert host.wait_for("notifications/resources/updated")["params"]["uri"] == "test://note"


def test_a_stream_stays_open_and_is_acknowledged_once(start_emacs, home):
    def assert_change_arrives():
        change = host.wait_for("notifications/tools/list_changed")
        assert change["params"]["_meta"][SUBSCRIPTION_ID] == stream

    with hosted(home, protocol=STATELESS) as host:
        wanted = {"notifications": {"toolsListChanged": True}}
        stream = host.send_request("subscriptions/listen", wanted)
        assert host.receive()["method"] == "notifications/subscriptions/acknowledged"
        emacs = start_emacs(INIT, home=home)
        assert_change_arrives()
        emacs.eval("(mcp-server-restart)")
        assert_change_arrives()
        host.ok("eval-elisp", expression="1")
        emacs.eval('(mcp-server-tools-unregister "hang")')
        assert_change_arrives()
        assert host.backlog == []


def test_a_late_answer_does_not_reach_the_next_emacs(start_emacs, home):
    first = start_emacs(INIT, home=home)
    with hosted(home, capabilities={"roots": {}}) as host:
        host.start("ask")
        old = host.wait_for("roots/list")
        first.kill()
        assert host.wait_for("notifications/cancelled")["params"]["requestId"] == old["id"]
        start_emacs(INIT, home=home)
        call = host.start("ask")
        new = host.wait_for("roots/list")
        host.respond(old, {"roots": [{"uri": "file:///old"}]})
        host.respond(new, {"roots": [{"uri": "file:///new"}]})
        assert host.result(call).text == "file:///new"


def test_a_client_that_the_user_disconnects_comes_back_with_its_next_request(emacs):
    clients = "(vconcat (mcp-server-native-clients))"
    with hosted(emacs.home) as host:
        call = host.start("hang")
        wait_until(lambda: emacs.value("runs"))
        emacs.eval(f"(mcp-server-disconnect-client {emacs.value(clients)[0]['id']})")
        assert host.result(call).is_error
        wait_until(lambda: emacs.value(clients) == [])
        assert host.ok("eval-elisp", expression="runs").text == "1"
