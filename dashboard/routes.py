"""The dashboard's routes. Pages are listed in navigation order, and each is also served under its project's path."""

import re
from collections.abc import Sequence
from functools import partial
from html import escape, unescape

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from dashboard.assets import serve_asset
from dashboard.environments import chosen_environment, keep_environment, use_environment_of, without_environment
from dashboard.links import link
from dashboard.lists.listing import leave_empty_page
from dashboard.page import Page, Redirect, Section, View
from dashboard.pages import (
    agents,
    alerts,
    all_projects,
    billing,
    changes,
    issues,
    keys,
    messages,
    mistakes,
    overview,
    people,
    privacy,
    reports,
    sessions,
    suggestions,
    tools,
    wishes,
)
from dashboard.rendering import BEFORE_PATH, HEADERS, render
from dashboard.signin import signin_routes
from dashboard.zones import use_zone_of
from domain.access.sessions import project_path
from domain.common.errors import NotFound, Unauthenticated
from resolvers.context import Context, Services
from resolvers.environments import list_environments
from transport.authentication import authenticate_page_request, browser_projects
from transport.responses import HTTP_STATUS, report_error

PAGES = [
    page
    for module in (
        overview,
        issues,
        suggestions,
        changes,
        reports,
        sessions,
        wishes,
        mistakes,
        tools,
        messages,
        agents,
        keys,
        alerts,
        privacy,
        billing,
        all_projects,
        people,
    )
    for page in module.PAGES
]
_SECTIONS = list(dict.fromkeys(page.section for page in PAGES))
# Matches where a link to one of the pages begins, by the first segment of its path.
_BEFORE_PAGE = re.compile(
    BEFORE_PATH.pattern + f'(?=/(?:{"|".join({re.escape(page.path.split("/")[1]) for page in PAGES})})["/?#])'
)
# The same, with the link's path and query. The picker's own links say which environment they mean.
_PAGE_LINK = re.compile(_BEFORE_PAGE.pattern + '([^"#]*+)(?!" data-environment)')
_BOUND = project_path("{project}")
_PROJECT_OF_PATH = re.compile(project_path("[^/]+") + "/")


def routes(services: Services) -> list[BaseRoute]:
    pages = [Route(prefix + page.path, partial(_respond, services, page)) for prefix in ("", _BOUND) for page in PAGES]
    return [
        *pages,
        Route(_BOUND, partial(_respond, services, PAGES[0])),
        *signin_routes(services),
        Route("/static/{version}/{name:path}", serve_asset),
    ]


def show_wrong_address(request: Request, status: int) -> Response:
    """Answer a browser's request that no route takes."""
    if status == 404 and request.url.path.endswith("/"):
        # Two leading slashes would name another host.
        path = "/" + request.scope["raw_path"].decode("latin-1").strip("/")
        return RedirectResponse(f"{path}?{request.url.query}".rstrip("?"), 303, HEADERS)
    project = _PROJECT_OF_PATH.match(request.url.path)
    return render(request, View("wrong_address.html", {"home": project[0] if project else "/"}, status))


async def _respond(services: Services, page: Page, asked: Request) -> Response:
    """Show the page in the project that its path names, or else in the first of the browser's that has its subject."""
    named = asked.path_params.pop("project", None)
    request = _unbound(asked, named)
    use_zone_of(request)
    use_environment_of(request)
    if not page.section.by_environment:
        request = without_environment(request)
    ctx, missing, projects = Context(services, None), None, []
    try:
        projects = await browser_projects(services, request)
        for project in [named] if named else [None, *projects]:
            candidate = await authenticate_page_request(services, request, project)
            if candidate.caller and candidate.caller is not ctx.caller:
                ctx = candidate
                try:
                    return await _show(ctx, page, request, projects)
                except NotFound as error:
                    missing = missing or (ctx, error)
        if missing:
            ctx, problem = missing
            raise problem
        raise Unauthenticated("Sign in.")
    except Unauthenticated:
        here = f"{asked.scope['raw_path'].decode('latin-1')}?{asked.url.query}".rstrip("?")
        return RedirectResponse(link("/login", next=None if here == "/" else here), 303, HEADERS)
    except Exception as error:
        shown = report_error(error)
        return _render_page(
            ctx, page, request, projects, View("error.html", {"problem": shown}, HTTP_STATUS[shown.code])
        )


def _unbound(request: Request, project: str | None) -> Request:
    """Remove the project from the path, so that pages and templates never see it."""
    if project is None:
        return request
    return Request({**request.scope, "path": request.scope["path"].removeprefix(project_path(project)) or "/"})


async def _show(ctx: Context, page: Page, request: Request, projects: list[str]) -> Response:
    home = project_path(ctx.require().project)
    if page.path == "/" and not page.section.is_visible_to(ctx):
        for section in filter(lambda section: section.is_visible_to(ctx), _SECTIONS):
            return RedirectResponse(home + section.path, 303, HEADERS)
    ctx.require(*page.section.scopes)
    environments = await list_environments(ctx) if page.section.by_environment else []
    try:
        if isinstance(shown := await page.show(ctx, request), Response):
            return shown
        leave_empty_page(request, shown)
    except Redirect as redirect:
        return RedirectResponse(home + keep_environment(redirect.url), 303, HEADERS)
    in_use = [each for each in _SECTIONS if each.is_in_use and each.is_visible_to(ctx) and await each.is_in_use(ctx)]
    # The session may have ended during the reads, which would give a page with its data and none of its controls.
    ctx.require()
    return _render_page(ctx, page, request, projects, shown, in_use, environments)


def _bind_links(home: str, page: str) -> str:
    """Make every link to a page stay in the project and in the chosen environment."""
    if chosen_environment():
        page = _PAGE_LINK.sub(lambda found: found[1] + escape(keep_environment(unescape(found[2]))), page)
    return _BEFORE_PAGE.sub(rf"\g<1>{home}", page)


def _render_page(
    ctx: Context,
    page: Page,
    request: Request,
    projects: list[str],
    view: View,
    in_use: Sequence[Section] = (),
    environments: Sequence[str] = (),
) -> Response:
    listed = [each for each in _SECTIONS if not each.is_in_use or each in (*in_use, page.section)]
    home = project_path(ctx.caller.project) if ctx.caller else ""
    return render(
        request,
        view,
        partial(_bind_links, home),
        environment=chosen_environment(),
        environments=environments,
        viewer=ctx.caller,
        projects=projects,
        allows=ctx.allows,
        sections=[section for section in listed if section.is_visible_to(ctx)],
        section=page.section,
    )
