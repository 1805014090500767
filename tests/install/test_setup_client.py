"""Each host's configuration, read as that host reads it, starts a bridge that reaches Emacs."""

import json
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from support import LispError, wait_until

INIT = """(setq mcp-server-socket-directory "~/it's \\"é\\" $x/")"""


def claude_code(text):
    words = shlex.split(text)
    assert shlex.join(words[:9]) == "claude mcp add --transport stdio --scope user emacs --"
    return words[9:]


def gemini_cli(text):
    words = shlex.split(text)
    assert shlex.join(words[:6]) == "gemini mcp add --scope user emacs"
    return words[6:]


def stdio(parse, key, **others):
    def command(text):
        server = parse(text)[key]["emacs"]
        program, arguments = server.pop("command"), server.pop("args")
        assert server == others
        return [program, *arguments]

    return command


def opencode(servers):
    assert servers["emacs"].keys() == {"type", "command"} and servers["emacs"]["type"] == "local"
    return servers["emacs"]["command"]


HOSTS = {
    "Claude Code": claude_code,
    "Claude Desktop": stdio(json.loads, "mcpServers"),
    "Codex": stdio(tomllib.loads, "mcp_servers"),
    "Cursor": stdio(json.loads, "mcpServers", type="stdio"),
    "Gemini CLI": gemini_cli,
    "VS Code": stdio(json.loads, "servers", type="stdio"),
    "opencode": lambda text: opencode(json.loads(text)["mcp"]),
    "opencode 2": lambda text: opencode(json.loads(text)["mcp"]["servers"]),
    "Pi": stdio(json.loads, "mcpServers"),
}


def copied(emacs, host):
    return emacs.value(f'(mcp-server-setup-client "{host}") (car kill-ring)')


def assert_reaches(emacs, command):
    assert all(Path(word).is_absolute() for word in command)
    call = ["call", "eval-elisp", '{"expression": "(emacs-pid)"}']
    output = subprocess.check_output([*command, *call], env={"HOME": str(emacs.home)}, cwd="/")
    assert int(output) == emacs.pid


@pytest.mark.parametrize("host", HOSTS)
def test_the_configuration_is_shown_copied_and_works(shared_emacs, host):
    text = copied(shared_emacs, host)
    assert text in shared_emacs.value('(with-current-buffer "*MCP client setup*" (buffer-string))')
    command = HOSTS[host](text)
    assert command[1:] == [str(shared_emacs.socket)]
    assert_reaches(shared_emacs, command)


def test_mcp_el_keeps_the_users_other_servers(shared_emacs):
    servers = shared_emacs.value(f"""
        (defvar mcp-hub-servers '(("other" :command "x" :args nil)))
        (provide 'mcp-hub)
        {copied(shared_emacs, "mcp.el with gptel")}
        (vconcat (mapcar (lambda (server) (vconcat (list (car server))
                                                   (list (plist-get (cdr server) :command))
                                                   (plist-get (cdr server) :args)))
                         mcp-hub-servers))""")
    assert [server[0] for server in servers] == ["emacs", "other"]
    assert_reaches(shared_emacs, servers[0][1:])


def test_agent_shell_gets_a_server_as_its_protocol_describes_one(shared_emacs):
    ours, other = shared_emacs.value(f"""
        {copied(shared_emacs, "agent-shell")}
        (defvar agent-shell-mcp-servers '(((name . "other"))))
        (provide 'agent-shell)
        (vconcat agent-shell-mcp-servers)""")
    assert (ours["name"], ours["env"], other) == ("emacs", [], {"name": "other"})
    assert_reaches(shared_emacs, [ours["command"], *ours["args"]])


def test_an_unknown_host(shared_emacs):
    with pytest.raises(LispError, match="choose among Claude Code, "):
        copied(shared_emacs, "Nano")


def test_a_socket_that_changes_with_each_session_is_left_to_discovery(start_emacs):
    emacs = start_emacs("(setq mcp-server-socket-name 'session)")
    command = claude_code(copied(emacs, "Claude Code"))
    assert len(command) == 1
    assert_reaches(emacs, command)


def test_before_the_server_starts(start_emacs):
    emacs = start_emacs('(setq mcp-server-socket-name "work")', start=False)
    command = claude_code(copied(emacs, "Claude Code"))
    assert shutil.which(command[0]) and command[1].endswith("/emacs-mcp-server-work.sock")
    shown = emacs.value('(with-current-buffer "*MCP client setup*" (buffer-string))')
    assert "M-x mcp-server-start-unix" in shown


def test_the_command_offers_to_set_a_host_up(start_emacs):
    emacs = start_emacs(kind="terminal")
    extension = emacs.home / ".pi/agent/extensions/emacs-mcp.ts"
    for answer, said in [("n", "is copied"), ("y", "pi is set up")]:
        assert not extension.exists()
        emacs.eval("(run-at-time 0 nil #'call-interactively #'mcp-server-setup-client) nil")
        wait_until(lambda: "MCP client (default" in emacs.screen())
        emacs.keys("P", "i", "Enter")
        wait_until(lambda: "Set up Pi now" in emacs.screen())
        emacs.keys(answer)
        wait_until(lambda said=said: said in emacs.screen())
    assert json.dumps(str(emacs.socket), ensure_ascii=False) in extension.read_text()


def test_a_host_without_hooks_is_not_set_up(shared_emacs):
    with pytest.raises(LispError, match="Cursor has no hooks"):
        shared_emacs.eval('(mcp-server-setup-client "Cursor" t)')
