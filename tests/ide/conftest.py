"""One Emacs for each module, with a clean desk for each test."""

from support.desk import desk

__all__ = ["desk"]
