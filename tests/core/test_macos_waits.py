"""Two waits that differ on macOS, under a preloaded stand-in for them."""

import subprocess
from pathlib import Path

import pytest

from support import Emacs, wait_until

HOLD = """
(defvar cancelled nil)
(mcp-server-deftool hold () "Never answer." :effect read
  (mcp-server-log 'info "held")
  (mcp-server-defer (lambda () (setq cancelled t))))
"""


@pytest.fixture(scope="module")
def mac(tmp_path_factory):
    library = tmp_path_factory.mktemp("waits") / "waits.so"
    source = Path(__file__).with_name("macos-waits.c")
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", "-U_FORTIFY_SOURCE"]
    subprocess.run(["cc", *flags, "-o", library, source, "-ldl"], check=True)
    with Emacs(HOLD, env={"LD_PRELOAD": str(library)}) as emacs:
        yield emacs


def test_a_dead_clients_call_is_cancelled(mac):
    with mac.connect() as client:
        client.start("hold")
        client.wait_for("notifications/message")
    wait_until(lambda: mac.value("cancelled"))


def test_a_sleeping_call_ends_at_its_deadline(mac):
    mac.eval("(setq mcp-server-security-max-execution-time 0.1)")
    client = mac.connect()
    assert "was stopped" in client.error("eval-elisp", expression="(sleep-for 1000)")
    mac.eval("(setq mcp-server-security-max-execution-time 30)")
    assert client.ok("eval-elisp", expression="(+ 1 2)").text == "3"
