"""Counts of issues by one field."""

from pydantic import Field

from domain.common.inputs import Choice
from domain.common.paging import Limit
from domain.issues.models import IssueFilter


class IssueDimension(Choice):
    """A field to count issues by."""

    TOOL_NAME = "tool_name", "The tool."
    RELEASE = "release", "Each release that has reported it."
    ENVIRONMENT = "environment", "Each environment that has reported it."
    CLIENT_TYPE = "client_type", "Each client that has reported it."
    ASSIGNEE = "assignee", "The assignee."


class IssueBreakdownQuery(Limit, IssueFilter):
    by: IssueDimension = Field(description="The field to count the issues by.")
