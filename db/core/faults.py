"""Translate the driver's errors into those that callers may see."""

import logging

import psycopg
from psycopg import errors
from sqlalchemy import exc

from db.core.connections import refused_for_space
from domain.common.errors import DiskFull, ReadOnly, TimedOut, Unavailable

logger = logging.getLogger("backchannel")

# psycopg counts "program limit exceeded" as operational, but the data causes it.
_DATA_TOO_LARGE = "54"


def as_unavailable(error: Exception, *, timed_out: bool = False) -> Unavailable | None:
    """Describe an outage or a timeout. Return None for any other error."""
    match cause := error.orig if isinstance(error, exc.DBAPIError) else error:
        case psycopg.Error() if isinstance(cause, errors.DiskFull) or refused_for_space(cause):
            fault: Unavailable = DiskFull("The database's disk is full, so nothing can be stored for now.", 30)
        case errors.ReadOnlySqlTransaction():
            fault = ReadOnly("The database is read-only, so nothing can be stored for now.", 5)
        case errors.QueryCanceled() | errors.IdleInTransactionSessionTimeout():
            fault = TimedOut("The database took too long. Narrow the request, or try again.")
        case psycopg.OperationalError() if not (cause.sqlstate or "").startswith(_DATA_TOO_LARGE):
            fault = (TimedOut if timed_out else Unavailable)("The database is not answering. Try again shortly.", 2)
        case exc.TimeoutError() | TimeoutError():
            fault = Unavailable("The database is busy or not answering. Try again shortly.", 2)
        case _:
            return None
    logger.warning("the database is unavailable", extra={"cause": type(cause).__name__})
    return fault
