"""Cached answers. A row with no result is a claim: some process is computing it, and the others should wait."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from psycopg.types.json import Json, Jsonb

from db.core.session import Session
from domain.reputation.arguments import AgentQuery
from domain.reputation.results import Answer
from domain.reputation.tiers import Tier

_UPSERT = """
    INSERT INTO query_cache (cache_key, tier, tool, arguments, result, expires_at)
    VALUES (%(key)s, %(tier)s, %(tool)s, %(arguments)s, %(result)s, now() + %(lifetime)s)
    ON CONFLICT (cache_key) DO UPDATE SET result = excluded.result, expires_at = excluded.expires_at, created_at = now()
"""


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    tier: Tier
    tool: str
    arguments: AgentQuery

    def row(self, result: Answer | None, lifetime: timedelta) -> dict[str, Any]:
        return {
            "key": self.key,
            "tier": self.tier.number,
            "tool": self.tool,
            "arguments": Jsonb(self.arguments),
            "result": result and Json(result),
            "lifetime": lifetime,
        }


async def read(session: Session, entry: Entry) -> dict[str, Any] | None:
    """The result, with its `cachedAt`."""
    query = """
        SELECT result, created_at FROM query_cache WHERE cache_key = %s AND expires_at > now() AND result IS NOT NULL
    """
    rows = await session.fetch_all(query, [entry.key])
    return rows[0]["result"] | {"cachedAt": rows[0]["created_at"]} if rows else None


async def write(session: Session, entry: Entry, result: Answer) -> None:
    await session.run_sql(_UPSERT, entry.row(result, entry.tier.cache_lifetime))


async def claim(session: Session, entry: Entry, lease: timedelta) -> bool:
    """False if there is a live result, or another's live claim."""
    cursor = await session.run_sql(f"{_UPSERT} WHERE query_cache.expires_at <= now()", entry.row(None, lease))
    return cursor.rowcount > 0


async def extend_claim(session: Session, entry: Entry, lease: timedelta) -> None:
    query = "UPDATE query_cache SET expires_at = now() + %s WHERE cache_key = %s AND result IS NULL"
    await session.run_sql(query, [lease, entry.key])


async def prune(session: Session, limit: int) -> int:
    query = """
        DELETE FROM query_cache WHERE cache_key = ANY(ARRAY(
            SELECT cache_key FROM query_cache WHERE expires_at <= now() LIMIT %s FOR UPDATE SKIP LOCKED
        ))
    """
    return (await session.run_sql(query, [limit])).rowcount
