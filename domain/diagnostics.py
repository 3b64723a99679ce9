from typing import ClassVar, Literal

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
    items: list[Feedback]
    total: int


class Diagnostics(BaseModel):
    service: str = "backchannel"
    version: str
    status: Literal["ok", "degraded"]
    database: Literal["ok", "unavailable", "disk_full", "read_only"]
    jobs: JobHealth | None = Field(None, exclude_if=lambda value: value is None)
    known_issues: list[KnownIssue] | None = Field(None, exclude_if=lambda value: value is None)
    recent_feedback: RecentFeedback | None = Field(None, exclude_if=lambda value: value is None)
