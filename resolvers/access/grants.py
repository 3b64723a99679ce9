"""OAuth grants: the owner's consent, and the exchange of codes and refresh tokens."""

from collections.abc import Sequence
from functools import partial

from db.access import grants, keys
from db.access.audit import add_entry
from domain.access.grants import (
    MAX_GRANTS_PER_KEY,
    AuthorizationRequest,
    IssuedTokens,
    OAuthTokenKind,
    StoredToken,
    series_of,
)
from domain.access.keys import KeyRequest, KeySettings, Scope, digest_of, new_secret
from domain.access.oauth_clients import Client
from domain.common.errors import InvalidInput, Unauthenticated
from domain.common.inputs import MAX_SHORT_TEXT
from resolvers.access.keys import made_by
from resolvers.access.oauth_clients import find_client
from resolvers.context import Context, Services


async def review_request(ctx: Context, request: AuthorizationRequest) -> Client:
    """Return the client that asks, or raise if the browser must not be sent to the request's redirect address."""
    client = await find_client(ctx, request.client_id)
    client.check_redirect(request.redirect_uri)
    return client


async def approve_request(ctx: Context, request: AuthorizationRequest, scopes: Sequence[str]) -> str:
    """Grant the client some of the caller's scopes, with the caller's limits. Return the authorization code."""
    caller = ctx.require()
    client = await review_request(ctx, request)
    # A person's grant is shown after their address, so its name need not say whose it is.
    maker = "" if caller.key.owner else f", by {caller.key.name}"
    name = f"{client.client_name} (OAuth{maker})"[:MAX_SHORT_TEXT]
    limits = caller.key.model_dump(include=set(KeySettings.model_fields))
    wanted = KeyRequest.parse({"name": name, "scopes": scopes, **limits})
    request.check_scopes(wanted.scopes)
    for scope in wanted.scopes:
        ctx.require(scope)
    code, project_id = new_secret(), caller.project_id
    async with ctx.db.transaction() as session:
        if not await grants.lock_key(session, project_id, caller.key.id):
            raise Unauthenticated("This key has been revoked.")
        if await grants.count_grants(session, project_id, caller.key.id) >= MAX_GRANTS_PER_KEY:
            raise InvalidInput(f"A key may make {MAX_GRANTS_PER_KEY} grants. Revoke some first.")
        # The key's own secret is discarded, so only its tokens can use it.
        key = await keys.add_key(
            session,
            project_id,
            wanted,
            digest_of(new_secret()),
            granted_by=caller.key.id,
            grant=request.to_grant(),
            **made_by(caller),
        )
        await add_entry(session, project_id, caller.name, "grant_access", key.summary)
        await grants.put_token(session, project_id, key.id, OAuthTokenKind.CODE, code, key.scopes)
    return code


async def find_token(ctx: Context, kind: OAuthTokenKind, token: str) -> StoredToken | None:
    """Find a token's grant. A spent refresh token finds it too, so that its reuse can revoke the grant."""
    if kind is OAuthTokenKind.REFRESH:
        kind, token = OAuthTokenKind.SERIES, series_of(token)
    async with ctx.db.session() as session:
        return await grants.find_token(session, kind, token)


async def exchange_token(
    ctx: Context, kind: OAuthTokenKind, token: str, stored: StoredToken, scopes: list[Scope]
) -> IssuedTokens | None:
    """Exchange a code or a refresh token. One that is spent must have leaked, so it revokes the grant."""
    project_id, key_id, is_code = stored.project_id, stored.key.id, kind is OAuthTokenKind.CODE
    series, use = (new_secret(), grants.use_code) if is_code else (series_of(token), grants.use_refresh_token)
    issued = IssuedTokens(new_secret(), series + new_secret())
    async with ctx.db.transaction() as session:
        if await grants.lock_key(session, project_id, key_id) and await use(session, project_id, key_id, token):
            put_token = partial(grants.put_token, session, project_id, key_id)
            await put_token(OAuthTokenKind.ACCESS, issued.access, scopes)
            await put_token(OAuthTokenKind.REFRESH, issued.refresh, stored.key.scopes)
            await put_token(OAuthTokenKind.SERIES, series, stored.key.scopes)
            for each in (OAuthTokenKind.ACCESS, OAuthTokenKind.REFRESH):
                await grants.drop_surplus_tokens(session, project_id, key_id, each)
            return issued
    await revoke_grant(ctx, stored)
    return None


async def revoke_grant(ctx: Context, stored: StoredToken) -> None:
    """Revoke the grant that a token belongs to. Holding the token is the authority to do so."""
    async with ctx.db.transaction() as session:
        await keys.revoke_key(session, stored.project_id, stored.key.id)
    await ctx.services.key_cache.recheck()


async def prune_grants(services: Services, project_id: int) -> None:
    async with services.db.session() as session:
        await grants.prune_expired(session, project_id)
