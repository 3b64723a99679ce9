"""Deleting a project. One transaction marks it and stops its keys, and a job then deletes its rows in chunks."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Table, delete, func, null, true, tuple_, update
from sqlalchemy import select as sql_select
from sqlmodel import col, select

from db.access.keys import revoke_key
from db.access.links import drop_links
from db.alerts.targets import remove_targets
from db.core.scope import in_project
from db.core.session import Session
from db.tables import all_tables
from db.tables.erasures import ErasureRow
from db.tables.events import EventHeadRow, EventReaderRow
from db.tables.keys import KeyRow, ProjectRow
from db.tables.reputation_queries import UsageRow
from domain.billing.config import PaymentMethod

_ROWS_AT_ONCE = 500

Key = tuple[Any, ...]


async def mark_deleted(session: Session, project_id: int) -> None:
    """Its keys and rules are recorded as removed, so that a restore brings back its data and none of those."""
    for key_id in (await session.exec(select(KeyRow.id).where(in_project(KeyRow, project_id)))).all():
        await revoke_key(session, project_id, key_id)
    await drop_links(session, project_id=project_id)
    await remove_targets(session, project_id)
    # No caller can give this name, and the old one is free at once.
    marks = {"name": f"(deleted {project_id})", "deleted_at": func.now()}
    await session.exec(update(ProjectRow).filter_by(id=project_id).values(marks))


async def projects_to_purge(session: Session, at_least: timedelta) -> list[int]:
    query = select(ProjectRow.id).where(col(ProjectRow.deleted_at) <= func.now() - at_least)
    return list(await session.exec(query.filter_by(is_purged=False)))


async def close_project(session: Session, project_id: int) -> None:
    """Delete the head of its log, without which nothing is stored or grouped. This waits for a batch in progress."""
    for table in (EventReaderRow, EventHeadRow):
        await session.exec(delete(table).where(in_project(table, project_id)))
    await session.exec(update(ErasureRow).where(in_project(ErasureRow, project_id)).values(due_at=None))
    # An x402 payment belongs to no project, and must still have its entry in the usage log.
    paid = update(UsageRow).filter_by(project_id=project_id, method=PaymentMethod.X402)
    await session.exec(paid.values(project_id=null(), arguments={}))


def project_tables() -> list[Table]:
    """Return the tables with a project's rows, each before those that it refers to, so that no deletion cascades.

    Erasures are left out. They hold only hashes, and must be done again if a backup brings the project back.
    """
    tables = reversed(all_tables().sorted_tables)
    return [table for table in tables if "project_id" in table.c and table.name != ErasureRow.__tablename__]


async def delete_chunk(session: Session, table: Table, project_id: int, after: Key | None) -> Key | None:
    """Delete the next rows in the order of their key. Return the last key, or None once the table has no more.

    Without `after`, each chunk would pass over the dead rows of all the chunks before it.
    """
    key = [column for column in table.primary_key if column.name != "project_id"] or list(table.primary_key)
    rest = in_project(table.c, project_id), tuple_(*key) > after if after else true()
    found = await (await session.connection()).execute(
        sql_select(*key).where(*rest).order_by(*key).offset(_ROWS_AT_ONCE - 1).limit(1)
    )
    last = tuple(found.first() or ()) or None
    await session.exec(delete(table).where(*rest, tuple_(*key) <= last if last else true()))
    return last


async def mark_purged(session: Session, project_id: int) -> None:
    await session.exec(update(ProjectRow).filter_by(id=project_id).values(is_purged=True))
