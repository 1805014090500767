"""The configurations in docs/security.md do what the page says of them."""

import re

import pytest
from policy_world import assert_refused, evaluate, furnish, refusal

from support import ROOT

PAGE = (ROOT / "docs/security.md").read_text()


@pytest.fixture
def configured(start_emacs):
    def start(heading):
        block = re.search(rf"# {heading}\n.*?```elisp\n(.*?)```", PAGE, re.DOTALL)
        emacs = start_emacs(block[1])
        furnish(emacs)
        for name in ["src/a.txt", "notes/a.txt", "finance/a.txt"]:
            (emacs.home / name).parent.mkdir()
            (emacs.home / name).write_text("some text")
        return emacs, emacs.connect(capabilities={"elicitation": {}})

    return start


def test_paranoid(configured):
    emacs, client = configured("Paranoid")
    tools = client.request("tools/list", {})["result"]["tools"]
    assert all(tool["annotations"]["readOnlyHint"] for tool in tools)
    assert "precious" in client.ok("read-buffer", file="victim.txt").text
    for name, arguments in [
        ("eval-elisp", {"expression": "(setq ran t)"}),
        ("write-buffer", {"file": "victim.txt", "content": ""}),
    ]:
        reply = client.request("tools/call", {"name": name, "arguments": arguments})
        assert "error" in reply or reply["result"]["isError"]
    assert emacs.value("(boundp 'ran)") is None
    assert (emacs.project / "victim.txt").read_text() == "precious\n"
    assert "review-requests" in client.error("read-buffer", file="~/notes/a.txt")


def test_permissive(configured):
    emacs, client = configured("Permissive")
    emacs.eval("(mcp-server-security-set-prompting nil)")
    evaluate(client, '(find-file "~/notes/a.txt") (insert "more, ") (save-buffer)')
    assert evaluate(client, '(shell-command-to-string "head -c4 ~/notes/a.txt")') == '"more"'
    client.ok("write-buffer", file="~/src/b.txt", content="new")
    client.ok("read-buffer", buffer="*Messages*")
    for expression in ['(delete-file "~/src/a.txt")', "(kill-emacs)", '(find-file "~/.netrc")']:
        refusal(client, expression)


def test_allow_list_only(configured):
    _, client = configured("Allow-list only")
    evaluate(client, '(find-file-noselect "~/project/victim.txt")')
    status = '(with-current-buffer "victim.txt" (shell-command-to-string "git status --short"))'
    assert "?? victim.txt" in evaluate(client, status)
    assert "some text" in client.ok("read-buffer", file="~/notes/a.txt").text
    refusal(client, '(shell-command-to-string "git status --short; true")')
    assert_refused(client.error("read-buffer", file="~/src/a.txt"))


def test_added_patterns_and_exceptions(configured):
    emacs, client = configured("Sensitive files")
    emacs.eval("(mcp-server-security-set-prompting nil)")
    emacs.write(".env.test", "NAME=")
    assert "NAME=" in client.ok("read-buffer", file=".env.test").text
    assert "sensitive" in assert_refused(client.error("read-buffer", file="~/finance/a.txt"))


def test_the_page_lists_the_default_patterns(emacs):
    for pattern in emacs.value("mcp-server-security-sensitive-file-patterns"):
        assert f"`{pattern}`" in PAGE
