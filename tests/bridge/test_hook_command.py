"""`emacs-mcp hook`, given what hosts give it, against a real Emacs."""

import contextlib
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from bridging import run

from support import lisp_string, wait_until
from support.hooks import hook_input, run_hook

TEXT = "one\ntwo\nthree\nfour\nfive\n"
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def emacs(shared_emacs, shared_client):
    """As with a host, a client is connected."""
    yield shared_emacs
    shared_emacs.eval("""
        (mcp-server-resume)
        (setq mcp-server-security-read-only nil mcp-server-prompt-context t
              mcp-server-emacs-tools-enabled 'all)
        (delete-other-windows)
        (dolist (buffer (seq-filter #'buffer-file-name (buffer-list)))
          (with-current-buffer buffer (set-buffer-modified-p nil) (kill-buffer)))""")


def refusal(emacs, tool, host="claude", **arguments):
    said = run_hook(emacs, "before", tool, host, **arguments)
    assert not said or said["hookSpecificOutput"]["permissionDecision"] == "deny"
    return said["hookSpecificOutput"]["permissionDecisionReason"] if said else ""


def note(emacs, event, tool="", **arguments):
    said = run_hook(emacs, event, tool, **arguments)
    return said["hookSpecificOutput"]["additionalContext"] if said else ""


def visit(emacs, name, typed="", content=TEXT):
    file = emacs.write(name, content)
    emacs.eval(f"(find-file {lisp_string(file)}) (insert {lisp_string(typed)})")
    return file


def select(emacs, start, end):
    emacs.eval(f"(transient-mark-mode) (goto-char {start}) (push-mark {end} t t)")


@contextlib.contextmanager
def suspended(emacs):
    os.kill(emacs.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(emacs.pid, signal.SIGCONT)


def test_a_read_of_a_draft_is_followed_by_what_the_disk_lacks(emacs):
    file = visit(emacs, "dräft.txt", "café\n", TEXT.replace("\n", "\r\n"))
    (emacs.project / "link.txt").symlink_to(file)
    for name in (str(file), "dräft.txt", "~/project/link.txt"):
        assert not refusal(emacs, "Read", file_path=name)
        assert "@@\n+café\n one\n" in note(emacs, "after", "Read", file_path=name)
    emacs.eval("(delete-region 1 6)")
    assert not note(emacs, "after", "Read", file_path=str(file))
    assert not note(emacs, "after", "Read", file_path=str(emacs.write("closed.txt", TEXT)))


@pytest.mark.parametrize("typed", ["a long draft\n" * 1000, f"{TOKEN}\n"], ids=["long", "secret"])
def test_where_no_diff_will_do_the_model_is_told_what_to_call(emacs, typed):
    file = visit(emacs, "told.txt", typed)
    said = note(emacs, "after", "Read", file_path="told.txt")
    assert f'read-buffer of the MCP server emacs with file "{file}"' in said
    assert typed[:12] not in said


def test_a_read_of_a_file_that_was_never_saved(emacs):
    emacs.eval(f'(find-file "{emacs.project}/new.txt") (insert "draft")')
    assert "read-buffer" in refusal(emacs, "Read", file_path="new.txt")


def test_an_edit_is_merged_or_its_conflict_is_reported(emacs):
    file = visit(emacs, "merged.txt", "typed ")
    for old, new, said in [("five", "FIVE", "merges in"), ("one", "ONE", "mcp-server-resolve")]:
        assert not refusal(emacs, "Edit", file_path=str(file))
        file.write_text(file.read_text().replace(old, new))
        assert said in note(emacs, "after", "Edit", file_path=str(file))
        assert emacs.value("(buffer-string)") == "typed " + TEXT.replace("five", "FIVE")


@pytest.mark.parametrize(
    ("host", "tool", "arguments"),
    [
        ("claude", "Read", {"file_path": "sub/../.env"}),
        ("claude", "Read", {"file_path": "innocent"}),
        ("claude", "Grep", {"pattern": ".", "path": "~/.ssh"}),
        ("claude", "Write", {"file_path": "~/.netrc", "content": "\ud800" + "x" * 10**7}),
        ("codex", "apply_patch", {"command": "*** Update File: a\n*** Move to: .env\n"}),
        ("opencode", "apply_patch", {"patchText": "*** Delete File: .env\r\n"}),
        ("opencode", "edit", {"filePath": ".env"}),
        ("pi", "read", {"path": "file://PROJECT/%2Eenv"}),
    ],
)
def test_a_sensitive_file_is_refused(emacs, host, tool, arguments):
    emacs.write(".env", "A=1\n")
    with contextlib.suppress(FileExistsError):
        (emacs.project / "innocent").symlink_to(".env")
    arguments = {key: it.replace("PROJECT", str(emacs.project)) for key, it in arguments.items()}
    assert "sensitive file" in refusal(emacs, tool, host, **arguments)


def test_gemini_is_refused_in_its_own_words(emacs):
    said = run_hook(emacs, "BeforeTool", "read_many_files", "gemini", include=["a", ".envrc"])
    assert said["decision"] == "deny" and ".envrc" in said["reason"]


@pytest.mark.parametrize("name", ["/etc/hostname", "/ssh:nowhere.invalid:a", "", 3, "a\0b", "%s"])
def test_other_names_are_left_to_the_host(emacs, name):
    assert not refusal(emacs, "Read", file_path=name)
    assert not note(emacs, "after", "Read", file_path=name)


def test_a_hook_waits_for_the_users_answer(start_emacs):
    emacs = start_emacs(kind="terminal")
    emacs.write(".env", "A=1\n")
    with ThreadPoolExecutor() as pool:
        for answer, is_refused in [("once", False), ("no", True)]:
            verdict = pool.submit(refusal, emacs, "Read", file_path=".env")
            wait_until(lambda: emacs.value("(and mcp-server-permission-ask-questions t)"))
            assert not verdict.done()
            emacs.eval(f"""(mcp-server-permission-ask-answer
                             (car mcp-server-permission-ask-questions) '{answer})""")
            assert bool(verdict.result()) == is_refused
        verdict = pool.submit(refusal, emacs, "Read", file_path=".env")
        wait_until(lambda: emacs.value("(and mcp-server-permission-ask-questions t)"))
        emacs.kill()
        assert "no verdict" in verdict.result()


def test_read_only_mode_and_a_pause(emacs):
    emacs.eval("(setq mcp-server-security-read-only t)")
    assert "read-only" in refusal(emacs, "Write", file_path="a.txt")
    assert not refusal(emacs, "Read", file_path="a.txt")
    emacs.eval("(mcp-server-pause)")
    assert all("paused" in refusal(emacs, tool, path="a.txt") for tool in ("Read", "Glob"))
    assert not refusal(emacs, "Bash", command="ls") and not note(emacs, "prompt")


def test_a_prompt_says_where_the_user_is(emacs):
    visit(emacs, "../elsewhere.txt", "x")
    other = visit(emacs, "other.txt", "x")
    file = visit(emacs, "here.txt")
    select(emacs, 5, 15)
    # The host itself may run in a terminal inside Emacs.
    emacs.eval('(select-window (split-window)) (switch-to-buffer "agent") (comint-mode)')
    place, unsaved = note(emacs, "prompt").splitlines()
    assert f'line 2 of the file "{file}", with a selection in lines 2-3: "two\\nthree\\n"' in place
    assert f'"{other}"' in unsaved and "here" not in unsaved and "elsewhere" not in unsaved


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (".env", "A=hidden\n", "sensitive"),
        ("../diary.txt", "hidden\n", "get-context"),
        ("long.txt", "hidden\n" * 100, "get-context"),
        ("code.py", f"key = '{TOKEN}'\n", "REDACTED"),
    ],
    ids=["sensitive", "elsewhere", "long", "token"],
)
def test_a_prompt_keeps_to_the_policy(emacs, name, content, said):
    visit(emacs, name, content=content)
    select(emacs, 1, "(- (point-max) 3)" if said == "REDACTED" else "(point-max)")
    text = note(emacs, "prompt")
    assert said in text and "hidden" not in text and TOKEN[4:20] not in text


@pytest.mark.parametrize("off", ["prompt-context nil", "emacs-tools-enabled '(org)"])
def test_the_user_can_keep_prompts_bare(emacs, off):
    emacs.eval(f"(setq mcp-server-{off})")
    assert not note(emacs, "prompt")


def test_hooks_are_audited_and_are_no_tools(emacs, shared_client):
    refusal(emacs, "Read", file_path="audited.txt")
    wait_until(lambda: "audited.txt" in emacs.eval("(mcp-server-security-get-audit-log)"))
    assert "hook" not in [
        it["name"] for it in shared_client.request("tools/list")["result"]["tools"]
    ]
    assert shared_client.request("emacs-mcp/hook", {"files": 3})["error"]["code"] == -32602


def test_the_host_goes_on_without_emacs(emacs, home):
    event = hook_input("before", emacs.project, "Read", file_path=".env")
    with suspended(emacs):
        for where in (home, emacs.home):
            done = run(where, "hook", "claude", stdin=event, EMACS_MCP_TIMEOUT="1000")
            assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_busy_emacs_hears_of_an_edit_later(emacs):
    file, flag = emacs.write("late.txt", TEXT), emacs.home / "busy"
    assert not refusal(emacs, "Edit", file_path=str(file))
    emacs.eval(f"""(run-at-time 0.1 nil (lambda () (write-region "" nil "{flag}" nil 0)
                                          (while (file-exists-p "{flag}"))))""")
    wait_until(flag.exists)
    file.write_text("late\n")
    event = hook_input("after", emacs.project, "Edit", file_path=str(file))
    assert run(emacs.home, "--timeout=0.5", "hook", "claude", stdin=event).returncode == 0
    flag.unlink()
    wait_until(lambda: "+late" in agents_changes(emacs))


def agents_changes(emacs):
    return emacs.value('(mcp-server-changes) (with-current-buffer "*mcp-changes*" (buffer-string))')


@pytest.mark.parametrize("text", ["", "{", "[]", "null", json.dumps({"hook_event_name": 1})])
def test_bad_input_is_reported_and_blocks_nothing(home, text):
    done = run(home, "hook", "claude", stdin=text)
    # To a host, a status of 2 would be a refusal.
    assert (done.returncode, done.stdout) == (1, "") and "not what claude gives" in done.stderr
