"""`emacs-mcp setup`, with no host. tests/hosts has what the hosts make of it."""

import json
import os
import shlex

import pytest
from bridging import run

from support.bridge import BRIDGE

# A file of ours that each host gets, and the variable that moves the directory which it is in.
PLACES = {
    "claude": (".claude", "skills/emacs-mcp/hooks/hooks.json", "CLAUDE_CONFIG_DIR"),
    "codex": (".codex", "hooks.json", "CODEX_HOME"),
    "gemini": ("", ".gemini/extensions/emacs-mcp/gemini-extension.json", "GEMINI_CLI_HOME"),
    "opencode": (".config", "opencode/plugins/emacs-mcp.js", "XDG_CONFIG_HOME"),
    "pi": (".pi/agent", "extensions/emacs-mcp.ts", "PI_CODING_AGENT_DIR"),
}
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify 'é'"}]}


@pytest.fixture
def setup(home, tmp_path):
    """Runs the command where `claude` and `codex` only record their arguments."""
    for name in ("claude", "codex"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >>{tmp_path}/ran\n')
        (tmp_path / name).chmod(0o755)

    def setup(*arguments, status=0, **options):
        done = run(home, *arguments, **({"PATH": str(tmp_path)} | options))
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return setup


def files(home):
    return {file: file.read_bytes() for file in home.rglob("*") if file.is_file()}


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return file


@pytest.mark.parametrize("host", PLACES)
def test_a_dry_run_a_repeat_and_a_removal(home, tmp_path, setup, host):
    file = home.joinpath(*PLACES[host][:2])
    assert f"Would write {file}" in setup("setup", host, "--dry-run")
    assert not list(home.iterdir()) and not (tmp_path / "ran").exists()
    assert f"Wrote {file}" in setup("setup", host)
    written = files(home)
    assert "Wrote" not in setup("setup", host)
    assert f"Would delete {file}" in setup("setup", host, "--remove", "--dry-run")
    assert files(home) == written and str(BRIDGE) in file.read_text()
    setup("setup", host, "--remove")
    assert not files(home) and not list(home.rglob("emacs-mcp*"))
    assert "nothing to remove" in setup("setup", host, "--remove")


@pytest.mark.parametrize("host", PLACES)
def test_the_hosts_own_variable_says_where(home, setup, host):
    _, name, variable = PLACES[host]
    setup("setup", host, **{variable: str(home / "moved")})
    assert (home / "moved" / name).exists() and os.listdir(home) == ["moved"]


def test_the_users_hooks_keep_their_places(home, setup):
    theirs = {"z": 1, "hooks": {"Stop": [], "PreToolUse": [THEIRS]}, "a": [0.1]}
    target = put(home / "dotfiles/hooks.json", theirs)
    target.chmod(0o600)
    (home / ".codex").mkdir()
    (home / ".codex/hooks.json").symlink_to(target)
    setup("old", "setup", "codex")
    later = json.loads(target.read_text())
    later["hooks"]["PreToolUse"].append(THEIRS)
    put(target, later)
    setup("new", "setup", "codex")
    first, ours, last = json.loads(target.read_text())["hooks"]["PreToolUse"]
    assert first == last == THEIRS
    assert shlex.split(ours["hooks"][0]["command"]) == [str(BRIDGE), "new", "hook", "codex"]
    setup("setup", "codex", "--remove")
    theirs["hooks"]["PreToolUse"].append(THEIRS)
    assert json.dumps(json.loads(target.read_text())) == json.dumps(theirs)
    assert (home / ".codex/hooks.json").is_symlink() and target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("host", "name", "content"),
    [
        ("codex", ".codex/hooks.json", '{"hooks": {} // mine\n}'),
        ("codex", ".codex/hooks.json", "[]"),
        ("codex", ".codex/hooks.json", '{"hooks": []}'),
        ("codex", ".codex/hooks.json", '{"hooks": {"PostToolUse": {}}}'),
        ("codex", ".codex/hooks.json/inside", ""),
        ("claude", ".claude.json", '{"mcpServers": '),
        ("claude", ".claude/skills/emacs-mcp/.claude-plugin/plugin.json", "{}"),
        ("pi", ".pi/agent/extensions/emacs-mcp.ts", "// mine"),
    ],
)
def test_what_is_unreadable_or_the_users_changes_nothing(
    home, tmp_path, setup, host, name, content
):
    put(home / name, content)
    before = files(home)
    said = setup("setup", host, status=1)
    assert name.removesuffix("/inside") in said and "Nothing was changed" in said
    run(home, "setup", host, "--remove", PATH=str(tmp_path))
    assert files(home) == before and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("entry", "ran"),
    [
        ({"command": str(BRIDGE), "args": ["work"], "env": {"A": "1"}}, []),
        ({"type": "stdio", "command": "/old/emacs-mcp", "env": {}}, ["remove", "add"]),
        ({"command": "/old/emacs-mcp", "env": {"A": "1"}}, []),
        ({"command": "socat", "args": ["-"]}, []),
        (None, ["add"]),
    ],
)
def test_only_a_plain_entry_of_ours_is_replaced(home, tmp_path, setup, entry, ran):
    put(home / ".claude.json", {"mcpServers": {"emacs": entry}})
    log = put(tmp_path / "ran", "")
    setup("work", "setup", "claude")
    assert [line.split()[2] for line in log.read_text().splitlines()] == ran


def test_the_choice_of_tools_is_passed_on(home, setup):
    setup("work", "setup", "gemini", "--tools", "buffers,code")
    manifest = json.loads((home / PLACES["gemini"][1]).read_text())
    assert manifest["mcpServers"]["emacs"]["args"] == ["work", "--tools=buffers,code"]


def test_a_host_that_is_missing_or_fails(home, tmp_path, setup):
    assert "claude is not on the PATH" in setup("setup", "claude", status=1, PATH=str(home))
    put(tmp_path / "claude", "#!/bin/sh\necho No room >&2; exit 1")
    assert "failed: No room" in setup("setup", "claude", status=1)
    assert not files(home)


def test_odd_and_relative_paths_stay_what_they_are(home, setup):
    link = home / 'it\'s "é" $x/bridge'
    link.parent.mkdir()
    link.symlink_to(BRIDGE)
    setup("a b/s.sock", "--timeout", "0.5", "setup", "codex", program=link, EMACS_MCP_TIMEOUT="9")
    [group] = json.loads((home / ".codex/hooks.json").read_text())["hooks"]["UserPromptSubmit"]
    words = [str(link), f"{home}/a b/s.sock", "--timeout=0.5", "hook", "codex"]
    assert shlex.split(group["hooks"][0]["command"]) == words
    setup("setup", "codex", "--remove", program=link)
    assert not (home / ".codex/hooks.json").exists()


@pytest.mark.parametrize("words", ["setup", "setup vim", "setup pi pi", "hook"])
def test_bad_usage_names_the_hosts(setup, words):
    assert "claude, codex, gemini, opencode, pi" in setup(*words.split(), status=2)


def test_its_switches_go_with_nothing_else(setup):
    assert "go with setup" in setup("tools", "--dry-run", status=2)
