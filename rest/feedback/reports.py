"""REST routes that read and triage reports."""

from starlette.requests import Request
from starlette.responses import Response

from domain.access.keys import Scope
from domain.changes import BulkResult
from domain.common.paging import NumberedPage
from domain.feedback.breakdown import Breakdown, BreakdownQuery
from domain.feedback.filters import FeedbackFilter
from domain.feedback.listing import FeedbackQuery
from domain.feedback.models import Feedback
from domain.feedback.summary import FeedbackSummary
from domain.feedback.triage import BulkUpdate, FeedbackUpdate
from resolvers.context import Context
from resolvers.feedback.breakdown import feedback_breakdown
from resolvers.feedback.bulk import bulk_update_feedback
from resolvers.feedback.read import get_feedback, list_feedback_page
from resolvers.feedback.summary import summarize_feedback
from resolvers.feedback.triage import delete_feedback, update_feedback
from rest.changes import read_bulk_change
from rest.feedback.intake import submit_many, submit_one
from rest.operations import operation, under_both_prefixes
from transport.bodies import read_json
from transport.queries import read_query


@operation("GET", "", "list_feedback", "List reports", Scope.READ, query=FeedbackQuery, result=NumberedPage[Feedback])
async def _list(ctx: Context, request: Request) -> NumberedPage[Feedback]:
    return await list_feedback_page(ctx, read_query(request, FeedbackQuery))


@operation(
    "GET", "/summary", "get_feedback_summary", "Count reports", Scope.READ, query=FeedbackFilter, result=FeedbackSummary
)
async def _summarize(ctx: Context, request: Request) -> FeedbackSummary:
    return await summarize_feedback(ctx, read_query(request, FeedbackFilter))


@operation(
    "GET",
    "/breakdown",
    "get_feedback_breakdown",
    "Count reports by a field",
    Scope.READ,
    query=BreakdownQuery,
    result=Breakdown,
)
async def _break_down(ctx: Context, request: Request) -> Breakdown:
    return await feedback_breakdown(ctx, read_query(request, BreakdownQuery))


@operation("GET", "/{id}", "get_feedback", "Get a report", Scope.READ, result=Feedback)
async def _get(ctx: Context, request: Request) -> Feedback:
    return await get_feedback(ctx, request.path_params["id"])


@operation("PATCH", "/{id}", "update_feedback", "Triage a report", Scope.TRIAGE, body=FeedbackUpdate, result=Feedback)
async def _update(ctx: Context, request: Request) -> Feedback:
    return await update_feedback(ctx, request.path_params["id"], FeedbackUpdate.parse(await read_json(request)))


@operation(
    "PATCH", "/bulk", "bulk_update_feedback", "Triage many reports", Scope.TRIAGE, body=BulkUpdate, result=BulkResult
)
async def _bulk_update(ctx: Context, request: Request) -> BulkResult:
    return await bulk_update_feedback(ctx, await read_bulk_change(request, BulkUpdate))


@operation("DELETE", "/{id}", "delete_feedback", "Delete a report", Scope.ADMIN, status=204)
async def _delete(ctx: Context, request: Request) -> Response:
    await delete_feedback(ctx, request.path_params["id"])
    return Response(status_code=204)


OPERATIONS = under_both_prefixes(
    "feedback", submit_one, submit_many, _list, _summarize, _break_down, _bulk_update, _get, _update, _delete
)
