"""Statements that keep each issue's counts equal to a recount. The caller must hold the project lock."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any
from uuid import UUID

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.issues.activity import record_changes
from db.issues.expressions import NEXT_NUMBER, column_types, with_ids_sql
from db.issues.observations import ReportFacts
from db.issues.tallies import ReportsByIssue, update_tallies
from db.issues.titles import derive_titles
from db.tables.issues import IssueRow
from domain.feedback.models import MISTAKES, Severity
from domain.issues.activity import IssueChange, IssueEventKind
from domain.issues.grouping.features import Observation
from domain.issues.models import Issue
from domain.issues.titles import title_of

_COUNTED = ("severity", "count", "mistake_count", "session_count", "user_count", "first_seen", "last_seen")
_UPSERT_COLUMNS = column_types(IssueRow, "id", "title", "title_source", "tool_name", "category", *_COUNTED)
# An issue that is being unmerged may be empty, and then its stored severity and times are those of other reports.
_UPSERT_ISSUES = f"""
    INSERT INTO issues AS i (project_id, status, number, {", ".join(_UPSERT_COLUMNS)})
    SELECT %(project)s, 'new', {NEXT_NUMBER}, * FROM {records(**_UPSERT_COLUMNS)}
    ON CONFLICT (project_id, id) DO UPDATE SET
        severity = CASE WHEN i.count = 0 OR i.severity = 'low' OR excluded.severity = 'high' THEN excluded.severity
            ELSE i.severity END,
        count = i.count + excluded.count,
        mistake_count = i.mistake_count + excluded.mistake_count,
        session_count = i.session_count + excluded.session_count,
        user_count = i.user_count + excluded.user_count,
        first_seen = least(CASE WHEN i.count > 0 THEN i.first_seen END, excluded.first_seen),
        last_seen = greatest(CASE WHEN i.count > 0 THEN i.last_seen END, excluded.last_seen)
    RETURNING {", ".join(Issue.model_fields)}
"""

_GIVEN_ISSUES = with_ids_sql("i", "uuid")
_REPORTS_OF_ISSUE = f"mcp_feedback WHERE project_id = {PROJECT_SQL} AND issue_id = i.id"
_SUBTRACT_FROM_ISSUES = f"""
    UPDATE issues i SET
        count = i.count - given.reports,
        mistake_count = i.mistake_count - given.mistakes,
        session_count = i.session_count - given.sessions,
        user_count = i.user_count - given.users,
        severity = coalesce((
            SELECT value FROM issue_tallies WHERE project_id = {PROJECT_SQL} AND issue_id = i.id AND kind = 'severity'
            ORDER BY value = 'high' DESC, value = 'medium' DESC LIMIT 1
        ), severity),
        tool_name = CASE WHEN tool_name IS NULL OR EXISTS (SELECT FROM {_REPORTS_OF_ISSUE} AND tool_name = i.tool_name)
            THEN tool_name ELSE (SELECT tool_name FROM {_REPORTS_OF_ISSUE} ORDER BY created_at, seq LIMIT 1) END,
        first_seen = coalesce((SELECT created_at FROM {_REPORTS_OF_ISSUE} ORDER BY created_at LIMIT 1), first_seen),
        last_seen = coalesce((SELECT created_at FROM {_REPORTS_OF_ISSUE} ORDER BY created_at DESC LIMIT 1), last_seen)
    FROM {records(id="uuid", reports="bigint", mistakes="bigint", sessions="bigint", users="bigint")}
    WHERE {_GIVEN_ISSUES} AND i.id = given.id
    RETURNING i.id, i.title_source, i.merged_into, i.severity
"""
# An empty issue is kept while a merge or an unmerge is still moving reports into it.
_DELETE_EMPTY_ISSUES = f"""
    WITH emptied AS (
        DELETE FROM issues i WHERE {_GIVEN_ISSUES} AND count = 0 AND coalesce(merged_into, id) = id AND NOT EXISTS (
            SELECT FROM issues WHERE project_id = {PROJECT_SQL} AND merged_into = i.id AND count > 0
        ) AND NOT EXISTS (
            SELECT FROM issue_merges WHERE project_id = {PROJECT_SQL} AND issue_id = i.id AND undoing
        ) RETURNING id
    ), merged AS (
        DELETE FROM issues WHERE project_id = {PROJECT_SQL} AND merged_into = ANY(ARRAY(SELECT id FROM emptied))
    )
    SELECT id FROM emptied
"""


async def add_to_counts(
    session: Session, project_id: int, joining: ReportsByIssue, first_reports: Mapping[UUID, Observation]
) -> dict[UUID, Issue]:
    """Count the reports, inserting each issue that has an entry in `first_reports`."""
    gained = await update_tallies(session, project_id, joining, 1)
    rows = (
        {
            "id": issue_id,
            "severity": _highest_severity(reports),
            "count": len(reports),
            "mistake_count": count_mistakes(reports),
            "session_count": gained[issue_id, "session"],
            "user_count": gained[issue_id, "user"],
            "first_seen": min(report.created_at for report in reports),
            "last_seen": max(report.created_at for report in reports),
            **_initial_columns(reports[0].id, first_reports.get(issue_id)),
        }
        for issue_id, reports in joining.items()
    )
    counted = await session.fetch_all(_UPSERT_ISSUES, with_rows(project_id, rows))
    return {row["id"]: Issue.model_validate(row) for row in counted}


async def subtract_from_counts(session: Session, project_id: int, reports: Sequence[ReportFacts]) -> None:
    """Uncount reports that have been moved or deleted, given their facts from before the change."""
    leaving: dict[UUID, list[ReportFacts]] = {}
    for report in reports:
        if report.issue_id is not None:
            leaving.setdefault(report.issue_id, []).append(report)
    if not leaving:
        return
    lost = await update_tallies(session, project_id, leaving, -1)
    rows = (
        {
            "id": id,
            "reports": len(left),
            "mistakes": count_mistakes(left),
            "sessions": lost[id, "session"],
            "users": lost[id, "user"],
        }
        for id, left in leaving.items()
    )
    counted = await session.fetch_all(_SUBTRACT_FROM_ISSUES, with_rows(project_id, rows) | {"ids": list(leaving)})
    await delete_empty_issues(session, project_id, {row["merged_into"] or row["id"] for row in counted})
    left = {report.id for report in reports}
    untitled = [row["id"] for row in counted if row["title_source"] in left and not row["merged_into"]]
    await derive_titles(session, project_id, untitled)
    earlier = {row["id"]: _highest_severity(leaving[row["id"]], Severity(row["severity"])) for row in counted}
    await record_changes(
        session, project_id, (IssueChange(id, before={"severity": was}) for id, was in earlier.items())
    )


async def delete_empty_issues(session: Session, project_id: int, ids: Collection[UUID]) -> None:
    deleted = await session.fetch_values(_DELETE_EMPTY_ISSUES, {"project": project_id, "ids": list(ids)})
    await record_changes(session, project_id, (IssueChange(id, IssueEventKind.DELETED) for id in deleted))


def count_mistakes(reports: Iterable[ReportFacts]) -> int:
    return sum(report.failure_kind in MISTAKES for report in reports)


def _highest_severity(reports: Iterable[ReportFacts], at_least: Severity = Severity.LOW) -> Severity:
    return max(at_least, *(report.severity for report in reports), key=lambda severity: severity.rank)


def _initial_columns(first_id: UUID, first: Observation | None) -> dict[str, Any]:
    if first is None:
        # The issue exists, but Postgres checks the row's constraints before it detects the conflict.
        return {"title": "", "category": "observation"}
    title = title_of(first.description, first.problem_summary)
    return {"title": title, "title_source": first_id, "tool_name": first.tool_name, "category": first.category}
