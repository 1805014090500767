"""The code tools through xref, ElDoc and imenu: Emacs Lisp, tags and other backends."""

import subprocess
from pathlib import Path

import pytest
from code_projects import open_files, places

from support import wait_until

KIND = "terminal"

INIT = """
(setq mcp-server-security-prompt-for-permissions nil)
(cl-defmethod xref-backend-definitions ((_ (eql 'stuck)) _name)
  (setq stuck t)
  (while t (accept-process-output nil 1)))
"""

FILES = {
    "lib.el": '(defvar tea-cups 2)\n\n(defun tea-brew (x)\n  "Brew."\n  (car x))\n',
    "use.el": '(message "é日😀" (tea-brew 1))\n(tea-brew-more)\n',
    "keys.pem": "tea-brew made-up-hush\n",
    "pot.py": "class Pot:\n    def fill(self):\n        pass\n\ndef boil():\n    Pot()\n",
    "plan.org": "* One\n** Two\n*** Three\n* Four\n",
    "tagged.c": "\nint simmer(void) { return 0; }\n",
    "caller.c": "int f(void) { return simmer(); }\n",
}


@pytest.fixture
def emacs(shared_emacs):
    shared_emacs.eval("""(dolist (buffer (seq-filter #'buffer-file-name (buffer-list)))
                           (with-current-buffer buffer (set-buffer-modified-p nil) (kill-buffer)))
                         (setq mcp-server-code-timeout 40
                               tags-file-name nil tags-table-list nil)""")
    for name, content in FILES.items():
        shared_emacs.write(name, content)
    return shared_emacs


def outline(entries):
    return [(each["name"], each["line"], *outline(each.get("children", []))) for each in entries]


def test_lisp_definitions_loaded_or_not(emacs, client):
    assert places(client.ok("find-definition", file="use.el", line=1, symbol="tea-brew")) == [
        ("lib.el", 3, 7)
    ]
    [found] = client.ok("find-definition", symbol="find-file").json["locations"]
    assert found["text"].startswith("(defun find-file ")
    assert open_files(emacs) == []


def test_many_uses_on_one_line_are_no_burden(emacs, client):
    emacs.write("long.el", "(tea-brew) " * 30000)
    assert places(client.ok("find-definition", file="long.el", symbol="tea-brew")) == [
        ("lib.el", 3, 7)
    ]
    (emacs.project / "long.el").unlink()


def test_references_see_unsaved_text_and_no_secret(emacs, client):
    emacs.eval(
        '(with-current-buffer (find-file-noselect "~/project/tagged.c") (insert "tea-brew"))'
    )
    result = client.ok("find-references", file="lib.el", line=3, column=9)
    assert places(result) == [("lib.el", 3, 7), ("tagged.c", 1, 0), ("use.el", 1, 16)]
    assert result.json["total"] == 3
    assert client.ok("find-references", symbol="made-up-hush").json["total"] == 0
    assert client.ok("find-references", symbol="--help .* $(x)").json["total"] == 0
    assert "one line" in client.error("find-references", symbol="a\0b")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("latin-1"),
    ],
    ids=["crlf", "bom", "latin-1"],
)
def test_references_are_the_same_however_a_file_was_saved(emacs, client, saved):
    emacs.write("saved.el", saved("(thé-brew 1)\n;; déjà thé-brew\n"))
    result = client.ok("find-references", file="lib.el", symbol="thé-brew")
    assert places(result) == [("saved.el", 1, 1), ("saved.el", 2, 8)]
    assert result.json["locations"][0]["text"] == "(thé-brew 1)"


def test_tags(emacs, client):
    arguments = {"file": "caller.c", "line": 1, "symbol": "simmer"}
    assert "no language server or tags table" in client.error("find-definition", **arguments)
    etags = Path(emacs.program).with_name("etags")
    subprocess.run([etags, "tagged.c"], cwd=emacs.project, check=True)
    emacs.eval('(visit-tags-table "~/project/TAGS")')
    assert places(client.ok("find-definition", **arguments)) == [("tagged.c", 2, 0)]
    assert open_files(emacs) == ["TAGS"]
    (emacs.project / "TAGS").unlink()


def test_without_any_backend_the_outline_finds_a_definition(client):
    assert places(client.ok("find-definition", file="pot.py", line=6, symbol="Pot")) == [
        ("pot.py", 1, 0)
    ]


def test_outlines(client):
    def of(file):
        return outline(client.ok("get-outline", file=file).json["symbols"])

    assert of("lib.el") == [("Variables", 1, ("tea-cups", 1)), ("tea-brew", 3)]
    assert of("pot.py") == [("Pot (class)", 1, ("fill (def)", 2)), ("boil (def)", 5)]
    assert of("plan.org") == [("One", 1, ("Two", 2, ("Three", 3))), ("Four", 4)]
    assert of("caller.c") == [("f", 1)]
    assert client.ok("get-outline", buffer="*scratch*").json["symbols"] == []


def test_a_depth_cuts_the_outline_and_counts_what_is_left_out(client):
    one, four = client.ok("get-outline", file="plan.org", depth=2).json["symbols"]
    assert one["children"] == [{"name": "Two", "line": 2, "omitted": 1}]
    assert four == {"name": "Four", "line": 4}


def test_the_first_outline_of_an_org_file_is_its_tree(start_emacs):
    emacs = start_emacs()
    emacs.write("plan.org", FILES["plan.org"])
    assert outline(emacs.connect().ok("get-outline", file="plan.org").json["symbols"]) == [
        ("One", 1, ("Two", 2, ("Three", 3))),
        ("Four", 4),
    ]


def test_references_from_an_indirect_buffer_are_listed_once(emacs, client):
    emacs.eval("""(find-file "~/project/lib.el")
                  (switch-to-buffer (clone-indirect-buffer "twin" nil))
                  (search-forward "tea-br")""")
    for arguments in ({"buffer": "twin", "symbol": "tea-brew"}, {}):
        assert places(client.ok("find-references", **arguments)) == [
            ("lib.el", 3, 7),
            ("use.el", 1, 16),
        ]


def test_references_outside_a_project_say_what_was_searched(emacs):
    loose = emacs.write("../loose/a.el", "(tea-brew)")
    emacs.write("../loose/b.el", "(tea-brew)")
    client = emacs.connect(directory=loose.parent)
    result = client.ok("find-references", file="a.el", symbol="tea-brew")
    assert places(result) == [("a.el", 1, 1)]
    assert "Only open files were searched" in result.json["note"]


def test_the_outline_leaves_out_the_headings_of_a_decrypted_entry(emacs, client):
    emacs.write("bank.org", "* Bank :crypt:\n** Quince\n* Shop\n")
    emacs.eval("(require 'org-crypt)")
    assert outline(client.ok("get-outline", file="bank.org").json["symbols"]) == [
        ("Bank", 1),
        ("Shop", 3),
    ]


def test_hover_in_lisp_gives_documentation_and_no_value(emacs, client):
    assert "(car LIST)" in client.ok("get-hover", file="lib.el", line=5, symbol="car").text
    emacs.write("kill.el", "kill-ring")
    emacs.eval('(kill-new "made-up-hush")')
    text = client.ok("get-hover", file="kill.el", line=1, column=0).text
    assert "killed text" in text
    assert "made-up-hush" not in text


def test_hover_waits_for_eldoc(emacs, client):
    position = {"file": "plan.org", "line": 2, "symbol": "Two"}
    emacs.eval("""(find-file "~/project/plan.org")
                  (setq-local eldoc-documentation-functions
                              (list (lambda (_) (current-word))
                                    (lambda (answer) (run-at-time 0.1 nil answer "later"))))""")
    assert client.ok("get-hover", **position).text == "Two\n\nlater"
    emacs.eval("(setq eldoc-documentation-functions '(always) mcp-server-code-timeout 0.2)")
    assert "Timeout" in client.error("get-hover", **position)


def test_hover_asks_a_source_that_advises_eldoc(emacs, client):
    emacs.eval("""(find-file "~/project/plan.org")
                  (add-function :before-until (local 'eldoc-documentation-function)
                                (lambda () (and (looking-at "Two") "Second")))
                  nil""")
    assert client.ok("get-hover", file="plan.org", symbol="Two").text == "Second"
    assert "Nothing in org-mode" in client.ok("get-hover", file="plan.org", symbol="One").text


def test_a_synchronous_backend_is_bounded_and_c_g_ends_it(emacs, client):
    position = {"file": "caller.c", "line": 1, "symbol": "simmer"}
    emacs.eval("""(find-file "~/project/caller.c")
                  (setq-local xref-backend-functions (list (lambda () 'stuck)))
                  (setq mcp-server-code-timeout 0.2)""")
    assert "Timeout" in client.error("find-definition", **position)
    emacs.eval("(setq mcp-server-code-timeout 40 stuck nil)")
    waiting = client.start("find-definition", **position)
    wait_until(lambda: emacs.value("stuck"))
    emacs.keys("C-g")
    assert "C-g" in client.result(waiting).text


def test_renaming_needs_a_language_server(client):
    assert "M-x eglot" in client.error(
        "rename-symbol", file="lib.el", symbol="tea-brew", new_name="x"
    )
