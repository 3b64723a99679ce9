"""Dashboard sign-in. A session has its key's scopes, and ends when the key is revoked."""

from uuid import UUID

from db.access import sessions
from db.access.audit import add_entry
from domain.access.keys import Scope
from domain.access.sessions import TokenKind, new_token
from domain.common.errors import Unauthenticated
from domain.feedback.triage import SYSTEM
from resolvers.context import Context, Services


async def sign_in(ctx: Context) -> str:
    """Start a session and return its token, which is stored only as a hash."""
    caller = ctx.require(Scope.READ, Scope.QUERY)
    async with ctx.db.session() as session:
        await add_entry(session, caller.project_id, caller.name, "sign_in", f"key, from {ctx.origin.peer}")
    return await issue_token(ctx.services, caller.project_id, caller.key.id, TokenKind.SESSION)


async def make_link(ctx: Context) -> str:
    """Return a single-use token for a sign-in link."""
    caller = ctx.require(Scope.READ)
    return await issue_token(ctx.services, caller.project_id, caller.key.id, TokenKind.LINK)


async def redeem_link(ctx: Context, token: str) -> str:
    """Exchange a sign-in link's token for a session token."""
    async with ctx.db.session() as session:
        owner = await sessions.consume_token(session, TokenKind.LINK.digest(token))
        if owner is None:
            raise Unauthenticated("This link has been used already, or has expired. Sign in with a key.")
        await add_entry(session, owner[0], SYSTEM, "sign_in", f"the server's link, from {ctx.origin.peer}")
    return await issue_token(ctx.services, *owner, TokenKind.SESSION)


async def sign_out(services: Services, token: str) -> None:
    async with services.db.session() as session:
        await sessions.consume_token(session, TokenKind.SESSION.digest(token))
    await services.key_cache.recheck()


async def issue_token(services: Services, project_id: int, key_id: UUID, kind: TokenKind) -> str:
    """Create a token for the key. The caller must already have checked authorisation."""
    token = new_token()
    async with services.db.transaction() as session:
        await sessions.add_token(session, project_id, key_id, kind.digest(token), kind.lifetime)
    return token
