"""An agent's work that takes several steps, done over and over beside the unruly clients."""

import asyncio
import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from soak_client import Ledger, SoakError
from soak_requests import DRAFT, DRAFT_TEXT, REPL, written

from support import Client, Emacs, wait_until
from support.hooks import run_hook

PAUSE_SECONDS = 0.2
MOST_ATTEMPTS = 20
# How many proposals wait for a user who never looks at them.
LEFT_PROPOSALS = 3

PROPOSED = ["one.txt", "two.txt"]
MOVED = ["here.txt", "there/there.txt"]
FILES = dict.fromkeys([*PROPOSED, MOVED[0]], "as it was\n")

WATCHING = """(and mcp-server-follow--roots
                   (not (nth 1 (mcp-server-native-disk-status mcp-server-follow--watcher))))"""
PENDING = "(length (mcp-server-change-proposal-pending))"

Chore = Callable[[Client], None]


class CutShortError(Exception):
    """A restart or the short deadline has ended a call."""


class SoakAgent:
    def __init__(self, emacs: Emacs, ledger: Ledger) -> None:
        self.emacs = emacs
        self.ledger = ledger
        self.marks = itertools.count(1)
        self.last_written = 0
        self.chores = [self.write_under_draft, self.send_input, self.move_file, self.propose]

    async def run(self, no_restart: asyncio.Lock) -> None:
        """Do each chore until the calls are made, and at least once."""

        async def repeat(chore: Chore) -> None:
            # A write that no server hears of is a conflict, by design.
            lock = no_restart if chore == self.write_under_draft else asyncio.Lock()
            while True:
                async with lock:
                    await asyncio.to_thread(self.do, chore)
                if self.ledger.sent >= self.ledger.target:
                    return
                await asyncio.sleep(PAUSE_SECONDS)

        await asyncio.gather(*map(repeat, self.chores))

    def do(self, chore: Chore) -> None:
        name = chore.__name__.replace("_", " ")
        for _ in range(MOST_ATTEMPTS):
            wait_until(lambda: self.ledger.epoch % 2 == 0, what="the restart")
            epoch = self.ledger.epoch
            try:
                with Client(self.ledger.socket, directory=self.ledger.project) as client:
                    chore(client)
            except (CutShortError, ConnectionError, FileNotFoundError, EOFError) as error:
                if "max-execution-time" not in str(error) and not self.ledger.restarted_since(
                    epoch
                ):
                    raise SoakError(f"Cut off for no reason in {name}: {error!r}") from error
                self.ledger.counts["chore cut short"] += 1
            else:
                self.ledger.counts[name] += 1
                return
        raise SoakError(f"{name} was cut short {MOST_ATTEMPTS} times")

    # Chores

    def write_under_draft(self, client: Client) -> None:
        """Rewrite a line of the file that the user is typing in, with or without hooks."""
        mark, file = next(self.marks), self.emacs.project / DRAFT
        has_hooks = self.ledger.counts["write under draft"] % 2 == 0
        call(client, "read-buffer", file=DRAFT, line_count=1)
        wait_until(lambda: self.emacs.value(WATCHING), what="the watcher")
        if has_hooks:
            self._hook("before", file)
        overwrite(file, re.sub(r"\[\[\d+]]", written(mark), file.read_text()), mark % 3 == 0)
        self.last_written = mark
        if has_hooks:
            self._hook("after", file)
        wait_until(
            lambda: written(mark) in self.emacs.value(DRAFT_TEXT), what="the draft to follow"
        )

    def send_input(self, client: Client) -> None:
        mark = next(self.marks)
        result = call(client, "send-input", buffer=REPL, text=f"echo $((-{mark}))x")
        output = result.json["output"]
        # A busy shell may be slower than the pause that stands for its prompt.
        for _ in range(MOST_ATTEMPTS):
            if f"-{mark}x" in output:
                return
            output += call(client, "send-input", buffer=REPL, text=":").json["output"]
        raise SoakError(f"The shell did not print -{mark}x, but {output!r}")

    def move_file(self, client: Client) -> None:
        # After this call, no move that was cut short is still running.
        call(client, "list-buffers")
        source, target = MOVED if self._moved() == MOVED[0] else reversed(MOVED)
        call(client, "move-file", file=source, new_file=target)
        if self._moved() != target:
            raise SoakError(f"{source} has not become {target}")

    def propose(self, client: Client) -> None:
        """Propose an edit to two files, and withdraw it or leave it."""
        edits = [{"old_text": "as it was", "new_text": f"proposal {next(self.marks)}"}]
        files = [{"file": name, "edits": edits} for name in PROPOSED]
        proposal = call(client, "propose-edit", files=files, wait_seconds=0).json
        expect(proposal, "pending")
        is_crowded = self.emacs.value(PENDING) > LEFT_PROPOSALS
        if is_crowded or self.ledger.counts["propose"] % 2 == 0:
            id = proposal["proposal_id"]
            expect(call(client, "propose-edit", proposal_id=id, withdraw=True).json, "withdrawn")
            self.ledger.counts["proposal withdrawn"] += 1
        for name in PROPOSED:
            if (text := (self.emacs.project / name).read_text()) != FILES[name]:
                raise SoakError(f"Nobody accepted a proposal, but {name} has {text!r}")

    # Steps

    def _hook(self, event: str, file: Path) -> None:
        output = str(run_hook(self.emacs, event, "Edit", file_path=str(file)))
        if "max-execution-time" in output:
            raise CutShortError(output)
        if "deny" in output or "conflict" in output:
            raise SoakError(f"The hook {event} a write says: {output}")
        self.ledger.counts[f"hook {event} a write"] += 1

    def _moved(self) -> str:
        """The one name that the moving file has."""
        paths = {name: self.emacs.project / name for name in MOVED}
        found = {name: path.read_text() for name, path in paths.items() if path.exists()}
        if list(found.values()) != [FILES[MOVED[0]]]:
            raise SoakError(f"A move has left {found}")
        return next(iter(found))


def call(client: Client, tool: str, **arguments: Any) -> Any:
    result = client.call(tool, **arguments)
    if result.is_error:
        is_excused = "was stopped" in result.text or "max-execution-time" in result.text
        raise (CutShortError if is_excused else SoakError)(f"{tool}: {result.text}")
    return result


def expect(result: dict[str, Any], status: str) -> None:
    if result["status"] != status:
        raise SoakError(f"Not {status}: {result}")


def overwrite(file: Path, text: str, in_place: bool) -> None:
    """In place, the text has the file's length, so that nobody can read half of it."""
    if in_place:
        with file.open("r+") as output:
            output.write(text)
    else:
        new = file.with_suffix(".new")
        new.write_text(text)
        new.replace(file)
