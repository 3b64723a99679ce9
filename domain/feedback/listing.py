"""Pages of reports, and their cursors."""

from datetime import datetime
from typing import NamedTuple, Self

from pydantic import Field

from domain.common.cursors import decode_cursor, decode_time, encode_cursor
from domain.common.paging import Limit, PageNumber
from domain.common.times import to_microseconds
from domain.feedback.filters import FeedbackFilter, FeedbackSort
from domain.feedback.models import Feedback, FeedbackId
from domain.feedback.projection import FeedbackJson


class FeedbackQuery(PageNumber, FeedbackFilter):
    """A filter, a sort and a page number, as the flat arguments that REST and MCP take."""

    sort: FeedbackSort = Field(FeedbackSort.CREATED_AT_DESC, description="The order of the list.")


class SimilarFeedbackQuery(Limit, FeedbackId):
    pass


class SortKey(NamedTuple):
    """The columns for keyset pagination. `seq` is unique, so ties never repeat or skip a row."""

    severity_rank: int
    created_at: datetime
    seq: int

    @classmethod
    def from_cursor(cls, sort: FeedbackSort, project_id: int, cursor: str, field: str) -> Self:
        rank, microseconds, seq = decode_cursor(cursor, sort, project_id, count=3, field=field)
        return cls(rank, decode_time(microseconds, field), seq)


def page_cursor(sort: FeedbackSort, project_id: int, report: Feedback | FeedbackJson) -> str:
    return encode_cursor(sort, project_id, report.severity_rank, to_microseconds(report.created_at), report.seq)
