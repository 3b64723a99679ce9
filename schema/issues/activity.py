"""The entries of an issue's activity list."""

from datetime import datetime

import strawberry

from domain.issues.activity import ActivityKind
from schema.common.declare import field
from schema.common.enums import describe_enum

describe_enum(
    ActivityKind,
    "What an entry of an issue's activity records, and so what its `text` is.",
    COMMENT="A comment, with its text.",
    STATUS="A new status, in lower case.",
    TITLE="A new title; null for a return to the one that its reports give.",
    RESOLVED_IN_RELEASE="A new fixing release.",
    PUBLIC_NOTE="A new public note.",
    ASSIGNEE="A new assignee.",
    LINKS="New links, one on each line.",
    REGRESSED="A report reopened the issue. There is no text.",
    MERGED="A merge, with the id of the issue that was merged away.",
    UNMERGED="An unmerge, with the id of the issue that came back.",
    SPLIT_INTO="A split, with the id of the issue that took reports from this one.",
    SPLIT_FROM="A split, with the id of the issue that gave reports to this one.",
)


@strawberry.type(description="A comment on an issue, or a change to it. Reporting agents never see it.")
class IssueActivity:
    id: strawberry.ID = field("As `before`, gives the entries that are older than this one.")
    issue_id: strawberry.ID = field("The issue that it was made on, which may since have been merged into this one.")
    kind: ActivityKind = field("What happened.")
    by: str = field("The name of the key that did it, `judge` for the language model, or `system`.")
    at: datetime = field("When it happened.")
    text: str | None = field("The comment or the new value. Null if the value was cleared.")
