"""GraphQL fields for the caller and the project's API keys."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import strawberry

from domain.access import keys as model
from domain.access.keys import Scope
from resolvers.access.keys import create_key, list_keys, revoke_key, update_key
from schema.common.context import Info
from schema.common.declare import argument, field, omit_unset, resolved

_RATE_LIMIT = "Requests a minute, in each process. Null means the server's own limit."
_DAILY_ALERT_LIMIT = "How many new issues its reports may alert on in a UTC day. Null means no limit."
RateLimit = Annotated[int | None, argument(_RATE_LIMIT)]
DailyAlertLimit = Annotated[int | None, argument(_DAILY_ALERT_LIMIT)]
KeyId = Annotated[strawberry.ID, argument("The key's id.")]


@strawberry.type(description="Whoever is asking.")
class Viewer:
    project: str = field("The name of the key's project.")
    scopes: list[Scope] = field("The scopes that the key was given.")


@strawberry.type(description="What an owner allowed an MCP client through OAuth.")
class OAuthGrant:
    client_id: str = field("The URL of the client's metadata document, or the id that it was given at registration.")
    redirect_uri: str = field("Where the authorization code was sent.")
    resource: str = field("The path of the one endpoint that accepts its tokens.")


@strawberry.type(description="A key of the project, or an OAuth grant. Only hashes of its secrets are kept.")
class Key:
    id: strawberry.ID = field("A UUID, which is not the secret.")
    name: str = field("What it is for. A report's history shows this name.")
    scopes: list[Scope] = field("The scopes that it was given.")
    created_at: datetime = field("When it was made.")
    rate_limit: int | None = field(_RATE_LIMIT)
    daily_alert_limit: int | None = field(_DAILY_ALERT_LIMIT)
    new_issues_today: int | None = field("The issues that count against `dailyAlertLimit`. Null without a limit.")
    oauth_grant: OAuthGrant | None = field("Null unless it is an OAuth grant.")
    granted_by: strawberry.ID | None = field("The key that made this grant. Revoking it revokes the grant.")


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

    @resolved("The project's keys and OAuth grants, but for revoked ones. Needs `admin`.", list[Key])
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
        rate_limit: RateLimit = strawberry.UNSET,
        daily_alert_limit: DailyAlertLimit = strawberry.UNSET,
    ) -> model.NewKey:
        given = omit_unset(name=name, scopes=scopes, rate_limit=rate_limit, daily_alert_limit=daily_alert_limit)
        return await create_key(info.context.ctx, model.KeyRequest.parse(given))

    @resolved("Changes a key's limits, within 5 seconds. What is left out is kept. Needs `admin`.", Key)
    async def update_key(
        self,
        info: Info,
        id: KeyId,
        rate_limit: RateLimit = strawberry.UNSET,
        daily_alert_limit: DailyAlertLimit = strawberry.UNSET,
    ) -> model.Key:
        given = omit_unset(rate_limit=rate_limit, daily_alert_limit=daily_alert_limit)
        return await update_key(info.context.ctx, id, model.KeyLimits.parse(given))

    @resolved("Stops a key, its streams and its grants within 5 seconds. False when there was none. Needs `admin`.")
    async def revoke_key(self, info: Info, id: KeyId) -> bool:
        return await revoke_key(info.context.ctx, id)
