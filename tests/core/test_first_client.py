"""Starting only listens. The tools and the guard come with the first client."""

import re
import subprocess

import pytest

from support import ROOT, LispError, emacs_program, environment, wait_until

LOADED = "(vconcat (mapcar #'featurep '(mcp-server-dispatch mcp-server-guard mcp-server-change)))"
PROCESS = '(shell-command-to-string (concat "touch " "~/ran"))'


@pytest.fixture
def fresh(start_emacs):
    init = "(setq mcp-server-security-prompt-for-permissions nil) (mcp-server-start-unix)"
    return start_emacs(init, start=False)


def test_the_very_first_request_meets_the_whole_guard(fresh):
    assert fresh.value(LOADED) == [None] * 3
    start_hook = fresh.eval("mcp-server-start-hook")
    client = fresh.connect("2026-07-28", initialize=False)
    assert "permission" in client.error("eval-elisp", expression=PROCESS)
    assert fresh.value(LOADED) == [True] * 3
    assert fresh.value("(and (advice-member-p 'mcp-server-guard 'call-process) t)")
    assert fresh.eval("mcp-server-start-hook") == start_hook, "added too late to run"
    assert not (fresh.home / "ran").exists()


def test_starting_does_not_load_the_byte_compiler(tmp_path):
    start = (
        '(progn (require \'mcp-server-module) (mcp-server-start-unix nil "~/s") (print features))'
    )
    command = [emacs_program(), "-Q", "--batch", "-L", ROOT / "lisp", "--eval", start]
    features = subprocess.check_output(command, env=environment(tmp_path), text=True)
    assert "mcp-server-native" in features and "bytecomp" not in features


def test_the_first_client_finds_its_trampolines_compiled(start_emacs):
    cache = """(when (boundp 'native-comp-eln-load-path)
                 (setcar native-comp-eln-load-path (expand-file-name "~/eln/")))"""
    refuse = "(setq mcp-server-security-prompt-for-permissions nil)"
    emacs = start_emacs(f"{cache} {refuse} (mcp-server-start-unix)", start=False)
    is_native = emacs.value("(native-comp-available-p)")
    wait_until(lambda: not is_native or list(emacs.home.rglob("receipts/trampolines/*")))
    compiled = sorted(emacs.home.rglob("*.eln"))
    assert "permission" in emacs.connect().error("eval-elisp", expression=PROCESS)
    assert sorted(emacs.home.rglob("*.eln")) == compiled


def test_a_busy_emacs_shakes_hands_at_once_and_lists_its_tools_when_free(fresh):
    assert fresh.socket
    block = """(call-process "sh" nil nil nil "-c"
                 "touch ~/busy; until [ -e ~/go ]; do sleep 0.02; done")"""
    fresh.eval(f"(run-at-time 0.05 nil (lambda () {block})) nil")
    wait_until((fresh.home / "busy").exists)
    client = fresh.connect()
    listing = client.send_request("tools/list")
    (fresh.home / "go").touch()
    assert "read-buffer" in {tool["name"] for tool in client.response(listing)["result"]["tools"]}
    assert client.backlog == []


def test_lisp_that_needs_the_guard_does_not_wait_for_a_client(fresh):
    with pytest.raises(LispError, match="permission"):
        fresh.eval(f"(mcp-server-security-safe-eval '{PROCESS})")
    assert fresh.value("(and (advice-member-p 'mcp-server-guard 'call-process) t)")


def test_a_local_call_can_be_the_first(fresh):
    call = """(mcp-server-call-locally "eval-elisp" '(:expression "(+ 1 2)")
                                        (lambda (result) (setq outcome result)))"""
    fresh.eval(f"(setq outcome nil) {call}")
    wait_until(lambda: fresh.value("outcome"))
    assert fresh.value("outcome")["content"][0]["text"] == "3"


def test_stopping_with_no_client_loads_nothing(fresh):
    fresh.eval("(mcp-server-stop)")
    assert fresh.value(LOADED) == [None] * 3
    assert not fresh.value('(and (get-process "mcp-server-doorbell") t)')


def test_deleting_every_pipe_loses_no_client(fresh):
    fresh.eval('(delete-process "mcp-server-doorbell")')
    assert fresh.connect().ok("eval-elisp", expression="(+ 1 2)").text == "3"


def test_a_server_that_cannot_get_ready_stops_and_says_why(fresh):
    fresh.eval("""(add-hook 'mcp-server-ready-hook (lambda () (error "Out of luck"))) nil""")
    fresh.connect("2026-07-28", directory=None, initialize=False)
    wait_until(lambda: not fresh.value("mcp-server-running"))
    assert "Out of luck" in fresh.value('(set-buffer "*Warnings*") (buffer-string)')


def test_every_option_can_be_customized_before_any_client(fresh):
    sources = "".join(file.read_text() for file in ROOT.glob("lisp/mcp-server*.el"))
    options = " ".join(re.findall(r"(?m)^\(defcustom (\S+)", sources))
    assert fresh.value(f"(vconcat (seq-remove #'custom-variable-p '({options})))") == []
