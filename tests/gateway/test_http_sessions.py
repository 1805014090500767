"""Streamable HTTP with sessions, as the revisions up to 2025-11-25 have it."""

import json

import pytest

from support import wait_until
from support.gateway import Gateway, Response, initialize, notification, request

pytestmark = pytest.mark.one_emacs

MAX_SESSIONS = 32
MAX_BODY = 16 << 20


def call(tool, id=1, **arguments):
    return request("tools/call", id, name=tool, arguments=arguments, _meta={"progressToken": id})


def text(message):
    return message["result"]["content"][0]["text"]


def http_clients(emacs):
    names = emacs.value("(mapcar (lambda (c) (plist-get c :name)) (mcp-server-native-clients))")
    return (names or []).count("http-client")


def test_a_call_is_answered_as_json_however_its_body_is_laid_out(gateway):
    body = json.dumps(call("echo", text="é日😀\n"), indent=2, ensure_ascii=False)
    headers = gateway.session() | {"Content-Type": "Application/JSON; charset=utf-8"}
    response = gateway.post(b"\xef\xbb\xbf" + body.replace("\n", "\r\n").encode(), headers)
    assert (response.status, response.streams) == (200, False)
    assert text(response.only()) == "é日😀\n"


def test_open_calls_each_get_their_own_progress_and_result(gateway, served):
    session = gateway.session()
    streams = {id: gateway.post(call("hold", id), session) for id in (1, "1")}
    assert gateway.post(call("hold", 1), session).status == 409
    served.eval('(mcp-server-reply (pop held) "text") (mcp-server-reply (pop held) "number")')
    for id, answer in [(1, "number"), ("1", "text")]:
        progress, *_, result = streams[id]
        assert (progress["params"]["progressToken"], result["id"], text(result)) == (id, id, answer)


def test_a_question_travels_on_the_stream_of_its_call(gateway):
    session = gateway.session(roots={})
    stream = gateway.post(call("ask"), session)
    question = stream.next()
    assert question["method"] == "roots/list"
    answer = {"jsonrpc": "2.0", "id": question["id"], "result": {"roots": [{"uri": "file:///a"}]}}
    assert gateway.post(answer, session).status == 202
    assert "file:///a" in text(stream.only())


def test_a_client_that_takes_only_json_gets_only_its_result(gateway):
    session = gateway.session(roots={}) | {"Accept": "application/json"}
    response = gateway.post(call("ask"), session)
    assert not response.streams
    assert "no event stream" in text(response.only())


def test_changes_reach_the_listener_even_if_it_comes_late(gateway, served):
    session = gateway.session()
    witness = gateway.send("GET", gateway.session())
    served.eval('(add-tool "late" #\'ignore)')
    assert witness.next()["method"] == "notifications/tools/list_changed"
    assert gateway.send("GET", session).next()["method"] == "notifications/tools/list_changed"


def test_cancelling_ends_the_stream_but_hanging_up_does_not_cancel(gateway, served):
    session = gateway.session()
    gateway.post(call("hold", 1), session).close()
    stream = gateway.post(call("hold", 2), session)
    assert gateway.post(notification("notifications/cancelled", requestId=2), session).status == 202
    assert {message.get("method") for message in stream} == {"notifications/progress"}
    wait_until(lambda: served.value("cancelled") == 1)
    assert served.value("(mcp-server-call-open-p (cadr held))")


def test_deleting_a_session_cancels_its_calls(gateway, served):
    session = gateway.session()
    stream = gateway.post(call("hold"), session)
    assert gateway.send("DELETE", session).status == 200
    assert "session was ended" in list(stream)[-1]["error"]["message"]
    assert gateway.post(request("ping"), session).status == 404
    wait_until(lambda: served.value("cancelled") == 1)


def test_batches_are_for_the_one_revision_that_has_them(gateway):
    batch = [request("ping", 1), notification("notifications/x"), call("echo", 2, text="b")]
    session = gateway.session("2025-03-26")
    assert sorted(message["id"] for message in gateway.post(batch, session)) == [1, 2]
    as_json = gateway.post(batch, session | {"Accept": "application/json"}).only()
    assert sorted(message["id"] for message in as_json) == [1, 2]
    assert gateway.post([*batch, 7], session).status == 400
    assert gateway.post(batch, gateway.session()).status == 400


def test_bad_requests_get_a_status_and_a_reason(gateway):
    session = gateway.session()
    ping = request("ping")
    for response, status, says in [
        (gateway.post(b"{", session), 400, "Parse error"),
        (gateway.post(b'"\xff"', session), 400, "UTF-8"),
        (gateway.post(b"[" * 100_000, session), 400, "nested"),
        (gateway.post(ping), 400, "initialize"),
        (gateway.post(ping, {"Mcp-Session-Id": "unknown"}), 404, "initialize"),
        (gateway.post(ping, session | {"MCP-Protocol-Version": "1999"}), 400, "1999"),
        (gateway.post(ping, session | {"Content-Type": "text/plain"}), 415, "Content-Type"),
        (gateway.post(ping, session | {"Accept": "text/html"}), 406, "Accept"),
        (gateway.send("GET"), 405, "POST"),
        (gateway.send("GET", path="/sse"), 404, "/mcp"),
    ]:
        assert response.status == status, says
        assert says in response.only()["error"]["message"]
    assert gateway.post(ping, session).only()["result"] == {}


def test_a_body_is_served_up_to_the_limit_and_refused_past_it(gateway):
    session = gateway.session()
    size = MAX_BODY - len(json.dumps(call("measure", text="")))
    assert text(gateway.post(call("measure", text="x" * size), session).only()) == str(size)
    response = gateway.post(call("measure", text="x" * (size + 1)), session)
    assert response.status == 413
    assert "16 MiB" in response.only()["error"]["message"]


def test_an_unused_session_gives_way_but_one_in_use_does_not(gateway):
    unused = gateway.session()
    streams = [gateway.send("GET", gateway.session()) for _ in range(MAX_SESSIONS)]
    assert {stream.status for stream in streams} == {200}
    assert gateway.post(request("ping"), unused).status == 404
    assert gateway.post(initialize()).status == 503


def test_an_idle_session_expires_unless_it_is_listening(served):
    wait_until(lambda: http_clients(served) == 0)
    with Gateway(served.home, "--idle-timeout", "2", served.socket) as gateway:
        listening = gateway.session()
        stream = gateway.send("GET", listening)
        idle = gateway.session()
        wait_until(lambda: http_clients(served) == 1)
        assert gateway.post(request("ping"), idle).status == 404
        assert gateway.post(request("ping"), listening).status == 200
        stream.close()
        wait_until(lambda: http_clients(served) == 0)


def test_the_gateway_outlives_the_server(gateway, served):
    session = gateway.session()
    waiting = gateway.begin("POST", call("hold"), session)
    wait_until(lambda: served.value("(length held)"))
    served.eval("(mcp-server-stop)")
    last = list(Response(waiting))[-1]
    assert last["id"] == 1
    assert "error" in last or last["result"]["isError"]
    wait_until(lambda: gateway.post(request("ping"), session).status == 404)
    refused = gateway.post(initialize())
    assert refused.status == 503
    assert "mcp-server-start" in refused.only()["error"]["message"]
    served.eval("(mcp-server-start-unix)")
    assert text(gateway.post(call("echo", text="back"), gateway.session()).only()) == "back"


def test_a_reply_that_is_nested_too_deeply_fails_only_its_own_request(gateway, served):
    served.eval(
        """(add-tool "deep" (lambda (_)
                              (let ((value []))
                                (dotimes (_ 124) (setq value (vector value)))
                                `((type . "text") (text . "") (_meta . ,value)))))"""
    )
    session = gateway.session()
    reply = gateway.post(request("tools/call", name="deep"), session).only()
    assert "nested too deeply" in reply["error"]["message"]
    assert gateway.post(request("ping"), session).only()["result"] == {}
