"""Counting reports by one field."""

from db.core.session import Session
from db.feedback.counts import counters_query, kinds_query, total_query
from db.feedback.filters import BARE_TOOL, Bindings, where_sql
from domain.feedback.breakdown import Bucket, Dimension
from domain.feedback.filters import KIND_FIELDS, FeedbackFilter

# A tool is counted under the name that, as a filter, finds the same reports.
_EXPRESSIONS = {Dimension.TOOL_NAME: BARE_TOOL, Dimension.SYMPTOM: "problem_symptom"}
# The indexes and counters of these leave out the reports with no value, so those are counted by subtraction.
_SPARSE = frozenset({Dimension.RELEASE, Dimension.SYMPTOM, Dimension.ENVIRONMENT})


async def count_by(
    session: Session, project_id: int, by: Dimension, filter: FeedbackFilter, limit: int
) -> list[Bucket]:
    """Return the largest buckets. They come from the counter table when the field and the filter allow it."""
    bindings = Bindings(project=project_id)
    column = _EXPRESSIONS.get(by, by)
    counts = f"SELECT {column} AS value, count(*) AS reports FROM mcp_feedback f WHERE {where_sql(filter, bindings)}"
    if by in KIND_FIELDS:
        counts = f"SELECT {by}, sum(reports) FROM ({kinds_query(filter, bindings)}) c"
    elif by in _SPARSE and filter.without("since", "before").is_by_kind:
        named = f"{counts} AND {column} IS NOT NULL GROUP BY 1"
        if by is Dimension.ENVIRONMENT and filter.is_by_kind and not filter.environment:
            counters = counters_query(filter, bindings, each_environment=True)
            named = f"SELECT environment AS value, reports FROM ({counters}) counters"
        unnamed = f"({total_query(filter, bindings)}) - (SELECT coalesce(sum(reports), 0) FROM named)"
        rows_of_each = f"SELECT * FROM named UNION ALL SELECT NULL, {unnamed}"
        counts = f"WITH named AS ({named}) SELECT value, sum(reports) FROM ({rows_of_each}) c"
    rows = await session.fetch_tuples(f"{counts} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {limit:d}", bindings)
    return [Bucket(value=value, count=count) for value, count in rows if count]
