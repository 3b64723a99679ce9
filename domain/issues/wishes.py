"""What agents asked for, and the server does not offer."""

from pydantic import BaseModel, Field

from domain.common.inputs import Input, Text
from domain.common.paging import Limit
from domain.issues.models import Issue


class WishFilter(Input):
    closed: bool = Field(False, description="List the resolved and dismissed ones, in place of the open ones.")
    environment: Text | None = Field(None, description="Only this environment's.")


class WishQuery(WishFilter, Limit):
    pass


class Wish(BaseModel):
    """An issue whose reports have the symptom `unsupported`."""

    issue: Issue = Field(description="The issue.")
    session_count: int = Field(description="How many sessions asked for it.")
