"""The overview of every project that the browser may see."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.access.keys import Scope
from resolvers.access.project_management import list_project_overviews
from resolvers.context import Context
from transport.authentication import authenticate_page_request, browser_projects


async def show_projects(ctx: Context, request: Request) -> View:
    """A browser may have a person's session and several keys' at once, each of which sees its own projects."""
    found = {each.name: each for each in await list_project_overviews(ctx)}
    signed_in = await browser_projects(ctx.services, request)
    for name in signed_in:
        if name not in found and (other := await authenticate_page_request(ctx.services, request, name)).allows(
            Scope.READ
        ):
            found |= {each.name: each for each in await list_project_overviews(other)}
    return View("projects.html", {"overviews": [found[name] for name in sorted(found)], "signed_in": signed_in})


async def _manages_projects(ctx: Context) -> bool:
    """Everyone else reaches the page from the switcher."""
    return ctx.allows(Scope.INSTANCE)


PAGES = [
    Page(
        "/projects",
        Section("Projects", "/projects", "overview", is_in_use=_manages_projects, is_setting=True),
        show_projects,
    )
]
