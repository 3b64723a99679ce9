"""The names that have rollups of their own."""

from datetime import date

from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.calls import CallLabelRow
from domain.calls.labels import IDLE_AFTER, Label, Names


async def lock_active_names(session: Session, project_id: int, today: date) -> Names:
    """Return the names that count towards the limits. No other process can add one until this transaction ends."""
    await session.exec(select(func.pg_advisory_xact_lock(func.hashtext(CallLabelRow.__tablename__), project_id)))
    query = select(CallLabelRow.label, CallLabelRow.name).where(
        in_project(CallLabelRow, project_id), col(CallLabelRow.used_on) >= today - IDLE_AFTER
    )
    names: Names = {label: set() for label in Label}
    for label, name in await session.exec(query):
        names[Label(label)].add(name)
    return names


async def mark_used(session: Session, project_id: int, names: Names, today: date) -> None:
    rows = [
        {"project_id": project_id, "label": label.value, "name": name, "used_on": today}
        for label in Label
        for name in names[label]
    ]
    if rows:
        key = ["project_id", "label", "name"]
        await session.exec(
            insert(CallLabelRow).values(rows).on_conflict_do_update(index_elements=key, set_={"used_on": today})
        )
