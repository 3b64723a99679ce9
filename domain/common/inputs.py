"""The base model and field types that validate callers' input leniently."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from difflib import get_close_matches
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from domain.common.errors import BackchannelError, InvalidInput, TooLarge
from domain.common.fields import Marker
from domain.common.jsontext import loads
from domain.common.times import parse_time
from domain.feedback.repairs import Repairer, storable

MAX_REQUEST_BYTES = 1024 * 1024
MAX_SHORT_TEXT = 256
MAX_LONG_TEXT = 100_000

_MAX_NAMES_CHECKED_FOR_TYPOS = 50


def normalize_name(name: str) -> str:
    """Normalize a name, so that `tool_name`, `toolName` and `Tool Name` are equal."""
    return "".join(name.replace("_", "").replace("-", "").split()).lower()


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip() in ("", "null"))


class Choice(StrEnum):
    """An enum that takes its values in any letter case, with any separator. A description may follow each value."""

    description: str

    def __new__(cls, value: str, description: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_, member.description = value, description
        return member

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        wanted = normalize_name(value) if isinstance(value, str) else None
        return next((member for member in cls if normalize_name(member) == wanted), None)


def _as_text(value: object) -> object:
    if isinstance(value, str):
        return storable(value.strip())
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return str(value)
    return value


def parse_if_json(value: object) -> object:
    """Parse an object or array that a request has as a JSON string. Return any other value unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return loads(value)
        except InvalidInput:
            pass
    return value


def decode_if_json(value: object) -> object:
    """Like `parse_if_json`, but the result is always safe to walk, store and encode. If it can't be, it stays text."""
    try:
        parsed = parse_if_json(value)
        return value if parsed is value else Repairer(redacting=False).json(parsed, "value")
    except TooLarge:
        return value


def read_batch(body: object, name: str, limit: int) -> list[Any]:
    """Return the items of a body of the form `{name: [...]}`, unvalidated, so that a bad one spoils no other."""
    items = body.get(name) if isinstance(body, dict) else None
    if not isinstance(items, list):
        raise InvalidInput(f'The body must be a JSON object of the form {{"{name}": [...]}}.', name)
    if len(items) > limit:
        raise TooLarge(f"{name} may hold {limit:,} values at most.", name)
    return items


def items_of(value: object) -> Sequence[object]:
    """Read a list that is given as JSON, with commas or as its only item."""
    value = parse_if_json(value)
    return value.split(",") if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]


def _as_list(value: object) -> list[object]:
    return [item for item in items_of(value) if not is_blank(item)]


T = TypeVar("T")

AsText = BeforeValidator(_as_text)
AsList = BeforeValidator(_as_list)
Text = Annotated[str, Field(max_length=MAX_SHORT_TEXT), AsText]
Id = Annotated[Text, Marker.ID]
LongText = Annotated[str, Field(max_length=MAX_LONG_TEXT), AsText]
Time = Annotated[datetime, BeforeValidator(parse_time)]
Many = Annotated[tuple[T, ...], Field(min_length=1), AsList]


class Normalized(dict[str, Any]):
    """Fields that already have their model's names and no blank value, so that `Input` need not walk them again."""


class Input(BaseModel):
    """Names match in any style, unknown ones are ignored, and a blank value means absent."""

    model_config = ConfigDict(frozen=True)

    # In these fields a blank value clears the stored one. `model_fields_set` distinguishes it from an omitted field.
    clearable: ClassVar[frozenset[str]] = frozenset()
    # In these fields only null counts as blank.
    verbatim: ClassVar[frozenset[str]] = frozenset()
    # Set this where ignoring a misspelt name would lose a change, or give a plausible but wrong answer.
    reject_typos: ClassVar[bool] = False
    limit_error: ClassVar[type[BackchannelError]] = TooLarge

    @classmethod
    def parse(cls, given: object) -> Self:
        """Validate the input, or raise an error that names the invalid field."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise cls._explain(error.errors(include_url=False)[0]) from None

    @classmethod
    def field_named(cls, name: str) -> str | None:
        names = _field_names(cls)
        return names.get(name) or names.get(normalize_name(name))

    @model_validator(mode="before")
    @classmethod
    def _normalize_fields(cls, given: Any) -> Any:
        if type(given) is Normalized or not isinstance(given, (dict, Mapping)):
            return given
        fields: dict[str, Any] = {}
        names = _field_names(cls)
        for spelling, value in given.items():
            name = names.get(spelling) or cls.field_named(spelling)
            if name is None:
                cls._check_unknown(spelling, given)
                continue
            if not is_blank(value) or (name in cls.verbatim and value is not None):
                fields[name] = value
            elif name in cls.clearable:
                fields.setdefault(name, None)
        return fields

    @classmethod
    def _check_unknown(cls, spelling: str, given: Mapping[str, Any]) -> None:
        """Refuse only a misspelling, since a client may send back a whole object that it read."""
        is_checked = cls.reject_typos and len(given) <= _MAX_NAMES_CHECKED_FOR_TYPOS
        if is_checked and (name := cls._misspelt_field(spelling, given)):
            raise InvalidInput(f"There is no field {storable(spelling)!r}. Did you mean {name}?", name)

    @classmethod
    def _misspelt_field(cls, spelling: str, given: Mapping[str, Any]) -> str | None:
        typed = normalize_name(spelling)
        for name in dict.fromkeys(_field_names(cls).values()):
            meant = normalize_name(name)
            is_near = get_close_matches(typed, [meant], cutoff=0.7) or (len(typed) > 3 and typed in meant)
            if is_near and name not in map(cls.field_named, given):
                return name
        return None

    @classmethod
    def _explain(cls, problem: ErrorDetails) -> BackchannelError:
        field = next((part for part in reversed(problem["loc"]) if isinstance(part, str)), None)
        limits = problem.get("ctx", {})
        match problem["type"]:
            case "string_too_long":
                return cls.limit_error(f"{field} may be {limits['max_length']:,} characters at most.", field)
            case "too_long":
                return cls.limit_error(f"{field} may hold {limits['max_length']:,} values at most.", field)
            case "missing" | "string_too_short":
                complaint = "is required, and cannot be blank"
            case "too_short":
                complaint = "needs at least one value"
            case "enum" | "literal_error":
                complaint = f"must be one of {limits['expected']}"
            case "model_type" | "dict_type":
                complaint = "must be a JSON object"
            case "string_type":
                complaint = "must be text"
            case "value_error":
                complaint = str(limits["error"])
            case _:
                complaint = problem["msg"].replace("Input should", "must", 1)
        return InvalidInput(f"{field or 'The input'} {complaint}.", field)


class StrictInput(Input):
    """Refuses every unknown name, for settings and deletions. An ignored `dry` or `project` could not be undone."""

    field_noun: ClassVar[str] = "field"

    @classmethod
    def _check_unknown(cls, spelling: str, given: Mapping[str, Any]) -> None:
        shown, meant = storable(spelling[:MAX_SHORT_TEXT]), cls._misspelt_field(spelling[:MAX_SHORT_TEXT], given)
        names = ", ".join(dict.fromkeys(_field_names(cls).values()))
        choices = f"The names are: {names}." if names else "This takes none."
        advice = f"Did you mean {meant}?" if meant else choices
        raise InvalidInput(f"There is no {cls.field_noun} {shown!r}. {advice}", shown)


class ListInput(StrictInput):
    """The arguments of a list or a count. An unknown name is refused, or it would pass for a filter that matched."""

    field_noun: ClassVar[str] = "filter or option"


@cache
def _field_names(model: type[Input]) -> dict[str, str]:
    """Map each accepted spelling to the name under which Pydantic expects the value."""
    expected = {name: field.alias or name for name, field in model.model_fields.items()}
    # camelCase would be found by squashing too, but that is slower.
    return {spell(name): alias for spell in (normalize_name, to_camel, str) for name, alias in expected.items()}
