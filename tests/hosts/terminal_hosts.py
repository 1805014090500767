"""The real agent hosts as a person runs them: in a terminal, one prompt after another."""

import contextlib
import json
import os
import re
import signal
import subprocess

from agent_hosts import PATIENCE, ClaudeCode, GeminiCli, Opencode
from scripted_model import SERIALS

from support import wait_until

CLIENTS = "(vconcat (mapcar (lambda (it) (plist-get it :name)) (mcp-server-native-clients)))"


class InTerminal:
    """Runs a `Host` under tmux, with `options` on its command line."""

    size = (80, 24)

    def options(self, _prompt):
        return []

    def configure(self, setup):
        super().configure(setup)
        self.tmux = ["tmux", "-u", "-S", f"{self._scratch.name}/tmux"]
        self.host, self.program = self.program, self.tmux[0]

    def arguments(self, prompt):
        width, height = map(str, self.size)
        # tmux would give a command of one word to a shell.
        host = ["env", self.host, *self.options(prompt)]
        session = ["new-session", "-d", "-x", width, "-y", height, *host]
        return [*self.tmux[1:], *session, ";", "wait-for", "the-end"]

    def close(self):
        # The host may have ended, and tmux with it.
        with contextlib.suppress(subprocess.CalledProcessError, ProcessLookupError):
            os.killpg(int(self.terminal("display-message", "-p", "#{pane_pid}")), signal.SIGKILL)
            self.terminal("kill-server")
        super().close()

    def terminal(self, *command):
        return subprocess.check_output(
            [*self.tmux, *command], env=self.env, text=True, stderr=subprocess.DEVNULL
        )

    def output(self):
        """The screen, while there is one."""
        try:
            return self.terminal("capture-pane", "-p")
        except subprocess.CalledProcessError:
            return super().output()

    def await_screen(self, text):
        return self.await_sight(lambda screen: text in screen, repr(text))

    def await_sight(self, wanted, what):
        """Wait for a screen that is WANTED, and return it."""

        def seen():
            screen = self.output()
            return wanted(screen) and screen

        try:
            return wait_until(seen, PATIENCE, f"{self.name} to show {what}")
        except TimeoutError as error:
            error.add_note(self.output())
            raise

    def ask(self):
        """Add some words to the prompt, and send it. Return all that the model then learns."""
        words = f"prompt {next(SERIALS)}."
        self.terminal("send-keys", "-l", words)
        self.await_screen(words)

        self.enter_until(self.model.requests.qsize)
        return self.learnt_by(self.await_request)

    def enter_until(self, taken):
        """Press Enter until it is TAKEN. Close behind other keys, it passes for part of a paste."""

        def press(_screen):
            self.terminal("send-keys", "Enter")
            with contextlib.suppress(TimeoutError):
                return wait_until(taken, 2)

        self.await_sight(press, "that it has taken the prompt")

    def finish(self):
        """Have the model end its turn."""
        words = f"Reply {next(SERIALS)}."
        self.model.turns.put(words)
        self.await_screen(words)

    def chat(self):
        """Like `ask`, for a turn in which the model calls no tool."""
        learnt = self.ask()
        self.finish()
        return learnt


class ClaudeInTerminal(InTerminal, ClaudeCode):
    def options(self, prompt):
        return [prompt, "--allowedTools", "mcp__emacs"]


class WithEditor(InTerminal):
    """A host that has no MCP configuration, and finds Emacs as docs/ide.md says.

    Its screen has `idle` once it takes keys, and matches `place` while it holds the user's file.
    It has `question` while an edit waits for approval.
    """

    size = (120, 50)

    def __init__(self, emacs):
        self.emacs = emacs
        super().__init__(emacs, prompt=None)

    def configure(self, _setup):
        super().configure(None)
        self.env["TMPDIR"] = self.emacs.value('(getenv "TMPDIR")')

    def begin(self, _prompt):
        self.await_screen(self.idle)
        self.await_connection()

    def await_connection(self):
        self.await_sight(lambda _: self.client in self.emacs.value(CLIENTS), "a connection")

    def reconnect(self):
        """Do what the user must after a restart."""
        self.await_connection()

    def await_place(self, held=True):
        what = "the user's file" if held else "no file"
        self.await_sight(lambda screen: bool(re.search(self.place, screen)) == held, what)


class ClaudeWithEditor(WithEditor, ClaudeCode):
    client, idle, place = "claude-code", "manual mode on", r"\[⧉ "
    question = "Do you want to"

    def options(self, _prompt):
        return ["--ide", "--permission-mode", "default"]


class GeminiWithEditor(WithEditor, GeminiCli):
    client, idle, place = "gemini-cli-mcp-client", "Type your message", r"\d open file"
    question = "Apply this change?"

    def configure(self, setup):
        super().configure(setup)
        self.env["REMOTE_CONTAINERS"] = "1"
        settings = json.loads((self.home / ".gemini/settings.json").read_text())
        self.write(".gemini/settings.json", settings | {"ide": {"enabled": True}})

    def reconnect(self):
        self.terminal("send-keys", "-l", "/ide enable")
        # Enter takes the suggestion that is showing, and those lag behind the keys.
        self.await_screen("Enable IDE integration")
        self.enter_until(lambda: "Connected to Emacs" in self.output())
        super().reconnect()


class OpencodeWithEditor(WithEditor, Opencode):
    client, idle, place = "opencode", "Ask anything", r"\.txt.*ctrl\+p commands"
