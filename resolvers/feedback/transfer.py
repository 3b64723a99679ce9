"""Export and import reports."""

from codecs import BOM_UTF8
from collections.abc import AsyncGenerator
from contextlib import closing
from functools import partial
from typing import BinaryIO

from db.feedback.events import lock_project, log_state
from db.feedback.read import get_reports
from db.feedback.write import insert_reports, record_size
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.feedback.chunks import chunks
from domain.feedback.filters import FeedbackFilter
from domain.feedback.triage import CHUNK_SIZE
from domain.transfer.feedback_rows import FEEDBACK_LAYOUT, ExportFormat, read_report
from domain.transfer.rows import ImportStep, ReadOptions
from providers.files import read_batches
from providers.files.occurrences import Occurrences
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks


async def export_feedback(
    ctx: Context, filter: FeedbackFilter, format: ExportFormat, *, bom: bool = False
) -> AsyncGenerator[bytes]:
    """Stream the reports that exist at the start, oldest first, holding no connection between chunks.

    The first chunk, which may be empty, comes at once, so a handler can await it to raise errors before it responds.
    """
    project_id = ctx.require(Scope.READ).project_id
    if bom and format is not ExportFormat.CSV:
        raise InvalidInput("Only CSV takes a byte order mark.", "bom")
    async with ctx.db.session() as session:
        last_seq = (await log_state(session, project_id)).last_seq
    # Without a byte order mark, Excel reads a CSV file in the system's encoding.
    yield BOM_UTF8 + format.header if bom else format.header
    async for ids in matching_chunks(ctx.db, project_id, filter, last_seq):
        ctx.require(Scope.READ)
        async with ctx.db.session() as session:
            reports = await get_reports(session, project_id, ids, format.projection)
        yield format.render(sorted(reports, key=lambda report: (report.created_at, report.seq)))


async def import_feedback(ctx: Context, file: BinaryIO, options: ReadOptions) -> AsyncGenerator[ImportStep]:
    """Store every valid row. A report whose id already exists is left unchanged."""
    project_id = ctx.require(Scope.ADMIN).project_id
    with (
        closing(Occurrences()) as occurrences,
        closing(read_batches(file, FEEDBACK_LAYOUT, options, CHUNK_SIZE)) as batches,
    ):
        read = partial(read_report, redacting=ctx.services.policy.redact, occurrence=occurrences.count)
        for batch in batches:
            for reports in chunks(batch.convert(read), record_size):
                async with ctx.db.transaction() as session:
                    # The insert would otherwise hold the log while it waits for a report that is being grouped.
                    await lock_project(session, project_id)
                    repeats = await insert_reports(session, project_id, reports, imported=True)
                batch.step.stored += len(reports) - len(repeats)
                batch.step.unchanged += len(repeats)
            yield batch.step
