"""A reverse proxy that serves Backchannel under a sub-path, and a forward proxy for its own requests."""

import re
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.programs import program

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


class Tunnel(socketserver.StreamRequestHandler):
    """Accepts CONNECT, and then plays the host itself."""

    def handle(self):
        with suppress(OSError):
            self.server.asked.append(self.rfile.readline().split()[1].decode())
            list(iter(self.rfile.readline, b"\r\n"))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            with self.server.tls.wrap_socket(self.connection, server_side=True) as secure:
                secure.recv(65536)
                secure.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body := self.server.body), body)
                )


@contextmanager
def _serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def reverse_proxy():
    return _serving(ReverseProxy())


@contextmanager
def https_proxy(host, body):
    """A forward proxy that connects nowhere. It answers every request with `body`, under a certificate for `host`."""
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = Path(folder, "certificate.pem"), Path(folder, "key.pem")
        options = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={host} -addext subjectAltName=DNS:{host}".split()
        subprocess.run(
            [program("openssl"), *options, "-out", certificate, "-keyout", key], check=True, capture_output=True
        )
        proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
        proxy.url, proxy.certificate = f"http://127.0.0.1:{proxy.server_address[1]}", certificate
        proxy.asked, proxy.body, proxy.tls = [], body, ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        proxy.tls.load_cert_chain(certificate, key)
        with _serving(proxy):
            yield proxy
