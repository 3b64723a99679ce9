"""Lead from the search box to whatever has the id that was typed."""

from starlette.requests import Request

from dashboard.formats import json_text
from dashboard.links import link
from dashboard.lists.listing import ROW
from dashboard.page import Redirect
from domain.common.identifiers import as_uuid
from domain.common.inputs import MAX_SHORT_TEXT
from domain.common.paging import PageRequest
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from resolvers.context import Context
from resolvers.feedback.read import find_feedback, page_feedback
from resolvers.issues.read import find_issue


async def open_by_id(ctx: Context, request: Request, *, has_results: bool) -> None:
    """If the search text is the id of a report, an issue, a session or a trace, redirect to it.

    Ordinary words can be a session's id too, so a search that has results redirects only for a UUID.
    """
    search = request.query_params.get("search", "").strip()
    wanted = as_uuid(search)
    if not 0 < len(search) <= MAX_SHORT_TEXT or (has_results and str(wanted) != search.lower()):
        return
    if report := await find_feedback(ctx, wanted, ROW):
        raise Redirect(f"/feedback/{report.id}")
    if issue := await find_issue(ctx, wanted):
        raise Redirect(f"/issues/{issue.id}")
    for given in ({"session_id": search}, {"context": json_text({"trace_id": search})}):
        filter = FeedbackFilter.parse(given)
        if filter.narrowed_by and await _has_reports(ctx, filter):
            raise Redirect(link("/feedback", **given))


async def _has_reports(ctx: Context, filter: FeedbackFilter) -> bool:
    found = await page_feedback(ctx, filter, FeedbackSort.CREATED_AT_DESC, PageRequest(first=1), projection=ROW)
    return bool(found.nodes)
