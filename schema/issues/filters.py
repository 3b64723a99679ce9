"""The issue filter that lists, streams and bulk updates share, and the sorts."""

from datetime import datetime

import strawberry

from domain.common.filters import MAX_EXCLUSIONS, MAX_TOOL_NAMES
from domain.feedback.models import Category, Severity, Status, Symptom
from domain.issues.models import RECENT_DAYS, IssueSort
from schema.common.declare import InputObject, input_type, optional
from schema.common.enums import describe_enum

describe_enum(
    IssueSort,
    "The order of a list of issues.",
    LAST_SEEN_DESC="The most recently reported first.",
    COUNT_DESC="The most reports first.",
    SESSIONS_DESC="The most sessions first.",
    SEVERITY_DESC="The most severe first, then the most recently reported.",
    RECENT_SESSIONS_DESC=f"The most sessions in the last {RECENT_DAYS} days first, then the most recently reported.",
)


@input_type("The issues that `not` leaves out: those that match every field given.")
class IssueCriteria(InputObject):
    status: list[Status] | None = optional("Any of these statuses.")
    severity: list[Severity] | None = optional("Any of these severities.")
    min_severity: Severity | None = optional("This severity or a higher one.")
    category: list[Category] | None = optional("Any of these categories.")
    tool_name: str | None = optional("This tool.")
    tool_names: list[str] | None = optional(f"Any of these tools: {MAX_TOOL_NAMES} at most.")
    release: str | None = optional("Has a report from this release.")
    client_type: str | None = optional("Has a report from this client.")
    symptom: list[Symptom] | None = optional("Has a report with any of these symptoms.")
    assignee: str | None = optional("This assignee.")
    assigned: bool | None = optional("Whether it has an assignee.")
    since: datetime | None = optional("Has a report received at or after this time.")
    before: datetime | None = optional("Has a report received before this time; with `since`, between the two.")
    first_seen_since: datetime | None = optional("New at or after this time.")
    last_seen_before: datetime | None = optional("Not reported at or after this time.")
    regressed: bool | None = optional("Whether it came back after being resolved.")
    search: str | None = optional("Words of the title or of any one report, in the syntax of `FeedbackFilter.search`.")


@input_type("Fields are ANDed; the values of a list are ORed. A blank value is ignored, and an empty list is refused.")
class IssueFilter(IssueCriteria):
    not_: list[IssueCriteria] | None = strawberry.field(
        name="not",
        default=strawberry.UNSET,
        description=f"Leave out the issues that match any of these: one object, or up to {MAX_EXCLUSIONS}.",
    )
