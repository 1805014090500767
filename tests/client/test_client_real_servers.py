"""The official servers, over every transport."""

import contextlib
import sys

import pytest
from client_support import (
    HERE,
    NODE_PROGRAMS,
    Server,
    client_emacs,
    command,
    error_of,
    free_port,
    listening,
    seen,
)

from support import lisp_string, wait_until

pytestmark = pytest.mark.one_emacs

EVERYTHING = NODE_PROGRAMS / "mcp-server-everything"
ANSWER = """
(setq mcp-client-elicitation-function
      (lambda (_ _ respond) (funcall respond '(:action "accept" :content (:name "Zed")))))
"""


@pytest.fixture(scope="module")
def emacs():
    with client_emacs(ANSWER) as emacs:
        yield emacs


def everything_on_http(transport, port, emacs):
    words = ["node", "--require", HERE / "loopback.cjs", EVERYTHING, transport]
    return listening(words, port, emacs.home)


@pytest.fixture(scope="module", params=["stdio", "streamableHttp", "sse"])
def everything(emacs, request):
    with contextlib.ExitStack() as stack:
        entry = command(EVERYTHING)
        if request.param != "stdio":
            port = free_port()
            stack.enter_context(everything_on_http(request.param, port, emacs))
            entry = f':url "http://127.0.0.1:{port}/{"sse" if request.param == "sse" else "mcp"}"'
        yield stack.enter_context(Server(emacs, entry + ' :roots ("/srv/project")'))


def test_tools(everything):
    assert everything.text("echo", message="é日😀") == "Echo: é日😀"
    assert "[image image/png]" in everything.text("get-tiny-image")
    assert everything.call("echo")["isError"] is True
    assert "get-sum" in everything.known("tools")


def test_prompts_and_resources(emacs, everything):
    prompt = f"""(mcp-client-get-prompt {everything} "args-prompt" '(:city "Oslo"))"""
    assert "Oslo" in emacs.value(f"(mcp-client-text {prompt})")
    uri = emacs.value(f"(plist-get (car (mcp-client-list-resources {everything})) :uri)")
    resource = emacs.value(f'(mcp-client-read-resource {everything} "{uri}")')
    assert resource["contents"][0]["uri"] == uri
    assert emacs.value(f"(length (mcp-client-list-resource-templates {everything}))") == 2
    assert "nope" in error_of(emacs, f'(mcp-client-get-prompt {everything} "nope")')
    emacs.eval(f"""
      (setq seen nil)
      (mcp-client-read-resource-async
       {everything} "{uri}"
       (lambda (resource)
         (mcp-client-get-prompt-async
          {everything} "simple-prompt" nil
          (lambda (prompt) (see resource (mcp-client-text prompt))))))""")
    [[read, text]] = seen(emacs)
    assert read == resource and "simple prompt" in text


def test_progress(emacs, everything):
    emacs.eval("(setq seen nil)")
    tool = "trigger-long-running-operation"
    everything.call(tool, ":on-progress #'see", duration=0.2, steps=2)
    assert seen(emacs) == [[1, 2, None], [2, 2, None]]


def test_roots_and_elicitation(emacs, everything):
    assert "file:///srv/project" in everything.text("get-roots-list")
    emacs.eval(f'(mcp-client-set-roots {everything} \'("/srv/other"))')
    wait_until(lambda: "file:///srv/other" in everything.text("get-roots-list"))
    assert "Zed" in everything.text("trigger-elicitation-request")


def test_a_restarted_http_server_gets_a_new_session(emacs):
    port = free_port()
    with Server(emacs, f':url "http://127.0.0.1:{port}/mcp"') as server:
        for _ in range(2):
            with everything_on_http("streamableHttp", port, emacs):
                assert server.text("echo", message="a") == "Echo: a"
        assert "refused" in server.failure("echo", message="a")


def test_an_sse_server_that_goes_away_fails_the_connection(emacs):
    port = free_port()
    with Server(emacs, f':url "http://127.0.0.1:{port}/sse"') as server:
        with everything_on_http("sse", port, emacs):
            server.call("echo", message="a")
        wait_until(lambda: server.status() == "failed")
        assert "closed its event stream" in server.log()


def test_filesystem(emacs):
    inside = emacs.write("in/note.txt", "héllo\n")
    outside = emacs.write("out/note.txt", "other\n")
    entry = command(NODE_PROGRAMS / "mcp-server-filesystem")
    with Server(emacs, f"{entry} :roots ({lisp_string(inside.parent)})") as files:
        wait_until(lambda: str(inside.parent) in files.text("list_allowed_directories"))
        assert files.text("read_file", path="note.txt") == "héllo\n"
        files.call("write_file", path=str(inside), content="new")
        assert inside.read_text() == "new"
        assert files.call("read_file", path=str(outside))["isError"] is True


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_python_sdk_is_used_statelessly(emacs, transport):
    words, port = [sys.executable, HERE / "sdk_server.py"], free_port()
    with contextlib.ExitStack() as stack:
        entry = command(*words)
        if transport == "http":
            stack.enter_context(listening(words, port, emacs.home))
            entry = f':url "http://127.0.0.1:{port}/mcp"'
        server = stack.enter_context(Server(emacs, entry))
        tool = f'(plist-get (mcp-client-make-tool {server} "draw") :function)'
        assert emacs.value(f"(funcall {tool} '(:x 1 :visible nil) nil)") == "1 False None"
        assert server.revision() == "2026-07-28"
