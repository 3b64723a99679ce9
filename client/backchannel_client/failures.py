"""Describe a failed call as a report, with the call's own arguments masked. The server uses this for spans too."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from backchannel_client import jsontext, kinds, masking, privacy, stacks
from backchannel_client.definition import DEFINITION, LIMITS
from backchannel_client.outcomes import CALL_TOOL, Failure, ToolCall
from backchannel_client.redaction import redact_json
from backchannel_client.schemas import UNNAMED, Schema, json_types

_RULES, _KINDS = DEFINITION["failures"], DEFINITION["kinds"]
_UNKNOWN_TOOL, _CANCELLED = _RULES["unknown_tool"], _RULES["cancelled"]
_QUOTED_INPUT = re.compile(_RULES["quoted_input"]["pattern"], re.MULTILINE)


def of_cancellation(call: ToolCall) -> Failure | None:
    """An early cancellation is a change of mind. A late one is a time-out."""
    if call.seconds < _CANCELLED["after_seconds"]:
        return None
    return Failure(_CANCELLED["error"].format(seconds=round(call.seconds)), kind="timeout")


def outcome(report: Mapping[str, Any]) -> str:
    """Return the outcome with which the call of this report is counted."""
    return str(_KINDS["outcome"][report["failure_kind"]])


def unmasked_description(call: ToolCall, failure: Failure) -> str:
    return _description(call, failure, _error_text(call, failure))


def describe(call: ToolCall, failure: Failure) -> dict[str, Any]:
    """Return the fields of `POST /api/feedback`. None of them has an argument's value."""
    schema, masker = Schema(call.schema), masking.Masker(call.arguments, call.schema)
    text = _QUOTED_INPUT.sub(_RULES["quoted_input"]["replacement"], _error_text(call, failure))
    if len(text) > _RULES["read_length"]:
        # A credential that was cut in two would no longer be recognized.
        text = _truncate(privacy.scrub_text(text), _RULES["read_length"], len(text))
    # Our own words for a time-out or an exit quote nothing.
    spans = [] if failure.kind in ("timeout", "crash") else masker.find(text)
    masked = masking.replace(text, spans)
    # The masked text is read, since an argument may itself hold a stack trace.
    failure = replace(failure, raised=failure.raised or stacks.parse(masked))
    # One word of a longer value may be there by chance, so it must not pass off a fault as the caller's mistake.
    quoted, misfit = [span.path for span in spans if span.role not in ("name", "word")], schema.misfit(call.arguments)
    is_unknown = call.method == CALL_TOOL and kinds.is_unknown_tool(call.label, text)
    kind = kinds.classify(call, failure, text, masked, quotes=bool(quoted), fits=misfit is None)
    kind = "invalid_call" if is_unknown else kind
    error = _truncate(privacy.scrub_masked(masked, text), _RULES["error_length"], len(failure.text))
    context: dict[str, Any] = {"automatic": True}
    report: dict[str, Any] = {
        "category": "tool_error",
        "description": _description(call, failure, error, with_type=kind == "crash"),
        "failure_kind": kind,
        "severity": _KINDS["severity"][kind],
        "context": context,
        **(_CANCELLED["fields"] if kind == "timeout" else {}),
    }
    if call.method in (CALL_TOOL, "prompts/get"):
        report["argument_types"] = schema.safe_types(json_types(call.arguments))
    if is_unknown:
        context |= {"requested_tool": call.label, "tried_names": [call.label]}
        return {
            **report,
            **_UNKNOWN_TOOL["fields"],
            "description": _UNKNOWN_TOOL["description"].format(tool=call.label),
        }
    if call.method == CALL_TOOL:
        report["tool_name"] = call.label
    elif call.name is not None:
        context["prompt"] = str(call.name)[: LIMITS["label_length"]]
    if failure.data is not None:
        report["observed_value"] = bounded(failure.data, masker)
    if outcome(report) == "mistake":
        suspects = [misfit, *quoted, _first_named(schema, masked)] if kind == "invalid_call" else quoted
        argument = next((path for path in suspects if path and path != UNNAMED), None)
        details = {"argument": argument, "tried_names": schema.tried_names(call.arguments)}
        context |= {name: value for name, value in details.items() if value}
    elif failure.raised:
        report["stack"] = list(failure.raised.frames)
        context |= {"exception_type": failure.raised.type} if failure.raised.type else {}
    return report


def _error_text(call: ToolCall, failure: Failure) -> str:
    text = failure.text.strip().removeprefix(_RULES["sdk_prefix"].format(tool=call.label))
    return text or ("" if failure.data is None else jsontext.dumps(_bounded_depth(failure.data)))


def _description(call: ToolCall, failure: Failure, error: str, *, with_type: bool = True) -> str:
    raised = failure.raised
    if with_type and raised and raised.type not in error and (raised.cause != "deliberate" or not error):
        error = f"{raised.type}: {error}" if error else raised.type
    error = error or _RULES["no_text"]
    if failure.code is not None:
        error = _RULES["protocol_error"].format(message=error, code=failure.code)
    return str(_RULES["description"].format(tool=call.label, error=error))


def _first_named(schema: Schema, error: str) -> str | None:
    return next((word for word in re.findall(r"[\w-]+", error) if word in schema.names), None)


def bounded(value: Any, masker: masking.Masker | None = None) -> Any:
    """Truncate or replace a value that would push the report over a limit."""
    value = _bounded_depth(value)
    length = len(text := jsontext.dumps(value))
    if length > _RULES["read_length"]:
        value = _truncate(jsontext.dumps(privacy.scrub_json(value)), _RULES["read_length"], length)
    value = privacy.scrub_json(masker.mask_json(redact_json(value)) if masker else value)
    text = value if isinstance(value, str) else jsontext.dumps(value)
    return value if len(text) <= _RULES["value_length"] else _truncate(text, _RULES["value_length"], length)


def _bounded_depth(value: Any) -> Any:
    try:
        return jsontext.copy(jsontext.dumps(value, LIMITS["value_depth"] - 1))
    except jsontext.TooDeep:
        return _RULES["too_deep"]


def _truncate(text: str, max_length: int, whole_length: int) -> str:
    """Cut out the middle, since a stack trace names its exception at one end or the other."""
    if len(text) <= max_length:
        return text
    head = int(max_length * _RULES["head_share"])
    return f"{text[:head]}{_RULES['cut'].format(length=f'{max(whole_length, len(text)):,}')}{text[head - max_length :]}"
