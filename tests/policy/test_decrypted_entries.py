"""What the user has decrypted with org-crypt and gpg goes neither to a client nor to disk."""

import itertools
import subprocess

import pytest

from support import lisp_string
from support.desk import edit

INIT = """
(require 'org-crypt)
(setq org-crypt-key "user@example.invalid"
      org-crypt-disable-auto-save t
      org-tags-exclude-from-inheritance '("crypt")
      mcp-server-security-prompt-for-permissions nil
      mcp-server-security-allowed-dangerous-functions '(save-buffer write-region with-temp-file))
"""

NOTES = """\
* Bank :crypt:
:PROPERTIES:
:KIND: savings
:END:
walnut
The spare key is under the third flowerpot.
** Card of the quince account
pin 4711
* Shopping
Buy milk.
"""
SECRETS = ["walnut", "flowerpot", "quince", "4711"]
WARNINGS = '(with-current-buffer "*Warnings*" (buffer-string))'
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def user(shared_emacs):
    def gpg(*command):
        subprocess.run(command, env=shared_emacs.env, check=True, capture_output=True)

    generate = ["--quick-generate-key", "user@example.invalid", "future-default"]
    gpg("gpg", "--batch", "--passphrase", "", *generate)
    yield shared_emacs
    gpg("gpgconf", "--kill", "all")


@pytest.fixture
def notes(user):
    """A file that is encrypted on disk, and decrypted in the selected window."""
    path = user.write(f"notes-{next(NUMBERS)}.org", NOTES)
    user.eval(f"""
      (find-file {lisp_string(path)})
      (setq-local make-backup-files nil)
      (org-encrypt-entries) (save-buffer) (org-decrypt-entries) (org-show-all)""")
    yield path
    user.eval(f'(with-current-buffer "{path.name}" (set-buffer-modified-p nil) (kill-buffer))')
    for file in user.project.rglob("*"):
        if file.is_file():
            assert_clean(file.read_text(errors="replace"))


def assert_clean(text):
    assert not [secret for secret in SECRETS if secret in text], text


def test_the_spans_are_the_body_and_the_children(user, notes):
    spans = """(mapcar (lambda (span) (buffer-substring-no-properties (car span) (cdr span)))
                       (mcp-server-policy-withheld-spans))"""
    assert user.value(spans) == [NOTES[NOTES.index("walnut") : NOTES.index("* Shopping")]]
    user.eval("(org-encrypt-entries)")
    assert user.value(spans) is None
    user.eval(r'(goto-char (point-max)) (insert "* New :a:crypt:b:\nnever encrypted\n\n* Next\n")')
    assert user.value(spans) == ["never encrypted\n"]


def test_the_rest_of_the_file_is_read_with_its_line_numbers(shared_client, notes):
    text = shared_client.ok("read-buffer", buffer=notes.name).text
    assert_clean(text)
    assert "3\t:KIND" in text and "8\t[REDACTED:encrypted]\n9\t* Shopping" in text
    for secret in SECRETS:
        assert shared_client.ok("search-buffers", pattern=secret).json["matches"] == []
    assert_clean(shared_client.ok("search-buffers", pattern="Shopping", context_lines=9).text)
    assert "sensitive" in shared_client.error("eval-elisp", expression="(buffer-substring 55 60)")


def test_an_edit_nearby_shows_and_exposes_nothing(shared_client, notes):
    def change(*pairs, tool="edit-buffer"):
        edits = [edit(old, new) for old, new in pairs]
        return shared_client.call(tool, buffer=notes.name, edits=edits)

    assert_clean(change(("savings", "shares")).text)
    for tool in ["edit-buffer", "propose-edit"]:
        assert_clean(change(("milk", "tea"), ("walnot", ""), tool=tool).text)
        assert_clean(change((":END:\nx\ny", ""), tool=tool).text)
    assert "Nothing was changed" in change((":crypt:", "")).text


def test_copies_are_withheld(user, shared_client, notes):
    user.eval("""(occur "." 1) (goto-char 1) (search-forward "walnut")
                 (kill-new (buffer-substring (match-beginning 0) (point)))
                 (kill-new (buffer-substring-no-properties (1+ (point)) (point-max)))""")
    assert_clean(shared_client.ok("read-buffer", buffer="*Occur*").text)
    kills = "(mapcar #'substring-no-properties (seq-take kill-ring 2))"
    text = shared_client.ok("eval-elisp", expression=kills).text
    assert_clean(text)
    assert "Buy milk" in text


def test_a_save_that_would_be_in_clear_is_refused(shared_client, notes):
    assert "in clear" in shared_client.error("save-buffer", buffer=notes.name)
    assert "BEGIN PGP MESSAGE" in notes.read_text()


def test_a_save_that_encrypts_goes_through(user, shared_client, notes):
    user.eval("""(add-hook 'before-save-hook #'org-encrypt-entries nil t)
                 (goto-char (point-max)) (insert "Buy tea.")""")
    shared_client.ok("save-buffer", buffer=notes.name)
    assert "Buy tea." in notes.read_text()


@pytest.mark.parametrize(
    "expression",
    [
        "(save-buffer)",
        '(write-region nil nil "copy.org")',
        '(write-region (buffer-string) nil "copy.org")',
        '(write-region (buffer-substring-no-properties 1 (point-max)) nil "copy.org")',
        '(let ((text (buffer-string))) (with-temp-file "copy.org" (insert text)))',
    ],
)
def test_lisp_that_may_read_and_write_cannot_write_it(user, shared_client, notes, expression):
    user.eval(f"""(mcp-server-security-grant-permission 'write-sensitive-buffer "{notes.name}")""")
    assert "in clear" in shared_client.error("eval-elisp", expression=expression)


@pytest.mark.parametrize(
    "expression",
    ["(do-auto-save t t)", '(goto-char 1) (search-forward "Card") (org-archive-subtree)'],
)
def test_emacs_does_not_write_it_for_lisp_either(user, shared_client, notes, expression):
    user.eval("""(auto-save-mode) (goto-char (point-max)) (insert "More.")
                  (require 'org-archive) (setq org-archive-subtree-save-file-p t)
                  (dolist (operation '(write-sensitive-buffer do-auto-save write-region))
                    (mcp-server-security-grant-permission operation))""")
    text = shared_client.call("eval-elisp", buffer=notes.name, expression=expression).text
    assert "in clear" in text or "in clear" in user.value(WARNINGS)
    user.eval(f"""(when-let* ((archive (get-buffer "{notes.name}_archive")))
                    (with-current-buffer archive
                      (do-auto-save t t) (set-buffer-modified-p nil) (kill-buffer)))""")
    user.eval("(mcp-server-security-clear-permissions)")


def test_a_source_block_is_withheld_where_it_is_edited_or_exported(user, shared_client, notes):
    name = user.value(r"""(goto-char 1) (search-forward "flowerpot.")
      (insert "\n#+begin_src sh\necho walnut9\n#+end_src") (forward-line -1)
      (with-current-buffer (get-buffer-create "export") (insert "| echo walnut9"))
      (org-edit-src-code) (buffer-name)""")
    for buffer in (name, "export"):
        assert_clean(shared_client.ok("read-buffer", buffer=buffer).text)
    user.eval(f"(with-current-buffer {lisp_string(name)} (org-edit-src-abort))")


@pytest.mark.parametrize("suffix", [".moved.org", ".txt"])
def test_a_move_leaves_it_encrypted_on_disk(user, shared_client, notes, suffix):
    moved = notes.with_suffix(suffix)
    user.eval("""(setq auto-save-default t) (auto-save-mode -1) (setq-local backup-inhibited t)
                 (add-hook 'before-save-hook #'org-encrypt-entries nil t)""")
    shared_client.ok("move-file", file=str(notes), new_file=str(moved))
    assert user.value("(list buffer-auto-save-file-name backup-inhibited)") == [None, True]
    user.eval(f"""(goto-char (point-max)) (insert "Buy tea.") (do-auto-save t t) (save-buffer)
                  (rename-buffer "{notes.name}")""")
    assert "BEGIN PGP MESSAGE" in moved.read_text() and "Buy tea." in moved.read_text()


def test_an_open_encrypted_file_keeps_a_name_that_encrypts(user, shared_client):
    user.eval("""(find-file "~/project/diary.gpg") (insert "walnut")
      (setq-local epa-file-encrypt-to '("user@example.invalid")) (save-buffer)
      (mcp-server-security-grant-permission 'write-sensitive-file)""")
    assert "in clear" in shared_client.error("move-file", file="diary.gpg", new_file="diary.old")
    shared_client.ok("move-file", file="diary.gpg", new_file="old.gpg")
    user.eval("(kill-buffer) (mcp-server-security-clear-permissions)")


@pytest.mark.parametrize("export", ["org-ascii-export-as-ascii", "org-html-export-as-html"])
def test_an_export_is_sensitive(user, shared_client, notes, export):
    run = f"""(require 'ox-ascii) (require 'ox-html)
              (with-current-buffer "{notes.name}" (buffer-name ({export})))"""
    shared_client.ok("list-buffers")
    name = user.value(run)
    user.eval(f'(with-current-buffer "{notes.name}" (org-encrypt-entries))')
    assert "sensitive" in shared_client.error("read-buffer", buffer=name)
    user.eval(f"(kill-buffer {lisp_string(name)})")
    assert "Buy milk" in shared_client.ok("read-buffer", buffer=user.value(run)).text
    user.eval(f"(kill-buffer {lisp_string(name)})")


@pytest.mark.parametrize(
    "decoration",
    [
        """(let ((popup (make-overlay (line-end-position 4) (point-max))))
             (overlay-put popup 'invisible t)
             (overlay-put popup 'before-string "\\nwalnut  candidate"))""",
        """(search-forward "pin") (set-window-start nil (line-beginning-position))
           (goto-char (point-max)) (setq header-line-format "Bank > quince")""",
    ],
)
def test_a_popup_or_a_sticky_header_does_not_show_it(user, shared_client, notes, decoration):
    user.eval(f"(delete-other-windows) (goto-char 1) {decoration} nil")
    text = shared_client.ok("get-screen").text
    assert notes.name in text
    assert_clean(text)
