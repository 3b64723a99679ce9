from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from domain.common.inputs import Input, Many, Time
from domain.feedback.models import Feedback, Severity, Status
from domain.issues.models import KnownIssue
from domain.jobs import JobHealth


class DiagnosticsRequest(Input):
    reject_typos: ClassVar[bool] = True

    include_feedback: bool = Field(False, description="Add known issues and, where the key allows, recent reports.")
    feedback_since: Time | None = Field(None, description="Of recent reports, those made at or after this time.")
    feedback_severity: Severity | None = Field(None, description="Of recent reports, this severity or a higher one.")
    feedback_status: Many[Status] | None = Field(None, description="Of recent reports, these statuses.")
    known_issues_only: bool = Field(False, description="Leave out recent reports, whatever the key allows.")


class RecentFeedback(BaseModel):
    """The newest reports that match."""

    items: list[Feedback] = Field(description="Newest first.")
    total: int = Field(description="How many match.")


def _optional(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Diagnostics(BaseModel):
    """The health of the service, and of the project's background jobs."""

    service: str = Field("backchannel", description="Always `backchannel`.")
    version: str = Field(description="The service's version.")
    status: Literal["ok", "degraded"] = Field(description="`ok`, or `degraded` if the database or a job is in trouble.")
    database: Literal["ok", "unavailable", "disk_full", "read_only"] = Field(
        description="`ok`, `unavailable`, `disk_full` or `read_only`."
    )
    jobs: JobHealth | None = _optional("Absent while the database is unavailable.")
    known_issues: list[KnownIssue] | None = _optional("The issues with a public note, if feedback was asked for.")
    recent_feedback: RecentFeedback | None = _optional("If feedback was asked for, and the key may read it.")
