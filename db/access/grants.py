"""OAuth grants and their tokens. Lock a key before changing its grants or tokens, as revocation does."""

from collections.abc import Sequence
from uuid import UUID

from sqlalchemy import ColumnElement, delete, exists, func, or_, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.keys import KeyRow
from db.tables.oauth import OAuthTokenRow
from domain.access.grants import OAuthTokenKind, StoredToken, lookup_digest
from domain.access.keys import Grant, Key, Scope, digest_of

_MAX_ACCESS_TOKENS = 10
_IS_LIVE = col(OAuthTokenRow.expires_at) > func.now()


async def lock_key(session: Session, project_id: int, key_id: UUID) -> bool:
    """Lock a key, and return whether it is still active."""
    query = select(KeyRow.id).where(in_project(KeyRow, project_id)).filter_by(id=key_id, revoked_at=None)
    return (await session.exec(query.with_for_update(key_share=True))).first() is not None


async def count_grants(session: Session, project_id: int, granted_by: UUID) -> int:
    query = select(func.count()).where(in_project(KeyRow, project_id), KeyRow.granted_by == granted_by)
    return (await session.exec(query)).one()


async def find_token(session: Session, kind: OAuthTokenKind, token: str) -> StoredToken | None:
    """Find an unexpired token, even one that has been used."""
    query = select(KeyRow).join(OAuthTokenRow).where(OAuthTokenRow.digest == lookup_digest(token), _IS_LIVE)
    if (row := (await session.exec(query.where(OAuthTokenRow.kind == kind))).first()) is None:
        return None
    key = Key.model_validate(row, from_attributes=True)
    return StoredToken(row.project_id, key, Grant.model_validate(row.oauth_grant))


async def use_token(session: Session, project_id: int, key_id: UUID, token: str) -> bool:
    """Mark a code or a refresh token as used. Return False if it already was."""
    statement = update(OAuthTokenRow).where(in_project(OAuthTokenRow, project_id))
    statement = statement.filter_by(key_id=key_id, unused_digest=digest_of(token)).values(unused_digest=None)
    return (await session.exec(statement)).rowcount > 0


async def put_token(
    session: Session, project_id: int, key_id: UUID, kind: OAuthTokenKind, token: str, scopes: Sequence[Scope]
) -> None:
    """Store a token's digests. A refresh token takes over the row of the one before it."""
    identity = {"project_id": project_id, "key_id": key_id, "digest": lookup_digest(token)}
    renewed = {"unused_digest": digest_of(token), "expires_at": func.now() + kind.lifetime}
    statement = insert(OAuthTokenRow).values(**identity, **renewed, kind=kind, scopes=list(scopes))
    await session.exec(statement.on_conflict_do_update(index_elements=list(identity), set_=renewed))


async def drop_surplus_access_tokens(session: Session, project_id: int, key_id: UUID) -> None:
    """Keep the newest few, which requests in flight may still carry."""
    of_grant = (in_project(OAuthTokenRow, project_id), col(OAuthTokenRow.key_id) == key_id)
    surplus = select(OAuthTokenRow.digest).where(*of_grant, OAuthTokenRow.kind == OAuthTokenKind.ACCESS)
    surplus = surplus.order_by(col(OAuthTokenRow.expires_at).desc()).offset(_MAX_ACCESS_TOKENS)
    await session.exec(delete(OAuthTokenRow).where(*of_grant, col(OAuthTokenRow.digest).in_(surplus)))


async def drop_revoked_grants(session: Session, project_id: int) -> None:
    """Delete the grants that are revoked or that a revoked key made, and so their tokens."""
    revoked = select(KeyRow.id).where(in_project(KeyRow, project_id), col(KeyRow.revoked_at).is_not(None))
    await _drop_grants(session, project_id, or_(col(KeyRow.id).in_(revoked), col(KeyRow.granted_by).in_(revoked)))


async def prune_expired(session: Session, project_id: int) -> None:
    """Delete expired tokens, and the grants that are left with none."""
    own_tokens = in_project(OAuthTokenRow, project_id)
    await session.exec(delete(OAuthTokenRow).where(own_tokens, ~_IS_LIVE))
    await _drop_grants(session, project_id, ~exists().where(own_tokens, col(OAuthTokenRow.key_id) == KeyRow.id))


async def _drop_grants(session: Session, project_id: int, condition: ColumnElement[bool]) -> None:
    is_grant = col(KeyRow.granted_by).is_not(None)
    await session.exec(delete(KeyRow).where(in_project(KeyRow, project_id), is_grant, condition))
