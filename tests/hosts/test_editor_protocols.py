"""Emacs as the editor of each real host, which has one session for all its tests."""

import json
import re

import pytest
from scripted_model import SERIALS
from terminal_hosts import ClaudeWithEditor, GeminiWithEditor, OpencodeWithEditor

from support import Emacs, ide, wait_until
from support.desk import Desk
from support.ide import accept, amend_in_ediff, await_review, reviews

INIT = f"""{ide.INIT} (mcp-server-ide-mode)
(setq mcp-server-security-quiet-seconds 0)
(global-set-key [f5] #'mcp-server-ide-mention)
(dired "~/project")"""

TEXT = "first\nsecond\nthird\nfourth\n"
EDITED = TEXT.replace("second", "edited")
AMENDED = TEXT.replace("second", "my edited")
SELECT = "(forward-line) (push-mark nil t t) (forward-line 2)"


def new_name():
    """A name that is not on the host's screen yet."""
    return f"file {next(SERIALS)}.txt"


class Selections:
    @pytest.fixture(scope="class")
    @classmethod
    def host(cls):
        with Emacs(INIT, kind="terminal") as emacs:
            wait_until(lambda: ide.lock(emacs)["workspaceFolders"])
            with cls.host_class(emacs) as host:
                yield host

    @pytest.fixture
    def desk(self, host):
        with Desk(host.emacs) as desk:
            host.await_place(held=False)
            yield desk

    def test_the_selection_reaches_the_model(self, host, desk):
        unsaved = '(save-excursion (forward-line) (insert "unsaved "))'
        file = desk.visit(new_name(), TEXT, unsaved + SELECT)
        host.await_place()
        # The screen does not say which file the host holds, so a prompt can come too early.
        learnt = wait_until(lambda: self.selection.format(file) in (it := host.chat()) and it)
        assert "unsaved second\nthird\n" in learnt.replace("\\n", "\n")
        assert "fourth" not in learnt

    def test_a_sensitive_selection_does_not(self, host, desk):
        desk.visit(new_name(), TEXT, SELECT)
        host.await_place()
        secret = desk.write(".env", "A=1\nGREETING=made-up-words\nB=2\n")
        desk.emacs.eval(f'(find-alternate-file "{secret}") {SELECT}')
        host.await_place(held=False)
        host.chat()
        request = json.dumps(host.request)
        assert "made-up-words" not in request and f"{desk.directory.name}/.env" not in request

    def test_the_host_comes_back_after_a_restart(self, host, desk):
        desk.emacs.eval("(mcp-server-stop) (mcp-server-start-unix)")
        ide.lock(desk.emacs)
        host.reconnect()

        def heard():
            # For 2.5 s Gemini CLI retries its old session, and forgets the selection each time.
            desk.visit(new_name(), "first\nafter the restart\n", SELECT)
            return "after the restart" in host.chat()

        wait_until(heard, what="the selection to reach the model")


class Mentions:
    @pytest.mark.parametrize(
        ("keys", "lines"),
        [(["C-n", "C-Space", "C-n", "C-n"], ["2 second", "3 third"]), ([], None)],
        ids=["lines", "file"],
    )
    def test_the_model_reads_what_is_mentioned(self, host, desk, keys, lines):
        file = desk.visit(new_name(), TEXT)
        desk.emacs.keys(*keys, "F5")
        host.await_screen(f"{desk.directory.name}/{file.name}")
        read = re.findall(r"(?m)^(\d)(?:\t|: )(\w+)$", host.chat())
        whole = ["1 first", "2 second", "3 third", "4 fourth"]
        assert [" ".join(line) for line in read] == (lines or whole)


class Reviews:
    def propose(self, host, file, old="second", new="edited"):
        """Have the model edit FILE in the turn that is under way, and go to the review."""
        host.read(file)
        host.model.turns.put(host.edit_call(str(file), old, new))
        self.await_question(host)

    def await_question(self, host):
        host.await_screen(host.question)
        await_review(host.emacs, host.client)

    @pytest.fixture
    def file(self, host, desk):
        """A file whose edit the user is reviewing."""
        file = desk.visit(new_name(), TEXT)
        host.ask()
        self.propose(host, file)
        return file

    def check_written(self, host, file, text):
        host.await_request()
        host.finish()
        assert file.read_bytes() == text.encode()
        wait_until(lambda: reviews(host.emacs) == 0)

    def check_dropped(self, host, file):
        host.await_screen(self.rejection.format(file))
        wait_until(lambda: reviews(host.emacs) == 0)
        host.chat()
        assert file.read_text() == TEXT

    def test_an_accepted_edit_is_written_and_shows_in_the_buffer(self, host, desk, file):
        accept(desk.emacs)
        self.check_written(host, file, EDITED)
        wait_until(lambda: desk.text(file.name) == EDITED)

    @pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
    def test_an_edit_amended_in_ediff_is_written_as_amended(self, host, desk, line_end):
        file = desk.visit(new_name(), TEXT.replace("\n", line_end))
        host.ask()
        self.propose(host, file)
        amend_in_ediff(desk.emacs, "my ")
        accept(desk.emacs)
        self.check_written(host, file, AMENDED.replace("\n", line_end))

    def test_a_new_file_is_written_as_amended(self, host, desk):
        desk.visit(new_name(), TEXT)
        file = desk.directory / new_name()
        host.ask()
        host.model.turns.put(host.create_call(str(file), TEXT))
        self.await_question(host)
        amend_in_ediff(desk.emacs, "my ")
        accept(desk.emacs)
        self.check_written(host, file, f"my {TEXT}")

    @pytest.mark.parametrize(
        "keys", [["C-c", "C-k"], ["C-x", "k", "Enter"]], ids=["rejected", "killed"]
    )
    def test_a_review_that_is_rejected_or_killed_writes_nothing(self, host, desk, file, keys):
        desk.emacs.keys(*keys)
        self.check_dropped(host, file)

    def test_a_yes_in_the_terminal_closes_the_review(self, host, desk, file):
        amend_in_ediff(desk.emacs, "my ")
        host.enter_until(lambda: host.question not in host.output())
        self.check_written(host, file, self.accepted_in_terminal)

    def test_a_yes_in_the_terminal_does_not_wait_for_the_policys_question(self, host, desk):
        desk.set("mcp-server-security-answer-seconds", "600")
        desk.set("mcp-server-security-sensitive-file-patterns", """'("private.txt")""")
        file = desk.write("private.txt", TEXT)
        host.ask()
        host.read(file)
        host.model.turns.put(host.edit_call(str(file), "second", "edited"))
        host.await_screen(host.question)
        wait_until(lambda: "asks for permission" in desk.emacs.screen())
        host.enter_until(lambda: host.question not in host.output())
        self.check_written(host, file, EDITED)
        wait_until(lambda: "MCP?" not in desk.emacs.screen())

    def test_a_no_in_the_terminal_closes_the_review(self, host, file):
        host.terminal("send-keys", "Escape")
        self.check_dropped(host, file)


@pytest.mark.xdist_group("claude-editor")
class TestClaudeCode(Selections, Mentions, Reviews):
    host_class = ClaudeWithEditor
    selection = "selected the lines 2 to 3 from {}:"
    rejection = "Rejected update to {0.parent.name}/{0.name}"
    accepted_in_terminal = EDITED

    def test_the_model_hears_of_a_new_diagnostic_and_not_of_an_old_one(self, host, desk):
        check = """(setq-local flymake-diagnostic-functions '(flymake-cc)
                               flymake-cc-command '("gcc" "-fsyntax-only" "-xc" "-"))
                   (flymake-mode) (flymake-start)"""
        file = desk.visit("a.c", "#error old fault\nint a;\n", check)
        wait_until(lambda: desk.within("a.c", "(and (flymake-diagnostics) t)"))
        host.ask()

        def report():
            # The host's patience is short, so on a loaded machine this can take another edit.
            self.propose(host, file, "int a;", f"int a;\n#error new fault {next(SERIALS)}")
            accept(desk.emacs)
            learnt = host.learnt_by(host.await_request)
            return re.search(r"(?s)<new-diagnostics>.*</new-diagnostics>", learnt)

        found = wait_until(report)[0]
        host.finish()
        assert re.search(r"\[Line 3:\d+\] .*new fault", found) and "old fault" not in found


@pytest.mark.xdist_group("gemini-editor")
class TestGeminiCli(Selections, Reviews):
    host_class = GeminiWithEditor
    selection = '"path": "{}"'
    rejection = "{0.name} → Rejected"
    accepted_in_terminal = AMENDED


@pytest.mark.xdist_group("opencode-editor")
class TestOpencode(Selections, Mentions):
    host_class = OpencodeWithEditor
    selection = 'selected #2-3 from "{}"'
