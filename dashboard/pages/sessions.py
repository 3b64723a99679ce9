"""The page of one session: its calls and reports, in the order in which they happened."""

from dataclasses import replace

from starlette.requests import Request

from dashboard.lists.listing import ROW, as_listing, read_stream, requested_page
from dashboard.page import Page, View
from dashboard.pages.reports import SECTION
from domain.common import paging
from domain.common.inputs import Input, Text
from domain.feedback.filters import FeedbackFilter
from resolvers.calls.timeline import timeline_page
from resolvers.context import Context
from resolvers.feedback.summary import get_feedback_summary
from transport.queries import read_query


class _Session(Input):
    # The id is a query parameter, not a path segment, because it may be any text, such as `..` or `a/b`.
    id: Text
    environment: Text | None = None


async def show_session(ctx: Context, request: Request) -> View:
    given = read_query(request, _Session)
    filter = FeedbackFilter(session_id=given.id, environment=given.environment)
    stream = await read_stream(ctx, filter)
    timeline = await timeline_page(ctx, given.id, requested_page(request), ROW, given.environment)
    summary = await get_feedback_summary(ctx, filter)
    listing = as_listing(request, replace(timeline, total=summary.total), stream)
    both_ends = paging.PageRequest(first=1), paging.PageRequest(last=1)
    ends = [
        entry for end in both_ends for entry in (await timeline_page(ctx, given.id, end, ROW, given.environment)).nodes
    ]
    return View("session.html", {"session_id": given.id, "ends": ends, "summary": summary, "listing": listing})


PAGES = [Page("/session", SECTION, show_session)]
