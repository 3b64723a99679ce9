from uuid import UUID

from db.access import keys
from domain.access.keys import Key, KeyLimits, KeyRequest, NewKey, Scope, digest_of, new_secret
from domain.common.errors import NotFound
from domain.common.identifiers import as_uuid
from resolvers.context import Context


async def list_keys(ctx: Context) -> list[Key]:
    """Return the keys that are not revoked, oldest first."""
    project_id = ctx.require(Scope.ADMIN).project_id
    async with ctx.db.session() as session:
        return await keys.active_keys(session, project_id)


async def create_key(ctx: Context, request: KeyRequest) -> NewKey:
    project_id = ctx.require(Scope.ADMIN).project_id
    secret = new_secret()
    async with ctx.db.session() as session:
        return NewKey(key=await keys.add_key(session, project_id, request, digest_of(secret)), secret=secret)


async def update_key(ctx: Context, key_id: str | UUID, limits: KeyLimits) -> Key:
    project_id = ctx.require(Scope.ADMIN).project_id
    async with ctx.db.session() as session:
        key = await keys.set_limits(session, project_id, as_uuid(key_id), limits)
    if key is None:
        raise NotFound("This project has no active key with this id.", "id")
    await ctx.services.key_cache.recheck()
    return key


async def revoke_key(ctx: Context, key_id: str | UUID) -> bool:
    """Revoke a key. Return False if the project has no such active key."""
    project_id = ctx.require(Scope.ADMIN).project_id
    async with ctx.db.transaction() as session:
        revoked = await keys.revoke_key(session, project_id, as_uuid(key_id))
    await ctx.services.key_cache.recheck()
    return revoked
