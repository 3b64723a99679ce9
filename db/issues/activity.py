"""Record changes to issues, and read their activity."""

from collections.abc import Collection, Iterable
from uuid import UUID

from sqlalchemy import delete, literal, true, union_all
from sqlmodel import col, desc, select

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_ROW_SQL, PROJECT_SQL, in_project
from db.core.session import Session
from db.feedback.events import reserve_numbers_sql
from db.issues.expressions import NEXT_NUMBER
from db.tables.issues import IssueActivityRow, IssueRow
from domain.access.keys import Caller
from domain.feedback.triage import SYSTEM
from domain.issues.activity import ActivityEntry, ActivityKind, ActivityQuery, IssueChange

# An event keeps these columns as they were before and after it. None holds text of a report.
SNAPSHOT_COLUMNS = ("status", "severity", "regressed", "assignee", "merged_into")

_RECORD = f"""
    WITH changed AS (
        SELECT given.*, to_jsonb(i) AS after, row_number() OVER (ORDER BY position) AS n
        FROM {records(position="int", issue_id="uuid", kind="text", before="jsonb", activity="jsonb")}
        LEFT JOIN LATERAL (
            SELECT {", ".join(SNAPSHOT_COLUMNS)} FROM issues
            WHERE project_id = {PROJECT_SQL} AND id = given.issue_id LIMIT 1
        ) i ON true
        WHERE kind IN ('merged', 'deleted') OR (i.status IS NOT NULL AND i.merged_into IS NULL)
    ), {reserve_numbers_sql("(SELECT count(*) FROM changed)")}, logged AS (
        INSERT INTO events (project_id, seq, created_at, kind, issue_id, issue_before, issue_after)
        SELECT project_id, base + n, now, kind, issue_id, after || before, after FROM {PROJECT_ROW_SQL}, changed, head
    )
    INSERT INTO issue_activity (project_id, issue_id, id, created_at, author, author_key_id, kind, text)
    SELECT %(project)s, issue_id, {NEXT_NUMBER}, now, %(by)s, %(key)s::uuid, entry ->> 0, entry ->> 1
    FROM changed, head, jsonb_array_elements(activity) WITH ORDINALITY AS entries (entry, place) ORDER BY n, place
"""


async def record_changes(
    session: Session, project_id: int, changes: Iterable[IssueChange], by: str = SYSTEM, key_id: UUID | None = None
) -> None:
    """Append the events and the activity of changes that have just been made, in one statement.

    Every change to an issue goes through here. An update of an issue that is gone or merged away is left out.
    The caller must hold the project lock.
    """
    rows = [
        {
            "position": position,
            "issue_id": change.issue_id,
            "kind": change.kind,
            "before": {name: value for name, value in change.before.items() if name in SNAPSHOT_COLUMNS},
            "activity": change.activity,
        }
        for position, change in enumerate(changes)
    ]
    if rows:
        await session.run_sql(_RECORD, with_rows(project_id, rows) | {"by": by, "key": key_id})


async def add_comment(session: Session, project_id: int, issue_id: UUID, text: str, author: Caller) -> None:
    """The caller must hold the project lock."""
    change = IssueChange(issue_id, activity=[(ActivityKind.COMMENT, text)])
    await record_changes(session, project_id, [change], author.name, author.key_id)


async def remove_comment(session: Session, project_id: int, comment_id: int) -> tuple[UUID, UUID | None] | None:
    """Return the comment's issue and its author's key, or None if there was no such comment."""
    row = IssueActivityRow
    found = delete(row).where(in_project(row, project_id)).filter_by(id=comment_id, kind=ActivityKind.COMMENT.value)
    removed = (await session.exec(found.returning(col(row.issue_id), col(row.author_key_id)))).first()
    return (removed[0], removed[1]) if removed else None


async def read_activity(
    session: Session, project_id: int, issue_id: UUID, query: ActivityQuery, kinds: Collection[ActivityKind] = ()
) -> list[ActivityEntry]:
    """Return the latest entries of the issue and of those merged into it, oldest first."""
    row = IssueActivityRow
    merged = select(IssueRow.id).where(in_project(IssueRow, project_id), IssueRow.merged_into == issue_id)
    issues = union_all(select(literal(issue_id).label("id")), merged).subquery()
    own = select(row).where(in_project(row, project_id), row.issue_id == issues.c.id)
    if query.before is not None:
        own = own.where(row.id < query.before)
    if kinds:
        own = own.where(col(row.kind).in_(kinds))
    latest = own.order_by(desc(row.id)).limit(query.last).lateral()
    entries = latest.select().join_from(issues, latest, true()).order_by(desc(latest.c.id)).limit(query.last)
    rows = (await (await session.connection()).execute(entries)).all()
    return [ActivityEntry(by=each.author, at=each.created_at, **each._asdict()) for each in reversed(rows)]
