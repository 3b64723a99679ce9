"""The alert outbox."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from sqlalchemy import ColumnElement, case, delete, func, insert, literal, update
from sqlmodel import col, select

from db.alerts.caps import count_against_caps
from db.core.clock import from_now
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.feedback.filters import literals
from db.set_aside import may_be_tried
from db.tables.alerts import AlertRow, AlertTargetRow
from db.tables.issues import IssueRow
from domain.alerts.models import MAX_MESSAGES_PER_MINUTE, MAX_RETRY_AGE, Alert, AlertKind, SpikeRule, Target
from domain.common.identifiers import new_id
from domain.feedback.models import UNRESOLVED
from domain.issues.models import IssueGrowth
from domain.jobs import Job
from domain.mistakes import UnrecoveredRule

_MAX_DIGEST_SIZE = 1000
_RETENTION = timedelta(days=30)
_OF_ISSUE = f"mcp_feedback f WHERE f.project_id = {PROJECT_SQL} AND f.issue_id = i.id"
_IS_LIVE = f"NOT (SELECT imported FROM events e WHERE e.project_id = {PROJECT_SQL} AND e.seq = f.seq)"
_ALERTS_IN_COOLDOWN = """
    SELECT FROM alerts WHERE project_id = %(project)s AND target_id = %(target)s AND issue_id = i.id
        AND created_at > now() - %(cooldown)s
"""


def _meets_minimum(severity: str) -> str:
    order = "ARRAY['low', 'medium', 'high']"
    return f"array_position({order}, {severity}) >= array_position({order}, t.min_severity)"


async def queue_alerts(session: Session, project_id: int, activity: Sequence[IssueGrowth]) -> None:
    """Queue alerts in the grouping transaction, so that they commit together with their cause."""
    query = f"""
        WITH activity AS (
            SELECT * FROM unnest(%(issues)b::uuid[], %(kinds)b::text[], %(severities)b::text[]) h (id, kind, severity)
        ), t AS (
            SELECT id, min_severity FROM alert_targets WHERE project_id = %(project)s FOR KEY SHARE
        ), released AS (
            UPDATE alerts a SET held = false, due_at = now(), created_at = now() FROM activity h, t
            WHERE a.project_id = %(project)s AND a.issue_id = ANY(%(issues)b) AND a.held
                AND a.issue_id = h.id AND a.target_id = t.id AND h.kind IS NULL AND {_meets_minimum("h.severity")}
        ), superseded AS (
            DELETE FROM alerts WHERE project_id = %(project)s AND held
                AND issue_id IN (SELECT id FROM activity WHERE kind IS NOT NULL)
        )
        INSERT INTO alerts (project_id, id, target_id, kind, issue_id, held, due_at)
        SELECT %(project)s, gen_random_uuid(), t.id, h.kind, h.id, NOT is_due, CASE WHEN is_due THEN now() END
        FROM activity h, t, LATERAL (SELECT {_meets_minimum("h.severity")} AS is_due) r WHERE h.kind IS NOT NULL
    """
    # A mistake alerts only when agents do not recover from it.
    activity = [each for each in activity if not each.issue.mistake]
    past_cap = await count_against_caps(session, project_id, [each.issue.id for each in activity if each.is_new])
    unresolved = [each for each in activity if each.issue.status in UNRESOLVED and each.issue.id not in past_cap]
    if unresolved:
        parameters = {
            "project": project_id,
            "issues": [each.issue.id for each in unresolved],
            "kinds": [_kind(each) for each in unresolved],
            "severities": [each.issue.severity.value for each in unresolved],
        }
        await session.run_sql(query, parameters)


def _kind(activity: IssueGrowth) -> str | None:
    if activity.has_regressed:
        return AlertKind.REGRESSED.value
    if activity.has_escalated:
        return AlertKind.ESCALATED.value
    return AlertKind.NEW.value if activity.is_new else None


async def queue_spikes(session: Session, target: Target, rule: SpikeRule) -> None:
    """Queue an alert for each spiking issue. The caller must hold `lock_target`, or a spike could be queued twice."""
    query = f"""
        INSERT INTO alerts (project_id, id, target_id, kind, issue_id, due_at)
        SELECT i.project_id, gen_random_uuid(), t.id, '{AlertKind.SPIKING}', i.id, now()
        FROM alert_targets t JOIN issues i USING (project_id),
        LATERAL (
            SELECT count(*) AS reports, count(DISTINCT session_id) AS sessions FROM {_OF_ISSUE}
                AND f.created_at > now() - %(window)s AND {_IS_LIVE}
        ) recent,
        LATERAL (SELECT greatest(i.first_seen, now() - %(baseline)s) AS since, now() - %(window)s AS until) usual
        WHERE t.project_id = %(project)s AND t.id = %(target)s AND {_meets_minimum("i.severity")}
            AND i.merged_into IS NULL AND i.last_seen > now() - %(window)s AND i.first_seen < now() - %(min_age)s
            AND i.status IN ({literals(UNRESOLVED)}) AND NOT i.mistake AND i.count >= %(min_reports)s
            AND NOT EXISTS ({_ALERTS_IN_COOLDOWN})
            AND CASE WHEN recent.reports >= %(min_reports)s AND recent.sessions >= %(min_sessions)s THEN
                recent.reports * extract(epoch FROM usual.until - usual.since) >= %(factor)s
                    * extract(epoch FROM %(window)s)
                    * (SELECT count(*) FROM {_OF_ISSUE} AND f.created_at BETWEEN usual.since AND usual.until)
            END
    """
    await session.run_sql(query, {"project": target.project_id, "target": target.id} | rule._asdict())


async def mistakes_to_check(session: Session, target: Target, rule: UnrecoveredRule, limit: int) -> list[UUID]:
    """Choose open mistakes that are still being made and have not alerted lately. Chance gives each its turn."""
    query = f"""
        SELECT i.id FROM alert_targets t JOIN issues i USING (project_id)
        WHERE t.project_id = %(project)s AND t.id = %(target)s AND {_meets_minimum("i.severity")}
            AND i.merged_into IS NULL AND i.last_seen > now() - %(recent)s AND i.mistake
            AND i.status IN ({literals(UNRESOLVED)}) AND i.session_count >= %(min_sessions)s
            AND EXISTS (SELECT FROM {_OF_ISSUE} AND f.created_at > now() - %(recent)s AND {_IS_LIVE})
            AND NOT EXISTS ({_ALERTS_IN_COOLDOWN})
        ORDER BY random() LIMIT {limit:d}
    """
    return await session.fetch_values(query, {"project": target.project_id, "target": target.id} | rule._asdict())


async def queue_unrecovered(session: Session, target: Target, issue_id: UUID) -> None:
    """The caller must have held `lock_target` since `mistakes_to_check`, or the alert could be queued twice."""
    alert = {"id": new_id(), "kind": AlertKind.UNRECOVERED.value, "issue_id": issue_id, "due_at": func.now()}
    await session.exec(insert(AlertRow).values(project_id=target.project_id, target_id=target.id, **alert))


async def prune_alerts(session: Session, target: Target) -> None:
    """Delete old alerts. A held one stays as long as its issue, which a graver report may join at any time."""
    issue = select(IssueRow.id).where(in_project(IssueRow, target.project_id), IssueRow.id == AlertRow.issue_id)
    old = delete(AlertRow).where(_for_target(target), col(AlertRow.created_at) < func.now() - _RETENTION)
    await session.exec(old.where(~(col(AlertRow.held) & issue.exists())))


async def collapse_backlog(session: Session, target: Target) -> None:
    """Replace the untried alerts with a digest if they exceed the rate limit. The caller must hold the lease."""
    untried = select(AlertRow.id).where(
        _for_target(target), AlertRow.attempts == 0, col(AlertRow.issue_id).is_not(None)
    )
    backlog = untried.where(col(AlertRow.due_at).is_not(None)).order_by("due_at").limit(_MAX_DIGEST_SIZE).cte()
    is_over_limit = select(func.count(backlog.c.id)).scalar_subquery() > MAX_MESSAGES_PER_MINUTE
    digest_id = new_id()
    members = update(AlertRow).where(in_project(AlertRow, target.project_id), col(AlertRow.id).in_(backlog.select()))
    moved = members.where(is_over_limit).values(due_at=None, digest_id=digest_id).returning(col(AlertRow.id)).cte()
    row = select(literal(target.project_id), literal(target.id), literal(AlertKind.DIGEST.value), literal(digest_id))
    digest = row.add_columns(func.now()).where(moved.select().exists())
    await session.exec(insert(AlertRow).from_select(["project_id", "target_id", "kind", "id", "due_at"], digest))


def is_due() -> ColumnElement[bool]:
    return (col(AlertRow.due_at) <= func.now()) & may_be_tried(Job.ALERT_DELIVERY, AlertRow)


async def next_alert(session: Session, target: Target) -> AlertRow | None:
    query = select(AlertRow).where(_for_target(target), is_due()).order_by("due_at").limit(1)
    return (await session.exec(query)).first()


async def digest_members(session: Session, project_id: int, digest_id: UUID) -> list[Alert]:
    query = select(AlertRow).where(in_project(AlertRow, project_id), AlertRow.digest_id == digest_id)
    return [Alert.model_validate(row) for row in await session.exec(query.order_by("created_at"))]


async def record_attempt(
    session: Session, target: Target, alert: Alert, error: str | None, retry_in: timedelta | None, pause: timedelta
) -> None:
    """Record the result, and end the lease after `pause`. An alert with no `retry_in`, or too old, is finished."""
    leased = update(AlertTargetRow).where(in_project(AlertTargetRow, target.project_id)).filter_by(id=target.id)
    released = leased.values(leased_until=func.now() + pause, last_error=error).returning(col(AlertTargetRow.id)).cte()
    due_at = retry_in and case((col(AlertRow.created_at) > from_now(-MAX_RETRY_AGE), from_now(retry_in)))
    # Reading the CTE locks the target before the alert, in the same order as a cascading delete.
    statement = update(AlertRow).filter_by(id=alert.id, target_id=released.select().scalar_subquery())
    statement = statement.values(attempts=AlertRow.attempts + 1, tried_at=func.now(), due_at=due_at)
    await session.exec(statement.where(in_project(AlertRow, target.project_id)))


def _for_target(target: Target) -> ColumnElement[bool]:
    return in_project(AlertRow, target.project_id) & (AlertRow.target_id == target.id)
