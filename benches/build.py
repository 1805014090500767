"""What a first start costs: a clean build of the module and the bridge."""

import resource
import subprocess
import tempfile
from pathlib import Path

from measure import Report
from support import ROOT

# The first release, whose build time later ones must stay under.
BASELINE = "d26c89b"


def child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build_seconds(source: Path) -> float:
    subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=source, check=True)
    before = child_seconds()
    with tempfile.TemporaryDirectory() as target:
        command = ["cargo", "build", "--quiet", "--release", "--locked", "--target-dir", target]
        subprocess.run(command, cwd=source, check=True)
    return child_seconds() - before


def run(report: Report) -> None:
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", BASELINE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=archive, check=True)
        baseline = build_seconds(Path(old))
    report.ratio(f"clean build, CPU time / {BASELINE}'s", build_seconds(ROOT), baseline, 0.85)
