"""Alert rules as callers set and see them."""

from datetime import datetime
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field, field_validator

from domain.alerts.models import AlertFormat, AlertType, Target
from domain.common.errors import InvalidInput
from domain.common.inputs import AsText, Many, StrictInput
from domain.issues.models import IssueFilter

# Each rule with a filter costs a query whenever an issue is new.
MAX_RULES = 100


def _check_name(name: str) -> str:
    if "/" in name or not name.isprintable() or not name.strip("."):
        raise ValueError("must fit in a URL's path: one line, with no slash, and not only dots")
    return name


Name = Annotated[str, Field(max_length=100), AsText, AfterValidator(_check_name)]


class RuleName(StrictInput):
    name: Name = Field(description="The rule's name, which is unique in the project.")


class RuleSettings(StrictInput):
    """An omitted field is kept."""

    clearable: ClassVar[frozenset[str]] = frozenset({"types", "filter"})

    url: Annotated[str, Field(max_length=2000), AsText] | None = Field(
        None, description="Where alerts go. A new rule needs it, and it is never shown again.", repr=False
    )
    format: AlertFormat | None = Field(None, description="A new rule's default is the webhook format.")
    types: Many[AlertType] | None = Field(None, description="The alerts that it wants. Null means all.")
    filter: IssueFilter | None = Field(None, description="The issues that it is about. Null means all.")

    @field_validator("filter")
    @classmethod
    def _refuse_user_id(cls, filter: IssueFilter | None) -> IssueFilter | None:
        if filter and any(each.user_id for each in (filter, *(filter.not_ or ()))):
            raise ValueError("cannot have a user_id, which is never stored as it is")
        return filter

    def changes(self) -> dict[str, Any]:
        """Return the fields that were given, in a form that is equal for equal settings."""
        given: dict[str, Any] = {name: getattr(self, name) for name in ("url", "format") if getattr(self, name)}
        if "types" in self.model_fields_set:
            given["types"] = self.types and tuple(each for each in AlertType if each in self.types)
        if "filter" in self.model_fields_set:
            given["filter"] = self.filter or IssueFilter()
        return given


class RuleRequest(RuleSettings, RuleName):
    """An omitted field is kept."""


def check_web_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InvalidInput("url must start with http:// or https:// and name a host, unless format is apprise.", "url")


class AlertRule(BaseModel):
    """Which of the project's alerts go to one destination."""

    id: UUID = Field(description="A UUID.")
    name: str = Field(description="Its name, which is unique in the project.")
    destination: str = Field(description="The URL's host or, for Apprise, its scheme. The rest may be a secret.")
    format: AlertFormat = Field(description="How its messages are sent.")
    types: list[AlertType] | None = Field(description="The alerts that it wants. Null means all.")
    filter: dict[str, Any] = Field(description="Its filter of issues, with REST's names.")
    privileged: bool = Field(description="Whether the `instance` scope set its URL, which may then be a private one.")
    disabled: bool = Field(description="Whether the receiver answered 410. A test that arrives enables it again.")
    waiting: int = Field(description="How many of its messages are not yet delivered.")
    last_delivered_at: datetime | None = Field(description="When a message last arrived.")
    last_error: str | None = Field(description="Why the latest attempt failed, or null if it did not.")
    secret: str | None = Field(description="Signs its webhooks. Only the answer to a request with its URL has it.")

    @classmethod
    def of(cls, target: Target, waiting: int, *, with_secret: bool = False) -> "AlertRule":
        shown = {"filter": target.stored_filter, "secret": target.secret if with_secret else None}
        return cls(**dict(target) | shown, destination=target.destination, waiting=waiting)


class AlertTest(BaseModel):
    """What became of a test message."""

    delivered: bool = Field(description="Whether the receiver accepted it.")
    error: str | None = Field(description="Why it did not.")
