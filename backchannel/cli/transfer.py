"""`backchannel export` and `backchannel import`."""

import sys
from contextlib import aclosing
from typing import TYPE_CHECKING, Annotated

import typer

from backchannel.cli.importing import DateOrderOption, EncodingOption, FileArgument, report_import
from backchannel.cli.local import ProjectOption, run_in_project
from backchannel.settings import Settings
from domain.access.keys import DEFAULT_PROJECT
from domain.feedback.filters import EVERYTHING
from domain.transfer.feedback_rows import ExportFormat
from domain.transfer.rows import ReadOptions

if TYPE_CHECKING:
    from resolvers.context import Context


def export_reports(
    format: Annotated[
        ExportFormat, typer.Option(case_sensitive=False, help="JSON Lines or CSV.")
    ] = ExportFormat.NDJSON,
    project: ProjectOption = DEFAULT_PROJECT,
    bom: Annotated[bool, typer.Option("--bom", help="Start CSV with the byte order mark that Excel needs.")] = False,
) -> None:
    """Write a project's reports to stdout, oldest first."""
    from backchannel.storage import require_database
    from resolvers.feedback.transfer import export_feedback

    require_database(Settings.load())

    async def write(ctx: "Context") -> None:
        async with aclosing(export_feedback(ctx, EVERYTHING, format, bom=bom)) as chunks:
            async for chunk in chunks:
                sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()

    run_in_project(project, write)


def import_reports(
    file: FileArgument,
    project: ProjectOption = DEFAULT_PROJECT,
    encoding: EncodingOption = None,
    date_order: DateOrderOption = None,
) -> None:
    """Read reports from JSON Lines, a JSON array, a saved REST page or CSV. It is safe to run twice."""
    from resolvers.feedback.transfer import import_feedback

    options = ReadOptions(encoding, date_order)
    raise typer.Exit(run_in_project(project, lambda ctx: report_import(import_feedback(ctx, file, options), "reports")))
