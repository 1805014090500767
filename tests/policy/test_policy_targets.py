"""Which files and buffers a dedicated tool may use without asking."""

import subprocess

import pytest
from policy_world import NO_PROMPTS, assert_refused, furnish

from support import lisp_string

INIT = (
    NO_PROMPTS
    + """
(mcp-server-tools-register
 "check" "Check" "Check a target." '((type . "object"))
 (lambda (arguments)
   (let-alist arguments
     (let* ((access (intern .access))
            (allowed (if .file (mcp-server-policy-file-allowed-p .file access)
                       (mcp-server-policy-buffer-allowed-p .buffer access))))
       (condition-case failure
           (progn (if .file (mcp-server-policy-check-file .file access)
                    (mcp-server-policy-check-buffer .buffer access))
                  (if allowed "yes" "passed, but is said not to be allowed"))
         (mcp-server-error (if allowed "failed, but is said to be allowed" (cadr failure))))))))
(mcp-server-tools-register "visit" "Visit" "Visit a file." '((type . "object"))
                           (lambda (arguments) (find-file-noselect (alist-get 'file arguments))))
"""
)

OUTSIDE = "outside the allowed directories"
RUN = "would run by itself"
SECRET = "sensitive"


@pytest.fixture(scope="module")
def emacs(shared_emacs):
    home = shared_emacs.home
    furnish(shared_emacs)
    for name in ["other/open.txt", "unopened/a.txt", "dots/init.el"]:
        (home / name).parent.mkdir()
        (home / name).write_text("")
    for directory in [home, home / "other", home / "unopened"]:
        subprocess.run(["git", "init", "-q"], cwd=directory, env=shared_emacs.env, check=True)
    shared_emacs.eval("""
      (mapc #'find-file-noselect '("~/other/open.txt" "~/dots/init.el"))
      (setq user-init-file "~/dots/init.el")""")
    return shared_emacs


def check(client, expected, **target):
    verdict = client.ok("check", **target).text
    assert expected in (verdict if expected == "yes" else assert_refused(verdict)), verdict


def test_a_verdict_of_each_kind(client):
    """tests/lisp/targets-test.el has the tables."""
    check(client, "yes", file="~/project/new/file.txt", access="write")
    check(client, OUTSIDE, file="~/loose/sibling.txt", access="read")
    check(client, SECRET, file="~/project/innocent", access="read")
    check(client, RUN, buffer="init.el", access="write")


def test_emacs_own_libraries_are_read_but_not_written(emacs, client):
    library = emacs.value('(locate-library "secrets")')
    check(client, "yes", file=library, access="read")
    check(client, RUN, file=library, access="write")


@pytest.mark.parametrize("above", [0, 1])
def test_a_working_directory_at_home_or_above_does_not_count(emacs, above):
    client = emacs.connect(directory=emacs.project.parents[above])
    check(client, OUTSIDE, file="~/.bashrc", access="read")


def test_a_file_that_a_client_opened_does_not_bring_its_project(emacs, client):
    client.ok("visit", file="~/unopened/a.txt")
    check(client, "yes", file="~/unopened/a.txt", access="write")
    check(client, OUTSIDE, file="~/unopened/b.txt", access="read")
    roots = {f"{emacs.home}/{name}/" for name in ["project", "other"]}
    assert set(emacs.value("(mcp-server-policy-project-roots)")) == roots


def test_permission_to_read_is_not_permission_to_write(emacs, client):
    name = lisp_string(emacs.project / ".env")
    emacs.eval(f"(mcp-server-security-grant-permission 'read-sensitive-file {name})")
    check(client, "yes", buffer="twin", access="read")
    check(client, "yes", file="~/project/.env~", access="read")
    check(client, SECRET, file="~/project/.env", access="write")
    emacs.eval("(mcp-server-security-clear-permissions)")


def test_a_changed_pattern_holds_on_the_next_call(emacs, client):
    check(client, "yes", file="~/project/é.vault", access="read")
    emacs.eval('(nconc mcp-server-security-sensitive-file-patterns (list "É.*"))')
    check(client, SECRET, file="~/project/É.vault", access="read")


def test_secret_variables(emacs):
    secret = "kill-ring buffer-undo-list register-alist minibuffer-history password-data my-api-key"
    names = f"'({secret} fill-column history-length kill-ring-max)"
    found = emacs.value(f"(seq-filter #'mcp-server-policy-secret-variable-p {names})")
    assert found == secret.split()
