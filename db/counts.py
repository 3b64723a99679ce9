"""Totals, summaries and trends. The kept counts answer wherever they can."""

from datetime import datetime, timedelta

from db.conditions import Bindings, literals, matching, may_prepare
from db.connecting import Connection
from db.database import fetch_all
from domain.events import Position
from domain.feedback import UNRESOLVED, Category, Status
from domain.filters import FeedbackFilter
from domain.summary import FeedbackSummary, Tally

_COUNTED_BY = frozenset({"status", "severity", "min_severity", "category"})


def _counted(filter: FeedbackFilter, bindings: Bindings) -> tuple[str, str]:
    """The expression that counts, and the FROM and WHERE to count over."""
    if not filter.narrowed_by <= _COUNTED_BY:
        return "count(*)", f"mcp_feedback f WHERE f.project_id = %(project)s AND {matching(filter, bindings)}"
    wanted = {"status": filter.status or Status, "severity": filter.severities, "category": filter.category or Category}
    conditions = " AND ".join(f"f.{column} IN ({literals(values) or 'NULL'})" for column, values in wanted.items())
    return "coalesce(sum(f.reports), 0)::bigint", f"feedback_counts f WHERE f.project_id = %(project)s AND {conditions}"


def total_query(filter: FeedbackFilter, bindings: Bindings) -> str:
    count, source = _counted(filter, bindings)
    return f"SELECT {count} FROM {source}"


async def read_summary(
    connection: Connection, project_id: int, filter: FeedbackFilter
) -> tuple[FeedbackSummary, Position]:
    """The summary, and the point in the log that it reflects."""
    bindings = Bindings(project=project_id)
    count, source = _counted(filter, bindings)
    condition = matching(filter, bindings)
    # One look-up for each status, since each is the first entry of an index.
    oldest = ", ".join(
        f"(SELECT min(f.created_at) FROM mcp_feedback f "
        f"WHERE f.project_id = %(project)s AND f.status = '{status}' AND {condition})"
        for status in UNRESOLVED
    )
    query = f"""
        SELECT epoch, last_seq, least({oldest}) AS oldest, (
            SELECT coalesce(json_agg(json_build_array(status, severity, category, reports)), '[]')
            FROM (SELECT f.status, f.severity, f.category, {count} AS reports FROM {source} GROUP BY 1, 2, 3) tally
        ) AS tallies
        FROM event_heads WHERE project_id = %(project)s
    """
    [row] = await fetch_all(connection, query, bindings, prepare=may_prepare(filter))
    return FeedbackSummary.of(map(Tally._make, row["tallies"]), row["oldest"]), Position(row["epoch"], row["last_seq"])


async def count_by_time(
    connection: Connection, project_id: int, filter: FeedbackFilter, origin: datetime, span: timedelta
) -> dict[datetime, int]:
    bindings = Bindings(project=project_id, origin=origin, span=span)
    query = f"""
        SELECT date_bin(%(span)s, f.created_at, %(origin)s) AS start, count(*) AS reports
        FROM mcp_feedback f
        WHERE f.project_id = %(project)s AND f.created_at >= %(origin)s AND {matching(filter, bindings)} GROUP BY 1
    """
    return {row["start"]: row["reports"] for row in await fetch_all(connection, query, bindings, prepare=False)}
