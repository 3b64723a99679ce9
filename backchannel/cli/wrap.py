"""`backchannel wrap` and `backchannel proxy`: put another MCP server behind the gateway."""

import os
from typing import TYPE_CHECKING

import typer

from domain.common.errors import InvalidInput

if TYPE_CHECKING:
    from backchannel_client.service import Service

# The gateway parses its own options, so Typer passes on every argument, `--help` included.
CONTEXT_SETTINGS = {
    "allow_interspersed_args": False,
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": [],
}


def wrap(context: typer.Context) -> None:
    """Run another stdio MCP server, and add the feedback channel to it."""
    from backchannel_client.gateway.command import main

    main(context.args, context.command_path, _find_service)


def proxy(context: typer.Context) -> None:
    """Stand in front of a Streamable HTTP MCP server, and add the feedback channel to it."""
    from backchannel.proxy.command import main

    main(context.args, context.command_path, _find_service)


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
