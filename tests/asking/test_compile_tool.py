"""The compile tool."""

import subprocess

import pytest
from asking_support import answer_oldest

from support import wait_until

UNTIL_GO = "echo started; until [ -e go ]; do sleep 0.05; done; echo ended"


@pytest.fixture
def emacs(shared_emacs):
    shared_emacs.eval("(setq mcp-server-security-allowed-dangerous-functions '(compile))")
    (shared_emacs.project / "go").unlink(missing_ok=True)
    return shared_emacs


def run(client, command, **arguments):
    return client.ok("compile", action="run", command=command, **arguments).json


def test_errors_are_found_and_the_users_windows_stay(emacs, client):
    emacs.write(
        "build.sh",
        """printf '\\033[31ma.c:3:5: error: no é\\033[0m\\n'
        echo "make: Entering directory '$PWD/sub'"
        echo 'b.c:7: warning: odd'; exit 2""",
    )
    place = "(list (window-list) (window-buffer) next-error-last-buffer compile-command)"
    before = emacs.eval(f"(require 'compile) {place}")
    result = run(client, "sh build.sh")
    assert (result["running"], result["exit_code"]) == (False, 2)
    assert [tuple(error.values()) for error in result["errors"]] == [
        (f"{emacs.project}/a.c", 3, 4, "error", "no é"),
        (f"{emacs.project}/sub/b.c", 7, 0, "warning", "odd"),
    ]
    assert result["tail"].startswith("a.c:3:5")
    assert result["tail"].endswith("odd\n")
    assert emacs.eval(place) == before


def test_no_pager_waits_for_a_key(emacs, client):
    result = run(client, "git -c core.pager='echo paged' --paginate version; echo $PAGER")
    assert result["tail"].startswith("git version") and result["tail"].endswith("\ncat\n")


def test_a_location_below_its_message_is_understood(emacs, client):
    emacs.write(
        "rustc.txt",
        "warning: unused `y`\n  --> src/lib.rs:10:9\n   |\n"
        "error[E0425]: cannot find `x`\n --> src/main.rs:2:5\n",
    )
    assert [tuple(error.values()) for error in run(client, "cat rustc.txt")["errors"]] == [
        (f"{emacs.project}/src/lib.rs", 10, 8, "warning", "unused `y`"),
        (f"{emacs.project}/src/main.rs", 2, 4, "error", "error[E0425]: cannot find `x`"),
    ]


def test_waiting_blocks_neither_emacs_nor_other_calls(emacs, client):
    assert run(client, UNTIL_GO, wait_seconds=0.2)["running"]
    assert "still running" in client.error("compile", action="run", command="true")
    waiting = client.start("compile", action="status")
    assert emacs.connect().ok("eval-elisp", expression="(+ 1 2)").text == "3"
    emacs.write("go", "")
    result = client.result(waiting).json
    assert (result["exit_code"], result["tail"], result["errors"]) == (0, "started\nended\n", [])


@pytest.mark.parametrize("prelude", ["", "trap '' INT; "])
def test_stop_ends_even_a_stubborn_build(emacs, client, prelude):
    run(client, prelude + UNTIL_GO, wait_seconds=0)
    wait_until(lambda: client.ok("compile", action="status", wait_seconds=0).json["tail"])
    result = client.ok("compile", action="stop").json
    assert (result["running"], result["exit_code"] > 128) == (False, True)


def test_permission_is_per_command_and_directory(emacs, client):
    emacs.eval("(setq mcp-server-security-allowed-dangerous-functions nil)")
    log = emacs.write("sub/log", "")
    arguments = {"action": "run", "command": "echo x >> log", "directory": "sub"}
    assert "allowed-dangerous-functions" in client.error("compile", **arguments)
    assert log.read_text() == ""
    answer_oldest(emacs, "session")
    client.ok("compile", **arguments)
    client.ok("compile", action="rerun")
    assert log.read_text() == "x\nx\n"
    assert "denied" in client.error("compile", **arguments | {"directory": "."})
    assert "denied" in client.error("compile", **arguments | {"command": "echo y >> log"})
    emacs.eval("(mcp-server-security-clear-permissions)")
    assert "denied" in client.error("compile", action="rerun")


def test_allowing_builds_does_not_allow_a_sensitive_file(emacs, client):
    emacs.write(".env", "A=made-up")
    assert ".env" in client.error("compile", action="run", command="cat .env")


def test_a_build_that_reads_input_ends(client):
    assert run(client, "cat")["exit_code"] == 0


def test_an_endless_line_is_cut_off(emacs, client):
    run(client, "true")
    emacs.eval("(setq mcp-server-tools-eval-compile--output-max-chars 200000)")
    result = run(client, "yes | tr -d '\\n'")
    assert (result["running"], "too much" in result["note"]) == (False, True)
    assert 0 < len(result["tail"]) <= 8000


def test_a_long_line_comes_back_whole_and_its_break_hides_no_token(emacs, client):
    start = "a.c:1: error: " + "x" * 965
    emacs.write("long.txt", f"{start} ghp_{'a1B2' * 9} end\n")
    result = run(client, "cat long.txt")
    assert result["tail"] == f"{start} [REDACTED:token] end\n"
    assert "ghp_" not in result["errors"][0]["message"]


def test_errors_outrank_a_flood_of_warnings(client):
    result = run(client, "seq -f 'a.c:%g: warning: w' 300; echo 'a.c:1: error: e'")
    assert (result["errors"][0]["severity"], result["truncated"]) == ("error", True)


def test_unsaved_files_are_named_and_not_saved(emacs, client):
    file = emacs.write("draft.c", "old")
    emacs.eval(f'(with-current-buffer (find-file-noselect "{file}") (insert "new"))')
    assert run(client, "true")["unsaved_files"] == [str(file)]
    assert file.read_text() == "old"


def test_killing_the_buffer_answers_a_waiting_call(emacs, client):
    buffer = run(client, UNTIL_GO, wait_seconds=0)["buffer"]
    waiting = client.start("compile", action="status")
    client.ok("eval-elisp", expression='"in order, so the other call now waits"')
    emacs.eval(f'(let (kill-buffer-query-functions) (kill-buffer "{buffer}"))')
    assert client.result(waiting).is_error


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"action": "run"}, "needs a command"),
        ({"action": "run", "command": "true", "directory": "missing"}, "no directory"),
        ({"action": "status", "directory": ".git"}, "no build"),
    ],
)
def test_bad_arguments_name_the_way_out(client, arguments, complaint):
    assert complaint in client.error("compile", **arguments)


def test_a_command_alone_is_run(client):
    assert client.ok("compile", command="echo ran").json["tail"] == "ran\n"
    assert "needs a command" in client.error("compile")


def test_a_build_has_the_environment_of_its_directory(emacs, client):
    def visit(name, stage):
        emacs.eval(f"""(find-file "{emacs.write(name, "")}")
                       (setq-local process-environment
                                   (cons "STAGE={stage}" (default-value 'process-environment)))
                       nil""")

    def stage(directory):
        return run(client, 'echo "$STAGE"', directory=str(emacs.project / directory))["tail"]

    for name in ("one", "two", "bare"):
        (emacs.project / name / "deep").mkdir(parents=True)
        subprocess.run(["git", "init", "--quiet", name], cwd=emacs.project, check=True)
    emacs.write("two/own/.envrc", "")
    visit("two/own/c.txt", "inner")
    visit("two/deep/b.txt", "test")
    visit("one/a.txt", "live")
    try:
        assert [stage(name) for name in ("two", "two/own", "one/deep", "bare")] == [
            "test\n",
            "inner\n",
            "live\n",
            "\n",
        ]
    finally:
        emacs.eval("""(mapc #'kill-buffer '("a.txt" "b.txt" "c.txt"))""")


def test_a_global_mode_gives_a_directory_its_environment_with_no_file_open(emacs, client):
    (emacs.project / "closed").mkdir()
    emacs.eval("""(defun set-stage ()
                    (when (string-suffix-p "/closed/" default-directory)
                      (setq-local process-environment (cons "STAGE=closed" process-environment))))
                  (add-hook 'after-change-major-mode-hook #'set-stage)""")
    assert run(client, "echo $STAGE", directory="closed")["tail"] == "closed\n"
