"""get-diagnostics with Flymake and Flycheck, each running a real checker."""

import pytest

PACKAGES = ["flycheck"]

INIT = """
(require 'flycheck)
(setq mcp-server-code-timeout 40
      mcp-server-security-prompt-for-permissions nil)
(defun check-with (file &rest modes)
  (with-current-buffer (find-file-noselect (expand-file-name file "~/project"))
    (mapc #'funcall modes)))
"""


@pytest.fixture
def emacs(shared_emacs):
    shared_emacs.eval("(mapc #'kill-buffer (seq-filter #'buffer-file-name (buffer-list)))")
    return shared_emacs


def only_file(result):
    [entry] = result.json["files"].values()
    return entry


def test_both_checkers_are_merged_and_follow_an_edit(emacs, client):
    def edit(old, new):
        client.ok("edit-buffer", file="both.c", edits=[{"old_text": old, "new_text": new}])

    emacs.write("both.c", "int a;\n#error é\n")
    emacs.eval("""(check-with "both.c"
                              (lambda ()
                                (setq-local flymake-diagnostic-functions '(flymake-cc)
                                            flymake-cc-command '("gcc" "-fsyntax-only" "-xc" "-")
                                            flycheck-checker 'c/c++-gcc))
                              #'flymake-mode #'flycheck-mode)""")
    result = client.ok("get-diagnostics")
    assert result.json["summary"] == {"total": 2, "errors": 2, "warnings": 0, "info": 0}
    entry = only_file(result)
    assert (entry["checkers"], entry["error_count"]) == (["flymake", "flycheck"], 2)
    assert {each["source"] for each in entry["diagnostics"]} == {"flymake-cc", "c/c++-gcc"}

    edit("#error", "#warning")
    assert client.ok("get-diagnostics").json["summary"]["warnings"] == 2
    assert client.ok("get-diagnostics", severity="error").json["summary"]["total"] == 0

    edit("#warning", "//")
    result = client.ok("get-diagnostics", buffer="both.c")
    assert only_file(result)["diagnostics"] == []
    assert "note" not in result.json


@pytest.mark.parametrize("mode", ["flymake-mode", "flycheck-mode"])
def test_a_header_that_changes_on_disk_makes_a_check_due(emacs, client, mode):
    emacs.write("user.h", "#define READY\n")
    emacs.write("user.c", '#include "user.h"\n#ifndef READY\n#error no\n#endif\n')
    emacs.eval(f"""(check-with "user.c"
                               (lambda ()
                                 (setq-local flymake-diagnostic-functions '(flymake-cc)
                                             flymake-cc-command '("gcc" "-fsyntax-only" "-xc" "-")
                                             flycheck-checker 'c/c++-gcc))
                               #'{mode})""")
    assert client.ok("get-diagnostics", file="user.c").json["summary"]["errors"] == 0
    emacs.write("user.h", "")
    assert client.ok("get-diagnostics", file="user.c").json["summary"]["errors"] == 1


def test_file_and_file_path_cannot_disagree(client):
    assert "not both" in client.error("get-diagnostics", file="a.c", file_path="b.c")


def test_flycheck_columns_count_from_zero(emacs, client):
    emacs.write("run.sh", "#!/bin/sh\necho é $1\n")
    emacs.eval(
        """(check-with "run.sh" (lambda () (setq flycheck-checker 'sh-shellcheck))
                       #'flycheck-mode)"""
    )
    [found] = only_file(client.ok("get-diagnostics", file_path="run.sh"))["diagnostics"]
    assert (found["line"], found["column"], found["severity"], found["id"]) == (
        2,
        7,
        "info",
        "SC2086",
    )


@pytest.mark.parametrize("modes", ["", "#'flycheck-mode"])
def test_no_checker_is_not_clean(emacs, client, modes):
    path = emacs.write("plain.unknown", "(")
    emacs.eval(f'(check-with "plain.unknown" {modes})')
    for arguments in ({}, {"file_path": "plain.unknown"}):
        found = client.ok("get-diagnostics", **arguments).json
        assert "No checker" in found["note"]
        assert found["unchecked"] == [str(path)]


def test_no_open_file_is_not_clean(client):
    found = client.ok("get-diagnostics").json
    assert (found["files"], found["summary"]["total"]) == ({}, 0)
    assert "nothing was checked" in found["note"]


def with_backend(emacs, name, body):
    emacs.write(name, "made-up-hush\n")
    emacs.eval(f"""(defun test-backend (report &rest _) {body})
                   (check-with "{name}"
                               (lambda () (setq flymake-diagnostic-functions '(test-backend)))
                               #'flymake-mode)""")


def test_a_slow_check_is_pending_and_does_not_hold_emacs(emacs, client):
    with_backend(emacs, "slow.txt", "(setq slow-report report)")
    found = client.ok("get-diagnostics", wait_seconds=0.1).json
    assert found["pending"] == [str(emacs.project / "slow.txt")]
    waiting = client.start("get-diagnostics")
    emacs.eval("""(with-current-buffer "slow.txt"
                    (funcall slow-report
                             (list (flymake-make-diagnostic (current-buffer) 1 3
                                                            :note "late"))))""")
    assert client.result(waiting).json["summary"]["info"] == 1


def test_a_checker_that_gives_up_is_named(emacs, client):
    with_backend(emacs, "failing.txt", '(error "No program")')
    assert "test-backend" in client.ok("get-diagnostics").json["note"]


def test_a_sensitive_file_is_left_out(emacs, client):
    with_backend(
        emacs,
        ".env",
        """(funcall report
                    (list (flymake-make-diagnostic (current-buffer) 1 3
                                                   :error (buffer-string))))""",
    )
    emacs.eval('(with-current-buffer ".env" (flymake-start))')
    assert "made-up-hush" not in client.ok("get-diagnostics").text
    assert "made-up-hush" not in client.error("get-diagnostics", buffer=".env")


def test_a_flood_is_cut_to_whole_entries_and_still_counted(emacs, client):
    with_backend(
        emacs,
        "flood.txt",
        """(funcall report (mapcar (lambda (n)
                                     (flymake-make-diagnostic (current-buffer) 1 3
                                                              :error (format "e%d" n)))
                                   (number-sequence 1 600)))""",
    )
    result = client.ok("get-diagnostics")
    assert (result.json["summary"]["errors"], result.json["truncated"]) == (600, True)
    assert 100 < len(only_file(result)["diagnostics"]) < 600
