"""Each real host's own tools, once `emacs-mcp setup` has connected it."""

import json
import tomllib

import pytest
from agent_hosts import HOSTS, ClaudeCode, Codex, each_host, strings_in

from support import Emacs, lisp_string, wait_until

TEXT = "one = 1\ntwo = 2\nthree = 3\nfour = 4\nfive = 5\n"
# Codex reads with shell commands, which pass no hook.
READERS = [name for name in HOSTS if name != "codex"]


def visit(emacs, name, typed=""):
    file = emacs.write(name, TEXT)
    emacs.eval(f"(find-file {lisp_string(file)}) (insert {lisp_string(typed)})")
    return file


def buffer_text(emacs, file):
    return emacs.value(f'(with-current-buffer (get-file-buffer "{file}") (buffer-string))')


@pytest.fixture(scope="module", params=each_host())
def desk(request):
    with Emacs(kind="terminal") as emacs:
        visit(emacs, "first.py", "chosen_words = 0\n")
        emacs.eval("""(setq mcp-server-security-prompt-for-permissions nil)
                      (push-mark 1 t t)""")
        with HOSTS[request.param](emacs, hooks=True) as host:
            host.first_request = "\n".join(strings_in(host.request))
            host.tools()
            yield emacs, host


def test_the_prompt_says_where_the_user_is(desk):
    emacs, host = desk
    assert f'line 2 of the file "{emacs.project}/first.py"' in host.first_request
    assert '"chosen_words = 0\\n"' in host.first_request
    assert f'out of date on disk: "{emacs.project}/first.py"' in host.first_request


def test_the_live_text_reaches_the_model(desk):
    emacs, host = desk
    file = visit(emacs, "read.py", "draft = 'é'\n")
    if host.command in READERS:
        assert "+draft = 'é'" in host.read(file)
    assert "draft = 'é'" in host.call("read-buffer", file=str(file))


def test_the_user_and_the_agent_edit_one_file_and_the_agents_part_is_taken_back(desk):
    emacs, host = desk
    file, closed = visit(emacs, "both.py"), emacs.write("closed.py", TEXT)
    created = emacs.project / "created.py"
    emacs.insert("before_")
    wait_until(lambda: buffer_text(emacs, file).startswith("before_"))
    if host.command in READERS:
        host.read(file)
        host.read(closed)
    host.model.turns.put(host.edit_call(str(file), "five = 5", "five = 55"))
    emacs.insert("during_")
    host.await_request()
    assert "merges in what you write" in host.edit(file, "three = 3", "three = 33")
    host.edit(closed, "two = 2", "two = 22")
    host.create(created, "new = 0\n")
    emacs.insert("after_")

    agents = TEXT.replace("= 5", "= 55").replace("= 3", "= 33")
    wait_until(lambda: buffer_text(emacs, file) == "before_during_after_" + agents)
    assert file.read_text() == agents and "22" in closed.read_text() and created.exists()
    emacs.keys("C-x", "C-s")
    wait_until(lambda: file.read_text() == "before_during_after_" + agents, what="a silent save")

    shown = emacs.value("""(save-window-excursion (mcp-server-changes))
                           (with-current-buffer "*mcp-changes*" (buffer-string))""")
    [name] = emacs.value("""(delete-dups (mapcar (lambda (client) (plist-get client :name))
                                                 (mcp-server-native-clients)))""")
    assert all(text in shown for text in (name, "+five = 55", "+two = 22", "+new = 0"))
    emacs.eval("(mcp-server-changes-undo-all)")
    assert buffer_text(emacs, file) == "before_during_after_" + TEXT
    assert closed.read_text() == TEXT and not created.exists()


def test_a_sensitive_file_is_refused(desk):
    emacs, host = desk
    file = emacs.write("secrets/note.txt", "hidden words\n")
    if host.command in READERS:
        said = host.read(file)
        assert "sensitive file" in said and "hidden words" not in said
    assert "sensitive file" in host.create(file.with_name("new.txt"), "text\n")
    assert not file.with_name("new.txt").exists()


@pytest.mark.parametrize(
    ("on", "off", "reason"),
    [
        ("(mcp-server-pause)", "(mcp-server-resume)", "paused"),
        (
            "(setq mcp-server-security-read-only t)",
            "(setq mcp-server-security-read-only nil)",
            "read-only",
        ),
    ],
    ids=["pause", "read-only"],
)
def test_the_user_can_stop_the_hosts_writes(desk, on, off, reason):
    emacs, host = desk
    file = emacs.project / "stopped.py"
    emacs.eval(on)
    said = host.create(file, "text\n")
    emacs.eval(off)
    assert reason in said and not file.exists()


def test_the_host_goes_on_without_emacs(desk):
    emacs, host = desk
    emacs.eval("(mcp-server-stop)")
    host.create(emacs.project / "alone.py", "text\n")
    emacs.eval("(mcp-server-start-unix)")
    assert (emacs.project / "alone.py").read_text() == "text\n"


@pytest.mark.xdist_group("claude")
def test_claudes_own_command_keeps_the_rest(tmp_path):
    state, theirs = tmp_path / ".claude.json", {"other": {"command": "other"}}
    state.write_text(json.dumps({"mcpServers": theirs}))
    for socket in ("old", "new"):
        ClaudeCode.set_up(tmp_path, socket)
        assert json.loads(state.read_text())["mcpServers"]["emacs"]["args"] == [socket]
    assert "already set up" in ClaudeCode.set_up(tmp_path, "new")
    ClaudeCode.set_up(tmp_path, "--remove")
    assert json.loads(state.read_text())["mcpServers"] == theirs


@pytest.mark.xdist_group("codex")
def test_codexs_own_command_keeps_the_rest(tmp_path):
    config = tmp_path / ".codex/config.toml"
    theirs = '# Mine\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "other" # Too\n'
    config.parent.mkdir()
    config.write_text("[broken")
    with pytest.raises(AssertionError, match="Nothing was changed"):
        Codex.set_up(tmp_path)
    config.write_text(theirs)
    for socket in ("old", "new"):
        Codex.set_up(tmp_path, socket)
        assert tomllib.loads(config.read_text())["mcp_servers"]["emacs"]["args"] == [socket]
    assert "already set up" in Codex.set_up(tmp_path, "new")
    tuned = config.read_text() + "tool_timeout_sec = 5\n"
    config.write_text(tuned)
    assert "stays as it is" in Codex.set_up(tmp_path, "third") and config.read_text() == tuned
    Codex.set_up(tmp_path, "--remove")
    assert config.read_text().strip() == theirs.strip()
