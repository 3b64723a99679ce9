"""Signing in and out. These are the only forms that post; all else changes through /graphql."""

import re
from collections.abc import Awaitable, Callable
from functools import partial

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dashboard.page import View
from dashboard.rendering import HEADERS, render
from domain.access.sessions import TokenKind
from domain.common.errors import Forbidden, InvalidInput
from resolvers.access import sessions
from resolvers.access.authentication import authenticate
from resolvers.context import Context, Origin, Services
from resolvers.demo.project import admit_guest
from transport.authentication import SESSION_COOKIE, is_from_own_page, is_secure
from transport.bodies import read_body
from transport.responses import HTTP_STATUS, refusal

# Browsers read `//host` and `/\host` as another site, and skip control characters in between.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")

_Step = Callable[[Services, Request], Awaitable[Response]]


def signin_routes(services: Services) -> list[Route]:
    steps: list[tuple[str, str, _Step]] = [
        ("GET", "/login", _show),
        ("POST", "/login", _sign_in),
        ("POST", "/login/demo", _enter_demo),
        ("POST", "/logout", _sign_out),
    ]
    return [Route(path, partial(_guarded, services, step), methods=[method]) for method, path, step in steps]


async def _guarded(services: Services, step: _Step, request: Request) -> Response:
    try:
        if request.method == "POST" and not is_from_own_page(services, request):
            raise Forbidden("This form was sent from another site.")
        return await step(services, request)
    except Exception as error:
        shown = refusal(error)
        return _form(services, request, shown.message, HTTP_STATUS[shown.code])


async def _show(services: Services, request: Request) -> Response:
    # A HEAD request, as from a link's preview, must not use the link up.
    if request.method == "GET" and (token := request.query_params.get("token")):
        return await _enter(services, request, await sessions.follow_link(await _admit(services, request), token))
    return _form(services, request)


async def _sign_in(services: Services, request: Request) -> Response:
    if not (key := QueryParams(await read_body(request)).get("key", "").strip()):
        raise InvalidInput("Enter a key.", "key")
    return await _enter(services, request, await sessions.sign_in(await _admit(services, request, key)))


async def _enter_demo(services: Services, request: Request) -> Response:
    return await _enter(services, request, await admit_guest(await _admit(services, request)))


async def _sign_out(services: Services, request: Request) -> Response:
    await _end_session(services, request)
    response = RedirectResponse("/login", 303, HEADERS)
    response.delete_cookie(SESSION_COOKIE)
    return response


async def _admit(services: Services, request: Request, key: str | None = None) -> Context:
    return await authenticate(services, key, Origin(peer=request.client.host if request.client else ""))


async def _enter(services: Services, request: Request, token: str) -> Response:
    await _end_session(services, request)
    response = RedirectResponse(_destination(request) or "/", 303, HEADERS)
    response.set_cookie(
        SESSION_COOKIE,
        token,
        max_age=int(TokenKind.SESSION.value.total_seconds()),
        secure=is_secure(services, request),
        httponly=True,
        # Not Strict, or a link in an alert would always open signed out.
        samesite="lax",
    )
    return response


async def _end_session(services: Services, request: Request) -> None:
    if token := request.cookies.get(SESSION_COOKIE):
        await sessions.sign_out(services, token)


def _destination(request: Request) -> str | None:
    wanted = request.query_params.get("next", "")
    return wanted if _OWN_PATH.fullmatch(wanted) else None


def _form(services: Services, request: Request, problem: str | None = None, status: int = 200) -> Response:
    values = {"problem": problem, "destination": _destination(request), "demo": services.policy.demo}
    return render(request, View("login.html", values, status))
