"""Statements that rewrite stored text. A caller that writes reports or issues must hold the project lock."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Select, or_, select, tuple_, update
from sqlmodel import col

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.search import replace_search_entries
from db.feedback.write import log_reports
from db.issues.activity import record_changes
from db.tables.changes import IssueStateRow
from db.tables.feedback import FeedbackRow, StatusChangeRow
from db.tables.issues import IssueActivityRow, IssueRow
from db.tables.merges import IssueMergeRow
from db.tables.messages import MessageRow
from domain.feedback.events import EventKind
from domain.feedback.models import Feedback
from domain.feedback.redaction import REDACTED_FIELDS
from domain.issues.activity import IssueChange

# A note may have 100,000 characters.
_PAGE_SIZE = 50


class TextTable(NamedTuple):
    """A table with text from which nothing else is derived."""

    label: str
    row: Any
    key: tuple[str, ...]
    texts: tuple[str, ...]


TEXT_TABLES = (
    TextTable("status changes", StatusChangeRow, ("feedback_id", "seq"), ("resolution_notes",)),
    TextTable("issues", IssueRow, ("id",), ("title", "public_note", "tool_name", "resolved_in_release", "links")),
    TextTable("comments and changes", IssueActivityRow, ("issue_id", "id"), ("text",)),
    TextTable("merged issues", IssueMergeRow, ("issue_id",), ("public_note", "resolved_in_release", "links")),
    TextTable(
        "states saved for undo",
        IssueStateRow,
        ("change_id", "issue_id"),
        ("title", "public_note", "resolved_in_release", "links"),
    ),
    TextTable("messages", MessageRow, ("id",), ("message", "name", "topic", "email")),
)

TextRow = dict[str, Any]


async def read_texts(session: Session, project_id: int, table: TextTable, after: TextRow | None) -> list[TextRow]:
    """Return the next page of rows that have any text, in the order of their keys."""
    key, texts = ([getattr(table.row, name) for name in names] for names in (table.key, table.texts))
    query: Select[Any] = select(*key, *texts).where(in_project(table.row, project_id))
    if after is not None:
        query = query.where(tuple_(*key) > tuple(after[name] for name in table.key))
    query = query.where(or_(*(text.is_not(None) for text in texts))).order_by(*key).limit(_PAGE_SIZE)
    return [dict(row) for row in (await (await session.connection()).execute(query)).mappings()]


async def replace_texts(
    session: Session, project_id: int, table: TextTable, row: TextRow, texts: Mapping[str, str | list[str]]
) -> None:
    """Replace each text, unless someone has changed it since `row` was read."""
    found = update(table.row).where(in_project(table.row, project_id)).filter_by(**{k: row[k] for k in table.key})
    for name, text in texts.items():
        await session.exec(found.filter_by(**{name: row[name]}).values({name: text}))
    if table.row is IssueRow:
        await record_changes(session, project_id, [IssueChange(row["id"])])


async def rewrite_reports(session: Session, project_id: int, reports: Sequence[Feedback]) -> None:
    """Store the reports' new text and search entries, and tell subscribers."""
    for report in reports:
        found = update(FeedbackRow).where(in_project(FeedbackRow, project_id), col(FeedbackRow.id) == report.id)
        await session.exec(found.values({name: getattr(report, name) for name in (*REDACTED_FIELDS, "repairs")}))
    await replace_search_entries(session, project_id, reports)
    await log_reports(session, project_id, EventKind.UPDATED, {report.id: report.status for report in reports})
