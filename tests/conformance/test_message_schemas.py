"""What the server says under each revision fits the schemas in the official packages."""

import json
import subprocess

import jsonschema
import pytest
from mcp_types import methods

from support import ROOT
from support.client import META, STATELESS

pytestmark = pytest.mark.one_emacs

REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", STATELESS]

DEFINITIONS = {
    "initialize": "InitializeResult",
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
    "resources/list": "ListResourcesResult",
    "resources/templates/list": "ListResourceTemplatesResult",
    "resources/read": "ReadResourceResult",
    "prompts/list": "ListPromptsResult",
    "prompts/get": "GetPromptResult",
    "completion/complete": "CompleteResult",
}

TOOLS = [
    "test_simple_text",
    "test_image_content",
    "test_audio_content",
    "test_multiple_content_types",
    "test_error_handling",
    "test_tool_with_logging",
    "test_tool_with_progress",
    "list-buffers",
]

ANSWERS = {
    "roots/list": {"roots": []},
    "elicitation/create": {"action": "decline"},
    "sampling/createMessage": {
        "role": "assistant",
        "model": "made-up",
        "content": {"type": "text", "text": "Paris"},
    },
}


class Checker:
    """A client that checks each message it receives, and notes the methods that it has seen."""

    def __init__(self, client, schema):
        self.client = client
        self.revision = client.protocol
        self.schema = schema
        self.seen = set()

    def request(self, method, **params):
        meta = {"progressToken": 1} | ({META + "logLevel": "debug"} if self.stateless else {})
        self.client.send_request(method, params | {"_meta": meta})
        while "method" in (message := self.receive()):
            if "id" in message:
                self.client.respond(message, ANSWERS[message["method"]])
        if "result" in message:
            self.check_result(method, message["result"])
        return message

    def result(self, method, **params):
        return self.request(method, **params)["result"]

    def await_notification(self, method):
        while method not in self.seen:
            self.receive()

    def receive(self):
        message = self.client.receive()
        self.check("JSONRPCMessage", message)
        if method := message.get("method"):
            self.seen.add(method)
            asks = "id" in message
            self.check("ServerRequest" if asks else "ServerNotification", message)
            parse = methods.parse_server_request if asks else methods.parse_server_notification
            parse(method, self.revision, message.get("params"))
        return message

    def check_result(self, method, result):
        waits = result.get("resultType") == "input_required"
        self.check("InputRequiredResult" if waits else DEFINITIONS.get(method, "Result"), result)
        methods.validate_server_result(method, self.revision, result)

    def check(self, definition, value):
        section = "$defs" if "$defs" in self.schema else "definitions"
        validator = jsonschema.validators.validator_for(self.schema)
        validator(self.schema | {"$ref": f"#/{section}/{definition}"}).validate(value)

    @property
    def stateless(self):
        return self.revision == STATELESS


@pytest.fixture(scope="module")
def schemas():
    found = json.loads(subprocess.check_output(["node", ROOT / "tests/node/spec-schemas.mjs"]))
    # No package has the first revision's schema. The second only adds to it, so it stands in.
    return dict(zip(REVISIONS, [found[0], *found], strict=True))


@pytest.fixture(params=REVISIONS)
def checker(request, served, schemas):
    capabilities = {"roots": {}, "sampling": {}, "elicitation": {}}
    with served.connect(request.param, capabilities) as client:
        yield Checker(client, schemas[request.param])


def test_the_greeting_and_the_lists(checker):
    if checker.stateless:
        checker.result("server/discover")
    else:
        checker.check_result("initialize", checker.client.greeting)
        checker.result("ping")
    tools = checker.result("tools/list")["tools"]
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
    assert any("annotations" in tool for tool in tools) == (checker.revision >= "2025-03-26")
    assert checker.result("resources/list")["resources"]
    assert checker.result("resources/templates/list")["resourceTemplates"]
    assert checker.result("prompts/list")["prompts"]


def test_tool_results_logs_and_progress(checker):
    if not checker.stateless:
        checker.result("logging/setLevel", level="debug")
    results = [checker.result("tools/call", name=name) for name in TOOLS]
    kinds = {item["type"] for result in results for item in result["content"]}
    assert ("audio" in kinds) == (checker.revision >= "2025-03-26")
    assert {"notifications/message", "notifications/progress"} <= checker.seen


def test_resources_prompts_and_completion(checker):
    for uri in ["test://static-text", "test://static-binary", "test://template/1/data"]:
        assert checker.result("resources/read", uri=uri)["contents"]
    for name in ["test_simple_prompt", "test_prompt_with_image"]:
        assert checker.result("prompts/get", name=name)["messages"]
    prompt = {"type": "ref/prompt", "name": "test_prompt_with_arguments"}
    argument = {"name": "arg1", "value": "par"}
    result = checker.result("completion/complete", ref=prompt, argument=argument)
    assert result["completion"]["values"] == ["paris", "park"]


def test_errors(checker):
    missing = -32602 if checker.stateless else -32002
    assert checker.request("unknown/method")["error"]["code"] == -32601
    assert checker.request("tools/call", name="unknown")["error"]["code"] == -32602
    assert checker.request("resources/read", uri="test://unknown")["error"]["code"] == missing


def test_questions_for_the_client(checker):
    for suffix in ["list_roots", "sampling", "elicitation"]:
        result = checker.result("tools/call", name=f"test_input_required_result_{suffix}")
        checker.seen |= {asked["method"] for asked in result.get("inputRequests", {}).values()}
    too_new = {"elicitation/create"} if checker.revision < "2025-06-18" else set()
    assert checker.seen & set(ANSWERS) == set(ANSWERS) - too_new


def test_announcements_of_changes(checker, served):
    uri = "test://watched-resource"
    if checker.stateless:
        wanted = {"toolsListChanged": True, "resourceSubscriptions": [uri]}
        checker.client.send_request("subscriptions/listen", {"notifications": wanted})
        checker.await_notification("notifications/subscriptions/acknowledged")
    else:
        checker.result("resources/subscribe", uri=uri)
    checker.result("tools/call", name="test_trigger_tool_change")
    checker.await_notification("notifications/tools/list_changed")
    served.eval(f'(mcp-server-resources-changed "{uri}")')
    checker.await_notification("notifications/resources/updated")


def test_the_check_can_fail(checker):
    with pytest.raises(jsonschema.ValidationError):
        checker.check_result("tools/list", {"tools": [], "nextCursor": None})
