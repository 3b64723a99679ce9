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
from domain.access.keys import Grant, Key, KeyLimits, KeyRequest
from domain.common.identifiers import new_id


async def add_key(
    session: Session,
    project_id: int,
    request: KeyRequest,
    digest: bytes,
    source: str | None = None,
    *,
    granted_by: UUID | None = None,
    grant: Grant | None = None,
) -> Key:
    """Insert a key. If the digest exists, as a configured key's does after a restart, reactivate that key."""
    scopes = list(dict.fromkeys(request.scopes))
    row = {"project_id": project_id, "name": request.name, "scopes": scopes, "source": source, "revoked_at": None}
    statement = (
        insert(KeyRow)
        .values(id=new_id(), digest=digest, **row, **request.model_dump(include=set(KeyLimits.model_fields)))
        .values(granted_by=granted_by, oauth_grant=grant and dict(grant))
        .on_conflict_do_update(index_elements=["digest"], set_=row)
        .returning(KeyRow)
    )
    return Key.model_validate((await session.exec(statement)).scalar_one(), from_attributes=True)


async def active_keys(session: Session, project_id: int) -> list[Key]:
    query = select(KeyRow).where(in_project(KeyRow, project_id), col(KeyRow.revoked_at).is_(None))
    rows = await session.exec(query.order_by(col(KeyRow.created_at), col(KeyRow.id)))
    return [Key.model_validate(row, from_attributes=True) for row in rows]


async def set_limits(session: Session, project_id: int, key_id: UUID, limits: KeyLimits) -> Key | None:
    """Change the limits that are given, and return the key if it is active."""
    statement = update(KeyRow).where(in_project(KeyRow, project_id)).filter_by(id=key_id, revoked_at=None)
    # Setting the id keeps the statement valid when no limit is given.
    statement = statement.values(
        id=key_id, **limits.model_dump(include=set(KeyLimits.model_fields), exclude_unset=True)
    )
    row = (await session.exec(statement.returning(KeyRow))).scalar_one_or_none()
    return row and Key.model_validate(row, from_attributes=True)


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
