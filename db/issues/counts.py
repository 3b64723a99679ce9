"""Keeps issues true to their reports as those come and go. Everything here needs the project's lock."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC
from typing import Any
from uuid import UUID

from db.core.recordsets import records, with_rows
from db.core.session import Session
from db.issues.observations import Facts
from domain.issues.grouping.features import TEXT_START_READ, Observation
from domain.issues.models import Issue, title_from

# Drawn under the project's lock, so that a project's revisions follow the order of commit.
NEXT_REVISION = "nextval('issue_revisions')"

ReportsByIssue = Mapping[UUID, Sequence[Facts]]

_TALLIES = records(issue_id="uuid", kind="text", value="text", reports="bigint")
_TALLY = f"""
    WITH given AS (SELECT * FROM {_TALLIES}), tallied AS (
        INSERT INTO issue_tallies AS kept (project_id, issue_id, kind, value, reports) SELECT %(project)s, * FROM given
        ON CONFLICT (project_id, issue_id, kind, value) DO UPDATE SET reports = kept.reports + excluded.reports
        RETURNING issue_id, kind, value, reports
    )
    SELECT issue_id, value, reports FROM tallied WHERE kind = 'session'
"""

_JOINING = {
    "id": "uuid",
    "title": "text",
    "title_source": "uuid",
    "tool_name": "text",
    "category": "text",
    "severity": "text",
    "count": "bigint",
    "session_count": "bigint",
    "first_seen": "timestamptz",
    "last_seen": "timestamptz",
}
_COUNT_IN = f"""
    INSERT INTO issues AS i (project_id, status, number, revision, {", ".join(_JOINING)})
    SELECT %(project)s, 'new', revision, * FROM (SELECT {NEXT_REVISION} AS revision, * FROM {records(**_JOINING)}) given
    ON CONFLICT (project_id, id) DO UPDATE SET
        revision = excluded.revision,
        severity = CASE WHEN i.severity = 'low' OR excluded.severity = 'high' THEN excluded.severity
            ELSE i.severity END,
        count = i.count + excluded.count,
        session_count = i.session_count + excluded.session_count,
        first_seen = least(i.first_seen, excluded.first_seen),
        last_seen = greatest(i.last_seen, excluded.last_seen)
    RETURNING {", ".join(Issue.model_fields)}
"""

_THESE = "i.project_id = %(project)s AND i.id = ANY(%(ids)b::uuid[])"
_OF_ISSUE = "mcp_feedback WHERE project_id = %(project)s AND issue_id = i.id"
_COUNT_OUT = f"""
    UPDATE issues i SET
        revision = {NEXT_REVISION},
        count = i.count - given.reports,
        session_count = i.session_count - given.sessions,
        severity = coalesce((
            SELECT value FROM issue_tallies WHERE project_id = %(project)s AND issue_id = i.id AND kind = 'severity'
            ORDER BY value = 'high' DESC, value = 'medium' DESC LIMIT 1
        ), severity),
        first_seen = coalesce((SELECT created_at FROM {_OF_ISSUE} ORDER BY created_at LIMIT 1), first_seen),
        last_seen = coalesce((SELECT created_at FROM {_OF_ISSUE} ORDER BY created_at DESC LIMIT 1), last_seen)
    FROM {records(id="uuid", reports="bigint", sessions="bigint")} WHERE {_THESE} AND i.id = given.id
    RETURNING i.id, i.title_source, i.merged_into
"""
# An empty survivor is kept while reports are still on their way to it.
_DROP_EMPTY = f"""
    WITH emptied AS (
        DELETE FROM issues i WHERE {_THESE} AND count = 0 AND coalesce(merged_into, id) = id AND NOT EXISTS (
            SELECT FROM issues WHERE project_id = %(project)s AND merged_into = i.id AND count > 0
        ) RETURNING id
    )
    DELETE FROM issues WHERE project_id = %(project)s AND merged_into = ANY(ARRAY(SELECT id FROM emptied))
"""


async def count_in(
    session: Session, project_id: int, joining: ReportsByIssue, founders: Mapping[UUID, Observation]
) -> dict[UUID, Issue]:
    """`founders` has, for each issue that this creates, what its first report says."""
    new_sessions = await _tally(session, project_id, joining, 1)
    rows = (
        {
            "id": issue_id,
            "severity": max((report.severity for report in reports), key=lambda severity: severity.rank),
            "count": len(reports),
            "session_count": new_sessions[issue_id],
            "first_seen": min(report.created_at for report in reports),
            "last_seen": max(report.created_at for report in reports),
            **_naming(reports[0].id, founders.get(issue_id)),
        }
        for issue_id, reports in joining.items()
    )
    counted = await session.fetch_all(_COUNT_IN, with_rows(project_id, rows))
    return {row["id"]: Issue.model_validate(row) for row in counted}


async def count_out(session: Session, project_id: int, reports: Sequence[Facts]) -> None:
    """Call it once the reports have been moved or deleted, with their facts from before."""
    leaving: dict[UUID, list[Facts]] = {}
    for report in reports:
        if report.issue_id is not None:
            leaving.setdefault(report.issue_id, []).append(report)
    if not leaving:
        return
    lost_sessions = await _tally(session, project_id, leaving, -1)
    rows = ({"id": id, "reports": len(left), "sessions": lost_sessions[id]} for id, left in leaving.items())
    counted = await session.fetch_all(_COUNT_OUT, with_rows(project_id, rows) | {"ids": list(leaving)})
    survivors = {row["merged_into"] or row["id"] for row in counted}
    await session.run_sql(_DROP_EMPTY, {"project": project_id, "ids": list(survivors)})
    left = {report.id for report in reports}
    await retitle(session, project_id, [row["id"] for row in counted if row["title_source"] in left])


async def retitle(session: Session, project_id: int, ids: Collection[UUID]) -> None:
    """Titles each of these issues from its oldest report."""
    if not ids:
        return
    given = {"project": project_id, "ids": list(ids)}
    read = f"""
        SELECT i.id, f.id AS source, left(f.description, {TEXT_START_READ}) AS description FROM issues i
        LEFT JOIN LATERAL (SELECT * FROM {_OF_ISSUE} ORDER BY created_at, seq LIMIT 1) f ON true WHERE {_THESE}
    """
    oldest = await session.fetch_all(read, given)
    rows = ({"id": row["id"], "source": row["source"], "title": title_from(row["description"] or "")} for row in oldest)
    write = f"""
        UPDATE issues i SET title = given.title, title_source = given.source
        FROM {records(id="uuid", source="uuid", title="text")} WHERE {_THESE} AND i.id = given.id
    """
    await session.run_sql(write, with_rows(project_id, rows) | given)


def _naming(first_id: UUID, founder: Observation | None) -> dict[str, Any]:
    if founder is None:
        # Never stored, since the issue exists; but the row is checked before it is found to conflict.
        return {"title": "", "category": "observation"}
    title = title_from(founder.description)
    return {"title": title, "title_source": first_id, "tool_name": founder.tool_name, "category": founder.category}


async def _tally(session: Session, project_id: int, reports: ReportsByIssue, step: int) -> Counter[UUID]:
    """Returns how many sessions each issue has gained or lost."""
    changes: Counter[tuple[UUID, str, str]] = Counter()
    for issue_id, its_reports in reports.items():
        for (kind, value), count in Counter(pair for report in its_reports for pair in _tallied(report)).items():
            changes[issue_id, kind, value] = step * count
    rows = [{"issue_id": id, "kind": kind, "value": value, "reports": n} for (id, kind, value), n in changes.items()]
    parameters = with_rows(project_id, rows)
    sessions = await session.fetch_all(_TALLY, parameters)
    if step > 0:
        return Counter(
            row["issue_id"] for row in sessions if row["reports"] == changes[row["issue_id"], "session", row["value"]]
        )
    drop_zeros = f"""
        DELETE FROM issue_tallies WHERE reports = 0 AND ctid = ANY(ARRAY(
            SELECT (
                SELECT ctid FROM issue_tallies WHERE project_id = %(project)s
                AND issue_id = given.issue_id AND kind = given.kind AND value = given.value
            ) FROM {_TALLIES}
        ))
    """
    await session.run_sql(drop_zeros, parameters)
    return Counter(row["issue_id"] for row in sessions if row["reports"] == 0)


def _tallied(report: Facts) -> list[tuple[str, str]]:
    day = report.created_at.astimezone(UTC).date().isoformat()
    pairs = [("session", report.session_id), ("severity", report.severity.value), ("day", day)]
    return pairs if report.release is None else [*pairs, ("release", report.release)]
