"""Each issue's report counts by session, release, client and so on. A writer must hold the project lock."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain
from operator import attrgetter
from typing import Any
from uuid import UUID

import msgspec
from sqlalchemy import BigInteger, ColumnElement, cast, func
from sqlmodel import col, select

from db.core.recordsets import records, uuids, with_rows
from db.core.scope import PROJECT_SQL, ROUTE_SQL, in_project
from db.core.session import Session
from db.issues.expressions import in_ids, with_ids_sql
from db.issues.observations import ReportFacts
from db.tables.issues import IssueTallyRow
from domain.issues.models import RECENT_DAYS

ReportsByIssue = Mapping[UUID, Sequence[ReportFacts]]

# The field of a report that each kind of tally counts. Days and sessions are tallied too.
_TALLIED_FIELDS = {
    "user": "user_hash",
    "severity": "severity",
    "release": "release",
    "environment": "environment",
    "client": "client_type",
    "symptom": "problem_symptom",
    "failure_kind": "failure_kind",
}
_TALLIES = records(issue_id="uuid", kind="text", value="text", reports="bigint", days="jsonb")
# Each row is looked up in a subquery, because a join might be planned as a scan of the project.
_STORED = f"""issue_tallies WHERE project_id = {PROJECT_SQL}
    AND issue_id = given.issue_id AND kind = given.kind AND value = given.value"""
_READ_DAYS = f"SELECT to_json(ARRAY(SELECT (SELECT days FROM {_STORED}) FROM {_TALLIES}))"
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


class _Tally(msgspec.Struct, omit_defaults=True):
    """A change to one row of `issue_tallies`."""

    issue_id: UUID
    kind: str
    value: str
    reports: int
    days: dict[str, int] | None = None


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
    rows = await session.fetch_tuples(_BY_ENVIRONMENT, {"project": project_id, "ids": uuids(ids)}) if ids else ()
    for issue_id, total, named in rows:
        counts[issue_id].update(named or {})
        counts[issue_id][None] = total - counts[issue_id].total()
    return counts


async def update_tallies(
    session: Session, project_id: int, reports: ReportsByIssue, step: int
) -> Counter[tuple[UUID, str]]:
    """Add `step` to each report's tallies. Return how many of the kinds session and user each issue gained or lost."""
    # Reports are counted a column at a time, and under their issue's place in `ids`, since a UUID is slow to hash.
    ids = list(reports)
    places = [place for place, its_reports in enumerate(reports.values()) for _ in its_reports]
    facts = list(chain.from_iterable(reports.values()))
    days = [report.created_at.astimezone(UTC).date().isoformat() for report in facts]
    columns = {"day": days, **{kind: map(attrgetter(field), facts) for kind, field in _TALLIED_FIELDS.items()}}
    changes = {
        kind: [
            _Tally(ids[place], kind, value, step * count)
            for (place, value), count in Counter(zip(places, values, strict=True)).items()
            if value is not None
        ]
        for kind, values in columns.items()
    }
    by_day = defaultdict[tuple[int, str], dict[str, int]](dict)
    for place, report, day in zip(places, facts, days, strict=True):
        its_days = by_day[place, report.session_id]
        its_days[day] = its_days.get(day, 0) + step
    sessions = [_Tally(ids[place], "session", id, sum(each.values()), each) for (place, id), each in by_day.items()]
    last_days, distinct = await _add_stored_days(session, project_id, sessions)

    users = changes.pop("user")
    others = [*sessions, *last_days, *chain.from_iterable(changes.values())]
    await session.run_sql(_UPSERT, with_rows(project_id, others))
    if users:
        change_of = {(each.issue_id, each.value): each.reports for each in users}
        upsert = f"{_UPSERT} RETURNING issue_id, value, reports"
        for issue_id, user, total in await session.fetch_tuples(upsert, with_rows(project_id, users)):
            distinct[issue_id, "user"] += total in (0, change_of[issue_id, user])
    if lowered := [each for each in chain(others, users) if each.reports < 0]:
        await session.run_sql(_DROP_ZEROS, with_rows(project_id, lowered))
    return distinct


async def _add_stored_days(
    session: Session, project_id: int, sessions: Sequence[_Tally]
) -> tuple[list[_Tally], Counter[tuple[UUID, str]]]:
    """Turn each session's `days` from a change into a total.

    Return the changes to the tallies of last days, and how many sessions each issue gained or lost.
    """
    [stored] = await session.fetch_values(_READ_DAYS, with_rows(project_id, sessions))
    moved, gained_or_lost = defaultdict[tuple[UUID, str], int](int), []
    for tally, before in zip(sessions, stored, strict=True):
        if before:
            tally.days = Counter[str](before) + Counter(tally.days)
            moved[tally.issue_id, max(before)] -= 1
        if tally.days:
            moved[tally.issue_id, max(tally.days)] += 1
        if not (before and tally.days):
            gained_or_lost.append((tally.issue_id, "session"))
    return [_Tally(id, "last_day", day, change) for (id, day), change in moved.items() if change], Counter(
        gained_or_lost
    )
