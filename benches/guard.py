"""The user's own work between calls against the server off, and the guard's share of a call."""

from measure import Report
from support import Emacs

# Two runs of the same work differ by this much.
NOISE = 1.1
ROUNDS = 10

# Each is (label, Lisp, repeats in a round).
USER_WORK = [
    ("expand and test a file name", '(file-exists-p (expand-file-name "a.txt"))', 2000),
    ("read a file", '(with-temp-buffer (insert-file-contents "a.txt"))', 300),
    (
        "write and delete a file",
        '(progn (write-region "text" nil "b.txt" nil 0) (delete-file "b.txt"))',
        200,
    ),
    ("visit a file", '(kill-buffer (find-file-noselect "a.txt"))', 10),
    ("run a program", '(call-process "true")', 50),
    (
        "start a process",
        """(let ((process (make-process :name "true" :command '("true") :connection-type 'pipe)))
             (delete-process process))""",
        50,
    ),
    ("copy text", "(setq bench-value (buffer-substring-no-properties 1 1))", 200_000),
]

# The time that the user waits. Processor time would count the thread that watches the disk.
TIMER = """
(setq write-region-inhibit-fsync t)
(defun bench-timer (form repeats)
  (byte-compile `(lambda ()
                   (garbage-collect)
                   (let ((default-directory "~/project/") (start (float-time)))
                     (dotimes (_ ,repeats) ,form)
                     (/ (- (float-time) start) ,repeats)))))"""

# The time to guard and scan the form, without the rest of a call.
SHARE = """
(funcall (bench-timer '(mcp-server-guard-run (mcp-server-guard-scope-create t)
                                             (lambda () (mcp-server-guard-prepare '(%s))))
                      20000))"""


def run(report: Report) -> None:
    with Emacs(TIMER, assertions=False) as emacs:
        emacs.write("a.txt", "A line of text.\n" * 100)
        for label, form, repeats in USER_WORK:
            emacs.eval(f"(fset 'bench-work (bench-timer '{form} {repeats})) (bench-work)")
            on, off = zip(*(on_and_off(emacs) for _ in range(ROUNDS)), strict=True)
            report.ratio(f"between calls, {label} / server off", min(on), min(off), NOISE)
        for label, form in [
            ("(+ 1 2)", "(+ 1 2)"),
            ("a form with macros", "(dolist (b (buffer-list)) (with-current-buffer b (point)))"),
        ]:
            report.figure(f"guarding {label}", emacs.value(SHARE % form) * 1e6, "µs")


def on_and_off(emacs: Emacs) -> tuple[float, float]:
    """The seconds of the work after a call, and with the server stopped, in the same Emacs."""
    with emacs.connect() as client:
        client.ok("eval-elisp", expression="(+ 1 2)")
        on = emacs.value("(bench-work)")
    off = emacs.value("(mcp-server-stop) (prog1 (bench-work) (mcp-server-start-unix))")
    return on, off
