"""Background jobs, and the items that they have set aside."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from domain.common.fields import Entries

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
    ESCALATION = "escalation"
    JUDGE = "judge"
    RETENTION = "retention"
    PRUNING = "pruning"
    ALERT_DELIVERY = "alert_delivery"
    ALERT_DIGEST = "alert_digest"
    SPIKE_DETECTION = "spike_detection"
    RELEASE_CHECK = "release_check"
    USAGE_REPORT = "usage_report"


class SetAsideItem(BaseModel):
    """An item on which a job failed. The job goes on without it, and tries it again later."""

    model_config = ConfigDict(from_attributes=True)

    job: str = Field(description="The job's name.")
    item_id: str = Field(description="The id of the report, issue or other item.")
    cause: str = Field(description="The type of the error. The server's log has the rest.")
    attempts: int = Field(description="How often it has been tried.")
    failed_at: datetime = Field(description="When it last failed.")
    retry_at: datetime = Field(description="When it will be tried again.")


class JobHealth(BaseModel):
    """How the background jobs are doing."""

    grouping_lag_seconds: float = Field(0, description="The age of the oldest event that grouping has not read.")
    set_aside: Annotated[dict[str, int], Entries("JobCount", "job", "The items that one job has set aside.")] = Field(
        {}, description="The number of items that each job has set aside."
    )
    set_aside_items: list[SetAsideItem] | None = Field(
        None,
        description="The latest of those items, for a key with the read scope.",
        exclude_if=lambda value: value is None,
    )

    @property
    def is_behind(self) -> bool:
        return self.grouping_lag_seconds > MAX_LAG_SECONDS
