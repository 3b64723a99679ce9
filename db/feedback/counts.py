"""Totals, summaries and trends. They read the counter tables when the filter allows it, and count rows otherwise."""

from datetime import datetime, timedelta
from functools import cache
from typing import Any

from sqlalchemy import ARRAY, Text, any_, bindparam, cast, func, literal, literal_column, union_all
from sqlmodel import col, select

from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.feedback.columns import to_sql
from db.feedback.filters import Bindings, can_prepare, entry_sql, filter_condition, literals, where_sql
from db.tables.feedback import FeedbackCountRow, FeedbackHourRow, FeedbackRow
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import UNRESOLVED, Category, Severity, Status
from domain.feedback.summary import FeedbackSummary, Granularity

_HOURLY_FIELDS = frozenset({"severity", "min_severity", "since", "before"})
_BUCKETS = {"status": tuple(Status), "severity": tuple(Severity), "category": tuple(Category)}
_CONDITIONS = [f"{column} = '{value}'" for column, values in _BUCKETS.items() for value in values]
_CONDITIONS.append(f"severity = '{Severity.HIGH}' AND status IN ({literals(UNRESOLVED)})")
_SUMS = ", ".join(f"coalesce(sum(reports) FILTER (WHERE {condition}), 0)" for condition in _CONDITIONS)


def counters_query(filter: FeedbackFilter, bindings: Bindings) -> str:
    """Return a query for the rows of `feedback_counts` that match a filter by kind."""
    bindings.update({column: ",".join(values) for column, values in filter.kinds.items()})
    excluded = (
        " AND ".join(
            f"{column} IN ({literals(values)})" if values else "false" for column, values in each.kinds.items()
        )
        for each in filter.not_ or ()
    )
    return _compile_counters(*filter.kinds) + "".join(f" AND NOT ({condition})" for condition in excluded)


@cache
def _compile_counters(*columns: str) -> str:
    query = select(FeedbackCountRow).where(in_project(FeedbackCountRow, 0))
    for column in columns:
        # The subquery hides the values from the planner, so that one prepared plan serves them all.
        values = select(func.string_to_array(bindparam(column), literal_column("','"))).scalar_subquery()
        query = query.where(getattr(FeedbackCountRow, column) == any_(cast(values, ARRAY(Text))))
    return to_sql(query)


def total_query(filter: FeedbackFilter, bindings: Bindings) -> str:
    if filter.is_by_kind:
        return f"SELECT coalesce(sum(reports), 0)::bigint FROM ({counters_query(filter, bindings)}) counters"
    if filter.narrowed_by == {"search"}:
        return f"SELECT count(*) FROM feedback_search s WHERE project_id = {PROJECT_SQL} AND {entry_sql(filter.search)}"
    return f"SELECT count(*) FROM mcp_feedback f WHERE {where_sql(filter, bindings)}"


async def read_summary(session: Session, project_id: int, filter: FeedbackFilter) -> FeedbackSummary:
    bindings = Bindings(project=project_id)
    reports = f"mcp_feedback f WHERE {where_sql(filter, bindings)}"
    if filter.is_by_kind:
        counts = counters_query(filter, bindings)
    else:
        counts = f"SELECT status, severity, category, count(*) AS reports FROM {reports} GROUP BY 1, 2, 3"
    # With one subquery for each status, each reads only the first entry of an index.
    oldest = ", ".join(f"(SELECT min(f.created_at) FROM {reports} AND f.status = '{status}')" for status in UNRESOLVED)
    query = f"SELECT least({oldest}) AS oldest, (SELECT ARRAY[{_SUMS}]::bigint[] FROM ({counts}) c) AS sums"
    [row] = await session.fetch_all(query, bindings, prepare=can_prepare(filter))
    sums = iter(row["sums"])
    by = {f"by_{column}": {value: next(sums) for value in values} for column, values in _BUCKETS.items()}
    totals = {"total": sum(by["by_status"].values()), "unresolved_high": next(sums), "oldest_unresolved": row["oldest"]}
    return FeedbackSummary.model_validate(by | totals)


async def count_by_time(
    session: Session, project_id: int, filter: FeedbackFilter, origin: datetime, span: timedelta
) -> dict[datetime, int]:
    """Count the reports in buckets of `span` from `origin`. Both must be whole hours."""
    created_at, hour = col(FeedbackRow.created_at), col(FeedbackHourRow.hour)
    reports = select(created_at, literal(1).label("reports")).where(
        in_project(FeedbackRow, project_id), filter_condition(filter, project_id), created_at >= origin
    )
    parts: list[Any] = [reports]
    if filter.narrowed_by <= _HOURLY_FIELDS:
        # Whole hours come from the counter table. Only the partial hours at the two ends are counted from rows.
        first = literal(Granularity.HOUR.start_of(filter.since or origin)) + timedelta(hours=1 if filter.since else 0)
        end = literal(Granularity.HOUR.start_of(filter.before)) if filter.before else literal_column("'infinity'")
        hours = select(hour, FeedbackHourRow.reports).where(
            in_project(FeedbackHourRow, project_id), col(FeedbackHourRow.severity).in_(filter.severities)
        )
        ends = reports.where(created_at < first), reports.where(created_at >= func.greatest(first, end))
        parts = [*ends, hours.where(hour >= first, hour < end)]
    rows = union_all(*parts).subquery().c
    start = func.date_bin(span, rows.created_at, origin)
    buckets = await session.exec(select(start, func.sum(rows.reports)).group_by(start))
    return {moment: int(count) for moment, count in buckets}
