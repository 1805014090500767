"""An MCP server on stdio that misbehaves on request: scripted_server.py REVISION [QUIRK]."""

import json
import os
import signal
import subprocess
import sys
import time

REVISION, QUIRK = (*sys.argv[1:], "")[:2]
STATELESS = REVISION == "2026-07-28"
META = "io.modelcontextprotocol/"
CAPABILITIES = {
    "tools": {"listChanged": True},
    "prompts": {},
    "resources": {"subscribe": True},
}
tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "b", "c", "d", "e")]
received = []
streams = []
asking = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def announce(method, **params):
    if not STATELESS:
        send(method=method, params=params)
    elif streams:
        send(method=method, params={"_meta": {META + "subscriptionId": streams[-1]}, **params})


def text(value):
    return {"content": [{"type": "text", "text": json.dumps(value)}], "structuredContent": value}


def ask(request, question):
    """Put QUESTION to the client, and make its answer the result."""
    if not STATELESS:
        asking[f"q{request['id']}"] = request["id"]
        return send(id=f"q{request['id']}", **question)
    if "inputResponses" in request["params"]:
        assert request["params"]["requestState"] == "opaque"
        return text({"result": request["params"]["inputResponses"]["q"]})
    return {
        "resultType": "input_required",
        "inputRequests": {"q": question},
        "requestState": "opaque",
    }


def call(request, name, arguments):
    match name:
        case "received":
            return text({"messages": received})
        case "process":
            child = arguments and subprocess.Popen(["sleep", "600"]).pid
            return text({"pid": os.getpid(), "child": child, "cwd": os.getcwd(), **os.environ})
        case "ask":
            return ask(request, arguments)
        case "withdraw":
            for question, call_id in asking.items():
                send(method="notifications/cancelled", params={"requestId": question})
                send(id=call_id, result=text({}))
        case "offer":
            tools[:] = arguments["tools"]
            announce("notifications/tools/list_changed")
        case "touch":
            announce("notifications/resources/updated", uri=arguments["uri"])
        case "end-stream":
            send(id=streams.pop(), result={})
        case "cancel-stream":
            send(method="notifications/cancelled", params={"requestId": streams.pop()})
        case "slow":
            for step in range(arguments["steps"]):
                time.sleep(arguments.get("pause", 0))
                token = request["params"]["_meta"]["progressToken"]
                report = {"progressToken": token, "progress": step, "message": "busy"}
                send(method="notifications/progress", params=report)
        case "print":
            line = arguments["line"].replace("$ID", str(request["id"]))
            line = line.replace("$FILL", "x" * arguments.get("fill", 0))
            sys.stdout.buffer.write(line.encode("latin-1") + b"\n")
            sys.stdout.flush()
            if not arguments.get("reply"):
                return None
        case "result":
            return arguments
        case "refuse":
            return send(id=request["id"], error={"code": 7, "message": "No.", "data": {"a": 1}})
        case "again":
            return {"resultType": "input_required", "requestState": "more"}
        case "hang":
            return None
        case "crash":
            sys.exit("out of cheese")
    return text(arguments)


def page(cursor):
    if QUIRK == "empty-cursor":
        return {"tools": tools[2:]} if cursor == "" else {"tools": tools[:2], "nextCursor": ""}
    start = int(cursor or 0)
    following = "0" if QUIRK == "endless-pages" else str(start + 2)
    more = {"nextCursor": following} if int(following) < len(tools) else {}
    if QUIRK == "ends-with-empty-cursor":
        more = more or {"nextCursor": ""}
    return {"tools": tools[start : start + 2], **more}


def handle(request):
    params = request.get("params", {})
    identity = {"name": "scripted", "version": "3"}
    match request["method"], STATELESS:
        case "server/discover", True:
            meta = {META + "serverInfo": identity}
            return {"supportedVersions": [REVISION], "capabilities": CAPABILITIES, "_meta": meta}
        case "server/discover", False if QUIRK == "dies-at-probe":
            sys.exit("expected initialize")
        case "server/discover", False if QUIRK == "ignores-probe":
            return None
        case "initialize", False:
            return {
                "protocolVersion": REVISION,
                "capabilities": CAPABILITIES,
                "serverInfo": identity,
            }
        case "subscriptions/listen", True:
            streams.append(request["id"])
            return announce("notifications/subscriptions/acknowledged")
        case (("ping" | "resources/subscribe" | "resources/unsubscribe"), False):
            return {}
        case "tools/list", _:
            return page(params.get("cursor"))
        case "tools/call", _:
            return call(request, params["name"], params["arguments"])
        case "prompts/list", _:
            return {"prompts": [{"name": "greet", "arguments": [{"name": "whom"}]}]}
        case "resources/list", _:
            return {"resources": [{"name": "note", "uri": "test://note"}]}
        case "resources/templates/list", _:
            return {
                "resourceTemplates": [{"name": "bytes", "uriTemplate": "test://bytes/{base64}"}]
            }
        case "resources/read", _ if params["uri"] == "test://note":
            return {"contents": [{"uri": params["uri"], "text": "Déjà vu, 100%s"}]}
        case "resources/read", _ if params["uri"].startswith("test://bytes/"):
            return {"contents": [{"uri": params["uri"], "blob": params["uri"].split("/")[-1]}]}
    return send(id=request["id"], error={"code": -32601, "message": "Method not found"})


if QUIRK == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if QUIRK == "slow-start":
    time.sleep(2.5)
print("scripted server is up", file=sys.stderr)
for line in sys.stdin:
    message = json.loads(line)
    received.append(message)
    if "method" not in message:
        outcome = {key: message[key] for key in ("result", "error") if key in message}
        send(id=asking.pop(message["id"]), result=text(outcome))
    elif "id" in message and (result := handle(message)) is not None:
        send(id=message["id"], result=result)
if QUIRK == "stubborn":
    time.sleep(600)
