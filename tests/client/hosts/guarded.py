"""An HTTP server with no SDK, which wants a bearer token, resumes streams, and echoes requests to other paths."""

import gzip
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("slow", "broken")]
JSON, EVENTS = ("Content-Type", "application/json"), ("Content-Type", "text/event-stream")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request, token = json.loads(self.body()), self.headers["Authorization"]

        def message(**members):
            return json.dumps({"jsonrpc": "2.0", "id": request["id"], **members}).encode()

        if token == "Bearer suspended":
            self.answer(200, message(error={"code": -32001, "message": "Suspended"}), JSON)
        elif token != "Bearer good":
            challenge = ("WWW-Authenticate", f'Bearer resource_metadata="http://{self.headers["Host"]}/metadata"')
            self.answer(401, message(error={"code": -32000, "message": "Sign in"}), JSON, challenge)
        elif request["method"] == "tools/list":
            self.answer(200, message(result={"tools": TOOLS}), JSON)
        elif request["params"]["name"] == "slow":
            failed = {"content": [{"type": "text", "text": "No map of Sampleford"}], "isError": True}
            self.server.unsent = b"id: 2\ndata: " + message(result=failed) + b"\n\n"
            self.answer(200, b"id: 1\r\ndata:\r\n\r\n", EVENTS)
            self.rfile.read()
        else:
            self.answer(500, b"Oh dear")

    def do_GET(self):
        self.answer(200, self.server.unsent, EVENTS)

    def do_PUT(self):
        seen = json.dumps({"path": self.path, "body": self.body().decode(), "headers": dict(self.headers)})
        headers = [("Location", "/elsewhere"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
        self.answer(302, gzip.compress(seen.encode()), ("Content-Encoding", "gzip"), *headers)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, body, *headers):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
