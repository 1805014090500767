"""Searching a project's files, beside `project-find-regexp`."""

import subprocess

from measure import Report, bare_server, mean_times
from support import Emacs

FILES = 10_000
MATCHES = 50
TEXT = "    total = total + weight * distance  # a line of ordinary length\n" * 30

FIND = """
(let ((default-directory "{}/") (found 0))
  (dlet ((xref-show-xrefs-function (lambda (fetch _) (setq found (length (funcall fetch))))))
    (project-find-regexp "{}"))
  found)
"""


def run(report: Report) -> None:
    with Emacs("(require 'project) (require 'xref)", assertions=False) as emacs:
        fill(emacs, 0, FILES)
        times = {}
        for label, pattern in [("a regexp", "need[a-z]+_[0-9]"), ("text", "needle")]:
            times[label], emacs_own = measure(emacs, pattern, rounds=5)
            report.ratio(
                f"search 10,000 files for {label}, to project-find-regexp",
                times[label],
                emacs_own,
                at_most=1.5,
            )
        fill(emacs, FILES, 10 * FILES)
        larger, _ = measure(emacs, "needle", rounds=2)
        report.ratio("search 100,000 files, to 10,000", larger, times["text"], at_most=12)


def fill(emacs: Emacs, start: int, end: int) -> None:
    """Add the files from START to END to the project. Only the first FILES hold matches."""
    for n in range(start, end):
        match = "needle_1\n" if n < FILES and n % (FILES // MATCHES) == 0 else ""
        emacs.write(f"part{n // 100}/file{n}.py", TEXT + match)
    subprocess.run(["git", "add", "."], cwd=emacs.project, env=emacs.env, check=True)


def measure(emacs: Emacs, pattern: str, rounds: int) -> list[float]:
    """The seconds that we and Emacs take to find all MATCHES of PATTERN."""
    client, bare = emacs.connect(), bare_server(emacs)

    def ours() -> None:
        result = client.ok("search-buffers", pattern=pattern, directory=".", regexp="[" in pattern)
        assert len(result.json["matches"]) == MATCHES

    def emacs_own() -> None:
        found = bare.ok("eval-elisp", expression=FIND.format(emacs.project, pattern))
        assert found.text == str(MATCHES)

    return mean_times(ours, emacs_own, repeats=2, rounds=rounds)
