"""An inline task is a node, and part of the text of the heading above it."""

import org_user
import pytest
from org_user import OrgUser, stamp, titles

INIT = org_user.INIT + "(require 'org-inlinetask)"
STARS = "*" * 15
BODY = f"before\n{STARS} TODO Call\ninside\n{STARS} END\nafter {stamp()}\n{STARS} TODO Bare\nlast"
TEXT = f"* Plan\n{BODY}\n** Child\nchild\n* Next\n"


@pytest.fixture
def org(shared_emacs, shared_client):
    org = OrgUser(shared_emacs, shared_client)
    org.write(TEXT)
    return org


def test_reading(org):
    plan = org.get("Plan", include_children=True)
    assert (plan["body"], titles(plan["children"])) == (BODY, ["Child"])
    call = org.get("Plan", "Call", include_children=True)
    assert (call["body"], call["children"], org.get("Bare")["body"]) == ("inside", [], "")
    assert call["outline_path"] == ["Plan", "Call"]
    assert org.get("Child")["outline_path"] == ["Plan", "Child"]
    assert "No heading" in org.error("get-node", **org.node("END"))
    assert titles(org.ok("search")["results"]) == ["Plan", "Call", "Bare", "Child", "Next"]
    assert "END" not in titles(org.ok("agenda", view="tags", match="-none")["entries"])
    assert titles(org.ok("agenda", view="todo")["entries"]) == ["Call", "Bare"]
    assert titles(org.ok("agenda")["entries"]) == ["Plan"]


def test_the_body_around_a_task_is_replaced_whole(org):
    org.set(mcp_server_emacs_tools_org_auto_id="nil")
    org.update("Plan", body=BODY.replace("last", "final"))
    assert org.read() == TEXT.replace("last", "final")
    changed = BODY.replace("TODO Call", "DONE Call")
    assert "as a node" in org.error("update-node", **org.node("Plan"), body=changed)
    org.update("Plan", body="short")
    assert org.read() == TEXT.replace(BODY, "short")


@pytest.mark.parametrize("title", ["Call", "Bare"])
def test_a_task_is_changed_and_the_text_around_it_stays(org, title):
    id = org.update(title, todo_state="DONE", deadline="today", body="new", note="n")["id"]
    node = org.ok("get-node", id=id)
    assert (node["title"], node["deadline"], node["body"]) == (title, stamp(), "new")
    plan = org.get("Plan")
    assert (plan["id"], plan["deadline"], plan["todo_state"]) == (None, None, None)
    assert plan["body"].startswith("before\n") and plan["body"].endswith("last")
    assert f"new\n{STARS} END\n" in plan["body"]


def test_a_task_moves_only_with_its_heading(org):
    for tool, arguments in [
        ("refile", {"source": org.node("Call"), "target": org.node("Next")}),
        ("refile", {"source": org.node("Next"), "target": org.node("Call")}),
        ("archive", org.node("Bare")),
        ("capture", org.node("Call") | {"title": "x"}),
    ]:
        assert "inline task" in org.error(tool, **arguments)
    org.ok("refile", source=org.node("Plan"), target=org.node("Next"))
    plan = org.get("Next", "Plan", include_children=True)
    assert plan["body"].endswith("last") and titles(plan["children"]) == ["Child"]
