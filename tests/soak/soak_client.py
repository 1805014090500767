"""One unruly client, which accounts for every request that it sends."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

import soak_requests
from soak_requests import Request

from support.client import META, STATELESS

REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS]

# Seconds without a line after which a reply counts as lost.
PATIENCE = 120

# Each runaway call holds everyone up until its deadline, so they are rationed.
CALLS_PER_RUNAWAY = 2500


class SoakError(Exception):
    """The server broke a promise."""


@dataclass
class Ledger:
    """What all clients share."""

    socket: Path
    project: Path
    target: int = 0
    sent: int = 0
    # Odd while the server restarts. Only a change in it excuses a lost connection.
    epoch: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def restarted_since(self, epoch: int) -> bool:
        return epoch % 2 == 1 or epoch != self.epoch


class SoakClient:
    def __init__(self, ledger: Ledger, random: Random) -> None:
        self.ledger = ledger
        self.random = random
        self.awaited: dict[int, Request] = {}
        self.cancelled: set[int] = set()
        self.junk_lines = 0
        self.revision = STATELESS
        self.epoch = 0

    async def run(self) -> None:
        """Connect again and again until the calls are made."""
        while self.ledger.sent < self.ledger.target:
            epoch = self.ledger.epoch
            try:
                await self._visit()
            except (ConnectionError, FileNotFoundError, asyncio.IncompleteReadError) as error:
                if not self.ledger.restarted_since(epoch):
                    raise SoakError(f"Cut off for no reason: {error!r}") from error
                await asyncio.sleep(0.02)
            self.ledger.counts["cut off"] += len(self.awaited)
            self.awaited, self.cancelled, self.junk_lines = {}, set(), 0

    async def _visit(self) -> None:
        self.epoch = self.ledger.epoch
        self.reader, self.writer = await asyncio.open_unix_connection(
            self.ledger.socket, limit=1 << 20
        )
        try:
            await self._greet()
            for _ in range(self.random.randint(1, 20)):
                if self.ledger.sent < self.ledger.target:
                    await self._act({self._burst: 16, self._cancel: 2, self._dribble: 1,
                                     self._babble: 1, self._go_deaf: 0.2})  # fmt: skip
            await self._act({self._half_close: 2, self._vanish: 1, self._die_in_mid_line: 1})
        finally:
            self.writer.transport.abort()

    async def _act(self, weights: dict[Callable[[], Any], float]) -> None:
        (action,) = self.random.choices(list(weights), list(weights.values()))
        self.ledger.counts[action.__name__.replace("_", " ").strip()] += 1
        await action()

    # Ways to behave

    async def _greet(self) -> None:
        self.revision = self.random.choice(REVISIONS)
        if self.revision != STATELESS:
            info = {"name": "soak", "version": "1"}
            params = {"protocolVersion": self.revision, "capabilities": {}, "clientInfo": info}
            greeting = Request("initialize", "initialize", params, self.revision)
            self.writer.write(self._line(0, greeting))
            await self._collect()
            self.writer.write(encode({"method": "notifications/initialized"}))
        place = {"directory": str(self.ledger.project)}
        self.writer.write(encode({"method": "notifications/emacs-mcp/directory", "params": place}))

    async def _burst(self) -> None:
        self.writer.write(self._lines(self.random.randint(1, 12)))
        await self._collect()

    async def _cancel(self) -> None:
        self.writer.write(self._lines(self.random.randint(1, 8)))
        await asyncio.sleep(self.random.choice([0, 0.001, 0.02]))
        for id in [id for id in self.awaited if self.random.random() < 0.5]:
            del self.awaited[id]
            self.cancelled.add(id)
            self.ledger.counts["cancelled"] += 1
            notice = {"method": "notifications/cancelled", "params": {"requestId": id}}
            self.writer.write(encode(notice))
        await self._collect()

    async def _dribble(self) -> None:
        data = self._lines(2)
        cut = self.random.randrange(len(data))
        self.writer.write(data[:cut])
        await asyncio.sleep(0.01)
        self.writer.write(data[cut:])
        await self._collect()

    async def _babble(self) -> None:
        self.junk_lines += 1
        self.writer.write(self.random.choice([b'{"id":', b"\xff\xfe", b"42"]) + b"\r\n\n")
        await self._burst()

    async def _go_deaf(self) -> None:
        """Ask for more than the kernel's buffers hold, and do not read it for a while."""
        self.writer.transport.pause_reading()  # type: ignore[attr-defined]
        self.writer.write(self._lines(20, soak_requests.large))
        await asyncio.sleep(self.random.uniform(0.2, 1.5))
        self.writer.transport.resume_reading()  # type: ignore[attr-defined]
        await self._collect()

    async def _half_close(self) -> None:
        """Reading on to the end shows that nothing was answered twice."""
        self.writer.write(self._lines(3).rstrip())
        try:
            self.writer.write_eof()
        except OSError as error:
            raise ConnectionError from error
        await self._collect()
        while line := await asyncio.wait_for(self.reader.readline(), PATIENCE):
            self.account_for(line)

    async def _vanish(self) -> None:
        self.writer.write(self._lines(4))

    async def _die_in_mid_line(self) -> None:
        data = self._lines(2)
        self.writer.write(data[: self.random.randrange(len(data))])

    # Accounting

    def _lines(self, count: int, make: Callable[[int], Request] | None = None) -> bytes:
        marks = range(self.ledger.sent + 1, self.ledger.sent + 1 + count)
        self.ledger.sent += count
        return b"".join(self._line(mark, (make or self._choose)(mark)) for mark in marks)

    def _choose(self, mark: int) -> Request:
        if mark % CALLS_PER_RUNAWAY < 2:
            return soak_requests.runaway(mark)
        return soak_requests.choose(self.random, mark)

    def _line(self, id: int, request: Request) -> bytes:
        self.awaited[id] = request
        params = request.params
        if self.revision == STATELESS:
            meta = {META + "protocolVersion": STATELESS, META + "clientCapabilities": {}}
            params = params | {"_meta": meta}
        return encode({"id": id, "method": request.method, "params": params})

    async def _collect(self) -> None:
        while self.awaited or self.junk_lines:
            try:
                async with asyncio.timeout(PATIENCE):
                    self.account_for(await self.reader.readuntil())
            except TimeoutError:
                raise SoakError(f"No reply to {self.awaited}") from None

    def account_for(self, line: bytes) -> None:
        message = json.loads(line)
        id = message.get("id")
        if "method" in message:
            return
        if id in self.awaited:
            self.ledger.counts[self._judge(self.awaited.pop(id), message, line.decode())] += 1
        elif id in self.cancelled:
            self.cancelled.remove(id)
        elif id is None and self.junk_lines:
            self.junk_lines -= 1
        else:
            raise SoakError(f"A second reply, or one to nothing: {line[:500]!r}")

    def _judge(self, request: Request, message: Any, line: str) -> str:
        result = message.get("result", {})
        failed = "error" in message or "refusal" in result or result.get("isError", False)
        if failed == request.fails and request.expected in line:
            return f"answered: {request.kind}"
        if failed and "was stopped" in line and self.ledger.restarted_since(self.epoch):
            return "cut off"
        # On a busy machine even a small call can meet the short deadline.
        if failed and "max-execution-time" in line:
            return "timed out by chance"
        raise SoakError(f"Wrong reply to {request}: {line[:1000]}")


def encode(message: dict[str, Any]) -> bytes:
    return json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False).encode() + b"\n"
