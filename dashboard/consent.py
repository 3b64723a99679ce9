"""The page on which an owner grants an OAuth client access to one of the projects that the browser is signed in to."""

from functools import partial
from urllib.parse import urlsplit

from pydantic import AnyUrl
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dashboard.links import link
from dashboard.page import View
from dashboard.rendering import HEADERS, render
from domain.access.grants import CONSENT_PATH, RESOURCES, AuthorizationRequest
from domain.access.oauth_clients import is_app_url, is_loopback, is_metadata_url
from domain.common.errors import Forbidden, Unauthenticated
from resolvers.access.grants import approve_request, review_request
from resolvers.context import Context, Services
from transport.authentication import authenticate_page_request, browser_projects, is_same_origin
from transport.bodies import read_body
from transport.issuer import require_issuer
from transport.responses import HTTP_STATUS, report_error

# Browsers apply form-action to every redirect after the form, and the client's own redirects are unknown.
_CONTENT_POLICY = HEADERS["Content-Security-Policy"].replace("form-action 'self'; ", "")


def routes(services: Services) -> list[Route]:
    return [Route(CONSENT_PATH, partial(_respond, services), methods=["GET", "POST"])]


async def _respond(services: Services, request: Request) -> Response:
    try:
        issuer = require_issuer(services, request)
        asked = AuthorizationRequest.parse(dict(request.query_params))
        ctx = await authenticate_page_request(services, request, request.query_params.get("project"))
        ctx.require()
        if request.method != "POST":
            return await _show(ctx, request, asked)
        if not is_same_origin(services, request):
            raise Forbidden("This form was sent from another site.")
        form = QueryParams(await read_body(request))
        if form.get("answer") != "allow":
            await review_request(ctx, asked)
            return RedirectResponse(asked.response_url(issuer, error="access_denied"), 303, HEADERS)
        if not (scopes := form.getlist("scope")):
            return await _show(ctx, request, asked, "Choose at least one scope.")
        code = await approve_request(ctx, asked, scopes)
        return RedirectResponse(asked.response_url(issuer, code=code), 303, HEADERS)
    except Unauthenticated:
        return RedirectResponse(link("/login", next=_page_url(request)), 303, HEADERS)
    except Exception as error:
        shown = report_error(error)
        return render(
            request, View("consent.html", {"problem": shown.message, "client": None}, HTTP_STATUS[shown.code])
        )


async def _show(ctx: Context, request: Request, asked: AuthorizationRequest, problem: str | None = None) -> Response:
    values = {
        "problem": problem,
        "client": await review_request(ctx, asked),
        "publisher": urlsplit(asked.client_id).hostname if is_metadata_url(asked.client_id) else None,
        "redirect_host": urlsplit(asked.redirect_uri).netloc,
        "is_local": is_loopback(AnyUrl(asked.redirect_uri)),
        "app_url": asked.redirect_uri if is_app_url(AnyUrl(asked.redirect_uri)) else None,
        "viewer": (caller := ctx.require()),
        "projects": sorted({caller.project, *await browser_projects(ctx.services, request)}),
        "offered": list(filter(ctx.allows, RESOURCES[asked.resource])),
        "requested": asked.requested_scopes,
        "page_url": partial(_page_url, request),
    }
    response = render(request, View("consent.html", values, 400 if problem else 200))
    response.headers["Content-Security-Policy"] = _CONTENT_POLICY
    return response


def _page_url(request: Request, project: str | None = None) -> str:
    """Return this page's URL in a project, or else in that of the latest sign-in."""
    return link(CONSENT_PATH, **{**request.query_params, "project": project})
