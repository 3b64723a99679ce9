"""Background jobs, and the items that they have set aside."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field

# Grouping yields to a flood of reports, so a shorter lag is no fault.
MAX_LAG_SECONDS = 300


class Job(StrEnum):
    """A kind of background work that can fail on one item. `db/set_aside.py` says what each one's items are."""

    GROUPING = "grouping"
    PATTERN_REFRESH = "pattern_refresh"
    ISSUE_CHANGE = "issue_change"
    STATUS_PROPAGATION = "status_propagation"
    MERGE = "merge"
    UNMERGE = "unmerge"
    JUDGE = "judge"
    RETENTION = "retention"
    PRUNING = "pruning"
    ALERT_DELIVERY = "alert_delivery"
    ALERT_DIGEST = "alert_digest"
    SPIKE_DETECTION = "spike_detection"
    RELEASE_CHECK = "release_check"
    USAGE_REPORT = "usage_report"


class SetAsideItem(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    job: str
    item_id: str
    cause: str = Field(description="The type of the error. The server's log has the rest.")
    attempts: int
    failed_at: datetime
    retry_at: datetime


class JobHealth(BaseModel):
    grouping_lag_seconds: float = Field(0, description="The age of the oldest event that grouping has not read.")
    set_aside: dict[str, int] = Field({}, description="The number of items that each job has set aside.")
    set_aside_items: list[SetAsideItem] | None = Field(
        None,
        description="The latest of those items, for a key with the read scope.",
        exclude_if=lambda value: value is None,
    )

    @property
    def is_behind(self) -> bool:
        return self.grouping_lag_seconds > MAX_LAG_SECONDS
