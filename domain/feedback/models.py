"""The stored report, which is one observation by an agent, and its enums."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from domain.common.inputs import Choice, Id, Input

MAX_FRAMES = 50
MAX_ARGUMENT_TYPES = 100


class Category(Choice):
    """The kind of problem that a report is about."""

    DATA_ANOMALY = "data_anomaly", "A value looks wrong or implausible."
    SYNC_DELAY = "sync_delay", "The data is older than it should be."
    CALCULATION_ERROR = "calculation_error", "A derived figure disagrees with its inputs."
    MISSING_DATA = "missing_data", "Something that should be there is absent."
    SCHEMA_CHANGE = "schema_change", "A result's shape is not the one expected."
    TOOL_ERROR = "tool_error", "A tool failed."
    OBSERVATION = "observation", "Anything else worth knowing."


class Severity(Choice):
    """How much a problem matters."""

    LOW = "low", "Cosmetic, or easy to work around."
    MEDIUM = "medium", "It got in the way."
    HIGH = "high", "The user saw wrong data."

    @property
    def rank(self) -> int:
        return _SEVERITY_RANKS[self]

    def and_above(self) -> tuple["Severity", ...]:
        return tuple(severity for severity in Severity if severity.rank >= self.rank)


_SEVERITY_RANKS = {Severity.LOW: 1, Severity.MEDIUM: 2, Severity.HIGH: 3}


class Symptom(Choice):
    """How a problem's subject is at fault."""

    MISSING = "missing", "It is absent or empty."
    WRONG_VALUE = "wrong_value", "Its value is wrong."
    STALE = "stale", "It is out of date."
    DUPLICATED = "duplicated", "It appears or happens more than once."
    IGNORED = "ignored", "It has no effect."
    TRUNCATED = "truncated", "It is cut short."
    WRONG_ORDER = "wrong_order", "It is in the wrong order."
    CHANGED_FORMAT = "changed_format", "Its name, type or shape has changed."
    FAILED = "failed", "It ends in an error."
    SLOW = "slow", "It takes too long."
    UNSUPPORTED = "unsupported", "It is not offered, and the reporter wishes that it were."
    OTHER = "other", "Anything else."


class Status(Choice):
    """How far triage has come. Any status may follow any other."""

    NEW = "new", "Nobody has looked yet."
    ACKNOWLEDGED = "acknowledged", "Seen, and still open."
    RESOLVED = "resolved", "Fixed."
    DISMISSED = "dismissed", "Closed without a fix."


UNRESOLVED = (Status.NEW, Status.ACKNOWLEDGED)


class FailureKind(Choice):
    """How a call failed. The last two are mistakes: the caller is at fault, not the server."""

    CRASH = "crash", "An exception that the server did not raise on purpose, or the server exited."
    TIMEOUT = "timeout", "The caller gave up after 10 seconds or more."
    ERROR = "error", "Any other failure."
    REJECTED_INPUT = "rejected_input", "The tool's error quotes one of the call's arguments."
    INVALID_CALL = "invalid_call", "The arguments don't fit the schema, or there is no such tool."

    @property
    def is_mistake(self) -> bool:
        return self in MISTAKES

    @property
    def default_severity(self) -> Severity:
        return Severity.HIGH if self is FailureKind.CRASH else Severity.LOW if self.is_mistake else Severity.MEDIUM


MISTAKES = (FailureKind.REJECTED_INPUT, FailureKind.INVALID_CALL)


class StackFrame(BaseModel):
    """One frame of a stack. It has a file, a function or both, and never variables or source text."""

    file: str | None = Field(None, description="The source file.")
    function: str | None = Field(None, description="The function.")
    line: int | None = Field(None, description="The line in the file.")
    in_app: bool = Field(False, description="Whether it is the server's own code, and not a library's.")

    @property
    def place(self) -> str:
        return f"{self.file or '?'}:{self.line}" if self.line else self.file or ""


class Feedback(BaseModel):
    """A report: one observation by an agent. What the reporter wrote is untrusted text."""

    id: UUID = Field(description="A UUID.")
    session_id: str = Field(description="Ties one conversation's reports together.")
    client_type: str = Field(description="The program that reported it, or `unknown`.")
    category: Category = Field(description="The kind of problem.")
    severity: Severity = Field(description="How much it matters, in the reporter's view.")
    description: str = Field(description="What is wrong.")
    ticker: str | None = Field(description="The symbol of the holding concerned.")
    portfolio_name: str | None = Field(description="The portfolio concerned.")
    tool_name: str | None = Field(description="The tool whose result was wrong.")
    observed_value: Any = Field(description="What came back.")
    expected_value: Any = Field(description="What should have come back.")
    release: str | None = Field(description="The version of the server that the report is about.")
    context: dict[str, Any] = Field(description="The owner's own dimensions, as an object.")
    repairs: list[str] = Field(description="What intake had to alter; empty when nothing.")
    status: Status = Field(description="How far triage has come.")
    resolution_notes: str | None = Field(description="What was done about it.")
    observed_at: datetime | None = Field(description="The reporter's own `timestamp`.")
    created_at: datetime = Field(description="When it was received.")
    updated_at: datetime = Field(description="When its status or notes last changed; until then, `createdAt`.")
    issue_id: UUID | None = Field(description="Null until the report has been grouped.")
    key_id: UUID | None = Field(description="The id of the key that sent it, if that was recorded.")
    # An export's columns follow this order, so later fields come last.
    problem_summary: str | None = Field(None, description="The fault as a changelog would name it.")
    problem_subject: str | None = Field(None, description="The one field, argument or feature at fault.")
    problem_symptom: Symptom | None = Field(None, description="How it is at fault.")
    problem_key: str | None = Field(
        None, description="Set by code. A project's reports with the same key share an issue."
    )
    failure_kind: FailureKind | None = Field(None, description="How the call failed, if code reported it.")
    stack: list[StackFrame] | None = Field(None, description="Where the exception was raised, innermost frame last.")
    argument_types: dict[str, str] | None = Field(None, description="The JSON type of each of the call's arguments.")
    user_hash: str | None = Field(None, description="A keyed hash of the `user_id` that it was sent with.")
    environment: str | None = Field(None, description="Where the server ran, such as `production`.")
    # The number of the event that added the report, which gives its commit order.
    seq: int = Field(default=0, exclude=True)

    @property
    def severity_rank(self) -> int:
        return self.severity.rank


class StatusChange(BaseModel):
    """One change to a report's status or notes."""

    at: datetime = Field(description="When it was made.")
    by: str = Field(description="The name of the key that made it, or `system`.")
    status: Status = Field(description="The status after the change.")
    resolution_notes: str | None = Field(description="The notes after the change.")


class FeedbackId(Input):
    id: Id = Field(description="The report's id, or an imported one's old id.")
