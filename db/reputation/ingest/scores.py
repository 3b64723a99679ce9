"""Writes ratings and their revocations."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from db.core.session import Row
from db.reputation.ingest.statements import ChainTransaction, Changes, RecordTable, rows_of
from db.reputation.ingest.tags import TagUsage
from db.tables.reputation import RatingRow, RevocationRow
from domain.reputation.ingest.models import MAX_TAG_LENGTH, Rating, Reinstatement, Revocation


def _is_revoked(rating: str) -> str:
    return f"""(
        SELECT true FROM revocations r
        WHERE (r.chain_id, r.agent_id, r.client, r.feedback_index)
            = (%(chain)s, {rating}.agent_id, {rating}.client, {rating}.feedback_index)
    ) IS NOT NULL"""


RATINGS = RecordTable(RatingRow, revoked=_is_revoked("incoming"))
REVOCATIONS = RecordTable(RevocationRow)
_RATING_FIELDS = [name for name in RatingRow.model_fields if hasattr(Rating, name)]


def _rating_row(rating: Rating, synced: bool) -> Row:
    row = {name: getattr(rating, name) for name in _RATING_FIELDS}
    return row | {"synced": synced, "tag1": rating.tag1[:MAX_TAG_LENGTH], "tag2": rating.tag2[:MAX_TAG_LENGTH]}


async def store_ratings(chain: ChainTransaction, ratings: Sequence[Rating], synced: bool) -> Changes:
    # The outer query sees the table as it was before the statement, so `previous` is the row that was replaced.
    written = await RATINGS.store(
        chain,
        f"""
        WITH written AS ({RATINGS.upsert} RETURNING chain_id, agent_id, client, feedback_index, tag1, is_graded)
        SELECT written.agent_id, written.client, written.tag1, written.is_graded, previous.tag1, previous.is_graded
        FROM written LEFT JOIN LATERAL (
            SELECT tag1, is_graded FROM ratings r
            WHERE (r.chain_id, r.agent_id, r.client, r.feedback_index)
                = (written.chain_id, written.agent_id, written.client, written.feedback_index)
            LIMIT 1
        ) previous ON true
        """,
        (_rating_row(rating, synced) for rating in ratings),
    )
    usage = TagUsage()
    for _, client, tag, is_graded, previous_tag, was_graded in written:
        usage.count(tag, client, is_graded, +1)
        usage.count(previous_tag, client, was_graded, -1)
    await usage.save(chain)
    return Changes.of(written)


async def delete_ratings(chain: ChainTransaction, condition: str) -> Changes:
    removed = await chain.run(f"{RATINGS.delete(condition)} RETURNING agent_id, client, tag1, is_graded")
    usage = TagUsage()
    for _, client, tag, is_graded in removed:
        usage.count(tag, client, is_graded, -1)
    await usage.save(chain)
    return Changes.of(removed)


async def store_revocations(chain: ChainTransaction, revocations: Sequence[Revocation], synced: bool) -> Changes:
    rows = ({**asdict(revocation), "synced": synced} for revocation in revocations)
    written = await REVOCATIONS.store(chain, f"{REVOCATIONS.upsert} RETURNING agent_id, client, feedback_index", rows)
    return await _set_revoked(chain, written, revoked=True)


async def lift_revocations(chain: ChainTransaction, reinstatements: Sequence[Reinstatement], _synced: bool) -> Changes:
    lifted = await chain.run(
        f"""
        DELETE FROM revocations r USING {rows_of("revocations")} k WHERE {REVOCATIONS.same_key} AND NOT r.synced
        RETURNING r.agent_id, r.client, r.feedback_index
        """,
        rows=list(map(asdict, reinstatements)),
    )
    return await _set_revoked(chain, lifted, revoked=False)


async def delete_revocations(chain: ChainTransaction, condition: str) -> Changes:
    removed = await chain.run(f"{REVOCATIONS.delete(condition)} RETURNING agent_id, client, feedback_index")
    return await _set_revoked(chain, removed, revoked=False)


async def _set_revoked(chain: ChainTransaction, keys: list[Any], *, revoked: bool) -> Changes:
    await chain.run(
        f"""
        UPDATE ratings r SET revoked = %(revoked)s FROM {rows_of("revocations")} k WHERE {RATINGS.same_key}
        """,
        rows=[{"agent_id": int(agent), "client": client, "feedback_index": index} for agent, client, index in keys],
        revoked=revoked,
    )
    return Changes.of(keys)
