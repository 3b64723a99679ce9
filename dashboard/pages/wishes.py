"""The page of what agents asked for and the server does not offer."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from dashboard.pages.issues import with_sparklines
from domain.common.paging import PageNumber
from domain.issues.wishes import WishFilter
from resolvers.context import Context
from resolvers.issues.wishes import page_wishes
from transport.queries import read_query


class _WishQuery(WishFilter, PageNumber):
    pass


async def show_wishes(ctx: Context, request: Request) -> View:
    query = read_query(request, _WishQuery)
    page = await page_wishes(ctx, query, query)
    issues = await with_sparklines(ctx, [wish.issue for wish in page.items])
    return View("wishes.html", {"closed": query.closed, "page": page, "issues": issues})


PAGES = [Page("/wishes", Section("Wishes", "/wishes", "bulb", by_environment=True), show_wishes)]
