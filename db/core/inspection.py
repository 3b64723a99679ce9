"""Read-only inspection of a database, for `backchannel doctor`."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import psycopg
from sqlalchemy import func
from sqlalchemy.exc import DBAPIError
from sqlmodel import col, select

from db.access.callers import find_callers
from db.core.connections import first_line, is_behind_pooler
from db.core.database import Database
from db.core.session import Session
from db.migrations import known_revisions
from db.tables.events import EventReaderRow, EventRow
from db.tables.keys import ProjectRow
from domain.common.errors import Unavailable

_SERVER = """
    SELECT current_setting('server_version_num')::int / 10000 AS version,
        current_setting('server_encoding') AS encoding,
        (SELECT datctype::text NOT IN ('C', 'POSIX') FROM pg_database WHERE datname = current_database()) AS folds_case,
        ARRAY(
            SELECT name FROM pg_settings
            WHERE name IN ('autovacuum', 'fsync', 'full_page_writes', 'synchronous_commit') AND setting = 'off'
        ) AS disabled_settings,
        current_setting('transaction_read_only')::boolean AS read_only,
        coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create,
        current_setting('max_connections')::int
            - (SELECT sum(numbackends)::int FROM pg_stat_database) AS free_connections,
        pg_size_pretty(pg_database_size(current_database())) AS size,
        to_regclass('alembic_version') IS NOT NULL AS has_schema
"""
_STALLED_READERS = (
    select(col(EventReaderRow.name) + " of the project " + ProjectRow.name)
    .where(ProjectRow.id == EventReaderRow.project_id, EventRow.project_id == EventReaderRow.project_id)
    .where(EventRow.seq == EventReaderRow.read_through + 1, EventRow.created_at < func.now() - timedelta(hours=1))
)


@dataclass
class DatabaseFacts:
    version: int
    encoding: str
    folds_case: bool
    disabled_settings: list[str]
    read_only: bool
    may_create: bool
    free_connections: int
    size: str
    has_schema: bool
    behind_pooler: bool
    revision: str | None = None
    # These are read only from a schema that is up to date.
    projects: list[str] = field(default_factory=list)
    stalled_readers: list[str] = field(default_factory=list)
    active_keys: Collection[bytes] = ()


@asynccontextmanager
async def diagnostic_session(url: str, statement_timeout: str) -> AsyncIterator[Session]:
    """Open a transaction whose errors keep the driver's message, which an operator needs and a caller must not see."""
    async with Database(url).opened() as db, db.transaction(no_timeout=True) as session:
        try:
            await session.run_sql("SELECT set_config('statement_timeout', %s, true)", [statement_timeout])
            yield session
        except (psycopg.Error, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise Unavailable(f"Cannot read the database: {first_line(cause)}") from error


async def inspect_database(url: str, key_digests: Collection[bytes]) -> DatabaseFacts:
    async with diagnostic_session(url, "10s") as session:
        [server] = await session.fetch_all(_SERVER)
        facts = DatabaseFacts(**server, behind_pooler=await is_behind_pooler(session.driver))
        if facts.has_schema:
            [facts.revision] = await session.fetch_values("SELECT max(version_num) FROM alembic_version")
        if facts.revision == known_revisions()[0]:
            facts.projects = list(await session.exec(select(ProjectRow.name)))
            facts.stalled_readers = sorted(await session.exec(_STALLED_READERS))
            facts.active_keys = set(await find_callers(session, key_digests))
        return facts
