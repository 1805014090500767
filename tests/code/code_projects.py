"""Small projects that real language servers serve, through Eglot or lsp-mode."""

import json
import sys
from pathlib import Path

from support import Emacs
from support.common import lisp_string

PACKAGES = ["eglot", "lsp-mode"]

NPM = Path(__file__).parent / "servers/node_modules/.bin"

# Each server's major mode, language and command.
SERVERS = {
    "clangd": ("c-mode", "c", ["clangd"]),
    "ty": ("python-mode", "python", [Path(sys.executable).with_name("ty"), "server"]),
    "pyright": ("python-mode", "python", [NPM / "pyright-langserver", "--stdio"]),
    "typescript": (
        "typescript-mode",
        "typescript",
        [NPM / "typescript-language-server", "--stdio"],
    ),
}

INIT = """
(setq mcp-server-code-timeout 40
      mcp-server-security-prompt-for-permissions nil
      make-backup-files nil)
(require 'js)
(define-derived-mode typescript-mode js-mode "TypeScript")
(push '("\\\\.ts\\\\'" . typescript-mode) auto-mode-alist)
"""

SERVE = {
    "eglot": """
(require 'eglot)
(setq eglot-sync-connect t eglot-autoreconnect nil)
(defun serve (mode language command)
  (push (cons `((,mode :language-id ,language)) command) eglot-server-programs)
  (add-hook (intern (format "%s-hook" mode)) #'eglot-ensure))
""",
    "lsp-mode": """
(setq lsp-client-packages nil lsp-auto-guess-root t lsp-restart 'ignore
      lsp-enable-snippet nil lsp-completion-provider :none)
;; Debian's byte code holds closures in the form of Emacs 28.
(load (if (< emacs-major-version 30) "lsp-mode" "lsp-mode.el") nil t)
(defun serve (mode language command)
  (push (cons mode language) lsp-language-id-configuration)
  (lsp-register-client
   (make-lsp-client :new-connection (lsp-stdio-connection command) :major-modes (list mode)
                    :server-id (intern (file-name-nondirectory (car command)))))
  (add-hook (intern (format "%s-hook" mode)) #'lsp-deferred))
""",
}

FILES = {
    "shape.h": """\
struct box {
  int width;
  int height;
};

/// Größe of a box.
int area(struct box b);
""",
    "shape.c": """\
#include "shape.h"

int area(struct box b) { return b.width * b.height; }
""",
    "main.c": """\
#include "shape.h"

int main(void) {
  struct box b = {2, 3};
  const char *s = "é日😀"; int a = area(b);
  return a + area(b) + s[0];
}
""",
}


def start(files=FILES, package="eglot", server="clangd", command=None):
    """An Emacs whose project holds FILES, none of them open, and in which PACKAGE runs SERVER.

    A COMMAND takes the place of the server's own.
    """
    mode, language, own = SERVERS[server]
    words = " ".join(map(lisp_string, command or own))
    serve = f"""(serve '{mode} "{language}" '({words}))"""
    emacs = Emacs(init=INIT + SERVE[package] + serve, packages=[package])
    for name, content in files.items():
        emacs.write(name, content)
    commands = [
        {"directory": str(emacs.project), "file": name, "arguments": ["cc", "-Wall", "-c", name]}
        for name in files
        if name.endswith(".c")
    ]
    if commands:
        emacs.write("compile_commands.json", json.dumps(commands))
    return emacs


def diagnostics(client, **arguments):
    """The diagnostics of a result that is in no doubt."""
    found = client.ok("get-diagnostics", **arguments).json
    assert (found["pending"], found["unchecked"]) == ([], []), found
    return [each for entry in found["files"].values() for each in entry["diagnostics"]]


def errors(client, file):
    """The lines of the errors in FILE."""
    return [each["line"] for each in diagnostics(client, file=file, severity="error")]


def edit(client, file, old, new, **arguments):
    client.ok("edit-buffer", file=file, edits=[{"old_text": old, "new_text": new}], **arguments)


def definition(client, file, name):
    """The text that reading the definition NAME gives."""
    lines = client.ok("read-buffer", file=file, definition=name).text.splitlines()[1:]
    return "".join(line.split("\t", 1)[1] + "\n" for line in lines)


def named(result):
    """The locations in RESULT, as (name, base name, line)."""
    return [
        (each["name"], each["file"].rsplit("/", 1)[-1], each["line"])
        for each in result.json["locations"]
    ]


def outline(client, file, **arguments):
    """The outline of FILE, each entry as its name, or as (name, child...)."""

    def names(entries):
        return [
            (each["name"], *names(each["children"])) if "children" in each else each["name"]
            for each in entries
        ]

    return names(client.ok("get-outline", file=file, **arguments).json["symbols"])


def places(result):
    """The locations in RESULT, as (base name, line, column)."""
    return sorted(
        (each["file"].rsplit("/", 1)[-1], each["line"], each["column"])
        for each in result.json["locations"]
    )


def open_files(emacs):
    return sorted(
        emacs.value(
            "(vconcat (mapcar #'buffer-name (seq-filter #'buffer-file-name (buffer-list))))"
        )
    )
