"""Counts of reports by one field."""

from pydantic import BaseModel, Field

from domain.common.inputs import Choice
from domain.common.paging import Limit
from domain.feedback.filters import FeedbackFilter


class Dimension(Choice):
    """A field to count reports by."""

    TOOL_NAME = "tool_name", "The tool, as the report spells it."
    RELEASE = "release", "The release."
    ENVIRONMENT = "environment", "The environment."
    CLIENT_TYPE = "client_type", "The client."
    CATEGORY = "category", "The category."
    SEVERITY = "severity", "The severity."
    STATUS = "status", "The status."
    SYMPTOM = "symptom", "The problem's symptom."


class BreakdownQuery(Limit, FeedbackFilter):
    by: Dimension = Field(description="The field to count the reports by.")


class Bucket(BaseModel):
    """How many reports or issues have one value."""

    value: str | None = Field(description="Null for those that have none. An enum's value is in lower case.")
    count: int = Field(description="How many have it.")
