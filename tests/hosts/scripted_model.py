"""A model whose every turn is decided by a test, behind the four APIs that the hosts speak."""

import itertools
import json
import queue
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SERIALS = itertools.count(1)


@dataclass
class ToolCall:
    name: str
    # An object, or the text for a tool that takes free-form input.
    input: dict | str


def text_of(content):
    """The text of content that is a string, or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)


class AnthropicMessages:
    path = "/messages"

    @staticmethod
    def is_turn(request):
        return bool(request.get("tools"))

    @staticmethod
    def last_result(request):
        blocks = [block for message in request["messages"] for block in message["content"]]
        results = [it for it in blocks if isinstance(it, dict) and it["type"] == "tool_result"]
        return text_of(results[-1]["content"])

    @staticmethod
    def events(turn, id):
        if isinstance(turn, ToolCall):
            block = {"type": "tool_use", "id": f"toolu_{id}", "name": turn.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.input)}
            reason = "tool_use"
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": turn}
            reason = "end_turn"
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "scripted"}
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAiResponses:
    path = "/responses"

    @staticmethod
    def is_turn(request):
        # A request for the session's title offers tools too, but wants a format.
        return not (request.get("text") or {}).get("format")

    @staticmethod
    def last_result(request):
        return text_of([item for item in request["input"] if "output" in item][-1]["output"])

    @staticmethod
    def events(turn, id):
        if isinstance(turn, ToolCall):
            item = {"type": "custom_tool_call", "name": turn.name, "input": turn.input}
            item["call_id"] = f"call_{id}"
        else:
            item = {"type": "message", "role": "assistant", "id": f"msg_{id}"}
            item["content"] = [{"type": "output_text", "text": turn}]
        return [
            {"type": "response.created", "response": {"id": f"resp_{id}"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": f"resp_{id}"}},
        ]


class OpenAiChat:
    path = "/chat/completions"

    @staticmethod
    def is_turn(request):
        return bool(request.get("tools"))

    @staticmethod
    def last_result(request):
        return text_of([it for it in request["messages"] if it["role"] == "tool"][-1]["content"])

    @staticmethod
    def events(turn, id):
        if isinstance(turn, ToolCall):
            function = {"name": turn.name, "arguments": json.dumps(turn.input)}
            call = {"index": 0, "id": f"call_{id}", "type": "function", "function": function}
            delta, reason = {"tool_calls": [call]}, "tool_calls"
        else:
            delta, reason = {"content": turn}, "stop"
        choice = {"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": reason}
        return [{"id": f"chat_{id}", "choices": [choice]}, "[DONE]"]


class GeminiContent:
    path = ":streamGenerateContent"

    @staticmethod
    def is_turn(request):
        return bool(request.get("tools"))

    @staticmethod
    def last_result(request):
        parts = [part for content in request["contents"] for part in content["parts"]]
        response = [it for it in parts if "functionResponse" in it][-1]["functionResponse"]
        return "\n".join(map(str, response["response"].values()))

    @staticmethod
    def events(turn, _id):
        if isinstance(turn, ToolCall):
            part = {"functionCall": {"name": turn.name, "args": turn.input}}
        else:
            part = {"text": turn}
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return [{"candidates": [candidate]}]


class Model(ThreadingHTTPServer):
    """Puts each turn's request in `requests`, and replies with the next of `turns`.

    A turn is a `ToolCall` or a text. A host's side requests, as for a title, get a text at once.
    """

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), Handler)
        self.api = api
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.turns = queue.Queue(), queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.partition("?")[0].endswith(model.api.path):
            return self.send_error(404)
        request, turn = json.loads(body), "Scripted"
        if model.api.is_turn(request):
            model.requests.put(request)
            turn = model.turns.get()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in model.api.events(turn, next(SERIALS)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())
        return None

    def log_message(self, *_):
        pass
