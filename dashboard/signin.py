"""Signing in and out, and one-time links. Only these forms and an account's POST; all else goes through /graphql."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from dashboard.cookies import end_sessions, local_path, project_of, set_cookie, start_key_session, start_person_session
from dashboard.links import link
from dashboard.page import View
from dashboard.rendering import HEADERS, render
from domain.access.people import INVITATION_PATH, MIN_PASSWORD, RESET_PATH
from domain.access.sessions import TokenKind, project_path
from domain.access.sign_on import CALLBACK_PATH, SIGN_ON_PATH, Attempt
from domain.common.errors import BackchannelError, Forbidden, InvalidInput, NotFound, Unauthenticated
from resolvers.access import accounts, sessions
from resolvers.access.authentication import authenticate
from resolvers.access.sign_on import begin_sign_on, finish_sign_on
from resolvers.context import Context, Origin, Services
from resolvers.demo.project import create_guest_session
from transport.authentication import PERSON_COOKIE, is_same_origin, signed_in_projects
from transport.bodies import read_body
from transport.responses import HTTP_STATUS, report_error

_SIGN_ON_COOKIE = "backchannel_sign_on"
_SIGN_ON_LIFETIME = timedelta(minutes=15)

_Handler = Callable[[Context, Request, QueryParams], Awaitable[Response]]


def signin_routes(services: Services) -> list[Route]:
    handlers: list[tuple[str, str, _Handler]] = [
        ("GET", "/login", _show),
        ("POST", "/login", _sign_in),
        ("POST", "/login/demo", _enter_demo),
        ("POST", "/logout", _sign_out),
        ("GET", SIGN_ON_PATH, _begin_sign_on),
        ("GET", CALLBACK_PATH, _finish_sign_on),
        *(("GET", path, partial(_use_link, kind)) for path, kind in _LINKS.items()),
        *(("POST", path, partial(_use_link, kind)) for path, kind in _LINKS.items()),
        ("POST", "/login/account", _change_account),
    ]
    return [Route(path, partial(_handle, services, handler), methods=[method]) for method, path, handler in handlers]


async def _handle(services: Services, handler: _Handler, request: Request) -> Response:
    ctx, form = Context(services, None), QueryParams()
    try:
        if request.method == "POST":
            if not is_same_origin(services, request):
                raise Forbidden("This form was sent from another site.")
            form = QueryParams(await read_body(request))
        origin = Origin(peer=request.client.host if request.client else "")
        return await handler(await authenticate(services, None, origin), request, form)
    except Exception as error:
        return await _form(ctx, request, form, report_error(error))


async def _form(ctx: Context, request: Request, form: QueryParams, problem: BackchannelError | None = None) -> Response:
    destination = local_path(request.query_params.get("next"))
    values = {
        "problem": problem and problem.message,
        "has_accounts": await accounts.has_passwords(ctx),
        "email": form.get("email", ""),
        "destination": destination,
        "wanted": project_of(destination),
        "projects": signed_in_projects(request),
        "demo": ctx.services.policy.demo,
        "sign_on": ctx.services.policy.sign_on and link(SIGN_ON_PATH, next=destination),
    }
    return render(request, View("login.html", values, HTTP_STATUS[problem.code] if problem else 200))


async def _show(ctx: Context, request: Request, form: QueryParams) -> Response:
    # A HEAD request, such as a link preview, must not consume the one-time token.
    if request.method == "GET" and (token := request.query_params.get("token")):
        return await start_key_session(ctx, request, await sessions.redeem_link(ctx, token))
    return await _form(ctx, request, form)


async def _sign_in(ctx: Context, request: Request, form: QueryParams) -> Response:
    if email := form.get("email", "").strip():
        token = await accounts.sign_in_with_password(ctx, email, form.get("password", ""))
        return await start_person_session(ctx, request, token, local_path(request.query_params.get("next")))
    if not (key := form.get("key", "").strip()):
        raise InvalidInput("Enter your address and password, or a key.", "key")
    return await start_key_session(
        ctx, request, await sessions.sign_in(await authenticate(ctx.services, key, ctx.origin))
    )


async def _enter_demo(ctx: Context, request: Request, form: QueryParams) -> Response:
    return await start_key_session(ctx, request, await create_guest_session(ctx))


async def _sign_out(ctx: Context, request: Request, form: QueryParams) -> Response:
    project = request.query_params.get("project")
    return await end_sessions(ctx, request, "/" if project else "/login", project)


async def _begin_sign_on(ctx: Context, request: Request, form: QueryParams) -> Response:
    url, attempt = await begin_sign_on(ctx)
    kept = attempt._asdict() | {name: request.query_params.get(name, "") for name in ("next", "connect")}
    response = RedirectResponse(url, 303, HEADERS)
    set_cookie(ctx, request, response, _SIGN_ON_COOKIE, urlencode(kept), _SIGN_ON_LIFETIME)
    return response


async def _finish_sign_on(ctx: Context, request: Request, form: QueryParams) -> Response:
    answer, kept = request.query_params, QueryParams(request.cookies.get(_SIGN_ON_COOKIE, ""))
    if not all(map(kept.get, Attempt._fields)):
        raise Unauthenticated(
            f"This sign-on has expired, or was not begun at {ctx.services.policy.public_url}. Try again."
        )
    if "code" not in answer:
        raise Unauthenticated("The provider did not sign you in.")
    attempt = Attempt(*(kept[name] for name in Attempt._fields))
    connecting = request.cookies.get(PERSON_COOKIE) if kept.get("connect") else None
    token = await finish_sign_on(ctx, attempt, answer.get("state", ""), answer["code"], connecting)
    response = await start_person_session(ctx, request, token, local_path(kept.get("next")))
    response.delete_cookie(_SIGN_ON_COOKIE)
    return response


_LINKS = {INVITATION_PATH: TokenKind.INVITATION, RESET_PATH: TokenKind.RESET}


async def _use_link(kind: TokenKind, ctx: Context, request: Request, form: QueryParams) -> Response:
    """Opening a link only shows its form, so that a chat app's preview does not use it up."""
    link_token, session_token = request.query_params.get("token", ""), request.cookies.get(PERSON_COOKIE)
    opened, problem = await accounts.read_link(ctx, kind, link_token), None
    if request.method == "POST":
        password = form.get("password", "")
        try:
            if opened.project is None:
                return await start_person_session(
                    ctx, request, await accounts.reset_password(ctx, link_token, password), None
                )
            token = await accounts.accept_invitation(ctx, link_token, password, session_token)
            return await start_person_session(ctx, request, token, f"{project_path(opened.project)}/")
        except NotFound:
            raise
        except BackchannelError as error:
            problem = report_error(error)
    visitor = await accounts.signed_in_person(ctx, session_token)
    values = {
        "opened": opened,
        "problem": problem and problem.message,
        "is_signed_in": visitor and visitor.email == opened.email,
        "shortest": MIN_PASSWORD,
        "sign_on": ctx.services.policy.sign_on
        and opened.project
        and link(SIGN_ON_PATH, next=f"{project_path(opened.project)}/"),
    }
    return render(request, View("link.html", values, HTTP_STATUS[problem.code] if problem else 200))


async def _change_account(ctx: Context, request: Request, form: QueryParams) -> Response:
    session_token = request.cookies.get(PERSON_COOKIE)
    if "revoke" in form:
        await accounts.revoke_own_key(ctx, session_token, form["revoke"])
        return RedirectResponse(link("/account", done="revoked"), 303, HEADERS)
    if "everywhere" in form:
        await accounts.sign_out_everywhere(ctx, session_token)
        return await end_sessions(ctx, request, "/login")
    try:
        token = await accounts.change_password(ctx, session_token, form.get("current", ""), form.get("password", ""))
    except BackchannelError as error:
        return RedirectResponse(link("/account", done=report_error(error).code), 303, HEADERS)
    return await start_person_session(ctx, request, token, link("/account", done="changed"))
