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
from domain.access.grants import REFRESH_GRACE, OAuthTokenKind, StoredToken
from domain.access.keys import Grant, Key, Scope, digest_of

_MAX_TOKENS_OF_A_KIND = 100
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
    query = select(KeyRow).join(OAuthTokenRow).where(OAuthTokenRow.digest == digest_of(token), _IS_LIVE)
    if (row := (await session.exec(query.where(OAuthTokenRow.kind == kind))).first()) is None:
        return None
    key = Key.model_validate(row, from_attributes=True)
    return StoredToken(row.project_id, key, Grant.model_validate(row.oauth_grant))


async def use_code(session: Session, project_id: int, key_id: UUID, code: str) -> bool:
    """Mark a code as used. Return False if it already was."""
    statement = update(OAuthTokenRow).where(_tokens(project_id, key_id, OAuthTokenKind.CODE))
    return (await session.exec(statement.filter_by(digest=digest_of(code), used=False).values(used=True))).rowcount > 0


async def use_refresh_token(session: Session, project_id: int, key_id: UUID, token: str) -> bool:
    """Start a refresh token's grace period, unless it has begun. Return False if it is over.

    Parallel refreshes each get a token, and the client may keep any one. So the others are retired only here, at a
    later refresh, once they are too old to be the answers to requests that are parallel to this one.
    """
    live = _tokens(project_id, key_id, OAuthTokenKind.REFRESH) & _IS_LIVE
    is_given, expires_at = col(OAuthTokenRow.digest) == digest_of(token), col(OAuthTokenRow.expires_at)
    is_old = expires_at < func.now() + (OAuthTokenKind.REFRESH.lifetime - REFRESH_GRACE)
    retire = update(OAuthTokenRow).where(live, is_given | is_old)
    retire = retire.values(expires_at=func.least(expires_at, func.now() + REFRESH_GRACE))
    return any((await session.exec(retire.returning(is_given))).scalars())


async def put_token(
    session: Session, project_id: int, key_id: UUID, kind: OAuthTokenKind, token: str, scopes: Sequence[Scope]
) -> None:
    """Store a token's digest, or renew it."""
    identity = {"project_id": project_id, "key_id": key_id, "digest": digest_of(token)}
    renewed = {"expires_at": func.now() + kind.lifetime}
    statement = insert(OAuthTokenRow).values(**identity, **renewed, kind=kind, scopes=list(scopes))
    await session.exec(statement.on_conflict_do_update(index_elements=list(identity), set_=renewed))


async def drop_surplus_tokens(session: Session, project_id: int, key_id: UUID, kind: OAuthTokenKind) -> None:
    """Keep the newest tokens, and those in their grace period, which parallel requests may still carry."""
    tokens, expires_at = _tokens(project_id, key_id, kind), col(OAuthTokenRow.expires_at)
    surplus = select(OAuthTokenRow.digest).where(tokens, expires_at > func.clock_timestamp() + REFRESH_GRACE)
    surplus = surplus.order_by(expires_at.desc()).offset(_MAX_TOKENS_OF_A_KIND)
    await session.exec(delete(OAuthTokenRow).where(tokens, ~_IS_LIVE | col(OAuthTokenRow.digest).in_(surplus)))


def _tokens(project_id: int, key_id: UUID, kind: OAuthTokenKind) -> ColumnElement[bool]:
    of_grant = in_project(OAuthTokenRow, project_id) & (col(OAuthTokenRow.key_id) == key_id)
    return of_grant & (col(OAuthTokenRow.kind) == kind)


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
