"""Every way in which an MCP server can join, as hosts for test_conformance.py. hosts/store.mjs is an example.

A host has the version 1.4.0, the instructions in STORE_INSTRUCTIONS, and these tools, in this order:

    add(a, b)                      returns the sum of two numbers as text; other arguments fail the SDK's validation
    fail(script, ...)              returns an `isError` result with the script's `text` and `structured`; it also takes
                                   any value for each argument in failures.jsonl
    refuse(script)                 answers with the script's JSON-RPC error, where its SDK allows (`protocol_errors`)
    price(item)                    crashes in `look_up`, with a message that quotes the item
    wait()                         never returns, but lets the host exit
    get_diagnostics()              only if STORE_CLASH is set; returns "the store's own"

A script is JSON in hex, so that the error quotes no argument. The resource store://stock and the prompt `sell` crash as
`price` does.

Its last argument is the channel's options as JSON in snake_case, or `null` for no channel. `"before_send": true` stands
for a hook that raises if the description has "hook fails", drops the report if it has "hook drops", and replaces
"hook edits" with "edited". An HTTP host prints its port on a line, and serves /mcp.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tests.client import packages
from tests.client.http_client import HttpClient, ProxyClient
from tests.client.stdio_client import StdioClient
from tests.support import programs


@dataclass(frozen=True)
class Way:
    # Returns the command line for the options. It installs what it needs on first use.
    command: Callable[[dict], list[str]]
    client: Callable[..., StdioClient] = StdioClient
    protocol_errors: bool = True
    # A gateway takes no functions, and sees no exceptions.
    in_process: bool = True

    def start(self, environment, /, **options):
        # Nothing may be imported from the checkout.
        outside = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
        return self.client(self.command(options), outside)


def wrap_flags(options):
    flags = []
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "fields":
            flags += [f"--field={field}={description}" for field, description in value.items()]
        elif name == "ignore":
            flags += [f"{flag}={pattern}" for pattern in value]
        elif name != "before_send":
            flags.append({True: flag, False: f"--no-{flag[2:]}"}.get(value, f"{flag}={value}"))
    return flags


def node_host(sdk, level, serving, options):
    return [programs.node(), str(packages.npm_project() / "store.mjs"), sdk, level, serving, json.dumps(options)]


def node_way(sdk, level, serving, client=StdioClient):
    # The high-level servers turn a tool's exception into an `isError` result.
    return Way(partial(node_host, sdk, level, serving), client, protocol_errors=level == "low")


def python_host(sdk, serving, options):
    python = {"mcp1": programs.mcp1_python, "mcp2": lambda: sys.executable, "fastmcp": programs.fastmcp_python}[sdk]()
    return [*packages.with_python_client(python), str(packages.HOSTS / "store.py"), sdk, serving, json.dumps(options)]


def python_way(sdk, serving, client=StdioClient):
    # mcp 1.x and fastmcp turn a tool's exception into an `isError` result.
    return Way(partial(python_host, sdk, serving), client, protocol_errors=sdk == "mcp2")


def gateway(wrap, options):
    return [*wrap(), *wrap_flags(options), "--", *node_host("sdk2", "low", "stdio", None)]


def proxy_way(host, *arguments, protocol_errors=True, **client_options):
    client = partial(ProxyClient, upstream=partial(host, *arguments, None), **client_options)
    return Way(wrap_flags, client, protocol_errors, in_process=False)


# Before revision 2026-07-28, a stateless request does not name its client.
_NAME_HEADER = {"X-Client-Type": "test-agent"}
_NAMED_BY_HEADER = partial(HttpClient, headers=_NAME_HEADER)

WAYS = {
    "npm1-stdio": node_way("sdk1", "high", "stdio"),
    "npm1-http": node_way("sdk1", "high", "sessions", HttpClient),
    "npm1-stateless": node_way("sdk1", "low", "stateless", _NAMED_BY_HEADER),
    "npm2-stdio": node_way("sdk2", "high", "stdio"),
    "npm2-http": node_way("sdk2", "low", "sessions", HttpClient),
    "npm2-stateless": node_way("sdk2", "high", "stateless", _NAMED_BY_HEADER),
    "npm2-modern": node_way("sdk2", "low", "stateless", partial(HttpClient, modern=True)),
    "npm-wrap": Way(partial(gateway, packages.npm_wrap), in_process=False),
    "mcp1-stdio": python_way("mcp1", "stdio"),
    "mcp2-stdio": python_way("mcp2", "stdio"),
    "mcp2-modern": python_way("mcp2", "http", partial(HttpClient, modern=True)),
    "fastmcp-stdio": python_way("fastmcp", "stdio"),
    "python-wrap": Way(partial(gateway, packages.python_wrap), in_process=False),
    "proxy-mcp2": proxy_way(python_host, "mcp2", "http"),
    "proxy-mcp2-modern": proxy_way(python_host, "mcp2", "http", modern=True),
    "proxy-npm1": proxy_way(node_host, "sdk1", "high", "sessions", protocol_errors=False),
    "proxy-npm1-stateless": proxy_way(node_host, "sdk1", "low", "stateless", headers=_NAME_HEADER),
    "proxy-npm2-modern": proxy_way(node_host, "sdk2", "low", "stateless", modern=True),
}
