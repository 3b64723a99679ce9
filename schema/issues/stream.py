"""The subscription to issues' events."""

from collections.abc import AsyncGenerator, Sequence
from typing import Annotated

import strawberry

from domain.issues import activity, models
from domain.issues.activity import IssueEventKind
from resolvers.streams.events import follow_issues
from schema.common.context import Info
from schema.common.declare import argument, field, subscription
from schema.common.filters import IssueFilter
from schema.feedback.stream import Resume
from schema.issues.read import Issue


@strawberry.type(description="Something that happened to an issue. A project's events come in the order of commit.")
class IssueEvent:
    cursor: str = field("As `after`, resumes the stream just past this event.")
    kind: IssueEventKind = field("What happened.")
    issue_id: strawberry.ID = field("The issue's id, also once it has been merged away or deleted.")
    issue: Issue | None = field("The issue as it is at delivery; null if it has been merged away or deleted.")
    merged_into: strawberry.ID | None = field("For `MERGED`, the id of the issue that it was merged into.")


@strawberry.type
class IssueSubscriptions:
    @subscription("Every change to an issue. A merge or a deletion is delivered whatever the filter.", IssueEvent)
    def issue_events(
        self,
        info: Info,
        filter: Annotated[
            IssueFilter | None,
            argument("Which issues. The event with which one leaves a status or assignee is sent too."),
        ] = strawberry.UNSET,
        after: Resume = strawberry.UNSET,
    ) -> AsyncGenerator[Sequence[activity.IssueEvent]]:
        return follow_issues(info.context.ctx, models.IssueFilter.parse(filter or {}), after or None)
