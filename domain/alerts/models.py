"""Alerts, their targets, and the rules for spikes and retries."""

from datetime import datetime, timedelta
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field

from domain.calls.regressions import ToolRegression
from domain.common.inputs import AsText, Choice, Input
from domain.feedback.models import Severity

# The rate limit of each target. A larger backlog is sent as one digest.
MAX_MESSAGES_PER_MINUTE = 20
MAX_RETRY_AGE = timedelta(days=3)
_MAX_BACKOFF = timedelta(minutes=15)
_MAX_RETRY_AFTER = timedelta(hours=1)


class AlertKind(Choice):
    NEW = "issue.new"
    REGRESSED = "issue.regressed"
    ESCALATED = "issue.escalated"
    SPIKING = "issue.spiking"
    UNRECOVERED = "issue.unrecovered"
    RELEASE_WORSE = "release.worse"
    DIGEST = "digest"
    TEST = "test"


class AlertFormat(Choice):
    WEBHOOK = "webhook"
    SLACK = "slack"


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


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must start with http:// or https:// and name a host")
    return url


class TargetRequest(Input):
    url: Annotated[str, Field(max_length=2000), AsText, AfterValidator(_check_url)]
    format: AlertFormat = AlertFormat.WEBHOOK
    min_severity: Severity = Severity.LOW


class Target(BaseModel, from_attributes=True):
    project_id: int
    id: UUID
    url: str
    format: AlertFormat
    min_severity: Severity
    secret: str
    last_error: str | None

    @property
    def host(self) -> str:
        """The only part of the URL that is safe to show, because a Slack URL's path is a secret."""
        return urlsplit(self.url).netloc.rpartition("@")[2]


class Alert(BaseModel, from_attributes=True):
    """An alert stores only its issue's id, so no text of a deleted report remains in the outbox."""

    id: UUID
    kind: AlertKind
    issue_id: UUID | None
    created_at: datetime
    attempts: int = 0
    tools: list[ToolRegression] | None = None


def retry_delay(attempts: int) -> timedelta:
    return min(timedelta(seconds=2 ** min(attempts, 20)), _MAX_BACKOFF)


def pause_after(target: Target, retry_after: timedelta | None) -> timedelta:
    """Return how long the target gets no message of any kind. Slack takes one a second."""
    least = timedelta(seconds=1 if target.format is AlertFormat.SLACK else 0)
    return max(least, min(retry_after or least, _MAX_RETRY_AFTER))
