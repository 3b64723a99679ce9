"""Queries on the patterns' TF-IDF terms, which find similar reports."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from zlib import crc32

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL
from db.core.session import Session
from domain.issues.grouping.similarity import Idf, Terms

_SAMPLE = 2000
_TERMS_SOUGHT = 24
_PATTERNS_PER_TERM = 400
_PATTERNS_COMPARED = 80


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


async def find_sharing_terms(
    session: Session, project_id: int, vector: Mapping[int, float], before_seq: int
) -> dict[int, Terms]:
    """Return the patterns that share the most weight with the vector and have a report before `before_seq`."""
    heaviest = sorted(vector, key=vector.__getitem__, reverse=True)[:_TERMS_SOUGHT]
    # Pairs still narrow the search where every term alone is too common.
    probes = [*((term,) for term in heaviest), *pairwise(heaviest[:5])]
    rows = ({"terms": salted(project_id, probe), "weight": vector[probe[-1]] ** 2 / len(probe)} for probe in probes)
    query = f"""
        SELECT p.id, to_json(p.terms) AS terms, to_json(p.weights) AS weights FROM (
            SELECT id FROM (
                SELECT found.id, sum(weight / sqrt(size + 8)) AS shared
                FROM {records(terms="integer[]", weight="float8")}, LATERAL (
                    -- OFFSET 0 keeps the project condition out of the scan, which then uses the GIN index.
                    SELECT * FROM (
                        SELECT project_id, id, cardinality(terms) AS size FROM patterns
                        WHERE terms @> given.terms OFFSET 0
                    ) sharing WHERE project_id = {PROJECT_SQL} LIMIT {_PATTERNS_PER_TERM}
                ) found GROUP BY found.id ORDER BY shared DESC, found.id DESC OFFSET 0
            ) ranked WHERE %(before)s > (
                SELECT seq FROM pattern_members WHERE project_id = {PROJECT_SQL} AND pattern_id = ranked.id
                ORDER BY seq LIMIT 1
            ) LIMIT {_PATTERNS_COMPARED}
        ) best, LATERAL (SELECT * FROM patterns WHERE project_id = {PROJECT_SQL} AND id = best.id LIMIT 1) p
    """
    found = await session.fetch_all(query, with_rows(project_id, rows) | {"before": before_seq})
    return {row["id"]: dict(zip(salted(project_id, row["terms"]), row["weights"], strict=True)) for row in found}
