"""What keeping the user's drafts safe costs a call."""

import time

from calls import tool_caller
from measure import Report, mean_times
from support import Client, Emacs

LINE = "A line of a long draft, typed and not saved; sixty-four bytes..\n"
CALLS = {
    "evaluation": ("eval-elisp", {"expression": "(+ 1 2)"}),
    "read": ("read-buffer", {"buffer": "small", "line_count": 1}),
}


def run(report: Report) -> None:
    with Emacs(assertions=False) as empty, Emacs(assertions=False) as full:
        fill(full)
        for emacs in (empty, full):
            emacs.eval('(switch-to-buffer "small") (insert "one") (set-buffer-modified-p nil)')
        bare, crowded = empty.connect(), full.connect()
        for name, (tool, arguments) in CALLS.items():
            calls = (tool_caller(client, tool, arguments) for client in (crowded, bare))
            ours, baseline = mean_times(*calls, repeats=1000, rounds=10)
            label = f"small {name}, 1,000 buffers and a 10 MB draft / none"
            report.ratio(label, ours, baseline, at_most=1.2)
        report.figure("first call after typing in that draft", after_typing(full, crowded), "ms")


def fill(emacs: Emacs) -> None:
    for n in range(1000):
        emacs.write(f"many/{n}", LINE * 20)
    emacs.eval(f"""
        (let ((find-file-hook nil))
          (mapc #'find-file-noselect (directory-files "{emacs.project}/many" t "[0-9]")))
        (find-file "{emacs.project}/draft")
        (dotimes (_ {10_000_000 // len(LINE) // 250}) (insert "{LINE * 250}"))
        (garbage-collect)
        nil""")


def after_typing(emacs: Emacs, client: Client, rounds: int = 10) -> float:
    total = 0.0
    for _ in range(rounds):
        emacs.eval('(with-current-buffer "draft" (insert "k"))')
        start = time.perf_counter()
        client.ok("eval-elisp", expression="(+ 1 2)")
        total += time.perf_counter() - start
    return total / rounds * 1000
