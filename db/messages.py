from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import delete, func
from sqlalchemy.dialects.postgresql import array, insert
from sqlmodel import col, select

from db.core.keyset import in_keyset
from db.core.scope import in_project
from db.core.session import Session
from db.tables.messages import MessageRow, SenderRow
from domain.common.paging import Keyset
from domain.messages import Message, MessageInput


async def count_send(session: Session, project_id: int, address: str, limit: int) -> bool:
    """Record a send from the address. Return False, and record nothing, if it has had `limit` in the last minute."""
    statement = insert(SenderRow).values(project_id=project_id, address=address, sent_at=array([func.now()]))
    # The row keeps the times of the last `limit` sends.
    times: Any = SenderRow.sent_at
    now, count = statement.excluded.sent_at[1], func.cardinality(times)
    statement = statement.on_conflict_do_update(
        index_elements=["project_id", "address"],
        set_={"sent_at": func.array_append(times[count - limit + 2 : count], now)},
        where=(count < limit) | (now - times[count - limit + 1] >= timedelta(minutes=1)),
    )
    return await session.scalar(statement.returning(col(SenderRow.address))) is not None


def add_message(
    session: Session, project_id: int, message_id: UUID, message: MessageInput, at: datetime | None = None
) -> None:
    row = MessageRow(project_id=project_id, id=message_id, **message.model_dump())
    if at:
        row.created_at = at
    session.add(row)


async def get_message(session: Session, project_id: int, message_id: UUID) -> Message | None:
    query = select(MessageRow).where(in_project(MessageRow, project_id), MessageRow.id == message_id)
    row = (await session.exec(query)).first()
    return Message.model_validate(row, from_attributes=True) if row else None


async def newest_messages(session: Session, project_id: int, keyset: Keyset) -> list[Message]:
    query = select(MessageRow).where(in_project(MessageRow, project_id))
    query = in_keyset(query, (MessageRow.created_at, MessageRow.id), keyset)
    return [Message.model_validate(row, from_attributes=True) for row in await session.exec(query)]


async def count_messages(session: Session, project_id: int) -> int:
    return (await session.exec(select(func.count()).where(in_project(MessageRow, project_id)))).one()


async def any_message(session: Session, project_id: int) -> bool:
    return await session.scalar(select(MessageRow.id).where(in_project(MessageRow, project_id)).limit(1)) is not None


async def delete_message(session: Session, project_id: int, message_id: UUID) -> bool:
    statement = delete(MessageRow).where(in_project(MessageRow, project_id), col(MessageRow.id) == message_id)
    return (await session.exec(statement)).rowcount > 0
