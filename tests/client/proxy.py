"""A fault-injecting HTTP proxy in front of the real server."""

import json
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DROP_RESPONSE = object()


@dataclass
class RecordedRequest:
    path: str
    report: dict
    at: float


class FaultProxy:
    """Refuses connections until `open()`. `fault(report)` may return (status, headers, body) to answer by itself.

    `batch_fault` does the same for a batch of reports. Without `takes_batches`, every batch fails unrecorded.
    """

    def __init__(self, upstream):
        self.upstream = urlsplit(upstream).netloc
        self.requests = []
        self.host = None
        self.fault = self.batch_fault = lambda report: None
        self.takes_batches = True
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.proxy = self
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
        proxy = self.server.proxy
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        report = json.loads(body or "{}")
        is_batch = self.path.endswith("/batch")
        if is_batch and not proxy.takes_batches:
            self._respond(500, {}, b"")
            return
        proxy.requests.append(RecordedRequest(self.path, report, time.monotonic()))
        fault = (proxy.batch_fault if is_batch else proxy.fault)(report)
        with suppress(OSError):
            if fault is DROP_RESPONSE:
                self._forward(body)
            else:
                self._respond(*(fault or self._forward(body)))

    do_GET = do_POST

    def _forward(self, body):
        with closing(HTTPConnection(self.server.proxy.upstream, timeout=30)) as connection:
            headers = {**self.headers, "Host": self.server.proxy.host or self.headers["Host"]}
            connection.request(self.command, self.path, body, headers)
            response = connection.getresponse()
            return response.status, {}, response.read()

    def _respond(self, status, headers, body):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
