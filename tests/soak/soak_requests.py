"""The mix of requests in the soak, and what the reply to each must hold."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

DEADLINE_SECONDS = 0.5

# The user types below this line while the clients rewrite it.
HEADER = "<<0>>\n"

INIT = f"""
(setq mcp-server-security-max-execution-time {DEADLINE_SECONDS}
      mcp-server-security-prompt-for-permissions nil)
(mcp-server-tools-register
 "later" "Later" "Echoes from a timer." '((type . "object"))
 (lambda (arguments)
   (run-at-time 0.002 nil #'mcp-server-reply (mcp-server-defer) (alist-get 'text arguments))))
(mcp-server-resources-register
 "soak://{{text}}" "echo" (lambda (variables) (alist-get 'text variables)))
(with-current-buffer (get-buffer-create "draft") (insert "{HEADER}"))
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
    return tool("edit", "edit-buffer", f"<<{mark}>>", buffer="draft", edits=edits)


# Each is made from a number that no other request has, so that a stray reply cannot pass.
MIX: list[tuple[float, Callable[[int], Request]]] = [
    (50, lambda mark: lisp("eval", f"(- {mark})", f'"-{mark}"')),
    (5, lambda mark: lisp("unicode", f'(format "é日😀%d" {mark})', f"é日😀{mark}")),
    (4, lambda mark: lisp("error", f'(error "Oops {mark}")', f"Oops {mark}", fails=True)),
    (1, lambda mark: lisp("throw", f"(throw '#:tag{mark} 1)", f"tag{mark}", fails=True)),
    (1, lambda mark: lisp("prompt", f'(read-string "{mark}? ")', f"{mark}?", fails=True)),
    (1, lambda mark: lisp("refused", f'(delete-file "{mark}")', "delete-file", fails=True)),
    (8, lambda mark: tool("deferred", "later", f'"t{mark}"', text=f"t{mark}")),
    (4, lambda _: tool("list", "list-buffers", "draft")),
    (4, lambda _: tool("read", "read-buffer", "<<", buffer="draft", line_count=1)),
    (2, lambda _: tool("search", "search-buffers", "<<", buffer="draft", pattern="<<")),
    (2, edit),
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
