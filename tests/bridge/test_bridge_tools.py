"""The size of the list of tools, and the part of it that `--tools` leaves."""

import json

from bridging import run

REVIEW_AND_COMPILE = {"propose-edit", "report-findings", "compile"}


def relay(home, *arguments, messages=({"id": 1, "method": "tools/list"},)):
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
    return json.loads(run(home, *arguments, stdin=lines).stdout.splitlines()[-1])


def listed(home, *arguments, **options):
    return {tool["name"] for tool in relay(home, *arguments, **options)["result"]["tools"]}


def test_the_whole_list_has_at_most_50_tools_and_36_kb(start_emacs):
    emacs = start_emacs("(require 'org-roam)", packages=["org-roam"])
    tools = emacs.connect().request("tools/list")["result"]["tools"]
    assert len(tools) == emacs.value("(mcp-server-tools-count)") <= 50
    assert len(json.dumps(tools, separators=(",", ":"), ensure_ascii=False).encode()) <= 36_000


def test_groups_and_tools_are_listed_and_the_rest_refused(shared_emacs):
    home = shared_emacs.home
    assert listed(home, "--tools", "review,compile") == REVIEW_AND_COMPILE
    assert listed(home, "--tools=review", "--tools", "compile") == REVIEW_AND_COMPILE
    assert run(home, "--tools", "buffers", "call", "get-context").returncode == 0
    refused = run(home, "--tools", "buffers", "call", "eval-elisp", '{"expression": "1"}')
    assert refused.returncode == 1 and "--tools" in refused.stderr
    assert "eval-elisp" in listed(home)


def test_nothing_widens_a_selection(emacs):
    emacs.eval("(setq mcp-server-emacs-tools-enabled '(review buffers))")
    wider = {"method": "notifications/emacs-mcp/tools", "params": {"tools": "buffers"}}
    messages = [wider, {"id": 1, "method": "tools/list"}]
    offered = listed(emacs.home, "--tools", "propose-edit,eval", messages=messages)
    assert offered == {"propose-edit"}
    call = ["call", "eval-elisp", '{"expression": "1"}']
    assert "turned off" in run(emacs.home, "--tools", "eval", *call).stderr
    emacs.eval("(mcp-server-stop)")
    assert listed(emacs.home, "--tools", "propose-edit,eval") == offered
    assert "get-context" in listed(emacs.home)


def test_a_selection_holds_before_any_emacs_has_run(home):
    assert listed(home, "--tools", "review,compile") == REVIEW_AND_COMPILE


def test_a_misspelt_or_empty_selection_is_reported(home):
    complaint = run(home, "--tools", "bufers,org").stderr
    assert "bufers is no built-in" in complaint and "org is no" not in complaint
    assert run(home, "--tools", ",").returncode == 2
