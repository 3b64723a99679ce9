"""Alerts, their targets, and the rules for spikes and retries."""

from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from domain.calls.regressions import ToolRegression
from domain.common.inputs import Choice
from domain.issues.models import IssueFilter

# The rate limit of each target. A larger backlog is sent as one digest.
MAX_MESSAGES_PER_MINUTE = 20
MAX_RETRY_AGE = timedelta(days=3)
_MAX_BACKOFF = timedelta(minutes=15)
_MAX_RETRY_AFTER = timedelta(hours=1)


class AlertType(Choice):
    """What an alert is about."""

    ISSUE_NEW = "issue.new", "A report started an issue, or was its first from an environment."
    ISSUE_REGRESSED = "issue.regressed", "A report reopened a resolved issue."
    ISSUE_ESCALATED = "issue.escalated", "A spike or a report reopened a dismissed issue."
    ISSUE_SPIKING = "issue.spiking", "An open issue is reported far more than usual."
    ISSUE_UNRECOVERED = "issue.unrecovered", "Most agents that make a mistake do not recover from it."
    RELEASE_WORSE = "release.worse", "A new release is clearly worse for a tool."
    SUMMARY_WEEKLY = "summary.weekly", "The summary of the week that has just ended."


class Envelope(StrEnum):
    """The types of message that no rule asks for."""

    DIGEST = "digest"
    TEST = "test"


class AlertFormat(Choice):
    """How alerts are sent."""

    WEBHOOK = "webhook", "Signed JSON."
    SLACK = "slack", "A message for one of Slack's incoming webhooks."
    APPRISE = "apprise", "Text, to e-mail or any other service that an Apprise URL names."


class SpikeRule(NamedTuple):
    """An open issue spikes when its report rate in the last `window` is `factor` times that in the `baseline`."""

    window: timedelta = timedelta(minutes=10)
    baseline: timedelta = timedelta(days=1)
    factor: int = 5
    min_reports: int = 20
    # A single agent in a retry loop is not an outage.
    min_sessions: int = 3
    # These two prevent a second alert for the burst of reports that created or reopened the issue.
    cooldown: timedelta = timedelta(hours=6)
    min_age: timedelta = timedelta(hours=1)


class Target(BaseModel, from_attributes=True):
    """An alert rule as it is stored, secrets included. Callers see an `AlertRule`."""

    project_id: int
    id: UUID
    name: str
    url: str = Field(repr=False)
    secret: str = Field(repr=False)
    privileged: bool
    format: AlertFormat = AlertFormat.WEBHOOK
    types: tuple[AlertType, ...] | None = None
    filter: IssueFilter = IssueFilter()
    disabled: bool = False
    last_error: str | None = None
    last_delivered_at: datetime | None = None

    @property
    def address(self) -> tuple[str, AlertFormat]:
        return self.url, self.format

    @property
    def destination(self) -> str:
        """The part of the URL that is safe to show. Slack's secret is in the path, and Apprise's can be the host."""
        if self.format is AlertFormat.APPRISE:
            return f"{self.url.partition(':')[0]}://"
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def stored_filter(self) -> dict[str, Any]:
        return dict(to_jsonable_python(self.filter.criteria))

    def wants(self, type: AlertType) -> bool:
        return self.types is None or type in self.types

    def is_like(self, other: "Target") -> bool:
        ours, theirs = ((each.address, each.privileged, each.types, each.filter.key) for each in (self, other))
        return ours == theirs


class Alert(BaseModel, from_attributes=True):
    """An alert stores only its issue's id, so no text of a deleted report remains in the outbox."""

    id: UUID
    kind: AlertType | Envelope
    created_at: datetime
    attempts: int = 0
    environment: str | None = None
    issue_id: UUID | None = None
    tools: list[ToolRegression] | None = None
    week: date | None = None


def retry_delay(attempts: int) -> timedelta:
    return min(timedelta(seconds=2 ** min(attempts, 20)), _MAX_BACKOFF)


def pause_after(target: Target, retry_after: timedelta | None) -> timedelta:
    """Return how long the target gets no message of any kind. Chat services take about one a second."""
    least = timedelta(seconds=0 if target.format is AlertFormat.WEBHOOK else 1)
    return max(least, min(retry_after or least, _MAX_RETRY_AFTER))
