"""Statements on suggested merges and on the pairs that have been rejected."""

from collections.abc import Iterable
from uuid import UUID

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL
from db.core.session import Session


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
    WHERE a.id <> b.id GROUP BY 2, 3
    ON CONFLICT (project_id, issue_id, other_id) DO UPDATE SET score = greatest(stored.score, excluded.score)
"""


async def suggest_merges(session: Session, project_id: int, pairs: Iterable[tuple[UUID, UUID, float]]) -> None:
    """Store pairs of issues, each with a score from 0 to 1. The caller must hold the project lock.

    Call it after new issues have been inserted, since a pair with an unknown issue is left out.
    """
    if rows := [{"one": one, "other": other, "score": float(score)} for one, other, score in pairs]:
        await session.run_sql(_SUGGEST, with_rows(project_id, rows))
