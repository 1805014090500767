"""A change that goes wrong half-way leaves the buffer and its file as they were."""

import gzip

import pytest

from support.desk import edit

INIT = """
(setq mcp-server-security-prompt-for-permissions nil)

;; A disk that takes three bytes of each of the next `failing-writes' writes.
(defvar failing-writes 0)
(defun full-disk (operation start end file &rest more)
  (let ((inhibit-file-name-handlers (cons #'full-disk inhibit-file-name-handlers))
        (inhibit-file-name-operation operation))
    (if (< (setq failing-writes (1- failing-writes)) 0)
        (apply #'write-region start end file more)
      (call-process "truncate" nil nil nil "-s" "3" file)
      (signal 'file-error (list "Write error" "No space left on device" file)))))
(put 'full-disk 'operations '(write-region))
(push '("/full[^/]*\\\\'" . full-disk) file-name-handler-alist)
"""
TEXT = "one\ntwo\nthree\n"
EDITS = [edit("one", "1"), edit("three", "3")]
HANG = "(lambda (&rest _) (while t))"
ASK = '(lambda (&rest _) (y-or-n-p "Go on? "))'
FAIL = '(lambda (&rest _) (error "Broken hook"))'
STATE = """
(vector (buffer-string) (buffer-modified-p) (verify-visited-file-modtime) (point)
        (marker-position spot) (file-locked-p buffer-file-name)
        (length before-change-functions) (length after-change-functions))
"""


def visit(desk, name, then=""):
    """The user's file, and the state that its buffer is in."""
    path = desk.visit(name, TEXT, f"(goto-char 6) (setq spot (copy-marker 2)) {then}")
    return path, desk.within(name, STATE)


def hook(name, function):
    return f"(add-hook '{name} {function} nil t)"


@pytest.mark.parametrize("draft", ["", '(insert "draft")'])
@pytest.mark.parametrize("backups", ["#'ignore", "#'identity"])
def test_a_full_disk_damages_neither_the_file_nor_the_buffer(desk, draft, backups):
    desk.set("backup-enable-predicate", backups)
    path, before = visit(desk, "full.txt", draft)
    path.chmod(0o751)
    desk.set("failing-writes", "1")
    assert "No space left" in desk.error("edit-buffer", file=path, edits=EDITS, save=True)
    assert (path.read_text(), path.stat().st_mode & 0o777) == (TEXT, 0o751)
    assert desk.within("full.txt", STATE) == before
    assert desk.ok("edit-buffer", file=path, edits=EDITS, save=True).json["saved"] is True


def test_a_full_disk_spares_the_file_of_a_draft_and_leaves_no_new_file(desk):
    path, before = visit(desk, "full.txt", '(insert "draft")')
    desk.set("failing-writes", "1")
    assert "No space left" in desk.error("save-buffer", file=path)
    assert (path.read_text(), desk.within("full.txt", STATE)) == (TEXT, before)
    desk.set("failing-writes", "1")
    assert "No space left" in desk.error("write-buffer", file="full-new.txt", content=TEXT)
    assert not (desk.directory / "full-new.txt").exists()


def test_when_the_file_cannot_be_put_back_its_buffer_stays_with_the_text(desk):
    path = desk.write("full.txt", TEXT)
    # A file with a second name is written in place.
    path.with_name("twin.txt").hardlink_to(path)
    desk.set("failing-writes", "2")
    desk.error("edit-buffer", file=path, edits=EDITS)
    assert path.read_text() == "one"
    assert desk.lines(file=path) == ["1\tone", "2\ttwo", "3\tthree"]
    assert "damaged" in desk.emacs.eval(
        '(run-hooks \'delayed-warnings-hook) (set-buffer "*Warnings*") (buffer-string)'
    )
    desk.ok("save-buffer", file=path)
    assert path.read_text() == TEXT


@pytest.mark.parametrize(
    ("function", "cause"), [(FAIL, "Broken hook"), (ASK, "Go on?"), (HANG, "timed out")]
)
@pytest.mark.parametrize("name", ["after-change-functions", "write-file-functions"])
def test_a_hook_that_does_not_return_undoes_the_change(desk, name, function, cause):
    once = f"(let (done) (lambda (&rest _) (unless done (setq done t) (funcall {function}))))"
    path, before = visit(desk, "a.txt", hook(name, once))
    if function == HANG:
        desk.set("mcp-server-security-max-execution-time", "1")
    assert cause in desk.error("edit-buffer", file=path, edits=EDITS)
    assert (path.read_text(), desk.within("a.txt", STATE)) == (TEXT, before)


def test_a_change_hook_that_always_fails_does_not_stop_the_undoing(desk):
    path, before = visit(desk, "a.txt", hook("after-change-functions", FAIL))
    desk.error("write-buffer", file=path, content="1\ntwo\n3\n")
    assert desk.within("a.txt", STATE) == before


def test_change_hooks_can_follow_a_change_and_its_undoing(desk):
    follow = """(lambda (start end length)
                  (setq copy (concat (substring copy 0 (1- start)) (buffer-substring start end)
                                     (substring copy (+ start length -1)))))"""
    hooks = hook("after-change-functions", follow) + hook("write-file-functions", FAIL)
    path, _ = visit(desk, "a.txt", f"(setq copy (buffer-string)) {hooks}")
    desk.error("edit-buffer", file=path, edits=EDITS)
    assert desk.emacs.value("copy") == TEXT


@pytest.mark.parametrize(("function", "cause"), [(FAIL, "Broken hook"), (ASK, "Go on?")])
def test_a_hook_that_fails_after_saving_is_only_a_warning(desk, function, cause):
    path, _ = visit(desk, "a.txt", hook("after-save-hook", function))
    result = desk.ok("edit-buffer", file=path, edits=EDITS).json
    assert cause in result["warning"]
    assert (result["saved"], path.read_text()) == (True, "1\ntwo\n3\n")


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_a_call_that_is_stopped_after_saving_puts_the_file_back(desk, name):
    content = gzip.compress(TEXT.encode()) if name.endswith(".gz") else TEXT.encode()
    path = desk.visit(name, content, hook("after-save-hook", "(lambda () (keyboard-quit))"))
    assert "quit" in desk.error("edit-buffer", file=path, edits=EDITS)
    assert path.read_bytes() == content
    assert desk.within(name, "(vector (buffer-string) (buffer-modified-p))") == [TEXT, None]


def test_the_deadline_in_the_middle_of_many_replacements_undoes_them(desk):
    slow = "(lambda (start &rest _) (when (and (> start 60000) (not (bobp))) (while t)))"
    text = "a line\n" * 10000
    desk.visit(
        "a.txt", text, f'(insert "x") (undo-boundary) {hook("before-change-functions", slow)}'
    )
    desk.set("mcp-server-security-max-execution-time", "2")
    edits = [edit("line", "row and more", replace_all=True)]
    assert "timed out" in desk.error("edit-buffer", buffer="a.txt", edits=edits)
    assert desk.text("a.txt") == "x" + text
    assert desk.within("a.txt", "(let ((last-command nil)) (undo)) (buffer-string)") == text


def test_a_bad_edit_spares_an_overlay_that_an_earlier_one_would_have_emptied(desk):
    path, _ = visit(desk, "a.txt", "(overlay-put (setq span (make-overlay 1 4)) 'evaporate t)")
    desk.error("edit-buffer", file=path, edits=[edit("one", ""), edit("absent", "")])
    assert desk.emacs.value("(list (overlay-start span) (overlay-end span))") == [1, 4]


def test_a_buffer_without_undo_is_changed_all_or_nothing_too(desk):
    path, before = visit(
        desk, "a.txt", "(buffer-disable-undo)" + hook("write-file-functions", FAIL)
    )
    desk.error("edit-buffer", file=path, edits=EDITS)
    assert desk.within("a.txt", STATE) == before
    desk.ok("edit-buffer", file=path, edits=EDITS, save=False)
    assert desk.within("a.txt", "buffer-undo-list") is True


@pytest.mark.parametrize("then", ["", "(keyboard-quit)"])
def test_what_another_program_writes_while_a_save_hook_runs_is_kept(desk, then):
    other = '(call-process "sh" nil nil nil "-c" "echo theirs > a.txt")'
    path, _ = visit(desk, "a.txt", hook("before-save-hook", f"(lambda () {other} {then})"))
    desk.error("edit-buffer", file=path, edits=EDITS)
    assert path.read_text() == "theirs\n"
    assert desk.lines(file=path) == ["1\ttheirs"]


def test_a_write_protected_file_is_refused(desk):
    path, before = visit(desk, "a.txt")
    path.chmod(0o444)
    assert "write-protected" in desk.error("edit-buffer", file=path, edits=EDITS)
    assert (path.read_text(), desk.within("a.txt", STATE)) == (TEXT, before)


def test_the_only_copy_of_a_deleted_file_is_not_killed(desk):
    path, _ = visit(desk, "a.txt")
    path.unlink()
    assert "has been deleted" in desk.ok("read-buffer", file=path).text
    assert "only copy" in desk.error("kill-buffer", file=path)


def test_a_mode_that_fails_does_not_hide_that_the_text_is_written(desk):
    desk.set("text-mode-hook", f"(list {FAIL})")
    result = desk.ok("write-buffer", buffer="notes", content=TEXT, mode="text-mode").json
    assert "Broken hook" in result["warning"]
    assert desk.text("notes") == TEXT
