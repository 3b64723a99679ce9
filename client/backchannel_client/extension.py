"""`Backchannel`, the extension that adds the channel to an MCP server."""

import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

from backchannel_client.channel import Channel
from backchannel_client.log import logger
from backchannel_client.recorder import Ignore
from backchannel_client.sender import sender_for
from backchannel_client.service import Service
from backchannel_client.stamper import BeforeSend, UserId
from backchannel_client.tools import Fields

if TYPE_CHECKING:
    from mcp.server.extension import Extension

    from backchannel_client.mcp2 import ChannelMiddleware
else:
    try:
        from mcp.server.extension import Extension
    except ImportError:
        Extension = object

Host = TypeVar("Host")


class Backchannel(Extension):
    """Adds `submit_feedback`, `get_diagnostics` and their instructions, and reports the server's failing tool calls.

    Call `Backchannel().attach(server)`. On mcp 2, `MCPServer(..., extensions=[Backchannel()])` also works.

    Args:
        url: The Backchannel server. Defaults to `BACKCHANNEL_URL`.
        key: A key with the `submit` scope. Defaults to `BACKCHANNEL_KEY`.
        release: Defaults to the MCP server's version.
        environment: Such as `production`. Defaults to `BACKCHANNEL_ENVIRONMENT`.
        user_id: A text, or a function that returns the current call's user. The server stores only a keyed hash.
        fields: Your own arguments of `submit_feedback`: for each name, a description or a JSON Schema. Their values
            land in the report's `context`.
        ask_first: Tell agents to ask their user before each report. Defaults to `BACKCHANNEL_ASK_FIRST`.
        report_errors: Report failing tool calls.
        include_arguments: Attach a call's arguments to its report, as `context.arguments`.
        ignore: Texts or compiled patterns. A failure is not reported if one is found in `TOOL failed: ERROR`.
        before_send: Called with each report as a dict. It returns the report to send, or None to drop it.
        count_calls: Send the tool, time, duration and outcome of every call, but never its arguments or result.
        spool_dir: Where reports wait. Defaults to `BACKCHANNEL_SPOOL_DIR`, then to the user's state folder.
    """

    identifier = "backchannel/feedback"

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        release: str | None = None,
        environment: str | None = None,
        user_id: UserId | None = None,
        fields: Fields | None = None,
        ask_first: bool | None = None,
        report_errors: bool = True,
        include_arguments: bool = False,
        ignore: Ignore = (),
        before_send: BeforeSend | None = None,
        count_calls: bool = False,
        spool_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        self._channel = Channel(
            sender_for(Service.find(url, key), spool_dir),
            release=release,
            environment=environment,
            user_id=user_id,
            fields=fields,
            ask_first=ask_first,
            report_errors=report_errors,
            include_arguments=include_arguments,
            ignore=ignore,
            before_send=before_send,
            count_calls=count_calls,
        )
        self._middleware: list[ChannelMiddleware] = []

    def attach(self, server: Host) -> Host:
        """Add the channel to a server of mcp 1.x, mcp 2 or the fastmcp package, and return the server."""
        if hasattr(low_level := _low_level_server(server), "request_handlers"):
            from backchannel_client.mcp1 import ChannelHandlers

            ChannelHandlers(self._channel, low_level)
        elif isinstance(server, getattr(sys.modules.get("fastmcp"), "FastMCP", ())):
            from backchannel_client.fastmcp4 import attach

            attach(self._channel, server)
        elif _is_mcp2_server(server):
            from backchannel_client.mcp2 import ChannelMiddleware

            self._middleware.append(ChannelMiddleware(self._channel, cast(Any, server)))
        else:
            raise TypeError(f"Backchannel attaches to an MCPServer, a FastMCP or a Server, not to {server!r}.")
        self._channel.start()
        return server

    def tools(self) -> Sequence[Any]:
        """Attach to the server that is registering this extension. The tools come from our middleware."""
        if (server := _calling_server()) is None:
            logger.warning("Backchannel could not find its server. Call Backchannel().attach(server) instead.")
        else:
            self.attach(server)
        return ()

    def on_extensions_registered(self, extensions: Mapping[str, Mapping[str, Any]]) -> None:
        """Move our middleware innermost. The SDK calls this as the server starts."""
        for middleware in self._middleware:
            middleware.move_innermost()


def _calling_server() -> Any:
    """Find the mcp 2 server in the call stack.

    The SDK does not pass an extension its server, which we need for the instructions, the version and tools' names.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        for name in ("self", "server"):
            if _is_mcp2_server(server := frame.f_locals.get(name)):
                return server
    return None


def _low_level_server(host: Any) -> Any:
    """Unwrap a FastMCP, which has no public accessor for its `Server`."""
    return getattr(host, "_mcp_server", host)


def _is_mcp2_server(candidate: Any) -> bool:
    if not hasattr(Extension, "tools"):
        return False
    from mcp.server import MCPServer, Server

    return isinstance(candidate, MCPServer | Server)
