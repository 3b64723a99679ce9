"""Patterns: finding the few that a report might match, and storing new ones."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from db.core.recordsets import integers, records, with_rows
from db.core.session import Row, Session
from db.issues.terms import salted
from domain.issues.grouping import RULES_VERSION
from domain.issues.grouping.assignment import CANDIDATES_PER_KEY, Pattern, Placement
from domain.issues.grouping.features import Lookup, Reading
from domain.issues.grouping.similarity import Terms

# How many parts of one pattern, made by splits, a report is tried against.
_MAX_PARTS = 200

_decode_reading = msgspec.msgpack.Decoder(Reading).decode

_PATTERNS = """
    SELECT p.id, p.key, p.marks, p.rules_version, {more} (
        SELECT coalesce(merged_into, id) FROM issues WHERE project_id = %(project)s AND id = p.issue_id
    ) AS issue_id
    FROM {wanted}, LATERAL (SELECT * FROM patterns WHERE project_id = %(project)s AND id = wanted.id LIMIT 1) p
"""
_BY_ID = "unnest(%(ids)s::bigint[]) AS wanted (id)"
_UNDER_KEY = """
    SELECT pattern_id AS id FROM pattern_keys WHERE project_id = %(project)s AND key = sought
    ORDER BY pattern_id DESC LIMIT {limit:d}
"""

_READ_COLUMNS = {
    "key": "bigint",
    "source_id": "uuid",
    "reading": "bytea",
    "lookup_keys": "bigint[]",
    "terms": "integer[]",
    "weights": "smallint[]",
}
_POST_KEYS = """
    INSERT INTO pattern_keys (project_id, key, pattern_id)
    SELECT %(project)s, unnest(key || lookup_keys), id FROM stored ON CONFLICT DO NOTHING
"""


class Study(NamedTuple):
    """All that is read from a pattern's source report."""

    source_id: UUID
    key: int
    reading: Reading
    lookup: Lookup
    terms: Terms


async def find_by_key(session: Session, project_id: int, keys: Collection[int]) -> list[Pattern]:
    newest = _UNDER_KEY.format(limit=_MAX_PARTS)
    wanted = f"(SELECT DISTINCT id FROM unnest(%(keys)s::bigint[]) AS sought, LATERAL ({newest}) newest) wanted"
    query = _PATTERNS.format(more="", wanted=wanted)
    return list(map(_pattern, await session.fetch_all(query, {"project": project_id, "keys": integers(keys)})))


async def find_posted(session: Session, project_id: int, lookup_keys: Collection[int]) -> dict[int, list[int]]:
    """The ids of the newest few patterns under each key, newest first."""
    query = f"""
        SELECT json_agg(ARRAY({_UNDER_KEY.format(limit=CANDIDATES_PER_KEY)}) ORDER BY place)
        FROM unnest(%(keys)s::bigint[]) WITH ORDINALITY AS given (sought, place)
    """
    [found] = await session.fetch_values(query, {"project": project_id, "keys": integers(lookup_keys)})
    return dict(zip(lookup_keys, found or (), strict=True))


async def read_candidates(session: Session, project_id: int, ids: Collection[int]) -> Iterator[tuple[Pattern, Reading]]:
    """Each is decoded as it is taken. Leaves out those that the present rules have yet to read."""
    query = _PATTERNS.format(more="p.reading,", wanted=_BY_ID)
    rows = await session.fetch_all(query, {"project": project_id, "ids": integers(ids)})
    return ((_pattern(row), _decode_reading(row["reading"])) for row in rows if row["rules_version"] == RULES_VERSION)


async def are_unchanged(session: Session, project_id: int, patterns: Collection[Pattern]) -> bool:
    """False once a merge, a split or a deletion has touched one of them."""
    query = _PATTERNS.format(more="", wanted=_BY_ID)
    rows = await session.fetch_all(query, {"project": project_id, "ids": integers(each.id for each in patterns)})
    return {_pattern(row) for row in rows if row["rules_version"] >= RULES_VERSION} == set(patterns)


async def add_patterns(session: Session, project_id: int, studies: Mapping[Pattern, Study]) -> None:
    query = f"""
        WITH stored AS (
            INSERT INTO patterns (project_id, marks, rules_version, id, issue_id, {", ".join(_READ_COLUMNS)})
            SELECT %(project)s, '{{}}', {RULES_VERSION}, * FROM {records(id="bigint", issue_id="uuid", **_READ_COLUMNS)}
            RETURNING id, key, lookup_keys
        ) {_POST_KEYS}
    """
    rows = (_row(project_id, each.id, study) | {"issue_id": each.issue_id} for each, study in studies.items())
    await session.run_sql(query, with_rows(project_id, rows))


async def add_members(session: Session, project_id: int, placed: Iterable[tuple[UUID, int, Placement]]) -> None:
    """Takes each report's id, `seq` and placement."""
    query = f"""
        INSERT INTO pattern_members (project_id, rules_version, feedback_id, seq, pattern_id, matched_pattern_id, rule)
        SELECT %(project)s, {RULES_VERSION}, *
        FROM {records(id="uuid", seq="bigint", pattern="bigint", matched="bigint", rule="text")}
    """
    rows = (
        {"id": id, "seq": seq, "pattern": at.pattern.id, "matched": at.matched and at.matched.id, "rule": at.rule}
        for id, seq, at in placed
    )
    await session.run_sql(query, with_rows(project_id, rows))


async def find_unread(session: Session, project_id: int, limit: int) -> dict[int, UUID]:
    """Patterns that the present rules have yet to read, each with its newest report, which will last longest."""
    query = f"""
        SELECT p.id, m.feedback_id FROM (
            SELECT id FROM patterns WHERE project_id = %(project)s AND rules_version < {RULES_VERSION}
            ORDER BY rules_version LIMIT {limit:d}
        ) p, LATERAL (
            SELECT feedback_id FROM pattern_members WHERE project_id = %(project)s AND pattern_id = p.id
            ORDER BY seq DESC LIMIT 1
        ) m
    """
    return {row["id"]: row["feedback_id"] for row in await session.fetch_all(query, {"project": project_id})}


async def replace_readings(session: Session, project_id: int, studies: Mapping[int, Study]) -> None:
    """Needs the project's lock. Passes over a pattern whose source has left it since it was read."""
    await unpost_keys(session, project_id, list(studies))
    query = f"""
        WITH stored AS (
            UPDATE patterns p SET rules_version = {RULES_VERSION},
                {", ".join(f"{name} = given.{name}" for name in _READ_COLUMNS)}
            FROM {records(id="bigint", **_READ_COLUMNS)}
            WHERE p.project_id = %(project)s AND p.id = ANY(%(ids)s::bigint[]) AND p.id = given.id AND given.id = (
                SELECT pattern_id FROM pattern_members WHERE project_id = %(project)s AND feedback_id = given.source_id
            )
            RETURNING p.id, p.key, p.lookup_keys
        ) {_POST_KEYS}
    """
    rows = (_row(project_id, id, study) for id, study in studies.items())
    await session.run_sql(query, with_rows(project_id, rows) | {"ids": integers(studies)})


async def unpost_keys(session: Session, project_id: int, ids: Sequence[int]) -> None:
    # By row address, because a join might be planned as a walk through all of the project's keys.
    query = """
        DELETE FROM pattern_keys WHERE ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM pattern_keys WHERE project_id = %(project)s AND key = posted AND pattern_id = p.id)
            FROM patterns p, unnest(p.key || p.lookup_keys) AS posted
            WHERE p.project_id = %(project)s AND p.id = ANY(%(ids)s::bigint[])
        ))
    """
    await session.run_sql(query, {"project": project_id, "ids": integers(ids)})


def _pattern(row: Row) -> Pattern:
    return Pattern(row["id"], row["key"], row["issue_id"], frozenset(row["marks"]))


def _row(project_id: int, pattern_id: int, study: Study) -> dict[str, Any]:
    return {
        "id": pattern_id,
        "key": study.key,
        "source_id": study.source_id,
        "reading": "\\x" + msgspec.msgpack.encode(study.reading).hex(),
        "lookup_keys": study.lookup.keys,
        "terms": salted(project_id, study.terms),
        "weights": list(study.terms.values()),
    }
