"""Writes validation events, and derives each validation from its request and its last response."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from db.reputation.ingest.statements import ChainTransaction, Changes, RecordTable, rows_of
from db.tables.reputation import ValidationEventRow
from domain.reputation.ingest.models import ValidationEvent, ValidationResponse

EVENTS = RecordTable(ValidationEventRow)
_RETURNING = "RETURNING agent_id, contract, request_hash"


def _latest(which: str) -> str:
    return f"""LATERAL (
        SELECT * FROM validation_events e
        WHERE (e.chain_id, e.contract, e.request_hash) = (%(chain)s, k.contract, k.request_hash) AND {which}
        ORDER BY block_number DESC, timestamp DESC, log_index DESC LIMIT 1
    )"""


async def store_validation_events(chain: ChainTransaction, events: Sequence[ValidationEvent], synced: bool) -> Changes:
    rows = (
        {**asdict(event), "is_response": isinstance(event, ValidationResponse), "synced": synced} for event in events
    )
    return await _derive(chain, await EVENTS.store(chain, f"{EVENTS.upsert} {_RETURNING}", rows))


async def delete_validation_events(chain: ChainTransaction, condition: str) -> Changes:
    return await _derive(chain, await chain.run(f"{EVENTS.delete(condition)} {_RETURNING}"))


async def _derive(chain: ChainTransaction, changed: list[Any]) -> Changes:
    keys = [{"contract": contract, "request_hash": digest} for contract, digest in {row[1:] for row in changed}]
    before = await chain.run(
        f"""
        DELETE FROM validations v USING {rows_of("validations")} k
        WHERE (v.chain_id, v.contract, v.request_hash) = (%(chain)s, k.contract, k.request_hash)
        RETURNING v.agent_id
        """,
        rows=keys,
    )
    after = await chain.run(
        f"""
        INSERT INTO validations (
            chain_id, contract, request_hash, agent_id, validator, request_uri, requested_at, request_block,
            score, response_uri, response_hash, tag, responded_at, response_block
        )
        SELECT %(chain)s, k.contract, k.request_hash,
            coalesce(request.agent_id, response.agent_id), coalesce(request.validator, response.validator),
            request.uri, nullif(request.timestamp, 0), nullif(request.block_number, 0),
            response.score, response.uri, response.response_hash, response.tag,
            nullif(response.timestamp, 0), nullif(response.block_number, 0)
        FROM {rows_of("validations")} k
        LEFT JOIN {_latest("NOT is_response")} request ON true
        LEFT JOIN {_latest("is_response")} response ON true
        WHERE coalesce(request.agent_id, response.agent_id) IS NOT NULL
        RETURNING agent_id
        """,
        rows=keys,
    )
    # A validation may pass from one agent to another, when its request and its response disagree.
    return Changes(len(changed), Changes.of(changed + before + after).agent_ids)
