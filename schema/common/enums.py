"""GraphQL descriptions for the domain's enums, which the schema uses directly."""

from enum import Enum

import strawberry

from domain.access.keys import Scope
from domain.feedback.events import EventKind
from domain.feedback.filters import FeedbackSort
from domain.feedback.models import Category, Severity, Status, Symptom
from domain.feedback.summary import Granularity


def describe_enum(choices: type[Enum], description: str, /, **values: str) -> None:
    strawberry.enum(choices, description=description)
    for value in choices.__strawberry_definition__.values:  # type: ignore[attr-defined]
        value.description = values[value.name]


describe_enum(
    Category,
    "The kind of problem that a report is about.",
    DATA_ANOMALY="A value looks wrong or implausible.",
    SYNC_DELAY="The data is older than it should be.",
    CALCULATION_ERROR="A derived figure disagrees with its inputs.",
    MISSING_DATA="Something that should be there is absent.",
    SCHEMA_CHANGE="A result's shape is not the one expected.",
    TOOL_ERROR="A tool failed.",
    OBSERVATION="Anything else worth knowing.",
)
describe_enum(
    Severity,
    "How much a problem matters.",
    LOW="Cosmetic, or easy to work around.",
    MEDIUM="It got in the way.",
    HIGH="The user saw wrong data.",
)
describe_enum(
    Symptom,
    "How a problem's subject is at fault.",
    MISSING="It is absent or empty.",
    WRONG_VALUE="Its value is wrong.",
    STALE="It is out of date.",
    DUPLICATED="It appears or happens more than once.",
    IGNORED="It has no effect.",
    TRUNCATED="It is cut short.",
    WRONG_ORDER="It is in the wrong order.",
    CHANGED_FORMAT="Its name, type or shape has changed.",
    FAILED="It ends in an error.",
    SLOW="It takes too long.",
    UNSUPPORTED="It is not offered, and the reporter wishes that it were.",
    OTHER="Anything else.",
)
describe_enum(
    Status,
    "How far triage has come. Any status may follow any other.",
    NEW="Nobody has looked yet.",
    ACKNOWLEDGED="Seen, and still open.",
    RESOLVED="Fixed.",
    DISMISSED="Closed without a fix.",
)
describe_enum(
    FeedbackSort,
    "The order of a list of reports.",
    CREATED_AT_DESC="Newest first.",
    CREATED_AT_ASC="Oldest first.",
    SEVERITY_DESC="High, medium, low; newest first within each.",
)
describe_enum(
    EventKind,
    "What happened to a report.",
    ADDED="It was submitted or imported.",
    UPDATED="Its status or notes changed.",
    GROUPED="It joined an issue.",
    DELETED="It was deleted.",
)
describe_enum(
    Granularity,
    "The width of a trend's buckets.",
    HOUR="An hour.",
    DAY="A UTC day.",
    WEEK="A UTC week, from Monday.",
)
describe_enum(
    Scope,
    "What a key allows.",
    SUBMIT="Submitting reports.",
    READ="Reading and subscribing.",
    TRIAGE="READ, and updating reports and issues.",
    QUERY="The reputation tools.",
    ADMIN="Everything in the project, deleting included.",
)
