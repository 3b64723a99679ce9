"""A local stand-in for both providers' HTTP APIs."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(provider, text, stop=None):
    if provider == "anthropic":
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": "writer-1",
            "content": [{"type": "text", "text": text}],
            "stop_reason": {None: "end_turn", "length": "max_tokens"}[stop],
            "usage": {"input_tokens": 100, "output_tokens": 23},
        }
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "writer-1",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": stop or "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 23, "total_tokens": 123},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        stand_in = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        stand_in.requests.append((self.path, self.headers, request))
        stand_in.gate.wait(60)
        status, body = stand_in.replies.pop(0) if len(stand_in.replies) > 1 else stand_in.replies[0]
        if stand_in.refused_parameter in request:
            message = f"Unsupported parameter: '{stand_in.refused_parameter}' is not supported with this model."
            status, body = 400, {"error": {"message": message, "code": "unsupported_parameter"}}
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        # A client that timed out has gone.
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def model_server():
    """Set `replies` to (status, body) pairs, of which the last repeats. Clear `gate` to hold them back."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as stand_in:
        stand_in.url = f"http://127.0.0.1:{stand_in.server_port}"
        stand_in.requests, stand_in.replies, stand_in.gate = [], [], threading.Event()
        stand_in.refused_parameter = None
        stand_in.gate.set()
        threading.Thread(target=stand_in.serve_forever, args=[0.02]).start()
        try:
            yield stand_in
        finally:
            stand_in.gate.set()
            stand_in.shutdown()
