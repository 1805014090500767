"""A language server whose rename and whose one command send the edit in ~/edit.json.

None of the real servers here moves a file in a rename, or can be made to answer late.
"""

import json
import sys
import time
from pathlib import Path

HOME = Path.home()
CAPABILITIES = {
    "textDocumentSync": 1,
    "renameProvider": True,
    "codeActionProvider": True,
    "executeCommandProvider": {"commands": ["do"]},
    "diagnosticProvider": {"identifier": "scripted"},
}


def send(**message):
    body = json.dumps({"jsonrpc": "2.0"} | message).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()


def edit():
    while not (HOME / "edit.json").exists():
        time.sleep(0.05)
    return json.loads((HOME / "edit.json").read_text())


while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    match message.get("method"):
        case None:
            (HOME / "reply.json").write_text(json.dumps(message["result"]))
            send(id=message["id"], result=None)
        case "initialize":
            send(id=message["id"], result={"capabilities": CAPABILITIES})
        case "textDocument/diagnostic":
            send(id=message["id"], result={"kind": "full", "items": []})
        case "textDocument/rename":
            send(id=message["id"], result=edit())
        case "textDocument/codeAction":
            send(id=message["id"], result=[{"title": "Do it", "command": "do"}])
        case "workspace/executeCommand":
            (HOME / "running").touch()
            send(id=message["id"], method="workspace/applyEdit", params={"edit": edit()})
        case _ if "id" in message:
            send(id=message["id"], result=None)
