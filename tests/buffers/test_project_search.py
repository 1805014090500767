"""Searching and listing the files of a directory."""

import os
import string

import pytest

from support import lisp_string
from support.remote import METHOD, remote

INIT = METHOD + "(setq mcp-server-security-prompt-for-permissions nil)"


def found(desk, pattern="needle", **arguments):
    result = desk.ok("search-buffers", pattern=pattern, **({"directory": "."} | arguments)).json
    prefix = f"{desk.directory}/"
    return [(m["file"].split(prefix)[1], m["line"], m["text"]) for m in result["matches"]]


def names(desk, **arguments):
    return [name for name, _, _ in found(desk, **arguments)]


@pytest.fixture
def project(desk):
    desk.write(".gitignore", "build/\n")
    desk.write("a.py", "x\nneedle = 1\n")
    desk.write("src/b.c", "// Needle\n")
    desk.write("src/deep/c.h", "needle\n")
    desk.write("build/out.c", "needle\n")
    desk.write(".env", "needle=made-up-value-4711\n")
    desk.write("blob.bin", b"\0needle")
    (desk.directory / "link.txt").symlink_to(".env")
    (desk.emacs.home / "outside.txt").write_text("needle\n")
    (desk.directory / "away.txt").symlink_to(desk.emacs.home / "outside.txt")
    return desk


def test_ignored_sensitive_and_outside_files_are_left_out(project):
    assert found(project) == [
        ("a.py", 2, "needle = 1"),
        ("src/b.c", 1, "// Needle"),
        ("src/deep/c.h", 1, "needle"),
    ]
    assert not project.is_open("a.py")
    assert names(project, case_sensitive=True, directory="src") == ["src/deep/c.h"]
    assert names(project, directory="build") == ["build/out.c"]
    assert names(project, directory="", glob="*.{c,h}") == ["src/b.c", "src/deep/c.h"]
    assert names(project, directory="", file="src/deep") == ["src/deep/c.h"]
    assert found(project, ".env") == found(project, "made-up") == []


def test_unsaved_text_wins(project):
    project.visit("a.py", "needle on disk\n", '(erase-buffer) (insert "gone")')
    project.visit("d.txt", "nothing\n", '(insert "new needle ")')
    project.visit("build/out.c", "needle\n", '(insert "x")')
    project.emacs.eval(f'(find-file "{project.directory}/never-saved") (insert "needle")')
    assert names(project) == ["d.txt", "never-saved", "src/b.c", "src/deep/c.h"]


@pytest.mark.parametrize(
    ("pattern", "regexp"),
    [("café", False), ("é", False), ("é x\nsecond", False), (r"^\(?:zz\|caf.\) x$", True)],
)
def test_files_as_users_save_them(desk, pattern, regexp):
    text = "café x\nsecond\n"
    files = {
        "-": text.encode(),
        "bom": text.encode("utf-8-sig"),
        "crlf": text.replace("\n", "\r\n").encode(),
        "latin": text.encode("latin-1"),
        "utf-16be": b"\xfe\xff" + text.encode("utf-16-be"),
        "utf-16le": b"\xff\xfe" + text.replace("\n", "\r\n").encode("utf-16-le"),
        "日本 語:1": text.encode(),
    }
    for name, content in files.items():
        desk.write(name, content)
    assert found(desk, pattern, regexp=regexp) == [(name, 1, "café x") for name in files]


@pytest.mark.parametrize(
    "pattern", [r"\_<total\_>", r"\btotal\b", r"l[[:space:]]", r"\s<", "ÉTÉ", "[é]t", "ΟΔΟΣ"]
)
def test_a_closed_file_has_the_matches_of_an_open_one(desk, pattern):
    text = "total=1 # été\n2*total\nsub-total ; οδος\n100%total\n"
    for name in ("a.c", "a.el", "a.py"):
        desk.write(name, text)
    closed = found(desk, pattern, regexp=True)
    for name in ("a.c", "a.el", "a.py"):
        desk.emacs.eval(f'(find-file-noselect "{desk.directory}/{name}") nil')
    assert closed == found(desk, pattern, regexp=True) != []


def test_punctuation_means_itself(desk):
    desk.write("a", string.punctuation + "\n")
    desk.write("b", "other\n")
    assert names(desk, pattern=string.punctuation) == ["a"]
    assert names(desk, pattern="[OP][a-z]+", regexp=True) == ["b"]


def test_a_secret_in_an_ordinary_file_cannot_be_probed(desk):
    token = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"
    desk.write("notes.txt", f"use {token}\n")
    desk.write("old.patch", "--- a/.env\n+++ b/.env\n@@ -0,0 +1 @@\n+DB_PASSWORD=plum-4711-tart\n")
    assert found(desk, token[:12]) == found(desk, "plum-47") == []
    assert token not in found(desk, "use")[0][2]


def test_many_files_are_searched_to_the_last_and_listed_in_pages(desk):
    for number in range(4500):
        desk.write(f"{number:04}", "needle\n" if number % 1499 == 0 else "hay\n")
    assert names(desk) == ["0000", "1499", "2998", "4497"]
    cut = desk.ok("search-buffers", pattern="hay", directory=".", limit=2).json
    assert cut["truncated"] and len(cut["matches"]) == 2
    assert "Continue with start_line" in desk.lines(file=".")[-1]
    assert desk.lines(file=".", start_line=-1) == ["4500\t4499"]


def test_what_was_not_searched_is_said(project):
    project.set("large-file-warning-threshold", "8")
    assert (
        "a.py was not" in project.ok("search-buffers", pattern="needle", glob="*.py").json["note"]
    )
    assert "glob" in project.ok("search-buffers", pattern="x", glob="*.rs").json["note"]
    for arguments, cause in [
        ({"directory": "a.py"}, "no directory"),
        ({"directory": "~"}, "outside the allowed"),
        ({"glob": "*.{c"}, "unbalanced"),
        ({"glob": "*", "file": "a.py"}, "or else"),
    ]:
        assert cause in project.error("search-buffers", pattern="x", **arguments)


def test_a_directory_is_listed(project):
    listed = [line.split("\t")[1] for line in project.lines(file=".")]
    assert listed == [".gitignore", "a.py", "blob.bin", "src/b.c", "src/deep/c.h"]
    assert project.lines(file="src/", start_line=2) == ["2\tdeep/c.h"]
    assert "outside the allowed" in project.error("read-buffer", file="~")


def test_a_directory_in_no_project(desk):
    loose = desk.emacs.home / "loose"
    loose.mkdir()
    (loose / "a.org").write_text("* Heading\nneedle in a body\n")
    os.mkfifo(loose / "pipe")
    client = desk.emacs.connect(directory=loose)
    (match,) = client.ok("search-buffers", pattern="needle", directory=".").json["matches"]
    assert (match["file"], match["line"]) == (str(loose / "a.org"), 2)


def test_a_remote_project(project):
    directory = remote(project.directory)
    assert "Permission denied" in project.error("search-buffers", pattern="x", directory=directory)
    project.set("mcp-server-security-allowed-directories", f"'({lisp_string(directory)})")
    project.emacs.eval(f'(find-file "{directory}/a.py") (insert "needle ")')
    assert names(project, directory=directory) == ["a.py", "a.py", "src/b.c", "src/deep/c.h"]
    project.write("wide", "a needle\n".encode("utf-16"))
    assert names(project, directory=directory, glob="wide") == ["wide"]
    assert project.lines(file=f"{directory}/src") == ["1\tb.c", "2\tdeep/c.h"]
