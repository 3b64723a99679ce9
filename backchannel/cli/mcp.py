"""`backchannel mcp`: for MCP clients that start a command and cannot reach a URL."""

import sys
from contextlib import closing

import typer

from backchannel.cli.remote import find_remote
from backchannel.cli.terminal import printable
from domain.access.keys import Scope


def mcp() -> None:
    """Serve a running server's MCP tools over stdio."""
    from mcp_bridge.stdio import bridge
    from mcp_bridge.upstream import Upstream

    with closing(Upstream(*find_remote(Scope.SUBMIT), warn=_warn)) as upstream:
        # A failed check only warns: the server may still come up, and until then each reply names the problem.
        upstream.check()
        bridge(sys.stdin.buffer, sys.stdout.buffer, upstream)
    if not upstream.has_served:
        raise typer.Exit(1)


def _warn(text: str) -> None:
    sys.stderr.write(f"backchannel: {printable(text)}\n")
