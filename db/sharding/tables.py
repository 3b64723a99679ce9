"""Which tables are sharded, and the statements that shard them."""

from typing import Any

import psycopg

from db.core.table_locks import lock_tables
from db.tables import all_tables

Connection = psycopg.Connection[Any]

# A transaction then has one connection to each worker, and so one snapshot there, and may mix any kinds of statement.
# Without Citus, the setting has no effect.
ONE_CONNECTION_PER_NODE = "SET LOCAL citus.multi_shard_modify_mode = 'sequential'"
HAS_CITUS = "EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')"

# Every other table is placed with this one, so that a project's rows are all on one node.
ANCHOR = "event_heads"
# Keys and tokens are looked up before their project is known, and the audit log commits with them.
_ACCESS = {"api_keys", "oauth_tokens", "audit_log"}
# A charge commits with its usage log and its payment, which may have no project.
_BILLING = {"credit_accounts", "credit_ledger", "credit_holds", "meter_outbox", "stripe_checkouts"}

_IS_SHARDED = "SELECT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = to_regclass(%s) AND partmethod = 'h')"
_ROUTE_ON_COORDINATOR = """
    CREATE OR REPLACE FUNCTION routes_to_shards() RETURNS boolean IMMUTABLE PARALLEL SAFE LANGUAGE plpgsql
    AS 'BEGIN RETURN citus_is_coordinator(); END'
"""


def tables_to_shard() -> list[str]:
    """Return the tables whose key leads with the project, each after those that its foreign keys refer to."""
    led = [table.name for table in all_tables().sorted_tables if table.primary_key.columns[0].name == "project_id"]
    return [ANCHOR, *(name for name in led if name not in {ANCHOR, *_ACCESS, *_BILLING})]


def has_citus(connection: Connection) -> bool:
    return connection.execute(f"SELECT {HAS_CITUS}").fetchone() == (True,)


def is_sharded(connection: Connection, table: str = ANCHOR) -> bool:
    return has_citus(connection) and connection.execute(_IS_SHARDED, [table]).fetchone() == (True,)


def shard_tables(connection: Connection, shard_count: int | None = None) -> list[str]:
    """Shard the tables that are not yet sharded, and return them. Their rows move to the workers."""
    remaining = [name for name in tables_to_shard() if not is_sharded(connection, name)]
    if not remaining:
        return []
    lock_tables(connection, remaining)
    connection.execute(_ROUTE_ON_COORDINATOR)
    for name in remaining:
        placement = ("none", shard_count) if name == ANCHOR else (ANCHOR, None)
        statement = "SELECT create_distributed_table(%s, 'project_id', colocate_with => %s, shard_count => %s::int)"
        connection.execute(statement, [name, *placement])
    for name in remaining:
        connection.execute("SELECT truncate_local_data_after_distributing_table(%s)", [name])
    return remaining
