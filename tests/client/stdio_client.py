"""A raw stdio MCP client, for messages that an SDK would hide or refuse to send."""

import itertools
import json
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.servers import COMMAND

HOSTS = Path(__file__).with_name("hosts")
WRAP = [*COMMAND, "wrap"]


def host(name, *arguments, python=sys.executable):
    return [python, str(HOSTS / f"{name}.py"), *arguments]


def script(**members):
    """The argument that tells the store's `fail` or `refuse` what to answer."""
    return json.dumps(members).encode().hex()


class StdioClient:
    def __init__(self, command, environment, stop=False):
        """Start `command`. Set `stop` for a program that does not exit when its input closes."""
        self._stop = stop
        self._stderr = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._ids = itertools.count(1)
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        try:
            if self._stop:
                self.process.terminate()
            self.finish()
        finally:
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
            self._stderr.close()

    def finish(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.process.wait(30)

    @property
    def stderr(self):
        self._stderr.seek(0)
        return self._stderr.read().decode()

    def write(self, line):
        self.process.stdin.write(line)
        self.process.stdin.flush()

    def read(self):
        line = self.process.stdout.readline()
        assert line, self.stderr
        return line

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method, **params):
        request_id = next(self._ids)
        self.send(id=request_id, method=method, params=params)
        answer = json.loads(self.read())
        assert answer["id"] == request_id
        return answer

    def initialize(self, capabilities=None):
        client = {"name": "test-agent", "version": "1"}
        params = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}, "clientInfo": client}
        result = self.request("initialize", **params)["result"]
        self.send(method="notifications/initialized")
        return result

    def call(self, name, /, **arguments):
        answer = self.request("tools/call", name=name, arguments=arguments)
        return answer.get("result") or answer["error"]

    def fail(self, text, structured=None, /, **arguments):
        return self.call("fail", script=script(text=text, structured=structured), **arguments)

    def refuse(self, **error):
        return self.call("refuse", script=script(**error))

    def submit(self, description, tool="submit_feedback", **arguments):
        return self.call(tool, category="observation", description=description, **arguments)

    def tools(self):
        pages = [self.request("tools/list")["result"]]
        while cursor := pages[-1].get("nextCursor"):
            pages.append(self.request("tools/list", cursor=cursor)["result"])
        return [tool for page in pages for tool in page["tools"]]
