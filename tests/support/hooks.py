"""`emacs-mcp hook`, as a host runs it."""

import json
import subprocess
from pathlib import Path
from typing import Any

from .bridge import BRIDGE
from .common import DEADLINE, environment
from .emacs import Emacs

EVENTS = {"before": "PreToolUse", "after": "PostToolUse", "prompt": "UserPromptSubmit"}


def hook_input(event: str, directory: Path, tool: str = "", **arguments: Any) -> str:
    """What Claude Code gives a hook. EVENT is one of EVENTS, or a host's own name for one."""
    fields = {"tool_name": tool, "tool_input": arguments} if tool else {"prompt": "go"}
    return json.dumps({"hook_event_name": EVENTS.get(event, event), "cwd": str(directory)} | fields)


def run_hook(
    emacs: Emacs, event: str, tool: str = "", host: str = "claude", /, **arguments: Any
) -> Any:
    """What a patient hook prints, or None."""
    output = subprocess.check_output(
        [BRIDGE, f"--timeout={DEADLINE}", "hook", host],
        input=hook_input(event, emacs.project, tool, **arguments),
        env=environment(emacs.home),
        cwd="/",
        text=True,
        timeout=DEADLINE,
    )
    return json.loads(output or "null")
