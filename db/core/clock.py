"""The database's clock, where Citus does not allow `now()`."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select


def from_now(offset: timedelta) -> ColumnElement[datetime]:
    """Return `now() + offset`, read from a CTE, because Citus refuses `now()` inside a CASE in an UPDATE."""
    clock = select((func.now() + offset).label("moment")).cte()
    return select(clock.c.moment).scalar_subquery()
