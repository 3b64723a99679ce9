"""What happened in a session, and what led up to a report."""

from functools import partial
from operator import attrgetter
from uuid import UUID

from db.calls.timeline import calls_until, get_calls, timeline_ids
from db.feedback.read import get_reports
from domain.access.keys import Scope
from domain.calls.timeline import Call, TimelineEntry, TimelineKey, TimelineQuery
from domain.common.paging import Page, PageRequest
from domain.feedback.models import Feedback
from domain.feedback.projection import WHOLE, Projection
from resolvers.context import Context
from resolvers.operation import operation

_CALLS_BEFORE_A_REPORT = 5


@operation(Scope.READ)
async def get_session_timeline(ctx: Context, query: TimelineQuery) -> Page[TimelineEntry]:
    """List a session's tool calls and reports in the order in which they happened, to see what led to a report."""
    return await timeline_page(ctx, query.id, query)


async def timeline_page(
    ctx: Context, session_id: str, request: PageRequest, projection: Projection = WHOLE, environment: str | None = None
) -> Page[TimelineEntry]:
    """Return a page, oldest first."""
    project_id = ctx.require(Scope.READ).project_id
    keyset = request.keyset(partial(TimelineKey.from_cursor, project_id))
    async with ctx.db.session() as session:
        found = await timeline_ids(session, project_id, session_id, environment, keyset)
        keys = Page.of(found, request, lambda row: row[0].cursor(project_id))
        page = keys.nodes
        calls = await get_calls(session, project_id, [row_id for key, row_id in page if not key.is_report])
        reports = await get_reports(
            session, project_id, [UUID(row_id) for key, row_id in page if key.is_report], projection
        )
    call_of, report_of = {call.id: call for call in calls}, {str(report.id): report for report in reports}
    entries = [
        TimelineEntry(
            at=key.at,
            call=None if key.is_report else call_of[row_id],
            feedback=report_of[row_id] if key.is_report else None,
            cursor=key.cursor(project_id),
        )
        for key, row_id in page
        # A row may have been deleted between the statements.
        if row_id in (report_of if key.is_report else call_of)
    ]
    return Page(entries, attrgetter("cursor"), keys.has_next, keys.has_previous)


async def calls_before(ctx: Context, report: Feedback) -> list[Call]:
    """Return the last few calls before the report, of its session and of its trace, oldest first."""
    project_id = ctx.require(Scope.READ).project_id
    moment, trace = report.observed_at or report.created_at, report.context.get("trace_id")
    trace_id = trace if isinstance(trace, str) else None
    async with ctx.db.session() as session:
        return await calls_until(session, project_id, moment, report.session_id, trace_id, _CALLS_BEFORE_A_REPORT)
