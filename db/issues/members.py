"""The pattern that each report belongs to, and the changes to patterns when reports leave them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, ColumnElement, case, delete, func, literal, true, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, desc, select

from db.core.scope import in_project
from db.core.session import Session
from db.issues.expressions import in_ids, with_ids
from db.issues.patterns import delete_keys
from db.tables.issues import PatternMemberRow, PatternRow
from domain.issues.grouping.matching import Rule
from domain.issues.models import Grouping

# Rules version 0 makes the grouping job extract the features again, from another of the pattern's reports.
_NO_FEATURES: dict[str, Any] = {"source_id": None, "rules_version": 0, "reading": None, "terms": [], "weights": []}


def _members(project_id: int, ids: Sequence[UUID]) -> ColumnElement[bool]:
    return in_project(PatternMemberRow, project_id) & in_ids(PatternMemberRow.feedback_id, ids)


async def read_groupings(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[UUID, Grouping]:
    matched = select(PatternRow.source_id).where(
        in_project(PatternRow, project_id), PatternRow.id == PatternMemberRow.matched_pattern_id
    )
    query = select(PatternMemberRow, func.nullif(matched.scalar_subquery(), PatternMemberRow.feedback_id))
    return {
        member.feedback_id: Grouping(
            rule=member.rule,
            explanation=Rule(member.rule).explanation,
            rules_version=member.rules_version,
            matched_feedback_id=matched_id,
        )
        for member, matched_id in await session.exec(query.where(_members(project_id, ids)))
    }


async def group_by_pattern(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[int, list[UUID]]:
    query = select(PatternMemberRow.pattern_id, func.array_agg(PatternMemberRow.feedback_id))
    rows = await session.exec(query.where(_members(project_id, ids)).group_by(col(PatternMemberRow.pattern_id)))
    return {pattern_id: list(members) for pattern_id, members in rows}


async def newest_members(
    session: Session,
    project_id: int,
    pattern_ids: Collection[int],
    limit: int,
    *,
    before_seq: int = 2**62,
    other_than: Sequence[UUID] = (),
) -> dict[int, list[UUID]]:
    """Return each pattern's newest reports, newest first. A pattern with none is left out."""
    wanted = select(func.unnest(literal(list(pattern_ids), ARRAY(BigInteger))).label("id")).subquery()
    newest = (
        select(PatternMemberRow.feedback_id, PatternMemberRow.seq)
        .where(in_project(PatternMemberRow, project_id), PatternMemberRow.pattern_id == wanted.c.id)
        .where(PatternMemberRow.seq < before_seq, col(PatternMemberRow.feedback_id).not_in(other_than))
        .order_by(desc(PatternMemberRow.seq))
        .limit(limit)
        .lateral()
    )
    query = select(wanted.c.id, newest.c.feedback_id).join_from(wanted, newest, true()).order_by(desc(newest.c.seq))
    members = defaultdict[int, list[UUID]](list)
    for pattern_id, feedback_id in await session.exec(query):
        members[pattern_id].append(feedback_id)
    return dict(members)


async def record_manual_move(session: Session, project_id: int, ids: Sequence[UUID], rule: Rule) -> None:
    """Record that a merge or a split, not a grouping rule, put these reports in their issue."""
    members = update(PatternMemberRow).where(_members(project_id, ids))
    await session.exec(members.values(rule=rule.value, matched_pattern_id=None))


async def split_patterns(
    session: Session,
    project_id: int,
    ids: Sequence[UUID],
    issue_id: UUID,
    split_values: Mapping[int, frozenset[int]],
    first_free_id: int,
    earlier_parts: Mapping[int, int],
) -> dict[int, int]:
    """Move the reports' patterns to the issue. The caller must hold the project lock.

    A pattern that keeps other reports is divided, and the new part gets its entry in `split_values`.
    Return each such pattern's part. A split's next chunk passes them as `earlier_parts`, and adds to them.
    """
    leaving = await group_by_pattern(session, project_id, ids)
    divided = await newest_members(session, project_id, leaving, 1, other_than=ids)
    moved = with_ids(PatternRow, project_id, leaving.keys() - divided)
    await session.exec(update(PatternRow).where(moved).values(issue_id=issue_id))
    if not divided:
        return {}
    reset = update(PatternRow).where(with_ids(PatternRow, project_id, divided)).values(_NO_FEATURES)
    keys = await session.exec(reset.returning(col(PatternRow.id), col(PatternRow.key)))
    part_of = {whole: earlier_parts.get(whole, part) for part, whole in enumerate(divided, first_free_id)}
    blank = _NO_FEATURES | {"project_id": project_id, "issue_id": issue_id, "lookup_keys": []}
    parts = [blank | {"id": part_of[id], "key": key, "marks": list(split_values.get(id) or [0])} for id, key in keys]
    add = insert(PatternRow).values(parts)
    await session.exec(
        add.on_conflict_do_update(index_elements=["project_id", "id"], set_={"marks": add.excluded.marks})
    )
    members = _members(project_id, [id for whole in divided for id in leaving[whole]])
    await session.exec(
        update(PatternMemberRow).where(members).values(pattern_id=case(part_of, value=PatternMemberRow.pattern_id))
    )
    return part_of


async def clear_features(session: Session, project_id: int, ids: Sequence[UUID]) -> None:
    """Drop what patterns have extracted from these reports. The caller must hold the project lock."""
    patterns = with_ids(PatternRow, project_id, await group_by_pattern(session, project_id, ids))
    await session.exec(update(PatternRow).where(patterns, in_ids(PatternRow.source_id, ids)).values(_NO_FEATURES))


async def delete_members(session: Session, project_id: int, ids: Sequence[UUID]) -> None:
    """Delete everything that was derived from these reports. The caller must hold the project lock."""
    deleted = delete(PatternMemberRow).where(_members(project_id, ids)).returning(col(PatternMemberRow.pattern_id))
    affected = set((await session.exec(deleted)).scalars())
    remaining = await newest_members(session, project_id, affected, 1)
    if emptied := affected - remaining.keys():
        await delete_keys(session, project_id, emptied)
        await session.exec(delete(PatternRow).where(with_ids(PatternRow, project_id, emptied)))
    lost_source = with_ids(PatternRow, project_id, remaining) & in_ids(PatternRow.source_id, ids)
    await session.exec(update(PatternRow).where(lost_source).values(_NO_FEATURES))
