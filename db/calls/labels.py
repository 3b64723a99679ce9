"""The names that have rollups of their own."""

from collections.abc import Collection
from datetime import date

from sqlalchemy import func
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select
from sqlmodel.sql.expression import SelectOfScalar

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.filters import Bindings, where_sql
from db.tables.calls import CallHourRow, CallLabelRow
from domain.calls.health import CallFilter
from domain.calls.labels import IDLE_AFTER, OVERFLOW, UNNAMED, Label, Names
from domain.calls.releases import SeenRelease
from domain.feedback.filters import FeedbackCriteria, FeedbackFilter


def names_query(project_id: int, label: Label) -> SelectOfScalar[str]:
    return select(CallLabelRow.name).where(in_project(CallLabelRow, project_id), CallLabelRow.label == label.value)


async def called_tools(session: Session, project_id: int) -> set[str]:
    return set(await session.exec(names_query(project_id, Label.TOOL_NAME)))


async def reports_beside(session: Session, project_id: int, filter: CallFilter) -> FeedbackFilter:
    """Return the filter for the reports that belong beside these calls, whatever their tool."""
    matching = FeedbackFilter.parse(filter.report_criteria() | {"tool_name": None})
    if filter.environment != UNNAMED:
        return matching
    # A server may name its environment in reports alone, so only those of the other calls' environments are left out.
    others = await session.exec(names_query(project_id, Label.ENVIRONMENT))
    return matching.model_copy(update={"not_": tuple(FeedbackCriteria(environment=name) for name in others) or None})


async def missed_tools(session: Session, project_id: int, filter: CallFilter, among: Collection[str]) -> set[str]:
    """Return those that agents called in a release that doesn't have them. Such a call is reported, and not counted."""
    if not among:
        return set()
    bindings, requested = Bindings(project=project_id, among=list(among)), "f.context ->> 'requested_tool'"
    reports = where_sql(await reports_beside(session, project_id, filter), bindings)
    query = f"""
        SELECT DISTINCT {requested} FROM mcp_feedback f
        WHERE {reports} AND f.tool_name IS NULL AND {requested} = ANY(%(among)s::text[])
    """
    return set(await session.fetch_values(query, bindings))


async def recent_releases(
    session: Session, project_id: int, limit: int, environment: str | None = None
) -> list[SeenRelease]:
    """Return the releases whose calls arrived last, in any order. With an environment, only its calls date them."""
    names = names_query(project_id, Label.RELEASE).add_columns(col(CallLabelRow.created_at))
    latest = names.order_by(col(CallLabelRow.used_on).desc(), col(CallLabelRow.created_at).desc())
    recent = latest.where(col(CallLabelRow.name) != OVERFLOW).limit(limit).subquery().c
    first_hour = select(func.min(CallHourRow.hour)).where(
        in_project(CallHourRow, project_id), CallHourRow.release == recent.name
    )
    if environment is not None:
        first_hour = first_hour.where(CallHourRow.environment == environment)
    rows = await session.exec(select(first_hour.scalar_subquery(), recent.created_at, recent.name))
    # A name is recorded just before its first call.
    return [SeenRelease(*row) for row in rows if row[0]]


async def reported_releases(
    session: Session, project_id: int, names: Collection[str], environment: str | None
) -> list[SeenRelease]:
    """Date these releases by their first reports, for a server that counts no calls."""
    if not names:
        return []
    bindings = Bindings(project=project_id, names=list(names))
    reports = where_sql(FeedbackFilter.parse({"environment": environment}), bindings)
    query = f"""
        SELECT date_trunc('hour', min(f.created_at), 'UTC'), min(f.created_at), f.release FROM mcp_feedback f
        WHERE {reports} AND f.release = ANY(%(names)s::text[]) GROUP BY f.release
    """
    return [SeenRelease(*row) for row in await session.fetch_tuples(query, bindings)]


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
