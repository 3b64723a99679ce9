"""What callers give to make, rename and delete projects, and what they see of each."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from domain.access.keys import check_project_name
from domain.common.inputs import StrictInput, Text


class ProjectName(StrictInput):
    name: Annotated[Text, AfterValidator(check_project_name)] = Field(description="The project's name.")


class Renaming(ProjectName):
    to: Annotated[Text, AfterValidator(check_project_name)] = Field(description="Its new name.")


class ProjectDeletion(ProjectName):
    confirm: Text = Field(description="Its name again, since this cannot be undone.")


class ProjectOverview(BaseModel):
    """How much is waiting in one project."""

    name: str = Field(description="The project's name.")
    unresolved_issues: int = Field(description="Its issues that are new or acknowledged, mistakes aside.")
    unresolved_high: int = Field(description="Its reports of high severity that are new or acknowledged.")
    reports: int = Field(description="All its reports.")
    last_report_at: datetime | None = Field(description="When an issue of it was last reported.")
