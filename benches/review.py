"""How the cost of showing and accepting a proposal grows with its size."""

import time

from measure import Report
from support import Emacs, wait_until

ACCEPT = """(plist-get (mcp-server-change-proposal-decide
                        (car (mcp-server-change-proposal-pending)) t nil)
                       :status)"""


def run(report: Report) -> None:
    with Emacs(assertions=False) as emacs:
        review(emacs, files=1, hunks=1)
        for label, small, large in [
            ("1,000 hunks / 100", (1, 100), (1, 1000)),
            ("100 files / 10", (10, 1), (100, 1)),
        ]:
            ours, baseline = review(emacs, *large), review(emacs, *small)
            report.ratio(f"proposing and accepting {label}", ours, baseline, at_most=15)


def review(emacs: Emacs, files: int, hunks: int) -> float:
    """The time to show and accept a proposal, in files that have changed meanwhile."""
    old = "".join(f"line {n} of the file\n" for n in range(10 * hunks))
    new = old.replace("5 of the", "5 in this")
    names = [f"{files}-{hunks}/{n}.txt" for n in range(files)]
    paths = [emacs.write(name, old) for name in names]
    client = emacs.connect()
    start = time.perf_counter()
    client.ok("propose-edit", files=[{"file": name, "content": new} for name in names])
    wait_until(lambda: emacs.value('(and (get-buffer "*mcp-proposal*") t)'))
    for path in paths:
        path.write_text("first\n" + old)
    assert emacs.value(ACCEPT) == "accepted"
    return time.perf_counter() - start
