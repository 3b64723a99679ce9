"""Every change to reports. Each is one statement that also writes its events and keeps the counts."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from db.core.notifications import CHANNEL
from db.core.session import Session
from db.feedback.filters import IN_PROJECT
from domain.common.jsontext import dumps
from domain.feedback.events import EventKind
from domain.feedback.intake import NewReport
from domain.feedback.triage import FeedbackUpdate

_NOTIFY = f"pg_notify('{CHANNEL}', %(project)s::text)"


def _take_numbers(count: str) -> str:
    """Locks the project's counter until commit. That is what makes event numbers follow the order of commit."""
    return f"""head AS (
        UPDATE event_heads SET last_seq = last_seq + {count} WHERE project_id = %(project)s
        RETURNING last_seq - {count} AS base, clock_timestamp() AS now, {_NOTIFY}
    )"""


def _log_and_count(kind: EventKind, imported: str = "false") -> str:
    """Follows a CTE `happened (event, id, severity, category, status_before, status_after)`."""
    return f"""logged AS (
        INSERT INTO events (project_id, seq, feedback_id, imported, kind, status_before, status_after)
        SELECT %(project)s, event, id, {imported}, '{kind}', status_before, status_after FROM happened
    ), counted AS (
        INSERT INTO feedback_counts AS kept (project_id, status, severity, category, reports)
        SELECT %(project)s, status, severity, category, sum(change)
        FROM happened, LATERAL (VALUES (status_before, -1), (status_after, 1)) AS moved (status, change)
        WHERE status IS NOT NULL GROUP BY status, severity, category HAVING sum(change) <> 0
        ON CONFLICT (project_id, status, severity, category) DO UPDATE SET reports = kept.reports + excluded.reports
    )"""


def _count_hours(change: int) -> str:
    """Follows a CTE `happened` that has `created_at` too."""
    return f"""timed AS (
        INSERT INTO feedback_hours AS kept (project_id, hour, severity, reports)
        SELECT %(project)s, date_trunc('hour', created_at, 'UTC'), severity, {change} * count(*)
        FROM happened GROUP BY 2, 3
        ON CONFLICT (project_id, hour, severity) DO UPDATE SET reports = kept.reports + excluded.reports
    )"""


_GIVEN = {
    "id": "uuid",
    "observed_at": "timestamptz",
    "category": "text",
    "severity": "text",
    "status": "text",
    "session_id": "text",
    "client_type": "text",
    "ticker": "text",
    "portfolio_name": "text",
    "tool_name": "text",
    "release": "text",
    "description": "text",
    "observed_value": "jsonb",
    "expected_value": "jsonb",
    "context": "jsonb",
    "repairs": "text[]",
    "resolution_notes": "text",
}

_INSERT = f"""
    WITH {_take_numbers("%(count)s::bigint")}, given AS (
        SELECT base + n AS seq, now, r.* FROM head, jsonb_to_recordset(%(rows)s::jsonb) AS r (
            n int, digest bytea, created_at timestamptz, updated_at timestamptz,
            {", ".join(f"{name} {kind}" for name, kind in _GIVEN.items())}
        )
    ), claimed AS (
        -- The idle update returns the first claim even if it committed while this statement waited for the lock.
        INSERT INTO idempotency_keys AS first (project_id, digest, feedback_id)
        SELECT %(project)s, digest, id FROM given WHERE digest IS NOT NULL
        ON CONFLICT (project_id, digest) DO UPDATE SET feedback_id = first.feedback_id
        RETURNING digest, feedback_id
    ), happened AS (
        INSERT INTO mcp_feedback (project_id, seq, created_at, updated_at, {", ".join(_GIVEN)})
        SELECT %(project)s, seq, coalesce(created_at, now), coalesce(updated_at, created_at, now), {", ".join(_GIVEN)}
        FROM given WHERE digest IS NULL OR id IN (SELECT feedback_id FROM claimed)
        ON CONFLICT (project_id, id) DO NOTHING
        RETURNING seq AS event, id, severity, category, NULL::text AS status_before, status AS status_after, created_at
    ), {_log_and_count(EventKind.ADDED, "%(imported)s")}, {_count_hours(+1)}
    SELECT n, coalesce(claimed.feedback_id, given.id) AS first_id FROM given LEFT JOIN claimed USING (digest)
    WHERE given.seq NOT IN (SELECT event FROM happened)
"""

_UPDATE = f"""
    WITH old AS (
        SELECT id, status, row_number() OVER (ORDER BY seq) AS n FROM mcp_feedback f
        WHERE {IN_PROJECT} AND id = ANY(%(ids)b) AND (
            status <> %(status)s::text OR (%(sets_notes)s AND resolution_notes IS DISTINCT FROM %(notes)s::text)
        )
    ), {_take_numbers("(SELECT count(*) FROM old)")}, happened AS (
        UPDATE mcp_feedback f SET
            status = coalesce(%(status)s::text, f.status),
            resolution_notes = CASE WHEN %(sets_notes)s THEN %(notes)s::text ELSE f.resolution_notes END,
            updated_at = now
        FROM old, head WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b) AND f.id = old.id
        RETURNING base + n AS event, f.id, severity, category, old.status AS status_before, f.status AS status_after,
            resolution_notes, now
    ), {_log_and_count(EventKind.UPDATED)}
    INSERT INTO status_history (project_id, feedback_id, seq, changed_at, changed_by, status, resolution_notes)
    SELECT %(project)s, id, event, now, %(by)s, status_after, resolution_notes FROM happened
    RETURNING feedback_id
"""

# Not a join, which the planner would run as every report against every id.
_WANTED_ISSUE = "(%(issues)b::uuid[])[array_position(%(ids)b::uuid[], f.id)]"
_SET_ISSUES = f"""
    WITH moved AS (
        UPDATE mcp_feedback f SET issue_id = {_WANTED_ISSUE}
        WHERE {IN_PROJECT} AND f.id = ANY(%(ids)b) AND f.issue_id IS DISTINCT FROM {_WANTED_ISSUE}
        RETURNING f.id, seq, severity, category, status
    ), {_take_numbers("(SELECT count(*) FROM moved)")}, happened AS (
        SELECT base + row_number() OVER (ORDER BY seq) AS event, id, severity, category,
            status AS status_before, status AS status_after
        FROM moved, head
    ), {_log_and_count(EventKind.GROUPED)}
    SELECT id FROM happened
"""

_DELETE = f"""
    WITH gone AS (
        DELETE FROM mcp_feedback f WHERE {IN_PROJECT} AND id = ANY(%(ids)b)
        RETURNING id, seq, severity, category, status, created_at
    ), forgotten AS (
        DELETE FROM status_history WHERE project_id = %(project)s AND feedback_id = ANY(%(ids)b)
    ), {_take_numbers("(SELECT count(*) FROM gone)")}, happened AS (
        SELECT base + row_number() OVER (ORDER BY seq) AS event, id, severity, category,
            status AS status_before, NULL::text AS status_after, created_at
        FROM gone, head
    ), {_log_and_count(EventKind.DELETED)}, {_count_hours(-1)}
    SELECT id FROM happened
"""


class Repeat(NamedTuple):
    """A report that was not stored, because its id or its idempotency key was already there."""

    position: int
    first_id: UUID


async def insert_reports(
    session: Session, project_id: int, reports: Sequence[NewReport], *, imported: bool = False
) -> list[Repeat]:
    """Takes the project's lock itself. The reports' idempotency keys must differ from each other."""
    rows = dumps([_row(number, report) for number, report in enumerate(reports, 1)]).decode()
    parameters = {"project": project_id, "count": len(reports), "rows": rows, "imported": imported}
    return [Repeat(row["n"] - 1, row["first_id"]) for row in await session.fetch_all(_INSERT, parameters, prepare=True)]


async def update_reports(
    session: Session, project_id: int, ids: Sequence[UUID], update: FeedbackUpdate, by: str
) -> list[UUID]:
    """Needs the project's lock. Returns the reports that changed; the others get no event and no history."""
    change = {"status": update.status, "sets_notes": update.sets_notes, "notes": update.resolution_notes, "by": by}
    return await session.fetch_values(_UPDATE, {"project": project_id, "ids": list(ids), **change})


async def set_issues(session: Session, project_id: int, issue_of: Mapping[UUID, UUID]) -> list[UUID]:
    """Needs the project's lock. Returns the reports that moved."""
    parameters = {"project": project_id, "ids": list(issue_of), "issues": list(issue_of.values())}
    return await session.fetch_values(_SET_ISSUES, parameters)


async def delete_reports(session: Session, project_id: int, ids: Sequence[UUID]) -> list[UUID]:
    """Needs the project's lock. Returns the reports that existed."""
    return await session.fetch_values(_DELETE, {"project": project_id, "ids": list(ids)})


async def merge_new_words(session: Session) -> None:
    """The search index gathers new words in a list. The insert that fills it would have to merge them all."""
    await session.run_sql("""
        SELECT gin_clean_pending_list(oid) FROM pg_class
        WHERE oid = 'mcp_feedback_words'::regclass AND pg_has_role(relowner, 'USAGE')
    """)


def _row(number: int, report: NewReport) -> dict[str, Any]:
    row: dict[str, Any] = vars(report.submission) | {
        "n": number,
        "id": report.id,
        "session_id": report.session_id,
        "client_type": report.client_type,
        "repairs": report.repairs,
        "status": report.status,
        "resolution_notes": report.resolution_notes,
        "created_at": report.created_at,
        "updated_at": report.updated_at,
    }
    row["observed_at"] = row.pop("timestamp")
    if (key := row.pop("idempotency_key")) is not None:
        row["digest"] = "\\x" + hashlib.sha256(key.encode()).hexdigest()
    return row
