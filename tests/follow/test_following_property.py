"""The user types while an agent writes on disk and through the tools, and nothing is lost."""

import random
import re

import pytest
from following import LISTEN, conflicts

from support import wait_until
from support.desk import edit

KIND = "terminal"
INIT = LISTEN + "(global-auto-revert-mode)"
LINES = 14
TOKEN = r"\b[uat]\d+x"
KEEP_BOTH = """
(when mcp-server-follow-conflicts
  (call-interactively 'mcp-server-resolve)
  (goto-char (point-min))
  (while (re-search-forward "^<<<<<<< " nil t)
    (smerge-match-conflict)
    (replace-match (concat (match-string 1) (match-string 3)) t t))
  t)"""


def write_on_disk(rng, path, token):
    """Add TOKEN to a line or as a line, knowing only the disk."""
    lines = path.read_text().splitlines()
    at = rng.randrange(len(lines))
    lines[at] += rng.choice([" ", "\n"]) + token
    text = "\n".join(lines) + "\n"
    if rng.random() < 0.5:
        path.write_text(text)
    else:
        path.with_suffix(".new").write_text(text)
        path.with_suffix(".new").rename(path)


@pytest.mark.parametrize("seed", range(6))
def test_no_typed_character_and_no_edit_is_lost_without_a_reported_conflict(desk, seed):
    rng, emacs = random.Random(seed), desk.emacs
    path = desk.visit("a.txt", "".join(f"<{number}>\n" for number in range(LINES)))
    emacs.eval("(when (bound-and-true-p evil-state) (evil-insert-state))")
    tokens = set()

    def catch_up():
        """Wait for the disk's last write, and if that is a conflict, keep both sides."""
        done = "(or (verify-visited-file-modtime) (and mcp-server-follow-conflicts t))"
        wait_until(lambda: emacs.value(done))
        if conflicts(desk):
            assert tokens <= set(re.findall(TOKEN, desk.text("a.txt") + path.read_text()))
            assert "MCP:conflict" in emacs.value("(mcp-server-indicator-string)")
            emacs.eval(KEEP_BOTH)
        assert set(re.findall(TOKEN, desk.text("a.txt"))) == tokens

    for step in range(16):
        # The keys are on their way while the agent acts.
        emacs.eval(f"(goto-char (point-min)) (forward-line {rng.randrange(LINES)}) (end-of-line)")
        typed = f"-u{step}x" if rng.random() < 0.8 else ""
        if typed:
            emacs.type(typed)
            tokens.add(typed[1:])
        for number in range(2 * step, 2 * step + rng.randint(1, 2)):
            if rng.random() < 0.7:
                write_on_disk(rng, path, f"a{number}x")
                tokens.add(f"a{number}x")
                continue
            anchor = f"<{rng.randrange(LINES)}>"
            change = edit(anchor, f"t{number}x {anchor}", replace_all=True)
            result = desk.client.call(
                "edit-buffer", file=path, edits=[change], save=rng.random() < 0.3
            )
            if result.is_error:
                assert "changed on disk" in result.text
            else:
                tokens.add(f"t{number}x")
        wait_until(lambda typed=typed: typed in desk.text("a.txt"), what="the typed keys")
        catch_up()
        if rng.random() < 0.3:
            emacs.eval("(save-buffer)")
    emacs.eval("(save-buffer)")
    assert set(re.findall(TOKEN, path.read_text())) == tokens
    assert emacs.value("questions") is None
