"""send-input, to real REPLs, shells and terminals."""

import pytest

from support import wait_until
from support.desk import Desk
from support.remote import METHOD, remote

PACKAGES = ["vterm"]
INIT = (
    METHOD
    + """
(mapc #'require '(python shell term vterm))
(setq mcp-server-security-prompt-for-permissions nil
      python-shell-interpreter "python3" python-shell-completion-native-enable nil)
(setenv "PS1" "sh$ ")
"""
)
SHELLS = {
    "comint": '(let ((explicit-shell-file-name "/bin/sh")) (shell))',
    "eshell": "(eshell)",
    "term": '(switch-to-buffer (make-term "bash" "bash" nil "--norc")) (term-char-mode)',
    "plain term": '(ansi-term "/bin/sh")',
    "vterm": '(let ((vterm-shell "bash --norc")) (vterm))',
}


class Repl:
    def __init__(self, desk, start):
        self.desk = desk
        self.name = desk.emacs.value(
            f'(let ((default-directory "{desk.directory}/")) {start}) (buffer-name (window-buffer))'
        )
        wait_until(lambda: self.text().endswith(("$", "#", ">>>")))

    def text(self):
        return self.desk.text(self.name).rstrip()

    def send(self, text="", **arguments):
        arguments = {"wait_seconds": 30} | arguments
        return self.desk.ok("send-input", buffer=self.name, text=text, **arguments).json

    def output(self, text):
        result = self.send(text)
        assert result["status"] == "ready", result
        return result["output"]

    def type(self, text):
        self.desk.within(
            self.name,
            f"""(if (derived-mode-p 'term-mode 'vterm-mode)
                    (process-send-string nil "{text}")
                  (goto-char (point-max)) (insert "{text}"))""",
        )
        wait_until(lambda: self.text().endswith(text))


@pytest.fixture
def desk(shared_emacs):
    with Desk(shared_emacs) as desk:
        desk.grant("send-input")
        yield desk


def test_python(desk):
    repl = Repl(desk, "(switch-to-buffer (process-buffer (run-python)))")
    repl.type("half = typ")
    assert repl.output("def double(n):\n    m = n\n\n    return 2 * m\n") == ""
    assert repl.send("double(21)") == {"output": "42", "status": "ready", "prompt": ">>> "}
    assert "ZeroDivisionError" in repl.output("1 / 0")
    assert repl.output("print('é' * 40000, 'end')").endswith("éé end")
    assert repl.text().endswith(">>> half = typ")
    assert desk.emacs.value("(eobp)")
    assert repl.send("exit()")["status"] == "exited"
    assert "has ended" in desk.error("send-input", buffer=repl.name, text="1")


@pytest.mark.parametrize("kind", SHELLS)
def test_a_shell(desk, kind):
    repl = Repl(desk, SHELLS[kind])
    assert repl.output("expr 40 + 2") == "42"
    repl.type("echo half typed")
    assert repl.output("expr 1 + 2") == "3"
    wait_until(lambda: repl.text().endswith("echo half typed"))

    desk.write(
        "slow", "echo started; while [ ! -e go ]; do sleep 0.05; done; echo ended; sleep 600"
    )
    first = repl.send("sh slow", wait_seconds=0)
    assert first["status"] == "running"
    outputs = [first["output"]]

    def has(word):
        outputs.append(repl.send(wait_seconds=0.1)["output"])
        return word in outputs

    wait_until(lambda: has("started"))
    desk.write("go", "")
    wait_until(lambda: has("ended"))
    assert [output for output in outputs if output] == ["started", "ended"]
    assert repl.send(interrupt=True)["status"] == "ready"
    wait_until(lambda: repl.text().endswith("echo half typed"))


@pytest.mark.parametrize("kind", ["comint", "vterm"])
def test_a_password_is_left_to_the_user(desk, kind):
    desk.set("comint-output-filter-functions", "nil")
    repl = Repl(desk, SHELLS[kind])
    desk.write("login", 'stty -echo; printf "Password: "; read it; echo "$it" > got')
    assert repl.send("sh login")["status"] == "password"
    assert "password" in desk.error("send-input", buffer=repl.name, text="guess")
    assert repl.send(interrupt=True)["status"] == "ready"
    assert not (desk.directory / "got").exists()


def test_a_long_line_returns_once_a_command_ends_between_calls(desk):
    repl = Repl(desk, SHELLS["vterm"])
    typed = "echo " + "long-" * 30 + " > typed"
    desk.within(repl.name, f'(process-send-string nil "{typed}\\C-b\\C-b")')
    wait_until(lambda: repl.text().replace("\n", "").endswith(typed))
    desk.write("wait", "while [ ! -e go ]; do sleep 0.05; done; echo done")
    assert repl.send("sh wait", wait_seconds=0)["status"] == "running"
    desk.write("go", "")
    wait_until(lambda: repl.text().replace("\n", "").endswith(typed) and "done" in repl.text())
    assert repl.send()["output"] == "done"
    desk.within(repl.name, '(process-send-string nil "-\\r")')
    written = desk.directory / "typ-ed"
    wait_until(lambda: written.exists() and written.read_text() == "long-" * 30 + "\n")


def test_emacs_serves_others_meanwhile_and_calls_take_turns(desk):
    repl = Repl(desk, SHELLS["comint"])
    waiting = "while [ ! -e go ]; do sleep 0.05; done; echo one"
    calls = [
        desk.client.start("send-input", buffer=repl.name, text=text, wait_seconds=30)
        for text in (waiting, "echo two")
    ]
    desk.ok("get-context")
    desk.write("go", "")
    assert [desk.client.result(call).json["output"] for call in calls] == ["one", "two"]


def test_the_policy(desk):
    repl = Repl(desk, SHELLS["comint"])
    desk.write(".env", "DB_PASSWORD=plum-4711-tart\n")
    assert "sensitive" in desk.error("send-input", buffer=repl.name, text="cat .env")
    assert "plum-4711" not in repl.output("cat .e*")
    assert "sensitive" in desk.error("read-buffer", buffer=repl.name)
    assert "bytes" in desk.error("send-input", buffer=repl.name, text="x" * 5000)
    assert repl.name in desk.error("send-input", buffer="*scratch*", text="1")
    repl.send("sleep 600", wait_seconds=0)
    desk.emacs.eval("(mcp-server-security-clear-permissions)")
    assert repl.send(wait_seconds=0)["status"] == "running"
    desk.within(repl.name, '(goto-char (point-max)) (insert "private") (comint-send-input)')
    assert "Permission denied" in desk.error("send-input", buffer=repl.name)
    assert "Permission denied" in desk.error("send-input", buffer=repl.name, text="touch it")
    assert "touch it" not in repl.text()


def test_a_repl_that_the_user_has_allowed_needs_no_question(desk):
    repl = Repl(desk, SHELLS["comint"])
    desk.emacs.eval("(mcp-server-security-clear-permissions)")
    desk.set("mcp-server-security-allowed-repls", f'\'("{repl.name}")')
    assert repl.output("echo yes") == "yes"
    assert repl.send(interrupt=True)["status"] == "ready"


def test_eshell_is_no_way_round_the_policy(desk):
    repl = Repl(desk, SHELLS["eshell"])
    assert "policy" in repl.output("(setq mcp-server-security-read-only t)")
    assert "unfinished" in desk.error("send-input", buffer=repl.name, text='echo "open')
    assert repl.output("echo closed") == "closed"


@pytest.mark.parametrize("kind", ["comint", "vterm"])
def test_lines_that_grep_takes_from_a_sensitive_file_are_withheld(desk, kind):
    repl = Repl(desk, SHELLS[kind])
    desk.write(".env", "NOTE=plain\n")
    desk.write("notes", "NOTE é\n")
    assert sorted(repl.output("grep -r NOTE .").splitlines()) == [
        "./.env:NOTE=[REDACTED:sensitive]",
        "./notes:NOTE é",
    ]


def test_eshell_goes_on_after_a_command_that_was_stopped(desk):
    repl = Repl(desk, SHELLS["eshell"])
    desk.write(".env", "A=1\n")
    repl.type("echo half")
    desk.set("mcp-server-security-prompt-for-permissions", "t")
    assert "sensitive" in desk.error("send-input", buffer=repl.name, text="cat .e*")
    assert repl.output("echo one") == "one"
    desk.set("mcp-server-security-max-execution-time", "1")
    desk.error("send-input", buffer=repl.name, text="(while t)")
    assert repl.output("echo two") == "two"
    assert repl.text().endswith(("$ echo half", "# echo half"))


def test_a_remote_shell(desk):
    repl = Repl(desk, f'(let ((default-directory "{remote(desk.directory)}/")) {SHELLS["comint"]})')
    assert repl.output("pwd") == str(desk.directory)
    assert repl.send("sleep 600", wait_seconds=0.5)["status"] == "running"
    assert repl.send(interrupt=True)["status"] == "ready"
