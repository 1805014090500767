"""Definitions, references, hover, outlines and diagnostics from clangd, with each package."""

import code_projects
import pytest
from code_projects import FILES, PACKAGES, diagnostics, edit, errors, open_files, places

from support import wait_until

USES = [("main.c", 5, 33), ("main.c", 6, 13), ("shape.c", 3, 4), ("shape.h", 7, 4)]


@pytest.fixture(scope="module", params=PACKAGES)
def emacs(request):
    with code_projects.start(package=request.param) as emacs:
        client = emacs.connect()
        client.ok("open-file", file="main.c")
        wait_until(
            lambda: places(client.ok("find-references", file="main.c", symbol="area")) == USES
        )
        yield emacs


@pytest.mark.parametrize(
    "position",
    [
        {"file": "main.c", "line": 5, "column": 33},
        {"buffer": "main.c", "line": 5, "symbol": "area"},
        {"file": "main.c", "symbol": "area"},
        {"symbol": "area"},
    ],
)
def test_columns_count_characters_in_both_directions(emacs, client, position):
    definition = client.ok("find-definition", **position)
    assert places(definition) == [("shape.c", 3, 4)]
    assert definition.json["locations"][0]["text"].startswith("int area(struct box b) {")
    assert places(client.ok("find-references", **position)) == USES
    assert open_files(emacs) == ["main.c"]


def test_a_symbol_behind_two_emoji_is_not_taken_for_its_neighbour(emacs, client):
    emacs.write("sum.c", "int sum(int a,\n        int b) {\n/* 😀😀 */ return a+b; }\n")
    assert places(client.ok("find-definition", file="sum.c", line=3, symbol="b")) == [
        ("sum.c", 2, 12)
    ]


def test_an_indirect_buffer_stands_for_its_base(emacs, client):
    emacs.eval('(with-current-buffer "main.c" (clone-indirect-buffer "twin" nil))')
    try:
        assert places(client.ok("find-references", buffer="twin", symbol="area")) == USES
        assert diagnostics(client, buffer="twin") == []
    finally:
        emacs.eval('(with-current-buffer "twin" (let (kill-buffer-hook) (kill-buffer)))')


def test_references_name_the_files_that_the_server_has_not_read(emacs, client):
    unread = emacs.write("unread.c", '#include "shape.h"\nint (*f)(struct box) = area;\n')
    found = client.ok("find-references", file="main.c", symbol="area").json
    unread.unlink()
    assert found["unconfirmed"] == [str(unread)]
    assert "has not read them" in found["note"]
    assert "note" not in client.ok("find-references", file="main.c", symbol="area").json


def test_unconfirmed_files_past_the_limit_are_only_counted(emacs, client):
    files = [emacs.write(f"many/{n}.h", "// area\n") for n in range(21)]
    found = client.ok("find-references", file="main.c", symbol="area").json
    for file in files:
        file.unlink()
    assert len(found["unconfirmed"]) == 20
    assert "21 in all" in found["note"]


def test_diagnostics_with_no_target_say_what_was_left_out(client):
    assert "Only open files were looked at" in client.ok("get-diagnostics").json["note"]
    assert "Only open files" not in client.ok("get-diagnostics", file="main.c").text


def test_a_limit_cuts_the_references(client):
    found = client.ok("find-references", file="main.c", symbol="area", limit=3).json
    assert (len(found["locations"]), found["total"], found["truncated"]) == (3, 4, True)


def test_a_hidden_narrowed_buffer_is_asked_about_and_left_as_it_is(emacs, client):
    emacs.eval('(with-current-buffer "main.c" (narrow-to-region 3 9) (goto-char 5))')
    text = client.ok("get-hover", file="main.c", line=5, symbol="area").text
    assert "int area(struct box b)" in text
    assert "Größe of a box." in text
    assert emacs.value(
        '(with-current-buffer "main.c" (prog1 (list (point) (point-max)) (widen)))'
    ) == [5, 9]
    assert "nothing to say" in client.ok("get-hover", file="main.c", line=2, column=0).text


def test_the_outline_of_a_closed_file_is_nested(emacs, client):
    box, area = client.ok("get-outline", file="shape.h").json["symbols"]
    assert (box["name"], box["line"], box["end_line"]) == ("box", 1, 4)
    assert [(each["name"], each["line"]) for each in box["children"]] == [
        ("width", 2),
        ("height", 3),
    ]
    assert (area["name"], area["kind"], area["line"]) == ("area", "function", 7)
    assert open_files(emacs) == ["main.c"]


def test_a_wrong_position_is_explained(client):
    assert "which reads: int main(void) {" in client.error(
        "get-hover", file="main.c", line=3, symbol="area"
    )
    assert "column or symbol" in client.error("find-definition", file="main.c", line=3)
    assert "no line 99" in client.error("find-references", file="main.c", line=99, column=0)
    assert client.ok("find-definition", symbol="no_such_thing").json["locations"] == []


def test_diagnostics_follow_an_unsaved_edit(client):
    assert diagnostics(client) == []
    edit(client, "main.c", "a = area(b)", "a = area(c)", save=False)
    [error] = diagnostics(client, severity="error")
    assert [error[key] for key in ("line", "column", "end_line", "end_column")] == [5, 38, 5, 39]
    assert (error["id"], error["source"]) == ("undeclared_var_use", "clang")
    edit(client, "main.c", "a = area(c)", "a = area(b)", save=False)
    assert diagnostics(client) == []
    client.ok("save-buffer", file="main.c")


def test_diagnostics_follow_an_edit_on_disk(emacs, client):
    emacs.write("main.c", FILES["main.c"].replace("{2, 3};", "{2, 3}; int idle;"))
    assert [each["severity"] for each in diagnostics(client)] == ["warning"]
    emacs.write("main.c", FILES["main.c"])
    assert diagnostics(client) == []


def test_diagnostics_follow_a_closed_header_that_is_edited_on_disk(emacs, client):
    assert diagnostics(client) == []
    emacs.write("shape.h", FILES["shape.h"].replace("struct box b)", "struct box b, int scale)"))
    assert errors(client, "main.c") == [5, 6]
    emacs.write("shape.h", FILES["shape.h"])
    assert diagnostics(client) == []


def test_a_diagnostic_without_width_keeps_its_column(emacs, client):
    emacs.write("open.c", 'int f(void) {\n  return "é日😀"[0];')
    [error] = diagnostics(client, file="open.c", severity="error")
    assert (error["line"], error["column"]) == (2, 18)


def test_a_diagnostic_does_not_quote_an_included_secret(emacs, client):
    emacs.write(".env", "made_up_hush word;\n")
    emacs.write("nosy.c", '#include ".env"\n')
    [error] = diagnostics(client, file="nosy.c")
    assert "made_up_hush" not in error["message"]


def test_names_of_files_need_not_be_ascii(emacs, client):
    header = emacs.write("größe 日/mäß.h", "int mass(void);\n")
    source = emacs.write(
        "größe 日/100%.c", '#include "mäß.h"\nint f(void) { return mass() + x; }\n'
    )
    [found] = client.ok("find-definition", file=source, symbol="mass").json["locations"]
    assert found == {"file": str(header), "line": 1, "column": 4, "text": "int mass(void);"}
    assert [each["line"] for each in diagnostics(client, file=source)] == [2]


def test_a_closed_file_is_checked_and_closed_again(emacs, client):
    emacs.write("extra.c", "int f(void) { return missing; }\n")
    assert [each["line"] for each in diagnostics(client, file="extra.c")] == [1]
    assert open_files(emacs) == ["main.c"]


def test_nothing_of_a_sensitive_file_is_shown(emacs, client):
    emacs.eval('(push "secrets.h" mcp-server-security-sensitive-file-patterns)')
    emacs.write("secrets.h", '#define PHRASE "made-up-hush"\n')
    emacs.write("user.c", '#include "secrets.h"\nconst char *p = PHRASE;\n')
    position = {"file": "user.c", "line": 2, "symbol": "PHRASE"}
    assert client.ok("find-definition", **position).json["locations"] == []
    assert places(client.ok("find-references", **position)) == [("user.c", 2, 16)]
    assert "made-up-hush" not in client.error("get-hover", **position)


def test_a_place_outside_the_allowed_directories_has_no_text(emacs, client):
    emacs.write("../outside.h", "int far(void);\n")
    emacs.write("near.c", '#include "../outside.h"\nint f(void) { return far(); }\n')
    [location] = client.ok("find-definition", file="near.c", symbol="far").json["locations"]
    assert location == {"file": str(emacs.home / "outside.h"), "line": 1, "column": 4}


@pytest.mark.parametrize("package", PACKAGES)
def test_a_symbol_alone_starts_one_server_and_no_file_stays_open(package):
    with code_projects.start(package=package) as emacs:
        emacs.eval("(setq eglot-autoshutdown t lsp-keep-workspace-alive nil)")
        client = emacs.connect()
        assert client.ok("find-definition", symbol="area").json["source"] == package
        wait_until(lambda: places(client.ok("find-references", symbol="area")) == USES)
        assert open_files(emacs) == []
        commands = emacs.value("(vconcat (mapcar #'process-command (process-list)))")
        assert sum("clangd" in str(each) for each in commands) == 1
