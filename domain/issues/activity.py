"""What happens to an issue: the events that subscribers get, and the activity that its team reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.fields import Marker
from domain.common.inputs import AsText, Choice, Input, ListInput
from domain.common.paging import MAX_PAGE_SIZE, PageSize
from domain.feedback.models import Status
from domain.issues.models import Issue, IssueId
from domain.issues.states import Event, IssueState, Merged, Reported, Spiked, Verdict, verdict_on

MAX_COMMENT = 10_000


class IssueEventKind(Choice):
    """What happened to an issue."""

    CREATED = "created", "A report began it, it was split off, or an unmerge brought it back."
    UPDATED = "updated", "It gained or lost reports, one of its fields changed, or someone commented on it."
    REGRESSED = "regressed", "It was reported again after it had been resolved, and reopened."
    ESCALATED = "escalated", "It was dismissed, and a spike or a report reopened it."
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
    DISMISS_UNTIL = "dismiss_until", "The time until which it is dismissed."
    DISMISS_FOREVER = "dismiss_forever", "`true` if it is now dismissed for ever."
    REGRESSED = "regressed", "A report reopened the resolved issue. There is no text."
    ESCALATED = "escalated", "A spike or a report reopened the dismissed issue. There is no text."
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


def describe_change(issue_id: UUID, before: IssueState, event: Event, after: IssueState) -> IssueChange:
    """Return the record of a transition. It has no activity if nothing that the team can see has changed."""
    earlier = {"status": before.status, "regressed": before.regressed, "assignee": before.assignee}
    kind = _kind_of_reopening(before, event, after) if after.is_open and not before.is_open else IssueEventKind.UPDATED
    if kind is not IssueEventKind.UPDATED and not isinstance(event, Merged):
        return IssueChange(issue_id, kind, [(ActivityKind(kind.value), None)], earlier)
    names = ["status", "title", "resolved_in_release", "public_note", "assignee", "links"]
    if after.status is Status.DISMISSED:
        names += ["dismiss_until", "dismiss_forever"]
    changed = {name: value for name in names if (value := getattr(after, name)) != getattr(before, name)}
    if before.closing and after.closing and not after.is_open and before.closing.by_reports != after.closing.by_reports:
        # The status is the same, but it now is the owner's decision, or no longer is.
        changed = {"status": after.status} | changed
    return IssueChange(
        issue_id, kind, [(ActivityKind(name), _as_text(value)) for name, value in changed.items()], earlier
    )


def _kind_of_reopening(before: IssueState, event: Event, after: IssueState) -> IssueEventKind:
    if isinstance(event, Reported | Merged) and after.regressed:
        return IssueEventKind.REGRESSED
    if isinstance(event, Spiked) or (isinstance(event, Reported) and verdict_on(before, event) is Verdict.ESCALATION):
        return IssueEventKind.ESCALATED
    return IssueEventKind.UPDATED


def _as_text(value: str | tuple[str, ...] | datetime | bool | None) -> str | None:
    match value:
        case tuple():
            return "\n".join(value) or None
        case datetime():
            return value.astimezone(UTC).isoformat()
        case bool():
            return "true" if value else None
    return value or None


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


class CommentId(Input):
    id: Annotated[int, Field(ge=0, lt=2**63), Marker.ID] = Field(
        description="The id of the comment's entry of activity."
    )
