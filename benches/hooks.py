"""What a hook adds to a host's call: all the time of its process, which a shell starts."""

import itertools
import os
import shlex
import signal
import subprocess
import time

from measure import Report
from support import Emacs, environment
from support.bridge import BRIDGE
from support.hooks import hook_input, run_hook

OPEN_FILES, LINES, REPEATS = 200, 1000, 100
TEXT = "".join(f"value_{n} = {n}\n" for n in range(LINES))


def run(report: Report) -> None:
    with Emacs(assertions=False) as emacs:
        for n in range(OPEN_FILES):
            emacs.write(f"{n}.txt", TEXT)
        emacs.eval(f"""(dotimes (n {OPEN_FILES}) (find-file-noselect (format "%d.txt" n)))
                       (find-file "0.txt") (insert "draft\\n")""")
        emacs.connect(name="claude-code").ok("get-context")
        command, serials = shlex.join([str(BRIDGE), "hook", "claude"]), itertools.count()

        unanswered: list[bool] = []

        def hook(event: str, tool: str = "", file: str = "0.txt", says: str = "") -> float:
            event = hook_input(event, emacs.project, tool, file_path=file)
            start = time.perf_counter()
            output = subprocess.check_output(
                command, shell=True, input=event, env=environment(emacs.home), text=True
            )
            unanswered.append(says not in output)
            return time.perf_counter() - start

        def after_edit() -> float:
            hook("before", "Edit")
            emacs.write("0.txt", f"{TEXT}{next(serials)}\n")
            return hook("after", "Edit")

        # The first hook loads the Lisp that serves it.
        run_hook(emacs, "prompt")
        for label, timed in {
            "a prompt": lambda: hook("prompt", says="Unsaved"),
            "before a read": lambda: hook("before", "Read", "1.txt"),
            "after a read": lambda: hook("after", "Read", "1.txt"),
            "after a read of a draft": lambda: hook("after", "Read", says="+draft"),
            "before an edit": lambda: hook("before", "Edit"),
            "after an edit under a draft": after_edit,
        }.items():
            mean = sum(timed() for _ in range(REPEATS)) / REPEATS
            report.figure(f"hook: {label}", mean * 1e3, "ms", 20)

        report.figure("hook: notes that an idle Emacs gave too late", sum(unanswered), "", 0)

        def worst(label: str) -> None:
            report.figure(label, max(hook("before", "Edit") for _ in range(20)) * 1e3, "ms", 100)

        os.kill(emacs.pid, signal.SIGSTOP)
        try:
            worst("hook: Emacs is busy, worst")
        finally:
            os.kill(emacs.pid, signal.SIGCONT)
        emacs.eval("(mcp-server-stop)")
        worst("hook: Emacs is away, worst")
