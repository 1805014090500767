"""The mix of requests in the soak, and what the reply to each must hold."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

DEADLINE_SECONDS = 0.5

DRAFT = "draft.txt"
DRAFT_TEXT = f'(with-current-buffer "{DRAFT}" (buffer-string))'
REPL = "*repl*"


def written(mark: int) -> str:
    return f"[[{mark:09}]]"


# Clients rewrite the draft's first line in the buffer, and an agent its second on disk. The user
# types below the third.
FILES = {
    DRAFT: f"<<0>>\n{written(0)}\n--\n",
    "library.el": "(defun first-one () 1)\n\n(defun second-one () 'needle)\n",
}
DEFINITION: dict[str, Any] = {"file": "library.el", "definition": "second-one"}

INIT = f"""
(setq mcp-server-security-prompt-for-permissions nil
      mcp-server-security-allowed-repls '("{REPL}"))
(mcp-server-tools-register
 "later" "Later" "Echoes from a timer." '((type . "object"))
 (lambda (arguments)
   (run-at-time 0.002 nil #'mcp-server-reply (mcp-server-defer) (alist-get 'text arguments))))
(mcp-server-resources-register
 "soak://{{text}}" "echo" (lambda (variables) (alist-get 'text variables)))
(electric-indent-mode -1)
(make-comint-in-buffer "repl" "{REPL}" "sh")
"""


@dataclass(frozen=True)
class Request:
    kind: str
    method: str
    params: dict[str, Any]
    # Text that the reply's line must contain.
    expected: str
    fails: bool = False


def tool(kind: str, name: str, expected: str, fails: bool = False, **arguments: Any) -> Request:
    return Request(kind, "tools/call", {"name": name, "arguments": arguments}, expected, fails)


def lisp(kind: str, expression: str, expected: str, fails: bool = False) -> Request:
    return tool(kind, "eval-elisp", expected, fails, expression=expression)


def large(mark: int) -> Request:
    return lisp("large", f'(concat (make-string 30000 ?x) "{mark}")', f"xx{mark}")


def runaway(_mark: int) -> Request:
    return lisp("runaway", "(while t)", "max-execution-time", fails=True)


def edit(mark: int) -> Request:
    edits = [{"old_text": "<<[0-9]+>>", "new_text": f"<<{mark}>>", "regexp": True}]
    return tool("edit", "edit-buffer", f"<<{mark}>>", buffer=DRAFT, edits=edits, save=False)


def hook(kind: str, event: str, expected: str, *files: str, fails: bool = False) -> Request:
    params = {"event": event, "files": files} | ({"access": "read"} if files else {})
    return Request(kind, "emacs-mcp/hook", params, expected, fails)


# Most are made from a number that no other request has, so that a stray reply cannot pass.
MIX: list[tuple[float, Callable[[int], Request]]] = [
    (50, lambda mark: lisp("eval", f"(- {mark})", f'"-{mark}"')),
    (5, lambda mark: lisp("unicode", f'(format "é日😀%d" {mark})', f"é日😀{mark}")),
    (4, lambda mark: lisp("error", f'(error "Oops {mark}")', f"Oops {mark}", fails=True)),
    (1, lambda mark: lisp("throw", f"(throw '#:tag{mark} 1)", f"tag{mark}", fails=True)),
    (1, lambda mark: lisp("prompt", f'(read-string "{mark}? ")', f"{mark}?", fails=True)),
    (1, lambda mark: lisp("refused", f'(delete-file "{mark}")', "delete-file", fails=True)),
    (8, lambda mark: tool("deferred", "later", f'"t{mark}"', text=f"t{mark}")),
    (4, lambda _: tool("list", "list-buffers", DRAFT)),
    (4, lambda _: tool("read", "read-buffer", "<<", buffer=DRAFT, line_count=1)),
    (2, lambda _: tool("search", "search-buffers", "<<", buffer=DRAFT, pattern="<<")),
    (2, edit),
    (0.3, lambda _: tool("project", "search-buffers", "library", directory=".", pattern="needle")),
    (0.3, lambda _: tool("screen", "get-screen", DRAFT)),
    (0.3, lambda _: tool("definition", "read-buffer", "'needle", **DEFINITION)),
    (0.5, lambda _: hook("prompt hook", "prompt", DRAFT)),
    (0.5, lambda _: hook("read hook", "after", '"context"', DRAFT)),
    (0.5, lambda mark: hook("refused hook", "before", f"{mark}/", f"{mark}/.env", fails=True)),
    (2, lambda mark: tool("invalid", "eval-elisp", "expression", fails=True, expression=mark)),
    (4, lambda mark: Request("resource", "resources/read", {"uri": f"soak://{mark}"}, f'"{mark}"')),
    (2, lambda _: Request("unknown", "soak/unknown", {}, "-32601", fails=True)),
    (1, lambda _: Request("tools", "tools/list", {}, "eval-elisp")),
    (1, large),
]
WEIGHTS, MAKERS = zip(*MIX, strict=True)


def choose(random: Random, mark: int) -> Request:
    make: Callable[[int], Request] = random.choices(MAKERS, WEIGHTS)[0]
    return make(mark)
