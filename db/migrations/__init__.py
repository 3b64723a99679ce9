"""Migrate a database to this version's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from sqlalchemy import Connection, NullPool, create_engine, exc, text

from db.core.connections import connection_options, first_line, unreachable
from db.core.schema_version import MIGRATIONS, READ_REVISION, known_revisions, require_current
from db.migrations.older_processes import require_no_older_process
from db.sharding.tables import ONE_CONNECTION_PER_NODE, is_sharded, shard_tables
from domain.common.errors import Unavailable

OLDEST_POSTGRES = 15
_MIGRATION_LOCK = 0x6261636B6368616E


def migrate(url: str) -> str | None:
    """Create or upgrade the tables, and return the revision that they had."""
    with migration_transaction(url) as connection:
        return upgrade_live(connection)


def create_if_empty(connection: Connection) -> None:
    """Create the tables in a database that has none. Those of another version are refused, and left as they are."""
    if (current := _current_revision(connection)) is None:
        upgrade(connection)
    else:
        require_current(current)


def upgrade_live(connection: Connection) -> str | None:
    """Upgrade tables that other processes may be using, and return the revision that they had."""
    current = _current_revision(connection)
    if current is None or current not in known_revisions()[1:]:
        create_if_empty(connection)
        return current
    require_no_older_process(driver_of(connection))
    upgrade(connection)
    # One may have connected meanwhile. Any that comes after this lock waits, and then reads the new revision.
    connection.execute(text("LOCK alembic_version"))
    require_no_older_process(driver_of(connection))
    return current


@contextmanager
def migration_transaction(url: str) -> Iterator[Connection]:
    """Open a transaction under an advisory lock, so that processes which start together migrate one at a time."""
    options = connection_options(url) | {"prepare_threshold": None}
    engine = create_engine("postgresql+psycopg://", connect_args=options, poolclass=NullPool, use_native_hstore=False)
    try:
        with engine.begin() as connection:
            _check_server(connection)
            connection.execute(text(ONE_CONNECTION_PER_NODE))
            connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _MIGRATION_LOCK})
            yield connection
    except exc.DBAPIError as error:
        if isinstance(error.orig, psycopg.OperationalError):
            raise unreachable(error.orig) from None
        raise Unavailable(f"Cannot set up the database: {first_line(error.orig)}") from error


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)


def upgrade(connection: Connection, revision: str = "head") -> None:
    # Most starts have nothing to migrate, and Alembic is slow to import.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
    # A migration makes its tables on the coordinator.
    if is_sharded(driver := driver_of(connection)):
        shard_tables(driver)


def _current_revision(connection: Connection) -> str | None:
    if connection.scalar(text("SELECT to_regclass('alembic_version')")) is None:
        return None
    revision: str | None = connection.scalar(text(READ_REVISION))
    return revision


def _check_server(connection: Connection) -> None:
    query = "SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')"
    version, encoding = connection.execute(text(query)).one()
    if version < OLDEST_POSTGRES:
        raise Unavailable(f"The database is Postgres {version}; Backchannel needs {OLDEST_POSTGRES} or later.")
    if encoding != "UTF8":
        raise Unavailable(f"The database's encoding is {encoding}; create it with ENCODING 'UTF8'.")
