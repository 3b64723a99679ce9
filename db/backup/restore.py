"""Replace the database's contents with a backup's, in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
import sqlalchemy
from alembic.util import CommandError
from psycopg.sql import SQL, Composable, Identifier

from db.backup import catalog
from db.backup.archive import ArchiveReader, damaged
from db.backup.carried import carrying_over
from db.backup.catalog import Connection, Table
from db.billing.meter import HOLD_RESTORED_USAGE
from db.core.connections import first_line
from db.core.table_locks import lock_tables
from db.migrations import driver_of, migration_transaction, upgrade, upgrade_live
from db.tables.events import NEW_EPOCH
from domain.common.errors import InvalidInput, Unavailable

_STAGING = Identifier("backchannel_restore")
_PLAIN_INDEXES = """
    SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = quote_ident(%s)::regclass AND NOT indisunique AND NOT indisexclusion
"""


def restore_backup(url: str, archive: ArchiveReader) -> None:
    with migration_transaction(url) as migrating, _translate_errors():
        connection = driver_of(migrating)
        connection.execute(catalog.BULK_SETTINGS)
        upgrade_live(migrating)
        tables = catalog.our_tables(connection)
        if archive.manifest.revision == catalog.revision(connection):
            with _replacing(connection, tables):
                _load(connection, tables, archive)
        else:
            _load_older(migrating, connection, tables, archive)
        connection.execute(HOLD_RESTORED_USAGE, [archive.manifest.created_at])
        # Event sequence numbers will be reused, so a new epoch invalidates all earlier cursors.
        connection.execute(f"WITH new AS (SELECT {NEW_EPOCH}) UPDATE event_heads SET epoch = (TABLE new)")
        connection.execute(SQL("ANALYZE {}").format(_names(tables)))


def _load(connection: Connection, tables: list[Table], archive: ArchiveReader) -> None:
    columns = archive.manifest.columns
    if {name: set(names) for name, names in columns.items()} != {table.name: set(table.columns) for table in tables}:
        raise damaged(f"its tables are not those of schema {archive.manifest.revision}")
    with _bulk_load(connection, tables):
        for table in tables:
            statement = SQL("COPY {} FROM STDIN").format(Table(table.name, columns[table.name]).with_columns)
            with connection.cursor().copy(statement) as copy:
                for chunk in archive.table(table.name):
                    copy.write(chunk)
    _advance_sequences(connection, tables, archive.manifest.sequences)


def _load_older(
    migrating: sqlalchemy.Connection, connection: Connection, tables: list[Table], archive: ArchiveReader
) -> None:
    """Load an older backup into a staging schema and migrate it there, so that no downgrade is needed."""
    [(search_path,)] = connection.execute("SHOW search_path")
    connection.execute(SQL("CREATE SCHEMA {}").format(_STAGING))
    connection.execute("SELECT set_config('search_path', %s, true)", [_STAGING.as_string()])
    try:
        upgrade(migrating, archive.manifest.revision)
    except CommandError:
        message = f"The backup has schema {archive.manifest.revision}, from a newer Backchannel. Upgrade, then restore."
        raise InvalidInput(message) from None
    _load(connection, catalog.visible_tables(connection), archive)
    upgrade(migrating)
    sequences = catalog.sequence_values(connection, tables)
    connection.execute("SELECT set_config('search_path', %s, true)", [search_path])

    with _replacing(connection, tables), _bulk_load(connection, tables):
        for table in tables:
            statement = SQL("INSERT INTO {} OVERRIDING SYSTEM VALUE SELECT {} FROM {}.{}")
            connection.execute(
                statement.format(
                    table.with_columns, catalog.identifier_list(table.columns), _STAGING, Identifier(table.name)
                )
            )
    _advance_sequences(connection, tables, sequences)
    connection.execute(SQL("DROP SCHEMA {} CASCADE").format(_STAGING))


@contextmanager
def _replacing(connection: Connection, tables: list[Table]) -> Iterator[None]:
    """Lock the live tables for a block that replaces their rows, and carry over what must outlive that."""
    lock_tables(connection, (table.name for table in tables))
    with carrying_over(connection):
        yield


@contextmanager
def _bulk_load(connection: Connection, tables: list[Table]) -> Iterator[None]:
    """Truncate the tables and drop their plain indexes. Rebuilding those after the load is several times faster."""
    connection.execute(SQL("TRUNCATE {}").format(_names(tables)))
    indexes = [index for table in tables for index in connection.execute(_PLAIN_INDEXES, [table.name])]
    for name, _ in indexes:
        connection.execute(f"DROP INDEX {name}")
    yield
    for _, definition in indexes:
        connection.execute(definition)


def _advance_sequences(connection: Connection, tables: list[Table], values: dict[str, int]) -> None:
    """Move sequences forward only, because a running server may have cached an id that is newer than the backup."""
    for name, current in catalog.sequence_values(connection, tables).items():
        if values.get(name, 0) > current:
            connection.execute("SELECT setval(quote_ident(%s)::regclass, %s)", [name, values[name]])


def _names(tables: list[Table]) -> Composable:
    return catalog.identifier_list(table.name for table in tables)


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise damaged(first_line(error)) from error
    except psycopg.Error as error:
        raise Unavailable(f"The restore failed, and nothing was changed: {first_line(error)}") from error
