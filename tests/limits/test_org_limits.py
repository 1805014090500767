"""The limits of the Org tools: whole up to them, cut or refused far beyond."""

import pytest

MAX_ENTRIES = 500
MAX_BODY_BYTES = 100_000
MAX_RESULT = 38_000
MAX_LOG = 4000
MAX_MATCH = 2000
MAX_DATE = 100

TASK = {"file": "tasks.org", "outline_path": ["Task"]}
# A full list is longer than the default budget of a result, which would cut it first.
NO_BUDGET = "(setq mcp-server-max-result-chars nil)"


def test_headings_in_a_list(emacs, client):
    emacs.eval(NO_BUDGET)
    for count in [MAX_ENTRIES, 10 * MAX_ENTRIES]:
        file = emacs.write(f"{count}.org", "".join(f"* TODO t{n}\n" for n in range(count)))
        for tool, key, arguments in [
            ("org-search", "results", {"match": "", "files": [file], "limit": 10**6}),
            ("org-agenda", "entries", {"view": "todo", "files": [file], "limit": 10**6}),
            ("org-get-node", "children", {"file": file, "include_children": True}),
        ]:
            found = client.ok(tool, **arguments).json
            assert [node["title"] for node in found[key]] == [f"t{n}" for n in range(MAX_ENTRIES)]
            assert found["truncated"] == (count > MAX_ENTRIES)
    assert emacs.growth() < 128


def test_notes_and_links_in_a_list(emacs, client):
    hub = emacs.write("hub.org", ":PROPERTIES:\n:ID: hub\n:END:\n#+title: Hub\n")
    emacs.eval(f"""{NO_BUDGET} (harness-add-package 'org-roam) (require 'org-roam)
        (setq org-roam-directory "{emacs.project}") (org-roam-db-sync)
        (mcp-server-stop) (mcp-server-start-unix)""")
    client = emacs.connect()
    for first, last in [(1, MAX_ENTRIES), (MAX_ENTRIES + 1, 10 * MAX_ENTRIES)]:
        # Org-roam would take minutes to read as many notes from files.
        emacs.eval(f"""(dolist (ids (seq-partition (number-sequence {first} {last}) 100))
          (setq ids (mapcar (lambda (n) (format "note-%d" n)) ids))
          (org-roam-db-query [:insert :into nodes [id file level pos title] :values $v1]
                             (mapcar (lambda (id) (vector id "{hub}" 1 1 id)) ids))
          (org-roam-db-query [:insert :into links :values $v1]
                             (mapcan (lambda (id) (list (vector 1 id "hub" "id" 0)
                                                        (vector 1 "hub" id "id" 0)))
                                     ids)))""")
        forward = {"id": "hub", "include_backlinks": False, "include_forward_links": True}
        for tool, key, arguments in [
            ("org-roam-search", "results", {"query": "note", "limit": 10**6}),
            ("org-roam-get-node", "backlinks", {"id": "hub", "backlink_limit": 10**6}),
            ("org-roam-get-node", "forward_links", forward),
        ]:
            found = client.ok(tool, **arguments).json
            assert (len(found[key]), found["truncated"]) == (MAX_ENTRIES, last > MAX_ENTRIES)
    assert emacs.growth() < 128


@pytest.mark.parametrize(
    ("letter", "most"), [("x", MAX_RESULT * 3 // 4 * 500 // 501), ("日", MAX_BODY_BYTES // 3)]
)
def test_a_body(emacs, client, letter, most):
    line = letter * 499 + "\n"
    if letter != "x":
        emacs.eval(f"(setq mcp-server-max-result-chars {2 * MAX_BODY_BYTES})")
        most += most // len(line) // 2  # A newline takes one byte, not three.
    whole = (line * 100)[: most - 1] + letter
    emacs.eval("(setq mcp-server-emacs-tools-org-auto-id nil)")
    file = emacs.write("tasks.org", f"* Task\n{whole}\n")
    node = client.ok("org-get-node", **TASK).json
    assert (node["body"], node["truncated"]) == (whole, False)
    client.ok("org-update-node", **TASK, body="short")
    assert file.read_text() == "* Task\nshort\n"

    file = emacs.write("long.org", text := "* Task\n" + line * 4000)
    node = client.ok("org-get-node", **TASK | {"file": file}).json
    assert node["truncated"] and (line * 100).startswith(node["body"])
    assert most - len(line) <= len(node["body"]) <= most + 20
    assert "too long" in client.error("org-update-node", **TASK | {"file": file}, body="short")
    assert file.read_text() == text
    assert emacs.growth() < 128


def test_a_log(emacs, client):
    clock = "CLOCK: [2025-01-20 Mon 09:00]--[2025-01-20 Mon 10:00] =>  1:00\n"
    fitting = (MAX_LOG - len(":LOGBOOK:\n:END:\n")) // len(clock)

    def log(clocks):
        file = emacs.write(f"{clocks}.org", f"* Task\n:LOGBOOK:\n{clock * clocks}:END:\nBody\n")
        node = client.ok("org-get-node", **TASK | {"file": file}).json
        assert node["body"] == "Body"
        return node["log"]

    assert log(fitting) == f":LOGBOOK:\n{clock * fitting}:END:"
    assert log(100 * fitting) == f":LOGBOOK:\n{clock * fitting}".rstrip()
    assert emacs.growth() < 128


def test_a_match(emacs, client):
    file = emacs.write("tasks.org", "* Task :work:\n* Other\n")
    match = "none|" * (MAX_MATCH // 5 - 1) + "+work"
    assert len(match) == MAX_MATCH
    for tool, key, arguments in [
        ("org-search", "results", {"files": [file]}),
        ("org-agenda", "entries", {"files": [file], "view": "tags"}),
    ]:
        found = client.ok(tool, match=match, **arguments).json
        assert [node["title"] for node in found[key]] == ["Task"]
        for long in ["n" + match, "none|" * 1_000_000 + "work"]:
            assert str(MAX_MATCH) in client.error(tool, match=long, **arguments)
    assert emacs.growth() < 128


def test_a_date(emacs, client):
    file = emacs.write("tasks.org", "* Task\n")
    client.ok("org-update-node", **TASK, scheduled="2025-01-20".rjust(MAX_DATE))
    assert "SCHEDULED: <2025-01-20" in (text := file.read_text())
    for size in [MAX_DATE + 1, 5_000_000]:
        refusal = client.error("org-update-node", **TASK, scheduled="2025-01-21".rjust(size))
        assert "is not a date" in refusal and len(refusal) < 300
    assert file.read_text() == text
    assert emacs.growth() < 128
