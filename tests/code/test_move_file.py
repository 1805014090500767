"""move-file, where no language server runs."""

import pytest

INIT = "(setq mcp-server-security-prompt-for-permissions nil)"


@pytest.fixture
def emacs(shared_emacs):
    return shared_emacs


def test_a_directory_moves_with_its_buffers_drafts_and_auto_saves(emacs, client):
    emacs.write("pots/tea.py", "tea = 1\n")
    emacs.write("pots/é 日.bin", b"\xff\0")
    emacs.write("uses.py", "import pots.tea\n")
    emacs.eval("""(setq listing (dired-noselect "pots"))
                  (find-file "pots/tea.py") (text-mode) (insert "# draft\\n")""")
    result = client.ok("move-file", file="pots", new_file="kitchen/jugs").json
    new = emacs.project / "kitchen/jugs"
    assert result["moved"] == [{"file": str(emacs.project / "pots"), "new_file": str(new)}]
    assert result["untouched"] == [str(emacs.project / "uses.py")]
    assert "No language server" in result["note"]
    assert not (emacs.project / "pots").exists()
    assert (new / "é 日.bin").read_bytes() == b"\xff\0"
    assert (new / "tea.py").read_text() == "tea = 1\n"
    assert (new / "#tea.py#").read_text() == "# draft\ntea = 1\n"
    state = "(vector buffer-file-name major-mode (point) (and (buffer-modified-p) t))"
    assert emacs.value(state) == [str(new / "tea.py"), "text-mode", 9, True]
    listed = "(expand-file-name (buffer-local-value 'default-directory listing))"
    assert emacs.value(listed) == f"{new}/"
    assert "has changed" in client.error("write-buffer", file=str(new / "tea.py"), content="x")
    client.ok("save-buffer", file=str(new / "tea.py"))
    assert sorted(each.name for each in new.iterdir() if "~" not in each.name) == [
        "tea.py",
        "é 日.bin",
    ]


def test_a_move_that_is_taken_back_brings_its_buffers_along_as_they_were(emacs, client):
    file = emacs.write("cups/mug.py", "mug = 1\n")
    emacs.eval(f"""(mcp-server-changes-accept-all) (setq listing (dired-noselect "{file.parent}"))
                   (with-current-buffer (find-file-noselect "{file}") (text-mode))""")
    client.ok("move-file", file="cups", new_file="shelf")
    emacs.eval("""(with-current-buffer "mug.py" (read-only-mode))""")
    assert emacs.value("(vconcat (mcp-server-changes-undo-all))") == []
    state = """(with-current-buffer "mug.py"
                 (vector buffer-file-name major-mode buffer-read-only))"""
    assert emacs.value(state) == [str(file), "text-mode", True]
    listed = "(expand-file-name (buffer-local-value 'default-directory listing))"
    assert emacs.value(listed) == f"{file.parent}/"


def test_a_new_type_brings_its_mode_and_a_slash_means_a_directory(emacs, client):
    emacs.write("plain.txt", "x = 1\n")
    client.ok("open-file", file="plain.txt")
    client.ok("move-file", file="plain.txt", new_file="plain.py")
    client.ok("move-file", file="plain.py", new_file="into/")
    described = client.ok("describe-buffer", buffer="plain.py").json
    assert (described["mode"], described["modified"]) == ("python-mode", False)
    assert described["file"] == str(emacs.project / "into/plain.py")


@pytest.mark.parametrize(
    ("file", "new_file", "message"),
    [
        ("one", "two", "nothing is overwritten"),
        ("one", "dangling", "nothing is overwritten"),
        ("one", "unsaved", "The buffer unsaved visits"),
        ("one", "one", "already"),
        ("one", "two/below", "Nothing was changed"),
        ("one", "", "both file and new_file"),
        ("none", "new", "no file"),
        (".env", "new", "Permission denied"),
        ("one", "../new", "Permission denied"),
    ],
)
def test_a_bad_move_changes_nothing(emacs, client, file, new_file, message):
    files = [emacs.write(name, name) for name in ("one", "two", ".env")]
    if not (link := emacs.project / "dangling").is_symlink():
        link.symlink_to("nowhere")
        emacs.eval(f'(find-file-noselect "{emacs.project}/unsaved")')
    assert message in client.error("move-file", file=file, new_file=new_file)
    assert [each.read_text() for each in files] == ["one", "two", ".env"]


def test_a_definition_that_the_user_has_changed_is_read_before_it_is_replaced(emacs, client):
    file = emacs.write("brew.py", "def brew():\n    return 1\n\ndef pour():\n    return 1\n")
    emacs.eval(f'(find-file "{file}") (forward-line) (insert "    steep()\\n")')

    def replace(name):
        edits = [{"definition": name, "new_text": f"def {name}():\n    return 2\n"}]
        return client.call("edit-buffer", file="brew.py", edits=edits).text

    assert "Read it again" in replace("brew")
    assert "+    return 2" in replace("pour")
    assert "steep()" in client.ok("read-buffer", file="brew.py", definition="brew").text
    assert "-    steep()" in replace("brew")
