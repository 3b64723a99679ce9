"""Queries that find the dismissed issues which are due to come back."""

from collections.abc import Collection
from typing import NamedTuple
from uuid import UUID

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.issues.expressions import FAMILY_SQL, with_ids_sql
from db.tables.issues import MAY_ESCALATE
from domain.alerts.models import SpikeRule

_EXPIRED = "SELECT project_id, id FROM issues WHERE dismiss_until <= now() AND merged_into IS NULL LIMIT 1000"
_ACTIVE = f"""
    SELECT project_id, id FROM issues
    WHERE {MAY_ESCALATE} AND last_seen > now() - %(window)s AND count >= %(min_reports)s
"""

_REPORTS = f"mcp_feedback f WHERE f.project_id = {PROJECT_SQL} AND f.issue_id = i.id"
# This includes the reports of merged issues, which may not all have moved yet.
_COUNT_BETWEEN = f"""(
    SELECT sum((
        SELECT count(*) FROM mcp_feedback
        WHERE project_id = {PROJECT_SQL} AND issue_id = member AND created_at BETWEEN {{}} AND {{}}
    )) FROM unnest({FAMILY_SQL}) member
)"""
# The usual number of reports in a window is the average of the baseline. It is at least the number in the window
# before the dismissal, or an issue that is dismissed during a spike would come straight back.
_SPIKING = f"""
    SELECT i.id, live.first_seq - 1, live.commonest, live.environments FROM issues i,
    LATERAL (
        SELECT (closing ->> 'at')::timestamptz AS dismissed, greatest(first_seen, now() - %(baseline)s) AS since
    ) t,
    LATERAL (SELECT greatest(t.dismissed, now() - %(window)s) AS start) recent,
    LATERAL (
        SELECT count(*) AS reports, count(DISTINCT session_id) AS sessions, min(seq) AS first_seq,
            nullif(mode() WITHIN GROUP (ORDER BY coalesce(environment, '')), '') AS commonest,
            array_agg(DISTINCT environment) AS environments
        FROM (
            SELECT seq, session_id, environment FROM {_REPORTS} AND f.created_at > recent.start
                AND NOT (SELECT imported FROM events e WHERE e.project_id = {PROJECT_SQL} AND e.seq = f.seq)
            ORDER BY f.created_at LIMIT 10000
        ) sample
    ) live
    WHERE {with_ids_sql("i", "uuid")} AND {MAY_ESCALATE}
    AND CASE WHEN live.reports >= %(min_reports)s AND live.sessions >= %(min_sessions)s THEN
        (SELECT count(*) FROM {_REPORTS} AND f.created_at > recent.start) >= %(factor)s * greatest(
            {_COUNT_BETWEEN.format("t.since", "recent.start")}
                * extract(epoch FROM %(window)s) / extract(epoch FROM greatest(recent.start - t.since, %(window)s)),
            {_COUNT_BETWEEN.format("greatest(t.dismissed - %(window)s, t.since)", "t.dismissed")}
        )
    END
"""


class Spike(NamedTuple):
    # The last event before the spike.
    after_seq: int
    # The environment with the most of its reports, and all those with any.
    commonest: str | None
    environments: list[str | None]


async def find_expired(session: Session) -> list[tuple[int, UUID]]:
    """Return the project and the id of issues whose dismissal has run out."""
    return await session.fetch_tuples(_EXPIRED)


async def find_active(session: Session, rule: SpikeRule) -> list[tuple[int, UUID]]:
    """Return the project and the id of the dismissed issues that have been reported recently enough to spike."""
    return await session.fetch_tuples(_ACTIVE, rule._asdict())


async def find_spiking(session: Session, project_id: int, ids: Collection[UUID], rule: SpikeRule) -> dict[UUID, Spike]:
    """Return the spikes of those of the dismissed issues that have one."""
    rows = await session.fetch_tuples(_SPIKING, {"project": project_id, "ids": list(ids)} | rule._asdict())
    return {id: Spike(*spike) for id, *spike in rows}
