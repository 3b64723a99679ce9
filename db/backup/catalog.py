"""Read tables and sequences from the Postgres catalog, so that no list of them is maintained by hand."""

from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from db.core.schema_version import READ_REVISION
from db.tables import all_tables

Connection = psycopg.Connection[Any]

# Disable time limits, and use text formats that every Postgres version and locale parses alike, on Citus's workers too.
BULK_SETTINGS = """
    SET LOCAL citus.propagate_set_commands = 'local';
    SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = UTC;
    SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL row_security = off
"""

# Tables that a migration drops or renames. A backup of an older schema has to hold them.
_FORMER_TABLES: frozenset[str] = frozenset()

_TABLES = """
    SELECT t.relname::text,
        ARRAY(
            SELECT attname::text FROM pg_attribute
            WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum
        ),
        ARRAY(
            SELECT parent.relname::text FROM pg_constraint JOIN pg_class parent ON parent.oid = confrelid
            WHERE conrelid = t.oid AND parent.oid <> t.oid
        )
    FROM pg_class t
    WHERE t.relkind IN ('r', 'p') AND NOT t.relispartition AND pg_table_is_visible(t.oid)
        AND t.relnamespace <> 'pg_catalog'::regnamespace AND t.relname <> 'alembic_version'
    ORDER BY 1
"""
# A sequence is ours if it belongs to one of our tables, or belongs to no table and has the same owner as they do.
# Those in pg_catalog are Citus's.
_SEQUENCES = """
    SELECT s.relname::text, coalesce(pg_sequence_last_value(s.oid), 0) FROM pg_class s
    LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = s.oid AND d.refclassid = d.classid
    WHERE s.relkind = 'S' AND pg_table_is_visible(s.oid) AND s.relnamespace <> 'pg_catalog'::regnamespace AND coalesce(
        d.refobjid = ANY(ARRAY(SELECT quote_ident(name)::regclass::oid FROM unnest(%s::text[]) name)),
        s.relowner = (SELECT relowner FROM pg_class WHERE oid = 'alembic_version'::regclass)
    )
"""


class Table(NamedTuple):
    name: str
    columns: list[str]

    @property
    def with_columns(self) -> Composable:
        return SQL("{} ({})").format(Identifier(self.name), identifier_list(self.columns))


def visible_tables(connection: Connection, among: Collection[str] | None = None) -> list[Table]:
    """Return the tables on the search path, each after those that its foreign keys refer to."""
    rows = [row for row in connection.execute(_TABLES) if among is None or row[0] in among]
    tables = {name: Table(name, columns) for name, columns, _ in rows}
    order = TopologicalSorter({name: parents for name, _, parents in rows}).static_order()
    return [tables[name] for name in order if name in tables]


def our_tables(connection: Connection) -> list[Table]:
    """Return Backchannel's tables, without those of any other application in the same database."""
    return visible_tables(connection, among=all_tables().tables.keys() | _FORMER_TABLES)


def sequence_values(connection: Connection, tables: list[Table]) -> dict[str, int]:
    return dict(connection.execute(_SEQUENCES, [[table.name for table in tables]]).fetchall())


def revision(connection: Connection) -> str:
    [(name,)] = connection.execute(READ_REVISION)
    return str(name)


def identifier_list(names: Iterable[str]) -> Composable:
    return SQL(", ").join(map(Identifier, names))
