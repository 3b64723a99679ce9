"""The gateway's command line, for both `backchannel-wrap` and `backchannel wrap`."""

import argparse
import errno
import shutil
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from backchannel_client.channel import Channel
from backchannel_client.definition import DEFINITION
from backchannel_client.gateway.child import WrappedServer
from backchannel_client.outcomes import Failure
from backchannel_client.sender import sender_for
from backchannel_client.service import Service
from backchannel_client.sessions import Origin

_RULES = DEFINITION["failures"]
_NOT_FOUND, _NOT_RUNNABLE = 127, 126


def channel_parser(prog: str, usage: str, description: str) -> argparse.ArgumentParser:
    """Return a parser of the options that `open_channel` takes."""
    parser = argparse.ArgumentParser(prog, f"%(prog)s {usage}", description, allow_abbrev=False)
    option = parser.add_argument
    option("--release", help="Reported in place of the server's version.")
    option("--environment", metavar="NAME", help="Such as production. Defaults to BACKCHANNEL_ENVIRONMENT.")
    option("--user-id", metavar="ID", help="Whose calls these are. The server stores only a keyed hash.")
    option("--field", action="append", metavar="NAME=DESCRIPTION", help="A field of your own, for submit_feedback.")
    option("--no-fields", action="store_true", help="Offer no field of your own. This is the default.")
    option("--ask-first", action="store_true", default=None, help="Tell agents to ask before each report.")
    option("--report-errors", action=argparse.BooleanOptionalAction, default=True, help="Report failing tool calls.")
    option("--include-arguments", action="store_true", help="Attach a failing call's arguments to its report.")
    option("--ignore", action="append", default=[], metavar="TEXT", help="Don't report a failure that has this text.")
    option("--count-calls", action="store_true", help="Send each call's tool, time, duration and outcome.")
    return parser


def open_channel(parser: argparse.ArgumentParser, options: dict[str, Any], service: Service, program: str) -> Channel:
    """Build the channel, or exit with the parser's usage if an option is invalid."""
    declared = {name: text for name, _, text in (field.partition("=") for field in options.pop("field") or ())}
    del options["no_fields"]
    try:
        return Channel(sender_for(service, program=program), fields=declared, **options)
    except ValueError as error:
        parser.error(str(error))


def wrap_parser(prog: str) -> argparse.ArgumentParser:
    description = "Run a stdio MCP server, and add the feedback channel to it. Set BACKCHANNEL_URL and BACKCHANNEL_KEY."
    parser = channel_parser(prog, "[OPTIONS] -- COMMAND...", description)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="The server's own command line.")
    return parser


def main(
    argv: Sequence[str] | None = None,
    prog: str = "backchannel-wrap",
    find_service: Callable[[], Service] = Service.find,
) -> NoReturn:
    """Run the server behind the gateway, and exit as it does."""
    parser = wrap_parser(prog)
    options = vars(parser.parse_args(argv))
    command = options.pop("command")
    if not (command := command[1:] if command[:1] == ["--"] else command):
        parser.error("the server's command is missing")
    channel = open_channel(parser, options, find_service(), " ".join(command))
    program, *arguments = command
    if sys.platform == "win32":
        # Only a shell would know that `npx` means `npx.cmd`.
        program = shutil.which(program) or program
    channel.start()
    try:
        server = WrappedServer([program, *arguments], channel)
    except OSError as error:
        print(f"backchannel: cannot run {program}: {error.strerror}.", file=sys.stderr)
        failure = Failure(_RULES["not_runnable"].format(cause=errno.errorcode.get(error.errno or 0)), kind="crash")
        channel.recorder.server_failed(_RULES["starting"], failure, Origin())
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE)
    server.run()
