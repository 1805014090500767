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

PROJECT_CREDENTIALS = """.envrc prod.tfvars terraform.tfstate terraform.tfstate.backup .npmrc
    client_secret.json secrets/db.txt token.json .mcp.json .htpasswd kubeconfig store.p12"""
HOME_CREDENTIALS = """.pgpass .my.cnf .codex/auth.json .claude.json .config/gcloud/a/b.json
    .vault-token .bash_history .zsh_history org/notes.org.age .cargo/credentials.toml"""
SOURCES = """tokens.rs keys.ts credentials.py design-tokens.css add_foreign_keys.sql
    passwords_controller.rb .env.example secrets/store.go kubeconfig.go docs/keys.md"""


@pytest.fixture(scope="module")
def emacs(shared_emacs):
    home = shared_emacs.home
    furnish(shared_emacs)
    for name in ["other/open.txt", "unopened/a.txt", "loose/open.txt", "lisp/a.el", "dots/init.el"]:
        (home / name).parent.mkdir()
        (home / name).write_text("")
    for directory in [home, home / "other", home / "unopened"]:
        subprocess.run(["git", "init", "-q"], cwd=directory, env=shared_emacs.env, check=True)
    (home / "project/way-out").symlink_to(home / "loose")
    (home / "project/.dir-locals.el").symlink_to("settings")
    (home / "project/start").symlink_to(home / "dots/init.el")
    shared_emacs.eval("""
      (mapc #'find-file-noselect '("~/other/open.txt" "~/loose/open.txt" "~/dots/init.el"))
      (setq load-path (append load-path (mapcar #'expand-file-name '("~/lisp" "~/project/lisp")))
            user-init-file "~/dots/init.el"
            org-directory "~/org"
            org-agenda-files '("~/loose/plan.org")
            mcp-server-security-allowed-directories '("~/shared" "~/lisp" "~/lisp/mine.el")
            mcp-server-security-allowed-sensitive-files '("~/.ssh/known_hosts")
            mcp-server-security-allowed-sensitive-buffers '("*eshell*"))
      (push "*my-secure-buffer*" mcp-server-security-sensitive-buffer-patterns)
      (mapc #'get-buffer-create '("*my-secure-buffer*" "my-secure-buffe" "*eshell*" " *work*"))""")
    return shared_emacs


def check(client, expected, **target):
    verdict = client.ok("check", **target).text
    assert expected in (verdict if expected == "yes" else assert_refused(verdict)), verdict


@pytest.mark.parametrize(
    ("file", "read", "write"),
    [
        ("~/project/new/file.txt", "yes", "yes"),
        ("~/project/.gitignore", "yes", "yes"),
        ("~/project/lisp/init-keys.el", "yes", "yes"),
        ("~/shared/deep/a.txt", "yes", "yes"),
        ("~/other/sibling.txt", "yes", "yes"),
        ("~/loose/open.txt", "yes", "yes"),
        ("~/org/notes.org", "yes", "yes"),
        ("~/loose/plan.org", "yes", "yes"),
        ("~/loose/plan.org_archive", "yes", "yes"),
        ("~/.ssh/known_hosts", "yes", "yes"),
        ("~/lisp/mine.el", "yes", "yes"),
        ("~/loose/sibling.txt", OUTSIDE, OUTSIDE),
        ("~/shared-not/a.txt", OUTSIDE, OUTSIDE),
        ("~/project/../.bashrc", OUTSIDE, OUTSIDE),
        ("~/project/way-out/sibling.txt", OUTSIDE, OUTSIDE),
        ("/ssh:example.invalid:/srv/a.txt", OUTSIDE, OUTSIDE),
        ("/ssh:example.invalid:~/.ssh/id", SECRET, SECRET),
        ("~/project/.env", SECRET, SECRET),
        ("~/project/innocent", SECRET, SECRET),
        ("~/project/hard", SECRET, SECRET),
        ("~/project/#api_keys.txt#", SECRET, SECRET),
        ("~/project/lisp/secrets.el", SECRET, SECRET),
        *((f"~/project/{name}", SECRET, SECRET) for name in PROJECT_CREDENTIALS.split()),
        *((f"~/{name}", SECRET, SECRET) for name in HOME_CREDENTIALS.split()),
        *((f"~/project/{name}", "yes", "yes") for name in SOURCES.split()),
        ("~/dots/init.el", "yes", RUN),
        ("~/project/start", "yes", RUN),
        ("~/.emacs", "yes", RUN),
        ("~/lisp/a.el", "yes", RUN),
        ("~/project/.dir-locals.el", "yes", RUN),
        ("~/project/sub/.dir-locals-2.el", "yes", RUN),
        ("~/project/.git/hooks/pre-commit", "yes", RUN),
        ("~/project/.GIT/config", "yes", RUN),
    ],
)
def test_files(client, file, read, write):
    check(client, read, file=file, access="read")
    check(client, write, file=file, access="write")


@pytest.mark.parametrize(
    ("buffer", "read", "write"),
    [
        ("draft", "yes", "yes"),
        ("open.txt<other>", "yes", "yes"),
        ("my-secure-buffe", "yes", "yes"),
        ("*eshell*", "yes", "yes"),
        ("init.el", "yes", RUN),
        *(
            (name, SECRET, SECRET)
            for name in ["*Messages*", "*shell*<2>", "*my-secure-buffer*", "build", ".env", "twin"]
        ),
        (" *work*", SECRET, SECRET),
        (" *Minibuf-0*", SECRET, SECRET),
    ],
)
def test_buffers(client, buffer, read, write):
    check(client, read, buffer=buffer, access="read")
    check(client, write, buffer=buffer, access="write")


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
