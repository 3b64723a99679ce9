"""The inputs and results of merging, unmerging and splitting issues, and of suggested merges."""

from datetime import datetime
from typing import ClassVar, Self
from uuid import UUID

from pydantic import BaseModel, Field, model_validator

from domain.changes import MAX_BULK_IDS, BulkChange, Ids
from domain.common.errors import InvalidInput
from domain.common.filters import Criteria
from domain.common.inputs import Choice, Input, Text
from domain.common.paging import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE, PageSize
from domain.feedback.filters import FeedbackFilter
from domain.issues.models import Issue

# A split holds its reports' ids in memory.
MAX_SPLIT_REPORTS = 100_000


class MergeRule(Choice):
    """Who made a merge. It is the `rule` of the reports that the merge moved."""

    MERGED = "merged"
    JUDGE = "judge"

    @property
    def explanation(self) -> str:
        who = "A language model" if self is MergeRule.JUDGE else "The owner"
        return f"{who} merged its issue into this one."


class IssueMerge(Input):
    reject_typos: ClassVar[bool] = True

    into: Text = Field(description="The id of the issue that survives.")
    ids: Ids = Field(description="The ids of the issues to merge away.")
    keep_open: bool = Field(True, description="Reopen a closed survivor if any of the others is open.")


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
    id: Text = Field(description="The id of one issue.")
    other: Text = Field(description="The id of the other.")


class SuggestionQuery(Input):
    first: PageSize = Field(DEFAULT_PAGE_SIZE, description=f"How many to take: {MAX_PAGE_SIZE} at most.")


class MergeSuggestion(BaseModel):
    """`issue` is open. `other` is open too, or was already dismissed when the pair was suggested."""

    issue: Issue
    other: Issue
    score: float


class MergedIssue(BaseModel):
    """An issue that has been merged away, and can be brought back."""

    id: UUID
    title: str | None
    rule: str
    merged_at: datetime | None
