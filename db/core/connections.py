"""How every connection is opened, and what a failure to open one is called."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from domain.common.errors import InvalidInput, Unavailable

Connection = psycopg.AsyncConnection[Any]

_DRIVER_SUFFIX = re.compile(r"^(postgres(?:ql)?)\+\w+://")
_DEFAULTS = {
    "connect_timeout": 5,
    "application_name": "backchannel",
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}


def connection_options(url: str) -> dict[str, Any]:
    try:
        given = conninfo_to_dict(_DRIVER_SUFFIX.sub(r"\1://", url))
    except psycopg.Error:
        # The driver's message would repeat the URL, with its password.
        raise InvalidInput("The database URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE.") from None
    return {**_DEFAULTS, **given, "client_encoding": "UTF8"}


def unreachable(error: psycopg.Error) -> Unavailable:
    """For the operator's eyes: it names the host and the cause."""
    cause = str(error).strip().partition("\n")[0].removeprefix("connection failed: ")
    return Unavailable(f"Cannot reach the database: {cause}")


async def connect(url: str) -> Connection:
    try:
        return await psycopg.AsyncConnection.connect(**connection_options(url), autocommit=True, prepare_threshold=None)
    except psycopg.OperationalError as error:
        raise unreachable(error) from None


async def is_behind_pooler(connection: Connection) -> bool:
    """A pooler such as PgBouncer makes up the process id that it greets a client with."""
    cursor = await connection.execute("SELECT pg_backend_pid() <> %s", [connection.info.backend_pid])
    return await cursor.fetchone() == (True,)
