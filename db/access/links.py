"""One-time links: invitations, and resets of a password."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, exists, func, insert
from sqlmodel import col, select

from db.core.session import Session
from db.tables.keys import KeyRow
from db.tables.people import LinkRow

_MAKER_IS_ACTIVE = exists().where(col(KeyRow.id) == LinkRow.made_by_key, col(KeyRow.revoked_at).is_(None))
_WORKS = (col(LinkRow.expires_at) > func.now()) & (col(LinkRow.made_by_key).is_(None) | _MAKER_IS_ACTIVE)


async def put_link(
    session: Session, lifetime: timedelta, email: str, project_id: int | None, **columns: object
) -> datetime:
    """Store a link in place of any earlier one for the same purpose, and return when it expires."""
    await session.exec(delete(LinkRow).where(~_WORKS))
    await drop_links(session, email=email, project_id=project_id)
    row = insert(LinkRow).values(email=email, project_id=project_id, expires_at=func.now() + lifetime, **columns)
    expires_at: datetime = (await session.exec(row.returning(col(LinkRow.expires_at)))).scalar_one()
    return expires_at


async def working_links(session: Session, **columns: object) -> Sequence[LinkRow]:
    return (await session.exec(select(LinkRow).filter_by(**columns).where(_WORKS).order_by(col(LinkRow.email)))).all()


async def drop_links(session: Session, **columns: object) -> bool:
    return (await session.exec(delete(LinkRow).filter_by(**columns))).rowcount > 0
