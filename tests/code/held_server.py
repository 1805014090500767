"""A language server that only publishes, without versions, and only while a file allows it.

No real server can be held at that point.
"""

import json
import sys
import threading
import time
from pathlib import Path

lock = threading.Lock()


def send(**message):
    body = json.dumps({"jsonrpc": "2.0"} | message).encode()
    with lock:
        sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.buffer.flush()


def publish(uri, text):
    while not (Path.home() / "publish").exists():
        time.sleep(0.05)
    start = {"line": 0, "character": 0}
    found = [{"range": {"start": start, "end": start}, "message": "bad"}] * text.count("bad")
    send(method="textDocument/publishDiagnostics", params={"uri": uri, "diagnostics": found})


while header := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip():
        pass
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    method, parameters = message.get("method"), message.get("params")
    if method == "initialize":
        capabilities = {"textDocumentSync": 1, "documentSymbolProvider": True}
        send(id=message["id"], result={"capabilities": capabilities})
    elif "id" in message:
        send(id=message["id"], result=None)
    elif method in ("textDocument/didOpen", "textDocument/didChange"):
        document = parameters["textDocument"]
        text = parameters.get("contentChanges", [document])[-1]["text"]
        threading.Thread(target=publish, args=(document["uri"], text), daemon=True).start()
