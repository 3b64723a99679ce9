"""The stored report, which is one observation by an agent, and its enums."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.inputs import Choice


class Category(Choice):
    DATA_ANOMALY = "data_anomaly"
    SYNC_DELAY = "sync_delay"
    CALCULATION_ERROR = "calculation_error"
    MISSING_DATA = "missing_data"
    SCHEMA_CHANGE = "schema_change"
    TOOL_ERROR = "tool_error"
    OBSERVATION = "observation"


class Severity(Choice):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"

    @property
    def rank(self) -> int:
        return _SEVERITY_RANKS[self]

    def and_above(self) -> tuple["Severity", ...]:
        return tuple(severity for severity in Severity if severity.rank >= self.rank)


_SEVERITY_RANKS = {Severity.LOW: 1, Severity.MEDIUM: 2, Severity.HIGH: 3}


class Symptom(Choice):
    MISSING = "missing"
    WRONG_VALUE = "wrong_value"
    STALE = "stale"
    DUPLICATED = "duplicated"
    IGNORED = "ignored"
    TRUNCATED = "truncated"
    WRONG_ORDER = "wrong_order"
    CHANGED_FORMAT = "changed_format"
    FAILED = "failed"
    SLOW = "slow"
    UNSUPPORTED = "unsupported"
    OTHER = "other"


class Status(Choice):
    NEW = "new"
    ACKNOWLEDGED = "acknowledged"
    RESOLVED = "resolved"
    DISMISSED = "dismissed"


UNRESOLVED = (Status.NEW, Status.ACKNOWLEDGED)


class Feedback(BaseModel):
    """A stored report."""

    id: UUID
    session_id: str
    client_type: str
    category: Category
    severity: Severity
    description: str
    ticker: str | None
    portfolio_name: str | None
    tool_name: str | None
    observed_value: Any
    expected_value: Any
    release: str | None
    context: dict[str, Any]
    repairs: list[str]
    status: Status
    resolution_notes: str | None
    observed_at: datetime | None
    created_at: datetime
    updated_at: datetime
    issue_id: UUID | None
    key_id: UUID | None
    # An export's columns follow this order, so later fields come last.
    problem_summary: str | None = None
    problem_subject: str | None = None
    problem_symptom: Symptom | None = None
    problem_key: str | None = None
    # The number of the event that added the report, which gives its commit order.
    seq: int = Field(default=0, exclude=True)

    @property
    def severity_rank(self) -> int:
        return self.severity.rank


class StatusChange(BaseModel):
    at: datetime
    by: str
    status: Status
    resolution_notes: str | None
