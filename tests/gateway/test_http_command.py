"""`mcp-server-start-http`, as a user runs it."""

import asyncio
import socket
from urllib.parse import urlsplit

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from support import DEADLINE, LispError, wait_until
from support.gateway import TOKEN, Endpoint

pytestmark = pytest.mark.one_emacs

TOKEN_FILE = ".local/state/emacs-mcp/http-token.key"


def start_http(emacs, port=0):
    emacs.eval(f"(mcp-server-start-http {port})")
    return await_port(emacs)


def await_port(emacs):
    return urlsplit(wait_until(lambda: emacs.value("(mcp-server-http-url)"))).port


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
def test_the_official_python_client_evaluates_lisp(shared_emacs, mode):
    url = f"http://127.0.0.1:{start_http(shared_emacs)}/mcp"
    token = (shared_emacs.home / TOKEN_FILE).read_text().strip()

    async def evaluate():
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=DEADLINE, trust_env=False) as http,
            mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
        ):
            return await client.call_tool("eval-elisp", {"expression": '(length "é日😀")'})

    assert asyncio.run(evaluate()).content[0].text == "3"


def test_the_token_is_kept_from_agents_and_from_the_echo_area(shared_emacs, shared_client):
    start_http(shared_emacs)
    file = shared_emacs.home / TOKEN_FILE
    messages = shared_emacs.value('(with-current-buffer "*Messages*" (buffer-string))')
    assert str(file) in messages
    assert file.read_text().strip() not in messages
    read = f'(with-temp-buffer (insert-file-contents "~/{TOKEN_FILE}") (buffer-string))'
    assert "sensitive" in shared_client.error("eval-elisp", expression=read)


def test_the_gateway_starts_restarts_and_stops_with_the_server(start_emacs):
    emacs = start_emacs(start=False, env={"EMACS_MCP_TOKEN": TOKEN})
    first = start_http(emacs)
    emacs.eval("(mcp-server-start-http)")
    assert await_port(emacs) == first
    port = start_http(emacs, first)
    emacs.eval("(mcp-server-restart)")
    assert await_port(emacs) == port
    Endpoint(port, TOKEN).session()
    assert not (emacs.home / TOKEN_FILE).exists()
    emacs.eval("(mcp-server-stop)")
    assert not listening(port)
    emacs.eval("(mcp-server-stop-http) (mcp-server-stop-http) (mcp-server-start-unix)")
    assert emacs.value('(get-process "mcp-server-http")') is None


def test_the_gateway_does_not_outlive_a_killed_emacs(emacs):
    port = start_http(emacs)
    emacs.kill()
    wait_until(lambda: not listening(port))


def test_a_port_that_cannot_be_had_is_reported(emacs):
    with pytest.raises(LispError, match="0 to 65535"):
        emacs.eval("(mcp-server-start-http 70000)")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        emacs.eval(f"(mcp-server-start-http {taken.getsockname()[1]})")
        wait_until(lambda: emacs.value('(and (get-buffer "*Warnings*") t)'))
    warnings = emacs.value('(with-current-buffer "*Warnings*" (buffer-string))')
    assert "mcp-server-http-port" in warnings
    assert emacs.value("(mcp-server-http-url)") is None
    assert listening(start_http(emacs))
