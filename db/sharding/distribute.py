"""Shard a database by project, in one transaction."""

import psycopg
from psycopg.sql import SQL

from db.backup.catalog import BULK_SETTINGS, identifier_list
from db.core.connections import first_line
from db.migrations import create_if_empty, driver_of, migration_transaction
from db.sharding.layout import SHARDS_BY_NODE, Layout
from db.sharding.tables import Connection, has_citus, is_sharded, shard_tables
from domain.common.errors import InvalidInput, Unavailable


def distribute(url: str, shard_count: int | None = None) -> tuple[list[str], Layout]:
    """Return the tables that this call sharded, and where the shards are."""
    with migration_transaction(url) as migrating:
        connection = driver_of(migrating)
        try:
            connection.execute(BULK_SETTINGS)
            _check_cluster(connection, shard_count)
            create_if_empty(migrating)
            if sharded := shard_tables(connection, shard_count):
                _analyze_unless_empty(connection, sharded)
            return sharded, _layout(connection)
        except psycopg.Error as error:
            raise Unavailable(f"Sharding failed, and nothing was changed: {first_line(error)}") from error


def _layout(connection: Connection) -> Layout:
    return Layout(dict(connection.execute(SHARDS_BY_NODE).fetchall()))


def _check_cluster(connection: Connection, shard_count: int | None) -> None:
    if not has_citus(connection):
        raise InvalidInput("The database has no Citus. Run CREATE EXTENSION citus in it on every node, and add them.")
    if not (layout := _layout(connection)).shards_by_node:
        raise InvalidInput("Citus has no node for shards. Add the workers with citus_add_node.")
    if is_sharded(connection) and shard_count not in (None, layout.shard_count):
        advice = "To change that, use Citus's alter_distributed_table."
        raise InvalidInput(f"The database already has {layout.shard_count} shards. {advice}")


def _analyze_unless_empty(connection: Connection, tables: list[str]) -> None:
    """Shards start with no statistics. Those of empty tables would mislead the planner once they fill."""
    if connection.execute("SELECT FROM event_heads WHERE last_seq > 0 LIMIT 1").rowcount:
        connection.execute(SQL("ANALYZE {}").format(identifier_list(tables)))
