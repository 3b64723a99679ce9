"""Open the configured database, whether or not a server is running on it."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from backchannel.settings import Settings
from db.core.database import Database
from db.embedded import embedded_postgres, has_database
from db.migrations import create_if_empty, migration_transaction
from domain.common.errors import NotFound
from resolvers.context import Services


def require_database(settings: Settings) -> None:
    """Raise if there is no database, so that a misconfigured job cannot overwrite a good backup with an empty one."""
    if settings.database_url is None and not has_database(settings.data_dir):
        raise NotFound(
            f"There is no database in {settings.data_dir}. "
            "Set BACKCHANNEL_DATA_DIR or BACKCHANNEL_DATABASE_URL as for the server."
        )


@contextmanager
def database_url(settings: Settings) -> Iterator[str]:
    """Yield the database's URL. If none is configured, run the private Postgres until the block exits."""
    if settings.database_url is not None:
        yield settings.database_url.get_secret_value()
    else:
        with embedded_postgres(settings.data_dir) as url:
            yield url


@asynccontextmanager
async def open_services(settings: Settings) -> AsyncIterator[Services]:
    """Yield services for a command, without background jobs. An existing schema is never migrated."""
    with database_url(settings) as url:
        with migration_transaction(url) as connection:
            create_if_empty(connection)
        async with Database(url).opened() as db:
            yield Services(db, settings.policy())
