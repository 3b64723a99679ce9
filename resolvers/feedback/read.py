"""Reading reports."""

from collections.abc import Sequence
from functools import partial
from uuid import UUID

from db.feedback import read as queries
from db.feedback.read import Window
from domain.access.keys import Scope
from domain.common.errors import NotFound
from domain.common.identifiers import as_uuid
from domain.common.paging import NumberedPage, Page, PageRequest
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.listing import FeedbackPage, FeedbackQuery, SortKey, page_cursor
from domain.feedback.models import Feedback, StatusChange
from domain.feedback.projection import WHOLE, Projection, Report, ReportForm
from resolvers.context import Context


async def find_reports(ctx: Context, ids: Sequence[UUID], projection: Projection = WHOLE) -> list[Feedback]:
    """Return the reports that exist, in any order."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await queries.get_reports(session, project_id, ids, projection)


async def find_feedback(ctx: Context, feedback_id: str | UUID, projection: Projection = WHOLE) -> Feedback | None:
    return next(iter(await find_reports(ctx, [as_uuid(feedback_id)], projection)), None)


async def get_feedback(ctx: Context, feedback_id: str | UUID) -> Feedback:
    if report := await find_feedback(ctx, feedback_id):
        return report
    raise no_such_report()


def no_such_report() -> NotFound:
    return NotFound("There is no report with this id.", "id")


async def list_feedback(
    ctx: Context,
    filter: FeedbackFilter,
    sort: FeedbackSort,
    request: PageRequest,
    *,
    with_total: bool = False,
    with_position: bool = True,
    projection: ReportForm[Report] = WHOLE,  # type: ignore[assignment]
) -> FeedbackPage[Report]:
    project_id = ctx.require(Scope.READ).project_id
    window = Window(
        limit=request.size + 1,
        after=SortKey.from_cursor(request.after, sort, project_id, "after") if request.after else None,
        before=SortKey.from_cursor(request.before, sort, project_id, "before") if request.before else None,
        backwards=request.backwards,
    )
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
    page = Page.of(snapshot.reports, request, partial(page_cursor, sort, project_id), snapshot.total)
    return FeedbackPage(page, snapshot.position.cursor(project_id) if snapshot.position else "")


async def list_feedback_page(
    ctx: Context,
    query: FeedbackQuery,
    projection: ReportForm[Report] = WHOLE,  # type: ignore[assignment]
) -> "NumberedPage[Report]":
    project_id = ctx.require(Scope.READ).project_id
    window = Window(limit=query.per_page, offset=query.offset)
    async with ctx.db.session() as session:
        snapshot = await queries.read_page(
            session, project_id, query, query.sort, window, with_total=True, projection=projection
        )
    return NumberedPage.of(snapshot.reports, snapshot.total or 0, query)


async def feedback_histories(ctx: Context, ids: Sequence[UUID]) -> list[list[StatusChange]]:
    """Return each report's status changes, oldest first, in the order of `ids`."""
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        histories = await queries.read_histories(session, project_id, ids)
    return [histories[feedback_id] for feedback_id in ids]
