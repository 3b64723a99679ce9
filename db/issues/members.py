"""Which pattern each report belongs to, and what becomes of patterns when reports leave them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from db.core.recordsets import integers
from db.core.session import Session
from db.issues.patterns import unpost_keys
from domain.issues.grouping.matching import Rule
from domain.issues.models import Grouping

_THESE_MEMBERS = "project_id = %(project)s AND feedback_id = ANY(%(ids)b::uuid[])"
_THESE_PATTERNS = "project_id = %(project)s AND id = ANY(%(patterns)s::bigint[])"
_UNREAD = "source_id = NULL, rules_version = 0, reading = NULL, terms = '{}', weights = '{}'"


async def read_groupings(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[UUID, Grouping]:
    query = f"""
        SELECT feedback_id, rule, rules_version, nullif((
            SELECT source_id FROM patterns WHERE project_id = %(project)s AND id = matched_pattern_id
        ), feedback_id) AS matched_feedback_id
        FROM pattern_members WHERE {_THESE_MEMBERS}
    """
    rows = await session.fetch_all(query, {"project": project_id, "ids": list(ids)})
    return {row.pop("feedback_id"): Grouping(explanation=Rule(row["rule"]).explanation, **row) for row in rows}


async def by_pattern(session: Session, project_id: int, ids: Sequence[UUID]) -> dict[int, list[UUID]]:
    query = f"SELECT pattern_id, array_agg(feedback_id) AS ids FROM pattern_members WHERE {_THESE_MEMBERS} GROUP BY 1"
    rows = await session.fetch_all(query, {"project": project_id, "ids": list(ids)})
    return {row["pattern_id"]: row["ids"] for row in rows}


async def newest_members(
    session: Session,
    project_id: int,
    pattern_ids: Collection[int],
    limit: int,
    *,
    before_seq: int = 2**62,
    other_than: Sequence[UUID] = (),
) -> dict[int, list[UUID]]:
    """Leaves out a pattern that has none."""
    query = """
        SELECT pattern, feedback_id FROM unnest(%(patterns)s::bigint[]) AS pattern, LATERAL (
            SELECT feedback_id, seq FROM pattern_members
            WHERE project_id = %(project)s AND pattern_id = pattern AND seq < %(before)s::bigint
                AND feedback_id <> ALL(%(ids)b::uuid[])
            ORDER BY seq DESC LIMIT %(limit)s
        ) newest ORDER BY seq DESC
    """
    given = {"patterns": integers(pattern_ids), "before": before_seq, "ids": list(other_than), "limit": limit}
    members = defaultdict[int, list[UUID]](list)
    for row in await session.fetch_all(query, {"project": project_id, **given}):
        members[row["pattern"]].append(row["feedback_id"])
    return dict(members)


async def credit_owner(session: Session, project_id: int, ids: Sequence[UUID], rule: Rule) -> None:
    """Records that a merge or a split, and no longer the rules, put these reports where they are."""
    query = f"UPDATE pattern_members SET rule = %(rule)s, matched_pattern_id = NULL WHERE {_THESE_MEMBERS}"
    await session.run_sql(query, {"project": project_id, "ids": list(ids), "rule": rule.value})


async def split_patterns(
    session: Session,
    project_id: int,
    ids: Sequence[UUID],
    issue_id: UUID,
    marks: Mapping[int, frozenset[int]],
    first_free_id: int,
) -> None:
    """Needs the project's lock. Gives the issue the patterns that leave whole, and a marked part of each other."""
    leaving = await by_pattern(session, project_id, ids)
    cut = await newest_members(session, project_id, leaving, 1, other_than=ids)
    given = {"project": project_id, "issue": issue_id}
    move = f"UPDATE patterns SET issue_id = %(issue)s WHERE {_THESE_PATTERNS}"
    await session.run_sql(move, given | {"patterns": integers(leaving.keys() - cut)})
    divide = f"""
        WITH whole AS (
            UPDATE patterns SET {_UNREAD} WHERE project_id = %(project)s AND id = %(whole)s RETURNING key
        ), part AS (
            INSERT INTO patterns (project_id, id, issue_id, key, marks, rules_version, lookup_keys, terms, weights)
            SELECT %(project)s, %(part)s, %(issue)s, key, %(marks)s::bigint[], 0, '{{}}', '{{}}', '{{}}' FROM whole
        )
        UPDATE pattern_members SET pattern_id = %(part)s WHERE {_THESE_MEMBERS}
    """
    parts = [
        given | {"whole": whole, "part": part, "marks": integers(marks.get(whole) or [0]), "ids": leaving[whole]}
        for part, whole in enumerate(cut, first_free_id)
    ]
    await session.driver.cursor().executemany(divide, parts)


async def forget_members(session: Session, project_id: int, ids: Sequence[UUID]) -> None:
    """Needs the project's lock. Leaves nothing that was read from these reports."""
    given = {"project": project_id, "ids": list(ids)}
    forget = f"DELETE FROM pattern_members WHERE {_THESE_MEMBERS} RETURNING pattern_id"
    touched = set(await session.fetch_values(forget, given))
    remaining = await newest_members(session, project_id, touched, 1)
    emptied = list(touched - remaining.keys())
    await unpost_keys(session, project_id, emptied)
    await session.run_sql(f"DELETE FROM patterns WHERE {_THESE_PATTERNS}", given | {"patterns": integers(emptied)})
    blank = f"UPDATE patterns SET {_UNREAD} WHERE {_THESE_PATTERNS} AND source_id = ANY(%(ids)b::uuid[])"
    await session.run_sql(blank, given | {"patterns": integers(remaining)})
