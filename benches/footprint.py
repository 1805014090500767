"""What the server costs the person at the keyboard."""

import contextlib
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from calls import SMALL, caller
from measure import Report, percentile
from support import Emacs, wait_until


def run(report: Report) -> None:
    with Emacs(assertions=False) as emacs:
        report.figure("ping while Emacs is busy, p99", ping_while_busy(emacs) * 1e3, "ms", 1)
        late = overshoots(emacs)
        report.figure("runaway's end after its deadline, median", statistics.median(late), "ms", 50)
        report.figure("runaway's end after its deadline, worst", max(late), "ms", 1000)
        if Path("/proc/self/task").exists():
            report.figure("wake-ups of our threads in 5 idle seconds", idle_wake_ups(emacs), "", 0)
    with Emacs(kind="terminal", assertions=False) as emacs, flood(emacs, clients=8):
        report.figure(
            "key press under a flood from 8 clients, p99", key_delay(emacs) * 1e3, "ms", 30
        )


def ping_while_busy(emacs: Emacs) -> float:
    worker, pinger = emacs.connect(), emacs.connect()
    busy = worker.start("eval-elisp", expression="(while t)")
    times = []
    for _ in range(5000):
        start = time.perf_counter()
        pinger.request("ping")
        times.append(time.perf_counter() - start)
    worker.notify("notifications/cancelled", {"requestId": busy})
    return percentile(times, 0.99)


def overshoots(emacs: Emacs) -> list[float]:
    """Milliseconds from the deadline to the reply, for several kinds of runaway."""
    emacs.eval("(setq mcp-server-security-max-execution-time 0.1)")
    runaways = [
        "(while t)",
        "(let ((inhibit-quit t)) (while t (condition-case nil (while t) (t nil))))",
        "(sleep-for 60)",
        '(string-match "\\\\(x*\\\\)*y" (make-string 50 ?x))',
        "(unwind-protect (while t) (while t))",
    ]
    client, late = emacs.connect(), []
    for form in runaways * 4:
        start = time.perf_counter()
        assert "timed out" in client.error("eval-elisp", expression=form)
        late.append((time.perf_counter() - start - 0.1) * 1e3)
    return late


def idle_wake_ups(emacs: Emacs) -> int:
    def switches() -> int:
        tasks = Path(f"/proc/{emacs.pid}/task").iterdir()
        ours = [task for task in tasks if (task / "comm").read_text().startswith("mcp-")]
        assert ours
        lines = (line for task in ours for line in (task / "status").read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)

    emacs.connect().ok("eval-elisp", expression=SMALL)
    time.sleep(3)
    before = switches()
    time.sleep(5)
    return switches() - before


@contextlib.contextmanager
def flood(emacs: Emacs, clients: int) -> Iterator[None]:
    done = threading.Event()

    def pour() -> None:
        call = caller(emacs.connect(), SMALL, 500)
        while not done.is_set():
            call()

    threads = [threading.Thread(target=pour) for _ in range(clients)]
    for thread in threads:
        thread.start()
    yield
    done.set()
    for thread in threads:
        thread.join()


def key_delay(emacs: Emacs, presses: int = 400) -> float:
    """From a key's arrival in the terminal to the end of its command, at p99."""
    emacs.eval(
        """(defvar bench-times nil)
           (global-set-key "a" (lambda () (interactive) (push (float-time) bench-times)))"""
    )
    sent = []
    for _ in range(presses):
        emacs.keys("a")
        # tmux has written the key by now, so starting tmux is not counted.
        sent.append(time.time())
        time.sleep(0.02)
    wait_until(lambda: emacs.value("(length bench-times)") == presses)
    handled = emacs.value("(vconcat (reverse bench-times))")
    return percentile(
        [max(0.0, end - start) for start, end in zip(sent, handled, strict=True)], 0.99
    )
