"""The audit log: who signed in, changed access or settings, deleted or exported, and when."""

from datetime import datetime
from enum import Enum
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.inputs import Input

# Any other text could be a report's, or name a person who is being erased.
_NAMING_FIELDS = ("id", "name", "to", "project")


class AuditEntry(BaseModel):
    """One entry of the audit log. It never holds a report's text."""

    id: UUID = Field(description="A UUID.")
    at: datetime = Field(description="When it happened.")
    by: str = Field(description="The person or key that did it, or `system` for the command line.")
    action: str = Field(description="The name of the operation, such as `create_key`, or an event such as `sign_in`.")
    target: str = Field(description="What it was done to, and with which options. It may be empty.")


def target_of(given: Input) -> str:
    """Describe an operation's input by its ids and names, and by its options that are no text."""
    sent = ((name, value) for name, value in given if name in given.model_fields_set)
    return ", ".join(
        f"{name}: {value}" if name in _NAMING_FIELDS or isinstance(value, int | Enum | None) else name
        for name, value in sent
    )
