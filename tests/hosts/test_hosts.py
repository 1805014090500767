"""Each real host, with its default settings, against a real Emacs."""

import contextlib
import json
import re

import pytest
from agent_hosts import HOSTS, each_host

from support import Emacs


class Desk:
    """A host that was started before any server had run, and the Emacs that came later."""

    def __init__(self, name, stack):
        self.stack = stack
        self.emacs = stack.enter_context(Emacs(start=False))
        self.host = stack.enter_context(HOSTS[name](self.emacs))
        self.first_tools = self.host.tools()
        self.emacs.eval("(mcp-server-start-unix)")

    def restart_emacs(self):
        self.emacs.kill()
        self.emacs = self.stack.enter_context(Emacs(home=self.emacs.home))


@pytest.fixture(scope="module", params=each_host())
def desk(request):
    with contextlib.ExitStack() as stack:
        yield Desk(request.param, stack)


def test_the_tools_are_listed_before_emacs_has_run(desk):
    listed = desk.emacs.connect().request("tools/list")["result"]["tools"]
    assert desk.first_tools >= {tool["name"] for tool in listed}


def test_the_model_is_told_not_to_work_round_a_refusal(desk):
    if desk.host.name == "Pi":
        # It builds the first system prompt before any server has connected.
        desk.host.use(desk.host.script('text(await describeNamespace("mcp__emacs"))'))
    assert "do not look for a way round it" in json.dumps(desk.host.request)


def test_a_text_that_reads_as_json_arrives(desk):
    for expression, value in [("(* 111 111)", "12321"), ('(upcase "text")', '"TEXT"')]:
        assert value in desk.host.call("eval-elisp", expression=expression).splitlines()


def test_a_buffer_is_edited_with_its_unsaved_text(desk):
    file = desk.emacs.write("app.py", "one = 1\n")
    desk.emacs.eval('(find-file "app.py") (insert "draft = 0\\n")')
    edits = [{"old_text": "draft = 0", "new_text": "café = '日本'"}]
    assert "+café = '日本'" in desk.host.call("edit-buffer", file="app.py", edits=edits)
    assert desk.emacs.value("(buffer-string)") == "café = '日本'\none = 1\n"
    assert file.read_text() == "one = 1\n"


LONG_FILES = {
    "code": [f'\tprint("line {n}", "\\\\", end="")  # {"more " * (n % 9)}.' for n in range(2000)],
    "short-lines": [str(n % 10) for n in range(5000)],
    "japanese": [f"{n} {'日本語の文章。' * 8}" for n in range(600)],
    "one-line": ['é"' * 25_000],
}


@pytest.mark.parametrize("name", LONG_FILES)
def test_paging_gives_the_model_all_of_a_long_file(desk, name):
    desk.emacs.write(f"{name}.txt", "\n".join(LONG_FILES[name]))
    seen, start, pages = {}, {}, 0
    while start is not None:
        page = desk.host.call("read-buffer", file=f"{name}.txt", **start)
        for number, line in re.findall(r"^(\d+)\t(.*)$", page, re.MULTILINE):
            seen[number] = seen.get(number, "") + line
        start = {key: int(n) for key, n in re.findall(r"(start_\w+)=(\d+)", page)} or None
        pages += 1
    assert list(seen.values()) == LONG_FILES[name]
    assert 1 < pages < 6


def test_a_full_listing_reaches_the_model_whole(desk):
    desk.emacs.write("hits.txt", '"a hit" in "quotes", 日本語\n' * 2000)
    shown = desk.host.call("search-buffers", file="hits.txt", pattern="hit", limit=1000)
    listing, end = json.JSONDecoder().raw_decode(shown, shown.index("{"))
    assert listing["truncated"] is True and end > 10_000


def test_the_host_survives_a_restart_of_emacs(desk):
    for _ in range(2):
        assert str(desk.emacs.pid) in desk.host.call("eval-elisp", expression="(emacs-pid)")
        desk.restart_emacs()
    assert "*scratch*" in desk.host.call("list-buffers")


@pytest.mark.parametrize(
    ("name", "timeout"),
    [
        pytest.param("opencode", 8000, marks=pytest.mark.xdist_group("opencode")),
        pytest.param("pi", 8, marks=pytest.mark.xdist_group("pi")),
    ],
)
def test_a_host_that_cancels_silent_calls_waits_for_a_build(start_emacs, name, timeout):
    """Its minute of patience is shortened, in its own unit."""
    emacs = start_emacs("(setq mcp-server-security-allowed-dangerous-functions '(compile))")
    with HOSTS[name](emacs, server={"timeout": timeout}) as host:
        result = host.call("compile", action="run", command="sleep 10; echo built-$((6 * 7))")
    assert "built-42" in result


PROMPTS = {
    "claude": "/mcp__emacs__explain-selection Why?",
    "gemini": '/explain-selection --question="Why?"',
    "opencode": "/emacs:explain-selection Why?",
}


@pytest.mark.parametrize("name", each_host(*PROMPTS))
def test_a_prompt_reaches_the_model(start_emacs, name):
    emacs = start_emacs()
    emacs.eval('(switch-to-buffer "notes") (insert "Words at point")')
    with HOSTS[name](emacs, PROMPTS[name]) as host:
        asked = json.dumps(host.request)
    assert "Why?" in asked and "Words at point" in asked
