"""The page of what agents asked for and the server does not offer."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from dashboard.pages.issues import with_sparklines
from domain.common.paging import PageNumber
from domain.feedback.models import UNRESOLVED, Status
from resolvers.context import Context
from resolvers.issues.wishes import list_wishes
from transport.queries import read_query


class _WishQuery(PageNumber):
    closed: bool = False


async def show_wishes(ctx: Context, request: Request) -> View:
    query = read_query(request, _WishQuery)
    page = await list_wishes(ctx, [status for status in Status if (status in UNRESOLVED) != query.closed], query)
    issues = await with_sparklines(ctx, [wish.issue for wish in page.items])
    return View("wishes.html", {"closed": query.closed, "page": page, "issues": issues})


PAGES = [Page("/wishes", Section("Wishes", "/wishes", "bulb"), show_wishes)]
