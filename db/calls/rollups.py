"""Reading the hourly rollups."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ARRAY, BigInteger, Text, any_, cast, func, literal, select
from sqlmodel import col

from db.calls.labels import names_query
from db.core.scope import in_project
from db.core.session import Session
from db.tables.calls import CallHourRow, ToolHourRow
from domain.calls.health import COUNTS, CallFilter, Totals
from domain.calls.labels import OVERFLOW, Label


async def sum_calls(
    session: Session,
    project_id: int,
    filter: CallFilter,
    *by: Label | timedelta,
    durations: bool = True,
    origin: datetime | None = None,
) -> dict[tuple[Any, ...], Totals]:
    """Sum the rollups by labels, or by spans of time from `origin`, which defaults to the filter's first hour.

    Histograms cost the most to sum, so leave out `durations` where no percentile is needed.
    """
    first_hour = filter.first_hour()
    wanted = {label: name for label in Label if (name := getattr(filter, label)) is not None}
    table: Any = ToolHourRow if {Label.RELEASE, Label.CLIENT_TYPE}.isdisjoint([*wanted, *by]) else CallHourRow
    keys = [
        getattr(table, key) if isinstance(key, Label) else func.date_bin(key, table.hour, origin or first_hour)
        for key in by
    ]
    sums: list[Any] = [cast(func.sum(getattr(table, name)), BigInteger) for name in COUNTS]
    if durations:
        sums.append(cast(func.sum(table.durations), Text))

    query = select(*keys, *sums).where(in_project(table, project_id), table.hour >= first_hour)
    query = query.where(*(getattr(table, label) == name for label, name in wanted.items()))
    if filter.before:
        query = query.where(table.hour < filter.before)
    if table is CallHourRow and not filter.release:
        # The key leads with the release, so naming every one keeps the scan to the hours that were asked for.
        releases = func.array(names_query(project_id, Label.RELEASE).scalar_subquery())
        query = query.where(col(CallHourRow.release) == any_(releases.op("||")(literal(["", OVERFLOW], ARRAY(Text)))))
    rows = await session.exec(query.group_by(*keys).having(func.count() > 0))  # type: ignore[call-overload]
    return {tuple(row[: len(keys)]): Totals(*row[len(keys) :]) for row in rows}
