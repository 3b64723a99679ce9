"""A reverse proxy that serves Backchannel under a sub-path."""

import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

PREFIX = "/feedback"


class ReverseProxy(socketserver.ThreadingTCPServer):
    """Passes on requests under the prefix, one to a connection, and WebSockets. It records and refuses any other."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.url = f"http://127.0.0.1:{self.server_address[1]}{PREFIX}"
        self.upstream_port = None
        self.strips = False
        self.outside = []


class Forwarder(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            if not (line := self.rfile.readline()):
                return
            method, target, version = line.decode().split(" ")
            headers = b"".join(iter(self.rfile.readline, b"\r\n"))
            if not target.startswith(f"{PREFIX}/"):
                self.server.outside.append(target)
                self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                return
            if b"upgrade: websocket" not in headers.lower():
                headers = re.sub(rb"(?im)^connection:.*\n", b"", headers) + b"Connection: close\r\n"
            target = target.removeprefix(PREFIX) if self.server.strips else target
            with socket.create_connection(("127.0.0.1", self.server.upstream_port)) as upstream:
                upstream.sendall(f"{method} {target} {version}".encode() + headers + b"\r\n")
                threading.Thread(target=self.send_rest, args=(upstream,), daemon=True).start()
                while chunk := upstream.recv(65536):
                    self.wfile.write(chunk)
                self.connection.shutdown(socket.SHUT_RDWR)

    def send_rest(self, upstream):
        with suppress(OSError, ValueError):
            while chunk := self.rfile.read1():
                upstream.sendall(chunk)
            upstream.shutdown(socket.SHUT_RDWR)


@contextmanager
def reverse_proxy():
    with ReverseProxy() as started:
        threading.Thread(target=started.serve_forever, args=(0.02,)).start()
        try:
            yield started
        finally:
            started.shutdown()
