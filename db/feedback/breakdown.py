"""Counting reports by one field."""

from sqlalchemy import func
from sqlmodel import select

from db.core.scope import in_project
from db.core.session import Session
from db.feedback.columns import REPORTS
from db.feedback.counts import counters_query
from db.feedback.filters import Bindings, filter_condition
from db.tables.feedback import FeedbackRow
from domain.feedback.breakdown import Bucket, Dimension
from domain.feedback.filters import KIND_FIELDS, FeedbackFilter


async def count_by(
    session: Session, project_id: int, by: Dimension, filter: FeedbackFilter, limit: int
) -> list[Bucket]:
    """Return the largest buckets. They come from the counter table when the field and the filter allow it."""
    if filter.is_by_kind and by in KIND_FIELDS:
        bindings = Bindings(project=project_id)
        counters = f"""
            SELECT {by}, sum(reports) FROM ({counters_query(filter, bindings)}) c
            GROUP BY 1 HAVING sum(reports) > 0 ORDER BY 2 DESC, 1 LIMIT {limit:d}
        """
        rows = await session.fetch_tuples(counters, bindings)
    else:
        column = REPORTS.c["problem_symptom" if by is Dimension.SYMPTOM else by.value]
        query = select(column, func.count()).where(
            in_project(FeedbackRow, project_id), filter_condition(filter, project_id)
        )
        rows = list(await session.exec(query.group_by(column).order_by(func.count().desc(), column).limit(limit)))
    return [Bucket(value=value, count=count) for value, count in rows]
