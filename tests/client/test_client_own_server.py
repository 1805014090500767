"""The client against this package's server, and that server's tools for a model in Emacs."""

import contextlib

import pytest
from client_support import (
    LLM,
    REVISIONS,
    Server,
    call_as_model,
    client_emacs,
    command,
    error_of,
    seen,
)

from support import ROOT, lisp_string, wait_until
from support.gateway import Gateway

INIT = """
(setq mcp-server-security-prompt-for-permissions nil
      mcp-client-elicitation-function
      (lambda (_ _ respond) (funcall respond '(:action "accept" :content (:name "Zed")))))
(mcp-server-tools-register
 "who" "Who" "Ask for a name." '((type . "object"))
 (lambda (_)
   (mcp-server-progress 1 2)
   (mcp-server-ask-client
    'elicitation
    '(:message "Who?" :requestedSchema (:type "object" :properties (:name (:type "string"))))
    (lambda (result _) (let-alist result .content.name)))))
"""


@pytest.fixture(scope="module")
def emacs():
    """One Emacs that is both the client and the server."""
    with client_emacs(INIT + LLM, load=True, start=True) as emacs:
        yield emacs


@pytest.fixture(params=["stdio", "http"])
def entry(emacs, request):
    with contextlib.ExitStack() as stack:
        if request.param == "stdio":
            yield command(ROOT / "target/release/emacs-mcp", emacs.socket)
        else:
            gateway = stack.enter_context(Gateway(emacs.home, emacs.socket))
            yield f':url "{gateway.url}" :token "{gateway.token}"'


@pytest.mark.parametrize("revision", REVISIONS)
def test_each_revision_over_each_transport(emacs, entry, revision):
    with Server(emacs, f'{entry} :protocol "{revision}"') as server:
        assert server.text("eval-elisp", expression='(length "é日😀")') == "3"
        assert server.revision() == revision
        if revision >= "2025-06-18":
            assert server.text("who", ":on-progress #'see") == "Zed"
            assert seen(emacs) == [[1, 2, None]]
        emacs.eval("""(mcp-server-tools-register "new" "New" "New." '((type . "object")) #'list)""")
        wait_until(lambda: "new" in server.known("tools"))
        emacs.eval('(mcp-server-tools-unregister "new")')


def test_the_newest_revision_is_found(emacs, entry):
    with Server(emacs, entry) as server:
        server.call("eval-elisp", expression="1")
        assert server.revision() == "2026-07-28"


def evaluate_as_model(emacs, expression):
    return call_as_model(emacs, "gptel", own("eval-elisp"), {"expression": expression})


def test_a_model_in_emacs_gets_the_same_tools_under_the_same_policy(emacs):
    listed = [tool["name"] for tool in emacs.connect().request("tools/list", {})["result"]["tools"]]
    offered = "(mapcar (lambda (tool) (plist-get tool :name)) (mcp-client-emacs-tools))"
    assert emacs.value(offered) == listed
    assert evaluate_as_model(emacs, "(+ 1 2)") == "3"
    file = emacs.write("keep.txt", "text")
    assert evaluate_as_model(emacs, f"(delete-file {lisp_string(file)})").startswith("Error: ")
    assert file.exists()


def own(name):
    is_it = f'(lambda (tool) (equal (plist-get tool :name) "{name}"))'
    return f"(seq-find {is_it} (mcp-client-emacs-tools))"


@pytest.mark.parametrize("package", ["llm", "gptel"])
@pytest.mark.parametrize(("options", "on_disk"), [({"save": False}, "old\n"), ({}, "new\n")])
def test_a_model_in_emacs_decides_whether_to_save(emacs, package, options, on_disk):
    file = emacs.write(f"{package}{len(options)}.txt", "old\n")
    emacs.eval(f"(find-file {lisp_string(file)})")
    arguments = {"file": str(file), "edits": [{"old_text": "old", "new_text": "new"}], **options}
    call_as_model(emacs, package, own("edit-buffer"), arguments)
    assert (emacs.value("(buffer-string)"), file.read_text()) == ("new\n", on_disk)


@pytest.mark.parametrize("package", ["llm", "gptel"])
@pytest.mark.parametrize("properties", ['{"Owner": "Zed"}', {"Owner": "Zed", "Other": None}])
def test_a_model_in_emacs_sets_org_properties(emacs, package, properties):
    file = emacs.write(f"{package}{len(properties)}.org", "* Task\n")
    emacs.eval(f"(find-file {lisp_string(file)})")
    arguments = {"file": str(file), "outline_path": ["Task"], "properties": properties}
    call_as_model(emacs, package, own("org-update-node"), arguments)
    assert emacs.value('(org-entry-get 1 "Owner")') == "Zed"


def test_an_agent_cannot_start_a_program_through_the_client(emacs):
    file = emacs.project / "touched"
    start = f"(apply #'mcp-client-connect \"x\" '({command('touch', file)}))"
    evaluate_as_model(emacs, f'{start} (mcp-client-list-tools "x")')
    assert not file.exists()
    assert emacs.value('(member "x" (mcp-client-connection-names))') is None or (
        emacs.value('(mcp-client-status "x")') != "starting"
    )


def test_offering_our_tools_needs_the_server():
    with client_emacs() as emacs:
        assert "mcp-server-start" in error_of(emacs, "(mcp-client-emacs-tools)")
