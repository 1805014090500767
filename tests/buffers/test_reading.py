"""list-buffers, read-buffer, search-buffers, describe-buffer and open-file."""

import os
import re

import pytest

from support import lisp_string, wait_until

PACKAGES = ["vterm"]
INIT = "(setq mcp-server-security-prompt-for-permissions nil)"


def places(result):
    return [(match["buffer"], match["line"], match["column"]) for match in result.json["matches"]]


def test_reading_sees_unsaved_text_whatever_the_narrowing(desk):
    desk.visit("a.txt", "one\ntwo\nthree", '(insert "zero\n") (narrow-to-region 6 9)')
    header = desk.ok("read-buffer").text.split("\n")[0]
    assert re.match(r"a\.txt: 4 lines, tick \d+, file .*, unsaved changes$", header)
    assert desk.lines(file="a.txt", start_line=3) == ["3\ttwo", "4\tthree"]
    assert desk.lines(buffer="a.txt", file="", start_line=2, line_count=1) == ["2\tone"]
    assert desk.within("a.txt", "(buffer-string)") == "one"


def test_the_last_lines_of_a_buffer_with_no_file(desk):
    desk.emacs.eval(
        '(set-buffer (get-buffer-create "log"))(dotimes (n 10000) (insert (format "n%d\n" (1+ n))))'
    )
    assert desk.lines(buffer="log", start_line=-20) == [f"{n}\tn{n}" for n in range(9981, 10001)]
    assert desk.lines(buffer="log", start_line=-99999, line_count=1) == ["1\tn1"]
    assert "which has 10000" in desk.error("read-buffer", buffer="log", start_line=10**15)


@pytest.mark.parametrize("text", ["", "\n", "a", "a\n", "a\n\n", "\na", "a\nb\nc\n\nd"])
def test_every_line_can_be_read_by_its_number(desk, text):
    desk.write("a.txt", text)
    expected = [f"{n}\t{line}" for n, line in enumerate(text.splitlines(), 1)]
    assert desk.lines(file="a.txt") == expected
    for index, line in enumerate(expected):
        assert desk.lines(file="a.txt", start_line=index + 1, line_count=1) == [line]


def test_nul_a_dash_and_a_raw_byte_are_read(desk):
    desk.emacs.eval('(set-buffer (get-buffer-create "raw")) (insert 0 #x2014 #x3fff80)')
    assert desk.lines(buffer="raw") == ["1\t\0—\ufffd"]
    desk.write("raw.bin", "\0—".encode() + b"\x80")
    assert desk.lines(file="raw.bin") == ["1\t\0—\ufffd"]


def test_paging_by_the_last_line_gives_all_the_text(desk):
    desk.set("mcp-server-max-result-chars", "1000")
    lines = ["short"] * 300 + ["é" * 2500] + ["end"]
    desk.write("a.txt", "\n".join(lines))
    seen, arguments = {}, {}
    while arguments is not None:
        text = desk.ok("read-buffer", file="a.txt", **arguments).text
        assert len(text) <= 1000
        for number, line in re.findall(r"^(\d+)\t(.*)$", text, re.MULTILINE):
            seen[number] = seen.get(number, "") + line
        arguments = {name: int(n) for name, n in re.findall(r"(start_\w+)=(\d+)", text)} or None
    assert list(seen.values()) == lines


def test_a_file_rewritten_from_outside_is_read_anew_and_markers_stay(desk):
    path = desk.visit("a.txt", "a\nmiddle\nz\n", "(goto-char 6) (read-only-mode)")
    path.write_text("first\nmiddle\nlast\n")
    assert desk.lines(file="a.txt") == ["1\tfirst", "2\tmiddle", "3\tlast"]
    state = "(vector (point) (buffer-modified-p) buffer-read-only (verify-visited-file-modtime))"
    assert desk.within("a.txt", state) == [10, None, True, True]


def test_reading_says_when_both_buffer_and_file_changed(desk):
    desk.visit("a.txt", "old\n", '(insert "mine ")').write_text("theirs\n")
    text = desk.ok("read-buffer", file="a.txt").text
    assert "changed on disk too" in text
    assert text.endswith("1\tmine old\n")
    (entry,) = desk.ok("list-buffers", pattern="A.TXT").json["buffers"]
    assert entry == {
        "name": "a.txt", "file": str(desk.directory / "a.txt"), "mode": "text-mode", "size": 9,
        "modified": True, "changed_on_disk": True, "read_only": False, "visible": True,
        "sensitive": False,
    }  # fmt: skip


def test_a_file_is_found_through_a_link_and_through_home(desk):
    path = desk.visit("a.txt", "x\n", '(insert "unsaved ")')
    (desk.directory / "link").symlink_to(path)
    for name in ("link", f"~/{path.relative_to(desk.emacs.home)}", "sub/../a.txt"):
        assert desk.lines(file=name) == ["1\tunsaved x"]


def test_with_no_client_directory_a_path_starts_at_the_users_project(desk):
    desk.visit("a.txt", "")
    desk.emacs.write("top.txt", "top\n")
    assert "1\ttop" in desk.emacs.connect(directory=None).ok("read-buffer", file="top.txt").text


def test_only_open_file_leaves_a_buffer_and_its_hooks_have_run(desk):
    desk.set("text-mode-hook", "(list (lambda () (setq-local hooked t)))")
    desk.write("a.txt", "x\n")
    desk.ok("read-buffer", file="a.txt")
    desk.ok("describe-buffer", file="a.txt")
    desk.ok("search-buffers", file="a.txt", pattern="x")
    assert not desk.is_open("a.txt")
    assert desk.ok("open-file", file="a.txt").text == "a.txt"
    assert desk.within("a.txt", "(vector hooked (get-buffer-window))") == [True, None]


def test_unsafe_local_variables_are_ignored(desk):
    desk.set("enable-local-variables", ":all")
    desk.write(".dir-locals.el", "((nil . ((eval . (setq ran t)))))")
    desk.write("a.txt", "-*- fill-column: 33; eval: (setq ran t); odd: 1 -*-\n")
    values = desk.ok("describe-buffer", file="a.txt").json["local_variables"]
    assert (values["fill-column"], "odd" in values) == ("33", False)
    assert desk.emacs.eval("(boundp 'ran)") == "nil"


def test_what_cannot_be_visited_is_an_error_and_leaves_nothing(desk):
    desk.set("large-file-warning-threshold", "100")
    desk.write("large.txt", "x" * 200)
    desk.write("asks.txt", "x")
    os.mkfifo(desk.directory / "pipe")
    desk.set("find-file-hook", '(list (lambda () (yes-or-no-p "Trust this file? ")))')
    assert "really open?" in desk.error("read-buffer", file="large.txt")
    assert "Trust this file?" in desk.error("open-file", file="asks.txt")
    assert "regular file" in desk.error("read-buffer", file="pipe")
    assert "is a directory" in desk.error("open-file", file=".")
    assert "no file" in desk.error("read-buffer", file="*.txt")
    assert "NUL" in desk.error("read-buffer", file="a\0b")
    assert "Did you mean *scratch*?" in desk.error("read-buffer", buffer="scratch")
    assert "not both" in desk.error("read-buffer", buffer="*scratch*", file="asks.txt")
    assert not desk.is_open("asks.txt")


def test_search_is_literal_and_ignores_case_unless_told(desk):
    desk.visit("a.txt", "é A.c\nabc a.c\n", "(narrow-to-region 1 2)")
    search = lambda **options: places(desk.ok("search-buffers", buffer="a.txt", **options))  # noqa: E731
    assert search(pattern="a.c") == [("a.txt", 1, 2), ("a.txt", 2, 4)]
    assert search(pattern="a.c", case_sensitive=True, regexp=True) == [
        ("a.txt", 2, 0),
        ("a.txt", 2, 4),
    ]
    assert search(pattern="^", regexp=True) == [("a.txt", 1, 0), ("a.txt", 2, 0)]
    assert search(pattern="c\nabc") == [("a.txt", 1, 4)]
    desk.within("a.txt", "(setq case-fold-search nil)")
    assert len(places(desk.ok("search-buffers", pattern="A.C"))) == 2
    assert search(pattern="absent") == []
    assert "invalid" in desk.error("search-buffers", pattern="\\(", regexp=True)


def test_search_covers_all_buffers_with_their_text_on_disk(desk):
    desk.visit("a.txt", "nothing\n").write_text("1\n2\nneedle\n3\n")
    desk.visit("b.txt", "x" * 5000 + "needle" + "y" * 5000)
    result = desk.ok("search-buffers", pattern="needle", context_lines=2)
    assert places(result) == [("b.txt", 1, 5000), ("a.txt", 3, 0)]
    long, short = result.json["matches"]
    assert re.fullmatch("…x+needley+…", long["text"])
    assert (short["before"], short["text"], short["after"]) == (["1", "2"], "needle", ["3"])
    assert result.json["truncated"] is False
    limited = desk.ok("search-buffers", pattern="needle", limit=1)
    assert (len(places(limited)), limited.json["truncated"]) == (1, True)


def test_describe_buffer(desk):
    then = "(auto-fill-mode) (set-mark 2) (goto-char 6) (narrow-to-region 5 8)"
    path = desk.visit("a.el", "(a)\r\n(é)\r\n", then)
    facts = desk.ok("describe-buffer", file=path).json
    assert (facts["mode"], facts["coding_system"][-4:]) == ("emacs-lisp-mode", "-dos")
    assert "auto-fill-function" in facts["minor_modes"]
    assert (facts["point"], facts["mark"]) == ({"line": 2, "column": 1}, {"line": 1, "column": 1})
    assert facts["narrowing"] == {
        "start_line": 2,
        "start_column": 0,
        "end_line": 2,
        "end_column": 3,
    }


def test_hidden_buffers_are_listed_on_request(desk):
    desk.emacs.eval(f"(get-buffer-create {lisp_string(' inner')})")
    assert desk.ok("list-buffers", pattern="inner").json["buffers"] == []
    (entry,) = desk.ok("list-buffers", pattern="inner", include_hidden=True).json["buffers"]
    assert (entry["name"], entry["sensitive"]) == (" inner", True)


def test_the_last_lines_of_a_terminal_are_its_last_output(desk):
    desk.grant("read-sensitive-buffer")
    desk.emacs.eval("""(require 'vterm)
                       (let ((vterm-shell "sh -c 'seq 12; exec cat'")) (vterm "terminal"))""")
    wait_until(lambda: "12" in desk.text("terminal"), what="the output")
    assert desk.text("terminal").endswith("\n\n\n")
    assert desk.lines(buffer="terminal", start_line=-10) == [f"{n}\t{n}" for n in range(3, 13)]


@pytest.mark.parametrize(
    "log", ["*EGLOT (shop/(python-mode)) events*", "*lsp-log: pyright:12*", "*pyright::stderr*"]
)
def test_a_language_servers_log_is_searched_only_by_name(desk, log):
    desk.visit(
        "a.txt", "needle", f'(with-current-buffer (get-buffer-create "{log}") (insert "needle"))'
    )
    found = desk.ok("search-buffers", pattern="needle").json["matches"]
    assert [match["buffer"] for match in found] == ["a.txt"]
    assert desk.ok("search-buffers", pattern="needle", buffer=log).json["matches"]
