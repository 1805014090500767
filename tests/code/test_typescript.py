"""The code tools with typescript-language-server."""

import code_projects
import pytest
from code_projects import PACKAGES, definition, edit, errors, named, outline, places

pytestmark = pytest.mark.one_emacs

FILES = {
    "tsconfig.json": "{}\n",
    "a.ts": """\
export function total(prices: number[]) {
  const doubled = prices.map((price) => price * 2);
  return doubled.length;
}

export class Cart<Item> {
  items: Item[] = [];
  add(item: Item) {
    const count = this.items.push(item);
    return count;
  }
}

export const clear = () => {
  const none = 0;
  return { none };
};
""",
    "shapes/round.ts": """\
export interface Shape { area(): number }
export class Disc implements Shape {
  area() { return square(2); } edge() { return 1; }
}
export function square(side: number) {
  return side * side;
}
export const unit: Shape = new Disc();
""",
    "main.ts": 'import { total } from "./a";\n\nexport const sum = ["😀😀", total([1])];\n',
    "closed.ts": 'import { total } from "./a";\n\nexport const other = total([]);\n',
}


@pytest.fixture(scope="module", params=PACKAGES)
def emacs(request):
    with code_projects.start(FILES, request.param, "typescript") as emacs:
        client = emacs.connect()
        for name in ("a.ts", "main.ts"):
            client.ok("open-file", file=name)
        assert client.ok("get-diagnostics").json["summary"]["errors"] == 0
        yield emacs


def test_an_open_file_that_is_moved_away_is_missed_until_it_is_back(emacs, client):
    here, there = emacs.project / "a.ts", emacs.project / "moved.ts"
    here.rename(there)
    assert errors(client, "main.ts") == [1]
    found = client.ok("get-diagnostics").json
    assert found["unchecked"] == [str(here)]
    assert "Moved or deleted on disk, though still open: a.ts" in found["note"]
    there.rename(here)
    assert errors(client, "main.ts") == []
    assert errors(client, "a.ts") == []


def test_an_edit_behind_emoji_is_checked_where_it_is(client):
    edit(client, "main.ts", "[1]", "[true]", save=False)
    [error] = code_projects.diagnostics(client, file="main.ts")
    assert (error["line"], error["column"], error["id"]) == (3, 33, 2322)
    edit(client, "main.ts", "[true]", "[1]", save=True)
    assert errors(client, "main.ts") == []


def test_the_outline_is_in_order_and_has_no_locals(client):
    assert outline(client, "a.ts") == ["total", ("Cart", "items", "add"), "clear"]


def test_a_symbol_alone_is_found_by_the_server(client):
    [(file, line, _)] = places(client.ok("find-definition", symbol="total"))
    assert (file, line) == ("a.ts", 1)
    assert len(places(client.ok("find-references", symbol="total"))) == 5


def test_a_module_that_is_made_on_disk_is_found(emacs, client):
    emacs.write("user.ts", 'export { late } from "./new/late";\n')
    client.ok("open-file", file="user.ts")
    assert errors(client, "user.ts") == [1]
    emacs.write("new/late.ts", "export const late = 1;\n")
    assert errors(client, "user.ts") == []
    emacs.write("new/late.ts", "export const other = 1;\n")
    assert errors(client, "user.ts") == [1]


def test_a_rename_from_a_use_changes_the_definition_and_makes_no_alias(emacs, client):
    position = {"file": "main.ts", "line": 3, "symbol": "total"}
    assert len(places(client.ok("find-references", **position))) == 5
    client.ok("rename-symbol", new_name="count_all", **position)
    for name, text in FILES.items():
        assert (emacs.project / name).read_text() == text.replace("total", "count_all")
    client.ok("rename-symbol", new_name="total", **position | {"symbol": "count_all"})


def test_a_definition_is_whole_lines_unless_it_shares_one(emacs, client):
    assert definition(client, "a.ts", "clear") == FILES["a.ts"].split("\n\n")[-1]
    file, text = "shapes/round.ts", FILES["shapes/round.ts"]
    assert "Shape.area:1, Disc.area:3" in client.error("read-buffer", file=file, definition="area")
    edits = [{"definition": "Disc.edge", "new_text": "edge() { return 2; }"}]
    client.ok("open-file", file=file)
    emacs.eval('(with-current-buffer "round.ts" (narrow-to-region 8 20) (goto-char 9))')
    client.ok("edit-buffer", file=file, edits=edits)
    assert emacs.value('(with-current-buffer "round.ts" (vector (point) (point-max)))') == [9, 20]
    assert (emacs.project / file).read_text() == text.replace("return 1", "return 2")
    files = [
        {"file": name, "edits": [{"definition": gone, "new_text": ""}]}
        for name, gone in [(file, "unit"), ("closed.ts", "other")]
    ]
    proposal = client.ok("propose-edit", files=files).json["proposal_id"]
    diff = emacs.value('(mcp-server-review) (with-current-buffer "*mcp-proposal*" (buffer-string))')
    assert "-export const unit" in diff
    assert "-export const other" in diff
    client.ok("propose-edit", proposal_id=proposal, withdraw=True)


def test_symbols_implementations_types_and_calls_are_found(client):
    assert named(client.ok("find-symbols", query="squa")) == [("square", "round.ts", 5)]

    def find(kind, line, symbol):
        file = "shapes/round.ts"
        return client.ok("find-references", kind=kind, file=file, line=line, symbol=symbol)

    assert ("round.ts", 2, 13) in places(find("implementations", 1, "Shape"))
    assert places(find("type-definition", 8, "unit")) == [("round.ts", 1, 17)]
    assert named(find("callees", 3, "area")) == [("square", "round.ts", 5)]
    callers = client.ok("find-references", kind="callers", symbol="square")
    assert named(callers) == [("area", "round.ts", 3)]


def test_actions_add_an_import_organise_and_format_around_the_users_point(emacs, client):
    file = emacs.write("fix.ts", 'import { total } from "./a";\n\nsquare( total([]) );\n')
    emacs.eval(f'(find-file "{file}") (search-forward "total([")')
    listed = client.ok("code-action", file="fix.ts", line=3).json["actions"]
    [title] = [each["title"] for each in listed if each["title"].startswith("Add import")]
    diff = client.ok("code-action", file="fix.ts", line=3, title=title).json["diff"]
    assert '+import { square } from "./shapes/round";' in diff
    client.ok("code-action", file="fix.ts", kind="format")
    assert file.read_text().endswith("\nsquare(total([]));\n")
    assert emacs.value('(looking-at-p "]))")')
    edit(client, "fix.ts", "square(total([]))", "total([])")
    client.ok("code-action", file="fix.ts", kind="source.removeUnusedImports")
    assert "square" not in file.read_text()
    assert "No action here" in client.error("code-action", file="fix.ts", title="Make tea")


def test_a_commands_edits_make_a_file_all_or_nothing(emacs, client):
    text = "export function lone() {}\nlone();\n"
    file, new = emacs.write("split.ts", text), emacs.project / "lone.ts"
    action = {"file": "split.ts", "line": 1, "title": "Move to a new file"}
    emacs.eval(f'(find-file "{file}") (read-only-mode)')
    assert "read-only" in client.error("code-action", **action)
    assert (file.read_text(), new.exists()) == (text, False)
    emacs.eval("(read-only-mode -1)")
    assert client.ok("code-action", **action).json["created"] == [str(new)]
    assert "export function lone()" in new.read_text()
    assert file.read_text().startswith('import { lone } from "./lone";')


def test_a_move_mends_the_imports_in_drafts_and_closed_files_or_does_nothing(emacs, client):
    emacs.write("pot/lid.ts", 'import { clear } from "../a";\nexport const lid = clear();\n')
    closed = emacs.write("shut.ts", 'export { lid } from "./pot/lid";\n')
    draft = emacs.write("draft.ts", "")
    client.ok("open-file", file="pot/lid.ts")
    client.ok("write-buffer", file="draft.ts", content='import "./pot/lid";\n', save=False)
    closed.chmod(0o444)
    assert "shut.ts" in client.error("move-file", file="pot", new_file="deep/pan")
    assert not (emacs.project / "deep").exists()
    assert '"../a"' in client.ok("read-buffer", file="pot/lid.ts").text
    closed.chmod(0o644)
    emacs.eval('(when (get-buffer "shut.ts") (kill-buffer "shut.ts"))')

    assert not client.ok("move-file", file="pot", new_file="deep/pan").json["saved"]
    assert closed.read_text() == 'export { lid } from "./deep/pan/lid";\n'
    assert '"../../a"' in (emacs.project / "deep/pan/lid.ts").read_text()
    assert draft.read_text() == ""
    assert '"./deep/pan/lid"' in client.ok("read-buffer", file="draft.ts").text
    assert errors(client, "deep/pan/lid.ts") == []


def test_the_server_follows_a_move_that_is_taken_back(emacs, client):
    emacs.write("jar.ts", 'import { total } from "./a";\ntotal([1]);\n')
    client.ok("open-file", file="jar.ts")
    emacs.eval("(mcp-server-changes-accept-all)")
    client.ok("move-file", file="jar.ts", new_file="cellar/")
    assert emacs.value("(vconcat (mcp-server-changes-undo-all))") == []
    assert errors(client, "jar.ts") == []
    edit(client, "jar.ts", "[1]", "[true]", save=False)
    assert errors(client, "jar.ts") == [2]
    edit(client, "jar.ts", "[true]", "[1]", save=True)


def test_a_move_through_a_link_mends_the_moved_files_own_imports(emacs, client):
    emacs.write("real/cup.ts", 'import { clear } from "../a";\nclear();\n')
    (emacs.project / "link").symlink_to("real")
    client.ok("open-file", file="link/cup.ts")
    client.ok("move-file", file="link/cup.ts", new_file="link/shelf/")
    assert '"../../a"' in (emacs.project / "real/shelf/cup.ts").read_text()
    assert emacs.value('(buffer-file-name (get-buffer "cup.ts"))').endswith("/link/shelf/cup.ts")
