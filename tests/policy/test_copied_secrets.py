"""A secret is withheld wherever it turns up, and ordinary text beside it is not."""

import base64
import json
import random
import subprocess
import textwrap

import pytest

from support import lisp_string, wait_until
from support.desk import desk, edit

__all__ = ["desk"]

PACKAGES = ["magit"]
INIT = """
(setq mcp-server-security-prompt-for-permissions nil)
(defun finish ()
  (while (seq-some (lambda (process) (and (process-command process) (process-live-p process)))
                   (process-list))
    (accept-process-output nil 0.05)))
"""
SETTINGS = "DEBUG=true\nHOST=localhost\nDB_USER=postgres\n"


@pytest.fixture
def secret(request):
    """A password that no other test has taught the server."""
    return f"plum-{random.Random(request.node.name).getrandbits(32):x}-harbour"


def git(desk, *arguments):
    identity = ["-c", "user.name=User", "-c", "user.email=user@example.invalid"]
    command = ["git", *identity, *arguments]
    subprocess.run(command, cwd=desk.directory, env=desk.emacs.env, check=True, capture_output=True)


def all_that_is_shown(desk, buffer):
    lisp = f"(with-current-buffer {lisp_string(buffer)} (buffer-string))"
    resource = {"uri": "emacs://buffer/" + "".join(f"%{byte:02X}" for byte in buffer.encode())}
    return "\n".join(
        [
            desk.ok("read-buffer", buffer=buffer).text,
            desk.ok("search-buffers", pattern="DB_PASSWORD", context_lines=3).text,
            desk.client.call("eval-elisp", expression=lisp).text,
            json.dumps(desk.client.request("resources/read", resource)["result"]),
        ]
    )


COPIERS = {
    "*Occur*": '(with-current-buffer (find-file-noselect "deep/.env") (occur "DB_" 1))',
    "*grep*": '(grep "grep -rnH --null -C1 DB_ --exclude-dir=.git .")',
    "*vc-diff*": "(vc-root-diff nil)",
    "*xref*": '(project-find-regexp "DB_")',
    "*Shell Command Output*": '(shell-command "cat deep/.env")',
    "magit-diff": '(require \'magit) (magit-diff-unstaged) (rename-buffer "magit-diff")',
    "magit-status": """(require 'magit) (magit-status-setup-buffer) (magit-section-show-level-4-all)
                       (rename-buffer "magit-status")""",
}


@pytest.mark.parametrize("buffer", COPIERS)
def test_a_copy_in_a_programs_output_is_withheld(desk, secret, buffer):
    desk.write("deep/.env", f"{SETTINGS}DB_PASSWORD=old-{secret[::-1]}\n")
    desk.write("main.py", "DB_PORT = 1\n")
    git(desk, "init", "--quiet")
    git(desk, "add", ".")
    git(desk, "commit", "--message=Start")
    desk.write("deep/.env", f"{SETTINGS}DB_PASSWORD={secret}\n")
    desk.visit("main.py", "DB_PORT = 5432\n", f"{COPIERS[buffer]} (finish)")
    assert secret in desk.text(buffer)
    shown = all_that_is_shown(desk, buffer)
    assert secret not in shown and secret[::-1] not in shown
    assert "DB_PASSWORD=[REDACTED:sensitive]" in shown
    assert ("5432" in shown) == ("5432" in desk.text(buffer))
    assert desk.ok("search-buffers", pattern=secret[:9]).json["matches"] == []


def test_a_file_that_the_users_shell_command_names_is_known(desk, secret):
    desk.write("vendor/shop/.env", f"DB_PASSWORD={secret}\n")
    desk.visit("a.txt", "", '(execute-kbd-macro (kbd "M-! cat SPC vendor/shop/.env RET"))')
    assert desk.lines(buffer="*Shell Command Output*") == ["1\tDB_PASSWORD=[REDACTED:sensitive]"]


@pytest.mark.parametrize("coding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_closed_file_with_a_signature_is_known(desk, secret, coding):
    desk.write(".env", f"\ufeffDB_PASSWORD={secret}\r\n".encode(coding))
    desk.visit("notes.txt", f"it is {secret}\n")
    assert desk.lines(buffer="notes.txt") == ["1\tit is [REDACTED:sensitive]"]


def test_prose_that_occur_took_from_a_shell_is_withheld(desk):
    desk.emacs.eval("""(with-current-buffer (get-buffer-create "*shell*")
                         (insert "before the door\\nthe door code is nine\\n") (occur "code" 1))""")
    assert "door" not in all_that_is_shown(desk, "*Occur*")


def test_what_the_agenda_took_from_a_sensitive_file_is_withheld(desk):
    files = [desk.write("secrets.org", "* TODO Debt\n"), desk.write("plan.org", "* TODO Tea\n")]
    desk.emacs.eval("(require 'org-agenda)")
    desk.set("org-agenda-files", f"'({' '.join(map(lisp_string, files))})")
    desk.emacs.eval("(org-todo-list) nil")
    shown = all_that_is_shown(desk, "*Org Agenda*")
    assert "Tea" in shown and "Debt" not in shown


def test_a_search_cannot_tell_a_right_guess_from_a_wrong_one(desk, secret):
    desk.write(".env", f"DB_PASSWORD={secret}\n")
    desk.visit("notes.txt", f"it is {secret} again\n")
    for pattern in ["is {}", r"is \({}.*\)?", "is [{}]"]:
        right, wrong = (
            desk.ok("search-buffers", pattern=pattern.format(guess), regexp=True).json
            for guess in "pz"
        )
        assert right == wrong
    [match] = desk.ok("search-buffers", pattern="again", buffer="notes.txt").json["matches"]
    assert (match["text"], match["column"]) == ("it is [REDACTED:sensitive] again", len(secret) + 7)


@pytest.mark.parametrize("regexp", [False, True])
@pytest.mark.parametrize("more", [[], [edit("absent", "")]])
def test_an_edit_cannot_tell_a_right_guess_from_a_wrong_one(desk, secret, regexp, more):
    desk.write(".env", f"DB_PASSWORD={secret}\n")
    path = desk.write("notes.txt", f"it is {secret} again\n")
    right, wrong = (
        desk.error(
            "edit-buffer", file=path, edits=[edit(f"it is {guess}", "", regexp=regexp), *more]
        )
        for guess in "pz"
    )
    assert right == wrong and secret not in right


def test_a_regexp_edit_moves_or_removes_a_secret_only_as_a_whole(desk, secret):
    desk.write(".env", f"DB_PASSWORD={secret}\n")
    path = desk.write("a.py", f"key = {secret}\n")

    def replace(old, new):
        return desk.client.call("edit-buffer", file=path, edits=[edit(old, new, regexp=True)])

    assert "part of a withheld secret" in replace(r"= \(.\)\(.*\)", r"= \1 \2").text
    assert secret not in replace(r"key = \(.*\)", r"name = (\1)").text
    assert path.read_text() == f"name = ({secret})\n"
    replace("(.*)", "None")
    assert path.read_text() == "name = None\n"


@pytest.mark.parametrize("saved", ["", "(save-buffer)"])
@pytest.mark.parametrize("plain", [False, True])
def test_a_value_that_the_user_cut_is_withheld(desk, secret, saved, plain):
    secret = ("marzipan" if saved else "tamarind") if plain else secret
    cut = f'(search-forward "WORD=") (kill-line) {saved}'
    desk.visit(".env", f"{SETTINGS}DB_PASSWORD={secret}\n", cut)
    desk.visit("notes.txt", "")
    for expression in [
        "(car kill-ring)",
        '(buffer-local-variables (get-buffer ".env"))',
        '(with-current-buffer ".env" buffer-undo-list)',
    ]:
        assert secret not in desk.client.call("eval-elisp", expression=expression).text
    assert secret not in desk.client.call("run-command", command="yank").text
    assert secret not in desk.ok("read-buffer", buffer="notes.txt").text
    assert desk.text("notes.txt") == secret


def test_a_value_typed_between_two_calls_is_known_after_its_buffer_has_gone(desk, secret):
    desk.visit(".env", "")
    desk.ok("list-buffers")
    desk.emacs.eval(f"""(insert "API_TOKEN={secret}") (copy-region-as-kill 1 (point))
                        (set-buffer-modified-p nil) (kill-buffer)""")
    assert "API_TOKEN=[REDACTED" in desk.ok("eval-elisp", expression="(car kill-ring)").text


def test_a_build_that_prints_a_credential_file_shows_no_secret(desk, secret):
    desk.write("config/prod.tfvars", f'region = "north"\r\ndb_password = "{secret}é"\r\n')
    desk.write("Makefile", "all:\n\tcat config/*\n")
    desk.grant("compile")
    output = desk.ok("compile", action="run", command="make").text
    assert "north" in output and secret not in output


def test_a_diff_that_lisp_may_run_shows_no_earlier_value(desk, secret):
    desk.write(".env", f"DB_PASSWORD={secret}\n")
    git(desk, "init", "--quiet")
    git(desk, "add", ".")
    desk.write(".env", "")
    desk.visit("a.txt", "")
    desk.grant("shell-command-to-string")
    diff = desk.ok("eval-elisp", expression='(shell-command-to-string "git diff")').text
    assert "-DB_PASSWORD=[REDACTED:sensitive]" in diff


def test_a_projects_own_environment_is_known(desk, secret):
    desk.visit("a.txt", secret, f"""(setq-local process-environment '("API_TOKEN={secret}"))""")
    assert desk.lines(buffer="a.txt") == ["1\t[REDACTED:environment]"]


def test_the_ordinary_words_of_a_credential_file_stay(desk, secret):
    desk.visit(".env", f"{SETTINGS}DB_PASSWORD=postgres\nUSE_TOKEN=true\nAPI_KEY={secret}\n")
    source = ["DEBUG=true", 'connect("localhost", "postgres")', "USE_TOKEN=true"]
    path = desk.write("main.py", "\n".join(source))
    assert desk.lines(file=path) == [f"{n}\t{line}" for n, line in enumerate(source, 1)]


def test_a_file_that_the_user_permits_is_shown_but_not_its_copies(desk, secret):
    desk.visit(".env", f"DB_PASSWORD={secret}\n")
    desk.write("copy.txt", secret)
    desk.grant("read-sensitive-file")
    assert secret in desk.ok("read-buffer", buffer=".env").text
    assert secret not in desk.ok("read-buffer", file="copy.txt").text


def test_an_exception_makes_a_known_value_ordinary(desk, secret):
    path = desk.write("test.env", f"DB_PASSWORD={secret}\n")
    desk.error("read-buffer", file=path)
    desk.set("mcp-server-security-allowed-sensitive-files", '\'("test.env")')
    assert secret in desk.ok("read-buffer", file=path).text


@pytest.mark.parametrize("opened", [False, True])
def test_no_page_or_hit_shows_a_line_of_a_private_key(desk, opened):
    body = textwrap.wrap(base64.b64encode(random.Random(opened).randbytes(700)).decode(), 70)
    fence = "-----{} OPENSSH PRIVATE KEY-----".format
    text = "\n".join([fence("BEGIN"), *body, fence("END"), "last", ""])
    path = (desk.visit if opened else desk.write)("deploy/any-name", text)
    assert desk.lines(file=path, start_line=3, line_count=2) == [
        "3\t[REDACTED:private-key]",
        "4\t[REDACTED:private-key]",
    ]
    assert desk.lines(file=path, start_line=-1) == [f"{len(body) + 3}\tlast"]
    assert desk.ok("search-buffers", file=path, pattern="q").json["matches"] == []
    desk.visit("a.txt", "", '(grep "grep -rnH q .") (finish)')
    shown = [
        desk.ok("read-buffer", file=path, start_line=5, start_column=50).text,
        desk.ok("read-buffer", buffer="*grep*").text,
        desk.ok("edit-buffer", file=path, edits=[edit("last", "end")]).text,
        desk.client.call(
            "eval-elisp", buffer="any-name", expression="(buffer-substring 90 130)"
        ).text,
    ]
    pieces = {line[at : at + 12] for line in body for at in range(len(line) - 11)}
    assert not [piece for piece in pieces if piece in "".join(shown)]


def test_raw_bytes_do_not_shift_what_is_withheld(desk, secret):
    desk.write(".env", f"DB_PASSWORD={secret}\n")
    desk.visit("a.txt", "", f'(insert (unibyte-string 195 169 226 130) " <{secret}>")')
    assert desk.lines(buffer="a.txt")[0].endswith(" <[REDACTED:sensitive]>")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("sql-password", '"{}"'),
        ("gptel-api-key", '"{}"'),
        ("sql-connection-alist", '\'((shop (sql-user "me") (sql-password "{}") (sql-port 1)))'),
        ("rcirc-authinfo", '\'(("irc.example" nickserv "me" "{}"))'),
        ("chat-networks", '\'(("irc.example" :sasl-password "{}" :nick "me"))'),
        ("chat-backend", '(progn (cl-defstruct backend host key) (make-backend :key "{}"))'),
    ],
)
def test_a_credential_in_a_variable_is_withheld(desk, secret, variable, value):
    desk.emacs.eval(f"(require 'sql) (require 'rcirc) (defvar {variable} nil)")
    desk.set(variable, value.format(secret))
    assert "withheld" in desk.ok("describe-symbol", symbol=variable).text
    for expression in [variable, f'(symbol-value (intern "{variable}"))']:
        error = desk.error("eval-elisp", expression=expression)
        assert "Permission denied" in error and secret not in error
    desk.grant("auth-source-search")
    assert secret in desk.ok("eval-elisp", expression=variable).text


def test_the_help_that_the_user_opened_shows_no_credential(desk, secret):
    desk.emacs.eval("(require 'sql)")
    desk.set("sql-password", f'"{secret}"')
    desk.emacs.eval("(describe-variable 'sql-password) nil")
    assert "[REDACTED:sensitive]" in desk.ok("read-buffer", buffer="*Help*").text


def test_the_file_of_pass_edit_is_sensitive(desk, secret):
    def run(*command, **options):
        subprocess.run(command, env=desk.emacs.env, check=True, capture_output=True, **options)

    user = "user@example.invalid"
    run("gpg", "--batch", "--passphrase", "", "--quick-generate-key", user, "future-default")
    run("pass", "init", user)
    run("pass", "insert", "--multiline", "bank", input=f"{secret}\nlogin: me\n".encode())
    editor = desk.write("editor", '#!/bin/sh\necho "$1"; read -r _\n')
    editor.chmod(0o755)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = desk.emacs.env | {"EDITOR": str(editor)}
    with subprocess.Popen(["pass", "edit", "bank"], env=environment, **pipes) as editing:
        file = lisp_string(editing.stdout.readline().strip())
        name = desk.emacs.value(
            f"(find-file {file}) (copy-region-as-kill 1 (line-end-position)) (buffer-name)"
        )
        assert "sensitive" in desk.error("read-buffer", buffer=name)
        assert "REDACTED" in desk.ok("eval-elisp", expression="(car kill-ring)").text
    run("gpgconf", "--kill", "all")


def test_no_hook_stays_when_the_last_client_has_left(desk):
    hooks = '(format "%S" (list find-file-hook after-change-functions kill-buffer-hook))'
    desk.visit(".env", "")
    desk.ok("list-buffers")
    assert "known" in desk.within(".env", hooks)
    desk.client.close()
    wait_until(lambda: "known" not in desk.within(".env", hooks), what="the hooks to go")


def test_no_random_cut_of_a_copy_shows_a_part_of_a_secret(desk, secret):
    chance = random.Random(11)
    desk.visit(".env", f"DB_PASSWORD={secret}\n")
    desk.set("mcp-server-max-result-chars", "700")
    words = [secret, "word", "é", "\n", "." * 150, "-", "\r\n"]
    for number in range(25):
        text = " ".join(chance.choices(words, k=40))
        target = {"file": desk.write(f"{number}.txt", text)}
        place = {"start_line": chance.randint(-3, 1), "start_column": chance.randint(0, 400)}
        pattern = chance.choice(["word", "é.", ".$", "b...", r"\w+"])
        shown = [
            desk.ok("read-buffer", **target, **place),
            desk.ok("search-buffers", **target, pattern=pattern, regexp=True, context_lines=1),
            desk.client.call(
                "edit-buffer", **target, edits=[edit(chance.choice(["word", "wurd"]), "")]
            ),
        ]
        for result in shown:
            assert "plum" not in result.text and "bour" not in result.text, text


def test_a_remote_files_value_is_withheld_and_lisp_can_read_its_neighbours(desk, secret):
    desk.emacs.eval("""(require 'tramp)
      (setq tramp-histfile-override t tramp-allow-unsafe-temporary-files t)
      (add-to-list 'tramp-methods '("shell" (tramp-login-program "sh") (tramp-login-args (("-i")))
        (tramp-remote-shell "/bin/sh") (tramp-remote-shell-args ("-c"))))""")
    far = desk.emacs.home / "far"
    far.mkdir()
    (far / ".env").write_text(f"DB_PASSWORD={secret}\n")
    (far / "a.txt").write_text(f"it is {secret}")
    desk.emacs.eval(f'(find-file-noselect "/shell::{far}/.env") nil')
    desk.grant("insert-file-contents")
    read = f'(with-temp-buffer (insert-file-contents "/shell::{far}/a.txt") (buffer-string))'
    assert desk.ok("eval-elisp", expression=read).text.startswith('"it is [REDACTED:sensitive]"')
    desk.emacs.eval("(tramp-cleanup-all-connections)")


@pytest.mark.parametrize("directory", ["tokens", "secrets"])
def test_source_is_written_in_a_directory_named_for_secrets(desk, directory):
    desk.ok("write-buffer", file=f"pkg/{directory}/new.ts", content="one")
    desk.ok("edit-buffer", file=f"pkg/{directory}/new.ts", edits=[edit("one", "two")])
    assert (desk.directory / f"pkg/{directory}/new.ts").read_text() == "two"


def test_what_is_copied_from_an_encrypted_file_is_withheld(desk):
    copy = """(insert "My doctor told me something.\n| site | kiwi-Lantern |\n")
              (copy-region-as-kill 1 29) (kill-new "kiwi-Lantern")"""
    desk.visit("diary.age", "", copy)
    shown = desk.ok("eval-elisp", expression="(seq-take kill-ring 2)").text
    assert "doctor" not in shown and "kiwi" not in shown


def test_an_earlier_revision_of_a_sensitive_file_is_withheld(desk, secret):
    desk.write(".env", f"DB_PASSWORD={secret}\n")
    git(desk, "init", "--quiet")
    git(desk, "add", ".")
    git(desk, "commit", "--message=Start")
    desk.write(".env", "")
    desk.visit("a.txt", "", '(execute-kbd-macro (kbd "M-! git SPC show SPC HEAD:.env RET"))')
    assert "=[REDACTED" in desk.ok("read-buffer", buffer="*Shell Command Output*").text
    name = desk.emacs.value(
        '(require \'magit) (buffer-name (magit-find-file-noselect "HEAD" ".env"))'
    )
    assert "sensitive" in desk.error("read-buffer", buffer=name)


@pytest.mark.parametrize("variable", ["my-late-token", "my-openai-key", "my-db-pass"])
def test_a_variable_that_is_set_late_is_withheld(desk, secret, variable):
    desk.ok("list-buffers")
    desk.emacs.eval(f"""(setq {variable} "1{secret}") (describe-variable '{variable}) nil""")
    assert secret not in desk.ok("read-buffer", buffer="*Help*").text
    assert "withheld" in desk.ok("describe-symbol", symbol=variable).text
