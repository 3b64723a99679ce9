"""What all changes to keys, members and accounts share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from db.access.keys import is_active
from db.access.people import lock_people
from db.access.projects import find_project
from db.core.session import Session
from domain.access.keys import Scope
from domain.common.errors import NotFound, Unauthenticated
from resolvers.context import Context


@asynccontextmanager
async def changing_access(ctx: Context) -> AsyncIterator[Session]:
    """Open the transaction of such a change. This process acts on it at once, and the others within 5 seconds."""
    async with ctx.db.transaction() as session:
        await lock_people(session)
        # The cache may not know of a revocation yet, and those moments must not be enough to make a new key.
        if ctx.caller and ctx.caller.key_id and not await is_active(session, ctx.caller.key_id):
            raise Unauthenticated("This key has been revoked.")
        yield session
    await ctx.services.key_cache.recheck()


async def chosen_project(ctx: Context, session: Session, name: str | None) -> int:
    """Return the id of the caller's project or, for a caller with the scope `instance`, of the one that it names."""
    if name is None or name == ctx.require().project:
        return ctx.project_id
    ctx.require(Scope.INSTANCE)
    if (project := await find_project(session, name)) is None:
        raise NotFound(f"There is no project named {name}.", "project")
    return project.id
