"""What Pi's extension adds to the hooks: reviews in both directions."""

import json
import subprocess

import pytest
from agent_hosts import Pi

from support import Emacs, wait_until

pytestmark = pytest.mark.xdist_group("pi")


class PiByRpc(Pi):
    """A session that takes one prompt after another, as in the terminal."""

    stdin = subprocess.PIPE

    def arguments(self, _prompt):
        return ["--mode", "rpc"]

    def begin(self, prompt):
        self.say(prompt)
        super().begin(prompt)

    def say(self, message):
        self.send(type="prompt", message=message)

    def send(self, **command):
        self.process.stdin.write(f"{json.dumps(command)}\n".encode())
        self.process.stdin.flush()

    def toggle_approval(self):
        before = self.output().count("setStatus")
        self.say("/emacs-approve")
        wait_until(lambda: self.output().count("setStatus") > before)

    def close(self):
        self.process.stdin.close()
        super().close()


@pytest.fixture(scope="module")
def desk():
    with Emacs(kind="terminal") as emacs:
        emacs.write("app.py", "one = 1\n")
        for words in (["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run(["git", *words], cwd=emacs.project, env=emacs.env, check=True)
        emacs.write("app.py", "one = 'reviewed'\n")
        with PiByRpc(emacs, "/emacs-review HEAD", hooks=True) as host:
            host.first_request = json.dumps(host.request)
            yield emacs, host


def decide(emacs, host, call, *keys):
    """Answer the proposal that CALL makes with KEYS, and return what the model then gets."""
    host.model.turns.put(call)
    wait_until(lambda: "pi proposes" in emacs.screen())
    emacs.keys("C-M-y", *keys)
    host.await_request()
    wait_until(lambda: "pi proposes" not in emacs.screen())
    return host.api.last_result(host.request)


def test_a_review_is_asked_for_with_the_diff(desk):
    _, host = desk
    assert "+one = 'reviewed'" in host.first_request and "report-findings" in host.first_request


def test_a_script_gets_the_files_text_and_the_model_the_note(desk):
    emacs, host = desk
    emacs.write("script.py", "disk\n")
    emacs.eval(f'(find-file "{emacs.project}/script.py") (insert "draft\\n")')
    said = host.use(host.script('text(JSON.stringify(await tools.read({path: "script.py"})))'))
    assert '"disk\\n"' in said and "+draft" in said


def test_edits_wait_for_approval_while_that_is_on(desk):
    emacs, host = desk
    file = emacs.write("asked.py", "one = 1\n")
    edit = host.edit_call("asked.py", "1", "2")
    host.toggle_approval()
    assert "Send it again" in host.use(edit), "The turn had begun with Pi's own tool"
    rejection = ("C-c", "C-k", *"No", "Enter")
    assert "rejected" in decide(emacs, host, edit, *rejection) and file.read_text() == "one = 1\n"
    assert "accepted" in decide(emacs, host, edit, "C-c", "C-c") and file.read_text() == "one = 2\n"
    decide(emacs, host, host.create_call("asked.py", ""), "C-c", "C-c")
    assert file.read_text() == ""
    host.create("empty.py", "")
    assert (emacs.project / "empty.py").exists()
    host.toggle_approval()
    host.create(file, "unasked\n")
    assert file.read_text() == "unasked\n"


def test_stopping_pi_withdraws_its_proposal(desk):
    emacs, host = desk
    host.toggle_approval()
    host.model.turns.put(host.create_call("never.py", "text\n"))
    wait_until(lambda: "pi proposes" in emacs.screen())
    host.send(type="abort")
    wait_until(lambda: "pi proposes" not in emacs.screen())
    assert not (emacs.project / "never.py").exists()
