"""Queries on the patterns' TF-IDF terms, which find similar reports and issues."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from uuid import UUID
from zlib import crc32

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL, ROUTE_SQL
from db.core.session import Row, Session
from domain.issues.grouping.similarity import Idf, Terms, Vector

_SAMPLE = 2000
_OWN_PATTERNS = 40
_TERMS_SOUGHT, _MIN_TERMS_SOUGHT = 24, 6
_PATTERNS_PER_TERM = 400
_PATTERNS_COMPARED = 80
_ISSUE_OF = f"(SELECT coalesce(merged_into, id) FROM issues WHERE project_id = {PROJECT_SQL} AND id = {{}}.issue_id)"


def salted(project_id: int, terms: Iterable[int]) -> list[int]:
    """XOR the terms with a salt, so that projects share no GIN entries. Salting twice restores the terms."""
    salt = crc32(str(project_id).encode()) >> 1
    return [term ^ salt for term in terms]


async def read_idf(session: Session, project_id: int) -> Idf:
    query = f"""
        WITH sample AS (SELECT terms FROM patterns WHERE project_id = {PROJECT_SQL} ORDER BY id DESC LIMIT {_SAMPLE})
        SELECT (SELECT count(*) FROM sample) AS sampled, json_agg(term) AS terms, json_agg(patterns) AS counts
        FROM (SELECT term, count(*) AS patterns FROM sample, unnest(terms) AS term GROUP BY term) counted
    """
    [row] = await session.fetch_all(query, {"project": project_id})
    return Idf(row["sampled"], dict(zip(salted(project_id, row["terms"] or ()), row["counts"] or (), strict=True)))


async def read_issue_terms(session: Session, project_id: int, issue_id: UUID) -> list[Terms]:
    """Return the terms of an issue's patterns. Each issue that was merged into it gives its oldest and newest."""
    end = f"""(
        SELECT id, terms, weights FROM patterns WHERE project_id = {PROJECT_SQL} AND issue_id = part.id
        ORDER BY id {{}} LIMIT {_OWN_PATTERNS // 2}
    )"""
    query = f"""
        SELECT to_json(terms) AS terms, to_json(weights) AS weights FROM (
            SELECT %(issue)s::uuid AS id UNION ALL
            (SELECT id FROM issues WHERE project_id = {PROJECT_SQL} AND merged_into = %(issue)s LIMIT {_OWN_PATTERNS})
        ) part, LATERAL ({end.format("ASC")} UNION {end.format("DESC")}) p
        ORDER BY row_number() OVER (PARTITION BY part.id ORDER BY p.id) LIMIT {_OWN_PATTERNS}
    """
    return [
        _terms(project_id, row) for row in await session.fetch_all(query, {"project": project_id, "issue": issue_id})
    ]


async def find_earlier_patterns(session: Session, project_id: int, vector: Vector, before_seq: int) -> dict[int, Terms]:
    """Return the patterns that share the most weight with the vector and have a report before `before_seq`."""
    is_earlier = f"""%(before)s > (
        SELECT seq FROM pattern_members WHERE project_id = {PROJECT_SQL} AND pattern_id = ranked.id ORDER BY seq LIMIT 1
    )"""
    found = await _find_sharing_terms(session, project_id, [vector], is_earlier, {"before": before_seq})
    return {row["id"]: _terms(project_id, row) for row in found}


async def find_other_issues(
    session: Session, project_id: int, vectors: Sequence[Vector], issue_id: UUID
) -> list[tuple[UUID, Terms]]:
    """Return the patterns of other issues that share the most weight with any of the vectors, each with its issue."""
    is_other = f"{_ISSUE_OF.format('ranked')} <> %(issue)s"
    found = await _find_sharing_terms(session, project_id, vectors, is_other, {"issue": issue_id})
    return [(row["issue_id"], _terms(project_id, row)) for row in found]


async def _find_sharing_terms(
    session: Session, project_id: int, vectors: Sequence[Vector], condition: str, parameters: dict[str, object]
) -> list[Row]:
    probes: dict[tuple[int, ...], float] = {}
    for vector in vectors:
        sought = max(_TERMS_SOUGHT // len(vectors), _MIN_TERMS_SOUGHT)
        heaviest = sorted(vector, key=vector.__getitem__, reverse=True)[:sought]
        # Pairs still narrow the search where every term alone is too common.
        for probe in (*((term,) for term in heaviest), *pairwise(heaviest[: sought // 5 + 1])):
            probes[probe] = vector[probe[-1]] ** 2 / len(probe)
    rows = ({"terms": salted(project_id, probe), "weight": weight} for probe, weight in probes.items())
    query = f"""
        SELECT p.id, {_ISSUE_OF.format("p")} AS issue_id, to_json(p.terms) AS terms, to_json(p.weights) AS weights
        FROM (
            SELECT id FROM (
                SELECT found.id, issue_id, sum(weight / sqrt(size + 8)) AS shared
                FROM {records(terms="integer[]", weight="float8")}, LATERAL (
                    -- OFFSET 0 keeps the project condition out of the scan, which then uses the GIN index.
                    SELECT * FROM (
                        SELECT project_id, id, issue_id, cardinality(terms) AS size FROM patterns
                        WHERE terms @> given.terms AND {ROUTE_SQL} OFFSET 0
                    ) sharing WHERE project_id = {PROJECT_SQL} LIMIT {_PATTERNS_PER_TERM}
                ) found GROUP BY found.id, issue_id ORDER BY shared DESC, found.id DESC OFFSET 0
            ) ranked WHERE {condition} LIMIT {_PATTERNS_COMPARED}
        ) best, LATERAL (SELECT * FROM patterns WHERE project_id = {PROJECT_SQL} AND id = best.id LIMIT 1) p
    """
    return await session.fetch_all(query, with_rows(project_id, rows) | parameters)


def _terms(project_id: int, row: Row) -> Terms:
    return dict(zip(salted(project_id, row["terms"]), row["weights"], strict=True))
