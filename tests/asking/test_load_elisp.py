"""The load-elisp tool."""

import pytest

from support import lisp_string

INIT = "(setq mcp-server-security-prompt-for-permissions nil)"
HEADER = ";;; -*- lexical-binding: t -*-\n"

SAMPLE = f"""{HEADER}(require 'ert)
(defun sample-add (a b) (let ((unused 1)) (+ a b)))
(ert-deftest sample-a-fails ()
  (should (= (sample-add 1 1) 2))
  (should (= (sample-add 1 1) 3)))
(ert-deftest sample-b-signals () (should (car 1)))
(ert-deftest sample-c-passes () (should-error (sample-add 1 'x)) (message "from a test"))
(ert-deftest sample-d-skips () (skip-unless nil))
(ert-deftest sample-e-is-known () :expected-result :failed (should nil))
"""


@pytest.fixture
def emacs(shared_emacs):
    return shared_emacs


def test_warnings_and_every_failure_are_reported(emacs, client):
    file = emacs.write("sample.el", SAMPLE)
    buffers = emacs.eval("(seq-filter #'buffer-file-name (buffer-list))")
    result = client.ok("load-elisp", file="sample.el").json
    assert (result["passed"], result["failed"], result["skipped"]) == (2, 2, 1)
    wrong, signals = result["failures"]
    assert wrong == {
        "name": "sample-a-fails",
        "file": str(file),
        "line": 6,
        "form": "(should (= (sample-add 1 1) 3))",
        "value": "nil",
        "evaluated": "(= 2 3)",
    }
    assert (signals["line"], "listp" in signals["value"]) == (7, True)
    assert any(w["line"] == 3 and "unused" in w["message"] for w in result["warnings"])
    assert "from a test" in result["output"]
    assert emacs.value("(symbol-file 'sample-add)") == str(file)
    assert emacs.eval("(seq-filter #'buffer-file-name (buffer-list))") == buffers
    assert emacs.value('(get-buffer "*Compile-Log*")') is None
    assert not file.with_suffix(".elc").exists()


def test_unsafe_local_variables_raise_no_question(emacs, client):
    emacs.write("local/.dir-locals.el", "((nil (sample-unsafe . 1)))")
    emacs.write("local/a.el", ";; -*- eval: (setq sample-ran t) -*-\n(defvar sample-loaded t)")
    client.ok("load-elisp", file="local/a.el")
    assert emacs.eval("(mapcar #'boundp '(sample-loaded sample-ran))") == "(t nil)"
    assert emacs.value('(or (get-buffer "a.el") (get-buffer "*Local Variables*"))') is None


@pytest.mark.parametrize(
    ("selector", "passed", "failed"),
    [
        ("sample-c-passes", 1, 0),
        ("^sample-[ac]", 1, 1),
        ('(and "^sample" (not "fails"))', 2, 1),
        ("matches-nothing", 0, 0),
    ],
)
def test_a_selector_chooses_the_tests(emacs, client, selector, passed, failed):
    emacs.write("sample.el", SAMPLE)
    result = client.ok("load-elisp", file="sample.el", tests=selector).json
    assert (result["passed"], len(result["failures"])) == (passed, failed)


def test_a_test_from_another_file_is_placed_in_that_file(emacs, client):
    tests = emacs.write("its-tests.el", "\n(ert-deftest its-test ()\n  (should (its-value)))")
    emacs.write("its.el", "(defun its-value () nil)")
    client.ok("load-elisp", file="its-tests.el", tests="matches-nothing")
    [failure] = client.ok("load-elisp", file="its.el", tests="its-test").json["failures"]
    assert (failure["file"], failure["line"]) == (str(tests), 3)


def test_unsaved_text_is_loaded_whole_and_variables_reset_on_request(emacs, client):
    def code(value):
        return f"""(defvar live-a {value}) (defcustom live-b {value} "" :type 'integer)"""

    emacs.write("live.el", code(1))
    client.ok("load-elisp", file="live.el")
    emacs.eval(f"""(with-current-buffer (find-file-noselect "~/project/live.el")
        (erase-buffer) (insert {lisp_string(code(2))})
        (narrow-to-region 1 2))""")
    client.ok("load-elisp", buffer="live.el")
    assert emacs.eval("(list live-a live-b)") == "(1 1)"
    client.ok("load-elisp", buffer="live.el", reset_variables=True)
    assert emacs.eval("(list live-a live-b)") == "(2 2)"


@pytest.mark.parametrize(
    ("content", "seen"),
    [
        (HEADER + "(setq seen (let ((x 1)) (boundp 'x)))", "nil"),
        ("(setq seen (let ((x 1)) (boundp 'x)))", "t"),
        (HEADER + "(defvar x)\n(setq seen (let ((x 1)) (boundp 'x)))", "t"),
        (HEADER + "(defmacro twice (x) `(* 2 ,x))\n(setq seen (twice 4))", "8"),
        ("(setq seen (file-name-nondirectory load-file-name)) ; end", '"as-load.el"'),
        ('\ufeff;; é\r\n(setq seen "日\r\n")\r\n', '"日\n"'),
        ("", "0"),
    ],
)
def test_a_file_means_what_it_means_to_load(emacs, client, content, seen):
    emacs.eval("(setq seen 0)")
    emacs.write("as-load.el", content)
    assert client.ok("load-elisp", file="as-load.el").json["failures"] == []
    assert emacs.eval("seen") == seen


@pytest.mark.parametrize(
    ("rest", "complaint", "ran"),
    [
        ("(defun f ()\n  (list 1)", "line 2", "nil"),
        ("(list #<buffer>)", "Line 2", "nil"),
        ('(delete-file "~/project/broken.el")', "Permission denied", "nil"),
        ("\n(car 1)", "line 3", "t"),
    ],
)
def test_a_fault_says_where_and_what_ran(emacs, client, rest, complaint, ran):
    emacs.eval("(setq ran nil)")
    file = emacs.write("broken.el", f"(setq ran t)\n{rest}")
    assert complaint in client.error("load-elisp", file="broken.el")
    assert (emacs.eval("ran"), file.exists()) == (ran, True)


def test_an_endless_test_ends_at_the_deadline(emacs, client):
    emacs.write("endless.el", "(ert-deftest endless () (should (while t)))")
    emacs.eval("(setq mcp-server-security-max-execution-time 1)")
    try:
        assert "timed out" in client.error("load-elisp", file="endless.el")
    finally:
        emacs.eval("(setq mcp-server-security-max-execution-time 30)")


def test_the_helpers_of_ert_x_work(emacs, client):
    test = "(ert-deftest buffered () (ert-with-test-buffer () (should (ert-running-test))))"
    emacs.write("buffered.el", f"{HEADER}(require 'ert-x)\n{test}")
    result = client.ok("load-elisp", file="buffered.el").json
    assert (result["passed"], result["failures"]) == (1, [])


def test_tests_made_by_a_macro_run_and_no_exit_of_theirs_ends_the_run(emacs, client):
    emacs.write(
        "made.el",
        f"""{HEADER}(defmacro made (name form) `(ert-deftest ,name () ,form))
        (made made-1 (throw 'nowhere 1)) (made made-2 (y-or-n-p "Sure? "))
        (made made-3 (ert-pass)) (made made-4 (ert-fail "why"))""",
    )
    result = client.ok("load-elisp", file="made.el").json
    values = [failure["value"] for failure in result["failures"]]
    assert (result["passed"], len(values)) == (1, 3)
    for word, value in zip(("nowhere", "Sure?", "why"), values, strict=True):
        assert word in value


def test_undo_trees_history_files_need_no_permission(start_emacs):
    init = """(setq undo-tree-history-directory-alist '(("." . "~/undo/")))
              (require 'undo-tree) (global-undo-tree-mode)"""
    emacs = start_emacs(init, packages=["undo-tree"])
    client = emacs.connect()
    emacs.write("a.el", "(defvar loaded t)\n")
    client.ok("load-elisp", file="a.el")
    emacs.eval('(with-current-buffer (find-file-noselect "a.el") (insert " ") (save-buffer))')
    client.ok("eval-elisp", expression='(kill-buffer "a.el")')
