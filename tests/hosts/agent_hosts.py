"""The real agent hosts, each set up as `mcp-server-setup-client` says and led one call at a time.

    with Emacs(init) as emacs, HOSTS["codex"](emacs) as host:
        print(host.call("read-buffer", file="app.py"))

Run such a script with
`PYTHONPATH=tests:tests/hosts tests/hosts/offline.sh .tools/venv/bin/python SCRIPT`.
"""

import collections
import contextlib
import json
import os
import platform
import queue
import re
import shlex
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from scripted_model import (
    AnthropicMessages,
    GeminiContent,
    Model,
    OpenAiChat,
    OpenAiResponses,
    ToolCall,
)

from support import DEADLINE, environment, lisp_string, wait_until
from support.bridge import BRIDGE

PACKAGES = Path(__file__).resolve().parent / "node_modules"
PLATFORM = "linux-" + {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
KEY = "made-up-key-for-a-scripted-model"
# Some hosts take a minute to start on a loaded machine.
PATIENCE = 2 * DEADLINE


def strings_in(value):
    """Every string in the JSON VALUE."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


class Host:
    """A host at work on PROMPT in the project of EMACS, whose server need not run.

    `request` is the latest that the model has got. SERVER has more settings for our server's
    entry, where the host keeps that as JSON. With HOOKS, `emacs-mcp setup` connects the host, in
    place of the configuration that Emacs prints.
    """

    name: str
    command: str
    program: Path
    api: type
    stdin = subprocess.DEVNULL
    request = None

    def __init__(self, emacs, prompt="go", directory=None, server=None, hooks=False):
        interfaces = [name for _, name in socket.if_nameindex()]
        assert interfaces == ["lo"], "A host runs only under tests/hosts/offline.sh"
        self.home, self.directory = emacs.home, directory or emacs.project
        self.server = server or {}
        self.model = Model(self.api)
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._output = Path(self._scratch.name, "output")
        self.env = environment(self.home) | {"TMPDIR": self._scratch.name}
        if hooks:
            self.configure(None)
            # A loaded machine must not pass for a busy Emacs.
            self.set_up(self.home, emacs.socket, f"--timeout={DEADLINE}")
        else:
            text = f"(require 'mcp-server-setup) (mcp-server-setup--text {lisp_string(self.name)})"
            self.configure(emacs.value(text))
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [self.program, *self.arguments(prompt)],
                cwd=self.directory,
                env=self.env,
                stdin=self.stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            self.begin(prompt)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def begin(self, _prompt):
        self.await_request()

    def output(self):
        return self._output.read_text(errors="replace")

    @classmethod
    def set_up(cls, home, *arguments):
        """Run `emacs-mcp setup` where it finds the project's copy of the host, and no other."""
        assert cls.program.exists()
        env = environment(home) | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        env["PATH"] = f"{cls.program.parent}:{env['PATH']}"
        command = [BRIDGE, *arguments, "setup", cls.command]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read(self, file):
        """Have the model read FILE with the host's own tool. Return all that it then learns."""
        return self.learn(self.read_call(str(file)))

    def edit(self, file, old, new):
        return self.learn(self.edit_call(str(file), old, new))

    def create(self, file, text):
        return self.learn(self.create_call(str(file), text))

    def learn(self, call):
        """Like `use`, with the notes that a host puts beside the result."""
        return self.learnt_by(lambda: self.use(call))

    def learnt_by(self, step):
        """All the text that is new in the request to which the function STEP leads."""
        known = collections.Counter(strings_in(self.request))
        step()
        return "\n".join(collections.Counter(strings_in(self.request)) - known)

    def call(self, tool, /, **arguments):
        """Have the model call our TOOL, and return all the text that the model then gets."""
        return self.use(self.tool_call(tool, arguments))

    def use(self, call):
        """Like `call`, for a `ToolCall` of any tool that the host has."""
        self.model.turns.put(call)
        self.await_request()
        return self.api.last_result(self.request)

    def tools(self):
        """The names of our tools that the model can learn of."""
        return self._our_tools(json.dumps(self.request))

    def close(self):
        self.model.turns.put("Done")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.model.shutdown()
        self.model.server_close()
        self._scratch.cleanup()

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def run(self, command):
        """Run a shell COMMAND of the host's, with the project's copy of the host."""
        words = [self.program, *shlex.split(command)[1:]]
        done = subprocess.run(
            words,
            cwd=self.directory,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stderr

    def _our_tools(self, text):
        names = re.findall(rf"{self.prefix}([-\w]+)", text)
        return {name.replace("_", "-") for name in names}

    def await_request(self):
        def arrived():
            with contextlib.suppress(queue.Empty):
                return self.model.requests.get(timeout=0.2)
            assert self.process.poll() is None, f"{self.name} has ended"
            return None

        try:
            self.request = wait_until(arrived, PATIENCE, f"{self.name} to ask the model")
        except (AssertionError, TimeoutError) as error:
            error.add_note(self.output()[-4000:])
            raise


class DirectHost(Host):
    """Its model calls each tool by name."""

    def tool_call(self, tool, arguments):
        return ToolCall(self.prefix + tool, arguments)


class ScriptingHost(Host):
    """Its model calls tools from JavaScript, and prints the whole result as JSON."""

    prefix = "mcp__emacs__"

    def tool_call(self, tool, arguments):
        function = self.prefix + tool.replace("-", "_")
        return self.script(f"text(await tools.{function}({json.dumps(arguments)}))")

    def call(self, tool, /, **arguments):
        printed = super().call(tool, **arguments)
        try:
            result, _ = json.JSONDecoder().raw_decode(printed, printed.index("{"))
        except ValueError:
            return printed
        return "\n".join(item.get("text", "") for item in result["content"])

    def tools(self):
        return self._our_tools(self.use(self.script(self.listing)))


class ClaudeCode(DirectHost):
    name, api, prefix = "Claude Code", AnthropicMessages, "mcp__emacs__"
    command = "claude"
    program = PACKAGES / f"@anthropic-ai/claude-code-{PLATFORM}/claude"

    def configure(self, setup):
        self.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        settings = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(self.directory): {"hasTrustDialogAccepted": True}},
        }
        self.write(".claude.json", settings)
        if setup:
            self.run(setup)

    def arguments(self, prompt):
        return ["-p", prompt, "--allowedTools", "mcp__emacs", "Edit", "Write"]

    def read_call(self, file):
        return ToolCall("Read", {"file_path": file})

    def edit_call(self, file, old, new):
        return ToolCall("Edit", {"file_path": file, "old_string": old, "new_string": new})

    def create_call(self, file, text):
        return ToolCall("Write", {"file_path": file, "content": text})


class Codex(ScriptingHost):
    name, api = "Codex", OpenAiResponses
    command = "codex"
    program = PACKAGES / ".bin/codex"
    listing = "text(ALL_TOOLS.map((tool) => tool.name))"

    def configure(self, setup):
        self.env["SCRIPTED_KEY"] = KEY
        self.has_hooks = not setup
        setup = setup or f"[mcp_servers.emacs]\ncommand = {json.dumps(str(BRIDGE))}"
        settings = f"""
            model_provider = "scripted"
            check_for_update_on_startup = false
            [analytics]
            enabled = false
            [features]
            daemon_auto_start = false
            [model_providers.scripted]
            name = "Scripted"
            base_url = "{self.model.url}/v1"
            wire_api = "responses"
            env_key = "SCRIPTED_KEY"
            [projects.{json.dumps(str(self.directory))}]
            trust_level = "trusted"
            {setup}
            default_tools_approval_mode = "approve"
        """
        self.write(".codex/config.toml", settings)

    def arguments(self, prompt):
        # A user trusts the hooks in a dialog, which `exec` does not have.
        trust = ["--dangerously-bypass-hook-trust", "--sandbox", "workspace-write"]
        return ["exec", *(trust if self.has_hooks else []), prompt]

    def edit_call(self, file, old, new):
        return self._patch(f"*** Update File: {self._relative(file)}\n@@\n-{old}\n+{new}")

    def create_call(self, file, text):
        lines = "\n".join(f"+{line}" for line in text.splitlines())
        return self._patch(f"*** Add File: {self._relative(file)}\n{lines}")

    def _relative(self, file):
        return os.path.relpath(file, self.directory)

    def _patch(self, body):
        patch = json.dumps(f"*** Begin Patch\n{body}\n*** End Patch\n")
        return self.script(f"text(await tools.apply_patch({patch}))")

    def script(self, code):
        return ToolCall("exec", code)


class GeminiCli(DirectHost):
    name, api, prefix = "Gemini CLI", GeminiContent, "mcp_emacs_"
    command = "gemini"
    program = PACKAGES / ".bin/gemini"

    def configure(self, setup):
        self.env |= {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_MODEL": "gemini-2.5-pro",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write(".gemini/settings.json", settings)
        self.write(".gemini/trustedFolders.json", {str(self.directory): "TRUST_FOLDER"})
        if setup:
            self.run(setup)

    def arguments(self, prompt):
        return ["-p", prompt, "--yolo"]

    def read_call(self, file):
        return ToolCall("read_file", {"file_path": file})

    def edit_call(self, file, old, new):
        edit = {"old_string": old, "new_string": new, "instruction": "Change it"}
        return ToolCall("replace", {"file_path": file} | edit)

    def create_call(self, file, text):
        return ToolCall("write_file", {"file_path": file, "content": text})


class Opencode(DirectHost):
    name, api, prefix = "opencode", AnthropicMessages, "emacs_"
    command = "opencode"
    program = PACKAGES / f"opencode-{PLATFORM}/bin/opencode"

    def configure(self, setup):
        for feature in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
            self.env[f"OPENCODE_DISABLE_{feature}"] = "1"
        # With any plug-in it fetches its own package for them, and would retry for a minute.
        self.env["npm_config_offline"] = "true"
        settings = json.loads(setup or "{}")
        if setup:
            settings["mcp"]["emacs"] |= self.server
        provider = {"options": {"baseURL": f"{self.model.url}/v1", "apiKey": KEY}}
        settings |= {"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": provider}}
        self.write(".config/opencode/opencode.json", settings)

    def arguments(self, prompt):
        if prompt.startswith("/"):
            return ["run", "--command", *prompt[1:].split()]
        return ["run", prompt]

    def read_call(self, file):
        return ToolCall("read", {"filePath": file})

    def edit_call(self, file, old, new):
        return ToolCall("edit", {"filePath": file, "oldString": old, "newString": new})

    def create_call(self, file, text):
        return ToolCall("write", {"filePath": file, "content": text})


class Pi(ScriptingHost):
    name, api = "Pi", OpenAiChat
    command = "pi"
    program = PACKAGES / ".bin/pi"
    listing = "text(Object.keys(tools))"

    def configure(self, setup):
        self.env |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        if setup:
            servers = json.loads(setup)
            servers["mcpServers"]["emacs"] |= self.server
            self.write(".pi/agent/mcp.json", servers)
        provider = {"baseUrl": f"{self.model.url}/v1", "api": "openai-completions", "apiKey": KEY}
        provider["models"] = [{"id": "scripted"}]
        self.write(".pi/agent/models.json", {"providers": {"scripted": provider}})
        defaults = {"defaultProvider": "scripted", "defaultModel": "scripted"}
        self.write(".pi/agent/settings.json", defaults)

    def arguments(self, prompt):
        return ["-p", prompt]

    def read_call(self, file):
        return ToolCall("read", {"path": os.path.relpath(file, self.directory)})

    def edit_call(self, file, old, new):
        return ToolCall("edit", {"path": file, "edits": [{"oldText": old, "newText": new}]})

    def create_call(self, file, text):
        return ToolCall("write", {"path": file, "content": text})

    def script(self, code):
        return ToolCall("codemode", {"code": code})

    def tools(self):
        # This waits for the server, whose tools only a later script sees.
        self.use(self.script("await api('emacs')"))
        return super().tools()


HOSTS = {host.command: host for host in (ClaudeCode, Codex, GeminiCli, Opencode, Pi)}


def each_host(*names):
    """A host's tests stay on one worker, where they share its session."""
    return [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names or HOSTS]
