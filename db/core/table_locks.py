"""Lock whole tables while servers are running."""

import time
from collections.abc import Iterable
from typing import Any

import psycopg
from psycopg.sql import SQL, Identifier

from domain.common.errors import Unavailable

_TIMEOUT_SECONDS = 60


def lock_tables(connection: psycopg.Connection[Any], names: Iterable[str]) -> None:
    """Lock the tables, in attempts so short that Postgres never aborts a server's transaction as deadlocked."""
    statement = SQL("LOCK event_heads, {}").format(SQL(", ").join(map(Identifier, names)))
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            with connection.transaction():
                connection.execute("SET LOCAL lock_timeout = '300ms'")
                connection.execute(statement)
                connection.execute("SET LOCAL lock_timeout = 0")
            return
        except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
            time.sleep(0.1)
    raise Unavailable("The database is held by a long job, such as a backup or an import. Nothing was changed.")
