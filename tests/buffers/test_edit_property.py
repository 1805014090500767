"""Seeded runs of changes by the agent, the user and other programs, against a plain model."""

import itertools
import random
import re

import pytest

from support.desk import edit

INIT = "(setq mcp-server-security-prompt-for-permissions nil)"
WORDS = ["", " ", "é", "déjà vu", "\n", "a\nb\n", "\t", "\\1", "%s", "(", "$&"]
STEPS = 14

# The user is narrowed to the anchor, which no step touches, with point inside it.
ANCHOR = "«anchor»"
SETTLE = f"""
(setq-local buffer-stale-function (function ignore)) ; Auto-revert would move point by itself.
(search-forward "{ANCHOR}") (narrow-to-region (match-beginning 0) (match-end 0))
(setq span (make-overlay (+ (point-min) 1) (- (point-max) 1))) (backward-char 4)
"""
PLACE = """
(save-restriction (widen) (vector (buffer-substring (point) (+ (point) 4))
                                  (buffer-substring (overlay-start span) (overlay-end span))
                                  (buffer-modified-p)))
"""
UNDO_AND_REDO = """
(save-restriction (widen) (save-excursion
  (let ((last-command nil)) (undo)) (undo-boundary)
  (prog1 (buffer-string) (let ((last-command nil)) (undo)) (undo-boundary))))
"""


def patched(text, diff):
    """TEXT with a unified DIFF applied, every line of which must be where it says."""
    old, out, done = text.splitlines(keepends=True), [], 0
    diff = re.sub(r"\n\\ No newline at end of file\n", "\0\n", diff)
    for line in diff.splitlines(keepends=True)[2:]:
        if hunk := re.match(r"@@ -(\d+)", line):
            start = max(0, int(hunk[1]) - 1)
            out, done = out + old[done:start], start
            continue
        sign, content = line[0], line[1:].replace("\0\n", "")
        if sign != "+":
            assert old[done] == content
            done += 1
        if sign != "-":
            out.append(content)
    return "".join(out + old[done:])


class Run:
    """The text that the buffer and the file should have."""

    def __init__(self, desk, seed, lines, encoding, line_end):
        self.desk, self.chance = desk, random.Random(seed)
        self.encode = lambda text: text.replace("\n", line_end).encode(encoding)
        self.words = [word for word in WORDS if desk.emacs.formatted(word) == word]
        self.names = itertools.count(lines)
        rows = [f"<{n}> é\n" for n in range(lines)]
        rows.insert(lines // 2, f"\n\n{ANCHOR}\n\n\n")
        self.text = self.disk = "".join(rows)
        self.path = desk.visit("a.txt", self.encode(self.text), SETTLE)
        self.draft = False

    def some_edits(self):
        """One to three edits, often at the ends, and the text that they make."""
        text, edits = self.text, []
        for _ in range(self.chance.randint(1, 3)):
            places = re.findall(r"<\d+>(?: é\n)?", text)
            old = self.chance.choice([places[0], places[-1], *self.chance.sample(places, 2)])
            new = f"<{next(self.names)}>".join(self.chance.choices(self.words, k=2))
            edits.append(edit(old, new))
            text = text.replace(old, new)
        return edits, text

    def change(self, text, tool, /, **arguments):
        save = self.chance.choice([None, None, True, False])
        options = {} if save is None else {"save": save}
        result = self.desk.ok(tool, file=self.path, **arguments, **options).json
        assert patched(self.text, result["diff"]) == text
        assert result["saved"] == (not self.draft if save is None else save)
        self.draft = not result["saved"]
        if self.draft:
            assert self.desk.within("a.txt", UNDO_AND_REDO) == self.text
        else:
            self.disk = text
        self.text = text

    def edit(self):
        edits, text = self.some_edits()
        self.change(text, "edit-buffer", edits=edits)

    def write(self):
        _, text = self.some_edits()
        tick = self.desk.ok("describe-buffer", file=self.path).json["tick"]
        self.change(text, "write-buffer", content=text, expected_tick=tick)

    def insert(self):
        word = self.chance.choice(self.words[1:])
        self.change(word + self.text, "insert-text", text=word, line=1)

    def fail(self):
        last = self.chance.choice([edit("absent", ""), edit("«", "<%%(code)>«")])
        self.desk.error("edit-buffer", file=self.path, edits=[*self.some_edits()[0], last])

    def type(self):
        typing = '(save-restriction (widen) (save-excursion (goto-char (point-max)) (insert "k")))'
        self.desk.within("a.txt", typing)
        self.text, self.draft = self.text + "k", True

    def change_on_disk(self):
        self.desk.ok("save-buffer", file=self.path)
        # A longer file is noticed even where time stamps are coarse.
        self.text = self.disk = self.some_edits()[1] + "from outside, and long enough to tell\n"
        self.path.write_bytes(self.encode(self.disk))
        self.desk.ok("read-buffer", file=self.path, line_count=1)
        self.draft = False


# A buffer of 9,000 lines is not copied before a change, so its diff comes from the hooks.
@pytest.mark.parametrize(
    ("seed", "lines", "encoding", "line_end"),
    [
        (1, 30, "utf-8", "\n"),
        (2, 30, "utf-8-sig", "\r\n"),
        (3, 30, "latin-1", "\r\n"),
        (4, 30, "utf-16", "\r\n"),
        (5, 9000, "utf-8", "\n"),
        (6, 9000, "latin-1", "\r"),
    ],
)
def test_text_file_diff_undo_and_place_stay_right(desk, seed, lines, encoding, line_end):
    run = Run(desk, seed, lines, encoding, line_end)
    steps = [run.edit, run.edit, run.write, run.insert, run.fail, run.type, run.change_on_disk]
    for step in run.chance.sample(steps * (STEPS // len(steps)), STEPS):
        step()
        assert desk.text("a.txt") == run.text, step.__name__
        assert run.path.read_bytes() == run.encode(run.disk), step.__name__
        assert desk.within("a.txt", PLACE) == ["hor»", "anchor", run.draft or None], step.__name__
        assert desk.within("a.txt", "(buffer-string)") == ANCHOR, step.__name__
