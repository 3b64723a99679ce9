"""Migrate a database to this version's schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import psycopg
from sqlalchemy import Connection, NullPool, create_engine, exc, text

from db.core.connections import connection_options, first_line, unreachable
from db.sharding.tables import ONE_CONNECTION_PER_NODE, is_sharded, shard_tables
from domain.common.errors import Unavailable

OLDEST_POSTGRES = 15
_FOLDER = Path(__file__).parent
_MIGRATION_LOCK = 0x6261636B6368616E


def migrate(url: str) -> None:
    with migration_transaction(url) as connection:
        upgrade(connection)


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


def known_revisions() -> list[str]:
    """Return the revisions, newest first. Each script's file name starts with its revision."""
    return sorted((script.name.partition("_")[0] for script in _FOLDER.glob("versions/*_*.py")), reverse=True)


def upgrade(connection: Connection, revision: str = "head") -> None:
    known, current = known_revisions(), _current_revision(connection)
    if current is not None and current not in known:
        raise Unavailable(f"The database has schema {current}, which this Backchannel does not know. Upgrade it.")
    if current == known[0]:
        return
    # Most starts have nothing to migrate, and Alembic is slow to import.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, revision)
    # A migration makes its tables on the coordinator.
    if is_sharded(driver := cast(psycopg.Connection[Any], connection.connection.driver_connection)):
        shard_tables(driver)


def _current_revision(connection: Connection) -> str | None:
    if connection.scalar(text("SELECT to_regclass('alembic_version')")) is None:
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def _check_server(connection: Connection) -> None:
    query = "SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')"
    version, encoding = connection.execute(text(query)).one()
    if version < OLDEST_POSTGRES:
        raise Unavailable(f"The database is Postgres {version}; Backchannel needs {OLDEST_POSTGRES} or later.")
    if encoding != "UTF8":
        raise Unavailable(f"The database's encoding is {encoding}; create it with ENCODING 'UTF8'.")
