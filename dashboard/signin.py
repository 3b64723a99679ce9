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
from domain.access.sessions import TokenKind
from domain.common.errors import Forbidden, InvalidInput
from resolvers.access import sessions
from resolvers.access.authentication import authenticate
from resolvers.context import Context, Origin, Services
from resolvers.demo.project import create_guest_session
from transport.authentication import SESSION_COOKIE, is_same_origin, is_secure
from transport.bodies import read_body
from transport.responses import HTTP_STATUS, report_error

# Prevents open redirects: browsers read `//host` and `/\host` as another site, and ignore control characters.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")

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
    await _end_session(services, request)
    response = RedirectResponse("/login", 303, HEADERS)
    response.delete_cookie(SESSION_COOKIE)
    return response


async def _authenticate(services: Services, request: Request, key: str | None = None) -> Context:
    return await authenticate(services, key, Origin(peer=request.client.host if request.client else ""))


async def _start_session(services: Services, request: Request, token: str) -> Response:
    await _end_session(services, request)
    response = RedirectResponse(_destination(request) or "/", 303, HEADERS)
    response.set_cookie(
        SESSION_COOKIE,
        token,
        max_age=int(TokenKind.SESSION.value.total_seconds()),
        secure=is_secure(services, request),
        httponly=True,
        # With Strict, a link in an alert would always open signed out.
        samesite="lax",
    )
    return response


async def _end_session(services: Services, request: Request) -> None:
    if token := request.cookies.get(SESSION_COOKIE):
        await sessions.sign_out(services, token)


def _destination(request: Request) -> str | None:
    requested = request.query_params.get("next", "")
    return requested if _LOCAL_PATH.fullmatch(requested) else None


def _form(services: Services, request: Request, problem: str | None = None, status: int = 200) -> Response:
    values = {"problem": problem, "destination": _destination(request), "demo": services.policy.demo}
    return render(request, View("login.html", values, status))
