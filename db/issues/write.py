"""Changes to issues, and the moving of reports into them. Whatever writes needs the project's lock."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple
from uuid import UUID

from db.core.notifications import CHANNEL
from db.core.session import Session
from db.feedback.write import set_issues, update_reports
from db.issues.counts import NEXT_REVISION, ReportsByIssue, count_in, count_out, retitle
from db.issues.members import forget_members
from db.issues.observations import Facts, read_facts
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import SYSTEM, FeedbackUpdate
from domain.issues.grouping.features import Observation
from domain.issues.models import Issue, IssueActivity, IssueUpdate
from domain.issues.regressions import Outcome, Standing, outcome_of_joining

_THIS = "project_id = %(project)s AND id = %(id)s"
_CLOSES_AS = {Outcome.DISMISS_REPORT: Status.DISMISSED, Outcome.RESOLVE_REPORT: Status.RESOLVED}


class ReportsChanged(Exception):
    """A report was deleted after it had been read."""


class Unsettled(NamedTuple):
    """An issue whose reports have yet to follow a merge, or a new status."""

    id: UUID
    merged_into: UUID | None
    passing_status: str | None
    passing_through: int | None
    passing_by: str | None


async def join_issues(
    session: Session,
    project_id: int,
    joining: ReportsByIssue,
    founders: Mapping[UUID, Observation],
    imported: Collection[UUID] = (),
) -> list[IssueActivity]:
    """The one way in which reports enter issues. `founders` is as for `count_in`."""
    issue_of = {report.id: issue_id for issue_id, reports in joining.items() for report in reports}
    if len(await set_issues(session, project_id, issue_of)) < len(issue_of):
        raise ReportsChanged
    existing = {issue_id: reports for issue_id, reports in joining.items() if issue_id not in founders}
    regressed = await _meet_closed_issues(session, project_id, existing, imported) if existing else set()
    issues = await count_in(session, project_id, joining, founders)
    added = {issue_id: sum(report.id not in imported for report in reports) for issue_id, reports in joining.items()}
    return [IssueActivity(issues[id], id in founders, id in regressed, count) for id, count in added.items() if count]


async def move_reports(
    session: Session, project_id: int, reports: Sequence[Facts], into: UUID, founder: Observation | None = None
) -> None:
    await join_issues(session, project_id, {into: reports}, {into: founder} if founder else {})
    await count_out(session, project_id, reports)


async def forget_reports(session: Session, project_id: int, deleted: Sequence[Facts]) -> None:
    """Takes reports that have just been deleted out of their issues' counts, titles and patterns."""
    if grouped := [report for report in deleted if report.issue_id is not None]:
        await forget_members(session, project_id, [report.id for report in grouped])
        await count_out(session, project_id, grouped)


async def change_issue(
    session: Session, project_id: int, issue: Issue, update: IssueUpdate, *, last_seq: int, by: str
) -> None:
    """A status is only noted here as one to pass on to the reports."""
    given = update.model_fields_set
    columns = {name: getattr(update, name) for name in given & update.clearable}
    columns = {name: value for name, value in columns.items() if value != getattr(issue, name)}
    if columns.get("title"):
        columns["title_source"] = None
    elif "title" in columns:
        del columns["title"]
        await retitle(session, project_id, [issue.id])
    if update.status not in (None, issue.status):
        columns["status"] = update.status
        columns["resolved_seq"] = last_seq if update.status is Status.RESOLVED else None
        columns["regressed"] = issue.regressed and update.status in UNRESOLVED
    assignments = [f"revision = {NEXT_REVISION}"] if columns or ("title" in given and not update.title) else []
    if update.status is not None:
        columns |= {"passing_status": update.status, "passing_through": last_seq, "passing_by": by}
    if assignments := [*assignments, *(f"{name} = %({name})s" for name in columns)]:
        query = f"""
            UPDATE issues SET {", ".join(assignments)} WHERE {_THIS} RETURNING pg_notify('{CHANNEL}', project_id::text)
        """
        await session.run_sql(query, {"project": project_id, "id": issue.id, **columns})


async def merge_away(session: Session, project_id: int, ids: Sequence[UUID], into: UUID) -> None:
    """Points the issues, and those merged into them before, at the survivor. Their reports follow in chunks."""
    query = """
        WITH noted AS (
            UPDATE issues SET public_note = (
                SELECT public_note FROM issues WHERE project_id = %(project)s AND id = ANY(%(ids)b::uuid[])
                AND public_note IS NOT NULL ORDER BY last_seen DESC LIMIT 1
            ) WHERE project_id = %(project)s AND id = %(id)s AND public_note IS NULL
        )
        UPDATE issues SET merged_into = %(id)s, title = '', title_source = NULL, tool_name = NULL, public_note = NULL,
            passing_status = NULL, passing_through = NULL, passing_by = NULL
        WHERE project_id = %(project)s AND (id = ANY(%(ids)b::uuid[]) OR merged_into = ANY(%(ids)b::uuid[]))
    """
    await session.run_sql(query, {"project": project_id, "ids": list(ids), "id": into})


async def find_unsettled(session: Session, project_id: int, issue_id: UUID | None = None) -> list[Unsettled]:
    """The project's; or of one issue, itself and those that are being merged into it."""
    query = f"""
        SELECT {", ".join(Unsettled._fields)} FROM issues
        WHERE project_id = %(project)s AND (passing_status IS NOT NULL OR (merged_into IS NOT NULL AND count > 0))
            AND coalesce(%(id)s::uuid IN (id, coalesce(merged_into, id)), true)
    """
    return [Unsettled(**row) for row in await session.fetch_all(query, {"project": project_id, "id": issue_id})]


async def finish_passing(session: Session, project_id: int, issue: Unsettled) -> None:
    """Leaves alone a status that has been set since."""
    query = f"""
        UPDATE issues SET passing_status = NULL, passing_through = NULL, passing_by = NULL
        WHERE {_THIS} AND (passing_status, passing_through) = (%(passing_status)s, %(passing_through)s)
    """
    await session.run_sql(query, {"project": project_id, **issue._asdict()})


async def _meet_closed_issues(
    session: Session, project_id: int, joining: ReportsByIssue, imported: Collection[UUID]
) -> set[UUID]:
    """Closes the reports that an issue's status covers, and reopens the issues that have come back."""
    query = """
        SELECT i.id, i.status, i.resolved_seq, i.resolved_in_release
        FROM issues i WHERE project_id = %(project)s AND id = ANY(%(ids)b) AND status IN ('resolved', 'dismissed')
    """
    rows = await session.fetch_all(query, {"project": project_id, "ids": list(joining)})
    closed = {
        row["id"]: Standing(Status(row["status"]), row["resolved_seq"], row["resolved_in_release"]) for row in rows
    }
    if not closed:
        return set()
    standing_of = {report.id: (id, standing) for id, standing in closed.items() for report in joining[id]}
    closing = defaultdict[Status, list[UUID]](list)
    regressed: set[UUID] = set()
    # Read again, since the owner may have changed a report's status before the lock was taken.
    for report in await read_facts(session, project_id, list(standing_of)):
        issue_id, standing = standing_of[report.id]
        outcome = outcome_of_joining(
            standing, status=report.status, seq=report.seq, release=report.release, imported=report.id in imported
        )
        if outcome is Outcome.REOPEN_ISSUE:
            regressed.add(issue_id)
        elif outcome in _CLOSES_AS:
            closing[_CLOSES_AS[outcome]].append(report.id)
    for status, ids in closing.items():
        await update_reports(session, project_id, ids, FeedbackUpdate.parse({"status": status}), SYSTEM)
    if regressed:
        reopen = """
            UPDATE issues SET status = 'new', regressed = true, resolved_seq = NULL
            WHERE project_id = %s AND id = ANY(%b::uuid[])
        """
        await session.run_sql(reopen, [project_id, list(regressed)])
    return regressed
