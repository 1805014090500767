"""The limits on what is kept of calls: the audit log, the activity list and the traffic log."""

import json
import re

import pytest

from support import LispError, wait_until
from support.desk import edit
from support.records import audit_file, press
from support.usage import MIB

MAX_AUDIT_FILE = 10 * MIB
MAX_AUDIT_STRING = 2000
MAX_AUDIT_RECORD = 8000
ARGUMENTS_ALWAYS_KEPT = 12
MAX_UNWRITTEN = 32 * MIB
MAX_RECENT = 1000
MAX_CALLS = 200
MAX_VALUE = 100_000
MAX_UNDO_TEXT = 32_000_000
MAX_WHOLE_BUFFER = 1_000_000
MAX_WATCHED = 8_000_000
MAX_PLACES = 200
MAX_LOG = 500_000
MAX_LOG_LINES = 1000
MAX_LOG_LINE = 2000
MAX_PARSED = MIB

# As much as one audit record holds whole.
FULL_RECORD = ["." * 1950] * 4
FULL_LINE_BYTES = 8020


def flood(client, numbers, data=""):
    """Make a call for each of NUMBERS, which the lists show as `call-N`."""
    for start in range(0, len(numbers), 200):
        batch = numbers[start : start + 200]
        for id in [client.start("measure", title=f"call-{n}", data=data) for n in batch]:
            assert not client.result(id).is_error


def numbers_in(text):
    return [int(number) for number in re.findall(r"call-(\d+)", text)]


def text_of(emacs, buffer):
    return emacs.value(f'(with-current-buffer (get-buffer-create "{buffer}") (buffer-string))')


# The audit log


def await_written(emacs, text):
    def written():
        try:
            return text in audit_file(emacs).read_text()
        except FileNotFoundError:  # It is being rotated.
            return False

    wait_until(written, what=f"{text} in the audit file")


def test_the_audit_file(emacs, client):
    fitting = MAX_AUDIT_FILE // FULL_LINE_BYTES
    flood(client, range(fitting), FULL_RECORD)
    await_written(emacs, f'"call-{fitting - 1}"')
    assert 0.97 * MAX_AUDIT_FILE < audit_file(emacs).stat().st_size <= MAX_AUDIT_FILE
    assert not audit_file(emacs, ".1").exists()
    flood(client, range(fitting, 8 * fitting), FULL_RECORD)
    await_written(emacs, f'"call-{8 * fitting - 1}"')
    files = [audit_file(emacs, suffix) for suffix in [".3", ".2", ".1", ""]]
    assert set(files[0].parent.glob("audit*")) == {*files, audit_file(emacs, ".lock")}
    assert max(file.stat().st_size for file in files) <= MAX_AUDIT_FILE
    kept = numbers_in("".join(file.read_text() for file in files))
    assert kept == list(range(kept[0], 8 * fitting))
    assert emacs.growth() < 96


def test_an_audit_record(emacs, client):
    def recorded(**arguments):
        title = f"call-{client.request('ping')['id']}"
        client.ok("measure", title=title, **arguments)
        await_written(emacs, f'"{title}"')
        return json.loads(audit_file(emacs).read_text().splitlines()[-1])["detail"]["arguments"]

    full = "." * MAX_AUDIT_STRING
    assert recorded(data=full)["data"] == full
    assert recorded(data=full + "." * 10**7)["data"] == f"{full}… ({10**7} more bytes)"
    assert recorded(data=FULL_RECORD)["data"] == FULL_RECORD
    nested = {}
    for _ in range(100):
        nested = {"a": nested} | {f"b{n}": full for n in range(20)}
    long_keys = {}
    for _ in range(100):
        long_keys = {full: long_keys}
    for data in [[full] * 5000, [0] * 200_000, nested, long_keys]:
        assert 0 < len(json.dumps(recorded(data=data)["data"])) < MAX_AUDIT_RECORD + 2 * len(full)
    # One large argument does not push out the others.
    assert len(recorded(**{f"x{n}": full for n in range(5000)})) == ARGUMENTS_ALWAYS_KEPT
    assert emacs.growth() < 128


@pytest.mark.parametrize("share", [0.98, 4])
def test_audit_records_that_wait_for_the_disk(emacs, client, share):
    path = audit_file(emacs)
    await_written(emacs, '"start"')
    path.unlink()
    path.mkdir()
    count = int(share * MAX_UNWRITTEN / FULL_LINE_BYTES)
    flood(client, range(count), FULL_RECORD)
    wait_until(lambda: emacs.value("mcp-server-audit-failure"))
    emacs.eval("(mcp-server-security-get-audit-log 1)")
    path.rmdir()
    client.ok("measure", data="")
    wait_until(lambda: not emacs.value("mcp-server-audit-failure"))
    assert emacs.growth() < 4 * MAX_UNWRITTEN / MIB
    emacs.eval("(mcp-server-stop) (mcp-server-start-unix)")
    files = sorted(set(path.parent.glob("audit*")) - {audit_file(emacs, ".lock")}, reverse=True)
    entries = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    calls = sum(entry["event"] == "call" for entry in entries)
    lost = sum(entry["detail"]["dropped"] for entry in entries if entry["event"] == "gap")
    assert (calls + lost, lost > 0) == (count + 1, share > 1)
    # The backlog goes into one file, so that it rotates out one older file and not all.
    assert 0.97 * MAX_UNWRITTEN < max(f.stat().st_size for f in files) < MAX_UNWRITTEN + MIB


def test_audit_records_in_memory(emacs, client):
    for first, end in [(0, MAX_RECENT), (MAX_RECENT, 10 * MAX_RECENT)]:
        flood(client, range(first, end))
        await_written(emacs, f'"call-{end - 1}"')
        newest = list(range(end - MAX_RECENT, end))[::-1]
        assert numbers_in(emacs.eval("(mcp-server-security-get-audit-log 1000000)")) == newest
        emacs.eval("(mcp-server-security-show-audit-log)")
        for _ in ["memory", "file"]:
            listed = emacs.value("(prog1 (buffer-string) (mcp-server-audit-toggle-file))")
            assert numbers_in(listed) == newest
    assert emacs.growth() < 64


# The activity list


def make_draft(emacs, size):
    """Make the buffer `draft`, of SIZE characters, which starts with <0>."""
    emacs.eval(f"""(with-current-buffer (get-buffer-create "draft")
        (erase-buffer)
        (insert "<0>\\n")
        (while (< (buffer-size) {size}) (insert (make-string 99 ?.) "\\n"))
        (delete-region {size + 1} (point-max)))""")


def draft_start(emacs):
    return emacs.value('(with-current-buffer "draft" (buffer-substring 1 4))')


def change_draft(client, old, new):
    client.ok("edit-buffer", buffer="draft", edits=[edit(old, new)])


def test_calls_in_the_activity_list(emacs, client):
    make_draft(emacs, 10)
    for first, end in [(0, MAX_CALLS), (MAX_CALLS, 5 * MAX_CALLS)]:
        for number in range(first, end):
            change_draft(client, f"<{number}>", f"<{number + 1}>")
        flood(client, range(first, end))
        listed = emacs.value("(mcp-server-activity) (prog1 (buffer-string) (quit-window))")
        assert numbers_in(listed) == list(range(end - MAX_CALLS, end))[::-1]
        assert listed.count("changed") == MAX_CALLS
        press(emacs, "d", row=2 * MAX_CALLS - 1)
        assert f"-<{end - MAX_CALLS}>" in text_of(emacs, "*MCP Diff*")
        emacs.eval('(kill-buffer "*MCP Activity*")')
    assert emacs.growth() < 64


@pytest.mark.parametrize(
    "result",
    [
        "text",
        "(mcp-server-json (list :all (vector text)))",
        """(mcp-server-json (map-into `(("text" . ,text)) 'hash-table))""",
    ],
)
def test_arguments_and_results_in_the_activity_list(emacs, client, result):
    emacs.eval(f"""(require 'map) (add-tool "wrapped" (lambda (arguments)
        (let ((text (make-string (alist-get 'size arguments) ?.))) {result})))""")
    nested = result != "text"

    def kept(part):
        value = emacs.eval(f"(mcp-server-call-{part} (car (mcp-server-activity-calls)))")
        return max(map(len, re.findall(r"\.+", value))), "…" in value

    for size, repeats in [(MAX_VALUE - 2000, 1), (2_000_000, 50)]:
        for _ in range(repeats):
            client.ok("measure", data=[{"text": "." * size}] if nested else "." * size)
        argument = kept("arguments")
        for _ in range(repeats):
            client.ok("wrapped", size=size)
        for length, cut in [argument, kept("result")]:
            assert MAX_VALUE - 2000 <= length <= MAX_VALUE
            assert cut == (size > MAX_VALUE)
    assert emacs.growth() < 96


def test_text_kept_for_undoing(emacs, client):
    size = MAX_WHOLE_BUFFER - 1000
    fitting = MAX_UNDO_TEXT // size
    make_draft(emacs, size)
    for first, end in [(0, fitting), (fitting, 5 * fitting)]:
        for number in range(first, end):
            change_draft(client, f"<{number}>", f"<{number + 1}>")
        press(emacs, "d", row=fitting - 1)
        diff = text_of(emacs, "*MCP Diff*")
        assert f"-<{end - fitting}>" in diff and f"+<{end - fitting + 1}>" in diff
    with pytest.raises(LispError, match="forgotten to save memory"):
        press(emacs, "u", row=fitting)
    assert text_of(emacs, "draft").startswith(f"<{end}>")
    assert emacs.growth() < 4 * MAX_UNDO_TEXT / MIB


def test_a_buffer_kept_whole(emacs, client):
    held = """(mcp-server-activity--change-size
               (car (mcp-server-activity-changes (car (mcp-server-activity-calls)))))"""
    for size in [MAX_WHOLE_BUFFER, MAX_WHOLE_BUFFER + 1, 20 * MAX_WHOLE_BUFFER]:
        make_draft(emacs, size)
        change_draft(client, "<0>", "<1>")
        whole = size if size <= MAX_WHOLE_BUFFER else 0
        assert whole < emacs.value(held) < whole + 1000
        press(emacs, "u")
        assert draft_start(emacs) == "<0>"
    assert emacs.growth() < 256


def test_text_recorded_for_an_evaluation(emacs, client):
    change = {"buffer": "draft", "expression": '(progn (goto-char 2) (insert "1") (delete-char 1))'}
    make_draft(emacs, MAX_WATCHED - 1)
    client.ok("eval-elisp", **change)
    assert draft_start(emacs) == "<1>"
    press(emacs, "u")
    assert draft_start(emacs) == "<0>"
    make_draft(emacs, 8 * MAX_WATCHED)
    # The user's own unsaved text is copied whatever its size, so that it cannot be lost.
    emacs.eval('(with-current-buffer "draft" (set-buffer-modified-p nil))')
    before = emacs.growth()
    client.ok("eval-elisp", **change)
    with pytest.raises(LispError, match="No change is recorded"):
        press(emacs, "u")
    assert draft_start(emacs) == "<1>"
    assert emacs.growth() - before < 32


def test_places_highlighted(emacs, client):
    emacs.eval("(setq mcp-server-highlight-seconds 600)")
    for count in [MAX_PLACES, 20 * MAX_PLACES]:
        emacs.eval(f"""(switch-to-buffer "{count}")
            (dotimes (n {count}) (insert (format "old\\nline %d\\n" n)))""")
        client.ok(
            "edit-buffer", buffer=str(count), edits=[edit("old", "new") | {"replace_all": True}]
        )
        assert text_of(emacs, count).count("new") == count
        assert emacs.value("(length (overlays-in 1 (point-max)))") == MAX_PLACES
    assert emacs.growth() < 64


# The traffic log


def note(client, text):
    """Send TEXT in a notification, which takes one line of the log, and return that line."""
    line = json.dumps(
        {"jsonrpc": "2.0", "method": "note", "params": {"text": text}}, separators=",:"
    )
    client.send_bytes(line.encode() + b"\n")
    return line


def traffic(emacs, client):
    """The log, once it has all that CLIENT has sent."""
    end = f"end-{client.request('ping')['id']}"
    note(client, end)
    return wait_until(lambda: end in (text := text_of(emacs, "*mcp-server-log*")) and text)


def test_the_traffic_log(emacs, client):
    emacs.eval("(setq mcp-server-debug t)")
    fitting = MAX_LOG // 1000 - 1
    for first, end in [(0, fitting), (fitting, 20 * fitting)]:
        for number in range(first, end):
            note(client, f"call-{number}".ljust(930, "."))
        text = traffic(emacs, client)
        kept = numbers_in(text)
        assert 0.98 * MAX_LOG < len(text) <= MAX_LOG
        assert kept == list(range(kept[0], end)) and (kept[0] == 0) == (first == 0)
    assert re.match(r"\d\d:\d\d:\d\d ", text)
    assert emacs.growth() < 64


@pytest.mark.parametrize("count", [MAX_LOG_LINES - 10, 50 * MAX_LOG_LINES])
def test_lines_on_their_way_to_the_traffic_log(emacs, client, count):
    emacs.eval("(setq mcp-server-debug t)")
    with emacs.busy():
        for number in range(count):
            note(client, f"call-{number}")
        client.request("ping")
    # Its reply shows that the call which kept Emacs busy has ended.
    client.ok("measure", data="")
    kept = numbers_in(traffic(emacs, client))
    assert kept == list(range(kept[0], count))
    assert MAX_LOG_LINES - 10 <= len(kept) <= MAX_LOG_LINES
    assert emacs.growth() < 64


def test_a_line_of_the_traffic_log(emacs, client):
    emacs.eval("(setq mcp-server-debug t)")
    frame = len(note(client, ""))
    whole = note(client, "." * (MAX_LOG_LINE - frame))
    long = note(client, "," * 15_000_000)
    text = traffic(emacs, client)
    assert f" {whole}\n" in text
    assert f" {long[:MAX_LOG_LINE]}… (15000" in text
    assert emacs.growth() < 96


def test_a_logged_line_is_redacted_at_any_size(emacs, client):
    emacs.eval("(setq mcp-server-debug t)")
    token = "ghp_" + "a1B2" * 9
    head = f'{{"jsonrpc":"2.0","method":"note","params":{{"text":"\\u0041 {token}","more":['
    # Only a line that was parsed has its escape decoded.
    for size, shown in [(MAX_PARSED - 1, '"A [REDACTED'), (15 * MIB, '"\\u0041 [REDACTED')]:
        line = (head + "0," * ((size - len(head)) // 2 - 2) + "0]}}").ljust(size)
        client.send_bytes(line.encode() + b"\n")
        text = traffic(emacs, client)
        assert shown in text and token not in text
    assert emacs.growth() < 128
