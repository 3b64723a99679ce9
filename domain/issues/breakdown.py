"""Counts of issues by one field."""

from domain.common.inputs import Choice
from domain.common.paging import DEFAULT_PAGE_SIZE, PageSize
from domain.issues.models import IssueFilter


class IssueDimension(Choice):
    TOOL_NAME = "tool_name"
    RELEASE = "release"
    CLIENT_TYPE = "client_type"
    ASSIGNEE = "assignee"


class IssueBreakdownQuery(IssueFilter):
    by: IssueDimension
    first: PageSize = DEFAULT_PAGE_SIZE
