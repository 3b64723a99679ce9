"""Reading reports."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from uuid import UUID

from db.feedback import read as queries
from domain.access.keys import Scope
from domain.common.errors import NotFound
from domain.common.identifiers import as_uuid
from domain.common.paging import NumberedPage, Page, PageRequest
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.listing import FeedbackQuery, SortKey, page_cursor
from domain.feedback.models import Feedback, FeedbackId, StatusChange
from domain.feedback.projection import WHOLE, Projection, Report, ReportForm
from resolvers.context import Context
from resolvers.operation import operation


async def find_reports(ctx: Context, ids: Sequence[UUID], projection: Projection = WHOLE) -> list[Feedback]:
    """Return the reports that exist, in any order."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await queries.get_reports(session, project_id, ids, projection)


async def find_feedback(ctx: Context, feedback_id: str | UUID, projection: Projection = WHOLE) -> Feedback | None:
    return next(iter(await find_reports(ctx, [as_uuid(feedback_id)], projection)), None)


@operation(Scope.READ)
async def get_feedback(ctx: Context, given: FeedbackId) -> Feedback:
    """Get one report, with its observed and expected values."""
    if report := await find_feedback(ctx, given.id):
        return report
    raise no_such_report()


def no_such_report() -> NotFound:
    return NotFound("There is no report with this id.", "id")


async def page_feedback(
    ctx: Context,
    filter: FeedbackFilter,
    sort: FeedbackSort,
    request: PageRequest,
    *,
    with_total: bool = False,
    with_position: bool = True,
    projection: ReportForm[Report] = WHOLE,  # type: ignore[assignment]
) -> Page[Report]:
    project_id = ctx.require(Scope.READ).project_id
    window = request.keyset(partial(SortKey.from_cursor, sort, project_id))
    async with ctx.db.session() as session:
        snapshot = await queries.read_page(
            session,
            project_id,
            filter,
            sort,
            window,
            with_total=with_total,
            with_position=with_position,
            projection=projection,
        )
    stream_cursor = snapshot.position.cursor(project_id) if snapshot.position else ""
    return Page.of(snapshot.reports, request, partial(page_cursor, sort, project_id), snapshot.total, stream_cursor)


@operation(Scope.READ)
async def list_feedback(ctx: Context, query: FeedbackQuery) -> NumberedPage[Feedback]:
    """List and search the reports that agents have sent, newest first."""
    async with ctx.db.session() as session:
        found = await queries.read_page(
            session, ctx.project_id, query, query.sort, query.keyset, with_total=True, projection=WHOLE
        )
    return NumberedPage[Feedback].of(found.reports, found.total or 0, query)


async def feedback_histories(ctx: Context, ids: Sequence[UUID]) -> defaultdict[UUID, list[StatusChange]]:
    """Return each report's status changes, oldest first."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await queries.read_histories(session, project_id, ids)


@operation(Scope.READ)
async def get_feedback_history(ctx: Context, given: FeedbackId) -> list[StatusChange]:
    """List every change to a report's status or notes, oldest first."""
    report = await get_feedback(ctx, given)
    return (await feedback_histories(ctx, [report.id]))[report.id]
