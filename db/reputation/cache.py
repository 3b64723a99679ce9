"""Cached answers. A row with no result is a lease: one process computes the result while the others wait."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import any_, bindparam, delete, func, update
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlmodel import col, select

from db.core.session import Session
from db.reputation.precompile import precompile
from db.tables.reputation_queries import QueryCacheRow
from domain.reputation.arguments import AgentQuery
from domain.reputation.results import Answer
from domain.reputation.tiers import Tier

_IS_EXPIRED = col(QueryCacheRow.expires_at) <= func.now()
_HAS_RESULT = col(QueryCacheRow.result).is_not(None)
_BY_KEY = select(QueryCacheRow.result, QueryCacheRow.created_at).where(QueryCacheRow.cache_key == bindparam("key"))
_READ = precompile(_BY_KEY.where(_HAS_RESULT, ~_IS_EXPIRED))


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    tier: Tier
    tool: str
    arguments: AgentQuery


def _upsert(entry: Entry, result: Answer | None, lifetime: timedelta, *, only_if_expired: bool = False) -> Insert:
    changes = {"result": result, "expires_at": func.now() + lifetime, "created_at": func.now()}
    statement = insert(QueryCacheRow).values(
        cache_key=entry.key, tier=entry.tier.number, tool=entry.tool, arguments=entry.arguments, **changes
    )
    return statement.on_conflict_do_update(
        index_elements=["cache_key"],
        set_={name: statement.excluded[name] for name in changes},
        where=_IS_EXPIRED if only_if_expired else None,
    )


async def read(session: Session, entry: Entry) -> dict[str, Any] | None:
    """Return the unexpired result, with `cachedAt` set."""
    rows = await session.fetch_all(_READ, {"key": entry.key})
    return rows[0]["result"] | {"cachedAt": rows[0]["created_at"]} if rows else None


async def write(session: Session, entry: Entry, result: Answer) -> None:
    await session.exec(_upsert(entry, result, entry.tier.cache_lifetime))


async def acquire_lease(session: Session, entry: Entry, duration: timedelta) -> bool:
    """Return False if the entry has an unexpired result or lease."""
    statement = _upsert(entry, None, duration, only_if_expired=True).returning(col(QueryCacheRow.cache_key))
    return (await session.exec(statement)).first() is not None


async def renew_lease(session: Session, entry: Entry, duration: timedelta) -> None:
    is_lease = (col(QueryCacheRow.cache_key) == entry.key) & ~_HAS_RESULT
    await session.exec(update(QueryCacheRow).where(is_lease).values(expires_at=func.now() + duration))


async def prune(session: Session, limit: int) -> int:
    expired = select(QueryCacheRow.cache_key).where(_IS_EXPIRED).limit(limit).with_for_update(skip_locked=True)
    keys = func.array(expired.scalar_subquery())
    return (await session.exec(delete(QueryCacheRow).where(col(QueryCacheRow.cache_key) == any_(keys)))).rowcount
