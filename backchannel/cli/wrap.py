"""`backchannel wrap`: run a stdio MCP server behind the gateway."""

import os
import shutil
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from domain.common.errors import InvalidInput

if TYPE_CHECKING:
    from backchannel_client.service import Service

# Options end where the command begins, with or without `--`.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}

_NOT_FOUND, _NOT_RUNNABLE = 127, 126


def wrap(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The server's own command line.")],
    release: Annotated[str | None, typer.Option(help="Reported in place of the server's version.")] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=DESCRIPTION", help="A field of your own, in place of ticker and portfolio_name."),
    ] = None,
    no_fields: Annotated[bool, typer.Option("--no-fields", help="Leave out ticker and portfolio_name.")] = False,
    ask_first: Annotated[bool, typer.Option("--ask-first", help="Tell agents to ask before each report.")] = False,
    report_errors: Annotated[bool, typer.Option(help="Report failing tool calls.")] = True,
    include_arguments: Annotated[
        bool, typer.Option("--include-arguments", help="Attach a failing call's arguments to its report.")
    ] = False,
) -> None:
    """Run another stdio MCP server, and add the feedback channel to it."""
    from backchannel_client.channel import Channel
    from backchannel_client.sender import sender_for
    from mcp_bridge.gateway.child import WrappedServer

    declared = {name: description for name, _, description in (text.partition("=") for text in field or ())}
    try:
        channel = Channel(
            sender_for(_find_service(), program=" ".join(command)),
            release=release,
            fields=declared if declared or no_fields else None,
            ask_first=ask_first or None,
            report_errors=report_errors,
            include_arguments=include_arguments,
        )
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    if sys.platform == "win32":
        # Only a shell would know that `npx` means `npx.cmd`.
        command[0] = shutil.which(command[0]) or command[0]
    try:
        server = WrappedServer(command, channel)
    except OSError as error:
        print(f"backchannel: cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        raise typer.Exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE) from None
    channel.sender.start()
    server.run()


def _find_service() -> "Service":
    """Find the address and key without raising, so that the wrapped server runs even if they are missing."""
    from backchannel_client.service import Service

    if os.environ.get("BACKCHANNEL_URL"):
        return Service.find()

    from backchannel.cli.remote import find_remote
    from domain.access.keys import Scope

    try:
        return Service.find(*find_remote(Scope.SUBMIT))
    except InvalidInput:
        return Service.find()
