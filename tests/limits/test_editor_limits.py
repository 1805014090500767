"""The limits of the buffer, help and code tools: whole up to them, cut far beyond."""

import re
import sys

import pytest

from support import lisp_string

MAX_CONTEXT_TEXT = 19_000
MAX_RESULT_LINE = 300
MAX_BUFFER_VALUE = 200
MAX_SYMBOL_VALUE = 8000
MAX_LISTED_PLACES = 10
MAX_COUNTED_PLACES = 1000
MAX_COMPARED_LINES = 3000
MAX_COMPARED_CHARS = 200
MAX_REFINED_BYTES = 16 * 1024
MAX_KEY_EVENTS = 8
MAX_DEFINITIONS = 100
MAX_WATCHED_FILES = 20_000
MAX_UNTOUCHED_FILES = 20
CODE_TIMEOUT = 5

# Its hover for line N takes N - 1 seconds, and its one diagnostic counts the saves it was told of.
LANGUAGE_SERVER = r"""
import json, sys, threading

def send(**message):
    body = json.dumps({"jsonrpc": "2.0", **message}).encode()
    sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
    sys.stdout.buffer.flush()

word = {"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": 3}}
saves = 0
while header := sys.stdin.buffer.readline():
    sys.stdin.buffer.readline()
    message = json.loads(sys.stdin.buffer.read(int(header.split()[1])))
    method, params = message["method"].removeprefix("textDocument/"), message.get("params") or {}
    uri = params.get("textDocument", {}).get("uri")
    if method == "initialize":
        sync = {"openClose": True, "change": 1, "save": True}
        offered = {"hoverProvider": True, "renameProvider": True, "textDocumentSync": sync}
        send(id=message["id"], result={"capabilities": offered})
    elif method == "hover":
        reply = {"id": message["id"], "result": {"contents": "answered"}}
        timer = threading.Timer(params["position"]["line"], send, kwargs=reply)
        timer.daemon = True
        timer.start()
    elif method == "rename":
        edit = {"range": word, "newText": params["newName"]}
        send(id=message["id"], result={"changes": {uri: [edit]}})
    elif method in ("didOpen", "didChange", "didSave"):
        saves += method == "didSave"
        report = {"uri": uri, "diagnostics": [{"range": word, "message": f"saves {saves}"}]}
        send(method="textDocument/publishDiagnostics", params=report)
    elif "id" in message:
        send(id=message["id"], result=None)
"""


def fill(emacs, text, buffer="work"):
    """Give BUFFER the TEXT, and put the user at its end."""
    emacs.eval(f"""(switch-to-buffer "{buffer}")
                   (with-silent-modifications (erase-buffer) (insert {lisp_string(text)}))""")


# Text that is cut. Each of these has a tool report a text of SIZE characters.


def region(emacs, client, size):
    fill(emacs, "~" * size)
    emacs.eval("(transient-mark-mode) (set-mark 1)")
    found = client.ok("get-context").json["region"]
    assert bool(found.get("truncated")) == (len(found["text"]) < size)
    return found["text"]


def warnings(emacs, client, size):
    fill(emacs, "~" * size, "*Warnings*")
    emacs.eval('(switch-to-buffer "*scratch*")')
    return client.ok("get-context", include_emacs=True).json["emacs"]["warnings"]


def matching_line(emacs, client, size):
    emacs.write(f"{size}.txt", "needle".ljust(size, "~") + "\n")
    [match] = client.ok("search-buffers", file=f"{size}.txt", pattern="needle").json["matches"]
    return match["text"]


def location_line(emacs, client, size):
    emacs.write(f"{size}.txt", f"n{size} ".ljust(size, "~") + "\n")
    [place] = client.ok("find-references", file=f"{size}.txt", symbol=f"n{size}").json["locations"]
    return place["text"]


def buffer_value(emacs, client, size):
    emacs.eval(f"(setq-local fill-prefix (make-string {size - 2} ?~)) nil")
    return client.ok("describe-buffer").json["local_variables"]["fill-prefix"]


@pytest.mark.parametrize(
    ("report", "limit", "mark"),
    [
        (region, MAX_CONTEXT_TEXT, ""),
        (warnings, MAX_CONTEXT_TEXT, ""),
        (matching_line, MAX_RESULT_LINE, "…"),
        (location_line, MAX_RESULT_LINE, "…"),
        (buffer_value, MAX_BUFFER_VALUE, "…"),
    ],
)
def test_text_that_is_cut(emacs, client, report, limit, mark):
    whole = report(emacs, client, limit)
    assert (len(whole), "…" in whole) == (limit, False)
    for size in [limit + 1, 2_000_000]:
        assert report(emacs, client, size)[limit - 1 :] == "~" + mark
    assert emacs.growth() < 64


def test_a_value_in_describe_symbol(emacs, client):
    def described(size):
        emacs.eval(f"(defconst sample (make-string {size - 2} ?~))")
        return client.ok("describe-symbol", symbol="sample").text

    assert f'"{"~" * (MAX_SYMBOL_VALUE - 2)}"' in described(MAX_SYMBOL_VALUE)
    for size in [MAX_SYMBOL_VALUE + 1, 8_000_000]:
        assert f'"{"~" * (MAX_SYMBOL_VALUE - 1)}... ({size} characters in all)' in described(size)
    assert emacs.growth() < 64


# Edits


def failed_edit(emacs, client, text, old):
    fill(emacs, text)
    return client.error("edit-buffer", buffer="work", edits=[{"old_text": old, "new_text": ""}])


def test_places_of_text_that_is_not_unique(emacs, client):
    listed = ", ".join(str(line + 1) for line in range(MAX_LISTED_PLACES))
    for count, said, more in [
        (MAX_LISTED_PLACES, MAX_LISTED_PLACES, ""),
        (MAX_COUNTED_PLACES - 1, MAX_COUNTED_PLACES - 1, ", …"),
        (2_000_000, f"{MAX_COUNTED_PLACES} or more", ", …"),
    ]:
        error = failed_edit(emacs, client, "x\n" * count, "x")
        assert f"occurs {said} times in work (lines {listed}{more})" in error
        assert error.count("\tx") == MAX_LISTED_PLACES
    assert emacs.growth() < 96


def test_lines_compared_for_the_nearest_text(emacs, client):
    old, near = "elephant = giraffe(zebra)", "elephent = girafe(zebra)"

    def shown(rivals):
        """Whether the near line is found after so many that have each word of the old text."""
        text = "elephant\n" * rivals + "giraffe\n" * rivals + "zebra\n" * rivals + near
        return near in failed_edit(emacs, client, text, old)

    assert shown(MAX_COMPARED_LINES // 3 - 1)
    assert not shown(MAX_COMPARED_LINES // 3)
    assert not shown(100 * MAX_COMPARED_LINES)
    assert emacs.growth() < 96


def test_characters_compared_for_the_nearest_text(emacs, client):
    def nearest(same):
        """The line chosen of two that start with SAME characters; the second is the nearer."""
        start = "~" * same
        error = failed_edit(emacs, client, f"{start}<<\n{start}>|\n", f"{start}>>")
        return re.search(r"nearest text is:\n(\d+)\t(.*)", error).groups()

    same = MAX_COMPARED_CHARS - 2
    assert nearest(same) == ("2", "~" * same + ">|")
    for same in [MAX_COMPARED_CHARS, 1_000_000]:
        assert nearest(same) == ("1", "~" * MAX_COMPARED_CHARS + "…")
    assert emacs.growth() < 64


def characters_kept(emacs, client, old, new):
    """How many characters stay untouched when a client makes NEW of OLD."""
    fill(emacs, old)
    emacs.eval("(put-text-property 1 (point-max) 'old t)")
    tick = client.ok("describe-buffer", buffer="work").json["tick"]
    client.ok("write-buffer", buffer="work", content=new, expected_tick=tick)
    assert emacs.value("(buffer-string)") == new
    return emacs.value("""(cl-loop for (start . end) being the intervals
                                   when (get-text-property start 'old) sum (- end start))""")


def test_the_search_for_the_smallest_change(emacs, client):
    lines = [f"{number:06}\n" for number in range(200_000)]
    old = "".join(lines)
    # A line that moves leaves little to search, however long the text is.
    assert characters_kept(emacs, client, old, "".join(lines[1:] + lines[:1])) == len(old) - 7
    # A full search takes minutes here, and would find the thousand lines that are still in order.
    ordered, rest = lines[100_000:101_000], lines[:100_000] + lines[101_000:]
    rest.reverse()
    new = "".join(rest[:50_000] + ordered + rest[50_000:])
    assert characters_kept(emacs, client, old, new) < len("".join(ordered))
    assert emacs.growth() < 128


def test_changed_lines_compared_word_by_word(emacs, client):
    # The old line and the new count together.
    for size in [MAX_REFINED_BYTES // 2, MAX_REFINED_BYTES // 2 + 1, 2_000_000]:
        middle = (" word" * size)[: size - 3] + " "
        kept = characters_kept(emacs, client, f"a{middle}b", f"c{middle}d")
        assert kept == (len(middle) if 2 * size <= MAX_REFINED_BYTES else 0)
    assert emacs.growth() < 64


# Help and code


def test_events_in_a_listed_key(emacs, client):
    emacs.eval("""(switch-to-buffer "work")
                  (let ((map (make-sparse-keymap)))
                    (use-local-map map)
                    (dotimes (_ 10000)
                      (define-key map "b" #'ignore)
                      (setq map (define-key map "a" (make-sparse-keymap)))))""")
    keymaps = client.ok("describe-keys").json["keymaps"]
    [local] = [each for each in keymaps if "(local)" in each["name"]]
    assert set(local["bindings"]) == {"a " * count + "b" for count in range(MAX_KEY_EVENTS)}
    assert emacs.growth() < 64


def test_definitions_of_one_symbol(emacs, client):
    for count in [MAX_DEFINITIONS, MAX_DEFINITIONS + 1, 200 * MAX_DEFINITIONS]:
        emacs.write("many.el", "(defun many ())\n" * count)
        result = client.ok("find-definition", file="many.el", symbol="many").json
        assert [each["line"] for each in result["locations"]] == [*range(1, MAX_DEFINITIONS + 1)]
        assert (result["total"], result["truncated"]) == (count, count > MAX_DEFINITIONS)
    assert emacs.growth() < 64


@pytest.fixture
def served(emacs):
    """A file that the user has open, and that LANGUAGE_SERVER serves through Eglot."""
    server = emacs.home / "server.py"
    server.write_text(LANGUAGE_SERVER)
    file = emacs.write("a.c", "old;\n" * 60)
    emacs.eval(f"""(harness-add-package 'eglot)
        (require 'eglot)
        (setq eglot-sync-connect t
              make-backup-files nil
              eglot-server-programs '((c-mode {lisp_string(sys.executable)} {lisp_string(server)})))
        (find-file {lisp_string(file)})
        (call-interactively #'eglot)
        nil""")
    return file.name


def test_files_watched_for_changes_on_disk(emacs, client, served):
    def add_files(numbers):
        for number in numbers:
            emacs.write(f"f/{number:06}", "")

    def saves():
        [file] = client.ok("get-diagnostics", file_path=served).json["files"].values()
        return int(file["diagnostics"][0]["message"].split()[-1])

    def noticed(number):
        before = saves()
        with (emacs.project / f"f/{number:06}").open("a") as file:
            file.write("more")
        return saves() > before

    emacs.eval("(setq mcp-server-code-timeout 50)")
    # The served file is the first.
    add_files(range(2, MAX_WATCHED_FILES + 1))
    assert noticed(MAX_WATCHED_FILES)
    add_files(range(MAX_WATCHED_FILES + 1, 4 * MAX_WATCHED_FILES))
    assert noticed(MAX_WATCHED_FILES)
    assert not noticed(MAX_WATCHED_FILES + 1)
    assert emacs.growth() < 96


def test_other_files_with_the_old_name(emacs, client, served):
    for old, new, count in [("old", "mid", MAX_UNTOUCHED_FILES), ("mid", "new", 2000)]:
        others = [str(emacs.write(f"other{number:04}.c", f"{old};\n")) for number in range(count)]
        emacs.eval("""(setq opened nil)
                      (add-hook 'find-file-hook (defun note () (push buffer-file-name opened)))""")
        result = client.ok("rename-symbol", file=served, line=1, column=0, new_name=new).json
        assert result["untouched"] == others[:MAX_UNTOUCHED_FILES]
        assert sorted(emacs.value("opened")) == others[:MAX_UNTOUCHED_FILES]
    assert emacs.growth() < 64


def test_the_wait_for_a_language_server_or_checker(emacs, served):
    """The four calls wait side by side."""
    soon, late = CODE_TIMEOUT - 1, 10 * CODE_TIMEOUT

    def started(tool, **arguments):
        client = emacs.connect()
        id = client.start(tool, **arguments)
        return lambda: client.result(id)

    def check(seconds):
        file = emacs.write(f"{seconds}.txt", "text\n")
        emacs.eval(f"""(with-current-buffer (find-file-noselect {lisp_string(file)})
                         (setq-local flymake-diagnostic-functions
                                     (list (lambda (report &rest _)
                                             (run-at-time {seconds} nil report nil))))
                         (flymake-mode))""")
        return started("get-diagnostics", file_path=file.name)

    checks = [check(seconds) for seconds in (soon, late)]
    hovers = [
        started("get-hover", file=served, line=1 + seconds, column=0) for seconds in (soon, late)
    ]
    assert hovers[0]().text == "answered"
    assert hovers[1]().text.startswith("Error: Timeout")
    assert not checks[0]().json.get("pending")
    assert checks[1]().json["pending"]
    assert emacs.growth() < 64
