"""`backchannel wrap`: run a stdio MCP server behind the gateway."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from domain.common.errors import InvalidInput

if TYPE_CHECKING:
    from backchannel_client.service import Service

# Options end where the command begins, with or without `--`.
CONTEXT_SETTINGS = {"allow_interspersed_args": False}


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
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Don't report a failure that contains this text.")
    ] = None,
    count_calls: Annotated[
        bool, typer.Option("--count-calls", help="Send each call's tool, time, duration and outcome.")
    ] = False,
) -> None:
    """Run another stdio MCP server, and add the feedback channel to it."""
    from backchannel_client.gateway import command as gateway

    try:
        gateway.wrap(
            command,
            _find_service(),
            release=release,
            field=field,
            no_fields=no_fields,
            ask_first=ask_first,
            report_errors=report_errors,
            include_arguments=include_arguments,
            ignore=ignore,
            count_calls=count_calls,
        )
    except gateway.InvalidOption as error:
        raise InvalidInput(str(error)) from None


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
