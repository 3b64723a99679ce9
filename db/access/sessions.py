from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, func, insert, or_
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.keys import KeyRow
from db.tables.sessions import SessionRow

_MAX_TOKENS_PER_KEY = 200


async def add_token(session: Session, project_id: int, key_id: UUID, digest: bytes, lifetime: timedelta) -> None:
    """Insert a token, and delete the key's expired tokens and its oldest ones beyond the limit."""
    of_key = (in_project(SessionRow, project_id), col(SessionRow.key_id) == key_id)
    surplus = select(SessionRow.digest).where(*of_key).order_by(col(SessionRow.created_at).desc())
    expired = col(SessionRow.expires_at) < func.now()
    await session.exec(
        delete(SessionRow).where(
            *of_key, or_(expired, col(SessionRow.digest).in_(surplus.offset(_MAX_TOKENS_PER_KEY - 1)))
        )
    )
    await session.exec(
        insert(SessionRow).values(digest=digest, project_id=project_id, key_id=key_id, expires_at=func.now() + lifetime)
    )


async def consume_token(session: Session, digest: bytes) -> tuple[int, UUID] | None:
    """Delete an unexpired token, and return its project id and key id."""
    statement = delete(SessionRow).where(col(SessionRow.digest) == digest, col(SessionRow.expires_at) > func.now())
    row = (await session.exec(statement.returning(col(SessionRow.project_id), col(SessionRow.key_id)))).first()
    return None if row is None else (row.project_id, row.key_id)


async def drop_tokens_of_revoked_keys(session: Session, project_id: int) -> None:
    """Delete revoked keys' tokens, so that reactivating a configured key does not revive its sessions."""
    keys = select(KeyRow.id).where(in_project(KeyRow, project_id), col(KeyRow.revoked_at).is_not(None))
    await session.exec(delete(SessionRow).where(in_project(SessionRow, project_id), col(SessionRow.key_id).in_(keys)))
