"""What Emacs makes from a sensitive text stays as secret as that."""

import pytest

from support import wait_until
from support.desk import edit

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


@pytest.mark.parametrize("precious", ["nil", "t"])
def test_a_yanked_secret_is_saved_only_by_the_user(start_emacs, precious):
    emacs = start_emacs(INIT + f"(setq file-precious-flag {precious})")
    emacs.write(".env", "DB_PASSWORD=plum-harbour-77\n")
    path = emacs.write("a.txt", "text\n")
    emacs.eval("""(find-file "~/project/.env") (kill-new (buffer-string))
                  (find-file "~/project/a.txt")""")
    client = emacs.connect()
    client.ok("eval-elisp", buffer="a.txt", expression="(yank)")
    assert "in clear" in client.error("save-buffer", buffer="a.txt")
    assert path.read_text() == "text\n"
    emacs.eval("(save-buffer)")
    client.ok("edit-buffer", buffer="a.txt", edits=[edit("text", "more")])
    assert path.read_text() == "DB_PASSWORD=plum-harbour-77\nmore\n"


def test_a_build_that_prints_a_sensitive_diff_is_reported_without_it(start_emacs):
    emacs = start_emacs(
        INIT + """(setq mcp-server-security-allowed-commands '(("~/project/" "diff")))"""
    )
    for side, word in [("old", "walnut"), ("new", "walrus")]:
        emacs.write(f"{side}/.env", f"HOST={word}\n")
        emacs.write(f"{side}/plain.txt", f"{side} text\n")
    tail = emacs.connect().ok("compile", command="diff -ru old new").json["tail"]
    assert "+new text" in tail and "wal" not in tail


@pytest.mark.parametrize("watching", [False, True])
def test_completions_are_as_sensitive_as_their_buffer(start_emacs, watching):
    emacs = start_emacs(INIT, kind="terminal")
    client = emacs.connect()
    if watching:
        client.ok("list-buffers")
    for name, secret in [(".env", True), ("plain.txt", False)]:
        emacs.write(name, "walnut\nwalrus\n")
        emacs.eval(f"""(find-file "~/project/{name}")
          (run-at-time 0 nil #'completing-read "Line: " (split-string (upcase (buffer-string))))
          nil""")
        wait_until(lambda: "Line:" in emacs.screen())
        emacs.keys("?")
        wait_until(lambda: "WALRUS" in emacs.screen())
        assert ("WALRUS" in client.ok("get-screen").text) != secret
        emacs.keys("C-]")
        wait_until(lambda: "Line:" not in emacs.screen())
        assert ("WALRUS" in client.call("read-buffer", buffer="*Completions*").text) != secret
