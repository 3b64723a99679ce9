from collections.abc import Collection
from uuid import UUID

from sqlalchemy import ColumnElement, func, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.access.grants import drop_revoked_grants
from db.access.sessions import drop_tokens_of_revoked_keys
from db.core.scope import in_project
from db.core.session import Session
from db.removals import Removed, record_removal
from db.tables.keys import KeyRow
from domain.access.keys import MEMBERSHIP, Grant, Key, KeyRequest, KeySettings
from domain.common.identifiers import new_id

_IS_NO_MEMBERSHIP = col(KeyRow.source).is_distinct_from(MEMBERSHIP)


async def add_key(
    session: Session,
    project_id: int,
    request: KeyRequest,
    digest: bytes,
    source: str | None = None,
    *,
    granted_by: UUID | None = None,
    grant: Grant | None = None,
    **maker: object,
) -> Key:
    """Insert a key. If the digest exists, as a configured key's does after a restart, reactivate that key."""
    scopes = list(dict.fromkeys(request.scopes))
    row = {"project_id": project_id, "name": request.name, "scopes": scopes, "source": source, "revoked_at": None}
    statement = (
        insert(KeyRow)
        .values(id=new_id(), digest=digest, **row, **request.model_dump(include=set(KeySettings.model_fields)))
        .values(granted_by=granted_by, oauth_grant=grant and dict(grant), **maker)
        .on_conflict_do_update(index_elements=["digest"], set_=row)
        .returning(KeyRow)
    )
    return Key.model_validate((await session.exec(statement)).scalar_one(), from_attributes=True)


async def active_keys(session: Session, project_id: int) -> list[Key]:
    query = select(KeyRow).where(in_project(KeyRow, project_id), col(KeyRow.revoked_at).is_(None))
    rows = await session.exec(query.where(_IS_NO_MEMBERSHIP).order_by(col(KeyRow.created_at), col(KeyRow.id)))
    return [Key.model_validate(row, from_attributes=True) for row in rows]


async def read_name(session: Session, project_id: int, key_id: UUID) -> str | None:
    return await session.scalar(select(KeyRow.name).where(in_project(KeyRow, project_id), KeyRow.id == key_id))


async def matching_digests(
    session: Session, project_id: int, environment: str | None, prefixes: Collection[str]
) -> list[str]:
    """Return the 16-digit prefixes that begin the digest of one of the project's keys, revoked or not."""
    prefix = func.left(func.encode(KeyRow.digest, "hex"), 16)
    # What waits under a key of another environment would be filed under this one. A revoked key with none was replaced.
    named = col(KeyRow.environment)
    fits = named.is_not_distinct_from(environment) | (named.is_(None) & col(KeyRow.revoked_at).is_not(None))
    return list(await session.exec(select(prefix).where(in_project(KeyRow, project_id), fits, prefix.in_(prefixes))))


async def update_key(session: Session, project_id: int, key_id: UUID, **columns: object) -> Key | None:
    """Return the key if it is active."""
    statement = (
        update(KeyRow).where(in_project(KeyRow, project_id), _IS_NO_MEMBERSHIP).filter_by(id=key_id, revoked_at=None)
    )
    # Setting the id keeps the statement valid when no column is given.
    row = (await session.exec(statement.values(id=key_id, **columns).returning(KeyRow))).scalar_one_or_none()
    return row and Key.model_validate(row, from_attributes=True)


async def is_active(session: Session, key_id: UUID) -> bool:
    return await session.scalar(select(KeyRow.id).filter_by(id=key_id, revoked_at=None)) is not None


async def descendants_of(session: Session, key_id: UUID) -> list[tuple[int, Key]]:
    """Return the active keys that this one made, directly or through others, each with its project's id."""
    made = select(KeyRow.id).filter_by(created_by_key=key_id).cte(recursive=True)
    made = made.union(select(KeyRow.id).join(made, col(KeyRow.created_by_key) == made.c.id))
    rows = await session.exec(select(KeyRow).filter_by(revoked_at=None).where(col(KeyRow.id).in_(select(made.c.id))))
    return [(row.project_id, Key.model_validate(row, from_attributes=True)) for row in rows]


async def has_key_from_source(session: Session, project_id: int, source: str) -> bool:
    found = await session.exec(select(KeyRow.id).where(in_project(KeyRow, project_id), KeyRow.source == source))
    return found.first() is not None


async def revoke_key(session: Session, project_id: int, key_id: UUID) -> bool:
    revoked = await _revoke(session, project_id, col(KeyRow.id) == key_id)
    # A grant is gone by now. It needs no record, since a restore never brings back its tokens.
    if digest := await session.scalar(select(KeyRow.digest).where(in_project(KeyRow, project_id), KeyRow.id == key_id)):
        await record_removal(session, Removed.KEY, digest.hex())
    return revoked


async def revoke_others_from(session: Session, project_id: int, source: str, except_id: UUID) -> None:
    await _revoke(session, project_id, col(KeyRow.source) == source, col(KeyRow.id) != except_id)


async def _revoke(session: Session, project_id: int, *conditions: ColumnElement[bool]) -> bool:
    statement = update(KeyRow).where(in_project(KeyRow, project_id), col(KeyRow.revoked_at).is_(None), *conditions)
    revoked = await session.exec(statement.values(revoked_at=func.now()))
    await drop_tokens_of_revoked_keys(session, project_id)
    await drop_revoked_grants(session, project_id)
    return revoked.rowcount > 0
