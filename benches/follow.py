"""Following the disk: how soon a write shows, what a merge costs, and typing meanwhile."""

import statistics
import subprocess
import time

from measure import Report, percentile
from subscriptions import INIT as TYPING
from subscriptions import KEYS, NOISE, ROUNDS
from support import Emacs, wait_until

WRITES = 300
LINES = 20_000
CHANGES = 100

INIT = (
    TYPING
    + """
(defun bench-signal (&rest _)
  (write-region (format "%f" (float-time)) nil "~/shown" nil 'silent))
(defun bench-merge (draft disk)
  "Make the current buffer the text of DRAFT and its file DISK.  Return the seconds to merge."
  (insert-file-contents draft nil nil nil t)
  (copy-file disk buffer-file-name t)
  (garbage-collect)
  (let ((gc-cons-threshold mcp-server-follow--garbage)
        (start (float-time)))
    (unless (stringp (mcp-server-follow-buffer-take-in nil)) (error "No merge"))
    (- (float-time) start)))
"""
)


def source(lines: int, who: str = "", offset: int = 0) -> str:
    """A file of LINES lines, in which WHO has changed CHANGES evenly spread ones."""
    return "".join(
        f"    value_{n} = compute({who if n % (lines // CHANGES) == offset else ''}, step={n})\n"
        for n in range(lines)
    )


def run(report: Report) -> None:
    with Emacs(INIT, kind="terminal", assertions=False) as emacs:
        emacs.connect().ok("get-context")
        for label, typed in [("an unmodified buffer", ""), ("a draft", '(insert "typed\\n")')]:
            delay = percentile(delays(emacs, typed), 0.99) * 1000
            report.figure(f"a write shows in {label}, p99", delay, "ms", at_most=100)
        (ours, git), (tenfold, _) = merge_times(emacs, LINES), merge_times(emacs, 10 * LINES)
        report.ratio(f"merging into {LINES:,} lines / git merge-file", ours, git, at_most=3)
        report.ratio("that merge at ten times the lines / at one", tenfold, ours, at_most=15)
        report.ratio("a key press, following / not", *typing_times(emacs), at_most=NOISE)


def delays(emacs: Emacs, typed: str) -> list[float]:
    text, shown = source(2000), emacs.home / "shown"
    path = emacs.write(f"latency-{len(typed)}.txt", text)
    emacs.eval(f"""(find-file "{path}") {typed}
                   (add-hook 'after-change-functions #'bench-signal nil t) nil""")
    found = []
    for number in range(WRITES):
        shown.write_text("")
        text = text.replace(f"step={number + 9})", f"step={number + 9}, more)")
        path.write_text(text)
        written = time.time()
        found.append(float(wait_until(shown.read_text)) - written)
    return found


def merge_times(emacs: Emacs, lines: int, rounds: int = 7) -> tuple[float, float]:
    texts = {
        "draft": source(lines, "user", 3),
        "base": source(lines),
        "disk": source(lines, "agent", 40),
    }
    draft, base, disk = (emacs.write(f"../{name}", text) for name, text in texts.items())
    ours, git = [], []
    for number in range(rounds):
        # Outside the project, so that the watcher does not get there first.
        path = emacs.write(f"../merged-{lines}-{number}", texts["base"])
        ours.append(
            emacs.value(f"""(let ((large-file-warning-threshold nil)) (find-file "{path}")
                              (prog1 (bench-merge "{draft}" "{disk}")
                                (set-buffer-modified-p nil) (kill-buffer)))""")
        )
        start = time.perf_counter()
        command = ["git", "merge-file", "-p", str(draft), str(base), str(disk)]
        subprocess.run(command, stdout=subprocess.DEVNULL, env=emacs.env, check=True)
        git.append(time.perf_counter() - start)
    return statistics.median(ours), statistics.median(git)


def set_following(emacs: Emacs, on: bool) -> None:
    emacs.eval(f"(setq mcp-server-follow-disk {'t' if on else 'nil'})")
    wait_until(lambda: bool(emacs.value("mcp-server-follow--roots")) == on)


def typing_times(emacs: Emacs) -> tuple[float, float]:
    path = emacs.write("typed.txt", "")
    emacs.eval(f'(find-file "{path}")')
    times = {True: 0.0, False: 0.0}
    for _ in range(ROUNDS):
        for on in times:
            set_following(emacs, on)
            times[on] += emacs.value(f"(set-buffer-modified-p nil) (bench-type {KEYS})")
    return times[True] / ROUNDS / KEYS, times[False] / ROUNDS / KEYS
