from datetime import datetime
from uuid import UUID

from sqlalchemy import delete, func, text, tuple_
from sqlmodel import col, select

from db.core.session import Session
from db.tables.messages import MessageRow
from domain.messages import Message, MessageInput

_RECENT = "ARRAY(SELECT sent FROM unnest(sender.sent_at) AS sent WHERE sent > now() - interval '1 minute')"
_TAKE_TURN = text(f"""
    INSERT INTO message_senders AS sender (project_id, address, sent_at) VALUES (:project, :address, ARRAY[now()])
    ON CONFLICT (project_id, address) DO UPDATE SET sent_at = {_RECENT} || now() WHERE cardinality({_RECENT}) < :limit
    RETURNING true
""")


async def take_turn(session: Session, project_id: int, address: str, limit: int) -> bool:
    """Counts a send, unless the address has had `limit` of them in the last minute."""
    return bool(await session.scalar(_TAKE_TURN, {"project": project_id, "address": address, "limit": limit}))


def add_message(
    session: Session, project_id: int, message_id: UUID, message: MessageInput, at: datetime | None = None
) -> None:
    row = MessageRow(project_id=project_id, id=message_id, **message.model_dump())
    if at:
        row.created_at = at
    session.add(row)


async def newest_messages(
    session: Session, project_id: int, *, limit: int, offset: int = 0, after: tuple[datetime, UUID] | None = None
) -> list[Message]:
    query = select(MessageRow).where(MessageRow.project_id == project_id)
    if after is not None:
        query = query.where(tuple_(col(MessageRow.created_at), col(MessageRow.id)) < after)
    query = query.order_by(col(MessageRow.created_at).desc(), col(MessageRow.id).desc()).limit(limit).offset(offset)
    return [Message.model_validate(row, from_attributes=True) for row in await session.exec(query)]


async def count_messages(session: Session, project_id: int) -> int:
    return (await session.exec(select(func.count()).where(MessageRow.project_id == project_id))).one()


async def delete_message(session: Session, project_id: int, message_id: UUID) -> bool:
    statement = delete(MessageRow).where(col(MessageRow.project_id) == project_id, col(MessageRow.id) == message_id)
    return (await session.exec(statement)).rowcount > 0
