"""Facts about a database, for `doctor`. Reading them changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field

import psycopg

from db.connecting import Connection, connect, is_behind_pooler
from db.database import fetch_all, fetch_values
from db.keys import find_callers
from db.migrations import known_revisions
from domain.errors import Unavailable

_SERVER = """
    SELECT current_setting('server_version_num')::int / 10000 AS version,
        current_setting('server_encoding') AS encoding,
        (SELECT datctype::text NOT IN ('C', 'POSIX') FROM pg_database WHERE datname = current_database()) AS folds_case,
        ARRAY(
            SELECT name FROM pg_settings
            WHERE name IN ('autovacuum', 'fsync', 'full_page_writes', 'synchronous_commit') AND setting = 'off'
        ) AS switched_off,
        current_setting('transaction_read_only')::boolean AS read_only,
        coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create,
        current_setting('max_connections')::int
            - (SELECT sum(numbackends)::int FROM pg_stat_database) AS free_connections,
        pg_size_pretty(pg_database_size(current_database())) AS size,
        to_regclass('alembic_version') IS NOT NULL AS has_schema
"""
_STALLED_READERS = """
    SELECT r.name || ' of the project ' || p.name FROM event_readers r
    JOIN projects p ON p.id = r.project_id
    JOIN events e ON e.project_id = r.project_id AND e.seq = r.read_through + 1
    WHERE e.created_at < now() - interval '1 hour' ORDER BY 1
"""


@dataclass
class DatabaseFacts:
    version: int
    encoding: str
    folds_case: bool
    switched_off: list[str]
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
    keys_in_force: Collection[bytes] = ()


async def inspect_database(url: str, key_digests: Collection[bytes]) -> DatabaseFacts:
    try:
        async with await connect(url) as connection, connection.transaction():
            return await _inspect(connection, key_digests)
    except psycopg.Error as error:
        raise Unavailable(f"Cannot read the database: {str(error).splitlines()[0]}") from error


async def _inspect(connection: Connection, key_digests: Collection[bytes]) -> DatabaseFacts:
    await connection.execute("SET LOCAL statement_timeout = '10s'")
    [server] = await fetch_all(connection, _SERVER)
    facts = DatabaseFacts(**server, behind_pooler=await is_behind_pooler(connection))
    if facts.has_schema:
        [facts.revision] = await fetch_values(connection, "SELECT max(version_num) FROM alembic_version")
    if facts.revision == known_revisions()[0]:
        facts.projects = await fetch_values(connection, "SELECT name FROM projects")
        facts.stalled_readers = await fetch_values(connection, _STALLED_READERS)
        facts.keys_in_force = set(await find_callers(connection, key_digests))
    return facts
