"""Statements that make reports follow a change to their issue. A caller that writes must hold the project lock."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

import msgspec

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.feedback.chunks import SIZE_SQL
from db.feedback.filters import literals
from db.feedback.write import update_reports
from db.issues.activity import record_changes
from db.issues.expressions import with_ids_sql
from db.issues.states import apply_events, read_states, read_status_of_reports
from db.issues.titles import restore_titles
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import CHUNK_SIZE, FeedbackUpdate
from domain.issues.activity import IssueChange
from domain.issues.propagation import HistoryEntry, Propagation, propagated
from domain.issues.states import Propagated

_decode_history = msgspec.json.Decoder(list[HistoryEntry]).decode
_PENDING = "SELECT id, count, propagation FROM issues i WHERE {} ORDER BY count, id"

_PAGE = f"""
    SELECT f.* FROM unnest(%(ids)s::uuid[]) AS wanted, LATERAL (
        SELECT id, issue_id, {SIZE_SQL}, created_at, seq FROM mcp_feedback f
        WHERE project_id = {PROJECT_SQL} AND issue_id = wanted AND (created_at, seq) > (%(time)s, %(seq)s)
            AND (%(closed_too)s OR status IN ({literals(UNRESOLVED)}))
        ORDER BY created_at, seq LIMIT {CHUNK_SIZE}
    ) f ORDER BY created_at, seq LIMIT {CHUNK_SIZE}
"""

# An entry whose note has been replaced since is no longer what its bulk change made, and so loses that change's id.
_HISTORIES = f"""
    SELECT f.id, f.issue_id, f.seq, f.status, (
        SELECT json_agg(json_build_array(
            seq, status, with_issue,
            CASE WHEN resolution_notes IS NOT DISTINCT FROM f.resolution_notes THEN change_id END
        ) ORDER BY seq)::text FROM status_history WHERE project_id = {PROJECT_SQL} AND feedback_id = f.id
    ) FROM unnest(%(ids)b::uuid[]) AS wanted,
    LATERAL (SELECT * FROM mcp_feedback WHERE project_id = {PROJECT_SQL} AND id = wanted LIMIT 1) f
"""


class PendingIssue(NamedTuple):
    id: UUID
    reports: int
    propagation: Propagation | None


class ListedReport(NamedTuple):
    id: UUID
    issue_id: UUID
    size: int
    created_at: datetime
    seq: int


async def projects_with_pending_changes(session: Session) -> set[tuple[int, int]]:
    """Return each project whose reports have a change to follow, with a hash of those changes."""
    query = """
        SELECT project_id, sum(hashtext(propagation::text)) FROM issues
        WHERE reports_following AND merged_into IS NULL GROUP BY project_id
    """
    return set(await session.fetch_tuples(query))


async def find_pending(session: Session, project_id: int, ids: Collection[UUID] | None = None) -> list[PendingIssue]:
    """Return the issues whose reports have a change to follow, smallest first."""
    wanted = f"project_id = {PROJECT_SQL}" if ids is None else with_ids_sql("i", "uuid")
    return await _read_pending(session, project_id, f"{wanted} AND reports_following AND merged_into IS NULL", ids)


async def find_unmoved(session: Session, project_id: int, ids: Collection[UUID]) -> list[PendingIssue]:
    """Return the issues that have been merged into these, and still hold reports."""
    merged = f"project_id = {PROJECT_SQL} AND merged_into = ANY((SELECT %(ids)s::uuid[])::uuid[]) AND count > 0"
    return await _read_pending(session, project_id, merged, ids)


async def _read_pending(
    session: Session, project_id: int, condition: str, ids: Collection[UUID] | None
) -> list[PendingIssue]:
    rows = await session.fetch_tuples(_PENDING.format(condition), {"project": project_id, "ids": list(ids or ())})
    return [PendingIssue(id, count, stored and msgspec.convert(stored, Propagation)) for id, count, stored in rows]


async def read_page(
    session: Session, project_id: int, ids: Collection[UUID], after: ListedReport | None, *, closed_too: bool
) -> list[ListedReport]:
    """Return the next reports of the issues, oldest first."""
    time, seq = (after.created_at, after.seq) if after else (datetime.min.replace(tzinfo=UTC), 0)
    parameters = {"project": project_id, "ids": list(ids), "time": time, "seq": seq, "closed_too": closed_too}
    return [ListedReport(*row) for row in await session.fetch_tuples(_PAGE, parameters)]


async def propagate_statuses(session: Session, project_id: int, ids: Sequence[UUID]) -> None:
    """Give the reports the statuses that their issues' latest changes call for."""
    reports = await session.fetch_tuples(_HISTORIES, {"project": project_id, "ids": list(ids)})
    states = await read_states(session, project_id, {issue_id for _, issue_id, *_ in reports})
    alike = defaultdict[tuple[HistoryEntry, str], list[UUID]](list)
    for id, issue_id, seq, status, history in reports:
        if propagation := states[issue_id].propagation:
            entries = _decode_history(history) if history else []
            entry = propagated(propagation, [HistoryEntry(seq, Status.NEW if entries else Status(status)), *entries])
            if entry.status != status:
                alike[entry._replace(seq=0), propagation.by].append(id)
    for (entry, by), chosen in alike.items():
        update, change_id = FeedbackUpdate(status=entry.status), UUID(entry.change_id) if entry.change_id else None
        await update_reports(session, project_id, chosen, update, by, change_id, with_issue=entry.with_issue)


async def finish_propagations(session: Session, project_id: int, issues: Collection[PendingIssue]) -> None:
    """Record that the reports have followed, unless a later change has given them more to do."""
    done = {issue.id: issue.propagation for issue in issues}
    unchanged = [each for each in await find_pending(session, project_id, done) if each.propagation == done[each.id]]
    statuses = await read_status_of_reports(session, project_id, [issue.id for issue in unchanged])
    states = await read_states(session, project_id, statuses)
    # An issue loses its title if all the reports that it had are deleted while others are on their way to it.
    await restore_titles(session, project_id, [id for id, state in states.items() if not state.title])
    await apply_events(session, project_id, {id: Propagated(status) for id, status in statuses.items()})
    # A small issue's reports follow within moments of its own event, which a second one would only repeat.
    await record_changes(session, project_id, (IssueChange(each.id) for each in unchanged if each.reports > CHUNK_SIZE))
