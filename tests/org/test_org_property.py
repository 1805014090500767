"""After any sequence of operations, every untouched entry is the same, byte for byte."""

import random
import re
from dataclasses import dataclass

import pytest
from org_user import PAYLOAD, stamp

FILES = ("a.org", "b.org")
BODIES = [
    *("", "\n", "text\n", "\ntext  \n\n\n", "- [ ] box\n- item\n", "| a |  b |\n", "\té 日本\n"),
    *("#+begin_src org\n,* quoted\n#+end_src\n", ":NOTES:\nin a drawer\n:END:\n"),
    f"SCHEDULED: {stamp(-3, ' +1w')}\n:PROPERTIES:\n:K:   v\n:END:\n",
    ":LOGBOOK:\nCLOCK: [2024-01-01 Mon 10:00]--[2024-01-01 Mon 11:00] =>  1:00\n:END:\n",
]
PIECES = [
    *("\n", "\n", "\r\n", " ", "* ", "** x", ",", "word", "é😀", ":END:", ":PROPERTIES:", "- "),
    *("#+TODO: X", "#+begin_src", "SCHEDULED: <2030-01-01>", "Local Variables:", "\\1", "|", "%?"),
    *(f"%{PAYLOAD}", f"%%{PAYLOAD}", f"<%%{PAYLOAD}>", "%^{a}", "\u200b", "   "),
]


@dataclass(frozen=True)
class Entry:
    file: str
    parent: str | None
    text: str


def entries(org):
    """Every heading with its own text, by its unique name, read without Org."""
    found = {}
    for file in FILES:
        preamble, *parts = re.split(r"(?m)^(?=\*+ )", org.read(file))
        found[file] = Entry(file, None, preamble)
        stack = []
        for part in parts:
            level, name = part.index(" "), re.match(r".*?\b(n\d+)\b", part).group(1)
            stack = [ancestor for ancestor in stack if ancestor[0] < level]
            assert name not in found
            found[name] = Entry(file, stack[-1][1] if stack else None, part)
            stack.append((level, name))
    return found


def subtree(state, name):
    children = (child for child, entry in state.items() if entry.parent == name)
    return {name}.union(*(subtree(state, child) for child in children))


class Session:
    """Each operation returns the entries whose text may change, and the expected parents."""

    def __init__(self, org, seed):
        self.org, self.random, self.count = org, random.Random(seed), 0
        for file in FILES:
            org.write(self.random_file(), file)
        self.state = entries(org)

    def new_name(self):
        self.count += 1
        return f"n{self.count}"

    def random_file(self):
        choose, level = self.random.choice, 0
        text = choose(["", "#+startup: overview\n\n", "#+startup: logdrawer lognotedone\nTop\n"])
        for _ in range(12):
            level = self.random.randint(1, level + 1)
            heading = f"{choose(['', 'TODO ', 'DONE [#A] '])}{self.new_name()}"
            text += f"{'*' * level} {heading}{choose(['', '  :t:'])}\n{choose(BODIES)}"
        return self.org.emacs.formatted(text)

    def text(self):
        pieces = self.random.choices(PIECES, k=self.random.randint(0, 12))
        return self.org.emacs.formatted("".join(pieces))

    def pick(self):
        return self.random.choice([name for name in self.state if name not in FILES])

    def node(self, name):
        return self.org.node(name, name=self.state[name].file)

    def update(self, parents):
        name, choose = self.pick(), self.random.choice
        fields = {
            "body": self.text(),
            "note": self.text() + "!",
            "todo_state": choose(["", "TODO", "DONE"]),
            "priority": choose(["", "A", "C"]),
            "tags": choose([[], ["x", "y"]]),
            "properties": {"K": " ".join(self.text().split())},
            "scheduled": choose(["", "+1d", "today +1w"]),
            "deadline": choose(["", "fri 10:00"]),
        }
        fields = dict(self.random.sample(sorted(fields.items()), self.random.randint(1, 4)))
        body = self.org.ok("get-node", **self.node(name))["body"]
        clear = [key for key, value in fields.items() if not value and key != "body"]
        self.org.ok("update-node", **self.node(name), **fields, clear=clear, remove_tags=["none"])
        expected = fields["body"] if fields.get("body", "").strip() else body
        expected = expected.replace("\r\n", "\n")
        assert self.org.ok("get-node", **self.node(name))["body"].strip() == expected.strip()
        return {name}

    def capture(self, parents):
        name, parent = self.new_name(), self.pick()
        if self.random.random() < 0.5:
            self.org.ok("capture", **self.node(parent), title=name, body=self.text())
            parents[name] = parent
        else:
            self.org.ok("capture", template_key="t", content=f"{name}\n{self.text()}")
            parents[name] = None
        return {name}

    def refile(self, parents):
        name, parent = self.pick(), self.pick()
        arguments = {"source": self.node(name), "target": self.node(parent)}
        if parent in subtree(self.state, name):
            self.org.error("refile", **arguments)
            return set()
        self.org.ok("refile", **arguments)
        parents[name] = parent
        moved = entries(self.org)
        for child in subtree(self.state, name) - {name}:
            assert moved[child].text.partition("\n")[2] == self.state[child].text.partition("\n")[2]
        return subtree(self.state, name)

    def archive(self, parents):
        name = self.pick()
        if len(self.state) - len(subtree(self.state, name)) > 8:
            self.org.ok("archive", **self.node(name))
            archive = self.org.read(f"{self.state[name].file}_archive")
            for gone in subtree(self.state, name):
                assert re.search(rf"(?m)^\*+ .*\b{gone}\b", archive)
                del parents[gone]
        return set()

    def clock(self, parents):
        name = self.pick()
        self.org.ok("clock", action="in", **self.node(name))
        self.org.ok("clock", action=self.random.choice(["out", "cancel"]))
        return {name}

    def step(self):
        operations = [self.update, self.capture, self.refile, self.archive, self.clock]
        (operation,) = self.random.choices(operations, [5, 3, 3, 1, 1])
        parents = {name: entry.parent for name, entry in self.state.items()}
        touched = operation(parents)
        before, self.state = self.state, entries(self.org)
        assert {name: entry.parent for name, entry in self.state.items()} == parents
        for name in self.state.keys() - touched:
            assert self.state[name] == before[name], operation.__name__


@pytest.mark.parametrize("seed", range(4))
def test_untouched_entries_never_change(org, seed):
    org.set(org_capture_templates="""'(("t" "T" entry (file "b.org") "* TODO %i"))""")
    session = Session(org, seed)
    for _ in range(40):
        session.step()
    org.assert_nothing_runs()
