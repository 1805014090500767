"""What holds for the built-in tools holds for a user's, whatever its group."""

import pytest

INIT = """
(setq mcp-server-security-prompt-for-permissions nil)
(require 'mcp-server-deftool)
(mcp-server-deftool spawn ()
  "Run a program."
  :group mine :effect eval
  (call-process "touch" nil nil nil "~/spawned"))
(mcp-server-deftool peek (file)
  "Say whether a file has turned on a minor mode."
  :effect read :arguments (file)
  (buffer-local-value 'auto-fill-function (mcp-server-target-buffer :file file)))
(mcp-server-deftool append-text (buffer text)
  "Add text to a buffer that has passed no policy."
  :effect write :arguments (buffer (text string))
  (mcp-server-change (get-buffer buffer) (lambda () (goto-char (point-max)) (insert text)))
  "Done")
"""
NEIGHBOUR = """
(defun mcp-server-lib-greet () "hello")
(defvar mcp-server-lib-level 1)
(defun mcp-server-running-p (_name) 'theirs)
"""


def test_a_tool_that_evaluates_is_guarded_in_any_group(emacs, client):
    assert "call-process" in client.error("spawn")
    assert not (emacs.home / "spawned").exists()


def test_a_file_turns_on_no_minor_mode_for_a_tool_with_no_group(shared_emacs, shared_client):
    path = shared_emacs.write("a.txt", "-*- mode: text; mode: auto-fill -*-\n")
    assert shared_client.ok("peek", file=path).text == "nil"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("a.org", "%%(delete-file f)\n", "write-org-code"), (".env", "A=1\n", "write-sensitive-file")],
)
def test_a_change_passes_the_policy_by_itself(shared_emacs, shared_client, name, text, cause):
    path = shared_emacs.write(name, "old\n")
    shared_emacs.eval(f'(find-file-noselect "{path}") nil')
    assert cause in shared_client.error("append-text", buffer=name, text=text)
    assert (
        shared_emacs.value(f'(set-buffer "{name}") (buffer-string)') == path.read_text() == "old\n"
    )


def test_another_packages_names_are_not_taken_for_ours(shared_emacs, shared_client):
    shared_emacs.eval(f'(load "{shared_emacs.write("mcp-server-lib.el", NEIGHBOUR)}")')
    theirs = "(list (mcp-server-lib-greet) (setq mcp-server-lib-level 2) (mcp-server-running-p 1))"
    assert shared_client.ok("eval-elisp", expression=theirs).text == '("hello" 2 theirs)'
    for ours in ["(mcp-server-stop)", "(mcp-server-doctor)", "(defvar mcp-server-org-later 1)"]:
        assert "part of the MCP server" in shared_client.error("eval-elisp", expression=ours)
