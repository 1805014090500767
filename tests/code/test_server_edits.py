"""Edits that a language server sends: on files' names, against the policy, and too late."""

import json
import sys
from pathlib import Path

import code_projects
import pytest
from code_projects import PACKAGES

from support import wait_until

pytestmark = pytest.mark.one_emacs

FILES = {"main.py": "import old\n", "old.py": "one = 1\n", "junk.py": "junk = 1\n", ".env": "A=1\n"}


@pytest.fixture(scope="module", params=PACKAGES)
def emacs(request):
    command = [sys.executable, Path(__file__).with_name("scripted_server.py")]
    with code_projects.start(FILES, request.param, "ty", command) as emacs:
        emacs.connect().ok("open-file", file="main.py")
        yield emacs


def uri(emacs, name):
    return (emacs.project / name).as_uri()


def replace(emacs, name, start, end, text):
    span = {"start": {"line": 0, "character": start}, "end": {"line": 0, "character": end}}
    document = {"uri": uri(emacs, name), "version": None}
    return {"textDocument": document, "edits": [{"range": span, "newText": text}]}


def script(emacs, *changes):
    draft = emacs.home / "draft.json"
    draft.write_text(json.dumps({"documentChanges": changes}))
    draft.rename(emacs.home / "edit.json")


def test_a_commands_edits_pass_the_policy(emacs, client):
    script(emacs, replace(emacs, "main.py", 0, 0, "#"), replace(emacs, ".env", 0, 0, "#"))
    assert "Permission denied" in client.error("code-action", file="main.py", title="Do it")
    assert {name: (emacs.project / name).read_text() for name in FILES} == FILES
    assert "\timport old" in client.ok("read-buffer", file="main.py").text


def test_an_edit_that_comes_after_its_call_is_refused(emacs, client):
    running, reply = emacs.home / "running", emacs.home / "reply.json"
    for file in (running, reply, emacs.home / "edit.json"):
        file.unlink(missing_ok=True)
    call = client.start("code-action", file="main.py", title="Do it")
    wait_until(running.exists)
    client.notify("notifications/cancelled", {"requestId": call})
    client.ok("list-buffers")
    script(emacs, replace(emacs, "main.py", 0, 0, "#"))
    wait_until(lambda: reply.exists() and reply.read_text())
    assert json.loads(reply.read_text()) == {"applied": False}
    assert "\timport old" in client.ok("read-buffer", file="main.py").text


def test_a_rename_makes_moves_and_deletes_files_and_is_recorded(emacs, client):
    script(
        emacs,
        replace(emacs, "main.py", 7, 10, "new"),
        {"kind": "rename", "oldUri": uri(emacs, "old.py"), "newUri": uri(emacs, "new/é.py")},
        {"kind": "create", "uri": uri(emacs, "new/__init__.py")},
        replace(emacs, "new/__init__.py", 0, 0, "from .é import one\n"),
        {"kind": "delete", "uri": uri(emacs, "junk.py")},
    )
    result = client.ok("rename-symbol", file="main.py", line=1, symbol="old", new_name="new").json
    assert result["deleted"] == [str(emacs.project / "junk.py")]
    assert {
        str(file.relative_to(emacs.project)): file.read_text()
        for file in emacs.project.rglob("*.py*")
    } == {
        "main.py": "import new\n",
        "new/é.py": FILES["old.py"],
        "new/__init__.py": "from .é import one\n",
    }
    view = emacs.value("(mcp-server-changes) (with-current-buffer (window-buffer) (buffer-string))")
    for line in ("+import new", "old.py", "+from .é import one", "junk.py"):
        assert line in view
    emacs.eval("(mcp-server-changes-undo-all)")
    assert {name: (emacs.project / name).read_text() for name in FILES} == FILES
    assert not list(emacs.project.glob("new/*.py"))
