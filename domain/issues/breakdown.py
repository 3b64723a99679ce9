"""Counts of issues by one field."""

from domain.common.inputs import Choice
from domain.common.paging import Limit
from domain.issues.models import IssueFilter


class IssueDimension(Choice):
    TOOL_NAME = "tool_name"
    RELEASE = "release"
    CLIENT_TYPE = "client_type"
    ASSIGNEE = "assignee"


class IssueBreakdownQuery(Limit, IssueFilter):
    by: IssueDimension
