"""The `backchannel-wrap` command. `backchannel wrap` has the same options, and also calls `wrap`."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from backchannel_client.channel import Channel
from backchannel_client.gateway.child import WrappedServer
from backchannel_client.sender import sender_for
from backchannel_client.service import Service

_NOT_FOUND, _NOT_RUNNABLE = 127, 126


class InvalidOption(ValueError):
    pass


def main() -> NoReturn:
    parser = argparse.ArgumentParser(
        prog="backchannel-wrap",
        usage="%(prog)s [OPTIONS] -- COMMAND...",
        description="Run a stdio MCP server, and add the feedback channel to it. "
        "Set BACKCHANNEL_URL and BACKCHANNEL_KEY.",
        allow_abbrev=False,
    )
    option = parser.add_argument
    option("--release", help="Reported in place of the server's version.")
    option("--field", action="append", metavar="NAME=DESCRIPTION", help="A field of your own, for submit_feedback.")
    option("--no-fields", action="store_true", help="Leave out ticker and portfolio_name.")
    option("--ask-first", action="store_true", help="Tell agents to ask before each report.")
    option("--report-errors", action=argparse.BooleanOptionalAction, default=True, help="Report failing tool calls.")
    option("--include-arguments", action="store_true", help="Attach a failing call's arguments to its report.")
    option("--ignore", action="append", metavar="TEXT", help="Don't report a failure that contains this text.")
    option("--count-calls", action="store_true", help="Send each call's tool, time, duration and outcome.")
    option("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="The server's own command line.")
    options = vars(parser.parse_args())
    command = options.pop("command")
    if not (command := command[1:] if command[:1] == ["--"] else command):
        parser.error("the server's command is missing")
    try:
        wrap(command, Service.find(), **options)
    except InvalidOption as error:
        parser.error(str(error))


def wrap(
    command: Sequence[str],
    service: Service,
    *,
    field: Sequence[str] | None,
    no_fields: bool,
    ask_first: bool,
    ignore: Sequence[str] | None,
    **options: Any,
) -> NoReturn:
    """Run the server behind the gateway, and exit as it does. `options` are passed on to `Channel`."""
    declared = {name: description for name, _, description in (text.partition("=") for text in field or ())}
    try:
        channel = Channel(
            sender_for(service, program=" ".join(command)),
            fields=declared if declared or no_fields else None,
            ask_first=ask_first or None,
            ignore=ignore or (),
            **options,
        )
    except ValueError as error:
        raise InvalidOption(str(error)) from None
    program, *arguments = command
    if sys.platform == "win32":
        # Only a shell would know that `npx` means `npx.cmd`.
        program = shutil.which(program) or program
    try:
        server = WrappedServer([program, *arguments], channel)
    except OSError as error:
        print(f"backchannel: cannot run {program}: {error.strerror}.", file=sys.stderr)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE)
    channel.start()
    server.run()
