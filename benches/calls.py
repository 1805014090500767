"""A call's cost, with the default security on, against a bare Lisp server."""

import json
from collections.abc import Callable

from measure import Report, bare_server, mean_times
from support import Client, Emacs, lisp_string

SMALL = "(+ 1 2)"
# Few enough that the bare server never blocks on a write, when its filter would re-enter.
PIPELINE = 100
PROSE = 'A line of "ordinary" text, as a buffer would hold it; 64 bytes.\n'


def caller(client: Client, expression: str, count: int = 1) -> Callable[[], None]:
    return tool_caller(client, "eval-elisp", {"expression": expression}, count)


def tool_caller(client: Client, tool: str, arguments: object, count: int = 1) -> Callable[[], None]:
    """Sends COUNT calls in one write and reads their replies, with as little Python as can be."""
    params = {"name": tool, "arguments": arguments}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    lines = (json.dumps(request) + "\n").encode() * count
    connection = client.socket
    connection.settimeout(None)

    def call() -> None:
        connection.sendall(lines)
        replies = 0
        while replies < count:
            chunk = connection.recv(1 << 16)
            assert chunk and b'"isError"' not in chunk[-100:], chunk
            replies += chunk.count(b"\n")

    return call


def run(report: Report) -> None:
    megabyte = PROSE * (2**20 // len(PROSE))
    init = "(setq mcp-server-max-result-chars nil)"
    with Emacs(init, assertions=False) as emacs:
        emacs.eval(f"(defvar bench-text {lisp_string(megabyte)})")
        ours, bare = emacs.connect(), bare_server(emacs)

        def compare(label: str, form: str, repeats: int, at_most: float, count: int = 1) -> None:
            calls = (caller(client, form, count) for client in (ours, bare))
            mine, baseline = mean_times(*calls, repeats=repeats)
            report.ratio(f"{label} / bare Lisp server", mine / count, baseline / count, at_most)

        compare("small sequential call", SMALL, 4000, 1.0)
        compare("small pipelined call", SMALL, 40, 1.5, PIPELINE)
        compare("1 MB request", f"(length {lisp_string(megabyte)})", 10, 0.5)
        compare("1 MB result", "bench-text", 10, 0.5)
        report.figure("Lisp garbage per small call", garbage(emacs, caller(ours, SMALL)), "bytes")
        report.figure("  the bare server's", garbage(emacs, caller(bare, SMALL)), "bytes")


def garbage(emacs: Emacs, call: Callable[[], None], calls: int = 20_000) -> float:
    """Bytes allocated per call, from Emacs's counts of each kind of object."""
    sizes = [16, 8, 8, 48, 1, 56, 32]
    before = emacs.value("(vconcat (memory-use-counts))")
    for _ in range(calls):
        call()
    after = emacs.value("(vconcat (memory-use-counts))")
    return float(
        sum((b - a) * size for a, b, size in zip(before, after, sizes, strict=True)) / calls
    )
