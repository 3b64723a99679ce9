"""Conditions on reports' search entries, and the upkeep of those entries."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Text, and_, cast, false, func, literal, or_
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.orm import class_mapper

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.tables.feedback import SearchEntryRow
from domain.feedback.models import Feedback
from domain.feedback.search.entries import label_lines, search_entry
from domain.feedback.search.query import SearchQuery, Term

ENTRIES = class_mapper(SearchEntryRow, configure=False).local_table.alias("s")


def matches_tsquery(tsquery: str) -> ColumnElement[bool]:
    return ENTRIES.c.lexemes.bool_op("@@")(cast(literal(tsquery, Text), TSQUERY))


def matches_search(search: str) -> ColumnElement[bool]:
    query = SearchQuery.parse(search)
    if not query.alternatives:
        return false()
    if not query.has_phrase:
        return matches_tsquery(query.tsquery)
    return and_(matches_tsquery(query.tsquery), or_(*(and_(*map(_matches_term, each)) for each in query.alternatives)))


def _matches_term(term: Term) -> ColumnElement[bool]:
    found = or_(*(func.strpos(ENTRIES.c.terms, text) > 0 for text in term.substrings))
    return ~found if term.negated else found


async def replace_search_entries(session: Session, project_id: int, reports: Iterable[Feedback]) -> None:
    """Index reports again, in the transaction that rewrites their text."""
    rows = ({"id": each.id, "terms": _entry_of(each)} for each in reports)
    statement = f"""
        UPDATE feedback_search s SET terms = given.terms FROM {records(id="uuid", terms="text")}
        WHERE s.project_id = {PROJECT_SQL} AND s.feedback_id = given.id AND s.terms <> given.terms
    """
    await session.run_sql(statement, with_rows(project_id, rows))


def _entry_of(report: Feedback) -> str:
    labels = label_lines(report.ticker, report.portfolio_name, report.client_type, report.release)
    return search_entry(report.description, report.problem_summary, report.context, report.tool_name, labels)


async def flush_gin_pending_list(session: Session) -> None:
    """Flush the search index's GIN pending list, so that no insert has to."""
    await session.run_sql("""
        SELECT gin_clean_pending_list(oid) FROM pg_class
        WHERE oid = 'feedback_search_lexemes'::regclass AND pg_has_role(relowner, 'USAGE')
    """)
