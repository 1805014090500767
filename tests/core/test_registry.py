"""Registering tools, resources and prompts, and what clients then see."""

import json
import re

import pytest

from support import LispError, wait_until
from support.client import STATELESS

INIT = """
(mcp-server-tools-register
 "early" "Early" "Registered before the start."
 '((type . "object")
   (properties (tags (type . "array") (items (type . "string"))) (flag (type . "boolean"))
               (note (type . ["string" "null"])) (weight (type . "number")))
   (required "tags") (additionalProperties . :false))
 #'prin1-to-string)
(defun returning (value)
  (mcp-server-register-tool
   (make-mcp-server-tool :name "returning" :title "T" :description "D"
                         :input-schema '((type . "object")) :function (lambda (_) value))))
"""


def tools(client):
    return {tool["name"]: tool for tool in client.request("tools/list")["result"]["tools"]}


def test_a_float_arrives_exactly(shared_client):
    reply = shared_client.ok("early", tags=[], weight=1.1111111111111111e21)
    assert float(re.search(r"weight \. (\S+?)\)", reply.text)[1]) == 1.1111111111111111e21


def test_tools_are_defined_counted_called_and_cleared_from_lisp(emacs):
    emacs.eval("(mcp-server-tools-clear)")
    emacs.eval("""(mcp-server-tools-define "twice" "T" "D" '((type . "object"))
                    (* 2 (alist-get 'n args)))""")
    assert emacs.value("(mcp-server-tools-count)") == 1
    assert emacs.eval("""(mapcar #'mcp-server-tools-exists-p '("twice" "early"))""") == "(t nil)"
    called = emacs.eval("""(mcp-server-tools-call "twice" '((n . 4)))""")
    assert called == '[((type . "text") (text . "8"))]'


def test_a_handler_gets_an_alist(shared_client):
    result = shared_client.ok("early", tags=["é", "b"], flag=False, note=None)
    assert result.text == '((tags "é" "b") (flag . :false) (note . :null))'
    assert "tags" in shared_client.error("early", flag=True)
    assert "stray" in shared_client.error("early", tags=[], stray=1)


@pytest.mark.parametrize(
    ("value", "content"),
    [
        ('"plain"', [{"type": "text", "text": "plain"}]),
        ("""'((type . "text") (text . "one"))""", [{"type": "text", "text": "one"}]),
        (
            """[((type . "text") (text . "a"))
                ((type . "image") (data . "AA==") (mimeType . "image/png"))]""",
            [
                {"type": "text", "text": "a"},
                {"type": "image", "data": "AA==", "mimeType": "image/png"},
            ],
        ),
        ("'(1 b . 3)", [{"type": "text", "text": "(1 b . 3)"}]),
        ("nil", [{"type": "text", "text": "nil"}]),
        ("[1 2]", [{"type": "text", "text": "[1 2]"}]),
        ("(let ((x (list 1))) (setcdr x x) x)", [{"type": "text", "text": "#1=(1 . #1#)"}]),
    ],
)
def test_what_a_handler_may_return(shared_emacs, shared_client, value, content):
    shared_emacs.eval(f"(returning {value}) nil")
    assert shared_client.ok("returning").content == content


def test_a_result_with_no_form_in_json_is_an_error(shared_emacs, shared_client):
    shared_emacs.eval("(returning (mcp-server-json (list :buffer (current-buffer)))) nil")
    assert "buffer has no form in JSON" in shared_client.error("returning")


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("has space", """'((type . "object"))"""),
        ("x" * 65, """'((type . "object"))"""),
        ("bad", '"object"'),
        ("bad", """'((type . "string"))"""),
        ("bad", """'((type . "object") (properties (a (type . "strnig"))))"""),
        ("bad", """'((type . "object") (required . "a"))"""),
        ("bad", """'((type . "object") (properties (a (type . "string") (pattern . "("))))"""),
        ("bad", """'((type . "object") (properties (a ($ref . "file:///no/schema.json"))))"""),
    ],
)
def test_a_bad_registration_is_refused_and_hides_nothing(shared_emacs, shared_client, name, schema):
    before = tools(shared_client)
    with pytest.raises(LispError, match="Cannot register"):
        shared_emacs.eval(f"""(mcp-server-tools-register "{name}" "T" "D" {schema} #'ignore)""")
    assert tools(shared_client) == before


def test_changes_are_announced_in_both_forms(emacs, client):
    listener = emacs.connect(STATELESS)
    listener.send_request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    listener.wait_for("notifications/subscriptions/acknowledged")
    for change, name, listed in [
        ("(returning 1)", "returning", True),
        ('(mcp-server-tools-unregister "returning")', "returning", False),
        (
            '(setq mcp-server-tools-filter (lambda (name) (not (equal name "early"))))',
            "early",
            False,
        ),
        ("(setq mcp-server-emacs-tools-enabled '(help read-buffer))", "eval-elisp", False),
    ]:
        emacs.eval(f"{change} nil")
        client.wait_for("notifications/tools/list_changed")
        listener.wait_for("notifications/tools/list_changed")
        assert (name in tools(client)) == listed
    assert {"read-buffer", "describe-symbol"} <= tools(client).keys()
    refusal = client.request("tools/call", {"name": "eval-elisp", "arguments": {"expression": "1"}})
    assert "mcp-server-emacs-tools-enabled" in refusal["error"]["message"]


def test_the_built_in_tools_suit_every_host(start_emacs):
    listing = start_emacs(packages=["org-roam"]).connect().request("tools/list")["result"]
    assert len(json.dumps(listing, separators=(",", ":"))) <= 36_000
    assert len(listing["tools"]) == 50
    for tool in listing["tools"]:
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", tool["name"])
        assert tool["title"] and tool["description"]
        assert sum(hint.endswith("Hint") for hint in tool["annotations"]) == 4
        assert_flat(tool["inputSchema"])


def assert_flat(schema):
    assert "type" in schema and not {"oneOf", "anyOf", "$ref"} & schema.keys()
    if schema["type"] == "array":
        assert_flat(schema["items"])
    if schema["type"] == "object":
        required = schema.get("required", [])
        assert list(schema["properties"])[: len(required)] == required
        for property in schema["properties"].values():
            assert_flat(property)


NOTES = """
(defvar watched nil)
(mcp-server-resources-register
 "notes://{topic}" "notes"
 (lambda (variables)
   (let-alist variables
     (if (equal .topic "none") (mcp-server-resource-not-found "No such topic")
       (concat "On " .topic))))
 :complete (lambda (_name typed _others) (all-completions typed '("tea" "toast" "jam")))
 :watch (lambda (uri _variables)
          (push uri watched)
          (lambda () (setq watched (delete uri watched)))))
(mcp-server-prompts-register
 "greet" (lambda (arguments) (concat "Greet " (alist-get 'who arguments)))
 :arguments '((who "Whom to greet." t)) :complete (lambda (&rest _) '("Ada")))
nil
"""


@pytest.mark.parametrize(("revision", "missing"), [("2025-11-25", -32002), (STATELESS, -32602)])
def test_a_resource_template(shared_emacs, revision, missing):
    shared_emacs.eval(NOTES)
    client = shared_emacs.connect(revision)
    read = client.request("resources/read", {"uri": "notes://caf%C3%A9"})["result"]
    assert read["contents"][0]["text"] == "On café"
    for uri in ("notes://none", "other://tea"):
        assert client.request("resources/read", {"uri": uri})["error"]["code"] == missing
    reference = {"type": "ref/resource", "uri": "notes://{topic}"}
    request = {"ref": reference, "argument": {"name": "topic", "value": "t"}}
    completion = client.request("completion/complete", request)["result"]["completion"]
    assert completion["values"] == ["tea", "toast"]


def test_a_resource_is_watched_only_while_someone_subscribes(shared_emacs):
    shared_emacs.eval(NOTES)
    client = shared_emacs.connect()
    client.request("resources/subscribe", {"uri": "notes://tea"})
    wait_until(lambda: shared_emacs.value("watched") == ["notes://tea"])
    shared_emacs.eval('(dotimes (_ 50) (mcp-server-resources-changed "notes://tea"))')
    assert client.wait_for("notifications/resources/updated")["params"] == {"uri": "notes://tea"}
    client.ok("get-context")
    assert client.backlog == []
    client.close()
    wait_until(lambda: not shared_emacs.value("watched"))


def test_a_prompt(shared_emacs, shared_client):
    shared_emacs.eval(NOTES)
    reply = shared_client.request("prompts/get", {"name": "greet", "arguments": {"who": "Ada"}})
    assert reply["result"]["messages"] == [
        {"role": "user", "content": {"type": "text", "text": "Greet Ada"}}
    ]
    assert "who" in shared_client.request("prompts/get", {"name": "greet"})["error"]["message"]


@pytest.mark.parametrize("closed", [False, True])
def test_a_result_is_never_cut_out_of_its_output_schema(emacs, client, closed):
    emacs.eval(
        f"""(mcp-server-tools-register
             "many" "Many" "Many." '((type . "object"))
             (lambda (_) (mcp-server-json (list :rows (make-vector 500 (make-string 200 ?r)))))
             '((type . "object") (properties (rows (type . "array")))
               (additionalProperties . {":false" if closed else "t"})))"""
    )
    result = client.request("tools/call", {"name": "many"})["result"]
    if closed:
        assert result["isError"] and "too large" in result["content"][0]["text"]
    else:
        assert result["structuredContent"]["truncated"] is True


def test_raw_bytes_do_not_make_a_short_page_look_too_long(shared_emacs):
    made = """(let ((tries 0))
                (mcp-server-fit-result (lambda () (setq tries (1+ tries))
                                         (string ?é #x3fffe2 #x3fff80)))
                tries)"""
    assert shared_emacs.value(made) == 1


def test_a_result_is_shaped_for_what_its_host_does_to_it(shared_emacs):
    shared_emacs.eval('(returning (mcp-server-json (list :rows (make-vector 9000 "é row")))) nil')
    other = shared_emacs.connect().ok("returning")
    scripting = shared_emacs.connect(name="codex-mcp-client").ok("returning")
    printed = json.dumps(scripting.raw, ensure_ascii=False, separators=(",", ":"))
    assert 37_000 < len(other.text.encode()) <= 38_000
    assert 37_000 < len(printed.encode()) < 39_000

    shared_emacs.eval("(returning 3) nil")
    assert "structuredContent" not in shared_emacs.connect().ok("returning").raw
    gemini = shared_emacs.connect(name="gemini-cli-mcp-client").ok("returning")
    assert (gemini.text, gemini.raw["structuredContent"]) == ("3", {})
