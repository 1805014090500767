"""Endurance: unruly clients make mixed calls while the server restarts and a user types.

An agent meanwhile writes on disk under the user's draft, and uses the tools that keep a state.

It fails if a reply is lost, wrong or repeated, if typed text is damaged, or if memory, threads or
descriptors grow.
"""

import argparse
import asyncio
import logging
import string
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import soak_agent
from soak_agent import SoakAgent
from soak_client import Ledger, SoakClient, SoakError
from soak_native import check_native, compile_natively, linker_environment
from soak_requests import (
    DEADLINE_SECONDS,
    DRAFT,
    DRAFT_TEXT,
    FILES,
    INIT,
    MAKERS,
    REPL,
    edit,
    written,
)

from support import Emacs, wait_until
from support.usage import MIB, descriptors, status

ROUNDS = 5
CALLS_PER_RESTART = 20_000

# Growth allowed after the first rounds have filled the caches and the capped logs.
WARM_ROUNDS = 2
RESIDENT_SLACK = 24 * MIB
LISP_SLACK = 2 * MIB

LIVE_LISP_BYTES = """
(apply #'+ (mapcar (lambda (kind) (* (nth 1 kind) (nth 2 kind)))
                   (assq-delete-all 'heap (garbage-collect))))
"""


@dataclass(frozen=True)
class Usage:
    resident: int
    lisp: int
    threads: int
    descriptors: int

    @classmethod
    def at_rest(cls, emacs: Emacs) -> "Usage":
        # The activity list keeps the latest results, which may by chance be large ones.
        with emacs.connect() as client:
            for _ in range(emacs.value("mcp-server-activity--max-calls")):
                client.ok("eval-elisp", expression="1")
        in_use = "(and (or (mcp-server-native-clients) mcp-server-follow--watcher) t)"
        wait_until(lambda: not emacs.value(in_use), what="clients to leave")
        lisp = emacs.value(LIVE_LISP_BYTES)
        # A thread that is ending, or the connection of that evaluation, may linger for a moment.
        samples = []
        for _ in range(10):
            samples.append((status(emacs.pid, "Threads"), descriptors(emacs.pid)))
            time.sleep(0.02)
        return cls(status(emacs.pid, "VmRSS"), lisp, *map(min, zip(*samples, strict=True)))

    def is_flat_since(self, before: "Usage") -> bool:
        return (
            self.resident <= before.resident + RESIDENT_SLACK
            and self.lisp <= before.lisp + LISP_SLACK
            and (self.threads, self.descriptors) == (before.threads, before.descriptors)
        )

    def __str__(self) -> str:
        memory = f"{self.resident / MIB:.1f} MiB resident, {self.lisp / MIB:.1f} MiB of Lisp data"
        return f"{memory}, {self.threads} threads, {self.descriptors} descriptors"


class Soak:
    def __init__(self, emacs: Emacs, seed: int, clients: int) -> None:
        self.emacs = emacs
        self.ledger = Ledger(emacs.socket, emacs.project)
        self.agent = SoakAgent(emacs, self.ledger)
        self.clients = [SoakClient(self.ledger, Random(f"{seed}/{n}")) for n in range(clients)]
        self.keyboard = Random(f"{seed}/user")
        self.restarts = Random(f"{seed}/restarts")
        self.typed = ""

    def warm_up(self) -> None:
        """Load what each tool needs, which may take longer than the deadline that is then set."""
        for name, text in (FILES | soak_agent.FILES).items():
            self.emacs.write(name, text)
        self.emacs.eval(f'(find-file "{self.emacs.project / DRAFT}") (goto-char (point-max))')
        with self.emacs.connect() as client:
            for make in MAKERS:
                client.request(make(0).method, make(0).params)
        for chore in self.agent.chores:
            self.agent.do(chore)
        self.ledger.counts.clear()
        self.emacs.eval(f"(setq mcp-server-security-max-execution-time {DEADLINE_SECONDS})")

    async def round(self, target: int) -> None:
        self.ledger.target = target
        calls = [client.run() for client in self.clients]
        lock = asyncio.Lock()
        await asyncio.gather(self._restart(lock), self._type(), self.agent.run(lock), *calls)

    def check_typed_text(self) -> None:
        def draft() -> str:
            text: str = self.emacs.value(DRAFT_TEXT)
            return text.partition(">>\n")[2]

        expected = f"{written(self.agent.last_written)}\n--\n{self.typed}"
        try:
            wait_until(lambda: draft() == expected, 20)
        except TimeoutError:
            raise SoakError(f"Written and typed:\n{expected}\nThe buffer has:\n{draft()}") from None

    def clear_typed_text(self) -> None:
        """The latest edits each keep copies of the draft, so a longer one looks like a leak."""
        self.emacs.eval(f"""(with-current-buffer "{DRAFT}"
                              (goto-char (point-min))
                              (forward-line 3)
                              (delete-region (point) (point-max)))""")
        with self.emacs.connect() as client:
            for mark in range(self.emacs.value("mcp-server-activity--max-calls")):
                client.ok("edit-buffer", **edit(mark).params["arguments"])
        self.emacs.eval(f"""(with-current-buffer "{DRAFT}" (save-buffer))
                            (with-current-buffer "{REPL}" (comint-clear-buffer))""")
        self.ledger.counts["characters typed"] += len(self.typed)
        self.typed = ""

    async def _type(self) -> None:
        while self.ledger.sent < self.ledger.target:
            word = "".join(self.keyboard.choices(string.ascii_lowercase + "é日", k=6)) + " "
            await asyncio.to_thread(self.emacs.type, word)
            self.typed += word
            if self.keyboard.random() < 0.1:
                await asyncio.to_thread(self.emacs.keys, "Enter")
                self.typed += "\n"
            await asyncio.sleep(self.keyboard.uniform(0, 0.2))

    async def _restart(self, lock: asyncio.Lock) -> None:
        calls = range(self.ledger.sent, self.ledger.target)
        for moment in sorted(self.restarts.sample(calls, 1 + len(calls) // CALLS_PER_RESTART)):
            while self.ledger.sent < moment:
                await asyncio.sleep(0.02)
            async with lock:
                self.ledger.epoch += 1
                await asyncio.to_thread(self.emacs.eval, "(mcp-server-restart)")
                self.ledger.epoch += 1
            self.ledger.counts["restart"] += 1


def soak(calls: int, seed: int = 1, clients: int = 64, native: bool = False) -> Counter[str]:
    """Run the soak, and return how often each thing happened."""
    early_init, env = (compile_natively(), linker_environment()) if native else ("", {})
    # Module assertions keep every value ever made, which would look like a leak.
    with Emacs(INIT, kind="terminal", assertions=False, early_init=early_init, env=env) as emacs:
        run = Soak(emacs, seed, clients)
        run.warm_up()
        if native:
            check_native(emacs)
        usages = []
        began = time.monotonic()
        for number in range(1, ROUNDS + 1):
            asyncio.run(run.round(max(calls * number // ROUNDS, run.ledger.sent + 1)))
            run.check_typed_text()
            run.clear_typed_text()
            usages.append(Usage.at_rest(emacs))
            elapsed = time.monotonic() - began
            print(f"{run.ledger.sent:>9} calls, {elapsed:5.0f} s: {usages[-1]}", flush=True)
        if not usages[-1].is_flat_since(usages[WARM_ROUNDS - 1]):
            raise SoakError(f"Grew from {usages[WARM_ROUNDS - 1]} to {usages[-1]}")
        if run.ledger.counts["timed out by chance"] > calls / 1000:
            raise SoakError(f"Too many small calls timed out: {run.ledger.counts}")
        return run.ledger.counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seed", type=int, default=1, help="fixes the choices, not the timing")
    parser.add_argument("--native", action="store_true", help="compile our Lisp natively first")
    # It warns of every write to a connection that a restart has cut.
    logging.getLogger("asyncio").setLevel(logging.ERROR)
    for what, count in sorted(soak(**vars(parser.parse_args())).items()):
        print(f"{count:>9} {what}")


if __name__ == "__main__":
    main()
