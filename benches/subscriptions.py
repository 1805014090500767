"""Typing in a buffer that a client subscribes to, against typing with no subscriber."""

import contextlib
from collections.abc import Iterator

from measure import Report
from support import Emacs, wait_until

BUFFER = "emacs://buffer/draft.txt"
EVERYTHING = [BUFFER, "emacs://context", "emacs://buffers", "emacs://diagnostics", "emacs://agenda"]
KEYS = 1200
ROUNDS = 7
# What counts as no slower.
NOISE = 1.1

INIT = """
(require 'org)
(setq org-agenda-files '("~/project/todo.org"))
(dotimes (number 100) (get-buffer-create (format "other-%d" number)))
(defun bench-type (count)
  "Type COUNT keys, each with its redisplay and timers.  Return the CPU seconds."
  (erase-buffer)
  (garbage-collect)
  (let ((start (get-internal-run-time)))
    (dotimes (number count)
      (execute-kbd-macro (if (= (% number 60) 59) "\\r" "a"))
      (redisplay t)
      (accept-process-output nil 0))
    (float-time (time-subtract (get-internal-run-time) start))))
(byte-compile 'bench-type)
"""


@contextlib.contextmanager
def subscribed(emacs: Emacs, uris: list[str]) -> Iterator[None]:
    """A client that subscribes to URIS, and must have heard of a change by the end."""
    with emacs.connect() as client:
        for uri in uris:
            client.request("resources/subscribe", {"uri": uri})
        watched = "(length (bound-and-true-p mcp-server-content-resources--watch-watchers))"
        wait_until(lambda: emacs.value(watched) == len(uris))
        yield
        if uris:
            client.wait_for("notifications/resources/updated")


def run(report: Report) -> None:
    cases = {"none": [], "the buffer": [BUFFER], "every resource": EVERYTHING}
    times: dict[str, list[float]] = {name: [] for name in cases}
    with Emacs(INIT, kind="terminal", assertions=False) as emacs:
        emacs.write("todo.org", "* TODO Type\n")
        emacs.eval('(find-file "~/project/draft.txt")')
        for _ in range(ROUNDS):
            for name, uris in cases.items():
                with subscribed(emacs, uris):
                    times[name].append(emacs.value(f"(bench-type {KEYS})") / KEYS)
    alone = sum(times.pop("none")) / ROUNDS
    for name, rounds in times.items():
        label = f"a key press, subscribed to {name} / no subscriber"
        report.ratio(label, sum(rounds) / ROUNDS, alone, NOISE)
