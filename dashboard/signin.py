"""Sign-in and sign-out. These are the only forms that POST; every other change goes through /graphql."""

import re
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dashboard.page import View
from dashboard.rendering import HEADERS, render
from domain.access.sessions import TokenKind, project_path
from domain.common.errors import Forbidden, InvalidInput
from resolvers.access import sessions
from resolvers.access.authentication import authenticate, resume_session
from resolvers.context import Context, Origin, Services
from resolvers.demo.project import create_guest_session
from transport.authentication import (
    SESSION_COOKIE,
    authenticate_page_request,
    is_same_origin,
    is_secure,
    session_cookie,
    signed_in_projects,
)
from transport.bodies import read_body
from transport.responses import HTTP_STATUS, report_error

# Prevents open redirects: browsers read `//host` and `/\host` as another site, and ignore control characters.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_BOUND_PATH = re.compile(project_path("([^/?#]+)"))

_Handler = Callable[[Services, Request], Awaitable[Response]]


def signin_routes(services: Services) -> list[Route]:
    handlers: list[tuple[str, str, _Handler]] = [
        ("GET", "/login", _show),
        ("POST", "/login", _sign_in),
        ("POST", "/login/demo", _enter_demo),
        ("POST", "/logout", _sign_out),
    ]
    return [Route(path, partial(_handle, services, handler), methods=[method]) for method, path, handler in handlers]


async def _handle(services: Services, handler: _Handler, request: Request) -> Response:
    try:
        if request.method == "POST" and not is_same_origin(services, request):
            raise Forbidden("This form was sent from another site.")
        return await handler(services, request)
    except Exception as error:
        shown = report_error(error)
        return _form(services, request, shown.message, HTTP_STATUS[shown.code])


async def _show(services: Services, request: Request) -> Response:
    # A HEAD request, such as a link preview, must not consume the one-time token.
    if request.method == "GET" and (token := request.query_params.get("token")):
        ctx = await _authenticate(services, request)
        return await _start_session(services, request, await sessions.redeem_link(ctx, token))
    return _form(services, request)


async def _sign_in(services: Services, request: Request) -> Response:
    if not (key := QueryParams(await read_body(request)).get("key", "").strip()):
        raise InvalidInput("Enter a key.", "key")
    return await _start_session(services, request, await sessions.sign_in(await _authenticate(services, request, key)))


async def _enter_demo(services: Services, request: Request) -> Response:
    return await _start_session(services, request, await create_guest_session(await _authenticate(services, request)))


async def _sign_out(services: Services, request: Request) -> Response:
    """Sign out of the project that the query names, or else of all."""
    project = request.query_params.get("project")
    response = RedirectResponse("/" if project else "/login", 303, HEADERS)
    cookies = await _session_cookies(services, request)
    ending = {cookies.get(session_cookie(project))} if project else set(cookies.values())
    for token in filter(None, ending):
        await sessions.sign_out(services, token)
    for name, token in request.cookies.items():
        if token in ending:
            response.delete_cookie(name)
    return response


async def _authenticate(services: Services, request: Request, key: str | None = None) -> Context:
    return await authenticate(services, key, Origin(peer=request.client.host if request.client else ""))


async def _start_session(services: Services, request: Request, token: str) -> Response:
    """Replace the browser's session of this project, and keep those of the others."""
    project = (await resume_session(services, token, Origin())).require().project
    cookies = await _session_cookies(services, request)
    if replaced := cookies.get(session_cookie(project)):
        await sessions.sign_out(services, replaced)
    destination = _destination(request) or "/"
    response = RedirectResponse(destination if _project_of(destination) in (None, project) else "/", 303, HEADERS)
    for name, value in (cookies | {SESSION_COOKIE: token, session_cookie(project): token}).items():
        if value != request.cookies.get(name):
            response.set_cookie(
                name,
                value,
                max_age=int(TokenKind.SESSION.value.total_seconds()),
                secure=is_secure(services, request),
                httponly=True,
                # With Strict, a link in an alert would always open signed out.
                samesite="lax",
            )
    return response


async def _session_cookies(services: Services, request: Request) -> dict[str, str]:
    """Return the browser's session cookies. A session from a release without projects' cookies is given one."""
    cookies = {name: token for name, token in request.cookies.items() if name.startswith(SESSION_COOKIE)}
    latest = cookies.get(SESSION_COOKIE)
    if latest and (caller := (await authenticate_page_request(services, request)).caller):
        cookies.setdefault(session_cookie(caller.project), latest)
    return cookies


def _project_of(path: str) -> str | None:
    bound = _BOUND_PATH.match(path)
    return bound[1] if bound else None


def _destination(request: Request) -> str | None:
    requested = request.query_params.get("next", "")
    return requested if _LOCAL_PATH.fullmatch(requested) else None


def _form(services: Services, request: Request, problem: str | None = None, status: int = 200) -> Response:
    destination = _destination(request)
    values = {
        "problem": problem,
        "destination": destination,
        "wanted": _project_of(destination or "/"),
        "projects": signed_in_projects(request),
        "demo": services.policy.demo,
    }
    return render(request, View("login.html", values, status))
