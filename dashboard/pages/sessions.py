"""The page of one session: its calls and reports, in the order in which they happened."""

from dataclasses import replace

from starlette.requests import Request

from dashboard.links import link_with
from dashboard.listing import PAGE_SIZE, ROW, Listing, graphql_filter
from dashboard.page import Page, Redirect, View
from dashboard.pages.reports import SECTION
from domain.common import paging
from domain.common.inputs import Input, Text
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from resolvers.calls.timeline import timeline_page
from resolvers.context import Context
from resolvers.feedback.read import list_feedback
from resolvers.feedback.summary import summarize_feedback
from transport.queries import read_query


class _Session(Input):
    # The id is a query parameter, not a path segment, because it may be any text, such as `..` or `a/b`.
    id: Text
    next: Text | None = None
    previous: Text | None = None


async def show_session(ctx: Context, request: Request) -> View:
    given = read_query(request, _Session)
    filter, backwards = FeedbackFilter(session_id=given.id), given.previous is not None
    # The stream's cursor is taken first, so that no change falls between it and the timeline.
    stream = await list_feedback(ctx, filter, FeedbackSort.CREATED_AT_ASC, paging.PageRequest(first=0), projection=ROW)
    place = {"last": PAGE_SIZE, "before": given.previous} if backwards else {"first": PAGE_SIZE, "after": given.next}
    timeline = await timeline_page(ctx, given.id, paging.PageRequest.parse(place), ROW)
    if backwards and not timeline.has_previous:
        raise Redirect(link_with(request))
    summary = await summarize_feedback(ctx, filter)
    page = replace(timeline, total=summary.total)
    listing = Listing(
        page,
        {"filter": graphql_filter(filter), "after": stream.stream_cursor},
        previous=link_with(request, previous=page.start_cursor) if page.has_previous else None,
        next=link_with(request, next=page.end_cursor) if page.has_next else None,
    )
    both_ends = paging.PageRequest(first=1), paging.PageRequest(last=1)
    ends = [entry for end in both_ends for entry in (await timeline_page(ctx, given.id, end, ROW)).nodes]
    return View("session.html", {"session_id": given.id, "ends": ends, "summary": summary, "listing": listing})


PAGES = [Page("/session", SECTION, show_session)]
