"""A real Emacs with a throwaway home, and the user's hands on it."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from .client import Client, Message
from .common import DEADLINE, ROOT, emacs_program, environment, lisp_string, wait_until
from .displays import Daemon, Graphical, Terminal

DISPLAYS = {"daemon": Daemon, "terminal": Terminal, "graphical": Graphical}
LIVED_IN = ROOT / "tests/support/lived-in.el"


class LispError(Exception):
    """Lisp that a test evaluated as the user signalled an error."""


class Emacs:
    """A running Emacs, until `close` or the end of a `with` block.

    It puts Debian's elpa-PACKAGES on the load path, evaluates EARLY_INIT, loads our package (if
    LOAD), evaluates INIT and starts the server, as ready as its first client leaves it (if START).
    A HOME that is passed in outlives it.
    """

    running: ClassVar[list["Emacs"]] = []
    # Whether each starts with the configuration in lived-in.el: `pytest --lived-in`.
    lived_in: ClassVar[bool] = False

    def __init__(
        self,
        init: str = "",
        kind: str = "daemon",
        packages: Iterable[str] = (),
        start: bool = True,
        assertions: bool = True,
        home: Path | None = None,
        *,
        load: bool = True,
        early_init: str = "",
        env: Mapping[str, str] | None = None,
        load_path: Iterable[Path] = (ROOT / "lisp",),
    ) -> None:
        # The path of a socket holds about 100 bytes, too few for the usual $TMPDIR of macOS.
        self._scratch = Path(tempfile.mkdtemp(prefix="mcp", dir="/tmp")).resolve()
        self.kind = kind
        self.home = home or self._scratch / "h"
        self.project = self.home / "project"
        self.env = environment(self.home) | dict(env or {})
        self.program = emacs_program(graphical=kind == "graphical")
        self.pid = 0
        self._socket: Path | None = None
        self._clients: list[Client] = []
        self._evaluations = itertools.count()
        self._display = DISPLAYS[kind](self._scratch, self.env)
        self._make_project()
        steps = [
            *(f"(add-to-list 'load-path {lisp_string(path)})" for path in load_path),
            *(f"(harness-add-package '{name})" for name in packages),
            f"(load {lisp_string(LIVED_IN)} nil t)" if self.lived_in else "",
            early_init,
            "(require 'mcp-server)" if load else "",
            init,
            "(mcp-server-start-unix) (mcp-server-get-ready)" if start else "",
        ]
        self._launch("\n".join(steps), assertions, start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if error:
            error.add_note(self.report())
        self.close()

    @property
    def socket(self) -> Path:
        """Where the server listens, or where it last did."""
        with contextlib.suppress(LispError, subprocess.SubprocessError):
            self._socket = self._socket_path() or self._socket
        assert self._socket, "The server has not started"
        return self._socket

    def connect(
        self,
        protocol: str = "2025-11-25",
        capabilities: Message | None = None,
        directory: Path | None = Path(),
        initialize: bool = True,
        name: str = "test-client",
    ) -> Client:
        """A new client that works in DIRECTORY, relative to the project; None names none."""
        # Emacs may be busy on purpose, so it is asked only when the known socket is gone.
        path = self._socket if self._socket and self._socket.exists() else self.socket
        directory = directory and self.project / directory
        self._clients.append(Client(path, protocol, capabilities, directory, initialize, name))
        return self._clients[-1]

    def write(self, name: str, content: str | bytes) -> Path:
        """Put CONTENT, byte for byte, in the file NAME of the project."""
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def eval(self, lisp: str, timeout: float = DEADLINE) -> str:
        """Evaluate forms as the user, in the selected window's buffer; print the last value."""
        return self._evaluate(lisp, "prin1-to-string", timeout)

    def value(self, lisp: str, timeout: float = DEADLINE) -> Any:
        """Like `eval`, but through `json-encode`: nil is None, and :false is False."""
        return json.loads(self._evaluate(lisp, "harness-json", timeout))

    def keys(self, *keys: str) -> None:
        """Press KEYS, named as tmux names them: "C-x", "M-f", "Enter", "y"."""
        self._display.keys(*keys)

    def type(self, text: str) -> None:
        self._display.type(text)

    def insert(self, text: str) -> None:
        """Type TEXT into the selected buffer. From evil's normal state, that takes i and ESC."""
        if self.evil_state() != "normal":
            self.type(text)
            return
        self.type("i" + text)
        wait_until(lambda: self.evil_state() == "insert", what="evil's insert state")
        self.keys("Escape")
        wait_until(lambda: self.evil_state() == "normal", what="evil's normal state")

    def evil_state(self) -> str | None:
        """The state of evil in the selected buffer, such as "normal"; None without evil."""
        state: str | None = self.value("(bound-and-true-p evil-state)")
        return state

    def formatted(self, text: str) -> str:
        """TEXT as a save leaves it once its lines have been edited, under this configuration."""
        return re.sub(r"(?m)[ \t]+(?=\r?$)", "", text) if self.lived_in else text

    def screen(self) -> str:
        return self._display.screen()

    def screenshot(self, path: Path) -> None:
        self.eval("(redisplay t)")
        self._display.screenshot(path)

    def alive(self) -> bool:
        return self._display.alive()

    def kill(self, how: signal.Signals = signal.SIGKILL) -> None:
        """End Emacs with a signal, and keep its home until `close`."""
        if self.pid and self.alive():
            os.kill(self.pid, how)
            wait_until(lambda: not self.alive(), 10, "Emacs to exit")

    def close(self) -> None:
        if self not in Emacs.running:
            return
        Emacs.running.remove(self)
        for client in self._clients:
            client.close()
        try:
            self.kill(signal.SIGTERM)
        except TimeoutError:
            self.kill()
        self._display.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def report(self) -> str:
        """What helps to understand a failure: traffic, messages, output and the screen."""
        parts = {f"client {n}": client.transcript() for n, client in enumerate(self._clients[-3:])}
        with contextlib.suppress(LispError, subprocess.SubprocessError):
            parts["*Messages*"] = self.value("(harness-messages)", timeout=5)
        with contextlib.suppress(FileNotFoundError):
            parts["output"] = (self._scratch / "output").read_text(errors="replace")[-2000:]
        if self.kind == "terminal":
            with contextlib.suppress(subprocess.SubprocessError):
                parts["screen"] = self.screen()
        return "\n".join(f"--- {title}\n{text}" for title, text in parts.items() if text)

    def _make_project(self) -> None:
        if not self.project.exists():
            self.project.mkdir(parents=True)
            command = ["git", "init", "--quiet", "--initial-branch=main", "--template="]
            subprocess.run(command, cwd=self.project, env=self.env, check=True)

    def _launch(self, init: str, assertions: bool, start: bool) -> None:
        (self._scratch / "init").write_text(init)
        command = [self.program, "-Q", *(["--module-assertions"] if assertions else [])]
        command += ["-l", str(ROOT / "tests/support/harness.el")]
        command += ["--eval", f"(harness-boot {lisp_string(self._scratch)})"]
        self._display.launch(command, self.project)
        Emacs.running.append(self)
        try:
            self._await_boot()
            if start:
                self._socket = wait_until(self._socket_path, what="the server to start")
        except BaseException as error:
            self.__exit__(None, error, None)
            raise

    def _await_boot(self) -> None:
        ready = self._scratch / "ready"
        wait_until(lambda: ready.exists() or not self.alive(), 2 * DEADLINE, "Emacs to start")
        assert ready.exists(), "Emacs exited while starting"
        self.pid = self.value("(emacs-pid)")
        if failure := ready.read_text():
            raise LispError(failure)
        if self.kind == "graphical":
            self._display.focus(self.value("(frame-parameter nil 'outer-window-id)"))

    def _socket_path(self) -> Path | None:
        path = self.value(
            "(and (bound-and-true-p mcp-server-running) (mcp-server-get-socket-path))"
        )
        return Path(path) if path else None

    def _evaluate(self, lisp: str, printer: str, timeout: float) -> str:
        # Files carry both ways, since emacsclient mangles long and non-ASCII output.
        file = self._scratch / f"eval-{next(self._evaluations)}"
        file.write_bytes(lisp.encode())
        beside = shutil.which("emacsclient", path=Path(self.program).parent)
        command = [beside or "emacsclient", "--socket-name", str(self._scratch / "server")]
        command += ["--eval", f"(harness-evaluate {lisp_string(file)} #'{printer})"]
        done = subprocess.run(command, env=self.env, capture_output=True, timeout=timeout)
        answer = file.read_bytes().decode(errors="replace")
        file.unlink()
        if done.stdout.strip() == b"t":
            return answer
        raise LispError(answer if done.stdout.strip() == b"nil" else f"No answer: {done.stderr!r}")
