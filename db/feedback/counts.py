"""Totals, summaries and trends. The kept counts answer wherever they can."""

from datetime import datetime, timedelta

from db.core.session import Session
from db.feedback.filters import Bindings, literals, may_prepare, selecting
from domain.feedback.events import Position
from domain.feedback.filters import KIND_CRITERIA, FeedbackFilter
from domain.feedback.models import UNRESOLVED, Category, Severity, Status
from domain.feedback.summary import FeedbackSummary, Granularity

_TIMED_BY = frozenset({"severity", "min_severity", "since", "before"})
_BUCKETS = {"status": tuple(Status), "severity": tuple(Severity), "category": tuple(Category)}
_CONDITIONS = [f"{column} = '{value}'" for column, values in _BUCKETS.items() for value in values]
_CONDITIONS.append(f"severity = '{Severity.HIGH}' AND status IN ({literals(UNRESOLVED)})")
_SUMS = ", ".join(f"coalesce(sum(reports) FILTER (WHERE {condition}), 0)" for condition in _CONDITIONS)


def kept_counts(filter: FeedbackFilter, bindings: Bindings) -> str:
    """The FROM and WHERE of the counts of each kind of report that the filter's status, severity and category allow."""
    conditions = ["project_id = %(project)s"]
    for column, values in filter.kinds.items():
        # As parameters, so that one prepared plan serves every mix of values.
        conditions.append(f"{column} = ANY((SELECT string_to_array({bindings.bind(','.join(values))}, ','))::text[])")
    return f"feedback_counts WHERE {' AND '.join(conditions)}"


def _counted(filter: FeedbackFilter, bindings: Bindings) -> tuple[str, str]:
    """The expression that counts, and the FROM and WHERE to count over."""
    if filter.narrowed_by <= KIND_CRITERIA:
        return "coalesce(sum(reports), 0)::bigint", kept_counts(filter, bindings)
    return "count(*)", f"mcp_feedback f WHERE {selecting(filter, bindings)}"


def total_query(filter: FeedbackFilter, bindings: Bindings) -> str:
    count, source = _counted(filter, bindings)
    return f"SELECT {count} FROM {source}"


async def read_summary(session: Session, project_id: int, filter: FeedbackFilter) -> tuple[FeedbackSummary, Position]:
    """The summary, and the point in the log that it reflects."""
    bindings = Bindings(project=project_id)
    count, source = _counted(filter, bindings)
    if not filter.narrowed_by <= KIND_CRITERIA:
        source = f"(SELECT status, severity, category, {count} AS reports FROM {source} GROUP BY 1, 2, 3) counted"
    condition = selecting(filter, bindings)
    # One look-up for each status, since each is the first entry of an index.
    oldest = ", ".join(
        f"(SELECT min(f.created_at) FROM mcp_feedback f WHERE {condition} AND f.status = '{status}')"
        for status in UNRESOLVED
    )
    query = f"""
        SELECT epoch, last_seq, least({oldest}) AS oldest, (SELECT ARRAY[{_SUMS}]::bigint[] FROM {source}) AS sums
        FROM event_heads WHERE project_id = %(project)s
    """
    [row] = await session.fetch_all(query, bindings, prepare=may_prepare(filter) is None)
    sums = iter(row["sums"])
    by = {f"by_{column}": {value: next(sums) for value in values} for column, values in _BUCKETS.items()}
    totals = {"total": sum(by["by_status"].values()), "unresolved_high": next(sums), "oldest_unresolved": row["oldest"]}
    return FeedbackSummary.model_validate(by | totals), Position(row["epoch"], row["last_seq"])


async def count_by_time(
    session: Session, project_id: int, filter: FeedbackFilter, origin: datetime, span: timedelta
) -> dict[datetime, int]:
    """`origin` is on the hour, and `span` is whole hours."""
    bindings = Bindings(project=project_id, origin=origin, span=span)
    rows = f"""
        SELECT f.created_at AS moment, 1 AS reports FROM mcp_feedback f
        WHERE {selecting(filter, bindings)} AND f.created_at >= %(origin)s
    """
    if filter.narrowed_by <= _TIMED_BY:
        # Only the hours that the filter cuts in two are counted from their rows.
        first = bindings.bind(Granularity.HOUR.start_of(filter.since or origin))
        first += " + interval '1 hour'" if filter.since else ""
        end = bindings.bind(Granularity.HOUR.start_of(filter.before)) if filter.before else "'infinity'"
        rows = f"""
            {rows} AND f.created_at < {first} UNION ALL {rows} AND f.created_at >= greatest({first}, {end})
            UNION ALL SELECT hour, reports FROM feedback_hours WHERE project_id = %(project)s
            AND hour >= {first} AND hour < {end} AND severity IN ({literals(filter.severities) or "NULL"})
        """
    query = f"SELECT date_bin(%(span)s, moment, %(origin)s) AS start, sum(reports)::bigint FROM ({rows}) r GROUP BY 1"
    return {row["start"]: row["sum"] for row in await session.fetch_all(query, bindings)}
