"""Writing reports. A change of status is one statement that also appends its events and updates the counter tables."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple
from uuid import UUID

from db.core.recordsets import records, uuids, with_rows
from db.core.scope import PROJECT_ROW_SQL, PROJECT_SQL
from db.core.session import Session
from db.feedback.columns import DIALECT, REPORTS
from db.feedback.events import reserve_numbers_sql
from db.feedback.filters import IN_PROJECT, literals
from db.feedback.history import EARLIER_STATE_SQL, LAST_CHANGE_SQL
from db.tables.feedback import ALL_ENVIRONMENTS
from domain.common.jsontext import dumps
from domain.feedback.events import EventKind
from domain.feedback.intake import NewReport
from domain.feedback.models import MISTAKES, Status
from domain.feedback.triage import IMPORT, FeedbackUpdate

# A report is counted once for the whole project, and again for its environment if it has one.
_SCOPES = f"LATERAL (VALUES ('{ALL_ENVIRONMENTS}'), (changed.environment)) counted_in (scope)"
_CHANGE_IN_MISTAKES = f"coalesce(sum(change) FILTER (WHERE failure_kind IN ({literals(MISTAKES)})), 0)"


def _log_and_count(kind: EventKind, imported: str = "false") -> str:
    """Return CTEs to log and count the rows of `changed`.

    Its columns are event, id, environment, severity, category, failure_kind, status_before and status_after.
    """
    return f"""logged AS (
        INSERT INTO events (project_id, seq, created_at, feedback_id, imported, kind, status_before, status_after)
        SELECT project_id, event, head.now, id, {imported}, '{kind}', status_before, status_after
        FROM {PROJECT_ROW_SQL}, changed, head
    ), counted AS (
        INSERT INTO feedback_counts AS counter (project_id, environment, status, severity, category, reports, mistakes)
        SELECT project_id, scope, status, severity, category, sum(change), {_CHANGE_IN_MISTAKES}
        FROM {PROJECT_ROW_SQL}, changed, {_SCOPES},
            LATERAL (VALUES (status_before, -1), (status_after, 1)) moved (status, change)
        WHERE status IS NOT NULL AND scope IS NOT NULL GROUP BY 1, 2, 3, 4, 5
        HAVING sum(change) <> 0 OR {_CHANGE_IN_MISTAKES} <> 0
        ON CONFLICT (project_id, environment, status, severity, category)
        DO UPDATE SET reports = counter.reports + excluded.reports, mistakes = counter.mistakes + excluded.mistakes
    )"""


def _count_hours(change: int) -> str:
    """Return a CTE that updates the hourly counters from `changed (created_at, environment, severity)`."""
    return f"""counted_hours AS (
        INSERT INTO feedback_hours AS counter (project_id, environment, hour, severity, reports)
        SELECT project_id, scope, date_trunc('hour', created_at, 'UTC'), severity, {change} * count(*)
        FROM {PROJECT_ROW_SQL}, changed, {_SCOPES} WHERE scope IS NOT NULL GROUP BY 1, 2, 3, 4
        ON CONFLICT (project_id, environment, hour, severity) DO UPDATE SET reports = counter.reports + excluded.reports
    )"""


# The insert computes these columns. Every other one is read from the JSON key of the same name.
_COMPUTED = {"project_id", "seq", "created_at", "updated_at"}
INSERTED_COLUMNS = [column for column in REPORTS.c if column.computed is None and column.name not in _COMPUTED]
_NAMES = ", ".join(column.name for column in INSERTED_COLUMNS)
_REPORT_FIELDS = [field.name for field in fields(NewReport) if field.name != "submission"]


def _insert(imported: bool) -> str:
    history = f"""imported_states AS (
        INSERT INTO status_history (project_id, feedback_id, seq, changed_at, changed_by, status, resolution_notes)
        SELECT project_id, id, seq, coalesce(updated_at, created_at, now), '{IMPORT}', status, resolution_notes
        FROM {PROJECT_ROW_SQL}, given
        WHERE seq IN (SELECT event FROM changed) AND (status <> '{Status.NEW}' OR resolution_notes IS NOT NULL)
    ),"""
    # `claimed` updates an existing idempotency key without changing it. That makes Postgres return the row, even if it
    # was committed while this statement waited for the log's lock, which a SELECT would not see.
    return f"""
    WITH {reserve_numbers_sql("%(count)s::bigint")}, given AS (
        SELECT base + n AS seq, now, r.* FROM head, jsonb_to_recordset(%(rows)s::jsonb) AS r (
            n int, digest bytea, content_digest bytea, search_terms text,
            created_at timestamptz, updated_at timestamptz,
            {", ".join(f"{column.name} {column.type.compile(DIALECT)}" for column in INSERTED_COLUMNS)}
        )
    ), claimed AS (
        INSERT INTO idempotency_keys AS first (project_id, digest, feedback_id, key_id, content_digest)
        SELECT project_id, digest, id, key_id, content_digest FROM {PROJECT_ROW_SQL}, given WHERE digest IS NOT NULL
        ON CONFLICT (project_id, digest) DO UPDATE SET feedback_id = first.feedback_id
        RETURNING digest, feedback_id, key_id, content_digest
    ), changed AS (
        INSERT INTO mcp_feedback (project_id, seq, created_at, updated_at, {_NAMES})
        SELECT project_id, seq, coalesce(created_at, now), coalesce(updated_at, created_at, now), {_NAMES}
        FROM {PROJECT_ROW_SQL}, given WHERE digest IS NULL OR id IN (SELECT feedback_id FROM claimed)
        ON CONFLICT (project_id, id) DO NOTHING
        RETURNING seq AS event, id, severity, category, NULL::text AS status_before, status AS status_after, created_at,
            environment, failure_kind
    ), indexed AS (
        INSERT INTO feedback_search (project_id, feedback_id, terms)
        SELECT project_id, id, search_terms FROM {PROJECT_ROW_SQL}, given WHERE seq IN (SELECT event FROM changed)
    ), {history if imported else ""} {_log_and_count(EventKind.ADDED, str(imported))}, {_count_hours(+1)}
    SELECT n, coalesce(claimed.feedback_id, given.id) AS first_id,
        claimed.key_id <> given.key_id AND claimed.content_digest IS DISTINCT FROM given.content_digest AS collides
    FROM given LEFT JOIN claimed USING (digest) WHERE given.seq NOT IN (SELECT event FROM changed)
"""


def _set_states(states: str) -> str:
    """Return a statement that stores `states (id, seq, status, new_status, new_notes, change_id, with_issue)`."""
    return f"""
    WITH old AS (
        SELECT *, row_number() OVER (ORDER BY seq) AS n FROM ({states}) states
    ), {reserve_numbers_sql("(SELECT count(*) FROM old)")}, changed AS (
        UPDATE mcp_feedback f SET status = new_status, resolution_notes = new_notes, updated_at = now
        FROM old, head WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b) AND f.id = old.id
        RETURNING base + n AS event, f.id, severity, category, old.status AS status_before, f.status AS status_after,
            resolution_notes, now, change_id, with_issue, issue_id, environment, failure_kind
    ), {_log_and_count(EventKind.UPDATED)}, recorded AS (
        INSERT INTO status_history (
            project_id, feedback_id, seq, changed_at, changed_by, status, resolution_notes, change_id, with_issue
        )
        SELECT project_id, id, event, now, %(by)s, status_after, resolution_notes, change_id, with_issue
        FROM {PROJECT_ROW_SQL}, changed
    )
    SELECT id, issue_id, status_before, status_after FROM changed
"""


_INSERT, _IMPORT = _insert(imported=False), _insert(imported=True)

_UPDATE = _set_states(f"""
    SELECT id, seq, status, coalesce(%(status)s::text, status) AS new_status, %(change)s::uuid AS change_id,
        CASE WHEN %(sets_notes)s THEN %(notes)s::text ELSE resolution_notes END AS new_notes,
        %(with_issue)s AS with_issue
    FROM mcp_feedback f WHERE {IN_PROJECT} AND id = ANY(%(ids)b) AND (
        status <> %(status)s::text OR (%(sets_notes)s AND resolution_notes IS DISTINCT FROM %(notes)s::text)
    )
""")

_RESTORE = _set_states(f"""
    SELECT f.id, f.seq, f.status, coalesce(earlier.status, '{Status.NEW}') AS new_status, earlier.change_id,
        earlier.resolution_notes AS new_notes, coalesce(earlier.with_issue, false) AS with_issue
    FROM mcp_feedback f {EARLIER_STATE_SQL}
    WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b) AND {LAST_CHANGE_SQL} = %(change)s
""")

# A jsonb object finds a key by binary search. With a join, the planner would compare every report with every id.
_NEW_ISSUE = "(%(issue_of)s::jsonb ->> f.id::text)::uuid"
_SET_ISSUES = f"""
    WITH moved AS (
        UPDATE mcp_feedback f SET issue_id = {_NEW_ISSUE}
        WHERE {IN_PROJECT} AND f.id = ANY(%(ids)s::uuid[]) AND f.issue_id IS DISTINCT FROM {_NEW_ISSUE}
        RETURNING f.id, seq, status
    )
    SELECT id, status FROM moved ORDER BY seq
"""

_LOG_WITHOUT_STATUS_CHANGE = f"""
    WITH {reserve_numbers_sql("%(count)s::bigint")}, logged AS (
        INSERT INTO events (project_id, seq, created_at, feedback_id, kind, status_before, status_after)
        SELECT project_id, base + n, now, id, %(kind)s, status, status
        FROM {PROJECT_ROW_SQL}, head, {records(n="int", id="uuid", status="text")}
    )
    SELECT base FROM head
"""

_DELETE = f"""
    WITH deleted AS (
        DELETE FROM mcp_feedback f WHERE {IN_PROJECT} AND id = ANY(%(ids)b)
        RETURNING id, seq, environment, severity, category, failure_kind, status, created_at
    ), deleted_entries AS (
        DELETE FROM feedback_search WHERE project_id = {PROJECT_SQL} AND feedback_id = ANY(%(ids)b)
    ), deleted_history AS (
        DELETE FROM status_history WHERE project_id = %(project)s AND feedback_id = ANY(%(ids)b)
    ), {reserve_numbers_sql("(SELECT count(*) FROM deleted)")}, changed AS (
        SELECT base + row_number() OVER (ORDER BY seq) AS event, id, environment, severity, category, failure_kind,
            status AS status_before, NULL::text AS status_after, created_at
        FROM deleted, head
    ), {_log_and_count(EventKind.DELETED)}, {_count_hours(-1)}
    SELECT id FROM changed
"""


class Duplicate(NamedTuple):
    """A report that was not stored, because its id or its idempotency key was already there."""

    position: int
    first_id: UUID


class ChangedReport(NamedTuple):
    id: UUID
    issue_id: UUID | None
    status_before: str
    status: str


async def insert_reports(
    session: Session, project_id: int, reports: Sequence[NewReport], *, imported: bool = False
) -> list[Duplicate]:
    """Insert reports whose idempotency keys are distinct. The statement locks the project's log itself."""
    rows = dumps([to_record(number, report) for number, report in enumerate(reports, 1)]).decode()
    parameters = {"project": project_id, "count": len(reports), "rows": rows}
    repeats = await session.fetch_all(_IMPORT if imported else _INSERT, parameters, prepare=True)
    duplicates = [Duplicate(row["n"] - 1, row["first_id"]) for row in repeats if not row["collides"]]
    # Another API key has used the same idempotency key for another report, so these are no repeats of that one.
    if places := sorted(row["n"] - 1 for row in repeats if row["collides"]):
        again = await insert_reports(session, project_id, [_with_own_key(reports[place]) for place in places])
        duplicates += [Duplicate(places[position], first_id) for position, first_id in again]
    return duplicates


def _with_own_key(report: NewReport) -> NewReport:
    """Scope the idempotency key to the report's API key. No sender can choose the result, since it has a NUL."""
    key = f"{report.key_id}\0{report.submission.idempotency_key}"
    return replace(report, submission=report.submission.model_copy(update={"idempotency_key": key}))


async def update_reports(
    session: Session,
    project_id: int,
    ids: Sequence[UUID],
    update: FeedbackUpdate,
    by: str,
    change_id: UUID | None = None,
    *,
    with_issue: bool = False,
) -> list[ChangedReport]:
    """Return the reports that changed; only they get an event and history. Call `lock_project` first."""
    change = {"status": update.status, "sets_notes": update.sets_notes, "notes": update.resolution_notes}
    origin = {"by": by, "change": change_id, "with_issue": with_issue}
    rows = await session.fetch_tuples(_UPDATE, {"project": project_id, "ids": list(ids), **change, **origin})
    return list(map(ChangedReport._make, rows))


async def restore_reports(
    session: Session, project_id: int, ids: Sequence[UUID], change_id: UUID, by: str
) -> list[ChangedReport]:
    """Undo a bulk change in the reports that are still as it left them, and return those. Call `lock_project` first."""
    parameters = {"project": project_id, "ids": list(ids), "change": change_id, "by": by}
    return list(map(ChangedReport._make, await session.fetch_tuples(_RESTORE, parameters)))


async def set_issues(session: Session, project_id: int, issue_of: Mapping[UUID, UUID]) -> dict[UUID, Status]:
    """Assign reports to issues, and return the status of each that moved, oldest first. The caller must log them."""
    parameters = {"project": project_id, "ids": uuids(issue_of), "issue_of": dumps(issue_of).decode()}
    return {id: Status(status) for id, status in await session.fetch_tuples(_SET_ISSUES, parameters)}


async def log_reports(session: Session, project_id: int, kind: EventKind, statuses: Mapping[UUID, Status]) -> None:
    """Log a change that has left these reports' statuses as they were. The caller must hold the project lock."""
    rows = ({"n": n, "id": id, "status": status} for n, (id, status) in enumerate(statuses.items(), 1))
    parameters = with_rows(project_id, rows) | {"count": len(statuses), "kind": kind.value}
    await session.run_sql(_LOG_WITHOUT_STATUS_CHANGE, parameters, prepare=True)


async def delete_reports(session: Session, project_id: int, ids: Sequence[UUID]) -> list[UUID]:
    """Delete reports, and return the ids of those that existed. Call `lock_project` first."""
    return await session.fetch_values(_DELETE, {"project": project_id, "ids": list(ids)})


def record_size(report: NewReport) -> int:
    return len(dumps(to_record(0, report)))


def to_record(number: int, report: NewReport) -> dict[str, Any]:
    """Return the JSON object from which the insert reads a report."""
    row: dict[str, Any] = vars(report.submission) | {"n": number}
    for name in _REPORT_FIELDS:
        row[name] = getattr(report, name)
    row["observed_at"] = row.pop("timestamp")
    del row["user_id"]
    if (key := row.pop("idempotency_key")) is not None:
        row["digest"] = "\\x" + hashlib.sha256(key.encode()).hexdigest()
        row["content_digest"] = "\\x" + hashlib.blake2b(dumps(vars(report.submission)), digest_size=8).hexdigest()
    return row
