"""Raw MCP messages, for cases that no SDK would send."""

import json
import subprocess
from contextlib import contextmanager
from decimal import Decimal

from mcp import StdioServerParameters

from tests.support.servers import COMMAND, environment

MODERN = "2026-07-28"
HANDSHAKE = "2025-11-25"
BOM = "\ufeff"


def loads_exact(text):
    return json.loads(text, parse_float=Decimal)


def envelope(client_name="wire", revision=MODERN):
    return {
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientInfo": {"name": client_name, "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    }


def message(method, params=None, id=1):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}).encode()


def initialize(revision=HANDSHAKE, client_name="wire"):
    client = {"name": client_name, "version": "1"}
    return message("initialize", {"protocolVersion": revision, "capabilities": {}, "clientInfo": client})


def tool_call(tool, arguments, revision=HANDSHAKE, client_name="wire", id=1):
    """Build a call with `arguments`, which is JSON text, inserted verbatim. The id comes last, as in npm's SDK."""
    lead, arguments = (BOM, arguments[1:]) if arguments.startswith(BOM) else ("", arguments)
    meta = json.dumps(envelope(client_name) if revision == MODERN else {})
    params = f'{{"name": "{tool}", "_meta": {meta}, "arguments": {arguments}}}'
    text = f'{lead}{{"method": "tools/call", "params": {params}, "jsonrpc": "2.0", "id": {json.dumps(id)}}}'
    return text.encode(errors="surrogateescape")


def call_headers(tool, revision):
    mirrored = {"Mcp-Method": "tools/call", "Mcp-Name": tool} if revision == MODERN else {}
    return {"MCP-Protocol-Version": revision} | mirrored


def error_text(reply):
    assert reply["result"]["isError"] is True, reply
    return reply["result"]["content"][0]["text"]


def stdio_server(url, key):
    """Return the parameters with which an SDK starts `backchannel mcp`."""
    return StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment(url=url, key=key))


@contextmanager
def bridge(**settings):
    """Start `backchannel mcp`, and yield a function that sends one line and returns its reply."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, "mcp"], env=environment(**settings), **pipes) as process:

        def ask(line):
            process.stdin.write(line + b"\n")
            process.stdin.flush()
            return loads_exact(process.stdout.readline())

        yield ask
