"""Writes agent events, and derives each agent's identity and data version from them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from db.reputation.ingest.statements import ChainTransaction, Changes, RecordTable, rows_of
from db.tables.reputation import AgentEventRow
from domain.reputation.ingest.models import AgentEvent

# An event that is stored again keeps the metadata that was fetched for it.
_PROFILE = """coalesce(profile, (
    SELECT e.profile FROM agent_events e
    WHERE (e.chain_id, e.agent_id, e.block_number, e.timestamp, e.log_index, e.token_uri) = (
        %(chain)s, incoming.agent_id, incoming.block_number, incoming.timestamp, incoming.log_index, incoming.token_uri
    )
))"""
EVENTS = RecordTable(AgentEventRow, profile=_PROFILE)


def _latest(column: str, where: str) -> str:
    order = "block_number DESC, timestamp DESC, log_index DESC"
    return f"(array_agg({column} ORDER BY {order}) FILTER (WHERE {where} IS NOT NULL))[1]"


async def store_agent_events(chain: ChainTransaction, events: Sequence[AgentEvent], synced: bool) -> Changes:
    rows = ({**asdict(event), "synced": synced} for event in events)
    return await _derive(chain, await EVENTS.store(chain, f"{EVENTS.upsert} RETURNING agent_id", rows))


async def delete_agent_events(chain: ChainTransaction, condition: str) -> Changes:
    return await _derive(chain, await chain.run(f"{EVENTS.delete(condition)} RETURNING agent_id"))


async def attach_profile(chain: ChainTransaction, agent_id: int, token_uri: str, profile: dict[str, Any]) -> Changes:
    changed = await chain.run(
        f"""
        UPDATE agent_events e SET profile = fetched.profile FROM {rows_of("agent_events")} fetched
        WHERE (e.chain_id, e.agent_id, e.token_uri) = (%(chain)s, fetched.agent_id, fetched.token_uri)
        RETURNING e.agent_id
        """,
        rows=[{"agent_id": agent_id, "token_uri": token_uri, "profile": profile}],
    )
    return await _derive(chain, changed)


async def _derive(chain: ChainTransaction, changed: list[Any]) -> Changes:
    changes = Changes.of(changed)
    await chain.run(
        f"""
        INSERT INTO agents (chain_id, agent_id, owner, token_uri, profile, registered_at)
        SELECT %(chain)s, changed.agent_id, identity.* FROM {rows_of("agents")} changed, LATERAL (
            SELECT {_latest("owner", "owner")}, nullif({_latest("token_uri", "token_uri")}, ''),
                {_latest("profile", "token_uri")}, min(timestamp) FILTER (WHERE is_registration AND timestamp > 0)
            FROM agent_events e WHERE (e.chain_id, e.agent_id) = (%(chain)s, changed.agent_id)
        ) identity
        ON CONFLICT (chain_id, agent_id) DO UPDATE SET (owner, token_uri, profile, registered_at)
            = (excluded.owner, excluded.token_uri, excluded.profile, excluded.registered_at)
        """,
        rows=[{"agent_id": agent_id} for agent_id in changes.agent_ids],
    )
    return changes


async def bump_versions(chain: ChainTransaction, agent_ids: Iterable[int], *, history: bool = False) -> None:
    """Create any agents that are missing, and give all of them a new data version, and if asked a history version."""
    await chain.run(
        f"""
        INSERT INTO agents (chain_id, agent_id) SELECT %(chain)s, agent_id FROM {rows_of("agents")}
        ON CONFLICT (chain_id, agent_id) DO UPDATE SET data_version = excluded.data_version,
            history_version = CASE WHEN %(history)s THEN excluded.history_version ELSE agents.history_version END
        """,
        history=history,
        rows=[{"agent_id": agent_id} for agent_id in agent_ids],
    )


async def delete_unreferenced(chain: ChainTransaction, agent_ids: Iterable[int]) -> None:
    unreferenced = " AND ".join(
        f"NOT EXISTS (SELECT FROM {table} f WHERE (f.chain_id, f.agent_id) = (a.chain_id, a.agent_id))"
        for table in ("agent_events", "ratings", "revocations", "validations")
    )
    await chain.run(
        f"""
        DELETE FROM agents a USING {rows_of("agents")} changed
        WHERE (a.chain_id, a.agent_id) = (%(chain)s, changed.agent_id) AND {unreferenced}
        """,
        rows=[{"agent_id": agent_id} for agent_id in agent_ids],
    )
