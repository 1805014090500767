"""Through a real host that has no eval-elisp: a live REPL, and an Emacs that a hook has frozen."""

import json
import re

import pytest
from agent_hosts import ClaudeCode
from scripted_model import ToolCall

from support import Emacs, wait_until

INIT = """
(setq mcp-server-emacs-tools-enabled '(buffers windows send-input)
      python-shell-interpreter "python3" python-shell-completion-native-enable nil)
(mcp-server-security-grant-permission 'send-input)
(defun count-words-for-mode-line ()
  (when (> (buffer-size) 0)
    (write-region "" nil "~/frozen" nil 'silent)
    (while t (forward-word))))
"""

pytestmark = pytest.mark.xdist_group("live-editor")


class ClaudeCodeWithShell(ClaudeCode):
    def arguments(self, prompt):
        return [*super().arguments(prompt), "Bash"]


@pytest.fixture(scope="module")
def emacs():
    with Emacs(INIT, kind="terminal") as emacs:
        yield emacs


@pytest.fixture(scope="module")
def host(emacs):
    with ClaudeCodeWithShell(emacs) as host:
        yield host


def first_json(text):
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


def test_a_function_is_tried_in_the_users_python(emacs, host):
    assert "eval-elisp" not in host.tools()
    emacs.write("cart.py", "def total(prices):\n    return sum(prices)\n")
    emacs.eval("(switch-to-buffer (process-buffer (run-python)))")
    wait_until(lambda: ">>>" in emacs.screen())
    emacs.type("prices = [19, 23]\rlen(pri")
    wait_until(lambda: ">>> len(pri" in emacs.screen())

    assert "cart.py" in host.call("search-buffers", pattern="def total", directory=".")
    text = "from cart import total\ntotal(prices)"
    result = host.call("send-input", buffer="*Python*", text=text, wait_seconds=30)
    assert first_json(result)["output"] == "42"
    assert "42\n>>> len(pri" in host.call("get-screen")


def test_the_hook_that_froze_emacs_is_found(emacs, host):
    emacs.eval("""(switch-to-buffer "notes")
                  (add-hook 'post-command-hook #'count-words-for-mode-line nil t)""")
    emacs.type("x")
    wait_until((emacs.home / "frozen").exists)

    busy = host.call("get-context")
    assert re.search(r"busy for at least \d+ seconds", busy) and "emacs-mcp interrupt" in busy
    command = re.search(r"For this Emacs: (.* interrupt)", busy)[1]
    backtrace = host.use(ToolCall("Bash", {"command": command}))
    assert "count-words-for-mode-line()  ; on post-command-hook" in backtrace
    assert "1\tx" in host.call("read-buffer", buffer="notes")
