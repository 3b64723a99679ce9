"""Each issue's report counts by session, release, client and so on. A writer must hold the project lock."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from sqlalchemy import BigInteger, ColumnElement, cast, func
from sqlmodel import col, select

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL, ROUTE_SQL, in_project
from db.core.session import Session
from db.issues.expressions import in_ids, with_ids_sql
from db.issues.observations import ReportFacts
from db.tables.issues import IssueTallyRow
from domain.issues.models import RECENT_DAYS

ReportsByIssue = Mapping[UUID, Sequence[ReportFacts]]

_TALLIES = records(issue_id="uuid", kind="text", value="text", reports="bigint", days="jsonb")
# Each row is looked up in a subquery, because a join might be planned as a scan of the project.
_STORED = f"""issue_tallies WHERE project_id = {PROJECT_SQL}
    AND issue_id = given.issue_id AND kind = given.kind AND value = given.value"""
_READ_DAYS = f"SELECT issue_id, value, (SELECT days FROM {_STORED}) FROM {_TALLIES}"
_UPSERT = f"""
    INSERT INTO issue_tallies AS stored (project_id, issue_id, kind, value, reports, days)
    SELECT %(project)s, * FROM {_TALLIES}
    ON CONFLICT (project_id, issue_id, kind, value)
    DO UPDATE SET reports = stored.reports + excluded.reports, days = excluded.days
"""
_DROP_ZEROS = f"""
    DELETE FROM issue_tallies WHERE {ROUTE_SQL} AND reports = 0 AND ctid = ANY(ARRAY(
        SELECT (SELECT ctid FROM {_STORED}) FROM {_TALLIES}
    ))
"""
_BY_ENVIRONMENT = f"""
    SELECT id, count, (
        SELECT jsonb_object_agg(value, reports) FROM issue_tallies
        WHERE project_id = {PROJECT_SQL} AND issue_id = i.id AND kind = 'environment'
    ) FROM issues i WHERE {with_ids_sql("i", "uuid")}
"""


def of_kind(project_id: int, kind: str) -> ColumnElement[bool]:
    return in_project(IssueTallyRow, project_id) & (col(IssueTallyRow.kind) == kind)


def recent_sessions(project_id: int) -> Any:
    """Return a query for the number of sessions that reported each issue lately. An issue with none has no row."""
    first_day = datetime.now(UTC).date() - timedelta(days=RECENT_DAYS - 1)
    sessions = cast(func.sum(IssueTallyRow.reports), BigInteger).label("sessions")
    query = select(IssueTallyRow.issue_id, sessions).where(of_kind(project_id, "last_day"))
    return query.where(IssueTallyRow.value >= first_day.isoformat()).group_by(col(IssueTallyRow.issue_id))


async def count_recent_sessions(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[UUID, int]:
    rows = await session.exec(recent_sessions(project_id).where(in_ids(IssueTallyRow.issue_id, ids)))
    return dict(rows.all())


async def count_by_environment(
    session: Session, project_id: int, ids: Collection[UUID]
) -> defaultdict[UUID, Counter[str | None]]:
    """Count each issue's reports in each of its environments. None stands for the reports that have none."""
    counts = defaultdict[UUID, Counter[str | None]](Counter)
    rows = await session.fetch_tuples(_BY_ENVIRONMENT, {"project": project_id, "ids": list(ids)}) if ids else ()
    for issue_id, total, named in rows:
        counts[issue_id].update(named or {})
        counts[issue_id][None] = total - counts[issue_id].total()
    return counts


async def update_tallies(
    session: Session, project_id: int, reports: ReportsByIssue, step: int
) -> Counter[tuple[UUID, str]]:
    """Add `step` to each report's tallies. Return how many of the kinds session and user each issue gained or lost."""
    changes: Counter[tuple[UUID, str, str]] = Counter()
    days = defaultdict[tuple[UUID, str, str], Counter[str]](Counter)
    for issue_id, its_reports in reports.items():
        tallied = list(map(_tallied_values, its_reports))
        for values in tallied:
            days[issue_id, "session", values["session"]][values["day"]] += step
        for (kind, value), count in Counter(pair for values in tallied for pair in values.items()).items():
            if value is not None:
                changes[issue_id, kind, value] = step * count

    distinct: Counter[tuple[UUID, str]] = Counter()
    keys = ({"issue_id": id, "kind": kind, "value": value} for id, kind, value in days)
    for issue_id, session_id, stored in await session.fetch_tuples(_READ_DAYS, with_rows(project_id, keys)):
        key, before = (issue_id, "session", session_id), Counter[str](stored)
        days[key] = after = before + days[key]
        distinct[issue_id, "session"] += bool(before) != bool(after)
        for its_days, change in ((before, -1), (after, 1)):
            if its_days:
                changes[issue_id, "last_day", max(its_days)] += change

    rows: list[dict[str, Any]] = [
        {"issue_id": id, "kind": kind, "value": value, "reports": change, "days": days.get((id, kind, value))}
        for (id, kind, value), change in changes.items()
        if change
    ]
    if others := [row for row in rows if row["kind"] != "user"]:
        await session.run_sql(_UPSERT, with_rows(project_id, others))
    if users := [row for row in rows if row["kind"] == "user"]:
        upsert = f"{_UPSERT} RETURNING issue_id, value, reports"
        for issue_id, user, total in await session.fetch_tuples(upsert, with_rows(project_id, users)):
            distinct[issue_id, "user"] += total in (0, changes[issue_id, "user", user])
    if lowered := [row for row in rows if row["reports"] < 0]:
        await session.run_sql(_DROP_ZEROS, with_rows(project_id, lowered))
    return distinct


def _tallied_values(report: ReportFacts) -> dict[str, Any]:
    return {
        "day": report.created_at.astimezone(UTC).date().isoformat(),
        "session": report.session_id,
        "user": report.user_hash,
        "severity": report.severity.value,
        "release": report.release,
        "environment": report.environment,
        "client": report.client_type,
        "symptom": report.problem_symptom,
        "failure_kind": report.failure_kind,
    }
