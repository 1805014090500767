"""A user with files and buffers, and an agent beside them, in an Emacs that tests share."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import pytest

from .common import lisp_string
from .emacs import Emacs

TIDY = """
(mcp-server-change-proposal--forget-all)
(mcp-server-findings-clear)
(dolist (buffer (buffer-list))
  (unless (or (memq buffer desk-buffers) (string-prefix-p " " (or (buffer-name buffer) " ")))
    (with-current-buffer buffer
      ;; A block selection has turned `transient-mark-mode' off everywhere.
      (when (eq (bound-and-true-p evil-state) 'visual) (evil-exit-visual-state))
      (set-buffer-modified-p nil)
      (setq-local undo-tree-auto-save-history nil)
      (let ((kill-buffer-query-functions nil)) (kill-buffer)))))
(delete-other-windows (mcp-server-user-window))
(mcp-server-security-clear-permissions)
(pcase-dolist (`(,symbol . ,value) desk-settings) (set-default symbol value))
"""


class Desk:
    """A new directory and a client that works there. Leaving kills the buffers made meanwhile."""

    def __init__(self, emacs: Emacs) -> None:
        self.emacs = emacs
        self.directory = Path(tempfile.mkdtemp(dir=emacs.project))
        self.client = emacs.connect(directory=self.directory)
        self.ok, self.error = self.client.ok, self.client.error
        emacs.eval("(setq desk-buffers (buffer-list) desk-settings nil)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self.emacs.eval(TIDY)

    def write(self, name: str, content: str | bytes) -> Path:
        return self.emacs.write(str(self.directory / name), content)

    def visit(self, name: str, content: str | bytes, then: str = "") -> Path:
        """Write a file, and as the user visit it and evaluate THEN there."""
        path = self.write(name, content)
        self.emacs.eval(f"(switch-to-buffer (find-file-noselect {lisp_string(path)})) {then} nil")
        return path

    def set(self, variable: str, lisp: str) -> None:
        """Give VARIABLE a value until the test ends."""
        self.emacs.eval(
            f"(push (cons '{variable} (default-value '{variable})) desk-settings)"
            f"(set-default '{variable} {lisp}) nil"
        )

    def grant(self, operation: str) -> None:
        self.emacs.eval(f"(mcp-server-security-grant-permission '{operation})")

    def within(self, buffer: str, lisp: str) -> Any:
        return self.emacs.value(f"(with-current-buffer {lisp_string(buffer)} {lisp})")

    def text(self, buffer: str) -> Any:
        return self.within(buffer, "(save-restriction (widen) (buffer-string))")

    def is_open(self, buffer: str) -> bool:
        return bool(self.emacs.value(f"(buffer-live-p (get-buffer {lisp_string(buffer)}))"))

    def lines(self, **arguments: Any) -> list[str]:
        """What read-buffer gives after its header."""
        return self.ok("read-buffer", **arguments).text.removesuffix("\n").split("\n")[1:]


@pytest.fixture
def desk(shared_emacs: Emacs) -> Iterator[Desk]:
    with Desk(shared_emacs) as desk:
        yield desk


def edit(old: str, new: str, **options: bool) -> dict[str, Any]:
    return {"old_text": old, "new_text": new, **options}
