"""Parsing of submitted reports. Agents do not retry, so any input with one clear meaning is accepted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar
from uuid import UUID

from pydantic import ConfigDict, Field

from domain.common.errors import InvalidInput
from domain.common.inputs import (
    MAX_LONG_TEXT,
    MAX_SHORT_TEXT,
    Input,
    Normalized,
    Text,
    Time,
    is_blank,
    normalize_name,
    parse_if_json,
)
from domain.common.times import parse_time
from domain.feedback.failures import pop_failure
from domain.feedback.models import MAX_FRAMES, Category, FailureKind, Severity, StackFrame, Status, Symptom
from domain.feedback.problems import pop_problem
from domain.feedback.repairs import Repairer
from domain.feedback.search.entries import label_lines, search_entry

_SERVER_OWNED = frozenset(map(normalize_name, ["id", "status", "resolution_notes", "created_at", "updated_at"]))
_CHOICES = frozenset(choice.value for choice in (*Category, *Severity))
_JSON_VALUES = frozenset({"observed_value", "expected_value"})
# These are stored as hashes, and redacting them would make distinct values equal.
_HASHED = frozenset({"idempotency_key", "user_id"})

# `read_submission` has trimmed and repaired these.
_Text = Annotated[str, Field(max_length=MAX_SHORT_TEXT)]
_LongText = Annotated[str, Field(max_length=MAX_LONG_TEXT)]


class Submission(Input):
    """A new report. Unknown fields go into `context`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    verbatim: ClassVar[frozenset[str]] = _JSON_VALUES | {"description"}

    category: Category = Field(description="The kind of problem.")
    description: _LongText = Field(description="What is wrong, in enough detail to investigate.")
    severity: Severity = Field(Severity.MEDIUM, description="High: the user saw wrong data. Low: cosmetic.")
    ticker: _Text | None = Field(None, description="The symbol of the holding concerned.")
    portfolio_name: _Text | None = Field(None, description="The portfolio concerned.")
    tool_name: _Text | None = Field(None, description="The tool whose result was wrong.")
    problem_summary: _Text | None = Field(None, description="The fault as a changelog would name it, in ten words.")
    problem_subject: _Text | None = Field(None, description="The one field, argument or feature at fault.")
    problem_symptom: Symptom | None = Field(None, description="How it is at fault. Any other word is stored as other.")
    problem_key: _Text | None = Field(None, description="Set by code. Reports with the same key share an issue.")
    failure_kind: FailureKind | None = Field(None, description="Set by code. It gives the severity, if that is absent.")
    stack: list[StackFrame] | None = Field(None, description=f"Set by code. Up to {MAX_FRAMES} frames, innermost last.")
    argument_types: dict[str, str] | None = Field(None, description="Set by code. The JSON type of each argument.")
    observed_value: Any = Field(None, description="What came back, as any JSON value.")
    expected_value: Any = Field(None, description="What should have come back, as any JSON value.")
    session_id: _Text | None = Field(None, description="Ties one conversation's reports together. Filled in if absent.")
    user_id: Text | None = Field(None, description="The person affected. Only a keyed hash of it is stored.")
    client_type: _Text | None = Field(None, description="The reporting program. Filled in if absent.")
    timestamp: Time | None = Field(None, description="When the problem was seen.")
    release: _Text | None = Field(None, description="The version of the server that the report is about.")
    environment: _Text | None = Field(None, description="Where that server runs. By default, the key's environment.")
    context: dict[str, Any] = Field(default_factory=dict, description="Any further dimensions, as an object.")
    idempotency_key: Text | None = Field(None, description="A repeat with this key within 7 days stores nothing.")


_FIELDS = frozenset(Submission.model_fields)


@dataclass(frozen=True, slots=True)
class NewReport:
    """A submission that is ready to store. Only an import passes a status, notes and times."""

    id: UUID
    submission: Submission
    session_id: str
    client_type: str
    repairs: list[str]
    status: Status = Status.NEW
    resolution_notes: str | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    key_id: UUID | None = None
    user_hash: str | None = None
    search_terms: str = field(init=False)

    def __post_init__(self) -> None:
        # Each request indexes its own report. Indexing a whole batch in the writer could block the event loop.
        given = self.submission
        labels = label_lines(given.ticker, given.portfolio_name, self.client_type, given.release)
        entry = search_entry(given.description, given.problem_summary, given.context, given.tool_name, labels)
        object.__setattr__(self, "search_terms", entry)


@dataclass(frozen=True, slots=True)
class Receipt:
    id: UUID
    session_id: str
    repairs: list[str]

    def acknowledgement(self) -> dict[str, object]:
        """Return the response body for REST and MCP."""
        return {"accepted": True, "feedback_id": self.id, "id": self.id, "session_id": self.session_id}


def read_submission(given: object, repairer: Repairer, fallbacks: Mapping[str, str | None] = {}) -> Submission:
    """Parse a submission, filling blank fields from `fallbacks`. The repairer records each change that it makes."""
    if not isinstance(given, Mapping):
        raise InvalidInput("A report must be a JSON object with at least a category and a description.")
    fields, unknown = _split_known_fields(given)
    if "environment" in fields and not _is_short_text(fields["environment"]):
        unknown["environment"] = fields.pop("environment")
        repairer.record("environment", "could not be read, and went into context")
    for name, fallback in fallbacks.items():
        if fallback is not None and name not in fields and not is_blank(fallback):
            fields[name] = fallback

    failure = pop_failure(fields, unknown, repairer)
    context = _merge_context(fields.pop("context", None), unknown)
    if "environment" not in fields and (environment := _environment_in(context)):
        fields["environment"] = environment
    timestamp = _parse_timestamp(fields.pop("timestamp", None), repairer)
    if "user_id" in fields and not _is_short_text(fields["user_id"]):
        del fields["user_id"]
        repairer.record("user_id", "could not be read, and was dropped")
    problem = pop_problem(fields, repairer)
    for name, value in fields.items():
        if name in _JSON_VALUES:
            fields[name] = repairer.json(value, name)
        elif isinstance(value, str) and name not in _HASHED and value not in _CHOICES:
            limit = MAX_LONG_TEXT if name == "description" else MAX_SHORT_TEXT
            fields[name] = repairer.text(value.strip(), name, limit)
    if fields.get("description") == "":
        del fields["description"]
    if context:
        fields["context"] = repairer.json(context, "context")
    if timestamp:
        fields["timestamp"] = timestamp
    fields.update(problem, **failure)
    return Submission.parse(fields)


def _split_known_fields(given: Mapping[str, Any]) -> tuple[Normalized, dict[str, Any]]:
    """Return the model's fields that are not blank, and the other fields."""
    fields = Normalized()
    unknown: dict[str, Any] = {}
    for spelling, value in given.items():
        name = spelling if spelling in _FIELDS else Submission.field_named(spelling)
        if name is None:
            if normalize_name(spelling) not in _SERVER_OWNED:
                unknown[spelling] = value
        elif is_blank(value):
            if value is not None and name in Submission.verbatim:
                fields.setdefault(name, value)
        elif name not in fields or is_blank(fields[name]):
            fields[name] = value
        elif value != fields[name]:
            # Two spellings of one field have different values, so the second goes into the context.
            unknown[spelling] = value
    return fields, unknown


def _merge_context(given: object, unknown: dict[str, Any]) -> dict[str, Any]:
    if given is None:
        return unknown
    given = parse_if_json(given)
    context = dict(given) if isinstance(given, Mapping) else {"context": given}
    for name, value in unknown.items():
        suffix = "_"
        while name in context and context[name] != value:
            name, suffix = name + suffix, f"{len(context)}"
        context[name] = value
    return context


def _is_short_text(given: object) -> bool:
    return type(given) in (str, int) and len(str(given)) <= MAX_SHORT_TEXT


def _environment_in(context: Mapping[str, Any]) -> str | None:
    named = context.get("environment")
    return named if isinstance(named, str) and _is_short_text(named) and not is_blank(named) else None


def _parse_timestamp(given: object, repairer: Repairer) -> datetime | None:
    if given is None:
        return None
    try:
        return parse_time(given)
    except ValueError:
        repairer.record("timestamp", "could not be read, and was dropped")
        return None
