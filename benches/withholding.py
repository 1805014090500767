"""How much ordinary source the policy withholds, and what knowing the secrets costs a call."""

import os
import re
import tomllib
from pathlib import Path

from measure import Report, mean_times
from support import ROOT, Emacs, lisp_string

BUFFERS = 1000
KEY = re.compile(rb"PRIVATE KEY( BLOCK)?-----[^-]{0,200}?[A-Za-z0-9+/]{40}")
KEY_SUFFIXES = {".key", ".p8", ".p12", ".pfx"}

# The files in the list whose names are refused, or of whose text anything is redacted.
WITHHELD = """
(with-temp-buffer
  (insert-file-contents %s)
  (vconcat (seq-filter (lambda (file)
                         (or (mcp-server-policy-sensitive-file-p file)
                             (with-temp-buffer
                               (set-buffer-multibyte nil)
                               (insert-file-contents-literally file)
                               (let ((text (decode-coding-string (buffer-string) 'utf-8-unix t)))
                                 (not (eq text (mcp-server-native-redact text)))))))
                       (split-string (buffer-string) "\\n" t))))"""


def run(report: Report) -> None:
    count_withheld(report)
    time_calls(report)


def fetched_files() -> list[Path]:
    """The files of the crates in Cargo.lock and of the tests' npm packages."""
    registry = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/src"
    crates = tomllib.loads((ROOT / "Cargo.lock").read_text())["package"]
    trees = [tree for c in crates for tree in registry.glob(f"*/{c['name']}-{c['version']}")]
    trees.append((ROOT / "tests/node/node_modules").resolve())
    return [file for tree in trees for file in tree.rglob("*") if file.is_file()]


def count_withheld(report: Report) -> None:
    files = fetched_files()
    with Emacs(assertions=False) as emacs:
        listing = emacs.write("files", "\n".join(map(str, files)))
        withheld = [Path(name) for name in emacs.value(WITHHELD % lisp_string(listing), 900)]
    others = [
        f for f in withheld if f.suffix not in KEY_SUFFIXES and not KEY.search(f.read_bytes())
    ]
    for file in others:
        print(f"    withheld: {Path(*file.parts[-4:])}")
    label = f"of {len(files)} fetched files, refused or redacted"
    report.figure(f"{label}: real keys", len(withheld) - len(others), "files")
    report.figure(f"{label}: others", 100 * len(others) / len(files), "%", 0.1)


def time_calls(report: Report) -> None:
    with Emacs(assertions=False) as bare, Emacs(assertions=False) as busy:
        for number in range(BUFFERS):
            suffix = "env" if number % 100 == 0 else "org" if number % 10 == 0 else "txt"
            busy.write(f"files/{number}.{suffix}", f"API_TOKEN=made-up-{number}-value\n")
        for emacs in (bare, busy):
            emacs.eval("(require 'org) (require 'org-crypt)")
        busy.eval(
            '(mapc #\'find-file-noselect (directory-files "~/project/files" t "^[0-9]")) nil', 300
        )
        few, many = bare.connect(), busy.connect()
        with_many, with_none = mean_times(
            lambda: many.ok("eval-elisp", expression="(+ 1 2)"),
            lambda: few.ok("eval-elisp", expression="(+ 1 2)"),
            repeats=500,
            rounds=10,
        )
    report.ratio(
        f"a small call with {BUFFERS} files open, 10 sensitive / none", with_many, with_none, 1.2
    )
