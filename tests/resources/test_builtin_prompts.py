"""The built-in prompts and the completion of their arguments."""

import datetime
import re
import subprocess

import pytest

from support import official_client

INIT = """
(setq mcp-server-security-prompt-for-permissions nil
      org-agenda-files '("~/project/todo.org"))
"""


def git(emacs, *arguments):
    subprocess.run(
        ["git", *arguments], cwd=emacs.project, env=emacs.env, check=True, capture_output=True
    )


@pytest.fixture(scope="module")
def emacs(shared_emacs):
    emacs = shared_emacs
    emacs.write("app.py", "one = 1\n")
    emacs.write(".env", "made-up-hush\n" * 5)
    emacs.write("old.txt", "moved\n")
    git(emacs, "add", ".")
    git(emacs, "commit", "-m", "Start")
    git(emacs, "checkout", "-b", "topic")
    emacs.write("app.py", "one = 1\ntwo = '```é'\n")
    git(emacs, "mv", "old.txt", "new [é].txt")
    git(emacs, "mv", ".env", "settings.txt")
    emacs.write("settings.txt", "made-up-hush\n" * 6)
    git(emacs, "commit", "-am", "Add two")
    emacs.write("app.py", "one = 1\ntwo = '```é'\nthree = 3\n")
    emacs.write("fresh.py", "four = 4\n")
    return emacs


def get(client, name, **arguments):
    return client.request("prompts/get", {"name": name, "arguments": arguments})


def text(client, name, **arguments):
    return get(client, name, **arguments)["result"]["messages"][0]["content"]["text"]


@pytest.mark.anyio
async def test_the_official_client_lists_and_gets_them(emacs):
    async with official_client(emacs) as client:
        names = {prompt.name for prompt in (await client.list_prompts()).prompts}
        review = await client.get_prompt("review-changes", {"base": ""})
    assert names == {"review-changes", "explain-selection", "fix-diagnostics", "plan-my-day"}
    assert "since main" in review.messages[0].content.text


def test_a_review_has_the_method_the_files_and_their_diffs(client):
    prompt = text(client, "review-changes", base="main")
    for part in [
        "report-findings",
        "BLOCKER",
        " Add two\n",
        '"new [é].txt": renamed from "old.txt"',
        '"fresh.py": untracked',
        "````diff\n",
        "+two = '```é'\n+three = 3\n",
        "(protected",
    ]:
        assert part in prompt
    assert "made-up-hush" not in prompt


def test_a_range_leaves_out_what_is_not_committed(client):
    prompt = text(client, "review-changes", base="HEAD~1..HEAD")
    assert "+two" in prompt
    assert "three = 3" not in prompt
    assert "fresh.py" not in prompt
    assert (
        "Nothing has changed"
        in get(client, "review-changes", base="HEAD..HEAD")["error"]["message"]
    )


@pytest.mark.parametrize(
    "base",
    [
        "--output=written",
        "main..--output=written",
        "-p",
        "nowhere",
        "HEAD:.env",
        "^main",
        "a\0b",
        "a..b..c",
    ],
)
def test_a_base_is_only_ever_a_commit(emacs, client, base):
    assert "is no commit" in get(client, "review-changes", base=base)["error"]["message"]
    assert not list(emacs.project.glob("written*"))


def test_a_review_runs_no_program_of_the_repositorys(emacs, client):
    git(emacs, "config", "diff.external", "touch ran; true")
    git(emacs, "config", "core.fsmonitor", "touch ran; true")
    assert "+three" in text(client, "review-changes")
    assert not (emacs.project / "ran").exists()


def test_diffs_that_do_not_fit_are_left_out_whole(emacs, client):
    emacs.write("new [é].txt", "moved\n" + "line\n" * 20000)
    prompt = text(client, "review-changes", base="HEAD")
    emacs.write("new [é].txt", "moved\n")
    assert "too long to include" in prompt
    assert "+three" in prompt
    assert "+line" not in prompt


def test_the_selection_is_the_region_or_else_the_definition(emacs, client):
    emacs.write("two.el", "(defun a () 1)\n(defun b ()\n  2)\n")
    emacs.eval('(find-file "~/project/two.el") (goto-char 25)')
    prompt = text(client, "explain-selection")
    assert "lines 2 to 3 of" in prompt
    assert prompt.endswith("```\n(defun b ()\n  2)\n```")
    emacs.eval("(transient-mark-mode) (goto-char 2) (push-mark 7 t t)")
    prompt = text(client, "explain-selection", question="Why %s?")
    assert prompt.startswith("Why %s?")
    assert prompt.endswith("```\ndefun\n```")
    assert emacs.value("(list (point) (region-active-p))") == [2, True]


def test_a_sensitive_or_empty_selection_is_an_error(emacs, client):
    emacs.eval('(message "made-up-hush") (switch-to-buffer "*Messages*")')
    assert "made-up-hush" not in get(client, "explain-selection")["error"]["message"]
    emacs.eval('(switch-to-buffer "empty")')
    assert "Nothing is selected" in get(client, "explain-selection")["error"]["message"]


def test_diagnostics_to_fix(emacs, client):
    assert "No checker" in text(client, "fix-diagnostics", file="app.py")
    emacs.eval("""(find-file "~/project/app.py")
                  (setq-local flymake-diagnostic-functions
                              (list (lambda (report &rest _)
                                      (funcall report
                                               (list (flymake-make-diagnostic
                                                      (current-buffer) 9 12 :warning "Odd"))))))
                  (flymake-mode)""")
    assert "app.py:2:0: warning: Odd" in text(client, "fix-diagnostics")
    assert "reports none" in text(client, "fix-diagnostics", severity="error")
    assert "not" in get(client, "fix-diagnostics", severity="bad")["error"]["message"]


def test_a_day_to_plan(emacs, client):
    tomorrow = datetime.date.today() + datetime.timedelta(1)
    emacs.write("todo.org", f"* TODO [#A] Café\nSCHEDULED: <{tomorrow:%Y-%m-%d %a} 09:30>\n")
    assert "is empty" in text(client, "plan-my-day")
    assert "09:30 TODO [#A] Café" in text(client, "plan-my-day", date="+1d")
    assert "error" in get(client, "plan-my-day", date="no date at all")


@pytest.mark.parametrize(
    ("prompt", "name", "value", "values"),
    [
        ("review-changes", "base", "to", ["topic"]),
        ("fix-diagnostics", "severity", "w", ["warning"]),
        ("fix-diagnostics", "file", "fre", ["fresh.py"]),
        ("plan-my-day", "date", "to", ["today"]),
    ],
)
def test_arguments_complete(emacs, client, prompt, name, value, values):
    emacs.eval('(find-file-noselect "~/project/fresh.py")')
    params = {
        "ref": {"type": "ref/prompt", "name": prompt},
        "argument": {"name": name, "value": value},
    }
    assert client.request("completion/complete", params)["result"]["completion"]["values"] == values


def test_placeholders_stay_for_the_host_to_fill_in(client):
    for prompt in client.request("prompts/list")["result"]["prompts"]:
        arguments = {each["name"]: f"${n}" for n, each in enumerate(prompt["arguments"], 1)}
        template = text(client, prompt["name"], **arguments)
        assert set(re.findall(r"\$\d+", template)) == set(arguments.values()), template


@pytest.mark.parametrize("selection", ["plain words", "echo $1", "!`touch x`", "see @notes", ""])
def test_a_template_quotes_nothing_that_its_host_would_expand(emacs, client, selection):
    emacs.eval(f'(switch-to-buffer (generate-new-buffer "selection")) (insert "{selection}")')
    template = text(client, "explain-selection", question="$1")
    is_quoted = f"\n{selection}\n```" in template
    assert is_quoted == (selection == "plain words")
    assert is_quoted or "get-context" in template
