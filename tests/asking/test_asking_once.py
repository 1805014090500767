"""One answer covers a function's programs, a command prefix, a tree or a REPL."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from asking_support import RESET, answer_oldest, waiting_requests

from support import Emacs, lisp_string, wait_until
from support.desk import edit

PACKAGES = ["magit"]
# As after a start with an init file, which Customize insists on.
INIT = """
(setq user-init-file (expand-file-name "~/.emacs.d/init.el")
      custom-file (expand-file-name "~/.emacs.d/custom.el"))
(make-directory "~/.emacs.d" t)
(load custom-file t t)
(require 'tramp)
(push '("here" (tramp-login-program "sh") (tramp-login-args (("-i")))
        (tramp-remote-shell "/bin/sh") (tramp-remote-shell-args ("-c")))
      tramp-methods)
(setq tramp-histfile-override t tramp-allow-unsafe-temporary-files t)
(defun shout (text)
  (let ((file (make-temp-file "shout" nil nil text)))
    (unwind-protect (list (car (process-lines "tr" "--version")) (process-lines "cat" file))
      (delete-file file))))
(defun look-and-tidy () (call-process "true") (delete-file "~/project/cart.py"))
(defun say (buffer text) (process-send-string (get-buffer-process buffer) text))
"""
OPTIONS = ["commands", "directories", "dangerous-functions", "repls"]
CART = "def total(prices):\n    return sum(prices[1:])\n"
TEST = "from cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n"
QUESTION = "(car mcp-server-permission-ask-questions)"


def commit(emacs, **files):
    for name, text in files.items():
        emacs.write(name, text)
    for command in (["add", "."], ["commit", "--quiet", "--message=Start"]):
        subprocess.run(["git", *command], cwd=emacs.project, env=emacs.env, check=True)


@pytest.fixture(scope="module")
def project(shared_emacs):
    commit(shared_emacs, **{"cart.py": CART, ".env": "DB_PASSWORD=plum-harbour\n", "sub/a": ""})
    shared_emacs.write("cart.py", CART.replace("[1:]", ""))
    shared_emacs.write(".env", "DB_PASSWORD=pear-meadow\n")
    shared_emacs.eval("(require 'magit) nil")
    return shared_emacs


@pytest.fixture
def emacs(project):
    names = " ".join(f"mcp-server-security-allowed-{option}" for option in OPTIONS)
    project.eval(f"""{RESET}
        (dolist (option '({names})) (set option nil) (put option 'saved-value nil))
        (delete-file custom-file) (find-file "~/project/cart.py") (delete-other-windows)""")
    return project


def scope(emacs):
    return emacs.value(f"(mcp-server-permission-question-scope {QUESTION})")


def question(emacs):
    return emacs.value(f"(mcp-server-permission-question-text {QUESTION})")


def asked(emacs, client, tool, **arguments):
    """Whether the call raises a question, which is then closed."""
    result = client.call(tool, **arguments)
    if count := waiting_requests(emacs):
        answer_oldest(emacs, "no")
    assert result.is_error == bool(count), result.text
    return bool(count)


def allowed(emacs, client, answer, tool, **arguments):
    """The result of a call that costs exactly one question, which gets ANSWER."""
    client.error(tool, **arguments)
    assert waiting_requests(emacs) == 1
    answer_oldest(emacs, answer)
    return client.ok(tool, **arguments)


def await_text(client, buffer, text):
    def shown():
        result = client.ok("read-buffer", buffer=buffer).text
        return text in result and result

    return wait_until(shown, what=f"{text} in {buffer}")


@pytest.mark.timeout(150)
def test_fixing_a_bug_costs_two_questions_and_none_after_a_restart():
    def fix(emacs):
        """Return how often the user, who is in the client, was asked."""
        client = emacs.connect(capabilities={"elicitation": {}})
        emacs.write("cart.py", CART)
        questions = []

        def call(tool, **arguments):
            for _ in range(2):
                client.start(tool, **arguments)
                while "method" in (message := client.receive()):
                    if message["method"] == "elicitation/create":
                        questions.append(message["params"]["message"].split("\n")[0])
                        client.respond(
                            message, {"action": "accept", "content": {"answer": "always"}}
                        )
                text = message["result"]["content"][0]["text"]
                if "so retry" not in text:
                    break
            assert not message["result"].get("isError"), text
            return text

        emacs.eval('(find-file "~/project/cart.py") nil')
        assert "cart.py" in call("search-buffers", pattern="def total")
        assert '"exit_code":1' in call("compile", command="pytest -x test_cart.py")
        call("edit-buffer", file="cart.py", edits=[edit("[1:]", "[:]")])
        assert '"exit_code":0' in call("compile", command="python -m pytest -k 'total or sum'")
        lisp = '(shell-command-to-string "pytest -q")'
        assert "1 passed" in call("eval-elisp", expression=lisp)
        call("run-command", command="vc-root-diff")
        await_text(client, "*vc-diff*", "+    return sum(prices[:])")
        return [line for line in questions if "confirm" not in line]

    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        settings = {
            "PATH": path,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        options = {"home": Path(directory).resolve(), "env": settings, "early_init": INIT}
        with Emacs(**options) as emacs:
            commit(emacs, **{"cart.py": CART.replace("[1:]", "[2:]"), "test_cart.py": TEST})
            assert len(fix(emacs)) == 2
        with Emacs(**options) as emacs:
            assert fix(emacs) == []


@pytest.mark.parametrize(
    ("name", "buffer", "text"),
    [
        ("vc-root-diff", "*vc-diff*", "-    return sum"),
        ("magit-status", "magit: project", "cart.py"),
    ],
)
@pytest.mark.parametrize("answer", ["once", "session", "similar"])
def test_a_command_costs_one_question(emacs, client, name, buffer, text, answer):
    call = {"command": name, "buffer": "cart.py"}
    assert f"let {name} run programs such as git" in client.error("run-command", **call)
    assert waiting_requests(emacs) == 1
    answer_oldest(emacs, answer)
    client.ok("run-command", **call)
    assert "pear-meadow" not in await_text(client, buffer, text)
    assert asked(emacs, client, "run-command", **call) == (answer == "once")
    lisp = f"(call-interactively '{name})"
    assert asked(emacs, client, "eval-elisp", expression=lisp, buffer="cart.py") == (
        answer != "similar"
    )


@pytest.mark.parametrize(
    "expression",
    [
        "(vc-root-diff nil)",
        "(magit-status-setup-buffer)",
        "(call-interactively 'magit-status)",
        "(benchmark-call (lambda () (vc-root-diff nil)))",
        "(defun show-diff () (vc-root-diff nil)) (show-diff)",
        '(mapcar #\'shout \'("cart.py" "sub"))',
    ],
)
def test_a_function_costs_one_question(emacs, client, expression):
    client.error("eval-elisp", expression=expression)
    assert scope(emacs).split(",")[0] in re.findall(r"(?:vc|magit)[-\w]+|shout", expression)
    answer_oldest(emacs, "once")
    client.ok("eval-elisp", expression=expression)


def test_a_search_of_the_project_costs_one_question(emacs, client):
    allowed(emacs, client, "once", "run-command", command="project-find-regexp", inputs=["prices"])
    await_text(client, "*xref*", "cart.py")


def test_a_yes_to_magit_does_not_let_lisp_read_its_copy_of_a_secret(emacs, client):
    emacs.eval("(mcp-server-security-grant-permission 'magit-status-setup-buffer)")
    status = "(magit-status-setup-buffer)"
    client.ok("eval-elisp", expression=status)
    read = '(with-current-buffer (car (list "magit: project")) (buffer-string))'
    assert "sensitive" in client.error("eval-elisp", expression=f"{status} {read}")


def test_a_yes_to_programs_covers_no_file_and_no_secret(emacs, client):
    for expression, second in [
        ("(look-and-tidy)", "delete-file"),
        ('(magit-git-string "status") (magit-git-string "show" (concat ".e" "nv"))', "sensitive"),
    ]:
        client.error("eval-elisp", expression=expression)
        answer_oldest(emacs, "session")
        assert second in client.error("eval-elisp", expression=expression)
        answer_oldest(emacs, "no")
    assert (emacs.project / "cart.py").exists()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("compile", {"command": "make | cat"}),
        ("compile", {"command": "sh -c true"}),
        ("compile", {"command": "make", "directory": "~"}),
        ("eval-elisp", {"expression": '(delete-file "a")'}),
        ("eval-elisp", {"expression": '(magit-git-string "status")'}),
        ("eval-elisp", {"expression": '(require \'org) (org-babel-eval "true; true" "")'}),
        ("run-command", {"command": "grep", "inputs": ["true; true"]}),
        ("run-command", {"command": "magit-shell-command", "inputs": ["true; true"]}),
        ("read-buffer", {"file": ".env"}),
        ("read-buffer", {"file": "~/loose.txt"}),
        ("read-buffer", {"file": "/here:localhost:/home/someone/a.txt"}),
        ("write-buffer", {"file": ".dir-locals.el", "content": "()"}),
    ],
)
def test_what_has_no_narrow_scope_is_offered_none(emacs, client, tool, arguments):
    assert "unanswered" in client.error(tool, **arguments)
    assert scope(emacs) is None
    assert "only as it stands" in emacs.value(
        f"(condition-case e (mcp-server-permission-ask-answer {QUESTION} 'always) (error (cadr e)))"
    )


def test_a_prefix_covers_simple_commands_in_its_project(emacs, client):
    client.error("compile", command="git status --short", directory="sub")
    assert scope(emacs) == 'commands in ~/project/ that start with "git status"'
    answer_oldest(emacs, "similar")
    (emacs.home / "project-2").mkdir(exist_ok=True)
    (emacs.project / "sub/out").symlink_to(emacs.home / "project-2")
    for command, directory, ask in [
        ("git  'status' -s", ".", False),
        ("git status", "sub", False),
        ("git status", "~/project-2", True),
        ("git status", "sub/out", True),
        ("git stash", ".", True),
        ("git status && true", ".", True),
        ("git status > a", ".", True),
        ("git status $(true)", ".", True),
        ("git status .env", ".", True),
    ]:
        assert asked(emacs, client, "compile", command=command, directory=directory) == ask, command
    (emacs.project / "sub/out").unlink()
    elsewhere = '(let ((default-directory "{}/")) (shell-command-to-string "git status"))'
    for expression, ask in [
        ('(shell-command-to-string "git status")', False),
        ('(process-lines "git" "status" "a; b")', False),
        ('(call-process "git" nil nil nil "status")', False),
        ('(call-process "git" nil \'(:file "a") nil "status")', True),
        ('(shell-command "git status; true")', True),
        (elsewhere.format("~/project/sub"), False),
        (elsewhere.format("~/project-2"), True),
        (elsewhere.format(f"/here:localhost:{emacs.project}"), True),
    ]:
        assert asked(emacs, client, "eval-elisp", expression=expression) == ask, expression
    assert not (emacs.home / ".emacs.d/custom.el").exists()


def test_what_the_scope_leaves_out_is_allowed_once(emacs, client):
    allowed(emacs, client, "always", "compile", command="git status .env")
    assert "sensitive" in client.error("compile", command="git status .env")


def test_never_beats_a_prefix_and_a_bad_entry_is_named(emacs, client):
    client.error("compile", command="true a")
    answer_oldest(emacs, "never")
    emacs.eval("""(setq mcp-server-security-allowed-commands '(("~/project" "true")))""")
    client.ok("compile", command="true b")
    assert "never" in client.error("compile", command="true a")
    emacs.eval("""(setq mcp-server-security-allowed-commands '("true"))""")
    assert "(DIRECTORY PREFIX...)" in client.error("compile", command="true b")


def test_a_rule_settles_the_other_questions_that_it_covers(emacs, client):
    for command in ("true -a", "true -b", "false"):
        client.error("compile", command=command)
    answer_oldest(emacs, "similar")
    assert "false" in question(emacs) and waiting_requests(emacs) == 1


@pytest.mark.parametrize("host", ["", "/here:localhost:"])
def test_a_tree(emacs, client, host):
    top = emacs.home / f"tree-{len(host)}"
    for name in ("lib/a.txt", "lib/deep/b.txt", "lib/.env", "lib-2/c.txt"):
        emacs.write(top / name, "text\n")
    allowed(emacs, client, "similar", "read-buffer", file=f"{host}{top}/lib/a.txt")
    for name, ask in [
        ("lib/deep/b.txt", False),
        ("lib/.env", True),
        ("lib-2/c.txt", True),
        ("lib/../lib-2/c.txt", True),
    ]:
        assert asked(emacs, client, "read-buffer", file=f"{host}{top}/{name}") == ask, name
    allowed(emacs, client, "always", "write-buffer", file=f"{host}{top}/lib/new.txt", content="a")
    saved = emacs.value("mcp-server-security-allowed-directories")
    assert saved == [f"{host}{top}/lib/" if host else f"~/{top.name}/lib/"]
    assert lisp_string(saved[0]) in (emacs.home / ".emacs.d/custom.el").read_text()


def test_a_repl(emacs, client):
    emacs.eval('(make-comint "one" "cat") (make-comint "two" "cat") nil')
    allowed(emacs, client, "similar", "eval-elisp", expression='(say "*one*" "a\\n")')
    assert not asked(emacs, client, "eval-elisp", expression='(say "*one*" "b\\n")')
    assert asked(emacs, client, "eval-elisp", expression='(say "*two*" "b\\n")')
    emacs.eval("""(let (kill-buffer-query-functions) (kill-buffer "*one*"))
                  (make-comint "one" "cat") nil""")
    allowed(emacs, client, "always", "eval-elisp", expression='(say "*one*" "c\\n")')
    assert emacs.value("mcp-server-security-allowed-repls") == ["*one*"]


def test_a_shell_is_a_repl_whose_history_stays_sensitive(emacs, client):
    emacs.eval('(save-window-excursion (shell "*shell*")) (make-comint "other" "cat") nil')
    call = {"buffer": "*shell*", "wait_seconds": 0}
    allowed(emacs, client, "similar", "send-input", text="true", **call)
    assert not asked(emacs, client, "send-input", text="true | true", **call)
    assert asked(emacs, client, "send-input", text="cat .env", **call)
    assert asked(emacs, client, "send-input", buffer="*other*", text="true")
    assert asked(emacs, client, "read-buffer", buffer="*shell*")


@pytest.mark.parametrize("host", ["", "/here:localhost:"])
def test_a_search_of_a_directory_is_offered_that_tree(emacs, client, host):
    top = emacs.home / f"searched-{len(host)}/lib"
    emacs.write(top / "a.txt", "needle\n")
    client.error("search-buffers", pattern="needle", directory=f"{host}{top}")
    assert f"{top.parent.name}/lib/ " in scope(emacs)
    answer_oldest(emacs, "similar")
    assert "a.txt" in client.ok("search-buffers", pattern="needle", directory=f"{host}{top}").text


@pytest.mark.parametrize("answer", ["once", "session", "similar"])
def test_a_name_in_a_remote_home_is_asked_about_once(emacs, client, answer):
    top = f"/here:localhost:~/far-{answer}"
    for name in ("lib/a.txt", "lib/b.txt", "c.txt"):
        emacs.write(emacs.home / f"far-{answer}/{name}", "needle\n")
    allowed(emacs, client, answer, "search-buffers", pattern="needle", directory=f"{top}/lib/")
    assert asked(emacs, client, "read-buffer", file=f"{top}/lib/a.txt") == (answer != "similar")
    assert asked(emacs, client, "read-buffer", file=f"{top}/lib/../c.txt")
    allowed(emacs, client, answer, "write-buffer", file=f"{top}/lib/b.txt", content="new\n")
    assert asked(emacs, client, "read-buffer", file=f"{top}/c.txt")


def test_always_keeps_the_other_entries_and_revoking_saves_too(emacs, client):
    custom = emacs.home / ".emacs.d/custom.el"
    emacs.eval("""(setq mcp-server-security-allowed-commands '(("~/project/" "make")))""")
    allowed(emacs, client, "always", "compile", command="true -a")
    assert '("~/project/" "make" "true")' in custom.read_text()
    emacs.eval('(mcp-server-security-remove-permission "run-commands:true in ~/project/")')
    assert '("~/project/" "make")' in custom.read_text()
    assert asked(emacs, client, "compile", command="true -a")


def test_always_does_not_save_the_users_unfinished_edit(emacs, client):
    emacs.eval('(with-current-buffer (find-file-noselect custom-file) (insert "(half"))')
    allowed(emacs, client, "always", "compile", command="true -a")
    assert not (emacs.home / ".emacs.d/custom.el").exists()
    assert "custom.el has unsaved changes" in emacs.value("(harness-messages)")
    emacs.eval('(with-current-buffer "custom.el" (set-buffer-modified-p nil) (kill-buffer))')


@pytest.mark.parametrize("option", ["commands", "repls"])
def test_no_call_adds_a_rule(client, option):
    expression = f"(push (list) mcp-server-security-allowed-{option})"
    assert "from inside a call" in client.error("eval-elisp", expression=expression)


@pytest.mark.parametrize(
    ("command", "forms"), [("true -a", 1), ("true " + "-a " * 40, 2)], ids=["short", "long"]
)
def test_a_form_shows_the_scope_before_it_is_allowed(emacs, command, forms):
    client = emacs.connect(capabilities={"elicitation": {}})
    call = client.start("compile", command=command)
    for _ in range(forms):
        form = client.wait_for("elicitation/create")
        assert emacs.value("(mcp-server-permission-store-list)") is None
        client.respond(form, {"action": "accept", "content": {"answer": "similar"}})
    assert not client.result(call).is_error
    lines = form["params"]["message"].split("\n")
    shown = "".join(line[2:] for line in (lines if len(lines) <= 4 else lines[:3]))
    assert 'commands in ~/project/ that start with "true"' in shown
    client.ok("compile", command="true -b")


def test_a_form_cannot_bring_an_answer_that_it_did_not_offer(emacs):
    client = emacs.connect(capabilities={"elicitation": {}})
    call = client.start("compile", command="true; true")
    form = client.wait_for("elicitation/create")
    assert "always" not in form["params"]["requestedSchema"]["properties"]["answer"]["enum"]
    client.respond(form, {"action": "accept", "content": {"answer": "always"}})
    assert "unanswered" in client.result(call).text


@pytest.mark.parametrize(
    ("tool", "arguments", "lines"),
    [
        ("edit-buffer", {"edits": [edit("two", "zwei\x1b")]}, [" one", "-two é", "+zwei^[ é"]),
        ("write-buffer", {"content": "one\n"}, [" one", "-two é"]),
        ("propose-edit", {"content": "one\n"}, [" one", "-two é"]),
        ("insert-text", {"text": "half\n", "line": 2}, [" one", "+half", " two é"]),
    ],
)
@pytest.mark.parametrize("name", ["~/outside/a.txt", "~/project/.env.local"])
def test_a_question_about_an_edit_shows_its_diff(emacs, client, name, tool, arguments, lines):
    file = emacs.write(name.replace("~", str(emacs.home)), "one\r\ntwo é\r\n".encode("latin-1"))
    assert "one" not in client.error(tool, file=name, **arguments).replace("done", "")
    assert question(emacs).split(" @@\n")[1].split("\n") == [f"    | {line}" for line in lines]
    assert file.read_bytes() == b"one\r\ntwo \xe9\r\n"
    assert emacs.value(f'(find-buffer-visiting "{name}")') is None


def test_a_proposal_for_several_files_is_one_question_with_their_diffs(emacs, client):
    emacs.write(emacs.home / "outside/d.py", "def f():\n    return 1\n\n\ndef g():\n    pass\n")
    files = [
        {"file": "~/outside/d.py", "edits": [{"definition": "f", "new_text": "f = int"}]},
        {"file": "~/outside/e.txt", "content": "fresh\n"},
    ]
    assert "return" not in client.error("propose-edit", files=files)
    assert "| -def f():\n    | -    return 1\n    | +f = int\n" in question(emacs)
    assert question(emacs).endswith("to ~/outside/e.txt:\n    | @@ -0,0 +1,1 @@\n    | +fresh")
    assert emacs.value('(find-buffer-visiting "~/outside/d.py")') is None
    answer_oldest(emacs, "once")
    proposal = client.ok("propose-edit", files=files).json["proposal_id"]
    client.ok("propose-edit", proposal_id=proposal, withdraw=True)


def test_the_diff_is_for_the_users_eyes_alone(emacs):
    emacs.write(emacs.home / "outside/b.txt", "private words\n")
    client = emacs.connect(capabilities={"elicitation": {}})
    client.start("write-buffer", file="~/outside/b.txt", content="new\n")
    assert "private" not in client.wait_for("elicitation/create")["params"]["message"]
    emacs.eval("""(mcp-server-security-review-requests) (mcp-server-requests-show)
                  (mcp-server-answer) nil""")
    assert "-private words" in emacs.value('(with-current-buffer "*MCP Request*" (buffer-string))')
    other = emacs.connect()
    assert "sensitive" in other.error("read-buffer", buffer="*MCP Request*")
    lisp = '(with-current-buffer " *MCP Question*" (buffer-string))'
    assert "sensitive" in other.error("eval-elisp", expression=lisp)


def test_a_question_about_dropping_text_shows_what_is_lost(emacs, client):
    emacs.write("draft.txt", "saved\n")
    emacs.eval('(with-current-buffer (find-file-noselect "draft.txt") (insert "typed\\n"))')
    client.error("kill-buffer", buffer="draft.txt", discard_changes=True)
    assert question(emacs).endswith("    | -typed\n    |  saved")


def test_an_edit_that_cannot_be_rehearsed_is_asked_about_all_the_same(emacs, client):
    emacs.write(emacs.home / "outside/c.txt", "text\n")
    client.error("edit-buffer", file="~/outside/c.txt", edits=[edit("absent", "new")])
    assert "absent" in question(emacs) and "@@" not in question(emacs)


def test_a_refusal_is_short(client):
    names = " ".join(f'(delete-file (concat "{n}" "{"x" * 500}")) (getenv "{n}")' for n in range(9))
    assert len(client.error("eval-elisp", expression=names)) < 1100
