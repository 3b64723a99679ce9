"""Connection options, and the errors for a connection that fails."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from db.core.schema_version import SCHEMA
from domain.common.errors import DiskFull, InvalidInput, Unavailable

Connection = psycopg.AsyncConnection[Any]

APPLICATION, SCHEMA_LABEL = "backchannel", ", schema "

_DRIVER_SUFFIX = re.compile(r"^(postgres(?:ql)?)\+\w+://")
_DEFAULTS = {
    "connect_timeout": 5,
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
    # Of several hosts, libpq would take the first that answers, even a standby.
    several = {"target_session_attrs": "primary"} if "," in f"{given.get('host')}{given.get('hostaddr')}" else {}
    # A later version finds this process by the name, and does not migrate under it. Postgres keeps 63 bytes of a name.
    name = f"{str(given.get('application_name', APPLICATION))[:48]}{SCHEMA_LABEL}{SCHEMA}"
    return {**_DEFAULTS, **several, **given, "application_name": name, "client_encoding": "UTF8"}


def first_line(error: BaseException | None) -> str:
    """Return a driver error's primary message. Its further lines can quote data."""
    return str(error).strip().partition("\n")[0]


def refused_for_space(error: psycopg.Error) -> bool:
    """Whether a full disk made a connection fail. libpq gives such an error no code, only its text.

    The first connection after a change to the catalog has to write a cache of it, which Postgres calls the init file.
    """
    return error.sqlstate is None and any(text in str(error) for text in ("write init file", "No space left on device"))


def unreachable(error: psycopg.Error) -> Unavailable:
    """Describe a failed connection for the operator. The message names the host, so callers must not see it."""
    cause = first_line(error).removeprefix("connection failed: ")
    if refused_for_space(error):
        return DiskFull(f"The database's disk is full, so it takes no new connection: {cause}")
    return Unavailable(f"Cannot reach the database: {cause}")


async def connect(url: str) -> Connection:
    try:
        return await psycopg.AsyncConnection.connect(**connection_options(url), autocommit=True, prepare_threshold=None)
    except psycopg.OperationalError as error:
        raise unreachable(error) from None


async def is_behind_pooler(connection: Connection) -> bool:
    """Detect a pooler such as PgBouncer, which reports a made-up backend process id at connection time."""
    cursor = await connection.execute("SELECT pg_backend_pid() <> %s", [connection.info.backend_pid])
    return await cursor.fetchone() == (True,)
