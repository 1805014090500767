"""Ordinary Lisp gives its value with no question. tests/lisp/ordinary.txt has the table."""

import pytest
from policy_world import evaluate, furnish


@pytest.fixture(scope="module", autouse=True)
def world(shared_emacs):
    furnish(shared_emacs)
    shared_emacs.write("code.py", "x = 1\n")
    shared_emacs.eval("""
      (find-file-noselect "~/project/code.py")
      (setq questions nil)
      (advice-add 'mcp-server-permission-require-all :before
                  (lambda (needs) (push needs questions)))
    """)


@pytest.mark.parametrize(
    "expression",
    [
        '(require \'project) (set-buffer "code.py") (consp (project-files (project-current)))',
        '(save-window-excursion (switch-to-buffer "*Messages*") (redisplay t) t)',
        "(let ((x 1)) " * 300 + "t" + ")" * 300,
    ],
    ids=["runs-git", "redisplays", "deep"],
)
def test_neither_refused_nor_asked(shared_emacs, shared_client, expression):
    assert evaluate(shared_client, expression) == "t"
    assert shared_emacs.eval("questions") == "nil"
