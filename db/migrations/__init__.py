"""Brings a database to the schema of this version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, NullPool, create_engine, exc, text

from db.connecting import connection_options, unreachable
from domain.errors import Unavailable

OLDEST_POSTGRES = 15
_MIGRATION_LOCK = 0x6261636B6368616E


def migrate(url: str) -> None:
    with migration_transaction(url) as connection:
        upgrade(connection)


@contextmanager
def migration_transaction(url: str) -> Iterator[Connection]:
    """One transaction under a lock, so that processes which start together migrate one after the other."""
    options = connection_options(url) | {"prepare_threshold": None}
    engine = create_engine("postgresql+psycopg://", connect_args=options, poolclass=NullPool, use_native_hstore=False)
    try:
        with engine.begin() as connection:
            _check_server(connection)
            connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _MIGRATION_LOCK})
            yield connection
    except exc.DBAPIError as error:
        if isinstance(error.orig, psycopg.OperationalError):
            raise unreachable(error.orig) from None
        cause = str(error.orig).partition("\n")[0]
        raise Unavailable(f"Cannot set up the database: {cause}") from error


def known_revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def upgrade(connection: Connection, revision: str = "head") -> None:
    known = known_revisions()
    current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in known:
        raise Unavailable(f"The database has schema {current}, which this Backchannel does not know. Upgrade it.")
    if current != known[0]:
        command.upgrade(_config(connection), revision)


def _config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def _check_server(connection: Connection) -> None:
    query = "SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')"
    version, encoding = connection.execute(text(query)).one()
    if version < OLDEST_POSTGRES:
        raise Unavailable(f"The database is Postgres {version}; Backchannel needs {OLDEST_POSTGRES} or later.")
    if encoding != "UTF8":
        raise Unavailable(f"The database's encoding is {encoding}; create it with ENCODING 'UTF8'.")
