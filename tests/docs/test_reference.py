"""The reference pages agree with the code."""

import re
import shutil
import subprocess

import pytest
from manual import PAGES, code_spans, lisp_examples, prose, table_rows, text

from support import ROOT, emacs_program, environment, lisp_string

CONFIGURATION = "docs/configuration.md"
FOR_CONTRIBUTORS = {"docs/architecture.md", "docs/performance.md"}
# Names of the package that this one replaces, which the manual says are gone.
GONE = {
    "mcp-server-default-transport",
    "mcp-server-start-tcp",
    "mcp-server-security-check-permission",
}


def symbols(emacs, test):
    """The names of our symbols for which the Lisp TEST of `symbol` holds."""
    return set(
        emacs.value(f"""(mapcar #'symbol-name
                          (apropos-internal "^mcp-" (lambda (symbol) {test})))""")
    )


def test_the_tools_page_is_up_to_date(tmp_path):
    page = shutil.copy(ROOT / "docs/tools.md", tmp_path)
    command = [
        emacs_program(),
        "-Q",
        "--batch",
        "--eval",
        "(setq load-prefer-newer t)",
        "-L",
        "lisp",
    ]
    command += ["-l", "scripts/generate-docs.el", "-f", "mcp-server-docs-write", page]
    subprocess.run(command, cwd=ROOT, env=environment(tmp_path), check=True)
    assert (tmp_path / "tools.md").read_text() == text("docs/tools.md"), "Run `make docs`"


def test_the_advice_for_hosts_that_allow_40_tools_holds_with_org_roam(start_emacs):
    emacs = start_emacs(packages=["org-roam"])
    client = emacs.connect()

    def offered():
        return [tool["name"] for tool in client.request("tools/list")["result"]["tools"]]

    assert [name for name in offered() if f"\n### {name}\n" not in text("docs/tools.md")] == []
    for example in lisp_examples("docs/tools.md")[:2]:
        emacs.eval(example)
        assert 30 <= len(offered()) <= 40


def test_every_option_is_listed_with_its_default(loaded):
    rows = {row[0].strip("`"): row[1] for row in table_rows(CONFIGURATION, "Options")}
    assert rows.keys() == symbols(loaded, "(get symbol 'standard-value)") - {
        "mcp-server-ide-mode",
        "mcp-server-ide-mode-hook",
        "mcp-server-mode",
        "mcp-server-mode-hook",
        "mcp-server-review-amend-mode-hook",
    }
    literal = {
        name: cell.strip("`") for name, cell in rows.items() if re.fullmatch("`[^`]*`", cell)
    }
    pairs = " ".join(f"({name} . {default})" for name, default in literal.items())
    wrong = f"""(seq-remove (lambda (pair)
                              (equal (eval (car (get (car pair) 'standard-value)) t) (cdr pair)))
                            '({pairs}))"""
    assert loaded.eval(wrong) == "nil"


def test_every_command_is_in_the_manual(loaded):
    commands = symbols(loaded, "(and (commandp symbol) (not (command-modes symbol)))")
    manual = "".join(map(text, PAGES))
    public = [name for name in commands if not re.search("--|-menu$|-mode$|-main$", name)]
    assert [name for name in public if not re.search(rf"{name}(?![-\w])", manual)] == []


@pytest.mark.parametrize("page", PAGES)
def test_our_names_in_the_manual_exist(loaded, page):
    spans = " ".join(code_spans(prose(page)) + lisp_examples(page))
    names = set(re.findall(r"(?<![-\w/*.])mcp-(?:server|client)-[-a-z]*[a-z](?![-\w/*.])", spans))
    if page == "docs/migrating.md":
        names -= GONE
    names -= {"mcp-server-filesystem"}  # Another project's program.
    names -= set(re.findall(r"\(provide '([-a-z]+)", spans))  # An example's own feature.
    unknown = f"""(seq-remove (lambda (name)
                                (let ((symbol (intern name)))
                                  (or (boundp symbol) (fboundp symbol) (facep symbol)
                                      (featurep symbol) (get symbol 'error-conditions)
                                      (get symbol 'custom-group))))
                              '({" ".join(map(lisp_string, names))}))"""
    assert loaded.value(unknown) is None


@pytest.mark.parametrize("page", [page for page in PAGES if page not in FOR_CONTRIBUTORS])
def test_the_manual_names_nothing_internal(page):
    assert re.findall(r"mcp-[-\w]*\w--[-\w]+|mcp-[-\w]+\.el\b|\w+::[A-Z_]+", text(page)) == []


def test_the_migration_tables_lead_to_real_tools(loaded):
    tools = set(loaded.value("(mcp-server-tools-list-names)"))
    for package in ("emacs-introspection-mcp", "emacsclient-mcp", "eval-elisp-mcp"):
        rows = table_rows("docs/migrating.md", f"From {package}")
        ours = {name for _, here in rows for name in code_spans(here) if "-" in name}
        assert ours and ours - tools <= {"review-changes"}
