"""A TRAMP method whose host is a shell on this machine."""

from pathlib import Path

METHOD = """
(require 'tramp)
(push '("here" (tramp-login-program "sh") (tramp-login-args (("-i")))
        (tramp-remote-shell "/bin/sh") (tramp-remote-shell-args ("-c")))
      tramp-methods)
(setq tramp-histfile-override t tramp-allow-unsafe-temporary-files t)
"""


def remote(path: Path) -> str:
    """The name of PATH by way of METHOD."""
    return f"/here:localhost:{path}"
