"""Everything about an issue that a coding agent needs to work on it."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from domain.calls.timeline import Call
from domain.feedback.models import Status
from domain.issues.activity import ActivityEntry
from domain.issues.merging import MergedIssue
from domain.issues.models import ClientCount, EnvironmentCount, Example, Issue, ReleaseCount


class DetailedExample(Example):
    session_id: str
    client_type: str
    context: dict[str, Any]
    calls_before: list[Call]


class SimilarIssue(BaseModel):
    id: UUID
    title: str
    status: Status
    count: int
    resolved_in_release: str | None


class IssueDetails(Issue):
    releases: list[ReleaseCount]
    clients: list[ClientCount]
    environments: list[EnvironmentCount]
    examples: list[DetailedExample]
    # Newest first.
    comments: list[ActivityEntry]
    similar: list[SimilarIssue]
    merged: Sequence[MergedIssue]
