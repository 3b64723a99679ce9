"""Queueing the alert for a release, once for each tool."""

from collections.abc import Sequence

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col

from db.alerts.outbox import add_alert, targets_to_alert
from db.core.session import Session
from db.tables.alerts import ReleaseAlertRow
from domain.alerts.models import AlertType
from domain.alerts.routing import covers_tool
from domain.calls.regressions import ToolRegression


async def queue_release_alert(
    session: Session, project_id: int, regressions: Sequence[ToolRegression], environment: str | None
) -> None:
    """Queue one alert to each target, for the tools that no earlier alert of the release named. Use a transaction.

    The regressions must be sorted by tool, so that two processes lock the rows in the same order and cannot deadlock.
    """
    key = {"project_id": project_id, "environment": environment or ""}
    rows = [key | {"release": one.head.release, "tool_name": one.tool_name} for one in regressions]
    record = insert(ReleaseAlertRow).values(rows).on_conflict_do_nothing().returning(col(ReleaseAlertRow.tool_name))
    first_named = set((await session.exec(record)).scalars())
    new = [one for one in regressions if one.tool_name in first_named]
    for target in await targets_to_alert(session, project_id) if new else ():
        tools = [one for one in new if covers_tool(target.filter, environment, one.tool_name, one.head.release)]
        if tools and target.wants(AlertType.RELEASE_WORSE):
            about = {"environment": environment, "tools": [one.model_dump() for one in tools]}
            await add_alert(session, target, AlertType.RELEASE_WORSE, **about)
