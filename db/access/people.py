"""Accounts, their sessions, and the count of failed sign-ins."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import delete, func, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.session import Session
from db.removals import Removed, record_removal, was_removed
from db.tables.people import AttemptRow, PersonRow, PersonSessionRow
from domain.access.people import ATTEMPT_WINDOW, fingerprint
from domain.access.sign_on import Identity
from domain.common.identifiers import new_id

_MAX_SESSIONS = 200


async def lock_people(session: Session) -> None:
    """Take the one lock under which accounts, memberships, links and keys are made or ended.

    Such changes are rare. With one lock, a key that is made while its maker is being removed cannot be missed.
    """
    await session.exec(select(func.pg_advisory_xact_lock(func.hashtext(PersonRow.__tablename__), 0)))


async def find_person(session: Session, **columns: str) -> PersonRow | None:
    return (await session.exec(select(PersonRow).filter_by(**columns))).first()


async def all_people(session: Session) -> Sequence[PersonRow]:
    return (await session.exec(select(PersonRow).order_by(col(PersonRow.email)))).all()


async def any_password(session: Session) -> bool:
    return (
        await session.scalar(select(PersonRow.id).where(col(PersonRow.password_hash).is_not(None)).limit(1)) is not None
    )


async def add_person(session: Session, email: str, **columns: str) -> PersonRow:
    statement = insert(PersonRow).values(id=new_id(), email=email, **columns).returning(PersonRow)
    row: PersonRow = (await session.exec(statement)).scalar_one()
    return row


async def update_person(session: Session, person_id: UUID, **columns: str | None) -> None:
    await session.exec(update(PersonRow).filter_by(id=person_id).values(**columns))


async def delete_person(session: Session, person: PersonRow) -> None:
    await session.exec(delete(PersonRow).filter_by(id=person.id))
    await record_removal(session, Removed.PERSON, person.id)


async def bar_from_joining(session: Session, person: PersonRow) -> None:
    """Keep a removed person from coming back through an allowed domain. An invitation still admits them."""
    await record_removal(session, Removed.IDENTITY, fingerprint(person.email))
    if person.issuer and person.subject:
        await record_removal(session, Removed.IDENTITY, fingerprint(person.issuer, person.subject))


async def is_barred(session: Session, identity: Identity) -> bool:
    names = fingerprint(identity.email or ""), fingerprint(identity.issuer, identity.subject)
    return any([await was_removed(session, Removed.IDENTITY, name) for name in names])


async def add_session(session: Session, person_id: UUID, digest: bytes, lifetime: timedelta) -> None:
    """Insert a session, and delete the person's expired sessions and their oldest ones beyond the limit."""
    newest = select(PersonSessionRow.digest).filter_by(person_id=person_id)
    surplus = newest.order_by(col(PersonSessionRow.created_at).desc()).offset(_MAX_SESSIONS - 1)
    is_over = (col(PersonSessionRow.expires_at) < func.now()) | col(PersonSessionRow.digest).in_(surplus)
    await session.exec(delete(PersonSessionRow).filter_by(person_id=person_id).where(is_over))
    row = insert(PersonSessionRow).values(digest=digest, person_id=person_id, expires_at=func.now() + lifetime)
    await session.exec(row)


async def person_of_session(session: Session, digest: bytes) -> PersonRow | None:
    is_live = (col(PersonSessionRow.digest) == digest) & (col(PersonSessionRow.expires_at) > func.now())
    return (await session.exec(select(PersonRow).join(PersonSessionRow).where(is_live))).first()


async def end_sessions(session: Session, **columns: UUID | bytes) -> None:
    await session.exec(delete(PersonSessionRow).filter_by(**columns))


async def count_attempt(session: Session, subject: str) -> int:
    """Count an attempt before it is checked, so that parallel ones cannot pass the limit. Return the count."""
    await session.exec(delete(AttemptRow).where(col(AttemptRow.expires_at) < func.now()))
    row = insert(AttemptRow).values(
        fingerprint=fingerprint(subject), attempts=1, expires_at=func.now() + ATTEMPT_WINDOW
    )
    counted = row.on_conflict_do_update(index_elements=["fingerprint"], set_={"attempts": AttemptRow.attempts + 1})
    attempts: int = (await session.exec(counted.returning(col(AttemptRow.attempts)))).scalar_one()
    return attempts


async def take_back_attempt(session: Session, subject: str) -> None:
    counted = update(AttemptRow).filter_by(fingerprint=fingerprint(subject))
    await session.exec(counted.values(attempts=AttemptRow.attempts - 1))


async def forget_attempts(session: Session, subject: str) -> None:
    await session.exec(delete(AttemptRow).filter_by(fingerprint=fingerprint(subject)))
