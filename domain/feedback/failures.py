"""The fields in which a client describes a failed call. They are repaired, so that none can refuse a report."""

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from domain.common.inputs import MAX_SHORT_TEXT, is_blank, normalize_name, parse_if_json
from domain.feedback.models import MAX_ARGUMENT_TYPES, MAX_FRAMES, FailureKind, StackFrame
from domain.feedback.repairs import Repairer

_JSON_TYPES = frozenset({"string", "number", "integer", "boolean", "null", "array", "object"})
_FRAME_FIELDS = frozenset(map(normalize_name, StackFrame.model_fields))
# GraphQL's integers have 32 bits.
_MAX_LINE = 2**31 - 1


def pop_failure(fields: dict[str, Any], unknown: dict[str, Any], repairer: Repairer) -> dict[str, Any]:
    """Remove the failure fields from `fields`, and return valid ones. A value of another form moves to `unknown`."""
    failure: dict[str, Any] = {}
    for name, read in _READERS.items():
        if name in fields:
            given = fields.pop(name)
            try:
                failure[name] = read(parse_if_json(given), repairer)
            except ValueError:
                repairer.record(name, "could not be read, and went into context")
                unknown[name] = given
    if "failure_kind" in failure and "severity" not in fields:
        failure["severity"] = failure["failure_kind"].default_severity
    return failure


def telling_frames(stack: Sequence[StackFrame], limit: int) -> list[StackFrame]:
    """Shorten a stack, keeping its order. Libraries' frames are dropped first, and outer ones before inner ones."""
    by_worth = sorted(range(len(stack)), key=lambda place: (stack[place].in_app, place), reverse=True)
    return [stack[place] for place in sorted(by_worth[:limit])]


def _read_stack(given: object, repairer: Repairer) -> list[StackFrame] | None:
    if not isinstance(given, list | tuple):
        raise ValueError
    frames = [_frame_fields(frame) for frame in given[-MAX_FRAMES:]]
    if len(given) > MAX_FRAMES:
        repairer.record("stack", f"was cut to its innermost {MAX_FRAMES} frames")
    return [_read_frame(frame, repairer) for frame in frames] or None


def _frame_fields(given: object) -> dict[str, Any]:
    fields = {normalize_name(name): value for name, value in given.items()} if isinstance(given, Mapping) else {}
    if all(is_blank(fields.get(name)) for name in ("file", "function")):
        raise ValueError
    return fields


def _read_frame(fields: dict[str, Any], repairer: Repairer) -> StackFrame:
    # Other fields hold variables or source text, which must not be stored.
    if not fields.keys() <= _FRAME_FIELDS:
        repairer.record("stack", "a frame's other fields were dropped")
    file, function = (_read_name(fields.get(name), "stack", repairer) for name in ("file", "function"))
    in_app = str(fields.get("inapp")).lower() in ("true", "1")
    return StackFrame(file=file, function=function, line=_read_line(fields.get("line"), repairer), in_app=in_app)


def _read_line(given: Any, repairer: Repairer) -> int | None:
    try:
        if 0 <= (line := int(given)) <= _MAX_LINE:
            return line
    except (TypeError, ValueError, OverflowError):
        pass
    if not is_blank(given):
        repairer.record("stack", "a line could not be read, and was dropped")
    return None


def _read_name(given: object, field: str, repairer: Repairer) -> str | None:
    """Keep the end of a long name, which in a path is the file's own."""
    if not isinstance(given, str) or not (name := repairer.text(given.strip(), field)):
        return None
    if len(name) <= MAX_SHORT_TEXT:
        return name
    repairer.record(field, f"a name was cut to {MAX_SHORT_TEXT} characters")
    return "…" + name[1 - MAX_SHORT_TEXT :]


def _read_argument_types(given: object, repairer: Repairer) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise ValueError
    if len(given) > MAX_ARGUMENT_TYPES:
        repairer.record("argument_types", f"was cut to {MAX_ARGUMENT_TYPES} arguments")
    types = {}
    for name, value in list(given.items())[:MAX_ARGUMENT_TYPES]:
        if not (isinstance(value, str) and value in _JSON_TYPES):
            repairer.record("argument_types", "a value became its type")
            value = _json_type(value)
        types[_read_name(name, "argument_types", repairer) or ""] = value
    return types


def _json_type(value: object) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "boolean"
        case int() | float() | Decimal():
            return "number"
        case list() | tuple():
            return "array"
        case Mapping():
            return "object"
    return "string"


_READERS: dict[str, Callable[[Any, Repairer], object]] = {
    "failure_kind": lambda given, _: FailureKind(given),
    "stack": _read_stack,
    "argument_types": _read_argument_types,
}
