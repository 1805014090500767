"""Finding, reading and searching nodes."""

import unicodedata

import pytest
from org_user import PAYLOAD, stamp, titles

from support import lisp_string

NOTES = f"""\
#+title: Notes
#+filetags: :home:

Preamble.
* Café :food:
** TODO [#A] 予定 [1/2] :work:
SCHEDULED: {stamp()} DEADLINE: {stamp(3, " +1w")}
:PROPERTIES:
:ID: plan
:Effort: 0:30
:END:
- State "TODO"       from "DONE"       [2024-01-01 Mon 10:00] \\\\
  Reopened.
:LOGBOOK:
CLOCK: [2024-01-01 Mon 10:00]--[2024-01-01 Mon 11:00] =>  1:00
:END:

- first
- second

*** DONE Child
* [[https://example.org][Link]]
** Twin
one
** Twin
two
"""


def test_a_path_in_other_scripts_gives_the_whole_node(org):
    file = org.write(NOTES)
    node = org.get("Café", "予定")
    assert node.pop("log").splitlines() == NOTES.splitlines()[11:16]
    assert node == {
        "id": "plan",
        "title": "予定 [1/2]",
        "file": file,
        "line": 6,
        "outline_path": ["Café", "予定"],
        "level": 2,
        "todo_state": "TODO",
        "tags": ["work"],
        "inherited_tags": ["home", "food"],
        "priority": "A",
        "scheduled": stamp(),
        "deadline": stamp(3, " +1w"),
        "properties": {"EFFORT": "0:30"},
        "body": "- first\n- second",
        "truncated": False,
    }


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ({"outline_path": [unicodedata.normalize("NFD", "Café"), "予定 [1/2]"]}, 6),
        ({"outline_path": ["Child"]}, 21),
        ({"outline_path": ["Link"]}, 22),
        ({"outline_path": ["[[https://example.org][Link]]"]}, 22),
        ({"outline_path": ["Link", "Twin"], "line": 25}, 25),
        ({"line": 23}, 23),
        ({"id": "plan"}, 6),
    ],
)
def test_ways_to_name_a_node(org, name, line):
    assert org.ok("get-node", file=org.write(NOTES), **name)["line"] == line


def test_an_id_is_found_in_an_unvisited_file_and_after_it_moves(org):
    org.write(NOTES, "deep/notes.org")
    assert org.ok("get-node", id="plan")["line"] == 6
    org.emacs.eval(f'(org-id-add-location "plan" {lisp_string(org.write("* Other"))})')
    assert org.ok("get-node", id="plan")["file"].endswith("deep/notes.org")


def test_naming_errors_say_what_to_try(org):
    file = org.write(NOTES)
    twins = org.error("get-node", **org.node("Twin"))
    assert "Link > Twin (line 23); Link > Twin (line 25)" in twins
    assert "No heading" in org.error("get-node", **org.node("予定", "Child"))
    assert "not a heading" in org.error("get-node", file=file, line=4)
    assert "No node has the id" in org.error("get-node", id=".*")
    assert "Name a node" in org.error("get-node")
    assert "not an Org file" in org.error("get-node", file=org.write("* a", "a.txt"))


def test_a_file_is_a_node_with_children(org):
    node = org.ok("get-node", file=org.write(NOTES), include_children=True)
    assert (node["title"], node["level"], node["body"]) == ("Notes", 0, "Preamble.")
    assert [child["line"] for child in node["children"]] == [5, 22]
    assert titles(org.get("Café", include_children=True)["children"]) == ["予定 [1/2]"]
    child = org.get("Child", include_children=True, include_body=False)
    assert (child["children"], child["properties"], child["tags"]) == ([], {}, [])
    assert "body" not in child


def test_a_file_that_starts_with_a_heading_or_is_empty(org):
    file = org.write("* A\n:PROPERTIES:\n:ID: a\n:END:\ntext")
    node = org.ok("get-node", file=file, include_children=True)
    assert (node["id"], node["body"], titles(node["children"])) == (None, "", ["A"])
    assert org.ok("get-node", file=org.write("", "e.org"), include_children=True)["children"] == []


def test_a_long_body_is_cut_on_a_character_and_cannot_be_replaced(org):
    org.write("* A\n" + "日" * 100 + "\n")
    org.set(mcp_server_emacs_tools_org_max_body_bytes=10)
    node = org.get("A")
    assert (node["body"], node["truncated"]) == ("日日日", True)
    assert "edit-buffer" in org.error("update-node", **org.node("A"), body="日日日!")


def test_search(org):
    org.write(NOTES)
    assert titles(org.ok("search", match='work+TODO!="DONE"')["results"]) == ["予定 [1/2]"]


def test_search_pages_and_scopes(org):
    org.write(NOTES)
    other = org.write("* Deep :work:\nbody\n", "deep/other.org")
    first = org.ok("search", match="", limit=4)
    rest = org.ok("search", match="", limit=4, offset=4)
    assert (len(first["results"]), first["truncated"]) == (4, True)
    assert (titles(rest["results"]), rest["truncated"]) == (["Twin", "Twin"], False)
    found = org.ok("search", match="work", scope="file", files=[other], include_body=True)
    assert [node["body"] for node in found["results"]] == ["body"]
    assert len(org.ok("search", match="work", directory=str(org.directory))["results"]) == 3
    assert "needs files" in org.error("search", match="a", scope="file")


def test_a_match_is_never_lisp_and_never_half_read(org):
    org.write(NOTES)
    assert "cannot read match" in org.error("search", match=PAYLOAD)
    assert "cut ITEM={a|b}" in org.error("search", match="ITEM={a|b}")
    for match in [f'A="{PAYLOAD}"', f"{{{PAYLOAD}}}", f'SCHEDULED="<%%{PAYLOAD}>"']:
        org.client.call("org-search", match=match)
    org.ok("agenda", view="search", match=PAYLOAD)
    assert org.emacs.value("test-ran") is None


def test_reading_twenty_files_leaves_no_buffer_and_changes_none(org):
    for number in range(20):
        org.write(f"* TODO Task {number} :work:\nSCHEDULED: {stamp()}\n", f"{number}.org")
    buffers, files = org.buffers(), org.files()
    assert len(org.ok("search", match="work")["results"]) == 20
    assert len(org.ok("agenda")["entries"]) == 20
    assert org.ok("list-tags")["tags"][0]["count"] == 20
    assert org.ok("get-node", **org.node("Task 3", name="3.org"))["id"] is None
    assert (org.buffers(), org.files()) == (buffers, files)


def test_reading_sees_unsaved_text_past_narrowing_and_new_text_on_disk(org):
    org.write("* A\n* B\n")
    org.visit()
    org.write("* A\n* B\nfrom disk\n")
    assert org.get("B")["body"] == "from disk"
    org.visit('(goto-char (point-max)) (insert "* C :new:") (narrow-to-region 1 3) (goto-char 2)')
    assert titles(org.ok("search", match="new")["results"]) == ["C"]
    assert org.emacs.value("(list (point) (point-max))") == [2, 3]


def test_sensitive_files_are_skipped_and_named(org):
    org.write(f"* TODO Open\nSCHEDULED: {stamp()}\n")
    secret = org.write(
        f"* TODO Hidden :pin:\nSCHEDULED: {stamp()}\n:PROPERTIES:\n:ID: s\n:END:\n", "passwords.org"
    )
    org.visit(name="passwords.org")
    for tool, arguments in [("agenda", {}), ("search", {"match": ""}), ("list-tags", {})]:
        result = org.ok(tool, **arguments)
        assert result["skipped_files"] == [secret]
        assert "Hidden" not in str(result) and "pin" not in str(result)
        assert "sensitive" in org.error(tool, **arguments, files=[secret])
    assert "Hidden" not in org.error("get-node", id="s")


def test_allowed_roots_confine_the_tools(org):
    inside, outside = org.write("* TODO In\n", "in/a.org"), org.write("* TODO Out\n")
    (org.directory / "in/link.org").symlink_to(outside)
    org.set(mcp_server_emacs_tools_org_allowed_roots=f"'({lisp_string(org.directory / 'in')})")
    assert org.ok("get-node", file=inside, line=1)["title"] == "In"
    for file in (outside, str(org.directory / "in/link.org")):
        assert "allowed-roots" in org.error("get-node", file=file)
    assert org.ok("agenda", view="todo")["entries"] == []
    assert "allowed-roots" in org.error("archive", file=inside, line=1, target="../old.org::")


def test_tags_are_counted_with_their_sources(org):
    org.write("#+tags: local\n#+filetags: :top:\n* A :work:x:\n** B :work:\n")
    org.set(org_tag_alist='\'((:startgroup) ("work" . ?w) ("spare") (:endgroup))')
    result = org.ok("list-tags")
    assert result["total_unique"] == 5
    assert result["tags"][0] == {"name": "work", "count": 2, "source": ["used", "configured"]}
    assert {"name": "local", "count": 0, "source": ["configured"]} in result["tags"]
    used = org.ok("list-tags", include_configured=False, limit=2)
    assert ([tag["name"] for tag in used["tags"]], used["total_unique"]) == (["work", "top"], 3)


def test_newer_match_syntax_works_or_is_refused(org):
    org.write("* A\n:PROPERTIES:\n:DUE-IN: 3\n:N: 1\n:END:\n* B\n")
    old = org.emacs.value('(version< (org-release) "9.7")')
    for match in [r"DUE\-IN=3", "N<*2"]:
        if old:
            assert "needs Org 9.7" in org.error("search", match=match)
        else:
            assert titles(org.ok("search", match=match)["results"]) == ["A"]


CLEAN = f"""\
#+TITLE: Été
#+TODO: TODO NEXT | DONE
* NEXT [#B] Café :work:
SCHEDULED: {stamp(0, " 09:00")}
:PROPERTIES:
:ID: cafe
:END:
Crème.
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("latin-1"),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\n", " \n").encode(),
        CLEAN.replace("#+TODO", "#+todo").replace(":ID:", ":id:").encode(),
    ],
    ids=["crlf", "bom", "utf-16", "latin-1", "no-last-newline", "trailing-space", "lower-case"],
)
def test_a_file_reads_the_same_however_it_was_saved(org, saved):
    def read():
        node = org.ok("get-node", id="cafe")
        return node, org.ok("agenda"), org.ok("search", match="work/NEXT"), org.ok("list-tags")

    org.write(CLEAN)
    clean = read()
    org.write(saved)
    assert read() == clean and clean[0]["body"] == "Crème."


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_a_link_leads_to_the_buffer_with_the_unsaved_text(org, link):
    file = org.write("* A\n")
    org.visit('(insert "* Draft\\n")')
    getattr(org.directory / "link.org", link)(file)
    assert org.ok("get-node", **org.node("Draft", name="link.org"))["file"] == file


def test_mixed_line_ends_are_an_error_where_org_would_misread_them(org):
    org.write("* A :work:\npasted\r\n")
    assert titles(org.ok("search", match="work")["results"]) == ["A"]
    org.write("* A\n* B :work:\r\n")
    assert "mixed line ends, so Org misreads line 2" in org.error("search", match="work")


def test_a_private_key_is_neither_shown_nor_found(org):
    line = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW"
    label = "OPENSSH PRIVATE KEY"
    org.write(f"* Server\nold box\n-----BEGIN {label}-----\n{line}\n-----END {label}-----\n* B\n")
    assert titles(org.ok("agenda", view="search", match="box")["entries"]) == ["Server"]
    assert org.ok("agenda", view="search", match=line[:12])["entries"] == []
    org.set(mcp_server_emacs_tools_org_max_body_bytes="70")
    body = org.get("Server")["body"]
    assert body.startswith("old box") and line[:4] not in body and org.get("B")["line"] == 6
