"""rename-symbol and code actions, through clangd with each package."""

import code_projects
import pytest
from code_projects import FILES, PACKAGES, definition, named, open_files

from support import wait_until

AREA = {"file": "main.c", "line": 5, "symbol": "area"}


def ready(emacs, uses=4):
    client = emacs.connect()
    client.ok("open-file", file="main.c")
    wait_until(lambda: client.ok("find-references", **AREA).json["total"] == uses)
    return client


def on_disk(emacs, names=FILES):
    return {name: (emacs.project / name).read_bytes() for name in names}


def text(emacs, name):
    return emacs.value(f'(with-current-buffer "{name}" (buffer-string))')


@pytest.fixture(params=PACKAGES)
def package(request):
    return request.param


@pytest.fixture
def emacs(package):
    with code_projects.start(package=package) as emacs:
        yield emacs


def test_every_file_changes_as_it_was_saved(package):
    files = {
        "main.c": FILES["main.c"].encode(),
        "shape.h": FILES["shape.h"].replace("\n", "\r\n").encode(),
        "shape.c": FILES["shape.c"].encode(),
        "bom.c": '\ufeffstruct box; int area(struct box b);\n#include "shape.h"\n'.encode(),
    }
    with code_projects.start(files, package) as emacs:
        result = ready(emacs, 5).ok("rename-symbol", new_name="größe", **AREA).json
        assert on_disk(emacs, files) == {
            name: content.replace(b"area", "größe".encode()) for name, content in files.items()
        }
        assert result["saved"]
        assert "+int größe(struct box b);" in result["diff"]
        assert sum(each["edits"] for each in result["files"]) == 5


def test_a_draft_is_renamed_but_not_saved_and_one_undo_takes_it_back(emacs):
    client = ready(emacs)
    emacs.eval("""(with-current-buffer "main.c"
                    (insert "// draft\n") (undo-boundary)
                    (search-forward "s[0") (setq place (point-marker)))""")
    result = client.ok("rename-symbol", new_name="size", file="main.c", line=6, symbol="area").json
    assert {each["file"].rsplit("/")[-1]: each["saved"] for each in result["files"]} == {
        "main.c": False,
        "shape.c": True,
        "shape.h": True,
    }
    assert on_disk(emacs)["main.c"] == FILES["main.c"].encode()
    assert text(emacs, "main.c") == "// draft\n" + FILES["main.c"].replace("area", "size")
    assert (
        emacs.value('(with-current-buffer "main.c" (list (char-after) (char-after place)))')
        == [ord("]")] * 2
    )
    emacs.eval('(with-current-buffer "main.c" (undo))')
    assert text(emacs, "main.c") == "// draft\n" + FILES["main.c"]


def test_when_one_file_cannot_change_none_does(emacs):
    client = ready(emacs)
    before = on_disk(emacs)
    emacs.eval('(with-current-buffer (find-file-noselect "~/project/shape.h") (read-only-mode))')
    assert "read-only" in client.error("rename-symbol", new_name="size", **AREA)
    emacs.eval(
        '(kill-buffer "shape.h") (push "shape.c" mcp-server-security-sensitive-file-patterns)'
    )
    assert "b.width" not in client.error("rename-symbol", new_name="size", **AREA)
    assert "language server says" in client.error("rename-symbol", new_name="int", **AREA)
    assert "one line" in client.error("rename-symbol", new_name="", **AREA)
    assert "Name the target" in client.error("rename-symbol", new_name="size", symbol="area")
    assert on_disk(emacs) == before
    assert text(emacs, "main.c") == FILES["main.c"]
    assert open_files(emacs) == ["main.c"]


def test_files_that_the_server_does_not_see_are_named(emacs):
    client = ready(emacs)
    notes = emacs.write("NOTES", "Call area() for it.\n")
    emacs.write("other.txt", "The subarea.\n")
    emacs.write(".env", "area=1\n")
    result = client.ok("rename-symbol", new_name="size", **AREA).json
    assert result["untouched"] == [str(notes)]
    assert "Check them" in result["note"]


def test_a_file_that_is_not_in_the_index_is_renamed_too(emacs):
    client = ready(emacs)
    user = emacs.write("new.c", '#include "shape.h"\nint f(struct box b) { return area(b); }\n')
    stranger = emacs.write("stranger.c", "static int area;\n")
    result = client.ok("rename-symbol", new_name="size", **AREA).json
    assert "return size(b);" in user.read_text()
    assert result["untouched"] == [str(stranger)]
    wait_until(lambda: open_files(emacs) == ["main.c", "new.c", "shape.c", "shape.h"])


REPORT = {
    "eglot": """(eglot-handle-notification (eglot-current-server) '$/progress
                                           :token "test" :value '(:kind "KIND" :title "Indexing"))
                (fboundp 'eglot--progress-reporters)""",
    "lsp-mode": """(lsp-on-progress-modeline
                    (car (lsp-workspaces))
                    (lsp-make-progress-params
                     :token "test" :value (lsp-make-work-done-progress :kind "KIND")))
                   t""",
}


def test_a_rename_waits_for_work_that_the_server_reports(emacs, package):
    def report(kind):
        """Return whether the package takes reports of progress, which Eglot 1.9 does not."""
        return emacs.value(
            f'(with-current-buffer "main.c" {REPORT[package].replace("KIND", kind)})'
        )

    client = ready(emacs)
    if report("begin"):
        before = on_disk(emacs)
        emacs.eval("(setq mcp-server-code-timeout 2)")
        assert "still at work" in client.error("rename-symbol", new_name="size", **AREA)
        assert on_disk(emacs) == before
        assert client.ok("get-diagnostics", wait_seconds=2).json["pending"]
        assert "still at work" in client.ok("find-references", **AREA).json["note"]
        emacs.eval("(setq mcp-server-code-timeout 40)")
    waiting = client.start("rename-symbol", new_name="size", **AREA)
    report("end")
    assert len(client.result(waiting).json["files"]) == 3


@pytest.mark.one_emacs
def test_definitions_callers_fixes_and_refactorings(emacs):
    client = ready(emacs)
    assert definition(client, "shape.h", "box") == FILES["shape.h"].split("\n\n")[0] + "\n"
    assert {name for name, *_ in named(client.ok("find-symbols", query="are"))} == {"area"}
    callers = client.ok("find-references", kind="callers", **AREA)
    assert named(callers) == [("main", "main.c", 5), ("main", "main.c", 6)]

    code_projects.edit(client, "main.c", "area(b);\n  return", "area(b)\n  return")
    client.ok("code-action", file="main.c", kind="quickfix")
    assert text(emacs, "main.c") == FILES["main.c"]
    macro = emacs.write("macro.c", "#define TWO 2\nint two = TWO;\nint   a;\nint   b;\n")
    client.ok("code-action", file="macro.c", line=2, column=10, end_column=13, title="expand")
    client.ok("code-action", file="macro.c", line=4, kind="format")
    assert macro.read_text() == "#define TWO 2\nint two = 2;\nint   a;\nint b;\n"
