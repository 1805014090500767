"""Drives the MCP client inside a real Emacs."""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from support import ROOT, Emacs, lisp_string, wait_until

HERE = Path(__file__).parent
NODE_PROGRAMS = ROOT / "tests/node/node_modules/.bin"
REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]
ERAS = REVISIONS[-2:]

CLIENT_INIT = """
(require 'json)
(require 'mcp-client)
(defvar seen nil)
(defun see (&rest what) (setq seen (append seen (list (vconcat what)))) nil)
(defun from-json (text)
  (let ((json-object-type 'plist) (json-false :false) (json-null :null))
    (json-read-from-string text)))
"""

# How llm hands a model's call to a tool: it records the call, which is an alist, and then
# passes nil for false as for an absent argument.
LLM = """
(cl-defstruct llm-tool name args function)
(cl-defstruct llm-chat-prompt tools)
(cl-defstruct llm-provider-utils-tool-use name args)
(cl-defgeneric llm-provider-populate-tool-uses (_provider _prompt _uses))
(cl-defmethod llm-provider-populate-tool-uses ((_provider symbol) _prompt _uses))
(defun false-to-nil (value)
  (cond ((eq value :false) nil)
        ((vectorp value) (vconcat (mapcar #'false-to-nil value)))
        ((consp value) (cons (false-to-nil (car value)) (false-to-nil (cdr value))))
        (t value)))
(defun through-llm (plist text)
  (let* ((json-false :false) (json-null :null)
         (tool (make-llm-tool :name "it" :args (plist-get plist :args)))
         (use (make-llm-provider-utils-tool-use :name "it" :args (json-read-from-string text))))
    (llm-provider-populate-tool-uses 'provider (make-llm-chat-prompt :tools (list tool)) (list use))
    (apply (plist-get plist :function) #'see
           (mapcar (lambda (spec)
                     (false-to-nil (alist-get (intern (plist-get spec :name))
                                              (llm-provider-utils-tool-use-args use))))
                   (llm-tool-args tool)))))
(defun through-gptel (plist text)
  (let* ((json-object-type 'plist) (json-false :json-false) (json-null nil)
         (given (json-read-from-string text)))
    (apply (plist-get plist :function) #'see
           (mapcar (lambda (spec) (plist-get given (intern (concat ":" (plist-get spec :name)))))
                   (plist-get plist :args)))))
"""

names = (f"server-{number}" for number in itertools.count())


def client_emacs(init="", **options):
    """An Emacs that has loaded the client alone."""
    return Emacs(init=CLIENT_INIT + init, **{"load": False, "start": False, **options})


def command(*words):
    """The keys of an entry that runs WORDS."""
    program, *arguments = map(lisp_string, words)
    return f":command {program} :args ({' '.join(arguments)})"


def scripted(*arguments):
    return command(sys.executable, "-S", HERE / "scripted_server.py", *arguments)


def plist(value):
    """Lisp that gives the JSON VALUE as the client would."""
    return f"(from-json {lisp_string(json.dumps(value))})"


class Server:
    """An entry in `mcp-client-servers`. As text it is its name in Lisp."""

    def __init__(self, emacs, entry, name=None):
        self.emacs = emacs
        self.name = name or next(names)
        emacs.eval(f"(setq seen nil) (push '({self} . ({entry})) mcp-client-servers)")

    def __str__(self):
        return lisp_string(self.name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.emacs.eval(f"(mcp-client-stop {self})")

    def form(self, tool, keys="", /, **arguments):
        return f'(mcp-client-call-tool {self} "{tool}" {plist(arguments)} {keys})'

    def call(self, tool, keys="", /, **arguments):
        return self.emacs.value(self.form(tool, keys, **arguments))

    def data(self, tool, keys="", /, **arguments):
        return json.loads(self.text(tool, keys, **arguments))

    def text(self, tool, keys="", /, **arguments):
        return self.emacs.value(f"(mcp-client-text {self.form(tool, keys, **arguments)})")

    def failure(self, tool, keys="", /, **arguments):
        """The message of the `mcp-client-error` that the call must signal."""
        return error_of(self.emacs, self.form(tool, keys, **arguments))

    def received(self, method):
        messages = self.data("received")["messages"]
        return [message for message in messages if message.get("method") == method]

    def known(self, kind):
        items = self.emacs.value(f"(vconcat (mcp-client-known {self} '{kind}))")
        return [item["name"] for item in items]

    def status(self):
        return self.emacs.value(f"(mcp-client-status {self})")

    def revision(self):
        return self.emacs.value(f"(plist-get (mcp-client-info {self}) :protocolVersion)")

    def log(self):
        return self.emacs.value(f"(mcp-client-connection-log (mcp-client-connection-get {self}))")


def error_of(emacs, form):
    message = emacs.value(f"(condition-case e (ignore {form}) (mcp-client-error (cadr e)))")
    assert message, "No error was signalled"
    return message


def call_as_model(emacs, package, tool, arguments):
    """What a model under PACKAGE reads after a call of TOOL, Lisp that gives a plist."""
    emacs.eval(f"(setq seen nil) (through-{package} {tool} {lisp_string(json.dumps(arguments))}) t")
    return seen(emacs)[0][0]


def seen(emacs, count=1):
    """The arguments of each call of the Lisp function `see`, once there are COUNT."""
    wait_until(lambda: emacs.value("(length seen)") >= count, what=f"{count} callbacks")
    return emacs.value("(vconcat seen)")


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def listening(words, port, home):
    """Runs WORDS, a server that listens on the PORT in its environment."""

    def accepts():
        assert process.poll() is None, f"{words} exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PORT": str(port)}
    with subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(accepts, what=f"{words} to listen")
            yield process
        finally:
            process.kill()
