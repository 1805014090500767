"""What Emacs makes from a sensitive text stays as secret as that."""

import pytest

INIT = """
(setq mcp-server-security-prompt-for-permissions nil
      auto-save-default t
      ediff-window-setup-function 'ediff-setup-windows-plain)
"""


@pytest.mark.parametrize(("name", "secret"), [(".env", True), ("plain.txt", False)])
def test_a_conflict_in_ediff(start_emacs, name, secret):
    emacs = start_emacs(INIT)
    client = emacs.connect()
    emacs.write(name, "HOST=old\n")
    emacs.eval(f'(find-file "~/project/{name}") (end-of-line) (insert " walrus")')
    emacs.write(name, "HOST=another\n")
    emacs.eval("""(set-visited-file-modtime '(1 0)) (mcp-server-resolve (current-buffer) t)
                  (do-auto-save t)""")
    for buffer in ["*ediff-merge*", "*ediff-diff*", f"*{name} UPPER=your unsaved text*"]:
        assert ("walrus" in client.call("read-buffer", buffer=buffer).text) != secret
    assert bool(list(emacs.project.glob("#*ediff-merge*"))) != secret
