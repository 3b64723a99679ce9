"""How a request becomes a context."""

from domain.access.keys import Scope, digest_of
from domain.access.sessions import TokenKind
from domain.common.errors import Unauthenticated
from resolvers.context import Context, Origin, Services


async def authenticate(services: Services, secret: str | None, origin: Origin) -> Context:
    """Counts the request against the rate limit. No key gives a context with no caller; a wrong one is refused."""
    if secret is None:
        services.limiter.charge(origin.peer)
        return Context(services, None, origin)
    digest = digest_of(secret)
    caller = await services.key_cache.look_up(digest)
    services.limiter.charge(digest if caller else origin.peer)
    if caller is None:
        raise Unauthenticated("This key is unknown, or has been revoked.")
    return Context(services, caller, origin)


async def resume_session(services: Services, token: str, origin: Origin) -> Context:
    """As `authenticate`, for a dashboard session. One that has ended gives a context with no caller."""
    caller = await services.key_cache.look_up(TokenKind.SESSION.digest(token))
    charge(ctx := Context(services, caller, origin))
    return ctx


def charge(ctx: Context) -> None:
    """Counts one more operation on a connection that is already open."""
    ctx.services.limiter.charge(ctx.caller.digest if ctx.caller else ctx.origin.peer)


def check_stream(ctx: Context) -> None:
    """A stream calls this each time it wakes, and so ends when its key is revoked or the server stops."""
    ctx.require(Scope.READ)
    ctx.services.streams.check_open()


async def until_revoked(ctx: Context) -> None:
    caller = ctx.require()
    while not caller.revoked:
        await ctx.services.streams.interrupted.wait()
