"""How long starting holds Emacs, against loading Org."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import Report
from support import ROOT, emacs_program, environment

ROUNDS = 7
START = "(require 'mcp-server-module) (mcp-server-start-unix)"
FIRST_CALL = """(mcp-server-tools-call "eval-elisp" '(:expression "1"))"""


def seconds(home: str, *steps: str) -> list[float]:
    """The time of each of STEPS in one new Emacs."""
    timed = " ".join(
        f"(let ((start (float-time))) {step} (print (- (float-time) start)))" for step in steps
    )
    command = [emacs_program(), "-Q", "--batch", "-L", str(ROOT / "lisp")]
    command += ["--eval", f"(progn {timed})"]
    done = subprocess.run(command, env=environment(Path(home)), capture_output=True, check=True)
    return [float(word) for word in done.stdout.split()]


def run(report: Report) -> None:
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory(dir="/tmp") as home:
            first, _ready = seconds(home, START, FIRST_CALL)
            later, ready = seconds(home, START, FIRST_CALL)
            rounds.append([first, later, ready, *seconds(home, "(require 'org)")])
    first, later, ready, org = map(statistics.median, zip(*rounds, strict=True))
    report.figure("require and start, to requiring Org", later / org, "x", 1 / 3)
    report.figure("the same at the very first start", first / org, "x", 1)
    # A start that loaded everything took 1.2 times, and the first call may cost what is saved.
    report.figure("the start and the first call together", (later + ready) / org, "x", 1.2)
