"""Setting and ending the browser's session cookies."""

import re
from datetime import timedelta

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from dashboard.rendering import HEADERS
from domain.access.sessions import TokenKind, project_path
from resolvers.access import accounts, sessions
from resolvers.access.authentication import resume_session
from resolvers.context import Context, Origin
from transport.authentication import PERSON_COOKIE, SESSION_COOKIE, is_secure, session_cookie

# Prevents open redirects: browsers read `//host` and `/\host` as another site, and ignore control characters.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_BOUND_PATH = re.compile(project_path("([^/?#]+)"))


def local_path(requested: str | None) -> str | None:
    return requested if requested and _LOCAL_PATH.fullmatch(requested) else None


def project_of(path: str | None) -> str | None:
    bound = _BOUND_PATH.match(path or "")
    return bound[1] if bound else None


def set_cookie(ctx: Context, request: Request, response: Response, name: str, value: str, lifetime: timedelta) -> None:
    # With SameSite=Strict, a link in an alert would always open signed out.
    secure, seconds = is_secure(ctx.services, request), int(lifetime.total_seconds())
    response.set_cookie(name, value, max_age=seconds, secure=secure, httponly=True, samesite="lax")


async def start_key_session(ctx: Context, request: Request, token: str) -> Response:
    """Replace the browser's session of this project, and keep those of the others."""
    project = (await resume_session(ctx.services, token, Origin())).require().project
    if replaced := request.cookies.get(session_cookie(project)):
        await sessions.sign_out(ctx.services, replaced)
    destination = local_path(request.query_params.get("next")) or "/"
    response = RedirectResponse(destination if project_of(destination) in (None, project) else "/", 303, HEADERS)
    for name in (SESSION_COOKIE, session_cookie(project)):
        set_cookie(ctx, request, response, name, token, TokenKind.SESSION.lifetime)
    return response


async def start_person_session(ctx: Context, request: Request, token: str, destination: str | None) -> Response:
    """Replace all of the browser's sessions. A key's would otherwise go on acting in the person's place."""
    response = await end_sessions(ctx, request, destination or "/")
    set_cookie(ctx, request, response, PERSON_COOKIE, token, TokenKind.PERSON.lifetime)
    return response


async def end_sessions(ctx: Context, request: Request, destination: str, project: str | None = None) -> Response:
    """End the browser's key session of one project, or else all of its sessions."""
    response = RedirectResponse(destination, 303, HEADERS)
    cookies = {name: token for name, token in request.cookies.items() if name.startswith(SESSION_COOKIE)}
    ending = {cookies.get(session_cookie(project))} if project else set(cookies.values())
    for token in filter(None, ending):
        await sessions.sign_out(ctx.services, token)
    if not project and (person_token := request.cookies.get(PERSON_COOKIE)):
        await accounts.end_session(ctx, person_token)
        ending.add(person_token)
    for name, value in request.cookies.items():
        if value in ending:
            response.delete_cookie(name)
    return response
