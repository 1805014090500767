"""An Emacs that dies in a call leaves the drafts, whole files and no secret."""

import os
import signal

import pytest

from support import lisp_string, wait_until
from support.desk import edit

TYPED = "a thought of my own"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
RECOVER = """
(defun recovered (file)
  (advice-add 'yes-or-no-p :override #'always)
  (advice-add 'read-answer :override (lambda (&rest _) "yes"))
  (recover-file file)
  (buffer-string))
"""


def type_in(emacs, buffer, text=TYPED):
    emacs.eval(f"(switch-to-buffer {buffer}) (goto-char (point-max)) (insert {lisp_string(text)})")


def visiting(path):
    return f"(find-file-noselect {lisp_string(path)})"


def old_file(emacs, name, text):
    path = emacs.write(name, text)
    os.utime(path, (1e9, 1e9))
    return path


def die_in_a_call(emacs, expression, how):
    emacs.eval("(mcp-server-security-grant-permission 'signal-process)")
    dying = f"{expression} (signal-process (emacs-pid) {how.value}) (while t)"
    emacs.connect().start("eval-elisp", expression=dying)
    wait_until(lambda: not emacs.alive())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGABRT])
def test_recover_file_has_the_draft_as_it_was_before_the_call(start_emacs, how):
    emacs = start_emacs()
    path = old_file(emacs, "a.txt", "saved\n")
    type_in(emacs, visiting(path))
    die_in_a_call(emacs, "(erase-buffer)", how)
    after = start_emacs(RECOVER, home=emacs.home, start=False)
    assert after.value(f"(recovered {lisp_string(path)})") == f"saved\n{TYPED}"


def test_drafts_with_no_auto_save_file_are_offered_at_the_next_start(start_emacs):
    emacs = start_emacs("(setq auto-save-default nil)")
    path = old_file(emacs, "a.txt", "saved\n")
    type_in(emacs, visiting(path))
    type_in(emacs, '"ideas"', "\u00e9\u6f22 " + TYPED)
    die_in_a_call(emacs, "(erase-buffer)", signal.SIGKILL)
    assert sorted(file.name for file in emacs.project.glob("*a.txt*") if not file.is_symlink()) == [
        "a.txt"
    ]
    after = start_emacs(home=emacs.home, kind="terminal")
    assert "recover-draft" in after.eval('(set-buffer "*Warnings*") (buffer-string)')
    after.eval("(global-set-key [?\\C-c ?r] #'mcp-server-recover-draft)")
    for left in (1, 0):
        after.keys("C-c", "r")
        wait_until(lambda: "Recover draft" in (after.value("(minibuffer-prompt)") or ""))
        after.keys("Enter")
        wait_until(lambda n=left: len(list(emacs.home.glob("**/mcp-server/drafts/*"))) == n)
    texts = (
        """(mapcar (lambda (name) (with-current-buffer name (buffer-string))) '("a.txt" "ideas"))"""
    )
    assert after.value(texts) == [f"saved\n{TYPED}", "\u00e9\u6f22 " + TYPED]


def test_no_secret_goes_to_disk(start_emacs):
    emacs = start_emacs("(require 'org-crypt) (setq org-crypt-disable-auto-save nil)")
    type_in(emacs, visiting(emacs.write(".env", "")), "PIN=hunter-one")
    key = "-----BEGIN PRIVATE KEY-----\nhunter-five\n-----END PRIVATE KEY-----\n"
    type_in(emacs, visiting(emacs.write("deploy.txt", "")), key)
    type_in(emacs, '"ideas"', f"{TYPED} {TOKEN}")
    client = emacs.connect()
    client.ok("list-buffers")
    type_in(emacs, '"yanked"', "hunter-four")
    type_in(emacs, visiting(emacs.write("a.org", "* Bank :crypt:\n")), "hunter-two\n")
    type_in(emacs, '"part of a.org"', "hunter-three")
    emacs.eval('(setq-local source (with-current-buffer "a.org" (point-marker))) nil')
    client.ok(
        "eval-elisp",
        buffer="part of a.org",
        expression="(with-silent-modifications (erase-buffer))",
    )
    emacs.kill()
    disk = b"".join(file.read_bytes() for file in emacs.home.rglob("*") if file.is_file())
    assert TYPED.encode() in disk
    assert b"hunter-" not in disk and TOKEN.encode() not in disk


DIE_WHILE_WRITING = """
(setq make-backup-files nil)
(defun die-half-way (operation start end file &rest more)
  (let ((inhibit-file-name-handlers (cons #'die-half-way inhibit-file-name-handlers))
        (inhibit-file-name-operation operation))
    (apply #'write-region start end file more)
    (call-process "truncate" nil nil nil "-s" "2" file)
    (signal-process (emacs-pid) 'kill)))
(put 'die-half-way 'operations '(write-region))
(push '("/big[^/]*\\\\'" . die-half-way) file-name-handler-alist)
"""


@pytest.mark.parametrize("linked", [False, True])
def test_a_file_that_is_being_saved_is_whole(start_emacs, linked):
    emacs = start_emacs(DIE_WHILE_WRITING)
    path = old_file(emacs, "big.txt", "old text\n")
    if linked:
        os.link(path, path.with_name("twin.txt"))
    emacs.connect().start("edit-buffer", file=path, edits=[edit("old", "new")])
    wait_until(lambda: not emacs.alive())
    if linked:
        after = start_emacs(RECOVER, home=emacs.home, start=False)
        assert after.value(f"(recovered {lisp_string(path)})") == "new text\n"
    else:
        assert path.read_text() == "old text\n"
