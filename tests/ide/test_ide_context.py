"""What the hosts hear of a user at the keyboard: the selection, mentions and diagnostics."""

import contextlib
import json
import subprocess

import pytest

from support import LispError, ide, wait_until
from support.ide import Claude, Gemini

KIND = "terminal"
PACKAGES = ["evil"]
INIT = f"""{ide.INIT} (mcp-server-ide-mode)
(setq mcp-server-security-prompt-for-permissions nil)
(global-set-key [f5] #'mcp-server-ide-mention)"""

TEXT = "one\ntwö\nthree\nfour\n"
SELECT = "(push-mark (point-min) t t) (goto-char (point-max))"
KEY = "ghp_" + "Zx81aQ0bT7" * 3 + "k29LmN"


def selected(host, text):
    return host.hear("selection_changed", lambda it: text in it["text"])


def lines(selection):
    return [selection["selection"][end]["line"] for end in ("start", "end")]


def open_files(host, wanted):
    def files(params):
        return params["workspaceState"]["openFiles"]

    return files(host.hear("ide/contextUpdate", lambda it: files(it) and wanted(files(it)[0])))


def test_each_host_hears_the_selection_in_its_own_numbers(desk):
    other, file = desk.visit("other.txt", ""), desk.visit("a.txt", TEXT)
    emacs = desk.emacs
    with Claude(emacs) as claude, Claude(emacs, "opencode") as opencode, Gemini(emacs) as gemini:
        assert (claude.first["filePath"], claude.first["text"]) == (str(file), "")
        emacs.keys("C-n", "C-Space", "C-n", "C-n")
        assert selected(claude, "twö\nthree\n") == {
            "text": "twö\nthree\n",
            "filePath": str(file),
            "selection": {
                "start": {"line": 1, "character": 0},
                "end": {"line": 3, "character": 0},
                "isEmpty": False,
            },
        }
        assert lines(selected(opencode, "twö\nthree\n")) == [2, 3]
        active, before = open_files(gemini, lambda it: it.get("selectedText") == "twö\nthree\n")
        assert (active["path"], active["isActive"], before["path"]) == (str(file), True, str(other))
        assert active["cursor"] == {"line": 4, "character": 1}
        assert active["timestamp"] > before["timestamp"]

        claude.backlog.clear()
        emacs.keys("M-w", "M-<")
        claude.hear("selection_changed", lambda it: it["selection"]["isEmpty"])
        emacs.keys("C-n", "C-n")
        open_files(gemini, lambda it: it["cursor"]["line"] == 3 and "selectedText" not in it)
    calls = "(mapcar #'mcp-server-call-name (mcp-server-activity-calls))"
    assert "emacs://ide/{part}" not in (emacs.value(calls) or [])


def test_the_selection_stays_when_the_user_goes_to_a_terminal(desk):
    file = desk.visit("a.txt", TEXT, f'{SELECT} (switch-to-buffer "*agent*")')
    with Claude(desk.emacs) as host:
        assert (host.first["filePath"], host.first["text"]) == (str(file), TEXT)
        desk.emacs.keys(*"Oops", "C-Space", "C-a")
        assert selected(host, "Oops")["filePath"] == "*agent*"


def test_evils_visual_lines_are_the_selection_and_the_mention(desk):
    file = desk.visit("a.txt", TEXT, "(require 'evil) (evil-local-mode)")
    with Claude(desk.emacs) as host:
        desk.emacs.keys("j", "V", "j")
        assert selected(host, "three")["text"] == "twö\nthree\n"
        desk.emacs.keys("F5")
        assert host.hear("at_mentioned") == {"filePath": str(file), "lineStart": 1, "lineEnd": 2}


def test_secrets_are_not_sent(desk):
    desk.visit("a.py", f'token = "{KEY}"\n', SELECT)
    with Claude(desk.emacs) as claude, Gemini(desk.emacs) as gemini:
        assert claude.first["text"].startswith('token = "[REDACTED')
        desk.visit(".env", "PASSWORD=made-up-4711\n", SELECT)
        assert claude.hear("selection_changed", lambda it: not it["filePath"])["text"] == ""
        files = open_files(gemini, lambda it: not it.get("isActive"))
        assert [it["path"] for it in files] == [str(desk.directory / "a.py")]
        with pytest.raises(LispError, match="sensitive"):
            desk.emacs.eval("(mcp-server-ide-mention)")
        heard = json.dumps([claude.first, gemini.first, claude.backlog, gemini.backlog])
        assert KEY not in heard and "4711" not in heard


def test_a_pause_takes_the_selection_back_and_a_long_one_says_that_it_is_cut(desk):
    desk.visit("long.txt", "a line of text\n" * 20_000, SELECT)
    with Claude(desk.emacs) as host:
        assert host.first["text"].endswith("left out.]") and lines(host.first) == [0, 20_000]
        desk.set("mcp-server-paused", "t")
        desk.emacs.keys("C-l")
        host.hear("selection_changed", lambda it: not it["filePath"])
        host.backlog.clear()
        desk.emacs.eval("(mcp-server-resume)")
        desk.emacs.keys("C-l")
        selected(host, "a line of text")


def test_a_mention_names_lines_or_the_file_and_offers_to_save(desk):
    emacs, file = desk.emacs, desk.visit("a.txt", TEXT)
    wait_until(lambda: no_hosts(emacs))
    with pytest.raises(LispError, match="No Claude Code or opencode"):
        emacs.eval("(mcp-server-ide-mention)")
    with Claude(emacs) as claude, Claude(emacs, "opencode") as opencode:
        emacs.keys("F5", "C-n", "C-Space", "C-n", "C-n", "F5")
        name = {"filePath": str(file)}
        assert claude.hear("at_mentioned") == name
        assert claude.hear("at_mentioned") == name | {"lineStart": 1, "lineEnd": 2}
        assert opencode.hear("at_mentioned") == name | {"lineStart": 1, "lineEnd": 4}
        assert opencode.hear("at_mentioned") == name | {"lineStart": 2, "lineEnd": 3}
        emacs.keys("x", "F5")
        wait_until(lambda: "save it first?" in emacs.screen())
        emacs.keys("y")
        assert claude.hear("at_mentioned") == name
        assert "xfour" in file.read_text()


def no_hosts(emacs):
    names = emacs.value("(mapcar (lambda (it) (plist-get it :name)) (mcp-server-native-clients))")
    return set(names) == {"test-client"}


@pytest.mark.skipif("sys.platform != 'linux'", reason="A host's directory is found in /proc")
def test_a_mention_goes_to_the_host_that_works_there(desk):
    with contextlib.ExitStack() as stack:
        hosts, files = [], []
        for name in ("here", "there"):
            files.append(desk.write(f"{name}/a.txt", TEXT))
            process = subprocess.Popen(["cat"], cwd=files[-1].parent, stdin=subprocess.PIPE)
            stack.enter_context(process)
            hosts.append(stack.enter_context(Claude(desk.emacs, pid=process.pid)))
            stack.callback(process.kill)
        files.append(desk.write("elsewhere.txt", TEXT))
        for file in files:
            desk.emacs.eval(f'(find-file "{file}") (mcp-server-ide-mention)')
        for host, own in zip(hosts, files, strict=False):
            heard = [host.hear("at_mentioned")["filePath"] for _ in range(2)]
            assert heard == [str(own), str(files[-1])]


def test_diagnostics_follow_an_edit_on_disk_under_the_hosts_own_name_for_the_file(desk):
    check = """(setq-local flymake-diagnostic-functions '(flymake-cc)
                           flymake-cc-command '("gcc" "-fsyntax-only" "-xc" "-"))
               (flymake-mode)"""
    file = desk.visit("a b.c", "int a;\n", check)
    (desk.directory / "link").symlink_to(desk.directory)
    uri = f"file://{desk.directory}/link/a b.c"
    with Claude(desk.emacs) as host:

        def diagnostics(**arguments):
            return json.loads(*host.call("getDiagnostics", **arguments))

        assert diagnostics(uri=uri) == [{"uri": uri, "diagnostics": []}]
        file.write_text("int a;\n#error é\n")
        [entry] = wait_until(lambda: [it for it in diagnostics() if it["diagnostics"]])
        [found] = entry["diagnostics"]
        assert (entry["uri"], found["severity"], found["source"]) == (uri, "Error", "flymake-cc")
        assert "#error" in found["message"] and found["range"]["start"]["line"] == 1
        assert diagnostics(uri=file.as_uri())[0]["diagnostics"] == [found]
        secret = desk.write(".env", "A=1\n").as_uri()
        assert diagnostics(uri=secret) == [{"uri": secret, "diagnostics": []}]
