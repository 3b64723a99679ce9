"""Queueing the alert for a release, once for each tool."""

from collections.abc import Sequence

from sqlalchemy import func, literal
from sqlalchemy.dialects.postgresql import JSONB, insert
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.tables.alerts import AlertRow, AlertTargetRow, ReleaseAlertRow
from domain.alerts.models import AlertKind
from domain.calls.regressions import ToolRegression


async def queue_release_alert(session: Session, project_id: int, regressions: Sequence[ToolRegression]) -> None:
    """Queue one alert to each target, for the tools that no earlier alert of the release named. Use a transaction.

    The regressions must be sorted by tool, so that two processes lock the rows in the same order and cannot deadlock.
    """
    rows = [{"project_id": project_id, "release": one.head.release, "tool_name": one.tool_name} for one in regressions]
    record = insert(ReleaseAlertRow).values(rows).on_conflict_do_nothing().returning(col(ReleaseAlertRow.tool_name))
    first_named = set((await session.exec(record)).scalars())
    if new := [one.model_dump() for one in regressions if one.tool_name in first_named]:
        targets = select(AlertTargetRow.project_id, AlertTargetRow.id).where(in_project(AlertTargetRow, project_id))
        values = targets.with_for_update(read=True, key_share=True).add_columns(
            func.gen_random_uuid(), literal(AlertKind.RELEASE_WORSE.value), func.now(), literal(new, JSONB)
        )
        columns = ["project_id", "target_id", "id", "kind", "due_at", "tools"]
        await session.exec(insert(AlertRow).from_select(columns, values))
