from typing import Any
from uuid import UUID

from db.access import keys
from db.access.audit import add_entry
from domain.access.keys import (
    Caller,
    Key,
    KeyCreation,
    KeyDigests,
    KeyId,
    KeyUpdate,
    NewKey,
    RecognizedKeys,
    Revocation,
    Scope,
    Viewer,
    digest_of,
    new_secret,
)
from domain.common.errors import NotFound
from domain.common.identifiers import as_uuid
from resolvers.access.changes import changing_access, chosen_project
from resolvers.context import Context
from resolvers.operation import ANY_KEY, Effect, operation


@operation(ANY_KEY)
async def get_viewer(ctx: Context) -> Viewer:
    """Get the project and the scopes of the key in use."""
    caller = ctx.require()
    return Viewer(project=caller.project, scopes=caller.key.scopes, email=caller.key.owner)


@operation(Scope.ADMIN)
async def list_keys(ctx: Context) -> list[Key]:
    """List the project's keys and OAuth grants that are not revoked, oldest first."""
    async with ctx.db.session() as session:
        return await keys.active_keys(session, ctx.project_id)


async def key_name(ctx: Context, key_id: UUID) -> str | None:
    """Return the name of one of the project's keys, revoked or not. Histories show a reader such names too."""
    async with ctx.db.session() as session:
        return await keys.read_name(session, ctx.require(Scope.READ).project_id, key_id)


@operation(Scope.ADMIN, Effect.ADDS, audits_itself=True)
async def create_key(ctx: Context, request: KeyCreation) -> NewKey:
    """Make a key, with no scope that the caller lacks. If the caller is a person or acts for one, so does the key."""
    caller, secret = ctx.require(), new_secret()
    for scope in request.scopes:
        ctx.require(scope)
    async with changing_access(ctx) as session:
        project_id = await chosen_project(ctx, session, request.project)
        key = await keys.add_key(session, project_id, request, digest_of(secret), **made_by(caller))
        await add_entry(session, project_id, caller.name, "create_key", key.summary)
    return NewKey(key=key, secret=secret)


def made_by(caller: Caller) -> dict[str, Any]:
    return {"owner": caller.key.owner, "created_by": caller.name, "created_by_key": caller.key_id}


@operation(Scope.ADMIN, Effect.UPDATES)
async def update_key(ctx: Context, update: KeyUpdate) -> Key:
    """Change a key's limits or environment, within 5 seconds. What is left out is kept."""
    return await _update(ctx, update, **update.model_dump(exclude={"id"}, exclude_unset=True))


@operation(Scope.ADMIN, Effect.UPDATES)
async def keep_key(ctx: Context, given: KeyId) -> Key:
    """Say that a key which needs review is to stay."""
    return await _update(ctx, given, needs_review=False)


async def _update(ctx: Context, given: KeyId, **columns: object) -> Key:
    async with changing_access(ctx) as session:
        if (key := await keys.update_key(session, ctx.project_id, as_uuid(given.id), **columns)) is None:
            raise NotFound("This project has no active key with this id.", "id")
        _check_authority_over(ctx, key)
    return key


@operation(Scope.ADMIN, Effect.DELETES, "revoked", audits_itself=True)
async def revoke_key(ctx: Context, revocation: Revocation) -> bool:
    """Stop a key, its streams and its grants within 5 seconds. The answer is false if there was no such key."""
    key_id = as_uuid(revocation.id)
    async with changing_access(ctx) as session:
        ending = [(ctx.project_id, key) for key in await keys.active_keys(session, ctx.project_id) if key.id == key_id]
        if ending and revocation.descendants:
            ending += await keys.descendants_of(session, key_id)
        for project_id, key in ending:
            _check_authority_over(ctx, key)
            await keys.revoke_key(session, project_id, key.id)
            await add_entry(session, project_id, ctx.require().name, "revoke_key", key.summary)
    return bool(ending)


def _check_authority_over(ctx: Context, key: Key) -> None:
    if Scope.INSTANCE in key.scopes:
        ctx.require(Scope.INSTANCE)


@operation(Scope.SUBMIT)
async def recognize_keys(ctx: Context, asked: KeyDigests) -> RecognizedKeys:
    """Say which keys are of this project and environment. A client asks before it sends an earlier key's reports."""
    async with ctx.db.session() as session:
        return RecognizedKeys(
            digests=await keys.matching_digests(session, ctx.project_id, ctx.require().key.environment, asked.digests)
        )
