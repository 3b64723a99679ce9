"""Counts of reports by one field."""

from pydantic import BaseModel, Field

from domain.common.inputs import Choice
from domain.common.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, PageSize
from domain.feedback.filters import FeedbackFilter


class Dimension(Choice):
    TOOL_NAME = "tool_name"
    RELEASE = "release"
    CLIENT_TYPE = "client_type"
    CATEGORY = "category"
    SEVERITY = "severity"
    STATUS = "status"
    SYMPTOM = "symptom"


class BreakdownQuery(FeedbackFilter):
    by: Dimension = Field(description="The field to count the reports by.")
    first: PageSize = Field(DEFAULT_PAGE_SIZE, description=f"How many values to take: {MAX_PAGE_SIZE} at most.")


class Bucket(BaseModel):
    value: str | None = Field(description="Null for the reports that have none.")
    count: int


class Breakdown(BaseModel):
    """Largest first."""

    items: list[Bucket]
