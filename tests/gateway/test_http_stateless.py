"""Streamable HTTP without sessions, as 2026-07-28 has it."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wait_until
from support.client import META
from support.gateway import initialize, request, stateless

pytestmark = pytest.mark.one_emacs

HEADER_MISMATCH = -32020
CITY = "=?base64?" + base64.b64encode("京都".encode()).decode() + "?="


def call(tool, **arguments):
    meta = {"progressToken": "p"}
    return stateless(request("tools/call", name=tool, arguments=arguments, _meta=meta))


def echo(gateway, text):
    return gateway.post(*call("echo", text=text)).only()["result"]["content"][0]["text"]


def test_clients_that_use_the_same_id_get_their_own_results(gateway):
    texts = [str(number) for number in range(60)]
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda text: echo(gateway, text), texts)) == texts


def test_no_session_is_minted_or_needed(gateway):
    body, headers = stateless(request("server/discover"))
    response = gateway.post(body, headers | {"Mcp-Session-Id": "left over"})
    assert "Mcp-Session-Id" not in response.headers
    assert "2026-07-28" in response.only()["result"]["supportedVersions"]


def test_closing_the_response_cancels_the_call(gateway, served):
    stream = gateway.post(*call("hold"))
    assert stream.next()["method"] == "notifications/progress"
    stream.close()
    wait_until(lambda: served.value("cancelled") == 1)


def test_hanging_up_before_any_answer_cancels_too(gateway, served):
    connection = gateway.begin("POST", *stateless(request("tools/call", name="hold")))
    wait_until(lambda: served.value("(length held)"))
    connection.close()
    wait_until(lambda: served.value("cancelled") == 1)


def test_a_subscription_streams_changes(gateway, served):
    listen = request("subscriptions/listen", notifications={"toolsListChanged": True})
    stream = gateway.post(*stateless(listen))
    assert stream.next()["method"] == "notifications/subscriptions/acknowledged"
    served.eval('(add-tool "new" #\'ignore)')
    assert stream.next()["method"] == "notifications/tools/list_changed"


def test_a_restart_of_the_server_between_requests_goes_unnoticed(gateway, served):
    assert echo(gateway, "before") == "before"
    served.eval("(mcp-server-restart)")
    assert echo(gateway, "after") == "after"


def test_a_change_of_the_tools_between_requests_does_not_leak_into_one(gateway, served):
    assert echo(gateway, "before") == "before"
    served.eval('(add-tool "another" #\'ignore)')
    assert echo(gateway, "after") == "after"


def test_a_request_that_names_an_older_revision_leaves_nothing_for_the_next(gateway, served):
    body, headers = stateless(initialize())
    body["params"]["_meta"][META + "protocolVersion"] = "2025-11-25"
    assert "result" in gateway.post(body, headers | {"MCP-Protocol-Version": "2025-11-25"}).only()
    served.eval('(add-tool "yet-another" #\'ignore)')
    wait_until(lambda: "yet-another" in str(served.connect().request("tools/list")))
    assert echo(gateway, "mine") == "mine"


@pytest.mark.parametrize(
    ("changed", "agrees"),
    [
        ({}, True),
        ({"Mcp-Param-Count": "42.0", "Mcp-Param-Unknown": "ignored"}, True),
        ({"Mcp-Name": "=?base64?bWlycm9yZWQ=?="}, True),
        ({"MCP-Protocol-Version": None}, False),
        ({"Mcp-Method": "TOOLS/CALL"}, False),
        ({"Mcp-Name": "echo"}, False),
        ({"Mcp-Param-Count": "43"}, False),
        ({"Mcp-Param-City": None}, False),
        ({"Mcp-Param-City": "=?base64?!?="}, False),
    ],
)
def test_headers_must_agree_with_the_body(gateway, changed, agrees):
    body, headers = call("mirrored", count=42, place={"city": "京都"})
    mirrored = {"Mcp-Param-Count": "42", "Mcp-Param-City": CITY}
    response = gateway.post(body, headers | mirrored | changed)
    message = response.only()
    outcome = (response.status, message["id"], message.get("error", {}).get("code"))
    assert outcome == ((200, 1, None) if agrees else (400, 1, HEADER_MISMATCH))
