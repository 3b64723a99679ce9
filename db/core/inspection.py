"""Read-only inspection of a database, for `backchannel doctor`."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import psycopg
from sqlalchemy.exc import DBAPIError
from sqlmodel import select

from db.access.callers import find_callers
from db.calls.spans import read_arrivals
from db.core.connections import first_line, is_behind_pooler
from db.core.database import Database
from db.core.schema_version import SCHEMA
from db.core.session import Session
from db.job_health import read_job_health
from db.sharding.layout import Layout, read_layout
from db.tables.keys import ProjectRow
from domain.common.errors import DiskFull, ReadOnly, Unavailable
from domain.jobs import JobHealth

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
    disk_is_full: bool
    revision: str | None = None
    # None without Citus.
    shards: Layout | None = None
    # These are read only if `has_contents`.
    projects: list[str] = field(default_factory=list)
    jobs: dict[str, JobHealth] = field(default_factory=dict)
    projects_counting_no_span: list[str] = field(default_factory=list)
    active_keys: Collection[bytes] = ()

    @property
    def has_contents(self) -> bool:
        """Whether the tables can be read: their schema is up to date, and all their nodes answer."""
        return self.revision == SCHEMA and not (self.shards and self.shards.unreachable)


@asynccontextmanager
async def diagnostic_session(url: str, statement_timeout: str) -> AsyncIterator[Session]:
    """Open a transaction whose errors keep the driver's message, which an operator needs and a caller must not see."""
    async with Database(url, any_schema=True).opened() as db, db.transaction(no_timeout=True) as session:
        try:
            await session.run_sql("SELECT set_config('statement_timeout', %s, true)", [statement_timeout])
            yield session
        except (psycopg.Error, DBAPIError) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise Unavailable(f"Cannot read the database: {first_line(cause)}") from error


async def _disk_is_full(url: str) -> bool:
    try:
        async with Database(url, any_schema=True).opened() as db:
            await db.check_writable()
    except (DiskFull, ReadOnly) as fault:
        return isinstance(fault, DiskFull)
    return False


async def inspect_database(url: str, key_digests: Collection[bytes]) -> DatabaseFacts:
    disk_is_full = await _disk_is_full(url)
    async with diagnostic_session(url, "10s") as session:
        [server] = await session.fetch_all(_SERVER)
        facts = DatabaseFacts(**server, disk_is_full=disk_is_full, behind_pooler=await is_behind_pooler(session.driver))
        if facts.has_schema:
            [facts.revision] = await session.fetch_values("SELECT max(version_num) FROM alembic_version")
        facts.shards = await read_layout(session)
        if facts.has_contents:
            projects = dict((await session.exec(select(ProjectRow.name, ProjectRow.id))).all())
            facts.projects = list(projects)
            facts.jobs = {name: await read_job_health(session, id, with_items=True) for name, id in projects.items()}
            facts.projects_counting_no_span = [
                name for name, id in projects.items() if (await read_arrivals(session, id)).nothing_counts
            ]
            facts.active_keys = set(await find_callers(session, key_digests))
        return facts
