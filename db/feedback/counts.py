"""Totals, summaries and trends. They read the counter tables when the filter allows it, and count rows otherwise.

A `not` usually leaves out a small part, so that part is counted and subtracted from the counters.
"""

from datetime import datetime, timedelta

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.feedback.filters import CONTENT_FIELDS, Bindings, can_prepare, entry_sql, excluded_sql, literals, where_sql
from db.tables.feedback import ALL_ENVIRONMENTS
from domain.feedback.filters import KIND_FIELDS, FeedbackFilter
from domain.feedback.models import UNRESOLVED, Category, Severity, Status
from domain.feedback.summary import FeedbackSummary, Granularity

_HOURLY_FIELDS = frozenset({"severity", "min_severity", "environment", "since", "before"})
_BUCKETS = {"status": tuple(Status), "severity": tuple(Severity), "category": tuple(Category)}
_CONDITIONS = [f"{column} = '{value}'" for column, values in _BUCKETS.items() for value in values]
_CONDITIONS.append(f"severity = '{Severity.HIGH}' AND status IN ({literals(UNRESOLVED)})")
_SUMS = ", ".join(f"coalesce(sum(reports) FILTER (WHERE {condition}), 0)" for condition in _CONDITIONS)
_RANKS = " ".join(f"WHEN '{severity}' THEN {severity.rank}" for severity in Severity)
# Whether the report `f` is of the kind that the counter `k` counts.
OF_KIND = f"f.status = k.status AND f.category = k.category AND f.severity_rank = CASE k.severity {_RANKS} END"


def _counters_of(filter: FeedbackFilter, bindings: Bindings) -> str:
    """Return the condition on a counter table for the filter's environment, or else for the whole project."""
    return f"project_id = {PROJECT_SQL} AND environment = {bindings.bind(filter.environment or ALL_ENVIRONMENTS)}"


def counters_query(filter: FeedbackFilter, bindings: Bindings, *, each_environment: bool = False) -> str:
    """Return a query for the rows of `feedback_counts` that match a filter by kind."""
    of_each = f"project_id = {PROJECT_SQL} AND environment > '{ALL_ENVIRONMENTS}'"
    conditions = [of_each if each_environment else _counters_of(filter, bindings)]
    for column, values in filter.kinds.items():
        # The subquery hides the values from the planner, so that one prepared plan serves them all.
        conditions.append(f"{column} = ANY((SELECT string_to_array({bindings.bind(','.join(values))}, ','))::text[])")
    for exclusion in filter.not_ or ():
        parts = (f"{name} IN ({literals(values)})" if values else "false" for name, values in exclusion.kinds.items())
        conditions.append(f"NOT ({' AND '.join(parts)})")
    return f"SELECT * FROM feedback_counts WHERE {' AND '.join(conditions)}"


def kinds_query(filter: FeedbackFilter, bindings: Bindings) -> str:
    """Return a query whose rows add up to the number of matching reports of each kind."""
    kind = "status, severity, category"
    if filter.is_by_kind:
        return f"SELECT {kind}, reports FROM ({counters_query(filter, bindings)}) counters"
    if (whole := filter.without("not")).is_by_kind:
        excluded = f"SELECT {kind}, -count(*) FROM mcp_feedback f WHERE {excluded_sql(filter, bindings)}"
        return f"{kinds_query(whole, bindings)} UNION ALL {excluded} GROUP BY {kind}"
    if (ever := filter.without("since", "before")).is_by_kind:
        # An index has each kind's reports in the order of time, so the table is not read.
        period = where_sql(filter.without(*KIND_FIELDS, "not"), bindings)
        kinds = f"{counters_query(ever, bindings)} AND reports > 0"
        count = f"SELECT count(*) AS reports FROM mcp_feedback f WHERE {period} AND {OF_KIND}"
        return f"SELECT {kind}, counted.reports FROM ({kinds}) k, LATERAL ({count}) counted"
    counted = "count(*) AS reports, min(created_at) AS oldest"
    return f"SELECT {kind}, {counted} FROM mcp_feedback f WHERE {where_sql(filter, bindings)} GROUP BY {kind}"


def total_query(filter: FeedbackFilter, bindings: Bindings) -> str:
    if filter.is_by_kind:
        return f"SELECT coalesce(sum(reports), 0)::bigint FROM ({counters_query(filter, bindings)}) counters"
    if filter.not_ and (whole := filter.without("not")).is_by_kind:
        excluded = f"SELECT count(*) FROM mcp_feedback f WHERE {excluded_sql(filter, bindings)}"
        return f"SELECT ({total_query(whole, bindings)}) - ({excluded})"
    if filter.narrowed_by == {"search"}:
        return f"SELECT count(*) FROM feedback_search s WHERE project_id = {PROJECT_SQL} AND {entry_sql(filter.search)}"
    return f"SELECT count(*) FROM mcp_feedback f WHERE {where_sql(filter, bindings)}"


async def read_summary(session: Session, project_id: int, filter: FeedbackFilter) -> FeedbackSummary:
    bindings = Bindings(project=project_id)
    reports = f"mcp_feedback f WHERE {where_sql(filter, bindings)}"
    counts = kinds_query(filter, bindings)
    # With one subquery for each status, each reads only the first entry of an index.
    oldest = ", ".join(f"(SELECT min(f.created_at) FROM {reports} AND f.status = '{status}')" for status in UNRESOLVED)
    if filter.environment and filter.is_by_kind:
        # An environment's index is in order only within each kind.
        kinds = f"({counters_query(filter, bindings)} AND reports > 0 AND status IN ({literals(UNRESOLVED)})) k"
        first = f"SELECT created_at FROM mcp_feedback f WHERE {where_sql(filter.any_kind, bindings)} AND {OF_KIND}"
        oldest = f"(SELECT min(created_at) FROM {kinds}, LATERAL ({first} ORDER BY created_at LIMIT 1) f)"
    elif filter.narrowed_by & CONTENT_FIELDS:
        # A search has no index in the order of time, so its one pass over the matches gives this too.
        oldest = f"min(oldest) FILTER (WHERE status IN ({literals(UNRESOLVED)}))"
    query = f"SELECT least({oldest}) AS oldest, ARRAY[{_SUMS}]::bigint[] AS sums FROM ({counts}) c"
    [row] = await session.fetch_all(query, bindings, prepare=can_prepare(filter))
    sums = iter(row["sums"])
    by = {f"by_{column}": {value: next(sums) for value in values} for column, values in _BUCKETS.items()}
    totals = {"total": sum(by["by_status"].values()), "unresolved_high": next(sums), "oldest_unresolved": row["oldest"]}
    return FeedbackSummary.model_validate(by | totals)


async def count_by_time(
    session: Session, project_id: int, filter: FeedbackFilter, origin: datetime, span: timedelta
) -> dict[datetime, int]:
    """Count the reports in buckets of `span` from `origin`. Both must be whole hours."""
    bindings = Bindings(project=project_id, origin=origin, span=span)
    rows = _timed_rows(filter, bindings, origin)
    query = f"SELECT date_bin(%(span)s, created_at, %(origin)s), sum(reports)::bigint FROM ({rows}) r GROUP BY 1"
    return dict(await session.fetch_tuples(f"{query} HAVING sum(reports) > 0", bindings))


def _timed_rows(filter: FeedbackFilter, bindings: Bindings, origin: datetime) -> str:
    """Return a query whose rows add up to the number of matching reports in each hour from `origin`."""
    since_origin = "FROM mcp_feedback f WHERE created_at >= %(origin)s"
    if filter.not_ and filter.narrowed_by - {"not_"} <= _HOURLY_FIELDS:
        excluded = f"SELECT created_at, -1 {since_origin} AND {excluded_sql(filter, bindings)}"
        return f"{_timed_rows(filter.without('not'), bindings, origin)} UNION ALL {excluded}"
    rows = f"SELECT created_at, 1 AS reports {since_origin} AND {where_sql(filter, bindings)}"
    if not filter.narrowed_by <= _HOURLY_FIELDS:
        return rows
    # Whole hours come from the counter table. Only the partial hours at the two ends are counted from rows.
    first = bindings.bind(Granularity.HOUR.start_of(filter.since or origin))
    first += " + interval '1 hour'" if filter.since else ""
    end = bindings.bind(Granularity.HOUR.start_of(filter.before)) if filter.before else "'infinity'"
    return f"""
        {rows} AND created_at < {first} UNION ALL {rows} AND created_at >= greatest({first}, {end}) UNION ALL
        SELECT hour, reports FROM feedback_hours WHERE {_counters_of(filter, bindings)}
            AND severity IN ({literals(filter.severities) or "NULL"}) AND hour >= {first} AND hour < {end}
    """
