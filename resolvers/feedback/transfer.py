"""Export and import reports."""

from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from db.access.audit import add_entry
from db.feedback.events import lock_project, log_state
from db.feedback.read import get_reports
from db.feedback.write import insert_reports, record_size
from domain.access.keys import Scope
from domain.common.errors import InvalidInput
from domain.feedback.chunks import chunks
from domain.feedback.filters import FeedbackFilter
from domain.feedback.triage import CHUNK_SIZE
from domain.transfer.feedback_rows import FEEDBACK_LAYOUT, ExportFormat, ImportedReport, read_report
from domain.transfer.rows import ImportStep, ReadOptions, Refusal
from providers.files import read_batches
from providers.files.occurrences import Occurrences
from resolvers.context import Context
from resolvers.feedback.triage import matching_chunks

_ID_IS_TAKEN = "A report with this id and other content is already there. Delete that report, or clear this row's id."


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
        narrowed = f", filtered by {', '.join(filter.criteria)}" if filter.criteria else ""
        await add_entry(session, project_id, ctx.require().name, "export_feedback", format + narrowed)
    # Without a byte order mark, Excel reads a CSV file in the system's encoding.
    yield BOM_UTF8 + format.header if bom else format.header
    async for ids in matching_chunks(ctx.db, project_id, filter, last_seq):
        ctx.require(Scope.READ)
        async with ctx.db.session() as session:
            reports = await get_reports(session, project_id, ids, format.projection)
        yield format.render(sorted(reports, key=lambda report: (report.created_at, report.seq)))


async def import_feedback(ctx: Context, file: BinaryIO, options: ReadOptions) -> AsyncGenerator[ImportStep]:
    """Store every valid row. A report that is already there is left unchanged."""
    project_id = ctx.require(Scope.ADMIN).project_id
    with (
        closing(Occurrences()) as occurrences,
        closing(read_batches(file, FEEDBACK_LAYOUT, options, CHUNK_SIZE)) as batches,
    ):
        read = partial(
            read_report,
            redacting=ctx.services.policy.redact,
            privacy=ctx.require().privacy,
            occurrence=occurrences.count,
        )
        for batch in batches:
            for rows in chunks(batch.convert(read), lambda row: record_size(row.report)):
                await _store(ctx, project_id, rows, batch.step)
            yield batch.step


async def _store(ctx: Context, project_id: int, rows: Sequence[ImportedReport], step: ImportStep) -> None:
    async with ctx.db.transaction() as session:
        # The insert would otherwise hold the log while it waits for a report that is being grouped.
        await lock_project(session, project_id)
        skipped = await insert_reports(session, project_id, [row.report for row in rows], imported=True)
    step.stored += len(rows) - len(skipped)
    async with ctx.db.session() as session:
        stored = {each.id: each for each in await get_reports(session, project_id, [id for _, id in skipped])}
    renumbered = []
    for row in (rows[position] for position, _ in sorted(skipped)):
        if (other := stored.get(row.report.id)) and row.repeats(other, ctx.require().privacy):
            step.unchanged += 1
        elif row.spare_id:
            renumbered.append(ImportedReport(replace(row.report, id=row.spare_id), row.place, None))
        else:
            step.refusals.append(Refusal(row.place, _ID_IS_TAKEN))
    if renumbered:
        before = step.stored
        await _store(ctx, project_id, renumbered, step)
        if count := step.stored - before:
            step.notices.append(f"Rows that got a new id, because another report has theirs: {count}.")
