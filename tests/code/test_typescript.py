"""The code tools with typescript-language-server."""

import code_projects
import pytest
from code_projects import PACKAGES, edit, errors, outline, places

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
