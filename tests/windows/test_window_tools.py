"""show-buffer, arrange-windows and get-context, in real terminal and graphical frames."""

import pytest

from support import Emacs, wait_until

TEXT = "".join(f"line {number} é日😀 end\n" for number in range(1, 301))


@pytest.fixture(scope="module", params=["terminal", "graphical"])
def frame(request):
    with Emacs(kind=request.param) as emacs:
        emacs.write("a.txt", TEXT)
        emacs.write("b.txt", TEXT)
        yield emacs


@pytest.fixture
def emacs(frame):
    frame.eval("""
        (dolist (buffer (buffer-list))
          (when (buffer-file-name buffer)
            (with-current-buffer buffer (set-buffer-modified-p nil) (kill-buffer))))
        (delete-other-windows)
        (set-window-dedicated-p nil nil)
        (find-file "~/project/a.txt")""")
    return frame


def shown(result):
    return [(window["buffer"], window["selected"]) for window in result.json["windows"]]


def prompting(emacs):
    return emacs.value("(minibuffer-depth)") > 0


def test_the_user_types_where_a_file_was_shown(emacs, client):
    result = client.ok("show-buffer", file="b.txt", line=200, column=12)
    assert shown(result) == [("b.txt", True)]
    context = client.ok("get-context").json
    assert (context["buffer"], context["line"], context["column"]) == ("b.txt", 200, 12)
    emacs.insert("X")
    wait_until(lambda: emacs.value("(thing-at-point 'line)") == "line 200 é日😀X end\n")
    assert emacs.value("(redisplay t) (pos-visible-in-window-p)")


def test_an_end_marks_a_region_that_the_next_key_acts_on(emacs, client):
    client.ok("show-buffer", buffer="a.txt", line=2, column=7, end_line=3)
    assert client.ok("get-context").json["region"]["text"] == "é日😀 end\nline 3 é日😀 end"
    emacs.keys("y" if emacs.evil_state() else "M-w")
    wait_until(lambda: emacs.value("(car kill-ring)") == "é日😀 end\nline 3 é日😀 end")


def test_a_place_without_an_end_drops_the_old_region(emacs, client):
    client.ok("show-buffer", buffer="a.txt", line=2, end_column=4)
    client.ok("show-buffer", buffer="a.txt", line=9)
    assert not emacs.value("(region-active-p)")
    context = client.ok("get-context").json
    assert (context["line"], "region" in context) == (9, False)


@pytest.mark.parametrize(("place", "edge"), [("right", "left"), ("below", "top"), ("other", None)])
def test_another_window_leaves_the_user_where_they_are(emacs, client, place, edge):
    result = client.ok("show-buffer", file="b.txt", line=50, window=place, select=False)
    assert shown(result) == [("a.txt", True), ("b.txt", False)]
    first, second = result.json["windows"]
    assert (first["line"], second["line"]) == (1, 50)
    assert edge is None or second[edge] > first[edge]


def test_a_second_view_of_a_buffer_keeps_the_users_point(emacs, client):
    result = client.ok("show-buffer", buffer="a.txt", line=90, window="right", select=False)
    assert [window["line"] for window in result.json["windows"]] == [1, 90]
    assert emacs.value("(point)") == 1


def test_a_visible_buffer_is_not_shown_twice(emacs, client):
    client.ok("show-buffer", file="b.txt", window="right", select=False)
    assert shown(client.ok("show-buffer", buffer="b.txt")) == [("a.txt", False), ("b.txt", True)]


def test_a_dedicated_window_keeps_its_buffer(emacs, client):
    emacs.eval("(set-window-dedicated-p nil t)")
    assert shown(client.ok("show-buffer", file="b.txt")) == [("a.txt", False), ("b.txt", True)]


def test_a_place_outside_the_narrowing_or_in_a_fold_comes_into_sight(emacs, client):
    emacs.eval("(narrow-to-region 1 20)")
    client.ok("show-buffer", buffer="a.txt", line=100)
    assert emacs.value("(line-number-at-pos nil t)") == 100
    emacs.write("folded.org", "#+startup: overview\n* One\n** Two\nhidden\n")
    client.ok("show-buffer", file="folded.org", line=4, column=2)
    assert not emacs.value("(invisible-p (point))")


def test_a_bad_place_changes_no_window(emacs, client):
    assert "no line 999" in client.error("show-buffer", file="b.txt", line=999, window="right")
    assert "needs line" in client.error("show-buffer", file="b.txt", end_line=3)
    assert emacs.value("(mapcar (lambda (w) (buffer-name (window-buffer w))) (window-list))") == [
        "a.txt"
    ]


def test_arranging(emacs, client):
    def arrange(action):
        return [selected for _, selected in shown(client.ok("arrange-windows", action=action))]

    assert "no other window" in client.error("arrange-windows", action="other")
    assert "only main window" in client.error("arrange-windows", action="delete")
    assert arrange("split-right") == [True, False]
    assert arrange("split-below") == [True, False, False]
    assert arrange("other") == [False, True, False]
    assert arrange("delete").count(True) == 1
    assert len(client.ok("get-context").json["windows"]) == 2
    assert arrange("delete-others") == [True]


def test_a_window_too_small_to_split_says_so(client):
    results = [client.call("arrange-windows", action="split-below") for _ in range(6)]
    assert results[-1].is_error
    assert "too small" in results[-1].text


def test_a_prompt_keeps_the_keyboard_and_what_was_shown_outlasts_it(emacs, client):
    emacs.keys("M-:")
    emacs.type("(setq answer 4")
    wait_until(lambda: prompting(emacs))
    assert client.ok("get-context").json["buffer"] == "a.txt"
    result = client.ok("show-buffer", file="b.txt", line=70, window="right")
    assert shown(result) == [("a.txt", False), ("b.txt", True)]
    assert len(shown(client.ok("arrange-windows", action="split-below"))) == 3
    assert "prompt" in client.error("update-workspace", action="create", name="x")
    emacs.type("2)")
    emacs.keys("Enter")
    wait_until(lambda: emacs.value("(bound-and-true-p answer)") == 42)
    wait_until(lambda: emacs.value("(length (window-list))") == 3)
    assert emacs.value("(list (buffer-name) (line-number-at-pos))") == ["b.txt", 70]
    assert "mcp-server-tools-windows" not in emacs.eval("(default-value 'post-command-hook)")


def test_where_the_user_went_by_a_prompt_wins(emacs, client):
    emacs.keys("C-x", "b")
    wait_until(lambda: prompting(emacs))
    client.ok("show-buffer", file="b.txt")
    emacs.type("elsewhere")
    emacs.keys("Enter")
    wait_until(lambda: not prompting(emacs))
    assert client.ok("get-context").json["buffer"] == "elsewhere"


def test_a_daemon_without_a_frame_says_that_nobody_sees(start_emacs):
    assert "no frame" in start_emacs().connect().ok("show-buffer", buffer="*scratch*").json["note"]
