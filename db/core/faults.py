"""Translate the driver's errors into those that callers may see."""

import logging

import psycopg
from psycopg import errors
from sqlalchemy import exc

from db.core.connections import first_line, refused_for_space
from domain.common.errors import DiskFull, ReadOnly, TimedOut, Unavailable, WrongSchema

logger = logging.getLogger("backchannel")

# psycopg counts "program limit exceeded" as operational, but the data causes it.
_DATA_TOO_LARGE = "54"
# Errors of connections, resources, the operator and the system. Their messages never quote data.
_SAFE_TO_LOG = ("08", "53", "57", "58")


def as_unavailable(error: Exception, *, timed_out: bool = False) -> Unavailable | None:
    """Describe and log an outage or a timeout. Return None for any other error."""
    event = "the database is unavailable"
    match cause := _driver_error(error):
        case WrongSchema():
            fault: Unavailable = cause
        case psycopg.Error() if isinstance(cause, errors.DiskFull) or refused_for_space(cause):
            fault = DiskFull("The database's disk is full, so nothing can be stored for now.", 30)
        case errors.ReadOnlySqlTransaction():
            fault = ReadOnly("The database is read-only, so nothing can be stored for now.", 5)
        case errors.QueryCanceled() | errors.IdleInTransactionSessionTimeout():
            event = "a statement took too long"
            fault = TimedOut("The database took too long. Narrow the request, or try again.")
        case errors.LockNotAvailable() | errors.DeadlockDetected() | errors.SerializationFailure():
            event = "a statement gave up waiting for a lock"
            fault = Unavailable("Another change holds a lock on this data. Try again shortly.", 2)
        case psycopg.Error() if is_missing_file(cause):
            event = "Postgres cannot load one of its files. If it has been updated, restart it"
            fault = Unavailable("The database cannot load one of its files. The server's log has the cause.", 5)
        case psycopg.OperationalError() if not (cause.sqlstate or "").startswith(_DATA_TOO_LARGE):
            fault = (TimedOut if timed_out else Unavailable)("The database is not answering. Try again shortly.", 2)
        case exc.TimeoutError() | TimeoutError():
            event = "no connection to the database was free in time"
            fault = Unavailable("The database is busy or not answering. Try again shortly.", 2)
        case _:
            return None
    # An error without a code comes from libpq or from us.
    is_safe = (getattr(cause, "sqlstate", None) or _SAFE_TO_LOG[0]).startswith(_SAFE_TO_LOG)
    logger.warning(event, extra={"cause": type(cause).__name__, "detail": first_line(cause) if is_safe else None})
    return fault


def is_missing_file(error: BaseException | None) -> bool:
    """Whether Postgres failed to open a file or to load a library, as after an update under a running server."""
    cause = _driver_error(error)
    # A library that is there, but was built for another version, gives an internal error from the loader.
    return isinstance(cause, errors.UndefinedFile) or (
        isinstance(cause, psycopg.Error) and cause.diag.source_file == "dfmgr.c"
    )


def _driver_error(error: BaseException | None) -> BaseException | None:
    return error.orig if isinstance(error, exc.DBAPIError) else error
