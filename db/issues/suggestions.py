"""Statements on suggested merges and on the pairs that have been rejected."""

from collections.abc import Collection, Iterable
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import delete, or_
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.issues.expressions import in_ids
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


_SUGGEST = f"""
    INSERT INTO merge_suggestions AS stored (project_id, issue_id, other_id, score, with_dismissed)
    SELECT %(project)s, CASE WHEN a.number > b.number THEN a.id ELSE b.id END,
        CASE WHEN a.number > b.number THEN b.id ELSE a.id END, max(score), bool_or('dismissed' IN (a.status, b.status))
    FROM {records(one="uuid", other="uuid", score="float8")}, {_target_of("given.one")} a, {_target_of("given.other")} b
    WHERE a.id <> b.id AND (
        SELECT true FROM merge_rejections
        WHERE project_id = {PROJECT_SQL} AND issue_id = least(a.id, b.id) AND other_id = greatest(a.id, b.id)
    ) IS NULL GROUP BY 2, 3
    ON CONFLICT (project_id, issue_id, other_id) DO UPDATE SET score = greatest(stored.score, excluded.score)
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
    WHERE s.project_id = {PROJECT_SQL} AND {{condition}}
    AND (least(s.issue_id, s.other_id), greatest(s.issue_id, s.other_id)) NOT IN (TABLE rejected)
    AND 'resolved' NOT IN (a.status, b.status)
    AND ('dismissed' NOT IN (a.status, b.status) OR (s.with_dismissed AND a.status <> b.status))
    ORDER BY s.score DESC, s.issue_id, s.other_id LIMIT %(limit)s
"""


async def suggest_merges(session: Session, project_id: int, pairs: Iterable[tuple[UUID, UUID, float]]) -> None:
    """Store pairs of issues, each with a score from 0 to 1. The caller must hold the project lock.

    Call it after new issues have been inserted, since a pair with an unknown issue is left out.
    """
    if rows := [{"one": one, "other": other, "score": float(score)} for one, other, score in pairs]:
        await session.run_sql(_SUGGEST, with_rows(project_id, rows))


async def read_waiting(
    session: Session, project_id: int, limit: int | None, issue_id: UUID | None = None
) -> list[SuggestedPair]:
    """Return the suggestions that await an answer, best first. `issue_id` narrows them to one newer issue's."""
    query = _WAITING.format(condition="s.issue_id = %(issue)s" if issue_id else "s.score >= 0")
    rows = await session.fetch_tuples(query, {"project": project_id, "issue": issue_id, "limit": limit})
    return [SuggestedPair(*row) for row in rows]


async def move_suggestions(session: Session, project_id: int, merged: Collection[UUID]) -> None:
    """Pass the suggestions of issues that have just been merged away on to the survivor."""
    row = MergeSuggestionRow
    removed = delete(row).where(
        in_project(row, project_id), or_(in_ids(row.issue_id, merged), in_ids(row.other_id, merged))
    )
    pairs = await session.exec(removed.returning(col(row.issue_id), col(row.other_id), col(row.score)))
    await suggest_merges(session, project_id, pairs)


async def delete_suggestions(session: Session, project_id: int, issue_id: UUID, others: Collection[UUID]) -> None:
    row = MergeSuggestionRow
    as_newer = (col(row.issue_id) == issue_id) & in_ids(row.other_id, others)
    as_older = (col(row.other_id) == issue_id) & in_ids(row.issue_id, others)
    await session.exec(delete(row).where(in_project(row, project_id), as_newer | as_older))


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
