"""A raw Streamable HTTP client, with the methods of the stdio one."""

import json
import re
from contextlib import closing
from functools import cached_property
from http.client import HTTPConnection

from tests.client.stdio_client import StdioClient
from tests.support import servers

MODERN = "2026-07-28"


class HttpClient(StdioClient):
    """Starts a host that prints its port. With `modern`, it speaks the revision that has no handshake."""

    def __init__(self, command, environment, modern=False, headers=None):
        super().__init__(command, environment, stop=True)
        self._modern = modern
        self._connections = {}
        self.headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": MODERN if modern else "2025-11-25",
            **(headers or {}),
        }

    def __exit__(self, *error):
        for connection in self._connections.values():
            connection.close()
        super().__exit__(*error)

    def initialize(self, capabilities=None):
        return self.request("server/discover")["result"] if self._modern else super().initialize(capabilities)

    def send(self, **message):
        """Post a message. A request's response is left unread, and cancelling the request also hangs up on it."""
        if "id" in message:
            self._connections[message["id"]] = self._post(message)
            return
        if not self._modern:
            with closing(self._post(message)) as connection:
                assert connection.getresponse().status == 202
        if message["method"] == "notifications/cancelled":
            self._connections.pop(message["params"]["requestId"]).close()

    def request(self, method, **params):
        request_id = next(self._ids)
        with closing(self._post({"id": request_id, "method": method, "params": params})) as connection:
            response = connection.getresponse()
            body = response.read().decode()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        events = [line.removeprefix("data:") for line in body.split("\n") if line.startswith("data:")]
        answer = json.loads(events[-1] if events else body)
        assert answer["id"] == request_id, answer
        return answer

    @cached_property
    def port(self):
        return int(self.read())

    def _post(self, message):
        headers = self.headers
        if self._modern:
            params = message["params"]
            envelope = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientInfo": {"name": "test-agent", "version": "1"},
                "io.modelcontextprotocol/clientCapabilities": {},
            }
            message = {**message, "params": {**params, "_meta": {**envelope, **params.get("_meta", {})}}}
            headers = {**headers, "Mcp-Method": message["method"]}
            if name := params.get("name") or params.get("uri"):
                headers["Mcp-Name"] = name
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", **message}).encode(), headers)
        return connection


class ProxyClient(HttpClient):
    """Starts the host that `upstream()` names, and `backchannel proxy` in front of it with these flags."""

    def __init__(self, flags, environment, upstream, **options):
        self.upstream = HttpClient(upstream(), environment)
        # The proxy is part of the server's package, which a test runs from the checkout.
        inside = servers.environment()["PYTHONPATH"]
        command = [*servers.COMMAND, "proxy", f"http://127.0.0.1:{self.upstream.port}/mcp", "--port", "0", *flags]
        super().__init__(command, {**environment, "PYTHONPATH": inside}, **options)

    def __exit__(self, *error):
        with self.upstream:
            super().__exit__(*error)

    @cached_property
    def port(self):
        return int(re.findall(rb":(\d+)/", self.read())[-1])
