"""The code tools in a TRAMP project, whose method is a shell on this machine."""

import code_projects
import pytest
from code_projects import definition, errors, places

from support.common import lisp_string
from support.remote import METHOD

FILES = {
    "lib.py": "def brew(cups):\n    return cups\n",
    "main.py": "from lib import brew\n\nbrew(1)\n",
    "lib.el": "(defun tea-brew ())\n",
    "use.el": "(tea-brew)\n",
}


@pytest.fixture(scope="module")
def emacs():
    with code_projects.start(FILES, server="ty") as emacs:
        emacs.eval(METHOD)
        for name in ("main.py", "lib.el"):
            emacs.eval(f"(find-file {lisp_string(remote(emacs, name))})")
        yield emacs


def remote(emacs, name=""):
    return f"/here:localhost:{emacs.project}/{name}"


def allow(emacs, *directories):
    names = " ".join(map(lisp_string, directories))
    emacs.eval(f"(setq mcp-server-security-allowed-directories '({names}))")


def test_references_are_complete_or_say_what_was_not_searched(emacs, client):
    arguments = {"buffer": "lib.el", "symbol": "tea-brew"}
    allow(emacs)
    result = client.ok("find-references", **arguments)
    assert places(result) == [("lib.el", 1, 7)]
    assert "Only open files were searched" in result.json["note"]

    allow(emacs, remote(emacs))
    result = client.ok("find-references", **arguments)
    assert [each["file"] for each in result.json["locations"]] == [
        remote(emacs, "lib.el"),
        remote(emacs, "use.el"),
    ]
    assert "Only open files" not in result.json["note"]


def test_a_remote_server_follows_closed_files_and_renames(emacs, client):
    allow(emacs, remote(emacs))
    main = remote(emacs, "main.py")
    assert errors(client, main) == []
    emacs.write("lib.py", "")
    assert errors(client, main) == [1]
    emacs.write("lib.py", FILES["lib.py"])
    assert errors(client, main) == []
    [found] = client.ok("find-definition", file=main, line=3, symbol="brew").json["locations"]
    assert (found["file"], found["text"]) == (remote(emacs, "lib.py"), "def brew(cups):")
    client.ok("rename-symbol", file=main, line=3, symbol="brew", new_name="pour")
    for name in ("lib.py", "main.py"):
        assert (emacs.project / name).read_text() == FILES[name].replace("brew", "pour")


def test_with_no_target_the_users_remote_project_is_checked(emacs):
    emacs.eval('(switch-to-buffer "main.py")')
    found = emacs.connect(directory=None).ok("get-diagnostics").json
    assert remote(emacs, "main.py") in found["files"]
    assert "Only open files" in found["note"]


@pytest.mark.one_emacs
@pytest.mark.timeout(120)
def test_a_remote_module_is_moved_fixed_read_and_found():
    files = {
        "tsconfig.json": "{}\n",
        "a.ts": "export function one() {\n  return 1;\n}\nexport const two = 2;\n",
        "main.ts": 'import { one } from "./a";\n\none(), two;\n',
    }
    with code_projects.start(files, server="typescript") as emacs:
        emacs.eval(METHOD)
        emacs.eval("(setq tramp-remote-path (append exec-path tramp-remote-path))")
        allow(emacs, remote(emacs))
        client, main, new = emacs.connect(), remote(emacs, "main.ts"), remote(emacs, "lib/b.ts")
        client.ok("move-file", file=remote(emacs, "a.ts"), new_file=new)
        client.ok("code-action", file=main, line=3, title="Update import")
        text = (emacs.project / "main.ts").read_text()
        assert text.startswith('import { one, two } from "./lib/b";')
        client.ok("edit-buffer", file=new, edits=[{"definition": "two", "new_text": ""}])
        assert (emacs.project / "lib/b.ts").read_text() == definition(client, new, "one")
        [found] = client.ok("find-symbols", file=main, query="one").json["locations"]
        assert found["file"] == new
        client.ok("move-file", file=remote(emacs, "lib"), new_file=remote(emacs, "src"))
        assert '"./src/b"' in (emacs.project / "main.ts").read_text()
        view = "(mcp-server-changes) (with-current-buffer (window-buffer) (buffer-string))"
        assert "src/b.ts" in emacs.value(view)
