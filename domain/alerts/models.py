"""When an owner is told of an issue, and where."""

from datetime import datetime, timedelta
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field

from domain.common.inputs import AsText, Choice, Input
from domain.feedback.models import Severity

# A target gets no more messages than this in a minute. When more alerts are waiting, they go as one digest.
MESSAGES_A_MINUTE = 20
GIVE_UP_AFTER = timedelta(days=3)
_LONGEST_BACK_OFF = timedelta(minutes=15)


class AlertKind(Choice):
    NEW = "issue.new"
    REGRESSED = "issue.regressed"
    SPIKING = "issue.spiking"
    DIGEST = "digest"
    TEST = "test"


class AlertFormat(Choice):
    WEBHOOK = "webhook"
    SLACK = "slack"


class SpikeRule(NamedTuple):
    """An open issue spikes when its latest `window` holds `factor` times its usual share of the `baseline`."""

    window: timedelta = timedelta(minutes=10)
    baseline: timedelta = timedelta(days=1)
    factor: int = 5
    least_reports: int = 20
    # One agent in a loop is no outage.
    least_sessions: int = 3
    # The flood that made an issue, or brought it back, has had its alert.
    quiet_after_alert: timedelta = timedelta(hours=6)
    least_age: timedelta = timedelta(hours=1)


def _deliverable(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must start with http:// or https:// and name a host")
    return url


class TargetRequest(Input):
    url: Annotated[str, Field(max_length=2000), AsText, AfterValidator(_deliverable)]
    format: AlertFormat = AlertFormat.WEBHOOK
    min_severity: Severity = Severity.LOW


class Target(BaseModel):
    project_id: int
    id: UUID
    url: str
    format: AlertFormat
    min_severity: Severity
    secret: str
    last_error: str | None

    @property
    def host(self) -> str:
        """All of the address that may be shown: in a Slack address, the path is the secret."""
        return urlsplit(self.url).netloc.rpartition("@")[2]


class Alert(BaseModel):
    """It names an issue and holds none of its text, so a deleted report leaves nothing in the outbox."""

    id: UUID
    kind: AlertKind
    issue_id: UUID | None
    created_at: datetime
    attempts: int = 0


def back_off(attempts: int, asked_for: timedelta | None) -> timedelta:
    own = min(timedelta(seconds=2 ** min(attempts, 20)), _LONGEST_BACK_OFF)
    return max(own, min(asked_for or own, timedelta(hours=1)))
