"""The dashboard's sessions and sign-in links."""

from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, func, insert, or_
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.keys import KeyRow
from db.tables.sessions import SessionRow

_MOST_PER_KEY = 200


async def add_token(session: Session, project_id: int, key_id: UUID, digest: bytes, lifetime: timedelta) -> None:
    """Also drops the key's expired tokens, and its oldest when it has too many."""
    of_key = (in_project(SessionRow, project_id), col(SessionRow.key_id) == key_id)
    surplus = select(SessionRow.digest).where(*of_key).order_by(col(SessionRow.created_at).desc())
    expired = col(SessionRow.expires_at) < func.now()
    await session.exec(
        delete(SessionRow).where(*of_key, or_(expired, col(SessionRow.digest).in_(surplus.offset(_MOST_PER_KEY - 1))))
    )
    await session.exec(
        insert(SessionRow).values(digest=digest, project_id=project_id, key_id=key_id, expires_at=func.now() + lifetime)
    )


async def take_token(session: Session, digest: bytes) -> tuple[int, UUID] | None:
    """Removes a token. Returns its project and key, unless it had expired."""
    statement = delete(SessionRow).where(col(SessionRow.digest) == digest, col(SessionRow.expires_at) > func.now())
    row = (await session.exec(statement.returning(col(SessionRow.project_id), col(SessionRow.key_id)))).first()
    return None if row is None else (row.project_id, row.key_id)


async def drop_tokens_of_revoked_keys(session: Session, project_id: int) -> None:
    """A key from a setting can be put back in force, and its old sessions must not come back with it."""
    revoked = select(KeyRow.id).where(in_project(KeyRow, project_id), col(KeyRow.revoked_at).is_not(None))
    await session.exec(
        delete(SessionRow).where(in_project(SessionRow, project_id), col(SessionRow.key_id).in_(revoked))
    )
