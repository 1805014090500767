"""Tools in the form that gptel and llm take."""

import json
import random

import pytest
from client_support import LLM, Server, call_as_model, client_emacs, error_of, plist, scripted, seen

from support import wait_until

SCHEMA = {
    "type": "object",
    "properties": {
        "note": {"type": ["null", "string"], "description": "Any."},
        "loud": {"type": "boolean"},
        "tree": {"$ref": "#/$defs/Tree"},
        "size": {"anyOf": [{"type": "null"}, {"type": "integer"}], "default": None},
        "free": True,
    },
    "required": ["tree", "loud"],
    "$defs": {
        "Tree": {
            "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}},
            "additionalProperties": False,
        }
    },
}

# The part of gptel that registration touches.
GPTEL = """
(defvar gptel--known-tools nil)
(defvar gptel-tools nil)
(defun gptel-make-tool (&rest tool)
  (setf (alist-get (plist-get tool :name)
                   (alist-get (plist-get tool :category) gptel--known-tools nil nil #'equal)
                   nil nil #'equal)
        tool))
(provide 'gptel)
"""


@pytest.fixture(scope="module")
def emacs():
    with client_emacs(LLM) as emacs:
        yield emacs


@pytest.fixture
def server(emacs):
    with Server(emacs, scripted("2025-11-25")) as server:
        yield server


def offer(server, *names):
    server.call("offer", tools=[{"name": name, "inputSchema": SCHEMA} for name in names])
    wait_until(lambda: server.known("tools") == list(names))


def run(server, tool, values):
    function = f'(plist-get (mcp-client-make-tool {server} "{tool}") :function)'
    return server.emacs.value(f"(apply {function} '({values}))")


def test_each_argument_has_one_type_and_is_optional_by_name(emacs, server):
    offer(server, "a.tool")
    emacs.eval(f'(setq tool (mcp-client-make-tool {server} "a.tool" t))')
    facts = "(vconcat (mapcar (lambda (k) (plist-get tool k)) '(:name :async :category)))"
    assert emacs.value(facts) == ["a_tool", True, f"mcp-{server.name}"]
    assert emacs.eval("(plist-get tool :args)") == (
        '((:name "note" :type string :description "Any." :optional t)'
        ' (:name "loud" :type boolean :description "")'
        ' (:name "tree" :type object :description ""'
        ' :properties (:kids (:type "array" :items (:type "string"'
        ' :description "A JSON object, written as a string.")))'
        " :additionalProperties :json-false)"
        ' (:name "size" :type integer :description "" :optional t)'
        ' (:name "free" :type string :description "" :optional t))'
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("nil :json-false nil", {"loud": False, "tree": {}}),
        ("nil nil (:kids [nil]) 0 nil", {"loud": False, "tree": {"kids": [{}]}, "size": 0}),
        ('"" t (:kids [])', {"note": "", "loud": True, "tree": {"kids": []}}),
    ],
)
def test_values_reach_the_server_as_the_schema_means_them(server, values, expected):
    offer(server, "echo")
    assert json.loads(run(server, "echo", values)) == expected


def echo(server, package, schema, arguments):
    """What the server gets, or else what the model reads."""
    title = json.dumps(schema)
    server.call("offer", tools=[{"name": "echo", "title": title, "inputSchema": schema}])
    tool = f'(mcp-client-make-tool {server} "echo" t)'
    wait_until(lambda: server.emacs.value(f"(plist-get {tool} :description)") == title)
    return call_as_model(server.emacs, package, tool, arguments)


def random_value(chance, depth):
    """A schema, and a value that fits it and has some false in it."""
    kind = chance.choice(["boolean", "any", "nullable", "string"] + ["array", "object"] * depth)
    if kind == "array":
        schema, value = random_value(chance, depth - 1)
        return {"type": "array", "items": schema}, [value] * chance.randint(1, 2)
    if kind == "object":
        return random_object(chance, depth - 1)
    if kind == "string":
        return {"type": "string"}, chance.choice(["false", "{}", ""])
    if kind == "any":
        return {"anyOf": [{"type": "integer"}, {"type": "boolean"}]}, False
    schema = {"type": "boolean" if kind == "boolean" else ["boolean", "null"], "default": True}
    return schema, chance.random() < 0.3


def random_object(chance, depth):
    fields = {f"k{n}": random_value(chance, depth) for n in range(4)}
    given = chance.sample(sorted(fields), chance.randint(1, 3))
    properties = {name: schema for name, (schema, _) in fields.items()}
    schema = {"type": "object", "properties": properties, "required": given[1:2]}
    return schema, {name: fields[name][1] for name in given}


@pytest.mark.parametrize("package", ["llm", "gptel"])
def test_false_and_absent_stay_apart_at_any_depth(server, package):
    for seed in range(12):
        schema, arguments = random_object(random.Random(seed), 3)
        assert json.loads(echo(server, package, schema, arguments)) == arguments, seed


def test_llm_still_gives_nil_to_a_tool_that_is_not_ours(emacs):
    tool = "(list :args '((:name \"flag\")) :function #'funcall)"
    assert call_as_model(emacs, "llm", tool, {"flag": False}) is None


FREE = {"type": "object", "additionalProperties": {"type": "string"}, "description": "Labels."}
WITH_FREE = {
    "properties": {"labels": FREE, "rows": {"items": {"properties": {"more": {"type": "object"}}}}}
}


@pytest.mark.parametrize("package", ["llm", "gptel"])
@pytest.mark.parametrize("write", [json.dumps, dict], ids=["text", "object"])
def test_an_object_with_free_keys_goes_as_json_or_as_itself(emacs, server, package, write):
    labels, more = {"é": "1", "type": "x"}, {"on": False, "in": {"list": [1, False]}}
    arguments = {"labels": write(labels), "rows": [{"more": write(more)}]}
    received = json.loads(echo(server, package, WITH_FREE, arguments))
    assert received == {"labels": labels, "rows": [{"more": more}]}
    offered = emacs.value(f'(car (plist-get (mcp-client-make-tool {server} "echo") :args))')
    assert offered["type"] == "string"
    assert offered["description"].startswith("Labels. A JSON object")
    assert '"additionalProperties":{"type":"string"}' in offered["description"]


@pytest.mark.parametrize("text", ["a=1", '{"a": "1"', '{"a": "1"} and more', "[]", "[" * 5000])
def test_a_model_is_told_when_its_text_is_no_object(server, text):
    answer = echo(server, "gptel", WITH_FREE, {"labels": text})
    assert answer.startswith("Error: this should be a JSON object") and len(answer) < 300
    assert [call["params"]["name"] for call in server.received("tools/call")].count("echo") == 0


def test_gptel_confirms_all_but_what_only_reads(emacs, server):
    hints = [{"readOnlyHint": True}, {"readOnlyHint": False}, {"readOnlyHint": "true"}, None]
    tools = [
        {"name": f"t{n}", "inputSchema": SCHEMA, "annotations": hint}
        for n, hint in enumerate(hints)
    ]
    server.call("offer", tools=tools)
    wait_until(lambda: server.known("tools") == ["t0", "t1", "t2", "t3"])
    confirm = "(mapcar (lambda (tool) (plist-get tool :confirm)) (mcp-client-all-tools))"
    assert emacs.value(f"(vconcat {confirm})") == [None, True, True, True]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"content": [{"text": "No file"}], "isError": True}, "Error: No file"),
        ({"content": [{"text": "a"}, {"resource": {"text": "b"}}], "isError": False}, "a\nb"),
        ({"content": [{"type": "resource_link", "uri": "a:b"}]}, "[resource_link a:b]"),
        ({"content": None, "structuredContent": {"a": False}}, '{"a":false}'),
    ],
)
def test_a_model_reads_any_result_as_text(emacs, server, result, expected):
    server.call(
        "offer",
        tools=[{"name": "result", "inputSchema": {"properties": dict.fromkeys(result, True)}}],
    )
    wait_until(lambda: server.known("tools") == ["result"])
    function = f'(plist-get (mcp-client-make-tool {server} "result" t) :function)'
    emacs.eval(f"(apply {function} #'see (append {plist(list(result.values()))} nil))")
    assert seen(emacs) == [[expected]]


def test_a_failure_reaches_the_model_too(emacs, server):
    offer(server, "refuse")
    assert run(server, "refuse", "") == f"Error: {server.name}: No."
    emacs.eval("(funcall (plist-get (car (mcp-client-all-tools :async t)) :function) #'see)")
    assert seen(emacs) == [[f"Error: {server.name}: No."]]
    assert "no tool called x" in error_of(emacs, f'(mcp-client-make-tool {server} "x")')


def test_names_are_valid_and_distinct(emacs, server):
    with Server(emacs, scripted("2025-11-25"), "two") as two:
        offer(server, "echo", "x" * 70)
        offer(two, "echo", "two_echo", "x" * 71)
        tools = f"(mcp-client-all-tools :servers '({server} {two}))"
        names = emacs.value(f"(mapcar (lambda (tool) (plist-get tool :name)) {tools})")
    assert names == ["echo", "x" * 64, "two_echo", "two_two_echo", "two_" + "x" * 60]


def test_gptel_follows_the_servers():
    def known():
        return emacs.eval("(mapcar (lambda (it) (mapcar #'car (cdr it))) gptel--known-tools)")

    with client_emacs(GPTEL) as emacs, Server(emacs, scripted("2025-11-25")) as server:
        emacs.eval("(mcp-client-gptel-register)")
        wait_until(lambda: known() == '(("e" "d" "c" "b" "echo"))')
        emacs.eval("(setq gptel-tools (mapcar #'cdr (cdar gptel--known-tools)))")
        offer(server, "echo", "new")
        assert known() == '(("new" "echo"))'
        chosen = "(mapcar (lambda (tool) (length (plist-get tool :args))) gptel-tools)"
        assert emacs.value(chosen) == [len(SCHEMA["properties"])]
        emacs.eval("(mcp-client-gptel-unregister)")
        assert emacs.eval("(list gptel-tools gptel--known-tools)") == "(nil nil)"
