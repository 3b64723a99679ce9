"""Statements that move reports into and out of issues. The caller must hold the project lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.feedback.write import log_reports, set_issues, update_reports
from db.issues.activity import record_changes
from db.issues.counts import add_to_counts, count_mistakes, subtract_from_counts
from db.issues.members import delete_members
from db.issues.observations import ReportFacts, read_facts
from db.issues.states import States, advance, apply_events, follow_departures, read_states, read_status_of_reports
from db.issues.tallies import ReportsByIssue, count_by_environment
from domain.feedback.events import EventKind
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import SYSTEM, FeedbackUpdate
from domain.issues.activity import IssueChange, IssueEventKind
from domain.issues.grouping.features import Observation
from domain.issues.models import Issue, IssueGrowth
from domain.issues.states import Reported, ReportsChanged, SplitOff, Verdict, verdict_on

_ISSUES_OF_PATTERNS = f"""
    SELECT feedback_id, (
        SELECT coalesce(merged_into, id) FROM issues WHERE project_id = {PROJECT_SQL}
        AND id = (SELECT issue_id FROM patterns WHERE project_id = {PROJECT_SQL} AND id = m.pattern_id)
    ) FROM unnest(%(ids)b::uuid[]) AS wanted,
    LATERAL (SELECT * FROM pattern_members WHERE project_id = {PROJECT_SQL} AND feedback_id = wanted LIMIT 1) m
"""


class ConcurrentChange(Exception):
    """A report or a pattern changed after it was read, so the transaction must be retried."""


async def join_issues(
    session: Session,
    project_id: int,
    joining: ReportsByIssue,
    first_reports: Mapping[UUID, Observation],
    imported: Collection[UUID] = (),
) -> list[IssueGrowth]:
    """Add new reports to issues, creating each issue that has an entry in `first_reports`."""
    states = await read_states(session, project_id, joining.keys() - first_reports.keys())
    earlier = await count_by_environment(session, project_id, states)
    statuses = await _assign(session, project_id, joining)
    # The owner may have closed a report since its facts were read. `statuses` were read under the lock.
    open_reports = {id: [each for each in joined if statuses[each.id] in UNRESOLVED] for id, joined in joining.items()}
    issues, kinds, reopened_by = await _admit(
        session, project_id, joining, first_reports, states, statuses, open_reports, imported
    )
    await _follow_reports(session, project_id, [id for id, reports in open_reports.items() if not reports])

    def growth(id: UUID, live: Sequence[ReportFacts]) -> IssueGrowth:
        issue, kind = issues[id], kinds[id]
        is_new = id in first_reports or _has_first_fault(issue, joining[id])
        environments = tuple(dict.fromkeys(report.environment for report in live))
        return IssueGrowth(
            issue,
            is_new=is_new,
            has_regressed=kind is IssueEventKind.REGRESSED,
            has_escalated=kind is IssueEventKind.ESCALATED,
            added=len(live),
            environments=environments,
            new_in=tuple(name for name in environments if is_new or not earlier[id][name]),
            reopened_in=reopened_by[id].environment if id in reopened_by else None,
        )

    live = ((id, [each for each in joined if each.id not in imported]) for id, joined in joining.items())
    return [growth(id, reports) for id, reports in (live if imported else joining.items()) if reports]


async def move_to_patterns_issues(session: Session, project_id: int, ids: Sequence[UUID]) -> None:
    """Move each report to the issue that its pattern leads to, which a merge or an unmerge has changed."""
    issue_of = dict(await session.fetch_tuples(_ISSUES_OF_PATTERNS, {"project": project_id, "ids": list(ids)}))
    away = [each for each in await read_facts(session, project_id, ids) if each.issue_id != issue_of[each.id]]
    if not away:
        return
    joining = defaultdict[UUID, list[ReportFacts]](list)
    for report in away:
        joining[issue_of[report.id]].append(report)
    states = await read_states(session, project_id, joining)
    # Reports that matched an unmerged issue while it was away are new to it. Its propagation deals with the others.
    unseen = {
        id: [each for each in joining[id] if each.status in UNRESOLVED and each.seq > state.propagation.through_seq]
        for id, state in states.items()
        if state.propagation
    }
    await _admit(session, project_id, joining, {}, states, await _assign(session, project_id, joining), unseen)
    await _leave_issues(session, project_id, away)


async def split_reports(
    session: Session, project_id: int, reports: Sequence[ReportFacts], into: UUID, first: Observation | None
) -> None:
    """Move reports to an issue, which is created if `first` is given. They keep their statuses, and it follows them."""
    joining, source_id = {into: reports}, reports[0].issue_id
    assert source_id is not None
    states = await read_states(session, project_id, [into, source_id])
    statuses = await _assign(session, project_id, joining)
    await _admit(session, project_id, joining, {into: first} if first else {}, states, statuses, {})
    await _follow_reports(session, project_id, [into], some_reopened=True)
    if first:
        await apply_events(session, project_id, {into: SplitOff(states[source_id])})
    await _leave_issues(session, project_id, reports)


async def remove_deleted_reports(session: Session, project_id: int, deleted: Sequence[ReportFacts]) -> None:
    """Remove reports that have just been deleted from their issues' counts, titles and patterns."""
    if grouped := [report for report in deleted if report.issue_id is not None]:
        await delete_members(session, project_id, [report.id for report in grouped])
        await _leave_issues(session, project_id, grouped)


def _has_first_fault(issue: Issue, joined: Sequence[ReportFacts]) -> bool:
    """Return whether these are the issue's only reports that are not mistakes. It has not alerted before them."""
    return 0 < len(joined) - count_mistakes(joined) == issue.count - issue.mistake_count


async def _assign(session: Session, project_id: int, joining: ReportsByIssue) -> dict[UUID, Status]:
    issue_of = {report.id: issue_id for issue_id, reports in joining.items() for report in reports}
    if len(statuses := await set_issues(session, project_id, issue_of)) < len(issue_of):
        raise ConcurrentChange
    return statuses


async def _admit(
    session: Session,
    project_id: int,
    joining: ReportsByIssue,
    first_reports: Mapping[UUID, Observation],
    states: States,
    statuses: Mapping[UUID, Status],
    to_judge: ReportsByIssue,
    imported: Collection[UUID] = (),
) -> tuple[dict[UUID, Issue], dict[UUID, IssueEventKind], dict[UUID, ReportFacts]]:
    """Count and log reports that have been assigned. Return each issue, its event's kind and what reopened it.

    A closed issue closes the reports in `to_judge`, up to the first that reopens it. The events are appended last,
    since intake waits from the first of them until the commit.
    """
    covered, reopening, reopened_by = defaultdict[Status, list[UUID]](list), {}, {}
    for issue_id, state in states.items():
        for report in () if state.is_open else to_judge.get(issue_id, ()):
            event = Reported(
                report.seq,
                report.created_at,
                report.observed_at,
                report.release,
                report.severity,
                report.id in imported,
            )
            if verdict_on(state, event) is not Verdict.COVERED:
                reopening[issue_id], reopened_by[issue_id] = event, report
                break
            covered[state.status].append(report.id)
    changes = {id: IssueChange(id, IssueEventKind.CREATED) for id in first_reports}
    reopened = {change.issue_id: change for change in await advance(session, project_id, states, reopening)}
    for id in (id for id in joining if id not in first_reports):
        change = reopened.get(id) or IssueChange(id)
        changes[id] = replace(change, before={**change.before, "severity": states[id].severity})
    issues = await add_to_counts(session, project_id, joining, first_reports)

    await log_reports(session, project_id, EventKind.GROUPED, statuses)
    for status, ids in covered.items():
        await update_reports(session, project_id, ids, FeedbackUpdate(status=status), SYSTEM, with_issue=True)
    await record_changes(session, project_id, changes.values())
    return issues, {id: change.kind for id, change in changes.items()}, reopened_by


async def _follow_reports(
    session: Session, project_id: int, ids: Collection[UUID], *, some_reopened: bool = False
) -> None:
    statuses = await read_status_of_reports(session, project_id, ids)
    await apply_events(session, project_id, {id: ReportsChanged(each, some_reopened) for id, each in statuses.items()})


async def _leave_issues(session: Session, project_id: int, reports: Sequence[ReportFacts]) -> None:
    await subtract_from_counts(session, project_id, reports)
    await follow_departures(session, project_id, {report.issue_id for report in reports if report.issue_id})
