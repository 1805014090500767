"""How hosts find `mcp-server-ide-mode`, who is let in, and what is left afterwards."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from support import ide, wait_until
from support.gateway import Endpoint, initialize
from support.ide import TOKEN_HEADER, Claude, Gemini, WebSocket, lock, lock_files

INIT = ide.INIT
HOOKS = """(let (found)
  (mapatoms (lambda (symbol)
              (when (and (string-match-p "-\\\\(hook\\\\|functions\\\\)\\\\'" (symbol-name symbol))
                         (default-boundp symbol)
                         (string-match-p "mcp-server-ide-\\\\|resources--watch"
                                         (format "%S" (default-value symbol))))
                (push (symbol-name symbol) found))))
  found)"""


@pytest.fixture
def editor(shared_emacs):
    shared_emacs.eval("(mcp-server-ide-mode)")
    lock(shared_emacs)
    yield shared_emacs
    shared_emacs.eval("(mcp-server-ide-mode -1)")


def warnings(emacs):
    return emacs.value("""(with-current-buffer (get-buffer-create "*Warnings*") (buffer-string))""")


def test_the_locks_are_private_and_follow_the_open_folders(editor):
    loose = editor.home / "lösé: notes"
    files = [editor.write("src/a.py", ""), editor.write(loose / "b", ""), editor.write("../c", "")]
    editor.eval("(mapc #'find-file-noselect '({}))".format(" ".join(f'"{it}"' for it in files)))
    wait_until(lambda: lock(editor)["workspaceFolders"] == [str(loose), str(editor.project)])
    claude, gemini = lock_files(editor)
    wait_until(lambda: json.loads(gemini.read_text())["workspacePath"] == str(editor.project))
    assert claude.name == f"{lock(editor)['port']}.lock"
    assert [it.stat().st_mode & 0o777 for it in (claude, gemini, gemini.parent)] == [
        0o600,
        0o600,
        0o700,
    ]
    editor.eval("(mapc #'kill-buffer (seq-filter #'buffer-file-name (buffer-list)))")
    wait_until(lambda: lock(editor)["workspaceFolders"] == [])


def test_an_agent_cannot_read_the_token(editor):
    editor.eval("(setq mcp-server-security-prompt-for-permissions nil)")
    with editor.connect() as client:
        for file in [*lock_files(editor), editor.home / ".local/state/emacs-mcp/ide/token.key"]:
            assert "sensitive" in client.error("read-buffer", file=file)


@pytest.mark.parametrize(
    ("token", "origin", "host", "status"),
    [
        (None, None, None, 401),
        ("wrong", None, None, 401),
        (True, "https://example.invalid", None, 403),
        (True, "null", None, 403),
        (True, None, "example.invalid", 403),
    ],
)
def test_both_protocols_turn_strangers_away(editor, token, origin, host, status):
    found = lock(editor)
    token = found["authToken"] if token is True else token
    refused = WebSocket(found["port"], {TOKEN_HEADER: token, "Origin": origin, "Host": host})
    refused.close()
    assert refused.status == status
    headers = {"Authorization": token and f"Bearer {token}", "Origin": origin, "Host": host}
    assert Endpoint(found["port"], "").post(initialize(), headers).status == status


def test_only_one_loopback_address_is_listened_on(editor):
    port = lock(editor)["port"]
    with pytest.raises(OSError, match="in use"):
        socket.create_server(("127.0.0.1", port))
    # On Linux, a listener on every address would leave the port to nobody.
    socket.create_server(("127.0.0.2" if sys.platform == "linux" else "", port)).close()


def test_bad_messages_get_errors_and_the_connection_stays(editor):
    with Claude(editor) as host:
        for text in ["{", "[]", '[{"jsonrpc":"2.0","method":"ping","id":9}]', "3"]:
            host.socket.send(text)
            assert host.response(None)["error"]["code"] in (-32700, -32600)
        assert host.response(host.ask("resources/list"))["error"]["code"] == -32601
        for tool, complaint in [("eval-elisp", "Unknown tool"), ("openDiff", "string tab_name")]:
            result = host.response(host.start(tool, expression="1", tab_name=3))["result"]
            assert result["isError"] and complaint in result["content"][0]["text"]
        assert host.response(host.ask("ping"))["result"] == {}


def test_nothing_is_watched_without_a_host_and_nothing_is_left(editor):
    alone = editor.value(HOOKS)
    assert "post-command-hook" not in alone and not editor.value("(mcp-server-native-clients)")
    with Claude(editor), Gemini(editor):
        wait_until(lambda: "post-command-hook" in editor.value(HOOKS))
        names = "(mapcar (lambda (it) (plist-get it :name)) (mcp-server-native-clients))"
        assert sorted(editor.value(names)) == ["claude-code", "gemini-cli-mcp-client"]
    wait_until(lambda: editor.value(HOOKS) == alone)
    with Claude(editor) as host:
        editor.eval("(mcp-server-ide-mode -1)")
        assert lock_files(editor) == []
        with pytest.raises((EOFError, ConnectionError)):
            host.hear("the end")
    wait_until(lambda: not editor.value(HOOKS))


def test_the_locks_come_and_go_with_the_server(editor):
    before = lock(editor)
    editor.eval("(mcp-server-stop)")
    assert lock_files(editor) == []
    editor.eval("(mcp-server-start)")
    assert lock(editor)["port"] == before["port"]


def test_a_killed_adapter_is_reported_and_leaves_no_lock(editor):
    os.kill(lock(editor)["pid"], signal.SIGKILL)
    wait_until(lambda: "mcp-server-ide-mode has stopped" in warnings(editor))
    assert lock_files(editor) == [] and not editor.value("mcp-server-ide-mode")


def test_a_taken_port_gives_way_to_another(editor):
    port = lock(editor)["port"]
    editor.eval("(mcp-server-ide-mode -1)")
    with socket.create_server(("127.0.0.1", port)):
        editor.eval("(mcp-server-ide-mode)")
        assert lock(editor)["port"] != port


def test_geminis_directory_must_be_private(editor):
    directory = lock_files(editor)[1].parent
    editor.eval("(mcp-server-ide-mode -1)")
    directory.chmod(0o755)
    try:
        editor.eval("(mcp-server-ide-mode)")
        wait_until(lambda: "Gemini CLI will not find Emacs" in warnings(editor))
        assert [file.suffix for file in lock_files(editor)] == [".lock"]
    finally:
        directory.chmod(0o700)


def test_port_and_token_survive_a_crash_and_only_our_own_locks_are_swept(start_emacs):
    init = f"{INIT} (setq mcp-server-socket-name 'session) (mcp-server-ide-mode)"
    first = start_emacs(init, start=False)
    before = lock(first)
    first.kill()
    wait_until(lambda: lock_files(first) == [])

    with subprocess.Popen(["true"]) as gone:
        pass
    directory = first.home / ".claude/ide"
    (directory / "1.lock").write_text(json.dumps(before | {"pid": gone.pid, "port": 1}))
    # As claude-code-ide.el writes it.
    other = {"pid": gone.pid, "workspaceFolders": [], "ideName": "Emacs", "transport": "ws"}
    (directory / "2.lock").write_text(json.dumps(other))

    second = start_emacs(init, start=False, home=first.home)
    wait_until((directory / f"{before['port']}.lock").exists)
    assert lock(second)["authToken"] == before["authToken"]
    second.kill(signal.SIGTERM)
    wait_until(lambda: lock_files(second) == [directory / "2.lock"])
