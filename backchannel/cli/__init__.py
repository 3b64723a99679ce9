"""The `backchannel` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import sys
from typing import Annotated

import typer

from backchannel.cli import (
    alerts,
    backup,
    credits,
    database,
    doctor,
    erase,
    keys,
    mcp,
    projects,
    redact,
    reputation,
    serve,
    tail,
    transfer,
    users,
    wrap,
)
from backchannel.process.gc_tuning import raise_gc_threshold
from domain.common.errors import BackchannelError
from domain.common.policy import VERSION

app = typer.Typer(
    name="backchannel",
    help="The channel through which AI agents tell an MCP server's owners what went wrong.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(VERSION)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


app.command()(serve.serve)
app.add_typer(projects.app, name="project")
app.add_typer(keys.app, name="key")
app.add_typer(users.app, name="user")
app.add_typer(alerts.app, name="alert")
app.command("export")(transfer.export_reports)
app.command("import")(transfer.import_reports)
app.command()(redact.redact)
app.command()(erase.erase)
app.command()(backup.backup)
app.command()(backup.restore)
app.add_typer(database.app, name="database")
app.command()(mcp.mcp)
app.command(context_settings=wrap.CONTEXT_SETTINGS)(wrap.wrap)
app.command(context_settings=wrap.CONTEXT_SETTINGS)(wrap.proxy)
app.command()(tail.tail)
app.command()(doctor.doctor)
app.add_typer(reputation.app, name="reputation")
app.add_typer(credits.app, name="credits")


def main() -> None:
    raise_gc_threshold()
    try:
        app(prog_name="backchannel")
    except BackchannelError as error:
        sys.exit(f"backchannel: {error.message}")
