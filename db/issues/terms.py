"""The patterns' terms, through which similar reports are found."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from zlib import crc32

from db.core.recordsets import records, with_rows
from db.core.session import Session
from domain.issues.grouping.similarity import Rarity, Terms

_SAMPLE = 2000
_TERMS_SOUGHT = 24
_PATTERNS_PER_TERM = 400
_PATTERNS_COMPARED = 80


def salted(project_id: int, terms: Iterable[int]) -> list[int]:
    """Gives each project index entries of its own. Salting twice gives the terms back."""
    salt = crc32(str(project_id).encode()) >> 1
    return [term ^ salt for term in terms]


async def read_rarity(session: Session, project_id: int) -> Rarity:
    query = f"""
        WITH sample AS (SELECT terms FROM patterns WHERE project_id = %s ORDER BY id DESC LIMIT {_SAMPLE})
        SELECT (SELECT count(*) FROM sample) AS sampled, json_agg(term) AS terms, json_agg(patterns) AS counts
        FROM (SELECT term, count(*) AS patterns FROM sample, unnest(terms) AS term GROUP BY term) counted
    """
    [row] = await session.fetch_all(query, [project_id])
    return Rarity(row["sampled"], dict(zip(salted(project_id, row["terms"] or ()), row["counts"] or (), strict=True)))


async def find_sharing_terms(
    session: Session, project_id: int, vector: Mapping[int, float], before_seq: int
) -> dict[int, Terms]:
    """The patterns, with a report before this event, that share the most weight with the vector."""
    heaviest = sorted(vector, key=vector.__getitem__, reverse=True)[:_TERMS_SOUGHT]
    # Pairs still narrow the search where every term alone is too common.
    probes = [*((term,) for term in heaviest), *pairwise(heaviest[:5])]
    rows = ({"terms": salted(project_id, probe), "weight": vector[probe[-1]] ** 2 / len(probe)} for probe in probes)
    query = f"""
        SELECT p.id, to_json(p.terms) AS terms, to_json(p.weights) AS weights FROM (
            SELECT id FROM (
                SELECT found.id, sum(weight / sqrt(size + 8)) AS shared
                FROM {records(terms="integer[]", weight="float8")}, LATERAL (
                    -- The fence keeps the planner to the index of terms.
                    SELECT * FROM (
                        SELECT project_id, id, cardinality(terms) AS size FROM patterns
                        WHERE terms @> given.terms OFFSET 0
                    ) sharing WHERE project_id = %(project)s LIMIT {_PATTERNS_PER_TERM}
                ) found GROUP BY found.id ORDER BY shared DESC, found.id DESC OFFSET 0
            ) ranked WHERE %(before)s > (
                SELECT seq FROM pattern_members WHERE project_id = %(project)s AND pattern_id = ranked.id
                ORDER BY seq LIMIT 1
            ) LIMIT {_PATTERNS_COMPARED}
        ) best, LATERAL (SELECT * FROM patterns WHERE project_id = %(project)s AND id = best.id LIMIT 1) p
    """
    found = await session.fetch_all(query, with_rows(project_id, rows) | {"before": before_seq})
    return {row["id"]: dict(zip(salted(project_id, row["terms"]), row["weights"], strict=True)) for row in found}
