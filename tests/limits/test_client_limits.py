"""The limits of Emacs as a client. The programs that it starts inherit its memory cap."""

import contextlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from client.client_support import CLIENT_INIT, Server, command, error_of, plist, seen
from support import DEADLINE, environment, wait_until
from support.gateway import PROGRAM, notification
from support.usage import MIB, cap

MAX_UNSENT = 100_000
MAX_UNHANDLED = 16
MAX_EVENTS = 4096
MAX_JUNK = 10_000
MAX_PAGES = 10_000
MAX_QUESTIONS = 64
MAX_ROUNDS = 100
MAX_LOG_LINES = 2000
MAX_LOG_LINE = 2000
MAX_NAME = 64
MAX_REFERENCES = 200
MAX_REDIRECTS = 5
MAX_UNSENT_OVER_HTTP = 64
MAX_REOPENINGS = 3
MAX_TOOL_PAGES = 100

# A server on stdio. Each tool is a function, which does its one thing COUNT times.
SERVER = """
import json, os, signal, sys, time

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}))

def hear(count):
    sys.stdout.flush()
    return [json.loads(sys.stdin.readline()) for _ in range(count)]

def note(name, text=""):
    with open(os.path.expanduser("~/" + name), "a") as file:
        file.write(text)

def sleep(count):
    time.sleep(count)

def deaf(count):
    for n in range(count):
        send(id=n, method="ping")
    return len(hear(count))

def junk(count):
    for _ in range(count):
        print("junk")

def junk_then_messages(count):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    junk(10_000)
    for _ in range(count):
        send(method="notifications/any", params={"data": "x" * 200_000})
        sys.stdout.flush()
        note("written", ".")

def events(count):
    for n in range(count):
        report = {"progressToken": params["_meta"]["progressToken"], "progress": n}
        send(method="notifications/" + ("progress" if n % 2 else "any"), params=report)
    send(id="all heard?", method="ping")
    hear(1)
    note("heard")

def questions(count):
    for n in range(count):
        send(id=n, method="elicitation/create", params={})
    send(id="last", method="ping")
    replies = []
    while (reply := hear(1)[0])["id"] != "last":
        replies.append(reply)
    return [reply["error"]["message"] for reply in replies]

def log(count, size):
    for n in range(count):
        print(str(n).ljust(size, "x"), file=sys.stderr)

def answer(method):
    if method == "initialize":
        return {"protocolVersion": "2025-11-25", "capabilities": {}}
    if method == "tools/list":
        page = int(params.get("cursor", 1))
        more = {"nextCursor": str(page + 1)} if page < int(sys.argv[1]) else {}
        return {"tools": [{"name": str(page).ljust(int(sys.argv[2]), "x")}], **more}
    if params["name"] != "rounds":
        value = globals()[params["name"]](**params["arguments"])
    elif (value := int(params.get("requestState", 0))) < params["arguments"]["count"]:
        return {"resultType": "input_required", "requestState": str(value + 1)}
    return {"content": [{"type": "text", "text": json.dumps(value)}]}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and "method" in request:
        params = request["params"]
        send(id=request["id"], result=answer(request["method"]))
        sys.stdout.flush()
"""


@pytest.fixture
def emacs(emacs):
    emacs.eval(CLIENT_INIT)
    yield emacs
    assert emacs.growth() < 128


def on_stdio(emacs, pages=1, name_length=1):
    script = emacs.write("server.py", SERVER)
    program = command(sys.executable, "-S", script, str(pages), str(name_length))
    return Server(emacs, f'{program} :protocol "2025-11-25"')


@pytest.fixture
def server(emacs):
    with on_stdio(emacs) as server:
        yield server


@pytest.mark.parametrize(
    ("tool", "most", "result", "complaint"),
    [
        ("deaf", MAX_UNSENT - 1, MAX_UNSENT - 1, "does not read its input"),
        ("junk", MAX_JUNK - 1, None, "what it prints is not MCP"),
        ("rounds", MAX_ROUNDS, MAX_ROUNDS, "keeps asking"),
    ],
)
def test_what_a_server_may_do_before_it_replies(server, tool, most, result, complaint):
    assert server.data(tool, count=most) == result
    assert complaint in server.failure(tool, count=10**9)


def test_the_wait_for_a_reply(emacs):
    emacs.eval("(setq mcp-client-timeout 3)")
    with on_stdio(emacs) as server:
        assert server.data("sleep", count=1.5) is None
        assert "no reply to tools/call within 3s" in server.failure("sleep", count=3600)


def test_messages_read_ahead(emacs, server):
    """Nothing handles them while a server that was given up has its time to end."""
    server.failure("junk_then_messages", count=10_000)
    written = emacs.home / "written"
    wait_until(lambda: written.exists() and len(written.read_text()) >= MAX_UNHANDLED)
    emacs.eval(f"""(mcp-server-native-client-join
                    (mcp-client-connection-handle (mcp-client-connection-get {server})))""")
    # The thread that reads has one more in hand.
    assert len(written.read_text()) <= MAX_UNHANDLED + 1


@pytest.mark.parametrize("count", [MAX_EVENTS, 25 * MAX_EVENTS])
def test_events_that_wait_for_a_busy_emacs(emacs, server, count):
    server.call("sleep", count=0)
    emacs.eval(f"""
      (defvar events 0)
      (defun count-event (&rest _) (setq events (1+ events)))
      (add-hook 'mcp-client-notification-functions #'count-event)
      (mcp-client-call-tool-async {server} "events" '(:count {count}) (lambda (_) (see events))
                                  :on-progress #'count-event)
      (while (not (file-exists-p "~/heard")) (call-process "sleep" nil nil nil "0.05"))""")
    assert seen(emacs) == [[MAX_EVENTS]]


def test_pages_of_a_list(emacs):
    with on_stdio(emacs, pages=MAX_PAGES) as server:
        assert emacs.value(f"(length (mcp-client-list-tools {server}))") == MAX_PAGES
    with on_stdio(emacs, pages=10**9) as server:
        assert "never end" in error_of(emacs, f"(mcp-client-list-tools {server})")


@pytest.mark.parametrize("count", [MAX_QUESTIONS, 10_000])
def test_open_questions(emacs, server, count):
    emacs.eval("(setq mcp-client-elicitation-function (lambda (&rest _) (see)))")
    refusals = server.data("questions", count=count)
    assert refusals == ["too many questions are open"] * (count - MAX_QUESTIONS)
    assert len(seen(emacs)) == MAX_QUESTIONS


@pytest.mark.parametrize(
    ("count", "size", "mark"),
    [(MAX_LOG_LINES, MAX_LOG_LINE, ""), (100_000, 10, ""), (10, 20 * MIB, "…")],
)
def test_a_servers_log(server, count, size, mark):
    server.call("log", count=count, size=size)
    numbers = range(count)[-MAX_LOG_LINES:]
    kept = [str(n).ljust(min(size, MAX_LOG_LINE), "x") + mark for n in numbers]
    wait_until(lambda: server.log().endswith(kept[-1] + "\n"))
    assert server.log().splitlines() == kept


@pytest.mark.parametrize("length", [MAX_NAME, MIB])
def test_a_tools_name_for_a_model(emacs, length):
    with on_stdio(emacs, name_length=length) as server:
        emacs.eval(f"(mcp-client-list-tools {server})")
        name = emacs.value("(plist-get (car (mcp-client-all-tools)) :name)")
    assert name == "1".ljust(MAX_NAME, "x")


def test_references_in_a_schema(emacs):
    def inlined(references, definitions):
        properties = {f"p{n}": {"$ref": "#/$defs/0"} for n in range(references)}
        schema = plist({"properties": properties, "$defs": definitions})
        return json.dumps(emacs.value(f"(mcp-client-llm--schema-inline {schema})"))

    emacs.eval("(require 'mcp-client-llm)")
    flat = inlined(MAX_REFERENCES, {"0": {"title": "inlined"}})
    assert (flat.count("inlined"), flat.count("object")) == (MAX_REFERENCES, 0)
    doubling = {
        str(n): {"title": "inlined", "anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)
    }
    tree = inlined(1, doubling | {"40": {"title": "inlined"}})
    assert tree.count("inlined") == MAX_REFERENCES
    assert "$ref" not in tree and '{"type": "object"}' in tree


class Exchange(BaseHTTPRequestHandler):
    """One request to a server on HTTP, which answers as usual unless the test's function does."""

    def serve(self):
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        self.method = self.message.get("method", self.command)
        results = {
            "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}},
            "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {}},
            "tools/call": {"content": [{"type": "text", "text": "done"}]},
        }
        if self.server.first(self):
            return
        if self.method in results:
            self.answer(200, self.reply(results[self.method]))
        else:
            self.answer(405 if self.method == "GET" else 202)

    do_GET = do_POST = serve

    def reply(self, result):
        return json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": result})

    def answer(self, status, body="", headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())
        return True

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def site(first):
    """The URL of a server whose every `Exchange` goes to FIRST."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as listener:
        listener.first = first
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}/mcp"
        finally:
            listener.shutdown()


def redirects(count, tries):
    def first(exchange):
        if exchange.method != "tools/call" or len(tries) == count:
            return False
        tries.append(exchange)
        return exchange.answer(307, headers=[("Location", f"/{len(tries)}")])

    return first


def reopenings(count, tries):
    """The reply comes when its stream has been opened again COUNT times."""
    calls = []

    def first(exchange):
        if exchange.method == "tools/call":
            calls.append(exchange)
            events = "id: 1\nretry: 50\ndata:\n\n"
        elif exchange.headers["Last-Event-Id"]:
            tries.append(exchange)
            reply = calls[0].reply({"content": [{"type": "text", "text": "done"}]})
            events = f"data: {reply}\n\n" if len(tries) == count else ""
        else:
            return False
        return exchange.answer(200, events, [("Content-Type", "text/event-stream")])

    return first


def tool_pages(count, tries):
    """The tool, which wants its argument in a header too, is on page COUNT."""
    schema = {"properties": {"to": {"type": "string", "x-mcp-header": "To"}}}

    def first(exchange):
        if exchange.method == "tools/list":
            tries.append(exchange)
            page = {"tools": [], "nextCursor": str(len(tries))}
            last = {"tools": [{"name": "any", "inputSchema": schema}]}
            return exchange.answer(200, exchange.reply(last if len(tries) == count else page))
        if exchange.method == "tools/call" and not exchange.headers["Mcp-Param-To"]:
            return exchange.answer(400, '{"error":{"code":-32020,"message":"No header"}}')
        return False

    return first


@pytest.mark.parametrize(
    ("behaviour", "revision", "most", "made", "complaint"),
    [
        (redirects, "2025-11-25", MAX_REDIRECTS, MAX_REDIRECTS + 1, "too many redirects"),
        (reopenings, "2025-11-25", MAX_REOPENINGS, MAX_REOPENINGS, "without a reply"),
        (tool_pages, "2026-07-28", MAX_TOOL_PAGES, MAX_TOOL_PAGES, "No header"),
    ],
)
def test_further_requests_for_one_call_over_http(emacs, behaviour, revision, most, made, complaint):
    entry = f':url "{{}}" :protocol "{revision}"'
    with site(behaviour(most, [])) as url, Server(emacs, entry.format(url)) as server:
        assert server.text("any", to="you") == "done"
    tries = []
    with site(behaviour(10**9, tries)) as url, Server(emacs, entry.format(url)) as server:
        assert complaint in server.failure("any", to="you")
    assert len(tries) == made


def test_messages_that_wait_their_turn_over_http(tmp_path):
    """Notifications keep their order, so one that the server sits on holds up the rest."""
    released, arrived, written = threading.Event(), [], []

    def first(exchange):
        released.wait(DEADLINE)
        arrived.append(exchange.message["params"]["n"])

    def write():
        with connect.stdin:
            for n in range(10 * MAX_UNSENT_OVER_HTTP):
                # Each is more than the pipe and the reader's buffer hold.
                message = notification("notifications/any", n=n, data="x" * 200_000)
                connect.stdin.write(json.dumps(message).encode() + b"\n")
                connect.stdin.flush()
                written.append(n)

    with (
        site(first) as url,
        subprocess.Popen(
            [PROGRAM, "connect", url], stdin=subprocess.PIPE, env=environment(tmp_path)
        ) as connect,
    ):
        cap(connect.pid, 128)
        writer = threading.Thread(target=write)
        writer.start()
        wait_until(lambda: len(written) >= MAX_UNSENT_OVER_HTTP)
        writer.join(1)
        taken = len(written)
        released.set()
        writer.join()
    # One is with the server, and the thread that reads has one in hand.
    assert taken <= MAX_UNSENT_OVER_HTTP + 2
    assert arrived == list(range(10 * MAX_UNSENT_OVER_HTTP))
