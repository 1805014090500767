"""What libraries may do unasked, and which of them count as installed."""

import shutil
from pathlib import Path

import pytest
from policy_world import NO_PROMPTS, assert_refused, evaluate, refusal

from support import lisp_string, wait_until

INIT = NO_PROMPTS
PROBE = '(defvar {0}-probe (call-process "true"))\n(defun {0}-hello () "hello")\n(provide \'{0})\n'


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    ("name", "source", "build"),
    [
        ("one", "straight/repos/one", "straight/build/one"),
        ("two", "elpaca/repos/two/lisp", "elpaca/builds/two"),
        ("three", "../elsewhere/three", ".local/straight/build-30/three"),
        ("four", "site-lisp/four", "site-lisp/four"),
    ],
)
def test_a_package_is_read_and_loaded_but_not_changed(shared_emacs, name, source, build):
    top = shared_emacs.home / ".emacs.d"
    file = write((top / source / f"{name}.el").resolve(), PROBE.format(name))
    if source == build:
        (top / source / ".git").mkdir()
    else:
        (top / build).mkdir(parents=True)
        (top / build / file.name).symlink_to(file)
    shared_emacs.eval(f"(add-to-list 'load-path {lisp_string(top / build)}) nil")
    client = shared_emacs.connect()
    assert evaluate(client, f"(require '{name}) {name}-probe") == "0"
    assert '"hello"' in client.ok("get-source", symbol=f"{name}-hello").text
    error = shared_emacs.connect(directory=top).error("write-buffer", file=file, content="")
    assert "would run by itself" in assert_refused(error)


def test_a_library_that_a_client_could_have_written_is_not_installed(shared_emacs, shared_client):
    write(shared_emacs.project / "lisp/mine.el", PROBE.format("mine"))
    shared_emacs.eval('(add-to-list \'load-path (expand-file-name "~/project/lisp")) nil')
    refusal(shared_client, "(require 'mine)")
    write(shared_emacs.home / "notes/theirs.el", PROBE.format("theirs"))
    refusal(shared_client, '(let ((load-path (cons "~/notes" load-path))) (require \'theirs))')
    refusal(shared_client, "(add-to-list 'load-path \"~/notes\") (require 'theirs)")
    refusal(shared_client, "(require 'theirs)")


def test_the_source_in_a_subdirectory_of_emacs_lisp_is_read(shared_emacs, shared_client):
    shared_emacs.eval("(require 'semantic/tag)")
    assert "tag.el" in shared_client.ok("get-source", symbol="semantic-tag-name").text


def test_magit_loads_from_a_command_as_it_does_for_the_user(start_emacs, tmp_path):
    packages = Path("/usr/share/emacs/site-lisp/elpa")
    names = ["dash", "git-commit", "magit", "magit-section", "with-editor"]
    copies = [
        shutil.copytree(next(packages.glob(f"{name}-[0-9]*")), tmp_path / name) for name in names
    ]
    paths = " ".join(map(lisp_string, copies))
    emacs = start_emacs(f"""{NO_PROMPTS} (setq load-path (append '({paths}) load-path))
                            (autoload 'magit-toggle-verbose-refresh "magit" nil t)""")
    emacs.connect().ok("run-command", command="magit-toggle-verbose-refresh")
    assert "emacsclient" in emacs.value("with-editor-emacsclient-executable")


@pytest.mark.parametrize("name", ["Init.el", "EARLY-INIT.EL", "Straight/repos/a/b.el"])
def test_letter_case_does_not_hide_a_file_that_emacs_runs(shared_emacs, name):
    top = shared_emacs.home / ".emacs.d"
    top.mkdir(exist_ok=True)
    error = shared_emacs.connect(directory=top).error("write-buffer", file=name, content="")
    assert "would run by itself" in assert_refused(error)


def test_input_that_a_library_sends_to_a_process_is_asked_about(shared_emacs, shared_client):
    shared_emacs.eval("""(setq python-shell-completion-native-enable nil
                               python-shell-interpreter "python3")
                         (run-python) nil""")
    # While it sets the shell up, python.el has another function under that name.
    started = """(and (python-shell-with-shell-buffer python-shell--first-prompt-received)
                      (= 1 (car (func-arity 'python-shell-send-string))))"""
    wait_until(lambda: shared_emacs.value(started), what="Python to start")
    assert "python-shell-send-string" in refusal(shared_client, '(python-shell-send-string "1")')
    shared_emacs.eval(
        "(push 'python-shell-send-string mcp-server-security-allowed-dangerous-functions)"
    )
    evaluate(shared_client, '(python-shell-send-string "1")')
