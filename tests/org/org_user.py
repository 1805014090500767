"""A user's Org directory and settings, in an Emacs that several tests share."""

import datetime
import itertools
import re

from support import lisp_string

INIT = """
(setq mcp-server-security-prompt-for-permissions nil make-backup-files nil
      system-time-locale "C")
(require 'org-agenda) (require 'org-capture) (require 'org-clock) (require 'org-archive)
(require 'org-id) (require 'mcp-server-tools-org) (require 'mcp-server-tools-org)
(defvar test-settings nil)
(defvar test-ran nil)
(defun test-set (symbol value)
  (push (cons symbol (symbol-value symbol)) test-settings)
  (set symbol value))
(defun test-reset ()
  (when (org-clocking-p) (org-clock-cancel))
  (dolist (setting test-settings) (set (car setting) (cdr setting)))
  (setq test-settings nil test-ran nil org-id-locations nil)
  (delete-other-windows)
  (dolist (buffer (buffer-list))
    (when (buffer-live-p buffer)
      (with-current-buffer buffer
        (when (or buffer-file-name (derived-mode-p 'org-mode 'org-agenda-mode))
          (set-buffer-modified-p nil)
          (kill-buffer))))))
"""

# Lisp that shows whether it was evaluated.
PAYLOAD = "(progn (setq test-ran t) nil)"

_directories = itertools.count()


def day(offset=0):
    return datetime.date.today() + datetime.timedelta(days=offset)


def stamp(offset=0, rest=""):
    return f"<{day(offset):%Y-%m-%d %a}{rest}>"


def headings(text):
    return re.findall(r"(?m)^\*+ .*", text)


def titles(nodes):
    return [node["title"] for node in nodes]


class OrgUser:
    """Every file in a new directory is an agenda file."""

    def __init__(self, emacs, client):
        self.emacs, self.client = emacs, client
        self.directory = emacs.home / f"org{next(_directories)}"
        self.directory.mkdir()
        name = lisp_string(self.directory)
        emacs.eval(f"(test-reset) (setq org-directory {name} org-agenda-files (list {name}))")

    def write(self, text, name="tasks.org"):
        path = self.directory / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return str(path)

    def read(self, name="tasks.org"):
        return (self.directory / name).read_bytes().decode()

    def set(self, **settings):
        """Give variables, named with underscores, the values of Lisp forms for this test."""
        forms = (f"(test-set '{name.replace('_', '-')} {form})" for name, form in settings.items())
        self.emacs.eval(" ".join(forms))

    def visit(self, lisp="", name="tasks.org"):
        """Show a file as the user, and evaluate LISP there."""
        return self.emacs.eval(f"(find-file {lisp_string(self.directory / name)}) {lisp}")

    def node(self, *path, name="tasks.org"):
        return {"file": str(self.directory / name), "outline_path": list(path)}

    def ok(self, tool, **arguments):
        result = self.client.call(f"org-{tool}", **arguments)
        assert not result.is_error, result.text
        return result.json

    def error(self, tool, **arguments):
        """The text of a call's error; the call must leave every file and buffer as it was."""
        before = self.files()
        text = self.client.error(f"org-{tool}", **arguments)
        assert self.files() == before
        unsaved = "(mapcar #'buffer-name (seq-filter #'buffer-modified-p (org-buffer-list 'files)))"
        assert self.emacs.value(unsaved) is None
        return text

    def get(self, *path, **arguments):
        return self.ok("get-node", **self.node(*path), **arguments)

    def update(self, *path, **fields):
        return self.ok("update-node", **self.node(*path), **fields)

    def files(self):
        return {path: path.read_bytes() for path in self.directory.rglob("*") if path.is_file()}

    def buffers(self):
        names = self.emacs.value("(mapcar #'buffer-name (buffer-list))")
        return [name for name in names if not name.startswith(" ")]

    def assert_nothing_runs(self):
        """Visit every file anew, trusting its local variables, and build an agenda."""
        ran = self.emacs.value("""
          (mapc #'kill-buffer (org-buffer-list 'files))
          (let ((enable-local-variables :all) (enable-local-eval t))
            (mapc #'find-file-noselect (directory-files org-directory t "\\\\.org"))
            (org-agenda-list))
          test-ran""")
        assert ran is None
