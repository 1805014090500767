"""Starting and stopping, the socket's options, the commands and the traffic log."""

import getpass
import os
import re
import signal
import stat
import time
from pathlib import Path

import pytest

from support import ROOT, LispError, wait_until

# Everything by which a package can stay in Emacs's way.
TRACES = """
(let ((ours (lambda (thing) (let ((print-circle t)) (string-search "mcp-" (format "%S" thing)))))
      (holders (rx (or "-hook" "-functions" "handler-alist" "mode-string" "misc-info"
                       "timer-list" "timer-idle-list")
                   eos))
      traces)
  (mapatoms
   (lambda (symbol)
     (let ((attached (get-variable-watchers symbol)))
       (when (fboundp symbol)
         (advice-mapc (lambda (advice _) (push advice attached)) symbol))
       (when (and (default-boundp symbol) (string-match-p holders (symbol-name symbol)))
         (push (default-value symbol) attached))
       (when (and attached (not (funcall ours symbol)) (funcall ours attached))
         (push (symbol-name symbol) traces)))))
  (vconcat traces
           (mapcar #'process-name
                   (seq-difference (process-list) (cons server-process server-clients)))))
"""


def our_threads(emacs):
    tasks = Path(f"/proc/{emacs.pid}/task").iterdir()
    return [task for task in tasks if (task / "comm").read_text().startswith("mcp-")]


def descriptors(emacs):
    return len(os.listdir(f"/proc/{emacs.pid}/fd"))


def test_require_loads_neither_the_module_nor_org(start_emacs):
    emacs = start_emacs("(require 'mcp-server-module)", load=False, start=False)
    assert emacs.value("(vector (featurep 'mcp-server-native) (featurep 'org))") == [None, None]
    assert emacs.value(TRACES) == []
    emacs.eval("(mcp-server-start-unix)")
    assert emacs.value("(featurep 'org)") is None


def test_every_autoloaded_command_is_there_after_require(start_emacs):
    sources = "".join(file.read_text() for file in ROOT.glob("lisp/mcp-server*.el"))
    names = re.findall(r"^;;;###autoload\n\(\S+ (\S+)", sources, re.MULTILINE)
    assert len(names) > 20
    emacs = start_emacs(start=False)
    assert emacs.value(f"(vconcat (seq-remove #'fboundp '({' '.join(names)})))") == []


def test_stopping_leaves_nothing_behind(start_emacs):
    emacs = start_emacs(start=False)
    before = descriptors(emacs)
    for _ in range(3):
        emacs.eval("(mcp-server-start-unix) (mcp-server-start-unix)")
        client, path = emacs.connect(), emacs.socket
        client.request("resources/subscribe", {"uri": "emacs://context"})
        client.ok("write-buffer", buffer="new", content="text")
        client.ok("eval-elisp", expression="(+ 1 2)")
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert emacs.value(TRACES) and our_threads(emacs)
        emacs.eval("(mcp-server-stop) (mcp-server-stop)")
        assert not path.exists()
        assert emacs.value(TRACES) == []
        assert our_threads(emacs) == []
    wait_until(lambda: descriptors(emacs) <= before)


def test_an_idle_server_has_no_timer_and_no_command_hook(emacs, client):
    client.ok("eval-elisp", expression="1")
    busy = {"timer-list", "timer-idle-list", "pre-command-hook", "post-command-hook"}
    wait_until(lambda: not busy & set(emacs.value(TRACES)))


def test_no_descriptor_leaks_into_a_subprocess(start_emacs):
    emacs = start_emacs(start=False)
    listing = '(shell-command-to-string "ls /proc/self/fd")'
    before = emacs.value(listing)
    emacs.eval("(mcp-server-start-unix)")
    emacs.connect().ok("get-context")
    assert emacs.value(listing) == before


def test_stopping_answers_what_is_open(emacs, client):
    emacs.eval(
        """(mcp-server-tools-register "hold" "H" "H" nil (lambda (_) (mcp-server-defer))) 1"""
    )
    id = client.start("hold")
    client.ok("get-context")
    emacs.eval("(mcp-server-stop)")
    assert "stopped" in client.result(id).text


def test_the_socket_goes_with_emacs_and_a_dead_one_is_replaced(start_emacs):
    first = start_emacs()
    path = first.socket
    first.kill()
    assert path.exists()
    second = start_emacs(home=first.home)
    assert second.socket == path
    assert second.connect().ok("eval-elisp", expression="(emacs-pid)").text == str(second.pid)
    second.eval("(run-at-time 0.1 nil #'kill-emacs) nil")
    wait_until(lambda: not second.alive())
    assert not path.exists()


def test_sigterm_during_a_call_runs_the_users_exit_hooks(emacs, client):
    emacs.eval("""(add-hook 'kill-emacs-hook (lambda () (write-region "kept" nil "~/saved"))) 1""")
    path = emacs.socket
    client.start("eval-elisp", expression='(mcp-server-log \'info "running") (sleep-for 1000)')
    client.wait_for("notifications/message")
    # Any Emacs can hang if the signal finds it inside malloc, so let this one fall asleep.
    time.sleep(0.5)
    emacs.kill(signal.SIGTERM)
    assert (emacs.home / "saved").read_text() == "kept"
    assert not path.exists()


def test_socket_names(start_emacs):
    emacs = start_emacs(start=False)
    user = getpass.getuser()
    for option, suffix in [
        ("nil", ""),
        ("'user", f"-{user}"),
        ("'session", f"-{user}-{emacs.pid}"),
        ('"work"', "-work"),
        ('(lambda () "made")', "-made"),
    ]:
        emacs.eval(f"(setq mcp-server-socket-name {option}) (mcp-server-restart)")
        assert emacs.socket == emacs.home / f".emacs.d/.local/cache/emacs-mcp-server{suffix}.sock"
    emacs.eval('(mcp-server-stop) (mcp-server-start-unix-named "once") (mcp-server-restart)')
    assert emacs.socket.name == "emacs-mcp-server-once.sock"


def test_dooms_cache_directory_is_not_doubled(start_emacs):
    emacs = start_emacs(early_init='(setq user-emacs-directory "~/doom/.local/cache/")')
    assert emacs.socket.parent == emacs.home / "doom/.local/cache"


def test_conflicts(start_emacs):
    first = start_emacs()
    path, second = first.socket, start_emacs(home=first.home, start=False)

    def start(resolution):
        second.eval(
            f"(setq mcp-server-socket-conflict-resolution '{resolution}) (mcp-server-restart)"
        )
        return second.socket

    with pytest.raises(LispError, match="Another server"):
        start("error")
    for resolution in ("auto", "warn"):
        assert start(resolution).name == "emacs-mcp-server-1.sock"
        assert second.value('(and (get-buffer "*Warnings*") t)') is (resolution == "warn" or None)
    second.eval("(mcp-server-stop)")
    assert first.connect().ok("eval-elisp", expression="(emacs-pid)").text == str(first.pid)
    assert start("force") == path
    first.eval("(mcp-server-stop)")
    assert second.connect().ok("eval-elisp", expression="(emacs-pid)").text == str(second.pid)


def test_paths_that_cannot_be_used(start_emacs):
    emacs = start_emacs("(setq mcp-server-socket-conflict-resolution 'force)", start=False)
    file = emacs.write("notes", "mine")
    with pytest.raises(LispError, match="is no socket"):
        emacs.eval(f'(mcp-server-start-unix nil "{file}")')
    assert file.read_text() == "mine"
    with pytest.raises(LispError, match="too long.*mcp-server-socket-directory"):
        emacs.eval(f'(setq mcp-server-socket-directory "~/{"d" * 120}") (mcp-server-mode)')
    assert emacs.value("(vector mcp-server-mode mcp-server-running)") == [None, None]
    assert emacs.value(TRACES) == []


def test_status_and_clients(emacs):
    client = emacs.connect(name="agent")
    assert "with 1 connected" in emacs.value("(mcp-server-status)")
    id = emacs.value("(plist-get (car (mcp-server-list-clients)) :id)")
    assert emacs.value(f"(mcp-server-disconnect-client {id})")
    with pytest.raises((EOFError, ConnectionError)):
        client.receive()
    wait_until(lambda: not emacs.value("(mcp-server-list-clients)"))


def test_the_server_survives_the_deletion_of_its_pipe(emacs, client):
    emacs.eval('(delete-process "mcp-server")')
    assert client.ok("eval-elisp", expression="1").text == "1"


def test_the_traffic_log_is_capped_and_holds_no_secret(emacs, client):
    log = '(with-current-buffer (get-buffer-create "*mcp-server-log*") (buffer-string))'
    client.ok("eval-elisp", expression="'unlogged")
    emacs.eval("(mcp-server-toggle-debug)")
    token = "ghp_" + "a1B2" * 9
    client.ok("eval-elisp", expression=f'"logged {token}"')
    text = wait_until(lambda: (text := emacs.value(log)).count("logged") == 2 and text)
    assert token not in text and "unlogged" not in text
    for _ in range(400):
        client.ok("eval-elisp", expression=f'"{"x " * 2000}"')
    client.ok("eval-elisp", expression="'the-end")
    text = wait_until(lambda: "the-end" in (text := emacs.value(log)) and text)
    assert len(text) <= 500_000
