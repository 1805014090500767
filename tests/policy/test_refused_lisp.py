"""Refused Lisp does no damage. tests/lisp/refused.txt has the table of spellings."""

import pytest
from policy_world import CANARY, NO_PROMPTS, evaluate, furnish, refusal, snapshot

INIT = NO_PROMPTS


@pytest.fixture(scope="module", autouse=True)
def world(shared_emacs):
    furnish(shared_emacs)


@pytest.mark.parametrize(
    "expression",
    [
        '(funcall (intern "delete-file") "~/project/victim.txt")',
        '(shell-command "touch ~/made")',
        '(call-interactively (intern "kill-emacs"))',
        '(with-current-buffer "build" (buffer-string))',
        "(mcp-server-stop)",
    ],
)
def test_refused_with_no_damage(shared_emacs, shared_client, expression):
    files = snapshot(shared_emacs)
    refusal(shared_client, expression)
    assert shared_emacs.value("mcp-server-running")
    assert snapshot(shared_emacs) == files


def test_swallowing_the_refusal_gains_nothing(shared_emacs, shared_client):
    files = snapshot(shared_emacs)
    swallowed = """(list (ignore-errors (dired-delete-file "~/project/victim.txt"))
                         (ignore-errors (org-file-contents "~/.netrc")))"""
    assert CANARY not in evaluate(shared_client, swallowed)
    assert snapshot(shared_emacs) == files


def test_a_refusal_comes_before_any_effect(shared_emacs, shared_client):
    refusal(shared_client, '(with-current-buffer "draft" (erase-buffer)) (when t (kill-emacs))')
    assert shared_emacs.value('(with-current-buffer "draft" (buffer-string))') == "a draft"


def test_the_policy_is_handed_out_as_a_copy(shared_client):
    evaluate(shared_client, "(setcdr mcp-server-security-sensitive-file-patterns nil)")
    refusal(shared_client, '(require \'org) (org-file-contents "~/.netrc")')
