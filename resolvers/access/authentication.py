"""Authenticate a request and build its `Context`."""

from domain.access.keys import Scope, digest_of
from domain.access.sessions import TokenKind, person_digest
from domain.common.errors import Unauthenticated
from resolvers.context import Context, Origin, Services


async def authenticate(services: Services, secret: str | None, origin: Origin, resource: str = "") -> Context:
    """Look up the key and apply the rate limit. No key gives an anonymous context, and a wrong one raises.

    An OAuth access token is accepted only if it was issued for `resource`.
    """
    caller = None if secret is None else await services.key_cache.look_up(digest_of(secret))
    apply_rate_limit(ctx := Context(services, caller, origin))
    if secret is not None and caller is None:
        raise Unauthenticated("This key is unknown, or has been revoked.")
    if caller and (grant := caller.key.oauth_grant) and grant.resource != resource:
        raise Unauthenticated(f"This access token is only for {grant.resource}.")
    return ctx


async def resume_session(services: Services, token: str, origin: Origin) -> Context:
    """Authenticate by a dashboard session's token. An ended session gives an anonymous context."""
    caller = await services.key_cache.look_up(TokenKind.SESSION.digest(token))
    apply_rate_limit(ctx := Context(services, caller, origin))
    return ctx


async def resume_person(services: Services, token: str, project: str | None, origin: Origin) -> Context:
    """Authenticate a person in one of their projects, by default the oldest. In any other, they are anonymous."""
    caller = await services.key_cache.look_up(person_digest(token, project))
    apply_rate_limit(ctx := Context(services, caller, origin))
    return ctx


def apply_rate_limit(ctx: Context) -> None:
    """Count one request, or one operation on an open connection, against the rate limit."""
    if ctx.caller:
        # A grant's tokens count together, or each refresh would bring a new allowance.
        holder = ctx.caller.key.id if ctx.caller.key.oauth_grant else ctx.caller.digest
        ctx.services.limiter.consume((holder, ctx.origin.quota), ctx.caller.key.rate_limit)
    else:
        ctx.services.limiter.consume(ctx.origin.peer)


def check_stream(ctx: Context) -> None:
    """Raise if the key was revoked or the server is stopping. A stream calls this each time it wakes."""
    ctx.require(Scope.READ)
    ctx.services.streams.check_open()


async def wait_until_revoked(ctx: Context) -> None:
    caller = ctx.require()
    while not caller.revoked:
        await ctx.services.streams.interrupted.wait()
