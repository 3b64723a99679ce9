"""An HTTP proxy in front of the real server, through which a test makes it absent, slow or wrong."""

import json
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

LOSE_THE_ANSWER = object()


@dataclass
class Seen:
    path: str
    report: dict
    at: float


class Gate:
    """Refuses connections until `open()`. `fault(report)` may return (status, headers, body) to answer by itself."""

    def __init__(self, upstream):
        self.upstream = urlsplit(upstream).netloc
        self.seen = []
        self.host = None
        self.fault = lambda report: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.gate = self
        self._server.server_bind()
        self._thread = None
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def open(self):
        self._server.server_activate()
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        self._thread.start()

    def close(self):
        if self._thread:
            self._server.shutdown()
            self._thread.join()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        gate = self.server.gate
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        report = json.loads(body or "{}")
        gate.seen.append(Seen(self.path, report, time.monotonic()))
        fault = gate.fault(report)
        with suppress(OSError):
            if fault is LOSE_THE_ANSWER:
                self._forward(body)
            else:
                self._answer(*(fault or self._forward(body)))

    do_GET = do_POST

    def _forward(self, body):
        with closing(HTTPConnection(self.server.gate.upstream, timeout=30)) as connection:
            headers = {**self.headers, "Host": self.server.gate.host or self.headers["Host"]}
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            return response.status, {}, response.read()

    def _answer(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
