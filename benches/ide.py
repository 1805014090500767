"""Typing, moving and selecting with `mcp-server-ide-mode` on, against the mode off."""

import contextlib
from collections.abc import Iterator

from measure import Report
from support import Emacs, ide, wait_until

KEYS = 1200
ROUNDS = 7
# What counts as no slower.
NOISE = 1.1
WORK = {
    "typing": '(bench-keys (lambda (number) (if (= (% number 60) 59) "\\r" "a")))',
    "moving point": "(bench-keys #'bench-up-and-down)",
    "selecting": "(bench-keys #'bench-up-and-down t)",
}

INIT = f"""{ide.INIT}
(dotimes (number 100) (get-buffer-create (format "other-%d" number)))
(defun bench-up-and-down (number)
  (if (< (% number 400) 200) "\\C-n" "\\C-p"))
(defun bench-keys (key &optional select)
  "Press what KEY returns, each with its redisplay and timers.  Return the CPU seconds."
  (erase-buffer)
  (dotimes (number 300) (insert (format "Line %d of the draft\\n" number)))
  (goto-char (point-min))
  (if select (push-mark nil t t) (deactivate-mark))
  (garbage-collect)
  (let ((start (get-internal-run-time)))
    (dotimes (number {KEYS})
      (execute-kbd-macro (funcall key number))
      (redisplay t)
      (accept-process-output nil 0))
    (float-time (time-subtract (get-internal-run-time) start))))
(mapc #'byte-compile '(bench-keys bench-up-and-down))
"""


@contextlib.contextmanager
def mode(emacs: Emacs, hosts: bool) -> Iterator[None]:
    """The mode on. Its HOSTS must have heard of a selection by the end."""
    emacs.eval("(mcp-server-ide-mode)")
    ide.lock(emacs)
    if hosts:
        with ide.Claude(emacs) as claude, ide.Gemini(emacs) as gemini:
            yield
            claude.hear("selection_changed", lambda it: it["text"])
            gemini.hear("ide/contextUpdate", lambda it: "selectedText" in str(it))
    else:
        yield
    emacs.eval("(mcp-server-ide-mode -1)")
    wait_until(lambda: not emacs.value("(mcp-server-native-clients)"))


def run(report: Report) -> None:
    cases = ("off", "on", "on with two hosts")
    times = {(case, work): 0.0 for case in cases for work in WORK}
    with Emacs(INIT, kind="terminal", assertions=False) as emacs:
        emacs.eval('(find-file "~/project/draft.txt")')
        # Loads what the first client needs.
        emacs.connect().close()
        for _ in range(ROUNDS):
            for case in cases:
                with contextlib.nullcontext() if case == "off" else mode(emacs, case != "on"):
                    for work, lisp in WORK.items():
                        times[case, work] += emacs.value(lisp) / KEYS / ROUNDS
                    emacs.keys("C-n")
    for case in cases[1:]:
        for work in WORK:
            label = f"{work}, the mode {case} / off"
            report.ratio(label, times[case, work], times["off", work], NOISE)
