"""Statements that record merges and undo them. A caller that writes must hold the project lock.

A merge leaves each pattern with the issue that it had, so the patterns tell which reports an unmerge takes back.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, case, delete, or_, update
from sqlmodel import col, desc, select

from db.core.recordsets import integers, records, with_rows
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.issues.counts import delete_empty_issues
from db.issues.expressions import column_types, in_ids, with_ids
from db.issues.titles import restore_titles
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow, PatternRow
from db.tables.merges import IssueMergeRow
from domain.feedback.triage import CHUNK_SIZE
from domain.issues.merging import MergeRule
from domain.issues.states import IssueState
from domain.issues.unmerging import Merge

_INHERITED = ("resolved_in_release", "public_note", "assignee", "links")
_SAVED = column_types(IssueMergeRow, "issue_id", "parent_id", "seq", "rule", *_INHERITED)
_SAVE = f"""
    INSERT INTO issue_merges (project_id, merged_at, {", ".join(_SAVED)})
    SELECT %(project)s, now(), * FROM {records(**_SAVED)}
    ON CONFLICT (project_id, issue_id) DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in _INHERITED)}
"""


class Member(NamedTuple):
    """A report's place in the order of patterns, and the issue that it is in now."""

    pattern_id: int
    seq: int
    feedback_id: UUID
    issue_id: UUID


def _merges_of(project_id: int, ids: Collection[UUID]) -> ColumnElement[bool]:
    return in_project(IssueMergeRow, project_id) & in_ids(IssueMergeRow.issue_id, ids)


def _merged_into(project_id: int, ids: Collection[UUID]) -> ColumnElement[bool]:
    return in_project(IssueRow, project_id) & in_ids(IssueRow.merged_into, ids)


async def save_merges(session: Session, project_id: int, merges: Iterable[Merge]) -> None:
    rows = (
        {"issue_id": each.issue_id, "parent_id": each.parent_id, "seq": each.seq, "rule": each.rule}
        | {name: getattr(each.parent_before, name) for name in _INHERITED}
        for each in merges
    )
    await session.run_sql(_SAVE, with_rows(project_id, rows))


async def mark_merged(session: Session, project_id: int, ids: Collection[UUID], into: UUID) -> None:
    """Point the issues, and any that were merged into them, at the survivor. Their reports are moved afterwards.

    They lose the text that came from a report, since nothing would remove it when that report is deleted.
    """
    owners_title = case((col(IssueRow.title_source).is_(None), IssueRow.title), else_="")
    for merged in (with_ids(IssueRow, project_id, ids), _merged_into(project_id, ids)):
        await session.exec(update(IssueRow).where(merged).values(merged_into=into, title=owners_title, tool_name=None))


async def read_merges(session: Session, project_id: int, into: UUID) -> list[Merge]:
    """Return the merges that lead to the issue, directly or through others, oldest first."""
    row, merged = IssueMergeRow, select(IssueRow.id).where(_merged_into(project_id, [into]))
    query = select(*(getattr(row, name) for name in _SAVED)).where(in_project(row, project_id))
    rows = await session.exec(query.where(col(row.issue_id).in_(merged)).order_by(row.seq, row.issue_id))
    merges = []
    for issue_id, parent_id, seq, rule, release, note, assignee, links in rows:
        before = IssueState(resolved_in_release=release, public_note=note, assignee=assignee, links=tuple(links))
        merges.append(Merge(issue_id, parent_id, seq, rule, before))
    return merges


async def read_latest_merged(session: Session, project_id: int, into: UUID, limit: int) -> Sequence[Any]:
    """Return the issues that were merged into one, with the rules and times of their merges, newest first."""
    row = IssueMergeRow
    query: Any = select(IssueRow.id, IssueRow.title, IssueRow.title_source).add_columns(
        col(row.rule), col(row.merged_at)
    )
    query = query.where(_merged_into(project_id, [into]), in_project(row, project_id), row.issue_id == IssueRow.id)
    rows: Sequence[Any] = (await session.exec(query.order_by(desc(row.seq), row.issue_id).limit(limit))).all()
    return rows


async def read_merge_rules(session: Session, project_id: int, feedback_ids: Sequence[UUID]) -> dict[UUID, MergeRule]:
    """Return the rule for each report that a merge moved. Its own rule stays stored, for after an unmerge."""
    query = f"""
        SELECT m.feedback_id, (
            SELECT rule FROM issue_merges WHERE project_id = {PROJECT_SQL} AND seq >= m.seq AND NOT undoing
            AND issue_id = (SELECT issue_id FROM patterns WHERE project_id = {PROJECT_SQL} AND id = m.pattern_id)
        ) FROM pattern_members m WHERE m.project_id = {PROJECT_SQL} AND m.feedback_id = ANY(%(ids)b::uuid[])
    """
    rows = await session.fetch_tuples(query, {"project": project_id, "ids": list(feedback_ids)})
    return {feedback_id: MergeRule(rule) for feedback_id, rule in rows if rule}


async def mark_unmerged(session: Session, project_id: int, issue_id: UUID, family: Collection[UUID]) -> None:
    """Bring back an issue with those that were merged into it. Their reports are moved afterwards."""
    merged_into = case((col(IssueRow.id) != issue_id, issue_id))
    await session.exec(update(IssueRow).where(with_ids(IssueRow, project_id, family)).values(merged_into=merged_into))
    await session.exec(update(IssueMergeRow).where(_merges_of(project_id, [issue_id])).values(undoing=True))


async def describe_returned(session: Session, project_id: int, issue_id: UUID, first_report_id: UUID) -> None:
    """Read what `mark_merged` removed from the reports again: the tool, and the title unless the owner wrote it."""
    tool = select(FeedbackRow.tool_name).where(in_project(FeedbackRow, project_id), FeedbackRow.id == first_report_id)
    issue = update(IssueRow).where(with_ids(IssueRow, project_id, [issue_id])).values(tool_name=tool.scalar_subquery())
    if not (await session.exec(issue.returning(col(IssueRow.title)))).scalar():
        await restore_titles(session, project_id, [issue_id])


async def find_unmerges(session: Session, project_id: int, ids: Collection[UUID]) -> Sequence[UUID]:
    """Return those of the issues that have been unmerged, and whose reports have not all been moved back."""
    query = select(IssueMergeRow.issue_id).where(_merges_of(project_id, ids), col(IssueMergeRow.undoing))
    return (await session.exec(query)).all()


async def finish_unmerge(session: Session, project_id: int, issue_id: UUID) -> None:
    await session.exec(delete(IssueMergeRow).where(_merges_of(project_id, [issue_id]), col(IssueMergeRow.undoing)))
    await delete_empty_issues(session, project_id, [issue_id])


async def still_receiving(session: Session, project_id: int, ids: Collection[UUID]) -> set[UUID | None]:
    """Return those of the issues that a merge or an unmerge has yet to move reports into."""
    survivors = select(IssueRow.merged_into).where(_merged_into(project_id, ids), IssueRow.count > 0)
    return {*await session.exec(survivors), *await find_unmerges(session, project_id, ids)}


async def read_pattern_ids(session: Session, project_id: int, issue_id: UUID) -> Sequence[int]:
    """Return the patterns of the issue and of those merged into it."""
    merged = select(IssueRow.id).where(_merged_into(project_id, [issue_id]))
    theirs = or_(col(PatternRow.issue_id) == issue_id, col(PatternRow.issue_id).in_(merged))
    return (await session.exec(select(PatternRow.id).where(in_project(PatternRow, project_id), theirs))).all()


async def read_members(
    session: Session, project_id: int, pattern_ids: Sequence[int], after: Member | None = None
) -> list[Member]:
    """Return the next page of the patterns' reports."""
    query = f"""
        SELECT pattern_id, seq, feedback_id, (
            SELECT issue_id FROM mcp_feedback WHERE project_id = {PROJECT_SQL} AND id = m.feedback_id
        ) FROM pattern_members m
        WHERE project_id = {PROJECT_SQL} AND pattern_id = ANY(%(ids)s::bigint[])
        AND (pattern_id, seq) > (%(pattern)s, %(seq)s) ORDER BY pattern_id, seq LIMIT {CHUNK_SIZE}
    """
    pattern, seq = after[:2] if after else (0, 0)
    parameters = {"project": project_id, "ids": integers(pattern_ids), "pattern": pattern, "seq": seq}
    return [Member(*row) for row in await session.fetch_tuples(query, parameters)]


async def read_coverage(
    session: Session, project_id: int, survivors: Collection[UUID], feedback_ids: Sequence[UUID]
) -> list[tuple[UUID, UUID, bool]]:
    """Return each issue that was merged into a survivor, that survivor, and whether these include all its reports."""
    query = f"""
        SELECT i.id, i.merged_into, bool_and(m.feedback_id = ANY(%(reports)b::uuid[])) FROM issues i,
        LATERAL (SELECT id FROM patterns WHERE project_id = {PROJECT_SQL} AND issue_id = i.id OFFSET 0) p,
        LATERAL (
            SELECT feedback_id FROM pattern_members WHERE project_id = {PROJECT_SQL} AND pattern_id = p.id OFFSET 0
        ) m
        WHERE i.project_id = {PROJECT_SQL} AND i.merged_into = ANY((SELECT %(ids)s::uuid[])::uuid[]) GROUP BY 1, 2
    """
    return await session.fetch_tuples(
        query, {"project": project_id, "ids": list(survivors), "reports": list(feedback_ids)}
    )
