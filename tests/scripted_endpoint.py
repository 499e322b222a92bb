"""An OpenAI-compatible server whose replies a test writes: for control flow and faults."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedEndpoint:
    """`answer(request)` gives a reply's text, its message, or (status, body, headers)."""

    def __init__(self):
        self.answer = lambda request: "Hello"
        self.requests, self.times, self.keys = [], [], []
        self.at_once = self.most_at_once = 0
        self._lock = threading.Lock()
        handler = type("Handler", (_Handler,), {"endpoint": self})
        self._server = type("Server", (ThreadingHTTPServer,), {"request_queue_size": 64})(
            ("127.0.0.1", 0), handler
        )
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def settings(self, **changes):
        return {"url": self.url, "model": "scripted", "retries": 0} | changes

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def serve(self, request, key):
        with self._lock:
            self.requests.append(request)
            self.times.append(time.monotonic())
            self.keys.append(key)
            self.at_once += 1
            self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            return self.answer(request)
        finally:
            with self._lock:
                self.at_once -= 1


def calling(name, arguments, call_id="c1", content=None):
    arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
    function = {"name": name, "arguments": arguments}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": content, "tool_calls": [call]}


def refusal(status, message="refused", **headers):
    return status, json.dumps({"error": {"message": message}}), headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.endpoint.serve(request, self.headers["Authorization"])
        status, body, headers = reply if isinstance(reply, tuple) else _success(request, reply)
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        with suppress(ConnectionError):  # A client that has failed cancels its other requests.
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _success(request, reply):
    message = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
    head = {"id": "r", "created": 0, "model": request["model"]}
    reason = "tool_calls" if message.get("tool_calls") else "stop"
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": reason}
        usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
        body = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return 200, json.dumps(body), {}
    deltas = [{"role": "assistant"}, *({"content": c} for c in message["content"] or "")]
    deltas += [{"tool_calls": [c | {"index": 0}]} for c in message.get("tool_calls", ())]
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": reason})
    chunks = [head | {"object": "chat.completion.chunk", "choices": [c]} for c in choices]
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return 200, events, {"Content-Type": "text/event-stream"}
