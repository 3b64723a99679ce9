"""Background jobs, and the items that they have set aside."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, Field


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
    USAGE_REPORT = "usage_report"


class SetAsideItem(BaseModel):
    job: str
    item_id: str
    cause: str = Field(description="The type of the error. The server's log has the rest.")
    attempts: int
    failed_at: datetime
    retry_at: datetime
