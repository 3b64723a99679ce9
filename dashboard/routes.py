"""The dashboard's routes. Pages are listed in navigation order."""

from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Route

from dashboard.assets import serve_asset
from dashboard.links import link
from dashboard.page import Page, Redirect, View
from dashboard.pages import (
    agents,
    billing,
    issues,
    keys,
    messages,
    overview,
    reports,
    sessions,
    suggestions,
    tools,
    wishes,
)
from dashboard.rendering import HEADERS, render
from dashboard.signin import signin_routes
from domain.common.errors import Unauthenticated
from resolvers.context import Context, Services
from transport.authentication import authenticate_page_request
from transport.responses import HTTP_STATUS, report_error

PAGES = [
    page
    for module in (overview, issues, suggestions, reports, sessions, wishes, tools, messages, agents, billing, keys)
    for page in module.PAGES
]
_SECTIONS = list(dict.fromkeys(page.section for page in PAGES))


def routes(services: Services) -> list[BaseRoute]:
    pages = [Route(page.path, partial(_respond, services, page)) for page in PAGES]
    return [*pages, *signin_routes(services), Route("/static/{version}/{name:path}", serve_asset)]


async def _respond(services: Services, page: Page, request: Request) -> Response:
    ctx = Context(services, None)
    try:
        ctx = await authenticate_page_request(services, request)
        if page.path == "/" and ctx.caller and not page.section.is_visible_to(ctx):
            for section in filter(lambda section: section.is_visible_to(ctx), _SECTIONS):
                return RedirectResponse(section.path, 303, HEADERS)
        ctx.require(*page.section.scopes)
        shown = await page.show(ctx, request)
        return shown if isinstance(shown, Response) else _render_page(ctx, page, request, shown)
    except Redirect as redirect:
        return RedirectResponse(redirect.url, 303, HEADERS)
    except Unauthenticated:
        here = f"{request.scope['raw_path'].decode('latin-1')}?{request.url.query}".rstrip("?")
        return RedirectResponse(link("/login", next=None if here == "/" else here), 303, HEADERS)
    except Exception as error:
        problem = report_error(error)
        return _render_page(ctx, page, request, View("error.html", {"problem": problem}, HTTP_STATUS[problem.code]))


def _render_page(ctx: Context, page: Page, request: Request, view: View) -> Response:
    sections = [section for section in _SECTIONS if section.is_visible_to(ctx)]
    return render(request, view, viewer=ctx.caller, allows=ctx.allows, sections=sections, section=page.section)
