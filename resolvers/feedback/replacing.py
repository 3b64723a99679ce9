"""A client's report of a failure replaces the one that its span made. Only the client has masked the arguments."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from db.calls.spans import spans_reports_near
from domain.calls.duplicates import SPAN_SOURCE, Sighting, also_reported
from domain.common.errors import Unavailable
from domain.feedback.intake import NewReport
from resolvers.context import Context
from resolvers.feedback.triage import remove_reports


def is_clients_failure(report: NewReport) -> bool:
    given = report.submission
    return bool(given.failure_kind or given.context.get("automatic")) and given.context.get("source") != SPAN_SOURCE


async def replace_spans_reports(ctx: Context, stored: Iterable[NewReport]) -> None:
    """Call this after the commit of reports that pass `is_clients_failure`."""
    given = (report.submission for report in stored)
    by_clients = [
        Sighting.of(None, each.tool_name, each.context, each.timestamp or datetime.now(UTC)) for each in given
    ]
    # The reports are stored, so their sender must not be told to send them again.
    with suppress(Unavailable, OverflowError):
        async with ctx.db.session() as session:
            by_spans = await spans_reports_near(session, ctx.project_id, by_clients)
        if duplicates := also_reported(by_spans, by_clients):
            await remove_reports(ctx.db, ctx.project_id, list(duplicates))
