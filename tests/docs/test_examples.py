"""The Lisp examples of the manual run, and the tools that they define work."""

import re

import pytest
from manual import PAGES, lisp_examples

from support import ROOT, Emacs, lisp_string, wait_until

# These need a repository to install from; tests/install follows those routes.
INSTALLERS = re.compile(
    r"\((use-package|package-vc-install|straight-use-package|mcp-server :fetcher)\b"
)
EXTENDING, CLIENT = "docs/extending.md", "docs/client.md"

# The options whose values do not fit their types.
CHECK_OPTIONS = """
(require 'wid-edit) (require 'cus-edit)
(mapcar #'symbol-name
        (apropos-internal
         "^mcp-"
         (lambda (option)
           (when-let* (((boundp option)) (type (get option 'custom-type)))
             (not (widget-apply (widget-convert type) :match (symbol-value option)))))))"""


def runnable(page):
    return [code for code in lisp_examples(page) if not INSTALLERS.search(code)]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if runnable(page) and page not in (EXTENDING, CLIENT)]
)
def test_examples_run_and_give_options_valid_values(start_emacs, page):
    emacs = start_emacs(load=False, start=False)
    (emacs.home / "mcp-server-module").symlink_to(ROOT)
    emacs.eval("(require 'mcp-server-module)")
    for example in runnable(page):
        assert "://" not in example, "An example that names a host needs a test with a local one"
        emacs.eval(example)
        assert emacs.value(CHECK_OPTIONS) is None, example


@pytest.fixture(scope="module")
def extended():
    with Emacs() as emacs:
        for example in lisp_examples(EXTENDING):
            emacs.eval(example)
        yield emacs


def test_the_example_tools(extended):
    client = extended.connect()
    assert client.ok("count-words", text="a b c").text == "3 words"
    assert client.ok("find-library", name="subr-x").json["loaded"] is True
    assert "search-symbols" in client.error("find-library", name="no-such")
    file = extended.write("list.txt", "b\nc\na\n")
    assert "+a" in client.ok("sort-buffer", file="list.txt").text
    assert file.read_text() == "a\nb\nc\n"
    assert client.ok("wait", seconds=0.01).text == "Done"
    wait_until(lambda: "2 words" in extended.value("(harness-messages)"))


def test_the_example_that_asks_the_client(extended):
    assert "cannot ask" in extended.connect().error("greet")
    client = extended.connect(capabilities={"elicitation": {}})
    call = client.start("greet")
    answer = {"action": "accept", "content": {"name": "you"}}
    client.respond(client.wait_for("elicitation/create"), answer)
    assert client.result(call).text == "Hello, you"


def test_the_example_resource_and_prompt(extended):
    client = extended.connect()
    note = {"uri": "notes://today"}
    client.request("resources/subscribe", note)
    assert client.request("resources/read", note)["result"]["contents"][0]["text"].startswith(
        "Water"
    )
    extended.eval('(my-set-note "today" "Rest")')
    assert client.wait_for("notifications/resources/updated")["params"] == note
    assert "No note" in client.request("resources/read", {"uri": "notes://x"})["error"]["message"]

    prompt = {"name": "write-tests", "arguments": {"function": "car"}}
    (message,) = client.request("prompts/get", prompt)["result"]["messages"]
    assert message["content"]["text"].startswith("Read car ")
    for reference, argument, value, expected in [
        ({"type": "ref/resource", "uri": "notes://{name}"}, "name", "to", "today"),
        ({"type": "ref/prompt", "name": "write-tests"}, "function", "my-set-", "my-set-note"),
    ]:
        asked = {"ref": reference, "argument": {"name": argument, "value": value}}
        assert client.request("completion/complete", asked)["result"]["completion"]["values"] == [
            expected
        ]


def test_a_tool_file_of_the_replaced_package_needs_only_the_registry(start_emacs):
    emacs = start_emacs(load=False, start=False)
    emacs.eval("""(require 'mcp-server-tools)
      (mcp-server-register-tool
       (make-mcp-server-tool
        :name "echo" :title "Echo" :description "Print the arguments."
        :input-schema '((type . "object")
                        (properties . ((items . ((type . "array")))
                                       (side . ((type . "string") (enum . ("left" "right"))))))
                        (required . ("items")))
        :function #'prin1-to-string))
      (require 'mcp-server)
      (mcp-server-start nil "unix")""")
    client = emacs.connect()
    assert client.ok("echo", items=[1, False, None]).text == "((items 1 :false :null))"
    assert "side" in client.error("echo", items=[], side="up")


def test_the_client_examples_with_a_local_server_for_each_of_theirs(start_emacs):
    server = start_emacs(
        init="""(dolist (name '("read_file" "build"))
                  (mcp-server-tools-register name name name '((type . "object"))
                                             (lambda (_) (concat "ran " name))))"""
    )
    wrapper, socket = lisp_string(ROOT / "scripts/mcp-wrapper.sh"), lisp_string(server.socket)
    theirs = r':command "[^"]*" :args \([^)]*\)|:url "[^"]*" :token [-\w]+'
    ours = f":command {wrapper} :args ({socket})"
    examples = [re.sub(theirs, ours, example) for example in lisp_examples(CLIENT)]
    assert "://" not in "".join(examples)
    emacs = start_emacs(start=False, init="(defalias 'llm-make-tool #'list)")
    values = [emacs.eval(example) for example in examples]
    assert values[0] == '"ran read_file"' and "read_file" in values[-1]
    wait_until(lambda: "ran build" in emacs.value("(harness-messages)"))
