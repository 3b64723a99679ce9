"""A permanent record of what was revoked or removed, from which a restore does it again (`db/backup/carried.py`)."""

from enum import StrEnum

from sqlalchemy.dialects.postgresql import insert

from db.core.session import Session
from db.tables.removals import RemovalRow


class Removed(StrEnum):
    # Recorded by the digest of its secret, in hexadecimal.
    KEY = "key"
    PERSON = "person"
    # The fingerprint of an address or a sign-on that may not join by its domain.
    IDENTITY = "identity"
    ALERT_TARGET = "alert_target"


async def record_removal(session: Session, kind: Removed, id: object) -> None:
    await session.exec(insert(RemovalRow).values(kind=kind, id=str(id)).on_conflict_do_nothing())


async def was_removed(session: Session, kind: Removed, id: object) -> bool:
    return await session.get(RemovalRow, (kind, str(id))) is not None
