"""The alert outbox."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from db.core.session import Session
from db.feedback.filters import literals
from domain.alerts.models import GIVE_UP_AFTER, MESSAGES_A_MINUTE, Alert, AlertKind, SpikeRule, Target
from domain.feedback.models import UNRESOLVED
from domain.issues.models import IssueActivity

_MOST_IN_A_DIGEST = 1000
_KEPT_FOR = timedelta(days=30)
_OF_TARGET = "project_id = %(project)s AND target_id = %(target)s"


def _reaches(severity: str) -> str:
    order = "ARRAY['low', 'medium', 'high']"
    return f"array_position({order}, {severity}) >= array_position({order}, t.min_severity)"


async def queue_alerts(session: Session, project_id: int, activity: Sequence[IssueActivity]) -> None:
    """Runs in the transaction that grouped the reports, so an alert is queued exactly if its cause was committed."""
    query = f"""
        WITH happened AS (
            SELECT * FROM unnest(%(issues)b::uuid[], %(kinds)b::text[], %(severities)b::text[]) h (id, kind, severity)
        ), t AS (
            SELECT id, min_severity FROM alert_targets WHERE project_id = %(project)s FOR KEY SHARE
        ), released AS (
            UPDATE alerts a SET held = false, due_at = now(), created_at = now() FROM happened h, t
            WHERE a.project_id = %(project)s AND a.issue_id = ANY(%(issues)b) AND a.held
                AND a.issue_id = h.id AND a.target_id = t.id AND h.kind IS NULL AND {_reaches("h.severity")}
        ), superseded AS (
            DELETE FROM alerts WHERE project_id = %(project)s AND held
                AND issue_id IN (SELECT id FROM happened WHERE kind = '{AlertKind.REGRESSED}')
        )
        INSERT INTO alerts (project_id, id, target_id, kind, issue_id, held, due_at)
        SELECT %(project)s, gen_random_uuid(), t.id, h.kind, h.id, NOT reaches, CASE WHEN reaches THEN now() END
        FROM happened h, t, LATERAL (SELECT {_reaches("h.severity")} AS reaches) r WHERE h.kind IS NOT NULL
    """
    open_ones = [each for each in activity if each.issue.status in UNRESOLVED]
    if open_ones:
        parameters = {
            "project": project_id,
            "issues": [each.issue.id for each in open_ones],
            "kinds": [_kind(each) for each in open_ones],
            "severities": [each.issue.severity.value for each in open_ones],
        }
        await session.run_sql(query, parameters)


def _kind(activity: IssueActivity) -> str | None:
    if activity.has_regressed:
        return AlertKind.REGRESSED.value
    return AlertKind.NEW.value if activity.is_new else None


async def queue_spikes(session: Session, target: Target, rule: SpikeRule) -> None:
    """Needs the target's row locked, so that two processes do not both queue one spike."""
    of_issue = "mcp_feedback f WHERE f.project_id = i.project_id AND f.issue_id = i.id"
    query = f"""
        INSERT INTO alerts (project_id, id, target_id, kind, issue_id, due_at)
        SELECT i.project_id, gen_random_uuid(), t.id, '{AlertKind.SPIKING}', i.id, now()
        FROM alert_targets t JOIN issues i USING (project_id),
        LATERAL (
            SELECT count(*) AS reports, count(DISTINCT session_id) AS sessions FROM {of_issue}
                AND f.created_at > now() - %(window)s
                AND NOT (SELECT imported FROM events e WHERE e.project_id = f.project_id AND e.seq = f.seq)
        ) recent,
        LATERAL (SELECT greatest(i.first_seen, now() - %(baseline)s) AS since, now() - %(window)s AS until) usual
        WHERE t.project_id = %(project)s AND t.id = %(target)s AND {_reaches("i.severity")}
            AND i.merged_into IS NULL AND i.last_seen > now() - %(window)s AND i.first_seen < now() - %(least_age)s
            AND i.status IN ({literals(UNRESOLVED)}) AND i.count >= %(least_reports)s
            AND NOT EXISTS (
                SELECT FROM alerts WHERE {_OF_TARGET} AND issue_id = i.id AND created_at > now() - %(quiet_after_alert)s
            )
            AND CASE WHEN recent.reports >= %(least_reports)s AND recent.sessions >= %(least_sessions)s THEN
                recent.reports * extract(epoch FROM usual.until - usual.since) >= %(factor)s
                    * extract(epoch FROM %(window)s)
                    * (SELECT count(*) FROM {of_issue} AND f.created_at BETWEEN usual.since AND usual.until)
            END
    """
    await session.run_sql(query, _of(target) | rule._asdict())


async def all_targets(session: Session) -> list[Target]:
    return [Target.model_validate(row) for row in await session.fetch_all("SELECT * FROM alert_targets")]


async def lock_target(session: Session, target: Target) -> bool:
    query = """
        SELECT true FROM alert_targets WHERE project_id = %(project)s AND id = %(target)s FOR NO KEY UPDATE SKIP LOCKED
    """
    return bool(await session.fetch_values(query, _of(target)))


async def prune_alerts(session: Session, target: Target) -> None:
    query = f"DELETE FROM alerts WHERE {_OF_TARGET} AND created_at < now() - %(kept_for)s"
    await session.run_sql(query, _of(target) | {"kept_for": _KEPT_FOR})


async def lease_targets(session: Session, lease: timedelta) -> list[tuple[Target, str]]:
    """The free targets that have an alert due and room under the throttle, each with its project's name."""
    of_target = "alerts a WHERE a.project_id = t.project_id AND a.target_id = t.id"
    query = f"""
        UPDATE alert_targets t SET leased_until = now() + %s FROM projects p
        WHERE p.id = t.project_id AND leased_until <= now() AND EXISTS (SELECT FROM {of_target} AND due_at <= now())
            AND (SELECT count(*) FROM {of_target} AND tried_at > now() - interval '1 minute') < {MESSAGES_A_MINUTE}
        RETURNING t.*, p.name AS project
    """
    return [(Target.model_validate(row), row["project"]) for row in await session.fetch_all(query, [lease])]


async def next_alert(session: Session, target: Target) -> Alert | None:
    """Needs the lease. First folds a crowd of untried alerts into a digest."""
    fold = f"""
        WITH crowd AS (
            SELECT id FROM alerts WHERE {_OF_TARGET} AND due_at IS NOT NULL AND attempts = 0 AND issue_id IS NOT NULL
            ORDER BY due_at LIMIT {_MOST_IN_A_DIGEST}
        ), digest AS (
            INSERT INTO alerts (project_id, id, target_id, kind, due_at)
            SELECT %(project)s, gen_random_uuid(), %(target)s, '{AlertKind.DIGEST}', now()
            WHERE (SELECT count(*) FROM crowd) > {MESSAGES_A_MINUTE} RETURNING id
        )
        UPDATE alerts a SET due_at = NULL, digest_id = digest.id FROM digest
        WHERE a.project_id = %(project)s AND a.id IN (SELECT id FROM crowd)
    """
    await session.run_sql(fold, _of(target))
    query = f"SELECT * FROM alerts WHERE {_OF_TARGET} AND due_at <= now() ORDER BY due_at LIMIT 1"
    return next((Alert.model_validate(row) for row in await session.fetch_all(query, _of(target))), None)


async def folded_into(session: Session, project_id: int, digest_id: UUID) -> list[Alert]:
    query = "SELECT * FROM alerts WHERE project_id = %s AND digest_id = %s ORDER BY created_at"
    return [Alert.model_validate(row) for row in await session.fetch_all(query, [project_id, digest_id])]


async def record_attempt(
    session: Session, target: Target, alert: Alert, error: str | None = None, retry_in: timedelta | None = None
) -> None:
    """Ends the lease too. With no `retry_in`, or once the alert is too old, it is finished."""
    query = """
        WITH freed AS (
            UPDATE alert_targets SET leased_until = now(), last_error = %(error)s
            WHERE project_id = %(project)s AND id = %(target)s RETURNING id
        )
        UPDATE alerts SET attempts = attempts + 1, tried_at = now(),
            due_at = CASE WHEN created_at > now() - %(patience)s THEN now() + %(retry_in)s::interval END
        WHERE project_id = %(project)s AND id = %(alert)s AND target_id = (SELECT id FROM freed)
    """
    outcome = {"alert": alert.id, "error": error, "retry_in": retry_in, "patience": GIVE_UP_AFTER}
    await session.run_sql(query, _of(target) | outcome)


def _of(target: Target) -> dict[str, object]:
    return {"project": target.project_id, "target": target.id}
