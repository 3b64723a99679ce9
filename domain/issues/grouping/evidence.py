"""Extract evidence of a fault from a report's observed and expected values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from domain.common.inputs import decode_if_json
from domain.issues.grouping import vocabulary as known
from domain.issues.grouping.shapes import is_value
from domain.issues.grouping.templates import template_of
from domain.issues.grouping.words import SYMPTOMS, gist, parts, plainly

_MAX_LEAVES = 100
_MAX_DEPTH = 6
_MAX_ERRORS = 4
_MAX_ERROR_TEXT = 300
_ASSIGNMENT = re.compile(r"(?<![\w.])([A-Za-z_][\w.]{0,60}+)\s?[=:]\s?([^\s,;]++)")
_ERROR_ENDINGS = ("_error", "error_code", "status_code")
_SIGNS_OF_ERROR = SYMPTOMS | {"fail", "not", "invalid", "except", "refus", "unavailabl"}


@dataclass(slots=True)
class Evidence:
    fields: set[str] = field(default_factory=set)
    """The observed fields that are particular to this tool, as `net_return` however it was spelt."""
    suspects: set[str] = field(default_factory=set)
    """Those that are empty, or other than expected."""
    error: set[str] = field(default_factory=set)
    """The gist of the error that was observed."""
    names: list[str] = field(default_factory=list)
    """Whom or what it happened to."""


def evidence_of(observed: Any, expected: Any, own_values: list[str]) -> Evidence:
    evidence = Evidence()
    wanted = dict(islice(_leaves(_structured(expected), own_values), _MAX_LEAVES))
    errors: list[tuple[str, Any]] = []
    seen: dict[str, Any] = {}
    for key, value in islice(_leaves(_structured(observed), own_values), _MAX_LEAVES):
        last = key.rpartition("_")[2]
        if key in known.FIELD_KEYS and isinstance(value, str):
            evidence.suspects.add(_field_name(value))
        elif key in known.NAMED_THINGS and isinstance(value, str):
            evidence.names.append(value)
        elif key in known.ERROR_KEYS or last in known.MESSAGE_KEYS or key.endswith(_ERROR_ENDINGS) or not key:
            errors.append((key, value))
        elif key not in known.ENVELOPE_KEYS:
            seen.setdefault(key, value)
            if value in (None, "", "null") and wanted.get(key, True) is not None:
                evidence.suspects.add(key)
    for key, value in errors[:_MAX_ERRORS]:
        evidence.error.update(_error_gist(key, value, own_values))
    if seen:
        differing = {key for key, value in wanted.items() if key not in seen or seen[key] != value}
        differing -= known.ENVELOPE_KEYS | known.NAMED_THINGS | known.ERROR_KEYS | known.MESSAGE_KEYS | {""}
        evidence.suspects = differing or evidence.suspects
    evidence.fields = evidence.suspects | set(seen)
    return evidence


def _structured(value: Any) -> Any:
    """Agents also write objects as JSON text, or as `units=5594, price=9.25`."""
    value = decode_if_json(value)
    if isinstance(value, str):
        pairs = _ASSIGNMENT.findall(value[:_MAX_ERROR_TEXT])
        if sum(len(key) + len(text) + 3 for key, text in pairs) >= 0.8 * len(value[:_MAX_ERROR_TEXT]) > 0:
            return dict(pairs)
    return value


def _field_name(key: str) -> str:
    return "_".join(parts(key[-60:].rpartition(".")[2]))


def _leaves(value: Any, own_values: list[str], name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each plain value under its nearest key that is a name, and not itself data as a ticker or a date is."""
    if not isinstance(value, dict | list):
        yield name, value
    elif not value:
        yield name, None
    elif depth < _MAX_DEPTH and isinstance(value, list):
        for item in value[:3]:
            yield from _leaves(item, own_values, name, depth + 1)
    elif depth < _MAX_DEPTH and isinstance(value, dict):
        for key, item in islice(value.items(), _MAX_LEAVES):
            is_data = key in own_values or (is_value(key) and not key.isidentifier()) or _is_id(key, item)
            yield from _leaves(item, own_values, name if is_data else _field_name(key), depth + 1)


def _is_id(key: str, item: Any) -> bool:
    is_symbol = key.isupper() and len(key) <= 5
    return is_symbol or sum(map(str.isdigit, key[:60])) > 3 or (isinstance(item, dict | list) and is_value(key))


def _error_gist(key: str, value: Any, own_values: list[str]) -> list[str]:
    if key and isinstance(value, int) and not isinstance(value, bool):
        return ["5xx"] if 500 <= value < 600 else [str(value)] if abs(value) < 100_000 else []
    if not isinstance(value, str):
        return []
    said = gist(plainly(template_of(value[:_MAX_ERROR_TEXT], own_values).words))
    # A message, a status or a bare text may be any piece of a response, and a bare "null" is no error either.
    is_labelled = key in known.ERROR_KEYS or key.endswith(_ERROR_ENDINGS)
    return said if is_labelled or (said != ["missing"] and not _SIGNS_OF_ERROR.isdisjoint(said)) else []
