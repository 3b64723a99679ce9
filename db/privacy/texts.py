"""Statements that find and rewrite stored text. A caller that writes must hold the project lock."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import ColumnElement, Select, delete, false, func, or_, select, tuple_, update
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.chunks import in_first_chunk_sql
from db.feedback.filters import IN_PROJECT
from db.feedback.search import replace_search_entries
from db.feedback.write import log_reports
from db.issues.activity import record_changes
from db.privacy.columns import REPORTS, TextTable
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow
from domain.feedback.events import EventKind
from domain.feedback.models import Feedback
from domain.issues.activity import IssueChange
from domain.privacy.erasure import USER_ID_MEMBERS

TextRow = dict[str, Any]
Key = tuple[Any, ...]

# Postgres searches this much of the reports in a fraction of a second.
_PAGE_ROWS, _PAGE_BYTES = 10_000, 2**23


class Prefilter(NamedTuple):
    """The rows that are worth reading. Postgres passes over the others."""

    # A regular expression. The empty one finds any text, and None finds none.
    pattern: str | None = ""
    user_hashes: Collection[str] = ()

    def conditions(self, table: TextTable) -> list[ColumnElement[bool]]:
        # Under another collation, I and i may be different letters.
        text = func.concat_ws(" ", *(getattr(table.row, name) for name in table.texts)).collate("C")
        found = [] if self.pattern is None else [text.regexp_match(self.pattern, flags="i")]
        if self.user_hashes and hasattr(table.row, "user_hash"):
            found.append(table.row.user_hash.in_(self.user_hashes))
        if self.user_hashes and table is REPORTS:
            found += [table.row.context.has_key(name) for name in USER_ID_MEMBERS]
        return found


async def prefilter_reports(
    session: Session, project_id: int, prefilter: Prefilter, after: UUID | None
) -> tuple[list[UUID], UUID | None]:
    """Return the ids that the prefilter finds in the next page of reports, and its last id, or None at the end."""
    after_last = "" if after is None else "AND id > %(after)s"
    page = f"SELECT * FROM mcp_feedback f WHERE {IN_PROJECT} {after_last} ORDER BY id LIMIT {_PAGE_ROWS}"
    sized = f"SELECT id, {in_first_chunk_sql('id', _PAGE_BYTES)} AS fits FROM ({page}) f"
    last = f"SELECT id FROM ({sized}) sized WHERE fits ORDER BY id DESC LIMIT 1"
    if not (end := await session.fetch_values(last, {"project": project_id, "after": after})):
        return [], None
    id = col(FeedbackRow.id)
    in_page = [in_project(FeedbackRow, project_id), id <= end[0], *([] if after is None else [id > after])]
    connection = await session.connection()
    found = await connection.scalars(select(id).where(*in_page, or_(false(), *prefilter.conditions(REPORTS))))
    return list(found), end[0]


async def read_texts(
    session: Session, project_id: int, table: TextTable, prefilter: Prefilter, after: Key | None
) -> tuple[list[TextRow], Key | None]:
    """Return what the prefilter finds in the next page of rows, and the page's last key, or None at the end."""
    if not (conditions := prefilter.conditions(table)):
        return [], None
    connection, key = await session.connection(), [getattr(table.row, name) for name in table.key]
    in_page = [in_project(table.row, project_id), *([] if after is None else [tuple_(*key) > after])]
    keys: Select[Any] = select(*key).where(*in_page).order_by(*key)
    if end := (await connection.execute(keys.offset(table.page_size - 1).limit(1))).first():
        in_page.append(tuple_(*key) <= tuple(end))
    rows = await connection.execute(select(table.row).where(*in_page, or_(*conditions)))
    return [dict(row) for row in rows.mappings()], tuple(end) if end else None


def _is_row(project_id: int, table: TextTable, row: TextRow) -> list[ColumnElement[bool]]:
    return [in_project(table.row, project_id), *(getattr(table.row, name) == row[name] for name in table.key)]


async def delete_row(session: Session, project_id: int, table: TextTable, row: TextRow) -> None:
    await session.exec(delete(table.row).where(*_is_row(project_id, table, row)))


async def replace_texts(
    session: Session, project_id: int, table: TextTable, row: TextRow, texts: Mapping[str, object]
) -> None:
    """Replace each text, unless someone has changed it since `row` was read."""
    if texts.keys() & table.key:
        await _move_row(session, project_id, table, row, texts)
        return
    found = update(table.row).where(*_is_row(project_id, table, row))
    for name, text in texts.items():
        await session.exec(found.filter_by(**{name: row[name]}).values({name: text}))
    if table.row is IssueRow:
        await record_changes(session, project_id, [IssueChange(row["id"])])


async def _move_row(
    session: Session, project_id: int, table: TextTable, row: TextRow, texts: Mapping[str, object]
) -> None:
    """Give a row another key. If a row has that key already, add this one's counts to it."""
    connection, columns = await session.connection(), table.row.__table__.c
    removed = await connection.execute(delete(table.row).where(*_is_row(project_id, table, row)).returning(*columns))
    for old in removed.mappings().all():
        moved = insert(table.row).values({**old, **texts})
        if sums := {name: columns[name] + moved.excluded[name] for name in table.counts}:
            await connection.execute(moved.on_conflict_do_update(index_elements=["project_id", *table.key], set_=sums))
        else:
            await connection.execute(moved.on_conflict_do_nothing())


async def rewrite_reports(session: Session, project_id: int, reports: Sequence[Feedback]) -> None:
    """Store the reports' new text and search entries, and tell subscribers."""
    for report in reports:
        found = update(FeedbackRow).where(in_project(FeedbackRow, project_id), col(FeedbackRow.id) == report.id)
        await session.exec(found.values(report.model_dump(include=set(REPORTS.texts))))
    await replace_search_entries(session, project_id, reports)
    await log_reports(session, project_id, EventKind.UPDATED, {report.id: report.status for report in reports})
