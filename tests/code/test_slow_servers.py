"""Language servers that are slow, silent, stuck or dead, with each package."""

import os
import signal
import sys
from pathlib import Path

import code_projects
import pytest
from code_projects import PACKAGES, edit, errors, open_files

from support import wait_until

pytestmark = pytest.mark.parametrize("package", PACKAGES)

TIMEOUT = "Timeout: the language server"
HELD = [sys.executable, Path(__file__).with_name("held_server.py")]


def test_a_server_that_is_slow_to_start_leaves_its_files_pending(package):
    command = ["sh", "-c", "echo >> ~/starts; until [ -e ~/go ]; do sleep 0.05; done; exec clangd"]
    with code_projects.start({"a.c": "int a = b;\n"}, package, command=command) as emacs:
        client = emacs.connect()
        for _ in range(2):
            found = client.ok("get-diagnostics", file="a.c", wait_seconds=0.2).json
            assert found["pending"] == [str(emacs.project / "a.c")]
        waiting = client.start("get-diagnostics", file="a.c")
        outline = emacs.connect()
        asked = outline.start("get-outline", file="a.c")
        assert emacs.connect().ok("eval-elisp", expression="(+ 1 2)").text == "3"
        emacs.write("../go", "")
        assert client.result(waiting).json["summary"]["errors"] == 1
        assert outline.result(asked).json["symbols"][0]["kind"] == "variable"
        assert (emacs.home / "starts").read_text() == "\n"


def test_a_file_is_not_clean_until_the_server_has_published_for_it(package):
    with code_projects.start({"a.c": "good\n"}, package, command=HELD) as emacs:
        client = emacs.connect()
        name = [str(emacs.project / "a.c")]
        client.ok("open-file", file="a.c")
        gate = emacs.write("../publish", "")
        assert errors(client, "a.c") == []

        gate.unlink()
        edit(client, "a.c", "good", "bad")
        assert client.ok("get-diagnostics", wait_seconds=2.5).json["pending"] == name
        emacs.eval("(setq mcp-server-tools-code-check--silent-seconds 0.1)")
        found = client.ok("get-diagnostics").json
        assert found["unchecked"] == name
        assert "has not said what it finds in a.c" in found["note"]

        gate.touch()
        wait_until(lambda: not client.ok("get-diagnostics").json["unchecked"])
        assert errors(client, "a.c") == [1]

        client.close()
        listening = """(with-current-buffer "a.c"
                         (or (bound-and-true-p lsp-diagnostic-filter)
                             (> (hash-table-count mcp-server-tools-code-server--known) 0)))"""
        wait_until(lambda: not emacs.value(listening))


def test_a_stuck_server_times_out_while_emacs_goes_on_and_a_dead_one_is_named(package):
    # Emacs takes a stopped child for a dead one, so clangd is made a grandchild.
    command = ["sh", "-c", "sh -c 'echo $$ > ~/pid; exec clangd'; exit"]
    with code_projects.start(package=package, command=command) as emacs:
        client = emacs.connect()
        client.ok("open-file", file="main.c")
        position = {"file": "main.c", "line": 5, "symbol": "area"}
        client.ok("get-hover", **position)
        clangd = int((emacs.home / "pid").read_text())
        os.kill(clangd, signal.SIGSTOP)
        try:
            waiting = client.start("find-definition", **position)
            assert emacs.connect().ok("list-buffers").json["buffers"]
            emacs.eval("(setq mcp-server-code-timeout 0.3)")
            for tool, arguments in [
                ("find-references", position),
                ("get-hover", position),
                ("get-outline", {"file": "shape.c"}),
                ("rename-symbol", position | {"new_name": "size"}),
            ]:
                assert TIMEOUT in emacs.connect().error(tool, **arguments)
            assert emacs.connect().ok("get-diagnostics").json["pending"]
            emacs.write("large.c", f"/* {'a' * 70} */\n" * 5000)
            assert "language server" in emacs.connect().error("get-outline", file="large.c")
            wait_until(lambda: open_files(emacs) == ["main.c"])
            emacs.eval("(setq mcp-server-code-timeout 40)")
        finally:
            os.kill(clangd, signal.SIGKILL)
        assert "language server" in client.result(waiting).text


def test_a_server_that_does_not_start_is_named(package):
    with code_projects.start(package=package, command=["false"]) as emacs:
        client = emacs.connect()
        client.ok("open-file", file="main.c")
        assert "did not start" in client.error("get-outline", file="main.c")
        found = client.ok("get-diagnostics").json
        assert found["unchecked"] == [str(emacs.project / "main.c")]
        assert "did not start" in found["note"]


def test_a_hook_for_all_modes_spoils_nothing_where_there_is_no_server(package):
    with code_projects.start({"a.el": "(defun brew ())\n"}, package, command=["absent"]) as emacs:
        emacs.eval("(setq prog-mode-hook c-mode-hook)")
        client = emacs.connect()
        assert code_projects.outline(client, "a.el") == ["brew"]
        emacs.write("a.c", "int a;\n")
        assert client.ok("get-diagnostics", file="a.c").json["unchecked"]
