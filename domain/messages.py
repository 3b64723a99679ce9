"""Messages that visitors leave for a project's owner."""

from datetime import datetime
from typing import Annotated, ClassVar
from uuid import UUID

from email_validator import EmailNotValidError, validate_email
from pydantic import AfterValidator, BaseModel, Field

from domain.common.errors import BackchannelError, InvalidInput
from domain.common.inputs import AsText, Input, Text

MESSAGES_A_MINUTE = 10


def _valid_address(address: str) -> str:
    try:
        validate_email(address, check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        raise ValueError("must be a valid e-mail address") from None
    return address


Line = Annotated[str, Field(max_length=100), AsText]


class MessageInput(Input):
    verbatim: ClassVar[frozenset[str]] = frozenset({"message"})
    limit_error: ClassVar[type[BackchannelError]] = InvalidInput

    message: Annotated[str, Field(min_length=1, max_length=5000), AsText] = Field(description="What to tell the owner.")
    name: Line | None = Field(None, description="Who is writing.")
    topic: Line | None = Field(None, description="What it is about.")
    email: Annotated[Text, AfterValidator(_valid_address)] | None = Field(None, description="Where to send a reply.")


class Message(BaseModel):
    id: UUID
    message: str
    name: str | None
    topic: str | None
    email: str | None
    created_at: datetime
