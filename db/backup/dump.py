"""Write a backup from one snapshot of every table, without blocking writers."""

from datetime import UTC, datetime
from io import BufferedWriter
from typing import IO

import psycopg
from psycopg.sql import SQL

from db.backup import catalog
from db.backup.archive import ArchiveWriter, Manifest
from db.core.connections import connection_options, first_line
from db.core.schema_version import SCHEMA, require_current
from db.sharding.tables import ONE_CONNECTION_PER_NODE
from domain.common.errors import NotFound, Unavailable

_BUFFER_BYTES = 1 << 18


def write_backup(url: str, file: IO[bytes]) -> Manifest:
    archive = ArchiveWriter(file)
    try:
        with archive, psycopg.connect(**connection_options(url), prepare_threshold=None) as connection:
            manifest = _dump(connection, archive)
            archive.finish(manifest)
    except psycopg.Error as error:
        raise Unavailable(f"The backup failed: {first_line(error)}") from error
    return manifest


def _dump(connection: catalog.Connection, archive: ArchiveWriter) -> Manifest:
    names = [table.name for table in catalog.our_tables(connection)]
    if "event_heads" not in names:
        raise NotFound("The database has no Backchannel tables. Set BACKCHANNEL_DATABASE_URL as for the server.")
    connection.rollback()
    connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    connection.execute(catalog.BULK_SETTINGS)
    connection.execute(ONE_CONNECTION_PER_NODE)
    # Lock before the first query takes the snapshot. TRUNCATE ignores MVCC, so a restore could empty the tables.
    connection.execute(SQL("LOCK {} IN ACCESS SHARE MODE").format(catalog.identifier_list(names)))
    tables, revision = catalog.our_tables(connection), catalog.revision(connection)
    # A newer schema may have tables that this version would leave out.
    if revision > SCHEMA:
        require_current(revision)
    return Manifest(
        created_at=datetime.now(UTC),
        revision=revision,
        columns={table.name: table.columns for table in tables},
        rows={table.name: _dump_table(connection, table, archive) for table in tables},
        sequences=catalog.sequence_values(connection, tables),
    )


def _dump_table(connection: catalog.Connection, table: catalog.Table, archive: ArchiveWriter) -> int:
    cursor = connection.cursor()
    statement = SQL("COPY {} TO STDOUT").format(table.with_columns)
    with BufferedWriter(archive.table(table.name), _BUFFER_BYTES) as member, cursor.copy(statement) as rows:
        member.writelines(rows)
    return cursor.rowcount
