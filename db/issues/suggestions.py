"""Statements on suggested merges and on the pairs that have been rejected."""

from collections.abc import Collection, Iterable
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, delete, or_, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.issues.expressions import in_ids
from db.tables.issues import IssueRow
from db.tables.merges import MergeRejectionRow, MergeSuggestionRow


class SuggestedPair(NamedTuple):
    issue_id: UUID
    other_id: UUID
    score: float


def _target_of(column: str) -> str:
    """Return a subquery for the issue that an id leads to. The limit keeps it a primary key look-up."""
    return f"""LATERAL (
        SELECT id, number, status FROM issues WHERE project_id = {PROJECT_SQL}
        AND id = (SELECT coalesce(merged_into, id) FROM issues WHERE project_id = {PROJECT_SQL} AND id = {column})
        LIMIT 1
    )"""


_PAIRS = records(one="uuid", other="uuid", score="float8", with_dismissed="bool")
_SUGGEST = f"""
    INSERT INTO merge_suggestions AS stored (project_id, issue_id, other_id, score, with_dismissed, inherited)
    SELECT %(project)s, CASE WHEN a.number > b.number THEN a.id ELSE b.id END,
        CASE WHEN a.number > b.number THEN b.id ELSE a.id END, max(score),
        bool_or(coalesce(given.with_dismissed, 'dismissed' IN (a.status, b.status))), %(inherited)s
    FROM {_PAIRS}, {_target_of("given.one")} a, {_target_of("given.other")} b
    WHERE a.id <> b.id AND (
        SELECT true FROM merge_rejections
        WHERE project_id = {PROJECT_SQL} AND issue_id = least(a.id, b.id) AND other_id = greatest(a.id, b.id)
    ) IS NULL GROUP BY 2, 3
    ON CONFLICT (project_id, issue_id, other_id) DO UPDATE
    SET score = greatest(stored.score, excluded.score), inherited = false WHERE NOT excluded.inherited
"""

# A rejection is followed through merges here, not rewritten by them, so that an unmerge has nothing to put back.
_WAITING = f"""
    WITH rejected AS MATERIALIZED (
        SELECT least(a.id, b.id), greatest(a.id, b.id)
        FROM merge_rejections r, {_target_of("r.issue_id")} a, {_target_of("r.other_id")} b
        WHERE r.project_id = {PROJECT_SQL}
    )
    SELECT s.issue_id, s.other_id, s.score
    FROM merge_suggestions s, {_target_of("s.issue_id")} a, {_target_of("s.other_id")} b
    WHERE s.project_id = {PROJECT_SQL} AND {{condition}} AND (a.id, b.id) = (s.issue_id, s.other_id)
    AND (least(s.issue_id, s.other_id), greatest(s.issue_id, s.other_id)) NOT IN (TABLE rejected)
    AND 'resolved' NOT IN (a.status, b.status)
    AND ('dismissed' NOT IN (a.status, b.status) OR (s.with_dismissed AND a.status <> b.status))
    ORDER BY s.score DESC, s.issue_id, s.other_id LIMIT %(limit)s
"""
_IN_ENVIRONMENT = f"""EXISTS (
    SELECT FROM issue_tallies t WHERE t.project_id = {PROJECT_SQL} AND t.issue_id IN (s.issue_id, s.other_id)
        AND t.kind = 'environment' AND t.value = %(environment)s
)"""


async def suggest_merges(session: Session, project_id: int, pairs: Iterable[tuple[UUID, UUID, float]]) -> None:
    """Store pairs of issues, each with a score from 0 to 1. The caller must hold the project lock.

    Call it after new issues have been inserted, since a pair with an unknown issue is left out.
    """
    if rows := [{"one": one, "other": other, "score": float(score)} for one, other, score in pairs]:
        await session.run_sql(_SUGGEST, with_rows(project_id, rows) | {"inherited": False})


async def read_waiting(
    session: Session, project_id: int, limit: int | None, issue_id: UUID | None = None, environment: str | None = None
) -> list[SuggestedPair]:
    """Return the suggestions that await an answer, best first. `issue_id` narrows them to one newer issue's."""
    conditions = ["s.issue_id = %(issue)s" if issue_id else "s.score >= 0", *([_IN_ENVIRONMENT] if environment else [])]
    parameters = {"project": project_id, "issue": issue_id, "environment": environment, "limit": limit}
    rows = await session.fetch_tuples(_WAITING.format(condition=" AND ".join(conditions)), parameters)
    return [SuggestedPair(*row) for row in rows]


async def renew_inherited_suggestions(session: Session, project_id: int, ids: Collection[UUID]) -> None:
    """Give the issues the suggestions of exactly those that are now merged into them. The originals stay, hidden."""
    row = MergeSuggestionRow
    merged = select(IssueRow.id).where(in_project(IssueRow, project_id), in_ids(IssueRow.merged_into, ids))
    family = [*ids, *await session.exec(merged)]
    theirs = in_project(row, project_id) & or_(in_ids(row.issue_id, family), in_ids(row.other_id, family))
    await session.exec(delete(row).where(theirs, col(row.inherited)))
    originals = await session.exec(select(row.issue_id, row.other_id, row.score, row.with_dismissed).where(theirs))
    if rows := [dict(zip(("one", "other", "score", "with_dismissed"), each, strict=True)) for each in originals]:
        await session.run_sql(_SUGGEST, with_rows(project_id, rows) | {"inherited": True})


async def delete_suggestions(session: Session, project_id: int, issue_id: UUID, others: Collection[UUID]) -> None:
    await session.exec(delete(MergeSuggestionRow).where(_pairs(project_id, issue_id, others)))


async def keep_from_judge(session: Session, project_id: int, issue_id: UUID, others: Collection[UUID]) -> None:
    """Leave these pairs for the owner alone to answer."""
    await session.exec(update(MergeSuggestionRow).where(_pairs(project_id, issue_id, others)).values(judge_at=None))


def _pairs(project_id: int, issue_id: UUID, others: Collection[UUID]) -> ColumnElement[bool]:
    row = MergeSuggestionRow
    as_newer = (col(row.issue_id) == issue_id) & in_ids(row.other_id, others)
    as_older = (col(row.other_id) == issue_id) & in_ids(row.issue_id, others)
    return in_project(row, project_id) & (as_newer | as_older)


async def reject_merges(session: Session, project_id: int, issue_id: UUID, others: Collection[UUID]) -> bool:
    """Record that the issue differs from the others, and return whether that is new. The caller must hold the lock."""
    if not others:
        return False
    await delete_suggestions(session, project_id, issue_id, others)
    pairs = [sorted([issue_id, other]) for other in others]
    rows = [{"project_id": project_id, "issue_id": one, "other_id": other} for one, other in pairs]
    return (
        await session.exec(
            insert(MergeRejectionRow).values(rows).on_conflict_do_nothing().returning(col(MergeRejectionRow.issue_id))
        )
    ).first() is not None
