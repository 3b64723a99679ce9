"""Searching issues by their titles and by their reports."""

from sqlalchemy import ColumnElement
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.search import ENTRIES, matches_search
from db.issues.expressions import in_ids
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow
from domain.feedback.search.entries import search_entry
from domain.feedback.search.query import SearchQuery


async def search_condition(session: Session, project_id: int, search: str) -> ColumnElement[bool]:
    # A derived title comes from a report, so only the few titles that the owner wrote need their own search.
    written = select(IssueRow.id, IssueRow.title).where(
        in_project(IssueRow, project_id), col(IssueRow.title_source).is_(None), col(IssueRow.merged_into).is_(None)
    )
    query = SearchQuery.parse(search)
    by_title = [id for id, title in await session.exec(written) if query.matches(search_entry(title))]
    # Each match is looked up by its id. A join would be planned as a scan of all reports, even for one match in ten.
    issue_id = select(FeedbackRow.issue_id).where(
        in_project(FeedbackRow, project_id), col(FeedbackRow.id) == ENTRIES.c.feedback_id
    )
    by_report = select(issue_id.scalar_subquery()).where(in_project(ENTRIES.c, project_id), matches_search(search))
    return col(IssueRow.id).in_(by_report.distinct()) | in_ids(IssueRow.id, by_title)
