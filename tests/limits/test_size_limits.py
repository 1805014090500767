"""The limits on one message or result: served just below, refused far above in little memory."""

import json
import re

from support.usage import MIB

MAX_MESSAGE = 16 * MIB
MAX_NESTING = 128
MAX_VALUES = 250_000
MAX_RESULT_VALUES = 2_000_000
MAX_BATCH = 256
MAX_LISP_NESTING = 500
MAX_RESULT = 38_000
MAX_NAME = 80
MAX_DIRECTORY = 4096
MAX_URI = 4096
MAX_PROBLEMS = 5
MAX_PROBLEM = 300
MAX_QUOTED = 200
MAX_COMPLETIONS = 100

HEAD = b'{"jsonrpc":"2.0","id":"big","method":"tools/call",'
HEAD += b'"params":{"name":"measure","arguments":{"data":'
TAIL = b"}}}"


def measure(client, *pieces):
    for piece in [HEAD, *pieces, TAIL + b"\n"]:
        client.send_bytes(piece)
    return client.response("big")


def length(response):
    return int(response["result"]["content"][0]["text"])


def test_message_size(emacs, client):
    assert "16 MiB" in measure(client, b'"', *[b"x" * MIB] * 2048, b'"')["error"]["message"]
    assert emacs.growth() < 64
    size = MAX_MESSAGE - len(HEAD + b'""' + TAIL)
    assert length(measure(client, b'"' + b"x" * size + b'"')) == size
    assert "16 MiB" in measure(client, b'"' + b"x" * (size + 1) + b'"')["error"]["message"]


def test_json_nesting(emacs, client):
    for depth in [MAX_NESTING, 200_000]:
        assert "128 levels" in measure(client, b"[" * depth, b"]" * depth)["error"]["message"]
    assert "error" in measure(client, b"[" * 8_000_000, b"]" * 8_000_000)
    assert emacs.growth() < 64
    # The message, its params and their arguments are three of the levels.
    depth = MAX_NESTING - 4
    assert length(measure(client, b"[" * depth, b"]" * depth)) == 1


def test_values_in_a_message(emacs, client):
    assert "values" in measure(client, b"[", b"0," * 8_000_000, b"0]")["error"]["message"]
    assert emacs.growth() < 64
    count = MAX_VALUES - 20
    assert length(measure(client, b"[", b"0," * count, b"0]")) == count + 1


def test_batch_size(emacs):
    client = emacs.connect("2025-03-26")

    def pings(count):
        batch = [{"jsonrpc": "2.0", "id": id, "method": "ping"} for id in range(count)]
        client.send_bytes(json.dumps(batch).encode() + b"\n")
        return client.receive()

    assert len(pings(MAX_BATCH)) == MAX_BATCH
    assert str(MAX_BATCH) in pings(50_000)["error"]["message"]
    assert emacs.growth() < 64


def test_lisp_nesting(emacs, client):
    depth = MAX_LISP_NESTING - 3
    assert client.ok("eval-elisp", expression=f"(length '{'(' * depth}{')' * depth})").text == "1"
    for text in ["(" * 4_000_000 + ")" * 4_000_000, "[" * 4_000_000, "'" * 4_000_000 + "x"]:
        assert str(MAX_LISP_NESTING) in client.error("eval-elisp", expression=text)
    assert emacs.growth() < 256


def test_result_size(emacs, client):
    assert client.ok("text", size=MAX_RESULT).text == "." * MAX_RESULT
    cut = client.ok("text", size=200 * MIB).text
    assert MAX_RESULT - 1000 < len(cut) <= MAX_RESULT + 1000
    assert not cut.endswith("..")
    # The string, and the one copy that is redacted before it is cut.
    assert emacs.growth() < 2 * 200 + 64


def test_values_in_a_result(emacs, client):
    emacs.eval("""
      (setq mcp-server-max-result-chars nil)
      (add-tool "zeros" (lambda (arguments)
                          (mcp-server-json
                           (list :rows (make-vector (alist-get 'rows arguments)
                                                    (make-vector 999 0))))))""")
    rows = MAX_RESULT_VALUES // 1000 - 1
    assert client.ok("zeros", rows=rows).json == {"rows": [[0] * 999] * rows}
    assert "too large" in client.error("zeros", rows=1000 * rows)
    assert emacs.growth() < 512


def test_nesting_of_a_result(emacs, client):
    emacs.eval("""
      (add-tool "nested" (lambda (arguments)
                           (let ((value 0))
                             (dotimes (_ (alist-get 'depth arguments))
                               (setq value (vector value)))
                             (mcp-server-json (list :value value)))))""")
    depth = MAX_NESTING - 4
    assert client.ok("nested", depth=depth).text.count("[") == depth
    assert "too deeply nested" in client.error("nested", depth=5000)
    assert emacs.growth() < 64


def test_a_result_that_shares_structure_without_end(emacs, client):
    emacs.eval("""
      (add-tool "doubled" (lambda (arguments)
                            (let ((value [0]))
                              (dotimes (_ (alist-get 'times arguments))
                                (setq value (vector value value)))
                              (mcp-server-json (list :value value)))))""")
    assert client.ok("doubled", times=1).json == {"value": [[0], [0]]}
    assert "too large" in client.error("doubled", times=60)
    assert emacs.growth() < 512


def test_memory_that_a_call_may_take(emacs, client):
    keep = "(let (all) (dotimes (_ {}) (push (make-string 1000000 ?x) all)) (length all))"
    assert client.ok("eval-elisp", expression=keep.format(450)).text == "450"
    emacs.eval("(garbage-collect)")
    assert "max-memory-usage" in client.error("eval-elisp", expression=keep.format(100_000))


def test_time_that_a_call_may_take(emacs, client):
    emacs.eval("(setq mcp-server-security-max-execution-time 3)")
    assert client.ok("eval-elisp", expression="(sleep-for 2) 'done").text == "done"
    assert "max-execution-time" in client.error("eval-elisp", expression="(sleep-for 3600)")


def test_time_to_undo_a_call_that_was_stopped(emacs, client):
    emacs.eval("""
      (setq mcp-server-security-max-execution-time 0.2)
      (defvar undone nil)
      (add-tool "undo" (lambda (arguments)
                         (unwind-protect (while t)
                           (mcp-server-watchdog-hold
                             (dotimes (_ (alist-get 'tenths arguments)) (sleep-for 0.1))
                             (push (alist-get 'tenths arguments) undone)))))""")
    for tenths in [35, 36_000]:
        assert "timed out" in client.error("undo", tenths=tenths)
    assert emacs.value("undone") == [35]


def test_what_a_client_says_of_itself(emacs):
    emacs.eval("""(add-tool "who" (lambda (_)
                    (let ((call mcp-server-current-call))
                      (format "%d %d" (length (mcp-server-call-client-name call))
                              (length (mcp-server-call-directory call))))))""")

    def lengths(name, directory):
        client = emacs.connect(name="n" * name, directory=None)
        path = ("/d" * directory)[: directory - 1] + "/"
        client.notify("notifications/emacs-mcp/directory", {"directory": path})
        return [int(word) for word in client.ok("who").text.split()]

    assert lengths(MAX_NAME, MAX_DIRECTORY) == [MAX_NAME, MAX_DIRECTORY]
    assert lengths(8 * MIB, 8 * MIB) == [MAX_NAME, 0]


def test_the_length_of_a_subscribed_uri(client):
    def subscribe(size):
        return client.request("resources/subscribe", {"uri": "limit://".ljust(size, "x")})

    assert "result" in subscribe(MAX_URI)
    assert str(MAX_URI) in subscribe(8 * MIB)["error"]["message"]


def test_an_error_repeats_little_of_its_request(emacs, client):
    def unknown(size):
        return client.request("tools/call", {"name": "%" * size})["error"]["message"]

    assert [unknown(size).count("%") for size in [MAX_QUOTED, 8 * MIB]] == [MAX_QUOTED] * 2
    edits = [{"%" * 100: 1}] * 20_000
    assert len(client.error("edit-buffer", buffer="any", edits=edits)) < 2000
    assert emacs.growth() < 128


def test_schema_problems(emacs, client):
    emacs.eval("""(mcp-server-tools-register
                   "strict" "strict" "For a test."
                   '((type . "object") (additionalProperties (type . "string"))) #'ignore)""")
    complaint = ": want string, but got number"

    def problems(count, size):
        fields = {f"%{n}".ljust(size - len(complaint), "x"): 0 for n in range(count)}
        return re.findall(rf"%\d+x+(?:{complaint})?", client.error("strict", **fields))

    whole = problems(MAX_PROBLEMS, MAX_PROBLEM)
    assert [problem.endswith(complaint) for problem in whole] == [True] * MAX_PROBLEMS
    for count, size in [(50_000, MAX_PROBLEM), (10, MIB)]:
        assert [len(problem) for problem in problems(count, size)] == [MAX_PROBLEM] * MAX_PROBLEMS
    assert emacs.growth() < 128


def test_completions(emacs, client):
    emacs.eval("""(mcp-server-prompts-register
                   "many" #'ignore :arguments '((count "How many." t))
                   :complete (lambda (_argument count _context)
                               (mapcar #'number-to-string
                                       (number-sequence 1 (string-to-number count)))))""")
    for count, has_more in [(MAX_COMPLETIONS, False), (100_000, True)]:
        params = {
            "ref": {"type": "ref/prompt", "name": "many"},
            "argument": {"name": "count", "value": str(count)},
        }
        found = client.request("completion/complete", params)["result"]["completion"]
        assert (len(found["values"]), found["hasMore"]) == (MAX_COMPLETIONS, has_more)
