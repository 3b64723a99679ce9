"""The filter and sort order for lists, counts, streams and bulk updates."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from domain.common.filters import Criteria, Exclusions, ToolNames, exclusions_of
from domain.common.inputs import AsText, Choice, Id, Many, Text, Time, parse_if_json
from domain.feedback.models import Category, FailureKind, Severity, Status, Symptom
from domain.feedback.repairs import Repairer

MAX_SEARCH = 1000
# A report's kind is its combination of status, severity and category. The database has a counter for each kind.
KIND_FIELDS = frozenset({"status", "severity", "min_severity", "category"})


def _storable_object(context: dict[str, Any]) -> dict[str, Any] | None:
    # Every context contains the empty object, so that filter is dropped.
    return Repairer(redacting=False).json(context, "context") or None


Search = Annotated[str, Field(max_length=MAX_SEARCH), AsText]
ContextPart = Annotated[dict[str, Any], BeforeValidator(parse_if_json), AfterValidator(_storable_object)]


class FeedbackSort(Choice):
    """The order of a list of reports."""

    CREATED_AT_DESC = "created_at_desc", "Newest first."
    CREATED_AT_ASC = "created_at_asc", "Oldest first."
    SEVERITY_DESC = "severity_desc", "High, medium, low; newest first within each."


class FeedbackCriteria(Criteria):
    """Fields are ANDed; the values of a list are ORed."""

    status: Many[Status] | None = Field(None, description="Any of these statuses.")
    severity: Many[Severity] | None = Field(None, description="Any of these severities.")
    min_severity: Severity | None = Field(None, description="This severity or a higher one.")
    category: Many[Category] | None = Field(None, description="Any of these categories.")
    symptom: Many[Symptom] | None = Field(None, description="Any of these symptoms.")
    problem_key: Text | None = Field(None, description="This problem key.")
    failure_kind: Many[FailureKind] | None = Field(None, description="Any of these kinds.")
    ticker: Text | None = Field(None, description="This ticker, in any letter case.")
    portfolio_name: Text | None = Field(None, description="This portfolio.")
    session_id: Text | None = Field(None, description="This session.")
    user_id: Text | None = Field(None, description="This user, by the plain id that was sent.")
    tool_name: Text | None = Field(None, description="This tool.")
    tool_names: ToolNames | None = Field(None, description="Any of these tools.")
    client_type: Text | None = Field(None, description="This client.")
    release: Text | None = Field(None, description="This release.")
    environment: Text | None = Field(None, description="This environment.")
    context: ContextPart | None = Field(None, description="Reports whose context contains this object.")
    issue_id: Id | None = Field(None, description="The reports of this issue.")
    key_id: Id | None = Field(None, description="The reports sent with this key, by its id.")
    search: Search | None = Field(
        None, description='Words of the description or summary. Takes "a phrase", or, -word and prefix*.'
    )
    since: Time | None = Field(None, description="Received at or after this time.")
    before: Time | None = Field(None, description="Received before this time.")

    @property
    def severities(self) -> tuple[Severity, ...]:
        """The severities that satisfy both `severity` and `min_severity`."""
        allowed = (self.min_severity or Severity.LOW).and_above()
        return tuple(severity for severity in allowed if severity in (self.severity or allowed))

    @cached_property
    def kinds(self) -> dict[str, tuple[Choice, ...]]:
        """The distinct allowed values of status, severity and category, for those that the filter restricts."""
        severities = self.severities if self.severity or self.min_severity else None
        allowed = {"status": self.status, "severity": severities, "category": self.category}
        return {name: tuple(sorted(set(values))) for name, values in allowed.items() if values is not None}


class FeedbackFilter(FeedbackCriteria):
    """Fields are ANDed; the values of a list are ORed."""

    not_: Annotated[Exclusions[FeedbackCriteria], exclusions_of(FeedbackCriteria)] | None = Field(
        None, alias="not", description="Leave out the reports that match any of these filters."
    )

    def __hash__(self) -> int:
        return hash(self.key)

    @classmethod
    def filter_fields(cls) -> frozenset[str]:
        return _FIELDS

    @cached_property
    def is_by_kind(self) -> bool:
        """Whether it depends on nothing but a report's kind and environment, so that the counters can answer."""
        by_kind = self.narrowed_by - {"not_", "environment"} <= KIND_FIELDS
        return by_kind and (not self.not_ or all(exclusion.narrowed_by <= KIND_FIELDS for exclusion in self.not_))

    @cached_property
    def any_kind(self) -> "FeedbackFilter":
        """The filter for all the reports of its environment."""
        return FeedbackFilter(environment=self.environment)

    def without(self, *fields: str) -> "FeedbackFilter":
        """Return the wider filter that lacks these fields, named as callers name them."""
        return FeedbackFilter.parse(self.criteria | dict.fromkeys(fields))


_FIELDS = frozenset(FeedbackFilter.model_fields)
EVERYTHING = FeedbackFilter.parse({})
