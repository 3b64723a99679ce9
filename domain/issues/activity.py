"""What happens to an issue: the events that subscribers get, and the activity that its team reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.fields import Marker
from domain.common.inputs import AsText, Choice, Input, ListInput
from domain.common.paging import MAX_PAGE_SIZE, PageSize
from domain.issues.models import Issue, IssueId

MAX_COMMENT = 10_000


class IssueEventKind(Choice):
    """What happened to an issue."""

    CREATED = "created", "A report began it, it was split off, or an unmerge brought it back."
    UPDATED = "updated", "It gained or lost reports, one of its fields changed, or someone commented on it."
    REGRESSED = "regressed", "It was reported again after it had been resolved, and reopened."
    MERGED = "merged", "It was merged into another."
    DELETED = "deleted", "Its last report was deleted or moved away."


class ActivityKind(Choice):
    """What an entry of activity records, and so what its `text` is. A change to a field has that field's name."""

    COMMENT = "comment", "A comment, with its text."
    STATUS = "status", "A new status, in lower case."
    TITLE = "title", "A new title; null for a return to the one that its reports give."
    RESOLVED_IN_RELEASE = "resolved_in_release", "A new fixing release."
    PUBLIC_NOTE = "public_note", "A new public note."
    ASSIGNEE = "assignee", "A new assignee."
    LINKS = "links", "New links, one on each line."
    REGRESSED = "regressed", "A report reopened the issue. There is no text."
    MERGED = "merged", "A merge, with the id of the issue that was merged away."
    UNMERGED = "unmerged", "An unmerge, with the id of the issue that came back."
    SPLIT_INTO = "split_into", "A split, with the id of the issue that took reports from this one."
    SPLIT_FROM = "split_from", "A split, with the id of the issue that gave reports to this one."


@dataclass(frozen=True, slots=True)
class IssueChange:
    """A change that has been made to an issue, to be recorded."""

    issue_id: UUID
    kind: IssueEventKind = IssueEventKind.UPDATED
    # The kind and the text of each entry for its activity list. No text may come from a report, which can be deleted.
    activity: Sequence[tuple[ActivityKind, str | None]] = ()
    # Earlier values of the changed fields, so that a filtered stream can tell that the issue has left the filter.
    before: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class IssueEvent:
    seq: int
    cursor: str
    kind: IssueEventKind
    issue_id: UUID
    # The issue as it was when the event was read, or None if it had been deleted or merged away.
    issue: Issue | None
    merged_into: UUID | None
    # Live subscribers share one event object, so an interface caches its encoded forms here.
    renderings: dict[Any, Any] = field(default_factory=dict)


class ActivityEntry(BaseModel):
    """A comment on an issue, or a change to it. Reporting agents never see it."""

    id: Annotated[int, Marker.ID] = Field(description="As `before`, gives the entries that are older than this one.")
    issue_id: UUID = Field(description="The issue that it was made on, which may since have been merged into this one.")
    kind: ActivityKind = Field(description="What happened.")
    by: str = Field(description="The name of the key that did it, `judge` for the language model, or `system`.")
    at: datetime = Field(description="When it happened.")
    text: str | None = Field(description="The comment or the new value. Null if the value was cleared.")


class ActivityQuery(ListInput):
    last: PageSize = Field(MAX_PAGE_SIZE, description=f"How many to take: {MAX_PAGE_SIZE} at most.")
    before: Annotated[int, Marker.ID] | None = Field(
        None, ge=0, lt=2**63, description="An entry's id, to take older ones."
    )


class IssueActivityQuery(ActivityQuery, IssueId):
    pass


class Comment(Input):
    text: Annotated[str, Field(max_length=MAX_COMMENT), AsText] = Field(
        description=f"{MAX_COMMENT:,} characters at most."
    )


class IssueComment(Comment, IssueId):
    pass
