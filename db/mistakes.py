"""Sums over the reports of agents' mistakes. A filter that is passed in has already chosen those reports."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.feedback.counts import counters_query
from db.feedback.filters import Bindings, literals, where_sql
from domain.calls.intake import FAILED, CallOutcome
from domain.common.inputs import MAX_SHORT_TEXT
from domain.feedback.breakdown import Bucket
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import UNRESOLVED, Status
from domain.mistakes import MAX_TRIED_NAMES, SAMPLED_SESSIONS, SessionOutcome

# Any sender can fill the context, so these paths take only values of the right type, and a limited number of them.
_NAMES = f"""
    SELECT 'argument', jsonb_path_query(f.context, 'strict $.argument ? (@.type() == "string")', silent => true)
    UNION ALL
    SELECT 'tried', jsonb_path_query(f.context, '$.tried_names[0 to {MAX_TRIED_NAMES - 1}] ? (@.type() == "string")')
"""
_SKIPPED = """
    jsonb_path_query_first(f.context, 'strict $.skipped_repeats ? (@ > 0 && @ < 1000000)', silent => true)::bigint
"""


class ReleaseTally(NamedTuple):
    mistakes: int
    first_seen: datetime


def _reports_of(project_id: int, filter: FeedbackFilter, issue_ids: Sequence[UUID]) -> tuple[str, Bindings]:
    bindings = Bindings(project=project_id, issues=list(issue_ids))
    return f"SELECT * FROM mcp_feedback f WHERE {where_sql(filter, bindings)} AND issue_id = ANY(%(issues)b)", bindings


async def count_sessions(session: Session, project_id: int, filter: FeedbackFilter, limit: int) -> dict[UUID, int]:
    """Return the issues that the most sessions reported, in that order. Dismissed ones are left out."""
    bindings = Bindings(project=project_id)
    query = f"""
        SELECT issue_id, sessions FROM (
            SELECT issue_id, count(DISTINCT session_id) AS sessions FROM mcp_feedback f
            WHERE {where_sql(filter, bindings)} GROUP BY 1
        ) made, LATERAL (
            SELECT * FROM issues WHERE project_id = {PROJECT_SQL} AND id = issue_id LIMIT 1
        ) i WHERE merged_into IS NULL AND status <> '{Status.DISMISSED}'
        ORDER BY sessions DESC, number DESC LIMIT {limit:d}
    """
    return dict(await session.fetch_tuples(query, bindings))


async def commonest_names(
    session: Session, project_id: int, filter: FeedbackFilter, issue_ids: Sequence[UUID]
) -> defaultdict[tuple[UUID, str], list[Bucket]]:
    """Return each issue's commonest names under the keys `(id, "argument")` and `(id, "tried")`."""
    reports, bindings = _reports_of(project_id, filter, issue_ids)
    query = f"""
        SELECT issue_id, kind, name, reports FROM (
            SELECT issue_id, kind, name, count(*) AS reports,
                row_number() OVER (PARTITION BY issue_id, kind ORDER BY count(*) DESC, name) AS place
            FROM ({reports}) f, LATERAL ({_NAMES}) names (kind, value), left(value #>> '{{}}', {MAX_SHORT_TEXT}) name
            GROUP BY 1, 2, 3
        ) counted WHERE place <= {MAX_TRIED_NAMES} ORDER BY place
    """
    names = defaultdict[tuple[UUID, str], list[Bucket]](list)
    for issue_id, kind, name, count in await session.fetch_tuples(query, bindings):
        names[issue_id, kind].append(Bucket(value=name, count=count))
    return names


async def count_by_release(
    session: Session, project_id: int, filter: FeedbackFilter, issue_ids: Sequence[UUID], limit: int
) -> defaultdict[UUID, dict[str, ReleaseTally]]:
    """Count each issue's mistakes in its `limit` commonest releases."""
    reports, bindings = _reports_of(project_id, filter, issue_ids)
    query = f"""
        SELECT issue_id, release, mistakes, first_seen FROM (
            SELECT issue_id, release, sum(1 + coalesce({_SKIPPED}, 0))::bigint AS mistakes,
                min(created_at) AS first_seen, row_number() OVER (PARTITION BY issue_id ORDER BY count(*) DESC) AS place
            FROM ({reports}) f WHERE release IS NOT NULL GROUP BY 1, 2
        ) counted WHERE place <= {limit:d}
    """
    tallies = defaultdict[UUID, dict[str, ReleaseTally]](dict)
    for issue_id, release, *tally in await session.fetch_tuples(query, bindings):
        tallies[issue_id][release] = ReleaseTally(*tally)
    return tallies


async def read_outcomes(
    session: Session, project_id: int, filter: FeedbackFilter, issue_ids: Sequence[UUID]
) -> defaultdict[UUID, list[SessionOutcome]]:
    """Return what became of each issue's latest sessions. After an unknown tool, any tool's call is the next one."""
    reports, bindings = _reports_of(project_id, filter, issue_ids)
    calls = f'calls WHERE project_id = {PROJECT_SQL} AND session_id = s.session_id COLLATE "C"'
    of_tool = f"{calls} AND (s.tool_name IS NULL OR tool_name IN (s.tool_name, bare_tool_name(s.tool_name)))"
    failed = f"SELECT started_at FROM {of_tool} AND s.tool_name IS NOT NULL AND outcome IN ({literals(FAILED)})"
    # A report may be dated well after its call, or by another clock. So the next call is counted from the failed call
    # that is nearest to the report, and only without one from the report itself.
    query = f"""
        SELECT issue_id, now() - at, reports, EXISTS (SELECT FROM {calls}), (
            SELECT outcome = '{CallOutcome.OK}' FROM {of_tool} AND started_at > mistaken_at ORDER BY started_at LIMIT 1
        ) FROM (
            SELECT issue_id, session_id, min(coalesce(observed_at, created_at)) AS at, count(*) AS reports,
                min(tool_name) AS tool_name,
                row_number() OVER (PARTITION BY issue_id ORDER BY max(created_at) DESC) AS place
            FROM ({reports}) f GROUP BY 1, 2
        ) s, LATERAL (
            SELECT coalesce(
                ({failed} AND started_at <= at ORDER BY started_at DESC LIMIT 1),
                ({failed} AND started_at > at ORDER BY started_at LIMIT 1),
                at
            ) AS mistaken_at WHERE place <= {SAMPLED_SESSIONS} OFFSET 0
        ) call
    """
    outcomes = defaultdict[UUID, list[SessionOutcome]](list)
    for issue_id, *outcome in await session.fetch_tuples(query, bindings):
        outcomes[issue_id].append(SessionOutcome(*outcome))
    return outcomes


async def count_unresolved(session: Session, project_id: int, environment: str | None) -> int:
    bindings = Bindings(project=project_id)
    counters = counters_query(FeedbackFilter(status=UNRESOLVED, environment=environment), bindings)
    [total] = await session.fetch_values(f"SELECT coalesce(sum(mistakes), 0)::bigint FROM ({counters}) c", bindings)
    return int(total)
