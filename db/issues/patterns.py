"""Statements that find and store patterns. They run for every batch of grouping, so most are hand-written."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from db.core.recordsets import integers, records, with_rows
from db.core.scope import PROJECT_SQL, ROUTE_SQL
from db.core.session import Row, Session
from db.issues.expressions import column_types, with_ids_sql
from db.issues.terms import salted
from db.set_aside import not_set_aside_sql
from db.tables.issues import PatternRow
from domain.issues.grouping import RULES_VERSION
from domain.issues.grouping.assignment import CANDIDATES_PER_KEY, Placement
from domain.issues.grouping.features import Features, LookupKeys
from domain.issues.grouping.matching import Pattern
from domain.issues.grouping.similarity import Terms
from domain.jobs import Job

# After splits, several patterns can share a fingerprint. A report is compared with at most this many.
_MAX_PER_FINGERPRINT = 200

_decode_features = msgspec.msgpack.Decoder(Features).decode

_SELECT_PATTERNS = f"""
    SELECT p.id, i.id AS issue_id, p.issue_id AS original_issue_id, i.status, p.marks, p.rules_version {{more}}
    FROM {{wanted}}, LATERAL (SELECT * FROM patterns WHERE project_id = {PROJECT_SQL} AND id = wanted.id LIMIT 1) p,
    LATERAL (
        SELECT id, status FROM issues WHERE project_id = {PROJECT_SQL}
        AND id = (SELECT coalesce(merged_into, id) FROM issues WHERE project_id = {PROJECT_SQL} AND id = p.issue_id)
        LIMIT 1
    ) i
"""
_BY_ID = "unnest(%(ids)s::bigint[]) AS wanted (id)"
_NEWEST_UNDER_KEY = f"""
    SELECT pattern_id AS id FROM pattern_keys WHERE project_id = {PROJECT_SQL} AND key = wanted_key
    ORDER BY pattern_id DESC LIMIT {{limit:d}}
"""

_FEATURE_COLUMNS = column_types(PatternRow, "key", "source_id", "reading", "lookup_keys", "terms", "weights")
_INSERT_KEYS = """
    INSERT INTO pattern_keys (project_id, key, pattern_id)
    SELECT %(project)s, unnest(key || lookup_keys), id FROM stored ON CONFLICT DO NOTHING
"""


class IndexedPattern(NamedTuple):
    """What is stored and indexed of a pattern. It is extracted from one of its reports, the source."""

    source_id: UUID
    key: int
    features: Features
    lookup: LookupKeys
    terms: Terms
    other_keys: Collection[int] = ()
    """The fingerprints of other reports that earlier rules put in the same pattern."""


async def find_by_key(session: Session, project_id: int, keys: Collection[int]) -> list[tuple[int, Pattern]]:
    newest = _NEWEST_UNDER_KEY.format(limit=_MAX_PER_FINGERPRINT)
    wanted = f"unnest(%(keys)s::bigint[]) AS wanted_key, LATERAL ({newest}) wanted"
    query = _SELECT_PATTERNS.format(more=", wanted_key", wanted=wanted)
    rows = await session.fetch_all(query, {"project": project_id, "keys": integers(keys)})
    return [(row["wanted_key"], _pattern(row)) for row in rows]


async def find_by_lookup_keys(session: Session, project_id: int, lookup_keys: Collection[int]) -> dict[int, list[int]]:
    """Return the ids of the newest few patterns under each key, newest first."""
    query = f"""
        SELECT json_agg(ARRAY({_NEWEST_UNDER_KEY.format(limit=CANDIDATES_PER_KEY)}) ORDER BY place)
        FROM unnest(%(keys)s::bigint[]) WITH ORDINALITY AS given (wanted_key, place)
    """
    [found] = await session.fetch_values(query, {"project": project_id, "keys": integers(lookup_keys)})
    return dict(zip(lookup_keys, found or (), strict=True))


async def read_candidates(
    session: Session, project_id: int, ids: Collection[int]
) -> Iterator[tuple[Pattern, Features]]:
    """Return a lazy iterator, so that the caller can pace the decoding. Outdated patterns are left out."""
    query = _SELECT_PATTERNS.format(more=", p.reading", wanted=_BY_ID)
    rows = await session.fetch_all(query, {"project": project_id, "ids": integers(ids)})
    return ((_pattern(row), _decode_features(row["reading"])) for row in rows if row["rules_version"] == RULES_VERSION)


async def are_unchanged(session: Session, project_id: int, patterns: Collection[Pattern]) -> bool:
    """Return False if a merge, a split, a dismissal or a deletion has changed one of the patterns."""
    query = _SELECT_PATTERNS.format(more="", wanted=_BY_ID)
    rows = await session.fetch_all(query, {"project": project_id, "ids": integers(each.id for each in patterns)})
    return {_pattern(row) for row in rows if row["rules_version"] >= RULES_VERSION} == set(patterns)


async def add_patterns(session: Session, project_id: int, extracted: Mapping[Pattern, IndexedPattern]) -> None:
    query = f"""
        WITH stored AS (
            INSERT INTO patterns (project_id, marks, rules_version, id, issue_id, {", ".join(_FEATURE_COLUMNS)})
            SELECT %(project)s, '{{}}', {RULES_VERSION}, *
            FROM {records(id="bigint", issue_id="uuid", **_FEATURE_COLUMNS)}
            RETURNING id, key, lookup_keys
        ) {_INSERT_KEYS}
    """
    rows = (
        _row(project_id, each.id, indexed) | {"issue_id": each.original_issue_id} for each, indexed in extracted.items()
    )
    await session.run_sql(query, with_rows(project_id, rows))


async def add_members(session: Session, project_id: int, placed: Iterable[tuple[UUID, int, Placement]]) -> None:
    """Insert a membership for each report, given as its id, `seq` and placement."""
    query = f"""
        INSERT INTO pattern_members (project_id, rules_version, feedback_id, seq, pattern_id, matched_pattern_id, rule)
        SELECT %(project)s, {RULES_VERSION}, *
        FROM {records(id="uuid", seq="bigint", pattern="bigint", matched="bigint", rule="text")}
    """
    rows = (
        {"id": id, "seq": seq, "pattern": to.pattern.id, "matched": to.matched and to.matched.id, "rule": to.rule}
        for id, seq, to in placed
    )
    await session.run_sql(query, with_rows(project_id, rows))


async def find_outdated(
    session: Session, project_id: int, limit: int, only: Collection[int] | None = None
) -> dict[int, UUID]:
    """Map outdated patterns to their newest reports, which retention will delete last."""
    wanted = not_set_aside_sql(Job.PATTERN_REFRESH, "id") if only is None else with_ids_sql("patterns", "bigint")
    query = f"""
        SELECT p.id, m.feedback_id FROM (
            SELECT id FROM patterns WHERE project_id = {PROJECT_SQL} AND rules_version < {RULES_VERSION} AND {wanted}
            ORDER BY rules_version LIMIT {limit:d}
        ) p, LATERAL (
            SELECT feedback_id FROM pattern_members WHERE project_id = {PROJECT_SQL} AND pattern_id = p.id
            ORDER BY seq DESC LIMIT 1
        ) m
    """
    return dict(await session.fetch_tuples(query, {"project": project_id, "ids": integers(only or ())}))


async def replace_features(session: Session, project_id: int, extracted: Mapping[int, IndexedPattern]) -> None:
    """Store new features, unless their source has left the pattern. The caller must hold the project lock."""
    await delete_keys(session, project_id, extracted)
    query = f"""
        WITH stored AS (
            UPDATE patterns p SET rules_version = {RULES_VERSION},
                {", ".join(f"{name} = given.{name}" for name in _FEATURE_COLUMNS)}
            FROM {records(id="bigint", **_FEATURE_COLUMNS)}
            WHERE {with_ids_sql("p", "bigint")} AND p.id = given.id AND given.id = (
                SELECT pattern_id FROM pattern_members
                WHERE project_id = {PROJECT_SQL} AND feedback_id = given.source_id
            )
            RETURNING p.id, p.key, p.lookup_keys
        ) {_INSERT_KEYS}
    """
    rows = (_row(project_id, id, indexed) for id, indexed in extracted.items())
    await session.run_sql(query, with_rows(project_id, rows) | {"ids": integers(extracted)})


async def delete_keys(session: Session, project_id: int, ids: Collection[int]) -> None:
    # Rows are deleted by ctid, because a join might be planned as a scan of the project.
    statement = f"""
        DELETE FROM pattern_keys WHERE {ROUTE_SQL} AND ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM pattern_keys WHERE project_id = {PROJECT_SQL} AND key = k AND pattern_id = p.id)
            FROM patterns p, unnest(p.key || p.lookup_keys) AS k WHERE {with_ids_sql("p", "bigint")}
        ))
    """
    await session.run_sql(statement, {"project": project_id, "ids": integers(ids)})


def _pattern(row: Row) -> Pattern:
    return Pattern(
        row["id"], row["issue_id"], row["original_issue_id"], row["status"] == "dismissed", frozenset(row["marks"])
    )


def _row(project_id: int, pattern_id: int, indexed: IndexedPattern) -> dict[str, Any]:
    return {
        "id": pattern_id,
        "key": indexed.key,
        "source_id": indexed.source_id,
        "reading": "\\x" + msgspec.msgpack.encode(indexed.features).hex(),
        "lookup_keys": [*indexed.lookup.keys, *indexed.other_keys],
        "terms": salted(project_id, indexed.terms),
        "weights": list(indexed.terms.values()),
    }
