"""The audit log and redaction, in a running server."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from asking_support import TOOLS

from support import wait_until
from support.desk import edit
from support.records import audit_file

INIT = TOOLS + """(mcp-server-security-grant-permission 'touch "granted")"""
TOKEN = "ghp_" + "a1B2" * 9
MARKER = "[REDACTED:"
# One line for each event. Never change it: a later format gets a sample of its own.
VERSION_1 = Path(__file__).with_name("audit-version-1.jsonl")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits another process")


def entries(path, event=None):
    lines = path.read_text().split("\n")[:-1] if path.is_file() else []
    return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]


def warnings(emacs):
    return emacs.value("""(if (get-buffer "*Warnings*")
                              (with-current-buffer "*Warnings*" (buffer-string)) "")""")


def test_calls_decisions_and_changes_are_on_disk_after_exit(emacs, client):
    client.ok("touch", thing="granted")
    client.error("touch", thing="other")
    emacs.eval("(setq mcp-server-security-max-execution-time 0.1)")
    client.error("eval-elisp", expression="(while t)")
    emacs.eval("(run-at-time 0 nil #'kill-emacs)")
    wait_until(lambda: not emacs.alive())
    path = audit_file(emacs)
    assert path.stat().st_mode & 0o777 == 0o600
    assert {(entry["version"], entry["pid"]) for entry in entries(path)} == {(1, emacs.pid)}
    calls = [(entry["client"], entry["detail"]["outcome"]) for entry in entries(path, "call")]
    assert calls == [("test-client", outcome) for outcome in ("ok", "error", "timeout")]
    decisions = [entry["detail"] for entry in entries(path, "decision")]
    assert [(d["data"], d["answer"], d.get("by")) for d in decisions] == [
        ("granted", "session", "lisp"),
        ("granted", "session", "earlier-answer"),
        ("other", "unanswered", None),
    ]
    assert entries(path, "policy-change")


def test_redaction_follows_its_option_but_the_log_never_holds_a_secret(emacs, client):
    expression = f'"{TOKEN}"'
    assert MARKER in client.ok("eval-elisp", expression=expression).text
    assert TOKEN not in client.error("eval-elisp", expression=f"(error {expression})")
    emacs.eval("(setq mcp-server-security-redact-secrets nil)")
    assert client.ok("eval-elisp", expression=expression).text == expression
    client.error("touch", thing=TOKEN)
    emacs.eval("(mcp-server-stop)")
    text = audit_file(emacs).read_text()
    assert (TOKEN in text, MARKER in text) == (False, True)


def test_a_secret_put_in_the_environment_later_is_redacted(shared_emacs, shared_client):
    for value in ("made-up-value-1", "made-up-value-2"):
        shared_emacs.eval(f'(setenv "SERVICE_TOKEN" "{value}") (setq held "is {value}")')
        assert shared_client.ok("eval-elisp", expression="held").text.startswith(f'"is {MARKER}')


def test_an_unwritable_file_is_reported_once_and_caught_up_with(emacs, client):
    path = audit_file(emacs)
    wait_until(path.exists)
    path.unlink()
    path.mkdir()
    client.ok("eval-elisp", expression="1")
    assert str(path) in wait_until(lambda: warnings(emacs))
    client.ok("eval-elisp", expression="2")
    assert emacs.value("(mcp-server-indicator-string)").startswith("MCP!")
    path.rmdir()
    client.ok("eval-elisp", expression="3")
    wait_until(lambda: len(entries(path, "call")) == 3)
    wait_until(lambda: emacs.value("mcp-server-audit-failure") is None)
    assert warnings(emacs).count("Cannot write") == 1


@linux_only
def test_a_full_disk_loses_no_call_and_leaves_no_half_line(emacs, client):
    path = audit_file(emacs)
    for _ in range(20):
        client.ok("eval-elisp", expression=f'"{"x" * 1500}"')
    wait_until(lambda: len(entries(path, "call")) == 20)
    size = path.stat().st_size
    before = resource.prlimit(emacs.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(emacs.pid, resource.RLIMIT_FSIZE, (size + 20, before[1]))
    assert client.ok("eval-elisp", expression="(+ 1 2)").text == "3"
    assert "too large" in wait_until(lambda: warnings(emacs))
    assert path.stat().st_size == size
    resource.prlimit(emacs.pid, resource.RLIMIT_FSIZE, before)
    client.ok("eval-elisp", expression="4")
    wait_until(lambda: len(entries(path, "call")) == 22)


@pytest.fixture(scope="module")
def survives_limits(tmp_path_factory):
    """An environment in which a write past a size limit fails as it does on a full disk."""
    library = tmp_path_factory.mktemp("preload") / "ignore-sigxfsz.so"
    source = Path(__file__).with_name("ignore-sigxfsz.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return {"LD_PRELOAD": str(library)}


@linux_only
@pytest.mark.parametrize("unsaved", ["", "unsaved "])
def test_a_full_disk_loses_no_buffer_text(start_emacs, survives_limits, unsaved):
    emacs = start_emacs("(setq make-backup-files nil)", env=survives_limits)
    client = emacs.connect()
    original = "first\n" + "line\n" * 4000
    file = emacs.write("a.txt", original)
    emacs.eval(f'(find-file "{file}") (insert "{unsaved}")')
    before = resource.prlimit(emacs.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(emacs.pid, resource.RLIMIT_FSIZE, (5000, before[1]))
    change = {"file": "a.txt", "edits": [edit("first", "1st")], "save": True}
    assert "too large" in client.error("edit-buffer", **change)
    # Reading would revert a buffer that passed for unmodified to the cut file.
    client.ok("read-buffer", file="a.txt")
    resource.prlimit(emacs.pid, resource.RLIMIT_FSIZE, before)
    assert emacs.value('(with-current-buffer "a.txt" (buffer-string))') == unsaved + original
    assert file.read_text() == original
    client.ok("edit-buffer", **change)
    assert file.read_text() == unsaved + original.replace("first", "1st")


def test_a_log_that_cannot_be_opened_stops_no_edit(start_emacs):
    emacs = start_emacs('(setq mcp-server-security-audit-file "/dev/null/audit.jsonl")')
    file = emacs.write("a.txt", "old\n")
    emacs.connect().ok("edit-buffer", file="a.txt", edits=[edit("old", "new")])
    assert "/dev/null/audit.jsonl" in wait_until(lambda: warnings(emacs))
    assert file.read_text() == "new\n"
    assert "call" in [
        e["event"] for e in emacs.value("(vconcat (mcp-server-security-get-audit-log))")
    ]


def test_a_file_of_version_1_is_read_listed_and_continued(start_emacs, tmp_path):
    path = Path(shutil.copy(VERSION_1, tmp_path))
    sample = entries(path)
    emacs = start_emacs(f'(setq mcp-server-security-audit-file "{path}")')
    read = emacs.value("(vconcat (reverse (mcp-server-security-get-audit-log nil t)))")
    assert [(e["event"], e["client"], e["pid"]) for e in read[: len(sample)]] == [
        (e["event"], e["client"], e["pid"]) for e in sample
    ]
    granted = next(entry for entry in read if entry.get("granted"))
    assert (granted["operation"], granted["data"]) == ("delete-file", "/tmp/report.txt")
    emacs.eval("(mcp-server-security-show-audit-log) (mcp-server-audit-toggle-file)")
    listed = emacs.value("(buffer-string)")
    assert all(entry["event"] in listed for entry in sample)
    assert 'expression=(concat "é" "日")' in listed
    emacs.connect().ok("eval-elisp", expression="1")
    emacs.eval("(mcp-server-stop)")
    assert path.read_text().startswith(VERSION_1.read_text())
    old, *_, new = entries(path, "call")
    assert (new["version"], list(new), list(new["detail"])) == (1, list(old), list(old["detail"]))


def test_odd_lines_in_the_file_spoil_no_other(shared_emacs, tmp_path):
    odd = [b"", b"[1]", b"\xff{", b"{}", b'{"version":2,"time":"soon","event":7,"detail":[1]}']
    odd += [b'{"event":"decision","detail":"text"}', b'{"time":1e300,"detail":{"arguments":[[1]]}}']
    path = tmp_path / "audit.jsonl"
    path.write_bytes(b"\r\n".join([*odd, b'{"event":"sound","time":1}']))
    listed = shared_emacs.value(f"""(let ((mcp-server-security-audit-file "{path}"))
        (mcp-server-security-show-audit-log) (mcp-server-audit-toggle-file)
        (prog1 (buffer-string) (kill-buffer)))""")
    assert "sound" in listed.splitlines()[0]


def test_a_key_leaves_by_no_way(shared_emacs, shared_client):
    body = "a1B2c3D4" * 8
    key = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", body, body, "-----END PRIVATE KEY-----"])
    shared_emacs.eval(f'(with-current-buffer (get-buffer-create "pasted") (insert "{key}"))')
    replies = [
        shared_client.ok("read-buffer", buffer="pasted").text,
        shared_client.ok("eval-elisp", expression="(buffer-string)", buffer="pasted").text,
        shared_client.ok("eval-elisp", expression="(princ (buffer-string)) 1", buffer="pasted").raw,
        shared_client.error("eval-elisp", expression="(error (buffer-string))", buffer="pasted"),
        shared_client.request("resources/read", {"uri": "emacs://buffer/pasted"}),
    ]
    assert [(MARKER in str(reply), "a1B2" in str(reply)) for reply in replies] == [
        (True, False)
    ] * 5


def test_two_emacsen_share_a_rotating_file(start_emacs, tmp_path):
    path = tmp_path / "audit.jsonl"
    init = f"""(setq mcp-server-security-audit-file "{path}"
                     mcp-server-security-audit-max-bytes 20000)"""
    both = [start_emacs(init), start_emacs(init)]
    clients = [emacs.connect() for emacs in both]
    for number in range(100):
        for client in clients:
            client.ok("eval-elisp", expression=str(number))
    for emacs in both:
        emacs.eval("(mcp-server-stop)")
    files = list(tmp_path.glob("audit.jsonl*"))
    assert path.with_suffix(".jsonl.1") in files
    pids = [entry["pid"] for file in files for entry in entries(file, "call")]
    assert [pids.count(emacs.pid) for emacs in both] == [100, 100]


def test_the_list_sorts_and_clearing_spares_the_file(shared_emacs):
    emacs = shared_emacs
    emacs.eval("(mcp-server-security-clear-audit-log)")
    assert emacs.value("(mcp-server-security-get-audit-log)") is None
    for name in ("bee", "ant", "cat"):
        emacs.connect(name=name).ok("eval-elisp", expression="1")

    def names():
        text = emacs.value("(buffer-string)")
        return [line.split()[2] for line in text.splitlines() if "eval-elisp" in line]

    emacs.eval("(mcp-server-security-show-audit-log)")
    assert names() == ["cat", "ant", "bee"]
    emacs.eval("(tabulated-list-sort 1)")
    assert names() == ["ant", "bee", "cat"]
    emacs.eval("(mcp-server-security-clear-audit-log) (revert-buffer)")
    assert names() == []
    wait_until(lambda: any(entry["client"] == "cat" for entry in entries(audit_file(emacs))))
    emacs.eval("(mcp-server-audit-toggle-file)")
    assert {"ant", "bee", "cat"} <= set(names())
