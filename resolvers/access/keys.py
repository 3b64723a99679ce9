from db.access import keys
from domain.access.keys import Key, KeyId, KeyRequest, KeyUpdate, NewKey, Scope, Viewer, digest_of, new_secret
from domain.common.errors import NotFound
from domain.common.identifiers import as_uuid
from resolvers.context import Context
from resolvers.operation import ANY_KEY, Effect, operation


@operation(ANY_KEY)
async def get_viewer(ctx: Context) -> Viewer:
    """Get the project and the scopes of the key in use."""
    caller = ctx.require()
    return Viewer(project=caller.project, scopes=caller.key.scopes)


@operation(Scope.ADMIN)
async def list_keys(ctx: Context) -> list[Key]:
    """List the project's keys and OAuth grants that are not revoked, oldest first."""
    async with ctx.db.session() as session:
        return await keys.active_keys(session, ctx.project_id)


@operation(Scope.ADMIN, Effect.ADDS)
async def create_key(ctx: Context, request: KeyRequest) -> NewKey:
    """Make a key for this project."""
    secret = new_secret()
    async with ctx.db.session() as session:
        return NewKey(key=await keys.add_key(session, ctx.project_id, request, digest_of(secret)), secret=secret)


@operation(Scope.ADMIN, Effect.UPDATES)
async def update_key(ctx: Context, update: KeyUpdate) -> Key:
    """Change a key's limits, within 5 seconds. What is left out is kept."""
    async with ctx.db.session() as session:
        key = await keys.set_limits(session, ctx.project_id, as_uuid(update.id), update)
    if key is None:
        raise NotFound("This project has no active key with this id.", "id")
    await ctx.services.key_cache.recheck()
    return key


@operation(Scope.ADMIN, Effect.DELETES, "revoked")
async def revoke_key(ctx: Context, key: KeyId) -> bool:
    """Stop a key, its streams and its grants within 5 seconds. The answer is false if there was no such key."""
    async with ctx.db.transaction() as session:
        revoked = await keys.revoke_key(session, ctx.project_id, as_uuid(key.id))
    await ctx.services.key_cache.recheck()
    return revoked
