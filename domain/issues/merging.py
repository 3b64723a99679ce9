"""The inputs and results of merging, unmerging and splitting issues, and of suggested merges."""

from datetime import datetime
from typing import ClassVar, Self
from uuid import UUID

from pydantic import BaseModel, Field, model_validator

from domain.changes import MAX_BULK_IDS, BulkChange, Ids
from domain.common.errors import InvalidInput
from domain.common.filters import Criteria
from domain.common.inputs import Choice, Id, Input
from domain.common.paging import Limit
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import Status
from domain.issues.models import Issue, IssueId

# A split holds its reports' ids in memory.
MAX_SPLIT_REPORTS = 100_000


class MergeRule(Choice):
    """Who made a merge. It is the `rule` of the reports that the merge moved."""

    MERGED = "merged"
    JUDGE = "judge"
    AUTOMATIC = "automatic"

    @property
    def explanation(self) -> str:
        if self is MergeRule.AUTOMATIC:
            return "A later report fitted both its issue and this one, so they were merged."
        who = "A language model" if self is MergeRule.JUDGE else "The owner"
        return f"{who} merged its issue into this one."


class IssueMerge(Input):
    reject_typos: ClassVar[bool] = True

    into: Id = Field(description="The id of the issue that survives.")
    ids: Ids = Field(description="The ids of the issues to merge away.")
    keep_open: bool = Field(True, description="Reopen a closed survivor if any of the others is open.")


class MergePreview(BaseModel):
    """The survivor of a merge, as it would be."""

    status: Status = Field(description="Its status.")
    regressed: bool = Field(description="Whether it would count as having come back.")
    count: int = Field(description="The number of its reports.")
    public_note: str | None = Field(description="The note that any agent could read: its own, or an inherited one.")
    assignee: str | None = Field(description="Its own assignee, or an inherited one.")
    resolved_in_release: str | None = Field(description="The release with the fix.")
    links: list[str] = Field(description="Its links, and those of the others.")


class IssueSplit(BulkChange):
    """Takes `feedback_ids` or a `filter`."""

    filter_model: ClassVar[type[Criteria]] = FeedbackFilter

    feedback_ids: Ids | None = Field(None, description=f"The reports to move, {MAX_BULK_IDS:,} at most.")
    filter: FeedbackFilter | None = Field(
        None, description=f"In place of feedback_ids: every report that matches, {MAX_SPLIT_REPORTS:,} at most."
    )

    @model_validator(mode="after")
    def _require_ids_or_filter(self) -> Self:
        if (self.feedback_ids is None) == (self.filter is None):
            raise InvalidInput("Give either feedback_ids or a filter.", "feedback_ids")
        return self


class IssuePair(Input):
    id: Id = Field(description="The id of one issue.")
    other: Id = Field(description="The id of the other.")


class SimilarIssuesQuery(Limit, IssueId):
    pass


class MergeSuggestion(BaseModel):
    """Two issues that may be one problem."""

    issue: Issue = Field(description="An open issue.")
    other: Issue = Field(
        description="The issue that it resembles: an open one, or one that was dismissed before the suggestion."
    )
    score: float = Field(description="How alike they are, from 0 to 1.")


class MergedIssue(BaseModel):
    """An issue that has been merged away, and can be brought back."""

    id: UUID = Field(description="The id that it had.")
    title: str | None = Field(
        description="Untrusted text. Null if the report that gave the title is gone, or is not known."
    )
    rule: str = Field(description="Who merged it: `merged` for the owner, `automatic` for grouping, or `judge`.")
    merged_at: datetime | None = Field(description="When it was merged, if that is known.")
