"""Read issues' states, and store what `next_state` makes of them. A caller that writes must hold the project lock."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from uuid import UUID

import msgspec

from db.core.recordsets import records, uuids, with_rows
from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.feedback.events import log_state
from db.feedback.filters import literals
from db.feedback.write import ChangedReport
from db.issues.activity import record_changes
from db.issues.expressions import column_types, with_ids_sql
from db.issues.titles import restore_titles
from db.tables.feedback import ISSUE_STATUS_INDEXED
from db.tables.issues import IssueRow
from domain.feedback.models import UNRESOLVED, Status
from domain.feedback.triage import SYSTEM
from domain.issues.activity import IssueChange, describe_change
from domain.issues.states import Event, IssueState, Moment, Reported, ReportsChanged, ReportsLeft, next_state

States = Mapping[UUID, IssueState]

decode_state = msgspec.json.Decoder(IssueState).decode

_FIELDS = IssueState.__struct_fields__
_GIVEN_ISSUES = with_ids_sql("i", "uuid")
_READ = f"SELECT id, (SELECT to_json(s)::text FROM (SELECT {', '.join(_FIELDS)}) s) FROM issues i WHERE {_GIVEN_ISSUES}"

_STORED = [*(name for name in _FIELDS if name != "severity"), "dismiss_until", "dismiss_forever"]
_WRITE = f"""
    UPDATE issues i SET {", ".join(f"{name} = given.{name}" for name in _STORED)}
    FROM {records(**column_types(IssueRow, "id", *_STORED))} WHERE {_GIVEN_ISSUES} AND i.id = given.id
"""

# The planner might answer EXISTS by hashing all the project's reports. A limit makes it probe the index.
_REPORT_WITH_STATUS = f"""(
    SELECT status FROM mcp_feedback
    WHERE project_id = {PROJECT_SQL} AND issue_id = i.id AND status = '{{}}' AND {ISSUE_STATUS_INDEXED} LIMIT 1
)"""
_STATUS_OF_REPORTS = f"""
    SELECT id, coalesce({", ".join(map(_REPORT_WITH_STATUS.format, Status))})
    FROM issues i WHERE {_GIVEN_ISSUES} AND merged_into IS NULL
"""

_OPEN_REPORTS_BY_RELEASE = f"""
    SELECT max(seq), min(created_at), max(coalesce(observed_at, created_at)), release
    FROM unnest(%(ids)s::uuid[]) AS wanted, LATERAL (
        SELECT seq, created_at, observed_at, release FROM mcp_feedback
        WHERE project_id = {PROJECT_SQL} AND issue_id = wanted AND created_at >= %(since)s
            AND status IN ({literals(UNRESOLVED)})
        ORDER BY created_at LIMIT 10000
    ) f GROUP BY release ORDER BY 2
"""


async def read_states(session: Session, project_id: int, ids: Collection[UUID]) -> dict[UUID, IssueState]:
    """An issue that has been merged away still has the state that it had then."""
    rows = await session.fetch_tuples(_READ, {"project": project_id, "ids": uuids(ids)}) if ids else ()
    return {id: decode_state(state) for id, state in rows}


async def read_status_of_reports(session: Session, project_id: int, ids: Collection[UUID]) -> dict[UUID, Status]:
    """Return the first of `Status` that any report of each issue has. An empty or merged issue is left out."""
    rows = await session.fetch_tuples(_STATUS_OF_REPORTS, {"project": project_id, "ids": list(ids)}) if ids else ()
    return {id: Status(status) for id, status in rows if status}


async def read_open_reports(
    session: Session, project_id: int, ids: Collection[UUID], since: datetime
) -> list[Reported]:
    """Sum up the issues' first open reports since a time as one for each release, in the order of their arrival."""
    rows = await session.fetch_tuples(
        _OPEN_REPORTS_BY_RELEASE, {"project": project_id, "ids": list(ids), "since": since}
    )
    return [Reported(*row) for row in rows]


async def apply_events(
    session: Session, project_id: int, events: Mapping[UUID, Event], by: str = SYSTEM
) -> list[IssueChange]:
    """Give each issue its next state, and log those that changed. Return what was logged."""
    changes = await advance(session, project_id, await read_states(session, project_id, events), events, by)
    await record_changes(session, project_id, changes, by)
    return changes


async def advance(
    session: Session, project_id: int, states: States, events: Mapping[UUID, Event], by: str = SYSTEM
) -> list[IssueChange]:
    """Store the next states, and return the changes for the caller to log."""
    if not events:
        return []
    now = Moment(datetime.now(UTC), (await log_state(session, project_id)).last_seq, by)
    after = {id: next_state(states[id], event, now) for id, event in events.items() if id in states}
    changed = {id: state for id, state in after.items() if state != states[id]}
    if changed:
        rows = ({"id": id} | {name: getattr(state, name) for name in _STORED} for id, state in changed.items())
        await session.run_sql(_WRITE, with_rows(project_id, rows) | {"ids": list(changed)})
        await restore_titles(session, project_id, [id for id in changed if states[id].title and not after[id].title])
    changes = (describe_change(id, states[id], events[id], state) for id, state in changed.items())
    return [change for change in changes if change.activity]


async def follow_changed_reports(session: Session, project_id: int, reports: Sequence[ChangedReport]) -> None:
    """Close or reopen the issues of reports that the owner has just changed."""
    moved = [(each.issue_id, each) for each in reports if each.issue_id and each.status_before != each.status]
    closed = {id for id, each in moved if each.status not in UNRESOLVED}
    resolved = {id for id, each in moved if each.status == Status.RESOLVED}
    reopened = {id for id, each in moved if each.status in UNRESOLVED and each.status_before not in UNRESOLVED}
    statuses = await read_status_of_reports(session, project_id, closed | reopened)
    events = {id: ReportsChanged(status, id in reopened, id in resolved) for id, status in statuses.items()}
    await apply_events(session, project_id, events)


async def follow_departures(session: Session, project_id: int, ids: Collection[UUID]) -> None:
    """Close the issues whose last open reports have just been deleted or moved away."""
    statuses = await read_status_of_reports(session, project_id, ids)
    await apply_events(session, project_id, {id: ReportsLeft(status) for id, status in statuses.items()})
