"""What happens to an issue: the events that subscribers get, and the activity that its team reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.inputs import AsText, Choice, Input
from domain.common.paging import MAX_PAGE_SIZE, PageSize
from domain.issues.models import Issue, IssueId

MAX_COMMENT = 10_000


class IssueEventKind(Choice):
    CREATED = "created"
    UPDATED = "updated"
    REGRESSED = "regressed"
    MERGED = "merged"
    DELETED = "deleted"


class ActivityKind(Choice):
    """A change to a field has that field's name."""

    COMMENT = "comment"
    STATUS = "status"
    TITLE = "title"
    RESOLVED_IN_RELEASE = "resolved_in_release"
    PUBLIC_NOTE = "public_note"
    ASSIGNEE = "assignee"
    LINKS = "links"
    REGRESSED = "regressed"
    MERGED = "merged"
    UNMERGED = "unmerged"
    SPLIT_INTO = "split_into"
    SPLIT_FROM = "split_from"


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
    id: int
    issue_id: UUID
    kind: ActivityKind
    by: str
    at: datetime
    text: str | None


class ActivityQuery(Input):
    last: PageSize = MAX_PAGE_SIZE
    before: int | None = Field(None, ge=0, lt=2**63)


class Comment(Input):
    reject_typos: ClassVar[bool] = True

    text: Annotated[str, Field(max_length=MAX_COMMENT), AsText] = Field(
        description="For the team alone. Reporting agents never see it."
    )


class IssueComment(Comment, IssueId):
    pass
