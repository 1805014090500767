"""Changes beside evil, undo-tree and formatters, with the user's real keys."""

import os

import pytest

from support import wait_until
from support.desk import edit

# As apheleia does: a program starts after the save, and its sentinel starts the next.
FORMATTER = """
(defvar formatting nil)
(defvar formatter-script "sleep 0.2")
(defun then (command function)
  (let ((buffer (current-buffer)))
    (make-process :name "formatter" :command (list "sh" "-c" command) :noquery t
                  :sentinel (lambda (&rest _)
                              (when (buffer-live-p buffer)
                                (with-current-buffer buffer (funcall function)))))))
(defun format-after-save ()
  (unless formatting
    (then formatter-script
          (lambda ()
            (then "true" (lambda ()
                           (save-excursion
                             (goto-char (point-min))
                             (while (re-search-forward "\\\\([,=]\\\\)\\\\([^ ]\\\\)" nil t)
                               (replace-match "\\\\1 \\\\2")))
                           (let ((formatting t)) (save-buffer))))))))
"""
INIT = FORMATTER
FAIL = '(lambda (&rest _) (error "Broken hook"))'


@pytest.mark.parametrize(
    "hook",
    [
        "#'format-after-save",
        """(lambda () (unless formatting
                        (run-at-time 0 nil `(lambda ()
                                              (set-buffer ,(current-buffer))
                                              (format-after-save)))))""",
    ],
)
def test_a_formatter_that_runs_after_the_save_is_part_of_the_change(desk, hook):
    path = desk.visit("a.data", "x\n", f"(add-hook 'after-save-hook {hook} nil t)")
    result = desk.ok("edit-buffer", file=path, edits=[edit("x", "x=[1,2]")]).json
    assert "+x= [1, 2]\n" in result["diff"] and "warning" not in result
    assert path.read_text() == "x= [1, 2]\n"
    assert desk.ok("describe-buffer", file=path).json["tick"] == result["tick"]
    assert desk.emacs.value("(primitive-undo 1 (cdr buffer-undo-list)) (buffer-string)") == "x\n"


def test_the_result_says_so_when_a_formatter_is_still_at_work(desk):
    desk.set("formatter-script", '"until [ -e done ]; do sleep 0.05; done"')
    desk.set("mcp-server-change-save--max-settling", "0.1")
    path = desk.visit("a.data", "x\n", "(add-hook 'after-save-hook #'format-after-save nil t)")
    result = desk.ok("edit-buffer", file=path, edits=[edit("x", "x=1")]).json
    desk.write("done", "")
    assert "still running" in result["warning"]
    wait_until(lambda: path.read_text() == "x= 1\n")


@pytest.mark.parametrize("size", [3, 300_000])
@pytest.mark.parametrize(
    "mischief",
    [
        "(setq buffer-undo-list nil)",
        "(setq buffer-undo-list (copy-sequence buffer-undo-list))",
        "(buffer-disable-undo)",
        '(let ((buffer-undo-list t)) (save-excursion (goto-char 1) (insert "shift")))',
        '(push \'(apply error "No") buffer-undo-list)',
        "(push (cons (- (point-max) 2) (point-max)) buffer-undo-list)",
    ],
)
def test_a_failed_change_is_rolled_back_whatever_the_undo_list_does(desk, mischief, size):
    text = "one\n" + "line\n" * size
    hook = f"(add-hook 'write-file-functions (lambda () {mischief} (funcall {FAIL})) nil t)"
    path = desk.visit("a.txt", text, hook)
    assert "Broken hook" in desk.error("edit-buffer", file=path, edits=[edit("one", "1")])
    assert desk.within("a.txt", "(vector (buffer-string) (buffer-modified-p))") == [text, None]


@pytest.mark.parametrize("copying", ["nil", "t"])
def test_saving_keeps_links_and_modes_and_leaves_no_other_file(desk, copying):
    desk.set("backup-enable-predicate", "#'identity")
    desk.set("backup-by-copying", copying)
    hard, target = desk.write("hard.txt", "old\n"), desk.write("in/target.txt", "old\n")
    os.link(hard, desk.directory / "twin.txt")
    (link := desk.directory / "link.txt").symlink_to(target)
    target.chmod(0o750)
    for file in (hard, link):
        desk.ok("edit-buffer", file=file, edits=[edit("old", "new")])
    assert (desk.directory / "twin.txt").read_text() == target.read_text() == "new\n"
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o750
    names = {file.name for file in desk.directory.rglob("*")}
    assert names - {"hard.txt~", "target.txt~"} == {
        "hard.txt", "twin.txt", "link.txt", "in", "target.txt"
    }  # fmt: skip


@pytest.mark.parametrize("undo", ["undo-redo", "undo-tree"])
def test_an_agents_change_is_no_part_of_the_users_insertion_under_evil(start_emacs, undo):
    tree = "(setq undo-tree-auto-save-history nil) (global-undo-tree-mode)" * (undo == "undo-tree")
    init = f"(setq evil-undo-system '{undo}) (require 'evil) (evil-mode) {tree}"
    emacs = start_emacs(init, kind="terminal", packages=["evil", "undo-tree"])
    client = emacs.connect()

    def becomes(text):
        wait_until(lambda: emacs.value("(buffer-string)") == text, what=repr(text))

    lisp = '(save-excursion (goto-char (point-max)) (insert "!"))'
    for name, agents, change in [
        ("a.txt", "2\n", lambda: client.ok("edit-buffer", file="a.txt", edits=[edit("two", "2")])),
        ("b.txt", "two\n!", lambda: client.ok("eval-elisp", expression=lisp)),
    ]:
        emacs.write(name, "one\ntwo\n")
        emacs.eval(f'(find-file "{emacs.project / name}") nil')
        emacs.type("Aab")
        becomes("oneab\ntwo\n")
        change()
        emacs.type("c d")
        becomes(f"oneabc d\n{agents}")
        emacs.keys("Escape")
        wait_until(lambda: emacs.value("evil-state") == "normal")
        for text in (f"oneab\n{agents}", "oneab\ntwo\n", "one\ntwo\n"):
            emacs.type("u")
            becomes(text)


def test_a_look_at_a_file_leaves_no_history(start_emacs):
    init = "(global-undo-tree-mode) (setq undo-tree-auto-save-history t) (recentf-mode)"
    emacs = start_emacs(init, packages=["undo-tree"])
    path = emacs.write("in/a.txt", "one\n")
    emacs.connect().ok("read-buffer", file=path)
    assert list(path.parent.iterdir()) == [path]
    assert emacs.value("recentf-list") is None
