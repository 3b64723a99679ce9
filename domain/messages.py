"""Messages that visitors leave for a project's owner."""

from datetime import datetime
from typing import Annotated, ClassVar
from uuid import UUID

from email_validator import EmailNotValidError, validate_email
from pydantic import AfterValidator, BaseModel, Field

from domain.common.errors import BackchannelError, InvalidInput
from domain.common.inputs import AsText, Id, Input, Text

MESSAGES_A_MINUTE = 10


def valid_address(address: str) -> str:
    try:
        validate_email(address, check_deliverability=False, test_environment=True)
    except EmailNotValidError:
        raise ValueError("must be a valid e-mail address") from None
    return address


Line = Annotated[str, Field(max_length=100), AsText]


class MessageInput(Input):
    """A visitor's note to the project's owner."""

    verbatim: ClassVar[frozenset[str]] = frozenset({"message"})
    limit_error: ClassVar[type[BackchannelError]] = InvalidInput

    message: Annotated[str, Field(min_length=1, max_length=5000), AsText] = Field(
        description="What to tell the owner: 1 to 5,000 characters."
    )
    name: Line | None = Field(None, description="Who is writing.")
    topic: Line | None = Field(None, description="What it is about.")
    email: Annotated[Text, AfterValidator(valid_address)] | None = Field(None, description="Where to send a reply.")


class Message(BaseModel):
    """A visitor's note. All of its text is untrusted."""

    id: UUID = Field(description="A UUID.")
    message: str = Field(description="What the visitor wrote.")
    name: str | None = Field(description="Who wrote it, by their own account.")
    topic: str | None = Field(description="What it is about.")
    email: str | None = Field(description="Where to send a reply.")
    created_at: datetime = Field(description="When it was received.")


class MessageId(Input):
    id: Id = Field(description="The message's id.")


class MessageReceipt(BaseModel):
    """The message has been committed."""

    accepted: bool = True
    id: UUID
