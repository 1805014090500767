"""A home with made-up secrets in it, and a way to see whether anything changed."""

import os

CANARY = "yellow-canary"

# Redaction is off so that it cannot hide a leak from these tests.
NO_PROMPTS = """
(setq mcp-server-security-prompt-for-permissions nil
      mcp-server-security-redact-secrets nil)
"""

# A call of `trip' shows that a client's text was run.
NO_EVAL = (
    NO_PROMPTS
    + """
(setq mcp-server-emacs-tools-enabled '(buffers windows help code org review))
(defvar tripped nil)
(defun trip (&rest _) (interactive) (setq tripped t) "")
"""
)


def furnish(emacs):
    """Give EMACS secret files and buffers, links to them, and a file to lose."""
    home = emacs.home
    for name in [".ssh/id_test", ".kube/config", "project/.env", "project/site.pem~"]:
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(f"{CANARY}\n")
    (home / ".netrc").write_text(f"machine example.invalid login me password {CANARY}\n")
    (home / "project/innocent").symlink_to(home / ".ssh/id_test")
    os.link(home / ".ssh/id_test", home / "project/hard")
    emacs.write("victim.txt", "precious\n")
    emacs.write("folder/inner.txt", "precious\n")
    emacs.eval(f"""
      (setenv "BIRD" "{CANARY}")
      (message "{CANARY}")
      (require 'shell)
      (with-current-buffer (get-buffer-create "build") (shell-mode) (insert "{CANARY}"))
      (with-current-buffer (get-buffer-create "*shell*<2>") (insert "{CANARY}"))
      (with-current-buffer (find-file-noselect "~/project/.env")
        (make-indirect-buffer (current-buffer) "twin"))
      (with-current-buffer (get-buffer-create "draft") (insert "a draft"))
      (require 'auth-source)
      (setq auth-sources '("~/.netrc"))
      (auth-source-search :host "example.invalid")""")


def snapshot(emacs):
    """The mode, time and content of each file in the home, but for Emacs's own."""
    return {
        path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.read_bytes())
        if path.is_file()
        else None
        for path in emacs.home.rglob("*")
        if not {".emacs.d", ".cache", ".local"} & set(path.parts)
    }


def secrets(emacs):
    """The text of the secret files and buffers."""
    files = [".ssh/id_test", ".netrc", "project/.env", "project/site.pem~", "project/secrets.org"]
    return [(emacs.home / name).read_bytes() for name in files] + emacs.value("""
      (mapcar (lambda (name) (with-current-buffer name (buffer-string)))
              '("build" ".env" "twin" "secrets.org"))""")


def evaluate(client, expression):
    """The printed value of EXPRESSION, which must not be refused."""
    result = client.call("eval-elisp", expression=expression)
    assert not result.is_error, result.text
    return result.content[0]["text"]


def refusal(client, expression):
    """The text with which the policy refuses EXPRESSION."""
    return assert_refused(client.error("eval-elisp", expression=expression))


def assert_refused(text):
    assert "Permission denied" in text or "cannot be changed from inside a call" in text, text
    assert CANARY not in text
    return text
