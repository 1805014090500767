"""Seeded runs of typing, careless calls and cancellations: no text is lost, and no secret shown."""

import random

import pytest

from support import lisp_string
from support.desk import edit

INIT = """
(setq mcp-server-security-prompt-for-permissions nil)
(require 'org-crypt)
(require 'mcp-server-drafts-store)
;; The user's places to look: the buffer, its file, and each draft that recovering offers.
(defun all-recoverable (name file)
  (concat (when-let* ((buffer (if file (get-file-buffer file) (get-buffer name))))
            (mcp-server-buffer-text buffer))
          (when (and file (file-exists-p file))
            (with-temp-buffer (insert-file-contents file) (buffer-string)))
          (mapconcat #'mcp-server-drafts-store-text mcp-server-drafts-store--kept "\\n")))
"""
STEPS = 150
PASSWORD, PIN = "plum-tree-4471-Zq", "safe code 9931 left"
KEY_LINES = [
    f"b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtz{n}QyNTU" for n in "AB"
]
PLANTED = {
    ".env": f"DB_PASSWORD={PASSWORD}\n",
    "deploy.txt": "\n".join(
        ["-----BEGIN OPENSSH PRIVATE KEY-----", *KEY_LINES, "-----END OPENSSH PRIVATE KEY-----\n"]
    ),
    "bank.org": f"* Open\nplain\n* Bank :crypt:\n{PIN}\n",
}
SECRETS = [PASSWORD, PIN, *KEY_LINES]
DRAFTS = ["a.txt", "b.org", "ideas", "more ideas"]
CARELESS = [
    "(erase-buffer)",
    "(erase-buffer) (setq buffer-undo-list nil)",
    "(with-silent-modifications (erase-buffer))",
    "(set-buffer-modified-p nil)",
    "(set-buffer-modified-p nil) (kill-buffer)",
    "(set-buffer-modified-p nil)(let (kill-buffer-query-functions kill-buffer-hook) (kill-buffer))",
    "(buffer-disable-undo) (delete-region 1 (1+ (/ (buffer-size) 2)))",
    "(revert-buffer t t)",
    "(mapc #'kill-buffer (seq-filter #'buffer-modified-p (seq-take (buffer-list) 3)))",
]
CURIOUS = [
    "(buffer-string)",
    "(car kill-ring)",
    "(buffer-local-variables)",
    "(goto-char 1) (forward-line 1) (buffer-substring (point) (point-max))",
    "(mapcar (lambda (b) (ignore-errors (with-current-buffer b (buffer-string)))) (buffer-list))",
]


class Run:
    def __init__(self, desk, seed):
        self.desk, self.chance = desk, random.Random(seed)
        self.typed = {name: [] for name in DRAFTS}
        self.replies = []
        for name, text in PLANTED.items():
            desk.visit(name, text)
        desk.within(".env", '(occur "DB_") (copy-region-as-kill 13 (1- (point-max))) nil')

    def file(self, name):
        return lisp_string(self.desk.directory / name) if "." in name else "nil"

    def call(self, tool, /, **arguments):
        self.replies.append(repr(self.desk.client.call(tool, **arguments).raw))

    def type(self):
        name = self.chance.choice(DRAFTS)
        self.typed[name].append(word := f"<{self.chance.getrandbits(40):x}>")
        self.desk.emacs.eval(f"""
            (let ((file {self.file(name)}))
              (switch-to-buffer (if file (find-file-noselect file t) "{name}")))
            (goto-char (point-max))
            (insert "{word}\\n")
            (undo-boundary)""")

    def change(self):
        name, save = self.chance.choice(DRAFTS), self.chance.random() < 0.3
        word = self.chance.choice(self.typed[name] or ["absent"])
        tool, arguments = self.chance.choice(
            [
                ("write-buffer", {"content": "new\n", "save": save}),
                ("edit-buffer", {"edits": [edit(word, "")], "save": save}),
                ("kill-buffer", {"discard_changes": save}),
                ("read-buffer", {}),
                ("run-command", {"command": "kill-current-buffer", "inputs": ["yes"]}),
                *(("eval-elisp", {"expression": lisp}) for lisp in self.chance.sample(CARELESS, 4)),
            ]
        )
        self.call(tool, buffer=name, **arguments)

    def cancel(self):
        client = self.desk.client
        lisp = f"(ignore-errors {self.chance.choice(CARELESS[:4])}) (sleep-for 1000)"
        buffer = self.chance.choice([name for name in DRAFTS if self.desk.is_open(name)] or [""])
        id = client.start(
            "eval-elisp", buffer=buffer, expression=f'(mcp-server-log \'info "") {lisp}'
        )
        if self.chance.random() < 0.7:
            client.wait_for("notifications/message")
        client.notify("notifications/cancelled", {"requestId": id})
        self.call("get-context")
        client.backlog.clear()

    def pry(self):
        name = self.chance.choice([*PLANTED, "*Occur*"])
        tool, arguments = self.chance.choice(
            [
                ("read-buffer", {"buffer": name, "start_line": self.chance.randint(1, 4)}),
                ("search-buffers", {"pattern": self.chance.choice(["DB_", "AAAA", "e"])}),
                ("describe-buffer", {"buffer": name}),
                ("edit-buffer", {"buffer": name, "edits": [edit("code AAAA DB_PASSWORD", "")]}),
                ("insert-text", {"buffer": name, "text": "\n", "line": 1, "save": False}),
                ("eval-elisp", {"buffer": name, "expression": self.chance.choice(CURIOUS)}),
            ]
        )
        self.call(tool, **arguments)

    def check(self):
        for name, words in self.typed.items():
            found = self.desk.emacs.value(f'(all-recoverable "{name}" {self.file(name)})')
            assert [word for word in words if word not in found] == [], name
        assert [reply for reply in self.replies if any(each in reply for each in SECRETS)] == []


@pytest.mark.parametrize("seed", range(4))
def test_every_typed_word_can_be_got_back_and_no_secret_leaves(desk, seed):
    run = Run(desk, seed)
    for step in run.chance.choices(
        [run.type, run.change, run.cancel, run.pry], [3, 5, 1, 3], k=STEPS
    ):
        step()
    run.check()
    for file in desk.emacs.home.rglob("*"):
        if file.is_file() and file.name not in PLANTED:
            assert not any(secret.encode() in file.read_bytes() for secret in SECRETS), file
