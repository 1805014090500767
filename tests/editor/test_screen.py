"""get-screen, and the minibuffer in get-context."""

import base64

import pytest

from support import lisp_string, wait_until
from support.desk import Desk
from support.remote import METHOD, remote

KIND = "terminal"
INIT = METHOD
TOKEN = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"


@pytest.fixture
def desk(shared_emacs):
    with Desk(shared_emacs) as desk:
        yield desk
        if shared_emacs.value("(minibuffer-depth)"):
            shared_emacs.keys("C-]")
            wait_until(lambda: shared_emacs.value("(minibuffer-depth)") == 0)


def screen(desk):
    return desk.ok("get-screen").text


def test_a_window_reads_as_the_terminal_shows_it(desk):
    decorate = """
        (setq header-line-format "On top")
        (add-to-invisibility-spec '(fold . t))
        (overlay-put (make-overlay 2 2) 'after-string ": int")
        (overlay-put (make-overlay 7 13) 'display "λ")
        (overlay-put (make-overlay 14 18) 'before-string "> ")
        (overlay-put (make-overlay 18 25) 'invisible 'fold)
        (overlay-put (make-overlay 1 2) 'window (minibuffer-window))"""
    desk.visit("a.txt", "x = 1\nlambda\nhead\nfolded\n" + "more\n" * 100 + "far below\n", decorate)
    text = screen(desk)
    body = "x: int = 1\nλ\n> head...\nmore\n"
    assert "-- header line: On top\n" + body in text
    wait_until(lambda: body in desk.emacs.screen())
    assert text.count("more") == desk.emacs.screen().count("more")
    assert "== Window a.txt (selected)" in text and "(Text" in text and "far below" not in text
    assert "not graphical" in desk.ok("get-screen", image=True).text


def test_a_truncated_line_is_cut_where_the_window_ends(desk):
    desk.visit("wide.txt", "word " * 20_000 + "\nnext\n", "(setq truncate-lines t)")
    first, second = screen(desk).splitlines()[1:3]
    assert (len(first), first[-1], second) == (120, "…", "next")


def test_sensitive_text_is_left_out(desk):
    desk.visit(".env", "NAME=plain words\n", "(split-window)")
    faces = "(overlay-put (make-overlay 12 20) 'face 'bold)"
    desk.visit("notes.txt", f"use {TOKEN} here\n", faces + '(message "Saved")')
    text = screen(desk)
    assert "== Window .env" in text and "plain words" not in text
    assert "use [REDACTED" in text and "aB3" not in text and text.count("REDACTED") == 2


def test_the_minibuffer(desk):
    desk.visit("a.txt", "")
    assert "minibuffer" not in desk.ok("get-context").json
    desk.emacs.eval('(run-at-time 0 nil (lambda () (message "Hello there"))) nil')
    wait_until(lambda: screen(desk).endswith("== Echo area\nHello there"))
    desk.emacs.keys("M-g", "g", "4", "2")
    wait_until(lambda: "42" in screen(desk).split("== Minibuffer\nGoto line")[-1][:12])
    asking = desk.ok("get-context").json["minibuffer"]
    assert asking["prompt"].startswith("Goto line") and asking["command"] == "goto-line"


def test_a_password_is_not_shown(desk):
    desk.visit("a.txt", "")
    desk.emacs.eval('(run-at-time 0 nil #\'read-passwd "Magic word: ") nil')
    wait_until(lambda: "Magic word" in desk.emacs.screen())
    desk.emacs.type("plum")
    wait_until(lambda: "****" in desk.emacs.screen())
    assert "== Minibuffer\nMagic word: [REDACTED:sensitive]" in screen(desk)


def test_a_prompt_in_a_sensitive_buffer_is_not_shown(desk):
    desk.visit(".env", "NAME=plum\n")
    desk.emacs.keys("M-%", "p", "l", "u", "m", "Enter")
    wait_until(lambda: "plum with" in desk.emacs.screen())
    assert "plum" not in screen(desk) + desk.ok("get-context").text


def test_a_remote_file(desk):
    desk.emacs.eval(f"(find-file {lisp_string(remote(desk.write('far.txt', 'from afar')))}) nil")
    assert "\nfrom afar\n" in screen(desk)


def test_a_daemon_with_no_frame(start_emacs):
    emacs = start_emacs('(switch-to-buffer "unseen") (insert "one\\ntwo\\n") (goto-char 1)')
    assert "one\ntwo" in emacs.connect().ok("get-screen").text


@pytest.mark.one_emacs
def test_a_graphical_frame_gives_a_picture_unless_it_shows_a_secret(start_emacs):
    emacs = start_emacs(kind="graphical")
    with Desk(emacs) as desk:
        desk.visit("a.txt", "in plain sight\n")
        text, image = desk.ok("get-screen", image=True).content
        assert "in plain sight" in text["text"] and image["mimeType"] == "image/png"
        picture = base64.b64decode(image["data"])
        assert picture.startswith(b"\x89PNG")
        assert int.from_bytes(picture[16:20]) == emacs.value("(frame-pixel-width)")
        for name, content in [("b.txt", TOKEN), (".env", "A=b")]:
            desk.visit(name, content)
            (text,) = desk.ok("get-screen", image=True).content
            assert "No image: the screen shows sensitive text" in text["text"]
