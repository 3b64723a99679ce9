"""Statements that record merges and undo them. A caller that writes must hold the project lock.

A merge leaves each pattern with the issue that it had, so the patterns tell which reports an unmerge takes back.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, case, delete, func, insert, literal, or_, update
from sqlmodel import col, desc, select

from db.core.recordsets import integers
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.issues.activity import record_changes
from db.issues.expressions import in_ids, with_ids
from db.issues.statuses import NO_PENDING_STATUS, NOT_CLOSED
from db.issues.titles import derive_titles
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow, PatternRow
from db.tables.merges import IssueMergeRow
from domain.feedback.models import Status
from domain.feedback.triage import SYSTEM
from domain.issues.activity import ActivityKind, IssueChange, IssueEventKind
from domain.issues.merging import MergeRule
from domain.issues.models import Issue


class Member(NamedTuple):
    """A report's place in the order of patterns, and the issue that its pattern leads to."""

    pattern_id: int
    seq: int
    feedback_id: UUID
    issue_id: UUID


def _merges_of(project_id: int, ids: Collection[UUID]) -> ColumnElement[bool]:
    return in_project(IssueMergeRow, project_id) & in_ids(IssueMergeRow.issue_id, ids)


async def mark_merged(
    session: Session,
    project_id: int,
    parts: Collection[Issue],
    into: Issue,
    rule: MergeRule,
    last_seq: int,
    by: str = SYSTEM,
) -> None:
    """Point the issues, and any that were merged into them, at the target. Their reports are moved afterwards."""
    ids, noted = [part.id for part in parts], [part for part in parts if part.public_note and not into.public_note]
    giver = max(noted, key=lambda part: part.last_seen, default=None)
    target = update(IssueRow).where(with_ids(IssueRow, project_id, [into.id]))
    await session.exec(target.values(public_note=(giver or into).public_note, auto_closed_seq=None))
    saved = {
        "project_id": IssueRow.project_id,
        "issue_id": IssueRow.id,
        "parent_id": literal(into.id),
        "seq": literal(last_seq),
        "merged_at": func.clock_timestamp(),
        "rule": literal(rule.value),
        "title": case((col(IssueRow.title_source).is_(None), IssueRow.title)),
        "title_source": IssueRow.title_source,
        "public_note": IssueRow.public_note,
        "gave_note": in_ids(IssueRow.id, [giver.id] if giver else []),
    }
    rows = select(*saved.values()).where(with_ids(IssueRow, project_id, ids))  # type: ignore[call-overload]
    await session.exec(insert(IssueMergeRow).from_select(list(saved), rows))
    merged = update(IssueRow).where(
        in_project(IssueRow, project_id), or_(in_ids(IssueRow.id, ids), in_ids(IssueRow.merged_into, ids))
    )
    cleared = {"title": "", "title_source": None, "tool_name": None, "public_note": None, **NO_PENDING_STATUS}
    await session.exec(merged.values(merged_into=into.id, **cleared))
    changes = [IssueChange(id, IssueEventKind.MERGED) for id in ids]
    changes.append(IssueChange(into.id, activity=[(ActivityKind.MERGED, str(id)) for id in ids]))
    await record_changes(session, project_id, changes, by)


async def reopen(session: Session, project_id: int, issue: Issue, status: Status, by: str, *, regressed: bool) -> None:
    """Reopen an issue, and leave its reports' statuses as they are."""
    reopened = update(IssueRow).where(with_ids(IssueRow, project_id, [issue.id]))
    columns = NOT_CLOSED | NO_PENDING_STATUS
    await session.exec(reopened.values(status=status, regressed=regressed, **columns))
    kind = IssueEventKind.REGRESSED if regressed else IssueEventKind.UPDATED
    change = IssueChange(issue.id, kind, [(ActivityKind.STATUS, status)], dict(issue))
    await record_changes(session, project_id, [change], by)


async def read_merges(
    session: Session, project_id: int, into: UUID, limit: int | None = None
) -> Sequence[IssueMergeRow]:
    """Return the merges that lead to the issue, directly or through others, newest first."""
    merged = select(IssueRow.id).where(in_project(IssueRow, project_id), IssueRow.merged_into == into)
    query = select(IssueMergeRow).where(in_project(IssueMergeRow, project_id), col(IssueMergeRow.issue_id).in_(merged))
    return (await session.exec(query.order_by(desc(IssueMergeRow.seq), col(IssueMergeRow.issue_id)).limit(limit))).all()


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


async def mark_unmerged(
    session: Session, project_id: int, merge: IssueMergeRow, merges: Sequence[IssueMergeRow], target_id: UUID, by: str
) -> None:
    """Bring back an issue with those that were merged into it, given all the target's merges. Reports follow later."""
    children = defaultdict[UUID, list[UUID]](list)
    for each in merges:
        children[each.parent_id].append(each.issue_id)
    leaving = [merge.issue_id]
    for issue_id in leaving:
        leaving.extend(children[issue_id])

    issues = update(IssueRow)
    await session.exec(issues.where(with_ids(IssueRow, project_id, leaving[1:])).values(merged_into=merge.issue_id))
    restored = {"title": merge.title or "", "public_note": merge.public_note, "merged_into": None}
    await session.exec(issues.where(with_ids(IssueRow, project_id, [merge.issue_id])).values(restored))
    await session.exec(update(IssueMergeRow).where(_merges_of(project_id, [merge.issue_id])).values(undoing=True))
    if merge.gave_note:
        await _take_note_back(session, project_id, merge, merges)
    activity = [(ActivityKind.UNMERGED, str(merge.issue_id))]
    changes = [IssueChange(merge.issue_id, IssueEventKind.CREATED, activity), IssueChange(target_id, activity=activity)]
    await record_changes(session, project_id, changes, by)


async def _take_note_back(
    session: Session, project_id: int, merge: IssueMergeRow, merges: Sequence[IssueMergeRow]
) -> None:
    """Clear the note from each issue that it was passed on to, unless the owner has changed it there."""
    by_id, note = {each.issue_id: each for each in merges}, merge.public_note
    while (parent := by_id.get(merge.parent_id)) and parent.public_note == note:
        await session.exec(
            update(IssueMergeRow)
            .where(_merges_of(project_id, [parent.issue_id]))
            .values(public_note=None, gave_note=False)
        )
        if not parent.gave_note:
            return
        merge = parent
    holder = update(IssueRow).where(
        with_ids(IssueRow, project_id, [merge.parent_id]), col(IssueRow.public_note) == note
    )
    await session.exec(holder.values(public_note=None))


async def find_unmerges(
    session: Session, project_id: int, ids: Collection[UUID] | None = None
) -> Sequence[IssueMergeRow]:
    """Return the unmerges whose reports have not all been moved back."""
    ours = in_project(IssueMergeRow, project_id) if ids is None else _merges_of(project_id, ids)
    return (await session.exec(select(IssueMergeRow).where(ours, col(IssueMergeRow.undoing)))).all()


async def finish_unmerge(session: Session, project_id: int, issue_id: UUID) -> None:
    await session.exec(delete(IssueMergeRow).where(_merges_of(project_id, [issue_id]), col(IssueMergeRow.undoing)))


async def read_pattern_ids(session: Session, project_id: int, issue_id: UUID) -> Sequence[int]:
    """Return the patterns of the issue and of those merged into it."""
    merged = select(IssueRow.id).where(in_project(IssueRow, project_id), IssueRow.merged_into == issue_id)
    theirs = or_(col(PatternRow.issue_id) == issue_id, col(PatternRow.issue_id).in_(merged))
    return (await session.exec(select(PatternRow.id).where(in_project(PatternRow, project_id), theirs))).all()


async def read_members(
    session: Session, project_id: int, pattern_ids: Sequence[int], after: tuple[int, int], limit: int
) -> list[Member]:
    """Return a page of the patterns' reports. `after` is a pattern's id and a report's `seq`."""
    query = f"""
        SELECT pattern_id, seq, feedback_id, (
            SELECT coalesce(merged_into, id) FROM issues WHERE project_id = {PROJECT_SQL}
            AND id = (SELECT issue_id FROM patterns WHERE project_id = {PROJECT_SQL} AND id = m.pattern_id)
        ) FROM pattern_members m
        WHERE project_id = {PROJECT_SQL} AND pattern_id = ANY(%(ids)s::bigint[])
        AND (pattern_id, seq) > (%(pattern)s, %(seq)s) ORDER BY pattern_id, seq LIMIT {limit:d}
    """
    parameters = {"project": project_id, "ids": integers(pattern_ids), "pattern": after[0], "seq": after[1]}
    return [Member(*row) for row in await session.fetch_tuples(query, parameters)]


async def describe_returned(session: Session, project_id: int, issue_id: UUID) -> None:
    """Derive what the merge erased from the issue's reports: its tool, and its title unless the owner wrote it."""
    first_tool = (
        select(FeedbackRow.tool_name)
        .where(in_project(FeedbackRow, project_id), FeedbackRow.issue_id == issue_id)
        .order_by(col(FeedbackRow.created_at), col(FeedbackRow.seq))
        .limit(1)
    )
    issue = update(IssueRow).where(with_ids(IssueRow, project_id, [issue_id]), col(IssueRow.merged_into).is_(None))
    is_derived = or_(col(IssueRow.title) == "", col(IssueRow.title_source).is_not(None))
    if (await session.exec(issue.values(tool_name=first_tool.scalar_subquery()).returning(is_derived))).scalar():
        await derive_titles(session, project_id, [issue_id])
