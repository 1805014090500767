"""Scripted hosts, which find `mcp-server-ide-mode` and speak to it as the real ones do."""

import contextlib
import http.client
import itertools
import json
import os
import queue
import re
import socket
import struct
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from .client import Message
from .common import DEADLINE, wait_until
from .emacs import Emacs
from .gateway import Endpoint, Headers, Response, initialize, notification, request

TOKEN_HEADER = "X-Claude-Code-Ide-Authorization"
# Gemini CLI's lock goes in the temporary directory, which is to be the test's own.
INIT = """(make-directory "~/tmp" t) (setenv "TMPDIR" (expand-file-name "~/tmp"))"""


def lock_files(emacs: Emacs) -> list[Path]:
    """Claude Code's, then Gemini CLI's."""
    return [*emacs.home.glob(".claude/ide/*.lock"), *emacs.home.glob("tmp/gemini-ide-*/*.json")]


def lock(emacs: Emacs) -> Any:
    """What our lock for Claude Code holds, once both locks are there."""

    def ours() -> Any:
        with contextlib.suppress(FileNotFoundError):
            locks = [json.loads(file.read_text()) for file in lock_files(emacs)]
            locks = [it for it in locks if it.get("emacsMcpServer")]
            return len(locks) == 2 and locks[0]
        return None

    return wait_until(ours, what="the lock files")


def reviews(emacs: Emacs) -> int:
    """How many edits wait for the user."""
    return int(emacs.value("(length (mcp-server-change-proposal-pending))"))


def await_review(emacs: Emacs, host: str) -> None:
    """Wait for an edit of HOST's to be shown, and go there."""
    wait_until(lambda: re.search(rf"{host}\S* proposes", emacs.screen()), what="the review")
    emacs.keys("C-M-y")
    _await_buffer(emacs, "*mcp-proposal*")


def amend_in_ediff(emacs: Emacs, text: str) -> None:
    """From the review, type TEXT before the first difference, and come back."""
    emacs.keys("E")
    _await_buffer(emacs, "*Ediff Control Panel*")
    emacs.keys("C-x", "o", "C-x", "o")
    _await_buffer(emacs, " *mcp-amend*")
    emacs.insert(text)
    emacs.keys("C-c", "C-c")
    _await_buffer(emacs, "*mcp-proposal*")


def accept(emacs: Emacs) -> None:
    emacs.keys("C-c", "C-c")


def _await_buffer(emacs: Emacs, name: str) -> None:
    wait_until(lambda: emacs.value("(buffer-name)") == name, what=f"{name} to be selected")


class WebSocket:
    """A client's end, with whole text frames only. `status` is that of the answer to HEADERS."""

    def __init__(self, port: int, headers: Headers) -> None:
        usual = {"Host": f"127.0.0.1:{port}", "Connection": "Upgrade", "Upgrade": "websocket"}
        usual |= {"Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "A" * 22 + "=="}
        chosen = usual | {name: text for name, text in headers.items() if text}
        lines = "".join(f"{name}: {text}\r\n" for name, text in chosen.items())
        self._socket = socket.create_connection(("127.0.0.1", port), DEADLINE)
        self._socket.sendall(f"GET / HTTP/1.1\r\n{lines}\r\n".encode())
        self._input = self._socket.makefile("rb")
        self.status = int(self._input.readline().split()[1])
        self.headers = http.client.parse_headers(self._input)

    def close(self) -> None:
        self._input.close()
        self._socket.close()

    def send(self, text: str) -> None:
        data = text.encode()
        # A mask of zeros leaves the data as it is.
        self._socket.sendall(struct.pack("!BBQ4x", 0x81, 0xFF, len(data)) + data)

    def receive(self) -> bytes:
        head = self._input.read(2)
        if head[:1] != b"\x81":
            raise EOFError("The editor closed the connection")
        width = {126: 2, 127: 8}.get(head[1])
        return self._input.read(int.from_bytes(self._input.read(width)) if width else head[1])


class Peer:
    """What both hosts do. Messages that nobody has asked for yet wait in `backlog`."""

    def __init__(self) -> None:
        self.backlog: list[Message] = []
        self._ids = itertools.count(2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        raise NotImplementedError

    def send(self, message: Message) -> None:
        raise NotImplementedError

    def receive(self) -> Any:
        raise NotImplementedError

    def ask(self, method: str, **params: Any) -> int:
        self.send(request(method, id := next(self._ids), **params))
        return id

    def start(self, tool: str, /, **arguments: Any) -> int:
        return self.ask("tools/call", name=tool, arguments=arguments)

    def response(self, id: int | None) -> Message:
        return self.take(lambda it: "method" not in it and it["id"] == id)

    def texts(self, id: int) -> list[str]:
        """The texts of a call's result, which must be no error."""
        result = self.response(id)["result"]
        assert not result.get("isError"), result
        return [item["text"] for item in result["content"]]

    def call(self, tool: str, /, **arguments: Any) -> list[str]:
        return self.texts(self.start(tool, **arguments))

    def hear(self, method: str, wanted: Callable[[Any], object] = lambda _: True) -> Any:
        """The parameters of the next notification of METHOD that are WANTED."""
        return self.take(lambda it: it.get("method") == method and wanted(it["params"]))["params"]

    def take(self, wanted: Callable[[Message], object]) -> Message:
        for index, message in enumerate(self.backlog):
            if wanted(message):
                return self.backlog.pop(index)
        while not wanted(message := self.receive()):
            self.backlog.append(message)
        return message


class Claude(Peer):
    """Claude Code, whose process is PID, or with another NAME, opencode."""

    def __init__(self, emacs: Emacs, name: str = "claude-code", pid: int | None = None) -> None:
        super().__init__()
        found = lock(emacs)
        protocol = "mcp" if name == "claude-code" else None
        headers = {TOKEN_HEADER: found["authToken"], "Sec-WebSocket-Protocol": protocol}
        self.socket = WebSocket(found["port"], headers)
        assert (self.socket.status, self.socket.headers["Sec-WebSocket-Protocol"]) == (
            101,
            protocol,
        )
        greeting = initialize()
        greeting["params"]["clientInfo"]["name"] = name
        self.send(greeting)
        assert self.response(1)["result"]["protocolVersion"] == "2025-11-25"
        self.send(notification("notifications/initialized"))
        if pid:
            self.send(notification("ide_connected", pid=pid))
        if name == "claude-code":
            self.tools = self.response(self.ask("tools/list"))["result"]["tools"]
        self.first = self.hear("selection_changed")

    def close(self) -> None:
        self.socket.close()

    def send(self, message: Message) -> None:
        self.socket.send(json.dumps(message, default=os.fspath))

    def receive(self) -> Any:
        return json.loads(self.socket.receive())


class Gemini(Peer):
    def __init__(self, emacs: Emacs) -> None:
        super().__init__()
        lock(emacs)
        found = json.loads(lock_files(emacs)[-1].read_text())
        self.endpoint = Endpoint(found["port"], found["authToken"])
        self.session = self.endpoint.session()
        self._messages: queue.Queue[Message] = queue.Queue()
        self.tools = self.response(self.ask("tools/list"))["result"]["tools"]
        stream = self.endpoint.send("GET", self.session)
        self._listener = threading.Thread(target=self._read, args=[stream], daemon=True)
        self._listener.start()
        self.first = self.hear("ide/contextUpdate")

    def close(self) -> None:
        self.endpoint.send("DELETE", self.session).close()
        self._listener.join(DEADLINE)

    def send(self, message: Message) -> None:
        body = json.dumps(message, default=os.fspath).encode()
        self._read(self.endpoint.post(body, self.session))

    def receive(self) -> Any:
        return self._messages.get(timeout=DEADLINE)

    def _read(self, response: Response) -> None:
        for message in response:
            self._messages.put(message)
