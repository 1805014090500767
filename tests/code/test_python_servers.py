"""The code tools with ty and pyright, which give diagnostics on request."""

import code_projects
import pytest
from code_projects import PACKAGES, definition, edit, errors, named, outline, places

LIB = """\
class Pot:
    size = 1

    def fill(self, amount):
        level = amount * 2
        return level


def brew(cups):
    return cups
"""
MAIN = 'from lib import brew\n\nprint("😀😀", brew(1))\n'


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(
            (package, server),
            id=f"{package}-{server}",
            marks=[] if (package, server) == ("eglot", "ty") else [pytest.mark.one_emacs],
        )
        for server in ("ty", "pyright")
        for package in PACKAGES
    ],
)
def emacs(request):
    with code_projects.start({"lib.py": LIB, "main.py": MAIN}, *request.param) as emacs:
        emacs.connect().ok("open-file", file="main.py")
        yield emacs


def test_an_unsaved_change_in_one_file_breaks_and_mends_another(client):
    assert errors(client, "main.py") == []
    edit(client, "lib.py", "def brew", "def steep", save=False)
    assert errors(client, "main.py") == [1]
    edit(client, "lib.py", "def steep", "def brew", save=True)
    assert errors(client, "main.py") == []


def test_an_open_file_that_changes_on_disk_breaks_and_mends_another(emacs, client):
    client.ok("open-file", file="lib.py")
    emacs.write("lib.py", LIB.replace("brew", "steep"))
    assert errors(client, "main.py") == [1]
    emacs.write("lib.py", LIB)
    assert errors(client, "main.py") == []


def test_a_closed_file_in_a_new_directory_is_followed_on_disk(emacs, client):
    emacs.write("user.py", "from fresh.pot import size\n\nprint(size)\n")
    client.ok("open-file", file="user.py")
    assert errors(client, "user.py") == [1]
    emacs.write("fresh/pot.py", "size = 1\n")
    assert errors(client, "user.py") == []
    emacs.write("fresh/pot.py", "other = 1\n")
    assert errors(client, "user.py") == [1]


def test_the_outline_has_no_parameters_or_locals(client):
    assert outline(client, "lib.py") == [("Pot", "size", "fill"), "brew"]
    assert outline(client, "lib.py", depth=1) == ["Pot", "brew"]


def test_a_rename_reaches_a_file_that_has_just_been_made(emacs, client):
    late = emacs.write("late/use.py", MAIN)
    position = {"file": "main.py", "line": 3, "symbol": "brew"}
    assert places(client.ok("find-definition", **position)) == [("lib.py", 9, 4)]
    assert client.ok("rename-symbol", new_name="pour", **position).json["untouched"] == []
    assert late.read_text() == MAIN.replace("brew", "pour")
    assert (emacs.project / "lib.py").read_text() == LIB.replace("brew", "pour")
    assert errors(client, "main.py") == []
    client.ok("rename-symbol", new_name="brew", **position | {"symbol": "pour"})


def test_definitions_are_read_replaced_and_found(emacs, client):
    table = "TABLE = {\n    1: ')',\n}\n"
    serve = "@print\ndef serve():\n    return brew(2)\n"
    file = emacs.write("bar.py", f"from lib import brew\n{table}\n{serve}")
    assert definition(client, "bar.py", "TABLE") == table
    assert definition(client, "bar.py", "serve") == serve
    client.ok("edit-buffer", file="bar.py", edits=[{"definition": "TABLE", "new_text": "T = 1"}])
    assert file.read_text() == f"from lib import brew\nT = 1\n\n{serve}"
    assert named(client.ok("find-symbols", query="Pot.fil")) == [("fill", "lib.py", 4)]


def test_pyright_sorts_imports_by_a_command_and_finds_callers(request, emacs, client):
    file = emacs.write("mixed.py", "import sys\nimport os\n\ndef go():\n    go()\n")
    action = {"file": "mixed.py", "kind": "source.organizeImports"}
    if request.node.callspec.params["emacs"][1] == "ty":
        assert "No action here matches" in client.error("code-action", **action)
        return
    client.ok("code-action", **action)
    assert file.read_text().startswith("import os\nimport sys\n")
    callers = client.ok("find-references", file="mixed.py", line=4, symbol="go", kind="callers")
    assert named(callers) == [("go", "mixed.py", 5)]
    assert "Leave kind out" in client.error("find-references", symbol="go", kind="implementations")
