"""GraphQL fields for the caller and the project's API keys."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import strawberry

from domain.access import keys as model
from domain.access.keys import Scope
from resolvers.access.keys import create_key, list_keys, revoke_key
from schema.common.context import Info
from schema.common.declare import argument, field, resolved


@strawberry.type(description="Whoever is asking.")
class Viewer:
    project: str = field("The name of the key's project.")
    scopes: list[Scope] = field("The scopes that the key was given.")


@strawberry.type(description="A key of the project. Only a hash of its secret is kept.")
class Key:
    id: strawberry.ID = field("A UUID, which is not the secret.")
    name: str = field("What it is for. A report's history shows this name.")
    scopes: list[Scope] = field("The scopes that it was given.")
    created_at: datetime = field("When it was made.")


@strawberry.type(description="A key that has just been made.")
class NewKey:
    key: Key = field("The key.")
    secret: str = field("What to send as the bearer token. It cannot be shown again.")


@strawberry.type
class KeyQueries:
    @resolved("The project and scopes of the key in use. Any key may ask.")
    def viewer(self, info: Info) -> Viewer:
        caller = info.context.ctx.require()
        return Viewer(project=caller.project, scopes=caller.key.scopes)

    @resolved("The project's keys, but for revoked ones. Needs `admin`.", list[Key])
    async def keys(self, info: Info) -> Sequence[model.Key]:
        return await list_keys(info.context.ctx)


@strawberry.type
class KeyMutations:
    @resolved("Makes a key for this project. Needs `admin`.", NewKey)
    async def create_key(
        self,
        info: Info,
        name: Annotated[str, argument("What it is for.")],
        scopes: Annotated[list[Scope], argument("What it allows; at least one.")],
    ) -> model.NewKey:
        return await create_key(info.context.ctx, model.KeyRequest.parse({"name": name, "scopes": scopes}))

    @resolved("Stops a key within 5 seconds, open streams included. False when there was none. Needs `admin`.")
    async def revoke_key(self, info: Info, id: Annotated[strawberry.ID, argument("The key's id.")]) -> bool:
        return await revoke_key(info.context.ctx, id)
