"""Queueing the alerts that are about issues."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from uuid import UUID

from sqlalchemy import delete
from sqlmodel import col, select

from db.alerts.caps import count_against_caps
from db.alerts.outbox import targets_to_alert
from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.feedback.filters import literals
from db.issues.expressions import FAMILY_SQL, in_ids, with_ids
from db.issues.read import matching_ids
from db.tables.alerts import AlertRow
from domain.alerts.models import AlertType, SpikeRule, Target
from domain.alerts.routing import Cause, Subject, causes_of, chances, decide, for_environment
from domain.feedback.models import UNRESOLVED
from domain.issues.models import IssueGrowth
from domain.mistakes import UnrecoveredRule

_INSERT = f"""
    INSERT INTO alerts (project_id, id, target_id, kind, issue_id, environment, held, due_at)
    SELECT %(project)s, gen_random_uuid(), %(target)s, type, issue_id, environment, held,
        CASE WHEN NOT held THEN now() END
    FROM {records(type="text", issue_id="uuid", environment="text", held="boolean")}
"""
_IS_OPEN = f"i.project_id = {PROJECT_SQL} AND i.merged_into IS NULL AND i.status IN ({literals(UNRESOLVED)})"
_OF_ISSUE = f"mcp_feedback f WHERE f.project_id = {PROJECT_SQL} AND f.issue_id = i.id"
_IS_LIVE = f"NOT (SELECT imported FROM events e WHERE e.project_id = {PROJECT_SQL} AND e.seq = f.seq)"
_IS_PAST_COOLDOWN = f"""NOT EXISTS (
    SELECT FROM alerts a WHERE a.project_id = {PROJECT_SQL} AND target_id = %(target)s AND issue_id = ANY({FAMILY_SQL})
        AND NOT held AND a.environment IS NOT DISTINCT FROM recent.environment AND created_at > now() - %(cooldown)s
)"""


async def queue_alerts(session: Session, project_id: int, activity: Sequence[IssueGrowth]) -> None:
    """Queue alerts in the grouping transaction, so that they commit together with their cause."""
    # A mistake alerts only when agents do not recover from it.
    activity = [each for each in activity if each.issue.status in UNRESOLVED and not each.issue.mistake]
    fresh = [cause for each in activity for cause in causes_of(each)]
    new = [cause.subject for cause in fresh if cause.type is AlertType.ISSUE_NEW]
    past_cap = await count_against_caps(session, project_id, new)
    if not activity or not (targets := await targets_to_alert(session, project_id)):
        return
    fresh = [cause for cause in fresh if cause.type is not AlertType.ISSUE_NEW or cause.subject not in past_cap]
    held = await _read_held(session, project_id, [each.issue.id for each in activity])
    for target in targets:
        earlier = held[target.id]
        possible = chances(target, [*fresh, *earlier], activity)
        matching = await only_matching(session, target, (each for subjects in possible.values() for each in subjects))
        due, still_held = decide(possible, matching)
        if ended := [earlier[cause] for cause in earlier.keys() - still_held]:
            await session.exec(delete(AlertRow).where(with_ids(AlertRow, project_id, ended)))
        await add_issue_alerts(session, target, due, [cause for cause in still_held if cause not in earlier])


async def _read_held(session: Session, project_id: int, issue_ids: list[UUID]) -> defaultdict[UUID, dict[Cause, UUID]]:
    """Return each target's held alerts, with their ids."""
    query = select(AlertRow).where(in_project(AlertRow, project_id), in_ids(AlertRow.issue_id, issue_ids))
    held = defaultdict[UUID, dict[Cause, UUID]](dict)
    for row in await session.exec(query.where(col(AlertRow.held))):
        assert row.issue_id
        held[row.target_id][Cause(AlertType(row.kind), row.issue_id, row.environment)] = row.id
    return held


async def only_matching(session: Session, target: Target, subjects: Iterable[Subject]) -> set[Subject]:
    by_environment = defaultdict[str | None, set[UUID]](set)
    for subject in subjects:
        by_environment[subject.environment].add(subject.issue_id)
    matching = set[Subject]()
    for environment, ids in by_environment.items():
        if (filter := for_environment(target.filter, environment)) is not None:
            found = await matching_ids(session, target.project_id, filter, ids) if filter.narrowed_by else ids
            matching.update(Subject(id, environment) for id in found)
    return matching


async def add_issue_alerts(session: Session, target: Target, due: Sequence[Cause], held: Sequence[Cause] = ()) -> None:
    rows = [cause._asdict() | {"held": is_held} for causes, is_held in ((due, False), (held, True)) for cause in causes]
    if rows:
        await session.run_sql(_INSERT, with_rows(target.project_id, rows) | {"target": target.id})


async def find_spiking(session: Session, target: Target, rule: SpikeRule) -> set[Subject]:
    """The caller must hold `lock_target` until it has queued them, or a spike could be queued twice."""
    query = f"""
        SELECT i.id, recent.environment FROM issues i,
        LATERAL (
            SELECT environment, count(*) AS reports, count(DISTINCT session_id) AS sessions
            FROM {_OF_ISSUE} AND f.created_at > now() - %(window)s AND {_IS_LIVE} GROUP BY 1
        ) recent,
        LATERAL (SELECT greatest(i.first_seen, now() - %(baseline)s) AS since, now() - %(window)s AS until) usual
        WHERE {_IS_OPEN} AND NOT i.mistake AND i.count >= %(min_reports)s
            AND i.last_seen > now() - %(window)s AND i.first_seen < now() - %(min_age)s AND {_IS_PAST_COOLDOWN}
            AND CASE WHEN recent.reports >= %(min_reports)s AND recent.sessions >= %(min_sessions)s THEN
                recent.reports * extract(epoch FROM usual.until - usual.since) >= %(factor)s
                    * extract(epoch FROM %(window)s)
                    * (
                        SELECT count(*) FROM {_OF_ISSUE} AND f.created_at BETWEEN usual.since AND usual.until
                            AND f.environment IS NOT DISTINCT FROM recent.environment
                    )
            END
    """
    return await _find(session, target, query, rule)


async def find_current_mistakes(session: Session, target: Target, rule: UnrecoveredRule) -> set[Subject]:
    """Return the open mistakes that are still being made, and have not alerted lately. Hold `lock_target`."""
    query = f"""
        SELECT i.id, recent.environment FROM issues i, LATERAL (
            SELECT DISTINCT environment
            FROM {_OF_ISSUE} AND f.created_at > now() - %(recent)s AND {_IS_LIVE}
        ) recent
        WHERE {_IS_OPEN} AND i.mistake AND i.last_seen > now() - %(recent)s AND i.session_count >= %(min_sessions)s
            AND {_IS_PAST_COOLDOWN}
    """
    return await _find(session, target, query, rule)


async def _find(session: Session, target: Target, query: str, rule: SpikeRule | UnrecoveredRule) -> set[Subject]:
    rows = await session.fetch_tuples(query, {"project": target.project_id, "target": target.id} | rule._asdict())
    return await only_matching(session, target, map(Subject._make, rows))
